"""Ignored files that come into view, because a command moved them or changed the rules.

Nobody has decided to share such a file, so it stays private until git tracks it, an edit tool names it, or the user
lets it in. The scan cache lists it as unread, for the reason `ignored`.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property

from ..log.tables import PRIVATE_CACHE
from ..model import File
from ..operation import Operation
from ..worktree import scan


def was_ignored(cache: scan.ScanCache, path: str) -> bool:
    return (cache.unread.get(path) or scan.left_out(cache.listing, path)) == "ignored"


class Departures:
    """The private files that have gone since the last scan. Nothing is read until a new file is asked about."""

    def __init__(self, operation: Operation) -> None:
        self._root, self._journal = operation.tree.root, operation.journal

    def _gone(self) -> Iterator[str]:
        cache = self._journal.load(PRIVATE_CACHE)
        paths = list(cache.loose)
        for path, folder in cache.listing.items():
            if not folder.stat_key or folder.stat_key != scan.stat_key_of(f"{self._root}/{path[:-1]}"):
                paths += (path + name for name in folder.files)
        return (path for path in paths if not os.path.lexists(f"{self._root}/{path}"))

    @cached_property
    def _marks(self) -> set[str]:
        """The digest of each, or failing that its name after a slash."""
        marks = set[str]()
        for path in self._gone():
            last = next((change.after for _, change in self._journal.private_steps(path, limit=1)), None)
            marks.add(last.digest if last and last.digest else f"/{path.rpartition('/')[2]}")
        return marks

    def include(self, path: str, file: File) -> bool:
        """Say whether a new file is one of them under another name."""
        if not (file.data and self._marks):
            return False
        return not self._marks.isdisjoint((f"/{path.rpartition('/')[2]}", self._journal.copies.of_file(file).digest))
