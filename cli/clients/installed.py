"""Finds the clients on this machine, and where bet is set up in them. Unreadable files are skipped."""

from __future__ import annotations

import contextlib
import io
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...journal.errors import BetError
from ...journal.location import home
from ...journal.worktree.git_folders import checkouts, git_folders_around
from ...journal.worktree.git_open import git_state
from . import entries, files, plugin, scripts, undo_command
from .client import Client, ConfigFile, Scope, Server, Switch
from .hook_line import hook_words
from .launch_command import flag_value
from .table import CLIENTS, PLUGINS
from .values import find, mapping, strings

_UNUSABLE = (BetError, OSError, ValueError, RecursionError)
# For a Python whose path is long or has a space, installers write a script that has sh start it.
_INTERPRETER = re.compile(rb"""#!(?:/bin/sh\n'''exec' (?:"(/[^"\n]+)"|'(/[^'\n]+)' |(/\S+))| *(/\S+))""")


@dataclass(frozen=True)
class InstalledHook:
    client: str
    file: str
    program_exists: bool
    scope: Scope | None = None
    """None for a plugin of Claude Code."""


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
    line: str | None = None
    """For a hook that a shell runs: its line for this system."""
    is_outdated: bool = False
    """For opencode's plugin: it has no default export, which opencode 2 needs."""
    event: str | None = None
    """For a hook, unless it is a plugin: the event that runs it."""


def server_at(client: Client, scope: Scope, root: str | None) -> Server:
    """Return a client's server with the keys that lead to its entry at a scope."""
    server = client.server
    if not (root and scope == "local" and server.place.by_project):
        return server
    return server_for(client, repository_of(root))


def server_for(client: Client, repository: str) -> Server:
    """Return the server of a client that keeps each repository's entry in the user's own file."""
    return client.server._replace(above=(client.server.place.by_project, repository.replace(os.sep, "/")))


def servers_elsewhere(client: Client, root: str) -> dict[str, Registration]:
    """Map the path of each other repository for which the user's own file has bet's server to that entry."""
    place, found = client.server.place, dict[str, Registration]()
    for path, document in _documents(place, "local", root) if place.by_project else ():
        for folder in mapping(document.data.get(place.by_project)):
            if entries.has_server(document, server := server_for(client, folder)):
                found[os.path.normpath(folder)] = _server_entry(path, document, server)
    found.pop(repository_of(root), None)
    return found


def former_repositories(client: Client, root: str) -> set[str]:
    """Return where a project's repository was when its local hooks were written, going by the root that they name."""
    inside = root.removeprefix(repository_of(root))
    pinned = filter(None, (flag_value(hook.words, "--root") for hook in hooks_at(client, "local", root)))
    return {folder for old in map(os.path.normpath, pinned) for folder in (old, old.removesuffix(inside))}


def repository_of(root: str) -> str:
    """Return the folder by which Claude Code knows a project: its repository's main checkout, if it has one."""
    folders = git_folders_around(root)
    return checkouts(folders).get(folders.common, folders.top) if folders else root


def is_server_shared(client: Client, scope: Scope, root: str | None) -> bool:
    """Say whether another checkout of the repository has bet's hooks, and uses the same entry for the server."""
    folders = git_folders_around(root) if root and server_at(client, scope, root).above else None
    return any(
        any(hooks_at(client, scope, top)) for top in (checkouts(folders).values() if folders else ()) if top != root
    )


def default_scope(client: Client, root: str | None) -> Scope:
    """Return the client's first scope, unless going there would take committed hooks away from a team."""
    if root and client.scopes[0] == "local":
        shared = (hook.file for hook in hooks_at(client, "project", root))
        if any(git_state(root, path) == "tracked" for path in set(shared)):
            return "project"
    return client.scopes[0]


def scope_in_project(client: Client, root: str | None) -> Scope:
    """Return the scope that bet is at in a project. Both scopes have the same file for the undo command."""
    return "project" if client.scopes[0] != "local" or any(hooks_at(client, "project", root)) else "local"


