"""bet status: what can be undone, and the state of recording: hooks, their failures, and what scans leave out."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...journal import spanning
from ...journal.edits.trx.actions import describe as open_transactions
from ...journal.errors import BetError
from ...journal.history import log
from ...journal.model import listing, plural
from ...journal.operation import Operation
from ...journal.present import open_line
from ...journal.record import repositories
from ...journal.record.coverage import Coverage, PrivateCoverage, coverage
from ...journal.results import Status, as_json
from ...journal.service import Service
from ...journal.text.printable import one_line
from ...journal.units import show_size
from ...journal.worktree.git_open import HOW_TO_READ
from ...journal.worktree.scan import Reason
from .. import hooklog, render, resident_control
from ..clients.installed import InstalledHook, hook_warnings, installed_hooks
from ..hooklog import Failure
from ..options import command, open_service
from ..terminal import report, style, wants_json

_NAMED = 5
_FAILURES = 20
_REASONS: dict[Reason, str] = {
    "ignored": "ignored",
    "dependency": "dependencies, caches and build output",
    "secret": "may hold secrets",
    "too_large": "too large",
    "unreadable": "unreadable",
    "special": "not regular files",
    "forgotten": "forgotten",
    "workspace": "workspaces of their own",
    "unreached": "not reached in time",
    "crowded": "too many files to watch",
}


@dataclass(frozen=True, kw_only=True)
class Recording:
    hooks: tuple[InstalledHook, ...]
    hook_failures: tuple[Failure, ...]
    """The newest few failures."""
    resident: resident_control.State
    coverage: Coverage | None
    """None if no scan is possible, and then a warning says why."""


@command("bet status")
def status() -> None:
    """Show the workspace, what can be undone, and what is recorded.

    Like every command, it first settles an edit that a crash cut short.
    """
    result, recorded = _gather(open_service())
    if wants_json():
        report(as_json(result) | as_json(recorded))
    else:
        report(result, _lines(result, recorded))


def _lines(result: Status, recording: Recording) -> Iterator[str]:
    changed = listing(list(result.changed_outside))
    rows = {
        "Workspace": result.root,
        "Store": result.store,
        "Journal": plural(result.entries, "entry")
        if result.entries
        else "empty; `bet install` or the first edit starts it",
        "Last session": result.last_session,
        "Rollback": result.can_undo and f"would undo {result.can_undo}",
        "Redo": result.can_redo and f"would reverse {result.can_redo}",
        "Changed since": changed and f"{changed} (not through bet)",
    }
    staged = (("Transaction", f"{open_line(item)}; not in the files until committed") for item in result.transactions)
    for name, value in (*rows.items(), *staged, *_recording_rows(recording)):
        if value:
            yield f"{style(name.ljust(14), dim=True)}{one_line(value)}"
    if result.latest:
        yield ""
        yield from render.entry(result.latest)
    yield from render.gaps(result.gaps, "A rollback of the last session would not undo")


def _gather(service: Service) -> tuple[Status, Recording]:
    """Return the status and the state of recording, with a warning for each sign that changes go unrecorded."""
    found = spanning.last_sessions_gaps(service)
    result, covered = service.run(_look)
    hooks, failures = installed_hooks(result.root), hooklog.recent(result.root)
    warnings = hook_warnings(result.root)
    if failures:
        warnings.append(
            f"Hooks failed {plural(len(failures), 'time')} in the last {hooklog.SHOWN_FOR.days} days, so some changes "
            f"may not be recorded. The last, at {render.when(failures[0].time)}: {failures[0].message} "
            f"All are in {hooklog.path()}; delete that to clear this warning."
        )
    if hooks and (place := _unwritable(result.store)):
        warnings.append(f"Hooks cannot record anything, because {place} is not a folder that you may write to.")
    if sys.getfilesystemencoding() == "ascii":
        warnings.append(
            "Python reads file names as ASCII here, so hooks and patterns can miss any other name. "
            "Set PYTHONUTF8=1, or use a UTF-8 locale."
        )
    resident = resident_control.state(service.project)
    recording = Recording(
        hooks=tuple(hooks), hook_failures=tuple(failures[:_FAILURES]), resident=resident, coverage=covered
    )
    return replace(result, gaps=found, warnings=(*result.warnings, *service.take_warnings(), *warnings)), recording


def _look(operation: Operation) -> tuple[Status, Coverage | None]:
    try:
        covered, suspects = coverage(operation)
        for warning in operation.settings.warnings():
            operation.warn(warning)
        for problem in repositories.problems(operation):
            operation.warn(f"{problem} {HOW_TO_READ}")
    except BetError as error:
        operation.warn(f"Other tools' changes cannot be recorded. {error.message} {error.hint}")
        covered = suspects = None
    return replace(log.status(operation, suspects), transactions=open_transactions(operation)), covered


def _unwritable(place: str) -> str | None:
    """Return what stops a store from being written at `place`, if anything. A hook could not even log that failure."""
    while not os.path.exists(place):
        place = os.path.dirname(place)
    return None if os.path.isdir(place) and os.access(place, os.W_OK) else place


def _recording_rows(recording: Recording) -> Iterator[tuple[str, str]]:
    covered = recording.coverage
    clients = ", ".join(dict.fromkeys(hook.client for hook in recording.hooks))
    if covered and covered.last_hook:
        yield "Hooks", f"{clients or 'none found'}; one last ran at {render.when(covered.last_hook)}"
    elif clients:
        yield "Hooks", f"{clients}; none has run here lately"
    else:
        yield "Hooks", "none, so agents' own edits and commands are not recorded; see `bet install`"
    if clients or recording.resident.state == "running" or (covered and covered.last_hook):
        yield "Resident", recording.resident.describe()
    if covered:
        yield "Scans cover", plural(covered.files, "file")
        yield from _private_rows(covered.private)
        for number, gap in enumerate(covered.not_covered):
            rest = f" and {gap.count - _NAMED:,} more" if gap.count > _NAMED else ""
            yield "" if number else "Not covered", f"{_REASONS[gap.reason]}: {', '.join(gap.paths[:_NAMED])}{rest}"


def _private_rows(private: PrivateCoverage) -> Iterator[tuple[str, str]]:
    if not private.kept:
        rest = f" `bet gc` removes the {show_size(private.size)} that are left." if private.size > 1 << 16 else ""
        yield "Private", f"off, so secret, ignored and large files and .git cannot be brought back.{rest}"
        return
    names = f" ({listing(private.paths, _NAMED)})" if private.paths else ""
    yield "Private", f"copies of .git and {plural(private.files, 'secret, ignored or large file')}{names}"
    yield "", f"{show_size(private.size)} of {show_size(private.budget)}; `private = false` in .bet.toml turns them off"
