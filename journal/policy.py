"""The one policy that says how each path is kept.

    journaled   in the git store        source, and whatever git tracks or an edit tool names
    private     as a private copy       secret and ignored files, those over `max_scanned`, and bare repositories
    skipped     not at all              what can be made again, and what bet was told to forget

A scan's listing gives a `Reason` for each path that is not journaled. Those in `PRIVATE` make it private. A private
file for which there is no room is only watched, which `record/budget.py` decides.
"""

from __future__ import annotations

import copy
import os
import zlib
from collections.abc import Callable, Container
from functools import cached_property

from . import location, secrets
from .globs import IgnoreRules
from .location import is_root
from .log.tables import FORGOTTEN, WITHHELD
from .model import MAX_FILE_BYTES
from .operation import Operation
from .worktree.paths import inside, parents
from .worktree.scan import Reason, read_gitignore

PRIVATE: tuple[Reason, ...] = ("secret", "ignored", "too_large")

_VERSION_CONTROL = frozenset((".git", ".jj", ".hg", ".svn"))
_RESTORE_TEMP = ".bet-git.tmp"
_DEPENDENCIES = frozenset(
    """.dart_tool .gradle .mypy_cache .next .nox .nuxt .pnpm-store .pytest_cache .ruff_cache .terraform .tox .venv
    __pycache__ __pypackages__ bower_components jspm_packages node_modules site-packages""".split()
)
_DEPENDENCY_SIGNS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")
_BUILD_FOLDERS = frozenset(
    """.angular .build .cache .expo .hypothesis .output .parcel-cache .svelte-kit .turbo .vite .zig-cache DerivedData
    Pods _build build coverage dist htmlcov obj storybook-static target venv zig-out""".split()
)
"""Skipped if a rule ignores them by name. Inside another ignored folder, these names may well hold data."""
_BY_PRODUCTS = tuple(".pyc .pyo .o .class .swp .pid .tsbuildinfo .egg-info .DS_Store .coverage .eslintcache".split())
"""Endings that are skipped where they are ignored."""


