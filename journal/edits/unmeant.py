"""Find text that was not meant for the file: placeholders for code, and leftovers of replies and patches."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from ..errors import ReadError
from ..model import File, Hunk, plural, shorten, with_new_starts
from ..plan import Plan
from ..syntax.elision import Revision, may_have_elision, new_elisions
from ..text.compare import EMPTY
from ..text.diff import narrow, shortest
from ..text.document import Document
from ..text.merge import blocks_of
from .base import Text
from .leftovers import find_leftover, may_be_leftover
from .notebook import Cell, Notebook, is_notebook


class _TextChange(NamedTuple):
    """The change of a file, or of one cell of a notebook."""

    path: str
    label: str
    """What messages call the text."""
    name: str
    """A path that stands for this text alone, and gives its language."""
    old: Document
    new: Document
    hunks: Sequence[Hunk]

    def revision(self) -> Revision:
        return Revision(
            self.name, self.old.texts(), self.new.texts(), blocks_of(narrow(self.old, self.new, self.hunks))
        )


_CLEAR_LOSS = 2
"""Only words that would be refused after so small a loss make a new file the heir of a deleted one."""
_PLACEHOLDER_REMEDY = (
    "Nothing fills a placeholder in. Send the text in full, or replace only the lines that change. "
    "To remove those lines, leave the placeholder out."
)


class Finding(NamedTuple):
    path: str
    message: str
    remedy: str
    is_sure: bool


def findings(plan: Plan, suspects: Container[str], encoding: str | None) -> Iterator[Finding]:
    """Yield at most one leftover and one placeholder for each file. Only the paths in `suspects` can have any."""
    changes, may_elide = list(_text_changes(plan, encoding)), False
    for change in [change for change in changes if change.path in suspects]:
        added = [line for hunk, at in with_new_starts(change.hunks) for line in change.new.texts(at, at + hunk.added)]
        if not change.old.total and (source := _source(change, added, changes)):
            hunks = shortest(source.old.keys(), change.new.keys())
            changes[changes.index(change)] = change._replace(old=source.old, hunks=hunks)
            changes.remove(source)
            may_elide = True
        may_elide = may_elide or may_have_elision(added, sum(hunk.end - hunk.start for hunk in change.hunks))
        if any(map(may_be_leftover, added)) and (found := find_leftover(change.revision())):
            message = f"The new text of {change.label} has {found.what}, at line {found.line}."
            yield Finding(change.path, message, found.remedy, found.is_sure)
    elisions = new_elisions([change.revision() for change in changes]) if may_elide else ()
    elisions, by_name = [each for each in elisions if each.replaced], {change.name: change for change in changes}
    for name in dict.fromkeys(each.path for each in elisions):
        own = sorted(
            (each for each in elisions if each.path == name),
            key=lambda each: (not each.is_sure, -each.replaced, each.line),
        )
        (path, label, *_), worst = by_name[name], own[0]
        verb = "is" if worst.is_sure else "may be"
        message = (
            f"Line {worst.line} of the new {label} {verb} a placeholder, `{shorten(worst.text, 80)}`, "
            f"and it stands where {plural(worst.replaced, 'line')} would go."
        )
        if others := sorted(each.line for each in own[1:] if each.is_sure):
            message += f" There {'is another' if len(others) == 1 else 'are others, starting'} at line {others[0]}."
        yield Finding(path, message, _PLACEHOLDER_REMEDY, worst.is_sure)


def _source(created: _TextChange, lines: Sequence[str], changes: Sequence[_TextChange]) -> _TextChange | None:
    """Return the deleted file that a new file with a placeholder in it most likely stands for."""
    deleted = [change for change in changes if change.old.total and not change.new.total]
    if not deleted or not may_have_elision(lines, _CLEAR_LOSS):
        return None
    own, suffix = {line for line in lines if any(map(str.isalnum, line))}, PurePosixPath(created.name).suffix

    def likeness(change: _TextChange) -> tuple[int, bool]:
        return len(own.intersection(change.old.texts())), PurePosixPath(change.name).suffix == suffix

    best = max(deleted, key=likeness)
    return best if any(likeness(best)) else None


def _text_changes(plan: Plan, encoding: str | None) -> Iterator[_TextChange]:
    """Yield each text that a plan changes. A moved file is one change."""
    sources = {write.path: write.before.file for write in plan.writes}
    moved = {write.change.moved_from for write in plan.writes}
    for write in plan.writes:
        before = sources.get(write.change.moved_from or write.path)
        is_same = before and write.after and before.data == write.after.data
        if not is_same and (write.after or write.path not in moved):
            old, new = (Document.of(file, encoding) or EMPTY for file in (before, write.after))
            path, hunks = write.path, write.change.hunks or [Hunk(0, old.total, new.total)]
            cells = [_cells(path, file, encoding) for file in (before, write.after)] if is_notebook(path) else [None]
            if any(found is None for found in cells):
                yield _TextChange(path, path, path, old, new, hunks)
            else:
                yield from _cell_changes(path, *(found or () for found in cells))


def _cells(path: str, file: File | None, encoding: str | None) -> Sequence[Cell] | None:
    """Return the cells of a version of a notebook, or None if it is not a valid one."""
    try:
        return Notebook(Text(path, file, Document.of(file, encoding) or EMPTY)).cells if file else ()
    except ReadError:
        return None


def _cell_changes(path: str, old: Sequence[Cell], new: Sequence[Cell]) -> Iterator[_TextChange]:
    """Pair the cells that differ by their places. Where cells went, the last new one stands for all of those."""
    hunks = shortest(*([ascii(cell.source).encode() for cell in cells] for cells in (old, new)))
    for hunk, at in with_new_starts(hunks):
        for n, cell in enumerate(new[at : at + hunk.added]):
            gone = old[hunk.start : hunk.end][n : None if n == hunk.added - 1 else n + 1]
            sources = "\n".join(each.source for each in gone), cell.source
            before, after = (Document(b"", source.encode(errors="replace")) for source in sources)
            name = f"{path}#{cell.number}.{'py' if cell.type == 'code' else 'md'}"
            label = f"cell {cell.number} of {path}"
            yield _TextChange(path, label, name, before, after, shortest(before.keys(), after.keys()))
