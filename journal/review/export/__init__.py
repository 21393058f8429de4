"""Exporting a session's own work as a patch, an mbox, a git branch or an Agent Trace, or to git's index."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, get_args

from ...errors import WriteError, invalid, not_found
from ...globs import matches
from ...history import revisions
from ...history.log import label
from ...history.masking import Masker
from ...history.session_work import Stretch, name_of, session_of
from ...model import StepId, StoredEntry, listing
from ...operation import Operation
from ...policy import PathPolicy
from ...results import OPTIONAL
from ...text.gitpatch import git_patch
from ...worktree.git_open import HOW_TO_READ, why_unreadable
from ...worktree.repository import ANONYMOUS, Repository
from .commits import committed, mail, new_commits
from .messages import messages
from .series import ORIGIN, Delta, Origin, Series, without
from .set_aside import ExportedWork

Format = Literal["patch", "mbox", "trace"]
Grouping = Literal["entry", "turn"]


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    session: str
    files: tuple[str, ...]
    left_out: tuple[str, ...]
    """Secret and other private files, and those that git would not track."""
    content: str | None = field(default=None, metadata=OPTIONAL)
    """The patch, mbox or trace. Bytes that are not UTF-8 are surrogate escapes."""
    branch: str | None = field(default=None, metadata=OPTIONAL)
    base: str | None = field(default=None, metadata=OPTIONAL)
    commit: str | None = field(default=None, metadata=OPTIONAL)
    commits: int | None = field(default=None, metadata=OPTIONAL)
    staged: tuple[str, ...] | None = field(default=None, metadata=OPTIONAL)
    """The files whose entries in the index were changed. Those of the other `files` stay as they were."""
    warnings: tuple[str, ...] = ()


class _Exporter:
    """A session's entries, masked, and without the paths that are not to be exported."""

    def __init__(self, operation: Operation, stretch: Stretch, exclude: Sequence[str]) -> None:
        self.operation, self._stretch, self._exclude = operation, stretch, exclude
        self.session = session_of(stretch)
        self._subject = name_of(stretch)
        is_on_disk = operation.tree.fs.persistent
        self.repository = Repository.around(operation.tree.root) if is_on_disk else None
        self._masker, self.work = Masker(operation), ExportedWork(operation.journal, stretch, self.repository)
        self.entries: list[StoredEntry] = self._masker.result(self.work.entries)
        self.left_out: list[str] = []
        self._doubtful: Set[str] = frozenset()
        self.warnings: list[str] = revisions.pruning_of(operation, stretch)
        self.problem = None if self.repository or not is_on_disk else why_unreadable(operation.tree.root)
        """Why the repository cannot be read, if there is one."""
        if self.problem:
            self.warnings.append(
                f"bet cannot read the repository: {self.problem}. So paths start at the workspace's root, and line "
                "endings are as in the files."
            )
        self.entries = without(self.entries, {p for p in self._paths() if any(matches(one, p) for one in exclude)})
        self.leave_out(self._masker.hides, "as secret")
        self.leave_out(operation.has_masks, "since some of their text was masked when it was published")
        self.leave_out(self.work.spare_copies().__contains__, "as a spare copy of a file that was put back")
        private = {change.path for entry in self.work.entries for change in entry.private} - set(self.left_out)
        if names := sorted(path for path in private if not any(matches(one, path) for one in exclude)):
            self.left_out += names
            self.warnings.append(f"Left out as private: {listing(names)}.")

    def _paths(self) -> list[str]:
        return sorted({change.path for entry in self.entries for change in entry.changes})

    def leave_out(self, test: Callable[[str], bool], reason: str) -> None:
        if paths := list(filter(test, self._paths())):
            self.entries = without(self.entries, set(paths))
            self.left_out += paths
            self.warnings.append(f"Left out {reason}: {listing(paths)}.")

    def leave_out_ignored(self) -> None:
        reason = "as ignored by git, unless you add --force"
        if self.repository:
            self.leave_out(partial(self.repository.ignores, self.base(self.repository)), reason)
        elif self.problem:
            self.leave_out(PathPolicy(self.operation).ignores, reason)

    def base(self, repository: Repository) -> str | None:
        """Return the commit that was checked out when the session made its first change."""
        return repository.commit_or_head(next((entry.commit for entry in self.entries if entry.changes), None))

    def series(self, origin: Origin) -> Series:
        series = Series(self.operation.journal, self.work, self.entries, origin)
        self._doubtful = series.travels.doubtful
        return series

    def turns(self, by: Grouping) -> dict[int, int] | None:
        """Map each entry to its turn, if commits are to stand for turns."""
        turns = self.operation.journal.turns(self.session).items()
        return {number: turn for turn, numbers in turns for number in numbers} if by == "turn" else None

    def git(self, refusal: str) -> Repository:
        """Return the repository, for a form that needs one."""
        if self.problem:
            raise invalid(f"{refusal}, because bet cannot read the repository: {self.problem}.", HOW_TO_READ)
        if self.repository is None:
            raise invalid(
                f"{self.operation.tree.root} is not in a git repository, or is ignored there.",
                "Export a patch or an mbox instead.",
            )
        return self.repository

    def warn_of_gaps(self) -> None:
        """Name what the session may have done to files that the journal does not hold as its work."""
        from ...history.gaps import tidy
        from ...history.undo import remaining

        found = [
            self._masker.text(gap.message)
            for gap in tidy(remaining(self.operation, self._stretch)[1])
            if gap.reason != "git"
            and gap.path not in self.left_out
            and not (gap.path and any(matches(one, gap.path) for one in self._exclude))
        ]
        if found:
            lines = "".join(f"\n  {line}" for line in found[:5]) + f"\n  and {len(found) - 5:,} more" * (len(found) > 5)
            self.warnings.append(f"The session has gaps, so some of its work may be missing. See `bet review`.{lines}")

    def other_work(self, carried: Mapping[str, Set[StepId]]) -> str:
        """List other people's work that could not be kept out, as lines for a message."""
        found = sorted(carried.items())
        lines = [f"{path}: {listing([self._name(n) for n in sorted(entries)], 4)}" for path, entries in found[:10]]
        rest = [f"and {len(found) - 10:,} more files"] if len(found) > 10 else []
        return "".join(f"\n  {line}" for line in [*lines, *rest])

    def _name(self, entry: StepId) -> str:
        if entry == ORIGIN:
            return "changes that were in the file when the session came to it"
        return label(self.operation, entry)

    def result(
        self, files: Iterable[str], carried: Mapping[str, Set[StepId]] = {}, deltas: Iterable[Delta] = ()
    ) -> ExportResult:
        names = tuple(sorted(set(files)))
        if self._doubtful:
            self.warnings.append(
                f"bet could not follow a rollback or redo across a move of {listing(sorted(self._doubtful))}, so the "
                "export may lack some of the session's work there, or hold someone else's. Compare it with `bet diff`."
            )
        if not names:
            raise not_found(
                " ".join([f"There is no change in force to export in {self._subject}.", *self.warnings]),
                "See what it did with `bet log --session`, or choose another from `bet sessions`.",
            )
        if lines := self.other_work(carried):
            self.warnings.append(f"The session built on other work, so those lines are included:{lines}")
        if leaking := sorted({delta.path for delta in deltas if self._masker.reveals(delta.before, delta.after)}):
            self.warnings.append(
                f"The session put text from a secret file into {listing(leaking)}. Look before you share this, or "
                "leave a file out with --exclude."
            )
        return ExportResult(
            session=self.session, files=names, left_out=tuple(self.left_out), warnings=tuple(self.warnings)
        )

    def patch(self, deltas: Iterable[Delta]) -> bytes:
        """Write a patch as `git diff` would: from the top of the repository, and with its line endings."""
        repository = self.repository
        if repository is None:
            return b"".join(git_patch(d.path, d.before, d.after, d.source) for d in deltas)
        return b"".join(
            git_patch(
                repository.prefix + d.path,
                repository.cleaned(d.source or d.path, d.before),
                repository.cleaned(d.path, d.after),
                d.source and repository.prefix + d.source,
                repository.id_of,
            )
            for d in deltas
        )


