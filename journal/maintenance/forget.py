"""`bet forget`: removing every stored copy of a file, and leaving the rest of the history as it was."""

from __future__ import annotations

import contextlib
import itertools
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..errors import BetError, DamagedStore, invalid, not_found
from ..history import secrecy
from ..history.log import history_path
from ..log import staging
from ..log.codec import dumps, from_message, to_message
from ..log.records import table_of
from ..log.tables import (
    FORGOTTEN,
    SCAN_CACHE,
    SESSION_LOGS,
    STATE_FILES,
    TABLES,
    WITHHELD,
    FetchedRow,
    PathLists,
    PushedRow,
    Table,
)
from ..model import PrivateVersion, StoredEntry, StoredGap, listing
from ..operation import Operation, Runner
from ..record import secret_fingerprints, tree_scan
from ..store.objects import WHOLE, Commit, Trees, chain, link
from ..store.refs import JOURNAL
from ..worktree.git_rules import tracked_among
from ..worktree.paths import is_under
from . import private, repack
from .repack import Repacker
from .rewrite import WAIT_SECONDS, ConcurrentUpdate, Refs, intact_row, read_refs, replacement, rewrite
from .trace import Redactor, Trace

_QUOTED_BYTES = 1 << 20
_QUOTED_COPIES = 200

_Decoded = list[tuple[Commit, StoredEntry]]


@dataclass(frozen=True, kw_only=True)
class ForgetResult:
    path: str
    files: tuple[str, ...] = ()
    """Every name under which the file was stored."""
    unscanned: tuple[str, ...] = ()
    """The paths that scans now leave out: this one, and where its files have been moved to."""
    entries: int = 0
    versions: int = 0
    views: int = 0
    chips: int = 0
    transactions: tuple[str, ...] = ()
    copies: int = 0
    """How many private copies it had."""
    preview: bool = False
    warnings: tuple[str, ...] = ()


def forget(service: Runner, name: str, *, preview: bool = False) -> ForgetResult:
    """Forget a file, or all that is in a folder. The working tree is left alone."""
    path, on_disk = service.run(lambda operation: _look_up(operation, name))
    copies = service.run(lambda operation: _copies_of(operation, path))
    if preview and not service.project.journal.exists:
        return ForgetResult(path=path, preview=True)
    service.run(lambda _: None, "look" if preview else "write")
    with repack.opened(service.project.journal, WAIT_SECONDS) as repacker:

        def make_filter(refs: Refs) -> _ForgetFilter:
            return _ForgetFilter(repacker, refs, path, [on_disk, *copies.texts])

        if preview:
            forgetting = make_filter(refs := service.run(read_refs))
            for ref in refs.keys() - {JOURNAL}:
                forgetting.ref(ref, refs[ref])
            return replace(forgetting.result(copies), preview=True)
        service.run(lambda operation: _mark(operation, path, unfinished=True), "undo")
        forgetting = rewrite(service, repacker, make_filter)
        service.run(private.remove_unnamed, "undo")
        service.run(lambda operation: _mark(operation, path, unfinished=False), "undo")
        return forgetting.result(copies)


class _Copies(NamedTuple):
    number: int
    texts: list[bytes]
    """The content of the small ones, whose keys an entry may quote."""
    warnings: list[str]


def _copies_of(operation: Operation, path: str) -> _Copies:
    """Find the private copies of a file or folder, and what else in the store has the same content."""
    journal, histories = operation.journal, operation.journal.private_histories()
    holders: dict[PrivateVersion, set[str]] = {}
    for other, steps in histories.items():
        for version in {v for _, change in steps for v in (change.before, change.after) if v and v.size}:
            holders.setdefault(replace(version, mode=0), set()).add(other)
    own = [v for v, paths in holders.items() if any(is_under(other, path) for other in paths) and journal.copies.has(v)]
    small = sorted((version for version in own if version.size <= _QUOTED_BYTES), key=lambda version: version.size)
    twins = sorted({other for version in own for other in holders[version] if not is_under(other, path)})
    names, warnings = listing(twins, 20), list[str]()
    if twins:
        warnings.append(f"The same bytes stay as private copies of {names}. Forget those too, if they are secret.")
    if journal.mirrors() and tracked_among(operation.tree.root, [path, f"{path}/"]):
        warnings.append(
            f"git tracks {path}, so it is also in bet's copy of .git, for `private_keep` after git has let it go."
        )
    return _Copies(len(own), [journal.copies.content(version).data for version in small[:_QUOTED_COPIES]], warnings)


