"""An open workspace, through which the library, the CLI and the server run every operation."""

from __future__ import annotations

import os
import shutil
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar

from . import location
from .context import Operation
from .errors import InvalidError, ReadError, io_error
from .history import log
from .maintenance import trigger
from .operation import Access, Runner
from .results import BatchResult, LogResult, UndoResult
from .store import marker
from .store.store import Store
from .worktree.checkout import Checkout
from .worktree.filesystem import FileSystem
from .worktree.paths import real_path
from .worktree.real import RealFileSystem
from .worktree.tree import WorkTree

if TYPE_CHECKING:
    from threading import Thread

    from .history.select import Selection
    from .history.undo import UndoOptions

T = TypeVar("T")


class Engine:
    """Modules are imported by the operations that need them, so that a command starts quickly."""

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        *,
        session: str | None,
        agent: str | None,
        fs: FileSystem | None = None,
        store: str | os.PathLike[str] | None = None,
        store_fs: FileSystem | None = None,
        read_only: bool = False,
    ) -> None:
        fs = fs or RealFileSystem()
        folder = _absolute(fs, location.find_root() if root is None else root)
        stores = location.home() if fs.persistent else None
        self._cleanup: Callable[[], object] | None = None
        if store is not None:
            place = _absolute(RealFileSystem(), store)
        elif stores:
            place = location.store_path(folder, stores)
        else:
            import tempfile

            place = tempfile.mkdtemp(prefix="bet-")
            self._cleanup = weakref.finalize(self, shutil.rmtree, place, ignore_errors=True)
        tree = WorkTree(fs, folder)
        if fs.persistent and not tree.is_folder("") and not os.path.exists(os.path.join(place, marker.FILE)):
            raise ReadError(
                "not_found", f"The root {folder} is not a folder.", "Give the project's folder as the root."
            )
        opened = Store(store_fs or RealFileSystem(), place, folder, read_only=read_only)
        self.operation = Operation(tree, opened, Checkout(folder if fs.persistent else None), stores, session, agent)
        self._runner = Runner(self.operation)
        # Another process would not go through the file systems that were given.
        self._alone = store_fs is not None or type(fs) is not RealFileSystem
        self._given_store = store is not None
        self._helpers: list[Thread] = []

    def close(self) -> None:
        for helper in self._helpers if self._given_store else ():  # its owner may be about to remove it
            helper.join()
        with self._runner.lock:
            self.operation.store.close()
            if self._cleanup:
                self._cleanup()

    def run(self, work: Callable[[Operation], T], access: Access = "look") -> T:
        try:
            return self._runner.run(work, access)
        finally:
            if due := trigger.due(self.operation.store):
                self._tend(due)

    def explained(self) -> AbstractContextManager[None]:
        """For work on the store that is done outside `run`, and so without the lock."""
        return self._runner.explained()

    def _tend(self, due: trigger.Due) -> None:
        helper = None if self._alone or due == "now" else trigger.start(__name__, self.operation.store)
        if helper:
            self._helpers = [*(earlier for earlier in self._helpers if earlier.is_alive()), helper]
        else:
            from .maintenance import auto

            auto.run_auto(self, in_passing=due == "now")

    def log(self, **options: Any) -> LogResult:
        return self.run(lambda operation: log.log(operation, **options))

    def rollback(self, selection: Selection, options: UndoOptions) -> UndoResult:
        from .history import undo

        return self.run(lambda operation: undo.rollback(operation, selection, options), _undoing(options.preview))

    def redo(self, session: str | None, options: UndoOptions) -> UndoResult:
        from .history import undo

        return self.run(lambda operation: undo.redo(operation, session, options), _undoing(options.preview))

    def restore(self, file: str, at: str, *, preview: bool, message: str | None) -> BatchResult:
        from .edits.restore import restore

        return self.run(lambda operation: restore(operation, file, at, preview, message), _undoing(preview))


def run_auto(root: str, store: str) -> None:
    """What the process that `trigger` starts does."""
    from .maintenance import auto

    engine = Engine(root, session=None, agent=None, store=store)
    auto.run_auto(engine)
    engine.close()


def _undoing(preview: bool) -> Access:
    return "look" if preview else "undo"


def _absolute(fs: FileSystem, path: str | os.PathLike[str]) -> str:
    name = os.path.expanduser(os.fsdecode(path))
    try:
        return real_path(fs, name if os.path.isabs(name) else os.path.join(location.current_folder(), name))
    except OSError as error:
        raise io_error(f"look up {name}", error, ReadError) from error
    except ValueError:
        raise InvalidError("invalid", f"{name!r} is not a usable path.", "Check the root.") from None
