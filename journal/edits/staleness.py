"""Whether what an agent believes about a file still holds."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from ..errors import BetError, WriteError
from ..log.steps import up_to
from ..model import UNRECORDED
from ..text.diff import shortest
from ..text.document import Document
from ..text.matching import occurrences
from ..text.merge import Conflicted, Range
from . import explain, targets, views
from .arguments import invalid
from .base import EditBase, Text
from .request import Target
from .views import Viewed


def required_view(base: EditBase, path: str, view_id: str, near: Range = (0, 0)) -> Viewed:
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


def follow(base: EditBase, text: Text, view: Viewed, lines: Range, content: str) -> Range:
    (found,) = base.carry(view, text.file, [lines])
    if isinstance(found, Conflicted):
        raise explain.stale(base, text, lines, found, content)
    return found


def check_same_text(base: EditBase, text: Text, view_id: str, old: str, line: int) -> None:
    """If someone else changed the one place where a view had `old`, a match elsewhere is a coincidence."""
    view = views.find(base.operation, view_id, text.path)
    then = Document.of(view.file, text.document.preferred) if view and view.path == text.path else None
    seen = list(islice(occurrences(then, old, overlapping=True), 2)) if then else []
    if view and then and len(seen) == 1:
        lines = then.line_at(seen[0][0]), then.line_at(seen[0][1] - 1) + 1
        (found,) = base.carry(view, text.file, [lines])
        if (
            isinstance(found, Conflicted)
            and not all(map(base.is_own, found.entries))
            and line not in range(*found.near)
        ):
            raise explain.stale(base, text, lines, found, "")


def check_seen(base: EditBase, text: Text, view_id: str, target: Target, lines: Range) -> None:
    """A target that someone else has changed since a view is not what its sender means to replace."""
    view = required_view(base, text.path, view_id, lines)
    then = Document.of(view.file, text.document.preferred)
    if then is None or view.file.data == text.file.data:
        return
    try:
        seen = targets.find_target(Text(text.path, view.file, then), target)
    except BetError:
        return
    (found,) = base.carry(view, text.file, [seen])
    changed = then.keys(*seen) != text.document.keys(*lines)
    if changed and isinstance(found, Conflicted) and not all(map(base.is_own, found.entries)):
        raise explain.stale(base, text, seen, Conflicted(found.entries, lines), "")


def check_numbers(base: EditBase, text: Text, lines: Range) -> None:
    """Bare line numbers are refused if the server's last read of the file gave them another meaning."""
    view = _remembered(base, base.operation.connection.last_read, text.path)
    then = view and Document.of(view.file)
    start, end = (max(lines[0] - 1, 0), lines[0]) if lines[0] == lines[1] else lines
    if view is None or then is None or view.file.data == text.file.data or start >= min(end, then.total):
        return
    end = min(end, then.total)
    if then.keys(start, end) == text.document.keys(start, end):
        (found,) = base.carry(view, text.file, [(start, end)])
        if isinstance(found, Conflicted) or found == (start, end):
            return
    last = base.operation.connection.last_read[text.path]
    message = f"{text.path} has changed since your last read, so {explain.span(lines)} could mean two places."
    hint = f"For the numbers of that read, add viewed_code_id={last}. For the numbers shown here, add {{view}}."
    raise explain.refusal(base, text, "stale", message, hint, lines)


def check_whole(base: EditBase, path: str, view_id: str | None, *, by_memory: bool = True) -> None:
    """Replacing a whole file must not wipe out a change that its author has not seen."""
    operation, file = base.operation, base.file_state(path).file
    view = (
        required_view(base, path, view_id)
        if view_id
        else _remembered(base, operation.connection.last_known if by_memory else None, path)
    )
    if view is None or (file and file.data == view.file.data):
        return
    steps, position = base.history(path, replace(view, trx=None))  # with what its commit took in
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
    message = f"Since {since}, {path} was changed by {explain.names(base, entries or [UNRECORDED])}."
    if file is None and operation.connection.last_known.pop(path, None) and not view_id:
        raise WriteError("stale", f"{path} has been removed since you read it.", "To create it anew, repeat the call.")
    raise _stale(base, path, message, (first.start, first.start + first.added) if first else (0, 0))


def _remembered(base: EditBase, memory: dict[str, str] | None, path: str) -> Viewed | None:
    return views.find(base.operation, memory[path], path) if memory and path in memory else None


def _stale(base: EditBase, path: str, message: str, near: Range) -> BetError:
    file = base.file_state(path).file
    if file is None or Document.of(file) is None:
        state = "a binary file now" if file else "gone"
        return WriteError("stale", f"{message} It is {state}.", "To write it regardless, leave out `viewed_code_id`.")
    hint = "Read the file again, or if these lines show enough, send the edit with {view}."
    return explain.refusal(base, base.text(path), "stale", message, hint, near)
