"""What a session did. Diff, review and export all start from `SessionWork`, and rollback from the same states."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..log.journal import Journal
from ..log.reader import Query
from ..model import Part, PartState, StepId, StoredEntry, StoredGap
from ..worktree.paths import is_under

TargetStates = dict[str, dict[Part, PartState]]
"""For each path, the parts to switch, and the state that each is to have."""


class TurnSpan(NamedTuple):
    """The turns of a session from `first` to `last`, both included."""

    session: str
    first: int
    last: int

    @property
    def numbers(self) -> str:
        """The span as `--turn` takes it."""
        return str(self.first) if self.first == self.last else f"{self.first}..{self.last}"


Stretch = str | TurnSpan
"""A whole session, by its id, or some of its turns."""


def session_of(stretch: Stretch) -> str:
    return stretch if isinstance(stretch, str) else stretch.session


def name_of(stretch: Stretch) -> str:
    if isinstance(stretch, str):
        return f"session {stretch}"
    return f"turn{'s' * (stretch.first < stretch.last)} {stretch.numbers} of session {stretch.session}"


def query_for(journal: Journal, stretch: Stretch) -> Query:
    """Return the query for a session's entries, or for those of some of its turns."""
    if isinstance(stretch, str):
        return Query(session=stretch)
    session, first, last = stretch
    numbers = [number for turn, own in journal.turns(session).items() if first <= turn <= last for number in own]
    # A session's baselines hold its links to the workspace that it came from, and those concern every turn.
    return Query(session=session, numbers=[*numbers, *journal.find(Query(("baseline",), session))])


def links(journal: Journal, session: str) -> list[StoredGap]:
    """Return a link for each other workspace in which a session is known to have worked."""
    entries = journal.entries(Query(session=session, with_gaps=True), changes=False)
    return list({gap.workspace: gap for entry in entries for gap in entry.gaps if gap.workspace}.values())


def targets_to_undo(journal: Journal, entries: Sequence[StoredEntry], paths: Sequence[str] = ()) -> TargetStates:
    """Return the switches that it still takes to undo some entries, or what they did in some files or folders."""
    return _unmet(_states_before(entries, paths, private=True), journal.undone)


def _states_before(entries: Sequence[StoredEntry], paths: Sequence[str] = (), *, private: bool = False) -> TargetStates:
    """Return the states from before some entries: their own parts off, and the parts that they switched as before."""
    chosen = {entry.number for entry in entries}
    states: TargetStates = defaultdict(dict)
    for entry in reversed(entries):
        changes = entry.all_changes if private else entry.changes
        wanted = {c.path for c in changes if not paths or any(is_under(c.path, path) for path in paths)}
        for move in entry.all_moves if paths else ():  # the two halves of a move go together
            if not wanted.isdisjoint(move):
                wanted.update(move)
        for change in (change for change in changes if change.path in wanted):
            states[change.path] |= {(entry.number, part): "off" for part in change.parts}
            states[change.path] |= {(s.entry, s.part): s.was for s in change.switches if s.entry not in chosen}
    return states


def _unmet(states: TargetStates, undone_in: Callable[[str], Mapping[Part, PartState]]) -> TargetStates:
    """Drop the parts that already have their target state."""
    due: TargetStates = {}
    for path, parts in states.items():
        undone = undone_in(path)
        unmet: dict[Part, PartState] = {part: to for part, to in parts.items() if to != undone.get(part, "on")}
        if unmet:
            due[path] = unmet
    return due


class SessionWork:
    """A session's work is whatever a rollback of the session would still take back.

    That is each part of its own entries that nobody has undone, and each switch that it made to someone else's entry
    that nobody has reversed. What git did by moving HEAD is never part of it. `targets` has only the journaled files,
    whose content can be shown.
    """

    def __init__(self, journal: Journal, stretch: Stretch, after: int = 0, until: int | None = None) -> None:
        """Only entries after `after` count. With `until`, the work is as it stood just after that entry.

        If `stretch` is some turns, the session's other turns count as other people's work.
        """
        self._journal, self.session, self.until = journal, session_of(stretch), until
        before = None if until is None else until + 1
        self.entries = journal.entries(query_for(journal, stretch)._replace(work=True, after=after, before=before))
        self.targets = _unmet(_states_before(self.entries), self._undone)
        self._authors: dict[str, dict[Part, int]] = defaultdict(dict)
        self.numbers: set[StepId] = {entry.number for entry in self.entries}
        for entry in self.entries:
            for change in entry.changes:
                switched = ((s.entry, s.part) for s in change.switches if s.entry not in self.numbers)
                made = ((entry.number, part) for part in change.parts)
                self._authors[change.path] |= dict.fromkeys([*switched, *made], entry.number)

    def _undone(self, path: str) -> Mapping[Part, PartState]:
        if self.until is None:
            return self._journal.undone(path)
        steps = self._journal.steps(path, self.entries[0].number, self.until)
        return {(s.entry, s.part): s.now for step in steps for s in step.change.switches}

    def author(self, path: str, part: Part) -> int:
        return self._authors[path][part]

    def authors(self, path: str) -> dict[Part, int]:
        """Map each part of the work on a path to the session's entry that made it, or that last switched it."""
        return {part: self._authors[path][part] for part in self.targets.get(path, ())}

    def visible(self, path: str) -> dict[Part, int]:
        """Like `authors`, but without the parts that make no difference to the file, being reverted by hand."""
        undone, targets = self._undone(path), self.targets.get(path, {})
        changing = (part for part, to in targets.items() if {to, undone.get(part, "on")} == {"on", "off"})
        return {part: self._authors[path][part] for part in changing}
