"""Choosing the entries that a rollback or redo is aimed at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from ..errors import invalid
from ..log.journal import Journal
from ..log.reader import Query
from ..model import Kind, StoredEntry, entry_id
from ..operation import Operation
from . import revisions
from .session_work import TargetStates, targets_to_undo

STEP_KINDS: tuple[Kind, ...] = ("edit", "native", "shell", "restore", "interrupted")
"""The kinds of entry that a rollback counts as steps."""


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

    @property
    def by_steps(self) -> bool:
        """Whether, if there are no ids, this counts back from the newest entry instead of taking a whole range."""
        return bool(self.step or not (self.session or self.to or self.since))


def to_query(operation: Operation, selection: Selection) -> Query:
    """Check a selection, and look up the session, the entry and the time that it names."""
    ids, step, session, to, since = selection.ids, selection.step, selection.session, selection.to, selection.since
    if sum(way is not None for way in (ids or None, step, to, since)) > 1 or (ids and session is not None):
        hint = "Give ids alone, or at most one of step, to and since."
        raise invalid("That names what to undo in two ways.", hint)
    if step is not None and step < 1:
        raise invalid(f"step must be 1 or more, not {step}.", "Give the number of entries to undo.")
    return Query(
        session=None if session is None else revisions.session_id(operation, session),
        paths=selection.paths,
        after=selection.floor if to is None else revisions.entry_number(operation, to, or_start=True),
        since=None if since is None else revisions.moment(since),
        work=True,
    )


def select(operation: Operation, selection: Selection, query: Query) -> list[StoredEntry]:
    """Return the entries that a selection means, oldest first. `query` is from `to_query`."""
    if selection.ids:
        numbers = {revisions.entry_number(operation, name) for name in selection.ids}
        return [_by_id(operation, number) for number in sorted(numbers)]
    if not selection.by_steps:
        return operation.journal.entries(query)
    return _steps(operation.journal, query._replace(kinds=STEP_KINDS, in_force=True), selection.step or 1)


def _by_id(operation: Operation, number: int) -> StoredEntry:
    entry = operation.journal.entry(number)
    if entry.kind == "baseline":
        raise invalid(
            f"{entry_id(number)} is a baseline: it records files as bet first found them, and changed nothing.",
            "Choose another entry from the log.",
        )
    if entry.kind == "snapshot":
        raise invalid(
            f"{entry_id(number)} is a snapshot: it marks a point, and changed nothing.",
            f"To go back to that point, use `bet rollback --to {entry_id(number)}`.",
        )
    return entry


def _steps(journal: Journal, query: Query, count: int) -> list[StoredEntry]:
    """Return the newest `count` entries that still have something in force in the query's paths."""
    if not query.paths:
        return journal.entries(query, count)

    def is_in_force(entry: StoredEntry) -> bool:
        targets = targets_to_undo(journal, [entry], query.paths)
        return any(parts.keys() - journal.undone(path) for path, parts in targets.items())

    numbers = journal.find(query)
    return list(islice(filter(is_in_force, map(journal.entry, numbers)), min(count, len(numbers))))[::-1]


def newest_to_redo(operation: Operation, session: str | None = None) -> tuple[StoredEntry, TargetStates] | None:
    """Find the newest rollback that has not been redone and still has an effect, and the states that redo it."""
    journal = operation.journal
    for number in journal.find(Query(kinds=("rollback",), session=session, not_reversed=True)):
        entry = journal.entry(number)
        if target_states := targets_to_undo(journal, [entry]):
            return entry, target_states
    return None
