"""Looking at the user's own git repository, if there is one. Nothing here writes to it."""

from __future__ import annotations

import contextlib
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
