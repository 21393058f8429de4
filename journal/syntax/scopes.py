"""Find a file's functions, classes and tags by line or by name."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from . import lexicons, trees
from .balancing import fallback_note, jsx_tags
from .definitions import definitions, split_name
from .extents import is_overload_stub
from .languages import MARKDOWN, Language, language_of
from .lexicons import Lexicon
from .limits import MAX_DEPTH, TOO_DEEP, Deadline, GaveUp, check_size
from .markup import markdown_sections, read_markup
from .model import Definition, Kind, Lines, ScopeRange, Scopes, trim_end
from .pairing import pair_up
from .scanner import blank, scan
from .validity import embedded_code

_CONFUSED = "The grammar cannot read all of this file, so a fallback scanner helped and may be wrong."
_INDENT = re.compile(r"[ \t\f]*")
_TRAIL = re.compile(r"[ \t;,]*(?:$|#|//|(?:/\*.*\*/|<!--.*-->)[ \t]*$)", re.MULTILINE)
_CALL_END = re.compile(r"(?:, *[\w.]+)?\)")
_OUTLINE_DEPTH = 2  # For data and CSS, where every line can be in a block.
_MAX_HEADER = 1000
_CONTINUES = re.compile(r"[ \t]*(?:[:,] |->|const\b|noexcept\b)")
_CLASS = re.compile(
    r"\b(?:class|struct|interface|enum|trait|object|protocol|extension|message)\s+"
    r"(?:[A-Z_]{3,} +(?=\w+\s*(?::|$)))?((?:\w+::)*\w+)"
)
_FUNCTION = re.compile(r"\b(?:def|fn|fun|func|function|proc|sub)\s+([\w.:-]+)")
_SIGNATURE = re.compile(r"^[^=(]*?(?<![\w:~.@-])([\w:~-]++)\s*\(")
_OPERATOR = re.compile(r"((?:\w+::)*operator\b\s*(?:\(\)|[^(]+?))\s*\(")
_SUBSCRIPT = re.compile(r"(?:[$@%]\w+|->)\Z")
_CONTROL = re.compile(r"[\s}]*+@?(?:if|else|elsif|for|foreach|while|until|unless|do|switch|guard|catch|try)\b")


@dataclass(frozen=True)
class _Reading:
    found: list[Definition]
    note: str | None = None
    reliable: bool = True


_Finder = Callable[[Language, str, str], _Reading]
_index = lru_cache(maxsize=4)(Lines)
_Chooser = Callable[[list[Definition], Lines], list[Definition]]


def outline(path: str, text: str) -> Scopes:
    """List the classes and functions in order, Markdown's headings, or the outer blocks of data and CSS."""

    def choose(found: list[Definition], _: Lines) -> list[Definition]:
        return [d for d in found if not d.anonymous and (d.kind != "block" or d.depth < _OUTLINE_DEPTH)]

    return _answer(path, text, _read_definitions, choose)


def function_at(path: str, text: str, line: int) -> Scopes:
    """Find the innermost function that holds the line, else class, else block."""

    def choose(found: list[Definition], lines: Lines) -> list[Definition]:
        around = _around(found, lines, line)
        code = [d for d in around if d.kind == "function"] or [d for d in around if d.kind == "class"]
        return _innermost(code or around)

    return _answer(path, text, _read_definitions, choose)


def functions_named(path: str, text: str, name: str) -> Scopes:
    """Find every function or class whose qualified name ends with `name`."""
    name = name.strip()
    wanted = split_name(name.removesuffix("()") if "operator" not in name else name)

    def matches(definition: Definition) -> bool:
        if name in (definition.name, *definition.path[-1:]):
            return not definition.anonymous or definition.name == name
        is_likely = not definition.anonymous and definition.path and definition.path[-1][:1] == wanted[-1][:1]
        return bool(is_likely) and _without_spaces(definition.path[-len(wanted) :]) == _without_spaces(wanted)

    def choose(found: list[Definition], _: Lines) -> list[Definition]:
        chosen = [definition for definition in found if wanted and matches(definition)]
        bodies = [d for d in chosen if not is_overload_stub(text[d.at : d.end])]
        chosen = bodies or chosen
        classes = {definition.path for definition in chosen if definition.kind == "class"}
        return [d for d in chosen if d.kind != "function" or d.path[:-1] not in classes]  # Not constructors.

    return _answer(path, text, _read_definitions, choose)


