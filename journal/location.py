"""Where stores live, and which folder is the root of a workspace."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .errors import InvalidError, invalid

MARKER = "bet.json"
"""The file that marks a folder as a store, and names its root."""
PRIVATE = "private"
"""The folder in a store that holds the private copies."""


def home() -> str:
    if chosen := os.environ.get("BET_HOME"):
        return os.path.realpath(os.path.expanduser(chosen))
    from platformdirs import user_state_dir

    return os.path.realpath(user_state_dir("bet", appauthor=False))


def store_path(root: str, stores: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", os.path.basename(root))[:40]
    return os.path.join(stores, f"{name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.git")


def disk_usage(store: str, *, private: bool = True) -> int:
    """Return the bytes of disk that a store takes, in whole blocks. It may be in use meanwhile.

    A file that is only another link to one of the repository's objects takes none.
    """
    total = 0
    for folder, folders, names in os.walk(store):
        if not private and folder == store and PRIVATE in folders:
            folders.remove(PRIVATE)
        for name in (".", *names):
            with contextlib.suppress(OSError):
                found = os.lstat(os.path.join(folder, name))
                is_shared = name != "." and found.st_nlink > 1 and folder.startswith(os.path.join(store, PRIVATE))
                total += 0 if is_shared else max(found.st_size, getattr(found, "st_blocks", 0) * 512)
    return total


def tmpdir() -> str | None:
    """Return what `$TMPDIR` means in a command, if it is set."""
    return os.environ.get("TMPDIR")


def temp_folder() -> str:
    """Return the system's folder for temp files. `tempfile` is too slow to load in a hook."""
    return next(filter(None, map(os.environ.get, ("TMPDIR", "TEMP", "TMP"))), "/tmp")


def has_journal(root: str, stores: str) -> bool:
    """Whether an entry was made, or a transaction is open, with this folder as the root. A read does not count."""
    store = store_path(root, stores)
    if any(os.path.exists(os.path.join(store, name)) for name in ("refs/heads/journal", "packed-refs")):
        return True
    try:
        return bool(os.listdir(os.path.join(store, "refs", "trx")))
    except OSError:
        return False


def roots(stores: str) -> Iterator[str]:
    """Yield the root of each store in a folder, passing over those that cannot be read."""
    for name in sorted(os.listdir(stores)) if os.path.isdir(stores) else ():
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if name.endswith(".git"):
                yield os.fspath(json.loads(Path(stores, name, MARKER).read_bytes())["root"])


def is_linked_worktree(place: str) -> bool:
    """A submodule's `.git` is a file too, but only a worktree's leads to a folder with a `commondir`."""
    folder = Path(place)
    try:
        if not (folder / ".git").is_file():
            return False
        link = os.fsdecode((folder / ".git").read_bytes()).removeprefix("gitdir:").strip()
        return (folder / link / "commondir").exists()
    except (OSError, ValueError):
        return False


def is_root(folder: str, stores: str) -> bool:
    """Whether a folder is a workspace of its own, whatever is above it."""
    return has_journal(folder, stores) or is_linked_worktree(folder)


def current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise InvalidError(
            "not_found",
            "The current folder no longer exists.",
            "Change to another, and name the project with --root.",
        ) from None


def find_root(start: str | None = None) -> str:
    """`BET_ROOT`, else the root that a folder belongs to. Never `/` or the home folder by accident."""
    if chosen := os.environ.get("BET_ROOT"):
        return chosen
    here = Path(os.path.realpath(start or current_folder()))
    too_wide = {Path(os.path.realpath(os.path.expanduser("~"))), Path(here.anchor)}
    folders = [folder for folder in (here, *here.parents) if folder not in too_wide]
    stores = home()
    for folder in folders:
        if is_root(str(folder), stores):
            return str(folder)
    for folder in folders:
        if os.path.lexists(folder / ".git") or os.path.lexists(folder / ".jj"):
            return str(folder)
    if here in too_wide:
        raise invalid(
            f"bet was started in {here}, which is too wide to take for a project.",
            "Start it in the project's folder, or name that folder with --root or BET_ROOT.",
        )
    return str(here)
