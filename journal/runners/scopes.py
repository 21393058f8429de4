"""Says which tests a command ran, so that two runs can be compared.

`pytest` covers `pytest tests/test_a.py -k zero`, but not the other way round, and neither covers `npm test`.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from ..path_forms import joined, relative
from ..shell.calls import UNKNOWN
from ..worktree.paths import parents
from .commands import Script
from .programs import APART, PACKAGE, as_target

_SUITES = ("", PACKAGE, "__tests__", "spec", "test", "tests")
"""A run of one of these, in the folder where the command ran, is taken for the whole suite."""


class Scope(NamedTuple):
    """The tests of one test command. Paths are from the root, which is itself the empty path."""

    runner: str
    folder: str
    targets: tuple[str, ...]
    filters: frozenset[str]
    is_task: bool = False

    @property
    def is_partial(self) -> bool:
        suites = {posixpath.join(self.folder, name).rstrip("/") for name in _SUITES}
        return bool(self.filters) or suites.isdisjoint(self.targets)

    def holds(self, path: str) -> bool:
        """Say whether some of a file's tests may be among these. A runner may take a target for a part of a name."""
        file = as_target(path)
        names = (target.removesuffix(PACKAGE).rstrip("/") for target in self.targets)
        return any(posixpath.basename(name) in file or f"{name}/".startswith(f"{file}/") for name in names)

    def only(self, failures: Sequence[str]) -> Scope:
        """Return the scope of the failed tests alone. Only some runners name their files."""
        targets = (posixpath.join(self.folder, as_target(name.partition(" # ")[0])) for name in failures)
        return self._replace(targets=tuple(map(posixpath.normpath, targets)), filters=frozenset())


def scopes_of(script: Script, root: str, folder: str) -> list[Scope]:
    """List the scopes of a command that started in `folder`, of those tests that are the project's.

    That leaves out tests outside the root, tests of stashed work, and files that the command itself removes.
    """
    scopes: list[Scope] = []
    removed = {as_target(name) for step in script.steps if step.call.name == "rm" for name in step.call.operands()}
    for step, selection in script.tests:
        where = os.path.join(root, folder, "" if UNKNOWN in step.folder else step.folder)
        found = (
            _from_root(root, joined(where, target)) for target in selection.targets or [""] if target not in removed
        )
        if (targets := tuple(target for target in found if target is not None)) and not step.is_stashed:
            home = _from_root(root, where) or ""
            scopes.append(Scope(selection.runner, home, targets, selection.filters, selection.is_task))
    return scopes


def _from_root(root: str, place: str) -> str | None:
    """Return a place's path from the root. A folder above the root stands for the root, and any other place is None."""
    path = relative(place, root)
    if set(path.split("/")) <= {".", ".."}:
        return ""
    return None if path.startswith("../") or os.path.isabs(path) else path


class Coverage:
    """The tests that some runs have covered between them. Each question costs the same however many there are."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, frozenset[str], str]] = set()
        self._suites: set[tuple[str, str]] = set()

    def add(self, scope: Scope) -> None:
        for runner in (scope.runner, "unittest") if scope.runner == "pytest" else (scope.runner,):
            self._seen.update((runner, scope.filters, target) for target in scope.targets)
            if not scope.is_partial and not scope.targets[0].endswith(PACKAGE):
                self._suites.add((runner, scope.folder))

    def covers(self, scope: Scope) -> bool:
        apart = frozenset(one for one in scope.filters if one.startswith(APART))
        choices = {scope.filters, apart, *(apart | {one} for one in scope.filters)}
        return all(
            any(
                (scope.runner, filters, above) in self._seen
                for above in (target, *parents(target), "")
                for filters in choices
            )
            for target in scope.targets
        )

    def has_suite(self, scope: Scope) -> bool:
        """Say whether the whole suite of the scope's folder was run, if only as `pytest tests`."""
        return (scope.runner, scope.folder) in self._suites
