"""Rollback and redo: choosing what to switch, and saying why when there is nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..errors import BetError, not_found
from ..log.reader import Query
from ..model import (
    PRIVATE_PART,
    PrivateVersion,
    StepId,
    StoredEntry,
    entry_id,
    listed_ids,
    listing,
)
from ..operation import Operation
from ..results import Gap, UndoResult
from . import gaps, revisions
from .log import history_path
from .moves import Moves
from .private_undo import would_switch
from .select import Selection, newest_to_redo, safe_part, select, span, to_query
from .session_work import Stretch, name_of, query_for, session_of, targets_to_undo
from .switching import UndoOptions, lacking_work, nothing_to_undo, partly_lacking, switch

_BY_GIT = Query(kinds=("shell",), in_force=True, by_git=True)


def rollback(operation: Operation, selection: Selection, options: UndoOptions) -> UndoResult:
    operation.settle()
    lacking = operation.align()
    named = [history_path(operation, name) for name in selection.paths]
    selection = replace(selection, paths=Moves(operation).with_former(named))
    try:
        query = to_query(operation, selection)
    except BetError as error:
        error.gaps = tuple(gaps.of_session(operation, None)) if error.code == "not_found" else ()
        raise
    entries = select(operation, selection, query)
    spanned, pruning = span(operation, selection, query, entries), _pruning(operation, selection, query)
    sessions = [turns.session for turns in selection.turns] or [query.session]
    found = [*gaps.pruned(pruning), *(gap for session in sessions for gap in gaps.of_session(operation, session))]
    warnings = gaps.remarks(spanned) + pruning + _passed_over(operation, selection, query, spanned)
    target_states = targets_to_undo(operation.journal, entries, selection.paths)
    lacking = lacking.intersection(entry.number for entry in entries)
    warnings += [partly_lacking(lacking)] if lacking else []
    result = None
    try:
        if target_states or options.linked:
            result = switch(operation, "rollback", entries, target_states, options, spanned, selection.paths)
        else:
            found += gaps.of_entries(operation, spanned, gaps.Undone(), selection.paths)
    except BetError as error:
        if error.code != "not_found" or not error.gaps:
            raise
        found += error.gaps
    if result is None and lacking:
        raise lacking_work(lacking, gaps.tidy(found))
    if result is None:
        is_exact = selection.ids or selection.floor or selection.turns
        hint = None if is_exact else _other_ways(operation, query, has_gaps=bool(found))
        raise nothing_to_undo(_why_nothing(operation, selection, entries), gaps.tidy(found), hint, warnings)
    if selection.step and len(entries) < selection.step:
        warnings.append(f"Only {len(entries)} of the {selection.step} steps asked for were there to undo.")
    return replace(result, warnings=(*result.warnings, *warnings), gaps=gaps.tidy([*result.gaps, *found]))


def remaining(operation: Operation, stretch: Stretch) -> tuple[list[str], list[Gap]]:
    """Return the files in which a rollback of a session or its turns would undo something, and the gaps it leaves."""
    operation.settle()
    entries = operation.journal.entries(query_for(operation.journal, stretch)._replace(uncertain=True))
    undone = foresee(operation, entries)
    found = [*gaps.of_session(operation, session_of(stretch)), *gaps.of_entries(operation, entries, undone)]
    return sorted({path for path, _, _ in undone.parts}), found


def foresee(operation: Operation, entries: Sequence[StoredEntry]) -> gaps.Undone:
    """Work out what a rollback of a session's entries would undo, if nothing conflicts."""
    work = [safe_part(entry) for entry in entries if "git" not in entry.flags]
    target_states, chosen = targets_to_undo(operation.journal, work), {entry.number for entry in work}
    parts, private = set[tuple[str, StepId, int]](), dict[str, PrivateVersion | None]()
    for path, due in target_states.items():
        own = {(path, *part) for part in due if part[1] != PRIVATE_PART}
        if len(own) < len(due) and not own and (file := would_switch(operation, path, due, chosen)):
            parts.update((path, switch.entry, switch.part) for switch in file.switches)
            private |= {path: file.version} if file.switches else {}
        elif own:
            parts.update((path, *part) for part in due)
    return gaps.Undone(frozenset(parts), private)


