"""Keeping secrets out of a review or export: the content of secret files, and any text that quotes it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from .. import secrets
from ..errors import DamagedStore
from ..model import Declaration, File, StoredEntry
from ..operation import Operation
from ..results import Entry, ShellCall
from ..settings import Settings
from .secrecy import Secrecy

_ASSIGNED = re.compile(r"""[=:]\s*["']?([^\s"',]+)""")
_PASSWORD = re.compile(
    r"""(?:pw|pass|secret|key|token|auth|cred|pin|salt)\w{0,40}["']?\s*[=:]\s*(?:"([^"]+)"|'([^']+)'|([^\s"',]+))""",
    re.IGNORECASE,
)
_LONGEST_WORD = 11
"""A value of more letters than `development` is not taken for a plain word."""
_VERSIONS = 100
_BYTES_SEARCHED = 1 << 16


class Masker:
    """Masks secrets in text. Use it within one operation, since it reads the secret files only once."""

    def __init__(self, operation: Operation, settings: Settings | None = None, *, traced: bool = True) -> None:
        """Without `traced`, it knows only the secret files that are at the root or have private copies."""
        self._journal, self._secrecy = operation.journal, Secrecy(operation, settings, traced=traced)

    def hides(self, path: str) -> bool:
        return self._secrecy.holds(path)

    @cached_property
    def _secret_strings(self) -> list[str]:
        """The strings that would give away a secret file's content, longest first."""
        journal = self._journal
        steps = (
            step for path in self._secrecy.paths for step in journal.steps(path, journal.nth_newest(path, _VERSIONS))
        )
        files = list[File | None](self._secrecy.on_disk)
        for version in {change.after for _, change in steps}:
            with contextlib.suppress(DamagedStore):
                files.append(journal.file(version))
        words = {
            word
            for file in (*files, *self._copies())
            if file and not file.is_link
            for word in _revealing_strings(file.data)
        }
        return sorted(words, key=lambda word: (-len(word), word))

    def _copies(self) -> Iterator[File]:
        """Yield the start of each private copy of a secret file, which has the values that were since removed."""
        journal = self._journal
        paths = filter(self._secrecy.holds, journal.private_paths())
        for version in {change.after for path in paths for _, change in journal.private_steps(path, limit=_VERSIONS)}:
            with contextlib.suppress(OSError):
                if version and version.digest and not version.is_repository:
                    with open(journal.copies.content(version).place, "rb") as file:
                        yield File(file.read(_BYTES_SEARCHED), version.mode)

    def reveals(self, before: File | None, after: File | None) -> bool:
        """Say whether a change adds text from a secret file."""
        old, new = (file.data if file else b"" for file in (before, after))
        return any(word in new and word not in old for word in map(str.encode, self._secret_strings))

    def text(self, text: str) -> str:
        for word in self._secret_strings:
            text = text.replace(word, secrets.MASK)
        return secrets.mask(text)

    def entry(self, entry: Entry) -> Entry:
        declarations = tuple(map(self._declaration, entry.declarations))
        return replace(
            entry,
            message=entry.message and self.text(entry.message),
            command=entry.command and self.text(entry.command),
            prompt=None,
            declaration=next(iter(declarations), None),
            declarations=declarations,
        )

    def shell_call(self, call: ShellCall) -> ShellCall:
        return replace(
            call,
            command=self.text(call.command),
            description=call.description and self.text(call.description),
            failures=tuple(map(self.text, call.failures)),
            output=call.output and self.text(call.output),
        )

    def stored_entry(self, entry: StoredEntry) -> StoredEntry:
        return replace(
            entry,
            message=entry.message and self.text(entry.message),
            command=entry.command and self.text(entry.command),
            prompt=entry.prompt and self.text(entry.prompt),
            declarations=tuple(map(self._declaration, entry.declarations)),
        )

    def _declaration(self, declared: Declaration) -> Declaration:
        target = declared.target and self.text(declared.target)
        return replace(declared, rationale=self.text(declared.rationale), target=target)


def _revealing_strings(data: bytes) -> set[str]:
    """Return a secret file's lines, and the values in them that are not plain words or are named as passwords."""
    lines = [line.strip() for line in data[:_BYTES_SEARCHED].decode(errors="replace").splitlines()]
    lines = [line for line in lines if not line.startswith("#")]
    return {word for line in lines for word in (line, *_values(line)) if len(word) >= secrets.SHORTEST}


def _values(line: str) -> Iterator[str]:
    yield from (value for value in _ASSIGNED.findall(line) if not value.isalpha() or len(value) > _LONGEST_WORD)
    yield from map("".join, _PASSWORD.findall(line))
