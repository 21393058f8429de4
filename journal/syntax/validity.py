"""Check whether a text parses, with the best parser that its language has, and tell its code from what it quotes."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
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


class Quotations:
    """What a text only quotes: strings, the inside of comments, and examples. It need not parse. Lines count from 0."""

    def __init__(self, language: Language, lines: Sequence[str]) -> None:
        self._language, self._lines = language, lines

    def holds(self, line: int, column: int) -> bool:
        if self.is_example(line):
            return True
        if self._language.name == "YAML":
            return line in self._block_scalars
        if self._language.name == UNKNOWN.name and line in self._long_strings:
            return True
        at = self._starts[line] + column
        index = bisect_left(self._spans, (at, 0))
        return index > 0 and at < self._spans[index - 1][1]

    def is_example(self, line: int) -> bool:
        """Say whether a line is in a document's block of code: one that is fenced, indented, or in `<pre>`."""
        fenced, unclosed = self._fences
        if self._language.prose and line < unclosed and self._lines[line].startswith(("  ", "\t")):
            head = next((self._lines[n] for n in enclosing_lines(self._lines, line)), "")
            if not re.match(r"\s*(?:[-*+]|\d+[.)]) ", head):
                return True
        return line in fenced

    @cached_property
    def _fences(self) -> tuple[set[int], int]:
        """Return the lines between fences, and the line of a fence that is never closed, or else the end."""
        found, start, closer = set[int](), 0, ""
        if self._language.prose or self._language.markup or self._language is UNKNOWN:
            for n, line in enumerate(self._lines):
                if closer and re.search(closer, line):
                    found.update(range(start + 1, n + (line.strip()[0] not in "`~")))
                    closer = ""
                elif not closer and (fence := re.match(r"\s*+(`{3,}+(?!.*`)|~{3,}+(?=[a-z]))", line)):
                    start, closer = n, rf"^\s*+{fence[1]}+\s*+$"
                elif not closer and re.search(
                    r"<(?:pre|textarea)\b(?!.*</(?:pre|textarea)>)|<!\[CDATA\[(?!.*]]>)", line
                ):
                    start, closer = n, r"</(?:pre|textarea)>|]]>"
        return found, start if closer else len(self._lines)

    @cached_property
    def _block_scalars(self) -> set[int]:
        """Return the lines of YAML that are indented under a `|` or a `>`."""
        found, outer = set[int](), None
        for n, line in enumerate(self._lines):
            indent = len(line) - len(line.lstrip())
            if outer is not None and (indent > outer or not line.strip()):
                found.add(n)
            elif (head := re.match(r"[ -]*(?=\S.*: [|>])| *", line)) and not line.lstrip().startswith("#"):
                outer = head.end() if re.search(r"[:-] [|>][-+\d]*+\s*+(?:#.*)?$", line) else None
        return found

    @cached_property
    def _long_strings(self) -> set[int]:
        """Return the lines in here-documents and in `[[ ]]`, for the languages whose strings bet does not know."""
        found, start, closer = set[int](), 0, ""
        texts = {line.strip() for line in self._lines}
        for n, line in enumerate(self._lines):
            if closer and re.search(closer, line):
                found.update(range(start + 1, n))
                closer = ""
            elif closer:
                continue
            elif (opener := re.search(r"(?<!<)<<[-~]? ?[\"']?(\w++)", line)) and opener[1] in texts:
                start, closer = n, rf"^\s*+{opener[1]}\s*+$"
            elif (opener := re.search(r"\[(=*+)\[", line)) and f"]{opener[1]}]" not in line:
                start, closer = n, rf"\]{opener[1]}\]"
        return found

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self._lines), initial=0))

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        """List the outermost strings and comments, or none if the text is past a limit."""
        language, text, spans = self._language, "\n".join(self._lines), list[tuple[int, int]]()
        try:
            check_size(text)
            # The scanner reports a here-document only when it meets something after it.
            tokens = scan(language.lexicon, f"{text}\n()") if language.lexicon and not language.prose else []
        except GaveUp:
            return []
        found = [(token.at, token.end) for token in tokens if token.kind in ("string", "comment")]
        if tokens and language.lexicon and language.lexicon.atom:  # the scanner passes over raw strings in silence
            atoms = re.finditer(language.lexicon.atom, text, re.MULTILINE | re.DOTALL)
            found += [atom.span() for atom in atoms if "\n" in atom[0]]
        for start, end in sorted(found):
            if not spans or start >= spans[-1][1]:
                spans.append((start, end))
        return spans


def enclosing_lines(lines: Sequence[str], line: int) -> Iterator[int]:
    """Yield the lines above a line that it is indented under, innermost first. Lines count from 0."""
    indent = len(lines[line]) - len(lines[line].lstrip())
    for n in range(line - 1, max(line - 2000, -1), -1):
        if not indent:
            return
        text = lines[n].lstrip()
        if text and text[0] not in ")]#" and len(lines[n]) - len(text) < indent:
            indent = len(lines[n]) - len(text)
            yield n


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
