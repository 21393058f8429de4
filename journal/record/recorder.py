"""Deciding who made a change, from when tool calls begin and end.

Changes that are found when a call begins are `outside`, and those found when it ends belong to the call. A call that
has not ended may be running, or may have been refused and never run. So changes that other hooks find meanwhile are
recorded as `outside` too, and the call claims those entries only if its end is reported.
"""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..log.open_calls import CallKind, OpenCall, OpenTurn, checksums
from ..log.reader import Query
from ..log.tables import OPEN_CALLS
from ..model import shorten
from ..operation import Operation
from ..secrets import mask, mask_written
from ..worktree.paths import parents
from ..worktree.tree import FileState
from .observations import Observation, matches_prediction, observing
from .policy import PathPolicy

_DUPLICATE_SECONDS = 10.0
"""An event that is repeated this soon is a duplicate."""
_EDIT_SECONDS = 30.0
"""How long a client's edit tool is taken to be at work, if its end is not reported."""
_LONGEST_COMMAND = 2000
_LONGEST_PROMPT = 500


class CallEvent(NamedTuple):
    """A tool call, as either of its hooks describes it."""

    id: str
    kind: CallKind
    tool: str | None
    command: str | None = None
    paths: Sequence[str] = ()
    arguments: Mapping[str, object] = {}
    process: str | None = None


