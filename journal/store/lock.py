"""The locks that let one process at a time use a store, and one at a time repack it."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Generator

from ..errors import WriteError
from ..worktree import platform

_COURTESY = 0.05


@contextlib.contextmanager
def held(path: str, seconds: float, queue: str | None = None) -> Generator[bool]:
    """The operating system drops the lock when its holder dies, so its file goes only with the store.

    Says whether the file is still in its place. Whoever waits holds the file `queue`, so that a process
    making one call after another lets it in. That is only a courtesy: a stopped waiter blocks nobody.
    """
    with _opened(path) as descriptor:
        with contextlib.ExitStack() as waiting:
            if queue:
                with contextlib.suppress(OSError):
                    _acquire(waiting.enter_context(_opened(queue)), _COURTESY)
            if not _acquire(descriptor, seconds):
                raise WriteError(
                    "busy",
                    f"Another bet process has held {path} for {seconds:g} seconds.",
                    "Try again. If it goes on, run `bet doctor --stop`, or look for a bet that is stopped or stuck.",
                )
        yield os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(descriptor))


@contextlib.contextmanager
def _opened(path: str) -> Generator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _acquire(descriptor: int, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not platform.try_lock(descriptor):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.002)
    return True
