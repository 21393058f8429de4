"""Repacking: finding the objects that are still needed, and removing the rest. No other code removes objects.

Packs and a new index are made in `repack/` without the store's lock, while edits go on. The lock is needed only
to put them in place. Nothing is removed until what replaces it is durable and has been read back.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Container, Generator, Iterable, Iterator, Mapping

from ..errors import DamagedStore, WriteError
from ..log import index
from ..log.codec import named_blobs
from ..log.journal import Journal
from ..store import lock, marker, pack
from ..store.objects import (
    BLOB,
    COMMIT,
    FOLDER,
    SUBMODULE,
    TAG,
    TREE,
    Commit,
    Raw,
    Read,
    item_name,
    item_target,
    tree_items,
)
from ..store.odb import ObjectReader, loose_name
from ..worktree.filesystem import discard, make_folders, remove_tree

LOCK = "repack.lock"
_WORK = "repack"
_LOOSE = re.compile("[0-9a-f]{2}/[0-9a-f]{38}")


class Walk:
    """Finds the objects that commits need. It visits each object once over all calls, and never reads a blob."""

    def __init__(self, read: Read, within: Container[str] | None = None, *, lenient: bool = False) -> None:
        """The walk goes no further than the objects `within`, if given. A `lenient` one skips unreadable objects."""
        self._read, self._within, self._lenient = read, within, lenient
        self.lines: dict[str, str] = {}
        """Each object found, newest first, and the path that it is a version of. A tree's path ends in a slash."""
        self._last: dict[str, set[bytes]] = {}

    def follow(self, name: str) -> None:
        for _ in self.commits(name):
            pass

    def commits(self, name: str) -> Iterator[Commit]:
        """Follow an object like `follow`, yielding each commit once its files have been found."""
        waiting = [name]
        while waiting:
            if not self._is_new(name := waiting.pop()):
                continue
            raw = self._get(name, None)
            if raw.kind == TREE:
                self._tree(name, "/")
                continue
            self.lines[name] = ""
            if raw.kind == TAG:
                waiting.append(raw.data[7:47].decode())
            elif raw.kind == COMMIT:
                commit = Commit.parse(raw)
                self._tree(commit.tree, "/")
                with contextlib.suppress(DamagedStore):  # someone's own branch need not be in the journal's format
                    self.lines.update((b, path) for path, b in named_blobs(commit.message) if self._is_new(b))
                waiting += commit.parents
                yield commit

    def _is_new(self, name: str) -> bool:
        return name not in self.lines and (self._within is None or name in self._within)

    def _get(self, name: str, kind: int | None) -> Raw:
        try:
            return self._read(name, kind)
        except DamagedStore:
            if self._lenient:
                return Raw(BLOB, b"")
            raise

    def _tree(self, name: str, path: str) -> None:
        waiting = [(name, path)]
        while waiting:
            name, path = waiting.pop()
            if not self._is_new(name):
                continue
            self.lines[name] = path
            present = set(tree_items(self._get(name, TREE)))
            for item in sorted(present.difference(self._last.get(path, ()))):
                child, below = item_target(item), path.lstrip("/") + item_name(item)
                if item.startswith(FOLDER):
                    waiting.append((child, below + "/"))
                elif not item.startswith(SUBMODULE) and self._is_new(child):
                    self.lines[child] = below
            self._last[path] = present


@contextlib.contextmanager
def opened(journal: Journal, seconds: float) -> Generator[Repacker]:
    """Wait for any other repack to end, then yield a repacker. Enter this before the store's lock, never after."""
    store = journal.store
    with store.explained(), lock.held(store.place(LOCK), seconds) as in_place:
        if not in_place:
            raise WriteError("busy", f"The store {store.path} was removed or adopted meanwhile.", "Try again.")
        repacker = Repacker(journal)
        try:
            repacker.clear()
            yield repacker
        finally:
            repacker.clear()


