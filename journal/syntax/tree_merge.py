"""Undoing a change in code that has since been formatted, renamed or reordered.

Three versions are compared as trees without layout: `made`, which the change left, `old`, which is the same without
the change, and `now`. The result is `now`, with the old text in place of each unit that the change touched. Alongside
the text, the merge works out the key that the result must have. Text that does not parse to that key is never returned.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from ..text.line_merge import Merged
from ..text.merge import Range
from ..text.sequences import ListMerge, Slot
from .languages import language_of
from .layout import Token, is_literal
from .limits import Deadline, GaveUp, check_size
from .reindent import Reindenter, step_of
from .renames import apply_renames
from .units import Key, Reader, Unit
from .validity import parses

_PASSES = 5
_LONG = 12
"""A unit of more lines is always merged by its parts. A shorter one reads better if it comes back whole."""


class _Piece(NamedTuple):
    text: bytes
    key: Callable[[], Key]
    """Works out the key that the text must have. That is slow, and a refusal has no need of it."""


def _as_it_is(unit: Unit) -> _Piece:
    return _Piece(unit.text, lambda: unit.key)


def merge_code(path: str, made: str, old: str, now: str, *, take: bool = False) -> Merged | None:
    """Take the change from `old` to `made` out of `now`. Return None if that cannot be done with a parser.

    Without `take`, the texts of a result that has conflicts are not to be used.
    """
    language = language_of(path, now or made)
    if not language.grammar:
        return None
    try:
        for text in (made, old, now):
            check_size(text)
        reader = Reader(language, path, Deadline(_PASSES))
        roots = [reader.read(text) for text in (made, old, now)]
        if not all(root.source.parsed.clean for root in roots):
            return None
        renamed = apply_renames(*roots)
        roots[:2] = map(reader.read, renamed.texts) if renamed.names else roots[:2]
        if not (found := _checked(reader, roots, take=take)):
            return None
        kept = _checked(reader, roots, take=False, must_render=True) if take and found[1] else found
        return kept and Merged(kept[0], found[0], [*found[1], *renamed.doubts], renamed.names)
    except (GaveUp, RecursionError, MemoryError):
        return None


def _checked(
    reader: Reader, roots: list[Unit], *, take: bool, must_render: bool = False
) -> tuple[str, list[Range]] | None:
    """Merge in ever plainer ways, until the text means what it should."""
    made, old, now = roots
    indents = dict.fromkeys([Reindenter(step_of(made.data + old.data), step_of(now.data)), Reindenter()])
    for is_coarse in (False, True):
        for indent in indents:
            merger = _Merger(reader, made, now, indent, take=take, is_coarse=is_coarse, must_render=take or must_render)
            piece = merger.by_children(made, old, now)
            line_at = made.source.line_at
            lines = [(line_at(a), line_at(b) + (a < b)) for a, b in merger.conflicts]
            if lines and not (take or must_render):
                return "", lines
            text = piece.text.decode()
            result = reader.read(text)
            if result.source.parsed.clean and result.key == piece.key() and _is_as_valid(reader.path, text, now):
                return text, lines
    return None


def _is_as_valid(path: str, text: str, now: Unit) -> bool:
    """Ask the language's own parser, since a grammar accepts more than that does."""
    return parses(path, text) is not False or parses(path, now.data.decode()) is False


