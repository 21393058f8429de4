"""bet undo, rollback, redo and restore."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from ...journal import spanning, undo_turns
from ...journal.history.select import Selection
from ...journal.history.switching import UndoOptions
from ...journal.history.turns import UNDO_TOOL
from ...journal.operation import undoing
from .. import options, render
from ..options import PATH, command, complete_entry, open_for, open_service, session_filter, together
from ..terminal import echo, read_answer, report, wants_json

_force = click.option("--force", is_flag=True, help="Overwrite the lines that conflict. That can be undone too.")
_how = together(
    click.option(
        "-f", "--file", "paths", type=PATH, multiple=True, help="Only in this file or folder. May be repeated."
    ),
    click.option("--skip-conflicts", is_flag=True, help="Undo every hunk that can be undone, and list the others."),
    click.option("--merge", is_flag=True, help="The same, but write conflict markers at the others."),
    _force,
    options.preview,
    options.message,
)
_MOST_OFFERED = 20


@command("""
    bet undo                      the newest turn; run it again to go further back
    bet undo 3 --preview          the newest three
    bet undo -i                   pick from a list
    bet undo --turn 2             the second turn of the last session
    """)
@click.argument("count", metavar="[N]", required=False)
@click.option("-i", "--interactive", is_flag=True, help="Pick the turns from a list.")
@session_filter("Only this session's turns.")
@options.turn
@_how
def undo(
    count: str | None, interactive: bool, session: str | None, turn: str | None, paths: Sequence[str], **flags: Any
) -> None:
    """Take back what the agent did for the last prompt.

    This undoes the newest turn that has changes in force, or the newest N, and keeps everyone else's
    work. To undo the turn that has the number N, use --turn N.
    """
    if count is not None and not re.fullmatch("[0-9]{1,9}", count):
        others = (
            "A turn goes after --turn, a session after --session and a path after --file. `bet rollback` takes ids."
        )
        raise click.UsageError(f"N is how many turns to undo, not {count[:80]!r}. {others}")
    options.at_most_one({"N": count, "--turn": turn, "-i": interactive})
    if interactive and wants_json():
        raise click.UsageError("-i asks questions, so it has no JSON form.")
    service, how = open_for(session), UndoOptions(UNDO_TOOL, **flags)
    if turn is not None:
        result = undo_turns.rollback(service, Selection(session=session, paths=paths), turn, how)
    elif not interactive:
        result = undo_turns.undo(service, int(count or 1), session, paths, how)
    elif chosen := _pick(undo_turns.due(service, _MOST_OFFERED, session, paths, together=False)):
        result = undo_turns.undo_chosen(service, chosen, paths, how)
    else:
        return echo("Nothing was undone.")
    report(result, render.undo(result))


def _pick(offered: Sequence[undo_turns.WholeTurn]) -> list[undo_turns.WholeTurn]:
    """Ask which turns to undo. They are picked by letter, since turns of several sessions may have the same number."""
    by_letter = {chr(ord("a") + at): one for at, one in enumerate(offered)}
    for letter, one in by_letter.items():
        first, *rest = render.turn(one.turn)
        echo(f"{letter})  {first}", *rest)
    choices = "-".join(dict.fromkeys(["a", max(by_letter)]))
    while answer := read_answer(f"Undo which turns [{choices}, or Enter for none]?"):
        letters = set(answer.replace(",", " ").split())
        if letters and letters <= by_letter.keys():
            return [one for letter, one in by_letter.items() if letter in letters]
        echo("Type a letter from the list, or several with spaces between them.")
    return []


@command("""
    bet rollback                  the newest entry; run it again to go further back
    bet rollback e12 e15          just those, keeping what came after
    bet rollback e3..e5           e3, e4 and e5
    bet rollback --turn 2         what the last session did for its second prompt
    bet rollback --session last --preview
    bet rollback --since 10m --file src/app.py
    """)
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=complete_entry)
@click.option("--step", type=int, metavar="N", help="The newest N entries.")
@session_filter("A whole session.")
@options.turn
@click.option(
    "--to", metavar="POINT", help=f"Everything after this point: {options.POINT}", shell_complete=complete_entry
)
@options.since_for("Everything from this time on")
@_how
def rollback(
    turn: str | None, skip_conflicts: bool, merge: bool, force: bool, preview: bool, message: str | None, **what: Any
) -> None:
    """Undo entries, and keep everyone else's work.

    If later work changed the same lines, nothing is undone and the entry in the way is named. Changes
    made outside bet are undone only by id. Whatever cannot be undone is listed as a gap.
    """
    how = UndoOptions("rollback", force, preview, message, skip_conflicts=skip_conflicts, merge=merge)
    result = undo_turns.rollback(open_for(what["session"], [*what["ids"], what["to"]]), Selection(**what), turn, how)
    report(result, render.undo(result))


@command("bet redo")
@_force
@options.preview
@options.message
@options.author()
def redo(force: bool, preview: bool, message: str | None) -> None:
    """Reverse the newest undo or rollback."""
    how = UndoOptions("redo", force, preview, message)
    result = spanning.redo(open_service(), how)
    report(result, render.undo(result))


@command("""
    bet restore src/app.py --at e12
    bet restore src --at e0 --preview
    """)
@options.path_argument("The file or folder, if it is not given as the argument.", required=True)
@click.option("--at", required=True, metavar="POINT", help=f"The point: {options.POINT}", shell_complete=complete_entry)
@options.preview
@options.message
@options.author()
def restore(path: str, at: str, **how: Any) -> None:
    """Give a file the content it had at an earlier point.

    Unlike a rollback, this replaces the whole file, later work included. That work is recorded first,
    and `bet rollback` brings it back.
    """
    from ...journal.edits.restore import restore

    result = open_service().run(partial(restore, name=path, at=at, **how), undoing(how["preview"]))
    report(result, render.edit(result))
