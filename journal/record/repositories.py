"""The part of a scan that covers git repositories: it keeps their mirrors, and notes what they have lost."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Iterator
from pathlib import PurePath

from ..model import PrivateChange, PrivateVersion, StoredGap
from ..worktree.mirror import RefLoss
from ..worktree.scan import Listing
from .observations import Observations


def tops(*listings: Listing) -> set[str]:
    """Return the folders that hold a `.git`."""
    folders = (item for listing in listings for item in listing.items())
    return {path for path, folder in folders if ".git/" in folder.skipped or ".git" in folder.skipped}


def observe(
    observations: Observations, before: Collection[str], now: Collection[str], began: float, deadline: float
) -> None:
    """Update the mirror of each repository that was there `before` this scan, or is there `now`.

    `began` is when the session that is at work began.
    """
    operation = observations.operation
    settings, root = operation.settings, operation.tree.root
    for top in sorted({"", *before, *now}):
        place, path = operation.tree.absolute(top[:-1]), f"{top}.git"
        mirror = operation.journal.mirror(top)
        update = mirror.update(place, copy=settings.private, budget=settings.private_size // 2, deadline=deadline)
        observations.gaps += _gaps(update.lost, path, began)
        if update.replaced:
            version = PrivateVersion(update.replaced, 0, stat.S_IFDIR)
            observations.private[path] = PrivateChange(path, version, None, undoable=update.complete)
    if "" not in now and (outer := _repository_above(root)):  # its `.git` is out of reach, but its refs are not
        update = operation.journal.mirror("../").update(outer, copy=False, budget=0, deadline=deadline)
        observations.gaps += _gaps(update.lost, f"{os.path.relpath(outer, root)}/.git", began)


def _repository_above(root: str) -> str | None:
    return next((str(folder) for folder in PurePath(root).parents if os.path.lexists(folder / ".git")), None)


def _gaps(lost: Collection[RefLoss], path: str, began: float) -> Iterator[StoredGap]:
    for loss in lost:
        # What a session stashed was recorded as it left the files, so a rollback does not need that stash.
        if not (loss.ref == "refs/stash" and loss.made >= int(began)):
            hint = f"`{loss.command}` restores it." if loss.command else "That commit is gone. Look in another clone."
            yield StoredGap("git", path, loss.message, hint, loss.ref, loss.commit)
