"""The history of one path as a chain of steps, and how a newly found version joins it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model import Change, File, Part, Step, Switch, version_of
from ..store.store import Store
from ..text.align import keep_whole
from ..text.compare import compare
from ..text.document import Document
from ..text.weave import Weave

UNRECORDED = 1 << 60
"""The entry number of a change that the journal has not recorded yet."""
_RECENT = 200


def steps_since(store: Store, path: str, first: int, last: int | None = None) -> list[Step]:
    """A path's steps from entry `first` on, and as many before as their switches refer to."""
    steps = newer = store.index.steps(path, first, last)
    while (earliest := min((s.entry for step in newer for s in step.change.switches), default=first)) < first:
        newer = store.index.steps(path, earliest, first - 1)
        steps, first = newer + steps, earliest
    return steps


def up_to(store: Store, steps: Sequence[Step], file: File | None) -> list[Step]:
    """The steps, with one more if they do not end at this file."""
    last = steps[-1].change
    if last.after == version_of(file):
        return list(steps)
    return [*steps, Step(UNRECORDED, observed(store, last.path, store.file(last.after), file))]


def flips(step: Step) -> set[Part]:
    """The parts that a step brought into the file or took out of it."""
    return _switched(step) | {(step.entry, part) for part in step.change.parts}


def _switched(step: Step) -> set[Part]:
    return {(s.entry, s.part) for s in step.change.switches if (s.was == "off") != (s.now == "off")}


def weave_in(weave: Weave, steps: Sequence[Step]) -> Weave:
    for step in steps:
        if step.change.switches:
            weave.flip([part for part in _switched(step) if part in weave])
        if step.change.parts and step.change.hunks != ():
            weave.apply(step.entry, step.change.hunks)
    return weave


def observed(store: Store, path: str, before: File | None, after: File | None) -> Change:
    """A change known only by its two ends, read in the light of the path's history."""
    last = store.index.last_step(path)
    if last is None or last.change.after != version_of(before):
        return compare(path, before, after)
    if before is None and not last.change.switches and (gone := store.file(last.change.before)):
        # A file that was missing for a while is still the same file, if it still has some of its lines.
        back, old = compare(path, gone, after), Document.of(gone)
        if back.hunks == () or (back.hunks and old and sum(hunk.removed for hunk in back.hunks) < old.total):
            revival = (Switch(last.entry, 0, "on", "off"),)
            return replace(
                compare(path, None, after), base=gone.version, hunks=back.hunks, form=back.form, switches=revival
            )
    change = compare(path, before, after)
    old, new = Document.of(before), Document.of(after)
    if not (old and new and change.hunks and any(hunk.loose for hunk in change.hunks)):
        return change
    weave = weave_in(Weave(), steps_since(store, path, store.index.nth_newest(path, _RECENT)))
    blocks = weave.spans(weave.active, weave.active).values()
    return replace(change, hunks=keep_whole(change.hunks, old.keys(), new.keys(), blocks))
