"""Compare and copy a text's form: its encoding, BOM, line endings and final newline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..model import Hunk
from .diff import shortest
from .document import Document
from .splice import with_final_newline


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
