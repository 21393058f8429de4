"""The shapes of arguments, and the one place that checks and converts what a client sent."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from ..errors import InvalidError, invalid

EDITING = ("viewed_code_id", "message", "preview", "brief", "force", "format")
WHERE = ("file", "start", "end", "target")
OPS: dict[str, tuple[str, ...]] = {
    "replace": (*WHERE, "old", "all", "content"),
    "insert": ("file", "after_line", "target", "content", "cell_type"),
    "delete": (*WHERE, "old", "all"),
    "write": ("file", "content", "raw"),
    "move": (*WHERE, "to"),
    "remove": ("file",),
}
"""What each kind of edit takes, beside a view id."""
ACTIONS = ("begin", "commit", "abort", "status", "rollback", "redo", "mark")

Schema = dict[str, Any]


def string(*choices: str) -> Schema:
    return {"type": "string", "enum": list(choices)} if choices else {"type": "string"}


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _object(*names: str) -> Schema:
    return {"type": "object", "properties": {name: SHAPES[name] for name in names}}


INTEGER: Schema = {"type": "integer"}
BOOLEAN: Schema = {"type": "boolean"}
SHAPES: dict[str, Schema] = {
    **dict.fromkeys(("file", "old", "content", "to", "viewed_code_id", "message", "format", "value"), string()),
    **dict.fromkeys(("start", "end", "after_line"), INTEGER),
    **dict.fromkeys(("all", "raw", "preview", "brief", "force"), BOOLEAN),
    "op": string(*OPS),
    "kind": string("line", "function", "marker", "tag", "cell"),
    "cell_type": string("code", "markdown", "raw"),
}
"""The arguments that edits are made of, which several tools share. A tool's row declares any others."""
SHAPES["target"] = _object("kind", "value")
SHAPES["files"] = list_of(_object("file", "content", "raw", "viewed_code_id"))
SHAPES["edits"] = list_of(
    _object("op", *WHERE, "after_line", "old", "all", "content", "to", "raw", "cell_type", "viewed_code_id")
)
PLACES = list_of(_object(*WHERE) | {"shorthand": "file"})
"""The files of one read. An item that is only a string is taken for its `file`."""

ALIASES = {
    "old_text": "old",
    "old_string": "old",
    "new_text": "content",
    "new_string": "content",
    "path": "file",
    "file_path": "file",
    "replace_all": "all",
}
_NUMBERED = ("id", "before", "value", "from")  # strings that are natural to send as numbers
_NAMES = {"integer": "a whole number", "boolean": "true or false", "object": "an object", "array": "a list"}


def with_aliases(shape: Schema) -> Schema:
    """Return a schema that also lists each argument under its aliases."""
    if "items" in shape:
        return shape | {"items": with_aliases(shape["items"])}
    if "properties" not in shape:
        return shape
    known = {name: with_aliases(inner) for name, inner in shape["properties"].items()}
    return shape | {"properties": known | {alias: known[name] for alias, name in ALIASES.items() if name in known}}


def require(arguments: Mapping[str, Any], name: str, hint: str) -> Any:
    if name not in arguments:
        raise invalid(f"`{name}` is missing.", hint)
    return arguments[name]


def nearest(name: str, known: Collection[str]) -> str | None:
    from difflib import get_close_matches

    candidates = [*known, *(alias for alias, own in ALIASES.items() if own in known)]
    found = get_close_matches(name[:80].lower(), candidates, 1)
    return ALIASES.get(found[0], found[0]) if found else None


@dataclass
class ArgumentReader:
    """Checks arguments against a schema: resolves aliases, converts types, and drops null and empty values."""

    lenient: bool = False
    """Whether to correct a misspelt name and keep a wrong value, instead of refusing. This is for saving a chip."""
    degraded: bool = False
    """Whether any argument came as broken JSON."""

    def fields(self, owner: str, known: Mapping[str, Schema], given: Mapping[str, object]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in given.items():
            name = ALIASES.get(key, key)
            if name not in known:
                guess = nearest(str(key), known)
                if not self.lenient:
                    hint = f"Did you mean `{guess}`?" if guess else f"It takes: {', '.join(known)}."
                    raise invalid(f"{owner} has no argument {str(key)[:80]!r}.", hint)
                name = guess if guess and guess not in (ALIASES.get(other, other) for other in given) else str(key)
            if value is None or (value == "" and name != "content"):
                continue
            try:
                converted = self._convert(name, known[name], value) if name in known else value
            except InvalidError:
                if not self.lenient:
                    raise
                converted = value
            if fields.setdefault(name, converted) != converted:
                raise invalid(
                    f"`{name}` was given twice, under different names and with different values.",
                    f"Send only `{name}`.",
                )
        return fields

    def _convert(self, name: str, shape: Schema, value: object, label: str | None = None) -> object:
        kind, label = shape["type"], label or f"`{name}`"
        if kind == "string":
            return _string(name, label, shape, value)
        if "shorthand" in shape and isinstance(value, str | os.PathLike):
            value = {shape["shorthand"]: cast("object", value)}
        if isinstance(value, str):
            value = self._from_string(name, shape, value)
        if kind == "boolean" and value in (True, False):
            return bool(value)
        if kind == "integer" and (type(value) is int or (isinstance(value, float) and value.is_integer())):
            if abs(value) < 10**15:
                return int(value)
        elif kind == "object" and isinstance(value, Mapping):
            return self.fields(label, shape["properties"], cast("Mapping[str, object]", value))
        elif kind == "array" and isinstance(value, list | tuple):
            items = enumerate(cast("Sequence[object]", value), 1)
            return [self._convert(name, shape["items"], item, f"Item {n} of {label}") for n, item in items]
        hint = f"Correct `{name}` and try again."
        if kind in ("array", "object") and isinstance(value, str):
            hint = "Send the JSON alone, with no fence or prose around it."
            hint += " A diff goes in `patch`." if name == "edits" else ""
        raise invalid(f"{label} must be {_NAMES[kind]}, not {_describe(cast(object, value))}.", hint)

    def _from_string(self, name: str, shape: Schema, text: str) -> object:
        word = text.strip().lower() if len(text) < 100 else ""
        if shape["type"] == "boolean":
            return {"true": True, "false": False, "1": True, "0": False}.get(word, text)
        if shape["type"] == "integer":
            number = re.fullmatch(r"([-+]?[0-9]{1,15})(\.0*)?", word.removeprefix(f"{name}://"))
            return 0 if (name, word) == ("end", "auto") else int(number[1]) if number else text
        if not re.match(r"\s*[\[{]", text):
            return text
        from .json_repair import parse

        value, degraded = parse(text, with_aliases(shape))
        self.degraded |= degraded
        return value


def _string(name: str, label: str, shape: Schema, value: object) -> str:
    if name in _NUMBERED and type(value) is int:
        value = str(value)
    if isinstance(value, os.PathLike) and name not in ("content", "old", "patch"):
        value = os.fspath(cast("os.PathLike[str]", value))
    if not isinstance(value, str):
        raise invalid(f"{label} must be a string, not {_describe(cast(object, value))}.", f"Send `{name}` as text.")
    if value not in shape.get("enum", [value]):
        raise invalid(f"{label} cannot be {_describe(value)}.", f"Use one of: {', '.join(shape['enum'])}.")
    return value


def _describe(value: object) -> str:
    if isinstance(value, str | bool | float) or (isinstance(value, int) and abs(value) < 10**40):
        return json.dumps(value[:60] if isinstance(value, str) else value)
    names: dict[type, str] = {dict: "an object", list: "a list", int: "so large a number"}
    return names.get(type(value), type(value).__name__)
