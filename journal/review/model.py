"""What a review holds. `ReviewResult` is its JSON, field for field; `Diff` is what the terminal and the page draw."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ..history.session_work import Stretch, TargetStates, TurnSpan
from ..results import OPTIONAL, Entry, FileChange, Gap, OpenTransaction, ShellCall
from ..text.document import Document
from ..text.merge import Block


@dataclass(frozen=True, kw_only=True)
class Concern:
    """Something that needs a person's attention."""

    kind: str
    """The key of the check that found it, in `attention.CHECKS`."""
    message: str
    paths: tuple[str, ...] = ()
    line: int | None = None
    entries: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the test runs say about the work as it stands."""

    state: Literal["passed", "doubtful", "failed", "untested", "unknown", "none"]
    """`doubtful` is a pass after tests were deleted, skipped or weakened, and `unknown` a run whose result cannot be
    read. With `none`, there were no tests to run, or nothing to test.
    """
    message: str


@dataclass(frozen=True, kw_only=True)
class ChangedDefinition:
    """A function or class that the work touched."""

    name: str
    """Qualified with dots. `(top level)` stands for the changed lines that are in no definition."""
    change: Literal["added", "removed", "modified", "moved", "renamed", "formatted"]
    line: int | None
    """Where it starts, unless it is no longer in this file."""
    added: int
    removed: int
    """Lines that were only moved or reformatted do not count, unless the definition is `formatted`."""
    old_line: int | None = None
    """Where it started, if it was in this file."""
    old_name: str | None = field(default=None, metadata=OPTIONAL)
    old_path: str | None = field(default=None, metadata=OPTIONAL)
    new_path: str | None = field(default=None, metadata=OPTIONAL)
    """The other file, for a move between two."""


@dataclass(frozen=True, kw_only=True)
class LineRun:
    """`removed` lines from `old_line` became `added` lines from `line`. Both count from 1."""

    old_line: int
    removed: int
    line: int
    added: int

    @classmethod
    def of(cls, block: Block) -> LineRun:
        return cls(old_line=block.old + 1, removed=block.removed, line=block.new + 1, added=block.added)

    @property
    def block(self) -> Block:
        return Block(self.old_line - 1, self.removed, self.line - 1, self.added)


@dataclass(frozen=True, kw_only=True)
class MoveEnd:
    """Where moved code was, or where it is. Lines count from 1, in that version of the file."""

    path: str
    """The path under which the review lists the file."""
    line: int
    last_line: int
    edited: tuple[int, ...]
    """The lines that the other end does not have."""


@dataclass(frozen=True, kw_only=True)
class MovedCode:
    old: MoveEnd
    new: MoveEnd


@dataclass(frozen=True, kw_only=True)
class ReviewedTurn:
    number: int
    prompt: str | None
    entries: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ReviewedHunk:
    """The smallest change that can be undone alone."""

    id: str
    """The id stays the same for as long as undoing the hunk would take away and bring back the same lines."""
    line: int | None
    added: int
    removed: int
    entries: tuple[str, ...]
    changed_since: tuple[str, ...] = ()
    """Other people's later changes to these lines. The hunk is shown without them."""
    includes: tuple[str, ...] = ()
    """Other people's changes that the session then built on, so that they cannot be kept out."""
    committed: bool = False
    """Git's HEAD has this change."""
    accepted: bool = False
    """All the entries behind it were accepted."""
    format_only: bool = False
    """It changes the layout of the code, and nothing else."""
    reformatted: tuple[LineRun, ...] = field(default=(), metadata=OPTIONAL)
    """Its blocks that change only the layout."""
    respaced: tuple[LineRun, ...] = field(default=(), metadata=OPTIONAL)
    """Its blocks that change only white space. Unless they are `reformatted` too, that may change the meaning."""
    moved_in: tuple[MovedCode, ...] = field(default=(), metadata=OPTIONAL)
    moved_out: tuple[MovedCode, ...] = field(default=(), metadata=OPTIONAL)
    """The moves whose new end, or old end, starts in this hunk."""


@dataclass(frozen=True, kw_only=True)
class ReviewedFile(FileChange):
    masked: bool
    viewed: bool
    notes: tuple[str, ...]
    """What lines cannot show, such as a change of mode."""
    hunks: tuple[ReviewedHunk, ...]
    definitions: tuple[ChangedDefinition, ...] = ()
    diff: str | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, kw_only=True)
class ReviewResult:
    session: str
    agent: str | None
    started: datetime
    ended: datetime
    seconds: int
    added: int
    removed: int
    turns: tuple[ReviewedTurn, ...]
    attention: tuple[Concern, ...]
    files: tuple[ReviewedFile, ...]
    entries: tuple[Entry, ...]
    """The session's entries, oldest first. Their prompts are in `turns`."""
    others: tuple[Entry, ...]
    """What others did to the same files meanwhile, or to the same lines since."""
    warnings: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    private: tuple[FileChange, ...] = ()
    """The secret, ignored and large files that a rollback would put back. Their content is never shown."""
    gaps: tuple[Gap, ...] = ()
    turn: str | None = field(default=None, metadata=OPTIONAL)
    """Set if only some turns are reviewed: their number, or a range such as `2..4`."""
    verdict: Verdict
    commands: tuple[ShellCall, ...] = ()
    """Every shell call, oldest first."""
    model: str | None = None
    """The model's name, if the client sent it."""
    accepted: str | None = None
    """The newest entry that was accepted."""
    new: bool = field(default=False, metadata=OPTIONAL)
    """Set if the work that was accepted is left out."""
    transactions: tuple[OpenTransaction, ...] = ()
    """The session's open transactions, whose edits are in no file yet."""
    fetched: bool = field(default=False, metadata=OPTIONAL)
    """Set if the session was recorded elsewhere, so that all of this is only what its author published."""

    @property
    def stretch(self) -> Stretch:
        """The session, or those of its turns that are reviewed."""
        ends = [int(end) for end in self.turn.split("..")] if self.turn else []
        return TurnSpan(self.session, ends[0], ends[-1]) if ends else self.session


@dataclass(frozen=True)
class Section:
    """A hunk, its lines, and the switches that undo it."""

    hunk: ReviewedHunk
    blocks: tuple[Block, ...]
    target_states: TargetStates


@dataclass(frozen=True, kw_only=True)
class Diff:
    """One file before and after. If it is masked, it has no lines."""

    file: FileChange
    old: Document
    new: Document
    blocks: tuple[Block, ...]
    notes: tuple[str, ...]
    masked: bool

    @property
    def all_notes(self) -> tuple[str, ...]:
        """The notes, and one more if the file is masked."""
        return (*self.notes, "masked, as it may hold secrets") if self.masked else self.notes


@dataclass(frozen=True, kw_only=True)
class NetDiff(Diff):
    """The part of a session's work on one file that is still in force."""

    sections: tuple[Section, ...]
    target_states: TargetStates
    fingerprint: str
    """Changes when the file does."""
    rewrites: tuple[str, ...]
    """The longest run of entries that each rewrote lines of the one before."""
    rewritten_line: int | None
    definitions: tuple[ChangedDefinition, ...] = ()

    @property
    def reformatted(self) -> set[Block]:
        """The blocks that change only the layout."""
        return {run.block for section in self.sections for run in section.hunk.reformatted}

    @property
    def moved_in(self) -> list[MovedCode]:
        return [move for section in self.sections for move in section.hunk.moved_in]

    @property
    def moved_out(self) -> list[MovedCode]:
        return [move for section in self.sections for move in section.hunk.moved_out]
