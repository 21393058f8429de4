"""Turns any client's hook payload into an `Event`. Every hook loads this module, so it imports little."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ...journal.path_forms import native_path
from . import responses
from .client import SERVER, Client, Phase
from .responses import Ending
from .table import CLIENTS
from .values import find, is_mapping, mapping, sequence, strings


class Event(NamedTuple):
    client: str
    phase: Phase
    session: str | None
    folder: str | None
    call: str = ""
    """The same before and after one tool call. Without an id from the client, equal calls share it. Else empty."""
    kind: Literal["native", "shell", "bet"] | None = None
    """`shell` stands for any tool that may write files it does not name. None for a prompt or a turn's end."""
    tool: str | None = None
    paths: tuple[str, ...] = ()
    """The files that a native tool names, in the system's form: absolute, or from `folder`."""
    command: str | None = None
    prompt: str | None = None
    arguments: Mapping[str, object] = {}
    background: bool = False
    """The command was started in the background, or the response says that it goes on running there."""
    failed: bool = False
    """The client says that the tool call did not succeed."""
    subagent: str | None = None
    """The id of the subagent that makes the call or stops. None for the main agent, or if the client does not say."""
    refused: bool = False
    """The call never ran. A command that was interrupted or timed out did run."""
    duration: float | None = None
    """The seconds for which a finished call ran."""
    idle: bool = False
    """On a stop: the client says that none of the session's background commands is still running."""
    roots: tuple[str, ...] = ()
    """All the folders of the client's workspace, if it lists them."""
    context_event: str | None = None
    """The event's name, if the client passes on to the model what its hook prints as added context."""
    description: str | None = None
    """What the agent says that its command is for."""
    model: str | None = None
    ending: Ending = Ending()
    background_endings: Mapping[str, Ending] = {}
    """For a prompt: the background commands whose end it reports, by their `call`."""

    @property
    def is_powershell(self) -> bool:
        """Whether the tool's name says that its command is PowerShell's. On Windows, another's may be too."""
        return bool(re.search("(?i)powershell|pwsh", self.tool or ""))

    @property
    def workdir(self) -> str:
        """Where a shell tool was told to run its command: absolute, from `folder`, or empty."""
        return native_path(_text(self.arguments, "workdir", "dir_path", "directory", "working_directory", "cwd") or "")


# Clients borrow each other's hooks and tool names, and no name means two things.
_READS = " ".join(row.reads for row in CLIENTS.values()).split()
_EDITS = " ".join(row.edits for row in CLIENTS.values()).split()
_SHELLS = " ".join(row.shells for row in CLIENTS.values()).split()
_BET_TOOLS = tuple(" ".join(row.bet_tools for row in CLIENTS.values()).split())
_EVENT_KEYS = "hook_event_name hookEventName"
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "target_file", "target_notebook", "files")
_LIST_KEYS = ("edits", "replacements", "files")
_PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_BACKGROUND_KEYS = ("run_in_background", "is_background", "isBackground", "background", "fireAndForget")
_MOVED_KEYS = ("backgroundTaskId", "backgroundedByUser", "timedOutAfterMs")
"""The keys of a response by which Claude Code says that a command goes on in the background."""
# The types of Claude Code's background tasks that are not commands. An unknown type may be one.
_NOT_COMMANDS = ("subagent", "workflow", "teammate", "cloud session", "MCP task")


def parse(data: bytes) -> Event | None:
    """Return the event, or None if it cannot change a file. Raises `ValueError` unless given a JSON object."""
    payload = _object(data.decode(json.detect_encoding(data), "surrogateescape"))
    if not (found := _identify(payload)):
        return None
    client, name, phase = found
    payload |= {key: _under(payload, paths) for key, paths in client.keys.items()}
    # Cline gives the main agent an id too, and a parent that is null.
    subagent = _text(payload, "agent_id") if payload.get("parent_agent_id", True) else None
    if name == "SubagentStop" and not subagent:  # that would pass for the main agent's
        return None
    if phase == "prompt" and (subagent or _is_own_prompt(client, payload.get("prompt"))):
        return None
    roots = tuple(map(native_path, filter(_is_path, strings(payload.get("workspace_roots")))))
    refused, context = phase == "after" and _is_refusal(name, payload), client.context
    takes_context = name in context.events.split() and (not context.sign or payload.get(context.sign) is True)
    event = Event(
        client.name,
        phase,
        session=_text(payload, "conversation_id", "session_id", "sessionId"),
        folder=next(map(native_path, filter(_is_path, [*strings(payload.get("cwd")), *roots])), None),
        prompt=_text(payload, "prompt") if phase == "prompt" else None,
        failed=refused or name.endswith("ToolUseFailure") or _reports_failure(payload.get("tool_response")),
        subagent=subagent,
        refused=refused,
        duration=_duration(payload) if phase == "after" else None,
        idle=phase == "stop" and client.tells_idle and _is_idle(name, payload),
        roots=roots,
        context_event=name if takes_context else None,
    )
    if event.prompt:
        event = event._replace(background_endings=responses.background_endings(event.prompt))
    if phase in ("before", "after") and not (event := _tool_call(event, name, payload)):
        return None
    return event._replace(model=None if subagent else _model(client.name, payload))


