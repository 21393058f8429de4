"""Git's commits and trees as bytes. Every object that bet stores is encoded and decoded here."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple, TypeAlias
from urllib.parse import quote_from_bytes, unquote_to_bytes

from ..model import Version, git_mode, object_id

COMMIT, TREE, BLOB, TAG = 1, 2, 3, 4
KIND_NAMES = {COMMIT: b"commit", TREE: b"tree", BLOB: b"blob", TAG: b"tag"}
FOLDER, SUBMODULE = b"40000 ", b"160000 "
WHOLE = "."
"""As the last name of a path to take out of a tree: all that is in that folder."""

_ITEM = re.compile(rb"[0-7]+ [^\0]+\0.{20}", re.DOTALL)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")  # which HFS+ ignores in names
_SPECIAL = re.compile(r"^%|(?i:^\.git(modules|attributes)?)[. ]*(:|\Z)|~\d|[\\\ud800-\udfff]")


class Raw(NamedTuple):
    kind: int
    data: bytes

    @property
    def name(self) -> str:
        return object_id(KIND_NAMES.get(self.kind, b""), self.data)


Read = Callable[[str, int | None], Raw]
"""Returns the object with a name, which must be of the kind given, if one is."""
Add = Callable[[Raw], str]
"""Takes a new object, and returns its name."""
_Edits: TypeAlias = "dict[bytes, Version | _Edits | None]"


class Commit(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    signatures: bytes
    message: bytes

    @staticmethod
    def new(tree: str, parent: str | None, time: datetime, message: bytes) -> Commit:
        who = b"bet <bet@localhost> %d +0000" % time.timestamp()
        return Commit(tree, (parent,) if parent else (), b"author %b\ncommitter %b" % (who, who), message)

    @staticmethod
    def parse(raw: Raw) -> Commit:
        head, _, message = raw.data.partition(b"\n\n")
        tree, *lines = head.split(b"\n")
        parents = tuple(line[7:].decode() for line in lines if line.startswith(b"parent "))
        return Commit(tree[5:].decode(), parents, b"\n".join(lines[len(parents) :]), message)

    @property
    def parent(self) -> str | None:
        return self.parents[0] if self.parents else None

    def raw(self) -> Raw:
        links = "".join([f"tree {self.tree}\n", *(f"parent {parent}\n" for parent in self.parents)])
        return Raw(COMMIT, links.encode() + self.signatures + b"\n\n" + self.message)


def chain(read: Read, tip: str | None, stop: str | None = None) -> list[Commit]:
    """Return the commits after `stop` up to `tip`, oldest first."""
    found: list[Commit] = []
    while tip and tip != stop:
        found.append(Commit.parse(read(tip, COMMIT)))
        tip = found[-1].parent
    return found[::-1]


def link(commits: Iterable[Commit], parent: str | None, add: Add) -> str | None:
    """Put commits in a line on top of `parent`, and return the new tip."""
    for commit in commits:
        parent = add(commit._replace(parents=(parent,) if parent else ()).raw())
    return parent


def tree_items(tree: Raw) -> list[bytes]:
    """Split a tree into items, in git's order. Each is a mode, a space, a name, a NUL and 20 bytes of id."""
    return _ITEM.findall(tree.data)


def item_name(item: bytes) -> str:
    name = _stored_name(item).decode(errors="surrogateescape")
    return os.fsdecode(unquote_to_bytes(name[1:])) if name.startswith("%") else name


def item_target(item: bytes) -> str:
    return item[-20:].hex()


def _stored_name(item: bytes) -> bytes:
    return item[item.index(b" ") + 1 : -21]


def _sort_key(item: bytes) -> bytes:
    return _stored_name(item) + b"/" if item.startswith(FOLDER) else _stored_name(item)


def _escape(name: str) -> bytes:
    """Encode a name, with a reversible escape if git would reject it or take it for its own settings."""
    return ("%" + quote_from_bytes(os.fsencode(name)) if _SPECIAL.search(_INVISIBLE.sub("", name)) else name).encode()


def _find(items: list[bytes], name: bytes) -> int | None:
    for key in (name, name + b"/"):
        at = bisect_left(items, key, key=_sort_key)
        if at < len(items) and _sort_key(items[at]) == key:
            return at
    return None


