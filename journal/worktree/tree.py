"""The working tree: which names belong to it, and what is at each of them now."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import InvalidError, ReadError, invalid, io_error
from ..model import LINK_MODE, MAX_FILE_BYTES, File
from .filesystem import FileStat, FileSystem
from .paths import inside, parents, real_path

_MAX_NAME_BYTES = 255


class FileState(NamedTuple):
    """What was at a path at one moment. A folder or special file counts as no file."""

    path: str
    file: File | None
    stat: FileStat | None
    obstacle: str | None = None
    """The path itself, or one above it, if something there would keep a file from being made."""

    @property
    def fingerprint(self) -> list[int] | None:
        return [self.stat.inode, self.stat.mtime_ns, self.stat.size] if self.stat and self.file else None


class WorkTree:
    def __init__(self, fs: FileSystem, root: str) -> None:
        self.fs = fs
        self.root = root

    def absolute(self, path: str) -> str:
        return os.path.join(self.root, *path.split("/")) if path else self.root

    def resolve(self, name: str, base: str | None = None, *, follow: bool = True) -> str:
        """Return the workspace path that a name means, or raise if bet may not use it. The root itself is "" here."""
        typed = name.removeprefix("file://")
        typed = os.path.expanduser(typed) if typed.startswith("~/") else typed
        try:
            if "\0" in typed:
                raise ValueError("it holds a NUL")
            if any(len(part) > _MAX_NAME_BYTES for part in os.fsencode(typed).split(b"/")):
                raise ValueError("it is too long")
            real = real_path(self.fs, os.path.join(base or self.root, typed), follow=follow)
        except (ValueError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (errno.ELOOP, errno.ENAMETOOLONG):
                raise io_error(f"look up {name}", error, ReadError) from error
            reason = error.strerror if isinstance(error, OSError) else error
            raise invalid(f"{name[:200]!r} is not a usable path: {reason}.", "Check `file`.") from None
        path = inside(self.root, real)
        if path is None:
            leads = f" leads to {real}, which" if real != typed else ""
            raise InvalidError(
                "outside_root",
                f"{name}{leads} is outside the workspace {self.root}.",
                "Give a path inside the workspace, or run bet with another --root.",
            )
        if ".git" in path.casefold().split("/"):
            raise InvalidError("protected", f"{name} is inside a .git, which bet leaves alone.", "Use git for that.")
        return path

    def exists(self, name: str, base: str | None = None) -> bool:
        try:
            return self.fs.stat(os.path.join(base or self.root, name)) is not None
        except (OSError, ValueError):
            return False

    def file_state(self, path: str, *, read: bool = True) -> FileState:
        """Read a path without following any link, so that nothing outside the root is ever reached.

        With `read=False` the file may have any size, and its data is left empty.
        """
        try:
            for parent in reversed(list(parents(path))):
                above = self.fs.stat(self.absolute(parent))
                if above is None or not stat.S_ISDIR(above.mode):
                    return FileState(path, None, None, parent if above else None)
            found = self.fs.stat(self.absolute(path))
            if found is None or not (stat.S_ISREG(found.mode) or stat.S_ISLNK(found.mode)):
                return FileState(path, None, found, path if found else None)
            if read and found.size > MAX_FILE_BYTES:
                raise ReadError(
                    "too_large",
                    f"{path} is {found.size:,} bytes, and bet handles files up to {MAX_FILE_BYTES >> 20} MiB.",
                    "Use another tool for this file, or move it out of the way.",
                )
            mode = LINK_MODE if stat.S_ISLNK(found.mode) else found.mode
            return FileState(path, File(self.fs.read(self.absolute(path)) if read else b"", mode, found.owner), found)
        except FileNotFoundError:
            return FileState(path, None, None)
        except OSError as error:
            raise io_error(f"read {path}", error, ReadError) from error

    def is_folder(self, path: str) -> bool:
        found = self.fs.stat(self.absolute(path))
        return found is not None and stat.S_ISDIR(found.mode)

    def walk(self, folder: str) -> Iterator[tuple[str, bool]]:
        """Yield each path under a folder, and whether it is a folder. A folder comes after its contents."""
        for name in self.fs.names(self.absolute(folder)):
            path = f"{folder}/{name}"
            if is_folder := self.is_folder(path):
                yield from self.walk(path)
            yield path, is_folder

    def new_file(self, data: bytes, *, executable: bool = False) -> File:
        return File(data, stat.S_IFREG | (0o777 if executable else 0o666) & ~self.fs.umask)
