"""The typed tools, and the general tools as typed mode restricts them.

A typed edit is an `apply` whose plan is checked against a declaration.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from ...errors import BetError, InvalidError, invalid
from ...log.staging import full_name
from ...model import DECLARABLE
from ...operation import Operation
from ...results import EditResult
from .. import chips, replay
from ..arguments import EDITING, SHAPES, Schema, list_of, string
from ..base import EditBase
from ..request import Request, items_of, to_request
from ..tool import Arguments, Editing, Tool, ToolCall, edit, run_request, write_unless_previewing
from ..trx import actions
from . import obligations
from .kinds import BY_TOOL, KINDS, PREFIX, Kind
from .validate import check_declaration, rejection, violations

# Their choices are left to the rules, which report every fault at once.
_DECLARED: dict[str, Schema] = {
    **dict.fromkeys(("target_file", "rationale", *DECLARABLE), string()),
    "test_files": list_of(string()),
}
# The list must stay short with 21 copies of the schema in it. What is left out is accepted all the same.
_REQUIRED = ("target_file", "edits", "rationale", *DECLARABLE)
_LISTED = (*_REQUIRED, "test_files", "viewed_code_id", "preview", "force")
_LISTED_OF_AN_EDIT = ("op", "file", "old", "content", "start", "end", "after_line", "to")
_USE_TYPED = "Use the edit_ tool for this kind of change. If none fits, stop and ask the user."


def of_kinds() -> dict[str, Tool]:
    return {kind.tool: _tool(kind) for kind in KINDS.values()}


def _tool(kind: Kind) -> Tool:
    accepted = _DECLARED | {name: SHAPES[name] for name in ("edits", *EDITING)}
    item = {name: SHAPES[name] for name in _LISTED_OF_AN_EDIT if name != "file" or not kind.one_file}
    shown = accepted | {name: string(*choices) for name, choices in DECLARABLE.items()}
    shown["edits"] = list_of({"type": "object", "properties": item})
    listed = [name for name in _LISTED if not (kind.workflow and name in ("target", "test_files"))]
    return Tool(
        kind.tool,
        kind.name.replace("_", " ").capitalize(),
        kind.description,
        accepted,
        edit,
        write_unless_previewing,
        required=tuple(name for name in _REQUIRED if name in listed),
        editing=Editing(lambda arguments: items_of("apply", _as_apply(arguments)), partial(_run, kind)),
        prefixed=False,
        listed_arguments={name: shown[name] for name in listed},
    )


def _as_apply(arguments: Arguments) -> Arguments:
    shared = {name: value for name, value in arguments.items() if name not in _DECLARED}
    return {"message": arguments.get("rationale"), "file": arguments.get("target_file")} | shared


def _run(kind: Kind, base: EditBase, arguments: Arguments, amend: Callable[[Request], Request]) -> EditResult:
    if not (arguments.get("edits") and arguments.get("target_file")):
        raise rejection(kind, list(violations(kind, arguments)))
    try:
        request, check = to_request("apply", _as_apply(arguments)), partial(check_declaration, kind, arguments)
        result = run_request(base, amend(replace(request, tool=kind.tool, checks=(check,), batching="one call")))
    except BetError as error:
        reasons = list(violations(kind, arguments))
        if not reasons or error.code == "rejected":
            raise
        both = rejection(kind, [*reasons, f"The edit is refused too ({error.code}): {error.message}"])
        both.edit, both.viewed_code_id = error.edit, error.viewed_code_id
        raise both from None
    return replace(result, owed=tuple(obligations.owed(base.operation, base.operation.session, base.trx)))


def restricted(general: Mapping[str, Tool]) -> dict[str, Tool]:
    """Return the general tools as typed mode has them: none of them writes what was not declared."""
    tools = {
        name: replace(tool, handler=_reject, access="write", listed=False) if tool.editing else tool
        for name, tool in general.items()
    }
    tools["insert-chip"] = replace(
        tools["insert-chip"],
        title="List chips",
        description="List the chips: the refused calls that be-replay can rerun.",
        handler=_list_chips,
        access="look",
        listed_arguments={},
    )
    kind = string() | {"description": "Rerun it as this kind, such as proposal"}
    arguments = {**tools["replay"].arguments, "kind": kind, **_DECLARED}
    tools["replay"] = replace(tools["replay"], arguments=arguments, handler=_replay)
    tools["trx"] = replace(tools["trx"], handler=_control)
    return tools


def _reject(_: Operation, call: ToolCall) -> NoReturn:
    raise InvalidError("rejected", f"In typed mode, {call.tool.full_name} cannot write.", _USE_TYPED)


def _list_chips(operation: Operation, call: ToolCall) -> object:
    if call.arguments.keys() & {"from", "to"}:
        raise InvalidError("rejected", "In typed mode, be-insert-chip only lists.", "Rerun a chip with be-replay.")
    return chips.listing(operation)


def _control(operation: Operation, call: ToolCall) -> object:
    if call.arguments["action"] == "commit":
        chain = operation.journal.staging.find(full_name(call.arguments.get("id") or operation.trx or ""))
        if chain and not all(staged.declarations for staged in chain.edits):
            hint = f"Abort it, or ask the user to run `bet trx commit {chain.id}`."
            raise InvalidError("rejected", f"{chain.id} holds edits that were not declared.", hint)
    return actions.control(operation, call.arguments)


def _replay(operation: Operation, call: ToolCall) -> EditResult:
    """Rerun any refused call as a typed edit, with the declaration that the corrections give it."""
    base, chip, fixes = replay.prepare(operation, call)
    if chip.row.kind != "refused":
        raise invalid(f"Chip {chip.id} holds only text, and no call to rerun.", _USE_TYPED)
    name = fixes.pop("kind", None)
    tool = chip.row.tool or "" if name is None else PREFIX + name.removeprefix(PREFIX)
    if tool not in BY_TOOL:
        fault = f"Chip {chip.id} has no declaration" if name is None else f"There is no kind {name[:60]!r}"
        raise InvalidError("rejected", f"{fault}.", "Give `kind`, such as boundary_condition, and its declaration.")
    stored = _as_declared(base, chip.row.tool or "", json.loads(chip.content))
    if BY_TOOL[tool].workflow or fixes.get("target") == "test":
        stored.pop("test_files", None)
    if BY_TOOL[tool].workflow:
        stored.pop("target", None)
    stored |= {field: fixes.pop(field) for field in _DECLARED if field in fixes}
    chip = chip._replace(row=chip.row._replace(tool=tool), content=json.dumps(stored))
    return replay.rerun(base, chip, fixes, call.find_tool)


def _as_declared(base: EditBase, tool: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Put the arguments of any refused call in the form that the typed tools take."""
    if tool in BY_TOOL:
        return dict(stored)
    if "patch" in stored:
        raise invalid("The typed tools take edits, not a patch.", "Send the change as `edits`.")
    edits = items_of(tool.removeprefix("be-"), stored)
    first = base.address(str(edits[0].get("file", ""))).name if edits else None
    return {"edits": edits, "target_file": first} | {name: value for name, value in stored.items() if name in EDITING}
