"""The client's roots: asking for them in each version of the protocol, and choosing workspaces from them.

Up to 2025-11-25, a server sends `roots/list`, and the client says when the answer has changed. Since 2026-07-28 there
is no such notice. A server answers a call with `input_required`, and the client repeats the call with its roots.

The answers are read here before the SDK sees them, since it rejects a whole list for one root that is no `file:` URI.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast
from urllib.parse import unquote

import anyio
from mcp import types

from ..journal import location
from ..journal.errors import BetError, invalid
from ..journal.identity import find_root
from ..journal.path_forms import windows_path
from ..journal.worktree.paths import inside

_PATIENCE_SECONDS = 5
_KEY = "bet-roots"
_FILE_URI = re.compile(r"file:(?://(?![a-z](?::|%3a))([^/\\]*)|//)?(.*)", re.IGNORECASE | re.DOTALL)
INPUT_REQUIRED = types.InputRequiredResult(input_requests={_KEY: types.ListRootsRequest()}, request_state=_KEY)


@dataclass
class Answer:
    """A client's list of roots, which may be yet to come."""

    uris: tuple[str, ...] | None = None
    """None if it has not come, or if an error came in its place."""
    has_come: asyncio.Event = field(default_factory=asyncio.Event)
    deadline: float = math.inf

    def fill(self, result: object) -> Answer:
        match result:
            case {"roots": list()}:
                roots = cast("dict[str, list[Any]]", result)["roots"]
                uris = (cast("dict[str, object]", root).get("uri") for root in roots if isinstance(root, dict))
                self.uris = tuple(uri for uri in uris if isinstance(uri, str))
            case _:
                pass
        self.has_come.set()
        return self


class RootsExchange:
    """The messages about roots. Each call is served by the roots that held when it arrived."""

    def __init__(self, send: Callable[[object], None]) -> None:
        self._send = send
        self._current = Answer()
        self._asked: dict[str, Answer] = {}
        self._has_repeated_a_call = False

    def consumes(self, message: Any) -> bool:
        """Take a message from the client if it is about roots and nothing else."""
        match message:
            case {"method": "notifications/roots/list_changed"} if "id" not in message:
                self._current = Answer()
            case {"id": str(id)} if id in self._asked and "method" not in message:
                self._asked[id].fill(message.get("result"))
            case _:
                return False
        return True

    def answer_for(self, request: Any) -> Answer:
        """Return the answer that holds for a request. If it is a repeated call, take the roots out of it."""
        match request:
            case {"params": {"inputResponses": {"bet-roots": _}} | {"requestState": "bet-roots"}}:
                self._has_repeated_a_call = True
                responses: Any = request["params"].pop("inputResponses", None)
                return Answer().fill(cast("dict[str, Any]", responses).get(_KEY) if type(responses) is dict else None)
            case _:
                return self._current

    async def ask(self, answer: Answer) -> None:
        """Send `roots/list` unless that was done, and wait a while. An answer that is late serves later calls."""
        if answer.deadline == math.inf:
            answer.deadline = anyio.current_time() + _PATIENCE_SECONDS
            self._asked[id := f"{_KEY}-{len(self._asked) + 1}"] = answer
            self._send({"jsonrpc": "2.0", "id": id, "method": "roots/list"})
        with anyio.CancelScope(deadline=answer.deadline):
            await answer.has_come.wait()

    def needs_input(self, answer: Answer) -> bool:
        """Say whether to reply with `INPUT_REQUIRED`. A client that never repeats a call is soon asked no more."""
        answer.deadline = min(answer.deadline, anyio.current_time() + _PATIENCE_SECONDS)
        return not answer.has_come.is_set() and (self._has_repeated_a_call or anyio.current_time() < answer.deadline)


def readings(uri: str, *, windows: bool = os.name == "nt") -> Iterator[str]:
    """Yield the paths that a root may mean, the correct one first. Some clients escape nothing, or send a bare path."""
    host, path = found.groups("") if (found := _FILE_URI.fullmatch(uri)) else ("", uri)
    host = "" if host.lower() == "localhost" else host
    for text in dict.fromkeys([unquote(path, errors="surrogateescape")] * bool(found) + [path]):
        if windows:
            text = windows_path(f"//{host}{text}" if host else text)
            if re.match(r"[A-Za-z]:(?:\\|$)|\\\\", text):
                yield text + "\\" * text.endswith(":")
        elif text.startswith("/") and not host:
            yield text


def _folders(uris: Sequence[str]) -> Iterator[str]:
    """Yield the folder of each root that exists on this machine. A root may be a file."""
    for uri in uris:
        if path := next(filter(os.path.exists, readings(uri)), None):
            yield os.path.realpath(path if os.path.isdir(path) else os.path.dirname(path))


class Workspaces(NamedTuple):
    main: str
    """Where relative paths start."""
    others: tuple[str, ...] = ()
    """Those that a call reaches by an absolute path."""


def choose(uris: Sequence[str], current: str | None) -> Workspaces:
    """Choose the workspaces for a list of roots. The server stays where it is for as long as the roots allow."""
    folders = list(_folders(uris))
    offered = list(dict.fromkeys(filter(None, map(_workspace_of, folders))))
    starts = _starts()
    if current:  # it may have been found from a folder below it
        starts = {folder: root for folder, root in starts.items() if root == current} | {current: current} | starts
    allowed = (
        root
        for start, root in starts.items()
        if root in offered or any(inside(folder, start) is not None for folder in folders)
    )
    if main := next(allowed, None) or next(iter(offered), None):
        return Workspaces(main, tuple(root for root in offered if root != main and _is_apart(root, main)))
    if folders:
        raise invalid(
            f"The client's root {folders[0]} is too wide to take for a project.",
            "Open the project's folder in the client, or start bet with --root.",
        )
    started = next(iter(_starts().values()), None)
    if current and current != started:
        raise invalid(
            f"{current} is no longer among the client's roots, and it names no other folder.",
            "Open the project's folder in the client, or start bet with --root.",
        )
    return Workspaces(started or find_root())


def _is_apart(root: str, main: str) -> bool:
    """Say whether a root can be a workspace beside the main one. One in it or around it must be a workspace already."""
    return (inside(main, root) is None and inside(root, main) is None) or location.is_root(root, location.home())


def _starts() -> dict[str, str]:
    """Map the folders in which the server was started to their workspaces. Desktop clients start it in `/`."""
    folders = [os.environ.get("CLAUDE_PROJECT_DIR", "")]
    with contextlib.suppress(OSError):
        folders.insert(0, os.getcwd())
    real = (os.path.realpath(folder) for folder in folders if os.path.isdir(folder))
    return {folder: root for folder in real if (root := _workspace_of(folder))}


def _workspace_of(folder: str) -> str | None:
    with contextlib.suppress(BetError):
        return find_root(folder)
    return None
