"""The differences between the working tree and the journal that one look or scan finds."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Generator, Iterable
from typing import NamedTuple

from ..errors import BetError
from ..log.steps import external_change
from ..log.transaction import WriteTransaction
from ..model import Change, File, PrivateChange, StoredGap
from ..operation import Operation
from ..worktree.tree import FileState

Progress = Callable[[int, int], None]
"""Is called with the number of files read so far, and the number to read in all."""


class Observation(NamedTuple):
    """A path that differs from the journal, with the evidence on who changed it."""

    change: Change
    is_baseline: bool
    """The journal knew nothing of the path, not even that it was absent."""
    watched: bool
    """The path matched the journal when it was last checked. Only such a change can be credited to a call."""
    git: bool = False
    """Git made the change by moving HEAD."""
    explained: bool = False
    """An edit tool's arguments account for the whole change."""
    beside: bool = False
    """The change came with an edit tool's, and its arguments do not ask for it."""


class Observations:
    """Collects the differences for one write transaction."""

    def __init__(self, operation: Operation, transaction: WriteTransaction) -> None:
        self.operation, self.transaction = operation, transaction
        self.items: list[Observation] = []
        self.private: dict[str, PrivateChange] = {}
        """The changes to private files since they were last checked."""
        self.copied: dict[str, PrivateChange] = {}
        """The private files that were only copied, or that changed at some unknown time. They are nobody's work."""
        self.gaps: list[StoredGap] = []
        """What has happened since the last scan, and cannot be recorded as a change."""
        self.folders: list[str] = []
        """The folders that were made since the last scan."""
        self.built_on: str | None = None
        """The commit that the changes were made on, if they may have been committed since."""

    def note(
        self, path: str, file: File | None, *, watched: bool, was_absent: bool, known: bool = True
    ) -> Observation | None:
        """Compare a file with the journal, and store it if it differs. The caller adds the result to `items`.

        `was_absent` says that the path is known not to have existed, so that a file there is new and not a baseline.
        `known=False` says that the journal has no entry for the path, which saves a query.
        """
        journal = self.operation.journal
        is_baseline = not (was_absent or (known and journal.last_step(path)))
        # A first scan meets every file, so a baseline does without line counts.
        change = (file and Change(path, None, file.version)) if is_baseline else external_change(journal, path, file)
        if change is None:
            return None
        self.transaction.add_file(file)
        return Observation(change, is_baseline, watched)

    def look(self, paths: Iterable[str], absent: Collection[str] = ()) -> list[FileState]:
        """Check some paths by name, and any of the journal's files that they displace. Return the readable ones."""
        seen, waiting = dict[str, FileState](), list(paths)
        for path in waiting:
            with contextlib.suppress(BetError):
                if path not in seen:
                    seen[path] = state = self.operation.tree.file_state(path)
                    waiting += self.transaction.displaced(path) if state.file else ()
        for path, state in seen.items():
            if found := self.note(path, state.file, watched=True, was_absent=path in absent):
                self.items.append(found)
        return list(seen.values())


@contextlib.contextmanager
def observing(operation: Operation) -> Generator[Observations]:
    """Collect observations in a write transaction. The entries that are appended land when the block ends."""
    with operation.journal.write() as transaction:
        yield Observations(operation, transaction)
