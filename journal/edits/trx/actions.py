"""The `trx` tool: beginning, committing and aborting transactions. With none open, it acts on the session's entries.

Staged edits that are dropped are kept as a chip.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...errors import BetError, ReadError, WriteError, invalid, not_found
from ...history import gaps, revisions, undo
from ...history.select import STEP_KINDS, Selection
from ...history.session_work import links
from ...history.switching import UndoOptions, check_branch
from ...log.reader import Query
from ...log.records import safe_key
from ...log.staging import Chain, full_name, is_name
from ...log.tables import ACCEPTED, AcceptedRow, ChipRow
from ...model import EntryDraft, Flag, Step, entry_id, listing, plural, with_new_starts
from ...operation import Access, Operation, undoing
from ...plan import Plan
from ...results import OpenTransaction, TrxResult, UndoResult
from ...text.compare import compare, join_within
from ...text.document import Document
from ...worktree.git_reader import Head
from ...worktree.paths import is_under
from .. import checks, chips, views
from ..arguments import ACTIONS, require
from ..base import EditBase
from ..chips import ABSENT
from ..execute import file_results
from ..request import Checked
from . import merge
from .staged import StagedBase


def leave(operation: Operation) -> None:
    connection = operation.connection
    if connection.claim is not None:
        os.close(connection.claim)
    connection.trx = connection.claim = None


def edit_base(operation: Operation) -> EditBase:
    """Return what the caller's edits are planned against: its transaction, or else the working tree."""
    return StagedBase(operation, open_chain(operation)) if operation.trx else EditBase(operation)


def open_chain(operation: Operation, name: str | None = None) -> Chain:
    """Return the transaction named, or else the caller's own."""
    staging, name = operation.journal.staging, name or operation.trx or ""
    try:
        chain = staging.get(name)
    except ReadError as error:
        if error.code == "not_found" and name == operation.trx and not operation.caller.trx:
            leave(operation)
            error.hint = "It was closed elsewhere, so edits reach the disk again. Read the files, or begin a new one."
        raise
    if _is_server(operation) and name != operation.trx and staging.claim_state(name) == "held":
        raise WriteError("conflict", f"Another running server is working in {name}.", "Begin one of your own.")
    return chain


def _is_server(operation: Operation) -> bool:
    return operation.caller.front_end == "server"


def orphans(operation: Operation) -> list[Chain]:
    """List the open transactions whose server has gone."""
    staging = operation.journal.staging
    names = (name for name in staging.names() if staging.claim_state(name) == "orphaned")
    return [chain for name in names if (chain := staging.find(name))]


def check_no_orphan(base: EditBase, plan: Plan) -> Checked:
    """Refuse a server's plan for files that an orphaned transaction has staged.

    An agent whose server restarted still believes that those staged edits are there.
    """
    for orphan in orphans(base.operation) if _is_server(base.operation) else ():
        if shared := [write.path for write in plan.writes if write.path in orphan.steps]:
            raise orphaned(orphan, f" It has staged changes to {listing(shared, 3)}.")
    return Checked()


def begin(operation: Operation, name: str | None, message: str | None) -> TrxResult:
    journal, current = operation.journal, operation.trx
    if current and name != current and journal.staging.find(current):
        raise WriteError("conflict", f"{current} is open already.", "Go on editing in it, or commit or abort it.")
    if name:
        chain = open_chain(operation, name)
    else:
        chain = journal.staging.append(
            Chain(f"t{journal.next_number('trx')}"), operation.draft("edit", "be-trx", message)
        )
    if chain.id != current:
        leave(operation)
        operation.connection.claim = journal.staging.claim(chain.id) if _is_server(operation) else None
        operation.connection.trx = chain.id
    return TrxResult(action="begin", trx=chain.id, pending=len(chain.edits))


