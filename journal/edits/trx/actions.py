"""Beginning, committing and aborting transactions, for one caller that may be inside one."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass

from ...context import Operation
from ...errors import ReadError, WriteError
from ...model import Details, Flag, listing, plural
from ...plan import Plan
from ...results import OpenTransaction, TrxResult
from ...text.compare import join_within
from ...worktree.checkout import Head
from ...worktree.paths import is_under
from .. import chips, gate
from ..arguments import invalid
from ..base import EditBase
from ..execute import file_results
from . import chain, claims, dropped, merge
from .chain import Chain
from .staged import StagedBase


@dataclass(frozen=True)
class CommitOptions:
    message: str | None = None
    preview: bool = False
    brief: bool = False
    force: bool = False


class Transactions:
    """Every method needs the store's lock."""

    def __init__(self, *, server: bool, fixed: str | None) -> None:
        """A caller with a `fixed` transaction never edits outside it, even once it is closed."""
        self.current = self._fixed = fixed
        self._server = server
        self._claim: int | None = None

    def leave(self) -> None:
        if self._claim is not None:
            os.close(self._claim)
        self.current, self._claim = self._fixed, None

    def base(self, operation: Operation) -> EditBase:
        return StagedBase(operation, self.chain(operation)) if self.current else EditBase(operation)

    def chain(self, operation: Operation, name: str | None = None) -> Chain:
        """The transaction named, or else the current one."""
        name = name or self.current or ""
        try:
            found = chain.get(operation, name)
        except ReadError as error:
            if name == self.current and not self._fixed:
                self.leave()
                error.hint = (
                    "It was closed elsewhere, so edits reach the disk again. Read the files, or begin a new one."
                )
            raise
        if self._server and name != self.current and claims.state(operation.store, name) == "held":
            raise WriteError("conflict", f"Another running server is working in {name}.", "Begin one of your own.")
        return found

    def orphans(self, operation: Operation) -> list[Chain]:
        names = (name for name in chain.names(operation) if claims.state(operation.store, name) == "orphaned")
        return [found for name in names if (found := chain.find(operation, name))]

    def guard(self, operation: Operation, plan: Plan) -> None:
        """An agent whose server restarted still takes its edits to be staged."""
        for orphan in self.orphans(operation) if self._server else ():
            if shared := [write.path for write in plan.writes if write.path in orphan.steps]:
                raise orphaned(orphan, f" It has staged changes to {listing(shared, 3)}.")

    def begin(self, operation: Operation, name: str | None, message: str | None) -> TrxResult:
        if self.current and name != self.current and chain.find(operation, self.current):
            raise WriteError(
                "conflict", f"{self.current} is open already.", "Go on editing in it, or commit or abort it."
            )
        found = self.chain(operation, name) if name else chain.begin(operation, message)
        if found.id != self.current:
            self.leave()
            self._claim = claims.take(operation.store, found.id) if self._server else None
            self.current = found.id
        return TrxResult(action="begin", trx=found.id, pending=len(found.edits))

    def commit(self, operation: Operation, found: Chain, options: CommitOptions) -> TrxResult:
        base = EditBase(operation)
        _check_branch(operation, found)
        plan = merge.plan(base, found)
        if found.id == self.current:
            self.guard(operation, plan)
        forced = {c.path for r in found.edits if options.force or "forced" in r.details.flags for c in r.changes}
        hint = f"{found.id} is still open. Stage a correction and commit again, or if it is right, commit with `force`."
        findings = gate.check(operation, plan, forced, hint)
        lines = () if options.brief else plan.diff(2, operation.settings.encoding)
        diff = join_within(lines, operation.diff_limit(options.preview), "The log will have all of it.")
        event_id, views = None, dict[str, str]()
        if not options.preview:
            if plan.writes:
                message = options.message or found.start.message or _messages(found)
                event_id, views = base.apply(plan, "be-trx", message, _details(found, findings.forced))
            with contextlib.suppress(*chips.FAILURES if plan.writes else ()):  # its entry shows that it is closed
                self._close(operation, found.id)
        return TrxResult(
            action="commit",
            trx=found.id,
            pending=len(found.edits) * options.preview,
            committed=len(found.edits),
            event_id=event_id,
            results=file_results(plan.writes, views),
            diff=diff,
            warnings=tuple(findings.warnings),
            preview=options.preview,
        )

    def abort(self, operation: Operation, found: Chain, *, preview: bool) -> TrxResult:
        count, chip = len(found.edits), None
        if not preview:
            chip = dropped.keep(operation, found, found.steps)
            self._close(operation, found.id)
        return TrxResult(
            action="abort", trx=found.id, pending=count * preview, rolled_back=count, chip=chip, preview=preview
        )

    def unstage(self, operation: Operation, found: Chain, name: str, *, preview: bool) -> TrxResult:
        """Drop what is staged in a file or folder. The two halves of a move go together."""
        named = operation.tree.resolve(name, operation.folder, follow=False)
        paths = {path for path in found.steps if is_under(path, named)} or {
            operation.tree.resolve(name, operation.folder)
        }
        moves = [{c.path, c.moved_from} for record in found.edits for c in record.changes if c.moved_from]
        while more := {path for move in moves if move & paths for path in move} - paths:
            paths |= more
        steps = {path: found.steps[path] for path in found.steps if path in paths}
        if not steps:
            raise ReadError("not_found", f"{found.id} has nothing staged in {name}.", "See its files in the status.")
        chip, left = None, sum(any(c.path not in paths for c in record.changes) for record in found.edits)
        if not preview:
            chip = dropped.keep(operation, found, steps)
            chain.without(operation, found, paths)
        count = len({step.entry for own in steps.values() for step in own})
        pending = len(found.edits) if preview else left
        return TrxResult(
            action="rollback", trx=found.id, pending=pending, rolled_back=count, chip=chip, preview=preview
        )

    def rollback(self, operation: Operation, found: Chain, step: int, *, preview: bool) -> TrxResult:
        if step < 1:
            raise invalid(f"step must be 1 or more, not {step}.", "Give the number of staged edits to drop.")
        if not found.edits:
            raise ReadError(
                "not_found", f"{found.id} has no staged edit to drop.", "To undo earlier entries, abort it first."
            )
        count = min(step, len(found.edits))
        chip = None
        if not preview:
            chip = dropped.keep(operation, found, Chain(found.id, (), found.records[-1 - count :]).steps)
            chain.shorten(operation, found, count)
        pending = len(found.edits) - count * (not preview)
        return TrxResult(
            action="rollback", trx=found.id, pending=pending, rolled_back=count, chip=chip, preview=preview
        )

    def _close(self, operation: Operation, name: str) -> None:
        if name == self.current:
            self.leave()
        chain.close(operation, name)
        claims.remove(operation.store, name)


