"""What the user's repository ignores and tracks. Nothing here writes to it, or raises if it is unreadable."""

from __future__ import annotations

import os
import stat
import zlib
from bisect import bisect_left
from collections.abc import Collection
from typing import Any

from ..globs import IgnoreRules
from .checkout import unreadable
from .git_folders import GitFolders, git_folders_around, read_or_empty
from .paths import inside

_SKIP_WORKTREE = 1 << 14
"""The bit in an index entry's extended flags that a sparse checkout sets."""


def outer_ignores(root: str) -> list[tuple[str, bytes]]:
    """List the ignore files that git applies under `root`, other than the `.gitignore` files at or below it.

    Each is `(prefix, content)`, highest precedence first. `prefix` is root's path from the folder that the rules are
    relative to: "" or "sub/dir/". Missing and empty files are left out. The list is empty if root is in no repository,
    or if these rules ignore root itself, as a repository of dotfiles that ignores `*` does.
    """
    folders = git_folders_around(root)
    if folders is None:
        return []
    path = inside(folders.top, os.path.realpath(root))
    names = path.split("/") if path else []
    files: list[tuple[int, bytes]] = []  # each with the depth of the folder that its rules are relative to
    for depth in reversed(range(len(names))):
        place = os.path.join(folders.top, *names[:depth], ".gitignore")
        files.append((depth, b"" if os.path.islink(place) else read_or_empty(place)))
    files.append((0, read_or_empty(os.path.join(folders.common, "info", "exclude"))))
    files.append((0, read_or_empty(_excludes_file(folders))))
    files = [(depth, content) for depth, content in files if content]
    if _ignores_folder(files, names):
        return []
    return [("".join(f"{name}/" for name in names[depth:]), content) for depth, content in files]


def _ignores_folder(files: list[tuple[int, bytes]], names: list[str]) -> bool:
    """Say whether the rules ignore the folder with these path components, or a folder above it."""
    rules = [(depth, IgnoreRules(os.fsdecode(content))) for depth, content in files]
    for end in range(1, len(names) + 1):
        answers = (each.ignores("/".join(names[depth:end]), True) for depth, each in rules if depth < end)
        if next((answer for answer in answers if answer is not None), False):
            return True
    return False


def _excludes_file(folders: GitFolders) -> str:
    """Return the path that `core.excludesFile` names, or its default."""
    import pygit2
    from pygit2.config import Config, DefaultConfig
    from pygit2.enums import ConfigLevel

    configs: list[Config] = []
    with unreadable():
        configs.append(pygit2.Repository(folders.top).config)
    if not configs:  # libgit2 does not know the repository's format, but can still read the config files
        with unreadable():
            configs.append(Config(os.path.join(folders.common, "config")))
        with unreadable():
            configs.append(DefaultConfig())
    for config in configs:
        with unreadable():
            values = [entry.raw_value for entry in config if entry.raw_name == b"core.excludesfile"]
            if values:
                return os.path.join(folders.top, os.path.expanduser(os.fsdecode(values[-1] or b"")))
    with unreadable():
        if folder := pygit2.settings.search_path[ConfigLevel.XDG].split(os.pathsep)[0]:
            return os.path.join(folder, "ignore")
    return ""


def tracked_among(top: str, names: Collection[str]) -> list[str]:
    """List the files and symlinks in git's index that are among `names`, or lie under a folder that is.

    Paths start at `top`, a folder in a working tree, and a folder's name ends in a slash. Submodules and skip-worktree
    entries are left out. libgit2 cannot read a split, sparse or SHA-256 index, so such an index seems empty.
    """
    import pygit2

    folders = git_folders_around(top) if names else None
    if folders is None:
        return []
    path = inside(folders.top, os.path.realpath(top))
    prefix = os.fsencode(f"{path}/" if path else "")
    found: set[bytes] = set()
    with unreadable():
        # An index opened without its repository is sorted by bytes, whatever `core.ignoreCase` says.
        entries = _IndexEntries(pygit2.Index(os.path.join(folders.own, "index")))
        for name in names:
            wanted = prefix + os.fsencode(name)
            for position in range(bisect_left(entries, wanted), len(entries)):
                entry = entries[position]
                if not (entry.startswith(wanted) if name.endswith("/") else entry == wanted):
                    break
                if entries.is_checked_out(position):
                    found.add(entry[len(prefix) :])
    return [os.fsdecode(entry) for entry in sorted(found)]


class _IndexEntries:
    """The paths of an index as a sorted sequence. It asks libgit2 directly, because pygit2 hides an entry's flags."""

    def __init__(self, index: Any) -> None:
        import pygit2

        library: Any = pygit2
        self._index, self._string, self._entry = index, library.ffi.string, library.C.git_index_get_byindex

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, position: int) -> bytes:
        return self._string(self._entry(self._index._index, position).path)

    def is_checked_out(self, position: int) -> bool:
        """Say whether an entry is a file or symlink that belongs in the working tree."""
        entry = self._entry(self._index._index, position)
        return stat.S_IFMT(entry.mode) in (stat.S_IFREG, stat.S_IFLNK) and not entry.flags_extended & _SKIP_WORKTREE


def index_stamp(top: str) -> int:
    """Return a number that changes whenever the index does, or 0 if `top` is in no repository.

    Two versions written within one clock tick can have the same stat data, so the index's final checksum counts too.
    """
    folders = git_folders_around(top)
    if folders is None:
        return 0
    try:
        with open(os.path.join(folders.own, "index"), "rb", buffering=0) as file:
            found = os.fstat(file.fileno())
            file.seek(max(0, found.st_size - 20))
            checksum = zlib.crc32(file.read(20))
    except OSError:
        return 1
    return hash((found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino, checksum)) or 1
