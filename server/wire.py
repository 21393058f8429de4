"""From one line of input to a JSON-RPC message, or to the reason why it is not one."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..journal.edits.arguments import Schema
from ..journal.edits.chips import LARGEST
from ..journal.edits.json_repair import request_id, rescue, rescue_call
from ..journal.errors import BetError, InvalidError
from ..journal.model import MAX_REQUEST_BYTES, MAX_REQUEST_DEPTH


@dataclass(frozen=True)
class Fault:
    error: BetError
    id: int | str | None
    is_call: bool
    text: str | None = None
    """What arrived, if it is worth keeping."""

    @property
    def is_answerable(self) -> bool:
        """Whether it can get a tool's result, rather than a protocol error."""
        return self.is_call and self.id is not None


@dataclass(frozen=True)
class Rescued:
    """A message that came as broken JSON with one sensible reading."""

    message: dict[str, Any]


def decode(line: bytes, schemas: Callable[[], Mapping[str, Schema]]) -> Any | Rescued | Fault:
    """`schemas` gives the shape of each tool's arguments."""
    if len(line) > MAX_REQUEST_BYTES:
        message = f"The request is over {MAX_REQUEST_BYTES >> 20} MiB."
        return _fault(line, InvalidError("too_large", message, "Split it into smaller calls."))
    try:
        value = _read(line.decode("utf-8-sig"), schemas)
    except UnicodeError as error:
        return _fault(line, InvalidError("encoding", f"The request is not UTF-8: {error}.", "Send it again as UTF-8."))
    except RecursionError:
        return _fault(line, _too_deep())
    except BetError as error:
        return _fault(line, error)
    return _fault(line, _too_deep()) if _depth(value) > MAX_REQUEST_DEPTH else value


def _read(text: str, schemas: Callable[[], Mapping[str, Schema]]) -> Any | Rescued:
    try:
        message: Any = json.loads(text)
    except ValueError as error:
        if '"tools/call"' not in text:
            raise InvalidError("malformed", f"The request is not valid JSON: {error}.", "Send it again.") from None
        return Rescued(rescue_call(text.rstrip("\r\n"), schemas()))
    match message:
        case {"method": "tools/call", "params": {"name": str(name), "arguments": str(arguments)}}:
            try:
                message["params"]["arguments"] = json.loads(arguments.strip() or "{}")
            except ValueError:
                message["params"]["arguments"] = rescue(arguments, schemas().get(name, {"type": "object"}))
                return Rescued(message)
        case _:
            pass
    return message


def _too_deep() -> BetError:
    return InvalidError("too_large", f"The request is nested over {MAX_REQUEST_DEPTH} deep.", "Send flat arguments.")


def _depth(value: object) -> int:
    depth = 0
    level: list[Any] = [value]
    while level := [item for item in level if type(item) in (dict, list)]:
        depth += 1
        level = [child for item in level for child in getattr(item, "values", item.copy)()]
    return depth


def _fault(line: bytes, error: BetError) -> Fault:
    ends = line if len(line) <= LARGEST else line[:4096] + line[-4096:]
    text = ends.decode("utf-8-sig", "replace").rstrip("\r\n")
    is_call = '"tools/call"' in text.partition('"params"')[0] + text[-200:]
    worth_keeping = ends is line and (is_call or '"arguments"' in text)
    return Fault(error, request_id(text), is_call, text if worth_keeping else None)
