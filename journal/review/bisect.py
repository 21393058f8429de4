"""Finding the entry after which a command fails, without touching the working tree."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Protocol

from ..errors import BetError, ReadError, invalid, not_found
from ..globs import matches
from ..history import log, revisions
from ..history.moves import Moves
from ..history.select import Selection
from ..history.switching import UndoOptions
from ..history.undo import rollback
from ..log.reader import Query
from ..model import File, StoredEntry, Version, entry_id, listing
from ..operation import Operation, Runner
from ..results import Entry
from .trial import SKIP, Trial, TrialResult, Verdict, scratch_trial

Versions = Mapping[str, Version | None]


@dataclass(frozen=True)
class BisectOptions:
    command: Sequence[str]
    session: str | None = None
    good: str | None = None
    bad: str | None = None
    keep: Sequence[str] = ()
    exclude: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Probe:
    at: str
    """Such as `after e12`."""
    verdict: Verdict
    status: int | None


@dataclass(frozen=True, kw_only=True)
class Bisection:
    entry: Entry
    rollback: str | None
    """The command that undoes the entry, unless it is undone already."""
    output: str
    """The end of what the command wrote just after that entry."""
    runs: tuple[Probe, ...]
    warnings: tuple[str, ...] = ()


class Progress(Protocol):
    listener: Callable[[bytes], None] | None
    """Gets the command's output as it comes."""

    def copying(self, entries: int, session: str | None) -> None: ...

    def starting(self, at: str, runs_left: int) -> None: ...

    def finished(self, probe: Probe) -> None: ...


@dataclass(frozen=True)
class History:
    """The entries that a bisect searches. Point 0 is the start, and point n is just after the nth entry."""

    session: str | None
    start: Versions
    """Every path that is to come from the journal. The others stay as they are now."""
    entries: Sequence[StoredEntry]
    moved: Mapping[str, str]
    """Where each file is now that a person has moved. Its versions are put at both paths."""
    vacated: frozenset[str] = frozenset()
    """The old paths that stay empty nevertheless."""

    def at(self, point: int) -> Versions:
        changes = {change.path: change.after for entry in self.entries[:point] for change in entry.changes}
        versions = {**self.start, **changes}
        for old, new in self.moved.items():
            versions[new] = versions[old] or versions.get(new)
        return versions | dict.fromkeys(self.vacated)

    def name(self, point: int) -> str:
        if point == 0:
            return f"before {entry_id(self.entries[0].number)}"
        return f"after {entry_id(self.entries[point - 1].number)}"

    def as_first_found(self) -> History:
        """Return this history with each file starting as the session first found it.

        Without hooks, a person's change is recorded only when an agent next edits that file, which may be
        weeks later. The version before that change then never existed together with the other files at the start.
        """
        start, seen = dict(self.start), set(self.moved.values())
        entries: list[StoredEntry] = []
        for entry, following in pairwise(self.entries):
            edited = {change.path for change in following.changes} if following.session else set[str]()
            early = {c.path: c.after for c in entry.changes if entry.kind == "outside" and c.path in edited - seen}
            seen.update(change.path for change in entry.changes)
            start |= early
            if changes := tuple(change for change in entry.changes if change.path not in early):
                entries.append(replace(entry, changes=changes))
        return replace(self, start=start, entries=[*entries, self.entries[-1]])

    def undoing(self, point: int) -> int | None:
        """Return the point of the last rollback or redo of the entry just before `point`, if there is one."""
        number = self.entries[point - 1].number
        for later in range(len(self.entries), point, -1):
            if any(s.entry == number for change in self.entries[later - 1].changes for s in change.switches):
                return later
        return None


def _history(operation: Operation, request: BisectOptions) -> History:
    """Collect the entries to search: by default the last session's, with all that others did in between.

    Files that match `keep` are left out, so they stay as they are now.
    """
    journal, session, good, bad = operation.journal, request.session, request.good, request.bad
    name = revisions.session_id(operation, session or "last") if session is not None or good is None else None
    own = journal.find(Query(session=name)) if name else []
    after = revisions.point(operation, good) if good is not None else min(own, default=1) - 1
    last = revisions.entry_number(operation, bad) if bad is not None else max(own, default=journal.head())
    if last <= after and (good is not None or bad is not None):
        raise invalid(
            f"There is nothing after {entry_id(after)} and up to {entry_id(last)}.",
            "--good must name an earlier entry than --bad.",
        )

    @cache
    def kept(path: str) -> bool:
        return any(matches(pattern, path) for pattern in request.keep)

    start: dict[str, Version | None] = {}
    entries: list[StoredEntry] = []
    rewound: set[str] = set()
    taken_away: dict[str, int] = {}
    for number in reversed(journal.find(Query(after=after))):
        entry = journal.entry(number)
        for change in entry.changes:
            start.setdefault(change.path, change.after if entry.kind == "baseline" else change.before)
        changes = tuple(change for change in entry.changes if change.before != change.after and not kept(change.path))
        # A test that a person has written since is welcome at every point. A later agent's work is not.
        if entry.kind != "baseline" and changes and (number <= last or entry.session):
            rewound.update(change.path for change in changes)
            taken_away |= {change.path: number - 1 for change in changes if not (entry.session or change.after)}
            entries += [replace(entry, changes=changes)] if number <= last else []
    if not entries:
        raise not_found("No entry there changed a file.", "Choose a session from `bet sessions`.")
    moves = Moves(operation)
    seen = taken_away | {path: last for path in rewound if journal.version(path, last)}
    newest_first = sorted(seen, key=lambda path: (-seen[path], path))  # so a file's first path has the last word
    places = ((path, moves.destination(path, seen[path])) for path in newest_first)
    moved = {path: to.path for path, to in places if to and to.is_certain and not kept(to.path)}
    return History(name, {path: start[path] for path in rewound}, entries, moved)


