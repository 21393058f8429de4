"""Fitting a fetched session's scratch copy to the files here, which need not be as the session left them.

Its author may have undone or replaced work without committing that, and a checkout may have brought back work that
was undone here. Either would count as gone while it is in the files. So each file's history gets one more step, back
to the version that the file here comes from.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from ..history.by_hand import HandReverts
from ..history.file_history import FileHistory, Unrepresentable
from ..history.revert import Conflict, revert
from ..log.journal import Journal
from ..log.steps import steps_behind
from ..model import Change, File, Part, PartState, Step, StepId, Switch, Version
from ..text.compare import compare
from ..text.document import Document
from ..text.similarity import SHORTEST_COPY, bare_lines, words_in


def step_back(journal: Journal, steps: Sequence[Step], here: File | None) -> Change | None:
    """Return the change that takes a path back to an earlier version, if the file here has more of that one."""
    at = _nearest(journal, steps, here)
    if at is None:
        return None
    then, now = _states(steps[: at + 1]), _states(steps)
    switches = (Switch(*part, state, then.get(part, "off")) for part, state in now.items())
    last, change = journal.file(steps[-1].change.after), steps[at].change
    back = compare(change.path, last, journal.file(change.after))
    return replace(back, switches=tuple(switch for switch in switches if switch.was != switch.now))


def switched(
    journal: Journal, path: str, parts: Mapping[Part, PartState], here: File | None
) -> tuple[Change, File | None] | None:
    """Switch parts in a path's newest version, with any that rest on them, and return the change and its result.

    Return None if the file here is more like that version as it is, as after a checkout has brought the work back.
    """
    file = journal.file(journal.version(path))
    try:
        outcome = revert(FileHistory(journal, steps_behind(journal, path, parts), file), parts, force=True)
    except Conflict:
        return None
    words = _words(here)
    if not outcome.switches or (here and _distance(words, _words(file)) < _distance(words, _words(outcome.file))):
        return None
    return replace(compare(path, file, outcome.file), switches=outcome.switches), outcome.file


def reverted(journal: Journal, path: str, here: File | None, parts: Set[Part]) -> set[Part]:
    """Return those of a path's parts that someone has taken out of a file again."""
    history = FileHistory(journal, steps_behind(journal, path, parts), here)
    by_hand, in_force = HandReverts(history, here), {part for part in parts if history.states[part] == "on"}
    with contextlib.suppress(Unrepresentable):
        cancelled = by_hand.cancelled(in_force)
        return in_force & (cancelled | by_hand.reverted(in_force | cancelled))
    return set()


def _states(steps: Sequence[Step]) -> dict[Part, PartState]:
    states: dict[Part, PartState] = {}
    for entry, change in steps:
        states |= {(entry, part): "on" for part in change.parts}
        states |= {(switch.entry, switch.part): switch.now for switch in change.switches}
    return states


def _words(file: File | None) -> Counter[bytes]:
    document = Document.of(file)
    return words_in(document.body) if document else Counter([file.version.blob.encode()] if file else [])


def _nearest(journal: Journal, steps: Sequence[Step], here: File | None) -> int | None:
    """Find the version that is most like a file, among those with something that the first and the last both lack.

    A file that only has less of the work needs no step back. An undo sees that by itself.
    """

    def is_here(version: Version | None) -> bool:
        return (version and version.blob) == (here and here.version.blob)

    ends = steps[0].change.before, steps[-1].change.after
    if is_here(ends[1]):
        return None
    exact = next((at for at in reversed(range(len(steps))) if is_here(steps[at].change.after)), None)
    if exact is not None or here is None:
        return None if is_here(ends[0]) else exact
    words, (first, last) = _words(here), (_words(journal.file(end)) for end in ends)
    gained, lost = words - (first | last), (first & last) - words
    best, least = None, _distance(words, last)
    for at in reversed(range(len(steps) - 1)) if gained or lost else ():
        then = _words(journal.file(steps[at].change.after))
        if (distance := _distance(words, then)) < least and (
            (then - (first | last)) & gained or ((first & last) - then) & lost
        ):
            best, least = at, distance
    return best


def _distance(one: Counter[bytes], other: Counter[bytes]) -> int:
    return (one - other).total() + (other - one).total()


def stray_entries(journal: Journal, steps: Sequence[Step], here: File | None, work: set[int]) -> Iterator[StepId]:
    """Yield each entry of the work that has lines in the file here, although the history has none of them left."""
    ends = (journal.file(version) for version in (steps[0].change.before, steps[-1].change.after))
    strays = {line for line in bare_lines(here).difference(*map(bare_lines, ends)) if len(line) >= SHORTEST_COPY}
    for entry, change in steps if strays else ():
        own = change if entry in work and not change.switches else None
        if own and strays & (bare_lines(journal.file(own.after)) - bare_lines(journal.file(own.before))):
            yield entry
