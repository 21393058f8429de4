"""Find the lines of a file that say what an earlier version said, though they were formatted or moved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..text.sequences import Matching
from .languages import language_of
from .limits import Deadline, GaveUp, check_size
from .units import Reader, Unit


def kept_lines(path: str, before: str, after: str) -> dict[int, int] | None:
    """Map each such line of `after` to the first line of `before` that it came from. Lines count from 0.

    Return None if no parser can tell.
    """
    language = language_of(path, after)
    if not language.grammar:
        return None
    try:
        for text in (before, after):
            check_size(text)
        reader = Reader(language, path, Deadline(2))
        old, new = reader.read(before), reader.read(after)
        if not (old.source.parsed.clean and new.source.parsed.clean):
            return None
        pairs = list(_pairs(old, new))
    except (GaveUp, RecursionError, MemoryError):
        return None
    sources: dict[int, set[int]] = defaultdict(set)
    lost, written = set[int](), set[int]()
    for one, other in pairs:
        rows, new_rows = _rows(one), _rows(other)
        if one and other:
            for n, row in enumerate(new_rows):
                sources[row].add(rows[min(n, len(rows) - 1)])
        else:
            lost.update(rows)
            written.update(new_rows)
    kept = {row: min(rows) for row, rows in sources.items() if row not in written and lost.isdisjoint(rows)}
    for row, line in enumerate(after.split("\n")):  # a bracket that the formatter added belongs with what it closes
        if line.strip() and row not in sources and row not in written and row - 1 in kept:
            kept[row] = kept[row - 1]
    return kept


def _pairs(old: Unit, new: Unit) -> Iterator[tuple[Unit | None, Unit | None]]:
    """Yield the smallest units that are the same in both versions, and alone each that only one version has."""
    if old.key == new.key and (old.text == new.text or not (old.children and new.children)):
        yield old, new
    elif old.children and new.children:
        pairs = Matching(old.children, new.children).pairs
        taken = set(pairs.values())
        yield from ((None, child) for n, child in enumerate(new.children) if n not in taken)
        for n, child in enumerate(old.children):
            yield from _pairs(child, new.children[pairs[n]]) if n in pairs else [(child, None)]
    else:
        yield from ((old, None), (None, new))


def _rows(unit: Unit | None) -> range:
    return range(unit.source.line_at(unit.start), unit.source.line_at(max(unit.end - 1, 0)) + 1) if unit else range(0)
