"""The tools that read a file: its numbered lines, its functions and tags, and its balance."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

from .. import syntax
from ..errors import BetError, Code, InvalidError, ReadError, StoreError, invalid, not_found
from ..results import (
    BalanceResult,
    FailedRead,
    Matched,
    MultiReadResult,
    RangeResult,
    ReadResult,
    Scope,
    Unbalanced,
    as_json,
)
from ..text.merge import Range
from . import targets
from .arguments import WHERE
from .base import Address, EditBase, Text
from .notebook import Notebook, is_notebook
from .request import Place, to_place

_MOST_FILES = 100
_LEAST_ROOM = 1500


def read(base: EditBase, arguments: Mapping[str, Any]) -> ReadResult | MultiReadResult:
    room = base.operation.caller.reply_limit
    if not arguments.get("files"):
        return _read(base, arguments, room)
    if extra := [name for name in (*WHERE, "col") if arguments.get(name)]:
        raise invalid(f"`{extra[0]}` does not go with `files`.", "Put every file in `files`, as in a.py:10-20.")
    if len(items := arguments["files"]) > _MOST_FILES:
        message = f"That is {len(items):,} files, and one read takes {_MOST_FILES}."
        raise InvalidError("too_large", message, "Split it into several calls.")
    results, failed, unread = list[ReadResult](), list[FailedRead](), list[str]()
    for item in items:
        name = to_place(item).file
        if room is not None and room < _LEAST_ROOM:
            unread.append(name)
            continue
        try:
            results.append(found := _read(base, {**arguments, **item}, room))
        except BetError as error:
            if isinstance(error, StoreError):
                raise
            failed.append(found := FailedRead(file=name, code=error.code, message=error.message, hint=error.hint))
        room = room and max(room - len(json.dumps(as_json(found))), 1)
    if failed and not results and not unread:
        raise ReadError(cast("Code", failed[0].code), " ".join(item.message for item in failed[:20]), failed[0].hint)
    warnings = tuple(dict.fromkeys(warning for result in results for warning in result.warnings))
    return MultiReadResult(results=tuple(results), failed=tuple(failed), unread=tuple(unread), warnings=warnings)


def _read(base: EditBase, arguments: Mapping[str, Any], room: int | None) -> ReadResult:
    operation, place = base.operation, to_place(arguments)
    whole, where = base.text_at(place.file)
    text, cell, warnings = whole, None, list[str]()
    if place.target and place.target.kind == "cell":
        cell = (notebook := Notebook(whole)).find(place.target.value)
        text, place = notebook.text_of(cell), replace(place, target=None)
    start, end = _range(text, place, where)
    column = max(arguments.get("col", 1), 1)
    outline = _outline(text, (start, end), warnings) if arguments.get("outline") else None
    unread = arguments.get("brief") or outline is not None
    lines = [] if unread else list(_page(text, (start, end), column, room, warnings))
    stop = start + len(lines) if lines else end
    if whole.document.codec_is_guessed:
        warnings.append(f"{whole.path} is not valid UTF-8. It was read as {whole.document.codec}.")
    if is_notebook(whole.path) and not (cell or unread or start):
        warnings.append(
            f"{whole.path} is a notebook. `outline` lists its cells, and a `cell` target gives one as text."
        )
    view = base.view(whole.path, whole.file)
    # An outline is what gives a notebook's cells their numbers.
    if operation.caller.front_end == "server" and (not unread or (outline and is_notebook(whole.path))):
        operation.connection.last_read[whole.path] = operation.connection.last_known[whole.path] = view
    return ReadResult(
        file=whole.path,
        start=min(start + 1, stop),
        end=stop,
        total=text.document.total,
        content="\n".join(lines),
        viewed_code_id=view,
        next=stop + 1 if stop < end else None,
        outline=outline,
        cell=cell and cell.label,
        warnings=tuple(warnings),
    )


def _outline(text: Text, lines: Range, warnings: list[str]) -> tuple[Scope, ...]:
    if is_notebook(text.path):
        with contextlib.suppress(ReadError):
            return tuple(
                scope for scope in Notebook(text).outline() if scope.end > lines[0] and scope.start <= lines[1]
            )
    found = syntax.outline(text.path, targets.source(text))
    warnings += filter(None, [found.note])
    return tuple(
        Scope(kind=s.kind, name=s.name, start=s.start, end=s.end, depth=s.depth)
        for s in found.items
        if s.end > lines[0] and s.start <= lines[1]
    )


def _range(text: Text, place: Place, where: Address) -> Range:
    total = text.document.total
    if place.target:  # which overrides any range
        if place.target.kind != "line":
            return targets.find_target(text, place.target)
        place, where = Place(file=place.file, target=place.target), Address(where.name)
    start, end = targets.numbers(place, where)
    if (where.start, where.end) == (0, 0):
        return 0, total
    first = start or 1
    if first < 0 or first > max(total, 1):
        raise invalid(
            f"There is no line {first}: {text.length_note}.",
            f"Give a start from 1 to {max(total, 1)}.",
        )
    if end is not None and end <= 0:
        return targets.around(text, first - 1)
    if end is not None and end < first:
        raise invalid(f"The range {first}-{end} ends before it starts.", "Give the lower number first.")
    return first - 1, total if end is None else min(end, total)


def _page(text: Text, lines: Range, column: int, room: int | None, warnings: list[str]) -> Iterator[str]:
    """Yield as many numbered lines as fit in `room`, measured as JSON since that is their longest form."""
    start, end = lines
    for at in range(start, end, 1000):
        for number, line in enumerate(text.document.texts(at, min(at + 1000, end)), at + 1):
            first = number == start + 1
            shown = line[column - 1 :] if first else line
            if room is not None:
                size = len(json.dumps(shown[: room + 1])) + len(str(number)) + 2
                if size > room and not first:
                    return
                if size > room:
                    shown = shown[: room - 20]
                    while len(json.dumps(shown)) > room - 18:
                        shown = shown[: len(shown) * 3 // 4]
                    rest = f"start={number} col={column + len(shown)}"
                    warnings.append(f"Line {number} has {len(line):,} characters and was cut. Read on with {rest}.")
                room = max(room - size, 0)
            yield f"{number}\t{shown}"


def scope_at(base: EditBase, arguments: Mapping[str, Any], *, tag: bool) -> RangeResult:
    text, where = base.text_at(to_place(arguments).file)
    line = arguments.get("line", where.start)
    if line is None:
        raise invalid("`line` is missing.", "Give the number of any line inside it.")
    if not 1 <= line <= text.document.total:
        raise invalid(f"There is no line {line}: {text.length_note}.", "Give a line of the file, counting from 1.")
    found = (syntax.tag_at if tag else syntax.function_at)(text.path, targets.source(text), line)
    if not found.items:
        raise not_found(
            f"No {'tag' if tag else 'function or class'} holds line {line} of {text.path}. {found.note or ''}".rstrip(),
            f"Read around it: start={line} end=0.",
        )
    scope = found.items[0]
    return RangeResult(
        file=text.path,
        start=scope.start,
        end=scope.end,
        name=None if tag else scope.name,
        tag=scope.name if tag else None,
        viewed_code_id=base.view(text.path, text.file),
        warnings=(found.note,) if found.note else (),
    )


def balance(base: EditBase, arguments: Mapping[str, Any]) -> BalanceResult:
    text, verbose = base.text_at(to_place(arguments).file)[0], arguments.get("verbose", False)
    found = syntax.balance(text.path, targets.source(text), verbose)
    if not found.checked:
        raise ReadError("too_large", f"{text.path}: {found.note}", "Check it with its own language's tools.")
    return BalanceResult(
        file=text.path,
        balanced=not found.unbalanced,
        unbalanced=tuple(Unbalanced(**vars(item)) for item in found.unbalanced),
        matched=tuple(Matched(**vars(item)) for item in found.matched) if verbose else None,
        warnings=(found.note,) if found.note else (),
    )
