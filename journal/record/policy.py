"""Which paths are recorded, and why the others are left out."""

from __future__ import annotations

import copy
import os
import zlib
from collections.abc import Container
from functools import cached_property
from typing import TYPE_CHECKING

from .. import location, secrets
from ..globs import IgnoreRules
from ..location import is_root
from ..log.tables import FORGOTTEN
from ..model import MAX_FILE_BYTES
from ..operation import Operation
from ..worktree.paths import inside, parents

if TYPE_CHECKING:
    from ..worktree.scan import Reason

_VERSION_CONTROL = frozenset((".git", ".jj", ".hg", ".svn"))
_DEPENDENCIES = frozenset(
    """.dart_tool .gradle .mypy_cache .next .nox .nuxt .pnpm-store .pytest_cache .ruff_cache .terraform .tox .venv
    __pycache__ __pypackages__ bower_components jspm_packages node_modules site-packages""".split()
)
_DEPENDENCY_SIGNS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")


class PathPolicy:
    """The `PathFilter` of a scan. It applies the settings, the built-in lists and one folder's `.gitignore` files."""

    def __init__(self, operation: Operation) -> None:
        self._tree, self._settings, self._stores = operation.tree, operation.settings, operation.stores or ""
        journal = operation.journal
        self._forbidden: dict[str, Reason] = dict.fromkeys(sorted(journal.load(FORGOTTEN).paths), "forgotten")
        self._forbidden |= {
            own: "own" for place in (self._stores, journal.path) if (own := inside(self._tree.root, place))
        }
        self._ignore = IgnoreRules("\n".join(self._settings.ignore))
        self._gitignores: tuple[tuple[str, IgnoreRules], ...] = ()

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
        built_in = secrets.FILES, sorted(_DEPENDENCIES), _DEPENDENCY_SIGNS
        chosen = self._settings.ignore, self._settings.secrets
        return zlib.crc32(ascii((built_in, chosen, self._forbidden, self._nested)).encode())

    def with_gitignore(self, folder: str, ignore_file: bytes) -> PathPolicy:
        key = zlib.crc32(ignore_file, zlib.crc32(os.fsencode(folder), self.key))
        inner = copy.copy(self)
        inner._key, inner._gitignores = key, ((folder, IgnoreRules(os.fsdecode(ignore_file))), *self._gitignores)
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
        if name.casefold() in _VERSION_CONTROL:
            return "own"
        if path in self._forbidden:
            return self._forbidden[path]
        if not is_folder and secrets.is_secret(path, self._settings.secrets):
            return "secret"
        verdict = self._ignore.ignores(path, is_folder) if self._settings.ignore else None
        if verdict is None and is_folder and name in _DEPENDENCIES:
            return "dependency"
        for folder, rules in self._gitignores:
            if verdict is None:
                verdict = rules.ignores(path[len(folder) :], is_folder)
        return "ignored" if verdict else None

    def forbids(self, path: str) -> bool:
        """Say whether a file must never be recorded, even when a tool names it."""
        above = list(parents(path))
        return (
            any(name in self._forbidden for name in (path, *above))
            or secrets.is_secret(path, self._settings.secrets)
            or any(is_root(self._tree.absolute(folder), self._stores) for folder in above)
        )

    @property
    def max_bytes(self) -> int:
        return min(self._settings.max_scanned, MAX_FILE_BYTES)
