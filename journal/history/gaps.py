"""The gaps of some entries: all that a review of them cannot show, and all that a rollback of them leaves.

Entries hold the facts, and this module holds them against the files as they are now. So a gap closes once its hint has
been followed.
"""

from __future__ import annotations

import contextlib
import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..errors import BetError
from ..log.reader import Query
from ..model import (
    PRIVATE_PART,
    Change,
    GapReason,
    PrivateChange,
    PrivateVersion,
    StepId,
    StoredEntry,
    StoredGap,
    brief,
    entry_id,
    listing,
    plural,
    version_of,
)
from ..operation import Operation
from ..results import Gap
from ..text.line_merge import has_markers
from ..text.similarity import words_in
from ..units import show_size
from ..worktree.git_folders import git_folders_around
from ..worktree.paths import is_under
from . import returned
from .masking import Masker
from .merged_copies import has_changed
from .moves import Moves
from .repository_gaps import RepositoryGaps, is_only_evidence

_MOST_IN_A_FOLDER = 50
_MOST_LEFT_IN_A_FOLDER = 10
_MOST_REMARKS = 10


class Undone(NamedTuple):
    """What a rollback does, or would do."""

    parts: frozenset[tuple[str, StepId, int]] = frozenset()
    """The path, entry and part of all that it switches off."""
    private: Mapping[str, PrivateVersion | None] = {}
    """What it leaves at each private path that it writes."""


def of_entries(
    operation: Operation, entries: Sequence[StoredEntry], undone: Undone, paths: Sequence[str] = ()
) -> list[Gap]:
    """List the gaps of some entries, oldest first. With `paths`, leave out those of other files."""
    finder = _Finder(operation, undone, entries)
    gaps = [gap for entry in entries for gap in finder.of_entry(entry)] + list(finder.of_private(entries))
    gaps += [*finder.of_undos(entries), *finder.of_returned(entries)]
    return [gap for gap in gaps if not paths or gap.path is None or any(is_under(gap.path, path) for path in paths)]


def remarks(entries: Iterable[StoredEntry]) -> list[str]:
    """Warn of what the entries did to things that bet leaves out on purpose."""
    skipped = (gap for entry in entries for gap in entry.gaps if gap.reason == "skipped")
    found = list(dict.fromkeys(gap.message for gap in skipped if not is_only_evidence(gap)))
    if len(found) <= _MOST_REMARKS:
        return found
    return [
        *found[-_MOST_REMARKS:],
        f"And {plural(len(found) - _MOST_REMARKS, 'more warning')} like these.",
    ]


def of_session(operation: Operation, session: str | None) -> list[Gap]:
    """List the gaps that no entry holds: calls that could not be recorded just now."""
    return list(dict.fromkeys(gap for name, gap in operation.missed if session in (None, name)))


def of_linked(rollback: StoredEntry) -> Iterator[Gap]:
    """Name the other workspaces in which a rollback was made too, for a redo that covers only this one."""
    for root in [rollback.lead] if rollback.lead else (root for root, _ in rollback.linked):
        message = f"{entry_id(rollback.number)} was made together with a rollback in {root}, which this leaves."
        hint = f"`bet redo --preview --root {shlex.quote(root)}` shows what there is to redo there."
        yield Gap(path=root, reason="elsewhere", message=message, hint=hint)


def pruned(warnings: Iterable[str]) -> list[Gap]:
    hint = "The `keep` and `max_size` settings say how much history stays."
    return [Gap(path=None, reason="not_stored", message=warning, hint=hint) for warning in warnings]


def shown(gap: StoredGap) -> Gap | None:
    if gap.reason == "skipped":
        return None
    hint = gap.hint.replace("PATH", _quoted(gap.path)) if gap.path and " PATH" in gap.hint else gap.hint
    return Gap(path=gap.path, reason=gap.reason, message=gap.message, hint=hint, workspace=gap.workspace)


