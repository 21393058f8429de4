"""The shortcuts in a session's net change, each tied to the entries that made it and to the test run before them."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import shorten
from . import runs, shortcuts
from .evidence import Evidence, Finding, nearest_hunk
from .model import NetDiff
from .shortcuts.model import ChangedFile


def of_shortcuts(evidence: Evidence) -> Iterator[tuple[str, Finding]]:
    """Yield each shortcut's kind and finding."""
    files = [_changed(diff) for diff in evidence.diffs.values() if diff.blocks or diff.file.moved_from]
    for found in shortcuts.find(files):
        entries, message = nearest_hunk(evidence.diffs[found.path], found.line or 0).entries, found.message
        if found.kind.startswith("test_") and (run := runs.failure_before(evidence, found.path, found.test, entries)):
            message += f" This came just after it failed in `{shorten(' '.join(run.command.split()), 60)}`."
        elif found.only_after_failure:
            continue
        yield found.kind, Finding(message, (found.path,), entries, found.line)


def _changed(diff: NetDiff) -> ChangedFile:
    file = diff.file
    old = None if file.change == "created" else diff.old.text()
    new = None if file.change == "deleted" else diff.new.text()
    return ChangedFile(file.path, file.moved_from or file.path, old, new, diff.blocks)
