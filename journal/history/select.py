"""Which entries a rollback or redo means, and so which parts are to be off or on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..context import Operation
from ..errors import InvalidError
from ..log.index import Query
from ..model import Kind, Part, PartState, StoredEntry, entry_id
from ..worktree.paths import is_under
from . import revisions

STEP_KINDS: tuple[Kind, ...] = ("edit", "native", "shell", "restore", "interrupted")
"""What a rollback undoes without being given its id."""

TargetStates = dict[str, dict[Part, PartState]]
"""For each path, the parts to switch, and to what."""


@dataclass(frozen=True)
class Selection:
    ids: Sequence[str] = ()
    step: int | None = None
    session: str | None = None
    to: str | None = None
    since: str | datetime | None = None
    paths: Sequence[str] = ()
    floor: int = 0
    """Steps stop at this entry."""


def select(operation: Operation, selection: Selection) -> tuple[list[StoredEntry], TargetStates]:
    """The entries meant, oldest first, and what undoing them takes."""
    index = operation.store.index
    ranged = selection.to is not None or selection.since is not None
    if sum(
        (
            bool(selection.ids),
            selection.step is not None,
            selection.to is not None,
            selection.since is not None,
        )
    ) > 1 or (selection.ids and selection.session is not None):
        raise InvalidError(
            "invalid", "That names what to undo in two ways.", "Give ids alone, or at most one of step, to and since."
        )
    if selection.step is not None and selection.step < 1:
        raise InvalidError(
            "invalid", f"step must be 1 or more, not {selection.step}.", "Give the number of entries to undo."
        )
    query = Query(
        kinds=(*STEP_KINDS, "rollback", "redo"),
        session=None if selection.session is None else revisions.session_id(operation, selection.session),
        paths=selection.paths,
        after=selection.floor
        if selection.to is None
        else revisions.entry_number(operation, selection.to, or_start=True),
        since=None if selection.since is None else revisions.moment(selection.since),
        without_flag="git",
    )
    if selection.ids:
        records = [
            _by_id(operation, number)
            for number in sorted({revisions.entry_number(operation, i) for i in selection.ids})
        ]
    elif selection.step is None and (ranged or selection.session is not None):
        records = [index.record(number) for number in reversed(index.find(query))]
    else:
        records = _steps(operation, replace(query, kinds=STEP_KINDS, in_force=True), selection.step or 1)
    return records, targets_to_undo(operation, records, selection.paths)


def _by_id(operation: Operation, number: int) -> StoredEntry:
    record = operation.store.index.record(number)
    if record.kind == "baseline":
        raise InvalidError(
            "invalid",
            f"{entry_id(number)} is a baseline: it records files as bet first found them, and changed nothing.",
            "Choose another entry from the log.",
        )
    if record.kind == "snapshot":
        raise InvalidError(
            "invalid",
            f"{entry_id(number)} is a snapshot: it marks a point, and changed nothing.",
            f"To go back to that point, use `bet rollback --to {entry_id(number)}`.",
        )
    return record


def _steps(operation: Operation, query: Query, count: int) -> list[StoredEntry]:
    records: list[StoredEntry] = []
    for number in operation.store.index.find(query, None if query.paths else count):
        record = operation.store.index.record(number)
        target_states = targets_to_undo(operation, [record], query.paths) if query.paths else {}
        if not query.paths or any(
            parts.keys() - operation.store.index.undone(path) for path, parts in target_states.items()
        ):
            records.append(record)
        if len(records) == count:
            break
    return records[::-1]


def targets_to_undo(operation: Operation, records: Sequence[StoredEntry], paths: Sequence[str] = ()) -> TargetStates:
    """The entries' own parts go off. What they switched in other entries goes back to how it was."""
    chosen = {record.number for record in records}
    target_states: TargetStates = defaultdict(dict)
    for record in reversed(records):
        wanted = {c.path for c in record.changes if not paths or any(is_under(c.path, path) for path in paths)}
        for change in record.changes:  # the two halves of a move go together
            if change.moved_from and wanted & {change.path, change.moved_from}:
                wanted |= {change.path, change.moved_from}
        for change in (change for change in record.changes if change.path in wanted):
            for part in change.parts:
                target_states[change.path][record.number, part] = "off"
            target_states[change.path] |= {(s.entry, s.part): s.was for s in change.switches if s.entry not in chosen}
    due: TargetStates = {}
    for path, parts in target_states.items():
        undone = operation.store.index.undone(path)
        unmet: dict[Part, PartState] = {part: force for part, force in parts.items() if force != undone.get(part, "on")}
        if unmet:
            due[path] = unmet
    return due


def newest_to_redo(operation: Operation, session: str | None = None) -> tuple[StoredEntry, TargetStates] | None:
    """The newest rollback that has not been redone, and still has an effect."""
    index = operation.store.index
    for number in index.find(Query(kinds=("rollback",), session=session, not_reversed=True)):
        record = index.record(number)
        if target_states := targets_to_undo(operation, [record]):
            return record, target_states
    return None
