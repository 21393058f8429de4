"""A snapshot: the whole tree recorded, and an entry that marks the point."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..errors import invalid
from ..log.reader import Query
from ..model import EntryDraft, entry_id
from ..operation import Operation
from .recorder import Recorder


@dataclass(frozen=True, kw_only=True)
class SnapshotResult:
    event_id: str
    files: int
    warnings: tuple[str, ...] = ()


def snapshot(
    operation: Operation, message: str | None, progress: Callable[[int, int], None] | None = None
) -> SnapshotResult:
    if not operation.tree.fs.persistent:
        message = "A snapshot scans the disk, and this workspace's files are not on it."
        raise invalid(message, "Use the id of its newest entry as the point to return to.")
    recorder, caller = Recorder(operation, progress=progress), operation.caller
    recorder.catch_up(copy_all=True)
    with operation.journal.write() as transaction:  # a point belongs to no session, unless the caller names one
        number = transaction.append(
            EntryDraft(kind="snapshot", session=caller.session, agent=caller.agent, message=message)
        )
    return SnapshotResult(event_id=entry_id(number), files=recorder.files)


def first_snapshot(operation: Operation, progress: Callable[[int, int], None] | None) -> SnapshotResult:
    """Record the whole tree, and mark the point unless the journal has a snapshot already."""
    if not (marked := operation.journal.find(Query(kinds=("snapshot",)))):
        return snapshot(operation, "bet was installed", progress)
    (recorder := Recorder(operation, progress=progress)).catch_up(copy_all=True)
    return SnapshotResult(event_id=entry_id(marked[-1]), files=recorder.files)
