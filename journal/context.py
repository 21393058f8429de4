"""What every operation works with: the tree, its store, the settings, and who is asking."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from . import settings
from .errors import InvalidError
from .log.open_calls import OpenCalls
from .model import Details
from .store.store import Store
from .worktree.checkout import Checkout
from .worktree.filesystem import FileSystem
from .worktree.paths import real_path
from .worktree.real import RealFileSystem
from .worktree.tree import WorkTree

_TYPED_PREFIX = "cli-"
_LONG_DIFF = 1 << 20
_IDLE = timedelta(minutes=30)


def now() -> datetime:
    return datetime.now(UTC)


def new_session(prefix: str = "") -> str:
    return prefix + os.urandom(4).hex()


@dataclass
class Operation:
    tree: WorkTree
    store: Store
    checkout: Checkout
    stores: str | None
    """The folder in which the stores of nested workspaces would be."""
    session: str | None
    """None for commands typed without one, which share a session until they pause."""
    agent: str | None
    folder: str | None = None
    """Where relative paths start, if not at the root."""
    reply_limit: int | None = None
    """About how many characters of source one reply may hold."""
    last_read: dict[str, str] | None = None
    """For a server: the view that its agent last read of each file."""
    last_known: dict[str, str] = field(default_factory=dict[str, str])
    """For a server: the view that its agent last read, or wrote whole."""
    notices: list[str] = field(default_factory=list[str])
    """Warnings for the next reply."""
    client_call: tuple[str, Mapping[str, object]] | None = None
    """For a server whose session was not given: the tool that its client is calling, and the arguments."""
    entries_made: int = 0
    _settings: settings.Settings | None = None
    _user_settings: str | None = None
    _activity: OpenCalls | None = None

    def begin(self) -> None:
        """Start an operation. Settings may have been edited since the last, and a client may be in a new session."""
        self._settings = self._activity = None
        if self.client_call:
            self.session = self.activity.caller(*self.client_call) or self.activity.enclosing_run() or self.session

    @property
    def activity(self) -> OpenCalls:
        if self._activity is None:
            self._activity = OpenCalls(self.store.path)
        return self._activity

    @property
    def settings(self) -> settings.Settings:
        if self._settings is None:
            self._user_settings = self._user_settings or settings.user_file()
            files = [
                *_read(RealFileSystem() if os.path.exists(self._user_settings) else None, self._user_settings),
                *_read(self.tree.fs, self.tree.absolute(settings.PROJECT_FILE)),
            ]
            self._settings = settings.parse(files)
        return self._settings

    @property
    def encoding(self) -> str | None:
        """The setting, for callers that must work even while the settings are broken."""
        try:
            return self.settings.encoding
        except InvalidError:
            return None

    def diff_limit(self, preview: bool) -> int | None:
        """The log has the whole diff of an entry, but only the reply has that of a preview."""
        return self.reply_limit or (None if preview else _LONG_DIFF)

    def current_session(self) -> str:
        if self.session is not None:
            return self.session
        if joined := self.joined_session():
            return joined
        last = self.store.index.newest_by(self.agent or "", _TYPED_PREFIX)
        return last.session if last and last.session and now() - last.time < _IDLE else new_session(_TYPED_PREFIX)

    def joined_session(self) -> str | None:
        """That of the `bet run`, or the agent's shell call, that this process is part of."""
        return self.activity.enclosing_run() or self.activity.enclosing_call()

    def in_turn(self, details: Details, session: str | None = None) -> Details:
        """An entry's details, with the turn of the session in which it is made."""
        turn = self.activity.turns.get(session or self.session or self.joined_session() or "")
        if turn is None:
            return details
        return replace(details, turn=turn.number, prompt=turn.prompt if self._keeps_prompts() else None)

    def _keeps_prompts(self) -> bool:
        try:
            return self.settings.prompts
        except InvalidError:
            return False

    def take_notices(self) -> tuple[str, ...]:
        notices, self.notices = self.notices, []
        return tuple(dict.fromkeys(notices))


def _read(fs: FileSystem | None, path: str) -> list[tuple[str, bytes]]:
    if fs is None or fs.stat(path) is None:
        return []
    real = real_path(fs, path)
    found = fs.stat(real)
    return [(path, fs.read(real))] if found and stat.S_ISREG(found.mode) else []
