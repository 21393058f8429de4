"""Parse unified diffs. A hunk's counts are a guide to where it ends, but a model may get them wrong."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from .headers import GIT, Header, read_header, refuse_unsupported
from .model import Chunk, FilePatch
from .source import BODY_HINT, CUT_HINT, FENCE, MAIL, NUMBERS, Source, chunk_of

_TOOL_LINE = re.compile(r"diff |Index: |={20,}$|Only in |Common subdirectories: |-- $")
_MARKDOWN = re.compile(r"- \S|-{3,}$")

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


def parse_unified(source: Source, default_file: str | None) -> list[FilePatch]:
    return _DiffParser(source, default_file).read()


class _DiffParser:
    """Reads headers, hunks and the prose between them, which must not look like a change."""

    def __init__(self, source: Source, default_file: str | None) -> None:
        self._source = source
        self._default_file = default_file
        self._at = 0
        self._fenced = False

    def read(self) -> list[FilePatch]:
        source = self._source
        parts: list[FilePatch] = []
        seen: set[str] = set()
        self._skip_prose(None)
        while self._at < len(source):
            header = self._header()
            part = _complete(source, header, self._hunks(header))
            if header.generated and part.file in seen and not part.to:
                # A later commit of a series counts lines in a version that is not the one on disk.
                part = replace(part, chunks=tuple(replace(chunk, start=None) for chunk in part.chunks))
            if not part.copy:
                seen.add(part.file)
            parts.append(part)
        return parts

    def _header(self) -> Header:
        source, at = self._source, self._at
        if not source[at].startswith("@@"):
            return read_header(source, at, self._default_file)
        if self._default_file is None:
            hint = "Put `--- a/PATH` and `+++ b/PATH` lines before it."
            raise source.fault(at, "No file is named for the hunk", hint)
        return Header(FilePatch(self._default_file, "update", line=at + 1), at)

    def _hunks(self, header: Header) -> list[ParsedHunk]:
        source = self._source
        hunks: list[ParsedHunk] = []
        growth = 0
        self._at = header.end
        unmarked = source[self._at].startswith((" ", "-", "+")) and source.names_files(self._at - 2)
        if not unmarked or source.names_files(self._at):
            self._skip_prose(None)
        while source[self._at].startswith(("@@", " ", "-", "+")) and not source.names_files(self._at):
            refuse_unsupported(source, self._at)
            hunk = _read_hunk(source, self._at, header, growth)
            hunks.append(hunk)
            growth += len(hunk.chunk.new) - len(hunk.chunk.old)
            self._at = hunk.body.stop
            self._skip_prose(hunk)
        return hunks

    def _skip_prose(self, after: ParsedHunk | None) -> None:
        """Move to the next header or hunk."""
        source, first = self._source, self._at
        in_mail = False
        # Until a fence or another program's line closes a hunk, text may be a line that lost its mark.
        open_hunk = after
        for at in range(first, len(source)):
            line = source[at]
            self._at = at
            if line.startswith(GIT) or (not in_mail and (line.startswith("@@") or source.names_files(at))):
                return
            if in_mail and source.names_files(at) and source[at + 2].startswith("@@"):
                return
            refuse_unsupported(source, at)
            in_mail = in_mail or MAIL.match(line) is not None
            if in_mail or not line:
                continue
            source.require_prose(at)
            if _TOOL_LINE.match(line):
                open_hunk = None
            elif FENCE.match(line):
                self._fenced = not self._fenced
                open_hunk = None
            elif self._may_be_change(at, after, open_hunk):
                culprit = source.next_filled(first) if open_hunk else at
                raise source.fault(culprit, "A line is outside any hunk, or lacks its mark,", BODY_HINT)
        self._at = len(source)

    def _may_be_change(self, at: int, after: ParsedHunk | None, open_hunk: ParsedHunk | None) -> bool:
        line = self._source[at]
        if line.startswith(("-", "+")):
            unfinished = after is not None and not after.is_exact and (open_hunk or self._source[at - 1][:1] == "`")
            return self._fenced or bool(unfinished) or not _MARKDOWN.match(line)
        if open_hunk is None:
            return False
        adjoins = at == open_hunk.body.stop
        if open_hunk.is_exact:
            return adjoins and self._source[at + 1].startswith((" ", "-", "+"))
        return adjoins or self._fenced or open_hunk.lacks_additions


def _complete(source: Source, header: Header, hunks: list[ParsedHunk]) -> FilePatch:
    patch = header.patch
    chunks = [hunk.chunk for hunk in hunks]
    if hunks and source.next_filled(hunks[-1].body.stop) == len(source):
        chunks[-1], warnings = _check_last(source, hunks[-1], header)
        patch = replace(patch, warnings=warnings)
    if patch.action == "create" and hunks:
        return replace(patch, content=_content(source, hunks))
    if header.needs_hunks and not any(chunk.changes for chunk in chunks):
        raise source.fault(patch.line - 1, "No change follows the header", f"{CUT_HINT} {BODY_HINT}")
    if patch.action == "remove":
        for hunk in hunks:
            _require_only(source, hunk, "-", "deleted")
    if any(_changes_endings(source, hunk) for hunk in hunks):
        warning = f"The patch changes line endings in {patch.file}; the file's own were kept."
        patch = replace(patch, warnings=(*patch.warnings, warning))
    return replace(patch, chunks=tuple(chunks))


def _content(source: Source, hunks: list[ParsedHunk]) -> str:
    lines: list[str] = []
    for hunk in hunks:
        _require_only(source, hunk, "+", "new")
        added = (at for at in hunk.body if not source[at].startswith("\\"))
        lines += (source.verbatim(at, hunk.body.start - 1).removeprefix("+") + "\n" for at in added)
    content = "".join(lines)
    return content[:-1] if hunks[-1].chunk.at_end else content


def _require_only(source: Source, hunk: ParsedHunk, mark: str, kind: str) -> None:
    for at in hunk.body:
        if source[at][:1] not in (mark, "\\", ""):
            hint = f"Start each of its lines with `{mark}`."
            raise source.fault(at, f"A line of a {kind} file lacks its `{mark}`", hint)


def _changes_endings(source: Source, hunk: ParsedHunk) -> bool:
    removed, added = ({source.raw[at][1:] for at in hunk.body if source[at][:1] == mark} for mark in "-+")
    differs = any(line + "\r" in added for line in removed) or any(line + "\r" in removed for line in added)
    return differs and not source.raw[hunk.body.start - 1].endswith("\r")


def _read_hunk(source: Source, first: int, header: Header, growth: int) -> ParsedHunk:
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


def _check_last(source: Source, hunk: ParsedHunk, header: Header) -> tuple[Chunk, tuple[str, ...]]:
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
    """Return where the counts end the hunk, or None if the lines there disagree."""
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
    """Return where the lines stop looking like a hunk."""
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
