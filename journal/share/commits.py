"""What some of the user's commits add and remove, file by file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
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
    is_gone: Callable[[str], bool]
    """Says whether the later commit lacks a path."""

    @property
    def added(self) -> set[int]:
        return {row for hunk, start in with_new_starts(self.hunks) for row in range(start, start + hunk.added)}

    def subject(self) -> Subject:
        blob = self.after.version.blob if self.after else ""
        return Subject(self.path, self.new, self.added, blob, self.source, None if self.before else self.is_gone)


def diffs(
    repository: Repository, base: str | None, tip: str, paths: Iterable[str], encoding: str | None
) -> Iterator[FileDiff]:
    """Compare some paths in two commits. A file that has moved is compared with what it was at its old path."""

    def is_gone(path: str) -> bool:
        return not repository.blob_id(tip, path)

    before, after = (cache(partial(repository.committed, commit)) for commit in (base, tip))
    paths = sorted(paths)
    gone, new = ([path for path in paths if not side(path)] for side in (after, before))
    sources = find_moves(gone, before, new, after)
    for path in (path for path in paths if path not in sources.values()):
        files = before(sources.get(path, path)), after(path)
        old, new = (Document.of(file, encoding) or EMPTY for file in files)
        yield FileDiff(
            path,
            sources.get(path),
            *files,
            old,
            new,
            shortest(old.keys(), new.keys()),
            is_gone,
        )
