"""Finds the files that a shell command would write, without running it.

A denial must be certain, so this uses the bash grammar and not the tolerant `journal.shell`.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...journal.syntax import languages, limits, trees
from . import programs
from .programs import Call, Stream
from .sources import UNKNOWN, FileWrite

if TYPE_CHECKING:
    from tree_sitter import Node

_SHELLS = ("bash", "dash", "ksh", "sh", "zsh")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_OUTPUTS = (">", ">>", ">|", "&>", "&>>", ">&")
_OWN_PROCESS = ("subshell", "command_substitution", "process_substitution")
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
        parsed = trees.parse(languages.language_of(".sh", ""), "", script.replace(UNKNOWN, "${_}"))
        return _Walker(parsed).run(parsed.tree.root_node, self, Stream())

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


class _Walker:
    def __init__(self, parsed: trees.Parsed) -> None:
        self._parsed = parsed
        flaw = trees.first_flaw(parsed)
        # Past an error, quoted text may have been taken for commands.
        self._end = len(parsed.data.decode()[: flaw.at].encode()) if flaw else len(parsed.data)

    def _parts(self, node: Node) -> list[Node]:
        return [part for part in trees.children(node) if part.is_named and part.start_byte < self._end]

    def run(self, node: Node, shell: _Shell, given: Stream, redirects: Sequence[Node] = ()) -> Stream:
        """Return what a statement prints. The grammar hangs `redirects` on a node above it."""
        shell.deadline.check()
        parts = self._parts(node)
        if node.type in ("command", "redirected_statement"):
            redirects = [*(part for part in parts if part.type in _REDIRECTS), *redirects]
            parts = [part for part in parts if part.type not in _REDIRECTS]
        if parts and node.type in ("redirected_statement", "list", "negated_command"):
            for part in parts[:-1]:
                self.run(part, shell, given)
            return self.run(parts[-1], shell, given, redirects)
        if parts and node.type == "pipeline":
            for part in parts[:-1]:
                given = self.run(part, shell.fork(), given)
            # After a heredoc the grammar puts the whole rest of the line in here, so no fork hides its `cd`.
            return self.run(parts[-1], shell.fork() if len(parts) > 1 else shell, given, redirects)
        return self._redirected(node, parts, shell, given, redirects)

    def _redirected(
        self, node: Node, parts: list[Node], shell: _Shell, given: Stream, redirects: Sequence[Node]
    ) -> Stream:
        files: list[str] = []
        more_words: list[Node] = []
        rest_of_line: list[Node] = []
        pending = list(redirects)
        for redirect in pending:
            inner = [part for part in self._parts(redirect) if part.type != "file_descriptor"]
            if redirect.type == "heredoc_redirect":
                body = next((part for part in inner if part.type == "heredoc_body"), None)
                given = Stream(self._parsed.source(body), literal=True)
                pending += (part for part in inner if part.type in _REDIRECTS)
                rest_of_line += (part for part in inner if not part.type.startswith(("heredoc_", *_REDIRECTS)))
            elif inner:
                word = self._word(inner[0], shell)
                more_words += inner[1:]
                if redirect.type == "herestring_redirect":
                    given = Stream(word, literal=True)
                elif any(part.type in _OUTPUTS for part in trees.children(redirect)):
                    files.append(word)
        opener = shell.fork()
        printed = self._statement(node, parts + more_words * (node.type == "command"), shell, given)
        for file in filter(None, files):
            opener.write(FileWrite(file, "a redirect", printed.literal))
        for part in rest_of_line:
            self.run(part, shell, printed)
        return printed

    def _statement(self, node: Node, parts: list[Node], shell: _Shell, given: Stream) -> Stream:
        if node.type == "command":
            words = [self._word(part, shell) for part in parts if part.type != "variable_assignment"]
            return shell.call(Call(tuple(words), given)) if words else Stream()
        if node.type == "variable_assignment" and parts:
            shell.variables[self._parsed.source(parts[0])] = self._word(parts[1], shell) if parts[1:] else ""
        elif node.type == "for_statement" and parts:
            for value in [self._word(part, shell) for part in parts[1:-1][:_MAX_ROUNDS]] or [UNKNOWN]:
                shell.variables[self._parsed.source(parts[0])] = value
                self.run(parts[-1], shell, given)
        elif node.type != "function_definition":
            shell = shell.fork() if node.type in _OWN_PROCESS else shell
            printed = [self.run(part, shell, given) for part in parts if part.type != "comment"]
            if len(printed) == 1:
                return printed[0]
            return Stream(literal=all(stream.literal for stream in printed))
        return Stream()

    def _word(self, node: Node, shell: _Shell) -> str:
        """Unquote a word, and expand what can be known."""
        text, parts = self._parsed.source(node), self._parts(node)
        if node.type in ("word", "number"):
            home = shell.variables["HOME"] if text == "~" or text.startswith("~/") else ""
            return home + re.sub(r"\\(.)", r"\1", text[bool(home) :], flags=re.DOTALL)
        if node.type == "raw_string":
            return text[1:-1]
        if node.type == "ansi_c_string":
            return text[2:-1].replace("\\n", "\n").replace("\\'", "'")
        if node.type == "string":
            return self._quoted(node, shell)[:_MAX_WORD]
        if node.type in ("command_name", "concatenation"):
            return "".join(self._word(part, shell) for part in parts)[:_MAX_WORD]
        if node.type in ("simple_expansion", "expansion"):
            name = text.strip().strip("${}")
            return shell.folder if name == "PWD" else shell.variables.get(name, UNKNOWN)
        printed = self.run(node, shell, Stream())
        return (printed.names or printed.text) if node.type == "command_substitution" else UNKNOWN

    def _quoted(self, node: Node, shell: _Shell) -> str:
        def unescaped(start: int, end: int) -> str:
            return re.sub(r'\\([$`"\\\n])', r"\1", self._parsed.data[start:end].decode())

        text, at = "", node.start_byte + 1
        for part in self._parts(node):
            if part.type != "string_content":
                # The grammar counts the blanks before an expansion as part of it.
                source = self._parsed.source(part)
                blanks = source[: len(source) - len(source.lstrip())]
                text += unescaped(at, part.start_byte) + blanks + self._word(part, shell)
                at = part.end_byte
        return text + unescaped(at, node.end_byte - 1)
