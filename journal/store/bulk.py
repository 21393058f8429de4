"""Writing entries with many files as one git pack.

libgit2 packs only objects that it already holds loose, and a sync for each of those is what this avoids.
The pack waits in `incoming/` until it is synced, and git sees it only once its index follows.
"""

from __future__ import annotations

import hashlib
import os
import struct
import zlib
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import pygit2

from ..log.codec import to_message
from ..model import File, StoredEntry, Version
from ..text.gitpatch import git_mode
from ..worktree import platform
from . import pack
from .objects import Edits, nested
from .store import Store

_TYPES = {b"commit": 1, b"tree": 2, b"blob": 3}
_FOLDER = b"40000"
_CHUNK_BYTES = 2 << 20


class Pack:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._present = pygit2.Odb(os.path.join(store.path, "objects")) if store.tip else None
        self._temp = os.path.join(store.path, "incoming", "bulk")
        self._file = open(self._temp + ".pack", "w+b", buffering=1 << 20)  # noqa: SIM115
        self._end = self._file.write(bytes(12))
        self._places: list[tuple[bytes, int, int]] = []
        self._names: set[bytes] = set()
        self._chunk: list[tuple[bytes, bytes, bytes]] = []
        self._chunk_size = 0
        self._worker = ThreadPoolExecutor(1)  # compresses one chunk while the caller reads the next
        self._busy: Future[None] | None = None
        self._trees: dict[bytes, bytes] = {}

    def close(self) -> None:
        """What was not published is dropped when the store is next opened."""
        self._worker.shutdown()
        self._file.close()

    def add(self, file: File) -> None:
        if self._present is None or file.version.blob not in self._present:
            self._append(b"blob", file.data, bytes.fromhex(file.version.blob))

    def publish(self, records: Sequence[StoredEntry]) -> str:
        """Add the entries' commits on top of the tip, and make it all durable. Gives the last commit."""
        commit = self._store.tip
        tree = bytes.fromhex(self._store.objects.read(commit)[5:45].decode()) if commit else None
        for record in records:
            tree = self._tree(tree, nested({change.path: change.after for change in record.changes})) or self._write(
                b"tree", b""
            )
            who = f"bet <bet@localhost> {int(record.time.timestamp())} +0000"
            parent = f"parent {commit}\n" if commit else ""
            text = f"tree {tree.hex()}\n{parent}author {who}\ncommitter {who}\n\n{to_message(record)}"
            commit = self._write(b"commit", text.encode()).hex()
        self._install()
        return commit or ""

    def _write(self, kind: bytes, data: bytes) -> bytes:
        name = hashlib.sha1(b"%b %d\0%b" % (kind, len(data), data), usedforsecurity=False).digest()
        self._append(kind, data, name)
        return name

    def _append(self, kind: bytes, data: bytes, name: bytes) -> None:
        if name not in self._names:
            self._names.add(name)
            self._chunk.append((kind, data, name))
            self._chunk_size += len(data)
        if self._chunk_size > _CHUNK_BYTES:
            self._hand_over()

    def _hand_over(self) -> Future[None]:
        if self._busy:
            self._busy.result()
        self._busy = self._worker.submit(self._compress, self._chunk)
        self._chunk, self._chunk_size = [], 0
        return self._busy

    def _compress(self, chunk: list[tuple[bytes, bytes, bytes]]) -> None:
        for kind, data, name in chunk:
            window = min(max(len(data).bit_length(), 10), 15)  # setting up a full one costs more than a small file does
            deflate = zlib.compressobj(1, zlib.DEFLATED, window, window - 7)
            packed = pack.header(_TYPES[kind], len(data)) + deflate.compress(data) + deflate.flush()
            self._places.append((name, zlib.crc32(packed), self._end))
            self._end += self._file.write(packed)

    def _tree(self, base: bytes | None, edits: Edits) -> bytes | None:
        """None if nothing is left in it."""
        items = _items(self._trees.get(base) or self._store.objects.read(base.hex())) if base else {}
        for text, edit in edits.items():
            name = text.encode()
            mode, target = items.get(name, (None, None))
            if isinstance(edit, Version):
                items[name] = b"%o" % git_mode(edit.mode), bytes.fromhex(edit.blob)
            elif edit and (below := self._tree(target if mode == _FOLDER else None, edit)):
                items[name] = _FOLDER, below
            elif mode and (mode == _FOLDER) == (edit is not None):
                del items[name]
        if not items:
            return None
        order = sorted(items, key=lambda name: name + b"/" if items[name][0] == _FOLDER else name)
        data = b"".join(b"%b %b\0%b" % (items[name][0], name, items[name][1]) for name in order)
        self._trees[written := self._write(b"tree", data)] = data
        return written

    def _install(self) -> None:
        self._hand_over().result()
        self._file.seek(0)
        self._file.write(struct.pack(">4sII", b"PACK", 2, len(self._places)))
        self._file.seek(0)
        digest = hashlib.sha1(usedforsecurity=False)
        while block := self._file.read(_CHUNK_BYTES):
            digest.update(block)
        self._file.write(checksum := digest.digest())
        self._file.close()
        with open(self._temp + ".idx", "wb") as file:
            file.write(pack.index(self._places, checksum))
        folder = os.path.join(self._store.path, "objects", "pack")
        for suffix in (".pack", ".idx"):
            platform.sync(self._temp + suffix)
            os.replace(self._temp + suffix, os.path.join(folder, f"pack-{checksum.hex()}{suffix}"))
            platform.sync(folder)


def _items(tree: bytes) -> dict[bytes, tuple[bytes, bytes]]:
    items: dict[bytes, tuple[bytes, bytes]] = {}
    start = 0
    while start < len(tree):
        end = tree.index(0, start)
        mode, _, name = tree[start:end].partition(b" ")
        start = end + 21
        items[name] = mode, tree[end + 1 : start]
    return items
