"""Reading the arguments of the page's calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from ...journal.errors import invalid
from .lines import Json

T = TypeVar("T")


def field(given: Json, name: str, kind: type[T], choices: Sequence[T] = ()) -> T:
    """Return an argument, and refuse the call if it is missing, of another type, or not one of the choices."""
    value = given.get(name)
    if not isinstance(value, kind) or (choices and value not in choices):
        wanted = f"one of {', '.join(map(str, choices))}" if choices else f"of type {kind.__name__}"
        raise invalid(f"{name} must be {wanted}.", "Reload the page.")
    return value


def optional(given: Json, name: str, kind: type[T]) -> T | None:
    return None if given.get(name) is None else field(given, name, kind)


def turn_of(given: Json) -> str | None:
    """Return the turns that a call is narrowed to, as `--turn` takes them."""
    return None if given.get("turn") is None else str(given["turn"])
