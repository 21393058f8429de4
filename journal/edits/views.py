"""Views: names for versions of a file, which any process can look up.

An id such as `v41-5d1f0c9a77b2` holds the newest entry for the path at that time, and a digest of the
path and its bytes. If those are the bytes that the entry left, the journal already has all it takes.
Otherwise the version is put in the table of views, where it stays for three days. The content of a secret or ignored
file is not, so its view lasts while the file, the journal or a private copy has those bytes.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import BetError
from ..log.copies import name_of
from ..log.tables import VIEWS, ViewRow
from ..model import Change, File
from ..operation import Operation
from ..policy import PathPolicy

_RENEW_AFTER = 86_400
_ID = re.compile(r"v([0-9]{1,15})-([0-9a-f]{12})")


@dataclass(frozen=True)
class ViewedFile:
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
    """Return a view id for a version of a file, and store the version if the journal does not have it.

    For a version staged in `trx`, `fork` is the last entry that the staged file includes.
    """
    journal = operation.journal
    last = journal.last_step(path, fork)
    name = view_id(path, file, last.entry if last and isinstance(last.entry, int) else 0)
    if not journal.writable:
        return name
    rows = journal.rows(VIEWS)
    row = rows.get(name)
    if last and last.change.after and last.change.after.blob == file.version.blob:
        if row and row.content is None:
            rows.drop(name)
    elif row is None or row.content is None or time.time() - row.time > _RENEW_AFTER:
        if trx or fork is not None or not _is_private(operation, path):
            rows.put(name, ViewRow(path, int(time.time()), trx), file.data)
        elif row is None or not row.copy or time.time() - row.time > _RENEW_AFTER:
            rows.put(name, ViewRow(path, int(time.time()), copy=_copy(operation, file)))
        if rows.is_sweep_due():
            rows.sweep()
    return name


def _is_private(operation: Operation, path: str) -> bool:
    return operation.tree.fs.persistent and ((policy := PathPolicy(operation)).is_secret(path) or policy.ignores(path))


def _copy(operation: Operation, file: File) -> str:
    """Take a private copy that no entry names, so that it is the first to go. Return its name."""
    copies, settings = operation.journal.copies, operation.settings
    version = copies.of_file(file)
    with contextlib.suppress(OSError):
        if settings.private and version.size <= min(settings.max_private, settings.private_size):
            copies.add_file(file)
            copies.publish()
    return name_of(version)


def _versions(operation: Operation, row: ViewRow, entry: int) -> Iterator[File | None]:
    """Yield what a private file may have been when it was viewed."""
    journal = operation.journal
    with contextlib.suppress(BetError):
        yield operation.tree.file_state(row.path).file
    with contextlib.suppress(OSError):
        yield File(journal.copies.read(row.copy or ""), 0o100644)
    yield from (journal.file(step.change.after) for step in journal.steps(row.path, entry))


def find(operation: Operation, name: str, likely_path: str = "") -> ViewedFile | None:
    journal, parts = operation.journal, _ID.fullmatch(name)
    if not parts:
        return None
    entry = int(parts[1])
    if row := journal.rows(VIEWS).get(name):
        for file in _versions(operation, row, entry) if row.copy else ():
            if file and _digest(row.path, file.version.blob) == parts[2]:
                return ViewedFile(row.path, entry, file)
        return ViewedFile(row.path, entry, File(journal.blob(row.content), 0o100644), row.trx) if row.content else None
    for change in _changes(operation, entry, likely_path):
        is_named = change.after and _digest(change.path, change.after.blob) == parts[2]
        if is_named and (file := journal.file(change.after)):
            return ViewedFile(change.path, entry, file)
    return None


def _changes(operation: Operation, entry: int, likely_path: str) -> Iterator[Change]:
    journal = operation.journal
    yield from (step.change for step in journal.steps(likely_path, entry, entry))
    if 0 < entry <= journal.head():
        yield from journal.entry(entry).changes


def drop(operation: Operation, name: str) -> bool:
    """Forget a view. That leaves a marker, since the journal would otherwise still answer to the id."""
    found = find(operation, name)
    if found:
        operation.journal.rows(VIEWS).put(name, ViewRow(found.path, int(time.time())))
    return found is not None
