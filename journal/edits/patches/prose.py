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


def may_be_prose(line: str) -> bool:
    """Say whether a line has no mark of a change, or has one that is also Markdown: a bullet, a rule or an arrow."""
    return not line.startswith(("-", "+")) or bool(BULLET.match(line) or _DASHED.match(line))


def is_sentence(line: str) -> bool:
    """Say whether a line reads as a sentence or a heading, and not as code."""
    return bool(_SENTENCE.match(line[:2000]) or _HEADING.match(line))
