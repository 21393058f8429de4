"""`bet check` over every session within reach: this workspace's, other checkouts' and the fetched ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from .. import spanning
from ..errors import BetError
from ..history import revisions
from ..log.tables import FETCHED, FetchedRow
from ..model import File
from ..operation import Operation
from ..review import gate
from ..review.blame import Author
from ..review.committed import repository_for, sessions_in
from ..review.gate import CheckOptions, CheckResult
from ..service import Service
from ..worktree.repository import CommitSpan, Repository
from . import commits, reflow, signatures, sources
from .authorship import Subject
from .bundle import Bundle
from .catalog import Catalog
from .commits import FileDiff
from .extract import extract
from .routing import reaching
from .scratch import passing_copy

_Found = tuple[str, Callable[[Operation], Bundle]]
"""A session's name, and what gets its bundle."""


def check(service: Service, options: CheckOptions) -> CheckResult:
    is_of_last = options.session is options.since is options.range is None
    with reaching(service, options.session, [options.range], or_newest=is_of_last) as chosen:
        result = chosen.run(lambda operation: gate.check(operation, options))
    if chosen is not service:
        said = "That is the newest fetched session. `bet check --range A..B` finds those with work in some commits."
        return replace(result, warnings=(*result.warnings, *[said] * is_of_last))
    if options.since is not None:
        return _with_others(service, options, result, *service.run(partial(_since, options)))
    if options.range is None or gate.is_of_entries(options.range):
        return result
    repository = repository_for(service.project.tree.root, options.range)
    span = repository.span(options.range)
    roots, has_fetched = sources.other_roots(service), service.run(lambda o: bool(o.journal.rows(FETCHED).names()))
    if not (roots or has_fetched):
        return result
    within = _Range(repository, span, service.run(lambda operation: operation.encoding))
    return _with_others(service, options, result, *_in_range(service, within, roots), within)


class _Range:
    def __init__(self, repository: Repository, span: CommitSpan, encoding: str | None) -> None:
        self.repository, self.span = repository, span
        self.diffs = list(commits.diffs(repository, span.base, span.tip, span.paths, encoding))
        self.moved = {diff.source: diff.path for diff in self.diffs if diff.source}

    def sessions_of(self, operation: Operation) -> list[str]:
        return sessions_in(operation, self.repository, self.span, self.moved, strictly=True)

    def file(self, path: str) -> File | None:
        """Return a file as the last commit has it, also if the range has moved it."""
        return self.repository.committed(self.span.tip, self.moved.get(path, path))


def _since(options: CheckOptions, operation: Operation) -> tuple[list[_Found], list[str]]:
    catalog, since = Catalog(operation), revisions.moment(options.since or "").timestamp()
    rows = [row for row in catalog.sessions.values() if row.ended >= since]
    return [_stored(catalog.name_of(row), row) for row in reversed(rows)], catalog.warnings()


def _in_range(service: Service, within: _Range, roots: Sequence[str]) -> tuple[list[_Found], list[str]]:
    """Find the sessions from elsewhere that wrote lines of a range, or whose removals or binary files it has."""
    warnings = sources.credit(service, [diff.subject for diff in within.diffs])
    authors = {who for diff in within.diffs for who in _new_authors(diff)}
    found: dict[tuple[str, str], _Found] = {}
    for root in roots:
        try:
            names = spanning.run_in(service, root, within.sessions_of)
            for name in dict.fromkeys([*names, *(who.session or "" for who in authors if who.root == root)]):
                bundle = spanning.run_in(service, root, partial(extract, session=name, prompts=False))
                found[bundle.origin, name] = name, lambda _, bundle=bundle: bundle
        except BetError as error:
            warnings.append(f"The journal of {root} is left out. {error.message}")
    for name, row in service.run(partial(_fetched_in, within, {who.session for who in authors if who.remote})):
        found.setdefault((row.origin, row.session), _stored(name, row))
    return list(found.values()), warnings


def _stored(name: str, row: FetchedRow) -> _Found:
    return name, lambda operation: Catalog(operation).bundle(row)


def _new_authors(diff: FileDiff) -> set[Author]:
    """Leave out the lines that the range only reformats. They are the work of a session that was merged before."""
    authors = diff.subject.authors
    kept = reflow.sources(diff.path, diff.old, diff.new, authors) if authors else {}
    return {who for row, who in authors.items() if row not in kept}


def _fetched_in(within: _Range, credited: set[str | None], operation: Operation) -> list[tuple[str, FetchedRow]]:
    catalog, places = Catalog(operation), defaultdict[int, list[tuple[Subject, int]]](list)
    for diff in within.diffs if catalog.sessions else ():
        for signature in _other_signatures(diff):
            places[signature].append((diff.subject, 0))
    doubtful = sources.likely(catalog.hits(places), places)
    names = {key: catalog.name_of(row) for key, row in reversed(catalog.sessions.items())}
    operation.let_go()

    def has_work(key: str) -> bool:
        with passing_copy(operation, names[key], catalog.bundle(catalog.sessions[key]), within.file) as fetched:
            return bool(within.sessions_of(fetched))

    keys = (key for key in names if names[key] in credited or (key in doubtful and has_work(key)))
    return [(names[key], catalog.sessions[key]) for key in keys]


def _other_signatures(diff: FileDiff) -> Iterator[int]:
    """Yield the signatures of what a diff removes, and of its two versions whole."""
    path, keys = diff.source or diff.path, diff.old.keys()
    for hunk in diff.hunks:
        yield from (signature for signature, _ in signatures.of_run("-", path, keys[hunk.start : hunk.end], 0))
    if diff.source:
        yield from (signature for signature, _ in signatures.of_run("-", path, keys, 0))
    yield from [signatures.of_content("-", path, diff.before.version.blob)] if diff.before else ()
    yield from [signatures.of_content("+", diff.path, diff.after.version.blob)] if diff.after else ()


def _with_others(
    service: Service,
    options: CheckOptions,
    own: CheckResult,
    others: Sequence[_Found],
    warnings: Sequence[str],
    within: _Range | None = None,
) -> CheckResult:
    """Check the other sessions as a range has them, or else as they ended, and add that to this workspace's own."""

    def check_one(found: _Found, operation: Operation) -> CheckResult:
        name, get = found
        with passing_copy(operation, name, get(operation), within and within.file) as fetched:
            return gate.check(
                fetched, CheckOptions(name, options.fail_on, new=options.new), within and within.span.paths
            )

    parts = [own, *(service.run(partial(check_one, found)) for found in others)]
    sessions = tuple(dict.fromkeys(name for part in parts for name in part.sessions))
    return CheckResult(
        passed=all(part.passed for part in parts),
        session=sessions[0] if len(sessions) == 1 else None,
        sessions=sessions,
        typed=any(part.typed for part in parts),
        owed=tuple(item for part in parts for item in part.owed),
        undeclared=tuple(item for part in parts for item in part.undeclared),
        attention=tuple(item for part in parts for item in part.attention),
        gaps=tuple(gap for part in parts for gap in part.gaps),
        warnings=tuple(dict.fromkeys([*(text for part in parts for text in part.warnings), *warnings])),
    )
