"""A session's own work as a series of commits, from which every form of export is made.

A projection starts from a file of the caller's choice, such as the last committed version, and takes the
session's parts one entry at a time. Everything else in the path's history stays switched off, unless one
of those parts was built on it.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby

from ...history.file_history import FileHistory, Unrepresentable
from ...log.journal import Journal
from ...model import Change, File, Hypothetical, Part, Step, StepId, StoredEntry, Switch, Version
from ...text.compare import compare
from ...text.weave import Weave, flips, weave_in
from .lineage import Lineage, Route, Travels
from .set_aside import ExportedWork

Origin = Callable[[str, File | None], File | None]
"""Given a path and the file that the session found there, returns the file that the series starts from."""
ORIGIN = Hypothetical(3)
"""The made-up step from the file that the session found to the file that the projection starts from."""
_ORIGIN_UNDONE = Hypothetical(2)


@dataclass(frozen=True)
class Delta:
    path: str
    before: File | None
    after: File | None
    source: str | None = None
    """Where `before` was, if it has moved."""


@dataclass(frozen=True)
class SeriesCommit:
    entries: tuple[StoredEntry, ...]
    """Those that are in force, oldest first."""
    deltas: tuple[Delta, ...]
    turn: int | None = None
    """Set if the commit stands for a turn."""


def without(entries: Iterable[StoredEntry], paths: Set[str]) -> list[StoredEntry]:
    """Return the entries as if they had not touched these paths."""

    def changes(entry: StoredEntry) -> Iterable[Change]:
        for change in (change for change in entry.changes if change.path not in paths):
            yield replace(change, moved_from=None) if change.moved_from in paths else change

    return [replace(entry, changes=tuple(changes(entry))) for entry in entries]


class Series:
    """Replays a session's entries on all their files. Call `commits` or `net`, and only once."""

    def __init__(self, journal: Journal, work: ExportedWork, entries: Sequence[StoredEntry], origin: Origin) -> None:
        self._journal, self._entries, self._origin = journal, entries, origin
        self.travels, self._set_aside = Travels(journal, work, entries), work.set_aside
        self._projections: dict[str, SessionProjection] = {}
        self._all: list[tuple[str, SessionProjection]] = []
        self._owners: dict[tuple[StepId, str], list[str]] = defaultdict(list)
        """For an entry and a path that it changed, the paths that the file has in the export."""
        self._files: dict[str, File | None] = {}
        """Each file as the last commit left it."""

    @property
    def lineages(self) -> dict[str, Lineage]:
        """The lineage of the file that is, or last was, at each path."""
        return {path: projection.lineage for path, projection in self._projections.items()}

    def commits(self, turns: Mapping[int, int] | None = None) -> list[SeriesCommit]:
        """Return one commit for each entry that is in force, or, given each entry's turn, for each such turn."""
        commits: list[SeriesCommit] = []
        for key, entries in groupby(self._entries, lambda e: e.number if turns is None else turns.get(e.number, 0)):
            commit = self._advance(entries)
            commits += [commit if turns is None else replace(commit, turn=key)] if commit.deltas else []
        return commits

    def net(self) -> tuple[Delta, ...]:
        """Return the net change of all the entries."""
        return tuple(sorted(self._advance(self._entries).deltas, key=lambda delta: delta.path))

    def _advance(self, entries: Iterable[StoredEntry]) -> SeriesCommit:
        """Apply some entries, and return what they change together."""
        in_force: list[StoredEntry] = []
        touched: dict[str, None] = {}
        sources: dict[str, str] = {}
        for entry in entries:
            paths, moves = self._take(entry)
            in_force += [entry] if paths else []
            touched |= dict.fromkeys(paths)
            sources |= {path: sources.pop(source, source) for path, source in moves.items()}
        deltas = [Delta(path, self._files[path], self._projections[path].file()) for path in touched]
        self._files |= {delta.path: delta.after for delta in deltas}
        return SeriesCommit(tuple(in_force), _join_moves(deltas, sources))

    def carried(self) -> dict[str, set[StepId]]:
        """Map each path to the other people's entries that had to be included in it."""
        found: dict[str, set[StepId]] = defaultdict(set)
        for path, projection in self._all:
            aside = {part for name, _ in projection.lineage.route for part in self._set_aside(name).parts}
            if entries := {entry for entry, _ in projection.carried - aside}:
                found[path] |= entries
        return found

    def _take(self, entry: StoredEntry) -> tuple[list[str], dict[str, str]]:
        """Apply an entry. Return the paths in which it is in force, and the old path of each file that it moved."""
        number, travels, projections = entry.number, self.travels, self._projections
        changes = {change.path: change for change in entry.changes}
        moves = {
            path: change.moved_from
            for path, change in changes.items()
            if change.moved_from and (number, path) in travels.in_force
        }
        for path, change in changes.items():
            is_known = path in projections or ((number, path) in self._owners and path not in moves)
            if not is_known and ((number, path) not in travels.visits or (number, path) in travels.hops):
                found = self._journal.file(change.before)
                self._files[path] = self._origin(path, found)
                self._start(path, SessionProjection(travels, ((path, number),), self._files[path], found))
        for path, projection in [(path, projections[source].moved(path, number)) for path, source in moves.items()]:
            self._start(path, projection)
        paths = dict.fromkeys([*changes, *(name for path in changes for name in self._owners.get((number, path), ()))])
        return [path for path in paths if path in projections and projections[path].take(number)], moves

    def _start(self, path: str, projection: SessionProjection) -> None:
        self._projections[path] = projection
        self._all.append((path, projection))
        for place in projection.lineage.places & self.travels.changed:
            self._owners[place].append(path)


