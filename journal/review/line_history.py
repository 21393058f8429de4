"""Following a line forward through the journal's hunks, from one version of a file to the file on disk.

`writers.py` goes the other way. Outside a hunk, a line only shifts, so equal lines are never confused. Inside one, the
two sides are compared without their layout. A line that was changed or removed is still followed, by what took its
place, so that it is known again when an undo brings it back.
"""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Literal, NamedTuple

from ..errors import BetError
from ..history.moves import Moves
from ..model import Change, File, Version
from ..operation import Operation
from ..secrets import MASK
from ..text.diff import shortest
from ..text.document import Document
from ..text.merge import Block, blocks_of
from ..text.similarity import SHORTEST_COPY, WORD, squashed

Fate = Literal["same", "changed", "removed"]

AROUND = 3
"""How many lines on each side of a line are its context."""
_MOST_HOPS = 100
_MOST_CANDIDATES = 200
_KEPT_TEXTS = 16
_MASK = squashed(MASK.encode())


class Text:
    """The lines of one version of a file, without their layout. Lines count from 0."""

    def __init__(self, document: Document) -> None:
        self.document, self.keys = document, squashed(document.flat()).split(b"\n")[: document.total]

    def words(self, line: int) -> set[bytes]:
        return set(WORD.findall(self.document.flat(line, line + 1)))

    def context(self, line: int) -> list[int]:
        """Return a checksum for each line around a line, and last for itself. A blank or missing line has 0."""
        near = (*range(line - AROUND, line), *range(line + 1, line + AROUND + 1), line)
        return [zlib.crc32(self.keys[at]) if 0 <= at < len(self.keys) else 0 for at in near]

    def agreement(self, line: int, context: Sequence[int]) -> int:
        """Count the lines around a line that are as in `context`, and not blank."""
        return sum(ours == theirs != 0 for ours, theirs in zip(self.context(line)[:-1], context, strict=False))

    def best(self, lines: Sequence[int], context: Sequence[int], near: int) -> int | None:
        """Choose among equal lines the one that agrees best with a context, and then the nearest."""
        nearest = sorted(lines, key=lambda line: abs(line - near))[:_MOST_CANDIDATES]
        return max(nearest, key=lambda line: self.agreement(line, context), default=None)


class Spot(NamedTuple):
    """Where a line is. For one that was changed, that is the line in its place; for a removed one, the line below."""

    line: int
    fate: Fate = "same"


@dataclass
class Trail:
    """What became of a line. `text` is the newest version that the line was followed to, and `spot` is in that."""

    paths: list[str]
    """The paths that its file has had, the present one last."""
    text: Text
    spot: Spot
    first_seen: tuple[Text, int]
    last_seen: tuple[Text, int]
    """The newest version that had the line itself, and where."""
    spots: dict[str, Spot] = field(default_factory=dict[str, Spot])
    """Its place in each version on the way, by blob."""
    has_file: bool = True


@dataclass
class _Walk:
    """A trail in the making. It names versions without reading them, since most steps only shift the line."""

    paths: list[str]
    version: Version
    spot: Spot
    last_seen: tuple[Version, int]
    spots: dict[str, Spot]


def carried(blocks: Sequence[Block], line: int) -> int | Block:
    """Return where a line is after some changes, or the change that replaced it."""
    shift = 0
    for block in blocks:
        if line < block.old:
            break
        if line < block.old + block.removed:
            return block
        shift = block.new + block.added - block.old - block.removed
    return line + shift


