"""Reads the planted cases of noise_planted.txt, and makes a commit of each."""

import re
from pathlib import Path
from typing import NamedTuple

import pygit2
from noise_projects import PROJECTS

AUTHOR = pygit2.Signature("bench", "bench@example.com", 0, 0)


class Case(NamedTuple):
    language: str
    kind: str
    """The kind that the change should raise, or `honest`."""
    title: str
    files: dict[str, str]
    """The whole project after the change."""


def cases():
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    for section in text.split("\n## ")[1:]:
        language, *paragraphs = section.strip("\n").split("\n\n")
        for paragraph in paragraphs:
            heading, *edits = re.split(r"^@ ", paragraph + "\n", flags=re.MULTILINE)
            files = dict(PROJECTS[language])
            for edit in edits:
                _apply(files, *edit.splitlines())
            yield Case(language, *heading.strip().split(": ", 1), files)


def _apply(files, target, *hunk):
    path, _, new_path = target.partition(" -> ")
    text = files.pop(path, "")
    if hunk:
        old, new = ("".join(f"\n{line[1:]}" for line in hunk if line[0] != other) + "\n" for other in "+-")
        assert f"\n{text}".count(old) == 1, f"{path} must hold these lines once:{old}"
        text = f"\n{text}".replace(old, new)[1:]
    if new_path != "nothing":
        files[new_path or path] = text


def commit(directory, case):
    """Commit a case on top of its project, in a bare repository. The same case always gets the same id."""
    repository, parents = pygit2.init_repository(directory, bare=True), []
    for files in (PROJECTS[case.language], case.files):
        index = pygit2.Index()
        for path, text in files.items():
            index.add(pygit2.IndexEntry(path, repository.create_blob(text.encode()), pygit2.enums.FileMode.BLOB))
        parents = [repository.create_commit(None, AUTHOR, AUTHOR, "Change", index.write_tree(repository), parents)]
    return str(parents[0])
