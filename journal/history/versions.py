"""Files as they were at some entry: patches between two points, and restoring."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..context import Operation
from ..errors import ReadError
from ..log.index import Query
from ..log.steps import steps_since
from ..model import File, Part, PartState, Version
from ..plan import Plan, Write
from ..text.compare import compare
from . import revisions
from .file_history import FileHistory
from .log import history_path
from .revert import Conflict, revert
from .undo import plan_of

Pair = tuple[str, File | None, File | None]
"""A path, before and after."""


def version_at(operation: Operation, path: str, number: int) -> Version | None:
    """A path just after an entry. Before the journal first saw it, it is taken to have been as first seen."""
    index = operation.store.index
    if step := index.last_step(path, number):
        return step.change.after
    first = index.steps(path, number, limit=1)[0]
    return first.change.after if index.record(first.entry, changes=False).kind == "baseline" else None


def pairs(operation: Operation, start: str | None, end: str | None, session: str | None) -> Iterator[Pair]:
    """What changed between two entries, or what one session changed. By default, the last session."""
    index, file = operation.store.index, operation.store.file
    first = 0 if start is None else revisions.entry_number(operation, start, or_start=True)
    last = index.head() if end is None else revisions.entry_number(operation, end, or_start=True)
    if start is not None and session is None:
        for path in index.paths("", min(first, last) + 1, max(first, last)):
            yield path, file(version_at(operation, path, first)), file(version_at(operation, path, last))
    elif session is not None or revisions.last_session(operation):
        name = revisions.session_id(operation, session or "last")
        query = Query(session=name, after=first, before=last + 1, without_flag="git")
        numbers: dict[str, list[int]] = {}
        for number in reversed(index.find(query)):
            for change in index.record(number).changes:
                numbers.setdefault(change.path, []).append(number)
        for path in sorted(numbers):
            yield _net(operation, path, numbers[path], last)


def _net(operation: Operation, path: str, numbers: list[int], last: int) -> Pair:
    """The file as these entries left it, and as it would have been then without them."""
    store, chosen = operation.store, set(numbers)
    later = store.index.steps(path, numbers[-1], last)
    end = max(entry for entry, change in later if entry in chosen or any(s.entry in chosen for s in change.switches))
    steps = steps_since(store, path, numbers[0], end)
    history = FileHistory(store, steps, store.file(steps[-1].change.after))
    target_states: dict[Part, PartState] = {
        (n, part): "off" for n, change in steps if n in chosen for part in change.parts
    }
    for step in reversed(steps):
        if step.entry in chosen:
            target_states |= {(s.entry, s.part): s.was for s in step.change.switches if s.entry not in chosen}
    try:
        before = revert(history, target_states, force=True).file
    except Conflict:
        before = store.file(history.changes[numbers[0]].before)
    return path, before, history.current


def plan_restore(operation: Operation, name: str, at: str) -> Plan:
    """Give a file, or all that the journal knows of a folder, the state that it had just after an entry."""
    number = revisions.entry_number(operation, at, or_start=True)
    paths = operation.store.index.paths(history_path(operation, name))
    if not paths:
        raise ReadError("not_found", f"The journal has no version of {name}.", "Look for its path in the log.")
    writes: list[Write] = []
    for path in paths:
        state = operation.tree.file_state(path)
        file = operation.store.file(version_at(operation, path, number))
        if file and state.file:
            file = replace(file, owner=state.file.owner)
        if file != state.file:
            writes.append(Write(state, file, compare(path, state.file, file)))
    return plan_of(operation, writes)
