"""From a request to a plan. Every edit of a call refers to the files as they were before it."""

from __future__ import annotations

from ..errors import WriteError
from ..plan import Plan
from ..text.document import Document
from . import staleness, targets, views, whole
from .arguments import invalid
from .base import EditBase
from .checks import writable
from .locate import Locator
from .plan_builder import PlanBuilder
from .request import Edit, Request, check_file_count, numbered


class Planner:
    def __init__(self, base: EditBase, request: Request) -> None:
        self._base, self._request = base, request
        self.warnings: list[str] = []
        self.loose: list[str] = []
        """The warnings about matches that were not exact."""
        self.rewritten: list[str] = []
        """The paths that were written whole."""
        self.deleted: dict[str, list[str]] = {}
        """The text that `delete` and `remove` take out of each path."""
        self._builder = PlanBuilder(base, self.warnings)

    def plan(self) -> Plan:
        """Has a write for every path named, even one that stays as it is."""
        request, shared = self._request, self._shared_view()
        for number, edit in enumerate(request.edits, 1):
            with numbered(number, len(request.edits)):
                self._add(edit, shared)
        if request.patch is not None:
            from .patching import Patcher

            Patcher(self._base, self._builder, self.warnings, self.loose, {**request.views, **shared}).add(
                request.patch, request.file
            )
        if shared.keys() - self._builder.paths:
            raise invalid(
                f"{request.viewed_code_id} is a view of {min(shared)}, which this call does not edit.",
                "Give each file its own id.",
            )
        check_file_count(len(self._builder.paths))
        plan = Plan.pruning(self._builder.writes(), self._base.operation.journal.made_folder)
        if found := self._base.obstacle(plan):
            raise invalid(f"{found[0]} cannot be made, because {found[1]} is in its way.", "Choose another path.")
        return plan

    def _shared_view(self) -> dict[str, str]:
        """The call's own view id, under the path that it is for."""
        name, edits = self._request.viewed_code_id, self._request.edits
        if name is None or (edits and all(edit.viewed_code_id == name for edit in edits)):
            return {}
        if view := views.find(self._base.operation, name):
            return {view.path: name}
        raise WriteError(
            "stale", f"The view {name[:40]!r} is unknown or has expired.", "Read the file again for a new id."
        )

    def _add(self, edit: Edit, shared: dict[str, str]) -> None:
        where = place_of(self._base, edit)
        path = writable(self._base, where.name, follow=edit.op not in ("move", "remove"))
        view_id = edit.viewed_code_id or shared.get(path)
        if edit.op in ("replace", "insert", "delete"):
            return self._lines(edit, where, path, view_id)
        if where.start is not None:
            raise invalid(
                f"A {edit.op} is of all of {path}, so it takes no range.", "For lines, use replace or delete."
            )
        if edit.op == "write":
            return self._write(edit, path, view_id)
        file = self._base.file(path)
        if edit.to:
            destination = writable(self._base, edit.to, follow=False)
            return self._builder.move(path, destination)
        staleness.check_whole(self._base, path, view_id)
        self._builder.of(path).removed = True
        if document := Document.of(file, self._base.operation.settings.encoding):
            self.deleted[path] = [document.text()]

    def _lines(self, edit: Edit, where: targets.Address, path: str, view_id: str | None) -> None:
        draft = self._builder.of(path)
        text = draft.text = draft.text or self._base.text(path)
        splices = Locator(self._base, text, self.loose).splices(edit, where, view_id)
        draft.splices += splices
        if edit.op == "delete":
            gone = text.document.with_body(text.document.body[splices[0].start : splices[0].end])
            self.deleted.setdefault(path, []).append(text.document.decode(gone.flat()))

    def _write(self, edit: Edit, path: str, view_id: str | None) -> None:
        base = self._base
        file = whole.written(base, path, edit.content, raw=edit.raw, warnings=self.warnings)
        if file != base.file_state(path).file:
            staleness.check_whole(base, path, view_id)
        self._builder.make(path, file)
        self.rewritten.append(path)


def place_of(base: EditBase, edit: Edit) -> targets.Address:
    where = targets.split_address(edit.file, base.exists)
    is_new = edit.op == "write" and not where.whole and not base.exists(where.name)
    return targets.Address(edit.file) if is_new else where  # a new file's name may end in a number
