"""Rollback and redo. Both only switch earlier entries off and on, and both are entries themselves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import BetError, WriteError, not_found
from ..log.journal import Journal
from ..log.reader import Query
from ..log.steps import steps_behind
from ..model import StepId, StoredEntry, entry_id, listing
from ..operation import Operation
from ..plan import Plan, Write
from ..results import UndoResult
from ..text.compare import compare, join_within
from ..worktree.checkout import Head
from . import revisions
from .file_history import FileHistory
from .log import file_changes, history_path, label
from .revert import Conflict, revert
from .select import Selection, newest_to_redo, select, to_query
from .session_work import TargetStates, targets_to_undo

_SEE_LOG = "See the log for what was done and undone."
_MOST_CONFLICTS = 10
_BY_GIT = Query(kinds=("shell",), in_force=True, by_git=True)


@dataclass(frozen=True)
class UndoOptions:
    tool: str
    force: bool = False
    preview: bool = False
    message: str | None = None
    may_force: bool = True
    """False for an agent, since overwriting someone's work is for a person to decide."""


def rollback(operation: Operation, selection: Selection, options: UndoOptions) -> UndoResult:
    selection = replace(selection, paths=[history_path(operation, name) for name in selection.paths])
    query = to_query(operation, selection)
    entries = select(operation, selection, query)
    warnings = [*_gaps(operation.journal, selection, query, entries), *_pruning(operation, selection, query)]
    if not (target_states := targets_to_undo(operation.journal, entries, selection.paths)):
        message = f"There is nothing to undo: {_why_nothing(operation, selection, entries)}."
        hint = _SEE_LOG if selection.ids or selection.floor else _other_ways(operation, query)
        raise not_found(" ".join([message, *warnings]), hint)
    result = switch(operation, "rollback", entries, target_states, options)
    warnings += _left_to_git(operation.journal, selection, query, entries)
    if selection.step and len(entries) < selection.step:
        warnings.append(f"Only {len(entries)} of the {selection.step} steps asked for were there to undo.")
    return replace(result, warnings=(*result.warnings, *warnings))


def redo(operation: Operation, session: str | None, options: UndoOptions) -> UndoResult:
    found = newest_to_redo(operation, session)
    if found is None:
        whose = "of this session " if session else ""
        raise not_found(f"There is no rollback {whose}to redo.", "See the log for what was done.")
    return switch(operation, "redo", [found[0]], found[1], options)


def _why_nothing(operation: Operation, selection: Selection, entries: Sequence[StoredEntry]) -> str:
    where = f" in {listing(list(selection.paths))}" if any(selection.paths) else ""
    if selection.ids:
        return f"nothing of {_ids(entry.number for entry in entries)} is in force{where}"
    if selection.floor:
        return "this session's edits up to its last commit can be undone only by id"
    if not operation.journal.head():
        return f"{operation.tree.root} has no entries"
    scope = " of that session" if selection.session else ""
    after = " after that point" if selection.to or selection.since else ""
    return f"no edit{scope}{after} is in force{where}"


def _other_ways(operation: Operation, query: Query) -> str:
    """Return a hint on how to undo the changes that a rollback leaves alone unless it is given their id."""
    journal = operation.journal
    if by_git := journal.find(_BY_GIT._replace(after=query.after, paths=query.paths)):
        return f"What git changed by moving HEAD is undone only by id: `bet rollback {entry_id(by_git[0])}`."
    unfinished = [call.since for call in operation.open_calls.calls if call.kind == "shell"]
    if point := query.after or max([0, *unfinished, *journal.find(Query(kinds=("snapshot",)), 1)]):
        return (
            "Changes made outside bet are undone only by id. To get files back whoever changed them, "
            f"use `bet restore . --at {entry_id(point)}`."
        )
    return _SEE_LOG


def _left_to_git(journal: Journal, selection: Selection, query: Query, entries: Sequence[StoredEntry]) -> list[str]:
    """Warn of what git changed by moving HEAD within a rollback's range, which the rollback leaves."""
    if selection.ids:
        return []
    start = query.after if selection.to else 0
    after = 0 if query.session and selection.step is None else start or entries[0].number
    left = journal.find(_BY_GIT._replace(session=query.session, after=after, paths=query.paths))
    return [f"What git changed by moving HEAD ({_ids(left)}) stays. It is undone only by id."] if left else []


