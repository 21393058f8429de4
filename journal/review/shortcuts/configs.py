"""Reading configuration files as data, without their comments and layout, and finding a setting's line."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, cast

from ...globs import any_of
from ...syntax import formats, lexicons
from ...syntax.languages import check_hazard, language_of
from ...syntax.limits import MAX_DEPTH, GaveUp, check_size
from ...syntax.scanner import blank, scan
from .versions import Change, Version

_GRADLE = lexicons.Lexicon(lexicons.JAVA.comment, (*lexicons.JAVA.quotes, lexicons.Quote("'", "'")))
_XML_NAMESPACE = re.compile(r"\{[^}]*\}")


class Unreadable(Exception):
    """A file does not parse, or is past a limit."""


def is_named(path: str, patterns: str) -> bool:
    """Say whether the end of a path matches one of some patterns, which are separated by spaces."""
    names = path.split("/")
    return any(pattern.match("/".join(names[-depth:])) for depth, pattern in _by_depth(patterns))


@cache
def _by_depth(patterns: str) -> list[tuple[int, re.Pattern[str]]]:
    groups: dict[int, list[str]] = {}
    for pattern in patterns.split():
        groups.setdefault(pattern.count("/") + 1, []).append(pattern)
    return [(depth, any_of(group)) for depth, group in groups.items()]


def load(version: Version, form: str) -> Any:
    """Parse a file of the form `toml`, `json`, `yaml`, `ini` or `xml` into dicts, lists and plain values."""
    if not version.text.strip():
        return {}
    try:
        check_size(version.text)
        check_hazard(language_of(f"file.{form}", ""), version.text)
        return _LOADERS[form](version.text)
    except GaveUp as error:
        version.problem = str(error)
        raise Unreadable from None
    except (ValueError, SyntaxError, RecursionError):
        raise Unreadable from None


def _toml(text: str) -> Any:
    import tomllib

    try:
        return tomllib.loads(text)
    except ValueError:
        if not formats.is_newer_toml(text):
            raise
    import tomlkit

    return tomlkit.parse(text).unwrap()


def _json(text: str) -> Any:
    import json

    return json.loads(formats.as_strict_json(text), parse_int=str)


def _yaml(text: str) -> Any:
    """Build the documents from the parser's events. An alias stays a name, so that it cannot expand without end."""
    events = formats.yaml_events(text)
    if events is None:
        raise Unreadable
    stack: list[list[Any]] = [[]]
    for kind, value, anchor, _ in events:
        name = getattr(kind, "__name__", "")
        if name in ("MappingStartEvent", "SequenceStartEvent"):
            stack.append([])
            if len(stack) > MAX_DEPTH:
                raise Unreadable
        elif name in ("MappingEndEvent", "SequenceEndEvent"):
            items = stack.pop()
            is_mapping = name == "MappingEndEvent"
            stack[-1].append(dict(zip(map(str, items[::2]), items[1::2], strict=True)) if is_mapping else items)
        elif name == "AliasEvent":
            stack[-1].append(f"*{anchor}")
        elif value is not None:
            stack[-1].append(str(value).lower() if str(kind).endswith(":bool") else value)
    return stack[0][0] if len(stack[0]) == 1 else stack[0]


def _ini(text: str) -> Any:
    """Read sections of settings. A value is the list of its lines."""
    import configparser

    parser = configparser.RawConfigParser(strict=False, allow_no_value=True, inline_comment_prefixes=("#",))
    try:
        parser.read_string(f"[top]\n{text}")
    except (configparser.Error, AttributeError):  # The second is for a continued line after a key with no value.
        raise Unreadable from None
    return {
        name: {key: [line for line in (value or "").split("\n") if line] for key, value in section.items()}
        for name, section in parser.items()
        if section
    }


