"""Masking secrets in a published file's versions, and putting the lines back where the reader has that file.

A line that is masked in one version is masked alike in all, so the recorded hunks stay true. Each such line has its
own number, so two lines that differ only in a secret still differ.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace

from .. import secrets
from ..history.masking import Masker
from ..model import File, with_new_starts
from ..text.diff import shortest
from ..text.document import Document

MARK = re.compile(rb"BET_MASKED_\d+")
"""It is a name in most languages, so a masked file still parses."""
_MASK = secrets.MASK.encode()
_MOST_COMPARED = 10_000


def masks_for(documents: Iterable[Document], committed: Set[bytes], masker: Masker) -> dict[bytes, bytes]:
    """Map each line that has a secret to its masked form.

    In the lines that were `committed` before the session, only known values and tokens of a known shape count. In the
    others, so does whatever looks like a password.
    """
    found: dict[bytes, bytes] = {}
    seen = set(committed)
    for document in documents:
        keys, masked = document.keys(), masker.document(document)
        shown = keys if masked is document else masked.keys()
        fresh = [at for at, key in enumerate(keys) if key not in seen]
        seen.update(keys)
        text = document.decode(b"\n".join(shown[at] for at in fresh))
        guessed = dict[int, bytes]()
        for at, old, new in zip(fresh, text.split("\n"), secrets.without_tokens(text).split("\n"), strict=False):
            guessed |= {at: new.encode(document.codec, "replace")} if new != old else {}
        for at in guessed if masked is document else range(len(keys)):
            line = guessed.get(at, shown[at])
            is_masked = line.count(_MASK) > keys[at].count(_MASK)
            if is_masked and found.setdefault(keys[at], line) not in (line, _guessed(line)):
                found[keys[at]] = _MASK  # its neighbours decide how much of it is secret, so all of it goes
    return {key: line.replace(_MASK, b"BET_MASKED_%d" % n) for n, (key, line) in enumerate(found.items(), 1)}


def _guessed(line: bytes) -> bytes:
    return secrets.without_tokens(line.decode("latin-1")).encode("latin-1")


def with_lines(file: File, lines: Mapping[bytes, bytes]) -> File:
    """Replace some lines of a file, wherever they occur, and keep their endings."""
    document = Document.of(file) if lines else None
    if not document or lines.keys().isdisjoint(keys := document.keys()):
        return file
    pairs = zip(keys, document.lines(), strict=True)
    body = b"".join(lines[key] + line[len(key) :] if key in lines else line for key, line in pairs)
    return replace(file, data=document.with_body(body).to_bytes())


def unmasked(published: Document, here: Document) -> dict[bytes, bytes]:
    """Map each masked line to the line that stands in its place in the reader's own file, if that fits it."""
    old, new = published.keys(), here.keys()

    def pairs() -> Iterator[tuple[bytes, bytes]]:
        for hunk, start in with_new_starts(shortest(old, new)):
            others = new[start : start + hunk.added]
            for at, line in enumerate(old[hunk.start : hunk.end]):
                first, *rest = MARK.split(line)
                if rest and (hunk.added == hunk.removed or hunk.added * hunk.removed <= _MOST_COMPARED):
                    near = others[at : at + 1] if hunk.added == hunk.removed else others
                    fitting = [other for other in near if other.startswith(first) and other.endswith(rest[-1])]
                    yield from [(line, fitting[0])] if len(fitting) == 1 else ()

    return dict(pairs())


def adds_mask(before: File | None, after: File | None) -> bool:
    old, new = (
        set(MARK.findall(text.body)) if (text := Document.of(file)) else set[bytes]() for file in (before, after)
    )
    return not new <= old
