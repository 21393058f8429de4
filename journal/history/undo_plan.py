"""Planning the writes that give parts of the history their target states."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Generator, Iterable, Sequence
from dataclasses import replace
from functools import cache

from ..errors import BetError, DamagedStore, WriteError
from ..log.steps import steps_behind
from ..model import PRIVATE_PART, GapReason, Part, PartState, StepId, StoredEntry, entry_id, listing
from ..operation import Operation
from ..plan import Plan, PrivateWrite, Write
from ..results import Gap
from ..text.compare import compare
from ..worktree.tree import FileState
from . import gaps
from .file_history import FileHistory
from .log import label
from .private_undo import PrivateFile
from .revert import Conflict, Outcome, revert
from .session_work import TargetStates

_RESTLESS = 2
"""How often something outside must have rewritten a file for that to be a dev server's doing, and not a person's."""


class UndoPlanner:
    """Plans one rollback or redo. What is only uncertain, or cannot be read, becomes a gap and blocks nothing else."""

    def __init__(self, operation: Operation, entries: Sequence[StoredEntry], *, force: bool, preview: bool) -> None:
        self._operation, self._journal, self._force, self._preview = operation, operation.journal, force, preview
        self._chosen = {entry.number for entry in entries}
        self._doubtful = {entry.number for entry in entries if entry.suspects}
        self._sessions = {entry.session for entry in entries} - {None}
        self._entry = cache(self._journal.entry_of)
        self._moves = [(entry.number, *move) for entry in entries for move in entry.all_moves]
        self._start()

    def _start(self) -> None:
        self.writes: list[Write] = []
        self.private: list[PrivateWrite] = []
        self.gaps: list[Gap] = []
        self.conflicts: list[str] = []
        self.blockers: set[StepId] = set()
        self.by_hand: set[StepId] = set()
        self.overwritten: set[StepId] = set()

    def plan(self, target_states: TargetStates) -> None:
        """Plan the writes. A move whose source cannot come back stays whole, or its content would be gone."""
        staying: list[Gap] = []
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
        for state in states:
            parts: dict[Part, PartState] = {
                p: to for p, to in target_states[state.path].items() if p[1] != PRIVATE_PART
            }
            with self._unless_unusable(state.path):
                if (outcome := self._revert(state, parts)) and outcome.switches:
                    change = replace(compare(state.path, state.file, outcome.file), switches=outcome.switches)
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

    def _revert(self, state: FileState, parts: dict[Part, PartState]) -> Outcome | None:
        path, left = state.path, set[Part]()
        history = FileHistory(self._journal, steps_behind(self._journal, path, parts), state.file)
        while parts:
            try:
                outcome = revert(history, parts, force=self._force)
            except Conflict as conflict:
                giving_way = {
                    own for own, other in conflict.pairs if other in left or self._gives_way(history, own, other)
                }
                if not giving_way & parts.keys():
                    self.conflicts.append(_describe(self._operation, path, conflict))
                    self.blockers.update(conflict.blockers)
                    return None
                left |= giving_way
                parts = {part: to for part, to in parts.items() if part not in left}
            else:
                self.by_hand |= outcome.by_hand
                self.overwritten |= outcome.overwritten
                break
        else:
            outcome = None
        if own := sorted({number for number, _ in left} - self._doubtful):
            ids = listing([entry_id(number) for number in own], 4)
            message = (
                f"Some of what {ids} did to {path} stays, because something else may have changed those lines since."
            )
            self._leave(path, "uncertain", message, f"{gaps.by_id(own[0], path)[:-1]} --force` undoes both.")
        return outcome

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


def _describe(operation: Operation, path: str, conflict: Conflict) -> str:
    wanted = listing([entry_id(step) for step in conflict.wanted], 4)
    if not conflict.blockers:
        return f"{path}: it has changed so much in form that the lines of {wanted} no longer fit"
    others = listing([label(operation, number) for number in conflict.blockers], 4)
    return f"{path}: {others} changed the same place as {wanted}"
