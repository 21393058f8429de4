"""The evaluator with doubt added: whatever may differ when the command really runs becomes UNKNOWN.

A branch may be skipped, a loop may repeat, a `cd` may fail, and an unquoted variable may be several words.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Self

from . import mentions, paths, programs
from .calls import RUNNERS, UNKNOWN, WRAPPERS, Call, Stream, unwrapped
from .effects import Effects, Site, TooMuchError, is_pattern
from .evaluator import MAX_WORD, SHELLS, Evaluator
from .parser import DECLARATIONS, Node, parse

_MAX_SCRIPT = 1 << 18
_MAX_VARIABLES = 64
_MAX_PUSHED = 16
_SYSTEM_FOLDERS = ("", "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")
# Variables that change which program runs, what it runs in turn, or where it writes.
_STEERING = """PATH CDPATH IFS ENV HOME PWD OLDPWD PS4 SHELL SHELLOPTS BASHOPTS GLOBIGNORE TMPDIR ZDOTDIR PAGER EDITOR
    VISUAL POSIXLY_CORRECT""".split()
_STEERING_PREFIXES = ("BASH_", "DYLD_", "GIT_", "LD_", "LESS", "RIPGREP_", "XDG_")
# The options of wrappers and shells that change nothing about what is written. Those with a value are in WRAPPERS.
_HARMLESS = {
    "command": "-p -v -V",
    "env": "-i -0",
    "sudo": "-E -H -n",
    "time": "-p -v",
    "timeout": "-v --foreground --preserve-status",
    "xargs": "-0 -r -t --null --no-run-if-empty",
    **dict.fromkeys(SHELLS, "-c -e -f -l -n -u -v -x --login --noprofile --norc"),
}

_State = tuple[str, tuple[str, ...], dict[str, str]]


class CautiousShell(Evaluator):
    def __init__(self, effects: Effects) -> None:
        super().__init__(effects.start)
        self.variables |= {"TMPDIR": effects.temp} if effects.temp else {}
        self._effects = effects
        self._may_have_failed = False
        """The last command was a `cd` to a folder that need not exist."""
        self._jobs = 0
        self._depth = 0

    @property
    def site(self) -> Site:
        return Site(self._effects, self.folder)

    def fork(self) -> Self:
        shell = super().fork()
        shell._jobs = 0
        return shell

    def run(self, script: str) -> Stream:
        if len(script) > _MAX_SCRIPT:
            raise TooMuchError
        self._effects.spend(len(script) // 8 if self._depth else 0)
        parsed = parse(script)
        if not parsed.is_valid or UNKNOWN in script:
            self.site.unknown()
        self._depth += 1
        self.evaluate(Node("{", parsed.commands), Stream())
        self._depth -= 1
        return Stream()

    def evaluate(self, node: Node, given: Stream) -> Stream:
        self._effects.spend(1)
        if self._may_have_failed:
            self.folder, self.pushed, self._may_have_failed = UNKNOWN, (), False
            self.variables.pop("OLDPWD", None)
        kind, effects = node.kind, self._effects
        first, blind_writes, untold = len(effects.ran), effects.blind_writes, effects.untold
        if kind == "&&":
            self._chain(node, given)
        elif kind in ("if", "case"):
            for part in node.parts:
                before = self._state()
                self.evaluate(part, given)
                self._restore(_common(before, self._state()))
        elif kind in ("while", "until"):
            self._repeat(Node("if", node.parts), given)
        else:
            self._notice(node)
            super().evaluate(node, given)
        if kind in ("|", "simple", "for", "redirected") and effects.blind_writes > blind_writes:
            # As in `find ../old | xargs rm`, the names probably come from another part of the same command.
            for call, folder in effects.ran[first:]:
                self.site.mention(*(listed := list(mentions.listed(call, folder, effects))))
                if listed or mentions.lists_source(call):
                    effects.untold = untold
            del effects.ran[first:]
        return Stream()

    def _notice(self, node: Node) -> None:
        """Note what a node does besides running its parts."""
        kind, source = node.kind, node.source
        if kind in ("function", "error", "select") or (kind == "expansion" and ("$(" in source[1:] or "`" in source)):
            self.site.unknown()
        if (kind == "expansion" and source) or (kind == "variable" and ("=" in source or "[" in source)):
            self._forget()  # arithmetic and `${name:=value}` can assign
        if kind == "(" and source == "&":
            self._jobs += 1
            self._effects.jobs += 1

    def _state(self) -> _State:
        if self._may_have_failed:
            return UNKNOWN, (), {name: value for name, value in self.variables.items() if name != "OLDPWD"}
        return self.folder, self.pushed, dict(self.variables)

    def _restore(self, state: _State) -> None:
        self.folder, self.pushed, self.variables, self._may_have_failed = state[0], state[1], dict(state[2]), False

    def _forget(self) -> None:
        self.variables = {"HOME": self.variables.get("HOME", UNKNOWN)}

    def _chain(self, node: Node, given: Stream) -> None:
        """Evaluate `a && b || c`. A command after `&&` can count on the one before, and the chain may end anywhere."""
        operators = ["", *node.source.split(), ""]
        certain: _State | None = None
        for at, part in enumerate(node.parts):
            self.evaluate(part, given)
            certain = _common(certain, self._state()) if certain else self._state()
            command = part.parts[0] if part.kind == "redirected" else part
            if operators[at] == "||" or operators[at + 1] != "&&" or part.source == "!":
                self._restore(certain)
            elif command.kind == "simple":
                self._may_have_failed = False

    def _repeat(self, body: Node, given: Stream) -> None:
        """Evaluate a body that runs any number of times, until another round would change nothing."""
        while True:
            before = self._state()
            self.evaluate(body, given)
            self._restore(_common(before, self._state()))
            if self._state() == before:
                return

    def loop(self, name: str, values: list[str], body: Node, given: Stream) -> None:
        for value in values:
            self.assign(name, value)
            if UNKNOWN in value or is_pattern(value):
                self._repeat(body, given)
            else:
                self.evaluate(body, given)
        self.variables.pop(name, None)

    def simple(self, parts: list[Node], given: Stream) -> Stream:
        program = next((part.source for part in parts if part.kind == "word"), None)
        for part in parts if program and program not in DECLARATIONS else ():
            if part.kind == "assignment":  # `eval` would see the new value
                self.variables.pop(part.source.partition("=")[0], None)
        return super().simple(parts, given)

    def assign(self, name: str, value: str) -> None:
        if _steers(name, value):
            self.site.unknown()
        if name in self.variables or len(self.variables) < _MAX_VARIABLES:
            self.variables[name] = value

    def arguments(self, parts: list[Node]) -> list[str]:
        return [field for part in parts if part.kind == "word" for field in self._fields(part)]

    def _fields(self, word: Node) -> list[str]:
        """Expand a word into arguments. Of brace expansions, only a single list such as `a.{js,ts}` is understood."""
        values = [self.expand(piece) for piece in word.parts]
        self._effects.spend(1 + sum(map(len, values)) // 256)
        bare = quoted = ""
        for piece, value in zip(word.parts, values, strict=True):
            if piece.kind == "text":
                bare, quoted = (bare, quoted + value) if piece.quoted else (bare + value, quoted)
            elif not piece.quoted and piece.kind != "home" and value.split() != [value]:
                return [UNKNOWN]
        has_escapes = "$'" in word.source and "\\" in word.source
        is_users_home = word.source.startswith("~") and word.parts[0].kind != "home"
        if has_escapes or is_users_home or "$[" in bare or (is_pattern(bare) and is_pattern(quoted)):
            return [UNKNOWN]
        braced = bare[bare.find("{") : bare.rfind("}") + 1] if "{" in bare else ""
        if "," not in braced and ".." not in braced:
            return ["".join(values)]
        for at, piece in enumerate(word.parts):
            before, found, after = piece.source.partition(braced)
            is_plain = piece.kind == "text" and not piece.quoted and "$" not in word.source
            if found and is_plain and "," in braced and braced.count("{") == braced.count("}") == 1:
                head, tail, items = "".join([*values[:at], before]), "".join([after, *values[at + 1 :]]), braced[1:-1]
                self._effects.spend(items.count(",") * (1 + len(head + tail) // 256))
                return [head + item + tail for item in items.split(",") if head or item or tail]
        return [UNKNOWN]

    def expand(self, node: Node) -> str:
        value = super().expand(node)
        self._effects.spend(len(value) // 1024)
        if node.kind == "process":
            return "/dev/fd/63"
        if node.kind == "substitution":
            return self._printed_path(node)
        if node.kind == "assignment" and ("$'" in node.source or "~" in value):
            return f"{value.partition('=')[0]}={UNKNOWN}"
        return value + UNKNOWN * (len(value) >= MAX_WORD)

    def _printed_path(self, substitution: Node) -> str:
        """Return what a substitution prints, if it only works out a path, as `$(cd .. && pwd)` does."""
        commands = substitution.parts
        while len(commands) == 1 and (commands[0].kind, commands[0].source) in (("(", ""), ("&&", "&&")):
            commands = commands[0].parts
        if not commands or len(commands) > 2 or any(p.kind != "word" for c in commands for p in c.parts):
            return UNKNOWN
        if not all(c.kind == "simple" and c.parts and c.parts[0].source in paths.PROGRAMS for c in commands):
            return UNKNOWN
        *moves, last = (Call(tuple(self.arguments(command.parts))) for command in commands)
        site = self.site
        for move in moves:
            if move.name != "cd" or len(move.words) != 2 or move.options() or not site.stays_a_folder(move.words[1]):
                return UNKNOWN
            site = site.inside(move.words[1])
        return paths.printed(last, site, self.variables.get("TMPDIR", "/tmp"))

    def target(self, redirect: Node) -> str:
        word = redirect.parts[0]
        if "<<" not in redirect.source or "<<<" in redirect.source:
            fields = self._fields(word)
            return fields[0] if len(fields) == 1 else UNKNOWN
        text = word.value
        if any(mark in word.source for mark in "'\"\\") or not any(mark in text for mark in "$`\\"):
            return text
        if "$(" in text or "`" in text:  # with an unquoted delimiter, the shell runs these
            self.site.unknown()
        if "${" in text:
            self._forget()
        return UNKNOWN

    def redirect(self, operator: str, target: str, printed: Stream) -> None:
        operator = operator.lstrip("0123456789")
        if ">" in operator and not (operator == ">&" and (target == "-" or target.rstrip("-").isdigit())):
            self.site.write(target, destroys=operator not in (">>", "&>>", "<>"))

    def move(self, name: str, operands: Sequence[str]) -> None:
        stays = list(operands) == ["."]
        super().move(name, operands)
        if len(operands) > 1 or len(self.pushed) > _MAX_PUSHED or (name != "cd" and _turns_the_stack(name, operands)):
            self.folder, self.pushed = UNKNOWN, ()
        self.folder = UNKNOWN if UNKNOWN in self.folder else os.path.normpath(self.folder)
        self._may_have_failed = not (stays or self.site.stays_a_folder(""))
        if self._may_have_failed and any(map(is_pattern, operands)):
            self.folder = UNKNOWN

    def call(self, call: Call) -> Stream:
        effects, folder, unknowns = self._effects, self.folder, self._effects.unknowns
        effects.spend(1 + len(call.words) // 8)
        effects.ran.append((call, folder))
        effects.blind_writes += mentions.destroys_unknown(call)
        self._dispatch(call)
        if unknowns < effects.unknowns:
            self.site.mention(*mentions.named(call, folder, effects))
        return Stream()

    def _dispatch(self, call: Call) -> None:
        name = call.name
        if os.path.dirname(call.words[0]) not in _SYSTEM_FOLDERS:
            programs.other(call, self.site)
        elif name == "find":
            for inner in programs.find(call, self.site):
                self.fork().call(inner)
        elif name in SHELLS:
            self._shell(call)
        elif name in WRAPPERS or name in RUNNERS:
            self._wrapper(call)
        elif not self._builtin(call):
            super().call(call)

    def program(self, call: Call) -> Stream:
        programs.note(call, self.site)
        return Stream()

    def _builtin(self, call: Call) -> bool:
        """Carry out a command that concerns the shell's own variables and jobs. Return False for any other."""
        name, words = call.name, call.words[1:]
        if name == "export":
            if not all(word.isidentifier() for word in words):
                self.site.unknown()
        elif name in ("read", "unset") or (name == "printf" and words and words[0].startswith(("-v", UNKNOWN))):
            if any(
                _steers(word, UNKNOWN) for word in call.operands("-d -n -p -t -u")[: 1 if name == "printf" else None]
            ):
                self.site.unknown()
            self._forget()
        elif name == "wait":
            ended = min(self._jobs, len(call.operands())) if words else self._jobs
            self._jobs -= ended
            self._effects.jobs -= ended
        elif name in ("disown", "setsid"):
            self._effects.detaches = True
            if name == "setsid" and (inner := call.split()[1]):
                self.fork().call(inner)
        elif name in ("cd", "pushd", "popd") and call.options():
            self._restore((UNKNOWN, (), {"HOME": self.variables.get("HOME", UNKNOWN)}))
        else:
            return False
        return True

    def _shell(self, call: Call) -> None:
        own, rest = call.split("-o -O")
        if not own.only(_HARMLESS[call.name], "-o -O") or (rest and not own.has("-c")):
            self.site.unknown()
        shell = self.fork()
        shell._forget()  # only exported variables reach it
        shell.pushed = ()
        Evaluator.call(shell, call)

    def _wrapper(self, call: Call) -> None:
        name, valued = call.name, WRAPPERS.get(call.name, "")
        call = Call(call.words) if name == "xargs" else call
        wrapped, own = unwrapped(call), call.split(valued)[0]
        count = len(wrapped[0].words) - (name == "xargs" and not own.has("-I", valued)) if wrapped else 0
        skipped = call.words[: len(call.words) - count]
        settings = (word.partition("=") for word in skipped[len(own.words) :] if "=" in word)
        if (
            name in RUNNERS
            or not own.only(_HARMLESS.get(name, ""), valued)
            or (name == "time" and own.has("-o", valued))
            or any(UNKNOWN in word for word in skipped)
            or any(_steers(variable, value) for variable, _, value in settings)
        ):
            self.site.unknown()
        if name == "nohup":
            self._effects.detaches = True
            self.site.write("nohup.out")
        if wrapped and name in ("builtin", "command"):
            self.call(wrapped[0])
        elif wrapped:
            super().call(call)


def _steers(name: str, value: str) -> bool:
    """Return whether setting a variable may change what the commands after it write."""
    if name.endswith("PAGER") and value in ("", "cat"):
        return False
    return not name.isidentifier() or name in _STEERING or name.startswith(_STEERING_PREFIXES)


def _turns_the_stack(name: str, operands: Sequence[str]) -> bool:
    return bool(operands) if name == "popd" else not operands or bool(re.fullmatch(r"\+\d+", operands[0]))


def _common(one: _State, other: _State) -> _State:
    """Return what is known of a shell that may be in either state."""
    variables = {name: value for name, value in one[2].items() if other[2].get(name) == value}
    return one[0] if one[0] == other[0] else UNKNOWN, one[1] if one[1] == other[1] else (), variables
