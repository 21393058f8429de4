"""Results as the one block of text that a model gets: compact, complete, and under 32 KiB."""

from __future__ import annotations

import json
from typing import Any, cast

from ..journal.present import lines
from ..journal.results import (
    as_json,
)

MAX_BYTES = 32_000
SOURCE_BYTES = 28_000
"""How much of a reply may be lines of a file or a diff."""
_CUT = "The reply was cut to fit. For the rest, ask for fewer lines, files or entries."


def as_json_text(result: object) -> str:
    """The CLI's JSON, with its longest lists and texts shortened until it fits."""
    body: dict[str, Any] = {"status": "ok", **as_json(result)}
    while len(text := json.dumps(body)) > MAX_BYTES:
        body["truncated"] = _CUT
        _halve(body)
    return text


def _halve(fields: dict[str, Any]) -> None:
    key = max(fields, key=lambda key: len(json.dumps(fields[key])))
    value: Any = fields[key]
    if isinstance(value, list) and len(items := cast("list[Any]", value)) == 1 and isinstance(items[0], dict):
        _halve(cast("dict[str, Any]", items[0]))
    else:
        fields[key] = value[: len(fields[key]) // 2]


def as_text(result: object) -> str:
    """Warnings come right after the first line, where cutting cannot reach them."""
    first, *rest = lines(result)
    warnings = [f"warning: {warning}" for warning in getattr(result, "warnings", ())]
    data = "\n".join([first, *warnings[:50], *rest]).encode("utf-8", "backslashreplace")
    if len(data) > MAX_BYTES:
        return f"{data[: MAX_BYTES - 200].decode(errors='ignore')}\n{_CUT}"
    return data.decode()
