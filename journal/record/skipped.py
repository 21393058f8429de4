"""Watching what a command names inside the folders that scans skip, such as `build/.env`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ..log.open_calls import OpenCall
from ..log.tables import PRIVATE_CACHE, SCAN_CACHE
from ..operation import Operation
from ..policy import PathPolicy
from ..worktree.paths import inside
from ..worktree.scan import Listing
from . import stamps

if TYPE_CHECKING:
    from ..shell.reach import Reach

_MOST_PLACES = 200
_MOST_SEARCHES = 1000
_SAMPLE = 10


def watch(operation: Operation, call: OpenCall, reach: Reach) -> OpenCall:
    """Return a call with the skipped places that its command names. Call this just after the scan before it."""
    if (reach.writes or reach.mentions) and (found := _Finder(operation, call, reach).find()):
        return call._replace(beyond={operation.tree.root: stamps.pack(stamps.ROOT), **found, **call.beyond})
    return call


class _Finder:
    def __init__(self, operation: Operation, call: OpenCall, reach: Reach) -> None:
        self._operation, self._call, self._reach, self._root = operation, call, reach, operation.tree.root
        self._cache = operation.journal.load(SCAN_CACHE)
        self._survey = stamps.Survey(self._root)
        self._written = set(reach.writes)
        self._found: dict[str, int] = {}

    def find(self) -> dict[str, int]:
        listings = self._cache.listing, self._operation.journal.load(PRIVATE_CACHE).listing
        paths = sorted((path for listing in listings for path in _tops(listing)), key=lambda p: "node_modules" in p)
        # A nested workspace hears of a hooked command that names it, but not of one that searches it from above.
        nested = [top for top in self._nested(listings) if top[:-1] not in self._call.roots]
        tops = [*nested, *map(self._folder, paths)]
        searches = 0
        for pattern in (*self._reach.writes, *self._reach.mentions) if tops else ():
            plain = os.path.join(stamps.before_wildcards(pattern), "")
            for top in (top for top in tops if plain.startswith(top) or top.startswith(plain)):
                searches += 1
                if searches <= _MOST_SEARCHES and len(self._found) < _MOST_PLACES:
                    self._search(pattern, top[:-1])
                else:
                    self._watch_whole(pattern, top[:-1])
        return self._found

    def _watch_whole(self, pattern: str, top: str) -> None:
        """Stand in for a search, once a command has named more places than can be checked one by one."""
        if pattern.startswith(top + os.sep):
            self._found[f"{inside(self._root, top)}/"] = stamps.pack(stamps.TOO_BIG)
        elif "cache" not in os.path.basename(top):
            self._add(top, stamps.WHOLE)

    def _folder(self, path: str) -> str:
        return os.path.join(self._root, *path.rstrip("/").split("/"), "")

    def _nested(self, listings: Iterable[Listing]) -> Iterator[str]:
        for listing in listings:
            yield from (self._folder(path) for path, folder in listing.items() if folder.closed == "workspace")

    def _search(self, pattern: str, top: str) -> None:
        # A program that is given a folder, like `cmake --build build`, is doing what the folder is for.
        is_written = pattern in self._written or "**" in pattern
        places, is_complete = self._survey.search(pattern, top)
        if is_written and not is_complete and inside(top, plain := stamps.before_wildcards(pattern)) is not None:
            self._found[f"{inside(self._root, plain)}/"] = stamps.pack(stamps.TOO_BIG)
        if places == [top]:
            is_named = top == pattern or "**" in pattern
            if "cache" in os.path.basename(top) or not (is_written or os.path.isfile(top)):
                return
            if is_named or pattern in self._reach.removes:
                self._add(top, stamps.WHOLE if is_named else stamps.WHOLE_SHALLOW)
            return
        places = [place for place in places if (is_written or not os.path.isdir(place)) and self._matters(place)]
        if len(places) > stamps.MOST_MATCHES:
            places = [*places[:_SAMPLE], os.path.commonpath(places)]
        for place in places:
            self._add(place, stamps.DEEP)

    @cached_property
    def _policy(self) -> PathPolicy:
        return PathPolicy(self._operation).for_ignored_folders()

    def _matters(self, place: str) -> bool:
        """Say whether a place is other than a cache, a by-product such as `a.pyc`, or a file that scans follow."""
        if os.path.isdir(place):
            return "cache" not in os.path.basename(place)
        path = inside(self._root, place) or ""
        return path not in self._cache.followed and self._policy.reason_to_skip(path, False) != "dependency"

    def _add(self, place: str, kind: int) -> None:
        path = (inside(self._root, place) or "") + "/" * (os.path.isdir(place) and not os.path.islink(place))
        is_needed = path not in self._found or (kind == stamps.DEEP != stamps.unpack(self._found[path])[0])
        if is_needed and path not in self._cache.followed:
            self._found[path] = self._survey.stamp(place, kind)


def _tops(listing: Listing) -> Iterator[str]:
    """Yield each folder of which a listing knows nothing, and each forgotten file."""
    for path, folder in listing.items():
        if folder.closed in ("dependency", "crowded"):
            yield path
        for name, reason in folder.skipped.items():
            if reason == "forgotten" or (reason == "dependency" and name.endswith("/") and name != "__pycache__/"):
                yield path + name
