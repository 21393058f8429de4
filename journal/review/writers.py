"""Finding the entry that wrote each line of a file, by following the lines back through the journal's own hunks.

A formatter writes nothing, and neither does git: their lines are traced on from an earlier version that has them.
Nor does a rollback or redo: a line that it brought back is traced on from the version that the line came from.
The weave can always name that version, but takes time in the square of the steps. So it is the last resort, and
covers only the steps that the rollback reached across.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count

from .. import syntax
from ..history.moves import Moves
from ..log.journal import Journal
from ..log.steps import up_to
from ..model import Change, File, Hunk, Step, StepId, Version, with_new_starts
from ..operation import Operation
from ..shell.git import brings_in_content
from ..text.compare import compare
from ..text.diff import narrow, shortest
from ..text.document import Document
from ..text.similarity import squashed
from ..text.weave import BASE, Weave, flips, weave_in

_Slots = list[int]
"""One slot for each line of an old version: its line number in today's file, or 0 if it is not being traced."""
_VERSIONS_SEARCHED = 30


def writers(operation: Operation, path: str, file: File, lines: range, until: int | None = None) -> dict[int, StepId]:
    """Map each of these lines, counted from 1, to the entry that wrote it. Lines that none wrote are left out.

    With `until`, the path's later history is not looked at.
    """
    journal, moves = operation.journal, Moves(operation)
    steps = journal.steps(path, 0, until)
    found: dict[int, StepId] = {}
    joined: list[tuple[int, int]] = []
    due = [(up_to(journal, steps, file), [0] * (lines.start - 1) + list(lines))] if steps else []
    while due:
        walk = _Walk(journal, moves, file, *due.pop())
        found |= walk.found
        due += walk.moved
        joined += walk.joined
    for line, other in reversed(joined):
        found |= {line: found[other]} if other in found else {}
    return found


