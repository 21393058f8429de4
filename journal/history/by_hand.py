"""Finding the parts that someone has already undone by hand, so that the later change is no conflict.

Each trial renders the whole file. So cheap tests come first, and a longer file gets fewer trials.
"""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from functools import cache, cached_property

from ..model import File, Hunk, Part, StepId, Version, with_new_starts
from ..text.align import infer
from ..text.document import Document
from ..text.similarity import WORD, squashed, telling_lines, words_in
from .file_history import FileHistory, Unrepresentable

_MOST_TRIALS = 400
_FEWEST_TRIALS = 2
_LINES_TRIED = 40_000
_RECENT_STEPS = 50
_SHORTEST_EVIDENCE = 4
"""A shorter line, such as a brace, says nothing about where a hunk went."""


class HandReverts:
    def __init__(self, history: FileHistory, file: File | None) -> None:
        """`file` is the file as it is now, which may be at another path."""
        self._history, self._current = history, Document.of(file)
        self.is_doubtful = False
        """Whether comparing the texts may settle a conflict: trials ran out, or a hunk's old or new lines are about."""
        self._document = cache(history.document)
        self._counts = cache(self._count_lines)
        self._words = cache(self._count_words)
        self._hunks = cache(self._list_hunks)

    @cached_property
    def _current_words(self) -> Counter[bytes]:
        return words_in(self._current.body if self._current else b"")

    @cached_property
    def _current_lines(self) -> Counter[bytes]:
        return Counter(map(squashed, self._current.keys() if self._current else ()))

    @property
    def _trials(self) -> int:
        return min(max(_LINES_TRIED // (self._current.total + 1 if self._current else 1), _FEWEST_TRIALS), _MOST_TRIALS)

    def _count_lines(self, version: Version | None) -> Counter[bytes]:
        return Counter(map(squashed, self._document(version).keys()))

    def _list_hunks(self, entry: StepId) -> list[tuple[Hunk, int]]:
        return list(with_new_starts(self._history.changes[entry].hunks or ()))

    def _lines(self, part: Part) -> tuple[list[bytes], list[bytes]]:
        """Return the lines that a part removed and those that it added."""
        change = self._history.changes[part[0]]
        if not (change.before or change.base):
            return [], self._document(change.after).keys()
        if not change.hunks or part[1] < 0:
            return [], []
        hunk, at = self._hunks(part[0])[part[1]]
        before, after = self._document(change.base or change.before), self._document(change.after)
        return before.keys(hunk.start, hunk.end), after.keys(at, at + hunk.added)

    def _own_lines(self, part: Part) -> set[bytes]:
        removed, added = ({*map(squashed, lines)} for lines in self._lines(part))
        return {line for line in added - removed if len(line) >= _SHORTEST_EVIDENCE}

    def missing_lines(self, parts: Set[Part]) -> dict[Part, set[bytes]]:
        """Map each part of whose own lines the file lacks most to those lines, without their layout."""
        present = self._current_lines.keys()
        own = {part: set(telling_lines(b"\n".join(self._own_lines(part)))) for part in parts}
        return {part: lines - present for part, lines in own.items() if 2 * len(lines - present) > len(lines)}

    def _is_still_there(self, part: Part) -> bool:
        """Say whether the file has most of a hunk's lines, or all of its words. Then it was moved, and not undone."""
        if self._history.states[part] != "on" or not self._history.changes[part[0]].hunks:
            return False
        own, then = self._own_lines(part), self._counts(self._history.changes[part[0]].after)
        found = 2 * sum(self._current_lines[line] >= then[line] for line in own) > len(own) or bool(
            self._kept_words(part)
        )
        self.is_doubtful |= found
        return found

    def _count_words(self, version: Version | None) -> Counter[bytes]:
        return words_in(self._document(version).body)

    def _gained_words(self, part: Part) -> Counter[bytes]:
        removed, gained = (words_in(b"\n".join(lines)) for lines in self._lines(part))
        gained.subtract(removed)
        return gained

    def _kept_words(self, part: Part) -> list[bytes]:
        """Return the words that a hunk was the first to bring into the file, if none of them has become rarer since."""
        change = self._history.changes[part[0]]
        before, then = self._words(change.base or change.before), self._words(change.after)
        new = [word for word in +self._gained_words(part) if word not in before]
        is_kept = new and all(self._current_words[word] >= then[word] for word in new)
        return new if is_kept and all(self._last_removals.get(word, part[0]) <= part[0] for word in new) else []

    @cached_property
    def _last_removals(self) -> dict[bytes, StepId]:
        """Map each word to the last of the recent steps that made it rarer. Moving the file away does not."""
        found: dict[bytes, StepId] = {}
        for entry, change in self._history.steps[-_RECENT_STEPS:]:
            if change.hunks and change.removed:
                found |= dict.fromkeys(self._words(change.base or change.before) - self._words(change.after), entry)
        return found

    def survivors(self, parts: Set[Part], result: File | None) -> set[Part]:
        """Return the hunks whose words a result still has, as when a tool has merged an import into another line."""
        hunks = [part for part in parts if self._history.changes[part[0]].hunks]
        document, left = Document.of(result), Counter[bytes]()
        for part in parts:
            left.update(self._gained_words(part))
        left.update(words_in(document.body if document else b""))
        left.subtract(self._current_words)
        return {part for part in hunks if (words := self._kept_words(part)) and all(left[word] > 0 for word in words)}

    def layout_left(self, parts: Set[Part], result: File | None) -> set[Part]:
        """Return the parts that only reformatted some older line, whose layout a result still has."""
        if not (parts and self._current and (document := Document.of(result))):
            return set()
        first = self._history.changes[min(parts)[0]]
        older = set(self._document(first.base or first.before).keys()) if first.base or first.before else set[bytes]()
        present = set(document.keys())
        staying = present.intersection(self._current.keys()) - older
        shapes = set(map(_shape, staying))

        def is_left(removed: Sequence[bytes], added: Sequence[bytes]) -> bool:
            if lines := staying.intersection(added).difference(removed):
                words = words_in(b"\n".join(removed))
                if any((own := words_in(line)) and own <= words for line in lines):
                    return True
            if squashed(b"".join(removed)) != squashed(b"".join(added)) or present.issuperset(removed):
                return False
            return bool(shapes.intersection(map(_shape, added)).difference(map(_shape, removed)))

        return {part for part in parts if is_left(*self._lines(part))}

    def written(self, parts: Set[Part]) -> list[bytes]:
        """Return the lines that some parts added. To move a file is not to write it."""
        own = (part for part in sorted(parts) if not self._history.changes[part[0]].moved_from)
        return [line for part in own for line in self._lines(part)[1]]

    def _blockers(self, flipped: Set[Part]) -> dict[Part, list[Part]]:
        """Map each part that is in the way to the flipped parts that it blocks and may have undone, newest first."""
        found: dict[Part, list[Part]] = defaultdict(list)
        is_still_there = cache(self._is_still_there)
        for earlier, later in sorted(self._history.conflicts(flipped), reverse=True):
            if later not in flipped:
                found[later] += [earlier] * (not is_still_there(earlier))
        return found

    def cancelled(self, flipped: Set[Part]) -> set[Part]:
        """Find the parts that cancel out, as a change and its revert by hand do. Flipping them all loses nothing."""
        blockers, found, trials = self._blockers(flipped), set[Part](), self._trials
        if sum(1 + len(blocked) for blocked in blockers.values()) > trials:  # a checkout may have changed them all
            for group in ({*blockers}, {*blockers, *(part for blocked in blockers.values() for part in blocked)}):
                with contextlib.suppress(Unrepresentable):
                    if self._cancels(group := self._history.closure(group), found, min(blockers), flipped):
                        return group
        for blocker, blocked in sorted(blockers.items(), reverse=True):
            group = {blocker}
            for part in [blocker, *blocked]:
                if blocker in found:
                    break
                if (trials := trials - 1) < 0:
                    self.is_doubtful = True
                    return found
                with contextlib.suppress(Unrepresentable):
                    group = self._history.closure(group | {part})
                    found |= group if self._cancels(group, found, blocker, flipped) else set[Part]()
        return found

    def _cancels(self, group: Set[Part], found: Set[Part], blocker: Part, flipped: Set[Part]) -> bool:
        history = self._history
        # If the removal that is to be undone is what cancels someone's work, that work has to come back.
        is_removed = any(n > blocker[0] and not history.changes[n].after for n, _ in group & flipped)
        return not is_removed and _same_lines(history.file_with(found | group), history.current)

    def reverted(self, flipped: Set[Part]) -> set[Part]:
        """Find the hunks that someone reverted by hand while also changing the lines next to them."""
        history = self._history
        blocked = sorted({part for parts in self._blockers(flipped).values() for part in parts}, reverse=True)
        reverted = {part for part in blocked if history.states[part] == "moot" and part not in history.rewritten}
        likely = [
            part
            for part in blocked
            if history.states[part] == "on" and history.changes[part[0]].hunks
            if all(squashed(line) in self._current_lines for line in self._lines(part)[0])
        ]
        # The old lines may be back by another way, as when someone keeps them from between conflict markers.
        self.is_doubtful |= len(likely) > self._trials or any(self._lines(part)[0] for part in likely)
        for part in likely[: self._trials]:
            with contextlib.suppress(Unrepresentable):
                if self._current and self._is_reverted(part, self._current):
                    reverted.add(part)
        return reverted

    def _is_reverted(self, part: Part, current: Document) -> bool:
        """Say whether the lines that undoing a hunk would restore are certainly there, and the hunk's own are gone."""
        history = self._history
        group = history.closure({part})
        undone = Document.of(history.file_with(group))
        if part[1] < 0 or undone is None or any(history.changes[entry].hunks is None for entry, _ in group):
            return False
        start, end = history.weave.spans({part}, history.weave.active ^ group)[part]
        own = set(self._lines(part)[1])
        for hunk, new_start in with_new_starts(infer(undone.keys(), current.keys())):
            if hunk.start <= end and start <= hunk.end:
                arrived = current.keys(new_start, new_start + hunk.added)
                if start == end or (hunk.start < end and start < hunk.end) or not own.isdisjoint(arrived):
                    return False
        return True


def _shape(line: bytes) -> bytes:
    """Return a line's layout, which stays when someone changes only a name or a number in it."""
    return WORD.sub(b"w", line)


def _same_lines(one: File | None, other: File | None) -> bool:
    first, second = Document.of(one), Document.of(other)
    if first and second:
        return first.total == second.total and first.flat().removesuffix(b"\n") == second.flat().removesuffix(b"\n")
    return one == other
