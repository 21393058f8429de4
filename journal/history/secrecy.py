"""Which paths hold secrets. Review and export both ask here, and upkeep does before it removes the evidence."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import cache, cached_property

from .. import secrets
from ..context import Operation
from ..errors import BetError, InvalidError
from ..model import File
from ..store import masked
from ..store.reader import DamagedStore


class Secrecy:
    """A path is secret by its name, or if a move or an exact copy ever joined it to one that is.

    Use it within one operation.
    """

    def __init__(self, operation: Operation, patterns: tuple[str, ...] | None = None) -> None:
        self._store, self._tree = operation.store, operation.tree
        self._patterns = operation.settings.secrets if patterns is None else patterns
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
        """All that the store knows of."""
        index, found = self._store.index, set[str]()
        due = {*filter(self.is_named, index.paths()), *masked.paths(self._store)}
        blobs = {file.version.blob for file in self.on_disk}
        while due or blobs:
            found |= due
            steps = [(path, step) for path in due for step in index.steps(path, 0)]
            blobs |= {change.after.blob for _, (_, change) in steps if change.after}
            due = {other for path, step in steps for other in self._moves(step.entry).get(path, ())}
            due, blobs = due.union(self._copies(blobs, found)) - found, set[str]()
        return found

    def _copies(self, blobs: set[str], known: set[str]) -> Iterator[str]:
        for path, version in self._store.index.holders(blobs) if blobs else ():
            if path not in known and not secrets.is_sample(path):
                try:
                    file = self._store.file(version)
                except DamagedStore:  # which must not stop `forget` from removing it
                    file = None
                if file is None or secrets.is_distinctive(file):
                    yield path

    def _moves_in(self, number: int) -> dict[str, set[str]]:
        """Each end of a move, and its other ends. Bytes that left one path and came to another count as moved."""
        index = self._store.index
        if len(index.paths("", number, number)) < 2 or index.record(number, changes=False).kind == "baseline":
            return {}
        changes = index.record(number).changes
        gone = {change.before.blob: change.path for change in changes if change.before and not change.after}
        ends: dict[str, set[str]] = {}
        for change in changes:
            if source := change.moved_from or (change.after and gone.get(change.after.blob)):
                ends.setdefault(source, set()).add(change.path)
                ends.setdefault(change.path, set()).add(source)
        return ends


def remember(operation: Operation) -> None:
    """Write down the paths that only the history shows to be secret. Needs the lock."""
    try:
        secrecy = Secrecy(operation)
    except InvalidError:  # the settings are broken
        secrecy = Secrecy(operation, ())
    masked.add(operation.store, (path for path in secrecy.paths if not secrecy.is_named(path)))
