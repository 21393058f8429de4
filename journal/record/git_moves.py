"""Telling which changes git made: by moving HEAD, as in a checkout or a pull, or by changing a sparse checkout."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Container, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ..errors import BetError
from ..model import File, version_of
from ..text.compare import compare
from ..worktree import platform
from ..worktree.git_folders import git_folders_around
from ..worktree.git_open import name_in, open_git
from ..worktree.git_reader import Git, Index, Unreadable, unreadable
from ..worktree.git_refs import Logged, head_changed_at, refs_of
from ..worktree.paths import parents
from ..worktree.scan import CLOCK_LAG, HeadMark
from .observations import Observation, Observations


class PathMove(NamedTuple):
    """One path, before and after HEAD moved."""

    before: File | None
    after: File | None
    """The two are as git stores them."""
    reset: bool
    """Whether HEAD moved only by `git reset`, which may have left the working tree as it was."""


class _HeadMove(NamedTuple):
    old: str
    new: str
    reset: bool


class HeadWatcher:
    """Finds how HEAD has moved since the last scan, in the repository that holds a folder."""

    def __init__(self, folder: str, earlier: HeadMark | None, since: float) -> None:
        """`earlier` is the mark of the last scan, and `since` its time."""
        self.mark: HeadMark | None = None
        self.built_on: str | None = None
        """If commits have been made since the earlier mark, the commit that was checked out before the first."""
        self.doubt: str | None = None
        """If HEAD may have moved and bet cannot tell how, the reason."""
        self._folder, self._since = folder, (since - CLOCK_LAG) * 1e9
        self._moves: list[_HeadMove] = []
        self._git: Git | None = None
        why = "it could not before the command" if earlier and not earlier.commit else None
        try:
            self._follow(open_git(folder), earlier)
        except OSError as error:
            why = str(error) if isinstance(error, Unreadable) else None
        if why and (folders := git_folders_around(folder)):
            changed = head_changed_at(folders)
            self.mark = self.mark or HeadMark("", changed)
            if earlier and (changed > self._since if earlier.commit else changed != earlier.logged):
                self.doubt = why

    def _follow(self, git: Git, earlier: HeadMark | None) -> None:
        self._git, refs = git, refs_of(git.folders)
        if commit := git.resolve("HEAD") if git.needs_program else git.head().commit:
            self.mark = mark = HeadMark(commit, refs.log_end("HEAD"))
            if earlier and earlier.commit and earlier != mark:
                lines = refs.log("HEAD", earlier.logged) if mark.logged > earlier.logged else []
                moves = self._from_reflog(lines, earlier) or self._without_reflog(git, earlier, mark)
                self._moves = [move for move in moves if move.old != move.new]

    def _from_reflog(self, lines: list[Logged], earlier: HeadMark) -> list[_HeadMove]:
        """Read HEAD's moves from the reflog, or return none if it does not reach back to the earlier mark.

        A `git commit` changes no file, so it is not a move. The moves between two commits are joined into one.
        """
        if not lines or lines[0].old != earlier.commit:
            return []
        moves = [_HeadMove(earlier.commit, earlier.commit, True)]
        for old, new, _, what in lines:
            if what.startswith("commit"):
                self.built_on = self.built_on or old or None
                moves.append(_HeadMove(new, new, True))
            else:
                moves[-1] = _HeadMove(moves[-1].old, new, moves[-1].reset and what.startswith("reset"))
        return moves

    def _without_reflog(self, git: Git, earlier: HeadMark, mark: HeadMark) -> list[_HeadMove]:
        """Guess the move from its two ends. A step to a child commit is taken for `git commit`."""
        if not (commit := git.commit(mark.commit)) or commit.parents != [earlier.commit]:
            return [_HeadMove(earlier.commit, mark.commit, True)]
        self.built_on = earlier.commit
        return []

    @cached_property
    def has_changed_files(self) -> bool:
        """Whether git may have changed any file."""
        return bool(self._moves or self._sparse_rules_changed_at)

    @cached_property
    def _prefix(self) -> str:
        name = name_in(self._git, self._folder) if self._git else ""
        return name and f"{name}/"

    def moves_of(self, path: str) -> list[PathMove]:
        """List what the moves did to a path in the folder, leaving out those that did not change it."""
        git, path = self._git, self._prefix + path
        if not git:
            return []
        try:
            steps = [(git.item(old, path), git.item(new, path), reset) for old, new, reset in self._moves]
            moves = [PathMove(git.file(old), git.file(new), reset) for old, new, reset in steps if old != new]
        except OSError as error:
            self.doubt, moves = str(error) if isinstance(error, Unreadable) else self.doubt, []
        return [move for move in moves if move.before != move.after]

    @cached_property
    def _sparse_rules_changed_at(self) -> int:
        """0 if the working tree has never been sparse. `git sparse-checkout disable` changes only a setting."""
        times = [0]
        with contextlib.suppress(OSError):
            for name in ("info/sparse-checkout", "config.worktree"):
                times += [os.lstat(os.path.join(self._git.folders.own, name)).st_mtime_ns] if self._git else []
        return max(times)

    @cached_property
    def _sparse_index(self) -> Index | None:
        with unreadable():
            return self._git.index() if self._git and self._sparse_rules_changed_at else None
        return None

    def sparse_file(self, path: str, *, is_gone: bool) -> File | None:
        """Return a file as git stores it, if a sparse checkout may just have taken it out or put it in."""
        index = self._sparse_index if is_gone or self._sparse_rules_changed_at > self._since else None
        path = self._prefix + path
        with unreadable():
            return (
                self._git.file(index.item(path)) if self._git and index and index.is_sparse(path) == is_gone else None
            )
        return None


def _matches(file: File | None, stored: File | None) -> bool:
    """Say whether a file is a checkout of what git stores, with or without git's conversion of line endings."""
    if file is None or stored is None:
        return file is None and stored is None
    return file.data == stored.data or file.data.replace(b"\r\n", b"\n") == stored.data


