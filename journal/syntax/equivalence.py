"""Decide whether two texts are the same code, apart from layout and comments."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from . import trees
from .formats import yaml_events
from .languages import PYTHON, Language, check_hazard, language_of
from .limits import Deadline, GaveUp, check_size

if TYPE_CHECKING:
    from tree_sitter import Node

_PROSE = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".adoc", ".asciidoc", ".org", ".log")
_PROSE_NAMES = ("readme", "license", "licence", "changelog", "changes", "notes", "todo", "notice", "authors")
_NOT_PROSE = ("requirements", "constraints", "cmakelists", "robots")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)

# These nodes only group others, which the tree's nesting shows anyway.
_WRAPPERS = ("parenthesized_expression", "parenthesized_type", "formal_parameters", "required_parameter")
_CLOSERS = (")", "]", "}", ">")
_MEMBERS = ("object_type", "interface_body")
_WORD = re.compile(rb"""(["']?)([A-Za-z_$][\w$-]*)\1""")
_NUMBER = re.compile(rb"(\d*\.?\d*)([a-z%]*)")


def is_prose(path: str) -> bool:
    path = path.lower()
    is_list = path.endswith(".txt") and any(word in path for word in _NOT_PROSE)
    return path.rpartition("/")[2] in _PROSE_NAMES or (path.endswith(_PROSE) and not is_list)


def same_code(path: str, before: str, after: str, *, ignore_docstrings: bool) -> bool | None:
    """Compare two texts as code. Return None if no parser can tell, or a text is past a limit."""
    language = language_of(path, before or after)
    try:
        for text in (before, after):
            check_size(text)
        if before and after and len({text.partition("\n")[0] * text.startswith("#!/") for text in (before, after)}) > 1:
            return False
        if language.name == "YAML":
            check_hazard(language, before + after)
            events = yaml_events(before)
            return None if events is None else events == yaml_events(after)
        if language is PYTHON and (old := _python(before, ignore_docstrings)) is not None:
            return old == _python(after, ignore_docstrings)
        if language.name == "XML":
            old = _xml(language, before)
            return None if old is None else old == _xml(language, after)
        if not language.grammar:
            return None
        pairs = zip_longest(*(_shape(trees.parse(language, path, text)) for text in (before, after)))
        return all(one == other for one, other in pairs)
    except (GaveUp, RecursionError, MemoryError):
        return None


def _python(text: str, ignore_docstrings: bool) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            node.kind = None  # the `u` prefix
        if not isinstance(node, _DOCUMENTED):
            continue
        strings = [
            item.value for item in node.body if isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)
        ]
        for string in (string for string in strings if isinstance(string.value, str)):
            string.value = " ".join(str(string.value).split())
        if ignore_docstrings:
            node.body = [item for item in node.body if not _is_docstring_or_pass(item)]
    return ast.dump(tree)


def _is_docstring_or_pass(node: ast.stmt) -> bool:
    text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    return text or isinstance(node, ast.Pass)


def _xml(language: Language, text: str) -> str | None:
    from xml.etree.ElementTree import ParseError, canonicalize

    check_hazard(language, text)
    try:
        return canonicalize(text, strip_text=True) if text.strip() else ""
    except (ParseError, ValueError):
        return None


def _shape(parsed: trees.Parsed) -> Iterator[tuple[int, str | bytes]]:
    """Yield each node's depth and type, and all text that a formatter may not change."""
    deadline = Deadline()
    stack: list[tuple[int, Node | bytes]] = [(0, parsed.tree.root_node)]
    while stack:
        depth, node = stack.pop()
        deadline.check()
        if isinstance(node, bytes):
            yield depth, node
            continue
        children = trees.children(node)
        wrapper = _is_wrapper(parsed, node, children)
        if not wrapper:
            yield depth, node.type
        parts = (_jsx_parts if node.type == "jsx_element" else _parts)(parsed.data, node, children, wrapper)
        stack += ((depth + (not wrapper), part) for part in reversed(list(parts)))


def _is_wrapper(parsed: trees.Parsed, node: Node, children: Sequence[Node]) -> bool:
    if node.type == "parenthesized_expression":  # which ends an optional chain
        goes_on = parsed.data[node.end_byte : node.end_byte + 80].lstrip()[:1] in (b".", b"(", b"[")
        return not (goes_on and any(inner.type == "optional_chain" for c in children for inner in trees.children(c)))
    return node.type in _WRAPPERS or (node.type == "union_type" and children[0].type == "|")


