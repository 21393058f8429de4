"""Collecting the differences between the working tree and the journal, and turning them into entries."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..errors import BetError
from ..log.open_calls import OpenCall
from ..log.steps import external_change
from ..log.transaction import WriteTransaction
from ..model import Change, EntryDraft, File, Flag
from ..operation import Operation
from ..worktree.tree import FileState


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


class Observations:
    """Collects the differences that one look or scan finds, for one write transaction."""

    def __init__(self, operation: Operation, transaction: WriteTransaction) -> None:
        self.operation, self.transaction = operation, transaction
        self.items: list[Observation] = []
        self.folders: list[str] = []
        """The folders that were made since the last scan."""
        self.built_on: str | None = None
        """The commit that the changes were made on, if they may have been committed since."""
        self.gaps: list[str] = []
        """Warnings about what the ending call did that no rollback can undo."""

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

    def record(
        self,
        owner: Callable[[Observation], OpenCall | None],
        ending: OpenCall | None = None,
        claims: Sequence[int] = (),
        *,
        claims_explained: bool = True,
    ) -> list[int]:
        """Append one entry for each call that `owner` names, and `outside` and `baseline` entries for the rest.

        What git did gets entries of its own. `ending` is the call that is ending, and the numbers of its entries are
        returned. `claims` are the earlier `outside` entries that were found while it ran.
        """
        calls = {(ending.session, ending.id): ending} if ending else {}
        groups: dict[tuple[tuple[str, str] | None, bool], list[Change]] = defaultdict(list)  # by call, and by `git`
        unexplained = set(() if claims_explained else calls)
        baseline = tuple(item.change for item in self.items if item.is_baseline)
        for item in (item for item in self.items if not item.is_baseline):
            name = None
            if item.watched and (call := owner(item)):
                name = call.session, call.id
                calls[name] = call
                if not (item.explained or matches_prediction(call, item.change)):
                    unexplained.add(name)
            groups[name, item.git].append(item.change)
        for draft in (
            EntryDraft(kind="outside", changes=_with_moves(groups[None, True]), flags=("git",)),
            EntryDraft(kind="outside", changes=_with_moves(groups[None, False])),
            EntryDraft(kind="baseline", changes=baseline),
        ):
            if draft.changes:
                self.transaction.append(draft)
        own: list[int] = []
        for name, call in sorted(calls.items(), key=lambda item: item[1] is ending):
            for git in (True, False):
                claimed = tuple(claims) if call is ending and not git else ()
                if groups[name, git] or claimed:
                    draft = self._draft(call, groups[name, git], git, unexplained=name in unexplained)
                    number = self.transaction.append(replace(draft, claims=claimed))
                    own += [number] if call is ending else []
        if ending and self.gaps:
            self.transaction.append(replace(self._draft(ending, [], False), message=" ".join(self.gaps), folders=()))
        return own

    def _draft(self, call: OpenCall, changes: list[Change], git: bool, *, unexplained: bool = True) -> EntryDraft:
        inferred = unexplained or call.kind != "native"
        flags: tuple[Flag, ...] = ("inferred", "git") if git else ("inferred",) if inferred else ()
        made = self.folders if call.kind == "shell" else [name[:-1] for name in call.absent if name.endswith("/")]
        draft = self.operation.draft("native" if call.kind == "native" else "shell", call.tool, session=call.session)
        return replace(
            draft,
            agent=call.agent,
            commit=draft.commit if git else self.built_on or draft.commit,
            folders=tuple(sorted(filter(self.operation.tree.is_folder, made))),
            changes=_with_moves(changes),
            flags=flags,
            command=call.command,
        )


@contextlib.contextmanager
def observing(operation: Operation) -> Generator[Observations]:
    """Collect observations in a write transaction. The entries that are recorded land when the block ends."""
    with operation.journal.write() as transaction:
        yield Observations(operation, transaction)


def matches_prediction(call: OpenCall, change: Change) -> bool:
    return change.after is not None and call.paths.get(change.path) == change.after.blob


def _with_moves(changes: list[Change]) -> tuple[Change, ...]:
    """Pair each new file with a removed one of the same bytes, where only one pairing makes sense."""
    removed: dict[object, list[str]] = defaultdict(list)
    created: dict[object, list[str]] = defaultdict(list)
    for change in changes:
        if (version := change.before or change.after) and not (change.before and change.after):
            for key in (version.blob, (version.blob, change.path.rpartition("/")[2])):
                (created if change.after else removed)[key].append(change.path)
    sources = {new[0]: removed[key][0] for key, new in created.items() if len(new) == 1 == len(removed.get(key, ()))}
    moved = set(sources.values())
    return tuple(
        replace(change, moved_from=sources.get(change.path), added=0, removed=0)
        if change.path in sources or change.path in moved
        else change
        for change in changes
    )
