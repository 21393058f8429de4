"""A scan finds every file that differs from the journal, while reading as few as possible.

A file is "in view" unless a scan leaves it out, as it does ignored and secret files. One of the journal's files that
becomes ignored or too large is "followed": scans go on checking it by name.

The scan cache holds no content. It says that certain files, while they keep their stat keys, are as the journal had
them at some entry, and which names were not there. Without the cache every file is read, and a new one is a baseline.
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Collection
from functools import cached_property

from ..log.open_calls import OpenCall
from ..log.tables import FORGOTTEN, MASKED, SCAN_CACHE
from ..model import MAX_FILE_BYTES, File, listing
from ..operation import Operation
from ..worktree import scan
from ..worktree.paths import parents
from ..worktree.scan import Folder, Reason, ScanCache
from .git_moves import HeadWatcher, credit_git
from .observations import Observation, Observations
from .policy import PathPolicy
from .secret_fingerprints import Fingerprints, add_forgotten

_MANY = 500
"""With more paths than this to check, listing all of the journal's is quicker than asking about each."""

Progress = Callable[[int, int], None]
"""Is called with the number of files read so far, and the number to read in all."""


class TreeScan:
    """One scan of the tree. The constructor lists the tree, but reads only `.gitignore` files and writes nothing."""

    def __init__(self, operation: Operation, deadline: float = math.inf) -> None:
        self._operation, self._journal, self._deadline = operation, operation.journal, deadline
        journal, root = operation.journal, operation.tree.root
        self.policy = PathPolicy(operation)
        self._old = old = journal.load(SCAN_CACHE)
        self.listing = scan.walk(root, self.policy, old.listing, deadline)
        self._followed = {
            path: key for path, key in old.followed.items() if key and key == scan.stat_key_of(f"{root}/{path}")
        }
        """The next cache's `followed`. It starts with the files that have not changed."""
        recorded_since = journal.paths("", old.entry + 1) if old.listing else []
        self._watched_by_name = {*old.followed, *recorded_since}
        """Paths that are watched whether or not they are in view."""
        changed_out_of_view = old.followed.keys() - self._followed.keys()
        changed_in_view = scan.differences(old.listing, self.listing)
        self.candidates = {*changed_in_view, *changed_out_of_view, *old.unread, *recorded_since}
        """Every path that may differ from the journal."""
        self._cache_valid = bool(old.listing) and old.generation == journal.generation and old.entry <= journal.head()
        if not self._cache_valid:
            self.candidates.update(scan.differences({}, self.listing), journal.paths())
        self._maybe_in_journal = self.candidates
        """No other candidate has an entry. `find` narrows this if there are many."""
        self.unread: dict[str, Reason] = {}
        self._content_lost: list[str] = []
        """The journal's files whose latest content could not be recorded."""
        self._heads: dict[str, HeadWatcher] = {}
        self._withheld: list[str] = []
        """Secret or forgotten files that were moved into view."""
        self._exposed: list[str] = []
        """Secret or forgotten files that had to be stored, because they were moved over one of the journal's."""
        self._copies: list[str] = []
        """Moved or copied secret files, whose content reviews must mask."""

    @cached_property
    def _fingerprints(self) -> Fingerprints:
        skipped = ((path + name, why) for path, folder in self.listing.items() for name, why in folder.skipped.items())
        return Fingerprints(self._operation, (item for item in skipped if item[1] in ("secret", "forgotten")))

    def find(self, observations: Observations, absent: Collection[str], progress: Progress | None = None) -> None:
        """Add each file that differs to `observations`. `absent` are paths that a hook has found not to exist."""
        old, tree = self._old, self._operation.tree
        self._heads = {
            path: HeadWatcher(tree.absolute(path[:-1]), old.heads.get(path))
            for path, folder in self.listing.items()
            if not path or ".git" in folder.skipped or ".git/" in folder.skipped
        }
        head_moved = any(head.has_moved for head in self._heads.values())
        if len(self.candidates) > _MANY:
            self._maybe_in_journal = set(self._journal.paths())
        # The journal's files go first, in case time runs out.
        paths = sorted(self.candidates & self._maybe_in_journal) + sorted(self.candidates - self._maybe_in_journal)
        for done, path in enumerate(paths):
            if progress:
                progress(done, len(paths))
            was_absent = path in absent or scan.lacks(old.listing, path)
            found, file = self._observe(observations, path, was_absent)
            if found and head_moved and not found.is_baseline:
                observations.items += credit_git(observations, found, file, self._heads)
            elif found:
                observations.items.append(found)
        new = self.listing.keys() - old.listing.keys()
        observations.folders = [path[:-1] for path in new if scan.lacks(old.listing, path)]
        observations.built_on = self._heads[""].built_on
        self._record_secrets(observations)

    def _observe(
        self, observations: Observations, path: str, was_absent: bool
    ) -> tuple[Observation | None, File | None]:
        """Read one path and compare it with the journal. Return any difference that can be recorded, and the file."""
        old = self._old
        was_watched = was_absent or path in self._watched_by_name or scan.in_view(old.listing, path)
        self._followed.pop(path, None)
        file = self._read(path, was_watched or (not self._cache_valid and self._has_version(path)))
        if isinstance(file, str):  # the reason why the file was not read
            if was_watched and file in ("too_large", "unreadable", "secret") and self._has_version(path):
                self._content_lost.append(path)
            return None, None
        if file and self._withholds(path, file):
            return None, None
        was_unread = path in old.unread
        if file is None and old.unread.get(path) in ("too_large", "unreadable"):
            was_unread = False  # its last content is lost, but the deletion has certainly happened since
            if self._has_version(path):
                self._content_lost.append(path)
        watched = not old.listing or (was_watched and not was_unread)
        known = path in self._maybe_in_journal
        found = observations.note(path, file, watched=watched, was_absent=was_absent, known=known)
        if found and was_absent and found.change.before and path not in self._watched_by_name:
            found = found._replace(watched=False)  # the journal's version was deleted while out of view
        return found, file

    def _has_version(self, path: str) -> bool:
        return path in self._maybe_in_journal and self._journal.version(path) is not None

    def _withholds(self, path: str, file: File) -> bool:
        """Say whether a file must stay out of the store, because it is a secret or forgotten one that was moved.

        If it replaced one of the journal's files it is stored all the same, so that the move can be undone.
        """
        moved = self._fingerprints.was_moved_to(path)
        if moved or self._fingerprints.is_copy(path, file):
            self._copies.append(path)
        if not moved or self._journal.holders([file.version.blob]):
            return False
        if self._journal.version(path):
            self._exposed.append(path)
            return False
        self._withheld.append(path)
        self.unread[path] = "forgotten"
        return True

    def _record_secrets(self, observations: Observations) -> None:
        """Save the paths of the secret files that the scan met, and warn of those that were moved.

        This must happen before the entries land, or a kill could leave a stored copy unmasked.
        """
        if self._copies:
            self._journal.add_paths(MASKED, self._copies)
        if names := listing(self._withheld):
            self._journal.add_paths(FORGOTTEN, self._withheld)
            observations.gaps.append(
                f"A secret or forgotten file was moved to {names}, which scans now leave out and a rollback leaves "
                "as it is. `bet forget --resume PATH` lets scans record it."
            )
        if names := listing(self._exposed):
            observations.gaps.append(
                f"A secret or forgotten file was moved over {names}, so the store now holds it. "
                "`bet forget PATH` removes it, with that path's history."
            )

    def protect_moved_in(self, observations: Observations, call: OpenCall) -> None:
        """Record each file that the command moved in from out of view as a baseline, so that no undo removes it."""
        items = observations.items
        made = [n for n, f in enumerate(items) if not (f.change.before or f.change.base or f.is_baseline or f.git)]
        if not made:
            return
        from .moved_in import MoveDetector

        old = self._old
        hidden = [path + name for path, folder in old.listing.items() for name in folder.skipped]
        hidden += [*old.unread, *(path for path, folder in old.listing.items() if folder.closed)]
        vanished = [path for path in hidden if scan.lacks(self.listing, path) and path not in old.followed]
        detector = MoveDetector(observations, call, vanished)
        moved_in = [n for n in made if detector.was_moved_in(items[n].change)]
        for n in moved_in:
            items[n] = items[n]._replace(is_baseline=True)
        if names := listing([items[n].change.path for n in moved_in]):
            observations.gaps.append(
                f"A rollback leaves {names}: moved in from out of view, and perhaps the only copy."
            )

    def warn_unrecorded(self, observations: Observations, call: OpenCall) -> None:
        """Warn of the journal's files that the command changed in a way that a scan cannot record."""
        if names := listing([path for path in self._content_lost if self._changed_since(path, call.time)]):
            observations.gaps.append(
                f"The journal lacks the latest content of {names}: too large, unreadable or secret. "
                f"`bet restore PATH --at e{call.since}` gives the last that it has."
            )

    def _changed_since(self, path: str, since: float) -> bool:
        try:
            found = os.lstat(self._operation.tree.absolute(path))
        except OSError:
            return path not in self.unread
        return path not in self._old.unread or found.st_ctime > since - scan.CLOCK_LAG

    def _read(self, path: str, watched: bool) -> File | Reason | None:
        """Return a file, None if it is gone, or the reason why it is not read.

        A `watched` file that has become ignored is still read, so that it is not taken for deleted.
        """
        reason = None if scan.in_view(self.listing, path) else scan.left_out(self.listing, path) or "gone"
        place = f"{self._operation.tree.root}/{path}"
        if reason == "gone":
            if path in self._old.followed:  # a build may make it again
                self._followed[path] = scan.stat_key_of(place)
            return None
        followed = watched and reason in ("ignored", "dependency", "special") and not self.policy.forbids(path)
        if reason and not followed and not (watched and reason == "unreached"):
            return reason
        found: File | Reason | None = "unreached"
        if followed or (reason and path in self._old.followed):
            self._followed[path] = scan.stat_key_of(place)
        if reason != "unreached" and time.monotonic() <= self._deadline:
            # No listing vouches for the folders above a file that is out of view.
            behind_link = followed and os.path.realpath(os.path.dirname(place)) != os.path.dirname(place)
            found = None if behind_link else scan.read(place, self.policy.max_bytes)
        if found == "too_large" and path not in self._old.unread:
            found = self._read_oversized(path, place)
        if isinstance(found, str):
            self.unread[path] = found
        return found

    def _read_oversized(self, path: str, place: str) -> File | Reason | None:
        """Read a file that has just outgrown the size limit, so that this change can be undone. Later ones cannot."""
        version = self._journal.version(path)
        if version is None:
            return "too_large"
        self._followed[path] = scan.stat_key_of(place)
        found = scan.read(place, MAX_FILE_BYTES)
        earlier = self._journal.file(version) if isinstance(found, File) and found.version != version else None
        return "too_large" if earlier and len(earlier.data) > self.policy.max_bytes else found

    def save(self) -> None:
        """Save the cache for the next scan. Call this only after the observations are in the journal."""
        journal = self._journal
        heads = {path: head.mark for path, head in self._heads.items() if head.mark}
        cache = ScanCache(journal.generation, journal.head(), self.listing, self.unread, self._followed, heads)
        if cache != self._old:
            journal.save(SCAN_CACHE, cache)
        self._fingerprints.save()
        if self._withheld:
            add_forgotten(self._operation, self._withheld)

    @property
    def followed(self) -> Collection[str]:
        return self._old.followed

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
    above = ["", *sorted(f"{folder}/" for folder in parents(path))]
    for name in above:
        folder = cache.listing.get(name) or Folder(0, 0, {}, [], {})
        cache.listing[name] = folder._replace(stat_key=0, key=0)
    cache.listing[above[-1]].skipped[path.rpartition("/")[2] + "/" * operation.tree.is_folder(path)] = "forgotten"
    operation.journal.save(SCAN_CACHE, cache)
