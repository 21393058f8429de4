"""Reading the journal: its entries, each path's steps, and the files that they name."""

from __future__ import annotations

import contextlib
import json
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..errors import StoreFailure, io_error
from ..model import (
    WORK_KINDS,
    File,
    Kind,
    Part,
    PartState,
    PrivateStep,
    PrivateVersion,
    Step,
    StepId,
    StoredEntry,
    Version,
)
from ..store.store import Store
from ..worktree.atomic_write import Content
from ..worktree.filesystem import discard
from .codec import from_fields, to_change, to_private_change
from .copies import Copies
from .index import FILE, Index, as_blob

_UNDER = "(path = ? OR (path > ? AND path < ?))"
_LARGEST = 2**62
"""The most that SQLite is asked to count to."""
_IN_TURN = """(kind NOT IN ('baseline', 'snapshot') AND (kind NOT IN ('rollback', 'redo', 'restore')
    OR json_extract(fields, '$.turn') IS NOT NULL OR json_extract(fields, '$.tool') = 'be-trx'))"""
"""A rollback, redo or restore is a person's, and in no turn, unless it followed a prompt or came through the tool."""
_HAS_GAPS = "json_extract(fields, '$.gaps') IS NOT NULL"


class Query(NamedTuple):
    """Which entries to find. Every field that is set must hold."""

    kinds: Sequence[Kind] = ()
    session: str | None = None
    work: bool = False
    """Only entries that can be a session's work. What git did by moving HEAD is merely listed with a session."""
    uncertain: bool = False
    """Also the `outside` entries that the session, or without one any session, may have made."""
    by_git: bool | None = None
    """Whether the entry holds what git did by moving HEAD."""
    paths: Sequence[str] = ()
    """Files or folders, any of which the entry touched."""
    after: int = 0
    before: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    """Only entries from before this time."""
    numbers: Collection[int] | None = None
    in_turn: bool = False
    """Only entries that can be part of a turn."""
    with_gaps: bool = False
    """Only entries that hold gaps or links to other workspaces."""
    not_all_undone: bool = False
    """Leave out the entries of which nothing can be left: no part, no switch, no gap and no private change."""
    in_force: bool = False
    not_reversed: bool = False
    trx: str | None = None
    tool: str | None = None
    """The entry's own tool, or that of a typed edit in it."""
    declared: Sequence[tuple[str, str]] = ()
    """Fields and their values, all of which one of the entry's declarations has."""


class SessionTotals(NamedTuple):
    id: str
    agent: str | None
    first: int
    last: int
    entries: int
    undone: int
    files: int


