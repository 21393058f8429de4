"""Switching parts of earlier entries off and on, as one new entry, and reporting what that did."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import BetError, WriteError, invalid, io_error, not_found
from ..log.journal import Journal
from ..model import (
    PRIVATE_PART,
    Flag,
    StepId,
    StoredEntry,
    StoredGap,
    Switch,
    Version,
    entry_id,
    has_id,
    listed_ids,
    listing,
    plural,
)
from ..operation import Operation
from ..plan import Plan
from ..results import Gap, UndoResult
from ..text.compare import join_within
from ..worktree.filesystem import make_folders
from ..worktree.git_open import HOW_TO_READ
from ..worktree.git_reader import Head
from . import gaps, merged_copies
from .file_undo import Way
from .journaled_undo import JournaledFiles
from .log import file_changes, label
from .repository_gaps import is_unknown_move
from .session_work import TargetStates
from .undo_plan import UndoPlanner, plan_of

Direction = Literal["rollback", "redo"]

_MOST_CONFLICTS = 10
_MOST_STAGED = 20


@dataclass(frozen=True)
class UndoOptions:
    tool: str
    force: bool = False
    preview: bool = False
    message: str | None = None
    may_force: bool = True
    """False for an agent, since overwriting someone's work is for a person to decide."""
    linked: tuple[tuple[str, int], ...] = ()
    """The rollbacks that were made with this one, in other workspaces. With any, there is an entry in every case."""
    skip_conflicts: bool = False
    merge: bool = False
    lead: str | None = None
    """The root of the workspace in which the undo was asked for, if that is another one."""

    def __post_init__(self) -> None:
        if self.force + self.skip_conflicts + self.merge > 1:
            hint = "Give only one of --skip-conflicts, --merge and --force."
            raise invalid("That names several ways through a conflict.", hint)

    @property
    def way(self) -> Way:
        return "force" if self.force else "merge" if self.merge else "skip" if self.skip_conflicts else "refuse"


def nothing_to_undo(
    why: str, found: tuple[Gap, ...], hint: str | None = None, warnings: Sequence[str] = ()
) -> BetError:
    """Make the refusal of a rollback that would change nothing. With gaps, it never says that all is undone."""
    message, usual_hint = f"There is nothing to undo: {why}.", "See the log for what was done and undone."
    if found:
        usual_hint = "Each gap says what to do about it."
        message = f"There is nothing that a rollback can undo, and it leaves {plural(len(found), 'gap')}."
    error = not_found(" ".join([message, *warnings]), hint or usual_hint)
    error.gaps = found
    return error


def lacking_work(entries: Collection[StepId], found: tuple[Gap, ...]) -> BetError:
    """Make the refusal to undo a fetched session's work where it is not checked out."""
    message = f"The files here lack the work of {listed_ids(sorted(entries))}. Nothing was changed."
    error = WriteError("conflict", message, "Check out the branch that has that work, and undo it there.")
    error.gaps = found
    return error


def partly_lacking(entries: Collection[StepId]) -> str:
    return f"The files here lack changes of {listed_ids(sorted(entries))}. Wherever those are, they stay."


def _one_line(text: str) -> str:
    """Escape newlines, which a file's name may hold."""
    return text.replace("\n", "\\n")


def _inferred(touched: Sequence[StoredEntry], target_states: TargetStates, plan: Plan) -> list[str]:
    """Warn of the files whose changes were only seen during a call, and so may have been someone else's."""
    inferred = {entry.number for entry in touched if "inferred" in entry.flags}
    written = (write.path for write in (*plan.writes, *plan.private))
    paths = {path for path in written if any(entry in inferred for entry, _ in target_states.get(path, ()))}
    if not paths:
        return []
    staying = {write.after.version.blob for write in plan.writes if write.after}
    going = (write for write in plan.writes if write.path in paths and not write.after)
    removed = [write.path for write in going if write.before.file and write.before.file.version.blob not in staying]
    removed += [write.path for write in plan.private if write.path in paths and write.change.before and not write.after]
    text = "These changes are inferred: they were made while a tool or command ran, perhaps by someone else:"
    text += f" {listing(sorted(paths), 20)}."
    if removed:
        text += f" This removes {listing(removed)}. If a file was moved in, not made, `bet redo` has the only copy."
    return [_one_line(text)]


