"""Say which parts of a syntax tree are only layout: what a formatter may add, drop or spell in another way."""

from __future__ import annotations

import ast
import inspect
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from . import trees
from .languages import PYTHON, Language

if TYPE_CHECKING:
    from tree_sitter import Node

WRAPPERS = ("formal_parameters", "required_parameter")
"""These nodes only group others, which the tree's nesting shows anyway."""

_TUPLES = ("tuple", "tuple_pattern", "expression_list", "pattern_list")
_BRACKETED_AT_WILL = (*_TUPLES, "import_from_statement", "future_import_statement", "with_clause")
_PYTHON_LITERALS = ("string", "concatenated_string", "integer", "float", "type")
"""The grammar reads an annotation in another way once it is in brackets, so the interpreter reads those too."""
_CLOSERS = (")", "]", "}", ">")
_MEMBERS = ("object_type", "interface_body")
_JUMPS = ("return_expression", "break_expression", "continue_expression")
_CHAINS = ("member_expression", "subscript_expression", "call_expression", "non_null_expression")
_COMMANDS = ("command", "declaration_command", "negated_command", "test_command")
_LITERAL = re.compile(
    r"(?<!concatenated_)string|scalar|heredoc|nowdoc|expansion$|char\w*_literal|template_literal|text_interpolation"
    r"|^(?:class|id)_selector"
)
_WORD = re.compile(rb"""(["']?)([A-Za-z_$][\w$-]*)\1""")
_IN_MACRO = re.compile(rb"""("(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')|(?:\s|//.*)(?:\s|\\\n|//.*)*""")
_MARGIN = re.compile(rb"\n[ \t]*\*(?=\s)")
_NUMBER = re.compile(rb"([+-]?)(\d*\.\d*)([a-z%]*)")


class Token(NamedTuple):
    """Text that has no parts, in a spelling that is the same for all that mean the same."""

    type: str
    spelling: bytes
    start_byte: int
    end_byte: int


def is_comment(kind: str) -> bool:
    return "comment" in kind


@cache
def is_literal(kind: str) -> bool:
    """Say whether white space counts inside a node."""
    return bool(_LITERAL.search(kind))


def is_docstring(node: Node) -> bool:
    statement = node.parent
    if node.type != "string" or not statement or statement.type != "expression_statement" or statement.child_count > 1:
        return False
    body, earlier = statement.parent, statement.prev_named_sibling
    while earlier and is_comment(earlier.type):
        earlier = earlier.prev_named_sibling
    owner = body and (body.parent or body)
    return not earlier and owner is not None and owner.type in ("module", "function_definition", "class_definition")


