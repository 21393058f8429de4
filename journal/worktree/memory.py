"""Files that live only as long as the process."""

from __future__ import annotations

import errno
import itertools
import os
import stat
from collections.abc import Mapping

from .filesystem import FileStat, discard, make_folders

_FOLDER = stat.S_IFDIR | 0o755


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


class MemoryFileSystem:
    """A `FileSystem` for tests and dry runs. Relative paths start at the current folder, as on disk."""

    persistent = False
    umask = 0o022

    def __init__(self, files: Mapping[str, bytes] | None = None) -> None:
        self._serial = itertools.count(1)
        self._nodes: dict[str, tuple[FileStat, bytes]] = {}
        for path, data in (files or {}).items():
            self.write(path, data)

    def write(self, path: str | os.PathLike[str], data: bytes) -> None:
        """Set a file's bytes, as another program would, making its folders."""
        path = os.path.abspath(path)
        found = self.stat(path)
        make_folders(self, os.path.dirname(path))
        discard(self, path)
        self.create(path, data, found.mode if found else stat.S_IFREG | 0o644)

    def stat(self, path: str) -> FileStat | None:
        path = os.path.abspath(path)
        if os.path.dirname(path) == path:
            return FileStat(_FOLDER, 0, 0, 0)
        return self._nodes[path][0] if path in self._nodes else None

    def read(self, path: str | os.PathLike[str]) -> bytes:
        return self._nodes[self._existing(path, folder=False)][1]

    def names(self, path: str) -> list[str]:
        folder = self._existing(path, folder=True)
        return [os.path.basename(name) for name in self._nodes if os.path.dirname(name) == folder]

    def create(
        self, path: str, data: bytes, mode: int, owner: tuple[int, int] | None = None, like: str | None = None
    ) -> None:
        path = os.path.abspath(path)
        self._existing(os.path.dirname(path), folder=True)
        if self.stat(path):
            raise _error(errno.EEXIST, path)
        serial = next(self._serial)
        self._nodes[path] = FileStat(mode, len(data), serial, serial, 1, owner), data

    def rename(self, source: str, target: str) -> None:
        source, target = self._existing(source, folder=False), os.path.abspath(target)
        self._existing(os.path.dirname(target), folder=True)
        if self.stat(target):
            self._existing(target, folder=False)
        self._nodes[target] = self._nodes.pop(source)

    def remove(self, path: str) -> None:
        del self._nodes[self._existing(path, folder=False)]

    def make_folder(self, path: str) -> None:
        self.create(path, b"", _FOLDER)

    def remove_folder(self, path: str) -> None:
        if self.names(path):
            raise _error(errno.ENOTEMPTY, path)
        del self._nodes[os.path.abspath(path)]

    def sync(self, path: str) -> None:
        """Nothing here survives a power cut, so there is nothing to do."""

    def _existing(self, path: str | os.PathLike[str], *, folder: bool) -> str:
        path = os.path.abspath(path)
        found = self.stat(path)
        if found is None:
            raise _error(errno.ENOENT, path)
        if stat.S_ISDIR(found.mode) != folder:
            raise _error(errno.ENOTDIR if folder else errno.EISDIR, path)
        return path
