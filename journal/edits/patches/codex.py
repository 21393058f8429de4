"""Parse the Codex `apply_patch` envelope."""

from __future__ import annotations

import re
from dataclasses import replace

from ...errors import InvalidError
from .model import Chunk, FilePatch
from .prose import CLOSING_FENCE, FENCE, is_prose_after, is_sentence
from .source import BODY_HINT, CUT_HINT, NUMBERS, Source, chunk_of, unpadded

_BEGIN = "*** Begin Patch"
_END = "*** End Patch"
_END_OF_FILE = "*** End of File"
_MOVE = "*** Move to:"
_SECTION = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")
_DIRECTIVE = re.compile(r"\s*\*\*\* (?:\w+ (?:File|to):|End of File|Begin Patch)", re.IGNORECASE)
_SECTION_HINT = "Open each section with `*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH`."


def parse_codex(source: Source) -> list[FilePatch]:
    """Read every envelope in the text. A heredoc, a fence or prose may surround them."""
    parts: list[FilePatch] = []
    at = 0
    bullet = None
    fences = _wrapping_fences(source)
    while at < len(source):
        line = source[at].strip()
        if line == _BEGIN:
            end = _find_end(source, at)
            parts += _sections(source, at, end, fences)
            at, bullet = end, None
        elif _DIRECTIVE.match(line) or not is_prose_after(source[at], source[at - 1]):
            raise _outside(source, at)
        elif line == _END and bullet is not None:  # The envelope may have been closed too early.
            raise _outside(source, bullet)
        else:
            source.require_prose(at)
            bullet = at if source[at].startswith(("-", "+")) else bullet
        at += 1
    return parts


def _outside(source: Source, at: int) -> InvalidError:
    return source.fault(at, "A change is outside the envelope", f"Put it between `{_BEGIN}` and `{_END}`.")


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


def _sections(source: Source, begin: int, end: int, fences: set[int]) -> list[FilePatch]:
    headers: list[tuple[int, str, str]] = []
    for at in range(begin + 1, end):
        line = source[at]
        header = _SECTION.match(line.strip())
        if header and not (headers and headers[-1][1] == "Update" and _may_be_context(line)):
            headers.append((at, header[1], source.checked_path(at, header[2].strip())))
        elif not headers and not _is_aside(line):
            raise source.fault(at, "A section header is missing", _SECTION_HINT)
    if not headers:
        raise source.fault(begin, "There is no section in the envelope", _SECTION_HINT)
    stops = [at for at, _, _ in headers[1:]] + [end]
    parts: list[FilePatch] = []
    for (at, verb, file), stop in zip(headers, stops, strict=True):
        body = range(at + 1, stop)
        if verb == "Delete":
            parts.append(_delete(source, file, at, body))
        else:
            parts.append((_add if verb == "Add" else _update)(source, file, at, body, fences))
    return parts


def _wrapping_fences(source: Source) -> set[int]:
    """Find the unmarked fences that enclose a part of the patch. If they do not pair up, any may be a file's own."""
    fences = [at for at, line in enumerate(source.lines) if line[:1] in ("`", "~", "<") and FENCE.match(line)]
    if len(fences) % 2 or not all(CLOSING_FENCE.match(source[at]) for at in fences[1::2]):
        return set()
    wrapping: set[int] = set()
    for opening, closing in zip(fences[::2], fences[1::2], strict=True):
        above = source[source.before_blanks(range(opening)).stop - 1]
        follows_chunk = above.startswith((" ", "-", "+", "@@")) and source[opening + 1].strip() != _BEGIN
        holds_part = source[opening + 1].startswith(("@@", "*** ")) or source[opening].rstrip().endswith("diff")
        if holds_part and not follows_chunk:
            wrapping |= {opening, closing}
    return wrapping


def _is_aside(line: str) -> bool:
    """Say whether a line inside an envelope is blank, a fence or a sentence."""
    return not line.strip() or (line[0] not in " -+" and bool(FENCE.match(line) or is_sentence(line)))


