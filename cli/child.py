"""Running a command as if bet were not in between."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Generator, Mapping, Sequence
from typing import NoReturn

_KEYS = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED = (*_KEYS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM")


@contextlib.contextmanager
def run_to_end(words: Sequence[str], environment: Mapping[str, str]) -> Generator[int]:
    """Run a command to its end, and give its status. Until the block ends, its signals do not stop this process."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        elif not (signal.Signals(number).name in _KEYS and _has_keyboard()):  # then the child has had it too
            child.send_signal(number)

    numbers: list[int] = [getattr(signal, name) for name in _PASSED if hasattr(signal, name)]
    before = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        child = subprocess.Popen(words, env=environment, close_fds=False)
        for number in early:
            child.send_signal(number)
        yield child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_keyboard() -> bool:
    if sys.platform == "win32":
        return True
    with contextlib.suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def exit_with(status: int) -> NoReturn:
    """Exit as the command did. A shell stops a loop only if Ctrl-C really killed what it ran."""
    if status == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(128 - status if status < 0 else status)
