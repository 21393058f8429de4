"""What calls return. The JSON of the CLI and the server is these, field for field."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, is_dataclass
from datetime import datetime
from typing import Any, Literal, cast

from .errors import BetError
from .model import Declaration, Flag, GapReason, Kind

OPTIONAL = {"optional": True}
"""Left out of JSON while it has its default."""
Outcome = Literal["passed", "failed", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Scope:
    """A line of an outline. `depth` counts the scopes around it."""

    kind: str
    name: str
    start: int
    end: int
    depth: int


@dataclass(frozen=True, kw_only=True)
class ReadResult:
    file: str
    start: int
    end: int
    total: int
    content: str
    """`number<TAB>line` for each line, joined by LF."""
    viewed_code_id: str
    next: int | None = field(default=None, metadata=OPTIONAL)
    """The line to go on from, when the server had to page."""
    outline: tuple[Scope, ...] | None = field(default=None, metadata=OPTIONAL)
    cell: str | None = field(default=None, metadata=OPTIONAL)
    """The number, type and id of the notebook's cell that was read. The line numbers are then that cell's."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FailedRead:
    file: str
    code: str
    message: str
    hint: str


@dataclass(frozen=True, kw_only=True)
class MultiReadResult:
    """A read of several files or ranges."""

    results: tuple[ReadResult, ...]
    failed: tuple[FailedRead, ...] = field(default=(), metadata=OPTIONAL)
    unread: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    """Those for which the server's reply had no room."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class LineMatch:
    line: int
    text: str
    col: int | None = field(default=None, metadata=OPTIONAL)
    """Set if `text` is only a part of a long line: the column at which that part starts."""
    before: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    after: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    """The lines of context, without those that another match already shows."""


@dataclass(frozen=True, kw_only=True)
class FileMatches:
    """A file that a search found. In a list of files, it has no matches and no view."""

    file: str
    viewed_code_id: str | None = field(default=None, metadata=OPTIONAL)
    matches: tuple[LineMatch, ...]


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    results: tuple[FileMatches, ...]
    searched: int
    """How many files were looked at for this page."""
    next: str | None = field(default=None, metadata=OPTIONAL)
    """The `cursor` for the next page, if there may be more."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RangeResult:
    """The lines of a function, tag or target."""

    file: str
    start: int
    end: int
    name: str | None = field(default=None, metadata=OPTIONAL)
    tag: str | None = field(default=None, metadata=OPTIONAL)
    viewed_code_id: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Unbalanced:
    """A bracket, quote or tag without a partner. `expected` is the partner."""

    symbol: str
    line: int
    col: int
    expected: str


@dataclass(frozen=True, kw_only=True)
class Matched:
    symbol: str
    open_line: int
    close_line: int
    depth: int


@dataclass(frozen=True, kw_only=True)
class BalanceResult:
    file: str
    balanced: bool
    unbalanced: tuple[Unbalanced, ...]
    matched: tuple[Matched, ...] | None = field(default=None, metadata=OPTIONAL)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class View:
    """One version of one file, which line numbers can refer to later."""

    id: str
    file: str
    total: int


@dataclass(frozen=True, kw_only=True)
class FileChange:
    path: str
    change: Literal["created", "modified", "deleted", "moved"]
    added: int
    removed: int
    moved_from: str | None = field(default=None, metadata=OPTIONAL)
    private: bool = field(default=False, metadata=OPTIONAL)
    """The file is secret, ignored or large, so its lines are neither counted nor shown."""


@dataclass(frozen=True, kw_only=True)
class Gap:
    """Something that a review cannot show, or that a rollback did not undo."""

    path: str | None
    reason: GapReason
    message: str
    hint: str
    workspace: str | None = field(default=None, metadata=OPTIONAL)
    """The root of another workspace that has more of the session, and that was not looked into."""


@dataclass(frozen=True, kw_only=True)
class FileResult:
    file: str
    added: int
    removed: int
    lines: int
    bytes: int
    change: Literal["created", "modified", "deleted", "moved", "unchanged"]
    moved_from: str | None = field(default=None, metadata=OPTIONAL)
    viewed_code_id: str | None = field(default=None, metadata=OPTIONAL)
    balance: tuple[Unbalanced, ...] = field(default=(), metadata=OPTIONAL)
    chip: int | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, kw_only=True)
class Obligation:
    """A test that a typed edit promised, and that its session has not written."""

    entry: str
    kind: str
    test_file: str
    target_file: str


