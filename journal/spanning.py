"""Undoing and reviewing a session that has worked in several workspaces, such as a checkout and its worktrees.

Each workspace has its own journal, with a link to the session's others. No two locks are held at once. So each part of
an undo is all or nothing, and every part is previewed before the first is made, but a crash can come between two.
"""

from __future__ import annotations

import contextlib
import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from .errors import BetError
from .history import gaps, merged_copies, revisions, undo
from .history.select import Selection, newest_to_redo
from .history.session_work import Stretch, TurnSpan, links, name_of, query_for, session_of
from .history.switching import Direction, UndoOptions, nothing_to_undo
from .model import entry_id, listing
from .operation import Access, Operation, T, undoing
from .project import Project
from .results import Gap, UndoResult
from .service import Service

if TYPE_CHECKING:
    from .review.model import ReviewResult


def run_in(service: Service, root: str, work: Callable[[Operation], T], access: Access = "look") -> T:
    """Do some work in the workspace at `root`, which may be the service's own."""
    if root == service.project.tree.root:
        return service.run(work, access)
    project = Project(root, read_only=service.project.read_only)
    with contextlib.closing(Service(project, service.caller._replace(folder=None))) as other:
        return other.run(work, access)


def _links(operation: Operation, session: str) -> list[str]:
    return [gap.workspace for gap in links(operation.journal, session) if gap.workspace]


def other_roots(service: Service, session: str, linked: Iterable[str]) -> list[str]:
    """List the session's other workspaces, also those that only one of the others knows of."""
    roots = list(dict.fromkeys([service.project.tree.root, *linked]))
    for root in (root for root in roots if root != roots[0]):
        with contextlib.suppress(BetError):
            roots += [
                new for new in dict.fromkeys(run_in(service, root, lambda o: _links(o, session))) if new not in roots
            ]
    return roots[1:]


def _moved(found: Iterable[Gap], root: str) -> Iterator[Gap]:
    """Reword another workspace's gaps, so that they can be acted on from this one."""
    for gap in (gap for gap in found if not gap.workspace):
        path = gap.path and os.path.join(root, gap.path)
        reads_alike_anywhere = path and path == gap.path and "`" not in gap.hint
        moved = replace(gap, path=path, message=f"In {root}: {gap.message}", hint=f"There: {gap.hint}")
        yield gap if reads_alike_anywhere else moved


def _left_in(service: Service, root: str, stretch: Stretch) -> list[Gap]:
    """Name all that a session, or some of its turns, has in force in another workspace."""
    try:
        paths, found = run_in(service, root, lambda operation: undo.remaining(operation, stretch))
    except BetError as error:
        return [] if error.code == "not_found" else [_unusable(root, error)]
    named = [session_of(stretch), *([] if isinstance(stretch, str) else ["--turn", stretch.numbers])]
    review = f"`bet review {shlex.join(named)} --root {shlex.quote(root)}`"
    hint = f"{review} shows it, and `bet rollback --session {shlex.join(named)}` undoes it too."
    if paths and not os.path.isdir(root):
        rollback = shlex.join(["bet", "rollback", "--session", *named, "--root", root, "--force"])
        message = f"{root} is gone, and the session had deleted or changed {listing(paths)} there."
        hint = f"{review} shows that, and `{rollback}` brings the files back."
        gone = Gap(path=root, reason="elsewhere", message=message, hint=hint)
        return [*_merged_from(service, root, stretch), gone, *_moved(found, root)]
    changed = (
        Gap(path=os.path.join(root, path), reason="elsewhere", message=f"{path} was changed in {root}.", hint=hint)
        for path in paths
    )
    return [*changed, *_moved(found, root)]


def _merged_from(service: Service, root: str, stretch: Stretch) -> list[Gap]:
    """Name the files here that have work from a checkout of the same repository which is gone."""
    from .maintenance.evidence import shared_commits

    def look(operation: Operation) -> list[Gap]:
        journal, here = operation.journal, service.project.tree
        entries = journal.entries(query_for(journal, stretch)._replace(work=True, in_force=True))
        if not shared_commits(here.root, {entry.commit for entry in entries if entry.commit}):
            return []
        return list(filter(None, map(gaps.shown, merged_copies.in_checkout(here, journal, entries))))

    with contextlib.suppress(BetError):
        return run_in(service, root, look)
    return []


