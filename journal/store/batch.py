"""Adding entries whose files are already in the working tree, however many those are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..model import File, StoredEntry
from .store import Store

if TYPE_CHECKING:
    from .bulk import Pack

_LOOSE_FILES = 100
_LOOSE_BYTES = 32 << 20


class Batch:
    """A few files become loose objects. More stream into one pack, which takes one sync and little memory."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: list[File] = []
        self._size = 0
        self._pack: Pack | None = None

    def add(self, file: File | None) -> None:
        if file is None:
            return
        self._files.append(file)
        self._size += len(file.data)
        if self._pack is None and (len(self._files) > _LOOSE_FILES or self._size > _LOOSE_BYTES):
            from .bulk import Pack

            self._pack = Pack(self._store)
        while self._pack and self._files:
            self._pack.add(self._files.pop())

    def commit(self, records: Sequence[StoredEntry]) -> None:
        """Append the entries durably. Every version that they bring must have been added."""
        if self._pack and records:
            self._store.advance(self._pack.publish(records))
            return
        for record in records:
            self._store.advance(self._store.write_commit(self._store.tip, record, self._files))
            self._files = []

    def close(self) -> None:
        if self._pack:
            self._pack.close()
