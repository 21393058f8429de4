"""The typed tools, beside the general ones or in their place."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...errors import BetError, InvalidError
from ...model import DECLARABLE
from ...results import EditResult
from .. import address, arguments, chips
from ..arguments import Schema, invalid
from ..base import EditBase
from ..request import Request, items_of, to_request
from ..tools import Arguments, Tools
from ..trx import chain
from . import obligations, rules
from .kinds import BY_TOOL, PREFIX
from .validate import DeclarationCheck, rejection

if TYPE_CHECKING:
    from ...engine import Engine

_TEXT: Schema = {"type": "string"}
# Their choices are left to the rules, which report every fault at once.
DECLARED: dict[str, Schema] = {
    **dict.fromkeys(("target_file", "rationale", *DECLARABLE), _TEXT),
    "test_files": {"type": "array", "items": _TEXT},
}
GENERAL_EDITING = ("replace", "insert", "delete", "write", "apply")
_USE_TYPED = "Use the edit_ tool for this kind of change. If none fits, stop and ask the user."


class Calls(Tools):
    """With `typed`, nothing is written without a declaration."""

    def __init__(self, engine: Engine, *, server: bool = False, trx: str | None = None, typed: bool = False) -> None:
        super().__init__(engine, server=server, trx=trx)
        self._typed = typed

    def signature(self, tool: str) -> dict[str, Schema]:
        return signature(tool, typed=self._typed)

    def general(self, tool: str, parsed: Arguments) -> tuple[str, Arguments]:
        if tool not in BY_TOOL:
            return tool, parsed
        shared = {name: value for name, value in parsed.items() if name not in DECLARED}
        return "apply", {"message": parsed.get("rationale"), "file": parsed.get("target_file")} | shared

    def request(self, tool: str, parsed: Arguments) -> Request:
        kind = BY_TOOL.get(tool)
        if kind is None:
            if self._typed:
                raise InvalidError("rejected", f"In typed mode, be-{tool} cannot write.", _USE_TYPED)
            return super().request(tool, parsed)
        if not (parsed.get("edits") and parsed.get("target_file")):
            raise rejection(kind, list(rules.broken(kind, parsed)))
        try:
            return replace(to_request(*self.general(tool, parsed)), tool=tool, vet=DeclarationCheck(kind, parsed))
        except BetError as error:
            raise _with(error, tool, parsed) from None

    def execute(self, base: EditBase, request: Request) -> EditResult:
        if not isinstance(request.vet, DeclarationCheck):
            return super().execute(base, request)
        try:
            result = super().execute(base, request)
        except BetError as error:
            error.hint = error.hint.replace("one be-apply (`bet apply`)", "one call")
            raise _with(error, request.tool, request.vet.arguments) from None
        operation = base.operation
        staged = chain.get(operation, base.trx).edits if base.trx else ()
        return replace(
            result, owed=tuple(obligations.owed(operation, operation.current_session(), staged, base.trx or ""))
        )

    def run(self, tool: str, parsed: Arguments, degraded: bool) -> object:
        if self._typed and tool == "insert-chip" and parsed.keys() & {"from", "to"}:
            raise InvalidError("rejected", "In typed mode, be-insert-chip only lists.", "Rerun a chip with be-replay.")
        if self._typed and tool == "trx" and parsed.get("action") == "commit":
            name = parsed.get("id") or self.transactions.current or ""
            found = self._engine.run(lambda operation: chain.find(operation, chain.full_name(name)))
            if found and not all(record.details.declarations for record in found.edits):
                message = f"{found.id} holds edits that were not declared."
                raise InvalidError(
                    "rejected", message, f"Abort it, or ask the user to run `bet trx commit {found.id}`."
                )
        return super().run(tool, parsed, degraded)

    def replay(self, base: EditBase, kept: chips.Kept, fixes: Arguments) -> EditResult:
        if not self._typed:
            return super().replay(base, kept, fixes)
        if kept.chip.kind != "refused":
            raise invalid(f"Chip {kept.chip.id} holds only text, and no call to rerun.", _USE_TYPED)
        tool = PREFIX + fixes["kind"].removeprefix(PREFIX) if "kind" in fixes else kept.fields["tool"]
        if tool not in BY_TOOL:
            fault = (
                f"There is no kind {fixes['kind'][:60]!r}"
                if "kind" in fixes
                else f"Chip {kept.chip.id} has no declaration"
            )
            raise InvalidError("rejected", f"{fault}.", "Give `kind`, such as boundary_condition, and its declaration.")
        stored = _as_declared(base, kept.fields["tool"], json.loads(kept.content))
        if BY_TOOL[tool].workflow or fixes.get("target") == "test":
            stored.pop("test_files", None)
        if BY_TOOL[tool].workflow:
            stored.pop("target", None)
        stored |= {name: value for name, value in fixes.items() if name in DECLARED}
        kept = replace(kept, fields=kept.fields | {"tool": tool}, content=json.dumps(stored))
        return super().replay(base, kept, {n: v for n, v in fixes.items() if n not in (*DECLARED, "kind")})


def signature(tool: str, *, typed: bool) -> dict[str, Schema]:
    if tool in BY_TOOL:
        return DECLARED | {name: arguments.schema(name) for name in ("edits", *arguments.EDITING)}
    return arguments.signature(tool) | ({"kind": _TEXT, **DECLARED} if typed and tool == "replay" else {})


def _with(error: BetError, tool: str, parsed: Arguments) -> BetError:
    """If the declaration is at fault as well as the edit, say both."""
    reasons = list(rules.broken(BY_TOOL[tool], parsed))
    if not reasons or error.code == "rejected":
        return error
    both = rejection(BY_TOOL[tool], [*reasons, f"The edit is refused too ({error.code}): {error.message}"])
    both.edit, both.viewed_code_id = error.edit, error.viewed_code_id
    return both


def _as_declared(base: EditBase, tool: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of any refused call, in the form that the typed tools take."""
    if tool in BY_TOOL:
        return dict(stored)
    if "patch" in stored:
        raise invalid("The typed tools take edits, not a patch.", "Send the change as `edits`.")
    edits = items_of(tool.removeprefix("be-"), stored)
    first = address.split(str(edits[0].get("file", "")), base.exists).name if edits else None
    return {"edits": edits, "target_file": first} | {n: v for n, v in stored.items() if n in arguments.EDITING}