class Trees:
    """Reads trees and makes changed copies of them. It remembers those that it has seen, so use it for one job."""

    def __init__(self, read: Read, add: Add) -> None:
        self._read, self._add = read, add
        self._parsed: dict[str, list[bytes]] = {}
        self._pruned: dict[tuple[str, frozenset[str]], str | None] = {}

    def _items(self, tree: str) -> list[bytes]:
        if tree not in self._parsed:
            self._parsed[tree] = tree_items(self._read(tree, TREE))
        return self._parsed[tree]

    def with_files(self, tree: str | None, files: Mapping[str, Version | None]) -> str:
        """Return a tree like `tree` in which these paths are set, or for None, removed."""
        edits: _Edits = {}
        for path in sorted(files, key=lambda path: files[path] is not None):  # removals first: they make room
            *folders, name = map(_escape, path.split("/"))
            level = edits
            for folder in folders:
                below = level.get(folder)
                level[folder] = level = below if isinstance(below, dict) else {}
            if files[path] or not isinstance(level.get(name), dict):
                level[name] = files[path]
        return self._edited(tree, edits) or self._add(Raw(TREE, b""))

    def _edited(self, tree: str | None, edits: _Edits) -> str | None:
        """Return None if nothing is left in the tree."""
        items, new = list(self._items(tree)) if tree else [], list[bytes]()
        for name, edit in edits.items():
            at = _find(items, name) if items else None
            folder = item_target(items[at]) if at is not None and items[at].startswith(FOLDER) else None
            if isinstance(edit, Version):
                new.append(b"%o %b\0%b" % (git_mode(edit.mode), name, bytes.fromhex(edit.blob)))
            elif edit and (below := self._edited(folder, edit)):
                new.append(b"%b%b\0%b" % (FOLDER, name, bytes.fromhex(below)))
            elif (folder is None) != (edit is None):  # a file's removal leaves a folder of that name, and vice versa
                continue
            if at is not None:
                del items[at]
        new.sort(key=_sort_key)
        for item in new if items else ():
            items.insert(bisect_left(items, _sort_key(item), key=_sort_key), item)
        if not (items := items or new):
            return None
        self._parsed[name := self._add(Raw(TREE, b"".join(items)))] = items
        return name

    def without(self, tree: str, paths: frozenset[str]) -> str:
        """Return a tree without these files. Most trees recur from commit to commit, and are worked out once."""
        return (self._without(tree, paths) or self._add(Raw(TREE, b""))) if paths else tree

    def _without(self, tree: str, paths: frozenset[str]) -> str | None:
        if WHOLE in paths:
            return None
        if (tree, paths) not in self._pruned:
            below: dict[bytes, set[str]] = {}
            for first, _, rest in (path.partition("/") for path in paths):
                below.setdefault(_escape(first), set()).add(rest)
            items = tree_items(old := self._read(tree, TREE))
            for name, rests in below.items():
                if (at := _find(items, name)) is None:
                    continue
                if items[at].startswith(FOLDER):
                    smaller = self._without(item_target(items[at]), frozenset(rests - {""}))
                    items[at : at + 1] = [items[at][:-20] + bytes.fromhex(smaller)] if smaller else []
                elif "" in rests:
                    del items[at]
            new = Raw(TREE, b"".join(items))
            self._pruned[tree, paths] = None if not items else tree if new == old else self._add(new)
        return self._pruned[tree, paths]

    def displaced(self, tree: str, path: str) -> list[str]:
        """List the files of a tree that cannot be there once `path` is a file: one above it, or any below."""
        names = path.split("/")
        for depth, name in enumerate(names, 1):
            items = self._items(tree)
            if (at := _find(items, _escape(name))) is None:
                return []
            if not items[at].startswith(FOLDER):
                return ["/".join(names[:depth])] if depth < len(names) else []
            tree = item_target(items[at])
        return list(self._files(tree, path))

    def _files(self, tree: str, folder: str) -> Iterator[str]:
        for item in self._items(tree):
            path = f"{folder}/{item_name(item)}"
            yield from self._files(item_target(item), path) if item.startswith(FOLDER) else [path]
