"""Choosing between the workspace's own journal and a fetched session, by what a command names."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterable

from ..history import log, revisions, shell_calls
from ..log.tables import FETCHED
from ..operation import Operation
from ..results import Session
from ..service import Service


@contextlib.contextmanager
def reaching(
    service: Service, session: object = None, ids: Iterable[object] = (), *, or_newest: bool = False
) -> Generator[Service]:
    """Yield the service that has a session, or some entries. That is `service` itself unless they were fetched.

    `last` is never a fetched session, except with `or_newest` in a workspace that has no session of its own.
    """
    tagged = [name for name in ids if isinstance(name, str)]
    name = session if isinstance(session, str) and session != "last" else None
    may_be_newest = or_newest and session in (None, "last")

    def choose(operation: Operation) -> Service | None:
        if not operation.journal.rows(FETCHED).names():
            return None
        from .catalog import Catalog
        from .service import FetchedService

        catalog = Catalog(operation)
        row = catalog.named(name) if name else catalog.holding(tagged)
        if not row and may_be_newest and not (revisions.last_session(operation) or shell_calls.sessions(operation)):
            row = next(iter(catalog.sessions.values()), None)
        return row and FetchedService(service, row, catalog.name_of(row))

    fetched = service.run(choose) if name or may_be_newest or any("@" in one for one in tagged) else None
    try:
        yield fetched or service
    finally:
        if fetched:
            fetched.close()


def sessions(operation: Operation) -> tuple[Session, ...]:
    """List the workspace's own sessions and the fetched ones, newest first."""
    own = log.sessions(operation)
    if operation.is_fetched or not operation.journal.rows(FETCHED).names():
        return own
    from heapq import merge

    from .catalog import Catalog

    return tuple(merge(own, Catalog(operation).listed(), key=lambda one: one.ended, reverse=True))