def bisect(service: Runner, request: BisectOptions, progress: Progress) -> Bisection:
    """Search for the entry in a scratch copy of the project. The copy is removed however the search ends."""
    run = service.run
    whole = run(lambda operation: _history(operation, request))
    progress.copying(len(whole.entries), whole.session)
    with scratch_trial(service, request.command, whole.at(0), request.exclude) as trial:
        search = _Search(service, trial, request, progress)
        number, output = search.find(whole)
    entry: Entry = run(lambda operation: log.show(operation, operation.journal.entry(number)))
    warnings: list[str] = [] if entry.undone else run(lambda operation: _rollback_warnings(operation, entry.id))
    if moved := [f"{old} to {new}" for old, new in whole.moved.items()]:
        warnings.append(
            f"The old versions of files that have since moved were tested at the new path: {listing(moved)}."
        )
    return Bisection(
        entry=entry,
        rollback=None if entry.undone else f"bet rollback {entry.id}",
        output=output,
        runs=tuple(search.probes),
        warnings=(*warnings, *trial.warnings),
    )


def _rollback_warnings(operation: Operation, entry: str) -> list[str]:
    try:
        rollback(operation, Selection([entry]), UndoOptions("rollback", preview=True))
    except BetError as error:
        if error.code == "conflict":
            return [f"Later work is in the way of that rollback. `bet rollback {entry} --preview` names it."]
    return []


class _Search:
    def __init__(self, service: Runner, trial: Trial, request: BisectOptions, progress: Progress) -> None:
        self.probes: list[Probe] = []
        self._run, self._trial = service.run, trial
        self._command, self._progress = request.command, progress
        self._known: list[tuple[Versions, TrialResult]] = []

    def find(self, whole: History) -> tuple[int, str]:
        """Return the number of the first bad entry, and the command's output just after it."""
        try:
            return self._find(whole)
        except BetError as error:
            if error.code != "not_found" or not whole.moved:
                raise
        # Old imports need a moved file at both paths, but a compiler may refuse the same definitions twice.
        return self._find(replace(whole, vacated=frozenset(whole.moved)))

    def _find(self, whole: History) -> tuple[int, str]:
        last = len(whole.entries)
        end = self._test(whole, last, (last - 1).bit_length() + 2)
        if end.verdict != "bad":
            raise self._wrong_end(whole.name(last), end, "fail")
        for history in (whole.as_first_found(), whole):
            start = self._test(history, 0, (len(history.entries) - 1).bit_length() + 1)
            if start.verdict == "good":
                point = self._narrow(history, 0)
                # A fault that was rolled back is not the one that is there at the end.
                while (later := history.undoing(point)) and self._test(history, later, 1).verdict == "good":
                    point = self._narrow(history, later)
                return history.entries[point - 1].number, self._test(history, point, 0).output
        raise self._wrong_end(whole.name(0), self._test(whole, 0, 0), "pass")

    def _narrow(self, history: History, good: int) -> int:
        """Bisect between a good point and the end, and return the first bad point."""
        bad, skipped = len(history.entries), set[int]()
        while untried := [point for point in range(good + 1, bad) if point not in skipped]:
            # Skips come in runs, so the next try keeps away from them as it does from the ends.
            marks = [good, bad, *skipped]
            point = max(untried, key=lambda point: min(abs(point - mark) for mark in marks))
            verdict = self._test(history, point, len(untried).bit_length()).verdict
            if verdict == "skip":
                skipped.add(point)
            good, bad = (point, bad) if verdict == "good" else (good, point) if verdict == "bad" else (good, bad)
        if bad - good > 1:
            ids = [entry_id(entry.number) for entry in history.entries[good:bad]]
            raise ReadError(
                "ambiguous",
                f"It was one of {listing(ids, 50)}. The command could not test the points between them.",
                f"Look at each with `bet show`, or undo them all: bet rollback {' '.join(ids)}",
            )
        return bad

    def _test(self, history: History, point: int, runs_left: int) -> TrialResult:
        """Run the command at a point, unless the same files have been tested already."""
        versions = history.at(point)
        if known := next((outcome for seen, outcome in self._known if seen == versions), None):
            return known
        self._progress.starting(history.name(point), runs_left)
        files: dict[str, File | None] = self._run(lambda c: {path: c.journal.file(v) for path, v in versions.items()})
        outcome = self._trial.run(files, self._progress.listener)
        self._known.append((versions, outcome))
        self.probes.append(Probe(at=history.name(point), verdict=outcome.verdict, status=outcome.status))
        self._progress.finished(self.probes[-1])
        return outcome

    def _wrong_end(self, at: str, outcome: TrialResult, wanted: str) -> BetError:
        """Explain why the command did not pass at the start, or did not fail at the end."""
        name = self._command[0]
        if outcome.status is None:
            return invalid(f"Cannot run {name[:200]!r} {at}: {outcome.output}.", self._trial.hint_on_starting("bisect"))
        said = "".join(f"\n  | {line}" for line in outcome.output.split("\n")) if outcome.output else ""
        if outcome.status == SKIP:
            message = f"The command skips the files {at}, where it has to {wanted}.{said}"
            return invalid(message, "Choose other ends with --good and --bad.")
        if wanted == "fail":
            hint = "If it fails in your files, a later change is the cause: give a later --bad, or see `bet status`."
            return not_found(f"The command passes {at}, so nothing up to there broke it.", hint)
        hint = (
            "Start earlier with --good. If the session wrote the test itself, name its file with --keep. "
            "A file that you have made since is not rewound, even if you put the session's code in it."
        )
        return not_found(f"The command already fails {at}, with status {outcome.status}.{said}", hint)
