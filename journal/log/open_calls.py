"""The tool calls that are under way, and the turn that each session is in."""

from __future__ import annotations

import json
import time
import zlib
from collections.abc import Container, Iterable, Mapping
from typing import Any, Literal, NamedTuple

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
    superseded: bool = False
    """Its session has moved on since, to another call or turn."""


class OpenTurn(NamedTuple):
    number: int | None
    prompt: str | None
    time: float
    """Of the session's last event."""
    prompt_checksum: int | None = None
    """The prompt's checksum, until something else happens. It tells a repeated event from a new turn."""


class OpenCalls:
    """What hooks have announced lately. It is the evidence by which a change or a caller is given a session."""

    def __init__(self, stored: Any = None) -> None:
        calls, turns = stored or ((), ())
        oldest = time.time() - _KEPT_SECONDS
        self.calls = [call for call in map(OpenCall._make, calls) if call.time > oldest]
        self.turns = {str(session): turn for session, *rest in turns if (turn := OpenTurn._make(rest)).time > oldest}

    def to_json(self) -> object:
        turns = sorted(self.turns.items(), key=lambda item: item[1].time)[-_MOST:]
        calls = [call for n, call in enumerate(self.calls) if call.process or len(self.calls) - n <= _MOST]
        return [calls, [[session, *turn] for session, turn in turns]]

    def announcing(self, tool: str, arguments: Mapping[str, object]) -> str | None:
        """Find the session whose hook announced an MCP call. Clients put a prefix before the tool's name."""
        name = tool.replace("-", "_")
        calls = [call for call in reversed(self.calls) if (call.tool or "").replace("-", "_").endswith(name)]
        given = set(checksums(arguments) if calls else ())
        return next((call.session for call in calls if given.issubset(call.arguments)), None)

    def enclosing_run(self, processes: Iterable[str]) -> str | None:
        """Find the session of a `bet run` among these processes. That works even if a client strips the environment."""
        runs = {call.process: call.session for call in self.calls if call.process}
        return next((runs[process] for process in processes if process in runs), None)

    def enclosing_call(self, sessions: Container[str]) -> str | None:
        """Find the session whose shell call a `bet` command is part of: one of `sessions`, or one that runs bet."""
        shells = [call for call in reversed(self.calls) if call.command and not call.process]
        found = [call for call in shells if call.session in sessions]
        found += [call for call in shells if not call.superseded and _runs_bet(call.command or "")]
        return found[0].session if found else None


def _runs_bet(command: str) -> bool:
    from ..shell import invocations

    return any(invocations(command, r"bet(?:\.exe)?|betools\.cli"))


def checksums(arguments: Mapping[str, object]) -> list[int]:
    pairs = (pair for pair in arguments.items() if pair[1] is not None)
    return [zlib.crc32(json.dumps(pair, sort_keys=True, default=str).encode()) for pair in pairs]