def _identify(payload: Mapping[str, object]) -> tuple[Client, str, Phase] | None:
    """Return the client that sent a payload, and the name and phase of its event."""
    names = [(row, _under(payload, row.keys.get("hook_event_name", _EVENT_KEYS))) for row in CLIENTS.values()]
    named = [(row, name) for row, name in names if isinstance(name, str)]
    for first, name in named:
        if phase := first.phase(name):
            # Other clients send Claude Code's events too.
            rows = [row for row, its in named if its == name and (row.phase(name) or row.borrows)]
            rows = sorted(rows, key=lambda row: not row.signs_win) if first.name == "claude" else []
            return next((row for row in rows if _has_sign(row, payload)), first), name, phase
    return None


def _has_sign(client: Client, payload: Mapping[str, object]) -> bool:
    def holds(part: str) -> bool:
        key, _, start = part.partition("=")
        return key[1:] in os.environ if key[0] == "$" else key in payload and str(payload[key]).startswith(start)

    return any(all(map(holds, sign.split("+"))) for sign in client.signs.split())


def _under(payload: Mapping[str, object], paths: str) -> object:
    """Return the first value that is at one of these dotted paths, or None."""
    values = (find(payload, tuple(path.split("."))) for path in paths.split())
    return next((value for value in values if value is not None), None)


def _is_own_prompt(client: Client, prompt: object) -> bool:
    return bool(client.own_prompts and isinstance(prompt, str) and re.match(client.own_prompts, prompt))


def _model(client: str, payload: Mapping[str, object]) -> str | None:
    """Return the model's name. Claude Code sends it only when a session starts, but has it in the transcript."""
    name, transcript = _text(payload, "model_id", "model"), _text(payload, "transcript_path")
    if not name and transcript and client == "claude":
        name = _text({"model": responses.model_in(transcript)}, "model")
    return None if name and name.lower() in ("default", "unknown", "auto") else name


def _is_refusal(name: str, payload: Mapping[str, object]) -> bool:
    is_denied = payload.get("failure_type") == "permission_denied" and not payload.get("is_interrupt")
    return is_denied or name == "PermissionDenied"


def _duration(payload: Mapping[str, object]) -> float | None:
    """Return a call's time in seconds. Both keys hold milliseconds."""
    for value in (payload.get("duration_ms"), payload.get("duration")):
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < float("inf"):
            return value / 1000
    return None


def _is_idle(name: str, payload: Mapping[str, object]) -> bool:
    if name in ("SessionEnd", "sessionEnd"):
        return True
    tasks = payload.get("background_tasks")
    return all(mapping(task).get("type") in _NOT_COMMANDS for task in sequence(tasks)) and isinstance(tasks, list)


def _reports_failure(response: object) -> bool:
    fields = mapping(response)
    if fields.get("error") or fields.get("success") is False:
        return True
    text = response if isinstance(response, str) else ""
    exited = text.startswith("Exit code: ") and not text.startswith("Exit code: 0")
    return exited or text.startswith(("apply_patch verification failed", "patch rejected"))


def _tool_call(event: Event, name: str, payload: dict[str, object]) -> Event | None:
    if implied := CLIENTS[event.client].implied_tools.get(name):
        tool, *keys = implied.split()
        arguments = {key: payload[key] for key in keys if payload.get(key) is not None}
    else:
        tool = _text(payload, "tool_name", "toolName") or ""
        given = _arguments(payload.get("tool_input", payload.get("toolInput")))
        names = CLIENTS[event.client].argument_keys.get(tool, {})
        arguments = {names.get(key, key): value for key, value in given.items()}
    server = _under(payload, "server_name mcp_context.server_name")
    # An MCP tool may come under its bare name, which then says nothing about what it does.
    built_in = server is None and not name.endswith("MCPExecution")
    if built_in and tool in _READS:
        return None
    call = _text(payload, "tool_use_id", "toolUseId") or _digest(tool, arguments)
    event = event._replace(call=call, kind="shell", tool=tool or None, arguments=arguments)
    if _is_bets(tool, server, arguments):
        return event._replace(kind="bet")
    if built_in and tool in _SHELLS:
        is_sent = any(arguments.get(key) in (True, "true") for key in _BACKGROUND_KEYS)
        is_sent = is_sent or arguments.get("mode") == "async" or arguments.get("action") == "start"
        is_sent = is_sent or tool.lower() == "monitor"
        is_moved = any(map(mapping(payload.get("tool_response")).get, _MOVED_KEYS))
        background = is_sent or is_moved or responses.says_still_running(payload)
        description = _text(arguments, "description", "explanation", "justification", "summary")
        event = event._replace(command=_command(arguments), background=background, description=description)
        if event.phase == "after" and not (is_moved or is_sent):
            return event._replace(ending=responses.ending(event.client, payload, has_failed=event.failed))
        return event
    if built_in and tool in _EDITS:
        paths = tuple(dict.fromkeys(_paths(tool, arguments)))
        if paths and all(map(_is_path, paths)):
            return event._replace(kind="native", paths=tuple(map(native_path, paths)))
    return event


