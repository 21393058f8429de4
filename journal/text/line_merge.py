"""Undoing a change in a text that has moved on, by comparing lines. It serves the files that no parser reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..model import File, with_new_starts
from .diff import shortest
from .document import text_of
from .merge import Range
from .sequences import ListMerge, Matching, Role, Slot
from .similarity import squashed


class Merged(NamedTuple):
    """A text with a change taken out. Its two versions differ only at the conflicts."""

    kept: str
    """At each conflict, the later work stays."""
    taken: str
    """At each conflict, the later work is overwritten."""
    conflicts: Sequence[Range] = ()
    """The lines of each conflict, in the text that the change left."""
    renames: Sequence[tuple[str, str]] = ()


class _Line(NamedTuple):
    key: str
    name: None = None
    kind: str = "line"

    @property
    def role(self) -> Role:
        return "statement" if any(map(str.isalnum, self.key)) else "filler"

    @property
    def text(self) -> bytes:
        return self.key.encode()

    def is_like(self, other: _Line) -> bool:
        return self.key == other.key


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def has_moves(before: str, after: str) -> bool:
    return bool(Matching(*(list(map(_Line, lines_of(text))) for text in (before, after))).moved)


def merge_lines(made: str, old: str, now: str) -> Merged:
    """Take the change from `old` to `made` out of `now`."""
    first, second, third = (list(map(_Line, lines_of(text))) for text in (made, old, now))
    present = {squashed(line.text) for line in third}
    merge = ListMerge(first, second, third, lambda line: squashed(line.text) not in present)
    kept, clashes = _joined(merge.slots(take=False), first, second, third, take=False)
    conflicts = [*((found.start, found.stop) for found in merge.conflicts), *clashes]
    taken = _joined(merge.slots(take=True), first, second, third, take=True)[0] if conflicts else kept
    return Merged(kept, taken, conflicts)


def _joined(
    slots: list[Slot], made: list[_Line], old: list[_Line], now: list[_Line], *, take: bool
) -> tuple[str, list[Range]]:
    """Return the text, and the lines that both sides edited."""
    lines, conflicts = list[_Line](), list[Range]()
    for i, j, k in slots:
        if i is None or j is None or k is None or made[i] == old[j]:
            lines.append(old[j or 0] if k is None else now[k])
        elif now[k] in (made[i], old[j]):
            lines.append(old[j])
        else:
            conflicts.append((i, i + 1))
            lines.append(old[j] if take else now[k])
    return "".join(f"{line.key}\n" for line in lines), conflicts


def has_markers(file: File | None) -> bool:
    """Say whether a file still has conflict markers that an undo wrote."""
    return "\n>>>>>>> without e" in (text_of(file, None) or "")


def with_markers(merged: Merged, entries: str) -> str:
    """Write both sides of each conflict between git's markers. `entries` are the ids of those that are being undone."""
    kept, taken = lines_of(merged.kept), lines_of(merged.taken)
    lines, done = list[str](), 0
    for hunk, at in with_new_starts(shortest(*([line.encode() for line in side] for side in (kept, taken)))):
        lines += (*kept[done : hunk.start], "<<<<<<< now", *kept[hunk.start : hunk.end], "=======")
        lines += (*taken[at : at + hunk.added], f">>>>>>> without {entries}")
        done = hunk.end
    return "".join(f"{line}\n" for line in (*lines, *kept[done:]))
