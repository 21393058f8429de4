"""Finding the entry that wrote each line of a file, by following the lines back through the journal's own hunks.

A rollback or redo writes nothing: a line that it brought back is traced on from the version that the line came from.
The weave can always name that version, but takes time in the square of the steps. So it is the last resort, and
covers only the steps that the rollback reached across.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from ..errors import ReadError, invalid, not_found
from ..log.journal import Journal
from ..log.steps import up_to
from ..model import UNRECORDED, Change, File, Hunk, Kind, Step, StepId, StoredEntry, Version, entry_id, with_new_starts
from ..operation import Operation
from ..results import OPTIONAL
from ..secrets import mask
from ..text.compare import compare
from ..text.diff import narrow
from ..text.document import Document
from ..text.weave import BASE, Weave, flips, weave_in

_Slots = list[int]
"""One slot for each line of an old version: its line number in today's file, or 0 if it is not being traced."""


@dataclass(frozen=True, kw_only=True)
class Line:
    line: int
    text: str
    entry: str | None
    """None if the line is older than the journal, or newer."""
    unrecorded: bool = field(default=False, metadata=OPTIONAL)


@dataclass(frozen=True, kw_only=True)
class Author:
    """Who made an entry, and why."""

    id: str
    time: datetime
    kind: Kind
    session: str | None
    agent: str | None
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class BlameResult:
    file: str
    lines: tuple[Line, ...]
    entries: tuple[Author, ...]
    """The entries that `lines` names, newest first."""
    warnings: tuple[str, ...] = ()


def blame(operation: Operation, name: str, start: int = 1, end: int | None = None) -> BlameResult:
    """Blame the lines of a file as it is now. A change that the journal has yet to record gets no entry."""
    if start < 1 or (end is not None and end < start):
        raise invalid(f"There are no lines from {start} to {end or 'the end'}.", "Lines count from 1.")
    path = operation.resolve(name)
    file = _file(operation, name, path)
    document = Document.of(file, operation.encoding)
    if document is None:
        raise ReadError("binary", f"{name} is binary, so it has no lines.", f"`bet log {name}` lists its entries.")
    if start > max(document.total, 1):
        raise invalid(f"{name} ends at line {document.total}.", "Give lines that it has.")
    texts = document.texts(start - 1, end)
    numbers = writers(operation.journal, path, file, range(start, start + len(texts)))
    found = filter(None, map(operation.journal.entry_of, sorted(set(numbers.values()))))
    authors: dict[StepId, Author] = {stored.number: author(stored) for stored in found if stored.kind != "baseline"}
    lines: list[Line] = []
    for line, text in enumerate(texts, start):
        number = numbers.get(line, 0)
        entry = authors[number].id if number in authors else None
        lines.append(Line(line=line, text=text, entry=entry, unrecorded=number == UNRECORDED))
    return BlameResult(file=path, lines=tuple(lines), entries=tuple(reversed(authors.values())))


def author(entry: StoredEntry) -> Author:
    reasons = [entry.message, *(item.rationale for item in entry.declarations), entry.command, entry.prompt]
    return Author(
        id=entry_id(entry.number),
        time=entry.time,
        kind=entry.kind,
        session=entry.session,
        agent=entry.agent,
        reason=next((mask(reason) for reason in reasons if reason and reason.strip()), None),
    )


def _file(operation: Operation, name: str, path: str) -> File:
    state = operation.tree.file_state(path)
    if state.file:
        return state.file
    if state.stat:
        raise invalid(f"{name} is not a regular file.", "Give one file.")
    if last := operation.journal.last_step(path):
        raise not_found(f"{name} is gone.", f"`bet show {entry_id(last.entry)}` has its last change.")
    raise not_found(f"There is no file {name}.", "Paths start at the current folder.")


