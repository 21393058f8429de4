"""Noticing that maintenance is due, and having another process do it. Every write passes here, so it is cheap."""

from __future__ import annotations

import contextlib
import time
from typing import Literal

from ..log.journal import Journal
from ..log.tables import DAY
from ..store.store import Store

TALLY = "unpacked"
"""This file grows by a byte for each disk block that loose objects have taken since the last packing."""
FAILURE = "upkeep.error"
"""This file tells `bet doctor` why automatic maintenance last failed. It stays until a gc succeeds."""
BATCH = 256
_MAX_BLOCKS_PER_CALL = BATCH // 8
"""The most that one call counts for, so that not every edit of a large file starts a process."""
_OVERDUE = 16 * BATCH

Due = Literal["soon", "now"]
"""soon: start a background process. now: such processes seem never to finish, so the caller must do the work."""


def due(journal: Journal) -> Due | None:
    """Count what this process has just written, and say whether that makes maintenance due."""
    store = journal.store
    blocks, store.odb.published = min(store.odb.published, _MAX_BLOCKS_PER_CALL), 0
    if not blocks:
        return None
    with contextlib.suppress(OSError):
        with open(store.place(TALLY), "ab", buffering=0) as tally:
            tally.write(b"." * blocks)
            total = tally.tell()
        if total % BATCH < blocks:
            return "now" if total >= _OVERDUE else "soon"
        if seconds_since(store, "upkeep") > DAY and store.is_due("upkeep", DAY):
            return "soon"
    return None


def backlog(store: Store) -> int:
    found = store.fs.stat(store.place(TALLY))
    return found.size if found else 0


def seconds_since(store: Store, task: str) -> float:
    """Return the seconds since a task was last done, or else since the store was made."""
    found = store.fs.stat(store.place(f"last-{task}")) or store.fs.stat(store.place("HEAD"))
    return abs(time.time() - found.mtime_ns / 1e9) if found else 0
