"""Edits whose target is a notebook's cell. Line numbers and `old` then refer to that cell's source."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field, replace

from ..errors import BetError, WriteError, invalid
from ..model import UNRECORDED, File, Step
from ..text.compare import compare
from ..text.merge import Conflicted, Range, carry
from ..text.splice import Splice, splice
from . import explain, staleness, views
from .base import END, Address, EditBase, Text
from .locate import Locator
from .notebook import Cell, NewCell, Notebook
from .plan_builder import PlanBuilder, in_order
from .request import Edit


@dataclass
class _Changes:
    notebook: Notebook
    splices: dict[int, list[Splice]] = field(default_factory=lambda: defaultdict(list))
    removed: set[int] = field(default_factory=set[int])
    added: dict[int, list[NewCell]] = field(default_factory=lambda: defaultdict(list))


class _CellBase(EditBase):
    """Lets a cell be edited as if it were a file, except that a refusal offers a view of the whole notebook."""

    def __init__(self, outer: EditBase, notebook: Text) -> None:
        super().__init__(outer.operation)
        self._outer, self._notebook = outer, notebook

    def view(self, path: str, file: File) -> str:
        return self._outer.view(self._notebook.path, self._notebook.file)


class CellEditor:
    """Gathers a call's edits of cells, since several may be of one cell."""

    def __init__(self, builder: PlanBuilder) -> None:
        self._builder, self._base = builder, builder.base
        self._changes: dict[str, _Changes] = {}

    def add(self, path: str, edit: Edit, where: Address, view_id: str | None) -> None:
        assert edit.target
        if edit.op not in ("replace", "insert", "delete"):
            raise invalid(f"A cell cannot be the target of a {edit.op}.", "Delete it, and insert it at its new place.")
        if path not in self._changes:
            self._changes[path] = _Changes(Notebook(self._builder.text(path)))
        changes, value, edit = self._changes[path], edit.target.value.strip(), replace(edit, target=None)
        has_lines = any(number is not None for number in (where.start, edit.after_line, edit.start, edit.end))
        if edit.op == "insert" and not has_lines:
            after = {"0": 0, str(END): len(changes.notebook.cells)}.get(value)
            after = self._find(changes.notebook, value, view_id)[0].number if after is None else after
            source = edit.content.replace("\r\n", "\n").removesuffix("\n")
            return changes.added[after].append(NewCell(edit.cell_type or "code", source))
        if edit.cell_type:
            raise invalid("`cell_type` is for a new cell.", "Leave out the line number, or else `cell_type`.")
        where = Address(where.name, whole=True) if edit.old is None and not has_lines else where
        cell, seen = self._find(changes.notebook, value, view_id, is_overwritten=where.whole)
        if edit.op == "delete" and where.whole:
            changes.removed.add(cell.number)
            return self._builder.deleted.setdefault(path, []).append(cell.source + "\n")
        base, text = _CellBase(self._base, changes.notebook.text), changes.notebook.text_of(cell)
        if seen.source != cell.source and has_lines and END not in (edit.after_line, where.start):
            edit, where = _followed(base, changes.notebook.text_of(seen), text, edit, where)
        changes.splices[cell.number] += Locator(base, text, self._builder.loose).splices(edit, where, None)

    def _find(
        self, notebook: Notebook, value: str, view_id: str | None, *, is_overwritten: bool = False
    ) -> tuple[Cell, Cell]:
        """Return the cell that a target means, as it is now and as it was in the view.

        Without a view id, the server's last read only guards against mistakes, as it does for line numbers.
        """
        base, text = self._base, notebook.text
        last_read = base.operation.connection.last_read.get(text.path, "")
        view = (
            staleness.required_view(base, text.path, view_id)
            if view_id
            else views.find(base.operation, last_read, text.path)
        )
        earlier = notebook
        with contextlib.suppress(BetError):
            if view and (then := staleness.outdated(view, text)):
                earlier = Notebook(Text(text.path, view.file, then))
        try:
            seen = earlier.find(value)
        except BetError:
            earlier, seen = notebook, notebook.find(value)
        cell = _counterpart(earlier, seen, notebook, must_resemble=bool(view_id))
        if cell is None or not (view_id or value in (cell.id, str(cell.number))):
            outcome = f"is now cell {cell.number}" if cell else "is gone, or cannot be told from the others"
            raise WriteError(
                "stale",
                f"The cells of {text.path} have changed since you read it, and cell {value} {outcome}.",
                "Read the file with `outline`, and name the cell by its id or its present number.",
            )
        is_lost, lines = is_overwritten and cell.source != seen.source, earlier.lines_of(seen.source_span)
        if view and is_lost and (found := staleness.changed_by_others(base, text, view, lines)):
            shown = notebook.text_of(cell)
            message = f"Since you read it, {shown.path} was changed by {explain.labels(base, found.entries)}."
            raise _stale(_CellBase(base, text), shown, message, (0, shown.document.total))
        return cell, seen if view_id else cell

    def finish(self) -> None:
        for path, changes in self._changes.items():
            notebook = changes.notebook
            sources: dict[int, str | None] = dict.fromkeys(changes.removed)
            for number, splices in changes.splices.items():
                text = notebook.text_of(notebook.cells[number - 1])
                if number in sources:
                    raise invalid(f"This call deletes {text.path}, and edits it too.", "Leave one of them out.")
                source = splice(text.document, in_order(text, splices)).body.decode("utf-8", "surrogatepass")
                # Jupyter ends a source without a newline, and an empty one has no last line to go by.
                sources[number] = source if text.document.body else source.removesuffix("\n")
            self._builder.draft(path).splices += notebook.splices(sources, changes.added)


def _stale(base: _CellBase, cell: Text, message: str, near: Range) -> WriteError:
    hint = "Fit the edit to these lines, and send it with {view}."
    return explain.refusal(base, cell, "stale", message, hint, near, "The cell now has")


def _followed(base: _CellBase, seen: Text, cell: Text, edit: Edit, where: Address) -> tuple[Edit, Address]:
    """Return an edit with the numbers that its lines have now."""
    lines = Locator(base, seen, []).lines(edit, where, None) or (0, 0)
    (now,) = carry([], [Step(UNRECORDED, compare(cell.path, seen.file, cell.file))], [lines])
    if isinstance(now, Conflicted):
        raise _stale(base, cell, f"Since that view, {cell.path} was changed at {explain.span(lines)}.", now.near)
    numbers = (now[0], None) if edit.op == "insert" else (now[0] + 1, now[1])
    return replace(edit, start=None, end=None, after_line=None), Address(where.name, *numbers)


def _counterpart(earlier: Notebook, seen: Cell, notebook: Notebook, *, must_resemble: bool) -> Cell | None:
    """Find a cell of an earlier version: by its id, by its place among unchanged neighbours, or by its source."""
    if earlier is notebook:
        return seen
    if seen.id and any(cell.id for cell in notebook.cells):
        found = [cell for cell in notebook.cells if cell.id == seen.id]
        return found[0] if len(found) == 1 else None
    old, new = ([cell.source for cell in version.cells] for version in (earlier, notebook))
    moved = any(a != b and b in old for a, b in zip(old, new, strict=False))
    if len(old) == len(new) and not moved:
        from rapidfuzz.fuzz import ratio

        cell = notebook.cells[seen.number - 1]  # which may also be a new cell in the place of a deleted one
        return cell if not must_resemble or ratio(seen.source[:5000], cell.source[:5000]) >= 50 else None
    return notebook.cells[new.index(seen.source)] if old.count(seen.source) == new.count(seen.source) == 1 else None
