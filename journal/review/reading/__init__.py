"""What makes a large change quick to read: a summary by definition, and marks on reformatted and moved lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...syntax.languages import language_of
from ...text.merge import Block
from ..model import LineRun, MovedCode, MoveEnd, NetDiff, Section
from .layout import Piece, cut_blocks
from .moved_code import Changed, find_moved_code
from .outline import Scopes, changed_definitions, read_scopes

_LARGEST_FILE = 1 << 20
_MOST_LINES = 20_000
"""A file with more bytes than the first, or more changed lines than the second, is shown without aids."""
_ALL_BYTES = 16 << 20
_ALL_LINES = 200_000
"""The same for a whole review, whose smallest changes are served first."""
_GENERATED = (".lock", "-lock.json", "-lock.yaml", "shrinkwrap.json", "go.sum", ".min.js", ".min.css", ".map")


def with_aids(diffs: Sequence[NetDiff]) -> Sequence[NetDiff]:
    """Return the diffs with their definitions, and with marks on their hunks.

    A block that is partly reformatted is cut into several. The lines that are added and removed stay the same.
    """
    aided: dict[str, NetDiff] = {}
    scopes: dict[str, Scopes] = {}
    for diff in _within_limits(diffs):
        path = diff.file.path
        aided[path] = _with_layout(diff) if diff.old.total and diff.new.total else diff
        if found := read_scopes(diff):  # now, while the parses of this file are cached
            scopes[path] = found
    aided |= _with_moves(aided)
    for path, definitions in changed_definitions((aided[path], found) for path, found in scopes.items()).items():
        aided[path] = replace(aided[path], definitions=definitions)
    return [aided.get(diff.file.path, diff) for diff in diffs]


def real_counts(diff: NetDiff) -> list[tuple[int, int]]:
    """Count for each hunk the lines that it added and removed, without those that were only reformatted or moved."""
    reformatted = diff.reformatted
    come, gone = moved_lines(move.new for move in diff.moved_in), moved_lines(move.old for move in diff.moved_out)
    counts: list[tuple[int, int]] = []
    for section in diff.sections:
        real = [block for block in section.blocks if block not in reformatted]
        added = sum(line not in come for block in real for line in range(block.new, block.new + block.added))
        removed = sum(line not in gone for block in real for line in range(*block.span))
        counts.append((added, removed) if section.blocks else (section.hunk.added, section.hunk.removed))
    return counts


def moved_lines(ends: Iterable[MoveEnd]) -> set[int]:
    """Return the lines, counted from 0, that are the same at the other end of their move."""
    return {line - 1 for end in ends for line in set(range(end.line, end.last_line + 1)).difference(end.edited)}


def _within_limits(diffs: Sequence[NetDiff]) -> list[NetDiff]:
    chosen, size, lines = set[str](), 0, 0
    for diff in sorted(diffs, key=lambda diff: diff.file.added + diff.file.removed):
        changed, sizes = diff.file.added + diff.file.removed, (len(diff.old.body), len(diff.new.body))
        is_small = changed <= _MOST_LINES and max(sizes) <= _LARGEST_FILE
        if diff.blocks and is_small and not diff.file.path.endswith(_GENERATED):
            size, lines = size + sum(sizes), lines + changed
            if size <= _ALL_BYTES and lines <= _ALL_LINES:
                chosen.add(diff.file.path)
    return [diff for diff in diffs if diff.file.path in chosen]


def _with_layout(diff: NetDiff) -> NetDiff:
    path, source = diff.file.path, diff.file.moved_from
    pieces = cut_blocks(diff, may_parse=not source or language_of(source, "") is language_of(path, ""))

    def marked(section: Section) -> Section:
        own = [piece for block in section.blocks for piece in pieces.get(block) or [Piece(block)]]
        reformatted = tuple(LineRun.of(piece.block) for piece in own if piece.reformatted)
        does_more = bool(source or (diff.notes and len(diff.sections) == 1))
        hunk = replace(
            section.hunk,
            format_only=0 < len(reformatted) == len(own) and not does_more,
            reformatted=reformatted,
            respaced=tuple(LineRun.of(piece.block) for piece in own if piece.respaced),
        )
        return replace(section, hunk=hunk, blocks=tuple(piece.block for piece in own))

    if not any(piece.reformatted or piece.respaced for found in pieces.values() for piece in found):
        return diff
    blocks = tuple(piece.block for found in pieces.values() for piece in found)
    return replace(diff, blocks=blocks, sections=tuple(map(marked, diff.sections)))


def _with_moves(diffs: Mapping[str, NetDiff]) -> dict[str, NetDiff]:
    """Return the diffs in which a move starts or ends. Lines that changed only their layout, in place, are no move."""

    def changed(diff: NetDiff) -> Changed:
        quiet = diff.reformatted | {run.block for section in diff.sections for run in section.hunk.respaced}
        blocks: list[Block] = [block for section in diff.sections for block in section.blocks if block not in quiet]
        return Changed(diff.file.path, diff.old, diff.new, blocks)

    arrivals, departures = defaultdict[str, dict[int, MovedCode]](dict), defaultdict[str, dict[int, MovedCode]](dict)
    for move in find_moved_code([changed(diff) for diff in diffs.values()]):
        arrivals[move.new.path][move.new.line - 1] = departures[move.old.path][move.old.line - 1] = move

    def marked(path: str, section: Section) -> Section:
        come = (arrivals[path].get(line) for b in section.blocks for line in range(b.new, b.new + b.added))
        gone = (departures[path].get(line) for b in section.blocks for line in range(*b.span))
        hunk = replace(section.hunk, moved_in=tuple(filter(None, come)), moved_out=tuple(filter(None, gone)))
        return replace(section, hunk=hunk)

    return {
        path: replace(diffs[path], sections=tuple(marked(path, section) for section in diffs[path].sections))
        for path in arrivals.keys() | departures.keys()
    }
