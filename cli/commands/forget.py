"""bet forget."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import click

from ...journal.errors import InvalidError
from ...journal.model import listing, plural
from ...journal.text.printable import one_line
from ..options import PATH, command, open_service
from ..terminal import report, style

if TYPE_CHECKING:
    from ...journal.maintenance.forget import ForgetResult

yes = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")


def confirm(lines: Callable[[], Iterable[str]]) -> None:
    """Show what is about to go for good, and ask. Only a person at a terminal can be asked."""
    shown = list(lines())
    if not (sys.stdin and sys.stdin.isatty()):
        message = f"{click.unstyle(shown[0])}. That cannot be undone, and there is no terminal to ask on."
        raise InvalidError("invalid", message, "If that is what you want, add --yes.")
    click.echo("\n".join(shown), err=True)
    if not click.confirm("This cannot be undone. Go on?", err=True):
        raise InvalidError("rejected", "Nothing was removed.", "Answer y to go on.")


@command("""
    bet forget .env
    bet forget secrets/ --yes
    bet forget .env --resume    let scans record it again
    """)
@click.argument("path", type=PATH)
@yes
@click.option("--preview", is_flag=True, help="Say what would go, and change nothing.")
@click.option("--resume", is_flag=True, help="Remove nothing, and let scans record a forgotten path again.")
def forget(path: str, yes: bool, preview: bool, resume: bool, root: str | None, output: str | None) -> None:
    """Remove every stored copy of a file or folder.

    That takes in its history under other names, its views, chips and staged edits, and what the entries that
    touched it said. Their other files can still be undone. The working tree is left alone.

    Scans then leave it out. An edit made through bet stores it again, as it must to be undone.
    """
    from ...journal.maintenance import forget as forgetting

    if resume and preview:
        raise click.UsageError("--resume has no preview.")
    service = open_service(root)
    if resume:
        resumed = service.run(lambda operation: forgetting.resume(operation, path), "undo")
        report({"path": resumed}, output, lambda: [f"Scans may record {one_line(resumed)} again."])
        return
    if not (yes or preview):
        confirm(lambda: _lines(forgetting.forget(service, path, preview=True)))
    result = forgetting.forget(service, path, preview=preview)
    report(result, output, lambda: _lines(result))


def _lines(result: ForgetResult) -> Iterator[str]:
    versions = f"{plural(result.versions, 'version')} in {plural(result.entries, 'entry')}"
    counts = [
        *[versions] * bool(result.entries),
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
