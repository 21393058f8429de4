r"""Decode a string's backslashes, unless the damage shows that they may be the text's own.

A sender that left a newline raw, or wrote `\d`, did not escape everything. Its `\n` may then be a line
break or the two characters of a program's string literal, and only some contexts tell which.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .errors import refusal
from .strings import Span

_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt]|u(?=[0-9a-fA-F]{4}))|(?=.))', re.DOTALL)
_NEEDS_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|([\\"])')
_CONTROL = re.compile(r"[\0-\x1f]")
_DOUBLED = re.compile(r'(?<!\\)\\\\[a-z"]')
_LITERAL = re.compile(r"""(?s:\"\"\".*?(?:\"\"\"|\Z)|'''.*?(?:'''|\Z))|("[^"]*+"|(?<!\w)[rbfRBF]{0,2}'[^']{0,200}+')""")
_TEMPLATE = re.compile("`[^`]*+`")
_LAYOUT = re.compile(r"(?:\\r)?\\n(?:\\t)*+")
_IN_PATTERN = re.compile(r"[(=,] ?/[\^(\[]{0,3}\\n|\[\^\\n|\\n[$+*]?/g?[,).]")
_WORD = re.compile(r"""[^\s"']++""")
_DRIVE = re.compile(r"(?<![\w\\])(?:[A-Z]:\\|[a-z]:\\(?!n))")
_BREAK_IN_MID_LINE = re.compile(r"[ ^|`]\\n|(?<![*/])/\\n|\\n(?:/(?![/*])|[|?+`$,;]|\]\S{2})|\[\\n\S")


@dataclass(frozen=True, slots=True)
class _SenderStyle:
    """What any of the strings shows about the sender, which then holds for them all."""

    raw_lines: bool
    lone_backslashes: bool
    escaped_lines: bool


def decode_all(text: str, spans: Sequence[Span]) -> list[str]:
    """The value of each string, or a refusal if a backslash has two readings."""
    raws = [text[span.start : span.end] for span in spans]
    escapes = [set[str](_ESCAPE.findall(raw)) for raw in raws]  # "" stands for one that JSON lacks.
    sender = _SenderStyle(
        raw_lines=any("\n" in raw for raw in raws),
        lone_backslashes=any("" in used for used in escapes),
        escaped_lines=any("n" in _ESCAPE.findall(_TEMPLATE.sub("", _outside_literals(raw))) for raw in raws),
    )
    for span, raw, used in zip(spans, raws, escapes, strict=True):
        if used and (why := _ambiguity(raw, used, span.has_bare_quotes, sender)):
            raise refusal(f"a backslash may be an escape or part of the text, since {why}", text, span.start)
    return [_decode(raw) for raw in raws]


def _ambiguity(raw: str, used: set[str], bare_quotes: bool, sender: _SenderStyle) -> str | None:
    if '"' in used and bare_quotes:
        return "a string has both escaped and bare quotes"
    if used & {"b", "f"}:
        return "few texts hold a backspace or a form feed"
    if "t" in used and "\t" in raw:
        return "a string has both escaped and raw tabs"
    if sender.raw_lines and used - ({'"', "\\"} if '"' in used and not sender.lone_backslashes else {""}):
        return "newlines were left raw"
    if sender.lone_backslashes:
        if "\\'" in raw or "\\`" in raw:
            return "JSON has no escape for ' or `"
        if "\\" in used or not _escapes_only_layout(raw):
            return "other backslashes were not doubled"
    elif (bare_quotes or _CONTROL.search(raw)) and '"' not in used:
        if not sender.escaped_lines and (bare_quotes or _in_literal(raw, "\\")):
            return "nothing shows that the sender escapes anything"
        if not _DOUBLED.search(raw) and (_in_literal(raw, "\\n") or _in_literal(raw, "\\t") or _IN_PATTERN.search(raw)):
            return "it lies within one of the text's own literals"
    return None


def _in_literal(raw: str, escape: str) -> bool:
    return any(escape in literal for literal in _LITERAL.findall(raw))


def _outside_literals(raw: str) -> str:
    return _LITERAL.sub(lambda found: '""' if found[1] else found[0], raw)


def _escapes_only_layout(raw: str) -> bool:
    """Whether all escapes but quotes are line breaks and indents, clear of literals, patterns and paths."""
    raw = _LAYOUT.sub(r"\\n", raw.replace('\\"', '"')).removesuffix("\\n")
    used = set[str](_ESCAPE.findall(raw)) - {""}
    if used != {"n"}:
        return not used
    if _in_literal(raw, "\\n") or _BREAK_IN_MID_LINE.search(raw) or _DRIVE.search(_outside_literals(raw)):
        return False
    return not any("\\n" in word and "\\" in word.replace("\\n", "") for word in _WORD.findall(raw))


def _decode(raw: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda found: found[1] or "\\" + found[2], raw)
    return json.loads(f'"{escaped}"', strict=False)
