"""Reads the marks that always keep a test from running, or from counting. A mark with a real condition is none."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from ..versions import Version, descendants, named_children
from .tokens import FALSE, Code, Link, Tokens, attribute_tokens, chain, keyword, positional, split, truth

if TYPE_CHECKING:
    from tree_sitter import Node

Effect = Literal["skip", "xfail", "should_panic", "todo", "only", "return"]

_BLOCKS = ("block", "statement_block", "statement_list", "module")
_ATTRIBUTES: dict[str, Effect] = {
    "skip": "skip",
    "ignore": "skip",
    "Ignore": "skip",
    "Disabled": "skip",
    "expectedFailure": "xfail",
    "should_panic": "should_panic",
}
_MAY_BE_MARK = re.compile(r"(?i)skip|ignore|abled|fail|panic|cfg")
_CONDITIONAL = {"skipif": True, "skipIf": True, "skipUnless": False, "runIf": False, "if": False}
"""The value of the condition at which each of these skips."""
_SCRIPT: dict[str, Effect] = {
    "x": "skip",
    "f": "only",
    "skip": "skip",
    "ignore": "skip",
    "fixme": "skip",
    "todo": "todo",
    "only": "only",
    "fail": "xfail",
    "fails": "xfail",
    "failing": "xfail",
}
_SKIP_CALL = re.compile(
    r"(?:pytest|this|t|ctx|context|test|testInfo)\.(?:skip|fixme|todo)|skip|pending|self\.skipTest|(?:\w+\.)*SkipTest"
    r"|(?:pytest\.)?xfail|(?:[tbfs]|tb|tt|suite|\w+\.T)\.Skip(?:f|Now)?|(?:Assumptions\.)?abort"
    r"|new\.(?:Skip|TestAborted|AssumptionViolated)Exception"
)
_ASSUMPTIONS = {"assumeTrue": False, "assumeFalse": True}
_NEVER_BUILT = re.compile(r"any\(\)|(?i:false|never|ignore|disabled|skip)|not\(all\(\)\)|all\(test,(?:any\(\)|false)\)")


class Mark(NamedTuple):
    effect: Effect
    line: int
    owner: str = ""
    """The suite or file that has the mark, as a message names it. It is empty for a test's own."""


def statements(body: Node | None) -> list[Node]:
    """List the statements of a block. A body that is an expression is its own statement."""
    if not body or body.type not in _BLOCKS:
        return [body] if body else []
    found = named_children(body)
    return named_children(found[0]) if found and found[0].type == "statement_list" else found


def of_attribute(version: Version, node: Node) -> Iterator[Mark]:
    """Read a Python decorator, a Java annotation or a Rust attribute."""
    if not _MAY_BE_MARK.search(version.source(node)):
        return
    if effect := effect_of(attribute_tokens(version, node)):
        yield Mark(effect, version.line(node))


def of_cases(version: Version, decorators: list[Node]) -> list[Mark]:
    """Read the marks of single cases, as in `pytest.param(1, marks=pytest.mark.skip)`."""
    inside = (node for each in decorators if "marks" in version.source(each) for node in descendants(each))
    found = ((node, Code(version, node).tokens) for node in inside if node.type == "keyword_argument")
    return [mark for node, tokens in found if tokens[0] == "marks" for mark in _listed(tokens[2:], version.line(node))]


def _listed(value: Tokens, line: int) -> Iterator[Mark]:
    """Read one of pytest's marks, or a list of them."""
    effects = map(effect_of, split(value[1:-1]) if value[:1] in (("[",), ("(",)) else [value])
    return (Mark(effect, line) for effect in effects if effect)


def effect_of(tokens: Tokens) -> Effect | None:
    """Return what a mark such as `pytest.mark.skip(reason="slow")` always does."""
    links = chain(tokens[:1] if tokens[1:2] == ("=",) else tokens)
    if not links:
        return None
    name, arguments, _ = links[-1]
    condition = keyword(arguments, "condition") or next(iter(positional(arguments)), None)
    if condition and condition[0][0] == '"':  # pytest evaluates a string
        condition = (condition[0][1:] or "0",)
    if name in _CONDITIONAL:
        return "skip" if truth(condition or ("True",)) is _CONDITIONAL[name] else None
    if name == "xfail":
        return "xfail" if condition is None or truth(condition) else None
    if name == "Test":
        return "skip" if truth(keyword(arguments, "enabled")) is False else None
    if name == "cfg":
        return "skip" if _NEVER_BUILT.fullmatch("".join(condition or ())) else None
    return _ATTRIBUTES.get(name)


