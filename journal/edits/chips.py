"""Chips: text that was typed or deleted, kept so that nobody has to write it again.

Failing to keep a chip must never hide the outcome of the call itself, so callers pass over a `BetError` from here.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from ..errors import BetError, InvalidError, not_found
from ..log.reader import Query
from ..log.tables import CHIPS, ChipRow
from ..model import plural
from ..operation import Operation
from ..results import Chip, ChipList, EditResult

MOST_CHIPS = 500
MOST_BYTES = 64 << 20
LARGEST = 16 << 20
ABSENT = ""
"""Stands in `ChipRow.pins`, in place of a view id, for a file that did not exist."""
_LISTED = 100
_SWEEP_EVERY = 25


class StoredChip(NamedTuple):
    """A chip with its content."""

    id: int
    row: ChipRow
    content: str


def save(operation: Operation, row: ChipRow, content: str) -> int:
    journal = operation.journal
    if len(content) > LARGEST:
        raise InvalidError("too_large", f"A chip holds up to {LARGEST >> 20} MiB.", "Put the text in a file.")
    data, number, rows = content.encode("utf-8", "surrogatepass"), journal.next_number("chips"), journal.rows(CHIPS)
    row = row._replace(time=time.time(), size=len(data), session=operation.session, entry=journal.head())
    rows.put(str(number), row, data)
    if number % _SWEEP_EVERY == 0 or len(data) > MOST_BYTES // MOST_CHIPS or rows.is_sweep_due():
        expire(operation)
    return number


def keep_deleted(operation: Operation, tool: str, path: str, texts: Sequence[str]) -> int | None:
    try:
        if text := joined(texts):
            return save(operation, ChipRow("deleted", f"deleted from {path}: {synopsis(text)}", [path], tool), text)
    except BetError as error:
        operation.warn(f"The deleted text is in the log, but was not kept as a chip. {error.message} {error.hint}")
    return None


def joined(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else "".join(text.removesuffix("\n") + "\n" for text in texts if text)


def synopsis(text: str) -> str:
    """Say how long a text is, and how it starts."""
    first = text[:2000].strip().partition("\n")[0].strip()
    count = text.count("\n") + (not text.endswith("\n"))
    return f"{plural(count, 'line')}, {first if len(first) <= 60 else first[:57] + '...'}"


def mark_used(operation: Operation, chip: StoredChip, result: EditResult, *, replayed: bool) -> None:
    """Note the entry or transaction that a chip's text went into, if the edit was really made."""
    if not (result.preview or result.unchanged) and (by := result.event_id or result.trx):
        row = chip.row._replace(used=by, replayed=by if replayed else chip.row.replayed)
        with contextlib.suppress(BetError):
            operation.journal.rows(CHIPS).put(str(chip.id), row, chip.content.encode("utf-8", "surrogatepass"))


def describe(number: int, row: ChipRow) -> Chip:
    return Chip(
        id=number,
        tool=row.tool,
        time=datetime.fromtimestamp(row.time, UTC),
        summary=row.summary,
        kind=row.kind,
        session=row.session,
        files=tuple(row.paths),
        code=row.code,
        used=row.used,
    )


def _by_number(rows: Iterable[tuple[str, ChipRow]]) -> list[tuple[int, ChipRow]]:
    return sorted(((int(key), row) for key, row in rows if key.isdecimal()), key=lambda item: item[0])


def get(operation: Operation, number: int) -> StoredChip:
    row = operation.journal.rows(CHIPS).get(str(number))
    if row is None or row.content is None:
        raise not_found(
            f"There is no chip {number} in this workspace. It may have expired.",
            "List the chips: be-insert-chip with no arguments, or `bet chip list`.",
        )
    return StoredChip(number, row, operation.journal.blob(row.content).decode("utf-8", "surrogatepass"))


def every(operation: Operation) -> list[Chip]:
    """List the chips, oldest first."""
    return [describe(*item) for item in _by_number(operation.journal.rows(CHIPS).items())]


def refusals(operation: Operation) -> list[Chip]:
    """List the chips of the edits that were refused, oldest first. A preview that failed is not one."""
    rows = _by_number(operation.journal.rows(CHIPS).items())
    return [describe(number, row) for number, row in rows if row.code and not row.preview]


def listing(operation: Operation) -> ChipList:
    found = every(operation)
    if operation.caller.reply_limit is None or len(found) <= _LISTED:
        return ChipList(chips=tuple(found))
    more = f"These are the newest {_LISTED} of {len(found)} chips. `bet chip list` shows all."
    return ChipList(chips=tuple(replace(chip, files=chip.files[:1]) for chip in found[-_LISTED:]), warnings=(more,))


def unrecovered(operation: Operation, session: str) -> list[Chip]:
    """List a session's refused calls after which it neither used the chip nor changed those files another way."""
    return [
        describe(number, row)
        for number, row in _by_number(operation.journal.rows(CHIPS).items())
        if row.session == session
        and row.kind in ("refused", "malformed")
        and not (row.used or row.done or row.preview)
        and not operation.journal.find(Query(session=session, paths=row.paths[:100], after=row.entry), 1)
    ]


def expire(operation: Operation) -> None:
    """Drop the oldest chips until the rest are within the limits of age, number and size."""
    rows, size = operation.journal.rows(CHIPS), 0
    for count, (number, row) in enumerate(reversed(_by_number(rows.sweep().items())), 1):
        size += row.size
        if count > MOST_CHIPS or size > MOST_BYTES:
            rows.drop(str(number))
