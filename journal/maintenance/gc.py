"""Pruning the oldest entries by age and by size, and dropping whatever nothing needs."""

from __future__ import annotations

import contextlib
import os
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate
from typing import TYPE_CHECKING

from ..context import Operation, now
from ..edits import chips, views
from ..history import secrecy
from ..location import disk_usage
from ..log.codec import Fields, message_of, with_remnants
from ..model import entry_id, listing, plural
from ..store import pack, repack, shelf
from ..store.graph import Commit, Walk, chain
from ..store.reader import DamagedStore
from ..store.refs import JOURNAL
from ..store.repack import Repacker
from ..units import show_size
from ..worktree.filesystem import discard
from . import stores, trigger
from .prune_base import PruneBase
from .rewrite import PATIENCE, ConcurrentUpdate, Refs, Rewrite, read_refs, rewrite

if TYPE_CHECKING:
    from ..engine import Engine

_DAY = timedelta(days=1)
_FIXED_BYTES = 100 << 10
"""About what an empty store takes."""
_PATH_BYTES = 300
"""About what it takes to remember a file, besides its content."""


@dataclass(frozen=True, kw_only=True)
class GcResult:
    pruned: int = 0
    kept: int = 0
    oldest: str | None = None
    size_before: int = 0
    size_after: int = 0
    """In a preview, an estimate."""
    preview: bool = False
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Policy:
    keep: timedelta
    max_size: int
    spare_today: bool
    """Whether the last day's entries stay even if that leaves the store too large."""


def gc(
    engine: Engine, *, keep: timedelta | None = None, max_size: int | None = None, preview: bool = False
) -> GcResult:
    """What is not given comes from the settings."""
    if not engine.run(lambda operation: operation.store.exists, "look" if preview else "undo"):
        return GcResult(preview=preview)
    with engine.explained(), repack.opened(engine.operation.store, PATIENCE) as repacker:
        return collect(engine, repacker, keep, max_size, preview)


def collect(
    engine: Engine,
    repacker: Repacker,
    keep: timedelta | None = None,
    max_size: int | None = None,
    preview: bool = False,
) -> GcResult:
    store, settings = engine.operation.store, engine.run(lambda operation: operation.settings)
    policy = Policy(
        settings.keep if keep is None else keep, settings.max_size if max_size is None else max_size, max_size is None
    )
    before = disk_usage(store.path)
    if preview:
        pruning = _Pruning(repacker, refs := engine.run(read_refs), policy, before)
        sizes = _sizes(repacker, Rewrite(repacker, pruning, refs).walk)
        after = min(before, _FIXED_BYTES + sum(sizes) + sum(len(commit.message) for commit in pruning.commits))
    else:
        with contextlib.suppress(*chips.FAILURES):  # a damaged chip is dropped below
            engine.run(chips.expire, "undo")
        pruning = rewrite(engine, repacker, lambda refs: _Pruning(repacker, refs, policy, before))
        store.is_due("gc", 0)
        discard(store.fs, os.path.join(store.path, trigger.FAILURE))
        if engine.operation.stores:
            stores.sweep(engine.operation.stores)
        after = disk_usage(store.path)
    return GcResult(
        pruned=len(pruning.pruned),
        kept=len(pruning.kept),
        oldest=entry_id(pruning.kept[0]) if pruning.kept else None,
        size_before=before,
        size_after=after,
        preview=preview,
        warnings=tuple(pruning.warnings(after)),
    )


def _sizes(repacker: Repacker, walk: Walk) -> list[int]:
    """What each object takes once packed, in the order in which they were found."""
    sizes = {name: len(entry) + pack.INDEXED_BYTES for name, entry in pack.entries(walk.lines, repacker.read)}
    return [sizes[name] for name in walk.lines]


