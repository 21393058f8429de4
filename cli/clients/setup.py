"""Installs bet in a client's settings, and uninstalls it. Every file is worked out before any is written."""

from __future__ import annotations

import codecs
import contextlib
import difflib
import hashlib
import json
import os
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from ...journal.errors import ReadError, WriteError
from ...journal.location import home
from . import entries, files, plugin, undo_command
from .files import SettingsFile
from .installed import disabled_warnings
from .launch_command import LaunchCommand
from .table import UNDO_COMMAND, Client, ConfigFile, Scope
from .values import Keys, mapping, sequence, strings

_PLACEHOLDER = re.compile(r"\$\{|\$[A-Za-z_]|\{(?:env|file):")


@dataclass(frozen=True)
class SetupFile:
    path: str
    change: str
    """`created`, `modified`, `deleted` or `unchanged`."""
    diff: str


@dataclass(frozen=True)
class SetupResult:
    client: str
    scope: Scope
    root: str | None
    typed: bool
    preview: bool
    files: tuple[SetupFile, ...]
    steps: tuple[str, ...]
    warnings: tuple[str, ...]
    snapshot: str | None = None
    """After an install with hooks in a project: its first snapshot."""
    private: bool | None = None
    """After an install with hooks: whether private copies are kept."""


@dataclass(frozen=True)
class _Preexisting:
    """The parts of a settings file that were empty before install, and that uninstall must therefore leave.

    The file alone cannot tell, so install notes them in bet's home. The note holds no setting's value.
    """

    text: str | None = None
    """The whole file, if it had no settings."""
    containers: tuple[Keys, ...] = ()

    @classmethod
    def load(cls, target: str) -> _Preexisting:
        with contextlib.suppress(OSError, ValueError), open(_note_path(target), "rb") as file:
            noted = mapping(json.load(file))
            containers = tuple(tuple(strings(keys)) for keys in sequence(noted.get("containers")))
            return cls(next(iter(strings(noted.get("text"))), None), containers)
        return cls()

    def save(self, target: str) -> None:
        path = _note_path(target)
        with contextlib.suppress(OSError):
            if self == _Preexisting():
                return os.remove(path)
            os.makedirs(home(), mode=0o700, exist_ok=True)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w", encoding="ascii") as file:
                json.dump(vars(self), file)


def _note_path(target: str) -> str:
    return os.path.join(home(), "installs", f"{hashlib.sha256(os.fsencode(target)).hexdigest()[:16]}.json")


def _empty_containers(value: object, above: Keys = ()) -> Iterator[Keys]:
    for key, item in mapping(value).items():
        if item in ({}, []):
            yield (*above, key)
        elif key == "hooks" and not above:
            yield from _empty_containers(item, (key,))


class _Setup:
    """One client's files at one scope, as they are and as they will be."""

    def __init__(self, client: Client, scope: Scope, root: str | None) -> None:
        self._client, self._root = client, root
        self._scope: Scope = scope
        self.files: dict[str, SettingsFile] = {}
        self.warnings: list[str] = []
        self._preexisting: dict[str, _Preexisting] = {}

    def all_files(self, place: ConfigFile) -> list[SettingsFile]:
        base, paths = place.locate(self._scope, self._root)
        return [self.files.setdefault(file.target, file) for file in (files.read(path, base) for path in paths)]

    def file(self, place: ConfigFile) -> SettingsFile:
        candidates = self.all_files(place)
        return next((file for file in candidates if file.found), candidates[-1])

    def undo_files(self) -> list[SettingsFile]:
        """Return the files of the undo command, without those that are the user's own."""
        found = (undo_command.read(place, self._scope, self._root) for place in self._client.undo_files)
        return [self.files.setdefault(file.target, file) for file in found if file]

    @contextlib.contextmanager
    def editing(self, file: SettingsFile) -> Generator[entries.Config]:
        try:
            document = entries.parse(file.path, file.after or "")
            yield document
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise ReadError(
                "malformed",
                f"Cannot use {file.path}: {cause}.",
                "No file was changed. Correct that one or move it away, then try again.",
            ) from None
        except entries.NameTakenError as error:
            raise WriteError("exists", f"{file.path} {error}.", "Rename that server, then try again.") from None
        if document.text != (file.after or ""):
            # Removing a link would undo the user's own arrangement, so its target stays, empty.
            file.after = None if document.is_empty() and not os.path.islink(file.path) else document.text

    @contextlib.contextmanager
    def removing(self, file: SettingsFile) -> Generator[tuple[entries.Config, tuple[Keys, ...]]]:
        """Yield the document, and the containers that stay even if left empty."""
        before, noted = file.after, _Preexisting.load(file.target)
        self._preexisting[file.target] = _Preexisting()
        with self.editing(file) as document:
            yield document, noted.containers
        if file.after != before and noted.text is not None:
            rest = document.text.removeprefix(noted.text)  # the comments that were there
            file.after = noted.text if rest.strip() in ("", "{}") else file.after

    @contextlib.contextmanager
    def adding(self, place: ConfigFile) -> Generator[entries.Config]:
        file, title = self.file(place), self._client.title
        with self.editing(file) as document:
            if not entries.has_server(document, self._client.server) and not any(entries.find_hooks(document)):
                header = self._client.hooks.header if self._client.hooks else None
                text = file.before if document.data in ({}, header) else None
                self._preexisting[file.target] = _Preexisting(text, tuple(_empty_containers(document.data)))
            yield document
        if not (document.is_plain or place.comments):
            self.warnings.append(f"{file.path} has comments or trailing commas, which {title} may refuse.")
        if file.bom not in (b"", codecs.BOM_UTF8) or re.search("[\udc80-\udcff]", document.text):
            self.warnings.append(f"{file.path} is not UTF-8, so {title} may be unable to read it.")

    def finish(self, preview: bool, steps: tuple[str, ...], typed: bool = False) -> SetupResult:
        changed = [file for file in self.files.values() if file.changed]
        for file in changed:
            files.check_writable(file)
        if not preview:
            files.write(changed, private=self._scope == "user")
            for target, found in self._preexisting.items():
                found.save(target)
        results = tuple(_result(file) for file in self.files.values() if file.found or file.changed)
        warnings = tuple(dict.fromkeys(self.warnings))
        return SetupResult(self._client.name, self._scope, self._root, typed, preview, results, steps, warnings)


