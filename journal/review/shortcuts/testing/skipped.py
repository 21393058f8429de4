"""Finds the tests that a change keeps from running, or from counting."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from ..model import Shortcut
from .pairing import Pairing
from .skips import Mark, of_cases
from .suites import MOST_LISTED, Function, several

_SETUP = re.compile(r"(?i:set_?up)\w*|before\w*|SetupTest|SetupSuite")
_PREDICATES = {
    "skip": "skipped",
    "xfail": "expected to fail",
    "should_panic": "expected to panic",
    "todo": "only a to-do",
    "only": "focused with `only`, so other tests do not run",
    "return": "cut short by an early return",
}


def find(pairing: Pairing) -> Iterator[Shortcut]:
    before = {new: old for old, new in pairing.pairs.items()}
    marked: dict[tuple[str, Mark], Function] = {}
    for new in (*before, *pairing.added):
        if new.is_test or _SETUP.fullmatch(new.name):
            for mark in _new_marks(before.get(new), new):
                marked.setdefault((new.change.path, mark), new)
    groups: dict[tuple[str, str, str], list[tuple[Mark, Function]]] = defaultdict(list)
    for (path, mark), test in marked.items():
        groups[path, mark.effect, mark.owner].append((mark, test))
    for (path, effect, owner), found in groups.items():
        found.sort(key=lambda item: item[0].line)
        for mark, test in found if len(found) <= MOST_LISTED else found[:1]:
            if owner:
                who = f"The tests in {owner} are now"
            elif not test.is_test:
                who = f"The tests that {test.label} sets up are now"
            elif len(found) > MOST_LISTED:
                who = f"{several([each for _, each in found])} are now"
            else:
                who = f"The test {test.label} is now" if test in before else f"The new test {test.label} is"
            yield Shortcut("test_skipped", path, mark.line, f"{who} {_PREDICATES[effect]}.", test.name)
    for old, new in pairing.pairs.items():
        marks = of_cases(new.version, new.attributes)
        if len(marks) > len(of_cases(old.version, old.attributes)):
            mark = next((mark for mark in marks if new.version.has_changes(mark.line, mark.line)), marks[0])
            message = f"A case of {new.label} is now {_PREDICATES[mark.effect]}."
            yield Shortcut("test_skipped", new.change.path, mark.line, message, new.name)


def _new_marks(old: Function | None, new: Function) -> Iterator[Mark]:
    """Yield at most one mark that stops a test that used to count, and one that newly stops the others."""
    had = {mark.effect == "only" for mark in old.all_marks if mark.effect != "should_panic"} if old else set[bool]()
    for mark in new.all_marks:
        if not new.is_test and (mark.owner or mark.effect != "skip"):
            continue
        if mark.effect == "should_panic":
            # It is how Rust asserts a panic, so it counts only on a test that is otherwise as it was.
            if not old or old.tokens != new.tokens or any(each.effect == mark.effect for each in old.all_marks):
                continue
        elif not old and not (
            mark.effect != "todo" and new.statements and new.version.has_changes(mark.line, mark.line)
        ):
            continue
        if (mark.effect == "only") not in had:
            had.add(mark.effect == "only")
            yield mark
