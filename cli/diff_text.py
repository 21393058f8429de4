"""A review's files, hunks and previews as lines for a person."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from ..journal.model import listing, number_of, shorten
from ..journal.present import action
from ..journal.results import Entry
from ..journal.review.diffs import CONTEXT, NOT_RECORDED, NOT_SCANNED, as_hunks, plain_diff
from ..journal.review.model import (
    ChangedDefinition,
    MovedCode,
    NetDiff,
    ReviewedFile,
    ReviewedHunk,
    ReviewResult,
    Section,
)
from ..journal.review.reading import moved_lines
from ..journal.review.undo import Proposal
from ..journal.text.diff import unified
from ..journal.text.document import Document
from ..journal.text.merge import Block
from ..journal.text.printable import one_line, safe
from . import render
from .terminal import coloured_diff, style

_MOST_ENTRIES = 5
_MOST_LABELS = 4
_MOST_OUTLINED = 40
"""With more files than this, the list leaves out their definitions."""
_OUTLINE_WIDTH = 100
_MANY_FORMATTED = 10
_CHANGES = ("removed", "modified", "added", "renamed", "moved", "formatted")
_HEADER = re.compile(r"@@ \S+ \+(\d+)(?:,(\d+))? @@")
_AUTHORS = {NOT_RECORDED: "someone outside bet", NOT_SCANNED: "an unknown author, as this file is not scanned"}
WAYS = {
    "skip": "skip the conflicts, and undo the rest",
    "merge": "write conflict markers, and undo the rest",
    "force": "force it, and overwrite the later work",
}


def files(shown: Sequence[ReviewedFile]) -> Iterator[str]:
    for file, line in zip(shown, render.files(shown), strict=True):
        yield line + style(_remarks(file), dim=True)
        if len(shown) <= _MOST_OUTLINED and file.definitions:
            yield from (style(f"        {said}", dim=True) for said in _outline(file.definitions))


def _outline(definitions: Sequence[ChangedDefinition]) -> Iterator[str]:
    """Yield a file's definitions by what became of them, on as few lines as will hold them."""
    line = ""
    for change in _CHANGES:
        names = [_name(found) for found in definitions if found.change == change]
        widths = accumulate(len(name) + 2 for name in names)
        shown = names[: max(sum(width <= _OUTLINE_WIDTH - 25 for width in widths), 1)]
        said = f"{change} {', '.join(shown)}" + f" and {len(names) - len(shown):,} more" * (len(names) > len(shown))
        if names and line and len(line) + len(said) > _OUTLINE_WIDTH:
            yield line
            line = ""
        line = "; ".join(filter(None, [line, said * bool(names)]))
    yield line


def _name(found: ChangedDefinition) -> str:
    name = f"{brief(found.old_name, 40)} -> " * (found.change == "renamed") if found.old_name else ""
    name += brief(found.name, 60)
    name += f" from {one_line(found.old_path)}" if found.old_path else ""
    name += f" to {one_line(found.new_path)}" if found.new_path else ""
    return name + " (edited)" * (found.change in ("moved", "renamed") and bool(found.added or found.removed))


def brief(text: str, most: int = 100) -> str:
    return shorten(one_line(" ".join(text.split())), most)


def _remarks(file: ReviewedFile) -> str:
    since = list(dict.fromkeys(name for hunk in file.hunks for name in hunk.changed_since))
    remarks = [*file.notes, *["masked"] * file.masked, *["viewed"] * file.viewed]
    remarks += [*_formatting(file.hunks, file.added + file.removed), *_settled(file.hunks)]
    remarks += [f"changed since by {_names(since)}"] if since else []
    return f"  ({'; '.join(remarks)})" if remarks else ""


def _settled(hunks: Sequence[ReviewedHunk]) -> list[str]:
    """Say how many of some hunks are in git's HEAD, and how many were accepted."""
    counts = {"committed": sum(hunk.committed for hunk in hunks), "accepted": sum(hunk.accepted for hunk in hunks)}
    return [word if n == len(hunks) else f"{n} of {len(hunks)} hunks {word}" for word, n in counts.items() if n]


def _formatting(hunks: Sequence[ReviewedHunk], total: int) -> list[str]:
    count = sum(run.added + run.removed for hunk in hunks for run in hunk.reformatted)
    if hunks and all(hunk.format_only for hunk in hunks):
        return ["format only"]
    return [f"{count:,} of {total:,} lines are format only"] if count >= _MANY_FORMATTED else []


def _names(ids: Sequence[str]) -> str:
    return listing([_AUTHORS.get(name, name) for name in ids], 4)


def by_id(review: ReviewResult) -> dict[str, Entry]:
    return {entry.id: entry for entry in (*review.entries, *review.others)}


def reason(entry: Entry) -> str:
    said = entry.message or (entry.declaration and entry.declaration.rationale)
    tool = entry.tool if entry.kind == "native" else None
    return brief(said or (f"$ {entry.command}" if entry.command else tool or action(entry)), 72)


def _explained(diff: NetDiff, marks: _Marks, entries: Mapping[str, Entry]) -> Iterator[str]:
    """Yield a complete diff, whose `@@` lines end with what is only formatted or moved, and the entries behind them."""
    owners = {block: s.hunk for s in diff.sections for block in s.blocks}
    blocks, at = diff.blocks, 0
    for line in plain_diff(diff):
        if found := _HEADER.fullmatch(line):
            first, end = at, int(found[1]) + int(found[2] or 1)
            while at < len(blocks) and blocks[at].new <= end:
                at += 1
            hunks = [owners[block] for block in blocks[first:at] if block in owners]
            ids = list(dict.fromkeys(hunk.entries[0] for hunk in hunks))
            more = {name for hunk in hunks for name in hunk.entries}.difference(ids[:2])
            line += "".join(f" [{label}]" for label in (*marks.labels(blocks[first:at]), *_settled(hunks)))
            line += " " + "; ".join(f"{name} {reason(entries[name])}" for name in ids[:2])
            line += f" (and {listing(sorted(more, key=number_of), 4)})" if more else ""
        yield line


