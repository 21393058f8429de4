"""Choosing the entries that a rollback or redo is aimed at."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..errors import invalid
from ..log.reader import Query
from ..model import PRIVATE_PART, WORK_KINDS, Kind, StoredEntry, entry_id
from ..operation import Operation
from . import revisions
from .private_undo import would_switch
from .session_work import TargetStates, TurnSpan, query_for, targets_to_undo

STEP_KINDS: tuple[Kind, ...] = ("edit", "native", "shell", "restore", "interrupted")
"""The kinds of entry that a rollback counts as steps."""


@dataclass(frozen=True)
class Selection:
    ids: Sequence[str] = ()
    """Entries such as `e3`, and ranges such as `e3..e5`."""
    step: int | None = None
    session: str | None = None
    to: str | datetime | None = None
    since: str | datetime | None = None
    paths: Sequence[str] = ()
    floor: int = 0
    """Steps stop at this entry."""
    turns: Sequence[TurnSpan] = ()
    """These name their own sessions, so they go without `session`."""
    owner: str | None = None
    """If this is set, a range among `ids` takes only this session's entries."""

    @property
    def by_steps(self) -> bool:
        """Whether, if there are no ids, this counts back from the newest entry instead of taking a whole range."""
        return bool(self.step or not (self.session or self.to or self.since or self.turns))


def to_query(operation: Operation, selection: Selection) -> Query:
    """Check a selection, and look up the session, the entry and the time that it names."""
    ids, step, session, to, since = selection.ids, selection.step, selection.session, selection.to, selection.since
    ways = (ids or None, step, to, since, selection.turns or None)
    if sum(way is not None for way in ways) > 1 or (ids and session is not None):
        hint = "Give ids alone, or at most one of step, turn, to and since."
        raise invalid("That names what to undo in two ways.", hint)
    if step is not None and step < 1:
        raise invalid(f"step must be 1 or more, not {step}.", "Give the number of entries to undo.")
    numbers = {n for name in ids if ".." in name for n in revisions.entry_range(operation, name)}
    numbers.update(n for turns in selection.turns for n in query_for(operation.journal, turns).numbers or ())
    return Query(
        session=selection.owner if session is None else revisions.session_id(operation, session),
        numbers=numbers if ids or selection.turns else None,
        paths=selection.paths,
        after=selection.floor if to is None else revisions.point(operation, to),
        since=None if since is None else revisions.moment(since),
        work=True,
        uncertain=True,
    )


def select(operation: Operation, selection: Selection, query: Query) -> list[StoredEntry]:
    """Return the entries that a selection means, oldest first. `query` is from `to_query`."""
    if selection.ids:
        return _with_named(operation, selection, map(safe_part, operation.journal.entries(query._replace(paths=()))))
    if not selection.by_steps:
        return list(map(safe_part, operation.journal.entries(query)))
    return steps(operation, query, selection.step or 1)


def _with_named(operation: Operation, selection: Selection, in_ranges: Iterable[StoredEntry]) -> list[StoredEntry]:
    """Return the entries of a selection's ranges, and those that it names singly, oldest first."""
    named = {revisions.entry_number(operation, name) for name in selection.ids if ".." not in name}
    entries = {entry.number: entry for entry in in_ranges} | {n: _by_id(operation, n) for n in sorted(named)}
    return [entries[number] for number in sorted(entries)]


def safe_part(entry: StoredEntry) -> StoredEntry:
    """Reduce an uncertain entry to its deletions. Bringing those back destroys nothing, whoever made them."""
    if not entry.suspects:
        return entry
    changes, private = (c for c in entry.changes if not c.after), (c for c in entry.private if not c.after)
    return replace(entry, changes=tuple(changes), private=tuple(private))


