"""One hunk of a unified diff. Its counts are a guide to where it ends, but may be wrong."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from .headers import Header
from .model import Chunk
from .source import BODY_HINT, CUT_HINT, NUMBERS, Source, chunk_of

_FULL_CONTEXT = 3
_HALF_HEADER = re.compile(r"--- (?:a/|/dev/null)|\+\+\+ (?:b/|/dev/null)")
_BODY = ("", " ", "-", "+", "\\")


@dataclass(frozen=True, slots=True)
class ParsedHunk:
    chunk: Chunk
    body: range
    shortfall: tuple[int, int] | None
    """How many more old and new lines the header promises than there are. None without numbers."""

    @property
    def is_exact(self) -> bool:
        return self.shortfall == (0, 0)

    @property
    def lacks_additions(self) -> bool:
        return self.shortfall is not None and self.shortfall[1] > self.shortfall[0] >= 0


def read_hunk(source: Source, first: int, header: Header, growth: int) -> ParsedHunk:
    """Read the hunk at `first`. `growth` is the number of lines that the file's earlier hunks add."""
    numbers = NUMBERS.match(source[first])
    opening = first + source[first].startswith("@@")
    counts = (int(numbers[2] or 1), int(numbers[4] or 1)) if numbers else None
    counted = _counted_end(source, opening, counts, header) if counts else None
    body = range(opening, counted or _evident_end(source, opening))
    lines = [source[at] for at in body if not source[at].startswith("\\")]
    if not lines:
        raise source.fault(first, "A hunk has no lines", BODY_HINT)
    chunk = _with_ending(source, body, chunk_of(first, lines))
    if not numbers or not counts:
        return ParsedHunk(chunk, body, None)
    old_start, new_start = int(numbers[1]), int(numbers[3])
    if chunk.old:
        chunk = replace(chunk, start=old_start - 1)
    elif counts[0] == 0 and new_start - old_start - 1 in (0, growth):
        chunk = replace(chunk, start=old_start)
    return ParsedHunk(chunk, body, (counts[0] - len(chunk.old), counts[1] - len(chunk.new)))


def check_last(source: Source, hunk: ParsedHunk, header: Header) -> tuple[Chunk, tuple[str, ...]]:
    """Tell a cut-off patch from a miscounted one, given the hunk that the text ends in.

    Where only the file can settle it, the chunk's `missing` is set. Also gives a warning, if doubt remains.
    """
    chunk, last = hunk.chunk, hunk.body.stop - 1
    if hunk.shortfall is None or hunk.is_exact or min(hunk.shortfall) < 0:
        return chunk, ()
    context = len(chunk.old) - chunk.changes[-1].end if chunk.changes else 0
    broken_off = source.ends_mid_line and last == len(source) - 1 and not context
    unanswered = source[last].startswith("-") and hunk.lacks_additions
    if context < _FULL_CONTEXT and (header.generated or broken_off or unanswered or not chunk.changes):
        if not hunk.shortfall[0] or not chunk.changes:
            hint = f"{CUT_HINT} If it is whole, correct the counts on line {chunk.line}."
            raise source.fault(last, "The last hunk is shorter than its header says, and seems cut off", hint)
        chunk = replace(chunk, missing=hunk.shortfall[0])
    warning = f"The hunk at line {chunk.line} of the patch is shorter than its header says. Was it cut off?"
    return chunk, (warning,) if hunk.shortfall[0] != hunk.shortfall[1] else ()


def _counted_end(source: Source, at: int, counts: tuple[int, int], header: Header) -> int | None:
    """Where the counts end the hunk, if no line that looks like part of it comes next."""
    old, new = counts
    while old > 0 or new > 0 or source[at].startswith("\\"):
        tag = source[at][:1]
        if at >= len(source) or tag not in _BODY or (not header.from_git and _repeats_name(source, at)):
            return None
        old -= tag in ("", " ", "-")
        new -= tag in ("", " ", "+")
        at += 1
    following = source.next_filled(at)
    is_signature = source[at] == "-- " and source[at + 1][:1] not in (*_BODY, "@")
    ended = following == len(source) or source[following][0] not in _BODY or source.names_files(following)
    return at if (old, new) == (0, 0) and (ended or is_signature) else None


def _evident_end(source: Source, opening: int) -> int:
    """Where the lines stop looking like a hunk."""
    at = end = opening
    while at < len(source) and source[at][:1] in _BODY and not _opens_file(source, at):
        if source[at] == "-- " and re.match(r"\d+\.\d", source[at + 1]):
            break  # The signature of `git format-patch`.
        if _HALF_HEADER.match(source[at]):
            raise source.fault(at, "A file header is incomplete", "Give a `---` line, a `+++` line, then `@@`.")
        at += 1
        if source[at - 1]:
            end = at
    return end


def _opens_file(source: Source, at: int) -> bool:
    return source.names_files(at) and source[at + 2].startswith("@@")


def _repeats_name(source: Source, at: int) -> bool:
    """Whether this is surely the next file's header, rather than the removal of `-- x` for `++ y`."""
    if not _opens_file(source, at):
        return False
    old, new = (source[line][4:].partition("\t")[0].rpartition("/")[2] for line in (at, at + 1))
    return old == new or "null" in (old, new)


def _with_ending(source: Source, body: range, chunk: Chunk) -> Chunk:
    """Apply the `\\ No newline at end of file` marks, each of which ends one side or both."""
    old_ended = new_ended = False
    final_newline = None
    for at in body:
        tag = source[at][:1]
        if tag == "\\":
            marked = source[at - 1][:1]
            if at == body.start or marked == "\\" or not source[at].startswith("\\ "):
                raise source.fault(at, "A line is neither context nor a change", BODY_HINT)
            old_ended |= marked != "+"
            new_ended |= marked != "-"
            final_newline = not new_ended if marked in ("-", "+") else None
        elif (old_ended and tag != "+") or (new_ended and tag != "-"):
            hint = "Put `\\ No newline at end of file` only after the file's last line."
            raise source.fault(at, "A line comes after the end of the file", hint)
    return replace(chunk, at_end=old_ended or new_ended, final_newline=final_newline)
