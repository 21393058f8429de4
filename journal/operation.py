"""What surrounds every call: the lock, recovery, another try when one is due, and plain errors."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any, Literal, TypeVar

import pygit2

from .commit import PlanOutdated
from .context import Operation
from .errors import BetError, InvalidError, ReadError, WriteError, io_error
from .log.recovery import recover
from .store.reader import DamagedStore

T = TypeVar("T")
Access = Literal["look", "view", "undo", "write"]
"""look: no store is made. view: one is, if it can be. undo: the store is written, if there is one."""

_TRIES = 5


class Runner:
    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.lock = threading.RLock()

    def run(self, work: Callable[[Operation], T], access: Access) -> T:
        store = self.operation.store
        if store.read_only and access in ("undo", "write"):
            raise InvalidError("protected", "This workspace is open read-only.", "Start bet without --read-only.")
        with self.lock, self.explained():
            try:
                return self._with_notices(self._attempt(work, access))
            except (OSError, pygit2.GitError) as error:
                store.close()
                if access in ("look", "view") and not store.read_only:
                    return self._without_writing(work, access, error)
                raise

    @contextlib.contextmanager
    def explained(self) -> Generator[None]:
        """Whatever goes wrong with the store in here comes out as a `BetError`."""
        try:
            yield
        except (OSError, pygit2.GitError, sqlite3.Error) as error:
            raise self._io_error(error) from error
        except DamagedStore as error:
            raise ReadError(
                "io",
                f"The store {self.operation.store.path} is damaged: {error}.",
                "`bet doctor` tells what is affected, and how to mend it.",
            ) from error

    def _attempt(self, work: Callable[[Operation], T], access: Access) -> T:
        operation = self.operation
        made = operation.entries_made
        with operation.store.opened(create=access in ("view", "write")):
            for _ in range(_TRIES):
                operation.begin()
                try:
                    if operation.store.writable:
                        recover(operation)
                    return work(operation)
                except PlanOutdated:
                    continue
                except sqlite3.DatabaseError:
                    operation.store.discard_index()
                    if operation.entries_made != made:
                        raise
        raise WriteError("busy", "Another program keeps changing these files.", "Try again once it has finished.")

    def _without_writing(self, work: Callable[[Operation], T], access: Access, cause: Exception) -> T:
        """A store that cannot be written does not stop anyone from reading."""
        store = self.operation.store
        store.read_only = True
        if access == "view":
            self.operation.notices.append(f"{self._io_error(cause).message} Edits are refused until that is mended.")
        try:
            return self.run(work, access)
        finally:
            store.read_only = False
            store.close()

    def _io_error(self, error: Exception) -> BetError:
        cause = error if isinstance(error, OSError) else OSError(str(error))
        in_store = not cause.filename or not str(cause.filename).startswith(self.operation.tree.root + "/")
        return io_error(f"use the store {self.operation.store.path}" if in_store else f"use {cause.filename}", cause)

    def _with_notices(self, result: T) -> T:
        found: Any = result
        if self.operation.notices and hasattr(found, "warnings"):
            return replace(found, warnings=(*found.warnings, *self.operation.take_notices()))
        return result
