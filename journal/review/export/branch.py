"""A session as commits on a new branch of the user's repository."""

from __future__ import annotations

import stat
from collections.abc import Sequence
from dataclasses import replace

from ...errors import InvalidError
from ...model import File, git_mode
from ...worktree.repository import NewCommit, Repository
from .mail import message
from .series import SeriesCommit


def committed(repository: Repository, base: str | None, path: str, found: File | None) -> File | None:
    """A path in the commit `base`. It differs from the file that was found only where git sees a change."""
    if conversion := repository.conversion(path):
        raise InvalidError(
            "invalid",
            f"git converts {path} with {conversion} when it is added, and bet cannot do that. No branch was made.",
            "Leave it out with --exclude, or export a patch.",
        )
    file, clean = repository.committed(base, path), repository.cleaned(path, found)
    if not (file and found and clean) or file.is_link != found.is_link:
        return repository.checked_out(path, file)
    same_mode = git_mode(file.mode) == git_mode(found.mode) or not repository.trusts_modes
    working = found if file.data == clean.data else repository.checked_out(path, file) or file
    return File(working.data, found.mode if same_mode else file.mode)


def new_commits(repository: Repository, base: str | None, commits: Sequence[SeriesCommit]) -> list[NewCommit]:
    """Without those in which git sees no change."""
    made: list[NewCommit] = []
    tree: dict[str, File | None] = {}
    previous = None
    for commit in commits:
        touched = [name for delta in commit.deltas for name in (delta.source, delta.path) if name]
        tree |= {path: repository.committed(base, path) for path in touched if path not in tree}
        files: dict[str, File | None] = {delta.source: None for delta in commit.deltas if delta.source}
        for delta in commit.deltas:
            files[delta.path] = _for_git(repository, delta.path, delta.after, tree[delta.source or delta.path])
        if changed := {path: file for path, file in files.items() if file != tree[path]}:
            made.append(NewCommit(message(commit, previous), commit.entry.time, changed))
            tree, previous = tree | changed, commit.entry
    return made


def _for_git(repository: Repository, path: str, file: File | None, old: File | None) -> File | None:
    clean = repository.cleaned(path, file)
    if clean is None or clean.is_link:
        return clean
    if repository.trusts_modes:
        return replace(clean, mode=git_mode(clean.mode))
    return replace(clean, mode=old.mode if old and not old.is_link else stat.S_IFREG | 0o644)
