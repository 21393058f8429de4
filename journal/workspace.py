"""The library's public face."""

from __future__ import annotations

import os
from datetime import datetime
from typing import Self

from .context import new_session
from .edits.typed.calls import Calls
from .engine import Engine
from .errors import ReadError
from .history import log, versions
from .history.select import Selection
from .history.undo import UndoOptions
from .library.editor import Editor
from .library.shelves import Chips, Views
from .library.transaction import Transaction
from .library.typed import StrPath
from .results import (
    BatchResult,
    LogResult,
    Session,
    Status,
    TrxResult,
    UndoResult,
)
from .text.gitpatch import git_patch
from .worktree.filesystem import FileSystem


class Workspace(Editor):
    """A project folder and its journal. Safe to share between threads and with other processes."""

    def __init__(
        self,
        root: StrPath | None = None,
        *,
        fs: FileSystem | None = None,
        store: StrPath | None = None,
        session: str | None = None,
        agent: str | None = None,
        read_only: bool = False,
    ) -> None:
        self._session = session or os.environ.get("BET_SESSION") or new_session()
        self._engine = Engine(
            root, fs=fs, store=store, session=self._session, agent=agent or "library", read_only=read_only
        )
        self._tools = Calls(self._engine)
        self.views = Views(self._engine, self._tools)
        self.chips = Chips(self._engine)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.close()

    @property
    def root(self) -> str:
        return self._engine.operation.tree.root

    @property
    def store(self) -> str:
        """The store's git folder, which exists from the first read or edit on."""
        return self._engine.operation.store.path

    @property
    def session(self) -> str:
        return self._session

    def transaction(self, message: str | None = None, *, id: str | None = None) -> Transaction:
        """Begin a transaction, or take up the open one `id`. The workspace's own edits stay outside it."""
        begun = Calls(self._engine).call("trx", {"action": "begin", "message": message, "id": id})
        return Transaction(Calls(self._engine, trx=begun.trx), begun.trx)

    def trx(
        self,
        action: str,
        *,
        step: int | None = None,
        id: str | None = None,
        file: StrPath | None = None,
        message: str | None = None,
        preview: bool = False,
        brief: bool = False,
        force: bool = False,
    ) -> TrxResult | UndoResult:
        """The `be-trx` tool, whose steps count this session's own entries only."""
        return self._call("trx", locals())

    def log(
        self,
        file: StrPath | None = None,
        *,
        id: str | None = None,
        session: str | None = None,
        since: str | datetime | None = None,
        before: str | None = None,
        limit: int | None = None,
        all: bool = False,
        diff: bool = False,
    ) -> LogResult:
        """Entries, newest first. With `id`, that one and its diff."""
        name = None if file is None else os.fspath(file)
        return self._engine.log(
            file=name, id=id, session=session, since=since, before=before, limit=limit, all=all, diff=diff
        )

    def rollback(
        self,
        *ids: str | None,
        id: str | None = None,
        step: int | None = None,
        session: str | None = None,
        to: str | None = None,
        since: str | datetime | None = None,
        file: StrPath | None = None,
        force: bool = False,
        preview: bool = False,
        message: str | None = None,
    ) -> UndoResult:
        """Undo entries as `bet rollback` does, keeping later work. By default, the newest in force."""
        if None in ids:  # the `event_id` of an edit that changed nothing must not come to mean "the newest"
            raise ReadError("not_found", "None is not an entry: that call made none.", "Check `event_id` first.")
        names = [str(name) for name in (*ids, id) if name is not None]
        selection = Selection(names, step, session, to, since, [] if file is None else [os.fspath(file)])
        return self._engine.rollback(selection, UndoOptions("rollback", force, preview, message))

    def redo(self, *, force: bool = False, preview: bool = False, message: str | None = None) -> UndoResult:
        """Reverse the newest rollback that has not been redone."""
        return self._engine.redo(None, UndoOptions("redo", force, preview, message))

    def restore(self, file: StrPath, *, at: str, preview: bool = False, message: str | None = None) -> BatchResult:
        """Give a file, or the journal's files in a folder, the state they had just after an entry."""
        return self._engine.restore(os.fspath(file), at, preview=preview, message=message)

    def diff(self, start: str | None = None, end: str | None = None, *, session: str | None = None) -> bytes:
        """A patch for `git apply`: from just after one entry to another, or of a session (by default the last)."""
        return self._engine.run(lambda c: b"".join(git_patch(*pair) for pair in versions.pairs(c, start, end, session)))

    def sessions(self) -> tuple[Session, ...]:
        """Newest first."""
        return self._engine.run(log.sessions)

    def status(self) -> Status:
        return self._engine.run(log.status)
