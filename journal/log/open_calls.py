"""The tool calls that are under way, and the turn that each session is in."""

from __future__ import annotations

import json
import os
import re
import time
import zlib
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ..store import scratch

FILE = "activity-1"
_KEPT_SECONDS = 7 * 86_400
_MOST = 100

CallKind = Literal["native", "shell", "bet"]


class OpenCall(NamedTuple):
    """A tool call, or a `bet run`, that has begun and not reported its end."""

    id: str
    session: str
    agent: str
    kind: CallKind
    tool: str | None
    command: str | None
    time: float
    since: int
    """The newest entry when it began."""
    arguments: list[int]
    """Checksums, by which a server knows the call as its own."""
    paths: dict[str, str | None]
    """The files that a native tool named, and where it can be told, the hash that each is to have."""
    absent: list[str]
    """Those files, and the folders above them, that were not there."""
    process: str | None
    """Set for a `bet run`."""
    overtaken: bool = False
    """Its session has moved on since, to another call or turn."""


class Turn(NamedTuple):
    number: int | None
    prompt: str | None
    time: float
    """Of the session's last event."""
    echo: int | None = None
    """The prompt's checksum, until something else happens. It tells a repeated event from a new turn."""


class OpenCalls:
    def __init__(self, store: str) -> None:
        self._store = store
        calls, turns = scratch.load(store, FILE) or ((), ())
        oldest = time.time() - _KEPT_SECONDS
        self.calls = [call for call in map(OpenCall._make, calls) if call.time > oldest]
        self.turns = {str(session): turn for session, *rest in turns if (turn := Turn._make(rest)).time > oldest}

    def save(self) -> None:
        turns = sorted(self.turns.items(), key=lambda item: item[1].time)[-_MOST:]
        calls = [call for n, call in enumerate(self.calls) if call.process or len(self.calls) - n <= _MOST]
        scratch.save(self._store, FILE, [calls, [[session, *turn] for session, turn in turns]])

    def caller(self, tool: str, arguments: Mapping[str, object]) -> str | None:
        """The session whose hook announced this MCP call. Clients put a prefix before the tool's name."""
        name, given = tool.replace("-", "_"), set(checksums(arguments))
        for call in reversed(self.calls):
            if (call.tool or "").replace("-", "_").endswith(name) and given.issubset(call.arguments):
                return call.session
        return None

    def enclosing_run(self) -> str | None:
        """The session of the `bet run` that this process is under, even if a client stripped the environment."""
        runs = {call.process: call.session for call in self.calls if call.process}
        return next((runs[process] for process in _ancestors() if process in runs), None) if runs else None

    def enclosing_call(self) -> str | None:
        """The session of the shell call that this command is part of, by its environment or its command line."""
        shells = [call for call in reversed(self.calls) if call.command and not call.process]
        named = {value for name, value in os.environ.items() if name.endswith(("_SESSION_ID", "_THREAD_ID"))}
        found = [call for call in shells if call.session in named]
        found += [call for call in shells if not call.overtaken and _runs_bet(call.command or "")]
        return found[0].session if found else None


def _runs_bet(command: str) -> bool:
    return bool(re.search(r"""(?<![\w.-])(?:bet(?:\.exe)?|betools\.cli)["']?\s""", command))


def checksums(arguments: Mapping[str, object]) -> list[int]:
    pairs = (pair for pair in arguments.items() if pair[1] is not None)
    return [zlib.crc32(json.dumps(pair, sort_keys=True, default=str).encode()) for pair in pairs]


def this_process() -> str:
    return next(_ancestors(), str(os.getpid()))


def _ancestors() -> Iterator[str]:
    """This process and those above it, each as its id and start time. Nothing where there is no /proc."""
    pid = str(os.getpid())
    while pid != "0":
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].decode().split()
            yield f"{pid}:{fields[19]}"
        except (OSError, IndexError):
            return
        pid = fields[1]
