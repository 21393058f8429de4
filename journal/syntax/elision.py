"""Recognise comments that stand in for code which was left out, such as `// ... rest of the code unchanged ...`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from . import lexicons, trees
from .languages import UNKNOWN, Language, language_of
from .limits import GaveUp, check_size
from .markup import read_markup
from .model import Lines
from .scanner import scan

_COMMENT_LINE = re.compile(r"[ \t]*+(\{?/\*(?!\*)|//(?![/!])|#(?![!:])|<!--|--)(.{1,120}?)(?:\*/\}?|-->)?[ \t]*+")
_CODE = (
    r"(?:code|implementations?|logic|methods?|functions?|class(?:es)?|files?|modules?|imports|tests?|cases|routes"
    r"|handlers?|components?|contents?|body|fields|properties|props|config(?:uration)?|settings|styles|lines|endpoints"
    r"|definitions|script|program|stuff|jsx|html|markup|steps|jobs|helpers)"
)
_WORDS = r"(?:[\w.()'`-]++ ){0,3}?"
_REST = r"(?:the )?(?:rest|remainder)(?: of (?:the |your |this )?)?"
_OTHER = r"(?:(?:all|the|your|keep|leave) ){0,3}(?:existing|remaining|previous|original|other|unchanged|same)"
_KEPT = (
    r"(?:(?:is|are|remains?|stays?|kept|left) )?(?:unchanged|unmodified|(?:exactly )?the same(?: as before)?"
    r"|same(?: as before)?|as before|as[ -]is|omitted|elided|truncated)(?: (?:here|below|above|for brevity))?"
)
_HERE = r"(?:(?:goes|go|continues?|remains?) )?here"
_SURE = re.compile(
    rf"(?:{_REST} ?{_WORDS}{_CODE}|{_OTHER} {_WORDS}{_CODE}),? (?:{_KEPT}|{_HERE}|remains?)"
    rf"|(?:{_REST}|everything else),? {_KEPT}|(?:the )?rest of (?:the |your )?(?:existing )?(?:code|implementation)"
    rf"|(?:keep|leave) (?:(?:the|all) )?(?:existing|rest of the) {_WORDS}(?:code|implementation)(?: .*+)?"
    rf"|{_WORDS}(?:omitted|elided|truncated|removed) for brevity"
    rf"|(?:(?:add|insert|put) )?your {_WORDS}(?:code|implementation|logic) {_HERE}|(?:implementation|code) goes here"
)
"""What a comment says that can only be an elision."""
_AFTER_DOTS = re.compile(
    rf"(?:{_REST}|{_OTHER}|more|keep|as before|no changes?)\b(?: \S++){{0,8}}|{_WORDS}(?:{_KEPT}|{_HERE})"
)
_NAMES_CODE = re.compile(rf"\b(?:{_CODE}|rest|existing|unchanged|omitted|before)\b")
_DOUBTFUL = re.compile(
    rf"{_WORDS}(?:unchanged|same as (?:before|above)|as before)|{_REST} ?{_WORDS}{_CODE}|{_OTHER} {_WORDS}{_CODE}"
    rf"|no changes?(?: here)?|{_WORDS}(?:remains?|stays?) the same|snip|"
)
"""What a comment says that may also describe the code beside it. Dots alone are one such comment."""


class Elision(NamedTuple):
    line: int
    """Counted from 1."""
    text: str
    is_sure: bool
    """False for a comment such as `# same as before`, which is an elision only if it took the place of code."""


def elisions(path: str, text: str, among: Iterable[int] | None = None) -> list[Elision]:
    """List the elision comments that have a line to themselves, on all lines or `among` some, counted from 1.

    Prose has none, and neither do strings, documentation comments and paragraphs of comment.
    """
    lines = text.split("\n")
    found: list[Elision] = []
    for number in range(1, len(lines) + 1) if among is None else among:
        comment = _COMMENT_LINE.fullmatch(lines[number - 1]) if len(lines[number - 1]) < 300 else None
        if comment and (is_sure := _judge(comment[2])) is not None:
            beside = [*lines[max(number - 3, 0) : number - 1], *lines[number : number + 2]]
            in_paragraph = [line.lstrip().startswith(comment[1]) for line in beside]
            has_dots = comment[2].lstrip(" ([").startswith(("...", "…"))
            if sum(in_paragraph) < (3 if is_sure and has_dots else 2):
                found.append(Elision(number, lines[number - 1].strip(), is_sure))
    if not found or (language := language_of(path, text)).prose:
        return []
    try:
        check_size(text)
        is_comment, starts = _comment_test(language, path, text), Lines(text)
        return [each for each in found if is_comment(text.index(each.text.lstrip("{"), starts.start(each.line)))]
    except GaveUp:
        return []


def _judge(comment: str) -> bool | None:
    """Return True for words that are surely an elision, False for words that may be, and otherwise None."""
    comment = comment.replace("…", "...").lower()
    words = " ".join(re.sub(r"\.{3,}|[\[\](){}<>]", " ", comment).strip(" \t.-=*:").split())
    dots_first, dots_last = comment.lstrip(" ([<").startswith("..."), comment.rstrip(" )]>").endswith("...")
    if _SURE.fullmatch(words) or (dots_first and _AFTER_DOTS.fullmatch(words) and _NAMES_CODE.search(words)):
        return True
    if _DOUBTFUL.fullmatch(words) and (words or dots_first):
        return dots_last and bool(re.match(rf"{_REST}|{_OTHER}", words))
    return None


def _comment_test(language: Language, path: str, text: str) -> Callable[[int], bool]:
    """Return a function that says whether a comment starts at an offset."""
    if language.grammar:
        parsed = trees.parse(language, path, text)
        starts = {parsed.span(node)[0] for node in parsed.nodes() if "comment" in node.type}
    elif language.markup:
        markup = read_markup(language.markup, text)
        starts = {token.at for token in markup.tokens if token.kind == "comment"}
        for part in markup.embedded:
            tokens = scan(lexicons.JAVASCRIPT, text[part.at : part.end])
            starts |= {part.at + token.at for token in tokens if token.kind == "comment"}
    else:
        tokens = scan(language.lexicon, text) if language.lexicon and language is not UNKNOWN else []
        starts = {token.at for token in tokens if token.kind == "comment"}
    return starts.__contains__
