"""`forgotten.json`: the paths that scans must not record, and any that `forget` has not finished with."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable

from ..log.codec import dumps
from ..worktree.filesystem import write_durably
from .reader import DamagedStore
from .store import Store

FILE = "forgotten.json"


def _read(store: Store) -> dict[str, list[str]]:
    if store.fs.stat(path := os.path.join(store.path, FILE)) is None:
        return {"paths": [], "unfinished": []}
    try:
        fields = json.loads(store.fs.read(path))
        return fields | {key: [str(path) for path in fields.get(key, ())] for key in ("paths", "unfinished")}
    except (ValueError, TypeError, AttributeError):
        raise DamagedStore(f"{FILE} cannot be read") from None


def paths(store: Store) -> list[str]:
    """Files and folders."""
    return _read(store)["paths"]


def unfinished(store: Store) -> list[str]:
    return _read(store)["unfinished"]


def change(store: Store, *, add: Iterable[str] = (), remove: str = "", begin: str = "", end: str = "") -> None:
    fields = _read(store)
    fields["paths"] = sorted({*fields["paths"], *add} - {remove})
    fields["unfinished"] = sorted({*fields["unfinished"], begin} - {end, ""})
    write_durably(store.fs, os.path.join(store.path, FILE), dumps(fields).encode(), os.path.join(store.path, "ref.tmp"))
