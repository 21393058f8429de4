"""Running a refused call again, with corrections, on the files as they are now."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..errors import BetError, InvalidError, WriteError, invalid
from ..log.reader import Query
from ..model import plural
from ..operation import Operation
from ..results import EditResult
from . import chips, explain
from .arguments import OPS, ArgumentReader, Schema, require
from .base import EditBase
from .chips import ABSENT, StoredChip
from .refused import needs_view
from .request import Edit, Request, naming_edit, to_place
from .targets import address_of
from .tool import PREFIX, Tool, ToolCall
from .trx.actions import edit_base

_RANGE = ("start", "end", "after_line", "target")
OF_AN_EDIT = ("file", *_RANGE, "old", "all", "content", "to")
"""The corrections that are for one edit of the call."""


def replay(operation: Operation, call: ToolCall) -> EditResult:
    """Handle the `replay` tool."""
    base, chip, fixes = prepare(operation, call)
    return rerun(base, chip, fixes, call.find_tool)


def prepare(operation: Operation, call: ToolCall) -> tuple[EditBase, StoredChip, dict[str, Any]]:
    """Return what a call of `replay` works on, its chip and its corrections."""
    fixes = dict(call.arguments)
    if fixes.get("content") == "":  # some clients fill in every field
        del fixes["content"]
    if any(call.given.get(name) == "" for name in ("old", "old_text", "old_string")):
        fixes.setdefault("old", "")
    number = require(fixes, "chip", "Give the number that the refusal named.")
    return edit_base(operation), chips.get(operation, number), fixes


def rerun(base: EditBase, chip: StoredChip, fixes: Mapping[str, Any], find_tool: Callable[[str], Tool]) -> EditResult:
    operation = base.operation
    _check_replayable(base, chip, fixes)
    tool = find_tool((chip.row.tool or "").removeprefix(PREFIX))
    assert tool.editing
    base.folder = os.path.normpath(os.path.join(operation.tree.root, chip.row.base))
    try:
        stored = _usable_arguments(operation, tool.arguments, json.loads(chip.content), fixes)
        before = tool.editing.items(stored)
        arguments = ArgumentReader().fields(
            tool.name, tool.arguments, _with_corrections(base, chip, stored, before, fixes)
        )
        result = tool.editing.run(
            base, arguments, lambda made: replace(_pinned(base, chip, made, before, fixes), degraded=chip.row.degraded)
        )
    except BetError as error:
        error.chip = chip.id
        raise
    chips.mark_used(operation, chip, result, replayed=True)
    return result


def _check_replayable(base: EditBase, chip: StoredChip, fixes: Mapping[str, Any]) -> None:
    kind, done = chip.row.kind, chip.row.replayed
    if kind != "refused":
        what = "a request that could not be read" if kind == "malformed" else f"{kind} text"
        raise invalid(f"Chip {chip.id} holds {what}, not a call.", f"Insert its text: from=chip://{chip.id}.")
    if done and "file" not in fixes:
        query = Query(trx=done) if done[0] == "t" else Query(after=int(done[1:]) - 1, before=int(done[1:]) + 1)
        if base.operation.journal.find(query._replace(in_force=True), 1):
            raise WriteError(
                "conflict", f"Chip {chip.id} was already applied in {done}.", "To apply it once more, give `file`."
            )


def _which_edit(chip: StoredChip, count: int, fixes: Mapping[str, Any]) -> int | None:
    """Return the index of the edit that the corrections are for, or None if they are for the whole call."""
    if not fixes.keys() & OF_AN_EDIT:
        return None
    number = fixes.get("edit", 1 if count == 1 else chip.row.edit)
    if number is None or not 1 <= number <= count:
        raise invalid(f"Chip {chip.id} has {count} edits.", f"Say which to correct with `edit`, from 1 to {count}.")
    return number - 1


def _usable_arguments(
    operation: Operation, signature: Mapping[str, Schema], stored: Mapping[str, Any], fixes: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a chip's arguments, without the unknown ones and the invalid ones that a correction replaces."""
    usable: dict[str, Any] = {}
    for name, value in stored.items():
        if name not in signature:
            operation.warn(f"The chip's unknown argument {name[:80]!r} was left out.")
            continue
        try:
            usable |= ArgumentReader().fields("The chip", signature, {name: value})
        except InvalidError:
            if name not in fixes:
                raise
    return usable


