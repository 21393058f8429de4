"""Turn a file's chunks into splices of its current lines."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from ...errors import InvalidError, invalid
from ...text.matching import EXACTLY, LooseMatch
from .locate import ChunkLocator, unplaced
from .model import Chunk, ChunkNotFound, FilePatch, LineSplice, Placement
from .source import BOM, CUT_HINT, PROSE_HINT, quote


def place(patch: FilePatch, lines: Sequence[str]) -> Placement:
    """Place an update or a removal in `lines`, which have no endings and no BOM.

    Every chunk refers to `lines` as given, and lands in the one place that it can mean or not at all.
    """
    locator = ChunkLocator(patch.file, lines)
    chunks = _without_bom([locator.reading(chunk) for chunk in patch.chunks], lines)
    if patch.action == "remove":
        return _removal(patch, chunks, lines)
    placed = list(zip(chunks, locator.locate(chunks), strict=True))
    _check_numbers(patch.file, placed)
    warnings = list(patch.warnings)
    edits: list[tuple[Chunk, list[LineSplice]]] = []
    for chunk, match in placed:
        _check_whole(chunk, match, lines)
        _check_prose(patch.file, chunk, match, lines)
        if splices := _splices(patch.file, chunk, match, lines):
            edits.append((chunk, splices))
        left_out = chunk.longer.old[len(chunk.old) :] if chunk.longer else ()
        if line := next(filter(str.strip, left_out), None):
            warnings.append(f"{chunk.label} is followed by lines that were taken for prose: {quote(line.strip())}")
        if match.how != EXACTLY:
            warnings.append(f"{chunk.label} matched line {match.start + 1} of {patch.file} {match.how}.")
        elif lines and not chunk.old and chunk.start is None:
            warnings.append(f"{chunk.label} has no context, and went after line {match.start} of {patch.file}.")
    edits.sort(key=lambda edit: (edit[1][0].start, edit[1][-1].end))
    _check_apart(patch.file, edits)
    endings = [chunk.final_newline for chunk in chunks if chunk.final_newline is not None]
    return Placement(
        tuple(splice for _, splices in edits for splice in splices),
        endings[-1] if endings else None,
        tuple(warnings),
    )


def _without_bom(chunks: Sequence[Chunk], lines: Sequence[str]) -> list[Chunk]:
    """Drop a BOM from the start of each chunk, unless the file has that very line further down."""
    firsts = [chunk.old[0] if chunk.old else "" for chunk in chunks]
    marked = {line for line in firsts if line.startswith(BOM)}
    if marked:
        marked.difference_update(lines)
    return [
        replace(chunk, old=(first[1:], *chunk.old[1:])) if first in marked else chunk
        for chunk, first in zip(chunks, firsts, strict=True)
    ]


def _removal(patch: FilePatch, chunks: Sequence[Chunk], lines: Sequence[str]) -> Placement:
    old = tuple(line for chunk in chunks for line in chunk.old)
    only_a_bom = not lines and bool(patch.chunks) and patch.chunks[0].old == (BOM,)
    if patch.quotes_file and old != tuple(lines) and not only_a_bom:
        first = sum(takewhile(bool, map(str.__eq__, old, lines)))
        raise ChunkNotFound(
            f"The patch deletes {patch.file}, but its lines differ from the file from line {first + 1}.",
            "Read the file again and give all its lines, or delete it with a `remove` edit.",
            old,
            (),
        )
    return Placement((LineSplice(0, len(lines), ()),) if lines else (), None, patch.warnings)


def _check_numbers(file: str, placed: list[tuple[Chunk, LooseMatch]]) -> None:
    """Refuse an insertion that has only line numbers if another chunk's numbers are wrong."""
    if any(chunk.old and chunk.start not in (None, match.start) for chunk, match in placed):
        for chunk, _ in placed:
            if not chunk.old and chunk.start is not None:
                raise unplaced(file, chunk)


def _check_whole(chunk: Chunk, match: LooseMatch, lines: Sequence[str]) -> None:
    """Refuse a short last hunk as cut off if the rest of its header fits the file.

    Blank lines do not count, since trimming a patch removes them from its end.
    """
    end = match.start + len(chunk.old)
    rest = lines[end : end + chunk.missing]
    if chunk.start == match.start and len(rest) == chunk.missing and any(line.strip() for line in rest):
        raise InvalidError(
            "malformed",
            f"The hunk at line {chunk.line} of the patch is shorter than its header says, and seems cut off.",
            f"{CUT_HINT} If it is whole, correct the counts on that line.",
        )


