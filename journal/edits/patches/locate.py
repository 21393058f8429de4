"""Find the one place in a file that each chunk means."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice

from ...errors import InvalidError, WriteError
from ...text.matching import EXACTLY, LineMatcher, LooseMatch
from .model import Chunk, ChunkNotFound
from .source import quote

_LISTED = 20
_WORK_LIMIT = 2_000_000  # Matches and anchor lines weighed for one file.


class ChunkLocator:
    def __init__(self, file: str, lines: Sequence[str]) -> None:
        self._file = file
        self._lines = lines
        self._matcher = LineMatcher(lines)
        self._anchors = _Anchors(lines, self._spend)
        self._work = 0

    def locate(self, chunks: Sequence[Chunk]) -> list[LooseMatch]:
        """Return each chunk's match. Raises if a chunk has none, or several."""
        series: list[list[Chunk]] = []
        for chunk in chunks:
            if not (chunk.follows and series):
                series.append([])
            series[-1].append(chunk)
        return [match for run in series for match in self._series(run)]

    def reading(self, chunk: Chunk) -> Chunk:
        """Return a chunk's longer reading if the file holds it, and the line numbers do not say otherwise."""
        longer = chunk.longer
        if longer is None or (self._is_at_start(chunk) and not self._is_at_start(longer)):
            return chunk
        return longer if self._matches(longer, 0, 1) else chunk

    def _is_at_start(self, chunk: Chunk) -> bool:
        start = chunk.start
        return start is not None and tuple(self._lines[start : start + len(chunk.old)]) == chunk.old

    def _series(self, chunks: list[Chunk]) -> Iterator[LooseMatch]:
        ordered = self._in_order(chunks) if len(chunks) > 1 else None
        options = ordered or [self._matches(chunk, 0, _LISTED + 1) for chunk in chunks]
        if [] in options:
            raise self._not_found(chunks[options.index([])])
        for chunk, matches in zip(chunks, options, strict=True):
            if len(matches) > 1:
                raise self._ambiguous(chunk, matches)
            yield matches[0]

    def _in_order(self, chunks: list[Chunk]) -> list[list[LooseMatch]] | None:
        """List each chunk's matches that leave room for the others in order, or None if no order fits."""
        options: list[list[LooseMatch]] = []
        floor = 0
        for chunk in chunks:
            matches = self._matches(chunk, floor, None)
            if not matches:
                return None
            options.append(matches)
            floor = matches[0].start + len(chunk.old)
        ceiling = len(self._lines)
        for chunk, matches in zip(reversed(chunks), reversed(options), strict=True):
            while matches[-1].start + len(chunk.old) > ceiling:
                matches.pop()
            ceiling = matches[-1].start
        return options

    def _matches(self, chunk: Chunk, floor: int, limit: int | None) -> list[LooseMatch]:
        """List up to `limit` of the best matches that start at or after `floor`."""
        scopes = self._anchors.scopes(chunk.anchors)
        if chunk.anchors and not scopes:
            return []
        if not chunk.old:
            return [LooseMatch(at, EXACTLY) for at in self._insertion_points(chunk, scopes) if at >= floor]
        if scopes:
            floor = max(floor, scopes[0].start)
        if chunk.at_end:
            floor = max(floor, len(self._lines) - len(chunk.old))
        if chunk.start is not None and chunk.start >= floor and self._is_at_start(chunk):
            return [LooseMatch(chunk.start, EXACTLY)]

        # Any kind of match under the anchor beats one that merely comes after it.
        def beyond(at: int) -> bool:
            return not self._anchors.is_elsewhere(scopes, at)

        for allowed in (_covers(scopes), beyond) if scopes else (None,):
            for kind in self._matcher.kinds(chunk.old, floor):
                wanted = (match for match in self._metered(kind) if not allowed or allowed(match.start))
                if matches := list(islice(wanted, limit)):
                    return matches
        return []

    def _insertion_points(self, chunk: Chunk, scopes: list[range]) -> list[int]:
        """List where a chunk without context may be inserted."""
        size = len(self._lines)
        if not size or (chunk.at_end and chunk.start is None):
            return [size]
        if scopes:
            return [scope.start + 1 for scope in scopes]
        if chunk.start is None or not 0 <= chunk.start <= size or (chunk.at_end and chunk.start != size):
            raise unplaced(self._file, chunk)
        return [chunk.start]

    def _metered(self, matches: Iterable[LooseMatch]) -> Iterator[LooseMatch]:
        for match in matches:
            self._spend(1)
            yield match

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _WORK_LIMIT:
            raise InvalidError(
                "too_large",
                f"The chunks match too many places in {self._file} to be told apart.",
                "Give each chunk more context, or send fewer in each call.",
            )

    def _not_found(self, chunk: Chunk) -> ChunkNotFound:
        if chunk.anchors and not self._anchors.scopes(chunk.anchors):
            message = f"{chunk.label} has an anchor that is not in {self._file}: {quote(' @@ '.join(chunk.anchors))}"
        else:
            where = "at the end of" if chunk.at_end else "under its anchor in" if chunk.anchors else "in"
            message = f"{chunk.label} is not found {where} {self._file}. It starts: {quote(chunk.old[0])}"
        hint = "Read the file again, and copy its lines into the chunk exactly."
        return ChunkNotFound(message, hint, chunk.old, chunk.new)

    def _ambiguous(self, chunk: Chunk, matches: list[LooseMatch]) -> WriteError:
        numbers = ", ".join(str(match.start + 1) for match in matches[:_LISTED])
        more = " and more" if len(matches) > _LISTED else ""
        return WriteError(
            "ambiguous",
            f"{chunk.label} matches {self._file} at lines {numbers}{more}.",
            "Add unchanged lines around it until only one place matches.",
        )


