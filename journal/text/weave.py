"""Rebase: carrying line changes across other line changes, by arithmetic alone.

A weave holds every line that a file had over some stretch of its history, in order, with a pair of
brackets around each hunk's old and new lines. After `b` became `B` (hunk 1), and `B c` became
`D` (hunk 2):

    a  (1 b  (2 B  1)  c  D  2)  e

A line shows when the hunk that wrote it is in force and no hunk that removed it is. So any set of
hunks in force names one text, in whatever order they were undone and redone. Hunks whose brackets
overlap depend on each other: the later one holds only while the earlier is as the later found it.
Hunks on neighbouring lines do not overlap.

An edit made against an old version is a hunk that is not in force yet: a pin. Carrying it forward
is asking where its brackets have got to, and whether anything now in force overlaps them.

The weave counts lines and never sees their text.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from operator import attrgetter
from typing import NamedTuple

from ..model import ABOVE, BELOW, Hunk, Hypothetical, Part, Step, StepId, with_new_starts

BASE = Hypothetical()
"""Stands for the entry whose version the weave starts from."""
_PIN = Hypothetical()
_ENDLESS = 1 << 40  # more lines than any file has, which saves knowing how many this one had
_CHUNK = 48
"""The nodes are kept in chunks of about this many, so that adding a hunk touches only those near it."""


class Piece(NamedTuple):
    """Lines of the version that an entry left."""

    entry: StepId
    start: int
    size: int


class Patch(NamedTuple):
    start: int
    end: int
    pieces: list[Piece]


@dataclass(slots=True)
class _Node:
    """A run of lines written by `part`, or with `depth` set, one of that part's brackets."""

    part: Part | None
    start: int = 0
    count: int = 0
    showing: int = 0
    removers: tuple[Part, ...] = ()
    depth: int = 0

    def size(self, active: Set[Part]) -> int:
        written = self.part is None or self.part in active
        return self.count if written and active.isdisjoint(self.removers) else 0


_SHOWING = attrgetter("showing")


