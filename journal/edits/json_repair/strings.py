"""Find and decode JSON strings whose quotes and backslashes may not be escaped.

A string ends at the first quote after which the JSON around it could go on: with a key of the schema, with
the next item of an array, or with the brackets that close the whole text. That reading is then refused if
the same characters also make sense as part of the string:

    "content":"say "hi"","message":"why"}        the quotes before it pair up: the string ends
    "content":"d = {"a":"b","message":"c"}"}     it would also close "b: two readings
    "content":"d = {"a":"b","c":"d"}"}           "c" is no key, and the text's own braces hold it: text
    "content":"say "hi"","mesage":"why"}         "mesage" is no key, but nothing holds it: refused
    "content":"say "hi""} {"content":"x"}        the request could end before `{`, and more follow: refused
    "content":"hi" + "there"                     the quotes may be those of two strings that are joined: refused
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ...errors import InvalidError

_HINT = r"Send valid JSON: no stray comma, and inside a string \" for a quote, \\ for a backslash, \n and \t."

_MARK = re.compile(r"""'"'|\\\\"|\\.|["{}\n]""", re.DOTALL)
_SPACE = r"[ \t\r\n]*+"
_CLOSER = re.compile(_SPACE + r"([}\]])")
_END = re.compile(_SPACE + r"\Z")
_VALUE = rf'{_SPACE}(?:["\[{{\d-]|true|false|null)'
_KEY = rf'{_SPACE}"(?P<key>(?![,.)])[^"]*+)"{_SPACE}:'
_NEXT_KEY = re.compile(rf'{_SPACE}(?:,|(?="\w++")){_KEY}')
_NEXT_OBJECT = re.compile(rf"{_SPACE},{_SPACE}\{{{_KEY}")
_NEXT_ITEM = re.compile(rf"{_SPACE},{_VALUE}")
_MISPLACED_KEY = re.compile(rf""""(?:{_SPACE},{_SPACE}'?|(?=\w++"))(\w++)(?:['"]?{_SPACE}:{_VALUE}|" ?")""")
# What follows a string if the JSON around it is damaged too: a bracket, or a key or a comment however it is written.
_STRAY_CLOSER = re.compile(rf'{_SPACE},?{_SPACE}[}}\]]++(?P<more>[\s,;\[{{/#`<]|"\w++"{_SPACE}:)?')
_LOOSE_KEY = r"""\\?["'\u201c]?[\w$@-]++\\?["'\u201d]?"""
_LOOSE_VALUE = rf"""{_SPACE}[:=]>?(?:{_VALUE}|{_SPACE}['\u201c\\])|(?<=") ?[,"\[{{]"""
_STRAY_KEY = re.compile(rf"[\s,;]++(?://|/\*|#|\.\.\.|{_LOOSE_KEY}(?:{_LOOSE_VALUE}))")
_OTHER_KEY = re.compile(rf'[\s,;]++{_LOOSE_KEY}{_SPACE}:{_SPACE}["\[{{]')
_BEFORE_LITERAL = re.compile(r"""(?:[ \t(\[=+'`]|[ \t(\[=,][rbfuRBFUL]{1,2})\Z""")
# What follows a quote that ends one of several strings, and what comes before one that surely opens a literal.
_JOINED = re.compile(r'(?:\s*+[,+]\s*+|\s++(?:[\\.&]\s++)?|\s*+\+[^"\n]{1,80}\+\s*+|\.\w++\([^"\n]{0,40}\) ?\+ ?)"')
_ADDED = re.compile(r'\s++\+\s++"(?![.,)\]])|\s*+[,+]?[ \t\r]*+\n\s*+"')
_OPERAND = re.compile(r"(?:[(\[=] ?|[,:+?] |\b(?:return|in|or|and|if|else|case) |\b[rbf])\Z")

# Patterns for telling escapes from the text's own backslashes.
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


def refusal(why: str, text: str = "", at: int | None = None) -> InvalidError:
    """Build the error. `why` completes "The JSON is broken, and ..."."""
    where = "" if at is None else f" (character {at + 1}, near {text[max(at - 20, 0) : at + 30]!r})"
    return InvalidError("malformed", f"The JSON is broken, and {why}{where}.", _HINT)


@dataclass(frozen=True, slots=True)
class Frame:
    """An open object with its keys, or an open array with the keys of its items if they are objects."""

    closer: str
    keys: Collection[str]


@dataclass(frozen=True, slots=True)
class Span:
    """The inside of a string."""

    start: int
    end: int
    has_bare_quotes: bool
    open_braces: int


class _After(Enum):
    """What comes after a quote."""

    TEXT = auto()
    UNKNOWN_KEY = auto()
    MORE = auto()
    END = auto()


def find_string(text: str, start: int, frames: Sequence[Frame]) -> Span:
    """Find the end of the string that begins at `start`, inside `frames` (outermost first)."""
    quotes = on_line = depth = 0
    line = start
    # The earliest key-like text that is still waiting for a brace to close around it, and its depth.
    suspect: tuple[int, int] | None = None
    pending: int | None = None
    for mark in _MARK.finditer(text, start):
        found, at = mark[0], mark.start()
        if pending is not None and at >= pending:
            if depth <= 0:
                raise _misplaced_key(text, pending)
            if suspect is None or depth < suspect[1]:
                suspect = (pending, depth)
            pending = None
        if found in ("\n", "\\n"):
            on_line, line = 0, mark.end()
        elif found in ("{", "}"):
            depth += 1 if found == "{" else -1
            if suspect and depth < suspect[1]:
                suspect = None
        elif '"' in found and found != '\\"':
            at += found.index('"')
            after, key = _after(text, at + 1, frames)
            if after in (_After.MORE, _After.END):
                if suspect:
                    raise _misplaced_key(text, suspect[0])
                if on_line % 2 and not text.endswith('"""', start, at):
                    raise refusal("a quote may end the string or belong to its text", text, at)
                if after is _After.END and _may_be_cut(text, start, line, at, quotes):
                    raise refusal("it may be cut off inside a string that holds JSON's closing marks", text, at)
                if _is_triple_quoted(text[start:at]):
                    raise refusal("a string is in triple quotes, which JSON does not have", text, start)
                return Span(start, at, quotes > 0, depth)
            if not on_line % 2 and _may_join(text, start, at, is_first=not quotes):
                raise refusal("a quote may end one of several strings, which JSON cannot join", text, at)
            if after is _After.UNKNOWN_KEY:
                if not on_line % 2:
                    raise _misplaced_key(text, key)
                pending = key
            elif _may_end_before_damage(text, start, at, opens=not on_line % 2, depth=depth):
                raise refusal("a stray comma, key or bracket follows a quote that may end its string", text, at)
            elif pending is None and (_names_key(text, at, frames) or (on_line % 2 and _OTHER_KEY.match(text, at + 1))):
                pending = at
            quotes += 1
            on_line += found == '"'  # A quote that the text itself escapes or quotes pairs with none.
    raise refusal("a string never ends, as if it were cut off", text, start - 1)


def _after(text: str, at: int, frames: Sequence[Frame]) -> tuple[_After, int]:
    """Classify what follows a quote, and return where the key that decides it begins."""
    for frame in reversed(frames):
        if closer := _CLOSER.match(text, at):
            if closer[1] != frame.closer:
                return _After.TEXT, at
            at = closer.end()
        elif frame.closer == "]" and not frame.keys:
            return (_After.MORE if _NEXT_ITEM.match(text, at) else _After.TEXT), at
        elif member := (_NEXT_KEY if frame.closer == "}" else _NEXT_OBJECT).match(text, at):
            return (_After.MORE if member["key"] in frame.keys else _After.UNKNOWN_KEY), member.start("key")
        else:
            return _After.TEXT, at
    return (_After.END if _END.match(text, at) else _After.TEXT), at


def _may_end_before_damage(text: str, start: int, at: int, *, opens: bool, depth: int) -> bool:
    """Say whether a quote may end its string although what follows it is not the JSON that should.

    `opens` says that the quote would otherwise open a literal of the text, and `depth` counts the text's open braces.
    """
    closer = _STRAY_CLOSER.match(text, at + 1)
    if not opens:
        return bool(closer and closer["more"] and closer[0].count("}") > max(depth, 0))
    may_open = _BEFORE_LITERAL.search(text, max(at - 3, start), at) is not None
    if closer:
        return bool(closer["more"]) or not may_open
    return _STRAY_KEY.match(text, at + 1) is not None and (text[at + 1] in ",;" or not may_open)


def _is_triple_quoted(raw: str) -> bool:
    """Whether a string's own quotes are tripled. A text that starts and ends with a docstring has one more."""
    leading, trailing = len(raw) - len(raw.lstrip('"')), len(raw) - len(raw.rstrip('"'))
    return min(leading, trailing) >= 2 and (leading, trailing) != (3, 3)


def _may_join(text: str, start: int, at: int, *, is_first: bool) -> bool:
    """Say whether a quote that would open a literal may as well end a string that is joined to the next."""
    if not _JOINED.match(text, at + 1):
        return False
    before = text[max(at - 8, start) : at]
    if is_first:
        return not _OPERAND.search(before) or _ADDED.match(text, at + 1) is not None
    return before.endswith('"') and not before.endswith('""')  # as after `say "hi"`


def _names_key(text: str, at: int, frames: Sequence[Frame]) -> bool:
    """Whether one of the schema's keys is here with its punctuation wrong, as after a lost comma."""
    key = _MISPLACED_KEY.match(text, at)
    return key is not None and any(key[1] in frame.keys for frame in frames)


def _may_be_cut(text: str, start: int, line: int, end: int, quotes: int) -> bool:
    """Whether the last string's closing quote could as well open or close a literal in its text."""
    if not quotes and '\\"' in text:
        return False  # This sender escapes quotes, so a bare one is JSON's own.
    last = text[line:end]
    if quotes % 2 and (last or text.count("{", start, end) > text.count("}", start, end)):
        return True
    if last.endswith('"""'):
        return text.count('"""', start, end) % 2 == 1
    if last.endswith((",", ":", '""')) and sum(map(last.count, "([{")) > sum(map(last.count, ")]}")):
        return True
    return _BEFORE_LITERAL.search(last, max(len(last) - 3, 0)) is not None


def _misplaced_key(text: str, at: int) -> InvalidError:
    return refusal("a key is unknown or misplaced, or else part of the string before it", text, at)


@dataclass(frozen=True, slots=True)
class _SenderStyle:
    """How the sender escapes. What one string shows is assumed of them all."""

    raw_lines: bool
    lone_backslashes: bool
    escaped_lines: bool


def decode_all(text: str, spans: Sequence[Span]) -> list[str]:
    r"""Decode each string, or refuse if a backslash may be the text's own.

    A sender that left a newline raw, or wrote `\d`, did not escape everything. Its `\n` may then be a line
    break or two characters of a program's string literal, and only some contexts tell which.
    """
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
