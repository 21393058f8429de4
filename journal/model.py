"""The nouns that every layer shares: files, hunks, changes and entries."""

from __future__ import annotations

import hashlib
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, NamedTuple, TypeGuard

MAX_FILE_BYTES = 64 * 2**20
MAX_REQUEST_BYTES = 128 * 2**20
MAX_REQUEST_DEPTH = 64
MAX_ENTRY_FILES = 10_000
LOCK_SECONDS = 30.0

LINK_MODE = stat.S_IFLNK | 0o777

Kind = Literal[
    "edit", "native", "shell", "outside", "rollback", "redo", "restore", "interrupted", "snapshot", "baseline"
]

WORK_KINDS: tuple[Kind, ...] = ("edit", "native", "shell", "restore", "interrupted", "rollback", "redo")
"""The kinds of entry by which a session changes files."""

Flag = Literal["forced", "rescued", "loose", "inferred", "git", "uncertain", "adapted", "fetched"]
"""forced: past the syntax gate or a conflict. rescued: from broken JSON. loose: `old` matched only loosely.
inferred: changed while a command or edit tool ran, perhaps not by it. git: changed by git moving HEAD.
uncertain: an `outside` entry that a session may have made. adapted: an undo that was fitted to later work.
fetched: a rollback of work that was fetched from a remote."""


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
        return Version(object_id(b"blob", self.data), self.mode, self.owner)


def object_id(kind: bytes, data: bytes) -> str:
    digest = hashlib.sha1(b"%b %d\0" % (kind, len(data)), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def git_mode(mode: int) -> int:
    """Reduce an `st_mode` to one of the three modes that git tells apart."""
    if stat.S_ISLNK(mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)


def version_of(file: File | None) -> Version | None:
    return file.version if file else None


ABOVE, BELOW = 1, 2


class Hunk(NamedTuple):
    """`removed` lines from `start` (counted from 0 in the old version) became `added` lines."""

    start: int
    removed: int
    added: int
    uncertain_edges: int = 0
    """ABOVE and BELOW bits: the line at that edge may have survived, so that edge is a guess."""
    attached_to: int = 0
    """For an insertion that was written as part of a neighbouring line: ABOVE or BELOW."""
    kept_above: int = 0
    kept_below: int = 0
    """How many lines on each side count as kept only because that leaves an earlier hunk whole."""

    @property
    def end(self) -> int:
        return self.start + self.removed


def with_new_starts(hunks: Iterable[Hunk]) -> Iterator[tuple[Hunk, int]]:
    """Pair each hunk with the line at which it starts in the new version."""
    shift = 0
    for hunk in hunks:
        yield hunk, hunk.start + shift
        shift += hunk.added - hunk.removed


class Unnumbered:
    """The id of a step that no entry holds. It sorts among entry numbers, before or after all of them."""

    def __init__(self, *order: int) -> None:
        self._order = order

    def _against(self, other: StepId) -> tuple[int, ...]:
        return other._order if isinstance(other, Unnumbered) else (0, other)

    def __lt__(self, other: StepId) -> bool:
        return self._order < self._against(other)

    def __le__(self, other: StepId) -> bool:
        return self._order <= self._against(other)

    def __gt__(self, other: StepId) -> bool:
        return self._order > self._against(other)

    def __ge__(self, other: StepId) -> bool:
        return self._order >= self._against(other)


class Hypothetical(Unnumbered):
    """A step that a calculation makes up. It sorts before every entry, and by `rank` among its own kind."""

    def __init__(self, rank: int = 0) -> None:
        super().__init__(-1, rank)


class StagedEdit(Unnumbered):
    """An edit in an open transaction. It sorts after every entry."""

    def __init__(self, number: int) -> None:
        super().__init__(1, number)
        self.number = number

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StagedEdit) and self.number == other.number

    def __hash__(self) -> int:
        return hash(self._order)


UNRECORDED = Unnumbered(2)
"""A change on disk that the journal has not recorded yet. It sorts last."""

StepId = int | Unnumbered

# A change is switched off and on in parts. Hunks are parts 0, 1, 2...; a change without hunks is part 0.
MODE_PART = -1
FORM_PART = -2
"""The encoding, BOM, line endings and final newline."""
PRIVATE_PART = -3
"""The whole of a change to a private file."""

Part = tuple[StepId, int]
"""An entry's number, and one part of its change to the path in question."""

