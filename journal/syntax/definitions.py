"""Find and name the functions, classes and blocks of a syntax tree."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

from .languages import Language
from .limits import MAX_DEPTH, TOO_DEEP, Deadline, GaveUp
from .model import Definition, Kind
from .trees import Parsed, children

if TYPE_CHECKING:
    from tree_sitter import Node

Role = Literal["function", "lambda", "class", "namespace", "block"]

ANONYMOUS = "<anonymous>"

# Nodes that belong to the one definition inside them, and nodes that belong to the next definition.
_WRAPPERS = frozenset(
    {
        "ambient_declaration",
        "decorated_definition",
        "export_statement",
        "template_declaration",
        "type_definition",
    }
)
_STATEMENTS = frozenset(
    {
        "expression_statement",
        "lexical_declaration",
        "type_declaration",
        "var_declaration",
        "variable_declaration",
    }
)
_PREFIXES = ("attribute_item", "decorator")

_MAX_LENGTH = 120
_UNNAMED = {
    "secondary_constructor": "constructor",
    "anonymous_initializer": "init",
    "indexer_declaration": "this",
}
_TRANSPARENT = ("parenthesized_expression", "expression_list", "as_expression", "satisfies_expression")
_BINDINGS = ("name", "left", "key", "property", "declarator")


@dataclass(frozen=True)
class _Context:
    """The names and depth that enclose the nodes below `height` in the tree."""

    height: int = -1
    shown: tuple[str, ...] = ()
    path: tuple[str, ...] = ()
    depth: int = 0


@cache
def _roles(language: Language) -> dict[str, Role]:
    columns: dict[Role, str] = {
        "function": language.functions,
        "lambda": language.lambdas,
        "class": language.classes,
        "namespace": language.namespaces,
        "block": language.blocks,
    }
    return {node_type: role for role, types in columns.items() for node_type in types.split()}


def definitions(language: Language, parsed: Parsed, near: Callable[[Node], bool] | None = None) -> list[Definition]:
    """List a tree's definitions in text order, outer ones first. Nodes for which `near` is false are passed over."""
    roles = _roles(language)
    deadline = Deadline()
    found: list[Definition] = []
    contexts = [_Context()]
    ancestors: list[Node] = []
    cursor = parsed.tree.walk()
    is_prefix = False
    while node := cursor.node:
        is_wanted = not near or is_prefix or near(node)
        is_prefix = bool(near) and is_wanted and (node.type in _PREFIXES or (is_prefix and node.is_extra))
        if is_wanted and (role := roles.get(node.type)) and node.is_named:
            deadline.check()
            if len(contexts) > MAX_DEPTH:
                raise GaveUp(TOO_DEEP)
            definition, inside = _define(parsed, role, node, ancestors, contexts[-1])
            found += [definition] if definition else []
            contexts.append(inside)
        if is_wanted and not is_prefix and cursor.goto_first_child():
            ancestors.append(node)
            continue
        while True:
            if contexts[-1].height == len(ancestors):
                contexts.pop()
            if cursor.goto_next_sibling():
                break
            if not cursor.goto_parent():
                return found
            ancestors.pop()
    return found


