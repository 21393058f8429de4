"""Handling the events of a session: a prompt, the beginning and end of a tool call, and the end of a turn.

A command is recorded by a scan before it and one after it. A client's edit tool names its files, so only those are
looked at. What is found before a call is not that call's. `attribute.py` decides on the rest.
"""

from __future__ import annotations

import math
import os
import time
import zlib
from collections.abc import Sequence
from dataclasses import replace

from ..location import tmpdir
from ..log.open_calls import OpenCall, OpenTurn, checksums
from ..log.tables import CALLS, OPEN_CALLS
from ..model import EntryDraft, StoredGap
from ..operation import Operation
from ..secrets import mask_written
from ..worktree.paths import inside
from . import calls, missed, roots
from .append import draft_of
from .attribute import Evidence
from .call_log import CallLog, label
from .calls import CallEvent, Result, SessionCalls
from .observations import Progress

_DUPLICATE_SECONDS = 10.0
"""An event that is repeated this soon is a duplicate."""
_LONGEST_COMMAND = 2000
_LONGEST_PROMPT = 500
_LONGEST_DESCRIPTION = 200
_LONGEST_MODEL = 100


class Recorder:
    """Handles the events of the caller's session. Each public method is the whole of one operation."""

    def __init__(self, operation: Operation, deadline: float = math.inf, progress: Progress | None = None) -> None:
        self._operation, self._deadline, self._progress = operation, deadline, progress
        self._notes, self._journal, self._session = operation.open_calls, operation.journal, operation.session
        self._calls = SessionCalls(self._notes, self._session)
        self._log = CallLog(operation)
        self._misses = missed.find(self._journal.path)
        self.ended: OpenCall | None = None
        """The call that `end` has recorded, even if its beginning was missed. None if the event was a duplicate."""
        self.files = 0
        """How many files the last scan covered."""
        self.out_of_time = False
        """Whether a scan had to leave files for the next."""
        if self._session not in self._notes.turns:
            self._resume_turn()

    def _resume_turn(self) -> None:
        """Go on in the session's last recorded turn, so that no number is used twice once the notes are lost."""
        turns = self._journal.turns(self._session)
        if number := max(turns, default=0):
            entry = self._journal.entry(turns[number][-1], changes=False)
            prompt = next((s.prompt for s in entry.suspects if s.session == self._session), entry.prompt)
            self._calls.turn = self.turn._replace(
                number=number, prompt=prompt if self._operation.usable_settings.prompts else None
            )
        if (later := max((row.turn or 0 for row in self._journal.logs(CALLS).of(self._session)), default=0)) > number:
            self._calls.turn = self.turn._replace(number=later, prompt=None)

    @property
    def turn(self) -> OpenTurn:
        return self._calls.turn

    def use_model(self, name: str) -> None:
        """Note the model that the session has from now on. The event that is handled next saves that."""
        self._calls.turn = self.turn._replace(model=label(name, _LONGEST_MODEL))

    def start(self) -> None:
        """Handle the start of a session, which only names its model."""
        self._journal.save(OPEN_CALLS, self._notes)

    def begin(self, event: CallEvent) -> OpenCall:
        """Handle the start of a call. Record what changed before it, and note the call as open."""
        event = self._with_reach(event)
        earlier, call = self._calls.pop(event.id), self._new_call(event)
        is_repeat = earlier is not None and not earlier.superseded and call.time - earlier.time < _DUPLICATE_SECONDS
        if earlier and not is_repeat and earlier.state == "running":
            self._notes.calls.append(earlier)  # a client without ids has sent the same call again
        if earlier and earlier.command == call.command and call.time - earlier.time < _DUPLICATE_SECONDS:
            call = call._replace(row=earlier.row)
        if not event.process:
            self._calls.supersede(self._journal.head())
        if call.kind == "native" and any(map(self._operation.tree.is_folder, event.paths)):
            call = call._replace(kind="shell", opaque=True)
        if call.kind == "shell":
            self._scan_before(call, event)
        elif self._misses:
            self._scan()
        if call.kind == "native":
            from .edit_calls import begin_edit  # a shell call does not wait for this import

            call = begin_edit(self._operation, self._evidence(), call, event)
        self._calls.pop(event.id)
        self._link(call)
        if not event.process:
            self._calls.supersede(self._journal.head())
        call = earlier if earlier and is_repeat else call._replace(since=self._journal.head())
        if event.reach and call.kind == "shell":
            from . import skipped

            call = skipped.watch(self._operation, call, event.reach)
        self._save(event, call)
        self._log.begin(call, event.command)
        return call

    def _scan_before(self, call: OpenCall, event: CallEvent) -> None:
        from .full_scan import UNFINISHED

        is_first = self.turn.since is None or bool(call.process)
        self._scan(thorough=is_first, copy_all=is_first, at_risk=event.reach.removes if event.reach else ())
        if is_first:
            self._calls.turn = self.turn._replace(since=self._journal.head())
        if self.out_of_time and call.may_write:
            self._append_gaps(call, [UNFINISHED])

    def end(self, event: CallEvent, begun: OpenCall | None = None) -> OpenCall | None:
        """Handle the end of a call, and return it if it had begun. `begun` is used if the note of that was lost."""
        call, is_repeat = self._calls.pop(event.id) or begun, self._calls.note_end(event.id)
        self.ended, head = call, call.since if call else self._journal.head()
        if call and call.process and call.kind == "bet":
            self.stop()
            self._scan()
        elif event.refused:
            if call and call.kind == "shell":
                self._scan()
        elif (call or event).kind == "shell":
            self._end_command(call, event, is_repeat)
        elif event.kind == "native":
            from .edit_calls import end_edit, end_unbegun_edit

            if call:
                end_edit(self._operation, self._evidence(), call, event, roots.gaps_beyond(call, has_run=True))
            elif not is_repeat:
                self.ended = self._new_call(event)
                end_unbegun_edit(self._operation, self._evidence(), self.ended, event)
        if self._misses:
            self._scan()
        if not event.process:
            self._calls.supersede(self._journal.head())
        is_running = call and call.kind == "shell" and (event.background or call.detaches) and not event.refused
        left = call._replace(state="background", beyond={}, is_blind=False) if call and is_running else None
        try:  # the call stays open until it is logged, so that it is logged if this event has to be handled again
            if event.refused and call:
                self._log.refuse(call)
            elif call or (event.command and not (is_repeat or event.refused)):
                self._log.end(call or self._new_call(self._with_reach(event)), event.command, event.result, head)
        finally:
            self._save(event, left)
        return call

    def end_in_background(self, id: str, result: Result) -> None:
        """Handle the result of a command that had returned and gone on running."""
        self._log.end_in_background(self._session, id, result)

    def _end_command(self, call: OpenCall | None, event: CallEvent, is_repeat: bool) -> None:
        if call:
            return self._scan(call, event.started, roots.gaps_beyond(call, has_run=True))
        unbegun = self._new_call(self._with_reach(event))
        if not is_repeat and unbegun.may_write:  # its first hook failed, or never ran
            if not any(miss.session == self._session for miss in self._misses):
                self._misses.append(missed.Miss(time.time(), unbegun.agent, self._session, ""))
            self._notes.calls.append(unbegun)
        self._scan()
        self._calls.pop(event.id)

    def prompt(self, text: str | None) -> None:
        """Start a turn. The user may have edited files meanwhile, so earlier calls no longer count as running."""
        last, checksum = self.turn, zlib.crc32((text or "").encode())
        if last.prompt_checksum == checksum and time.time() - last.time < _DUPLICATE_SECONDS:
            return
        self._abandon(None, idle=False)
        kept = label(text, _LONGEST_PROMPT) if self._operation.settings.prompts else None
        self._calls.turn = last._replace(
            number=(last.number or 0) + 1, prompt=kept, time=time.time(), prompt_checksum=checksum, since=None
        )
        self._journal.save(OPEN_CALLS, self._notes)

    def stop(self, subagent: str | None = None, *, idle: bool = False) -> None:
        """Handle the end of a turn, or of a subagent. From now on, an enclosing `bet run` no longer claims changes."""
        if not subagent and self._notes.enclosing_run(self._operation.caller.processes) == self._session:
            self._calls.update(lambda call: call._replace(kind="bet") if call.process else call)
        self._abandon(subagent, idle=idle)
        self._calls.note_activity()
        self._journal.save(OPEN_CALLS, self._notes)

    def catch_up(self, *, copy_all: bool = False) -> None:
        """Record what has changed, with the open calls as suspects. With `copy_all`, scan even if none is a command."""
        is_unverified = bool(self._notes.unverified())
        self._look_for(self._notes.live(), always=copy_all or is_unverified, copy_all=copy_all)
        if self._notes.calls or is_unverified:
            self._journal.save(OPEN_CALLS, self._notes)

    def join(self, home: str, turn: OpenTurn) -> None:
        """Take up a session whose own workspace is `home`, in the turn that it has there."""
        own = self.turn
        if home not in own.roots:  # a baseline, since the log of this workspace has nothing to show for it
            with self._journal.write() as transaction:
                gaps = (roots.link_to(home),)
                transaction.append(
                    EntryDraft(kind="baseline", session=self._session, agent=self._operation.caller.agent, gaps=gaps)
                )
        since = own.since if own.number == turn.number else None
        self._calls.turn = own._replace(
            number=turn.number, prompt=turn.prompt, model=turn.model, since=since, roots={**own.roots, home: None}
        )

    def link(self, event: CallEvent) -> None:
        """Note that the session works in the event's `roots` too, for a call in which no hook could see that."""
        self._link(self._new_call(event))
        self._save(event, None)

    def is_ending_a_command(self, id: str) -> bool:
        """Say whether a shell call of this session has begun, and may be the one that now reports its end."""
        return any(call.id == id or not call.superseded for call in self._calls.every() if call.kind == "shell")

    def _with_reach(self, event: CallEvent) -> CallEvent:
        if event.reach or not event.command:
            return event
        from ..shell.reach import reach

        return event._replace(reach=reach(event.command, self._operation.tree.root, tmpdir()))

    def _new_call(self, event: CallEvent) -> OpenCall:
        command, reach = event.command and mask_written(event.command, self._operation.settings.secrets), event.reach
        root = self._operation.tree.root
        folder = os.path.realpath(event.folder) if event.folder and command else root
        from_root = "" if folder == root else inside(root, folder)
        return OpenCall(
            event.id,
            self._session,
            self._operation.caller.agent,
            event.kind,
            event.tool,
            command=label(command, _LONGEST_COMMAND),
            time=time.time(),
            since=self._journal.head(),
            arguments=[] if event.kind == "native" else checksums(event.arguments),
            paths={},
            absent=[],
            process=event.process,
            subagent=event.subagent,
            writes=reach.writes if reach else (),
            opaque=reach is None or bool(reach.folders or event.process),
            detaches=bool(reach and reach.detaches and not event.process),
            workspace=event.workspace,
            roots=event.roots,
            beyond=event.beyond,
            is_blind=bool(reach and roots.is_blind(root, reach)),
            # The description of a command that writes a secret file may quote what it writes.
            description=label(event.description, _LONGEST_DESCRIPTION) if command == event.command else None,
            row=os.urandom(6).hex(),
            folder=folder if from_root is None else from_root or None,
            is_elsewhere=bool(command) and roots.runs_elsewhere(root, (reach and reach.folders) or [folder]),
        )

    def _save(self, event: CallEvent, still_open: OpenCall | None) -> None:
        if not event.process:
            self._calls.note_activity()
        self._notes.calls += [still_open] if still_open else []
        self._journal.save(OPEN_CALLS, self._notes)

    def _link(self, call: OpenCall) -> None:
        """Note, once in a turn, each other workspace in which the session works."""
        turn = self.turn
        if new := [root for root in call.roots if turn.roots.get(root, -1) != turn.number]:
            self._append_gaps(call, list(map(roots.link_to, new)))
            self._calls.turn = turn._replace(roots={**turn.roots, **dict.fromkeys(new, turn.number)})

    def _append_gaps(self, call: OpenCall, gaps: Sequence[StoredGap]) -> None:
        if gaps:
            with self._journal.write() as transaction:
                transaction.append(replace(draft_of(self._operation, call), gaps=tuple(gaps)))

    def _abandon(self, subagent: str | None, *, idle: bool) -> None:
        """Record what an agent's open calls may have done, and give up on them."""
        own = [call for call in self._notes.live() if call.session == self._session and not call.process]
        running = [call for call in own if call.subagent == subagent or call.state == "background"]
        self._look_for(running, always=bool(self.turn.unverified) and not subagent)
        self._calls.abandon(subagent, idle=idle)

    def _look_for(self, open_calls: Sequence[OpenCall], *, always: bool, copy_all: bool = False) -> None:
        """Record what some calls may have done although they have not ended."""
        if always or self._misses or any(call.kind == "shell" for call in open_calls):
            self._scan(thorough=True, copy_all=copy_all)
        if named := [path for call in open_calls for path in call.paths]:
            from .edit_calls import record_paths

            record_paths(self._operation, self._evidence(), named)
        for at, call in enumerate(self._notes.calls):
            if (call.beyond or call.is_blind) and any(call.id == other.id for other in open_calls):
                self._append_gaps(call, gaps := roots.gaps_beyond(call, has_run=False))
                rest = {place: stamp for place, stamp in call.beyond.items() if all(g.path != place for g in gaps)}
                self._notes.calls[at] = call._replace(beyond=rest, is_blind=False)

    def _evidence(self, ending: OpenCall | None = None, started: float | None = None) -> Evidence:
        return Evidence(self._operation.tree.root, time.time(), self._notes, ending, started)

    def _scan(
        self,
        ending: OpenCall | None = None,
        started: float | None = None,
        own_gaps: Sequence[StoredGap] = (),
        *,
        thorough: bool = False,
        copy_all: bool = False,
        at_risk: Sequence[str] = (),
    ) -> None:
        """Scan the whole tree. `ending` is a command that has just ended, and that began to run at `started`.

        A `thorough` scan looks at every file, even if a watcher has heard of no change to it.
        """
        from .full_scan import full_scan
        from .private_scan import Copying

        watchers = self._operation.watchers or ()
        for watcher in watchers if thorough or self._misses else ():
            watcher.distrust()
        evidence = self._evidence(ending, started)._replace(missed=missed.suspects(self._operation, self._misses))
        copying = Copying(changed=ending is None, everything=copy_all, at_risk=at_risk)
        self.files, self.out_of_time = full_scan(
            self._operation, evidence, own_gaps, copying, self._deadline, self._progress
        )
        missed.record(self._operation, self._misses)
        self._misses = []
        calls.note_scan(self._notes, ending, has_relied_on_events=any(w.has_relied_on_events for w in watchers))
        calls.lapse(self._notes)
