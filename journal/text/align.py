"""Match the lines of two versions where the match is certain.

A diff picks one of the shortest ways to turn one text into another, and on repetitive text the
others are just as likely. Here a line counts as kept only if

(a) every longest common subsequence keeps it at the same place, and
(b) the longest unchanged run around it occurs once in each version.

Everything else counts as changed. Two snapshots cannot show that a line was deleted and retyped.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ..model import ABOVE, BELOW, Hunk, with_new_starts

Lines = Sequence[bytes]
Run = tuple[int, int, int]
"""Equal lines: where they start in the old version, where in the new, and how many."""

# Bounds on time. Past one of them less is known for certain, and nothing is guessed.
_MAX_DISTANCE = 1200
_MAX_SEARCHED_BYTES = 400_000_000


def infer(old: Lines, new: Lines) -> tuple[Hunk, ...]:
    """Return the hunks between two versions, each wide enough that all lines outside are certain."""
    if old == new:
        return ()
    pair = _Pair(old, new)
    hunks: list[tuple[int, int, int, int]] = []
    i = j = 0
    for x, y, size in [*filter(pair.is_unique, pair.forced_runs()), (len(old), len(new), 0)]:
        if x > i or y > j:
            hunks.append((i, x, j, y))
        i, j = x + size, y + size
    arrived = {line for _, _, j, y in hunks for line in new[j:y]}

    def loose(start: int, end: int) -> int:
        return ABOVE * (old[start] in arrived) + BELOW * (old[end - 1] in arrived) if start < end else 0

    return tuple(Hunk(i, x - i, y - j, loose(i, x)) for i, x, j, y in hunks)


def keep_whole(hunks: Sequence[Hunk], old: Lines, new: Lines, blocks: Iterable[tuple[int, int]]) -> tuple[Hunk, ...]:
    """Shrink hunks so that they do not cut into any of `blocks` (ranges of old lines) that is still whole.

    A function added next to another could as well have been added inside it, just before its closing
    brace. Reading it so would make the first function impossible to undo.
    """
    by_end = sorted((end, start) for start, end in blocks)
    by_start = sorted((start, end) for end, start in by_end)
    narrowed: list[Hunk] = []
    for hunk, at in with_new_starts(hunks):
        start, end = hunk.start, hunk.end
        same = _forward(old[start:end], new[at : at + hunk.added], 0, 0)
        ending = by_end[bisect_left(by_end, (start + 1, 0)) : bisect_left(by_end, (start + same + 1, 0))]
        above = max((last - start for last, first in ending if first < start), default=0)
        same = _backward(old, new, end, at + hunk.added, min(hunk.removed, hunk.added) - above)
        starting = by_start[bisect_left(by_start, (end - same, 0)) : bisect_left(by_start, (end, 0))]
        below = max((end - first for first, last in starting if last > end), default=0)
        if above + below == hunk.removed == hunk.added:
            above = below = 0
        kept = above + below
        narrowed.append(
            Hunk(start + above, hunk.removed - kept, hunk.added - kept, hunk.uncertain_edges, 0, above, below)
        )
    return tuple(narrowed)


class _Pair:
    def __init__(self, old: Lines, new: Lines) -> None:
        self.old, self.new = old, new
        self.in_old, self.in_new = Counter(old), Counter(new)
        self.searched = 0

    def _is_anchor(self, line: bytes) -> bool:
        return self.in_old[line] == 1 == self.in_new[line]

    def forced_runs(self) -> Iterator[Run]:
        """Yield the runs that pass rule (a)."""
        old, new = self.old, self.new
        # A common end is in every longest common subsequence only as far as its last unique line.
        head = _forward(old, new, 0, 0)
        while head and not self._is_anchor(old[head - 1]):
            head -= 1
        tail = _backward(old, new, len(old), len(new), min(len(old), len(new)) - head)
        while tail and not self._is_anchor(old[-tail]):
            tail -= 1
        if head:
            yield 0, 0, head
        # Lines that only one version has are in no common subsequence, and are most of a typical change.
        xs = [x for x in range(head, len(old) - tail) if old[x] in self.in_new]
        ys = [y for y in range(head, len(new) - tail) if new[y] in self.in_old]
        for x, y, size in _in_every_subsequence([old[x] for x in xs], [new[y] for y in ys]):
            first = 0
            for n in range(1, size + 1):
                if n == size or (xs[x + n], ys[y + n]) != (xs[x + n - 1] + 1, ys[y + n - 1] + 1):
                    yield xs[x + first], ys[y + first], n - first
                    first = n
        if tail:
            yield len(old) - tail, len(new) - tail, tail

    def is_unique(self, run: Run) -> bool:
        """Say whether a run passes rule (b)."""
        x, y, _ = run
        around = self.old[x - _backward(self.old, self.new, x, y, min(x, y)) : x + _forward(self.old, self.new, x, y)]
        if any(map(self._is_anchor, around)):
            return True
        self.searched += sum(map(len, self._joined))
        needle = b"\n%b\n" % b"\n".join(around)
        return self.searched < _MAX_SEARCHED_BYTES and all(
            text.find(needle, text.find(needle) + 1) < 0 for text in self._joined
        )

    @cached_property
    def _joined(self) -> list[bytes]:
        return [b"\n%b\n" % b"\n".join(lines) for lines in (self.old, self.new)]


def _in_every_subsequence(a: Lines, b: Lines) -> list[Run]:
    """Find the runs on every shortest edit path: those that the two outermost paths share."""
    reach = _reach(a, b) if a and b else None
    if reach is None:
        return []
    one, other = _outermost(a, b, reach, -1), _outermost(a, b, reach, 1)
    shared: list[Run] = []
    while one and other:
        (x, y, size), (x2, y2, size2) = one[-1], other[-1]
        start, end = max(x, x2), min(x + size, x2 + size2)
        if x - y == x2 - y2 and start < end:
            shared.append((start, start - x + y, end - start))
        (one if x + size <= x2 + size2 else other).pop()
    return shared


def _reach(a: Lines, b: Lines) -> list[dict[int, int]] | None:
    """Build Myers' table: how far along each diagonal (x - y) each number of edits gets."""
    n, m = len(a), len(b)
    if abs(n - m) > _MAX_DISTANCE:
        return None
    reach = [{0: _forward(a, b, 0, 0)}]
    while reach[-1].get(n - m) != n:
        distance, last = len(reach), reach[-1]
        if distance > _MAX_DISTANCE:
            return None
        row: dict[int, int] = {}
        for k in range(-distance, distance + 1, 2):
            if -m <= k <= n:
                x = min(max(last.get(k - 1, -2) + 1, last.get(k + 1, -1)), n, m + k)
                if x < n and x - k < m and a[x] == b[x - k]:
                    x += _forward(a, b, x, x - k)
                row[k] = x
        reach.append(row)
    return reach


