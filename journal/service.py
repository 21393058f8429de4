"""The one way in. The command line, the server, the library and the hook each make a `Service` and call it.

What a call needs is imported when it is made, so that a hook or a command starts quickly.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from . import detached
from .caller import Caller, Connection
from .errors import InvalidError, StoreFailure, WriteError
from .log.transaction import PlanOutdated
from .maintenance import ownership, trigger
from .operation import Access, Operation, T
from .project import Project

_TRIES = 5


class Service:
    """One caller's connection to a project."""

    def __init__(self, project: Project, caller: Caller) -> None:
        self.project, self.caller = project, caller
        self.connection = Connection()

    @property
    def home(self) -> Service:
        """The service of the workspace's own journal, which differs only for a fetched session's."""
        return self

    def close(self) -> None:
        self.project.close()

    def call(self, tool: str, arguments: Mapping[str, object], *, degraded: bool = False) -> Any:
        """Run a tool on arguments as a client sent them. `degraded` says that they were rescued from broken JSON."""
        from . import tools

        return tools.call(self, tool, arguments, degraded)

    def run(self, work: Callable[[Operation], T], access: Access = "look") -> T:
        """Do some work under the journal's lock, and then start any maintenance that is due.

        Every failure comes out as a `BetError`. Warnings are added to a result that has a field for them.
        """
        if access in ("undo", "write"):
            self.check_writable()
        try:
            with self.project.lock, ownership.checked(self.project, self.caller, self.connection, access):
                result: Any = self._run(work, access)
                if self.connection.warnings and hasattr(result, "warnings"):
                    result = replace(result, warnings=(*result.warnings, *self.take_warnings()))
                return result
        finally:
            self._maintain()

    def check_writable(self) -> None:
        if self.project.read_only:
            raise InvalidError("protected", "This workspace is open read-only.", "Start bet without --read-only.")

    def take_warnings(self) -> tuple[str, ...]:
        """Return the warnings that no result has carried yet."""
        warnings, self.connection.warnings = self.connection.warnings, []
        return tuple(dict.fromkeys(warnings))

    def _run(self, work: Callable[[Operation], T], access: Access) -> T:
        try:
            return self._attempt(work, create=access in ("view", "write"))
        except StoreFailure as error:
            self.project.journal.close()
            if access in ("undo", "write") or self.project.read_only:
                raise
            if access == "view":
                self.connection.warnings.append(f"{error.message} Edits are refused until that is mended.")
        return self._attempt(work, read_only=True)  # a store that cannot be written does not stop anyone from reading

    def _attempt(self, work: Callable[[Operation], T], *, create: bool = False, read_only: bool = False) -> T:
        journal, connection = self.project.journal, self.connection
        for tries in range(_TRIES):
            with (
                contextlib.suppress(PlanOutdated),
                journal.locked(connection.warnings, create=create, read_only=read_only),
            ):
                operation = Operation(self.project, self.caller, connection, _settle, tries)
                if connection.tool_call:  # a later call that no hook announces stays in this session
                    connection.session = operation.session
                return work(operation)
        raise WriteError("busy", "Another program keeps changing these files.", "Try again once it has finished.")

    def _maintain(self) -> None:
        project = self.project
        if not (due := trigger.due(project.journal)):
            return
        places = project.tree.root, project.journal.path
        if helper := due == "soon" and project.is_on_real_disk and detached.start(f"{__name__}.maintain", *places):
            project.helpers = [*(earlier for earlier in project.helpers if earlier.is_alive()), helper]
        else:
            from .maintenance.auto import run_auto

            run_auto(self, in_passing=due == "now")


def _settle(operation: Operation, always: bool) -> None:
    from .record.settle import settle

    settle(operation, always)


def maintain(root: str, store: str) -> None:
    """Do the maintenance that is due. This is all that the process which is started for that does."""
    from .maintenance.auto import run_auto

    with contextlib.closing(Service(Project(root, store=store), Caller("library", "bet"))) as service:
        run_auto(service)
