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
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..errors import BetError, InvalidError, ReadError, io_error
from ..globs import matches
from ..history.file_history import FileHistory
from ..history.revert import Conflict, revert
from ..log.journal import Journal
from ..log.records import Rows, safe_key
from ..log.steps import steps_behind
from ..log.tables import ACCEPTED, CALLS, LOOKS, MARKS, FetchedRow, R, Table
from ..model import (
    HERE,
    Change,
    EntryDraft,
    FetchedSwitch,
    File,
    Part,
    PartState,
    StoredEntry,
    Switch,
    git_mode,
    listed_ids,
    now,
    qualified,
)
from ..operation import Access, Operation, T
from ..plan import Plan, Write
from ..policy import PathPolicy
from ..project import Project
from ..results import Gap
from ..service import Service
from ..text.compare import compare
from ..text.document import Document
from ..text.similarity import SHORTEST_COPY, bare_lines
from ..worktree.filesystem import RealFileSystem, remove_tree
from ..worktree.repository import Repository
from . import masks
from .bundle import Bundle
from .catalog import Catalog
from .omissions import as_gap
from .undos import LocalUndo, local_undos

_NOTHING = File(b"", stat.S_IFREG | 0o644)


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


class View:
    """The scratch journal of one session. Close it when it is no longer needed."""

    def __init__(self, home: Operation, name: str, bundle: Bundle, undos: Sequence[LocalUndo] = ()) -> None:
        self.name, self.bundle = name, bundle
        try:
            place = tempfile.mkdtemp(prefix="bet-fetched-")
        except OSError as error:
            raise io_error("use the folder for temp files", error) from error
        self.journal = journal = _ScratchJournal(place, home.project, name, bundle)
        self._discard = weakref.finalize(self, _discard, journal)
        self.has_scanned = False
        with self.opened(home, create=True) as operation:
            self._copy(operation)
            for entry, switches in undos:
                self._replay(entry, switches)

    def close(self) -> None:
        self._discard()

    @contextlib.contextmanager
    def opened(self, home: Operation, *, create: bool = False) -> Generator[FetchedOperation]:
        """Use the session under the lock that `home` holds. A fault that its data causes is put down to it."""
        try:
            with self.journal.locked(home.connection.warnings, create=create):
                yield FetchedOperation(self, home)
        except (LookupError, ValueError, TypeError, AssertionError, OverflowError, RecursionError) as error:
            message = f"The fetched session {self.name} cannot be used, because its history makes no sense."
            raise ReadError("malformed", message, "Ask its author to push it again.") from error

    def _copy(self, operation: FetchedOperation) -> None:
        bundle, origin = self.bundle.with_files(operation.as_here), self.bundle.origin
        gaps = defaultdict[int, list[Any]](list)
        for omission in bundle.omissions:
            gaps[omission.entry].append(as_gap(omission))
        first = bundle.entries[0]
        found = (history[0][1] for history in bundle.histories().values())
        seen = tuple(Change(change.path, None, change.before) for change in found if change.before)
        with self.journal.write() as transaction:
            for data in bundle.contents.values():
                transaction.add_file(replace(_NOTHING, data=data))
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

    def _replay(self, undo: StoredEntry, switches: Sequence[FetchedSwitch]) -> None:
        """Take the parts that a rollback here undid out of the files as they were published."""
        journal, targets = self.journal, defaultdict[str, dict[Part, PartState]](dict)
        for path, number, part, state in switches:
            if any(part in step.change.parts for step in journal.steps(path, number, number)):
                targets[path][number, part] = "on" if state == "on" else "off"
        changes: list[Change] = []
        with journal.write() as transaction:
            for path, parts in targets.items():
                file = journal.file(journal.version(path))
                history = FileHistory(journal, steps_behind(journal, path, parts), file)
                try:
                    outcome = revert(history, parts, force=False)
                except Conflict:  # later work that was pushed since has built on them
                    moot = (
                        Switch(*part, "on", "moot") for part, to in parts.items() if history.states[part] == "on" != to
                    )
                    changes.append(replace(compare(path, file, file), switches=tuple(moot), rewrite=True))
                else:
                    transaction.add_file(outcome.file)
                    changes.append(replace(compare(path, file, outcome.file), switches=outcome.switches))
            if changes := [change for change in changes if change.switches]:
                undoes = tuple(sorted({switch.entry for switch in switches if journal.has(switch.entry)}))
                copy = replace(undo, number=qualified(undo.number, HERE), changes=tuple(changes), undoes=undoes)
                transaction.append_copy(replace(copy, session=None, moves=(), gaps=(), folders=(), turn=None))


