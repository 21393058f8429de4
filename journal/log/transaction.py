"""The write transaction: the only way to add an entry, and the only way by which bet changes the working tree."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from ..errors import BetError, DamagedStore, StoreError, WriteError, io_error
from ..model import Change, EntryDraft, File, StoredEntry, Suspect, Version, listing, now
from ..plan import Plan, PrivateWrite, Write
from ..store.objects import COMMIT, Commit, Trees
from ..store.odb import Batch
from ..store.wal import ARMED, DONE
from ..worktree.atomic_write import AtomicWrite
from ..worktree.paths import parents
from ..worktree.tree import FileState, WorkTree
from . import records
from .codec import to_message
from .reader import JournalReader
from .recovery import Intent, Recovery
from .steps import external_change
from .tables import OPEN_CALLS


class PlanOutdated(Exception):
    """The work has to start again, as when an editor, which takes no lock, has changed a target since it was read."""


class CommitWriter:
    """Encodes entries as a line of commits, on top of `tip`."""

    def __init__(self, journal: JournalReader, batch: Batch, tip: str | None) -> None:
        self.tip, self._batch, self._read = tip, batch, journal.store.odb.read
        self._trees = Trees(self._read, batch.add)
        self._tree: str | None = None
        self._journal, self._added = journal, dict[str, Version | None]()

    def _top(self) -> str | None:
        if self.tip and not self._tree:
            self._tree = Commit.parse(self._read(self.tip, COMMIT)).tree
        return self._tree

    def add(self, entry: StoredEntry) -> str:
        self._added |= (versions := {change.path: change.after for change in entry.changes})
        try:
            self._tree = self._trees.with_files(self._top(), versions)
        except DamagedStore:  # the trees only serve git, so one that is damaged is built again from the entries
            known = {path: self._journal.version(path) for path in self._journal.paths()} | self._added
            self._tree = self._trees.with_files(None, {path: version for path, version in known.items() if version})
        self.tip = self._batch.add(Commit.new(self._tree, self.tip, entry.time, to_message(entry)).raw())
        return self.tip

    def displaced(self, path: str) -> list[str]:
        with contextlib.suppress(DamagedStore):
            return self._trees.displaced(top, path) if (top := self._top()) else []
        others = (*parents(path), *self._journal.paths(path))
        return [other for other in others if other != path and self._journal.version(other)]


def numbered(draft: EntryDraft, number: int, time: datetime | None = None) -> StoredEntry:
    fields: dict[str, Any] = {**vars(draft), "number": number, "time": time or now()}
    return StoredEntry(**fields)


class WriteTransaction:
    """Get one from `Journal.write`. Entries that are appended land together, and can be read once they have."""

    def __init__(
        self, journal: JournalReader, tree: WorkTree, batch: Batch, recovery: Recovery, warn: Callable[[str], None]
    ) -> None:
        self._journal, self._store, self._tree = journal, journal.store, tree
        self._batch, self._recovery, self._warn = batch, recovery, warn
        self._commits = CommitWriter(journal, batch, journal.store.tip)
        self._last: int | None = None

    def add_file(self, file: File | None) -> None:
        """Store a version that an entry of this transaction will name."""
        self._batch.add_file(file)

    def displaced(self, path: str) -> list[str]:
        """List the journal's files that cannot be there once `path` is a file: one above it, or any below."""
        return self._commits.displaced(path)

    def append(self, draft: EntryDraft, time: datetime | None = None) -> int:
        """Add an entry for changes that are on disk already, and return its number."""
        return self._add(draft, time).number

    def append_copy(self, entry: StoredEntry) -> None:
        """Add an entry of another journal under its own number, which must be higher than any here."""
        self._last = entry.number - 1
        self._add(entry, entry.time)

    def _add(self, draft: EntryDraft, time: datetime | None = None) -> StoredEntry:
        self._last = (self._last or self._journal.head()) + 1
        self._commits.add(entry := numbered(draft, self._last, time))
        return entry

    def publish(self) -> None:
        """Make the appended entries durable, and part of the journal."""
        if self._commits.tip and self._commits.tip != self._store.tip:
            self._journal.copies.publish()
            self._batch.finish()
            self._store.advance(self._commits.tip)

    def record_external(self, states: Iterable[FileState], making: Iterable[str] = ()) -> None:
        """Record what others did to these paths, and to any that stand where files are about to be made."""
        seen = {state.path: state for state in states}
        for path in dict.fromkeys([*making, *(path for path, state in seen.items() if state.file)]):
            seen |= {other: self._tree.file_state(other) for other in self.displaced(path) if other not in seen}
        outside, baseline = dict[tuple[Suspect, ...], list[Change]](), list[Change]()
        calls = None
        for path, state in seen.items():
            if change := external_change(self._journal, path, state.file):
                self.add_file(state.file)
                if self._journal.last_step(path):
                    calls = calls or records.load(self._store, OPEN_CALLS)
                    outside.setdefault(calls.suspects(calls.ranked(self._tree.root, path)), []).append(change)
                else:
                    baseline.append(change)
        for suspects, changes in outside.items():
            flags = ("uncertain",) if suspects else ()
            self.append(EntryDraft(kind="outside", changes=tuple(changes), suspects=suspects, flags=flags))
        if baseline:
            self.append(EntryDraft(kind="baseline", changes=tuple(baseline)))

    def apply(self, plan: Plan, draft: EntryDraft) -> int:
        """Make a plan an entry, then carry it out: all of it or none. Returns the entry's number.

        The caller must have held the lock since it read what the plan rests on.
        """
        writes, journaled = plan.on_disk(), [write for write in plan.writes if write.changes_file]
        self.record_external((write.before for write in plan.writes), (w.path for w in journaled if w.after))
        parent, token = self._commits.tip, os.urandom(4).hex()
        self._journal.copies.publish()
        files = {w.path: w.after if isinstance(w, Write) else self._journal.content(w.after) for w in writes}
        writer = AtomicWrite(self._tree, files, token)
        for write in journaled:
            self.add_file(write.after)
            if (version := write.change.before) and not self._store.odb.has(version.blob):
                self.add_file(write.before.file)  # it was damaged, and the entry could never be undone without it
        changes, private = tuple(write.change for write in plan.writes), tuple(write.change for write in plan.private)
        entry = self._add(replace(draft, changes=changes, private=private, folders=tuple(writer.folders)))
        self._batch.finish()
        fingerprints = {write.path: write.before.fingerprint for write in writes}
        intent = Intent(self._commits.tip or "", parent, token, fingerprints, writer.temps, list(plan.prune))
        disowned = self._prepare(intent, writer, writes)
        self._carry_out(intent, writer, entry)
        if disowned:
            self._warn(f"You may not give files away, so you now own {listing(disowned)}.")
        if split := [w.path for w in writes if w.after and w.before.file and w.before.stat and w.before.stat.links > 1]:
            self._warn(f"{listing(split)} had other hard links, which keep the old content.")
        return entry.number

    def _prepare(self, intent: Intent, writer: AtomicWrite, writes: list[Write | PrivateWrite]) -> list[str]:
        """Log the intent, write the temp files, and check that no target has changed since it was read."""
        try:
            self._store.advance(intent.parent, intent._asdict())
            disowned = writer.prepare()
            for write in writes:
                before, current = write.before, self._tree.file_state(write.path, read=isinstance(write, Write))
                if (current.file, current.fingerprint) != (before.file, before.fingerprint):
                    raise PlanOutdated
            self._store.wal.set_stage(ARMED)
        except (OSError, BetError, PlanOutdated) as error:
            with contextlib.suppress(OSError, StoreError):  # the next operation sweeps what is left
                self._recovery.clear(intent)
            if isinstance(error, OSError):
                raise _refusal(intent, error) from error
            raise
        return disowned

    def _carry_out(self, intent: Intent, writer: AtomicWrite, entry: StoredEntry) -> None:
        """Put the files in place and advance the branch, or else put back those that were replaced."""
        try:
            writer.apply(intent.prune)
            self._store.advance(intent.commit)
        except (OSError, BetError) as error:
            refusal = _refusal(intent, error)
            try:
                if self._store.reread_tip() == intent.commit:
                    return  # the record could not be taken out of the log again, so it counts
                self._recovery.put_back(intent, entry)
            except (OSError, BetError):
                raise WriteError(
                    refusal.code,
                    f"{refusal.message} Some files may have their new content.",
                    "Mend the cause, then look at the log to see what was made, and roll it back or go on.",
                ) from error
            with contextlib.suppress(OSError, StoreError):
                self._recovery.clear(intent)
            raise refusal from error
        with contextlib.suppress(OSError):
            self._store.wal.set_stage(DONE)


def _refusal(intent: Intent, error: OSError | BetError) -> BetError:
    places = [str(getattr(error, name, "")).replace(os.sep, "/") for name in ("filename", "filename2")]
    failed = [path for path in intent.fingerprints if any(place.endswith(f"/{path}") for place in places)]
    names = max(failed, key=len) if failed else listing(list(intent.fingerprints), 3) or "the journal"
    return io_error(f"write {names}", error) if isinstance(error, OSError) else error
