"""bet export."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator

import click

from ...journal.model import plural
from ...journal.review import export as exporting
from ...journal.text.printable import one_line, safe
from .. import options
from ..options import command, open_for
from ..terminal import coloured_diff, report, style, wants_json


@command("""
    bet export > session.patch             for `git apply`
    bet export --format mbox > run.mbox    for `git am`: a commit for each entry
    bet export --branch agent/fix-login --by turn
    bet export --stage --turn 1..2         then `git commit`
    bet export --format trace > trace.json
    """)
@options.session_argument("The session. Default: last.", "last")
@options.turn
@click.option("--format", "form", type=click.Choice(["patch", "mbox", "trace"]), help="Default: patch.")
@click.option("--branch", metavar="NAME", help="Make this new git branch. The index, HEAD and files stay as they are.")
@click.option(
    "--stage", is_flag=True, help="Put the session's work that is in force, and nothing else, in git's index."
)
@click.option(
    "--by",
    type=click.Choice(["entry", "turn"]),
    default="entry",
    help="What a commit of an mbox or branch holds. Default: entry.",
)
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Leave out these files. May be repeated.")
@click.option(
    "--force",
    is_flag=True,
    help="Put uncommitted lines that the session built on in a branch or the index, or ignored files in a patch.",
)
def export(
    session: str,
    turn: str | None,
    form: exporting.Format | None,
    branch: str | None,
    stage: bool,
    by: exporting.Grouping,
    exclude: tuple[str, ...],
    force: bool,
) -> None:
    """Give a session as a patch, commits or a trace, or stage it.

    The commits come as an mbox or a branch, and the trace is in the Agent Trace format.
    Other people's edits, undone entries and secret files are left out.
    """
    options.at_most_one({"--stage": stage, "--branch": branch, "--format": form})
    if by == "turn" and form != "mbox" and branch is None:
        raise click.UsageError("--by turn makes commits, so it needs --format mbox or --branch.")
    service = open_for(session)
    if stage or branch is not None:
        service.check_writable()
    result = service.run(
        lambda operation: exporting.export(operation, session, form, branch, exclude, force, turn, stage=stage, by=by)
    )
    if stage:
        return report(result, _staged(result))
    if branch is not None:
        return report(result, _branch(result))
    content = result.content or ""
    if not wants_json() and not sys.stdout.isatty():
        click.echo(content.encode("utf-8", "surrogateescape"), nl=False)
        content = ""
    lines = content.split("\n")[:-1]
    report(result, map(safe, lines) if form == "trace" else coloured_diff(lines))


def _branch(made: exporting.ExportResult) -> Iterator[str]:
    name, start = one_line(made.branch or ""), (made.base or "")[:10]
    size = f"{plural(made.commits or 0, 'commit')} to {plural(len(made.files), 'file')}"
    yield style(f"Made the branch {name}: {size}" + (f", on top of {start}" if start else ""), bold=True)
    yield style(f"See it with `git log -p {shlex.quote(f'{start}..{name}' if start else name)}`.", dim=True)


def _staged(done: exporting.ExportResult) -> Iterator[str]:
    staged, session = done.staged or (), one_line(done.session)
    if not staged:
        yield style(
            f"Staged nothing: the index stays as it was for {plural(len(done.files), 'file')} of session {session}",
            bold=True,
        )
        return
    yield style(f"Staged the work of session {session} in {plural(len(staged), 'file')}", bold=True)
    yield from (f"    {one_line(path)}" for path in staged)
    if rest := len(done.files) - len(staged):
        yield f"The index stays as it was for {plural(rest, 'other file')}."
    yield style("See it with `git diff --cached`, then run `git commit`.", dim=True)
