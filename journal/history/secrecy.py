"""Finding the paths that hold secrets, for review and export to mask."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import cache, cached_property

from .. import secrets
from ..errors import BetError, DamagedStore
from ..log.tables import MASKED
from ..model import File, StepId
from ..operation import Operation
from ..settings import Settings


class Secrecy:
    """A path is secret by its name, or if a move or an exact copy ever joined it to one that is.

    Use it within one operation.
    """

    def __init__(self, operation: Operation, settings: Settings | None = None, *, traced: bool = True) -> None:
        """Without `traced`, the history is not searched for secret paths, since that reads all of it."""
        self._journal, self._tree, self._traced = operation.journal, operation.tree, traced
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
