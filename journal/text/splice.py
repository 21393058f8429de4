"""Changing a document while every other byte stays: its lines, and its form (encoding, BOM and line endings)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model import ABOVE, BELOW, Hunk, with_new_starts
from .align import infer
from .diff import shortest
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
            attached = {ABOVE: BELOW, BELOW: ABOVE}.get(edges, 0) if not hunk.removed else 0
            hunks.append(Hunk(start + hunk.start, hunk.removed, hunk.added, hunk.uncertain_edges & ~edges, attached))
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


def _kept(before: Document, hunks: Sequence[Hunk]) -> Iterator[tuple[int, int, int]]:
    """Yield the runs between hunks as (start before, start after, length)."""
    line = shift = 0
    for hunk in [*hunks, Hunk(before.total, 0, 0)]:
        yield line, line + shift, hunk.start - line
        line, shift = hunk.end, shift + hunk.added - hunk.removed


def _endings_changed(before: Document, after: Document, hunks: Sequence[Hunk]) -> bool:
    if len(before.endings | after.endings) < 2:
        return False
    for old, new, size in _kept(before, hunks):
        ended = min(
            size,
            before.total - old - (not before.final_newline),
            after.total - new - (not after.final_newline),
        )
        if ended > 0 and (
            before.body[before.offset(old) : before.offset(old + ended)]
            != after.body[after.offset(new) : after.offset(new + ended)]
        ):
            return True
    return False


def form_changed(before: Document, after: Document, hunks: Sequence[Hunk]) -> bool:
    """Say whether two versions differ in any way that their hunks do not account for."""
    return (
        before.bom != after.bom or before.final_newline != after.final_newline or _endings_changed(before, after, hunks)
    )


def with_endings_of(document: Document, model: Document) -> Document:
    """Give lines that `model` also has their endings there, and other lines the ending of their place."""
    if not model.endings:
        return document
    keys = document.keys()
    if len(model.endings) == 1:
        body = model.ending(0).join([*keys, b""] if document.final_newline else keys)
        return document.with_body(body)
    endings: list[bytes] = []
    for old, new, size in _kept(model, shortest(model.keys(), keys)):
        endings += [model.ending(max(old - 1, 0))] * (new - len(endings))
        endings += [model.ending(line) for line in range(old, old + size)]
    if not document.final_newline:
        endings[-1] = b""
    return document.with_body(b"".join(key + ending for key, ending in zip(keys, endings, strict=True)))


def carry_form(document: Document, source: Document, target: Document) -> Document:
    """Apply the change of form from `source` to `target`, wherever `document` has the form of `source`."""
    if document.endings <= source.endings and (source.endings != target.endings or len(target.endings) > 1):
        document = with_endings_of(document, target)
    if document.final_newline == source.final_newline:
        document = with_final_newline(document, target.final_newline)
    if document.bom == source.bom != target.bom and document.codec == "utf-8" and not document.codec_is_guessed:
        document = Document(target.bom, document.body, document.preferred)
    return document


def transplant(source: Document, start: int, size: int, into: Document, at: int) -> bytes:
    """Convert lines of `source` to the endings and encoding of `into`, for insertion at line `at`."""
    if source.endings & (into.endings or {into.usual_ending}):
        data = b"".join(source.lines(start, start + size))
        if start + size == source.total and not source.final_newline:
            data += into.ending(at)
    else:
        data = into.ending(at).join([*source.keys(start, start + size), b""])
    known = bool(into.bom) or not into.body.isascii()
    if not data.isascii() and known and (source.codec == "utf-8") != (into.codec == "utf-8"):
        try:
            return data.decode(source.codec).encode(into.codec)
        except UnicodeError:
            return source.decode(data).encode() if into.bom else data
    return data
