"""A reviewer's comments as the agent gets them: as a prompt to copy, or sent, to wait for a hook that tells it.

The queue holds only ids. Text and line numbers are read at delivery, so the agent gets them as they are by then.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ..log.records import safe_key
from ..log.tables import FEEDBACK, TOLD, FeedbackRow, Told
from ..model import shorten
from ..operation import Operation
from ..record.notice_text import file_name, quoted
from ..text.printable import one_line, safe
from . import marks
from .anchors import Anchors
from .line_history import Trail
from .marks import Comment

State = Literal["unsent", "waiting", "delivered"]

WORDING = {
    "request": "Please address these review comments on your changes.",
    "comment": "{place}\n> {quote}\n{text}",
    "same": "{path}:{line}",
    "changed": "{path}:{line} (this line has changed since)",
    "removed": "{path} (this line has since been removed, near line {line})",
    "removed by you": "{path} (a line that you removed, near line {line})",
    "changed by you": "{path}:{line} (a line that you replaced by this one)",
    "same by you": "{path}:{line} (a line that you had removed)",
    "no file": "{path} (this file is gone)",
    "lost": "{path} (this line is no longer there)",
}
"""Every phrase of a prompt. A report has no server, so its script fills in the same ones."""
HEADING = f"bet: the user has sent these from a review. {WORDING['request']} Line numbers are those on disk now."
MORE = "bet: the user's review comments that did not fit here will follow your next edit or command."

_LONGEST_QUOTE = 200
_SHORTEST_PIECE = 1000
"""A comment is not begun in less room than this."""
_WHOLE = 6000
"""A comment of up to this many bytes is never split."""

_NO_HOOKS = "No prompt of this session has reached bet's hooks, so bet cannot tell its agent anything."
_NO_CONTEXT = "This session's client has taken no added context from bet's hooks. `bet install` brings them up to date."
_FETCHED = "This session was fetched, so bet cannot reach its agent from here."
_TURNED_OFF = "`notify = false` is set, so bet tells the agent nothing."


class Delivery(NamedTuple):
    """When comments reach a session's agent: with its next `prompt`, after its next `call`, or never, and why."""

    when: Literal["prompt", "call"] | None
    reason: str | None = None


class Located(NamedTuple):
    """A comment, and where its line is on disk."""

    comment: Comment
    trail: Trail | None
    path: str
    line: int
    phrase: str
    """A key of `WORDING`."""


def delivery(operation: Operation, session: str) -> Delivery:
    """Say how a session can be reached, by what its hooks have shown of its client."""
    hears = operation.journal.load(TOLD).get(session, Told()).hears
    if operation.is_fetched:
        return Delivery(None, _FETCHED)
    if not operation.usable_settings.notify:
        return Delivery(None, _TURNED_OFF)
    if hears:
        return Delivery(None, _NO_CONTEXT) if hears == "never" else Delivery("call" if hears == "call" else "prompt")
    return Delivery("prompt") if any(operation.journal.turns(session)) else Delivery(None, _NO_HOOKS)


def locate(anchors: Anchors, comments: Iterable[Comment]) -> list[Located]:
    """Find the comments' lines on disk, and put them in that order."""
    found: list[Located] = []
    for comment in comments:
        trail = anchors.trail(comment.anchor, comment.quote)
        if trail is None:
            found.append(Located(comment, None, comment.path, comment.line, "lost"))
            continue
        phrase = trail.spot.fate + " by you" * (comment.side == "old") if trail.has_file else "no file"
        line = max(min(trail.spot.line + 1, len(trail.text.keys)), 1)
        found.append(Located(comment, trail, trail.paths[-1], line, phrase))
    return sorted(found, key=lambda item: (item.path, item.line))


def _worded(item: Located, name: str, quote: Callable[[str], str], text: str) -> str:
    place = WORDING[item.phrase].format(path=name, line=item.line)
    return WORDING["comment"].format(place=place, quote=quote(shorten(item.comment.quote, _LONGEST_QUOTE)), text=text)


def prompt(located: Sequence[Located]) -> str:
    """Word comments as a prompt for a person to paste."""
    parts = (_worded(item, one_line(item.path), safe, safe(item.comment.text)) for item in located)
    return "\n\n".join([WORDING["request"], *parts]) + "\n"


def queue(operation: Operation, session: str) -> FeedbackRow:
    return operation.journal.rows(FEEDBACK).get(safe_key(session)) or FeedbackRow(session, 0, ())


