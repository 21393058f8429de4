"""Working with one fetched session as if it had been recorded here.

Its entries are copied into a scratch journal, so review, log and rollback run on it unchanged. They never enter the
workspace's own journal, whose files have another history. A rollback is the only thing that does: it is an ordinary
entry there, which names the fetched parts that it undid. Each new copy replays those.
"""

from __future__ import annotations

import contextlib
import stat
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any

from ..errors import ReadError, io_error
from ..log.journal import Journal
from ..log.records import Rows, safe_key
from ..log.tables import ACCEPTED, CALLS, LOOKS, MARKS, R, Table
from ..model import (
    HERE,
    Change,
    FetchedSwitch,
    File,
    Part,
    PartState,
    StoredEntry,
    StoredGap,
    qualified,
)
from ..operation import Operation
from ..project import Project
from ..worktree.filesystem import RealFileSystem, remove_tree
from . import alignment
from .bundle import Bundle
from .omissions import as_gap
from .operation import FetchedOperation
from .undos import LocalUndo


class _Unsynced(RealFileSystem):
    def sync(self, path: str) -> None:
        """A scratch journal need not survive a crash."""


class _ScratchJournal(Journal):
    """Keeps a reviewer's marks in the workspace's own store, under keys that no other session can have."""

    def __init__(self, place: str, project: Project, name: str, bundle: Bundle) -> None:
        super().__init__(_Unsynced(), place, project.tree)
        self._home, self._alias = project.journal, (safe_key(name), f"x{bundle.origin}{safe_key(bundle.session)}")

    def rows(self, table: Table[R], alias: tuple[str, str] = ("", "")) -> Rows[R]:
        return self._home.rows(table, self._alias) if table in (MARKS, LOOKS, ACCEPTED) else super().rows(table)


class ScratchCopy:
    """The scratch journal of one session. Close it when it is no longer needed."""

    def __init__(self, home: Operation, name: str, bundle: Bundle, undos: Sequence[LocalUndo] = ()) -> None:
        self.name, self.bundle = name, bundle
        try:
            place = tempfile.mkdtemp(prefix="bet-fetched-")
        except OSError as error:
            raise io_error("use the folder for temp files", error) from error
        self.journal = journal = _ScratchJournal(place, home.project, name, bundle)
        self._discard = weakref.finalize(self, _discard, journal)
        self.is_spent = False
        """Set once it holds more than the session, so that it must not be used again."""
        with self.opened(home, create=True) as operation:
            self._copy(operation)
            for entry, switches in undos:
                self._replay(operation, entry, switches)

    def close(self) -> None:
        self._discard()

    @contextlib.contextmanager
    def opened(self, home: Operation, *, create: bool = False) -> Generator[FetchedOperation]:
        """Use the session under the lock that `home` holds. A fault that its data causes is put down to it."""
        try:
            with self.journal.locked(home.connection.warnings, create=create):
                operation = FetchedOperation(home, self.journal, self.name, self.bundle)
                try:
                    yield operation
                finally:
                    self.is_spent |= operation.has_added
        except (LookupError, ValueError, TypeError, AssertionError, OverflowError, RecursionError) as error:
            message = f"The fetched session {self.name} cannot be used, because its history makes no sense."
            raise ReadError("malformed", message, "Ask its author to push it again.") from error

    def _copy(self, operation: FetchedOperation) -> None:
        bundle, origin = self.bundle.with_files(operation.as_here), self.bundle.origin
        gaps = defaultdict[int, list[StoredGap]](list)
        for omission in bundle.omissions:
            gaps[omission.entry].append(as_gap(omission))
        first = bundle.entries[0]
        found = (history[0][1] for history in bundle.histories.values())
        seen = tuple(Change(change.path, None, change.before) for change in found if change.before)
        with self.journal.write() as transaction:
            for data in bundle.contents.values():
                transaction.add_file(File(data, stat.S_IFREG))
            start = qualified(first.number - 1, origin)
            transaction.append_copy(StoredEntry(number=start, time=first.time, kind="baseline", changes=seen))
            for entry in bundle.entries:
                transaction.append_copy(replace(self._renamed(entry), gaps=tuple(gaps[entry.number])))
        for call in bundle.calls:
            since, made = call.since and qualified(call.since, origin), [qualified(n, origin) for n in call.entries]
            after = qualified(call.after, origin) if call.after else 0
            self.journal.logs(CALLS).add(
                self.name, call._replace(session=self.name, after=after, since=since, entries=made)
            )

    def _renamed(self, entry: StoredEntry) -> StoredEntry:
        def number(old: Any) -> int:
            return qualified(old, self.bundle.origin)

        def change(old: Change) -> Change:
            return replace(old, switches=tuple(one._replace(entry=number(one.entry)) for one in old.switches))

        return replace(
            entry,
            number=number(entry.number),
            session=entry.session and self.name,
            changes=tuple(map(change, entry.changes)),
            suspects=tuple(one._replace(session=self.name, since=number(one.since)) for one in entry.suspects),
            undoes=tuple(map(number, entry.undoes)),
            reverses=entry.reverses and number(entry.reverses),
            restores=None,
            staged_at=None,
        )

    def _replay(self, operation: FetchedOperation, undo: StoredEntry, switches: Sequence[FetchedSwitch]) -> None:
        """Take the parts that a rollback here undid out of the files as they were published."""
        journal, targets = self.journal, defaultdict[str, dict[Part, PartState]](dict)
        for path, number, part, state in switches:
            if any(part in step.change.parts for step in journal.steps(path, number, number)):
                targets[path][number, part] = "on" if state == "on" else "off"
        tried = (alignment.switched(journal, path, parts, operation.file_here(path)) for path, parts in targets.items())
        made = list(filter(None, tried))
        with journal.write() as transaction:
            for _, file in made:
                transaction.add_file(file)
            if changes := [change for change, _ in made]:
                undoes = tuple(sorted({switch.entry for switch in switches if journal.has(switch.entry)}))
                copy = replace(undo, number=qualified(undo.number, HERE), changes=tuple(changes), undoes=undoes)
                transaction.append_copy(replace(copy, session=None, moves=(), gaps=(), folders=(), turn=None))


@contextlib.contextmanager
def passing_copy(
    home: Operation, name: str, bundle: Bundle, files: Callable[[str], File | None] | None = None
) -> Generator[FetchedOperation]:
    """Use a session once, as it was published, or else as far as some `files` have it."""
    with contextlib.closing(ScratchCopy(home, name, bundle)) as copy, copy.opened(home) as operation:
        if files:
            operation.hold_against(files)
        yield operation


def _discard(journal: Journal) -> None:
    journal.close()
    with contextlib.suppress(OSError):
        remove_tree(journal.path)
