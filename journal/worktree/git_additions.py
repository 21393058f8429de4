"""Finding the commits and stash entries that have been made in a repository since its refs were last read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .checkout import unreadable
from .git_folders import read_or_empty
from .ref_changes import BRANCHES, STASH, History, Refs, commit_at

_MOST = 100
_MAKES_A_COMMIT = re.compile(
    rb"^\w+ (\w+) [^\t\n]*\t(?:commit|cherry-pick|revert|am|"
    rb"[^:\n]*\((?:pick|reword|edit|squash|fixup|continue|merge)\)|[^\n]*: Merge made)",
    re.MULTILINE,
)


class Addition(NamedTuple):
    ref: str
    """A branch's full name, "HEAD" if that is detached, or "refs/stash"."""
    commit: str
    made: float
    """The committer time."""


def additions_since(history: History, earlier: Refs) -> Iterator[Addition]:
    """Yield what was made here. A commit that was fetched, or that an earlier ref led to, is left out."""
    for target in (target for target in history.refs.stashes if target not in earlier.stashes):
        if commit := commit_at(history.repository, target):
            yield Addition(STASH, target, commit.commit_time)
    known = {*earlier.tips.values(), *earlier.remotes.values()}
    moved = {r: tip for r, tip in history.refs.tips.items() if tip not in known and r.startswith((BRANCHES, "HEAD"))}
    if not moved or (repository := history.repository) is None:
        return
    log = read_or_empty(os.path.join(history.folders.own, "logs", "HEAD"))
    logged = {found.decode() for found in _MAKES_A_COMMIT.findall(log[-1 << 16 :])}
    for ref, tip in moved.items():
        with unreadable():
            walker = repository.walk(tip)
            for old in filter(None, (commit_at(repository, target) for target in known)):
                walker.hide(old.id)
            new = [commit for commit in islice(walker, _MOST) if not log or str(commit.id) in logged]
            yield from (Addition(ref, str(commit.id), commit.commit_time) for commit in new)
