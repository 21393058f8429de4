"""bet serve, demo, completion and hook. A client's call of the hook goes straight to `cli/hook.py`."""

from __future__ import annotations

import sys

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from ..options import Command, check_writable, command, given_root, serve_options
from ..terminal import echo, note, report, wants_json

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command(cls=Command, epilog="claude mcp add bet -- bet serve")
@serve_options()
def serve(
    root: str | None, output: str | None, author: str | None, no_prefix: bool, typed: bool, read_only: bool
) -> None:
    """Run the MCP server over stdio.

    An agent's client starts this. Plain `bet` does the same when its input is a pipe.
    """
    from ...server import app

    if sys.stdin.isatty():
        note("note", "Waiting for an MCP client on stdin. Ctrl-C stops; `bet demo` shows one at work.")
    app.serve(app.Options(root, author, "" if no_prefix else "be-", read_only, output == "json", typed))


@command("bet demo")
def demo() -> None:
    """Watch an agent wreck a scratch project, and bet undo it.

    The project is made in a new temporary folder, or at --root if that is new or empty, and is left there to explore.
    """
    from ..demo import Demo

    check_writable()
    summary = Demo(given_root(), (lambda _: None) if wants_json() else echo).run()
    report(summary)


@command("""
    eval "$(bet completion bash)"   in ~/.bashrc
    eval "$(bet completion zsh)"    in ~/.zshrc
    bet completion fish > ~/.config/fish/completions/bet.fish
    """)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
def completion(shell: str) -> None:
    """Print the script that sets up tab completion."""
    script = _SHELLS[shell](click.get_current_context().find_root().command, {}, "bet", "_BET_COMPLETE").source()
    report({"script": script}, [script])


@command("""
    bet install claude            have Claude Code run this around its tool calls
    bet hook --root ~/app < event.json
    """)
@click.option("--home", metavar="DIR", help="The folder of the stores. Default: BET_HOME.")
@click.option("--typed", is_flag=True, help="Deny edits that go around the typed tools.")
def hook(home: str | None, typed: bool) -> None:
    """Record one event from an agent's client.

    The event comes as JSON on stdin. Whatever happens, this exits with 0. It prints only a denial, or a notice
    for the agent that its work was undone or that it broke a file. `bet status` shows its failures.
    """
    from ..hook import run

    run(given_root(), home, typed)
