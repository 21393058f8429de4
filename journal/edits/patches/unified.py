"""Parse unified diffs: their files, their hunks, and the prose and fences between those."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import replace

from .headers import GIT, Header, read_header, refuse_unsupported
from .hunks import BODY, ParsedHunk, check_last, read_hunk
from .model import FilePatch
from .names import Exists, check_no_other, name_in
from .prose import CLOSING_FENCE, FENCE, closer_of, is_prose_after, is_sentence, may_be_code, may_be_prose
from .source import BODY_HINT, CUT_HINT, MAIL, PROSE_HINT, Source

_TOOL_LINE = re.compile(r"diff |Index: |={20,}$|Only in |Common subdirectories: |-- $")
_HEADER_HINT = "Put `--- a/PATH` and `+++ b/PATH` lines before it."
_OUTSIDE = "A line is outside any hunk, or lacks its mark,"
_UNFINISHED_HINT = f"{BODY_HINT} If it is prose, leave it out or fence the patch."


def parse_unified(source: Source, default_file: str | None, exists: Exists) -> list[FilePatch]:
    return _DiffParser(source, default_file, exists).read()


class _DiffParser:
    """Reads headers, hunks and the prose between them, which must not look like a change."""

    def __init__(self, source: Source, default_file: str | None, exists: Exists) -> None:
        self._source = source
        self._default_file = default_file
        self._exists = exists
        self._at = 0
        self._fences = [at for at, line in enumerate(source.lines) if line[:1] in ("`", "~", "<") and FENCE.match(line)]
        self._fenced = False
        self._closer: str | None = None
        """What closes the last fence, if that may have opened a block."""
        self._in_example = False
        """The open block holds something other than a diff."""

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
            raise source.fault(at, "No file is named for the hunk", _HEADER_HINT)
        return Header(FilePatch(self._default_file, "update", line=at + 1), at)

    def _hunks(self, header: Header) -> list[ParsedHunk]:
        source = self._source
        hunks: list[ParsedHunk] = []
        growth = 0
        self._at = header.end
        unmarked = source[self._at].startswith((" ", "-", "+")) and source.names_files(self._at - 2)
        if not unmarked or source.names_files(self._at) or source[source.next_text(self._at)].startswith("@@"):
            self._skip_prose(None)
        while source[self._at].startswith(("@@", " ", "-", "+")) and not source.names_files(self._at):
            refuse_unsupported(source, self._at)
            hunk = read_hunk(source, self._at, header, growth, self._fenced)
            self._check_closer(hunk)
            self._check_open_fence(hunk)
            growth += len(hunk.chunk.new) - len(hunk.chunk.old)
            self._at = hunk.with_context.body.stop
            hunks.append(_with_prose(source, hunk, self._skip_prose(hunk.with_context)))
            if source[self._at].startswith("@@"):
                between = range((hunk.longer or hunk).body.stop, self._at)
                check_no_other(source, between, header.patch.file, self._exists, _HEADER_HINT)
        return hunks

    def _check_closer(self, hunk: ParsedHunk) -> None:
        """Refuse a hunk whose last line ends in the closing fence, unless the block has another."""
        at, closer = hunk.body.stop - 1, self._closer
        text = self._source[at][1:].strip()
        if not closer or not text.endswith(closer) or self._is_closed_after(at):
            return
        is_own = "<" + closer[2:].partition(">")[0] in text if "<" in closer else FENCE.match(text)
        if not is_own:
            hint = f"Put the closing {closer} on a line of its own."
            raise self._source.fault(at, "A line ends in what may be the closing fence", hint)

    def _check_open_fence(self, hunk: ParsedHunk) -> None:
        """Refuse a spare fence after a hunk if it would close a block that the hunk's added lines leave open."""
        source, at = self._source, hunk.body.stop
        fence = source[at].rstrip()
        is_spare = not self._closer or self._closer != fence or source[at + 1].rstrip() == fence
        if fence and is_spare and (hunk.shortfall is None or hunk.lacks_additions):
            old, new = ([line for line in side if FENCE.match(line)] for side in (hunk.chunk.old, hunk.chunk.new))
            if len(new) > len(old) and (len(new) - len(old)) % 2 and closer_of(new[-1]) == fence:
                raise source.fault(at, _OUTSIDE, _UNFINISHED_HINT)

    def _skip_prose(self, after: ParsedHunk | None) -> range:
        """Move to the next header or hunk. Return the lines that may have been meant as more of the hunk `after`.

        Until its own closing fence or another program's line closes a hunk, text may be a line that lost its mark.
        """
        source, first = self._source, self._at
        in_mail = False
        closed, lead = None if after else first, source.next_text(first)
        own_closer = self._closer
        for at in range(first, len(source)):
            line = source[at]
            if line.startswith(GIT) or (not in_mail and (line.startswith("@@") or source.names_files(at))):
                break
            if in_mail and source.names_files(at) and source[at + 2].startswith("@@"):
                break
            refuse_unsupported(source, at)
            in_mail = in_mail or MAIL.match(line) is not None
            if not line.strip():
                continue
            if not in_mail:
                source.require_prose(at)
            if in_mail or _TOOL_LINE.match(line):
                closed = at if closed is None else closed
            elif FENCE.match(line):
                if after and closed is None and self._closes_hunk(at, after, own_closer):
                    closed = at
                self._pass_fence(at, closes=closed == at and after is not None)
            elif after and closed is None and not self._in_example:
                self._check_trailing(at, after, lead)
            elif after and closed is None and not after.is_complete and _must_go_on(source, after, lead):
                raise source.fault(lead, _OUTSIDE, _UNFINISHED_HINT)
            elif not is_prose_after(line, source[at - 1]) or (
                line[0] in "-+" and self._may_go_on(at, after, own_closer)
            ):
                raise source.fault(at, _OUTSIDE, BODY_HINT)
        else:
            at = len(source)
        self._at, self._in_example = at, False
        return range(first, at if closed is None else closed)

    def _closes_hunk(self, at: int, hunk: ParsedHunk, closer: str | None) -> bool:
        """Say whether a fence ends the hunk before it. One that opens another block may be the hunk's own text."""
        line = self._source[at]
        if self._in_example or not CLOSING_FENCE.match(line):
            return False
        if closer:
            return line.strip().startswith(closer) or not self._is_closed_after(at)
        return hunk.is_complete or "<" in line or not self._is_closed_after(at)

    def _pass_fence(self, at: int, *, closes: bool) -> None:
        """Note whether a fence opens a block, and what that holds. A stray fence opens none."""
        source = self._source
        line = source[at]
        opens = not (CLOSING_FENCE.match(line) and (self._fenced or closes or "<" in line))
        self._closer = closer_of(line) if opens else None
        self._fenced = opens and self._is_closed_after(at)
        self._in_example = self._fenced and _is_example(source, at, self._next_fence(at))

    def _next_fence(self, at: int) -> int:
        following = bisect_left(self._fences, at + 1)
        return self._fences[following] if following < len(self._fences) else len(self._source)

    def _is_closed_after(self, at: int) -> bool:
        return CLOSING_FENCE.match(self._source[self._next_fence(at)]) is not None

    def _may_go_on(self, at: int, after: ParsedHunk | None, closer: str | None) -> bool:
        """Say whether a bullet may be a change: it is fenced, or follows a fence that may be a line of the hunk."""
        is_unfinished = after is not None and not after.is_exact and after.body.stop == at - 1
        if is_unfinished and self._source[at - 1].startswith("`"):
            return self._is_closed_after(at) or closer is None
        return self._fenced and not self._in_example

    def _heads_part(self, at: int) -> bool:
        """Say whether a line is a path that stands above the next header or hunk."""
        source = self._source
        following = source.next_text(at + 1)
        following += bool(FENCE.match(source[following]))
        return bool(source.format_at(following) and name_in(source[at], self._exists))

    def _check_trailing(self, at: int, hunk: ParsedHunk, lead: int) -> None:
        """Refuse a line after a hunk unless it is prose. Only the file can settle a `-` bullet, so that passes.

        `lead` is the first line of text after the hunk.
        """
        source = self._source
        line = source[at]
        is_introduced = not source[lead].startswith(("-", "+", " ")) and is_sentence(source[lead])
        if line.startswith(("-", "+")):
            is_prose = may_be_prose(line) and not self._fenced
            if is_prose and line.startswith("+") and not is_introduced:
                raise source.fault(at, "A line may be an added line or an item of a list,", PROSE_HINT)
        elif hunk.longer and at < hunk.longer.body.stop:
            is_prose = True
        elif hunk.is_complete:
            goes_on = source[at + 1].startswith((" ", "-", "+")) and not source.names_files(at + 1)
            is_prose = not (at == lead and _adjoins(source, hunk, lead) and goes_on) or is_sentence(line)
        elif may_be_code(line, source[at - 1] if at > lead else "") and not self._heads_part(at):
            raise source.fault(at, _OUTSIDE, _UNFINISHED_HINT)
        else:
            is_prose = not self._fenced
        if not is_prose or (not hunk.is_complete and _must_go_on(source, hunk, lead)):
            raise source.fault(lead, _OUTSIDE, _UNFINISHED_HINT)


