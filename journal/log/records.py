"""Reading and writing the records that `tables.py` declares."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Generic, cast

from ..errors import DamagedStore, damaged
from ..model import Version
from ..store.objects import BLOB, TREE, Add, Raw, Read, Trees, item_name, item_target, tree_items
from ..store.store import Store
from ..worktree import platform
from .codec import dumps
from .tables import TABLES, R, Retention, StateFile, Table

_JSON_TYPES = {"str": str, "Literal": str, "int": int, "float": int | float, "Sequence": list, "dict": dict}


def safe_key(text: str) -> str:
    """Make a key that is fit for a ref's name from text that came from a user."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def table_of(ref: str) -> Table[Any] | None:
    return next((table for table in TABLES if ref.startswith(f"refs/{table.name}/")), None)


def read_row(table: Table[R], read: Read, tree: str) -> R:
    """Decode a row from its tree, which holds `meta.json` and perhaps `content`. Null and unknown keys are ignored."""
    blobs = {item_name(item): item_target(item) for item in tree_items(read(tree, TREE))}
    try:
        fields = json.loads(read(blobs["meta.json"], BLOB).data) | {"content": blobs.get("content")}
        return typed_row(table.row, fields)
    except (ValueError, KeyError, TypeError):
        raise damaged(None, f"one of its {table.name} cannot be read") from None


def typed_row(row: Callable[..., R], fields: dict[str, Any]) -> R:
    """Make a row from its JSON. Raises `TypeError` if a field is missing or has the wrong type."""
    types = _json_types(row)
    known = {name: value for name, value in fields.items() if name in types and value is not None}
    if not all(isinstance(value, types[name]) for name, value in known.items()):
        raise TypeError(row)
    return row(**known)


@cache
def _json_types(row: Any) -> dict[str, Any]:
    names = {name: re.split(r"\W", hint.__forward_arg__)[0] for name, hint in row.__annotations__.items()}
    return {name: _JSON_TYPES.get(kind, object) for name, kind in names.items()}


def write_row(row: Any, read: Read, add: Add) -> str:
    fields: dict[str, Any] = row._asdict()
    blobs = {"content": fields.pop("content", None), "meta.json": add(Raw(BLOB, dumps(fields).encode()))}
    return Trees(read, add).with_files(None, {name: Version(blob, 0o100644) for name, blob in blobs.items() if blob})


class Rows(Generic[R]):
    """One table in one store. A store that does not exist has no rows."""

    def __init__(self, store: Store, table: Table[R], alias: tuple[str, str] = ("", "")) -> None:
        """With an `alias`, keys are stored with its second text at their start, in place of its first."""
        self._store, self._table, (self._shown, self._stored) = store, table, alias

    def _ref(self, key: str) -> str:
        return f"refs/{self._table.name}/{self._stored}{key.removeprefix(self._shown)}"

    def names(self) -> list[str]:
        with self._store.explained():
            names = self._store.refs.names(self._table.name) if self._store.exists else []
        return [self._shown + name.removeprefix(self._stored) for name in names if name.startswith(self._stored)]

    def revision(self, key: str) -> str | None:
        """Return something that changes whenever a row does, without reading the row."""
        with self._store.explained():
            return self._store.refs.get(self._ref(key)) if self._store.exists else None

    def get(self, key: str) -> R | None:
        with self._store.explained():
            return read_row(self._table, self._store.odb.read, tree) if (tree := self.revision(key)) else None

    def items(self, prefix: str = "") -> Iterator[tuple[str, R]]:
        return ((key, row) for key in self.names() if key.startswith(prefix) and (row := self.get(key)) is not None)

    def put(self, key: str, row: R, content: bytes | None = None) -> None:
        """Store a row durably. `content` becomes the blob that its field of that name refers to."""
        store, stored = self._store, cast(Any, row)
        with store.explained(), store.odb.batch() as batch:
            if content is not None:
                stored = stored._replace(content=batch.add(Raw(BLOB, content)))
            tree = write_row(stored, store.odb.read, batch.add)
            batch.finish()
            store.refs.set(self._ref(key), tree)

    def drop(self, *keys: str) -> None:
        with self._store.explained():
            self._store.refs.delete(*map(self._ref, keys))

    def is_sweep_due(self) -> bool:
        """Say yes about once an hour."""
        with self._store.explained():
            return self._store.is_due(f"{self._table.name.removesuffix('s')}-expiry", 3600)

    def sweep(self) -> dict[str, R]:
        """Drop the rows that have expired, and return the others. Damaged ones are left for `gc` and `doctor`."""
        rows: dict[str, R] = {}
        for key in self.names():
            with contextlib.suppress(DamagedStore):
                rows |= {} if (row := self.get(key)) is None else {key: row}
        expired = [key for key, row in rows.items() if self._table.has_expired(row, Retention())]
        self.drop(*expired)
        return {key: rows[key] for key in rows.keys() - expired}


def load(store: Store, file: StateFile[R]) -> R:
    place = store.place(file.name)
    if file.is_cache:
        with contextlib.suppress(OSError), open(place, "rb") as stored:
            start, body = stored.read(9), stored.read()
            if body and start == checksum(body):
                return file.from_json(json.loads(body))
        return file.from_json(None)
    try:
        with store.explained():
            return file.from_json(dict(json.loads(store.fs.read(place))) if store.fs.stat(place) else None)
    except (ValueError, KeyError, TypeError, AttributeError):
        unknown, remedy = file.if_damaged
        message = f"{place} is damaged, so bet cannot tell {unknown}."
        raise DamagedStore("io", message, f"Correct that file, or delete it and {remedy}.") from None


def save(store: Store, file: StateFile[R], value: R) -> None:
    """Replace a file. A cache is not synced, so it carries a checksum by which `load` can tell that it is torn."""
    body = dumps(file.to_json(value)).encode()
    with store.explained():
        if not file.is_cache:
            return store.write_file(file.name, body)
        replace_cache(store, file.name, checksum(body) + body)


def replace_cache(store: Store, name: str, data: bytes) -> None:
    os.makedirs(store.place("scan"), exist_ok=True)
    with open(store.place("scan/tmp"), "wb") as temp:
        temp.write(data)
    platform.replace(temp.name, store.place(name))


def checksum(body: bytes) -> bytes:
    return b"%08x " % zlib.crc32(body)