def _still_staged(operation: Operation, entries: Sequence[StoredEntry], plan: Plan) -> list[str]:
    """Warn of the files whose undone work is in git's index, from where the next commit would take it."""
    undone = {write.path: {_blob(write.change.before)} for write in plan.writes}
    for change in (change for entry in entries for change in entry.changes if change.path in undone):
        undone[change.path].add(_blob(change.after))
    restored = {write.path: _blob(write.change.after) for write in plan.writes}
    staged = operation.checkout.staged(undone)
    paths = sorted(path for path, blob in staged.items() if blob in undone[path] - {restored[path]})
    if not paths:
        return []
    names = [f":(literal){path}" if set(path) & set("*?[:\\") else path for path in paths]
    command = shlex.join(["git", "-C", operation.tree.root, "reset", "-q", "--", *names[:_MOST_STAGED]])
    text = f"The undone work is still staged in {listing(paths)}, so the next `git commit` would include it."
    which = "it" if len(paths) <= _MOST_STAGED else f"the first {_MOST_STAGED}, and `git reset` unstages everything"
    return [_one_line(f"{text} `{command}` unstages {which}.")]


def _blob(version: Version | None) -> str | None:
    return version.blob if version else None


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
    kind: Direction,
    entries: Sequence[StoredEntry],
    target_states: TargetStates,
    options: UndoOptions,
    spanned: Sequence[StoredEntry] = (),
    paths: Sequence[str] = (),
) -> UndoResult:
    """Give parts of these entries their target states, and record that as one new entry.

    The result has the gaps of the `spanned` entries, in `paths` if any are given.
    """
    journal, numbers = operation.journal, {entry for parts in target_states.values() for entry, _ in parts}
    touched = [entry for entry in map(journal.entry_of, sorted(numbers)) if entry]
    if not (options.force or operation.is_fetched):
        _check_branches(operation, touched, spanned, target_states, "undo" if kind == "rollback" else "redo")
    planner = UndoPlanner(operation, entries, options.way, preview=options.preview)
    planner.plan(target_states)
    if kind == "rollback":
        _check_work_is_here(operation, touched, planner)
    if planner.files.conflicts:
        raise _conflict(kind, options.may_force, planner.files)
    plan = plan_of(operation, planner.writes, _made_folders(journal, touched, target_states), planner.private)
    made = [(write.path, s) for write in (*plan.writes, *plan.private) for s in write.change.switches]
    switches = [s for path, s in made if (s.entry, s.part) in target_states.get(path, ())]
    staying = {gap.path for gap in planner.files.gaps if gap.reason == "kept"}
    others = (gap for gap in _gaps(operation, plan, made, target_states, spanned, paths) if gap.path not in staying)
    going = [entry for entry in entries if entry.number in numbers and kind == "rollback"]
    merged = [] if operation.is_fetched else list(merged_copies.find(operation, going, plan.writes))
    found = gaps.tidy([*planner.files.gaps, *others, *filter(None, map(gaps.shown, merged))])
    is_done = bool(switches) or any(write.changes_file for write in plan.writes)
    if not (is_done or options.linked):
        raise nothing_to_undo("all of that is undone already", found)
    undos = {entry.number for entry in touched if entry.kind in ("rollback", "redo")}
    off = sorted({s.entry for s in switches if s.now != "on"} - undos, reverse=True)
    on = sorted({s.entry for s in switches if s.now == "on"} - undos)
    warnings = _warnings(operation, kind, planner.files)
    if kind == "rollback" and on:
        warnings.append(f"Undoing a rollback brings back {listed_ids(on)}.")
    if kind == "rollback":
        warnings += _inferred(touched, target_states, plan) + _still_staged(operation, entries, plan)
    targets = [r.number for r in entries if r.number in numbers or r.linked or any(c.switches for c in r.all_changes)]
    rest = f"`bet {kind} --preview` has all of it." if options.preview else "The log has all of it."
    diff = join_within(plan.diff(3, operation.encoding), operation.diff_limit(options.preview), rest)
    number = None
    if not options.preview:
        flags: tuple[Flag, ...] = ("forced",) * options.force + ("adapted",) * bool(planner.files.adapted)
        draft = operation.draft(kind, options.tool, options.message)
        draft = replace(draft, flags=flags, moves=tuple(planner.files.moved), gaps=(*planner.files.lasting, *merged))
        _restore_repositories(operation, plan)
        if kind == "rollback":
            draft = replace(draft, undoes=tuple(targets), linked=options.linked, lead=options.lead)
            number = operation.apply(plan, draft)
        else:
            number = operation.apply(plan, replace(draft, reverses=targets[0]))
    return UndoResult(
        kind=kind,
        rolled_back=len(off),
        redone=len(on),
        entries=tuple(map(entry_id, (off or targets) if kind == "rollback" else (on or targets))) if is_done else (),
        files=file_changes([write.change for write in plan.writes], [write.change for write in plan.private]),
        diff=diff,
        event_id=entry_id(number) if number else None,
        warnings=tuple(warnings),
        preview=options.preview,
        gaps=found,
        adapted=tuple(sorted(planner.files.adapted)),
        overwritten=tuple(planner.files.lines),
    )


