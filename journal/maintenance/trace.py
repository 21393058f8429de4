"""Finding every trace of a file: the names that it has had, and the text that quotes it."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from ..model import Change, File, StoredEntry
from ..worktree.paths import is_under

_EMPTY = File(b"", 0).version.blob
_WORD = re.compile(r"[A-Za-z0-9_+-]{7,}")
_LARGEST = 1 << 20
_FEW = 50
"""Up to this many keys, looking for each is quicker than splitting a file into words."""


@dataclass(eq=False)
class Life:
    """A stretch of a path's history during which it named one file."""

    path: str
    first: int
    last: float = math.inf
    blobs: set[str] = field(default_factory=set[str])
    replaced: bool = False
    """Whether this file took the place of the path's previous file in a single step."""


class Trace:
    """Follows the files at the chosen paths through every move, backwards and forwards.

    A different file that had one of the same names, earlier or later, is not part of the trace.
    """

    def __init__(self, entries: Iterable[StoredEntry], is_chosen: Callable[[str], bool]) -> None:
        self._all: dict[str, list[Life]] = defaultdict(list)
        moves: list[tuple[int, str, str]] = []
        for entry in entries:
            pairs = list(_moves(entry))
            moves += ((entry.number, *pair) for pair in pairs)
            targets = {target for _, target in pairs}
            for change in entry.changes:
                self._extend(entry.number, change, change.path in targets)
        links: dict[Life, list[Life]] = defaultdict(list)
        for number, *paths in moves:
            ends = [life for path in paths for life in self._all[path] if life.first <= number <= life.last]
            ends += self._replacement_at(paths[0], number)
            for life in ends:
                links[life] += ends
        waiting = [life for path, lives in self._all.items() if is_chosen(path) for life in lives]
        self.lives: dict[str, set[Life]] = {}
        while waiting:
            if (life := waiting.pop()) not in self.lives.setdefault(life.path, set()):
                self.lives[life.path].add(life)
                waiting += links[life] + [other for other in self._all[life.path] if other.blobs & life.blobs]
        self.blobs = {blob for lives in self.lives.values() for life in lives for blob in life.blobs}

    def _extend(self, number: int, change: Change, moved_here: bool) -> None:
        """Add a step to its path's current life, or start a new life with it."""
        lives, before, after = self._all[change.path], change.before, change.after
        if lives and before and after and (moved_here or _is_back(lives, after.blob)):
            lives[-1].last = number - 1
            lives[-1].blobs |= {before.blob} - {_EMPTY}
            lives.append(Life(change.path, number, blobs={after.blob} - {_EMPTY}, replaced=True))
            return
        if not lives or lives[-1].last < number:
            lives.append(Life(change.path, number))
        # An undo ties together all that it reaches across.
        while len(lives) > 1 and any(s.entry < lives[-1].first + lives[-1].replaced for s in change.switches):
            lives[-2].blobs |= lives[-1].blobs
            lives.pop()
        lives[-1].last = math.inf if after else number
        lives[-1].blobs.update(v.blob for v in (after, before, change.base) if v and v.blob != _EMPTY)

    def covers(self, path: str, number: int) -> bool:
        return any(life.first <= number <= life.last for life in self.lives.get(path, ()))

    def _replacement_at(self, path: str, number: int) -> tuple[Life, ...]:
        """Return the life that a step ended and the one that it began, if it replaced one file with another."""
        return next((pair for pair in pairwise(self._all[path]) if pair[1].replaced and pair[1].first == number), ())

    def remainder(self, change: Change, number: int) -> Change | None:
        """Return what is left of a change without the traced files.

        If a traced file replaced another, the other's removal is left. If it was replaced, the other's creation is.
        """
        path = change.path
        if path not in self.lives or not (pair := self._replacement_at(path, number)):
            return None if self.covers(path, number) else change
        before, after = (life not in self.lives[path] for life in pair)
        if before == after:
            return change if before else None
        return Change(path, change.before if before else None, change.after if after else None)

    def current(self) -> set[str]:
        """Return the paths at which the traced files are now."""
        return {path for path, lives in self.lives.items() if any(life.last == math.inf for life in lives)}

    def copies(self, quotes: Callable[[str], bool]) -> list[str]:
        """List the other files that have held the same bytes, or a blob of which `quotes` is true."""
        others = (life for path, lives in self._all.items() for life in lives if life not in self.lives.get(path, ()))
        return sorted({life.path for life in others if self.blobs & life.blobs or any(map(quotes, life.blobs))})


