"""bet status, sessions and path."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...journal.history import log
from ...journal.model import listing, plural
from ...journal.results import Status, as_json
from ...journal.text.printable import one_line
from .. import render
from ..options import command, open_service
from ..terminal import aside, report, style, wants_json


@command("bet status")
def status() -> None:
    """Show the workspace, what can be undone, and what is recorded.

    Like every command, it first settles an edit that a crash cut short.
    """
    from .. import recording

    result, recorded = recording.status(open_service())
    if wants_json():
        report(as_json(result) | as_json(recorded))
    else:
        report(result, _status(result, recording.rows(recorded)))


def _status(result: Status, more: Iterable[tuple[str, str]]) -> Iterator[str]:
    rows = {
        "Workspace": result.root,
        "Store": result.store,
        "Journal": plural(result.entries, "entry") if result.entries else "empty; the first edit through bet starts it",
        "Last session": result.last_session,
        "Rollback": result.can_undo and f"would undo {result.can_undo}",
        "Redo": result.can_redo and f"would reverse {result.can_redo}",
        "Changed since": listing(list(result.changed_outside)) + " (not through bet)"
        if result.changed_outside
        else None,
    }
    for name, value in (*rows.items(), *more):
        if value:
            yield f"{style(name.ljust(14), dim=True)}{one_line(value)}"
    if result.latest:
        yield ""
        yield from render.entry(result.latest)


@command("bet sessions")
def sessions() -> None:
    """List sessions, newest first.

    A session is one run of an agent. Commands typed without one share a session until 30 idle minutes pass.
    """
    service = open_service()
    found = service.run(log.sessions)
    rows = [
        (one_line(s.id), one_line(s.agent or ""), render.when(s.started), str(s.entries), str(s.undone), str(s.files))
        for s in found
    ]
    header = ("SESSION", "AGENT", "STARTED", "ENTRIES", "UNDONE", "FILES")
    report({"sessions": as_json(found)}, render.table(header, rows))
    if not found:
        aside("note", f"There are no sessions in {service.project.tree.root}.")


@command('git --git-dir "$(bet path)" log -p')
def path() -> None:
    """Print the store's git folder."""
    project = open_service().project
    report({"path": project.journal.path, "root": project.tree.root}, [one_line(project.journal.path)])
