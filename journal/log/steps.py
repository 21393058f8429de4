"""The history of one path as a chain of steps, and how a newly found version joins it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..errors import DamagedStore
from ..model import UNRECORDED, Change, File, Part, Step, StepId, Switch, version_of
from ..text.align import keep_whole
from ..text.compare import compare
from ..text.document import Document
from ..text.weave import Weave, weave_in
from .reader import JournalReader

_RECENT = 200


def steps_since(journal: JournalReader, path: str, first: int, last: int | None = None) -> list[Step]:
    """Return a path's steps from entry `first` on, and as many before as their switches refer to."""
    steps = newer = journal.steps(path, first, last)
    while (earliest := _oldest((s.entry for step in newer for s in step.change.switches), first)) < first:
        newer = journal.steps(path, earliest, first - 1)
        steps, first = newer + steps, earliest
    return steps


def steps_behind(journal: JournalReader, path: str, parts: Iterable[Part], last: int | None = None) -> list[Step]:
    """Return as much of a path's history as it takes to switch these parts."""
    return steps_since(journal, path, _oldest((step for step, _ in parts), 0), last)


def _oldest(steps: Iterable[StepId], default: int) -> int:
    return min((step for step in steps if isinstance(step, int)), default=default)


def up_to(journal: JournalReader, steps: Sequence[Step], file: File | None) -> list[Step]:
    """Return the steps, with one more if they do not end at this file."""
    last = steps[-1].change
    if last.after == version_of(file):
        return list(steps)
    return [*steps, Step(UNRECORDED, observed(journal, last.path, journal.file(last.after), file))]


def external_change(journal: JournalReader, path: str, file: File | None) -> Change | None:
    """Compare what is on disk with what the journal last knew of a path. None means that they agree."""
    known = journal.version(path)
    if known == version_of(file):
        return None
    try:
        return observed(journal, path, journal.file(known), file)
    except DamagedStore:  # the new version must be stored all the same, though it cannot be compared
        return Change(path, known, version_of(file))


def observed(journal: JournalReader, path: str, before: File | None, after: File | None) -> Change:
    """Describe a change that is known only by its two ends, reading it in the light of the path's history."""
    last = journal.last_step(path)
    if last is None or last.change.after != version_of(before):
        return compare(path, before, after)
    if before is None and not last.change.switches and (gone := journal.file(last.change.before)):
        # A file that was missing for a while is still the same file, if it still has some of its lines.
        back, old = compare(path, gone, after), Document.of(gone)
        if back.hunks == () or (back.hunks and old and sum(hunk.removed for hunk in back.hunks) < old.total):
            revival = (Switch(last.entry, 0, "on", "off"),)
            return replace(
                compare(path, None, after), base=gone.version, hunks=back.hunks, form=back.form, switches=revival
            )
    change = compare(path, before, after)
    old, new = Document.of(before), Document.of(after)
    if not (old and new and change.hunks and any(hunk.uncertain_edges for hunk in change.hunks)):
        return change
    weave = weave_in(Weave(), steps_since(journal, path, journal.nth_newest(path, _RECENT)))
    blocks = weave.spans(weave.active, weave.active).values()
    return replace(change, hunks=keep_whole(change.hunks, old.keys(), new.keys(), blocks))