def _before_asides(source: Source, lines: range, fences: set[int]) -> tuple[range, list[int]]:
    """Split off the fences and sentences that end a chunk or a section. Also return where the first sentence is.

    An unmarked line may be the file's own. So a fence must be one of the wrapping `fences`, and sentences must
    stand apart and lead up to the next section.
    """
    stop = lines.stop
    for at in reversed(lines):
        if not _is_aside(source[at]) or (FENCE.match(source[at]) and at not in fences):
            break
        if source[at].strip():
            stop = at
    body = range(lines.start, stop)
    sentences = [at for at in range(stop, lines.stop) if source[at].strip() and at not in fences]
    leads_on = not sentences or (
        source[sentences[-1]].endswith(":")
        and _is_aside(source[sentences[0] - 1])
        and _SECTION.match(source[lines.stop].strip())
    )
    leaves_open = sum(source[at][:1] != "-" and bool(FENCE.match(source[at][1:])) for at in body) % 2
    return (body, sentences[:1]) if leads_on and not (leaves_open and stop in fences) else (lines, [])


def _add(source: Source, file: str, header: int, whole: range, fences: set[int]) -> FilePatch:
    body, sentences = _before_asides(source, whole, fences)
    body = source.before_blanks(body)
    if body and source[body[-1]].strip() == _END_OF_FILE:
        body = body[:-1]
    for at in body:
        if source[at][:1] not in ("+", ""):
            raise source.fault(at, "A line of a new file lacks its `+`", "Start each of its lines with `+`.")
    content = "".join(source.verbatim(at, header).removeprefix("+") + "\n" for at in body)
    return FilePatch(file, "create", content=content, warnings=tuple(map(source.ignored, sentences)), line=header + 1)


def _delete(source: Source, file: str, header: int, body: range) -> FilePatch:
    for at in body:
        if not _is_aside(source[at]):
            raise source.fault(at, "A deletion has a body", "Put no lines after `*** Delete File:`.")
    return FilePatch(file, "remove", line=header + 1)


def _update(source: Source, file: str, header: int, body: range, fences: set[int]) -> FilePatch:
    at, to = body.start, None
    if source[move := source.next_text(at)].strip().startswith(_MOVE):
        to = source.checked_path(move, source[move].strip().removeprefix(_MOVE).strip())
        at = move + 1
    chunks: list[Chunk] = []
    warnings: list[str] = []
    while (at := _next_chunk(source, at, body.stop, fences)) < body.stop:
        chunk, at, sentences = _chunk(source, at, body.stop, fences, follows=bool(chunks))
        chunks.append(chunk)
        warnings += map(source.ignored, sentences)
    if to is None and not any(chunk.changes for chunk in chunks):
        raise source.fault(header, "Nothing is changed by the section", BODY_HINT)
    if chunks and not chunks[-1].old and not chunks[-1].anchors and chunks[-1].start is None:
        chunks[-1] = replace(chunks[-1], at_end=True)  # Codex appends lines that come with no context.
    return FilePatch(file, "update", to=to, chunks=tuple(chunks), warnings=tuple(warnings), line=header + 1)


def _next_chunk(source: Source, first: int, stop: int, fences: set[int]) -> int:
    """Find where the next chunk begins. Without `@@`, a line of spaces is its first line of context."""
    at = next((at for at in range(first, stop) if not _is_aside(source[at])), stop)
    if at == stop or source[at].startswith("@@"):
        return at
    return next(line for line in range(first, stop) if (source[line] and line not in fences) or line == at)


def _chunk(source: Source, first: int, stop: int, fences: set[int], *, follows: bool) -> tuple[Chunk, int, list[int]]:
    """Read a chunk. Also return where it ends, and where the sentences after it are."""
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
        at += 1
    whole, sentences = _before_asides(source, range(opening, at), fences)
    if sentences and not any(source[line].startswith((" ", "-")) and source[line].strip() for line in whole):
        whole = range(opening, at)  # They may be all the context that the chunk has.
    while whole and not source[whole[-1]].startswith((" ", "-", "+")) and not source[whole[-1]].strip():
        whole = whole[:-1]
    for line in whole:
        if source[line][:1] not in ("", " ", "-", "+"):
            hint = _SECTION_HINT if source[line].startswith("***") else BODY_HINT
            raise source.fault(line, "A line is neither context nor a change", hint)
    if not whole:
        raise source.fault(first, "A chunk has no lines", BODY_HINT)
    at_end = source[at].rstrip() == _END_OF_FILE

    def read(body: range) -> Chunk:
        chunk = chunk_of(first, (source[line] for line in body))
        return replace(chunk, start=start, anchors=tuple(anchors), at_end=at_end, follows=follows)

    body = unpadded(source, whole) or whole
    chunk = read(body)
    return replace(chunk, longer=read(whole) if chunk.old and body != whole else None), at + at_end, sentences
