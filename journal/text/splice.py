"""Replacing parts of a document while every other byte stays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..model import ABOVE, BELOW, Hunk, with_new_starts
from .align import infer
from .document import Document


class Splice(NamedTuple):
    """Bytes `start` to `end` of the body become `data`. A missing final newline counts as present."""

    start: int
    end: int
    data: bytes


def strip_ending(line: bytes, separator: bytes = b"\n") -> bytes:
    if separator == b"\n" and line.endswith(b"\r\n"):
        return line[:-2]
    return line.removesuffix(separator)


def line_offset(document: Document, line: int) -> int:
    missing = line == document.total and not document.final_newline
    return document.offset(line) + (len(document.ending(line)) if missing else 0)


def line_splice(document: Document, start: int, end: int, lines: Sequence[bytes]) -> Splice:
    """Replace whole lines. New lines take the endings of those they replace, else of the line above."""
    if len(document.endings) > 1 and len(lines) == end - start:
        data = b"".join(line + document.ending(n) for n, line in enumerate(lines, start))
    else:
        ending = document.ending(start if end > start else max(start - 1, 0))
        data = ending.join([*lines, b""])
    return Splice(line_offset(document, start), line_offset(document, end), data)


def splice(document: Document, splices: Sequence[Splice]) -> Document:
    """Apply splices that are in order and do not overlap. A file without a final newline stays so."""
    missing = b"" if document.final_newline else document.ending(document.total)
    body = memoryview(document.body + missing)
    pieces: list[bytes | memoryview] = []
    done = 0
    for start, end, data in splices:
        pieces += [body[done:start], data]
        done = end
    if not missing or done < len(body):
        return document.with_body(b"".join([*pieces, body[done : len(document.body)]]))
    return with_final_newline(document.with_body(b"".join(pieces)), False)


def with_final_newline(document: Document, wanted: bool) -> Document:
    """Add or remove the final newline. A blank last line keeps it, since the line would go with it."""
    if not document.body or document.final_newline == wanted:
        return document
    if wanted:
        return document.with_body(document.body + document.ending(document.total))
    shorter = document.with_body(strip_ending(document.body, document.separator))
    return shorter if shorter.total == document.total else document


def exact_hunks(before: Document, after: Document, splices: Sequence[Splice]) -> tuple[Hunk, ...]:
    """Return the hunks that splices made, without the lines that they only repeated."""
    regions = _regions(before, splices)
    surplus = after.total - before.total - sum(hunk.added - hunk.removed for hunk in regions)
    if regions and regions[-1].end == before.total and regions[-1].added + surplus >= 0:
        regions[-1] = regions[-1]._replace(added=regions[-1].added + surplus)
        surplus = 0
    if surplus or (before.separator != after.separator and min(before.total, after.total) > 1):
        return infer(before.keys(), after.keys())  # the splices changed what counts as a line
    return refine(before, after, regions)


def refine(before: Document, after: Document, regions: Sequence[Hunk]) -> tuple[Hunk, ...]:
    """Diff inside each region. A region's own edges are known exactly, so a hunk that reaches one is certain there."""
    hunks: list[Hunk] = []
    for (start, removed, added, *_), new_start in with_new_starts(regions):
        old, new = before.keys(start, start + removed), after.keys(new_start, new_start + added)
        for hunk in infer(old, new):
            edges = ABOVE * (hunk.start == 0) + BELOW * (hunk.end == removed)
            lean = {ABOVE: BELOW, BELOW: ABOVE}.get(edges, 0) if not hunk.removed else 0
            hunks.append(Hunk(start + hunk.start, hunk.removed, hunk.added, hunk.loose & ~edges, lean))
    return tuple(hunks)


def _regions(document: Document, splices: Sequence[Splice]) -> list[Hunk]:
    """Return the ranges of whole lines that the splices touch. Ranges that meet become one."""
    size, separator = len(document.body), document.separator
    regions: list[Hunk] = []
    for start, end, data in splices:
        first = document.total if start > size else document.line_at(start)
        last = document.total if end > size else document.line_at(end)
        growth = data.count(separator) - (last - first)
        ends_a_line = data.endswith(separator) if data else start == line_offset(document, first)
        if end != line_offset(document, last) or not ends_a_line:
            last = min(last + 1, document.total)
        if regions and first <= regions[-1].end:
            previous = regions.pop()
            first, last = previous.start, max(last, previous.end)
            growth += previous.added - previous.removed
        regions.append(Hunk(first, last - first, last - first + growth))
    return regions