def of_block(version: Version, block: Node) -> Iterator[Mark]:
    """Read the statements that skip a whole Python module or class."""
    for node in named_children(block):
        if node.type not in ("expression_statement", "raise_statement"):
            continue
        if not re.match(r"pytest|__test__|raise", version.source(node)):
            continue
        tokens = Code(version, node).tokens
        if tokens[0] == "pytestmark" and "=" in tokens:
            yield from _listed(tokens[tokens.index("=") + 1 :], version.line(node))
        elif tokens == ("__test__", "=", "False") or _skip_call(tokens):
            yield Mark("skip", version.line(node))


def of_go_file(version: Version) -> Iterator[Mark]:
    for number, line in enumerate(version.lines, 1):
        if line.startswith("package "):
            return
        if (found := re.fullmatch(r"//(?:go:| ?\+)build (\w+)\s*", line)) and _NEVER_BUILT.fullmatch(found[1]):
            yield Mark("skip", number, "the file")
            return


def of_script_call(prefix: str, links: list[Link], options: list[Tokens], line: int, is_pending: bool) -> list[Mark]:
    """Read `xit`, `it.skip`, `it.skipIf(true)` and `{skip: true}`. A test without a function is pending."""
    names = [prefix, *(link.name for link in links)]
    for link in links:
        if link.name in _CONDITIONAL and link.arguments and truth(link.arguments[0]) is _CONDITIONAL[link.name]:
            names.append("skip")
    names += (pair[0].lstrip('"') for given in options for pair in split(given[1:-1]) if truth(pair[2:]))
    effects: list[Effect] = [_SCRIPT[name] for name in names if name in _SCRIPT]
    return [Mark("todo", line)] if is_pending else [Mark(effect, line) for effect in effects]


def in_body(version: Version, body: Node | None, tokens_of: Callable[[Node | None], Tokens]) -> Iterator[Mark]:
    """Find a call that skips, or a `return` with code after it, that a test reaches whatever happens."""
    pending = statements(body)[::-1]
    while pending:
        node = pending.pop()
        tokens = tokens_of(node)
        inner = named_children(node)[0] if node.type == "expression_statement" and tokens[:1] == ("if",) else node
        if inner.type == "with_statement":
            pending += statements(inner.child_by_field_name("body"))[::-1]
        elif tokens[:1] == ("if",) and truth(tokens_of(inner.child_by_field_name("condition"))):
            pending += statements(inner.child_by_field_name("consequence"))[::-1]
        elif effect := _skip_call(tokens):
            yield Mark(effect, version.line(node))
            return
        elif tokens[:1] == ("return",):
            if any(not later.type.endswith(("function_declaration", "_item", "empty_statement")) for later in pending):
                yield Mark("return", version.line(node))
            return
        elif "return" in tokens and tokens[0] in ("if", "try", "for", "switch", "match"):
            return


def _skip_call(tokens: Tokens) -> Effect | None:
    links = chain(tokens[1:] if tokens[:1] in (("raise",), ("throw",), ("return",)) else tokens)
    if not links or (links[-1].arguments is None and tokens[0] != "raise"):
        return None
    name, arguments = links[-1].name, positional(links[-1].arguments)
    if name in _ASSUMPTIONS:
        is_constant = any(given == (FALSE[1] if name == "assumeTrue" else "true",) for given in arguments)
        return "skip" if is_constant else None
    if not _SKIP_CALL.fullmatch(".".join(link.name for link in links)):
        return None
    takes_condition = links[0].name in ("test", "testInfo", "ctx", "context") or (name == "skip" and arguments[1:])
    if takes_condition and arguments and not truth(arguments[0]):
        return None
    return "xfail" if name == "xfail" else "skip"