def commit(
    operation: Operation, chain: Chain, message: str | None, *, preview: bool, brief: bool, force: bool
) -> TrxResult:
    base = EditBase(operation)
    for head in dict.fromkeys(Head(entry.branch, entry.commit) for entry in chain.edits):
        hint = f"{chain.id} is still open. Switch back to {{then}} and commit again, or abort it."
        check_branch(operation, head, f"{chain.id} was staged", hint)
    plan = merge.plan(base, chain)
    if chain.id == operation.trx:
        check_no_orphan(base, plan)
    forced = {c.path for r in chain.edits if force or "forced" in r.flags for c in r.changes}
    hint = f"{chain.id} is still open. Stage a correction and commit again, or if it is right, commit with `force`."
    gate = checks.check_text(operation, plan, forced, hint)
    checks.check_syntax(operation, plan, forced, hint, gate)
    lines = () if brief else plan.diff(2, operation.settings.encoding)
    diff = join_within(lines, operation.diff_limit(preview), "The log will have all of it.")
    event_id, view_ids = None, dict[str, str]()
    if not preview:
        if plan.writes:
            event_id, view_ids = base.apply(plan, _draft(operation, chain, message, gate.forced))
        with contextlib.suppress(*[BetError] * bool(plan.writes)):  # its entry shows that it is closed
            _close(operation, chain.id)
    return TrxResult(
        action="commit",
        trx=chain.id,
        pending=len(chain.edits) * preview,
        committed=len(chain.edits),
        event_id=event_id,
        results=file_results(plan.writes, view_ids),
        diff=diff,
        warnings=tuple(gate.warnings),
        preview=preview,
    )


def abort(operation: Operation, chain: Chain, *, preview: bool) -> TrxResult:
    count, chip = len(chain.edits), None
    if not preview:
        chip = _keep_dropped(operation, chain, chain.steps)
        _close(operation, chain.id)
    return TrxResult(
        action="abort", trx=chain.id, pending=count * preview, rolled_back=count, chip=chip, preview=preview
    )


def unstage(operation: Operation, chain: Chain, name: str, *, preview: bool) -> TrxResult:
    """Drop what is staged in a file or folder. The two halves of a move go together."""
    named = operation.resolve(name, follow=False)
    paths = {path for path in chain.steps if is_under(path, named)} or {operation.resolve(name)}
    moves = [{c.path, c.moved_from} for entry in chain.edits for c in entry.changes if c.moved_from]
    while more := {path for move in moves if move & paths for path in move} - paths:
        paths |= more
    steps = {path: chain.steps[path] for path in chain.steps if path in paths}
    if not steps:
        raise not_found(f"{chain.id} has nothing staged in {name}.", "See its files in the status.")
    chip, left = None, sum(any(c.path not in paths for c in entry.changes) for entry in chain.edits)
    if not preview:
        chip = _keep_dropped(operation, chain, steps)
        operation.journal.staging.unstage(chain, paths)
    count = len({step.entry for own in steps.values() for step in own})
    pending = len(chain.edits) if preview else left
    return TrxResult(action="rollback", trx=chain.id, pending=pending, rolled_back=count, chip=chip, preview=preview)


def rollback(operation: Operation, chain: Chain, step: int, *, preview: bool) -> TrxResult:
    if step < 1:
        raise invalid(f"step must be 1 or more, not {step}.", "Give the number of staged edits to drop.")
    if not chain.edits:
        raise not_found(f"{chain.id} has no staged edit to drop.", "To undo earlier entries, abort it first.")
    count, chip = min(step, len(chain.edits)), None
    if not preview:
        chip = _keep_dropped(operation, chain, Chain(chain.id, (), chain.entries[-1 - count :]).steps)
        operation.journal.staging.shorten(chain, count)
    pending = len(chain.edits) - count * (not preview)
    return TrxResult(action="rollback", trx=chain.id, pending=pending, rolled_back=count, chip=chip, preview=preview)


def _close(operation: Operation, name: str) -> None:
    if name == operation.trx:
        leave(operation)
    operation.journal.staging.close(name)


def describe(operation: Operation) -> tuple[OpenTransaction, ...]:
    return tuple(
        OpenTransaction(
            id=chain.id,
            time=chain.start.time,
            session=chain.start.session,
            agent=chain.start.agent,
            message=chain.start.message,
            edits=len(chain.edits),
            files=tuple(sorted(chain.steps)),
            orphaned=operation.journal.staging.claim_state(chain.id) == "orphaned",
        )
        for chain in operation.journal.staging.every()
    )


