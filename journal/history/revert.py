"""Switching parts of one file's history off and on, without destroying what others did."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from ..model import File, Part, PartState, StepId, Switch, with_new_starts
from ..text.align import infer
from ..text.document import Document
from .file_history import FileHistory, Unrepresentable

_MAX_TRIALS = 400  # each renders the file once; past this, a hand-made revert is reported as a conflict


@dataclass(frozen=True)
class Outcome:
    file: File | None
    switches: tuple[Switch, ...]
    by_hand: frozenset[StepId]
    """The entries that someone had already undone, or redone, by hand."""
    overwritten: frozenset[StepId]


class Conflict(Exception):
    """Later entries changed the same lines. `blockers` is empty if the lines just cannot be joined."""

    def __init__(self, wanted: Set[StepId], blockers: Set[StepId], pairs: Iterable[tuple[Part, Part]] = ()) -> None:
        super().__init__(wanted, blockers)
        self.pairs = list(pairs)
        """Each part that was to be switched, with one that is in its way."""
        self.wanted, self.blockers = sorted(wanted), sorted(blockers)


def revert(history: FileHistory, target_states: Mapping[Part, PartState], *, force: bool) -> Outcome:
    """Return the file with the given parts undone or redone.

    Parts that someone has reverted by hand are marked so and left alone. Raises `Conflict` if a later change overlaps
    one of the parts. With `force`, that change is undone too.
    """
    flipped = {part for part, state in target_states.items() if (history.states[part] == "off") != (state == "off")}
    try:
        # A part cannot come back without one that it was built on.
        while unsupported := {
            b for a, b in history.conflicts(flipped) if b in flipped and target_states.get(a) == "off"
        }:
            flipped -= unsupported
        cancelled = _cancelled(history, flipped)
        flipped |= cancelled
        reverted = _reverted_by_hand(history, flipped)
        flipped -= reverted
        if (conflicts := history.conflicts(flipped)) and not force:
            parts = {part for pair in conflicts for part in pair}
            pairs = ((one, other) if one in flipped else (other, one) for one, other in conflicts)
            raise Conflict({entry for entry, _ in parts & flipped}, {entry for entry, _ in parts - flipped}, pairs)
        final = _closure(history, flipped, share_gaps=True)
        overwritten = final - flipped - reverted
        for part in sorted(reverted - final, reverse=True):
            if _is_free(history, part, final):
                final.add(part)
        file = history.file_with(final)
    except Unrepresentable:
        raise Conflict({entry for entry, _ in target_states}, set()) from None
    states: dict[Part, PartState] = {}
    for part, was in history.states.items():
        if (was == "off") != (part in final):
            states[part] = "off"
        elif part in reverted or target_states.get(part) == "moot":
            states[part] = "moot"
        elif was == "moot" and part not in target_states and not _is_free(history, part, final):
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


def _is_free(history: FileHistory, part: Part, flipped: Set[Part]) -> bool:
    """Say whether `part` could be flipped too without a conflict."""
    return not any(part in pair for pair in history.conflicts({*flipped, part}))


def _closure(history: FileHistory, flipped: Set[Part], *, share_gaps: bool = False) -> set[Part]:
    """Return the given parts, and every part that has to be flipped with them."""
    flipped = set(flipped)
    while True:
        more: set[Part] = set()
        for earlier, later in history.conflicts(flipped):
            if share_gaps and history.weave.only_order_is_unknown(earlier, later, flipped):
                continue
            if earlier in flipped and later in flipped:
                raise Unrepresentable
            more.add(earlier if later in flipped else later)
        if not more:
            return flipped
        flipped |= more


def _blockers(history: FileHistory, flipped: Set[Part]) -> dict[Part, list[Part]]:
    """Map each part that is in the way to the flipped parts that it blocks, newest first."""
    found: dict[Part, list[Part]] = defaultdict(list)
    for earlier, later in sorted(history.conflicts(flipped), reverse=True):
        if later not in flipped:
            found[later].append(earlier)
    return found


def _cancelled(history: FileHistory, flipped: Set[Part]) -> set[Part]:
    """Find the parts that cancel out, as a change and its revert by hand do. Flipping them all loses nothing."""
    found: set[Part] = set()
    trials = 0
    for blocker, blocked in sorted(_blockers(history, flipped).items(), reverse=True):
        group = {blocker}
        for part in [blocker, *blocked]:
            if blocker in found or (trials := trials + 1) > _MAX_TRIALS:
                break
            with contextlib.suppress(Unrepresentable):
                group = _closure(history, group | {part})
                # If the removal that is to be undone is what cancels someone's work, that work has to come back.
                is_removed = any(n > blocker[0] and not history.changes[n].after for n, _ in group & flipped)
                if not is_removed and _same_lines(history.file_with(found | group), history.current):
                    found |= group
    return found


def _same_lines(one: File | None, other: File | None) -> bool:
    first, second = Document.of(one), Document.of(other)
    if first and second:
        return first.total == second.total and first.flat().removesuffix(b"\n") == second.flat().removesuffix(b"\n")
    return one == other


def _reverted_by_hand(history: FileHistory, flipped: Set[Part]) -> set[Part]:
    """Find the hunks that someone reverted by hand while also changing the lines next to them."""
    current = Document.of(history.current)
    blocked = {part for parts in _blockers(history, flipped).values() for part in parts}
    reverted: set[Part] = set()
    for part in sorted(blocked, reverse=True)[:_MAX_TRIALS]:
        if history.states[part] == "moot":
            reverted.add(part)
        elif current and history.states[part] == "on" and history.changes[part[0]].hunks:
            with contextlib.suppress(Unrepresentable):
                if _is_reverted(history, part, current):
                    reverted.add(part)
    return reverted


def _is_reverted(history: FileHistory, part: Part, current: Document) -> bool:
    """Say whether the lines that undoing a hunk would restore are certainly there, and the hunk's own are gone."""
    group = _closure(history, {part})
    undone = Document.of(history.file_with(group))
    if undone is None or any(history.changes[entry].hunks is None for entry, _ in group):
        return False
    start, end = history.weave.spans({part}, history.weave.active ^ group)[part]
    change = history.changes[part[0]]
    hunks = change.hunks or ()
    at = hunks[part[1]].start + sum(hunk.added - hunk.removed for hunk in hunks[: part[1]])
    own = set(history.document(change.after).keys(at, at + hunks[part[1]].added))
    for hunk, new_start in with_new_starts(infer(undone.keys(), current.keys())):
        if hunk.start <= end and start <= hunk.end:
            arrived = current.keys(new_start, new_start + hunk.added)
            if start == end or (hunk.start < end and start < hunk.end) or not own.isdisjoint(arrived):
                return False
    return True
