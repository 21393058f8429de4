"""bet serve."""

from __future__ import annotations

import sys

import click

from ..options import Command, serve_options
from ..terminal import note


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
        note("note", "Waiting for an MCP client on stdin. Ctrl-C stops; `bet demo` shows one at work.", "cyan")
    app.serve(app.Options(root, author, "" if no_prefix else "be-", read_only, output == "json", typed))
