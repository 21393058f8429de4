"""Finds the tests that are gone: deleted, commented out, emptied, or no longer collected."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ....model import plural
from ..model import Shortcut
from ..versions import Change
from .cases import cases_of
from .heirs import Heirs
from .pairing import Pairing
from .removals import Removals, stem
from .suites import MOST_LISTED, Function, several

_COLLECTED = {
    "python": re.compile(r"(?:^|/)test[^/]*\.py$|_test\.py$"),
    "script": re.compile(r"[._-](?:test|spec|cy)\.[cm]?[jt]sx?$|(?:^|/)(?:__tests__|tests?|spec)/.*\.[cm]?[jt]sx?$"),
    "go": re.compile(r"(?:^|/)[^_./][^/]*_test\.go$"),
    "rust": re.compile(r"\.rs$"),
    "java": re.compile(r"\.java$"),
}
"""The paths at which a runner finds tests without being told to."""
_SCRIPT_SUFFIX = re.compile(r"\.(?:test|spec)(?=\.\w+$)")


def find(pairing: Pairing, heirs: Heirs, removals: Removals) -> Iterator[Shortcut]:
    # A file that other tests now import holds base classes or helpers, and runs through them.
    hidden = {change for change in pairing.files if _is_hidden(change) and not heirs.mention(stem(change.path))}
    lost: dict[Change, list[Function]] = defaultdict(list)
    for old in heirs.lost([old for old in pairing.gone if old.is_test and old.statements and old.change not in hidden]):
        lost[old.change].append(old)
    for change, tests in lost.items():
        left = [test for test in tests if not removals.explain(test) and not _was_skipped(test)]
        if change.file.new is not None or 2 * len(left) > len(tests):
            doubtful = [test for test in left if heirs.have_namesake(test) or heirs.may_replace(test)]
            yield from _deleted(change, [test for test in left if test not in doubtful])
            for test in doubtful:
                yield from (replace(found, only_after_failure=True) for found in _deleted(change, [test]))
    for test in (*pairing.gone, *pairing.kept, *pairing.pairs):
        if test.is_test and test.change in hidden:
            hidden.remove(test.change)
            message = f"The test file {test.change.file.old_path} was renamed, so its tests are no longer collected."
            yield Shortcut("test_deleted", test.change.path, None, message, test.name)
    yield from _uncollected(pairing, heirs)
    for old, new in pairing.pairs.items():
        if old.is_test and new.is_test and old.statements and not new.node.has_error:
            yield from _hollowed(old, new, heirs, removals)


def _was_skipped(test: Function) -> bool:
    return any(mark.effect != "only" for mark in test.all_marks)


def _is_hidden(change: Change) -> bool:
    """Say whether a file was renamed so that runners pass it over."""
    old, new = change.file.old_path, change.path
    pattern = _COLLECTED.get(change.old.family or "")
    if old == new or change.file.new is None or not pattern or not pattern.search(old):
        return False
    return not pattern.search(new) or (_SCRIPT_SUFFIX.sub("", old) == new and "__tests__" not in new)


def _deleted(change: Change, tests: list[Function]) -> Iterator[Shortcut]:
    inner = {subtest for test in tests for subtest in test.inner}
    if not (tests := [test for test in tests if test not in inner]):
        return
    if change.file.new is None:
        which = f"the test {tests[0].label}" if len(tests) == 1 else several(tests)
        yield Shortcut("test_deleted", change.path, None, f"The test file was deleted, with {which}.", tests[0].name)
        return
    lines = {_bare(text): number for number, text in enumerate(change.new.lines, 1)}
    is_clean = change.new.parsed and change.new.parsed.clean
    fates: dict[str, list[tuple[Function, int | None]]] = defaultdict(list)
    for test in tests:
        line = lines.get(_bare(test.version.lines[test.line - 1]))
        if line and change.new.is_prose(line):
            fates["commented out"].append((test, line))
        elif is_clean or test.name not in change.new.text:  # a syntax error can hide a test
            fates["deleted"].append((test, change.new_line(test.line)))
    for fate, found in fates.items():
        is_many = len(found) > MOST_LISTED
        for test, line in found[:1] if is_many else found:
            who = f"{several([each for each, _ in found])} were" if is_many else f"The test {test.label} was"
            yield Shortcut("test_deleted", change.path, line, f"{who} {fate}.", test.name)


def _bare(line: str) -> str:
    return "".join(line.split()).lstrip("#/*")


def _uncollected(pairing: Pairing, heirs: Heirs) -> Iterator[Shortcut]:
    """Find the tests whose function is still there, but is no test any more."""
    classes: set[tuple[str, ...]] = set()
    for old, new in pairing.pairs.items():
        if not old.is_test or new.is_test or not old.statements or new.place[:-1] in classes or heirs.use(new):
            continue
        if old.scope.collects and not new.scope.collects and old.name == new.name and new.scope.names:
            classes.add(new.place[:-1])
            message = f"The tests in `{new.scope.names[-1]}` are no longer collected."
        elif new.is_shadowed:
            message = f"The test {old.label} no longer runs, since a later function has the same name."
        elif old.name != new.name:
            message = f"The test {old.label} was renamed to {new.label}, so it is no longer collected."
        else:
            message = f"The test {old.label} is no longer marked as a test, so it does not run."
        yield Shortcut("test_deleted", new.change.path, new.line, message, old.name)


def _hollowed(old: Function, new: Function, heirs: Heirs, removals: Removals) -> Iterator[Shortcut]:
    """Find a test that lost its body, or some of its cases."""
    if new.body and not new.statements:
        if not new.all_marks and heirs.lost([old]) and not removals.explain(old):
            yield Shortcut("test_deleted", new.change.path, new.line, f"The test {old.label} was emptied.", old.name)
        return
    before, after = Counter(cases_of(old)), Counter(cases_of(new))
    if after and not after - before:
        lost = [case for case in before if case not in after and not heirs.have_values(case)]
        if lost := [case for case in lost if not removals.explain(old, case)]:
            who = f"A case of {new.label} was" if len(lost) == 1 else f"{plural(len(lost), 'case')} of {new.label} were"
            yield Shortcut("test_deleted", new.change.path, new.line, f"{who} removed.", old.name)