class _Merger:
    def __init__(
        self,
        reader: Reader,
        made: Unit,
        root: Unit,
        indent: Reindenter,
        *,
        take: bool,
        is_coarse: bool,
        must_render: bool,
    ) -> None:
        """With `is_coarse`, only blocks and what holds them are merged by their children."""
        self._reader, self._root, self._indent, self._take, self._is_coarse = reader, root, indent, take, is_coarse
        self._made, self._must_render = made, must_render
        self.conflicts: list[tuple[int, int]] = []
        """The bytes of `made` at each."""

    def _merge(self, made: Unit, old: Unit, now: Unit) -> _Piece:
        if made.is_copy_of(old):
            return _as_it_is(now)
        if made.is_copy_of(now):
            return self._restored(old, old, now)
        is_restyled = made.is_like(old)
        is_rewrapped = old.text.count(b"\n") != made.text.count(b"\n") == now.text.count(b"\n")
        if is_restyled and not is_rewrapped and _tokens(made.text) == _tokens(old.text):  # the later layout wins
            return _as_it_is(now)
        known = len(self.conflicts)
        if not now.is_like(made):
            if now.is_like(old):  # undone by hand, unless what the change added has only been moved out
                added = _words(made) - _words(old) if made.is_multiline else ()
                self.conflicts += [(made.start, made.end)] * bool(added and not self._are_fewer(added))
                return _as_it_is(now)
            if is_restyled and not (self._can_descend(made, old, now) and made.key.comments):
                return _as_it_is(now)
            is_one_line = not (made.is_multiline or old.is_multiline or now.is_multiline)
            if not is_one_line and self._can_descend(made, old, now) and (made.is_multiline or _is_block(made)):
                return self.by_children(made, old, now)
            self.conflicts.append((made.start, made.end))  # two changes to one line always conflict
            return self._restored(old, old, now) if self._take else _as_it_is(now)
        is_long = now.text.count(b"\n") > _LONG
        if self._can_descend(made, old, now) and (
            is_long or (made.is_multiline and old.is_multiline and old.is_bracketed == now.is_bracketed)
        ):
            piece = self.by_children(made, old, now)  # which keeps the new layout of all that the change left alone
            if len(self.conflicts) == known and piece.key() == old.key:
                return piece
            del self.conflicts[known:]
        return self._restored(old, old, now)

    def _can_descend(self, made: Unit, old: Unit, now: Unit) -> bool:
        if not (made.kind == old.kind == now.kind and made.children and old.children and now.children):
            return False
        if self._is_coarse and not any(child.is_multiline for child in made.children):
            return _is_block(made) and all(child.kind != "," for child in made.children)
        return not is_literal(made.kind)

    def _restored(self, unit: Unit, old: Unit, now: Unit) -> _Piece:
        return _Piece(self._indent.text(old, now, unit.start, unit.end), lambda: unit.key)

    @cached_property
    def _remains(self) -> tuple[Counter[bytes], bytes]:
        """The words of which the file now has fewer, and its text without layout."""
        return _words(self._made) - _words(self._root), _squashed(self._root.data)

    def _are_fewer(self, words: Collection[bytes]) -> bool:
        return 2 * sum(word in self._remains[0] for word in words) > len(words)

    def _is_gone(self, unit: Unit) -> bool:
        """Say whether a unit has been deleted, and not moved elsewhere with or without an edit."""
        return self._are_fewer(_words(unit)) and _squashed(unit.text) not in self._remains[1]

    def by_children(self, made: Unit, old: Unit, now: Unit) -> _Piece:
        first, second, third = made.children, old.children, now.children
        merge = ListMerge(first, second, third, self._is_gone)
        for found in merge.conflicts:
            at = first[found.start].start if found.start < len(first) else made.end
            self.conflicts.append((at, first[found[-1]].end if found else at))
        slots, pieces = merge.slots(take=self._take), list[_Piece]()
        for i, j, k in slots:
            if k is None:
                pieces.append(self._restored(second[j or 0], old, now))
            else:
                pieces.append(
                    _as_it_is(third[k]) if i is None or j is None else self._merge(first[i], second[j], third[k])
                )
        if self.conflicts and not self._must_render:
            return _as_it_is(now)
        edges = zip(_edges(made), _edges(old), _edges(now), strict=True)
        opening, closing = (b if a == c and now is self._root else c for a, b, c in edges)
        gaps = [opening, *(self._gap(made, old, now, one, other) for one, other in pairwise(slots))]
        text = b"".join(gap + piece.text for gap, piece in zip(gaps, pieces, strict=True)) + closing if slots else b""
        return _Piece(text, cache(lambda: self._reader.key_of(now.kind, [piece.key() for piece in pieces])))

    def _gap(self, made: Unit, old: Unit, now: Unit, one: Slot, other: Slot) -> bytes:
        """Choose the white space and optional punctuation that goes between two children."""

        def between(unit: Unit, a: int | None, b: int | None) -> bytes | None:
            if a is None or b is None or b != a + 1 or a < 0 or b >= len(unit.children):
                return None
            start, end = unit.children[a].end, unit.children[b].start
            return self._indent.text(old, now, start, end) if unit is old else unit.data[start:end]

        present, former = between(now, one.now, other.now), between(old, one.old, other.old)
        if present is not None:
            left = between(made, one.made, other.made)
            if former is None or left is None:
                return present
            return former if left == present or (b"\n" in left) != (b"\n" in former) else present
        if former is not None:
            return former
        sides = [(unit, n - 1) for unit, n in ((now, other.now), (old, other.old)) if n is not None]
        sides += [(unit, n) for unit, n in ((now, one.now), (old, one.old)) if n is not None]
        gaps = [gap for unit, n in sides if (gap := between(unit, n, n + 1)) is not None]
        following = old.children[other.old or 0] if other.now is None else now.children[other.now]
        if isinstance(following.node, Token) and not following.starts_a_line and gaps:
            return gaps[0]
        return next((gap for gap in gaps if b"\n" in gap), gaps[0] if gaps else b"\n" + now.indent)


def _edges(unit: Unit) -> tuple[bytes, bytes]:
    """Return what a unit has before its first child and after its last."""
    if not unit.children:
        return b"", b"\n"
    return unit.data[unit.start : unit.children[0].start], unit.data[unit.children[-1].end : unit.end]


def _is_block(unit: Unit) -> bool:
    return all(child.starts_a_line for child in unit.children if child.key.code and child.role != "filler")


def _tokens(text: bytes) -> bytes:
    """Drop what every formatter settles for itself. Brackets, and where a string is split, are left to the author."""
    return re.sub(rb"\s+|,(?=\s*[])}])|;", b"", text).replace(b"'", b'"')


def _words(unit: Unit) -> Counter[bytes]:
    return Counter(re.findall(rb"\w+", unit.text))


def _squashed(text: bytes) -> bytes:
    return re.sub(rb"[\s\"'(),;]+", b"", text)
