"""Which workspaces a hook's event belongs to, and which places it touches that belong to none."""

from __future__ import annotations

import contextlib
import os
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
from . import stamps
from .vanished import gap_within

if TYPE_CHECKING:
    from ..shell.reach import Reach

_MOST_PLACES = 200
_BLIND = StoredGap(
    "skipped",
    None,
    "bet could not tell where a command's paths led. Anything that it changed or removed outside the workspace, or in "
    "a folder that scans skip, is not undone.",
)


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


def runs_elsewhere(root: str, folders: Sequence[str]) -> bool:
    """Say whether each folder in which a command runs its programs is outside a workspace, or in a nested one."""
    return all(nearest(root, os.path.realpath(folder)) != root for folder in folders[:_MOST_PLACES])


def _repository(folder: str) -> str | None:
    return next((above for above in _upwards(folder) if os.path.lexists(os.path.join(above, ".git"))), None)


def is_blind(root: str, reach: Reach) -> bool:
    """Say whether a command may write where nothing watches: its paths cannot be told, or there are too many."""
    outside = (sum(inside(root, place) is None for place in places) for places in (reach.writes, reach.mentions))
    return reach.is_blind or max(len(reach.folders), *outside) > _MOST_PLACES


class Spread:
    """Where one call may write. If it is recorded `alone` in its own workspace, the others are like any other place."""

    def __init__(self, root: str, *, alone: bool = False) -> None:
        self._root, self._alone = root, alone
        self.paths: dict[str, list[str]] = {root: []}
        """Each workspace, the session's own first, with the files in it that an edit tool names."""
        self.secret: set[str] = set()
        """The named files that a secret name links to."""
        self.beyond: dict[str, int] = {}
        """The places in no workspace, each with its stamp."""
        self._survey = stamps.Survey(root)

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
                        self._add_file(real)
                    elif path not in self.paths.setdefault(owner, []):
                        self.paths[owner].append(path)
                        self.secret.update([path] * is_named)

    def add_folder(self, folder: str) -> str | None:
        """Add a folder that the client says the agent works in, and return its workspace."""
        owner = nearest(self._root, os.path.realpath(folder))
        if not owner or (self._alone and owner != self._root):
            return None
        self.paths.setdefault(owner, [])
        return owner

    def add_reach(self, reach: Reach, declared: Iterable[str]) -> None:
        """Add the places that a command may write. A repository that the client has `declared` gets a journal."""
        for folder in map(os.path.realpath, declared) if reach.writes or reach.folders else ():
            if owner := nearest(self._root, folder) or _repository(folder):
                self.paths.setdefault(owner, [])
        for folder in map(os.path.realpath, reach.folders[:_MOST_PLACES]):
            if not (self.add_folder(folder) or self._is_recorded(folder)):
                if _repository(folder):
                    self._note(folder, self._survey.stamp(folder, stamps.RAN_IN))
                elif not self._is_scratch(folder):
                    self._note(
                        folder, self._survey.stamp(folder, stamps.SHALLOW if self._is_wide(folder) else stamps.DEEP)
                    )
        for pattern in sorted(reach.writes, key=self._is_recorded)[:_MOST_PLACES]:
            self.add_folder(stamps.before_wildcards(pattern))
            self._add_pattern(pattern, is_written=True)
        for pattern in sorted(reach.mentions, key=self._is_recorded)[:_MOST_PLACES]:
            if self._is_recorded(pattern):  # it may be in a nested workspace
                self.add_folder(stamps.before_wildcards(pattern))
            elif not self._is_wide(pattern):
                self._add_pattern(pattern, is_written="**" in pattern)

    def _add_pattern(self, pattern: str, *, is_written: bool) -> None:
        """Add what a path or pattern names outside the workspaces. Of very many matches, add the folder instead."""
        plain = stamps.before_wildcards(pattern)
        if plain == pattern:  # a link itself may be replaced or removed, and `reach` names any target as well
            place = os.path.join(os.path.realpath(os.path.dirname(plain)), os.path.basename(plain))
            return self._add_beyond(place, is_written=is_written)
        top = os.path.realpath(plain)
        if self._is_recorded(top) or self._is_scratch(top):
            return None
        pattern = os.path.join(top, pattern[len(plain) :].lstrip(os.sep))
        places, is_complete = self._survey.search(pattern, top)
        if is_complete and len(places) <= stamps.MOST_MATCHES:
            self._note(pattern, stamps.pack(stamps.MATCHES, len(places)))
            for place in places:
                self._add_beyond(place, is_written=is_written)
        elif is_written and not is_complete:
            self._note(top, stamps.pack(stamps.TOO_BIG))
        else:
            self._add_beyond(top, is_written=is_written)
        return None

    def _add_beyond(self, place: str, *, is_written: bool = True) -> None:
        if not (place in self.beyond or self._is_recorded(place) or self._is_scratch(place)):
            self._note(place, self._survey.stamp(place, is_written=is_written))

    def _add_file(self, place: str) -> None:
        if place != self._root and not self._is_scratch(place):
            self._note(place, self._survey.stamp(place))

    def _note(self, place: str, stamp: int) -> None:
        self.beyond[self._root] = stamps.pack(stamps.ROOT)
        self.beyond.setdefault(place, stamp)

    def _is_recorded(self, place: str) -> bool:
        return any(inside(root, place) is not None for root in self.paths)

    def _is_wide(self, place: str) -> bool:
        """Say whether a folder holds the project or the user's home, so that something in it is always changing."""
        return any(inside(place, held) is not None for held in (self._root, os.path.realpath(os.path.expanduser("~"))))

    def _is_scratch(self, place: str) -> bool:
        """Say whether a place is a device, or is in the temp folder and not near a project that is there too."""
        temp = os.path.realpath(location.temp_folder())
        within, root = inside(temp, place), inside(temp, self._root) or ""
        is_near = within is not None and "/" in root and within.partition("/")[0] == root.partition("/")[0]
        return place.startswith(("/dev/", "/proc/", "/sys/")) or (within is not None and not is_near)