def span(operation: Operation, selection: Selection, query: Query, chosen: Sequence[StoredEntry]) -> list[StoredEntry]:
    """Return the entries whose gaps a rollback names: those it is aimed at, and those it passes over among them."""
    journal = operation.journal
    query = query._replace(work=False, paths=())
    if selection.ids:
        return _with_named(operation, selection, _of_sessions(operation, query, chosen)) if query.numbers else [*chosen]
    if selection.by_steps:
        first = chosen[0].number if chosen else journal.head() + 1
        session = (
            query.session
            or next((e.session or e.suspects[0].session for e in chosen), None)
            or revisions.last_session(operation)
        )
        earlier = Query(STEP_KINDS, session, work=True, before=first, in_force=True)
        start = max([query.after, *(journal.find(earlier, 1) if chosen else ())])
        before = journal.entries(query._replace(session=session, after=start, before=first)) if session else []
        return before + _of_sessions(operation, query._replace(after=first - 1), chosen)
    return _of_sessions(operation, query, chosen, is_by_turn=bool(selection.turns))


def _of_sessions(
    operation: Operation, query: Query, chosen: Sequence[StoredEntry], *, is_by_turn: bool = False
) -> list[StoredEntry]:
    known = {entry.number: entry for entry in chosen if not entry.suspects}
    numbers = operation.journal.find(query if query.session or is_by_turn else query._replace(kinds=WORK_KINDS))
    return [known.get(number) or operation.journal.entry(number) for number in reversed(numbers)]


def _by_id(operation: Operation, number: int) -> StoredEntry:
    entry = operation.journal.entry(number)
    if entry.kind == "baseline":
        raise invalid(
            f"{entry_id(number)} is a baseline: it records files as bet first found them, and changed nothing.",
            "Choose another entry from the log.",
        )
    if entry.kind == "snapshot":
        raise invalid(
            f"{entry_id(number)} is a snapshot: it marks a point, and changed nothing.",
            f"To go back to that point, use `bet rollback --to {entry_id(number)}`.",
        )
    return entry


def steps(operation: Operation, query: Query, count: int) -> list[StoredEntry]:
    """Return the newest `count` entries in which a rollback can still undo something, in the query's paths."""
    journal, query = operation.journal, query._replace(kinds=STEP_KINDS, in_force=True)
    found: list[StoredEntry] = []
    for entry in map(safe_part, map(journal.entry, newest_first(operation, query, count))):
        found += [entry] * is_a_step(operation, entry, query.paths, found)
        if len(found) == count:
            break
    return found[::-1]


def newest_first(operation: Operation, query: Query, page: int) -> Iterator[int]:
    """Yield the matching entries, looking up only `page` at first, since the caller may need few."""
    while numbers := operation.journal.find(query, page):
        yield from numbers
        query, page = query._replace(before=numbers[-1]), 2 * page


def is_a_step(operation: Operation, entry: StoredEntry, paths: Sequence[str], later: Sequence[StoredEntry]) -> bool:
    """Say whether a rollback can undo something of an entry that is in force, if it undoes the `later` ones too."""
    if not (paths or entry.private or entry.suspects):
        return True
    journal, touched = operation.journal, {change.path for other in later for change in other.all_changes}
    for path, parts in targets_to_undo(journal, [entry], paths).items():
        if due := parts.keys() - journal.undone(path):
            if path in touched:  # the later steps may make way for it
                return True
            if all(part == PRIVATE_PART for _, part in due):
                if (file := would_switch(operation, path, parts, ())) and file.switches:
                    return True
            elif not (entry.suspects and operation.tree.exists(path)):
                return True
    return False


def newest_to_redo(operation: Operation, session: str | None = None) -> tuple[StoredEntry, TargetStates] | None:
    """Find the newest rollback that has not been redone and still has an effect, and the states that redo it."""
    journal = operation.journal
    for number in journal.find(Query(kinds=("rollback",), session=session, not_reversed=True)):
        entry = journal.entry(number)
        if (target_states := targets_to_undo(journal, [entry])) or entry.linked:
            return entry, target_states
    return None
