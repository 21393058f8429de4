"""Deciding whose a change is, from when tool calls begin and end.

What is found when a call begins is `outside`, and what is found when it ends is its own. A call that has not ended
may be running, or may have been refused and never run. So what others find meanwhile is `outside` too, and the call
claims those entries only if its end does come.
"""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..context import Operation, now
from ..log.index import Query
from ..log.open_calls import CallKind, OpenCall, Turn, checksums
from ..model import StoredEntry
from ..secrets import mask, mask_written
from ..worktree.paths import parents
from ..worktree.tree import FileState
from .observations import Observation, Observations, matches_prediction
from .policy import PathPolicy
from .predict import predict
from .split_tool_edit import EditCall

_ECHO_SECONDS = 10.0
"""An event that is repeated this soon is a duplicate."""
_EDIT_SECONDS = 30.0
"""How long a client's edit tool is taken to be at work, if its end is not reported."""
_LONGEST_COMMAND = 2000
_LONGEST_PROMPT = 500


class CallEvent(NamedTuple):
    """A tool call, as either of its hooks describes it."""

    id: str
    session: str
    agent: str
    kind: CallKind
    tool: str | None
    command: str | None = None
    paths: Sequence[str] = ()
    arguments: Mapping[str, object] = {}
    process: str | None = None


