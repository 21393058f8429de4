"""What a search looks for: exact text, or a regular expression.

Python's own engine backtracks and cannot be interrupted, so `(a+)+$` would hang the server. Regular expressions go to
the engine of Rust and ripgrep, which takes linear time. pydantic-core, which the MCP SDK needs anyway, provides it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..edits.plan_builder import to_utf8
from ..errors import InvalidError, invalid

LONGEST_LINE = 200_000
_LONGEST_PATTERN = 10_000
_MOST_REPEATS = 1000
_LOOKS_LIKE_REGEX = re.compile(r"\\[bdsw(.]|\.[*+]|\w\|\w|^\^|\$$")


class Pattern:
    """Exact text. If it has several lines, the match is the line on which it starts."""

    doubt: str | None = None
    """What to say if nothing is found."""

    def __init__(self, text: str, ignore_case: bool) -> None:
        text, flags = text.replace("\r\n", "\n"), re.IGNORECASE if ignore_case else 0
        self._whole, self._height = re.compile(re.escape(text), flags), text.count("\n") + 1
        if _LOOKS_LIKE_REGEX.search(text):
            self.doubt = "The pattern was taken as exact text. If it is a regular expression, set `regex`."

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> Pattern | None:
        if "pattern" not in arguments:
            return None
        if len(to_utf8(text := arguments["pattern"], raw=False)) > _LONGEST_PATTERN:
            raise InvalidError("too_large", f"The pattern is over {_LONGEST_PATTERN:,} bytes.", "Give a part of it.")
        return (_Regex if arguments.get("regex") else Pattern)(text, arguments.get("ignore_case", False))

    def may_be_in(self, text: str) -> bool:
        """Rule most files out without going through their lines."""
        return bool(self._whole.search(text))

    def is_too_long(self, line: str) -> bool:
        return False

    def matches(self, lines: Sequence[str], line: int) -> bool:
        text = lines[line] if self._height == 1 else "\n".join([*lines[line : line + self._height], ""])
        return (found := self._whole.search(text)) is not None and found.start() <= len(lines[line])

    def column(self, line: str) -> int:
        """Say about where in a matching line the first match is."""
        return found.start() if (found := self._whole.search(line)) else 0


class _Regex(Pattern):
    def __init__(self, text: str, ignore_case: bool) -> None:
        from pydantic_core import SchemaError, SchemaValidator, core_schema

        if sum(map(int, re.findall(r"(?<![xuU\\])\{(?:\d*,)?(\d{1,20})", text))) > _MOST_REPEATS:
            message = f"The pattern's counts in braces come to over {_MOST_REPEATS:,}."
            raise InvalidError("too_large", message, "Use + or * for a long run.")
        try:
            schema = core_schema.str_schema(pattern=f"(?m{'i' * ignore_case}){text}", regex_engine="rust-regex")
            self._is_in = SchemaValidator(schema).isinstance_python
        except SchemaError as error:
            cause = str(error).rpartition("rror: ")[2].rstrip(".")
            hint = "Write it as for ripgrep, with \\ before a literal bracket. For exact text, leave out `regex`."
            raise invalid(f"The pattern is not a usable regular expression: {cause}.", hint) from None
        self._has_text_anchor = bool(re.search(r"\\[Az]|\(\?\w*-", text))
        if "\n" in text or "\\n" in text:
            self.doubt = "A regular expression is matched against one line at a time. Exact text may span lines."

    def may_be_in(self, text: str) -> bool:
        return self._has_text_anchor or self.is_too_long(text) or self._is_in(text)

    def is_too_long(self, line: str) -> bool:
        return len(line) > LONGEST_LINE

    def matches(self, lines: Sequence[str], line: int) -> bool:
        return not self.is_too_long(lines[line]) and self._is_in(lines[line])

    def column(self, line: str) -> int:
        # The engine only says whether a text matches, so try overlapping stretches. NUL keeps `^` and `$` away.
        stretches = (
            ("\0" * bool(at) + line[at : at + 300] + "\0" * (at + 300 < len(line))) for at in range(0, len(line), 150)
        )
        return next((150 * n + 150 for n, stretch in enumerate(stretches) if self._is_in(stretch)), 0)
