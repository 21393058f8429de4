"""The tests that a session has promised, and the changes that it has not declared."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...history import revisions
from ...log.reader import Query
from ...model import Change, Declaration, StoredEntry, entry_id
from ...operation import Operation
from ...results import Obligation

_Claim = tuple[str, Declaration, Sequence[Change]]
"""Where a declaration was made, the declaration, and those of its changes that are in force."""


@dataclass(frozen=True, kw_only=True)
class Undeclared:
    entry: str
    kind: str
    files: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    session: str | None
    typed: bool
    owed: tuple[Obligation, ...] = ()
    undeclared: tuple[Undeclared, ...] = ()


def _entries(operation: Operation, session: str, *, declared: bool) -> list[StoredEntry]:
    query = Query(kinds=revisions.AGENT_KINDS, session=session, in_force=True, work=True)
    journal = operation.journal
    heads = journal.entries(query, changes=False)
    return [journal.entry(head.number) for head in heads if head.declarations or not declared]


def _in_force(operation: Operation, entry: StoredEntry) -> list[Change]:
    if operation.journal.count_undone(entry.number)[0] == 0:
        return list(entry.changes)
    undone = operation.journal.undone
    return [c for c in entry.changes if {(entry.number, part) for part in c.parts} - undone(c.path).keys()]


def _claims(where: str, declarations: Iterable[Declaration], changes: Sequence[Change]) -> Iterator[_Claim]:
    for declaration in declarations:
        if own := [change for change in changes if change.path in declaration.files]:
            yield where, declaration, own


def owed(operation: Operation, session: str, staged: Sequence[StoredEntry] = (), trx: str = "") -> list[Obligation]:
    """Oldest first. `staged` are the edits of the open transaction `trx`, which count as if they had landed."""
    claims: list[_Claim] = []
    for entry in _entries(operation, session, declared=True):
        claims += _claims(entry_id(entry.number), entry.declarations, _in_force(operation, entry))
    for entry in staged:
        claims += _claims(trx, entry.declarations, entry.changes)
    latest = {change.path: change for entry in staged for change in entry.changes}

    def is_there(path: str) -> bool:
        return bool(latest[path].after if path in latest else operation.journal.version(path))

    tested = ((d.kind, change.path) for _, d, changes in claims if d.target == "test" for change in changes)
    met = {(kind, path) for kind, path in set(tested) if is_there(path)}
    found = (
        Obligation(entry=where, kind=d.kind, test_file=test, target_file=d.target_file)
        for where, d, _ in claims
        for test in d.test_files
        if (d.kind, test) not in met
    )
    return list(dict.fromkeys(found))


def undeclared(operation: Operation, session: str) -> list[Undeclared]:
    found: list[Undeclared] = []
    for entry in _entries(operation, session, declared=False):
        covered = {path for declaration in entry.declarations for path in declaration.files}
        if files := tuple(c.path for c in _in_force(operation, entry) if c.path not in covered):
            found.append(Undeclared(entry=entry_id(entry.number), kind=entry.kind, files=files))
    return found


def is_typed(operation: Operation, session: str) -> bool:
    """Whether it made a typed edit, even one since undone, or the settings ask that it should have."""
    entries = operation.journal.entries(Query(kinds=("edit",), session=session), changes=False)
    return operation.settings.typed or any(entry.declarations for entry in entries)


def check(operation: Operation, name: str | None) -> CheckResult:
    """By default, of the last session, if there is one."""
    session = revisions.last_session(operation) if name is None else revisions.session_id(operation, name)
    if session is None or not is_typed(operation, session):
        return CheckResult(session=session, typed=False)
    return CheckResult(
        session=session,
        typed=True,
        owed=tuple(owed(operation, session)),
        undeclared=tuple(undeclared(operation, session)),
    )
