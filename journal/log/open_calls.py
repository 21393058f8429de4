"""The tool calls that are under way, and the turn that each session is in."""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..model import Suspect

_KEPT_SECONDS = 7 * 86_400
_MOST = 100

CallKind = Literal["native", "shell", "bet"]

# How well the evidence fits a call's having changed a path.
CANNOT, UNLIKELY, MAY, NAMED = range(4)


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
    state: Literal["running", "background", "abandoned"] = "running"
    """background: it has returned, and left something running. abandoned: it counts as over, unless its end comes."""
    subagent: str | None = None
    writes: Sequence[str] = ()
    """The absolute paths and patterns that its command says it writes."""
    opaque: bool = True
    """It runs a program whose writes cannot be told."""
    detaches: bool = False
    """Its command leaves something running, of which the client knows nothing."""
    workspace: str | None = None
    """The root of the workspace that holds the agent's folder."""
    roots: Sequence[str] = ()
    """The other workspaces in which it was noted."""
    beyond: Mapping[str, int] = {}
    """The places that it may write and no scan covers, each with a hash of its stat data."""
    is_blind: bool = False
    """Its command writes or removes files whose place cannot be told."""
    description: str | None = None
    row: str = ""
    """The id of its row in the session's log of calls."""
    folder: str | None = None
    """Where its command starts: from the root, or absolute if that is outside. None for the root itself."""
    is_elsewhere: bool = False
    """Its command runs its programs outside this workspace."""

    @property
    def may_write(self) -> bool:
        return (
            bool(self.paths) if self.kind == "native" else self.kind == "shell" and (self.opaque or bool(self.writes))
        )

    def rank(self, root: str, path: str) -> int:
        """Weigh the evidence that this call changed a path in the workspace at `root`."""
        if self.kind == "native":  # a change that the tool's arguments predict never gets this far
            return UNLIKELY if path in self.paths else CANNOT
        if not self.may_write:
            return CANNOT
        from ..shell.reach import covers

        place = os.path.join(root, *path.split("/"))
        if any(covers(pattern, place) for pattern in self.writes):
            return NAMED
        # A shell may be in another folder than its client says.
        return MAY if self.opaque or os.path.basename(place) in map(os.path.basename, self.writes) else UNLIKELY


class OpenTurn(NamedTuple):
    number: int | None
    prompt: str | None
    time: float
    """Of the session's last event."""
    prompt_checksum: int | None = None
    """The prompt's checksum, until something else happens. It tells a repeated event from a new turn."""
    since: int | None = None
    """The newest entry after the turn's first scan, which brought every private copy up to date."""
    ended: Sequence[int] = ()
    """Checksums of the last calls to end. They tell a repeated end from one whose beginning was missed."""
    began: float = 0
    """The time of the session's first event."""
    roots: Mapping[str, int | None] = {}
    """The session's other workspaces, each with the last turn that worked there."""
    model: str | None = None
    unverified: tuple[float, float, str] | None = None
    """When its commands began and ended, and its agent, if the scans after them have relied on the system's events."""


class OpenCalls:
    """What hooks have announced lately. It is the evidence by which a change or a caller is given a session."""

    def __init__(self, stored: Any = None) -> None:
        calls, turns = stored or ((), ())
        oldest = time.time() - _KEPT_SECONDS
        self.calls = [call for fields in calls if (call := OpenCall(*fields)).time > oldest]
        self.turns = {str(session): turn for session, *rest in turns if (turn := OpenTurn(*rest)).time > oldest}

    def to_json(self) -> object:
        turns = sorted(self.turns.items(), key=lambda item: item[1].time)[-_MOST:]
        calls = [call for n, call in enumerate(self.calls) if call.process or len(self.calls) - n <= _MOST]
        return [calls, [[session, *turn] for session, turn in turns]]

    def live(self) -> list[OpenCall]:
        """List the calls that may be writing now."""
        runs = (call for call in self.calls if call.state != "abandoned" and call.may_write)
        return [
            call for call in runs if not (call.process and call.superseded)
        ]  # hooks record what happens in that run

    def ranked(self, root: str, path: str) -> list[tuple[int, OpenCall]]:
        return [(call.rank(root, path), call) for call in self.live()]

    def suspects(self, ranked: Sequence[tuple[int, OpenCall]]) -> tuple[Suspect, ...]:
        """List the calls that may have made a change: those that fit it best, and any other that could write it."""
        best = max((rank for rank, _ in ranked), default=CANNOT)
        return tuple(
            self.suspect(call, rank == best >= MAY) for rank, call in ranked if rank >= max(min(best, MAY), UNLIKELY)
        )

    def suspect(self, call: OpenCall, is_likely: bool) -> Suspect:
        turn = self.turns.get(call.session, OpenTurn(None, None, 0))
        role = "possible" if not is_likely else "background" if call.state == "background" else "likely"
        return Suspect(call.session, call.agent, role, call.since, call.id, call.tool, call.command, *turn[:2])

    def unverified(self) -> list[tuple[float, float, Suspect]]:
        """List each session that may have changed a file unnoticed, after the times between which it may have."""
        found: list[tuple[float, float, Suspect]] = []
        for session, turn in self.turns.items():
            for start, end, agent in filter(None, [turn.unverified]):
                suspect = Suspect(session, agent, "unreported", turn.since or 0, turn=turn.number, prompt=turn.prompt)
                found.append((start, end, suspect))
        return found

    def announced(self, tool: str, arguments: Mapping[str, object]) -> OpenCall | None:
        """Find a hook's announcement of an MCP call. Clients put a prefix before the tool's name."""
        name = tool.replace("-", "_")
        calls = [call for call in reversed(self.calls) if (call.tool or "").replace("-", "_").endswith(name)]
        given = set(checksums(arguments) if calls else ())
        return next((call for call in calls if given.issubset(call.arguments)), None)

    def enclosing_run(self, processes: Iterable[str]) -> str | None:
        """Find the session of a `bet run` among these processes. That works even if a client strips the environment."""
        runs = {call.process: call.session for call in self.calls if call.process}
        return next((runs[process] for process in processes if process in runs), None)

    def enclosing_call(self, sessions: Container[str]) -> str | None:
        """Find the session whose shell call a `bet` command is part of: one of `sessions`, or one that runs bet."""
        shells = [
            call for call in reversed(self.calls) if call.command and not call.process and call.state != "background"
        ]
        found = [call for call in shells if call.session in sessions]
        found += [call for call in shells if not call.superseded and _runs_bet(call.command or "")]
        return found[0].session if found else None


def _runs_bet(command: str) -> bool:
    from ..shell import invocations

    return any(invocations(command, r"bet(?:\.exe)?|betools\.cli"))


def checksums(arguments: Mapping[str, object]) -> list[int]:
    pairs = (pair for pair in arguments.items() if pair[1] is not None)
    return [zlib.crc32(json.dumps(pair, sort_keys=True, default=str).encode()) for pair in pairs]
