"""Which clients are on this machine, and where bet is set up in them. Nothing here raises for a bad file."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from ...journal.errors import BetError
from . import entries, files, plugin
from .launch_command import flag_value
from .table import CLAUDE_SETTINGS, CLIENTS, PLUGINS, Client, ConfigFile, Scope
from .values import mapping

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
    """The scopes at which bet's server or hooks are set up."""


def installed_hooks(root: str) -> list[InstalledHook]:
    """One for each file, the project's or the user's, with hooks that record in this workspace.

    Hooks that are pinned to another root, as they are after a project was moved or copied, do not count.
    """
    found: list[InstalledHook] = []
    for client in CLIENTS.values():
        for scope in client.scopes:
            for path, commands in _hook_commands(client, scope, root):
                if programs := [words[0] for words in commands if _covers(words, root)]:
                    found.append(InstalledHook(client.name, path, all(map(_can_run, programs))))
    if path := _plugin_enabled_in(root):
        found.append(InstalledHook("claude", path, _can_run("bet")))
    return list(dict.fromkeys(found))


def hook_warnings(root: str) -> list[str]:
    """Why hooks that are in the settings do not record in this workspace."""
    hooks = installed_hooks(root)
    warnings = [
        f"The hooks in {path} record another folder, {flag_value(commands[0], '--root')}, "
        f"so nothing is recorded here. Run `bet install {client.name}` again."
        for client in CLIENTS.values()
        if "project" in client.scopes and all(hook.client != client.name for hook in hooks)
        for path, commands in _hook_commands(client, "project", root)
        if commands
    ]
    return warnings + [
        text for name in dict.fromkeys(h.client for h in hooks) for text in disabled_warnings(name, root)
    ]


def disabled_warnings(client: str, root: str | None) -> list[str]:
    """A warning, if the settings file with the last word turns all of a client's hooks off."""
    last: str | None = None
    for place, scope in CLAUDE_SETTINGS if client == "claude" else ():
        for path, document in _documents(place, scope, root):
            if "disableAllHooks" in document.data:
                last = path if document.data["disableAllHooks"] is True else None
    text = f"{last} sets disableAllHooks, so Claude Code's own edits and commands are not recorded. Take that out."
    return [text] if last else []


def _plugin_enabled_in(root: str) -> str | None:
    """The settings file that has the last word on one of bet's Claude Code plugins, if that word is yes."""
    enabled: dict[str, str | None] = {}
    for place, scope in CLAUDE_SETTINGS:
        for path, document in _documents(place, scope, root):
            for name, value in mapping(document.data.get("enabledPlugins")).items():
                if name.partition("@")[0] in PLUGINS:
                    enabled[name] = path if value is True else None
    return next(filter(None, enabled.values()), None)


def detected_clients(root: str | None) -> list[DetectedClient]:
    """The clients that have a program on the PATH, or settings in the home folder or the project."""
    found: list[DetectedClient] = []
    for client in CLIENTS.values():
        installed: tuple[Scope, ...] = tuple(scope for scope in client.scopes if _is_set_up(client, scope, root))
        if installed or shutil.which(client.program) or any(map(os.path.exists, _settings_paths(client, root))):
            found.append(DetectedClient(client.name, client.title, installed))
    return found


def _settings_paths(client: Client, root: str | None) -> Iterator[str]:
    yield os.path.join(*client.folder.locate())
    for scope in client.scopes:
        yield from client.server.place.locate(scope, root)[1]
    if root:
        yield os.path.join(root, f".{client.name}")


def _texts(place: ConfigFile, scope: Scope, root: str | None) -> Iterator[tuple[str, str]]:
    base, paths = place.locate(scope, root)
    for path in paths:
        with contextlib.suppress(*_UNUSABLE):
            if text := files.read(path, base).before:
                yield path, text


def _documents(place: ConfigFile, scope: Scope, root: str | None) -> Iterator[tuple[str, entries.SettingsDocument]]:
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


def _is_set_up(client: Client, scope: Scope, root: str | None) -> bool:
    documents = _documents(client.server.place, scope, root)
    return any(entries.has_server(document, client.server) for _, document in documents) or any(
        commands for _, commands in _hook_commands(client, scope, root)
    )


def _covers(words: list[str], root: str) -> bool:
    pinned = flag_value(words, "--root")
    if pinned is None or not os.path.isabs(pinned):  # a variable, or a path from the project
        return True
    with contextlib.suppress(*_UNUSABLE):
        return os.path.realpath(pinned) == os.path.realpath(root)
    return False


def _can_run(program: str) -> bool:
    with contextlib.suppress(*_UNUSABLE):
        return bool(shutil.which(os.path.expanduser(program)))
    return False
