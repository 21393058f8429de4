"""Parses bash in linear time, with the standard library alone.

Any text is split into tokens, even PowerShell or a line that was cut short. Only the commands before the first
syntax error become trees. Nesting past `MAX_DEPTH` is such an error: a command, quote or expansion is one level.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

MAX_DEPTH = 50
DECLARATIONS = ("declare", "export", "local", "readonly", "typeset")

_ARITHMETIC = r"\(\(" + r"(?: [^()] | \(" * 6 + r"[^()]*+" + r"\) )*+" * 6 + r"\)\)"  # brackets six deep
_TOKEN = re.compile(rf"""(?x) (?:[ \t\r]|\\\n)*+ (?: (?P<comment> \#.* )
    | (?P<redirect> \d? (?: <<[<-]? | [<>]& | >[>|] | <> | [<>](?!\() ) | &>>? )
    | (?P<stop> ;;?&? | && | \|[|&]? | [&\n)] | (?!{_ARITHMETIC})\( | \Z ) | (?P<word>) )""")
_ANYWHERE = rf"""\\\n | (?P<arithmetic> \$?{_ARITHMETIC} ) | (?P<variable> \$(?:\w++|[@*#?$!-]) )
    | (?P<braces> \$\{{ ) | (?P<substitution> \$\( ) | `(?P<backquotes> (?:[^`\\]|\\.)*+ )`"""
_UNQUOTED = rf"""(?xs) {_ANYWHERE} | \\(.) | '([^']*+)' | \$'(?P<escapes> (?:[^'\\]|\\.)*+ )' | (?P<quotes> \$?" )
    | (?P<process> [<>]\( ) | (?P<home> (?<![^\s=<>|&;(])~(?![^\s/;&|)]) ) | ( [~\\] | \$(?!') )"""
# The pieces of a word, of double quotes and of `${...}`, and what ends each. An unnamed group is plain text.
_WORD = re.compile(rf"""{_UNQUOTED} | ([^ \t\r\n;&|()<>"'`$~\\]++) | (?P<end> (?!['`$]) )""")
# These two are compiled when first needed, since that takes longer than parsing most commands.
_QUOTES = rf"""(?xs) ([^"`$\\]++) | {_ANYWHERE} | \\([$`"\\]) | ([$\\]) | (?P<end> " )"""
_BRACES = rf"""{_UNQUOTED} | ([^}}"'`$\\]++) | (?P<end> \}} )"""

# The keywords of compound commands, and those that may come next. `)` goes on only in a `case`.
_BEFORE_WORDS = {"for": "do {", "select": "do {", "[[": "]]"} | dict.fromkeys(("case", ";;", ";&", ";;&"), ") esac")
_IF = {"if": "then", "then": "elif else fi", "elif": "then", "else": "fi"}
_NEXT = {"(": ")", "{": "}", "while": "do", "until": "do", "do": "done", ")": ";; ;& ;;& esac"} | _IF | _BEFORE_WORDS
_CLOSERS = {"", *" ".join(_NEXT.values()).split()} - {"{"}


class Node(NamedTuple):
    """A command, a token or a piece of a word.

    A command is `simple`, a `function`, `redirected`, or named for its operator (`|`, `&&`) or first keyword.
    A token is a `word`, `redirect`, `stop`, `comment`, a here-document's `delimiter` or `body`, `unclosed` (a word
    that takes the rest of the text) or `data` (a word that is no argument, such as a here-string).
    In a simple command, a word may be an `assignment`. A redirect's one part is its target.
    A piece is `text` without its quotes, a `variable`, `home`, a `substitution`, a `process` or another `expansion`.
    A chain's source lists its operators. A negated command's is `!`, and a background job is a `(` whose source is `&`.
    Backquotes that hold a syntax error end with an `error`.
    """

    kind: str
    parts: list["Node"]
    source: str = ""
    start: int = 0

    @property
    def quoted(self) -> bool:
        """Whether this piece of a word was in quotes or after a backslash."""
        return isinstance(self, _Quoted)

    @property
    def value(self) -> str:
        """A word without its quotes. An unclosed quote ends it, as in `mv a b'` from inside `sh -c '...'`."""
        return "".join(part.source for part in self.parts)


class _Quoted(Node):
    __slots__ = ()


class Script(NamedTuple):
    commands: list[Node]
    tokens: list[Node]
    is_valid: bool


def parse(text: str, depth: int = 0) -> Script:
    """Read `a x | b > f` as the tree `|(simple(a, x), redirected(simple(b), redirect(f)))`, and as six tokens."""
    parser, commands, is_valid = _Parser(text, 0, depth), list[Node](), False
    with suppress(SyntaxError):
        commands += parser.commands()
        is_valid = not parser.next.source
    while parser.next.source:
        parser.take()
    return Script(commands, parser.tokens, is_valid)


def invocations(line: str, program: str) -> Iterator[list[Node]]:
    """Yield the words from each match of the regex `program` to the next operator, even in quotes or after `sudo`."""
    for mention in re.finditer(rf"""(?<![\w.-])(?:{program})["']?\s""", line):
        parser = _Parser(line, mention.start(), 0)
        while parser.next.kind in ("word", "unclosed") and parser.next.source != "}":
            parser.take()
        yield parser.tokens


class _Parser:
    """Reads one token ahead. Raises SyntaxError, after which tokens can still be taken."""

    def __init__(self, text: str, at: int, depth: int) -> None:
        self._text, self._at, self._depth, self._is_nested = text, at, depth, at > 0
        self._heredocs: list[tuple[str, Node]] = []
        self.tokens: list[Node] = []
        self.next = self._token()

    def take(self, role: str = "word") -> Node:
        """Move past the next token, and past the here-documents that follow a line break."""
        token, operator = self.next, self.tokens[-1].source.lstrip("0123456789") if self.tokens else ""
        if token.kind == "word" and operator in ("<<", "<<-"):
            self._heredocs.append((operator, token))
            role = "delimiter"
        role = "data" if operator == "<<<" else role
        self.tokens.append(token._replace(kind=role) if token.kind == "word" else token)
        while token.source == "\n" and self._heredocs:
            self._body(*self._heredocs.pop(0))
        self.next = self._token()
        return token

    def accept(self, *sources: str) -> str:
        return self.take().source if self.next.source in sources else ""

    def expect(self, *sources: str) -> str:
        _require(self.next.source in sources)
        return self.take().source

    def commands(self) -> Iterator[Node]:
        while self._skip_lines() not in _CLOSERS:
            command = self._chain("&&", "||")
            end = "" if self.next.source in _CLOSERS else self.expect(";", "&", "\n")
            yield Node("(", [command], end) if end == "&" else command

    def _skip_lines(self) -> str:
        while self.accept("\n"):
            pass
        return self.next.source

    def _chain(self, *operators: str) -> Node:
        parts: list[Node] = []
        between: list[str] = []
        while not parts or self.next.source in operators:
            between += [self.take().source] if parts else []
            self._skip_lines()
            parts.append(self._command() if "|" in operators else self._chain("|", "|&"))
        return Node(operators[0], parts, " ".join(between)) if parts[1:] else parts[0]

    def _command(self) -> Node:
        negation = ""
        while prefix := self.accept("!", "time", "-p"):
            negation = prefix if prefix == "!" else negation
        _require(self.next.source not in _CLOSERS and self._depth < MAX_DEPTH)
        self._depth += 1
        command = self._compound() if self.next.source in _NEXT else Node("simple", [])
        words, redirects = command.parts, list[Node]()
        while self.next.kind == "redirect" or (self.next.kind == "word" and command.kind == "simple"):
            token = self.take()
            if token.kind == "redirect":
                _require(self.next.kind == "word")
                redirects.append(token._replace(parts=[self.take()]))
                continue
            may_assign = not words or words[-1].kind == "assignment" or words[0].source in DECLARATIONS
            assigns = may_assign and re.match(r"\w++(?:\[.*\])?\+?=", token.source)
            words.append(token._replace(kind="assignment") if assigns else token)
            if assigns and self._text.startswith("=(", self.next.start - 1) and self.accept("("):  # an array
                token.parts.append(Node("expansion", self._words(")")))
                self.take()
            elif (words[0].source == "function" and words[1:]) or (self.next.source == "(" and not words[1:]):
                if self.accept("("):
                    self.expect(")")
                _require(self._skip_lines() in _NEXT)
                command = Node("function", [self._command()])
        _require(command.parts or redirects)
        self._depth -= 1
        command = Node("redirected", [command, *redirects]) if redirects else command
        return command._replace(source=negation) if negation else command

    def _compound(self) -> Node:
        command = Node(keyword := self.take().source, [])
        while keyword in _NEXT and (keyword != ")" or command.kind == "case"):
            ends = _NEXT[keyword].split()
            parts = self._words(*ends) if keyword in _BEFORE_WORDS else list(self.commands())
            _require(parts or command.kind == "case")
            command.parts.extend(parts)
            keyword = self.expect(*ends)
        return command

    def _words(self, *ends: str) -> list[Node]:
        found: list[Node] = []
        while self.next.source not in ends:
            between = {"{": (";", "\n"), "esac": ("(", "|", "\n"), ")": ("\n",)}.get(ends[-1])
            _require(self.next.kind == "word" or (self.next.source in between if between else self.next.source))
            found.append(self.take("data"))
        return [token for token in found if token.kind == "word"]

    def _token(self) -> Node:
        kind, found = self._match(_TOKEN)
        token = Node(kind, [], found[kind], found.start(kind))
        if kind == "comment":
            self.tokens.append(token)
            return self._token()
        if kind == "word":
            try:
                self._pieces(_WORD, token.parts, self._depth + 1)
            except SyntaxError:
                kind, self._at = "unclosed", len(self._text)
        return Node(kind, token.parts, self._text[token.start : self._at], token.start)

    def _match(self, pattern: re.Pattern[str]) -> tuple[str, re.Match[str]]:
        if not (found := pattern.match(self._text, self._at)):
            raise SyntaxError
        self._at = found.end()
        return found.lastgroup or "text", found

    def _pieces(self, pattern: re.Pattern[str], pieces: list[Node], depth: int) -> list[Node]:
        """Add to `pieces` up to the pattern's `end`. Those before an error stay."""
        while True:
            kind, found = self._match(pattern)
            text = found[found.lastindex] if found.lastindex else ""
            _require(depth <= MAX_DEPTH or kind in ("text", "end"))
            if kind == "end":
                return pieces
            if kind == "quotes":
                pieces += self._pieces(re.compile(_QUOTES), [], depth + 1)
                continue
            parts: list[Node] = []
            quoted = pattern.pattern == _QUOTES or kind == "escapes" or found[0].startswith(("'", "\\"))
            if kind == "escapes":
                kind, text = "text", text.replace("\\n", "\n").replace("\\'", "'")
            elif kind == "braces":
                kind, parts = "variable", self._pieces(re.compile(_BRACES), [], depth + 1)
            elif kind == "arithmetic":
                kind, parts = "expansion", _Parser(f'"{text.strip("$(")}"', 0, depth).next.parts
            elif kind == "backquotes":
                script = parse(re.sub(r"\\([$`\\])", r"\1", text), depth)
                kind, parts = "substitution", script.commands + [Node("error", [])] * (not script.is_valid)
            elif kind in ("substitution", "process"):
                inner = _Parser(self._text, self._at, depth)
                parts = [Node("(", list(inner.commands()))]
                _require(inner.next.source == ")")
                self._at = inner._at
                self._heredocs += inner._heredocs
            source = text if kind == "text" else self._text[found.start() : self._at]
            pieces.append((_Quoted if quoted else Node)(kind, parts, source))

    def _body(self, operator: str, delimiter: Node) -> None:
        """Read a here-document, whose text becomes the value of its delimiter."""
        is_quoted = re.search(r"""["'\\]""", delimiter.source)
        lines = r"(?:.*+\n)*?" if is_quoted else r"(?:(?:[^\\\n]|\\[\s\S])*+\n)*?"
        indent, close = r"\t*+" * operator.endswith("-"), r"|(?=\))" * self._is_nested
        pattern = rf"(?P<body>{lines}){indent}{re.escape(delimiter.value)}(?:\n|\Z{close})|(?P<rest>[\s\S]*)"
        kind, found = self._match(re.compile(pattern))
        delimiter.parts[:] = [Node("text", [], found[kind])]
        self.tokens.append(Node("body", [], found[kind], found.start()))


def _require(condition: object) -> None:
    if not condition:
        raise SyntaxError