def patch(diff: NetDiff, entries: Mapping[str, Entry]) -> Iterator[str]:
    """Yield a file's diff in colour, with the labels and entries of each hunk."""
    marks = _Marks(diff)
    return marks.coloured(list(_explained(diff, marks, entries)))


def hunk(diff: NetDiff, section: Section, entries: Mapping[str, Entry]) -> Iterator[str]:
    """Yield one hunk alone, as though the file's other hunks had always been there.

    If it has real changes among much formatting, the same goes for the formatting.
    """
    shown, rest = section.hunk.entries[:_MOST_ENTRIES], section.hunk.entries[_MOST_ENTRIES:]
    yield from (f"  {style(name, fg='yellow')} {reason(entries[name])}" for name in shown)
    if rest:
        yield style(f"  and {listing(list(rest))}", dim=True)
    yield from (style(f"  {caveat}", fg="red") for caveat in _caveats(section.hunk))
    if len(diff.sections) == 1 or not section.blocks:
        yield from (style(f"  {note}", dim=True) for note in diff.all_notes)
    marks, blocks = _Marks(diff), section.blocks
    count = sum(run.added + run.removed for run in section.hunk.reformatted)
    if count >= _MANY_FORMATTED and (real := [block for block in blocks if block not in marks.reformatted]):
        blocks = real
        yield style(
            f"  {count:,} more lines are format only, and not shown. They are kept or undone with it.", dim=True
        )
    yield from (style(f"  {label[0].upper()}{label[1:]}.", fg="cyan") for label in marks.labels(blocks))
    lines: list[bytes] = []
    placed: list[Block] = []
    at = 0
    for block in blocks:
        lines += diff.new.keys(at, block.new)
        placed.append(block._replace(old=len(lines)))
        lines += diff.old.keys(*block.span)
        at = block.new + block.added
    if blocks:
        without = Document(b"", b"".join(line + b"\n" for line in [*lines, *diff.new.keys(at)]), diff.old.codec)
        yield from marks.coloured(list(unified(without, diff.new, as_hunks(placed), CONTEXT)), blocks)


class _Marks:
    """Which of a diff's lines were only reformatted, and which were moved."""

    def __init__(self, diff: NetDiff) -> None:
        self._diff, self.reformatted = diff, diff.reformatted
        self._come = {line: move for move in diff.moved_in for line in moved_lines([move.new])}
        self._gone = {line: move for move in diff.moved_out for line in moved_lines([move.old])}

    def labels(self, blocks: Sequence[Block]) -> list[str]:
        real = [block for block in blocks if block not in self.reformatted]
        labels = ["format only"] if blocks and not real else []
        if real and 2 * _size(real) <= _size(blocks):
            labels.append(f"format only, except at {listing([_lines(block) for block in real], _MOST_LABELS)}")
        come = (self._come.get(line) for block in real for line in range(block.new, block.new + block.added))
        gone = (self._gone.get(line) for block in real for line in range(*block.span))
        for way, found in (("from", come), ("to", gone)):
            moves = list({id(move): move for move in found if move}.values())
            labels += (_move_label(move, way) for move in moves[:_MOST_LABELS])
            labels += [f"{len(moves) - _MOST_LABELS:,} more moves"] * (len(moves) > _MOST_LABELS)
        return labels

    def coloured(self, lines: Sequence[str], blocks: Sequence[Block] | None = None) -> Iterator[str]:
        """Colour the unified diff of some blocks, by default all. Reformatted lines are dim, and moved ones blue."""
        changed = (
            {"dim": True} if block in self.reformatted else {"fg": "blue"} if line in moved else None
            for block in (self._diff.blocks if blocks is None else blocks)
            for start, count, moved in ((block.old, block.removed, self._gone), (block.new, block.added, self._come))
            for line in range(start, start + count)
        )
        in_hunks = False
        for line, usual in zip(lines, coloured_diff(lines), strict=True):
            in_hunks = in_hunks or line.startswith("@@")
            how = next(changed) if in_hunks and line.startswith(("+", "-")) else None
            yield style(safe(line), **how) if how else usual


def _size(blocks: Sequence[Block]) -> int:
    return sum(block.added + block.removed for block in blocks)


def _lines(block: Block) -> str:
    return f"{block.new + 1}-{block.new + block.added}" if block.added > 1 else str(block.new + 1)


def _move_label(move: MovedCode, way: str) -> str:
    here, there = (move.new, move.old) if way == "from" else (move.old, move.new)
    edits = " ".join(f"{sign}{len(end.edited)}" for sign, end in (("+", move.new), ("-", move.old)) if end.edited)
    label = f"lines {here.line}-{here.last_line} moved {way} {one_line(there.path)}:{there.line}"
    return f"{label}, with edits {edits}" if edits else label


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
    if hunk.committed:
        yield "This is already committed. Undoing it changes the file, and leaves the commit."
    if hunk.changed_since:
        yield f"Changed since by {_names(hunk.changed_since)}, which is not shown."
    if hunk.includes:
        yield f"Includes work of {_names(hunk.includes)}, which the session built on."
