"""Reading and writing the logs that `tables.py` declares: a file for each session, to which rows are appended.

Each line is a CRC-32 in hex, a space and one row as JSON, so a torn write costs only its own line. A row takes the
place of an earlier one with the same `id`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any, Generic, NamedTuple

from ..store.store import Store
from ..worktree.filesystem import discard, make_folders
from .codec import dumps
from .records import checksum, safe_key, typed_row
from .tables import R, SessionLog

MOST_BYTES = 32 << 20
"""A file that grows past this keeps only its newest rows, up to half as much."""


class Contents(NamedTuple, Generic[R]):
    rows: list[R]
    """Oldest first. Each stretch of damaged lines is one row that says so."""
    damaged: int


class SessionLogs(Generic[R]):
    """One kind of log in one store. A store that does not exist has no rows."""

    def __init__(self, store: Store, log: SessionLog[R]) -> None:
        self._store, self.log = store, log

    def _name(self, key: str) -> str:
        return f"{self.log.name}/{key}"

    def files(self) -> list[str]:
        """List the files, each of which is named by `safe_key` of its session."""
        store, folder = self._store, self._store.place(self.log.name)
        with store.explained():
            return sorted(store.fs.names(folder)) if store.exists and store.fs.stat(folder) else []

    def revision(self, session: str) -> object:
        """Return something that changes whenever a session's rows do, without reading them."""
        with self._store.explained():
            return self._store.fs.stat(self._store.place(self._name(safe_key(session))))

    def of(self, session: str) -> list[R]:
        return self.read(safe_key(session)).rows

    def read(self, key: str) -> Contents[R]:
        store, place = self._store, self._store.place(self._name(key))
        with store.explained():
            found = store.fs.stat(place) if store.exists else None
            lines = store.fs.read(place).split(b"\n") if found else []
        rows: dict[str, Any] = {}
        last, lost, damaged = None, None, 0
        for number, line in enumerate(lines):
            if row := self._decode(line):
                if row.id in rows and rows[row.id].time != row.time:  # otherwise it only corrects that one
                    del rows[row.id]
                rows[row.id], last, lost = row, row, None
            elif line:
                damaged += 1
                if lost is None and found:
                    lost = rows[f"lost-{number}"] = self.log.lost(f"lost-{number}", last, found.mtime_ns / 1e9)
        return Contents(list(rows.values()), damaged)

    def _decode(self, line: bytes) -> Any:
        try:
            return typed_row(self.log.row, json.loads(line[9:])) if line[:9] == checksum(line[9:]) else None
        except (ValueError, TypeError, AttributeError):
            return None

    def add(self, session: str, row: R, *, durably: bool = False) -> None:
        """Append a row. Unless that is done `durably`, a power cut may lose it."""
        store, key = self._store, safe_key(session)
        place = store.place(self._name(key))
        with store.explained():
            if not store.fs.stat(place):
                make_folders(store.fs, os.path.dirname(place))
                store.odb.published += 1  # so that maintenance comes, even to a store that gets no entries
            with open(place, "ab+", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.seek(max(file.tell() - 1, 0))
                is_torn = file.read(1) not in (b"", b"\n")
                file.seek(0, os.SEEK_END)
                file.write(b"\n" * is_torn + _encode(row))
                size = file.tell()
            for path in (place, os.path.dirname(place)) if durably else ():
                store.fs.sync(path)
        if size > MOST_BYTES:
            self.replace(key, self._newest(self.read(key).rows, MOST_BYTES // 2))

    def _newest(self, rows: Sequence[Any], room: int) -> list[R]:
        """Return the newest rows that fit in some bytes, after a row that says that the others are lost."""
        first = len(rows)
        while first and (room := room - len(_encode(rows[first - 1]))) >= 0:
            first -= 1
        return [self.log.lost("lost", rows[first - 1], 0), *rows[first:]] if first else list(rows)

    def replace(self, key: str, rows: Sequence[R]) -> None:
        """Give a file these rows, durably. Without rows, remove it."""
        store, name, data = self._store, self._name(key), b"".join(map(_encode, rows))
        with store.explained():
            if not data:
                discard(store.fs, store.place(name))
                store.fs.sync(store.place(self.log.name))
            elif data != store.fs.read(store.place(name)):
                store.write_file(name, data)


def size_of(rows: Iterable[Any]) -> int:
    return sum(len(_encode(row)) for row in rows)


def _encode(row: Any) -> bytes:
    defaults = row._field_defaults
    fields = {name: value for name, value in row._asdict().items() if value not in (defaults.get(name), [])}
    body = dumps(fields).encode()
    return checksum(body) + body + b"\n"
