"""Turning two versions of a file into a `Diff` to draw. Every line that a review shows comes through here."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from ..history.log import file_changes
from ..history.masking import Masker
from ..history.net_change import HunkGroup, NetChange
from ..history.session_work import TargetStates
from ..log.tables import FORGOTTEN
from ..model import UNRECORDED, File, Hunk, StepId, StoredEntry, entry_id, version_of, with_new_starts
from ..operation import Operation
from ..results import FileChange
from ..secrets import Span, is_secret
from ..text.compare import EMPTY, notes, readable
from ..text.diff import shortest, unified
from ..text.document import Document, Excerpt
from ..text.merge import Block, blocks_of
from ..text.printable import one_line
from ..text.splice import form_changed
from ..worktree.paths import is_under
from .model import Diff, NetDiff, ReviewedHunk, Section

D = TypeVar("D", bound=Diff)

CONTEXT = 3
NOT_RECORDED = entry_id(UNRECORDED)
"""Stands among entry ids for a change on disk that the journal has not seen yet."""
NOT_SCANNED = "unscanned"
"""Replaces NOT_RECORDED in a file that scans leave out, where the session's own commands may have made the change."""


def is_scanned(operation: Operation, path: str) -> bool:
    """Say whether scans watch a file that is in the journal. They do so even if the file is ignored."""
    is_forgotten = any(is_under(path, other) for other in operation.journal.load(FORGOTTEN).paths)
    return not (is_forgotten or is_secret(path, operation.settings.secrets))


class Differ:
    def __init__(self, operation: Operation, masker: Masker) -> None:
        self._operation = operation
        self._journal, self._encoding, self._masker = operation.journal, operation.encoding, masker
        self._file = lru_cache(maxsize=2)(self._journal.file)
        self._last: tuple[File | None, Document | None] = None, EMPTY

    def between(self, path: str, before: File | None, after: File | None, *, alias: str | None = None) -> Diff:
        """Compare two versions of a file, and mask the lines.

        `alias` is another path that the content has had. If either path is masked, so is the diff.
        """
        return self._masker.result(self._compare(path, before, after, None, alias=alias))

    def _compare(
        self,
        path: str,
        before: File | None,
        after: File | None,
        source: str | None,
        spans: Sequence[Block] = (),
        *,
        alias: str | None = None,
    ) -> Diff:
        """`spans`, if given, cover every line that differs."""
        documents = old, new = self._readable(before), self._readable(after)
        if old is None or new is None:
            old = new = EMPTY
        blocks = [block for span in spans or [Block(0, old.total, 0, new.total)] for block in _narrow(old, new, span)]
        form = bool(before and after) and form_changed(old, new, as_hunks(blocks))
        said = tuple(notes(before, after, *documents, form=form))
        file = FileChange(
            path=path,
            change="moved" if source else "deleted" if not after else "modified" if before else "created",
            added=sum(block.added for block in blocks),
            removed=sum(block.removed for block in blocks),
            moved_from=source,
        )
        if any(name and self._masker.hides(name) for name in (path, source, alias)):
            return Diff(file=file, old=EMPTY, new=EMPTY, blocks=(), notes=said, masked=True)
        return Diff(file=file, old=old, new=new, blocks=tuple(blocks), notes=said, masked=False)

    def _readable(self, file: File | None) -> Document | None:
        """Read a file's lines. One entry often starts from the file that the one before it left."""
        if file is not self._last[0]:
            self._last = file, readable(file, self._encoding)
        return self._last[1]

    def of_entry(self, entry: StoredEntry) -> Iterator[Diff]:
        """Yield an entry's diffs, masked. They hold only the lines near each change."""
        changes = {change.path: change for change in entry.changes}
        for shown in file_changes(entry.changes):
            change = changes[shown.path]
            old, new = self._file(changes[shown.moved_from or shown.path].before), self._file(change.after)
            is_plain = not (change.switches or change.base or shown.moved_from)
            spans = blocks_of(change.hunks or ()) if is_plain else []
            yield self._masker.result(excerpt(self._compare(shown.path, old, new, shown.moved_from, spans), CONTEXT))

    def of_net(self, net: NetChange, earlier: Sequence[NetChange] = ()) -> NetDiff:
        """Draw a session's net change to a file. `earlier` has the file's earlier paths, oldest first.

        The lines are left as they are, for the checks to read. `Sharing` masks them before they leave the machine.
        """
        nets, before = [*earlier, net], (earlier[0] if earlier else net).before
        spans = [] if earlier else [group.span for group in net.groups if group.span]
        alias = next((each.path for each in earlier if self._masker.hides(each.path)), None)
        diff = self._compare(net.path, before, net.after, earlier[0].path if earlier else None, spans, alias=alias)
        target_states: TargetStates = {each.path: dict(each.target_states) for each in nets}
        # A secret must not be open to guessing through a hash of it.
        content = () if diff.masked else (version_of(before), version_of(net.after))
        if spans and not diff.masked:
            sections = _sections(net, diff)
        else:
            hunk = _hunk([(each, group) for each in nets for group in each.groups], target_states, diff.blocks, content)
            hunk = replace(hunk, added=diff.file.added, removed=diff.file.removed)
            sections = [Section(hunk, diff.blocks, target_states)]
        if any(NOT_RECORDED in s.hunk.changed_since for s in sections) and not is_scanned(self._operation, net.path):
            sections = [replace(section, hunk=_unscanned(section.hunk)) for section in sections]
        return NetDiff(
            **vars(diff),
            sections=tuple(section for section in sections if section.hunk.entries),
            target_states=target_states,
            fingerprint=digest(_sorted(target_states), content, net.state if diff.masked else version_of(net.current)),
            rewrites=_ids(entry for entry, _ in net.rewrites),
            rewritten_line=None if diff.masked else net.rewritten_line,
        )