class _Walk:
    """One pass back through a path's steps. Lines that came from another path are left in `moved`."""

    def __init__(self, journal: Journal, moves: Moves, current: File, steps: Sequence[Step], slots: _Slots) -> None:
        self.found: dict[int, StepId] = {}
        self.moved: list[tuple[list[Step], _Slots]] = []
        self.joined: list[tuple[int, int]] = []
        """Pairs of lines that were once one line. Only the second was traced on."""
        self._journal, self._moves, self._current, self._steps = journal, moves, current, steps
        self._places = {step.entry: at for at, step in enumerate(steps)}
        self._first_seen = {step.change.after: at for at, step in reversed(list(enumerate(steps)))}
        self._waiting: dict[int, list[tuple[int, _Slots]]] = defaultdict(list)
        """For the version that a step left: runs of lines to take up there, and where they start."""
        self._documents: dict[Version | None, Document | None] = {}
        for at in reversed(range(len(steps))):
            for start, run in self._waiting.pop(at, ()):
                self._take_up(slots, start, run)
            if slots:
                slots = self._back(at, slots)

    def _take_up(self, slots: _Slots, start: int, run: _Slots) -> None:
        slots += [0] * (start + len(run) - len(slots))
        for at, line in enumerate(run, start):
            if line and slots[at]:
                self.joined.append((line, slots[at]))
            elif line:
                slots[at] = line

    def _back(self, at: int, slots: _Slots) -> _Slots:
        """Go back over step `at`, and return the slots for the version before it."""
        entry, change = self._steps[at]
        if (move := self._move(entry, change)) and (source := self._journal.steps(move[0], 0, move[1])):
            before = source.pop().change.before
            edit = compare(change.path, self._journal.file(before), self._journal.file(change.after))
            self.moved.append((source, self._back_over_change(at, edit, slots, mover=move[1])))
            return []
        if change.base:
            gone = self._places.get(change.switches[0].entry, 0)
            return self._resume_at(gone - 1, self._back_over_change(at, replace(change, before=change.base), slots))
        if change.switches and not change.rewrite and (first := self._earliest_needed(at)) is not None:
            return self._back_over_switch(first, at, slots)
        if self._first_seen[change.after] < at and self._restores_a_version(entry):
            same = next(n for n in reversed(range(at)) if self._steps[n].change.after == change.after)
            return self._resume_at(same, slots)
        return self._back_over_change(at, change, slots)

    def _move(self, entry: StepId, change: Change) -> tuple[str, int] | None:
        """Return the path that a change brought the file from, and the entry that removed it there."""
        if not isinstance(entry, int) or change.before or change.base or change.switches:
            return None
        return (change.moved_from, entry) if change.moved_from else self._moves.source(change.path, entry)

    def _restores_a_version(self, entry: StepId) -> bool:
        """Say whether an entry's purpose is to bring back an earlier version, as a restore or a checkout does."""
        stored = self._journal.entry_of(entry)
        return stored is not None and (stored.kind == "restore" or "git" in stored.flags)

    def _resume_at(self, at: int, slots: _Slots, start: int = 0) -> _Slots:
        """Set lines aside until the walk reaches the version that step `at` left. No slots remain for now."""
        if any(slots):
            self._waiting[at].append((start, slots))
        return []

    def _back_over_change(self, at: int, change: Change, slots: _Slots, mover: int | None = None) -> _Slots:
        """Credit the lines that a change wrote, and give the others their places before it."""
        new: dict[int, int] = {}
        if change.hunks is None:
            new, slots = {row: line for row, line in enumerate(slots) if line}, []
        hunks: Sequence[Hunk] = change.hunks or ()
        if change.added < sum(hunk.added for hunk in hunks) and _writes_any(hunks, slots):
            after, before = self._document(change.after), self._document(change.before)
            hunks = narrow(before, after, hunks) if before and after else hunks
        for hunk, start in with_new_starts(hunks):
            new |= {row: line for row, line in enumerate(slots[start : start + hunk.added], start) if line}
        for hunk in hunks:
            if hunk.start < len(slots):
                slots[hunk.start : hunk.start + hunk.added] = [0] * hunk.removed
        if new and self._may_have(change.before, hunks, change, new):
            for row, old_row in self._kept(change.before, change, new, by_syntax_only=True).items():
                self._take_up(slots, old_row, [new.pop(row)])
        if new:
            self._credit(at, change, new, mover)
        return slots

    def _credit(self, at: int, change: Change, new: dict[int, int], mover: int | None) -> None:
        """Credit some lines of the version that step `at` left, unless it only brought them back or in."""
        entry = self._steps[at].entry
        stored = self._journal.entry_of(entry)
        command = (stored and stored.command) or ""
        by_git = stored is not None and ("git" in stored.flags or ("git" in command and brings_in_content(command)))
        if by_git or (stored and stored.kind in ("rollback", "redo")):
            for earlier in range(at - 2, max(at - 2 - _VERSIONS_SEARCHED, -1), -1):
                version = self._steps[earlier].change.after
                found = self._kept(version, change, new) if new and self._may_have(version, None, change, new) else {}
                for row, old_row in found.items():
                    self._resume_at(earlier, [new.pop(row)], old_row)
        if stored and stored.kind == "baseline" and mover is not None:
            entry = mover
        is_named = change.path.rpartition("/")[2] in re.sub(r"\bgit [^;&|\n]*", "", command)
        if not (stored and by_git and ("git" in stored.flags or not is_named)):
            self.found |= dict.fromkeys(new.values(), entry)

    def _may_have(
        self, version: Version | None, hunks: Sequence[Hunk] | None, change: Change, rows: Iterable[int]
    ) -> bool:
        """Say whether a version, or some hunks of it, has the letters of any of the lines. That saves most parsing."""
        before, after = self._document(version), self._document(change.after)
        if not (before and after):
            return False
        there = letters_of(before.body if hunks is None else b"".join(before.flat(h.start, h.end) for h in hunks))
        return any((letters := letters_of(after.flat(row, row + 1))) and letters in there for row in rows)

    def _kept(
        self, version: Version | None, change: Change, rows: Collection[int], *, by_syntax_only: bool = False
    ) -> dict[int, int]:
        """Map those of some lines that an earlier version has too, layout aside, to their lines in that version."""
        before, after = self._document(version), self._document(change.after)
        if not (before and after):
            return {}
        kept = syntax.kept_lines(change.path, before.text(), after.text())
        if kept is None and not by_syntax_only:
            kept = same_lines(before, after)
        return {row: kept[row] for row in rows if kept and row in kept}

    def _document(self, version: Version | None) -> Document | None:
        """Decode a version. The last two are cached, since one step's `before` is the next one's `after`."""
        if version not in self._documents:
            file = self._current if version == self._current.version else self._journal.file(version)
            self._documents = dict([*list(self._documents.items())[-1:], (version, Document.of(file))])
        return self._documents[version]

    def _earliest_needed(self, at: int) -> int | None:
        """Return the earliest step that a rollback or redo depends on, or None if `gc` has dropped that step."""
        first = at
        while at >= first:
            for switch in self._steps[at].change.switches:
                if switch.entry not in self._places:
                    return None
                first = min(first, self._places[switch.entry])
            at -= 1
        return first

    def _back_over_switch(self, first: int, at: int, slots: _Slots) -> _Slots:
        """Go back over a rollback or redo, by the cheapest of three methods that applies."""
        differing = flips(self._steps[at])
        for earlier in reversed(range(first, at)):
            differing ^= flips(self._steps[earlier])
            if not differing:  # the file has had just these parts in force before
                return self._resume_at(earlier - 1, slots)
        if (undone := self._cleanly_undone(at)) is None:
            return self._back_by_weave(first, at, slots)
        for start, _, made, hunk in sorted(undone):
            self._resume_at(made - 1, slots[start : start + hunk.removed], hunk.start)
            if start < len(slots):
                slots[start : start + hunk.removed] = [0] * hunk.added
        return slots

    def _cleanly_undone(self, at: int) -> list[tuple[int, int, int, Hunk]] | None:
        """List the hunks that a step undid, each as (start, end, the step that made it, hunk).

        Return None unless the step only undid hunks, and nothing had touched their lines in between.
        """
        found: list[tuple[int, int, int, Hunk]] = []
        for entry, part, was, now in self._steps[at].change.switches:
            if part < 0 or (was == "off") == (now == "off"):
                continue
            made = self._places[entry]
            changes = [step.change for step in self._steps[made:at]]
            if now != "off" or any(change.hunks is None or change.base for change in changes):
                return None
            hunk, written_at = list(with_new_starts(changes[0].hunks or ()))[part]
            start = _moved_to(written_at, hunk.added, changes[1:])
            if start is None:
                return None
            found.append((start, start + hunk.added, made, hunk))
        return found

    def _back_by_weave(self, first: int, at: int, slots: _Slots) -> _Slots:
        weave = weave_in(Weave(), self._steps[first : at + 1])
        old = new = 0
        for start, end, pieces in weave.patches(set(), weave.active):
            self._resume_at(first - 1, slots[new : new + start - old], old)
            old, new = end, new + start - old
            for piece in pieces:
                source = first - 1 if piece.entry == BASE else self._places[piece.entry]
                self._resume_at(source, slots[new : new + piece.size], piece.start)
                new += piece.size
        return self._resume_at(first - 1, slots[new:], old)


