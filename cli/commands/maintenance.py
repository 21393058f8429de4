"""bet gc, forget and stores."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from ...journal import location, units
from ...journal.errors import InvalidError, invalid
from ...journal.maintenance import stores as storage
from ...journal.model import listing, plural
from ...journal.results import as_json
from ...journal.text.printable import one_line
from ...journal.units import show_size
from .. import options, render
from ..options import PATH, command, given_root, open_service
from ..terminal import aside, report, style

if TYPE_CHECKING:  # these two are slow to load, and `bet stores` and `bet --help` do without them
    from ...journal.maintenance.forget import ForgetResult
    from ...journal.maintenance.gc import GcResult

_yes = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
_preview = options.preview_of("Say what would go, and change nothing.")


def _read_as(read: Callable[[str], object], wanted: str) -> Callable[[click.Context, object, str | None], object]:
    def convert(_: click.Context, __: object, value: str | None) -> object:
        found = None if value is None else read(value)
        if value is not None and found is None:
            raise click.BadParameter(f"{value!r} is not {wanted}.")
        return found

    return convert


@command("""
    bet gc                      pack, and prune as the settings say
    bet gc --keep 30d --preview
    bet gc --max-size 200MB
    """)
@click.option(
    "--keep",
    metavar="DURATION",
    callback=_read_as(lambda text: units.duration("0s" if text == "0" else text), "a duration, such as 12h or 30d"),
    help="Prune the entries older than this. Default: the `keep` setting, 90d.",
)
@click.option(
    "--max-size",
    metavar="SIZE",
    callback=_read_as(units.size, "a size, such as 500MB"),
    help="Prune the oldest entries until the store fits. Default: the `max_size` setting, 1GB.",
)
@_preview
def gc(keep: timedelta | None, max_size: int | None, preview: bool) -> None:
    """Prune old entries, and pack the store.

    bet does this by itself; run it to get room back at once. The entries that are kept keep their ids and can
    still be undone, and open transactions survive. Agents can go on editing meanwhile.
    """
    from ...journal.maintenance.gc import gc

    result = gc(open_service(), keep=keep, max_size=max_size, preview=preview)
    report(result, _gc_lines(result))


def _gc_lines(result: GcResult) -> Iterator[str]:
    if not result.size_before:
        yield "This workspace has no store yet."
        return
    pruned = plural(result.pruned, "entry") if result.pruned else "nothing"
    kept = f"{plural(result.kept, 'entry')}, from {result.oldest} on" if result.kept else "no entries"
    before, after = show_size(result.size_before), show_size(result.size_after)
    if result.preview:
        yield style(f"Would prune {pruned} and keep {kept}", bold=True)
        yield f"The store takes {before}, and would take about {after}."
    else:
        yield style(f"Pruned {pruned} and kept {kept}", bold=True)
        yield f"The store took {before}, and now takes {after}."
    if result.copies_removed:
        yield f"{plural(result.copies_removed, 'private copy')} {'would go' if result.preview else 'went'} too."


def _confirm(lines: Iterable[str]) -> None:
    """Show what is about to go for good, and ask. Only a person at a terminal can be asked."""
    shown = list(lines)
    if not (sys.stdin and sys.stdin.isatty()):
        message = f"{click.unstyle(shown[0])}. That cannot be undone, and there is no terminal to ask on."
        raise invalid(message, "If that is what you want, add --yes.")
    click.echo("\n".join(shown), err=True)
    if not click.confirm("This cannot be undone. Go on?", err=True):
        raise InvalidError("rejected", "Nothing was removed.", "Answer y to go on.")


@command("""
    bet forget .env
    bet forget secrets/ --yes
    bet forget .env --resume    let scans record it again
    """)
@options.path_argument("The file or folder, if it is not given as the argument.", required=True)
@_yes
@_preview
@click.option("--resume", is_flag=True, help="Remove nothing, and let scans record a forgotten path again.")
def forget(path: str, yes: bool, preview: bool, resume: bool) -> None:
    """Remove every stored copy of a file or folder.

    That takes in its history under other names, its private copies, views, chips and staged edits, and what
    the entries that touched it said. Their other files can still be undone. The working tree is left alone.

    Scans then leave it out. An edit made through bet stores it again, as it must to be undone.
    """
    from ...journal.maintenance import forget as forgetting

    options.at_most_one({"--resume": resume, "--preview": preview})
    service = open_service()
    if resume:
        resumed = service.run(lambda operation: forgetting.resume(operation, path), "undo")
        return report({"path": resumed}, [f"Scans may record {one_line(resumed)} again."])
    if not (yes or preview):
        _confirm(_forget_lines(forgetting.forget(service, path, preview=True)))
    result = forgetting.forget(service, path, preview=preview)
    report(result, _forget_lines(result))


def _forget_lines(result: ForgetResult) -> Iterator[str]:
    versions = f"{plural(result.versions, 'version')} in {plural(result.entries, 'entry')}"
    counts = [
        *[versions] * bool(result.versions),
        *[plural(result.copies, "private copy")] * bool(result.copies),
        *(plural(count, noun) for count, noun in ((result.views, "view"), (result.chips, "chip")) if count),
        *(f"its staged edits in {name}" for name in result.transactions),
    ]
    verb = "Would forget" if result.preview else "Forgot"
    yield style(f"{verb} {one_line(result.path)}: {', '.join(counts) or 'nothing of it was stored'}", bold=True)
    if set(result.files) - {result.path}:
        yield f"Stored as {one_line(listing(list(result.files)))}"
    if not result.preview:
        paths = one_line(listing(list(result.unscanned)))
        yield style(f"Scans now leave out {paths}. `bet forget --resume PATH` ends that.", dim=True)


@command("""
    bet stores
    bet stores adopt ~/old/place    in a project that was moved here
    bet stores remove ~/old/place
    """)
@click.argument("action", type=click.Choice(["list", "remove", "adopt"]), default="list", metavar="[list|remove|adopt]")
@click.argument("other", type=PATH, required=False, metavar="[ROOT]")
@_yes
@_preview
def stores(action: str, other: str | None, yes: bool, preview: bool) -> None:
    """List the stores, remove one, or adopt a moved project's.

    `remove` deletes all the history of ROOT, or of this workspace. `adopt` gives this workspace the history of
    ROOT, the place that it was moved from. A store's own path will do for ROOT.
    """
    if preview and action != "remove":
        raise click.UsageError("--preview goes with `remove`.")
    if action != "list" and not preview:
        options.check_writable()
    if action == "list" and other is None:
        _list()
    elif action == "remove":
        _remove(other or given_root() or location.find_root(), yes, preview)
    elif action == "adopt" and other:
        _adopt(other)
    else:
        raise click.UsageError("`adopt` needs the old root." if action == "adopt" else "`list` takes no root.")


def _list() -> None:
    found = storage.every(home := location.home())
    rows = [(show_size(info.size), render.when(info.last_used), one_line(_place(info))) for info in found]
    report({"home": home, "stores": as_json(found)}, render.table(("SIZE", "LAST USED", "ROOT"), rows))
    if not found:
        aside("note", f"There are no stores in {home}.")
    elif any(info.set_aside or not info.root_exists for info in found):
        aside("hint", "In a project that was moved, `bet stores adopt ROOT`. Otherwise `bet stores remove ROOT`.")


def _place(info: storage.StoreInfo) -> str:
    if not info.root:
        return f"{info.path} (unreadable)"
    if info.set_aside:
        return f"{info.path} (set aside from {info.root})"
    return info.root if info.root_exists else f"{info.root} (gone)"


def _remove(name: str, confirmed: bool, preview: bool) -> None:
    info = storage.describe(storage.find(location.home(), name))
    whose = _place(info) if info.set_aside else info.root or info.path
    what = f"all the history of {one_line(whose)} ({show_size(info.size)})"
    lines = [style(f"Would remove {what}", bold=True)]
    if not preview:
        if not confirmed:
            _confirm(lines)
        storage.remove(info.path)
        lines = [style(f"Removed {what}", bold=True)]
    report(as_json(info) | {"preview": preview}, lines)


def _adopt(name: str) -> None:
    home, here = location.home(), open_service().project.tree.root
    if former := storage.adopted_from(home, name, here):
        info = storage.describe(location.store_path(here, home))
        return report(info, [style(one_line(f"{here} has the history of {former} already"), bold=True)])
    old = storage.describe(storage.find(home, name))
    info, displaced = storage.adopt(old.path, here)
    report(info, [style(one_line(f"{here} now has the history of {old.root}"), bold=True)])
    if displaced:
        aside("note", f"The history that it had meanwhile was set aside as {displaced}.")
    if old.root_exists and not old.set_aside and os.path.realpath(old.root or "") != here:
        aside("warning", f"{old.root} is still there, and now has no history.")
    if old.root != here:
        aside("hint", "Clients may still name the old place. `bet doctor` checks them.")
