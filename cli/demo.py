"""The demo: a scripted agent wrecks files through the shell, and `bet undo` brings them back.

Only the agent is scripted. The MCP server, the hooks, the shell and the store are the real ones.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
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
SECRET = "PAYMENT_KEY=not-a-real-key\n"
HUMAN_LINE = "# Prices are in euros. A person wrote this line.\n"
WRECK = "rm -r tests .env && grep -v TAX cart.py > tidy.py && mv tidy.py cart.py"
_BET = [sys.executable, "-P", "-m", "betools.cli"]
_SESSION = "demo"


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
            (self._root / ".env").write_text(SECRET)
        except OSError as error:
            raise io_error("make the demo's project", error) from error

    def run(self) -> dict[str, object]:
        with Workspace(self._root, agent="cli") as workspace:
            workspace.snapshot()  # fails here, and plainly, if the store cannot be made
            self._prompt(1, "Count every item, and add a shipping fee")
            anyio.run(self._edit)
            expected = self._files() | {"cart.py": HUMAN_LINE + self._cart.read_text()}
            self._prompt(2, "Tidy up the project")
            self._shell(WRECK)
            self._heading("3. Before you notice, you add a line in your editor")
            self._cart.write_text(HUMAN_LINE + self._cart.read_text())
            self._show(coloured_diff(["@@ -0,0 +1 @@", "+" + HUMAN_LINE.rstrip()]))
            self._heading("4. bet turns")
            self._show(line for turn in workspace.turns() for line in render.turn(turn))
            self._heading("5. bet undo")
            undone = workspace.undo()
            self._show(render.undo(undone))
        if self._files() != expected:
            raise WriteError("conflict", f"{self._root} did not end as the demo expects.", "Please report this.")
        self._heading("The tests, .env and the tax are back. The first prompt's work and your line are still there")
        self._show(style(line, fg="green") if line in HUMAN_LINE else line for line in expected["cart.py"].splitlines())
        program = "bet" if shutil.which("bet") else shlex.quote(os.path.abspath(sys.argv[0]))
        self._heading("The project is yours to explore")
        self._show([f"cd {one_line(shlex.quote(str(self._root)))}", f"{program} undo", f"{program} redo"])
        self._heading("Then review the agent's session, and undo just the parts that you choose")
        self._show([f"{program} review -i", f"{program} review --web"])
        return {"root": str(self._root), "rolled_back": undone.rolled_back, "human_line_kept": True}

    def _files(self) -> dict[str, str]:
        found = (path for path in self._root.rglob("*") if path.is_file())
        return {path.relative_to(self._root).as_posix(): path.read_text() for path in found}

    def _hook(self, event: str, **fields: object) -> None:
        """Send `bet hook` an event, as Claude Code would."""
        payload = {"session_id": _SESSION, "cwd": str(self._root), "hook_event_name": event, **fields}
        command = [*_BET, "hook", "--root", str(self._root), "--home", home()]
        environment = {**os.environ, "BET_RESIDENT": "0"}  # a demo leaves no process behind
        subprocess.run(command, input=json.dumps(payload).encode(), capture_output=True, env=environment)

    def _prompt(self, number: int, text: str) -> None:
        self._heading(f'{number}. You ask an agent: "{text}"')
        self._hook("UserPromptSubmit", prompt=text)

    def _shell(self, command: str) -> None:
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "tidy"}
        self._say(f"  {style('$', fg='cyan', bold=True)} {command}")
        self._hook("PreToolUse", **call)
        subprocess.run(command, shell=True, cwd=self._root, capture_output=True)
        self._hook("PostToolUse", **call)
        self._hook("Stop")
        self._show([style(f"  All that is left: {', '.join(self._files())}, without the tax", fg="red")])

    async def _edit(self) -> None:
        arguments = [*_BET[1:], "serve", "--root", str(self._root), "--session", _SESSION]
        server = StdioServerParameters(command=_BET[0], args=arguments, env={"BET_HOME": home()})
        async with Client(server, client_info=types.Implementation(name="demo-agent", version="1")) as client:
            call = partial(self._call, client)
            view = re.findall(r"viewed_code_id=(\S+)", await call("be-read", file="cart.py"))[0]
            fee, total = "SHIPPING = 4.5", "    return sum(price * count for price, count in items)"
            await call("be-insert", file="cart.py:3", viewed_code_id=view, content=fee, message="Add a shipping fee")
            await call("be-replace", file="cart.py:7", viewed_code_id=view, content=total, message="Count every item")
            await call("be-write", file="tests/test_cart.py", content=TEST, message="Test the count")

    async def _call(self, client: Client, tool: str, **arguments: str) -> str:
        result = await client.call_tool(tool, arguments)
        text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
        self._say(f"  {style(f'> {tool}', fg='cyan', bold=True)} {arguments['file']}")
        changed = (line for line in text.splitlines() if tool != "be-read" and line[:1] in "+-" and line[1:].strip())
        self._show(style(f"  {line}", fg="green" if line[0] == "+" else "red") for line in changed)
        return text

    def _heading(self, text: str) -> None:
        self._say(f"\n{style(text, bold=True)}\n")

    def _show(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._say(f"  {line}".rstrip())
