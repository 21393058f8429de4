"""The request that every editing call becomes, whether it came from a tool, a command or the library."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, Literal, cast

from ..errors import BetError, InvalidError, invalid
from ..model import MAX_ENTRY_FILES, Declaration
from ..plan import Plan
from .arguments import OPS, require
from .base import EditBase
from .explain import AlreadyApplied

Op = Literal["replace", "insert", "delete", "write", "move", "remove"]


@dataclass(frozen=True)
class Target:
    kind: str
    value: str


@dataclass(frozen=True, kw_only=True)
class Place:
    """A file's name as it was given, perhaps ending in a range, and the other arguments that say where in the file."""

    file: str
    start: int | None = None
    end: int | None = None
    target: Target | None = None


@dataclass(frozen=True, kw_only=True)
class Edit(Place):
    op: Op
    after_line: int | None = None
    old: str | None = None
    all: bool = False
    content: str = ""
    raw: bool = False
    cell_type: str | None = None
    to: str | None = None
    viewed_code_id: str | None = None
    within: bool = False
    """Whether the range only says where to look for `old`."""


@dataclass(frozen=True)
class Checked:
    """What a check adds to the entry and to the reply."""

    declarations: tuple[Declaration, ...] = ()
    warnings: tuple[str, ...] = ()


PlanCheck = Callable[[EditBase, Plan], Checked]
"""Looks at a plan before it is carried out, and raises to refuse it."""


@dataclass(frozen=True)
class Request:
    tool: str
    edits: tuple[Edit, ...]
    viewed_code_id: str | None = None
    """The view for every edit of the viewed file that has no view of its own."""
    message: str | None = None
    preview: bool = False
    brief: bool = False
    force: bool = False
    patch: str | None = None
    file: str | None = None
    """The file for the parts of a patch that name none."""
    views: Mapping[str, str] = field(default_factory=dict[str, str])
    """For a patch: the version of each path that it was written for."""
    degraded: bool = False
    one_file: bool = False
    """Whether the result leaves out the list of files."""
    checks: tuple[PlanCheck, ...] = ()
    batching: str = "one be-apply (`bet apply`)"
    """How this caller sends several edits at once, for the syntax gate's hint."""


def to_place(arguments: Mapping[str, Any]) -> Place:
    target = arguments.get("target")
    hint = 'Give it as {"kind": "marker", "value": "text on the line"}.'
    return Place(
        file=require(arguments, "file", "Give the file's path."),
        start=arguments.get("start"),
        end=arguments.get("end"),
        target=Target(require(target, "kind", hint), require(target, "value", hint)) if target else None,
    )


Naming = Callable[[], AbstractContextManager[None]]
"""`naming_edit` for one edit, for a step of it that comes later."""


@contextmanager
def naming_edit(number: int, count: int) -> Generator[None]:
    """Make a refusal say which edit of a call it is about."""
    try:
        yield
    except BetError as error:
        error.edit = number
        if count > 1:
            error.message = f"Edit {number} of {count}: {error.message}"
            if isinstance(error, AlreadyApplied) and error.is_whole_call:
                error.is_whole_call = False
                error.hint = f"The other edits were not made. To make them, replay the call with skip=[{number}]."
        raise


def items_of(tool: str, arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return a call's edits in the form that `apply` takes, each with its `op` and `file`."""
    if tool == "apply":
        shared = {"op": "replace"} | ({"file": arguments["file"]} if "file" in arguments else {})
        return [shared | item for item in arguments.get("edits", ())]
    if "files" not in arguments:
        own = (*OPS[tool], "viewed_code_id")
        return [{"op": tool} | {name: value for name, value in arguments.items() if name in own}]
    if "file" in arguments or arguments.get("content"):
        raise invalid("Both `files` and `file` or `content` were given.", "Put every file in `files`.")
    return [{"op": "write", "raw": arguments.get("raw", False), **item} for item in arguments["files"]]


def to_edit(item: Mapping[str, Any]) -> Edit:
    op = cast("Op", item["op"])
    for name, value in item.items():
        if name not in (*OPS[op], "op", "viewed_code_id") and (value or name == "after_line"):
            fitting = " or ".join(other for other, names in OPS.items() if name in names)
            hint = f"Leave it out, or set `op` to {fitting}."
            hint = "End `to` in that line, as in b.py:10." if (op, name) == ("move", "after_line") else hint
            raise invalid(f"`{name}` does not go with op {op}.", hint)
    if "content" in OPS[op]:
        require(item, "content", 'Give the new text as `content`. To mean no text, give "".')
    if op == "move":
        require(item, "to", "Give the file's new path, or for lines or a function, the file that they go into.")
    if "cell_type" in item and item.get("target", {}).get("kind") != "cell":
        raise invalid("`cell_type` is for a new cell.", 'Give the cell to go after: {"kind": "cell", "value": "3"}.')
    own = {f.name: item[f.name] for f in fields(Edit) if f.name in item}
    values: dict[str, Any] = own | vars(to_place(item))
    return Edit(**values)


def to_request(tool: str, arguments: Mapping[str, Any]) -> Request:
    """Make the request that the parsed arguments of a general editing tool stand for."""
    if tool == "apply" and bool(arguments.get("edits")) == ("patch" in arguments):
        raise invalid("Give either `edits` or `patch`.", "Send a list of one or more edits, or else a patch.")
    items = items_of(tool, arguments)
    if not items and "patch" not in arguments:
        raise invalid("The list is empty.", "Give at least one file.")
    edits: list[Edit] = []
    for number, item in enumerate(items, 1):
        with naming_edit(number, len(items)):
            edits.append(to_edit(item))
    check_file_count(len({edit.file.rpartition(":")[0] or edit.file for edit in edits}))
    options = ("viewed_code_id", "message", "preview", "brief", "force", "patch", "file")
    given = {key: arguments[key] for key in options if key in arguments}
    return Request(f"be-{tool}", tuple(edits), one_file=tool not in ("write", "apply"), **given)


def check_file_count(count: int) -> None:
    if count > MAX_ENTRY_FILES:
        raise InvalidError(
            "too_large",
            f"That is {count:,} files, and one entry holds {MAX_ENTRY_FILES:,}.",
            "Split it into several calls.",
        )
