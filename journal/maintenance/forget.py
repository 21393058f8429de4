"""Removing every stored copy of a file, and leaving the rest of the history as it was."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain as chained
from typing import TYPE_CHECKING

from ..context import Operation
from ..errors import BetError, InvalidError, ReadError
from ..history import secrecy
from ..history.log import history_path
from ..log import open_calls
from ..log.codec import Fields, dumps, message_of, with_remnants
from ..log.index import CLAIMING
from ..model import listing
from ..record import secret_fingerprints, tree_scan
from ..store import forgotten, repack, shelf
from ..store.graph import WHOLE, Commit, Pruner, chain, link
from ..store.reader import DamagedStore
from ..store.refs import JOURNAL
from ..store.repack import Repacker
from ..worktree.paths import is_under
from .redactor import Redactor
from .rewrite import PATIENCE, ConcurrentUpdate, Refs, read_refs, rewrite
from .trace import Trace

if TYPE_CHECKING:
    from ..engine import Engine

_SHELVES = ("views", "chips", "marks", "accepted", "counters", "leftovers")


@dataclass(frozen=True, kw_only=True)
class ForgetResult:
    path: str
    files: tuple[str, ...] = ()
    """Every name under which it was stored."""
    unscanned: tuple[str, ...] = ()
    """The paths that scans now leave out: this one, and where its files have been moved to."""
    entries: int = 0
    versions: int = 0
    views: int = 0
    chips: int = 0
    transactions: tuple[str, ...] = ()
    preview: bool = False
    warnings: tuple[str, ...] = ()


def forget(engine: Engine, name: str, *, preview: bool = False) -> ForgetResult:
    """Forget a file, or all that is in a folder. The working tree is left alone."""
    store = engine.operation.store
    path, on_disk = engine.run(lambda operation: _look_up(operation, name))
    if preview and not store.exists:
        return ForgetResult(path=path, preview=True)
    engine.run(lambda _: None, "look" if preview else "write")
    with engine.explained(), repack.opened(store, PATIENCE) as repacker:

        def revise(refs: Refs) -> _Forgetting:
            return _Forgetting(repacker, refs, path, on_disk)

        if preview:
            revision = revise(refs := engine.run(read_refs))
            for ref in refs.keys() - {JOURNAL}:
                revision.ref(ref, refs[ref])
            return replace(revision.result(), preview=True)
        engine.run(lambda operation: forgotten.change(operation.store, add=[path], begin=path), "undo")
        revision = rewrite(engine, repacker, revise)
        engine.run(lambda operation: forgotten.change(operation.store, end=path), "undo")
        return revision.result()


def resume(operation: Operation, name: str) -> str:
    """Let scans record a forgotten path again."""
    path = operation.tree.resolve(name, operation.folder, follow=False)
    known = forgotten.paths(operation.store)
    if path not in known:
        hint = f"These are: {listing(known)}." if known else "No path is, in this workspace."
        raise ReadError("not_found", f"{name} is not among the forgotten paths.", hint)
    forgotten.change(operation.store, remove=path)
    tree_scan.invalidate(operation, path)
    return path


def _look_up(operation: Operation, name: str) -> tuple[str, bytes]:
    store, path = operation.store, history_path(operation, name)
    if not path:
        raise InvalidError("invalid", f"{name} is the whole workspace.", "`bet stores remove` removes all its history.")
    if not (
        operation.tree.exists(path)
        or path in forgotten.paths(store)
        or store.index.paths(path)
        or _is_shelved(operation, path)
    ):
        raise ReadError(
            "not_found",
            f"{path} is neither in the workspace nor in its store.",
            "Look for its path in `bet log --all`.",
        )
    with contextlib.suppress(BetError):
        if file := operation.tree.file_state(path).file:
            return path, file.data
    return path, b""


def _is_shelved(operation: Operation, path: str) -> bool:
    """Whether a view, chip or transaction has a file that never got into the journal."""
    read = operation.store.objects.reader.read
    for name, target in read_refs(operation).items() if operation.store.exists else ():
        with contextlib.suppress(DamagedStore):
            if name.startswith("refs/trx/"):
                paths = [file["path"] for commit in chain(read, target) for file in commit.fields["files"]]
            else:
                paths = _paths(shelf.item(read, target)) if name.split("/")[1] in _SHELVES else []
            if any(is_under(other, path) for other in paths):
                return True
    return False


def _paths(item: shelf.Item) -> list[str]:
    return [item.fields["path"]] if "path" in item.fields else item.fields.get("paths", [])


def _scrub_scan_caches(operation: Operation, quotes: Redactor, paths: Sequence[str]) -> None:
    """Take the file out of `scan/`, and leave what tells whose the next changes to other files are."""
    if not os.path.isdir(folder := os.path.join(operation.store.path, "scan")):
        return
    notes = operation.activity
    notes.calls = [
        call._replace(
            command=quotes.command(call.command),
            paths={name: blob for name, blob in call.paths.items() if not any(is_under(name, p) for p in paths)},
        )
        for call in notes.calls
    ]
    for session, turn in notes.turns.items():
        notes.turns[session] = turn._replace(prompt=turn.prompt and quotes.blanked(turn.prompt), echo=None)
    notes.save()
    secret_fingerprints.add_forgotten(operation, paths)
    for name in set(os.listdir(folder)) - {open_calls.FILE, secret_fingerprints.FILE, tree_scan.FILE}:
        os.remove(os.path.join(folder, name))


class _Forgetting:
    reindex = True

    def __init__(self, repacker: Repacker, refs: Refs, path: str, on_disk: bytes) -> None:
        self._repacker, self._path, self._pruner = repacker, path, Pruner(repacker.read, repacker.add)
        commits = chain(repacker.read, refs.get(JOURNAL))
        self._trace = _trace(commits, self._path, set())
        staged = [self._staged(chain(repacker.read, tip)) for name, tip in refs.items() if name.startswith("refs/trx/")]
        self._names = {name for trace in (self._trace, *staged) for name in trace.lives}
        self._blobs = {blob for trace in (self._trace, *staged) for blob in trace.blobs}
        versions = (raw.data for blob in self._blobs if (raw := repacker.reader.find(blob)))
        self._redactor = Redactor({path, *self._elsewhere(self._trace)}, chained([on_disk], versions))
        self._changed: set[str] = set()
        self._touched: set[int] = set()
        self.commits = [self._revised(commit, self._trace) for commit in commits]

    def _staged(self, commits: list[Commit]) -> Trace:
        return _trace(commits, self._path, self._trace.current())

    def _elsewhere(self, trace: Trace) -> list[str]:
        return [name for name in trace.lives if not is_under(name, self._path)]

    def _is_named(self, path: str) -> bool:
        return path in self._names or is_under(path, self._path)

    def _revised(self, commit: Commit, trace: Trace) -> Commit:
        entry = self._without(fields := commit.fields, trace)
        if "pruned" in entry:
            entry["pruned"] = [left for old in entry["pruned"] if (left := self._without(old, trace))["files"]]
        others = (name for name in self._elsewhere(trace) if trace.covers(name, entry["number"]))
        tree = self._pruner.without(commit.tree, frozenset({self._path, f"{self._path}/{WHOLE}", *others}))
        return replace(commit, tree=tree, message=commit.message if entry == fields else message_of(entry).encode())

    def _without(self, entry: Fields, trace: Trace) -> Fields:
        files = [left for file in entry["files"] if (left := trace.left_of(file, entry["number"]))]
        touched = files != entry["files"]
        if touched and trace is self._trace:
            self._touched.add(entry["number"])
        claims = entry["kind"] in CLAIMING and not self._touched.isdisjoint(entry.get("targets", ()))
        entry = self._redactor.removed_from(entry, touched=touched or claims) | {"files": files}
        if "folders" in entry:
            entry["folders"] = [folder for folder in entry["folders"] if not is_under(folder, self._path)]
        if touched and "declarations" in entry:
            entry["declarations"] = [
                item
                for item in entry["declarations"]
                if not any(map(self._is_named, [item["target_file"], *item.get("files", ())]))
            ]
        return entry | ({"message": "Its files were forgotten"} if touched and not files else {})

    def later(self, commits: list[Commit]) -> list[Commit]:
        if any(self._is_named(file["path"]) for commit in commits for file in commit.fields["files"]):
            raise ConcurrentUpdate
        return [self._revised(commit, self._trace) for commit in commits]

    def ref(self, name: str, target: str) -> str | None:
        if name.startswith("refs/trx/"):
            trace = self._staged(commits := chain(self._repacker.read, target))
            revised = link((self._revised(commit, trace) for commit in commits), None, self._repacker.add)
            self._changed.update([name] * bool(trace.lives))
            return revised
        if name.split("/")[1] not in _SHELVES:
            raise InvalidError(
                "invalid",
                f"The store has a ref that bet did not make, and that may hold copies: {name}.",
                'Delete it with `git --git-dir "$(bet path)" update-ref -d`, then forget again.',
            )
        if self._may_hold_it(name, target):
            self._changed.add(name)
            return None
        return target

    def _may_hold_it(self, name: str, target: str) -> bool:
        try:
            item = shelf.item(self._repacker.read, target)
            if any(map(self._is_named, _paths(item))):
                return True
            if not name.startswith("refs/chips/"):
                return False
            content = self._repacker.read(item.content).data.decode(errors="replace") if item.content else ""
        except DamagedStore:
            return True
        return not _paths(item) or self._redactor.occur_in(f"{content} {dumps(item.fields)}")

    def _unscanned(self) -> tuple[str, ...]:
        return self._path, *sorted(self._trace.current().intersection(self._elsewhere(self._trace)))

    def before_install(self, operation: Operation) -> None:
        secrecy.remember(operation)
        forgotten.change(operation.store, add=self._unscanned())
        _scrub_scan_caches(operation, self._redactor, self._unscanned())

    def _holds_a_key(self, blob: str) -> bool:
        raw = self._repacker.reader.find(blob) if self._redactor.has_keys else None
        return bool(raw and self._redactor.occur_in_file(raw.data))

    def result(self) -> ForgetResult:
        def under(folder: str) -> list[str]:
            return sorted(name.split("/", 2)[2] for name in self._changed if name.split("/")[1] == folder)

        copies = self._trace.copies(self._holds_a_key)
        warning = (
            f"The same bytes, or keys from them, stay in the store as the history of {listing(copies, 20)}. "
            "Forget those too, if they are secret."
        )
        return ForgetResult(
            path=self._path,
            files=tuple(sorted(self._names)),
            unscanned=self._unscanned(),
            entries=len(self._touched),
            versions=len(self._blobs),
            views=len(under("views")),
            chips=len(under("chips")),
            transactions=tuple(under("trx")),
            warnings=(warning,) * bool(copies),
        )


def _trace(commits: list[Commit], path: str, others: set[str]) -> Trace:
    entries = (entry for commit in commits for entry in with_remnants(commit.fields))
    return Trace(entries, lambda name: name in others or is_under(name, path))