def _check_branches(
    operation: Operation,
    entries: Sequence[StoredEntry],
    spanned: Sequence[StoredEntry],
    paths: Collection[str],
    verb: str,
) -> None:
    """Refuse if the entries were made on another branch, or may have been."""
    first = {Head(entry.branch, entry.commit): entry for entry in reversed(entries)}
    for head, entry in reversed(first.items()):
        name, anyway = entry_id(entry.number), f"repeat the command with --force to {verb} it here."
        if not (entry.branch and operation.checkout.lacks_branch(entry.branch)):  # as after a squash merge
            check_branch(operation, head, f"{name} was made", f"Switch back to {{then}} first, or {anyway}")
        if why := operation.checkout.doubt_since(entry.time.timestamp(), was_read=bool(entry.commit)):
            message = f"Nothing was changed, because {name} may have been made on another branch: {why}."
            hint = f"If `git reflog` shows that the branch is the same, {anyway}"
            raise WriteError("conflict", message, hint if operation.checkout.head().commit else f"{hint} {HOW_TO_READ}")
    for entry in (*entries, *spanned):
        for gap in filter(is_unknown_move, entry.gaps):
            if any(path.startswith((gap.path or "").removesuffix(".git")) for path in paths):
                message = f"Nothing was changed. In {entry_id(entry.number)}, {gap.message}"
                hint = f"If `git reflog` shows that it only made commits, repeat the command with --force to {verb} it."
                raise WriteError("conflict", message, hint)


def _check_work_is_here(operation: Operation, entries: Sequence[StoredEntry], planner: UndoPlanner) -> None:
    """Refuse to count work as undone if it is only missing because it is stashed, or on another branch."""
    files = planner.files
    if operation.is_fetched:
        if files.by_hand and not (files.conflicts or any(write.changes_file for write in planner.writes)):
            raise lacking_work(files.by_hand, gaps.tidy(files.gaps))
        return
    here = operation.checkout.head().branch if files.by_hand else None
    for entry in (entry for entry in entries if entry.number in files.by_hand):
        is_away = entry.branch not in (None, here) and not operation.checkout.lacks_branch(entry.branch or "")
        if holder := entry.branch if is_away else files.put_aside.get(entry.number):
            is_stash = holder.startswith("stash@{")
            where = f"was made on {holder}" if is_away else f"is {'in' if is_stash else 'on the branch'} {holder}"
            message = f"{entry_id(entry.number)} {where}, and the files here lack that work. Nothing was changed."
            hint = "Pop that stash first, or drop it." if is_stash else f"Switch to {holder} to undo it there."
            raise WriteError("conflict", message, hint)


