"""Carrying out a request: plan it, check the plan, apply it, and report.

Every edit of a request refers to the files as they were before the request.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..errors import WriteError, invalid
from ..history.log import change_kind
from ..model import Flag
from ..plan import Plan, Write
from ..results import BatchResult, EditResult, FileResult
from ..text.compare import join_within
from ..text.document import Document
from . import checks, chips, plan_builder, staleness, targets
from .base import EditBase
from .locate import Locator
from .plan_builder import PlanBuilder
from .request import Edit, Naming, Request, check_file_count, naming_edit

if TYPE_CHECKING:
    from .cells import CellEditor
    from .rearrange import Rearranger

_CONTEXT = 2
_MOST_CHIPS = 20
_RESCUED = "The request was broken JSON with one sensible reading, which was carried out. Check the result."


def execute(base: EditBase, request: Request) -> EditResult:
    operation, builder = base.operation, PlanBuilder(base)
    named = _plan(builder, request)
    plan = named._replace(writes=tuple(write for write in named.writes if write.changes_file))
    checked = [check(base, plan) for check in request.checks]
    forced = {write.path for write in plan.writes} if request.force else ()
    hint = (
        f"Correct the text. If this is one step of a larger change, send all its steps in {request.batching}, "
        "or stage them in a transaction. If the text is right as it is, set `force`."
    )
    gate = checks.check_text(operation, plan, forced, "If the text is right as it is, set `force`.")
    if base.trx:  # its syntax is checked at the commit, which needs to know what was forced
        gate.forced = request.force
    else:
        checks.check_syntax(operation, plan, forced, hint, gate)
    marks: dict[Flag, object] = {"forced": gate.forced, "rescued": request.degraded, "loose": builder.loose}
    flags: tuple[Flag, ...] = tuple(flag for flag in marks if marks[flag])
    declarations = tuple(declaration for each in checked for declaration in each.declarations)

    # Whatever could fail comes before the commit: an edit that was made must be reported as made.
    views = {w.path: base.view(w.path, w.after) for w in named.writes if w.after and not w.changes_file}
    rest = "Preview fewer changes at once." if request.preview else "The log has all of it."
    lines = () if request.brief else plan.diff(_CONTEXT, operation.settings.encoding)
    diff = join_within(lines, operation.diff_limit(request.preview), rest)
    event_id, chip_ids = None, dict[str, int | None]()
    if request.preview:
        views |= {w.path: base.view(w.path, w.before.file) for w in plan.writes if w.before.file}
    elif plan.writes:
        draft = replace(operation.draft("edit", request.tool, request.message), flags=flags, declarations=declarations)
        with operation.journal.with_next_entry():
            for path, texts in islice(builder.deleted.items(), _MOST_CHIPS):
                chip_ids[path] = chips.keep_deleted(operation, request.tool, path, texts)
        event_id, landed = base.apply(plan, draft)
        views |= landed
    if not request.preview:
        known = operation.connection.last_known
        known |= {path: views[path] for path in builder.rewritten if path in known}

    results = [
        replace(item, balance=gate.unbalanced.get(item.file, ()), chip=chip_ids.get(item.file))
        for item in file_results(named.writes, views)
    ]
    warnings = [*[_RESCUED] * request.degraded, *builder.loose, *builder.warnings, *gate.warnings]
    warnings += (warning for each in checked for warning in each.warnings)
    batch = summarise(
        results,
        diff=diff,
        event_id=event_id,
        warnings=tuple(dict.fromkeys(warnings)),
        preview=request.preview,
        trx=base.trx,
        degraded=request.degraded,
    )
    if not request.one_file:
        return batch
    return EditResult(**{field.name: getattr(batch, field.name) for field in fields(EditResult)})


def _plan(builder: PlanBuilder, request: Request) -> Plan:
    """Make a plan with a write for every path named, even one that stays as it is."""
    base, shared = builder.base, _shared_view(builder.base, request)
    deferred = _Deferred(builder, shared)
    for number, edit in enumerate(request.edits, 1):
        with (naming := partial(naming_edit, number, len(request.edits)))():
            _add(builder, deferred, edit, shared, naming)
    deferred.finish()
    if request.patch is not None:
        from .patching import Patcher

        Patcher(builder, {**request.views, **shared}).add(request.patch, request.file)
    if shared.keys() - builder.paths:
        raise invalid(
            f"{request.viewed_code_id} is a view of {min(shared)}, which this call does not edit.",
            "Give each file its own id.",
        )
    check_file_count(len(builder.paths))
    plan = Plan.pruning(builder.writes(), base.operation.journal.made_folder)
    if found := base.obstacle(plan):
        raise invalid(f"{found[0]} cannot be made, because {found[1]} is in its way.", "Choose another path.")
    builder.warnings += deferred.warnings(plan)
    return plan


class _Deferred:
    """The kinds of edit that are gathered first and planned together. Most calls have none, and load neither."""

    def __init__(self, builder: PlanBuilder, shared: Mapping[str, str]) -> None:
        self._builder, self._shared = builder, shared
        self._cells: CellEditor | None = None
        self._rearranger: Rearranger | None = None

    def cells(self) -> CellEditor:
        from .cells import CellEditor

        self._cells = self._cells or CellEditor(self._builder)
        return self._cells

    def rearranger(self) -> Rearranger:
        from .rearrange import Rearranger

        self._rearranger = self._rearranger or Rearranger(self._builder, self._shared)
        return self._rearranger

    def finish(self) -> None:
        for planner in filter(None, (self._cells, self._rearranger)):
            planner.finish()

    def warnings(self, plan: Plan) -> list[str]:
        return list(self._rearranger.warnings(plan.writes)) if self._rearranger else []


def _shared_view(base: EditBase, request: Request) -> dict[str, str]:
    """Return the call's own view id, keyed by the path that it is a view of."""
    name, edits = request.viewed_code_id, request.edits
    if name is None or (edits and all(edit.viewed_code_id == name for edit in edits)):
        return {}
    if path := base.path_of(name):
        return {path: name}
    raise WriteError("stale", f"The view {name[:40]!r} is unknown or has expired.", "Read the file again for a new id.")