def _is_bets(tool: str, server: object, arguments: Mapping[str, object]) -> bool:
    """Return whether a tool belongs to bet's MCP server. Only some clients name the `server` separately."""
    if isinstance(server, str):
        return server == SERVER
    if tool.startswith(_BET_TOOLS):
        return True
    bare = tool.removeprefix("MCP:")  # Cursor leaves the server out
    return bare.startswith("be-") or (bare.startswith("edit_") and "provenance" in arguments)


def _object(text: str) -> dict[str, object]:
    try:
        value: object = json.loads(text, strict=False, parse_int=lambda n: int(n) if len(n) < 100 else float(n))
    except RecursionError:
        raise ValueError("the payload is nested too deeply") from None
    if not is_mapping(value):
        raise ValueError("the payload is not a JSON object")
    return mapping(value)


def _arguments(value: object) -> dict[str, object]:
    """Return a tool's input. Some clients send it as JSON text, or as a bare patch."""
    if not isinstance(value, str):
        return mapping(value)
    try:
        return _object(value)
    except ValueError:
        return {"input": value}


def _text(values: Mapping[str, object], *keys: str) -> str | None:
    """Return the first non-empty string under these keys, made valid as UTF-8."""
    found = next((value for key in keys if isinstance(value := values.get(key), str) and value), None)
    return found and found.encode("utf-8", "replace").decode()


def _command(arguments: Mapping[str, object]) -> str | None:
    if "commands" in arguments:
        return _commands(arguments["commands"])
    command, rest = arguments.get("command"), strings(sequence(arguments.get("args")))
    if words := [*strings(command), *rest] if rest else strings(sequence(command)):
        import shlex

        arguments = {"command": shlex.join(words)}
    return _text(arguments, "command", "cmd")


def _commands(given: object) -> str | None:
    """Join the commands of one call, each of which has a shell of its own. Return None if any cannot be read."""
    if isinstance(given, str):  # a list may come as JSON text
        given = _arguments(f'{{"commands": {given}}}').get("commands", given)
    items = [mapping(item) or {"command": item} for item in sequence(given) or [given]]
    commands = [command for item in items if "commands" not in item and (command := _command(item))]
    if len(commands) < len(items):
        return None
    # A comment or a here-document would take in a bracket on its last line.
    enclosed = (f"( {text}\n)" if "#" in text or "\n" in text else f"( {text} )" for text in commands)
    return "\n".join(enclosed if commands[1:] else commands)


def _paths(tool: str, arguments: dict[str, object]) -> Iterator[str]:
    for holder in (arguments, *(mapping(item) for key in _LIST_KEYS for item in sequence(arguments.get(key)))):
        for key in _PATH_KEYS:
            yield from filter(None, strings(holder.get(key)))
    # Copilot CLI gives its patch tool the name of its edit tool.
    if tool.lower().endswith("patch") or not arguments.keys() & _PATH_KEYS:
        for text in (text for value in arguments.values() for text in strings(value)):
            yield from patched_paths(text)


def patched_paths(patch: str) -> list[str]:
    """List the files that a patch in Codex's format names."""
    lines = map(str.strip, patch.split("\n"))
    return [line.partition(":")[2].strip() for line in lines if line.startswith(_PATCH_HEADERS)]


def _is_path(text: str) -> bool:
    """Return whether the system accepts a name. Bytes that were not UTF-8 are allowed."""
    try:
        return bool(text) and b"\0" not in text.encode("utf-8", "surrogateescape")
    except UnicodeError:
        return False


def _digest(tool: str, arguments: Mapping[str, object]) -> str:
    from hashlib import sha256

    return sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()[:24]
