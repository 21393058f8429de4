"""Check that a file's brackets, quotes and tags pair up."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from . import trees
from .languages import MARKDOWN, Language, language_of
from .limits import MAX_FINDINGS, GaveUp, check_size
from .markup import markdown_fences, read_markup
from .model import Balance, Lines, MatchedPair, Unpaired
from .pairing import CLOSERS, OPENERS, Pair, Pairing, Token, TokenKind, bracket, pair_up
from .scanner import scan
from .validity import embedded_code, find_flaw, tag_name

if TYPE_CHECKING:
    from tree_sitter import Node

_PARTNERS = {**CLOSERS, "/*": "*/", "<!--": "-->", "<": ">"}

_QUOTES = ('"', "'", "`")
_JSX: dict[str, TokenKind] = {
    "jsx_opening_element": "open",
    "jsx_closing_element": "close",
    "jsx_self_closing_element": "leaf",
}


def balance(path: str, text: str, verbose: bool = False) -> Balance:
    language = language_of(path, text)
    try:
        check_size(text)
        pairing = read_pairs(language, path, text, verbose)
    except GaveUp as reason:
        return Balance(note=f"The file was not checked: {reason}.", checked=False)
    lines = Lines(text)
    matched = tuple(
        MatchedPair(opener.symbol, lines.number(opener.at), lines.number(closer.at), depth)
        for opener, closer, depth in (pairing.pairs if verbose else ())
        if opener.kind == "open" and closer.at < closer.end
    )
    return Balance(describe(pairing.strays, lines), matched, fallback_note(language))


def fallback_note(language: Language) -> str | None:
    if language.gate != "off":
        return None
    return f"There is no parser for {language.name}, so a fallback scanner was used and may be wrong."


def describe(strays: list[Token], lines: Lines) -> tuple[Unpaired, ...]:
    found: list[Unpaired] = []
    for kind, symbol, at, _ in strays[:MAX_FINDINGS]:
        partner = _PARTNERS.get(symbol) or symbol.replace("<", "</")
        symbol, partner = (partner, symbol) if kind == "close" else (symbol, partner)
        found.append(Unpaired(symbol, *lines.position(at), partner))
    return tuple(found)


def read_pairs(language: Language, path: str, text: str, verbose: bool = False) -> Pairing:
    """Pair a file's brackets, quotes and tags. Only with `verbose` are all pairs listed."""
    if language is MARKDOWN:
        return pair_up(markdown_fences(text), text)
    if language.markup:
        markup = read_markup(language.markup, text)
        parts = [markup.pairing(text)]
        for inner, name, at, code in embedded_code(path, text, markup):
            parts.append(_moved(read_pairs(inner, name, code, verbose), at))
        return _joined(parts)
    return _read_code(language, path, text, verbose)


def _read_code(language: Language, path: str, text: str, verbose: bool) -> Pairing:
    """Pair brackets with the scanner or the grammar, whichever finds fewer strays. A text that parses has none.

    The scanner can misread regular expressions and JSX, and the grammar macros and whatever follows an error.
    A grammar can also skip the very token at fault, so only for JSX is it believed when it finds no stray.
    """
    scanned = pair_up(scan(language.lexicon, text), text) if language.lexicon else None
    if scanned and (language.lenient or not language.grammar):
        return scanned
    if scanned and not scanned.strays and not language.jsx:
        return scanned
    valid = find_flaw(language, path, text) is None
    if valid and not verbose:
        return Pairing([], [])
    if scanned and valid and language.exact:
        return Pairing(scanned.pairs, [])
    if scanned and not valid and (language.exact or (len(scanned.strays) == 1 and not language.jsx)):
        return scanned
    parsed = trees.parse(language, path, text)
    best = pair_up(_brackets(parsed), text)
    if valid:
        best = Pairing(best.pairs, [])
    elif scanned and (len(scanned.strays) <= len(best.strays) or not (best.strays or language.jsx)):
        best = scanned
    if language.also_stray and not valid and not best.strays:
        return Pairing(best.pairs, language.also_stray(text))
    if language.jsx and not best.strays:
        return _joined([best, pair_up(jsx_tags(parsed), text)])
    return best


def _moved(pairing: Pairing, by: int) -> Pairing:
    def move(token: Token) -> Token:
        return token._replace(at=token.at + by, end=token.end + by)

    pairs = [Pair(move(opener), move(closer), depth) for opener, closer, depth in pairing.pairs]
    return Pairing(pairs, [move(token) for token in pairing.strays])


def _joined(parts: list[Pairing]) -> Pairing:
    """Join pairings, and count depths across all of them."""
    pairs: list[Pair] = []
    ends: list[int] = []
    for opener, closer, _ in sorted((p for part in parts for p in part.pairs), key=lambda p: p.opener.at):
        while ends and ends[-1] <= opener.at:
            ends.pop()
        pairs.append(Pair(opener, closer, len(ends)))
        ends.append(closer.end)
    return Pairing(pairs, sorted((t for part in parts for t in part.strays), key=lambda t: t.at))


def _brackets(parsed: trees.Parsed) -> list[Token]:
    """List a tree's brackets, and the quotes that the parser could not pair."""
    tokens: list[Token] = []
    quotes: dict[str, Token] = {}
    done = 0
    for node in parsed.nodes():
        if node.child_count:
            if node.has_error:
                _toggle_quotes(parsed, node, quotes)
            continue
        done = node.end_byte
        if not node.is_named or node.is_error:
            source = parsed.source(node)
            if len(source) <= 3:
                at = parsed.offset(node.start_byte)
                tokens += (bracket(c, at + n) for n, c in enumerate(source) if c in CLOSERS or c in OPENERS)
    # The YAML grammar makes no more tokens once it meets a closer that it cannot place.
    if rest := re.compile(rb"\s*+([\]}])").match(parsed.data, done):
        tokens.append(bracket(rest[1].decode(), parsed.offset(rest.start(1))))
    return [*tokens, *quotes.values()]


def _toggle_quotes(parsed: trees.Parsed, node: Node, quotes: dict[str, Token]) -> None:
    for child in trees.children(node):
        if not child.child_count and child.end_byte - child.start_byte == 1:
            symbol = parsed.source(child)
            if symbol in _QUOTES and not quotes.pop(symbol, None):
                quotes[symbol] = Token("unclosed", symbol, *parsed.span(child))


def jsx_tags(parsed: trees.Parsed) -> list[Token]:
    tags = (node for node in parsed.nodes() if node.type in _JSX)
    return [Token(_JSX[node.type], f"<{tag_name(parsed, node)}>", *parsed.span(node)) for node in tags]