def _save(operation: Operation, was: FeedbackRow, row: FeedbackRow) -> None:
    rows, key = operation.journal.rows(FEEDBACK), safe_key(row.session)
    if not (row.comments or row.elsewhere):
        rows.drop(key)
    elif row != was:
        rows.put(key, row._replace(time=time.time()))


def state(comment: Comment, waiting: FeedbackRow) -> State:
    return "waiting" if comment.id in waiting.comments else "delivered" if comment.delivered else "unsent"


def send(operation: Operation, session: str, ids: Sequence[str]) -> None:
    """Queue comments for the session's agent, behind any that wait already."""
    row = queue(operation, session)
    _save(operation, row, row._replace(comments=list(dict.fromkeys([*row.comments, *ids]))))


def take_back(operation: Operation, session: str, ids: Sequence[str]) -> None:
    row = queue(operation, session)
    left = [id for id in row.comments if id not in ids]
    _save(operation, row, row._replace(comments=left, offset=row.offset if left[:1] == row.comments[:1] else 0))


def point_to(operation: Operation, session: str, root: str) -> None:
    """Note that comments wait in another of the session's workspaces, so that a hook here fetches them."""
    row = queue(operation, session)
    _save(operation, row, row._replace(elsewhere=sorted({*row.elsewhere, root})))


def save(operation: Operation, session: str, comment: Comment) -> None:
    """Store a comment with a new text, or without one delete it. One that waits goes on waiting."""
    marks.set_comments(operation, session, [replace(comment, delivered=False)])
    row = queue(operation, session)
    if not comment.text:
        take_back(operation, session, [comment.id])
    elif comment.id in row.comments[:1]:
        _save(operation, row, row._replace(offset=0))


def size(text: str) -> int:
    """Measure a notice's line in bytes, which no client's count of characters exceeds."""
    return len(text.encode(errors="replace")) + 1


def take(operation: Operation, folder: str | None, room: int) -> tuple[list[str], bool]:
    """Word as many of the caller's waiting comments as fit in `room` bytes, which then count as delivered.

    Also say whether any are left. `folder` is where the agent works.
    """
    session, row = operation.session, queue(operation, operation.session)
    if not (row.comments and operation.settings.notify):
        return [], False
    comments = {comment.id: comment for comment in marks.read(operation, session)[1]}
    left = [id for id in row.comments if id in comments]  # `forget` or `gc` may have taken the others
    offset, anchors = row.offset if left[:1] == row.comments[:1] else 0, Anchors(operation)
    lines: list[str] = []
    told: list[Comment] = []
    while left:
        (item,) = locate(anchors, [comments[left[0]]])
        piece, end = _piece(item, file_name(operation.tree.root, item.path, folder), offset, room)
        lines += [piece] * bool(piece)
        if end < len(item.comment.text):
            offset = end
            break
        offset, room = 0, room - size(piece)
        told.append(replace(comments[left.pop(0)], delivered=True))
    marks.set_comments(operation, session, told)
    _save(operation, row, row._replace(comments=left, offset=offset, begun=bool(left)))
    return lines, bool(left)


def _piece(item: Located, name: str, start: int, room: int) -> tuple[str, int]:
    """Word a comment from `start` on, or as much of a long one as fits. Return that, and where in its text it ends.

    The name and the line are quoted and the text is indented, so that none can pass for more of the notice.
    """
    text = item.comment.text

    def worded(end: int) -> str:
        part = "[continued] " * bool(start) + text[start:end] + " [to be continued]" * (end < len(text))
        return _worded(item, name, quoted, "  " + safe(part).replace("</", "<\\/").replace("\n", "\n  "))

    end = min(len(text), start + max(room, _WHOLE))
    if size(worded(end)) > room and (room < _SHORTEST_PIECE or (end == len(text) and size(worded(end)) <= _WHOLE)):
        return "", start
    while end > start and size(worded(end)) > room:
        end = start + (end - start) * 7 // 8
    return worded(end) if end > start else "", end


def fetched(operation: Operation, unfinished: Sequence[str]) -> None:
    """Keep only the notes of the other workspaces in which comments are left, and let those follow soon."""
    row = queue(operation, operation.session)
    elsewhere = [root for root in row.elsewhere if root in unfinished]
    _save(operation, row, row._replace(elsewhere=elsewhere, begun=bool(elsewhere or row.comments)))
