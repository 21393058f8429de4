"""Adding a session's work to the version of one file that git's index has.

That version may hold any mix of the file's history already: a turn that was staged before, a commit made halfway, a
person's later edit. So it is first explained as a state, which is the set of parts that it holds, and a rest that no
part explains. The rest becomes the step ORIGIN, and the session's missing parts are switched on beneath it:

    the history    e1 (session)   e2 (person)   e3 (session)
    the index      e1                                          ORIGIN
    the result     e1                           e3             ORIGIN

A state names the parts in which a file differs from the one that the session found.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice

from ...errors import BetError
from ...history.file_history import FileHistory, Unrepresentable
from ...model import Change, File, Hunk, Hypothetical, Part, Step, StepId, Switch, version_of, with_new_starts
from ...operation import Operation
from ...text.compare import compare
from ...text.diff import shortest
from ...text.document import Document
from ...text.merge import replace_lines
from ...text.splice import transplant
from ...text.weave import flips
from .lineage import Lineage
from .series import ORIGIN, MadeUpHistory, comes_back_whole, with_needed
from .set_aside import ExportedWork

_TO_STATE = Hypothetical(4)
"""The made-up step from the working file to the state that the index holds."""
State = frozenset[Part]


@dataclass(frozen=True)
class Outcome:
    before: File | None
    """The index's version, in the form of a working file."""
    after: File | None
    held: State
    carried: frozenset[StepId]
    """Other entries, or ORIGIN, parts of which had to come along or to give way."""
    misfit: tuple[int, int]
    """How many lines of `before` no part explains, and how many of `after` differ from the working file."""


