"""Planning the writes that give parts of the history their target states."""

from __future__ import annotations

import contextlib
import shlex
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from ..errors import BetError, DamagedStore, WriteError
from ..log.steps import steps_behind
from ..model import PRIVATE_PART, GapReason, Part, PartState, StepId, StoredEntry, StoredGap, entry_id, listing
from ..operation import Operation
from ..plan import Plan, PrivateWrite, Write
from ..results import Gap, OverwrittenLine
from ..text.compare import compare
from ..worktree.tree import FileState
from . import gaps
from .file_history import FileHistory
from .file_undo import FileOutcome, FileUndo, Site, Way
from .log import label
from .moves import Moves
from .private_undo import PrivateFile
from .revert import Conflict
from .session_work import TargetStates

_RESTLESS = 2
"""How often something outside must have rewritten a file for that to be a dev server's doing, and not a person's."""


class UndoPlanner:
    """Plans one rollback or redo. What is only uncertain, or cannot be read, becomes a gap and blocks nothing else."""

    def __init__(self, operation: Operation, entries: Sequence[StoredEntry], way: Way, *, preview: bool) -> None:
        self._operation, self._journal, self._preview = operation, operation.journal, preview
        self._way: Way = way
        self._chosen = {entry.number for entry in entries}
        self._doubtful = {entry.number for entry in entries if entry.suspects}
        self._sessions = {entry.session for entry in entries} - {None}
        self._entry = cache(self._journal.entry_of)
        made = (entry for entry in entries if entry.kind not in ("rollback", "redo"))
        self._moves = [(entry.number, *move) for entry in made for move in entry.all_moves]
        self._arrivals: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for number, source, target in self._moves:
            self._arrivals[target].append((number, source))
        self._rewrites = [(e.number, *move) for e in entries if e.kind in ("rollback", "redo") for move in e.moves]
        self._rewrites_undone: dict[str, set[StepId]] = defaultdict(set)
        self._followed = Moves(operation)
        self._start()

    def _start(self) -> None:
        self.writes: list[Write] = []
        self.private: list[PrivateWrite] = []
        self.gaps: list[Gap] = []
        self.conflicts: list[str] = []
        self.blockers: set[StepId] = set()
        self.by_hand: set[StepId] = set()
        self.overwritten: set[StepId] = set()
        self.lines: list[OverwrittenLine] = []
        self.adapted: dict[str, list[tuple[str, str]]] = {}
        """The files in which the undo was adapted, each with the renames that it carried."""
        self.moved: list[tuple[str, str]] = []
        """Each path whose history was undone at another path, with that one."""
        self.marked: list[StoredGap] = []
        self._outcomes: dict[str, tuple[FileState, FileOutcome]] = {}

    def plan(self, target_states: TargetStates) -> None:
        """Plan the writes. A move whose source cannot come back stays whole, or its content would be gone."""
        staying: list[Gap] = []
        for number, source, target in self._rewrites:
            if any(entry == number for entry, _ in target_states.get(target, ())):
                self._rewrites_undone[source].add(number)
        self._add(target_states)
        while not self.conflicts and (halves := self._half_moves()):
            target_states = dict(target_states)
            for number, source, target in halves:
                target_states[target] = {part: to for part, to in target_states[target].items() if part[0] > number}
                message = f"{target} stays, because it was moved there from {source}, which cannot come back."
                hint = f"If another {source} is there now, move that away and repeat the rollback."
                staying.append(Gap(path=target, reason="kept", message=message, hint=hint))
            self._start()
            self._add(target_states)
        self.gaps += staying

    def _half_moves(self) -> list[tuple[int, str, str]]:
        """List the moves whose target the writes take back, though not what the move did to its source."""
        writes = (*self.writes, *self.private) if self._moves else ()
        off = {(write.path, s.entry) for write in writes for s in write.change.switches if s.now != "on"}

        def comes_back(source: str, number: int) -> bool:
            journaled = self._journal.last_step(source, number)
            steps = [n for n, _ in self._journal.private_steps(source) if n <= number] + [
                journaled.entry if journaled else 0
            ]
            return (source, max(steps)) in off or any(entry == max(steps) for entry, _ in self._journal.undone(source))

        taken = (move for move in self._moves if (move[2], move[0]) in off and (move[1], move[0]) not in off)
        return [(number, source, target) for number, source, target in taken if not comes_back(source, number)]

    def _add(self, target_states: TargetStates) -> None:
        private: dict[str, PrivateFile] = {}
        states: list[FileState] = []
        sites = {path: self._destination(path, parts) for path, parts in target_states.items()}
        for path, parts in sorted(target_states.items()):
            numbers = [number for number, part in parts if part != PRIVATE_PART]
            if len(numbers) < len(parts):
                # A file that has been both journaled and private has its changes switched in their order.
                private[path] = file = PrivateFile(self._operation, path, parts, self._chosen)
                file.switch(lambda n, is_undo, others=numbers: all(n > m if is_undo else n < m for m in others))
            if numbers:
                with self._unless_unusable(path):
                    states.append(
                        private[path].as_state() if path in private else self._operation.tree.file_state(path)
                    )
        if not self._preview:
            with self._journal.write() as transaction:  # so that what is in the way has an id, and can be switched off
                transaction.record_external(states)
        self._undo_files({state.path: state for state in states}, target_states, sites)
        for state, outcome in self._outcomes.values():
            if outcome.switches or outcome.file != state.file:
                change = compare(state.path, state.file, outcome.file)
                change = replace(
                    change, switches=outcome.switches, rewrite=outcome.is_rewrite and bool(outcome.switches)
                )
                self.writes.append(Write(state, outcome.file, change))
                if state.path in private:
                    private[state.path].give(outcome.file)
        for file in private.values():
            file.switch()
            self.private += filter(None, [file.write(preview=self._preview)])
        self._drop_obstructed()

    @contextlib.contextmanager
    def _unless_unusable(self, path: str) -> Generator[None]:
        try:
            yield
        except BetError as error:
            if not (isinstance(error, DamagedStore) or error.code == "too_large"):
                raise
            self._leave(
                path,
                "not_stored" if error.code == "io" else "kept",
                f"{path} stays as it is. {error.message}",
                error.hint,
            )

    def _leave(self, path: str, reason: GapReason, message: str, hint: str) -> None:
        self.gaps.append(Gap(path=path, reason=reason, message=message, hint=hint))

    def _undo_files(
        self, states: Mapping[str, FileState], target_states: TargetStates, sites: Mapping[str, str | None]
    ) -> None:
        """Work out each file's outcome. One that has moved comes last, since it builds on another path's."""
        due: TargetStates = {
            path: {p: to for p, to in target_states[path].items() if p[1] != PRIVATE_PART} for path in states
        }
        origins = {path: self._origin(path, due) for path in due if states[path].file or sites[path]}
        for path in sorted(due, key=lambda path: (bool(sites[path]), bool(origins.get(path)))):
            with self._unless_unusable(path):
                self._undo_file(states[path], due[path], sites[path] or path, origins.get(path))

    def _newest_in_force(self, path: str, parts: Mapping[Part, PartState]) -> int:
        undone = self._journal.undone(path)
        if self._rewrites_undone[path]:
            undone = {part: state for part, state in undone.items() if state == "off"}
        due = (part[0] for part, to in parts.items() if to != "on" and part not in undone and part[1] != PRIVATE_PART)
        return max((number for number in due if isinstance(number, int)), default=0)

    def _destination(self, path: str, parts: Mapping[Part, PartState]) -> str | None:
        newest = self._newest_in_force(path, parts)
        found = newest and self._followed.destination(path, newest)
        return found if found and found != path else None

    def _origin(self, path: str, due: TargetStates) -> str | None:
        """Return the path that a file goes back to, if the undo takes back the moves that brought it here."""
        found = None
        for number, source in sorted(self._arrivals.get(path, ()))[:1]:
            while due.get(path, {}).get((number, 0)) == "off" and source in due:
                found = path = source
                if not (earlier := [move for move in self._arrivals.get(path, ()) if move[0] < number]):
                    break
                number, source = max(earlier)
        return found

    def _undo_file(self, state: FileState, parts: dict[Part, PartState], place: str, origin: str | None) -> None:
        path, outcomes = state.path, self._outcomes
        there = (
            outcomes[place][0]
            if place in outcomes
            else state
            if place == path
            else self._operation.tree.file_state(place)
        )
        history = FileHistory(self._journal, steps_behind(self._journal, path, parts), state.file)
        history.undone_elsewhere = self._rewrites_undone[path]
        site = Site(place, outcomes[place][1].file if place in outcomes else there.file)
        undo = FileUndo(history, site, self._way, self._operation.encoding, partial(self._gives_way, history))
        back = outcomes[origin][1].as_rewrite() if origin in outcomes else None
        undo.origin = back and back.file
        earlier = outcomes[place][1].as_rewrite() if place in outcomes else FileOutcome(None)
        try:
            if not earlier:
                raise Conflict({entry for entry, _ in parts}, set())
            outcome = undo.run(parts)
        except Conflict as conflict:
            self.conflicts.append(_describe(self._operation, path, place, conflict))
            self.blockers.update(conflict.blockers)
            return
        self._report(undo, outcome, path, place)
        if origin and back and back.file and outcome.is_rewrite and undo.leads_back:
            outcomes[origin] = outcomes[origin][0], replace(back, file=outcome.file)
            self.moved.append((place, origin))
            outcome = replace(outcome, file=None)
        elif origin in outcomes and any(not history.changes[entry].before for entry, _ in undo.skipped):
            del outcomes[origin]  # the move stays whole
        if place != path and outcome.is_rewrite:
            outcomes[place] = there, replace(earlier, file=outcome.file)
            self.moved.append((path, place))
        outcomes[path] = state, outcome if place == path else replace(outcome, file=state.file)

    def _report(self, undo: FileUndo, outcome: FileOutcome, path: str, place: str) -> None:
        self.by_hand |= outcome.by_hand
        self.overwritten |= outcome.overwritten
        self.lines += outcome.lines
        if outcome.is_adapted:
            self.adapted[place] = outcome.renames
        if own := sorted({number for number, _ in undo.left} - self._doubtful):
            message = f"Some of what {_ids(own)} did to {path} stays, because something else may have changed those"
            message += " lines since."
            self._leave(path, "uncertain", message, f"{gaps.by_id(own[0], path)[:-1]} --force` undoes both.")
        if own := sorted({number for number, _ in undo.skipped}):
            message = f"Some of what {_ids(own)} did to {place} stays, because later work changed the same place."
            command = f"bet rollback {' '.join(map(entry_id, own))} --file {shlex.quote(path)}"
            self._leave(place, "conflict", message, f"`{command} --force --preview` shows what undoing it would take.")
        if outcome.has_markers:
            message = f"{place} has conflict markers, where later work changed the same place."
            hint = "Edit the file to keep what you want between each <<<<<<< and >>>>>>>."
            self.marked.append(StoredGap("conflict", place, message, hint))
            self._leave(place, "conflict", message, hint)

    def _gives_way(self, history: FileHistory, own: Part, other: Part) -> bool:
        """Say whether a part that is blocked is left and named, instead of stopping the whole undo."""
        entry, blocker = self._entry(own[0]), self._entry(other[0])
        if not entry or entry.suspects:
            return len(self._chosen) > 1
        if blocker and any(suspect.session in self._sessions for suspect in blocker.suspects):
            return "git" not in blocker.flags
        if entry.kind != "shell" or history.steps[0].change.path.rpartition("/")[2] in (entry.command or ""):
            return False
        outside = {
            n for n, _ in history.steps if not (e := self._entry(n)) or (e.kind == "outside" and "git" not in e.flags)
        }
        return other[0] in outside and len(outside) >= _RESTLESS

    def _drop_obstructed(self) -> None:
        """Leave out the private files and uncertain deletions that cannot come back, since something is in the way."""
        optional = {write.path for write in self.private} - {write.path for write in self.writes}
        optional |= {w.path for w in self.writes if any(s.entry in self._doubtful for s in w.change.switches)}
        if optional:
            plan = Plan(tuple(self.writes), (), tuple(self.private))
            blocked = optional.intersection(path for path, _ in plan.obstacles(self._operation.tree))
            self.writes = [write for write in self.writes if write.path not in blocked]
            self.private = [write for write in self.private if write.path not in blocked]


def plan_of(
    operation: Operation, writes: Sequence[Write], folders: Collection[str] = (), private: Iterable[PrivateWrite] = ()
) -> Plan:
    """Make a plan that also removes the emptied folders that entries made, and refuse it if a path is in the way."""
    plan = Plan.pruning(writes, operation.journal.made_folder, folders, list(private))
    if found := plan.obstacle(operation.tree):
        raise WriteError(
            "conflict",
            f"{found[0]} cannot come back, because {found[1]} is in its way.",
            f"Move {found[1]} away first.",
        )
    return plan


def _ids(steps: Iterable[StepId]) -> str:
    return listing([entry_id(step) for step in steps], 4)


def _describe(operation: Operation, path: str, place: str, conflict: Conflict) -> str:
    wanted = _ids(conflict.wanted)
    if place != path:
        return f"{path}: it has moved to {place}, where later work changed the same place as {wanted}"
    if not conflict.blockers:
        return f"{path}: it has changed so much in form that the lines of {wanted} no longer fit"
    others = listing([label(operation, number) for number in conflict.blockers], 4)
    return f"{path}: {others} changed the same place as {wanted}"
