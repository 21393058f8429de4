"""A session's pending edits: those that it can still undo by steps."""

from __future__ import annotations

from ..context import Operation
from ..history.select import STEP_KINDS
from ..log.index import Query
from ..model import entry_id
from ..results import TrxResult
from ..store.shelf import safe_name

_LISTED = 20


def accepted_up_to(operation: Operation) -> int:
    """The entry at which this session last accepted its edits, or 0."""
    mark = operation.store.exists and operation.store.shelf("accepted").get(safe_name(operation.current_session()))
    return mark.fields["entry"] if mark else 0


def _pending(operation: Operation) -> list[int]:
    session, after = operation.current_session(), accepted_up_to(operation)
    query = Query(kinds=STEP_KINDS, session=session, after=after, in_force=True, without_flag="git")
    return operation.store.index.find(query)


def status(operation: Operation) -> TrxResult:
    pending = _pending(operation)
    return TrxResult(action="status", pending=len(pending), entries=tuple(map(entry_id, pending[:_LISTED])))


def accept(operation: Operation, *, preview: bool) -> TrxResult:
    pending = _pending(operation)
    if pending and not preview:
        operation.store.shelf("accepted").put(safe_name(operation.current_session()), {"entry": pending[0]})
    return TrxResult(
        action="commit",
        preview=preview,
        pending=len(pending) * preview,
        committed=len(pending),
        entries=tuple(map(entry_id, pending[:_LISTED])),
    )