class Recorder:
    """Its methods are the whole of one operation each."""

    def __init__(
        self, operation: Operation, deadline: float = math.inf, progress: Callable[[int, int], None] | None = None
    ) -> None:
        self._operation, self._deadline, self._progress = operation, deadline, progress
        self._activity = operation.activity
        self._files = 0
        self.out_of_time = False
        """Whether a scan had to leave files for the next."""

    def begin(self, request: CallEvent) -> OpenCall:
        earlier = self._take(request)
        call = self._call(request)
        if call.kind == "native" and any(map(self._operation.tree.is_folder, request.paths)):
            call = call._replace(kind="shell")
        if call.kind == "native":
            call = self._begin_native(call, request)
        elif call.kind == "shell":
            self._scan(None)
        repeated = earlier and not earlier.overtaken and call.time - earlier.time < _ECHO_SECONDS
        call = earlier if earlier and repeated else call._replace(since=self._operation.store.index.head())
        self._done(request, call)
        return call

    def end(self, request: CallEvent, begun: OpenCall | None = None, *, failed: bool = False) -> list[int]:
        """Gives the call's entries. `begun` stands in for the note of its beginning, should that be lost."""
        call = self._take(request) or begun
        entries: list[int] = []
        if call and call.process and call.kind == "bet":
            self.stop(call.session)
            self._scan(None)
        elif (call or request).kind == "shell":
            entries = self._scan(call)
        elif request.kind == "native":
            entries = self._end_native(call, request, failed)
        self._done(request)
        return entries

    def prompt(self, session: str, text: str | None) -> None:
        """A new turn. The user has had the tree to themselves, so the last one's calls are not taken to be running."""
        activity, index = self._activity, self._operation.store.index
        last, echo = activity.turns.get(session), zlib.crc32((text or "").encode())
        if last and last.echo == echo and time.time() - last.time < _ECHO_SECONDS:
            return
        self._abandon(session)
        number = last and last.number
        if number is None and (newest := index.find(Query(session=session), 1)):
            number = index.record(newest[0], changes=False).details.turn
        label = _label(text, _LONGEST_PROMPT) if self._operation.settings.prompts else None
        activity.turns[session] = Turn((number or 0) + 1, label, time.time(), echo)
        activity.save()

    def stop(self, session: str) -> None:
        """The end of a turn stands for that of its last command. A `bet run` around the agent has no more say."""
        for call in self._activity.calls:
            if call.session == session and call.kind == "shell" and not (call.overtaken or call.process):
                self._scan(call)
        self._abandon(session)
        if self._activity.enclosing_run() == session:
            self._activity.calls = [
                call._replace(kind="bet") if call.process and call.session == session else call
                for call in self._activity.calls
            ]
        self._touch(session)
        self._activity.save()

    def snapshot(self, message: str | None) -> tuple[int, int]:
        """Bring the journal up to date with the tree, and mark that point. Gives its entry, and how many files."""
        operation, store = self._operation, self._operation.store
        self._scan(None)
        number = store.index.head() + 1
        record = StoredEntry(number, now(), "snapshot", None, operation.session, operation.agent, message)
        store.advance(store.write_commit(store.tip, record, ()))
        operation.entries_made += 1
        return number, self._files

    def _call(self, request: CallEvent) -> OpenCall:
        command = request.command and mask_written(request.command, self._operation.settings.secrets)
        return OpenCall(
            *request[:5],
            command=_label(command, _LONGEST_COMMAND),
            time=time.time(),
            since=self._operation.store.index.head(),
            arguments=[] if request.kind == "native" else checksums(request.arguments),
            paths={},
            absent=[],
            process=request.process,
        )

    def _take(self, request: CallEvent) -> OpenCall | None:
        calls = self._activity.calls
        found = next((call for call in calls if (call.id, call.session) == (request.id, request.session)), None)
        self._activity.calls = [call for call in calls if call is not found]
        return found

    def _done(self, request: CallEvent, begun: OpenCall | None = None) -> None:
        """A `bet run` leaves it to the hooks inside it to say what happened between their calls."""
        head = self._operation.store.index.head()
        if not request.process:
            self._touch(request.session)
            self._activity.calls = [
                call._replace(overtaken=True, since=head if call.process else call.since)
                if call.session == request.session
                else call
                for call in self._activity.calls
            ]
        self._activity.calls += [begun] if begun else []
        self._activity.save()

    def _touch(self, session: str) -> None:
        turn = self._activity.turns.get(session, Turn(None, None, 0))
        self._activity.turns[session] = turn._replace(time=time.time(), echo=None)

    def _abandon(self, session: str) -> None:
        """Record the edits that certainly landed. A command may yet end, but only that will make anything its own."""
        calls = self._activity.calls
        if named := [path for call in calls if call.session == session for path in call.paths]:
            self._look(named)
        self._activity.calls = [
            call._replace(overtaken=True) if call.session == session else call
            for call in calls
            if call.session != session or call.kind == "shell" or call.process
        ]

    def _begin_native(self, call: OpenCall, request: CallEvent) -> OpenCall:
        tree = self._operation.tree
        with Observations(self._operation) as observations:
            seen = observations.look(self._allowed(request.paths), self._absent())
            seen += observations.look(self._allowed(self._other_names(seen)))
            observations.record(lambda observation: self._owner(observation, None))
        absent = [state.path for state in seen if not state.file]
        folders = {f"{folder}/" for path in absent for folder in parents(path) if not tree.is_folder(folder)}
        paths = {state.path: predict(state.path, state.file, request.arguments) for state in seen}
        return call._replace(paths=paths, absent=[*absent, *sorted(folders)])

    def _end_native(self, call: OpenCall | None, request: CallEvent, failed: bool) -> list[int]:
        store = self._operation.store
        if call:
            with Observations(self._operation) as observations:
                seen = observations.look(self._allowed(list(call.paths)), self._absent(call))
                return EditCall(observations, call, request.arguments, failed).record(seen, self._found_during(call))
        # With no beginning to go by, only a change that the arguments explain in full is the tool's.
        steps = {path: store.index.last_step(path) for path in self._allowed(request.paths)}
        paths = {p: predict(p, store.file(s and s.change.after), request.arguments) for p, s in steps.items()}
        self._activity.calls.append(self._call(request)._replace(paths=paths))
        self._look(list(paths))
        self._take(request)
        return []

    def _other_names(self, seen: Sequence[FileState]) -> list[str]:
        """The journal's hard links to these files, which a write in place changes too."""
        tree, named = self._operation.tree, {state.path for state in seen}
        inodes = {s.stat.inode for s in seen if s.file and s.stat and s.stat.links > 1}
        others = (path for path in self._operation.store.index.paths() if path not in named) if inodes else ()
        return [p for p in others if tree.exists(p) and (s := tree.fs.stat(tree.absolute(p))) and s.inode in inodes]

    def _allowed(self, paths: Sequence[str]) -> list[str]:
        policy = PathPolicy(self._operation)
        return [path for path in paths if not policy.bars(path)]

    def _absent(self, ending: OpenCall | None = None) -> set[str]:
        return {path for call in (*self._activity.calls, ending) if call for path in call.absent}

    def _look(self, paths: Sequence[str]) -> None:
        with Observations(self._operation) as observations:
            observations.look(self._allowed(paths), self._absent())
            observations.record(lambda observation: self._owner(observation, None))

    def _scan(self, ending: OpenCall | None) -> list[int]:
        from .tree_scan import TreeScan

        survey = TreeScan(self._operation, self._deadline)
        running = (call for call in self._activity.calls if call.kind == "shell" and not call.overtaken)
        with Observations(self._operation) as observations:
            survey.find(observations, self._absent(), self._progress)
            if call := ending or next(running, None):
                survey.spare_moved_in(observations, call)
                survey.warn_unrecorded(observations, call)
            claims = self._found_during(ending) if ending else []
            entries = observations.record(lambda observation: self._owner(observation, ending), ending, claims)
        survey.save()
        self._files, self.out_of_time = survey.files, survey.unreached
        return [*claims, *entries]

    def _owner(self, observation: Observation, ending: OpenCall | None) -> OpenCall | None:
        """`ending` is a command."""
        path = observation.change.path
        for call in () if observation.git else reversed(self._activity.calls):
            at_work = path in call.paths and not call.paths[path] and time.time() - call.time < _EDIT_SECONDS
            if matches_prediction(call, observation.change) or (ending and at_work):
                return call
        return ending

    def _found_during(self, call: OpenCall) -> list[int]:
        return self._operation.store.index.find(Query(kinds=("outside",), after=call.since, without_flag="git"))[::-1]


def _label(text: str | None, longest: int) -> str | None:
    """Masked before it is cut, so that no half of a token stays."""
    shown = mask((text or "")[: 10 * longest]).strip()
    return f"{shown[: longest - 3]}..." if len(shown) > longest else shown or None