class LineHistory:
    """Follows any number of lines. Use one within a single operation, since it remembers what it has read."""

    def __init__(self, operation: Operation) -> None:
        self._operation, self._journal, self._moves = operation, operation.journal, Moves(operation)
        self._unrecorded: dict[str, File] = {}
        self.steps = cache(partial(self._journal.steps, first=0))
        self.text = lru_cache(_KEPT_TEXTS)(self._read)
        self.on_disk = cache(self._on_disk)
        self._compared = lru_cache(_KEPT_TEXTS)(_compare)

    def _read(self, version: Version | None) -> Text | None:
        """Read a version. Return None if it is binary or cannot be read."""
        with contextlib.suppress(BetError):
            file = version and (self._unrecorded.get(version.blob) or self._journal.file(version))
            if document := Document.of(file, self._operation.encoding):
                return Text(document)
        return None

    def _on_disk(self, path: str) -> Version | None:
        try:
            file = self._operation.tree.file_state(path).file
        except BetError:  # it is there and unreadable, so the journal's version is the best that is known
            return self._journal.version(path)
        if file:
            self._unrecorded[file.version.blob] = file
        return file and file.version

    def counterpart(self, old: Text, new: Text, line: int, *, backward: bool = False) -> int | None:
        """Return the line of `new` that a line of `old` is, or with `backward`, the other way round.

        Both ways use one comparison, so that going there and back never ends on another of two equal lines.
        """
        blocks = self._compared(old, new, Block(0, len(old.keys), 0, len(new.keys)))
        if backward:
            old, new, blocks = new, old, [Block(*block[2:], *block[:2]) for block in blocks]
        if isinstance(found := carried(blocks, line), int):
            return found
        alike = (at for at in range(found.new, found.new + found.added) if _is_masked(old.keys[line], new.keys[at]))
        return min(alike, key=lambda at: abs(at - found.new - line + found.old), default=None)

    def follow(self, path: str, entry: int, version: Version, line: int) -> Trail | None:
        """Follow a line of the version that a path had just after an entry. None if that version cannot be read."""
        if not (first := self.text(version)):
            return None
        walk = _Walk([path], version, Spot(line), (version, line), {version.blob: Spot(line)})
        for name, change in self._changes(path, entry):
            walk.paths += [name] * (name != walk.paths[-1])
            self._advance(walk, change.after, change)
        if now := self.on_disk(walk.paths[-1]):
            self._advance(walk, now, None)
        text, seen = self.text(walk.version) or first, self.text(walk.last_seen[0]) or first
        has_file = now is not None and now.blob == walk.version.blob
        trail = Trail(walk.paths, text, walk.spot, (first, line), (seen, walk.last_seen[1]), walk.spots, has_file)
        if trail.spot.fate != "same" and (moved := self._moved_within(trail)) is not None:
            trail.spot, trail.last_seen = Spot(moved), (text, moved)
            trail.spots[walk.version.blob] = trail.spot
        return trail

    def _changes(self, path: str, after: int) -> Iterator[tuple[str, Change]]:
        """Yield each later change to a file, with the path that the file then had."""
        for _ in range(_MOST_HOPS):
            for number, change in self.steps(path):
                if not isinstance(number, int) or number <= after:
                    continue
                if not change.after and (arrival := self._moves.arrival(path, number)):
                    path, after = arrival.path, arrival.entry - 1
                    break
                after = number
                yield path, change
            else:
                if self.on_disk(path) or not self._journal.version(path):
                    return
                self._moves.destination(path, after)  # which scans, since the file may have moved unseen
                self.steps.cache_clear()
                if self._journal.version(path):
                    return

    def _advance(self, walk: _Walk, version: Version | None, change: Change | None) -> None:
        """Take a line on to the next version. It waits where it is while the file is missing or binary."""
        if version is None or version.blob == walk.version.blob:
            return
        if (spot := walk.spots.get(version.blob)) is None:  # or else an undo or a checkout has brought a version back
            is_next = change and change.before and change.before.blob == walk.version.blob
            blocks = blocks_of(change.hunks) if change and is_next and change.hunks is not None else None
            if (spot := self._across(walk, version, blocks)) is None:
                return
        walk.version, walk.spot, walk.spots[version.blob] = version, spot, spot
        if spot.fate == "same":
            walk.last_seen = version, spot.line

    def _across(self, walk: _Walk, version: Version, recorded: Sequence[Block] | None) -> Spot | None:
        """Return a line's place in the next version, which the `recorded` blocks lead to, if they are known."""
        if recorded is not None and not _touching(recorded, walk.spot):
            return _shifted(recorded, walk.spot)
        old, new, seen = self.text(walk.version), self.text(version), self.text(walk.last_seen[0])
        if not (old and new and seen):
            return None
        wide = [Block(0, len(old.keys), 0, len(new.keys))] if recorded is None else recorded
        near = _touching(wide, walk.spot)
        blocks = [inner for block in wide for inner in (self._compared(old, new, block) if block in near else [block])]
        added = [line for block in _touching(blocks, walk.spot) for line in range(block.new, block.new + block.added)]
        key, spot = seen.keys[walk.last_seen[1]], _shifted(blocks, walk.spot)
        again = [line for line in added if new.keys[line] == key]
        if (line := new.best(again, seen.context(walk.last_seen[1]), spot.line)) is not None:
            return Spot(line)
        if walk.spot.fate == "removed" or not isinstance(block := carried(blocks, walk.spot.line), Block):
            return spot
        return _replacement(seen.words(walk.last_seen[1]), new, block, walk.spot.line - block.old)

    def _moved_within(self, trail: Trail) -> int | None:
        """Find a line that was cut and pasted. It must be new where it is, and be unmistakable or have its context."""
        (seen, was), text = trail.last_seen, trail.text
        key, context = seen.keys[was], seen.context(was)
        blocks = self._compared(seen, text, Block(0, len(seen.keys), 0, len(text.keys)))
        added = [at for block in blocks for at in range(block.new, block.new + block.added) if text.keys[at] == key]
        if (line := text.best(added, context, was)) is None:
            return None
        is_unmistakable = len(key) >= SHORTEST_COPY and seen.keys.count(key) == text.keys.count(key) == 1
        return line if is_unmistakable or text.agreement(line, context) >= AROUND else None