def _define(
    parsed: Parsed, role: Role, node: Node, ancestors: list[Node], around: _Context
) -> tuple[Definition | None, _Context]:
    """Return the node's definition, if any, and the context of the nodes inside it."""
    height = len(ancestors)
    nothing = None, _Context(height, around.shown, around.path, around.depth)
    if role == "namespace":
        return None, _Context(height, around.shown, around.path + _own_name(parsed, node), around.depth)
    if node.type.endswith("_specifier") and not node.child_by_field_name("body"):
        return nothing  # A mention of a C type, as in `struct point p;`.

    first = last = node
    if role == "block":
        name = (text,) if (text := _label(parsed, node)) else ()
        inner_value = node.type in ("object", "array") and height > 0 and ancestors[-1].type == "pair"
        if inner_value or (node.type.endswith(("pair", "item")) and _is_one_line(parsed, node)):
            return nothing
    else:
        name = _own_name(parsed, node)
        given, taken = _given_name(parsed, node, ancestors) if role == "lambda" or not name else ((), 0)
        name = given if taken else name or (() if _is_one_line(parsed, node) else given)
        if not name and role == "function":
            return nothing
        first, last = _extent(node, ancestors, taken)
    if not name and _is_one_line(parsed, node):
        return nothing

    kind: Kind = "function" if role == "lambda" else role
    shown = ".".join(around.shown + (name or (() if role == "block" and around.shown else (ANONYMOUS,))))
    span = parsed.offset(first.start_byte), parsed.offset(_end(parsed, last))
    definition = Definition(kind, shown, around.path + name, *span, around.depth, not name, node.has_error)
    return definition, _Context(height, around.shown + name, around.path + name, around.depth + bool(name))


def _is_one_line(parsed: Parsed, node: Node) -> bool:
    return parsed.data.find(b"\n", node.start_byte, _end(parsed, node)) < 0


def _extent(node: Node, ancestors: list[Node], taken: int) -> tuple[Node, Node]:
    """Return a definition's first and last nodes, with its decorators, `export` and assignment."""
    index = len(ancestors) - taken
    last = ancestors[index] if taken else node
    while index:
        index -= 1
        parent = ancestors[index]
        if parent.type not in _WRAPPERS and (parent.type not in _STATEMENTS or parent.named_child_count > 1):
            break
        last = parent
    first = last
    sibling = last.prev_named_sibling
    while sibling and (sibling.type in _PREFIXES or sibling.is_extra):
        first = first if sibling.is_extra else sibling
        sibling = sibling.prev_named_sibling
    return first, last


def _end(parsed: Parsed, node: Node) -> int:
    """Return where a node's code ends, without the comments and blank lines that its block takes in."""
    start = node.start_byte
    while node.child_count:
        parts = (node.child(index) for index in reversed(range(node.child_count)))
        last = next((p for p in parts if p and "comment" not in p.type and p.end_byte > p.start_byte), None)
        if last is None or (last.end_byte < node.end_byte and not _ends_in_filler(parsed, node, last)):
            break
        node = last
    end = node.end_byte
    while end > start + 1 and parsed.data[end - 1] in b" \t\n":
        end -= 1
    return end


def _ends_in_filler(parsed: Parsed, node: Node, last: Node) -> bool:
    """Whether only comments and white space follow `last`. Text can be there that has no node."""
    final = node.child(node.child_count - 1) or last
    return not parsed.data[final.end_byte : node.end_byte].strip()


def split_name(name: str) -> tuple[str, ...]:
    """Split a name such as `A.size`, `A::size`, `A#size`, `(*A).size` or `A<T>::size`."""
    name, word, symbol = name.partition("operator") if re.search(r"\boperator\b", name) else (name, "", "")
    for _ in range(4):
        name = re.sub(r"(?<=\w)(?:<[^<>]*+>|\[[\w, ]*+\](?=[).]))", "", name)
    name = re.sub(r"^\((?:\w+ +)?\*?(\w+)\)[. ]*", r"\1.", name.strip())
    parts = re.split(r"::|->|\.|\\|(?<=\w)#", name + word)
    parts[-1] += symbol
    return tuple(part.strip() for part in parts if part.strip() not in ("", "prototype"))


