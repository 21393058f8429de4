"""Finds the files that a shell command would write, without running it."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...journal.shell import DECLARATIONS, Node, parse
from ...journal.syntax import limits
from . import programs
from .programs import Call, Stream
from .sources import UNKNOWN, FileWrite

_SHELLS = ("bash", "dash", "ksh", "sh", "zsh")
_MAX_ROUNDS = 8
_MAX_WORD = 1 << 16


def writes(command: str, folder: str) -> list[FileWrite]:
    """List the plain writes, up to the first syntax error or limit."""
    shell = _Shell(folder, {"HOME": os.path.expanduser("~")})
    with contextlib.suppress(limits.GaveUp, RecursionError):
        shell.run(command)
    return shell.found


@dataclass
class _Shell:
    folder: str
    """Starts with UNKNOWN after a `cd` that cannot be followed."""
    variables: dict[str, str]
    pushed: tuple[str, ...] = ()
    found: list[FileWrite] = field(default_factory=list[FileWrite])
    deadline: limits.Deadline = field(default_factory=limits.Deadline)

    def fork(self) -> _Shell:
        return replace(self, variables=dict(self.variables))

    def run(self, script: str) -> Stream:
        limits.check_size(script)
        return self.evaluate(Node("{", parse(script).commands), Stream())

    def evaluate(self, node: Node, given: Stream) -> Stream:
        """Return what a command prints, and note what it writes."""
        self.deadline.check()
        kind, parts = node.kind, node.parts
        if kind == "simple":
            return self._simple(parts, given)
        if kind == "redirected":
            return self._redirected(parts[0], parts[1:], given)
        if kind == "|":
            for part in parts:
                given = self.fork().evaluate(part, given)
            return given
        if kind in ("for", "select"):
            words = [self._expand(part) for part in parts if part.kind == "word"]
            for value in words[2:][:_MAX_ROUNDS] or [UNKNOWN]:
                self.variables[words[0]] = value
                self.evaluate(Node("{", parts[len(words) :]), given)
        elif kind != "function":
            shell = self.fork() if kind in ("(", "substitution") else self
            printed = [shell.evaluate(part, given) for part in parts]
            if kind == "&&" or len(printed) == 1:
                return printed[-1]
            return Stream(literal=all(stream.literal for stream in printed))
        return Stream()

    def _redirected(self, command: Node, redirects: list[Node], given: Stream) -> Stream:
        targets = [(redirect.source, self._expand(redirect.parts[0])) for redirect in redirects]
        texts = [Stream(target, literal=True) for operator, target in targets if "<<" in operator]
        opener = self.fork()
        printed = self.evaluate(command, texts[-1] if texts else given)
        for operator, target in targets:
            if target and "<" not in operator:
                opener.write(FileWrite(target, "a redirect", printed.literal))
        return printed

    def _simple(self, parts: list[Node], given: Stream) -> Stream:
        words = [part for part in parts if part.kind == "word"]
        scope = self.fork() if words and words[0].source not in DECLARATIONS else self
        for part in parts:
            if part.kind == "assignment":
                name, _, value = scope._expand(part).partition("=")
                scope.variables[name.rstrip("+")] = UNKNOWN if name.endswith("+") else value
        return self.call(Call(tuple(map(self._expand, words)), given)) if words else Stream(literal=not parts)

    def _expand(self, node: Node) -> str:
        """Unquote a word, and expand what can be known."""
        if node.kind == "text":
            return node.source
        if node.kind in ("word", "assignment"):
            return "".join(map(self._expand, node.parts))[:_MAX_WORD]
        printed = self.evaluate(node, Stream())
        if node.kind == "substitution":
            return printed.names or printed.text
        name = "HOME" if node.kind == "home" else node.source.strip("${}")
        return self.folder if name == "PWD" else self.variables.get(name, UNKNOWN)

    def write(self, write: FileWrite) -> None:
        path = write.path if write.path.startswith(UNKNOWN) else os.path.join(self.folder, write.path)
        if path.startswith(UNKNOWN):
            return
        matches = glob.glob(path) if "*" in path and UNKNOWN not in path else []
        self.found += (write._replace(path=name) for name in matches or [path])

    def call(self, call: Call) -> Stream:
        """Carry out what a simple command does to the shell, and note what it writes."""
        name, arguments = call.name, call.words[1:]
        if name in ("cd", "pushd", "popd"):
            self._move(name, call.operands())
        elif name == "pwd":
            return Stream(self.folder)
        elif name == "eval":
            return self.run(" ".join(arguments))
        elif name in _SHELLS:
            operands = call.operands("-o -O")
            script = next(iter(operands), "") if call.has("-c") else "" if operands else call.input.text
            return self.fork().run(script)
        elif wrapped := programs.unwrapped(call):
            (inner, folders), shell = wrapped, self.fork()
            shell._move("cd", folders[-1:] or ["."])
            return shell.call(inner)
        else:
            for write in programs.writes(call, self.folder, self.found):
                self.write(write)
        return programs.output(call)

    def _move(self, name: str, operands: Sequence[str]) -> None:
        before = self.folder
        if name == "popd":
            self.folder, self.pushed = self.pushed[-1] if self.pushed else UNKNOWN, self.pushed[:-1]
        else:
            to = operands[0] if operands else self.variables["HOME"]
            to = self.variables.get("OLDPWD", UNKNOWN) if to == "-" else to
            self.folder = UNKNOWN if UNKNOWN in to else os.path.join(before, to)
            self.pushed += (before,) * (name == "pushd")
        self.variables["OLDPWD"] = before
