"""Everything that differs between Linux, macOS and Windows."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import struct
import sys
from functools import cache
from typing import Any

_AT_FDCWD, _NOFOLLOW, _INO, _BTIME = -100, 0x100, 0x100, 0x800

_FICLONE = 0x40049409
_LOCAL = (0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E)
"""The magic numbers of ext2 to ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs."""

if sys.platform == "win32":
    import msvcrt

    READ_FLAGS = os.O_RDONLY | os.O_BINARY
    CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_BINARY

    def try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def sync(path: str) -> None:
        """Windows cannot sync a folder, and syncs a file only through a handle that may write."""
        if os.path.isfile(path) and os.access(path, os.W_OK):
            with open(path, "r+b") as file:
                os.fsync(file.fileno())

    def set_attributes(descriptor: int, path: str, mode: int, owner: tuple[int, int] | None, like: str | None) -> None:
        os.chmod(path, stat.S_IMODE(mode))

else:
    import fcntl

    # Without O_NONBLOCK, a FIFO swapped in after the type check would block for ever.
    READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL

    def try_lock(descriptor: int) -> bool:
        """Try to lock a file. The lock is released when the descriptor is closed or the process dies."""
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def sync(path: str) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if sys.platform == "darwin":  # where fsync stops at the drive's cache
                with contextlib.suppress(OSError):
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                    return
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network mounts cannot sync
                raise
        finally:
            os.close(descriptor)

    def set_attributes(descriptor: int, path: str, mode: int, owner: tuple[int, int] | None, like: str | None) -> None:
        if owner:
            for user, group in ((-1, owner[1]), (owner[0], -1)):
                with contextlib.suppress(OSError):
                    os.fchown(descriptor, user, group)
        if like and sys.platform == "linux":
            with contextlib.suppress(OSError):
                for name in os.listxattr(like, follow_symlinks=False):
                    with contextlib.suppress(OSError):
                        os.setxattr(descriptor, name, os.getxattr(like, name, follow_symlinks=False))
        if stat.S_IMODE(os.fstat(descriptor).st_mode) != stat.S_IMODE(mode):
            os.fchmod(descriptor, stat.S_IMODE(mode))  # last, because chown clears setuid


def clone(source: int, target: int) -> bool:
    """Make an empty file share another's blocks, and say whether the file system could."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.ioctl(target, _FICLONE, source)
            return True
    return False


def read_umask() -> int:
    """Return the process's umask. Only Linux can tell it without changing it for a moment."""
    with contextlib.suppress(OSError, IndexError), open("/proc/self/status", "rb") as status:
        return int(status.read().split(b"Umask:")[1].split()[0], 8)
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def inode_and_birth(place: str) -> tuple[int, float | None]:
    """Return a file's inode and its `birth`, with one system call. Raises `OSError` if nothing is there."""
    if sys.platform == "linux" and (statx := getattr(_libc(), "statx", None)):
        import ctypes

        answer = ctypes.create_string_buffer(256)
        if not statx(_AT_FDCWD, os.fsencode(place), _NOFOLLOW, _INO | _BTIME, answer):
            known, inode, seconds, nanoseconds = struct.unpack_from("=I28xQ40xqI", answer)
            return inode, seconds + (nanoseconds / 1e9 or 2) if known & _BTIME and seconds else None
    found = os.lstat(place)
    return found.st_ino, getattr(found, "st_birthtime", None)


def birth(place: str) -> float | None:
    """When a file was made, at the latest. None where the system does not say."""
    try:
        return inode_and_birth(place)[1]
    except OSError:
        return None


def reports_changes(place: str) -> bool:
    """Say whether inotify hears of every change in a folder's file system. Network and FUSE mounts are silent."""
    import ctypes

    answer = ctypes.create_string_buffer(256)
    return not _libc().statfs(os.fsencode(place), answer) and struct.unpack_from("L", answer)[0] & 0xFFFFFFFF in _LOCAL
