"""Unified diffs, as written by git, by `diff -u`, or by a model that counts badly."""

from __future__ import annotations

import re
from dataclasses import replace

from .headers import GIT, Header, read_header, refuse_unsupported
from .hunks import ParsedHunk, check_last, read_hunk
from .model import FilePatch
from .source import BODY_HINT, CUT_HINT, FENCE, MAIL, Source

_TOOL_LINE = re.compile(r"diff |Index: |={20,}$|Only in |Common subdirectories: |-- $")
_MARKDOWN = re.compile(r"- \S|-{3,}$")


def parse_unified(source: Source, default_file: str | None) -> list[FilePatch]:
    return _DiffParser(source, default_file).read()


class _DiffParser:
    """Walks over headers, hunks and the prose between them, which must not look like a change."""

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
            hunk = read_hunk(source, self._at, header, growth)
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
        chunks[-1], warnings = check_last(source, hunks[-1], header)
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
