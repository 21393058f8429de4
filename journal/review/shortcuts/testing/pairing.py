"""Says which test of the new code each test of the old code became, in whatever file it now is."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise

from ....edits.typed.validate import is_test_path
from ..versions import Change, Version
from .suites import RUST_TEST, Function, functions_in
from .tokens import words

_SIMILAR = 0.5
_MOST_HOLDERS = 50
"""A pair of tokens that more tests share is boilerplate, and is no evidence."""


def holds_tests(version: Version) -> bool:
    if version.family == "go":
        return version.path.endswith("_test.go")
    if version.family == "rust":
        return bool(RUST_TEST.search(version.text)) or is_test_path(version.path)
    return version.family is not None and is_test_path(version.path)


class Pairing:
    """The tests of one change, before and after."""

    def __init__(self, changes: Sequence[Change]) -> None:
        own = [change for change in changes if change.is_own_code]
        self.files = [change for change in own if holds_tests(change.old) or holds_tests(change.new)]
        self.sources = [change for change in own if change.family == "rust" or not is_test_path(change.file.old_path)]
        self.pairs: dict[Function, Function] = {}
        """Each old function that changed, and what it became."""
        self.kept: list[Function] = []
        """The new functions that are as they were."""
        self._old: list[Function] = []
        self.changed: list[Function] = []
        """Every new function that is not as it was."""
        self._read()
        if any(old.is_test for old in self.gone):
            self._pair_by(lambda each: each.tokens and (each.name, each.tokens))
            self._pair_by(lambda each: each.is_test and each.tokens)
            self._pair_by(lambda each: each.is_test and (each.change.path, _plain(each.name)))
            self._pair_similar()

    @property
    def gone(self) -> list[Function]:
        """The old functions that became no one function."""
        return [old for old in self._old if old not in self.pairs]

    @property
    def added(self) -> list[Function]:
        taken = set(self.pairs.values())
        return [new for new in self.changed if new not in taken]

    def _read(self) -> None:
        """List the functions of some files, and pair those that kept their place."""
        for change in self.files:
            before, after = functions_in(change, change.old), functions_in(change, change.new)
            if change.old.problem or change.new.problem:
                continue
            same: dict[Hashable, list[Function]] = defaultdict(list)
            for old in reversed(before):
                same[_identity(old)].append(old)
            old_left, new_left = dict.fromkeys(before), list[Function]()
            for new in after:
                if twins := same[_identity(new)]:
                    del old_left[twins.pop()]
                    self.kept.append(new)
                else:
                    new_left.append(new)
            self._old += old_left
            self.changed += new_left
            self._pair_by(lambda each: (each.place, each.tokens), old_left, new_left)
            self._pair_by(lambda each: each.place, old_left, new_left)

    def _pair_by(
        self,
        key: Callable[[Function], Hashable],
        before: Iterable[Function] | None = None,
        after: Iterable[Function] | None = None,
    ) -> None:
        """Pair, in their order, the functions that are still free and have the same key. A false key pairs nothing."""
        free = [old for old in (self._old if before is None else before) if old not in self.pairs]
        taken = set(map(self.pairs.get, self._old if before is None else before))
        waiting: dict[Hashable, deque[Function]] = defaultdict(deque)
        for new in self.changed if after is None else after:
            if free and new not in taken:
                waiting[key(new)].append(new)
        for old in free:
            if (value := key(old)) and waiting[value]:
                self.pairs[old] = waiting[value].popleft()

    def _pair_similar(self) -> None:
        """Pair the tests that were renamed or moved and edited at once, the most similar first."""
        holders: dict[Hashable, list[Function]] = defaultdict(list)
        shingles = {new: _shingles(new) for new in self.added}
        for new, found in shingles.items():
            for shingle in found:
                holders[shingle].append(new)
        scores: list[tuple[float, Function, Function]] = []
        for old in (old for old in self.gone if old.is_test):
            own = _shingles(old)
            votes = Counter(
                new for shingle in own if len(holders[shingle]) <= _MOST_HOLDERS for new in holders[shingle]
            )
            for new, _ in votes.most_common(10):
                score = 2 * len(own & shingles[new]) / (len(own) + len(shingles[new]))
                is_namesake = _plain(old.name) == _plain(new.name)
                if (score := score + 0.3 * is_namesake) >= _SIMILAR and (new.is_test or is_namesake):
                    scores.append((score, old, new))
        taken: set[Function] = set()
        for _, old, new in sorted(scores, key=lambda item: -item[0]):
            if old not in self.pairs and new not in taken:
                self.pairs[old] = new
                taken.add(new)


def _identity(function: Function) -> Hashable:
    marks = tuple(mark.effect for mark in (*function.scope.marks, *function.marks))
    return function.place, function.text, function.is_test, marks


def _plain(name: str) -> str:
    """Spell a test's name without its case, its punctuation and the word `test`."""
    return re.sub(r"[\W_]+|test|should", "", name.lower()) or name


def _shingles(function: Function) -> set[Hashable]:
    found = words(function.tokens)
    return {*found, *pairwise(found)}