def _parts(data: bytes, node: Node, children: Sequence[Node], wrapper: bool) -> Iterator[Node | bytes]:
    """Yield a node's children, and the text between them."""
    if not children:
        yield from filter(None, [_leaf(data[node.start_byte : node.end_byte], node)])
        return
    literal = any(word in node.type for word in ("string", "scalar", "heredoc")) and "concatenated" not in node.type
    code = [child for child in children if not _is_layout(child)]
    places = {child.id: n for n, child in enumerate(code)}
    at = node.start_byte
    for child in [*children, None]:
        gap = data[at : child.start_byte if child else node.end_byte]
        yield from filter(None, [gap if literal else gap.strip()])
        if child is None:
            return
        at = child.end_byte
        if child.id in places and not _is_optional(data, node, code, places[child.id], wrapper):
            yield _spelling(data[child.start_byte : child.end_byte], node, child, code) or child


def _leaf(text: bytes, node: Node) -> bytes:
    if node.type == "preproc_arg":
        return re.sub(rb'("(?:\\.|[^"\\])*")|//.*', rb"\1", text).strip()
    if node.type in ("string_start", "string_end"):
        return text.rstrip(b"\"'").lower()
    # In a shell string, the token that opens an expansion takes in the space before it.
    return text if node.parent and (node.is_named or node.parent.type == "string" or node.type[0] in "$`") else b""


def _spelling(text: bytes, parent: Node, node: Node, siblings: Sequence[Node]) -> bytes | None:
    """Normalise a key, colour, number or string that has several spellings."""
    is_key = parent.type in ("pair", "property_signature") and node == siblings[0]
    if (is_key or parent.type == "attribute_selector") and (word := _WORD.fullmatch(text)):
        return word[2]
    if node.type == "color_value":
        return text.lower()
    if node.type in ("number", "float_value", "integer_value"):
        found = _NUMBER.fullmatch(text.lower())
        if found and b"." in found[1]:
            return (b"0" * found[1].startswith(b".") + found[1]).rstrip(b"0").rstrip(b".") + found[2]
        return text.lower()
    is_plain = node.type == "string" and any(c.type == "string_fragment" for c in trees.children(node))
    if is_plain or node.type == "string_value":
        return b'"' + re.sub(rb"""\\(["'])|(\\.)""", rb"\1\2", text[1:-1])
    return None


def _is_optional(data: bytes, parent: Node, siblings: Sequence[Node], n: int, wrapper: bool) -> bool:
    node = siblings[n]
    if node.type == ",":
        ends_a_list = n + 1 == len(siblings) or siblings[n + 1].type in _CLOSERS
        makes_a_tuple = "tuple" in parent.type and n == 2 and siblings[0].type == "("
        return parent.type in _MEMBERS or (ends_a_list and siblings[n - 1].is_named and not makes_a_tuple)
    if node.type in (";", "empty_statement"):
        return not parent.type.startswith(("for", "c_style_for"))
    if node.type == "arguments" and parent.type == "new_expression":
        return not data[node.start_byte + 1 : node.end_byte - 1].strip()
    return node.type in ('"', "'") or (wrapper and node.type in ("(", ")", "|"))


def _jsx_parts(data: bytes, node: Node, children: Sequence[Node], _: bool) -> Iterator[Node | bytes]:
    """Yield a JSX element's children and text. White space counts, except around a line break."""
    at, text = node.start_byte, b""
    for child in (child for child in children if child.type not in ("jsx_text", "html_character_reference")):
        raw = re.sub(rb"\A[ \t]*+\n\s*+|(?<![ \t\n])[ \t]*+\n\s*+\Z", b"", data[at : child.start_byte])
        at, text = child.end_byte, text + raw
        if data[child.start_byte : child.end_byte] in (b'{" "}', b"{' '}"):
            text += b" "
        else:
            yield from filter(None, [re.sub(rb"\s+", b" ", text), child])
            text = b""


def _is_layout(node: Node) -> bool:
    return "comment" in node.type or not node.type.strip() or node.type == "line_continuation"
