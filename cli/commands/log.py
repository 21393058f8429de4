"""bet log and bet show."""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from ...journal.history import log as history
from ...journal.model import DECLARABLE
from .. import render
from ..options import PATH, command, complete_entry, open_service, session_filter, since
from ..terminal import aside, report


@command("""
    bet log -n 5
    bet log -p src/app.py
    bet log --session last --since 2h
    """)
@click.argument("file", metavar="[PATH]", required=False, type=PATH)
@click.option("-n", "--limit", type=click.IntRange(0), metavar="N", help="Only the newest N.")
@click.option("-p", "--patch", "diff", is_flag=True, help="Show each entry's diff.")
@session_filter("Only this session.")
@since
@click.option("--tool", metavar="NAME", help="Only this tool, or this kind of typed edit.")
@click.option("--risk", "risk_level", type=click.Choice(DECLARABLE["risk_level"]), help="Only edits declared so.")
@click.option("--target", type=click.Choice(DECLARABLE["target"]), help="Likewise.")
@click.option(
    "--provenance", type=click.Choice(DECLARABLE["provenance"]), metavar="P", help="Likewise: speculation, say."
)
@click.option("--execution-state", type=click.Choice(DECLARABLE["execution_state"]), metavar="S", help="Likewise.")
@click.option("--all", is_flag=True, help="Include baselines: files as bet first found them.")
def log(**query: Any) -> None:
    """List entries, newest first."""
    service = open_service()
    declared = [(name, value) for name in DECLARABLE if (value := query.pop(name))]
    result = service.run(partial(history.log, **query, declared=declared))
    report(result, (line for entry in result.entries for line in render.entry(entry)))
    if not result.entries and query["limit"] != 0:
        matching = "matching " if declared or any(query[name] for name in ("file", "session", "since", "tool")) else ""
        aside("note", f"There are no {matching}entries in {service.project.tree.root}.")


@command("""
    bet show e12
    bet show e12 src/app.py
    """)
@click.argument("id", shell_complete=complete_entry)
@click.argument("file", metavar="[PATH]", required=False, type=PATH)
def show(id: str, file: str | None) -> None:
    """Show one entry and its diff."""
    result = open_service().run(partial(history.log, id=id, file=file))
    report(result, render.entry(result.entries[0], whole=True))
