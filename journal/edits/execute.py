"""The road that every edit takes: request, plan, check, commit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import islice
from typing import Any

from ..history.log import file_changes
from ..model import Flag
from ..plan import Write
from ..results import BatchResult, EditResult, FileResult
from ..text.compare import join_within
from ..text.document import Document
from . import checks, chips
from .base import EditBase
from .planner import Planner
from .request import Request

_CONTEXT = 2
_MOST_CHIPS = 20
_RESCUED = "The request was broken JSON with one sensible reading, which was carried out. Check the result."


def execute(base: EditBase, request: Request) -> EditResult:
    operation = base.operation
    planner = Planner(base, request)
    named = planner.plan()
    plan = replace(named, writes=tuple(write for write in named.writes if write.changes_file))
    checked = [check(base, plan) for check in request.checks]
    forced = {write.path for write in plan.writes} if request.force else ()
    hint = checks.WAYS_THROUGH.format(request.batching)
    findings = (
        checks.GateReport(forced=request.force) if base.trx else checks.check_syntax(operation, plan, forced, hint)
    )
    marks: dict[Flag, object] = {"forced": findings.forced, "rescued": request.degraded, "loose": planner.loose}
    flags: tuple[Flag, ...] = tuple(flag for flag in marks if marks[flag])
    declarations = tuple(declaration for each in checked for declaration in each.declarations)

    # Whatever could fail comes before the commit: an edit that was made must be reported as made.
    views = {w.path: base.view(w.path, w.after) for w in named.writes if w.after and not w.changes_file}
    rest = "Preview fewer changes at once." if request.preview else "The log has all of it."
    lines = () if request.brief else plan.diff(_CONTEXT, operation.settings.encoding)
    diff = join_within(lines, operation.diff_limit(request.preview), rest)
    event_id, kept = None, dict[str, int | None]()
    if request.preview:
        views |= {w.path: base.view(w.path, w.before.file) for w in plan.writes if w.before.file}
    elif plan.writes:
        draft = replace(operation.draft("edit", request.tool, request.message), flags=flags, declarations=declarations)
        event_id, landed = base.apply(plan, draft)
        views |= landed
        for path, texts in islice(planner.deleted.items(), _MOST_CHIPS):
            kept[path] = chips.keep_deleted(operation, request.tool, path, texts)
    if not request.preview:
        known = operation.connection.last_known
        known |= {path: views[path] for path in planner.rewritten if path in known}

    results = [
        replace(item, balance=findings.unbalanced.get(item.file, ()), chip=kept.get(item.file))
        for item in file_results(named.writes, views)
    ]
    warnings = [*[_RESCUED] * request.degraded, *planner.loose, *planner.warnings, *findings.warnings]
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
    """A move is one result, under the file's new path."""
    moved = {write.change.moved_from for write in writes}
    return tuple(_result(write, views.get(write.path)) for write in writes if write.path not in moved)


def _result(write: Write, view: str | None) -> FileResult:
    document, shown = Document.of(write.after), file_changes([write.change])
    return FileResult(
        file=write.path,
        added=write.change.added,
        removed=write.change.removed,
        lines=document.total if document else 0,
        bytes=len(write.after.data) if write.after else 0,
        change=shown[0].change if shown else "unchanged",
        moved_from=write.change.moved_from,
        viewed_code_id=view if document else None,
    )
