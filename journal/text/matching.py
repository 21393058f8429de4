"""Finding text in a document: where it occurs exactly, and what is most like it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..errors import WriteError
from .document import Document

# These bound the time, whatever the file and the text.
_MOST_LINES = 300_000
_WIDTH = 120
_PROBES = 3
_CANDIDATES = 12
_COMPARED = 3000
_MIN_SIMILARITY = 55


def occurrences(document: Document, text: str, *, overlapping: bool) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each occurrence of `text` in the body."""
    try:
        needle = document.encode(text.replace("\r\n", "\n"))
    except WriteError:
        return
    if document.separator == b"\r":
        needle = needle.replace(b"\r", b"\n")
    flat = document.flat()
    # In some legacy encodings the second byte of a character can look like ASCII.
    multibyte = not flat.isascii() and document.codec != "utf-8"
    breaks, last = needle.count(b"\n"), len(needle.rpartition(b"\n")[2])
    line = line_start = counted = 0
    at = flat.find(needle)
    while at >= 0:
        line += flat.count(b"\n", counted, at)
        line_start = max(line_start, flat.rfind(b"\n", counted, at) + 1)
        counted = at
        whole = not multibyte or not document.decode(flat[line_start:at]).endswith("\ufffd")
        if whole:
            start = document.offset(line) + at - line_start
            yield start, (document.offset(line + breaks) if breaks else start) + last
        at = flat.find(needle, at + len(needle) if whole and not overlapping else at + 1)


def nearest(document: Document, wanted: Sequence[str]) -> tuple[int, int] | None:
    """Return the most similar range of lines, from 0 and without its end, or None if none is close."""
    from rapidfuzz import fuzz, process

    lines = [line[: 2 * _WIDTH].strip()[:_WIDTH] for line in document.texts(0, _MOST_LINES)]
    sought = [line[: 2 * _WIDTH].strip()[:_WIDTH] for line in wanted[:_COMPARED]]
    starts: set[int] = set()
    for n in sorted(range(len(sought)), key=lambda n: -len(sought[n]))[:_PROBES]:
        starts |= {
            max(at - n, 0) for _, _, at in process.extract(sought[n], lines, scorer=fuzz.ratio, limit=_CANDIDATES)
        }
    whole = "\n".join(sought)[:_COMPARED]

    def similarity(start: int) -> float:
        there = "\n".join(lines[start : start + len(sought)])[:_COMPARED]
        partly = fuzz.partial_ratio(whole, there) if len(sought) == 1 and len(there) > len(whole) else 0
        return max(fuzz.ratio(whole, there), 0.9 * partly)

    best = max(sorted(starts), key=similarity, default=None)
    if best is None or not whole.strip() or similarity(best) < _MIN_SIMILARITY:
        return None
    return best, min(best + len(wanted), document.total)
