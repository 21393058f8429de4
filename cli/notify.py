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
from typing import TYPE_CHECKING, NamedTuple

from ..journal.record import notices
from .clients.table import CLIENTS

if TYPE_CHECKING:
    from ..journal.log.open_calls import OpenCall
    from ..journal.operation import Operation
    from ..journal.record.broken_files import Edit
    from .clients.payloads import Event

_PARSE_SECONDS = 1.0
_LONGEST = 4000
"""How many characters the lines under one heading may have. Clients cut added context at about 10,000."""
_BROKEN = "bet: these files parsed before your change, and do not now."
_UNDONE = (
    "bet: the user or another session has undone or redone some of your work. "
    "What you remember of these files is out of date."
)

_Describe = Callable[["Operation"], list[str]]


class _Pending(NamedTuple):
    root: str
    edits: list[Edit]
    has_undos: bool


class Notifier:
    def __init__(self, event: Event) -> None:
        self._event, self._listener = event, notices.Listener(event.subagent, event.folder)
        self._pending: list[_Pending] = []

    def gather(self, operation: Operation, ended: OpenCall | None) -> None:
        """Note what there may be to say in one workspace. `ended` is the call that the event has ended there."""
        if not (operation.settings.notify and (ended or self._event.context_event)):
            return
        inbox, entries = notices.Inbox(operation, self._listener), list[int]()
        if ended and ended.kind != "bet" and ended.since < operation.journal.head():
            from ..journal.record.broken_files import entries_of

            entries = entries_of(operation, ended)
        if not self._event.context_event:
            return inbox.keep(entries) if entries else None
        edits: list[Edit] = []
        if entries := sorted({*inbox.take_unchecked(), *entries}):
            from ..journal.record.broken_files import edits_in

            edits = edits_in(operation, entries)
        return self._pending.append(_Pending(operation.tree.root, edits, inbox.has_undos()))

    def answer(
        self,
        run_in: Callable[[str, _Describe], list[str]],
        logged: Callable[[], contextlib.AbstractContextManager[None]],
        latest: float,
    ) -> str | None:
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
        if not (text := "\n".join([*_section(_UNDONE, undone), *_section(_BROKEN, broken)])):
            return None
        form = CLIENTS[self._event.client].context.form
        return form.replace("EVENT", json.dumps(self._event.context_event)).replace("TEXT", json.dumps(text))


def _section(heading: str, lines: list[str]) -> list[str]:
    shown: list[str] = []
    for line in lines:
        if sum(map(len, shown)) + len(line) > _LONGEST:
            return [heading, *shown, "- And more, which `bet log` shows."]
        shown.append(line)
    return [heading, *shown] if shown else []
