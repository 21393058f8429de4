"""The interface through which bet reads the user's repository. `git_open.py` chooses what implements it.

Paths start at the top of the working tree, and objects are named by the repository's own ids, in hex.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

from ..model import LINK_MODE, File, object_id
from .git_folders import GitFolders, read_or_empty

SUBMODULE = 0o160000
"""The mode of a submodule in a tree or the index."""
IndexState = Literal["absent", "staged", "intended", "held", "conflicted"]
"""`intended` is after `git add --intent-to-add`. `held` is with the flag skip-worktree or assume-unchanged."""


class GitError(OSError):
    """There is no repository, or it is damaged, or it lacks what was asked for."""


class Unreadable(GitError):
    """The repository may be sound, but the git program is needed to read it and did not. The message says why."""


def unreadable() -> contextlib.suppress:
    """Pass over whatever is raised for a repository that cannot be read."""
    return contextlib.suppress(OSError)


class Head(NamedTuple):
    branch: str | None = None
    commit: str | None = None


class Item(NamedTuple):
    """An entry of a tree or of the index."""

    mode: int
    id: str

    @property
    def is_blob(self) -> bool:
        return stat.S_ISREG(self.mode) or stat.S_ISLNK(self.mode)


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    time: int
    """The committer time."""


class NewCommit(NamedTuple):
    message: str
    time: int
    zone: int
    """The author's offset from UTC, in minutes."""
    files: Mapping[str, File | None]
    """The files as git is to store them, mode included. None removes a path."""


class RefUpdate(NamedTuple):
    ref: str
    expected: str | None
    """Where the ref must be. None if it must not exist."""
    base: str | None
    """The parent of the first new commit."""
    reason: str
    """The message for the reflog."""


class Index(Protocol):
    """The index, and the rules that depend on it. It is read once, so use it for one task."""

    def item(self, path: str) -> Item | None:
        """Return a path's entry, or None if it has none or is in conflict."""
        ...

    def tracks(self, path: str) -> bool: ...

    def state(self, path: str) -> IndexState:
        """Say what the index has at a path, spelt in exactly this case."""
        ...

    def write(self, files: Mapping[str, File | None]) -> None:
        """Store files, and set their entries all at once. None removes an entry. Do not use this object afterwards."""
        ...

    def is_sparse(self, path: str) -> bool:
        """Say whether a sparse checkout keeps a tracked file out of the working tree."""
        ...

    def items(self) -> dict[str, Item]: ...

    def differences(self, commit: str) -> dict[str, Item | None]:
        """Return the entries that differ from a commit, with None for a removal. Conflicts are left out."""
        ...

    def ignores(self, path: str) -> bool:
        """Say whether git's rules ignore a path, tracked or not. A folder's path ends in a slash."""
        ...

    def attribute(self, path: str, name: str) -> str | bool | None: ...

    def convert(self, path: str, data: bytes, *, to_git: bool) -> bytes:
        """Convert line endings and `$Id$` as `git add` or a checkout would. No filter program is run."""
        ...