@dataclass(frozen=True, kw_only=True)
class EditResult:
    """`file`, `total` and `viewed_code_id` are None when a call edited several files."""

    file: str | None = field(default=None, metadata=OPTIONAL)
    added: int
    removed: int
    total: int | None = field(default=None, metadata=OPTIONAL)
    diff: str
    event_id: str | None = field(default=None, metadata=OPTIONAL)
    viewed_code_id: str | None = field(default=None, metadata=OPTIONAL)
    warnings: tuple[str, ...] = ()
    preview: bool = field(default=False, metadata=OPTIONAL)
    unchanged: bool = field(default=False, metadata=OPTIONAL)
    trx: str | None = field(default=None, metadata=OPTIONAL)
    """The transaction in which the edit was staged. It then has no `event_id`."""
    balance: tuple[Unbalanced, ...] = field(default=(), metadata=OPTIONAL)
    """What the edit left without a partner, in a file that was balanced."""
    chip: int | None = field(default=None, metadata=OPTIONAL)
    """Holds the text that was deleted."""
    degraded: bool = field(default=False, metadata=OPTIONAL)
    owed: tuple[Obligation, ...] | None = field(default=None, metadata=OPTIONAL)
    """After a typed edit: the session's open obligations."""


@dataclass(frozen=True, kw_only=True)
class BatchResult(EditResult):
    files: int
    results: tuple[FileResult, ...]


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: str
    time: datetime
    kind: Kind
    tool: str | None
    session: str | None
    agent: str | None
    message: str | None
    undone: bool
    partly_undone: bool
    files: tuple[FileChange, ...]
    targets: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    """The entries that a rollback or redo was aimed at."""
    flags: tuple[Flag, ...] = field(default=(), metadata=OPTIONAL)
    trx: str | None = field(default=None, metadata=OPTIONAL)
    model: str | None = field(default=None, metadata=OPTIONAL)
    command: str | None = field(default=None, metadata=OPTIONAL)
    turn: int | None = field(default=None, metadata=OPTIONAL)
    prompt: str | None = field(default=None, metadata=OPTIONAL)
    declaration: Declaration | None = field(default=None, metadata=OPTIONAL)
    """The first of `declarations`. Only a transaction has several."""
    suspects: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    """For an `uncertain` entry: the sessions that may have made it."""
    gaps: tuple[Gap, ...] = field(default=(), metadata=OPTIONAL)
    declarations: tuple[Declaration, ...] = field(default=(), metadata=OPTIONAL)
    diff: str | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, kw_only=True)
class RunCounts:
    """How many tests a runner reported. Errors count as failures."""

    passed: int
    failed: int
    skipped: int


@dataclass(frozen=True, kw_only=True)
class ShellCall:
    """One shell command that an agent ran, whether or not it changed a file."""

    command: str
    turn: int | None
    after: str | None
    """The journal's newest entry when the command ended, which may be the command's own."""
    exit: int | None
    tests: RunCounts | None
    outcome: Outcome | None
    """How a test run ended. None if the command ran no tests."""
    session: str
    time: datetime
    entries: tuple[str, ...] = ()
    """The entries that record what the command changed."""
    since: str | None = field(default=None, metadata=OPTIONAL)
    """The newest entry when it began, if there were more by its end. It may have missed those that are not its own."""
    description: str | None = field(default=None, metadata=OPTIONAL)
    folder: str | None = field(default=None, metadata=OPTIONAL)
    """Where it started: from the root, or absolute if that is outside. None for the root itself."""
    failures: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    """The first few failed tests, as the runner named them."""
    runners: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    """The runners whose output was read, such as the one behind `make test`."""
    output: str | None = field(default=None, metadata=OPTIONAL)
    """The masked end of its output. Only a failure has one."""


@dataclass(frozen=True, kw_only=True)
class LogResult:
    entries: tuple[Entry, ...]
    warnings: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    commands: tuple[ShellCall, ...] | None = field(default=None, metadata=OPTIONAL)
    """The shell calls, newest first, if they were asked for."""
    diff: str | None = field(default=None, metadata=OPTIONAL)
    """For `be-log` with `diff`: the session's net change."""


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One prompt, and what the agent did for it."""

    session: str
    number: int
    """Counts the session's prompts from 1. What followed no prompt is turn 0."""
    prompt: str | None
    time: datetime
    """The time of the turn's first entry."""
    agent: str | None
    entries: tuple[str, ...]
    files: tuple[str, ...]
    """The paths that the turn changed. Those in other workspaces are absolute."""
    undone: bool
    """Nothing is left of the turn's changes, not even a gap."""
    partly_undone: bool


@dataclass(frozen=True, kw_only=True)
class OverwrittenLine:
    """A line of someone else's that a forced undo takes out."""

    path: str
    line: int
    """Counted from 1, in the file as it was before the undo."""
    text: str


