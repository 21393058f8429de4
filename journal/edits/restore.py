"""The `restore` command, which gives files back the content that they had at some entry."""

from __future__ import annotations

from dataclasses import replace

from ..errors import not_found
from ..history.log import history_path
from ..history.net_change import version_at
from ..history.revisions import entry_number
from ..history.undo import plan_of
from ..operation import Operation
from ..plan import Write
from ..results import BatchResult
from ..text.compare import compare, join_within
from .base import EditBase
from .checks import check_restorable
from .execute import file_results, summarise


def restore(operation: Operation, name: str, at: str, preview: bool, message: str | None) -> BatchResult:
    """Give a file, or all that the journal knows of a folder, the state that it had just after entry `at`."""
    number = entry_number(operation, at, or_start=True)
    paths = operation.journal.paths(history_path(operation, name))
    if not paths:
        raise not_found(f"The journal has no version of {name}.", "Look for its path in the log.")
    writes: list[Write] = []
    for path in paths:
        state = operation.tree.file_state(path)
        file = operation.journal.file(version_at(operation, path, number))
        if file and state.file:
            file = replace(file, owner=state.file.owner)
        if file != state.file:
            writes.append(Write(state, file, compare(path, state.file, file)))
    plan = plan_of(operation, writes)
    for write in writes:
        check_restorable(operation, write.before)
    diff = join_within(plan.diff(3, operation.encoding), operation.diff_limit(preview), "The log has all of it.")
    if preview or not writes:
        return summarise(file_results(writes, {}), diff=diff, preview=preview)
    draft = replace(operation.draft("restore", "restore", message), restores=number or None)
    event_id, views = EditBase(operation).apply(plan, draft)
    return summarise(file_results(writes, views), diff=diff, event_id=event_id)
