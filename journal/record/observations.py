"""Differences between the working tree and the journal, and turning them into entries."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..context import Operation, now
from ..errors import BetError
from ..log.open_calls import OpenCall
from ..log.steps import observed
from ..model import Change, Details, File, Flag, StoredEntry, version_of
from ..store.batch import Batch
from ..worktree.tree import FileState


class Observation(NamedTuple):
    change: Change
    first: bool
    """The journal knew nothing of the path, not even that it was absent."""
    watched: bool
    """The last look saw it as the journal has it, so the change has happened since."""
    git: bool = False
    explained: bool = False
    """An edit tool's arguments account for all of it."""


class Observations:
    """Use it in a `with` block, inside one operation."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.items: list[Observation] = []
        self.folders: list[str] = []
        """Those that were made since the last look."""
        self.built_on: str | None = None
        """The commit that the changes were made on, if they may have been committed since."""
        self.gaps: list[str] = []
        """Sentences on what the call that is ending did, and no rollback can undo."""
        self.batch = Batch(operation.store)

    def __enter__(self) -> Observations:
        return self

    def __exit__(self, *_: object) -> None:
        self.batch.close()

    def note(self, path: str, file: File | None, *, watched: bool, was_absent: bool, known: bool = True) -> None:
        """Hold a path against the journal. `known` is False if the caller is sure that it has no entry."""
        store = self.operation.store
        last = store.index.last_step(path) if known else None
        before = last.change.after if last else None
        if before == version_of(file):
            return
        first = not last and not was_absent
        change = Change(path, None, version_of(file)) if first else observed(store, path, store.file(before), file)
        self.batch.add(file)
        self.items.append(Observation(change, first, watched))

    def look(self, paths: Iterable[str], absent: Collection[str] = ()) -> list[FileState]:
        """Note some paths by name, and the journal's files that they displace. Gives those that could be read."""
        store, seen = self.operation.store, dict[str, FileState]()
        waiting = list(paths)
        for path in waiting:
            with contextlib.suppress(BetError):
                if path not in seen:
                    seen[path] = state = self.operation.tree.file_state(path)
                    waiting += store.objects.displaced(store.tip, path) if store.tip and state.file else ()
        for path, state in seen.items():
            self.note(path, state.file, watched=True, was_absent=path in absent)
        return list(seen.values())

    def record(
        self,
        owner: Callable[[Observation], OpenCall | None],
        ending: OpenCall | None = None,
        claims: Sequence[int] = (),
        *,
        claims_explained: bool = True,
    ) -> list[int]:
        """Append an entry for each call that owns some of the findings, and others for the rest. Gives `ending`'s.

        `claims` are earlier `outside` entries that were found while `ending` ran.
        """
        calls = {(ending.session, ending.id): ending} if ending else {}
        groups: dict[object, list[Change]] = defaultdict(list)
        doubted: set[object] = set() if claims_explained else set(calls)
        for item in self.items:
            call = owner(item) if item.watched and not item.first else None
            name = call and (call.session, call.id)
            if call and name:
                calls[name] = call
                if not (item.explained or matches_prediction(call, item.change)):
                    doubted.add(name)
            groups["baseline" if item.first else (name, item.git)].append(item.change)
        time = now()
        records = [
            StoredEntry(0, time, "outside", changes=_with_moves(groups[None, True]), details=Details(flags=("git",))),
            StoredEntry(0, time, "outside", changes=_with_moves(groups[None, False])),
            StoredEntry(0, time, "baseline", changes=tuple(groups["baseline"])),
        ]
        records = [record for record in records if record.changes]
        own: list[int] = []
        for name, call in sorted(calls.items(), key=lambda item: item[1] is ending):
            for git in (True, False):
                last = call is ending and not git
                if groups[name, git] or (last and claims):
                    own += [len(records)] if call is ending else []
                    record = self._entry(call, groups[name, git], git, doubted=name in doubted)
                    records.append(replace(record, targets=tuple(claims) if last else ()))
        if ending and self.gaps:
            records.append(replace(self._entry(ending, [], False), message=" ".join(self.gaps), folders=()))
        first = self.operation.store.index.head() + 1
        self.batch.commit([replace(record, number=first + n) for n, record in enumerate(records)])
        self.operation.entries_made += len(records)
        return [first + n for n in own]

    def _entry(self, call: OpenCall, changes: list[Change], git: bool, *, doubted: bool = True) -> StoredEntry:
        flags: tuple[Flag, ...] = ("inferred", "git") if git else ("inferred",) * (doubted or call.kind != "native")
        branch, commit = self.operation.checkout.head()
        made = self.folders if call.kind == "shell" else [name[:-1] for name in call.absent if name.endswith("/")]
        return StoredEntry(
            0,
            now(),
            "native" if call.kind == "native" else "shell",
            call.tool,
            call.session,
            call.agent,
            None,
            branch,
            commit if git else self.built_on or commit,
            folders=tuple(sorted(filter(self.operation.tree.is_folder, made))),
            changes=_with_moves(changes),
            details=self.operation.in_turn(Details(flags=flags, command=call.command), call.session),
        )


def matches_prediction(call: OpenCall, change: Change) -> bool:
    return change.after is not None and call.paths.get(change.path) == change.after.blob


def _with_moves(changes: list[Change]) -> tuple[Change, ...]:
    """Pair each new file with a removed one of the same bytes, where only one pairing makes sense."""
    gone: dict[object, list[str]] = defaultdict(list)
    come: dict[object, list[str]] = defaultdict(list)
    for change in changes:
        if (version := change.before or change.after) and not (change.before and change.after):
            for key in (version.blob, (version.blob, change.path.rpartition("/")[2])):
                (come if change.after else gone)[key].append(change.path)
    sources = {paths[0]: gone[key][0] for key, paths in come.items() if len(paths) == 1 == len(gone.get(key, ()))}
    moved = set(sources.values())
    return tuple(
        replace(change, moved_from=sources.get(change.path), added=0, removed=0)
        if change.path in sources or change.path in moved
        else change
        for change in changes
    )