class PathPolicy:
    """The `PathFilter` of a scan. It applies the settings, the built-in lists and the ignore files above a folder."""

    def __init__(self, operation: Operation) -> None:
        self._tree, self._settings, self._stores = operation.tree, operation.settings, operation.stores or ""
        journal = operation.journal
        self._forbidden: dict[str, Reason] = dict.fromkeys(sorted(journal.load(FORGOTTEN).paths), "forgotten")
        self._forbidden |= {
            own: "own" for place in (self._stores, journal.path) if (own := inside(self._tree.root, place))
        }
        self._ignore = IgnoreRules("\n".join(self._settings.ignore))
        self._gitignores: tuple[tuple[str, IgnoreRules], ...] = ()
        self._is_all_ignored = False
        self.withheld = journal.load(WITHHELD).paths
        """Files that count as secret, because a secret file was moved or copied there."""

    @cached_property
    def _outer(self) -> tuple[list[tuple[str, bytes]], bool]:
        """The ignore files other than the workspace's own, and whether git's rules ignore case."""
        from .worktree.git_rules import outer_ignores

        return outer_ignores(self._tree.root)

    @cached_property
    def _outer_rules(self) -> list[tuple[str, IgnoreRules]]:
        return [(prefix, self._git_rules(text)) for prefix, text in self._outer[0]]

    def _git_rules(self, text: bytes) -> IgnoreRules:
        return IgnoreRules(os.fsdecode(text), self._outer[1])

    @cached_property
    def _nested(self) -> list[str]:
        """List the folders below the root that have a journal of their own."""
        roots = ((root, inside(self._tree.root, root)) for root in location.roots(self._stores))
        return sorted(f"{path}/" for root, path in roots if path and location.has_journal(root, self._stores))

    @property
    def key(self) -> int:
        return self._key

    @cached_property
    def _key(self) -> int:
        built_in = secrets.FILES, sorted(_DEPENDENCIES), _DEPENDENCY_SIGNS, sorted(_BUILD_FOLDERS), _BY_PRODUCTS
        chosen = self._settings.ignore, self._settings.secrets, sorted(self.withheld), self._outer
        return zlib.crc32(ascii((built_in, chosen, self._forbidden, self._nested)).encode())

    def with_gitignore(self, folder: str, ignore_file: bytes) -> PathPolicy:
        if self._is_all_ignored:
            return self
        key = zlib.crc32(ignore_file, zlib.crc32(os.fsencode(folder), self.key))
        _ = self._outer_rules  # so that every copy shares them
        inner = copy.copy(self)
        inner._key, inner._gitignores = key, ((folder, self._git_rules(ignore_file)), *self._gitignores)
        return inner

    def for_ignored_folders(self) -> PathPolicy:
        """Return the filter for a walk of ignored folders, which lists the private files in them."""
        inner = copy.copy(self)
        inner._key, inner._is_all_ignored = self.key, True
        return inner

    def reason_not_to_enter(self, folder: str, names: Container[str]) -> Reason | None:
        if not folder:
            return None
        if location.MARKER in names and "objects" in names and "HEAD" in names:
            return "own"
        if folder in self._nested or (".git" in names and is_root(self._tree.absolute(folder[:-1]), self._stores)):
            return "workspace"
        if any(sign in names for sign in _DEPENDENCY_SIGNS) and self._ignore.ignores(folder[:-1], True) is not False:
            return "dependency"
        return None

    def reason_to_skip(self, path: str, is_folder: bool) -> Reason | None:
        name = path.rpartition("/")[2]
        if name.casefold() in _VERSION_CONTROL or name == _RESTORE_TEMP:
            return "own"
        if path in self._forbidden:
            return self._forbidden[path]
        if self._is_all_ignored:
            is_made = name in _DEPENDENCIES if is_folder else name.endswith(_BY_PRODUCTS) and not self.is_secret(path)
            return "dependency" if is_made else None
        if not is_folder and self.is_secret(path):
            return "secret"
        verdict = self._ignore.ignores(path, is_folder) if self._settings.ignore else None
        if verdict is None and is_folder and name in _DEPENDENCIES:
            return "dependency"
        if not self._is_ignored(path, is_folder):
            return None
        return "dependency" if (is_folder and name in _BUILD_FOLDERS) or name.endswith(_BY_PRODUCTS) else "ignored"

    def _is_ignored(self, path: str, is_folder: bool) -> bool:
        verdict = self._ignore.ignores(path, is_folder) if self._settings.ignore else None
        for folder, rules in self._gitignores:
            if verdict is None:
                verdict = rules.ignores(path[len(folder) :], is_folder)
        for prefix, rules in self._outer_rules:
            if verdict is None:
                verdict = rules.ignores(prefix + path, is_folder)
        return bool(verdict) or (is_folder and self._is_git_folder(path) and not self.lets_in(f"{path}/HEAD"))

    def is_in_git_folder(self, folder: str) -> bool:
        return any(map(self._is_git_folder, (folder, *parents(folder))))

    def _is_git_folder(self, path: str) -> bool:
        """Recognise a bare repository or a renamed `.git`. Its files are of use only together, and may hold tokens."""
        place = f"{self._tree.root}/{path}"
        has_parts = all(os.path.lexists(f"{place}/{name}") for name in ("HEAD", "objects", "refs"))
        return has_parts and not os.path.lexists(f"{place}/{location.MARKER}")

    def ignores(self, path: str, rules: Callable[[str], bytes] | None = None) -> bool:
        """Say whether a rule ignores a file or a folder above it.

        This reads the `.gitignore` of each folder on the way, unless `rules` gives its content.
        """
        policy, folder = self, ""
        for step in [*reversed(list(parents(path))), path]:
            policy = policy.with_gitignore(
                folder, rules(folder) if rules else read_gitignore(f"{self._tree.root}/{folder}")
            )
            if policy._is_ignored(step, step != path):
                return True
            folder = f"{step}/"
        return False

    def lets_in(self, path: str) -> bool:
        """Say whether the `ignore` setting asks for a file to be journaled, with a pattern that begins with `!`."""
        return any(self._ignore.ignores(step, step != path) is False for step in (path, *parents(path)))

    def is_secret(self, path: str) -> bool:
        return path in self.withheld or secrets.is_secret(path, self._settings.secrets)

    def skips(self, path: str) -> bool:
        """Say whether a file is not this journal's to keep, even when a tool names it."""
        above = list(parents(path))
        return any(name in self._forbidden for name in (path, *above)) or any(
            is_root(self._tree.absolute(folder), self._stores) for folder in above
        )

    @property
    def max_bytes(self) -> int:
        return min(self._settings.max_scanned, MAX_FILE_BYTES)
