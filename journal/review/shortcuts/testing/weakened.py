"""Compares the assertions of a test before and after, to find those that were removed, loosened or disarmed."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from ....model import plural
from ..model import Shortcut
from .assertions import Assertion, assertions_in
from .claims import Claim
from .heirs import Heirs
from .loosening import STRENGTH, loosening, measured
from .pairing import Pairing
from .removals import Removals
from .suites import Function
from .tokens import Tokens, called, is_constant, is_literal, is_name, outer, split, words

_DISARMED = {
    "caught": "is now inside a block that catches its failure",
    "logged": "no longer fails the test",
    "unreachable": "can no longer be reached",
}
_HARMLESS_CALLS = frozenset("print println log Log Logf Println Printf debug info warn len type isinstance".split())
_REWRITTEN = 8
"""A test that gained this many names and values, and still asserts something, may check the same in another way."""
_MOST_PARTS = 12
_MOST_GAINERS = 50


def find(pairing: Pairing, heirs: Heirs, removals: Removals) -> Iterator[Shortcut]:
    elsewhere = _Elsewhere(pairing)
    for old, new in pairing.pairs.items():
        if old.is_test != new.is_test or old.text == new.text or not new.statements or new.node.has_error:
            continue
        if not any(mark.effect != "only" for mark in new.all_marks[len(old.all_marks) :]):
            yield from _Comparison(old, new, elsewhere, heirs, removals).findings()


class _Elsewhere:
    """The assertions that any test or helper gained, to which another test's may have moved."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing

    def has(self, claim: Claim, old: Function, new: Function) -> bool:
        """Say whether another function gained a claim like one that a test lost, about what that test computed."""
        gainers = (each for key in _likenesses(claim) for each in self._gainers.get(key, [])[:_MOST_GAINERS])
        return any(gainer is not new and sources <= old.vocabulary for gainer, sources in gainers)

    @cached_property
    def _gainers(self) -> dict[Hashable, list[tuple[Function, set[str]]]]:
        """The functions that gained each claim, each with the calls and values that the claim's subject comes from."""
        changed, before = self._pairing.changed, {new: old for old, new in self._pairing.pairs.items()}
        found: dict[Hashable, list[tuple[Function, set[str]]]] = defaultdict(list)
        for new in changed:
            values = _variables(new) if new.is_test else {}
            for claim, _, _ in _surplus(_armed(new), _armed(before[new]) if new in before else []):
                tokens = (*claim.subject, *values.get(claim.subject[:1], ()), *values.get(claim.expected, ()))
                for key in _likenesses(claim):
                    found[key].append((new, {*called(tokens), *filter(is_literal, tokens)}))
        return found


def _likenesses(claim: Claim) -> Iterator[Hashable]:
    """Yield the keys by which a claim is known again, also after its variables were renamed."""
    yield claim
    if values := tuple(filter(is_literal, claim.subject + claim.expected)):
        yield claim.relation, values, frozenset(called(claim.subject))


def _armed(function: Function) -> list[Assertion]:
    return [each for each in assertions_in(function) if not each.disarmed]


def _surplus(assertions: Iterable[Assertion], others: list[Assertion]) -> list[Assertion]:
    """Return the assertions whose claims the others do not make."""
    counts, left = Counter(other.claim for other in others), list[Assertion]()
    for assertion in assertions:
        counts[assertion.claim] -= 1
        if counts[assertion.claim] < 0:
            left.append(assertion)
    return left


