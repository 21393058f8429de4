"""A three-way merge of lists, such as the lines of a file or the statements of a block.

The weave needs a file's whole history, and compares nothing. This needs only three versions, and compares their items:

    made    a  B  c  D        as the work that is to be undone left the list
    old     a  b  c           the same without that work
    now     D  a  B  c  e     someone has since moved D and added e

    result     a  b  c  e

An item is followed from `made` to `now` only where that is certain. Anything else is a conflict.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Generic, Literal, NamedTuple, Protocol, Self, TypeVar

from ..model import with_new_starts
from .align import infer

Role = Literal["filler", "statement", "definition", "import", "prefix"]
"""filler: punctuation or a blank line. prefix: it belongs to the next item, as a comment or an attribute does."""

_ALIKE = 50
"""The percentage by which two texts must agree for one to be an edit of the other."""
_NEAR = 4
_MOST_COMPARISONS = 10_000
_COMPARED_BYTES = 2000


class Item(Protocol):
    @property
    def key(self) -> Hashable:
        """What is equal for two items that mean the same."""

    @property
    def name(self) -> Hashable:
        """What an item is still known by after an edit, or None."""

    @property
    def kind(self) -> str: ...

    @property
    def role(self) -> Role: ...

    @property
    def text(self) -> bytes: ...

    def is_like(self, other: Self) -> bool:
        """Say whether two items mean the same, which can be quicker to tell than their keys."""
        ...


T = TypeVar("T", bound=Item)


class Slot(NamedTuple):
    """One item of the result, by its index in each version that has it."""

    made: int | None
    old: int | None
    now: int | None


class Matching:
    """Which items of one list became which of another."""

    def __init__(self, one: Sequence[Item], other: Sequence[Item]) -> None:
        self._one, self._other = one, other
        self.pairs: dict[int, int] = {}
        self.moved: set[int] = set()
        """The items that are not certainly in their old order."""
        a, b = _labels(one, other)
        hunks = [(range(h.start, h.end), range(at, at + h.added)) for h, at in with_new_starts(infer(a, b))]
        i = j = 0
        for xs, ys in [*hunks, (range(len(a), len(a)), range(len(b), len(b)))]:
            self.pairs.update(zip(range(i, xs.start), range(j, ys.start), strict=True))
            i, j = xs.stop, ys.stop
        self._taken = set(self.pairs.values())
        self._find_moves(a, b)
        for xs, ys in hunks:
            self._pair_edits([x for x in xs if x not in self.pairs], [y for y in ys if y not in self._taken])

    def _find_moves(self, a: Sequence[bytes], b: Sequence[bytes]) -> None:
        """Pair the items that each list has once, and then the equal items next to them."""
        unique = _unique_in_both(a, b).values()
        waiting = [(x, y) for x, y in unique if x not in self.pairs and self._one[x].role != "filler"]
        for x, y in waiting:
            if 0 <= x < len(a) and 0 <= y < len(b) and a[x] == b[y] and x not in self.pairs and y not in self._taken:
                self.pairs[x] = y
                self._taken.add(y)
                self.moved.add(x)
                waiting += (x - 1, y - 1), (x + 1, y + 1)

    def _pair_edits(self, xs: list[int], ys: list[int]) -> None:
        """Pair the items of one changed stretch, in their order: the surest first, and then those between them."""
        waiting = [(xs, ys)]
        while waiting:
            xs, ys = waiting.pop()
            found = _in_order(_likely_pairs([self._one[x] for x in xs], [self._other[y] for y in ys]))
            self.pairs.update((xs[x], ys[y]) for x, y in found)
            edges = pairwise([(-1, -1), *found, (len(xs), len(ys))] if found else ())
            waiting += ((xs[x + 1 : x2], ys[y + 1 : y2]) for (x, y), (x2, y2) in edges if x2 - x > 1 < y2 - y)

    def stretches(self, without: Iterable[int] = ()) -> Iterator[tuple[range, range]]:
        """Yield what lies between each two neighbours that kept their order, in both lists."""
        steady = sorted((x, self.pairs[x]) for x in self.pairs.keys() - self.moved - set(without))
        for (x, y), (x2, y2) in pairwise([(-1, -1), *steady, (len(self._one), len(self._other))]):
            yield range(x + 1, x2), range(y + 1, y2)


def _labels(one: Sequence[Item], other: Sequence[Item]) -> tuple[list[bytes], list[bytes]]:
    """Label each item by its text, if each list has that once. Failing that, go by its name, and then by its key."""
    texts = [[item.text for item in items] for items in (one, other)]
    unique = _unique_in_both(*texts)
    left = [
        {n: items[n] for n, text in enumerate(own) if text not in unique}
        for items, own in zip((one, other), texts, strict=True)
    ]
    names = _unique_in_both(*([item.name for item in items.values()] for items in left))
    numbers: dict[Hashable, bytes] = defaultdict(lambda: b"%d" % len(numbers))
    a, b = (
        [
            numbers[text if n not in own else (own[n].name,) if own[n].name in names else own[n].key]
            for n, text in enumerate(side)
        ]
        for own, side in zip(left, texts, strict=True)
    )
    return a, b


def _unique_in_both(a: Sequence[Hashable], b: Sequence[Hashable]) -> dict[Hashable, tuple[int, int]]:
    in_a, in_b, places = Counter(a), Counter(b), {value: y for y, value in enumerate(b)}
    return {v: (x, places[v]) for x, v in enumerate(a) if v is not None and in_a[v] == 1 == in_b[v]}


def _likely_pairs(a: Sequence[Item], b: Sequence[Item]) -> Iterable[tuple[int, int]]:
    if not (a and b):
        return ()
    if len(a) == 1 == len(b):
        return [(0, 0)] if (a[0].role == "filler") == (b[0].role == "filler") else ()
    if _are_alike(a, b):
        return enumerate(range(len(a)))
    return _most_alike(a, b) or _unique_in_both([item.kind for item in a], [item.kind for item in b]).values()


def _are_alike(a: Sequence[Item], b: Sequence[Item]) -> bool:
    return len(a) == len(b) and all(x.is_like(y) for x, y in zip(a, b, strict=True))


def _is_recognisable(one: Item, other: Item) -> bool:
    heads = {b"".join(item.text.partition(b"\n")[0].split()) for item in (one, other)}
    return len(heads) == 1 or one.is_like(other) or (one.name is not None and one.name == other.name)


def _most_alike(a: Sequence[Item], b: Sequence[Item]) -> list[tuple[int, int]]:
    """Pair the items that are more like each other than either is like any other."""
    if len(a) * len(b) > _MOST_COMPARISONS:
        return []
    from rapidfuzz.fuzz import ratio

    one, other = (
        [(n, item.kind, b"".join(item.text[:_COMPARED_BYTES].split())) for n, item in enumerate(items)]
        for items in (a, b)
    )
    scores = [
        (score, x, y)
        for x, kind, text in one
        for y, other_kind, other_text in other
        if kind == other_kind and a[x].role != "filler" and (score := ratio(text, other_text)) >= _ALIKE
    ]
    rivals: dict[tuple[int, int], list[float]] = defaultdict(list)
    for score, x, y in sorted(scores, reverse=True):
        rivals[0, x].append(score)
        rivals[1, y].append(score)
    return [(x, y) for s, x, y in scores if all(r[0] == s and r[1:2] != [s] for r in (rivals[0, x], rivals[1, y]))]


def _in_order(pairs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Drop each pair that crosses another."""
    ordered = sorted(pairs)
    ranks, highest, kept = sorted(y for _, y in ordered), -1, list[tuple[int, int]]()
    for (x, y), rank in zip(ordered, ranks, strict=True):
        kept += [(x, y)] * (y == rank > highest)
        highest = max(highest, y)
    return kept


