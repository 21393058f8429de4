"""Telling a file that was moved and edited from one that was deleted, by the pairs of words that two files share."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise, takewhile

from ..model import File
from .document import Document

_MOST_FILES = 1000
_MOST_BYTES = 4 * 2**20
"""How much is read on each side. Past that, only moves of unchanged files are found."""
_MOST_HOLDERS = 50
"""A pair that more files share is boilerplate, and is no evidence."""
SHORTEST_COPY = 12
"""Fewer bytes than this can be in two files by chance."""
_COMMENT = re.compile(rb"^[ \t]*(?:#|//|/?\*|--).*", re.MULTILINE)
WORD = re.compile(rb"[\w\x80-\xff]+")
_LAYOUT = b" \t\r\f\"',;"

Read = Callable[[str], File | None]


def squashed(line: bytes) -> bytes:
    """Drop from a line what a formatter is likely to change."""
    return line.translate(None, _LAYOUT)


def bare_lines(file: File | None) -> set[bytes]:
    """Return the lines of a text file, without their layout."""
    document = Document.of(file)
    return set(squashed(document.flat()).split(b"\n")) if document else set()


def words_in(text: bytes) -> Counter[bytes]:
    return Counter(WORD.findall(text))


def telling_lines(text: bytes) -> list[bytes]:
    """Return lines without their layout. Comments count only if there is nothing else, since many are a licence."""
    text = squashed(text)
    return _COMMENT.sub(b"", text).split() or text.split()


def find_moves(gone: Iterable[str], read_gone: Read, new: Iterable[str], read_new: Read) -> dict[str, str]:
    """Map each new file to the removed one that it came from: its one best match, with which it shares half or more."""
    gone, new = list(gone), list(new)
    shared = set(map(_name, gone)) & set(map(_name, new))
    if not (gone and new and (sources := dict(_read(gone, read_gone, shared)))):
        return {}
    holders: dict[bytes, list[str]] = defaultdict(list)
    for path, pairs in sources.items():
        for pair in pairs:
            holders[pair].append(path)
    sizes = {path: _size(pairs) for path, pairs in sources.items()}
    scores: dict[tuple[str, str], tuple[float, int]] = {}
    for target, pairs in _read(new, read_new, shared):
        common, size = Counter[str](), _size(pairs)
        for pair, count in pairs.items():
            for source in found if len(found := holders.get(pair, [])) <= _MOST_HOLDERS else ():
                common[source] += len(pair) * min(count, sources[source][pair])
        for source, amount in common.items():
            if source != target and (share := amount / max(size, sizes[source])) >= 0.5:
                scores[source, target] = share, len(_common_end(source, target))
    best = _clear_winners(scores, 0) & _clear_winners(scores, 1)
    return {target: source for source, target in best}


def _clear_winners(scores: Mapping[tuple[str, str], tuple[float, int]], side: int) -> set[tuple[str, str]]:
    ranked: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for pair in sorted(scores, key=scores.__getitem__, reverse=True):
        ranked[pair[side]].append(pair)
    return {first for first, *rest in ranked.values() if not rest or scores[first] > scores[rest[0]]}


def _read(paths: list[str], read: Read, likely: set[str]) -> Iterator[tuple[str, Counter[bytes]]]:
    room = _MOST_BYTES
    for path in sorted(paths, key=lambda path: _name(path) not in likely)[:_MOST_FILES]:
        if document := Document.of(read(path)):
            if (room := room - len(document.body)) < 0:
                return
            words = WORD.findall(_COMMENT.sub(b"", document.flat())) or WORD.findall(document.body)
            yield path, Counter(map(b" ".join, pairwise([b"", *words])))


def _size(pairs: Counter[bytes]) -> int:
    return sum(len(pair) * count for pair, count in pairs.items())


def _common_end(source: str, target: str) -> list[str]:
    pairs = zip(reversed(source.split("/")), reversed(target.split("/")), strict=False)
    return [name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def moved_folders(source: str, target: str) -> tuple[str, str]:
    """Return what differs between the two paths of a move. Files that went with one folder share that."""
    end = "/".join(reversed(_common_end(source, target)))
    return source.removesuffix(end), target.removesuffix(end)


def _name(path: str) -> str:
    return path.rpartition("/")[2]
