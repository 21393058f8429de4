"""Keeping a refused call as a chip, so that it can be replayed.

Each edit is pinned: the chip holds a view of the version that the edit's line numbers meant.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from ..errors import BetError
from ..log.tables import ChipRow
from ..model import listing
from ..operation import Operation, Runner
from ..worktree.paths import inside
from . import chips, staleness, targets
from .arguments import ArgumentReader
from .base import EditBase
from .chips import ABSENT
from .explain import AlreadyApplied
from .request import Edit, to_edit
from .tool import Tool
from .trx.actions import edit_base

_MOST_PINS = 200
_NOT_TEXT = ("file", "old", "message", "viewed_code_id", "to", "target", "op", "format")


def texts(arguments: Mapping[str, Any]) -> list[str]:
    """Return the new text of each edit of a call, whatever shape its arguments have."""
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


def keep(service: Runner, tool: Tool, given: Mapping[str, object], error: BetError, degraded: bool) -> None:
    """Keep a refused call as a chip, and say so in the refusal."""
    try:
        arguments = ArgumentReader(lenient=True).fields(tool.name, tool.arguments, given)
    except BetError:
        arguments = dict(given)
    listed = arguments.get("edits", arguments.get("files"))
    if isinstance(listed, str) and error.code == "malformed":
        return keep_malformed(service, listed, error)
    arguments = _with_stray_keys_lifted(tool, arguments)
    size = sum(map(len, texts(arguments))) + len(str(arguments.get("rationale", "")))
    has_stray_key = isinstance(listed, list) and listed != [] and not arguments.keys() <= tool.arguments.keys()
    if size > chips.LARGEST or not (size or has_stray_key):
        return
    done = isinstance(error, AlreadyApplied) and error.is_whole_call
    row = ChipRow("refused", "", tool=tool.full_name, code=error.code, edit=error.edit, degraded=degraded, done=done)
    row = row._replace(preview=arguments.get("preview") is True)
    with contextlib.suppress(BetError):
        error.chip = service.run(lambda operation: _save(operation, tool, arguments, row), "write")
        if not done:
            is_server = service.caller.front_end == "server"
            how = f"be-replay chip={error.chip}" if is_server else f"`bet chip replay {error.chip}`"
            error.hint += f" Your text is kept: {how} reruns this call, with only the arguments to correct."


def _with_stray_keys_lifted(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """Move the unknown keys of each edit up to the call, where a replay leaves them out with a warning.

    An edit that lacks its `content` keeps them, since one of them may hold its text.
    """
    name = "edits" if "edits" in arguments else "files"
    if name not in tool.arguments or not isinstance(arguments.get(name), list):
        return arguments
    known, items = tool.arguments[name]["items"].get("properties", {}), list[Any](arguments[name])
    lifted: dict[str, Any] = {}
    for at, item in enumerate(items):
        fields = cast("dict[str, Any]", item) if isinstance(item, dict) else {}
        if "content" in fields or fields.get("op") in ("delete", "move", "remove"):
            lifted |= {f"{key} of edit {at + 1}": value for key, value in fields.items() if key not in known}
            items[at] = {key: value for key, value in fields.items() if key in known}
    return arguments | {name: items} | lifted


def keep_malformed(service: Runner, line: str, error: BetError) -> None:
    """Keep a request that could not be read as a chip, and say so in the refusal."""
    row = ChipRow("malformed", f"{error.code} request of {len(line):,} characters", code=error.code)
    with contextlib.suppress(BetError):
        error.chip = service.run(lambda operation: chips.save(operation, row, line), "write")
        error.hint += f" What arrived is kept as chip://{error.chip}."


def _save(operation: Operation, tool: Tool, arguments: Mapping[str, Any], row: ChipRow) -> int:
    base = edit_base(operation) if operation.journal.staging.find(operation.trx or "") else EditBase(operation)
    paths, pins, found = list[str](), list[str | None](), texts(arguments)
    with contextlib.suppress(BetError, TypeError, AttributeError):  # the arguments may have any shape
        for item in tool.editing.items(arguments) if tool.editing else ():
            path, pin = _pin(base, item, len(pins) < _MOST_PINS)
            pins.append(pin)
            paths += filter(None, [path])
    if "patch" in arguments:
        patched = _patch_pins(base, arguments)
        paths, pins = list(patched), list(patched.values())
    paths = list(dict.fromkeys(paths))
    text = found[row.edit - 1] if row.edit and row.edit <= len(found) else ""
    summary = f"{row.code}{' in ' * bool(paths)}{listing(paths, 2)}: {chips.synopsis(text or max(found, key=len))}"
    content = json.dumps({name: value for name, value in arguments.items() if name != "preview"}, default=str)
    row = row._replace(summary=summary, paths=paths, pins=pins, base=_relative_base(operation))
    return chips.save(operation, row, content)


def _relative_base(operation: Operation) -> str:
    folder = os.path.realpath(operation.caller.folder) if operation.caller.folder else operation.tree.root
    relative = inside(operation.tree.root, folder)
    return folder if relative is None else relative


def _patch_pins(base: EditBase, arguments: Mapping[str, Any]) -> dict[str, str | None]:
    """Map each path of a patch to the view that the patch was written for."""
    pins: dict[str, str | None] = {}
    with contextlib.suppress(BetError):
        if isinstance(patch := arguments["patch"], str):
            from .patches import parse_patch
            from .patching import names_file

            for part in parse_patch(patch, str(arguments.get("file", "")) or None, partial(names_file, base)):
                with contextlib.suppress(BetError):
                    path = base.resolve(part.file, follow=part.action != "remove")
                    file = base.file_state(path).file
                    known = base.operation.connection.last_known.get(path) if part.action == "remove" else None
                    pins[path] = known or (base.view(path, file) if file else None)
    return pins


def _pin(base: EditBase, item: Mapping[str, Any], wanted: bool) -> tuple[str | None, str | None]:
    """Return an edit's path, and a view of what its line numbers meant, unless that was already in doubt."""
    path = None
    with contextlib.suppress(BetError, TypeError, KeyError, AttributeError):
        path = base.resolve(targets.address_of(base, Edit(op=item["op"], file=item["file"])).name)
        edit, file = to_edit(item), base.file_state(path).file
        where = targets.address_of(base, edit)
        if file is None or not wanted or not needs_view(base, edit):
            return path, ABSENT if file is None else None
        if edit.target and edit.target.kind == "cell":
            return path, base.operation.connection.last_read.get(path) or base.view(path, file)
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
    """Say whether an edit depends on line numbers, or on the whole file being as it was."""
    where = targets.address_of(base, edit)
    by_line = edit.target is not None and edit.target.kind in ("line", "cell")
    numbered = by_line or any(number is not None for number in (edit.start, edit.after_line, where.start))
    return edit.op in ("write", "remove") or where.whole or numbered
