"""The service through which a command or the review page uses one fetched session."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import ReadError
from ..log.tables import FetchedRow
from ..operation import Access, Operation, T
from ..service import Service
from .catalog import Catalog
from .scratch import ScratchCopy
from .undos import local_undos


class FetchedService(Service):
    """A service whose journal is one fetched session."""

    def __init__(self, home: Service, row: FetchedRow, name: str) -> None:
        super().__init__(home.project, home.caller)
        self.connection, self.session = home.connection, name
        self._home, self._row = home, row
        self._copy: ScratchCopy | None = None
        self._state: object = None

    @property
    def home(self) -> Service:
        return self._home

    def close(self) -> None:
        if self._copy:
            self._copy.close()

    def run(self, work: Callable[[Operation], T], access: Access = "look") -> T:
        def in_copy(home: Operation) -> T:
            with self._current(home).opened(home) as operation:
                return work(operation)

        return self._home.run(in_copy, access)

    def _current(self, home: Operation) -> ScratchCopy:
        """Return the scratch copy, made again if the session has been fetched, undone or redone since."""
        catalog = Catalog(home, will_write=True)
        same = (
            row
            for row in catalog.sessions.values()
            if (row.origin, row.session) == (self._row.origin, self._row.session)
        )
        if not (row := next(same, None)):
            raise ReadError(
                "not_found",
                f"Session {self.session} is no longer here.",
                "`bet fetch` brings it, if it is still published.",
            )
        if row.refused:
            home.warn(
                f"This is an earlier copy of session {self.session}. The newest was refused, because {row.refused}."
            )
        undos = list(local_undos(home, row.origin))
        if not self._copy or self._copy.is_spent or (row.content, undos) != self._state:
            self.close()
            self._copy, self._state = ScratchCopy(home, self.session, catalog.bundle(row), undos), (row.content, undos)
        return self._copy
