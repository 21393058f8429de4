"""Noticing content that was staged and has been thrown out of the index, as by `git reset --hard`."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from .checkout import unreadable
from .git_additions import Addition
from .ref_changes import STASH, History, commit_at

_EMPTY = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
"""The blob of an empty file, which is also what `git add --intent-to-add` stages."""


class Staged(NamedTuple):
    stamp: str = ""
    """The index's stat data when `files` was read."""
    files: Mapping[str, str] = {}
    """The "mode,blob" of each file in the index that differs from HEAD."""
    removed: Sequence[str] = ()
    """The files of HEAD that the index lacks."""


class Unstaged(NamedTuple):
    path: str
    mode: str
    blob: str


def read_staged(history: History, old: Staged) -> Staged:
    """Compare the index with HEAD, unless the index is the one that `old` was read from."""
    try:
        found = os.stat(os.path.join(history.folders.own, "index"))
    except OSError:
        return Staged()
    stamp = f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"
    if stamp == old.stamp or (repository := history.repository) is None:
        return old
    with unreadable():
        removed: list[str] = []
        if head := commit_at(repository, "" if repository.head_is_unborn else str(repository.head.target)):
            deltas = list(repository.index.diff_to_tree(head.tree).deltas)
            removed = [str(delta.old_file.path) for delta in deltas if delta.status_char() == "D"]
            sides = (delta.new_file for delta in deltas if delta.status_char() in "AMT")  # not conflicts
            entries = [(side.path, side.mode, side.id) for side in sides]
        else:
            entries = [(entry.path, entry.mode, entry.id) for entry in repository.index]
        files = ((path, mode, blob) for path, mode, blob in entries if stat.S_ISREG(mode) and str(blob) != _EMPTY)
        return Staged(stamp, {str(path): f"{mode:o},{blob}" for path, mode, blob in files}, removed)
    return Staged(stamp)


def no_longer_tracked(history: History, old: Staged, new: Staged) -> tuple[str, ...]:
    paths = sorted(set(new.removed).difference(old.removed))
    return tuple(path for path in paths if os.path.lexists(os.path.join(history.folders.top, path)))


def is_staged(history: History, path: str, blob: str) -> bool:
    with unreadable():
        return history.repository is not None and str(history.repository.index[path].id) == blob
    return False


def thrown_out(history: History, old: Staged, new: Staged, added: Collection[Addition]) -> Iterator[Unstaged]:
    """Yield the staged content that is now neither in the index nor in the file.

    It is routine to stage or commit a newer version in its place, and a stash takes what was staged with it.
    """
    if any(addition.ref == STASH for addition in added):
        return
    for path in sorted(old.files.keys() - new.files.keys()):
        mode, blob = old.files[path].split(",")
        is_kept = is_staged(history, path, blob) or _file_holds(os.path.join(history.folders.top, path), blob)
        if not (is_kept or any(_changes(history, addition.commit, path) for addition in added)):
            yield Unstaged(path, mode, blob)


def _changes(history: History, target: str, path: str) -> bool:
    """Say whether a commit gives a file new content."""
    with unreadable():
        if (commit := commit_at(history.repository, target)) and path in commit.tree:
            trees = [parent.tree for parent in commit.parents[:1]]
            return not any(path in tree and tree[path].id == commit.tree[path].id for tree in trees)
    return False


def _file_holds(place: str, blob: str) -> bool:
    import pygit2

    with contextlib.suppress(OSError, KeyError, ValueError, pygit2.GitError):
        return os.path.isfile(place) and str(pygit2.hashfile(place)) == blob
    return False
