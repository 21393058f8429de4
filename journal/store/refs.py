"""Git refs, replaced durably. The store's lock stands in for git's `.lock` files."""

from __future__ import annotations

import os
import re

from ..errors import damaged
from ..worktree.filesystem import FileSystem, discard, write_durably

JOURNAL = "refs/heads/journal"


class Refs:
    def __init__(self, fs: FileSystem, store: str) -> None:
        self._fs = fs
        self._store = store

    def _path(self, name: str) -> str:
        return os.path.join(self._store, *name.split("/"))

    def get(self, name: str) -> str | None:
        try:
            target = self._fs.read(self._path(name)).strip()
        except (FileNotFoundError, NotADirectoryError):
            return self._packed().get(name)
        if not re.fullmatch(rb"[0-9a-f]{40}", target):
            raise damaged(self._store, f"{name} does not name an object")
        return target.decode()

    def set(self, name: str, target: str) -> None:
        write_durably(self._fs, self._path(name), f"{target}\n".encode(), self._path("ref.tmp"))

    def delete(self, *names: str) -> None:
        packed = self._packed()
        if [name for name in names if packed.pop(name, None)]:
            lines = "".join(f"{target} {ref}\n" for ref, target in packed.items())
            write_durably(self._fs, self._path("packed-refs"), lines.encode(), self._path("ref.tmp"))
        for folder in {os.path.dirname(path) for path in map(self._path, names) if discard(self._fs, path)}:
            self._fs.sync(folder)

    def all(self) -> list[str]:
        """The full name of every ref."""
        found = set(self._packed())
        for folder, _, names in os.walk(self._path("refs")):
            prefix = os.path.relpath(folder, self._store).replace(os.sep, "/")
            found.update(f"{prefix}/{name}" for name in names if not name.endswith(".lock") and name[0] != ".")
        return sorted(found)

    def names(self, folder: str) -> list[str]:
        """The names directly under `refs/FOLDER/`."""
        prefix = f"refs/{folder}/"
        loose = self._fs.names(self._path(prefix)) if self._fs.stat(self._path(prefix)) else []
        packed = (name.removeprefix(prefix) for name in self._packed() if name.startswith(prefix))
        return sorted({*packed, *(name for name in loose if not name.endswith(".lock"))})

    def _packed(self) -> dict[str, str]:
        """bet does not pack refs, but someone may have run `git gc` on the store."""
        if self._fs.stat(self._path("packed-refs")) is None:
            return {}
        text = self._fs.read(self._path("packed-refs")).decode(errors="replace")
        return {name: target for target, name in re.findall(r"^([0-9a-f]{40}) (\S+)$", text, re.MULTILINE)}
