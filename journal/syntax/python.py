"""Check Python with the running interpreter's own parser."""

from __future__ import annotations

import ast
import re
import sys
import threading
import warnings
from bisect import bisect_left

from . import lexicons
from .incremental import check_incrementally
from .limits import TOO_DEEP, GaveUp
from .model import Flaw, Lines
from .scanner import blank, scan

_FILE_NAME = "<bet syntax check>"
_parsing = threading.Lock()

_NESTED = r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])*+\])*+\]"
# The release that added a form, a pattern for it, and an older form that may stand in its place.
_NEWER = (
    ((3, 13), rf"\b((?:def|class|type)[ \t]++\w++)[ \t]*+{_NESTED}(?=[ \t]*+[(:=])", r"\1"),
    ((3, 12), r"(^[ \t]*+|[:;][ \t]*+)type[ \t]++(?=\w++[ \t]*+=)", r"\1"),
    ((3, 14), r"^([ \t]*+except\*?)[ \t]++[\w.]++(?:[ \t]*+,[ \t]*+[\w.]++)++[ \t]*+:", r"\1 E:"),
    ((3, 15), r"^([ \t]*+)lazy[ \t]++(?=import\b|from\b)", r"\1"),
    ((3, 15), r"([\[({]\s*+)\*\*?(?=[^\n,]{1,200}?\sfor\s)", r"\1"),
)


def python_flaw(path: str, text: str) -> Flaw | None:
    text = text.replace("\r", "\n")  # As the interpreter reads it. Offsets stay the same.
    return check_incrementally(path, text, _parse, _parse)


def may_be_newer(text: str) -> bool:
    """Whether a text that this interpreter rejects parses once later releases' forms are taken out."""
    older = _without_newer_strings(text)
    for release, pattern, stand_in in _NEWER:
        if sys.version_info < release:
            older = re.sub(pattern, stand_in, older, flags=re.MULTILINE)
    return not isinstance(_parse(older), Flaw)


def _without_newer_strings(text: str) -> str:
    """Empty each template string, and each f-string with a field that Python 3.11 cannot read."""
    tokens = scan(lexicons.PYTHON, text)
    fields = sorted((t for t in tokens if t.symbol == "{"), key=lambda t: t.at)
    starts = [token.at for token in fields]
    parts: list[str] = []
    done = 0
    for token in sorted((t for t in tokens if t.kind == "string"), key=lambda t: t.at):
        if token.at < done:
            continue
        prefix = text[token.at : text.index(token.symbol, token.at)].lower()
        inner = fields[bisect_left(starts, token.at) : bisect_left(starts, token.end)]
        code = text[inner[0].at : inner[-1].end] if inner else ""
        marks = (token.symbol, "\\", "#", "\n")
        relaxed = sys.version_info < (3, 12) and any(mark in code for mark in marks)
        if relaxed or ("t" in prefix and sys.version_info < (3, 14)):
            parts += text[done : token.at], "''"
            done = token.end
    older = "".join(parts) + text[done:]
    return blank(older, scan(lexicons.PYTHON, older), ("comment",))


def _parse(text: str) -> list[int] | Flaw:
    if (nul := text.find("\0")) >= 0:
        return Flaw(nul, nul, "source code cannot contain a NUL")
    try:
        with _parsing:
            # `catch_warnings` would swap the filters of every thread. This one matches only our parses.
            warnings.filterwarnings("ignore", module=re.escape(_FILE_NAME))
            module = ast.parse(text, _FILE_NAME)
    except SyntaxError as error:
        start = Lines(text).start(error.lineno or 1)
        line = text[start:].partition("\n")[0]
        at = start + min(max((error.offset or 1) - 1, 0), len(line))
        return Flaw(at, at, error.msg)
    except ValueError as error:
        return Flaw(0, 0, str(error))
    except (RecursionError, MemoryError):
        raise GaveUp(TOO_DEEP) from None
    return _cuts(module, text)


def _cuts(module: ast.Module, text: str) -> list[int]:
    lines = Lines(text)
    cuts = [0]
    for statement in module.body[1:]:
        decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
        at = lines.start((decorators[0] if decorators else statement).lineno)
        starts_line = text[at] == "@" if decorators else statement.col_offset == 0
        if starts_line and not text.endswith("\\\n", 0, at):
            cuts.append(at)
    return cuts