def _unusable(root: str, error: BetError) -> Gap:
    return Gap(
        path=root, reason="elsewhere", message=f"The session's work in {root} stays. {error.message}", hint=error.hint
    )


def resolved(service: Service, stretch: Stretch | None, found: tuple[Gap, ...]) -> tuple[Gap, ...]:
    """Replace the links among the gaps of a session or its turns by what the other workspaces really have in force."""
    return _resolved(service, [stretch] if stretch else [], found)


def _resolved(service: Service, stretches: Sequence[Stretch], found: tuple[Gap, ...]) -> tuple[Gap, ...]:
    linked = [gap.workspace for gap in found if gap.workspace]
    if not (linked and stretches):
        return found
    places = ((root, one) for one in stretches for root in other_roots(service, session_of(one), linked))
    elsewhere = (gap for root, one in places for gap in _left_in(service, root, one))
    return gaps.tidy([*(gap for gap in found if not gap.workspace), *elsewhere])


def with_other_workspaces(service: Service, review: ReviewResult) -> ReviewResult:
    return replace(review, gaps=resolved(service, review.stretch, review.gaps))


def last_sessions_gaps(service: Service) -> tuple[Gap, ...]:
    """List what a rollback of the last session would leave, and the work that it has in other workspaces."""

    def look(operation: Operation) -> tuple[str | None, list[Gap]]:
        operation.settle()
        session = revisions.last_session(operation)
        return session, [*gaps.of_session(operation, None), *(undo.remaining(operation, session)[1] if session else ())]

    session, found = service.run(look)
    return resolved(service, session, gaps.tidy(found))


def rollback(service: Service, selection: Selection, options: UndoOptions) -> UndoResult:
    """Roll back. A whole session or turn is undone in each of its workspaces. Any other selection names the rest."""
    is_part = selection.ids or selection.step or selection.to or selection.paths
    is_whole = (selection.session or selection.turns) and not is_part
    try:
        if is_whole and selection.turns:
            if others := _others_of_turns(service, selection.turns):
                return _everywhere(service, selection, options, others)
        elif is_whole and (found := service.run(lambda operation: _session_and_links(operation, selection))):
            return _everywhere(service, replace(selection, session=found[0]), options, other_roots(service, *found))
        result = service.run(lambda operation: undo.rollback(operation, selection, options), undoing(options.preview))
    except BetError as error:
        error.gaps = error.gaps if is_whole else _in_last_session(service, selection, error.gaps)
        raise
    return replace(result, gaps=_in_last_session(service, selection, result.gaps))


def _others_of_turns(service: Service, turns: Sequence[TurnSpan]) -> list[str]:
    sessions = dict.fromkeys(span.session for span in turns)
    linked = service.run(lambda operation: {session: _links(operation, session) for session in sessions})
    return list(dict.fromkeys(root for session in sessions for root in other_roots(service, session, linked[session])))


def _in_last_session(service: Service, selection: Selection, found: tuple[Gap, ...]) -> tuple[Gap, ...]:
    if not any(gap.workspace for gap in found):
        return found
    if selection.turns:
        return _resolved(service, selection.turns, found)
    with contextlib.suppress(BetError):
        sessions = service.run(lambda operation: _linking(operation, selection))
        return resolved(service, sessions[0], found) if len(sessions) == 1 else found
    return found


def _linking(operation: Operation, selection: Selection) -> list[str]:
    """List the sessions that a selection's links may belong to."""
    if selection.session or selection.by_steps:
        return [revisions.session_id(operation, selection.session or "last")]
    return []


def _session_and_links(operation: Operation, selection: Selection) -> tuple[str, list[str]] | None:
    with contextlib.suppress(BetError):  # the rollback itself says what is wrong
        session = revisions.session_id(operation, selection.session or "last")
        if links := _links(operation, session):
            operation.settle()
            return (session, links) if session == revisions.session_id(operation, selection.session or "last") else None
    return None


