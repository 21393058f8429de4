"""The resident process, which does the work of one workspace's hooks with its modules loaded and its caches warm.

It is only a cache. It takes one request at a time, and each is durable before its reply. Whenever something is not as
it expects, it exits without a reply, and the hook does the work itself.
"""

from __future__ import annotations

import contextlib
import gc
import json
import marshal
import os
import socket
import threading
import time
from importlib import import_module
from typing import NoReturn

from ..journal import location
from ..journal.errors import BetError
from ..journal.project import Project
from ..journal.worktree.checkout import Checkout
from ..journal.worktree.watcher import Watcher, Watchers
from . import resident, resident_control
from .hook_events import Hook, OtherWorkspace

IDLE_SECONDS = 1800.0
_REQUEST_SECONDS = 1.0
"""How long a hook may pause in sending its request."""
_LEAST_WORK = 0.001
"""The seconds of CPU between two beats that count as getting on. Waiting for the store's lock takes more."""
_MEMORY, _MEMORY_PER_NAME = 100 << 20, 1 << 10
"""Past this much, the process has read many files at once, and a new one would be smaller."""
_WARM = """
    .notify ..journal.service ..journal.shell.reach ..journal.runners ..journal.record.recorder ..journal.record.skipped
    ..journal.record.full_scan ..journal.record.edit_calls ..journal.record.broken_files
"""


def serve(root: str, store: str, stamp: str) -> None:
    """Serve hooks until there is a reason to exit. `stamp` is that of the hook that started this process."""
    with resident_control.claimed(address := resident.address(root)) as is_free:
        if is_free:
            server = _Server(address, root, store)
            try:
                server.run(stamp)
            except Exception as error:
                server.exit(_reason(error))


def _reason(error: Exception) -> str:
    if isinstance(error, BetError | OSError):
        return error.message if isinstance(error, BetError) else str(error)
    return f"it ran into a fault of its own ({type(error).__name__})"  # the exception's message may quote a file


class _Server:
    def __init__(self, address: str, root: str, store: str) -> None:
        self._address, self._root, self._store = address, root, store
        self._last_request = time.monotonic()
        self._environment: dict[str, str] = {}
        self._exiting = threading.Lock()

    def exit(self, failure: str | None = None) -> NoReturn:
        """End at once. The store is safe against that at any instant."""
        self._exiting.acquire()
        if failure:
            resident_control.note_failure(self._address, failure)
        for ending in ("", ".lock"):
            with contextlib.suppress(OSError):
                os.unlink(self._address + ending)
        os._exit(0)

    def run(self, stamp: str) -> NoReturn:
        if stamp != resident.stamp():
            self.exit("it could not be started with the same bet and surroundings as the hook")
        for ending in ("", ".failed"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._address + ending)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(self._address)
        listener.listen(socket.SOMAXCONN)
        threading.Thread(target=self._keep_watch, args=(os.stat(self._address).st_ino,), daemon=True).start()
        project = Project(self._root)
        project.watchers = watchers = Watchers(Watcher(self._root), Watcher(self._root))
        for module in _WARM.split():
            import_module(module, __package__)
        gc.disable()
        gc.freeze()
        while True:
            with listener.accept()[0] as connection:
                self._answer(connection, project, stamp.encode())
            os.chdir("/")
            gc.collect()
            self._last_request = time.monotonic()
            if _memory() > _MEMORY + _MEMORY_PER_NAME * watchers.tree.names:
                self.exit()

    def _answer(self, connection: socket.socket, project: Project, stamp: bytes) -> None:
        try:
            connection.settimeout(_REQUEST_SECONDS)
            theirs, _, message = b"".join(iter(lambda: connection.recv(1 << 16), b"")).partition(b"\n")
            if message and theirs != stamp:
                self.exit()
            fields, environment, folder = marshal.loads(message)
            connection.sendall(resident.DONE)  # which fails if the hook has given up, and may have done the work
            os.chdir(folder)
        except (OSError, EOFError, ValueError):
            return
        if environment != self._environment:
            os.environ.clear()
            os.environ.update(environment)
            self._environment = environment
        if location.store_path(self._root, location.home()) != self._store or not project.read_settings().resident:
            self.exit()
        project.checkout = Checkout(self._root)  # the repository may have been made or replaced since
        try:
            answer = Hook(resident.Request(**fields), project).handle()
        except OtherWorkspace:
            return
        with contextlib.suppress(OSError):
            connection.sendall(answer.encode() + resident.END)

    def _keep_watch(self, inode: int) -> NoReturn:
        """Show waiting hooks that the work is getting on, and exit once the process is of no more use."""
        worked = 0.0
        with contextlib.suppress(OSError, ValueError, AttributeError):
            first = self._generation()
            while os.path.isdir(self._root) and self._generation() == first and os.stat(self._address).st_ino == inode:
                if worked + _LEAST_WORK < (worked := time.process_time() - time.thread_time()):
                    os.utime(self._address)
                elif time.monotonic() - self._last_request > IDLE_SECONDS:
                    break
                time.sleep(resident.BEAT_SECONDS)
        self.exit()

    def _generation(self) -> object:
        """Return what changes when history is removed. This process must not keep that, in memory or in open files."""
        with open(os.path.join(self._store, location.MARKER), "rb", buffering=0) as file:
            return json.load(file).get("generation")


def _memory() -> int:
    """Return the bytes of memory in use, or 0 where the system does not say."""
    with contextlib.suppress(OSError), open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0
