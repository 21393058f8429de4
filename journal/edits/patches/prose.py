"""Recognise the fences and prose that models put around a patch."""

from __future__ import annotations

import re

_TAG = r"(?:source|code|pre|codeblock|sourcecode)"  # aider's fences for files that hold backticks
CLOSING = rf"(?:`{{3,}}+|~{{3,}}+|(?:</{_TAG}>)++)"
CLOSING_FENCE = re.compile(rf"\s*+{CLOSING}\s*$")
"""A fence that may close. One of backticks or tildes may open as well."""
FENCE = re.compile(rf"\s*+(?:{CLOSING}|(?:<{_TAG}(?: [^<>]*+)?>)++(?=[^<]*+$))(?P<info>[^`]*+)$")
BULLET = re.compile(r"[-+] \S")

_DASHED = re.compile(r"-{3,}\s*$|--?> |--[a-z]+[- ]")
_SENTENCE = re.compile(r"\s*+(?:#{1,6} |(?:\d+[.)]|[-*]) |\*\*)*+(?:[^\W\d_a-z]|`\w).*[.:!?*\u3002\uff1a]\s*$")
_HEADING = re.compile(r"#{1,6} [A-Z]")
_MARKDOWN = re.compile(r"\s*+(?:(?:[-+*>|]|#{2,6}|\d+[.)]) +\S|([-=*_])\1\1|\|-)")
_CODE = re.compile(
    r"[={}\[\]]|\w\(|;\s*$|^\s*+(?:[#@<]|/[/*]|(?:import|from|return|def|class|raise|assert|export|await|yield)\b)"
)
_WORDS = re.compile(r"[^\w\s]*+ ?(?:[^\W\d_a-z]|[a-z][a-z',]*+(?:(?: \S++){2}|(?: \w++)?[.!?]\s*$))")
_OPENING_WORDS = re.compile(r"[A-Z][a-z']*+(?:,? [a-z']++){3}")
_SIGNED_SENTENCE = re.compile(r"--[a-z][\w-]*+(?:[ =:,.]|$)|(?:[-+]\d\S*+|-[a-zA-Z])(?: \S++){2,}+(?<=[.!?:])\s*$")


def may_be_prose(line: str) -> bool:
    """Say whether a line has no mark of a change, or has one that is also Markdown: a bullet, a rule or an arrow."""
    return not line.startswith(("-", "+")) or bool(BULLET.match(line) or _DASHED.match(line))


def is_sentence(line: str) -> bool:
    """Say whether a line reads as a sentence or a heading, and not as code."""
    return bool(_SENTENCE.match(line[:2000]) or _HEADING.match(line))


def is_prose_after(line: str, previous: str) -> bool:
    """Say whether a line outside a complete patch is prose, which may start with an option or a number."""
    goes_on = previous.endswith("\\") and line.startswith("-")
    is_apart = may_be_prose(previous) or _SIGNED_SENTENCE.match(previous) is not None
    return may_be_prose(line) or goes_on or (is_apart and _SIGNED_SENTENCE.match(line) is not None)


def may_be_code(line: str, previous: str) -> bool:
    """Say whether a line is anything but a sentence, Markdown, plain words, or more of the paragraph above it."""
    ends_sentence = _OPENING_WORDS.match(previous) and re.search(r"[a-z]\.\s*$", line[-200:])
    if ends_sentence or is_sentence(line) or _MARKDOWN.match(line) or _OPENING_WORDS.match(line):
        return False
    text = re.sub(r"`[^`]*+`", "Code", line[:2000])
    goes_on = bool(previous.strip()) and not previous.startswith("#")
    return bool(_CODE.search(text)) or not (goes_on or _WORDS.match(text))


def closer_of(fence: str) -> str:
    """Return the text that closes the block which this line opens."""
    if tags := re.findall(rf"<({_TAG})\b", fence):
        return "".join(f"</{tag}>" for tag in reversed(tags))
    fence = fence.strip()
    return fence[: len(fence) - len(fence.lstrip(fence[:1]))]
