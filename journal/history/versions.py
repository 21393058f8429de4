"""Files as they were at some entry: patches between two points, and restoring."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..context import Context
from ..errors import ReadError
from ..lineage import steps_since
from ..model import File, Force, Part, Version
from ..plan import Plan, Write
from ..store.index import Query
from ..text.compare import compare
from . import points
from .log import history_path
from .settle import Blocked, settle
from .timeline import Timeline
from .undo import plan_of

Pair = tuple[str, File | None, File | None]
"""A path, before and after."""


def version_at(context: Context, path: str, number: int) -> Version | None:
    """A path just after an entry. Before the journal first saw it, it is taken to have been as first seen."""
    index = context.store.index
    if step := index.last_step(path, number):
        return step.change.after
    first = index.steps(path, number, limit=1)[0]
    return first.change.after if index.record(first.entry, changes=False).kind == "baseline" else None


def pairs(context: Context, start: str | None, end: str | None, session: str | None) -> Iterator[Pair]:
    """What changed between two entries, or what one session changed. By default, the last session."""
    index, file = context.store.index, context.store.file
    first = 0 if start is None else points.entry_number(context, start, or_start=True)
    last = index.head() if end is None else points.entry_number(context, end, or_start=True)
    if start is not None and session is None:
        for path in index.paths("", min(first, last) + 1, max(first, last)):
            yield path, file(version_at(context, path, first)), file(version_at(context, path, last))
    elif session is not None or points.last_session(context):
        name = points.session_id(context, session or "last")
        query = Query(session=name, after=first, before=last + 1, without_flag="git")
        numbers: dict[str, list[int]] = {}
        for number in reversed(index.find(query)):
            for change in index.record(number).changes:
                numbers.setdefault(change.path, []).append(number)
        for path in sorted(numbers):
            yield _net(context, path, numbers[path], last)


def _net(context: Context, path: str, numbers: list[int], last: int) -> Pair:
    """The file as these entries left it, and as it would have been then without them."""
    store, chosen = context.store, set(numbers)
    later = store.index.steps(path, numbers[-1], last)
    end = max(entry for entry, change in later if entry in chosen or any(s.entry in chosen for s in change.switches))
    steps = steps_since(store, path, numbers[0], end)
    timeline = Timeline(store, steps, store.file(steps[-1].change.after))
    wishes: dict[Part, Force] = {(n, part): "off" for n, change in steps if n in chosen for part in change.parts}
    for step in reversed(steps):
        if step.entry in chosen:
            wishes |= {(s.entry, s.part): s.was for s in step.change.switches if s.entry not in chosen}
    try:
        before = settle(timeline, wishes, force=True).file
    except Blocked:
        before = store.file(timeline.changes[numbers[0]].before)
    return path, before, timeline.current


def plan_restore(context: Context, name: str, at: str) -> Plan:
    """Give a file, or all that the journal knows of a folder, the state that it had just after an entry."""
    number = points.entry_number(context, at, or_start=True)
    paths = context.store.index.paths(history_path(context, name))
    if not paths:
        raise ReadError("not_found", f"The journal has no version of {name}.", "Look for its path in the log.")
    writes: list[Write] = []
    for path in paths:
        snapshot = context.tree.snapshot(path)
        file = context.store.file(version_at(context, path, number))
        if file and snapshot.file:
            file = replace(file, owner=snapshot.file.owner)
        if file != snapshot.file:
            writes.append(Write(snapshot, file, compare(path, snapshot.file, file)))
    return plan_of(context, writes)
