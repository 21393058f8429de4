"""`masked.json`: the paths that hold secrets though their names do not say so. It outlasts the evidence."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable

from ..errors import ReadError
from ..log.codec import dumps
from ..worktree.filesystem import write_durably
from .store import Store

FILE = "masked.json"


def _read(store: Store) -> dict[str, list[str]]:
    if store.fs.stat(place := os.path.join(store.path, FILE)) is None:
        return {"paths": []}
    try:
        fields = json.loads(store.fs.read(place))
        return fields | {"paths": [str(path) for path in fields["paths"]]}
    except (ValueError, KeyError, TypeError):
        raise ReadError(
            "io",
            f"{place} is damaged, so bet cannot tell which files are copies of secret ones.",
            "Correct that file, or delete it and list those files in the `secrets` setting.",
        ) from None


def paths(store: Store) -> list[str]:
    return _read(store)["paths"]


def add(store: Store, more: Iterable[str]) -> None:
    """Needs the lock."""
    fields = _read(store)
    if new := set(more).difference(fields["paths"]):
        data = dumps(fields | {"paths": sorted({*fields["paths"], *new})}).encode()
        write_durably(store.fs, os.path.join(store.path, FILE), data, os.path.join(store.path, "ref.tmp"))
