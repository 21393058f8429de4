"""One file's history across the session's moves, as if the file had never had another name.

The journal keeps a history for each path. There a move is a removal and a new file, and so is its rollback. The
rollback of an edit whose file has moved switches parts at the old path, and changes lines at the new one:

    path a     e1 edit   e2 gone                e4 marks e1 moot    e5 new, whole
    path b               e2 new     e3 edit     e4 edit             e5 gone
    lineage    e1 edit   e2 -       e3 edit     e4 switches e1 off  e5 -

In a lineage each line keeps its author, and a move that was rolled back leaves no trace.
"""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from ...history.file_history import FileHistory, Unrepresentable
from ...log.journal import Journal
from ...log.steps import steps_since
from ...model import Change, Part, Step, StepId, StoredEntry, Switch, version_of
from ...text.compare import compare
from ...text.weave import flips
from .set_aside import ExportedWork

Route = tuple[tuple[str, int], ...]
"""Each path that a file had in the session, with the entry that first changed it or that moved it there."""


class Travels:
    """Where the session's moves, and anyone's rollbacks and redos of them, took each file."""

    def __init__(self, journal: Journal, work: ExportedWork, entries: Sequence[StoredEntry]) -> None:
        self.journal, self.work, self.visible = journal, work, cache(work.visible)
        self.changed = {(entry.number, change.path) for entry in entries for change in entry.changes}
        self.moves: dict[tuple[StepId, str], str] = {
            (entry.number, change.moved_from): change.path
            for entry in entries
            for change in entry.changes
            if change.moved_from and (entry.number, change.moved_from) in self.changed
        }
        """The session's moves: for an entry and the path that a file left, the path that it went to."""
        self.hops: dict[tuple[StepId, str], str] = {}
        """The same, with the rollbacks and redos."""
        self.in_force: set[tuple[StepId, str]] = set()
        """The entry and the new path of each move that is exported."""
        self.doubtful: set[str] = set()
        """The paths whose export may be wrong, because a rollback or redo could not be followed."""
        self.targets = {(entry, target) for (entry, _), target in self.moves.items()}
        for entry, source in self.moves:
            if (entry, source) not in self.hops:
                self._follow(source, _number(entry))
        self.visits = {(entry, target) for (entry, _), target in self.hops.items()} - self.in_force
        """The other arrivals of a file at a path."""

    def _follow(self, start: str, first: int) -> None:
        """Find one file's hops, and the moves that lead to where it ends."""
        path, hops = start, list[tuple[int, str, str]]()
        pending = deque(self.journal.steps(path, first))
        while pending:
            entry, change = pending.popleft()
            target = self.moves.get((entry, path))
            if not target and (entry, path) in self.targets:
                if self._holds(_number(entry), change.moved_from or path, path):
                    break  # another file took its place
            elif target := target or self._carried_to(_number(entry), change, hops):
                hops.append((_number(entry), path, target))
                self.hops[entry, path], path = target, target
                pending = deque(self.journal.steps(path, _number(entry) + 1))
        holding, chain = [hop for hop in hops if hop[:2] in self.moves and self._holds(*hop)], [(0, start)]
        for number, source, target in holding:
            chain += [(number, target)] if source == chain[-1][1] else []
        if any(name == path for _, name in chain):
            while chain[-1][1] != path:  # the rollback of one move takes the file back past the later ones
                chain.pop()
        elif self.journal.version(path):
            self.doubtful.add(path)
        self.in_force.update(chain[1:])
        dropped = {target for number, _, target in holding if (number, target) not in chain} - {path}
        self.doubtful.update(name for name in dropped if self.journal.version(name))

    def _carried_to(self, entry: int, change: Change, hops: Sequence[tuple[int, str, str]]) -> str | None:
        """Return the path to which a change took the file, if it is a rollback or redo of one of the file's hops."""

        def switches_move(change: Change) -> bool:
            numbers = {number for number, *ends in hops if change.path in ends}
            return not change.base and any(switch.entry in numbers for switch in change.switches)

        if change.after and not switches_move(change):
            return None
        names = dict.fromkeys(name for _, *ends in hops for name in ends if name != change.path)
        others = (step.change for name in names for step in self.journal.steps(name, entry, entry))
        return next((c.path for c in others if c.after and c.after != c.before and switches_move(c)), None)

    def _holds(self, move: int, source: str, target: str) -> bool:
        """Say whether neither half of a move was rolled back. A similar new file at the old path is no rollback."""
        journal = self.journal
        remade = any(
            step.change.base and any(switch.entry == move for switch in step.change.switches)
            for step in journal.steps(source, move + 1)
        )
        return (move, 0) not in journal.undone(target) and (remade or (move, 0) not in journal.undone(source))


