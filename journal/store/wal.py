"""The write-ahead log, by which one sync makes any number of new objects and refs durable.

A record holds the whole content of some files of the store. Once it is synced, those files are written, unsynced, so
that git sees them. A power cut may then tear or lose them. So each process, when it takes the lock, compares the
records that it has not seen yet with the files, and writes again what differs. A checkpoint syncs the files and
empties the log.

    S CHECKSUM {"id": ..., "files": {NAME: SIZE or null}, "was": {REF: TEXT}, "intent": ...}
    the content of each file, one after another

The checksum covers all that follows it, and goes on from that of the record before. `S` is the stage of the record's
intent. It is overwritten in place, which needs no room on a full disk.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
import zlib
from collections.abc import Generator, Iterator, Mapping
from typing import Any, BinaryIO, Literal, NamedTuple, cast

from ..worktree import platform
from ..worktree.filesystem import FileSystem, discard

FILE = "wal"
Stage = Literal["w", "a", "b", "-"]
WRITTEN, ARMED, BACK, DONE = "w", "a", "b", "-"
"""Armed: every temp file was written. Back: the entry failed and is being taken back."""
Files = dict[str, bytes | None]
"""The content of some files, each by its name in the store. None removes a file."""

_LARGEST = 4 << 20
"""A log that grows past this gets a checkpoint, so that a new process has little to compare."""
_HEAD = re.compile(rb"(.) ([0-9a-f]{8}) (\{.*\}\n)", re.DOTALL)
_TARGET = re.compile(rb"[0-9a-f]{40}\s*")


class OpenIntent(NamedTuple):
    offset: int
    stage: Stage
    fields: Any


class _Position(NamedTuple):
    """Where the last record begins and ends, and its checksum."""

    start: int = 0
    end: int = 0
    checksum: int = 0


class WriteAheadLog:
    """Use it under the store's lock, and call `replay` first."""

    def __init__(self, fs: FileSystem, store: str) -> None:
        self._fs, self._store, self._path = fs, store, os.path.join(store, FILE)
        self._last = _Position()
        self._logged: set[str] = set()
        self._earlier: dict[str, set[bytes]] = {}
        """What each ref has held before one of the records moved it, which is nothing if it was not there."""
        self._unwritten: Files = {}
        """What the log has and the store's files may lack."""
        self._added: Files = {}
        self._held: Files = {}
        self._is_holding = False
        self.intent: OpenIntent | None = None

    def _place(self, name: str) -> str:
        return f"{self._store}{os.sep}{name.replace('/', os.sep)}"

    def overlay(self) -> Files:
        """Return the files that a reader must take from here, and not from the disk."""
        return self._unwritten | self._added | self._held

    def lookup(self, name: str) -> bytes | None:
        """Read a file of the store as it is to be. Return None if there is none."""
        for files in (self._held, self._added, self._unwritten):
            if (data := files.get(name, ...)) is not ...:  # in one step, since a repack reads without the lock
                return data
        return self._on_disk(name)

    def _on_disk(self, name: str) -> bytes | None:
        try:
            return self._fs.read(self._place(name))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def drop_uncommitted(self) -> None:
        self._added, self._held = {}, {}

    def replay(self, *, writable: bool) -> None:
        """Take in the records that others have added. If the store is not `writable`, serve them from memory."""
        self.drop_uncommitted()
        try:
            with open(self._path, "rb") as file:
                file.seek(self._last.start + 2)
                # Another process may have emptied the log, or have settled the intent.
                if self.intent or file.read(8) != b"%08x" % self._last.checksum:
                    self.forget()
                for files in self._read_records(file):
                    self._unwritten |= files
        except FileNotFoundError:
            self.forget()
        self._unwritten = {name: data for name, data in self._unwritten.items() if self._is_behind(name, data)}
        if self._unwritten and writable:
            self._fs.sync(self._path)  # its writer may not have lived to do that
            self._write_files()

    def forget(self) -> None:
        self._last, self._logged, self._earlier, self._unwritten, self.intent = _Position(), set(), {}, {}, None

    def _read_records(self, file: BinaryIO) -> Iterator[Files]:
        """Yield the records after the last one seen, up to the end or to one that is torn."""
        file.seek(self._last.end)
        size = os.fstat(file.fileno()).st_size
        while head := _HEAD.fullmatch(file.readline()):
            try:
                fields = json.loads(head[3])
                if not all(0 <= (length or 0) <= size for length in fields["files"].values()):
                    return
                files: Files = {name: None if n is None else file.read(n) for name, n in fields["files"].items()}
            except (ValueError, KeyError, TypeError, AttributeError):
                return
            if (checksum := self._checksum(head[3], files)) != int(head[2], 16):
                return
            self._note(fields, cast(Stage, head[1].decode("latin-1")), file.tell(), checksum)
            yield files

    def _checksum(self, header: bytes, files: Files) -> int:
        checksum = zlib.crc32(header, self._last.checksum)
        for data in filter(None, files.values()):
            checksum = zlib.crc32(data, checksum)
        return checksum

    def _note(self, fields: Any, stage: Stage, end: int, checksum: int) -> None:
        self._last = _Position(self._last.end, end, checksum)
        self._logged.update(fields["files"])
        for name, text in fields["was"].items():
            self._earlier.setdefault(name, set()).add(text.encode("latin-1"))
        if fields["intent"] is not None:
            self.intent = None if stage == DONE else OpenIntent(self._last.start, stage, fields["intent"])

    def _is_behind(self, name: str, data: bytes | None) -> bool:
        """Say whether a file is to be written again.

        A ref that names something of which the log knows nothing is ahead of it, as when the log is damaged halfway.
        """
        found = self._on_disk(name)
        is_ahead = name in self._earlier and found and _TARGET.fullmatch(found) and found not in self._earlier[name]
        return found != data and not is_ahead

    def add(self, name: str, data: bytes) -> None:
        """Put an object in the next record."""
        self._added[name] = data

    @contextlib.contextmanager
    def holding(self) -> Generator[None]:
        """Keep what the block commits for the next record that has no intent. If none comes, it is dropped."""
        self._is_holding = True
        try:
            yield
        finally:
            self._is_holding = False

    def commit(self, refs: Mapping[str, bytes | None], intent: object = None) -> None:
        """Make these refs, the objects that were added, and perhaps an intent durable: all of them or none."""
        if self._is_holding:
            return self._held.update(refs)
        refs, files, self._added = dict(refs), self._added, {}
        if intent is None:
            refs, self._held = self._held | refs, {}
        was = {name: (self.lookup(name) or b"").decode("latin-1") for name in refs}
        self._append(files := files | refs, was, intent)
        self._unwritten |= files
        with contextlib.suppress(OSError):  # the record counts already, and the next replay tries again
            self._write_files()

    def _append(self, files: Files, was: Mapping[str, object], intent: object) -> None:
        sizes = {name: None if data is None else len(data) for name, data in files.items()}
        fields = {"id": os.urandom(4).hex(), "files": sizes, "was": was, "intent": intent}
        header = json.dumps(fields, separators=(",", ":")).encode() + b"\n"
        stage, checksum = DONE if intent is None else WRITTEN, self._checksum(header, files)
        try:
            with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                if not self._last.end:
                    self._fs.sync(self._store)  # a log that has a record also has a durable name
                if file.tell() != self._last.end:
                    file.truncate(self._last.end)
                pieces = [b"%b %08x %b" % (stage.encode(), checksum, header), *filter(None, files.values())]
                file.writelines(pieces)
            self._fs.sync(self._path)
        except OSError:
            with contextlib.suppress(OSError):
                os.truncate(self._path, self._last.end)
                self._fs.sync(self._path)
            raise
        self._note(fields, stage, self._last.end + sum(map(len, pieces)), checksum)

    def _write_files(self) -> None:
        """Write the objects and then the refs, so that git, which takes no lock, never meets a ref without them."""
        for name, data in sorted(self._unwritten.items()):
            place = self._place(name)
            if data is None:
                discard(self._fs, place)
            elif name in self._earlier:
                self._create(temp := self._place("ref.tmp"), data)
                self._make_folder_for(place)
                self._fs.rename(temp, place)
            else:
                self._make_folder_for(place)
                self._create(place, data)
            del self._unwritten[name]

    def _make_folder_for(self, place: str) -> None:
        if not self._fs.stat(folder := os.path.dirname(place)):
            if os.path.dirname(folder) != self._store:
                self._make_folder_for(folder)
            self._fs.make_folder(folder)

    def _create(self, place: str, data: bytes) -> None:
        try:
            self._fs.create(place, data, 0o100600)
        except FileExistsError:
            self._fs.remove(place)
            self._fs.create(place, data, 0o100600)

    def set_stage(self, stage: Stage) -> None:
        """Move the open intent on. Only `BACK` is synced, since the others merely sharpen what recovery can tell."""
        if self.intent:
            with open(self._path, "r+b", buffering=0) as file:
                file.seek(self.intent.offset)
                file.write(stage.encode())
            self.intent = None if stage == DONE else self.intent._replace(stage=stage)
            if stage == BACK:
                self._fs.sync(self._path)

    def has_made(self, ref: str) -> bool:
        return b"" in self._earlier.get(ref, ())

    @property
    def is_large(self) -> bool:
        return self._last.end > _LARGEST

    def checkpoint(self) -> None:
        """Sync the files that the log has written, and empty it. After a packing, few of them are left."""
        if self.intent:
            raise OSError(errno.EBUSY, "an entry is still being carried out", self._path)
        self._write_files()
        folders: set[str] = set()
        for name in sorted(self._logged):
            if self._fs.stat(place := self._place(name)):
                self._fs.sync(place)
            while name := name.rpartition("/")[0]:
                folders.add(name)
        for name in sorted(folders, reverse=True):
            if self._fs.stat(place := self._place(name)):
                is_emptied = name.startswith("objects/") and not self._fs.names(place)
                if not (is_emptied and self._renew(place)):
                    self._fs.sync(place)
        self.forget()
        self._append({}, {}, None)

    def _renew(self, folder: str) -> bool:
        """Put a new folder in an empty one's place, so that one sync of their parent covers it. Say if that worked.

        Removing it would do as well, but would trip up a program that lists the store without its lock, as a backup
        does. Windows and some mounts cannot rename over a folder.
        """
        if platform.IS_WINDOWS:
            return False
        try:
            if not self._fs.stat(temp := self._place("objects/folder.tmp")):
                self._fs.make_folder(temp)
            self._fs.rename(temp, folder)
        except OSError:
            return False
        return True
