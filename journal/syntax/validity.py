"""Check whether a text parses, with the best parser that its language has."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from . import lexicons, trees
from .incremental import check_incrementally
from .languages import PYTHON, UNKNOWN, Language, check_hazard, language_of
from .limits import Deadline, GaveUp, check_size
from .markup import Markup, read_markup
from .model import Flaw, Lines
from .python import may_be_newer
from .scanner import blank, scan

if TYPE_CHECKING:
    from tree_sitter import Node


def find_flaw(language: Language, path: str, text: str) -> Flaw | None:
    """Return the first parse error. For HTML and Vue, only scripts are checked."""
    if not text.strip():
        return None
    if language.exact:
        if language.data:
            check_hazard(language, text)
        return language.exact(path, text)
    if language.incremental:
        parsers = (partial(_cuts, language, name) for name in (path, f"{path}#piece"))
        return check_incrementally((language.name, path), text, *parsers)
    if language.grammar:
        flaw = _flaw(language, trees.parse(language, path, text))
        if flaw and language.break_before_brace:
            flaw = _flaw_with_breaks(language, path, text)
        return None if flaw and language.also_valid and language.also_valid(text) else flaw
    if language.markup:
        for inner, name, at, code in embedded_code(path, text, read_markup(language.markup, text)):
            if inner.gate != "warn" and (flaw := find_flaw(inner, name, code)):
                return replace(flaw, at=flaw.at + at, end=flaw.end + at)
    return None


def _flaw(language: Language, parsed: trees.Parsed) -> Flaw | None:
    return trees.first_flaw(parsed) or (_mismatched_tag(parsed) if language.jsx else None)


def _flaw_with_breaks(language: Language, path: str, text: str) -> Flaw | None:
    """Check again with a line break before each `}` in code. A workaround has no room for one in `1}`."""
    tokens, lines = scan(language.lexicon or lexicons.UNKNOWN, text), Lines(text)
    braces = [t.at for t in tokens if (t.kind, t.symbol) == ("close", "{") and not lines.leads(t.at)]
    spread = "\n".join(text[start:end] for start, end in pairwise([0, *braces, len(text)]))
    flaw = _flaw(language, trees.parse(language, f"{path}#spread" if braces else path, spread))
    breaks = [at + count for count, at in enumerate(braces)]
    return flaw and replace(
        flaw, at=flaw.at - bisect_left(breaks, flaw.at), end=flaw.end - bisect_left(breaks, flaw.end)
    )


def _cuts(language: Language, path: str, text: str) -> list[int] | Flaw:
    """Parse a text, and cut it after each statement that nothing can continue."""
    parsed = trees.parse(language, path, text)
    if flaw := _flaw(language, parsed):
        return flaw
    ends = (node.end_byte for node in trees.children(parsed.tree.root_node) if _is_finished(parsed, node))
    return [0, *(cut for end in ends if (cut := parsed.offset(end + 1)) < len(text))]


def _is_finished(parsed: trees.Parsed, node: Node) -> bool:
    ending = parsed.data[node.end_byte - 1 : node.end_byte + 1]
    declared = node.type in ("function_declaration", "class_declaration", "interface_declaration", "export_statement")
    return node.type != "comment" and (ending == b";\n" or (ending == b"}\n" and declared))


def embedded_code(path: str, text: str, markup: Markup) -> Iterator[tuple[Language, str, int, str]]:
    """Yield the language, name, offset and text of each script and style in a known language."""
    deadline = Deadline()
    for index, part in enumerate(markup.embedded):
        deadline.check()
        name = f"{path}#{index}.{part.extension}"
        language = language_of(name, "")
        if language.lexicon and not language.prose and language is not UNKNOWN:
            yield language, name, part.at, text[part.at : part.end]


def parses(path: str, text: str) -> bool | None:
    """Whether a text parses. Return None if no parser can tell, or the text is past a limit."""
    language = language_of(path, text)
    if not language.exact and not language.grammar:
        return None
    try:
        check_size(text)
        return find_flaw(language, path, text) is None or (language is PYTHON and may_be_newer(text))
    except GaveUp:
        return None


def is_only_comment(path: str, text: str) -> bool:
    """Whether the text holds a comment, and otherwise only white space."""
    language = language_of(path, text)
    try:
        check_size(text)
        if language.markup or language.prose:
            tokens = read_markup("xml", text).tokens
        else:
            tokens = scan(language.lexicon or lexicons.HASHES, text)
    except GaveUp:
        return False
    rest = blank(text, tokens, ("comment",))
    return rest != text and rest.strip() in ("", "<?php")


def _mismatched_tag(parsed: trees.Parsed) -> Flaw | None:
    """Find JSX such as `<a></b>`, which the grammars accept."""
    root = parsed.tree.root_node
    deadline = Deadline()
    for match in re.finditer(rb"</", parsed.data):
        deadline.check()
        token = root.descendant_for_byte_range(*match.span())
        closer = token.parent if token and token.type == "</" else None
        element = closer.parent if closer else None
        if closer and element:
            expected = tag_name(parsed, element.child(0))
            if expected != tag_name(parsed, closer):
                return Flaw(*parsed.span(closer), f"expected </{expected}>")
    return None


def tag_name(parsed: trees.Parsed, tag: Node | None) -> str:
    return "".join(parsed.source(tag and tag.child_by_field_name("name")).split())
