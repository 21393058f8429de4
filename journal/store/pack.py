"""Git's pack files and their indexes, both version 2, with git's delta encoding.

libgit2's pack builder takes only objects that are stored already, which would cost a sync for each. It also tries
every object against ten others, where the journal knows which version each came from.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import BinaryIO

from .deflate import deflate
from .objects import Raw

Lines = Mapping[str, str]
"""Objects to pack, newest first, each with the name of the line of versions that it belongs to."""
INDEXED_BYTES = 28
"""What an object takes in a pack's index."""

_OFFSET_DELTA = 6
_DEEPEST = 200
_CHAIN_BYTES = 32 << 20
"""About how much may have to be rebuilt to read one object."""
_INDEX_START = b"\xfftOc\0\0\0\2"
_FAR = 1 << 31
_ANCHOR = 24
"""How many bytes must agree for a stretch to be worth copying."""
_MOST_COPIED = 0xFFFF00
_MOST_INSERTED = 127
_EFFORT = 48
"""How many times over the base may be searched."""


def entries(lines: Lines, read: Callable[[str], Raw]) -> Iterator[tuple[str, bytes]]:
    """Each object as it goes into a pack: where that saves room, as a delta from the next newer in its line."""
    last: tuple[str, Raw, int] | None = None
    depth = 0
    for name in sorted(lines, key=lines.__getitem__):
        raw, change, distance = read(name), None, b""
        room = depth < min(_DEEPEST, max(8, _CHAIN_BYTES // (len(raw.data) + 1)))
        if last and room and (last[0], last[1].kind) == (lines[name], raw.kind):
            change = delta(last[1].data, raw.data)
            distance = _distance(last[2]) if change else b""
        kind, data, depth = (_OFFSET_DELTA, change, depth + 1) if change else (raw.kind, raw.data, 0)
        entry = _header(kind, len(data)) + distance + zlib.compress(data, 6 if len(data) < 1 << 20 else 1)
        last = lines[name], raw, len(entry)
        yield name, entry


def _header(kind: int, size: int) -> bytes:
    groups, size = [kind << 4 | size & 0xF], size >> 4
    while size:
        groups[-1] |= 0x80
        groups.append(size & 0x7F)
        size >>= 7
    return bytes(groups)


def _distance(count: int) -> bytes:
    groups = [count & 0x7F]
    while count := count >> 7:
        count -= 1
        groups.append(count & 0x7F | 0x80)
    return bytes(reversed(groups))


class PackWriter:
    """Writes one pack and its index into a folder, unsynced. Close it even if it is not finished."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._file = open(os.path.join(folder, "new"), "w+b", buffering=1 << 20)  # noqa: SIM115
        self._end = self._file.write(bytes(12))  # the header, which has to count the objects
        self._places: dict[str, tuple[bytes, int, int]] = {}

    def add(self, name: str, raw: Raw) -> None:
        """Pack an object as it comes, without a delta."""
        if name not in self._places:
            self.write(name, _header(raw.kind, len(raw.data)) + deflate(raw.data))

    def write(self, name: str, entry: bytes) -> None:
        self._places[name] = bytes.fromhex(name), zlib.crc32(entry), self._end
        self._end += self._file.write(entry)

    def finish(self) -> str:
        """Complete the two files, and return their name without an extension."""
        self._file.seek(0)
        self._file.write(struct.pack(">4sII", b"PACK", 2, len(self._places)))
        self._file.seek(0)
        self._file.write(checksum := _digest(self._file, self._end))
        self._file.close()
        stem = f"pack-{checksum.hex()}"
        os.replace(self._file.name, os.path.join(self._folder, f"{stem}.pack"))
        with open(os.path.join(self._folder, f"{stem}.idx"), "wb") as file:
            file.write(_index(list(self._places.values()), checksum))
        return stem

    def close(self) -> None:
        with contextlib.suppress(OSError):  # only an unfinished pack has anything left to flush
            self._file.close()


def write(folder: str, lines: Lines, read: Callable[[str], Raw]) -> str:
    """Pack objects that are all known beforehand, with deltas. Returns the pack's name."""
    with contextlib.closing(PackWriter(folder)) as writer:
        for name, entry in entries(lines, read):
            writer.write(name, entry)
        return writer.finish()


def _index(places: list[tuple[bytes, int, int]], checksum: bytes) -> bytes:
    """Make a pack's index from each object's id, CRC-32 and offset."""
    places = sorted(places)
    counts, offsets, far = [0] * 256, list[int](), list[int]()
    for name, _, offset in places:
        counts[name[0]] += 1
        offsets.append(offset if offset < _FAR else _FAR | len(far))
        far += [offset] * (offset >= _FAR)
    body = b"".join(
        (
            _INDEX_START,
            struct.pack(">256I", *accumulate(counts)),
            *(name for name, _, _ in places),
            struct.pack(f">{2 * len(places)}I{len(far)}Q", *(crc for _, crc, _ in places), *offsets, *far),
            checksum,
        )
    )
    return body + hashlib.sha1(body, usedforsecurity=False).digest()


def contents(stem: str) -> list[str] | None:
    """The objects in the pack at this path. None if the pack or its index is missing or fails its checksum."""
    if not (_is_sound(f"{stem}.idx") and _is_sound(f"{stem}.pack")):
        return None
    with open(f"{stem}.idx", "rb") as file:
        head = file.read(len(_INDEX_START) + 1024)
        names = file.read(20 * int.from_bytes(head[-4:])).hex()
    return [names[at : at + 40] for at in range(0, len(names), 40)] if head.startswith(_INDEX_START) else None


def _is_sound(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return _digest(file, os.path.getsize(path) - 20) == file.read()


def _digest(file: BinaryIO, size: int) -> bytes:
    digest = hashlib.sha1(usedforsecurity=False)
    while size > 0 and (piece := file.read(min(size, 1 << 20))):
        digest.update(piece)
        size -= len(piece)
    return digest.digest()


def delta(base: bytes, data: bytes) -> bytes | None:
    """What turns `base` into `data`, or None if that would save too little."""
    pieces = [_size(len(base)), _size(len(data))]
    done = copied = 0
    for start, source, length in _matches(base, data):
        pieces += _inserts(data, done, start)
        for at in range(0, length, _MOST_COPIED):
            count = min(length - at, _MOST_COPIED)
            pieces.append(b"\xff" + (source + at).to_bytes(4, "little") + count.to_bytes(3, "little"))
        done, copied = start + length, copied + length
    if copied * 3 <= len(data):
        return None
    return b"".join([*pieces, *_inserts(data, done, len(data))])


def _matches(base: bytes, data: bytes) -> Iterator[tuple[int, int, int]]:
    """Stretches of `data`, in order: where each starts, where `base` has it, and its length."""
    view = memoryview(data)
    done = expected = probe = 0
    effort = _EFFORT * len(base)
    while probe < len(data) and effort > 0:
        probe = max(min(probe, len(data) - _ANCHOR), done)
        anchor = data[probe : probe + _ANCHOR]
        at = base.find(anchor, expected)
        effort -= (len(base) if at < 0 else at) - expected
        if at < 0:
            at, effort = base.find(anchor, 0, expected + _ANCHOR), effort - expected
        if at < 0 or len(anchor) < _ANCHOR:
            probe += _ANCHOR + (probe - done) // 2
            continue
        back, on = _agreeing(base, at, view[done:probe], view[probe:])
        yield probe - back, at - back, back + on
        done = probe = probe + on
        expected = at + on


def _agreeing(base: bytes, at: int, before: memoryview, after: memoryview) -> tuple[int, int]:
    """How much of `before` ends at a place in the base, and how much of `after` starts there."""
    size = len(before)
    return (
        _longest(min(at, size), lambda a, b: base.endswith(before[size - b : size - a], 0, at - a)),
        _longest(len(after), lambda a, b: base.startswith(after[a:b], at + a)),
    )


def _longest(most: int, agree: Callable[[int, int], bool]) -> int:
    """The length of the run from 0 over which every stretch agrees."""
    low = 0
    while low < most:
        middle = (low + most + 1) // 2
        low, most = (middle, most) if agree(low, middle) else (low, middle - 1)
    return low


def _inserts(data: bytes, start: int, end: int) -> Iterator[bytes]:
    for at in range(start, end, _MOST_INSERTED):
        piece = data[at : min(at + _MOST_INSERTED, end)]
        yield bytes([len(piece)]) + piece


def _size(count: int) -> bytes:
    return bytes([count & 0x7F | 0x80]) + _size(count >> 7) if count > 0x7F else bytes([count])