def describe(operation: Operation) -> tuple[OpenTransaction, ...]:
    return tuple(
        OpenTransaction(
            id=found.id,
            time=found.start.time,
            session=found.start.session,
            agent=found.start.agent,
            message=found.start.message,
            edits=len(found.edits),
            files=tuple(sorted(found.steps)),
            orphaned=claims.state(operation.store, found.id) == "orphaned",
        )
        for found in chain.every(operation)
    )


def orphaned(orphan: Chain, more: str = "") -> WriteError:
    return WriteError(
        "conflict",
        f"Transaction {orphan.id} is still open with {plural(len(orphan.edits), 'staged edit')}, and its server has "
        f"gone. None of it is on disk.{more}",
        f"Give id={orphan.id} to begin, to go on with it; or to commit or abort.",
    )


def _check_branch(operation: Operation, found: Chain) -> None:
    for head in dict.fromkeys(Head(record.branch, record.commit) for record in found.edits):
        if operation.checkout.has_left(head):
            then = head.branch or (head.commit or "")[:10]
            raise WriteError(
                "conflict",
                f"{found.id} was staged on {then}, and the branch checked out now lacks that commit.",
                f"{found.id} is still open. Switch back to {then} and commit again, or abort it.",
            )


def _messages(found: Chain) -> str | None:
    return "\n".join(dict.fromkeys(record.message for record in found.edits if record.message)) or None


def _details(found: Chain, forced: bool) -> Details:
    flags: set[Flag] = {flag for record in found.edits for flag in record.details.flags if flag != "forced"}
    if forced:
        flags.add("forced")
    declarations = tuple(item for record in found.edits for item in record.details.declarations)
    return Details(flags=tuple(sorted(flags)), trx=found.id, declarations=declarations)
