"""The `restore` command, which gives files back the content that they had at some entry."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ..errors import WriteError, io_error, not_found
from ..history.log import history_path
from ..history.net_change import version_at
from ..history.revisions import point
from ..history.undo_plan import plan_of
from ..log.copies import SIDECARS
from ..model import PrivateChange, PrivateStep, PrivateVersion, entry_id, listing
from ..operation import Operation
from ..plan import PrivateWrite, Write
from ..results import BatchResult, FileResult
from ..secrets import is_secret
from ..text.compare import compare, join_within
from .base import EditBase
from .checks import check_restorable
from .execute import file_results, summarise


def restore(operation: Operation, name: str, at: str | datetime, preview: bool, message: str | None) -> BatchResult:
    """Give a file, or all that bet knows of a folder, the state that it had at the point `at`."""
    journal, named = operation.journal, history_path(operation, name)
    number = point(operation, at)
    if journal.exists and (operation.tree.is_folder(named) or journal.private_steps(named, limit=1)):
        operation.settle(always=True)  # so that the result does not depend on when the last scan was
    paths, private = journal.paths(named), _PrivateRestore(operation, named, number)
    if not (paths or private.histories):
        raise not_found(f"The journal has no version of {name}.", "Look for its path in the log.")
    private.plan()
    writes: list[Write] = []
    for path in (path for path in paths if path not in private.histories):
        state = operation.tree.file_state(path)
        file = journal.file(version_at(operation, path, number))
        if file and state.file:
            file = replace(file, owner=state.file.owner)
        if file != state.file:
            writes.append(Write(state, file, compare(path, state.file, file)))
    plan = plan_of(operation, writes, (), private.writes)
    for write in (*writes, *private.writes):
        check_restorable(operation, write.before)
    diff = join_within(plan.diff(3, operation.encoding), operation.diff_limit(preview), "The log has all of it.")
    event_id, views = None, dict[str, str]()
    if not preview and (writes or private.writes):
        draft = replace(operation.draft("restore", "restore", message), restores=number or None)
        event_id, views = EditBase(operation).apply(plan, draft)
    results = (*file_results(writes, views), *map(_result, private.writes))
    return replace(
        summarise(results, diff=diff, event_id=event_id, preview=preview), warnings=tuple(private.warnings())
    )


def _result(write: PrivateWrite) -> FileResult:
    change = "deleted" if not write.after else "modified" if write.change.before else "created"
    return FileResult(
        file=write.path, added=0, removed=0, lines=0, bytes=write.after.size if write.after else 0, change=change
    )


class _PrivateRestore:
    """The private files of a restore. It never removes one, and replaces one only once that has a copy."""

    def __init__(self, operation: Operation, named: str, number: int) -> None:
        self._operation, self._journal, self._named, self._number = operation, operation.journal, named, number
        histories = self._journal.private_histories(named)
        self.histories = {path: steps for path, steps in histories.items() if self._is_private(path, steps)}
        self.writes: list[PrivateWrite] = []
        self._notes: dict[str, list[str]] = {}

    def _is_private(self, path: str, steps: Sequence[PrivateStep]) -> bool:
        """Say whether a path is private now, or was at the point to go back to."""
        now, then = self._journal.last_step(path), self._journal.last_step(path, self._number)
        earlier = [number for number, _ in steps if number <= self._number]
        is_repository = path.rpartition("/")[2] == ".git"
        return not is_repository and (
            not now or now.entry <= steps[-1].entry or bool(earlier and (not then or then.entry <= earlier[-1]))
        )

    def plan(self) -> None:
        is_data = not self._journal.paths(self._named)  # the folder is named for its private files
        for path, steps in self.histories.items():
            if path.endswith(SIDECARS) and path.rpartition("-")[0] in self.histories:
                continue
            wanted, is_exact = self._version_at(path, steps)
            state = self._operation.tree.file_state(path, read=False)
            place, copies = self._operation.tree.absolute(path), self._journal.copies
            if copies.matches(place, wanted) or not (wanted or state.file):
                continue
            if wanted is None:
                self._note("These private files were made since, and stay", path)
            elif not copies.is_sound(wanted):
                self._refuse_or_note(path, "bet has no copy from that time", "Get it from a backup.")
            elif state.file and not (is_data or self._is_edited(path)):
                self._note("These private files have changed, and stay unless you restore them by name", path)
            elif self._add(path, wanted):
                if not is_exact:
                    self._note("These come back as they were at their last copy before that point", path)
                self._add_sidecars(path)

    def _is_edited(self, path: str) -> bool:
        """Say whether a file is one that people edit, and not a log or a database that a program may have open."""
        return is_secret(path, self._operation.usable_settings.secrets) or bool(self._journal.last_step(path))

    def _version_at(self, path: str, steps: Sequence[PrivateStep]) -> tuple[PrivateVersion | None, bool]:
        """Return a file's version at the point, or else the last one before it that was copied, and which it is."""
        journal, earlier = self._journal, [step for step in steps if step.entry <= self._number]
        journaled = journal.last_step(path, self._number)
        if journaled and (not earlier or journaled.entry > earlier[-1].entry):
            file = journal.file(journaled.change.after)
            return file and (journal.copies.add_file(file) if journal.writable else journal.copies.of_file(file)), True
        later = steps[len(earlier)] if len(earlier) < len(steps) else None
        is_copy = later and not later.change.before and journal.entry(later.entry, changes=False).kind == "baseline"
        if not earlier:  # a baseline also stands for the time before it
            return (steps[0].change.after if is_copy else steps[0].change.before), True
        version = earlier[-1].change.after
        if version and not version.digest and later and is_copy:  # it had not changed again when it was copied
            version = later.change.after
        if version is None or journal.copies.has(version):
            return version, True
        copied = (change.after for _, change in reversed(earlier) if change.after and journal.copies.has(change.after))
        return next(copied, version), False

    def _add(self, path: str, wanted: PrivateVersion | None) -> bool:
        tree, copies = self._operation.tree, self._journal.copies
        state, now = tree.file_state(path, read=False), None
        if state.file and state.stat:
            settings = self._operation.usable_settings
            try:
                if state.stat.size <= max(settings.max_private, wanted.size if wanted else 0):
                    now = (copies.add if self._journal.writable else copies.identify)(tree.absolute(path))
            except OSError as error:
                if path == self._named:
                    raise io_error(f"copy {path} before restoring it", error) from error
            if now is None:
                return self._refuse_or_note(
                    path, "what is there now cannot be copied, and would be lost", "Move it away first."
                )
            wanted = wanted and replace(wanted, owner=now.owner)
        self.writes.append(PrivateWrite(state, PrivateChange(path, now, wanted, undoable=True)))
        return True

    def _add_sidecars(self, database: str) -> None:
        """Give a database the SQLite files that it had beside it. Those of another version would corrupt it."""
        for path in (database + ending for ending in SIDECARS):
            steps = self._journal.private_steps(path)
            wanted, is_exact = self._version_at(path, steps) if steps else (None, True)
            wanted = wanted if wanted and is_exact and self._journal.copies.is_sound(wanted) else None
            if not self._journal.copies.matches(self._operation.tree.absolute(path), wanted):
                self._add(path, wanted)

    def _refuse_or_note(self, path: str, reason: str, hint: str) -> bool:
        if path == self._named:
            raise WriteError(
                "not_found" if "no copy" in reason else "too_large", f"{path} cannot be restored: {reason}.", hint
            )
        self._note(f"These private files are not restored, because {reason}", path)
        return False

    def _note(self, text: str, path: str) -> None:
        self._notes.setdefault(text, []).append(path)

    def warnings(self) -> list[str]:
        found = [f"{text}: {listing(paths)}." for text, paths in self._notes.items()]
        for path, steps in (
            self._journal.private_histories(self._named).items() if not self._operation.tree.exists(".git") else ()
        ):
            if path == ".git" and (deletions := [n for n, c in steps if c.undoable and n > self._number]):
                found.append(
                    f"`bet rollback {entry_id(deletions[0])} --file {shlex.quote(path)}` brings back the repository."
                )
        return found
