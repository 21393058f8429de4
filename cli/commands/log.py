"""The commands that only look at the journal: log, show, diff, turns, sessions and path."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from ...journal.errors import InvalidError, invalid, not_found
from ...journal.history import log as history
from ...journal.history import revisions
from ...journal.history.shell_calls import in_order
from ...journal.model import DECLARABLE
from ...journal.operation import Operation
from ...journal.results import LogResult, as_json
from ...journal.text.compare import compare, describe
from ...journal.text.printable import one_line
from .. import options, render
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
@click.argument("word", metavar="[PATH|ID|RANGE]", required=False, type=PATH)
@click.option("-f", "--file", type=PATH, help="Only this file or folder.")
@options.limit
@click.option("-p", "--patch", "diff", is_flag=True, help="Show each entry's diff.")
@click.option("--oneline", is_flag=True, help="Show each entry on one line.")
@session_filter("Only this session.")
@turn
@since
@click.option(
    "--grep", metavar="TEXT", help="Only entries whose message, prompt or command has this text, in any case."
)
@click.option("--tool", metavar="NAME", help="Only this tool, or this kind of typed edit.")
@click.option(
    "--risk", "risk_level", type=click.Choice(DECLARABLE["risk_level"]), help="Only typed edits of this risk."
)
@click.option("--target", type=click.Choice(DECLARABLE["target"]), help="Only typed edits with this target.")
@click.option(
    "--provenance",
    type=click.Choice(DECLARABLE["provenance"]),
    metavar="NAME",
    help=f"Only typed edits with this provenance: {', '.join(DECLARABLE['provenance'])}.",
)
@click.option(
    "--execution-state",
    type=click.Choice(DECLARABLE["execution_state"]),
    metavar="NAME",
    help=f"Only typed edits in this state: {', '.join(DECLARABLE['execution_state'])}.",
)
@click.option("--commands", is_flag=True, help="Include every shell call, with its exit status and test result.")
@click.option("--all", is_flag=True, help="Include baselines: files as bet first found them.")
def log(word: str | None, oneline: bool, **query: Any) -> None:
    """List every recorded change, newest first."""
    options.at_most_one({"--oneline": oneline, "-p": query["diff"]})
    service = open_for(query["session"], [word] if word and (revisions.is_id(word) or revisions.is_range(word)) else [])
    if word and revisions.is_range(word):
        query["within"] = word
    elif word and revisions.is_id(word) and not service.run(partial(history.is_known, name=word)):
        query["within"] = f"{word}..{word}"
    elif word is not None:
        options.at_most_one({"PATH": word, "--file": query["file"]})
        query["file"] = word
    declared = [(name, value) for name in DECLARABLE if (value := query.pop(name))]
    result = service.run(partial(history.log, **query, declared=declared))
    items = in_order(result.entries, result.commands or ())
    report(result, (line for item in items for line in render.log_item(item, oneline=oneline)))
    if not items and query["limit"] != 0:
        matching = "matching " if declared or any(map(query.get, _FILTERS)) else ""
        what = "entries or commands" if query["commands"] else "entries"
        aside("note", f"There are no {matching}{what} in {service.project.tree.root}.")
        if word and query["file"] == word and not service.run(partial(history.is_known, name=word)):
            aside(
                "hint",
                one_line(f"{word[:80]!r} was taken for a path, and there is none. A session goes after --session."),
            )


@command("""
    bet show                  the newest entry
    bet show e12
    bet show e12 src/app.py
    bet show e3..e5
    """)
@click.argument("id", default="last", metavar="[ID]", shell_complete=complete_entry)
@options.path_argument("Only this file or folder.")
def show(id: str, path: str | None) -> None:
    """Show an entry, or a range of them, with the diff.

    The default ID is `last`, the newest entry.
    """

    def look(operation: Operation) -> LogResult:
        if id != "last":
            return history.log(operation, id=id, file=path)
        if not (newest := history.log(operation, file=path, limit=1)).entries:
            where = f"{f'of {path} ' * bool(path)}in {operation.tree.root}"
            raise not_found(f"There are no entries {where}.", "`bet status` says what is recorded here.")
        return history.log(operation, id=newest.entries[0].id, file=path)

    result = open_for(ids=[id]).run(look)
    report(result, (line for entry in reversed(result.entries) for line in render.entry(entry, whole=True)))


@command("""
    bet diff                      what the last session changed
    bet diff --turn last --stat   the files that its last prompt changed
    bet diff e10 src/             everything in src/ since e10
    bet diff --since 10m
    bet diff e10 e14 | git apply
    """)
@click.argument("words", metavar="[FROM [TO]] [--] [PATH]...", nargs=-1, shell_complete=complete_entry)
@click.option("-f", "--file", "files", type=PATH, multiple=True, help="Only this file or folder. May be repeated.")
@session_filter("Only this session's changes, with other people's kept out.")
@turn
@since
@click.option("--stat", is_flag=True, help="List the files and count their lines, in place of the diff.")
def diff(words: Sequence[str], files: Sequence[str], stat: bool, **narrowed: Any) -> None:
    """Show a session's net change, or that between two points.

    A point is an entry's id, a snapshot's message or a time. An id means the files just after that entry,
    and e0 is the start. The range e3..e5 means what those three entries did. When piped, the output is a
    patch that `git apply` takes.
    """
    from ...journal.history.net_change import Comparison, Pair, pairs
    from ...journal.text.gitpatch import git_patch  # loads libgit2, which the other commands here do without

    def look(operation: Operation) -> list[Pair]:
        before, after = split_at_dashes(words)
        points, paths = _points_and_paths(operation, before, [*after, *files])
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
@options.session_argument("Only this session.")
@options.limit
@options.since_for("Only the turns that began from this time on")
def turns(session: str | None, limit: int | None, since: str | None) -> None:
    """List each prompt, and the files that it changed.

    A turn is one prompt and what the agent did for it. The newest comes first. Turns that changed nothing are
    not listed. What followed no prompt is turn 0.
    """
    from ...journal.undo_turns import listed

    service = open_for(session)
    if since is None:
        found = listed(service, session, limit)
    else:
        start = revisions.moment(since)
        found = tuple(item for item in listed(service, session) if item.time >= start)[:limit]
    report({"turns": as_json(found)}, (line for item in found for line in render.turn(item)))
    if not found and limit != 0:
        which = " of that session" * bool(session) + " since then" * bool(since)
        aside("note", f"There are no turns{which} in {service.project.tree.root}.")


@command("""
    bet sessions -n 5
    bet sessions --since yesterday
    """)
@options.limit
@options.since_for("Only the sessions that were active from this time on")
def sessions(limit: int | None, since: str | None) -> None:
    """List sessions, newest first.

    A session is one run of an agent. Commands typed without one share a session until 30 idle minutes pass.
    Those that `bet fetch` brought are listed with their remote.
    """
    from ...journal.share import routing

    service = open_service()
    start = None if since is None else revisions.moment(since)
    found = tuple(one for one in service.run(routing.sessions) if not start or one.ended >= start)[:limit]
    rows = [
        (one_line(s.id), one_line(s.agent or ""), render.when(s.started), str(s.entries), str(s.undone), str(s.files))
        for s in found
    ]
    header = ("SESSION", "AGENT", "STARTED", "ENTRIES", "UNDONE", "FILES")
    for title, cells in (("MODEL", [s.model for s in found]), ("FROM", [s.remote for s in found])):
        if any(cells):
            header, rows = (*header, title), [(*row, one_line(c or "")) for row, c in zip(rows, cells, strict=True)]
    report({"sessions": as_json(found)}, render.table(header, rows))
    if not found and limit != 0:
        aside("note", f"There are no sessions{' since then' * bool(since)} in {service.project.tree.root}.")


@command('git --git-dir "$(bet path)" log -p')
def path() -> None:
    """Print the store's git folder."""
    project = open_service().project
    report({"path": project.journal.path, "root": project.tree.root}, [one_line(project.journal.path)])
