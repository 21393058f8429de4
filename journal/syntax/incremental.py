"""Cache recent parses, and check only the top-level statements that changed since a valid version."""

from __future__ import annotations

import threading
from bisect import bisect_right
from collections.abc import Callable, Hashable
from typing import AnyStr, Generic, TypeVar

from .limits import MAX_BYTES
from .model import Flaw

T = TypeVar("T")

Parser = Callable[[str], list[int] | Flaw]
"""Returns the cuts: offsets, from 0 on, at which a valid text can be cut into valid texts."""


class Recent(Generic[T]):
    """A cache of values for texts, bounded in count and total length. Values must never be mutated."""

    def __init__(self, versions: int = 16, characters: int = MAX_BYTES) -> None:
        self._versions = versions
        self._characters = characters
        self._items: list[tuple[Hashable, str, T]] = []
        self._lock = threading.Lock()

    def nearest(self, key: Hashable, text: str) -> tuple[str, T] | None:
        """Return the version that equals `text`, else the newest one under `key`."""
        with self._lock:
            found = [(held, value) for name, held, value in self._items if name == key]
        return next((item for item in found if item[0] == text), found[0] if found else None)

    def put(self, key: Hashable, text: str, value: T) -> None:
        with self._lock:
            items = [(key, text, value), *self._items[: self._versions - 1]]
            while len(items) > 1 and sum(len(item[1]) for item in items) > self._characters:
                items.pop()
            self._items = items


_valid = Recent[list[int]]()


def check_incrementally(key: Hashable, text: str, parse: Parser, parse_piece: Parser) -> Flaw | None:
    known = _valid.nearest(key, text)
    if known and known[0] == text:
        return None
    cuts = (known and _reparse(*known, text, parse_piece)) or parse(text)
    if isinstance(cuts, Flaw):
        return cuts
    _valid.put(key, text, cuts)
    return None


def _reparse(old: str, cuts: list[int], new: str, parse: Parser) -> list[int] | None:
    """Parse the changed statements and return the new cuts, or None if a whole parse is needed."""
    start, old_end, new_end = changed_span(old, new)
    growth = new_end - old_end
    # Valid modules joined at line ends make a valid module, so unchanged statements need no parse.
    # One statement more on each side: the change may continue the one before, or run on into the next.
    first = max(bisect_right(cuts, start) - 2, 0)
    last = bisect_right(cuts, old_end) + 1
    end = cuts[last] + growth if last < len(cuts) else len(new)
    if cuts[first] == 0 and end == len(new):
        return None
    middle = parse(new[cuts[first] : end])
    if isinstance(middle, Flaw):
        return None
    rest = [cut + growth for cut in cuts[last:]] if growth else cuts[last:]
    return [*cuts[:first], *(cuts[first] + cut for cut in middle), *rest]


def changed_span(old: AnyStr, new: AnyStr) -> tuple[int, int, int]:
    """Return `(start, old_end, new_end)`: only `old[start:old_end]` became `new[start:new_end]`."""
    shorter = min(len(old), len(new))
    head = _run_length(shorter, lambda a, b: old[a:b] == new[a:b])
    tail = _run_length(
        shorter - head, lambda a, b: old[len(old) - b : len(old) - a] == new[len(new) - b : len(new) - a]
    )
    return head, len(old) - tail, len(new) - tail


def _run_length(limit: int, same: Callable[[int, int], bool]) -> int:
    """Bisect with slice comparisons, which is far quicker than a loop over characters."""
    low, high = 0, limit
    while low < high:
        middle = (low + high + 1) // 2
        if same(low, middle):
            low = middle
        else:
            high = middle - 1
    return low
