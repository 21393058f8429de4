"""The life of an open call.

    begin ──> running ──end──> gone, or `background` if it left something running
                 │
                 └──> abandoned: its agent has stopped or been prompted again, or it has been silent too long

A call that has not ended may be running, may be waiting for approval, or may have been refused or interrupted. Until
it is abandoned it is a suspect in every change that it could make. An abandoned one is still credited if its end comes.
"""

from __future__ import annotations

import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..caller import is_running
from ..log.open_calls import CallKind, OpenCall, OpenCalls, OpenTurn
from ..worktree.scan import CLOCK_LAG

if TYPE_CHECKING:
    from ..shell.reach import Reach

_SILENT_SECONDS = 600.0
"""How long a call is taken to run, and a background command to outlast its session's last event."""
_REMEMBERED_ENDS = 20


class Result(NamedTuple):
    """How a command ended. `exit` and `output` are None if they are not known."""

    exit: int | None = None
    output: str | None = None
    is_cut_short: bool = False


class CallEvent(NamedTuple):
    """A tool call, as either of its hooks describes it."""

    id: str
    kind: CallKind
    tool: str | None
    command: str | None = None
    paths: Sequence[str] = ()
    arguments: Mapping[str, object] = {}
    process: str | None = None
    reach: Reach | None = None
    """What the command may write. By default it is read as if it ran in the root."""
    secret: Sequence[str] = ()
    """Those of `paths` that a secret name links to."""
    subagent: str | None = None
    workspace: str | None = None
    roots: Sequence[str] = ()
    beyond: Mapping[str, int] = {}
    failed: bool = False
    refused: bool = False
    background: bool = False
    started: float | None = None
    """When it began to run, if its end says."""
    description: str | None = None
    folder: str | None = None
    """The absolute path at which its command starts. By default that is the root."""
    result: Result = Result()


class SessionCalls:
    """One session's part of the open calls."""

    def __init__(self, notes: OpenCalls, session: str) -> None:
        self._notes, self._session = notes, session

    @property
    def turn(self) -> OpenTurn:
        return self._notes.turns.get(self._session) or OpenTurn(None, None, time.time(), began=time.time())

    @turn.setter
    def turn(self, turn: OpenTurn) -> None:
        self._notes.turns[self._session] = turn

    def every(self) -> list[OpenCall]:
        return [call for call in self._notes.calls if call.session == self._session]

    def update(self, change: Callable[[OpenCall], OpenCall | None]) -> None:
        """Replace each of the session's calls, or drop it."""
        calls = (change(call) if call.session == self._session else call for call in self._notes.calls)
        self._notes.calls = [call for call in calls if call]

    def pop(self, id: str) -> OpenCall | None:
        found = next((call for call in self.every() if call.id == id and call.state != "background"), None)
        self.update(lambda call: None if call is found else call)
        return found

    def note_activity(self) -> None:
        self.turn = self.turn._replace(time=time.time(), prompt_checksum=None)

    def note_end(self, id: str) -> bool:
        """Remember that a call has ended, and say whether it had before."""
        checksum, ended = zlib.crc32(id.encode("utf-8", "surrogatepass")), self.turn.ended
        self.turn = self.turn._replace(ended=[*ended, checksum][-_REMEMBERED_ENDS:])
        return checksum in ended

    def supersede(self, head: int) -> None:
        """Note that the session has moved on. An enclosing `bet run` no longer claims what hooks have recorded."""
        self.update(lambda call: call._replace(superseded=True, since=head if call.process else call.since))

    def abandon(self, subagent: str | None, *, idle: bool) -> None:
        """Give up on one agent's calls. With `idle`, the client has said that no background command is left."""

        def after_stop(call: OpenCall) -> OpenCall | None:
            if call.state == "background":
                return None if idle and not call.detaches else call
            if call.subagent != subagent or call.process:
                return call
            return call._replace(superseded=True, state="abandoned", beyond={}) if call.kind == "shell" else None

        self.update(after_stop)


def lapse(notes: OpenCalls) -> None:
    """Give up on the calls that have been silent too long. Call this just after a scan, which found what they did."""
    now, calls = time.time(), list[OpenCall]()
    for call in notes.calls:
        if call.state == "background":
            turn = notes.turns.get(call.session)
            calls += [call] * (now - (turn.time if turn else call.time) < _SILENT_SECONDS)
        else:
            is_over = not is_running(call.process) if call.process else now - call.time >= _SILENT_SECONDS
            calls.append(call._replace(state="abandoned") if is_over else call)
    notes.calls = calls


def note_scan(notes: OpenCalls, ending: OpenCall | None, *, has_relied_on_events: bool) -> None:
    """Keep track of the commands after which no scan has looked at every file yet."""
    if not has_relied_on_events:
        notes.turns = {session: turn._replace(unverified=None) for session, turn in notes.turns.items()}
    elif ending and ending.may_write:
        session = SessionCalls(notes, ending.session)
        start = min([ending.time - CLOCK_LAG, *(session.turn.unverified or ())[:1]])
        session.turn = session.turn._replace(unverified=(start, time.time(), ending.agent))
