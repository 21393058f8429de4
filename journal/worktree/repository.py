"""The user's git repository, as exports and reviews need it. Only `make_branch`, `stage` and `write_notes` write."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import time
from collections.abc import Generator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

import pygit2

from ..errors import WriteError, invalid
from ..model import File
from .git_library import check_index_path
from .git_open import open_git
from .git_reader import SUBMODULE, Commit, Git, GitError, Index, IndexState, Item, NewCommit, RefUpdate, unreadable
from .git_refs import BRANCHES, refs_of
from .paths import inside, parents

ANONYMOUS = ("bet", "bet@localhost")
_NOTES = "refs/notes/"
_UNSHALLOW = "Run `git fetch --unshallow`. In a GitHub Actions checkout, set `fetch-depth: 0`."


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
    commits: tuple[Commit, ...]
    """Oldest first, and each after its parents."""


class Repository:
    """Paths start at the workspace's root, which may be a subfolder of the repository."""

    def __init__(self, git: Git, folder: str) -> None:
        self._git = git
        self.prefix = folder and f"{folder}/"
        """What turns a path into one from the top of the repository."""
        self._note_tips: dict[str, str | None] = {}

    @classmethod
    def around(cls, root: str) -> Repository | None:
        """Open the repository that holds a folder. Return None if there is none, or if it ignores the folder."""
        with unreadable():
            git = open_git(root)
            folder = inside(os.path.realpath(git.folders.top), root) if git.folders.top else None
            repository = cls(git, folder or "")
            if folder is not None and not (folder and repository._index.ignores(repository.prefix)):
                return repository
        return None

    @cached_property
    def _index(self) -> Index:
        return self._git.index()

    def identity(self) -> tuple[str, str]:
        """Return the user's name and email address."""
        with unreadable():
            name, email = ((self._git.setting(f"user.{key}") or "").strip() for key in ("name", "email"))
            if name and email and not re.search("[<>\n\udc80-\udcff]", name + email):
                return name, email
        return ANONYMOUS

    def id_of(self, file: File) -> str:
        return self._git.id_of(file.data)

    def commit_or_head(self, commit: str | None) -> str | None:
        """Return `commit` if the repository has it, or else HEAD's commit, or None if there is none yet."""
        with _explained("read git's HEAD"):
            return commit if commit and self._git.has(commit) else self._git.head().commit

    def has_commit(self, commit: str) -> bool:
        """Say whether the repository has the commit with this full id."""
        with _explained("look for a commit in git"):
            return self._git.has(commit) and self._git.commit(commit) is not None

    def leads_to(self, commit: str, ancestor: str) -> bool:
        """Say whether the repository has a commit, and that is `ancestor` or descends from it."""
        with unreadable():
            return (
                bool(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", commit))
                and self.has_commit(commit)
                and self._git.reaches([commit], ancestor)
            )
        return False

    def has_content(self, file: File) -> bool:
        """Say whether the repository holds a blob with exactly these bytes."""
        with _explained("look for a file's content in git"):
            return self._git.has(self.id_of(file))

    def span(self, commits: str) -> CommitSpan:
        """Read a range such as `main..HEAD`. As in git, an end that is left out is HEAD.

        A range of which a shallow clone may lack a part is refused.
        """
        hint, shown, git = "Give two commits, as in main..HEAD.", repr(commits[:80]), self._git
        if len(ends := [end.strip() or "HEAD" for end in re.split(r"\.{2,3}", commits)]) != 2:
            raise invalid(f"{shown} is not a range of commits.", hint)
        with _explained(f"read the commits {shown}"):
            start, tip = found = [git.commit(git.resolve(end)) for end in ends]
            if not (start and tip):
                unknown = " or ".join(repr(end[:80]) for end, commit in zip(ends, found, strict=True) if not commit)
                cause = (
                    f"is a shallow clone, and has no commit {unknown}" if git.is_shallow else f"has no commit {unknown}"
                )
                raise invalid(
                    f"The repository does not have both ends of {shown}: it {cause}.",
                    _UNSHALLOW if git.is_shallow else hint,
                )
            base = git.merge_base(start.id, tip.id)
            own = _parents_first([*filter(None, map(git.commit, git.walk(tip.id, [start.id])))])
        # Even a true first commit is suspect: the part that was cut from the other end's history may lead to it.
        if git.is_shallow and not (base and all(commit.parents for commit in own)):
            lacking = "some of the history" if base else "the commit at which the two ends parted"
            raise invalid(f"Cannot read {shown}: the repository is a shallow clone, and lacks {lacking}.", _UNSHALLOW)
        built_on = frozenset(parent for commit in own for parent in commit.parents)
        return CommitSpan(base, tip.id, built_on, self.changed(base, tip.id), own)

    def changed(self, old: str | None, new: str) -> set[str]:
        """Return the workspace's paths that differ between two commits, which must be there. None has no files."""
        with _explained("compare two commits"):
            if missing := [commit for commit in (old, new) if commit and not self._git.has(commit)]:
                raise GitError(f"the repository lacks {missing[0][:10]}")
            names = self._git.changed(old, new)
            return {name.removeprefix(self.prefix) for name in names if name.startswith(self.prefix)}

    def _item(self, commit: str | None, path: str) -> Item | None:
        with _explained(f"find {path} in git"):
            return self._git.item(commit, self.prefix + path)

    def committed(self, commit: str | None, path: str) -> File | None:
        """Return a file as a commit stores it."""
        return self._file(self._item(commit, path), path)

    def index_state(self, path: str) -> IndexState:
        with _explained("read git's index"):
            return self._index.state(self.prefix + path)

    def staged(self, path: str) -> File | None:
        """Return a file as the index has it."""
        has_content = self.index_state(path) in ("staged", "held")
        item = self._index.item(self.prefix + path) if has_content else None
        file = self._file(item, path)
        if item and item.is_blob and not file:
            raise WriteError("io", f"The repository lacks the staged content of {path}.", "Check it with `git fsck`.")
        return file

    def _file(self, item: Item | None, path: str) -> File | None:
        with _explained(f"read {path} from git"):
            return self._git.file(item)

    def blob_id(self, commit: str | None, path: str) -> str | None:
        """Return the id that a committed file's content has in the journal. Only under SHA-256 is the file read."""
        item = self._item(commit, path)
        with _explained(f"read {path} from git"):
            return self._git.journal_id(item.id) if item and item.is_blob else None

    def ignores(self, commit: str | None, path: str) -> bool:
        """Say whether git ignores a path that neither the commit nor the index has."""
        if self._item(commit, path):
            return False
        with _explained(f"tell whether git ignores {path}"):
            return self._index.ignores(self.prefix + path) and not self._index.tracks(self.prefix + path)

    def would_not_track(self, commit: str | None, path: str) -> bool:
        """Say whether a path is ignored, or lies in one of the commit's submodules."""
        above = (self._item(commit, folder) for folder in parents(path))
        return any(item and item.mode == SUBMODULE for item in above) or self.ignores(commit, path)

    def conversion(self, path: str) -> str | None:
        """Return the attribute, if any, by which git would convert a file in a way that bet cannot."""
        with _explained(f"read git's attributes for {path}"):
            for name in ("filter", "working-tree-encoding"):
                if isinstance(value := self._index.attribute(self.prefix + path, name), str):
                    return f"{name}={value}"
        return None

    def cleaned(self, path: str, file: File | None) -> File | None:
        """Give a working file the line endings that `git add` would."""
        return self._converted(path, file, to_git=True)

    def checked_out(self, path: str, file: File | None) -> File | None:
        return self._converted(path, file, to_git=False)

    def _converted(self, path: str, file: File | None, *, to_git: bool) -> File | None:
        # pygit2 cuts what it filters at the first NUL. git leaves such files alone too, unless told otherwise.
        if file is None or file.is_link or not file.data or b"\0" in file.data:
            return file
        with _explained(f"convert the line endings of {path} as git would"):
            return replace(file, data=self._index.convert(self.prefix + path, file.data, to_git=to_git))

    @cached_property
    def trusts_modes(self) -> bool:
        """Whether git records executable bits. It does not on file systems where every file looks executable."""
        with _explained("read git's settings"):
            return self._git.is_on("core.filemode", default=True)

    def check_new_branch(self, name: str) -> None:
        ref = BRANCHES + name
        if (
            name.startswith("-")
            or name in ("HEAD", "@")
            or not (name.isprintable() and pygit2.reference_is_valid_name(ref))
        ):
            raise invalid(f"{name[:80]!r} cannot name a branch.", "Choose a name such as agent/fix-login.")
        if taken := self._in_the_way(ref):
            raise WriteError(
                "exists",
                f"The branch {taken.removeprefix(BRANCHES)} exists already, and bet never moves a branch.",
                "Choose another name.",
            )

    def _in_the_way(self, ref: str) -> str | None:
        """Return a ref that has this name, or that would have to be both a file and a folder beside it."""
        with _explained("list git's refs"):
            refs = refs_of(self._git.folders)
            names = [*refs.tips((f"refs/{ref.split('/')[1]}/",)), refs.head()]
        return next((n for n in names if n and (f"{n}/".startswith(f"{ref}/") or ref.startswith(f"{n}/"))), None)

    def make_branch(self, name: str, base: str | None, commits: Sequence[NewCommit]) -> str:
        """Write commits as a new branch, and return its tip."""
        placed = [c._replace(files={self.prefix + path: file for path, file in c.files.items()}) for c in commits]
        with _explained(f"write the branch {name}"):
            return self._git.add_commits(RefUpdate(BRANCHES + name, None, base, "bet export"), self.identity(), placed)

    def stage(self, files: Mapping[str, File | None]) -> None:
        """Set the index's entries for all of these files, or for none. None removes an entry.

        The files are in git's form, and were worked out from what `staged` gave.
        """
        placed = {self.prefix + path: file for path, file in files.items()}
        with _explained("write git's index"):
            for path in placed:
                check_index_path(path)
            items = self._index.items()
            self._check_room(items.keys() - placed.keys(), [path for path, file in placed.items() if file])
            if os.path.lexists(lock := os.path.join(self._git.folders.own, "index.lock")):
                raise WriteError(
                    "busy",
                    f"Nothing was staged, because git's index is locked by {lock}.",
                    "Wait for the other git command to end. If none is running, remove that file.",
                )
            index = self._git.index()  # as it is now
            del self._index
            if any((None if index.state(path) == "absent" else index.item(path)) != items.get(path) for path in placed):
                raise WriteError("busy", "Nothing was staged, because git's index changed meanwhile.", "Try again.")
            index.write(placed)

    def _check_room(self, staying: Set[str], coming: Sequence[str]) -> None:
        """Refuse to put a file where the index has a folder, or the reverse. git would drop what was there."""
        folders = {folder for path in staying for folder in parents(path)}
        for path in coming:
            if taken := f"{path}/" if path in folders else next(filter(staying.__contains__, parents(path)), None):
                raise WriteError(
                    "conflict",
                    f"Nothing was staged. The index has {taken}, which is in the way of {path}.",
                    "Stage its removal first, with `git rm -r --cached`, or leave the file out with --exclude.",
                )

    def _notes_at(self, ref: str) -> tuple[str, str | None]:
        """Return the full name of a notes ref, and its tip as this object first read it or last wrote it."""
        full = _NOTES + ref.removeprefix("refs/notes/" if ref.startswith("refs/") else "notes/")
        if full not in self._note_tips:
            if not (ref.isprintable() and pygit2.reference_is_valid_name(full)):
                raise invalid(f"{ref[:80]!r} cannot name a notes ref.", "Choose a name such as refs/notes/ai.")
            with _explained(f"read {full}"):
                tip = self._git.resolve(full)
                if tip and not self._git.commit(tip):
                    raise GitError("it does not lead to a commit")
            self._note_tips[full] = tip
        return full, self._note_tips[full]

    def note(self, ref: str, commit: str) -> bytes | None:
        """Return the note on a commit, given by its full id. As in git, `ai` is short for `refs/notes/ai`."""
        (ref, tip), git = self._notes_at(ref), self._git
        with _explained(f"read the note on {commit[:10]} in {ref}"):
            blobs = [git.read(item.id) for path in git.note_paths(tip, commit) if (item := git.item(tip, path))]
            if None in blobs:
                raise GitError("the repository lacks its content")
        texts = [blob[1] for blob in blobs if blob]  # git joins the notes that one commit has at several depths
        return b"\n\n".join([*(text.removesuffix(b"\n") for text in texts[:-1]), texts[-1]]) if texts else None

    def write_notes(self, ref: str, notes: Mapping[str, bytes | None]) -> None:
        """Set the notes on some commits, in one commit on a notes ref, unless all are so already. None removes a note.

        Raises a `conflict` if the ref has moved since `note` first read it.
        """
        (ref, tip), git = self._notes_at(ref), self._git
        files: dict[str, File | None] = {}
        with _explained(f"write {ref}"):
            for commit, text in notes.items():
                if text != self.note(ref, commit):
                    first, *others = git.note_paths(tip, commit)
                    files |= {first: None if text is None else File(text, stat.S_IFREG | 0o644)} | dict.fromkeys(others)
            if not files:
                return
            now = time.localtime()
            new = NewCommit("Notes written by bet\n", int(time.time()), now.tm_gmtoff // 60, files)
            try:
                if not tip and (taken := self._in_the_way(ref)):
                    raise GitError(f"{taken} is in the way")
                self._note_tips[ref] = git.add_commits(RefUpdate(ref, tip, tip, "bet notes"), self.identity(), [new])
            except OSError as error:
                if git.resolve(ref) == tip:
                    raise
                raise WriteError(
                    "conflict", f"No note was written, because another program changed {ref} meanwhile.", "Try again."
                ) from error


def _parents_first(newest_first: Sequence[Commit]) -> tuple[Commit, ...]:
    """Reverse a walk. A walk goes by dates, so equal or wrong ones can put a parent on the wrong side of its child."""
    waiting, stack, ordered = {commit.id: commit for commit in newest_first}, list(newest_first), list[Commit]()
    while stack:
        if earlier := [waiting[parent] for parent in stack[-1].parents if parent in waiting]:
            stack += reversed(earlier)
        elif commit := waiting.pop(stack.pop().id, None):
            ordered.append(commit)
    return tuple(ordered)


@contextlib.contextmanager
def _explained(doing: str) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError("io", f"Cannot {doing}: {error}.", "Check the repository with `git status`.") from error