def unplaced(file: str, chunk: Chunk) -> WriteError:
    return WriteError(
        "ambiguous",
        f"{chunk.label} has no context, and no line numbers that fit {file}.",
        "Add the unchanged lines that come before and after it.",
    )


class _Anchors:
    """Finds the lines that a Codex chunk's `@@` anchors name. Reports its work to `spend`."""

    def __init__(self, lines: Sequence[str], spend: Callable[[int], None]) -> None:
        self._lines = lines
        self._spend = spend
        self._scopes: dict[int, range] = {}

    def scopes(self, anchors: Sequence[str]) -> list[range]:
        """List the scope of each line that the last anchor may mean, given the ones before it."""
        scopes: list[range] = []
        for anchor in anchors:
            found = self._find(anchor)
            if scopes:
                below = found[bisect_right(found, scopes[0].start) :]
                found = list(filter(_covers(scopes), below)) or below
            scopes = [self._scope(at) for at in found]
            if not scopes:
                break
        return scopes

    def is_elsewhere(self, scopes: Sequence[range], at: int) -> bool:
        """Whether a line beyond these scopes lies inside another block like the one that the anchor heads."""
        lines = self._lines
        scope = scopes[max(bisect_right(scopes, at, key=lambda scope: scope.start) - 1, 0)]
        depth, body = _depth(lines[scope.start]), lines[scope.start + 1 : min(scope.stop, scope.start + 20)]
        first = next((line for line in lines[at : at + 20] if line.strip()), "")
        return _depth(first) > depth and any(line.strip() and _depth(line) > depth for line in body)

    @cached_property
    def _sorted(self) -> tuple[list[str], list[int]]:
        texts = [line.strip() for line in self._lines]
        order = sorted(range(len(texts)), key=texts.__getitem__)
        return [texts[at] for at in order], order

    def _find(self, anchor: str) -> list[int]:
        """Find lines that equal the anchor, or else start with it (`class A` for `class A(B):`)."""
        texts, order = self._sorted
        first, last = bisect_left(texts, anchor), bisect_right(texts, anchor)
        if first < last:
            self._spend(last - first)
            return order[first:last]
        last = bisect_left(texts, anchor + "\U0010ffff")
        self._spend(last - first)
        cut = len(anchor)
        return sorted(order[at] for at in range(first, last) if not _is_word(texts[at][cut - 1 : cut + 1]))

    def _scope(self, head: int) -> range:
        """Return a line with its indented block, or a heading with its section: two lines at least."""
        if head not in self._scopes:
            lines = self._lines
            depth, mark = _depth(lines[head]), lines[head][:1]
            end = head + 1
            while end < len(lines):
                line = lines[end]
                if mark in ("#", "["):
                    if line.startswith(mark):
                        break
                elif line.strip() and _depth(line) <= depth and line.lstrip()[0] not in "){":
                    break
                end += 1
            self._spend(end - head)
            self._scopes[head] = range(head, max(end, head + 2))
        return self._scopes[head]


def _covers(scopes: Sequence[range]) -> Callable[[int], bool]:
    """Build a test for whether a line is in any of these scopes, which are sorted by start."""
    starts = [scope.start for scope in scopes]
    reach = [0, *accumulate((scope.stop for scope in scopes), max)]
    return lambda at: at < reach[bisect_right(starts, at)]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_word(text: str) -> bool:
    return text.replace("_", "a").isalnum()
