"""bet stores."""

from __future__ import annotations

import os

import click

from ...journal import location
from ...journal.errors import InvalidError
from ...journal.results import as_json
from ...journal.text.printable import one_line
from ...journal.units import show_size
from .. import render
from ..options import PATH, command, open_service
from ..terminal import note, report, style
from .forget import confirm, yes


@command("""
    bet stores
    bet stores adopt ~/old/place    in a project that was moved here
    bet stores remove ~/old/place
    """)
@click.argument("action", type=click.Choice(["list", "remove", "adopt"]), default="list", metavar="[list|remove|adopt]")
@click.argument("other", type=PATH, required=False, metavar="[ROOT]")
@yes
def stores(action: str, other: str | None, yes: bool, root: str | None, output: str | None) -> None:
    """List the stores, remove one, or adopt a moved project's.

    `remove` deletes all the history of ROOT, or of this workspace. `adopt` gives this workspace the history of
    ROOT, the place that it was moved from. A store's own path will do for ROOT.
    """
    if action == "list" and other is None:
        _list(output)
    elif action == "remove":
        _remove(other or root or location.find_root(), yes, output)
    elif action == "adopt" and other:
        _adopt(other, root, output)
    else:
        raise click.UsageError("`adopt` needs the old root." if action == "adopt" else "`list` takes no root.")


def _list(output: str | None) -> None:
    from ...journal.maintenance.stores import every

    found = every(home := location.home())
    rows = [
        (
            show_size(info.size),
            render.when(info.last_used),
            one_line(info.root + " (gone)" * (not info.root_exists) if info.root else f"{info.path} (unreadable)"),
        )
        for info in found
    ]
    header = ("SIZE", "LAST USED", "ROOT")
    report({"home": home, "stores": as_json(found)}, output, lambda: render.table(header, rows) if rows else ())
    if output != "json" and not found:
        note("note", f"There are no stores in {home}.", "cyan")
    elif output != "json" and not all(info.root_exists for info in found):
        note(
            "hint", "In a project that was moved, `bet stores adopt ROOT`. Otherwise `bet stores remove ROOT`.", "cyan"
        )


def _remove(name: str, confirmed: bool, output: str | None) -> None:
    from ...journal.maintenance import stores

    info = stores.describe(stores.find(location.home(), name))
    what = f"all the history of {one_line(info.root or info.path)} ({show_size(info.size)})"
    if not confirmed:
        confirm(lambda: [style(f"Would remove {what}", bold=True)])
    stores.remove(info.path)
    report(info, output, lambda: [style(f"Removed {what}", bold=True)])


def _adopt(name: str, root: str | None, output: str | None) -> None:
    from ...journal.maintenance import stores

    old = stores.describe(stores.find(location.home(), name))
    here = open_service(root).project.tree.root
    if not os.path.isdir(here):
        raise InvalidError("not_found", f"There is no folder {here}.", "Name the project's new place with --root.")
    info = stores.adopt(old.path, here)
    report(info, output, lambda: [style(one_line(f"{here} now has the history of {old.root}"), bold=True)])
    if output != "json":
        if old.root_exists and os.path.realpath(old.root or "") != here:
            note("warning", f"{old.root} is still there, and now has no history.", "yellow")
        note("hint", "Clients may still name the old place. `bet doctor` checks them.", "cyan")
