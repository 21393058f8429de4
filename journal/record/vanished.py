"""Naming what has gone from the tree although no scan had kept it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator

from ..model import StoredGap
from ..operation import Operation
from ..worktree.scan import Listing, Reason, changed_folders


def vanished(root: str, old: Listing, new: Listing) -> Iterator[tuple[str, Reason]]:
    """Yield each file or folder that the old listing left out, and that is no longer there."""
    for path, folder, now in changed_folders(old, new):
        names: dict[str, Reason] = {path + name: why for name, why in folder.skipped.items()}
        if folder.closed:
            names[path] = folder.closed
        for name, reason in names.items():
            is_listed = not folder.closed and name[len(path) :] in now.skipped
            if not is_listed and not os.path.lexists(f"{root}/{name}"):
                yield name, reason


def gap_for(operation: Operation, path: str, reason: Reason) -> StoredGap | None:
    """Word the gap for something that has vanished. Private files and repositories have changes of their own."""
    name = path.removesuffix("/").rpartition("/")[2]
    if reason == "dependency" and path.endswith("/") and "cache" not in name:
        return StoredGap("skipped", path, f"{path} was removed. {_NO_COPY}")
    if reason == "forgotten":
        return StoredGap("not_stored", path, f"{path} was removed or moved, and bet was told to forget it.", _BACKUP)
    if reason == "workspace":
        root = shlex.quote(operation.tree.absolute(path[:-1]))
        hint = f"If bet recorded there, `bet log --root {root}` shows that, and `bet restore` gives its files back."
        return StoredGap("elsewhere", path, f"{path} was removed, which was a workspace of its own.", hint)
    if reason in _WHY and name != ".git":
        return StoredGap("not_stored", path, f"{path} was removed, and bet has no copy: {_WHY[reason]}.", _BACKUP)
    return None


def gap_within(path: str, what: str, *, is_whole: bool) -> StoredGap:
    """Word the gap for something that a command named, and that scans skip. `is_whole` is for the top of that."""
    if is_whole and path.endswith("/"):
        return StoredGap("skipped", path, f"{path} was emptied, replaced or changed. {_NO_COPY}")
    message = f"{path} {what}, and bet has no copy: scans skip that place."
    return StoredGap("not_stored", path, message, "Build or install it again, or get it from a backup.")


_NO_COPY = "bet keeps no copy of such a folder, so anything in it that a build or install does not make may be lost."
_BACKUP = "Get it from a backup."
_WHY: dict[Reason, str] = {
    "own": "it belongs to another version control system",
    "unreadable": "it could not be read",
    "unreached": "no scan had reached it yet",
    "crowded": "it held too many files to watch",
}
