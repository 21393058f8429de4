"""An operation on the scratch copy of a fetched session: what it may read and write of the files here."""

from __future__ import annotations

import contextlib
import stat
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..errors import BetError, InvalidError
from ..globs import matches
from ..history.moves import Moves
from ..history.session_work import SessionWork
from ..log.journal import Journal
from ..log.reader import Query
from ..log.transaction import WriteTransaction
from ..model import (
    UNLISTED,
    Change,
    EntryDraft,
    FetchedSwitch,
    File,
    Step,
    StepId,
    StoredEntry,
    entry_id,
    git_mode,
    has_id,
    listed_ids,
    now,
)
from ..operation import Operation
from ..plan import Plan, Write
from ..policy import PathPolicy
from ..results import Gap
from ..text.compare import compare
from ..text.document import Document
from ..text.similarity import SHORTEST_COPY, bare_lines
from ..worktree.repository import Repository
from ..worktree.tree import FileState
from . import alignment, masks
from .bundle import Bundle

_NOTHING = File(b"", stat.S_IFREG | 0o644)


class FetchedOperation(Operation):
    """Whatever this would write goes to `home`, the operation on the workspace itself."""

    is_fetched = True

    def __init__(self, home: Operation, journal: Journal, name: str, bundle: Bundle) -> None:
        super().__init__(home.project, home.caller, home.connection, lambda operation, always: None, 0)
        self.journal, self._home, self._name, self._bundle = journal, home, name, bundle
        self.has_added = self._has_scanned = False
        self._lacking: set[int] | None = None
        self._files: Callable[[str], File | None] | None = None
        self._lines: dict[str, Mapping[bytes, bytes]] = {}

    @property
    def recorded_root(self) -> str:
        return self._bundle.root or self.tree.root

    @cached_property
    def session(self) -> str:
        """Nobody works in a scratch copy, so no name is the caller's own session."""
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

    def _with_mode(self, path: str, file: File) -> File:
        """Give a file from git or a bundle the permissions that it has here, or that a new one would get."""
        if file.is_link:
            return file
        here, mode = None, self.tree.new_file(b"", executable=bool(file.mode & stat.S_IXUSR)).mode
        with contextlib.suppress(BetError):
            here = self.tree.file_state(path, read=False).file
        return replace(file, mode=here.mode if here and git_mode(here.mode) == git_mode(mode) else mode)

    def as_here(self, path: str, file: File) -> File:
        """Fit a published version's permissions to this machine, and put back the masked lines that it has."""
        file = self._with_mode(path, file)
        if path not in self._bundle.masked:
            return file
        if path not in self._lines:
            self._lines[path] = self._unmasked(path)
        return masks.with_lines(file, self._lines[path])

    def _unmasked(self, path: str) -> Mapping[bytes, bytes]:
        bundle, head = self._bundle, self.checkout.head().commit
        with contextlib.suppress(BetError):
            if self._repository and self._repository.blob_id(head, path) and not self._why_not(path):
                last = Document.of(bundle.file(bundle.histories[path][-1][1].after))
                here = Document.of(self.tree.file_state(path).file)
                return masks.unmasked(last, here) if last and here else {}
        return {}

    def has_masks(self, path: str) -> bool:
        return path in self._bundle.masked

    def objection(self, write: Write) -> Gap | None:
        why, hint = write.changes_file and self._why_not(write.path), "Change it by hand, if you trust the session."
        if not why and self._bundle.masked and masks.adds_mask(write.before.file, write.after):
            why = "a line that would come back had a secret, which was not published"
            hint = "Undo that file by hand, or on the machine that recorded the session."
        if not why:
            return None
        return Gap(path=write.path, reason="kept", message=f"{write.path} stays as it is, because {why}.", hint=hint)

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
            if change.before != change.after or fetched[change.path]
        ]
        message = draft.message or f"Undo {listed_ids(draft.undoes, 4)} of the fetched session {self._name}"
        plain = replace(draft, undoes=(), moves=(), flags=(*draft.flags, "fetched"), message=message)
        return self._home.apply(Plan(tuple(writes), plan.prune), plain)

    def settle(self, *, always: bool = False) -> None:
        """With `always`, note which of the session's files are gone, and which other files have lines of them.

        So an undo follows a file that was moved here, and names one into which the session's lines were moved.
        """
        if not always or self._has_scanned:
            return
        self._home.settle(always=True)
        self._has_scanned, journal, home = True, self.journal, self._home.journal
        known = {path: journal.file(journal.version(path)) for path in journal.paths()}
        telling = {line for file in known.values() for line in bare_lines(file) if len(line) >= SHORTEST_COPY}
        changes = [compare(path, file, None) for path, file in known.items() if file and not self.tree.exists(path)]
        gone = {change.before.blob for change in changes if change.before}
        repository = self._repository
        base = self._bundle.base
        base = base if base and repository and repository.has_commit(base) else None
        with journal.write() as transaction:
            transaction.add_file(_NOTHING)
            for path in (path for path in home.paths() if path not in known):
                version, then = home.version(path), repository.blob_id(base, path) if repository and base else None
                file = home.file(version) if version and version.blob != then else None
                is_new = bool(base) and not then  # only such a file can be where another one has moved to
                if file and (is_new or file.version.blob in gone or not telling.isdisjoint(bare_lines(file))):
                    transaction.add_file(file)
                    changes.append(compare(path, None if is_new else _NOTHING, file))
            self._add(transaction, changes)

    def _add(self, transaction: WriteTransaction, changes: Sequence[Change]) -> None:
        number, self.has_added = max(UNLISTED, self.journal.head() + 1), True
        transaction.append_copy(StoredEntry(number=number, time=now(), kind="outside", changes=tuple(changes)))

    def hold_against(self, files: Callable[[str], File | None]) -> None:
        """Have a review show only as much of the work as these files have, such as those of a commit."""
        self._files, journal = files, self.journal
        self.align()
        made: list[tuple[Change, File | None]] = []
        for path, parts in SessionWork(journal, self._name).targets.items():
            if (here := self.file_here(path)) and (gone := alignment.reverted(journal, path, here, parts.keys())):
                made += filter(None, [alignment.switched(journal, path, dict.fromkeys(gone, "off"), here)])
        with journal.write() as transaction:
            for _, file in made:
                transaction.add_file(file)
            self._add(transaction, [change for change, _ in made])

    def file_here(self, path: str) -> File | None:
        """Return the file that the work is held against. One that cannot be read counts as the session left it."""
        try:
            if not self._files:
                return self.tree.file_state(path).file
            return (file := self._files(path)) and self._with_mode(path, file)
        except BetError:
            return self.journal.file(self.journal.version(path))

    @property
    def reviewed_files(self) -> Callable[[str], FileState] | None:
        return (lambda path: FileState(path, self.file_here(path), None)) if self._files else None

    def align(self) -> set[int]:
        if self._lacking is not None:
            return self._lacking
        journal, changes = self.journal, dict[str, Change]()
        work, start = set(journal.find(Query(session=self._name, work=True))), (journal.oldest() or 0) + 1
        histories = {path: journal.steps(path, start) for path in journal.paths()}
        files = {path: self.file_here(path) for path in histories}
        for path, steps in histories.items():
            if (at := alignment.nearest(journal, steps, files[path], work)) is not None:
                changes[path] = alignment.step_back(journal, steps, at)
        off = (one.entry for change in changes.values() for one in change.switches if one.was == "on" != one.now)
        self._lacking = lacking = work.intersection(off)
        for path, steps in histories.items():  # a move that has not happened here goes back at both ends
            moves = (at for at, step in enumerate(steps) if step.entry in lacking and step.change.moved_from)
            if not files[path] and (at := next(moves, None)) is not None:
                changes[path] = alignment.step_back(journal, steps, at - 1)
        if changes:
            with journal.write() as transaction:
                self._add(transaction, list(changes.values()))
        written = alignment.written_lines(journal, histories, work)
        for path in histories:
            self._name_strays(path, journal.steps(path, start, UNLISTED), files[path], work, written)
        return lacking

    def _name_strays(
        self, path: str, steps: Sequence[Step], here: File | None, work: set[int], written: Mapping[bytes, StepId]
    ) -> None:
        """Add a gap if a file has work that no version accounts for, also after someone has moved that file."""
        steps, place = [step for step in steps if step.entry != UNLISTED or step.change.switches], path
        is_missing = not (here or self._files) and steps[-1].change.after
        if is_missing and (found := Moves(self).destination(path, max(s.entry for s in steps if has_id(s.entry)))):
            here, place = self.file_here(found.path), found.path
        # A merge carries lines along a rename, and so into a file in which the session never wrote them.
        carried = written.keys() & (bare_lines(here) - bare_lines(self.journal.file(steps[-1].change.after)))
        if strays := sorted(
            {*alignment.stray_entries(self.journal, steps, here, work), *map(written.__getitem__, carried)}
        ):
            message = f"{place} has changes of {listed_ids(strays, 4)} that an undo does not find there. They stay."
            hint = f"`bet show {entry_id(strays[0])}` has them. Take them out by hand."
            self.missed.append((self._name, Gap(path=place, reason="kept", message=message, hint=hint)))
