"""Which workspace a hook's event belongs to."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from .. import location
from ..secrets import is_secret
from ..worktree.filesystem import RealFileSystem
from ..worktree.paths import inside, real_path


def project_root(pinned: str | None, started: str | None, folder: str | None) -> str:
    """Return the project's root. The folder that the agent `started` in beats `folder`, which follows its `cd`."""
    if started and os.path.realpath(started) in (os.path.realpath(os.path.expanduser("~")), os.sep):
        started = None
    root = os.path.expanduser(pinned) if pinned else location.find_root(started or folder)
    return real_path(RealFileSystem(), os.path.abspath(root))


def nearest(root: str, folder: str) -> str | None:
    """Return the workspace that holds a folder: `root`, one nested in it, or another that is already in use."""
    stores = location.home()
    too_wide = (os.path.realpath(os.path.expanduser("~")), PurePath(folder).anchor)
    for above in (folder, *map(str, PurePath(folder).parents)):
        if above == root or (above not in too_wide and location.is_root(above, stores)):
            return above
    return None


def by_root(root: str, names: Iterable[str], secrets: Sequence[str] = ()) -> dict[str, list[str]]:
    """Group the files that absolute names may mean by their workspace.

    A tool may act on a link or on its target, so both count. A secret name is skipped along with its target.
    """
    fs, found = RealFileSystem(), dict[str, dict[str, None]]()
    for name in names:
        if is_secret(inside(root, os.path.normpath(name)) or "/".join(PurePath(name).parts[-2:]), secrets):
            continue
        for follow in (True, False):
            with contextlib.suppress(OSError):
                real = real_path(fs, name, follow=follow)
                owner = nearest(root, os.path.dirname(real))
                if owner and (path := inside(owner, real)) and ".git" not in path.casefold().split("/"):
                    found.setdefault(owner, {})[path] = None
    return {owner: list(paths) for owner, paths in found.items()}
