"""The syntax layer's results, and their line numbers. Lines and columns count from 1, and ranges include both ends."""

from __future__ import annotations

import io
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

Kind = Literal["function", "class", "tag", "block", "section"]
Dialect = Literal["html", "vue", "xml"]
_BLANKS = re.compile(r"[ \t]*")


@dataclass(frozen=True)
class ScopeRange:
    """A run of lines. `name` is qualified with dots, and `depth` counts the scopes around it."""

    kind: Kind
    name: str
    start: int
    end: int
    depth: int
    alone: bool = field(default=True, compare=False)
    """Whether its first and last lines hold no other code."""


@dataclass(frozen=True)
class Scopes:
    """The scopes found. `note` says why they are approximate or missing."""

    items: tuple[ScopeRange, ...] = ()
    note: str | None = None


@dataclass(frozen=True)
class Unpaired:
    """A bracket, quote or tag without a partner. `expected` is the partner."""

    symbol: str
    line: int
    col: int
    expected: str


@dataclass(frozen=True)
class MatchedPair:
    """A pair, named by its opening symbol. `depth` counts the pairs around it."""

    symbol: str
    open_line: int
    close_line: int
    depth: int


@dataclass(frozen=True)
class Balance:
    """The result of `balance`. `checked` is false if the file was past a limit."""

    unbalanced: tuple[Unpaired, ...] = ()
    matched: tuple[MatchedPair, ...] = ()
    note: str | None = None
    checked: bool = True


@dataclass(frozen=True)
class Problem:
    line: int
    col: int
    message: str


@dataclass(frozen=True)
class Verdict:
    """The result of `check_change`. A refusal always has a `problem` and never a `warning`."""

    refuse: bool = False
    problem: Problem | None = None
    warning: str | None = None
    unbalanced: tuple[Unpaired, ...] = ()


@dataclass(frozen=True)
class Flaw:
    """A parse error in `text[at:end]`. `count` is the number of errors in the whole text."""

    at: int
    end: int
    message: str
    count: int = 1


@dataclass(frozen=True)
class Definition:
    """A scope in `text[at:end]`. `path` is the names that lead to it, namespaces included."""

    kind: Kind
    name: str
    path: tuple[str, ...]
    at: int
    end: int
    depth: int
    anonymous: bool = False
    doubtful: bool = False  # The grammar met an error inside it.


class Lines:
    """An index of lines, which only LF ends. An offset past the final newline is on the last line."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *accumulate(map(len, io.StringIO(text, newline="\n")))][:-1] or [0]

    def number(self, at: int) -> int:
        return bisect_right(self._starts, at)

    def span(self, definition: Definition) -> tuple[int, int]:
        return self.number(definition.at), self.number(max(definition.at, definition.end - 1))

    def start(self, number: int) -> int:
        return self._starts[max(1, min(number, len(self._starts))) - 1]

    def position(self, at: int) -> tuple[int, int]:
        at = max(0, min(at, len(self._text) - self._text.endswith("\n")))
        number = self.number(at)
        return number, at - self.start(number) + 1

    def indent(self, at: int) -> int:
        """Count the blanks that begin the line holding `at`."""
        blanks = _BLANKS.match(self._text, self.start(self.number(at)))
        return len(blanks[0]) if blanks else 0

    def leads(self, at: int) -> bool:
        """Whether only blanks come before `at` on its line."""
        return self.start(self.number(at)) + self.indent(at) == at


def trim_end(text: str, end: int) -> int:
    """Move `end` back over white space."""
    while end > 0 and text[end - 1].isspace():
        end -= 1
    return end
