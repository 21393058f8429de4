"""Following a file from one path to the next.

An entry names the moves whose two halves it holds. A file may also have been copied in one call and removed in
another, or have arrived before bet's first scan. Those moves are found here, by the same measure of likeness.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from functools import cache

from ..errors import BetError
from ..log.reader import Query
from ..model import File, Kind, Step
from ..operation import Operation
from ..text.similarity import find_moves
from ..worktree.paths import is_under, parents
from ..worktree.scan import CLOCK_LAG

_MOST_HOPS = 20
_MOST_ENTRIES = 1000
_NEAR = 20
"""How many entries after a file's arrival are searched for the removal of its source."""
_REMOVING: tuple[Kind, ...] = ("edit", "native", "shell", "outside")


class Moves:
    """Use one within a single operation, since it remembers what it has read."""

    def __init__(self, operation: Operation) -> None:
        self._operation, self._journal = operation, operation.journal
        self._recorded = cache(self._moves_in)
        self._found = cache(self._search)
        self._has_scanned = False

    def destination(self, path: str, after: int) -> str | None:
        """Return where the file that was at a path just after an entry is now, if it has moved."""
        found = self._follow(path, after)
        tree = self._operation.tree
        is_missing = not tree.exists(found or path) and self._journal.version(path, after) and tree.is_folder("")
        if is_missing and not self._has_scanned:  # it may have gone to a path that bet has not seen
            self._has_scanned = True
            self._operation.settle(always=True)
            self._found.cache_clear()
            return self._follow(path, after)
        return found

    def with_former(self, paths: Sequence[str]) -> list[str]:
        """Add to some files and folders the paths at which recent work changed the files that have moved there."""
        journal, former = self._journal, dict[str, int]()
        query = Query(work=True, in_force=True)
        for number in journal.find(query, _MOST_ENTRIES) if paths and all(paths) else ():
            former = dict.fromkeys(journal.paths("", number, number), number) | former
        gone = [path for path in former if not self._operation.tree.exists(path)]
        places = ((path, self.destination(path, former[path])) for path in gone)
        return [*paths, *(path for path, now in places if now and any(is_under(now, wanted) for wanted in paths))]

    def _follow(self, path: str, after: int) -> str | None:
        found = None
        for _ in range(_MOST_HOPS):
            if not (removal := self._removal(path, after)):
                return found if found and self._journal.version(found) else None
            target = self._recorded(removal).get(path) or self._found(removal).get(path)
            if not target:
                return None
            arrival = next((s.entry for s in reversed(self._journal.steps(target, after)) if _arrives(s)), removal)
            found, path, after = target, target, min(arrival, removal) if isinstance(arrival, int) else removal
        return None

    def source(self, path: str, number: int) -> tuple[str, int] | None:
        """Return the path that a file came from when an entry first had it, and the entry that removed it there."""
        near = self._journal.find(Query(kinds=_REMOVING, after=number - 2, before=number + _NEAR))
        for removal in reversed(near):
            pairs = self._recorded(removal) | self._found(removal)
            if source := next((source for source, target in pairs.items() if target == path), None):
                return source, removal
        return None

    def _moves_in(self, number: int) -> dict[str, str]:
        return dict(self._journal.entry(number).all_moves)

    def _removal(self, path: str, after: int) -> int | None:
        undone = self._journal.undone(path)
        steps = (s for s in self._journal.steps(path, after + 1) if s.change.parts and not s.change.after)
        return next((n for n, _ in steps if isinstance(n, int) and (n, 0) not in undone), None)

    def _search(self, removal: int) -> dict[str, str]:
        """Pair the files that an entry removed, and names no move for, with those that have appeared since."""
        journal, recorded = self._journal, self._recorded(removal)
        gone = {c.path: c.before for c in journal.entry(removal).changes if not c.after and c.path not in recorded}
        seen = {path: step.entry for path in gone if (step := journal.last_step(path, removal - 1))}
        since = {path: number for path, number in seen.items() if isinstance(number, int)}
        if not since:
            return {}
        first = min(since.values())
        arrivals = {
            path: step
            for path in journal.paths("", first + 1)
            if (step := next(filter(_arrives, journal.steps(path, first + 1, limit=2)), None))
            and not step.change.moved_from
            and path not in gone
        }
        pairs = find_moves(
            since, lambda path: self._file(path, since[path]), arrivals, lambda p: self._file(p, arrivals[p].entry)
        )
        return {s: target for target, s in pairs.items() if self._is_newer(target, arrivals[target], since[s])}

    def _file(self, path: str, number: object) -> File | None:
        with contextlib.suppress(BetError):
            return self._journal.file(self._journal.version(path, number)) if isinstance(number, int) else None
        return None

    def _is_newer(self, path: str, arrival: Step, number: int) -> bool:
        """Say whether a file came after an entry. One that a first scan met may have been there all along."""
        entry = self._journal.entry_of(arrival.entry)
        if entry and entry.kind == "baseline":
            with contextlib.suppress(OSError):
                places = map(self._operation.tree.absolute, (path, *parents(path)))
                changed = max(os.lstat(place).st_ctime for place in places)
                return changed >= self._journal.entry(number, changes=False).time.timestamp() - CLOCK_LAG
            return False
        return arrival.entry > number


def _arrives(step: Step) -> bool:
    return step.change.before is None and step.change.after is not None