def _xml(text: str) -> Any:
    """Read an element as its text, or as a dict from each attribute's and child's name to a list of values."""
    from xml.etree.ElementTree import fromstring

    values: dict[object, Any] = {}
    root = fromstring(text.lstrip())
    for element in reversed(list(root.iter())):
        parts: dict[str, list[Any]] = {key: [value] for key, value in element.attrib.items()}
        for child in element:
            parts.setdefault(_XML_NAMESPACE.sub("", child.tag), []).append(values.pop(child))
        content = (element.text or "").strip()
        values[element] = {**parts, "text": [content]} if parts and content else parts or content
    return values[root]


_LOADERS = {"toml": _toml, "json": _json, "yaml": _yaml, "ini": _ini, "xml": _xml}


def python_tree(version: Version) -> ast.Module:
    try:
        check_size(version.text)
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(version.text)
    except (GaveUp, SyntaxError, ValueError, RecursionError, MemoryError):
        raise Unreadable from None


def without_comments(version: Version) -> str:
    """Return a file's text with its comments blanked. In a file of no known language, they start with `#`."""
    lexicon = version.language.lexicon
    if version.path.endswith((".gradle", "Jenkinsfile")):
        lexicon = _GRADLE
    elif lexicon in (None, lexicons.UNKNOWN, lexicons.PROSE):
        lexicon = lexicons.HASHES
    try:
        check_size(version.text)
        return blank(version.text, scan(lexicon, version.text), ("comment",))
    except GaveUp as error:
        version.problem = str(error)
        raise Unreadable from None


def at(data: Any, path: str) -> list[Any]:
    """List the values at a path of keys that are separated by spaces. `*` is any key, and lists are looked through."""
    found = _unlisted([data])
    for key in path.split():
        tables = [cast("dict[str, Any]", each) for each in found if isinstance(each, dict)]
        values = (value for table in tables for value in (table.values() if key == "*" else [table.get(key)]))
        found = _unlisted(values)
    return found


def _unlisted(values: Iterable[Any]) -> list[Any]:
    found: list[Any] = []
    stack = list(values)[::-1]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += reversed(cast("list[Any]", value))
        elif value is not None:
            found.append(value)
    return found


def texts(data: Any, path: str) -> list[str]:
    return [value for value in at(data, path) if isinstance(value, str)]


def text(data: Any, path: str) -> str:
    return next(iter(texts(data, path)), "")


def entries(data: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the keys and values of the tables at a path."""
    for table in at(data, path):
        if isinstance(table, dict):
            yield from cast("dict[str, Any]", table).items()


def leaves(data: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each plain value as text, with the keys that lead to it. A place in a list is not a key."""
    stack: list[tuple[tuple[str, ...], Any]] = [((), data)]
    while stack:
        keys, value = stack.pop()
        if len(keys) > MAX_DEPTH:
            raise Unreadable
        if isinstance(value, dict) and value:
            stack += (((*keys, key), inner) for key, inner in reversed(cast("dict[str, Any]", value).items()))
        elif isinstance(value, list) and value:
            stack += ((keys, inner) for inner in reversed(cast("list[Any]", value)))
        elif keys or value:
            plain = cast("object", value)
            yield keys, str(plain).lower() if isinstance(plain, bool) else str(plain or "")


def line_of(change: Change, clues: Iterable[str], *, removed: bool = False) -> int | None:
    """Return the first changed line that has a clue as a whole word, trying the clues in order.

    With `removed`, the old text is searched first. If no line has a clue, the answer is the first changed line.
    """
    sides = (change.old, change.new) if removed else (change.new, change.old)
    words = (re.sub(r"\\[-.]|_", "[-_.]", re.escape(clue[:80])) for clue in clues if clue)
    patterns = [re.compile(rf"(?<![\w-]){word}(?![\w-])", re.IGNORECASE) for word in words]
    for side in sides:
        for pattern in [*patterns] if side is sides[0] else [*patterns, re.compile(r"\S")]:
            for number in (number for start, end in side.spans for number in range(start, end)):
                line = side.lines[number]
                if pattern.search(line) and not line.lstrip().startswith(("#", "//", "<!--")):
                    return number + 1 if side is change.new and change.file.new else change.new_line(number + 1)
    return change.new_line(change.file.blocks[0].old + 1) if change.file.blocks else None
