"""Convert offsets in a text to lines and columns."""

from __future__ import annotations

import re
from bisect import bisect_right

_BLANKS = re.compile(r"[ \t]*")


class Lines:
    """An index of lines, which only LF ends. An offset past the final newline is on the last line."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *(m.end() for m in re.finditer(r"\n(?!\Z)", text))]

    def number(self, at: int) -> int:
        return bisect_right(self._starts, at)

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
