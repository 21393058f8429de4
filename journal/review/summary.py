"""Counting the entries of a session or a period, for `bet summary`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from ..edits import chips
from ..edits.typed import obligations
from ..edits.typed.obligations import Undeclared
from ..edits.typed.validate import is_test_path
from ..history import revisions
from ..history.log import file_changes
from ..log.reader import Query
from ..model import StoredEntry, entry_id
from ..operation import Operation
from ..results import Obligation

_MOST_FILES = 10


@dataclass(frozen=True, kw_only=True)
class KindCount:
    kind: str
    """A typed edit's kind, or else the entry's tool or kind."""
    count: int
    prod: int
    test: int


@dataclass(frozen=True, kw_only=True)
class FileCount:
    path: str
    entries: int
    added: int
    removed: int


@dataclass(frozen=True, kw_only=True)
class SummaryResult:
    session: str | None
    since: datetime | None
    sessions: int
    entries: int
    undone: int
    by_kind: tuple[KindCount, ...]
    by_provenance: dict[str, int]
    by_execution_state: dict[str, int]
    by_risk: dict[str, int]
    warnings_by_code: dict[str, int]
    refusals: dict[str, int]
    """By error code, as far as their chips remain."""
    owed: tuple[Obligation, ...]
    undeclared: tuple[Undeclared, ...]
    files: tuple[FileCount, ...]


def summarise(operation: Operation, session: str | None, since: str | datetime | None) -> SummaryResult:
    journal = operation.journal
    session = None if session is None else revisions.session_id(operation, session)
    start = None if since is None else revisions.moment(since)
    entries = journal.entries(Query(kinds=revisions.AGENT_KINDS, session=session, since=start, work=True))
    declarations = [declaration for entry in entries for declaration in entry.declarations]
    sessions = list(dict.fromkeys(entry.session for entry in entries if entry.session))
    typed = [name for name in sessions if obligations.is_typed(operation, name)]
    ids = {entry_id(entry.number) for entry in entries}
    refused = (
        c for c in chips.refusals(operation) if session in (None, c.session) and (start is None or c.time >= start)
    )
    flags = [flag for entry in entries for flag in entry.flags if flag != "inferred"]
    return SummaryResult(
        session=session,
        since=start,
        sessions=len(sessions),
        entries=len(entries),
        undone=sum(0 < undone == parts for undone, parts in (journal.count_undone(e.number) for e in entries)),
        by_kind=_by_kind(entries),
        by_provenance=_tally(declaration.provenance for declaration in declarations),
        by_execution_state=_tally(declaration.execution_state for declaration in declarations),
        by_risk=_tally(declaration.risk_level for declaration in declarations),
        warnings_by_code=_tally([*(code for declaration in declarations for code in declaration.warnings), *flags]),
        refusals=_tally(chip.code for chip in refused if chip.code),
        owed=tuple(item for name in typed for item in obligations.owed(operation, name) if item.entry in ids),
        undeclared=tuple(
            item for name in typed for item in obligations.undeclared(operation, name) if item.entry in ids
        ),
        files=_busiest(entries),
    )


def _tally(values: Iterable[str]) -> dict[str, int]:
    return dict(Counter(values).most_common())


def _by_kind(entries: Iterable[StoredEntry]) -> tuple[KindCount, ...]:
    """Count edits by kind, and as prod or test.

    An entry without a declaration is a test if all its paths look like tests. With no paths, it is neither.
    """
    pairs = Counter[tuple[str, str | None]]()
    for entry in entries:
        pairs.update((declaration.kind, declaration.target) for declaration in entry.declarations)
        if not entry.declarations:
            target = "test" if all(is_test_path(change.path) for change in entry.changes) else "prod"
            kind = (entry.tool if entry.kind == "edit" else None) or entry.kind
            pairs[kind, target if entry.changes else None] += 1
    totals = _tally(kind for kind, _ in pairs.elements())
    return tuple(KindCount(kind=k, count=n, prod=pairs[k, "prod"], test=pairs[k, "test"]) for k, n in totals.items())


def _busiest(stored_entries: Iterable[StoredEntry]) -> tuple[FileCount, ...]:
    entries, added, removed = Counter[str](), Counter[str](), Counter[str]()
    for change in (change for entry in stored_entries for change in file_changes(entry.changes)):
        entries[change.path] += 1
        added[change.path] += change.added
        removed[change.path] += change.removed
    top = entries.most_common(_MOST_FILES)
    return tuple(FileCount(path=path, entries=n, added=added[path], removed=removed[path]) for path, n in top)
