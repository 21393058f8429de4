"""Asking every journal within reach who wrote some lines: this one, other checkouts', and the fetched sessions."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby

from .. import identity, location, spanning
from ..errors import BetError
from ..history.masking import Masker
from ..log.tables import FETCHED
from ..maintenance.evidence import shared_commits
from ..model import StoredEntry, entry_id, qualified
from ..operation import Operation
from ..review.blame import Author, author
from ..service import Service
from ..worktree.git_folders import checkouts, git_folders_around
from . import signatures
from .authorship import Strength, Subject, Tracer
from .catalog import Catalog, Hit
from .scratch import passing_copy

_MOST_TRIES = 10
"""For how many sessions one line is reason enough to read them."""


def other_roots(service: Service) -> list[str]:
    """List the repository's other worktrees that have a journal, and its checkouts that are gone."""
    root, stores = service.project.tree.root, service.project.stores
    if not (stores and service.project.has_identity and (folders := git_folders_around(root))):
        return []
    below = os.path.relpath(root, folders.top)
    present = [os.path.normpath(os.path.join(top, below)) for top in checkouts(folders).values()]
    gone = [
        other
        for store in identity.known_stores(stores)
        if (other := store.root) and not os.path.isdir(other) and shared_commits(root, store.identity.commits)
    ]
    return [
        other for other in dict.fromkeys([*present, *gone]) if other != root and location.has_journal(other, stores)
    ]


def credit(service: Service, subjects: Sequence[Subject], *, own: bool = True) -> list[str]:
    """Give the subjects their authors, and return warnings. Without `own`, this workspace's journal is passed over."""
    warnings: list[str] = []
    if own:
        service.run(partial(_from_journal, subjects, None))
    for root in other_roots(service):
        try:
            spanning.run_in(service, root, partial(_from_journal, subjects, root))
        except BetError as error:
            warnings.append(f"The journal of {root} is left out. {error.message}")
    return warnings + service.run(partial(_from_fetched, subjects))


def _from_journal(subjects: Sequence[Subject], root: str | None, operation: Operation) -> None:
    if any(subject.open_rows for subject in subjects):
        operation.settle()
        operation.let_go()
        _credit(operation, subjects, root=root, origin=operation.journal.origin if root else None)


def _credit(
    operation: Operation, subjects: Iterable[Subject], *, origin: str | None = None, **where: str | None
) -> None:
    """`origin` is for a journal whose entries have plain numbers, and would pass for this workspace's."""
    tracer, masker = Tracer(operation), Masker(operation, operation.usable_settings, traced=False)

    @cache
    def shown(entry: StoredEntry) -> Author:
        found = masker.result(replace(author(entry), model=entry.model, turn=entry.turn, prompt=entry.prompt))
        return replace(found, id=entry_id(qualified(entry.number, origin or "0")), **where)

    found = [(subject, tracer.trace(subject)) for subject in subjects]  # all of it, in case the work starts again
    for subject, claims in found:
        for row, (entry, strength) in claims.items():
            if subject.would_yield(row, strength):
                subject.authors[row], subject.strengths[row] = shown(entry), strength


def runs_of(rows: Iterable[int]) -> Iterator[range]:
    """Group some numbers into runs that follow each other."""
    for _, run in groupby(enumerate(sorted(rows)), lambda pair: pair[1] - pair[0]):
        numbers = [row for _, row in run]
        yield range(numbers[0], numbers[-1] + 1)


def likely(
    hits: Iterable[Hit], places: Mapping[int, Sequence[tuple[Subject, int]]]
) -> dict[str, dict[Subject, set[int]]]:
    """Group hits by session and file, and keep those that are a telling line or most of its work there."""
    rows, shares = defaultdict[tuple[str, Subject], set[int]](set), defaultdict[tuple[str, Subject], float](float)
    for hit in hits:
        for subject in {subject for subject, _ in places[hit.signature]}:
            shares[hit.key, subject] += hit.share
        for subject, row in places[hit.signature]:
            rows[hit.key, subject].add(row)
    found: dict[str, dict[Subject, set[int]]] = defaultdict(dict)
    for (key, subject), share in shares.items():
        if share >= 0.49:
            found[key][subject] = rows[key, subject]
    return found


def _from_fetched(subjects: Sequence[Subject], operation: Operation) -> list[str]:
    if not operation.journal.rows(FETCHED).names():
        return []
    catalog, places = Catalog(operation), defaultdict[int, list[tuple[Subject, int]]](list)
    known = {path for row in catalog.sessions.values() for path in row.paths}
    for subject in subjects:
        keys, rows = subject.document.keys(), subject.open_rows
        paths = [*known.intersection((subject.path, subject.source)), *[""] * subject.is_new]
        for path, run in ((path, run) for path in paths for run in runs_of(rows)):
            for signature, row in signatures.of_run("+", path, keys[run.start : run.stop], run.start):
                places[signature].append((subject, row))
        for row in list(rows)[:1]:
            places[signatures.of_content("+", subject.path, subject.blob)].append((subject, row))
    found, warnings = likely(catalog.hits(places), places), catalog.warnings()
    names, tries = {key: catalog.name_of(catalog.sessions[key]) for key in found}, Counter[tuple[Subject, int]]()
    operation.let_go()
    for key in sorted(found, key=lambda key: (-sum(map(len, found[key].values())), -catalog.sessions[key].ended)):
        lines = [
            (subject, row)
            for subject, rows in found[key].items()
            for row in rows
            if subject.would_yield(row, Strength(False, len(rows)))
        ]
        if due := {subject for subject, row in lines if tries[subject, row] < _MOST_TRIES}:
            tries.update(lines)
            row = catalog.sessions[key]
            try:
                with passing_copy(operation, names[key], catalog.bundle(row)) as fetched:
                    _credit(fetched, due | {one for one in subjects if one.path in row.paths}, remote=row.remote)
            except BetError as error:
                warnings.append(f"Session {names[key]} is left out. {error.message}")
    return warnings
