"""bet review. With -i, the store is never locked while a question is open."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace

import click

from ...journal import spanning
from ...journal.errors import BetError, io_error
from ...journal.history.revisions import stretch
from ...journal.history.session_work import Stretch, name_of, session_of
from ...journal.model import listing, plural
from ...journal.present import file_name
from ...journal.review import session as sessions
from ...journal.review import undo
from ...journal.review.model import NetDiff, Section
from ...journal.review.session import ReviewData
from ...journal.service import Service
from ...journal.text.printable import one_line, safe
from .. import diff_text, options, render, review_text
from ..options import PATH, command, complete_session, open_service
from ..terminal import aside, coloured_diff, echo, read_answer, report, show_error, show_warnings, style, wants_json

_KEEP = {
    "y": "keep this hunk",
    "n": "undo this hunk",
    "a": "keep this hunk and the rest of the file",
    "d": "undo this hunk and the rest of the file",
    "q": "stop, and keep all that is left",
}
_WAY_KEYS = {"skip": "s", "merge": "m", "force": "y"}
_ADAPTED = {"y": "undo it as shown", "n": "keep the hunk"}


@command("""
    bet review                    what the last session did, and what needs attention
    bet review --turn last -p     only what it did for the last prompt, with the diff
    bet review -i                 keep or undo each hunk
    bet review --web              the same in a browser, with comments for the agent
    bet review 3f2a --html review.html
    """)
@click.argument("session", default="last", metavar="[SESSION]", shell_complete=complete_session)
@options.turn
@click.option("-p", "--patch", is_flag=True, help="Add the diff.")
@click.option("-i", "--interactive", is_flag=True, help="Step through the hunks, to keep or undo each.")
@click.option("--web", is_flag=True, help="Serve the review to a browser on this machine.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="With --web. Default: any free port.")
@click.option("--no-open", is_flag=True, help="With --web: print the address, and open no browser.")
@click.option("--html", type=PATH, metavar="FILE", help="Write the page, read-only, as one file. - is stdout.")
def review(
    session: str,
    turn: str | None,
    patch: bool,
    interactive: bool,
    web: bool,
    port: int | None,
    no_open: bool,
    html: str | None,
) -> None:
    """See what a session did, keep the good and undo the rest.

    SESSION is an id, or the start of one. By default it is the last that edited. Other people's edits
    are kept out of the net change, and files that hold secrets are masked.
    """
    if interactive + web + (html is not None) > 1:
        raise click.UsageError("Give only one of -i, --web and --html.")
    if (port is not None or no_open) and not web:
        raise click.UsageError("--port and --no-open go with --web.")
    if interactive and wants_json():
        raise click.UsageError("-i asks questions, so it has no JSON form.")
    service = open_service()
    if web:
        return _serve(service, service.run(lambda operation: stretch(operation, session, turn)), port or 0, not no_open)
    if wants_json() and html is None:
        result = service.run(lambda operation: sessions.review(operation, session, turn=turn, patch=patch))
        return report(spanning.with_other_workspaces(service, result))
    found = service.run(lambda operation: sessions.gather(operation, session, turn))
    found = replace(found, review=spanning.with_other_workspaces(service, found.review))
    if html is not None:
        _write(service, found, html)
    elif interactive:
        Stepper(service, found).run()
    else:
        result = replace(found.review, warnings=(*found.review.warnings, *service.take_warnings()))
        named = f" {one_line(session)}" * (session != "last") + f" --turn {result.turn}" * bool(result.turn)
        report(result, _lines(found, named, patch))


def _lines(found: ReviewData, named: str, patch: bool) -> Iterator[str]:
    yield from review_text.summary(found.review)
    if patch:
        entries = diff_text.by_id(found.review)
        for diff in found.diffs.values():
            yield ""
            yield from coloured_diff(diff_text.explained_diff(diff, entries))
    elif found.diffs:
        yield style(
            f"\n`bet review{named} -p` adds the diff, -i keeps or undoes each hunk, --web opens a page.", dim=True
        )


def _write(service: Service, found: ReviewData, name: str) -> None:
    from ...server.web.page import report_page

    page = report_page(service, found).encode()
    if name == "-":
        click.echo(page, nl=False)
        return
    try:
        with open(name, "wb") as file:
            file.write(page)
    except OSError as error:
        raise io_error(f"write {name}", error) from error
    masked = [file.path for file in found.review.files if file.masked]
    remark = f", {len(masked):,} masked" if masked else ""
    said = f"Wrote {name}: {name_of(found.review.stretch)}, {plural(len(found.diffs), 'file')}{remark}."
    result = {"file": os.path.abspath(name), "session": found.review.session, "masked": masked}
    report(result, [one_line(said), *found.review.warnings])


def _serve(service: Service, whose: Stretch, port: int, browse: bool) -> None:
    import threading
    import webbrowser

    from ...server.web.app import Site

    session = session_of(whose)
    site = Site(service, session, port, None if isinstance(whose, str) else whose.numbers)
    report({"url": site.url, "session": session}, [site.url])
    aside("note", "Anyone with that address can read and undo in this workspace. Ctrl-C stops the page.")
    # Without a desktop, Python would start a text browser in this very terminal.
    desktop = sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if browse and desktop and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(site.url,), daemon=True).start()
    site.serve()


class Stepper:
    def __init__(self, service: Service, gathered: ReviewData) -> None:
        self._service, self._gathered = service, gathered
        self._made: list[str] = []
        self._unfinished = 0
        """How many of those undos left a gap."""
        self._blocked: list[tuple[NetDiff, Section]] = []
        """Hunks to try again at the end. A later hunk may be what blocks one, as when a folder replaced a file."""

    def run(self) -> None:
        review = self._gathered.review
        entries = diff_text.by_id(review)
        steps = [(diff, section) for diff in self._gathered.diffs.values() for section in diff.sections]
        standing: dict[str, str] = {}
        echo(*review_text.summary(review))
        show_warnings(review)
        try:
            for number, (diff, section) in enumerate(steps, 1):
                file = diff.file
                if standing.get(file.path) == "a":
                    continue
                name = one_line(file_name(file))
                echo(f"\n{style(name, bold=True)}{'' if file.change == 'modified' else f' ({file.change})'}")
                echo(*diff_text.hunk(diff, section, entries))
                answer = standing.get(file.path) or _ask(f"({number}/{len(steps)}) Keep this hunk", _KEEP)
                if answer in (None, "q"):
                    break
                if answer in ("a", "d"):
                    standing[file.path] = answer
                if answer in ("n", "d"):
                    self._undo(diff, section, may_wait=number < len(steps))
            for diff, section in reversed(self._blocked):
                echo(f"\n{style(one_line(diff.file.path), bold=True)}, again")
                self._undo(diff, section, may_wait=False)
        finally:
            if steps:
                echo(f"\n{self._outcome(len(steps))}")

    def _undo(self, diff: NetDiff, section: Section, *, may_wait: bool) -> None:
        target = undo.UndoTarget(self._gathered.review.stretch, "hunk", diff.file.path, section.hunk.id)
        try:
            if not (chosen := _choose(self._service.run(lambda operation: undo.propose(operation, target)))):
                return
            result = self._service.run(lambda operation: undo.apply(operation, target, chosen.seal, chosen.way), "undo")
        except BetError as error:
            if may_wait and error.code == "conflict":
                echo(f"{safe(error.message)} This is tried again after the last question.")
                self._blocked.append((diff, section))
            else:
                show_error(error)
            return
        self._made.append(result.event_id or "")
        self._unfinished += bool(result.gaps)
        if result.gaps:
            echo(style(f"Partly undone, as {result.event_id}.", fg="yellow"), *render.gaps(result.gaps, "Not undone"))
        else:
            echo(style(f"Undone, as {result.event_id}.", fg="green"))
        show_warnings(result)

    def _outcome(self, total: int) -> str:
        if not self._made:
            return "Nothing was undone."
        again = "reverses that" if len(self._made) == 1 else "reverses them one by one, newest first"
        partly = f", {self._unfinished:,} only in part" * bool(self._unfinished)
        return (
            f"Undid {len(self._made):,} of {plural(total, 'hunk')}{partly} ({listing(self._made)}). `bet redo` {again}."
        )


def _choose(proposal: undo.Proposal) -> undo.Proposal | None:
    """Return the way to undo a hunk, or None to keep it. Ask first if that is more than the reverse of the hunk."""
    if proposal.conflict:
        echo(style(safe(proposal.conflict), fg="red"))
        for way in proposal.ways:
            echo("", style(f"{_WAY_KEYS[way.way]}: {diff_text.WAYS[way.way]}", bold=True), *diff_text.preview(way))
        offered = {_WAY_KEYS[way.way]: way for way in proposal.ways if not way.refusal}
        answers = {key: diff_text.WAYS[way.way] for key, way in offered.items()} | {"n": "keep the hunk"}
        return offered.get(_ask("Undo it anyway", answers) or "n")
    if proposal.adapted:
        echo("The file has changed since, so undoing the hunk would do this:", *diff_text.preview(proposal))
        return proposal if _ask("Undo it that way", _ADAPTED) == "y" else None
    return proposal


def _ask(question: str, answers: Mapping[str, str]) -> str | None:
    """Ask until one of the answers is given, and return it. Return None once the input has ended."""
    while True:
        if (answer := read_answer(f"{question} [{','.join(answers)},?]?")) is None:
            return None
        answer = {"yes": "y", "no": "n", "quit": "q"}.get(answer, answer)
        if answer in answers:
            return answer
        echo(*(f"  {key}  {meaning}" for key, meaning in answers.items()))