def tag_at(path: str, text: str, line: int) -> Scopes:
    """Find the innermost element that holds the line."""

    def choose(found: list[Definition], lines: Lines) -> list[Definition]:
        # An element that is only part of the line, such as a link in a paragraph, does not hold it.
        start = lines.start(line)
        content = text[start:].partition("\n")[0]
        first, last = start + len(content) - len(content.lstrip()), start + len(content.rstrip())
        around = _around(found, lines, line)
        return _innermost([d for d in around if d.at <= first and last <= d.end] or around)

    return _answer(path, text, _read_tags, choose)


def tags_named(path: str, text: str, name: str) -> Scopes:
    """Find every element of that name. Case matters only if some element is spelt exactly so."""
    name = name.strip().strip("</>")

    def choose(found: list[Definition], _: Lines) -> list[Definition]:
        return [d for d in found if d.name == name] or [d for d in found if d.name.lower() == name.lower()]

    return _answer(path, text, _read_tags, choose)


def enclosing_names(path: str, text: str, lines: Sequence[int]) -> list[str | None] | None:
    """Name the innermost named function around each line. Return None without a reliable parse."""
    try:
        check_size(text)
        reading = _read_definitions(language_of(path, text), path, text)
    except GaveUp:
        return None
    if not reading.reliable:
        return None
    index = Lines(text)
    names: dict[int, str] = {}
    for definition in reading.found:
        if definition.kind == "function" and not definition.anonymous:
            start, end = index.span(definition)
            names.update(dict.fromkeys(range(start, end + 1), definition.name))
    return [names.get(line) for line in lines]


def _answer(path: str, text: str, read: _Finder, choose: _Chooser) -> Scopes:
    language = language_of(path, text)
    try:
        check_size(text)
        lines = _index(text)
        reading = read(language, path, text)
        chosen = choose(reading.found, lines)
        confused = read is _read_definitions and language.functions and not (reading.reliable or reading.note)
        if confused and language.lexicon and not any(d.kind == "function" for d in chosen):
            guessed = choose([d for d in blocks(language.lexicon, text) if not d.anonymous], lines)
            if guessed and (not chosen or any(d.kind == "function" for d in guessed)):
                chosen, reading = guessed, replace(reading, note=_CONFUSED)
    except GaveUp as reason:
        return Scopes(note=f"The file was not parsed: {reason}.")
    scopes = (ScopeRange(d.kind, d.name, *lines.span(d), d.depth, _is_alone(d, text)) for d in chosen)
    return Scopes(tuple(scopes), reading.note)


def _is_alone(definition: Definition, text: str) -> bool:
    before = _INDENT.match(text, text.rfind("\n", max(definition.at - 400, 0), definition.at) + 1)
    ended = text[definition.end - 1 : definition.end] == "\n" or _TRAIL.match(text, definition.end)
    callee, bracket, _ = definition.path[-1].partition("(") if definition.path else ("", "", "")
    if before and bracket and text.startswith(callee + bracket, before.end()):  # as in `test("name", () => {...})`
        return bool((closed := _CALL_END.match(text, definition.end)) and _TRAIL.match(text, closed.end()))
    return bool(before and before.end() >= definition.at and ended)


@lru_cache(maxsize=4)
def _read_definitions(language: Language, path: str, text: str) -> _Reading:
    if language is MARKDOWN:
        return _Reading(markdown_sections(text))
    if language.grammar:
        parsed = trees.parse(language, path, text)
        found = definitions(language, parsed)
        if not parsed.clean and language.lexicon is lexicons.C:
            return _Reading(reconcile(found, lexicons.C, text), _CONFUSED, reliable=False)
        return _Reading(found, reliable=parsed.clean)
    if language.lexicon:
        return _Reading(blocks(language.lexicon, text), fallback_note(language), reliable=False)
    found: list[Definition] = []
    reliable = True
    for inner, name, at, code in embedded_code(path, text, read_markup(language.markup or "html", text)):
        reading = _read_definitions(inner, name, code)
        found += (replace(d, at=d.at + at, end=d.end + at) for d in reading.found)
        reliable &= reading.reliable or not inner.functions
    return _Reading(found, fallback_note(language), reliable)


def _read_tags(language: Language, path: str, text: str) -> _Reading:
    note = fallback_note(language)
    if language.jsx:
        pairing = pair_up(jsx_tags(trees.parse(language, path, text)), text)
    else:
        pairing = read_markup(language.markup or "html", text).pairing(text)
        if not language.markup:
            note = "This is not a markup file, so a fallback scanner looked for HTML tags in it."
    found = [
        Definition("tag", opener.symbol[1:-1], (), opener.at, trim_end(text, closer.end), depth)
        for opener, closer, depth in pairing.pairs
    ]
    return _Reading(found, note)


def _around(found: list[Definition], lines: Lines, line: int) -> list[Definition]:
    return [d for d in found if (span := lines.span(d))[0] <= line <= span[1]]


