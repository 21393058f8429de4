"""Finding where messages, commands and chips quote a file that is being forgotten."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from ..model import StoredEntry
from ..worktree.paths import is_under

_WORD = re.compile(r"[A-Za-z0-9_+-]{7,}")
_LARGEST = 1 << 20
_FEW = 50
"""Up to this many keys, looking for each is quicker than splitting a file into words."""


class Redactor:
    """Knows a file's names, and the words in it that look like keys: those with both letters and digits."""

    def __init__(self, paths: Collection[str], versions: Iterable[bytes]) -> None:
        self._paths = paths
        lines = {line for data in versions if len(data) <= _LARGEST for line in data.split(b"\n")}
        words: set[str] = set(_WORD.findall(b"\n".join(lines).replace(b"\0", b"").decode("latin-1")))
        self._keys = {word for word in words if re.search("[0-9]", word) and re.search("[A-Za-z]", word)}
        names = "|".join(re.escape(path.rpartition("/")[2]) for path in paths)
        self._name = re.compile(rf"(?<![\w.-])(?:{names})(?![\w.-])")

    def occur_in(self, text: str) -> bool:
        unescaped = re.sub(r"\\[nrt]", " ", text)
        return not self._keys.isdisjoint(_WORD.findall(f"{text} {unescaped}"))

    def occur_in_file(self, data: bytes) -> bool:
        text = data.replace(b"\0", b"").decode("latin-1")
        if len(self._keys) <= _FEW:
            return any(key in text for key in self._keys)
        return self.occur_in(text)

    @property
    def has_keys(self) -> bool:
        return bool(self._keys)

    def command(self, command: str | None) -> str | None:
        """Return a command as it may stay, which is not at all if it names the file or quotes it."""
        return None if command and (self._name.search(command) or self.occur_in(command)) else command

    def blanked(self, text: str) -> str:
        return _WORD.sub(lambda word: "[forgotten]" if word[0] in self._keys else word[0], text)

    def is_forgotten(self, path: str) -> bool:
        return any(is_under(path, forgotten) for forgotten in self._paths)

    def removed_from(self, entry: StoredEntry, *, touched: bool) -> StoredEntry:
        """An entry that touched the file loses its free text. So does a command that names it, or quotes it."""
        if not (entry.message or entry.command or entry.prompt or entry.declarations):
            return entry
        texts = {"message": entry.message, "command": self.command(entry.command), "prompt": entry.prompt}
        blanked: dict[str, Any] = {
            key: self.blanked(text) if text and not touched else None for key, text in texts.items()
        }
        declarations = tuple(replace(item, rationale=self.blanked(item.rationale)) for item in entry.declarations)
        return replace(entry, declarations=declarations, **blanked)
