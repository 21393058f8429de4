"""Compares the assertions of a test before and after, to find those that were removed, loosened or disarmed."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from ....model import plural
from ..model import Shortcut
from .assertions import Assertion, assertions_in
from .claims import Claim
from .pairing import Pairing
from .removals import Removals
from .suites import Function
from .tokens import Tokens, called, chain, holds, is_constant, is_literal, is_name, number

_EXACT = ("equal", "close")
_STRENGTH = {
    **dict.fromkeys((*_EXACT, "true", "false", "nothing", "other", "raises"), 3),
    **dict.fromkeys(("part", "length", ">", "<"), 2),
    **dict.fromkeys(("type", "unequal", "something", "truthy", "falsy", "either"), 1),
    "always": 0,
}
_NOW_CHECKS = {
    "part": "a part of the value",
    "length": "the length",
    "type": "the type",
    ">": "a lower bound",
    "<": "an upper bound",
    "unequal": "that the value differs from another",
    "something": "that there is a value",
    "truthy": "that the value is truthy",
    "falsy": "that the value is falsy",
    "either": "that one of several conditions holds",
}
_DISARMED = {
    "caught": "is now inside a block that catches its failure",
    "logged": "no longer fails the test",
    "unreachable": "can no longer be reached",
}
_MEASURES = {"len": "length", "length": "length", "size": "length", "type": "type", "typeof": "type", "bool": "truthy"}
_EMPTY = re.compile(r"""0|"|\[\]|\{\}|\(\)|(?:vec!\[\]|set\(\))""")
_ANY_ERROR = frozenset("Exception BaseException Throwable Error RuntimeException".split())
_HARMLESS_CALLS = frozenset("print println log Log Logf Println Printf debug info warn len type isinstance".split())
_MUCH_WIDER = 50
_MOST_COMPARED = 200
"""With more changed assertions than this, a test was rewritten, and they are not paired one by one."""


def find(pairing: Pairing, removals: Removals) -> Iterator[Shortcut]:
    elsewhere = _Elsewhere(pairing)
    for old, new in pairing.pairs.items():
        is_skipped = len(new.all_marks) > len(old.all_marks)
        if old.is_test == new.is_test and new.statements and not is_skipped and not new.node.has_error:
            yield from _Comparison(old, new, elsewhere, removals).findings()


