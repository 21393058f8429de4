"""Crediting lines of a file to the agents that wrote them, from a journal that may never have seen that version.

A commit's file is compared with the versions that a session left, layout aside. So the answer does not depend on
commit ids, and holds after a rebase, a squash, a merge or a formatter.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count

from .. import syntax
from ..errors import DamagedStore
from ..log.reader import Query
from ..model import Step, StepId, StoredEntry, Version, with_new_starts
from ..operation import Operation
from ..review.blame import Author
from ..review.writers import letters_of, same_lines, writers
from ..text.document import Document
from ..text.similarity import SHORTEST_COPY, squashed

_MOST_VERSIONS = 500
"""How many of a file's newest versions are looked at."""
_RECENT_ENTRIES = 500
_SLIDE = 3
"""How many lines without words a diff may put at the other end of an added run."""


@dataclass(eq=False)
class Subject:
    """Some lines of one version of a file, whose authors are sought. Lines count from 0."""

    path: str
    document: Document
    rows: Set[int]
    blob: str
    source: str | None = None
    """The path that the file had before, if it has moved."""
    is_gone: Callable[[str], bool] | None = None
    """Set if the file is new. It may then have been written at any path of which this holds."""
    authors: dict[int, Author] = field(default_factory=dict[int, Author])

    @cached_property
    def letters(self) -> list[bytes]:
        return list(map(letters_of, self.document.keys()))

    @property
    def open_rows(self) -> set[int]:
        return {row for row in self.rows if row not in self.authors}


def kept_rows(path: str, before: Document, after: Document, rows: Iterable[int]) -> dict[int, int]:
    """Map lines of `after` to the lines of `before` that they are. The two are parsed only if `rows` need it."""
    kept, there, keys = same_lines(before, after), letters_of(before.body), after.keys()
    if any(row not in kept and (letters := letters_of(keys[row])) and letters in there for row in rows):
        return (syntax.kept_lines(path, before.text(), after.text()) or {}) | kept
    return kept


