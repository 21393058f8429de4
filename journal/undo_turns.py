"""Listing turns and undoing them, in every workspace where they worked. This is `bet turns` and `bet undo`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from . import spanning
from .errors import BetError, invalid
from .history import gaps, revisions
from .history.select import Selection
from .history.session_work import TurnSpan, name_of
from .history.switching import UndoOptions, nothing_to_undo
from .history.turns import Turns, TurnState
from .log.tables import FETCHED
from .model import brief, entry_id, listing
from .operation import Operation
from .results import Turn, UndoResult
from .service import Service


@dataclass(frozen=True)
class WholeTurn:
    """A turn's state in this workspace, and in each other that has some of it."""

    here: TurnState
    elsewhere: dict[str, TurnState]
    is_out_of_reach: bool
    """Some of it is left in a workspace that is gone, or may be in one that cannot be read. That counts as a gap."""

    @property
    def states(self) -> list[TurnState]:
        return [self.here, *self.elsewhere.values()]

    @property
    def is_due(self) -> bool:
        return any(state.is_due for state in self.states) or (self.is_out_of_reach and not self.here.was_shown)

    @property
    def turn(self) -> Turn:
        own, parts = self.here.turn, [state.turn for state in self.states]
        is_left = self.is_out_of_reach or any(state.has_work or state.has_gaps for state in self.states)
        is_touched = any(part.undone or part.partly_undone for part in parts)
        files = (os.path.join(root, path) for root, state in self.elsewhere.items() for path in state.turn.files)
        return replace(
            own, files=(*own.files, *files), undone=is_touched and not is_left, partly_undone=is_touched and is_left
        )


def _whole(service: Service, states: Sequence[TurnState]) -> list[WholeTurn]:
    """Add what the sessions' other workspaces have of some turns."""
    elsewhere: dict[TurnSpan, dict[str, TurnState]] = {state.span: {} for state in states}
    out_of_reach: set[TurnSpan] = set()
    for session, linked in {state.turn.session: state.linked for state in states if state.linked}.items():
        spans = [span for span in elsewhere if span.session == session]
        for root in spanning.other_roots(service, session, linked):
            try:
                found = spanning.run_in(service, root, lambda operation, s=spans: Turns(operation).within(s))
            except BetError as error:
                out_of_reach.update(() if error.code == "not_found" else spans)
                continue
            for state in found:
                if os.path.isdir(root):
                    elsewhere[state.span][root] = state
                elif state.has_work or state.has_gaps:
                    out_of_reach.add(state.span)
    return [WholeTurn(state, elsewhere[state.span], state.span in out_of_reach) for state in states]


def _checked(name: str, count: object, least: int) -> None:
    if type(count) is not int or not least <= count < 10**9:
        raise invalid(f"{name} cannot be {count!r:.80}.", f"Give a number of turns, from {least} up.")


def listed(service: Service, session: str | None = None, limit: int | None = None) -> tuple[Turn, ...]:
    """List the turns that have entries in this workspace, newest first."""
    _checked("limit", 0 if limit is None else limit, 0)
    states = service.run(lambda operation: Turns(operation).listed(session, limit))
    return tuple(whole.turn for whole in _whole(service, states))


def due(
    service: Service, count: int, session: str | None, paths: Sequence[str], *, together: bool = True
) -> list[WholeTurn]:
    """Return the newest `count` turns that `bet undo` would take, or raise if there are none.

    With `together`, they are those that so many undos in a row would take.
    """
    _checked("The count", count, 1)
    passed: set[TurnSpan] = set()

    def look(operation: Operation) -> list[TurnState]:
        operation.align()
        # An agent that is asked to run `bet undo` means its own work, though another may have worked since.
        is_command = not session and together and operation.caller.front_end == "command"
        own = is_command and operation.open_calls.enclosing_call(operation.caller.client_sessions)
        for name in dict.fromkeys([own or session, session]):
            if states := Turns(operation, paths).due(name, count, passed, together=together):
                return states
        raise _none_due(operation, session, paths)

    while True:
        found = _whole(service, service.run(look))
        over = {one.here.span for one in found if not one.is_due}
        if not over:
            return found
        passed |= over


