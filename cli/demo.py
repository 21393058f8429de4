"""The demo: a real MCP client drives a real server, a person joins in, and the agent is undone."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters, types

from ..journal.errors import InvalidError, WriteError, io_error
from ..journal.location import home
from ..journal.text.printable import one_line
from ..journal.workspace import Workspace
from . import render
from .terminal import coloured_diff, style

CART = '''\
"""A shopping cart."""

TAX = 0.2


def subtotal(items):
    return sum(price for price, count in items)


def total(items):
    return subtotal(items) * (1 + TAX)
'''
TEST = "from cart import subtotal\n\n\ndef test_counts():\n    assert subtotal([(2, 3)]) == 6\n"
HUMAN_LINE = "# Prices are in euros. A person wrote this line.\n"


def _with_human_line(text: str) -> str:
    return text.replace("TAX = ", HUMAN_LINE + "TAX = ", 1)


class Demo:
    def __init__(self, root: str | None, say: Callable[[str], None]) -> None:
        self._say = say
        try:
            self._root = Path(root or tempfile.mkdtemp(prefix="bet-demo-")).resolve()
            self._root.mkdir(parents=True, exist_ok=True)
            if any(self._root.iterdir()):
                raise InvalidError("exists", f"{self._root} is not empty.", "Give a new folder, or leave out --root.")
            self._cart = self._root / "cart.py"
            self._cart.write_text(CART)
        except OSError as error:
            raise io_error("make the demo's project", error) from error

    def run(self) -> dict[str, object]:
        with Workspace(self._root, agent="cli") as workspace:
            workspace.write("cart.py", content=CART)  # fails here, and plainly, if the store cannot be made
            anyio.run(self._agent)
            self._heading("3. You add a line in your editor")
            self._cart.write_text(_with_human_line(self._cart.read_text()))
            self._show(coloured_diff(["@@ -2,0 +3 @@", "+" + HUMAN_LINE.rstrip()]))
            self._heading("4. bet log")
            self._show(line for entry in workspace.log().entries for line in render.entry(entry))
            self._heading("5. bet rollback --session last")
            undone = workspace.rollback(session="last")
            self._show(render.undo(undone))
        final = self._cart.read_text()
        if final != _with_human_line(CART):
            raise WriteError("conflict", f"{self._cart} did not end as the demo expects.", "Please report this.")
        self._heading("The agent's work is gone, and your line is still there")
        self._show(style(line, fg="green") if line in HUMAN_LINE else line for line in final.splitlines())
        program = "bet" if shutil.which("bet") else shlex.quote(os.path.abspath(sys.argv[0]))
        self._heading("The project is yours to explore")
        self._show([f"cd {one_line(shlex.quote(str(self._root)))}", f"{program} log -p", f"{program} redo"])
        self._heading("Then review the agent's session, and undo just the parts that you choose")
        self._show([f"{program} review -i", f"{program} review --web"])
        return {"root": str(self._root), "rolled_back": undone.rolled_back, "human_line_kept": True}

    async def _agent(self) -> None:
        arguments = ["-P", "-m", "betools.cli", "serve", "--root", str(self._root)]
        server = StdioServerParameters(command=sys.executable, args=arguments, env={"BET_HOME": home()})
        async with Client(server, client_info=types.Implementation(name="demo-agent", version="1")) as client:
            call = partial(self._call, client)
            self._heading("1. An agent reads cart.py once, and sends its edits by that read's line numbers")
            view = re.findall(r"viewed_code_id=(\S+)", await call("be-read", file="cart.py"))[0]
            fee, total = "SHIPPING = 4.5", "    return sum(price * count for price, count in items)"
            await call("be-insert", file="cart.py:3", viewed_code_id=view, content=fee, message="Add a shipping fee")
            await call("be-replace", file="cart.py:7", viewed_code_id=view, content=total, message="Count every item")
            await call("be-write", file="tests/test_cart.py", content=TEST, message="Test the count")
            self._heading("2. It forgets that it has changed line 7, and is refused rather than misplaced")
            await call("be-replace", file="cart.py:7", content="    return 0", viewed_code_id=view)

    async def _call(self, client: Client, tool: str, **arguments: str) -> str:
        result = await client.call_tool(tool, arguments)
        text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
        cut = {name: value if len(value) < 28 else value[:24] + "..." for name, value in arguments.items()}
        shown = " ".join(f"{name}={json.dumps(value)}" for name, value in cut.items() if name != "message")
        self._say(f"  {style(f'> {tool}', fg='cyan', bold=True)} {shown}")
        lines = text.expandtabs(4).split("\n")
        reply = [style(lines[0], fg="red"), *lines[1:]] if result.is_error else coloured_diff(lines)
        self._show(f"  {line}" for line in reply)
        return text

    def _heading(self, text: str) -> None:
        self._say(f"\n{style(text, bold=True)}\n")

    def _show(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._say(f"  {line}".rstrip())
