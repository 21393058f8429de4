"""Refusing an edit that was written for a version of the file that has since changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ..errors import BetError, WriteError, invalid
from ..log.steps import up_to
from ..model import UNRECORDED
from ..text.diff import shortest
from ..text.document import Document
from ..text.matching import occurrences
from ..text.merge import Conflicted, Range
from . import explain, targets, views
from .base import EditBase, Text
from .request import Edit
from .views import ViewedFile


def required_view(base: EditBase, path: str, view_id: str, near: Range = (0, 0)) -> ViewedFile:
    view = views.find(base.operation, view_id, path)
    if view and view.path != path:
        raise invalid(
            f"{view_id} is a view of {view.path}, not of {path}.",
            f"Use the id from a read or an edit of {path}.",
        )
    if view:
        return view
    message = f"The view {view_id[:40]!r} is unknown or has expired, so its line numbers cannot be followed."
    raise _stale(base, path, message, near)


def outdated(view: ViewedFile | None, text: Text) -> Document | None:
    """Return the text that a view had, or None if the file is still the same or was not text then."""
    return Document.of(view.file, text.document.preferred) if view and view.file.data != text.file.data else None


def follow(base: EditBase, text: Text, view: ViewedFile, ranges: Sequence[Range], content: str = "") -> Iterator[Range]:
    """Yield where each range of a view is now, and refuse the edit if one has changed."""
    for lines, found in zip(ranges, base.carry(view, text.file, ranges), strict=True):
        if isinstance(found, Conflicted):
            raise explain.stale(base, text, lines, found, content)
        yield found


def changed_by_others(base: EditBase, text: Text, view: ViewedFile, lines: Range) -> Conflicted | None:
    (found,) = base.carry(view, text.file, [lines])
    return found if isinstance(found, Conflicted) and not all(map(base.is_own, found.entries)) else None


def check_old_text(base: EditBase, text: Text, view_id: str, old: str, line: int) -> None:
    """Refuse a match of `old` at `line` as a coincidence, if someone else changed the one place where a view had it."""
    view = views.find(base.operation, view_id, text.path)
    if not (view and view.path == text.path and (then := outdated(view, text))):
        return
    seen = list(islice(occurrences(then, old, overlapping=True), 2))
    if len(seen) == 1:
        lines = then.line_at(seen[0][0]), then.line_at(seen[0][1] - 1) + 1
        if (found := changed_by_others(base, text, view, lines)) and line not in range(*found.near):
            raise explain.stale(base, text, lines, found)


def check_target(base: EditBase, text: Text, view_id: str, edit: Edit, lines: Range) -> None:
    """Refuse an edit of a named target that someone else has changed since the view."""
    view = required_view(base, text.path, view_id, lines)
    if not (then := outdated(view, text)):
        return
    try:
        seen = targets.edited_lines(Text(text.path, view.file, then), edit)
    except BetError:
        return
    is_changed = then.keys(*seen) != text.document.keys(*lines)
    seen = max(seen[0] - (lines[1] - lines[0] > seen[1] - seen[0]), 0), seen[1]  # its comment may have grown upwards
    if is_changed and (found := changed_by_others(base, text, view, seen)):
        raise explain.stale(base, text, seen, Conflicted(found.entries, lines))


def check_numbers(base: EditBase, text: Text, lines: Range) -> None:
    """Refuse line numbers without a view id if they meant other lines in the server's last read of the file."""
    last = base.operation.connection.last_read.get(text.path, "")
    view = views.find(base.operation, last, text.path)
    then = outdated(view, text)
    start, end = (max(lines[0] - 1, 0), lines[0]) if lines[0] == lines[1] else lines
    if view is None or then is None or not 0 <= start < (end := min(end, then.total)):
        return
    if start < text.document.total and then.keys(start, end) == text.document.keys(start, end):
        (found,) = base.carry(view, text.file, [(start, end)])
        if isinstance(found, Conflicted) or found == (start, end):
            return
    message = f"{text.path} has changed since your last read, so {explain.span(lines)} could mean two places."
    hint = f"For the numbers of that read, add viewed_code_id={last}. For the numbers shown here, add {{view}}."
    raise explain.refusal(base, text, "stale", message, hint, lines)


def check_whole(base: EditBase, path: str, view_id: str | None, *, by_memory: bool = True) -> None:
    """Refuse to overwrite or remove a file that has changed since its sender saw it.

    Without a view id, `by_memory` compares with what the server last showed, and counts only other sessions' changes.
    """
    operation, file = base.operation, base.file_state(path).file
    known = operation.connection.last_known.get(path, "") if by_memory else ""
    view = required_view(base, path, view_id) if view_id else views.find(operation, known, path)
    if view is None or (file and file.data == view.file.data):
        return
    steps, position = base.history(replace(view, trx=None))  # include changes that a commit merged in
    later = [step for step in steps if step.entry > position]
    # The first step may only be the journal catching up with what was viewed.
    if later and later[0].change.after and later[0].change.after.blob == view.file.version.blob:
        later = up_to(operation.journal, later, file)[1:]
    elif later:
        later = up_to(operation.journal, later, file)
    entries = [step.entry for step in later if step.change.hunks != () or step.change.form] if later else [UNRECORDED]
    if not view_id:
        entries = [entry for entry in entries if not base.is_own(entry)]
        if not entries:
            return
    before, now = Document.of(view.file), Document.of(file)
    first = next(iter(shortest(before.keys(), now.keys())), None) if before and now else None
    since = "that view" if view_id else "you read it"
    message = f"Since {since}, {path} was changed by {explain.labels(base, entries or [UNRECORDED])}."
    if file is None and operation.connection.last_known.pop(path, None) and not view_id:
        raise WriteError("stale", f"{path} has been removed since you read it.", "To create it anew, repeat the call.")
    raise _stale(base, path, message, (first.start, first.start + first.added) if first else (0, 0))


def _stale(base: EditBase, path: str, message: str, near: Range) -> BetError:
    file = base.file_state(path).file
    if file is None or Document.of(file) is None:
        state = "a binary file now" if file else "gone"
        return WriteError("stale", f"{message} It is {state}.", "To write it regardless, leave out `viewed_code_id`.")
    hint = "Read the file again, or if these lines show enough, send the edit with {view}."
    return explain.refusal(base, base.text(path), "stale", message, hint, near)
