"""bet blame and bisect."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import click

from ...journal.model import plural
from ...journal.review import bisect as bisecting
from ...journal.text.printable import one_line
from .. import blame_text, options, render, trials
from ..options import command, complete_entry, given_root, open_service, session_filter
from ..terminal import note, report, style

_COLOURS = {"good": "green", "bad": "red", "skip": "yellow"}


def _lines(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int | None]:
    if value is None:
        return 1, None
    match = re.fullmatch(r"([0-9]{1,9})(?:[-,]([0-9]{1,9}))?", value)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise click.BadParameter("give a line from 1 on, or a range such as 10-20.")
    return int(match[1]), int(match[2] or match[1])


@command("""
    bet blame src/app.py
    bet blame src/app.py -L 40-60
    bet blame --range main..HEAD    the lines that a pull request adds
    """)
@options.path_argument("The file, if it is not given as the argument.")
@click.option("-L", "--lines", metavar="N[-M]", callback=_lines, help="Only these lines.")
@click.option(
    "--range", "commits", metavar="A..B", help="The lines that these git commits add, in PATH if it is given."
)
def blame(path: str | None, lines: tuple[int, int | None], commits: str | None) -> None:
    """Show the entry, agent and reason behind each line.

    A line that a rollback or redo brought back belongs to the entry that wrote it. Moves are followed. Sessions that
    were fetched count too, and so do those of the repository's other worktrees.
    """
    from ...journal.share.blame import blame_file, blame_range

    options.at_most_one({"-L": lines != (1, None), "--range": commits})
    if commits is not None:
        found = blame_range(open_service(), commits, path)
        return report(found, blame_text.of_range(found))
    if path is None:
        raise click.UsageError("Give a PATH, or --range A..B.")
    result = blame_file(open_service(), path, *lines)
    report(result, blame_text.of_file(result))


class _Progress:
    """Shows a bisect's progress on stderr: a line for each run, and on a terminal, the run that is under way."""

    def __init__(self, *, verbose: bool) -> None:
        self.listener: Callable[[bytes], None] | None = trials.relay() if verbose else None
        self._live = sys.stderr.isatty() and not verbose
        self._width = 0

    def show(self, text: str = "") -> None:
        if self._live:
            click.echo(f"\r{' ' * self._width}\r{text}", err=True, nl=False)
            self._width = len(text)

    def copying(self, entries: int, session: str | None) -> None:
        whose = f" of session {one_line(session)}" if session else ""
        note("bisect", f"{plural(entries, 'entry')}{whose}, in a scratch copy")
        self.show("Copying the project...")

    def starting(self, at: str, runs_left: int) -> None:
        self.show(f"Testing {at}, about {plural(runs_left, 'run')} to go...")

    def finished(self, probe: bisecting.Probe) -> None:
        self.show()
        why = f" (exit status {probe.status})" if probe.verdict == "bad" else ""
        note(probe.verdict, probe.at + why, _COLOURS[probe.verdict])


@command("""
    bet bisect -- pytest -x tests/test_login.py
    bet bisect -- sh -c 'make || exit 125; ./check'
    bet bisect --keep tests/ -- pytest
    bet bisect --good e40 --exclude data/ -- npm test
    """)
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@session_filter("The session. Default: last.")
@click.option(
    "--good",
    metavar="POINT",
    help=f"Start after this point: {options.POINT}",
    shell_complete=complete_entry,
)
@click.option("--bad", metavar="ID", help="End at this entry.", shell_complete=complete_entry)
@trials.flags
def bisect(verbose: bool, **request: Any) -> None:
    """Find the entry that made a command fail.

    The command runs in a scratch copy of the project, ignored files included. Exit status 0 is good, 125
    skips that point, and any other is bad.
    """
    progress = _Progress(verbose=verbose)
    trials.clean_up_on_signals()
    try:
        result = bisecting.bisect(open_service(), bisecting.BisectOptions(**request), progress)
    finally:
        progress.show()
    if (root := given_root()) and result.rollback:
        result = replace(result, rollback=f"{result.rollback} --root {shlex.quote(root)}")
    report(result, _bisect_lines(result))


bisect.allow_interspersed_args = False  # the command's flags are its own, even without `--`


def _bisect_lines(result: bisecting.Bisection) -> Iterator[str]:
    yield ""
    yield style(f"The command first fails after {result.entry.id}.", bold=True)
    yield from trials.quoted(result.output)
    yield ""
    yield from render.entry(result.entry)
    yield ""
    if result.rollback:
        yield f"`bet show {result.entry.id}` has its diff. To undo just that entry:"
        yield style(f"  {one_line(result.rollback)}", bold=True)
    else:
        yield "That entry has been undone since."
