"""bet rollback, redo and restore."""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from ...journal import spanning
from ...journal.history.select import Selection
from ...journal.history.switching import UndoOptions
from ...journal.operation import undoing
from .. import options, render
from ..options import PATH, command, complete_entry, open_service, session_filter
from ..terminal import report

_force = click.option("--force", is_flag=True, help="Overwrite the lines that conflict. That can be undone too.")
_skip_conflicts = click.option(
    "--skip-conflicts", is_flag=True, help="Undo every hunk that can be undone, and list the others."
)
_merge = click.option("--merge", is_flag=True, help="The same, but write conflict markers at the others.")


@command("""
    bet rollback                  the newest entry; run it again to go further back
    bet rollback e12 e15          just those, keeping what came after
    bet rollback --session last --preview
    bet rollback --since 10m --file src/app.py
    """)
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=complete_entry)
@click.option("--step", type=int, metavar="N", help="The newest N entries.")
@session_filter("A whole session.")
@click.option("--to", metavar="ID", help="Everything after this entry. e0 is the start.", shell_complete=complete_entry)
@click.option("--since", metavar="T", help="Everything from this time on: 10m, 2h, 14:30, 2026-05-01.")
@click.option("-f", "--file", "paths", type=PATH, multiple=True, help="Only in this file or folder. May be repeated.")
@_skip_conflicts
@_merge
@_force
@options.preview
@options.message
def rollback(skip_conflicts: bool, merge: bool, force: bool, preview: bool, message: str | None, **what: Any) -> None:
    """Undo entries, and keep everyone else's work.

    If later work changed the same lines, nothing is undone and the entry in the way is named. Changes
    made outside bet are undone only by id. Whatever cannot be undone is listed as a gap.
    """
    how = UndoOptions("rollback", force, preview, message, skip_conflicts=skip_conflicts, merge=merge)
    result = spanning.rollback(open_service(), Selection(**what), how)
    report(result, render.undo(result))


@command("bet redo")
@_force
@options.preview
@options.message
@options.author()
def redo(force: bool, preview: bool, message: str | None) -> None:
    """Reverse the newest rollback."""
    how = UndoOptions("redo", force, preview, message)
    result = spanning.redo(open_service(), how)
    report(result, render.undo(result))


@command("""
    bet restore src/app.py --at e12
    bet restore src --at e0 --preview
    """)
@click.argument("path", type=PATH)
@click.option("--at", required=True, metavar="ID", help="The entry. e0 is the start.", shell_complete=complete_entry)
@options.preview
@options.message
@options.author()
def restore(path: str, at: str, **how: Any) -> None:
    """Give a file the content it had just after an entry.

    Unlike a rollback, this replaces the whole file, later work included. That work is recorded first,
    and `bet rollback` brings it back.
    """
    from ...journal.edits.restore import restore

    result = open_service().run(partial(restore, name=path, at=at, **how), undoing(how["preview"]))
    report(result, render.edit(result))
