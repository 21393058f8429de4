"""bet status, sessions and path."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...journal.history import log
from ...journal.model import listing, plural
from ...journal.results import Status, as_json
from ...journal.text.printable import one_line
from .. import render
from ..options import command, open_service
from ..terminal import note, report, style


@command("bet status")
def status(root: str | None, output: str | None) -> None:
    """Show the workspace, what can be undone, and what is recorded.

    Like every command, it first settles an edit that a crash cut short.
    """
    from .. import recording

    result, recorded = recording.status(open_service(root))
    if output == "json":
        report(as_json(result) | as_json(recorded), output, tuple)
    else:
        report(result, output, lambda: _status(result, recording.rows(recorded)))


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
def sessions(root: str | None, output: str | None) -> None:
    """List sessions, newest first.

    A session is one run of an agent. Commands typed without one share a session until 30 idle minutes pass.
    """
    service = open_service(root)
    found = service.run(log.sessions)
    header = ("SESSION", "AGENT", "STARTED", "ENTRIES", "UNDONE", "FILES")
    rows = [
        (
            one_line(s.id),
            one_line(s.agent or ""),
            render.when(s.started),
            str(s.entries),
            str(s.undone),
            str(s.files),
        )
        for s in found
    ]
    report({"sessions": as_json(found)}, output, lambda: render.table(header, rows) if rows else ())
    if not found and output != "json":
        note("note", f"There are no sessions in {service.project.tree.root}.", "cyan")


@command('git --git-dir "$(bet path)" log -p')
def path(root: str | None, output: str | None) -> None:
    """Print the store's git folder."""
    project = open_service(root).project
    report(
        {"path": project.journal.path, "root": project.tree.root},
        output,
        lambda: [one_line(project.journal.path)],
    )
