"""Every kind of record that the store keeps beside the entries, each declared once.

`gc`, `forget` and `doctor` know these records only through `TABLES`, `SESSION_LOGS` and `STATE_FILES`. So a new kind
that is declared here is expired, scrubbed and checked with no change to them. The field names are part of the store's
format.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, NotRequired, Protocol, TypedDict, TypeVar

from .open_calls import OpenCalls

if TYPE_CHECKING:
    from ..worktree.scan import PrivateCache, ScanCache

R = TypeVar("R")
DAY = 86_400


class Retention(NamedTuple):
    """What is kept of the history, which decides how long the records that belong to it last."""

    seconds: float = float("inf")
    pruned: int = 0
    is_full: bool = False
    """Whether the store is over its size, so that what can be had again has to go."""


@dataclass(frozen=True, eq=False, repr=False)
class Table(Generic[R]):
    """Durable rows, each under `refs/NAME/KEY`. A row's field `content` names a blob that the row keeps alive."""

    name: str
    row: Callable[..., R]
    paths: Callable[[R], Sequence[str]] = lambda row: ()
    """The files that a row is about. `forget` drops the row with any of them."""
    has_expired: Callable[[R, Retention], bool] = lambda row, retention: False
    free_text: bool = False
    """Whether a row holds text that may quote any file. `forget` drops it if it does, or if it names no file."""
    replacement: Callable[[], R] | None = None
    """Makes what takes the place of a damaged row. Without this, a damaged row is dropped."""


class ViewRow(NamedTuple):
    path: str
    time: float
    trx: str | None = None
    content: str | None = None
    """None if the view was dropped, or is of a private file."""
    copy: str | None = None
    """For a private file, the name that a private copy of the version has, if there is one."""


class ChipRow(NamedTuple):
    kind: Literal["refused", "deleted", "malformed", "saved"]
    summary: str
    paths: Sequence[str] = ()
    tool: str | None = None
    code: str | None = None
    time: float = 0
    size: int = 0
    session: str | None = None
    entry: int = 0
    """The journal's newest entry when the chip was made."""
    used: str | None = None
    replayed: str | None = None
    edit: int | None = None
    """Which edit of a refused call was at fault, from 1."""
    pins: Sequence[str | None] = ()
    """For each edit of a refused call, the view that its line numbers meant."""
    base: str = ""
    """The folder in which a refused call's paths start."""
    degraded: bool = False
    done: bool = False
    """Whether the text needs no rescue, because it was applied already or dropped on purpose."""
    preview: bool = False
    """Whether the refused call only asked for a preview, so that no edit was lost."""
    content: str | None = None


class Anchor(TypedDict):
    """A line of the version of a file that an entry left."""

    path: str
    entry: int
    line: int
    context: list[int]
    """Checksums of the lines around it and, last, of itself. They find it if the journal lacks that version."""


class StoredComment(TypedDict):
    """`side` and `line` are those of the diff in which the comment was made. The first release stored no anchor."""

    side: Literal["old", "new"]
    line: int
    quote: str
    text: str
    anchor: NotRequired[Anchor]
    delivered: NotRequired[bool]


class FeedbackRow(NamedTuple):
    """Comments that a reviewer has sent, and that wait for the session's next prompt."""

    session: str
    time: float
    comments: Sequence[str]
    """Their ids."""
    offset: int = 0
    """How many characters of the first were told already, if it is too long for one notice."""
    begun: bool = False
    """The agent was told that more would follow, so the rest does not wait for a prompt."""
    elsewhere: Sequence[str] = ()
    """The roots of the session's other workspaces in which comments wait."""


class LookRow(NamedTuple):
    """How far a reviewer has got with one session."""

    session: str
    time: float
    seen: int = 0
    """The journal's newest entry when the page last showed the session."""
    accepted: int = 0
    """The work up to this entry is accepted."""
    parts: Sequence[str] = ()
    """The parts of later entries that were accepted hunk by hunk."""
    undone: Sequence[str] = ()
    """The parts of accepted entries that were undone at the time. If they come back, they are new."""


class MarkRow(NamedTuple):
    """What a reviewer has noted about one file of one session."""

    session: str
    path: str
    time: float
    comments: dict[str, StoredComment]
    viewed: str | None = None


class FetchedRow(NamedTuple):
    """What one ref of a remote held when it was last fetched. `content` is the published session."""

    remote: str
    ref: str
    time: float
    commit: str = ""
    refused: str | None = None
    """Why the ref's newest commit was refused. The other fields are then those of an earlier one, if there was one."""
    session: str = ""
    origin: str = ""
    agent: str | None = None
    model: str | None = None
    started: float = 0
    ended: float = 0
    numbers: Sequence[int] = ()
    """Its entries, as their origin numbers them."""
    in_force: Sequence[int | None] = ()
    """How many parts of each of those are not undone. None for one that has no parts."""
    paths: Sequence[str] = ()
    without: Sequence[str] = ()
    """The forgotten paths that were taken out of it."""
    size: int = 0
    content: str | None = None