def resume(operation: Operation, name: str) -> str:
    """Let scans record a path again that was forgotten, or kept private for having been a secret or ignored file."""
    path = operation.resolve(name, follow=False)
    known, withheld = operation.journal.load(FORGOTTEN), operation.journal.load(WITHHELD)
    unread = operation.journal.load(SCAN_CACHE).unread
    if path in withheld.paths:
        operation.journal.save(WITHHELD, withheld._replace(paths=withheld.paths - {path}))
    elif path not in known.paths and not any(why == "ignored" and is_under(n, path) for n, why in unread.items()):
        hint = f"These are: {listing(sorted(known.paths))}." if known.paths else "No path is, in this workspace."
        raise not_found(f"{name} is not among the forgotten paths.", hint)
    operation.journal.save(FORGOTTEN, known._replace(paths=known.paths - {path}))
    tree_scan.invalidate(operation, path)
    return path


def _look_up(operation: Operation, name: str) -> tuple[str, bytes]:
    """Return the path that a name means, and the file's bytes on disk. Refuse a name that bet knows nothing of."""
    journal, path = operation.journal, history_path(operation, name)
    if not path:
        raise invalid(f"{name} is the whole workspace.", "`bet stores remove` removes all its history.")
    if not (
        operation.tree.exists(path)
        or path in journal.load(FORGOTTEN).paths
        or journal.paths(path)
        or journal.private_histories(path)
        or _is_in_other_records(operation, path)
    ):
        raise not_found(
            f"{path} is neither in the workspace nor in its store.", "Look for its path in `bet log --all`."
        )
    with contextlib.suppress(BetError):
        if file := operation.tree.file_state(path).file:
            return path, file.data
    return path, b""


def _is_in_other_records(operation: Operation, path: str) -> bool:
    """Say whether a transaction or a row has a file that never got into the journal."""
    journal, paths = operation.journal, list[str]()
    for name in journal.staging.names():
        with contextlib.suppress(DamagedStore):
            paths += found.steps if (found := journal.staging.find(name)) else ()
    for table in TABLES:
        for key in journal.rows(table).names():
            with contextlib.suppress(DamagedStore):
                paths += table.paths(journal.rows(table).get(key))
    return any(is_under(other, path) for other in paths)


def _mark(operation: Operation, path: str, *, unfinished: bool) -> None:
    """Add a path to the forgotten ones. While it is `unfinished`, `bet doctor` warns that copies may remain."""
    paths, pending = operation.journal.load(FORGOTTEN)
    operation.journal.save(FORGOTTEN, PathLists(paths | {path}, pending | {path} if unfinished else pending - {path}))


def _scrub_state_files(operation: Operation, redactor: Redactor) -> None:
    """Take the file out of each declared record, and remove any cache that is not declared."""
    journal, store = operation.journal, operation.journal.store
    for file in STATE_FILES:
        if file.scrub and store.fs.stat(store.place(file.name)):
            journal.save(file, file.scrub(journal.load(file), redactor))
    for log in SESSION_LOGS:
        logs = journal.logs(log)
        for key in logs.files():
            logs.replace(key, [log.scrub(row, redactor) for row in logs.read(key).rows])
    caches = store.fs.names(store.place("scan")) if store.fs.stat(store.place("scan")) else ()
    for name in {f"scan/{name}" for name in caches} - {file.name for file in STATE_FILES}:
        store.fs.remove(store.place(name))


