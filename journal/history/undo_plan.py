"""Planning the writes that give parts of the history their target states."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from ..errors import WriteError
from ..model import PRIVATE_PART, StoredEntry
from ..operation import Operation
from ..plan import Plan, PrivateWrite, Write
from ..results import Gap
from ..worktree.tree import FileState
from .file_undo import Way
from .journaled_undo import JournaledFiles
from .private_undo import PrivateFile
from .session_work import TargetStates


class UndoPlanner:
    """Plans one rollback or redo. What is only uncertain, or cannot be read, becomes a gap and blocks nothing else."""

    def __init__(self, operation: Operation, entries: Sequence[StoredEntry], way: Way, *, preview: bool) -> None:
        self._operation, self._journal, self._preview = operation, operation.journal, preview
        self._new_files = partial(JournaledFiles, operation, entries, way)
        self._chosen = {entry.number for entry in entries}
        self._doubtful = {entry.number for entry in entries if entry.suspects}
        made = (entry for entry in entries if entry.kind not in ("rollback", "redo"))
        self._moves = [(entry.number, *move) for entry in made for move in entry.all_moves]
        self.files = self._new_files()
        self.writes: list[Write] = []
        self.private: list[PrivateWrite] = []

    def plan(self, target_states: TargetStates) -> None:
        """Plan the writes. A move whose source cannot come back stays whole, or its content would be gone."""
        self._add(target_states)
        if staying := [gap for gap in map(self._operation.objection, self.writes) if gap]:
            left = {gap.path for gap in staying}
            left.update(source for source, target in self.files.moved if target in left)
            self.files, self.private = self._new_files(), []
            self._add(target_states := {path: parts for path, parts in target_states.items() if path not in left})
        while not self.files.conflicts and (halves := self._half_moves()):
            target_states = dict(target_states)
            for number, source, target in halves:
                target_states[target] = {part: to for part, to in target_states[target].items() if part[0] > number}
                message = f"{target} stays, because it was moved there from {source}, which cannot come back."
                hint = f"If another {source} is there now, move that away and repeat the rollback."
                staying.append(Gap(path=target, reason="kept", message=message, hint=hint))
            self.files, self.private = self._new_files(), []
            self._add(target_states)
        self.files.gaps += staying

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
        self.files.locate(target_states)
        for path, parts in sorted(target_states.items()):
            numbers = [number for number, part in parts if part != PRIVATE_PART]
            if len(numbers) < len(parts):
                # A file that has been both journaled and private has its changes switched in their order.
                private[path] = file = PrivateFile(self._operation, path, parts, self._chosen)
                file.switch(lambda n, is_undo, others=numbers: all(n > m if is_undo else n < m for m in others))
            if numbers:
                with self.files.unless_unusable(path):
                    states.append(
                        private[path].as_state() if path in private else self._operation.tree.file_state(path)
                    )
        if not (self._preview or self._operation.is_fetched):
            with self._journal.write() as transaction:  # so that what is in the way has an id, and can be switched off
                transaction.record_external(states)
        self.writes = self.files.writes(states)
        for write in (write for write in self.writes if write.path in private):
            private[write.path].give(write.after)
        for file in private.values():
            file.switch()
            self.private += filter(None, [file.write(preview=self._preview)])
        self._drop_obstructed()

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
