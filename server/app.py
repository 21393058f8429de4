"""The MCP server: one workspace, one session, and one call at a time in the order of arrival."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from importlib.metadata import version
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import anyio
import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from ..journal.context import new_session
from ..journal.edits.arguments import Schema, with_aliases
from ..journal.edits.typed.calls import GENERAL_EDITING, Calls, signature
from ..journal.edits.typed.kinds import BY_TOOL
from ..journal.engine import Engine
from ..journal.errors import BetError, InvalidError
from ..journal.location import find_root
from . import replies, tools, typed
from .logs import logger, unexpected
from .transport import Incoming, Outgoing, Stdio
from .wire import Fault

_ROOTS_SECONDS = 5


@dataclass(frozen=True)
class Options:
    root: str | None = None
    session: str | None = None
    prefix: str = tools.PREFIX
    read_only: bool = False
    json: bool = False
    typed: bool = False


def serve(options: Options) -> None:
    anyio.run(_serve, replace(options, typed=not options.read_only and (options.typed or _typed_by_setting(options))))


def _typed_by_setting(options: Options) -> bool:
    """A root or settings that cannot be read are reported by the first call."""
    with contextlib.suppress(BetError, OSError):
        named = os.environ.get("CLAUDE_PROJECT_DIR")
        try:
            root = options.root or find_root()
        except BetError:
            root = find_root(named) if named else os.path.expanduser("~")
        return Engine(root, session=None, agent=None).operation.settings.typed
    return False


async def _serve(options: Options) -> None:
    app = _App(options)
    server = Server(
        "bet",
        version=version("bet-journal"),
        instructions=(typed if options.typed else tools).INSTRUCTIONS.replace(tools.PREFIX, options.prefix),
        on_list_tools=app.list_tools,
        on_call_tool=app.call_tool,
    )

    async def run(incoming: Incoming, outgoing: Outgoing) -> None:
        await server.run(incoming, outgoing, server.create_initialization_options())

    def stop(number: int, _: object) -> None:
        app.close()  # waits for a commit that is under way
        os._exit(128 + number)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    await app.stdio.run(run)
    app.close()


class _App:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._names = [*tools.TABLE, *(BY_TOOL if options.typed else ())]
        self.stdio = Stdio(self._schemas, self._keep)
        self._session = options.session or os.environ.get("CLAUDE_CODE_SESSION_ID") or new_session()
        self._engine: Engine | None = None
        self._tools: Calls | None = None
        self._turn = anyio.Lock(fast_acquire=True)

    def close(self) -> None:
        if self._engine:
            self._engine.close()

    async def list_tools(
        self, _: ServerRequestContext[Any], __: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        prefix, read_only = self._options.prefix, self._options.read_only
        found = (
            typed.listing(prefix=prefix) if self._options.typed else tools.listing(prefix=prefix, read_only=read_only)
        )
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in found])

    async def call_tool(
        self, request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        async with self._turn:
            started = time.perf_counter()
            try:
                degraded = str(request.request_id) in self.stdio.rescued
                self.stdio.rescued.discard(str(request.request_id))
                if fault := self.stdio.faults.pop(request.request_id, None):
                    with contextlib.suppress(BetError):
                        await self._open(request)
                    await anyio.to_thread.run_sync(self._keep_now, fault)
                    raise fault.error
                opened = await self._open(request)
                result = await anyio.to_thread.run_sync(
                    self._call, *opened, params.name, params.arguments or {}, degraded
                )
            except BetError as error:
                result = error
            except Exception as error:
                result = unexpected(error)
        if os.environ.get("BET_DEBUG"):
            took = round((time.perf_counter() - started) * 1000, 1)
            logger(sys.stderr).info("call", tool=params.name, code=getattr(result, "code", "ok"), ms=took)
        text = replies.as_json_text(result) if self._options.json else replies.as_text(result)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=isinstance(result, BetError))

    def _call(
        self, engine: Engine, caller: Calls, name: str, arguments: Mapping[str, object], degraded: bool
    ) -> object:
        tool = name.removeprefix(tools.PREFIX)
        if tool not in self._names:
            listed = [n for n in self._names if not (self._options.typed and n in GENERAL_EDITING)]
            close = get_close_matches(tool[:80], listed, 1) or listed
            names = [known if known in BY_TOOL else self._options.prefix + known for known in close]
            raise InvalidError("invalid", f"There is no tool {name[:80]!r}.", f"Use {' or '.join(names)}.")
        if not self._options.session:
            engine.operation.client_call = name, arguments
        return caller.call(tool, arguments, degraded=degraded)

    def _schemas(self) -> dict[str, Schema]:
        known = {name: signature(name, typed=self._options.typed) for name in self._names}
        shapes = {name: with_aliases({"type": "object", "properties": fields}) for name, fields in known.items()}
        return shapes | {tools.PREFIX + name: shape for name, shape in shapes.items()}

    async def _keep(self, fault: Fault) -> None:
        await anyio.to_thread.run_sync(self._keep_now, fault)

    def _keep_now(self, fault: Fault) -> None:
        if fault.text and self._tools:
            self._tools.keep_malformed(fault.text, fault.error)
        elif fault.text:  # no call has said yet who the client is
            with (
                contextlib.suppress(BetError),
                contextlib.closing(self._new_engine(self._options.root, "mcp")) as engine,
            ):
                Calls(engine).keep_malformed(fault.text, fault.error)

    def _new_engine(self, root: str | None, agent: str) -> Engine:
        return Engine(root, session=self._session, agent=agent, read_only=self._options.read_only)

    async def _open(self, request: ServerRequestContext[Any]) -> tuple[Engine, Calls]:
        if self._engine is None or self._tools is None:
            client = request.session.client_params
            engine = self._new_engine(
                self._options.root or await _root(request), client.client_info.name if client else "mcp"
            )
            engine.operation.reply_limit = replies.SOURCE_BYTES
            engine.operation.last_read = {}
            self._engine, self._tools = engine, Calls(engine, server=True, typed=self._options.typed)
        return self._engine, self._tools


async def _root(request: ServerRequestContext[Any]) -> str:
    """Desktop clients start servers in `/` or the home folder, and say elsewhere where the project is."""
    try:
        return find_root()
    except BetError:
        named = os.environ.get("CLAUDE_PROJECT_DIR")
        for folder in [named] if named and os.path.isdir(named) else await _client_roots(request):
            with contextlib.suppress(BetError):
                return find_root(folder)
        raise


async def _client_roots(request: ServerRequestContext[Any]) -> list[str]:
    capabilities = request.session.client_capabilities
    if capabilities and capabilities.roots is not None and request.session.can_send_request:
        with contextlib.suppress(MCPError, ValueError), anyio.move_on_after(_ROOTS_SECONDS):
            found = await request.session.send_request(types.ListRootsRequest(), types.ListRootsResult)
            return [url2pathname(urlparse(str(root.uri)).path) for root in found.roots]
    return []
