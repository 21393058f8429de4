"""Keeping an SQLite index up to date with the journal's commits. It is a cache: deleting it loses nothing."""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import weakref
from itertools import repeat
from pathlib import Path

from ..model import Kind, Switch
from ..store.objects import Read, chain
from .codec import Fields, dumps, from_fields, to_fields

FILE = "index-2.sqlite"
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
CREATE TABLE IF NOT EXISTS private (number INTEGER, path BLOB, fields TEXT, PRIMARY KEY (number, path)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS private_path ON private (path, number);
CREATE TABLE IF NOT EXISTS suspect (
    number INTEGER, session BLOB, agent BLOB, since INTEGER, PRIMARY KEY (number, session)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS suspect_session ON suspect (session);
CREATE TABLE IF NOT EXISTS undone (
    path BLOB, number INTEGER, part INTEGER, force TEXT, PRIMARY KEY (path, number, part)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS folder (path BLOB PRIMARY KEY) WITHOUT ROWID;
"""
# WAL mode cannot be corrupted by a power cut, though it syncs only at checkpoints. Its file is kept small.
_PRAGMAS = """
PRAGMA page_size=2048; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
PRAGMA wal_autocheckpoint=300; PRAGMA journal_size_limit=700000;
"""
_SMALL_LOG = 600_000
"""Just under the 300 pages at which SQLite empties its log by itself."""
_IN_COLUMNS = {"v", "number", "time", "kind", "session", "agent", "files", "pruned"}
_KEPT_WHEN_CLAIMED = ("private", "moves", "gaps")


def as_blob(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _close(db: sqlite3.Connection, path: str | None) -> None:
    """Close the index, but leave SQLite's own log for the next process while it is small.

    The last connection to close would empty that log, which takes three syncs. One that may only read cannot.
    """
    with contextlib.ExitStack() as last, contextlib.closing(db), contextlib.suppress(OSError, sqlite3.Error):
        if path and 0 < os.path.getsize(f"{path}-wal") < _SMALL_LOG:
            reader = sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True)
            last.enter_context(contextlib.closing(reader)).execute("PRAGMA schema_version")


class Index:
    def __init__(self, path: str | None) -> None:
        """With no path, the index lives in memory."""
        self._path = path
        self.pruned = 0
        """The newest entry that was pruned, or 0. Only the steps that are still needed remain of those."""
        self.db = sqlite3.connect(path or ":memory:", check_same_thread=False)
        self.close = weakref.finalize(self, _close, self.db, path)  # a workspace need not be closed
        try:
            self.db.executescript(f"{_PRAGMAS} BEGIN; {_SCHEMA} COMMIT;")
            self._inode = self._current_inode()
        except sqlite3.Error:
            self.db.close()
            raise

    def _current_inode(self) -> int | None:
        return os.stat(self._path).st_ino if self._path and os.path.exists(self._path) else None

    def was_replaced(self) -> bool:
        return self._inode != self._current_inode()

    def is_sound(self) -> bool:
        try:
            return self.db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
        except sqlite3.DatabaseError:
            return False

    def follow(self, read: Read, tip: str | None) -> None:
        """Catch up with the journal. If its history was rewritten, start again."""
        known, self.pruned = self.db.execute("SELECT tip, pruned FROM journal").fetchone() or (None, 0)
        if tip == known:
            return
        commits = chain(read, tip, known)
        with self.db:
            if not commits or commits[0].parent != known:
                self.pruned = 0
                for table in ("entry", "change", "private", "suspect", "undone", "folder", "session"):
                    self.db.execute(f"DELETE FROM {table}")
            for commit in commits:
                fields = to_fields(commit.message)
                self.pruned = fields["number"] if "pruned" in fields else self.pruned
                for entry in (*fields.get("pruned", ()), fields):
                    self._add(entry)
            self.db.execute("INSERT OR REPLACE INTO journal (rowid, tip, pruned) VALUES (1,?,?)", (tip, self.pruned))

    def _add(self, fields: Fields) -> None:
        entry = from_fields(fields)
        run, number = self.db.execute, entry.number
        parts = 0 if entry.kind == "baseline" else sum(len(change.parts) for change in entry.all_changes)
        session, agent = (None if text is None else as_blob(text) for text in (entry.session, entry.agent))
        rest = {key: value for key, value in fields.items() if key not in _IN_COLUMNS}
        if entry.private:
            rest["private"] = []  # a sign to look in that table
        if session is not None and entry.kind != "baseline":
            self._count_in(session, agent, number, {as_blob(change.path) for change in entry.all_changes})
        run(
            "INSERT INTO entry (number, kind, session, agent, time, parts, fields) VALUES (?,?,?,?,?,?,?)",
            (number, entry.kind, session, agent, entry.time.timestamp(), parts, dumps(rest)),
        )
        self.db.executemany("INSERT OR IGNORE INTO folder VALUES (?)", [(as_blob(f),) for f in entry.folders])
        for table, key, changes in (("change", "files", entry.changes), ("private", "private", entry.private)):
            paths = [as_blob(change.path) for change in changes]
            rows = zip(repeat(number), paths, map(dumps, fields.get(key, ())))
            self.db.executemany(f"INSERT INTO {table} VALUES (?,?,?)", rows)
            for path, change in zip(paths, changes, strict=True):
                for switch in change.switches:
                    self._switch(path, switch)
        for suspect in entry.suspects:
            names = as_blob(suspect.session), as_blob(suspect.agent)
            run("INSERT OR REPLACE INTO suspect VALUES (?,?,?,?)", (number, *names, suspect.since))
        if entry.reverses:
            run("UPDATE entry SET reversed_by = ? WHERE number = ?", (number, entry.reverses))
        for claimed in entry.claims:
            if session is not None:
                self._claim(claimed, entry.kind, session, agent, rest)

    def _count_in(self, session: bytes, agent: bytes | None, number: int, paths: set[bytes], undone: int = 0) -> None:
        """Add an entry to a session's totals, before it is marked as that session's."""
        run = self.db.execute
        (first,) = run("SELECT first FROM session WHERE id = ?", (session,)).fetchone() or (number,)
        seen = """SELECT 1 FROM {} CROSS JOIN entry USING (number)
                  WHERE path = ? AND number >= ? AND session = ? ORDER BY number DESC LIMIT 1"""
        queries = seen.format("change"), seen.format("private")
        files = sum(not any(run(sql, (path, first, session)).fetchone() for sql in queries) for path in paths)
        run(
            """INSERT INTO session VALUES (?,?,?,?,1,?,?) ON CONFLICT (id) DO UPDATE SET
               agent = excluded.agent, first = min(first, excluded.first), last = max(last, excluded.last),
               entries = entries + 1, undone = undone + excluded.undone, files = files + excluded.files""",
            (session, agent, number, number, undone, files),
        )

    def _claim(self, number: int, kind: Kind, session: bytes, agent: bytes | None, fields: Fields) -> None:
        """Give a claimed `outside` entry the kind, session and other fields of the call that claims it."""
        run = self.db.execute
        sql = "SELECT parts > 0 AND undone = parts, fields FROM entry WHERE number = ? AND kind = 'outside'"
        for undone, stored in run(sql, (number,)).fetchall():
            sql = "SELECT path FROM change WHERE number = ?1 UNION SELECT path FROM private WHERE number = ?1"
            self._count_in(session, agent, number, {path for (path,) in run(sql, (number,))}, undone)
            merged = {key: fields[key] for key in fields.keys() - {"targets", "folders", *_KEPT_WHEN_CLAIMED}}
            merged |= {key: value for key, value in json.loads(stored).items() if key in _KEPT_WHEN_CLAIMED}
            sql = "UPDATE entry SET kind = ?, session = ?, agent = ?, fields = ? WHERE number = ?"
            run(sql, (kind, session, agent, dumps(merged), number))
            run("DELETE FROM suspect WHERE number = ?", (number,))

    def _switch(self, path: bytes, switch: Switch) -> None:
        run, (entry, part, was, now) = self.db.execute, switch
        run("DELETE FROM undone WHERE path = ? AND number = ? AND part = ?", (path, entry, part))
        if now != "on":
            run("INSERT INTO undone VALUES (?,?,?,?)", (path, entry, part, now))
        more = (was == "on") - (now == "on")
        sql = "SELECT session, parts - undone FROM entry WHERE number = ? AND parts"
        session, left = run(sql, (entry,)).fetchone() or (None, 0)
        run("UPDATE entry SET undone = undone + ? WHERE number = ?", (more, entry))
        run("UPDATE session SET undone = undone + ? WHERE id = ?", ((left == more) - (left == 0), session))
