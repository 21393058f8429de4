"""What an assertion claims, in one form for every assertion style.

`assert f(x) == 3`, `assertEquals(3, f(x))` and `expect(f(x)).toBe(3)` all become `Claim("equal", f(x), 3)`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from .tokens import (
    FALSE,
    NOTHING,
    TRUE,
    Link,
    Tokens,
    bare,
    called,
    chain,
    is_constant,
    keyword,
    number,
    outer,
    positional,
    split,
    truth,
)

_MATCHERS = {
    "equal": "equal equals eq be is equalto same sameas sameinstanceas strictequal deepequal deepstrictequal "
    "deepequals eql equalvalues exactly arrayequals arrayequal listequal dictequal tupleequal setequal sequenceequal "
    "multilineequal iterableequals jsoneq equalerror equalsexactly containsexactly dataeq calledwith calledoncewith "
    "calledtimes lastcalledwith",
    "unequal": "notequal notequals ne isnot notsame notstrictequal notdeepequal notdeepstrictequal notequalto",
    "close": "almostequal closeto indelta inepsilon allclose approximately within relativeeq absdiffeq",
    "true": "true",
    "false": "false",
    "condition": "assert ok that",
    "truthy": "truthy",
    "falsy": "falsy notok",
    "nothing": "none null nil undefined noerror iferror",
    "something": "notnone notnull notnil defined exist exists notempty notzero present notblank called",
    "part": "contains contain include includes match matchobject regex regexp containequal startswith "
    "endswith subset errorcontains property anycall in",
    "type": "instance instanceof type typeof a an",
    "length": "len length lengthof size",
    ">": "greater greaterthan above gt greaterequal greaterorequal greaterthanorequal greaterthanorequalto least "
    "atleast positive",
    "<": "less lessthan below lt lessequal lessorequal lessthanorequal lessthanorequalto most atmost negative",
    "raises": "raises raisesregex raisesregexp throws throw throwerror throwsexactly throwsasync rejects warns "
    "warnsregex panics error errorin",
}
_RELATIONS = {word: relation for relation, words in _MATCHERS.items() for word in words.split()}
_PREFIX = re.compile(r"(?:debug)?(?:assert)?(?:to)?(?:be(?=.)|havebeen|have|has|is(?!not$)(?=.))?")
_PAIRS = {"equal": "unequal", "true": "false", "truthy": "falsy", "nothing": "something", ">": "<"}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}
_OPERATORS: tuple[dict[str, str], ...] = (
    {"==": "equal", "===": "equal", "is": "equal", "!=": "unequal", "!==": "unequal", "is not": "unequal"},
    {"in": "part", "not in": "other", "instanceof": "type"},
    {">": ">", ">=": ">", "<": "<", "<=": "<"},
)
_PREDICATES = {
    **dict.fromkeys(("is_ok", "is_some", "is_err", "isPresent"), "something"),
    **dict.fromkeys(("equals", "DeepEqual", "Equal", "eq"), "equal"),
    **dict.fromkeys("contains Contains includes startswith startsWith starts_with HasPrefix".split(), "part"),
    **dict.fromkeys(("endswith", "endsWith", "ends_with", "HasSuffix"), "part"),
    **dict.fromkeys(("isinstance", "isArray"), "type"),
    "is_none": "nothing",
    "isclose": "close",
    "allclose": "close",
}
_MODULES = ("reflect", "strings", "bytes", "cmp", "slices", "maps", "math", "np", "numpy", "Objects", "Arrays", "Array")
_SUBJECTS = ("expect", "assertThat", "assert_that", "Expect", "expectTypeOf", "assertThatThrownBy", "then")
_ASSERTERS = ("assert", "require", "Assert", "Assertions", "should", "t", "suite", "s")
_NOT_ASSERTIONS = re.compile(r"[A-Z].*|log|plan|end|test|teardown|timeout|pass|skip|todo|comment|diagnostic|after")
_MOST_PARTS = 50
_TOLERANCES = ("abs", "rel", "delta", "abs_tol", "rel_tol", "atol", "rtol", "epsilon")


class Claim(NamedTuple):
    relation: str
    """A key of `_MATCHERS`, or `either`, `always` for one that cannot fail, or `other`."""
    subject: Tokens
    expected: Tokens = ()
    tolerance: float | None = None


def of_condition(tokens: Tokens, holds: bool = True) -> Iterator[Claim]:
    """Read the claims that a condition is true, or false. Each part of a conjunction is a claim."""
    pending = [(tokens, holds)]
    for _ in range(_MOST_PARTS):
        if not pending:
            return
        tokens, holds = pending.pop()
        tokens = bare(tokens)
        any_of, all_of = split(tokens, ("or", "||")), split(tokens, ("and", "&&"))
        if truth(tokens) is holds or (holds and tokens[:1] == ("(",) and len(list(outer(tokens))) == 2):
            yield Claim("always", tokens)
        elif len(parts := any_of if len(any_of) > 1 else all_of) > 1:
            if holds == (parts is all_of):
                pending += ((part, holds) for part in parts)
            else:
                yield Claim("either", tokens)
        elif tokens[:1] == ("not",):
            pending.append((tokens[1:], not holds))
        elif claim := _comparison(tokens):
            yield _settled(claim if holds else _negated(claim))
        elif tokens[:1] == ("!",):
            pending.append((tokens[1:], not holds))
        else:
            claim = _predicate(tokens)
            yield _settled(claim if holds else _negated(claim))
    yield from (Claim("other", tokens) for tokens, _ in pending)


def _comparison(tokens: Tokens) -> Claim | None:
    top = list(outer(tokens))
    for operators in _OPERATORS:
        for at, token in top:
            pair = " ".join(tokens[at : at + 2])
            operator = pair if pair in operators else token
            if at and operator in operators and not (token in "<>" and "::" in tokens[at - 1 : at + 2]):
                left, right = tokens[:at], tokens[at + 1 + (" " in operator) :]
                if operator == ">=" and right == ("0",) and {"len", "length", "size"} & set(left):
                    return Claim("always", left)
                if operator == "in" and (is_constant(right) or right[:1] in (("(",), ("[",), ("{",), ("range",))):
                    return Claim("either", left, right)
                return Claim(operators[operator], *((right, left) if operator.endswith("in") else (left, right)))
    return None


def _predicate(tokens: Tokens) -> Claim:
    links = chain(tokens)
    if not links or links[-1].arguments is None or links[-1].name not in _PREDICATES:
        return Claim("truthy", tokens)
    name, arguments, start = links[-1]
    receiver = [tokens[: start - 1]] if start and links[0].name not in _MODULES else []
    operands = [*receiver, *positional(arguments), (), ()]
    return Claim(_PREDICATES[name], operands[0], operands[1], _tolerance(arguments))


def _negated(claim: Claim) -> Claim:
    if claim.relation in _OPPOSITES:
        return claim._replace(relation=_OPPOSITES[claim.relation])
    return Claim("other", claim.subject, ("not", claim.relation, *claim.expected))


def _settled(claim: Claim) -> Claim:
    """Give a claim its one spelling: the subject first, and a comparison with `None` or `True` as its own relation."""
    relation, subject, expected = claim.relation, bare(claim.subject), bare(claim.expected)
    if relation in ("equal", "unequal", "close", ">", "<") and expected:
        if is_constant(subject) or (called(subject) & {"approx"}):
            subject, expected = expected, subject
            relation = _OPPOSITES[relation] if relation in "<>" else relation
        if relation == "equal" and subject == expected and not called(subject):
            return Claim("always", subject)
    if relation == "equal" and (links := chain(expected)) and (arguments := links[-1].arguments) is not None:
        if links[-1].name == "approx" and arguments:
            return Claim("close", subject, arguments[0], _tolerance(arguments, 1) or 1e-6)
        if links[0].name == "expect":  # such as `expect.any(Number)`
            return Claim({"anything": "something", "any": "type"}.get(links[-1].name, "part"), subject, expected)
    if relation == "equal" and expected in (("ANY",), ("mock", ".", "ANY")):
        return Claim("always", subject)
    if relation in ("equal", "unequal") and len(expected) == 1:
        for words, meaning in ((NOTHING, "nothing"), (TRUE, "true"), (FALSE, "false")):
            if expected[0] in words:
                return Claim(meaning if relation == "equal" else _OPPOSITES[meaning], subject)
    if relation == "<" and (links := chain(subject)) and links[-1].name in ("abs", "Abs") and number(expected):
        sides = split(links[-1].arguments[0], ("-",)) if links[-1].arguments else []
        value, target = sides if len(sides) == 2 else (subject, ())
        return Claim("close", value, target, number(expected))
    if is_constant(subject) and truth(subject) and relation in ("true", "truthy", "something"):
        return Claim("always", subject)
    return Claim(relation, subject, expected, claim.tolerance)


def _tolerance(arguments: list[Tokens] | None, position: int = 2, counts_digits: bool = False) -> float | None:
    """Return the difference that a comparison allows. Some count decimal places in its place."""
    if (given := number(keyword(arguments, *_TOLERANCES))) is not None:
        return given
    places = number(keyword(arguments, "places", "decimal"))
    plain = positional(arguments)
    value = number(plain[position]) if position < len(plain) else None
    places = value if counts_digits and places is None else places
    return value if places is None else 10 ** -max(-99, min(places, 99))


def _relation(name: str) -> str | None:
    word = name.replace("_", "").lower()
    prefix = _PREFIX.match(word)
    word = word[prefix.end() if prefix else 0 :] or "assert"
    return _RELATIONS.get(word) or (_RELATIONS.get(word[:-1]) if word.endswith("f") else None)


def of_call(tokens: Tokens, family: str) -> Iterator[Claim]:
    """Read the claims of a call or a chain of calls. Most calls make none."""
    links = chain(tokens)
    names = [link.name for link in links]
    if not links:
        return
    start = next((n for n, link in enumerate(links[:2]) if link.name in _SUBJECTS and link.arguments), None)
    if start is not None and (names[start] != "then" or not start):
        subject, *rest = links[start].arguments or [()]
        matchers = links[start + 1 :] or chain(rest[-1] if rest else ())  # Hamcrest's are arguments
        if matchers or family == "java":
            yield from _fluent(subject, matchers)
            return
    if names[0] == "assertWithMessage" and links[1:] and links[1].arguments:
        yield from _fluent(links[1].arguments[0], links[2:])
    elif "should" in names[1:]:
        at = names.index("should", 1)
        yield from _fluent(tokens[: links[at].start - 1], links[at + 1 :])
    elif family == "script" and "expect" in names[1:]:  # supertest
        for link in links:
            if link.name == "expect":
                yield from (Claim("other", ("expect",), given) for given in link.arguments or () if is_constant(given))
    elif names[0] in ("verify", "verifyNoMoreInteractions", "verifyNoInteractions") and family == "java":
        yield Claim("other", tokens)
    elif links[-1].arguments is not None and _is_assertion(names, family):
        yield from _function(tokens, links[-1], family)


def _is_assertion(names: list[str], family: str) -> bool:
    if names[-1].startswith(("assert", "debug_assert")) or names[-1] in ("raises", "warns"):
        return True
    if names[0] == "t":
        return family == "script" and len(names) > 1 and not _NOT_ASSERTIONS.fullmatch(names[1])
    if names[0] in ("s", "suite"):
        return family == "go" and _relation(names[-1]) is not None
    return names[0] in _ASSERTERS and len(names) > 1 and names[-1] not in ("New", "resolve")


def _function(tokens: Tokens, call: Link, family: str) -> Iterator[Claim]:
    """Read a call such as `assertEqual(a, b)`."""
    relation, operands = _relation(call.name), positional(call.arguments)
    if family == "go" and operands and operands[0] in (("t",), ("b",), ("tb",), ("s", ".", "T", "(", ")")):
        operands = operands[1:]
    if family == "go" and call.name in ("Error", "Errorf"):
        relation = "something"
    if re.match(r"assert_(?:called|awaited|any_|has_|not_)", call.name) and call.start:
        given = tuple(token for argument in call.arguments or () for token in argument)
        exact = "equal" if call.name.endswith("_with") else "part" if call.name.endswith("_once") else None
        yield Claim(exact or relation or "other", tokens[: call.start - 1], ("(", call.name, *given, ")"))
        return
    takes = 2 if relation in ("equal", "unequal") else 1
    if family == "java" and len(operands) > takes and operands[0][0][0] == '"' and not number(operands[-1]):
        is_junit_5 = takes == 2 and operands[-1][0][0] == '"' and not is_constant(operands[1])
        operands = operands if is_junit_5 else operands[1:]  # JUnit 4 has the message first
    if not operands or relation is None:
        yield Claim("other", tokens[call.start :])
    elif relation in ("condition", "true", "false"):
        yield from of_condition(operands[0], relation != "false")
    elif relation == "raises":
        yield _raises(call, operands, family)
    elif relation in ("nothing", "something", "truthy", "falsy"):
        yield _settled(Claim(relation, operands[0]))
    else:
        first, second = operands[0], operands[1] if operands[1:] else ()
        if call.name == "assertIn" or (family in ("go", "java") and relation in ("equal", "unequal", "close", "type")):
            first, second = second, first
        counts_digits = "almost" in call.name.lower()
        tolerance = _tolerance(call.arguments, len(call.arguments or ()) - 1 if operands[2:] else 9, counts_digits)
        if relation == "close" or (family == "java" and relation == "equal" and tolerance):
            yield _settled(Claim("close", first, second, tolerance or 1e-7))
        else:
            yield _settled(Claim(relation, first, second))


def _raises(call: Link, operands: list[Tokens], family: str) -> Claim:
    """Read a claim that an error is raised. What is expected is the error's type, then any pattern for its text."""
    if family in ("script", "go"):
        subject, wanted = operands[0], operands[1:2] if family == "script" else []
    else:
        pattern = keyword(call.arguments, "match") or (operands[1] if "Regex" in call.name and operands[1:] else None)
        subject, wanted = ("raises",), [operands[0], *([(",", *pattern)] if pattern else [])]
    return Claim("raises", subject, tuple(token for part in wanted for token in part))


