"""Expiring and checking the logs that `log/tables.py` declares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..log.session_logs import SessionLogs, size_of
from ..log.tables import SESSION_LOGS, Retention
from ..operation import Operation

SHARE = 0.1
"""The part of the store's `max_size` that the logs may take."""


def _files(operation: Operation) -> Iterator[tuple[SessionLogs[Any], str]]:
    for log in SESSION_LOGS:
        logs = operation.journal.logs(log)
        yield from ((logs, key) for key in logs.files())


def expire(operation: Operation, retention: Retention, max_size: int, *, preview: bool = False) -> int:
    """Drop the rows that have expired, and return the bytes that are left.

    If those are too many, the longest idle sessions lose theirs whole, so that none keeps only a run that passed. The
    newest session is spared.
    """
    files = [(logs, key, logs.read(key).rows) for logs, key in _files(operation)]
    files.sort(key=lambda file: max((row.time for row in file[2]), default=0), reverse=True)
    total, is_full = 0, False
    for logs, key, rows in files:
        kept = [row for row in rows if not logs.log.has_expired(row, retention)]
        size = size_of(kept)
        is_full = is_full or 0 < total > max_size * SHARE - size
        total += 0 if is_full else size
        if not preview:
            logs.replace(key, [] if is_full else kept)
    return total


def check(operation: Operation, *, mend: bool = False) -> int:
    """Count the damaged lines. To `mend` them is to put a row in their place which says that something was lost."""
    damaged = 0
    for logs, key in _files(operation):
        found = logs.read(key)
        damaged += found.damaged
        if mend and found.damaged:
            logs.replace(key, found.rows)
    return damaged