def _with_corrections(
    base: EditBase, chip: StoredChip, stored: Mapping[str, Any], items: list[dict[str, Any]], fixes: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a chip's arguments with the corrections applied."""
    general = {name: value for name, value in fixes.items() if name not in (*OF_AN_EDIT, "chip", "edit", "skip")}
    if "patch" in stored and any(fixes.get(name) not in (None, []) for name in (*OF_AN_EDIT, "skip") if name != "file"):
        raise invalid("A patch says where by its own lines, which cannot be corrected.", "Send the part at fault anew.")
    if "patch" in stored:
        return {**stored, **general} | ({"file": _from_here(base, fixes["file"])} if "file" in fixes else {})
    which = _which_edit(chip, len(items), fixes)
    listed = next((name for name in ("edits", "files") if name in stored), None)
    if which is None or listed is None:
        return ({**stored} if which is None else _corrected(base, stored, fixes)) | general
    # The call's view id goes on serving the other edits, even if a correction brings another.
    shared = stored.get("viewed_code_id")
    viewed = base.path_of(shared)
    edits = [{"viewed_code_id": shared} | item if viewed and viewed == _path(base, item) else item for item in items]
    edits[which] = _corrected(base, edits[which], fixes)
    if "viewed_code_id" in general:
        edits[which]["viewed_code_id"] = general.pop("viewed_code_id")
    if listed == "files":
        edits = [{name: value for name, value in item.items() if name != "op"} for item in edits]
    return {**stored, listed: edits, "viewed_code_id": None if viewed else shared} | general


def _path(base: EditBase, item: Mapping[str, Any]) -> str | None:
    try:
        return base.resolve(base.address(to_place(item).file).name)
    except BetError:
        return None


def _corrected(base: EditBase, item: Mapping[str, Any], fixes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply corrections to one edit. A new place replaces all of the old place, and "" removes `old`."""
    new = {name: fixes[name] for name in OF_AN_EDIT if name in fixes}
    for name in new.keys() & {"file", "to"}:
        new[name] = _from_here(base, new[name])
    if _is_of_cell(item) and "target" not in new:  # its other corrections are of the place in that cell
        rest = {key: value for key, value in item.items() if key != "target"}
        return _corrected(base, rest, fixes) | {"target": item["target"]}
    item = dict(item)
    if new.keys() & {"file", *_RANGE}:
        had_lines = _has_lines(base, item)
        if had_lines and "file" in new and "old" not in item and not _has_lines(base, new):  # only the name was wrong
            named = str(item.get("file", ""))
            return item | new | {"file": new["file"] + named.removeprefix(base.address(named).name)}
        name = base.address(item["file"]).name if had_lines and "file" in item else item.get("file")
        item = {key: value for key, value in item.items() if key not in (*_RANGE, "viewed_code_id", "file")}
        item |= {"file": name} if name else {}
        if had_lines and "viewed_code_id" in fixes and _has_lines(base, item | new):
            item.pop("old", None)  # the view now vouches for the lines
    return item | new


def _is_of_cell(item: Mapping[str, Any]) -> bool:
    return item.get("target", {}).get("kind") == "cell"


def _from_here(base: EditBase, name: str) -> str:
    """Make a correction's path absolute. It starts in the caller's folder, whereas a chip's start where it was made."""
    name, here = name.removeprefix("file://"), base.operation.caller.folder or base.operation.tree.root
    return name if name.startswith("~/") else os.path.join(here, name)


def _has_lines(base: EditBase, item: Mapping[str, Any]) -> bool:
    try:
        where = base.address(str(item.get("file", "")))
    except BetError:
        return True
    return bool(item.keys() & _RANGE) or where.start is not None or where.whole


def _pinned(
    base: EditBase, chip: StoredChip, request: Request, before: list[dict[str, Any]], fixes: Mapping[str, Any]
) -> Request:
    """Give each edit the view that its line numbers meant when the call was refused, and drop the skipped edits."""
    if request.patch is not None:
        viewed = zip(chip.row.paths, chip.row.pins, strict=False)
        return replace(request, views={path: pin for path, pin in viewed if pin})
    which = _which_edit(chip, len(before), fixes)
    skipped = set(fixes.get("skip", ()))
    if not skipped < set(range(1, len(before) + 1)):
        raise invalid(f"Chip {chip.id} has {plural(len(before), 'edit')}.", "`skip` takes some of them, from 1.")
    pins = chip.row.pins
    shared = base.path_of(request.viewed_code_id)
    edits: list[Edit] = []
    for n, edit in enumerate(request.edits):
        if n + 1 in skipped:
            continue
        with naming_edit(n + 1, len(request.edits)):
            path = base.resolve(address_of(base, edit).name)
            if n == which and "old" in before[n] and not _has_lines(base, before[n]) and "old" in OPS[edit.op]:
                edit = replace(edit, within=edit.old is not None)
            pin = pins[n] if n < len(pins) else None
            fits = base.path_of(pin) == path
            moved = "file" in fixes and (_has_lines(base, fixes) or (not fits and chip.row.code != "stale"))
            renumbered = n == which and (moved or bool(fixes.keys() & _RANGE)) and edit.op not in ("write", "remove")
            if path == shared and "viewed_code_id" in fixes:
                edit = replace(edit, viewed_code_id=request.viewed_code_id)
            elif not (renumbered or edit.viewed_code_id or path == shared) and needs_view(base, edit):
                edit = _with_pin(base, edit, path, pin if fits else None, pin == ABSENT)
            edits.append(edit)
    return replace(request, edits=tuple(edits))


def _with_pin(base: EditBase, edit: Edit, path: str, pin: str | None, was_absent: bool) -> Edit:
    if pin or edit.old is not None or base.file_state(path).file is None:
        return replace(edit, viewed_code_id=pin)
    if was_absent:
        message = f"{path} was not there when this call was refused."
    else:
        message = f"It is not certain which version of {path} this call was written for."
    start = edit.start or edit.after_line or address_of(base, edit).start or 1
    hint = "If it fits the file as it is now, replay it with {view}."
    raise explain.refusal(base, base.text(path), "stale", message, hint, (start - 1, start))
