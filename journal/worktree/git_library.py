"""Reading a repository through libgit2, which is loaded with this module."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
import weakref
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, ParamSpec, TypeVar

import pygit2
from pygit2.config import Config, DefaultConfig
from pygit2.enums import ConfigLevel, FileMode, FilterMode, RepositoryOpenFlag

from ..model import File
from .git_folders import GitFolders, common_folder
from .git_reader import Git, GitError, Head, Index, IndexState, Item, NewCommit, RefUpdate

_P = ParamSpec("_P")
_T = TypeVar("_T")
_LIBRARY: Any = pygit2
"""For libgit2's own functions. pygit2 hides an index entry's flags."""
_SKIP_WORKTREE = 1 << 14
"""The bit in an index entry's extended flags that a sparse checkout sets."""
_INTENT_TO_ADD = 1 << 13
_ASSUME_UNCHANGED = 1 << 15
"""This bit is in the ordinary flags."""
_TYPES = {1: "commit", 2: "tree", 3: "blob", 4: "tag"}


def _translated(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Have a function raise `GitError` in place of the several errors that pygit2 uses."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return function(*args, **kwargs)
        except (pygit2.GitError, KeyError, ValueError) as error:
            raise GitError(str(error)) from error

    return call


class LibraryGit(Git):
    @_translated
    def __init__(self, folder: str, *, search: bool) -> None:
        flags = RepositoryOpenFlag.DEFAULT if search else RepositoryOpenFlag.NO_SEARCH
        self._git = git = pygit2.Repository(folder, flags)
        weakref.finalize(self, git.free)  # or cycles keep its packs open, and Windows cannot remove them
        own = os.path.normpath(git.path)
        super().__init__(
            GitFolders(os.path.normpath(git.workdir) if git.workdir else "", own, common_folder(own)), "sha1"
        )

    @_translated
    def head(self) -> Head:
        if self._git.head_is_unborn:
            return Head()
        head = self._git.head
        return Head(None if head.raw_name == b"HEAD" else os.fsdecode(head.raw_shorthand), str(head.target))

    @_translated
    def setting(self, name: str) -> str | None:
        return _last(self._git.config, name)

    @_translated
    def read(self, name: str) -> tuple[str, bytes] | None:
        try:
            kind, data = self._git.odb.read(name)[:2]
        except (KeyError, ValueError):
            return None
        return _TYPES[kind], data

    @_translated
    def has(self, name: str) -> bool:
        return len(name) == 40 and self._git.odb.exists(name)

    @_translated
    def finds_any(self, objects: str, names: Collection[str]) -> bool:
        return os.path.isdir(objects) and any(map(pygit2.Odb(objects).exists, names))

    @_translated
    def resolve(self, revision: str) -> str | None:
        try:
            return str(self._git.revparse_single(revision).id)
        except (KeyError, ValueError):
            return None

    @_translated
    def walk(self, tip: str, hidden: Collection[str], limit: int | None = None) -> list[str]:
        walker = self._git.walk(tip)
        for commit in filter(None, map(self.commit, hidden)):
            walker.hide(commit.id)
        return [str(commit.id) for commit in islice(walker, limit)]

    @_translated
    def merge_base(self, one: str, other: str) -> str | None:
        base = self._git.merge_base(one, other)
        return str(base) if base else None

    def index(self) -> Index:
        try:
            return _LibraryIndex(self._git, self)
        except GitError:  # as for a split or sparse index
            from .git_commands import ProgramGit

            return ProgramGit(self.folders).index()

    @_translated
    def add_commits(self, update: RefUpdate, user: tuple[str, str], commits: Sequence[NewCommit]) -> str:
        git, index, base = self._git, pygit2.Index(), update.base
        tip = [pygit2.Oid(hex=base)] if base else []
        if base:
            index.read_tree(git[base].peel(pygit2.Tree))
        for commit in commits:
            _put(git, index, commit.files)
            author, tree = pygit2.Signature(*user, commit.time, commit.zone), index.write_tree(git)
            tip = [git.create_commit(None, author, pygit2.Signature(*user), commit.message, tree, tip)]
        if not git.odb.exists(tip[0]):
            raise GitError("the commit could not be written")
        ref = git.references[update.ref].resolve().name if update.expected else update.ref
        with git.transaction() as transaction:
            transaction.lock_ref(ref)
            found = git.references.get(ref)
            if (str(found.target) if found else None) != update.expected:
                raise GitError(f"another program has changed {ref}")
            transaction.set_target(ref, tip[0], message=update.reason)
        return str(tip[0])


def _put(git: pygit2.Repository, index: pygit2.Index, files: Mapping[str, File | None]) -> None:
    """Store files, and set their entries in an index in memory. Removals come first, to make room."""
    for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
        if file:
            mode = FileMode.LINK if file.is_link else FileMode(file.mode)
            index.add(pygit2.IndexEntry(path, git.create_blob(file.data), mode))
        else:
            index.remove(path)


@_translated
def check_index_path(path: str) -> None:
    """Raise `GitError` for a path that git lets no index have, such as one with a look-alike of `.git` in it."""
    pygit2.Index().add(pygit2.IndexEntry(path, pygit2.Oid(hex="1" * 40), FileMode.BLOB))


class _LibraryIndex:
    @_translated
    def __init__(self, git: pygit2.Repository, owner: LibraryGit) -> None:
        self._git, self._index, self._owner = git, git.index, owner
        self._index.read(False)

    def _entry(self, path: str) -> Any:
        index: Any = self._index
        return _LIBRARY.C.git_index_get_bypath(index._index, os.fsencode(path), 0)

    def item(self, path: str) -> Item | None:
        return Item(entry.mode, bytes(_LIBRARY.ffi.buffer(entry.id.id)).hex()) if (entry := self._entry(path)) else None

    @_translated
    def tracks(self, path: str) -> bool:
        return path in self._index

    def state(self, path: str) -> IndexState:
        index: Any = self._index
        if any(_LIBRARY.C.git_index_get_bypath(index._index, os.fsencode(path), stage) for stage in (1, 2, 3)):
            return "conflicted"
        if not (entry := self._entry(path)) or _LIBRARY.ffi.string(entry.path) != os.fsencode(path):
            return "absent"
        if entry.flags & _ASSUME_UNCHANGED or entry.flags_extended & _SKIP_WORKTREE:
            return "held"
        return "intended" if entry.flags_extended & _INTENT_TO_ADD else "staged"

    @_translated
    def write(self, files: Mapping[str, File | None]) -> None:
        _put(self._git, self._index, files)
        self._index.write()

    def is_sparse(self, path: str) -> bool:
        return bool((entry := self._entry(path)) and entry.flags_extended & _SKIP_WORKTREE)

    @_translated
    def items(self) -> dict[str, Item]:
        return {str(entry.path): Item(int(entry.mode), str(entry.id)) for entry in self._index}

    @_translated
    def differences(self, commit: str) -> dict[str, Item | None]:
        deltas = self._index.diff_to_tree(self._git[commit].peel(pygit2.Tree)).deltas
        sides = ((delta.new_file, delta.status_char()) for delta in deltas)
        return {
            os.fsdecode(side.raw_path): None if how == "D" else Item(int(side.mode), str(side.id))
            for side, how in sides
            if how in "ADMT"
        }

    @_translated
    def ignores(self, path: str) -> bool:
        return self._git.path_is_ignored(_for_patterns(path))

    @_translated
    def attribute(self, path: str, name: str) -> str | bool | None:
        return self._git.get_attr(os.fsencode(path), name)

    @_translated
    def convert(self, path: str, data: bytes, *, to_git: bool) -> bytes:
        direction = FilterMode.TO_ODB if to_git else FilterMode.TO_WORKTREE
        filters = self._git.load_filter_list(_for_patterns(path), direction)
        return filters.apply_to_buffer(data) if filters else data


def _for_patterns(path: str) -> str:
    """Make a path valid UTF-8, since pygit2 matches no other against patterns."""
    return os.fsencode(path).decode(errors="replace")


def _last(config: Config, name: str) -> str | None:
    if name not in config:
        return None
    value = [entry.raw_value for entry in config if entry.raw_name == name.encode()][-1]
    return "true" if value is None else os.fsdecode(value)


@_translated
def setting_in_files(folders: GitFolders, name: str) -> str | None:
    """Look a setting up in the config file of a repository that cannot be opened, and then in the user's."""
    with contextlib.suppress(pygit2.GitError, OSError):
        if (value := _last(Config(os.path.join(folders.common, "config")), name)) is not None:
            return value
    return _last(DefaultConfig(), name)


def default_excludes_file() -> str:
    folder = pygit2.settings.search_path[ConfigLevel.XDG].split(os.pathsep)[0]
    return folder and os.path.join(folder, "ignore")


@_translated
def checked_out_among(index_file: str, names: Collection[str]) -> set[str]:
    """Search a SHA-1 index as `git_rules.tracked_among` does, without going through all of its entries."""
    # An index opened without its repository is sorted by bytes, whatever `core.ignoreCase` says.
    paths = _IndexPaths(pygit2.Index(index_file))
    return {os.fsdecode(path) for name in names for path in paths.checked_out(os.fsencode(name))}


class _IndexPaths:
    """The paths of an index as a sorted sequence."""

    def __init__(self, index: Any) -> None:
        self._index, self._entry = index, _LIBRARY.C.git_index_get_byindex

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, position: int) -> bytes:
        return _LIBRARY.ffi.string(self._entry(self._index._index, position).path)

    def checked_out(self, name: bytes) -> Iterator[bytes]:
        """Yield the files and symlinks at or under a name that belong in the working tree."""
        for position in range(bisect_left(self, name), len(self)):
            path, entry = self[position], self._entry(self._index._index, position)
            if not (path.startswith(name) if name.endswith(b"/") else path == name):
                break
            if stat.S_IFMT(entry.mode) in (stat.S_IFREG, stat.S_IFLNK) and not entry.flags_extended & _SKIP_WORKTREE:
                yield path
