"""Find the lines on which two versions of a file differ in more than their layout.

The two trees are walked side by side, and only where their text differs. Whatever has no equal in the same place of
the other tree is a real change. So a line that is indented into another block is one, and so is a blank in a string.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..model import with_new_starts
from ..text.diff import shortest
from .languages import language_of
from .layout import Token, is_comment
from .limits import Deadline, GaveUp, check_size
from .units import Reader, Unit
from .validity import parses

_LAYOUT = b" \t\r\n\f\"'(){},;|\\0ru"
"""What a formatter may add or drop: white space, some punctuation, a number's zeros and a string's prefix."""
_STANDS_ALONE = ("statement", "definition", "declaration", "_item", "pair", "rule_set")
_KEEPS_BLANK_LINES = re.compile(r"[|>]\d?\+")


class ChangedLines(NamedTuple):
    """Lines of each version, counted from 0."""

    old: set[int]
    new: set[int]


def essence(text: bytes) -> bytes:
    """Drop all that a formatter may change. Texts that differ in what is left differ in more than layout."""
    return text.lower().translate(None, _LAYOUT)


def really_changed(
    path: str, before: str, after: str, old_lines: Sequence[int], new_lines: Sequence[int]
) -> ChangedLines | None:
    """Find which of some lines, given in order, hold a change to the code or its comments. Others may be listed too.

    Return None if no parser can tell, a text does not parse, or a text is past a limit.
    """
    language = language_of(path, after)
    if not language.grammar or (language.name == "YAML" and _KEEPS_BLANK_LINES.search(before + after)):
        return None
    try:
        check_size(before)
        check_size(after)
        reader = Reader(language, path, Deadline())
        old, new = reader.read(before), reader.read(after)
        if not (old.source.parsed.clean and new.source.parsed.clean):
            return None
        found = _compare(old, new, old_lines, new_lines)
    except (GaveUp, RecursionError):
        return None
    if language.exact and not (found.old.issuperset(old_lines) and found.new.issuperset(new_lines)):
        # Python's grammar reads some wrong indentation as if it were right.
        return found if parses(path, before) and parses(path, after) else None
    return found


def _compare(old: Unit, new: Unit, old_lines: Sequence[int], new_lines: Sequence[int]) -> ChangedLines:
    found, due = ChangedLines(set(), set()), [(old, new)]
    while due:
        was, now = due.pop()
        olds, news = was.children, now.children
        pairs = list(_pairs(olds, news))
        if not len(olds) == len(pairs) == len(news):
            found.old.update(_unpaired_lines(olds, {at for at, _ in pairs}))
            found.new.update(_unpaired_lines(news, {at for _, at in pairs}))
        for one, other in ((olds[i], news[j]) for i, j in pairs):
            if isinstance(one.node, Token) or isinstance(other.node, Token) or one.kind != other.kind:
                if one.key != other.key:
                    found.old.update(_lines(one))
                    found.new.update(_lines(other))
            elif not _is_copy(one, other) and (_holds(one, old_lines) or _holds(other, new_lines)):
                due.append((one, other))
    return found


def _is_copy(one: Unit, other: Unit) -> bool:
    # A YAML value's text can mean something else under a key that is indented differently.
    return one.source.reader.language.name != "YAML" and one.is_copy_of(other)


def _lines(unit: Unit) -> range:
    return range(unit.source.line_at(unit.start), unit.source.line_at(max(unit.start, unit.end - 1)) + 1)


def _holds(unit: Unit, lines: Sequence[int]) -> bool:
    own = _lines(unit)
    return (at := bisect_left(lines, own.start)) < len(lines) and lines[at] < own.stop


def _unpaired_lines(units: Sequence[Unit], paired: set[int]) -> Iterator[int]:
    """Yield the lines of the units that the other version lacks.

    Part of a statement can come or go by a change of layout beside it, as when `return \\` loses its backslash. So the
    lines on which its neighbours end and start count as well.
    """
    for at, unit in enumerate(units):
        if at not in paired:
            own = _lines(unit)
            if not (is_comment(unit.kind) or unit.kind.endswith(_STANDS_ALONE)):
                first = _lines(units[at - 1])[-1] if at else own.start
                own = range(first, _lines(units[at + 1]).start + 1 if at + 1 < len(units) else own.stop)
            yield from own


def _text_key(unit: Unit) -> bytes:
    return essence(unit.text) if isinstance(unit.node, Token) else unit.kind.encode() + b" " + essence(unit.text)


def _name_key(unit: Unit) -> bytes:
    return ascii((unit.kind, unit.name)).encode()


def _pairs(olds: Sequence[Unit], news: Sequence[Unit]) -> Iterator[tuple[int, int]]:
    """Pair two nodes' children in order: first those with much the same text, and then those of one kind and name."""
    if len(olds) == len(news) == 1:
        yield 0, 0
        return
    gaps = [(range(len(olds)), range(len(news)))]
    keys: Callable[[Unit], bytes]
    for keys in (_text_key, _name_key):
        due, gaps = gaps, list[tuple[range, range]]()
        for left, right in due:
            old_keys, new_keys = [keys(olds[n]) for n in left], [keys(news[n]) for n in right]
            i = j = 0
            for hunk, start in with_new_starts(shortest(old_keys, new_keys)) if old_keys != new_keys else ():
                yield from zip(left[i : hunk.start], right[j:start], strict=True)
                i, j = hunk.end, start + hunk.added
                gaps.append((left[hunk.start : i], right[start:j]))
            yield from zip(left[i:], right[j:], strict=True)
