"""Find brace blocks and name them by the text before them, for files that no grammar can read."""

from __future__ import annotations

import re
from dataclasses import replace

from .definitions import split_name
from .lexicons import Lexicon
from .limits import MAX_DEPTH, TOO_DEEP, Deadline, GaveUp
from .model import Definition, Kind
from .offsets import Lines, trim_end
from .pairing import pair_up
from .scanner import blank, scan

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
