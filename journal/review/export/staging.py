"""Working out what git's index is to hold once a session's work is staged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ...errors import WriteError
from ...model import File, StepId, StoredEntry, listing
from ...operation import Operation
from ...worktree.repository import Repository
from .commits import for_git, from_git
from .lineage import Lineage
from .series import ORIGIN, Delta
from .set_aside import ExportedWork
from .staged_file import Outcome, StagedFile


class Staging:
    """The plan for the index. Making it writes nothing."""

    def __init__(
        self,
        operation: Operation,
        repository: Repository,
        work: ExportedWork,
        entries: Sequence[StoredEntry],
        lineages: Mapping[str, Lineage],
    ) -> None:
        routes = {path: lineage.route for path, lineage in lineages.items()}
        self._repository, self._routes = repository, routes
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for entry in entries:
            for change in entry.changes:
                self._numbers[change.path].append(entry.number)
        self._sources = {path for route in routes.values() for path, _ in route[:-1]}
        self.files: dict[str, File | None] = {}
        """The entries that change, in git's form."""
        self.deltas: list[Delta] = []
        self.carried: dict[str, set[StepId]] = {}
        """For each path, the other entries without parts of which the session's work cannot be staged."""
        self._undone, self._changed_since, self._lacking = list[str](), list[str](), list[str]()
        self._vacated = {
            path: staged
            for path in self._numbers.keys() - routes.keys()
            if (staged := repository.staged(path)) and not operation.tree.exists(path)
        }
        """The files that the index has where an undone move had put them."""
        files = {path: StagedFile(operation, work, lineages[path]) for path in sorted(routes)}
        in_force = [path for path, file in files.items() if file.own or len(routes[path]) > 1]
        if conflicted := [path for path in in_force if repository.index_state(path) == "conflicted"]:
            raise WriteError(
                "conflict",
                f"Nothing was staged. git has an unresolved conflict in {listing(conflicted)}.",
                "Resolve it and run `git add`, or leave the file out with --exclude.",
            )
        for path, file in files.items():
            if path in in_force or not repository.conversion(path):
                self._plan(path, file, lineages[path])
        self._undone += sorted(self._vacated)

    def _plan(self, path: str, file: StagedFile, lineage: Lineage) -> None:
        repository, route = self._repository, lineage.route
        # The index may have a moved file under any of its names. The version that fits its history best is the one.
        versions = {name: staged for name, _ in reversed(route) if (staged := repository.staged(name))}
        versions = versions or {name: self._vacated[name] for name in lineage.names if name in self._vacated}
        outcomes = {
            name: file.add_to(partial(from_git, repository, path, staged))
            for name, staged in (versions or {path: None}).items()
        }
        name, outcome = min(outcomes.items(), key=lambda item: item[1].misfit)
        if name != path or outcome.after != outcome.before:
            new = for_git(repository, path, outcome.after, versions.get(name))
            if new != versions.get(path):
                self.files[path] = new
                self.deltas.append(Delta(path, outcome.before, outcome.after))
                self.carried |= {path: carried} if (carried := self._carried(path, name, outcome)) else {}
        if versions or repository.committed(repository.commit_or_head(None), path):  # or else it is just untracked
            self._undone += [path] * file.holds_undone(outcome)
        if file.own:
            self._changed_since += [path] * file.is_changed_since(outcome)
            self._lacking += [path] * file.lacks_lines(outcome)

    def _carried(self, path: str, name: str, outcome: Outcome) -> set[StepId]:
        """Return the other work that staging a path takes along or overwrites. The index had it at `name`."""
        repository = self._repository
        if outcome.after is None:  # what a removed file held matters only if the index has the one copy
            is_kept = repository.staged(path) == repository.committed(repository.commit_or_head(None), path)
            is_lost = ORIGIN in outcome.carried and not is_kept and path not in self._sources
            return {ORIGIN} if is_lost else set()
        was_cleared = self._numbers[path][0] < self._routes[path][-1][1]
        overwrites = name != path and not was_cleared and repository.staged(path)
        return {*outcome.carried, *([ORIGIN] if overwrites else [])}

    def warnings(self) -> Iterator[str]:
        if self._changed_since:
            yield (
                f"Later work changed or removed what the session wrote in {listing(self._changed_since)}. bet did not "
                "stage that, so the index may not be what you have tested. `git status` and `git diff` show the rest."
            )
        if self._lacking:
            yield (
                f"Some of the session's lines in {listing(self._lacking)} are not staged, because they are mixed with "
                "other changes. Pick them with `git add -p`."
            )
        if self._undone:
            yield (
                f"The index already had work that has since been undone, in {listing(self._undone)}. It stays there. "
                "Take it out with `git add -p`."
            )
