"""What the checks of a review look at, and what they yield."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..history.session_work import Stretch, session_of
from ..operation import Operation
from ..results import Entry, ShellCall
from .model import NetDiff, ReviewedHunk, Section


@dataclass(frozen=True)
class Evidence:
    """What a check can look at. Work that was undone, or came to nothing, is in neither `diffs` nor `paths`."""

    operation: Operation
    stretch: Stretch
    entries: Sequence[Entry]
    diffs: Mapping[str, NetDiff]
    paths: Mapping[str, tuple[str, ...]]
    """For each entry's id, the files in which some of its work is still in force."""
    commands: Sequence[ShellCall]

    @property
    def session(self) -> str:
        return session_of(self.stretch)

    def entries_in_force(self) -> Iterator[Entry]:
        return (entry for entry in self.entries if entry.id in self.paths)

    def remaining_files(self) -> Iterator[NetDiff]:
        return (diff for diff in self.diffs.values() if diff.file.change != "deleted")


class Finding(NamedTuple):
    """A `Concern` without its kind, which is the key of the check that found it."""

    message: str
    paths: tuple[str, ...]
    entries: tuple[str, ...] = ()
    line: int | None = None


def nearest_hunk(diff: NetDiff, line: int) -> ReviewedHunk:
    """Return the hunk that has a line of the new text, or else the one that is closest to it."""

    def distance(section: Section) -> int:
        ends = ((block.new + 1, block.new + max(block.added, 1)) for block in section.blocks)
        return min((max(first - line, line - last, 0) for first, last in ends), default=line)

    # The hunks are in order, but for up to two without lines, which change the file's mode or form.
    at = bisect_left(diff.sections, line, key=lambda section: section.blocks[0].new if section.blocks else line)
    return min(diff.sections[max(at - 3, 0) : at + 4], key=distance).hunk


def gather_evidence(
    operation: Operation,
    stretch: Stretch,
    entries: Sequence[Entry],
    diffs: Mapping[str, NetDiff],
    commands: Sequence[ShellCall],
) -> Evidence:
    paths: dict[str, list[str]] = {}
    for path, diff in diffs.items():
        for name in {name for section in diff.sections for name in section.hunk.entries}:
            paths.setdefault(name, []).append(path)
    return Evidence(operation, stretch, entries, diffs, {name: tuple(found) for name, found in paths.items()}, commands)