def _discard(journal: Journal) -> None:
    journal.close()
    with contextlib.suppress(OSError):
        remove_tree(journal.path)


class FetchedOperation(Operation):
    """An operation on a view. Whatever it would write goes to `home`, the operation on the workspace itself."""

    is_fetched = True

    def __init__(self, view: View, home: Operation) -> None:
        super().__init__(home.project, home.caller, home.connection, lambda operation, always: None, 0)
        self.journal, self._view, self._home = view.journal, view, home
        self._lines: dict[str, Mapping[bytes, bytes]] = {}

    @property
    def recorded_root(self) -> str:
        return self._view.bundle.root or self.tree.root

    @cached_property
    def session(self) -> str:
        """Nobody works in a view, so no name is the caller's own session."""
        return "\0"

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.around(self.tree.root)

    @cached_property
    def _policy(self) -> PathPolicy:
        return PathPolicy(self._home)

    def let_go(self) -> None:
        self._home.let_go()

    def draft(self, *arguments: Any, **options: Any) -> EntryDraft:
        return self._home.draft(*arguments, **options)

    def _why_not(self, path: str) -> str | None:
        """Say why a session from elsewhere may neither read nor write a file."""
        if self._policy.is_secret(path) or self._policy.skips(path):
            return "it is secret, forgotten or in another workspace"
        if any(matches(pattern.casefold(), path.casefold()) for pattern in self.usable_settings.protect):
            return "the `protect` setting lists it"
        repository, head = self._repository, self.checkout.head().commit
        is_hidden = repository.would_not_track(head, path) if repository else self._policy.ignores(path)
        return "git ignores it" if is_hidden else None

    def as_here(self, path: str, file: File) -> File:
        """Give a published version the permissions that it has here, and the lines that were masked if it has those."""
        if file.is_link:
            return file
        here = None
        with contextlib.suppress(BetError):
            here = self.tree.file_state(path, read=False).file
        mode = self.tree.new_file(b"", executable=bool(file.mode & stat.S_IXUSR)).mode
        file = replace(file, mode=here.mode if here and git_mode(here.mode) == git_mode(mode) else mode)
        if path not in self._view.bundle.masked or not here:
            return file
        if path not in self._lines:
            self._lines[path] = self._unmasked(path)
        return masks.with_lines(file, self._lines[path])

    def _unmasked(self, path: str) -> Mapping[bytes, bytes]:
        bundle, head = self._view.bundle, self.checkout.head().commit
        with contextlib.suppress(BetError):
            if self._repository and self._repository.blob_id(head, path) and not self._why_not(path):
                last = Document.of(bundle.file(bundle.histories()[path][-1][1].after))
                here = Document.of(self.tree.file_state(path).file)
                return masks.unmasked(last, here) if last and here else {}
        return {}

    def objection(self, write: Write) -> Gap | None:
        why, hint = write.changes_file and self._why_not(write.path), "Change it by hand, if you trust the session."
        if not why and self._view.bundle.masked and masks.adds_mask(write.before.file, write.after):
            why = "a line that would come back had a secret, which was not published"
            hint = "Undo that file by hand, or on the machine that recorded the session."
        return (
            Gap(path=write.path, reason="kept", message=f"{write.path} stays as it is, because {why}.", hint=hint)
            if why
            else None
        )

    def apply(self, plan: Plan, draft: EntryDraft) -> int:
        if draft.kind != "rollback":
            raise InvalidError("protected", "A fetched session can only be rolled back.", "Use `bet redo` for a redo.")
        places, fetched = dict(draft.moves), defaultdict[str, list[FetchedSwitch]](list)
        for write in plan.writes:
            own = write.change.switches
            place = write.path if write.changes_file else places.get(write.path, write.path)
            fetched[place] += (
                FetchedSwitch(write.path, n, part, now)
                for n, part, _, now in own
                if isinstance(n, int) and self.journal.has(n)
            )
        writes = [
            Write(before, after, replace(compare(change.path, before.file, after), fetched=tuple(fetched[change.path])))
            for before, after, change in plan.writes
            if change.before != change.after
        ]
        message = draft.message or f"Undo {listed_ids(draft.undoes, 4)} of the fetched session {self._view.name}"
        plain = replace(draft, undoes=(), moves=(), flags=(*draft.flags, "fetched"), message=message)
        return self._home.apply(Plan(tuple(writes), plan.prune), plain)

    def settle(self, *, always: bool = False) -> None:
        """With `always`, note which of the session's files are gone, and which other files have lines of them.

        So an undo follows a file that was moved here, and names one into which the session's lines were pasted.
        """
        if not always or self._view.has_scanned:
            return
        self._home.settle(always=True)
        self._view.has_scanned, journal, home = True, self.journal, self._home.journal
        known = {path: journal.file(journal.version(path)) for path in journal.paths()}
        telling = {line for file in known.values() for line in bare_lines(file) if len(line) >= SHORTEST_COPY}
        changes = [compare(path, file, None) for path, file in known.items() if file and not self.tree.exists(path)]
        gone = {change.before.blob for change in changes if change.before}
        repository = self._repository
        base = next((entry.commit for entry in self._view.bundle.work if entry.commit), None)
        base = base if base and repository and repository.has_commit(base) else None
        with journal.write() as transaction:
            transaction.add_file(_NOTHING)
            for path in (path for path in home.paths() if path not in known):
                version, then = home.version(path), repository.blob_id(base, path) if repository and base else None
                file = home.file(version) if version and version.blob != then else None
                if file and (file.version.blob in gone or not telling.isdisjoint(bare_lines(file))):
                    transaction.add_file(file)
                    # Only a file that is known to be new can be where another one has moved to.
                    changes.append(compare(path, None if base and not then else _NOTHING, file))
            number = max(qualified(home.head(), HERE), journal.head() + 1)
            transaction.append_copy(StoredEntry(number=number, time=now(), kind="outside", changes=tuple(changes)))


