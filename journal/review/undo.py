"""Undoing from a review. What a person saw may be stale by the time they act, so each call checks it again."""

from __future__ import annotations

import hmac
import os
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import BetError, WriteError, invalid, not_found
from ..history import revisions
from ..history.file_history import FileHistory
from ..history.revert import Conflict, revert
from ..history.session_work import SessionWork, TargetStates, targets_to_undo
from ..history.undo import UndoOptions, switch
from ..log.steps import steps_behind
from ..model import File, StoredEntry, entry_id, version_of
from ..operation import Operation
from ..results import UndoResult
from .diffs import Differ
from .masking import Masker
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


@dataclass(frozen=True)
class _Undo:
    kind: Literal["rollback", "redo"]
    entries: list[StoredEntry]
    target_states: TargetStates

    def run(self, operation: Operation, *, force: bool, preview: bool) -> UndoResult:
        result = switch(operation, self.kind, self.entries, self.target_states, UndoOptions(_TOOL, force, preview))
        return replace(result, diff="")  # the diff is not masked

    def outcomes(self, operation: Operation) -> list[tuple[str, File | None, File | None]]:
        """List each path with its file now and after the undo, overwriting any work that is in the way."""
        found: list[tuple[str, File | None, File | None]] = []
        for path, target_states in sorted(self.target_states.items()):
            current = operation.tree.file_state(path).file
            history = FileHistory(operation.journal, steps_behind(operation.journal, path, target_states), current)
            try:
                found.append((path, current, revert(history, target_states, force=True).file))
            except Conflict:
                raise _stale(f"{path} has changed") from None
        return found


def propose(operation: Operation, target: UndoTarget) -> Proposal:
    """Preview an undo. If other work is in the way, the proposal says so, and shows that work overwritten."""
    undo, conflict = _resolve(operation, target), None
    try:
        result = undo.run(operation, force=False, preview=True)
    except BetError as error:
        if error.code != "conflict":
            raise
        conflict, result = error.message, undo.run(operation, force=True, preview=True)
    outcomes, differ = undo.outcomes(operation), Differ(operation, Masker(operation))
    diffs = tuple(differ.between(*outcome) for outcome in outcomes if outcome[1] != outcome[2])
    return Proposal(result.entries, diffs, result.warnings, conflict, _seal(outcomes))


def apply(operation: Operation, target: UndoTarget, seal: str, *, force: bool) -> UndoResult:
    """Make exactly the change that was proposed, or none."""
    undo = _resolve(operation, target)
    if seal != _seal(undo.outcomes(operation)):
        raise _stale("The files have changed")
    return undo.run(operation, force=force, preview=False)


def _resolve(operation: Operation, target: UndoTarget) -> _Undo:
    """Work out the entries and switches that a target means. Raises if it is stale or already undone."""
    if target.scope == "redo":
        entry = operation.journal.entry(revisions.entry_number(operation, target.id))
        if entry.kind != "rollback":
            raise invalid(f"{target.id} is not a rollback.", "Choose a rollback to redo.")
        return _unless_done("redo", [entry], targets_to_undo(operation.journal, [entry]))
    whole_work = SessionWork(operation.journal, target.session)
    work = whole_work.entries
    if target.scope == "entry":
        number = revisions.entry_number(operation, target.id)
        work = [entry for entry in work if entry.number == number]
        if not work:
            raise invalid(f"{target.id} is not this session's work.", "Use `bet rollback` for it.")
    if target.scope in ("entry", "session"):
        return _unless_done("rollback", work, targets_to_undo(operation.journal, work))
    for diff in net_diffs(operation, whole_work, Masker(operation), only=target.path):
        whole = target.scope == "file" and target.id == diff.fingerprint
        if chosen := [s for s in diff.sections if whole or (target.scope == "hunk" and target.id == s.hunk.id)]:
            behind = {name for section in chosen for name in section.hunk.entries}
            entries = [entry for entry in work if entry_id(entry.number) in behind]
            return _Undo("rollback", entries, diff.target_states if whole else chosen[0].target_states)
    raise _stale(f"That {target.scope} has changed, or been undone,")


def _unless_done(kind: Literal["rollback", "redo"], entries: list[StoredEntry], target_states: TargetStates) -> _Undo:
    if not target_states:
        done = "undone" if kind == "rollback" else "redone"
        raise not_found(f"All of that has been {done} already.", "Load the review again.")
    return _Undo(kind, entries, target_states)


def _seal(outcomes: list[tuple[str, File | None, File | None]]) -> str:
    versions = [(path, version_of(before), version_of(after)) for path, before, after in outcomes]
    return hmac.new(_KEY, ascii(versions).encode(), "sha256").hexdigest()


def _stale(what: str) -> BetError:
    return WriteError("stale", f"{what} since it was shown. Nothing was changed.", "Look at it again first.")
