"""The journal of one workspace. Everything outside `log` and `maintenance` reaches the store through this class."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Generator, Iterable
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ..errors import StoreError
from ..location import PRIVATE
from ..model import StoredEntry
from ..store.store import Store
from ..worktree import platform
from ..worktree.filesystem import FileSystem
from ..worktree.tree import WorkTree
from . import records
from .large_caches import LargeCaches
from .reader import JournalReader
from .records import Rows
from .recovery import Recovery
from .session_logs import SessionLogs
from .tables import COUNTERS, CounterRow, PathLists, R, SessionLog, StateFile, Table
from .transaction import PlanOutdated, WriteTransaction

if TYPE_CHECKING:
    from ..worktree.mirror import Mirror
    from .staging import Staging


class Journal(JournalReader):
    """Use it only inside `locked`. A journal whose store does not exist yet reads as empty."""

    def __init__(self, fs: FileSystem, path: str, tree: WorkTree, *, read_only: bool = False) -> None:
        super().__init__(Store(fs, path, tree.root, read_only=read_only))
        self.path, self._tree = path, tree
        self._warnings: list[str] = []
        self._recovery = Recovery(self, tree, self._warn)
        self._large = LargeCaches(self.store)
        self._lock = contextlib.ExitStack()
        self.has_let_go = False

    def _warn(self, text: str) -> None:
        self._warnings.append(text)

    @property
    def exists(self) -> bool:
        return self.store.exists

    @property
    def writable(self) -> bool:
        return self.store.writable

    @property
    def revision(self) -> str | None:
        """Changes with every entry, and when history is rewritten."""
        return self.store.tip

    @property
    def origin(self) -> str:
        """Tells this journal from all others, and gives nothing away. It starts with a letter from a to e."""
        digits = records.safe_key(f"origin {self.store.salt.hex() or self.path}")
        return "abcde"[int(digits[:2], 16) % 5] + digits[2:17]

    @property
    def generation(self) -> int:
        """Rises whenever stored versions may have gone."""
        return self.store.generation

    @contextlib.contextmanager
    def locked(self, warnings: list[str], *, create: bool = False, read_only: bool = False) -> Generator[None]:
        """Hold the store's lock, and first recover from any entry that was cut short.

        `warnings` is given what the caller should be told. A system call that fails comes out as a `StoreError`.
        """
        store, was = self.store, (self.store.read_only, self.store.writable)
        store.read_only = store.read_only or read_only
        try:
            with store.explained(), self._lock:
                self._lock.enter_context(store.locked(create=create))
                if platform.IS_WINDOWS:  # or an idle server would keep other processes from repacking
                    self._lock.callback(lambda: "pygit2" in sys.modules and _collect_once())
                    self._lock.callback(lambda: self.has_let_go or self.close())
                if store.writable != was[1]:  # the index moves between memory and disk
                    self.close_index()
                self._warnings, self._followed = warnings, None
                self.copies.forget_staged()
                if store.writable:
                    self._recovery.recover(self._append_interrupted)
                try:
                    yield
                finally:
                    if self.has_let_go:
                        self._check_nothing_has_gone()
        finally:
            if store.read_only != was[0]:
                store.read_only = was[0]
                self.close()

    def let_go(self) -> None:
        """Give up the lock for the rest of the block, in which the entries read as they are now.

        Whatever would then write raises `PlanOutdated`, and so does the block's end if history was removed meanwhile.
        """
        if not self.has_let_go:
            self._current_index().db.executescript("BEGIN; SELECT count(*) FROM journal;")  # SQLite keeps that state
            self.has_let_go = True
            self._lock.close()
            self.store.read_only = True

    def _check_nothing_has_gone(self) -> None:
        before, self.has_let_go = self.generation, False
        self.close()
        with self.store.locked(create=False):
            if self.generation != before:
                raise PlanOutdated

    def _append_interrupted(self, entry: StoredEntry) -> None:
        with self.write() as transaction:
            transaction.append(entry, entry.time)

    @contextlib.contextmanager
    def write(self) -> Generator[WriteTransaction]:
        """Begin a write transaction. What it appends lands when the block ends, unless the block raises."""
        if self.has_let_go:
            raise PlanOutdated
        with self.store.explained(), self.store.odb.batch() as batch:
            yield (transaction := WriteTransaction(self, self._tree, batch, self._recovery, self._warn))
            transaction.publish()
        with contextlib.suppress(StoreError):  # the entries are made, whatever becomes of the index
            self._current_index()

    def with_next_entry(self) -> contextlib.AbstractContextManager[None]:
        """Have the rows that the block stores land with the next entry or staged edit, or else not at all."""
        return self.store.wal.holding()

    @cached_property
    def staging(self) -> Staging:
        from .staging import Staging

        return Staging(self)

    def mirror(self, top: str) -> Mirror:
        """Return the private mirror of the repository in a folder, whose path is "" or ends in a slash."""
        from ..worktree.mirror import Mirror

        return Mirror(self.store.fs, self.store.place(f"{PRIVATE}/git/{records.safe_key(top)}"))

    def mirrors(self) -> list[Mirror]:
        from ..worktree.mirror import Mirror

        fs, folder = self.store.fs, self.store.place(f"{PRIVATE}/git")
        return [Mirror(fs, os.path.join(folder, name)) for name in (fs.names(folder) if fs.stat(folder) else ())]

    def rows(self, table: Table[R], alias: tuple[str, str] = ("", "")) -> Rows[R]:
        return Rows(self.store, table, alias)

    def logs(self, log: SessionLog[R]) -> SessionLogs[R]:
        return SessionLogs(self.store, log)

    def load(self, file: StateFile[R]) -> R:
        return self._large.load(file) if file.is_large else records.load(self.store, file)

    def save(self, file: StateFile[R], value: R) -> None:
        return self._large.save(file, value) if file.is_large else records.save(self.store, file, value)

    def add_paths(self, file: StateFile[PathLists], paths: Iterable[str]) -> None:
        known = self.load(file)
        if (more := known._replace(paths=known.paths.union(paths))) != known:
            self.save(file, more)

    def next_number(self, counter: str) -> int:
        """Number a chip or a transaction. No number is given twice, so an old id cannot name something new."""
        last = self.rows(COUNTERS).get(counter)
        self.rows(COUNTERS).put(counter, row := CounterRow(last.last + 1 if last else 1))
        return row.last

    def close(self) -> None:
        """Let go of the index and the packs. They are opened again when they are next needed."""
        self.close_index()
        self.store.odb.close()


@cache
def _collect_once() -> int:
    """Free what importing pygit2 leaves on Windows: a cycle that holds its caller's frames, and their open packs."""
    return gc.collect()
