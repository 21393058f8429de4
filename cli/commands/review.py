"""bet review."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace

import click

from ...journal import spanning
from ...journal.errors import io_error
from ...journal.history.session_work import Stretch, name_of, session_of
from ...journal.model import plural
from ...journal.review import session as sessions
from ...journal.review.session import ReviewData
from ...journal.service import Service
from ...journal.text.printable import one_line
from .. import diff_text, options, review_text
from ..options import PATH, command, open_for
from ..review_steps import Stepper
from ..terminal import aside, report, style, wants_json


@command("""
    bet review                    what the last session did, and what needs attention
    bet review --turn last -p     only what it did for the last prompt, with the diff
    bet review --new              only what came since `bet accept`
    bet review -i                 keep or undo each hunk
    bet review --web              the same in a browser, with comments for the agent
    bet review 3f2a --html review.html
    bet review --markdown | gh pr comment --body-file -
    """)
@options.session_argument("The session. Default: last.", "last")
@options.turn
@click.option("--new", is_flag=True, help="Leave out the work that was accepted.")
@click.option("-p", "--patch", is_flag=True, help="Add the diff.")
@click.option("-i", "--interactive", is_flag=True, help="Step through the hunks, to accept or undo each.")
@click.option("--web", is_flag=True, help="Serve the review to a browser on this machine.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="With --web. Default: any free port.")
@click.option("--no-open", is_flag=True, help="With --web: print the address, and open no browser.")
@click.option("--html", type=PATH, metavar="FILE", help="Write the page, read-only, as one file. `-` is stdout.")
@click.option("--markdown", is_flag=True, help="Print a summary for a pull request or a CI job.")
@click.option("--prompts", is_flag=True, help="With --markdown: add the prompts.")
def review(
    session: str,
    turn: str | None,
    new: bool,
    patch: bool,
    interactive: bool,
    web: bool,
    port: int | None,
    no_open: bool,
    html: str | None,
    markdown: bool,
    prompts: bool,
) -> None:
    """See what a session did, keep the good and undo the rest.

    Other people's edits are kept out of the net change, and files that hold secrets are masked.
    """
    options.at_most_one({"-i": interactive, "--web": web, "--html": html, "--markdown": markdown})
    if prompts and not markdown:
        raise click.UsageError("--prompts goes with --markdown.")
    if (port is not None or no_open) and not web:
        raise click.UsageError("--port and --no-open go with --web.")
    if interactive and wants_json():
        raise click.UsageError("-i asks questions, so it has no JSON form.")
    service = open_for(session, or_newest=True)
    if web:
        whose = service.run(lambda operation: sessions.reviewed(operation, session, turn))
        return _serve(service, whose, new, port or 0, not no_open)
    if wants_json() and html is None and not markdown:
        result = service.run(lambda operation: sessions.review(operation, session, turn=turn, patch=patch, new=new))
        return report(spanning.with_other_workspaces(service, result))
    found = service.run(lambda operation: sessions.gather(operation, session, turn, new=new or interactive))
    found = replace(found, review=spanning.with_other_workspaces(service, found.review))
    if html is not None:
        _write(service, found, html)
    elif markdown:
        from ...journal.review.sharing import for_sharing
        from ..review_markdown import markdown as write

        text = write(service.run(lambda operation: for_sharing(operation, found)), prompts=prompts, patch=patch)
        if wants_json():
            return report({"session": found.review.session, "markdown": text})
        click.echo(text.encode(), nl=False)  # Markdown is UTF-8, whatever the terminal's encoding is
    elif interactive:
        Stepper(service, found).run()
    else:
        result = replace(found.review, warnings=(*found.review.warnings, *service.take_warnings()))
        named = f" {one_line(shlex.quote(session))}" * (session != "last") + f" --turn {result.turn}" * bool(
            result.turn
        )
        named += " --new" * new
        report(result, _lines(found, named, patch))


def _lines(found: ReviewData, named: str, patch: bool) -> Iterator[str]:
    yield from review_text.summary(found.review)
    if patch:
        entries = diff_text.by_id(found.review)
        for diff in found.diffs.values():
            yield ""
            yield from diff_text.patch(diff, entries)
    elif found.diffs:
        yield style(
            f"\n`bet review{named} -p` adds the diff, -i keeps or undoes each hunk, --web opens a page.", dim=True
        )
        if found.review.accepted and not found.review.new:
            yield style(f"`bet review{named} --new` leaves out what is accepted.", dim=True)


def _write(service: Service, found: ReviewData, name: str) -> None:
    from ...server.web.page import report_page

    page = report_page(service, found).encode()
    if name == "-" and wants_json():
        return report({"session": found.review.session, "html": page.decode()})
    if name == "-":
        return click.echo(page, nl=False)
    try:
        with open(name, "wb") as file:
            file.write(page)
    except OSError as error:
        raise io_error(f"write {name}", error) from error
    masked = [file.path for file in found.review.files if file.masked]
    remark = f", {len(masked):,} masked" if masked else ""
    said = f"Wrote {name}: {name_of(found.review.stretch)}, {plural(len(found.diffs), 'file')}{remark}."
    result = {"file": os.path.abspath(name), "session": found.review.session, "masked": masked}
    report(result | {"warnings": found.review.warnings}, [one_line(said)])


def _serve(service: Service, whose: Stretch, new: bool, port: int, browse: bool) -> None:
    import threading
    import webbrowser

    from ...server.web.app import Site

    session = session_of(whose)
    site = Site(service, session, port, None if isinstance(whose, str) else whose.numbers, new)
    report({"url": site.url, "session": session}, [site.url])
    aside("note", "Anyone with that address can read and undo in this workspace. Ctrl-C stops the page.")
    # Without a desktop, Python would start a text browser in this very terminal.
    desktop = sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if browse and desktop and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(site.url,), daemon=True).start()
    site.serve()
