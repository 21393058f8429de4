"""Commits and trees as bytes: following them, and making changed copies."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace

from ..log.codec import Fields, named_blobs, to_fields
from .names import escape, unescape
from .reader import BLOB, COMMIT, TAG, TREE, DamagedStore, Raw

Read = Callable[[str, int | None], Raw]
Add = Callable[[Raw], str]

WHOLE = "."
"""As the last name of a path to take out of a tree: all that is in that folder."""
_ITEM = re.compile(rb"[0-7]+ [^\0]+\0.{20}", re.DOTALL)
_FOLDER, _SUBMODULE = b"40000 ", b"160000 "


@dataclass(frozen=True, slots=True)
class Commit:
    tree: str
    parents: tuple[str, ...]
    signatures: bytes
    message: bytes

    @staticmethod
    def parse(data: bytes) -> Commit:
        head, _, message = data.partition(b"\n\n")
        tree, *lines = head.split(b"\n")
        parents = tuple(line[7:].decode() for line in lines if line.startswith(b"parent "))
        return Commit(tree[5:].decode(), parents, b"\n".join(lines[len(parents) :]), message)

    @property
    def parent(self) -> str | None:
        return self.parents[0] if self.parents else None

    @property
    def fields(self) -> Fields:
        return to_fields(self.message.decode(errors="replace"))

    def raw(self) -> Raw:
        links = "".join([f"tree {self.tree}\n", *(f"parent {parent}\n" for parent in self.parents)])
        return Raw(COMMIT, links.encode() + self.signatures + b"\n\n" + self.message)


def chain(read: Read, tip: str | None, stop: str | None = None) -> list[Commit]:
    """The commits after `stop` up to `tip`, oldest first."""
    found: list[Commit] = []
    while tip and tip != stop:
        found.append(Commit.parse(read(tip, COMMIT).data))
        tip = found[-1].parent
    return found[::-1]


def link(commits: Iterable[Commit], parent: str | None, add: Add) -> str | None:
    """Put commits in a line on top of `parent`. Gives the new tip."""
    for commit in commits:
        parent = add(replace(commit, parents=(parent,) if parent else ()).raw())
    return parent


def _name(item: bytes) -> str:
    return item[item.index(b" ") + 1 : -21].decode(errors="surrogateescape")


def items(tree: bytes) -> dict[str, str]:
    """A tree's names, unescaped, and what they point to."""
    return {unescape(_name(item)): item[-20:].hex() for item in _ITEM.findall(tree)}


def flat_tree(blobs: Iterable[str]) -> Raw:
    """A tree that holds each blob under its own id."""
    return Raw(TREE, b"".join(b"100644 %b\0%b" % (blob.encode(), bytes.fromhex(blob)) for blob in sorted(blobs)))


class Pruner:
    """Takes paths out of trees. Most trees recur from commit to commit, and are worked out once."""

    def __init__(self, read: Read, add: Add) -> None:
        self._read, self._add = read, add
        self._known: dict[tuple[str, frozenset[str]], str | None] = {}

    def without(self, tree: str, paths: frozenset[str]) -> str:
        return (self._without(tree, paths) or self._add(Raw(TREE, b""))) if paths else tree

    def _without(self, tree: str, paths: frozenset[str]) -> str | None:
        if WHOLE in paths:
            return None
        if (tree, paths) not in self._known:
            below: dict[bytes, set[str]] = {}
            for first, _, rest in (path.partition("/") for path in paths):
                below.setdefault(escape(first).encode(), set()).add(rest)
            kept: list[bytes] = []
            for item in _ITEM.findall(data := self._read(tree, TREE).data):
                rests = below.get(item[item.index(b" ") + 1 : -21])
                if rests is None:
                    kept.append(item)
                elif not item.startswith(_FOLDER):
                    kept += [item] * ("" not in rests)
                elif smaller := self._without(item[-20:].hex(), frozenset(rests - {""})):
                    kept.append(item[:-20] + bytes.fromhex(smaller))
            new = b"".join(kept)
            self._known[tree, paths] = None if not new else tree if new == data else self._add(Raw(TREE, new))
        return self._known[tree, paths]


class Walk:
    """Finds what refs keep alive: what git would reach, and the blobs that entries name.

    It visits each object once, however often it is asked, and never reads a blob.
    """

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
                commit = Commit.parse(raw.data)
                self._tree(commit.tree, "/")
                with contextlib.suppress(DamagedStore):  # someone's own branch need not be in the journal's format
                    self.lines.update((b, path) for path, b in named_blobs(commit.fields) if self._is_new(b))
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
            present = set(_ITEM.findall(self._get(name, TREE).data))
            for item in sorted(present.difference(self._last.get(path, ()))):
                child, below = item[-20:].hex(), path.lstrip("/") + unescape(_name(item))
                if item.startswith(_FOLDER):
                    waiting.append((child, below + "/"))
                elif not item.startswith(_SUBMODULE) and self._is_new(child):
                    self.lines[child] = below
            self._last[path] = present