def _add(builder: PlanBuilder, deferred: _Deferred, edit: Edit, shared: Mapping[str, str], naming: Naming) -> None:
    base = builder.base
    where, kind = targets.address_of(base, edit), edit.target and edit.target.kind
    moves_lines = edit.op == "move" and (kind or any(n is not None for n in (where.start, edit.start, edit.end)))
    path = checks.writable(base, where.name, follow=bool(moves_lines) or edit.op not in ("move", "remove"))
    view_id = edit.viewed_code_id or shared.get(path)
    if kind == "cell":
        deferred.cells().add(path, edit, where, view_id)
    elif moves_lines or (kind == "function" and edit.op != "insert" and not edit.content and edit.old is None):
        text = builder.text(path)
        if moves_lines and path != base.resolve(base.address(edit.to or "").name) == base.path_of(view_id):
            view_id = shared.get(path)  # the edit's own view is for the line in `to`
        lines = Locator(base, text, builder.loose).lines(edit, where, view_id) or (0, 0)
        if moves_lines:
            deferred.rearranger().move(text, edit, lines, naming)
        else:
            deferred.rearranger().delete(text, edit, lines, naming)
            builder.deleted.setdefault(path, []).append(text.document.decode(text.document.flat(*lines)))
    elif edit.op in ("replace", "insert", "delete"):
        text = builder.text(path)
        splices = Locator(base, text, builder.loose).splices(edit, where, view_id)
        builder.draft(path).splices += splices
        if edit.op == "delete":
            gone = text.document.with_body(text.document.body[splices[0].start : splices[0].end])
            builder.deleted.setdefault(path, []).append(text.document.decode(gone.flat()))
    elif where.start is not None:
        raise invalid(f"A {edit.op} is of all of {path}, so it takes no range.", "For lines, use replace or delete.")
    elif edit.op == "write":
        file = plan_builder.new_version(base, path, edit.content, raw=edit.raw, warnings=builder.warnings)
        if file != base.file_state(path).file:
            staleness.check_whole(base, path, view_id)
        builder.make(path, file)
        builder.rewritten.append(path)
    elif edit.to:
        base.file(path)  # refuses a file that is missing
        to = base.address(edit.to)
        if to.start is not None and (base.exists(to.name) or to.name.endswith("." + path.rpartition(".")[2])):
            raise invalid(
                f"`to` names a line of {to.name}, but nothing says which lines of {path} to move there.",
                f"Give a `target`, or a range as in {path}:10-20.",
            )
        builder.move(path, checks.move_target(base, path, edit.to))
    else:
        document = Document.of(base.file(path), base.operation.settings.encoding)
        staleness.check_whole(base, path, view_id)
        builder.draft(path).removed = True
        if document:
            builder.deleted[path] = [document.text()]


def summarise(results: Sequence[FileResult], **rest: Any) -> BatchResult:
    only = results[0] if len(results) == 1 else None
    return BatchResult(
        file=only and only.file,
        added=sum(result.added for result in results),
        removed=sum(result.removed for result in results),
        total=only and only.lines,
        viewed_code_id=only and only.viewed_code_id,
        balance=only.balance if only else (),
        chip=only and only.chip,
        unchanged=all(result.change == "unchanged" for result in results),
        files=len(results),
        results=tuple(results),
        **rest,
    )


def file_results(writes: Sequence[Write], views: Mapping[str, str]) -> tuple[FileResult, ...]:
    """Describe each write. A move is one result, under the file's new path."""
    moved = {write.change.moved_from for write in writes}
    return tuple(_result(write, views.get(write.path)) for write in writes if write.path not in moved)


def _result(write: Write, view: str | None) -> FileResult:
    document = Document.of(write.after)
    return FileResult(
        file=write.path,
        added=write.change.added,
        removed=write.change.removed,
        lines=document.total if document else 0,
        bytes=len(write.after.data) if write.after else 0,
        change=change_kind(write.change) if write.changes_file else "unchanged",
        moved_from=write.change.moved_from,
        viewed_code_id=view if document else None,
    )
