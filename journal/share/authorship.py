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
from typing import NamedTuple

from ..errors import DamagedStore
from ..log.reader import Query
from ..model import Step, StepId, StoredEntry, Version, with_new_starts
from ..operation import Operation
from ..review.blame import Author
from ..review.writers import letters_of, writers
from ..text.document import Document
from ..text.similarity import SHORTEST_COPY, squashed
from . import reflow

_MOST_VERSIONS = 500
"""How many of a file's newest versions are looked at."""
_RECENT_ENTRIES = 500
_BEYOND_CHANCE = 30
"""How many letters of a session's lines are evidence enough, however much else it wrote."""
_NO_AUTHOR = ("baseline", "rollback", "redo", "restore")


class Strength(NamedTuple):
    """How well a session's version fits a file. Of two sessions that have a line, the stronger gets it."""

    is_exact: bool
    lines: int
    """How many of the lines in question it has, not counting those without words."""


class Claim(NamedTuple):
    entry: StoredEntry
    strength: Strength


@dataclass(eq=False)
class Subject:
    """Some lines of one version of a file, whose authors are sought. Lines count from 0."""

    path: str
    document: Document
    rows: Set[int]
    blob: str
    source: str | None = None
    """The path that the file had before, if it has moved."""
    is_new: bool = False
    is_gone: Callable[[str], bool] = lambda path: False
    """The file may have been written at any path of which this holds."""
    is_in: Callable[[str], bool] = lambda commit: False
    """Says whether a commit has this version in its history. What was written on top of that cannot be its source."""
    authors: dict[int, Author] = field(default_factory=dict[int, Author])
    strengths: dict[int, Strength] = field(default_factory=dict[int, Strength])

    @cached_property
    def letters(self) -> list[bytes]:
        return list(map(letters_of, self.document.keys()))

    @property
    def open_rows(self) -> set[int]:
        """The lines that another session could still win."""
        return {row for row in self.rows if self.would_yield(row, Strength(False, self.document.total + 1))}

    def would_yield(self, row: int, strength: Strength) -> bool:
        return row not in self.strengths or self.strengths[row] < strength


class Tracer:
    """Traces lines in one journal. Use it within one operation."""

    def __init__(self, operation: Operation) -> None:
        self._operation, self._journal = operation, operation.journal
        self._entry = cache(self._journal.entry_of)

    def trace(self, subject: Subject) -> dict[int, Claim]:
        """Map those of the open lines that an agent wrote to its entries."""
        found: dict[int, Claim] = {}
        for path in self._paths(subject):
            with contextlib.suppress(DamagedStore):
                found |= self._trace_in(path, subject, subject.open_rows - found.keys())
            if subject.open_rows <= found.keys():
                break
        return found

    def _paths(self, subject: Subject) -> Iterator[str]:
        yield from filter(None, (subject.path, subject.source))
        if subject.open_rows:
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

    def _trace_in(self, path: str, subject: Subject, rows: set[int]) -> dict[int, Claim]:
        """Try the path's newest version, then each earlier one in which an agent wrote something like the lines."""
        journal, found, by_people = self._journal, dict[int, Claim](), set[int]()
        every = journal.steps(path, journal.nth_newest(path, _MOST_VERSIONS)) if rows else []
        steps = [step for step in every if step.change.after]
        same = [step for step in steps if step.change.after and step.change.after.blob == subject.blob][-1:]
        for step in (*same, *(step for step in reversed(steps) if step not in same)):
            if not (open_rows := rows - found.keys()):
                break
            is_due = step in (*same, steps[-1])
            if is_due or (self._is_work(step.entry) and self._may_have_written(step, subject, open_rows)):
                for row, claim in self._at(step, subject, open_rows).items():
                    if not claim.entry.session:
                        by_people.add(row)
                    elif not (row in by_people and any(n == claim.entry.number for n, _ in journal.undone(path))):
                        found[row] = claim  # unless a person undid it, and then wrote the same themselves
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

    def _at(self, step: Step, subject: Subject, rows: Set[int]) -> dict[int, Claim]:
        """Find who wrote those of the lines that one version has, where that is more than chance."""
        file = self._journal.file(step.change.after)
        if not (file and isinstance(step.entry, int) and (document := Document.of(file, self._operation.encoding))):
            return {}
        kept = reflow.sources(subject.path, document, subject.document, rows)
        if rows.isdisjoint(kept):
            return {}
        written = writers(self._operation, step.change.path, file, range(1, document.total + 1), step.entry)
        by_session: dict[str | None, dict[int, StoredEntry]] = defaultdict(dict)
        for row, old_rows in kept.items():
            newest = max((written[old + 1] for old in old_rows if old + 1 in written), default=None)
            entry = None if newest is None else self._entry(newest)
            is_later = entry and entry.session and entry.commit and subject.is_in(entry.commit)
            if entry and entry.kind not in _NO_AUTHOR and not (entry.suspects or is_later):
                by_session[entry.session][row] = entry
        found, is_exact = dict[int, Claim](), document.flat() == subject.document.flat()
        for session, own in by_session.items():
            numbers = {entry.number for entry in own.values()}
            its_lines = (document.flat(line - 1, line) for line, number in written.items() if number in numbers)
            sure = dict(own) if is_exact or session is None else _beyond_chance(subject, own, its_lines)
            sure |= _slid(subject, rows - found.keys() - sure.keys(), own, sure) if session else {}
            strength = Strength(is_exact, sum(bool(subject.letters[row]) for row in sure if row in subject.rows))
            found |= {row: Claim(entry, strength) for row, entry in sure.items() if row in rows}
        return found


def _beyond_chance(
    subject: Subject, own: Mapping[int, StoredEntry], written: Iterable[bytes]
) -> dict[int, StoredEntry]:
    """Keep a session's lines if they are long enough, or most of what it wrote there. Blank ones need a neighbour."""
    worded = {row: entry for row, entry in own.items() if subject.letters[row]}
    size = sum(len(subject.letters[row]) for row in worded)
    if size < _BEYOND_CHANCE and 2 * size < sum(len(letters_of(line)) for line in written):
        return {}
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
                if (
                    row not in rows
                    or spare not in own
                    or spare in subject.rows
                    or subject.letters[row]
                    or subject.letters[spare]
                ):
                    break
                more[row] = own[spare]
    return more
