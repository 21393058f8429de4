"""What commands have in common: their flags, their help, and opening the workspace."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..journal.errors import BetError, InvalidError
from ..journal.text.printable import one_line
from . import terminal

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from ..journal.operation import Operation
    from ..journal.service import Service

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]
PATH = click.Path(readable=False)
POINT = "an entry's id, a snapshot's message or a time. e0 is the start."
_AFTER_DASHES = "bet.after_dashes"
_SERVICES = "bet.services"


class Command(click.Command):
    """A command whose epilog is a block of examples."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_AFTER_DASHES] = len(args) - args.index("--") - 1 if "--" in args else 0
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            with formatter.section("Examples"):
                for line in inspect.cleandoc(self.epilog).splitlines():
                    formatter.write(f"  {line}\n")


def together(*decorators: Decorator) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _root(hidden: bool = False) -> Decorator:
    text = "The workspace. Default: BET_ROOT, else found from here."
    return click.option(
        "--root", type=click.Path(file_okay=False, readable=False), metavar="DIR", help=text, hidden=hidden
    )


def _output(text: str, hidden: bool = False) -> Decorator:
    return click.option("-o", "--output", type=click.Choice(["text", "json"]), help=text, hidden=hidden)


_LANG = click.option("--lang", hidden=True, expose_value=False)  # better-edit-tools has it


def _read_only(hidden: bool = True) -> Decorator:
    return click.option(
        "--read-only", is_flag=True, help="Offer no edits, and leave the store as it is.", hidden=hidden
    )


class Group(Command, click.Group):
    """A command that has commands of its own, and shows them when it is given none."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)


def group(examples: str) -> Callable[[Callable[..., Any]], click.Group]:
    """Make a group. Flags given before its command count as that command's own."""

    def make(function: Callable[..., Any]) -> click.Group:
        @click.pass_context
        def hand_on(ctx: click.Context, **flags: str | None) -> None:
            if ctx.invoked_subcommand is None:
                click.echo(ctx.get_help())
            given = {**(ctx.default_map or {}), **{name: value for name, value in flags.items() if value}}
            ctx.default_map = {ctx.invoked_subcommand or "": given}

        made = Group(
            function.__name__,
            callback=hand_on,
            help=function.__doc__,
            epilog=examples,
            invoke_without_command=True,
            subcommand_metavar="[COMMAND] [ARGS]...",
        )
        return together(_root(hidden=True), _output("", hidden=True), _read_only())(made)

    return make


def command(
    examples: str, name: str | None = None, parent: click.Group | None = None
) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a command, with `--root` and `--output` last in its help.

    The function is not passed those two flags, nor `read_only` and `author`: `open_service` and `report` read them
    from the context.
    """

    def make(function: Callable[..., Any]) -> click.Command:
        @wraps(function)
        def callback(root: object, output: object, read_only: object, author: object = None, **flags: Any) -> None:
            try:
                function(**flags)
            except BetError as error:
                error.hint = " ".join([error.hint, *terminal.where_to_run([error.hint, *(g.hint for g in error.gaps)])])
                raise
            _show_remaining_warnings()

        made = (parent or click).command(name or function.__name__.replace("_", "-"), cls=Command, epilog=examples)
        return together(_root(), _output("Default: text."), _read_only(), _LANG)(made(callback))

    return make


def _show_remaining_warnings() -> None:
    """Show the journal's warnings that the command's result had no field for, such as that the project has moved."""
    for service in click.get_current_context().meta.get(_SERVICES, ()):
        for warning in service.take_warnings():
            terminal.aside("warning", warning)


def given_root() -> str | None:
    """Return the running command's `--root`."""
    return click.get_current_context().params.get("root")


def _is_read_only() -> bool:
    return bool(click.get_current_context().params.get("read_only"))


def check_writable() -> None:
    """Refuse under `--read-only`. This is for the commands that write without opening the workspace."""
    if _is_read_only():
        raise InvalidError("protected", "This command writes, and --read-only forbids that.", "Leave out --read-only.")


def at_most_one(given: Mapping[str, object]) -> None:
    """Raise a usage error if several of these flags were given. One that was not is None or False."""
    names = [name for name, value in given.items() if value is not None and value is not False]
    if len(names) > 1:
        raise click.UsageError(f"{names[0]} and {names[1]} cannot be used together.")