class FetchedService(Service):
    """A service whose journal is one fetched session."""

    def __init__(self, home: Service, row: FetchedRow, name: str) -> None:
        super().__init__(home.project, home.caller)
        self.connection, self.session = home.connection, name
        self._home, self._row = home, row
        self._view: View | None = None
        self._state: object = None

    @property
    def home(self) -> Service:
        return self._home

    def close(self) -> None:
        if self._view:
            self._view.close()

    def run(self, work: Callable[[Operation], T], access: Access = "look") -> T:
        def in_view(home: Operation) -> T:
            with self._current(home).opened(home) as operation:
                return work(operation)

        return self._home.run(in_view, access)

    def _current(self, home: Operation) -> View:
        """Return the view, made again if the session has been fetched, undone or redone since."""
        catalog = Catalog(home)
        same = (
            row
            for row in catalog.sessions.values()
            if (row.origin, row.session) == (self._row.origin, self._row.session)
        )
        if not (row := next(same, None)):
            raise ReadError(
                "not_found",
                f"Session {self.session} is no longer here.",
                "`bet fetch` brings it, if it is still published.",
            )
        undos = list(local_undos(home, row.origin))
        if not self._view or self._view.has_scanned or (row.content, undos) != self._state:
            self.close()
            self._view, self._state = View(home, self.session, catalog.bundle(row), undos), (row.content, undos)
        return self._view
