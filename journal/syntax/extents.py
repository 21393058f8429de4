"""Find what belongs to a definition beyond its own lines, such as its doc comment and its overload signatures."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from . import lexicons, trees
from .definitions import definitions
from .languages import MARKDOWN, PYTHON, Language, language_of
from .layout import is_docstring, is_literal
from .limits import GaveUp, check_size
from .markup import read_markup
from .model import Lines, ScopeRange
from .scanner import blank, scan
from .validity import embedded_code

_SIGNATURES = ("function_signature", "method_signature")
_OVERLOAD = re.compile(r"^[ \t]*@(?:\w+\.)?overload\b", re.MULTILINE)
_NOT_DOCUMENTATION = re.compile(
    r"""\s*(?:
        \#! | //! | /\*! | ///\s*<reference | //\s*(?:go:(?:build|generate)|\+build|@ts-nocheck|@flow|@jsx|MARK:)
      | (?:\#|//)\s*(?:%%|-\*-|vim?:|(?:fmt|yapf):|(?:ruff|flake8|mypy|pyright|coding|typed)[:=])
      | (?:\#\s*|//\s*\#|//)(?:end)?region\b
      | \#\s*(?:frozen_string_literal|encoding): | /\*\s*(?:eslint-(?:dis|en)able\s|eslint-env|global\s)
      | (?:\#|//|/\*|--)\s*(?:[-=*~_─═]{3}|\#{3}|/{3}(?!\S)) | /\*{4} | \#{4} | (?s:.*)@(?:typedef|callback)\b
    )""",
    re.VERBOSE,
)
"""A comment that is about the file, a tool, a section or a type, although it stands right above a definition."""
_FILE_HEADER = re.compile(r"copyright|licen[cs]e\b|spdx-|@file|@module|@packageDocumentation|do not edit", re.I)
_PREFIXES = {
    "Ruby": re.compile(r"^([ \t]*)sig(?: \{.*\}| do\n(?:\1[ \t].*\n)*+\1end)$", re.MULTILINE),
    "Markdown": re.compile(r"^<a (?:id|name)=[^<>]*>(?:</a>)?$", re.MULTILINE),
}
"""What belongs to the next definition as a comment does, although it is none."""
_CONDITIONAL = re.compile(r"[ \t]*#[ \t]*(?:(if)(?:n?def)?|endif)\b")


class _Signature(NamedTuple):
    first: int
    name: str
    block_end: int
    """The last line of the class, interface or file that it is in."""


class _Literal(NamedTuple):
    first: int
    last: int
    is_docstring: bool = False


@lru_cache(maxsize=4)
def surroundings(path: str, text: str) -> Surroundings:
    return Surroundings(path, text)


class Surroundings:
    """The comments, strings and signatures of one text. Lines count from 1. Past a limit, there are none."""

    def __init__(self, path: str, text: str) -> None:
        self._index, self._lines = Lines(text), ["", *text.split("\n")]
        self._language = language = language_of(path, text)
        self._comments: dict[int, int] = {}
        """The first line of each comment that has its lines to itself, by its last line."""
        self._signatures: dict[int, _Signature] = {}
        """Each overload signature that has its lines to itself, by its last line."""
        self._literals: list[_Literal] = []
        with contextlib.suppress(GaveUp):
            check_size(text)
            parts = embedded_code(path, text, read_markup(language.markup, text)) if language.markup else None
            for inner, name, at, code in parts or [(language, path, 0, text)]:
                self._read(inner, name, "\n" * (self._index.number(at) - 1) + code)
        self._starts = set(self._comments.values())

    def _read(self, language: Language, path: str, text: str) -> None:
        index = Lines(text)

        def span(at: int, end: int) -> tuple[int, int]:
            return index.number(at), index.number(end - 1)

        prefix = _PREFIXES.get(language.name)
        for first, last in (span(*found.span()) for found in (prefix.finditer(text) if prefix else ())):
            self._comments[last] = first
        tokens = [] if language is MARKDOWN else scan(language.lexicon or lexicons.HASHES, text)
        code = ["", *blank(text, tokens, ("comment",)).split("\n")]
        for first, last in (span(token.at, token.end) for token in tokens if token.kind == "comment"):
            self._comments |= {} if code[first].strip() or code[last].strip() else {last: first}
        parsed = trees.parse(language, path, text) if language.grammar else None
        if not (parsed and parsed.clean):
            self._literals += (_Literal(*span(t.at, t.end)) for t in tokens if t.kind == "string" and t.symbol != "#")
        if parsed is None:
            return
        for node in parsed.nodes():
            first, last = span(*parsed.span(node)) if node.type in _SIGNATURES or is_literal(node.type) else (0, 0)
            if node.type in _SIGNATURES and (block := node.parent):
                while block.type in ("export_statement", "ambient_declaration") and block.parent:
                    block = block.parent
                (top, bottom), name = span(*parsed.span(block)), parsed.source(node.child_by_field_name("name"))
                if block.parent is None or (top < first and last < bottom):
                    self._signatures[last] = _Signature(first, name, bottom)
            elif first < last and node.is_named and parsed.clean and not (node.parent and is_docstring(node.parent)):
                self._literals.append(_Literal(first, last, is_docstring(node)))
        for stub in definitions(language, parsed) if language is PYTHON and "overload" in text else ():
            if is_overload_stub(text[stub.at : stub.end]):
                first, last = span(stub.at, stub.end)
                self._signatures[last] = _Signature(first, stub.path[-1], len(self._lines))

    def first_line(self, scope: ScopeRange) -> int:
        """Return the line on which a definition starts, counting its doc comments and overload signatures."""
        first = above = self._above_comments(scope.start)
        indent, name = self._indent(scope.start), scope.name.rpartition(".")[2]
        while scope.kind == "function" and (above := self._comments.get(above - 1, above - 1)) > 0:
            found = self._signatures.get(above)
            if found and (found.name, self._indent(found.first)) == (name, indent) and found.block_end >= scope.end:
                first = above = self._above_comments(found.first)
            elif self._lines[above].strip() and above not in self._starts:
                break
        return first

    def last_line(self, scope: ScopeRange) -> int:
        """Return the line on which a definition ends, counting a here-document, and comments that close its body."""
        last = max([scope.end, *(end for line, end in self._spanning.items() if line == scope.end)])
        if self._language is MARKDOWN:  # a section runs up to the next heading, and so takes in that one's anchor
            return last - (last in self._comments)
        for line in range(last + 1, len(self._lines)):
            if line in self._starts and len(self._indent(line)) > len(self._indent(scope.start)):
                last = max(last, next(end for end in range(line, len(self._lines)) if end in self._comments))
            elif line > last and self._lines[line].strip():
                break
        return last

    @cached_property
    def _spanning(self) -> dict[int, int]:
        """The last line of the strings that start on each line, or on the next if they are here-documents."""
        found: dict[int, int] = {}
        for first, last, _ in self._literals:
            opener = first if "<<" in self._lines[first] else first - ("<<" in self._lines[first - 1])
            found[opener] = max(last, found.get(opener, 0))
        for opener, last in found.items():  # some grammars leave the closing word out of the body
            word = self._lines[last + 1].strip() if last + 1 < len(self._lines) else ""
            found[opener] += bool(word and re.search(rf"<<[-~]? ?['\"]?{re.escape(word)}\b", self._lines[opener]))
        return found

    def _above_comments(self, line: int) -> int:
        """Return the first line of the doc comment that stands right above a line, or else that line."""
        first, indent = line, self._indent(line)
        while (start := self._comments.get(first - 1)) and self._indent(start) == indent:
            if _NOT_DOCUMENTATION.match(comment := "\n".join(self._lines[start:first])):
                break
            first = start
            if comment.lstrip().startswith("/*") and ("\n" in comment or "/**" in comment):
                break
        is_at_top = all(n in self._comments or self._lines[n].strip() in ("", "<?php") for n in range(first))
        return line if is_at_top and _FILE_HEADER.search("\n".join(self._lines[first:line])) else first

    def _indent(self, line: int) -> str:
        return self._lines[line][: len(self._lines[line]) - len(self._lines[line].lstrip(" \t"))]

    @cached_property
    def verbatim_lines(self) -> set[int]:
        """The lines that start inside a string, so that their indentation is part of its value."""
        return {line for first, last, is_doc in self._literals if not is_doc for line in range(first + 1, last + 1)}

    def is_in_text(self, line: int) -> bool:
        """Say whether the end of a line is inside a string or a comment."""
        spans = [*(literal[:2] for literal in self._literals), *(pair[::-1] for pair in self._comments.items())]
        return any(first <= line < last for first, last in spans)

    @cached_property
    def conditions(self) -> list[int]:
        """For each line, how many `#if` of the preprocessor are open after it."""
        return list(self._open_conditions())

    def _open_conditions(self) -> Iterator[int]:
        depth, has_directives = 0, bool(self._language.lexicon and self._language.lexicon.directive)
        for line in self._lines:
            if has_directives and (found := _CONDITIONAL.match(line)):
                depth += 1 if found[1] else -1
            yield depth


def is_overload_stub(source: str) -> bool:
    """Say whether the source of a Python definition has the `overload` decorator."""
    return bool(_OVERLOAD.search(re.split(r"^[ \t]*(?:async def|def|class)\b", source, maxsplit=1, flags=re.M)[0]))