class Weave:
    def __init__(self) -> None:
        self.active: set[Part] = set()
        self._chunks = [[_Node(None, 0, _ENDLESS, _ENDLESS)]]
        self._sizes = [_ENDLESS]
        """How many lines show in each chunk."""
        self._clock = 0
        self._made: dict[Part, int] = {}
        self._flips: dict[Part, list[int]] = {}
        self._hunks: dict[Part, Hunk] = {}
        self._wholes: set[Part] = set()

    @property
    def _nodes(self) -> Iterator[_Node]:
        return chain.from_iterable(self._chunks)

    def __contains__(self, part: Part) -> bool:
        return part in self._made

    def apply(self, entry: StepId, hunks: Sequence[Hunk] | None) -> None:
        """Add an entry's hunks, which are in order and do not touch. None replaces the whole file."""
        if hunks is None:
            self._wholes.add((entry, 0))
            hunks = [Hunk(0, sum(self._sizes), _ENDLESS)]
        self._add({(entry, n): hunk for n, hunk in enumerate(hunks)}, active=True)

    def pin(self, ranges: Sequence[tuple[int, int]]) -> list[Part]:
        """Mark ranges of the text as it is now, to find them later. An empty range is a gap."""
        pins: dict[Part, Hunk] = {(_PIN, len(self._made) + n): Hunk(a, b - a, 0) for n, (a, b) in enumerate(ranges)}
        self._add(pins, active=False)
        return list(pins)

    def flip(self, parts: Collection[Part]) -> None:
        """Switch parts that are in force off, and the others on."""
        self._clock += 1
        for part in parts:
            self._flips.setdefault(part, []).append(self._clock)
        self.active ^= set(parts)
        for node in self._nodes:
            node.showing = node.count and node.size(self.active)
        self._sizes = [sum(map(_SHOWING, chunk)) for chunk in self._chunks]

    def conflicts(self, flipped: Set[Part]) -> set[tuple[Part, Part]]:
        """Return the (earlier, later) pairs that could not both hold if these parts were flipped."""
        active = self.active ^ flipped
        pairs = {
            *self._overlaps(flipped, active),
            *self._overlaps(flipped & active, self._made.keys() - active),
        }
        ordered = ((a, b) if self._made[a] < self._made[b] else (b, a) for a, b in pairs)
        return {
            (earlier, later)
            for earlier, later in ordered
            if later in active
            and self._made[earlier] < self._made[later]
            and self._was_active(earlier, self._made[later]) != (earlier in active)
        }

    def only_order_is_unknown(self, earlier: Part, later: Part, flipped: Set[Part]) -> bool:
        """Say whether a clash is just two sets of lines that want the same gap, so that both could stay."""
        hunk = self._hunks[earlier]
        leaving = hunk.added if earlier in self.active else hunk.removed
        return earlier in flipped and not leaving and not self._hunks[later].removed

    def spans(self, parts: Set[Part], active: Set[Part]) -> dict[Part, tuple[int, int]]:
        """Return the range of lines inside each part's brackets, in the text that `active` names."""
        found: dict[Part, tuple[int, int]] = {}
        line = 0
        for node in self._nodes:
            if node.depth and node.part and node.part in parts:
                found[node.part] = (line if node.depth > 0 else found[node.part][0], line)
            line += node.size(active)
        return found

    def patches(self, source: Set[Part], target: Set[Part]) -> list[Patch]:
        """Return the patches from the text of `source` to that of `target`. Their whole-file parts must agree."""
        patches: list[Patch] = []
        line = 0
        for node in self._nodes:
            had, has = node.size(source), node.size(target)
            if had != has:
                last = patches.pop() if patches and patches[-1].end == line else Patch(line, line, [])
                if has:
                    last.pieces.append(Piece(node.part[0] if node.part else BASE, node.start, has))
                patches.append(last._replace(end=line + had))
            line += had
        return patches

    def _was_active(self, part: Part, clock: int) -> bool:
        return (bisect_left(self._flips.get(part, ()), clock) % 2 == 0) == (part[0] != _PIN)

    def _overlaps(self, these: Set[Part], those: Set[Part]) -> Iterator[tuple[Part, Part]]:
        yield from ((a, b) for a in these & self._wholes for b in those)
        yield from ((a, b) for b in those & self._wholes for a in these)
        open_these: set[Part] = set()
        open_those: set[Part] = set()
        for node in self._nodes:
            if not node.depth or node.part is None:
                continue
            if node.depth < 0:
                open_these.discard(node.part)
                open_those.discard(node.part)
                continue
            if node.part in these:
                yield from ((node.part, other) for other in open_those)
                open_these.add(node.part)
            if node.part in those:
                yield from ((other, node.part) for other in open_these)
                open_those.add(node.part)

    def _add(self, hunks: dict[Part, Hunk], *, active: bool) -> None:
        self._clock += 1
        ends = list(accumulate(self._sizes))
        runs: list[_Run] = []
        for part, (hunk, new_start) in zip(hunks, with_new_starts(hunks.values()), strict=True):
            self._made[part], self._hunks[part] = self._clock, hunk
            runs.append(_Run(*_chunks_of(hunk, ends), [(len(runs), part, new_start)]))
        if active:
            self.active.update(hunks)
        for first, last, held in reversed(_joined(runs)):
            excerpt = _Nodes(
                list(chain.from_iterable(self._chunks[first : last + 1])), ends[first] - self._sizes[first]
            )
            nodes = excerpt.with_hunks([(part, at) for _, part, at in sorted(held)], self._hunks, active=active)
            size = _CHUNK if len(nodes) > 2 * _CHUNK else len(nodes)
            self._chunks[first : last + 1] = chunks = [nodes[at : at + size] for at in range(0, len(nodes), size)]
            self._sizes[first : last + 1] = [sum(map(_SHOWING, chunk)) for chunk in chunks]


class _Run(NamedTuple):
    """Neighbouring chunks, and the hunks that go into them: each one's rank, part and start in the new text."""

    first: int
    last: int
    hunks: list[tuple[int, Part, int]]


def _chunks_of(hunk: Hunk, ends: Sequence[int]) -> tuple[int, int]:
    """Return the first and last chunk that a hunk's brackets may go into. A sure edge looks past no hidden node."""
    unsure = hunk.uncertain_edges if hunk.removed else ABOVE | BELOW
    first = (bisect_left if unsure & ABOVE else bisect_right)(ends, hunk.start)
    last = (bisect_right if unsure & BELOW else bisect_left)(ends, hunk.end)
    return min(first, len(ends) - 1), min(last, len(ends) - 1)


def _joined(runs: Iterable[_Run]) -> list[_Run]:
    joined: list[_Run] = []
    for run in sorted(runs):
        if joined and run.first <= joined[-1].last:
            joined[-1].hunks.extend(run.hunks)
            joined[-1] = _Run(joined[-1].first, max(joined[-1].last, run.last), joined[-1].hunks)
        else:
            joined.append(run)
    return joined