def is_split(client: Client, root: str | None) -> bool:
    """Say whether a project has its hooks at local scope and its only server at project scope, as releases once did."""
    if client.scopes[0] != "local" or scope_in_project(client, root) != "local":
        return False
    return any(hooks_at(client, "local", root)) and not any(servers_at(client, "local", root))


def install_command(client: Client, scope: Scope | None) -> str:
    return f"bet install {client.name}{f' --scope {scope}' * (scope not in (None, client.scopes[0]))}"


def registrations(client: Client, scope: Scope, root: str | None) -> Iterator[Registration]:
    if scope == "user" or not is_split(client, root):
        yield from servers_at(client, scope, root)
    elif scope == "local":
        yield from servers_at(client, "project", root)
    yield from hooks_at(client, scope, root)
    if sharing_undo(client, scope, root) and not is_set_up(client, scope, root):
        return
    for place in client.undo_files[:1] if scope in ("user", scope_in_project(client, root)) else ():
        for path, text in _texts(place, scope, root):
            words, stores = undo_command.command(path, text)
            if words:
                yield Registration("undo command", path, words, stores)


def is_set_up(client: Client, scope: Scope, root: str | None) -> bool:
    return any(servers_at(client, scope, root)) or any(hooks_at(client, scope, root))


def sharing_undo(client: Client, scope: Scope, root: str | None) -> list[Client]:
    """List the other clients that read the same file for their undo command."""

    def paths(row: Client) -> set[str]:
        return {path for place in row.undo_files for path in place.locate(scope, root)[1]}

    own = paths(client)
    return [row for row in CLIENTS.values() if row is not client and own & paths(row)]


def servers_at(client: Client, scope: Scope, root: str | None) -> Iterator[Registration]:
    server = server_at(client, scope, root)
    for path, document in _documents(server.place, scope, root):
        if entries.has_server(document, server):
            yield _server_entry(path, document, server)


def _server_entry(path: str, document: entries.Config, server: Server) -> Registration:
    homes = strings(find(document.data, (*server.keys, server.environment, "BET_HOME")))
    return Registration("server", path, entries.server_words(document, server), next(iter(homes), None))


def hooks_at(client: Client, scope: Scope, root: str | None) -> Iterator[Registration]:
    if client.hooks:
        names = [*client.hooks.windows_keys.split() * (sys.platform == "win32"), "command"]
        for path, document in list(_documents(client.hooks.place, scope, root))[:1]:  # which overrides the rest
            top = client.hooks.top(path)
            for keys, words in entries.find_hooks(document, top):
                lines = [line for name in names for line in strings(find(document.data, (*keys, name)))]
                line = next(filter(hook_words, lines), None)
                words = hook_words(line) or words
                event = str(entries.event_of(document, top, keys))
                yield Registration("hook", path, words, flag_value(words, "--home"), line, event=event)
    for path, text in (found for place in scripts.places(client) for found in _texts(place, scope, root)):
        if words := hook_words(line := scripts.line(text)):
            yield Registration("hook", path, words, flag_value(words, "--home"), line, event=scripts.event(path))
    if client.plugin:
        for path, text in _texts(client.plugin, scope, root):
            if words := plugin.command(text):
                is_outdated = "export default" not in text
                yield Registration("hook", path, words, flag_value(words, "--home"), is_outdated=is_outdated)


def has_own_undo_command(client: Client, scope: Scope, root: str | None) -> bool:
    """Say whether the user has a file of their own where bet's undo command would go."""
    return any(undo_command.read(place, scope, root) is None for place in client.undo_files)


