"""What `bet hook` does. It runs around every tool call, so it loads little, never fails, and never takes long."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import threading
import time
from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NoReturn

from ..journal.errors import BetError
from .clients import payloads
from .clients.payloads import Event

if TYPE_CHECKING:
    from ..journal.context import Operation
    from ..journal.record.recorder import CallEvent

_INPUT_SECONDS = 5.0
_SCAN_SECONDS = 12.0
_COMMIT_SECONDS = 5.0
_ALL_SECONDS = 25.0
"""Under the shortest time that any client allows."""


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Unknown arguments are passed over: they may be a later release's."""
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
        """The store is safe against a process that ends at any instant."""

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
        from ..journal.record import roots

        self._root = self._pinned or event.folder
        top = self._root = roots.top(self._pinned, event.folder)
        folder = os.path.join(top, event.folder or "")
        main = _open(top, event.client)
        with self.logged():
            if event.phase == "before" and self._denies(event, main):
                return
        if event.kind == "native":
            names = [os.path.join(folder, os.path.expanduser(path)) for path in event.paths]
            places = roots.by_root(top, names, main.settings.secrets)
        else:
            inner = roots.nearest(top, os.path.realpath(os.path.join(folder, event.workdir.replace("\0", ""))))
            places = {root: list[str]() for root in (top, inner) if root}
        for self._root, paths in places.items():
            with self.logged():
                self._record_in(main if self._root == top else _open(self._root, event.client), event, paths)

    def _denies(self, event: Event, operation: Operation) -> bool:
        if not (self._typed or operation.settings.typed):
            return False
        from .guards import answer

        if denial := answer(event, operation.tree.root):
            print(denial, flush=True)
        return bool(denial)

    def _record_in(self, operation: Operation, event: Event, paths: list[str]) -> None:
        from ..journal.maintenance import trigger
        from ..journal.operation import Runner
        from ..journal.record.recorder import Recorder

        def work(operation: Operation) -> bool:
            session = (
                os.environ.get("BET_SESSION") or operation.activity.enclosing_run() or event.session or event.client
            )
            began = (c for c in operation.activity.calls if c.session == session and c.kind == "shell")
            ends_call = event.phase in ("after", "stop") and any(c.id == event.call or not c.overtaken for c in began)
            if is_gone and not ends_call:  # only a command that began while it was there can have removed it
                raise missing
            recorder = Recorder(operation, min(time.monotonic() + _SCAN_SECONDS, self._latest))
            if event.phase == "before":
                recorder.begin(_request(event, session, paths))
            elif event.phase == "after":
                recorder.end(_request(event, session, paths), failed=event.failed)
            elif event.phase == "prompt":
                recorder.prompt(session, event.prompt)
            else:
                recorder.stop(session)
            return recorder.out_of_time

        is_gone = not operation.tree.is_folder("")
        hint = "If the project has moved, run `bet install` again there."
        missing = BetError("not_found", f"The root {operation.tree.root} is not a folder.", hint)
        if is_gone and not os.path.isdir(operation.store.path):
            raise missing
        try:
            if Runner(operation).run(work, "write"):
                self._log("A scan ran out of time, and left files for the next. `bet snapshot` reads them all.")
        finally:
            if trigger.due(operation.store):
                trigger.start("betools.journal.engine", operation.store)
            operation.store.close()


def _request(event: Event, session: str, paths: list[str]) -> CallEvent:
    from ..journal.record.recorder import CallEvent

    kind = event.kind or "shell"
    return CallEvent(event.call, session, event.client, kind, event.tool, event.command, paths, event.arguments)


def _open(root: str, agent: str) -> Operation:
    """As an `Engine` would, without loading the modules that show results."""
    from ..journal import location
    from ..journal.context import Operation
    from ..journal.store.store import Store
    from ..journal.worktree.checkout import Checkout
    from ..journal.worktree.real import RealFileSystem
    from ..journal.worktree.tree import WorkTree

    fs, stores = RealFileSystem(), location.home()
    store = Store(fs, location.store_path(root, stores), root)
    return Operation(WorkTree(fs, root), store, Checkout(root), stores, None, agent)
