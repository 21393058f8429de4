"""From a name that someone typed to the path it really means."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from pathlib import PurePath

from .filesystem import FileSystem

_MAX_LINKS = 40


def real_path(fs: FileSystem, path: str, *, follow: bool = True) -> str:
    """Resolve an absolute path's links, and give each name its case on disk. The path need not exist."""
    done, *names = PurePath(path).parts
    names.reverse()
    links = 0
    while names:
        name = names.pop()
        if name == "..":
            done = os.path.dirname(done)
            continue
        found = fs.stat(os.path.join(done, name))
        if found and stat.S_ISLNK(found.mode) and (follow or names):
            if (links := links + 1) > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            target = PurePath(os.fsdecode(fs.read(os.path.join(done, name))))
            done = target.anchor or done
            names += reversed(target.parts[bool(target.anchor) :])
        else:
            done = os.path.join(done, _spelling(fs, done, name, found.inode) if found else name)
    return done


def _spelling(fs: FileSystem, folder: str, name: str, inode: int) -> str:
    """Return a name as its folder spells it, which differs only on a file system that ignores case."""
    other = name.swapcase() if name.isascii() else name.upper()
    twin = fs.stat(os.path.join(folder, other)) if other != name else None
    if twin is None or twin.inode != inode:
        return name
    import unicodedata

    def folded(text: str) -> str:
        return unicodedata.normalize("NFD", text).casefold()

    names = fs.names(folder)
    return name if name in names else next((n for n in names if folded(n) == folded(name)), name)


def inside(folder: str, path: str) -> str | None:
    """Return `path` relative to `folder`, with forward slashes: "" for the folder itself, None if it is outside."""
    prefix = os.path.join(folder, "")
    if path == folder:
        return ""
    return path[len(prefix) :].replace(os.sep, "/") if path.startswith(prefix) else None


def parents(path: str) -> Iterator[str]:
    """Yield the folders above a workspace path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def is_under(path: str, folder: str) -> bool:
    """Say whether a workspace path is `folder` or lies in it. "" is the root."""
    return not folder or path == folder or path.startswith(folder + "/")