@dataclass(frozen=True, kw_only=True)
class UndoResult:
    """A rollback or redo."""

    kind: Literal["rollback", "redo"]
    rolled_back: int
    redone: int
    entries: tuple[str, ...]
    """The entries that were switched off, or for a redo, on."""
    files: tuple[FileChange, ...]
    diff: str
    event_id: str | None = field(default=None, metadata=OPTIONAL)
    warnings: tuple[str, ...] = ()
    preview: bool = field(default=False, metadata=OPTIONAL)
    gaps: tuple[Gap, ...] = ()
    adapted: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    """The files in which the undo was fitted to later work, such as a formatter's, a rename or a move."""
    overwritten: tuple[OverwrittenLine, ...] = field(default=(), metadata=OPTIONAL)
    elsewhere: tuple[UndoResult, ...] = field(default=(), metadata=OPTIONAL)
    """What was done with it in the session's other workspaces."""
    root: str | None = field(default=None, metadata=OPTIONAL)
    """Set in each of those."""
    turns: tuple[Turn, ...] = field(default=(), metadata=OPTIONAL)
    """For an undo by turns: those that it was aimed at, newest first."""


@dataclass(frozen=True, kw_only=True)
class OpenTransaction:
    id: str
    time: datetime
    session: str | None
    agent: str | None
    message: str | None
    edits: int
    files: tuple[str, ...]
    orphaned: bool
    """Its server has gone, and nobody has taken it up."""


@dataclass(frozen=True, kw_only=True)
class TrxResult:
    action: str
    trx: str | None = field(default=None, metadata=OPTIONAL)
    pending: int
    """How many edits `rollback` by step could still undo: those staged, or else the session's entries."""
    entries: tuple[str, ...] = ()
    committed: int | None = field(default=None, metadata=OPTIONAL)
    rolled_back: int | None = field(default=None, metadata=OPTIONAL)
    chip: int | None = field(default=None, metadata=OPTIONAL)
    """Holds the text of the staged edits that were dropped."""
    event_id: str | None = field(default=None, metadata=OPTIONAL)
    results: tuple[FileResult, ...] = field(default=(), metadata=OPTIONAL)
    diff: str | None = field(default=None, metadata=OPTIONAL)
    transactions: tuple[OpenTransaction, ...] = field(default=(), metadata=OPTIONAL)
    warnings: tuple[str, ...] = ()
    preview: bool = field(default=False, metadata=OPTIONAL)


@dataclass(frozen=True, kw_only=True)
class Chip:
    id: int
    tool: str | None
    time: datetime
    summary: str
    kind: Literal["refused", "deleted", "malformed", "saved"]
    session: str | None
    files: tuple[str, ...]
    code: str | None = field(default=None, metadata=OPTIONAL)
    """Why the call was refused."""
    used: str | None = field(default=None, metadata=OPTIONAL)
    """The entry or transaction that last replayed or inserted it."""
    text: str | None = field(default=None, metadata=OPTIONAL)
    """Left out of lists."""


@dataclass(frozen=True, kw_only=True)
class ChipList:
    chips: tuple[Chip, ...]
    warnings: tuple[str, ...] = field(default=(), metadata=OPTIONAL)


@dataclass(frozen=True, kw_only=True)
class Session:
    id: str
    agent: str | None
    started: datetime
    ended: datetime
    entries: int
    undone: int
    files: int
    model: str | None = field(default=None, metadata=OPTIONAL)
    remote: str | None = field(default=None, metadata=OPTIONAL)
    origin: str | None = field(default=None, metadata=OPTIONAL)
    """For a fetched session: where it came from, and the journal that recorded it, as its entries' ids name that."""


@dataclass(frozen=True, kw_only=True)
class Status:
    root: str
    store: str
    entries: int
    latest: Entry | None
    last_session: str | None
    can_undo: str | None
    """The entry that `rollback` would undo."""
    can_redo: str | None
    """The rollback that `redo` would reverse."""
    changed_outside: tuple[str, ...]
    """Files of the journal that have changed since its last entry for them."""
    warnings: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """What a rollback of the last session would leave."""
    transactions: tuple[OpenTransaction, ...] = ()
    """The open transactions, whose edits are in no file yet."""


def as_json(value: object) -> Any:
    if isinstance(value, BetError):
        extra = {"viewed_code_id": value.viewed_code_id, "chip": value.chip, "gaps": as_json(value.gaps) or None}
        error = {"status": "error", "code": value.code, "message": value.message, "hint": value.hint}
        return error | {key: item for key, item in extra.items() if item is not None}
    if is_dataclass(value):
        shown = (f for f in fields(value) if not (f.metadata and getattr(value, f.name) == f.default))
        return {f.name: as_json(getattr(value, f.name)) for f in shown}
    if isinstance(value, tuple):
        return [as_json(item) for item in cast("tuple[object, ...]", value)]
    return value.isoformat(timespec="seconds").replace("+00:00", "Z") if isinstance(value, datetime) else value
