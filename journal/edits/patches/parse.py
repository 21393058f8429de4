"""Detect a patch's format, parse it, and gather what it does to each file."""

from __future__ import annotations

from dataclasses import replace

from ...errors import InvalidError
from .codex import parse_codex
from .edit_list import mentions_edits
from .model import FilePatch
from .names import Exists
from .search_replace import parse_blocks
from .source import Source
from .unified import parse_unified

_FORMATS_HINT = (
    "Send a unified diff (`--- a/FILE`, `+++ b/FILE`, `@@`), a `*** Begin Patch` envelope, or `<<<<<<< SEARCH` blocks."
)
_EDITS_HINT = "Send the list in `edits`, not in `patch`. For `bet apply`, start the JSON on a line of its own."


def parse_patch(text: str, default_file: str | None = None, exists: Exists = lambda _: False) -> tuple[FilePatch, ...]:
    """Parse a unified diff, a Codex envelope or SEARCH/REPLACE blocks.

    `default_file` serves chunks that name no file. `exists` says whether a name is a file's, which tells a bare word
    from prose. A path is the `file` of several results only when it is copied, or renamed and created anew; no two
    results end up at one path.
    """
    source = Source(text)
    match next(filter(None, map(source.format_at, range(len(source)))), None):
        case "unified":
            parts = parse_unified(source, default_file, exists)
        case "codex":
            parts = parse_codex(source)
        case "blocks":
            parts = parse_blocks(source, default_file, exists)
        case _:
            parts = []
    if not parts:
        first = source.next_text(0)
        if first == len(source):
            raise InvalidError("malformed", "The patch is empty.", _FORMATS_HINT)
        if mentions_edits(text):
            raise InvalidError("malformed", "The patch holds JSON edits instead of a diff.", _EDITS_HINT)
        raise source.fault(first, "No change in a known format is found, starting", _FORMATS_HINT)
    return _gather(source, parts)


def _gather(source: Source, parts: list[FilePatch]) -> tuple[FilePatch, ...]:
    groups: dict[tuple[str, str | None], list[FilePatch]] = {}
    for part in parts:
        own_path = part.to if part.copy else part.file if part.action == "create" else None
        groups.setdefault((part.file, own_path), []).append(part)
    by_result: dict[str, FilePatch] = {}
    for group in groups.values():
        patch = _merge(source, group)
        path = patch.to or patch.file
        if earlier := by_result.get(path):
            if (earlier.action, patch.action) != ("remove", "create"):
                raise _conflict(source, path, earlier, patch)
            patch = replace(patch, replaces=earlier)
        by_result[path] = patch
    return tuple(by_result.values())


def _merge(source: Source, group: list[FilePatch]) -> FilePatch:
    first = group[0]
    to, mode = first.to, first.mode
    for part in group[1:]:
        if {first.action, part.action} != {"update"} or (to and part.to and to != part.to):
            raise _conflict(source, first.file, first, part)
        to, mode = to or part.to, part.mode or mode
    return replace(
        first,
        to=None if to == first.file else to,
        mode=mode,
        chunks=tuple(chunk for part in group for chunk in part.chunks),
        warnings=tuple(warning for part in group for warning in part.warnings),
    )


def _conflict(source: Source, path: str, earlier: FilePatch, later: FilePatch) -> InvalidError:
    return source.fault(
        later.line - 1,
        f"What line {earlier.line} does to {path} is contradicted",
        "Every part of a patch refers to the files as they are now. Combine the two, or use two calls.",
    )