def _join_moves(deltas: Sequence[Delta], sources: dict[str, str]) -> tuple[Delta, ...]:
    """Drop the deltas that change nothing, and join the two halves of each move."""
    by_path = {delta.path: delta for delta in deltas if delta.before != delta.after}
    for path, source in sources.items():
        new, old = by_path.get(path), by_path.get(source)
        if new and old and not new.before and not old.after:
            by_path[path] = Delta(path, old.before, new.after, source)
            del by_path[source]
    return tuple(by_path.values())


class MadeUpHistory(FileHistory):
    """A file history that can also read `made_up`, some versions that the store may not have."""

    made_up: Sequence[File | None] = ()

    def _file(self, version: Version | None) -> File | None:
        return next((file for file in self.made_up if file and version == file.version), None) or super()._file(version)


def with_needed(history: FileHistory, flipped: Set[Part], yielding: StepId | None = None) -> set[Part]:
    """Adjust some flips until every part in force has what it was built on. Raises `Unrepresentable` if none do.

    The parts of the step `yielding` get no such help: they are switched off instead.
    """
    flipped, forced = set(flipped), set[Part]()
    while needed := {later if later[0] == yielding else earlier for earlier, later in history.conflicts(flipped)}:
        if needed & forced:
            raise Unrepresentable
        forced |= needed
        flipped ^= needed
    return flipped


class SessionProjection:
    """One file as it would be with only the session's work applied, built up entry by entry."""

    def __init__(self, travels: Travels, route: Route, origin: File | None, found: File | None) -> None:
        """`found` is the file at the start of the route."""
        self.lineage = Lineage(travels, route)
        self.carried: set[Part] = set()
        """The parts of other entries, or of ORIGIN, without which the session's own make no sense."""
        self._travels, self._journal, self._file, self._found = travels, travels.journal, origin, found
        path, steps, self._at = route[0][0], list(self.lineage.steps), self.lineage.start
        self._inherited: Set[Part] = frozenset()
        """What was already carried under an earlier name."""
        self._wanted: set[Part] = set()
        """The parts in which the projection differs from the file as the session found it."""
        self._actual: set[Part] = set()
        """The parts in which the real file differed from it, at the same point."""
        if origin != found:
            away = compare(path, found, origin)
            undo = tuple(Switch(ORIGIN, part, "on", "off") for part in away.parts)
            back = Change(path, away.after, away.before, switches=undo)
            steps[self._at : self._at] = [Step(ORIGIN, away), Step(_ORIGIN_UNDONE, back)]
            self._wanted, self._at = flips(steps[self._at]), self._at + 2
        self._steps, self._outdated, self._exists = steps, False, False
        self._origin, self._weave, self._woven = origin, Weave(), 0

    def moved(self, path: str, move: int) -> SessionProjection:
        """Return the file's projection under a new name. What was kept out of the file stays out."""
        moved = SessionProjection(self._travels, (*self.lineage.route, (path, move)), self._origin, self._found)
        for entry in (entry for entry in moved.lineage.own if entry < move):
            moved.take(entry)
        moved._inherited = self._inherited | self.carried
        return moved

    def take(self, entry: StepId) -> bool:
        """Move on to one of the session's entries, and say whether any of it is in force here."""
        if (own := self.lineage.own.get(entry)) is None:
            return False
        while True:
            step = self._steps[self._at]
            self._actual ^= flips(step)
            self._at += 1
            if step.entry == entry:
                break
        if own <= self._wanted and not any(entry == move for _, move in self.lineage.route[1:]):
            return False
        self.carried |= own if comes_back_whole(step.change) else set()
        self._wanted |= own
        self._outdated, self._exists = True, step.change.after is not None
        return True

    def file(self) -> File | None:
        """Return the file after the entries taken so far."""
        if self._outdated:
            wanted = set(self._wanted)
            self._file, self._outdated = self._separate(), False
            if self._file:  # what a removed file held makes no difference
                self.carried |= (wanted ^ self._wanted) - self._inherited
        return self._file

    def _separate(self) -> File | None:
        """Build the file from the wanted parts, and any that they depend on. Failing that, return the real file."""
        real = self._journal.file(self._steps[self._at - 1].change.after)
        if self._wanted == self._actual:
            return real
        history = MadeUpHistory(self._journal, self._steps[: self._at], real)
        history.made_up, history.weave = [self._origin], weave_in(self._weave, self._steps[self._woven : self._at])
        self._woven = self._at
        with contextlib.suppress(Unrepresentable):
            flipped = with_needed(history, self._actual ^ self._wanted)
            file = history.file_with(flipped)
            if file or not (flipped and self._exists):  # or else it is a move or a new mode of a file that others made
                self._wanted = self._actual ^ flipped
                return file
        self._wanted = set(self._actual)
        return real


def comes_back_whole(change: Change) -> bool:
    """Say whether a rollback brought a file back as a new one, with all that anyone wrote in it."""
    return change.rewrite and change.after is not None and change.before is None
