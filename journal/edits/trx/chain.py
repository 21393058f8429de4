"""An open transaction: a chain of commits under `refs/trx/`, one for its start and one for each staged edit."""

from __future__ import annotations

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from functools import cached_property

from ...context import Operation, now
from ...errors import ReadError
from ...log.index import Query
from ...model import NO_DETAILS, Change, Details, File, Step, StoredEntry, entry_id, listing
from ..counters import next_number

STAGED = 1 << 40
"""Staged edits are numbered from here, so that they come after every entry."""
_NAME = re.compile(r"t[0-9]{1,15}")
_MOST_CACHED = 20_000
_parsed: dict[str, tuple[StoredEntry, str | None]] = {}


@dataclass(frozen=True)
class Chain:
    """Each record's `targets` holds the journal's newest entry at the time."""

    id: str
    commits: tuple[str, ...]
    records: tuple[StoredEntry, ...]

    @property
    def start(self) -> StoredEntry:
        return self.records[0]

    @property
    def edits(self) -> tuple[StoredEntry, ...]:
        return self.records[1:]

    @cached_property
    def steps(self) -> dict[str, list[Step]]:
        found: dict[str, list[Step]] = {}
        for record in self.edits:
            for change in record.changes:
                found.setdefault(change.path, []).append(Step(STAGED + record.number, change))
        return found

    def forked_at(self, path: str) -> int:
        """The entry after which a path's staged history parts from the journal's."""
        number = self.steps[path][0].entry - STAGED
        return next(record for record in self.edits if record.number == number).targets[0]


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def full_name(given: str) -> str:
    """A bare number stands for the transaction with that number."""
    return f"t{given}" if given.isdecimal() else given


def _ref(name: str) -> str:
    return f"refs/trx/{name}"


def names(operation: Operation) -> list[str]:
    found = operation.store.refs.names("trx") if operation.store.exists else []
    return sorted(filter(is_name, found), key=lambda name: int(name[1:]))


def begin(operation: Operation, message: str | None) -> Chain:
    name = f"t{next_number(operation.store, 'trx')}"
    return append(operation, Chain(name, (), ()), "be-trx", message)


def append(
    operation: Operation,
    chain: Chain,
    tool: str,
    message: str | None,
    changes: tuple[Change, ...] = (),
    files: Iterable[File | None] = (),
    details: Details = NO_DETAILS,
) -> Chain:
    store = operation.store
    record = StoredEntry(
        chain.records[-1].number + 1 if chain.records else 0,
        now(),
        "edit",
        tool,
        operation.current_session(),
        operation.agent,
        message,
        *operation.checkout.head(),
        targets=(store.index.head(),),
        changes=changes,
        details=details,
    )
    commit = store.write_commit(chain.commits[-1] if chain.commits else None, record, files)
    try:
        store.refs.set(_ref(chain.id), commit)
    except OSError:
        if store.refs.get(_ref(chain.id)) != commit:
            raise
        operation.notices.append(f"{chain.id} has this, but could not be synced, so a power cut may lose it.")
    return Chain(chain.id, (*chain.commits, commit), (*chain.records, record))


def shorten(operation: Operation, chain: Chain, count: int) -> None:
    """Drop the last `count` staged edits."""
    operation.store.refs.set(_ref(chain.id), chain.commits[-1 - count])


def without(operation: Operation, chain: Chain, paths: Set[str]) -> None:
    """Drop all that was staged in some paths."""
    commit = chain.commits[0]
    for record in chain.edits:
        if changes := tuple(change for change in record.changes if change.path not in paths):
            commit = operation.store.write_commit(commit, replace(record, changes=changes), ())
    operation.store.refs.set(_ref(chain.id), commit)


def close(operation: Operation, name: str) -> None:
    operation.store.refs.delete(_ref(name))


def find(operation: Operation, name: str) -> Chain | None:
    store = operation.store
    commit = store.refs.get(_ref(name)) if store.exists and is_name(name) else None
    commits, records = list[str](), list[StoredEntry]()
    if len(_parsed) > _MOST_CACHED:
        _parsed.clear()
    while commit:
        link = _parsed.get(commit) or (store.read_commit(commit), store.objects.message(commit)[1])
        _parsed[commit] = link
        commits.append(commit)
        records.append(link[0])
        commit = link[1]
    if not commits:
        return None
    if _landed(operation, name, records[0].targets[0]):  # its committer died before closing it
        if store.writable:
            close(operation, name)
        return None
    return Chain(name, tuple(reversed(commits)), tuple(reversed(records)))


def _landed(operation: Operation, name: str, after: int = 0) -> list[int]:
    return operation.store.index.find(Query(kinds=("edit",), trx=name, after=after), 1)


def every(operation: Operation) -> list[Chain]:
    return [chain for name in names(operation) if (chain := find(operation, name))]


def get(operation: Operation, name: str) -> Chain:
    if chain := find(operation, name):
        return chain
    landed, others = _landed(operation, name[:40].encode("ascii", "replace").decode()), names(operation)
    message = (
        f"{name} was committed as {entry_id(landed[0])}." if landed else f"There is no open transaction {name[:40]!r}."
    )
    raise ReadError("not_found", message, f"These are open: {listing(others)}." if others else "Begin a new one.")
