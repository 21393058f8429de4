"""Parse SEARCH/REPLACE blocks."""

from __future__ import annotations

import re
from dataclasses import replace

from .model import Chunk, FilePatch, LineSplice
from .names import NAME_HINT, Exists, check_no_other, name_above
from .prose import CLOSING, CLOSING_FENCE, FENCE
from .source import CUT_HINT, SEARCH, Source

_DIVIDER = re.compile(r"\s*={5,9}\s*$")
_REPLACE = re.compile(rf"\s*>{{5,9}} REPLACE\s*+{CLOSING}?\s*$")
_MISSPELT = re.compile(r"<{3,}+\s*+SEARCH\W*$|>{3,}+\s*+REPLACE\W*$", re.IGNORECASE)
_BROKEN_MARKER = re.compile(r"\s*(?:<{3,}|>{3,}+\s*+REPLACE|={7}\s*$|<+$)", re.IGNORECASE)
_SHAPE_HINT = "Write each block as: the path, `<<<<<<< SEARCH`, old lines, `=======`, new lines, `>>>>>>> REPLACE`."


def parse_blocks(source: Source, default_file: str | None, exists: Exists) -> list[FilePatch]:
    """Read each block as a part of its own. Fences and prose may lie between them."""
    parts: list[FilePatch] = []
    file = default_file
    at = prose = 0
    while at < len(source):
        if not SEARCH.match(source[at]):
            if _BROKEN_MARKER.match(source[at]) and not _underlines_heading(source, at, prose):
                raise source.fault(at, "A marker is misspelt or outside any block", _SHAPE_HINT)
            source.require_prose(at)
            at += 1
            continue
        named = name_above(source, range(prose, at), exists)
        if not named and file:
            check_no_other(source, range(prose, at), file, exists, NAME_HINT)
        divider, end = _markers(source, at, exists)
        file = named or (None if parts and divider == at + 1 else file)  # A new file is never the previous one.
        if file is None:
            raise source.fault(at, "No path comes before the block", NAME_HINT)
        parts.append(_part(source, file, at, divider, end))
        at = prose = end + 1
    if warnings := _check_ending(source, source.before_blanks(range(prose, at)), exists):
        parts[-1] = replace(parts[-1], warnings=warnings)
    return parts


def _underlines_heading(source: Source, at: int, prose: int) -> bool:
    is_title = at > prose and source[at - 1][:1].isupper() and not source[at - 2].strip()
    return is_title and "=" in source[at]


def _check_ending(source: Source, rest: range, exists: Exists) -> tuple[str, ...]:
    """Refuse a patch that ends where a block would begin, after a path and an opening fence. Warn of a fence alone."""
    fences = [at for at in rest if FENCE.match(source[at])]
    if not fences or fences[-1] < rest.stop - 2:
        return ()
    at = fences[-1]
    is_bare = CLOSING_FENCE.match(source[at])
    # The fence that follows a block closes it, and each later pair encloses something else.
    may_open = not is_bare or (
        "<" not in source[at] and (len(fences) - (source.next_text(rest.start) == fences[0])) % 2
    )
    if may_open and name_above(source, rest, exists):
        raise source.fault(at, "The patch is cut off after the fence", CUT_HINT)
    return () if is_bare else (f"The fence at line {at + 1} of the patch is never closed. Was the reply cut off?",)


def _markers(source: Source, opening: int, exists: Exists) -> tuple[int, int]:
    """Find the lines of a block's divider and closing marker."""
    # Content may hold markers that are indented further, or an underline of `=` that has another width.
    indent = _indent(source[opening])
    at = _next_marker(source, opening, indent)
    if not _REPLACE.match(source[at]):
        at = _next_marker(source, opening, None)
    inside = range(opening + 1, at)
    for line in inside:
        if _MISSPELT.match(source[line].removeprefix(indent)):
            raise source.fault(line, "A marker is misspelt", _SHAPE_HINT)
    dividers = [line for line in inside if _DIVIDER.match(source[line])]
    twin = source[opening].partition(" SEARCH")[0].replace("<", "=")
    twins = [line for line in dividers if source[line].rstrip() == twin]
    if not _REPLACE.match(source[at]):
        if len(twins) == 2 and _closes_block(source, opening, twins[1], at, exists):
            return twins[0], twins[1]
        raise source.fault(opening, "No `>>>>>>> REPLACE` closes the block", CUT_HINT)
    dividers = twins or dividers
    if not dividers:
        raise source.fault(opening, "There is no `=======` in the block", _SHAPE_HINT)
    if len(dividers) > 1:
        hint = "A block cannot hold a line like its divider. Send a unified diff instead."
        raise source.fault(dividers[1], "A block has a second divider", hint)
    return dividers[0], at


def _next_marker(source: Source, opening: int, indent: str | None) -> int:
    """Find the next SEARCH or REPLACE line, or the end. With `indent`, pass over those that are indented further."""
    for at in range(opening + 1, len(source)):
        line = source[at]
        if (SEARCH.match(line) or _REPLACE.match(line)) and (indent is None or len(_indent(line)) <= len(indent)):
            return at
    return len(source)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _closes_block(source: Source, opening: int, divider: int, stop: int, exists: Exists) -> bool:
    """Say whether a second divider ends its block, and is not content of a block that was cut off."""
    if any(source[at].lstrip().startswith("<<<<<<<") for at in range(opening + 1, divider)):
        return False  # It may belong to a merge conflict.
    after = range(divider + 1, stop)
    rest = [at for at in after if source[at].strip() and not FENCE.match(source[at])]
    if not rest or (len(rest) == 1 and stop < len(source) and name_above(source, after, exists)):
        return True
    if CLOSING_FENCE.match(source[divider + 1]):
        return not source[divider + 2].strip()
    may_underline = source[divider - 1].strip() and _indent(source[divider - 1]) == _indent(source[divider])
    return not (may_underline or source[divider + 1].strip())


def _part(source: Source, file: str, opening: int, divider: int, end: int) -> FilePatch:
    old = tuple(source.lines[opening + 1 : divider])
    if not old:
        lines, indent = [source.verbatim(at, opening) for at in range(divider + 1, end)], _indent(source[opening])
        if all(line.startswith(indent) for line in lines if line.strip()):  # as in an item of a Markdown list
            lines = [line.removeprefix(indent) for line in lines]
        return FilePatch(file, "create", content="".join(f"{line}\n" for line in lines), line=opening + 1)
    change = LineSplice(0, len(old), tuple(source.lines[divider + 1 : end]))
    return FilePatch(file, "update", chunks=(Chunk(opening + 1, old, (change,)),), line=opening + 1)