def linking_to(operation: Operation, link: tuple[str, int]) -> StoredEntry | None:
    """Find the rollback, not yet redone, that was made together with one in another workspace."""
    journal = operation.journal
    rollbacks = (journal.entry(n, changes=False) for n in journal.find(Query(kinds=("rollback",), not_reversed=True)))
    return next((entry for entry in rollbacks if link in entry.linked), None)


def redo(
    operation: Operation, session: str | None, options: UndoOptions, number: int | None = None, *, alone: bool = True
) -> UndoResult:
    """Reverse the rollback `number`, or else the newest one, of `session` if that is given.

    If it is redone `alone`, the rollbacks that were made with it in other workspaces are gaps.
    """
    journal = operation.journal
    if number is None:
        found = newest_to_redo(operation, session)
    else:
        found = journal.has(number) and (entry := journal.entry(number), targets_to_undo(journal, [entry]))
    if not found:
        whose = "of this session " if session else ""
        raise not_found(f"There is no rollback {whose}to redo.", "See the log for what was done.")
    result = switch(operation, "redo", [found[0]], found[1], replace(options, linked=found[0].linked))
    return replace(result, gaps=(*result.gaps, *gaps.of_linked(found[0]))) if alone else result


def _why_nothing(operation: Operation, selection: Selection, entries: Sequence[StoredEntry]) -> str:
    where = f" in {listing(list(selection.paths))}" if any(selection.paths) else ""
    if selection.ids or selection.turns:
        ids = listed_ids(entry.number for entry in entries) or listing([name.strip() for name in selection.ids])
        return f"nothing of {listing(list(map(name_of, selection.turns)), 3) or ids} is in force{where}"
    if selection.floor:
        return "this session's edits up to its last commit can be undone only by id"
    if not operation.journal.head():
        return f"{operation.tree.root} has no entries"
    scope = " of that session" if selection.session else ""
    after = " after that point" if selection.to or selection.since else ""
    return f"no edit{scope}{after} is in force{where}"


def _other_ways(operation: Operation, query: Query, *, has_gaps: bool) -> str | None:
    """Return any hint on how to undo the changes that a rollback leaves alone unless it is given their id."""
    journal = operation.journal
    if by_git := journal.find(_BY_GIT._replace(after=query.after, paths=query.paths)):
        return f"What git changed by moving HEAD is undone only by id: `bet rollback {entry_id(by_git[0])}`."
    if has_gaps:  # a restore of every file would not close them, and would take back the user's later work
        return None
    unfinished = [call.since for call in operation.open_calls.calls if call.kind == "shell"]
    if point := query.after or max([0, *unfinished, *journal.find(Query(kinds=("snapshot",)), 1)]):
        return (
            "Changes made outside bet are undone only by id. To get files back whoever changed them, "
            f"use `bet restore . --at {entry_id(point)}`. That takes back your own later work too."
        )
    return None


def _passed_over(operation: Operation, selection: Selection, query: Query, spanned: Sequence[StoredEntry]) -> list[str]:
    """Warn of other people's entries that lie in a range of ids, and stay."""
    if not (selection.ids and query.numbers):
        return []
    inside = operation.journal.find(Query(numbers=query.numbers, paths=query.paths, in_force=True))
    others = sorted(set(inside) - {entry.number for entry in spanned})
    return [f"A range leaves other people's changes, which are undone only by id: {listed_ids(others)}."] * bool(others)


def _pruning(operation: Operation, selection: Selection, query: Query) -> list[str]:
    """Warn if the rollback of a session or of turns would have reached entries that are pruned."""
    journal = operation.journal
    if selection.turns:
        return [warning for turns in selection.turns for warning in revisions.pruning_of(operation, turns)]
    if selection.session is None or query.session is None or selection.step or query.after or not journal.pruned:
        return []
    if query.since and query.since > journal.entry(journal.pruned, changes=False).time:
        return []
    return revisions.pruning_of(operation, query.session)
