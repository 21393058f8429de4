"""`bet gc`: pruning the oldest entries by age and by size, and dropping the objects that nothing needs.

The pruned entries are replaced by one baseline. In it each path keeps its last step, reduced to the version that it
left. A path also keeps whole steps as far back as a kept rollback or redo refers, and as far back as a view may.
"""

from __future__ import annotations

import contextlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import accumulate
from operator import attrgetter

from ..edits import chips
from ..errors import BetError
from ..history import secrecy
from ..location import disk_usage
from ..log import staging
from ..log.codec import from_message, to_message
from ..log.records import table_of
from ..log.tables import FETCHED, Retention
from ..model import Change, PrivateChange, StepId, StoredEntry, entry_id, listing, now, plural
from ..operation import Operation, Runner
from ..store import pack
from ..store.objects import Commit, chain
from ..store.refs import JOURNAL
from ..units import show_size
from ..worktree.filesystem import discard
from ..worktree.paths import parents
from . import logs, private, repack, stores, trigger
from .repack import Repacker, Walk
from .rewrite import WAIT_SECONDS, ConcurrentUpdate, Refs, Rewrite, intact_row, read_refs, replacement, rewrite

_MAX_SESSIONS = 200
"""How many wholly pruned sessions are remembered, in case they go on."""
_DAY = timedelta(days=1)
_FIXED_BYTES = 100 << 10
"""About what an empty store takes."""
_PATH_BYTES = 300
"""About what it takes to remember a file, besides its content."""


def _references(changes: Iterable[Change]) -> Iterator[tuple[str, StepId]]:
    """Yield the path and number of each earlier step that these changes switch."""
    return ((change.path, switch.entry) for change in changes for switch in change.switches)


def _pruned_sessions(pruned: Sequence[StoredEntry], kept: Sequence[StoredEntry]) -> tuple[str, ...]:
    """List the sessions that lose work, with the most recently active last."""
    cut = pruned[-1].number
    names = [name for entry in pruned for name in entry.pruned_sessions]
    names += [entry.session for entry in pruned if entry.session and (entry.all_changes or entry.gaps)]
    names += [suspect.session for entry in pruned for suspect in entry.suspects]
    names += [entry.session for entry in (*pruned, *kept) if entry.session and any(n <= cut for n in entry.claims)]
    going_on = {entry.session for entry in kept}
    newest = list(dict.fromkeys(reversed(names)))
    return tuple(name for at, name in enumerate(newest) if at < _MAX_SESSIONS or name in going_on)[::-1]


class PruneBase:
    """Works out the baseline that replaces the pruned entries, and which of their steps it must keep."""

    def __init__(
        self, pruned: Sequence[StoredEntry], kept: Sequence[StoredEntry], is_viewed: Callable[[StoredEntry], bool]
    ) -> None:
        """`is_viewed` says whether a view may still name an entry's old versions."""
        self._cut = pruned[-1].number
        self._whole_from: dict[str, StepId] = {}
        self._reduced: set[str] = set()
        self._private: set[str] = set()
        self._keep_whole(_references(change for entry in kept for change in entry.changes))
        remains: list[StoredEntry] = []
        for entry in reversed(pruned):
            if is_viewed(entry):
                self._keep_whole((change.path, entry.number) for change in entry.changes)
            changes, is_whole = self._reduce(entry)
            if (copied := self._last_copies(entry)) or changes or not remains:
                remnant = StoredEntry(
                    number=entry.number, time=entry.time, kind="baseline", changes=changes, private=copied
                )
                remains.append(replace(remnant, branch=entry.branch, commit=entry.commit) if is_whole else remnant)
        paths = {change.path for entry in (*remains, *kept) for change in entry.changes}
        folders = {folder for entry in pruned for folder in entry.folders}
        self.root = replace(
            remains[0],
            message="The history up to here was pruned",
            folders=tuple(sorted(folders & {folder for path in paths for folder in parents(path)})),
            pruned_sessions=_pruned_sessions(pruned, kept),
            pruned=tuple(remains[:0:-1]),
        )
        """The entry that stands for all the pruned ones. It has the number of the last."""

    def _keep_whole(self, steps: Iterable[tuple[str, StepId]]) -> None:
        for path, number in steps:
            self._whole_from[path] = min(number, self._whole_from.get(path, number))

    def _is_whole(self, path: str, number: StepId) -> bool:
        return number > self._cut or number >= self._whole_from.get(path, self._cut + 1)

    def _reduce(self, entry: StoredEntry) -> tuple[tuple[Change, ...], bool]:
        """Return what must remain of an entry's changes, and whether any remains whole."""
        changes, is_whole = list[Change](), False
        for change in entry.changes:
            if self._is_whole(change.path, entry.number):
                changes.append(change)
                self._keep_whole(_references([change]))
                is_whole = True
            elif change.path not in self._reduced:
                self._reduced.add(change.path)
                changes += [Change(change.path, None, change.after)] if change.after else []
        return tuple(changes), is_whole

    def _last_copies(self, entry: StoredEntry) -> tuple[PrivateChange, ...]:
        """Reduce each private file's last change to the version that it left."""
        last = [change for change in entry.private if change.path not in self._private]
        self._private.update(change.path for change in last)
        return tuple(PrivateChange(change.path, None, change.after) for change in last if change.after)

    def suffices_for(self, entries: Iterable[StoredEntry]) -> bool:
        """Say whether the baseline keeps every step that these entries undo or redo."""
        return all(self._is_whole(*step) for entry in entries for step in _references(entry.changes))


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
    copies_removed: int = 0
    """How many private copies had expired."""


