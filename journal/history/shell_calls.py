"""Reading the shell calls that sessions made, and the models that made them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from ..log.tables import CALLS, CallRow
from ..model import entry_id, number_of
from ..operation import Operation
from ..results import Entry, RunCounts, ShellCall
from .session_work import Stretch, query_for, session_of

FORGOTTEN = "[forgotten]"
LOST = "[lost record]"
"""Stands for calls whose lines in the store are damaged, or were dropped for room. They may have been failed runs."""


def shell_calls(operation: Operation, stretch: Stretch) -> tuple[ShellCall, ...]:
    """List the shell calls of a session, or of some of its turns, oldest first. Their text is not fully masked."""
    return tuple(show(operation, rows(operation, stretch)))


def revision(operation: Operation, session: str) -> object:
    """Return a value that is cheap to get, and changes with each call of a session."""
    return operation.journal.logs(CALLS).revision(session)


def rows(operation: Operation, stretch: Stretch | None) -> list[CallRow]:
    """List the calls that ran in a session or some of its turns, or else in any session, oldest first."""
    logs = operation.journal.logs(CALLS)
    if stretch is None:
        files = [logs.read(key).rows for key in logs.files()]
        found = [row for own in files for row in _ran(own, next((r.session for r in own if r.session), ""))]
        return sorted(found, key=lambda row: (row.after, row.time))
    found = _ran(logs.of(session_of(stretch)), session_of(stretch))
    if operation.journal.has_let_go:  # a run that followed newer entries says nothing of these
        found = [row for row in found if row.after <= operation.journal.head()]
    if isinstance(stretch, str):
        return found
    return [row for row in found if stretch.first <= (row.turn or 0) <= stretch.last or _may_be_in(row, stretch.last)]


def sessions(operation: Operation) -> list[str]:
    """List the sessions that have run commands, the one that did so last at the end. This reads every call."""
    return list(dict.fromkeys(row.session for row in reversed(rows(operation, None)) if row.session))[::-1]


def _ran(found: Iterable[CallRow], session: str) -> list[CallRow]:
    return [row if row.session else row._replace(session=session) for row in found if row.state != "refused"]


def _may_be_in(row: CallRow, last_turn: int) -> bool:
    """A lost row has the turn of the row before it, and may stand for a call of any later one."""
    return row.state == "lost" and (row.turn or 0) <= last_turn


def show(operation: Operation, found: Iterable[CallRow]) -> Iterator[ShellCall]:
    pruned = operation.journal.pruned
    for row in found:
        outcome = row.outcome
        if row.state == "begun" and row.command and not row.is_elsewhere:
            from ..runners import read_run

            outcome = "unknown" if read_run(row.command, None, None) else None
        yield ShellCall(
            command=row.command or (LOST if row.state == "lost" else FORGOTTEN),
            turn=row.turn,
            after=entry_id(row.after) if row.after else None,
            exit=row.exit,
            tests=RunCounts(passed=row.tests[0], failed=row.tests[1], skipped=row.tests[2]) if row.tests else None,
            outcome=outcome,
            session=row.session,
            time=datetime.fromtimestamp(row.time, UTC),
            entries=tuple(entry_id(number) for number in row.entries if number > pruned),
            since=None if row.since is None else entry_id(row.since),
            description=row.description,
            folder=row.folder,
            failures=tuple(row.failures),
            runners=tuple(row.runners),
            output=row.output,
        )


def in_order(entries: Iterable[Entry], calls: Iterable[ShellCall]) -> list[Entry | ShellCall]:
    """Merge entries and calls that are each newest first. A call comes just after the entry that is its `after`."""

    def place(item: Entry | ShellCall) -> float:
        return number_of(item.id) if isinstance(item, Entry) else number_of(item.after) + 0.5

    return sorted([*entries, *calls], key=place, reverse=True)


def model_of(operation: Operation, stretch: Stretch) -> str | None:
    """Name the model of a session or of some of its turns, if its client told. Several are listed in order of use."""
    journal = operation.journal
    query = query_for(journal, stretch)
    used = [*journal.models(query), *((row.after + 0.5, row.model) for row in rows(operation, stretch) if row.model)]
    turn = operation.open_calls.turns.get(session_of(stretch)) if isinstance(stretch, str) else None
    return ", ".join(dict.fromkeys(name for _, name in sorted(used, key=lambda use: use[0]))) or (turn and turn.model)
