"""Reading back what this workspace's rollbacks have undone of fetched sessions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import BetError
from ..log.reader import Query
from ..model import MOST_NUMBERS, FetchedSwitch, StoredEntry, qualified, version_of
from ..operation import Operation


class LocalUndo(NamedTuple):
    entry: StoredEntry
    switches: list[FetchedSwitch]
    """The parts that it still has out of the files."""


def local_undos(operation: Operation, origin: str | None = None) -> Iterator[LocalUndo]:
    """Yield each rollback of fetched work, or of one origin's, oldest first."""
    journal, first = operation.journal, qualified(0, origin or "0")
    for number in reversed(journal.find(Query(kinds=("rollback",)))):
        if "fetched" not in journal.entry(number, changes=False).flags:
            continue
        entry, switches = journal.entry(number), list[FetchedSwitch]()
        for change in entry.changes:
            own = [one for one in change.fetched if not origin or 0 <= one.entry - first < MOST_NUMBERS]
            is_back = not own or any(step == number for step, _ in journal.undone(change.path))
            with contextlib.suppress(BetError):  # a checkout may have brought the work back
                is_back = (
                    is_back or version_of(operation.tree.file_state(change.path).file) == change.before != change.after
                )
            switches += () if is_back else own
        if switches:
            yield LocalUndo(entry, switches)