@dataclass(frozen=True)
class Policy:
    keep: timedelta
    max_size: int
    keep_today: bool
    """Whether the last day's entries stay even if that leaves the store too large."""


def gc(
    service: Runner, *, keep: timedelta | None = None, max_size: int | None = None, preview: bool = False
) -> GcResult:
    """Prune the history and repack the store. `keep` and `max_size` default to the settings."""
    if not service.run(lambda operation: operation.journal.exists, "look" if preview else "undo"):
        return GcResult(preview=preview)
    with repack.opened(service.project.journal, WAIT_SECONDS) as repacker:
        return collect(service, repacker, keep, max_size, preview)


def collect(
    service: Runner,
    repacker: Repacker,
    keep: timedelta | None = None,
    max_size: int | None = None,
    preview: bool = False,
) -> GcResult:
    """Do the work of `gc`, for a caller that already has the repacker."""
    store, settings = service.project.journal.store, service.run(lambda operation: operation.settings)
    policy = Policy(
        settings.keep if keep is None else keep, settings.max_size if max_size is None else max_size, max_size is None
    )
    before, history = disk_usage(store.path), disk_usage(store.path, private=False)
    by_age = Retention(policy.keep.total_seconds())
    logged = service.run(lambda operation: logs.expire(operation, by_age, policy.max_size, preview=True))
    if preview:
        pruning = _PruneFilter(repacker, refs := service.run(read_refs), policy, history, logged)
        sizes = _packed_sizes(repacker, Rewrite(repacker, pruning, refs).walk)
        copies, freed = service.run(lambda operation: private.expire(operation, preview=True))
        kept = min(history, _FIXED_BYTES + logged + sum(sizes) + sum(len(commit.message) for commit in pruning.commits))
        after = max(kept + before - history - freed, kept)
    else:
        with contextlib.suppress(BetError):
            service.run(chips.expire, "undo")
        pruning = rewrite(service, repacker, lambda refs: _PruneFilter(repacker, refs, policy, history, logged))
        copies, _ = service.run(private.expire, "undo")
        store.is_due("gc", 0)
        discard(store.fs, store.place(trigger.FAILURE))
        if service.project.stores:
            stores.sweep(service.project.stores)
        after, kept = disk_usage(store.path), disk_usage(store.path, private=False)
    return GcResult(
        pruned=len(pruning.pruned),
        kept=len(pruning.kept),
        oldest=entry_id(pruning.kept[0]) if pruning.kept else None,
        size_before=before,
        size_after=after,
        preview=preview,
        warnings=tuple(pruning.warnings(kept)),
        copies_removed=copies,
    )


def _packed_sizes(repacker: Repacker, walk: Walk) -> list[int]:
    """Return the bytes that each object takes once packed, in the order in which the walk found them."""
    sizes = {name: len(entry) + pack.INDEXED_BYTES for name, entry in pack.entries(walk.lines, repacker.read)}
    return [sizes[name] for name in walk.lines]


