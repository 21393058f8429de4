"""Entries, sessions and status, as people and agents see them."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Literal, get_args

from ..errors import BetError, invalid
from ..log.reader import Query
from ..log.tables import CallRow
from ..model import Change, Kind, PrivateChange, StepId, StoredEntry, entry_id, has_id, version_of
from ..operation import Operation
from ..results import Entry, FileChange, LogResult, Session, ShellCall, Status
from ..text.compare import describe, join_within
from ..worktree.paths import is_under
from . import gaps, revisions, shell_calls
from .select import newest_to_redo, steps
from .session_work import Stretch, query_for

_SHOWN: tuple[Kind, ...] = tuple(kind for kind in get_args(Kind) if kind != "baseline")


def label(operation: Operation, number: StepId) -> str:
    """Name a step by its entry's id and by who is behind it."""
    if not has_id(number):
        return "someone outside bet"
    if number <= operation.journal.pruned:
        return f"{entry_id(number)} (pruned)"
    entry = operation.journal.entry(number, changes=False)
    if entry.session is None:
        return f"{entry_id(number)} (made outside bet)"
    return f"{entry_id(number)} ({entry.tool or entry.kind}, session {entry.session})"


def _visible(changes: Sequence[Change]) -> list[Change]:
    """Return the changes to show: one for a move, and none for a switch that left the bytes alone."""
    moved = {change.moved_from for change in changes}
    return [change for change in changes if change.before != change.after and change.path not in moved]


def change_kind(change: Change | PrivateChange) -> Literal["created", "modified", "deleted", "moved"]:
    if isinstance(change, Change) and change.moved_from:
        return "moved"
    if not change.after:
        return "deleted"
    return "modified" if change.before else "created"


def file_changes(changes: Sequence[Change], private: Sequence[PrivateChange] = ()) -> tuple[FileChange, ...]:
    shown = {
        c.path: FileChange(
            path=c.path, change=change_kind(c), added=c.added, removed=c.removed, moved_from=c.moved_from
        )
        for c in _visible(changes)
    }
    for change in (c for c in private if c.before != c.after or (c.after and not c.after.digest)):
        shown[change.path] = FileChange(path=change.path, change=change_kind(change), added=0, removed=0, private=True)
    return tuple(shown.values())


def show(operation: Operation, entry: StoredEntry, *, diff: bool = False, path: str = "") -> Entry:
    undone, parts = operation.journal.count_undone(entry.number)
    rest = f"Ask for one `file` of it, or see `bet show {entry_id(entry.number)}`."
    found = tuple(filter(None, map(gaps.shown, entry.gaps)))
    is_whole = not found and all(change.undoable or change.switches for change in entry.private)
    return Entry(
        id=entry_id(entry.number),
        time=entry.time,
        kind=entry.kind,
        tool=entry.tool,
        session=entry.session,
        agent=entry.agent,
        model=entry.model,
        message=entry.message or entry.description,
        undone=0 < undone == parts and is_whole,
        partly_undone=undone > 0 and (undone < parts or not is_whole),
        files=file_changes(entry.changes, entry.private),
        suspects=tuple(dict.fromkeys(suspect.session for suspect in entry.suspects)),
        gaps=found,
        targets=tuple(map(entry_id, entry.related)),
        declaration=next(iter(entry.declarations), None),
        declarations=entry.declarations,
        flags=entry.flags,
        trx=entry.trx,
        command=entry.command,
        turn=entry.turn,
        prompt=entry.prompt,
        diff=join_within(_diff(operation, entry, path), operation.caller.reply_limit, rest) if diff else None,
    )


def _diff(operation: Operation, entry: StoredEntry, path: str) -> Iterator[str]:
    by_path = {change.path: change for change in entry.changes}
    for change in _visible(entry.changes):
        if is_under(change.path, path) or is_under(change.moved_from or change.path, path):
            before = by_path.get(change.moved_from or change.path, change).before
            files = operation.journal.file(before), operation.journal.file(change.after)
            yield from describe(change, *files, preferred=operation.encoding)


def log(
    operation: Operation,
    *,
    id: str | None = None,
    file: str | None = None,
    session: str | None = None,
    turn: int | str | None = None,
    grep: str | None = None,
    within: str | None = None,
    since: str | datetime | None = None,
    before: str | None = None,
    limit: int | None = None,
    all: bool = False,
    diff: bool = False,
    tool: str | None = None,
    declared: Sequence[tuple[str, str]] = (),
    commands: bool = False,
) -> LogResult:
    """List entries, newest first. `within` is a range of them. So may `id` be, which also asks for their diffs.

    With `commands`, the shell calls are listed too, and `limit` counts both.
    """
    path = "" if file is None else history_path(operation, file)
    if id is not None and ".." in id:
        within, diff = id, True
    elif id is not None:
        entry = operation.journal.entry(revisions.entry_number(operation, id))
        return LogResult(entries=(show(operation, entry, diff=True, path=path),))
    if limit is not None and limit < 0:
        raise invalid(f"limit cannot be {limit}.", "Give the number of entries to show.")
    whose = None if session is None and turn is None else revisions.stretch(operation, session, turn, calls=commands)
    query = (Query() if whose is None else query_for(operation.journal, whose))._replace(
        kinds=() if all else _SHOWN,
        paths=[path],
        tool=tool,
        declared=declared,
        before=None if before is None else revisions.entry_number(operation, before),
        since=None if since is None else revisions.moment(since),
        uncertain=whose is not None,
    )
    if within is not None:
        ends = revisions.entry_range(operation, within)
        query = query._replace(after=ends.start - 1, before=min(ends.stop, query.before or ends.stop))
    numbers = operation.journal.find(query, None if grep else limit)
    if grep:
        matching = (n for n in numbers if _mentions(operation.journal.entry(n, changes=False), grep))
        numbers = islice(matching, limit and min(limit, len(numbers)))
    entries = tuple(show(operation, entry, diff=diff, path=path) for entry in map(operation.journal.entry, numbers))
    if not commands:
        return LogResult(entries=entries)
    from .masking import Masker

    calls = islice(_matching_calls(operation, whose, query, grep), limit and min(limit, sys.maxsize))
    masked = map(Masker(operation, operation.usable_settings, traced=False).result, shell_calls.show(operation, calls))
    both = shell_calls.in_order(entries, masked)[:limit]
    return LogResult(
        entries=tuple(item for item in both if isinstance(item, Entry)),
        commands=tuple(item for item in both if isinstance(item, ShellCall)),
    )


