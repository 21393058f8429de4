"""A review's files, hunks and previews as lines for a person."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from ..journal.model import listing, shorten
from ..journal.present import action
from ..journal.results import Entry
from ..journal.review.diffs import CONTEXT, NOT_RECORDED, NOT_SCANNED, as_hunks, plain_diff
from ..journal.review.model import NetDiff, ReviewedFile, ReviewedHunk, ReviewResult, Section
from ..journal.review.undo import Proposal
from ..journal.text.diff import unified
from ..journal.text.document import Document
from ..journal.text.printable import one_line, safe
from . import render
from .terminal import coloured_diff, style

_MOST_ENTRIES = 5
_AUTHORS = {NOT_RECORDED: "someone outside bet", NOT_SCANNED: "an unknown author, as this file is not scanned"}
WAYS = {
    "skip": "skip the conflicts, and undo the rest",
    "merge": "write conflict markers, and undo the rest",
    "force": "force it, and overwrite the later work",
}


def files(shown: Sequence[ReviewedFile]) -> Iterator[str]:
    for file, line in zip(shown, render.files(shown), strict=True):
        yield line + style(_remarks(file), dim=True)


def brief(text: str, most: int = 100) -> str:
    return shorten(one_line(" ".join(text.split())), most)


def _remarks(file: ReviewedFile) -> str:
    since = list(dict.fromkeys(name for hunk in file.hunks for name in hunk.changed_since))
    remarks = [*file.notes, *["masked"] * file.masked, *["viewed"] * file.viewed]
    remarks += [f"changed since by {_names(since)}"] if since else []
    return f"  ({'; '.join(remarks)})" if remarks else ""


def _names(ids: Sequence[str]) -> str:
    return listing([_AUTHORS.get(name, name) for name in ids], 4)


def by_id(review: ReviewResult) -> dict[str, Entry]:
    return {entry.id: entry for entry in (*review.entries, *review.others)}


def reason(entry: Entry) -> str:
    said = entry.message or (entry.declaration and entry.declaration.rationale)
    tool = entry.tool if entry.kind == "native" else None
    return brief(said or (f"$ {entry.command}" if entry.command else tool or action(entry)), 72)


def explained_diff(diff: NetDiff, entries: Mapping[str, Entry]) -> Iterator[str]:
    """Yield a diff in which each `@@` line ends with the entries behind its lines, and their reasons."""
    for line in plain_diff(diff):
        if found := re.fullmatch(r"@@ \S+ \+(\d+)(?:,(\d+))? @@", line):
            start = int(found[1]) - 1
            end = start + max(int(found[2] or 1), 1)
            hunks = [s.hunk for s in diff.sections if any(start <= block.new <= end for block in s.blocks)]
            ids = list(dict.fromkeys(hunk.entries[0] for hunk in hunks))
            more = {name for hunk in hunks for name in hunk.entries}.difference(ids[:2])
            line += " " + "; ".join(f"{name} {reason(entries[name])}" for name in ids[:2])
            line += f" (and {listing(sorted(more, key=lambda name: int(name[1:])), 4)})" if more else ""
        yield line


def hunk(diff: NetDiff, section: Section, entries: Mapping[str, Entry]) -> Iterator[str]:
    """Yield one hunk alone, as though the file's other hunks had always been there."""
    shown, rest = section.hunk.entries[:_MOST_ENTRIES], section.hunk.entries[_MOST_ENTRIES:]
    yield from (f"  {style(name, fg='yellow')} {reason(entries[name])}" for name in shown)
    if rest:
        yield style(f"  and {listing(list(rest))}", dim=True)
    yield from (style(f"  {caveat}", fg="red") for caveat in _caveats(section.hunk))
    if len(diff.sections) == 1 or not section.blocks:
        yield from (style(f"  {note}", dim=True) for note in diff.all_notes)
    if section.blocks:
        first, last = section.blocks[0], section.blocks[-1]
        lines = [*diff.new.keys(0, first.new), *diff.old.keys(first.old, last.old + last.removed)]
        lines += diff.new.keys(last.new + last.added)
        without = Document(b"", b"".join(line + b"\n" for line in lines), diff.old.codec)
        blocks = [block._replace(old=block.old - first.old + first.new) for block in section.blocks]
        yield from coloured_diff(unified(without, diff.new, as_hunks(blocks), CONTEXT))


def preview(proposal: Proposal) -> Iterator[str]:
    """Yield what one way of undoing would do: its diff, the later work that it overwrites, and what it leaves."""
    if proposal.refusal:
        why = "All of it is in conflict." if proposal.refusal.code == "not_found" else safe(proposal.refusal.message)
        yield f"This would change nothing. {why}"
        return
    yield from coloured_diff(line for diff in proposal.diffs for line in plain_diff(diff))
    if not proposal.diffs:
        yield "No file would change."
    if proposal.overwritten:
        yield style("These lines are later work, and would be overwritten", fg="red", bold=True)
    for diff in proposal.diffs:
        for line in proposal.overwritten.get(diff.file.path, ()):
            text = "(masked)" if diff.masked else "".join(diff.old.texts(line - 1, line))
            yield f"    {style(f'{one_line(diff.file.path)}:{line}', dim=True)}  {safe(text)}"
    yield from (style(safe(warning), fg="yellow") for warning in proposal.warnings)
    yield from render.gaps(proposal.gaps, "Would not be undone")


def _caveats(hunk: ReviewedHunk) -> Iterator[str]:
    if hunk.changed_since:
        yield f"Changed since by {_names(hunk.changed_since)}, which is not shown."
    if hunk.includes:
        yield f"Includes work of {_names(hunk.includes)}, which the session built on."