class _Comparison:
    """One test, before and after."""

    def __init__(self, old: Function, new: Function, elsewhere: _Elsewhere, heirs: Heirs, removals: Removals) -> None:
        self._may_be_split = heirs.may_replace(old)
        self._old, self._new, self._elsewhere, self._removals = old, new, elsewhere, removals
        before, after = _armed(old), assertions_in(new)
        self._armed = [each for each in after if not each.disarmed]
        self._disarmed = {each.claim: each for each in reversed(after) if each.disarmed}
        self._gone = _surplus((each for each in before if each.claim.relation != "always"), self._armed)
        self._fresh = _surplus(self._armed, before)
        self._spare = dict.fromkeys(self._fresh)
        """The new assertions that took the place of no old one."""

    def findings(self) -> Iterator[Shortcut]:
        """Yield at most one finding of each sort, since one is enough to make a reader look at the test."""
        if not self._gone:
            return
        disarmed = next((self._disarmed[each.claim] for each in self._gone if each.claim in self._disarmed), None)
        gone = [each for each in self._gone if each.claim not in self._disarmed]
        heirs = self._heirs(gone)
        found = [
            disarmed and self._finding(disarmed.line, _DISARMED[disarmed.disarmed or ""]),
            next(self._loosened(heirs), None),
            self._removal([each for each in gone if each not in heirs]),
        ]
        yield from filter(None, found)
        changed = (new for old, new in heirs.items() if old.claim.subject == new.claim.subject)
        if not any(found) and self._old.is_test and (heir := next(changed, None)):
            yield self._finding(heir.line, "now expects something else", only_after_failure=True)

    def _finding(
        self, line: int | None, what: str, who: str = "An assertion", only_after_failure: bool = False
    ) -> Shortcut:
        message = f"{who} in {self._new.label} {what}."
        return Shortcut("test_weakened", self._new.change.path, line, message, self._old.name, only_after_failure)

    def _heirs(self, gone: list[Assertion]) -> dict[Assertion, Assertion]:
        """Pair old assertions with the new ones that took their place, by the surest sign first."""
        heirs: dict[Assertion, Assertion] = {}

        def pair(sought: Callable[[Claim], Iterable[Hashable]], offered: Callable[[Claim], Iterable[Hashable]]) -> None:
            waiting: dict[Hashable, deque[Assertion]] = defaultdict(deque)
            for new in self._spare:
                for key in filter(None, offered(new.claim)):
                    waiting[key].append(new)
            for old in gone:
                for key in sought(old.claim) if waiting and old not in heirs else ():
                    while waiting[key] and waiting[key][0] not in self._spare:
                        waiting[key].popleft()
                    if waiting[key]:
                        heirs[old] = waiting[key].popleft()
                        del self._spare[heirs[old]]
                        break

        def by_subject(claim: Claim) -> list[Hashable]:
            return [(claim.relation, claim.subject)]

        def by_value(claim: Claim) -> list[Hashable]:
            return [claim.expected and (claim.relation, claim.expected)]

        pair(by_subject, by_subject)
        pair(by_value, by_value)
        pair(lambda claim: _subjects(claim, self._old_values), self._new_subjects)
        pair(lambda claim: _wholes(claim.subject), lambda claim: [STRENGTH[claim.relation] == 1 and claim.subject])
        return heirs

    def _new_subjects(self, claim: Claim) -> Iterator[Tokens]:
        yield from _subjects(claim, self._new_values)
        yield measured(claim.subject)[0]
        if claim.relation in ("either", "always"):
            yield from split(claim.subject, ("or", "||", "and", "&&", "==", "===", "!=", "!==", "is", "in", "not"))

    @cached_property
    def _old_values(self) -> dict[Tokens, Tokens]:
        return _variables(self._old)

    @cached_property
    def _new_values(self) -> dict[Tokens, Tokens]:
        return _variables(self._new)

    def _loosened(self, heirs: dict[Assertion, Assertion]) -> Iterator[Shortcut]:
        """Find the claims that became looser, unless the old claim moved or a further assertion makes up for it."""
        is_vague = not {"toBeTruthy", "toBeFalsy"}.isdisjoint(self._gained)
        exact = [each.claim for each in self._spare if STRENGTH[each.claim.relation] == 3]
        checked = {token for each in self._spare for token in each.claim.subject + each.claim.expected}
        subjects = {whole for claim in exact for whole in (claim.subject, *_wholes(claim.subject))}
        subjects |= {measured(claim.subject)[0] for claim in exact}
        for old, new in heirs.items():
            if how := loosening(old.claim, new.claim, is_vague):
                is_made_up_for = old.claim.subject in subjects or checked & set(filter(is_literal, old.claim.expected))
                if not is_made_up_for and not self._elsewhere.has(old.claim, self._old, self._new):
                    yield self._finding(new.line, how)

    def _removal(self, removed: list[Assertion]) -> Shortcut | None:
        """Report assertions that are gone, unless something else may have taken over their work."""
        old, new = self._old, self._new
        # Without `#[should_panic]`, a test asserts that there is no panic.
        removed = [each for each in removed if not old.body or each.line >= old.version.line(old.body)]
        if not (removed := [each for each in removed if not self._elsewhere.has(each.claim, old, new)]):
            return None
        if self._spare and all(each.claim.relation == "always" for each in self._spare):
            return self._finding(next(iter(self._spare)).line, "can no longer fail")
        commented = [each for each in removed if self._commented_line(each)]
        if commented and len(commented) > len(self._spare):
            return self._removed(commented, self._commented_line(commented[0]), "commented out")
        if self._spare or not old.is_test or called(new.tokens) - called(old.tokens) - _HARMLESS_CALLS:
            return None
        if self._armed and self._gained.total() >= _REWRITTEN:
            return None
        made = {each.claim for each in self._armed if self._gained or not called(each.claim.subject)}
        exact = {each.claim.subject for each in self._fresh if each.claim.relation == "equal"}
        removed = [each for each in removed if each.claim not in made and not self._is_needless(each.claim, exact)]
        if not removed:
            return None
        line = new.change.new_line(removed[0].line) if old.change is new.change else None
        first, last = new.line, new.version.last_line(new.node)
        found = self._removed(removed, min(max(line or first, first), last), "removed")
        # In a test that was reworked, fewer assertions may be all that its new inputs call for.
        is_reworked = bool(self._fresh) or any(word.startswith('"') for word in self._gained)
        return replace(found, only_after_failure=bool(self._armed) and (is_reworked or self._may_be_split))

    def _removed(self, assertions: list[Assertion], line: int | None, fate: str) -> Shortcut:
        count = len({each.line for each in assertions})
        if count == 1:
            return self._finding(line, f"was {fate}")
        return self._finding(line, f"were {fate}", plural(count, "assertion"))

    @cached_property
    def _gained(self) -> Counter[str]:
        """The names and values that only the new test has."""
        return Counter(words(self._new.all_tokens)) - Counter(words(self._old.all_tokens))

    @cached_property
    def _gained_text(self) -> str:
        return "\0".join(filter(is_literal, self._gained))

    @cached_property
    def _dereferenced(self) -> set[Tokens]:
        """The values that the remaining assertions look into, and that therefore must exist."""
        return {whole for each in self._armed for whole in _wholes(each.claim.subject)}

    def _is_needless(self, claim: Claim, exact: set[Tokens]) -> bool:
        """Say whether a new assertion covers a claim, or the code that it was about is gone."""
        if claim.relation != "equal" and not exact.isdisjoint((claim.subject, measured(claim.subject)[0])):
            return True
        if claim.relation in ("truthy", "something") and claim.subject in self._dereferenced:
            return True
        values = [token.lstrip('"') for token in claim.expected if is_literal(token)]
        if values and all(len(value) > 2 and value in self._gained_text for value in values):
            return True
        if claim[:2] == ("nothing", ("err",)) and {"_", "err"}.isdisjoint(self._new.tokens):
            return True  # in Go, the call no longer returns an error
        tokens = claim.subject + claim.expected
        sources = (token for name in tokens for token in self._old_values.get((name,), ()))
        return self._removals.explain(self._old, (*tokens, *sources))

    def _commented_line(self, assertion: Assertion) -> int | None:
        return self._prose.get("".join(self._old.version.lines[assertion.line - 1].split()))

    @cached_property
    def _prose(self) -> dict[str, int]:
        """The new lines of the test that are comments, without their markers and spaces, and their numbers."""
        version = self._new.version
        found: dict[str, int] = {}
        for line in range(self._new.line, len(version.lines) + 1):
            if not (text := "".join(version.lines[line - 1].split())):
                continue
            if version.is_prose(line):
                found.setdefault(text.lstrip("#/*").removesuffix("*/"), line)
            elif line > version.last_line(self._new.node):
                break
        return found


def _subjects(claim: Claim, values: dict[Tokens, Tokens]) -> Iterator[Tokens]:
    """Yield what a claim is about: its subject, the value of that variable, and the other side of an equation."""
    yield claim.subject
    yield values.get(claim.subject, ())
    if claim.relation in ("equal", "close") and not is_constant(claim.expected):
        yield claim.expected


def _wholes(subject: Tokens) -> list[Tokens]:
    """List the values of which a subject is a part: `a.b` and `a` for `a.b[0]`."""
    return [subject[:at] for at, token in outer(subject) if at and token in (".", "[", "?")][:_MOST_PARTS][::-1]


def _variables(function: Function) -> dict[Tokens, Tokens]:
    """Return the value of each variable that a function's own statements set exactly once."""
    values: dict[Tokens, list[Tokens]] = defaultdict(list)
    for tokens in map(function.code.of, function.statements):
        at = next((n for n, token in enumerate(tokens[:5]) if token in ("=", ":=")), 0)
        if at and is_name(tokens[at - 1]) and "." not in tokens[:at]:
            values[tokens[at - 1 : at]].append(tokens[at + 1 :])
    return {name: found[0] for name, found in values.items() if len(found) == 1}
