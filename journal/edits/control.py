"""The `trx` tool. It acts on a transaction if one is open, and otherwise on the session's own entries."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import invalid, not_found
from ..history import undo
from ..history.select import STEP_KINDS, Selection
from ..log.reader import Query
from ..log.records import safe_key
from ..log.staging import full_name, is_name
from ..log.tables import ACCEPTED, AcceptedRow
from ..model import entry_id
from ..operation import Access, Operation, undoing
from ..results import TrxResult, UndoResult
from .arguments import ACTIONS, require
from .trx import actions


def access(arguments: Mapping[str, Any]) -> Access:
    action = require(arguments, "action", f"Use one of: {', '.join(ACTIONS)}.")
    if action == "begin":
        return "undo" if "id" in arguments else "write"
    return "look" if action == "status" else undoing(arguments.get("preview", False))


def control(operation: Operation, arguments: Mapping[str, Any]) -> TrxResult | UndoResult:
    action, preview = arguments["action"], arguments.get("preview", False)
    name: str | None = arguments.get("id")
    if name and action not in ("rollback", "redo"):
        name = full_name(name)
    if "file" in arguments and action != "rollback":
        raise invalid(f"{action} takes no `file`.", "Leave it out. Only rollback can be narrowed to a file.")
    if action == "status":
        return _status(operation, name)
    if action == "begin":
        if preview:
            raise invalid("Beginning a transaction changes no file, so it has no preview.", "Leave out `preview`.")
        return actions.begin(operation, name, arguments.get("message"))
    if action in ("rollback", "redo") and not (name and is_name(name)):
        if not operation.trx:
            return _undo(operation, arguments)
        if name or action == "redo":
            raise invalid(f"{operation.trx} is open, and that would change the disk.", "Commit or abort it first.")
    if not (name or operation.trx):
        for orphan in actions.orphans(operation):
            raise actions.orphaned(orphan)
        if action == "commit":
            return _accept(operation, preview=preview)
        raise not_found("No transaction is open here.", "To undo edits that are on disk, use rollback.")
    chain = actions.open_chain(operation, name)
    if action == "commit":
        brief, force = arguments.get("brief", False), arguments.get("force", False)
        return actions.commit(operation, chain, arguments.get("message"), preview=preview, brief=brief, force=force)
    if action == "abort":
        return actions.abort(operation, chain, preview=preview)
    if action == "redo":
        raise invalid("Staged edits that were dropped cannot be redone.", "Send them again.")
    if "file" in arguments:
        if "step" in arguments:
            raise invalid("All that is staged in a `file` is dropped at once.", "Give `file` or `step`, not both.")
        return actions.unstage(operation, chain, arguments["file"], preview=preview)
    return actions.rollback(operation, chain, arguments.get("step", 1), preview=preview)


def _status(operation: Operation, name: str | None) -> TrxResult:
    listed = actions.describe(operation)
    chain = operation.journal.staging.get(name) if name else operation.journal.staging.find(operation.trx or "")
    if chain:
        return TrxResult(action="status", trx=chain.id, pending=len(chain.edits), transactions=listed)
    pending = _pending(operation)
    return TrxResult(action="status", pending=len(pending), entries=_ids(pending), transactions=listed)


def _undo(operation: Operation, arguments: Mapping[str, Any]) -> UndoResult:
    preview, message = arguments.get("preview", False), arguments.get("message")
    options = undo.UndoOptions("be-trx", preview=preview, message=message, may_force=False)
    step, paths = arguments.get("step", 1), [arguments["file"]] if "file" in arguments else []
    if arguments["action"] == "redo":
        result = undo.redo(operation, operation.session, options)
    elif "id" in arguments:
        ids = arguments["id"].replace(",", " ").split() or [arguments["id"]]
        result = undo.rollback(operation, Selection(ids=ids, step=step if step != 1 else None, paths=paths), options)
    else:
        own = Selection(step=step, session=operation.session, paths=paths, floor=_accepted_up_to(operation))
        result = undo.rollback(operation, own, options)
    return replace(result, diff="") if arguments.get("brief") else result


def _accepted_up_to(operation: Operation) -> int:
    """Return the entry at which this session last accepted its edits, or 0."""
    row = operation.journal.rows(ACCEPTED).get(safe_key(operation.session))
    return row.entry if row else 0


def _pending(operation: Operation) -> list[int]:
    """List the entries that the session can still undo by steps, newest first."""
    after = _accepted_up_to(operation)
    return operation.journal.find(Query(STEP_KINDS, operation.session, work=True, after=after, in_force=True))


def _ids(pending: list[int]) -> tuple[str, ...]:
    return tuple(map(entry_id, pending[:20]))


def _accept(operation: Operation, *, preview: bool) -> TrxResult:
    """Mark the session's edits as accepted, so that a rollback by steps stops there."""
    pending = _pending(operation)
    if pending and not preview:
        operation.journal.rows(ACCEPTED).put(safe_key(operation.session), AcceptedRow(pending[0]))
    count = len(pending)
    return TrxResult(action="commit", preview=preview, pending=count * preview, committed=count, entries=_ids(pending))
