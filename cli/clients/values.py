"""Reads parsed JSON and TOML, treating a value of the wrong type as missing."""

from typing import cast

Keys = tuple[str | int, ...]
"""The way from the top of a document to one value."""


def is_mapping(value: object) -> bool:
    return isinstance(value, dict)


def mapping(value: object) -> dict[str, object]:
    return cast("dict[str, object]", value) if isinstance(value, dict) else {}


def sequence(value: object) -> list[object]:
    return cast("list[object]", value) if isinstance(value, list) else []


def strings(value: object) -> list[str]:
    return [value] if isinstance(value, str) else [item for item in sequence(value) if isinstance(item, str)]


def find(value: object, keys: Keys) -> object:
    for key in keys:
        if isinstance(key, str):
            value = mapping(value).get(key)
        else:
            value = sequence(value)[key] if key < len(sequence(value)) else None
    return value