def _is_back(lives: list[Life], blob: str) -> bool:
    """Say whether a file that was replaced has come back, as it does when the move is undone."""
    return lives[-1].replaced and blob not in lives[-1].blobs and blob in lives[-2].blobs


def _moves(entry: StoredEntry) -> Iterator[tuple[str, str]]:
    """Yield the source and target of each move that an entry declares, or that shows as bytes changing paths."""
    gone = {change.before.blob: change.path for change in entry.changes if change.before and not change.after}
    gone.pop(_EMPTY, None)
    for change in entry.changes:
        if source := change.moved_from or (change.after and gone.get(change.after.blob)):
            yield source, change.path


class Redactor:
    """Removes a file's names and keys from text. A key is a long word of the file's with both letters and digits."""

    def __init__(self, paths: Collection[str], versions: Iterable[bytes]) -> None:
        self._paths = paths
        self.touched: set[int] = set()
        """The journal's entries that changed the file. The caller fills this in."""
        lines = {line for data in versions if len(data) <= _LARGEST for line in data.split(b"\n")}
        words: set[str] = set(_WORD.findall(b"\n".join(lines).replace(b"\0", b"").decode("latin-1")))
        self.keys = {word for word in words if re.search("[0-9]", word) and re.search("[A-Za-z]", word)}
        names = "|".join(re.escape(path.rpartition("/")[2]) for path in paths)
        self._name = re.compile(rf"(?<![\w.-])(?:{names})(?![\w.-])")

    def has_key(self, text: str) -> bool:
        unescaped = re.sub(r"\\[nrt]", " ", text)
        return not self.keys.isdisjoint(_WORD.findall(f"{text} {unescaped}"))

    def file_has_key(self, data: bytes) -> bool:
        text = data.replace(b"\0", b"").decode("latin-1")
        if len(self.keys) <= _FEW:
            return any(key in text for key in self.keys)
        return self.has_key(text)

    def command(self, command: str | None) -> str | None:
        """Return a command, or None if it names the file or quotes one of its keys."""
        return None if command and (self._name.search(command) or self.has_key(command)) else command

    def blanked(self, text: str) -> str:
        return _WORD.sub(lambda word: "[forgotten]" if word[0] in self.keys else word[0], text)

    def changed_by(self, entries: Iterable[int]) -> bool:
        return not self.touched.isdisjoint(entries)

    def is_forgotten(self, path: str) -> bool:
        return any(is_under(path, forgotten) for forgotten in self._paths)

    def redacted(self, entry: StoredEntry, *, touched: bool) -> StoredEntry:
        """Blank the keys in an entry's text. If the entry `touched` the file, drop its message, command and prompt."""
        if not any((entry.message, entry.command, entry.description, entry.prompt, entry.declarations, entry.suspects)):
            return entry
        suspects = tuple(
            s._replace(command=None, prompt=None)
            if touched
            else s._replace(command=self.command(s.command), prompt=s.prompt and self.blanked(s.prompt))
            for s in entry.suspects
        )
        texts = {"message": entry.message, "command": self.command(entry.command), "prompt": entry.prompt}
        texts["description"] = texts["command"] and self.command(entry.description)
        blanked: dict[str, Any] = {
            key: self.blanked(text) if text and not touched else None for key, text in texts.items()
        }
        declarations = tuple(replace(item, rationale=self.blanked(item.rationale)) for item in entry.declarations)
        return replace(entry, declarations=declarations, suspects=suspects, **blanked)