def installed_hooks(root: str) -> list[InstalledHook]:
    """List the settings files whose hooks record in this workspace, and not in another root."""
    found: list[InstalledHook] = []
    for client in CLIENTS.values():
        for scope in client.scopes:
            hooks = [
                hook for hook in hooks_at(client, scope, root) if not differs(flag_value(hook.words, "--root"), root)
            ]
            for path in dict.fromkeys(hook.file for hook in hooks):
                programs = {hook.words[0] for hook in hooks if hook.file == path}
                found.append(InstalledHook(client.name, path, not any(map(is_missing, programs)), scope))
    if path := enabled_plugin(root):
        found.append(InstalledHook("claude", path, can_run("bet")))
    return list({(hook.client, hook.file, not hook.scope): hook for hook in found}.values())


def hook_warnings(root: str) -> list[str]:
    """Explain why installed hooks do not record in this workspace."""
    hooks, warnings = installed_hooks(root), list[str]()
    for client in CLIENTS.values():
        own = [hook for hook in hooks if hook.client == client.name]
        scopes: dict[Scope | None, None] = {hook.scope: None for hook in own}
        for scope in scopes:
            faults = list(hook_faults(client, scope, root)) if scope else []
            if gone := [hook.file for hook in own if hook.scope == scope and not hook.program_exists]:
                faults.append(
                    f"The hooks in {place_of(gone)} run a bet that is no longer there, so they record nothing."
                )
            warnings += (f"{fault} Run `{install_command(client, scope)}` again." for fault in faults)
        if own:
            warnings += disabled_warnings(client, root)
            continue
        for scope in client.scopes[:-1]:
            if found := list(hooks_at(client, scope, root)):
                warnings.append(
                    f"The hooks in {place_of(hook.file for hook in found)} record another folder, "
                    f"{flag_value(found[0].words, '--root')}, so they reach this one only while that is gone, "
                    f"if the project was moved from there. Run `{install_command(client, scope)}` again."
                )
    return warnings


def place_of(paths: Iterable[str]) -> str:
    """Name one file, or the folder that holds several, so that a fault that they share is reported once."""
    return os.path.commonpath(list(paths))


def hook_faults(client: Client, scope: Scope, root: str) -> Iterator[str]:
    """Explain which of the hooks that recording needs are missing at a scope that has others, or cannot be run."""
    if not (hooks := [hook for hook in hooks_at(client, scope, root) if hook.event]):
        return
    place, kind = hooks[0].file, "hook"
    needed, effect = client.call_events, "so the agent's changes may go unrecorded, or be put in the wrong turn."
    if client.scripts:
        place, kind, needed = os.path.dirname(place), "script", [scripts.event(each.user) for each in client.scripts]
        if stuck := [os.path.basename(hook.file) for hook in hooks if not os.access(hook.file, os.X_OK)]:
            yield f"In {place}, {', '.join(stuck)} {'is' if len(stuck) == 1 else 'are'} not executable, {effect}"
    if missing := [event for event in needed if all(hook.event != event for hook in hooks)]:
        yield f"In {place}, bet has no {kind} for {', '.join(missing)}, {effect}"


def disabled_warnings(client: Client, root: str | None) -> Iterator[str]:
    """Name each setting that keeps a client from running bet's hooks."""
    for switch in client.switches:
        found = list(_switch_values(client, switch, root))
        if isinstance(switch.off, str):
            off = {path: f"lists {switch.off} in {name}" for path, name, value in found if switch.off in strings(value)}
        else:
            off = {
                path: f"sets {name} to {str(value).lower()}" for path, name, value in found[-1:] if value is switch.off
            }
        for path, setting in off.items():
            yield f"{path} {setting}, so {client.title}'s own edits and commands are not recorded. Take that out."


def _switch_values(client: Client, switch: Switch, root: str | None) -> Iterator[tuple[str, str, object]]:
    """Yield each file that sets a switch, with its name and value there. Later ones override earlier ones."""
    scopes: tuple[Scope, ...] = ("user", "project", "local")
    for scope in scopes:
        for path, document in reversed(list(_documents(switch.place, scope, root))):
            keys = (*(client.hooks.top(path) if client.hooks and switch.beside_events else ()), *switch.keys)
            if (value := find(document.data, keys)) is not None:
                yield path, ".".join(keys), value


