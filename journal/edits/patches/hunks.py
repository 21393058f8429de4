"""Read one hunk of a unified diff. Its counts are a guide to where it ends, but a model may get them wrong."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from .headers import Header
from .model import Chunk
from .prose import BULLET, FENCE, is_sentence, may_be_prose
from .source import BODY_HINT, CUT_HINT, NUMBERS, Source, chunk_of, unpadded

_FULL_CONTEXT = 3
_HALF_HEADER = re.compile(r"--- (?:a/|/dev/null)|\+\+\+ (?:b/|/dev/null)")
BODY = ("", " ", "-", "+", "\\")


@dataclass(frozen=True, slots=True)
class ParsedHunk:
    chunk: Chunk
    body: range
    shortfall: tuple[int, int] | None
    """How many more old and new lines the header promises than there are. None without numbers."""
    longer: ParsedHunk | None = None
    """The hunk together with the lines after it, which look like padding or prose but have a hunk's marks."""
    warnings: tuple[str, ...] = ()

    @property
    def with_context(self) -> ParsedHunk:
        """The longer reading if all that it adds is context, so that nothing in it needs a check as prose."""
        return self.longer if self.longer and self.longer.chunk.changes == self.chunk.changes else self

    @property
    def is_exact(self) -> bool:
        return self.shortfall == (0, 0)

    @property
    def lacks_additions(self) -> bool:
        if self.shortfall is None:
            return False
        old, new = self.shortfall
        return new > max(old, 0) and (old >= 0 or not any(self.chunk.old))  # An empty line may have lost its `+`.

    @property
    def is_complete(self) -> bool:
        """The counts prove that no line after the hunk, or after its longer reading, belongs to it."""
        return self.is_exact or (self.longer is not None and self.longer.is_exact)


def read_hunk(source: Source, first: int, header: Header, growth: int, fenced: bool) -> ParsedHunk:
    """Read the hunk at `first`. `growth` is the number of lines that the file's earlier hunks add."""
    numbers = NUMBERS.match(source[first])
    opening = first + source[first].startswith("@@")
    counted = _counted_end(source, opening, _counts(numbers), header) if numbers else None
    if counted and _ends_hunk(source, counted):
        whole = range(opening, counted)
        body = _before_fence(source, whole, header)  # Padding may make up for counts that are too high.
    else:
        whole = range(opening, _evident_end(source, opening))
        body = unpadded(source, whole) if fenced else _before_prose(source, whole, counted, header)
    hunk = _hunk_of(source, first, body or whole, growth)
    if hunk.body == whole or not hunk.chunk.old:
        return hunk
    longer = _hunk_of(source, first, whole, growth)
    return longer if longer.is_exact and header.generated else replace(hunk, longer=longer)


def _counts(numbers: re.Match[str]) -> tuple[int, int]:
    return int(numbers[2] or 1), int(numbers[4] or 1)


def _before_prose(source: Source, whole: range, counted: int | None, header: Header) -> range:
    """Return a hunk's lines without the list or indented text that follows its counted end, or a blank line."""
    changes = [at for at in whole if source[at].startswith(("-", "+", "\\"))]
    if not changes:
        return whole
    last_sure = max((at for at in changes if source[at][0] == "\\" or not may_be_prose(source[at])), default=changes[0])
    text = last_sure
    for at in range(last_sure + 1, source.before_blanks(whole).stop):
        follows_text = bool(source[at - 1].strip()) or source[at - 1] == " "
        if at == counted or (follows_text and source[at] != " " and not source[at].strip()):
            text = source.next_text(max(at, text))
            line = source[text]
            # Where lines are indented by one space, as in a C comment, a change looks like a bullet.
            is_alike = BULLET.match(source[at]) and any(map(BULLET.match, source.lines[whole.start : at]))
            if not is_alike and (line.startswith(("-", "+")) or is_sentence(line)):
                return range(whole.start, at)
    body = _before_fence(source, whole, header)
    return range(whole.start, counted) if counted and changes[-1] < counted < body.stop else body


def _before_fence(source: Source, whole: range, header: Header) -> range:
    """Return a hunk's lines without the padding and the indented fence that may end them, if it has other context."""
    body = unpadded(source, whole)
    if len(body) < 2 or not FENCE.match(source[body[-1]]):
        return body
    short = unpadded(source, body[:-1])
    needs_it = header.patch.action == "update" and all(source[at].startswith("+") for at in short)
    return body if needs_it else short


def _hunk_of(source: Source, first: int, body: range, growth: int) -> ParsedHunk:
    numbers = NUMBERS.match(source[first])
    lines = [source[at] for at in body if not source[at].startswith("\\")]
    if not lines:
        raise source.fault(first, "A hunk has no lines", BODY_HINT)
    chunk = _with_ending(source, body, chunk_of(first, lines))
    if not numbers:
        return ParsedHunk(chunk, body, None)
    old_start, new_start, counts = int(numbers[1]), int(numbers[3]), _counts(numbers)
    if chunk.old:
        chunk = replace(chunk, start=old_start - 1)
    elif counts[0] == 0 and new_start - old_start - 1 in (0, growth):
        chunk = replace(chunk, start=old_start)
    return ParsedHunk(chunk, body, (counts[0] - len(chunk.old), counts[1] - len(chunk.new)))


def check_last(source: Source, hunk: ParsedHunk, header: Header) -> tuple[Chunk, tuple[str, ...]]:
    """Tell a cut-off patch from a miscounted one, given the hunk that the text ends in.

    Where only the file can settle it, the chunk's `missing` is set. Return the chunk and any warning.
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
    """Return where the counts end the hunk, or None if its lines cannot meet them."""
    old, new = counts
    while old > 0 or new > 0 or source[at].startswith("\\"):
        tag = source[at][:1]
        if at >= len(source) or tag not in BODY or (not header.from_git and _repeats_name(source, at)):
            return None
        old -= tag in ("", " ", "-")
        new -= tag in ("", " ", "+")
        at += 1
    return at if (old, new) == (0, 0) else None


def _ends_hunk(source: Source, at: int) -> bool:
    """Say whether nothing from this line on, blanks apart, looks like more of a hunk."""
    following = source.next_text(at)
    is_signature = source[at] == "-- " and source[at + 1][:1] not in (*BODY, "@")
    return following == len(source) or source[following][0] not in BODY or source.names_files(following) or is_signature


def _evident_end(source: Source, opening: int) -> int:
    """Return where the lines stop looking like a hunk."""
    at = end = opening
    while at < len(source) and source[at][:1] in BODY and not _opens_file(source, at):
        if source[at] == "-- " and re.match(r"\d+\.\d", source[at + 1]):
            break  # The signature of `git format-patch`.
        if _HALF_HEADER.match(source[at]) or (source[at].startswith("+++ ") and source[at + 1].startswith("@@")):
            raise source.fault(at, "A file header is incomplete", "Give a `---` line, a `+++` line, then `@@`.")
        at += 1
        if source[at - 1]:
            end = at
    return end


def _opens_file(source: Source, at: int) -> bool:
    return source.names_files(at) and source[source.next_text(at + 2)].startswith("@@")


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
