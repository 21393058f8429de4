"""Files as they were at some entry: patches between two points, and restoring."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..errors import ReadError
from ..model import File, Version
from ..operation import Operation
from ..plan import Plan, Write
from ..text.compare import compare
from . import revisions
from .log import history_path
from .net_change import net_change
from .session_work import SessionWork
from .undo import plan_of

Pair = tuple[str, File | None, File | None]
"""A path, before and after."""


def version_at(operation: Operation, path: str, number: int) -> Version | None:
    """A path just after an entry. Before the journal first saw it, it is taken to have been as first seen."""
    journal = operation.journal
    if step := journal.last_step(path, number):
        return step.change.after
    first = journal.steps(path, number, limit=1)[0]
    entry = journal.entry_of(first.entry)
    return first.change.after if entry and entry.kind == "baseline" else None


def pairs(operation: Operation, start: str | None, end: str | None, session: str | None) -> Iterator[Pair]:
    """What changed between two entries, or what one session changed. By default, the last session."""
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


def plan_restore(operation: Operation, name: str, at: str) -> Plan:
    """Give a file, or all that the journal knows of a folder, the state that it had just after an entry."""
    number = revisions.entry_number(operation, at, or_start=True)
    paths = operation.journal.paths(history_path(operation, name))
    if not paths:
        raise ReadError("not_found", f"The journal has no version of {name}.", "Look for its path in the log.")
    writes: list[Write] = []
    for path in paths:
        state = operation.tree.file_state(path)
        file = operation.journal.file(version_at(operation, path, number))
        if file and state.file:
            file = replace(file, owner=state.file.owner)
        if file != state.file:
            writes.append(Write(state, file, compare(path, state.file, file)))
    return plan_of(operation, writes)
