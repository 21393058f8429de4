"""Files as they were at an entry, and what changed between two entries."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import File, Version
from ..operation import Operation
from . import revisions
from .net_change import net_change
from .session_work import SessionWork

Pair = tuple[str, File | None, File | None]
"""A path, before and after."""


def version_at(operation: Operation, path: str, number: int) -> Version | None:
    """Return a path's version just after an entry. A baseline also stands for the time before it."""
    journal = operation.journal
    if step := journal.last_step(path, number):
        return step.change.after
    first = journal.steps(path, number, limit=1)[0]
    entry = journal.entry_of(first.entry)
    return first.change.after if entry and entry.kind == "baseline" else None


def pairs(operation: Operation, start: str | None, end: str | None, session: str | None) -> Iterator[Pair]:
    """Yield each file that changed between two entries, or that one session changed, by default the last session."""
    journal, file = operation.journal, operation.journal.file
    first = 0 if start is None else revisions.entry_number(operation, start, or_start=True)
    last = journal.head() if end is None else revisions.entry_number(operation, end, or_start=True)
    if start is not None and session is None:
        for path in journal.paths("", min(first, last) + 1, max(first, last)):
            yield path, file(version_at(operation, path, first)), file(version_at(operation, path, last))
    elif session is not None or revisions.last_session(operation):
        name = revisions.session_id(operation, session or "last")
        work = SessionWork(journal, name, first, None if end is None else last)
        for path in sorted(work.targets):
            net = net_change(journal, work, path)
            yield path, net.before, net.after
