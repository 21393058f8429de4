"""What a hook tells the agent, gathered from each workspace and printed in the client's form of added context.

The work comes in two steps, so that it can never cost a recording. `gather` only reads, just after a workspace has
recorded the event. `answer` parses files and words the notice once every workspace has, and is rarely needed.
"""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from ..journal.record import notices
from .clients.table import CLIENTS

if TYPE_CHECKING:
    from ..journal.log.open_calls import OpenCall
    from ..journal.operation import Operation
    from ..journal.record.broken_files import Edit
    from .clients.payloads import Event

T = TypeVar("T")

_PARSE_SECONDS = 1.0
_ALL_BYTES = 9500
"""Comments fill a notice up to this size."""
_LONGEST = 4000
"""How many characters the lines under one heading may have. Clients cut added context at about 10,000."""
_BROKEN = "bet: these files parsed before your change, and do not now."
_UNDONE = (
    "bet: the user or another session has undone or redone some of your work. "
    "What you remember of these files is out of date."
)

_Logged = Callable[[], contextlib.AbstractContextManager[None]]


class _RunIn(Protocol):
    def __call__(self, root: str, work: Callable[[Operation], T], /) -> T: ...


class _Pending(NamedTuple):
    root: str
    edits: list[Edit]
    has_undos: bool
    commented: list[str]
    """The workspaces from which to tell comments, this one first."""


class Notifier:
    def __init__(self, event: Event) -> None:
        self._event, self._listener = event, notices.Listener(event.subagent, event.folder)
        self._pending: list[_Pending] = []
        self._hears = ""

    def gather(self, operation: Operation, ended: OpenCall | None) -> None:
        """Note what there may be to say in one workspace. `ended` is the call that the event has ended there."""
        is_prompt = self._event.phase == "prompt"
        if not (operation.settings.notify and (ended or is_prompt or self._event.context_event)):
            return
        inbox, entries = notices.Inbox(operation, self._listener), list[int]()
        takes_context = bool(self._event.context_event)
        self._hears = inbox.note_hook(is_prompt=is_prompt, takes_context=takes_context, at_home=self._hears)
        if ended and ended.kind != "bet" and ended.since < operation.journal.head():
            from ..journal.record.broken_files import entries_of

            entries = entries_of(operation, ended)
        if not takes_context:
            return inbox.keep(entries) if entries else None
        edits: list[Edit] = []
        if entries := sorted({*inbox.take_unchecked(), *entries}):
            from ..journal.record.broken_files import edits_in

            edits = edits_in(operation, entries)
        self._pending.append(pending := _Pending(operation.tree.root, edits, inbox.has_undos(), []))
        return pending.commented.extend(inbox.roots_with_comments(is_prompt=is_prompt))  # last, as a row may be damaged

    def answer(self, run_in: _RunIn, logged: _Logged, latest: float) -> str | None:
        """Return what to print. A failure goes to `logged`, and costs only its own lines."""
        deadline, broken, undone = min(time.monotonic() + _PARSE_SECONDS, latest), list[str](), list[str]()
        for pending in (pending for pending in self._pending if pending.edits):
            from ..journal.record.broken_files import check, describe

            with logged():
                if found := check(pending.edits, deadline):
                    broken += run_in(pending.root, partial(describe, found=found, folder=self._listener.folder))
        # These come last because they count as told at once, and a parser may end the process.
        for pending in (pending for pending in self._pending if pending.has_undos):
            with logged():
                undone += run_in(pending.root, lambda operation: notices.Inbox(operation, self._listener).take_undos())
        lines = [*_section(_UNDONE, undone), *_section(_BROKEN, broken)]
        if any(pending.commented for pending in self._pending):
            with logged():
                lines += self._comments(run_in, logged, lines)
        if not (text := "\n".join(lines)):
            return None
        form = CLIENTS[self._event.client].context.form
        return form.replace("EVENT", json.dumps(self._event.context_event)).replace("TEXT", json.dumps(text))

    def _comments(self, run_in: _RunIn, logged: _Logged, said: list[str]) -> list[str]:
        """Return the waiting comments that fit beside what is `said` already. The others go on waiting."""
        from ..journal.review import feedback

        room = _ALL_BYTES - sum(map(feedback.size, [*said, feedback.HEADING, feedback.MORE]))
        lines, unfinished = list[str](), list[str]()
        for root in dict.fromkeys(root for pending in self._pending for root in pending.commented):
            with logged():
                left = room - sum(map(feedback.size, lines))
                taken, has_more = run_in(root, partial(feedback.take, folder=self._listener.folder, room=left))
                lines += taken
                unfinished += [root] * has_more
        for pending in (pending for pending in self._pending if pending.commented[1:]):
            with logged():
                run_in(pending.root, partial(feedback.fetched, unfinished=unfinished))
        return [feedback.HEADING] * bool(lines) + lines + [feedback.MORE] * bool(unfinished)


def _section(heading: str, lines: list[str]) -> list[str]:
    shown: list[str] = []
    for line in lines:
        if sum(map(len, shown)) + len(line) > _LONGEST:
            return [heading, *shown, "- And more, which `bet log` shows."]
        shown.append(line)
    return [heading, *shown] if shown else []
