"""Views: names for versions of a file, which any process can look up.

An id such as `v41-5d1f0c9a77b2` holds the newest entry for the path at that time, and a digest of the
path and its bytes. If those are the bytes that the entry left, the journal already has all it takes.
Otherwise the version is put on a shelf, where it stays for three days.
"""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from ..context import Operation
from ..model import Change, File

LIFETIME = 3 * 86_400
_RENEW_AFTER = 86_400
_ID = re.compile(r"v([0-9]{1,15})-([0-9a-f]{12})")


@dataclass(frozen=True)
class Viewed:
    path: str
    entry: int
    file: File
    trx: str | None = None
    """The transaction in which that version was staged."""


def _digest(path: str, blob: str) -> str:
    return hashlib.sha256(os.fsencode(path) + b"\0" + blob.encode()).hexdigest()[:12]


def view_id(path: str, file: File, entry: int) -> str:
    return f"v{entry}-{_digest(path, file.version.blob)}"


def create(operation: Operation, path: str, file: File, trx: str | None = None, fork: int | None = None) -> str:
    """A version staged in `trx` knows nothing of the entries after `fork`."""
    store = operation.store
    last = store.index.last_step(path, fork)
    name = view_id(path, file, last.entry if last else 0)
    if not store.writable:
        return name
    shelf = store.shelf("views")
    kept = shelf.get(name)
    if last and last.change.after and last.change.after.blob == file.version.blob:
        if kept and kept.content is None:
            shelf.drop(name)
    elif kept is None or kept.content is None or time.time() - kept.fields["time"] > _RENEW_AFTER:
        shelf.put(name, {"path": path, "time": int(time.time()), "trx": trx}, file.data)
        if store.is_due("view-expiry", 3600):
            shelf.expire(LIFETIME)
    return name


def find(operation: Operation, name: str, likely_path: str = "") -> Viewed | None:
    store = operation.store
    parts = _ID.fullmatch(name)
    if not parts or not store.exists:
        return None
    entry = int(parts[1])
    if kept := store.shelf("views").get(name):
        file = kept.content and File(store.objects.read(kept.content), 0o100644)
        return Viewed(kept.fields["path"], entry, file, kept.fields.get("trx")) if file else None
    for change in _changes(operation, entry, likely_path):
        if change.after and _digest(change.path, change.after.blob) == parts[2]:
            return Viewed(change.path, entry, store.objects.file(change.after))
    return None


def _changes(operation: Operation, entry: int, likely_path: str) -> Iterator[Change]:
    index = operation.store.index
    yield from (step.change for step in index.steps(likely_path, entry, entry))
    if 0 < entry <= index.head():
        yield from index.record(entry).changes


def drop(operation: Operation, name: str) -> bool:
    """Leaves a marker, since the journal would otherwise still answer to the id."""
    found = find(operation, name)
    if found:
        operation.store.shelf("views").put(name, {"path": found.path, "time": int(time.time())})
    return found is not None
