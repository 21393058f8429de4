"""The stretch of history that a bisect searches, and the files at each point of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from ...errors import InvalidError, ReadError
from ...globs import matches
from ...history import revisions
from ...log.reader import Query
from ...model import StoredEntry, Version, entry_id
from ...operation import Operation

Versions = Mapping[str, Version | None]


@dataclass(frozen=True)
class History:
    """Point 0 is the start, and point n is just after the nth entry."""

    session: str | None
    start: Versions
    """Every path that is to come from the journal. The others stay as they are now."""
    entries: Sequence[StoredEntry]

    def at(self, point: int) -> Versions:
        changes = {change.path: change.after for entry in self.entries[:point] for change in entry.changes}
        return {**self.start, **changes}

    def name(self, point: int) -> str:
        return (
            f"after {entry_id(self.entries[point - 1].number)}"
            if point
            else f"before {entry_id(self.entries[0].number)}"
        )

    def as_first_found(self) -> History:
        """With each file starting as the session first found it.

        Without hooks, a person's change is recorded only when an agent next edits that file, which may be
        weeks later. The version before it then never stood next to the other files at the start.
        """
        start, seen = dict(self.start), set[str]()
        entries: list[StoredEntry] = []
        for entry, following in pairwise(self.entries):
            edited = {change.path for change in following.changes} if following.session else set[str]()
            early = {c.path: c.after for c in entry.changes if entry.kind == "outside" and c.path in edited - seen}
            seen.update(change.path for change in entry.changes)
            start |= early
            if changes := tuple(change for change in entry.changes if change.path not in early):
                entries.append(replace(entry, changes=changes))
        return History(self.session, start, [*entries, self.entries[-1]])

    def undoing(self, point: int) -> int | None:
        """The point of the last rollback or redo that switched the entry that leads to this one."""
        number = self.entries[point - 1].number
        for later in range(len(self.entries), point, -1):
            if any(s.entry == number for change in self.entries[later - 1].changes for s in change.switches):
                return later
        return None


def history(
    operation: Operation, session: str | None, good: str | None, bad: str | None, keep: Sequence[str]
) -> History:
    """By default from just before the last session's first entry to its last, with all that others did between.

    The files that match `keep` have no history here.
    """
    journal = operation.journal
    name = revisions.session_id(operation, session or "last") if session is not None or good is None else None
    own = journal.find(Query(session=name)) if name else []
    after = revisions.entry_number(operation, good, or_start=True) if good is not None else min(own, default=1) - 1
    last = revisions.entry_number(operation, bad) if bad is not None else max(own, default=journal.head())
    if last <= after and (good is not None or bad is not None):
        raise InvalidError(
            "invalid",
            f"There is nothing after {entry_id(after)} and up to {entry_id(last)}.",
            "--good must name an earlier entry than --bad.",
        )

    @cache
    def kept(path: str) -> bool:
        return any(matches(pattern, path) for pattern in keep)

    start: dict[str, Version | None] = {}
    entries: list[StoredEntry] = []
    rewound: set[str] = set()
    for number in reversed(journal.find(Query(after=after))):
        entry = journal.entry(number)
        for change in entry.changes:
            start.setdefault(change.path, change.after if entry.kind == "baseline" else change.before)
        changes = tuple(change for change in entry.changes if change.before != change.after and not kept(change.path))
        # A test that a person has written since is welcome at every point. A later agent's work is not.
        if entry.kind != "baseline" and changes and (number <= last or entry.session):
            rewound.update(change.path for change in changes)
            entries += [replace(entry, changes=changes)] if number <= last else []
    if not entries:
        raise ReadError("not_found", "No entry there changed a file.", "Choose a session from `bet sessions`.")
    return History(name, {path: start[path] for path in rewound}, entries)
