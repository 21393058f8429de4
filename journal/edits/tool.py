"""What a tool is. The tools themselves are the rows of `journal/tools.py`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from ..operation import Access, Operation, Runner
from ..results import EditResult
from .arguments import Schema
from .base import EditBase
from .execute import execute
from .request import Request
from .trx.actions import check_no_orphan, edit_base

PREFIX = "be-"
Arguments = Mapping[str, Any]


class ToolCall(NamedTuple):
    tool: Tool
    arguments: Arguments
    """The arguments, checked and converted."""
    given: Mapping[str, object]
    """The arguments as the client sent them."""
    degraded: bool
    """Whether any of them was rescued from broken JSON."""
    find_tool: Callable[[str], Tool]


@dataclass(frozen=True)
class Editing:
    """The parts of an editing tool that are needed to keep a refused call and to run it again."""

    items: Callable[[Arguments], list[dict[str, Any]]]
    """Gives a call's edits in the form that `apply` takes."""
    run: Callable[[EditBase, Arguments, Callable[[Request], Request]], EditResult]
    """Makes a request of the arguments, lets the function given amend it, and carries it out."""
    keeps_text: bool = True


class Unlocked(NamedTuple):
    """A handler that takes the journal's lock itself, and only while it needs it."""

    run: Callable[[Runner, Arguments], object]


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    arguments: Mapping[str, Schema]
    handler: Callable[[Operation, ToolCall], object] | Unlocked
    access: Access | Callable[[Arguments], Access]
    required: tuple[str, ...] = ()
    editing: Editing | None = None
    prefixed: bool = True
    listed: bool = True
    listed_arguments: Mapping[str, Schema] | None = None
    """What a client is shown, if that is less than what is accepted."""

    @property
    def full_name(self) -> str:
        return PREFIX + self.name if self.prefixed else self.name

    @property
    def read_only(self) -> bool:
        return self.access in ("look", "view")

    def describe(self, prefix: str = PREFIX) -> dict[str, Any]:
        """Return the tool as MCP's `tools/list` gives it."""
        shown = self.arguments if self.listed_arguments is None else self.listed_arguments
        # `format` is accepted for compatibility, and has no effect.
        schema = {"type": "object", "properties": {name: shown[name] for name in shown if name != "format"}}
        return {
            "name": prefix + self.name if self.prefixed else self.name,
            "description": self.description.replace(PREFIX, prefix),
            "inputSchema": schema | ({"required": list(self.required)} if self.required else {}),
            "annotations": {"title": self.title, "readOnlyHint": self.read_only, "openWorldHint": False},
        }


def write_unless_previewing(arguments: Arguments) -> Access:
    return "view" if arguments.get("preview") else "write"


def run_request(base: EditBase, request: Request) -> EditResult:
    return execute(base, replace(request, checks=(check_no_orphan, *request.checks)))


def edit(operation: Operation, call: ToolCall) -> EditResult:
    """Handle a call of any tool that has `editing`."""
    assert call.tool.editing
    return call.tool.editing.run(edit_base(operation), call.arguments, partial(replace, degraded=call.degraded))
