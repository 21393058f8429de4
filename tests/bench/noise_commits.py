"""The commits that noise.py measures on, read as the changes that the checks for shortcuts take."""

import subprocess
from typing import NamedTuple

import pygit2

from betools.journal.model import File
from betools.journal.review.shortcuts.model import ChangedFile
from betools.journal.text.diff import shortest
from betools.journal.text.document import Document
from betools.journal.text.merge import blocks_of

PER_PROJECT = 150
SOURCE = {
    "Python": ("*.py",),
    "JavaScript": ("*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx"),
    "Go": ("*.go",),
    "Rust": ("*.rs",),
    "Java": ("*.java",),
}
SOURCE["TypeScript"] = SOURCE["JavaScript"]


class Project(NamedTuple):
    repository: str
    """Its owner and name on GitHub."""
    language: str
    tip: str

    @property
    def name(self):
        return self.repository.split("/")[1]


# Tuning a check on the held-out set spends it. Measure on other projects then.
SETS = {
    "tuning": [
        Project("encode/httpx", "Python", "ae1b9f66238f75ced3ced5e4485408435de10768"),
        Project("scrapy/scrapy", "Python", "11079cb1c85b9e75a39a7269943c69d1a975d485"),
        Project("fastify/fastify", "JavaScript", "83e69762aff047940b376fc2a266d143499ef727"),
        Project("honojs/hono", "TypeScript", "28a9c128912de19f3fb28b00ae289c9b93f6f392"),
        Project("labstack/echo", "Go", "05489dc1730161df26b72d1ae2a3ba6fb8178fc7"),
        Project("urfave/cli", "Go", "1305a08200f7c4d873e28bd2bbad1ff257c6cfc4"),
        Project("tokio-rs/axum", "Rust", "3d78036dcac289d6c1d54934708acb6a5bd73686"),
        Project("jhy/jsoup", "Java", "46b620860af930eedc193a705eaf7cea5aec89a6"),
    ],
    "held-out": [
        Project("aio-libs/aiohttp", "Python", "495e778360d1924da63e16dba0f0d76baf56a56a"),
        Project("Textualize/rich", "Python", "42899d8a0a96b121a514516f4be9db44ff7aeaf3"),
        Project("preactjs/preact", "JavaScript", "f6c6cda581e1123095c56f9fc232b82fc518e426"),
        Project("sindresorhus/got", "TypeScript", "d00d845a0b435365ec73ea5a1fca6e17ee677184"),
        Project("go-resty/resty", "Go", "c34e4605f4d5a775371be242ba0debb2705eb6d2"),
        Project("go-chi/chi", "Go", "735ae2b87f8c733d616e809ae86e0985c1bc3350"),
        Project("hyperium/hyper", "Rust", "8fcaf1a62787b824fdd7b95a3e7c9ea81acd3449"),
        Project("apache/commons-csv", "Java", "d9b9f062b84ea02a30a7817789a2bb71a21c51a9"),
    ],
}


def git(directory, *arguments):
    return subprocess.run(["git", "-C", directory, *arguments], check=True, capture_output=True, text=True).stdout


def newest(directory, count, tip="HEAD", paths=()):
    """List the newest commits that have one parent. With `paths`, only those that change such a file count."""
    options = ["--min-parents=1", "--max-parents=1", "--full-history", f"--max-count={count}"]
    return git(directory, "rev-list", *options, tip, "--", *paths).split()


def commits_of(project, directory):
    """List a project's part of a set: its newest commits that change a source file of its language."""
    return newest(directory, PER_PROJECT, project.tip, SOURCE[project.language])


def changed_file(path, old_path, before, after):
    """Compare two versions of a file, given as bytes or None. Return None if either is binary."""
    old, new = (Document.of(File(data or b"", 0o100644)) for data in (before, after))
    if old is None or new is None:
        return None
    blocks = tuple(blocks_of(shortest(old.keys(), new.keys())))
    return ChangedFile(
        path, old_path, None if before is None else old.text(), None if after is None else new.text(), blocks
    )


def changed_files(directory, commit):
    """List the text files that a commit changes. A renamed file is one change."""
    repository = pygit2.Repository(directory)
    diff = repository.diff(f"{commit}^", commit)
    diff.find_similar(pygit2.enums.DiffFind.FIND_RENAMES)
    files = []
    for delta in diff.deltas:
        sides = [side if side.mode else None for side in (delta.old_file, delta.new_file)]
        if all(side is None or (side.mode & 0o170000 == 0o100000 and side.id in repository) for side in sides):
            before, after = (side and repository[side.id].data for side in sides)
            files.append(changed_file(delta.new_file.path, delta.old_file.path, before, after))
    return [file for file in files if file]