class Lineage:
    """The steps of the file that took a route. A move in force that is not on the route counts as a removal."""

    def __init__(self, travels: Travels, route: Route) -> None:
        self._travels, self._journal, self.route = travels, travels.journal, route
        self.steps: list[Step] = []
        self.places: set[tuple[StepId, str]] = set()
        """Each entry and path whose change is part of a step."""
        self.names: dict[str, None] = {}
        """Each path that the file has had, also by a move that was undone."""
        self._redrawn: dict[StepId, tuple[int, ...]] = {}
        """The entries whose steps differ from the journal's, each with its parts here."""
        self._off: set[Part] = set()
        self._changes_of: dict[StepId, set[Part]] = {}
        """What each redrawn step does that counts as its entry's own change."""
        for entry, old, new in self._walk():
            self.names |= dict.fromkeys([old.path, new.path])
            self.steps.append(step := Step(entry, self._change(entry, old, new)))
            self.places |= {(entry, old.path), (entry, new.path)}
            self._off ^= flips(step) - {(entry, part) for part in step.change.parts}
        self.start = next((at for at, step in enumerate(self.steps) if step.entry >= route[0][1]), len(self.steps))
        self.own = self._own()
        """Each of the session's entries that changed the file, with the parts in force that it is behind."""

    def _walk(self) -> Iterator[tuple[StepId, Change, Change]]:
        """Yield each entry that changed the file, with its changes to the paths that the file had before and after."""
        travels, (path, first) = self._travels, self.route[0]
        pending, is_visited = deque(steps_since(self._journal, path, first)), False
        while pending:
            entry, change = pending.popleft()
            target = travels.hops.get((entry, path))
            if entry < first:
                yield entry, change, change
            elif is_visited:  # by another file, whose lineage has these steps
                is_visited = not target
            elif target and ((entry, target) in travels.visits or (target, entry) in self.route[1:]):
                path, pending = target, deque(self._journal.steps(target, _number(entry)))
                yield entry, change, pending.popleft().change
            elif (entry, path) in travels.visits:
                is_visited = True
            else:
                yield entry, change, change

    def _change(self, entry: StepId, old: Change, new: Change) -> Change:
        """Return what an entry did to the file, in terms of the steps so far."""
        journal, number = self._journal, _number(entry)
        if old is not new and (entry, old.path) in self._travels.moves:
            return self._redraw(entry, compare(new.path, journal.file(old.before), journal.file(new.after)))
        left = [name for name in self.names if name not in (old.path, new.path)]
        notes = [step.change for name in left for step in journal.steps(name, number, number)]
        notes = [note for note in notes if any((s.entry, note.path) in self.places for s in note.switches)]
        self.places |= {(entry, note.path) for note in notes if note.before == note.after}
        changes = [old, *([] if old is new else [new]), *notes]
        switches = [s for change in changes for s in change.switches if (s.entry, change.path) in self.places]
        is_plain = len(changes) == 1 and not any(switch.entry in self._redrawn for switch in switches)
        if is_plain and len(switches) < len(new.switches):  # a rollback of entries that are not here, as after `gc`
            return self._redraw(entry, replace(new, switches=(), base=None, hunks=None if new.base else new.hunks))
        if is_plain and not (new.rewrite and len(self.names) > 1):
            return new
        due = self._due(switches)
        if self._is_exact({switch[:2] for switch in due}, old, new):
            self._redrawn[entry] = ()
            earlier = (s for s in due if s.entry < self.route[0][1] and s.entry not in self._travels.work.numbers)
            self._changes_of[entry] = {switch[:2] for switch in earlier}
            return Change(new.path, old.before, new.after, () if old.before == new.after else None, switches=due)
        if is_plain:
            return new
        if old.before != new.after and any(switch.now == "on" for switch in due):
            self._travels.doubtful.add(self.route[-1][0])  # the lines that came back have lost their author
        return self._redraw(entry, compare(new.path, journal.file(old.before), journal.file(new.after)))

    def _redraw(self, entry: StepId, change: Change) -> Change:
        self._redrawn[entry], self._changes_of[entry] = change.parts, flips(Step(entry, change))
        return change

    def _due(self, switches: Sequence[Switch]) -> tuple[Switch, ...]:
        """Return the exact switches that some recorded ones stand for."""
        wanted = {(s.entry, part): s.now == "on" for s in switches for part in self._redrawn.get(s.entry, [s.part])}
        return tuple(
            Switch(*part, "off", "on") if is_on else Switch(*part, "on", "off")
            for part, is_on in wanted.items()
            if is_on == (part in self._off)
        )

    def _is_exact(self, flipped: set[Part], old: Change, new: Change) -> bool:
        """Say whether flipping some parts makes the very file that an entry left."""
        if not flipped:
            return old.before == new.after
        history = FileHistory(self._journal, self.steps, self._journal.file(old.before))
        with contextlib.suppress(Unrepresentable):
            return not history.conflicts(flipped) and version_of(history.file_with(flipped)) == new.after
        return False

    def _own(self) -> dict[StepId, set[Part]]:
        travels, first = self._travels, self.route[0][1]
        entries = {entry for entry, _ in self.places & travels.changed}
        own = {entry: set[Part]() for entry, _ in self.steps[self.start :] if entry in entries}
        for name in self.names:
            for part, author in travels.visible(name).items():
                is_here = author in own and (part[0], name) in self.places and part[0] not in self._redrawn
                # Others' later entries are left out anyway, whoever switched them.
                if is_here and (part[0] < first or (part[0] == author and part not in self._off)):
                    own[author].add(part)
        flipped = set[Part]()
        for step in self.steps[self.start :]:
            flipped ^= flips(step)
        undone_moves = {entry for entry, _ in self.places & travels.visits & travels.targets}
        for entry in own.keys() & self._changes_of.keys() - undone_moves:
            own[entry] = self._changes_of[entry] & flipped
        return own


def _number(entry: StepId) -> int:
    assert isinstance(entry, int), "the journal has no made-up steps"
    return entry