def export(
    operation: Operation,
    session: str,
    form: Format | None,
    branch: str | None,
    exclude: Sequence[str],
    force: bool,
    turn: int | str | None = None,
    *,
    stage: bool = False,
    by: Grouping = "entry",
) -> ExportResult:
    if form not in (None, *get_args(Format)):
        raise invalid(f"There is no format {form!r:.80}.", "Use patch, mbox or trace.")
    if form and branch is not None:
        raise invalid("A branch has no format.", "Leave one out.")
    if stage and (form or branch is not None):
        raise invalid("Staging makes no branch, and has no format.", "Ask for one of the three.")
    if by not in get_args(Grouping):
        raise invalid(f"Commits cannot be made by {by!r:.80}.", "Use entry or turn.")
    if by == "turn" and form != "mbox" and branch is None:
        raise invalid(
            "Only an mbox or a branch has commits to make by turn.", "Ask for one of those, or leave out `by`."
        )
    if stage:
        operation.settle()
    exporter = _Exporter(operation, revisions.stretch(operation, session, turn), exclude)
    if operation.is_fetched and not stage:
        exporter.warn_of_gaps()
    if stage:
        return _to_index(exporter, force=force)
    if branch is not None:
        return _as_branch(exporter, branch, by, force=force)
    if not force:
        exporter.leave_out_ignored()
    return _as_text(exporter, form or "patch", by)