class JournalReader:
    """The reading half of `Journal`. Its answers come from the index, which it opens, updates and rebuilds itself."""

    def __init__(self, store: Store) -> None:
        self.store, self.copies = store, Copies(store)
        self._index: Index | None = None
        self._followed: tuple[str | None] | None = None
        """The tip that the index was last seen to have, since the lock was taken."""

    def _current_index(self) -> Index:
        """Return the index at the tip: on disk if it can be, rebuilt if it must be, and otherwise in memory."""
        store = self.store
        if self._index and self._followed == (store.tip,):
            return self._index
        if self._index and self._index.was_replaced():
            self.close_index()
        for path in [store.place(FILE)] * 2 * store.writable + [None]:
            with store.explained(), contextlib.suppress(sqlite3.Error):
                self._index = self._index or Index(path)
                self._index.follow(store.odb.read, store.tip)
                self._followed = (store.tip,)
                return self._index
            self.discard_index()
        raise io_error(f"use the store {store.path}", OSError("its index cannot be made"), StoreFailure)

    def _rows(self, sql: str, *values: object) -> list[Any]:
        with contextlib.suppress(sqlite3.DatabaseError):
            return self._current_index().db.execute(sql, values).fetchall()
        self.discard_index()
        try:
            return self._current_index().db.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise io_error(f"use the store {self.store.path}", OSError(str(error)), StoreFailure) from error

    def _value(self, sql: str, *values: object) -> Any:
        rows = self._rows(sql, *values)
        return rows[0][0] if rows else None

    def close_index(self) -> None:
        if self._index:
            self._index.close()
        self._index = None

    def discard_index(self) -> None:
        self.close_index()
        for suffix in ("", "-wal", "-shm") if self.store.writable else ():
            with contextlib.suppress(OSError):
                discard(self.store.fs, self.store.place(FILE + suffix))

    def is_index_sound(self) -> bool:
        return self._current_index().is_sound()

    def file(self, version: Version | None) -> File | None:
        return version and File(self.blob(version.blob), version.mode, version.owner)

    def content(self, version: Version | PrivateVersion | None) -> Content | None:
        """Return what to write to give a path a version, from git's objects or from the private copies."""
        return self.copies.content(version) if isinstance(version, PrivateVersion) else self.file(version)

    def blob(self, name: str) -> bytes:
        with self.store.explained():
            return self.store.odb.read(name).data

    @property
    def pruned(self) -> int:
        """The newest entry that was pruned, or 0. Only the steps that are still needed remain of those."""
        return self._current_index().pruned

    def head(self) -> int:
        """Return the newest entry's number, even if it was pruned, or 0."""
        return self._value("SELECT max(number) FROM entry") or 0

    def oldest(self) -> int | None:
        """Return the number of the oldest entry that is kept."""
        return self._value("SELECT min(number) FROM entry WHERE number > ?", self.pruned)

    def has(self, number: int) -> bool:
        """Say whether an entry exists and has not been pruned."""
        return bool(self.find(Query(after=number - 1, before=number + 1)))

    def find(self, query: Query, limit: int | None = None) -> list[int]:
        """Return the numbers of the matching entries, newest first."""
        where, values = _where(query, self.pruned)
        sql = f"SELECT number FROM entry WHERE {where} ORDER BY number DESC LIMIT ?"
        return [number for (number,) in self._rows(sql, *values, -1 if limit is None else min(limit, _LARGEST))]

    def count(self, query: Query) -> int:
        where, values = _where(query, self.pruned)
        return self._value(f"SELECT count(*) FROM entry WHERE {where}", *values)

    def entries(self, query: Query, limit: int | None = None, *, changes: bool = True) -> list[StoredEntry]:
        """Return the matching entries, or the newest `limit` of them, oldest first."""
        return [self.entry(number, changes=changes) for number in reversed(self.find(query, limit))]

    def entry(self, number: int, *, changes: bool = True) -> StoredEntry:
        """Return one entry. One that was pruned reads as a baseline, with whatever remains of its changes."""
        rows = self._rows("SELECT kind, session, agent, time, fields FROM entry WHERE number = ?", number)
        if not rows and number < self.pruned:
            return StoredEntry(number=number, time=self.entry(self.pruned, changes=False).time, kind="baseline")
        kind, session, agent, time, rest = rows[0]
        files = self._rows("SELECT fields FROM change WHERE number = ?", number) if changes else ()
        fields = {"number": number, "kind": kind, "time": datetime.fromtimestamp(time, UTC).isoformat()}
        fields |= {"session": session and _text(session), "agent": agent and _text(agent)}
        fields = json.loads(rest) | fields | {"files": [json.loads(file) for (file,) in files]}
        if changes and "private" in fields:
            rows = self._rows("SELECT fields FROM private WHERE number = ?", number)
            fields["private"] = [json.loads(change) for (change,) in rows]
        return from_fields(fields)

    def entry_of(self, step: StepId) -> StoredEntry | None:
        """Return the entry that holds a step, without its changes. None if the step is staged or unrecorded."""
        return self.entry(step, changes=False) if isinstance(step, int) else None

    def count_undone(self, number: StepId) -> tuple[int, int]:
        """Return how many of an entry's parts are undone, and how many it has."""
        rows = self._rows("SELECT undone, parts FROM entry WHERE number = ?", number) if isinstance(number, int) else ()
        return rows[0] if rows else (0, 0)

    def undone(self, path: str) -> dict[Part, PartState]:
        """Return the state of each part of a path's history that is not in force."""
        rows = self._rows("SELECT number, part, force FROM undone WHERE path = ?", as_blob(path))
        return {(number, part): state for number, part, state in rows}

    def steps(self, path: str, first: int, last: int | None = None, limit: int = -1) -> list[Step]:
        """Return a path's history over a range of entries, oldest first."""
        sql = "SELECT number, fields FROM change WHERE path = ? AND number BETWEEN ? AND ? ORDER BY number LIMIT ?"
        return _steps(self._rows(sql, as_blob(path), first, _LARGEST if last is None else last, limit))

    def last_step(self, path: str, at: int | None = None) -> Step | None:
        sql = "SELECT number, fields FROM change WHERE path = ? AND number <= ? ORDER BY number DESC LIMIT 1"
        return next(iter(_steps(self._rows(sql, as_blob(path), _LARGEST if at is None else at))), None)

    def version(self, path: str, at: int | None = None) -> Version | None:
        """Return the version that the journal last knew a path to have, now or just after an entry."""
        last = self.last_step(path, at)
        return last and last.change.after

    def nth_newest(self, path: str, count: int) -> int:
        """Return the entry from which on a path has at most `count` steps."""
        sql = "SELECT number FROM change WHERE path = ? ORDER BY number DESC LIMIT 1 OFFSET ?"
        return self._value(sql, as_blob(path), count - 1) or 0

    def paths(self, folder: str = "", first: int = 0, last: int | None = None) -> list[str]:
        """List the paths at or under `folder` that a range of entries touched."""
        number = "number" if first or last is not None else "+number"  # so that SQLite goes by the path
        sql = f"SELECT DISTINCT path FROM change WHERE {number} BETWEEN ? AND ? AND {_UNDER if folder else 1}"
        rows = self._rows(sql, first, _LARGEST if last is None else last, *(_under(folder) if folder else ()))
        return sorted(_text(path) for (path,) in rows)

    def private_steps(self, path: str, first: int = 0, limit: int = -1) -> list[PrivateStep]:
        """Return the history of a private file from an entry on, or the last `limit` steps of it, oldest first."""
        sql = "SELECT number, fields FROM private WHERE path = ? AND number >= ? ORDER BY number DESC LIMIT ?"
        return _private_steps(reversed(self._rows(sql, as_blob(path), first, limit)))

    def private_histories(self, folder: str = "") -> dict[str, list[PrivateStep]]:
        """Return the history of every private file at or under `folder`."""
        sql = f"SELECT number, fields FROM private WHERE {_UNDER if folder else 1} ORDER BY number"
        found: dict[str, list[PrivateStep]] = {}
        for step in _private_steps(self._rows(sql, *(_under(folder) if folder else ()))):
            found.setdefault(step.change.path, []).append(step)
        return found

    def private_versions(self) -> set[PrivateVersion]:
        """Return every version that the history of a private file names."""
        changes = (change for steps in self.private_histories().values() for _, change in steps)
        return {version for change in changes for version in (change.before, change.after) if version}

    def private_paths(self, first: int = 0) -> list[str]:
        """List the private files that the entries from `first` on touched."""
        # This hops from one path to the next in the index, so a file that changed often costs no more than another.
        sql = """WITH RECURSIVE known (path) AS (
                     SELECT min(path) FROM private UNION ALL
                     SELECT (SELECT min(path) FROM private WHERE path > known.path) FROM known WHERE path IS NOT NULL
                 )
                 SELECT path FROM known WHERE EXISTS (SELECT 1 FROM private WHERE path = known.path AND number >= ?)"""
        return [_text(path) for (path,) in self._rows(sql, first)]

    def private_holders(self, digest: str) -> list[str]:
        """List the private files that have had some content. This reads every private step."""
        rows = self._rows("SELECT DISTINCT path FROM private WHERE instr(fields, ?)", digest)
        return [_text(path) for (path,) in rows]

    def holders(self, blobs: Iterable[str]) -> set[tuple[str, Version]]:
        """Return the paths that have had any of these contents. This reads every step."""
        sql = """SELECT path, fields FROM change
                 WHERE json_extract(fields, '$.after.blob') IN (SELECT value FROM json_each(?))"""
        rows = self._rows(sql, json.dumps(list(blobs)))
        return {(_text(path), after) for path, fields in rows if (after := to_change(json.loads(fields)).after)}

    def made_folder(self, path: str) -> bool:
        return bool(self._value("SELECT 1 FROM folder WHERE path = ?", as_blob(path)))

    def pruned_sessions(self) -> tuple[str, ...]:
        """Return the sessions that have lost entries to pruning."""
        return self.entry(self.pruned, changes=False).pruned_sessions if self.pruned else ()

    def turns(self, session: str) -> dict[int, list[int]]:
        """Map each turn of a session to its entries, oldest first. Those that followed no prompt are turn 0.

        An uncertain entry is in the turn in which the session may have made it.
        """
        values = as_blob(session), self.pruned
        sql = (
            f"SELECT number, json_extract(fields, '$.turn') FROM entry WHERE session = ? AND number > ? AND {_IN_TURN}"
        )
        rows: list[tuple[int, int | None]] = self._rows(sql, *values)
        for (number,) in self._rows("SELECT number FROM suspect WHERE session = ? AND number > ?", *values):
            rows += {(number, s.turn) for s in self.entry(number, changes=False).suspects if s.session == session}
        found: dict[int, list[int]] = {}
        for number, turn in sorted(rows, key=lambda row: row[0]):
            found.setdefault(turn or 0, []).append(number)
        return found

    def models(self, query: Query) -> list[tuple[int, str]]:
        """List the models that made the matching entries, each after the number of its first, oldest first."""
        where, values = _where(query, self.pruned)
        sql = f"SELECT min(number), json_extract(fields, '$.model') AS model FROM entry WHERE {where} GROUP BY model"
        return sorted((number, model) for number, model in self._rows(sql, *values) if model)

    def newest_by(self, agent: str, session_prefix: str) -> StoredEntry | None:
        prefix, sql = as_blob(session_prefix), "SELECT max(last) FROM session WHERE id > ? AND id < ? AND agent = ?"
        number = self._value(sql, prefix, prefix + b"\xff", as_blob(agent))
        return self.entry(number, changes=False) if number else None

    def sessions(self) -> list[SessionTotals]:
        """List the sessions, newest first. The uncertain entries that one may have made count among its entries."""
        rows = self._rows(
            """SELECT id, min(first), max(last), sum(entries), sum(undone), sum(files) FROM (
                   SELECT id, first, last, entries, undone, files FROM session UNION ALL
                   SELECT suspect.session, number, number, 1, parts > 0 AND undone = parts, 0
                   FROM suspect CROSS JOIN entry USING (number)
               ) GROUP BY id ORDER BY max(last) DESC"""
        )
        return [SessionTotals(_text(name), self._agent(name, first), first, *rest) for name, first, *rest in rows]

    def _agent(self, session: bytes, number: int) -> str | None:
        sql = "SELECT coalesce((SELECT agent FROM suspect WHERE number = ?1 AND session = ?2), agent) FROM entry"
        agent = self._value(f"{sql} WHERE number = ?1", number, session)
        return agent and _text(agent)

    def last_suspect(self, after: int) -> str | None:
        """Return the session of the last call to begin that may have made an entry, if it began after `after`."""
        sql = "SELECT session FROM suspect WHERE number > ?1 AND since >= ?1 ORDER BY since DESC, number DESC LIMIT 1"
        session = self._value(sql, after)
        return session and _text(session)


