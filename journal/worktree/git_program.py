"""Running the git program so that it asks nothing, ends in time, and starts no hook or file monitor.

Git finds the repository from its working folder, and never from `--git-dir` or an inherited `GIT_DIR`, since those skip
its check of who owns the repository. Git has no switch for filter programs, so a caller must avoid the commands that
read or write working files, such as `add`, `status` and `checkout`.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence

from .git_reader import Unreadable

SECONDS = 5.0
"""How long a command that only reads may take."""
_REST_SECONDS = 30.0
"""How long git is not run again in a folder in which it hung. A hook would otherwise wait once for each question."""
_IDLE_SECONDS = 1.0
_INHERITED = ("GIT_CONFIG_", "GIT_EXEC_PATH")
"""The only variables of git's that a read is given. They say nothing of which repository, index or refs to use."""
_OF_REPOSITORY = re.compile(
    "GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|(INDEX|GRAFT|SHALLOW)_FILE|.*OBJECT_DIRECTOR.*|NAMESPACE|PREFIX|QUAR.*)"
)
"""The only ones that are not passed on to reach a remote, since a credential helper may read any other."""
_PLAIN = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
_NO_TERMINAL = {"GIT_TERMINAL_PROMPT": "0"}
_OFFLINE = {**_NO_TERMINAL, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
"""A partial clone would otherwise fetch each object that it is asked for and lacks."""
_SETTINGS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    *(f"hook.{event}.enabled=false" for event in ("reference-transaction", "post-index-change", "pre-push")),
    "log.showSignature=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_hung: dict[str, float] = {}


class Failed(Unreadable):
    """A command ended with an error. `lines` are all that it wrote to stderr, and `output` those of stdout."""

    def __init__(self, message: str, lines: Sequence[str], output: Sequence[str]) -> None:
        super().__init__(message)
        self.lines, self.output = lines, output


def _executable() -> str:
    """Find git on the PATH. A relative folder there could lead to a program in the project, so none is searched."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        place = os.path.join(folder, "git.exe" if os.name == "nt" else "git")
        if os.path.isfile(place) and os.access(place, os.X_OK):
            return place
    raise Unreadable("there is no git program on the PATH")


class GitProgram:
    """Runs git in one folder. `options` come before each command.

    Only with `online` may git reach a remote, and ask a user who is at a terminal for a password.
    """

    def __init__(self, folder: str, options: Sequence[str] = (), *, online: bool = False) -> None:
        self.folder, self._options, self._online = folder, options, online

    def run(
        self,
        *words: str,
        stdin: bytes = b"",
        codes: Collection[int] = (0,),
        seconds: float | None = None,
        variables: Mapping[str, str] = {},
    ) -> bytes:
        """Return a command's output. Raises `Unreadable` unless it exits in time with one of `codes`."""
        seconds = seconds or SECONDS
        with self.start(words, subprocess.PIPE, variables) as process:
            try:
                output, errors = process.communicate(stdin, seconds)
            except subprocess.TimeoutExpired:
                raise self.hung(seconds) from None
            finally:
                _end(process)
        if process.returncode not in codes:
            lines = errors.decode(errors="replace").strip().split("\n")
            cause = next((line for line in lines if line.startswith("fatal: ")), lines[0]).removeprefix("fatal: ")
            cause += f" {lines[-1].strip()}" if cause.endswith(":") else ""
            message = f"git says: {cause.rstrip('.')[:300] or f'exit status {process.returncode}'}"
            raise Failed(message, lines, output.decode(errors="replace").split("\n"))
        return output

    def text(self, *words: str, stdin: bytes = b"", codes: Collection[int] = (0,)) -> str:
        return os.fsdecode(self.run(*words, stdin=stdin, codes=codes)).removesuffix("\n")

    def start(self, words: Sequence[str], errors: int, variables: Mapping[str, str] = {}) -> subprocess.Popen[bytes]:
        if time.monotonic() < _hung.get(self.folder, 0):
            raise Unreadable("git did not answer in time")
        may_ask = self._online and os.isatty(0) and os.isatty(2)
        inherited = {name: value for name, value in os.environ.items() if self._inherits(name)}
        limits = {} if may_ask else _NO_TERMINAL if self._online else _OFFLINE
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        command = [_executable(), "--no-pager", *settings, *self._options, *words]
        try:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env={**inherited, **_PLAIN, **limits, **variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=not may_ask,  # so that it has no terminal to ask at
                creationflags=0 if may_ask else getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except (OSError, ValueError) as error:
            raise Unreadable(f"git cannot be started: {error}") from error

    def _inherits(self, name: str) -> bool:
        if self._online:
            return not _OF_REPOSITORY.fullmatch(name)
        return not name.startswith("GIT_") or name.startswith(_INHERITED)

    def hung(self, seconds: float) -> Unreadable:
        _hung[self.folder] = time.monotonic() + _REST_SECONDS
        return Unreadable(f"git did not answer within {seconds:g} seconds")


def _end(process: subprocess.Popen[bytes]) -> None:
    """End a process that is still running, with all that it has started."""
    if process.poll() is None:
        with contextlib.suppress(OSError):
            if sys.platform != "win32":
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()


class ObjectReader:
    """Reads objects through one `git cat-file` process, which ends after a second without a question."""

    def __init__(self, program: GitProgram, *, contents: bool) -> None:
        self._program, self._contents = program, contents
        self._process: subprocess.Popen[bytes] | None = None
        self._asking = threading.Lock()
        self._deadline = 0.0

    def read(self, name: str) -> tuple[str, bytes] | None:
        """Return an object's type, and its content if that was asked for. Return None if it is missing."""
        self._deadline = time.monotonic() + SECONDS  # before the lock is taken, so `_watch` never sees an old one
        with self._asking:
            process = self._process or self._start()
            assert process.stdin and process.stdout
            with contextlib.suppress(OSError, ValueError):
                process.stdin.write(f"{name}\n".encode())
                process.stdin.flush()
                _, kind, *size = process.stdout.readline().split()
                length = int(size[0]) + 1 if size and self._contents else 0
                if len(data := process.stdout.read(length)) == length:
                    self._deadline = time.monotonic() + _IDLE_SECONDS
                    return (kind.decode(), data[:-1]) if size else None
            is_late, self._process = time.monotonic() > self._deadline, None
            raise self._program.hung(SECONDS) if is_late else Unreadable(f"git cannot read the object {name[:10]}")

    def _start(self) -> subprocess.Popen[bytes]:
        words = ["cat-file", "--batch" if self._contents else "--batch-check"]
        self._process = self._program.start(words, subprocess.DEVNULL)
        threading.Thread(target=self._watch, args=(self._process,), daemon=True).start()
        return self._process

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        """End the process once it is idle, has failed, or has taken too long over an answer."""
        while self._process is process:
            time.sleep(0.1)
            if self._asking.acquire(blocking=False):
                if time.monotonic() > self._deadline and self._process is process:
                    self._process = None
                self._asking.release()
            elif time.monotonic() > self._deadline:
                _end(process)  # which makes `read` give it up
        with contextlib.suppress(OSError), process:  # this closes its pipes
            _end(process)
