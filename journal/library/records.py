"""A workspace's views and chips."""

from __future__ import annotations

from dataclasses import replace

from ..edits import chips, paste, views
from ..errors import not_found
from ..log.tables import ChipRow
from ..operation import Operation
from ..results import Chip, ReadResult, View
from ..service import Service
from ..text.document import Document
from .editor import StrPath


class Views:
    """`Workspace.views`: the versions that `viewed_code_id` names."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def create(self, file: StrPath) -> View:
        """Make a view of the file as it is now."""
        found: ReadResult = self._service.call("read", {"file": file, "brief": True})
        return View(id=found.viewed_code_id, file=found.file, total=found.total)

    def get(self, id: str) -> View:
        def work(operation: Operation) -> View:
            found = _view(operation, id)
            document = Document.of(found.file)
            return View(id=id, file=found.path, total=document.total if document else 0)

        return self._service.run(work)

    def check(self, id: str) -> bool:
        """Say whether the file still has the bytes that the view names."""

        def work(operation: Operation) -> bool:
            found = _view(operation, id)
            file = operation.tree.file_state(found.path).file
            return file is not None and file.data == found.file.data

        return self._service.run(work)

    def drop(self, id: str) -> bool:
        """Forget a view. Returns False if there was none."""
        return self._service.run(lambda operation: views.drop(operation, id), "undo")


def _view(operation: Operation, name: str) -> views.ViewedFile:
    if found := views.find(operation, name):
        return found
    raise not_found(f"The view {name[:40]!r} is unknown or has expired.", "Create a new one.")


class Chips:
    """`Workspace.chips`: text that was refused, deleted or saved."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def save(self, text: str, *, summary: str | None = None) -> Chip:
        """Keep some text, for `insert_chip`."""
        row = ChipRow("saved", summary or chips.synopsis(text))
        return self.get(self._service.run(lambda operation: chips.save(operation, row, text), "write"))

    def get(self, id: int) -> Chip:
        """Return a chip with its `text`."""
        kept = self._service.run(lambda operation: chips.get(operation, id))
        return replace(chips.describe(id, kept.row), text=paste.text_of(kept))

    def list(self) -> tuple[Chip, ...]:
        """List the chips, oldest first."""
        return tuple(self._service.run(chips.every))
