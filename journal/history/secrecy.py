"""Finding the files that hold secrets, and what they have held, for review and export to mask."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from functools import cache, cached_property

from .. import secrets
from ..errors import BetError, DamagedStore
from ..log.tables import MASKED, SCAN_CACHE
from ..model import File, StepId
from ..operation import Operation
from ..settings import Settings
from ..worktree import scan
from ..worktree.git_folders import git_folders_around

_VERSIONS = 1000
_BYTES_READ = 1 << 20
_WALK_SECONDS = 5
_IGNORED_NAMES = 2000


class Secrecy:
    """A path is secret by its name, or if a move or an exact copy ever joined it to one that is.

    Use it within one operation.
    """

    def __init__(self, operation: Operation, settings: Settings | None = None, *, traced: bool = True) -> None:
        """Without `traced`, the history is not searched for secret paths, since that reads all of it."""
        self._journal, self._tree, self._traced = operation.journal, operation.tree, traced
        self._operation = operation
        self._patterns = (settings or operation.settings).secrets
        self._moves = cache(self._moves_in)

    def is_named(self, path: str) -> bool:
        return secrets.is_secret(path, self._patterns)

    def holds(self, path: str) -> bool:
        return path in self.paths or self.is_named(path)

    @cached_property
    def on_disk(self) -> list[File]:
        """The secret files at the root, where most are. The journal need not have seen them."""
        files: list[File | None] = []
        with contextlib.suppress(OSError):
            for name in filter(self.is_named, self._tree.fs.names(self._tree.root)):
                with contextlib.suppress(BetError):
                    files.append(self._tree.file_state(name).file)
        return [file for file in files if file and secrets.is_distinctive(file)]

    @cached_property
    def paths(self) -> set[str]:
        """Every secret path that the store knows of."""
        journal, found = self._journal, set[str]()
        if not self._traced:
            return set(journal.load(MASKED).paths)
        due = {*filter(self.is_named, journal.paths()), *self._journal.load(MASKED).paths}
        blobs = {file.version.blob for file in self.on_disk}
        while due or blobs:
            found |= due
            steps = [(path, step) for path in due for step in journal.steps(path, 0)]
            blobs |= {change.after.blob for _, (_, change) in steps if change.after}
            due = {other for path, step in steps for other in self._moves(step.entry).get(path, ())}
            due, blobs = due.union(self._copies(blobs, found)) - found, set[str]()
        return found

    def contents(self) -> Iterator[File]:
        """Yield the start of each version of each secret file, so also the values that were rotated or removed."""
        journal, files = self._journal, list[File | None](self.on_disk)
        steps = (step for path in self.paths for step in journal.steps(path, journal.nth_newest(path, _VERSIONS)))
        for version in {version for _, change in steps for version in (change.before, change.after)}:
            with contextlib.suppress(DamagedStore):
                files.append(journal.file(version))
        yield from (File(file.data[:_BYTES_READ], file.mode) for file in files if file and not file.is_link)
        private = filter(self.holds, journal.private_paths())
        changes = (change for path in private for _, change in journal.private_steps(path, limit=_VERSIONS))
        places = [*map(self._tree.absolute, self._present()), *self._in_main_checkout()]
        for version in {version for change in changes for version in (change.before, change.after)}:
            with contextlib.suppress(OSError):
                if version and version.digest and not version.is_repository:
                    places.append(journal.copies.content(version).place)
        for place in filter(os.path.isfile, places):  # which follows a link, and passes over a pipe
            with contextlib.suppress(OSError), open(place, "rb") as file:
                yield File(file.read(_BYTES_READ), 0)

    def _present(self) -> list[str]:
        """List the secret files that are on disk, whether or not a scan has seen them."""
        root, found = self._tree.root, list[str]()
        with contextlib.suppress(OSError, BetError):
            found += filter(self.is_named, os.listdir(root)) if self._tree.fs.persistent else ()
            if self._traced and self._tree.fs.persistent:
                from ..policy import PathPolicy

                policy, deadline = PathPolicy(self._operation), time.monotonic() + _WALK_SECONDS
                listing = scan.walk(root, policy, self._journal.load(SCAN_CACHE).listing, deadline)
                skipped = {path + name: why for path, one in listing.items() for name, why in one.skipped.items()}
                found += (path for path, why in skipped.items() if why == "secret")
                ignored = [path for path, why in skipped.items() if why == "ignored" and path.endswith("/")]
                listing = scan.walk(root, policy.for_ignored_folders(), {}, deadline, ignored, _IGNORED_NAMES)
                found += filter(self.is_named, (path + name for path, one in listing.items() for name in one.files))
        return found

    def _in_main_checkout(self) -> list[str]:
        """List the secret files at the top of the repository, which a linked worktree or a subfolder may read too."""
        folders = git_folders_around(self._tree.root) if self._tree.fs.persistent else None
        with contextlib.suppress(OSError):
            if folders and (top := os.path.dirname(folders.common)) != self._tree.root:
                return [os.path.join(top, name) for name in os.listdir(top) if self.is_named(name)]
        return []

    def _copies(self, blobs: set[str], known: set[str]) -> Iterator[str]:
        for path, version in self._journal.holders(blobs) if blobs else ():
            if path not in known and not secrets.is_sample(path):
                try:
                    file = self._journal.file(version)
                except DamagedStore:  # which must not stop `forget` from removing it
                    file = None
                if file is None or secrets.is_distinctive(file):
                    yield path

    def _moves_in(self, number: StepId) -> dict[str, set[str]]:
        """Map each end of an entry's moves to its other ends. Removing and creating the same bytes is a move."""
        journal = self._journal
        if not isinstance(number, int) or len(journal.paths("", number, number)) < 2:
            return {}
        if journal.entry(number, changes=False).kind == "baseline":
            return {}
        entry = journal.entry(number)
        changes, followed = entry.changes, {to: path for path, to in entry.moves if entry.kind in ("rollback", "redo")}
        gone = {change.before.blob: change.path for change in changes if change.before and not change.after}
        ends: dict[str, set[str]] = {}
        for change in changes:
            if (
                source := change.moved_from
                or followed.get(change.path)
                or (change.after and gone.get(change.after.blob))
            ):
                ends.setdefault(source, set()).add(change.path)
                ends.setdefault(change.path, set()).add(source)
        return ends


def remember(operation: Operation) -> None:
    """Store the paths that only the history shows to be secret, before `gc` or `forget` removes that history."""
    secrecy = Secrecy(operation, operation.usable_settings)
    operation.journal.add_paths(MASKED, (path for path in secrecy.paths if not secrecy.is_named(path)))
