"""A diff's lines as the page draws them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...journal.results import as_json
from ...journal.review.diffs import CONTEXT
from ...journal.review.model import Diff, NetDiff
from ...journal.text.document import Document
from ...journal.text.merge import Block
from . import paint

Json = dict[str, Any]

_WHOLE_BYTES = 1 << 20
_WIDE_CONTEXT = 60
_MOST_LINES = 50_000
_LONGEST_LINE = 10_000


def full_diff(diff: NetDiff) -> Json:
    """Return a diff with the lines between its hunks too, so that the page can expand them."""
    context = max(diff.old.total, diff.new.total) if len(diff.new.body) <= _WHOLE_BYTES else _WIDE_CONTEXT
    owners = {block: n for n, section in enumerate(diff.sections) for block in section.blocks}
    found = _lines(diff, context)
    return found | {"blocks": [[*block, owners.get(block, 0)] for block in found["blocks"]]}


def short_diff(diff: Diff, clean: Callable[[str], str] = str) -> Json:
    """Return a diff with only a few lines around each change. Each line is passed through `clean`."""
    return as_json(diff.file) | {"masked": diff.masked, "notes": diff.notes} | _lines(diff, CONTEXT, clean)


def _lines(diff: Diff, context: int, clean: Callable[[str], str] = str) -> Json:
    """Paint a diff's lines.

    `new` has the added lines and their context, and `old` only the removed lines. `became` maps a removed line to the
    added line that resembles it.
    """
    blocks, file = list(_within_limit(diff.blocks)), diff.file
    gone = [block.span for block in blocks if block.removed]
    old = _painted(file.moved_from or file.path, diff.old, _windows(gone, context, 0, diff.old.total), clean)
    come = [(block.new, block.new + block.added) for block in blocks]
    new = _painted(file.path, diff.new, _windows(come, context, context, diff.new.total), clean)
    became: dict[int, int] = {}
    for block in (block for block in blocks if block.removed and block.added):
        before = [paint.plain(old[block.old + n]) for n in range(block.removed)]
        after = [paint.plain(new[block.new + n]) for n in range(block.added)]
        became |= {block.old + was: block.new + now for was, now in paint.similar_pairs(before, after)}
    for was, now in became.items():
        old[was], new[now] = paint.with_changed_words(old[was], new[now])
    removed = {line: old[line] for block in blocks for line in range(*block.span)}
    cut = sum(b.removed + b.added for b in diff.blocks) - sum(b.removed + b.added for b in blocks)
    total = blocks[-1].new + blocks[-1].added if cut else diff.new.total
    return {"blocks": blocks, "old": removed, "new": new, "became": became, "total": total, "cut": cut}


def _within_limit(blocks: Sequence[Block]) -> Iterator[Block]:
    left = _MOST_LINES
    for block in blocks:
        if block.removed + block.added >= left:
            yield block._replace(removed=min(block.removed, left), added=min(block.added, left))
            return
        yield block
        left -= block.removed + block.added


def _windows(spans: Sequence[paint.Span], above: int, below: int, total: int) -> list[paint.Span]:
    windows: list[paint.Span] = []
    for start, end in spans:
        start, end = max(start - above, 0), min(end + below, total)
        windows.append((windows.pop()[0] if windows and start <= windows[-1][1] + CONTEXT else start, end))
    return windows


def _painted(
    path: str, document: Document, windows: Sequence[paint.Span], clean: Callable[[str], str]
) -> dict[int, list[paint.Run]]:
    found: dict[int, list[paint.Run]] = {}
    for start, end in windows:
        lines = list(map(clean, document.texts(start, end)))
        for number, (line, runs) in enumerate(zip(lines, paint.coloured(path, lines), strict=True), start):
            rest = len(line) - _LONGEST_LINE
            found[number] = runs if rest <= 0 else [("", line[:_LONGEST_LINE]), ("x", f"{rest:,} more characters")]
    return found
