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
from itertools import pairwise

from ..history.by_hand import HandReverts
from ..history.file_history import FileHistory, Unrepresentable, file_lines, states_after
from ..history.revert import Conflict, revert
from ..log.journal import Journal
from ..log.steps import steps_behind
from ..model import Change, File, Hunk, Part, PartState, Step, StepId, Switch, Version, git_mode, with_new_starts
from ..text.compare import compare
from ..text.document import Document
from ..text.similarity import SHORTEST_COPY, WORD, bare_lines, squashed
from .reflow import TOKEN


def step_back(journal: Journal, steps: Sequence[Step], at: int) -> Change:
    """Return the change that takes a path back to the version that one of its steps left. -1 is before the first."""
    then, now = states_after(steps[: at + 1]), states_after(steps)
    switches = (Switch(*part, state, then.get(part, "off")) for part, state in now.items())
    last, version = steps[-1].change, steps[at].change.after if at >= 0 else steps[0].change.before
    back = compare(last.path, journal.file(last.after), journal.file(version))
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
    pairs = _pairs(here)
    if not outcome.switches or (here and _distance(pairs, _pairs(file)) < _distance(pairs, _pairs(outcome.file))):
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


def _pairs(file: File | None) -> Counter[object]:
    """Count the pairs of tokens that follow each other in a file. Layout does not change them, and order does."""
    document = Document.of(file)
    tokens = [b"", *TOKEN.findall(document.body), b""] if document else [b"", file.data] if file else []
    return Counter([*pairwise(tokens), *([git_mode(file.mode)] if file else [])])


def nearest(journal: Journal, steps: Sequence[Step], here: File | None, work: Set[int]) -> int | None:
    """Find the step whose version is most like a file, among those with something that the first and last both lack.

    Return None for the last. A file that only has less of the work needs no step back, since an undo sees that itself.
    """

    def is_here(version: Version | None) -> bool:
        return (version and (version.blob, git_mode(version.mode))) == (
            here and (here.version.blob, git_mode(here.mode))
        )

    ends = steps[0].change.before, steps[-1].change.after
    if is_here(ends[1]):
        return None
    exact = next((at for at in reversed(range(len(steps))) if is_here(steps[at].change.after)), None)
    if exact is not None or here is None:
        return None if is_here(ends[0]) else exact
    pairs, (first, last) = _pairs(here), (_pairs(journal.file(end)) for end in ends)
    gained, lost = pairs - (first | last), (first & last) - pairs
    best, least = None, _distance(pairs, last)
    for at in reversed(range(len(steps) - 1)) if gained or lost else ():
        then = _pairs(journal.file(steps[at].change.after))
        has_evidence = (then - (first | last)) & gained or ((first & last) - then) & lost
        if has_evidence and (distance := _distance(pairs, then)) < least:
            best, least = at, distance
    if best is None and ends[0] == ends[1]:  # no work is in force, so none can be passed over by mistake
        strays = set(stray_entries(journal, steps, here, work))
        return max((at for at, step in enumerate(steps) if step.entry in strays), default=None)
    return best


def _distance(one: Counter[object], other: Counter[object]) -> int:
    return (one - other).total() + (other - one).total()


def written_lines(journal: Journal, histories: Mapping[str, Sequence[Step]], work: Set[int]) -> dict[bytes, StepId]:
    """Map each line of the work that is too long to be alike by chance, and that no file began with, to its entry."""
    found: dict[bytes, StepId] = {}
    for entry, change in (step for steps in histories.values() for step in steps if step.entry in work):
        new = bare_lines(journal.file(change.after)) - bare_lines(journal.file(change.before))
        found |= {line: entry for line in new if len(line) >= 2 * SHORTEST_COPY and line not in found}
    for steps in histories.values():
        for line in bare_lines(journal.file(steps[0].change.before)):
            found.pop(line, None)
    return found


def stray_entries(journal: Journal, steps: Sequence[Step], here: File | None, work: Set[int]) -> Iterator[StepId]:
    """Yield each entry of the work that has a hunk in the file here, although the history has that no longer."""

    def lines(file: File | None) -> list[bytes]:
        return list(map(squashed, file_lines(file)))

    there, last = Counter(lines(here)), Counter(lines(journal.file(steps[-1].change.after)))
    first = Counter(lines(journal.file(steps[0].change.before)))
    more, fewer = there - (first | last), (first & last) - there
    for entry, change in steps if here and (more or fewer) else ():
        if entry not in work or change.switches or not change.after:
            continue
        old, new = lines(journal.file(change.before)), lines(journal.file(change.after))
        for hunk, start in with_new_starts([Hunk(0, 0, len(new))] if change.hunks is None else change.hunks):
            removed, added = set(old[hunk.start : hunk.end]), set(new[start : start + hunk.added])
            own, taken = ({line for line in side if WORD.search(line)} for side in (added - removed, removed - added))
            is_telling = any(len(line) >= SHORTEST_COPY for line in own & more.keys())
            if is_telling or (own <= more.keys() if own else taken and taken <= fewer.keys()):
                yield entry
                break
