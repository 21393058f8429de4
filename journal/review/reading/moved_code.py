"""Finding runs of removed lines that were added somewhere else, in the same file or another.

A move starts from an added line that few removed lines equal, and grows in both directions. Blank lines and
indentation are ignored, and it steps over a few edited lines if the two ends agree again after them.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...text.document import Document
from ...text.merge import Block
from ..model import MovedCode, MoveEnd

_FEWEST_LINES = 3
_FEWEST_LETTERS = 50
"""A move needs so many lines that are not common, with so many letters and digits in them."""
_SHORTEST_LINE = 4
_MOST_COPIES = 4
"""A line that was removed or added more often than this is common."""
_LONGEST_EDIT = 4
_STEPS = sorted(((i, j) for i in range(_LONGEST_EDIT + 1) for j in range(_LONGEST_EDIT + 1)), key=sum)[1:]
_PUNCTUATION = bytes(n for n in range(128) if not chr(n).isalnum())
_IMPORT = re.compile(rb"(?:import|from|use|using|package|require|#include)\b")

Pair = tuple[int, int]


class Changed(NamedTuple):
    """A file, and those of its blocks in which to look."""

    path: str
    old: Document
    new: Document
    blocks: Sequence[Block]


class _Side:
    """One version of a file without its blank lines. A *place* is an index into these lists."""

    def __init__(self, path: str, document: Document, changed: Iterable[int]) -> None:
        self.path, self._lines = path, document.keys()
        self.numbers = [n for n, line in enumerate(self._lines) if line and not line.isspace()]
        self.keys = [self._lines[n].strip() for n in self.numbers]
        wanted = set(changed)
        self.free = {at for at, n in enumerate(self.numbers) if n in wanted}
        """The places of the changed lines that no move has taken."""
        self.taken = set[int]()

    def key(self, at: int) -> bytes | None:
        return self.keys[at] if 0 <= at < len(self.keys) and at not in self.taken else None

    def indent(self, at: int) -> int:
        line = self._lines[self.numbers[at]].expandtabs(8)
        return len(line) - len(line.lstrip())

    def take(self, first: int, last: int, kept: set[int]) -> MoveEnd:
        edited = tuple(self.numbers[at] + 1 for at in range(first, last + 1) if at in self.free and at not in kept)
        self.free.difference_update(range(first, last + 1))
        self.taken.update(range(first, last + 1))
        return MoveEnd(path=self.path, line=self.numbers[first] + 1, last_line=self.numbers[last] + 1, edited=edited)


def find_moved_code(files: Sequence[Changed]) -> Iterator[MovedCode]:
    weights = _weights(files)
    sources: dict[bytes, list[tuple[_Side, int]]] = defaultdict(list)
    targets: list[_Side] = []
    for file in files if len(weights) >= _FEWEST_LINES else ():
        gone, come = _changed_lines(file)
        if not weights.keys().isdisjoint(gone.values()):
            side = _Side(file.path, file.old, gone)
            for at in sorted(side.free):
                sources[side.keys[at]].append((side, at))
        if not weights.keys().isdisjoint(come.values()):
            targets.append(_Side(file.path, file.new, come))
    for new in targets:
        tried = set[tuple[_Side, int, int]]()
        for at in sorted(new.free):
            found: list[tuple[int, _Side, list[Pair]]] = []
            for old, source in sources[new.keys[at]] if at in new.free and new.keys[at] in weights else ():
                if source in old.free and (old, source, at) not in tried:
                    pairs = [*reversed(_grow(old, new, source, at, -1)), (source, at), *_grow(old, new, source, at, 1)]
                    tried.update((old, *pair) for pair in pairs)
                    found.append((_score(old, new, pairs, weights), old, pairs))
            if found and (best := max(found, key=lambda each: each[0]))[0]:
                yield _take(best[1], new, best[2])


def _changed_lines(file: Changed) -> tuple[dict[int, bytes], dict[int, bytes]]:
    old, new = file.old.keys(), file.new.keys()
    return (
        {n: old[n].strip() for block in file.blocks for n in range(*block.span)},
        {n: new[n].strip() for block in file.blocks for n in range(block.new, block.new + block.added)},
    )


def _weights(files: Sequence[Changed]) -> dict[bytes, int]:
    """Count the letters and digits of each line that was both removed and added, and is not common."""
    removed, added = defaultdict[bytes, int](int), defaultdict[bytes, int](int)
    for file in files:
        for counts, lines in zip((removed, added), _changed_lines(file), strict=True):
            for line in lines.values():
                counts[line] += 1
    rare = (line for line in removed.keys() & added.keys() if max(removed[line], added[line]) <= _MOST_COPIES)
    sizes = ((line, len(line.translate(None, _PUNCTUATION))) for line in rare if not _IMPORT.match(line))
    return {line: size for line, size in sizes if size >= _SHORTEST_LINE}


def _grow(old: _Side, new: _Side, source: int, target: int, step: int) -> list[Pair]:
    """List the pairs of equal lines that follow a pair, or with a `step` of -1, that come before it."""

    def is_equal(i: int, j: int) -> bool:
        return old.key(i) is not None and old.key(i) == new.key(j)

    def resumes(i: int, j: int) -> bool:
        if not (i in old.free and j in new.free and is_equal(i, j)):
            return False
        return len(old.keys[i].translate(None, _PUNCTUATION)) >= _SHORTEST_LINE

    pairs: list[Pair] = []
    good = 0  # a diff may have left a brace of the moved code in place, so some unchanged lines are stepped over
    while len(pairs) - good <= _LONGEST_EDIT:
        source, target = source + step, target + step
        if not is_equal(source, target):
            nearby = ((source + i * step, target + j * step) for i, j in _STEPS)
            if not (place := next((place for place in nearby if resumes(*place)), None)):
                break
            skipped = range(source, place[0], step), range(target, place[1], step)
            if not (old.taken.isdisjoint(skipped[0]) and new.taken.isdisjoint(skipped[1])):
                break
            source, target = place
        pairs.append((source, target))
        good = len(pairs) if source in old.free and target in new.free else good
    return pairs[:good]


def _score(old: _Side, new: _Side, pairs: Sequence[Pair], weights: dict[bytes, int]) -> int:
    """Weigh the evidence for a move. It is 0 if the lines are too few or common, or more are edited than kept."""
    telling = {new.keys[j] for i, j in pairs if i in old.free and j in new.free} & weights.keys()
    size = sum(weights[line] for line in telling)
    longest = max(pairs[-1][0] - pairs[0][0], pairs[-1][1] - pairs[0][1]) + 1
    return size if len(telling) >= _FEWEST_LINES and size >= _FEWEST_LETTERS and 2 * len(pairs) > longest else 0


def _take(old: _Side, new: _Side, pairs: Sequence[Pair]) -> MovedCode:
    """Make the move. A line that went in or out by a level, while its neighbours did not, counts as edited."""
    levels = {old.indent(pairs[0][0]): new.indent(pairs[0][1])}
    used, kept = set(levels.values()), [pairs[0]]
    for (i_above, j_above), (i, j) in pairwise(pairs):
        was, now = old.indent(i), new.indent(j)
        if was not in levels and now not in used and (was > old.indent(i_above)) == (now > new.indent(j_above)):
            levels[was] = now
            used.add(now)
        if levels.get(was) == now:
            kept.append((i, j))
    return MovedCode(
        old=old.take(pairs[0][0], pairs[-1][0], {i for i, _ in kept}),
        new=new.take(pairs[0][1], pairs[-1][1], {j for _, j in kept}),
    )
