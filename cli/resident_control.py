"""Starting, finding and stopping a workspace's resident process.

Beside its socket are two files. The process holds a lock on `.lock` for as long as it lives, and writes its id there.
`.failed` says why the last one gave up, and keeps hooks from starting another for a while.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal

from ..journal import detached
from ..journal.errors import BetError
from ..journal.project import Project
from ..journal.worktree import platform
from . import resident

_PAUSE_SECONDS = 60.0
_KILL_SECONDS = 2.0
_CLAIM_SECONDS = 0.2


@dataclass(frozen=True)
class State:
    state: Literal["running", "stopped", "off", "failed"]
    pid: int | None = None
    reason: str | None = None
    """Why it is off, or why it last failed."""

    def describe(self) -> str:
        if self.state == "running":
            return f"running{f' as process {self.pid}' if self.pid else ''}, which makes hooks quick"
        if self.state == "stopped":
            failure = f", which failed last time: {self.reason.rstrip('.')}" if self.reason else ""
            return f"not running; the next hook starts it{failure}"
        return f"{self.state}, so each hook does its own work, which is slower: {(self.reason or '').rstrip('.')}"


def _holder(address: str) -> list[str] | None:
    """Return the id and the namespace of the process that holds an address, or None if none does."""
    with contextlib.suppress(OSError), open(f"{address}.lock", encoding="ascii", errors="replace") as file:
        if resident.is_private(resident.folder()) and not platform.try_lock(file.fileno()):
            return file.read().split("\n")
    return None


def _pid(address: str) -> int | None:
    """Return the id of the process that holds an address, unless the id means another process here."""
    match _holder(address):
        case [pid, namespace] if pid.isdecimal() and namespace == resident.namespace("pid"):
            return int(pid)
        case _:
            return None


def _without_a_process(address: str) -> State:
    with contextlib.suppress(OSError), open(f"{address}.failed", encoding="utf-8", errors="replace") as file:
        is_recent = 0 <= time.time() - os.fstat(file.fileno()).st_mtime < _PAUSE_SECONDS
        return State("failed" if is_recent else "stopped", reason=file.read() or "it could not say why")
    return State("stopped")


def note_failure(address: str, reason: str) -> None:
    with contextlib.suppress(OSError), open(f"{address}.failed", "w", encoding="utf-8", errors="replace") as file:
        file.write(reason)


def state(project: Project) -> State:
    if not hasattr(os, "getuid"):
        return State("off", reason="this system has no Unix sockets")
    address = resident.address(project.tree.root)
    if _holder(address) is not None:
        return State("running", _pid(address))
    if not resident.is_possible():
        return State("off", reason="BET_RESIDENT is 0")
    with contextlib.suppress(BetError):
        if not project.read_settings().resident:
            return State("off", reason="the setting `resident` is false")
    if os.path.lexists(resident.folder()) and not resident.is_private(resident.folder()):
        return State("failed", reason=f"{resident.folder()} is not a folder of yours alone")
    return _without_a_process(address)


def start(project: Project) -> None:
    """Start a resident process, unless one is running or is not wanted. Of two that start at once, one exits."""
    import _socket

    with contextlib.suppress(OSError):
        if project.journal.exists and state(project).state == "stopped":
            os.makedirs(resident.folder(), 0o700, exist_ok=True)
            try:
                _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM).close()
            except OSError:
                return note_failure(resident.address(project.tree.root), "the hooks may not use sockets")
            places = project.tree.root, project.journal.path
            detached.start(f"{__package__}.resident_server.serve", *places, resident.stamp())
    return None


def kill(address: str) -> int | None:
    """End the process at an address, and return its id. Nothing is lost, whatever it was doing."""
    if (pid := _pid(address)) is None:
        return None
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return None
    deadline = time.monotonic() + _KILL_SECONDS
    while _pid(address) == pid and time.monotonic() < deadline:
        time.sleep(0.005)
    return pid


def stop(root: str) -> int | None:
    """End a workspace's resident process, remove its files, and return its id if there was one."""
    if not hasattr(os, "getuid"):
        return None
    pid = kill(address := resident.address(root))
    with contextlib.suppress(OSError), claimed(address) as is_free:
        for ending in ("", ".failed", ".lock") if is_free else ():
            with contextlib.suppress(FileNotFoundError):
                os.unlink(address + ending)
    return pid


@contextlib.contextmanager
def claimed(address: str) -> Generator[bool]:
    """Lock an address for the block, and say whether that could be done. Others hold it for a moment just to look."""
    if not resident.is_private(resident.folder()):
        raise PermissionError(f"{resident.folder()} is not private")
    deadline = time.monotonic() + _CLAIM_SECONDS
    with open(f"{address}.lock", "a", encoding="ascii") as file:
        while not (is_locked := platform.try_lock(file.fileno())) and time.monotonic() < deadline:
            time.sleep(0.005)
        if is_locked := is_locked and os.fstat(file.fileno()).st_nlink > 0:
            file.truncate(0)
            file.write(f"{os.getpid()}\n{resident.namespace('pid')}")
            file.flush()
        yield is_locked
