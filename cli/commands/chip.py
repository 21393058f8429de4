"""bet chip."""

from __future__ import annotations

import sys
from typing import Any

import click

from ...journal.edits.arguments import INTEGER, ArgumentReader
from ...journal.library import Chips
from ...journal.results import as_json
from ...journal.text.printable import one_line, safe
from .. import render
from ..options import PATH, command, group, open_service
from ..terminal import aside, report
from .edit import after_line, editing, file_options, run, text_options, where


@group("""
    bet chip list
    bet chip replay 7 --file app.py:14
    bet chip insert 8 lib.py:20
    """)
def chip() -> None:
    """Reuse text that was refused or deleted.

    Each refused edit, deletion and broken request is kept as a chip for two weeks.
    """


@command("bet chip list", name="list", parent=chip)
def list_chips() -> None:
    """List the chips, oldest first."""
    found = Chips(open_service()).list()
    rows = [(str(c.id), render.when(c.time), c.tool or "", c.used or "", one_line(c.summary)) for c in found]
    report({"chips": as_json(found)}, render.table(("CHIP", "TIME", "TOOL", "USED", "SUMMARY"), rows))
    if not found:
        aside("note", "There are no chips.")


@command("bet chip show 7", parent=chip)
@click.argument("number", metavar="CHIP")
def show(number: str) -> None:
    """Print a chip's text."""
    chips = Chips(open_service())
    found = chips.get(ArgumentReader().fields("show", {"chip": INTEGER}, {"chip": number or "?"})["chip"])
    if sys.stdout.isatty():
        aside(f"chip {found.id}", one_line(found.summary))
    report(found, safe((found.text or "").removesuffix("\n")).split("\n"))


@command(
    """
    bet chip insert 8 lib.py:20
    bet chip insert file://app.py:10-30 lib.py:0
    """,
    parent=chip,
)
@click.argument("source", metavar="FROM", required=False)
@click.argument("place", metavar="TO", type=PATH, required=False)
@click.option("--from", "from_", metavar="FROM", hidden=True)
@click.option("--to", metavar="TO", hidden=True)
@editing
def insert(source: str | None, place: str | None, from_: str | None, to: str | None, **flags: Any) -> None:
    """Insert a chip's text, or lines of a file.

    TO is PATH:LINE, the line to go after. 8/2 is the second edit of chip 8.
    """
    given = [name for name in (from_, source, place, to) if name]
    if len(given) != 2:
        raise click.UsageError("Give what to insert and where, as in: 8 lib.py:20")
    run("insert-chip", **flags, **{"from": given[0], "to": given[1]})


@command(
    """
    bet chip replay 7 --force
    bet chip replay 7 --file app.py:14 --viewed-code-id v3-5d1f0c9a77b2
    """,
    parent=chip,
)
@click.argument("chip")
@file_options
@click.option("--edit", type=int, metavar="N", help="Which edit of a list to correct. Default: the one refused.")
@click.option("--skip", type=int, multiple=True, metavar="N", help="Leave out this edit of a list. May be repeated.")
@text_options("content", "New text for that edit.", "-c")
@where
@after_line("For an insert.")
@click.option("--to", type=PATH, metavar="PATH", help="For a move.")
@editing
def replay(**flags: Any) -> None:
    """Rerun a refused edit, with corrections.

    A new file or range replaces the old place, and --old '' drops the old text.
    """
    run("replay", **flags)
