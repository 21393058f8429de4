"""Find the definitions around some lines, at the cost of parsing little more than those definitions."""

from __future__ import annotations

import io
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from . import lexicons, trees
from .definitions import definitions
from .languages import PYTHON, Language, language_of
from .limits import Deadline, GaveUp, check_size
from .model import Lines, ScopeRange
from .scopes import reconcile

_BLOCK = re.compile(r"^([ \t]*+)[^\s#].*+(?<=[:{])\n\n*+(\1[ \t]++)(.*+\n(?:\1[ \t].*+\n|[ \t]*+\n|#.*+\n)*+)", re.M)
"""A line that opens a block, the indentation of the block, and the rest of it."""
_SIMPLE = ("expression_statement", "return_statement", "raise_statement", "comparison_operator", "parameters")
"""These hold no definition worth a name, unless functions are values."""
_PAIRS = (("(", ")"), ("[", "]"), ("{", "}"), ("/*", "*/"))


def scopes_near(path: str, text: str, spans: Sequence[tuple[int, int]]) -> list[ScopeRange] | None:
    """List the named functions and classes that overlap some runs of lines, outer ones first.

    The runs are in order, count from 0 and exclude their end. Return None if the text cannot be read reliably.
    """
    language, runs = language_of(path, text), _Runs(spans)
    if not language.functions:
        return None
    try:
        check_size(text)
        short = _without_other_blocks(language, text, runs)
        parsed = trees.parse(language, f"{path}#near", short)
        if not parsed.clean and short != text:
            short, parsed = text, trees.parse(language, path, text)
        if parsed.clean:
            starts = [0, *accumulate(map(len, io.BytesIO(parsed.data)))]
            near = _Runs(
                [(starts[min(start, len(starts) - 1)], starts[min(end, len(starts) - 1)]) for start, end in spans]
            )
            skipped = () if language.lambdas else _SIMPLE
            found = definitions(
                language, parsed, lambda node: near.overlap(node.start_byte, node.end_byte) and node.type not in skipped
            )
        elif language.lexicon is lexicons.C:
            found = reconcile(definitions(language, parsed), lexicons.C, text)
        else:
            return None
    except GaveUp:
        return None
    lines = Lines(short)
    scopes = (ScopeRange(d.kind, d.name, *lines.span(d), d.depth) for d in found if not d.anonymous)
    return [scope for scope in scopes if runs.overlap(scope.start - 1, scope.end)]


class _Runs:
    def __init__(self, spans: Sequence[tuple[int, int]]) -> None:
        self._starts, self._ends = [start for start, _ in spans], [end for _, end in spans]

    def overlap(self, start: int, end: int) -> bool:
        return (at := bisect_right(self._ends, start)) < len(self._ends) and self._starts[at] < end


def _without_other_blocks(language: Language, text: str, runs: _Runs) -> str:
    """Empty the lines of each indented block that is clear of the runs, unless a bracket or string runs out of it."""
    deadline = Deadline()
    pieces: list[str] = []
    done = at = counted = first = 0
    while block := _BLOCK.search(text, at):
        deadline.check()
        first, counted, at = first + text.count("\n", counted, block.start()), block.start(), block.start(2)
        if not runs.overlap(first, first + text.count("\n", *block.span())) and _is_closed(body := block[3]):
            is_suite = language is PYTHON and text[block.start() : at].rstrip().endswith(":")
            pieces += text[done : block.start(3)], "..." * is_suite, "\n" * body.count("\n")
            done = at = block.end()
    return "".join([*pieces, text[done:]])


def _is_closed(code: str) -> bool:
    is_balanced = all(code.count(opener) == code.count(closer) for opener, closer in _PAIRS)
    return is_balanced and not any(code.count(quote) % 2 for quote in ('"""', "'''", "`"))