class _PruneFilter:
    """The `HistoryFilter` that drops the oldest entries and the expired rows. Open transactions hold entries back."""

    def __init__(self, repacker: Repacker, refs: Refs, policy: Policy, size: int, logged: int) -> None:
        """`size` is the store's, without private copies. The logs of calls will keep `logged` bytes of it."""
        self._repacker, self._policy, self._now, self._logged = repacker, policy, now(), logged
        self._damaged: set[str] = set()
        self._cut, self._is_full = 0, size > policy.max_size
        self._dropped_fetched: set[str] = set()
        self.commits = chain(repacker.read, refs.get(JOURNAL))
        entries = [from_message(commit.message) for commit in self.commits]
        by_size = self._count_over_size(refs, entries) if size > policy.max_size else 0
        if policy.keep_today:
            by_size = min(by_size, self._count_older(entries, _DAY))
        earlier_base = 1 if entries and entries[0].pruned is not None else 0  # always reduced again
        wanted = max(by_size, self._count_older(entries, policy.keep), earlier_base)
        limits = {
            name.removeprefix(staging.REFS): bisect_left(entries, self._oldest_needed(target), key=attrgetter("number"))
            for name, target in refs.items()
            if name.startswith(staging.REFS)
        }
        self._blocked_by = [name for name, limit in limits.items() if _listed(entries[limit:wanted])]
        count = min([wanted, *limits.values()])
        self.pruned, self.kept = _listed(entries[:count]), _listed(entries[count:])
        self._pruned_for_size = entries[by_size - 1].number if by_size else 0
        self._still_viewed = bool(self.pruned) and self._is_viewed(entries[count - 1])
        self.reindex = False
        self._base = self._prune(entries, count) if count else None

    def _is_viewed(self, entry: StoredEntry) -> bool:
        """Say whether to keep an entry's versions for views: for a day, unless they make the store too large."""
        return entry.number > self._pruned_for_size and self._age(entry) < _DAY

    def _prune(self, entries: list[StoredEntry], count: int) -> PruneBase:
        base = PruneBase(
            [old for entry in entries[:count] for old in entry.with_pruned()], entries[count:], self._is_viewed
        )
        self._cut, self.reindex = base.root.number, base.root != entries[0]
        if self.reindex:
            self.commits[:count] = [self.commits[count - 1]._replace(message=to_message(base.root))]
        return base

    def _age(self, entry: StoredEntry) -> timedelta:
        return self._now - entry.time

    def _count_older(self, entries: list[StoredEntry], age: timedelta) -> int:
        """Count the leading entries that are older than `age`. A later one with a wrong date takes no others along."""
        return next((n for n, entry in enumerate(entries) if self._age(entry) < age), len(entries))

    def _count_over_size(self, refs: Refs, entries: list[StoredEntry]) -> int:
        """Count the entries that must go for the store to fit, with room to grow."""
        walk, most = Walk(self._repacker.read), self._policy.max_size
        for name, target in refs.items():
            if name != JOURNAL and (kept := self._new_target(name, target)):
                walk.follow(kept)
        marks = [(len(walk.lines), len(commit.message)) for commit in walk.commits(refs[JOURNAL])] if entries else []
        packed = list(accumulate(_packed_sizes(self._repacker, walk), initial=_FIXED_BYTES + self._logged))
        indexed = accumulate(size for _, size in marks)
        totals = [packed[found] + rows for (found, _), rows in zip(marks, indexed, strict=True)]
        if not totals or totals[-1] <= most * 0.95:
            return 0
        room = max(most * 0.8 - _PATH_BYTES * len(set(walk.lines.values())), totals[0] + most * 0.1)
        return max(len(entries) - bisect_right(totals, room), entries[0].pruned is not None)

    def _oldest_needed(self, transaction: str) -> int:
        """Return the number of the oldest entry that a transaction rests on."""
        return min(from_message(commit.message).staged_at or 0 for commit in chain(self._repacker.read, transaction))

    def _new_target(self, name: str, target: str) -> str | None:
        """Return what a ref is to point to, or None for a row that has expired."""
        if (table := table_of(name)) is None:
            return target
        if (found := intact_row(self._repacker, table, target)) is None:
            self._damaged.add(name)
            return replacement(self._repacker, table)
        if not table.has_expired(found[0], self._retention()):
            return target
        self._dropped_fetched.update([name] * (table is FETCHED))
        return None

    def _retention(self) -> Retention:
        return Retention(self._policy.keep.total_seconds(), self._cut, self._is_full)

    def filter_new_commits(self, commits: list[Commit]) -> list[Commit]:
        if self._base and not self._base.suffices_for(from_message(commit.message) for commit in commits):
            raise ConcurrentUpdate
        return commits

    def ref(self, name: str, target: str) -> str | None:
        if name.startswith(staging.REFS) and self.pruned and self._oldest_needed(target) <= self._cut:
            raise ConcurrentUpdate
        return self._new_target(name, target)

    def before_install(self, operation: Operation) -> None:
        store = operation.journal.store
        if self.reindex:
            secrecy.remember(operation)
        logs.expire(operation, self._retention(), self._policy.max_size)
        discard(store.fs, store.place(trigger.TALLY))
        operation.journal.staging.sweep_claims()

    def warnings(self, size: int) -> Iterator[str]:
        if self._damaged:
            yield f"Dropped as damaged: {listing(sorted(self._damaged))}."
        if count := len(self._dropped_fetched):
            why = "to make room" if self._is_full else "for their age"
            yield f"This drops {plural(count, 'fetched session')} {why}. `bet fetch` can bring those back."
        if self._still_viewed:
            yield (
                "The last day's versions stay in the store for now, since views may name them. "
                "--max-size takes them for room, and `bet forget` for secrecy."
            )
        if self._blocked_by:
            open_ones = plural(len(self._blocked_by), "open transaction")
            yield f"Older entries stay for {open_ones}: {listing(self._blocked_by)}. See `bet trx status`."
        elif size > self._policy.max_size:
            stay = (
                "the last day's entries, unless --max-size is given" if self._policy.keep_today else "the newest entry"
            )
            limit = show_size(self._policy.max_size)
            yield f"The store is still over {limit}. It keeps each file's latest version, and {stay}."


def _listed(entries: list[StoredEntry]) -> list[int]:
    """Return the numbers of the entries that users see, which leaves out baselines."""
    return [entry.number for entry in entries if entry.kind != "baseline"]
