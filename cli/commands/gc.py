"""bet gc."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from ...journal import units
from ...journal.model import plural
from ..options import command, open_service
from ..terminal import report, style

if TYPE_CHECKING:
    from ...journal.maintenance.gc import GcResult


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
@click.option("--preview", is_flag=True, help="Say what would go, and change nothing.")
def gc(keep: timedelta | None, max_size: int | None, preview: bool, root: str | None, output: str | None) -> None:
    """Prune old entries, and pack the store.

    bet does this by itself; run it to get room back at once. The entries that are kept keep their ids and can
    still be undone, and open transactions survive. Agents can go on editing meanwhile.
    """
    from ...journal.maintenance.gc import gc

    result = gc(open_service(root), keep=keep, max_size=max_size, preview=preview)
    report(result, output, lambda: _lines(result))


def _lines(result: GcResult) -> Iterator[str]:
    if not result.size_before:
        yield "This workspace has no store yet."
        return
    pruned = plural(result.pruned, "entry") if result.pruned else "nothing"
    kept = f"{plural(result.kept, 'entry')}, from {result.oldest} on" if result.kept else "no entries"
    before, after = units.show_size(result.size_before), units.show_size(result.size_after)
    if result.preview:
        yield style(f"Would prune {pruned} and keep {kept}", bold=True)
        yield f"The store takes {before}, and would take about {after}."
    else:
        yield style(f"Pruned {pruned} and kept {kept}", bold=True)
        yield f"The store took {before}, and now takes {after}."