def _own_name(parsed: Parsed, node: Node) -> tuple[str, ...]:
    """Return the name that a function or class declares, after its receiver's if any."""
    field = node.child_by_field_name
    if node.type in _UNNAMED:
        return (_UNNAMED[node.type],)
    if name := field("name"):
        source = _short(parsed.source(name))
        if node.type == "destructor_declaration":
            return (f"~{source}",)
        if name.type in ("string", "computed_property_name"):
            return (source.strip("\"'"),)
        return (*_receiver(parsed, field("receiver")), *split_name(source.strip("`")))
    if declarator := field("declarator"):
        return _declared(parsed, declarator)
    if node.type.endswith("operator_declaration"):
        return (f"operator {parsed.source(field('operator') or field('type'))}",)
    if node.type == "impl_item":
        return split_name(re.sub(r"^(?:&|'\w+|mut |dyn |\s)+", "", _short(parsed.source(field("type")))))[-1:]
    return ()


def _given_name(parsed: Parsed, node: Node, ancestors: list[Node]) -> tuple[tuple[str, ...], int]:
    """Name an anonymous function or class after what it is assigned or passed to.

    Also returns how many of its ancestors, up to that assignment, are part of its definition.
    """
    passed = False
    for height, parent in enumerate(reversed(ancestors[-5:]), 1):
        if parent.type == "export_statement":
            return ("default",), 0 if passed else height
        if parent.type == "arguments" and height < len(ancestors):
            callee = _short(parsed.source(ancestors[-height - 1].child_by_field_name("function")))
            first = parent.named_child(0)
            if first and first.type in ("string", "template_string") and re.fullmatch(r"[\w.$]+", callee):
                return (f"{callee}({_short(parsed.source(first))})",), 0
            # Wrappers such as `memo(() => ...)` give back the function. Methods such as `map` do not.
            if not re.fullmatch(r"(?:React\.)?[\w$]+", callee) or first != node:
                break
            passed = True
        elif parent.type not in (*_TRANSPARENT, "call_expression") or parent.child_by_field_name("function") == node:
            targets = (parent.child_by_field_name(field) for field in _BINDINGS)
            target = next((found for found in targets if found), None)
            if target and _is_binding(parent, target, node):
                source = _short(parsed.source(target)).strip("\"'").removeprefix("this.")
                if re.fullmatch(r"[\w$#.:/ -]+", source):
                    return split_name(source), 0 if passed else height
            break
        node = parent
    return (), 0


def _label(parsed: Parsed, node: Node) -> str:
    """Return a block's data key, table name or CSS selectors. A list item has none."""
    if key := node.child_by_field_name("key"):
        return _short(parsed.source(key)).strip("\"'")
    parts = children(node) if node.type not in ("object", "array", "block_sequence_item") else []
    if key := next((part for part in parts[:2] if part.type.endswith("_key")), None):
        return _short(parsed.source(key))
    end = parts[-1].start_byte if parts else node.start_byte
    return _short(parsed.data[node.start_byte : end].decode(errors="replace"))


def _is_binding(parent: Node, target: Node, node: Node) -> bool:
    if parent.type == "type_definition":
        return True
    return (
        target != node
        and node in (parent.child_by_field_name(field) for field in ("value", "right"))
        and (parent.type not in ("binary_expression", "for_in_statement"))
    )


def _short(source: str) -> str:
    return " ".join(source[: _MAX_LENGTH * 4].split())[:_MAX_LENGTH]


def _receiver(parsed: Parsed, receiver: Node | None) -> tuple[str, ...]:
    parameter = receiver.named_child(0) if receiver and receiver.named_child_count else None
    found = re.search(r"\w+", parsed.source(parameter and parameter.child_by_field_name("type")))
    return (found[0],) if found else ()


def _declared(parsed: Parsed, node: Node) -> tuple[str, ...]:
    """Return the name in a C declarator. One without parameters is a macro, and has none."""
    has_parameters = False
    while node.type.endswith("declarator") and node.named_child_count:
        has_parameters |= node.type == "function_declarator"
        node = node.child_by_field_name("declarator") or node.named_children[0]
    source = _short(parsed.source(node))
    if not has_parameters:
        return split_name(source.partition("(")[0]) if "operator" in source else ()
    return split_name(source)
