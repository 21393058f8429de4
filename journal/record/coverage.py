"""What a scan of the tree would cover, and what it would leave out."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import get_args

from ..operation import Operation
from ..worktree import scan
from ..worktree.scan import Reason
from .tree_scan import TreeScan

_SECONDS = 5.0
_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class Gap:
    """The paths that scans leave out for one reason."""

    reason: Reason
    count: int
    """A folder counts as one."""
    paths: tuple[str, ...]
    """The first few paths. A folder's path ends in a slash."""


@dataclass(frozen=True, kw_only=True)
class Coverage:
    files: int
    not_covered: tuple[Gap, ...]
    last_hook: datetime | None


def coverage(operation: Operation) -> tuple[Coverage, set[str]]:
    """Work out what a scan would cover, without writing. Also return every path that may differ from the journal."""
    tree = TreeScan(operation, time.monotonic() + _SECONDS)
    gaps: dict[Reason, list[str]] = defaultdict(list)
    files = tree.files
    for path, folder in tree.listing.items():
        if folder.closed:
            gaps[folder.closed].append(path or "./")
        for name, reason in folder.skipped.items():
            gaps[reason].append(path + name)
    for path in {*tree.candidates, *tree.followed}:
        if scan.in_view(tree.listing, path) and (reason := _why_unreadable(operation, path, tree.policy.max_bytes)):
            gaps[reason].append(path)
            files -= 1
    listed = tuple(
        Gap(reason=reason, count=len(paths), paths=tuple(sorted(paths, key=_shallow_first)[:_LISTED]))
        for reason in get_args(Reason)
        if reason != "own" and (paths := gaps[reason])
    )
    last = max((turn.time for turn in operation.open_calls.turns.values()), default=None)
    found = Coverage(files=files, not_covered=listed, last_hook=datetime.fromtimestamp(last, UTC) if last else None)
    return found, tree.candidates


def _shallow_first(path: str) -> tuple[int, str]:
    return path.rstrip("/").count("/"), path


def _why_unreadable(operation: Operation, path: str, max_bytes: int) -> Reason | None:
    place = operation.tree.absolute(path)
    try:
        found = operation.tree.fs.stat(place)
    except OSError:
        return "unreadable"
    if found and found.size > max_bytes:
        return "too_large"
    return None if not found or os.access(place, os.R_OK) or os.path.islink(place) else "unreadable"
