"""bet doctor."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import click

from ...journal import location
from ...journal.errors import BetError
from ...journal.maintenance.checks import Check
from ...journal.model import plural
from ...journal.results import as_json
from ...journal.text.printable import one_line
from ..clients import entries, files, plugin
from ..clients.installed import InstalledHook, detected_clients, installed_hooks
from ..clients.launch_command import flag_value
from ..clients.table import CLIENTS, SERVER, Client, Scope
from ..clients.values import find, mapping, strings
from ..options import command, open_service
from ..terminal import echo, style

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@command("""
    bet doctor
    bet doctor --mend
    """)
@click.option(
    "--mend", is_flag=True, help="Store again what the working tree still has, and drop damaged views and chips."
)
def doctor(mend: bool, root: str | None, output: str | None) -> None:
    """Check the store, the hooks and the clients.

    It reads every stored version, and says how to mend what it finds. It exits with 1 if there is a problem.
    """
    from ...journal.maintenance.doctor import examine

    service = open_service(root)
    checks = (*examine(service, mend=mend), *_clients(service.project.tree.root))
    problems = [check for check in checks if check.result == "problem"]
    if output == "json":
        first = as_json(BetError("io", problems[0].message, problems[0].hint or "")) if problems else {"status": "ok"}
        click.echo(json.dumps(first | {"checks": as_json(checks)}))
    else:
        for check in checks:
            mark = style(check.result.ljust(9), fg=_COLOURS[check.result], bold=True)
            echo(f"{mark}{style(check.subject.ljust(14), dim=True)}{one_line(check.message)}")
            if check.hint:
                echo(" " * 23 + style(one_line(check.hint), fg="cyan"))
        echo(f"\n{plural(len(problems), 'problem').capitalize() if problems else 'No problems'} found.")
    click.get_current_context().exit(bool(problems))


@dataclass(frozen=True)
class _Registered:
    """A command of bet's in a client's settings."""

    part: Literal["server", "hook"]
    file: str
    words: tuple[str, ...]
    home: str | None

    def fault(self, root: str, scope: Scope) -> str | None:
        pinned, program = flag_value(self.words, "--root"), self.words[0]
        if "$" not in program and not shutil.which(os.path.expanduser(program)):
            fault = f"runs {program}, which is not there"
        elif _differs(pinned, root) and (scope == "project" or not os.path.isdir(pinned or "")):
            fault = f"is pinned to another root, {pinned}"
        elif _differs(self.home, location.home()):
            fault = f"keeps its stores in {self.home}, not in {location.home()}"
        else:
            return None
        return f"In {self.file}, the {self.part} {fault}."


def _differs(pinned: str | None, actual: str) -> bool:
    """A variable, or a path from the project, is given the benefit of the doubt."""
    return pinned is not None and os.path.isabs(pinned) and os.path.realpath(pinned) != actual


def _clients(root: str) -> Iterator[Check]:
    found = detected_clients(root)
    if not found:
        yield Check("clients", "note", "No agent's client was found.", "`bet install CLIENT` sets bet up in one.")
    for client, scopes in ((CLIENTS[detected.name], detected.installed) for detected in found):
        if not scopes and (hooks := [hook for hook in installed_hooks(root) if hook.client == client.name]):
            yield _plugin(hooks[0])
        elif not scopes:
            yield Check(
                client.name, "note", f"bet is not set up in {client.title}.", f"Run `bet install {client.name}`."
            )
        for scope in scopes:
            yield from _set_up(client, scope, root)


def _plugin(hook: InstalledHook) -> Check:
    if hook.program_exists:
        return Check(hook.client, "ok", f"{hook.file} enables bet's plugin.")
    message = f"{hook.file} enables bet's plugin, but there is no `bet` on the PATH."
    return Check(hook.client, "problem", message, "Put it there, or use `bet install` in place of the plugin.")


def _set_up(client: Client, scope: Scope, root: str) -> Iterator[Check]:
    again = f"Run `bet install {client.name}{f' --scope {scope}' * (scope != client.scopes[0])}` again."
    places = {"server": client.server.place, "hook": client.hooks.place if client.hooks else client.plugin}
    found: list[_Registered] = []
    for part, place in places.items():
        base, paths = place.locate(scope, root) if place else ("", ())
        for path in paths:
            with contextlib.suppress(BetError, OSError, ValueError, RecursionError):
                found += (_server if part == "server" else _hooks)(client, path, files.read(path, base).before or "")
    faults = dict.fromkeys(filter(None, (each.fault(root, scope) for each in found)))
    yield from (Check(client.name, "problem", fault, again) for fault in faults)
    wanted = [part for part, place in places.items() if place]
    if missing := set(wanted) - {each.part for each in found}:
        yield Check(client.name, "note", f"Its {scope} settings have no {min(missing)} for bet.", again)
    elif not faults:
        yield Check(client.name, "ok", f"Its {scope} settings have bet's {' and '.join(wanted)}.")


def _server(client: Client, path: str, text: str) -> Iterator[_Registered]:
    if entries.has_server(document := entries.parse(path, text), client.server):
        entry = mapping(find(document.data, (client.server.container, SERVER)))
        home = next(iter(strings(find(entry, (client.server.environment, "BET_HOME")))), None)
        yield _Registered("server", path, tuple(entries.server_words(document, client.server)), home)


def _hooks(client: Client, path: str, text: str) -> Iterator[_Registered]:
    found = dict(entries.find_hooks(entries.parse(path, text))).values() if client.hooks else [plugin.command(text)]
    yield from (_Registered("hook", path, tuple(words), flag_value(words, "--home")) for words in found if words)
