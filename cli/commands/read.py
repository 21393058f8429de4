"""bet read, balance, func-range and tag-range."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from ...journal import present
from ...journal.results import ReadResult
from ...journal.text.printable import one_line, safe
from .. import inputs, options
from ..options import command
from ..terminal import report, style


@command("""
    bet read app.py
    bet read app.py:10-20
    bet read app.py --start 42 --end auto
    bet read app.py --outline
    """)
@inputs.file
@click.option("-s", "--start", type=int, metavar="N", help="The first line, from 1.")
@click.option("-e", "--end", metavar="N|auto", help="The last line. `auto` or 0: the function around the first.")
@inputs.target
@click.option("--outline", is_flag=True, help="Only the classes and functions, with their lines.")
@click.option("--brief", is_flag=True, help="Only the line count and the view id.")
@options.trx
def read(trx: str | None, **flags: Any) -> None:
    """Show numbered lines, and a view id to edit them by."""
    result = options.call("read", inputs.arguments(flags), trx)
    report(result, _numbered(result))


def _numbered(result: ReadResult) -> Iterator[str]:
    headline, *blocks = present.lines(result)
    yield style(one_line(headline), bold=True)
    for line in (line for block in blocks for line in block.split("\n")):
        number, tab, text = line.partition("\t")
        yield f"{style(safe(number), dim=True)}{tab}{safe(text)}"


def _ask(tool: str, trx: str | None, **flags: Any) -> None:
    result = options.call(tool, inputs.arguments(flags), trx)
    report(result, map(safe, present.lines(result)))


_line = click.option("-l", "--line", type=int, metavar="N", help="Any line inside it. FILE:N does the same.")


@command("bet balance app.js -v")
@inputs.file
@click.option("-v", "--verbose", is_flag=True, help="List the pairs too.")
@options.trx
def balance(**flags: Any) -> None:
    """Find brackets, tags and quotes without a partner.

    The exit status is 0 whether or not the file is balanced.
    """
    _ask("balance", **flags)


@command("bet func-range app.py:42")
@inputs.file
@_line
@options.trx
def func_range(**flags: Any) -> None:
    """Give the lines of the function around a line."""
    _ask("func-range", **flags)


@command("bet tag-range index.html --line 42")
@inputs.file
@_line
@options.trx
def tag_range(**flags: Any) -> None:
    """Give the lines of the element around a line."""
    _ask("tag-range", **flags)
