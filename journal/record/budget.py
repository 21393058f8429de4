"""Which private copies are kept, when there is no room or no time for all of them."""

from __future__ import annotations

import os
import time
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from ..log.copies import name_of, on_disk
from ..log.reader import Query
from ..model import PrivateStep, StoredEntry
from ..operation import Operation

# Why a copy is kept. Those that are needed least go first.
SPARE, EARLIER, CURRENT, UNDO, SECRET = range(5)

_RECENT_TURNS = 2
_DISK_TO_SPARE = 256 << 20


class Need(NamedTuple):
    """SPARE: a version in between. EARLIER: from before a session, a recent turn, a snapshot or someone's deletion.

    CURRENT: the file as it is. UNDO: a rollback or redo would write it. SECRET: a secret file as it is.
    """

    rank: int
    time: float
    """When the file stopped having this content, or infinity if it has not."""


class Budget:
    """Use it within one operation. It reads the history only once room runs out."""

    def __init__(self, operation: Operation, is_secret: Callable[[str], bool], present: Container[str] | None) -> None:
        """`present` are the private files that are there now, or None if that is not known."""
        self._journal, self._settings = operation.journal, operation.settings
        self._is_secret, self._present = is_secret, present
        self._entry: Callable[[int], StoredEntry] = cache(partial(self._journal.entry, changes=False))
        self.pinned: set[str] = set()
        """The names of copies that entries which have not landed yet will need."""
        self.has_evicted = False

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return self._journal.copies.sizes()

    @cached_property
    def _free(self) -> int:
        return self._settings.private_size - self.used()

    def used(self) -> int:
        return sum(self._sizes.values()) + sum(mirror.size() for mirror in self._journal.mirrors())

    @cached_property
    def _disk_free(self) -> float:
        """What the disk can spare. Copies must never be what stops the journal, or the user's own work."""
        if not hasattr(os, "statvfs"):
            return float("inf")
        found = os.statvfs(self._journal.path)
        return found.f_bavail * found.f_frsize - _DISK_TO_SPARE

    def take(self, size: int, *, secret: bool) -> bool:
        """Make room for a copy if it deserves it, and say whether there is room."""
        needed = on_disk(size)
        if not self._settings.private or size > self._settings.max_private or (needed > self._disk_free and not secret):
            return False
        if needed > self._free:
            going, freed = list[str](), 0
            for name in self._by_need:
                rank = self._needs.get(name, Need(SPARE, 0)).rank
                is_larger = rank == CURRENT and (secret or self._sizes[name] > needed)
                if freed >= needed - self._free or not (rank < CURRENT or is_larger):
                    break
                if name not in self.pinned:
                    going.append(name)
                    freed += self._sizes[name]
            if freed < needed - self._free:
                return False
            self._evict(going)
        self._free -= needed
        self._disk_free -= needed
        return True

    def _evict(self, names: Sequence[str]) -> None:
        self._free += sum(self._sizes.pop(name, 0) for name in names)
        self._journal.copies.remove(names)
        if "_by_need" in vars(self):
            self._by_need = [name for name in self._by_need if name in self._sizes]
            self.has_evicted = True

    @cached_property
    def _by_need(self) -> list[str]:
        """The copies in the order in which they go: by need, then the oldest, then the largest."""
        return sorted(self._sizes, key=lambda name: (*self._needs.get(name, (SPARE, 0)), -self._sizes[name]))

    @cached_property
    def _needs(self) -> dict[str, Need]:
        needs: dict[str, Need] = {}
        for steps in self._journal.private_histories().values():
            for name, need in self._needs_of(steps):
                needs[name] = max(need, needs.get(name, need))
        return needs

    @cached_property
    def _snapshots(self) -> list[int]:
        return self._journal.find(Query(kinds=("snapshot",)))[::-1]

    def _needs_of(self, steps: Sequence[PrivateStep]) -> Iterator[tuple[str, Need]]:
        """Yield the need for each version in one file's history."""
        path, sessions, turns = steps[0].change.path, set[str](), dict[object, tuple[str, Need]]()
        for at, (number, change) in enumerate(steps):
            entry, later = self._entry(number), steps[at + 1].entry if at + 1 < len(steps) else None
            when, who = entry.time.timestamp(), entry.session or next((s.session for s in entry.suspects), None)
            for version in filter(None, (change.before, change.after)) if change.undoable or change.switches else ():
                yield name_of(version), Need(UNDO if who else EARLIER, when)
            if who and change.before:
                yield name_of(change.before), Need(SPARE if who in sessions else EARLIER, when)
                turns.setdefault((who, entry.turn), (name_of(change.before), Need(EARLIER, when)))
                sessions.add(who)
            if change.after and later is None and (self._present is None or path in self._present):
                yield name_of(change.after), Need(SECRET if self._is_secret(path) else CURRENT, float("inf"))
            elif change.after:
                end = later or self._journal.head() + 1
                is_marked = bisect_left(self._snapshots, number) < bisect_left(self._snapshots, end)
                ended = self._entry(later).time.timestamp() if later else when
                yield name_of(change.after), Need(EARLIER if is_marked else SPARE, ended)
        yield from list(turns.values())[-_RECENT_TURNS:]

    def drop_spares(self, path: str) -> None:
        """Remove the versions of one file that nothing needs, unless another file has had the same content."""
        needs = list(self._needs_of(self._journal.private_steps(path)))
        spares = {name for name, _ in needs} - {name for name, need in needs if need.rank > SPARE} - self.pinned
        digests = ((name, name.partition("-")[0]) for name in spares if name in self._sizes)
        self._evict([name for name, digest in digests if self._journal.private_holders(digest) == [path]])

    def expired(self, keep: float) -> list[str]:
        """List the copies that `gc` removes: those no entry names, those `keep` seconds old, and any over budget."""
        oldest = time.time() - keep if self._settings.private else float("inf")
        going = {name for name in self._sizes if self._needs.get(name, Need(SPARE, 0)).time <= oldest}
        over = -self._free - sum(self._sizes[name] for name in going)
        for name in (name for name in self._by_need if name not in going):
            if over > 0:
                going.add(name)
                over -= self._sizes[name]
        return sorted(going)
