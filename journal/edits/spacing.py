"""Taking definitions out of a file and putting them in, with the right number of blank lines around them.

Each change is widened to its opening: the run of blank and removed lines that it lies in. Neighbouring changes share
one opening, so that deleting two functions in a row leaves the same spacing as deleting one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from ..errors import invalid
from ..text.document import Document
from ..text.merge import Range
from ..text.splice import Splice, line_offset, line_splice
from .base import Text


class Arrival(NamedTuple):
    """A definition that goes in above `line`, with `spacing` blank lines between it and its neighbours."""

    line: int
    lines: Sequence[bytes]
    spacing: int


@dataclass
class _Opening:
    removed: list[Range] = field(default_factory=list[Range])
    arrivals: list[Arrival] = field(default_factory=list[Arrival])


def tidy_splices(
    text: Text, removed: Sequence[Range], arrivals: Sequence[Arrival], others: Sequence[Splice]
) -> Iterator[Splice]:
    """Yield the splices for some removals and arrivals. The blank lines that `others` touch are left as they are."""
    document, lines = text.document, text.document.keys()
    gone = {line for start, end in removed for line in range(start, end)}
    openings: dict[Range, _Opening] = {}

    def opening(start: int, end: int) -> _Opening:
        if (last := next(reversed(openings), None)) and last[0] <= start and end <= last[1]:
            return openings[last]
        while start and (start - 1 in gone or not lines[start - 1].strip()):
            start -= 1
        while end < len(lines) and (end in gone or not lines[end].strip()):
            end += 1
        return openings.setdefault((start, end), _Opening())

    for start, end in sorted(removed):
        opening(start, end).removed.append((start, end))
    for arrival in sorted(arrivals, key=lambda arrival: arrival.line):
        opening(arrival.line, arrival.line).arrivals.append(arrival)
    for (start, end), found in openings.items():
        found.arrivals.sort(key=lambda arrival: -depth(arrival.lines[0]))  # a method before what ends its class
        first, last = line_offset(document, start), line_offset(document, end)
        is_shared = any(first <= a <= last if a == b else a < last and first < b for a, b, _ in others)
        if is_shared and found.arrivals and (end < len(lines) or depth(found.arrivals[0].lines[0])):
            raise invalid(
                f"A definition is moved to where another edit changes {text.path}, near line {start + 1}, and the "
                "order of the two is not certain.",
                "Make that edit in a call of its own, or move the definition to another line.",
            )
        if is_shared or sum(b - a for a, b in found.removed) > len(gone.intersection(range(start, end))):
            yield from (line_splice(document, *lines_gone, []) for lines_gone in found.removed)
            yield from (line_splice(document, end, end, [*[b""] * spacing, *new]) for _, new, spacing in found.arrivals)
        else:
            yield _refilled(document, lines, start, end, found)


def _refilled(document: Document, lines: Sequence[bytes], start: int, end: int, opening: _Opening) -> Splice:
    above, below = _blank_count(lines[start:end]), _blank_count(lines[start:end][::-1])
    own = depth(opening.arrivals[0].lines[0] if opening.arrivals else lines[opening.removed[0][0]])
    is_first = not start or lines[start - 1].rstrip().endswith(b"{") or depth(lines[start - 1]) < own
    is_last = end == len(lines) or lines[end].lstrip().startswith((b"}", b"</")) or depth(lines[end]) < own
    if not opening.arrivals:
        keeps_below = is_last or (not is_first and below > above)
        return line_splice(document, *((start, end - below) if keeps_below else (start + above, end)), [])
    new = [line for arrival in opening.arrivals for line in [*[b""] * arrival.spacing, *arrival.lines]]
    if is_first:
        new[: opening.arrivals[0].spacing] = [b""] * (0 if is_last and not opening.removed else above)
    return line_splice(document, start, end, [*new, *[b""] * (below if is_last else opening.arrivals[-1].spacing)])


def _blank_count(lines: Sequence[bytes]) -> int:
    return len(list(takewhile(lambda line: not line.strip(), lines)))


def depth(line: bytes) -> int:
    """Count the blanks that a line starts with."""
    return len(line) - len(line.lstrip())
