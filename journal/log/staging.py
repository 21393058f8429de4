"""Open transactions. Each is a chain of commits under `refs/trx/`: one for its start, and one for each staged edit."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ..errors import not_found
from ..model import EntryDraft, File, StagedEdit, Step, StoredEntry, entry_id, listing
from ..store.objects import COMMIT, Commit
from ..worktree import platform
from .codec import from_message
from .reader import JournalReader, Query
from .transaction import CommitWriter, numbered

REFS = "refs/trx/"
_NAME = re.compile(r"t[0-9]{1,15}")
_MOST_CACHED = 20_000


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def full_name(given: str) -> str:
    """Read a bare number as the transaction with that number."""
    return f"t{given}" if given.isdecimal() else given


@dataclass(frozen=True)
class Chain:
    id: str
    commits: tuple[str, ...] = ()
    entries: tuple[StoredEntry, ...] = ()

    @property
    def start(self) -> StoredEntry:
        return self.entries[0]

    @property
    def edits(self) -> tuple[StoredEntry, ...]:
        return self.entries[1:]

    @cached_property
    def steps(self) -> dict[str, list[Step]]:
        found: dict[str, list[Step]] = {}
        for edit in self.edits:
            for change in edit.changes:
                found.setdefault(change.path, []).append(Step(StagedEdit(edit.number), change))
        return found

    def forked_at(self, path: str) -> int:
        """Return the entry after which a path's staged history parts from the journal's."""
        first = self.steps[path][0].entry
        return next(edit.staged_at or 0 for edit in self.edits if StagedEdit(edit.number) == first)


class Staging:
    """The open transactions of one journal."""

    def __init__(self, journal: JournalReader) -> None:
        self._journal, self._store = journal, journal.store
        self._parsed: dict[str, tuple[StoredEntry, str | None]] = {}

    def names(self) -> list[str]:
        found = self._store.refs.names("trx") if self._store.exists else []
        return sorted(filter(is_name, found), key=lambda name: int(name[1:]))

    def every(self) -> list[Chain]:
        return [chain for name in self.names() if (chain := self.find(name))]

    def find(self, name: str) -> Chain | None:
        store, commits, entries = self._store, list[str](), list[StoredEntry]()
        if len(self._parsed) > _MOST_CACHED:
            self._parsed.clear()
        with store.explained():
            commit = store.refs.get(REFS + name) if store.exists and is_name(name) else None
            while commit:
                if commit not in self._parsed:
                    parsed = Commit.parse(store.odb.read(commit, COMMIT))
                    self._parsed[commit] = from_message(parsed.message), parsed.parent
                commits.append(commit)
                entry, commit = self._parsed[commit]
                entries.append(entry)
        if commits and self._landed(name, entries[0].staged_at or 0):  # its committer died before closing it
            if store.writable:
                self.close(name)
            return None
        return Chain(name, tuple(reversed(commits)), tuple(reversed(entries))) if commits else None

    def get(self, name: str) -> Chain:
        if chain := self.find(name):
            return chain
        landed, others = self._landed(name[:40].encode("ascii", "replace").decode()), self.names()
        absent = f"There is no open transaction {name[:40]!r}."
        message = f"{name} was committed as {entry_id(landed[0])}." if landed else absent
        raise not_found(message, f"These are open: {listing(others)}." if others else "Begin a new one.")

    def _landed(self, name: str, after: int = 0) -> list[int]:
        return self._journal.find(Query(kinds=("edit",), trx=name, after=after), 1)

    def append(self, chain: Chain, draft: EntryDraft, files: Iterable[File | None] = ()) -> Chain:
        """Stage an edit. The first entry of an empty chain begins the transaction."""
        number = chain.entries[-1].number + 1 if chain.entries else 0
        entry = numbered(replace(draft, staged_at=self._journal.head()), number)
        commit = self._write(chain.commits[-1] if chain.commits else None, [entry], files)
        self._store.refs.set(REFS + chain.id, commit)
        return Chain(chain.id, (*chain.commits, commit), (*chain.entries, entry))

    def _write(self, parent: str | None, entries: Sequence[StoredEntry], files: Iterable[File | None] = ()) -> str:
        with self._store.odb.batch() as batch:
            for file in files:
                batch.add_file(file)
            writer = CommitWriter(self._journal, batch, parent)
            for entry in entries:
                writer.add(entry)
            batch.finish()
        return writer.tip or ""

    def shorten(self, chain: Chain, count: int) -> None:
        """Drop the last `count` staged edits."""
        self._store.refs.set(REFS + chain.id, chain.commits[-1 - count])

    def unstage(self, chain: Chain, paths: Set[str]) -> None:
        """Drop all that was staged in some paths."""
        edits = (replace(e, changes=tuple(c for c in e.changes if c.path not in paths)) for e in chain.edits)
        self._store.refs.set(REFS + chain.id, self._write(chain.commits[0], [edit for edit in edits if edit.changes]))

    def close(self, name: str) -> None:
        with self._store.explained():
            self._store.refs.delete(REFS + name)
        with contextlib.suppress(OSError):
            os.unlink(self._claim_file(name))

    def _claim_file(self, name: str) -> str:
        return self._store.place(f"trx-{name}.lock")

    def claim(self, name: str) -> int:
        """Mark a transaction as a server's, with a lock that dies with it. Closing the descriptor gives it up."""
        descriptor = os.open(self._claim_file(name), os.O_RDONLY | os.O_CREAT, 0o600)
        platform.try_lock(descriptor)
        platform.sync(self._store.path)
        return descriptor

    def claim_state(self, name: str) -> Literal["free", "held", "orphaned"]:
        """A transaction is free if no server has had it, and orphaned if its server has gone."""
        try:
            descriptor = os.open(self._claim_file(name), os.O_RDONLY)
        except FileNotFoundError:
            return "free"
        try:
            return "orphaned" if platform.try_lock(descriptor) else "held"
        finally:
            os.close(descriptor)

    def sweep_claims(self) -> None:
        """Remove the lock files of transactions that are closed."""
        live = set(map(self._claim_file, self.names()))
        for name in self._store.fs.names(self._store.path):
            if name.startswith("trx-") and self._store.place(name) not in live:
                self._store.fs.remove(self._store.place(name))
