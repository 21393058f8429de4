"""Chips: text that was typed or deleted, kept so that nobody has to write it again."""

from __future__ import annotations

import contextlib
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import pygit2

from ..context import Operation
from ..errors import BetError, InvalidError, ReadError
from ..log.index import Query
from ..model import plural
from ..results import Chip, ChipList
from ..store.reader import DamagedStore
from .counters import next_number

LIFETIME = 14 * 86_400
MOST_CHIPS = 500
MOST_BYTES = 64 << 20
LARGEST = 16 << 20
_LISTED = 100
_SWEEP_EVERY = 25
FAILURES = (OSError, BetError, pygit2.GitError, sqlite3.Error, DamagedStore)
"""What keeping a chip may run into. None of it may hide the outcome of the call itself."""


@dataclass(frozen=True)
class Kept:
    chip: Chip
    fields: dict[str, Any]
    content: str


def save(operation: Operation, kind: str, content: str, summary: str, paths: Sequence[str] = (), **more: object) -> int:
    store = operation.store
    if len(content) > LARGEST:
        raise InvalidError("too_large", f"A chip holds up to {LARGEST >> 20} MiB.", "Put the text in a file.")
    data = content.encode("utf-8", "surrogatepass")
    number = next_number(store, "chips")
    fields = {"kind": kind, "time": time.time(), "summary": summary, "paths": list(paths), "size": len(data)}
    where = {"session": operation.current_session(), "entry": store.index.head()}
    store.shelf("chips").put(str(number), fields | where | more, data)
    if number % _SWEEP_EVERY == 0 or len(data) > MOST_BYTES // MOST_CHIPS or store.is_due("chip-expiry", 3600):
        expire(operation)
    return number


def keep_deleted(operation: Operation, tool: str, path: str, texts: Sequence[str]) -> int | None:
    text = texts[0] if len(texts) == 1 else "".join(text.removesuffix("\n") + "\n" for text in texts)
    with contextlib.suppress(*FAILURES):
        if text:
            return save(operation, "deleted", text, f"deleted from {path}: {gist(text)}", [path], tool=tool)
    return None


def gist(text: str) -> str:
    """How long a text is, and how it starts."""
    first = text[:2000].strip().partition("\n")[0].strip()
    count = text.count("\n") + (not text.endswith("\n"))
    return f"{plural(count, 'line')}, {first if len(first) <= 60 else first[:57] + '...'}"


def mark_used(operation: Operation, kept: Kept, by: str, *, replayed: bool) -> None:
    fields = kept.fields | {"used": by} | ({"replayed": by} if replayed else {})
    with contextlib.suppress(*FAILURES):
        operation.store.shelf("chips").put(str(kept.chip.id), fields, kept.content.encode("utf-8", "surrogatepass"))


def _numbers(operation: Operation) -> list[int]:
    names = operation.store.shelf("chips").names() if operation.store.exists else []
    return sorted(int(name) for name in names if name.isdecimal())


def _chip(number: int, fields: dict[str, Any]) -> Chip:
    return Chip(
        id=number,
        time=datetime.fromtimestamp(fields["time"], UTC),
        files=tuple(fields["paths"]),
        **{name: fields.get(name) for name in ("tool", "summary", "kind", "session", "code", "used")},  # pyright: ignore[reportArgumentType]
    )


def _all(operation: Operation) -> list[tuple[int, dict[str, Any]]]:
    items = ((number, operation.store.shelf("chips").get(str(number))) for number in _numbers(operation))
    return [(number, item.fields) for number, item in items if item]


def get(operation: Operation, number: int) -> Kept:
    item = operation.store.shelf("chips").get(str(number)) if operation.store.exists else None
    if item is None or item.content is None:
        raise ReadError(
            "not_found",
            f"There is no chip {number} in this workspace. It may have expired.",
            "List the chips: be-insert-chip with no arguments, or `bet chip list`.",
        )
    content = operation.store.objects.read(item.content).decode("utf-8", "surrogatepass")
    return Kept(_chip(number, item.fields), item.fields, content)


def every(operation: Operation) -> list[Chip]:
    """Oldest first."""
    return [_chip(number, fields) for number, fields in _all(operation)]


def listing(operation: Operation) -> ChipList:
    found = every(operation)
    if operation.reply_limit is None or len(found) <= _LISTED:
        return ChipList(chips=tuple(found))
    more = f"These are the newest {_LISTED} of {len(found)} chips. `bet chip list` shows all."
    return ChipList(chips=tuple(replace(chip, files=chip.files[:1]) for chip in found[-_LISTED:]), warnings=(more,))


def unrecovered(operation: Operation, session: str) -> list[Chip]:
    """A session's refused calls after which it neither used the chip nor changed those files another way."""
    return [
        _chip(number, fields)
        for number, fields in _all(operation)
        if fields["session"] == session
        and fields["kind"] in ("refused", "malformed")
        and not (fields.get("used") or fields.get("done"))
        and not operation.store.index.find(
            Query(session=session, paths=fields["paths"][:100], after=fields["entry"]), 1
        )
    ]


def expire(operation: Operation) -> None:
    """Drop the oldest chips until the rest are within the limits of age, number and size."""
    size = 0
    for count, (number, fields) in enumerate(reversed(_all(operation)), 1):
        size += fields["size"]
        if count > MOST_CHIPS or size > MOST_BYTES or fields["time"] < time.time() - LIFETIME:
            operation.store.shelf("chips").drop(str(number))
