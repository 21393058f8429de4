"""What the live page can ask for. Each call takes a JSON object and gives one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar, get_args

from ...journal import spanning
from ...journal.errors import BetError, WriteError
from ...journal.history import log, shell_calls
from ...journal.history.file_undo import Way
from ...journal.history.revisions import session_id, stretch
from ...journal.operation import Access, Operation
from ...journal.results import Gap, as_json
from ...journal.review import undo
from ...journal.review.diffs import digest
from ...journal.review.model import NetDiff
from ...journal.review.session import ReviewData, cache_key, first_prompts, gather
from ...journal.service import Service
from . import lines, looks, payloads
from .arguments import field, optional, turn_of
from .lines import Json
from .marks import Marks, marks_revision

T = TypeVar("T")


def _way(given: Json) -> Way:
    """Return the way through a conflict that a call names, either by `way` or by `force`."""
    if "way" not in given:
        return "force" if field(given, "force", bool) else "refuse"
    ways: Sequence[Way] = get_args(Way)
    return ways[ways.index(field(given, "way", str, ways))]


def _view(given: Json) -> tuple[str | None, bool]:
    """Return the turns that a call's page shows, and whether it leaves out the accepted work."""
    return turn_of(given), bool(optional(given, "new", bool))


def _calls(operation: Operation, session: str) -> str:
    """Return a value that changes with each shell call of a session, since a call need not make an entry."""
    return digest(shell_calls.revision(operation, session))


class Api:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._latest: ReviewData | None = None
        self._key: object = None
        self._view: tuple[str | None, bool] = None, False
        self._marks = Marks(service, lambda given: self._gather(given)[0])
        self.calls: dict[str, Callable[[Json], Json]] = {
            "sessions": self._sessions,
            "prompts": self._prompts,
            "review": self._review,
            "head": self._head,
            "file": self._file,
            "entry": self._entry,
            "propose": self._propose,
            "undo": self._undo,
            **self._marks.routes,
            **looks.routes(service),
        }

    def _sessions(self, _: Json) -> Json:
        sessions, prompts = self._service.run(lambda operation: (log.sessions(operation), first_prompts(operation)))
        return {"sessions": [as_json(session) | {"prompt": prompts.get(session.id)} for session in sessions]}

    def _prompts(self, given: Json) -> Json:
        name = field(given, "session", str)
        return {
            "prompts": self._service.run(
                lambda operation: payloads.prompts(operation, session_id(operation, name, calls=True))
            )
        }

    def _head(self, given: Json) -> Json:
        """Say what the page polls for. This never scans, since a command may be running."""
        session = optional(given, "session", str)

        def work(operation: Operation) -> Json:
            own = {"marks": marks_revision(operation, session), "calls": _calls(operation, session)} if session else {}
            return {"head": operation.journal.head()} | own

        return self._service.run(work)

    def warm(self, view: Json) -> None:
        """Get a review ready while the browser starts. If that fails, the page's own call will say why."""
        with contextlib.suppress(Exception):
            diffs = self._gather(view)[0].diffs
            lines.full_diff(next(iter(diffs.values())))  # which loads a lexer

    def _gather(self, given: Json) -> tuple[ReviewData, Json]:
        """Return a review, and what the page needs beside it that must be read at the same moment."""

        def work(operation: Operation) -> tuple[ReviewData, Json]:
            session = session_id(operation, field(given, "session", str), calls=True)
            now, (turn, new) = cache_key(operation, session), _view(given)
            if self._latest is None or (now, (turn, new)) != (self._key, self._view):
                self._latest, self._key, self._view = gather(operation, session, turn, new=new), now, (turn, new)
            extra = {"redoable": payloads.redoable(operation, self._latest), "calls": _calls(operation, session)}
            return self._latest, extra | looks.state(operation, session)

        found, extra = self._service.run(work)
        return replace(found, review=spanning.with_other_workspaces(self._service, found.review)), extra

    def _review(self, given: Json) -> Json:
        found, extra = self._gather(given)
        warnings = (*found.review.warnings, *self._service.take_warnings())
        extra |= self._marks.of_review(found) | {"warnings": warnings}
        return payloads.review(self._service, found) | extra

    def _shown(self, given: Json) -> NetDiff:
        """Find the diff that the page is showing. It is usually in the last review that was gathered."""
        session, path, fingerprint = (field(given, name, str) for name in ("session", "path", "fingerprint"))

        def find(found: ReviewData | None) -> NetDiff | None:
            diff = found.diffs.get(path) if found and found.review.session == session else None
            return diff if diff and diff.fingerprint == fingerprint else None

        if diff := find(self._latest if self._view == _view(given) else None) or find(self._gather(given)[0]):
            return diff
        raise WriteError("stale", f"{path} has changed since this review was loaded.", "Refresh the review.")

    def _file(self, given: Json) -> Json:
        return lines.full_diff(self._shown(given))

    def _entry(self, given: Json) -> Json:
        name = field(given, "id", str)
        diffs = self._service.run(lambda operation: payloads.entry_diffs(operation, [name]))[name]
        return {"diffs": list(map(lines.short_diff, diffs))}

    def _target(self, given: Json) -> undo.UndoTarget:
        scopes: Sequence[undo.Extent] = get_args(undo.Extent)
        scope = scopes[scopes.index(field(given, "scope", str, scopes))]
        session, path, name = (field({"path": "", "id": ""} | given, key, str) for key in ("session", "path", "id"))
        turn, new = _view(given)
        whose = session if turn is None else self._service.run(lambda operation: stretch(operation, session, turn))
        return undo.UndoTarget(whose, scope, path, name, new)

    def _resolved(self, target: undo.UndoTarget, gaps: tuple[Gap, ...]) -> tuple[Gap, ...]:
        return spanning.resolved(self._service, target.stretch, gaps)

    def _run(self, target: undo.UndoTarget, work: Callable[[Operation], T], access: Access = "look") -> T:
        """Do some work on a target. A refusal names what the target's session or turns have in other workspaces."""
        try:
            return (self._service.home if target.scope == "redo" else self._service).run(work, access)
        except BetError as error:
            error.gaps = self._resolved(target, error.gaps)
            raise

    def _propose(self, given: Json) -> Json:
        target = self._target(given)
        found = self._run(target, lambda operation: undo.propose(operation, target))
        *others, last = (payloads.proposal(replace(way, gaps=self._resolved(target, way.gaps))) for way in found.ways)
        return last | {"other_ways": others}

    def _undo(self, given: Json) -> Json:
        target, seal, way = self._target(given), field(given, "seal", str), _way(given)
        result = self._run(target, lambda operation: undo.apply(operation, target, seal, way), "undo")
        return as_json(replace(result, gaps=self._resolved(target, result.gaps)))
