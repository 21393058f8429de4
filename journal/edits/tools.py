"""Running a tool by name, on arguments as a client sent them."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..context import Operation
from ..errors import BetError
from ..results import EditResult
from . import arguments, chips, structure
from .arguments import ArgumentReader, Schema
from .base import EditBase
from .execute import execute
from .read import read
from .request import Request, items_of, to_request
from .trx import chain
from .trx.actions import Transactions

if TYPE_CHECKING:
    from ..engine import Engine

Arguments = Mapping[str, Any]
_LOG_LIMIT = 20
_READERS: dict[str, Callable[[EditBase, Arguments], object]] = {
    "read": read,
    "func-range": partial(structure.scope_at, tag=False),
    "tag-range": partial(structure.scope_at, tag=True),
    "balance": structure.balance,
}
_WITHOUT_TEXT = (*_READERS, "log", "trx", "insert-chip", "replay", "delete")


class Tools:
    """One caller's way to the tools. It remembers which transaction the caller is in.

    What a plain edit does not need is imported on first use, so that a command starts quickly.
    """

    def __init__(self, engine: Engine, *, server: bool = False, trx: str | None = None) -> None:
        self._engine, self._server = engine, server
        self.transactions = Transactions(server=server, fixed=trx)

    def call(self, tool: str, given: Mapping[str, object], *, degraded: bool = False) -> Any:
        reader = ArgumentReader(degraded=degraded)
        try:
            parsed = reader.fields(tool, self.signature(tool), given)
            if tool == "replay" and parsed.get("content") == "":  # some clients fill in every field
                del parsed["content"]
            if tool == "replay" and any(given.get(name) == "" for name in ("old", "old_text", "old_string")):
                parsed.setdefault("old", "")
            return self.run(tool, parsed, reader.degraded)
        except BetError as error:
            if tool not in _WITHOUT_TEXT and error.code != "busy":
                self._keep(tool, given, error, reader.degraded)
            raise

    def signature(self, tool: str) -> dict[str, Schema]:
        return arguments.signature(tool)

    def general(self, tool: str, parsed: Arguments) -> tuple[str, Arguments]:
        """The general editing tool, and its arguments, that a call comes to."""
        return tool, parsed

    def request(self, tool: str, parsed: Arguments) -> Request:
        return to_request(tool, parsed)

    def run(self, tool: str, parsed: Arguments, degraded: bool) -> object:
        run, base = self._engine.run, self.transactions.base
        if tool in _READERS:
            return run(
                lambda operation: _READERS[tool](base(operation), parsed), "look" if tool == "balance" else "view"
            )
        if tool == "log":
            return self._engine.log(**{"limit": _LOG_LIMIT, **parsed})
        if tool == "trx":
            from . import control

            return run(lambda operation: control.control(operation, self.transactions, parsed), control.access(parsed))
        if tool == "insert-chip" and not parsed.keys() & {"from", "to"}:
            return run(chips.listing)
        access = "view" if parsed.get("preview") else "write"
        if tool == "insert-chip":
            return run(lambda operation: self._paste(base(operation), parsed), access)
        if tool == "replay":
            number = arguments.require(parsed, "chip", "Give the number that the refusal named.")
            return run(lambda operation: self.replay(base(operation), chips.get(operation, number), parsed), access)
        request = replace(self.request(tool, parsed), degraded=degraded)
        return run(lambda operation: self.execute(base(operation), request), access)

    def execute(self, base: EditBase, request: Request) -> EditResult:
        return execute(base, request, partial(self.transactions.guard, base.operation))

    def _paste(self, base: EditBase, parsed: Arguments) -> EditResult:
        from . import paste

        request, kept = paste.request(base, parsed)
        result = self.execute(base, request)
        if kept and (by := _made(result)):
            chips.mark_used(base.operation, kept, by, replayed=False)
        return result

    def replay(self, base: EditBase, kept: chips.Kept, fixes: Arguments) -> EditResult:
        from . import replay

        replay.check_replayable(base, kept, fixes)
        tool = kept.fields["tool"].removeprefix("be-")
        base.folder = os.path.normpath(os.path.join(base.operation.tree.root, kept.fields["base"]))
        try:
            signature = self.signature(tool)
            stored = replay.usable(base.operation, signature, json.loads(kept.content), fixes)
            before = items_of(*self.general(tool, stored))
            given = replay.with_corrections(base, kept, stored, before, fixes)
            request = self.request(tool, ArgumentReader().fields(tool, signature, given))
            request = replace(replay.pinned(base, kept, request, before, fixes), degraded=kept.fields["degraded"])
            result = self.execute(base, request)
        except BetError as error:
            error.chip = kept.chip.id
            raise
        if by := _made(result):
            chips.mark_used(base.operation, kept, by, replayed=True)
        return result

    def _keep(self, tool: str, given: Mapping[str, object], error: BetError, degraded: bool) -> None:
        from . import refused

        try:
            salvaged = ArgumentReader(salvaging=True).fields(tool, self.signature(tool), given)
        except BetError:
            salvaged = dict(given)
        listed = salvaged.get("edits", salvaged.get("files"))
        if isinstance(listed, str) and error.code == "malformed":
            return self.keep_malformed(listed, error)
        size = sum(map(len, refused.texts(salvaged))) + len(str(salvaged.get("rationale", "")))
        if not 0 < size <= chips.LARGEST:
            return
        name = tool if tool not in arguments.TOOLS else f"be-{tool}"

        def work(operation: Operation) -> int:
            is_open = chain.find(operation, self.transactions.current or "")
            base = self.transactions.base(operation) if is_open else EditBase(operation)
            return refused.keep(base, name, salvaged, self.general(tool, salvaged), error, degraded)

        with contextlib.suppress(*chips.FAILURES):
            error.chip = self._engine.run(work, "write")
            if not refused.is_done(error):
                how = f"be-replay chip={error.chip}" if self._server else f"`bet chip replay {error.chip}`"
                error.hint += f" Your text is kept: {how} reruns this call, with only the arguments to correct."

    def keep_malformed(self, line: str, error: BetError) -> None:
        """Keep a request that could not be read."""
        with contextlib.suppress(*chips.FAILURES):
            summary = f"{error.code} request of {len(line):,} characters"
            save = partial(chips.save, kind="malformed", content=line, summary=summary, code=error.code)
            error.chip = self._engine.run(save, "write")
            error.hint += f" What arrived is kept as chip://{error.chip}."


def _made(result: EditResult) -> str | None:
    return None if result.preview or result.unchanged else result.event_id or result.trx
