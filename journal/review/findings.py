"""The shortcuts in a session's net change, each tied to the entries that made it and to the test run before them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..errors import DamagedStore
from ..model import brief, entry_id
from ..results import ShellCall
from ..text.compare import readable
from ..text.diff import shortest
from ..text.merge import blocks_of
from . import runs, shortcuts
from .evidence import Evidence, Finding, nearest_hunk
from .model import NetDiff
from .shortcuts.model import ChangedFile
from .tested import Edit


def of_shortcuts(evidence: Evidence) -> Iterator[tuple[str, Finding]]:
    """Yield each shortcut's kind and finding."""
    files = [_changed(diff) for diff in evidence.diffs.values() if diff.blocks or diff.file.moved_from]
    named = set[tuple[str, str | None]]()
    for found in shortcuts.find(files):
        entries, message = nearest_hunk(evidence.diffs[found.path], found.line or 0).entries, found.message
        if found.kind.startswith("test_") and (run := runs.failure_before(evidence, found.path, found.test, entries)):
            message += _after(run)
        elif found.only_after_failure:
            continue
        named.add((found.path, found.test))
        yield found.kind, Finding(message, (found.path,), entries, found.line)
    yield from _in_own_tests(evidence, named)


def _in_own_tests(evidence: Evidence, named: set[tuple[str, str | None]]) -> Iterator[tuple[str, Finding]]:
    """Find the tests that the session wrote, saw fail and then gave up on. Its net change has no trace of those."""
    shown = {entry.id for entry in evidence.entries}
    for edits in runs.rewrites_after_failures(evidence) if evidence.diffs else ():
        by_path = {edit.path: entry_id(edit.entry) for edit in edits}
        for found in shortcuts.in_tests([file for edit in edits if (file := _between(evidence, edit))]):
            entries = (by_path[found.path],)
            if found.only_after_failure or (found.path, found.test) in named or entries[0] not in shown:
                continue
            if run := runs.failure_before(evidence, found.path, found.test, entries):
                named.add((found.path, found.test))
                yield found.kind, Finding(found.message + _after(run), (found.path,), entries, found.line)


def _after(run: ShellCall) -> str:
    return f" This came just after it failed in `{brief(run.command, 60)}`."


def _between(evidence: Evidence, edit: Edit) -> ChangedFile | None:
    with contextlib.suppress(DamagedStore):
        files = map(evidence.operation.journal.file, (edit.before, edit.after))
        old, new = (readable(file, evidence.operation.encoding) for file in files)
        if old is not None and new is not None and edit.before != edit.after:
            before, after = old.text() if edit.before else None, new.text() if edit.after else None
            return ChangedFile(edit.path, edit.path, before, after, tuple(blocks_of(shortest(old.keys(), new.keys()))))
    return None


def _changed(diff: NetDiff) -> ChangedFile:
    file = diff.file
    old = None if file.change == "created" else diff.old.text()
    new = None if file.change == "deleted" else diff.new.text()
    return ChangedFile(file.path, file.moved_from or file.path, old, new, diff.blocks)
