"""Reading and writing the caches that list a whole tree, at the cost of what has changed in them.

Such a file has a line for the whole record, and then a line for each change. A change has one item for each field of
the record: its new value, or for a mapping the items that were set and the keys that were removed. Each line starts
with its checksum, and a torn one ends the file.
"""

from __future__ import annotations

import contextlib
import json
import os
from itertools import compress
from operator import is_not
from typing import Any, NamedTuple, cast

from ..store.store import Store
from . import records
from .codec import dumps
from .tables import R, StateFile

_SMALL = 1 << 16


class _Known(NamedTuple):
    """What a file held when this process last read or wrote it."""

    value: Any
    size: int
    last_line: bytes
    """Its start, which is enough to know it by."""
    last_offset: int
    room: int
    """How many more bytes of changes may come before the file is written whole again."""


class LargeCaches:
    """Use it under the store's lock. A value that was loaded is shared, so it must not be changed in place."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, _Known] = {}

    def _still_known(self, name: str) -> _Known | None:
        with contextlib.suppress(OSError, KeyError), open(self._store.place(name), "rb", buffering=0) as file:
            known = self._known[name]
            file.seek(known.last_offset)
            if file.read(len(known.last_line)) == known.last_line and os.fstat(file.fileno()).st_size == known.size:
                return known
        return None

    def load(self, file: StateFile[R]) -> R:
        if known := self._still_known(file.name):
            return known.value
        self._known.pop(file.name, None)
        lines: list[bytes] = []
        with contextlib.suppress(OSError), open(self._store.place(file.name), "rb") as stored:
            lines = stored.readlines()
        fields: list[Any] | None = None
        for line in lines:
            if not line.endswith(b"\n") or line[:9] != records.checksum(body := line[9:]):
                return file.from_json(fields)
            fields = json.loads(body) if fields is None else list(map(_changed, fields, json.loads(body)))
        value = file.from_json(fields)
        if lines:
            size = sum(map(len, lines))
            room = _room(lines[0]) + len(lines[0]) - size
            self._known[file.name] = _Known(value, size, lines[-1][:64], size - len(lines[-1]), room)
        return value

    def save(self, file: StateFile[R], value: R) -> None:
        known = self._still_known(file.name)
        self._known.pop(file.name, None)
        line = known and _line(list(map(_change, known.value, cast(Any, value))))
        with self._store.explained():
            if known and line and len(line) <= known.room:
                with open(self._store.place(file.name), "ab") as stored:
                    stored.write(line)
                size, room = known.size, known.room - len(line)
            else:
                records.replace_cache(self._store, file.name, line := _line(value))
                size, room = 0, _room(line)
        self._known[file.name] = _Known(value, size + len(line), line[:64], size, room)


def _room(whole: bytes) -> int:
    return max(len(whole) // 4, _SMALL)


def _line(value: object) -> bytes:
    return records.checksum(body := dumps(value).encode() + b"\n") + body


def _change(old: Any, new: Any) -> Any:
    if not isinstance(new, dict):
        return new
    now, was = cast("dict[str, Any]", new), cast("dict[str, Any]", old)
    keys = compress(now, map(is_not, now.values(), map(was.get, now)))  # most values are the very same objects
    items = {key: now[key] for key in keys if key not in was or was[key] != now[key]}
    has_removals = len(was) + sum(key not in was for key in items) != len(now)
    return [items, list(was.keys() - now.keys()) if has_removals else []]


def _changed(old: Any, change: Any) -> Any:
    if not isinstance(old, dict):
        return change
    items = cast("dict[str, Any]", old)
    items |= change[0]
    for key in change[1]:
        del items[key]
    return items
