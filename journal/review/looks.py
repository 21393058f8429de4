"""How far a reviewer has got with a session: the work that they have accepted, and what they last saw."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from ..history import revisions
from ..history.session_work import SessionWork, Stretch, TargetStates, session_of
from ..log.reader import Query
from ..log.records import safe_key
from ..log.tables import LOOKS, LookRow
from ..model import Part, entry_id
from ..operation import Operation


@dataclass(frozen=True, kw_only=True)
class AcceptResult:
    session: str
    accepted: str | None
    """The session's newest entry that is now accepted."""
    entries: tuple[str, ...]
    """The entries that were not accepted before."""
    files: tuple[str, ...]
    withdrawn: tuple[str, ...]
    """The entries that were accepted before, and are new again."""
    warnings: tuple[str, ...] = ()


class Look:
    """One session's record. Use it within one operation."""

    def __init__(self, operation: Operation, session: str) -> None:
        self._journal, self._rows, self._key = operation.journal, operation.journal.rows(LOOKS), safe_key(session)
        self.row = self._rows.get(self._key) or LookRow(session, 0)
        self._parts, self._undone = frozenset(self.row.parts), frozenset(self.row.undone)

    @property
    def has_accepted(self) -> bool:
        return bool(self.row.accepted or self._parts)

    def is_accepted(self, work: SessionWork, states: TargetStates) -> bool:
        """Say whether all of these parts of the work are accepted."""
        return self.has_accepted and all(self._has(work, path, part) for path in states for part in states[path])

    def _has(self, work: SessionWork, path: str, part: Part) -> bool:
        name = _name(path, part)
        return name in self._parts or (work.author(path, part) <= self.row.accepted and name not in self._undone)

    def new_work(self, whole: SessionWork, stretch: Stretch) -> tuple[SessionWork, int]:
        """Return the work that is not accepted, and the entry after which it starts."""
        back = (
            whole.author(path, part) - 1
            for path, parts in (whole.targets.items() if self._undone else ())
            for part in parts
            if not self._has(whole, path, part)
        )
        start = min([self.row.accepted, *back])
        work = SessionWork(self._journal, stretch, start)
        if self._parts or self._undone:
            left: TargetStates = {
                path: {part: state for part, state in parts.items() if not self._has(work, path, part)}
                for path, parts in work.targets.items()
            }
            work.targets = {path: parts for path, parts in left.items() if parts}
        return work, start

    def save(self, **changes: object) -> None:
        row = self.row._replace(**changes)
        if row != self.row:
            self._rows.put(self._key, row._replace(time=time.time()))


def _name(path: str, part: Part) -> str:
    return f"{part[0]}.{part[1]}.{safe_key(path)[:12]}"


def accept(operation: Operation, name: str, to: str | datetime | None = None) -> AcceptResult:
    """Accept a session's work so far, or exactly that up to a point."""
    operation.settle()
    journal, session = operation.journal, revisions.session_id(operation, name)
    look, point = Look(operation, session), journal.head() if to is None else revisions.point(operation, to)
    own = journal.find(Query(session=session, uncertain=True, before=point + 1), 1)
    was, now = look.row.accepted, max(own, default=0)
    between = journal.entries(Query(session=session, work=True, after=min(was, now), before=max(was, now) + 1))
    added = between if now > was else []
    work = SessionWork(journal, session)
    made = ((change.path, (e.number, part)) for e in work.entries for change in e.changes for part in change.parts)
    undone = [_name(path, part) for path, part in made if part not in work.targets.get(path, ())]
    look.save(accepted=now, parts=(), undone=undone)
    return AcceptResult(
        session=session,
        accepted=entry_id(now) if now else None,
        entries=tuple(entry_id(entry.number) for entry in added),
        files=tuple(sorted({change.path for entry in added for change in entry.all_changes})),
        withdrawn=tuple(entry_id(entry.number) for entry in between if now < was),
    )


def accept_parts(operation: Operation, stretch: Stretch, hunks: Iterable[TargetStates]) -> None:
    """Accept some hunks, each given by the parts that it consists of."""
    look = Look(operation, session_of(stretch))
    names = {_name(path, part) for states in hunks for path, parts in states.items() for part in parts}
    look.save(parts=sorted(names.union(look.row.parts)))


def note_seen(operation: Operation, session: str, head: int) -> None:
    """Note that the reviewer has seen the session as it stood at an entry."""
    look = Look(operation, session)
    look.save(seen=max(look.row.seen, min(head, operation.journal.head())))
