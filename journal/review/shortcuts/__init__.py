"""Finding the shortcuts in a change, such as a skipped test or a swallowed error. Nothing here does input or output."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from . import check_settings, dependencies, placeholders, suppressions, swallowed_errors, testing
from .model import ChangedFile, Shortcut
from .versions import Change

_CHECKS: tuple[Callable[[Sequence[Change]], Iterable[Shortcut]], ...] = (
    testing.find,
    swallowed_errors.find,
    suppressions.find,
    placeholders.find,
    dependencies.find,
    check_settings.find,
)


def find(files: Sequence[ChangedFile]) -> list[Shortcut]:
    """Find the shortcuts in all the files of one change. They are read together, since code may move between them."""
    changes = list(map(Change, files))
    found = [shortcut for check in _CHECKS for shortcut in check(changes)]
    for change in changes:
        if problem := change.new.problem or change.old.problem:
            found.append(Shortcut("unchecked", change.path, None, f"It was not checked for shortcuts, as {problem}."))
    return sorted(found, key=lambda shortcut: (shortcut.path, shortcut.line or 0))


def in_tests(files: Sequence[ChangedFile]) -> Iterable[Shortcut]:
    """Find only the tests that were deleted, skipped or weakened."""
    return testing.find(list(map(Change, files)))
