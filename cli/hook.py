"""`bet hook`. It runs around every tool call, so it never fails, and loads next to nothing unless it has to.

It hands the event to the workspace's resident process. If there is none, or that gives no answer, it does the work
itself and then starts one.
"""

import _thread
import gc
import os
import sys
import time

from . import resident

TYPE_CHECKING = False  # `typing` takes longer to load than a hook may take to run
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import NoReturn

_INPUT_SECONDS = 5.0


def main(args: "Sequence[str] | None" = None) -> "NoReturn":
    """Run the hook. Unknown arguments are ignored, since they may be a later release's."""
    gc.disable()
    words = sys.argv[1:] if args is None else args
    given = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    values = dict(zip(given, given[1:], strict=False))  # noqa: RUF007
    run(values.get("--root"), values.get("--home"), "--typed" in given)


def run(root: str | None, home: str | None, typed: bool) -> "NoReturn":
    try:
        if home:
            os.environ["BET_HOME"] = home
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # one client shows whatever comes there to the user
        if not os.isatty(0):
            root, started = root or os.environ.get("BET_ROOT") or None, time.time()
            _handle(resident.Request(root, typed, _read_event(root), os.getpid(), started))
    finally:
        os._exit(0)  # all is written, and tearing the interpreter down would add a tenth to the time


def _read_event(root: str | None) -> bytes:
    def give_up() -> None:
        if not waiting.acquire(timeout=_INPUT_SECONDS):
            from .hook_events import give_up

            give_up(root, None, "The client did not finish sending its event.")

    (waiting := _thread.allocate_lock()).acquire()
    _thread.start_new_thread(give_up, ())
    data = b"".join(iter(lambda: os.read(0, 1 << 20), b""))
    waiting.release()
    return data


def _handle(request: resident.Request) -> None:
    try:
        if (answer := resident.ask(request)) is not None:
            return _print(answer)
    except resident.Hung as hung:
        from .resident_control import kill

        kill(*hung.args)
    from .hook_events import Hook

    _print((hook := Hook(request)).handle())
    if hook.recorded_in and resident.is_possible():
        from .resident_control import start

        start(hook.recorded_in)
    return None


def _print(answer: str) -> None:
    if answer:
        print(answer, flush=True)
