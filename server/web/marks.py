"""The page's calls about ticks and comments.

A page may show a review that is no longer the newest, and its line numbers are those of what it shows. So each review
that is sent gets a name, `shown`, under which it is kept for a while.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from ...journal import spanning
from ...journal.errors import BetError, WriteError, invalid
from ...journal.history.revisions import session_id
from ...journal.history.session_work import links
from ...journal.log.tables import Anchor
from ...journal.operation import Operation
from ...journal.review import feedback, marks
from ...journal.review.anchors import Anchors, Side, nearest_line, side_of
from ...journal.review.diffs import digest
from ...journal.review.marks import Comment
from ...journal.review.session import ReviewData
from ...journal.service import Service
from .arguments import field, optional
from .lines import Json

_KEPT_REVIEWS = 8


def marks_revision(operation: Operation, session: str) -> str:
    """Return a value that is cheap to get, and changes when a session's ticks or comments do, or their state."""
    waiting = feedback.queue(operation, session).comments
    return digest(marks.revision(operation, session), waiting, feedback.delivery(operation, session))


def _items(given: Json, name: str, kind: type) -> list[object]:
    items = cast(list[object], optional(given, name, list) or [])
    if not all(isinstance(item, kind) for item in items):
        raise invalid(f"Each of {name} must be of type {kind.__name__}.", "Reload the page.")
    return items