def _none_due(operation: Operation, session: str | None, paths: Sequence[str]) -> BetError:
    journal, name = operation.journal, session and revisions.session_id(operation, session)
    why = f"no turn{f' of session {name}' if name else ''} has changes that bet can undo"
    why += f" in {listing(list(paths))}" if paths else ""
    pruning = [f"The history up to {entry_id(journal.pruned)} has been pruned."] * bool(journal.pruned)
    if journal.head():
        hint = (
            "`bet turns` lists the turns, and `bet review` shows the gaps. Changes made outside bet are undone by id."
        )
    else:
        why, hint = f"{operation.tree.root} has no entries", "`bet status` says whether agents are recorded here."
    if not name and journal.rows(FETCHED).names():
        hint += " A fetched session is undone only with --session."
    return nothing_to_undo(why, gaps.tidy(gaps.of_session(operation, name)), hint, pruning)


def undo(service: Service, count: int, session: str | None, paths: Sequence[str], options: UndoOptions) -> UndoResult:
    """Undo the newest `count` turns that are due, as one rollback."""
    if not options.preview:
        service.check_writable()
    chosen = due(service, count, session, paths)
    result = undo_chosen(service, chosen, paths, options)
    few = [f"Only {len(chosen):,} of the {count:,} turns asked for had something to undo."] * (len(chosen) < count)
    return replace(result, warnings=(*result.warnings, *few))


def undo_chosen(
    service: Service, chosen: Sequence[WholeTurn], paths: Sequence[str], options: UndoOptions
) -> UndoResult:
    """Undo some of the turns that `due` returned. If they have only gaps, refuse once, and pass over them later."""
    try:
        return _roll_back(service, Selection(turns=[one.here.span for one in chosen], paths=paths), chosen, options)
    except BetError as error:
        subject = listing([_described(one.here) for one in chosen], 3)
        states = [state for one in chosen for state in one.states]
        if error.code == "not_found" and not any(state.has_work for state in states):
            warnings = dict.fromkeys(warning for state in states for warning in state.warnings)
            error.message = " ".join([f"bet cannot undo {subject}, and changed nothing.", *warnings])
            hints = ["Each gap says what to do about it."] * bool(error.gaps)
            if not options.preview and _note_gaps_shown(service, chosen, paths):
                hints.append("The next `bet undo` goes on to the turn before.")
            error.hint = " ".join(hints) or "`bet undo -i` can pick an earlier turn."
        elif error.code in ("conflict", "not_found"):
            error.message += f"\nThat was the undo of {subject}."
            error.hint += " `bet undo -i` can pick another turn."
        raise


def _described(state: TurnState) -> str:
    prompt = state.turn.prompt
    return name_of(state.span) + (f' ("{brief(prompt, 70)}")' if prompt else "")


def _note_gaps_shown(service: Service, chosen: Sequence[WholeTurn], paths: Sequence[str]) -> bool:
    """Note in each workspace that the turns' gaps have been shown. Return whether `bet undo` will now pass them."""
    by_root: dict[str, list[TurnState]] = {service.project.tree.root: [one.here for one in chosen]}
    for root, state in (item for one in chosen for item in one.elsewhere.items()):
        by_root.setdefault(root, []).append(state)
    with contextlib.suppress(BetError):  # the gaps are then only shown once more
        for root, states in by_root.items():
            spanning.run_in(
                service, root, lambda operation, s=states: Turns(operation, paths).note_gaps_shown(s), "undo"
            )
        return True
    return False


def rollback(service: Service, selection: Selection, turn: int | str | None, options: UndoOptions) -> UndoResult:
    """Roll back a selection. With `turn`, that is narrowed to those turns of its session, by default the last."""
    if turn is None:
        return spanning.rollback(service, selection, options)

    def look(operation: Operation) -> tuple[TurnSpan, list[TurnState]]:
        turns = Turns(operation)
        return (span := revisions.turn_span(operation, selection.session, turn)), turns.within([span])

    span, states = service.run(look)
    return _roll_back(service, replace(selection, session=None, turns=[span]), _whole(service, states), options)


def _roll_back(service: Service, selection: Selection, chosen: Sequence[WholeTurn], options: UndoOptions) -> UndoResult:
    """Roll back the turns of a selection, which are in the state `chosen`, and name them in the result."""
    result = spanning.rollback(service, selection, options)
    with contextlib.suppress(BetError):  # the rollback is made, and must be reported whatever happens here
        after = _whole(service, service.run(lambda operation: Turns(operation).within(selection.turns)))
        result = replace(result, turns=tuple(one.turn for one in after))
    if not (options.preview or all(turn.undone for turn in result.turns)):
        _note_gaps_shown(service, chosen, selection.paths)
    return result
