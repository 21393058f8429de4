"""What some of the user's commits add and remove, file by file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from ..model import File, Hunk, with_new_starts
from ..text.compare import EMPTY
from ..text.diff import shortest
from ..text.document import Document
from ..text.similarity import find_moves
from ..worktree.repository import Repository
from .authorship import Subject


class FileDiff(NamedTuple):
    path: str
    source: str | None
    """Where the file was, if it has moved."""
    before: File | None
    after: File | None
    old: Document
    new: Document
    """A side that is missing or binary has no lines."""
    hunks: list[Hunk]
    subject: Subject
    """The lines that it adds."""


def diffs(
    repository: Repository, base: str | None, tip: str, paths: Iterable[str], encoding: str | None
) -> Iterator[FileDiff]:
    """Compare some paths in two commits. A file that has moved is compared with what it was at its old path."""

    def is_gone(path: str) -> bool:
        return not repository.blob_id(tip, path)

    before, after = (cache(partial(repository.committed, commit)) for commit in (base, tip))
    paths, is_in = sorted(paths), cache(partial(repository.leads_to, ancestor=tip))
    gone, new = ([path for path in paths if not side(path)] for side in (after, before))
    sources = find_moves(gone, before, new, after)
    for path in (path for path in paths if path not in sources.values()):
        files = before(sources.get(path, path)), after(path)
        old, new = (Document.of(file, encoding) or EMPTY for file in files)
        hunks, source = shortest(old.keys(), new.keys()), sources.get(path)
        added = {row for hunk, start in with_new_starts(hunks) for row in range(start, start + hunk.added)}
        blob = files[1].version.blob if files[1] else ""
        subject = Subject(path, new, added, blob, source, not files[0], is_gone, is_in)
        yield FileDiff(path, source, *files, old, new, hunks, subject)
