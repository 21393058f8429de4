"""The commands that only look at the journal: log, show, diff, turns, sessions and path."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from ...journal.errors import InvalidError, invalid
from ...journal.history import log as history
from ...journal.history import revisions
from ...journal.history.shell_calls import in_order
from ...journal.model import DECLARABLE
from ...journal.operation import Operation
from ...journal.results import as_json
from ...journal.text.compare import compare, describe
from ...journal.text.printable import one_line
from .. import render
from ..options import (
    PATH,
    command,
    complete_entry,
    open_for,
    open_service,
    session_filter,
    since,
    split_at_dashes,
    turn,
)
from ..terminal import aside, coloured_diff, note, page, report, wants_json

_FILTERS = ("file", "within", "session", "turn", "since", "grep", "tool")


@command("""
    bet log -n 5
    bet log -p src/app.py
    bet log --session last --since 2h
    bet log --turn last --oneline
    bet log --commands --session last
    bet log e3..e5
    """)
@click.argument("file", metavar="[PATH|RANGE]", required=False, type=PATH)
@click.option("-n", "--limit", type=click.IntRange(0), metavar="N", help="Only the newest N.")
@click.option("-p", "--patch", "diff", is_flag=True, help="Show each entry's diff.")
@click.option("--oneline", is_flag=True, help="Show each entry on one line.")
@session_filter("Only this session.")
@turn
@since
@click.option(
    "--grep", metavar="TEXT", help="Only entries whose message, prompt or command has this text, in any case."
)
@click.option("--tool", metavar="NAME", help="Only this tool, or this kind of typed edit.")
@click.option("--risk", "risk_level", type=click.Choice(DECLARABLE["risk_level"]), help="Only edits declared so.")
@click.option("--target", type=click.Choice(DECLARABLE["target"]), help="Likewise.")
@click.option(
    "--provenance", type=click.Choice(DECLARABLE["provenance"]), metavar="P", help="Likewise: speculation, say."
)
@click.option("--execution-state", type=click.Choice(DECLARABLE["execution_state"]), metavar="S", help="Likewise.")
@click.option("--commands", is_flag=True, help="Include every shell call, with its exit status and test result.")
@click.option("--all", is_flag=True, help="Include baselines: files as bet first found them.")
def log(oneline: bool, **query: Any) -> None:
    """List every recorded change, newest first."""
    if oneline and query["diff"]:
        raise click.UsageError("--oneline has no room for a diff. Leave out -p.")
    if query["file"] and revisions.is_range(query["file"]):
        query["within"] = query.pop("file")
    service = open_for(query["session"], [query.get("within")])
    declared = [(name, value) for name in DECLARABLE if (value := query.pop(name))]
    result = service.run(partial(history.log, **query, declared=declared))
    items = in_order(result.entries, result.commands or ())
    report(result, (line for item in items for line in render.log_item(item, oneline=oneline)))
    if not items and query["limit"] != 0:
        matching = "matching " if declared or any(map(query.get, _FILTERS)) else ""
        what = "entries or commands" if query["commands"] else "entries"
        aside("note", f"There are no {matching}{what} in {service.project.tree.root}.")


@command("""
    bet show e12
    bet show e12 src/app.py
    bet show e3..e5
    """)
@click.argument("id", shell_complete=complete_entry)
@click.argument("file", metavar="[PATH]", required=False, type=PATH)
def show(id: str, file: str | None) -> None:
    """Show an entry, or a range of them, with the diff."""
    result = open_for(ids=[id]).run(partial(history.log, id=id, file=file))
    report(result, (line for entry in reversed(result.entries) for line in render.entry(entry, whole=True)))


@command("""
    bet diff                      what the last session changed
    bet diff --turn last --stat   the files that its last prompt changed
    bet diff e10 src/             everything in src/ since e10
    bet diff --since 10m
    bet diff e10 e14 | git apply
    """)
@click.argument("words", metavar="[FROM [TO]] [--] [PATH]...", nargs=-1, shell_complete=complete_entry)
@session_filter("Only this session's changes, with other people's kept out.")
@turn
@since
@click.option("--stat", is_flag=True, help="List the files and count their lines, in place of the diff.")
def diff(words: Sequence[str], stat: bool, **narrowed: Any) -> None:
    """Show a session's net change, or that between two points.

    A point is an entry's id, a snapshot's message or a time. An id means the files just after that entry,
    and e0 is the start. The range e3..e5 means what those three entries did. When piped, the output is a
    patch that `git apply` takes.
    """
    from ...journal.history.net_change import Comparison, Pair, pairs
    from ...journal.text.gitpatch import git_patch  # loads libgit2, which the other commands here do without

    def look(operation: Operation) -> list[Pair]:
        points, paths = _points_and_paths(operation, *split_at_dashes(words))
        return [pair for pair in pairs(operation, Comparison(*points, paths=paths, **narrowed)) if pair[1] != pair[2]]

    service = open_for(narrowed["session"], words)
    found = service.run(look)
    counted = history.file_changes([compare(*pair) for pair in found if stat])
    if wants_json():
        patch = b"".join(git_patch(*pair) for pair in found).decode("utf-8", "surrogateescape")
        report({"files": [path for path, _, _ in found], "diff": patch} | ({"stat": as_json(counted)} if stat else {}))
    elif stat:
        page(render.stat(counted))
    elif not sys.stdout.isatty():
        click.echo(b"".join(git_patch(*pair) for pair in found), nl=False)
    elif found:
        encoding = service.run(lambda operation: operation.encoding)
        page(coloured_diff(line for pair in found for line in describe(compare(*pair), *pair[1:], preferred=encoding)))
    else:
        note("note", "No file differs.")


def _points_and_paths(operation: Operation, words: Sequence[str], paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """Sort the words before any `--` into the points, which come first, and the paths. `paths` came after it."""
    points: list[str] = []
    named: list[str] = []
    for word in words:
        is_id = revisions.is_id(word) or revisions.is_range(word)
        is_point = not named and len(points) < 2 and (is_id or revisions.is_point(operation, word))
        is_path = not (is_point and (is_id or paths)) and history.is_known(operation, word)
        if is_point and is_path:
            hint = f"Write ./{word} for the path. For the point, end the command with `-- .`."
            raise InvalidError("ambiguous", f"{word[:80]!r} is both a point and a path.", hint)
        if not (is_point or is_path):
            what = "a path" if named or len(points) == 2 else "an entry id, a time, a snapshot's message or a path"
            raise invalid(
                f"{word[:80]!r} is not {what} that bet knows.", "Give at most two points, and then the paths."
            )
        (points if is_point else named).append(word)
    return points, [*named, *paths]


@command("""
    bet turns -n 5
    bet turns --session last
    """)
@session_filter("Only this session's.")
@click.option("-n", "--limit", type=click.IntRange(0), metavar="N", help="Only the newest N.")
def turns(session: str | None, limit: int | None) -> None:
    """List each prompt, and the files that it changed.

    A turn is one prompt and what the agent did for it. The newest comes first. Turns that changed nothing are
    not listed. What followed no prompt is turn 0.
    """
    from ...journal.undo_turns import listed

    service = open_for(session)
    found = listed(service, session, limit)
    report({"turns": as_json(found)}, (line for item in found for line in render.turn(item)))
    if not found and limit != 0:
        aside("note", f"There are no turns{' of that session' * bool(session)} in {service.project.tree.root}.")


@command("bet sessions")
def sessions() -> None:
    """List sessions, newest first.

    A session is one run of an agent. Commands typed without one share a session until 30 idle minutes pass.
    Those that `bet fetch` brought are listed with their remote.
    """
    from ...journal.share import routing

    service = open_service()
    found = service.run(routing.sessions)
    rows = [
        (one_line(s.id), one_line(s.agent or ""), render.when(s.started), str(s.entries), str(s.undone), str(s.files))
        for s in found
    ]
    header = ("SESSION", "AGENT", "STARTED", "ENTRIES", "UNDONE", "FILES")
    for title, cells in (("MODEL", [s.model for s in found]), ("FROM", [s.remote for s in found])):
        if any(cells):
            header, rows = (*header, title), [(*row, one_line(c or "")) for row, c in zip(rows, cells, strict=True)]
    report({"sessions": as_json(found)}, render.table(header, rows))
    if not found:
        aside("note", f"There are no sessions in {service.project.tree.root}.")


@command('git --git-dir "$(bet path)" log -p')
def path() -> None:
    """Print the store's git folder."""
    project = open_service().project
    report({"path": project.journal.path, "root": project.tree.root}, [one_line(project.journal.path)])
