"""Looking at the user's own git repository, if there is one. Nothing here writes to it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pygit2


def unreadable() -> contextlib.suppress:
    """Pass over whatever libgit2 raises for a repository that it cannot read."""
    import pygit2

    return contextlib.suppress(pygit2.GitError, KeyError, ValueError, OSError)


class Head(NamedTuple):
    branch: str | None = None
    commit: str | None = None


class Checkout:
    def __init__(self, root: str | None) -> None:
        self._root = root
        self._repository: pygit2.Repository | None = None

    def head(self) -> Head:
        import pygit2  # slow to load, and only a call that makes an entry needs it

        with unreadable():
            if self._repository is None and self._root:
                self._repository = pygit2.Repository(self._root)
            if self._repository is not None:
                head = self._repository.head
                return Head(None if self._repository.head_is_detached else head.shorthand, str(head.target))
        self._repository = None
        return Head()

    def staged(self, paths: Collection[str]) -> dict[str, str | None]:
        """Return the blob in the index of each of these files that differs from HEAD, or None for a deletion."""
        import pygit2

        head, found = self.head(), dict[str, str | None]()
        with unreadable():
            if not (self._root and paths):
                return found
            repository = pygit2.Repository(self._root) if self._repository is None else self._repository
            index, top = repository.index, os.path.realpath(repository.workdir or self._root)
            index.read(False)
            tree = repository[head.commit].peel(pygit2.Tree) if head.commit else None
            for path in paths:
                name = os.path.relpath(os.path.join(self._root, path), top).replace(os.sep, "/")
                with unreadable():
                    blob = str(index[name].id) if name in index else None
                    if blob != (str(tree[name].id) if tree is not None and name in tree else None):
                        found[path] = blob
        return found

    def lacks_branch(self, name: str) -> bool:
        with unreadable():
            return (
                bool(self.head().commit)
                and self._repository is not None
                and name not in self._repository.branches.local
            )
        return False

    def holder(self, path: str, blobs: Collection[str]) -> str | None:
        """Name a stash or another branch that has itself given a file one of these contents."""
        import pygit2

        head, repository = self.head(), self._repository
        with unreadable():
            if repository is None or not (head.commit and self._root):
                return None
            name = os.path.relpath(os.path.join(self._root, path), os.path.realpath(repository.workdir or self._root))
            name = name.replace(os.sep, "/")

            def blob(commit: object) -> str | None:
                tree = repository[str(commit)].peel(pygit2.Tree) if commit else None
                return str(tree[name].id) if tree is not None and name in tree else None

            for at, stash in enumerate(repository.listall_stashes()):
                base, _, *untracked = repository[stash.commit_id].peel(pygit2.Commit).parent_ids
                if any(blob(commit) in blobs for commit in (stash.commit_id, *untracked)) and blob(base) not in blobs:
                    return f"stash@{{{at}}}"
            for branch in repository.branches.local:
                tip = repository.branches.local[branch].peel(pygit2.Commit).id
                if blob(tip) in blobs and blob(repository.merge_base(tip, head.commit)) not in blobs:
                    return branch
        return None

    def has_left(self, then: Head) -> bool:
        """Say whether the user has switched to a branch that lacks the commit of `then`.

        Amending or rebasing the same branch is not a switch.
        """
        now = self.head()
        if self._repository is None or not (then.commit and now.commit) or now.commit == then.commit:
            return False
        if now.branch and now.branch == then.branch:
            return False
        with unreadable():
            return not self._repository.descendant_of(now.commit, then.commit)
        return True
