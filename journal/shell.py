"""Splits a command line into tokens and simple commands, in linear time and without a grammar.

Any text is accepted: PowerShell, a line that was cut short, or a command quoted in another language. Comments,
keywords and expansions are read as plain words, so a result says what a line may do, and proves nothing.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = r"""(?xs)
    (?P<heredoc> (?<!<)<<-?[ \t]*+ ["'\\]?(?P<end>[\w.-]++)["']? ) | (?P<redirect> \d?>[>|&]? | <(?!<) )
    | (?P<stop> [;&|\n()] | [{}](?=\s) ) | (?P<word> (?: "(?:[^"\\]|\\.)*+"? | '[^']*+'? | \\. | [^\s;&|()<>"'\\] )++ )
"""
_QUOTING = r"""(?s)"((?:[^"\\]|\\.)*+)"|'([^']*+)'|\\\n|\\(.)|["'].*"""


class Token(NamedTuple):
    kind: str
    """`word`, `redirect`, `heredoc` (as in `<<EOF`), `body` (of a here-document) or `stop` (between commands)."""
    source: str
    start: int

    @property
    def value(self) -> str:
        """A word without its quotes. An unclosed quote ends it, as in `mv a b'` from inside `sh -c '...'`."""
        return re.sub(_QUOTING, r"\1\2\3", self.source)


class Command(NamedTuple):
    words: list[Token]
    redirects: list[tuple[str, Token]]
    """Each operator with its target. A here-document's target is its body."""


def tokens(line: str, at: int = 0) -> Iterator[Token]:
    ends: list[str] = []
    search = re.compile(_TOKEN).search
    while found := search(line, at):
        yield Token(found.lastgroup or "", found[0], found.start())
        at = found.end()
        ends += [found["end"]] if found["end"] else []
        while found[0] == "\n" and ends:
            end = re.compile(rf"^\t*{re.escape(ends.pop(0))}$\n?", re.MULTILINE).search(line, at)
            close, after = end.span() if end else (len(line), len(line))
            yield from (Token("body", line[at:close], at), Token("stop", line[close:after], close))
            at = after


def commands(line: str, at: int = 0) -> Iterator[Command]:
    found, operator = [Command([], [])], ""
    waiting: list[Command] = []
    for token in tokens(line, at):
        if token.kind == "stop":
            if not waiting:
                yield from filter(any, found)
                found = []
            found.append(Command([], []))
        elif token.kind == "heredoc":
            waiting.append(found[-1])
        elif token.kind == "body":
            waiting.pop(0).redirects.append(("<<", token))
        elif token.kind == "word" and operator:
            found[-1].redirects.append((operator, token))
        elif token.kind == "word":
            found[-1].words.append(token)
        operator = token.source if token.kind == "redirect" else ""
    yield from filter(any, found)


def invocations(line: str, program: str) -> Iterator[Command]:
    """Yield the command that starts at each word matching the regex `program`, even in quotes or after `sudo`."""
    for mention in re.finditer(rf"""(?<![\w.-])(?:{program})["']?\s""", line):
        yield next(commands(line, mention.start()))
