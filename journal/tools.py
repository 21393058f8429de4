"""The table of tools. A row gives a tool's schema, its description for models, its access to the store and its code.

The server lists these rows, and the server, the command line and the library all call them through `call`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

from .edits import chips
from .edits.arguments import ACTIONS, BOOLEAN, EDITING, INTEGER, PLACES, SHAPES, ArgumentReader, Schema, list_of, string
from .edits.base import EditBase
from .edits.read import balance, read, scope_at
from .edits.request import items_of, to_request
from .edits.tool import Arguments, Editing, Tool, ToolCall, Unlocked, edit, run_request, write_unless_previewing
from .edits.trx import actions
from .edits.trx.actions import edit_base
from .errors import BetError, invalid
from .history import log
from .operation import Operation, Runner

_DESCRIPTIONS = {
    "file": "Path from the workspace root. May end in a range: a.py:10, a.py:10-20, a.py:ALL",
    "start": "First line, from 1",
    "end": "Last line, included. Default: start",
    "target": "By name: a function (or Class.method), a tag, a marker (text on a line) or a notebook cell (id, number)",
    "old": "Alone: exact text that occurs once. With a range: what those lines must be",
    "all": "Every occurrence of old",
    "viewed_code_id": "From the read or edit that the line numbers come from",
    "message": "Why, for the log",
    "preview": "Only show the diff",
    "brief": "Leave out the diff",
    "force": "Skip the checks of the new text",
}


def _about(shape: Schema, description: str) -> Schema:
    return shape | {"description": description}


def _shared(*names: str, described: bool = True) -> dict[str, Schema]:
    """Return arguments that mean the same in every tool. The list stays short if only the main tools describe them."""
    texts = _DESCRIPTIONS if described else {}
    return {name: _about(SHAPES[name], texts[name]) if name in texts else SHAPES[name] for name in names}


def _reading(function: Callable[[EditBase, Arguments], object]) -> Callable[[Operation, ToolCall], object]:
    return lambda operation, call: function(edit_base(operation), call.arguments)


def _editing(name: str) -> Editing:
    return Editing(
        partial(items_of, name), lambda base, given, amend: run_request(base, amend(to_request(name, given)))
    )


def _insert_chip(operation: Operation, call: ToolCall) -> object:
    from .edits import paste

    is_listing = not call.arguments.keys() & {"from", "to"}
    return chips.listing(operation) if is_listing else paste.paste(edit_base(operation), call.arguments)


def _replay(operation: Operation, call: ToolCall) -> object:
    from .edits import replay

    return replay.replay(operation, call)


def _search(service: Runner, arguments: Arguments) -> object:
    from .search import search

    return search(service, arguments)


def _log(operation: Operation, call: ToolCall) -> object:
    arguments = dict(call.arguments)
    if not arguments.pop("diff", False) or "id" in arguments:
        return partial(log.log, limit=20)(operation, **arguments)
    if "before" in arguments:
        raise invalid("`before` does not go with `diff`.", "Leave one out. `file` narrows a diff.")
    from .history.net_diff import net_diff

    return net_diff(operation, arguments.get("session"), arguments.get("file"))


_READ = {
    **_shared("file"),
    "files": _about(list_of(string()), "Several files or ranges, in place of file"),
    **_shared("start"),
    "end": _about(SHAPES["end"], "Last line. Default: the end. 0: the function around start"),
    **_shared("target"),
    "col": _about(INTEGER, "Column to start at, for a line that was cut"),
    "outline": _about(BOOLEAN, "Only the classes, functions or cells"),
    "brief": _about(SHAPES["brief"], "Only the line count and the id"),
}
_ROWS = (
    Tool(
        "search",
        "Find text or files",
        "Find the lines that hold `pattern`, with a viewed_code_id to edit each file by. With no pattern, list "
        "files. Leaves out ignored, secret and dependency files.",
        {
            "pattern": _about(string(), "Exact text, unless regex is set"),
            "regex": _about(BOOLEAN, "As in ripgrep"),
            "ignore_case": BOOLEAN,
            "glob": _about(string(), "Such as *.py or src/**/*.{ts,tsx}. ! inverts"),
            "file": _about(SHAPES["file"], "Only this folder or file"),
            "context": _about(INTEGER, "Lines around each match"),
            "limit": INTEGER,
            "cursor": _about(string(), "For the next page"),
        },
        Unlocked(_search),
        "view",
    ),
    Tool(
        "read",
        "Read a file",
        "Read numbered lines of a text file, and get a viewed_code_id to edit by. With no range, reads it all. A "
        "long reply stops early and gives `next`, the line to go on from.",
        _READ | {"files": PLACES},
        _reading(read),
        "view",
        listed_arguments=_READ,
    ),
    Tool(
        "replace",
        "Replace lines or text",
        "Replace lines, or exact text. Either give a range and the viewed_code_id of the read it came from (the "
        "edit follows those lines if they have moved, and is refused if they have changed), or give `old` alone.",
        {
            **_shared("file", "start", "end", "target", "old", "all"),
            "content": _about(
                SHAPES["content"],
                "With a range: whole lines, last newline optional. With old alone: its exact replacement",
            ),
            **_shared(*EDITING),
        },
        edit,
        write_unless_previewing,
        required=("file", "content"),
        editing=_editing("replace"),
    ),
    Tool(
        "insert",
        "Insert lines",
        "Insert whole lines after a line or a target. Give the viewed_code_id of the read that the number came "
        "from. After a cell, it adds a cell.",
        {
            "file": _about(SHAPES["file"], "a.py:10 means after line 10"),
            "after_line": _about(SHAPES["after_line"], "0 is the top, -1 the end"),
            "content": _about(SHAPES["content"], "Whole lines, last newline optional"),
            **_shared("target", "cell_type", *EDITING, described=False),
        },
        edit,
        write_unless_previewing,
        required=("file", "content"),
        editing=_editing("insert"),
    ),
    Tool(
        "delete",
        "Delete lines or text",
        "Delete lines, exact text, a cell, or a function with its doc comment. Say where as for be-replace. The "
        "file itself stays, and the text becomes a chip.",
        _shared("file", "start", "end", "target", "old", "all", *EDITING, described=False),
        edit,
        write_unless_previewing,
        required=("file",),
        editing=replace(_editing("delete"), keeps_text=False),
    ),
    Tool(
        "write",
        "Write whole files",
        "Create or overwrite a file, making its folders; or several files, all or none. An existing file keeps its "
        "encoding and line endings. Refused if someone else has changed the file since you read it.",
        {
            "file": _about(SHAPES["file"], "Path from the workspace root"),
            "content": _about(SHAPES["content"], "The whole text"),
            "files": _about(SHAPES["files"], "Several files, in place of file and content"),
            "raw": _about(SHAPES["raw"], "Write exactly these characters, as UTF-8"),
            **_shared(*EDITING, described=False),
            "viewed_code_id": _about(string(), "Refuse if the file has changed since this read"),
        },
        edit,
        write_unless_previewing,
        editing=_editing("write"),
    ),
    Tool(
        "apply",
        "Apply several edits, or a patch",
        "Change any number of files as one entry, all or nothing. Give `edits` or `patch`. Line numbers and `old` "
        "refer to the files as they were before this call, in any order. Use it to remove files, and to move "
        "files, functions or lines.",
        {
            "edits": _about(
                SHAPES["edits"],
                "Each as in the tool that op names. Default op: replace. move takes `to` and never overwrites. With "
                "a target or range it moves that code into `to`, as in b.py, or b.py:10 for after line 10",
            ),
            "patch": _about(string(), "A unified diff, a *** Begin Patch envelope, or SEARCH/REPLACE blocks"),
            "file": _about(SHAPES["file"], "For edits that name none"),
            **_shared(*EDITING, described=False),
        },
        edit,
        write_unless_previewing,
        editing=_editing("apply"),
    ),
    Tool(
        "func-range",
        "Find a function's lines",
        "Give the first and last line of the innermost function that holds a line, decorators included.",
        {**_shared("file", described=False), "line": INTEGER},
        _reading(partial(scope_at, tag=False)),
        "view",
        required=("file", "line"),
    ),
    Tool(
        "tag-range",
        "Find an element's lines",
        "Give the first and last line of the innermost HTML, XML, Vue or JSX element that holds a line.",
        {**_shared("file", described=False), "line": INTEGER},
        _reading(partial(scope_at, tag=True)),
        "view",
        required=("file", "line"),
    ),
    Tool(
        "balance",
        "Check brackets, tags and quotes",
        "List the brackets, tags and quotes of a file that have no partner.",
        {**_shared("file", described=False), "verbose": _about(BOOLEAN, "List the pairs too")},
        _reading(balance),
        "look",
        required=("file",),
    ),
    Tool(
        "insert-chip",
        "Insert kept text",
        "Insert text without retyping it: a chip (refused or deleted text) or lines of a file. With "
        "no arguments, list the chips.",
        {
            "from": _about(string(), "chip://7, or file://a.py:10-20"),
            "to": _about(SHAPES["to"], "b.py:10 means after line 10; 0 is the top, -1 the end"),
            **_shared(*EDITING, described=False),
        },
        _insert_chip,
        lambda arguments: write_unless_previewing(arguments) if arguments.keys() & {"from", "to"} else "look",
    ),
    Tool(
        "replay",
        "Rerun a refused edit",
        "Rerun a refused call from its chip, on the files as they are now. Give only the arguments to correct. A "
        "new `file` or range replaces the old place.",
        {
            "chip": _about(INTEGER, "The number in the refusal"),
            "edit": _about(INTEGER, "Which edit of a list to correct. Default: the one refused"),
            "skip": _about(list_of(INTEGER), "Edits of a list to leave out"),
            **_shared(
                "file", "start", "end", "target", "after_line", "old", "all", "content", "to", *EDITING, described=False
            ),
        },
        _replay,
        write_unless_previewing,
        required=("chip",),
    ),
    Tool(
        "trx",
        "Transactions, undo and redo",
        "begin: stage the edits that follow, which reads see and the disk does not. commit: land them as one entry. "
        "abort: drop them. rollback: drop the newest staged edits; with no transaction, undo your newest edits or "
        "the entry `id`, keeping other people's work. redo: reverse your last rollback. commit with no transaction: "
        "accept your edits, so that steps stop there. status: what is open and what you could undo. mark: name this "
        "point with `message`, to roll back `to` later.",
        {
            "action": string(*ACTIONS),
            "step": _about(INTEGER, "How many edits to roll back. Default: 1"),
            "id": _about(string(), "An entry (e12), a range (e3..e5), or an open transaction (t3)"),
            "to": _about(string(), "Roll back all your edits since this mark"),
            "file": _about(SHAPES["file"], "Roll back only in this file"),
            **_shared("message", "preview", "brief", "force", described=False),
        },
        lambda operation, call: actions.control(operation, call.arguments),
        actions.access,
        required=("action",),
    ),
    Tool(
        "log",
        "Show the journal",
        "List the journal's entries, newest first: who changed which files, why, and what was undone. With `id`, "
        "show one entry and its diff.",
        {
            "file": _about(SHAPES["file"], "Only entries for this file or folder"),
            "session": _about(string(), "Only this session; `last` is the newest that edited"),
            "limit": _about(INTEGER, "How many. Default: 20"),
            "id": _about(string(), "An entry (e12), or a range (e3..e5)"),
            "before": _about(string(), "Only entries older than this id"),
            "diff": _about(BOOLEAN, "Give the net diff of `session`, by default yours, in place of entries"),
        },
        _log,
        "look",
    ),
)
GENERAL = {tool.name: tool for tool in _ROWS}


@cache
def table(*, typed: bool) -> Mapping[str, Tool]:
    """Return the general tools and the typed ones. In typed mode, nothing is written without a declaration."""
    from .edits.typed import tools

    return (tools.restricted(GENERAL) if typed else GENERAL) | tools.of_kinds()


def _handle(handler: Callable[[Operation, ToolCall], object], call: ToolCall, operation: Operation) -> object:
    operation.stop_if_cancelled()  # it may have waited long for the lock
    return handler(operation, call)


def call(service: Runner, name: str, given: Mapping[str, object], degraded: bool) -> object:
    """Check a call's arguments and run it. If an edit is refused, its text is kept as a chip."""

    def find_tool(name: str) -> Tool:
        return (
            GENERAL[name] if name in GENERAL and not service.caller.typed else table(typed=service.caller.typed)[name]
        )

    tool, reader = find_tool(name), ArgumentReader(degraded=degraded)
    try:
        arguments = reader.fields(name, tool.arguments, given)
        if isinstance(tool.handler, Unlocked):
            return tool.handler.run(service, arguments)
        made = ToolCall(tool, arguments, given, reader.degraded, find_tool)
        access = tool.access(arguments) if callable(tool.access) else tool.access
        return service.run(partial(_handle, tool.handler, made), access)
    except BetError as error:
        if tool.editing and tool.editing.keeps_text and error.code != "busy":
            from .edits import refused

            refused.keep(service, tool, given, error, reader.degraded)
        raise
