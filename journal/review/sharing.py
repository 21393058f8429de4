"""The one way by which a review leaves this machine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from .. import secrets
from ..history import revisions
from ..history.masking import Masker
from ..operation import Operation
from ..policy import PathPolicy
from ..text.compare import EMPTY
from ..text.document import Excerpt
from .diffs import D, Differ, digest, excerpt
from .model import Diff, NetDiff, ReviewedFile
from .session import ReviewData

_IGNORED = "ignored, so only its changed lines are shown"
_IGNORED_AND_GONE = "ignored, so its lines are left out"


def for_sharing(operation: Operation, data: ReviewData) -> ReviewData:
    """Return a review with every secret masked, and without the reviewer's own marks.

    The result is only for reading. Its paths and hunk ids may be masked too, so nothing can be undone by them.
    """
    return Sharing(operation, data).data


class StrictMasker(Masker):
    """Also masks paths, and the tokens in source code that their shape gives away."""

    def __init__(self, operation: Operation) -> None:
        super().__init__(operation)
        self._names: dict[str, str] = {}
        self._taken: dict[str, int] = {}

    def name(self, path: str) -> str:
        """Mask a path. Paths that differ only in what is masked are numbered, so that they stay apart."""
        if path not in self._names:
            masked = secrets.covered(path, self._in_code(path))
            count = self._taken[masked] = self._taken.get(masked, 0) + 1
            self._names[path] = masked.replace(secrets.MASK, f"[masked {count}]", count > 1)
        return self._names[path]

    def _in_code(self, text: str) -> list[secrets.Span]:
        return [*super()._in_code(text), *secrets.tokens_in_code(text)]


class Sharing:
    """A review that is ready to share, and the diffs of its entries. Use it within one operation."""

    def __init__(self, operation: Operation, data: ReviewData) -> None:
        self._operation, self._masker = operation, StrictMasker(operation)
        self._differ, self._ignores = Differ(operation, Masker(operation)), cache(PathPolicy(operation).ignores)
        diffs = {path: self._without_ignored(diff) for path, diff in data.diffs.items()}
        masked = self._masker.result(replace(data, diffs=diffs, comments=()))
        diffs = {path: _without_hashes(diff) for path, diff in masked.diffs.items()}
        files = tuple(_in_step(file, diffs[file.path]) for file in masked.review.files)
        self.data = replace(masked, review=replace(masked.review, files=files), diffs=diffs)
        self._finished = cache(self._finished_lines)

    def entry_diffs(self) -> Iterator[tuple[str, list[Diff]]]:
        """Yield the id and diffs of each entry that is surely the session's own work."""
        for entry in self.data.review.entries:
            if "git" not in entry.flags and not entry.suspects:
                stored = self._operation.journal.entry(revisions.entry_number(self._operation, entry.id))
                diffs = (self._masker.result(self._without_ignored(diff)) for diff in self._differ.of_entry(stored))
                yield entry.id, list(map(self._without_passing_tokens, diffs))

    def _without_ignored(self, diff: D) -> D:
        """Keep only an ignored file's changed lines. No pull request has them, so whatever looks secret is masked."""
        if diff.masked or not any(path and self._ignores(path) for path in (diff.file.path, diff.file.moved_from)):
            return diff
        # All the lines of a deleted file count as changed, and so do those of one that an entry brought back.
        if diff.file.change == "deleted" or (diff.file.change == "created" and not isinstance(diff, NetDiff)):
            diff = replace(diff, old=EMPTY, new=EMPTY, blocks=(), notes=(*diff.notes, _IGNORED_AND_GONE))
        else:
            diff = excerpt(diff, 0)
            old, new = (side.edited(secrets.without_tokens) for side in (diff.old, diff.new))
            diff = replace(diff, old=old, new=new, notes=(*diff.notes, _IGNORED))
        if isinstance(diff, NetDiff):
            sections = diff.sections if diff.blocks else tuple(replace(one, blocks=()) for one in diff.sections)
            return replace(diff, sections=sections, definitions=())
        return diff

    def _finished_lines(self, path: str) -> set[str]:
        diff = self.data.diffs.get(path)
        return {*diff.old.texts(), *diff.new.texts()} if diff else set()

    def _without_passing_tokens(self, diff: Diff) -> Diff:
        """Mask whatever looks secret in the lines that the finished work lacks, such as a key pasted for a trial."""
        finished = self._finished(diff.file.path)

        def mask(text: str) -> str:
            lines = text.split("\n")
            passing = [line for line in lines if line not in finished]
            masked = iter(secrets.without_tokens("\n".join(passing)).split("\n") if passing else ())
            return "\n".join(line if line in finished else next(masked) for line in lines)

        return replace(diff, old=diff.old.edited(mask), new=diff.new.edited(mask))


def _without_hashes(diff: NetDiff) -> NetDiff:
    """Replace the ids that are hashes of hidden text, against which guesses at a password could be checked."""
    sides = diff.old, diff.new
    hidden = (isinstance(side, Excerpt) or secrets.MASK.encode() in side.body for side in sides)
    if not (any(hidden) or _IGNORED_AND_GONE in diff.notes or "[masked" in f"{diff.file.path}{diff.file.moved_from}"):
        return diff
    fingerprint = digest(diff.file, *(side.body for side in sides))
    sections = (replace(s, hunk=replace(s.hunk, id=digest(fingerprint, n))) for n, s in enumerate(diff.sections))
    return replace(diff, fingerprint=fingerprint, sections=tuple(sections))


def _in_step(file: ReviewedFile, diff: NetDiff) -> ReviewedFile:
    """Make a file's summary agree with its diff. A patch is dropped, since it was made from other lines."""
    hunks = tuple(replace(hunk, id=one.hunk.id) for hunk, one in zip(file.hunks, diff.sections, strict=True))
    return replace(file, viewed=False, notes=diff.notes, definitions=diff.definitions, hunks=hunks, diff=None)
