"""Telling which lines of one version a line of another is, when a formatter may have wrapped or joined them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import count

from .. import syntax
from ..model import Hunk
from ..review.writers import letters_of, same_lines
from ..text.diff import shortest
from ..text.document import Document
from ..text.similarity import SHORTEST_COPY

TOKEN = re.compile(rb"""[\w\x80-\xff]+|[^\w\s"',;()\\]""")
"""A word, or a sign that no formatter adds or removes."""


def sources(path: str, before: Document, after: Document, rows: Iterable[int]) -> dict[int, list[int]]:
    """Map lines of `after` to the lines of `before` that they are made of. Lines count from 0.

    Lines are compared first, and then the tokens of the others. The two versions are parsed only if that leaves one
    of `rows` whose text is there, as in a definition that has moved.
    """
    same, keys = same_lines(before, after), after.keys()
    found = dict(_reflowed(before, after, same)) | {row: [old] for row, old in same.items()}
    missing = [letters for row in rows if row not in found and len(letters := letters_of(keys[row])) >= SHORTEST_COPY]
    used = {old for olds in found.values() for old in olds} if missing else ()
    unused = letters_of(b"".join(key for old, key in enumerate(before.keys()) if old not in used)) if missing else b""
    if any(letters in unused for letters in missing):
        moved = syntax.kept_lines(path, before.text(), after.text()) or {}
        return {row: [old] for row, old in moved.items()} | found
    return found


def _tokens(document: Document, skipped: set[int]) -> tuple[list[bytes], list[int]]:
    """List the tokens of some lines, and the line of each."""
    pairs = [(t, row) for row, key in enumerate(document.keys()) if row not in skipped for t in TOKEN.findall(key)]
    return [token for token, _ in pairs], [row for _, row in pairs]


def _reflowed(before: Document, after: Document, same: dict[int, int]) -> Iterator[tuple[int, list[int]]]:
    """Yield the lines in each run of equal tokens that is whole lines on both sides."""
    (old, old_rows), (new, new_rows) = _tokens(before, set(same.values())), _tokens(after, set(same))
    at = to = 0
    for hunk in (*shortest(old, new), Hunk(len(old), 0, 0)):
        pairs = list(zip(range(at, hunk.start), count(to)))
        edges = [
            n
            for n, (a, b) in enumerate([*pairs, (hunk.start, to + len(pairs))])
            if _starts(old_rows, a) and _starts(new_rows, b)
        ]
        found: dict[int, dict[int, None]] = {}
        for a, b in pairs[edges[0] : edges[-1]] if edges else ():
            found.setdefault(new_rows[b], {})[old_rows[a]] = None
        yield from ((row, list(olds)) for row, olds in found.items())
        for row, olds in found.items():  # a bracket that the formatter put on a line of its own
            for below in count(row + 1):
                line = b"".join(after.keys(below, below + 1))
                if below in same or not line.strip() or TOKEN.search(line):
                    break
                yield below, list(olds)[-1:]
        at, to = hunk.end, to + len(pairs) + hunk.added


def _starts(rows: list[int], at: int) -> bool:
    return at in (0, len(rows)) or rows[at] != rows[at - 1]
