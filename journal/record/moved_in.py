"""Telling a file that a command moved in from out of view, which may be the only copy, from one that it made."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from ..log.open_calls import OpenCall
from ..model import Change
from ..shell import invocations
from ..worktree.scan import CLOCK_LAG
from .observations import Observations

_AT_FDCWD, _NOFOLLOW, _BTIME = -100, 0x100, 0x800


class MoveDetector:
    def __init__(self, observations: Observations, call: OpenCall, vanished: Collection[str]) -> None:
        """`vanished` are the files and folders out of view that went during the call."""
        self._operation, self._vanished = observations.operation, vanished
        self._started = call.time - CLOCK_LAG
        changes = [item.change for item in observations.items]
        self._earlier = {c.before.blob: c.before for c in changes if c.before}
        removed = {c.before.blob for c in changes if c.before and not c.after}
        self._lost_one = bool(removed - {c.after.blob for c in changes if c.after})
        self._targets = set(self._moved_to(call.command or ""))

    def was_moved_in(self, change: Change) -> bool:
        """A move keeps a file's time of birth. `cp -p` and `tar x` can set only the time of its last change."""
        if not change.after or change.after.blob in self._earlier:
            return False
        place = self._operation.tree.absolute(change.path)
        found = self._operation.tree.fs.stat(place)
        if not found or found.links > 1:
            return False
        if any(f"/{target}/" in f"/{change.path}/" for target in self._targets):
            return True
        unwritten, born = found.mtime_ns / 1e9 < self._started, birth(place)
        if born is None or born >= self._started:
            return unwritten and bool(self._vanished)
        if unwritten:
            return True
        # It is an old file with new content, and may be one of the journal's under a new name.
        file = self._operation.tree.file_state(change.path).file
        lines = set(file.data.splitlines() if file else ())
        return 2 * len(lines & self._earlier_lines) < len(lines) and (bool(self._vanished) or not self._lost_one)

    @cached_property
    def _earlier_lines(self) -> set[bytes]:
        files = map(self._operation.journal.file, self._earlier.values())
        return {line for file in files if file for line in file.data.splitlines()}

    def _moved_to(self, command: str) -> Iterator[str]:
        """Where the command says that it moves such files. Another disk, or `sed -i`, leaves no other trace."""
        root, names = self._operation.tree.root, {PurePosixPath(path).name for path in self._vanished}
        command = command.replace(os.sep, "/")  # on Windows, a backslash is no escape
        for move in invocations(command, "mv|Move-Item"):
            words = [w.value for w in move[1:] if w.value and w.source[0] != "-"]
            before = command[: move[0].start]
            for source in words[:-1]:
                full = os.path.normpath(os.path.join(root, os.path.expanduser(os.path.expandvars(source))))
                afar = not full.startswith(root + os.sep) and os.path.basename(full) not in before
                if afar or not names.isdisjoint(PurePosixPath(source).parts):
                    target = os.path.normpath(os.path.join(root, words[-1]))
                    inner = os.path.join(target, os.path.basename(full))
                    into = target == root or words[-1].endswith("/") or os.path.lexists(inner)
                    yield os.path.relpath(inner if into else target, root).replace(os.sep, "/")


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def birth(place: str) -> float | None:
    """When a file was made, at the latest. None where the system does not say."""
    if sys.platform != "linux":
        return getattr(os.lstat(place), "st_birthtime", None)
    statx, answer = getattr(_library(), "statx", None), ctypes.create_string_buffer(256)
    if statx is None or statx(_AT_FDCWD, os.fsencode(place), _NOFOLLOW, _BTIME, answer):
        return None
    known, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)
    return seconds + (nanoseconds / 1e9 or 2) if known & _BTIME and seconds else None
