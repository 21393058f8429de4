"""Which workspaces a hook's event belongs to, and which places it touches that belong to none."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from .. import identity, location
from ..log.open_calls import OpenCall
from ..model import StoredGap
from ..secrets import is_secret
from ..worktree.filesystem import RealFileSystem
from ..worktree.paths import inside, real_path

if TYPE_CHECKING:
    from ..shell.reach import Reach

_MOST_PLACES = 200
_ALWAYS = 0
"""The stamp of a repository in which a command runs. What it changes there cannot be told."""


def project_root(pinned: str | None, started: str | None, folder: str | None) -> str:
    """Return the project's root. The folder that the agent `started` in beats `folder`, which follows its `cd`."""
    if started and os.path.realpath(started) in (os.path.realpath(os.path.expanduser("~")), os.sep):
        started = None
    root = os.path.expanduser(identity.follow(pinned, folder)) if pinned else identity.find_root(started or folder)
    return real_path(RealFileSystem(), os.path.abspath(root))


def _upwards(folder: str) -> list[str]:
    """List a folder and those above it, but for the ones that are too wide to be a project."""
    too_wide = (os.path.realpath(os.path.expanduser("~")), PurePath(folder).anchor)
    return [above for above in (folder, *map(str, PurePath(folder).parents)) if above not in too_wide]


def nearest(root: str, folder: str) -> str | None:
    """Return the workspace that holds a folder: `root`, one nested in it, or another that is already in use."""
    stores = location.home()
    found = next((above for above in _upwards(folder) if above == root or location.is_root(above, stores)), None)
    return found or (root if inside(root, folder) is not None else None)


def _repository(folder: str) -> str | None:
    return next((above for above in _upwards(folder) if os.path.lexists(os.path.join(above, ".git"))), None)


class Spread:
    """Where one call may write."""

    def __init__(self, root: str) -> None:
        self._root = root
        self.paths: dict[str, list[str]] = {root: []}
        """Each workspace, the session's own first, with the files in it that an edit tool names."""
        self.secret: set[str] = set()
        """The named files that a secret name links to."""
        self.beyond: dict[str, int] = {}
        """The places in no workspace, each with its stamp."""

    def add_files(self, names: Iterable[str], secrets: Sequence[str]) -> None:
        """Add the files that an edit tool names. It may act on a link or on its target, so both count.

        A git repository that has no journal yet gets one.
        """
        fs = RealFileSystem()
        for name in names:
            is_named = is_secret(
                inside(self._root, os.path.normpath(name)) or "/".join(PurePath(name).parts[-2:]), secrets
            )
            for follow in (True, False):
                with contextlib.suppress(OSError):
                    folder = os.path.dirname(real := real_path(fs, name, follow=follow))
                    owner = nearest(self._root, folder) or _repository(folder)
                    path = owner and inside(owner, real)
                    if not (owner and path) or ".git" in path.casefold().split("/"):
                        self._add_beyond(real)
                    elif path not in self.paths.setdefault(owner, []):
                        self.paths[owner].append(path)
                        self.secret.update([path] * is_named)

    def add_folder(self, folder: str) -> str | None:
        """Add a folder that the client says the agent works in, and return its workspace."""
        real = os.path.realpath(folder)
        if owner := nearest(self._root, real):
            self.paths.setdefault(owner, [])
        return owner

    def add_reach(self, reach: Reach, declared: Iterable[str]) -> None:
        """Add the places that a command may write. A repository that the client has `declared` gets a journal."""
        for folder in map(os.path.realpath, declared) if reach.writes or reach.folders else ():
            if owner := nearest(self._root, folder) or _repository(folder):
                self.paths.setdefault(owner, [])
        for place in dict.fromkeys(map(_before_wildcards, (*reach.folders, *reach.writes)[:_MOST_PLACES])):
            real = os.path.realpath(place)
            if not (self.add_folder(real) or any(inside(root, real) is not None for root in self.paths)):
                self._add_beyond(real, always=place in reach.folders and _repository(real) is not None)

    def _add_beyond(self, place: str, *, always: bool = False) -> None:
        if always or not self._is_scratch(place):
            self.beyond[place] = _ALWAYS if always else _stamp(place)

    def _is_scratch(self, place: str) -> bool:
        """Say whether a place is a device, or is in the temp folder and not near a project that is there too."""
        temp = os.path.realpath(location.temp_folder())
        within, root = inside(temp, place), inside(temp, self._root) or ""
        is_near = within is not None and "/" in root and within.partition("/")[0] == root.partition("/")[0]
        return place.startswith(("/dev/", "/proc/")) or (within is not None and not is_near)


def _before_wildcards(pattern: str) -> str:
    found = None if os.path.lexists(pattern) else re.search(r"[*?\[]", pattern)
    return os.path.dirname(pattern[: found.start()]) if found else pattern


def _stamp(place: str) -> int:
    try:
        found = os.lstat(place)
    except OSError:
        return -1
    return hash((found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino))


def gaps_beyond(call: OpenCall, *, has_run: bool) -> list[StoredGap]:
    """Name the places in no workspace that have changed since a call began."""
    gaps: list[StoredGap] = []
    for place, stamp in call.beyond.items():
        if stamp == _ALWAYS and has_run:
            message = f"A command ran in {place}, which bet does not record."
            gaps.append(StoredGap("elsewhere", place, message, f"See `git -C {shlex.quote(place)} status`."))
        elif stamp not in (_ALWAYS, now := _stamp(place)):
            what = "made" if stamp == -1 else "removed" if now == -1 else "changed"
            message = f"{place} was {what}, and bet does not record that place."
            gaps.append(StoredGap("elsewhere", place, message, "Put it right by hand, or from a backup."))
    return gaps


def link_to(root: str) -> StoredGap:
    """Return the gap by which a review or rollback finds the rest of a session."""
    hint = f"`bet review --root {shlex.quote(root)}` shows that part, and a rollback of the whole session covers it."
    return StoredGap("elsewhere", root, f"The session also worked in {root}.", hint, workspace=root)