def _fluent(subject: Tokens, links: list[Link]) -> Iterator[Claim]:
    """Read the matchers that follow `expect(subject)`."""
    is_negated = False
    for link in links:
        is_negated ^= link.name in ("not", "Not", "NotTo", "ToNot")
        if link.arguments is None and link is not links[-1]:
            continue
        if link.name in ("as", "describedAs", "withFailMessage", "withMessage", "hasMessageThat"):
            continue
        relation, expected = _relation(link.name) or "other", link.arguments[0] if link.arguments else ()
        if relation == "close":
            counts_digits = link.name == "toBeCloseTo"
            claim = Claim(relation, subject, expected, _tolerance(link.arguments, 1, counts_digits) or 0.01)
        elif relation == "other" or "Called" in link.name:
            given = (token for argument in link.arguments or () for token in argument)
            claim = Claim(relation, subject, ("(", link.name, *given, ")"))
        elif link.name.endswith("OrEqual") and expected == ("0",) and relation == ">" and "length" in subject:
            claim = Claim("always", subject)
        else:
            claim = Claim("truthy" if relation == "condition" else relation, subject, expected)
        claim = _settled(_negated(claim) if is_negated else claim)
        inner = list(of_condition(subject, claim.relation == "true")) if claim.relation in ("true", "false") else []
        yield from inner if any(each.relation not in ("truthy", "falsy") for each in inner) else [claim]
    if not links:
        yield Claim("always", subject)
