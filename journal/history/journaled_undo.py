"""The journaled files of one rollback or redo: where each is now, what it is to hold, and what there is to report."""

from __future__ import annotations

import contextlib
import shlex
from collections import defaultdict
from collections.abc import Generator, Sequence, Set
from dataclasses import replace
from functools import cache, partial

from ..errors import BetError, DamagedStore
from ..log.steps import steps_behind
from ..model import PRIVATE_PART, GapReason, Part, StepId, StoredEntry, StoredGap, entry_id, listed_ids, listing
from ..operation import Operation
from ..plan import Write
from ..results import Gap, OverwrittenLine
from ..text.compare import compare
from ..text.line_merge import has_markers
from ..worktree.tree import FileState
from . import gaps
from .file_history import FileHistory
from .file_undo import FileOutcome, FileUndo, Site, Way
from .log import label
from .moves import Cut, Moves
from .revert import Conflict
from .session_work import TargetStates

_RESTLESS = 2
"""How often something outside must have rewritten a file for that to be a dev server's doing, and not a person's."""


class JournaledFiles:
    """Call `locate`, which may scan the tree, and then `writes`."""

    def __init__(self, operation: Operation, entries: Sequence[StoredEntry], way: Way) -> None:
        self._operation, self._journal, self._entries = operation, operation.journal, entries
        self._way: Way = way
        self._chosen = {entry.number for entry in entries}
        self._doubtful = {entry.number for entry in entries if entry.suspects}
        self._sessions = {entry.session for entry in entries} - {None}
        self._entry, self._moves = cache(self._journal.entry_of), Moves(operation)
        self._due: TargetStates = {}
        self._places: dict[str, str] = {}
        """Where each file is now that someone else has moved."""
        self._unfollowed: dict[str, str] = {}
        self._arrivals: dict[str, list[tuple[int, str]]] = defaultdict(list)
        """For a path, each of the entries that moved a file there, with the path that the file came from."""
        self._undone_elsewhere: dict[str, set[StepId]] = defaultdict(set)
        self._states: dict[str, FileState] = {}
        self._outcomes: dict[str, FileOutcome] = {}
        self._cuts: list[Cut] = []
        self.gaps: list[Gap] = []
        self.conflicts: list[str] = []
        self.blockers: set[StepId] = set()
        self.has_markers = False
        """Whether one of the conflicts is the markers of an earlier undo."""
        self.by_hand: set[StepId] = set()
        self.put_aside: dict[StepId, str] = {}
        """Those of them whose work is missing only because a stash or another branch has it, with its name."""
        self.overwritten: set[StepId] = set()
        self.lines: list[OverwrittenLine] = []
        self.adapted: dict[str, list[tuple[str, str]]] = {}
        """The files in which the undo was adapted, each with the renames that it carried."""
        self.moved: list[tuple[str, str]] = []
        """Each path whose history was undone at another path, with that one."""
        self.lasting: list[StoredGap] = []
        """The gaps that the entry has to store, since the parts' states will not show them."""

    def locate(self, target_states: TargetStates) -> None:
        for path, parts in target_states.items():
            self._due[path] = {part: to for part, to in parts.items() if part[1] != PRIVATE_PART}
        for entry in self._entries:
            for source, target in entry.all_moves:
                if entry.kind not in ("rollback", "redo"):
                    self._arrivals[target].append((entry.number, source))
                elif any(number == entry.number for number, _ in self._due.get(target, ())):
                    self._undone_elsewhere[source].add(entry.number)
        for path, parts in self._due.items():
            gone = {p for p, s in self._journal.undone(path).items() if s == "off" or not self._undone_elsewhere[path]}
            numbers = [part[0] for part, to in parts.items() if to != "on" and part not in gone]
            newest = max((number for number in numbers if isinstance(number, int)), default=0)
            last = self._journal.last_step(path)
            if last and last.change.switches and self._chosen == {last.entry}:
                continue  # a redo of the last thing that happened here has nothing to follow
            if newest and (found := self._moves.destination(path, newest)) and found.path != path:
                # To follow a new file is to remove it, so that needs better evidence.
                is_new = any(
                    not self._journal.version(path, number - 1) for number in numbers if isinstance(number, int)
                )
                is_followed = (found.is_certain or not is_new) and self._journal.version(found.path)
                (self._places if is_followed else self._unfollowed)[path] = found.path
            elif not newest and (other := self._escaped(path)):
                self._unfollowed[path] = other

    def _escaped(self, path: str) -> str | None:
        """Return where someone has moved a file that a redo would remove from a path, unless the redo puts it there."""
        redone = [number for (number, _), to in self._due[path].items() if to == "on" and isinstance(number, int)]
        if not redone or self._operation.tree.exists(path) or self._journal.version(path, max(redone)):
            return None
        found = self._moves.destination(path, max(redone))
        return found.path if found and found.path not in self._due else None

    def writes(self, states: Sequence[FileState]) -> list[Write]:
        """Work out each file's outcome. One that has moved comes last, since it builds on another path's."""
        self._states = {state.path: state for state in states}
        origins = {path: self._origin(path) for path in self._states}

        def order(path: str) -> tuple[bool, bool, int]:
            newest = max((entry for entry, _ in self._due[path] if isinstance(entry, int)), default=0)
            return path in self._places, bool(origins.get(path)), -newest

        for path in sorted(self._states, key=order):
            with self.unless_unusable(path):
                self._undo(path, self._places.get(path, path), origins.get(path))
        self._report_pasted()
        found: list[Write] = []
        for path, outcome in sorted(self._outcomes.items()):
            state, switches = self._states[path], outcome.switches
            if self._operation.is_fetched:  # work that is not here yet may still come, so it is not marked as undone
                switches = tuple(switch for switch in switches if switch.entry not in outcome.by_hand)
            if switches or outcome.file != state.file:
                change = replace(compare(path, state.file, outcome.file), switches=switches)
                found.append(Write(state, outcome.file, replace(change, rewrite=outcome.is_rewrite and bool(switches))))
        return found

    @contextlib.contextmanager
    def unless_unusable(self, path: str) -> Generator[None]:
        """Turn a file that is damaged in the store, or too large, into a gap."""
        try:
            yield
        except BetError as error:
            if not (isinstance(error, DamagedStore) or error.code == "too_large"):
                raise
            reason = "not_stored" if error.code == "io" else "kept"
            self._leave(path, reason, f"{path} stays as it is. {error.message}", error.hint)

    def _leave(self, path: str, reason: GapReason, message: str, hint: str) -> None:
        self.gaps.append(Gap(path=path, reason=reason, message=message, hint=hint))

    def _origin(self, path: str) -> str | None:
        """Return the path that a file goes back to, if the undo takes back the moves that brought it here."""
        found, move = None, min(self._arrivals[path], default=None)
        while move and self._due[path].get((move[0], 0)) == "off" and move[1] in self._due:
            if not self._moves.is_certain(move[1], path, move[0]):
                return None
            number, path = move
            found, move = path, max((other for other in self._arrivals[path] if other[0] < number), default=None)
        return found

    def _undo(self, path: str, place: str, origin: str | None) -> None:
        """Undo a path's parts in the file, which is at `place` now and goes back to `origin`."""
        outcomes, parts = self._outcomes, self._due[path]
        if place not in self._states:
            self._states[place] = self._operation.tree.file_state(place)
        there = outcomes[place].as_rewrite() if place in outcomes else FileOutcome(self._states[place].file)
        back = outcomes[origin].as_rewrite() if origin in outcomes else None
        history = FileHistory(self._journal, steps_behind(self._journal, path, parts), self._states[path].file)
        history.undone_elsewhere = self._undone_elsewhere[path]
        try:
            if not there:
                raise Conflict({entry for entry, _ in parts}, set())
            site = Site(place, there.file, back and back.file)
            way = "refuse" if self._way in ("merge", "force") and has_markers(there.file) else self._way
            undo = FileUndo(history, site, way, self._operation.encoding, partial(self._gives_way, history))
            outcome = undo.run(parts)
            if outcome.by_hand and has_markers(there.file):  # the old lines are there, but as one side of a conflict
                raise Conflict(outcome.by_hand, set())
        except Conflict as conflict:
            self.conflicts.append(
                _describe(self._operation, history, Site(place, there and there.file, None), conflict)
            )
            self.blockers.update(conflict.blockers)
            self.has_markers |= has_markers(there and there.file)
            return
        goes_back = origin and outcome.is_rewrite and undo.leads_back
        self._report(undo, outcome, path, origin if origin and goes_back else place)
        self._note_reverts(history, outcome.by_hand)
        if outcome.by_hand and (other := self._unfollowed.get(path)):
            self._stays(
                other, f"{path} seems to have been moved to {other}, which stays.", "Remove it if it is not yours."
            )
        if outcome.by_hand or outcome.is_rewrite or outcome.overwritten:
            going = {switch[:2] for switch in outcome.switches if switch.was == "on"} & parts.keys()
            missing = undo.evidence.missing_lines(going).items()
            self._cuts += (Cut(n, place, lines) for (n, _), lines in missing if isinstance(n, int))
        if origin and back and goes_back:
            outcomes[origin], outcome = replace(back, file=outcome.file), replace(outcome, file=None)
            self.moved += [(place, origin)] * (place != origin)
        elif origin in outcomes and any(not history.changes[entry].before for entry, _ in undo.skipped):
            del outcomes[origin]  # the move stays whole
        if place != path and outcome.is_rewrite:
            if not (back and goes_back and place == origin):  # it has been moved back since, and stays there
                outcomes[place] = replace(there, file=outcome.file)
            self.moved.append((path, place))
        outcomes[path] = outcome if place == path else replace(outcome, file=history.current)

    def _report(self, undo: FileUndo, outcome: FileOutcome, path: str, place: str) -> None:
        self.overwritten |= outcome.overwritten
        self.lines += outcome.lines
        if outcome.is_adapted:
            self.adapted[place] = outcome.renames
        if own := sorted({number for number, _ in undo.left} - self._doubtful):
            why = "something else may have changed those lines since"
            message = f"Some of what {listed_ids(own, 4)} did to {path} stays, because {why}."
            self._leave(path, "uncertain", message, f"{gaps.by_id(own[0], path)[:-1]} --force` undoes both.")
        if own := sorted({number for number, _ in undo.skipped}):
            message = (
                f"Some of what {listed_ids(own, 4)} did to {place} stays, because later work changed the same place."
            )
            command = f"bet rollback {' '.join(map(entry_id, own))} --file={shlex.quote(path)}"
            self._leave(place, "conflict", message, f"`{command} --force --preview` shows what undoing it would take.")
        if own := sorted(outcome.layout_left):
            message = (
                f"Some lines of {place} stay as {listed_ids(own, 4)} formatted them, since later work is among them."
            )
            self._stays(place, message, f"`bet show {entry_id(own[0])}` has their old layout.")
        if outcome.has_markers:
            message = f"{place} has conflict markers, where later work changed the same place."
            hint = "Edit the file to keep what you want between each <<<<<<< and >>>>>>>."
            self.lasting.append(StoredGap("conflict", place, message, hint))
            self._leave(place, "conflict", message, hint)

    def _report_pasted(self) -> None:
        """Name each file into which someone has moved lines that count as undone where they were written."""
        results = {path: outcome.file for path, outcome in self._outcomes.items()}
        for (number, path, _), other in self._moves.pasted(self._cuts, results):
            message = f"Lines that {entry_id(number)} wrote in {path} have been moved to {other}, and stay there."
            self._stays(other, message, f"`bet show {entry_id(number)}` has the lines. Remove them by hand.")

    def _stays(self, path: str, message: str, hint: str) -> None:
        if all(gap.path != path for gap in self.lasting):
            self.lasting.append(StoredGap("kept", path, message, hint))
            self._leave(path, "kept", message, hint)

    def _note_reverts(self, history: FileHistory, entries: Set[StepId]) -> None:
        self.by_hand |= entries
        if entries and not self.put_aside:
            later = (change.after for entry, change in history.steps if entry >= min(entries))
            blobs = {version.blob for version in later if version and version != history.steps[-1].change.after}
            if holder := self._operation.checkout.holder(history.path, blobs):
                self.put_aside[min(entries)] = holder

    def _gives_way(self, history: FileHistory, own: Part, other: Part) -> bool:
        """Say whether a part that is blocked is left and named, instead of stopping the whole undo."""
        entry, blocker = self._entry(own[0]), self._entry(other[0])
        if not entry or entry.suspects:
            return len(self._chosen) > 1
        if blocker and any(suspect.session in self._sessions for suspect in blocker.suspects):
            return "git" not in blocker.flags
        if entry.kind != "shell" or history.path.rpartition("/")[2] in (entry.command or ""):
            return False
        outside = {
            n for n, _ in history.steps if not (e := self._entry(n)) or (e.kind == "outside" and "git" not in e.flags)
        }
        return other[0] in outside and len(outside) >= _RESTLESS


def _describe(operation: Operation, history: FileHistory, site: Site, conflict: Conflict) -> str:
    path, wanted = history.path, listed_ids(conflict.wanted, 4)
    if has_markers(site.file):
        return f"{site.path}: it has conflict markers from an earlier undo"
    if site.path != path:
        return f"{path}: it has moved to {site.path}, where later work changed the same place as {wanted}"
    if not conflict.blockers:
        return f"{path}: it has changed so much in form that the lines of {wanted} no longer fit"
    others = listing([label(operation, number) for number in conflict.blockers], 4)
    if not site.file:
        return f"{path}: {others} removed or moved it after {wanted}. Force would bring the whole file back"
    own = {part for part, _ in conflict.pairs if history.changes[part[0]].hunks}
    lines = [start + 1 for start, _ in history.weave.spans(own, history.weave.active).values()]
    return f"{path}: {others} changed the same place as {wanted}{f', near line {min(lines)}' if lines else ''}"
