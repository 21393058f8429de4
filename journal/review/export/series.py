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
from functools import cache
from itertools import groupby

from ...history.file_history import FileHistory, Unrepresentable
from ...log.journal import Journal
from ...log.steps import steps_since
from ...model import Change, File, Hypothetical, Part, Step, StepId, StoredEntry, Switch, Version
from ...text.compare import compare
from ...text.weave import Weave, flips, weave_in
from .set_aside import ExportedWork

Origin = Callable[[str, File | None], File | None]
"""Given a path and the file that the session found there, returns the file that the series starts from."""
Route = tuple[tuple[str, int], ...]
"""Each path that a file had in the session, with the entry that first changed it or that moved it there."""
ORIGIN = Hypothetical(3)
"""The made-up step from the file that the session found to the file that the projection starts from."""
_ORIGIN_UNDONE = Hypothetical(2)
_MOVE = Hypothetical(1)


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
        self._visible, self._set_aside = cache(work.visible), work.set_aside
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for entry in entries:
            for change in entry.changes:
                self._numbers[change.path].append(entry.number)
        self._projections: dict[str, SessionProjection] = {}
        self._all: list[tuple[str, SessionProjection]] = []
        self._files: dict[str, File | None] = {}
        """Each file as the last commit left it."""
        self.routes: dict[str, Route] = {}
        """The route of the file that is, or last was, at each path."""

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
            if entries := {entry for entry, _ in projection.carried - self._set_aside(path).parts}:
                found[path] |= entries
        return found

    def _take(self, entry: StoredEntry) -> tuple[list[str], dict[str, str]]:
        """Apply an entry. Return the paths in which it is in force, and the old path of each file that it moved."""
        journal, number = self._journal, entry.number
        changes = {change.path: change for change in entry.changes}
        for path, change in changes.items():
            if path not in self._projections:
                found = journal.file(change.before)
                self._files[path], self.routes[path] = self._origin(path, found), ((path, number),)
                self._start(path, number, self._files[path], found)
        moves = {
            path: change.moved_from
            for path, change in changes.items()
            if change.moved_from and change.moved_from in changes and self._move_holds(number, change.moved_from, path)
        }
        # A file takes its projection along, so that what was kept out of it stays out under its new name.
        moving = {path: self._projections[source].file() for path, source in moves.items()}
        self.routes |= {path: (*self.routes[source], (path, number)) for path, source in moves.items()}
        for path, source in moves.items():
            self._start(path, number, moving[path], journal.file(changes[source].before))
        return [path for path in changes if self._projections[path].take(number)], moves

    def _move_holds(self, move: int, source: str, target: str) -> bool:
        """Say whether neither half of a move was rolled back. A similar new file at the old path is no rollback."""
        journal = self._journal
        remade = any(step.change.base for step in journal.steps(source, move + 1, limit=1))
        return (move, 0) not in journal.undone(target) and (remade or (move, 0) not in journal.undone(source))

    def _start(self, path: str, number: int, origin: File | None, found: File | None) -> None:
        entries = [entry for entry in self._numbers[path] if entry >= number]
        self._projections[path] = SessionProjection(self._journal, path, entries, self._visible(path), origin, found)
        self._all.append((path, self._projections[path]))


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


def own_parts(
    steps: Sequence[Step], recorded: Sequence[Step], entries: Sequence[int], work: Mapping[Part, int]
) -> dict[int, set[Part]]:
    """Map each of the session's entries to its parts among some steps, which are `recorded` made `self_contained`."""
    own: dict[int, set[Part]] = {entry: set() for entry in entries}
    known = {step.entry for step in steps}
    for part, author in work.items():  # others' later entries are left out anyway, whoever switched them
        if author in own and part[0] in known and (part[0] == author or part[0] < entries[0]):
            own[author].add(part)
    for step, was in zip(steps, recorded, strict=True):
        if step != was and isinstance(step.entry, int) and step.entry in own:
            own[step.entry] = flips(step)
    return own


class SessionProjection:
    """One file as it would be with only the session's work applied, built up entry by entry."""

    def __init__(
        self,
        journal: Journal,
        path: str,
        entries: Sequence[int],
        work: Mapping[Part, int],
        origin: File | None,
        found: File | None,
    ) -> None:
        """`found` is the file before the first of `entries`, at this path or the one that it moved from.

        `work` has the parts of the session's work on the path, each with the entry that is behind it.
        """
        self.carried: set[Part] = set()
        """The parts of other entries, or of ORIGIN, without which the session's own make no sense."""
        self._journal, self._file = journal, origin
        steps = self_contained(recorded := steps_since(journal, path, entries[0], entries[-1]))
        self._at = next(at for at, step in enumerate(steps) if step.entry == entries[0])
        first = steps[self._at].change
        self._own = own_parts(steps, recorded, entries, work)
        if first.moved_from and found:
            steps[self._at] = Step(_MOVE, compare(path, found, journal.file(first.after)))
            self._own[entries[0]] = flips(steps[self._at])
        self._names = {entries[0]: steps[self._at].entry}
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

    def take(self, entry: int) -> bool:
        """Move on to one of the entries, and say whether any of it is in force here."""
        while True:
            step = self._steps[self._at]
            self._actual ^= flips(step)
            self._at += 1
            if step.entry == self._names.get(entry, entry):
                break
        if self._own[entry] <= self._wanted and step.entry != _MOVE:
            return False
        self._wanted |= self._own[entry]
        self._outdated, self._exists = True, step.change.after is not None
        return True

    def file(self) -> File | None:
        """Return the file after the entries taken so far."""
        if self._outdated:
            wanted = set(self._wanted)
            self._file, self._outdated = self._separate(), False
            if self._file:  # what a removed file held makes no difference
                self.carried |= wanted ^ self._wanted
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


def self_contained(steps: Sequence[Step]) -> list[Step]:
    """Turn each rollback of entries that are not among the steps, as after `gc`, into an ordinary change."""
    known = {step.entry for step in steps}
    return [
        Step(entry, change if all(s.entry in known for s in change.switches) else _unswitched(change))
        for entry, change in steps
    ]


def _unswitched(change: Change) -> Change:
    return replace(change, switches=(), base=None, hunks=None if change.base else change.hunks)