class PushedRow(NamedTuple):
    """A session of this workspace that is on a remote."""

    remote: str
    session: str
    commit: str
    paths: Sequence[str]


class ExcludedRow(NamedTuple):
    """What the pushes of one session leave out."""

    patterns: Sequence[str]


class AcceptedRow(NamedTuple):
    entry: int


class LeftoverRow(NamedTuple):
    """The folders that still hold temp files which could not be removed."""

    folders: Sequence[str]


class CounterRow(NamedTuple):
    last: int


def _is_older(moment: float, seconds: float) -> bool:
    return time.time() - moment >= seconds


VIEWS = Table("views", ViewRow, lambda row: [row.path], lambda row, _: _is_older(row.time, 3 * DAY))
CHIPS = Table("chips", ChipRow, lambda row: row.paths, lambda row, _: _is_older(row.time, 14 * DAY), free_text=True)
MARKS = Table("marks", MarkRow, lambda row: [row.path], lambda row, kept: _is_older(row.time, kept.seconds))
FEEDBACK = Table("feedback", FeedbackRow, has_expired=lambda row, kept: _is_older(row.time, kept.seconds))
LOOKS = Table("looks", LookRow, has_expired=lambda row, kept: _is_older(row.time, kept.seconds))
ACCEPTED = Table("accepted", AcceptedRow, has_expired=lambda row, kept: row.entry <= kept.pruned)
FETCHED = Table(
    "fetched",
    FetchedRow,
    lambda row: row.paths,
    lambda row, kept: kept.is_full or _is_older(row.time, kept.seconds),
    free_text=True,
)
PUSHED = Table("pushed", PushedRow, lambda row: row.paths)
EXCLUDED = Table("excluded", ExcludedRow)
LEFTOVERS = Table("leftovers", LeftoverRow)
# No number may be given out twice, and the clock is past every one that was.
COUNTERS = Table("counters", CounterRow, replacement=lambda: CounterRow(int(time.time())))

TABLES: tuple[Table[Any], ...] = (
    VIEWS,
    CHIPS,
    MARKS,
    FEEDBACK,
    LOOKS,
    ACCEPTED,
    FETCHED,
    PUSHED,
    EXCLUDED,
    LEFTOVERS,
    COUNTERS,
)


class Scrubber(Protocol):
    """What `forget` tells a record about the file that it is removing."""

    def is_forgotten(self, path: str) -> bool: ...

    def command(self, command: str | None) -> str | None: ...

    def blanked(self, text: str) -> str: ...

    def changed_by(self, entries: Sequence[int]) -> bool: ...


@dataclass(frozen=True, eq=False, repr=False)
class SessionLog(Generic[R]):
    """Rows that come too often for a ref each, in a file for each session under `NAME/`. Each has `id` and `time`."""

    name: str
    row: Callable[..., R]
    has_expired: Callable[[R, Retention], bool]
    scrub: Callable[[R, Scrubber], R]
    lost: Callable[[str, R | None, float], R]
    """Makes the row that stands for lost ones, from its id, the row before them, and else a time to give it."""


class CallRow(NamedTuple):
    """One shell call. `ShellCall` explains the fields that it shows."""

    id: str
    time: float
    after: int
    state: Literal["begun", "ended", "refused", "lost"] = "ended"
    session: str = ""
    command: str | None = None
    """None if it was forgotten."""
    description: str | None = None
    agent: str | None = None
    model: str | None = None
    turn: int | None = None
    folder: str | None = None
    is_elsewhere: bool = False
    """Its programs ran outside this workspace, so it is no test run here."""
    since: int | None = None
    entries: Sequence[int] = ()
    exit: int | None = None
    outcome: Literal["passed", "failed", "unknown"] | None = None
    tests: Sequence[int] = ()
    """How many passed, failed and were skipped."""
    failures: Sequence[str] = ()
    runners: Sequence[str] = ()
    output: str | None = None
    call: str | None = None
    """The client's id for the call, for as long as its result may still come."""


def _scrub_call(row: CallRow, scrubber: Scrubber) -> CallRow:
    """Output may quote any file without naming it, so none is kept."""
    command = None if scrubber.changed_by(row.entries) else scrubber.command(row.command)
    failures = [name for name in row.failures if command and scrubber.command(name)]
    description = command and scrubber.command(row.description)
    return row._replace(command=command, description=description, failures=failures, output=None)


def _lost_call(id: str, before: CallRow | None, moment: float) -> CallRow:
    before = before or CallRow(id, moment, 0)
    return CallRow(id, before.time, before.after, "lost", turn=before.turn, outcome="unknown")


