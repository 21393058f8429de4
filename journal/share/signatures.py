"""Short checksums of changed lines, by which the sessions behind a diff are found without reading the others.

A line's signature is of its first few words. A diff is searched for that run of words anywhere, so a formatter may join
and wrap lines. Signatures only pick the sessions to look at. `authorship.py` decides.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from ..history.file_history import file_lines
from ..model import Version, with_new_starts
from ..text.similarity import SHORTEST_COPY, WORD
from .bundle import Bundle
from .masks import MARK

Side = Literal["+", "-"]
_WORDS = 5


class Signature(NamedTuple):
    value: int
    path: str
    """Empty if the line is telling enough to be looked for in a new file of any name."""
    is_telling: bool


def _seed(side: Side, path: str) -> int:
    return zlib.crc32(f"{side}{path}".encode("utf-8", "surrogatepass"))


def _value(seed: int, checksum: int) -> int:
    return (seed >> 1) << 32 | checksum


def of_content(side: Side, path: str, blob: str) -> int:
    """Return the signature of a whole version, which serves for a file or a change that has no words."""
    return _value(_seed(side, path), zlib.crc32(blob.encode()))


def of_session(bundle: Bundle) -> set[Signature]:
    found: set[Signature] = set()

    @lru_cache(2)
    def lines(version: Version | None) -> list[bytes]:
        return file_lines(bundle.file(version))

    followed = (entry for entry in bundle.entries if "adapted" in entry.flags)  # which may carry work to another path
    for change in (change for entry in (*bundle.work, *followed) for change in entry.changes):
        old, new = lines(change.base or change.before), lines(change.after)
        hunks = list(with_new_starts(change.hunks)) if change.hunks is not None else None
        sides: dict[Side, tuple[Version | None, list[bytes]]] = {
            "-": (change.before, old if hunks is None else [k for h, _ in hunks for k in old[h.start : h.end]]),
            "+": (change.after, new if hunks is None else [k for h, at in hunks for k in new[at : at + h.added]]),
        }
        for side, (version, changed) in sides.items():
            own = set(_of_lines(side, change.path, changed))
            if version and not own and (side == "+" or not change.after):
                own.add(Signature(of_content(side, change.path, version.blob), change.path, True))
            found |= own
    return found


def _of_lines(side: Side, path: str, lines: Sequence[bytes]) -> Iterator[Signature]:
    for words in (WORD.findall(MARK.split(line, 1)[0])[:_WORDS] for line in set(lines)):
        if letters := b"".join(words):
            checksum, is_telling = zlib.crc32(letters), len(letters) >= SHORTEST_COPY
            for place in (path, "") if is_telling and side == "+" else (path,):
                yield Signature(_value(_seed(side, place), checksum), place, is_telling)


def of_run(side: Side, path: str, lines: Sequence[bytes], start: int) -> Iterator[tuple[int, int]]:
    """Yield each signature that a run of lines may hold, with its line. The first line has the number `start`."""
    seed, words = _seed(side, path), [(word, at) for at, line in enumerate(lines, start) for word in WORD.findall(line)]
    for first, (_, at) in enumerate(words):
        checksum = 0
        for word, _ in words[first : first + _WORDS]:
            checksum = zlib.crc32(word, checksum)
            yield _value(seed, checksum), at
