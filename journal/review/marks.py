"""A reviewer's marks: the files ticked as viewed, and comments on lines. One record for each session and path.

A comment stays in the record of the path on which it was made. Its anchor says where its line is now.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from ..log.reader import Query
from ..log.records import safe_key
from ..log.tables import MARKS, Anchor, MarkRow, StoredComment
from ..operation import Operation
from .anchors import Side

_MOST_TICKS = 50


@dataclass(frozen=True, kw_only=True)
class Comment:
    """A comment as it was made. `path`, `side` and `line` are those of the diff at that time."""

    id: str
    path: str
    side: Side
    line: int
    quote: str
    """The line's text."""
    text: str
    anchor: Anchor
    delivered: bool = False
    """The agent has been told this text."""


def read(operation: Operation, session: str) -> tuple[dict[str, list[str]], tuple[Comment, ...]]:
    """Return the fingerprints with which each file was ticked, and the comments."""
    rows = [_anchored(operation, row) for _, row in operation.journal.rows(MARKS).items(safe_key(session))]
    comments = [
        Comment(
            id=id,
            path=row.path,
            side=kept["side"],
            line=kept["line"],
            quote=kept["quote"],
            text=kept["text"],
            anchor=kept["anchor"],
            delivered=kept.get("delivered", False),
        )
        for row in rows
        for id, kept in row.comments.items()
        if "anchor" in kept
    ]
    return {row.path: _ticks(row) for row in rows}, tuple(sorted(comments, key=lambda c: (c.path, c.line)))


def revision(operation: Operation, session: str) -> list[str | None]:
    """Return a value that changes whenever one of a session's marks does, without reading them."""
    rows, prefix = operation.journal.rows(MARKS), safe_key(session)
    return [rows.revision(key) for key in rows.names() if key.startswith(prefix)]


def _anchored(operation: Operation, row: MarkRow) -> MarkRow:
    """Anchor the comments that the first release stored, in the version that the diff's side then was, or nearly."""
    for comment in (comment for comment in row.comments.values() if "anchor" not in comment):
        if comment["side"] == "new":
            entry = max(operation.journal.find(Query(until=datetime.fromtimestamp(row.time, UTC)), 1), default=0)
        else:
            entry = min(operation.journal.find(Query(session=row.session, work=True, paths=[row.path])), default=1) - 1
        comment["anchor"] = Anchor(path=row.path, entry=entry, line=comment["line"], context=[])
    return row


def _ticks(row: MarkRow) -> list[str]:
    return (row.viewed or "").split()


def set_viewed(operation: Operation, session: str, path: str, fingerprint: str, viewed: bool = True) -> None:
    """Tick or untick one diff of a file. The file has a diff in the whole session, and one in each of its turns."""

    def change(row: MarkRow) -> MarkRow:
        ticks = [tick for tick in _ticks(row) if tick != fingerprint] + [fingerprint] * viewed
        return row._replace(viewed=" ".join(ticks[-_MOST_TICKS:]) or None)

    _update(operation, session, path, change)


def set_comments(operation: Operation, session: str, comments: Iterable[Comment]) -> None:
    """Add or change comments. One without text is removed."""
    by_path: dict[str, list[Comment]] = {}
    for comment in comments:
        by_path.setdefault(comment.path, []).append(comment)

    def change(row: MarkRow) -> MarkRow:
        stored = row.comments | {comment.id: _stored(comment) for comment in by_path[row.path]}
        return row._replace(comments={id: comment for id, comment in stored.items() if comment["text"]})

    for path in by_path:
        _update(operation, session, path, change)


def _stored(comment: Comment) -> StoredComment:
    return StoredComment(
        side=comment.side,
        line=comment.line,
        quote=comment.quote,
        text=comment.text,
        anchor=comment.anchor,
        delivered=comment.delivered,
    )


def _update(operation: Operation, session: str, path: str, change: Callable[[MarkRow], MarkRow]) -> None:
    rows, key = operation.journal.rows(MARKS), f"{safe_key(session)}-{safe_key(path)}"
    row = change(_anchored(operation, rows.get(key) or MarkRow(session, path, 0, {})))
    if row.viewed or row.comments:
        rows.put(key, row._replace(time=time.time()))
    else:
        rows.drop(key)
