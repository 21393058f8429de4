"""The fetched sessions of a store: their names, and an index of the lines that they changed.

The rows of the `fetched` table are the truth. The index is a cache of them in SQLite, so that a command reads only
the sessions that it needs.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sqlite3
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple, TypeVar

from ..errors import DamagedStore, InvalidError, ReadError
from ..history import revisions
from ..log.codec import dumps
from ..log.tables import FETCHED, FetchedRow
from ..model import TAG, listing, qualified
from ..operation import Operation
from ..results import Session
from . import bundle as bundles
from . import remote, signatures
from .bundle import BadBundle, Bundle
from .undos import local_undos

T = TypeVar("T")
_FILE = "fetched-1.sqlite"
_FEW = 10
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS session (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, revision TEXT, row TEXT);
CREATE TABLE IF NOT EXISTS signature (value INT, session INT, share REAL, PRIMARY KEY (value, session)) WITHOUT ROWID;
"""


class Hit(NamedTuple):
    key: str
    signature: int
    share: float
    """How much it says: 1 for a telling line, and otherwise its share of the session's signatures in that file."""


class Catalog:
    """Use it within one operation. If much has to be indexed, that lets go of the lock, unless it `will_write`."""

    def __init__(self, operation: Operation, *, will_write: bool = False) -> None:
        self._operation, self._journal, self._will_write = operation, operation.journal, will_write
        self._table = operation.journal.rows(FETCHED)

    def bundle(self, row: FetchedRow) -> Bundle:
        try:
            return bundles.load(self._journal.blob(row.content or ""))
        except (BadBundle, DamagedStore):
            message = f"The fetched copy of session {row.session} cannot be read."
            raise ReadError("io", message, "Run `bet gc`, and then `bet fetch`.") from None

    def _with_index(self, use: Callable[[sqlite3.Connection], T]) -> T:
        place = os.path.join(self._journal.path, "scan", _FILE)
        for _ in range(0 if self._operation.project.read_only else 2):
            with contextlib.suppress(sqlite3.Error, OSError, ValueError, TypeError):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(os.path.dirname(place))
                with contextlib.closing(sqlite3.connect(place)) as db:
                    return use(self._current(db))
            with contextlib.suppress(OSError):
                os.remove(place)
        with contextlib.closing(sqlite3.connect(":memory:")) as db:
            return use(self._current(db))

    @cached_property
    def _revisions(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for key in self._table.names():
            with contextlib.suppress(DamagedStore):
                found[key] = self._table.revision(key)
        return found

    def _current(self, db: sqlite3.Connection) -> sqlite3.Connection:
        db.executescript(_SCHEMA)
        with db:
            indexed = dict(db.execute("SELECT key, revision FROM session"))
            if stale := [(key,) for key, revision in indexed.items() if self._revisions.get(key) != revision]:
                db.executemany("DELETE FROM session WHERE key = ?", stale)
                db.execute("DELETE FROM signature WHERE session NOT IN (SELECT id FROM session)")
        due = {key: revision for key, revision in self._revisions.items() if indexed.get(key) != revision}
        if len(due) > _FEW and not self._will_write:
            self._operation.let_go()
        with db:
            for key, revision in due.items():
                with contextlib.suppress(ReadError):  # so the next fetch takes a damaged session for a new one
                    if row := self._table.get(key):
                        self._add(db, key, revision, row)
        return db

    def _add(self, db: sqlite3.Connection, key: str, revision: str | None, row: FetchedRow) -> None:
        found = signatures.of_session(self.bundle(row)) if row.content else set[signatures.Signature]()
        counts = Counter(signature.path for signature in found)
        id = db.execute("INSERT INTO session VALUES (NULL,?,?,?)", (key, revision, dumps(row))).lastrowid
        values = [
            (signature.value, id, 1 if signature.is_telling else 1 / counts[signature.path]) for signature in found
        ]
        db.executemany("INSERT OR IGNORE INTO signature VALUES (?,?,?)", values)

    @cached_property
    def rows(self) -> dict[str, FetchedRow]:
        """Every row by its key, also those of refused sessions."""

        def read(db: sqlite3.Connection) -> dict[str, FetchedRow]:
            return {key: FetchedRow(*json.loads(row)) for key, row in db.execute("SELECT key, row FROM session")}

        return self._with_index(read) if self._revisions else {}

    @cached_property
    def sessions(self) -> dict[str, FetchedRow]:
        """The sessions that can be used, newest first. Of one that several remotes have, the newest copy counts."""
        newest: dict[tuple[str, str], str] = {}
        for key, row in sorted(self.rows.items(), key=lambda pair: (pair[1].ended, pair[1].time), reverse=True):
            if row.content:
                newest.setdefault((row.origin, row.session), key)
        return {key: self.rows[key] for key in newest.values()}

    def hits(self, wanted: Collection[int]) -> list[Hit]:
        sql = """SELECT session.key, signature.value, share FROM json_each(?) AS wanted
                 CROSS JOIN signature ON signature.value = wanted.value
                 CROSS JOIN session ON session.id = signature.session"""
        found = self._with_index(lambda db: db.execute(sql, (dumps(list(wanted)),)).fetchall()) if self.sessions else ()
        return [hit for hit in map(Hit._make, found) if hit.key in self.sessions]

    @cached_property
    def _local(self) -> list[str]:
        return sorted([*(one.id for one in self._journal.sessions()), "last"])

    @cached_property
    def _origins(self) -> dict[str, int]:
        return Counter(row.session for row in self.sessions.values())

    def name_of(self, row: FetchedRow) -> str:
        """Return the session's id, with its origin if the id alone could mean another session."""
        nearest = self._local[bisect_left(self._local, row.session) :][:1]
        is_taken = any(name.startswith(row.session) for name in nearest) or self._origins[row.session] > 1
        return full_name(row) if is_taken or "@" in row.session else row.session

    def listed(self) -> list[Session]:
        switches = (one for undo in local_undos(self._operation) for one in undo.switches if one.now != "on")
        off = Counter(entry for _, entry, _ in {one[:3] for one in switches})

        def undone(row: FetchedRow) -> int:
            pairs = zip(row.numbers, row.in_force, strict=False)
            return sum(left is not None and left <= off[qualified(number, row.origin)] for number, left in pairs)

        return [
            Session(
                id=self.name_of(row),
                agent=row.agent,
                started=datetime.fromtimestamp(row.started, UTC),
                ended=datetime.fromtimestamp(row.ended, UTC),
                entries=len(row.numbers),
                undone=undone(row),
                files=len(row.paths),
                model=row.model,
                remote=row.remote,
                origin=row.origin[:7],
            )
            for row in self.sessions.values()
        ]

    def named(self, name: str) -> FetchedRow | None:
        """Return the fetched session that a name means. A session of this workspace comes first."""
        rows = self.sessions.values()
        if exact := [row for row in rows if name == full_name(row)]:
            return exact[0]
        if not (name and self.rows) or name in self._local:
            return None
        exact, is_local = [row for row in rows if row.session == name], any(n.startswith(name) for n in self._local)
        if is_local and not exact:
            return None
        found = exact or [row for row in rows if full_name(row).startswith(name)]
        if len(found) + is_local > 1:
            names = [*map(self.name_of, found), *(own for own in self._local if own.startswith(name))]
            raise InvalidError(
                "ambiguous", f"{name[:80]!r} may mean several sessions: {listing(names)}.", "Give one in full."
            )
        for row in () if found else self.rows.values():
            if row.refused and remote.name_in(row.ref) == name:
                message = f"Session {name[:80]} of {row.remote} was refused, because {row.refused}."
                raise ReadError("rejected", message, "`bet fetch` tries it again.")
        return found[0] if found else None

    def holding(self, ids: Iterable[str]) -> FetchedRow | None:
        """Return the fetched session whose entries some ids are, or None if they are this workspace's own."""
        names = [end.strip() for name in ids for end in name.split("..") if revisions.is_id(end)]
        tagged = [found for name in names if (found := re.fullmatch(rf"[eE]?(\d+)@({TAG})", name))]
        holders: dict[str, FetchedRow] = {}
        for found in tagged:
            rows = {key: row for key, row in self.sessions.items() if row.origin.startswith(found[2])}
            number = int(found[1])
            own = {key: row for key, row in rows.items() if number in row.numbers}
            holders |= own or {key: row for key, row in rows.items() if row.numbers[0] <= number <= row.numbers[-1]}
        if len(holders) > 1 or (holders and len(tagged) < len(names)):
            message = "Those entries belong to different sessions, and at least one of them was fetched."
            raise InvalidError("invalid", message, "Give the entries of one session at a time.")
        return next(iter(holders.values()), None)

    def warnings(self) -> list[str]:
        refused = [remote.name_in(row.ref) for row in self.rows.values() if row.refused]
        return [f"The last fetch refused {listing(refused)}, so that work is not covered."] * bool(refused)


def full_name(row: FetchedRow) -> str:
    return f"{row.session}@{row.origin[:7]}"