def same_lines(before: Document, after: Document) -> dict[int, int]:
    """Map each line of `after` that a diff finds in `before`, layout aside, to its line there. Lines count from 0."""
    hunks = shortest(*([*map(squashed, document.keys())] for document in (before, after)))
    kept, old_row, row = dict[int, int](), 0, 0
    for hunk in (*hunks, Hunk(before.total, 0, 0)):
        kept.update(zip(count(row), range(old_row, hunk.start)))
        old_row, row = hunk.end, row + hunk.start - old_row + hunk.added
    return kept


def _moved_to(start: int, size: int, changes: Iterable[Change]) -> int | None:
    """Return where some lines, or a gap, start after these changes. Return None if a change touched them."""
    margin = 0 if size else 1
    for change in changes:
        shift = 0
        for hunk in change.hunks or ():
            if hunk.end + margin <= start:
                shift += hunk.added - hunk.removed
            elif hunk.start < start + size + margin:
                return None
        start += shift
    return start


def _writes_any(hunks: Iterable[Hunk], slots: _Slots) -> bool:
    return any(any(slots[start : start + hunk.added]) for hunk, start in with_new_starts(hunks))


def letters_of(text: bytes) -> bytes:
    return re.sub(rb"[^\w\x80-\xff]+", b"", text)