def split_at_dashes(words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Split the running command's arguments into those that came before `--` and those after it."""
    at = max(len(words) - click.get_current_context().meta[_AFTER_DASHES], 0)
    return words[:at], words[at:]


def author(hidden: bool = False) -> Decorator:
    text = "The session to record this in. Default: BET_SESSION."
    return click.option("--session", "author", metavar="NAME", help=text, hidden=hidden)


def serve_options(hidden: bool = False) -> Callable[[F], F]:
    return together(
        click.option("--no-prefix", is_flag=True, help="List the tools without `be-`.", hidden=hidden),
        click.option(
            "--typed", is_flag=True, help="Offer the 21 typed edits in place of the general ones.", hidden=hidden
        ),
        _read_only(hidden),
        author(hidden),
        _root(hidden),
        _output("The form of replies. Default: text.", hidden),
        _LANG,
    )


def preview_of(text: str) -> Decorator:
    return click.option("--preview", "--dry-run", "preview", is_flag=True, help=text)


def since_for(text: str) -> Decorator:
    return click.option("--since", metavar="TIME", help=f"{text}: 10m, 2h, 14:30, yesterday, 2026-05-01.")


preview = preview_of("Show the diff, and change nothing.")
since = since_for("Only from this time on")
limit = click.option("-n", "--limit", type=click.IntRange(0), metavar="N", help="Only the newest N.")


def _named(_: click.Context, __: click.Parameter, trx: str | None) -> str | None:
    if trx == "":  # an unset shell variable must not send an edit straight to the disk
        raise click.UsageError("--trx is empty. Give the id that `bet trx begin` printed.")
    return trx


message = click.option("-m", "--message", metavar="TEXT", help="Why, for the log.")
trx = click.option("--trx", metavar="ID", callback=_named, help="Work on the files as staged in this transaction.")
turn = click.option("--turn", metavar="N", help="Only this turn of the session: 3, 2..4 or last. See `bet turns`.")


def open_service(**who: Any) -> Service:
    """Connect to the workspace for the length of this command. Relative paths start at the current folder."""
    from ..journal.caller import this_process
    from ..journal.project import Project
    from ..journal.service import Service

    context = click.get_current_context()
    caller = this_process("command", "cli", context.params.get("author"))._replace(**who)
    with contextlib.suppress(OSError):  # the current folder may be the very thing that was deleted
        caller = caller._replace(folder=os.getcwd())
    service = Service(Project(given_root() or None, read_only=_is_read_only()), caller)
    if caller.folder != service.project.tree.root:
        context.meta[terminal.OTHER_ROOT] = service.project.tree.root
    context.meta.setdefault(_SERVICES, []).append(service)
    context.call_on_close(service.close)
    return service


def open_for(session: str | None = None, ids: Sequence[str | None] = (), *, or_newest: bool = False) -> Service:
    """Connect to the journal that has a session or some entries: the workspace's own, or a fetched session's."""
    from ..journal.share.routing import reaching

    return click.get_current_context().with_resource(reaching(open_service(), session, ids, or_newest=or_newest))


def call(tool: str, arguments: Mapping[str, object], trx: str | None = None) -> Any:
    """Run one tool."""
    return open_service(trx=trx).call(tool, arguments)


def _completer(find: Callable[[Operation], list[tuple[str, str]]]) -> Callable[..., list[CompletionItem]]:
    """Make a shell completion from a function that lists values, each with its description."""

    def complete(ctx: click.Context, _: click.Parameter, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        try:
            with ctx:
                found = [pair for pair in open_service().run(find) if pair[0].startswith(incomplete)]
        except BetError:
            return []
        return [CompletionItem(one_line(value), help=one_line(text)) for value, text in found]

    return complete


@_completer
def complete_entry(operation: Operation) -> list[tuple[str, str]]:
    from ..journal.history.log import log

    return [(entry.id, entry.message or entry.kind) for entry in log(operation, limit=200).entries]


@_completer
def complete_session(operation: Operation) -> list[tuple[str, str]]:
    from ..journal.share.routing import sessions

    return [("last", ""), *((session.id, session.agent or "") for session in sessions(operation))]


def _about_session(text: str) -> str:
    return f"{text} Give an id or its start, or `last` for the newest that edited."


def session_filter(text: str) -> Decorator:
    return click.option("--session", metavar="SESSION", help=_about_session(text), shell_complete=complete_session)


def session_argument(text: str, default: str | None = None) -> Decorator:
    """Take `session` as the command's argument, or from `--session`."""
    return _argument_or_flag("session", ["--session"], _about_session(text), default, shell_complete=complete_session)


def path_argument(text: str, *, required: bool = False) -> Decorator:
    """Take `path` as the command's argument, or from `--file`."""
    return _argument_or_flag("path", ["-f", "--file"], text, required=required, type=PATH)


def _argument_or_flag(
    name: str, flags: Sequence[str], text: str, default: str | None = None, *, required: bool = False, **how: Any
) -> Decorator:
    metavar, by_flag = name.upper(), f"{name}_by_flag"

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def merged(**given: Any) -> None:
            values = {given.pop(name), given.pop(by_flag)} - {None}
            if len(values) > 1 or (required and not values):
                raise click.UsageError(f"Name one {name}, as the argument or with {flags[-1]}.")
            function(**given, **{name: next(iter(values), default)})

        return together(
            click.argument(name, metavar=metavar if required else f"[{metavar}]", required=False, **how),
            click.option(*flags, by_flag, metavar=metavar, help=text, **how),
        )(merged)

    return apply
