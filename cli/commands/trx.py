"""bet trx."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from ...journal import present
from ...journal.edits.trx.actions import describe
from ...journal.errors import InvalidError, not_found
from ...journal.log.staging import full_name
from ...journal.model import listing
from ...journal.results import TrxResult
from ...journal.text.printable import one_line
from .. import options
from ..options import command, group, open_service, together
from ..terminal import aside, coloured_diff, report, style

_which = together(
    click.argument("id", required=False),
    click.option("--trx", metavar="ID", help="The transaction, if it is not given as the argument."),
)


@group("""
    t=$(bet trx begin -m 'Rename the loader')
    bet replace app.py --old 'load(' -c 'read(' --all --trx $t
    bet trx commit $t
    """)
def trx() -> None:
    """Stage edits, and land them as one entry.

    Edits given --trx are kept in the store, and reach the disk only at the commit.
    """


@command("t=$(bet trx begin -m 'Rename the loader')", parent=trx)
@options.message
@options.author()
def begin(message: str | None) -> None:
    """Open a transaction, and print its id."""
    result: TrxResult = options.call("trx", {"action": "begin", "message": message})
    report(result, [result.trx or ""])
    aside("note", f"Give --trx {result.trx} to each edit, then run `bet trx commit {result.trx}`.")


@command("bet trx commit t3 --preview", parent=trx)
@_which
@options.message
@options.preview
@click.option("--force", is_flag=True, help="Skip the syntax check.")
@options.author()
def commit(**flags: Any) -> None:
    """Land a transaction's edits, all or nothing.

    They follow their lines over what others have changed meanwhile. After a conflict, the transaction stays open.
    Without ID, this takes the one transaction that was begun by command.
    """
    _act("commit", **flags)


@command("bet trx abort t3", parent=trx)
@_which
def abort(**flags: Any) -> None:
    """Close a transaction, and drop its edits."""
    _act("abort", **flags)


@command("bet trx rollback t3 --step 2", parent=trx)
@_which
@click.option("--step", type=int, metavar="N", help="How many. Default: 1.")
@click.option("-f", "--file", type=options.PATH, help="Instead, all that is staged in this file or folder.")
def rollback(**flags: Any) -> None:
    """Drop a transaction's newest staged edits."""
    _act("rollback", **flags)


@command("bet trx status", parent=trx)
@_which
def status(id: str | None, trx: str | None) -> None:
    """List the open transactions."""
    result: TrxResult = options.call("trx", {"action": "status", "id": id or trx})
    shown = [item for item in result.transactions if result.trx in (None, item.id)]
    report(result, [one_line(present.open_line(item)) for item in shown] or ["No transaction is open."])


def _act(action: str, id: str | None, trx: str | None, **flags: Any) -> None:
    result: TrxResult = options.call("trx", {"action": action, **flags}, full_name(id or trx or _default_transaction()))
    report(result, _lines(result))


def _lines(result: TrxResult) -> Iterator[str]:
    headline, *rest = present.lines(result)
    yield style(headline, bold=True)
    yield from (f"    {one_line(present.file_line(item))}" for item in result.results)
    yield from coloured_diff(rest[len(result.results) :])


def _default_transaction() -> str:
    """Return the one transaction that was begun by command. A server's may be half written, so it has to be named."""
    found = open_service().run(describe)
    if not found:
        raise not_found("No transaction is open.", "Begin one with `bet trx begin`.")
    typed = [item for item in found if item.agent == "cli"]
    if len(typed) == 1:
        return typed[0].id
    names = listing([present.open_line(item) for item in typed or found], 4)
    raise InvalidError(
        "ambiguous" if typed else "conflict", f"Say which transaction is meant. Open: {names}.", "Give its id."
    )
