"""Pair opening tokens with closing ones, and pick the likeliest culprit when that fails."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .limits import MAX_DEPTH, TOO_DEEP, GaveUp
from .model import Lines

TokenKind = Literal["open", "close", "unclosed", "leaf", "comment", "string", "if", "never", "else", "endif"]

CLOSERS = {"(": ")", "[": "]", "{": "}"}
OPENERS = {closer: opener for opener, closer in CLOSERS.items()}

# For each symbol whose closer may be left out: the openers that end it.
Implied = Mapping[str, frozenset[str]]


class Token(NamedTuple):
    """A token at `text[at:end]`. An `open` and its `close` share the opener's `symbol`: `(` or `<div>`.

    `unclosed` is a quote or comment that never ends, `leaf` a tag that needs no end tag, and `never`
    an `if` whose first branch is switched off.
    """

    kind: TokenKind
    symbol: str
    at: int
    end: int


def bracket(character: str, at: int) -> Token:
    if character in CLOSERS:
        return Token("open", character, at, at + 1)
    return Token("close", OPENERS[character], at, at + 1)


def choose_branches(tokens: Iterable[Token], optional: Collection[str] = ()) -> list[Token]:
    """Reduce each conditional to its self-contained branches and the first one that is not.

        #if A
        if (a) {        kept
        #else
        if (b) {        dropped: it opens the same block
        #endif

    Symbols in `optional` need no partner.
    """
    current: list[Token] = []
    # For each open conditional: the tokens before it, its finished branches, whether the first is off.
    stack: list[tuple[list[Token], list[list[Token]], bool]] = []

    def finish() -> list[Token]:
        outer, branches, never = stack.pop()
        taken = False
        for branch in [*branches, current][never:]:
            whole = bool(branches) and _is_whole(branch, optional)
            if whole or not taken:
                outer += branch
            taken |= not whole
        return outer

    for token in tokens:
        if token.kind in ("if", "never"):
            if len(stack) >= MAX_DEPTH:
                raise GaveUp(TOO_DEEP)
            stack.append((current, [], token.kind == "never"))
            current = []
        elif token.kind not in ("else", "endif"):
            current.append(token)
        elif stack and token.kind == "else":
            stack[-1][1].append(current)
            current = []
        elif stack:
            current = finish()
    while stack:
        current = finish()
    return current


def surplus(tokens: Iterable[Token]) -> Counter[str]:
    """Count each symbol's openers less its closers."""
    counts = Counter[str]()
    for kind, symbol, _, _ in tokens:
        if kind == "open":
            counts[symbol] += 1
        elif kind == "close":
            counts[symbol] -= 1
    return counts


def _is_whole(branch: list[Token], optional: Collection[str]) -> bool:
    return all(count == 0 or symbol in optional for symbol, count in surplus(branch).items())


class Pair(NamedTuple):
    """Two matching tokens. An implied `closer` is empty, and sits at the token that ended the pair."""

    opener: Token
    closer: Token
    depth: int


@dataclass(frozen=True)
class Pairing:
    pairs: list[Pair]
    strays: list[Token]


def pair_up(tokens: list[Token], text: str, implied: Implied | None = None) -> Pairing:
    """Return the pairs and the unmatched tokens (strays), both in text order."""
    stack = _Stack(tokens, implied or {})
    for token in tokens:
        if token.kind in ("open", "leaf"):
            stack.open(token)
        elif token.kind == "close":
            stack.close(token)
        elif token.kind == "unclosed":
            stack.strays.append(token)
    while stack.openers:
        stack.abandon(len(text))
    pairs = sorted(stack.pairs, key=lambda pair: pair.opener.at)
    strays = sorted(stack.strays, key=lambda token: token.at)
    if len(strays) == 1:
        strays = [_culprit(strays[0], pairs, Lines(text))]
    return Pairing(pairs, strays)


class _Stack:
    def __init__(self, tokens: list[Token], implied: Implied) -> None:
        self.implied = implied
        self.surplus = surplus(tokens)
        self.openers: list[Token] = []
        self.held = Counter[str]()
        self.ended_early = Counter[str]()
        self.pairs: list[Pair] = []
        self.strays: list[Token] = []

    def open(self, token: Token) -> None:
        while self.openers and token.symbol in self.implied.get(self.openers[-1].symbol, ()):
            self.abandon(token.at)
        if token.kind == "leaf":
            self.pairs.append(Pair(token, token, len(self.openers)))
        else:
            self.openers.append(token)
            self.held[token.symbol] += 1

    def close(self, token: Token) -> None:
        """Match a closer. At a mismatch, the whole text's totals tell which side lacks its partner."""
        symbol = token.symbol
        while self.held[symbol]:
            top = self.openers[-1].symbol
            if top == symbol:
                self.pairs.append(Pair(self.pop(), token, len(self.openers)))
                return
            if top not in self.implied and self.surplus[top] <= 0 and self.surplus[symbol] < 0:
                break
            self.abandon(token.at)
        if self.ended_early[symbol]:
            self.ended_early[symbol] -= 1
        else:
            self.surplus[symbol] += 1
            self.strays.append(token)

    def abandon(self, at: int) -> None:
        """End the innermost opener without a closer of its own."""
        opener = self.pop()
        if opener.symbol in self.implied:
            self.ended_early[opener.symbol] += 1
            self.pairs.append(Pair(opener, Token("close", opener.symbol, at, at), len(self.openers)))
        else:
            self.surplus[opener.symbol] -= 1
            self.strays.append(opener)

    def pop(self) -> Token:
        self.held[self.openers[-1].symbol] -= 1
        return self.openers.pop()


def _culprit(stray: Token, pairs: list[Pair], lines: Lines) -> Token:
    """Follow the indentation inward from the token that was left over.

    f() {           left over by counting
        if (a) {    the culprit: it took a closer that is indented like the line above
            g()
    }
    """
    alike = [p for p in pairs if p.opener.symbol == stray.symbol and lines.leads(p.closer.at)]
    if stray.kind == "open":
        limit = max((pair.closer.at for pair in alike), default=0)
        for opener, closer, _ in alike:
            inside = stray.at < opener.at and closer.at <= limit
            if inside and lines.indent(stray.at) == lines.indent(closer.at) < lines.indent(opener.at):
                stray, limit = opener, closer.at
    elif stray.kind == "close" and lines.leads(stray.at):
        limit = 0
        for opener, closer, _ in sorted(alike, key=lambda pair: -pair.closer.at):
            inside = limit <= opener.at and closer.at < stray.at
            if inside and lines.indent(stray.at) == lines.indent(opener.at) < lines.indent(closer.at):
                stray, limit = closer, opener.at
    return stray
