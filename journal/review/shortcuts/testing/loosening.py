"""Says whether one claim about a value accepts more than another."""

from __future__ import annotations

import re

from .claims import Claim
from .tokens import Tokens, chain, number

STRENGTH = {
    **dict.fromkeys(("equal", "close", "true", "false", "nothing", "other", "raises"), 3),
    **dict.fromkeys(("part", "length", ">", "<"), 2),
    **dict.fromkeys(("type", "unequal", "something", "truthy", "falsy", "either"), 1),
    "always": 0,
}
_NOW_CHECKS = {
    "part": "a part of the value",
    "length": "the length",
    "type": "the type",
    ">": "a lower bound",
    "<": "an upper bound",
    "unequal": "that the value differs from another",
    "something": "that there is a value",
    "truthy": "that the value is truthy",
    "falsy": "that the value is falsy",
    "either": "that one of several conditions holds",
}
_MEASURES = {
    **dict.fromkeys(("len", "length", "size"), "length"),
    **dict.fromkeys(("type", "TypeOf", "getClass", "__class__", "constructor"), "type"),
    **dict.fromkeys(("bool", "Boolean", "isEmpty", "is_empty"), "truthy"),
}
_EMPTY = re.compile(r'0|"|\[\]|\{\}|(?:set)?\(\)|vec!\[\]')
_ANY_ERROR = frozenset("Exception BaseException Throwable Error RuntimeException".split())
_MUCH_WIDER = 50
_LARGE_TOLERANCE = 0.1


def loosening(old: Claim, new: Claim, is_vague: bool) -> str | None:
    """Return the end of a sentence that says how a claim accepts more than the one that it replaced, if it does.

    `assert x` is another way to write `assert x is True`. With `is_vague`, the new claim was written to accept more.
    """
    relation = new.relation
    if relation == "always":
        return "can no longer fail"
    if old.relation == relation == "raises":
        return _wider_error(old.expected, new.expected)
    if relation == "close" and old.relation in ("equal", "close"):
        least = _MUCH_WIDER * old.tolerance if old.tolerance else _LARGE_TOLERANCE
        return "now allows a much larger difference" if (new.tolerance or 0) >= least else None
    if relation == old.relation and relation in ("<", ">"):
        return "now has a much wider bound" if _is_wider_bound(old, new) else None
    inner, measure = measured(new.subject)
    if measure and inner == old.subject and relation in ("equal", "true", "false"):
        relation = measure
    if relation == "either" and old.relation != "either":
        return f"now checks only {_NOW_CHECKS[relation]}"
    if relation == "type" and any(_MEASURES.get(token) == "type" for token in old.subject):
        return None
    if old.relation == "other" or STRENGTH[relation] >= STRENGTH[old.relation]:
        return None
    if old.relation in ("true", "false", "nothing"):
        is_same_side = relation == ("truthy" if old.relation == "true" else "falsy")
        if not ((is_same_side and is_vague) or (relation == "something" and old.relation != "nothing")):
            return None
    means_empty = relation in ("falsy", "length") or (measure and inner == old.subject) or old.relation == ">"
    if means_empty and _EMPTY.fullmatch("".join(old.expected)):
        return None
    if relation == "unequal" and old.expected == new.expected:  # the opposite, and not less
        return None
    return f"now checks only {_NOW_CHECKS[relation]}"


def measured(subject: Tokens) -> tuple[Tokens, str | None]:
    """Take `len(x)`, `x.length` or `typeof x` apart, into `x` and what is measured."""
    if subject[:1] == ("typeof",):
        return subject[1:], "type"
    links = chain(subject)
    if not links or links[-1].name not in _MEASURES:
        return subject, None
    name, arguments, start = links[-1]
    return arguments[0] if arguments else subject[: max(start - 1, 0)], _MEASURES[name]


def _wider_error(old: Tokens, new: Tokens) -> str | None:
    if _is_any_error(new) and not _is_any_error(old):
        return "now accepts any error"
    return "no longer checks the error's message" if old[: len(new) + 1] == (*new, ",") else None


def _is_any_error(expected: Tokens) -> bool:
    return not expected or (not _ANY_ERROR.isdisjoint(expected) and not any(token[0] == '"' for token in expected))


def _is_wider_bound(old: Claim, new: Claim) -> bool:
    before, after = number(old.expected), number(new.expected)
    if before is None or after is None or before <= 0:
        return False
    return after >= _MUCH_WIDER * before if old.relation == "<" else before != 1 and after <= before / _MUCH_WIDER
