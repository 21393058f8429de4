"""`bet.json`, which marks a folder as a store and says whose it is."""

from __future__ import annotations

import json
import os
from typing import Any, Literal, get_args

from ..errors import ReadError
from ..location import MARKER
from ..worktree.filesystem import FileSystem, write_durably

FORMAT = 2

Counter = Literal["generation", "packings"]
"""generation: objects may have gone, or history changed. packings: objects only moved."""


def first(root: str) -> bytes:
    return current({"root": root, "generation": 0})


def current(fields: dict[str, Any]) -> bytes:
    """Encode a marker in the current format. The salt keeps private files from being guessed by their digests."""
    return json.dumps({"salt": os.urandom(16).hex(), **fields, "format": FORMAT}).encode()


def parse(store: str, data: bytes) -> dict[str, Any]:
    """Refuses a damaged marker, and a newer format."""
    try:
        fields = json.loads(data)
        found = int(fields["format"])
        if found <= FORMAT:
            known = {"format": found, "root": str(fields["root"])}
            return fields | known | {key: int(fields.get(key, 0)) for key in get_args(Counter)}
    except (ValueError, KeyError, TypeError):
        raise ReadError(
            "io", f"{os.path.join(store, MARKER)} is damaged.", "Restore it from a backup, or move the store away."
        ) from None
    raise ReadError(
        "io",
        f"The store {store} has format {found}, and this bet reads format {FORMAT}. It was left untouched.",
        "Upgrade bet.",
    )


def read(fs: FileSystem, store: str) -> dict[str, Any]:
    return parse(store, fs.read(os.path.join(store, MARKER)))


def renew(fs: FileSystem, store: str, root: str, counter: Counter = "generation") -> None:
    """Set the root, and raise a counter. Every process then drops its handles before it next uses the store."""
    fields = read(fs, store)
    data = json.dumps(fields | {"root": root, counter: fields[counter] + 1}).encode()
    write_durably(fs, os.path.join(store, MARKER), data, os.path.join(store, "ref.tmp"))
