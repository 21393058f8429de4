"""Checking only the top-level statements in which a text differs from one that is known to be valid."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable

from .cache import Recent
from .model import Flaw
from .offsets import changed_span

Parser = Callable[[str], list[int] | Flaw]
"""Gives the offsets, from 0 on, at which a valid text can be cut into valid texts."""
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
    """Valid modules joined at line ends make a valid module, so the unchanged ones need no parse."""
    start, old_end, new_end = changed_span(old, new)
    growth = new_end - old_end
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
