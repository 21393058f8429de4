"""bet push, fetch and notes."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import click

from ...journal.model import listing, plural
from ...journal.share import fetch as fetching
from ...journal.share import notes as noting
from ...journal.share import push as pushing
from ...journal.text.printable import one_line, safe
from ...journal.units import show_size
from ..options import command, open_service, preview_of, session_filter
from ..render import diff_lines
from ..terminal import aside, coloured_diff, report, style

_MOST_LISTED = 20
_VERBS = {"published": "Published", "updated": "Updated", "unchanged": "Nothing new to publish in"}


@command("""
    bet push --preview                      see what would leave this machine
    bet push                                the last session, to origin
    bet push upstream --session 3f2a --prompts
    bet push --withdraw --session 3f2a
    """)
@click.argument("remote", metavar="[REMOTE]", required=False)
@session_filter("The session. Default: last.")
@click.option("--prompts", is_flag=True, help="Publish the prompts too.")
@click.option(
    "--exclude", metavar="PATTERN", multiple=True, help="Keep these files here, also in later pushes. May be repeated."
)
@click.option("--no-exclude", is_flag=True, help="Drop the --exclude of earlier pushes.")
@click.option("--withdraw", "--delete", "withdraw", is_flag=True, help="Remove the session from the remote.")
@preview_of("Show all that would be published, and publish nothing.")
def push(**request: Any) -> None:
    """Publish a session on a git remote, for `bet fetch`.

    It holds the session's entries, the versions of the files that it changed, and its commands with their results.
    Secret and ignored files stay here, and secrets in the rest are masked. Push again to update it.
    """
    result = pushing.push(open_service(), pushing.PushOptions(**request))
    report(result, _withdrawn(result) if request["withdraw"] else _pushed(result))


def _withdrawn(result: pushing.PushResult) -> Iterator[str]:
    verb = "Would withdraw" if result.preview else "Withdrew"
    yield style(one_line(f"{verb} session {result.session} from {result.remote} ({result.ref})"), bold=True)
    yield style(
        "Each copy that was fetched goes with its next `bet fetch`. The host may keep the objects for a while.",
        dim=True,
    )


def _pushed(result: pushing.PushResult) -> Iterator[str]:
    most = None if result.preview else _MOST_LISTED
    verb = _VERBS.get(result.action or "", "Would publish")
    place = "to" if result.action in (None, "published") else "on"
    address = "" if result.url == result.remote else f" ({result.url})"
    yield style(one_line(f"{verb} session {result.session} {place} {result.remote}{address}"), bold=True)
    yield style(one_line(f"{result.ref}, {show_size(result.size)}"), dim=True)
    yield "\n" + style(f"What {'would leave' if result.preview else 'has left'} this machine", bold=True)
    branches = f", on {listing(result.branches)}" if result.branches else ""
    yield one_line(f"  {plural(result.entries, 'entry')} with times, tools and agent{branches}")
    yield f"  {plural(len(result.files), 'file')}, whole" if result.files else "  No files"
    for file in result.files[:most]:
        facts = plural(file.versions, "version")
        if file.masked:
            facts += f", {plural(file.masked, 'line')} masked"
        if file.uncommitted:
            facts += f", with {plural(file.uncommitted, 'uncommitted line')} from before the session"
        yield f"      {one_line(file.path)}  {style(facts, dim=True)}"
    if most and len(result.files) > most:
        yield f"      and {len(result.files) - most:,} more"
    yield from _texts(result, result.commands, "command", ", with exit status and test counts, but no output")
    yield from _texts(result, result.messages, "message", " from the agent or its tests")
    yield from (
        _texts(result, result.prompts, "prompt", "")
        if result.prompts
        else ["  No prompts. If the session has any, --prompts adds them"]
    )
    yield one_line(f"  Your git identity, {result.author}")
    if result.root:
        yield one_line(f"  The workspace's path, {result.root}, which a command names")
    if result.gaps:
        yield "\n" + style("What stays here, of which a reader sees only this", bold=True)
        yield from (one_line(f"  {gap.message} {gap.hint}".rstrip()) for gap in result.gaps[:most])
        if most and len(result.gaps) > most:
            yield f"  and {len(result.gaps) - most:,} more"
    if result.diff:
        yield ""
        yield from coloured_diff(diff_lines(result.diff))
    if not result.preview:
        withdraw = f"bet push --withdraw --session {shlex.quote(result.session)}"
        yield "\n" + style(one_line(f"Others get it with `bet fetch`. `{withdraw}` removes it."), dim=True)


def _texts(result: pushing.PushResult, texts: Sequence[str], noun: str, rest: str) -> Iterator[str]:
    """Yield a count, and in a preview each text in full."""
    if texts:
        yield f"  {plural(len(texts), noun)}{rest}"
    for text in texts if result.preview else ():
        yield from (f"      {'  ' * bool(at)}{safe(line)}" for at, line in enumerate(text.split("\n")))


@command("""
    bet fetch
    bet fetch upstream
    """)
@click.argument("remote", metavar="[REMOTE]", required=False)
def fetch(remote: str | None) -> None:
    """Bring the sessions that were published on a git remote.

    `sessions`, `review`, `blame`, `check` and `rollback` then work on them. No file of the project changes, and nor
    does its repository. A session that is not sound is refused by name, and the others are still fetched. That is
    a warning, and the exit status stays 0, as it does for an undo that leaves a gap.
    """
    result = fetching.fetch(open_service(), remote)
    report(result, map(one_line, _fetched(result)))
    for refusal in result.refused[:_MOST_LISTED]:
        aside("warning", one_line(f"{refusal.message} {refusal.hint}"))
    if rest := [refusal.session for refusal in result.refused[_MOST_LISTED:]]:
        aside("warning", one_line(f"So were {listing(rest)}. -o json says why."))


def _fetched(result: fetching.FetchResult) -> Iterator[str]:
    groups = {"New": result.new, "Updated": result.updated, "Withdrawn": result.withdrawn}
    for title, names in groups.items():
        if names:
            yield f"{title} on {result.remote}: {listing(names, _MOST_LISTED)}"
    if newest := [*result.new, *result.updated]:
        yield f"`bet sessions` lists them, and `bet review {shlex.quote(newest[0])}` shows one."
    elif result.unchanged and not result.withdrawn:
        yield f"Nothing new. {result.remote} has {plural(result.unchanged, 'session')} that bet knows already."
    elif not (result.withdrawn or result.refused):
        yield f"{result.remote} has no published sessions. `bet push` publishes one, where it was recorded."


@command("""
    bet notes main..HEAD
    git push origin refs/notes/ai
    """)
@click.argument("commits", metavar="A..B")
@preview_of("Say which commits would get a note, and write none.")
def notes(commits: str, preview: bool) -> None:
    """Note which agent wrote each commit's lines, in git-ai's format.

    The notes go under refs/notes/ai, and hold no prompts. A commit that has another tool's note keeps it.
    """
    result = noting.notes(open_service(), commits, preview=preview)
    report(result, map(one_line, _noted(result)))


def _noted(result: noting.NotesResult) -> Iterator[str]:
    if result.noted:
        verb = "Would note" if result.preview else "Noted"
        yield f"{verb} {len(result.noted):,} of {plural(result.commits, 'commit')} under {result.ref}:"
    elif len(result.left) < result.commits or not result.commits:
        yield "No known session wrote lines of those commits. `bet fetch` brings the sessions that are published."
    for one in result.noted:
        yield f"    {one.commit[:10]}  {plural(one.lines, 'line')} by {listing(one.sessions)}"
    if result.left:
        yield f"Another tool's note stays as it is on {listing([commit[:10] for commit in result.left])}."
    if result.noted and not result.preview:
        yield f"`git push REMOTE {result.ref}` shares them."
