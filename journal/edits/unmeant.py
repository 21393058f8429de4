"""Find text that was not meant for the file: placeholders for code, and leftovers of replies and patches."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from ..model import Hunk, plural, shorten, with_new_starts
from ..plan import Plan
from ..syntax.elision import Revision, may_be_elision, new_elisions
from ..text.compare import EMPTY
from ..text.diff import narrow
from ..text.document import Document
from ..text.merge import blocks_of
from .leftovers import find_leftover, may_be_leftover

TextChange = tuple[str, Document, Document, Sequence[Hunk]]
"""A path, its old and new text, and the hunks between them."""

_CELLS = "#cells"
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
    for change in (change for change in changes if change[0] in suspects):
        path, old, new, hunks = change
        added = [line for hunk, at in with_new_starts(hunks) for line in _lines(path, new, at, at + hunk.added)]
        may_elide = may_elide or (old.total > 0 and any(map(may_be_elision, added)))
        if any(map(may_be_leftover, added)) and (found := find_leftover(_revision(change))):
            message = f"The new text of {path} has {found.what}, at line {found.line}."
            yield Finding(path, message, found.remedy, found.is_sure)
    elisions = [each for each in new_elisions([*map(_revision, changes)]) if each.replaced] if may_elide else []
    for name in dict.fromkeys(each.path for each in elisions):
        own = sorted((each for each in elisions if each.path == name), key=lambda each: (-each.replaced, each.line))
        path, worst = name.removesuffix(_CELLS), own[0]
        message = (
            f"Line {worst.line} of the new {path} is a placeholder, `{shorten(worst.text, 80)}`, "
            f"and it stands where {plural(worst.replaced, 'line')} would go."
        )
        if others := sorted(each.line for each in own[1:]):
            message += f" There {'is another' if len(others) == 1 else 'are others, starting'} at line {others[0]}."
        yield Finding(path, message, _PLACEHOLDER_REMEDY, True)


def _text_changes(plan: Plan, encoding: str | None) -> Iterator[TextChange]:
    """Yield each text that a plan changes. A moved file is one change."""
    sources = {write.path: write.before.file for write in plan.writes}
    moved = {write.change.moved_from for write in plan.writes}
    for write in plan.writes:
        before = sources.get(write.change.moved_from or write.path)
        is_same = before and write.after and before.data == write.after.data
        if not is_same and (write.after or write.path not in moved):
            old, new = (Document.of(file, encoding) or EMPTY for file in (before, write.after))
            yield write.path, old, new, write.change.hunks or [Hunk(0, old.total, new.total)]


def _revision(change: TextChange) -> Revision:
    path, old, new, hunks = change
    name = path + _CELLS if path.endswith(".ipynb") else path
    return Revision(name, _lines(path, old), _lines(path, new), blocks_of(narrow(old, new, hunks)))


def _lines(path: str, document: Document, start: int = 0, end: int | None = None) -> list[str]:
    """Return some lines. A notebook has each line of a cell as a JSON string, which is decoded."""
    lines = document.texts(start, end)
    return [*map(_cell_line, lines)] if path.endswith(".ipynb") else lines


def _cell_line(line: str) -> str:
    found = re.fullmatch(r'\s*+("(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}|[^"\\\x00-\x1f])*+"),?', line)
    return json.loads(found[1]).removesuffix("\n").encode(errors="replace").decode() if found else line
