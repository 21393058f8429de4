"""Cutting a diff's blocks into those that change only layout or white space, and those that change more.

    -total = price*count         reformatted
    +total = price * count
    -return round(total,2)       a real change, which an ordinary diff has in one block with the line above
    +return round(total, 3)

First the lines are lined up by what is left of them without layout. That gives *segments*: stretches of the diff
whose old lines became their new lines. A segment with the same text on both sides is then put to the parser.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from ...model import with_new_starts
from ...syntax.formatting import essence, really_changed
from ...syntax.incremental import changed_span
from ...text.diff import shortest
from ...text.merge import Block
from ..model import Diff

_NEAR = 4
"""Blocks this close are lined up together, since a diff of reindented code pairs the wrong braces and blank lines."""
_MUCH_BETTER = 3
"""The diff is made anew only if that leaves so many times fewer lines to read."""

Point = tuple[int, int]
"""A place between lines, in the old version and the new."""


class Piece(NamedTuple):
    """Some or all of one block."""

    block: Block
    reformatted: bool = False
    respaced: bool = False


def cut_blocks(diff: Diff, *, may_parse: bool) -> dict[Block, list[Piece]]:
    """Map each block of a diff to its pieces. Without `may_parse`, none is found to be reformatted."""
    old, new = diff.old.keys(), diff.new.keys()
    parts: dict[Block, list[tuple[Block, Block]]] = {block: [] for block in diff.blocks}
    for region in _regions(diff.blocks):
        for block, part, segment in _segments(region, old, new):
            parts[block].append((part, segment))
    alike = [s for s in dict.fromkeys(s for found in parts.values() for _, s in found) if _is_alike(s, old, new)]
    respaced = {s for s in alike if len({b"".join(text.split()) for text in _texts(s, old, new)}) == 1}

    def pieces(reformatted: set[Block]) -> dict[Block, list[Piece]]:
        return {
            block: _joined([Piece(part, s in reformatted, s in respaced) for part, s in found], old, new)
            for block, found in parts.items()
        }

    at_best = pieces(set(alike))
    if not any(piece.reformatted for found in at_best.values() for piece in found):
        return at_best
    return pieces(_reformatted(diff, alike) if may_parse else set())


def realigned(diff: Diff, blocks: Sequence[Block]) -> tuple[Block, ...]:
    """Return the blocks of one hunk, made anew wherever they pair the wrong lines of reindented code.

    The shortest diff will keep a line because another, far off, has come to have its old indentation.
    """
    found: list[Block] = []
    for region in _regions(blocks):
        found += region if len(region) == 1 else _realigned(diff, region)
    return tuple(found)


def _realigned(diff: Diff, region: list[Block]) -> list[Block]:
    span = _between(_start(region[0]), _end(region[-1]))
    old, new = diff.old.keys(*span.span), diff.new.keys(span.new, span.new + span.added)
    local = [block._replace(old=block.old - span.old, new=block.new - span.new) for block in region]
    points = _points(Block(0, len(old), 0, len(new)), old, new)
    agreed = [point for point in points if _is_on_the_way(point, local)]
    if len(agreed) == len(points):
        return region

    def to_read(found: Sequence[Point]) -> int:
        """Count the lines that differ, and those of the largest segment, in which the parser may yet find a change."""
        sizes = {segment: segment.removed + segment.added for segment in (_between(*pair) for pair in pairwise(found))}
        return max(sizes.values()) + sum(size for segment, size in sizes.items() if not _is_alike(segment, old, new))

    if _MUCH_BETTER * to_read(points) >= to_read(agreed):
        return region
    blocks: list[Block] = []
    for (i, j), (i_end, j_end) in pairwise(points):
        for hunk, start in with_new_starts(
            shortest(old[i:i_end], new[j:j_end]) if old[i:i_end] != new[j:j_end] else ()
        ):
            block = Block(span.old + i + hunk.start, hunk.removed, span.new + j + start, hunk.added)
            is_next = blocks and _end(blocks[-1]) == _start(block)
            blocks.append(_between(_start(blocks.pop()), _end(block)) if is_next else block)
    return blocks


def _regions(blocks: Sequence[Block]) -> list[list[Block]]:
    regions: list[list[Block]] = []
    for block in blocks:
        if regions and block.old - regions[-1][-1].span[1] <= _NEAR:
            regions[-1].append(block)
        else:
            regions.append([block])
    return regions


def _start(block: Block) -> Point:
    return block.old, block.new


def _end(block: Block) -> Point:
    return block.old + block.removed, block.new + block.added


def _between(start: Point, end: Point) -> Block:
    return Block(start[0], end[0] - start[0], start[1], end[1] - start[1])


def _texts(block: Block, old: Sequence[bytes], new: Sequence[bytes]) -> tuple[bytes, bytes]:
    return b"".join(old[block.old : block.old + block.removed]), b"".join(new[block.new : block.new + block.added])


def _is_alike(block: Block, old: Sequence[bytes], new: Sequence[bytes]) -> bool:
    before, after = _texts(block, old, new)
    return essence(before) == essence(after)


def _segments(region: list[Block], old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[Block, Block, Block]]:
    """Yield each block with each of its parts, and the segment that holds the part."""
    points = _points(_between(_start(region[0]), _end(region[-1])), old, new)
    points = [point for point in points if _is_on_the_way(point, region)]
    at = 0
    for segment in (_between(*pair) for pair in pairwise(points)):
        first, last, is_alike = _start(segment), _end(segment), _is_alike(segment, old, new)
        while at < len(region) and sum(_start(block := region[at])) < sum(last):
            part = _between(max(first, _start(block)), min(last, _end(block)))
            yield block, part, segment if is_alike else part
            if sum(_end(block)) > sum(last):
                break
            at += 1


def _is_on_the_way(point: Point, region: list[Block]) -> bool:
    """Say whether a point agrees with the diff. One that does not would pass off moved lines as staying in place."""
    block = region[bisect_right(region, sum(point), key=lambda block: block.old + block.new) - 1]
    (old, new), (old_end, new_end) = point, _end(block)
    return (block.old <= old <= old_end and block.new <= new <= new_end) or old - old_end == new - new_end >= 0


def _points(span: Block, old: Sequence[bytes], new: Sequence[bytes]) -> list[Point]:
    """List in order the ends of a span, and of the lines in it that are alike or were only wrapped in another way.

    A line that has nothing but layout, such as a closing brace, goes with the line above.
    """
    old_end, new_end = _end(span)
    olds = {n: key for n in range(span.old, old_end) if (key := essence(old[n]))}
    news = {n: key for n in range(span.new, new_end) if (key := essence(new[n]))}
    old_keys, new_keys = list(olds.values()), list(news.values())
    ends, (i, j), (i_end, j_end) = _common_ends(old_keys, new_keys)
    found, base = ends, (i, j)
    for hunk, start in with_new_starts(shortest(old_keys[i:i_end], new_keys[j:j_end])):
        found += zip(range(i, base[0] + hunk.start), range(j, base[1] + start), strict=True)
        i, j = base[0] + hunk.start, base[1] + start
        inner, _, _ = _common_ends(old_keys[i : i + hunk.removed], new_keys[j : j + hunk.added])
        found += ((i + was, j + now) for was, now in inner)
        i, j = i + hunk.removed, j + hunk.added
    found += zip(range(i, i_end), range(j, j_end), strict=True)
    old_lines, new_lines = [*olds, old_end], [*news, new_end]
    return sorted({_start(span), _end(span), *((old_lines[was], new_lines[now]) for was, now in found)})


def _common_ends(olds: Sequence[bytes], news: Sequence[bytes]) -> tuple[list[Point], Point, Point]:
    """Join each side's keys, and list the places in their common start and end at which both have a break.

    Also return the last such place in the start, and the first in the end.
    """
    head, old_tail, new_tail = changed_span(b"".join(olds), b"".join(news))
    breaks = {offset: n for n, offset in enumerate(accumulate(map(len, news), initial=0))}
    offsets = list(enumerate(accumulate(map(len, olds), initial=0)))
    first = [(n, breaks[at]) for n, at in offsets if at <= head and at in breaks]
    last = [(n, breaks[to]) for n, at in offsets if at >= old_tail and (to := at - old_tail + new_tail) in breaks]
    return first + last, first[-1], last[0]


def _reformatted(diff: Diff, segments: Sequence[Block]) -> set[Block]:
    sides = {s: (range(s.old, s.old + s.removed), range(s.new, s.new + s.added)) for s in segments}
    old_lines, new_lines = ([line for pair in sides.values() for line in pair[side]] for side in (0, 1))
    real = really_changed(diff.file.path, diff.old.text(), diff.new.text(), old_lines, new_lines)
    return {s for s, (old, new) in sides.items() if real and real.old.isdisjoint(old) and real.new.isdisjoint(new)}


def _joined(pieces: Sequence[Piece], old: Sequence[bytes], new: Sequence[bytes]) -> list[Piece]:
    """Join neighbours of one kind. The blank lines and braces beside a real change are part of it."""

    def merged(found: Sequence[Piece]) -> list[Piece]:
        runs = [list(run) for _, run in groupby(found, key=lambda piece: piece[1:])]
        return [run[0]._replace(block=_between(_start(run[0].block), _end(run[-1].block))) for run in runs]

    if len(pieces) == 1:
        return list(pieces)
    pieces = merged(pieces)
    is_real = [not (piece.reformatted or piece.respaced) for piece in pieces]
    for at, piece in enumerate(pieces):
        if any(is_real[max(at - 1, 0) : at + 2]) and not any(map(essence, _texts(piece.block, old, new))):
            pieces[at] = Piece(piece.block)
    return merged(pieces)