class Git(ABC):
    """A repository. libgit2 and the git program each give the abstract methods. Any method may raise `GitError`."""

    needs_program = False
    """Whether libgit2 could not open it."""

    def __init__(self, folders: GitFolders, algorithm: str) -> None:
        self.folders = folders
        """Its `top` is empty if there is no working tree."""
        self.algorithm = algorithm
        """The hash that names objects: "sha1" or "sha256"."""
        self._trees: dict[str, dict[bytes, tuple[bytes, bytes]]] = {}

    @abstractmethod
    def head(self) -> Head:
        """Return what is checked out. Both fields are None before the first commit."""

    @abstractmethod
    def setting(self, name: str) -> str | None:
        """Return the last value of a setting, given in lower case. A setting without `=` has the value "true"."""

    @abstractmethod
    def read(self, name: str) -> tuple[str, bytes] | None:
        """Return an object's type and content, or None if the repository lacks it."""

    def file(self, item: Item | None) -> File | None:
        """Return an item's file or link, or None if it is neither or the repository lacks it."""
        found = self.read(item.id) if item and item.is_blob else None
        return File(found[1], LINK_MODE if stat.S_ISLNK(item.mode) else item.mode) if item and found else None

    @abstractmethod
    def has(self, name: str) -> bool: ...

    @abstractmethod
    def finds_any(self, objects: str, names: Collection[str]) -> bool:
        """Say whether another folder of objects, in this repository's format, has one of these."""

    @abstractmethod
    def resolve(self, revision: str) -> str | None:
        """Return the object that a revision such as `main~2` names."""

    @abstractmethod
    def walk(self, tip: str, hidden: Collection[str], limit: int | None = None) -> list[str]:
        """List the commits that `tip` leads to and no `hidden` object does, newest first. Those may be missing."""

    @abstractmethod
    def merge_base(self, one: str, other: str) -> str | None: ...

    @abstractmethod
    def index(self) -> Index: ...

    @abstractmethod
    def add_commits(self, update: RefUpdate, user: tuple[str, str], commits: Sequence[NewCommit]) -> str:
        """Write commits, and return the last. The ref is set last, and only if it still is where it is expected."""

    def is_on(self, name: str, default: bool = False) -> bool:
        value = self.setting(name)
        return default if value is None else is_true(value)

    def id_of(self, data: bytes) -> str:
        """Return the id that this content has as a blob here."""
        return hashlib.new(self.algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()

    def journal_id(self, blob: str) -> str:
        """Return the id that a blob's content has in the journal, which always uses SHA-1."""
        found = None if self.algorithm == "sha1" else self.read(blob)
        return object_id(b"blob", found[1]) if found else blob

    @cached_property
    def _shallow(self) -> set[str]:
        return set(os.fsdecode(read_or_empty(os.path.join(self.folders.common, "shallow"))).split())

    @property
    def is_shallow(self) -> bool:
        return bool(self._shallow)

    def commit(self, name: str | None) -> Commit | None:
        """Read the commit that an object is, or that a tag leads to."""
        found = self.read(name) if name else None
        header = found[1].partition(b"\n\n")[0].decode("latin-1") if found and found[0] in ("commit", "tag") else ""
        if not (name and (first := re.match(r"(tree|object) (\w+)", header))):
            return None
        if first[1] == "object":
            return self.commit(first[2])
        time = re.search(r"^committer .*> +(\d+)", header, re.MULTILINE)
        parents = [] if name in self._shallow else re.findall(r"^parent (\w+)", header, re.MULTILINE)
        return Commit(name, first[2], parents, int(time[1]) if time else 0)

    def _entries(self, tree: str) -> dict[bytes, tuple[bytes, bytes]]:
        """Return the mode and raw id of each name in a tree, or in a commit's tree. A missing one is empty."""
        if (entries := self._trees.get(tree)) is None:
            kind, data = self.read(tree) or ("", b"")
            if kind != "tree":
                commit = self.commit(tree) if kind else None
                if not (entries := self._entries(commit.tree) if commit else {}):
                    return entries
            else:
                found = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), data)
                entries = {name: (mode, raw) for mode, name, raw in found}
            if len(self._trees) > 4096:
                self._trees.clear()
            self._trees[tree] = entries
        return entries

    def item(self, commit: str | None, path: str) -> Item | None:
        """Return a path's entry in a commit, or None if the commit or the path is missing."""
        item = Item(stat.S_IFDIR, commit) if commit else None
        for name in os.fsencode(path).split(b"/"):
            item = _item(self._entries(item.id).get(name)) if item and stat.S_ISDIR(item.mode) else None
        return item

    def changed(self, old: str | None, new: str | None, folder: str = "") -> Iterator[str]:
        """Yield the files that differ between two commits or trees. None has no files."""
        sides = [self._entries(tree) if tree else {} for tree in (old, new)]
        for name in {name for name, _ in sides[0].items() ^ sides[1].items()}:
            items, path = [_item(side.get(name)) for side in sides], folder + os.fsdecode(name)
            trees = [item.id if item and stat.S_ISDIR(item.mode) else None for item in items]
            if any(item and not stat.S_ISDIR(item.mode) for item in items):
                yield path
            yield from self.changed(trees[0], trees[1], f"{path}/")

    def note_paths(self, notes: str | None, name: str) -> list[str]:
        """List where a commit of a notes ref has notes on an object. If it has none, give the place for a new one.

        A note's path is the object's id, of which any leading pairs of digits may be folders: `ab/cd/ef01...`.
        """
        paths: list[str] = []
        folder, entries = "", self._entries(notes) if notes else {}
        while True:
            if (note := _item(entries.get(name.encode()))) and note.is_blob:
                paths.append(folder + name)
            if not ((below := _item(entries.get(name[:2].encode()))) and stat.S_ISDIR(below.mode)):
                return paths or [f"{folder}{name[:2]}/{name[2:]}" if len(entries) > 255 else folder + name]
            folder, name, entries = f"{folder}{name[:2]}/", name[2:], self._entries(below.id)

    def links(self, name: str) -> tuple[list[str], list[str]] | None:
        """Return what an object names: the commits, tags and trees, and the blobs. None if the object is missing."""
        if not (found := self.read(name)):
            return None
        if found[0] == "tree":
            items = [*filter(None, map(_item, self._entries(name).values()))]
            return [item.id for item in items if stat.S_ISDIR(item.mode)], [item.id for item in items if item.is_blob]
        if found[0] == "tag":
            return [target.decode() for target in re.findall(rb"\Aobject (\w+)", found[1])], []
        commit = self.commit(name)
        return [commit.tree, *commit.parents] if commit else [], []

    def reaches(self, tips: Collection[str], target: str) -> bool:
        """Say whether one of `tips` is `target` or descends from it."""
        if target in tips:
            return True
        commit = self.commit(target) if tips else None
        return commit is not None and not self.walk(commit.id, tips, 1)


def is_true(value: str) -> bool:
    """Read a setting as git reads a boolean."""
    return value.lower() not in ("", "false", "no", "off", "0")


def _item(entry: tuple[bytes, bytes] | None) -> Item | None:
    if entry is None:
        return None
    mode = int(entry[0], 8)  # early versions of git stored more permissions
    return Item(stat.S_IFREG | (0o755 if mode & 0o100 else 0o644) if stat.S_ISREG(mode) else mode, entry[1].hex())
