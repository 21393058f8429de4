"""Giving a file back the content that it had at some entry."""

from __future__ import annotations

from dataclasses import replace

from ..history.revisions import entry_number
from ..history.versions import plan_restore
from ..model import entry_id
from ..operation import Operation
from ..results import BatchResult
from ..text.compare import join_within
from . import views
from .checks import check_restorable
from .execute import file_results, summarise


def restore(operation: Operation, name: str, at: str, preview: bool, message: str | None) -> BatchResult:
    plan = plan_restore(operation, name, at)
    for write in plan.writes:
        check_restorable(operation, write.before)
    diff = join_within(plan.diff(3, operation.encoding), operation.diff_limit(preview), "The log has all of it.")
    if preview or not plan.writes:
        return summarise(file_results(plan.writes, {}), diff=diff, preview=preview)
    point = entry_number(operation, at, or_start=True)
    number = operation.apply(plan, replace(operation.draft("restore", "restore", message), restores=point or None))
    landed = {write.path: views.view_id(write.path, write.after, number) for write in plan.writes if write.after}
    return summarise(file_results(plan.writes, landed), diff=diff, event_id=entry_id(number))