def _check_prose(file: str, chunk: Chunk, match: LooseMatch, lines: Sequence[str]) -> None:
    """Refuse if the prose after a chunk has a line like a change, and quotes the lines that come next in the file."""
    if not any(line.startswith(("-", "+")) and line.strip("-+ ") for line in chunk.prose):
        return
    end = match.start + len(chunk.old)
    following = {line.strip() for line in lines[end : end + len(chunk.prose) + 1]} - {""}
    for line in chunk.prose:
        if following & {line.strip(), line.removeprefix("-").strip()}:
            raise InvalidError(
                "malformed",
                f"{chunk.label} is followed by {quote(line)}, which looks like prose but is also in {file} there.",
                PROSE_HINT,
            )


def _splices(file: str, chunk: Chunk, match: LooseMatch, lines: Sequence[str]) -> list[LineSplice]:
    splices: list[LineSplice] = []
    for change in chunk.changes:
        if match.start + change.start == 0 and change.lines:
            change = replace(change, lines=(change.lines[0].removeprefix(BOM), *change.lines[1:]))
        for piece in _narrow(chunk.old, change):
            new = match.reindent(piece.lines)
            if new is None:
                raise ChunkNotFound(
                    f"{chunk.label} matches line {match.start + 1} of {file} "
                    f"only {match.how}, which its new lines do not allow.",
                    "Indent the chunk as the file is indented.",
                    chunk.old,
                    chunk.new,
                )
            start, end = match.start + piece.start, match.start + piece.end
            if list(lines[start:end]) != new:
                splices.append(LineSplice(start, end, tuple(new)))
    return splices


def _check_apart(file: str, edits: list[tuple[Chunk, list[LineSplice]]]) -> None:
    """Refuse chunks that change the same lines or insert at the same place. Context may overlap."""
    for (one, earlier), (other, later) in pairwise(edits):
        last, first = earlier[-1], later[0]
        if first.start < last.end or last.start == first.end:
            numbers = sorted((one.line, other.line))
            raise invalid(
                f"The chunks at lines {numbers[0]} and {numbers[1]} of the patch overlap, "
                f"at line {first.start + 1} of {file}.",
                "Join them into one chunk. Each must refer to the file as it was before the patch.",
            )


def _narrow(old: Sequence[str], change: LineSplice) -> Iterator[LineSplice]:
    """Split a change to `old` around the lines that it keeps, by a patience diff in O(n log n) time.

    libgit2's diff is ten times slower on repetitive text, and keeps other lines.
    """
    before, after = old[change.start : change.end], change.lines
    left = right = 0
    for kept_left, kept_right in (*_unique_common_lines(before, after), (len(before), len(after))):
        left_end, right_end = kept_left, kept_right
        while left < left_end and right < right_end and before[left] == after[right]:
            left, right = left + 1, right + 1
        while left < left_end and right < right_end and before[left_end - 1] == after[right_end - 1]:
            left_end, right_end = left_end - 1, right_end - 1
        if left < left_end or right < right_end:
            yield LineSplice(change.start + left, change.start + left_end, after[right:right_end])
        left, right = kept_left + 1, kept_right + 1


def _unique_common_lines(before: Sequence[str], after: Sequence[str]) -> list[tuple[int, int]]:
    """Find the longest series of lines that are unique on both sides and in the same order."""
    in_before, in_after = Counter(before), Counter(after)
    places = {line: at for at, line in enumerate(after) if in_before[line] == in_after[line] == 1}
    tails: list[int] = []
    links: dict[int, tuple[int, int]] = {}
    for left, line in enumerate(before):
        if (right := places.get(line)) is not None:
            length = bisect_left(tails, right)
            links[right] = (left, tails[length - 1] if length else -1)
            tails[length : length + 1] = [right]
    series: list[tuple[int, int]] = []
    right = tails[-1] if tails else -1
    while right >= 0:
        left, previous = links[right]
        series.append((left, right))
        right = previous
    return series[::-1]
