"""Find what belongs to a definition beyond its own lines: its doc comment and its overload signatures."""

from __future__ import annotations

import re
from functools import cached_property

from . import lexicons, trees
from .definitions import definitions
from .languages import MARKDOWN, PYTHON, Language, language_of
from .limits import GaveUp
from .markup import read_markup
from .model import Lines, ScopeRange
from .pairing import Token
from .scanner import blank, scan
from .validity import embedded_code

_SIGNATURES = ("function_signature", "method_signature")
_OVERLOAD = re.compile(r"^[ \t]*@(?:\w+\.)?overload\b", re.MULTILINE)
_NOT_DOCUMENTATION = re.compile(
    r"""\s*(?:
        \#! | //! | /\*! | ///\s*<reference | //\s*(?:go:(?:build|generate)|\+build|@ts-nocheck|@flow|@jsx|MARK:)
      | (?:\#|//)\s*(?:%%|-\*-|vim?:|\#?(?:end)?region\b|(?:fmt|yapf):|(?:ruff|flake8|mypy|pyright|coding|typed)[:=])
      | \#\s*(?:frozen_string_literal|encoding): | /\*\s*(?:eslint-(?:dis|en)able\s|eslint-env|global\s)
      | (?:\#|//|/\*|--)\s*(?:[-=*~_─═]{3}|\#{3}|/{3}(?!\S)) | /\*{4} | \#{4}
    )""",
    re.VERBOSE,
)
"""The start of a comment that is about the file, a tool or a section, although it stands right above a definition."""
_FILE_HEADER = re.compile(
    r"copyright|licen[cs]e\b|spdx-|@file|@module|@packageDocumentation|do not edit", re.IGNORECASE
)


class Surroundings:
    """The comments, strings and signatures of one text. Lines count from 1. Past a limit, there are none."""

    def __init__(self, path: str, text: str) -> None:
        self._path, self._text, self._index = path, text, Lines(text)
        self._lines = ["", *text.split("\n")]
        self._language = language_of(path, text)

    @cached_property
    def _parts(self) -> list[tuple[Language, str, int, str]]:
        language, path, text = self._language, self._path, self._text
        if language.markup:
            return list(embedded_code(path, text, read_markup(language.markup, text)))
        return [] if language is MARKDOWN else [(language, path, 0, text)]

    @cached_property
    def _tokens(self) -> list[Token]:
        try:
            return [
                token._replace(at=token.at + at, end=token.end + at)
                for language, _, at, code in self._parts
                for token in scan(language.lexicon or lexicons.HASHES, code)
                if token.kind in ("comment", "string")
            ]
        except GaveUp:
            return []

    @cached_property
    def _comments(self) -> dict[int, int]:
        """The first line of each comment that has its lines to itself, by its last line."""
        code, number = ["", *blank(self._text, self._tokens, ("comment",)).split("\n")], self._index.number
        spans = ((number(t.at), number(t.end - 1)) for t in self._tokens if t.kind == "comment")
        return {last: first for first, last in spans if not (code[first].strip() or code[last].strip())}

    @cached_property
    def _signatures(self) -> dict[int, tuple[int, str]]:
        """The first line and the name of each overload signature, by its last line."""
        found: dict[int, tuple[int, str]] = {}
        for language, name, at, code in self._parts:
            spans: list[tuple[int, int, str]] = []
            if language is PYTHON and "overload" in code:
                stubs = definitions(language, trees.parse(language, name, code))
                spans = [(d.at, d.end, d.path[-1]) for d in stubs if is_overload_stub(code[d.at : d.end])]
            elif "typescript" in language.grammar:
                parsed = trees.parse(language, name, code)
                nodes = (node for node in parsed.nodes() if node.type in _SIGNATURES)
                spans = [(*parsed.span(node), parsed.source(node.child_by_field_name("name"))) for node in nodes]
            found |= {self._index.number(at + b - 1): (self._index.number(at + a), own) for a, b, own in spans}
        return found

    def first_line(self, scope: ScopeRange) -> int:
        """Return the line on which a definition starts, counting its doc comments and overload signatures."""
        first = above = self.above_comments(scope.start)
        while scope.kind == "function" and (above := self._comments.get(above - 1, above - 1)) > 0:
            try:
                start, name = self._signatures.get(above, (0, None))
            except GaveUp:
                break
            if name == scope.name.rpartition(".")[2]:
                first = above = self.above_comments(start)
            elif self._lines[above].strip() and above not in self._comment_starts:
                break
        return first

    @cached_property
    def _comment_starts(self) -> set[int]:
        return set(self._comments.values())

    def above_comments(self, line: int) -> int:
        """Return the first line of the doc comment that stands right above a line, or else that line."""
        first, indent = line, indent_of(self._lines[line])
        while (start := self._comments.get(first - 1)) and indent_of(self._lines[start]) == indent:
            if _NOT_DOCUMENTATION.match(self._lines[start]):
                break
            is_block, first = start < first - 1 or self._lines[start].lstrip().startswith("/**"), start
            if is_block:
                break
        is_at_top = all(
            n in self._comments or text.strip() in ("", "<?php") for n, text in enumerate(self._lines[:first])
        )
        return line if is_at_top and _FILE_HEADER.search("\n".join(self._lines[first:line])) else first

    def verbatim_lines(self, first: int, last: int) -> set[int]:
        """Return the lines of a range that start inside a string, so that their indentation is part of its value."""
        found: set[int] = set()
        for token in (token for token in self._tokens if token.kind == "string" and token.symbol != "#"):
            start, end = self._index.number(token.at), self._index.number(token.end - 1)
            if start < end and start < last and end >= first and not self._is_docstring(token, start):
                found.update(range(start + 1, end + 1))
        return found

    def _is_docstring(self, token: Token, line: int) -> bool:
        is_first = self._index.leads(token.at) or self._index.leads(token.at - 1)
        return self._language is PYTHON and is_first and self._lines[line - 1].partition("  #")[0].endswith(":")


def is_overload_stub(source: str) -> bool:
    """Say whether the source of a Python definition has the `overload` decorator."""
    return bool(_OVERLOAD.search(re.split(r"^[ \t]*(?:async def|def|class)\b", source, maxsplit=1, flags=re.M)[0]))


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