class Layout:
    """The rules for one parsed text."""

    def __init__(self, language: Language, data: bytes) -> None:
        self._language, self._data, self._is_python = language, data, language is PYTHON
        self._name, self._is_script = language.name, "script" in language.grammar
        self._blanks = (
            b" \t\n\r\f\v" + b"\\" * self._is_python
        )  # its grammar has no node for a backslash before a string

    def kind(self, node: Node | Token) -> str:
        return "tuple" if self._is_python and node.type in _TUPLES else node.type

    def is_wrapper(self, node: Node) -> bool:
        """Say whether a node means no more than the one node inside it, if it has only one."""
        kind = node.type
        if self._name == "Rust":
            return self._is_rust_wrapper(node)
        if kind == "parenthesized_expression":  # elsewhere they can matter to a macro, or pick a field over a method
            return (self._is_python or self._is_script or self._name == "Go") and not self._needs_brackets(node)
        if kind == "tuple_pattern" and self._is_python:
            is_single = node.named_child_count == 1 and all(child.type != "," for child in trees.children(node))
            return is_single and not (node.parent and node.parent.child_by_field_name("type"))
        if kind == "union_type":
            return trees.children(node)[0].type == "|"
        return self._is_script and (kind in WRAPPERS or kind == "parenthesized_type")

    def _is_rust_wrapper(self, node: Node) -> bool:
        """Say whether a node is a statement whose semicolon changes no value, or a block that holds only a value."""
        if node.type == "expression_statement":
            return node.child_count == 1 or trees.children(node)[0].type in _JUMPS
        if node.type != "block" or node.child_count != 3:
            return False
        inner = trees.children(node)[1]
        is_value = self._is_rust_wrapper(inner) or not inner.type.endswith(("statement", "declaration", "item"))
        return is_value and node.parent is not None and node.parent.type in ("match_arm", "closure_expression")

    def _needs_brackets(self, node: Node) -> bool:
        """Say whether parentheses have a meaning that the tree's nesting does not show."""
        around, inside = node.parent.type if node.parent else "", [child.type for child in trees.children(node)]
        if around.startswith("await"):  # the grammars let it bind too loosely
            return any(kind.startswith(("binary_", "as_", "satisfies_")) for kind in inside)
        if around in _CHAINS:  # they end an optional chain
            return node.next_sibling is not None and node.prev_sibling is None and b"?." in self._text(node)
        return self._is_script and around == "expression_statement" and "string" in inside  # it is no directive

    def parts(self, node: Node) -> list[Node | Token]:
        """List a node's children without those that are layout, and the text between them that is not."""
        children, kind = trees.children(node), node.type
        if kind == "jsx_element":
            return list(self._jsx_parts(node, children))
        literal, wrapper = is_literal(kind), self.is_wrapper(node)
        code = [child for child in children if not _is_skipped(child.type)]
        parts: list[Node | Token] = []
        at, n = node.start_byte, 0
        for child in [*children, None]:
            end = child.start_byte if child else node.end_byte
            if at < end and (gap := self._data[at:end] if literal else self._data[at:end].strip(self._blanks)):
                parts.append(Token("text", gap, at, end))
            if child is None:
                break
            at = child.end_byte
            if n < len(code) and child is code[n]:
                if n and (spacing := self._spacing(kind, code[n - 1], child)):
                    parts.append(Token("text", spacing, end, end))
                if not self._is_optional(node, code, n, wrapper):
                    parts.append(self._token(node, child, is_first=not n) or child)
                n += 1
            elif is_comment(child.type):
                words = re.sub(rb"\A[#/*]++(?!!|go:)", rb"\g<0> ", _MARGIN.sub(b" ", self._text(child))).split()
                parts.append(Token(child.type, b" ".join(words), child.start_byte, child.end_byte))
        return parts

    def _spacing(self, kind: str, one: Node, other: Node) -> bytes | None:
        """Describe the white space between two children, where the language heeds it and the grammar does not."""
        if self._name == "shell" and (kind in _COMMANDS or kind.endswith("ary_expression")):
            gap = self._data[one.end_byte : other.start_byte].replace(b"\\\n", b"")
            return b"break" if b"\n" in gap else b"none" if not gap and kind in _COMMANDS else None
        if self._name == "Kotlin":
            can_end = kind.endswith("_expression") and self._data[other.start_byte] in b"+-*(["
        else:
            can_end = self._is_script and one.type in ("return", "yield") and other.is_named
        return b"break" if can_end and b"\n" in self._data[one.end_byte : other.start_byte] else None

    def _text(self, node: Node) -> bytes:
        return self._data[node.start_byte : node.end_byte]

    def _token(self, parent: Node, node: Node, *, is_first: bool) -> Token | None:
        """Make a token of a leaf, or of a key, colour, number or string that has several spellings."""
        kind, spelling = node.type, self._spelling(parent, node, is_first)
        if spelling is None and not node.child_count:
            # In a shell string, the token that opens an expansion takes in the space before it.
            counts = node.is_named or parent.type == "string" or kind[0] in "$`"
            spelling = kind.encode() + b" " + self._text(node) * counts
        return None if spelling is None else Token(kind, spelling, node.start_byte, node.end_byte)

    def _spelling(self, parent: Node, node: Node, is_first: bool) -> bytes | None:
        kind = node.type
        if self._is_python:
            if kind not in _PYTHON_LITERALS:
                return None
            text = self._text(node)
            comments = self._comments(node) if kind != "string" and b"#" in text else []
            return b"\n".join([_python_literal(text, is_docstring(node)), *comments])
        if not node.is_named:
            return None
        is_plain = kind == "string" and any(child.type == "string_fragment" for child in trees.children(node))
        is_key = is_first and parent.type in ("pair", "property_signature")
        is_quoted_at_will = parent.type == "attribute_selector" or (is_key and (is_plain or "property_id" in kind))
        if is_quoted_at_will and (word := _WORD.fullmatch(self._text(node))):
            return word[2]
        if is_plain or kind == "string_value":
            return b'"' + re.sub(rb"""\\(["'])|(\\.)""", rb"\1\2", self._text(node)[1:-1])
        if kind in ("number", "float_value", "integer_value", "color_value") and not self._language.data:
            return _number(self._text(node).lower())
        if kind == "preproc_arg":
            return _IN_MACRO.sub(lambda found: found[1] or b" ", self._text(node)).strip()
        if kind.endswith("quote_scalar") or (self._name == "PHP" and kind in ("string", "encapsed_string")):
            found = re.fullmatch(rb"""["']([^"'\\\n]*)["']""", self._text(node))
            return b'"' + found[1] if found and not (self._name == "PHP" and b"$" in found[1]) else None
        if kind == "string_scalar":  # in which one line break stands for a space
            return b"plain " + re.sub(rb"(?<!\s)[ \t]*+\n[ \t]*+(?!\n)", b" ", self._text(node))
        if kind == "block_scalar":
            return self._block_scalar(node)
        return None

    def _comments(self, node: Node) -> list[bytes]:
        if is_comment(node.type):
            return [self._text(node)]
        return [text for child in trees.children(node) for text in self._comments(child)]

    def _block_scalar(self, node: Node) -> bytes:
        """Spell a YAML block without its indentation. One that states that, or keeps blank lines, has to stay put."""
        text = self._text(node)
        if found := re.match(rb"[|>]-?\n+( *)\S", text):
            return re.sub(rb"\n {0,%d}" % len(found[1]), b"\n", text).rstrip(b"\n")
        after = re.compile(rb"\s*").match(self._data, node.end_byte)
        return b"%d %b%b" % (node.start_point.column, text, after[0] if after else b"")

    def _is_optional(self, parent: Node, siblings: Sequence[Node], n: int, wrapper: bool) -> bool:
        node = siblings[n]
        kind = node.type
        if kind == "," and not is_literal(parent.type) and not parent.type.startswith(("token_rep", "token_tree_")):
            ends_a_list = n + 1 == len(siblings) or siblings[n + 1].type in _CLOSERS
            if ends_a_list and siblings[n - 1].is_named and not self._makes_a_tuple(parent, siblings):
                return True
            return parent.type in _MEMBERS
        if kind in (";", "empty_statement"):
            if self._name == "Rust":
                return wrapper
            return not parent.type.startswith("c_style_for" if self._name == "shell" else "for")
        if kind == ";;":
            return parent.next_named_sibling is None
        if kind in ("(", ")"):
            return wrapper or (self._is_python and parent.type in _BRACKETED_AT_WILL)
        if (kind, parent.type) in (("arguments", "new_expression"), ("argument_list", "class_definition")):
            return not self._text(node)[1:-1].strip()
        if kind in ('"', "'"):
            return node.end_byte - node.start_byte == 1
        return wrapper and kind in ("|", "{", "}")

    def _makes_a_tuple(self, parent: Node, siblings: Sequence[Node]) -> bool:
        """Say whether a list's last comma is its only one, in a place where that turns one value into a tuple."""
        if self._is_python:
            may = parent.type in ("subscript", "type_parameter", "expression_statement", "with_clause")
        else:
            is_nested = parent.type == "token_tree" and parent.parent is not None and parent.parent.type == "token_tree"
            may = ("tuple" in parent.type or is_nested) and siblings[0].type == "("
        return may and sum(sibling.type == "," for sibling in siblings) == 1

    def _jsx_parts(self, node: Node, children: Sequence[Node]) -> Iterator[Node | Token]:
        """Yield a JSX element's children and text. White space counts, except around a line break."""
        start = at = node.start_byte
        text = b""
        for child in (child for child in children if child.type not in ("jsx_text", "html_character_reference")):
            raw = re.sub(rb"\A[ \t]*+\n\s*+|(?<![ \t\n])[ \t]*+\n\s*+\Z", b"", self._data[at : child.start_byte])
            at, text = child.end_byte, text + raw
            if self._text(child) in (b'{" "}', b"{' '}"):
                text += b" "
                continue
            if text:
                yield Token("jsx_text", re.sub(rb"(?<![ \t])[ \t]*+\n\s*+", b" ", text), start, child.start_byte)
            yield child
            start, text = at, b""


@cache
def _is_skipped(kind: str) -> bool:
    return is_comment(kind) or kind == "line_continuation" or not kind.strip()


def _number(text: bytes) -> bytes:
    found = _NUMBER.fullmatch(text)
    return (
        found[1] + (b"0" * found[2].startswith(b".") + found[2]).rstrip(b"0").rstrip(b".") + found[3] if found else text
    )


def _python_literal(text: bytes, is_docstring: bool) -> bytes:
    """Spell an expression by its value or its syntax. The indentation of a docstring is not part of that."""
    if text.isdigit():
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.parse(b"(%b)" % text, mode="eval").body
    except (SyntaxError, ValueError):  # a form that is newer than this interpreter
        return text
    if not isinstance(value, ast.Constant):
        return ast.dump(value).encode()
    if is_docstring and isinstance(value.value, str):
        return ascii([line.rstrip() for line in inspect.cleandoc(value.value).strip().splitlines()]).encode()
    return ascii(value.value).encode() if not isinstance(value.value, int) else hex(value.value).encode()
