"""A syntax tree without its layout. Two units have the same key if they mean the same and have the same comments."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..text.sequences import Role
from . import trees
from .languages import Language
from .layout import WRAPPERS, Layout, Token, is_comment
from .limits import Deadline

if TYPE_CHECKING:
    from tree_sitter import Node

_NAMING = ("name", "key", "left", "receiver", "trait", "declarator")
"""The fields by which a statement is known."""
_OUTER = (
    "decorated_definition",
    "export_statement",
    "expression_statement",
    "lexical_declaration",
    "variable_declaration",
    "type_declaration",
    "template_declaration",
)
"""The statements that take their name from the last node inside them."""
_NAMED_BY_FIRST = ("rule_set", "table", "pair")
_INDENT = re.compile(rb"([ \t]*)[ \t;]*")
_FROM_FORMATTERS = bytes(n for n in range(256) if not bytes([n]).isalnum() or n in b"0bfru")
"""What a formatter may add or drop: punctuation, white space, a number's zeros and a string's prefix."""


class Key(NamedTuple):
    code: int
    """A number for the syntax, or 0 for a comment."""
    comments: tuple[bytes, ...] = ()
    """In their order, but without their places, since formatters move comments."""


class Reader:
    """Parses versions of one file. The keys of their units can be compared."""

    def __init__(self, language: Language, path: str, deadline: Deadline) -> None:
        self.language, self.path, self.deadline = language, path, deadline
        self._codes: dict[Hashable, int] = {}
        self.known: dict[tuple[str, bytes], Key] = {}
        """The key of each kind and text that has been met. Most of a file is the same in every version."""

    def read(self, text: str) -> Unit:
        parsed = trees.parse(self.language, self.path, text)
        starts = [0, *(found.end() for found in re.finditer(rb"\n", parsed.data))]
        root = Unit(Source(self, parsed, Layout(self.language, parsed.data), starts), parsed.tree.root_node)
        root.start, root.end = 0, len(parsed.data)
        return root

    def code(self, shape: Hashable) -> int:
        return self._codes.setdefault(shape, len(self._codes) + 1)

    def key_of(self, kind: str, children: Sequence[Key]) -> Key:
        codes = tuple(child.code for child in children if child.code)
        code = codes[0] if kind in WRAPPERS and len(codes) == 1 else None
        return Key(code or self.code((kind, codes)), tuple(text for child in children for text in child.comments))


class Source(NamedTuple):
    reader: Reader
    parsed: trees.Parsed
    layout: Layout
    line_starts: list[int]

    def line_at(self, at: int) -> int:
        return bisect_right(self.line_starts, at) - 1


class Unit:
    """A node, with any brackets around it that mean nothing. `start` and `end` count bytes."""

    def __init__(self, source: Source, node: Node | Token) -> None:
        self.source, self.data = source, source.parsed.data
        self.start, self.end = node.start_byte, node.end_byte
        self._around: list[Node | Token] = []
        """The comments between those brackets and the node."""
        self.is_bracketed = False
        while not isinstance(node, Token) and source.layout.is_wrapper(node):
            parts = source.layout.parts(node)
            if len(code := [part for part in parts if not is_comment(part.type)]) != 1:
                break
            self._around += (part for part in parts if part is not code[0])
            node, self.is_bracketed = code[0], True
        self.node, self.kind = node, source.layout.kind(node)
        self._stray: list[Node | Token] = []
        """The comments that the parser put in this node although they follow it."""
        if self.data[self.end - 1 : self.end] in (b"\n", b";"):
            self._trim()

    def _trim(self) -> None:
        """Leave out a final line break, and a semicolon that opens a later line to guard the statement there."""
        text = self.text.rstrip(b"\n")
        if text.endswith(b";") and text[:-1].rstrip(b" \t").endswith(b"\n") and not isinstance(self.node, Token):
            parts = self.source.layout.parts(self.node)
            while parts and is_comment(parts[-1].type):
                self._stray.insert(0, parts.pop())
            self.end = parts[-1].end_byte if parts else self.end
        else:
            self.end = self.start + len(text)

    @property
    def text(self) -> bytes:
        return self.data[self.start : self.end]

    @cached_property
    def children(self) -> list[Unit]:
        if isinstance(self.node, Token):
            return []
        self.source.reader.deadline.check()
        parts = [part for part in self.source.layout.parts(self.node) if part not in self._stray]
        found: list[Unit] = []
        for part in sorted([*parts, *self._around], key=lambda part: part.start_byte) if self._around else parts:
            found.append(unit := Unit(self.source, part))
            found += (Unit(self.source, comment) for comment in unit._stray)
        return found

    @cached_property
    def key(self) -> Key:
        reader, node = self.source.reader, self.node
        if isinstance(node, Token):
            if is_comment(node.type):
                return Key(0, (node.spelling,))
            comments = tuple(part.spelling for part in self._around if isinstance(part, Token))
            return Key(reader.code(node.spelling), comments)
        may_be_docstring = self.kind in ("expression_statement", "block") and self.data[self.start] in b"\"'"
        if may_be_docstring or reader.language.name == "YAML":  # the meaning of the text depends on its place
            return reader.key_of(self.kind, [child.key for child in self.children])
        known = self.kind, self.data[self.start : max(self.end, node.end_byte)]
        if (key := reader.known.get(known)) is None:
            key = reader.known[known] = reader.key_of(self.kind, [child.key for child in self.children])
        return key

    def is_copy_of(self, other: Unit) -> bool:
        """Say whether two units are the same in their layout too."""
        return self.text == other.text and (self._column == other._column or self.key == other.key)

    def is_like(self, other: Unit) -> bool:
        """Say whether two units are the same apart from layout. Most that differ do so without a look at their keys."""
        return self.is_copy_of(other) or (self._checksum == other._checksum and self.key == other.key)

    @property
    def _checksum(self) -> int:
        return sum(self.text.lower().translate(None, _FROM_FORMATTERS))

    @property
    def _column(self) -> int:
        """Where a unit of several lines starts, since in YAML that decides what the later lines belong to."""
        return self.start - self._line_start if self.is_multiline else 0

    @cached_property
    def name(self) -> Hashable:
        node = self.node
        while not isinstance(node, Token) and node.type in _OUTER and node.named_child_count:
            node = node.named_child(node.named_child_count - 1) or node
        if isinstance(node, Token) or node.type.endswith(("_operator", "binary_expression")):
            return None
        fields = [node.named_child(0)] if node.type in _NAMED_BY_FIRST else map(node.child_by_field_name, _NAMING)
        names = [*filter(None, [*fields, node.child_by_field_name("type") if node.type == "impl_item" else None])]
        words = tuple(b"".join(self.data[n.start_byte : n.end_byte].split()).strip(b"\"'") for n in names)
        return (b"impl", *words) if node.type == "impl_item" else words or None

    @property
    def role(self) -> Role:
        kind, language = self.kind, self.source.reader.language
        if is_comment(kind) or kind in ("attribute_item", "decorator"):
            is_attached = self.data[self.end : self.end + 200].lstrip(b" \t").partition(b"\n")[2].partition(b"\n")[0]
            return "prefix" if self.starts_a_line and is_attached.strip() else "statement"
        if isinstance(self.node, Token) and not self.node.type[0].isalpha():
            return "filler"
        if kind.startswith(("import_", "use_declaration", "using_directive", "preproc_include")):
            return "import"
        is_definition = kind in f"{language.functions} {language.classes} {language.blocks}".split()
        return "definition" if is_definition or (kind in _OUTER and self.name and self.is_multiline) else "statement"

    @property
    def is_multiline(self) -> bool:
        return self.data.find(b"\n", self.start, self.end) >= 0

    @property
    def _line_start(self) -> int:
        return self.source.line_starts[self.source.line_at(self.start)]

    @property
    def starts_a_line(self) -> bool:
        return bool(_INDENT.fullmatch(self.data, self._line_start, self.start))

    @property
    def indent(self) -> bytes:
        """The indentation of the unit's first line."""
        found = _INDENT.match(self.data, self._line_start, self.start)
        return found[1] if found else b""
