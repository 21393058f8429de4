"""Finding where in a file a replace, insert or delete applies. An edit that could mean two places is refused."""

from __future__ import annotations

from itertools import islice

from ..errors import invalid
from ..model import plural
from ..text.document import Document
from ..text.matching import EXACTLY, LooseMatch, find_loosely, occurrences
from ..text.merge import Range
from ..text.splice import Splice, line_offset, line_splice
from . import explain, staleness, targets
from .base import END, Address, EditBase, Text
from .request import Edit
from .views import ViewedFile

_MAKE_UNIQUE = "Add neighbouring text to `old` until it is unique, give line numbers, or set `all` to change every one."


class Locator:
    def __init__(self, base: EditBase, text: Text, loose: list[str]) -> None:
        """`loose` is given a warning for each match that was not exact."""
        self.base, self.text, self.document, self.loose = base, text, text.document, loose

    def splices(self, edit: Edit, where: Address, view_id: str | None) -> list[Splice]:
        lines = self.lines(edit, where, view_id)
        if lines is None:
            found = self._find_old(edit)
            if view_id and edit.old and not edit.all:
                line = self.document.line_at(found[0].start)
                staleness.check_old_text(self.base, self.text, view_id, edit.old, line)
            return found
        if edit.within and (found := self._find_old(edit, lines)):
            return found
        new = self.document.split(edit.content)
        if edit.old is not None:
            new = self._match_old(edit.old, edit.content, new, lines)
        return [line_splice(self.document, *lines, [self.document.encode(line) for line in new])]

    def lines(self, edit: Edit, where: Address, view_id: str | None) -> Range | None:
        """Return the lines that an edit means, in the file as it is now, or None if only `old` says where."""
        start, end = _insertion_line(edit, where) if edit.op == "insert" else targets.numbers(edit, where)
        if edit.op == "insert" and start == END:
            return self.document.total, self.document.total
        if edit.target and edit.target.kind != "line":
            lines = targets.edited_lines(self.text, edit)
            if view_id:
                staleness.check_target(self.base, self.text, view_id, edit, lines)
            return (lines[1], lines[1]) if edit.op == "insert" else lines
        if where.whole:
            staleness.check_whole(self.base, self.text.path, view_id, by_memory=edit.old is None)
            return 0, self.document.total
        if start is None:
            if end is not None:
                raise invalid("`end` was given without `start`.", "Give the first line as `start`.")
            return None
        if edit.all and not edit.within:
            raise invalid("`all` goes with `old` alone, not with line numbers.", "Drop one or the other.")
        view = staleness.required_view(self.base, self.text.path, view_id, (start - 1, start)) if view_id else None
        lines = self._checked_range(edit, start, start if end is None else end, view)
        if view:
            return next(staleness.follow(self.base, self.text, view, [lines], edit.content))
        if edit.old is None:
            staleness.check_numbers(self.base, self.text, lines)
        return lines

    def _checked_range(self, edit: Edit, start: int, end: int, view: ViewedFile | None) -> Range:
        total = ((view and Document.of(view.file)) or self.document).total
        has = f"{self.text.path} {'had' if view else 'has'} {plural(total, 'line')}{' in that view' if view else ''}"
        if edit.op == "insert":
            if not 0 <= start <= total:
                raise invalid(
                    f"There is no line {start} to insert after: {has}.",
                    "Give 0 for the top, or -1 for the end.",
                )
            return start, start
        if start < 1:
            raise invalid(
                f"There is no line {start}: lines count from 1.",
                "To add lines at the top, insert after line 0.",
            )
        if end < start:
            raise invalid(
                f"The range {start}-{end} ends before it starts.",
                "Give the lower number first; both ends count.",
            )
        if end > total:
            raise invalid(
                f"There is no line {end}: {has}.",
                "Correct the range. To add lines at the end, insert after line -1.",
            )
        return start - 1, end

    def _match_old(self, old: str, content: str, new: list[str], lines: Range) -> list[str]:
        """Check that a range holds `old`, and return the new lines, reindented if `old` matched only loosely."""
        present, wanted = self.document.texts(*lines), self.document.split(old)
        if present == wanted:
            return new
        matches = find_loosely(wanted, present) if len(wanted) == len(present) else []
        if not matches:
            raise explain.mismatch(self.base, self.text, old, content, lines)
        return self._reindented(matches[0], new, lines[0])

    def _reindented(self, match: LooseMatch, new: list[str], line: int) -> list[str]:
        adapted = match.reindent(new)
        if adapted is None:
            message = f"`old` matches {self.text.path} only {match.how}, which cannot be done to `content`."
            hint = "Indent `old` and `content` as the file does, and send them with {view}."
            raise explain.refusal(self.base, self.text, "mismatch", message, hint, (line, line + 1))
        if match.how != EXACTLY:
            same = "; `content` got the same" if adapted != new else ""
            self.loose.append(f"`old` matched at line {line + 1} only {match.how}{same}.")
        return adapted

    def _find_old(self, edit: Edit, lines: Range | None = None) -> list[Splice]:
        document, old = self.document, edit.old
        if old is None:
            raise invalid(
                f"Nothing says where in {self.text.path} to {edit.op}.",
                f"Give a range, as in {self.text.path}:10-12, or the exact text as `old`.",
            )
        new = edit.content.replace("\r\n", "\n").split("\n")
        most = None if edit.all else targets.MOST_MATCHES + 1
        matches = occurrences(document, old, overlapping=not edit.all)
        found = list(islice((m for m in matches if not lines or document.line_at(m[0]) in range(*lines)), most))
        if not found:
            return [] if lines else self._find_loosely(edit, old, new)
        if len(found) > 1 and not edit.all:
            starts = [document.line_at(start) for start, _ in found[: targets.MOST_MATCHES]]
            raise explain.ambiguous(self.text.path, "`old`", starts, _MAKE_UNIQUE, more=len(found) > len(starts))
        encoded = [document.encode(line) for line in new]
        return [Splice(start, end, _joined(document, encoded, start, end)) for start, end in found]

    def _find_loosely(self, edit: Edit, old: str, new: list[str]) -> list[Splice]:
        document, wanted = self.document, self.document.split(old)
        matches = find_loosely(wanted, document.texts()) if old.strip() else []
        if not matches:
            raise explain.mismatch(self.base, self.text, old, edit.content, None)
        if len(matches) > 1:
            hint = "It matches only loosely. Copy it exactly from the file, with enough around it to be unique."
            raise explain.ambiguous(self.text.path, "`old`", [match.start for match in matches], hint)
        first, last = matches[0].start, matches[0].start + len(wanted) - 1
        start, end = document.offset(first), line_offset(document, last + 1)
        if not old.endswith("\n"):
            end -= len(document.ending(last))
        encoded = [document.encode(line) for line in self._reindented(matches[0], new, first)]
        return [Splice(start, end, _joined(document, encoded, start, end))]


def _insertion_line(edit: Edit, where: Address) -> tuple[int | None, None]:
    """Return the line that an insert goes after, or None if it goes after a function, tag or marker."""
    given = {line for line in (edit.after_line, where.start, where.end) if line is not None}
    if edit.target and not given and not where.whole:
        return targets.numbers(edit, where)[0], None
    if where.whole or edit.target or len(given) != 1:
        raise invalid(
            "An insert needs one line to go after.",
            f"Write {where.name}:10 for after line 10, or give `after_line`: 0 is the top, and -1 the end.",
        )
    return given.pop(), None


def _joined(document: Document, lines: list[bytes], start: int, end: int) -> bytes:
    """Join new lines, giving each the ending of the old line that it replaces."""
    if len(lines) == 1:
        return lines[0]
    first, last = document.line_at(start), document.line_at(max(start, min(end, len(document.body)) - 1))
    return b"".join(line + document.ending(min(first + n, last)) for n, line in enumerate(lines[:-1])) + lines[-1]
