"""A session's net change to one path, without other people's edits, in groups of hunks that can be undone separately.

`before` is the file as it is now with the session undone. That takes out whatever others wrote over
the session's lines, so `after` leaves that out too. Their other edits are in both, as context.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime

from ..errors import BetError, invalid
from ..log.journal import Journal
from ..log.steps import steps_behind
from ..model import File, Part, PartState, Version
from ..operation import Operation
from ..text.merge import Block
from ..text.weave import Weave, weave_in
from ..worktree.paths import is_under
from ..worktree.tree import FileState
from . import revisions
from .file_history import FileHistory, Unrepresentable
from .log import history_path
from .revert import Conflict, revert
from .session_work import SessionWork

Pair = tuple[str, File | None, File | None]
"""A path, before and after."""


@dataclass
class HunkGroup:
    """Parts that overlap, and so can only be undone together."""

    span: Block | None
    """The group's lines, or None for a change of the mode, the form or the whole file."""
    parts: set[Part] = field(default_factory=set[Part])
    later: set[Part] = field(default_factory=set[Part])
    """Other people's later parts that overlap the group, and are not shown."""


@dataclass(frozen=True)
class NetChange:
    path: str
    before: File | None
    after: File | None
    target_states: Mapping[Part, PartState]
    authors: Mapping[Part, int]
    """The session's entry behind each of those parts. For another session's part, that is the one that switched it."""
    groups: list[HunkGroup]
    state: object
    """A value that changes whenever the file does, and reveals nothing of its content."""
    current: File | None
    rewrites: tuple[Part, ...] = ()
    rewritten_line: int | None = None


class _GroupingWeave(Weave):
    def groups(self, shown: Set[Part], hidden: Set[Part]) -> list[HunkGroup]:
        """Group the hunks that lead from the text with both sets flipped to the text with only `hidden` flipped."""
        target = self.active ^ hidden
        source = target ^ shown
        groups: list[HunkGroup] = []
        around: set[Part] = set()
        old = new = depth = 0
        for node in self._nodes:
            if node.depth and node.part and node.part in hidden:
                around ^= {node.part}
                if depth:
                    groups[-1].later.add(node.part)
            elif node.depth and node.part and node.part in shown:
                if not depth:
                    groups.append(HunkGroup(Block(old, 0, new, 0), later=set(around)))
                depth += node.depth
                group, span = groups[-1], groups[-1].span
                group.parts.add(node.part)
                group.span = span and span._replace(removed=old - span.old, added=new - span.new)
            elif node.count:
                old, new = old + node.size(source), new + node.size(target)
        return groups

    def longest_chain(self, parts: Set[Part]) -> tuple[Part, ...]:
        """Return the longest sequence of the given parts in which each removed a line that the one before wrote."""
        wrote: dict[Part, set[Part]] = defaultdict(set)
        for node in self._nodes:
            for remover in node.removers:
                if node.part and node.part in parts and remover in parts:
                    wrote[remover].add(node.part)
        lengths: dict[Part, int] = {}
        previous: dict[Part, Part] = {}
        for part in sorted(wrote):
            previous[part] = max(sorted(wrote[part]), key=lambda earlier: lengths.get(earlier, 1))
            lengths[part] = lengths.get(previous[part], 1) + 1
        chain = [max(lengths, key=lengths.__getitem__)] if lengths else []
        for _ in range(lengths[chain[0]] - 1 if chain else 0):
            chain.append(previous[chain[-1]])
        return tuple(reversed(chain))


