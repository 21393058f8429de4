"""Decide whether two texts are the same code, apart from layout and comments."""

from __future__ import annotations

import ast
import warnings

from .formats import yaml_events
from .languages import PYTHON, Language, check_hazard, language_of
from .limits import Deadline, GaveUp, check_size
from .units import Reader

_PROSE = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".adoc", ".asciidoc", ".org", ".log")
_PROSE_NAMES = ("readme", "license", "licence", "changelog", "changes", "notes", "todo", "notice", "authors")
_NOT_PROSE = ("requirements", "constraints", "cmakelists", "robots")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def is_prose(path: str) -> bool:
    path = path.lower()
    is_list = path.endswith(".txt") and any(word in path for word in _NOT_PROSE)
    return path.rpartition("/")[2] in _PROSE_NAMES or (path.endswith(_PROSE) and not is_list)


def same_code(path: str, before: str, after: str, *, ignore_docstrings: bool) -> bool | None:
    """Compare two texts as code. Return None if no parser can tell, or a text is past a limit."""
    language = language_of(path, before or after)
    try:
        for text in (before, after):
            check_size(text)
        if before and after and len({text.partition("\n")[0] * text.startswith("#!/") for text in (before, after)}) > 1:
            return False
        if language.name == "YAML":
            check_hazard(language, before + after)
            events = yaml_events(before)
            return None if events is None else events == yaml_events(after)
        if language is PYTHON and (old := _python(before, ignore_docstrings)) is not None:
            return old == _python(after, ignore_docstrings)
        if language.name == "XML":
            old = _xml(language, before)
            return None if old is None else old == _xml(language, after)
        if not language.grammar:
            return None
        reader = Reader(language, path, Deadline(2))
        return reader.read(before).key.code == reader.read(after).key.code
    except (GaveUp, RecursionError, MemoryError):
        return None


def _python(text: str, ignore_docstrings: bool) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            node.kind = None  # the `u` prefix
        if not isinstance(node, _DOCUMENTED):
            continue
        strings = [
            item.value for item in node.body if isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)
        ]
        for string in (string for string in strings if isinstance(string.value, str)):
            string.value = " ".join(str(string.value).split())
        if ignore_docstrings:
            node.body = [item for item in node.body if not _is_docstring_or_pass(item)]
    return ast.dump(tree)


def _is_docstring_or_pass(node: ast.stmt) -> bool:
    text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    return text or isinstance(node, ast.Pass)


def _xml(language: Language, text: str) -> str | None:
    from xml.etree.ElementTree import ParseError, canonicalize

    check_hazard(language, text)
    try:
        return canonicalize(text, strip_text=True) if text.strip() else ""
    except (ParseError, ValueError):
        return None
