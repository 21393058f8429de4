"""Code as a flat run of tokens, and the little parsing that assertions need.

Assertions are read from tokens and not from nodes, since Rust's grammar leaves the arguments of a macro unparsed, and
since tokens look alike in all five languages. A string is one token, which starts with `"` whatever its quotes were.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ..versions import Version

if TYPE_CHECKING:
    from tree_sitter import Node

Tokens = tuple[str, ...]

_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")
_STRINGS = frozenset(
    "string template_string string_literal raw_string_literal interpreted_string_literal char_literal "
    "character_literal rune_literal regex".split()
)
_IGNORED = frozenset("comment line_comment block_comment line_continuation ; await".split())
_QUOTED = re.compile(r"""[A-Za-z]{0,3}#*("{3}|'{3}|["'`/])(.*)\1[#a-z]*""", re.DOTALL)
_NUMBER = re.compile(r"(-?(?:\d[\d_]*+\.?[\d_]*+|\.\d++)(?:[eE][-+]?\d++)?)(?:[fFdDlLn]|_?[fiu]\d+)?")
_JOINERS = (".", "?.", "::", "!")
TRUE = ("True", "true")
FALSE = ("False", "false")
NOTHING = ("None", "null", "nil", "undefined")


class Code:
    """The tokens of one node, from which those of any node inside it can be cut."""

    def __init__(self, version: Version, node: Node) -> None:
        found: list[str] = []
        self._starts: list[int] = []
        data, cursor = version.parsed.data if version.parsed else b"", node.walk()
        while inner := cursor.node:
            kind = inner.type
            is_whole = kind in _STRINGS or (kind in _IGNORED and (kind != "await" or not inner.is_named))
            if not is_whole and cursor.goto_first_child():
                continue
            if kind not in _IGNORED and (word := data[inner.start_byte : inner.end_byte].decode(errors="replace")):
                if kind in _STRINGS and inner.is_named:
                    word = '"' + (quoted[2] if (quoted := _QUOTED.fullmatch(word)) else word).replace("\\", "")
                elif word in _CLOSERS and found and found[-1] == ",":
                    del found[-1], self._starts[-1]
                found.append(word)
                self._starts.append(inner.start_byte)
            while not cursor.goto_next_sibling():
                if not cursor.goto_parent():
                    self.tokens: Tokens = tuple(found)
                    return

    def of(self, node: Node | None) -> Tokens:
        if node is None:
            return ()
        return self.tokens[bisect_left(self._starts, node.start_byte) : bisect_left(self._starts, node.end_byte)]

    def on_changed_lines(self, version: Version) -> Iterator[str]:
        """Yield the tokens that have a changed line."""
        for token, start in zip(self.tokens, self._starts, strict=True):
            line = version.line_at(start)
            if version.has_changes(line, line + token.count("\n")):
                yield token


class Link(NamedTuple):
    """One name in a chain such as `expect(x).not.toBe(1)`."""

    name: str
    arguments: list[Tokens] | None
    """None if the name is not called."""
    start: int
    """The index of the name among the chain's tokens."""


def outer(tokens: Tokens) -> Iterator[tuple[int, str]]:
    """Yield the tokens that lie in no brackets, and the outermost brackets themselves, each with its index."""
    depth = 0
    for at, token in enumerate(tokens):
        depth -= token in _CLOSERS
        if depth <= 0:
            yield at, token
        depth += token in _OPENERS


def split(tokens: Tokens, separators: Container[str] = (",",)) -> list[Tokens]:
    cuts = [-1, *(at for at, token in outer(tokens) if token in separators), len(tokens)]
    return [part for n in range(len(cuts) - 1) if (part := tokens[cuts[n] + 1 : cuts[n + 1]])]


def bare(tokens: Tokens) -> Tokens:
    """Drop a pair of parentheses around the whole, and a leading borrow."""
    if tokens[:1] == ("(",) and sum(1 for _ in outer(tokens)) == 2 and len(split(tokens[1:-1])) == 1:
        tokens = tokens[1:-1]
    return tokens[1:] if tokens[:1] == ("&",) else tokens


def chain(tokens: Tokens) -> list[Link]:
    """Read a chain of names and calls. Brackets that follow no name are a link without one. Other code has no links."""
    links: list[Link] = []
    opened, is_joined = 0, True
    for at, token in outer(tokens):
        if token in _OPENERS:
            opened = at
        elif token in _CLOSERS:
            is_call = token == ")" or tokens[opened - 1] == "!"
            if is_call and links and links[-1].arguments is None:
                links[-1] = links[-1]._replace(arguments=split(tokens[opened + 1 : at]))
            else:
                links.append(Link("", split(tokens[opened + 1 : at]), opened))
            is_joined = False
        elif token in _JOINERS:
            is_joined = True
        elif token != "?":
            if not is_joined or not (is_name(token) or token[0] == '"' or token[0].isdigit()):
                return []
            links.append(Link(token, None, at))
            is_joined = token == "new"
    return links


def keyword(arguments: list[Tokens] | None, *names: str) -> Tokens | None:
    """Return the value of the argument `name=value`."""
    return next((given[2:] for given in arguments or () if given[0] in names and given[1:2] == ("=",)), None)


def positional(arguments: list[Tokens] | None) -> list[Tokens]:
    return [given for given in arguments or () if given[1:2] != ("=",)]


def attribute_tokens(version: Version, node: Node) -> Tokens:
    """Return the tokens of a decorator, an annotation or an attribute, without its `@` or `#[]`."""
    tokens = Code(version, node).tokens
    return tokens[tokens.index("[") + 1 : -1] if tokens[:1] == ("#",) and "[" in tokens else tokens[1:]


def is_name(token: str) -> bool:
    return token[0].isalpha() or token[0] in "_$"


def is_literal(token: str) -> bool:
    return token[0] == '"' or token[0].isdigit() or token in TRUE or token in FALSE or token in NOTHING


def is_constant(tokens: Tokens) -> bool:
    return all(is_literal(token) or not is_name(token) for token in tokens)


def number(tokens: Tokens | None) -> float | None:
    found = _NUMBER.fullmatch("".join(tokens)) if tokens and len(tokens) < 3 else None
    return float(found[1].replace("_", "")) if found else None


def truth(tokens: Tokens | None) -> bool | None:
    """Return the value of a condition that is a constant, or None if it depends on something."""
    tokens = bare(tokens or ())
    for separators, decisive in ((("or", "||"), True), (("and", "&&"), False)):
        if len(parts := split(tokens, separators)) > 1:
            return decisive if any(_literal_truth(part) is decisive for part in parts) else None
    return _literal_truth(tokens)


def _literal_truth(tokens: Tokens) -> bool | None:
    is_negated = tokens[:1] in (("not",), ("!",))
    if len(tokens) != 1 + is_negated or not is_literal(tokens[-1]):
        return None
    return (tokens[-1] in (*FALSE, *NOTHING, "0", '"')) == is_negated


def words(tokens: Tokens) -> list[str]:
    """List the names and values, without the punctuation."""
    return [token for token in tokens if is_name(token) or is_literal(token)]


def called(tokens: Tokens) -> set[str]:
    """Return the names of the functions and macros that are called."""
    ends = (at for at, token in enumerate(tokens) if token == "(" and at)
    return {name for at in ends if is_name(name := tokens[at - 1 - (tokens[at - 1] == "!")])}
