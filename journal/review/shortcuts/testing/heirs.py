"""Says whether new test code carries on the work of a test that became no one test."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import cached_property
from itertools import islice

from ..versions import Change
from .assertions import assertions_in
from .cases import cases_of
from .pairing import Pairing, holds_tests
from .suites import Function
from .tokens import Code, Tokens, called, is_literal, is_name

_COVERED = 0.7
_MOST_CANDIDATES = 50
_LONG_TEXT = 10
"""A string of this length is also known again inside a longer one."""
_MOST_SOUGHT = 5
_REWORKED = 3
"""New tests with this many assertions or cases may have taken over from an old test in their file."""
_TITLE_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_FILLER_WORDS = frozenset("test tests should it a an the when with is to of and for in on".split())
_ASSERTING = re.compile(r"(?:assert|expect|to[A-Z]|is[A-Z]|Error|Fatal|Equal|raises|func|len$|in$|not$|if$|async$).*")


class Heirs:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing

    def lost(self, tests: list[Function]) -> list[Function]:
        """Leave out the tests that were duplicates, or were split, merged, rewritten or made cases of a table."""
        absorbed = {test for test in tests if test.tokens in self._kept_bodies or self._is_absorbed(test)}
        # Those go first, so that a table has no room left for a test that it dropped.
        ordered = sorted(tests, key=lambda test: test not in absorbed) if len(absorbed) < len(tests) else []
        return [test for test in ordered if not self._take_heir(test) and test not in absorbed]

    def have_values(self, tokens: Tokens) -> bool:
        """Say whether added lines have most of the values in some code, or of its names if it has no values."""
        wanted = Counter(filter(is_literal, tokens)) or Counter(set(filter(is_name, tokens)))
        missing = wanted - self._added
        inside = sum(
            len(value) > _LONG_TEXT and value[1:] in self._added_text for value in list(missing)[:_MOST_SOUGHT]
        )
        return wanted.total() - missing.total() + inside >= _COVERED * wanted.total() > 0

    def mention(self, name: str) -> bool:
        return name in self._added

    def use(self, function: Function) -> bool:
        """Say whether new code calls a function, or derives from its class."""
        return function.name in self._called or any(
            self._added[name] > 1 for name in (function.name, *function.scope.names[-1:])
        )

    def may_replace(self, test: Function) -> bool:
        """Say whether a test's file gained enough tests of the same code to have taken over some of its work.

        If its file was deleted, any other will do.
        """
        exercised = _exercised(test)
        files = self._gains if test.change.file.new is None else self._gains.keys() & {test.change}
        gains = (self._gains[change] for change in islice(files, _MOST_CANDIDATES))
        return any(weight >= _REWORKED and 2 * len(exercised & calls) >= len(exercised) for weight, calls in gains)

    def have_namesake(self, test: Function) -> bool:
        """Say whether a test's file still has one of its name, as when two classes of tests are merged."""
        return (test.change, test.name) in self._names

    @cached_property
    def _names(self) -> set[tuple[Change, str]]:
        return {(new.change, new.name) for new in (*self._pairing.kept, *self._pairing.changed) if new.is_test}

    @cached_property
    def _gains(self) -> dict[Change, tuple[int, set[str]]]:
        """For each file, how many assertions or cases its new tests have, and the names that they call."""
        found: dict[Change, tuple[int, set[str]]] = {}
        for new, room in self._gained.items():
            if room > 0:
                weight, calls = found.get(new.change, (0, set[str]()))
                calls.update(_exercised(new))
                found[new.change] = weight + room * max(len(assertions_in(new)), 1), calls
        return found

    def _is_absorbed(self, test: Function) -> bool:
        is_gone = test.version.family == "script" and test not in self._pairing.pairs
        if is_gone and self._added[f'"{test.name}']:  # as in `itOnLinux("title", ...)`
            return True
        calls = _exercised(test)
        if len(calls & self._vocabulary) < _COVERED * len(calls):
            return False
        claims = [assertion.claim for assertion in assertions_in(test)]
        checked = tuple(token for claim in claims for token in claim.subject + claim.expected if is_literal(token))
        return self.have_values(test.all_tokens) or (len(set(checked)) > 1 and self.have_values(checked))

    def _take_heir(self, test: Function) -> bool:
        """Use up a new test that has two of these: an old one's place, much of its name, and most of its calls."""
        calls, title = _exercised(test), _title(test)
        first, last = (test.change.new_line(line) or 0 for line in (test.line, test.version.last_line(test.node)))
        candidates = {new: None for name in sorted(calls) for new in self._callers[name][:_MOST_CANDIDATES]}
        for new in candidates:
            if self._room[new] <= 0:
                continue
            is_near = new.change is test.change and new.line <= last + 1 and first <= new.version.last_line(new.node)
            is_named_alike = len(title & _title(new)) > 0.6 * len(title)
            if is_near + is_named_alike + (2 * len(calls & self._calls[new]) >= len(calls)) >= 2:
                self._room[new] -= 1
                return True
        return False

    @cached_property
    def _room(self) -> Counter[Function]:
        return self._gained.copy()

    @cached_property
    def _gained(self) -> Counter[Function]:
        """How many old tests each new one can stand for: itself if it is new, and one for each case that it gained."""
        changed, before = self._pairing.changed, {new: old for old, new in self._pairing.pairs.items()}
        room = Counter[Function]()
        for new in (new for new in changed if new.is_test and not new.all_marks):
            claims = [assertion.claim.relation for assertion in assertions_in(new)]
            if not claims or set(claims) != {"always"}:
                room[new] = max(len(cases_of(new)), 1) - (max(len(cases_of(before[new])), 1) if new in before else 0)
        return room

    @cached_property
    def _calls(self) -> dict[Function, set[str]]:
        return {new: _exercised(new) for new, room in self._gained.items() if room > 0}

    @cached_property
    def _callers(self) -> dict[str, list[Function]]:
        found: dict[str, list[Function]] = defaultdict(list)
        for new, names in self._calls.items():
            for name in names:
                found[name].append(new)
        return found

    @cached_property
    def _kept_bodies(self) -> set[Tokens]:
        files = {old.change for old in self._pairing.gone}
        kept = (test for test in self._pairing.kept if test.is_test and test.change in files)
        return {test.tokens for test in kept if not test.all_marks and not cases_of(test)}

    @cached_property
    def _called(self) -> set[str]:
        return {name for function in self._pairing.changed for name in called(function.tokens)}

    @cached_property
    def _vocabulary(self) -> set[str]:
        return {*self._added, *(token for function in self._pairing.changed for token in function.tokens)}

    @cached_property
    def _added_text(self) -> str:
        return "\0".join(filter(is_literal, self._added))

    @cached_property
    def _added(self) -> Counter[str]:
        """The tokens on the added lines of all test files."""
        found = Counter[str]()
        for version in (change.new for change in self._pairing.files):
            if version.spans and holds_tests(version) and version.root:
                found.update(Code(version, version.root).on_changed_lines(version))
        return found


def _exercised(test: Function) -> set[str]:
    """Return the names that a test calls, apart from those that assert."""
    return {name for name in called(test.tokens) if not _ASSERTING.fullmatch(name)}


def _title(test: Function) -> set[str]:
    return {word.lower() for word in _TITLE_WORD.findall(test.name)} - _FILLER_WORDS
