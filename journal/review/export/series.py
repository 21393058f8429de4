"""A session's own work as a series of commits, from which every form of export is made."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache

from ...history.session_work import SessionWork
from ...log.journal import Journal
from ...model import Change, File, StepId, StoredEntry
from .projection import SessionProjection

Origin = Callable[[str, File | None], File | None]
"""From a path, and the file that the session found there, to the file that the series starts from."""


@dataclass(frozen=True)
class Delta:
    path: str
    before: File | None
    after: File | None
    source: str | None = None
    """Where `before` was, if it has moved."""


@dataclass(frozen=True)
class SeriesCommit:
    entry: StoredEntry
    deltas: tuple[Delta, ...]


def without(entries: Iterable[StoredEntry], paths: Set[str]) -> list[StoredEntry]:
    """The entries as if they had not touched these paths."""

    def changes(entry: StoredEntry) -> Iterable[Change]:
        for change in (change for change in entry.changes if change.path not in paths):
            yield replace(change, moved_from=None) if change.moved_from in paths else change

    return [replace(entry, changes=tuple(changes(entry))) for entry in entries]


class Series:
    """Use `commits` or `net`, once."""

    def __init__(self, journal: Journal, work: SessionWork, entries: Sequence[StoredEntry], origin: Origin) -> None:
        self._journal, self._entries, self._origin = journal, entries, origin
        self._visible = cache(work.visible)
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for entry in entries:
            for change in entry.changes:
                self._numbers[change.path].append(entry.number)
        self._projections: dict[str, SessionProjection] = {}
        self._all: list[tuple[str, SessionProjection]] = []
        self._first: dict[str, File | None] = {}

    def commits(self) -> list[SeriesCommit]:
        """One for each entry that is in force."""
        commits: list[SeriesCommit] = []
        files: dict[str, File | None] = {}
        for entry in self._entries:
            paths, moves = self._take(entry)
            deltas = [Delta(p, files.get(p, self._first[p]), self._projections[p].file()) for p in paths]
            files |= {delta.path: delta.after for delta in deltas}
            if shown := _paired(deltas, moves):
                commits.append(SeriesCommit(entry, shown))
        return commits

    def net(self) -> tuple[Delta, ...]:
        sources: dict[str, str] = {}
        for entry in self._entries:
            moves = self._take(entry)[1]
            sources |= {path: sources.pop(source, source) for path, source in moves.items()}
        return _paired(
            [Delta(p, self._first[p], self._projections[p].file()) for p in sorted(self._projections)], sources
        )

    def carried(self) -> dict[str, set[StepId]]:
        """For each path, the other entries that the files given so far could not do without."""
        found: dict[str, set[StepId]] = defaultdict(set)
        for path, projection in self._all:
            if projection.carried:
                found[path] |= projection.carried
        return found

    def _take(self, entry: StoredEntry) -> tuple[list[str], dict[str, str]]:
        """The paths in which an entry is in force, and where those that it moved came from."""
        journal, number = self._journal, entry.number
        changes = {change.path: change for change in entry.changes}
        for path, change in changes.items():
            if path not in self._projections:
                found = journal.file(change.before)
                self._first[path] = self._origin(path, found)
                self._start(path, number, self._first[path], found)
        moves = {
            path: change.moved_from
            for path, change in changes.items()
            if change.moved_from and change.moved_from in changes and self._stands(number, change.moved_from, path)
        }
        # A file takes its projection along, so that what was kept out of it stays out under its new name.
        moving = {path: self._projections[source].file() for path, source in moves.items()}
        for path, source in moves.items():
            self._start(path, number, moving[path], journal.file(changes[source].before))
        return [path for path in changes if self._projections[path].take(number)], moves

    def _stands(self, move: int, source: str, target: str) -> bool:
        """Whether neither half of a move was rolled back. A like file made under the old name does not count."""
        journal = self._journal
        remade = any(step.change.base for step in journal.steps(source, move + 1, limit=1))
        return (move, 0) not in journal.undone(target) and (remade or (move, 0) not in journal.undone(source))

    def _start(self, path: str, number: int, origin: File | None, found: File | None) -> None:
        entries = [entry for entry in self._numbers[path] if entry >= number]
        self._projections[path] = SessionProjection(self._journal, path, entries, self._visible(path), origin, found)
        self._all.append((path, self._projections[path]))


def _paired(deltas: Sequence[Delta], sources: dict[str, str]) -> tuple[Delta, ...]:
    """The deltas that change something, with the two halves of each move as one."""
    by_path = {delta.path: delta for delta in deltas if delta.before != delta.after}
    for path, source in sources.items():
        new, old = by_path.get(path), by_path.get(source)
        if new and old and not new.before and not old.after:
            by_path[path] = Delta(path, old.before, new.after, source)
            del by_path[source]
    return tuple(by_path.values())
