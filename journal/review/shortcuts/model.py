"""What the checks for shortcuts read, and what they find."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...text.merge import Block

Kind = Literal[
    "test_deleted",
    "test_skipped",
    "test_weakened",
    "swallowed_error",
    "suppression",
    "placeholder",
    "dependency",
    "checks_changed",
    "unchecked",
]
"""`unchecked` is a file that a check needed to read and could not, so that silence about it would mislead."""


@dataclass(frozen=True)
class ChangedFile:
    """One text file before and after a change. Its texts have LF line ends, and None is no file."""

    path: str
    old_path: str
    old: str | None
    new: str | None
    blocks: tuple[Block, ...]
    """The runs of lines that differ, counted from 0."""


@dataclass(frozen=True)
class Shortcut:
    kind: Kind
    path: str
    line: int | None
    """Counted from 1 in the new text. For something that was removed, this is where it was."""
    message: str
    test: str | None = None
    """The name of the test that it concerns."""
    only_after_failure: bool = False
    """Set for a change that is usually honest, such as a new expected value. Show it only if `test` had just failed."""
