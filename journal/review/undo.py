"""Undoing from a review. What a person saw may be stale by the time they act, so each call checks it again."""

from __future__ import annotations

import hmac
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..errors import BetError, WriteError, invalid, not_found
from ..history import revisions
from ..history.file_undo import Way
from ..history.gaps import of_linked
from ..history.masking import Masker
from ..history.select import Selection, select, to_query
from ..history.session_work import SessionWork, Stretch, TargetStates, name_of, session_of, targets_to_undo
from ..history.switching import UndoOptions, switch
from ..history.undo import rollback
from ..history.undo_plan import UndoPlanner
from ..model import StoredEntry, entry_id
from ..operation import Operation
from ..results import FileChange, Gap, UndoResult
from .diffs import Differ
from .looks import Look
from .model import Diff
from .net_diffs import net_diffs

Extent = Literal["hunk", "file", "entry", "session", "redo"]
"""What to undo. `session` is all of the target's stretch, which may be only some turns."""

_KEY = os.urandom(32)  # so that a seal tells nothing about a secret file
_TOOL = "review"


@dataclass(frozen=True)
class UndoTarget:
    stretch: Stretch
    scope: Extent
    path: str = ""
    id: str = ""
    """A hunk's id, a file's fingerprint, or the entry to undo or the rollback to redo."""
    new: bool = False
    """Whether the hunk or file is one of a review that leaves out the accepted work."""


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A preview of an undo, on the files as they are now."""

    way: Way
    """How it gets through the conflict. Without a conflict, this is `refuse`."""
    conflict: str | None
    """The work that is in the way."""
    refusal: BetError | None = None
    """Set if this way would do nothing, and says why."""
    seal: str = ""
    """A keyed hash of the way and the outcome, which `apply` checks. It is valid only in this process."""
    entries: tuple[str, ...] = ()
    diffs: tuple[Diff, ...] = ()
    warnings: tuple[str, ...] = ()
    private: tuple[FileChange, ...] = ()
    """What it would do to private files, which have no diff."""
    gaps: tuple[Gap, ...] = ()
    adapted: tuple[str, ...] = ()
    """The files in which the undo is fitted to later work."""
    overwritten: Mapping[str, Sequence[int]] = field(default_factory=dict[str, Sequence[int]])
    """For each path, the lines of later work that force takes out, counted from 1 in the file as it is now."""
    other_ways: tuple[Proposal, ...] = ()
    """The previews of skipping the conflicts and of marking them, if this is the preview of a forced rollback."""

    @property
    def ways(self) -> tuple[Proposal, ...]:
        """Every way that is on offer, the gentlest first."""
        return (*self.other_ways, self)


@dataclass(frozen=True)
class _Undo:
    kind: Literal["rollback", "redo"]
    entries: list[StoredEntry]
    target_states: TargetStates
    selection: Selection | None = None
    """Set if it is the rollback of a whole session, or of whole turns."""
    spanned: Sequence[StoredEntry] = ()
    """Otherwise, the entries whose gaps it names."""

    def run(self, operation: Operation, way: Way, *, preview: bool) -> UndoResult:
        options = UndoOptions(_TOOL, way == "force", preview, skip_conflicts=way == "skip", merge=way == "merge")
        if self.selection:
            result = rollback(operation, self.selection, options)
        else:
            result = switch(operation, self.kind, self.entries, self.target_states, options, self.spanned)
        gaps = (*result.gaps, *(of_linked(self.entries[0]) if self.kind == "redo" else ()))
        return replace(result, gaps=gaps, diff="", overwritten=())  # neither of the last two is masked

    def plan(self, operation: Operation, way: Way) -> UndoPlanner:
        planner = UndoPlanner(operation, self.entries, way, preview=True)
        planner.plan(self.target_states)
        return planner


def propose(operation: Operation, target: UndoTarget) -> Proposal:
    """Preview an undo. If other work is in the way, the proposal shows that work overwritten, and has the other ways.

    Raises if no way would do anything.
    """
    undo, differ = _resolve(operation, target), Differ(operation, Masker(operation))
    try:
        return _preview(operation, undo, differ, "refuse", None)
    except BetError as error:
        if error.code != "conflict":
            raise
        conflict = error.message

    def through(way: Way) -> Proposal:
        try:
            return _preview(operation, undo, differ, way, conflict)
        except BetError as error:
            if error.code not in ("conflict", "not_found"):
                raise
            return Proposal(way=way, conflict=conflict, refusal=error, gaps=error.gaps)

    forced = through("force")
    others = (through("skip"), through("merge")) if undo.kind == "rollback" else ()
    if forced.refusal and all(other.refusal for other in others):
        raise forced.refusal
    return replace(forced, other_ways=others)


def _preview(operation: Operation, undo: _Undo, differ: Differ, way: Way, conflict: str | None) -> Proposal:
    result, plan = undo.run(operation, way, preview=True), undo.plan(operation, way)
    private = tuple(file for file in result.files if file.private)
    shown = (write for write in plan.writes if write.changes_file and all(file.path != write.path for file in private))
    moves = (*(move for entry in undo.entries for move in entry.moves), *plan.files.moved)
    sources = {target: source for source, target in moves}
    overwritten: dict[str, list[int]] = {}
    for line in plan.files.lines:
        overwritten.setdefault(line.path, []).append(line.line)
    return Proposal(
        way=way,
        conflict=conflict,
        seal=_seal(plan, way),
        entries=result.entries,
        diffs=tuple(differ.between(w.path, w.before.file, w.after, alias=sources.get(w.path)) for w in shown),
        warnings=result.warnings,
        private=private,
        gaps=result.gaps,
        adapted=result.adapted,
        overwritten=overwritten,
    )


def apply(operation: Operation, target: UndoTarget, seal: str, way: Way = "refuse") -> UndoResult:
    """Make exactly the change that was proposed for that way, or none."""
    undo = _resolve(operation, target)
    plan = undo.plan(operation, way)
    # With the seal of the forced preview and no way through, the answer is the conflict itself.
    if seal != (_seal(undo.plan(operation, "force"), "force") if plan.files.conflicts else _seal(plan, way)):
        raise _stale("The files have changed")
    return undo.run(operation, way, preview=False)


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
        operation.align()
        stretch = target.stretch
        selection = Selection(session=stretch) if isinstance(stretch, str) else Selection(turns=[stretch])
        work = select(operation, selection, to_query(operation, selection))
        return _Undo("rollback", work, targets_to_undo(operation.journal, work), selection)
    whole_work = SessionWork(operation.journal, target.stretch)
    if target.new and target.scope != "entry":
        whole_work = Look(operation, session_of(target.stretch)).new_work(whole_work, target.stretch)[0]
    work = whole_work.entries
    if target.scope == "entry":
        number = revisions.entry_number(operation, target.id)
        work = [entry for entry in work if entry.number == number]
        if not work:
            raise invalid(f"{target.id} is not the work of {name_of(target.stretch)}.", "Use `bet rollback` for it.")
        return _Undo("rollback", work, targets_to_undo(operation.journal, work), spanned=work)
    for diff in net_diffs(operation, whole_work, Masker(operation), only=target.path):
        whole = target.scope == "file" and target.id == diff.fingerprint
        if chosen := [s for s in diff.sections if whole or (target.scope == "hunk" and target.id == s.hunk.id)]:
            behind = {name for section in chosen for name in section.hunk.entries}
            entries = [entry for entry in work if entry_id(entry.number) in behind]
            return _Undo("rollback", entries, diff.target_states if whole else chosen[0].target_states)
    raise _stale(f"That {target.scope} has changed, or been undone,")


def _seal(plan: UndoPlanner, way: Way) -> str:
    versions = [(write.path, write.change.before, write.change.after) for write in (*plan.writes, *plan.private)]
    return hmac.new(_KEY, ascii((way, versions)).encode(), "sha256").hexdigest()


def _stale(what: str) -> BetError:
    return WriteError("stale", f"{what} since it was shown. Nothing was changed.", "Look at it again first.")