def advice(client: Client, root: str | None) -> Iterator[tuple[str, str]]:
    """Yield what in a client's settings hinders bet without stopping it, each with the next step."""
    scopes = [scope for scope in client.scopes if any(hooks_at(client, scope, root))]
    if len(scopes) > 1:
        yield (
            f"{client.title} has bet's hooks at {' and '.join(scopes)} scope, so they run more than once here.",
            f"`bet uninstall {client.name} --scope {scopes[0]}` removes one set.",
        )
    if client.name != "claude" or not (scopes or enabled_plugin(root)):
        return
    if scopes and (path := enabled_plugin(root)):
        yield f"{path} also enables bet's plugin, so the agent gets every tool twice.", "Keep only one of the two."
    if (path := _turned_on(root, "sandbox", "enabled")) and not _sandbox_allows(root, home()):
        yield (
            f"{path} turns on the sandbox, in which /bet-undo and other bet commands cannot write to the journal.",
            f"To let them, and every other command of the agent, add {home()} to sandbox.filesystem.allowWrite.",
        )


def enabled_plugin(root: str | None) -> str | None:
    """Return the settings file of Claude Code that turns on one of bet's plugins, if any does."""
    names = {name for _, data in _claude_settings(root) for name in mapping(data.get("enabledPlugins"))}
    paths = (_turned_on(root, "enabledPlugins", name) for name in sorted(names) if name.partition("@")[0] in PLUGINS)
    return next(filter(None, paths), None)


def _claude_settings(root: str | None) -> Iterator[tuple[str, dict[str, object]]]:
    """Yield Claude Code's settings files. Later ones override earlier ones."""
    client = CLIENTS["claude"]
    for scope in reversed(client.scopes):
        for path, document in _documents(client.hooks.place, scope, root) if client.hooks else ():
            yield path, document.data


def _turned_on(root: str | None, *keys: str) -> str | None:
    """Return the settings file of Claude Code that has the last word on a switch, if that turns it on."""
    client = CLIENTS["claude"]
    found = list(_switch_values(client, Switch(client.hooks.place, keys), root)) if client.hooks else []
    return next((path for path, _, value in found[-1:] if value is True), None)


def _sandbox_allows(root: str | None, folder: str) -> bool:
    settings = (find(data, ("sandbox", "filesystem", "allowWrite")) for _, data in _claude_settings(root))
    allowed = (os.path.realpath(os.path.expanduser(path)) for value in settings for path in strings(value))
    with contextlib.suppress(*_UNUSABLE):
        if any(os.path.commonpath([path, folder]) == path for path in allowed):
            return True
    return bool(_turned_on(root, "sandbox", "filesystem", "disabled"))


def detected_clients(root: str | None) -> list[DetectedClient]:
    """List the clients that have a program on the PATH, or settings at any scope."""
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


def differs(written: str | None, actual: str) -> bool:
    """Return whether a path in the settings is certainly not `actual`. A variable or a relative path never is."""
    with contextlib.suppress(*_UNUSABLE):
        return bool(written and os.path.isabs(written) and os.path.realpath(written) != os.path.realpath(actual))
    return True


def is_missing(program: str) -> bool:
    """Say whether a program in the settings certainly cannot run.

    A `$` may be part of a folder's name, or a variable that the user wrote. Only the client knows the value of one
    that starts the path, or that has the form `${env:NAME}`.
    """
    is_unknown = "$" in program and (not os.path.isabs(program) or re.search(r"\$\{\w+:", program))
    return not (is_unknown or can_run(program) or can_run(os.path.expandvars(program)))


def can_run(program: str) -> bool:
    """Say whether a program is there, and its interpreter too if it is a script, as in a moved environment."""
    with contextlib.suppress(*_UNUSABLE):
        if path := shutil.which(os.path.expanduser(program)):
            with open(path, "rb") if os.path.isfile(path) else io.BytesIO() as file:
                found = _INTERPRETER.match(file.read(4096))
            return not found or os.path.exists(next(filter(None, found.groups())))
    return False
