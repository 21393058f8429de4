"""Choosing where a moved definition goes in a file, and how deep it is indented there."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from .. import syntax
from ..errors import WriteError, invalid
from ..model import listing
from ..syntax import ScopeRange
from . import targets
from .base import Text

_CLOSER = re.compile(rb"\s*(?:[]})]|</|(?:end|fi|done)\s*(?:$|[#;.)])|(?:else|elif|elsif|except|finally)\b(?!\s*=))")
_EPILOGUE = re.compile(rb"if __name__|module\.exports\b|export default\b|\?>|</script>|__(?:END|DATA)__")
"""The start of what should stay at the end of a file."""
_PROLOGUE = re.compile(rb"#!/|<\?php\s*$|package [\w.]+;?\s*$|from __future__ import [^(]+$")
_SHELL_COMMAND = re.compile(rb"\s*+(?!#|set |$)")


class Spot(NamedTuple):
    line: int
    """How many lines are above it."""
    indent: bytes
    spacing: int


class Destination:
    def __init__(self, text: Text) -> None:
        self.text, self._lines = text, text.document.keys()
        self._scopes = syntax.outline(text.path, source := targets.source(text)).items
        self._outer = [scope for scope in self._scopes if not scope.depth]
        self._surroundings = syntax.surroundings(text.path, source)
        self._is_python = text.path.endswith((".py", ".pyw", ".pyi"))

    def after_line(self, line: int, *, is_member: bool) -> Spot:
        """Place a definition after a line, or as near as it can go without parting another from its comments."""
        around = self._surroundings
        if following := next((scope for scope in self._scopes if scope.start > line), None):
            line = min(line, around.first_line(following) - 1)
        line = max([line, self._prologue, *(around.last_line(scope) for scope in self._scopes if scope.end == line)])
        if around.is_in_text(line):
            raise invalid(
                f"Line {line} of {self.text.path} is inside a string or a comment.", "Give a line outside it."
            )
        above = next((n for n in range(line, 0, -1) if self._lines[n - 1].strip()), 0)
        below = next((n for n in range(line + 1, len(self._lines) + 1) if self._lines[n - 1].strip()), 0)
        holders = [
            scope
            for scope in self._scopes
            if scope.start <= line < scope.end or (is_member and scope.end <= above == self._body_end(scope))
        ]
        holder = holders[-1] if holders else None
        if holder and holder.kind == "class":
            return self._in_class(holder, line)
        siblings = [scope for scope in self._scopes if scope.depth == (holder.depth + 1 if holder else 0)]
        before = next((scope for scope in siblings if scope.end == above), None)
        is_beside = before or (following and following in siblings and around.first_line(following) == below)
        if holder and holder.kind == "function" and not is_beside:
            raise invalid(
                f"Line {line} of {self.text.path} is inside the function {holder.name}.",
                f"Give line {holder.start - 1} to go before it, or {holder.end} to go after it.",
            )
        # It goes as deep as the next line, unless that line closes the block that it is in.
        model = (before.start if before else above) if below and _CLOSER.match(self._lines[below - 1]) else below
        indent = self._indent(model) if model else b""
        return Spot(line, indent, self._spacing(siblings, 1 if indent else None))

    @cached_property
    def _prologue(self) -> int:
        """How many lines have to stay at the top of the file."""
        found = (n for n, line in enumerate(self._lines[:200], 1) if _PROLOGUE.match(line))
        last = max((n for n in found if not self._surroundings.is_in_text(n - 1)), default=0)
        last += self._is_python and b"".join(self._lines[last : last + 1]).startswith((b'"""', b"'''"))
        while last and self._surroundings.is_in_text(last):
            last += 1
        return last

    def in_only_class(self) -> Spot | None:
        """Place a method at the end of the file's class. Returns None if there is no class."""
        if len(classes := self._classes) > 1:
            places = [f"{self.text.path}:{self._body_end(c)} for {c.name}, which starts at {c.start}" for c in classes]
            message = f"{self.text.path} has {len(classes)} classes that the method could go into."
            raise WriteError("ambiguous", message, f"Give `to` as {listing(places)}.")
        return self._in_class(classes[0], self._body_end(classes[0])) if classes else None

    @cached_property
    def _classes(self) -> list[ScopeRange]:
        """The outermost classes, without a module that only holds classes, or a struct that has an `impl`."""
        found: list[ScopeRange] = []
        for scope in self._scopes:
            is_inner = scope.depth and not (found and found[-1].end >= scope.end and not self._methods(found[-1]))
            if scope.kind == "class" and not is_inner:
                found = [*(other for other in found if other.end < scope.end), scope]
        named = {scope.name for scope in found if self._methods(scope)}
        last = {scope.name: scope for scope in found}
        return [s for s in found if self._methods(s) or (s.name not in named and s is last[s.name])]

    def _members(self, scope: ScopeRange) -> list[ScopeRange]:
        return [s for s in self._scopes if s.depth == scope.depth + 1 and scope.start <= s.start <= scope.end]

    def _methods(self, scope: ScopeRange) -> bool:
        return any(member.kind == "function" for member in self._members(scope))

    def at_the_end(self, *, in_namespace: bool) -> Spot:
        """Place a definition after the last one, which keeps it inside a namespace and above a main block."""
        around, lines, guarded = self._surroundings, self._lines, self._guard_end is not None
        outer = [scope for scope in self._outer if around.conditions[scope.end] <= guarded]
        indent = self._outermost(outer) if in_namespace and not self._is_python else b""
        if last := next((scope for scope in reversed(outer) if self._indent(scope.start) == indent), None):
            return Spot(around.last_line(last), indent, self._outer_spacing)
        # A shell's function has to come before the commands that call it.
        stop = _SHELL_COMMAND if self.text.path.endswith((".sh", ".bash", ".zsh")) else _EPILOGUE
        ends = (n for n, line in enumerate(lines) if stop.match(line) and not around.is_in_text(n))
        return Spot(next(ends, self._guard_end or len(lines)), b"", self._outer_spacing)

    @cached_property
    def _guard_end(self) -> int | None:
        """How many lines are above the `#endif` of a header's include guard, if it has one."""
        if not re.search(rb"^#ifndef (\w+)\s+#define \1\b", self.text.document.body[:5000], re.MULTILINE):
            return None
        return max((n for n, line in enumerate(self._lines) if line.startswith(b"#endif")), default=None)

    @cached_property
    def _outer_spacing(self) -> int:
        return self._spacing(self._outer)

    def _body_end(self, scope: ScopeRange) -> int | None:
        """Return the last line of a class that does not close it."""
        if scope.kind != "class":
            return None
        is_closed = self._indent(scope.end) == self._indent(scope.start) and scope.end > scope.start
        return scope.end - 1 if is_closed else self._surroundings.last_line(scope)

    def _in_class(self, scope: ScopeRange, line: int | None) -> Spot:
        outer, members = self._indent(scope.start), self._members(scope)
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
            if other.kind != "section"  # which has its blank lines inside it
        )
        return counts.most_common(1)[0][0] if counts else usual or 1 + self._is_python