def _innermost(around: list[Definition]) -> list[Definition]:
    """Pick the innermost definition, or the first of two that share the line without nesting."""
    chosen = around[:1]
    for definition in around[1:]:
        if definition.end <= chosen[0].end:
            chosen = [definition]
    return chosen


def _without_spaces(parts: tuple[str, ...]) -> list[str]:
    return [part.replace(" ", "") for part in parts]


def blocks(lexicon: Lexicon, text: str) -> list[Definition]:
    tokens = scan(lexicon, text)
    code = blank(text, tokens, ("comment", "string"))
    lines = Lines(text)
    deadline = Deadline()
    pairs = pair_up(tokens, text).pairs
    parentheses = {lines.number(p.closer.at): p.opener.at for p in reversed(pairs) if p.opener.symbol == "("}
    found: list[Definition] = []
    stack: list[Definition] = []
    for opener, closer, _ in pairs:
        if opener.symbol != "{" or text.endswith(("#", "$", "@"), 0, opener.at):
            continue
        deadline.check()
        at = _header_start(code, lines, parentheses, opener.at)
        header = re.split(r"[;{}]", code[at : opener.at])[-1]
        if not header.strip():
            at = opener.at
        kind, name = _classify(header)
        if kind == "block" and lines.number(opener.at) == lines.number(closer.at):
            continue
        while stack and stack[-1].end <= opener.at:
            stack.pop()
        if len(stack) >= MAX_DEPTH:
            raise GaveUp(TOO_DEEP)
        path = (stack[-1].path if stack else ()) + (() if kind == "block" else split_name(name))
        shown = name if kind == "block" else ".".join(path)
        depth = len(stack) if kind == "block" else sum(not outer.anonymous for outer in stack)
        stack.append(Definition(kind, shown, path, at, closer.end, depth, anonymous=kind == "block"))
        found.append(stack[-1])
    return found


def reconcile(parsed: list[Definition], lexicon: Lexicon, text: str) -> list[Definition]:
    """Correct a parse that macros confused: keep definitions that the braces confirm, and add missed ones."""
    scanned = [block for block in blocks(lexicon, text) if not block.anonymous]
    by_end = {block.end: block for block in scanned}
    kept: dict[int, Definition] = {}
    for definition in parsed:
        block = by_end.get(definition.end)
        if block and block.path[-1:] == definition.path[-1:]:
            tidy = not re.search(r"[;}]|\n\s*\n", text[definition.at : block.at])
            kept[block.end] = replace(block, at=definition.at if tidy or not definition.doubtful else block.at)
        elif not definition.doubtful:
            kept[definition.end] = definition
    found: list[Definition] = []
    function_end = 0
    for item in sorted([*kept.values(), *scanned], key=lambda d: (d.at, -d.end)):
        # In a function, what looks like another is a loop written as a macro.
        if kept.get(item.end, item) is item and item.at >= function_end:
            found.append(item)
            function_end = max(function_end, item.end if item.kind == "function" else 0)
    return found


def _header_start(code: str, lines: Lines, parentheses: dict[int, int], brace: int) -> int:
    """Find where a block's header starts, going up through parameter and initialiser lists."""
    line = lines.number(max(trim_end(code, brace) - 1, 0))
    while True:
        line = min(line, lines.number(parentheses.get(line, brace)))
        at = lines.start(line)
        continued = _CONTINUES.match(code, at) or code.endswith(("),\n", ") :\n"), 0, at)
        if line == 1 or brace - at > _MAX_HEADER or not continued:
            return max(at, brace - _MAX_HEADER)
        line -= 1


def _is_only_mentioned(found: re.Match[str], signature: re.Match[str]) -> bool:
    between = signature.string[found.end() : signature.start(1)]
    return found.start() >= signature.end() or bool(re.fullmatch(r"[\s*&]+", between))


def _classify(header: str) -> tuple[Kind, str]:
    for _ in range(3):
        header = re.sub(r"(?<=template) ?<[^<>]*>|(?<=\w)<[^<>]*>", "", header)
    if not _CONTROL.match(header) and header.count("(") == header.count(")") and not _SUBSCRIPT.search(header):
        if found := _FUNCTION.search(header) or _OPERATOR.search(header):
            return "function", found[1]
        signature = _SIGNATURE.match(header)
        found = _CLASS.search(header)
        # `struct` also appears in a function's parameters and in the type that it returns.
        if found and not (signature and _is_only_mentioned(found, signature)):
            return "class", found[1]
        if signature:
            return "function", signature[1]
    return "block", " ".join(header.split())[:80] or "{"