def _gaps(journal: Journal, selection: Selection, query: Query, entries: Sequence[StoredEntry]) -> list[str]:
    """Warn of what the commands within a rollback's range did that cannot be undone."""
    if selection.ids or selection.paths:
        return []
    if selection.by_steps:  # steps pass over an entry that holds only a gap
        after = entries[0].number if entries else max([0, *journal.find(Query(kinds=("rollback",)), 1)])
        commands = Query(kinds=("shell",), session=query.session, after=max(after, selection.floor))
        entries = journal.entries(commands, 100, changes=False)
    return [f"{entry_id(entry.number)}: {_one_line(entry.gap)}" for entry in entries if entry.gap][-5:]


def _pruning(operation: Operation, selection: Selection, query: Query) -> list[str]:
    """Warn if the rollback of a session would have reached entries that are pruned."""
    journal = operation.journal
    if query.session is None or selection.step or query.after or not journal.pruned:
        return []
    if query.since and query.since > journal.entry(journal.pruned, changes=False).time:
        return []
    return revisions.pruning_of(operation, query.session)


def _ids(steps: Iterable[StepId], most: int = 8) -> str:
    return listing([entry_id(step) for step in steps], most)


def _one_line(text: str) -> str:
    """Escape newlines, which a file's name may hold."""
    return text.replace("\n", "\\n")


def _inferred(touched: Sequence[StoredEntry], target_states: TargetStates, plan: Plan) -> list[str]:
    """Warn of the files whose changes were only seen during a call, and so may have been someone else's."""
    inferred = {entry.number for entry in touched if "inferred" in entry.flags}
    paths = {path for path, parts in target_states.items() if any(entry in inferred for entry, _ in parts)}
    if not paths:
        return []
    staying = {write.after.version.blob for write in plan.writes if write.after}
    going = (write for write in plan.writes if write.path in paths and not write.after)
    removed = [write.path for write in going if write.before.file and write.before.file.version.blob not in staying]
    text = "These changes are inferred: they were made while a tool or command ran, perhaps by someone else:"
    text += f" {listing(sorted(paths), 20)}."
    if removed:
        text += f" This removes {listing(removed)}. If a file was moved in, not made, `bet redo` has the only copy."
    return [_one_line(text)]


def _made_folders(journal: Journal, touched: Sequence[StoredEntry], target_states: TargetStates) -> set[str]:
    """Return the folders made by the entries that the target states leave wholly undone."""
    going = Counter(
        part[0]
        for path, parts in target_states.items()
        for part in parts.keys() - journal.undone(path)
        if parts[part] != "on"
    )
    counts = ((entry, *journal.count_undone(entry.number)) for entry in touched)
    whole = (entry for entry, undone, parts in counts if 0 < going[entry.number] == parts - undone)
    return {folder for entry in whole for folder in entry.folders}


def switch(
    operation: Operation,
    kind: Literal["rollback", "redo"],
    entries: Sequence[StoredEntry],
    target_states: TargetStates,
    options: UndoOptions,
) -> UndoResult:
    """Give parts of these entries their target states, and record that as one new entry."""
    journal, numbers = operation.journal, {entry for parts in target_states.values() for entry, _ in parts}
    touched = [entry for entry in map(journal.entry_of, sorted(numbers)) if entry]
    for entry in () if options.force else touched:
        verb = "undo" if kind == "rollback" else "redo"
        hint = f"Switch back to {{then}} first, or use `bet {kind} --force` to {verb} it here."
        check_branch(operation, Head(entry.branch, entry.commit), f"{entry_id(entry.number)} was made", hint)
    writes, warnings = _writes(operation, kind, target_states, options)
    plan = plan_of(operation, writes, _made_folders(journal, touched, target_states))
    switches = [
        s for write in plan.writes for s in write.change.switches if (s.entry, s.part) in target_states[write.path]
    ]
    if not switches:
        raise not_found("There is nothing to undo: all of that is undone already.", _SEE_LOG)
    off = sorted({s.entry for s in switches if s.now != "on"}, reverse=True)
    on = sorted({s.entry for s in switches if s.now == "on"})
    if kind == "rollback" and on:
        warnings.append(f"Undoing a rollback brings back {_ids(on)}.")
    if kind == "rollback":
        warnings += _inferred(touched, target_states, plan)
    targets = [r.number for r in entries if r.number in numbers or any(change.switches for change in r.changes)]
    rest = f"`bet {kind} --preview` has all of it." if options.preview else "The log has all of it."
    diff = join_within(plan.diff(3, operation.encoding), operation.diff_limit(options.preview), rest)
    number = None
    if not options.preview:
        draft = replace(operation.draft(kind, options.tool, options.message), flags=("forced",) * options.force)
        aimed = replace(draft, undoes=tuple(targets)) if kind == "rollback" else replace(draft, reverses=targets[0])
        number = operation.apply(plan, aimed)
    return UndoResult(
        kind=kind,
        rolled_back=len(off),
        redone=len(on),
        entries=tuple(map(entry_id, (off or targets) if kind == "rollback" else (on or targets))),
        files=file_changes([write.change for write in plan.writes]),
        diff=diff,
        event_id=entry_id(number) if number else None,
        warnings=tuple(warnings),
        preview=options.preview,
    )


