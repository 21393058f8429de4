"""Decide whether a change that adds a syntax error is refused, warned about or allowed."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass

from .balancing import describe, read_pairs
from .formats import has_json_comment, is_newer_toml
from .incremental import changed_span
from .languages import PYTHON, Language, language_of
from .limits import GaveUp, check_size
from .model import Flaw, Lines, Problem, Unpaired, Verdict
from .pairing import Token
from .python import may_be_newer
from .validity import find_flaw

_SHORT_CHANGE = 500

_CONFLICT = re.compile(r"^<{7}(?: |$)", re.MULTILINE)
_STATEMENT_LINE = re.compile(
    r"^[ \t]*+(?:\{%|<%|\{\{-|\{\{[ \t]*+(?:[#/]|(?:if|range|with|define|end|include|template)\b))",
    re.MULTILINE,
)
_STATEMENT = r"\{%[^\n]{0,300}?%\}|\{#[^\n]{0,300}?#\}|<%(?![=-])[^\n]{0,300}?%>"
_VALUE = r"\{\{[^{}\n]{1,300}+\}\}|<%[=-][^\n]{0,300}?%>|@[A-Z_]{2,80}+@"
_DATA_VALUE = rf"{_VALUE}|\$\{{[^{{}}\n]{{1,300}}+\}}"
_TEMPLATE_PATH = re.compile(r"\{\{|\{%|\.(?:tmpl|tpl|template|j2|jinja2?|blade)\.")


@dataclass(frozen=True)
class _Diagnosis:
    flaw: Flaw | None = None
    strays: tuple[Token, ...] = ()

    @property
    def sound(self) -> bool:
        return not self.flaw and not self.strays


def check_change(path: str, before: str | None, after: str) -> Verdict:
    """Judge the change of a file from `before`, which is None for a new file, to `after`."""
    language = language_of(path, after)
    if language.gate == "off" or before == after:
        return Verdict()
    try:
        check_size(after)
        now = _examine(language, path, after)
        if now.sound:
            return Verdict(warning=_first_json_comment(language, before, after))
        check_size(before or "")
        return _judge(language, path, before or "", after, now)
    except GaveUp as reason:
        return Verdict(warning=f"The syntax of {path} was not checked: {reason}.")


def _examine(language: Language, path: str, text: str, find_strays: bool = True) -> _Diagnosis:
    flaw = find_flaw(language, path, text)
    if (not flaw or not find_strays) and (language.exact or language.grammar):
        return _Diagnosis(flaw)
    return _Diagnosis(flaw, tuple(read_pairs(language, path, text).strays))


def _judge(language: Language, path: str, before: str, after: str, now: _Diagnosis) -> Verdict:
    was = _examine(language, path, before, find_strays=bool(now.strays))
    lines = Lines(after)
    strays = describe(list(now.strays), lines)
    unbalanced = () if was.strays else strays
    problem = _problem(language, now.flaw, unbalanced or (() if now.flaw else strays), before, after)
    where = f"line {problem.line}, column {problem.col}: {problem.message}"
    warning = f"{path} may have a syntax error at {where}."

    if language.gate == "warn" and not was.strays:
        if not was.sound and not strays and _flaws(now) <= _flaws(was):
            return Verdict()  # The grammar was confused by this file already, and is no more so now.
    elif reason := _exemption(language, path, before if was.sound else "", after):
        warning = f"{path} does not parse at {where}. That is allowed, as {reason}."
    elif not was.sound:
        warning = f"{path} did not parse before this change either. The error is at {where}."
    elif language.gate == "refuse" or strays or _is_short(before, after):
        return Verdict(True, problem, None, unbalanced)
    return Verdict(False, problem, warning, unbalanced)


def _is_short(before: str, after: str) -> bool:
    """Whether a change is short. A long one more likely holds a valid form that the grammar lacks."""
    start, _, end = changed_span(before, after)
    return end - start <= _SHORT_CHANGE


def _flaws(diagnosis: _Diagnosis) -> int:
    return diagnosis.flaw.count if diagnosis.flaw else 0


def _problem(language: Language, flaw: Flaw | None, strays: tuple[Unpaired, ...], before: str, after: str) -> Problem:
    """Pick the error to report: an exact parser's, else a stray bracket, else the grammar's vaguer one."""
    lines = Lines(after)
    changed = changed_span(before, after)[0]
    if flaw and (language.exact or not strays):
        at = changed if flaw.at < changed <= flaw.end else flaw.at
        return Problem(*lines.position(at), flaw.message)
    line = lines.number(changed)
    stray = min(strays, key=lambda item: abs(item.line - line))
    return Problem(stray.line, stray.col, f"{stray.symbol!r} has no matching {stray.expected!r}")


def _first_json_comment(language: Language, before: str | None, after: str) -> str | None:
    if language.name == "JSON" and before and has_json_comment(after) and not has_json_comment(before):
        return "This change adds the file's first comment, which a strict JSON parser will reject."
    return None


def _exemption(language: Language, path: str, before: str, after: str) -> str | None:
    """Say why `after` is allowed not to parse, if it is. Markers that `before` had too do not count."""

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