def _adjoins(source: Source, hunk: ParsedHunk, lead: int) -> bool:
    return lead == hunk.body.stop and source[lead - 1] != ""


def _must_go_on(source: Source, hunk: ParsedHunk, lead: int) -> bool:
    """Say whether the text at `lead` seems to be more of an unfinished hunk, by the counts or by touching it."""
    is_touching = _adjoins(source, hunk, lead) and not hunk.longer and not source[lead].startswith(("-", "+"))
    return hunk.lacks_additions or (is_touching and not is_sentence(source[lead]))


def _is_example(source: Source, opening: int, closing: int) -> bool:
    """Say whether a fenced block cannot be a diff, though a line may start with a dash, as in YAML or a command."""
    inside = range(opening + 1, closing)
    language = source[opening].strip().lstrip("`~").rpartition(">")[2].strip().lower()
    if language.startswith(("diff", "udiff", "patch")):
        return False
    if any(source[at].startswith("+") or source.format_at(at) for at in inside):
        return False
    return bool(language) or any(source[at][:1] not in BODY for at in inside)


def _with_prose(source: Source, hunk: ParsedHunk, prose: range) -> ParsedHunk:
    """Give a hunk the lines after it, for the file to confirm as prose, and a warning if the counts do not."""
    lead = next((at for at in prose if source[at].strip() and not FENCE.match(source[at])), None)
    if lead is None:
        # A fence that code follows at once may be a line of the hunk, and not its end.
        text, following = source[prose.stop + 1], source[prose.stop + 2]
        is_code = text.strip() and text[0] not in "-+@" and not FENCE.match(text) and may_be_code(text, "")
        heads_part = source.format_at(prose.stop + 1) or (FENCE.match(following) and not CLOSING_FENCE.match(following))
        is_doubted = not hunk.is_complete and FENCE.match(source[prose.stop]) and is_code and not heads_part
        return replace(hunk, warnings=(source.ignored(prose.stop),)) if is_doubted else hunk
    lines, read = tuple(source.lines[prose.start : prose.stop]), hunk.with_context
    if read is hunk.longer:
        hunk = replace(hunk, longer=replace(read, chunk=replace(read.chunk, prose=lines)))
    hunk = replace(hunk, chunk=replace(hunk.chunk, prose=lines))
    if read.longer:  # Placing warns of those lines, if the file does not hold them.
        lead = next((at for at in prose[read.longer.body.stop - prose.start :] if source[at].strip()), None)
    return hunk if lead is None or hunk.is_complete else replace(hunk, warnings=(source.ignored(lead),))


def _complete(source: Source, header: Header, hunks: list[ParsedHunk]) -> FilePatch:
    patch = header.patch
    patch = replace(patch, warnings=tuple(warning for hunk in hunks for warning in hunk.warnings))
    chunks = [replace(hunk.chunk, longer=hunk.longer.chunk if hunk.longer else None) for hunk in hunks]
    if hunks and source.next_text(hunks[-1].body.stop) == len(source):
        last, warnings = check_last(source, hunks[-1].longer or hunks[-1], header)
        chunks[-1] = replace(chunks[-1], longer=last) if hunks[-1].longer else last
        patch = replace(patch, warnings=(*patch.warnings, *warnings))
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
