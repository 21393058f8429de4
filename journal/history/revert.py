"""Switching parts of one file's history off and on, without destroying what others did."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from ..model import File, Part, PartState, StepId, Switch
from .by_hand import HandReverts
from .file_history import FileHistory, Unrepresentable


@dataclass(frozen=True)
class Outcome:
    file: File | None
    switches: tuple[Switch, ...]
    by_hand: frozenset[StepId]
    """The entries that someone had already undone, or redone, by hand."""
    overwritten: frozenset[StepId]


class Conflict(Exception):
    """Later entries changed the same lines. `blockers` is empty if the lines just cannot be joined."""

    def __init__(
        self,
        wanted: Set[StepId],
        blockers: Set[StepId],
        pairs: Iterable[tuple[Part, Part]] = (),
        *,
        is_doubtful: bool = False,
    ) -> None:
        super().__init__(wanted, blockers)
        self.is_doubtful = is_doubtful
        """Whether a comparison of the lines may find that there is no conflict after all."""
        self.pairs = list(pairs)
        """Each part that was to be switched, with one that is in its way."""
        self.wanted, self.blockers = sorted(wanted), sorted(blockers)


def revert(history: FileHistory, target_states: Mapping[Part, PartState], *, force: bool) -> Outcome:
    """Return the file with the given parts undone or redone.

    Parts that someone has reverted by hand are marked so and left alone. Raises `Conflict` if a later change overlaps
    one of the parts. With `force`, that change is undone too.
    """
    flipped = {part for part, state in target_states.items() if (history.states[part] == "off") != (state == "off")}
    flipped -= history.held(target_states)
    by_hand = HandReverts(history, history.current)
    try:
        # A part cannot come back without one that it was built on.
        while unsupported := {
            b for a, b in history.conflicts(flipped) if b in flipped and target_states.get(a) == "off"
        }:
            flipped -= unsupported
        cancelled = by_hand.cancelled(flipped)
        flipped |= cancelled
        reverted = by_hand.reverted(flipped)
        flipped -= reverted
        if (conflicts := history.conflicts(flipped)) and not force:
            parts = {part for pair in conflicts for part in pair}
            pairs = ((one, other) if one in flipped else (other, one) for one, other in conflicts)
            wanted, blockers = ({entry for entry, _ in side} for side in (parts & flipped, parts - flipped))
            is_rewritten = any(
                part in history.rewritten or history.changes[part[0]].rewrite for part in parts - flipped
            )
            raise Conflict(wanted, blockers, pairs, is_doubtful=by_hand.is_doubtful or is_rewritten)
        final = history.closure(flipped, share_gaps=True)
        overwritten = final - flipped - reverted
        final |= history.separable(reverted - final, final)
        file = history.file_with(final)
    except Unrepresentable:
        raise Conflict({entry for entry, _ in target_states}, set()) from None
    moot = {part for part, was in history.states.items() if was == "moot"} - final - history.rewritten.keys()
    free = history.separable(moot - target_states.keys(), final)
    after: dict[Part, PartState] = {part: "on" for part, to in target_states.items() if to == "on"}
    for part in final:
        after[part] = "on" if history.states[part] == "off" else "off"
    held = history.held(after)
    states: dict[Part, PartState] = {}
    for part, was in history.states.items():
        if (was == "off") != (part in final):
            states[part] = "off"
        elif part in reverted or target_states.get(part) == "moot" or part in held:
            states[part] = "moot"
        elif part in moot and part not in target_states and part not in free:
            states[part] = "moot"  # for as long as the revert by hand stands
        else:
            states[part] = "on"
    switches = [Switch(*part, history.states[part], now) for part, now in sorted(states.items())]
    return Outcome(
        file,
        tuple(switch for switch in switches if switch.was != switch.now),
        frozenset(entry for entry, _ in (cancelled & target_states.keys()) | (reverted - final)),
        frozenset(entry for entry, _ in overwritten),
    )
