"""What `bet hook` does. It runs around every tool call, so it loads little, never fails, and never takes long."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import threading
import time
from collections.abc import Generator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NoReturn

from ..journal.errors import BetError
from .clients import payloads
from .clients.payloads import Event

if TYPE_CHECKING:
    from ..journal.operation import Operation
    from ..journal.project import Project

_MOVED = "If the project has moved, run `bet install` again there."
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
        if event is None:
            return
        with self._within(_ALL_SECONDS, f"It gave up after {_ALL_SECONDS:g} seconds, busy or waiting for the store."):
            self._record(event)

    def _record(self, event: Event) -> None:
        from ..journal.caller import this_process
        from ..journal.record import roots
        from ..journal.service import Service

        self._root = self._pinned or event.folder
        top = self._root = roots.project_root(self._pinned, os.environ.get("CLAUDE_PROJECT_DIR"), event.folder)
        folder, main = os.path.join(top, event.folder or ""), _open(top)
        with self.logged():
            if event.phase == "before" and self._denies(event, main):
                return
        if event.kind == "native":
            names = [os.path.join(folder, os.path.expanduser(path)) for path in event.paths]
            places = roots.by_root(top, names, main.read_settings().secrets)
        else:
            inner = roots.nearest(top, os.path.realpath(os.path.join(folder, event.workdir.replace("\0", ""))))
            places = {root: list[str]() for root in (top, inner) if root}
        caller = this_process("hook", event.client)._replace(default_session=event.session or event.client)
        for self._root, paths in places.items():
            with self.logged():
                service = Service(main if self._root == top else _open(self._root), caller)
                with contextlib.closing(service):
                    is_late = service.run(partial(self._handle, event, paths), "write")
                if is_late:
                    self._log("A scan ran out of time, and left files for the next. `bet snapshot` reads them all.")

    def _denies(self, event: Event, project: Project) -> bool:
        if not (self._typed or project.read_settings().typed):
            return False
        from .guards import answer

        if denial := answer(event, project.tree.root):
            print(denial, flush=True)
        return bool(denial)

    def _handle(self, event: Event, paths: list[str], operation: Operation) -> bool:
        """Record an event in one workspace, and say whether a scan ran out of time."""
        from ..journal.project import missing_root
        from ..journal.record.recorder import CallEvent, Recorder

        recorder = Recorder(operation, min(time.monotonic() + _SCAN_SECONDS, self._latest))
        ends_command = event.phase in ("after", "stop") and recorder.is_ending_a_command(event.call)
        if not (ends_command or operation.tree.is_folder("")):  # only a running command can have removed the root
            raise missing_root(operation.tree.root, _MOVED)
        call = CallEvent(event.call, event.kind or "shell", event.tool, event.command, paths, event.arguments)
        if event.phase == "before":
            recorder.begin(call)
        elif event.phase == "after":
            recorder.end(call, failed=event.failed)
        elif event.phase == "prompt":
            recorder.prompt(event.prompt)
        else:
            recorder.stop()
        return recorder.out_of_time


def _open(root: str) -> Project:
    from ..journal.project import Project

    try:
        return Project(root)
    except BetError as error:
        error.hint = _MOVED if error.code == "not_found" else error.hint
        raise
