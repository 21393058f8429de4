"""Rewriting a store's history through a filter, while edits go on. `gc` and `forget` each supply a filter."""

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
"""Once a round packs no more objects than this, the rest is quick enough to do under the lock."""


class ConcurrentUpdate(Exception):
    """Another process changed the store in a way that the filter cannot take in, so the rewrite starts again."""


class HistoryFilter(Protocol):
    commits: list[Commit]
    """The filtered journal, up to the tip that the filter was made from."""
    reindex: bool
    """Whether entries change, so that the index must be made again."""

    def filter_new_commits(self, commits: list[Commit]) -> list[Commit]:
        """Filter the entries that were made after the filter was."""
        ...

    def ref(self, name: str, target: str) -> str | None:
        """Return the new target of a ref other than the journal's, or None to drop the ref."""
        ...

    def before_install(self, operation: Operation) -> None:
        """Called under the lock, just before the filter takes effect."""
        ...


R = TypeVar("R", bound=HistoryFilter)


def read_refs(operation: Operation) -> Refs:
    refs = operation.journal.store.refs
    return {name: target for name in refs.all() if name != REMNANTS and (target := refs.get(name))}


class Rewrite:
    """One attempt at a rewrite: the refs that result from a filter, and the objects that they need."""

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
        """Pack the objects that are not packed yet, and return how many there were. Update the new index too."""
        fresh = dict(islice(self.walk.lines.items(), self._packed, None))
        self._repacker.build(fresh)
        self._packed += len(fresh)
        if self._filter.reindex:
            self._repacker.build_index(self._tip)
        return len(fresh)

    def catch_up(self, refs: Refs) -> None:
        """Filter the entries and rows that were added since the refs were last read."""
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
        """Under the lock: catch up for the last time, and put the new packs and refs in place."""
        repacker = self._repacker
        self.catch_up(refs := read_refs(operation))
        self.build()
        self._filter.before_install(operation)
        operation.journal.store.wal.checkpoint()  # or a replay would bring back what is about to be removed
        repacker.install("generation")
        wanted = {**self._others, REMNANTS: self._remnants, JOURNAL: self._tip}
        repacker.point({name: target for name, target in wanted.items() if target is None or target != refs.get(name)})
        repacker.remove_the_rest()


def _remnants(repacker: Repacker, root: Commit) -> str | None:
    """Make the tree for `REMNANTS`, or return None if no blob needs it."""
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
    """Rewrite the store through a filter, and return the filter that was used in the end.

    If the process is killed at any point, each ref has its old target or its new one, and all of its objects.
    """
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
