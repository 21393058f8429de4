"""The one refusal of this package."""

from __future__ import annotations

from ...errors import InvalidError

_HINT = r"Send valid JSON: no stray comma, and inside a string \" for a quote, \\ for a backslash, \n and \t."


def refusal(why: str, text: str = "", at: int | None = None) -> InvalidError:
    """`why` completes "The JSON is broken, and ..."."""
    where = "" if at is None else f" (character {at + 1}, near {text[max(at - 20, 0) : at + 30]!r})"
    return InvalidError("malformed", f"The JSON is broken, and {why}{where}.", _HINT)
