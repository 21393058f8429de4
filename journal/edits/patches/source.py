"""Read a patch's lines, and the grammar that the formats share."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from ...errors import InvalidError
from .model import Chunk, LineSplice
from .prose import FENCE

LONGEST_PATH = 4096
BOM = "\ufeff"
SEARCH = re.compile(r"\s*(<{5,9}) SEARCH>?\s*$")
MAIL = re.compile(r"From [0-9a-f]{40,64} ")
NUMBERS = re.compile(r"@@ *-(\d{1,15})(?:,(\d{1,15}))? +\+(\d{1,15})(?:,(\d{1,15}))?(?: *@@|\s*$)")
BODY_HINT = "Start each line of a chunk with a space (unchanged), `-` (removed) or `+` (added)."
CUT_HINT = "Send the whole patch again."
PROSE_HINT = "If it is prose, leave it out or fence the patch. If it is a change, correct the hunk's marks and counts."

_COMMIT = re.compile(r"commit [0-9a-f]{7,64}\b")
_INDENTED = re.compile(r"([ \t]++)(?:diff --git |@@ |@@$|--- |\*\*\* Begin Patch)")
_CODEX = re.compile(r"\s*\*\*\* (?:Begin Patch|(?:Add|Update|Delete) File:)")
_UNIFIED = re.compile(r"@@|diff --(?:git|cc|combined) |Binary files .* differ$|Submodule \S+ [0-9a-f]+\.\.")


class Source:
    """A patch as lines without their endings, indexed from 0. Past the end, lines are empty."""

    def __init__(self, text: str) -> None:
        self.raw = text.removeprefix(BOM).split("\n" if "\n" in text else "\r")
        self.ends_mid_line = self.raw[-1] != ""
        if not self.ends_mid_line:
            self.raw.pop()
        self.lines = [line.removesuffix("\r") for line in self.raw]
        self.is_commit = _COMMIT.match(self[0]) is not None
        """The text is the output of `git show` or `git log`, whose indented message may quote anything."""
        for at, width in self._list_indents().items():
            self.raw[at] = self.raw[at][min(width, len(self.lines[at])) :]
            self.lines[at] = self.lines[at][width:]

    def _list_indents(self) -> dict[int, int]:
        """Find how far each line of the patch is indented as a whole, as in a numbered list.

        Nothing is found unless every part is indented, and evenly. Otherwise the indent may be the mark of context.
        """
        widths: dict[int, int] = {}
        at = 0
        while at < len(self):
            opening = self._indented_opening(at)
            if not opening:
                if self.format_at(at):
                    return {}
                at += 1
                continue
            first, indent = at, opening[1]
            while at < len(self) and (self[at].startswith(indent) or not self[at].strip()):
                widths[at] = len(indent)
                at += 1
                if FENCE.match(self[at - 1]) and not self[at - 1].startswith(indent + " "):
                    break
            else:
                if self[at].lstrip().startswith(("-", "+", "@@", "***")) and self[at - 1].strip():
                    return {}
            for edge in (first - 1, at):
                if FENCE.match(self[edge]):
                    widths.setdefault(edge, len(self[edge]) - len(self[edge].lstrip()))
        return widths

    def _indented_opening(self, at: int) -> re.Match[str] | None:
        opening = None if self.is_commit else _INDENTED.match(self[at])
        is_rule = opening and opening[0].endswith("--- ") and not self[at + 1].startswith(opening[1] + "+++ ")
        return None if is_rule else opening

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, at: int) -> str:
        return self.lines[at] if 0 <= at < len(self.lines) else ""

    def verbatim(self, at: int, header: int) -> str:
        """Return a line with its CR, unless the header has one too: then CRLF is the patch's own ending."""
        return self.lines[at] if self.raw[header].endswith("\r") else self.raw[at]

    def next_text(self, at: int) -> int:
        """Find the first line from `at` on that holds more than blanks, or the end."""
        while at < len(self.lines) and not self.lines[at].strip():
            at += 1
        return at

    def before_blanks(self, lines: range) -> range:
        """Return a range without the lines at its end that hold only blanks."""
        stop = lines.stop
        while stop > lines.start and not self[stop - 1].strip():
            stop -= 1
        return range(lines.start, stop)

    def names_files(self, at: int) -> bool:
        return self[at].startswith("--- ") and self[at + 1].startswith("+++ ")

    def format_at(self, at: int) -> Literal["unified", "codex", "blocks"] | None:
        """Return the format that this line would open."""
        line = self[at]
        if _CODEX.match(line):
            return "codex"
        if SEARCH.match(line):
            return "blocks"
        if _UNIFIED.match(line) or MAIL.match(line) or self.names_files(at):
            return "unified"
        return None

    def require_prose(self, at: int) -> None:
        if self.format_at(at):
            raise self.fault(at, "A second format begins", "Use one format for the whole patch.")
        if self._indented_opening(at) and FENCE.match(self[at - 1]):
            raise self.fault(at, "One part is indented unlike the rest", "Start its lines at the left margin.")

    def checked_path(self, at: int, name: str) -> str:
        if not name or "\0" in name or len(name) > LONGEST_PATH:
            raise self.fault(at, "A path is missing or impossible", "Give the file's path on that line.")
        return name

    def ignored(self, at: int) -> str:
        """Return the warning for a line that was taken for prose, though it might have been meant as a change."""
        return f"Line {at + 1} of the patch was taken for prose, and not applied: {quote(self[at])}"

    def fault(self, at: int, problem: str, hint: str) -> InvalidError:
        return InvalidError("malformed", f"{problem} at line {at + 1} of the patch: {quote(self[at])}", hint)


def quote(line: str) -> str:
    return repr(line if len(line) <= 120 else line[:120] + "...")


def chunk_of(at: int, body: Iterable[str]) -> Chunk:
    """Read lines that start with a space, `-` or `+`. An empty one is context that lost its space."""
    old: list[str] = []
    changes: list[LineSplice] = []
    for changed, group in groupby(body, key=lambda line: line.startswith(("-", "+"))):
        run, start = list(group), len(old)
        old += (line[1:] for line in run if not line.startswith("+"))
        if changed:
            changes.append(LineSplice(start, len(old), tuple(line[1:] for line in run if line[0] == "+")))
    return Chunk(at + 1, tuple(old), tuple(changes))


def unpadded(source: Source, body: range) -> range:
    """Return a chunk's lines without the blank ones at its end, unless they are all the context that it has."""
    short = source.before_blanks(body)
    if any(source[at][:1] in ("", " ", "-") for at in short):
        return short
    return range(body.start, next((at + 1 for at in reversed(body) if source[at] == " "), short.stop))
