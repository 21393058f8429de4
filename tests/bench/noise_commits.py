"""Reads the commits of a git directory as the changes that the checks for shortcuts take."""

import subprocess

import pygit2

from betools.journal.model import File, with_new_starts
from betools.journal.review.shortcuts.model import ChangedFile
from betools.journal.text.diff import shortest
from betools.journal.text.document import Document
from betools.journal.text.merge import Block


def git(directory, *arguments):
    return subprocess.run(["git", "-C", directory, *arguments], check=True, capture_output=True, text=True).stdout


def newest(directory, count, tip="HEAD", paths=()):
    """List the newest commits that have one parent. With `paths`, only those that change such a file count."""
    options = ["--min-parents=1", "--max-parents=1", "--full-history", f"--max-count={count}"]
    return git(directory, "rev-list", *options, tip, "--", *paths).split()


def changed_file(path, old_path, before, after):
    """Compare two versions of a file, given as bytes or None. Return None if either is binary."""
    old, new = (Document.of(File(data or b"", 0o100644)) for data in (before, after))
    if old is None or new is None:
        return None
    hunks = with_new_starts(shortest(old.keys(), new.keys()))
    blocks = tuple(Block(hunk.start, hunk.removed, start, hunk.added) for hunk, start in hunks)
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
