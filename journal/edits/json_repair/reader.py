"""Walk broken JSON along its schema. Only the insides of strings may be damaged."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, cast

from .errors import refusal
from .escapes import decode_all
from .strings import Frame, Span, find_string

Schema = Mapping[str, Any]

_LONGEST = 8 * 2**20
_MOST_MARKS = 1_000_000
_DEEPEST = 64
_SPACE = re.compile(r"[ \t\r\n]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


def rescue(text: str, schema: Schema) -> Any:
    """The value of `text`, whose strings may hold bare quotes, control characters and bad escapes.

    Raises `malformed` unless there is exactly one sensible reading. Numbers, booleans, nulls and
    well-formed strings are accepted in place of any type, and are not converted.
    """
    if len(text) > _LONGEST or text.count('"') + text.count(",") > _MOST_MARKS:
        raise refusal("it is too long to repair")
    if surrogate := _SURROGATE.search(text):
        raise refusal("it is not valid UTF-8", text, surrogate.start())
    reader = _SchemaReader(text)
    value = reader.whole(schema)
    _check_braces(text, reader.spans)
    return _filled(value, dict(zip(reader.spans, decode_all(text, reader.spans), strict=True)))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("repeated key")
    return members


def _no_constant(name: str) -> NoReturn:
    raise ValueError(name)


_STRICT = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_no_constant)


@dataclass(frozen=True, slots=True)
class _Intact:
    """A value that was well-formed JSON as it stood."""

    value: Any


class _SchemaReader:
    """Builds the value with a `Span` for each string, since all must be seen before any is decoded."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._frames: list[Frame] = []
        self.spans: list[Span] = []

    def whole(self, schema: Schema) -> Any:
        value = self._value(schema)
        if self._peek():
            raise refusal("more text follows its end", self._text, self._at)
        return value

    def _value(self, schema: Schema) -> Any:
        first, kind = self._peek(), schema.get("type")
        if len(self._frames) >= _DEEPEST:
            raise refusal("it is nested too deeply", self._text, self._at)
        if first == '"' and kind == "string":
            span = find_string(self._text, self._at + 1, self._frames)
            self.spans.append(span)
            self._at = span.end + 1
            return span
        if first == "{" and "properties" in schema:
            return self._object(schema)
        if first == "[" and "items" in schema:
            return self._array(schema["items"])
        if kind is not None and kind != {"{": "object", "[": "array"}.get(first, kind):
            raise refusal(f"a value should be of type {kind}", self._text, self._at)
        return _Intact(self._well_formed())

    def _object(self, schema: Schema) -> dict[str, Any]:
        properties: Mapping[str, Schema] = schema["properties"]
        members: dict[str, Any] = {}
        more = self._open(Frame("}", properties))
        while more:
            self._expect('"', advance=False)
            at, key = self._at, self._well_formed()
            if key not in properties or key in members:
                raise refusal(f"a key is {'repeated' if key in members else 'unknown'}", self._text, at)
            self._expect(":")
            members[key] = self._value(properties[key])
            more = self._continues()
        for key in schema.get("required", ()):
            if key not in members:
                raise refusal(f"an object lacks `{key}`", self._text, self._at - 1)
        return members

    def _array(self, schema: Schema) -> list[Any]:
        items: list[Any] = []
        more = self._open(Frame("]", schema.get("properties", ())))
        while more:
            items.append(self._value(schema))
            more = self._continues()
        return items

    def _open(self, frame: Frame) -> bool:
        self._at += 1
        self._frames.append(frame)
        return self._peek() != frame.closer or self._continues()

    def _continues(self) -> bool:
        if self._expect("," + self._frames[-1].closer) == ",":
            return True
        self._frames.pop()
        return False

    def _well_formed(self) -> Any:
        try:
            value, self._at = _STRICT.raw_decode(self._text, self._at)
        except (ValueError, RecursionError):
            raise refusal("a value is cut off or beyond repair", self._text, self._at) from None
        return value

    def _expect(self, choices: str, *, advance: bool = True) -> str:
        found = self._peek()
        if not found:
            raise refusal("it is cut off", self._text, self._at)
        if found not in choices:
            raise refusal(f"{' or '.join(f'`{choice}`' for choice in choices)} is missing", self._text, self._at)
        self._at += advance
        return found

    def _peek(self) -> str:
        if space := _SPACE.match(self._text, self._at):
            self._at = space.end()
        return self._text[self._at : self._at + 1]


def _check_braces(text: str, spans: list[Span]) -> None:
    """Two strings may be the halves of one if the second closes a brace that the first left open."""
    if not any(span.has_bare_quotes for span in spans):
        return
    opener = None
    for span in spans:
        if opener and span.open_braces < 0:
            raise refusal("a quote may end the string or belong to its text", text, opener.end)
        if span.open_braces > 0:
            opener = span


def _filled(value: Any, strings: Mapping[Span, str]) -> Any:
    """Put each string in place of its span. Recursion is no deeper than the reader went."""
    if isinstance(value, Span):
        return strings[value]
    if isinstance(value, _Intact):
        return value.value
    if isinstance(value, dict):
        return {key: _filled(item, strings) for key, item in cast("dict[str, Any]", value).items()}
    return [_filled(item, strings) for item in value]
