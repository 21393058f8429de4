"""Turns, each of which is one prompt and what the agent did for it, and the choice of those that `bet undo` takes."""

from __future__ import annotations

import heapq
from collections.abc import Container, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from ..log.reader import Query
from ..log.records import safe_key
from ..log.tables import ACCEPTED, AcceptedRow
from ..model import WORK_KINDS, StepId, StoredEntry, entry_id
from ..operation import Operation
from ..results import Turn
from . import gaps, returned, revisions
from .log import file_changes, history_path
from .masking import Masker
from .moves import Moves
from .select import is_a_step, newest_first, safe_part
from .session_work import TurnSpan, links, targets_to_undo

UNDO_TOOL = "undo"
"""The `tool` of the rollbacks that `bet undo` makes."""


class TurnState(NamedTuple):
    """What is left of a turn in one workspace."""

    turn: Turn
    newest: int
    """The turn's newest entry, or a later rollback of it whose effect someone has reversed."""
    has_work: bool
    """Whether a rollback of the turn would change something."""
    has_gaps: bool
    """For a turn without work: whether it has left something that no rollback takes back."""
    warnings: tuple[str, ...]
    """What a rollback of the turn says of things that bet leaves alone on purpose, such as a commit."""
    was_shown: bool
    """Whether an undo has shown the turn's gaps, and the turn has had no entry since."""
    linked: tuple[str, ...]
    """The roots of the session's other workspaces, which may have more of the turn."""

    @property
    def is_due(self) -> bool:
        """Whether `bet undo` stops at the turn. It does for work, and for gaps that it has not shown yet."""
        return self.has_work or (self.has_gaps and not self.was_shown)

    @property
    def span(self) -> TurnSpan:
        return TurnSpan(self.turn.session, self.turn.number, self.turn.number)