class Repacker:
    def __init__(self, journal: Journal) -> None:
        store = journal.store
        self._journal, self._store, self._fs = journal, store, store.fs
        self._objects = store.place("objects")
        self._packs = store.place("objects/pack")
        self._folder = store.place(_WORK)
        self.reader = ObjectReader(store.path, store.wal)
        self._new: dict[str, Raw] = {}
        self._built: list[str] = []

    def clear(self) -> None:
        """Drop the work that was not installed, by this process or by one that was killed."""
        self._new, self._built = {}, []
        self.reader.close()
        remove_tree(self._folder)

    def add(self, raw: Raw) -> str:
        """Make an object that can be read and packed, though the store does not have it."""
        self._new[name := raw.name] = raw
        return name

    def read(self, name: str, kind: int | None = None) -> Raw:
        return self._new.get(name) or self.reader.read(name, kind)

    def loose(self) -> list[str]:
        paths: list[str] = []
        for folder in (name for name in self._fs.names(self._objects) if len(name) == 2):
            with contextlib.suppress(FileNotFoundError):  # another process's checkpoint replaces the empty ones
                paths += (f"{folder}/{name}" for name in self._fs.names(f"{self._objects}/{folder}"))
        return [path.replace("/", "") for path in paths if _LOOSE.fullmatch(path)]

    def packs(self) -> dict[str, int]:
        """Map each pack's path, without its extension, to its size."""
        paths = [os.path.join(self._packs, name) for name in self._pack_files() if name.endswith(".pack")]
        return {path.removesuffix(".pack"): os.path.getsize(path) for path in paths}

    def _pack_files(self) -> list[str]:
        return self._fs.names(self._packs) if self._fs.stat(self._packs) else []

    def _work_path(self, name: str) -> str:
        for folder in (self._folder, os.path.join(self._folder, "pack")):  # but never a store that was removed
            with contextlib.suppress(FileExistsError):
                self._fs.make_folder(folder)
        return os.path.join(self._folder, name)

    def build(self, lines: pack.Lines) -> None:
        """Write these objects as a pack, and see that libgit2 reads each one back."""
        if lines:
            self._built.append(stem := pack.write(folder := self._work_path("pack"), lines, self.read))
            for extension in (".pack", ".idx"):
                self._fs.sync(os.path.join(folder, stem + extension))
            with contextlib.closing(ObjectReader(self._store.path, None, _WORK)) as written:
                for name in sorted(lines, key=lines.__getitem__):
                    written.read(name)

    def build_index(self, tip: str | None) -> None:
        """Index a rewritten journal, so that the next edit does not have to."""
        with contextlib.closing(index.Index(path := self._work_path(index.FILE))) as fresh:
            fresh.follow(self.read, tip)
        self._fs.sync(path)

    def install(self, counter: marker.Counter) -> None:
        """Under the lock: move the new packs into the store. Each `.idx` goes first, since git ignores a lone one."""
        marker.renew(self._fs, self._store.path, self._store.root, counter)
        self._journal.close()
        self.reader.close()
        make_folders(self._fs, self._packs)
        for extension in (".idx", ".pack"):
            for name in (stem + extension for stem in self._built):
                self._fs.rename(os.path.join(self._folder, "pack", name), os.path.join(self._packs, name))
            self._fs.sync(self._packs)

    def point(self, refs: Mapping[str, str | None]) -> None:
        """Under the lock, after `install`: move refs, and delete those given None."""
        self._store.refs.update(refs)
        if self._fs.stat(fresh := os.path.join(self._folder, index.FILE)):
            for name in self._fs.names(self._store.path):
                if name.startswith("index-"):  # those of other releases too
                    self._fs.remove(self._store.place(name))
            self._fs.sync(self._store.path)  # an old write-ahead log must never meet the new index
            self._fs.rename(fresh, self._store.place(index.FILE))

    def remove_packs(self, stems: Iterable[str]) -> None:
        """Under the lock, after `install`: remove packs, and any index or other file that has no pack."""
        kept = {os.path.basename(stem) for stem in self.packs().keys() - stems}.union(self._built)
        for name in sorted(self._pack_files(), key=lambda name: not name.endswith(".pack")):
            if name.partition(".")[0] not in kept:
                self._fs.remove(os.path.join(self._packs, name))
        self._fs.sync(self._packs)

    def remove_loose(self, names: Iterable[str]) -> None:
        """Under the lock, after `install`: remove loose objects."""
        for name in names:
            discard(self._fs, self._store.place(loose_name(name)))

    def remove_the_rest(self) -> None:
        """Under the lock, after `point`: leave nothing in `objects/` but the new packs.

        Deleting many files takes long, so their folders are only moved aside, for `clear`.
        """
        self.remove_packs(self.packs())
        for name in set(self._fs.names(self._objects)) - {"pack"}:
            os.rename(os.path.join(self._objects, name), self._work_path(f"old-{name}"))
        self._fs.sync(self._objects)
