"""The three-way merge: bringing one side's changes into a text that the other side has changed too.

It has two halves. `carry` finds where lines have moved to, and asks the weave what conflicts.
`replace_lines` puts new lines there. Transactions and the recorder use both through `merge3`. An edit by an old view
needs only the first, and undo, whose places come straight from the weave, only the second.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..model import UNRECORDED, File, Hunk, Part, Step, StepId, with_new_starts
from .align import infer
from .document import Document
from .splice import Splice, line_offset, splice, transplant, with_final_newline
from .weave import Weave, weave_in

Range = tuple[int, int]
"""Lines from 0, the end excluded. An empty range is the gap above that line."""


class Block(NamedTuple):
    """`removed` lines from `old` became `added` lines from `new`. Both count from 0."""

    old: int
    removed: int
    new: int
    added: int

    @property
    def span(self) -> Range:
        """The lines that it replaces."""
        return self.old, self.old + self.removed


@dataclass(frozen=True)
class Conflicted:
    """A range that could not be carried, and the entries that changed it."""

    entries: tuple[StepId, ...]
    near: Range


def blocks_of(hunks: Iterable[Hunk]) -> list[Block]:
    return [Block(hunk.start, hunk.removed, start, hunk.added) for hunk, start in with_new_starts(hunks)]


def differences(old: Document, new: Document) -> list[Block]:
    """Compare two texts. A line whose ending changed counts as changed."""
    return blocks_of(infer(old.lines(), new.lines()))


def carry(earlier: Sequence[Step], later: Sequence[Step], ranges: Sequence[Range]) -> list[Range | Conflicted]:
    """Find where ranges of the text that the `earlier` steps left are after the `later` ones."""
    weave = weave_in(Weave(), earlier)
    pins = weave.pin(ranges)
    pinned = set(pins)
    blockers: dict[Part, set[StepId]] = {}
    for step in later:
        # Lines that count as kept only for the sake of undo are not certain enough to edit.
        if uncertain := [
            (h.start - h.kept_above, h.end + h.kept_below)
            for h in step.change.hunks or ()
            if h.kept_above or h.kept_below
        ]:
            for pin, (start, end) in weave.spans(pinned, weave.active).items():
                if any(a <= start <= b if start == end else start < b and a < end for a, b in uncertain):
                    blockers.setdefault(pin, set()).add(step.entry)
        weave_in(weave, [step])
    return _places(weave, pins, blockers)


def _places(weave: Weave, pins: Sequence[Part], blockers: dict[Part, set[StepId]]) -> list[Range | Conflicted]:
    pinned = set(pins)
    for pair in weave.conflicts(pinned):
        pin, other = pair if pair[0] in pinned else pair[::-1]
        blockers.setdefault(pin, set()).add(other[0])
    spans = weave.spans(pinned, weave.active)
    return [Conflicted(tuple(sorted(blockers[pin])), spans[pin]) if pin in blockers else spans[pin] for pin in pins]


def carry_across(blocks: Sequence[Block], theirs: Sequence[Block]) -> list[Range | Conflicted]:
    """Find where some changes to a text belong once `theirs`, made to the same text, are in it."""
    weave = Weave()
    pins = weave.pin([block.span for block in blocks])
    weave.apply(UNRECORDED, [Hunk(block.old, block.removed, block.added) for block in theirs])
    return _places(weave, pins, {})


def replace_lines(document: Document, replacements: Iterable[tuple[Range, bytes]]) -> tuple[Document, list[Splice]]:
    """Replace ranges of lines that do not overlap. Also returns the splices that did it."""
    found = (Splice(line_offset(document, a), line_offset(document, b), data) for (a, b), data in replacements)
    splices = sorted(found, key=lambda item: item[:2])
    return splice(document, splices), splices


def merge3(
    base: Document, ours: Document, theirs: Document, placed: Sequence[tuple[Block, Range]]
) -> tuple[Document, list[Splice]]:
    """Make changes from `base` to `ours` in `theirs`, each at the place that it was carried to."""
    if not theirs.endings:
        theirs.usual_ending = ours.ending(0)
    lines = (
        (to, transplant(ours, block.new, block.added, theirs, to[0]) if block.added else b"") for block, to in placed
    )
    merged, splices = replace_lines(theirs, lines)
    if base.final_newline != ours.final_newline and any(block.span[1] == base.total for block, _ in placed):
        merged = with_final_newline(merged, ours.final_newline)
    return merged, splices


def merge_files(base: File | None, ours: File | None, theirs: File | None) -> File | None:
    """Merge two versions of a file that have no history but `base`. Where they conflict, `ours` wins."""
    old, one, other = Document.of(base), Document.of(ours), Document.of(theirs)
    if not (base and ours and theirs and old and one and other) or not old.bom == one.bom == other.bom:
        return ours

    def text(document: Document, block: Block) -> object:
        return block.span, tuple(document.lines(block.new, block.new + block.added))

    our_blocks = differences(old, one)
    made = {text(one, block) for block in our_blocks}
    blocks = [block for block in differences(old, other) if text(other, block) not in made]
    placed = [(b, to) for b, to in zip(blocks, carry_across(blocks, our_blocks), strict=True) if isinstance(to, tuple)]
    return replace(theirs if base.mode == ours.mode else ours, data=merge3(old, other, one, placed)[0].to_bytes())
