"""Choosing where a moved definition goes in a file, and how deep it is indented there."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from .. import syntax
from ..errors import WriteError, invalid
from ..model import listing
from ..syntax import ScopeRange
from . import targets
from .base import Text

_CLOSER = re.compile(rb"\s*(?:[]})]|</|(?:end|else|elif|except|finally|fi|done)\b)")


class Spot(NamedTuple):
    line: int
    """How many lines are above it."""
    indent: bytes
    spacing: int


class Destination:
    def __init__(self, text: Text) -> None:
        self.text, self._lines = text, text.document.keys()
        self.scopes = syntax.outline(text.path, source := targets.source(text)).items
        self._surroundings = syntax.Surroundings(text.path, source)

    def spot(self, line: int | None, indent: bytes, *, is_member: bool) -> Spot:
        """Place a definition after a line, or else after the last of its kind. `indent` is what it has now."""
        if line is None:
            return self._at_the_end(indent, is_member)
        if following := next((scope for scope in self.scopes if scope.start > line), None):
            line = min(line, self._surroundings.first_line(following) - 1)  # never between a function and its comment
        above = next((n for n in range(line, 0, -1) if self._lines[n - 1].strip()), 0)
        below = next((n for n in range(line + 1, len(self._lines) + 1) if self._lines[n - 1].strip()), 0)
        holders = [
            s for s in self.scopes if s.start <= line < s.end or (is_member and above == s.end == self._body_end(s))
        ]
        holder = holders[-1] if holders else None
        if holder and holder.kind == "class":
            return self._in_class(holder, line)
        siblings = [scope for scope in self.scopes if scope.depth == (holder.depth + 1 if holder else 0)]
        before = next((scope for scope in siblings if scope.end == above), None)
        is_beside = before or (
            following in siblings and following and self._surroundings.first_line(following) == below
        )
        if holder and holder.kind == "function" and not is_beside:
            raise invalid(
                f"Line {line} of {self.text.path} is inside the function {holder.name}.",
                f"Give line {holder.start - 1} to go before it, or {holder.end} to go after it.",
            )
        # It goes as deep as the next line, unless that line closes the block that it is in.
        model = (before.start if before else above) if below and _CLOSER.match(self._lines[below - 1]) else below
        indent = self._indent(model) if model else b""
        return Spot(line, indent, self._spacing(siblings, 1 if indent else None))

    def _at_the_end(self, indent: bytes, is_member: bool) -> Spot:
        outer = [scope for scope in self.scopes if not scope.depth]
        classes = [scope for scope in outer if scope.kind == "class"] if is_member else []
        if len(classes) > 1:
            places = listing([f"{self.text.path}:{self._body_end(scope)} for {scope.name}" for scope in classes])
            message = f"{self.text.path} has {len(classes)} classes that the method could go into."
            raise WriteError("ambiguous", message, f"Give `to` as {places}.")
        if classes:
            return self._in_class(classes[0], self._body_end(classes[0]))
        # Going after the last definition keeps it inside a namespace, and above a main block or a list of exports.
        depth = self._outermost(outer) if indent and not is_member else b""
        ends = [scope.end for scope in outer if self._indent(scope.start) == depth]
        return Spot(max(ends, default=len(self._lines)), depth, self._spacing(outer))

    def _body_end(self, scope: ScopeRange) -> int | None:
        """Return the last line of a class that does not close it."""
        if scope.kind == "class":
            return scope.end - (self._indent(scope.end) == self._indent(scope.start) and scope.end > scope.start)
        return None

    def _in_class(self, scope: ScopeRange, line: int | None) -> Spot:
        outer = self._indent(scope.start)
        members = [s for s in self.scopes if s.depth == scope.depth + 1 and scope.start <= s.start <= scope.end]
        if line is None or scope.start == scope.end:
            message = f"The class {scope.name} of {self.text.path} is on one line, so nothing fits inside it."
            raise invalid(message, "Spread it over several lines first.")
        body = (self._indent(n) for n in range(scope.start, scope.end + 1) if self._lines[n - 1].strip())
        indent = self._outermost(members) or next((found for found in body if len(found) > len(outer)), outer + b"    ")
        return Spot(line, indent, self._spacing(members, 1))

    def _outermost(self, scopes: list[ScopeRange]) -> bytes:
        return min((self._indent(scope.start) for scope in scopes), key=len, default=b"")

    def _indent(self, line: int) -> bytes:
        text = self._lines[line - 1]
        return text[: len(text) - len(text.lstrip())]

    def _spacing(self, siblings: list[ScopeRange], usual: int | None = None) -> int:
        """Count the blank lines that most often follow a definition, where another comes next."""
        counts = Counter(
            next((n for n, line in enumerate(self._lines[one.end : other.start]) if line.strip()), 0)
            for one, other in pairwise(siblings)
        )
        return counts.most_common(1)[0][0] if counts else usual or 1 + self.text.path.endswith((".py", ".pyw"))