def tidy(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    """Drop repeats, and give a folder one gap in place of very many. What is only left in place comes last."""
    groups: dict[object, list[Gap]] = defaultdict(list)
    for gap in {(gap.path, gap.reason, gap.message): gap for gap in gaps}.values():
        folder, slash, _ = (gap.path or "").partition("/")
        groups[(gap.reason, folder) if slash else gap].append(gap)
    parts = ([_as_one(group)] if _is_long(group) else group for group in groups.values())
    return tuple(sorted((gap for part in parts for gap in part), key=lambda gap: gap.reason == "kept"))


def _is_long(gaps: Sequence[Gap]) -> bool:
    """Say whether a folder's gaps are too many to list. Fewer will do if they are only files that stay."""
    is_plain = gaps[0].reason == "kept" and len({gap.hint for gap in gaps}) == 1
    return len(gaps) > (_MOST_LEFT_IN_A_FOLDER if is_plain else _MOST_IN_A_FOLDER)


def _as_one(gaps: Sequence[Gap]) -> Gap:
    folder, first = os.path.commonpath([gap.path or "" for gap in gaps]).replace(os.sep, "/"), gaps[0]
    message = f"{len(gaps):,} files in {folder}/ are like this one: {first.message}"
    hint = f"For that file: {first.hint} `bet log --file {shlex.quote(folder)}` has the others."
    return replace(first, path=f"{folder}/", message=message, hint=hint)


def _quoted(path: str) -> str:
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def by_id(number: StepId, path: str) -> str:
    return f"`bet rollback {entry_id(number)} --file {_quoted(path)}`"


def _verb(change: Change | PrivateChange) -> str:
    return "deleted" if not change.after else "changed" if change.before else "made"


def _during(entry: StoredEntry, masker: Masker) -> str:
    """Say when an uncertain change was made, in words that follow "was changed"."""
    if any(suspect.role == "missed" for suspect in entry.suspects):
        return "while hooks were not recording"
    if any(suspect.role == "unreported" for suspect in entry.suspects):
        return "while the session's commands ran, through a hard link or a mapping, and bet saw that only later"
    if not any(suspect.command for suspect in entry.suspects):
        tools = list(dict.fromkeys(suspect.tool or "tool" for suspect in entry.suspects))
        return f"around the time of a call of {listing(tools, 3)}, whose arguments do not explain that"
    commands = (s.command and f"`{brief(masker.text(s.command), 60)}`" for s in entry.suspects)
    names = listing([command or s.tool or "a call" for command, s in zip(commands, entry.suspects, strict=True)], 3)
    if len({suspect.session for suspect in entry.suspects}) > 1:
        return f"while calls of several sessions were open: {names}"
    if all(suspect.role == "possible" for suspect in entry.suspects):
        return f"around the time of {names}, perhaps by someone else"
    if all(suspect.role != "likely" for suspect in entry.suspects):
        return f"while {names} ran in the background"
    return f"after {names} began, whose end has not been reported"


class _Finder:
    def __init__(self, operation: Operation, undone: Undone, entries: Sequence[StoredEntry]) -> None:
        self._operation, self._journal, self._tree, self._undone = operation, operation.journal, operation.tree, undone
        self._masker = Masker(operation, operation.usable_settings)
        self._repositories, self._moves = RepositoryGaps(operation, entries), Moves(operation)

    def _is_in_force(self, entry: StoredEntry, change: Change | PrivateChange) -> bool:
        off = self._journal.undone(change.path)
        parts = ((entry.number, part) for part in change.parts)
        return any(part not in off and (change.path, *part) not in self._undone.parts for part in parts)

    def of_entry(self, entry: StoredEntry) -> Iterator[Gap]:
        stored = (self._repositories.current(gap, entry.number) for gap in self._stored(entry))
        yield from filter(None, (shown(gap) for gap in stored if gap and not self._is_closed(gap)))
        name = entry_id(entry.number)
        left = (
            [c for c in entry.changes if self._is_in_force(entry, c)] if entry.suspects or "git" in entry.flags else []
        )
        if left and "git" in entry.flags:
            folders = git_folders_around(self._tree.root)
            is_sparse = folders and os.path.lexists(os.path.join(folders.own, "info", "sparse-checkout"))
            what = "moved HEAD or changed its sparse checkout" if is_sparse else "moved HEAD"
            message = f"git {what}, which stays, and with it changed {listing([change.path for change in left], 5)}."
            hint = f"`git reflog` shows where HEAD was. `bet rollback {name}` gives back the files alone."
            yield Gap(path=None, reason="git", message=message, hint=hint)
            return
        for change in (change for change in left if not self._is_as_before(change)):
            message = f"{change.path} was {_verb(change)} {_during(entry, self._masker)}."
            hint = f"{by_id(entry.number, change.path)} {'undoes that' if change.after else 'brings it back'}."
            yield Gap(path=change.path, reason="uncertain", message=message, hint=hint)

    def of_undos(self, entries: Sequence[StoredEntry]) -> Iterator[Gap]:
        """Yield what undos of the entries have left: conflict markers, and work that had been moved or merged."""
        numbers, paths = {entry.number for entry in entries}, {c.path for entry in entries for c in entry.changes}
        query = Query(kinds=("rollback",), after=min(numbers, default=0), with_gaps=True, not_reversed=True)
        for undo in self._journal.entries(query, changes=False) if numbers else ():
            own = paths | {target for source, target in undo.moves if source in paths}
            for gap in () if numbers.isdisjoint(undo.undoes) else undo.gaps:
                path = gap.path or ""
                now = gap if gap.reason == "elsewhere" else self._followed(gap, path, undo.number)
                if gap.reason == "conflict":
                    is_open = path in own and not self._is_closed(now)
                elif gap.reason == "elsewhere":
                    is_open = not has_changed(path, undo.time)
                else:  # once something has been taken out of the file, someone has seen to it
                    is_open = self._has_lost_nothing(path, undo.number, now.path or "")
                yield from filter(None, [shown(now)] * is_open)

    def of_returned(self, entries: Sequence[StoredEntry]) -> Iterator[Gap]:
        """Yield a gap for each file that has undone work again."""
        for path, number in returned.find(self._operation, entries, self._undone.parts):
            name = entry_id(number)
            message = f"Work that {name} undid is back in {path}, as after `git restore` or a checkout."
            hint = f"`bet restore {_quoted(path)} --at {name}` takes it out again, along with any later changes there."
            yield Gap(path=path, reason="uncertain", message=message, hint=hint)

    def _followed(self, gap: StoredGap, path: str, number: int) -> StoredGap:
        """Return a gap for the place to which its file has moved since an entry."""
        if self._tree.exists(path) or not (now := self._moves.destination(path, number)):
            return gap
        return gap._replace(path=now.path, message=f"{gap.message} {path} has since been moved to {now.path}.")

    def _has_lost_nothing(self, path: str, number: int, place: str) -> bool:
        with contextlib.suppress(BetError):
            file, then = self._tree.file_state(place).file, self._journal.version(path, number)
            old = self._journal.file(then)
            return file is not None and (old is None or words_in(old.data) <= words_in(file.data))
        return True

    def _stored(self, entry: StoredEntry) -> tuple[StoredGap, ...]:
        """Return an entry's own gaps. In format 1, a gap was the message of a `shell` entry."""
        if entry.kind == "shell" and entry.message and not entry.gaps:
            reason = "kept" if "rollback leaves" in entry.message else "not_stored"
            hint = f"See `bet show {entry_id(entry.number)}`."
            return (StoredGap(reason, None, self._masker.text(entry.message), hint),)
        return entry.gaps

    def _is_as_before(self, change: Change) -> bool:
        with contextlib.suppress(BetError):
            return version_of(self._tree.file_state(change.path).file) == change.before
        return False

    def _is_closed(self, gap: StoredGap) -> bool:
        if gap.reason == "conflict" and gap.path:
            with contextlib.suppress(BetError):
                return not has_markers(self._tree.file_state(gap.path).file)
        return gap.reason == "kept" and gap.path is not None and not self._tree.exists(gap.path)

    def of_private(self, entries: Sequence[StoredEntry]) -> Iterator[Gap]:
        """Yield a gap for each private file that does not end up as it was before the entries."""
        first: dict[str, tuple[StoredEntry, PrivateChange]] = {}
        last: dict[str, PrivateChange] = {}
        original: dict[str, PrivateChange] = {}
        for entry in entries:
            for change in (change for change in entry.private if not change.switches):
                original.setdefault(change.path, change)
                if not change.undoable or change.stale or self._is_in_force(entry, change):
                    first.setdefault(change.path, (entry, change))
                    last[change.path] = change
        for path, (entry, change) in first.items():
            if change.before and change.before.is_repository:
                yield from self._of_repository(change.before, path)
            elif not (
                any(not c.stale and self._ends_as(path, c.before) for c in {change, original[path]})
                or self._was_restored(path, entry.number)
            ):
                reason, message, hint = self._explain(
                    entry, change._replace(after=last[path].after, undoable=last[path].undoable)
                )
                yield Gap(path=path, reason=reason, message=message, hint=hint)

    def _ends_as(self, path: str, version: PrivateVersion | None) -> bool:
        if path in self._undone.private:
            return self._undone.private[path] == version
        with contextlib.suppress(OSError):
            return self._journal.copies.matches(self._tree.absolute(path), version)
        return False

    def _was_restored(self, path: str, since: int) -> bool:
        """Say whether a person has since chosen which version the file is to have."""
        steps, off = self._journal.private_steps(path, since + 1), self._journal.undone(path)
        numbers = (number for number, change in steps if change.undoable and (number, PRIVATE_PART) not in off)
        return any(self._journal.entry(number, changes=False).kind == "restore" for number in numbers)

    def _explain(self, entry: StoredEntry, change: PrivateChange) -> tuple[GapReason, str, str]:
        path, before = change.path, change.before
        what = f"{path} was {_verb(change)}" + (f" {_during(entry, self._masker)}" if entry.suspects else "")
        reason: GapReason = "uncertain" if entry.suspects else "kept"
        copied = [n for n, step in self._journal.private_steps(path) if n < entry.number and step.after == before]
        point = (
            copied[-1] if copied and self._journal.has(copied[-1]) and before and before.digest else entry.number - 1
        )
        restore = f"`bet restore {_quoted(path)} --at {entry_id(point)}`"
        if before is None:
            return reason, f"{what}, and a rollback leaves it.", "Delete it by hand if you do not want it."
        if not self._journal.copies.is_sound(before):
            journaled = self._journal.version(path, entry.number)
            hint = f"{restore} gives the last version that it has." if journaled else "Get it from a backup."
            return "not_stored", f"{what}, and bet has no copy: {self._why_no_copy(before)}.", hint
        if not change.stale:
            if change.after is None and not self._tree.exists(path):
                return reason, f"{what}.", f"{restore} brings it back."
            how = "is left as it is"
            if change.undoable and not (entry.suspects and change.after):
                how = "has changed since, so it is left as it is" if change.after else "something else is there now"
            return reason, f"{what}, and {how}.", f"{restore} gives it back as it was just before."
        when = self._journal.entry(copied[-1], changes=False).time if copied else None
        taken = when.astimezone().strftime("%Y-%m-%d %H:%M:%S") if when else "an earlier time"
        if self._ends_as(path, before):
            message = f"{what}, and comes back as it was at {taken}. It had changed since, and that was not copied."
            return "not_stored", message, "Get any later version from a backup."
        return reason, f"{what}, and is left as it is.", f"{restore} gives it back as it was at {taken}, its last copy."

    def _why_no_copy(self, version: PrivateVersion) -> str:
        settings = self._operation.usable_settings
        if not settings.private:
            return "the `private` setting is off"
        if version.size > settings.max_private:
            return f"it was over `max_private`, {show_size(settings.max_private)}"
        if self._journal.copies.has(version):
            return "its copy is damaged"
        if version.digest:
            return "its copy has expired, or there was no room for one"
        return "it was over `max_private`, or there was no room or time to copy it"

    def _of_repository(self, version: PrivateVersion, path: str) -> Iterator[Gap]:
        mirror = self._journal.mirror(path.removesuffix(".git"))
        if self._undone.private.get(path) or mirror.is_in(version.digest, self._tree.absolute(path[:-5])):
            return
        if not mirror.can_restore(version.digest):
            why = (
                "no whole copy" if self._operation.usable_settings.private else "no copy: the `private` setting is off"
            )
            message, hint = (
                f"The repository {path} was destroyed, and bet has {why}.",
                "Clone it again, or use a backup.",
            )
            yield Gap(path=path, reason="not_stored", message=message, hint=hint)
        elif self._tree.exists(path):
            message = f"The repository {path} was damaged or replaced. bet has a copy, but leaves what is there now."
            hint = f"Move that away, as with `mv {_quoted(path)} {_quoted(path + '.new')}`, and repeat the rollback."
            yield Gap(path=path, reason="git", message=message, hint=hint)
