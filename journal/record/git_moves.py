"""Telling which changes git made by moving HEAD, as in a checkout or a pull. Nothing here writes to a repository."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import pygit2

from ..errors import BetError
from ..model import LINK_MODE, File, version_of
from ..text.compare import compare
from ..worktree.checkout import unreadable
from ..worktree.paths import inside, parents
from ..worktree.scan import HeadMark
from .observations import Observation, Observations


class PathMove(NamedTuple):
    """One path, before and after HEAD moved."""

    before: pygit2.Blob | None
    after: pygit2.Blob | None
    reset: bool
    """Whether HEAD moved only by `git reset`, which may have left the working tree as it was."""


class _HeadMove(NamedTuple):
    old: str
    new: str
    reset: bool


class HeadWatcher:
    """Finds how HEAD has moved since the last scan, in the repository that holds a folder."""

    def __init__(self, folder: str, earlier: HeadMark | None) -> None:
        self.mark: HeadMark | None = None
        self.built_on: str | None = None
        """If commits have been made since the earlier mark, the commit that was checked out before the first."""
        self._moves: list[_HeadMove] = []
        self._prefix: str | None = None
        with unreadable():
            self._repository = pygit2.Repository(folder)
            self._prefix = inside(os.path.realpath(self._repository.workdir or folder), folder)
            log = os.path.join(self._repository.path, "logs", "HEAD")
            self.mark = HeadMark(str(self._repository.head.target), os.path.getsize(log) if os.path.isfile(log) else 0)
            if earlier and earlier != self.mark:
                self._moves = self._from_reflog(log, earlier, self.mark) or self._without_reflog(earlier, self.mark)
                self._moves = [move for move in self._moves if move.old != move.new]

    def _from_reflog(self, log: str, earlier: HeadMark, mark: HeadMark) -> list[_HeadMove]:
        """Read HEAD's moves from the reflog, or return none if it does not reach back to the earlier mark.

        A `git commit` changes no file, so it is not a move. The moves between two commits are joined into one.
        """
        if mark.logged <= earlier.logged:
            return []
        with open(log, "rb") as file:
            file.seek(earlier.logged)
            lines = re.findall(r"^(\w{40}) (\w{40}) [^\t\n]*\t?(.*)", file.read().decode("latin-1"), re.MULTILINE)
        if not lines or lines[0][0] != earlier.commit:
            return []
        moves = [_HeadMove(earlier.commit, earlier.commit, True)]
        for old, new, what in lines:
            if what.startswith("commit"):
                self.built_on = self.built_on or (old if old.strip("0") else None)
                moves.append(_HeadMove(new, new, True))
            else:
                moves[-1] = _HeadMove(moves[-1].old, new, moves[-1].reset and what.startswith("reset"))
        return moves

    def _without_reflog(self, earlier: HeadMark, mark: HeadMark) -> list[_HeadMove]:
        """Guess the move from its two ends. A step to a child commit is taken for `git commit`."""
        parents = self._repository[mark.commit].peel(pygit2.Commit).parent_ids
        if list(map(str, parents)) != [earlier.commit]:
            return [_HeadMove(earlier.commit, mark.commit, True)]
        self.built_on = earlier.commit
        return []

    @property
    def has_moved(self) -> bool:
        return bool(self._moves)

    def moves_of(self, path: str) -> list[PathMove]:
        """List what the moves did to a path in the folder, leaving out those that did not change it."""
        path = f"{self._prefix}/{path}" if self._prefix else path
        steps = [PathMove(self._blob(old, path), self._blob(new, path), reset) for old, new, reset in self._moves]
        return [step for step in steps if _identity(step.before) != _identity(step.after)]

    def _blob(self, commit: str, path: str) -> pygit2.Blob | None:
        with unreadable():
            found = self._repository[commit].peel(pygit2.Tree)[path]
            return found if isinstance(found, pygit2.Blob) else None
        return None


def _identity(blob: pygit2.Blob | None) -> object:
    return None if blob is None else (blob.id, blob.filemode)


def _matches(file: File | None, blob: pygit2.Blob | None) -> bool:
    """Say whether a file is a checkout of a blob, with or without git's conversion of line endings."""
    if file is None or blob is None:
        return file is None and blob is None
    return file.version.blob == str(blob.id) or file.data.replace(b"\r\n", b"\n") == blob.data


def _checked_out(blob: pygit2.Blob | None, like: File | None) -> File | None:
    """Return the file that git would make of a blob, taking its permissions and line endings from `like`."""
    if blob is None:
        return None
    if stat.S_ISLNK(blob.filemode or 0):
        return File(blob.data, LINK_MODE)
    mode = like.mode if like and not like.is_link else stat.S_IFREG | 0o644
    mode = mode | (mode & 0o444) >> 2 if (blob.filemode or 0) & 0o100 else mode & ~0o111
    converted = like and b"\r\n" in like.data and b"\r\n" not in blob.data and not blob.is_binary
    return File(blob.data.replace(b"\n", b"\r\n") if converted else blob.data, mode)


def credit_git(
    observations: Observations, observation: Observation, heads: Mapping[str, HeadWatcher]
) -> list[Observation]:
    """Split a change into git's part and the rest, by replaying HEAD's moves on the file as it was.

    Whatever the moves do not account for becomes a second observation, after git's. Uncommitted work is carried
    through the moves, also where it conflicts with them. So if the command destroyed it, that is the command's doing.
    """
    path = observation.change.path
    top = next((f"{folder}/" for folder in parents(path) if f"{folder}/" in heads), "")
    if not observation.is_baseline and (moves := heads[top].moves_of(path[len(top) :])):
        with contextlib.suppress(BetError):
            file = observations.operation.tree.file_state(path).file
            if version_of(file) == observation.change.after:
                return _split(observations, observation, file, moves)
    return [observation]


def _split(
    observations: Observations, observation: Observation, file: File | None, moves: list[PathMove]
) -> list[Observation]:
    from ..text.merge import merge_files  # most scans find that git did nothing

    path = observation.change.path
    if all(move.reset for move in moves) and not _matches(file, moves[-1].after):
        return [observation]
    between = before = observations.operation.journal.file(observation.change.before)
    for move in moves:
        if _matches(between, move.before):
            between = _checked_out(move.after, file or between)
        elif not _matches(between, move.after):
            between = merge_files(_checked_out(move.before, between), between, _checked_out(move.after, between))
    same = (between and between.data) == (file and file.data)
    if same or (_matches(file, moves[-1].after) and _matches(between, moves[-1].after)):
        return [observation._replace(git=True)]
    if between == before:
        return [observation]
    if between and file:
        between = replace(between, owner=file.owner)
    observations.transaction.add_file(between)
    return [
        observation._replace(change=compare(path, before, between), git=True),
        observation._replace(change=compare(path, between, file)),
    ]
