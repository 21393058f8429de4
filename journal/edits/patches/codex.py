"""Parse the Codex `apply_patch` envelope."""

from __future__ import annotations

import re
from dataclasses import replace

from .model import Chunk, FilePatch
from .source import BODY_HINT, CUT_HINT, NUMBERS, Source, chunk_of

_BEGIN = "*** Begin Patch"
_END = "*** End Patch"
_END_OF_FILE = "*** End of File"
_MOVE = "*** Move to:"
_SECTION = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")
_SECTION_HINT = "Open each section with `*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH`."


def parse_codex(source: Source) -> list[FilePatch]:
    """Read every envelope in the text. A heredoc, a fence or prose may surround them."""
    parts: list[FilePatch] = []
    at = 0
    while at < len(source):
        line = source[at].strip()
        if line == _BEGIN:
            end = _find_end(source, at)
            parts += _sections(source, at, end)
            at = end
        elif line.startswith("*** ") or re.match(r"[-+][^- ]|\+ ", source[at]):
            raise source.fault(at, "A change is outside the envelope", f"Put it between `{_BEGIN}` and `{_END}`.")
        else:
            source.require_prose(at)
        at += 1
    return parts


def _find_end(source: Source, begin: int) -> int:
    """Find the closing line. One that starts with a single space is context if another follows."""
    end = None
    for at in range(begin + 1, len(source)):
        if source[at].strip() == _END:
            end = at
            if not _may_be_context(source[at]):
                break
        elif source[at].rstrip() == _BEGIN:
            break
    if end is None:
        raise source.fault(begin, f"No `{_END}` closes the envelope that opens", CUT_HINT)
    return end


def _may_be_context(line: str) -> bool:
    return line.startswith(" *")


def _sections(source: Source, begin: int, end: int) -> list[FilePatch]:
    headers: list[tuple[int, str, str]] = []
    for at in range(begin + 1, end):
        line = source[at]
        header = _SECTION.match(line.strip())
        if header and not (headers and headers[-1][1] == "Update" and _may_be_context(line)):
            headers.append((at, header[1], source.checked_path(at, header[2].strip())))
        elif not headers and line.strip():
            raise source.fault(at, "A section header is missing", _SECTION_HINT)
    if not headers:
        raise source.fault(begin, "There is no section in the envelope", _SECTION_HINT)
    stops = [at for at, _, _ in headers[1:]] + [end]
    readers = {"Add": _add, "Update": _update, "Delete": _delete}
    return [
        readers[verb](source, file, at, _without_trailing_empties(source, at + 1, stop))
        for (at, verb, file), stop in zip(headers, stops, strict=True)
    ]


def _without_trailing_empties(source: Source, start: int, stop: int) -> range:
    while stop > start and not source[stop - 1]:
        stop -= 1
    return range(start, stop)


def _add(source: Source, file: str, header: int, body: range) -> FilePatch:
    if body and source[body[-1]].strip() == _END_OF_FILE:
        body = body[:-1]
    for at in body:
        if source[at][:1] not in ("+", ""):
            raise source.fault(at, "A line of a new file lacks its `+`", "Start each of its lines with `+`.")
    content = "".join(source.verbatim(at, header).removeprefix("+") + "\n" for at in body)
    return FilePatch(file, "create", content=content, line=header + 1)


def _delete(source: Source, file: str, header: int, body: range) -> FilePatch:
    for at in body:
        if source[at].strip():
            raise source.fault(at, "A deletion has a body", "Put no lines after `*** Delete File:`.")
    return FilePatch(file, "remove", line=header + 1)


def _update(source: Source, file: str, header: int, body: range) -> FilePatch:
    at, to = source.next_filled(body.start), None
    if source[at].strip().startswith(_MOVE):
        to = source.checked_path(at, source[at].strip().removeprefix(_MOVE).strip())
        at += 1
    chunks: list[Chunk] = []
    while (at := source.next_filled(at)) < body.stop:
        chunk, at = _chunk(source, at, body.stop)
        chunks.append(replace(chunk, follows=bool(chunks)))
    if to is None and not any(chunk.changes for chunk in chunks):
        raise source.fault(header, "Nothing is changed by the section", BODY_HINT)
    if chunks and not chunks[-1].old and not chunks[-1].anchors and chunks[-1].start is None:
        chunks[-1] = replace(chunks[-1], at_end=True)  # Codex appends lines that come with no context.
    return FilePatch(file, "update", to=to, chunks=tuple(chunks), line=header + 1)


def _chunk(source: Source, first: int, stop: int) -> tuple[Chunk, int]:
    at, start = first, None
    anchors: list[str] = []
    while source[at].startswith("@@"):
        if numbers := NUMBERS.match(source[at]):
            start = int(numbers[1]) - (numbers[2] != "0")
        elif anchor := source[at][2:].removesuffix("@@").strip():
            anchors.append(anchor)
        at += 1
    opening = at
    while at < stop and not source[at].startswith("@@") and source[at].rstrip() != _END_OF_FILE:
        if source[at][:1] not in ("", " ", "-", "+"):
            hint = _SECTION_HINT if source[at].startswith("***") else BODY_HINT
            raise source.fault(at, "A line is neither context nor a change", hint)
        at += 1
    body = _without_trailing_empties(source, opening, at)
    if not body:
        raise source.fault(first, "A chunk has no lines", BODY_HINT)
    at_end = source[at].rstrip() == _END_OF_FILE
    chunk = chunk_of(first, (source[line] for line in body))
    return replace(chunk, start=start, anchors=tuple(anchors), at_end=at_end), at + at_end
