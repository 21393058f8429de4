"""The `search` tool, which finds text or files in the workspace, and gives a view of each file to edit by."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..edits.trx.actions import edit_base
from ..errors import invalid
from ..model import File, listing
from ..operation import Operation, Runner
from ..results import FileMatches, LineMatch, SearchResult, as_json
from ..text.document import Document
from .files import Searchable
from .patterns import LONGEST_LINE, Pattern

SECONDS = 10.0
LIMIT = 500
_MOST_VIEWS = 250
"""Each may have to be stored, under the lock for which hooks wait."""
_MOST_CONTEXT = 30
_WIDTH = 400
_CURSOR = re.compile(r"(.+):([0-9]{1,15})", re.DOTALL)
_PER_FILE = 80
"""The characters that a file takes in a reply, beside its name and matches."""


def search(service: Runner, arguments: Mapping[str, Any]) -> SearchResult:
    """Search without the journal's lock, so that no hook waits, and then take the lock to store the views."""
    found, files = service.run(lambda operation: _Page(operation, arguments).fill())

    def add_views(operation: Operation) -> SearchResult:
        base = edit_base(operation)
        views = {path: base.view(path, file) for path, file in files.items()}
        if operation.caller.front_end == "server":  # the numbers of an earlier read stay guarded
            operation.connection.last_read = views | operation.connection.last_read
        return replace(found, results=tuple(replace(r, viewed_code_id=views.get(r.file)) for r in found.results))

    return service.run(add_views, "view" if files else "look")


class _Full(Exception):
    """The page has no room or time for more. The argument is the cursor of the next page."""


class _Page:
    def __init__(self, operation: Operation, arguments: Mapping[str, Any]) -> None:
        self._deadline = time.monotonic() + SECONDS
        self._arguments, self._base = arguments, edit_base(operation)
        self._pattern = Pattern.of(arguments)
        self._context: int = arguments.get("context", 0)
        self._left: int = arguments.get("limit", LIMIT)
        self._room = operation.caller.reply_limit or float("inf")
        if not 0 <= self._context <= _MOST_CONTEXT:
            raise invalid(f"context cannot be {self._context}.", f"Give 0 to {_MOST_CONTEXT} lines, or read the file.")
        if self._left < 1:
            raise invalid(f"limit cannot be {self._left}.", "Give the most matches to show, from 1.")
        self._found: dict[str, list[LineMatch]] = {}
        self._files: dict[str, File] = {}
        self._unsearched: dict[str, list[str]] = {}
        """The paths that were passed over, by the reason."""
        self._warnings: list[str] = []

    def fill(self) -> tuple[SearchResult, dict[str, File]]:
        """Return the page without its view ids, and the version of each file in which a line matched."""
        (first, line), cursor, searched = _cursor(self._arguments.get("cursor")), None, 0
        searchable = Searchable(self._base, self._arguments, self._unsearched)
        self._base.operation.let_go()
        paths = [path for path in searchable.paths() if path >= first]
        try:
            for path in paths:
                if searched:
                    self._check_time(path, 0)
                searched += 1
                if self._pattern is None:
                    self._spend(path, 0, 0)
                    continue
                read = searchable.read(path)
                if read and self._pattern.may_be_in(read[1].text()) and searchable.may_show(path, read[0]):
                    self._search(self._pattern, path, *read, line if path == first else 0)
        except _Full as full:
            cursor = str(full)
        if self._pattern and not (self._found or cursor or first):
            self._warnings += filter(None, [self._pattern.doubt])
        self._warnings += (
            f"Not searched, {why}: {listing([*dict.fromkeys(names)], 5)}." for why, names in self._unsearched.items()
        )
        results = tuple(FileMatches(file=path, matches=tuple(lines)) for path, lines in self._found.items())
        return SearchResult(results=results, searched=searched, next=cursor, warnings=(*self._warnings,)), self._files

    def _check_time(self, path: str, line: int) -> None:
        if time.monotonic() > self._deadline:
            self._warnings.append(f"The search stopped after {SECONDS:g} seconds. `glob` or `file` makes it quicker.")
            raise _Full(f"{path}:{line + 1}")

    def _spend(self, path: str, line: int, size: int) -> list[LineMatch]:
        """Take room for one more match or listed file, and return the matches of its file."""
        size += 0 if path in self._found else len(json.dumps(path)) + _PER_FILE
        needs_view = self._pattern is not None and path not in self._found
        if self._found and (size > self._room or not self._left or (needs_view and len(self._found) == _MOST_VIEWS)):
            raise _Full(f"{path}:{line + 1}")
        self._room, self._left = self._room - size, self._left - 1
        return self._found.setdefault(path, [])

    def _search(self, pattern: Pattern, path: str, file: File, document: Document, first: int) -> None:
        lines, shown = document.texts(), 0
        for line in range(first, len(lines)):
            if line > first:
                self._check_time(path, line)
            if pattern.is_too_long(lines[line]):
                why = f"in lines of over {LONGEST_LINE:,} characters, which only exact text is looked for in"
                self._unsearched.setdefault(why, []).append(path)
            elif pattern.matches(lines, line):
                below = range(line + 1, min(line + 1 + self._context, len(lines)))
                end = next((n for n in below if pattern.matches(lines, n)), below.stop)
                match, shown = _match(pattern, lines, line, max(line - self._context, shown), end), end
                self._spend(path, line, len(json.dumps(as_json(match))) + 2).append(match)
                self._files[path] = file


def _cursor(text: str | None) -> tuple[str, int]:
    if text is None:
        return "", 0
    if parts := _CURSOR.fullmatch(text):
        return parts[1], max(int(parts[2]) - 1, 0)
    raise invalid(f"{text[:80]!r} is not a cursor.", "Give the `next` of the last page, with the same other arguments.")


def _match(pattern: Pattern, lines: Sequence[str], line: int, start: int, end: int) -> LineMatch:
    """Describe a matching line, with the others from `start` to `end`. Of a long line, give the part that matches."""
    before, after = (tuple(map(_cut, part)) for part in (lines[start:line], lines[line + 1 : end]))
    text, column = lines[line], None
    if len(text) > _WIDTH:
        column = max(min(pattern.column(text) - _WIDTH // 2, len(text) - _WIDTH), 0) + 1
        text = text[column - 1 :][:_WIDTH]
    return LineMatch(line=line + 1, text=text, col=column, before=before, after=after)


def _cut(text: str) -> str:
    return text if len(text) <= _WIDTH else text[:_WIDTH] + "..."
