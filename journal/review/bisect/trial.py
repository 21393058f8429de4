"""Running the command once, in the scratch copy."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from ...worktree.temp_checkout import TempCheckout

Verdict = Literal["good", "bad", "skip"]
SKIP = 125
_TAIL_BYTES, _TAIL_LINES = 4000, 15
_POLL = 0.1


@dataclass(frozen=True)
class TrialResult:
    status: int | None
    """None if the command could not be started."""
    output: str
    """The end of what it wrote, or why it did not start."""

    @property
    def verdict(self) -> Verdict:
        return "good" if self.status == 0 else "skip" if self.status in (SKIP, None) else "bad"


class Trial:
    def __init__(self, scratch: TempCheckout, private: str, command: Sequence[str], folder: str) -> None:
        """`private` is a folder for files that are not the project's. `folder` is where to run, from the root."""
        self._command = [scratch.redirect(word) for word in command]
        self._folder = os.path.normpath(os.path.join(scratch.copy, folder))
        self._log = os.path.join(private, "output")
        site = os.path.join(private, "site")
        os.mkdir(site)
        shutil.copy(os.path.join(os.path.dirname(__file__), "sitecustomize.py"), site)
        with open(os.path.join(site, "paths"), "wb") as paths:
            paths.write(os.fsencode(f"{scratch.root}\0{scratch.copy}"))
        inherited = {name: scratch.redirect(value) for name, value in os.environ.items()}
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
            inherited.pop(name, None)
        self._environment = inherited | {
            "PWD": self._folder,
            "PYTHONPATH": os.pathsep.join(filter(None, [site, inherited.get("PYTHONPATH")])),
            "GIT_CEILING_DIRECTORIES": private,
            "BET_HOME": os.path.join(private, "stores"),
        }

    def run(self, listener: Callable[[bytes], None] | None) -> TrialResult:
        """Run the command once. Whatever it started is then killed, unless that left its process group."""
        with open(self._log, "wb") as log, open(self._log, "rb") as reader:
            try:
                os.makedirs(self._folder, exist_ok=True)
                process = subprocess.Popen(
                    self._command,
                    cwd=self._folder,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                return TrialResult(None, error.strerror or str(error))
            try:
                while process.returncode is None:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL)
                    if listener and (news := reader.read()):
                        listener(news)
            finally:
                _stop(process)
            reader.seek(max(os.fstat(log.fileno()).st_size - _TAIL_BYTES, 0))
            lines = reader.read(_TAIL_BYTES).decode(errors="replace").rstrip().splitlines()
        return TrialResult(process.returncode, "\n".join(lines[-_TAIL_LINES:]))


def _stop(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
