"""What `bet hook` does. It runs around every tool call, so it loads little, never fails, and never takes long."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NoReturn, TypeVar

from ..journal.errors import BetError
from .clients import payloads
from .clients.payloads import Event

if TYPE_CHECKING:
    from ..journal.log.open_calls import OpenTurn
    from ..journal.operation import Operation
    from ..journal.project import Project
    from ..journal.record.calls import CallEvent
    from .notify import Notifier

T = TypeVar("T")

_MOVED = "If the project has moved, run `bet install` again there."
_READS = ("read", "log", "balance", "range")
"""How the names of bet's own tools end, if they change no file."""
_START_SECONDS = 0.5
"""How long after a call's end its hook may be started."""
_INPUT_SECONDS = 5.0
_SCAN_SECONDS = 12.0
_COMMIT_SECONDS = 5.0
_ALL_SECONDS = 25.0
"""The hook's whole time limit, which is under the shortest that any client allows."""


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run the hook. Unknown arguments are ignored, since they may be a later release's."""
    gc.disable()
    words = sys.argv[1:] if args is None else args
    given = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    values = dict(pairwise(given))
    run(values.get("--root"), values.get("--home"), "--typed" in given)


def run(root: str | None, home: str | None, typed: bool) -> NoReturn:
    if home:
        os.environ["BET_HOME"] = home
    hook = _Hook(root or os.environ.get("BET_ROOT") or None, typed)
    with contextlib.suppress(BaseException), hook.logged():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # one client shows whatever comes there to the user
        hook.handle()
    os._exit(0)  # all is written, and tearing the interpreter down would add a tenth to the time


class _Hook:
    def __init__(self, pinned: str | None, typed: bool) -> None:
        self._root = self._pinned = pinned
        self._typed = typed
        self._event: Event | None = None
        self._notifier: Notifier | None = None
        self._started = time.time()
        self._latest = time.monotonic() + _ALL_SECONDS - _COMMIT_SECONDS

    def _log(self, problem: str | BaseException) -> None:
        from . import hooklog

        hooklog.add(self._root, self._event and self._event.client, problem)

    @contextlib.contextmanager
    def logged(self) -> Generator[None]:
        try:
            yield
        except Exception as error:
            self._log(error)

    @contextlib.contextmanager
    def _within(self, seconds: float, problem: str) -> Generator[None]:
        """Log `problem` and exit if the block takes too long. The store is safe against an exit at any instant."""

        def give_up() -> None:
            try:
                self._log(problem)
            finally:
                os._exit(0)

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def handle(self) -> None:
        if os.isatty(0):
            return
        with self._within(_INPUT_SECONDS, "The client did not finish sending its event."):
            data = b"".join(iter(lambda: os.read(0, 1 << 20), b""))
        try:
            self._event = event = payloads.parse(data)
        except ValueError:
            return self._log("The client sent something other than a JSON object.")
        if event is None or (event.phase == "start" and not event.model):
            return
        with self._within(_ALL_SECONDS, f"It gave up after {_ALL_SECONDS:g} seconds, busy or waiting for the store."):
            self._record(event)
            if self._notifier and (answer := self._notifier.answer(self._run_in, self.logged, self._latest)):
                print(answer, flush=True)

    def _record(self, event: Event) -> None:
        """Record an event in the session's own workspace, and then in the others that it concerns."""
        from ..journal import location
        from ..journal.caller import this_process
        from ..journal.record import missed, roots

        self._root = self._pinned or event.folder
        top = self._root = roots.project_root(self._pinned, os.environ.get("CLAUDE_PROJECT_DIR"), event.folder)
        self._caller = caller = this_process("hook", event.client)._replace(
            default_session=event.session or event.client
        )
        main, call = _open(top), self._call(event, top)
        may_write = event.kind == "native" or (event.kind == "shell" and (not call.reach or any(call.reach[:3])))

        def watched(root: str) -> contextlib.AbstractContextManager[object]:
            store, session = location.store_path(root, location.home()), caller.session or caller.default_session or ""
            return missed.unless_done(store, event.client, session) if may_write else contextlib.nullcontext()

        spread, turn, others = roots.Spread(top), None, list[str]()
        with self.logged(), watched(top):
            folder = os.path.join(top, event.folder or "")
            workspace = spread.add_folder(os.path.join(folder, event.workdir.replace("\0", ""))) if event.kind else None
            with self.logged():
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
            with self.logged(), watched(self._root):
                if event.kind or os.path.isdir(self._root):
                    there = call._replace(paths=spread.paths.get(self._root, ()))
                    self._run_in(self._root, partial(self._handle, event, there, turn and (top, turn), []))

    def _call(self, event: Event, top: str) -> CallEvent:
        from ..journal.record.calls import CallEvent

        reach, folder = None, os.path.join(top, event.folder or "", event.workdir.replace("\0", ""))
        if event.command and (event.tool or "").lower() != "powershell":
            from ..journal.location import tmpdir
            from ..journal.shell.reach import reach as read

            reach = read(event.command, folder, tmpdir())
        return CallEvent(
            *(event.call, event.kind or "shell", event.tool, event.command, (), event.arguments),
            reach=reach,
            subagent=event.subagent,
            failed=event.failed,
            refused=event.refused,
            background=event.background,
            started=None if event.duration is None else self._started - event.duration - _START_SECONDS,
            description=event.description,
            folder=folder,
            exit=event.ending.exit,
            output=event.ending.output,
        )

    def _run(self, project: Project, work: Callable[[Operation], T]) -> T:
        from ..journal.service import Service

        with contextlib.closing(Service(project, self._caller)) as service:
            return service.run(work, "write")

    def _run_in(self, root: str, work: Callable[[Operation], T]) -> T:
        self._root = root
        return self._run(_open(root), work)

    def _denies(self, event: Event, project: Project, workspace: str | None) -> bool:
        if not (self._typed or project.read_settings().typed):
            return False
        from ..journal.location import is_linked_worktree
        from .guards import answer

        guarded = [project.tree.root, *([workspace] if workspace and is_linked_worktree(workspace) else [])]
        if denial := next(filter(None, (answer(event, root) for root in guarded)), None):
            print(denial, flush=True)
        return bool(denial)

    def _handle(
        self, event: Event, call: CallEvent, home: tuple[str, OpenTurn] | None, others: list[str], operation: Operation
    ) -> tuple[OpenTurn, list[str]]:
        """Record an event in one workspace. Return the session's turn, and the other workspaces that must hear of it.

        `home` is the session's own workspace and its turn there, if this is another one.
        """
        from ..journal.project import missing_root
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
                recorder.end_in_background(id, *ending)
        elif event.phase == "start":
            recorder.start()
        else:
            recorder.stop(event.subagent, idle=event.idle)
        if recorder.out_of_time:
            self._log("A scan ran out of time, and left files for the next. `bet snapshot` reads them all.")
        if event.phase in ("after", "prompt"):
            with self.logged():
                from .notify import Notifier

                self._notifier = self._notifier or Notifier(event)
                self._notifier.gather(operation, recorder.ended)
        return recorder.turn, others if event.kind else list(recorder.turn.roots)


def _open(root: str) -> Project:
    from ..journal.project import Project

    try:
        return Project(root)
    except BetError as error:
        error.hint = _MOVED if error.code == "not_found" else error.hint
        raise