def _text(blob: bytes) -> str:
    return blob.decode("utf-8", "surrogatepass")


def _steps(rows: Iterable[tuple[int, str]]) -> list[Step]:
    return [Step(number, to_change(json.loads(fields))) for number, fields in rows]


def _private_steps(rows: Iterable[tuple[int, str]]) -> list[PrivateStep]:
    return [PrivateStep(number, to_private_change(json.loads(fields))) for number, fields in rows]


def _under(folder: str) -> list[bytes]:
    return [as_blob(folder), as_blob(folder + "/"), as_blob(folder + "0")]


def _declares(count: int) -> str:
    tests = " AND ".join(["json_extract(value, ?) = ?"] * count)
    return f"EXISTS (SELECT 1 FROM json_each(fields, '$.declarations') WHERE {tests})"


def _where(query: Query, pruned: int) -> tuple[str, list[object]]:
    terms: list[tuple[str, Sequence[object]]] = [("number > ?", [max(query.after, pruned)])]
    session = [] if query.session is None else [as_blob(query.session)]
    if kinds := query.kinds or WORK_KINDS * query.work:
        # With a plus, SQLite passes over the index, which is in order only within one kind.
        alone = len(kinds) == 1 and not (session or query.uncertain or any(query.paths))
        test = f"{'' if alone else '+'}kind IN ({','.join('?' * len(kinds))})"
        suspected = " OR EXISTS (SELECT 1 FROM suspect WHERE suspect.number = entry.number)" * query.uncertain
        terms.append((f"({test}{suspected})", kinds))
    if session and query.uncertain:
        own = "SELECT number FROM entry WHERE session = ? UNION ALL SELECT number FROM suspect WHERE session = ?"
        terms.append((f"number IN ({own})", session * 2))
    elif session:
        terms.append(("session = ?", session))
    if query.work or query.by_git is not None:
        terms.append(("('git' IN (SELECT value FROM json_each(fields, '$.flags'))) = ?", [bool(query.by_git)]))
    if query.paths and all(query.paths):
        under = " OR ".join([_UNDER] * len(query.paths))
        touched = f"number IN (SELECT number FROM change WHERE {under} UNION SELECT number FROM private WHERE {under})"
        terms.append((touched, [bound for path in query.paths for bound in _under(path)] * 2))
    if query.before is not None:
        terms.append(("number < ?", [query.before]))
    if query.since is not None:
        terms.append(("time >= ?", [query.since.timestamp()]))
    if query.until is not None:
        terms.append(("time < ?", [query.until.timestamp()]))
    if query.numbers is not None:
        terms.append(("number IN (SELECT value FROM json_each(?))", [json.dumps(list(query.numbers))]))
    if query.in_turn:
        terms.append((_IN_TURN, []))
    if query.with_gaps:
        terms.append((_HAS_GAPS, []))
    if query.not_all_undone:
        others = f"{_HAS_GAPS} OR json_extract(fields, '$.private') IS NOT NULL OR +kind IN ('rollback', 'redo')"
        terms.append((f"(undone < parts OR NOT parts OR {others})", []))
    if query.in_force:
        terms.append(("undone < parts", []))
    if query.not_reversed:
        terms.append(("reversed_by IS NULL", []))
    if query.trx is not None:
        terms.append(("json_extract(fields, '$.trx') = ?", [query.trx]))
    if query.tool is not None:
        named = f"(json_extract(fields, '$.tool') IN (?, 'be-' || ?) OR {_declares(1)})"
        terms.append((named, [query.tool, query.tool, "$.kind", query.tool.removeprefix("edit_")]))
    if query.declared:
        pairs = [part for name, value in query.declared for part in (f"$.{name}", value)]
        terms.append((_declares(len(query.declared)), pairs))
    return " AND ".join(sql for sql, _ in terms), [value for _, values in terms for value in values]