def _checked_out(stored: File | None, like: File | None) -> File | None:
    """Return the file that git would make of what it stores, taking its permissions and line endings from `like`."""
    if stored is None or stored.is_link:
        return stored
    mode = like.mode if like and not like.is_link else stat.S_IFREG | 0o644
    mode = mode | (mode & 0o444) >> 2 if stored.mode & 0o100 else mode & ~0o111
    converted = like and b"\r\n" in like.data and b"\r\n" not in stored.data and b"\0" not in stored.data
    return File(stored.data.replace(b"\n", b"\r\n") if converted else stored.data, platform.kept_mode(mode))


def credit_git(
    observations: Observations, observation: Observation, heads: Mapping[str, HeadWatcher]
) -> list[Observation]:
    """Split a change into git's part and the rest, by replaying HEAD's moves on the file as it was.

    Whatever the moves do not account for becomes a second observation, after git's. Uncommitted work is carried
    through the moves, also where it conflicts with them. So if the command destroyed it, that is the command's doing.
    """
    change = observation.change
    top = top_of(change.path, heads)
    head, path = heads[top], change.path[len(top) :]
    if observation.is_baseline or not head.has_changed_files:
        return [observation]
    moves = head.moves_of(path)
    with contextlib.suppress(BetError):
        if not (change.before and change.after) and (stored := head.sparse_file(path, is_gone=not change.after)):
            before = observations.operation.journal.file(change.before)
            if not change.after and any(_matches(before, each) for each in (stored, *(m.before for m in moves[:1]))):
                return [observation._replace(git=True)]
            if change.after and not _was_deleted_by_hand(observations, change.path):
                moves = [PathMove(None, stored, False)]
        if moves:
            file = observations.operation.tree.file_state(change.path).file
            if version_of(file) == change.after:
                return _split(observations, observation, file, moves)
    return [observation]


def top_of(path: str, tops: Container[str]) -> str:
    """Return the innermost of the repositories' folders that holds a path, or "" for the root."""
    return next((f"{folder}/" for folder in parents(path) if f"{folder}/" in tops), "")


def _was_deleted_by_hand(observations: Observations, path: str) -> bool:
    journal = observations.operation.journal
    entry = (step := journal.last_step(path)) and journal.entry_of(step.entry)
    return bool(entry and "git" not in entry.flags)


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