class ListMerge(Generic[T]):
    """Takes the changes from `old` to `made` out of `now`.

    An item that was edited comes out as one slot with all three versions, for the caller to merge.
    `is_gone` says whether an item that is missing from `now` has been deleted, and not only moved to another list.
    """

    def __init__(self, made: Sequence[T], old: Sequence[T], now: Sequence[T], is_gone: Callable[[T], bool]) -> None:
        self._made, self._old, self._now, self._is_gone = made, old, now, is_gone
        ours, theirs = Matching(made, old), Matching(made, now)
        self._places, self._moved = theirs.pairs, theirs.moved
        self._moved_by_both = ours.moved & theirs.moved
        self._sources = {k: i for i, k in theirs.pairs.items()}
        self._stretches = list(theirs.stretches())
        self._starts = [xs.start for xs, _ in self._stretches]
        lost = [i for i, j in ours.pairs.items() if i not in theirs.pairs and not made[i].is_like(old[j])]
        self._edited = {i: ours.pairs[i] for i in ours.pairs.keys() - ours.moved - set(lost)}
        self._changes = [
            (leaving, arriving, self._place(leaving, arriving))
            for leaving, arriving in ours.stretches(without=lost)
            if (leaving or arriving) and not self._is_undone(leaving, arriving)
        ]
        self.conflicts = [leaving for leaving, _, place in self._changes if place is None]
        """The items of `made` at each conflict. An empty range is the gap before an item."""

    def slots(self, *, take: bool) -> list[Slot]:
        """List the result's items. Where someone else's work is in the way, `take` says whether it is overwritten."""
        removed, restored = set[int](), defaultdict[int, list[int]](list)
        for leaving, arriving, place in self._changes:
            if place is not None or take:
                going = self._going(leaving)
                removed.update(going)
                restored[min(going, default=self._nearest(leaving)) if place is None else place] += arriving
        slots: list[Slot] = []
        for k in range(len(self._now) + 1):
            if k in restored:
                slots += (Slot(None, j, None) for j in restored[k])
            if k < len(self._now) and k not in removed:
                i = self._sources.get(k)
                slots.append(Slot(i, None if i is None else self._edited.get(i), k))
        return slots

    def _stretch(self, i: int) -> tuple[range, range]:
        """Return the changed stretch of `made` that holds an item or the gap before it, and what `now` has there."""
        return self._stretches[bisect_right(self._starts, i) - 1]

    def _is_undone(self, leaving: range, arriving: range) -> bool:
        """Say whether someone has already done by hand what is to be done here."""
        if not self._moved.isdisjoint(leaving):
            return False
        (above, first), (below, last) = self._stretch(leaving.start), self._stretch(leaving.stop)
        return (
            (above.start, below.stop) == (leaving.start, leaving.stop)
            and _are_alike(self._now[first.start : last.stop], self._old[arriving.start : arriving.stop])
            and (bool(arriving) or all(self._made[i].role == "filler" or self._is_gone(self._made[i]) for i in leaving))
        )

    def _place(self, leaving: range, arriving: range) -> int | None:
        """Find the item of `now` before which the old items go. Return None for a conflict."""
        if any((name := self._old[j].name) and name in self._new_names for j in arriving):
            return None  # someone has defined it again
        if any(i in self._moved_by_both and self._made[i].role in ("statement", "definition") for i in leaving):
            return None
        if not leaving:
            items = [self._old[j] for j in arriving]
            return self._place_in_gap(leaving.start, items) if self._has_landmark(leaving.start) else None
        if any(i not in self._places or not self._now[self._places[i]].is_like(self._made[i]) for i in leaving):
            return None
        steady = [self._places[i] for i in leaving if i not in self._moved]
        if arriving and len(leaving) > 1 and self._are_reordered(leaving):
            return None
        between = range(steady[0], steady[-1]) if steady else ()
        if any(k not in self._sources and self._now[k].role != "filler" for k in between):
            return None  # someone has written among the items
        place = steady[0] if steady else min(self._places[i] for i in leaving)
        above = self._now[place - 1] if place and place - 1 not in self._sources else None
        is_marked = above is not None and above.role == "prefix" and "comment" not in above.kind
        return None if is_marked else place  # someone's attribute would fall to another item

    @cached_property
    def _new_names(self) -> set[Hashable]:
        return {item.name for item in self._now} - {item.name for item in self._made}

    def _has_landmark(self, at: int) -> bool:
        """Say whether an item near a gap can still be recognised. If none can, this may be another list altogether."""
        near = range(max(at - _NEAR, 0), min(at + _NEAR, len(self._made)))
        items = [(self._made[i], self._places.get(i)) for i in near if self._made[i].role != "filler"]
        return not items or any(k is not None and _is_recognisable(item, self._now[k]) for item, k in items)

    def _place_in_gap(self, at: int, items: Sequence[T]) -> int | None:
        previous, following = self._places.get(at - 1), self._places.get(at)
        if following is not None and (previous == following - 1 or (at in self._moved and items[-1].role == "prefix")):
            return following
        around, there = self._stretch(at)
        if items[-1].role != "import" and any(map(self._is_swapped, (at - 1, at))):
            return None
        above, below = range(around.start, at), range(at, around.stop)
        lost_above, lost_below = (any(i not in self._places for i in side) for side in (above, below))
        if not there:
            return None if lost_above and lost_below else there.start
        roles = {item.role for item in (*items, *self._now[there.start : there.stop])} - {"filler", "prefix"}
        if roles == {"import"}:  # whose order is for a tool to settle
            return previous + 1 if previous is not None and previous in there else there.start
        if all(k in self._sources and self._sources[k] not in around for k in there):
            is_harmless = all(self._now[k].role != "statement" for k in there) and not (lost_above and lost_below)
            return there.start if is_harmless else None
        if lost_below and not above:
            return there.start
        return there.stop if lost_above and not below else None

    def _are_reordered(self, items: range) -> bool:
        """Say whether someone has changed the order of some items, or moved one of them away from the rest."""
        own = [i for i in items if self._made[i].role in ("statement", "definition")]
        return len({self._places[i] - i if i in self._moved else None for i in own}) > 1

    def _is_swapped(self, i: int) -> bool:
        """Say whether an item has moved past so few others that those may be the ones that moved."""
        if i not in self._moved:
            return False
        now_in = bisect_right(self._stretches, self._places[i], key=lambda stretch: stretch[1].start)
        return 0 < abs(now_in - bisect_right(self._starts, i)) < _NEAR

    def _going(self, leaving: range) -> list[int]:
        """List what `now` has for some items: themselves, or whatever has been written in their place."""
        return [k for i in leaving if (k := self._places.get(i, self._stand_ins.get(i))) is not None]

    @cached_property
    def _stand_ins(self) -> dict[int, int]:
        found: dict[int, int] = {}
        for around, there in self._stretches:
            if around and there:
                lost, new = [i for i in around if i not in self._places], [k for k in there if k not in self._sources]
                found.update(zip(lost, new, strict=False))
        return found

    def _nearest(self, leaving: range) -> int:
        around, there = self._stretch(leaving.start)
        return min(there.start + leaving.start - around.start, there.stop)