PartState = Literal["on", "off", "moot"]
"""`moot` counts as undone, but takes nothing out of the file: someone had done that by hand, or a rewrite did."""


class Switch(NamedTuple):
    """A rollback's or redo's effect on one part of an earlier entry."""

    entry: StepId
    part: int
    was: PartState
    now: PartState


class FetchedSwitch(NamedTuple):
    """A rollback's effect on one part of an entry that was fetched, and so is not in this journal."""

    path: str
    entry: int
    part: int
    now: PartState


Unknown = tuple[tuple[str, object], ...]
"""Stored keys that this release does not know, kept so that a rewrite of the history does not drop them."""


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
    rewrite: bool = False
    """A rollback or redo made this change with hunks of its own, which stand in for the parts that it marks `moot`."""
    unknown: Unknown = field(default=(), compare=False)
    fetched: tuple[FetchedSwitch, ...] = ()

    @property
    def parts(self) -> tuple[int, ...]:
        """What can be switched. A rollback or redo has no parts of its own, unless it is a rewrite."""
        before = self.base or self.before
        if (self.switches and not (self.base or self.rewrite)) or before == self.after:
            return ()
        if self.hunks is None or before is None or self.after is None:
            return (0,)
        mode = [MODE_PART] if before.mode != self.after.mode else []
        return (*range(len(self.hunks)), *mode, *([FORM_PART] if self.form else []))


class Step(NamedTuple):
    """One link in the history of a path."""

    entry: StepId
    change: Change


@dataclass(frozen=True)
class PrivateVersion:
    """A private file as it was at some moment. Its content is never in the store's git objects."""

    digest: str
    """A salted hash of the content, which names its copy. Empty if the file was not read."""
    size: int
    mode: int
    owner: tuple[int, int] | None = field(default=None, compare=False)

    @property
    def is_repository(self) -> bool:
        """Whether this stands for a `.git`. The digest then names a generation of its mirror."""
        return stat.S_ISDIR(self.mode)


class PrivateChange(NamedTuple):
    """What one entry did to one private file. In a baseline with no `before`, the file was only copied."""

    path: str
    before: PrivateVersion | None
    after: PrivateVersion | None
    undoable: bool = False
    """Whether a rollback takes the change back. Otherwise it leaves the file, and names it."""
    stale: bool = False
    """`before` is the last version that was copied, and the file had changed since."""
    switches: tuple[Switch, ...] = ()

    @property
    def parts(self) -> tuple[int, ...]:
        return (PRIVATE_PART,) if self.undoable else ()


class PrivateStep(NamedTuple):
    entry: int
    change: PrivateChange


GapReason = Literal["not_stored", "kept", "uncertain", "unrecorded", "elsewhere", "git", "conflict"]


class StoredGap(NamedTuple):
    """Something that a call did, or may have done, which the journal does not hold."""

    reason: GapReason | Literal["skipped"]
    """`skipped` is for what bet leaves out on purpose, such as `node_modules`. It is shown only as a warning."""
    path: str | None
    message: str
    hint: str = ""
    ref: str | None = None
    commit: str | None = None
    """For a ref of the repository at `path`: what it pointed to."""
    workspace: str | None = None
    """The root of another workspace, whose journal has more of the session."""


