"""Which transactions a server is working in, told by locks that die with it."""

from __future__ import annotations

import contextlib
import os
from typing import Literal

from ...store.store import Store
from ...worktree import platform

State = Literal["free", "held", "orphaned"]
"""free: no server has had it. orphaned: its server has gone."""


def _path(store: Store, name: str) -> str:
    return os.path.join(store.path, f"trx-{name}.lock")


def state(store: Store, name: str) -> State:
    """Reliable only under the store's lock."""
    try:
        descriptor = os.open(_path(store, name), os.O_RDONLY)
    except FileNotFoundError:
        return "free"
    try:
        return "orphaned" if platform.try_lock(descriptor) else "held"
    finally:
        os.close(descriptor)


def take(store: Store, name: str) -> int:
    """Gives the descriptor that holds the claim until it is closed."""
    descriptor = os.open(_path(store, name), os.O_RDONLY | os.O_CREAT, 0o600)
    platform.try_lock(descriptor)
    platform.sync(store.path)
    return descriptor


def remove(store: Store, name: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(_path(store, name))
