"""The operating system's files."""

from __future__ import annotations

import contextlib
import os
import stat
import sys

from . import platform
from .filesystem import FileStat


class RealFileSystem:
    """The `FileSystem` that a workspace uses unless it is given another."""

    persistent = True

    def __init__(self) -> None:
        self.umask = platform.read_umask()

    def stat(self, path: str) -> FileStat | None:
        try:
            found = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        owner = (found.st_uid, found.st_gid)
        return FileStat(found.st_mode, found.st_size, found.st_ino, found.st_mtime_ns, found.st_nlink, owner)

    def read(self, path: str) -> bytes:
        if os.path.islink(path):
            return os.fsencode(os.readlink(path))
        with open(os.open(path, platform.READ_FLAGS), "rb") as file:
            return file.read()

    def names(self, path: str) -> list[str]:
        return os.listdir(path)

    def create(
        self, path: str, data: bytes, mode: int, owner: tuple[int, int] | None = None, like: str | None = None
    ) -> None:
        if stat.S_ISLNK(mode):
            os.symlink(os.fsdecode(data), path)
            if owner and sys.platform != "win32":
                with contextlib.suppress(OSError):
                    os.lchown(path, *owner)
            return
        with open(os.open(path, platform.CREATE_FLAGS, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            platform.set_attributes(file.fileno(), path, mode, owner, like)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, path: str) -> None:
        os.unlink(path)

    def make_folder(self, path: str) -> None:
        os.mkdir(path)

    def remove_folder(self, path: str) -> None:
        os.rmdir(path)

    def sync(self, path: str) -> None:
        platform.sync(path)