def orphaned(orphan: Chain, more: str = "") -> WriteError:
    return WriteError(
        "conflict",
        f"Transaction {orphan.id} is still open with {plural(len(orphan.edits), 'staged edit')}, and its server has "
        f"gone. None of it is on disk.{more}",
        f"Give id={orphan.id} to begin, to go on with it; or to commit or abort.",
    )


def _draft(operation: Operation, chain: Chain, message: str | None, forced: bool) -> EntryDraft:
    """Describe the one entry that a transaction's edits become."""
    messages = "\n".join(dict.fromkeys(edit.message for edit in chain.edits if edit.message))
    flags: set[Flag] = {flag for edit in chain.edits for flag in edit.flags if flag != "forced"}
    if forced:
        flags.add("forced")
    return replace(
        operation.draft("edit", "be-trx", message or chain.start.message or messages or None),
        flags=tuple(sorted(flags)),
        trx=chain.id,
        declarations=tuple(item for edit in chain.edits for item in edit.declarations),
    )


def _keep_dropped(operation: Operation, chain: Chain, steps: Mapping[str, Sequence[Step]]) -> int | None:
    with contextlib.suppress(BetError):
        edits = [edit for path in steps for edit in _as_edits(operation, chain, path, steps[path])]
        if texts := [str(edit["content"]) for edit in edits if edit.get("content")]:
            summary = f"dropped from {chain.id} in {listing(list(steps), 2)}: {chips.synopsis(texts[0])}"
            row = ChipRow("refused", summary, list(steps), "be-apply", pins=[ABSENT] * len(edits), done=True)
            return chips.save(operation, row, json.dumps({"edits": edits}))
    return None


def _as_edits(operation: Operation, chain: Chain, path: str, steps: Sequence[Step]) -> Iterator[dict[str, object]]:
    """Yield the net change of some steps as edits for `apply`, leaving out moves, removals and binary files."""
    before, after = (operation.journal.file(version) for version in (steps[0].change.before, steps[-1].change.after))
    new = Document.of(after, operation.encoding)
    if new is None or all(step.change.moved_from and not step.change.added for step in steps):
        return
    hunks = merge.net_hunks(steps, before, after) or compare(path, before, after).hunks
    if before is None or hunks is None:
        yield {"op": "write", "file": f"{path}:ALL", "content": new.text()}
        return
    view = views.create(operation, path, before, fork=chain.forked_at(path))
    for hunk, start in with_new_starts(hunks):
        where = (
            {"start": hunk.start + 1, "end": hunk.end} if hunk.removed else {"op": "insert", "after_line": hunk.start}
        )
        lines = new.texts(start, start + hunk.added)
        yield {"file": f"{path}:", **where, "content": "".join(f"{line}\n" for line in lines), "viewed_code_id": view}


def access(arguments: Mapping[str, Any]) -> Access:
    action = require(arguments, "action", f"Use one of: {', '.join(ACTIONS)}.")
    if action in ("begin", "mark"):
        return "undo" if "id" in arguments else "write"
    return "look" if action == "status" else undoing(arguments.get("preview", False))


