"""Wording what others have done to a session's work with rollbacks, redos and restores.

Only the net effect counts. Each part is compared with what the agent takes it to be: its state when the agent was last
told, or when the session itself last switched it. So a rollback that was redone in the meantime is not mentioned.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ..log.reader import Query
from ..model import PRIVATE_PART, Change, PrivateChange, StoredEntry, Switch, brief, plural
from ..operation import Operation
from ..text.line_merge import has_markers
from .notice_text import file_name, quoted

_UNDONE, _RESTORED, _BACK = "Undone", "Restored to an earlier version", "Brought back"
_MARKERS = "Conflict markers were written in"
_MOST_LINES = 6
_MOST_NAMES = 8
_LINE_LENGTH = 400
"""A line takes no more names once they are this long."""
_PROMPT_LENGTH = 60

_PartKey = tuple[str, int, int]
"""A path, an entry and a part."""


class _Flip(NamedTuple):
    """A part whose state is not what the agent takes it to be."""

    is_on: bool
    files: Sequence[str]


def describe(operation: Operation, numbers: Sequence[int], folder: str | None) -> list[str]:
    """Return the lines of a notice about some entries, oldest first. There are none if the work is as it was."""
    work, root = _Work(operation), operation.tree.root
    entries = [operation.journal.entry(number) for number in numbers]
    groups: dict[tuple[str, int], dict[str, str]] = {}
    prompts: dict[int, str | None] = {}
    for key, flip in work.flips(entries).items():
        for what, entry in work.effects(key, flip.is_on):
            groups.setdefault((what, entry.turn or 0), {}).update(dict.fromkeys(flip.files, key[0]))
            prompts[entry.turn or 0] = entry.prompt
    lines: list[str] = []
    if marked := sorted(set(work.marked(entries))):
        lines.append(
            f"- {_MARKERS}: {_listed([file_name(root, p, folder) for p in marked[:_MOST_NAMES]], len(marked))}"
        )
    order = sorted(groups, key=lambda group: (group[0] == _BACK, -group[1], group[0]))
    for what, turn in order[:_MOST_LINES]:
        files, prompt = groups[what, turn], prompts[turn]
        names = [
            file_name(root, name, folder) + " (in part)" * (what == _UNDONE and work.remains(files[name], turn))
            for name in sorted(files)[:_MOST_NAMES]
        ]
        asked = f" ({quoted(brief(prompt, _PROMPT_LENGTH))})" if prompt else ""
        lines.append(f"- {what}{f', from turn {turn}{asked}' if turn else ''}: {_listed(names, len(files))}")
    if rest := {name for group in order[_MOST_LINES:] for name in groups[group]}:
        lines.append(f"- The work of other turns has changed too, in {plural(len(rest), 'file')}.")
    return lines


def _listed(names: Sequence[str], total: int) -> str:
    shown: list[str] = []
    for name in names:
        shown += [name] * (sum(map(len, shown)) < _LINE_LENGTH)
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")


class _Work:
    """Relates the parts that were switched to the session's own entries."""

    def __init__(self, operation: Operation) -> None:
        self._journal, self._session = operation.journal, operation.session
        self._entry = cache(self._read)
        self._switched = {
            key: (entry, switch.now == "on")
            for entry in self._journal.entries(Query(kinds=("rollback", "redo"), session=self._session))
            if self._is_own(entry)
            for change in entry.all_changes
            for key, switch in _switches(change)
        }
        """The parts that the session has switched itself, each with its entry and whether that turned the part on."""

    def _read(self, number: int) -> StoredEntry:
        return self._journal.entry(number, changes=False)

    def _is_own(self, entry: StoredEntry) -> bool:
        # A person undoes from a review, even from one that the agent's command has started.
        return entry.session == self._session and entry.tool != "review"

    def _as_work(self, number: int) -> StoredEntry | None:
        """Return an entry if it is the session's. An uncertain one that it may have made gets the suspect's turn."""
        entry = self._entry(number)
        if suspect := next((each for each in entry.suspects if each.session == self._session), None):
            return replace(entry, turn=suspect.turn, prompt=suspect.prompt)
        return entry if self._is_own(entry) and entry.kind != "baseline" else None

    def flips(self, entries: Sequence[StoredEntry]) -> dict[_PartKey, _Flip]:
        found: dict[_PartKey, _Flip] = {}
        for entry in entries:
            arrivals = self._arrivals(entry)
            for change in entry.all_changes:
                files = arrivals if arrivals and not (change.before or change.after) else [change.path]
                switches = list(_switches(change))
                if entry.kind == "restore":  # it has no switches, and its own parts come into force
                    switches += [((change.path, entry.number, p), Switch(0, p, "off", "on")) for p in change.parts]
                for key, switch in switches:
                    if self._is_own(entry):
                        found.pop(key, None)
                    elif (is_on := switch.now == "on") != (switch.was == "on") and not found.pop(key, None):
                        found[key] = _Flip(is_on, files)
        return found

    def _arrivals(self, entry: StoredEntry) -> list[str]:
        """List the files that an undo changed in place of those that have moved away, whose parts it switched."""
        return [
            change.path
            for change in entry.changes
            if change.before != change.after
            and all(self._entry(key[1]).kind in ("rollback", "redo") for key, _ in _switches(change))
        ]

    def effects(self, key: _PartKey, is_on: bool) -> Iterator[tuple[str, StoredEntry]]:
        """Yield what a part's new state means for the session's work, and the entry whose work that is."""
        path, number, part = key
        entry = self._entry(number)
        if own := self._as_work(number):
            yield _BACK if is_on else _UNDONE, own
        elif key in self._switched:
            own, turned_on = self._switched[key]
            yield _BACK if is_on == turned_on else _UNDONE, own
        elif entry.kind == "restore":
            for own in self._passed_over(entry, path, is_private=part == PRIVATE_PART):
                yield _RESTORED if is_on else _BACK, own

    def _passed_over(self, restore: StoredEntry, path: str, *, is_private: bool) -> Iterator[StoredEntry]:
        """Yield the session's entries that were made or switched in a file after a restore's point."""
        steps = (self._journal.private_steps if is_private else self._journal.steps)(path, (restore.restores or 0) + 1)
        for number, change in steps:
            if isinstance(number, int) and number < restore.number:
                yield from filter(None, map(self._as_work, {number, *(key[1] for key, _ in _switches(change))}))

    def remains(self, path: str, turn: int) -> bool:
        """Say whether some of what a turn did to a file is still in force."""
        undone = self._journal.undone(path)
        return any(
            (own.turn or 0) == turn and any((own.number, part) not in undone for part in step.change.parts)
            for number in self._journal.find(Query(session=self._session, paths=[path], in_force=True))
            if (own := self._as_work(number))
            for step in self._journal.steps(path, number, number)
        )

    def marked(self, entries: Sequence[StoredEntry]) -> Iterator[str]:
        """Yield the files of the session in which an undo wrote conflict markers that are still there."""
        journal = self._journal
        for entry in (entry for entry in entries if not self._is_own(entry)):
            for path in {gap.path for gap in entry.gaps if gap.reason == "conflict" and gap.path}:
                was_worked_on = journal.find(Query(session=self._session, paths=[path]), 1)
                if was_worked_on or any(map(self._as_work, entry.undoes)):
                    yield from [path] * has_markers(journal.file(journal.version(path)))


def _switches(change: Change | PrivateChange) -> Iterator[tuple[_PartKey, Switch]]:
    for switch in change.switches:
        if isinstance(switch.entry, int):
            yield (change.path, switch.entry, switch.part), switch
