"""Finding the files that parsed before a tool call and do not after it.

A file counts only if the syntax gate would have refused the change, so an unreliable grammar raises no alarm.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..log.open_calls import OpenCall
from ..log.reader import Query
from ..model import File, Version, plural, shorten
from ..operation import Operation
from ..text.printable import one_line
from .notice_text import file_name

_MOST_FILES = 100
_MOST_BYTES = 4 << 20
_LARGEST = 512 << 10
_MOST_NAMED = 5
_MESSAGE_LENGTH = 120
_ONLY_PARSE = 0x400
"""`ast.PyCF_ONLY_AST`, without the import."""

_QUICK_PARSERS: dict[str, Callable[[bytes], object]] = {
    ".py": lambda data: compile(data, "", "exec", _ONLY_PARSE, dont_inherit=True),
    ".json": json.loads,
    ".md": lambda data: None,
    ".txt": lambda data: None,
}
"""For the commonest files, what clears most changes without the gate, which takes longer to load than to run."""


class Edit(NamedTuple):
    """What a call did to a file that was there before."""

    path: str
    before: bytes
    after: bytes
    mode: int
    encoding: str | None


class Broken(NamedTuple):
    path: str
    line: int
    message: str
    source: str
    """The text of that line."""


def entries_of(operation: Operation, call: OpenCall) -> list[int]:
    """List the entries that are credited to a call which has just ended, without what git did by moving HEAD."""
    journal = operation.journal
    query = Query(("native", "shell"), call.session, by_git=False, paths=list(call.paths), after=call.since)
    entries = journal.entries(query, changes=False)
    return [entry.number for entry in entries if (entry.tool, entry.command) == (call.tool, call.command)]


def edits_in(operation: Operation, numbers: Sequence[int]) -> list[Edit]:
    """Read the first of the files that some entries changed, if they are still as those entries left them."""
    journal, settings, versions = operation.journal, operation.settings, dict[str, tuple[Version, Version | None]]()
    for number in numbers if settings.syntax != "off" else ():
        for path in journal.paths("", number, number):
            if len(versions) < _MOST_FILES or path in versions:
                change = journal.steps(path, number, number)[0].change
                source = (
                    change.moved_from
                    if os.path.splitext(change.moved_from or "")[1] == os.path.splitext(path)[1]
                    else None
                )
                before = (
                    journal.version(source, number - 1) if source and change.added + change.removed else change.before
                )
                if before and (change.hunks or source or path in versions):
                    versions[path] = versions.get(path, (before,))[0], change.after
    edits, room = list[Edit](), _MOST_BYTES
    for path, (before, after) in versions.items():
        if room > 0 and after and journal.version(path) == after:
            room -= len(data := journal.blob(after.blob))
            if len(data) <= _LARGEST:
                edits.append(Edit(path, journal.blob(before.blob), data, after.mode, settings.encoding))
    return edits


def check(edits: Sequence[Edit], deadline: float) -> list[Broken]:
    """Parse the files until the deadline, by `time.monotonic`. This needs no lock."""
    found = (_check(edit) for edit in edits if time.monotonic() < deadline and not _is_plainly_sound(edit))
    return [broken for broken in found if broken]


def _is_plainly_sound(edit: Edit) -> bool:
    if parse := _QUICK_PARSERS.get(os.path.splitext(edit.path)[1]):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            parse(edit.after)
            return True
    return False


def _check(edit: Edit) -> Broken | None:
    from .. import syntax
    from ..text.document import text_of

    before, after = (text_of(File(data, edit.mode), edit.encoding) for data in (edit.before, edit.after))
    if before is None or after is None:
        return None
    verdict = syntax.check_change(edit.path, before, after)
    if not (verdict.refuse and (problem := verdict.problem)):
        return None
    return Broken(edit.path, problem.line, problem.message, "".join(after.split("\n")[problem.line - 1 : problem.line]))


def describe(operation: Operation, found: Sequence[Broken], folder: str | None) -> list[str]:
    """Return a line for each of the first files. A parser's message is left out if it could quote a secret."""
    from ..history.masking import Masker

    masker, lines = Masker(operation), list[str]()
    for broken in found[:_MOST_NAMED]:
        is_secret = masker.hides(broken.path) or any(masker.text(t) != t for t in (broken.source, broken.message))
        message = "" if is_secret else f": {one_line(shorten(broken.message, _MESSAGE_LENGTH))}"
        lines.append(f"- {file_name(operation.tree.root, broken.path, folder)}, line {broken.line}{message}")
    return lines + [f"- And at least {plural(len(found) - len(lines), 'more file')}"] * (len(found) > len(lines))
