"""`bet blame`: each line of a file, with the entry that wrote it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field
from datetime import datetime

from ..errors import ReadError, invalid, not_found
from ..model import UNRECORDED, File, Kind, StepId, StoredEntry, entry_id
from ..operation import Operation
from ..results import OPTIONAL
from ..secrets import mask
from ..text.document import Document
from .writers import writers


@dataclass(frozen=True, kw_only=True)
class Line:
    line: int
    text: str
    entry: str | None
    """None if the line is older than the journal, or newer."""
    unrecorded: bool = field(default=False, metadata=OPTIONAL)


@dataclass(frozen=True, kw_only=True)
class Author:
    """Who made an entry, and why."""

    id: str
    time: datetime
    kind: Kind
    session: str | None
    agent: str | None
    reason: str | None
    model: str | None = field(default=None, metadata=OPTIONAL)
    turn: int | None = field(default=None, metadata=OPTIONAL)
    prompt: str | None = field(default=None, metadata=OPTIONAL)
    remote: str | None = field(default=None, metadata=OPTIONAL)
    """Where the session came from, if it was fetched."""
    root: str | None = field(default=None, metadata=OPTIONAL)
    """The other checkout in whose journal the entry is."""


@dataclass(frozen=True, kw_only=True)
class BlameResult:
    file: str
    lines: tuple[Line, ...]
    entries: tuple[Author, ...]
    """The entries that `lines` names, newest first."""
    warnings: tuple[str, ...] = ()


def blame(operation: Operation, name: str, start: int = 1, end: int | None = None) -> BlameResult:
    """Blame the lines of a file as it is now. A change that the journal has yet to record gets no entry."""
    if start < 1 or (end is not None and end < start):
        raise invalid(f"There are no lines from {start} to {end or 'the end'}.", "Lines count from 1.")
    path = operation.resolve(name)
    file = _file(operation, name, path)
    document = Document.of(file, operation.encoding)
    if document is None:
        hint = f"`bet log {shlex.quote(name)}` lists its entries."
        raise ReadError("binary", f"{name} is binary, so it has no lines.", hint)
    if start > max(document.total, 1):
        raise invalid(f"{name} ends at line {document.total}.", "Give lines that it has.")
    texts = document.texts(start - 1, end)
    operation.let_go()
    numbers = writers(operation, path, file, range(start, start + len(texts)))
    found = filter(None, map(operation.journal.entry_of, sorted(set(numbers.values()))))
    authors: dict[StepId, Author] = {stored.number: author(stored) for stored in found if stored.kind != "baseline"}
    lines: list[Line] = []
    for line, text in enumerate(texts, start):
        number = numbers.get(line, 0)
        entry = authors[number].id if number in authors else None
        lines.append(Line(line=line, text=text, entry=entry, unrecorded=number == UNRECORDED))
    return BlameResult(file=path, lines=tuple(lines), entries=tuple(reversed(authors.values())))


def author(entry: StoredEntry) -> Author:
    reasons = [entry.message, *(item.rationale for item in entry.declarations), entry.command, entry.prompt]
    return Author(
        id=entry_id(entry.number),
        time=entry.time,
        kind=entry.kind,
        session=entry.session,
        agent=entry.agent,
        reason=next((mask(reason) for reason in reasons if reason and reason.strip()), None),
    )


def _file(operation: Operation, name: str, path: str) -> File:
    state = operation.tree.file_state(path)
    if state.file:
        return state.file
    if state.stat:
        raise invalid(f"{name} is not a regular file.", "Give one file.")
    if last := operation.journal.last_step(path):
        raise not_found(f"{name} is gone.", f"`bet show {entry_id(last.entry)}` has its last change.")
    raise not_found(f"There is no file {name}.", "Paths start at the current folder.")