def _as_text(exporter: _Exporter, form: Format, by: Grouping) -> ExportResult:
    """Export a patch, mbox or trace. Patches apply to each file as the session first found it."""
    if form == "trace":
        from .agent_trace import trace

        entries = exporter.entries
        record, files = trace(exporter.operation, entries, exporter.repository) if entries else ({}, [])
        return replace(exporter.result(files), content=json.dumps(record, indent=2) + "\n")
    series = exporter.series(lambda _, found: found)
    if form == "patch":
        net = series.net()
        patches = {delta.path: patch for delta in net if (patch := exporter.patch([delta]))}
        return replace(exporter.result(patches, series.carried(), net), content=_text(patches.values()))
    commits = [
        (commit, patch) for commit in series.commits(exporter.turns(by)) if (patch := exporter.patch(commit.deltas))
    ]
    author = exporter.repository.identity() if exporter.repository else ANONYMOUS
    texts = messages([commit for commit, _ in commits])
    mails = [
        mail(texts[at], patch, author, commit.entries[-1].time, f"{at + 1}/{len(commits)}")
        for at, (commit, patch) in enumerate(commits)
    ]
    deltas = [delta for commit, _ in commits for delta in commit.deltas]
    result = exporter.result((delta.path for delta in deltas), series.carried(), deltas)
    return replace(result, content=_text(mails), commits=len(commits))


def _as_branch(exporter: _Exporter, name: str, by: Grouping, *, force: bool) -> ExportResult:
    """Make a branch, starting at the commit that was checked out when the session made its first change."""
    repository = exporter.git("No branch was made")
    repository.check_new_branch(name)
    base = exporter.base(repository)
    exporter.leave_out(partial(repository.would_not_track, base), "as ignored by git, or inside a submodule")
    series = exporter.series(partial(committed, repository, base))
    steps = series.commits(exporter.turns(by))
    commits = new_commits(repository, base, steps)
    if not force and (lines := exporter.other_work(series.carried())):
        lacking = f"commit {base[:10]} lacks" if base else "was never committed"
        raise WriteError(
            "conflict",
            f"No branch was made. The session's changes rest on other work, which {lacking}:{lines}",
            "--force takes just those lines along, and --exclude leaves a file out.",
        )
    tip = repository.make_branch(name, base, commits) if commits else None
    files = (path for commit in commits for path in commit.files)
    result = exporter.result(files, series.carried(), (delta for step in steps for delta in step.deltas))
    return replace(result, branch=name, base=base, commit=tip, commits=len(commits))


def _to_index(exporter: _Exporter, *, force: bool) -> ExportResult:
    """Add the session's work to what git's index has."""
    from .staging import Staging

    repository = exporter.git("Nothing was staged")
    head, tree = repository.commit_or_head(None), exporter.operation.tree

    def is_nested(path: str) -> bool:
        return repository.index_state(path) == "absent" and tree.is_in_nested_repository(path)

    exporter.leave_out(partial(repository.would_not_track, head), "as ignored by git, or inside a submodule")
    exporter.leave_out(is_nested, "as inside another repository")
    exporter.leave_out(
        lambda path: repository.index_state(path) == "held", "as skip-worktree or assume-unchanged in git"
    )
    exporter.warn_of_gaps()
    series = exporter.series(lambda _, found: found)
    files = [path for delta in series.net() for path in (delta.source, delta.path) if path]
    staging = Staging(exporter.operation, repository, exporter.work, exporter.entries, series.lineages)
    if not force and (lines := exporter.other_work(staging.carried)):
        raise WriteError(
            "conflict",
            f"Nothing was staged. The session's changes rest on other work, or overlap what is staged:{lines}",
            "--force stages just those lines too, as the session left them, and --exclude leaves a file out.",
        )
    exporter.warnings += staging.warnings()
    if exporter.operation.is_fetched and staging.files:
        exporter.warnings.append(
            "The session was fetched, and only the index was changed, so the files here may lack its work. `git diff` "
            "shows how they differ."
        )
    result = exporter.result([*files, *staging.files], staging.carried, staging.deltas)
    if staging.files:
        repository.stage(staging.files)
    return replace(result, staged=tuple(staging.files))


def _text(parts: Iterable[bytes]) -> str:
    return b"".join(parts).decode("utf-8", "surrogateescape")
