"""Listing the tree again at the cost of only the folders in which the system has reported a change.

A watcher gives the same listing as `scan.walk`. It relies on events only for a folder that it was watching before it
last listed it, and in which no file had another hard link then. It walks everything whenever it is in doubt: after an
overflow, when it is given another listing than its own last, and when a file with several links has changed. What it
cannot know of is a write that sends no event for the file, through a mapping that is still open or a new link that is
not in view. Its caller makes up for that with `distrust` and `silent`.
"""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections import deque
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from . import scan
from .inotify import Events, Watches
from .paths import parents
from .scan import Folder, Listing, PathFilter

FEW_NAMES = 1000
"""A tree with no more than this is walked whole. That takes a few milliseconds, and depends on no event."""


class Watcher:
    def __init__(self, root: str) -> None:
        self._top = os.path.join(root, "")
        self._watches = Watches(self._top)
        self._listing: Listing | None = None
        """The last listing, if events have been heard since before it was made."""
        self._tops: set[str] = set()
        self._unsettled: set[str] = set()
        """The folders to list again even without an event."""
        self.names = 0
        """How many names the last listing has in view."""
        self.has_relied_on_events = False
        """Whether the last walk left out folders for which no event had come."""
        self.silent: set[str] = set()
        """The files that the last walk found changed, although no event had told of that. That may be long ago."""
        self._is_trusted = True

    def distrust(self) -> None:
        """Have the next walk look at every file."""
        self._is_trusted = False

    def walk(
        self, rules: PathFilter, earlier: Listing, deadline: float, tops: Iterable[str] = ("",), room: float = math.inf
    ) -> Listing:
        tops, is_current, self._listing = list(tops), earlier == self._listing, None
        events, unsettled = self._watches.read(), self._unsettled
        events = events if is_current else None
        listing = self._update(rules, earlier, deadline, tops, room, events) if events and self._is_trusted else None
        self.has_relied_on_events, self._is_trusted = listing is not None, True
        if listing is None:
            is_large = sum(folder.size for folder in earlier.values()) > FEW_NAMES
            watch = self._watches.add if is_large else None
            listing = scan.walk(self._top, rules, earlier, deadline, tops, room, watch)
            self._watches.keep_only(listing if is_large else ())
            self.names = sum(folder.size for folder in listing.values())
            self._unsettled = {path for path, folder in listing.items() if not self._is_settled(path, folder)}
        self._listing, self._tops = listing if self._watches else None, set(tops)
        self.silent = set(_silent(earlier, listing, events, unsettled)) if events else set()
        return listing

    def _is_settled(self, path: str, folder: Folder) -> bool:
        return path in self._watches and bool(folder.stat_key) and all(folder.files.values()) and not folder.linked

    def _update(
        self,
        rules: PathFilter,
        earlier: Listing,
        deadline: float,
        tops: list[str],
        room: float,
        events: Events,
    ) -> Listing | None:
        """List the folders that have changed, and all that is in those replaced. Return None if that is too few."""
        listing, started, replaced = dict(earlier), time.time_ns(), events.replaced
        changed, self._unsettled = events.changed | replaced | self._unsettled, set()
        on_the_way = changed | {f"{above}/" for path in changed for above in parents(path[:-1])}
        self._drop(listing, self._tops.difference(tops))
        waiting = deque((path, rules, False) for path in tops)
        while waiting:
            path, outer, is_all_new = waiting.popleft()
            is_all_new |= not self._watches.add(path) or path in replaced
            folder = old = listing.get(path)
            rules = outer
            if old and not (is_all_new or path in changed):
                rules = scan.rules_within(self._top + path, path, outer, old)
            if folder is None or is_all_new or path in changed or rules.key != folder.key:
                others = self.names - (old.size if old else 0)
                folder, rules = scan.list_folder(self._top, path, outer, old, started, deadline, max(room - others, 0))
                # Which folders get the room depends on their order, and another link may be in any folder.
                if folder is not old and (folder.closed == "crowded" or self._has_changed_link(path, old, folder)):
                    return None
                listing[path], self.names = folder, others + folder.size
                self._unsettled.update([] if self._is_settled(path, folder) else [path])
                self._drop(listing, (f"{path}{name}/" for name in set(old.folders if old else ()) - {*folder.folders}))
                is_all_new |= old is None or old.key != folder.key
            below = (f"{path}{name}/" for name in folder.folders)
            waiting += (
                (sub, rules, is_all_new) for sub in below if is_all_new or sub in on_the_way or sub not in listing
            )
        return listing

    def _has_changed_link(self, path: str, old: Folder | None, new: Folder) -> bool:
        for name, key in new.files.items() if new.linked else ():
            if not (key and old and key == old.files.get(name)):
                with contextlib.suppress(OSError):
                    if os.lstat(self._top + path + name).st_nlink > 1:
                        return True
        return False

    def _drop(self, listing: Listing, folders: Iterable[str]) -> None:
        """Take folders out of a listing, with all that is in them."""
        waiting = list(folders)
        for path in waiting:
            if folder := listing.pop(path, None):
                self.names -= folder.size
                self._watches.remove(path)
                waiting += (f"{path}{name}/" for name in folder.folders)


def _silent(earlier: Listing, listing: Listing, events: Events, unsettled: Container[str]) -> Iterator[str]:
    for path, old, new in scan.changed_folders(earlier, listing):
        if path not in unsettled and events.replaced.isdisjoint(f"{above}/" for above in parents(f"{path}file")):
            changed = (path + name for name, key in old.files.items() if new.files.get(name, key) != key)
            yield from (name for name in changed if name not in events.named)


class Watchers(NamedTuple):
    """One for each of the two listings that a scan makes."""

    tree: Watcher
    ignored: Watcher
