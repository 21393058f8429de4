"""An SQLite index of the journal, for queries. It is a cache: deleting it loses nothing."""

from __future__ import annotations

import json
import os
import sqlite3
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from ..model import Flag, Kind, Part, PartState, Step, StoredEntry, Switch, Version
from ..store.graph import Read, chain
from .codec import Fields, dumps, from_fields, to_change, to_record, with_remnants

FILE = "index-1.sqlite"
"""A new schema gets a new name, so that two releases can share a store."""

# Paths and sessions are blobs, because they need not be valid UTF-8.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS journal (tip TEXT, pruned INTEGER);
CREATE TABLE IF NOT EXISTS entry (
    number INTEGER PRIMARY KEY, kind TEXT, session BLOB, agent BLOB, time REAL,
    parts INTEGER, undone INTEGER DEFAULT 0, reversed_by INTEGER, fields TEXT);
CREATE INDEX IF NOT EXISTS entry_session ON entry (session) WHERE session IS NOT NULL;
CREATE INDEX IF NOT EXISTS entry_kind ON entry (kind);
CREATE TABLE IF NOT EXISTS session (
    id BLOB PRIMARY KEY, agent BLOB, first INTEGER, last INTEGER, entries INTEGER, undone INTEGER, files INTEGER
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS change (number INTEGER, path BLOB, fields TEXT, PRIMARY KEY (number, path)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS change_path ON change (path, number);
CREATE TABLE IF NOT EXISTS undone (
    path BLOB, number INTEGER, part INTEGER, force TEXT, PRIMARY KEY (path, number, part)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS folder (path BLOB PRIMARY KEY) WITHOUT ROWID;
"""
# WAL mode cannot be corrupted by a power cut, though it syncs only at checkpoints. Its file is kept small.
_PRAGMAS = """
PRAGMA page_size=2048; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
PRAGMA wal_autocheckpoint=300; PRAGMA journal_size_limit=700000;
"""
CLAIMING = ("native", "shell")
"""The kinds whose `targets` are entries that they claim."""
_IN_COLUMNS = {"v", "number", "time", "kind", "session", "agent", "files", "pruned"}
_UNDER = "(path = ? OR (path > ? AND path < ?))"


def _blob(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _text(blob: bytes) -> str:
    return blob.decode("utf-8", "surrogatepass")


def _under(folder: str) -> list[bytes]:
    return [_blob(folder), _blob(folder + "/"), _blob(folder + "0")]


def _declares(count: int) -> str:
    tests = " AND ".join(["json_extract(value, ?) = ?"] * count)
    return f"EXISTS (SELECT 1 FROM json_each(fields, '$.declarations') WHERE {tests})"


@dataclass(frozen=True)
class Query:
    """Which entries to find. Every field that is set must hold."""

    kinds: Sequence[Kind] = ()
    session: str | None = None
    paths: Sequence[str] = ()
    """Files or folders, any of which the entry touched."""
    after: int = 0
    before: int | None = None
    since: datetime | None = None
    in_force: bool = False
    not_reversed: bool = False
    without_flag: Flag | None = None
    trx: str | None = None
    tool: str | None = None
    """The entry's own tool, or that of a typed edit in it."""
    declared: Sequence[tuple[str, str]] = ()
    """Fields and their values, all of which one of the entry's declarations has."""


class Index:
    def __init__(self, path: str | None) -> None:
        """With no path, the index lives in memory."""
        self._path = path
        self.pruned = 0
        """The newest entry that was pruned, or 0. Only the steps that are still needed remain of those."""
        self._db = sqlite3.connect(path or ":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)  # a workspace need not be closed
        try:
            self._db.executescript(f"{_PRAGMAS} BEGIN; {_SCHEMA} COMMIT;")
            self._inode = self._current_inode()
        except sqlite3.Error:
            self._db.close()
            raise

    def _current_inode(self) -> int | None:
        return os.stat(self._path).st_ino if self._path and os.path.exists(self._path) else None

    def was_replaced(self) -> bool:
        return self._inode != self._current_inode()

    def is_sound(self) -> bool:
        try:
            return self._db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
        except sqlite3.DatabaseError:
            return False

    def close(self) -> None:
        self._db.close()

    def follow(self, read: Read, tip: str | None) -> None:
        """Catch up with the journal. If its history was rewritten, start again."""
        known, self.pruned = self._db.execute("SELECT tip, pruned FROM journal").fetchone() or (None, 0)
        if tip == known:
            return
        commits = chain(read, tip, known)
        with self._db:
            if not commits or commits[0].parent != known:
                self.pruned = 0
                for table in ("entry", "change", "undone", "folder", "session"):
                    self._db.execute(f"DELETE FROM {table}")
            for commit in commits:
                fields = commit.fields
                self.pruned = fields["number"] if "pruned" in fields else self.pruned
                for entry in with_remnants(fields):
                    self._add(entry)
            self._db.execute("INSERT OR REPLACE INTO journal (rowid, tip, pruned) VALUES (1,?,?)", (tip, self.pruned))

    def _add(self, fields: Fields) -> None:
        record = from_fields(fields)
        run, number = self._db.execute, record.number
        parts = 0 if record.kind == "baseline" else sum(len(change.parts) for change in record.changes)
        session, agent = (None if text is None else _blob(text) for text in (record.session, record.agent))
        rest = dumps({key: value for key, value in fields.items() if key not in _IN_COLUMNS})
        if session is not None:
            self._count_in(session, agent, number, [_blob(change.path) for change in record.changes])
        run(
            "INSERT INTO entry (number, kind, session, agent, time, parts, fields) VALUES (?,?,?,?,?,?,?)",
            (number, record.kind, session, agent, record.time.timestamp(), parts, rest),
        )
        self._db.executemany("INSERT OR IGNORE INTO folder VALUES (?)", [(_blob(f),) for f in record.folders])
        for change, file in zip(record.changes, fields["files"], strict=True):
            path = _blob(change.path)
            run("INSERT INTO change VALUES (?,?,?)", (number, path, dumps(file)))
            for switch in change.switches:
                self._switch(path, switch)
        for target in record.targets:
            if record.kind == "redo":
                run("UPDATE entry SET reversed_by = ? WHERE number = ?", (number, target))
            elif record.kind in CLAIMING and session is not None:
                self._claim(target, record.kind, session, agent, rest)

    def _count_in(self, session: bytes, agent: bytes | None, number: int, paths: list[bytes], undone: int = 0) -> None:
        """Add an entry to a session's totals, before it is marked as that session's."""
        run = self._db.execute
        (first,) = run("SELECT first FROM session WHERE id = ?", (session,)).fetchone() or (number,)
        seen = """SELECT 1 FROM change CROSS JOIN entry USING (number)
                  WHERE path = ? AND number >= ? AND session = ? ORDER BY number DESC LIMIT 1"""
        files = sum(not run(seen, (path, first, session)).fetchone() for path in paths)
        run(
            """INSERT INTO session VALUES (?,?,?,?,1,?,?) ON CONFLICT (id) DO UPDATE SET
               agent = excluded.agent, first = min(first, excluded.first), last = max(last, excluded.last),
               entries = entries + 1, undone = undone + excluded.undone, files = files + excluded.files""",
            (session, agent, number, number, undone, files),
        )

    def _claim(self, number: int, kind: Kind, session: bytes, agent: bytes | None, fields: str) -> None:
        """A call that has ended makes an `outside` entry that was found while it ran its own."""
        run = self._db.execute
        sql = "SELECT parts > 0 AND undone = parts FROM entry WHERE number = ? AND kind = 'outside'"
        for (undone,) in run(sql, (number,)).fetchall():
            paths = [path for (path,) in run("SELECT path FROM change WHERE number = ?", (number,))]
            self._count_in(session, agent, number, paths, undone)
            run(
                """UPDATE entry SET kind = ?, session = ?, agent = ?, fields = json_remove(?, '$.targets', '$.folders')
                   WHERE number = ?""",
                (kind, session, agent, fields, number),
            )

    def _switch(self, path: bytes, switch: Switch) -> None:
        run, (entry, part, was, now) = self._db.execute, switch
        run("DELETE FROM undone WHERE path = ? AND number = ? AND part = ?", (path, entry, part))
        if now != "on":
            run("INSERT INTO undone VALUES (?,?,?,?)", (path, entry, part, now))
        more = (was == "on") - (now == "on")
        sql = "SELECT session, parts - undone FROM entry WHERE number = ? AND parts"
        session, left = run(sql, (entry,)).fetchone() or (None, 0)
        run("UPDATE entry SET undone = undone + ? WHERE number = ?", (more, entry))
        run("UPDATE session SET undone = undone + ? WHERE id = ?", ((left == more) - (left == 0), session))

    def head(self) -> int:
        """The newest entry's number, even if it was pruned, or 0."""
        return self._db.execute("SELECT max(number) FROM entry").fetchone()[0] or 0

    def oldest(self) -> int | None:
        """The oldest entry that is kept."""
        return self._db.execute("SELECT min(number) FROM entry WHERE number > ?", (self.pruned,)).fetchone()[0]

    def _where(self, query: Query) -> tuple[str, list[object]]:
        terms: list[tuple[str, Sequence[object]]] = [("number > ?", [max(query.after, self.pruned)])]
        if query.kinds:
            # With a plus, SQLite passes over the index, which is in order only within one kind.
            alone = len(query.kinds) == 1 and query.session is None and not any(query.paths)
            terms.append((f"{'' if alone else '+'}kind IN ({','.join('?' * len(query.kinds))})", query.kinds))
        if query.session is not None:
            terms.append(("session = ?", [_blob(query.session)]))
        if query.paths and all(query.paths):
            touched = f"number IN (SELECT number FROM change WHERE {' OR '.join([_UNDER] * len(query.paths))})"
            terms.append((touched, [bound for path in query.paths for bound in _under(path)]))
        if query.before is not None:
            terms.append(("number < ?", [query.before]))
        if query.since is not None:
            terms.append(("time >= ?", [query.since.timestamp()]))
        if query.in_force:
            terms.append(("undone < parts", []))
        if query.not_reversed:
            terms.append(("reversed_by IS NULL", []))
        if query.without_flag:
            terms.append(("? NOT IN (SELECT value FROM json_each(fields, '$.flags'))", [query.without_flag]))
        if query.trx is not None:
            terms.append(("json_extract(fields, '$.trx') = ?", [query.trx]))
        if query.tool is not None:
            named = f"(json_extract(fields, '$.tool') IN (?, 'be-' || ?) OR {_declares(1)})"
            terms.append((named, [query.tool, query.tool, "$.kind", query.tool.removeprefix("edit_")]))
        if query.declared:
            pairs = [part for name, value in query.declared for part in (f"$.{name}", value)]
            terms.append((_declares(len(query.declared)), pairs))
        return " AND ".join(sql for sql, _ in terms), [value for _, values in terms for value in values]

    def find(self, query: Query, limit: int | None = None) -> list[int]:
        """Entry numbers, newest first."""
        where, values = self._where(query)
        sql = f"SELECT number FROM entry WHERE {where} ORDER BY number DESC LIMIT ?"
        return [number for (number,) in self._db.execute(sql, (*values, -1 if limit is None else min(limit, 2**62)))]

    def count(self, query: Query) -> int:
        where, values = self._where(query)
        return self._db.execute(f"SELECT count(*) FROM entry WHERE {where}", values).fetchone()[0]

    def record(self, number: int, *, changes: bool = True) -> StoredEntry:
        """An entry that was pruned reads as a baseline, with whatever remains of its changes."""
        sql = "SELECT kind, session, agent, time, fields FROM entry WHERE number = ?"
        rows = self._db.execute(sql, (number,)).fetchall()
        if number < self.pruned and not rows:
            return StoredEntry(number, self.record(self.pruned, changes=False).time, "baseline")
        kind, session, agent, time, rest = rows[0]
        fields = {"number": number, "kind": kind, "time": datetime.fromtimestamp(time, UTC).isoformat()}
        fields |= {"session": session and _text(session), "agent": agent and _text(agent)}
        files = self._db.execute("SELECT fields FROM change WHERE number = ?", (number,)) if changes else ()
        return to_record(json.loads(rest) | fields, tuple(to_change(json.loads(file)) for (file,) in files))

    def force(self, number: int) -> tuple[int, int]:
        """How many of an entry's parts are undone, and how many it has."""
        return self._db.execute("SELECT undone, parts FROM entry WHERE number = ?", (number,)).fetchone() or (0, 0)

    def undone(self, path: str) -> dict[Part, PartState]:
        rows = self._db.execute("SELECT number, part, force FROM undone WHERE path = ?", (_blob(path),))
        return {(number, part): force for number, part, force in rows}

    def steps(self, path: str, first: int, last: int | None = None, limit: int = -1) -> list[Step]:
        """A path's history over a range of entries, oldest first."""
        sql = "SELECT number, fields FROM change WHERE path = ? AND number BETWEEN ? AND ? ORDER BY number LIMIT ?"
        return _steps(self._db.execute(sql, (_blob(path), first, 2**62 if last is None else last, limit)))

    def last_step(self, path: str, at: int | None = None) -> Step | None:
        sql = "SELECT number, fields FROM change WHERE path = ? AND number <= ? ORDER BY number DESC LIMIT 1"
        return next(iter(_steps(self._db.execute(sql, (_blob(path), 2**62 if at is None else at)))), None)

    def nth_newest(self, path: str, count: int) -> int:
        """The entry from which on a path has at most `count` steps."""
        sql = "SELECT number FROM change WHERE path = ? ORDER BY number DESC LIMIT 1 OFFSET ?"
        return (self._db.execute(sql, (_blob(path), count - 1)).fetchone() or (0,))[0]

    def paths(self, folder: str = "", first: int = 0, last: int | None = None) -> list[str]:
        """The paths at or under `folder` that a range of entries touched."""
        number = "number" if first or last is not None else "+number"  # so that SQLite goes by the path
        sql = f"SELECT DISTINCT path FROM change WHERE {number} BETWEEN ? AND ? AND {_UNDER if folder else 1}"
        values = (first, 2**62 if last is None else last, *(_under(folder) if folder else ()))
        return sorted(_text(path) for (path,) in self._db.execute(sql, values))

    def holders(self, blobs: Iterable[str]) -> set[tuple[str, Version]]:
        """The paths that have had any of these contents. It reads every step."""
        sql = """SELECT path, fields FROM change
                 WHERE json_extract(fields, '$.after.blob') IN (SELECT value FROM json_each(?))"""
        rows = self._db.execute(sql, (json.dumps(list(blobs)),))
        return {(_text(path), after) for path, fields in rows if (after := to_change(json.loads(fields)).after)}

    def pruned_sessions(self) -> list[str]:
        """Those that have lost entries to pruning."""
        row = self._db.execute("SELECT fields FROM entry WHERE number = ?", (self.pruned,)).fetchone()
        return json.loads(row[0]).get("sessions", []) if row else []

    def made_folder(self, path: str) -> bool:
        return self._db.execute("SELECT 1 FROM folder WHERE path = ?", (_blob(path),)).fetchone() is not None

    def newest_by(self, agent: str, session_prefix: str) -> StoredEntry | None:
        sql = "SELECT max(last) FROM session WHERE id > ? AND id < ? AND agent = ?"
        prefix = _blob(session_prefix)
        (number,) = self._db.execute(sql, (prefix, prefix + b"\xff", _blob(agent))).fetchone()
        return self.record(number, changes=False) if number else None

    def sessions(self) -> list[tuple[str, int, int, int, int, int]]:
        """Newest first: id, first and last entry, and how many entries, undone entries and files."""
        rows = self._db.execute("SELECT id, first, last, entries, undone, files FROM session ORDER BY last DESC")
        return [(_text(row[0]), row[1], row[2], row[3], row[4], row[5]) for row in rows]


def _steps(rows: Iterable[tuple[int, str]]) -> list[Step]:
    return [Step(number, to_change(json.loads(fields))) for number, fields in rows]
