"""The top of the command line: the table of commands, and the one place where errors are shown."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import stat
import sys
from collections.abc import Generator, Sequence
from importlib import import_module
from itertools import pairwise, takewhile
from typing import Any, NoReturn

import click

from ..journal.errors import BetError, invalid, io_error
from . import terminal
from .options import Command, serve_options

GROUPS = {
    "Every day": {
        **dict.fromkeys(("undo", "redo"), "undo"),
        "review": "review",
        **dict.fromkeys(("turns", "log"), "log"),
        "install": "install",
    },
    "Look closer": {
        "status": "status",
        **dict.fromkeys(("sessions", "show", "diff"), "log"),
        **dict.fromkeys(("blame", "bisect"), "investigate"),
        "summary": "typed",
    },
    "Undo more exactly": dict.fromkeys(("rollback", "restore"), "undo"),
    "Trust": dict.fromkeys(("accept", "verify", "check"), "trust"),
    "Share": {"export": "export", **dict.fromkeys(("push", "fetch", "notes"), "share")},
    "Record": {"run": "run", "snapshot": "run", "hook": "setup"},
    "Edit": {
        **dict.fromkeys(("search", "read", "replace", "insert", "delete", "move", "write"), "edit"),
        "apply": "apply",
        **dict.fromkeys(("balance", "func-range", "tag-range"), "edit"),
        "trx": "trx",
        "chip": "chip",
    },
    "Upkeep": {"doctor": "doctor", **dict.fromkeys(("gc", "forget", "stores"), "maintenance"), "path": "log"},
    "Set up": {
        **dict.fromkeys(("demo", "serve", "completion"), "setup"),
        "uninstall": "install",
        "help": "typed",
    },
}
"""Each command, and the module that is imported when it runs."""
_MODULES = {name: module for group in GROUPS.values() for name, module in group.items()}
_MEANT = {
    **dict.fromkeys(("revert", "reset", "rewind"), ("undo", "rollback")),
    **dict.fromkeys(("init", "setup"), ("install",)),
    "checkout": ("restore",),
    "checkpoint": ("snapshot",),
    "history": ("log", "turns"),
    "pull": ("fetch",),
    "version": ("--version",),
}
"""What to suggest for the commands of other tools."""
_CLOSED_PIPE = 141
"""What a shell reports for a program that SIGPIPE ended. 1 would say that the command was refused."""
_COLLECT_AFTER = 100_000
"""New objects between two searches for cycles. Most commands are over before the first."""


@contextlib.contextmanager
def _ending_at_a_closed_pipe() -> Generator[None]:
    """Exit in silence if the reader of the output has gone. Left to click, the status would be 1."""
    try:
        yield
    except BrokenPipeError:
        _drop_output(1, 2)
        sys.exit(_CLOSED_PIPE)


class _Group(Command, click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _ending_at_a_closed_pipe():  # this prints the help and the version
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _ending_at_a_closed_pipe():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return getattr(import_module(f".commands.{_MODULES[cmd_name]}", __package__), cmd_name.replace("-", "_"))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            from difflib import get_close_matches

            close = _MEANT.get(args[0]) or get_close_matches(args[0], _MODULES, 2)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {' or '.join(close)}?" if close else ""))
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in GROUPS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(title):
                formatter.write_dl([(n.ljust(11), c.get_short_help_str(sys.maxsize)) for n, c in commands if c])
        click.Command.format_options(self, ctx, formatter)


@click.group(
    "bet",
    cls=_Group,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND] [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="""
    bet demo             see it work, in a scratch project
    bet install claude   record Claude Code in this project
    bet review           see what the agent did, and what needs attention
    bet undo             take back what the agent did for the last prompt
    """,
)
@serve_options(hidden=True)
@click.version_option(None, "-V", "--version", package_name="bet-journal", message="bet %(version)s")
@click.pass_context
def bet(ctx: click.Context, **options: Any) -> None:
    """An edit journal for coding agents: see what they changed, and undo it.

    Every command takes --root DIR and -o json. `bet COMMAND --help` has examples.
    """
    if ctx.invoked_subcommand:
        # Flags given before the command count as its own, except that a session there is never a filter.
        ctx.default_map = {ctx.invoked_subcommand: {name: value for name, value in options.items() if value}}
    elif _stdin_is_a_client():
        from .commands.setup import serve

        ctx.invoke(serve, **options)
    else:
        click.echo(ctx.get_help())


def _stdin_is_a_client() -> bool:
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def main(args: Sequence[str] | None = None) -> NoReturn:
    gc.set_threshold(_COLLECT_AFTER)
    atexit.register(gc.freeze)  # or the interpreter would look through every object once more, only to exit
    terminal.use_utf_8_for_pipes()
    words = list(sys.argv[1:] if args is None else args)
    own = list(takewhile("--".__ne__, words))
    as_json = bool({"-ojson", "--output=json"} & set(own)) or any(
        pair in (("-o", "json"), ("--output", "json")) for pair in pairwise(own)
    )
    try:
        sys.exit(bet.main(words, "bet", standalone_mode=False) or 0)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "bet"
        _fail(invalid(error.format_message(), f"See `{command} --help`."), as_json, 2)
    except click.Abort:
        sys.exit(130)
    except BetError as error:
        _fail(error, as_json, 1)
    except OSError as error:  # the journal explains its own, so this is the output
        _drop_output(1)
        failure = io_error("write the output", error)
        _fail(BetError("io", failure.message, "The command itself has run. `bet log` shows what it did."), False, 1)
    except Exception as error:
        from ..server.logs import unexpected

        _fail(unexpected(error), as_json, 1)


def _fail(error: BetError, as_json: bool, status: int) -> NoReturn:
    try:
        terminal.show_error(error, json_form=as_json)
    except OSError:
        _drop_output(1, 2)
    sys.exit(status)


def _drop_output(*descriptors: int) -> None:
    """Discard what could not be written, or Python would fail on it again as it exits."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
