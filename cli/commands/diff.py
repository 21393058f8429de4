"""bet diff."""

from __future__ import annotations

import sys

import click

from ...journal.history.versions import pairs
from ...journal.text.compare import compare, describe
from ...journal.text.gitpatch import git_patch
from ..options import command, complete_entry, open_service, session_filter
from ..terminal import coloured_diff, note, page, report, wants_json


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
