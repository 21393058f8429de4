"""Taking parts out of a file that has moved on, where the weave sees a conflict.

The parts are taken in stages, newest first. For each stage the weave gives the file as it was then, with and without
those parts. A merge carries that difference into the file as it is now: by syntax if a parser reads it, or by lines.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .. import syntax
from ..errors import WriteError
from ..model import FORM_PART, File, Part, with_new_starts
from ..text.diff import shortest
from ..text.document import Document
from ..text.line_merge import Merged, has_moves, lines_of, merge_lines, with_markers
from ..text.merge import Range
from ..text.splice import carry_form, line_splice, splice
from ..text.weave import flips
from .file_history import FileHistory, Unrepresentable

_MOST_STAGES = 50
_EMPTY = Document(b"", b"")


@dataclass
class Adapted:
    kept: File | None
    """The result, with the later work left at each conflict."""
    taken: File | None
    """The result, with the later work overwritten there."""
    conflicts: set[Part] = field(default_factory=set[Part])
    renames: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])


class Stage(NamedTuple):
    past: FileHistory
    parts: Set[Part]
    old: File | None
    """The file that `past` ends with, without those parts."""

    def parts_at(self, ranges: Sequence[Range]) -> Set[Part]:
        """Return the parts that wrote any of these ranges of lines, or else all of them."""
        lines = {line for start, end in ranges for line in range(2 * start + (start < end), 2 * end + (start == end))}
        spans = self.past.weave.spans(self.parts, self.past.weave.active)
        total = 2 * max(end for _, end in ranges) + 1  # a whole file's part has no last line
        found = {p for p, (a, b) in spans.items() if not lines.isdisjoint(range(2 * a, min(2 * b + 1, total)))}
        return found or self.parts


def stages(history: FileHistory, parts: Set[Part]) -> list[Stage] | None:
    """Split parts that are in force into groups which the weave could still have undone when each was new."""
    found: list[Stage] = []
    left = set(parts)
    while left:
        own = [at for at, step in enumerate(history.steps) if not left.isdisjoint(flips(step))]
        past, first = history.until(own[-1]), len(own) - 1
        while first and own[first - 1] == own[first] - 1:
            first -= 1
        runs = (own, own[first:], own[-1:])
        groups = (left.intersection(part for at in run for part in flips(history.steps[at])) for run in runs)
        if len(found) == _MOST_STAGES or not (stage := next(_undoable(past, groups), None)):
            return None
        found.append(stage)
        left -= stage.parts
    return found


def _undoable(past: FileHistory, groups: Iterator[set[Part]]) -> Iterator[Stage]:
    for group in groups:
        with contextlib.suppress(Unrepresentable):
            if not past.conflicts(group):
                yield Stage(past, group, past.file_with(group))


class Adapter(NamedTuple):
    path: str
    encoding: str | None
    by_lines: bool
    """Whether lines may be compared where syntax does not help."""
    take: bool
    """Whether a result is wanted in spite of conflicts. Otherwise it has only those."""

    def run(self, found: Sequence[Stage], current: File | None) -> Adapted | None:
        """Return None if the file cannot be merged at all, as when it is binary or gone."""
        result = Adapted(current, current)
        for stage in found:
            if not (merged := self._merge(stage, result.taken)):
                return None
            other = merged if result.kept == result.taken else self._merge(stage, result.kept)
            result.kept, result.taken = other.kept if other else result.kept, merged.taken
            result.conflicts |= merged.conflicts
            result.renames += merged.renames
            if result.conflicts and not self.take:
                break
        return result

    def _merge(self, stage: Stage, now: File | None) -> Adapted | None:
        made, old = stage.past.current, stage.old
        if old and made and now:
            old = replace(old, mode=old.mode if now.mode == made.mode else now.mode, owner=now.owner)
        if (made and (made.data, made.is_link)) == (now and (now.data, now.is_link)):
            return Adapted(old, old)
        first, third = Document.of(made, self.encoding), Document.of(now, self.encoding)
        second = Document.of(old, self.encoding) if old else _EMPTY
        if not (now and first and second and third and (merged := self._merge_texts(first, second, third))):
            return None
        conflicts = set(stage.parts_at(merged.conflicts) if merged.conflicts else ())
        if not old and merged.taken.strip():  # someone has added to a file that the undo would remove
            conflicts |= {part for part in stage.parts if stage.past.changes[part[0]].hunks is None}
        files: list[File | None] = []
        has_form = any(part == FORM_PART for _, part in stage.parts)
        for text in (merged.kept, merged.taken):
            if (document := _with_text(third, text)) is None:
                return None
            document = carry_form(document, first, second) if old and has_form else document
            files.append(replace(old or now, data=document.to_bytes()) if old or text.strip() else None)
        return Adapted(files[0], files[1], conflicts, list(merged.renames))

    def _merge_texts(self, *documents: Document) -> Merged | None:
        made, old, now = (document.text() for document in documents)
        if "\ufffd" in old and "\ufffd".encode() not in documents[1].body:
            return None  # the bytes that are to come back cannot be read
        by_syntax = syntax.merge_code(self.path, made, old, now, take=self.take)
        if not self.by_lines or (by_syntax and not by_syntax.conflicts):
            return by_syntax
        if by_syntax and (by_syntax.renames or has_moves(made, now)):
            return by_syntax
        by_lines = merge_lines(made, old, now)  # which can tell two edits of one string or comment apart
        is_better = not by_syntax or (not by_lines.conflicts and syntax.parses(self.path, by_lines.kept))
        return by_lines if is_better else by_syntax


def marked(adapted: Adapted, encoding: str | None, entries: str) -> File | None:
    """Return the file with both sides of each conflict between markers."""
    kept, taken = (Document.of(file, encoding) or _EMPTY for file in (adapted.kept, adapted.taken))
    document = _with_text(kept, with_markers(Merged(kept.text(), taken.text()), entries))
    return adapted.kept and document and replace(adapted.kept, data=document.to_bytes())


def _with_text(document: Document, text: str) -> Document | None:
    """Give a document a new text. The lines that stay keep their bytes. Return None if its encoding lacks a letter."""
    lines = lines_of(text)
    hunks = shortest(*([line.encode() for line in side] for side in (document.texts(), lines)))
    try:
        added = [(h, list(map(document.encode, lines[at : at + h.added]))) for h, at in with_new_starts(hunks)]
    except WriteError:
        return None
    return splice(document, [line_splice(document, hunk.start, hunk.end, new) for hunk, new in added])
