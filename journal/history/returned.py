"""Finding undone work that is in the files again.

After a rollback, `git restore`, a checkout or an editor that saves an old buffer can bring the work back. The journal
takes that for a new change by someone else, and the work's own parts stay off. So the files have to be asked.
"""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ..errors import BetError
from ..log.reader import Query
from ..model import Change, File, Hunk, Step, StepId, StoredEntry, Version, version_of, with_new_starts
from ..operation import Operation
from ..text.similarity import WORD, squashed
from .file_history import file_lines

_RECENT_ROLLBACKS = 20
_DISTINCT_BYTES = 24
"""Someone may write a shorter hunk again by chance. It counts only if most of the file's undone lines are back."""


class Returned(NamedTuple):
    path: str
    rollback: int
    """The newest rollback whose effect on the file has been reversed."""


class _Edit(NamedTuple):
    """The lines that one hunk added, or if there are none, those that it removed."""

    lines: set[bytes]
    sign: int


def recently_undone(operation: Operation) -> set[int]:
    """Return the entries that the newest rollbacks were aimed at."""
    rollbacks = operation.journal.entries(Query(("rollback",), not_reversed=True), _RECENT_ROLLBACKS, changes=False)
    return {number for rollback in rollbacks for number in rollback.undoes}


def find(
    operation: Operation, entries: Sequence[StoredEntry], going: Container[tuple[str, StepId, int]] = ()
) -> Iterator[Returned]:
    """Yield each file that has undone work of some entries again. `going` are the parts that are about to be undone."""
    if operation.is_fetched:  # the files here need not be those in which the work was undone
        return
    journal, work = operation.journal, defaultdict[str, list[Step]](list)
    for entry in entries:
        if entry.kind not in ("rollback", "redo") and entry.changes and journal.count_undone(entry.number)[0]:
            for change in entry.changes:
                work[change.path].append(Step(entry.number, change))
    finder = _Finder(operation, {entry.session for entry in entries} - {None}, going)
    for path, steps in work.items():
        with contextlib.suppress(BetError):  # a file that is too large now, or is damaged in the store
            yield from filter(None, [finder.in_file(path, steps)])


class _Finder:
    def __init__(
        self, operation: Operation, sessions: set[str | None], going: Container[tuple[str, StepId, int]]
    ) -> None:
        self._journal, self._tree = operation.journal, operation.tree
        self._sessions, self._going = sessions, going
        self._entry = cache(self._journal.entry_of)

    def in_file(self, path: str, work: Sequence[Step]) -> Returned | None:
        """Hold each rollback of a path's work against what has happened to the file since."""
        journal, changes = self._journal, dict(work)
        last, off = journal.last_step(path), journal.undone(path)
        if last and self._is_as_undone(last):
            return None
        steps = journal.steps(path, min(number for number in changes if isinstance(number, int)))
        for number, change in reversed(steps):
            undone = [s for s in change.switches if s.entry in changes and off.get(s[:2]) == s.now]
            if not (undone and (undo := self._entry(number)) and undo.kind == "rollback"):
                continue
            place = dict(undo.moves).get(path, path)
            parts: dict[StepId, list[int]] = defaultdict(list)
            for switch in undone:
                parts[switch.entry].append(switch.part)
            if self._is_back(place, undo.number, [(changes[entry], own) for entry, own in parts.items()]):
                return Returned(place, undo.number)
        return None

    def _is_as_undone(self, last: Step) -> bool:
        """Say whether a file is still as a rollback left it. That is usual, and spares reading its history."""
        entry, change = self._entry(last.entry), last.change
        is_undone = entry is not None and entry.kind == "rollback" and not entry.moves
        return is_undone and change.after == version_of(self._tree.file_state(change.path).file)

    def _foreign(self, path: str, after: int) -> Iterator[Change]:
        """Yield the changes in force that may have brought work back. If the session did that, it is just new work."""
        off = self._journal.undone(path)
        for number, change in self._journal.steps(path, after + 1):
            entry = self._entry(number)
            if not entry or entry.kind not in ("outside", "shell", "restore"):
                continue
            gone = [(number, part) in off or (path, number, part) in self._going for part in change.parts]
            if not (gone and all(gone)) and (entry.session not in self._sessions or "git" in entry.flags):
                yield change

    def _is_back(self, path: str, rollback: int, parts: Sequence[tuple[Change, Sequence[int]]]) -> bool:
        """Say whether others have given a file an undone version again, or enough of the undone lines."""
        journal, now = self._journal, self._tree.file_state(path).file
        left, known, current = journal.version(path, rollback), journal.version(path), version_of(now)
        if current == left:
            return False
        foreign = list(self._foreign(path, rollback))
        arrived = {change.after for change in foreign} | ({current} - {known})
        before = journal.version(path, rollback - 1)
        wholes = {change.after for change, own in parts if len(own) == len(change.parts)}
        if current in arrived & {before, *wholes}:
            return True
        if not (arrived and now):
            return False
        present = _counted(now)
        net, by_others = present.copy(), present.copy()
        net.subtract(self._lines(left))
        by_others.subtract(self._lines(known))
        for change in foreign:
            by_others.update(self._lines(change.after))
            by_others.subtract(self._lines(change.before))
        edits = [edit for change, own in parts for edit in self._edits(change, own)]
        found = [{line for line in e.lines if min(net[line] * e.sign, by_others[line] * e.sign) > 0} for e in edits]
        return 2 * sum(map(len, found)) > sum(len(edit.lines) for edit in edits) or any(
            2 * len(lines) > len(edit.lines) and sum(map(len, lines)) >= _DISTINCT_BYTES
            for edit, lines in zip(edits, found, strict=True)
        )

    def _lines(self, version: Version | None) -> Counter[bytes]:
        return _counted(self._journal.file(version))

    def _edits(self, change: Change, parts: Sequence[int]) -> Iterator[_Edit]:
        old, new = (file_lines(self._journal.file(end)) for end in (change.base or change.before, change.after))
        hunks = list(with_new_starts([Hunk(0, len(old), len(new))] if change.hunks is None else change.hunks))
        for hunk, at in (hunks[part] for part in parts if part >= 0):
            yield _edit(old[hunk.start : hunk.end], new[at : at + hunk.added])


def _edit(old: Sequence[bytes], new: Sequence[bytes]) -> _Edit:
    removed, added = (Counter(squashed(line) for line in lines if WORD.search(line)) for lines in (old, new))
    return _Edit(set(added - removed), 1) if added - removed else _Edit(set(removed - added), -1)


def _counted(file: File | None) -> Counter[bytes]:
    return Counter(map(squashed, file_lines(file)))
