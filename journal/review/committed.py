"""Telling which of a session's hunks a commit of the user's repository has."""

from __future__ import annotations

import contextlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from ..errors import BetError, invalid
from ..history.masking import Masker
from ..history.session_work import SessionWork
from ..log.reader import Query
from ..model import File, StoredEntry, entry_id, with_new_starts
from ..operation import Operation
from ..text.compare import readable
from ..text.diff import shortest
from ..text.merge import Block
from ..worktree.git_open import HOW_TO_READ, why_unreadable
from ..worktree.repository import CommitSpan, Repository
from .model import NetDiff, Section
from .net_diffs import net_diffs


class Commit:
    """One commit, against which hunks are held. Use it within one operation."""

    def __init__(
        self,
        operation: Operation,
        commit: str | None,
        entries: Iterable[StoredEntry],
        repository: Repository | None = None,
    ) -> None:
        self._operation, self._commit, self._given = operation, commit, repository
        self._bases = {entry_id(entry.number): entry.commit for entry in entries}
        self._tests: dict[str, Callable[[Block], bool]] = {}

    @cached_property
    def _repository(self) -> Repository | None:
        return self._given or Repository.around(self._operation.tree.root)

    def has(self, diff: NetDiff, section: Section, enough: Callable[[Iterable[bool]], bool] = all) -> bool:
        """Say whether the commit has a hunk. With `any` for `enough`, one run of its lines will do."""
        base = self._bases.get(section.hunk.entries[0])
        # What was written on top of a commit is not in it, even if it only took out lines that were never committed.
        if self._commit in (None, base) or not (repository := self._repository):
            return False
        path, source = diff.file.path, diff.file.moved_from
        with contextlib.suppress(BetError):
            if gone := path if diff.file.change == "deleted" else source:
                was_tracked = bool(repository.committed(repository.commit_or_head(base), gone))
                if repository.committed(self._commit, gone) or not (was_tracked or source):
                    return False
                if not source:
                    return True
            if not (file := repository.committed(self._commit, path)):
                return False
            if not section.blocks:
                return not section.hunk.changed_since and self._is_on_disk(repository, path, file)
            if path not in self._tests:
                self._tests[path] = self._test_for(diff, file)
            return enough(map(self._tests[path], section.blocks))
        return False

    def _is_on_disk(self, repository: Repository, path: str, file: File) -> bool:
        now = repository.cleaned(path, self._operation.tree.file_state(path).file)
        return now is not None and now.data == file.data and not (now.mode ^ file.mode) & 0o100

    def _test_for(self, diff: NetDiff, file: File) -> Callable[[Block], bool]:
        """Return a test of whether the committed file has a block: no difference between the two may touch it."""
        document = readable(file, self._operation.encoding)
        if document is None:
            return lambda block: False
        hunks = list(with_new_starts(shortest(document.keys(), diff.new.keys())))
        ends = [start + hunk.added for hunk, start in hunks]

        def has(block: Block) -> bool:
            removed, end = set(diff.old.keys(*block.span)), block.new + block.added
            for at in range(bisect_left(ends, block.new), len(hunks)):
                hunk, start = hunks[at]
                if start > end:
                    break
                overlaps = max(start, block.new) < min(ends[at], end)
                if overlaps or not removed.isdisjoint(document.keys(hunk.start, hunk.end)):
                    return False
            return True

        return has


def repository_for(root: str, commits: str) -> Repository:
    """Open the repository in which to read a range of commits."""
    if repository := Repository.around(root):
        return repository
    if why := why_unreadable(root):
        raise invalid(f"{commits[:80]!r} names git commits, but bet cannot read the repository: {why}.", HOW_TO_READ)
    hint = "Run this in a clone. Where a command takes a range of entries, that is written as e3..e5."
    raise invalid(f"{commits[:80]!r} names git commits, but this workspace is in no git repository.", hint)


def sessions_in(
    operation: Operation,
    repository: Repository,
    span: CommitSpan,
    moved: Mapping[str, str] = {},
    *,
    strictly: bool = False,
) -> list[str]:
    """List the sessions whose work is in a range of git commits, oldest first.

    `moved` has the new path of each file that the range moves. `strictly` is for a journal of another checkout,
    whose sessions may have worked on the same commits in vain. Their time counts only for a file that is gone.
    """
    journal, masker = operation.journal, Masker(operation)
    numbers = {number for path in span.paths for number, _ in journal.steps(path, 0) if isinstance(number, int)}
    touching = journal.entries(Query(work=True, numbers=numbers), changes=False) if numbers else []
    found: list[str] = []
    for session in dict.fromkeys(entry.session for entry in touching if entry.session):
        work = SessionWork(journal, session)
        base, tip = (Commit(operation, commit, work.entries, repository) for commit in (span.base, span.tip))
        # Lines that were changed again before they were committed are known only by when they were written.
        meanwhile = {entry_id(entry.number) for entry in work.entries if entry.commit in span.parents}
        diffs = (diff for diff in net_diffs(operation, work, masker) if diff.file.path in span.paths)
        for diff in diffs:
            there = _at(diff, moved)
            by_time = meanwhile if not (strictly and repository.blob_id(span.tip, there.file.path)) else set[str]()
            if any(
                not base.has(diff, one) and (tip.has(there, one, any) or by_time.intersection(one.hunk.entries))
                for one in diff.sections
            ):
                found.append(session)
                break
    return found


def _at(diff: NetDiff, moved: Mapping[str, str]) -> NetDiff:
    path = moved.get(diff.file.path) if diff.file.change != "deleted" else None
    return replace(diff, file=replace(diff.file, path=path)) if path else diff
