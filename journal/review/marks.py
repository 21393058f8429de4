"""A reviewer's marks: the files ticked as viewed, and comments on lines. One record for each session and path."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ..context import Operation
from ..store.shelf import safe_name

_FOLDER = "marks"


@dataclass(frozen=True, kw_only=True)
class Comment:
    id: str
    path: str
    side: Literal["old", "new"]
    line: int
    quote: str
    """The line's text, by which it is found again once the file has changed."""
    text: str


def read(operation: Operation, session: str) -> tuple[dict[str, str], tuple[Comment, ...]]:
    """The fingerprint that each file had when it was ticked, and the comments."""
    shelf, prefix = operation.store.shelf(_FOLDER), safe_name(session)
    found = [item.fields for name in shelf.names() if name.startswith(prefix) and (item := shelf.get(name))]
    comments = [
        Comment(id=id, path=mark["path"], side=kept["side"], line=kept["line"], quote=kept["quote"], text=kept["text"])
        for mark in found
        for id, kept in mark["comments"].items()
    ]
    return {mark["path"]: mark["viewed"] for mark in found}, tuple(sorted(comments, key=lambda c: (c.path, c.line)))


def set_viewed(operation: Operation, session: str, path: str, fingerprint: str | None) -> None:
    _update(operation, session, path, lambda mark: mark.update(viewed=fingerprint))


def set_comment(operation: Operation, session: str, comment: Comment) -> None:
    """A comment without text is removed."""

    def change(mark: dict[str, Any]) -> None:
        mark["comments"].pop(comment.id, None)
        if comment.text:
            mark["comments"][comment.id] = {key: getattr(comment, key) for key in ("side", "line", "quote", "text")}

    _update(operation, session, comment.path, change)


def _update(operation: Operation, session: str, path: str, change: Callable[[dict[str, Any]], None]) -> None:
    shelf, name = operation.store.shelf(_FOLDER), f"{safe_name(session)}-{safe_name(path)}"
    item = shelf.get(name)
    mark: dict[str, Any] = item.fields if item else {"session": session, "path": path, "viewed": None, "comments": {}}
    change(mark)
    if mark["viewed"] or mark["comments"]:
        shelf.put(name, mark | {"time": time.time()})
    else:
        shelf.drop(name)
