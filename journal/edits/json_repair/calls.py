"""Whole JSON-RPC lines."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ...errors import InvalidError
from .errors import refusal
from .reader import Schema, rescue

_NAME = re.compile(r'"name"\s*+:\s*+"([^"]*+)"')
_MEMBER = r'\s*+"(jsonrpc|id|method)"\s*+:\s*+("(?:[^"\\]|\\.){0,1000}+"|-?\d{1,100}+|null)\s*+'
_LEADING = re.compile(_MEMBER + "[,}]")
_TRAILING = re.compile(rf"\}}\s*+(?:,{_MEMBER}){{1,3}}\}}\Z")
_TAIL = 4096


def rescue_call(line: str, schemas: Mapping[str, Schema]) -> dict[str, Any]:
    """The message that a broken `tools/call` line means, given the schema of each tool's arguments."""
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
    """The id of a broken or cut-off request, if it lies safely before or after the `params`."""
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