class StagedFile:
    """One file's history from the session's first change to now, across the session's moves."""

    def __init__(self, operation: Operation, work: ExportedWork, lineage: Lineage) -> None:
        route, steps = lineage.route, lineage.steps
        self._journal, self._work, self._path, self._has_moved = operation.journal, work, route[-1][0], len(route) > 1
        self.own = {part for parts in lineage.own.values() for part in parts}
        self._undone = {part for path, _ in route for part in self._journal.undone(path) if part[0] in work.numbers}
        """The session's parts that were rolled back. After an adapted rollback, a later step stands for that."""
        self._trips = [trip for path, _ in route for trip in work.set_aside(path).trips]
        self._aside = {part for trip in self._trips for part in trip}
        self._theirs = {line for path, _ in route for line in work.set_aside(path).lines}
        self._start = lineage.start
        current = self._journal.file(steps[-1].change.after)
        if not operation.is_fetched:  # the files here may never have had the work, so the published version stands in
            with contextlib.suppress(BetError):
                current = operation.tree.file_state(self._path).file
        self._history = MadeUpHistory(self._journal, steps, current)
        self._steps = self._history.steps[self._start :]
        self._states = list(
            accumulate((frozenset(flips(step)) for step in self._steps), lambda a, b: a ^ b, initial=State())
        )
        """The state before each of `_steps`, and then that of the working file."""

    def add_to(self, staged: Callable[[File | None], File | None]) -> Outcome:
        """Add the session's work to the index's version, which `staged` gives in the form of any working file.

        Where a change and its reversal cancel out, the index may hold both or neither. The working file decides.
        """
        exact = [state for state, file in self._known() if staged(file) == file and not self._is_midway(state)]
        has_others = any(not state <= self.own for state in self._states)
        states = exact or [self._search(staged, late=late) for late in sorted({False, has_others})]
        return min(
            (self._add(state, staged) for state in dict.fromkeys([states[-1], states[0]])), key=lambda o: o.misfit
        )

    def _is_midway(self, state: State) -> bool:
        """Say whether changes are set aside in a state. It then matches the index by chance, since both lack them."""
        return any(trip & state and trip - state for trip in self._trips)

    def _file(self, state: Set[Part]) -> File | None:
        return self._history.file_with(self._states[-1] ^ state)

    def _completed(self, state: Set[Part]) -> State:
        return self._states[-1] ^ with_needed(self._history, self._states[-1] ^ state)

    def _known(self) -> Iterator[tuple[State, File | None]]:
        """Yield the session's work alone, and then each version that the file has had."""
        with contextlib.suppress(Unrepresentable):
            yield (state := self._completed(self.own)), self._file(state)
        for state, step in zip(self._states, self._steps, strict=False):
            yield state, self._journal.file(step.change.before)
        yield self._states[-1], self._history.current

    def _search(self, staged: Callable[[File | None], File | None], *, late: bool) -> State:
        """Take each part, with those that it rests on, if the index has lines that it wrote, or lacks those it removed.

        With `late`, also take other people's parts that make no difference together with those that they rest on.
        """
        state, lines = State(), _lines(self._file(State()))
        if (wanted := staged(self._history.current)) is None:
            return state
        goal = _lines(wanted)
        shared = _shared(lines, goal)
        for part in dict.fromkeys(part for step in self._steps for part in sorted(flips(step))):
            with contextlib.suppress(Unrepresentable):
                if (
                    part in state
                    or part in self._aside
                    or not (file := self._file(trial := self._completed(state | {part})))
                ):
                    continue
                new = _lines(file)
                only_removes = len(new) < len(lines) == len(lines) - len(new) + _shared(new, lines)
                count = _shared(new, goal)
                cancels = late and new == lines and part[1] >= 0 and part not in self.own
                if count > shared or (count == shared and only_removes) or cancels:
                    state, lines, shared = trial, new, count
        return state

    def _add(self, held: State, staged: Callable[[File | None], File | None]) -> Outcome:
        base = self._file(held)
        before = staged(base)
        origin, is_safe = self._caught_up(held, base, before)
        history = self._ending_at(held, base, origin)
        flipped = missing = self.own - held
        if base and not origin and (missing or self._has_moved):  # git does not track the file
            flipped = {*missing, (ORIGIN, 0)}
        try:
            flipped = with_needed(history, flipped, ORIGIN)
            after = history.file_with(flipped)
        except Unrepresentable:
            last = max(at for at, step in enumerate(self._steps) if not missing.isdisjoint(flips(step)))
            flipped = (held ^ self._states[last + 1]) | ({(ORIGIN, 0)} if origin != base else set[Part]())
            after = self._journal.file(self._steps[last].change.after)
        is_safe &= self._theirs.isdisjoint(Counter(_lines(after)) - Counter(_lines(before)))
        carried = self._others(held, flipped ^ missing, missing) | frozenset([] if is_safe else [ORIGIN])
        misfit = _distance(_lines(base), _lines(before)), _distance(_lines(after), self._working)
        return Outcome(before, after, held ^ {part for part in flipped if part[0] != ORIGIN}, carried, misfit)

    def _others(self, held: State, extra: Set[Part], missing: Set[Part]) -> frozenset[StepId]:
        """Return the entries that make staging more than the session's own work. `extra` had to be flipped with it."""
        changes, now = self._history.changes, self._states[-1]
        # The session's undone parts may leave the index, or pass through it on the way to the step that undoes them.
        harmless = {part for part in self._undone & extra if (part in held) != (part in now)}
        returns = (entry for entry, _ in missing if comes_back_whole(changes[entry]))
        return frozenset([*(entry for entry, _ in extra - harmless - self._aside), *returns])

    @cached_property
    def _working(self) -> list[bytes]:
        return _lines(self._history.current)

    def _ending_at(self, held: State, base: File | None, origin: File | None) -> FileHistory:
        """Return the history with two more steps: to `base`, which is the file of the state `held`, and to `origin`."""
        now, steps = self._history, list(self._history.steps)
        was, flipped = now.states, sorted(self._states[-1] ^ held)
        if switches := tuple(Switch(*part, was[part], "on" if was[part] == "off" else "off") for part in flipped):
            steps.append(
                Step(_TO_STATE, Change(self._path, version_of(now.current), version_of(base), switches=switches))
            )
        history = MadeUpHistory(self._journal, [*steps, Step(ORIGIN, compare(self._path, base, origin))], origin)
        history.made_up = [now.current, base]
        return history

    def _caught_up(self, held: State, base: File | None, staged: File | None) -> tuple[File | None, bool]:
        """Complete the session's hunks that are only partly in the index, as after `git add -p`.

        Also say whether that takes nothing from the index but lines that the session removed.
        """
        old, new, own = Document.of(base), Document.of(staged), self.own & held
        if not (staged and old and new and own):
            return staged, True
        lines, index, weave = old.keys(), new.keys(), self._history.weave
        active = weave.active ^ {part for part in self._states[-1] ^ held if part in weave}
        written, removed, spans = (
            self._written(active, len(lines)),
            self._removed(own),
            weave.spans(own, active).values(),
        )
        apart, is_safe = _distance(index, self._working), True
        replacements: list[tuple[tuple[int, int], bytes]] = []
        for hunk, start in with_new_starts(shortest(lines, index)):
            end = start + hunk.added
            was_removed = removed.issuperset(index[start:end])
            if hunk.removed:
                is_own = written.issuperset(range(hunk.start, hunk.end))
            else:
                is_own = was_removed and any(a <= hunk.start <= b for a, b in spans)
            if (
                is_own
                and _distance([*index[:start], *lines[hunk.start : hunk.end], *index[end:]], self._working) < apart
            ):
                text = transplant(old, hunk.start, hunk.removed, new, start) if hunk.removed else b""
                replacements.append(((start, end), text))
                is_safe &= was_removed
        return replace(staged, data=replace_lines(new, replacements)[0].to_bytes()) if replacements else staged, is_safe

    def _written(self, active: Set[Part], total: int) -> set[int]:
        """Return the lines that the session wrote, among the `total` that show when these parts are in force."""
        entries, lines, shift = {entry for entry, _ in self.own}, set[int](), 0
        # Lines that were only put back may not be the session's, though the same entry wrote others that are.
        aside = self._history.weave.spans(self._aside & active, active).values()
        for start, end, pieces in self._history.weave.patches(set(), active):
            at = start + shift
            for piece in pieces:
                lines.update(range(at, min(at + piece.size, total)) if piece.entry in entries else ())
                at += piece.size
            shift = at - end
        return lines.difference(*(range(*span) for span in aside))

    def _removed(self, parts: Set[Part]) -> set[bytes]:
        removed: set[bytes] = set()
        for entry, change in self._steps:
            hunks: list[Hunk] = [hunk for at, hunk in enumerate(change.hunks or ()) if (entry, at) in parts]
            if hunks:
                before = self._history.document(change.base or change.before)
                removed.update(line for hunk in hunks for line in before.keys(hunk.start, hunk.end))
        return removed

    def holds_undone(self, outcome: Outcome) -> bool:
        """Say whether the index keeps work of the session's that has been rolled back."""
        return any(part[0] in self._work.numbers for part in outcome.held - self._states[-1])

    def is_changed_since(self, outcome: Outcome) -> bool:
        """Say whether work that the index lacks has changed the session's own, or has taken the file away."""
        if self._history.current is None:
            removals = (entry for entry, change in reversed(self._steps) if change.before)
            return any(entry not in self._work.numbers for entry in islice(removals, 1))
        pairs = self._history.weave.conflicts(
            {part for part in self.own if part[1] >= 0 and part in self._history.weave}
        )
        later = {part for _, part in pairs if part not in self.own and part not in outcome.held} - self._aside
        return any(self._rewrites_own(part) for part in later)

    def _rewrites_own(self, part: Part) -> bool:
        """Say whether a part removed anything. One that only adds lines to the session's leaves those as they are."""
        hunks = self._history.changes[part[0]].hunks
        return hunks is None or bool(hunks[part[1]].removed)

    def lacks_lines(self, outcome: Outcome) -> bool:
        """Say whether the working file has a line of the session's, other than a blank one, that the result lacks."""
        if not Document.of(self._history.current):
            return False
        written, after = self._written(self._history.weave.active, len(self._working)), _lines(outcome.after)
        unstaged = {at for hunk in shortest(self._working, after) for at in range(hunk.start, hunk.end)}
        return any(line.strip() for line in {self._working[at] for at in written & unstaged}.difference(after))


def _lines(file: File | None) -> list[bytes]:
    """Return a file's lines without their endings. A link or a binary file counts as one line."""
    document = Document.of(file)
    return document.keys() if document else [file.version.blob.encode()] if file else []


def _shared(one: Sequence[bytes], other: Sequence[bytes]) -> int:
    return len(one) - sum(hunk.removed for hunk in shortest(one, other))


def _distance(one: Sequence[bytes], other: Sequence[bytes]) -> int:
    return len(one) + len(other) - 2 * _shared(one, other)