class Turns:
    """Reads the turns of one workspace. With `paths`, only what a turn did in those files and folders counts."""

    def __init__(self, operation: Operation, paths: Sequence[str] = ()) -> None:
        operation.settle()
        self._operation, self._journal = operation, operation.journal
        self._paths = Moves(operation).with_former([history_path(operation, name) for name in paths])
        self._masker = Masker(operation, operation.usable_settings, traced=False)
        self._turns_of = cache(self._journal.turns)
        self._links = cache(partial(links, self._journal))

    def listed(self, session: str | None, limit: int | None) -> list[TurnState]:
        """List the turns of a session, or of all, newest first."""
        found = self._newest(self._query(session))
        return [self._state(span, self._entries(span)) for span in islice(found, limit)]

    def within(self, spans: Sequence[TurnSpan]) -> list[TurnState]:
        """List those of some turns that have entries here, newest first within each span."""
        found = (
            TurnSpan(session, number, number)
            for session, first, last in spans
            for number in sorted(self._turns_of(session), reverse=True)
            if first <= number <= last
        )
        return [self._state(span, self._entries(span)) for span in found]

    def due(self, session: str | None, count: int, passed: Container[TurnSpan], *, together: bool) -> list[TurnState]:
        """Return the newest `count` turns that are due, or may be due in another workspace, and are not in `passed`.

        With `together`, each is judged as if those before it in the list had been undone.
        """
        query = self._query(session)._replace(not_all_undone=count == 1 or not together)
        queries = [query._replace(paths=self._paths), query._replace(with_gaps=True)] if self._paths else [query]
        undone = returned.recently_undone(self._operation)  # their work may be back in the files
        queries.append(query._replace(not_all_undone=False, numbers=undone, paths=self._paths))
        found: list[TurnState] = []
        later: list[StoredEntry] = []
        for span in (span for span in self._newest(*queries) if span not in passed):
            state = self._state(span, entries := self._entries(span), later)
            if state.is_due or state.linked:
                found.append(state)
                later += entries * (together and state.has_work)
            if len(found) == count:
                break
        return found

    def note_gaps_shown(self, states: Sequence[TurnState]) -> None:
        """Let `bet undo` pass over these turns from now on, unless they get more entries or have work again."""
        for state in states:
            self._journal.rows(ACCEPTED).put(self._key(state.span), AcceptedRow(state.newest))

    def _key(self, span: TurnSpan) -> str:
        return safe_key("\0".join([span.session, str(span.first), *self._paths]))

    def _query(self, session: str | None) -> Query:
        name = None if session is None else revisions.session_id(self._operation, session)
        return Query(WORK_KINDS, name, uncertain=True, in_turn=True)

    def _newest(self, *queries: Query) -> Iterator[TurnSpan]:
        """Yield the turns of the entries that match any of the queries, in the order of their newest such entry."""
        seen: set[TurnSpan] = set()
        for number in heapq.merge(*(newest_first(self._operation, query, 16) for query in queries), reverse=True):
            entry = self._journal.entry(number, changes=False)
            for author in entry.suspects or [entry]:
                span = TurnSpan(author.session or "", author.turn or 0, author.turn or 0)
                if author.session and span not in seen and queries[0].session in (None, span.session):
                    seen.add(span)
                    yield span

    def _entries(self, span: TurnSpan) -> list[StoredEntry]:
        return list(map(self._journal.entry, self._turns_of(span.session)[span.first]))

    def _state(self, span: TurnSpan, entries: Sequence[StoredEntry], later: Sequence[StoredEntry] = ()) -> TurnState:
        own = [entry for entry in entries if not self._is_navigation(entry)]
        has_work = self._has_work(entries, own, later)
        back = () if has_work else returned.find(self._operation, own)
        newest = max([(own or entries)[-1].number, *(found.rollback for found in back)])
        warnings = tuple(gaps.remarks(own))
        has_gaps = not has_work and (bool(warnings) or self._has_gaps(span, own))
        shown = None if has_work else self._journal.rows(ACCEPTED).get(self._key(span))
        authors = [
            author for entry in entries for author in entry.suspects or [entry] if author.session == span.session
        ]
        prompt = next((author.prompt for author in authors if author.prompt), None)
        is_touched = any(self._journal.count_undone(entry.number)[0] for entry in own)
        changed = (file for entry in entries for file in file_changes(entry.changes, entry.private))
        is_over = not (has_work or has_gaps)
        turn = Turn(
            session=span.session,
            number=span.first,
            prompt=prompt and self._masker.text(prompt),
            time=entries[0].time,
            agent=authors[0].agent,
            entries=tuple(entry_id(entry.number) for entry in entries),
            files=tuple(sorted({path for file in changed for path in (file.moved_from, file.path) if path})),
            undone=is_over and any(entry.all_changes for entry in own),
            partly_undone=is_touched and not is_over,
        )
        linked = () if self._paths else tuple(link.workspace or "" for link in self._links(span.session))
        return TurnState(turn, newest, has_work, has_gaps, warnings, bool(shown and shown.entry >= newest), linked)

    def _is_navigation(self, entry: StoredEntry) -> bool:
        """Say whether an entry is a `bet undo`, or the redo of one.

        An agent may run those when it is asked to. If they counted as its work, the next `bet undo` would reverse
        them instead of going further back.
        """
        return (self._journal.entry(entry.reverses, changes=False) if entry.reverses else entry).tool == UNDO_TOOL

    def _has_work(
        self, entries: Sequence[StoredEntry], own: Sequence[StoredEntry], later: Sequence[StoredEntry]
    ) -> bool:
        journal, work = self._journal, [safe_part(entry) for entry in own if "git" not in entry.flags]
        revived = {s.entry for entry in later for c in entry.all_changes for s in c.switches if s.was == "on"}
        for entry in reversed(work):
            undone, parts = journal.count_undone(entry.number)
            if entry.number in revived or (undone < parts and is_a_step(self._operation, entry, self._paths, later)):
                return True
        switched = [(e.number, c.path, s) for e in work for c in e.all_changes for s in c.switches]
        targets = targets_to_undo(journal, entries, self._paths) if switched else {}
        numbers, undone_in = {entry.number for entry in entries}, cache(journal.undone)
        reversed_in = cache(partial(self._reversed, first=entries[0].number))
        return any(
            (target := targets.get(path, {}).get((s.entry, s.part)))
            and s.entry not in numbers
            and (target == "on") == ((s.entry, s.part) in undone_in(path))
            and number not in reversed_in(path)
            for number, path, s in switched
        )

    def _reversed(self, path: str, first: int) -> set[StepId | None]:
        """Return the entries from `first` on that a later rollback or redo has taken back in a path.

        The parts' states cannot tell that. Say that turn 2 rolled back turn 1. After an undo of turn 2 and then of
        turn 1, the parts are off, as turn 2 left them, and yet turn 2 is not in force.
        """
        steps = (*self._journal.steps(path, first), *self._journal.private_steps(path, first))
        found: set[StepId | None] = set()
        for number in sorted({number for number, change in steps if change.switches}, reverse=True):
            if number not in found and (entry := self._journal.entry_of(number)):
                found |= {*entry.undoes, entry.reverses}
        return found

    def _has_gaps(self, span: TurnSpan, entries: Sequence[StoredEntry]) -> bool:
        found = gaps.of_entries(self._operation, entries, gaps.Undone(), self._paths)
        return any(not gap.workspace for gap in found) or bool(revisions.pruning_of(self._operation, span))
