"""Undoing from a review. What a person saw may be stale by the time they act, so each call checks it again."""

from __future__ import annotations

import hmac
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import BetError, WriteError, invalid, not_found
from ..history import revisions
from ..history.masking import Masker
from ..history.select import Selection, safe_part
from ..history.session_work import SessionWork, TargetStates, targets_to_undo
from ..history.switching import UndoOptions, switch
from ..history.undo import rollback
from ..history.undo_plan import UndoPlanner
from ..log.reader import Query
from ..model import StoredEntry, entry_id
from ..operation import Operation
from ..results import FileChange, Gap, UndoResult
from .diffs import Differ
from .model import Diff
from .session import net_diffs

Extent = Literal["hunk", "file", "entry", "session", "redo"]

_KEY = os.urandom(32)  # so that a seal tells nothing about a secret file
_TOOL = "review"


@dataclass(frozen=True)
class UndoTarget:
    session: str
    scope: Extent
    path: str = ""
    id: str = ""
    """A hunk's id, a file's fingerprint, or the entry to undo or the rollback to redo."""


@dataclass(frozen=True)
class Proposal:
    """A preview of an undo, on the files as they are now."""

    entries: tuple[str, ...]
    diffs: tuple[Diff, ...]
    warnings: tuple[str, ...]
    conflict: str | None
    """The work that is in the way, and that the proposal would overwrite."""
    seal: str
    """A keyed hash of the outcome, which `apply` checks. It is valid only in this process."""
    private: tuple[FileChange, ...]
    """What it would do to private files, which have no diff."""
    gaps: tuple[Gap, ...]


@dataclass(frozen=True)
class _Undo:
    kind: Literal["rollback", "redo"]
    entries: list[StoredEntry]
    target_states: TargetStates
    session: str | None = None
    """Set if it is the rollback of a whole session."""
    spanned: Sequence[StoredEntry] = ()
    """Otherwise, the entries whose gaps it names."""

    def run(self, operation: Operation, *, force: bool, preview: bool) -> UndoResult:
        options = UndoOptions(_TOOL, force, preview)
        if self.session:
            result = rollback(operation, Selection(session=self.session), options)
        else:
            result = switch(operation, self.kind, self.entries, self.target_states, options, self.spanned)
        return replace(result, diff="", overwritten=())  # neither is masked

    def plan(self, operation: Operation, *, force: bool) -> UndoPlanner:
        planner = UndoPlanner(operation, self.entries, "force" if force else "refuse", preview=True)
        planner.plan(self.target_states)
        return planner


def propose(operation: Operation, target: UndoTarget) -> Proposal:
    """Preview an undo. If other work is in the way, the proposal says so, and shows that work overwritten."""
    undo, conflict = _resolve(operation, target), None
    try:
        result = undo.run(operation, force=False, preview=True)
    except BetError as error:
        if error.code != "conflict":
            raise
        conflict, result = error.message, undo.run(operation, force=True, preview=True)
    plan, differ = undo.plan(operation, force=conflict is not None), Differ(operation, Masker(operation))
    private = tuple(file for file in result.files if file.private)
    shown = (write for write in plan.writes if write.changes_file and all(file.path != write.path for file in private))
    diffs = tuple(differ.between(write.path, write.before.file, write.after) for write in shown)
    return Proposal(result.entries, diffs, result.warnings, conflict, _seal(plan), private, result.gaps)


def apply(operation: Operation, target: UndoTarget, seal: str, *, force: bool) -> UndoResult:
    """Make exactly the change that was proposed, or none."""
    undo = _resolve(operation, target)
    plan = undo.plan(operation, force=force)
    if seal != _seal(undo.plan(operation, force=True) if plan.conflicts else plan):
        raise _stale("The files have changed")
    return undo.run(operation, force=force, preview=False)


def _resolve(operation: Operation, target: UndoTarget) -> _Undo:
    """Work out the entries and switches that a target means. Raises if it is stale or already undone."""
    if target.scope == "redo":
        entry = operation.journal.entry(revisions.entry_number(operation, target.id))
        if entry.kind != "rollback":
            raise invalid(f"{target.id} is not a rollback.", "Choose a rollback to redo.")
        if not (target_states := targets_to_undo(operation.journal, [entry])):
            raise not_found("All of that has been redone already.", "Load the review again.")
        return _Undo("redo", [entry], target_states)
    if target.scope == "session":
        operation.settle()
        work = list(map(safe_part, operation.journal.entries(Query(session=target.session, work=True, uncertain=True))))
        return _Undo("rollback", work, targets_to_undo(operation.journal, work), target.session)
    whole_work = SessionWork(operation.journal, target.session)
    work = whole_work.entries
    if target.scope == "entry":
        number = revisions.entry_number(operation, target.id)
        work = [entry for entry in work if entry.number == number]
        if not work:
            raise invalid(f"{target.id} is not this session's work.", "Use `bet rollback` for it.")
        return _Undo("rollback", work, targets_to_undo(operation.journal, work), spanned=work)
    for diff in net_diffs(operation, whole_work, Masker(operation), only=target.path):
        whole = target.scope == "file" and target.id == diff.fingerprint
        if chosen := [s for s in diff.sections if whole or (target.scope == "hunk" and target.id == s.hunk.id)]:
            behind = {name for section in chosen for name in section.hunk.entries}
            entries = [entry for entry in work if entry_id(entry.number) in behind]
            return _Undo("rollback", entries, diff.target_states if whole else chosen[0].target_states)
    raise _stale(f"That {target.scope} has changed, or been undone,")


def _seal(plan: UndoPlanner) -> str:
    versions = [(write.path, write.change.before, write.change.after) for write in (*plan.writes, *plan.private)]
    return hmac.new(_KEY, ascii(versions).encode(), "sha256").hexdigest()


def _stale(what: str) -> BetError:
    return WriteError("stale", f"{what} since it was shown. Nothing was changed.", "Look at it again first.")
