"""Find a text's brackets, strings and comments from a lexicon alone, whether or not it parses."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache

from .lexicons import Lexicon, Quote
from .limits import Deadline
from .pairing import Token, TokenKind, bracket, choose_branches

_FLAGS = re.MULTILINE | re.DOTALL
_BRANCHES: dict[str, TokenKind] = {
    "if": "if",
    "ifdef": "if",
    "ifndef": "if",
    "if0": "never",
    "elif": "else",
    "elifdef": "else",
    "elifndef": "else",
    "else": "else",
    "endif": "endif",
}


def scan(lexicon: Lexicon, text: str) -> list[Token]:
    return choose_branches(_Scanner(lexicon, text).run())


def blank(text: str, tokens: list[Token], kinds: tuple[TokenKind, ...]) -> str:
    """Replace tokens of these kinds with spaces. Offsets and lines stay the same."""
    parts: list[str] = []
    done = 0
    for token in sorted((t for t in tokens if t.kind in kinds), key=lambda t: t.at):
        if token.at >= done:
            lines = text[token.at : token.end].split("\n")
            parts += text[done : token.at], "\n".join(" " * len(line) for line in lines)
            done = token.end
    return "".join(parts) + text[done:]


def _either(**groups: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{name}>{body})" for name, body in groups.items() if body), _FLAGS)


@cache
def _code_pattern(lexicon: Lexicon, after_expression: bool) -> re.Pattern[str]:
    return _either(
        spec=lexicon.format_spec if after_expression else "",
        directive=lexicon.directive,
        case=lexicon.case,
        atom=lexicon.atom,
        comment=lexicon.comment,
        heredoc=lexicon.heredoc,
        **{f"quote{index}": quote.opener for index, quote in enumerate(lexicon.quotes)},
        escape=r"\\[^()\[\]{}]",
        bracket=r"[()\[\]{}]",
    )


@cache
def _string_pattern(quote: Quote) -> re.Pattern[str]:
    return _either(
        inert=quote.inert,
        closer=re.escape(quote.closer),
        hole=quote.hole,
        nested=quote.opener if quote.nests else "",
        newline="" if quote.multiline else r"\n",
    )


@dataclass
class _Hole:
    """Code inside a string, which resumes at the partner of `symbol`."""

    quote: Quote
    opener: re.Match[str]
    symbol: str
    inner: Counter[str] = field(default_factory=Counter[str])


class _Scanner:
    def __init__(self, lexicon: Lexicon, text: str) -> None:
        self.lexicon = lexicon
        self.text = text
        self.tokens: list[Token] = []
        self.holes: list[_Hole] = []
        self.body: tuple[int, int] | None = None  # Here-document text that starts on the next line.

    def run(self) -> list[Token]:
        deadline = Deadline()
        patterns = _code_pattern(self.lexicon, False), _code_pattern(self.lexicon, True)
        at = 0
        while match := patterns[bool(self.holes) and not self.holes[-1].inner.total()].search(self.text, at):
            deadline.check()
            if self.body and match.start() >= self.body[0]:
                self.tokens.append(Token("string", "<<", *self.body))
                at, self.body = max(at, self.body[1]), None
            else:
                at = max(self.take(match), at + 1)
            if at >= len(self.text):
                break
        return self.tokens + ([Token("string", "<<", *self.body)] if self.body else [])

    def take(self, match: re.Match[str]) -> int:
        """Record one match in code, and return where code goes on."""
        group = match.lastgroup or ""
        if group == "bracket":
            return self.take_bracket(bracket(match[0], match.start()))
        if group == "case":
            return self.take_bracket(Token("open", "(", match.end(), match.end()))
        if group.startswith("quote"):
            return self.take_string(self.lexicon.quotes[int(group.removeprefix("quote"))], match, match.end())
        if group == "comment":
            self.tokens.append(Token("comment", "", *match.span()))
        elif group == "directive":
            kind = _BRANCHES.get("".join(match["word"].split()), "string")
            self.tokens.append(Token(kind, "#", *match.span()))
        elif group == "heredoc":
            self.expect_body(match)
        return match.end()

    def take_bracket(self, token: Token) -> int:
        self.tokens.append(token)
        if self.holes:
            hole = self.holes[-1]
            if token.kind == "open":
                hole.inner[token.symbol] += 1
            elif hole.inner[token.symbol]:
                hole.inner[token.symbol] -= 1
            elif token.symbol == hole.symbol:
                self.holes.pop()
                return self.take_string(hole.quote, hole.opener, token.end)
        return token.end

    def take_string(self, quote: Quote, opener: re.Match[str], at: int) -> int:
        """Read to the string's end or its next hole. One that never ends is read again as code."""
        symbol = opener[0] if quote.comment else quote.closer
        depth = 0
        for match in _string_pattern(quote).finditer(self.text, at):
            if match.lastgroup == "newline":
                break
            if match.lastgroup == "hole":
                self.tokens.append(bracket(match[0][-1], match.end() - 1))
                self.holes.append(_Hole(quote, opener, match[0][-1]))
                return match.end()
            depth += (match.lastgroup == "nested") - (match.lastgroup == "closer")
            if depth < 0:
                kind = "comment" if quote.comment else "string"
                self.tokens.append(Token(kind, symbol, opener.start(), match.end()))
                return match.end()
        self.tokens.append(Token("unclosed", symbol, opener.end() - len(symbol), opener.end()))
        return len(self.text) if quote.comment else at

    def expect_body(self, match: re.Match[str]) -> None:
        start = self.body[1] if self.body else self.text.find("\n", match.end())
        if start < 0:
            return
        closer = re.compile(rf"\n[ \t]*+{re.escape(match['tag'])}(?=[ \t]*+$|[;,)])", re.MULTILINE)
        if line := closer.search(self.text, start):
            self.body = (self.body[0] if self.body else start, line.end())
