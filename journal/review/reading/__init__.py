"""What makes a large change quick to read: a summary by definition, and marks on reformatted and moved lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ...syntax.languages import language_of
from ...text.merge import Block
from ..model import LineRun, MovedCode, MoveEnd, NetDiff, Section
from .layout import Piece, cut_blocks, realigned
from .moved_code import Changed, find_moved_code
from .outline import Scopes, changed_definitions, read_scopes

_LARGEST_FILE = 1 << 20
_MOST_LINES = 20_000
"""A file with more bytes than the first, or more changed lines than the second, is shown without aids."""
_ALL_BYTES = 16 << 20
_ALL_LINES = 200_000
"""The same for a whole review, whose smallest changes are served first."""
_ALL_COMPARED = 50_000
"""Once so many lines have been found to be reformatted, the remaining files are not searched for more."""
_GENERATED = (".lock", "-lock.json", "-lock.yaml", "shrinkwrap.json", "go.sum", ".min.js", ".min.css", ".map")
_MOST_CACHED = 5000


class _Reading(NamedTuple):
    pieces: Sequence[Sequence[Piece]]
    """For each hunk. Empty if no block of the file changes only layout or white space."""
    scopes: Scopes | None


_cache: dict[object, _Reading] = {}
"""The page loads the review again after every undo, when most files are as they were."""


def with_aids(diffs: Sequence[NetDiff]) -> Sequence[NetDiff]:
    """Return the diffs with their definitions, and with marks on their hunks.

    A block that is partly reformatted is cut into several.
    """
    aided: dict[str, NetDiff] = {}
    scopes: dict[str, Scopes] = {}
    lines = 0
    for diff in _within_limits(diffs):
        path, may_parse = diff.file.path, lines <= _ALL_COMPARED
        key = path, diff.fingerprint, tuple(section.blocks for section in diff.sections), may_parse
        if len(_cache) >= _MOST_CACHED:
            _cache.clear()
        pieces, found = _cache[key] = _cache.get(key) or _read(diff, may_parse=may_parse)
        aided[path] = _with_pieces(diff, pieces) if pieces else diff
        lines += sum(block.added + block.removed for block in aided[path].reformatted)
        scopes |= {path: found} if found else {}
    aided = dict(sorted(aided.items()))
    aided |= _with_moves(aided)
    for path, definitions in changed_definitions((aided[path], found) for path, found in scopes.items()).items():
        aided[path] = replace(aided[path], definitions=definitions)
    return [aided.get(diff.file.path, diff) for diff in diffs]


def moved_lines(ends: Iterable[MoveEnd]) -> set[int]:
    """Return the lines, counted from 0, that are the same at the other end of their move."""
    return {line - 1 for end in ends for line in set(range(end.line, end.last_line + 1)).difference(end.edited)}


def _within_limits(diffs: Sequence[NetDiff]) -> Iterator[NetDiff]:
    size = lines = 0
    for diff in sorted(diffs, key=lambda diff: diff.file.added + diff.file.removed):
        changed, sizes = diff.file.added + diff.file.removed, (len(diff.old.body), len(diff.new.body))
        is_small = changed <= _MOST_LINES and max(sizes) <= _LARGEST_FILE
        if diff.blocks and is_small and not diff.file.path.endswith(_GENERATED):
            size, lines = size + sum(sizes), lines + changed
            if size <= _ALL_BYTES and lines <= _ALL_LINES:
                yield diff


def _read(diff: NetDiff, *, may_parse: bool) -> _Reading:
    """Do the work that needs only the one file."""
    pieces: list[list[Piece]] = []
    is_covered = sum(len(section.blocks) for section in diff.sections) == len(diff.blocks)
    if diff.old.total and diff.new.total and is_covered:
        path, source = diff.file.path, diff.file.moved_from
        may_parse &= language_of(source or path, "") is language_of(path, "")
        hunks, cuts = [section.blocks for section in diff.sections], cut_blocks(diff, may_parse=may_parse)
        is_settled = [all(piece.reformatted for block in blocks for piece in cuts[block]) for blocks in hunks]
        better = [blocks if done else realigned(diff, blocks) for blocks, done in zip(hunks, is_settled, strict=True)]
        if better != hunks:
            hunks, cuts = better, cut_blocks(replace(diff, blocks=tuple(sorted(chain(*better)))), may_parse=may_parse)
        if any(piece.reformatted or piece.respaced for found in cuts.values() for piece in found):
            pieces = [[piece for block in blocks for piece in cuts[block]] for blocks in hunks]
    return _Reading(pieces, read_scopes(_with_pieces(diff, pieces) if pieces else diff))


def _with_pieces(diff: NetDiff, pieces: Sequence[Sequence[Piece]]) -> NetDiff:
    does_more = bool(diff.file.moved_from or (diff.notes and len(diff.sections) == 1))
    sections: list[Section] = []
    for section, own in zip(diff.sections, pieces, strict=True):
        blocks = tuple(piece.block for piece in own)
        reformatted = tuple(LineRun.of(piece.block) for piece in own if piece.reformatted)
        hunk = replace(
            section.hunk,
            added=sum(block.added for block in blocks),
            removed=sum(block.removed for block in blocks),
            format_only=0 < len(reformatted) == len(own) and not does_more,
            reformatted=reformatted,
            respaced=tuple(LineRun.of(piece.block) for piece in own if piece.respaced),
        )
        sections.append(replace(section, hunk=hunk, blocks=blocks))
    blocks = tuple(sorted(block for section in sections for block in section.blocks))
    file = replace(diff.file, added=sum(b.added for b in blocks), removed=sum(b.removed for b in blocks))
    return replace(diff, file=file, blocks=blocks, sections=tuple(sections))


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
