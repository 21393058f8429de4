"""Finds the assertions in a test, and says which of them cannot fail it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from ..versions import named_children
from . import claims, skips
from .claims import Claim
from .suites import Function
from .tokens import Code, Tokens, chain, keyword, split, truth

if TYPE_CHECKING:
    from tree_sitter import Node

Disarmed = Literal["caught", "logged", "unreachable"]

_CHAINS = ("call", "call_expression", "method_invocation", "macro_invocation", "member_expression")
_MENTION = re.compile(r"(?i:assert|expect)|should|require|verify|raises|warns|then\(|\b(?:t|s|suite)\.")
_FAILS = re.compile(r"(?:Fatal|Error)f?|Fail(?:Now)?|fail|panic|AssertionError")
_LOGS = re.compile(r"Logf?|Print(?:f|ln)?|e?print(?:ln)?|log|warn(?:ing)?|Skip(?:f|Now)?|skip(?:Test)?|xfail")
_CATCHES_ASSERTIONS = frozenset(
    "Exception BaseException AssertionError Throwable Error AssertionFailedError ComparisonFailure".split()
)
_PASSES_ON = re.compile(r"raise|throw|fail\w*|reject|(?i:assert)\w*|expect|should")
_MOST_DEPTH = 200


class Assertion(NamedTuple):
    claim: Claim
    line: int
    disarmed: Disarmed | None = None
    """Why its failure does not fail the test."""


def assertions_in(function: Function) -> list[Assertion]:
    """List a function's assertions in text order, without those of its subtests."""
    version, code, family = function.version, function.code, function.version.family or ""
    found = list(_in_attributes(function))
    subtests = {test.node.id for test in function.inner}
    stack: list[tuple[Node, Disarmed | None, int]] = [(function.body, None, 0)] if function.body else []
    while stack:
        node, disarmed, depth = stack.pop()
        if node.id in subtests:
            continue
        if depth > _MOST_DEPTH:
            version.problem = "it is nested too deeply"
            break
        kind, inside, made = node.type, named_children(node), list[Claim]()
        guarded = None
        why: Disarmed | None = disarmed
        if kind == "assert_statement" and inside:
            made, inside = list(claims.of_condition(code.of(inside[0]))), []
        elif kind in _CHAINS:
            if _MENTION.search(version.source(node)):
                made = list(claims.of_call(code.of(node), family))
            inside = _arguments_along(node)
        elif kind in ("if_statement", "if_expression"):
            condition = code.of(node.child_by_field_name("condition"))
            consequence = node.child_by_field_name("consequence")
            if outcome := _outcome(code, consequence):
                made = list(claims.of_condition(condition, holds=False))
                disarmed = "logged" if outcome == "logs" else disarmed
            if truth(condition) is False:
                guarded, why = consequence, "unreachable"
        elif _swallows_failures(code, node):
            guarded, why = node.child_by_field_name("body"), "caught"
        found += (Assertion(claim, version.line(node), disarmed) for claim in made)
        around: Disarmed | None = disarmed if disarmed != "logged" else None
        for each in reversed(inside):
            if each.child_count:
                stack.append((each, why if each == guarded else around, depth + 1))
    return found


def _in_attributes(function: Function) -> Iterator[Assertion]:
    """Read `@Test(expected = X.class)` and `#[should_panic(expected = "text")]`."""
    for attribute, tokens in zip(function.attributes, function.attribute_tokens, strict=True):
        for name, arguments, _ in chain(tokens)[-1:]:
            expected = keyword(arguments, "expected", "expectedExceptions")
            if name == "should_panic" or (name == "Test" and expected):
                yield Assertion(Claim("raises", ("raises",), expected or ()), function.version.line(attribute))


def _arguments_along(node: Node) -> list[Node]:
    """List the arguments of every call in a chain, and what the chain starts from, in text order."""
    found: list[Node] = []
    while node.type in (*_CHAINS, "attribute", "selector_expression", "field_expression"):
        if not (parts := named_children(node)):
            break
        found += parts[:0:-1]
        node = parts[0]
    return [node, *found[::-1]]


def _outcome(code: Code, block: Node | None) -> Literal["fails", "logs"] | None:
    """Say whether the block of an `if` fails the test, or does no more than report."""
    names: list[str] = []
    for statement in skips.statements(block):
        tokens = code.of(statement)
        links = chain(tokens[1:] if tokens[:1] in (("raise",), ("throw",)) else tokens)
        is_call = links and links[-1].arguments is not None and tokens[1:3] != ("new", "Error")
        names.append(links[-1].name if is_call else "")
    if any(map(_FAILS.fullmatch, names)):
        return "fails"
    return "logs" if all(map(_LOGS.fullmatch, names)) else None


def _swallows_failures(code: Code, node: Node) -> bool:
    """Say whether a statement is a `try`, or a `with suppress(...)`, in which a failed assertion goes unnoticed."""
    if node.type == "with_statement":
        head = code.of(named_children(node)[0])
        return "suppress" in head and not _CATCHES_ASSERTIONS.isdisjoint(head)
    if not node.type.startswith("try_"):
        return False
    for clause in named_children(node):
        if clause.type in ("except_clause", "catch_clause"):
            *head, handler = named_children(clause) or [clause]
            caught = {token for part in head for token in code.of(part)}
            is_untyped = not head or handler.type == "statement_block"
            if is_untyped or caught & _CATCHES_ASSERTIONS:
                return not _passes_on(code.of(handler), caught)
    return False


def _passes_on(handler: Tokens, caught: set[str]) -> bool:
    """Say whether a handler raises, asserts, or hands the error to something that is no logger."""
    if any(map(_PASSES_ON.fullmatch, handler)):
        return True
    keeps = "=" in handler or any(token in ("done", "append", "push", "add", "set", "callback") for token in handler)
    return keeps and any(not caught.isdisjoint(part) for part in split(handler))
