"""Parse SEARCH/REPLACE blocks."""

from __future__ import annotations

import re

from .model import Chunk, FilePatch, LineSplice
from .source import CUT_HINT, FENCE, SEARCH, Source

_DIVIDER = re.compile(r"\s*={5,9}\s*$")
_REPLACE = re.compile(r"\s*>{5,9} REPLACE\s*$")
_BROKEN_MARKER = re.compile(r"\s*(?:<{3,}|>{3,}+\s*+REPLACE|={7}\s*$|<+$)", re.IGNORECASE)
_FILE_NAME = re.compile(r"(?<![\w./-])[\w/-]++(?:\.[\w-]+)*\.[a-z]\w{0,4}(?<!e\.g)(?<!i\.e)(?![\w(/-])")
_SHAPE_HINT = "Write each block as: the path, `<<<<<<< SEARCH`, old lines, `=======`, new lines, `>>>>>>> REPLACE`."


def parse_blocks(source: Source, default_file: str | None) -> list[FilePatch]:
    """Read each block as a part of its own. Fences and prose may lie between them."""
    parts: list[FilePatch] = []
    file = default_file
    at = prose = 0
    open_fence: int | None = None
    while at < len(source):
        if not SEARCH.match(source[at]):
            if _BROKEN_MARKER.match(source[at]):
                raise source.fault(at, "A marker is misspelt or outside any block", _SHAPE_HINT)
            source.require_prose(at)
            if FENCE.match(source[at]):
                open_fence = at if open_fence is None else None
            at += 1
            continue
        named = _path_above(source, at, prose)
        if not named and file:
            _check_no_other(source, range(max(prose, at - 4), at), file)
        file = named or file
        if file is None:
            raise source.fault(at, "No path comes before the block", "Put the path alone on the line above it.")
        divider, end = _markers(source, at)
        parts.append(_part(source, file, at, divider, end))
        at = prose = end + 1
    if open_fence is not None and open_fence > prose:
        raise source.fault(open_fence, "The patch is cut off after the fence", CUT_HINT)
    return parts


def _markers(source: Source, opening: int) -> tuple[int, int]:
    """Find the lines of a block's divider and closing marker."""
    dividers: list[int] = []
    at = opening + 1
    while at < len(source) and not SEARCH.match(source[at]) and not _REPLACE.match(source[at]):
        if _DIVIDER.match(source[at]):
            dividers.append(at)
        at += 1
    # Content may hold an underline of `=`. The real divider is as wide as the opening marker.
    twin = source[opening].partition(" SEARCH")[0].replace("<", "=")
    twins = [line for line in dividers if source[line].rstrip() == twin]
    if not _REPLACE.match(source[at]):
        if len(twins) == 2 and _closes_block(source, twins[1], at):
            return twins[0], twins[1]
        raise source.fault(opening, "No `>>>>>>> REPLACE` closes the block", CUT_HINT)
    dividers = twins or dividers
    if not dividers:
        raise source.fault(opening, "There is no `=======` in the block", _SHAPE_HINT)
    if len(dividers) > 1:
        hint = "A block cannot hold a line like its divider. Send a unified diff instead."
        raise source.fault(dividers[1], "A block has a second divider", hint)
    return dividers[0], at


def _closes_block(source: Source, divider: int, stop: int) -> bool:
    """Whether a second divider ends its block: at most the next block's path may follow it."""
    rest = [line for line in source.lines[divider + 1 : stop] if line.strip() and not FENCE.match(line)]
    return not rest or (len(rest) == 1 and stop < len(source) and _as_path(rest[0]) is not None)


def _path_above(source: Source, opening: int, floor: int) -> str | None:
    for at in range(opening - 1, max(floor, opening - 3) - 1, -1):
        if source[at].strip() and not FENCE.match(source[at]):
            path = _as_path(source[at])
            return path and source.checked_path(at, path)
    return None


def _check_no_other(source: Source, prose: range, file: str) -> None:
    """Refuse a block without a path if the prose above it names a file other than `file`."""
    for at in prose:
        if any(not f"/{file}".endswith(f"/{name}") for name in _FILE_NAME.findall(source[at][:500])):
            raise source.fault(at, "The block has no path, and another file is named", "Put its path alone above it.")


def _as_path(line: str) -> str | None:
    """Return the path on a line without its Markdown, or None if the line is prose."""
    line = line.strip().lstrip("#").strip()
    bare = line.removesuffix(":")
    path = bare.strip("`*").removesuffix(":")
    if not path or path.endswith((".", "!", "?", ",")) or "`" in path:
        return None
    if " " in path and not (re.search(r"\.\w+$", path) and (bare == line or bare[0] in "`*")):
        return None
    return path


def _part(source: Source, file: str, opening: int, divider: int, end: int) -> FilePatch:
    old = tuple(source.lines[opening + 1 : divider])
    if not old:
        content = "".join(source.verbatim(at, opening) + "\n" for at in range(divider + 1, end))
        return FilePatch(file, "create", content=content, line=opening + 1)
    change = LineSplice(0, len(old), tuple(source.lines[divider + 1 : end]))
    return FilePatch(file, "update", chunks=(Chunk(opening + 1, old, (change,)),), line=opening + 1)
