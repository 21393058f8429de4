"""Handling one event from an agent's client, in the hook's own process or in the resident one."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Generator
from functools import partial
from typing import TYPE_CHECKING, NoReturn, TypeVar

from ..journal.errors import BetError
from .clients import payloads
from .clients.payloads import Event
from .resident import ALL_SECONDS, Request

if TYPE_CHECKING:
    from ..journal.log.open_calls import OpenTurn
    from ..journal.operation import Operation
    from ..journal.project import Project
    from ..journal.record.calls import CallEvent
    from .notify import Notifier

T = TypeVar("T")

_MOVED = "If the project has moved, run `bet install` again there."
_READS = ("read", "search", "log", "balance", "range")
"""How the names of bet's own tools end, if they change no file."""
_START_SECONDS = 0.5
"""How long after a call's end its hook may be started."""
_SCAN_SECONDS = 12.0
_COMMIT_SECONDS = 5.0
_LAST_SECONDS = 1.0
"""What a hook gets if the resident process has used up its time. That is enough to leave a note of the failure."""


class OtherWorkspace(Exception):
    """The event is not for the workspace of the resident process that was asked."""


def give_up(root: str | None, client: str | None, problem: str) -> NoReturn:
    """Log a problem and exit. The store is safe against an exit at any instant."""
    try:
        from . import hooklog

        hooklog.add(root, client, problem)
    finally:
        os._exit(0)


