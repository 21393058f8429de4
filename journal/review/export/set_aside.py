"""Finding where a session only set someone else's uncommitted changes aside, and put them back.

`git stash` and `git stash pop`, or a copy that is made and restored, are recorded as two edits. The second one writes
the person's lines, so by itself it would be exported as the session's work. Neither edit is.
"""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...history.file_history import FileHistory, Unrepresentable, file_lines
from ...history.session_work import SessionWork, Stretch
from ...log.journal import Journal
from ...log.steps import steps_since
from ...model import Change, Hunk, Part, Step, StepId, with_new_starts
from ...text.diff import shortest
from ...worktree.repository import Repository


class _Edit(NamedTuple):
    removed: Counter[bytes]
    added: Counter[bytes]


@dataclass
class SetAside:
    """What a session did to other people's uncommitted changes in one file."""

    parts: set[Part] = field(default_factory=set[Part])
    """The session's parts that took such changes out and put them back."""
    trips: list[set[Part]] = field(default_factory=list[set[Part]])
    """The same parts, in groups that each come to nothing."""
    lines: set[bytes] = field(default_factory=set[bytes])
    """The lines that it removed for good, or put back in some other way, and that git's version has nowhere."""
    blobs: set[str] = field(default_factory=set[str])
    """The versions of the file from which `parts` took the changes."""


class ExportedWork(SessionWork):
    """A session's work, without the parts that only set other people's changes aside and put them back."""

    def __init__(self, journal: Journal, stretch: Stretch, repository: Repository | None) -> None:
        super().__init__(journal, stretch)
        self._repository, self._set_aside = repository, dict[str, SetAside]()
        # The changes may go in one turn and come back in another.
        self._whole = self if isinstance(stretch, str) else SessionWork(journal, self.session)
        self._commits: dict[StepId, str | None] = {entry.number: entry.commit for entry in self._whole.entries}

    def visible(self, path: str) -> dict[Part, int]:
        aside = self.set_aside(path).parts
        return {part: author for part, author in super().visible(path).items() if part not in aside}

    def set_aside(self, path: str) -> SetAside:
        if path not in self._set_aside:
            self._set_aside[path] = self._find(path)
        return self._set_aside[path]

    def spare_copies(self) -> set[str]:
        """Return the files that the session made only to hold a file, or changes to it, until it put them back."""
        changes: dict[str, list[Change]] = defaultdict(list)
        for change in (change for entry in self._whole.entries for change in entry.changes):
            changes[change.path].append(change)
        new = {path: own for path, own in changes.items() if not own[0].before and not self.set_aside(path).parts}
        aside = {blob for path in changes for blob in self.set_aside(path).blobs} if new else set[str]()
        returned = {(c.base.blob, c.moved_from) for own in changes.values() for c in own if c.base}

        def is_spare(path: str, own: Sequence[Change]) -> bool:
            blobs = {change.after.blob for change in own if change.after}
            has_gone_back = not own[-1].after and all((blob, path) in returned for blob in blobs)
            return has_gone_back or (blobs <= aside and not own[0].moved_from)

        return {path for path, own in new.items() if is_spare(path, own)}

    def _find(self, path: str) -> SetAside:
        found, numbers, repository = SetAside(), self._whole.numbers, self._repository
        own = {part for part in SessionWork.visible(self._whole, path) if part[0] in numbers}
        if not repository or len({entry for entry, _ in own}) < 2:
            return found
        steps = steps_since(self._journal, path, self._whole.entries[0].number, self._whole.entries[-1].number)
        edits = {
            part: edit for step in steps if step.entry in numbers for part, edit in self._edits(step) if part in own
        }
        written = _Edit(Counter(), Counter())
        for at, (entry, change) in enumerate(steps):
            parts = [(entry, n) for n in change.parts if (entry, n) in own and (entry, n) not in found.parts]
            if parts and change.before and change.hunks:
                before = file_lines(self._journal.file(change.before))
                committed = file_lines(repository.committed(repository.commit_or_head(self._commits[entry]), path))
                uncommitted = _sum(_edits_of(shortest(committed, before), committed, before))
                theirs = _Edit(uncommitted.removed - written.removed, uncommitted.added - written.added)
                # A reset to the commit sets the session's own lines aside too, and those may be another turn's.
                is_reset = file_lines(self._journal.file(change.after)) == committed
                for part in (part for part in parts if part in edits and part not in found.parts):
                    taken = edits[part].removed & theirs.added
                    if not (is_reset or taken or edits[part].added & theirs.removed):
                        continue
                    if trip := self._round_trip(steps, at, part, edits):
                        found.parts |= trip
                        found.trips.append(trip)
                        found.blobs.add(change.before.blob)
                    else:
                        found.lines |= {line for line in taken if line.strip()}.difference(committed)
            for edit in (edits[part] for part in parts if part in edits and part not in found.parts):
                written.removed.update(edit.removed)
                written.added.update({line: n for line, n in edit.added.items() if line not in found.lines})
        return found

    def _round_trip(self, steps: Sequence[Step], start: int, part: Part, own: dict[Part, _Edit]) -> set[Part]:
        """Return a part of `steps[start]` with the session's parts that overlap it, if those come to nothing."""
        wanted, since = own[part], set[Part]()
        for at, (entry, change) in enumerate(steps[start:], start):
            parts = {(entry, n) for n in change.parts} & own.keys()
            since |= parts
            edit = _sum(own[part] for part in parts)
            if at == start or not (wanted.removed & edit.added or wanted.added & edit.removed):
                continue
            history = FileHistory(self._journal, steps[: at + 1], self._journal.file(change.after))
            with contextlib.suppress(Unrepresentable):
                group = history.closure({part})
                while beneath := {a for a, b in history.weave.conflicts(since - group) if b in group} - group:
                    group = history.closure(group | beneath)
                if group <= since and history.file_with(group) == history.current:
                    return group
        return set()

    def _edits(self, step: Step) -> Iterator[tuple[Part, _Edit]]:
        """Yield the lines of each hunk of a step. A new file counts as one hunk."""
        entry, change = step
        old, new = (file_lines(self._journal.file(version)) for version in (change.base or change.before, change.after))
        hunks = [Hunk(0, len(old), len(new))] if change.hunks is None else change.hunks
        return (((entry, n), edit) for n, edit in enumerate(_edits_of(hunks, old, new)))


def _edits_of(hunks: Iterable[Hunk], old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[_Edit]:
    for hunk, start in with_new_starts(hunks):
        yield _Edit(Counter(old[hunk.start : hunk.end]), Counter(new[start : start + hunk.added]))


def _sum(edits: Iterable[_Edit]) -> _Edit:
    total = _Edit(Counter(), Counter())
    for edit in edits:
        total.removed.update(edit.removed)
        total.added.update(edit.added)
    return total
