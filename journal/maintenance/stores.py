"""The stores on this machine: listing them, removing one, and giving one to a project that has moved."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Generator
from dataclasses import dataclass
from datetime import UTC, datetime

from .. import location
from ..errors import BetError, ReadError, WriteError, invalid, io_error, not_found
from ..log.tables import TABLES
from ..model import LOCK_SECONDS, listing
from ..store import lock, marker
from ..store.refs import JOURNAL, Refs
from ..worktree.filesystem import RealFileSystem
from . import repack
from .rewrite import WAIT_SECONDS

_SET_ASIDE = re.compile(r"-[0-9a-f]{16}\.git\.[0-9a-f]{8}\.removed$")


@dataclass(frozen=True, kw_only=True)
class StoreInfo:
    root: str | None
    """None if the store's marker cannot be read."""
    root_exists: bool
    path: str
    size: int
    last_used: datetime
    """When an entry or any other record was last written."""


def _folders(home: str, ending: str = ".git") -> list[str]:
    try:
        return [os.path.join(home, name) for name in sorted(os.listdir(home)) if name.endswith(ending)]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise io_error(f"list {home}", error, ReadError) from error


def _is_store(path: str) -> bool:
    return os.path.isfile(os.path.join(path, location.MARKER))


def _root(store: str) -> str | None:
    with contextlib.suppress(BetError, OSError):
        return marker.read(RealFileSystem(), store)["root"]
    return None


def describe(store: str) -> StoreInfo:
    times, root = [0.0], _root(store)
    for name in ("HEAD", JOURNAL, "refs/trx", *(f"refs/{table.name}" for table in TABLES)):
        with contextlib.suppress(OSError):
            times.append(os.path.getmtime(os.path.join(store, name)))
    return StoreInfo(
        root=root,
        root_exists=root is not None and os.path.isdir(root),
        path=store,
        size=location.disk_usage(store),
        last_used=datetime.fromtimestamp(max(times), UTC),
    )


def every(home: str) -> tuple[StoreInfo, ...]:
    """List the stores, with the most recently used first."""
    found = (describe(path) for path in _folders(home) if _is_store(path))
    return tuple(sorted(found, key=lambda info: info.last_used, reverse=True))


def abandoned(home: str) -> list[str]:
    """List the roots that have a store but no longer exist."""
    return [root for root in location.roots(home) if not os.path.isdir(root)]


def find(home: str, name: str) -> str:
    """Find a store by its own path, or by that of its root, which need not exist any more."""
    given = os.path.expanduser(name)
    given = os.path.normpath(given if os.path.isabs(given) else os.path.join(location.current_folder(), given))
    real = os.path.realpath(given)
    # The root as given comes first: there may now be a link at the old place, leading to the new.
    for path in (location.store_path(given, home), location.store_path(real, home), real):
        if os.path.dirname(path) == home and _is_store(path):
            return path
    gone = abandoned(home)
    hint = f"These roots have a store, and are gone: {listing(gone, 5)}." if gone else "`bet stores` lists them."
    raise not_found(f"There is no store for {given} in {home}.", hint)


@contextlib.contextmanager
def _locked(store: str, doing: str) -> Generator[None]:
    try:
        with (
            lock.held(os.path.join(store, repack.LOCK), WAIT_SECONDS),
            lock.held(os.path.join(store, "lock"), LOCK_SECONDS, os.path.join(store, "queue")),
        ):
            yield
    except OSError as error:
        raise io_error(f"{doing} the store {store}", error) from error


def _set_aside(store: str) -> None:
    """Rename a store for `sweep` to delete, so that a half-deleted one is never taken for a store."""
    os.rename(store, f"{store}.{os.urandom(4).hex()}.removed")
    RealFileSystem().sync(os.path.dirname(store))


def sweep(home: str) -> None:
    """Finish removing stores."""
    for path in filter(_SET_ASIDE.search, _folders(home, ".removed")):
        shutil.rmtree(path, ignore_errors=True)


def remove(store: str) -> None:
    """Delete a store. A process that has it open starts a new one with its next edit."""
    with _locked(store, "remove"):
        _set_aside(store)
    sweep(os.path.dirname(store))


def adopt(old: str, root: str) -> StoreInfo:
    """Give the store `old` to another root. A store that the root already has is replaced only if it holds no work."""
    fs, home = RealFileSystem(), os.path.dirname(old)
    new = location.store_path(root, home)
    if new == old:
        raise invalid(f"That is the store of {root} already.", "Run this in the new place, and name the old one.")
    with _locked(old, "adopt"):
        marker.read(fs, old)
        if os.path.exists(new):
            with _locked(new, "replace"):
                if any(name.split("/")[1] in ("heads", "trx") for name in Refs(fs, new).all()):
                    raise WriteError(
                        "exists",
                        f"{root} has a history of its own already, and two cannot be joined.",
                        "Look at it with `bet log`. To give it up, run `bet stores remove`, then adopt again.",
                    )
                _set_aside(new)
        shutil.rmtree(os.path.join(old, "scan"), ignore_errors=True)
        marker.renew(fs, old, root)
        os.rename(old, new)
        fs.sync(home)
    sweep(home)
    return describe(new)
