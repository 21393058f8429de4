"""These types hold a parsed patch of any format, and its placement in a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...errors import WriteError

Action = Literal["update", "create", "remove"]


@dataclass(frozen=True, slots=True)
class LineSplice:
    """Put `lines` in place of the lines from `start` (0-based) up to, but not including, `end`."""

    start: int
    end: int
    lines: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Chunk:
    """A run of lines to find, and the changes to make within it."""

    line: int
    """Where the chunk begins in the patch, counting from 1."""
    old: tuple[str, ...]
    changes: tuple[LineSplice, ...]
    """In order, as offsets into `old`."""
    start: int | None = None
    """Where the patch says that `old` begins in the file, 0-based."""
    anchors: tuple[str, ...] = ()
    """Lines that come before `old` in the file, outermost first."""
    follows: bool = False
    """The format promises that this chunk lies after the previous one."""
    at_end: bool = False
    final_newline: bool | None = None
    missing: int = 0
    """How many more old lines the header promised, when the patch seems to be cut off here."""
    longer: Chunk | None = None
    """The chunk together with the lines after it, which look like padding or prose. It counts if the file holds it."""
    prose: tuple[str, ...] = ()
    """The lines after the chunk that were taken for prose, though they may be its own with their marks wrong."""

    @property
    def label(self) -> str:
        return f"The chunk at line {self.line} of the patch"

    @property
    def new(self) -> tuple[str, ...]:
        lines: list[str] = []
        at = 0
        for change in self.changes:
            lines += self.old[at : change.start] + change.lines
            at = change.end
        return (*lines, *self.old[at:])


@dataclass(frozen=True, slots=True)
class FilePatch:
    """All that a patch does to one file."""

    file: str
    action: Action
    to: str | None = None
    """The target of a rename or copy. The chunks are placed in `file` and the result goes here."""
    copy: bool = False
    mode: int | None = None
    """Git's new mode where the patch sets one, and 0o120000 whenever the result is a symlink."""
    chunks: tuple[Chunk, ...] = ()
    content: str = ""
    """The exact text of a created file, or the target of a created symlink."""
    old_mode: int | None = None
    """Git's mode before the patch, where given. With 0o120000 the old lines are a symlink's target."""
    quotes_file: bool = False
    """The chunks of this removal must hold the whole file."""
    replaces: FilePatch | None = None
    """For a creation, the removal of the same path that comes before it in the patch."""
    warnings: tuple[str, ...] = ()
    """Warnings from parsing. `place` repeats them."""
    line: int = 1
    """Where this file's part begins in the patch."""


@dataclass(frozen=True, slots=True)
class Placement:
    """Sorted splices that do not overlap. A `final_newline` of None leaves the file's as it is."""

    splices: tuple[LineSplice, ...]
    final_newline: bool | None = None
    warnings: tuple[str, ...] = ()


class ChunkNotFound(WriteError):
    """The file does not hold the lines `old`, which the patch would turn into `new`."""

    def __init__(self, message: str, hint: str, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        super().__init__("mismatch", message, hint)
        self.old = old
        self.new = new
