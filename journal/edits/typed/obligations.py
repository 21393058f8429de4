"""The tests that a session has promised, and the changes that it has not declared."""

from __future__ import annotations

from dataclasses import dataclass

from ... import syntax
from ...history import revisions
from ...log.reader import Query
from ...model import Change, StoredEntry, Version, entry_id
from ...operation import Operation
from ...results import Obligation
from ...text.compare import readable


@dataclass(frozen=True, kw_only=True)
class Undeclared:
    entry: str
    kind: str
    files: tuple[str, ...]


def _work(session: str) -> Query:
    return Query(kinds=revisions.AGENT_KINDS, session=session, in_force=True, work=True)


def _in_force(operation: Operation, entry: StoredEntry) -> list[Change]:
    if operation.journal.count_undone(entry.number)[0] == 0:
        return list(entry.changes)
    undone = operation.journal.undone
    return [c for c in entry.changes if {(entry.number, part) for part in c.parts} - undone(c.path).keys()]


def owed(operation: Operation, session: str, trx: str | None = None) -> list[Obligation]:
    """List the tests that a session has promised and not written, oldest first. Edits staged in `trx` count too."""
    journal = operation.journal
    staged = journal.staging.get(trx).edits if trx else ()
    typed = (journal.entry(head.number) for head in journal.entries(_work(session), changes=False) if head.declarations)
    edits = [(entry_id(entry.number), entry, _in_force(operation, entry)) for entry in typed]
    edits += [(trx or "", entry, list(entry.changes)) for entry in staged]
    promised: list[Obligation] = []
    tested: set[tuple[str, str]] = set()
    for where, entry, changes in edits:
        for declared in entry.declarations:
            own = [change for change in changes if change.path in declared.files]
            if declared.target == "test":
                tested |= {(declared.kind, c.path) for c in own if _differs(operation, c.path, c.before, c.after)}
            promised += (
                Obligation(entry=where, kind=declared.kind, test_file=test, target_file=declared.target_file)
                for test in declared.test_files
                if own
            )
    latest = {change.path: change.after for entry in staged for change in entry.changes}
    now = {path: latest[path] if path in latest else journal.version(path) for _, path in tested}
    met = {(kind, path) for kind, path in tested if _differs(operation, path, None, now[path])}
    return [item for item in dict.fromkeys(promised) if (item.kind, item.test_file) not in met]


def _differs(operation: Operation, path: str, before: Version | None, after: Version | None) -> bool:
    """Say whether a test file is there afterwards, and differs in more than comments, docstrings and layout."""
    old, new = (readable(operation.journal.file(version), operation.encoding) for version in (before, after))
    if old is None or new is None:
        return after is not None
    text = new.text()
    if not text.strip() or syntax.is_only_comment(path, text):
        return False
    return not syntax.same_code(path, old.text(), text, ignore_docstrings=True)


def undeclared(operation: Operation, session: str) -> list[Undeclared]:
    found: list[Undeclared] = []
    for entry in operation.journal.entries(_work(session)):
        covered = {path for declaration in entry.declarations for path in declaration.files}
        if files := tuple(c.path for c in _in_force(operation, entry) if c.path not in covered):
            found.append(Undeclared(entry=entry_id(entry.number), kind=entry.kind, files=files))
    return found


def is_typed(operation: Operation, session: str) -> bool:
    """Say whether a session made a typed edit, even one since undone, or the settings ask for typed edits."""
    edits = operation.journal.entries(Query(kinds=("edit",), session=session), changes=False)
    return operation.settings.typed or any(entry.declarations for entry in edits)