def _outermost(a: Lines, b: Lines, reach: list[dict[int, int]], side: int) -> list[Run]:
    """List the runs of the shortest path that keeps furthest to `side`, last run first."""
    runs: list[Run] = []
    x, y = len(a), len(b)
    for distance in range(len(reach) - 1, -1, -1):
        furthest = reach[distance - 1].get(x - y + side) if distance else None
        turn = -1 if furthest is None else furthest + (side < 0)
        size = _backward(a, b, x, y, max(0, min(x, y, x - turn)))
        x, y = x - size, y - size
        if size:
            runs.append((x, y, size))
        turns = x <= turn and (x if side < 0 else y) > 0
        x, y = (x - 1, y) if turns == (side < 0) else (x, y - 1)
    return runs


def _forward(a: Lines, b: Lines, x: int, y: int) -> int:
    """Count equal lines from `x` and `y` on. Comparing slices keeps the loop out of Python."""
    most, size, stride = min(len(a) - x, len(b) - y), 0, 1
    while stride := min(stride, most - size):
        if a[x + size : x + size + stride] == b[y + size : y + size + stride]:
            size, stride = size + stride, stride * 2
        else:
            stride //= 2
    return size


def _backward(a: Lines, b: Lines, x: int, y: int, most: int) -> int:
    size, stride = 0, 1
    while stride := min(stride, most - size):
        if a[x - size - stride : x - size] == b[y - size - stride : y - size]:
            size, stride = size + stride, stride * 2
        else:
            stride //= 2
    return size
