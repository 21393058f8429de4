"""Keeping a refused call as a chip, with what it takes to run it later in the right place."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from typing import Any, cast

from ..context import Operation
from ..errors import BetError
from ..model import listing
from ..worktree.paths import inside
from . import chips, staleness, targets
from .base import EditBase
from .explain import DONE
from .planner import place_of
from .request import Edit, items_of, to_edit

ABSENT = ""
"""The pin of a write whose file did not exist."""
_MOST_PINS = 200
_NOT_TEXT = ("file", "old", "message", "viewed_code_id", "to", "target", "op", "format")


def texts(arguments: Mapping[str, Any]) -> list[str]:
    """The new text of each edit of a call, however wrong the call is otherwise."""
    listed: object = arguments.get("patch") or arguments.get("edits") or arguments.get("files") or [arguments]
    if not isinstance(listed, list):
        return [listed if isinstance(listed, str) else json.dumps(listed)]
    return [_text(item) for item in cast("list[object]", listed)]


def _text(item: object) -> str:
    if not isinstance(item, Mapping):
        return item if isinstance(item, str) else ""
    fields = cast("Mapping[str, object]", item)
    if "content" in fields:
        content = fields["content"]
        return content if isinstance(content, str) else json.dumps(content, indent=2, default=str)
    return max((v for name, v in fields.items() if name not in _NOT_TEXT and isinstance(v, str)), key=len, default="")


def keep(
    base: EditBase,
    tool: str,
    arguments: Mapping[str, Any],
    as_apply: tuple[str, Mapping[str, Any]],
    error: BetError,
    degraded: bool,
) -> int:
    """`as_apply` is the general tool and arguments that the call comes to."""
    operation, found = base.operation, texts(arguments)
    paths, pins = list[str](), list[str | None]()
    with contextlib.suppress(BetError, TypeError, AttributeError):  # the arguments may have any shape
        for item in items_of(*as_apply):
            path, pin = _pin(base, item, len(pins) < _MOST_PINS)
            pins.append(pin)
            paths += filter(None, [path])
    if "patch" in arguments:
        patched = _patched(base, arguments)
        paths, pins = list(patched), list(patched.values())
    paths = list(dict.fromkeys(paths))
    text = found[error.edit - 1] if error.edit and error.edit <= len(found) else ""
    return chips.save(
        operation,
        "refused",
        json.dumps({name: value for name, value in arguments.items() if name != "preview"}, default=str),
        f"{error.code}{' in ' * bool(paths)}{listing(paths, 2)}: {chips.gist(text or max(found, key=len))}",
        paths,
        tool=tool,
        code=error.code,
        edit=error.edit,
        pins=pins,
        base=_relative_base(operation),
        degraded=degraded,
        done=is_done(error),
    )


def is_done(error: BetError) -> bool:
    """Whether a call was refused because it had been carried out before."""
    return error.hint.startswith(DONE)


def _relative_base(operation: Operation) -> str:
    folder = os.path.realpath(operation.folder) if operation.folder else operation.tree.root
    relative = inside(operation.tree.root, folder)
    return folder if relative is None else relative


def _patched(base: EditBase, arguments: Mapping[str, Any]) -> dict[str, str | None]:
    """A patch's paths, each with the view that it was written for."""
    pins: dict[str, str | None] = {}
    with contextlib.suppress(BetError):
        if isinstance(patch := arguments["patch"], str):
            from .patches import parse_patch

            for part in parse_patch(patch, str(arguments.get("file", "")) or None):
                with contextlib.suppress(BetError):
                    path = base.resolve(part.file, follow=part.action != "remove")
                    file = base.file_state(path).file
                    known = base.operation.last_known.get(path) if part.action == "remove" else None
                    pins[path] = known or (base.view(path, file) if file else None)
    return pins


def _pin(base: EditBase, item: Mapping[str, Any], wanted: bool) -> tuple[str | None, str | None]:
    """An edit's path, and the view that its numbers meant. There is none if that was in doubt already."""
    path = None
    with contextlib.suppress(BetError, TypeError, KeyError, AttributeError):
        path = base.resolve(place_of(base, Edit(op=item["op"], file=item["file"])).name)
        edit, file = to_edit(item), base.file_state(path).file
        where = place_of(base, edit)
        if file is None or not wanted or not needs_view(base, edit):
            return path, ABSENT if file is None else None
        if edit.op in ("write", "remove") or where.whole:
            staleness.check_whole(base, path, None)
        elif edit.old is None:
            start, end = targets.numbers(edit, where)
            first = edit.after_line or start or 0
            lines = (first, first) if edit.op == "insert" else (first - 1, end or first)
            staleness.check_numbers(base, base.text(path), lines)
        return path, base.view(path, file)
    return path, None


def needs_view(base: EditBase, edit: Edit) -> bool:
    """Whether an edit rests on line numbers, or on the whole file being as it was."""
    where = place_of(base, edit)
    by_line = edit.target is not None and edit.target.kind == "line"
    numbered = by_line or any(number is not None for number in (edit.start, edit.after_line, where.start))
    return edit.op in ("write", "remove") or where.whole or numbered
