"""Replacing everything in a store with what is to stay, while edits go on. `gc` and `forget` both end here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, Protocol, TypeVar

from ..errors import DamagedStore, WriteError
from ..log.codec import from_message
from ..log.records import read_row, write_row
from ..log.tables import Table
from ..model import Version
from ..operation import Operation, Runner
from ..store.objects import Commit, Trees, chain, link
from ..store.refs import JOURNAL
from .repack import Repacker, Walk

Refs = Mapping[str, str]
REMNANTS = "refs/remnants"
"""Keeps stock git from pruning the blobs that only the remnants of pruned entries name."""
WAIT_SECONDS = 600.0
"""How long a command waits for another repack to end."""
_TRIES = 4
_ROUNDS = 8
_FEW = 100
"""After a round with no more objects than this, little can be left to do under the lock."""


class ConcurrentUpdate(Exception):
    """Something was done meanwhile that a filter did not reckon with."""


class HistoryFilter(Protocol):
    commits: list[Commit]
    """What the journal is to be, up to the tip that the filter was made from."""
    reindex: bool

    def filter_new_commits(self, commits: list[Commit]) -> list[Commit]:
        """What is to become of entries made since."""
        ...

    def ref(self, name: str, target: str) -> str | None:
        """What another ref is to point to. None drops it."""
        ...

    def before_install(self, operation: Operation) -> None:
        """Called under the lock, just before the filter takes effect."""
        ...


R = TypeVar("R", bound=HistoryFilter)


def read_refs(operation: Operation) -> Refs:
    refs = operation.journal.store.refs
    return {name: target for name in refs.all() if name != REMNANTS and (target := refs.get(name))}


class Rewrite:
    """The refs that a filter comes to, and the objects that they need."""

    def __init__(self, repacker: Repacker, history_filter: HistoryFilter, refs: Refs) -> None:
        self._repacker, self._filter, self._refs = repacker, history_filter, refs
        self._tip = link(history_filter.commits, None, repacker.add)
        self._others = {name: history_filter.ref(name, target) for name, target in refs.items() if name != JOURNAL}
        self._remnants = _remnants(repacker, history_filter.commits[0]) if history_filter.commits else None
        self._packed = 0
        self.walk = Walk(repacker.read)
        self._follow()

    def _follow(self) -> None:
        for target in filter(None, (self._tip, self._remnants, *self._others.values())):
            self.walk.follow(target)

    def build(self) -> int:
        """Pack and index what is not yet. Gives the number of objects that took."""
        fresh = dict(islice(self.walk.lines.items(), self._packed, None))
        self._repacker.build(fresh)
        self._packed += len(fresh)
        if self._filter.reindex:
            self._repacker.build_index(self._tip)
        return len(fresh)

    def catch_up(self, refs: Refs) -> None:
        """Take in what was done since the refs were last read."""
        history_filter, old, known = self._filter, self._refs, self._refs.get(JOURNAL)
        later = chain(self._repacker.read, refs.get(JOURNAL), known)
        if refs.get(JOURNAL) != known and (not later or later[0].parent != known):
            raise ConcurrentUpdate
        self._tip = link(history_filter.filter_new_commits(later), self._tip, self._repacker.add)
        self._others = {
            name: self._others[name] if old.get(name) == target else history_filter.ref(name, target)
            for name, target in refs.items()
            if name != JOURNAL
        }
        self._refs = refs
        self._follow()

    def finish(self, operation: Operation) -> None:
        """Catch up for the last time, and put it all in place. Needs the lock."""
        repacker = self._repacker
        self.catch_up(refs := read_refs(operation))
        self.build()
        self._filter.before_install(operation)
        repacker.install("generation")
        wanted = {**self._others, REMNANTS: self._remnants, JOURNAL: self._tip}
        repacker.point({name: target for name, target in wanted.items() if target is None or target != refs.get(name)})
        repacker.remove_the_rest()


def _remnants(repacker: Repacker, root: Commit) -> str | None:
    changes = [change for entry in from_message(root.message).with_pruned() for change in entry.changes]
    blobs = {v.blob: Version(v.blob, 0o100644) for change in changes for v in (change.before, change.base) if v}
    return Trees(repacker.read, repacker.add).with_files(None, blobs) if blobs else None


def intact_row(repacker: Repacker, table: Table[Any], target: str) -> tuple[Any, bytes] | None:
    """Return a row and its content, or None if either is damaged."""
    try:
        row = read_row(table, repacker.read, target)
        return row, repacker.read(blob).data if (blob := getattr(row, "content", None)) else b""
    except DamagedStore:
        return None


def replacement(repacker: Repacker, table: Table[Any]) -> str | None:
    """Return what the ref of a damaged row is to point to. None drops it."""
    return write_row(table.replacement(), repacker.read, repacker.add) if table.replacement else None


def rewrite(service: Runner, repacker: Repacker, make_filter: Callable[[Refs], R]) -> R:
    """Whenever this is killed, every ref is as it was or as it is to be, and has all its objects."""
    for _ in range(_TRIES):
        history_filter = make_filter(refs := service.run(read_refs, "undo"))
        try:
            rewriting = Rewrite(repacker, history_filter, refs)
            for _ in range(_ROUNDS):
                if rewriting.build() <= _FEW:
                    break
                rewriting.catch_up(service.run(read_refs, "undo"))
            service.run(rewriting.finish, "undo")
        except ConcurrentUpdate:
            continue
        finally:
            repacker.clear()
        return history_filter
    raise WriteError(
        "busy", "Others keep using the very history that was to be removed.", "Try again once they have finished."
    )
