"""Read a broken JSON value or JSON-RPC call along its schema. Only strings may be damaged."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, cast

from ...errors import InvalidError
from .strings import Frame, Span, decode_all, find_string, refusal

Schema = Mapping[str, Any]

_LONGEST = 8 * 2**20
_MOST_MARKS = 1_000_000
_DEEPEST = 64
_SPACE = re.compile(r"[ \t\r\n]*")
_SURROGATE = re.compile("[\ud800-\udfff]")

_NAME = re.compile(r'"name"\s*+:\s*+"([^"]*+)"')
_MEMBER = r'\s*+"(jsonrpc|id|method)"\s*+:\s*+("(?:[^"\\]|\\.){0,1000}+"|-?\d{1,100}+|null)\s*+'
_LEADING = re.compile(_MEMBER + "[,}]")
_TRAILING = re.compile(rf"\}}\s*+(?:,{_MEMBER}){{1,3}}\}}\Z")
_TAIL = 4096


def parse(text: str, schema: Schema) -> tuple[Any, bool]:
    """Parse JSON that may be broken. Return its value, and whether it had to be rescued.

    JSON that parses is never rescued, whatever its keys and whatever follows it.
    """
    try:
        value, end = _STRICT.raw_decode(text, len(text) - len(text.lstrip(" \t\r\n")))
    except RecursionError:
        raise InvalidError("too_large", "The JSON is nested too deeply.", "Send flat arguments.") from None
    except ValueError:
        return _repaired(text, schema), True
    if text[end:].strip():
        raise refusal("more text follows its end", text, end)
    return value, False


def rescue(text: str, schema: Schema) -> Any:
    """Parse `text`, whose strings may hold bare quotes, control characters and bad escapes.

    Raises `malformed` unless there is exactly one sensible reading. Numbers, booleans, nulls and
    well-formed strings are accepted in place of any type, and are not converted.
    """
    return parse(text, schema)[0]


def _repaired(text: str, schema: Schema) -> Any:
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
                raise refusal(f"the key {key[:80]!r} is {'repeated' if key in members else 'unknown'}", self._text, at)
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
    """Refuse two strings that may be halves of one: the second closes a brace that the first opened."""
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


def rescue_call(line: str, schemas: Mapping[str, Schema]) -> dict[str, Any]:
    """Parse a broken `tools/call` line, given the schema of each tool's arguments."""
    readings: list[dict[str, Any]] = []
    refusals: list[InvalidError] = []
    # The name comes before the arguments or after them, and their text may mention other tools.
    mentioned = [name for name in _NAME.findall(line) if name in schemas]
    for name in dict.fromkeys(mentioned[:1] + mentioned[-1:]):
        try:
            message = rescue(line, _envelope(schemas[name]))
        except InvalidError as error:
            refusals.append(error)
        else:
            if _is_call_of(name, message):
                readings.append(message)
    if len(readings) == 1:
        return readings[0]
    if readings:
        raise refusal("it can be read as a call of more than one tool")
    raise refusals[0] if refusals else refusal("it is not a whole call of a known tool")


def request_id(line: str) -> int | str | None:
    """Return the id of a broken or cut-off request, if it lies safely before or after `params`."""
    line = line.strip()
    if not line.startswith("{"):
        return None
    members: list[tuple[str, str]] = []
    at = 1
    while len(members) < 4 and (member := _LEADING.match(line, at)):
        members.append((member[1], member[2]))
        at = member.end()
    if "id" not in dict(members) and (tail := _TRAILING.search(line, max(at, len(line) - _TAIL))):
        members += _LEADING.findall(tail[0])
        if sorted(key for key, _ in members) != ["id", "jsonrpc", "method"] or not _is_whole(line, tail[0]):
            return None
    ids = [value for key, value in members if key == "id"]
    try:
        return json.loads(ids[0]) if len(ids) == 1 else None
    except ValueError:
        return None


def _is_whole(line: str, tail: str) -> bool:
    """Whether `tail` ends the request itself, rather than JSON in a text that was cut off there."""
    if line.count("{") == line.count("}"):
        return True
    holds_message = line.count('"params"') > 1 or '"result"' in line or '"error"' in line
    return '"jsonrpc"' in tail and line.count('"jsonrpc"') == 1 and not holds_message


def _envelope(arguments: Schema) -> Schema:
    params: Schema = {
        "type": "object",
        "properties": {"name": {}, "arguments": arguments, "_meta": {"type": "object"}},
        "required": ["name"],
    }
    return {
        "type": "object",
        "properties": {"jsonrpc": {}, "id": {}, "method": {}, "params": params},
        "required": ["jsonrpc", "id", "method", "params"],
    }


def _is_call_of(name: str, message: Any) -> bool:
    match message:
        case {"jsonrpc": "2.0", "id": int() | str(), "method": "tools/call", "params": {"name": str(called)}}:
            return called == name and not isinstance(message["id"], bool)
        case _:
            return False
