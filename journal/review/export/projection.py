"""One file as a session alone would have left it.

A strand starts from a file of the caller's choice, such as the last committed version, and takes the
session's parts one entry at a time. Everything else in the path's history stays switched off, unless one
of those parts was built on it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from ...history.file_history import FileHistory, Unrepresentable
from ...log.steps import flips, steps_since, weave_in
from ...model import Change, File, Part, PartState, Step, Switch, Version
from ...store.store import Store
from ...text.compare import compare
from ...text.weave import Weave

# Steps that are not in the journal. The weave uses -1 and -2.
ORIGIN = -10
"""From the file that the session found to the one that the strand starts from."""
_ORIGIN_UNDONE = -11
_MOVE = -12


class _FileHistory(FileHistory):
    """One that may hold a file that the store does not."""

    origin: File | None = None

    def _file(self, version: Version | None) -> File | None:
        return self.origin if self.origin and version == self.origin.version else super()._file(version)


class SessionProjection:
    def __init__(
        self, store: Store, path: str, entries: Sequence[int], origin: File | None, found: File | None
    ) -> None:
        """`found` is the file before the first of `entries`, at this path or the one that it moved from."""
        self.carried: set[int] = set()
        """Other entries, or ORIGIN, without parts of which the session's own make no sense."""
        self._store, self._file = store, origin
        steps = _complete(steps_since(store, path, entries[0], entries[-1]))
        self._at = next(at for at, step in enumerate(steps) if step.entry == entries[0])
        first = steps[self._at].change
        self._own = _own_parts(steps[self._at :], set(entries), store.index.undone(path))
        if first.moved_from and found:
            steps[self._at] = Step(_MOVE, compare(path, found, store.file(first.after)))
            self._own[entries[0]] = flips(steps[self._at])
        self._names = {entries[0]: steps[self._at].entry}
        self._wanted: set[Part] = set()
        """The parts in which the strand differs from the file as the session found it."""
        self._actual: set[Part] = set()
        """Those in which the real file did, at the same point."""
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
        """The file after the entries taken so far."""
        if self._outdated:
            wanted = set(self._wanted)
            self._file, self._outdated = self._separate(), False
            if self._file:  # what a removed file held makes no difference
                self.carried |= {entry for entry, _ in wanted ^ self._wanted}
        return self._file

    def _separate(self) -> File | None:
        real = self._store.file(self._steps[self._at - 1].change.after)
        if self._wanted == self._actual:
            return real
        history = _FileHistory(self._store, self._steps[: self._at], real)
        history.origin, history.weave = self._origin, weave_in(self._weave, self._steps[self._woven : self._at])
        self._woven = self._at
        forced: set[Part] = set()
        try:
            while self._wanted != self._actual:
                flipped = self._actual ^ self._wanted
                needed = {earlier for earlier, _ in history.clashes(flipped)}
                if not needed:
                    file = history.file_with(flipped)
                    if file is None and self._exists:  # a move or a new mode, of a file that others made
                        raise Unrepresentable
                    return file
                if needed & forced:
                    raise Unrepresentable
                forced |= needed
                self._wanted ^= needed
        except Unrepresentable:
            self._wanted = set(self._actual)
        return real


def _complete(steps: Sequence[Step]) -> list[Step]:
    """A rollback of entries that `gc` has dropped counts as an ordinary change."""
    known = {step.entry for step in steps}
    return [
        Step(entry, change if all(s.entry in known for s in change.switches) else _unswitched(change))
        for entry, change in steps
    ]


def _unswitched(change: Change) -> Change:
    return replace(change, switches=(), base=None, hunks=None if change.base else change.hunks)


def _own_parts(steps: Sequence[Step], entries: Set[int], undone: Mapping[Part, PartState]) -> dict[int, set[Part]]:
    """For each entry, its parts that are in force, and the older ones that it switched and that have stayed so."""
    own: dict[int, set[Part]] = {}
    was_off: dict[Part, bool] = {}
    for entry, change in steps:
        lasting = {(entry, part) for part in change.parts} - undone.keys()
        for switch in (switch for switch in change.switches if switch.entry < steps[0].entry):
            part = switch.entry, switch.part
            if was_off.setdefault(part, switch.was == "off") != (switch.now == "off") == (undone.get(part) == "off"):
                lasting.add(part)
        if entry in entries:
            own[entry] = lasting
    return own
