"""What a scan of the tree would cover, and what it would leave out."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import get_args

from ..operation import Operation
from ..policy import PRIVATE
from ..worktree import scan
from ..worktree.scan import Reason
from .budget import Budget
from .private_scan import PrivateScan
from .tree_scan import TreeScan

_SECONDS = 5.0
_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class LeftOut:
    """The paths of which bet keeps no content, for one reason."""

    reason: Reason
    count: int
    """A folder counts as one."""
    paths: tuple[str, ...]
    """The first few paths. A folder's path ends in a slash."""


@dataclass(frozen=True, kw_only=True)
class PrivateCoverage:
    kept: bool
    """The `private` setting."""
    files: int
    """How many private files have a copy, or get one at the next scan."""
    paths: tuple[str, ...]
    """The first few. An ignored folder stands for the files in it."""
    size: int
    """The bytes that all copies take, with the mirrors of `.git`."""
    budget: int


@dataclass(frozen=True, kw_only=True)
class Coverage:
    files: int
    not_covered: tuple[LeftOut, ...]
    last_hook: datetime | None
    private: PrivateCoverage


def coverage(operation: Operation) -> tuple[Coverage, set[str]]:
    """Work out what a scan would cover, without writing. Also return every path that may differ from the journal."""
    deadline, settings = time.monotonic() + _SECONDS, operation.settings
    tree = TreeScan(operation, deadline)
    for path in {*tree.candidates, *tree.old.followed}:
        if scan.in_view(tree.listing, path) and (reason := _why_unreadable(operation, path, tree.policy.max_bytes)):
            tree.unread[path] = reason
    private, left_out = PrivateScan(operation, tree, deadline), defaultdict[Reason, list[str]](list)
    for listing in (tree.listing, private.new.listing):
        for path, folder in listing.items():
            if folder.closed:
                left_out[folder.closed].append(path or "./")
    kept: list[str] = []
    for path, reason in (*tree.left_out, *tree.unread.items()):
        is_kept = reason in PRIVATE and settings.private
        if not (tree.follows(path) or path in tree.tracked):
            (kept if is_kept else left_out[reason]).append(path)
    paths = [path for path in private.new.paths() if path in private] if settings.private else []
    without_room = {path for path in paths if _has_no_room(operation, private, path)}
    left_out["too_large"] += without_room
    listed = tuple(
        LeftOut(reason=reason, count=len(names), paths=_first(names))
        for reason in get_args(Reason)
        if reason != "own" and (names := left_out[reason])
    )
    copies = PrivateCoverage(
        kept=settings.private,
        files=len(paths) - len(without_room),
        paths=_first([path for path in kept if path not in without_room and not _is_closed(private, path)]),
        size=Budget(operation, tree.policy.is_secret, None).used(),
        budget=settings.private_size,
    )
    last = max((turn.time for turn in operation.open_calls.turns.values()), default=None)
    last_hook = datetime.fromtimestamp(last, UTC) if last else None
    return Coverage(files=tree.files, not_covered=listed, last_hook=last_hook, private=copies), tree.candidates


def _is_closed(private: PrivateScan, path: str) -> bool:
    return path in private.new.listing and private.new.listing[path].closed is not None


def _has_no_room(operation: Operation, private: PrivateScan, path: str) -> bool:
    if private.old.key_of(path) is not None:
        return private.old.uncopied.get(path) == "no_room"
    found = operation.tree.fs.stat(operation.tree.absolute(path)) if operation.tree.exists(path) else None
    return found is not None and found.size > operation.settings.max_private


def _first(paths: Collection[str]) -> tuple[str, ...]:
    """Return the few paths that are nearest to the root."""
    return tuple(sorted(paths, key=lambda path: (path.rstrip("/").count("/"), path))[:_LISTED])


def _why_unreadable(operation: Operation, path: str, max_bytes: int) -> Reason | None:
    place = operation.tree.absolute(path)
    try:
        found = operation.tree.fs.stat(place)
    except OSError:
        return "unreadable"
    if found and found.size > max_bytes:
        return "too_large"
    return None if not found or os.access(place, os.R_OK) or os.path.islink(place) else "unreadable"
