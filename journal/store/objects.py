"""Git objects, written through libgit2 and made durable before anything refers to them.

libgit2 trusts any object file that it finds, and never returns from reading a truncated one. So new
objects go to `incoming/`, and reach `objects/` only once they are synced, and libgit2 is asked only
for trees and commits that `Reader` has found sound.

The repository is assembled from its object folders rather than opened by path. That way no git
configuration, attribute or ignore file has a say, and no process-wide setting needs changing.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TypeAlias

import pygit2

from ..model import File, Version
from ..text.gitpatch import git_mode
from ..worktree.filesystem import FileSystem, make_folders
from .graph import Commit
from .names import escape, unescape
from .reader import BLOB, COMMIT, LIBGIT2_ERRORS, DamagedObject, Reader, loose_path

BLOCK = 4096
_REMEMBERED = 4096
Edits: TypeAlias = "dict[str, Version | Edits | None]"


class Objects:
    def __init__(self, fs: FileSystem, store: str) -> None:
        self._fs = fs
        self._folder = os.path.join(store, "objects")
        self._incoming = os.path.join(store, "incoming")
        self.reader = Reader([self._folder, self._incoming])
        self.published = 0
        """How many bytes of disk the objects published through this handle take."""
        self._sound: dict[str, tuple[int, int]] = {}
        self._opened: tuple[str, dict[str, pygit2.Tree | None]] = "", {}
        database = pygit2.Odb()
        database.add_backend(pygit2.OdbBackendLoose(self._incoming, 1, False), 3)
        database.add_disk_alternate(self._folder)
        self._repository = pygit2.Repository()
        self._repository.set_odb(database)

    def is_sound(self, name: str) -> bool:
        """Whether an object can be read. A file that was written or read lately is trusted while it is unchanged."""
        written = self._fs.stat(loose_path(self._incoming, name))
        found = written or self._fs.stat(loose_path(self._folder, name))
        if found is None:
            return self.reader.find(name) is not None
        if not (written or self._sound.get(name) == (found.size, found.mtime_ns) or self.reader.find(name)):
            return False
        if len(self._sound) > _REMEMBERED:
            self._sound.clear()
        self._sound[name] = found.size, found.mtime_ns
        return True

    def require(self, name: str) -> str:
        if not self.is_sound(name):
            raise DamagedObject(name)
        return name

    def _tree(self, name: str) -> pygit2.Tree:
        try:
            return self._repository[self.require(name)].peel(pygit2.Tree)
        except LIBGIT2_ERRORS as error:
            raise DamagedObject(name) from error

    def _commit(self, name: str) -> Commit:
        return Commit.parse(self.reader.read(name, COMMIT).data)

    def read(self, name: str) -> bytes:
        return self.reader.read(name).data

    def file(self, version: Version) -> File:
        return File(self.read(version.blob), version.mode, version.owner)

    def write(self, data: bytes) -> str:
        """Store a blob. If the store has it already, but damaged, the new copy takes over."""
        name = str(self._repository.create_blob(data))
        if not self.is_sound(name):
            afresh = pygit2.Odb()
            afresh.add_backend(pygit2.OdbBackendLoose(self._incoming, 1, False), 1)
            afresh.write(BLOB, data)
        return name

    def commit(self, parent: str | None, files: Mapping[str, Version | None], time: datetime, message: str) -> str:
        """A commit whose tree is its parent's with these paths set, or for None, removed."""
        tree = self.tree(files, self._tree(self._commit(parent).tree) if parent else None)
        signature = pygit2.Signature("bet", "bet@localhost", int(time.timestamp()), 0)
        parents = [pygit2.Oid(hex=parent)] if parent else []
        name = str(self._repository.create_commit(None, signature, signature, message, tree, parents))
        if not self.is_sound(name):  # libgit2 does not report that it failed to write a commit
            raise OSError("a commit could not be written, and the disk may be full")
        return name

    def tree(self, files: Mapping[str, Version | None], base: pygit2.Tree | None = None) -> str:
        return self.require(str(self._build(base, nested(files)).write()))

    def _build(self, base: pygit2.Tree | None, edits: Edits) -> pygit2.TreeBuilder:
        builder = self._repository.TreeBuilder(base) if base is not None else self._repository.TreeBuilder()
        for name, edit in edits.items():
            present = base[name] if base is not None and name in base else None
            if isinstance(edit, Version):
                builder.insert(name, edit.blob, git_mode(edit.mode))
            elif edit and len(below := self._build(self._folder_at(present), edit)):
                builder.insert(name, self.require(str(below.write())), stat.S_IFDIR)
            elif present is not None and isinstance(present, pygit2.Tree) == (edit is not None):
                builder.remove(name)
        return builder

    def _folder_at(self, item: pygit2.Object | None) -> pygit2.Tree | None:
        """A tree's items are loaded only when they are looked into, which must not happen unchecked."""
        return self._tree(str(item.id)) if isinstance(item, pygit2.Tree) else None

    def message(self, commit: str) -> tuple[str, str | None]:
        """A commit's message and its parent."""
        found = self._commit(commit)
        return found.message.decode(errors="replace"), found.parent

    def displaced(self, commit: str, path: str) -> list[str]:
        """The files of a commit that cannot be there once `path` is a file: one above it, or any below."""
        if self._opened[0] != commit:  # reading a large commit or folder anew for each of its files is quadratic
            self._opened = commit, {"": self._tree(self._commit(commit).tree)}
        opened, names = self._opened[1], path.split("/")
        folder = opened[""]
        for depth, name in enumerate(map(escape, names)):
            if folder is None:
                return ["/".join(names[:depth])]
            if name not in folder:
                return []
            if (below := "/".join(names[: depth + 1])) not in opened:
                opened[below] = self._folder_at(folder[name])
            folder = opened[below]
        return [] if folder is None else list(self._files(folder, path))

    def _files(self, tree: pygit2.Tree, folder: str) -> Iterator[str]:
        for item in tree:
            path, below = f"{folder}/{unescape(item.name or '')}", self._folder_at(item)
            yield from [path] if below is None else self._files(below, path)

    def publish(self) -> None:
        """Make everything written so far durable."""
        waiting = self._waiting()
        for name in (name for names in waiting.values() for name in names):
            self._fs.sync(path := os.path.join(self._incoming, name))
            self.published += (os.path.getsize(path) // BLOCK + 1) * BLOCK
        for folder, names in waiting.items():
            make_folders(self._fs, os.path.join(self._folder, folder))
            for name in names:
                self._fs.rename(os.path.join(self._incoming, name), os.path.join(self._folder, name))
        self._settle(waiting)

    def clear(self) -> bool:
        """Drop what a failed or killed writer left, which may be torn. Says whether there was any."""
        waiting = self._waiting()
        for name in (name for names in waiting.values() for name in names):
            self._fs.remove(os.path.join(self._incoming, name))
        if waiting:
            self._fs.sync(self._folder)
        self._settle(waiting)
        return bool(waiting)

    def _waiting(self) -> dict[str, list[str]]:
        """What is in `incoming/`, by folder. libgit2's own temp files are in the folder ""."""
        waiting: dict[str, list[str]] = {}
        for name in self._fs.names(self._incoming):
            if len(name) == 2:
                waiting[name] = [os.path.join(name, n) for n in self._fs.names(os.path.join(self._incoming, name))]
            else:
                waiting.setdefault("", []).append(name)
        return waiting

    def _settle(self, waiting: dict[str, list[str]]) -> None:
        # A folder stays in `incoming/` until its twin is synced, so a killed writer's renames get synced too.
        for folder in filter(None, waiting):
            if self._fs.stat(os.path.join(self._folder, folder)):
                self._fs.sync(os.path.join(self._folder, folder))
        for folder in filter(None, waiting):
            self._fs.remove_folder(os.path.join(self._incoming, folder))


def nested(files: Mapping[str, Version | None]) -> Edits:
    """Paths as a tree of folders, under the names that the store gives them."""
    edits: Edits = {}
    for path in sorted(files, key=lambda path: files[path] is not None):  # removals first: they make room
        *folders, name = map(escape, path.split("/"))
        level = edits
        for folder in folders:
            below = level.get(folder)
            level[folder] = level = below if isinstance(below, dict) else {}
        if files[path] or not isinstance(level.get(name), dict):
            level[name] = files[path]
    return edits