class _Pruning:
    def __init__(self, repacker: Repacker, refs: Refs, policy: Policy, size: int) -> None:
        self._repacker, self._policy, self._now = repacker, policy, now()
        self._damaged: set[str] = set()
        self._cut = 0
        self.commits = chain(repacker.read, refs.get(JOURNAL))
        entries = [commit.fields for commit in self.commits]
        by_size = self._over_size(refs, entries) if size > policy.max_size else 0
        if policy.spare_today:
            by_size = min(by_size, self._older(entries, _DAY))
        wanted = max(by_size, self._older(entries, policy.keep), bool(entries and "pruned" in entries[0]))
        limits = {
            name.removeprefix("refs/trx/"): bisect_right(entries, self._start(target) - 1, key=_number)
            for name, target in refs.items()
            if name.startswith("refs/trx/")
        }
        self._held_by = [name for name, limit in limits.items() if _shown(entries[limit:wanted])]
        count = min([wanted, *limits.values()])
        self.pruned, self.kept = _shown(entries[:count]), _shown(entries[count:])
        self._unviewed = _number(entries[by_size - 1]) if by_size else 0
        self._still_viewed = bool(self.pruned) and self._is_viewed(entries[count - 1])
        self._remnants = self._prune(entries, count) if count else None
        self.reindex = bool(count) and self.commits[0].fields != entries[0]

    def _is_viewed(self, entry: Fields) -> bool:
        """Views last a day, unless their versions are what makes the store too large."""
        return _number(entry) > self._unviewed and self._age(entry) < _DAY

    def _prune(self, entries: list[Fields], count: int) -> PruneBase:
        pruned = [remnant for entry in entries[:count] for remnant in with_remnants(entry)]
        remnants = PruneBase(pruned, entries[count:], self._is_viewed)
        self._cut = _number(remnants.root)
        self.commits[:count] = [replace(self.commits[count - 1], message=message_of(remnants.root).encode())]
        return remnants

    def _age(self, entry: Fields) -> timedelta:
        return self._now - datetime.fromisoformat(entry["time"])

    def _older(self, entries: list[Fields], age: timedelta) -> int:
        """How many entries at the start are older than this. One that was dated wrongly takes no others along."""
        return next((n for n, entry in enumerate(entries) if self._age(entry) < age), len(entries))

    def _over_size(self, refs: Refs, entries: list[Fields]) -> int:
        """How many entries must go for the store to fit, with room to grow."""
        walk, most = Walk(self._repacker.read), self._policy.max_size
        for name, target in refs.items():
            if name != JOURNAL and self._is_current(name, target):
                walk.follow(target)
        marks = [(len(walk.lines), len(commit.message)) for commit in walk.commits(refs[JOURNAL])] if entries else []
        packed = [_FIXED_BYTES, *(_FIXED_BYTES + total for total in accumulate(_sizes(self._repacker, walk)))]
        indexed = accumulate(size for _, size in marks)
        totals = [packed[found] + rows for (found, _), rows in zip(marks, indexed, strict=True)]
        if not totals or totals[-1] <= most * 0.95:
            return 0
        room = max(most * 0.8 - _PATH_BYTES * len(set(walk.lines.values())), totals[0] + most * 0.1)
        return max(len(entries) - bisect_right(totals, room), "pruned" in entries[0])

    def _start(self, transaction: str) -> int:
        """The oldest entry that a transaction rests on."""
        return min(commit.fields["targets"][0] for commit in chain(self._repacker.read, transaction))

    def _is_current(self, name: str, target: str) -> bool:
        folder = name.split("/")[1]
        if folder not in ("views", "chips", "marks", "accepted"):
            return True
        try:
            item = shelf.item(self._repacker.read, target)
            if item.content:
                self._repacker.read(item.content)
        except DamagedStore:
            self._damaged.add(name)
            return False
        if folder == "accepted":
            return item.fields["entry"] > self._cut
        lifetime = {"views": views.LIFETIME, "chips": chips.LIFETIME}.get(folder, self._policy.keep.total_seconds())
        return self._now.timestamp() - item.fields["time"] < lifetime

    def later(self, commits: list[Commit]) -> list[Commit]:
        if self._remnants and not self._remnants.suffice_for(commit.fields for commit in commits):
            raise ConcurrentUpdate
        return commits

    def ref(self, name: str, target: str) -> str | None:
        if name.startswith("refs/trx/") and self.pruned and self._start(target) <= self._cut:
            raise ConcurrentUpdate
        return target if self._is_current(name, target) else None

    def before_install(self, operation: Operation) -> None:
        store = operation.store
        if self.reindex:
            secrecy.remember(operation)
        discard(store.fs, os.path.join(store.path, trigger.TALLY))
        for name in store.fs.names(store.path):
            if name.startswith("trx-") and store.refs.get(f"refs/trx/{name[4:].removesuffix('.lock')}") is None:
                store.fs.remove(os.path.join(store.path, name))

    def warnings(self, size: int) -> Iterator[str]:
        if self._damaged:
            yield f"Dropped as damaged: {listing(sorted(self._damaged))}."
        if self._still_viewed:
            yield (
                "The last day's versions stay in the store for now, since views may name them. "
                "--max-size takes them for room, and `bet forget` for secrecy."
            )
        if self._held_by:
            open_ones = plural(len(self._held_by), "open transaction")
            yield f"Older entries stay for {open_ones}: {listing(self._held_by)}. See `bet trx status`."
        elif size > self._policy.max_size:
            stay = (
                "the last day's entries, unless --max-size is given" if self._policy.spare_today else "the newest entry"
            )
            limit = show_size(self._policy.max_size)
            yield f"The store is still over {limit}. It keeps each file's latest version, and {stay}."


def _shown(entries: list[Fields]) -> list[int]:
    return [_number(entry) for entry in entries if entry["kind"] != "baseline"]


def _number(entry: Fields) -> int:
    return entry["number"]