def _gaps(
    operation: Operation,
    plan: Plan,
    made: Sequence[tuple[str, Switch]],
    target_states: TargetStates,
    spanned: Sequence[StoredEntry],
    paths: Sequence[str],
) -> list[Gap]:
    """List the gaps that a plan leaves. A private file that cannot be switched is one, whatever the entries are."""
    switched = frozenset((path, switch.entry, switch.part) for path, switch in made)
    found = gaps.of_entries(operation, spanned, gaps.Undone(switched, {w.path: w.after for w in plan.private}), paths)
    named = {gap.path for gap in found}
    for path, parts in target_states.items():
        left = [number for number, part in parts if part == PRIVATE_PART and (path, number, part) not in switched]
        if left and path not in named and (not spanned or parts[left[0], PRIVATE_PART] == "on"):
            message = f"{path} is left as it is, because it has changed since or its copy is gone."
            hint = f"`bet restore PATH --at {entry_id(left[0])}` gives it back as that entry left it, if bet still can."
            found += filter(None, [gaps.shown(StoredGap("kept", path, message, hint))])
    return found


def _restore_repositories(operation: Operation, plan: Plan) -> None:
    """Bring back each `.git` of a plan. That destroys nothing, so it comes first, and a crash after it does no harm."""
    for write in plan.private:
        if write.after and write.after.is_repository:
            top = operation.tree.absolute(write.path[:-5])
            try:
                make_folders(operation.tree.fs, top)
                operation.journal.mirror(write.path[:-4]).restore(write.after.digest, top)
            except OSError as error:
                raise io_error(f"bring back {write.path}", error) from error


def check_branch(operation: Operation, head: Head, subject: str, hint: str) -> None:
    """Refuse if the user has switched to a branch that lacks `head`. `{then}` in the hint stands for its name."""
    if operation.checkout.has_left(head):
        then = head.branch or (head.commit or "")[:10]
        message = f"{subject} on {then}, and the branch checked out now lacks that commit."
        raise WriteError("conflict", message, hint.format(then=then))


def _warnings(operation: Operation, kind: Direction, files: JournaledFiles) -> list[str]:
    warnings: list[str] = []
    if files.by_hand and operation.is_fetched:
        warnings.append(partly_lacking(files.by_hand))
    elif files.by_hand:
        done = "reverted" if kind == "rollback" else "made again"
        warnings.append(f"Changes of {listed_ids(sorted(files.by_hand))} had already been {done} by hand.")
    if moved := [f"{source} to {target}" for source, target in files.moved]:
        warnings.append(f"The {kind} follows {plural(len(moved), 'file')} from another path: {listing(moved, 4)}.")
    if files.adapted:
        names = listing(sorted(files.adapted))
        renames = [f"{old} to {new}" for found in files.adapted.values() for old, new in found]
        carried = f" It carries the renaming of {listing(list(dict.fromkeys(renames)))}." if renames else ""
        warnings.append(f"The {kind} is adapted to later changes in {names}, so look at the result.{carried}")
    if files.overwritten:
        names = listing([label(operation, number) for number in sorted(files.overwritten)])
        back = " `bet redo` brings them back." if kind == "rollback" else ""
        warnings.append(f"This overwrites changes of {names}.{back}")
    return warnings


def _conflict(kind: str, may_force: bool, files: JournaledFiles) -> BetError:
    conflicts, blockers = files.conflicts, files.blockers
    if files.has_markers:
        hint = "Settle the markers and repeat the command, or take them out with `bet redo`."
    elif not blockers:
        hint = "`bet restore PATH --at ID` gives a whole file back as it was."
    else:
        look = f"See `bet show {entry_id(max(blockers))}`. " if has_id(max(blockers)) else ""
        hint = f"{look}To overwrite just those lines, repeat the {kind} with --force; that can be undone too."
        if kind == "rollback":
            hint = (
                f"{look}Repeat the command with --skip-conflicts to undo all the rest, with --merge to get conflict "
                "markers there too, or with --force to overwrite just those lines. Each can be undone too."
            )
        if not may_force:
            hint = f"Read the file and edit it instead. Only the user may overwrite that, with `bet {kind} --force`."
    return in_the_way(list(map(_one_line, conflicts)), hint)


def in_the_way(conflicts: Sequence[str], hint: str, of: str = "") -> WriteError:
    """Make the refusal that lists conflicts, with a line for each file."""
    more = len(conflicts) - _MOST_CONFLICTS
    lines = [*conflicts[:_MOST_CONFLICTS], f"and {more:,} more files"] if more > 0 else conflicts
    heading = f"Nothing was changed, because other work is in the way{of and f' of {of}'}:"
    return WriteError("conflict", "\n  ".join([heading, *lines]), hint)
