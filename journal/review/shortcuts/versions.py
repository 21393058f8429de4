"""The two versions of a changed file, as every check reads them. Each is parsed at most once, and only on demand.

Nothing here raises. A version that is past a limit has no nodes, and `problem` then says why.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ...syntax import trees
from ...syntax.languages import Language, language_of
from ...syntax.limits import GaveUp, check_size
from .model import ChangedFile

if TYPE_CHECKING:
    from tree_sitter import Node

_FAMILIES = {
    "Python": "python",
    "JavaScript": "script",
    "TypeScript": "script",
    "TSX": "script",
    "Flow": "script",
    "Go": "go",
    "Rust": "rust",
    "Java": "java",
}
_NOT_OWN_CODE = re.compile(
    r"(?:^|/)(?:_*(?:test[-_]?)?fixtures?_*|test[-_]?data|__snapshots__|node_modules|vendor(?:ed)?|_vendor"
    r"|third[-_]?party|site-packages|src/test/resources)/|\.min\.js$",
    re.IGNORECASE,
)


class Version:
    """One side of a changed file. A file that does not exist is an empty text."""

    def __init__(self, path: str, text: str, spans: Sequence[tuple[int, int]]) -> None:
        self.path, self.text = path, text
        self.language: Language = language_of(path, text)
        self.family = _FAMILIES.get(self.language.name)
        self.spans = [(start, end) for start, end in spans if start < end]
        """The runs of lines that only this side has, counted from 0, without their end."""
        self.problem: str | None = None
        """Why a check that asked for the tree did not get it."""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def changed_text(self) -> str:
        """The lines that only this side has. Search these before asking for nodes, since that saves most parses."""
        return "".join(f"{line}\n" for start, end in self.spans for line in self.lines[start:end])

    @cached_property
    def parsed(self) -> trees.Parsed | None:
        if not self.language.grammar:
            return None
        try:
            check_size(self.text)
            return trees.parse(self.language, self.path, self.text)
        except GaveUp as error:
            self.problem = str(error)
            return None

    @property
    def root(self) -> Node | None:
        return self.parsed.tree.root_node if self.parsed else None

    def source(self, node: Node | None) -> str:
        return self.parsed.source(node) if self.parsed else ""

    def line(self, node: Node) -> int:
        """Return the line on which a node starts, counted from 1."""
        return self.line_at(node.start_byte)

    def line_at(self, byte: int) -> int:
        return bisect_right(self._line_starts, byte)

    def is_prose(self, line: int) -> bool:
        """Say whether a line, counted from 1, starts in a comment or a string."""
        if not self.root:
            return False
        text = self.lines[line - 1]
        at = self._line_starts[line - 1] + len(text) - len(text.lstrip())
        node = self.root.descendant_for_byte_range(at, at + 1)
        kinds = f"{node.type} {node.parent.type}" if node and node.parent else ""
        return "comment" in kinds or "string" in kinds

    def last_line(self, node: Node) -> int:
        return bisect_right(self._line_starts, max(node.start_byte, node.end_byte - 1))

    def has_changes(self, first: int, last: int) -> bool:
        """Say whether any of these lines, counted from 1, is only on this side."""
        at = bisect_left(self.spans, first, key=lambda span: span[1])
        return at < len(self.spans) and self.spans[at][0] < last

    def is_changed(self, node: Node) -> bool:
        return self.has_changes(self.line(node), self.last_line(node))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer(rb"\n", self.parsed.data if self.parsed else b""))]


class Change:
    """A changed file, with its two versions."""

    def __init__(self, file: ChangedFile) -> None:
        self.file, self.path = file, file.path
        self.old = Version(file.old_path, file.old or "", [block.span for block in file.blocks])
        self.new = Version(file.path, file.new or "", [(b.new, b.new + b.added) for b in file.blocks])
        self.family = (self.old if file.new is None else self.new).family
        """`python`, `script` (JavaScript and TypeScript), `go`, `rust` or `java`. It is None for any other file."""
        self.is_own_code = not _NOT_OWN_CODE.search(file.path)
        """False for fixtures, test data and vendored code."""

    def new_line(self, old_line: int) -> int | None:
        """Return where a line of the old text is now, or where it was. Both count from 1. None is a deleted file."""
        if self.file.new is None:
            return None
        line = old_line
        if at := bisect_left(self.file.blocks, old_line, key=lambda block: block.old):
            block = self.file.blocks[at - 1]
            past = old_line - block.old - block.removed
            line = block.new + (block.added + past if past > 0 else min(old_line - block.old, max(block.added, 1)))
        return max(1, min(line, len(self.new.lines) - (not self.new.lines[-1])))


def named_children(node: Node | None) -> list[Node]:
    """List a node's children without punctuation, keywords and comments."""
    return [child for child in trees.children(node) if child.is_named and "comment" not in child.type] if node else []


def descendants(node: Node, closed: Container[str] = ()) -> Iterator[Node]:
    """Yield a node and all that it holds, in text order. Inner nodes of the `closed` types are yielded, not entered."""
    stack = [node]
    while stack:
        inner = stack.pop()
        yield inner
        if inner.child_count and (inner is node or inner.type not in closed):
            stack += reversed(trees.children(inner))