class Hook:
    def __init__(self, request: Request, kept: Project | None = None) -> None:
        """A resident process passes the project that it has `kept` open.

        A failure to record is then raised and not logged, so that the hook's own process can try.
        """
        self._request, self._kept, self._root = request, kept, request.root
        self._event: Event | None = None
        self._notifier: Notifier | None = None
        self._denial = ""
        self._seconds = request.started + ALL_SECONDS - time.time()
        self._latest = time.monotonic() + self._seconds - _COMMIT_SECONDS
        self.recorded_in: Project | None = None
        """The session's own workspace, if the event was recorded with no failure."""

    def _log(self, problem: str | BaseException) -> None:
        from . import hooklog

        hooklog.add(self._root, self._event and self._event.client, problem)

    @contextlib.contextmanager
    def _logged(self) -> Generator[None]:
        try:
            yield
        except Exception as error:
            self._log(error)

    @contextlib.contextmanager
    def _recording(self) -> Generator[None]:
        try:
            yield
        except Exception as error:
            if self._kept:
                raise
            self.recorded_in = None
            self._log(error)

    def handle(self) -> str:
        """Record the event, and return what to print."""
        with self._recording():
            try:
                self._event = event = payloads.parse(self._request.event)
            except ValueError:
                self._log("The client sent something other than a JSON object.")
                return ""
            if event is None or (event.phase == "start" and not event.model):
                return ""
            problem = f"It gave up after {ALL_SECONDS:g} seconds, busy or waiting for the store."
            timer = threading.Timer(
                max(self._seconds, _LAST_SECONDS), lambda: give_up(self._root, event.client, problem)
            )
            timer.start()
            try:
                self._record(event)
                if self._notifier:
                    return self._notifier.answer(self._run_in, self._logged, self._latest) or ""
            finally:
                timer.cancel()
        return self._denial

    def _record(self, event: Event) -> None:
        """Record an event in the session's own workspace, and then in the others that it concerns."""
        from ..journal import location
        from ..journal.caller import this_process
        from ..journal.record import missed, roots

        request = self._request
        self._root = request.root or event.folder
        top = self._root = roots.project_root(request.root, os.environ.get("CLAUDE_PROJECT_DIR"), event.folder)
        if self._kept and top != self._kept.tree.root:
            raise OtherWorkspace
        caller = this_process("hook", event.client, pid=request.pid)
        self._caller = caller = caller._replace(default_session=event.session or event.client)
        main, call = self._open(top), self._call(event, top)
        self.recorded_in = main
        may_write = event.kind == "native" or (event.kind == "shell" and (not call.reach or any(call.reach[:3])))

        def watched(root: str) -> contextlib.AbstractContextManager[object]:
            store = location.store_path(root, location.home())
            return missed.unless_done(store, caller, request.started) if may_write else contextlib.nullcontext()

        spread, turn, others = roots.Spread(top), None, list[str]()
        with self._recording(), watched(top):
            folder = os.path.join(top, event.folder or "")
            workspace = spread.add_folder(os.path.join(folder, event.workdir.replace("\0", ""))) if event.kind else None
            with self._recording():
                if event.phase == "before" and self._denies(event, main, workspace):
                    return
            if event.kind == "native":
                spread = roots.Spread(top)
                names = [os.path.join(folder, os.path.expanduser(path)) for path in event.paths]
                spread.add_files(names, main.read_settings().secrets)
            elif call.reach:
                spread.add_reach(call.reach, [folder, *event.roots])
            others = list(spread.paths)[1:]
            links = may_write or (event.kind == "bet" and not (event.tool or "").endswith(_READS))
            call = call._replace(secret=list(spread.secret), workspace=workspace)
            own = call._replace(paths=spread.paths[top], roots=others if links else (), beyond=spread.beyond)
            turn, others = self._run(main, partial(self._handle, event, own, None, others))
            turn = turn if links else None
        for self._root in others:
            with self._recording(), watched(self._root):
                if event.kind or os.path.isdir(self._root):
                    there = call._replace(paths=spread.paths.get(self._root, ()))
                    self._run_in(self._root, partial(self._handle, event, there, turn and (top, turn), []))

    def _call(self, event: Event, top: str) -> CallEvent:
        from ..journal.record.calls import CallEvent, Result

        reach, folder = None, os.path.join(top, event.folder or "", event.workdir.replace("\0", ""))
        if event.command:
            from ..journal.location import tmpdir
            from ..journal.shell.reach import reach as read

            reach = read(event.command, folder, tmpdir(), is_powershell=event.is_powershell)
        return CallEvent(
            *(event.call, event.kind or "shell", event.tool, event.command, (), event.arguments),
            reach=reach,
            subagent=event.subagent,
            failed=event.failed,
            refused=event.refused,
            background=event.background,
            started=None if event.duration is None else self._request.started - event.duration - _START_SECONDS,
            description=event.description,
            folder=folder,
            result=Result(*event.ending),
        )

    def _run(self, project: Project, work: Callable[[Operation], T]) -> T:
        from ..journal.service import Service

        with contextlib.nullcontext() if project is self._kept else contextlib.closing(project):
            return Service(project, self._caller).run(work, "write")

    def _run_in(self, root: str, work: Callable[[Operation], T]) -> T:
        self._root = root
        return self._run(self._open(root), work)

    def _denies(self, event: Event, project: Project, workspace: str | None) -> bool:
        if not (self._request.typed or project.read_settings().typed):
            return False
        from ..journal.location import is_linked_worktree
        from .guards import answer

        guarded = [project.tree.root, *([workspace] if workspace and is_linked_worktree(workspace) else [])]
        self._denial = next(filter(None, (answer(event, root) for root in guarded)), "")
        return bool(self._denial)

    def _handle(
        self, event: Event, call: CallEvent, home: tuple[str, OpenTurn] | None, others: list[str], operation: Operation
    ) -> tuple[OpenTurn, list[str]]:
        """Record an event in one workspace. Return the session's turn, and the other workspaces that must hear of it.

        `home` is the session's own workspace and its turn there, if this is another one.
        """
        from ..journal.project import missing_root
        from ..journal.record.calls import Result
        from ..journal.record.recorder import Recorder

        recorder = Recorder(operation, min(time.monotonic() + _SCAN_SECONDS, self._latest))
        ends_command = event.phase in ("after", "stop") and recorder.is_ending_a_command(event.call)
        if not (ends_command or operation.tree.is_folder("")):  # only a running command can have removed the root
            raise missing_root(operation.tree.root, _MOVED)
        if event.model:
            recorder.use_model(event.model)
        if event.phase == "before":
            if home:
                recorder.join(*home)
            recorder.begin(call)
        elif event.phase == "after":
            begun = recorder.end(call)
            if begun and begun.kind == "shell" and begun.may_write:  # the agent may be in another folder by now
                others = list(begun.roots)
        elif event.phase == "prompt":
            recorder.prompt(event.prompt)
            for id, ending in event.background_endings.items():
                recorder.end_in_background(id, Result(*ending))
        elif event.phase == "start":
            recorder.start()
        else:
            recorder.stop(event.subagent, idle=event.idle)
        if recorder.out_of_time:
            self._log("A scan ran out of time, and left files for the next. `bet snapshot` reads them all.")
        if event.phase in ("after", "prompt"):
            with self._logged():
                from .notify import Notifier

                self._notifier = self._notifier or Notifier(event)
                self._notifier.gather(operation, recorder.ended)
        return recorder.turn, others if event.kind else list(recorder.turn.roots)

    def _open(self, root: str) -> Project:
        from ..journal.project import Project

        try:
            return self._kept if self._kept and root == self._kept.tree.root else Project(root)
        except BetError as error:
            error.hint = _MOVED if error.code == "not_found" else error.hint
            raise
