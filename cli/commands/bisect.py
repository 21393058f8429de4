"""bet bisect."""

from __future__ import annotations

import codecs
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import click

from ...journal.model import plural
from ...journal.review import bisect as bisecting
from ...journal.text.printable import one_line, safe
from .. import render
from ..options import command, complete_entry, open_service, session_filter
from ..terminal import note, report, style

_COLOURS = {"good": "green", "bad": "red", "skip": "yellow"}


class _Progress:
    """On stderr: a line for each run, and on a terminal, the run that is under way."""

    def __init__(self, *, verbose: bool) -> None:
        self.listener: Callable[[bytes], None] | None = self._relay if verbose else None
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._live = sys.stderr.isatty() and not verbose
        self._width = 0

    def _relay(self, data: bytes) -> None:
        click.echo(safe(self._decoder.decode(data)), err=True, nl=False)

    def show(self, text: str = "") -> None:
        if self._live:
            click.echo(f"\r{' ' * self._width}\r{text}", err=True, nl=False)
            self._width = len(text)

    def copying(self, entries: int, session: str | None) -> None:
        whose = f" of session {one_line(session)}" if session else ""
        note("bisect", f"{plural(entries, 'entry')}{whose}, in a scratch copy", "cyan")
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
@session_filter("Search this session. Default: last.")
@click.option("--good", metavar="ID", help="Start after this entry. e0 is the start.", shell_complete=complete_entry)
@click.option("--bad", metavar="ID", help="End at this entry.", shell_complete=complete_entry)
@click.option("--keep", metavar="PATTERN", multiple=True, help="Use these files as they are now. May be repeated.")
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Do not copy these files. May be repeated.")
@click.option("-v", "--verbose", is_flag=True, help="Show the command's output, on stderr.")
def bisect(root: str | None, output: str | None, verbose: bool, **request: Any) -> None:
    """Find the entry that made a command fail.

    The command runs in a scratch copy of the project, ignored files included. Exit status 0 is good, 125
    skips that point, and any other is bad.
    """
    progress = _Progress(verbose=verbose)
    for name in ("SIGTERM", "SIGHUP"):  # so that these clean up as Ctrl-C does
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        result = bisecting.bisect(open_service(root), bisecting.BisectOptions(**request), progress)
    finally:
        progress.show()
    if root and result.rollback:
        result = replace(result, rollback=f"{result.rollback} --root {shlex.quote(root)}")
    report(result, output, lambda: _render(result))


bisect.allow_interspersed_args = False  # the command's flags are its own, even without `--`


def _render(result: bisecting.Bisection) -> Iterator[str]:
    yield ""
    yield style(f"The command first fails after {result.entry.id}.", bold=True)
    if result.output:
        yield from (style(f"  | {safe(line)}", dim=True) for line in result.output.split("\n"))
    yield ""
    yield from render.entry(result.entry)
    yield ""
    if result.rollback:
        yield f"`bet show {result.entry.id}` has its diff. To undo just that entry:"
        yield style(f"  {one_line(result.rollback)}", bold=True)
    else:
        yield "That entry has been undone since."
