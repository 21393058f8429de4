"""Refusals that show the file as it is now, and name the entries that changed it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from itertools import islice

from ..errors import Code, StoreError, WriteError
from ..model import UNRECORDED, StepId, Version, listing
from ..text.document import Document, text_of
from ..text.matching import find_loosely, nearest, occurrences, split_number
from ..text.merge import Conflicted, Range
from .base import EditBase, Text

_MOST_LINES = 30
_WIDTH = 240
_APPLIED = "Do not send it again. To change more, use {view}."
_MOST_STEPS = 100
_MOST_BYTES = 64 << 20


class AlreadyApplied(WriteError):
    """The refusal of an edit that has been made before."""

    is_whole_call = True
    """False if the call also had edits that have not been made."""


def numbered_lines(document: Document, start: int, end: int) -> str:
    """Format numbered lines for a message, cutting a long range and long lines short."""
    start, end = max(start, 0), min(end, document.total)
    if end - start > _MOST_LINES:
        half = _MOST_LINES // 2
        return f"{numbered_lines(document, start, start + half)}\n...\n{numbered_lines(document, end - half, end)}"
    texts = document.texts(start, end) if start < end else []
    return "\n".join(f"{n}\t{t if len(t) <= _WIDTH else t[:_WIDTH] + '...'}" for n, t in enumerate(texts, start + 1))


def refusal(
    base: EditBase,
    text: Text,
    code: Code,
    message: str,
    hint: str,
    near: Range,
    heading: str = "The file now has",
    *,
    applied: bool = False,
) -> WriteError:
    """Make a refusal that shows the lines around `near`. `{view}` in the hint becomes the id of a new view."""
    view = None
    with contextlib.suppress(StoreError):  # the refusal's own cause matters more
        view = base.view(text.path, text.file)
    total = text.document.total
    lines = numbered_lines(text.document, min(near[0], total - 1) - 2, near[1] + 2)
    shown = f"{heading}:\n{lines}" if lines else "The file is empty."
    kind = AlreadyApplied if applied else WriteError
    hint = hint.replace("{view}", f"viewed_code_id={view}" if view else "the id of a new read")
    return kind(code, f"{message} {shown}", hint, viewed_code_id=view)


def span(lines: Range) -> str:
    start, end = lines
    if start == end:
        return f"the place after line {start}" if start else "the top"
    return f"line {end}" if end == start + 1 else f"lines {start + 1}-{end}"


def labels(base: EditBase, entries: Sequence[StepId]) -> str:
    return listing(list(dict.fromkeys(base.label(entry) for entry in entries)), 3)


def stale(base: EditBase, text: Text, lines: Range, conflict: Conflicted, content: str = "") -> WriteError:
    who, document = labels(base, conflict.entries), text.document
    near = conflict.near if conflict.near[0] < min(conflict.near[1], document.total) else lines
    if content and document.texts(*(min(line, document.total) for line in conflict.near)) == document.split(content):
        return refusal(base, text, "stale", f"This edit was already applied in {who}.", _APPLIED, near, applied=True)
    message = f"{text.path} was changed by {who} at {span(lines)} of that view, or so near that the place is uncertain."
    return refusal(base, text, "stale", message, "Find the place in these lines and send the edit with {view}.", near)


def mismatch(base: EditBase, text: Text, old: str, content: str, lines: Range | None) -> WriteError:
    if lines is None:
        hint = "Copy `old` exactly from the file, or give line numbers with {view}."
        return missing(base, text, old, content, f"`old` does not occur in {text.path}.", hint, what="`old`")
    message = f"`old` is not what {text.path} has at {span(lines)}."
    hint = "Correct the range or `old`, and send it with {view}."
    if old and (found := list(islice(occurrences(text.document, old, overlapping=False), 6))):
        message += f" It is {_at_lines((text.document.line_at(start) for start, _ in found), 5)}."
        return refusal(base, text, "mismatch", message, hint, lines)
    return missing(base, text, old, content, message, hint, lines, "`old`")


def missing(
    base: EditBase,
    text: Text,
    old: str,
    new: str,
    message: str,
    hint: str,
    lines: Range | None = None,
    what: str = "the patch",
) -> WriteError:
    """Make the refusal for text that is not in a file, naming the entry that changed it and the nearest match."""
    document = text.document
    remover, applied = _find_removal(base, text, old, new)
    if remover is not None and applied:
        message, hint = f"{message} This edit was already applied in {base.label(remover)}.", _APPLIED
    elif remover is not None:
        message += f" This text was changed by {base.label(remover)}."
    if not applied and (cause := hidden_cause(text, old, what, lines)):
        message += f" {cause}"
    if lines:
        return refusal(base, text, "mismatch", message, hint, lines, applied=applied)
    like = nearest(document, document.split(new if applied and new.strip() else old))
    heading = "The nearest text is" if like else "The file starts"
    return refusal(base, text, "mismatch", message, hint, like or (0, 8), heading, applied=applied)


def hidden_cause(text: Text, wanted: str, what: str, lines: Range | None = None) -> str:
    """Say why some text is not in a file or a range, if the cause is easy to miss. Otherwise return "".

    The causes are line numbers that were copied with the text, and characters that are invisible or look like others.
    `what` names the text in the sentences, as "the marker" does.
    """
    from .lookalikes import describe_difference

    document = text.document
    given = document.split(wanted)
    numbered = [split_number(line) for line in given]
    if any(line and line.mark for line in numbered):
        bare = [found.text if found else line for found, line in zip(numbered, given, strict=True)]
        joined = "\n".join(bare)
        if joined.strip() and (
            any(occurrences(document, joined, overlapping=False)) or find_loosely(bare, document.texts())
        ):
            return (
                f"The lines of {what} start with line numbers, which are not part of the file. "
                "Without them it matches, so leave them out, and out of the new text too."
            )
    return describe_difference(document, wanted, what, lines)


def ambiguous(path: str, what: str, starts: Sequence[int], hint: str, *, more: bool = False) -> WriteError:
    """Make the refusal for something that occurs several times. `starts` are lines, from 0."""
    count = f"{'more than ' if more else ''}{len(starts):,} times"
    return WriteError("ambiguous", f"{what} occurs {count} in {path}, {_at_lines(starts, 20)}.", hint)


def _at_lines(starts: Iterable[int], most: int) -> str:
    numbers = [str(line + 1) for line in dict.fromkeys(starts)]
    return f"at line{'s' * (len(numbers) > 1)} {listing(numbers, most)}"


def _find_removal(base: EditBase, text: Text, old: str, new: str) -> tuple[StepId | None, bool]:
    """Search recent history for the entry that took `old` out, and say whether it put just `new` in its place."""
    steps = base.recent(text.path, min(_MOST_STEPS, _MOST_BYTES // (len(text.file.data) + 1)) or 1)
    changes: list[tuple[StepId, Version | None]] = [(step.entry, step.change.before) for step in steps]
    if steps and steps[-1].change.after != text.file.version:
        changes.append((UNRECORDED, steps[-1].change.after))
    old, new = (part.replace("\r\n", "\n").removesuffix("\n") for part in (old, new))
    later = present = text.document.text()
    for entry, version in reversed(changes):
        earlier = text_of(base.operation.journal.file(version), text.document.preferred) or ""
        if old and old in earlier and old not in later:
            made = _replaced_lines(earlier, old, new)
            is_gone = not new and later == earlier.replace(old + "\n", "")
            return entry, is_gone or all(made.strip() and made in f"\n{version}\n" for version in (later, present))
        later = earlier
    return None, False


def _replaced_lines(text: str, old: str, new: str) -> str:
    """Return the whole lines that replacing `old` would give, with a newline before and after them."""
    above, _, below = text.partition(old)
    return "\n" + above[above.rfind("\n") + 1 :] + new + below[: (below + "\n").find("\n")] + "\n"
