"""Knowing a secret or forgotten file when it turns up under another name, without storing it."""

from __future__ import annotations

import contextlib
import os
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from .. import secrets
from ..context import Operation
from ..model import File
from ..store import scratch
from ..worktree import scan

FILE = "shadows-1"
_MOST = 200
"""Of the files in one forgotten folder."""
_LARGEST = 1 << 20


class Fingerprint(NamedTuple):
    name: int
    """A checksum of the path."""
    stamp: int
    inode: int
    mtime: int
    ctime: int
    blob: str | None
    """None for a forgotten file, of whose content nothing is kept."""


class Fingerprints:
    """The files that scans must not store, as they were at the last scan and as they are now."""

    def __init__(self, operation: Operation, left_out: Iterable[tuple[str, str]]) -> None:
        """`left_out` has each path, and whether it is `secret` or `forgotten`."""
        self._root, self._store = operation.tree.root, operation.store.path
        self._old = [Fingerprint._make(item) for item in scratch.load(self._store, FILE) or ()]
        self._by_name = {shadow.name: shadow for shadow in self._old}
        self._now = [shadow for path, reason in left_out for shadow in self._cast(path, reason == "secret")]
        self._blobs = {shadow.blob for shadow in (*self._old, *self._now) if shadow.blob}
        staying = {shadow.inode for shadow in self._now}
        self._gone = {shadow.inode: shadow for shadow in self._old if shadow.inode not in staying}

    def _cast(self, path: str, is_secret: bool) -> Iterator[Fingerprint]:
        top = f"{self._root}/{path}"
        inside = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
        for place in islice(inside, _MOST) if path.endswith("/") else [top]:
            name, stamp = _name(place), scan.stat_key_of(place)
            old = self._by_name.get(name)
            if old and stamp and old.stamp == stamp and is_secret == bool(old.blob):
                yield old
                continue
            with contextlib.suppress(OSError):
                found, file = os.lstat(place), scan.read(place, _LARGEST) if is_secret else None
                blob = file.version.blob if isinstance(file, File) and secrets.is_distinctive(file) else None
                yield Fingerprint(name, stamp, found.st_ino, found.st_mtime_ns, found.st_ctime_ns, blob)

    def _was_left_out(self, path: str) -> bool:
        """If such a file is in view now, the user has let it in."""
        return _name(f"{self._root}/{path}") in self._by_name

    def is_copy(self, path: str, file: File) -> bool:
        return (
            bool(self._blobs)
            and not self._was_left_out(path)
            and file.version.blob in self._blobs
            and not secrets.is_sample(path)
        )

    def was_moved_to(self, path: str) -> bool:
        """A new file may be given the inode of one that was removed, but not its mtime or its time of birth."""
        if not self._gone or self._was_left_out(path):
            return False
        from .moved_in import birth

        with contextlib.suppress(OSError):
            found = os.lstat(place := f"{self._root}/{path}")
            if shadow := self._gone.get(found.st_ino):
                born = birth(place)
                return found.st_mtime_ns == shadow.mtime or (born is not None and born <= shadow.ctime / 1e9 + 1e-6)
        return False

    def keep_others(self) -> None:
        """For a caller that named only some of the files."""
        names = {shadow.name for shadow in self._now}
        self._now += [shadow for shadow in self._old if shadow.name not in names]

    def save(self) -> None:
        if self._now != self._old:
            scratch.save(self._store, FILE, self._now)


def _name(place: str) -> int:
    return zlib.crc32(os.fsencode(place))


def add_forgotten(operation: Operation, paths: Iterable[str]) -> None:
    """Between scans: know these files if they move, and keep no hash of what they hold."""
    tree = operation.tree
    new = Fingerprints(operation, ((path + "/" * tree.is_folder(path), "forgotten") for path in paths))
    new.keep_others()
    new.save()
