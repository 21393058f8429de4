"""The page's calls for accepting a session's work, and for noting how much of it the reader has seen."""

from __future__ import annotations

from collections.abc import Callable

from ...journal.history.revisions import session_id
from ...journal.model import entry_id
from ...journal.operation import Operation
from ...journal.results import as_json
from ...journal.review import looks
from ...journal.service import Service
from .arguments import field
from .lines import Json


def state(operation: Operation, session: str) -> Json:
    return {"seen": looks.Look(operation, session).row.seen}


def routes(service: Service) -> dict[str, Callable[[Json], Json]]:
    def accept(given: Json) -> Json:
        session, head = _position(given)
        return as_json(service.run(lambda operation: looks.accept(operation, session, entry_id(head)), "undo"))

    def seen(given: Json) -> Json:
        session, head = _position(given)
        service.run(
            lambda operation: looks.note_seen(operation, session_id(operation, session, calls=True), head), "undo"
        )
        return {}

    return {"accept": accept, "seen": seen}


def _position(given: Json) -> tuple[str, int]:
    """Return the session, and the journal's newest entry when the page loaded it. Later work has not been seen."""
    return field(given, "session", str), field(given, "head", int)