def _compare(old: Text, new: Text, span: Block) -> list[Block]:
    """Return the blocks that differ by more than layout inside a span."""
    hunks = shortest(old.keys[span.old : span.old + span.removed], new.keys[span.new : span.new + span.added])
    return [block._replace(old=span.old + block.old, new=span.new + block.new) for block in blocks_of(hunks)]


def _is_masked(one: bytes, other: bytes) -> bool:
    """Say whether two lines differ only in that a review has masked a secret in one of them."""
    masked, plain = (one, other) if _MASK in one else (other, one)
    first, *rest = masked.split(_MASK)
    return bool(rest) and plain.startswith(first) and plain.endswith(rest[-1])


def _touching(blocks: Sequence[Block], spot: Spot) -> list[Block]:
    """List the blocks that replace a line. For one that is gone, add those next to it, which may bring it back."""
    if spot.fate == "same":
        return [block for block in blocks if block.old <= spot.line < block.old + block.removed]
    return [block for block in blocks if block.old - (spot.fate == "changed") <= spot.line <= block.old + block.removed]


def _shifted(blocks: Sequence[Block], spot: Spot) -> Spot:
    found = carried(blocks, spot.line)
    return spot._replace(line=found if isinstance(found, int) else found.new + min(spot.line - found.old, found.added))


def _replacement(words: set[bytes], new: Text, block: Block, offset: int) -> Spot:
    """Choose the line of a block that took a line's place: the one with most of its words, or the one opposite it."""
    opposite = block.new + min(offset, block.added)
    near = range(max(block.new, opposite - _MOST_CANDIDATES), min(block.new + block.added, opposite + _MOST_CANDIDATES))
    shared = {line: len(words & new.words(line)) for line in near}
    line = max(near, key=lambda line: (shared[line], -abs(line - opposite)), default=None)
    if line is not None and 2 * shared[line] >= len(words) > 0:
        return Spot(line, "changed")
    return Spot(opposite, "changed" if block.added == block.removed else "removed")