class Marks:
    def __init__(self, service: Service, gather: Callable[[Json], ReviewData]) -> None:
        self._service, self._gather = service, gather
        self._shown: dict[str, ReviewData] = {}
        self._known: dict[tuple[str, str], Comment] = {}
        """Each comment that a page has had. An unsaved or deleted one keeps its anchor here."""
        self.routes: dict[str, Callable[[Json], Json]] = {
            "marks": self._marks,
            "viewed": self._viewed,
            "comment": self._comment,
            "send": self._send,
        }

    def of_review(self, found: ReviewData) -> Json:
        """Return what a review's reply says of its marks, and keep the review for the calls that follow."""
        name = digest(found.review.session, found.review.turn, [diff.fingerprint for diff in found.diffs.values()])
        self._keep(name, found)
        return self._service.run(lambda operation: self._listed(operation, found, [])) | {"shown": name}

    def _keep(self, name: str, found: ReviewData) -> ReviewData:
        others = [item for item in self._shown.items() if item[0] != name]
        self._shown = dict([*others, (name, found)][-_KEPT_REVIEWS:])
        return found

    def _review_in(self, given: Json) -> ReviewData:
        """Return the review that a call's page shows, or if that is no longer kept, the present one."""
        name = optional(given, "shown", str) or ""
        return self._keep(name, found) if (found := self._shown.get(name)) else self._gather(given)

    def _marks(self, given: Json) -> Json:
        found, drafts = self._review_in(given), cast(list[Json], _items(given, "drafts", dict))
        unsaved = [self._comment_in(draft | {"session": found.review.session}) for draft in drafts]
        return self._service.run(lambda operation: self._listed(operation, found, unsaved))

    def _listed(self, operation: Operation, found: ReviewData, unsaved: Sequence[Comment]) -> Json:
        """List the ticks and comments of a review, with the places of those that are still being written."""
        session, anchors = found.review.session, Anchors(operation)
        (ticks, stored), waiting = marks.read(operation, session), feedback.queue(operation, session)
        self._known |= {(session, comment.id): comment for comment in stored}
        comments = {comment.id: replace(comment, text="") for comment in unsaved} | {c.id: c for c in stored}
        located = feedback.locate(anchors, comments.values())
        written = [item for item in located if item.comment.text]
        fresh = [item for item in written if feedback.state(item.comment, waiting) != "delivered"]
        return {
            "comments": [
                _described(anchors, found, item) | {"state": feedback.state(item.comment, waiting)} for item in located
            ],
            "ticked": [
                diff.fingerprint for path, diff in found.diffs.items() if diff.fingerprint in ticks.get(path, ())
            ],
            "prompt": feedback.prompt(fresh or written),
            "delivery": feedback.delivery(operation, session)._asdict(),
            "marks": marks_revision(operation, session),
        }

    def _comment_in(self, given: Json) -> Comment:
        """Return the comment that a call names, and anchor it if it is new. Its text is the one that was last known."""
        session, id, path, quote = (field(given, name, str) for name in ("session", "id", "path", "quote"))
        side: Side = "old" if field(given, "side", str, ("old", "new")) == "old" else "new"
        if (line := field(given, "line", int)) < 1:
            raise invalid(f"There is no line {line}.", "Lines count from 1.")
        if (known := self._known.get((session, id))) and known.quote == quote:
            return known
        anchor, found = None, None
        with contextlib.suppress(BetError):  # the turn may be gone, and the comment is kept anyway
            found = self._review_in(given)
        if found and (diff := found.diffs.get(path)):
            texts = side_of(diff, side).texts(line - 1, line)
            is_exact = texts and (texts == [quote] or found is self._shown.get(str(given.get("shown"))))
            if at := line if is_exact else nearest_line(diff, side, line, quote):
                anchor = self._service.run(lambda operation: Anchors(operation).of_line(diff, side, at, found.head))
        anchor = anchor or Anchor(path=path, entry=found.head if found else 0, line=line, context=[])
        comment = Comment(id=id, path=path, side=side, line=line, quote=quote, text="", anchor=anchor)
        self._known[session, id] = comment
        return comment

    def _viewed(self, given: Json) -> Json:
        session, path, fingerprint = (field(given, name, str) for name in ("session", "path", "fingerprint"))
        seen = field(given, "viewed", bool)
        self._service.run(lambda operation: marks.set_viewed(operation, session, path, fingerprint, seen), "write")
        return {}

    def _comment(self, given: Json) -> Json:
        """Add, change or delete a comment. If `was` is given, the comment must still have that text."""
        session, text, was = field(given, "session", str), field(given, "text", str), optional(given, "was", str)
        comment = self._comment_in(given)

        def work(operation: Operation) -> None:
            stored = next((each for each in marks.read(operation, session)[1] if each.id == comment.id), None)
            if stored and was is not None and stored.text not in (was, text):
                hint = "It is shown as it is now. Do that again to overrule the change."
                raise WriteError("stale", "This comment was changed in another tab.", hint)
            if text != (stored.text if stored else ""):
                feedback.save(operation, session, replace(stored or comment, text=text))

        self._service.run(work, "write")
        return {}

    def _send(self, given: Json) -> Json:
        """Let comments wait for the agent: those in `ids`, or all that are unsent. `waiting: false` takes them back."""
        name, ids = field(given, "session", str), _items(given, "ids", str) if "ids" in given else None
        is_sending, root = optional(given, "waiting", bool) is not False, self._service.project.tree.root

        def work(operation: Operation) -> tuple[str, list[str]]:
            session = session_id(operation, name)
            comments = marks.read(operation, session)[1]
            chosen = [c.id for c in comments if (not c.delivered if ids is None else c.id in ids)]
            if not is_sending:
                feedback.take_back(operation, session, chosen)
                return session, []
            if reason := feedback.delivery(operation, session).reason:
                raise BetError("rejected", reason, "Copy the prompt, and paste it to the agent.")
            feedback.send(operation, session, chosen)
            return session, [gap.workspace for gap in links(operation.journal, session) if gap.workspace and chosen]

        session, others = self._service.run(work, "write")
        for other in others:
            with contextlib.suppress(BetError):  # the hook of a prompt visits this workspace in any case
                spanning.run_in(self._service, other, partial(feedback.point_to, session=session, root=root), "undo")
        return {}


def _described(anchors: Anchors, found: ReviewData, item: feedback.Located) -> Json:
    """Describe a comment by its place in a review. One that has none is `lost`, and has its place on disk."""
    comment = item.comment
    place = item.trail and anchors.place(item.trail, comment.side, found.diffs)
    former = item.trail.paths if item.trail else ()
    path = place.path if place else next((path for path in former if path in found.diffs), item.path)
    return {
        "id": comment.id,
        "path": path,
        "side": place.side if place else comment.side,
        "line": place.line if place else item.line,
        "quote": comment.quote,
        "text": comment.text,
        "lost": not place,
        "replaced": bool(place and place.is_replaced),
        "fingerprint": found.diffs[path].fingerprint if place else None,
        "disk": {"path": item.path, "line": item.line, "fate": item.phrase},
    }
