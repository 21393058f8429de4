"""The commands that only look at the journal: log, show, diff, sessions and path."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import click

from ...journal.history import log as history
from ...journal.model import DECLARABLE
from ...journal.results import as_json
from ...journal.text.compare import compare, describe
from ...journal.text.printable import one_line
from .. import render
from ..options import PATH, command, complete_entry, open_service, session_filter, since
from ..terminal import aside, coloured_diff, note, page, report, wants_json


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


@command("""
    bet diff                      what the last session changed
    bet diff e10                  everything since e10
    bet diff e10 e14 | git apply
    """)
@click.argument("start", metavar="[FROM]", required=False, shell_complete=complete_entry)
@click.argument("end", metavar="[TO]", required=False, shell_complete=complete_entry)
@session_filter("Only this session's changes, with other people's kept out.")
def diff(start: str | None, end: str | None, session: str | None) -> None:
    """Show a session's net change, or that between two entries.

    FROM and TO mean the files just after those entries; e0 is the start. When piped, the output is a
    patch that `git apply` takes.
    """
    from ...journal.history.net_change import pairs
    from ...journal.text.gitpatch import git_patch  # loads libgit2, which the other commands here do without

    service = open_service()
    found = service.run(
        lambda operation: [pair for pair in pairs(operation, start, end, session) if pair[1] != pair[2]]
    )
    if wants_json():
        patch = b"".join(git_patch(*pair) for pair in found).decode("utf-8", "surrogateescape")
        report({"files": [path for path, _, _ in found], "diff": patch})
    elif not sys.stdout.isatty():
        click.echo(b"".join(git_patch(*pair) for pair in found), nl=False)
    elif found:
        encoding = service.run(lambda operation: operation.encoding)
        page(coloured_diff(line for pair in found for line in describe(compare(*pair), *pair[1:], preferred=encoding)))
    else:
        note("note", "No file differs.")


@command("bet sessions")
def sessions() -> None:
    """List sessions, newest first.

    A session is one run of an agent. Commands typed without one share a session until 30 idle minutes pass.
    """
    service = open_service()
    found = service.run(history.sessions)
    rows = [
        (one_line(s.id), one_line(s.agent or ""), render.when(s.started), str(s.entries), str(s.undone), str(s.files))
        for s in found
    ]
    header = ("SESSION", "AGENT", "STARTED", "ENTRIES", "UNDONE", "FILES")
    report({"sessions": as_json(found)}, render.table(header, rows))
    if not found:
        aside("note", f"There are no sessions in {service.project.tree.root}.")


@command('git --git-dir "$(bet path)" log -p')
def path() -> None:
    """Print the store's git folder."""
    project = open_service().project
    report({"path": project.journal.path, "root": project.tree.root}, [one_line(project.journal.path)])
