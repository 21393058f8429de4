"""The working tree: which names belong to it, and what is at each of them now."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from ..errors import InvalidError, ReadError, invalid, io_error
from ..model import LINK_MODE, MAX_FILE_BYTES, File
from ..path_forms import native_path
from . import platform
from .filesystem import FileStat, FileSystem
from .paths import inside, is_under, parents, real_path
from .spelling import Spellings, folded

_MAX_NAME_BYTES = 255


class FileState(NamedTuple):
    """What was at a path at one moment. A folder, a special file or a name that is spelt otherwise is no file."""

    path: str
    file: File | None
    stat: FileStat | None
    obstacle: str | None = None
    """The path itself, one above it, or another spelling of either, if that would keep a file from being made."""

    @property
    def fingerprint(self) -> list[int] | None:
        return [self.stat.inode, self.stat.mtime_ns, self.stat.size] if self.stat and self.file else None


class WorkTree:
    def __init__(self, fs: FileSystem, root: str) -> None:
        self.fs = fs
        self.root = root
        self._spellings = Spellings(fs)

    def absolute(self, path: str) -> str:
        return os.path.join(self.root, *path.split("/")) if path else self.root

    def resolve(self, name: str, base: str | None = None, *, follow: bool = True) -> str:
        """Return the workspace path that a name means, or raise if bet may not use it. The root itself is "" here."""
        typed = native_path(name.removeprefix("file://"))
        typed = os.path.expanduser(typed) if typed.startswith("~/") else typed
        try:
            if "\0" in typed:
                raise ValueError("it holds a NUL")
            for part in PurePath(typed).parts[bool(PurePath(typed).anchor) :]:
                if fault := "it is too long" if len(os.fsencode(part)) > _MAX_NAME_BYTES else platform.name_fault(part):
                    raise ValueError(fault)
            real = real_path(self.fs, os.path.join(base or self.root, typed), follow=follow, spellings=self._spellings)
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

    def finds(self, name: str, base: str | None = None) -> bool:
        """Say whether a name, as someone typed it, leads to anything."""
        try:
            return self.fs.stat(os.path.join(base or self.root, name)) is not None
        except (OSError, ValueError):
            return False

    def exists(self, path: str) -> bool:
        """Say whether a journal's path leads to anything, unless that now has another spelling."""
        try:
            spelt = self.look_up(path := path.rstrip("/"))[0] if self.finds(path) else None
        except OSError:
            return True
        return spelt is not None and (spelt == path or folded(spelt) != folded(path))

    def is_in_nested_repository(self, path: str) -> bool:
        return any(self.exists(f"{folder}/.git") for folder in parents(path))

    def look_up(self, path: str) -> tuple[str, FileStat | None]:
        """Follow a path as far as it exists, through no link, and return that much of it as it is spelt on disk.

        Also describe what is there, unless it is only a folder in which the rest is missing.
        """
        spelt, found = "", self.fs.stat(self.root) if not path else None
        for name in path.split("/") if path else ():
            if found and not stat.S_ISDIR(found.mode):
                break
            folder = self.absolute(spelt)
            if (found := self.fs.stat(os.path.join(folder, name))) is None:
                break
            spelt += "/" * bool(spelt) + self._spellings.of(folder, name, found)
        return spelt, found

    def has(self, path: str) -> bool:
        """Say whether something is at a path, by exactly that spelling and behind no link."""
        spelt, found = self.look_up(path)
        return found is not None and spelt == path

    def ignores_case(self) -> bool:
        """Say whether the disk does, going by the names in the root or else by the root's own."""
        names = self.fs.names(self.root) if self.is_folder("") else []
        name = next((name for name in names if name.swapcase() not in names), None)
        other = self.absolute(name.swapcase()) if name else self.root.swapcase()
        return other != self.root and self.fs.stat(other) is not None

    def file_state(self, path: str, *, read: bool = True) -> FileState:
        """Read a path without following any link, so that nothing outside the root is ever reached.

        With `read=False` the file may have any size, and its data is left empty.
        """
        try:
            spelt, found = self.look_up(path)
            if found is None:
                return FileState(path, None, None, None if is_under(path, spelt) else spelt)
            if spelt != path:
                return FileState(path, None, None, spelt)
            if not (stat.S_ISREG(found.mode) or stat.S_ISLNK(found.mode)):
                return FileState(path, None, found, path)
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
        """Say whether a path leads to a folder, by any spelling."""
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
        return File(data, platform.kept_mode(stat.S_IFREG | (0o777 if executable else 0o666) & ~self.fs.umask))