class Suspect(NamedTuple):
    """A call that may have made an `outside` entry's changes."""

    session: str
    agent: str
    role: Literal["likely", "possible", "background", "missed", "unreported"]
    """likely: the evidence points to no other call more. missed: a hook did not run, so the call went unwatched.

    unreported: the file changed while the session's commands ran, and the system sent no event of that.
    """
    since: int
    """The newest entry when the call began."""
    call: str | None = None
    tool: str | None = None
    command: str | None = None
    turn: int | None = None
    prompt: str | None = None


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
class EntryDraft:
    """An entry before the journal has given it a number and a time."""

    kind: Kind
    tool: str | None = None
    session: str | None = None
    agent: str | None = None
    model: str | None = None
    message: str | None = None
    branch: str | None = None
    commit: str | None = None
    changes: tuple[Change, ...] = ()
    private: tuple[PrivateChange, ...] = ()
    """Changes to private files. They are kept apart, so that no code that shows or exports content meets them."""
    moves: tuple[tuple[str, str], ...] = ()
    """The source and target of each move that `moved_from` cannot express: one over a file, or of a private one."""
    gaps: tuple[StoredGap, ...] = ()
    suspects: tuple[Suspect, ...] = ()
    folders: tuple[str, ...] = ()
    """The folders that this entry made."""
    flags: tuple[Flag, ...] = ()
    undoes: tuple[int, ...] = ()
    """For a rollback: the entries that it was aimed at."""
    reverses: int | None = None
    """For a redo: the rollback that it reverses."""
    restores: int | None = None
    """For a restore: the entry whose files it brings back, unless they are those of the start."""
    claims: tuple[int, ...] = ()
    """For a tool call: the `outside` entries that were found while it ran, which count as its own."""
    linked: tuple[tuple[str, int], ...] = ()
    """For a rollback: the root and number of each rollback that was made with it in another workspace."""
    lead: str | None = None
    """For a rollback that was asked for in another workspace: the root of that one, whose rollback links to this."""
    staged_at: int | None = None
    """For an edit in an open transaction: the journal's newest entry at the time."""
    trx: str | None = None
    command: str | None = None
    description: str | None = None
    """What the agent said that the command is for. It is not the `message`, which in format 1 is a command's gap."""
    turn: int | None = None
    """Counts the user's prompts within the session."""
    prompt: str | None = None
    declarations: tuple[Declaration, ...] = ()
    unknown: Unknown = ()

    @property
    def related(self) -> tuple[int, ...]:
        """Every entry that this one refers to, for whatever reason. Results show these as `targets`."""
        single = (self.reverses, self.restores, self.staged_at)
        return (*self.undoes, *self.claims, *(number for number in single if number is not None))

    @property
    def all_changes(self) -> tuple[Change | PrivateChange, ...]:
        return (*self.changes, *self.private)

    @property
    def all_moves(self) -> list[tuple[str, str]]:
        return [*((change.moved_from, change.path) for change in self.changes if change.moved_from), *self.moves]


@dataclass(frozen=True, kw_only=True)
class StoredEntry(EntryDraft):
    """An entry as the journal keeps it."""

    number: int
    time: datetime
    pruned: tuple[StoredEntry, ...] | None = None
    """Set only in the baseline that stands for pruned history: what remains of the entries before it."""
    pruned_sessions: tuple[str, ...] = ()

    def with_pruned(self) -> tuple[StoredEntry, ...]:
        """Return this entry, preceded by what it holds of pruned ones."""
        return (*(self.pruned or ()), self)


def now() -> datetime:
    return datetime.now(UTC)


MOST_NUMBERS = 1 << 24
"""Entries of other journals are numbered apart from this one's: each origin has a block of so many numbers."""
HERE = "fffffff"
"""The origin that this journal's entries have where they stand among another's. Its block is the last."""
TAG = "[a-e][0-9a-f]{6}"
"""The start of an origin, as ids show it."""
FIRST_QUALIFIED = 1 << 51
UNLISTED = 1 << 52
"""From this number on, an entry only stands for the files here in another journal's copy, and has no id."""


def qualified(number: int, origin: str) -> int:
    """Return the number by which an entry of some origin is known here. Its id is like `e12@c41d09f`."""
    return int(origin[: len(HERE)], 16) * MOST_NUMBERS + number


def has_id(step: StepId) -> TypeGuard[int]:
    return isinstance(step, int) and step < UNLISTED


def entry_id(step: StepId) -> str:
    if not has_id(step):
        return "unrecorded"
    origin, number = divmod(step, MOST_NUMBERS) if step >= FIRST_QUALIFIED else (0, step)
    return f"e{number}" if origin in (0, int(HERE, 16)) else f"e{number}@{origin:x}"


def number_of(id: str | None) -> int:
    """Return the number in an entry's id that bet itself wrote. None is the start of the journal."""
    number, _, origin = (id or "e0")[1:].partition("@")
    return qualified(int(number), origin or "0")


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun.removesuffix('y')}ies" if noun.endswith("y") else f"{count:,} {noun}s"


def shorten(text: str, width: int) -> str:
    """Cut a text to `width` characters, ending in dots if any were dropped."""
    return text if len(text) <= width else text[: width - 3] + "..."


def brief(text: str, width: int) -> str:
    """Put a text on one line, with single spaces, and shorten it."""
    return shorten(" ".join(text.split()), width)


def listing(names: Sequence[str], most: int = 8) -> str:
    """Join names for a message, which must stay short however many there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]).replace("\n", "\\n") + rest


def listed_ids(steps: Iterable[StepId], most: int = 8) -> str:
    return listing([entry_id(step) for step in steps], most)
