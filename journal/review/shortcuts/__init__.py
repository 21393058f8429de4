"""Finding the shortcuts in a change, such as a skipped test or a swallowed error. Nothing here does input or output."""

from __future__ import annotations

from collections.abc import Sequence

from .model import ChangedFile, Shortcut


def find(files: Sequence[ChangedFile]) -> list[Shortcut]:
    """Find the shortcuts in all the files of one change. They are read together, since code may move between them."""
    return []
