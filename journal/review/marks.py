"""A reviewer's marks: the files ticked as viewed, and comments on lines. One record for each session and path."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..log.records import safe_key
from ..log.tables import MARKS, MarkRow, StoredComment
from ..operation import Operation

_MOST_TICKS = 50


@dataclass(frozen=True, kw_only=True)
class Comment:
    id: str
    path: str
    side: Literal["old", "new"]
    line: int
    quote: str
    """The line's text, by which it is found again once the file has changed."""
    text: str


def read(operation: Operation, session: str) -> tuple[dict[str, list[str]], tuple[Comment, ...]]:
    """Return the fingerprints with which each file was ticked, and the comments."""
    rows = [row for _, row in operation.journal.rows(MARKS).items(safe_key(session))]
    comments = [
        Comment(id=id, path=row.path, side=kept["side"], line=kept["line"], quote=kept["quote"], text=kept["text"])
        for row in rows
        for id, kept in row.comments.items()
    ]
    return {row.path: _ticks(row) for row in rows}, tuple(sorted(comments, key=lambda c: (c.path, c.line)))


def _ticks(row: MarkRow) -> list[str]:
    return (row.viewed or "").split()


def set_viewed(operation: Operation, session: str, path: str, fingerprint: str, viewed: bool = True) -> None:
    """Tick or untick one diff of a file. The file has a diff in the whole session, and one in each of its turns."""

    def change(row: MarkRow) -> MarkRow:
        ticks = [tick for tick in _ticks(row) if tick != fingerprint] + [fingerprint] * viewed
        return row._replace(viewed=" ".join(ticks[-_MOST_TICKS:]) or None)

    _update(operation, session, path, change)


def set_comment(operation: Operation, session: str, comment: Comment) -> None:
    """Add or change a comment. One without text is removed."""

    def change(row: MarkRow) -> MarkRow:
        row.comments.pop(comment.id, None)
        if comment.text:
            stored = StoredComment(side=comment.side, line=comment.line, quote=comment.quote, text=comment.text)
            row.comments[comment.id] = stored
        return row

    _update(operation, session, comment.path, change)


def _update(operation: Operation, session: str, path: str, change: Callable[[MarkRow], MarkRow]) -> None:
    rows, key = operation.journal.rows(MARKS), f"{safe_key(session)}-{safe_key(path)}"
    row = change(rows.get(key) or MarkRow(session, path, 0, {}))
    if row.viewed or row.comments:
        rows.put(key, row._replace(time=time.time()))
    else:
        rows.drop(key)
