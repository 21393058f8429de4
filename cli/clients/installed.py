"""Finds the clients on this machine, and where bet is set up in them. Unreadable files are skipped."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from ...journal.errors import BetError
from . import entries, files, plugin, undo_command
from .launch_command import flag_value
from .table import CLAUDE_SETTINGS, CLIENTS, PLUGINS, SERVER, Client, ConfigFile, Scope
from .values import find, mapping, strings

_UNUSABLE = (BetError, OSError, ValueError, RecursionError)


@dataclass(frozen=True)
class InstalledHook:
    client: str
    file: str
    program_exists: bool


@dataclass(frozen=True)
class DetectedClient:
    name: str
    title: str
    installed: tuple[Scope, ...]
    """The scopes at which bet's server, hooks or undo command are set up."""


@dataclass(frozen=True)
class Registration:
    part: str
    file: str
    words: list[str]
    home: str | None


def registrations(client: Client, scope: Scope, root: str | None) -> Iterator[Registration]:
    server = client.server
    for path, document in _documents(server.place, scope, root):
        if entries.has_server(document, server):
            homes = strings(find(document.data, (server.container, SERVER, server.environment, "BET_HOME")))
            yield Registration("server", path, entries.server_words(document, server), next(iter(homes), None))
    for path, commands in _hook_commands(client, scope, root):
        yield from (Registration("hook", path, words, flag_value(words, "--home")) for words in commands)
    for place in client.undo_files[:1]:
        for path, text in _texts(place, scope, root):
            words, home = undo_command.command(path, text)
            if words:
                yield Registration("undo command", path, words, home)


def has_own_undo_command(client: Client, scope: Scope, root: str | None) -> bool:
    """Say whether the user has a file of their own where bet's undo command would go."""
    return any(undo_command.read(place, scope, root) is None for place in client.undo_files)


def installed_hooks(root: str) -> list[InstalledHook]:
    """List the settings files whose hooks record in this workspace, and not in another root."""
    found: list[InstalledHook] = []
    for client in CLIENTS.values():
        for scope in client.scopes:
            for path, commands in _hook_commands(client, scope, root):
                if programs := [words[0] for words in commands if not differs(flag_value(words, "--root"), root)]:
                    found.append(InstalledHook(client.name, path, all(map(can_run, programs))))
    if path := next((path for name, path in _enabled_in(root).items() if path and name != "disableAllHooks"), None):
        found.append(InstalledHook("claude", path, can_run("bet")))
    return list(dict.fromkeys(found))


def hook_warnings(root: str) -> list[str]:
    """Explain why installed hooks do not record in this workspace."""
    hooks = installed_hooks(root)
    warnings = [
        f"The hooks in {path} record another folder, {flag_value(commands[0], '--root')}, "
        f"so they reach this one only while that is gone, if the project was moved from there. "
        f"Run `bet install {client.name}` again."
        for client in CLIENTS.values()
        if "project" in client.scopes and all(hook.client != client.name for hook in hooks)
        for path, commands in _hook_commands(client, "project", root)
        if commands
    ]
    return warnings + [text for name in {hook.client for hook in hooks} for text in disabled_warnings(name, root)]


def disabled_warnings(client: str, root: str | None) -> list[str]:
    path = _enabled_in(root).get("disableAllHooks") if client == "claude" else None
    text = f"{path} sets disableAllHooks, so Claude Code's own edits and commands are not recorded. Take that out."
    return [text] if path else []


def _enabled_in(root: str | None) -> dict[str, str | None]:
    """Map `disableAllHooks` and bet's plugins to the Claude Code settings file that turns each on, if one does."""
    enabled: dict[str, str | None] = {}
    for place, scope in CLAUDE_SETTINGS:
        for path, document in _documents(place, scope, root):
            plugins = mapping(document.data.get("enabledPlugins")).items()
            values = [item for item in plugins if item[0].partition("@")[0] in PLUGINS]
            values += (item for item in document.data.items() if item[0] == "disableAllHooks")
            enabled |= {name: path if value is True else None for name, value in values}
    return enabled


def detected_clients(root: str | None) -> list[DetectedClient]:
    """List the clients that have a program on the PATH, or settings at either scope."""
    found: list[DetectedClient] = []
    for client in CLIENTS.values():
        installed: tuple[Scope, ...] = tuple(s for s in client.scopes if any(registrations(client, s, root)))
        paths = [os.path.join(*client.folder.locate()), *([os.path.join(root, f".{client.name}")] if root else [])]
        paths += (path for scope in client.scopes for path in client.server.place.locate(scope, root)[1])
        if installed or shutil.which(client.program or client.name) or any(map(os.path.exists, paths)):
            found.append(DetectedClient(client.name, client.title, installed))
    return found


def _texts(place: ConfigFile, scope: Scope, root: str | None) -> Iterator[tuple[str, str]]:
    base, paths = place.locate(scope, root)
    for path in paths:
        with contextlib.suppress(*_UNUSABLE):
            if text := files.read(path, base).before:
                yield path, text


def _documents(place: ConfigFile, scope: Scope, root: str | None) -> Iterator[tuple[str, entries.Config]]:
    for path, text in _texts(place, scope, root):
        with contextlib.suppress(*_UNUSABLE):
            yield path, entries.parse(path, text)


def _hook_commands(client: Client, scope: Scope, root: str | None) -> Iterator[tuple[str, list[list[str]]]]:
    if client.hooks:
        for path, document in _documents(client.hooks.place, scope, root):
            yield path, [words for _, words in entries.find_hooks(document)]
    if client.plugin:
        for path, text in _texts(client.plugin, scope, root):
            if words := plugin.command(text):
                yield path, [words]


def differs(written: str | None, actual: str) -> bool:
    """Return whether a path in the settings is certainly not `actual`. A variable or a relative path never is."""
    with contextlib.suppress(*_UNUSABLE):
        return bool(written and os.path.isabs(written) and os.path.realpath(written) != os.path.realpath(actual))
    return True


def can_run(program: str) -> bool:
    with contextlib.suppress(*_UNUSABLE):
        return bool(shutil.which(os.path.expanduser(program)))
    return False
