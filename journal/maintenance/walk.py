"""Finding the objects that refs keep alive: those that git would reach, and the blobs that entries name."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Iterator

from ..errors import DamagedStore
from ..log.codec import named_blobs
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


class Walk:
    """Visits each object once, however often it is asked, and never reads a blob."""

    def __init__(self, read: Read, within: Container[str] | None = None, *, lenient: bool = False) -> None:
        """With `within`, it goes no further than those objects. If `lenient`, it passes over what is unreadable."""
        self._read, self._within, self._lenient = read, within, lenient
        self.lines: dict[str, str] = {}
        """Each object found, newest first, with the path that it is a version of. A folder's ends in a slash."""
        self._last: dict[str, set[bytes]] = {}

    def follow(self, name: str) -> None:
        for _ in self.commits(name):
            pass

    def commits(self, name: str) -> Iterator[Commit]:
        """Follow an object, pausing after each commit and its files."""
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
