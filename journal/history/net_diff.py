"""A session's net change as one diff, for an agent that wants to look over its own work."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import listing
from ..operation import Operation
from ..results import LogResult
from ..text.compare import compare, describe, join_within
from ..worktree.paths import is_under
from . import revisions
from .log import history_path
from .net_change import Comparison, pairs
from .session_work import SessionWork


def net_diff(operation: Operation, session: str | None, file: str | None) -> LogResult:
    """Diff a session, by default the caller's. Warnings name whatever the diff cannot show."""
    session = revisions.session_id(operation, session or operation.session)
    folder, what = (
        history_path(operation, file) if file else "",
        Comparison(session=session, paths=[file] if file else ()),
    )
    operation.let_go()
    found = [pair for pair in pairs(operation, what) if pair[1] != pair[2]]
    shown: list[str] = []

    def lines() -> Iterator[str]:
        for pair in found:
            yield from describe(compare(*pair), *pair[1:], preferred=operation.encoding)
            shown.append(pair[0])

    diff = join_within(lines(), operation.caller.reply_limit, "Ask for one `file` at a time.")
    entries = SessionWork(operation.journal, session).entries
    private = sorted({c.path for entry in entries for c in entry.private if is_under(c.path, folder)})
    cut = [path for path, _, _ in found[len(shown) :]]
    warnings = [f"The reply has no room for all of {listing(cut, 40)}."] if cut else []
    warnings += [f"It also changed private files, which no diff shows: {listing(private)}."] if private else []
    warnings += [f"The edits staged in {operation.trx} are not in it."] if operation.trx else []
    return LogResult(entries=(), diff=diff, warnings=(*warnings, *revisions.pruning_of(operation, session)))
