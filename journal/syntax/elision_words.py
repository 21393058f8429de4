"""Weigh how strongly the words on a line say that code was left out.

The words may come in any order. Each kind of cue earns points once, and each word on another subject costs one:

    // Rest of the code unchanged                     rest 1 + code 2 + unchanged 2            = 5
    // ... other services                             dots 2 + other 1                         = 3
    // Keep the existing code path for old clients    keep 1 + existing 1 + code 2 - 3 others  = 1
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple

SURE = 4
"""The points of words that can hardly be anything but an elision. No phrase has more."""
_LONGEST_LINE = 300

_Kind = Literal["part", "kept", "omitted", "place", "code", "data", "filler"]
_CUES: tuple[tuple[_Kind, int, str], ...] = (
    ("part", 1, "rest remainder remaining existing previous original other others more your etc so_on"),
    ("part", 1, "everything_else everything_below everything_above"),
    ("kept", 2, "unchanged unmodified untouched identical intact preserved retained the_same same_as as_before as_is"),
    ("kept", 2, "as_it_is as_it_was as_they_are as_they_were no_change no_changes no_other_changes no_further_changes"),
    ("kept", 2, "not_changed not_change not_modified nothing_changed nothing_changes"),
    ("kept", 1, "same keep kept leave remain remains stay stays continue continues continued"),
    ("omitted", 2, "omitted elided snip snipped brevity not_shown save_space goes_here go_here"),
    ("omitted", 1, "truncated hidden skipped collapsed abbreviated abridged"),
    ("place", 1, "here paste"),
    ("code", 2, "code implementation implementations logic"),
    ("code", 1, "method methods function functions class classes module imports includes tests routes handlers"),
    ("code", 1, "component components endpoints definitions script program jsx html css"),
    ("code", 1, "markup styles helpers section sections document readme template docstring"),
    ("data", 1, "file content contents body lines config configuration"),
    ("filler", 0, "a all an and are as be been for from in is it its of that the these this to was were will with do"),
    ("filler", 0, "does else exactly left above below before after follows line version response needed required todo"),
    ("filler", 0, "note details clarity add insert put copy removed through files cases fields properties props steps"),
    ("filler", 0, "settings stuff jobs rules entries items text dependencies services options keys types members rows"),
    ("filler", 0, "targets page everything"),
)
_MEANINGS: dict[str, tuple[_Kind, int]] = {
    word.replace("_", " "): (kind, points) for kind, points, words in _CUES for word in words.split()
}
_WORD = re.compile("".join(rf"{words}\b|" for words in _MEANINGS if " " in words) + r"[^\W\d]\w*+")
_DOTS = re.compile(r"(?:[…⋮⋯]|\.{3}|\. \. \.|[。·]{3})[.…]*+|^\.\.$")

_OPENER = r"\{?/\*+|//+!?|\{?#+|<!--|<%#|\{\{!(?:--)?|\{\{/\*|@\*|\(\*|\{-|--(?:\[\[)?|;+|%+|<#"
_CLOSER = r"\*+/\}{0,2}|-->|#[}>]|%>|(?:--)?\}\}|\*[@)]|-\}|\]\]"
_COMMENT = re.compile(rf"(?:{_OPENER}|(?:['\"!*]|::|(?i:rem)|\.\.)(?= ))(.+?)(?:{_CLOSER})?")
_COMMENT_KEY = re.compile(r'"(?:(?=\.\.\.|…)|(?://|#|[_$]*+comment\w*+)": *+")(.*":.*|.*"),?')
"""A key that stands for a comment in JSON, which has none."""
_BESIDE_CODE = re.compile(
    r"(?:\{?/\*|<!--)(.+?)(?:\*/|-->)|(?<!:)(?://|(?<=\s)(?:#|--(?= )|;(?= )))(.+)"
    r"|(?:[{:>]|(?<![\w)\]])\[) *(\.\.\.|…) *(?:[}<]|\](?![\w\[*])|$)"
)
REMARK = re.compile(r"#(?![a-z\[])|//|/\*|\*(?: |/|$)|-- |<!--|;")
"""The start of a line that is a comment in most languages."""


class Weight(NamedTuple):
    points: int
    has_dots: bool
    has_words: bool


class Phrase(NamedTuple):
    """A comment, or other words on a line that may be an elision."""

    text: str
    column: int
    form: Literal["comment", "beside_code", "set_off", "sentence", "string"]
    """A line that is no comment is `set_off` if it has dots or brackets around it."""
    weight: Weight
    words: str
    """The text without its comment marks."""
    code: str = ""
    """The rest of the line."""


@lru_cache(maxsize=4096)
def phrase_of(line: str, is_prose: bool = False) -> Phrase | None:
    """Return a line's comment, or its words if they have any points. In prose, `#` and `*` start no comment."""
    text = line.strip()
    if not text or len(text) > _LONGEST_LINE:
        return None
    column = line.index(text)
    comment = None if is_prose and text[0] in "#*" else _COMMENT.fullmatch(text) or _COMMENT_KEY.fullmatch(text)
    if comment:
        return Phrase(text, column, "comment", weigh(comment[1], is_comment=True), comment[1])
    for found in () if REMARK.match(text) else _BESIDE_CODE.finditer(text):
        words = found[found.lastindex or 0]
        start, end = found.span(3) if found[3] else found.span()
        if code := f"{text[:start]} {text[end:]}".strip():
            weight = weigh(words, is_comment=not found[3])
            if weight.points or code in ("pass", "..."):
                return Phrase(text if found[3] else found[0], column + start, "beside_code", weight, words, code)
    return _bare_phrase(text, column)


