"""A scan finds every journaled file that differs from the journal, while reading as few as possible.

A file is "in view" unless the policy makes it private or skips it. An ignored file is "followed" if the journal has it
or git tracks it: scans check it by name, and it is journaled all the same.

The scan cache holds no content. It says that certain files, while they keep their stat keys, are as the journal had
them at some entry, and which names were not there. Without the cache every file is read, and a new one is a baseline.
"""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Collection
from functools import cached_property, partial

from ..log.tables import FORGOTTEN, MASKED, SCAN_CACHE, WITHHELD
from ..model import File, StoredGap, entry_id
from ..operation import Operation
from ..policy import PRIVATE, PathPolicy
from ..worktree import git_rules, platform, scan
from ..worktree.paths import is_under, parents
from ..worktree.scan import Folder, Reason, ScanCache
from . import repositories
from .git_moves import HeadWatcher
from .observations import Observations, Progress
from .secret_fingerprints import Fingerprints
from .still_private import Departures, was_ignored

_MANY = 500
"""With more paths than this to check, listing all of the journal's is quicker than asking about each."""
_UNREAD: dict[Reason, str] = {"unreadable": "it could not be read", "unreached": "no scan had reached it yet"}


class TreeScan:
    """One scan of the tree. The constructor lists the tree, reads only git's rules and index, and writes nothing."""

    def __init__(self, operation: Operation, deadline: float = math.inf) -> None:
        self._operation, self._journal, self._deadline = operation, operation.journal, deadline
        journal, root = operation.journal, operation.tree.root
        self.policy = PathPolicy(operation)
        self.old = old = journal.load(SCAN_CACHE)
        walk = operation.watchers.tree.walk if operation.watchers else partial(scan.walk, root)
        self.listing = walk(self.policy, old.listing, deadline)
        self.left_out: list[tuple[str, Reason]] = [
            (path + name, why) for path, folder in self.listing.items() for name, why in folder.skipped.items()
        ]
        self.repositories = repositories.tops(self.listing)
        """The folders that hold a `.git`."""
        self._followed = {
            path: key for path, key in old.followed.items() if key and key == scan.stat_key_of(f"{root}/{path}")
        }
        """The next cache's `followed`. It starts with the files that have not changed."""
        self._recorded_since = set(journal.paths("", old.entry + 1) if old.listing else ())
        self._watched_by_name = {*old.followed, *self._recorded_since}
        """Paths that are watched whether or not they are in view."""
        self._tracked_key, self.tracked = self._find_tracked()
        self._changed = {*scan.differences(old.listing, self.listing), *old.followed.keys() - self._followed.keys()}
        self.candidates = {*self._changed, *old.unread, *self._recorded_since, *self.tracked - old.followed.keys()}
        """Every path that may differ from the journal."""
        self._cache_valid = bool(old.listing) and old.generation == journal.generation and old.entry <= journal.head()
        if not self._cache_valid:
            self.candidates.update(scan.differences({}, self.listing), journal.paths())
        self._maybe_in_journal = self.candidates
        """No other candidate has an entry. `find` narrows this if there are many."""
        self.unread: dict[str, Reason] = {}
        self.was_journaled: set[str] = set()
        """The private files that were as the journal has them, when they were last checked."""
        self.has_more = False
        """Whether files that the journal has never seen were left for another scan."""
        self._owned = set(self._followed) - old.unread.keys()
        self._departures = Departures(operation)
        self._masked: list[str] = []
        """Moved or copied secret files, whose content reviews must mask."""
        self._forgotten: list[str] = []
        """Forgotten files that were moved into view."""

    def _find_tracked(self) -> tuple[int, set[str]]:
        """Find the files that git tracks although a rule ignores them, unless the last scan's answer still holds."""
        tree, tops = self._operation.tree, sorted({"", *self.repositories})
        names = sorted(
            {path for path, why in (*self.left_out, *self.old.unread.items()) if why in ("ignored", "dependency")}
        )
        stamps = [git_rules.index_stamp(tree.absolute(top[:-1])) for top in tops] if names else []
        key = zlib.crc32(ascii((stamps, names, self.policy.key)).encode())
        found: set[str] = set()
        for top in tops if key != self.old.tracked and any(stamps) else ():
            below = [name[len(top) :] for name in names if name.startswith(top)]
            found.update(top + path for path in git_rules.tracked_among(tree.absolute(top[:-1]), below))
        return key, found

    @cached_property
    def heads(self) -> dict[str, HeadWatcher]:
        tops, tree, old = {"", *self.repositories}, self._operation.tree, self.old
        return {top: HeadWatcher(tree.absolute(top[:-1]), old.heads.get(top), old.time) for top in tops}

    @cached_property
    def _fingerprints(self) -> Fingerprints:
        return Fingerprints(self._operation, (item for item in self.left_out if item[1] in ("secret", "forgotten")))

    def follows(self, path: str) -> bool:
        return path in self._followed and path not in self.unread

    def owns(self, path: str) -> bool:
        """Say whether a path was journaled at the last scan and still is, so that no change to it is a private one."""
        return path in self._owned

    def find(
        self, observations: Observations, absent: Collection[str], pause: float, progress: Progress | None
    ) -> None:
        """Add each file that differs to `observations`. `absent` are paths that a hook has found not to exist.

        After the time `pause`, files that are only new to bet are left for another scan.
        """
        old, withheld = self.old, self.policy.withheld
        if len(self.candidates) > _MANY:
            self._maybe_in_journal = set(self._journal.paths())
        # The journal's files go first, in case time runs out.
        paths = sorted(self.candidates & self._maybe_in_journal) + sorted(self.candidates - self._maybe_in_journal)
        for done, path in enumerate(paths):
            if progress:
                progress(done, len(paths))
            was_absent = path in absent or scan.lacks(old.listing, path)
            is_first = not (was_absent or path in self._maybe_in_journal or path in old.followed)
            if self._stays_private(path):
                self.unread |= {path: "ignored"} if scan.in_view(self.listing, path) else {}
            elif is_first and time.monotonic() > pause and scan.in_view(self.listing, path) and not self._is_due(path):
                self.unread[path], self.has_more = "unreached", True
            else:
                self._observe(observations, path, was_absent)
        new = (path for path, _, _ in scan.changed_folders(old.listing, self.listing) if path not in old.listing)
        observations.folders = [path[:-1] for path in new if scan.lacks(old.listing, path)]
        observations.built_on = self.heads[""].built_on
        # These lists must be saved before the entries land, or a kill could leave a stored copy unmasked.
        for file, more in (
            (MASKED, self._masked),
            (FORGOTTEN, self._forgotten),
            (WITHHELD, self.policy.withheld - withheld),
        ):
            if more:
                self._journal.add_paths(file, more)

    def _stays_private(self, path: str) -> bool:
        is_let_in = path in self.tracked or path in self._watched_by_name
        return was_ignored(self.old, path) and not (is_let_in or self.policy.lets_in(path) or self._has_history(path))

    def _has_history(self, path: str) -> bool:
        return path in self._maybe_in_journal and self._journal.last_step(path) is not None

    def _is_due(self, path: str) -> bool:
        """Say whether this scan must look at a file that the last one listed: it is private, or it has changed."""
        return path in self.old.unread and (path in self._changed or self.old.unread[path] in PRIVATE)

    def _observe(self, observations: Observations, path: str, was_absent: bool) -> None:
        """Read one path and compare it with the journal."""
        old = self.old
        was_watched = was_absent or path in self._watched_by_name or scan.in_view(old.listing, path)
        self._followed.pop(path, None)
        file = self._read(
            path, was_watched or path in self.tracked or (not self._cache_valid and self._has_version(path))
        )
        if isinstance(file, File):
            file = self._withhold(observations, path, file, was_absent) or file
        was_unread = old.unread.get(path)
        was_private = was_unread in PRIVATE or (not file and self.policy.is_secret(path))
        if (file in PRIVATE or was_private) and (path in self._recorded_since or (was_watched and not was_unread)):
            self.was_journaled.add(path)
        for reason in _UNREAD if was_watched else ():
            if reason in (was_unread, file):
                observations.gaps += self._lost(path, reason, is_gone=file is None)
        if isinstance(file, str):  # the reason why the file was not read
            return
        is_own = path in self._watched_by_name or scan.in_view(old.listing, path)
        self._owned.update([path] * (is_own and not was_private))
        # Though its last content is lost, a file that was there at the last scan has certainly been deleted since.
        watched = not old.listing or (was_watched and not was_private and not (was_unread and file))
        found = observations.note(
            path, file, watched=watched, was_absent=was_absent, known=path in self._maybe_in_journal
        )
        if found and was_absent and found.change.before and path not in self._watched_by_name:
            found = found._replace(watched=False)  # the journal's version was deleted while out of view
        observations.items += [found] if found else []

    def _lost(self, path: str, reason: Reason, *, is_gone: bool) -> list[StoredGap]:
        """Name a file that has changed since the last scan, if one of the two scans could not read it."""
        if reason == "unreached" and path not in self.old.unread:
            return []  # the call is told that the scan was unfinished
        if path in self.old.unread and not is_gone:
            try:
                changed = platform.lstat(self._operation.tree.absolute(path)).st_ctime >= self.old.time - scan.CLOCK_LAG
            except OSError:
                changed = False
            if not (changed and path in self._changed):
                return []
        last = self._journal.last_step(path)
        restore = (
            last and last.change.after and f"`bet restore PATH --at {entry_id(last.entry)}` gives the last that it has."
        )
        message = f"{path} was {'deleted' if is_gone else 'changed'}, and bet lacks a version of it: {_UNREAD[reason]}."
        return [StoredGap("not_stored", path, message, restore or "Get it from git or a backup.")]

    def _has_version(self, path: str) -> bool:
        return path in self._maybe_in_journal and self._journal.version(path) is not None

    def looks_private(self, path: str, file: File) -> bool:
        """Say whether a file is a secret or forgotten one under a new name, which no scan need have seen yet."""
        prints = self._fingerprints
        is_quoting = prints.quotes_secrets(path, file)
        return bool(
            is_quoting or prints.moved_to(path) or prints.is_copy(path, file) or prints.fills_a_sample(path, file)
        )

    def _withhold(self, observations: Observations, path: str, file: File, is_new: bool) -> Reason | None:
        """Return the reason, if any, to keep a file out of git's objects: it has a private or forgotten content."""
        moved = self._fingerprints.moved_to(path)
        is_quoting = is_new and self._fingerprints.quotes_secrets(path, file) and not self._has_history(path)
        is_sample = self._fingerprints.fills_a_sample(path, file) and (is_new or self._has_version(path))
        if not (moved or is_quoting or is_sample or self._fingerprints.is_copy(path, file)):
            if is_new and self._departures.include(path, file) and not self._has_history(path):
                self.unread[path] = "ignored"
            return self.unread.get(path)
        self._masked.append(path)
        if self._journal.holders([file.version.blob]):
            return None
        if moved != "forgotten":
            self.policy.withheld |= {path}
        elif self._journal.version(path):  # it is stored all the same, so that the move can be undone
            message = f"A forgotten file was moved over {path}, so the store now holds it."
            observations.gaps.append(StoredGap("skipped", path, f"{message} `bet forget PATH` removes it again."))
            return None
        else:
            self._forgotten.append(path)
            message = f"A forgotten file was moved to {path}, which scans now leave out and a rollback leaves as it is."
            observations.gaps.append(
                StoredGap("kept", path, message, "`bet forget --resume PATH` lets scans record it.")
            )
        self.unread[path] = reason = moved or "secret"
        return reason

    def _read(self, path: str, watched: bool) -> File | Reason | None:
        """Return a file, None if it is gone, or the reason why it is not read.

        A `watched` file that has become ignored is still read, so that it is not taken for deleted.
        """
        reason = None if scan.in_view(self.listing, path) else scan.left_out(self.listing, path) or "gone"
        place = f"{self._operation.tree.root}/{path}"
        if reason == "gone":
            if path in self.old.followed:  # a build may make it again
                self._followed[path] = scan.stat_key_of(place)
            return None
        followed = watched and reason in ("ignored", "dependency", "special") and not self.policy.skips(path)
        if followed and self.policy.is_secret(path):
            return "secret"
        if reason and not followed and not (watched and reason == "unreached"):
            return reason
        found: File | Reason | None = "too_large" if self.old.unread.get(path) == "too_large" else "unreached"
        if followed or (reason and path in self.old.followed):
            self._followed[path] = scan.stat_key_of(place)
        if reason != "unreached" and time.monotonic() <= self._deadline:
            found = scan.read(place, self.policy.max_bytes)
            # No listing vouches for the spelling of a file that is out of view, or for the folders above it.
            if followed and found not in (None, "unreadable") and not self._operation.tree.has(path):
                found = None
        if isinstance(found, str):
            self.unread[path] = found
        return found

    def save(self) -> None:
        """Save the cache for the next scan. Call this only after the observations are in the journal."""
        journal = self._journal
        heads = {path: head.mark for path, head in self.heads.items() if head.mark}
        cache = ScanCache(
            journal.generation, journal.head(), self.listing, self.unread, self._followed, heads, self._tracked_key
        )
        if cache._replace(time=self.old.time) != self.old:
            journal.save(SCAN_CACHE, cache._replace(time=time.time()))
        self._fingerprints.save()
        if moved := [(path, why) for path, why in self.unread.items() if why in ("secret", "forgotten")]:
            Fingerprints(self._operation, moved).save(partial=True)  # in case they move again before the next scan

    @property
    def files(self) -> int:
        """The number of files in view, less those that `find` could not read."""
        return sum(len(folder.files) for folder in self.listing.values()) - len(self.unread)

    @property
    def unreached(self) -> bool:
        """Whether time ran out."""
        return "unreached" in self.unread.values() or any(f.closed == "unreached" for f in self.listing.values())


def invalidate(operation: Operation, path: str) -> None:
    """Drop a file or folder from the scan cache, so that the next scan records it as a baseline."""
    cache = operation.journal.load(SCAN_CACHE)
    if not cache.listing or not operation.tree.exists(path):
        return
    cache = cache._replace(listing=dict(cache.listing))
    above = ["", *sorted(f"{folder}/" for folder in parents(path))]
    for name in above:
        folder = cache.listing.get(name) or Folder(0, 0, {}, [], {})
        cache.listing[name] = folder._replace(stat_key=0, key=0, skipped=dict(folder.skipped))
    cache.listing[above[-1]].skipped[path.rpartition("/")[2] + "/" * operation.tree.is_folder(path)] = "forgotten"
    unread: dict[str, Reason] = {
        name: "forgotten" if why == "ignored" and is_under(name, path) else why for name, why in cache.unread.items()
    }
    operation.journal.save(SCAN_CACHE, cache._replace(unread=unread))
