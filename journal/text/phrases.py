"""Finding any of many phrases in a text, also where the text escapes one or cuts it short.

The time grows with the text and with the phrases, but not with their product: one regex finds the places where some
phrase may start, and a set says which.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

from ..secrets import MASK, SHORTEST, Span

_LONGEST = 256
"""A longer phrase is looked for in pieces."""
_SHORTEST_REST = 4
"""What a cut leaves of a phrase is found if it has this many characters."""
_CUT = re.compile(rf"(?:%\w?|\\u\w{{0,3}})?(?:\.{{3,}}+|…|{re.escape(MASK)})")
_BYTE = "%[89ABab][0-9A-Fa-f]"
_ESCAPES = (
    rf"%(?:[0-7][0-9A-Fa-f]|[CDcd][0-9A-Fa-f]{_BYTE}|[Ee][0-9A-Fa-f](?:{_BYTE}){{2}}|[Ff][0-7](?:{_BYTE}){{3}})",
    r"\\\\*+(?:u[Dd][89ABab][0-9A-Fa-f]{2}\\++u[0-9A-Fa-f]{4}|u[0-9A-Fa-f]{4})?",
    r"&(?:amp|lt|gt|quot|apos|#[0-9]{2,3}|#x[0-9A-Fa-f]{2});",
    r"""'(?:\\'|"'")'""",
)
"""In a URL, in a string of JSON or of most languages, in HTML, and a quote within the shell's single quotes."""
_ESCAPE = re.compile("|".join(_ESCAPES))
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


def unescaped(text: str) -> str:
    """Decode a text's escapes. Backslashes are dropped, so that every depth of quoting gives the same result."""
    return _ESCAPE.sub(_meaning, text)


def _meaning(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[0] == "%":
        return bytes.fromhex(escape.replace("%", "")).decode(errors="replace")
    if escape[0] == "\\":
        return bytes.fromhex(escape.replace("\\", "").replace("u", "")).decode("utf-16-be", "replace")
    if escape[0] == "&":
        name = escape[1:-1]
        return _ENTITIES.get(name) or chr(int(name[2:], 16) if name[1] == "x" else int(name[1:]))
    return "'"


class Phrases:
    """A set of phrases to search for. Those of fewer than `SHORTEST` characters are left out."""

    def __init__(self, phrases: Iterable[str]) -> None:
        forms = {form for phrase in phrases for form in (phrase, unescaped(phrase)) if len(form) >= SHORTEST}
        self._all = {piece for form in forms for piece in _pieces(form)}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for phrase in self._all:
            self._lengths[phrase[:SHORTEST]].add(len(phrase))

    def __bool__(self) -> bool:
        return bool(self._all)

    def spans(self, text: str, *, cut: bool = False) -> list[Span]:
        """Return the places of the phrases, which may overlap.

        With `cut`, also find the start of a phrase just before an ellipsis or a mask, and its end just after one.
        """
        if not self._all:
            return []
        found = self._literal(text, cut)
        if (plain := unescaped(text)) != text and (hidden := self._literal(plain, cut)):
            found += _before_unescaping(text, hidden)
        return found

    def _literal(self, text: str, cut: bool) -> list[Span]:
        found, at, search = list(self._rests(text)) if cut else [], 0, self._starts.search
        while match := search(text, at):
            start = match.start()
            found += ((start, start + n) for n in self._lengths[match[0]] if text[start : start + n] in self._all)
            at = start + 1
        return [(start, min(end, len(text))) for start, end in found]

    @cached_property
    def _starts(self) -> re.Pattern[str]:
        return re.compile(_trie(sorted(self._lengths)))

    @cached_property
    def _forwards(self) -> list[str]:
        return sorted(self._all)

    @cached_property
    def _backwards(self) -> list[str]:
        return sorted(phrase[::-1] for phrase in self._all)

    def _rests(self, text: str) -> Iterator[Span]:
        edges = [0, *(edge for match in _CUT.finditer(text) for edge in match.span()), len(text)]
        for before, start, end, after in (edges[n : n + 4] for n in range(0, len(edges) - 2, 2)):
            if size := _begun(self._forwards, text[max(before, start - _LONGEST) : start]):
                yield start - size, start
            if size := _begun(self._backwards, text[end : min(after, end + _LONGEST)][::-1]):
                yield end, end + size


def _pieces(phrase: str) -> Iterator[str]:
    last = max(len(phrase) - _LONGEST, 0)
    return (phrase[at : at + _LONGEST] for at in (*range(0, last, _LONGEST), last))


def _trie(words: Sequence[str]) -> str:
    """Write a regex for sorted words of `SHORTEST` characters, which tries each character once at each depth."""
    if len(words) == 1:
        return re.escape(words[0])
    groups = groupby(words, lambda word: word[0])
    return "(?:{})".format("|".join(re.escape(first) + _trie([w[1:] for w in group]) for first, group in groups))


def _begun(phrases: Sequence[str], text: str) -> int:
    """Return the length of the longest end of a text with which one of the sorted phrases starts, or 0."""
    for size in range(len(text), _SHORTEST_REST - 1, -1):
        at = bisect_left(phrases, end := text[-size:])
        if at < len(phrases) and phrases[at].startswith(end):
            return size
    return 0


def _before_unescaping(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """Convert places in `unescaped(text)` to places in the text."""
    starts, shifts = list[int](), [0]
    for match in _ESCAPE.finditer(text):
        starts.append(match.start() - shifts[-1])
        shifts.append(shifts[-1] + len(match[0]) - len(_meaning(match)))
    return ((a + shifts[bisect_left(starts, a)], b + shifts[bisect_left(starts, b)]) for a, b in spans)