def _everywhere(service: Service, selection: Selection, options: UndoOptions, others: list[str]) -> UndoResult:
    here, stretches = service.project.tree.root, selection.turns or [selection.session or ""]
    results: dict[str, UndoResult] = {}
    found: list[Gap] = []

    def attempt(root: str, how: UndoOptions) -> None:
        def work(operation: Operation) -> UndoResult:
            return undo.rollback(operation, selection, how)

        try:
            results[root] = result = run_in(service, root, work, undoing(how.preview))
            left = result.gaps
        except BetError as error:
            results.pop(root, None)
            if error.code != "not_found" and (how.preview or root == here):
                error.message = error.message if root == here else f"In {root}: {error.message}"
                raise
            left = error.gaps if error.code == "not_found" else (_unusable(root, error),)
        found.extend((gap for gap in left if not gap.workspace) if root == here else _moved(left, root))

    present = [root for root in others if os.path.isdir(root)]
    for root in (*present, here):
        attempt(root, replace(options, preview=True))
    if results and not options.preview:
        found.clear()
        for root in present:
            attempt(root, replace(options, lead=here))
        made = [(root, int((results[root].event_id or "e0")[1:])) for root in present if root in results]
        attempt(here, replace(options, linked=tuple(made)))
    gone = (root for root in others if root not in present)
    found += (gap for root in gone for stretch in stretches for gap in _left_in(service, root, stretch))
    if not results:
        whose = listing(list(map(name_of, selection.turns)), 3) or "that session"
        raise nothing_to_undo(f"no edit of {whose} is in force", gaps.tidy(found))
    return _joined(results, here, options, "rollback", _without_twins(found, results))


def _without_twins(found: list[Gap], results: dict[str, UndoResult]) -> list[Gap]:
    """Drop the gap for a merged copy that is the session's own work in that workspace too, and so is undone there."""
    files = [(root, file) for root, result in results.items() for file in result.files]
    counts = Counter(file for _, file in files)
    twins = {os.path.join(root, *file.path.split("/")) for root, file in files if counts[file] > 1}
    return [gap for gap in found if gap.reason != "elsewhere" or gap.path not in twins]


def _joined(
    results: dict[str, UndoResult], here: str, options: UndoOptions, kind: Direction, found: list[Gap]
) -> UndoResult:
    own = results.get(here) or UndoResult(
        kind=kind, rolled_back=0, redone=0, entries=(), files=(), diff="", preview=options.preview
    )
    rest = tuple(replace(result, root=root, gaps=(), warnings=()) for root, result in results.items() if root != here)
    warnings = (f"In {root}: {text}" for root, result in results.items() if root != here for text in result.warnings)
    return replace(own, elsewhere=rest, gaps=gaps.tidy(found), warnings=(*own.warnings, *warnings))


def _made_together(service: Service) -> Sequence[tuple[str, int]]:
    """Return the root and number of each rollback elsewhere that belongs to the one that a redo would reverse."""
    if not (found := service.run(newest_to_redo)):
        return ()
    rollback, _ = found
    if not rollback.lead:
        return rollback.linked
    own = service.project.tree.root, rollback.number
    lead = run_in(service, rollback.lead, lambda operation: undo.linking_to(operation, own))
    if not lead:  # it has been redone there, or its history has moved with it
        return () if os.path.isdir(rollback.lead) else [(rollback.lead, 0)]
    return [(rollback.lead, lead.number), *(link for link in lead.linked if link != own)]


def redo(service: Service, options: UndoOptions) -> UndoResult:
    """Reverse the newest rollback, with those that were made together with it in other workspaces."""
    here, results = service.project.tree.root, dict[str, UndoResult]()
    linked = _made_together(service)
    for how in dict.fromkeys([replace(options, preview=True)] * bool(linked) + [options]):
        for root, number in (link for link in linked if os.path.isdir(link[0])):
            try:
                there = partial(undo.redo, session=None, options=how, number=number, alone=False)
                results[root] = run_in(service, root, there, undoing(how.preview))
            except BetError as error:
                if error.code != "not_found":  # it has been redone there
                    error.message = f"In {root}, {entry_id(number)} cannot be redone. {error.message}"
                    raise
        results[here] = service.run(partial(undo.redo, session=None, options=how, alone=False), undoing(how.preview))
    found = [
        gap for root, result in results.items() for gap in (result.gaps if root == here else _moved(result.gaps, root))
    ]
    for root in (root for root, _ in linked if not os.path.isdir(root)):
        message = f"{root} is gone, so what the rollback undid there is not redone."
        found.append(Gap(path=root, reason="elsewhere", message=message, hint="If it was moved, run `bet redo` there."))
    return _joined(results, here, options, "redo", found)
