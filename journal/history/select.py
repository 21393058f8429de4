"""Which entries a rollback or redo means, and so which parts are to be off or on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..errors import InvalidError
from ..log.reader import Query
from ..model import Kind, StoredEntry, entry_id
from ..operation import Operation
from . import revisions
from .session_work import TargetStates, targets_to_undo

STEP_KINDS: tuple[Kind, ...] = ("edit", "native", "shell", "restore", "interrupted")
"""What a rollback undoes without being given its id."""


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
    journal = operation.journal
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
        session=None if selection.session is None else revisions.session_id(operation, selection.session),
        paths=selection.paths,
        after=selection.floor
        if selection.to is None
        else revisions.entry_number(operation, selection.to, or_start=True),
        since=None if selection.since is None else revisions.moment(selection.since),
        work=True,
    )
    if selection.ids:
        entries = [
            _by_id(operation, number)
            for number in sorted({revisions.entry_number(operation, i) for i in selection.ids})
        ]
    elif selection.step is None and (ranged or selection.session is not None):
        entries = journal.entries(query)
    else:
        entries = _steps(operation, replace(query, kinds=STEP_KINDS, in_force=True), selection.step or 1)
    return entries, targets_to_undo(operation.journal, entries, selection.paths)


def _by_id(operation: Operation, number: int) -> StoredEntry:
    entry = operation.journal.entry(number)
    if entry.kind == "baseline":
        raise InvalidError(
            "invalid",
            f"{entry_id(number)} is a baseline: it records files as bet first found them, and changed nothing.",
            "Choose another entry from the log.",
        )
    if entry.kind == "snapshot":
        raise InvalidError(
            "invalid",
            f"{entry_id(number)} is a snapshot: it marks a point, and changed nothing.",
            f"To go back to that point, use `bet rollback --to {entry_id(number)}`.",
        )
    return entry


def _steps(operation: Operation, query: Query, count: int) -> list[StoredEntry]:
    entries: list[StoredEntry] = []
    for number in operation.journal.find(query, None if query.paths else count):
        entry = operation.journal.entry(number)
        target_states = targets_to_undo(operation.journal, [entry], query.paths) if query.paths else {}
        if not query.paths or any(
            parts.keys() - operation.journal.undone(path) for path, parts in target_states.items()
        ):
            entries.append(entry)
        if len(entries) == count:
            break
    return entries[::-1]


def newest_to_redo(operation: Operation, session: str | None = None) -> tuple[StoredEntry, TargetStates] | None:
    """The newest rollback that has not been redone, and still has an effect."""
    journal = operation.journal
    for number in journal.find(Query(kinds=("rollback",), session=session, not_reversed=True)):
        entry = journal.entry(number)
        if target_states := targets_to_undo(operation.journal, [entry]):
            return entry, target_states
    return None