CALLS = SessionLog(
    "calls",
    CallRow,
    lambda row, kept: _is_older(row.time, kept.seconds) or (row.after < kept.pruned and row.state != "lost"),
    _scrub_call,
    _lost_call,
)
SESSION_LOGS: tuple[SessionLog[Any], ...] = (CALLS,)


@dataclass(frozen=True, eq=False, repr=False)
class StateFile(Generic[R]):
    """One record in a file of its own. One under `scan/` is a cache, and any other is durable."""

    name: str
    from_json: Callable[[Any], R]
    """Is given None if there is no file, or if a cache is torn."""
    to_json: Callable[[R], object] = lambda value: value
    scrub: Callable[[R, Scrubber], R] | None = None
    """Takes a forgotten file out of the record. A record that holds no text and no content needs none."""
    if_damaged: tuple[str, str] = ("", "")
    """For a durable file: what bet cannot tell without it, and how to mend it."""
    is_large: bool = False
    """Whether it is a cache that lists the tree. Only what changes in such a file is written."""

    @property
    def is_cache(self) -> bool:
        return self.name.startswith("scan/")


class PathLists(NamedTuple):
    paths: frozenset[str] = frozenset()
    unfinished: frozenset[str] = frozenset()
    """Of the forgotten paths, those that `forget` is still removing."""

    @staticmethod
    def from_json(stored: Any) -> PathLists:
        lists = () if stored is None else (stored["paths"], stored.get("unfinished", ()))
        return PathLists(*(frozenset(path.rstrip("/") for path in paths) for paths in lists))

    def to_json(self) -> object:
        return {"paths": sorted(self.paths), "unfinished": sorted(self.unfinished)}


class Fingerprint(NamedTuple):
    """Enough to know a secret or forgotten file under another name, without storing it."""

    name: int
    """A checksum of the path."""
    stat_key: int
    inode: int
    mtime: int
    ctime: int
    blob: str | None
    """None for a forgotten file, of whose content nothing is kept."""


class Told(NamedTuple):
    """How far hooks have told one agent of what concerns it."""

    entry: int = 0
    """It has heard of the undos up to this entry."""
    unchecked: Sequence[int] = ()
    """Its entries whose syntax check waits for a hook that can tell it the result."""
    hears: str = ""
    """The hooks that can tell it something: `prompt`, only those after a `call`, or `never`. Empty if unknown."""


def _told(stored: Any) -> dict[str, Told]:
    return {agent: Told(entry, tuple(unchecked), *rest) for agent, entry, unchecked, *rest in stored or ()}


def _scrub_calls(notes: OpenCalls, scrubber: Scrubber) -> OpenCalls:
    for at, call in enumerate(notes.calls):
        paths = {path: blob for path, blob in call.paths.items() if not scrubber.is_forgotten(path)}
        command = scrubber.command(call.command)
        description = command and scrubber.command(call.description)
        notes.calls[at] = call._replace(command=command, description=description, paths=paths)
    for session, turn in notes.turns.items():
        notes.turns[session] = turn._replace(prompt=turn.prompt and scrubber.blanked(turn.prompt), prompt_checksum=None)
    return notes


def _scan_cache(stored: Any) -> ScanCache:
    from ..worktree.scan import ScanCache

    return ScanCache.from_json(stored)


def _private_cache(stored: Any) -> PrivateCache:
    from ..worktree.scan import PrivateCache

    return PrivateCache.from_json(stored)


FORGOTTEN = StateFile(
    "forgotten.json",
    PathLists.from_json,
    PathLists.to_json,
    if_damaged=("which files it was told to forget", "run `bet forget` again"),
)
MASKED = StateFile(
    "masked.json",
    PathLists.from_json,
    lambda lists: {"paths": sorted(lists.paths)},
    if_damaged=("which files are copies of secret ones", "list those files in the `secrets` setting"),
)
WITHHELD = StateFile(
    "withheld.json",
    PathLists.from_json,
    MASKED.to_json,
    if_damaged=("which files have a secret one's content", "list those files in the `secrets` setting"),
)
OPEN_CALLS = StateFile("scan/activity-1", OpenCalls, OpenCalls.to_json, _scrub_calls)
TOLD = StateFile("scan/told-1", _told, lambda agents: [[agent, *told] for agent, told in agents.items()])
FINGERPRINTS = StateFile("scan/shadows-1", lambda stored: [Fingerprint(*item) for item in stored or ()])
SCAN_CACHE = StateFile("scan/tree-3", _scan_cache, is_large=True)
PRIVATE_CACHE = StateFile("scan/private-2", _private_cache, is_large=True)

STATE_FILES: tuple[StateFile[Any], ...] = (
    FORGOTTEN,
    MASKED,
    WITHHELD,
    OPEN_CALLS,
    TOLD,
    FINGERPRINTS,
    SCAN_CACHE,
    PRIVATE_CACHE,
)
