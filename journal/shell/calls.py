"""A simple command with its words expanded: its options, its operands, and the command that it wraps."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

UNKNOWN = "\0"
"""Stands for text that only running the command would tell. No real argument can hold it."""


class Stream(NamedTuple):
    """What is known of the text in a pipe."""

    text: str = UNKNOWN
    literal: bool = False
    names: str | None = None
    """If it lists files: a path, pattern or folder that stands for them."""


class Call(NamedTuple):
    """A simple command. Its methods take options separated by spaces; `valued` ones take a value."""

    words: tuple[str, ...]
    input: Stream = Stream()

    @property
    def name(self) -> str:
        return os.path.basename(self.words[0]).removesuffix(".exe")

    def _read(self, valued: str) -> Iterator[tuple[int, str | None, str]]:
        """Yield (position, option, value). The option is None for an operand."""
        takes_value, ended = valued.split(), False
        words = enumerate(self.words)
        next(words)
        for at, word in words:
            if ended or word == "-" or not word.startswith("-"):
                yield at, None, word
            elif word == "--":
                ended = True
            elif word.startswith("--"):
                option, equals, value = word.partition("=")
                yield at, option, next(words, (0, ""))[1] if option in takes_value and not equals else value
            else:
                for end, letter in enumerate(word[1:], 2):
                    if f"-{letter}" in takes_value:
                        yield at, f"-{letter}", word[end:] or next(words, (0, ""))[1]
                        break
                    yield at, f"-{letter}", ""

    def options(self, valued: str = "") -> list[str]:
        return [option for _, option, _ in self._read(valued) if option]

    def only(self, flags: str, valued: str = "") -> bool:
        """Return whether every option is among `flags` and `valued`."""
        return set(self.options(valued)) <= {*flags.split(), *valued.split()}

    def operands(self, valued: str = "") -> list[str]:
        return [value for _, option, value in self._read(valued) if option is None]

    def values(self, options: str, valued: str = "") -> list[str]:
        return [value for _, option, value in self._read(f"{options} {valued}") if option in options.split()]

    def has(self, options: str, valued: str = "") -> bool:
        return any(option in options.split() for _, option, _ in self._read(valued))

    def split(self, valued: str = "") -> tuple[Call, Call | None]:
        """Split the command at its first operand."""
        at = next((at for at, option, _ in self._read(valued) if option is None), len(self.words))
        return Call(self.words[:at], self.input), Call(self.words[at:], self.input) if self.words[at:] else None


# Each wrapper's options that take a value.
WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "command", "nohup"), ""),
    "doas": "-u",
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "nice": "-n",
    "stdbuf": "-i -o -e",
    "sudo": "-u -g -D --user --group --chdir",
    "time": "-f -o",
    "timeout": "-k -s --kill-after --signal",
    "xargs": "-a -d -E -I -L -n -P -s",
}
RUNNERS = ("pdm", "pipenv", "poetry", "uv")
_RUNNER_OPTIONS = "-p --python --with --project --directory --extra --group"


def unwrapped(call: Call) -> tuple[Call, list[str]] | None:
    """Return the command that a wrapper such as `sudo` runs, and any folders given for it."""
    if call.name == "find":
        start = next((at + 1 for at, word in enumerate(call.words) if word == "-exec"), len(call.words))
        words = takewhile(lambda word: word not in (";", "+"), call.words[start:])
        filled = tuple(word.replace("{}", found_by(call)) for word in words)
        return (Call(filled), []) if filled else None
    if call.name in RUNNERS and call.words[1:2] == ("run",):
        own, inner = Call(call.words[1:], call.input).split(_RUNNER_OPTIONS)
        return inner and (inner, own.values("--directory", _RUNNER_OPTIONS))
    if call.name not in WRAPPERS:
        return None
    valued = WRAPPERS[call.name]
    own, inner = call.split(valued)
    words = inner.words[call.name == "timeout" :] if inner else ()
    while words and "=" in words[0]:
        words = words[1:]
    if not words or (call.name == "command" and own.has("-v -V")):
        return None
    if call.name == "xargs":
        names, marks = call.input.names or call.input.text, own.values("-I", valued)
        return Call(tuple(word.replace(marks[0], names) for word in words) if marks else (*words, names)), []
    folders = own.values({"env": "-C --chdir", "sudo": "-D --chdir"}.get(call.name, ""), valued)
    return Call(words, call.input), folders


def found_by(find: Call) -> str:
    """Return a pattern or folder for the files that `find` selects."""
    words = find.words
    start = words[1] if words[1:] and not words[1].startswith(("-", "(", "!")) else "."
    tests = zip(words, words[1:], words[2:], strict=False)
    names = (name for before, test, name in tests if test in ("-name", "-iname") and before not in ("!", "-not"))
    return os.path.join(start, next(names, ""))