def control(operation: Operation, arguments: Mapping[str, Any]) -> TrxResult | UndoResult:
    action, preview = arguments["action"], arguments.get("preview", False)
    name: str | None = arguments.get("id")
    if name and action not in ("rollback", "redo"):
        name = full_name(name)
    if "file" in arguments and action != "rollback":
        raise invalid(f"{action} takes no `file`.", "Leave it out. Only rollback can be narrowed to a file.")
    if "to" in arguments and action != "rollback":
        raise invalid(f"{action} takes no `to`.", "Leave it out. A mark gets its name from `message`.")
    if operation.trx and (action == "mark" or "to" in arguments):
        raise invalid(f"{operation.trx} is open, and marks are for edits on disk.", "Commit or abort it first.")
    if name and (action == "mark" or "to" in arguments):
        raise invalid("A mark goes without `id`.", "Name it with `message`, and roll back to it with `to`.")
    if action == "mark":
        return _mark(operation, arguments.get("message", "").strip(), preview=preview)
    if action == "status":
        return _status(operation, name)
    if action == "begin":
        if preview:
            raise invalid("Beginning a transaction changes no file, so it has no preview.", "Leave out `preview`.")
        return begin(operation, name, arguments.get("message"))
    if action in ("rollback", "redo") and not (name and is_name(name)):
        if not operation.trx:
            return _undo(operation, arguments)
        if name or action == "redo":
            raise invalid(f"{operation.trx} is open, and that would change the disk.", "Commit or abort it first.")
    if not (name or operation.trx):
        for orphan in orphans(operation):
            raise orphaned(orphan)
        if action == "commit":
            return _accept(operation, preview=preview)
        raise not_found("No transaction is open here.", "To undo edits that are on disk, use rollback.")
    chain = open_chain(operation, name)
    if action == "commit":
        brief, force = arguments.get("brief", False), arguments.get("force", False)
        return commit(operation, chain, arguments.get("message"), preview=preview, brief=brief, force=force)
    if action == "abort":
        return abort(operation, chain, preview=preview)
    if action == "redo":
        raise invalid("Staged edits that were dropped cannot be redone.", "Send them again.")
    if "file" in arguments:
        if "step" in arguments:
            raise invalid("All that is staged in a `file` is dropped at once.", "Give `file` or `step`, not both.")
        return unstage(operation, chain, arguments["file"], preview=preview)
    return rollback(operation, chain, arguments.get("step", 1), preview=preview)


def _status(operation: Operation, name: str | None) -> TrxResult:
    listed = describe(operation)
    chain = operation.journal.staging.get(name) if name else operation.journal.staging.find(operation.trx or "")
    if chain:
        return TrxResult(action="status", trx=chain.id, pending=len(chain.edits), transactions=listed)
    pending = _pending(operation)
    return TrxResult(action="status", pending=len(pending), entries=_ids(pending), transactions=listed)


def _undo(operation: Operation, arguments: Mapping[str, Any]) -> UndoResult:
    preview, message = arguments.get("preview", False), arguments.get("message")
    options = UndoOptions("be-trx", preview=preview, message=message, may_force=False)
    step, paths = arguments.get("step", 1), [arguments["file"]] if "file" in arguments else []
    if arguments["action"] == "redo":
        result = undo.redo(operation, operation.session, options)
    elif "to" in arguments:
        result = _return_to(
            operation, Selection(step=step if step != 1 else None, paths=paths), arguments["to"], options
        )
    elif "id" in arguments:
        ids = arguments["id"].replace(",", " ").split() or [arguments["id"]]
        named = Selection(ids=ids, step=step if step != 1 else None, paths=paths, owner=operation.session)
        result = undo.rollback(operation, named, options)
    else:
        own = Selection(step=step, session=operation.session, paths=paths, floor=_accepted_up_to(operation))
        result = undo.rollback(operation, own, options)
    return replace(result, diff="") if arguments.get("brief") else result


def _mark(operation: Operation, name: str, *, preview: bool) -> TrxResult:
    """Name the present point for the session. The entry is a snapshot, but the tree is not scanned for it."""
    if not name or revisions.is_id(name):
        raise invalid("A mark needs a name, and not one that looks like an entry id.", "Give one in `message`.")
    if preview:
        raise invalid("A mark changes no file, so it has no preview.", "Leave out `preview`.")
    operation.settle()  # what the session's open calls have done so far comes before the mark
    with operation.journal.write() as transaction:
        number = transaction.append(operation.draft("snapshot", "be-trx", name))
    return TrxResult(action="mark", pending=len(_pending(operation)), event_id=entry_id(number))


def _return_to(operation: Operation, selection: Selection, name: str, options: UndoOptions) -> UndoResult:
    """Undo what the session has done since its newest mark of that name, or else since any other point."""
    own = revisions.snapshots_named(operation, name, operation.session)
    selection = replace(selection, session=operation.session, to=entry_id(own[0]) if own else name)
    elsewhere = [gap for link in links(operation.journal, operation.session) if (gap := gaps.shown(link))]
    try:
        result = undo.rollback(operation, selection, options)
    except BetError as error:
        if error.code == "not_found":  # the usual hint is a restore, which would take other people's work too
            error.gaps, error.hint = gaps.tidy([*error.gaps, *elsewhere]), "See the log for what was done since."
        raise
    return replace(result, gaps=gaps.tidy([*result.gaps, *elsewhere]))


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
