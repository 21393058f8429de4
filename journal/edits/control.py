"""The `trx` tool, which steers a transaction if there is one and otherwise the session's own entries."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from ..context import Operation
from ..errors import ReadError
from ..history import undo
from ..history.select import Selection
from ..results import TrxResult, UndoResult
from . import session
from .arguments import CHOICES, invalid, require
from .trx import actions, chain
from .trx.actions import CommitOptions, Transactions


def access(arguments: Mapping[str, Any]) -> Literal["look", "undo", "write"]:
    action = require(arguments, "action", f"Use one of: {', '.join(CHOICES['action'])}.")
    if action == "begin":
        return "undo" if "id" in arguments else "write"
    return "look" if action == "status" or arguments.get("preview") else "undo"


def control(operation: Operation, transactions: Transactions, arguments: Mapping[str, Any]) -> TrxResult | UndoResult:
    action, preview = arguments["action"], arguments.get("preview", False)
    name: str | None = arguments.get("id")
    if name and action not in ("rollback", "redo"):
        name = chain.full_name(name)
    if "file" in arguments and action != "rollback":
        raise invalid(f"{action} takes no `file`.", "Leave it out. Only rollback can be narrowed to a file.")
    if action == "status":
        return _status(operation, transactions, name)
    if action == "begin":
        if preview:
            raise invalid("Beginning a transaction changes no file, so it has no preview.", "Leave out `preview`.")
        return transactions.begin(operation, name, arguments.get("message"))
    if action in ("rollback", "redo") and not (name and chain.is_name(name)):
        if not transactions.current:
            return _undo(operation, arguments)
        if name or action == "redo":
            raise invalid(
                f"{transactions.current} is open, and that would change the disk.", "Commit or abort it first."
            )
    if not (name or transactions.current):
        for orphan in transactions.orphans(operation):
            raise actions.orphaned(orphan)
        if action == "commit":
            return session.accept(operation, preview=preview)
        raise ReadError("not_found", "No transaction is open here.", "To undo edits that are on disk, use rollback.")
    found = transactions.chain(operation, name)
    if action == "commit":
        options = {key: arguments[key] for key in ("message", "preview", "brief", "force") if key in arguments}
        return transactions.commit(operation, found, CommitOptions(**options))
    if action == "abort":
        return transactions.abort(operation, found, preview=preview)
    if action == "redo":
        raise invalid("Staged edits that were dropped cannot be redone.", "Send them again.")
    if "file" in arguments:
        if "step" in arguments:
            raise invalid("All that is staged in a `file` is dropped at once.", "Give `file` or `step`, not both.")
        return transactions.unstage(operation, found, arguments["file"], preview=preview)
    return transactions.rollback(operation, found, arguments.get("step", 1), preview=preview)


def _status(operation: Operation, transactions: Transactions, name: str | None) -> TrxResult:
    listed = actions.describe(operation)
    found = chain.get(operation, name) if name else chain.find(operation, transactions.current or "")
    if found:
        return TrxResult(action="status", trx=found.id, pending=len(found.edits), transactions=listed)
    return replace(session.status(operation), transactions=listed)


def _undo(operation: Operation, arguments: Mapping[str, Any]) -> UndoResult:
    # `force` is not passed on: overwriting someone's work is for a person to decide.
    options = undo.UndoOptions("be-trx", False, arguments.get("preview", False), arguments.get("message"))
    step, paths = arguments.get("step", 1), [arguments["file"]] if "file" in arguments else []
    if arguments["action"] == "redo":
        result = undo.redo(operation, operation.current_session(), options)
    elif "id" in arguments:
        ids = arguments["id"].replace(",", " ").split() or [arguments["id"]]
        result = undo.rollback(operation, Selection(ids=ids, step=step if step != 1 else None, paths=paths), options)
    else:
        own = Selection(
            step=step, session=operation.current_session(), paths=paths, floor=session.accepted_up_to(operation)
        )
        result = undo.rollback(operation, own, options)
    return replace(result, diff="") if arguments.get("brief") else result