class _Nodes:
    """Neighbouring nodes of a weave, below `above` lines that show."""

    def __init__(self, nodes: list[_Node], above: int) -> None:
        self._nodes, self._above = nodes, above

    def with_hunks(self, parts: Sequence[tuple[Part, int]], hunks: Mapping[Part, Hunk], *, active: bool) -> list[_Node]:
        """Return the nodes with some parts added. Each comes with the line at which it starts in the new text."""
        self._cut({edge for part, _ in parts for edge in (hunks[part].start, hunks[part].end)})
        ends = self._ends()
        additions: dict[int, list[_Node]] = defaultdict(list)
        for part, new_start in parts:
            hunk = hunks[part]
            opening, middle, closing = self._slots(hunk, ends, hunks)
            additions[opening].append(_Node(part, depth=1))
            if active:
                for node in self._nodes[opening:middle]:
                    if node.showing:
                        node.showing, node.removers = 0, (*node.removers, part)
                if hunk.added:
                    additions[middle].append(_Node(part, new_start, hunk.added, hunk.added))
            additions[closing].append(_Node(part, depth=-1))
        self._insert(additions)
        return self._nodes

    def _ends(self) -> list[int]:
        return list(accumulate(map(_SHOWING, self._nodes), initial=self._above))[1:]

    def _slots(self, hunk: Hunk, ends: list[int], hunks: Mapping[Part, Hunk]) -> tuple[int, int, int]:
        """Return the positions among the nodes of a hunk's opening bracket, new lines and closing bracket."""
        if not hunk.removed:
            wide_start, first, last, wide_end = self._gap(hunk.start, ends, hunks)
            attached = {ABOVE: first, BELOW: last}.get(hunk.attached_to)
            return (wide_start, last, wide_end) if attached is None else (attached, attached, attached)
        middle = bisect_left(ends, hunk.end) + 1
        opening = (
            self._gap(hunk.start, ends, hunks)[0] if hunk.uncertain_edges & ABOVE else bisect_right(ends, hunk.start)
        )
        return opening, middle, self._gap(hunk.end, ends, hunks)[3] if hunk.uncertain_edges & BELOW else middle

    def _gap(self, line: int, ends: list[int], hunks: Mapping[Part, Hunk]) -> tuple[int, int, int, int]:
        """Find where an insertion just above a line may go, among the hidden nodes there.

        Return four slots in order. The middle two are the first and last that lie inside the fewest brackets. The outer
        two also take in every deletion that was made at this very place.
        """
        start = bisect_left(ends, line) + 1 if line else 0
        hidden = self._nodes[start : bisect_right(ends, line)]
        depths = list(accumulate((node.depth for node in hidden), initial=0))
        least = min(depths)
        slots = [start + n for n, depth in enumerate(depths) if depth == least]
        wide, opened = [slots[0], slots[-1]], dict[Part, int]()
        for slot, node in enumerate(hidden, start):
            if node.depth > 0 and node.part:
                opened[node.part] = slot
            elif node.depth and node.part in opened and 0 in hunks[node.part][1:3]:
                wide += [opened[node.part], slot + 1]
        return min(wide), slots[0], slots[-1], max(wide)

    def _cut(self, lines: Iterable[int]) -> None:
        """Make each of these lines the first of a node."""
        ends = self._ends()
        cuts: dict[int, list[int]] = defaultdict(list)
        for line in sorted(lines):
            at = bisect_right(ends, line)
            if at < len(ends) and (inside := line - ends[at] + self._nodes[at].showing):
                cuts[at].append(inside)
        additions: dict[int, list[_Node]] = {}
        for at, edges in cuts.items():
            node = self._nodes[at]
            additions[at + 1] = [
                _Node(node.part, node.start + a, b - a, b - a, node.removers) for a, b in pairwise([*edges, node.count])
            ]
            node.count = node.showing = edges[0]
        self._insert(additions)

    def _insert(self, additions: dict[int, list[_Node]]) -> None:
        nodes: list[_Node] = []
        done = 0
        for slot in sorted(additions):
            nodes += self._nodes[done:slot] + additions[slot]
            done = slot
        self._nodes = nodes + self._nodes[done:]


def flips(step: Step) -> set[Part]:
    """Return the parts that a step brought into the file or took out of it."""
    return _switched(step) | {(step.entry, part) for part in step.change.parts}


def _switched(step: Step) -> set[Part]:
    return {(s.entry, s.part) for s in step.change.switches if (s.was == "off") != (s.now == "off")}


def weave_in(weave: Weave, steps: Sequence[Step]) -> Weave:
    """Add steps to a weave, and return the weave."""
    for step in steps:
        if step.change.switches:
            weave.flip([part for part in _switched(step) if part in weave])
        if step.change.parts and step.change.hunks != ():
            weave.apply(step.entry, step.change.hunks)
    return weave