def net_change(
    journal: Journal, work: SessionWork, path: str, read: Callable[[str], FileState] | None = None
) -> NetChange:
    """Work out what undoing a session's work would take out of a file.

    The file is the one that `read` gives. Without that, it is the file as it was when the work on it last changed.
    """
    target_states, authors = work.targets[path], work.authors(path)
    steps = steps_behind(journal, path, target_states, work.until)
    own, found = work.numbers, None
    if read:
        with contextlib.suppress(BetError):  # unreadable just now, which is no reason not to review it
            found = read(path)
    else:
        others = {entry for entry, _ in target_states}
        while not (
            steps[-1].entry in own or any(s.entry in own or s.entry in others for s in steps[-1].change.switches)
        ):
            steps.pop()
    current, state = (found.file, found.fingerprint) if found else (journal.file(steps[-1].change.after), None)
    history = FileHistory(journal, steps, current)
    history.weave = weave = _GroupingWeave()
    weave_in(weave, history.steps)
    try:
        outcome = revert(history, target_states, force=True)
        flipped = {(s.entry, s.part) for s in outcome.switches if (s.was == "off") != (s.now == "off")}
        hidden = history.separable(flipped - target_states.keys())
        before, after = outcome.file, history.file_with(hidden)
    except (Conflict, Unrepresentable):
        first, last = history.changes[min(authors.values())], history.changes[max(authors.values())]
        before, after = journal.file(first.before), journal.file(last.after)
        groups = [HunkGroup(None, set(target_states))]
        return NetChange(path, before, after, target_states, authors, groups, state, current)
    shown = flipped - hidden
    lines = {part for part in shown if part[1] >= 0 and history.changes[part[0]].hunks is not None}
    mode_and_form = {part for part in shown if part[1] < 0}
    woven = {part for part in hidden if part in weave}
    if shown - lines - mode_and_form:
        groups = [HunkGroup(None, shown, hidden)]
    else:
        groups = ([HunkGroup(None, mode_and_form)] if mode_and_form else []) + weave.groups(lines, woven)
    chain = weave.longest_chain({part for part in lines if part[0] in own})
    line = weave.spans({chain[-1]}, weave.active ^ woven)[chain[-1]][0] + 1 if chain and after else None
    return NetChange(path, before, after, target_states, authors, groups, state, current, chain, line)


def version_at(operation: Operation, path: str, number: int) -> Version | None:
    """Return a path's version just after an entry. A baseline also stands for the time before it."""
    journal = operation.journal
    if step := journal.last_step(path, number):
        return step.change.after
    first = journal.steps(path, number, limit=1)[0]
    entry = journal.entry_of(first.entry)
    return first.change.after if entry and entry.kind == "baseline" else None


@dataclass(frozen=True)
class Comparison:
    """What a diff is of: the time between two points, the work of a session or of its turns, or both."""

    start: str | datetime | None = None
    """A point, or a range of entries such as `e3..e5`, which stands for both points."""
    end: str | datetime | None = None
    session: str | None = None
    turn: int | str | None = None
    since: str | datetime | None = None
    paths: Sequence[str] = ()


def _points(operation: Operation, what: Comparison) -> tuple[int | None, int | None]:
    start, end = what.start, what.end
    is_range = isinstance(start, str) and revisions.is_range(start)
    if (what.since is not None and start is not None) or (is_range and end is not None):
        raise invalid("That names where the diff starts or ends in two ways.", "Give points, a range or since.")
    if is_range:
        numbers = revisions.entry_range(operation, str(start))
        return numbers[0] - 1, numbers[-1]
    first, last = (None if name is None else revisions.point(operation, name) for name in (start, end))
    return first if what.since is None else revisions.newest_before(operation, revisions.moment(what.since)), last


def pairs(operation: Operation, what: Comparison) -> Iterator[Pair]:
    """Yield each file that changed between two points, or that one session changed, by default the last session."""
    journal, file = operation.journal, operation.journal.file
    (first, last), wanted = _points(operation, what), [history_path(operation, name) for name in what.paths]
    is_of_session = what.session is not None or what.turn is not None

    def chosen(paths: Iterable[str]) -> list[str]:
        return sorted(path for path in paths if not wanted or any(is_under(path, folder) for folder in wanted))

    if first is not None and not is_of_session:
        last = journal.head() if last is None else last
        for path in chosen(journal.paths("", min(first, last) + 1, max(first, last))):
            yield path, file(version_at(operation, path, first)), file(version_at(operation, path, last))
    elif is_of_session or revisions.last_session(operation):
        work = SessionWork(journal, revisions.stretch(operation, what.session, what.turn), first or 0, last)
        for path in chosen(work.targets):
            net = net_change(journal, work, path)
            yield path, net.before, net.after
