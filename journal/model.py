"""The nouns that every layer shares: files, hunks, changes and the record of an entry."""

from __future__ import annotations

import hashlib
import stat
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple

MAX_FILE_BYTES = 64 * 2**20
MAX_REQUEST_BYTES = 128 * 2**20
MAX_REQUEST_DEPTH = 64
MAX_ENTRY_FILES = 10_000
LOCK_SECONDS = 30.0

LINK_MODE = stat.S_IFLNK | 0o777

Kind = Literal[
    "edit", "native", "shell", "outside", "rollback", "redo", "restore", "interrupted", "snapshot", "baseline"
]

Flag = Literal["forced", "rescued", "loose", "inferred", "git"]
"""forced: past the syntax gate or a conflict. rescued: from broken JSON. loose: `old` matched only loosely.
inferred: changed while a command or edit tool ran, perhaps not by it. git: changed by git moving HEAD."""


@dataclass(frozen=True)
class Version:
    """A stored file or link: its git blob and its full `st_mode`."""

    blob: str
    mode: int
    owner: tuple[int, int] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class File:
    """A file or link in memory. A link's data is its target."""

    data: bytes = field(repr=False)
    mode: int
    owner: tuple[int, int] | None = field(default=None, compare=False)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @cached_property
    def version(self) -> Version:
        digest = hashlib.sha1(b"blob %d\0" % len(self.data), usedforsecurity=False)
        digest.update(self.data)
        return Version(digest.hexdigest(), self.mode, self.owner)


def version_of(file: File | None) -> Version | None:
    return file.version if file else None


ABOVE, BELOW = 1, 2


class Hunk(NamedTuple):
    """`removed` lines from `start` (counted from 0 in the old version) became `added` lines."""

    start: int
    removed: int
    added: int
    loose: int = 0
    """ABOVE and BELOW bits: the line at that edge may have survived, so that edge is a guess."""
    lean: int = 0
    """For an insertion that was written as part of a neighbouring line: ABOVE or BELOW."""
    above: int = 0
    below: int = 0
    """How many lines on each side count as kept only because that leaves an earlier hunk whole."""

    @property
    def end(self) -> int:
        return self.start + self.removed


# A change is switched off and on in parts. Hunks are parts 0, 1, 2...; a change without hunks is part 0.
MODE_PART = -1
FORM_PART = -2
"""The encoding, BOM, line endings and final newline."""

Part = tuple[int, int]
"""An entry's number, and one part of its change to the path in question."""

PartState = Literal["on", "off", "moot"]
"""`moot` counts as undone, but takes nothing out of the file: someone had already done that by hand."""


class Switch(NamedTuple):
    """A rollback's or redo's effect on one part of an earlier entry."""

    entry: int
    part: int
    was: PartState
    now: PartState


@dataclass(frozen=True)
class Change:
    """What one entry did to one path."""

    path: str
    before: Version | None
    after: Version | None
    hunks: tuple[Hunk, ...] | None = None
    """None unless both sides are text: creations, removals, links and binary files change whole."""
    form: bool = False
    added: int = 0
    removed: int = 0
    moved_from: str | None = None
    switches: tuple[Switch, ...] = ()
    base: Version | None = None
    """For a file that came back: what it was when it went. The hunks start from that, and a switch ends its removal."""

    @property
    def parts(self) -> tuple[int, ...]:
        """What can be switched. A rollback or redo has no parts of its own."""
        before = self.base or self.before
        if (self.switches and not self.base) or before == self.after:
            return ()
        if self.hunks is None or before is None or self.after is None:
            return (0,)
        mode = [MODE_PART] if before.mode != self.after.mode else []
        return (*range(len(self.hunks)), *mode, *([FORM_PART] if self.form else []))


class Step(NamedTuple):
    """One link in the history of a path."""

    entry: int
    change: Change


DECLARABLE = {
    "risk_level": ("low", "medium", "high", "critical"),
    "provenance": ("user_confirmed", "accepted_artifact", "direct_observation", "inference", "speculation"),
    "execution_state": ("normal", "repeating_failure", "recovery"),
    "target": ("prod", "test"),
}
"""The values that each field of a declaration may have."""


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """What a typed edit said of itself."""

    kind: str
    target_file: str
    rationale: str
    risk_level: str
    provenance: str
    execution_state: str
    target: str | None = None
    test_files: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """The paths that it changed."""
    warnings: tuple[str, ...] = ()
    """The codes of the warnings that it drew."""


@dataclass(frozen=True, kw_only=True)
class Details:
    """What only some entries have to say."""

    flags: tuple[Flag, ...] = ()
    trx: str | None = None
    command: str | None = None
    turn: int | None = None
    """Counts the user's prompts within the session."""
    prompt: str | None = None
    declarations: tuple[Declaration, ...] = ()


NO_DETAILS = Details()


@dataclass(frozen=True)
class StoredEntry:
    """An entry as the store keeps it."""

    number: int
    time: datetime
    kind: Kind
    tool: str | None = None
    session: str | None = None
    agent: str | None = None
    message: str | None = None
    branch: str | None = None
    commit: str | None = None
    targets: tuple[int, ...] = ()
    """The entries that a rollback or redo was aimed at."""
    folders: tuple[str, ...] = ()
    """The folders that this entry made."""
    changes: tuple[Change, ...] = ()
    details: Details = NO_DETAILS


def entry_id(number: int) -> str:
    return f"e{number}"


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun.removesuffix('y')}ies" if noun.endswith("y") else f"{count:,} {noun}s"


def listing(names: list[str], most: int = 8) -> str:
    """Join names for a message, which must stay short however many there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]).replace("\n", "\\n") + rest
