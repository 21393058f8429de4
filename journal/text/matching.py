"""Find the text that an edit replaces, ignoring line endings."""

from __future__ import annotations

from collections.abc import Iterator

from ..errors import WriteError
from .document import Document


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
