"""What the store keeps beside the journal: small records, each under a ref of its own."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..log.codec import dumps
from ..model import Version
from .graph import Read, items
from .objects import Objects
from .reader import BLOB, TREE, DamagedStore
from .refs import Refs


@dataclass(frozen=True)
class Item:
    fields: dict[str, Any]
    content: str | None
    """The blob that the record keeps alive, if any."""


def item(read: Read, tree: str) -> Item:
    blobs = items(read(tree, TREE).data)
    return Item(json.loads(read(blobs["meta.json"], BLOB).data), blobs.get("content"))


def safe_name(text: str) -> str:
    """A ref name for text that came from a user."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]


class Shelf:
    """`refs/FOLDER/NAME` points to a tree that holds `meta.json` and perhaps `content`."""

    def __init__(self, objects: Objects, refs: Refs, folder: str) -> None:
        self._objects, self._refs, self._folder = objects, refs, folder

    def _ref(self, name: str) -> str:
        return f"refs/{self._folder}/{name}"

    def put(self, name: str, fields: Mapping[str, object], content: bytes | None = None) -> None:
        files = {"meta.json": dumps(fields).encode(), "content": content}
        blobs = {key: Version(self._objects.write(data), 0o100644) for key, data in files.items() if data is not None}
        tree = self._objects.tree(blobs)
        self._objects.publish()
        self._refs.set(self._ref(name), tree)

    def get(self, name: str) -> Item | None:
        tree = self._refs.get(self._ref(name))
        return None if tree is None else item(self._objects.reader.read, tree)

    def names(self) -> list[str]:
        return self._refs.names(self._folder)

    def expire(self, seconds: float) -> None:
        """Drop the records whose `time` is that long ago."""
        self.drop(*(name for name in self.names() if self._is_older(name, time.time() - seconds)))

    def _is_older(self, name: str, moment: float) -> bool:
        try:
            return (found := self.get(name)) is not None and found.fields["time"] < moment
        except DamagedStore:  # which must not stop the edit that happens to be tidying up
            return False

    def drop(self, *names: str) -> None:
        self._refs.delete(*map(self._ref, names))