def _matching_calls(operation: Operation, whose: Stretch | None, query: Query, grep: str | None) -> Iterator[CallRow]:
    """Yield the calls that a log's filters let through, newest first.

    Only an entry has files, a tool or a declaration, so a filter on those leaves the calls that made a matching entry.
    """
    made = set(operation.journal.find(query)) if any(query.paths) or query.tool or query.declared else None
    for row in reversed(shell_calls.rows(operation, whose)):
        is_within = (not query.after or query.after < row.after) and row.after < (query.before or math.inf)
        is_recent = query.since is None or row.time >= query.since.timestamp()
        if is_within and is_recent and (made is None or not made.isdisjoint(row.entries)):
            yield from [row] * (not grep or _holds([row.command, row.description, *row.failures], grep))


def _mentions(entry: StoredEntry, text: str) -> bool:
    """Say whether an entry's message, prompt, command or rationale holds a text, in any case."""
    said = [entry.message, entry.prompt, entry.command, entry.description]
    said += (item.rationale for item in entry.declarations)
    said += (words for suspect in entry.suspects for words in (suspect.prompt, suspect.command))
    return _holds(said, text)


def _holds(said: Iterable[str | None], text: str) -> bool:
    return any(text.casefold() in words.casefold() for words in said if words)


def history_path(operation: Operation, name: str) -> str:
    """Resolve a name for looking up history. A symlink is followed unless the journal knows the link itself."""
    folder, last = os.path.split(name.rstrip("/"))
    if last == ".git":  # no edit may name one, but its removal is in the history
        return f"{operation.resolve(folder or '.')}/.git".removeprefix("/")
    path = operation.resolve(name, follow=False)
    journal = operation.journal
    return (
        path if not path or journal.last_step(path) or journal.private_steps(path, limit=1) else operation.resolve(name)
    )


def is_known(operation: Operation, name: str) -> bool:
    """Say whether a name is that of a file or folder, on disk or in the journal."""
    try:
        path = history_path(operation, name)
        return bool(name) and (operation.tree.exists(path) or bool(operation.journal.find(Query(paths=[path]), 1)))
    except BetError:
        if os.sep in name:  # this was meant as a path, and the error says what is wrong with it
            raise
        return False


def sessions(operation: Operation) -> tuple[Session, ...]:
    journal = operation.journal
    found: list[Session] = []
    for name, agent, first, last, entries, undone, files in journal.sessions():
        start, end = journal.entry(first, changes=False), journal.entry(last, changes=False)
        found.append(
            Session(
                id=name,
                agent=agent,
                started=start.time,
                ended=end.time,
                entries=entries,
                undone=undone,
                files=files,
                model=", ".join(dict.fromkeys(filter(None, (start.model, end.model)))) or None,
            )
        )
    return tuple(found)


def status(operation: Operation, suspects: Collection[str] | None = None) -> Status:
    """Describe the journal and what has changed outside it. If `suspects` is given, only those paths are compared."""
    journal = operation.journal
    latest = journal.find(Query(kinds=_SHOWN), 1)
    undoable = steps(operation, Query(work=True, uncertain=True), 1)
    redoable = newest_to_redo(operation)
    return Status(
        root=operation.tree.root,
        store=operation.journal.path,
        entries=journal.count(Query(kinds=_SHOWN)),
        latest=show(operation, journal.entry(latest[0])) if latest else None,
        last_session=revisions.last_session(operation),
        can_undo=entry_id(undoable[0].number) if undoable else None,
        can_redo=entry_id(redoable[0].number) if redoable else None,
        changed_outside=tuple(
            path for path in journal.paths() if (suspects is None or path in suspects) and _has_changed(operation, path)
        ),
        warnings=tuple(
            f"{entry_id(number)} was cut short and changed only some of its files. `bet show` says which."
            for number in journal.find(Query(kinds=("interrupted",), in_force=True), 3)
        ),
    )


def _has_changed(operation: Operation, path: str) -> bool:
    try:
        return operation.journal.version(path) != version_of(operation.tree.file_state(path).file)
    except BetError:
        return True