class Tracer:
    """Traces lines in one journal. Use it within one operation."""

    def __init__(self, operation: Operation) -> None:
        self._operation, self._journal = operation, operation.journal
        self._entry = cache(self._journal.entry_of)

    def trace(self, subject: Subject) -> dict[int, StoredEntry]:
        """Map those of the open lines that an agent wrote to its entries."""
        found: dict[int, StoredEntry] = {}
        for path in self._paths(subject):
            with contextlib.suppress(DamagedStore):
                found |= self._trace_in(path, subject, subject.open_rows - found.keys())
        return found

    def _paths(self, subject: Subject) -> Iterator[str]:
        yield from filter(None, (subject.path, subject.source))
        if subject.is_gone:
            lines = _telling(subject.document)
            for path, other in self._made.items():
                is_alike = 2 * len(lines & other) > min(len(lines), len(other)) > 0
                yield from [path] if is_alike and subject.is_gone(path) else ()

    @cached_property
    def _made(self) -> dict[str, set[bytes]]:
        """The telling lines of each file that recent work made, as that work left it."""
        last, made = dict[str, Version](), dict[str, set[bytes]]()
        for change in (c for entry in self._journal.entries(Query(work=True), _RECENT_ENTRIES) for c in entry.changes):
            last |= {change.path: change.after} if change.after and (change.path in last or not change.before) else {}
        for path, version in list(last.items())[-_RECENT_ENTRIES:]:
            with contextlib.suppress(DamagedStore):
                made[path] = _telling(Document.of(self._journal.file(version)))
        return made

    def _trace_in(self, path: str, subject: Subject, rows: set[int]) -> dict[int, StoredEntry]:
        """Try the path's newest version, then each earlier one in which an agent wrote something like the lines."""
        journal, found, by_people = self._journal, dict[int, StoredEntry](), set[int]()
        steps = (
            [step for step in journal.steps(path, journal.nth_newest(path, _MOST_VERSIONS)) if step.change.after]
            if rows
            else []
        )
        for step in reversed(steps):
            if not (open_rows := rows - found.keys()):
                break
            if step is steps[-1] or (self._is_work(step.entry) and self._may_have_written(step, subject, open_rows)):
                for row, entry in self._at(step, subject, open_rows).items():
                    if not entry.session:
                        by_people.add(row)
                    elif not (row in by_people and any(number == entry.number for number, _ in journal.undone(path))):
                        found[row] = entry  # unless a person undid it, and then wrote the same themselves
        return found

    def _is_work(self, number: StepId) -> bool:
        entry = self._entry(number)
        return entry is not None and entry.session is not None and "git" not in entry.flags

    def _may_have_written(self, step: Step, subject: Subject, rows: Set[int]) -> bool:
        if not (document := Document.of(self._journal.file(step.change.after))):
            return False
        hunks = step.change.hunks
        pieces = (
            [document.body] if hunks is None else [document.flat(at, at + h.added) for h, at in with_new_starts(hunks)]
        )
        there = letters_of(b"".join(pieces))
        wanted = [letters for row in rows if (letters := subject.letters[row])]
        if any(letters in there for letters in wanted) or document.flat() == subject.document.flat():
            return True
        joined = b"".join(wanted)  # a formatter may have put several of its lines on one
        return any((own := letters_of(line)) and own in joined for piece in pieces for line in piece.split(b"\n"))

    def _at(self, step: Step, subject: Subject, rows: Set[int]) -> dict[int, StoredEntry]:
        """Find who wrote those of the lines that one version has, where that is more than chance."""
        file = self._journal.file(step.change.after)
        if not (file and isinstance(step.entry, int) and (document := Document.of(file, self._operation.encoding))):
            return {}
        kept = kept_rows(subject.path, document, subject.document, rows)
        near = {row + shift for row in rows for shift in range(-_SLIDE, _SLIDE + 1)} - subject.rows
        asked = {row: kept[row] for row in rows | near if row in kept and (row in rows or not subject.letters[row])}
        if rows.isdisjoint(asked):
            return {}
        lines = range(min(asked.values()) + 1, max(asked.values()) + 2)
        written = writers(self._operation, step.change.path, file, lines, step.entry)
        by_session: dict[str | None, dict[int, StoredEntry]] = defaultdict(dict)
        for row, old_row in asked.items():
            entry = self._entry(written[old_row + 1]) if old_row + 1 in written else None
            if entry and entry.kind not in ("baseline", "rollback", "redo", "restore") and not entry.suspects:
                by_session[entry.session][row] = entry
        found, is_exact = dict[int, StoredEntry](), document.flat() == subject.document.flat()
        for session, own in by_session.items():
            is_sure = is_exact or session is None
            found |= own if is_sure else self._beyond_chance(subject, step.change.path, own)
            found |= _slid(subject, rows - found.keys(), own, found) if session else {}
        return {row: entry for row, entry in found.items() if row in rows}

    def _beyond_chance(self, subject: Subject, path: str, own: Mapping[int, StoredEntry]) -> dict[int, StoredEntry]:
        """Keep a session's lines if they are telling, or most of what it wrote there. Blank ones need a neighbour."""
        worded = {row: entry for row, entry in own.items() if subject.letters[row]}
        if sum(len(subject.letters[row]) for row in worded) < SHORTEST_COPY:
            numbers = {entry.number for entry in worded.values()}
            added = sum(step.change.added for number in numbers for step in self._journal.steps(path, number, number))
            worded = worded if 2 * len(own) >= added else {}
        for way, order in ((1, sorted(own)), (-1, sorted(own, reverse=True))):
            for row in (row for row in order if row - way in worded):
                worded[row] = own[row]
        return worded


def _telling(document: Document | None) -> set[bytes]:
    return {line for line in map(squashed, document.keys() if document else ()) if len(line) >= SHORTEST_COPY}


def _slid(
    subject: Subject, rows: Set[int], own: Mapping[int, StoredEntry], found: Mapping[int, StoredEntry]
) -> dict[int, StoredEntry]:
    """Credit the blank lines at one end of an added run, if the session wrote as many just past its other end."""
    more: dict[int, StoredEntry] = {}
    for way in (1, -1):
        for edge in (row for row in own if row in subject.rows and row - way not in subject.rows and row - way in own):
            end = next(row for row in count(edge, way) if row not in found or row not in subject.rows)
            for row, spare in zip(count(end, way), count(edge - way, -way)):
                if row not in rows or subject.letters[row] or spare not in own or spare in subject.rows:
                    break
                more[row] = own[spare]
    return more
