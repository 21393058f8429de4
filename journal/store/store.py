"""One workspace's store: a bare git repository, opened under its lock."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
from collections.abc import Generator, Iterable
from pathlib import PurePath

from ..errors import WriteError
from ..log import index
from ..log.codec import from_message, to_message
from ..log.intent import IntentFile
from ..model import LOCK_SECONDS, File, StoredEntry, Version
from ..worktree.filesystem import FileStat, FileSystem, discard, make_folders, write_durably
from . import lock, marker
from .objects import BLOCK, Objects
from .refs import JOURNAL, Refs
from .shelf import Shelf

_CONFIG = b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n"


class Store:
    """Use it only inside `opened`. A store that does not exist yet reads as empty."""

    def __init__(self, fs: FileSystem, path: str, root: str, *, read_only: bool = False) -> None:
        self.path = path
        self.read_only = read_only
        self.refs = Refs(fs, path)
        self.intent = IntentFile(fs, path)
        self.exists = False
        self.tip: str | None = None
        self.fs, self.root = fs, root
        self.published = 0
        """How many blocks of disk the loose objects that this process has added take."""
        self._identity: tuple[int, bytes] | None = None
        self._objects: Objects | None = None
        self._index: index.Index | None = None

    @property
    def objects(self) -> Objects:
        if self._objects is None:
            self._objects = Objects(self.fs, self.path)
        return self._objects

    @property
    def index(self) -> index.Index:
        """The index, up to date with the tip."""
        if self._index is None:
            self._index = self._open_index()
        return self._index

    @property
    def writable(self) -> bool:
        return self.exists and not self.read_only

    def shelf(self, folder: str) -> Shelf:
        return Shelf(self.objects, self.refs, folder)

    def is_due(self, chore: str, seconds: float) -> bool:
        """Whether that long has passed since this last said yes for a chore."""
        stamp = self.fs.stat(path := self._in(f"last-{chore}"))
        if stamp and 0 <= time.time() - stamp.mtime_ns / 1e9 < seconds:
            return False
        discard(self.fs, path)
        self.fs.create(path, b"", 0o100600)
        return True

    def file(self, version: Version | None) -> File | None:
        return version and self.objects.file(version)

    @contextlib.contextmanager
    def opened(self, *, create: bool) -> Generator[None]:
        create = create and not self.read_only
        while create or self.fs.stat(self._in(marker.FILE)):
            if create and self.fs.stat(self.path) is None:
                make_folders(self.fs, self.path)
            with lock.held(self._in("lock"), LOCK_SECONDS, self._in("queue")) as in_place:
                if not in_place:  # the store was removed or adopted meanwhile
                    continue
                found = self.fs.stat(self._in(marker.FILE)) or self._create()
                self._notice((found.mtime_ns if found else 0, self.fs.read(self._in(marker.FILE))))
                if not self.read_only:
                    make_folders(self.fs, self._in("incoming"))
                    if self.objects.clear():
                        self._drop_objects()  # libgit2 may have cached what was dropped
                self.reread_tip()
                try:
                    yield
                finally:
                    self._count_published()
                return
        self._notice(None)
        yield

    def _in(self, name: str) -> str:
        return os.path.join(self.path, *name.split("/"))

    def _count_published(self) -> None:
        if self._objects:
            self.published += self._objects.published // BLOCK
            self._objects.published = 0

    def _drop_objects(self) -> None:
        self._count_published()
        self._objects = None

    def _create(self) -> FileStat | None:
        ours = {"lock", "queue", "objects", "refs", "incoming", "HEAD", "config", "ref.tmp"}
        if not ours.issuperset(self.fs.names(self.path)) or self.refs.names("heads"):
            raise WriteError(
                "io",
                f"{self.path} holds other files, and has no bet.json to mark it as a store.",
                "Move that folder away, or choose another place for the store.",
            )
        os.chmod(self.path, 0o700)
        for folder in ("objects/pack", "refs/heads"):
            make_folders(self.fs, self._in(folder))
        head = f"ref: {JOURNAL}\n".encode()
        for name, data in (("HEAD", head), ("config", _CONFIG), (marker.FILE, marker.first(self.root))):
            write_durably(self.fs, self._in(name), data, self._in("ref.tmp"))
        # Whoever made the folders above may have been killed before syncing them.
        for folder in (self._in("objects"), self._in("refs"), *map(str, PurePath(self.path).parents)):
            if os.access(folder, os.R_OK | os.W_OK):
                self.fs.sync(folder)
        return self.fs.stat(self._in(marker.FILE))

    def _notice(self, identity: tuple[int, bytes] | None) -> None:
        """Drop the handles if the store was made, removed or repacked since it was last opened.

        The index finds out for itself whether it still holds, and one in memory is costly to make again.
        """
        if identity == self._identity:
            return
        if identity:
            marker.parse(self.path, identity[1])
        if not (identity and self.exists):
            self.close_index()
        self._drop_objects()
        self._identity, self.exists, self.tip = identity, identity is not None, None

    def _open_index(self) -> index.Index:
        """On disk if it can be, rebuilt if it must be, and otherwise in memory."""
        for path in [self._in(index.FILE)] * 2 * self.writable:
            try:
                return self._caught_up(index.Index(path))
            except sqlite3.Error:
                self.discard_index()
        return self._caught_up(index.Index(None))

    def _caught_up(self, opened: index.Index) -> index.Index:
        try:
            if self.exists:
                opened.follow(self.objects.reader.read, self.tip)
        except BaseException:
            opened.close()
            raise
        return opened

    def _follow(self) -> None:
        opened, self._index = self._index, None
        if opened and opened.was_replaced():
            opened.close()
        elif opened:
            with contextlib.suppress(sqlite3.Error):
                self._index = self._caught_up(opened)

    def discard_index(self) -> None:
        self.close_index()
        for suffix in ("", "-wal", "-shm") if self.writable else ():
            with contextlib.suppress(OSError):
                discard(self.fs, self._in(index.FILE + suffix))

    def close_index(self) -> None:
        if self._index:
            self._index.close()
        self._index = None

    def close(self) -> None:
        self.close_index()
        self._drop_objects()

    def write_commit(self, parent: str | None, record: StoredEntry, files: Iterable[File | None]) -> str:
        """Put an entry and its files in the store durably. No ref points to it yet."""
        for file in files:
            if file:
                self.objects.write(file.data)
        for change in record.changes if parent == self.tip else ():
            if change.before and change.after != change.before:
                self.objects.require(change.before.blob)  # or the entry could never be undone
        after = {change.path: change.after for change in record.changes}
        commit = self.objects.commit(parent, after, record.time, to_message(record))
        self.objects.publish()
        return commit

    def read_commit(self, commit: str) -> StoredEntry:
        return from_message(self.objects.message(commit)[0])

    def advance(self, commit: str) -> None:
        """Make a child of the tip the new tip."""
        if self.refs.get(JOURNAL) != self.tip:
            raise WriteError("busy", "Another program moved the journal's branch meanwhile.", "Try again.")
        self.refs.set(JOURNAL, commit)
        self.published += 1  # so that entries which came as packs are tended too
        self.reread_tip()

    def reread_tip(self) -> str | None:
        self.tip = self.refs.get(JOURNAL)
        self._follow()
        return self.tip

    def sync_branch(self) -> None:
        """In case whoever last moved the branch was killed before syncing it."""
        self.fs.sync(self._in("refs/heads"))
