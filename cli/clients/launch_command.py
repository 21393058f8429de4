"""Builds and recognises the `bet serve` and `bet hook` commands in a client's settings."""

from __future__ import annotations

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass

from ...journal.errors import InvalidError
from ...journal.location import home

_MODULE = "betools.cli"
_PROGRAM = re.compile(r"(?i)(?:.*[/\\])?bet(?:\.exe)?", re.DOTALL)
_WITH_VALUE = ("--root", "--home")
# The server's flags that are the user's to choose, with the number of words that each takes.
_USER_FLAGS = {"--read-only": 1, "--no-prefix": 1, "--session": 2, "--output": 2, "-o": 2}


@dataclass(frozen=True)
class LaunchCommand:
    """How a client starts bet. Paths are explicit, since clients change the environment and folder."""

    program: tuple[str, ...]
    root: str | None
    home: str
    typed: bool

    @classmethod
    def here(cls, root: str | None, typed: bool) -> LaunchCommand:
        launch = cls(_program(), root, home(), typed)
        for word in launch.hook:
            if re.search("[\ud800-\udfff]", word):
                raise InvalidError(
                    "encoding",
                    f"A client's settings cannot hold the path {word}, which is not UTF-8.",
                    "Rename that folder, then try again.",
                )
        return launch

    def _words(self, command: str) -> list[str]:
        return [*self.program, command, *["--typed"] * self.typed, *(("--root", self.root) if self.root else ())]

    @property
    def serve(self) -> list[str]:
        return self._words("serve")

    @property
    def hook(self) -> list[str]:
        return [*self._words("hook"), "--home", self.home]

    @property
    def undo(self) -> list[str]:
        return [*self.program, "undo", *(("--root", self.root) if self.root else ())]


def _program() -> tuple[str, ...]:
    """Return the running `bet`. A link is not followed, since the link outlives an upgrade."""
    script = "bet.exe" if sys.platform == "win32" else "bet"
    for path in (sys.argv[0], os.path.join(sysconfig.get_path("scripts"), script)):
        if _PROGRAM.fullmatch(path) and os.path.isfile(path) and os.access(path, os.X_OK):
            return (os.path.abspath(path),)
    return (sys.executable, "-P", "-m", _MODULE)


def shell_line(words: Sequence[str]) -> str:
    if sys.platform == "win32":  # cmd, PowerShell and Git Bash agree on forward slashes and double quotes
        plain = (word.replace("\\", "/") for word in words)
        return " ".join(word if re.fullmatch(r"[\w./:-]+", word) else f'"{word}"' for word in plain)
    # Clients fill in $NAME before the shell sees the quotes. An empty string after the sign keeps them from it.
    return shlex.join(words).replace("$", "$''")


def hook_words(line: object) -> list[str] | None:
    """Split a command line if it runs `bet hook` and nothing else."""
    try:
        words = shlex.split(line) if isinstance(line, str) else []
    except ValueError:
        return None
    start = 4 if words[1:4] == ["-P", "-m", _MODULE] else 1 if words and _PROGRAM.fullmatch(words[0]) else 0
    if not start or words[start : start + 1] != ["hook"]:
        return None
    rest = zip(words[start:], words[start + 1 :], strict=False)
    flags_only = all(before in _WITH_VALUE or re.fullmatch(r"--[\w-]+(=.*)?", word) for before, word in rest)
    return words if flags_only else None


def flag_value(words: Sequence[str], name: str) -> str | None:
    return words[words.index(name) + 1] if name in words[:-1] else None


def runs_bet(words: Sequence[str]) -> bool:
    """Return whether a server's command starts bet, even through a launcher such as `uv run`."""
    launched = any(_PROGRAM.fullmatch(word) and words[at + 1 : at + 2] == ["serve"] for at, word in enumerate(words))
    return launched or _MODULE in words or bool(words and _PROGRAM.fullmatch(words[0]))


def user_flags(words: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for at, word in enumerate(words):
        name, equals, _ = word.partition("=")
        if name in _USER_FLAGS:
            kept += words[at : at + (1 if equals else _USER_FLAGS[name])]
    return kept
