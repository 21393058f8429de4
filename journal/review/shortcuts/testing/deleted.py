"""Finds the tests that are gone: deleted, commented out, emptied, or no longer collected."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from ....model import plural
from ..model import Shortcut
from ..versions import Change
from .assertions import assertions_in
from .pairing import Pairing, holds_tests
from .removals import Removals
from .suites import Function
from .tokens import Code, called, is_literal, is_name

_COLLECTED = {
    "python": re.compile(r"(?:.*/)?(?:test[^/]*|[^/]*_test)\.py"),
    "script": re.compile(r".*[._-](?:test|spec|cy)\.\w+|(?:.*/)?(?:__tests__|tests?|spec)/.*\.[cm]?[jt]sx?"),
    "go": re.compile(r"(?:.*/)?(?![_.])[^/]*_test\.go"),
    "rust": re.compile(r".*\.rs"),
    "java": re.compile(r".*\.java"),
}
"""The paths at which a runner finds tests without being told to."""
_NAMED_AS_TEST = re.compile(r"[._-](?:test|spec)\.\w+$")
_MOST_LISTED = 3
_COVERED = 0.7


def find(pairing: Pairing, removals: Removals) -> Iterator[Shortcut]:
    heirs = _Heirs(pairing)
    hidden = {change for change in pairing.files if _is_hidden(change)}
    lost: dict[Change, list[Function]] = defaultdict(list)
    for old in pairing.gone:
        if old.is_test and old.statements and old.change not in hidden and not heirs.carry_on(old):
            lost[old.change].append(old)
    for change, tests in lost.items():
        left = [test for test in tests if not removals.explain(test)]
        if change.file.new is not None or 2 * len(left) > len(tests):
            yield from _deleted(change, left)
    for change in hidden:
        if test := next((old for old in (*pairing.gone, *pairing.kept) if old.change is change and old.is_test), None):
            message = f"The test file {change.file.old_path} was renamed, so that its tests are no longer collected."
            yield Shortcut("test_deleted", change.path, None, message, test.name)
    yield from _disabled(pairing, heirs)


def _is_hidden(change: Change) -> bool:
    """Say whether a file was renamed so that runners pass it over."""
    old, new = change.file.old_path, change.path
    pattern = _COLLECTED.get(change.old.family or "")
    if old == new or change.file.new is None or not pattern or not pattern.fullmatch(old):
        return False
    lost_its_suffix = _NAMED_AS_TEST.search(old) and re.sub(r"[._-](?:test|spec)(?=\.\w+$)", "", old) == new
    return not pattern.fullmatch(new) or bool(lost_its_suffix and "__tests__" not in new)


def _deleted(change: Change, tests: list[Function]) -> Iterator[Shortcut]:
    inner = {subtest for test in tests for subtest in test.inner}
    tests = [test for test in tests if test not in inner]
    if tests and change.file.new is None:
        which = f"the test {tests[0].label}" if len(tests) == 1 else f"{tests[0].label} and {_others(tests)}"
        yield Shortcut("test_deleted", change.path, None, f"The test file was deleted, with {which}.", tests[0].name)
        return
    fates: dict[str, list[Function]] = defaultdict(list)
    lines = {"".join(line.split()).lstrip("#/*") for line in change.new.lines}
    for test in tests:
        head = "".join(test.version.lines[test.line - 1].split())
        if head not in lines or test.name not in change.new.text:
            fates["deleted"].append(test)
        elif _is_commented_out(test):
            fates["commented out"].append(test)
        elif change.new.parsed and change.new.parsed.clean:
            fates["deleted"].append(test)
    for fate, found in fates.items():
        for test in found if len(found) <= _MOST_LISTED else found[:1]:
            who = (
                f"The test {test.label} was"
                if len(found) <= _MOST_LISTED
                else f"{test.label} and {_others(found)} were"
            )
            yield Shortcut("test_deleted", change.path, change.new_line(test.line), f"{who} {fate}.", test.name)


def _is_commented_out(test: Function) -> bool:
    """Say whether a test's first line is now in a comment or a string, near where it was."""
    new, line = test.change.new, test.change.new_line(test.line) or 1
    head = test.version.lines[test.line - 1].strip()
    return any(
        head in text and new.is_prose(n)
        for n, text in enumerate(new.lines[max(line - 9, 0) : line + 9], max(line - 9, 0) + 1)
    )


def _others(tests: list[Function]) -> str:
    return plural(len(tests) - 1, "other test")


def _disabled(pairing: Pairing, heirs: _Heirs) -> Iterator[Shortcut]:
    """Find the tests whose function is still there, but is empty or is no test any more."""
    classes: set[tuple[str, ...]] = set()
    for old, new in pairing.pairs.items():
        if not old.is_test or not old.statements:
            continue
        if not new.is_test and not heirs.use(new) and new.place[:-1] not in classes:
            if old.scope.collects and not new.scope.collects and old.name == new.name and new.scope.names:
                classes.add(new.place[:-1])
                message = f"The tests in `{new.scope.names[-1]}` are no longer collected."
            elif old.name != new.name:
                message = f"The test {old.label} was renamed to {new.label}, so it is no longer collected."
            else:
                message = f"The test {old.label} is no longer marked as a test, so it does not run."
            yield Shortcut("test_deleted", new.change.path, new.line, message, old.name)
        elif new.body and not new.statements and not new.all_marks and not new.node.has_error:
            if not heirs.carry_on(old):
                yield Shortcut(
                    "test_deleted", new.change.path, new.line, f"The test {old.label} was emptied.", old.name
                )


class _Heirs:
    """What the new test code has that could do the work of a test that is gone."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing

    def carry_on(self, test: Function) -> bool:
        """Say whether a test was a duplicate, or was split, merged, rewritten or turned into a case of a table."""
        if test.tokens in self._kept_bodies:
            return True
        claims = [assertion.claim for assertion in assertions_in(test)]
        values = Counter(filter(is_literal, test.tokens))
        checked = Counter(token for claim in claims for token in claim.subject + claim.expected if is_literal(token))
        names = {token for token in test.tokens if is_name(token)}
        if sum(name in self._vocabulary for name in names) < 0.5 * len(names):
            return False
        if not values:
            return bool(self._added) and sum(name in self._added for name in names) >= _COVERED * len(names)
        return any(
            (wanted & self._added).total() >= _COVERED * wanted.total() > 0
            for wanted in (values, checked if len(checked) > 1 else values)
        )

    def use(self, function: Function) -> bool:
        """Say whether new code calls a function, or derives from its class."""
        return any(self._added[name] > 1 for name in (function.name, *function.scope.names[-1:])) or (
            function.name in self._called
        )

    @cached_property
    def _kept_bodies(self) -> set[tuple[str, ...]]:
        return {test.tokens for test in self._pairing.kept if test.is_test}

    @cached_property
    def _called(self) -> set[str]:
        return {name for function in self._pairing.changed for name in called(function.tokens)}

    @cached_property
    def _vocabulary(self) -> set[str]:
        return {*self._added, *(token for function in self._pairing.changed for token in function.tokens)}

    @cached_property
    def _added(self) -> Counter[str]:
        """The tokens on the added lines of all test files."""
        found = Counter[str]()
        for version in (change.new for change in self._pairing.files):
            if version.spans and holds_tests(version) and version.root:
                found.update(Code(version, version.root).on_changed_lines(version))
        return found