def _bare_phrase(text: str, column: int) -> Phrase | None:
    words = text.lstrip("#>-*_\"' ").rstrip("*_\"', ")
    if not words or re.search(r"[=;]|\w[(\[.]\w|\w\(\)|[{(\[:]$|^[(\[][\"']", words):
        return None  # code
    is_bracketed = words[0] + words[-1] in ("[]", "()")
    if " " not in words and not is_bracketed and not _DOTS.match(words):
        return None  # a name
    weight = weigh(words, is_comment=False)
    is_spread = re.match(r"[\[({ ]*+\.\.\.[^\s.\])}]", words) and not words.endswith("...")
    is_list = is_bracketed and not weight.has_dots and " " not in words and weight.points < 3
    if not weight.points or is_list or (is_spread and (weight.points < SURE or " " not in words)):
        return None
    form = "string" if text[0] in "\"'" else "set_off" if is_bracketed or weight.has_dots else "sentence"
    return Phrase(text, column, form, weight, words)


def weigh(text: str, *, is_comment: bool) -> Weight:
    """Return the points of a comment's text, or of a line that is no comment."""
    text = _DOTS.sub("…", text.strip().lower()).replace("n't", " not").strip(" \t\"'*_,=-")
    inner = text.strip(" \t\"'*_,=-/:()[]{}<>")
    leads, trails = inner.startswith("…"), inner.endswith("…")
    if not any(map(str.isalnum, inner)):
        return Weight((2 + is_comment) * leads, leads, False)
    words = _WORD.findall(inner.replace("_", " ") if is_comment and " " not in inner else inner)
    cues: dict[_Kind, int] = {}
    for kind, points in filter(None, map(_MEANINGS.get, words)):
        cues[kind] = max(points, cues.get(kind, 0))
    # A list in parentheses names what was left out, and so does one word among dots.
    others = sum(word not in _MEANINGS for word in _WORD.findall(re.sub(r"(?<=\w) \(.*?(?:\)|$)", "", inner)))
    others = sum(word not in _MEANINGS for word in words) if " " not in inner else others
    dots = 2 * leads + trails
    if "data" in cues and (dots or "omitted" in cues or "rest" in words or "remainder" in words):
        cues.setdefault("code", 1)  # otherwise it is likelier to be what the program works on
    says = max(cues.get("kept", 0), cues.get("omitted", 0))
    is_label = not dots and not says and "place" not in cues
    if is_label and ("part" not in cues or others > 1):
        return Weight(0, False, True)
    points = dots + says + cues.get("part", 0) + cues.get("place", 0) - max(others - bool(dots), 0)
    points += 0 if is_label and "other" in words else cues.get("code", 0)
    points += not dots and text[0] + text[-1] in ("[]", "()", "<>")
    ends_so = bool(words) and _MEANINGS.get(words[-1]) in (("kept", 2), ("omitted", 2))
    names_part = "part" in cues or cues.get("omitted") == 2 or (leads and ("code" in cues or says == 2))
    return Weight(max(min(points, SURE - (not names_part)), bool(dots or ends_so)), bool(dots), True)