class Recorder:
    """Handles the events of the caller's session. Each public method is the whole of one operation."""

    def __init__(
        self, operation: Operation, deadline: float = math.inf, progress: Callable[[int, int], None] | None = None
    ) -> None:
        self._operation, self._deadline, self._progress = operation, deadline, progress
        self._open_calls, self._session = operation.open_calls, operation.session
        self.files = 0
        """How many files the last scan covered."""
        self.out_of_time = False
        """Whether a scan had to leave files for the next."""

    def begin(self, event: CallEvent) -> OpenCall:
        """Handle the start of a call. Record what changed before it, and note the call as open."""
        earlier = self._pop_call(event)
        call = self._new_call(event)
        if call.kind == "native" and any(map(self._operation.tree.is_folder, event.paths)):
            call = call._replace(kind="shell")
        if call.kind == "native":
            call = self._begin_native(call, event)
        elif call.kind == "shell":
            self._scan(None)
        if earlier and not earlier.superseded and call.time - earlier.time < _DUPLICATE_SECONDS:
            call = earlier
        else:
            call = call._replace(since=self._operation.journal.head())
        self._note_event(event, call)
        return call

    def end(self, event: CallEvent, begun: OpenCall | None = None, *, failed: bool = False) -> list[int]:
        """Handle the end of a call, and return its entries. `begun` is used if the note of its start was lost."""
        call = self._pop_call(event) or begun
        entries: list[int] = []
        if call and call.process and call.kind == "bet":
            self.stop()
            self._scan(None)
        elif (call or event).kind == "shell":
            entries = self._scan(call)
        elif event.kind == "native":
            entries = self._end_native(call, event, failed)
        self._note_event(event)
        return entries

    def prompt(self, text: str | None) -> None:
        """Start a turn. The user may have edited files meanwhile, so earlier calls no longer count as running."""
        open_calls, journal, session = self._open_calls, self._operation.journal, self._session
        last, prompt_checksum = open_calls.turns.get(session), zlib.crc32((text or "").encode())
        if last and last.prompt_checksum == prompt_checksum and time.time() - last.time < _DUPLICATE_SECONDS:
            return
        self._abandon_calls()
        number = last and last.number
        if number is None and (newest := journal.entries(Query(session=session), 1, changes=False)):
            number = newest[0].turn
        label = _label(text, _LONGEST_PROMPT) if self._operation.settings.prompts else None
        open_calls.turns[session] = OpenTurn((number or 0) + 1, label, time.time(), prompt_checksum)
        self._save()

    def stop(self) -> None:
        """Handle the end of a turn. Scan for each shell call whose end hook never came, and credit the changes to it.

        From now on, an enclosing `bet run` no longer claims changes.
        """
        session = self._session
        for call in self._open_calls.calls:
            if call.session == session and call.kind == "shell" and not (call.superseded or call.process):
                self._scan(call)
        self._abandon_calls()
        if self._open_calls.enclosing_run(self._operation.caller.processes) == session:
            self._open_calls.calls = [
                call._replace(kind="bet") if call.process and call.session == session else call
                for call in self._open_calls.calls
            ]
        self._note_activity()
        self._save()

    def catch_up(self) -> None:
        """Record every change to the tree that no call accounts for."""
        self._scan(None)

    def is_ending_a_command(self, id: str) -> bool:
        """Say whether a shell call of this session has begun, and may be the one that now reports its end."""
        calls = (call for call in self._open_calls.calls if call.session == self._session and call.kind == "shell")
        return any(call.id == id or not call.superseded for call in calls)

    def _new_call(self, event: CallEvent) -> OpenCall:
        command = event.command and mask_written(event.command, self._operation.settings.secrets)
        return OpenCall(
            event.id,
            self._session,
            self._operation.caller.agent,
            event.kind,
            event.tool,
            command=_label(command, _LONGEST_COMMAND),
            time=time.time(),
            since=self._operation.journal.head(),
            arguments=[] if event.kind == "native" else checksums(event.arguments),
            paths={},
            absent=[],
            process=event.process,
        )

    def _pop_call(self, event: CallEvent) -> OpenCall | None:
        calls = self._open_calls.calls
        found = next((call for call in calls if (call.id, call.session) == (event.id, self._session)), None)
        self._open_calls.calls = [call for call in calls if call is not found]
        return found

    def _note_event(self, event: CallEvent, begun: OpenCall | None = None) -> None:
        """Save the open calls after an event, adding the call `begun` if one began.

        A hook's event marks the session's earlier calls as superseded. It also moves the start of an enclosing
        `bet run` up to now, so that the run does not claim what the hooks have already recorded.
        """
        head = self._operation.journal.head()
        if not event.process:
            self._note_activity()
            self._open_calls.calls = [
                call._replace(superseded=True, since=head if call.process else call.since)
                if call.session == self._session
                else call
                for call in self._open_calls.calls
            ]
        self._open_calls.calls += [begun] if begun else []
        self._save()

    def _save(self) -> None:
        self._operation.journal.save(OPEN_CALLS, self._open_calls)

    def _note_activity(self) -> None:
        turn = self._open_calls.turns.get(self._session, OpenTurn(None, None, 0))
        self._open_calls.turns[self._session] = turn._replace(time=time.time(), prompt_checksum=None)

    def _abandon_calls(self) -> None:
        """Give up on the session's open calls, after recording the edits that match their predictions.

        Shell calls stay open, since a command may still report its end. Until it does, nothing is credited to it.
        """
        calls, session = self._open_calls.calls, self._session
        if named := [path for call in calls if call.session == session for path in call.paths]:
            self._record_paths(named)
        self._open_calls.calls = [
            call._replace(superseded=True) if call.session == session else call
            for call in calls
            if call.session != session or call.kind == "shell" or call.process
        ]

    def _begin_native(self, call: OpenCall, event: CallEvent) -> OpenCall:
        """Record earlier changes to the files that an edit tool names, and predict what it will make of them."""
        from .tool_edits import predict  # a shell call does not wait for this import

        tree = self._operation.tree
        with observing(self._operation) as observations:
            seen = observations.look(self._allowed(event.paths), self._known_absent())
            seen += observations.look(self._allowed(self._hard_links(seen)))
            observations.record(self._owner)
        absent = [state.path for state in seen if not state.file]
        folders = {f"{folder}/" for path in absent for folder in parents(path) if not tree.is_folder(folder)}
        paths = {state.path: predict(state.path, state.file, event.arguments) for state in seen}
        return call._replace(paths=paths, absent=[*absent, *sorted(folders)])

    def _end_native(self, call: OpenCall | None, event: CallEvent, failed: bool) -> list[int]:
        from .tool_edits import EditCall, predict

        journal = self._operation.journal
        if call:
            with observing(self._operation) as observations:
                seen = observations.look(self._allowed(list(call.paths)), self._known_absent(call))
                return EditCall(observations, call, event.arguments, failed).record(seen, self._found_during(call))
        # With no beginning to go by, only a change that the arguments explain in full is the tool's.
        paths = {p: predict(p, journal.file(journal.version(p)), event.arguments) for p in self._allowed(event.paths)}
        self._open_calls.calls.append(self._new_call(event)._replace(paths=paths))
        self._record_paths(list(paths))
        self._pop_call(event)
        return []

    def _hard_links(self, seen: Sequence[FileState]) -> list[str]:
        """List the journal's paths that are hard links to these files. A write in place changes them too."""
        tree, named = self._operation.tree, {state.path for state in seen}
        inodes = {s.stat.inode for s in seen if s.file and s.stat and s.stat.links > 1}
        others = (path for path in self._operation.journal.paths() if path not in named) if inodes else ()
        return [p for p in others if tree.exists(p) and (s := tree.fs.stat(tree.absolute(p))) and s.inode in inodes]

    def _allowed(self, paths: Sequence[str]) -> list[str]:
        policy = PathPolicy(self._operation)
        return [path for path in paths if not policy.forbids(path)]

    def _known_absent(self, ending: OpenCall | None = None) -> set[str]:
        return {path for call in (*self._open_calls.calls, ending) if call for path in call.absent}

    def _record_paths(self, paths: Sequence[str]) -> None:
        with observing(self._operation) as observations:
            observations.look(self._allowed(paths), self._known_absent())
            observations.record(self._owner)

    def _scan(self, ending: OpenCall | None) -> list[int]:
        """Scan the whole tree and record what differs. Return the entries of `ending`, a shell call that is ending."""
        from .tree_scan import TreeScan

        scan = TreeScan(self._operation, self._deadline)
        running = (call for call in self._open_calls.calls if call.kind == "shell" and not call.superseded)
        with observing(self._operation) as observations:
            scan.find(observations, self._known_absent(), self._progress)
            if call := ending or next(running, None):
                scan.protect_moved_in(observations, call)
                scan.warn_unrecorded(observations, call)
            claims = self._found_during(ending) if ending else []
            entries = observations.record(lambda observation: self._owner(observation, ending), ending, claims)
        scan.save()
        self.files, self.out_of_time = scan.files, scan.unreached
        return [*claims, *entries]

    def _owner(self, observation: Observation, ending: OpenCall | None = None) -> OpenCall | None:
        """Choose the call to credit with a change, or None if it is `outside`.

        An open edit call that predicted the change comes first. Otherwise it goes to `ending`, the shell call that is
        ending, unless an edit tool whose result cannot be predicted has just begun on that file.
        """
        path = observation.change.path
        for call in () if observation.git else reversed(self._open_calls.calls):
            at_work = path in call.paths and not call.paths[path] and time.time() - call.time < _EDIT_SECONDS
            if matches_prediction(call, observation.change) or (ending and at_work):
                return call
        return ending

    def _found_during(self, call: OpenCall) -> list[int]:
        return self._operation.journal.find(Query(kinds=("outside",), after=call.since, by_git=False))[::-1]


def _label(text: str | None, longest: int) -> str | None:
    """Mask the secrets in a text, then shorten it. In the other order, half of a token could survive."""
    return shorten(mask((text or "")[: 10 * longest]).strip(), longest) or None
