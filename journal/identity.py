"""Which folder a store belongs to, as its `project.json` remembers it.

A store is named after its root's path, but a project can leave that path and another can take it. This module only
reads, and takes no lock. `maintenance/ownership.py` acts on what it finds.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from . import location
from .worktree import platform

FILE = "project.json"


class FolderId(NamedTuple):
    """What a folder keeps when it is renamed. An inode alone is not enough, since ext4 reuses one at once."""

    inode: int
    born: float | None


class Identity(NamedTuple):
    """The content of `project.json`. The field names are part of the store's format."""

    folder: FolderId
    commits: tuple[str, ...] = ()
    """Some commits of the project's git history."""
    files: tuple[int, ...] = ()
    """Checksums of the names and sizes of some files near the root."""
    former_roots: tuple[str, ...] = ()
    empty_folder: FolderId | None = None
    """An empty folder that was found in the project's place, and that no recorded command made."""
    notice: str | None = None
    """A warning about a move or a replacement that nobody has been shown yet."""

    def encode(self) -> bytes:
        return json.dumps(self._asdict()).encode()


def folder_id(path: str) -> FolderId | None:
    """Identify what is at a path, or return None if nothing is."""
    try:
        return FolderId(*platform.inode_and_birth(path))
    except OSError:
        return None


def read(store: str) -> Identity | None:
    """Return a store's identity, or None if it has none or the file is damaged."""
    try:
        with open(os.path.join(store, FILE), "rb", buffering=0) as file:
            fields = json.loads(file.read())
        empty, notice = fields.get("empty_folder"), fields.get("notice")
        return Identity(
            _folder(*fields["folder"]),
            tuple(map(str, fields.get("commits", ()))),
            tuple(map(int, fields.get("files", ()))),
            tuple(map(str, fields.get("former_roots", ()))),
            _folder(*empty) if empty else None,
            str(notice) if notice else None,
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError):
        return None


def _folder(inode: int, born: float | None) -> FolderId:
    return FolderId(int(inode), None if born is None else float(born))


class KnownStore(NamedTuple):
    path: str
    identity: Identity

    @property
    def root(self) -> str | None:
        with (
            contextlib.suppress(OSError, ValueError, KeyError, TypeError),
            open(os.path.join(self.path, location.MARKER), "rb") as file,
        ):
            return str(json.load(file)["root"])
        return None

    def has_moved_to(self, root: str, folder: FolderId | None) -> bool:
        """Say whether this store's project is certainly the folder at `root`, and has yet to be given the store."""
        if not folder or folder.born is None or folder != self.identity.folder:
            return False
        old = self.root
        if old is None or self.path == location.store_path(root, os.path.dirname(self.path)):
            return False
        # The marker names this root if the store was set aside here, or if an adoption was cut short.
        # A folder that is at both paths is mounted twice, and has not moved.
        return old == root or folder_id(old) != folder


def known_stores(home: str) -> Iterator[KnownStore]:
    """Yield each store that has an identity."""
    try:
        paths = [os.path.join(home, name) for name in sorted(os.listdir(home)) if name.endswith(".git")]
    except OSError:
        return
    yield from (KnownStore(path, found) for path in paths if (found := read(path)))


def _upwards(folder: str) -> list[str]:
    return [folder, *map(str, PurePath(folder).parents)]


def find_root(start: str | None = None) -> str:
    """Find the root as `location.find_root` does, but also from a subfolder of a project that has just moved."""
    found, home = location.find_root(start), location.home()
    if not os.path.isabs(found) or location.is_root(found, home):
        return found
    stores = list(known_stores(home))
    for root in _upwards(found) if stores else ():
        folder = folder_id(root)
        if any(store.has_moved_to(root, folder) for store in stores):
            # A root that the environment names is the answer from anywhere, and stands.
            return found if location.find_root(root) == found else root
    return found


def follow(pinned: str, folder: str | None) -> str:
    """Return the new root of a project that has left `pinned`, if `folder` is certainly in it, or else `pinned`."""
    if not folder or os.path.isdir(os.path.expanduser(pinned)):
        return pinned
    old, home = os.path.realpath(os.path.expanduser(pinned)), location.home()
    stores = [store for store in known_stores(home) if old in (store.root, *store.identity.former_roots)]
    for root in _upwards(os.path.realpath(folder)) if stores else ():
        here, own = folder_id(root), location.store_path(root, home)
        if any(s.has_moved_to(root, here) or (s.path == own and s.identity.folder == here) for s in stores):
            return root
    return pinned
