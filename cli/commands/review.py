"""bet review."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import replace

import click

from ...journal.errors import io_error
from ...journal.history.revisions import session_id
from ...journal.model import plural
from ...journal.review import session as sessions
from ...journal.review.session import ReviewData
from ...journal.service import Service
from ...journal.text.printable import one_line
from .. import review_text
from ..options import PATH, command, complete_session, open_service
from ..terminal import aside, coloured_diff, report, style, wants_json


@command("""
    bet review                    what the last session did, and what needs attention
    bet review -i                 keep or undo each hunk
    bet review --web              the same in a browser, with comments for the agent
    bet review 3f2a --html review.html
    """)
@click.argument("session", default="last", metavar="[SESSION]", shell_complete=complete_session)
@click.option("-p", "--patch", is_flag=True, help="Add the diff.")
@click.option("-i", "--interactive", is_flag=True, help="Step through the hunks, to keep or undo each.")
@click.option("--web", is_flag=True, help="Serve the review to a browser on this machine.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="With --web. Default: any free port.")
@click.option("--no-open", is_flag=True, help="With --web: print the address, and open no browser.")
@click.option("--html", type=PATH, metavar="FILE", help="Write the page, read-only, as one file. - is stdout.")
def review(
    session: str, patch: bool, interactive: bool, web: bool, port: int | None, no_open: bool, html: str | None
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
        return _serve(service, service.run(lambda operation: session_id(operation, session)), port or 0, not no_open)
    if wants_json() and html is None:
        return report(service.run(lambda operation: sessions.review(operation, session, patch=patch)))
    found = service.run(lambda operation: sessions.gather(operation, session))
    if html is not None:
        _write(service, found, html)
    elif interactive:
        from ..review_steps import Stepper

        Stepper(service, found).run()
    else:
        result = replace(found.review, warnings=(*found.review.warnings, *service.take_warnings()))
        report(result, _lines(found, "" if session == "last" else f" {one_line(session)}", patch))


def _lines(found: ReviewData, named: str, patch: bool) -> Iterator[str]:
    yield from review_text.summary(found.review)
    if patch:
        entries = review_text.by_id(found.review)
        for diff in found.diffs.values():
            yield ""
            yield from coloured_diff(review_text.explained_diff(diff, entries))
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
    said = f"Wrote {name}: session {found.review.session}, {plural(len(found.diffs), 'file')}{remark}."
    result = {"file": os.path.abspath(name), "session": found.review.session, "masked": masked}
    report(result, [one_line(said), *found.review.warnings])


def _serve(service: Service, session: str, port: int, browse: bool) -> None:
    import threading
    import webbrowser

    from ...server.web.app import Site

    site = Site(service, session, port)
    report({"url": site.url, "session": session}, [site.url])
    aside("note", "Anyone with that address can read and undo in this workspace. Ctrl-C stops the page.")
    # Without a desktop, Python would start a text browser in this very terminal.
    desktop = sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if browse and desktop and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(site.url,), daemon=True).start()
    site.serve()
