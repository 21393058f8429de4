"""The files that an edit may not change."""

from __future__ import annotations

import stat

from ..errors import InvalidError
from ..location import has_journal
from ..operation import Operation
from ..settings import PROJECT_FILE
from ..worktree.paths import inside, parents
from ..worktree.tree import FileState
from .base import EditBase


def check_writable(operation: Operation, state: FileState) -> None:
    _check_settings(operation, state.path)
    _check_place(operation, state)


def check_restorable(operation: Operation, state: FileState) -> None:
    """Restoring is undo, so broken settings do not stop it, and it may be what mends them."""
    try:
        _ = operation.settings
    except InvalidError:
        _check_place(operation, state)
    else:
        check_writable(operation, state)


def _check_settings(operation: Operation, path: str) -> None:
    if path.casefold() == PROJECT_FILE:
        raise InvalidError("protected", f"{path} holds bet's own settings.", "Ask the user to change it by hand.")
    if pattern := operation.settings.protects(path):
        raise InvalidError(
            "protected",
            f"The `protect` setting lists {path} (as {pattern!r}).",
            "Ask the user to make this change.",
        )


def _check_place(operation: Operation, state: FileState) -> None:
    path, tree = state.path, operation.tree
    in_stores = (
        operation.stores
        and inside(operation.stores, tree.root) is None
        and inside(operation.stores, tree.absolute(path))
    )
    if in_stores or inside(operation.journal.path, tree.absolute(path)) is not None:
        raise InvalidError("protected", f"{path} is inside bet's store.", "Leave the store to bet.")
    if state.file and not state.file.mode & stat.S_IWUSR:
        raise InvalidError("protected", f"{path} is read-only.", "If it is meant to change, make it writable first.")
    for folder in parents(path):
        if operation.stores and has_journal(tree.absolute(folder), operation.stores):
            raise InvalidError(
                "outside_root",
                f"{path} belongs to the workspace {tree.absolute(folder)}, which has a journal of its own.",
                f"Edit it from there: run bet with --root {tree.absolute(folder)}.",
            )


def writable(base: EditBase, name: str, *, follow: bool = True) -> str:
    """The path that a name means, if an edit may change it."""
    path = base.resolve(name, follow=follow)
    check_writable(base.operation, base.file_state(path))
    return path
