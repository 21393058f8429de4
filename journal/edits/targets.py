"""Turning a range, a marker, or the name of a function or tag into line numbers."""

from __future__ import annotations

from itertools import islice

from .. import syntax
from ..errors import WriteError, invalid, not_found
from ..model import listing
from ..text.matching import occurrences
from ..text.merge import Range
from .base import Address, EditBase, Text
from .explain import ambiguous, hidden_cause, numbered_lines, span
from .request import Edit, Place, Target

_AROUND = 10
_LONGEST_BLOCK = 200
MOST_MATCHES = 1000


def address_of(base: EditBase, edit: Edit) -> Address:
    """Split an edit's `file` into a name and a range. The name of a new file may itself end in `:10`."""
    where = base.address(edit.file)
    is_new = edit.op == "write" and not where.whole and not base.exists(where.name)
    return Address(edit.file) if is_new else where


def numbers(place: Place, address: Address) -> tuple[int | None, int | None]:
    """Return the first and last line, as given by the name's suffix, by `start` and `end`, or by a line target."""
    given = [(place.start, place.end)] if (place.start, place.end) != (None, None) else []
    if address.start is not None:
        given.append((address.start, address.end))
    if place.target and place.target.kind == "line":
        value = place.target.value.strip()
        if not (value.isascii() and value.isdigit() and len(value) < 16):
            raise invalid(f"A line target needs a number, not {value[:40]!r}.", "Give the line's number as `value`.")
        given.append((int(value), int(value)))
    ways = len({(start, start if end is None else end) for start, end in given}) + address.whole
    if ways + bool(place.target and place.target.kind != "line") > 1:
        raise invalid(
            "The lines are given in two ways that differ.",
            "Use one of: a range on `file`, `start` and `end`, or `target`.",
        )
    return given[-1] if given else (None, None)


def find_target(text: Text, target: Target, *, whole_lines: bool = False) -> Range:
    """Return the lines of the one marker, function or tag that a target names.

    An edit needs `whole_lines`, which refuses a function or tag that shares a line with other text.
    """
    what, shares_lines = f"The {target.kind} {target.value[:80]!r}", False
    if target.kind == "marker":
        found = islice(occurrences(text.document, target.value, overlapping=False), MOST_MATCHES)
        ranges = [(text.document.line_at(start), text.document.line_at(end - 1) + 1) for start, end in found]
        absent, several = "Read the file, and copy the text from it.", "Give more of the text, or line numbers."
    else:
        named = syntax.functions_named if target.kind == "function" else syntax.tags_named
        scopes = named(text.path, source(text), target.value)
        ranges = [(scope.start - 1, scope.end) for scope in scopes.items]
        shares_lines = len(ranges) > 1 or not all(scope.alone for scope in scopes.items)
        absent = f"{scopes.note or ''} Read the file with `outline` to see what it has.".lstrip()
        names = list(dict.fromkeys(scope.name for scope in scopes.items))
        several = f"Give one of {listing(names)}, or line numbers." if len(names) > 1 else "Give line numbers."
    ranges = list(dict.fromkeys(ranges))
    if not ranges:
        cause = hidden_cause(text, target.value, "the marker") if target.kind == "marker" else ""
        raise not_found(f"{what} is not in {text.path}. {cause}".rstrip(), absent)
    if len(ranges) > 1:
        raise ambiguous(text.path, what, [start for start, _ in ranges], several)
    if whole_lines and shares_lines:
        raise WriteError(
            "ambiguous",
            f"{what} shares {span(ranges[0])} of {text.path} with other text:\n"
            + numbered_lines(text.document, *ranges[0]),
            "Give its exact text as `old`, or those line numbers to change the whole lines.",
        )
    return ranges[0]


def definition(text: Text, target: Target) -> syntax.ScopeRange:
    """Return the function or class that `find_target` has found."""
    return syntax.functions_named(text.path, source(text), target.value).items[0]


def edited_lines(text: Text, edit: Edit) -> Range:
    """Return the lines that an edit's target means.

    A definition that is taken out brings along what belongs to it. So does one whose replacement starts as its doc
    comment does.
    """
    assert edit.target
    lines = find_target(text, edit.target, whole_lines=True)
    if edit.target.kind != "function" or edit.old is not None:
        return lines
    scope, around = definition(text, edit.target), syntax.surroundings(text.path, source(text))
    first, last = around.first_line(scope) - 1, around.last_line(scope)
    if edit.op == "replace" and edit.content:
        return first if text.document.texts(first, first + 1) == text.document.split(edit.content)[:1] else lines[
            0
        ], lines[1]
    depths = around.conditions[first : last + 1]
    if edit.op != "insert" and not depths[0] == depths[-1] == min(depths):
        message = f"{scope.name} has only a part of an `#if` in {span((first, last))} of {text.path}:\n"
        raise WriteError(
            "ambiguous", message + numbered_lines(text.document, first - 2, last + 1), "Give line numbers."
        )
    return first, last


def source(text: Text) -> str:
    """Return a file's text for a parser. A file too long to parse is cut to a length that is still too long."""
    document = text.document
    return document.decode(document.flat()[: 4 * syntax.MAX_BYTES + 4])


def around(text: Text, line: int) -> Range:
    """Return the lines of the function that holds a line, or else some lines around that line."""
    for scope in syntax.function_at(text.path, source(text), line + 1).items:
        if scope.kind == "function" or scope.end - scope.start < _LONGEST_BLOCK:
            return scope.start - 1, scope.end
    return max(line - _AROUND, 0), min(line + _AROUND + 1, text.document.total)