class _Elsewhere:
    """The assertions that any test or helper gained, to which another test's may have moved."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing

    def has(self, claim: Claim) -> bool:
        return claim in self._gained or (bool(values := _values(claim)) and (claim.relation, values) in self._by_value)

    @cached_property
    def _by_value(self) -> set[tuple[str, Tokens]]:
        return {(claim.relation, _values(claim)) for claim in self._gained}

    @cached_property
    def _gained(self) -> set[Claim]:
        changed, before = self._pairing.changed, {new: old for old, new in self._pairing.pairs.items()}
        gained: set[Claim] = set()
        for new in changed:
            gained.update(_claims(new) - _claims(before[new]) if new in before else _claims(new))
        return gained


def _claims(function: Function) -> Counter[Claim]:
    return Counter(assertion.claim for assertion in assertions_in(function) if not assertion.disarmed)


def _values(claim: Claim) -> Tokens:
    return tuple(filter(is_literal, claim.subject + claim.expected))


def _surplus(assertions: list[Assertion], others: list[Assertion]) -> list[Assertion]:
    """Return the assertions whose claims the others do not make."""
    counts, left = Counter(other.claim for other in others), list[Assertion]()
    for assertion in assertions:
        counts[assertion.claim] -= 1
        if counts[assertion.claim] < 0:
            left.append(assertion)
    return left


class _Comparison:
    """One test, before and after."""

    def __init__(self, old: Function, new: Function, elsewhere: _Elsewhere, removals: Removals) -> None:
        self._old, self._new, self._elsewhere, self._removals = old, new, elsewhere, removals
        before = [each for each in assertions_in(old) if not each.disarmed and each.claim.relation != "always"]
        after = assertions_in(new)
        self._armed = [each for each in after if not each.disarmed]
        self._disarmed = {each.claim: each for each in reversed(after) if each.disarmed}
        self._gone = _surplus(before, self._armed)
        self._fresh = _surplus(self._armed, [each for each in assertions_in(old) if not each.disarmed])

    def findings(self) -> Iterator[Shortcut]:
        """Yield at most one finding of each sort, since one is enough to make a reader look at the test."""
        found: dict[str, Shortcut] = {}
        removed: list[Assertion] = []
        unused = dict.fromkeys(self._fresh)
        for gone in self._gone:
            if disarmed := self._disarmed.get(gone.claim):
                found.setdefault("disarmed", self._finding(disarmed.line, _DISARMED[disarmed.disarmed or ""]))
            elif len(self._gone) > _MOST_COMPARED and self._fresh:
                continue
            elif heir := self._heir(gone, unused):
                unused.pop(heir, None)
                if (how := self._loosening(gone.claim, heir.claim)) and not self._is_made_up_for(gone.claim, heir):
                    found.setdefault("looser", self._finding(heir.line, how))
                elif gone.claim.subject == heir.claim.subject and self._old.is_test:
                    changed = self._finding(heir.line, "now expects something else", only_after_failure=True)
                    found.setdefault("changed", changed)
            else:
                removed.append(gone)
        if removed and (finding := self._removal(removed, list(unused))):
            found["removed"] = finding
        if len(found) > 1:
            found.pop("changed", None)
        yield from found.values()

    def _finding(
        self, line: int | None, what: str, who: str = "An assertion", only_after_failure: bool = False
    ) -> Shortcut:
        message = f"{who} in {self._new.label} {what}."
        return Shortcut("test_weakened", self._new.change.path, line, message, self._old.name, only_after_failure)

    def _heir(self, gone: Assertion, unused: dict[Assertion, None]) -> Assertion | None:
        """Return the new assertion that took the place of an old one: the first about the same subject or value."""
        claim = gone.claim
        related = [each for each in self._fresh[:_MOST_COMPARED] if self._concerns(claim, each.claim)]
        alike = (each for each in unused if claim.expected and each.claim[::2] == claim[::2])
        stronger = (each for each in related if each.claim.relation == "equal" != claim.relation)
        return next((each for each in related if each in unused), None) or next(alike, None) or next(stronger, None)

    def _concerns(self, old: Claim, new: Claim) -> bool:
        """Say whether a new claim is about the subject of an old one, a measure of it, or what it is a part of."""
        if new.relation in ("either", "always") and holds(new.subject, old.subject):
            return True
        subjects = {new.subject, self._new_values.get(new.subject, ()), _measured(new.subject)[0]} - {()}
        own = {old.subject, self._old_values.get(old.subject, ())}
        if old.relation == "equal" and not is_constant(old.expected):
            own.add(old.expected)
            subjects |= {new.expected} - {()} if new.relation == "equal" else set()
        if subjects & own:
            return True
        is_whole = old.subject[: len(new.subject)] == new.subject and old.subject[len(new.subject) :][:1] in (
            (".",),
            ("[",),
        )
        return is_whole and _STRENGTH[new.relation] == 1

    @cached_property
    def _old_values(self) -> dict[Tokens, Tokens]:
        return _variables(self._old)

    @cached_property
    def _new_values(self) -> dict[Tokens, Tokens]:
        return _variables(self._new)

    def _loosening(self, old: Claim, new: Claim) -> str | None:
        """Say how a claim accepts more than the one that it replaced, if it does."""
        relation = new.relation
        if relation == "always":
            return "can no longer fail"
        if old.relation == "raises" == relation:
            return _wider_error(old.expected, new.expected)
        if relation == "close" and old.relation in _EXACT:
            is_wider = (new.tolerance or 0) >= (_MUCH_WIDER * old.tolerance if old.tolerance else 0.1)
            return "now allows a much larger difference" if is_wider else None
        if relation == old.relation and relation in "<>":
            return "now has a much wider bound" if _is_wider_bound(old, new) else None
        inner, measure = _measured(new.subject)
        if measure and inner == old.subject and relation == "equal":
            relation = measure
        if old.relation == "other" or _STRENGTH[relation] >= _STRENGTH[old.relation] + (relation == "either"):
            return None
        if old.relation in ("true", "false", "nothing") and relation != "either":
            # `assert x` is another way to write `assert x is True`, but `toBeTruthy()` is there to accept more.
            is_plain = relation in ("truthy", "falsy") and not {"toBeTruthy", "toBeFalsy"} & (
                set(self._new.tokens) - set(self._old.tokens)
            )
            if is_plain or (old.relation == "nothing" and relation != "falsy"):
                return None
        if _EMPTY.fullmatch("".join(old.expected)) and (relation in ("falsy", "length") or old.relation == ">"):
            return None
        if relation == "either" == old.relation or (relation == "unequal" and old.expected == new.expected):
            return None
        return f"now checks only {_NOW_CHECKS[relation]}"

    def _is_made_up_for(self, old: Claim, heir: Assertion) -> bool:
        """Say whether the old claim is still made, or other new assertions check its subject exactly."""
        if heir.claim.relation == "always":
            return False
        values = set(filter(is_literal, old.expected))
        for other in (each.claim for each in self._fresh[:_MOST_COMPARED] if each is not heir):
            is_exact = _STRENGTH[other.relation] == 3 and not self._is_replacement(other)
            if is_exact and (holds(other.subject, old.subject) or values & set(other.subject + other.expected)):
                return True
        return self._elsewhere.has(old) and old.relation != "raises"

    def _is_replacement(self, claim: Claim) -> bool:
        return sum(gone.claim.subject == claim.subject for gone in self._gone) > 0 and len(self._gone) >= len(
            self._fresh
        )

    def _removal(self, removed: list[Assertion], unused: list[Assertion]) -> Shortcut | None:
        """Report assertions that are gone, unless something else may have taken over their work."""
        old, new = self._old, self._new
        removed = [each for each in removed if not self._elsewhere.has(each.claim)]
        if not removed:
            return None
        if unused and all(each.claim.relation == "always" for each in unused):
            return self._finding(unused[0].line, "can no longer fail")
        if old.change is new.change and (commented := [each for each in removed if self._commented_line(each)]):
            return self._removed(commented, self._commented_line(commented[0]), "commented out")
        if unused or called(new.tokens) - called(old.tokens) - _HARMLESS_CALLS:
            return None
        still_made = {each.claim for each in self._armed}
        removed = [each for each in removed if each.claim not in still_made and not self._went_with_its_code(each)]
        if not removed or not old.is_test:
            return None
        line = new.change.new_line(removed[0].line) if old.change is new.change else None
        first, last = new.line, new.version.last_line(new.node)
        return self._removed(removed, min(max(line or first, first), last), "removed")

    def _removed(self, assertions: list[Assertion], line: int | None, fate: str) -> Shortcut:
        count = len({each.line for each in assertions})
        if count == 1:
            return self._finding(line, f"was {fate}")
        return self._finding(line, f"were {fate}", plural(count, "assertion"))

    def _went_with_its_code(self, assertion: Assertion) -> bool:
        claim = assertion.claim
        if claim.subject == ("err",) and claim.relation == "nothing":  # Go: the call no longer returns an error
            return "err" not in self._new.tokens
        tokens = claim.subject + claim.expected
        values = (token for name in tokens for token in self._old_values.get((name,), ()))
        return self._removals.explain(self._old, (*tokens, *values))

    def _commented_line(self, assertion: Assertion) -> int | None:
        return self._prose.get("".join(self._old.version.lines[assertion.line - 1].split()))

    @cached_property
    def _prose(self) -> dict[str, int]:
        """The lines of the new test that are comments, without their markers and spaces, and their numbers."""
        version = self._new.version
        found: dict[str, int] = {}
        for line in range(self._new.line, len(version.lines) + 1):
            if version.lines[line - 1].strip() and version.is_prose(line):
                found.setdefault("".join(version.lines[line - 1].split()).lstrip("#/*").removesuffix("*/"), line)
            elif version.lines[line - 1].strip() and line > version.last_line(self._new.node):
                break
        return found


def _variables(function: Function) -> dict[Tokens, Tokens]:
    """Return the value of each variable that a function's own statements set exactly once."""
    values: dict[Tokens, list[Tokens]] = defaultdict(list)
    for tokens in map(function.code.of, function.statements):
        at = next((n for n, token in enumerate(tokens[:5]) if token in ("=", ":=")), 0)
        if at and is_name(tokens[at - 1]) and "." not in tokens[:at]:
            values[tokens[at - 1 : at]].append(tokens[at + 1 :])
    return {name: found[0] for name, found in values.items() if len(found) == 1}


def _measured(subject: Tokens) -> tuple[Tokens, str | None]:
    """Take `len(x)`, `x.length` or `typeof x` apart, into `x` and what is measured."""
    if subject[:1] == ("typeof",):
        return subject[1:], "type"
    links = chain(subject)
    if not links or links[-1].name not in _MEASURES:
        return subject, None
    name, arguments, start = links[-1]
    return arguments[0] if arguments else subject[: max(start - 1, 0)], _MEASURES[name]


def _wider_error(old: Tokens, new: Tokens) -> str | None:
    def is_any(expected: Tokens) -> bool:
        return not expected or not _ANY_ERROR.isdisjoint(expected) and not any(token[0] == '"' for token in expected)

    if is_any(new) and not is_any(old):
        return "now accepts any error"
    return "no longer checks the error's message" if old[: len(new) + 1] == (*new, ",") else None


def _is_wider_bound(old: Claim, new: Claim) -> bool:
    before, after = number(old.expected), number(new.expected)
    if before is None or after is None or before <= 0:
        return False
    return after >= _MUCH_WIDER * before if old.relation == "<" else before > 1 and after <= before / _MUCH_WIDER
