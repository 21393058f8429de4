"""Diffs for people to read. They never decide where an edit lands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..model import Hunk, with_new_starts
from .document import Document


def shortest(old: Sequence[bytes], new: Sequence[bytes]) -> list[Hunk]:
    """Return the hunks of an ordinary diff, which is one of the short ways to turn `old` into `new`."""
    if set(old).isdisjoint(new):
        return [Hunk(0, len(old), len(new))] if old or new else []
    from pygit2 import Patch  # slow to load, and most calls never come here
    from pygit2.enums import DiffOption

    texts = [b"\n".join([*lines, b""]) for lines in (old, new)]
    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    patch = Patch.create_from(texts[0], texts[1], flag=flags, context_lines=0)
    return [Hunk(h.old_start - bool(h.old_lines), h.old_lines, h.new_lines) for h in patch.hunks]


def narrow(before: Document, after: Document, hunks: Sequence[Hunk]) -> list[Hunk]:
    """Trim hunks to the lines that differ. Recorded hunks also cover lines whose match was uncertain."""
    narrowed: list[Hunk] = []
    for hunk, start in with_new_starts(hunks):
        if hunk.removed and hunk.added:
            new = after.keys(start, start + hunk.added)
            inner = shortest(before.keys(hunk.start, hunk.end), new)
            narrowed += [found._replace(start=hunk.start + found.start) for found in inner]
        else:
            narrowed.append(hunk)
    return narrowed


def unified(before: Document, after: Document, hunks: Sequence[Hunk], context: int) -> Iterator[str]:
    """Yield the lines of a unified diff, from its first `@@` on."""
    groups: list[list[Hunk]] = []
    for hunk in hunks:
        if groups and hunk.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    shift = 0
    for group in groups:
        line, end = max(group[0].start - context, 0), min(group[-1].end + context, before.total)
        growth = sum(hunk.added - hunk.removed for hunk in group)
        yield f"@@ -{_range(line, end - line)} +{_range(line + shift, end - line + growth)} @@"
        for hunk in group:
            yield from _marked(" ", before, line, hunk.start)
            yield from _marked("-", before, hunk.start, hunk.end)
            yield from _marked("+", after, hunk.start + shift, hunk.start + shift + hunk.added)
            line, shift = hunk.end, shift + hunk.added - hunk.removed
        yield from _marked(" ", before, line, end)


def _range(start: int, size: int) -> str:
    return str(start + 1) if size == 1 else f"{start + bool(size)},{size}"


def _marked(mark: str, document: Document, start: int, end: int) -> Iterator[str]:
    for at in range(start, end, 1000):  # in pieces, since a reader may stop early
        yield from (mark + text for text in document.texts(at, min(at + 1000, end)))
    if start < end == document.total and not document.final_newline:
        yield "\\ No newline at end of file"