def install(client: Client, scope: Scope, root: str | None, preview: bool, typed: bool) -> SetupResult:
    """Set bet up for `root`, or for every project if that is None."""
    plan, launch = _Setup(client, scope, root), LaunchCommand.here(root, typed)
    with plan.adding(client.server.place) as document:
        if entries.is_typed(document, client.server) and not typed:
            plan.warnings.append(f"This turns typed mode off. To keep it: `bet install {client.name} --typed`.")
        entries.add_server(document, client.server, launch)
    if client.hooks:
        with plan.adding(client.hooks.place) as document:
            entries.add_hooks(document, client, client.hooks, launch)
    if client.plugin:
        file = plan.file(client.plugin)
        if file.before and not plugin.is_bets(file.before):
            raise WriteError("exists", f"{file.path} was not written by bet.", "Rename it, then try again.")
        _fill(file, plugin.source(launch.hook))
    undo_files = _add_undo_command(plan, client, launch)
    if scope == "project" and root:
        places = filter(None, (client.server.place, client.hooks and client.hooks.place, client.plugin))
        local = {plan.file(place).path: place.local for place in places} | {file.path: False for file in undo_files[:1]}
        plan.warnings += _commit_warnings(client, root, local)
    if typed and not (client.hooks or client.plugin):
        plan.warnings.append(f"{client.title} has no hooks, so it gets the typed tools without the guards.")
    plan.warnings += disabled_warnings(client.name, root)
    plan.warnings += (
        f"{client.title} may take part of {word} for a variable. If bet's tools fail, rename that folder."
        for word in launch.hook
        if _PLACEHOLDER.search(word)
    )
    return plan.finish(preview, client.steps, typed)


def _add_undo_command(plan: _Setup, client: Client, launch: LaunchCommand) -> list[SettingsFile]:
    """Plan the undo command's files and return them, unless one of them is the user's own."""
    found = plan.undo_files()
    if len(found) < len(client.undo_files):
        plan.warnings.append(
            f"You have a {client.undo_prefix}{UNDO_COMMAND} of your own in {client.title}, so bet's is not installed."
        )
        return []
    for file in found:
        _fill(file, undo_command.source(file.path, launch))
    return found


def _fill(file: SettingsFile, text: str) -> None:
    """Give a file that is wholly bet's its text, with the line endings that it has."""
    file.after = text.replace("\n", "\r\n" if "\r\n" in (file.before or "") else "\n")


def _clear(file: SettingsFile) -> None:
    """Remove a file that is wholly bet's. A link is the user's arrangement, so its target stays, empty."""
    file.after = "" if os.path.islink(file.path) else None


def uninstall(client: Client, scope: Scope, root: str | None, preview: bool) -> SetupResult:
    plan = _Setup(client, scope, root)
    for file in plan.all_files(client.server.place):
        with plan.removing(file) as (document, kept):
            entries.remove_server(document, client.server, kept)
    if client.hooks:
        with plan.removing(plan.file(client.hooks.place)) as (document, kept):
            entries.remove_hooks(document, client.hooks, kept)
    if client.plugin and plugin.is_bets((file := plan.file(client.plugin)).before or ""):
        _clear(file)
    for file in plan.undo_files():
        if file.before:
            _clear(file)
    changed = any(file.changed for file in plan.files.values())
    return plan.finish(preview, (f"Restart {client.title}.",) if changed else ())


def _commit_warnings(client: Client, root: str, local: dict[str, bool]) -> Iterator[str]:
    """Say which of the project's files could carry this machine's paths into a commit."""
    exposed = {os.path.relpath(path, root): local[path] for path in local if not _is_ignored(root, path)}
    if shared := [name for name, is_local in exposed.items() if not is_local]:
        yield (
            f"This machine's paths are in {' and '.join(shared)}, for which {client.title} has no local "
            f"counterpart in the project. Do not commit bet's part, or use `bet install {client.name} --scope user`."
        )
    for name in (name for name, is_local in exposed.items() if is_local):
        yield f"{name} is for this machine alone. Add it to .gitignore."


def _is_ignored(root: str, path: str) -> bool:
    import pygit2

    try:
        repository = pygit2.Repository(root)
        name = os.path.relpath(path, repository.workdir or root).replace(os.sep, "/")
        return repository.path_is_ignored(name) and name not in repository.index
    except (pygit2.GitError, KeyError, ValueError, OSError):
        return False


def _result(file: SettingsFile) -> SetupFile:
    if not file.changed:
        return SetupFile(file.path, "unchanged", "")
    old, new = (re.findall(r"([^\r\n]*)(?:\r\n?|\n|(?<=[^\r\n])\Z)", text or "") for text in (file.before, file.after))
    # No lines of context: the entries next to bet's often hold tokens.
    lines = difflib.unified_diff(old, new, file.path, file.path, n=0, lineterm="")
    change = "created" if file.before is None else "deleted" if file.after is None else "modified"
    return SetupFile(file.path, change, "".join(f"{line}\n" for line in lines))
