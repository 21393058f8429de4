"""Naming the checkouts into which work was merged from a linked worktree. An undo in the worktree leaves those."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from datetime import datetime

from ..errors import BetError
from ..model import File, StoredEntry, StoredGap
from ..operation import Operation
from ..plan import Write
from ..text.similarity import SHORTEST_COPY, bare_lines
from ..worktree.git_folders import checkouts, git_folders_around
from ..worktree.scan import CLOCK_LAG
from ..worktree.tree import WorkTree


def find(operation: Operation, entries: Sequence[StoredEntry], writes: Sequence[Write]) -> Iterator[StoredGap]:
    """Yield a gap for each file of another checkout that has what these writes take back."""
    tree = operation.tree
    folders = git_folders_around(tree.root) if entries and tree.fs.persistent else None
    if not folders or folders.own == folders.common:
        return
    began = min(entry.time for entry in entries)
    for top in (top for own, top in checkouts(folders).items() if own != folders.own):
        other = WorkTree(tree.fs, os.path.normpath(os.path.join(top, os.path.relpath(tree.root, folders.top))))
        for write in (write for write in writes if write.changes_file):
            with contextlib.suppress(BetError):
                place = other.absolute(write.path)
                if has_changed(place, began) and _has_work(other.file_state(write.path).file, write):
                    message = f"The change to {write.path} seems to have been merged into {top}, and stays there."
                    hint = "Revert it there with git, or commit this undo and merge that too."
                    yield StoredGap("elsewhere", place, message, hint)


def has_changed(place: str, since: datetime) -> bool:
    """Say whether a file has been written since a time. For a missing file, ask that of the nearest folder above."""
    while not os.path.lexists(place) and place != os.path.dirname(place):
        place = os.path.dirname(place)
    with contextlib.suppress(OSError):
        return os.lstat(place).st_ctime >= since.timestamp() - CLOCK_LAG
    return False


def _has_work(file: File | None, write: Write) -> bool:
    """Say whether a file has a distinctive line that the undo removes, or most of all that the undo takes back."""
    work, undone = write.before.file, write.after
    if not (file and work):
        return file is work
    if file.data == work.data:
        return not undone or undone.data != work.data or file.version == work.version
    there, done, before = map(bare_lines, (file, work, undone))
    kept, lost = (done - before) & there, before - done - there
    return any(len(line) >= SHORTEST_COPY for line in kept) or 2 * (len(kept) + len(lost)) > len(done ^ before)
