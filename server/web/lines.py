"""A diff's lines as the page draws them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...journal.results import as_json
from ...journal.review.diffs import CONTEXT, windows
from ...journal.review.model import Diff, NetDiff
from ...journal.review.sharing import Sharing
from ...journal.text.document import Document
from ...journal.text.merge import Block
from . import paint

Json = dict[str, Any]

_WHOLE_BYTES = 1 << 20
_WIDE_CONTEXT = 60
_MOST_LINES = 50_000
_LONGEST_LINE = 10_000
_REPORT_LINES, _REPORT_SHARE = 6000, 0.15
"""A report's files get colours for this many lines, and for this share of their length besides."""
_ENTRIES_LINES, _ENTRY_LINES = 1500, 1
"""Its entries reuse those colours, and get new ones for this many lines in all, and this many more for each."""
_FEWEST_PAINTED = 40
"""So many lines of any diff get their changed words marked, and the colours that are known already."""


def of_report(sharing: Sharing) -> Json:
    """Return the lines of a report's files and entries. Colours cost more than all else, so they are rationed.

    The live page colours a file when it is opened, but a report must hold all its lines ready.
    """
    diffs, painter = list(sharing.data.diffs.values()), paint.Painter()
    size = sum(diff.new.total + diff.file.removed for diff in diffs)
    left, files = _REPORT_LINES + _REPORT_SHARE * size, dict[int, Json]()
    is_small = size < left
    # Small changes go first, so that large ones share whatever those do not need.
    for at, diff in sorted(enumerate(diffs), key=lambda pair: pair[1].file.added + pair[1].file.removed):
        painter.allowance = share = math.inf if is_small else max(left / (len(diffs) - len(files)), 1)
        files[at] = full_diff(diff, painter, only_near_changes=not is_small)
        left -= 0 if is_small else share - painter.allowance
    painter.allowance, entries = _ENTRIES_LINES, dict[str, list[Json]]()
    for name, made in sharing.entry_diffs():
        painter.allowance += _ENTRY_LINES
        entries[name] = [short_diff(diff, painter) for diff in made]
    return {"files": [files[at] for at in range(len(diffs))], "entries": entries}


def full_diff(diff: NetDiff, painter: paint.Painter | None = None, *, only_near_changes: bool = False) -> Json:
    """Return a diff with the lines between its hunks too, so that the page can expand them."""
    context = max(diff.old.total, diff.new.total) if len(diff.new.body) <= _WHOLE_BYTES else _WIDE_CONTEXT
    owners = {block: n for n, section in enumerate(diff.sections) for block in section.blocks}
    found = _lines(diff, painter or paint.Painter(), context, CONTEXT if only_near_changes else context)
    return found | {"blocks": [[*block, owners.get(block, 0)] for block in found["blocks"]]}


def short_diff(diff: Diff, painter: paint.Painter | None = None) -> Json:
    """Return a diff with only a few lines around each change."""
    found = _lines(diff, painter or paint.Painter(), CONTEXT, CONTEXT)
    return as_json(diff.file) | {"masked": diff.masked, "notes": diff.notes} | found


def _lines(diff: Diff, painter: paint.Painter, context: int, coloured: int) -> Json:
    """Paint a diff's lines, with `context` lines around each change, of which `coloured` get colours.

    `new` has the added lines and their context, and `old` only the removed lines. `became` maps a removed line to the
    added line that resembles it.
    """
    blocks, file = list(_within_limit(diff.blocks, _MOST_LINES)), diff.file
    old, new = _plain(diff.old, _gone(blocks)), _plain(diff.new, windows(_come(blocks), context, diff.new.total))
    painted = list(_within_limit(blocks, max(painter.allowance, _FEWEST_PAINTED), 2 * CONTEXT))
    for path, document, spans, side in (
        (file.path, diff.new, windows(_come(painted), coloured, diff.new.total), new),
        (file.moved_from or file.path, diff.old, windows(_gone(painted), CONTEXT, diff.old.total), old),
    ):
        for number, runs in painter.lines(path, document, spans):
            if len(side.get(number, ())) == 1:  # so neither a line that is not sent, nor one that is cut
                side[number] = runs
    became: dict[int, int] = {}
    for block in (block for block in painted if block.removed and block.added):
        before = [paint.plain(old[block.old + n]) for n in range(block.removed)]
        after = [paint.plain(new[block.new + n]) for n in range(block.added)]
        became |= {block.old + was: block.new + now for was, now in paint.similar_pairs(before, after)}
    for was, now in became.items():
        old[was], new[now] = paint.with_changed_words(old[was], new[now])
    cut = sum(b.removed + b.added for b in diff.blocks) - sum(b.removed + b.added for b in blocks)
    total = blocks[-1].new + blocks[-1].added if cut else diff.new.total
    return {"blocks": blocks, "old": old, "new": new, "became": became, "total": total, "cut": cut}


def _gone(blocks: Sequence[Block]) -> list[paint.Span]:
    return [block.span for block in blocks if block.removed]


def _come(blocks: Sequence[Block]) -> list[paint.Span]:
    return [(block.new, block.new + block.added) for block in blocks]


def _within_limit(blocks: Sequence[Block], left: float, extra: int = 0) -> Iterator[Block]:
    """Yield blocks until they have had `left` lines, counting `extra` more for each. The last may be cut."""
    for block in blocks:
        if block.removed + block.added >= left:
            yield block._replace(removed=int(min(block.removed, left)), added=int(min(block.added, left)))
            return
        yield block
        if (left := left - block.removed - block.added - extra) <= 0:
            return


def _plain(document: Document, spans: Sequence[paint.Span]) -> dict[int, Sequence[paint.Run]]:
    lines = (pair for start, end in spans for pair in enumerate(document.texts(start, end), start))
    return {number: _runs(line) for number, line in lines if document.has(number)}


def _runs(line: str) -> Sequence[paint.Run]:
    rest = len(line) - _LONGEST_LINE
    return [("", line[:_LONGEST_LINE]), ("x", f"{rest:,} more characters")] if rest > 0 else [("", line)] * bool(line)
