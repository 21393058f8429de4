"""Tying a line of a diff to the journal, and finding that line again in the file on disk or in another diff.

A diff's sides need not be versions that a file ever had: the new side leaves out what others wrote over the session's
lines, and the old side keeps their other work. So a line is anchored in the nearest real version that has it.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple

from ..log.tables import Anchor
from ..model import Version, number_of, object_id
from ..operation import Operation
from ..text.document import Document
from ..text.similarity import SHORTEST_COPY, squashed
from .line_history import AROUND, LineHistory, Spot, Text, Trail
from .model import NetDiff

Side = Literal["old", "new"]

_MOST_VERSIONS = 12
"""How many versions are compared with a diff, or searched for a line."""


class Place(NamedTuple):
    """Where a diff shows a line, counted from 1. With `is_replaced`, it shows only the line that took its place."""

    path: str
    side: Side
    line: int
    is_replaced: bool = False


def side_of(diff: NetDiff, side: Side) -> Document:
    return diff.old if side == "old" else diff.new


def nearest_line(diff: NetDiff, side: Side, line: int, quote: str) -> int | None:
    """Find by its text alone the line that a diff shows on one side, nearest to `line`."""
    texts = side_of(diff, side).texts()
    shown = range(len(texts)) if side == "new" else (at for block in diff.blocks for at in range(*block.span))
    return min((at + 1 for at in shown if texts[at] == quote), key=lambda at: abs(at - line), default=None)


class Anchors:
    """Use one within a single operation, since it remembers what it has read."""

    def __init__(self, operation: Operation) -> None:
        self._journal, self._history = operation.journal, LineHistory(operation)
        self._text = cache(Text)
        self._blob = cache(_blob)

    def of_line(self, diff: NetDiff, side: Side, line: int, head: int) -> Anchor:
        """Anchor a line, counted from 1, of a diff that was made when `head` was the newest entry."""
        shown, at = self._text(side_of(diff, side)), line - 1
        for path, entry, version in self._versions_behind(diff, side, at, head):
            text = self._history.text(version)
            if text and (found := self._history.counterpart(text, shown, at, backward=True)) is not None:
                return Anchor(path=path, entry=entry, line=found + 1, context=text.context(found))
        return Anchor(path=diff.file.path, entry=head, line=line, context=shown.context(at))  # it is only on disk yet

    def _versions_behind(self, diff: NetDiff, side: Side, at: int, head: int) -> list[tuple[str, int, Version]]:
        """List the versions that may have a line of a diff, the likeliest first, each with its path and entry."""
        own = (n for parts in diff.target_states.values() for n, _ in parts if isinstance(n, int))
        spans = (
            (section, block.span if side == "old" else (block.new, block.new + block.added))
            for section in diff.sections
            for block in section.blocks
        )
        hunk = next((section.hunk for section, (start, end) in spans if start <= at < end), None)
        writers = sorted(set(map(number_of, hunk.entries)) if hunk else set(own))
        moments = [number - 1 for number in writers] if side == "old" else [head, *reversed(writers)]
        paths = list(dict.fromkeys([diff.file.path, *diff.target_states]))
        blob = self._blob(side_of(diff, side))
        same = [
            (path, number, change.after)
            for path in paths
            for number, change in reversed(self._history.steps(path))
            if isinstance(number, int) and number <= head and change.after and change.after.blob == blob
        ]
        steps = (self._journal.last_step(path, moment) for moment in moments[:_MOST_VERSIONS] for path in paths)
        return same[:1] or [
            (change.path, number, change.after)
            for number, change in filter(None, steps)
            if isinstance(number, int) and change.after
        ]

    def trail(self, anchor: Anchor, quote: str) -> Trail | None:
        """Follow an anchored line to the file on disk. Return None if no version that is left has the line.

        The anchor's own version may have been pruned or never recorded. Then the line is the one in the next few
        versions whose context agrees best, unless that could be chance.
        """
        at, context = anchor["line"] - 1, anchor["context"]
        found: list[tuple[int, int, Version, int]] = []
        for entry, version in self._versions_from(anchor):
            if not (text := self._history.text(version)):
                continue
            if text.context(at) == context and at < len(text.keys):
                return self._history.follow(anchor["path"], entry, version, at)
            own = context[-1] if context else zlib.crc32(squashed(quote.encode(text.document.codec, "replace")))
            equal = [line for line, key in enumerate(text.keys) if zlib.crc32(key) == own]
            if (line := text.best(equal, context, at)) is not None:
                agreement, known = text.agreement(line, context), sum(map(bool, context[:-1]))
                is_unmistakable = len(equal) == 1 and len(text.keys[line]) >= SHORTEST_COPY
                if is_unmistakable or agreement >= min(known, AROUND):
                    found.append((agreement, entry, version, line))
        best = max(found, key=lambda item: item[0], default=None)
        return best and self._history.follow(anchor["path"], *best[1:])

    def _versions_from(self, anchor: Anchor) -> Iterator[tuple[int, Version]]:
        path, entry = anchor["path"], anchor["entry"]
        steps = [(n, change.after) for n, change in self._history.steps(path) if isinstance(n, int)]
        first = max(sum(number <= entry for number, _ in steps) - 1, 0)
        yield from ((number, version) for number, version in steps[first : first + _MOST_VERSIONS] if version)
        if version := self._history.on_disk(path):
            yield self._journal.head(), version

    def place(self, trail: Trail, side: Side, diffs: Mapping[str, NetDiff]) -> Place | None:
        """Find a line in a review. It may have changed sides, since it can be removed or brought back."""
        shown = [diffs[path] for path in dict.fromkeys(reversed(trail.paths)) if path in diffs]
        shown += [diff for diff in diffs.values() if diff.file.moved_from in trail.paths]
        for diff in shown:
            spot = self._in_new(trail, diff)
            new = spot and spot.fate != "removed" and Place(diff.file.path, "new", spot.line + 1, spot.fate != "same")
            if new and side == "new" and not new.is_replaced:
                return new
            if (line := self._in_old(trail, diff)) is not None:
                return Place(diff.file.path, "old", line + 1)
            if new:
                return new
        return None

    def _in_new(self, trail: Trail, diff: NetDiff) -> Spot | None:
        if spot := trail.spots.get(self._blob(diff.new)):
            return spot
        shown, counterpart = self._text(diff.new), self._history.counterpart
        line = counterpart(trail.last_seen[0], shown, trail.last_seen[1])
        if trail.spot.fate == "same":
            return None if line is None else Spot(line)
        # A line that is gone from the file cannot be one that the file still has, however alike they are.
        if line is not None and counterpart(trail.text, shown, line, backward=True) is None:
            return Spot(line)
        line = counterpart(trail.text, shown, trail.spot.line)
        return None if line is None else trail.spot._replace(line=line)

    def _in_old(self, trail: Trail, diff: NetDiff) -> int | None:
        """Find a line among those that a diff shows as removed."""
        if spot := trail.spots.get(self._blob(diff.old)):
            lines = [spot.line] * (spot.fate == "same")
        else:
            sightings = (trail.first_seen, trail.last_seen)
            lines = [self._history.counterpart(text, self._text(diff.old), line) for text, line in sightings]
        return next((at for at in lines if at is not None and any(at in range(*b.span) for b in diff.blocks)), None)


def _blob(document: Document) -> str:
    return object_id(b"blob", document.to_bytes())
