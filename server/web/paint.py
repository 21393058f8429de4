"""Lines as the page draws them: runs of text, each with its syntax colour and whether it is a changed word."""

from __future__ import annotations

import math
import re
import time
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename  # pyright: ignore[reportUnknownVariableType]
from rapidfuzz.distance import Indel

from ...journal.review.diffs import windows
from ...journal.text.document import Document, Excerpt

Run = tuple[str, str]
"""CSS classes, and text."""
Span = tuple[int, int]

_COLOURS = {
    "Comment.Preproc": "k",
    "Comment": "c",
    "Keyword.Constant": "n",
    "Keyword.Type": "t",
    "Keyword": "k",
    "Operator.Word": "k",
    "Literal.String": "s",
    "Literal.Number": "n",
    "Name.Function": "f",
    "Name.Decorator": "f",
    "Name.Attribute": "f",
    "Name.Class": "t",
    "Name.Exception": "t",
    "Name.Tag": "t",
    "Name.Builtin": "n",
    "Name.Constant": "n",
    "Generic.Heading": "f",
    "Generic.Subheading": "f",
}
"""The CSS class for each type of token. The first prefix that matches decides."""
_WORD = re.compile(r"\w+|\s+|.")
_LONG_TOKEN = re.compile(rb"""(?s)"{3}.*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z)|"[^"\n]*+"|/\*.*?(?:\*/|\Z)|`[^`]*+`""")
"""What is a string or comment of several lines in most languages. A wrong guess costs only some colours."""
_WIDEST = 200
_LEXING_SECONDS = 1.0
_LONGEST_COLOURED = 1000  # a lexer's patterns can take far more than linear time on one line
_LEAST_SIMILARITY = 0.55
_REACH = 20


@cache
def _lexer(name: str) -> Lexer | None:
    kind: Any = find_lexer_class_for_filename(name)
    return kind and kind(stripnl=False)


@cache
def _colour(token: object) -> str:
    name = f"{token}.".removeprefix("Token.")
    return next((colour for prefix, colour in _COLOURS.items() if name.startswith(f"{prefix}.")), "")


class Painter:
    """Colours parts of files. A part is not lexed again if all its lines have been, in any version of that file."""

    def __init__(self) -> None:
        self.allowance = math.inf
        """How many more lines may be lexed. Once there are none, a part gets only the colours that are known."""
        self._known: dict[str, dict[str, list[Run]]] = {}

    def lines(self, path: str, document: Document, spans: Sequence[Span]) -> Iterator[tuple[int, list[Run]]]:
        """Yield the number and runs of the lines in some ranges, which are in order, and perhaps of lines near them."""
        known, deadline = self._known.setdefault(path, {}), time.monotonic() + _LEXING_SECONDS
        for start, end in _with_whole_strings(document, spans):
            lines = document.texts(start, end)
            if all(line in known for line in lines):
                yield from enumerate(map(known.__getitem__, lines), start)
            elif self.allowance > 0 and time.monotonic() < deadline:
                found = coloured(path, lines, deadline)
                self.allowance -= len(lines)
                known.update(zip(lines, found, strict=True))
                yield from enumerate(found, start)


def _with_whole_strings(document: Document, spans: Sequence[Span]) -> Sequence[Span]:
    """Widen ranges that begin or end inside a long string or comment, which a lexer would take for code."""
    if not spans or spans[0] == (0, document.total) or isinstance(document, Excerpt):
        return spans
    matches = _LONG_TOKEN.finditer(document.body, 0, document.offset(min(spans[-1][1] + _WIDEST, document.total)))
    long = [(document.line_at(m.start()), document.line_at(m.end() - 1) + 1) for m in matches if b"\n" in m[0]]
    edges = [edge for span in spans for edge in span]
    cut = (s for s in long if s[1] - s[0] <= _WIDEST and bisect(edges, s[0]) < bisect(edges, s[1] - 1))
    return windows(sorted([*spans, *cut]), 0, document.total)


def coloured(path: str, lines: Sequence[str], deadline: float = math.inf) -> list[list[Run]]:
    """Split lines into coloured runs. A line's runs join up to exactly that line, whatever the lexer does."""
    name = path.rpartition("/")[2]
    suffix = name.rpartition(".")[2]
    lexer = (name != suffix and suffix != "txt" and _lexer(f"file.{suffix}")) or _lexer(name)
    found: list[list[Run]] = [[]]
    if lexer and lines:
        text = "".join(f"{line if len(line) <= _LONGEST_COLOURED else ''}\n" for line in lines)
        for _, token, value in lexer.get_tokens_unprocessed(text):
            for number, piece in enumerate(value.split("\n")):
                if number:
                    found.append([])
                _extend(found[-1], _colour(token), piece)
            if "\n" in value and time.monotonic() > deadline:
                break
    found += [[] for _ in range(len(lines) - len(found))]
    pairs = zip(found, lines, strict=False)
    return [runs if plain(runs) == line else [("", line)] for runs, line in pairs]


def _extend(runs: list[Run], colour: str, text: str) -> None:
    if runs and (runs[-1][0] == colour or text.isspace()):
        runs[-1] = runs[-1][0], runs[-1][1] + text
    elif text:
        runs.append((colour, text))


def similar_pairs(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Pair removed lines with the added lines that they became, in order. The most similar are paired first."""
    old, new = ([line.strip() if len(line) <= _LONGEST_COLOURED else "" for line in side] for side in (old, new))
    scores: list[tuple[float, int, int]] = []
    for was, line in enumerate(old):
        middle = was * len(new) // len(old)
        for now in range(max(middle - _REACH, 0), min(middle + _REACH, len(new)) if line else 0):
            if score := Indel.normalized_similarity(line, new[now], score_cutoff=_LEAST_SIMILARITY):
                scores.append((-score, was, now))
    pairs = [(-1, -1), (len(old), len(new))]
    for _, was, now in sorted(scores):
        at = bisect(pairs, (was, now))
        if pairs[at - 1][0] < was < pairs[at][0] and pairs[at - 1][1] < now < pairs[at][1]:
            pairs.insert(at, (was, now))
    return pairs[1:-1]


def plain(runs: Sequence[Run]) -> str:
    return "".join(text for _, text in runs)


def with_changed_words(old: Sequence[Run], new: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    before, after = _WORD.findall(plain(old)), _WORD.findall(plain(new))
    edits = [edit for edit in Indel.opcodes(before, after) if edit.tag != "equal"]
    return (
        _marked(old, _spans(before, ((edit.src_start, edit.src_end) for edit in edits))),
        _marked(new, _spans(after, ((edit.dest_start, edit.dest_end) for edit in edits))),
    )


def _spans(words: Sequence[str], ranges: Iterable[Span]) -> list[Span]:
    """Convert ranges of words to ranges of characters, joining ranges that are one character apart."""
    spans: list[Span] = []
    offsets = list(accumulate(map(len, words), initial=0))
    for first, last in ranges:
        start, end = offsets[first], offsets[last]
        if start < end:
            spans.append((spans.pop()[0] if spans and start - spans[-1][1] <= 1 else start, end))
    return spans


def _marked(runs: Sequence[Run], spans: Sequence[Span]) -> list[Run]:
    found: list[Run] = []
    at = 0
    for colour, text in runs:
        end = at + len(text)
        cuts = sorted({at, end, *(edge for span in spans for edge in span if at < edge < end)})
        for start, stop in pairwise(cuts):
            changed = any(first <= start < last for first, last in spans)
            found.append((f"{colour} w".strip() if changed else colour, text[start - at : stop - at]))
        at = end
    return found
