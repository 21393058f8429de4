"""bet install and uninstall."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace

import click

from ...journal.errors import BetError, InvalidError, invalid
from ...journal.location import current_folder, find_root
from ...journal.model import plural
from ...journal.results import as_json
from ...journal.text.printable import one_line
from .. import render, resident_control
from ..clients import setup
from ..clients.client import Client, Scope
from ..clients.installed import DetectedClient, advice, default_scope, detected_clients, registrations
from ..clients.table import CLIENTS, UNDO_COMMAND
from ..options import check_writable, command, given_root, open_service, preview
from ..progress import scanning
from ..terminal import aside, coloured_diff, note, report, style, wants_json

_PRIVATE = (
    "bet keeps private copies of .git and of secret, ignored and large files, so that an undo can bring them back.",
    "They stay on this machine, and no diff or export shows them. `private = false` in .bet.toml turns that off.",
)
_NOT_PRIVATE = ("Private copies are off, so no undo can bring back .git or a secret, ignored or large file.",)

_client = click.argument(
    "client", type=click.Choice(list(CLIENTS), case_sensitive=False), required=False, metavar="[CLIENT]"
)
_SCOPES = click.Choice(["local", "project", "user"])


@command("""
    bet install                          list the clients on this machine
    bet install claude                   record Claude Code in this project
    bet install claude --scope project   write entries to commit for the team
    bet install codex --scope user       record Codex in every project
    bet install gemini --no-server       record it, and give it no new tools
    bet install claude --typed           make it declare the kind of every edit
    bet install cursor --preview
    """)
@_client
@click.option(
    "--scope",
    type=_SCOPES,
    help="local: this project, with nothing to commit. project: this project, in files to share. "
    "user: all your projects. Default: local for claude, user for claude-desktop, otherwise project.",
)
@preview
@click.option("--typed", is_flag=True, help="Serve the typed tools, and deny the agent's other ways to edit source.")
@click.option("--no-server", is_flag=True, help="Leave out the MCP server, so that the agent gets no new tools.")
def install(client: str | None, scope: Scope | None, preview: bool, typed: bool, no_server: bool) -> None:
    """Set bet up in an agent's client, such as Claude Code.

    This registers the MCP server, the hooks that record the agent's own edits and commands, and in most clients a
    bet-undo command for the prompt. Other settings are kept. It then takes the project's first snapshot. Run it again
    after moving bet or the project. `bet doctor` tests the hooks.

    \b
    CLIENT is claude, codex, gemini, cursor, vscode, opencode, copilot, qwen,
    droid, goose, cline, windsurf, kiro or claude-desktop.
    With none, the clients found on this machine are listed.
    """
    if client is None:
        return _list("install")
    chosen = CLIENTS[client]
    _check(chosen, scope, preview)
    pinned = _root() if scope != "user" or chosen.scopes == ("user",) else None
    scope = scope or default_scope(chosen, pinned)
    result = setup.install(chosen, scope, pinned, preview, typed, serve=not no_server)
    if not preview:
        hindrances = (" ".join(each) for each in advice(chosen, pinned or _project()))
        result = replace(result, warnings=(*result.warnings, *hindrances))
    title = f"{chosen.title} at {scope} scope, for {pinned or 'every project'}"
    title += ", in typed mode" * typed + ", without the server" * no_server
    headline = f"{'Would set' if preview else 'Set'} bet up in {title}"
    lines = list(_lines(result, headline, f"bet is already set up in {title}"))
    if not preview and chosen.has_hooks:
        result, said = _first_snapshot(result, pinned)
        lines += ["", *said]
    if not preview and any(each.part == "undo command" for each in registrations(chosen, scope, pinned)):
        lines.append(f"In {chosen.title}, {chosen.undo_prefix}{UNDO_COMMAND} takes back the agent's last turn.")
    report(result, lines)
    if given_root() and not pinned:
        aside("note", "--root is not used at user scope: bet finds each project by itself.")


@command("""
    bet uninstall claude
    bet uninstall codex --scope user
    """)
@_client
@click.option("--scope", type=_SCOPES, help="Only this scope. Default: this project's local and project scopes.")
@preview
def uninstall(client: str | None, scope: Scope | None, preview: bool) -> None:
    """Take bet out of an agent's client.

    Other settings and the journal are kept. With no CLIENT, this lists where bet is set up.
    """
    if client is None:
        return _list("uninstall")
    chosen = CLIENTS[client]
    _check(chosen, scope, preview)
    scope = "user" if chosen.scopes == ("user",) else scope
    result = setup.uninstall(chosen, scope, None if scope == "user" else _root(), preview)
    if not preview:
        with contextlib.suppress(BetError):
            resident_control.stop(_root())  # another client's next hook starts a new one
    title = f"{chosen.title}'s {f'{scope} settings' if scope else 'settings for this project'}"
    headline = f"{'Would take' if preview else 'Took'} bet out of {title}"
    report(result, _lines(result, headline, f"bet is not in {title}"))
    if not wants_json():
        gone = (scope,) if scope else ("local", "project")
        for other in (at for found in _found() if found.name == client for at in found.installed if at not in gone):
            note("note", f"bet is also set up at {other} scope: `bet uninstall {client} --scope {other}`.")


def _first_snapshot(result: setup.SetupResult, root: str | None) -> tuple[setup.SetupResult, list[str]]:
    """Read the project now, so that the first hook has nothing to catch up on. Also return what to say of it."""
    from ...journal.record.snapshot import first_snapshot

    said, is_private = list[str](), True
    if root:
        try:
            service = open_service()
            with scanning() as progress:
                taken = service.run(lambda operation: first_snapshot(operation, progress), "write")
            is_private = service.project.read_settings().private
            result = replace(result, snapshot=taken.event_id, warnings=(*result.warnings, *taken.warnings))
            said.append(f"Recorded {plural(taken.files, 'file')}. The snapshot is {taken.event_id}.")
        except BetError as error:
            warning = f"The first snapshot failed, and hooks may fail too. {error.message} {error.hint}"
            result = replace(result, warnings=(*result.warnings, warning))
    else:
        said.append("In a large project, run `bet snapshot` once before the agent starts.")
    return replace(result, private=is_private), [*said, *(_PRIVATE if is_private else _NOT_PRIVATE)]


def _check(client: Client, scope: Scope | None, preview: bool) -> None:
    if not preview:
        check_writable()
    if scope and scope not in client.scopes:
        hint = "Use --scope project, or --scope user, which leaves nothing to commit."
        if client.scopes == ("user",):
            hint = "Leave out --scope: the entry is in your own settings, and names the project."
        raise invalid(f"{client.title} has no {scope} settings.", hint)


def _root() -> str:
    root = os.path.expanduser(given_root() or find_root())
    root = os.path.realpath(root if os.path.isabs(root) else os.path.join(current_folder(), root))
    if not os.path.isdir(root):
        raise InvalidError("not_found", f"There is no folder {root}.", "Name the project's folder with --root.")
    return root


def _project() -> str | None:
    with contextlib.suppress(BetError):
        return _root()
    return None


def _found() -> list[DetectedClient]:
    return detected_clients(_project())


def _list(verb: str) -> None:
    found = tuple(client for client in _found() if client.installed or verb == "install")
    rows = [(client.name, client.title, ", ".join(client.installed) or "no") for client in found]
    report({"clients": as_json(found)}, render.table(("CLIENT", "NAME", "SET UP"), rows))
    if not found:
        aside("note", "No client was found." if verb == "install" else "bet is not set up in any client.")
    aside("hint", f"Run `bet {verb} CLIENT`, with one of: {', '.join(CLIENTS)}.")


def _lines(result: setup.SetupResult, headline: str, otherwise: str) -> Iterator[str]:
    changed = [file for file in result.files if file.change != "unchanged"]
    yield style(one_line(headline if changed else otherwise), bold=True)
    for file in changed:
        inside = result.root and file.path.startswith(os.path.join(result.root, ""))
        yield f"    {file.change.ljust(9)}{one_line(os.path.relpath(file.path, result.root) if inside else file.path)}"
    if result.preview:
        for file in changed:
            yield ""
            yield from coloured_diff(file.diff.removesuffix("\n").split("\n"))
    elif result.steps:
        yield ""
        yield "Still to do:"
        yield from (f"    {number}. {step}" for number, step in enumerate(result.steps, 1))