def check_branch(operation: Operation, head: Head, subject: str, hint: str) -> None:
    """Refuse if the user has switched to a branch that lacks `head`. `{then}` in the hint stands for its name."""
    if operation.checkout.has_left(head):
        then = head.branch or (head.commit or "")[:10]
        message = f"{subject} on {then}, and the branch checked out now lacks that commit."
        raise WriteError("conflict", message, hint.format(then=then))


def _writes(
    operation: Operation, kind: str, target_states: TargetStates, options: UndoOptions
) -> tuple[list[Write], list[str]]:
    journal = operation.journal
    states = [operation.tree.file_state(path) for path in sorted(target_states)]
    if not options.preview:
        with journal.write() as transaction:  # so that what is in the way has an id, and can be switched off
            transaction.record_external(states)
    writes: list[Write] = []
    conflicts: list[str] = []
    blockers: set[StepId] = set()
    by_hand: set[StepId] = set()
    overwritten: set[StepId] = set()
    for state in states:
        path = state.path
        history = FileHistory(journal, steps_behind(journal, path, target_states[path]), state.file)
        try:
            outcome = revert(history, target_states[path], force=options.force)
        except Conflict as conflict:
            conflicts.append(_describe(operation, path, conflict))
            blockers.update(conflict.blockers)
            continue
        if outcome.switches:
            change = replace(compare(path, state.file, outcome.file), switches=outcome.switches)
            writes.append(Write(state, outcome.file, change))
        by_hand |= outcome.by_hand
        overwritten |= outcome.overwritten
    if conflicts:
        raise _conflict(kind, options.may_force, conflicts, blockers)
    warnings: list[str] = []
    if by_hand:
        done = "reverted" if kind == "rollback" else "made again"
        warnings.append(f"Changes of {_ids(sorted(by_hand))} had already been {done} by hand.")
    if overwritten:
        names = listing([label(operation, number) for number in sorted(overwritten)])
        back = " `bet redo` brings them back." if kind == "rollback" else ""
        warnings.append(f"This overwrites changes of {names}.{back}")
    return writes, warnings


def plan_of(operation: Operation, writes: Sequence[Write], folders: Collection[str] = ()) -> Plan:
    """Make a plan that also removes the emptied folders that entries made, and refuse it if a path is in the way."""
    plan = Plan.pruning(writes, operation.journal.made_folder, folders)
    if found := plan.obstacle(operation.tree):
        raise WriteError(
            "conflict",
            f"{found[0]} cannot come back, because {found[1]} is in its way.",
            f"Move {found[1]} away first.",
        )
    return plan


def _describe(operation: Operation, path: str, conflict: Conflict) -> str:
    wanted = _ids(conflict.wanted, 4)
    if not conflict.blockers:
        return f"{path}: it has changed so much in form that the lines of {wanted} no longer fit"
    others = listing([label(operation, number) for number in conflict.blockers], 4)
    return f"{path}: {others} changed the same place as {wanted}"


def _conflict(kind: str, may_force: bool, conflicts: list[str], blockers: set[StepId]) -> BetError:
    if not blockers:
        hint = "`bet restore PATH --at ID` gives a whole file back as it was."
    else:
        look = f"See `bet show {entry_id(max(blockers))}`. " if isinstance(max(blockers), int) else ""
        hint = f"{look}To overwrite just those lines, repeat the {kind} with --force; that can be undone too."
        if not may_force:
            hint = f"Read the file and edit it instead. Only the user may overwrite that, with `bet {kind} --force`."
    return in_the_way(list(map(_one_line, conflicts)), hint)


def in_the_way(conflicts: Sequence[str], hint: str, of: str = "") -> WriteError:
    """Make the refusal that lists conflicts, with a line for each file."""
    more = len(conflicts) - _MOST_CONFLICTS
    lines = [*conflicts[:_MOST_CONFLICTS], f"and {more:,} more files"] if more > 0 else conflicts
    heading = f"Nothing was changed, because other work is in the way{of and f' of {of}'}:"
    return WriteError("conflict", "\n  ".join([heading, *lines]), hint)