def _unscanned(hunk: ReviewedHunk) -> ReviewedHunk:
    return replace(hunk, changed_since=tuple(NOT_SCANNED if n == NOT_RECORDED else n for n in hunk.changed_since))


def _sections(net: NetChange, diff: Diff) -> list[Section]:
    """Make one section for each group of hunks that can be undone alone, and has something to show."""
    sections: list[Section] = []
    for group in net.groups:
        parts = [part for part in group.parts if part in net.target_states]
        target_states: TargetStates = {net.path: {part: net.target_states[part] for part in parts}}
        blocks = _narrow(diff.old, diff.new, group.span) if group.span else []
        lines = [(diff.old.keys(*b.span), diff.new.keys(b.new, b.new + b.added)) for b in blocks]
        if blocks if group.span else diff.notes:
            hunk = _hunk([(net, group)], target_states, blocks, lines or diff.notes)
            sections.append(Section(hunk, tuple(blocks), target_states))
    return sections


def _hunk(
    groups: Sequence[tuple[NetChange, HunkGroup]], target_states: TargetStates, blocks: Sequence[Block], content: object
) -> ReviewedHunk:
    return ReviewedHunk(
        id=digest(_sorted(target_states), content),
        line=blocks[0].new + 1 if blocks else None,
        added=sum(block.added for block in blocks),
        removed=sum(block.removed for block in blocks),
        entries=_ids(net.authors[part] for net, group in groups for part in group.parts if part in net.target_states),
        changed_since=_ids(entry for _, group in groups for entry, _ in group.later),
        includes=_ids(part[0] for net, group in groups for part in group.parts if part not in net.target_states),
    )


def _narrow(old: Document, new: Document, span: Block) -> list[Block]:
    """Return the blocks of lines that really differ inside a span."""
    hunks = shortest(old.keys(span.old, span.old + span.removed), new.keys(span.new, span.new + span.added))
    return [Block(span.old + h.start, h.removed, span.new + start, h.added) for h, start in with_new_starts(hunks)]


def excerpt(diff: D, context: int) -> D:
    """Drop the text of the lines that are more than `context` lines from a change. Line numbers stay."""
    old = windows([block.span for block in diff.blocks], context, diff.old.total)
    new = windows([(block.new, block.new + block.added) for block in diff.blocks], context, diff.new.total)
    return replace(diff, old=Excerpt.from_spans(diff.old, old), new=Excerpt.from_spans(diff.new, new))


def windows(spans: Iterable[Span], context: int, total: int) -> list[Span]:
    """Widen ranges of lines, which are in order, and join those that then nearly meet."""
    found: list[Span] = []
    for start, end in spans:
        start, end = max(start - context, 0), min(end + context, total)
        is_near = found and start <= found[-1][1] + min(context, CONTEXT)
        found.append((found[-1][0], max(end, found.pop()[1])) if is_near else (start, end))
    return found


def plain_diff(diff: Diff) -> Iterator[str]:
    file = diff.file
    yield "--- /dev/null" if file.change == "created" else f"--- a/{one_line(file.moved_from or file.path)}"
    yield "+++ /dev/null" if file.change == "deleted" else f"+++ b/{one_line(file.path)}"
    yield from (f"# {note}" for note in diff.all_notes)
    yield from unified(diff.old, diff.new, as_hunks(diff.blocks), CONTEXT)


def as_hunks(blocks: Sequence[Block]) -> list[Hunk]:
    return [Hunk(block.old, block.removed, block.added) for block in blocks]


def _ids(numbers: Iterable[StepId]) -> tuple[str, ...]:
    return tuple(map(entry_id, sorted(set(numbers))))


def _sorted(target_states: TargetStates) -> object:
    return sorted((path, sorted(parts.items())) for path, parts in target_states.items())


def digest(*values: object) -> str:
    """Hash some values by their `repr`. Stored marks hold these, so the `repr` of a `Version` must never change."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]