def writers(journal: Journal, path: str, file: File, lines: range) -> dict[int, StepId]:
    """Map each of these lines, counted from 1, to the entry that wrote it. Lines older than any entry are left out."""
    steps = journal.steps(path, 0)
    found: dict[int, StepId] = {}
    due = [(up_to(journal, steps, file), [0] * (lines.start - 1) + list(lines))] if steps else []
    while due:
        walk = _Walk(journal, file, *due.pop())
        found |= walk.found
        due += walk.moved
    return found


class _Walk:
    """One pass back through a path's steps. Lines that came from another path are left in `moved`."""

    def __init__(self, journal: Journal, current: File, steps: Sequence[Step], slots: _Slots) -> None:
        self.found: dict[int, StepId] = {}
        self.moved: list[tuple[list[Step], _Slots]] = []
        self._journal, self._current, self._steps = journal, current, steps
        self._places = {step.entry: at for at, step in enumerate(steps)}
        self._first_seen = {step.change.after: at for at, step in reversed(list(enumerate(steps)))}
        self._waiting: dict[int, list[tuple[int, _Slots]]] = defaultdict(list)
        """For the version that a step left: runs of lines to take up there, and where they start."""
        self._documents: dict[Version | None, Document | None] = {}
        for at in reversed(range(len(steps))):
            for start, run in self._waiting.pop(at, ()):
                slots += [0] * (start + len(run) - len(slots))
                span = slice(start, start + len(run))
                slots[span] = [new or old for new, old in zip(run, slots[span], strict=True)]
            if slots:
                slots = self._back(at, slots)

    def _back(self, at: int, slots: _Slots) -> _Slots:
        """Go back over step `at`, and return the slots for the version before it."""
        entry, change = self._steps[at]
        moved_from = change.moved_from
        if moved_from and isinstance(entry, int) and (source := self._journal.steps(moved_from, 0, entry)):
            before = source.pop().change.before
            edit = compare(change.path, self._journal.file(before), self._journal.file(change.after))
            self.moved.append((source, self._back_over_change(entry, edit, slots)))
            return []
        if change.base:
            gone = self._places.get(change.switches[0].entry, 0)
            return self._resume_at(gone - 1, self._back_over_change(entry, replace(change, before=change.base), slots))
        if change.switches and (first := self._earliest_needed(at)) is not None:
            return self._back_over_switch(first, at, slots)
        if self._first_seen[change.after] < at and self._restores_a_version(entry):
            same = next(n for n in reversed(range(at)) if self._steps[n].change.after == change.after)
            return self._resume_at(same, slots)
        return self._back_over_change(entry, change, slots)

    def _restores_a_version(self, entry: StepId) -> bool:
        """Say whether an entry's purpose is to bring back an earlier version, as a restore or a checkout does."""
        stored = self._journal.entry_of(entry)
        return stored is not None and (stored.kind == "restore" or "git" in stored.flags)

    def _resume_at(self, at: int, slots: _Slots, start: int = 0) -> _Slots:
        """Set lines aside until the walk reaches the version that step `at` left. No slots remain for now."""
        if any(slots):
            self._waiting[at].append((start, slots))
        return []

    def _back_over_change(self, entry: StepId, change: Change, slots: _Slots) -> _Slots:
        """Credit the lines that a change wrote, and give the others their places before it."""
        if change.hunks is None:
            self.found |= dict.fromkeys(filter(None, slots), entry)
            return []
        hunks: Sequence[Hunk] = change.hunks
        if change.added < sum(hunk.added for hunk in hunks) and _writes_any(hunks, slots):
            after, before = self._document(change.after), self._document(change.before)
            hunks = narrow(before, after, hunks) if before and after else hunks
        for hunk in hunks:
            if hunk.start < len(slots):
                self.found |= dict.fromkeys(filter(None, slots[hunk.start : hunk.start + hunk.added]), entry)
                slots[hunk.start : hunk.start + hunk.added] = [0] * hunk.removed
        return slots

    def _document(self, version: Version | None) -> Document | None:
        """Decode a version. The last one is cached, since one step's `before` is the next one's `after`."""
        if version not in self._documents:
            file = self._current if version == self._current.version else self._journal.file(version)
            self._documents = {version: Document.of(file)}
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
