"""Reasons why a file that does not parse may still be what its author meant."""

from __future__ import annotations

import re
import sys

from .formats import is_newer_toml
from .languages import PYTHON, Language
from .python import may_be_newer
from .validity import find_flaw

_CONFLICT = re.compile(r"^<{7}(?: |$)", re.MULTILINE)
_STATEMENT_LINE = re.compile(
    r"^[ \t]*+(?:\{%|<%|\{\{-|\{\{[ \t]*+(?:[#/]|(?:if|range|with|define|end|include|template)\b))",
    re.MULTILINE,
)
_STATEMENT = r"\{%[^\n]{0,300}?%\}|\{#[^\n]{0,300}?#\}|<%(?![=-])[^\n]{0,300}?%>"
_VALUE = r"\{\{[^{}\n]{1,300}+\}\}|<%[=-][^\n]{0,300}?%>|@[A-Z_]{2,80}+@"
_DATA_VALUE = rf"{_VALUE}|\$\{{[^{{}}\n]{{1,300}}+\}}"
_TEMPLATE_PATH = re.compile(r"\{\{|\{%|\.(?:tmpl|tpl|template|j2|jinja2?|blade)\.")


def exemption(language: Language, path: str, before: str, after: str) -> str | None:
    """Markers that `before` had too are no excuse: if it parsed with them, they sit in strings."""

    def gained(pattern: re.Pattern[str]) -> bool:
        return len(pattern.findall(after)) > len(pattern.findall(before))

    if gained(_CONFLICT):
        return "it holds conflict markers"
    if language is PYTHON and may_be_newer(after):
        return f"it may need a newer Python than {sys.version_info.major}.{sys.version_info.minor}"
    if language.name == "TOML" and is_newer_toml(after):
        return "it is valid TOML 1.1, which older parsers reject"
    if _TEMPLATE_PATH.search(path) or gained(_STATEMENT_LINE) or _parses_when_filled(language, path, after):
        return "it looks like a template"
    return None


def _parses_when_filled(language: Language, path: str, text: str) -> bool:
    """Whether the text parses with its template statements dropped and a word or number for each value."""
    if language.markup == "vue":
        return False  # Double braces are its own syntax.
    bare = re.sub(_STATEMENT, "", text)
    fillings = {re.sub(_DATA_VALUE if language.data else _VALUE, value, bare) for value in ("x", "0")}
    return any(find_flaw(language, f"{path}#filled", filled) is None for filled in fillings - {text})
