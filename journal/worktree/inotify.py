"""Hearing from Linux which folders have changed. On any other system, no folder is ever watched."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import weakref
from collections.abc import Container
from importlib import import_module
from typing import Any, NamedTuple

from . import platform

_CHANGES = "MODIFY ATTRIB CLOSE_WRITE MOVED_FROM MOVED_TO CREATE DELETE DELETE_SELF MOVE_SELF"
"""CLOSE_WRITE is the only sign of a write through `mmap`. It comes when the mapping ends."""
_OPTIONS = "ONLYDIR DONT_FOLLOW"


class Events(NamedTuple):
    changed: set[str]
    """The folders in which a name or a file has changed."""
    replaced: set[str]
    """The folders that were themselves made, moved, removed or given another mode."""
    named: set[str]
    """The files that an event names, unless it says only that they were closed."""


def most_watches() -> int:
    """Return how many watches one listing may use. Editors and dev servers draw on the same allowance."""
    with open("/proc/sys/fs/inotify/max_user_watches", "rb") as file:
        return int(file.read()) // 3


class Watches:
    """The watches on some folders below `top`, each named by its path as in a listing."""

    def __init__(self, top: str) -> None:
        self._top = top
        self._inotify: Any = None
        self._flags: Any = None
        self._mask = self._most = 0
        self._has_failed = sys.platform != "linux"
        self._numbers: dict[str, int] = {}
        self._paths: dict[int, str] = {}
        self._displaced: set[str] = set()

    def __contains__(self, path: str) -> bool:
        return path in self._numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, path: str) -> bool:
        """Watch the folder that is at a path now, if that can be done. Say whether it was watched there before."""
        number = self._add(os.path.normpath(self._top + path))
        if number is not None and self._paths.get(number) == path:
            return True
        self.remove(path)
        if number is not None:
            if (other := self._paths.get(number)) is not None:  # the folder has moved here, or is mounted twice
                del self._numbers[other]
                self._displaced.add(other)
            self._numbers[path], self._paths[number] = number, path
        return False

    def _add(self, place: str) -> int | None:
        if self._has_failed or not (self._inotify or self._open()):
            return None
        try:
            number: int = self._inotify.add_watch(place, self._mask)
        except OSError as error:
            return self._give_up() if error.errno in (errno.ENOSPC, errno.ENOMEM) else None
        if len(self._numbers) > self._most:
            return self._give_up()
        if number in self._paths or platform.reports_changes(place):
            return number
        self._stop(number)
        return None

    def _open(self) -> bool:
        try:
            library = import_module("inotify_simple")
            self._most, self._flags, self._inotify = most_watches(), library.flags, library.INotify()
        except (OSError, ImportError):
            return bool(self._give_up())
        self._close = weakref.finalize(self, self._inotify.close)
        self._mask = sum(self._flags[name] for name in f"{_CHANGES} {_OPTIONS}".split())
        return True

    def _give_up(self) -> None:
        """Hand every watch back, so that other programs are not left without any."""
        self.close()
        self._has_failed = True

    def close(self) -> None:
        if self._inotify:
            self._close()
        self._inotify, self._numbers, self._paths = None, {}, {}

    def remove(self, path: str) -> None:
        if (number := self._numbers.pop(path, None)) is not None:
            del self._paths[number]
            self._stop(number)

    def _stop(self, number: int) -> None:
        with contextlib.suppress(OSError):  # the folder has gone, and its watch with it
            self._inotify.rm_watch(number)

    def keep_only(self, paths: Container[str]) -> None:
        for path in [path for path in self._numbers if path not in paths]:
            self.remove(path)
        if not self._numbers:
            self.close()

    def read(self) -> Events | None:
        """Take the events that have come. Return None if nothing is watched, or if the system has dropped some."""
        if not self._inotify:
            return None
        found, flags, self._displaced = Events(set(), self._displaced, set()), self._flags, set()
        overflow, is_folder, closed = int(flags.Q_OVERFLOW), int(flags.ISDIR), int(flags.CLOSE_WRITE)
        for number, mask, _, name in self._inotify.read(timeout=0):
            if mask & overflow:
                return None
            if (path := self._paths.get(number)) is not None:
                found.changed.add(path)
                if not name or mask & is_folder:
                    found.replaced.add(f"{path}{name}/" if name else path)
                elif not mask & closed:
                    found.named.add(path + name)
        return found