class _ForgetFilter:
    """The `HistoryFilter` that takes one file or folder out of the journal, the transactions and the tables."""

    reindex = True

    def __init__(self, repacker: Repacker, refs: Refs, path: str, texts: list[bytes]) -> None:
        self._repacker, self._path, self._trees = repacker, path, Trees(repacker.read, repacker.add)
        commits = _decoded(chain(repacker.read, refs.get(JOURNAL)))
        self._trace = self._traced(commits, set())
        tips = (tip for name, tip in refs.items() if name.startswith(staging.REFS))
        staged = [self._staged(_decoded(chain(repacker.read, tip))) for tip in tips]
        self._names = {name for trace in (self._trace, *staged) for name in trace.lives}
        self._blobs = {blob for trace in (self._trace, *staged) for blob in trace.blobs}
        versions = (raw.data for blob in self._blobs if (raw := repacker.reader.find(blob)))
        self._redactor = Redactor({path, *self._other_names(self._trace)}, itertools.chain(texts, versions))
        self._changed: set[str] = set()
        self._shared: dict[str, object] = {}
        self.commits = [self._revised(*pair, self._trace) for pair in commits]

    def _staged(self, commits: _Decoded) -> Trace:
        """Trace the file through an open transaction, starting also from the names that it has in the journal now."""
        return self._traced(commits, self._trace.current())

    def _traced(self, commits: _Decoded, others: set[str]) -> Trace:
        entries = (entry for _, newest in commits for entry in newest.with_pruned())
        return Trace(entries, lambda name: name in others or is_under(name, self._path))

    def _other_names(self, trace: Trace) -> list[str]:
        return [name for name in trace.lives if not is_under(name, self._path)]

    def _is_traced(self, path: str) -> bool:
        return path in self._names or is_under(path, self._path)

    def _revised(self, commit: Commit, old: StoredEntry, trace: Trace) -> Commit:
        entry = self._without(old, trace)
        if entry.pruned:
            remnants = (self._without(remnant, trace) for remnant in entry.pruned)
            entry = replace(entry, pruned=tuple(remnant for remnant in remnants if remnant.all_changes))
        others = (name for name in self._other_names(trace) if trace.covers(name, entry.number))
        tree = self._trees.without(commit.tree, frozenset({self._path, f"{self._path}/{WHOLE}", *others}))
        return commit._replace(tree=tree, message=commit.message if entry is old or entry == old else to_message(entry))

    def _without(self, entry: StoredEntry, trace: Trace) -> StoredEntry:
        changes = tuple(left for change in entry.changes if (left := trace.remainder(change, entry.number)))
        others = tuple(change for change in entry.private if not is_under(change.path, self._path))
        touched = (changes, others) != (entry.changes, entry.private)
        if touched and trace is self._trace:
            self._redactor.touched.add(entry.number)
        entry = self._redactor.redacted(entry, touched=touched or self._redactor.changed_by(entry.claims))
        if entry.folders:
            entry = replace(entry, folders=tuple(name for name in entry.folders if not is_under(name, self._path)))
        if not touched:
            return entry
        declarations = tuple(d for d in entry.declarations if not any(map(self._is_traced, [d.target_file, *d.files])))
        message = None if changes or others else "Its files were forgotten"
        gaps, moves = entry.gaps, tuple(move for move in entry.moves if not any(map(self._is_traced, move)))
        if entry.session and any(change.undoable for change in entry.private if change not in others):
            lost = "A change to a file that has since been forgotten cannot be undone."
            gaps += (StoredGap("not_stored", None, lost, "Get that file from a backup."),)
        return replace(
            entry, changes=changes, private=others, moves=moves, declarations=declarations, message=message, gaps=gaps
        )

    def filter_new_commits(self, commits: list[Commit]) -> list[Commit]:
        decoded = _decoded(commits)
        if any(self._is_traced(change.path) for _, entry in decoded for change in entry.all_changes):
            raise ConcurrentUpdate
        return [self._revised(*pair, self._trace) for pair in decoded]

    def ref(self, name: str, target: str) -> str | None:
        if name.startswith(staging.REFS):
            trace = self._staged(commits := _decoded(chain(self._repacker.read, target)))
            if trace.lives:
                self._changed.add(name)
            return link((self._revised(*pair, trace) for pair in commits), None, self._repacker.add)
        if (table := table_of(name)) is None:
            raise invalid(
                f"The store has a ref that bet did not make, and that may hold copies: {name}.",
                'Delete it with `git --git-dir "$(bet path)" update-ref -d`, then forget again.',
            )
        found = intact_row(self._repacker, table, target)
        if found and not self._may_hold_file(table, *found):
            return target
        self._changed.add(name)
        self._shared[name] = found and found[0]
        return None if found else replacement(self._repacker, table)

    def _may_hold_file(self, table: Table[Any], row: Any, content: bytes) -> bool:
        if any(map(self._is_traced, paths := table.paths(row))):
            return True
        if not table.free_text:
            return False
        text = f"{content.decode(errors='replace')} {dumps(row._replace(content=None))}"
        return not paths or self._redactor.has_key(text)

    def _unscanned(self) -> tuple[str, ...]:
        return self._path, *sorted(self._trace.current().intersection(self._other_names(self._trace)))

    def before_install(self, operation: Operation) -> None:
        secrecy.remember(operation)
        operation.journal.add_paths(FORGOTTEN, self._unscanned())
        _scrub_state_files(operation, self._redactor)
        if operation.journal.store.fs.stat(operation.journal.store.place("scan")):
            secret_fingerprints.add_forgotten(operation, self._unscanned())

    def _holds_a_key(self, blob: str) -> bool:
        raw = self._repacker.reader.find(blob) if self._redactor.keys else None
        return bool(raw and self._redactor.file_has_key(raw.data))

    def result(self, kept: _Copies) -> ForgetResult:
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
            entries=len(self._redactor.touched),
            versions=len(self._blobs),
            views=len(under("views")),
            chips=len(under("chips")),
            transactions=tuple(under("trx")),
            copies=kept.number,
            warnings=(*[warning] * bool(copies), *kept.warnings, *self._on_remotes()),
        )

    def _on_remotes(self) -> Iterator[str]:
        """Say which published sessions have the file, since nothing here can take it off a remote."""
        for row in (row for row in self._shared.values() if isinstance(row, PushedRow)):
            again = shlex.join(["bet", "push", row.remote, "--session", row.session])
            yield f"Session {row.session} on {row.remote} still has it. `{again}` replaces that copy."
        if names := [row.session for row in self._shared.values() if isinstance(row, FetchedRow) and row.content]:
            yield (
                f"This drops the fetched {listing(names)}, of which `bet fetch` brings back all but that file. "
                "The remote still has it."
            )


def _decoded(commits: list[Commit]) -> _Decoded:
    return [(commit, from_message(commit.message)) for commit in commits]