def gaps_beyond(call: OpenCall, *, has_run: bool) -> list[StoredGap]:
    """Name the places that no scan covers and that have changed since a call began."""
    gaps = [_BLIND] * call.is_blind
    if not call.beyond:
        return gaps
    root = next((place for place, stamp in call.beyond.items() if stamp == stamps.pack(stamps.ROOT)), "")
    outer, inner = stamps.Survey(root), stamps.Survey(root)  # each had a budget before, too
    for place, stamp in call.beyond.items():
        kind, before = stamps.unpack(stamp)
        survey, absolute = outer if os.path.isabs(place) else inner, os.path.normpath(os.path.join(root, place))
        if kind == stamps.RAN_IN and (has_run or survey.checksum(place, kind) != before):
            message = f"A command ran in {place}, which bet does not record."
            gaps.append(StoredGap("elsewhere", place, message, f"See `git -C {shlex.quote(place)} status`."))
        elif kind == stamps.TOO_BIG:
            what = "holds too many files to check and may have changed" if os.path.lexists(absolute) else "was removed"
            gaps.append(_gap(place, what))
        elif kind == stamps.MATCHES:
            if len(survey.search(place, stamps.before_wildcards(place)).places) > before:
                gaps.append(_gap(place, "was made"))
        elif kind not in (stamps.ROOT, stamps.RAN_IN):
            now = survey.checksum(absolute, kind)
            what = "made" if before == stamps.ABSENT else "removed or moved" if now == stamps.ABSENT else "changed"
            is_whole = kind in (stamps.WHOLE, stamps.WHOLE_SHALLOW)
            if now != before and not (is_whole and now == stamps.ABSENT):
                gaps.append(_gap(place, f"was {what}", is_whole=is_whole))
    return gaps


def _gap(place: str, what: str, *, is_whole: bool = False) -> StoredGap:
    if not os.path.isabs(place):
        return gap_within(place, what, is_whole=is_whole)
    message = f"{place} {what}, and bet does not record that place."
    return StoredGap("elsewhere", place, message, "Put it right by hand, or from a backup.")


def link_to(root: str) -> StoredGap:
    """Return the gap by which a review or rollback finds the rest of a session."""
    hint = f"`bet review --root {shlex.quote(root)}` shows that part, and a rollback of the whole session covers it."
    return StoredGap("elsewhere", root, f"The session also worked in {root}.", hint, workspace=root)
