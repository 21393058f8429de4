"""The user's git repository, as exports and reviews need it. Only `make_branch` writes: objects, and one new ref."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pygit2
from pygit2.enums import FileMode, FilterMode

from ..errors import WriteError, invalid
from ..model import LINK_MODE, File
from .paths import inside, parents

_FAILURES = (pygit2.GitError, KeyError, ValueError, OSError)
ANONYMOUS = ("bet", "bet@localhost")


@dataclass(frozen=True)
class NewCommit:
    message: str
    time: datetime
    files: Mapping[str, File | None]
    """The files as git is to store them, mode included. None removes a path."""


@dataclass(frozen=True)
class CommitSpan:
    """The commits that `tip` has and another commit lacks."""

    base: str | None
    """Where the two parted."""
    tip: str
    parents: frozenset[str]
    """Each commit on top of which one of these was made."""
    paths: set[str]
    """The workspace's paths that differ between `base` and `tip`."""


class Repository:
    """Paths start at the workspace's root, which may be a subfolder of the repository."""

    def __init__(self, git: pygit2.Repository, folder: str) -> None:
        self._git = git
        self.prefix = folder and f"{folder}/"
        """What turns a path into one from the top of the repository."""

    @classmethod
    def around(cls, root: str) -> Repository | None:
        """Open the repository that holds a folder. Return None if there is none, or if it ignores the folder."""
        with contextlib.suppress(*_FAILURES):
            git = pygit2.Repository(root)
            folder = inside(os.path.realpath(git.workdir), root) if git.workdir else None
            if folder is not None and not (folder and git.path_is_ignored(_for_patterns(f"{folder}/"))):
                return cls(git, folder)
        return None

    def identity(self) -> tuple[str, str]:
        """Return the user's name and email address."""
        with contextlib.suppress(*_FAILURES):
            signature = self._git.default_signature
            return signature.name, signature.email
        return ANONYMOUS

    def commit_or_head(self, commit: str | None) -> str | None:
        """Return `commit` if the repository has it, or else HEAD's commit, or None if there is none yet."""
        if commit and commit in self._git:
            return commit
        return None if self._git.head_is_unborn else str(self._git.head.target)

    def span(self, commits: str) -> CommitSpan:
        """Read a range such as `main..HEAD`. As in git, an end that is left out is HEAD."""
        hint = "Give two commits, as in main..HEAD. In a shallow clone, fetch more of the history first."
        if len(ends := re.split(r"\.{2,3}", commits)) != 2:
            raise invalid(f"{commits[:80]!r} is not a range of commits.", hint)
        git = self._git
        try:
            start, tip = (git.revparse_single(end.strip() or "HEAD").peel(pygit2.Commit) for end in ends)
            base, walker = git.merge_base(start.id, tip.id), git.walk(tip.id)
            walker.hide(start.id)
            parents = frozenset(str(parent) for commit in walker for parent in commit.parent_ids)
            changes = tip.tree.diff_to_tree(git[base].peel(pygit2.Tree)) if base else tip.tree.diff_to_tree()
            names = {os.fsdecode(delta.new_file.raw_path) for delta in changes.deltas}
        except _FAILURES:
            raise invalid(f"The repository does not have both ends of {commits[:80]!r}.", hint) from None
        paths = {name.removeprefix(self.prefix) for name in names if name.startswith(self.prefix)}
        return CommitSpan(str(base) if base else None, str(tip.id), parents, paths)

    def _item(self, commit: str | None, path: str) -> pygit2.Object | None:
        with contextlib.suppress(KeyError):
            return self._git[commit].peel(pygit2.Tree)[self.prefix + path] if commit else None
        return None

    def committed(self, commit: str | None, path: str) -> File | None:
        """Return a file as a commit stores it."""
        item = self._item(commit, path)
        if not isinstance(item, pygit2.Blob):
            return None
        return File(item.data, LINK_MODE if stat.S_ISLNK(item.filemode) else item.filemode)

    def would_not_track(self, commit: str | None, path: str) -> bool:
        """Say whether a path that the commit lacks is ignored, or lies in a submodule."""
        if self._item(commit, path) is not None:
            return False
        above = (self._item(commit, folder) for folder in parents(path))
        with _explained(f"tell whether git ignores {path}"):
            return self._git.path_is_ignored(_for_patterns(self.prefix + path)) or any(
                item is not None and item.filemode == FileMode.COMMIT for item in above
            )

    def conversion(self, path: str) -> str | None:
        """Return the attribute, if any, by which git would convert a file in a way that libgit2 cannot."""
        for name in ("filter", "working-tree-encoding"):
            if isinstance(value := self._git.get_attr(os.fsencode(self.prefix + path), name), str):
                return f"{name}={value}"
        return None

    def cleaned(self, path: str, file: File | None) -> File | None:
        """Give a working file the line endings that `git add` would."""
        return self._filtered(path, file, FilterMode.TO_ODB)

    def checked_out(self, path: str, file: File | None) -> File | None:
        return self._filtered(path, file, FilterMode.TO_WORKTREE)

    def _filtered(self, path: str, file: File | None, direction: FilterMode) -> File | None:
        # pygit2 cuts what it filters at the first NUL. git leaves such files alone too, unless told otherwise.
        if file is None or file.is_link or not file.data or b"\0" in file.data:
            return file
        with _explained(f"convert the line endings of {path} as git would"):
            filters = self._git.load_filter_list(_for_patterns(self.prefix + path), direction)
            return replace(file, data=filters.apply_to_buffer(file.data)) if filters else file

    @property
    def trusts_modes(self) -> bool:
        """Whether git records executable bits. It does not on file systems where every file looks executable."""
        return "core.filemode" not in self._git.config or self._git.config.get_bool("core.filemode")

    def check_new_branch(self, name: str) -> None:
        ref = f"refs/heads/{name}"
        if (
            name.startswith("-")
            or name in ("HEAD", "@")
            or not (name.isprintable() and pygit2.reference_is_valid_name(ref))
        ):
            raise invalid(f"{name[:80]!r} cannot name a branch.", "Choose a name such as agent/fix-login.")
        for taken in (*self._git.references, str(self._git.references["HEAD"].target)):
            if f"{taken}/".startswith(f"{ref}/") or ref.startswith(f"{taken}/"):
                raise WriteError(
                    "exists",
                    f"The branch {taken.removeprefix('refs/heads/')} exists already, and bet never moves a branch.",
                    "Choose another name.",
                )

    def make_branch(self, name: str, base: str | None, commits: Sequence[NewCommit]) -> str:
        """Write commits as a new branch, and return its tip. The ref is made last, and only if it is still free."""
        git, index, user = self._git, pygit2.Index(), self.identity()
        tip = [pygit2.Oid(hex=base)] if base else []
        with _explained(f"write the branch {name}"):
            if base:
                index.read_tree(git[base].peel(pygit2.Tree))
            for commit in commits:
                for path, file in sorted(commit.files.items(), key=lambda item: item[1] is not None):
                    if file:
                        mode = FileMode.LINK if file.is_link else FileMode(file.mode)
                        index.add(pygit2.IndexEntry(self.prefix + path, git.create_blob(file.data), mode))
                    else:
                        index.remove(self.prefix + path)
                zone = (commit.time.astimezone().utcoffset() or timedelta()) // timedelta(minutes=1)
                author = pygit2.Signature(*user, int(commit.time.timestamp()), zone)
                tree = index.write_tree(git)
                tip = [git.create_commit(None, author, pygit2.Signature(*user), commit.message, tree, tip)]
            git.create_reference_direct(f"refs/heads/{name}", tip[0], False, "bet export")
        return str(tip[0])


def _for_patterns(path: str) -> str:
    """Make a path valid UTF-8, since pygit2 matches no other against patterns."""
    return os.fsencode(path).decode(errors="replace")


@contextlib.contextmanager
def _explained(doing: str) -> Generator[None]:
    try:
        yield
    except _FAILURES as error:
        raise WriteError("io", f"Cannot {doing}: {error}.", "Check the repository with `git status`.") from error
