"""bet accept, verify and check."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click

from ...journal.model import listing, plural
from ...journal.results import as_json
from ...journal.review import gate, looks
from ...journal.review import verify as verifying
from ...journal.text.printable import one_line
from .. import options, render, review_text, trials
from ..options import command, complete_entry, open_for, open_service, session_filter
from ..terminal import note, report, style, wants_json
from ..typed_text import outstanding

_FETCH = " In a clone, run `bet fetch` first."


@command("""
    bet accept            all that the last session has done so far
    bet accept --to e12   only its work up to that entry
    bet accept --to e0    take the acceptance back
    """)
@options.session_argument("The session. Default: last.", "last")
@click.option("--to", metavar="POINT", help=f"Up to this point: {options.POINT}", shell_complete=complete_entry)
def accept(session: str, to: str | None) -> None:
    """Mark a session's work so far as reviewed.

    `bet review --new` then shows only what came since. No file changes, and the work can still be undone.
    """
    result = open_for(session).run(lambda operation: looks.accept(operation, session, to), "undo")
    report(result, map(one_line, _accepted(result, f" {shlex.quote(session)}" * (session != "last"))))


def _accepted(result: looks.AcceptResult, named: str) -> Iterator[str]:
    if result.withdrawn:
        yield f"No longer accepted in session {result.session}: {listing(list(result.withdrawn))}."
    elif result.entries:
        files = f": {listing(list(result.files))}" if result.files else ""
        count = plural(len(result.entries), "entry")
        yield f"Accepted {count} of session {result.session}, up to {result.accepted}{files}."
        yield f"`bet review{named} --new` shows only what comes after that."
    elif result.accepted:
        yield f"Session {result.session} is accepted up to {result.accepted}, and there was no more work to accept."
    else:
        yield f"Nothing of session {result.session} is accepted."


@command("""
    bet verify -- pytest tests/test_login.py
    bet verify --turn last -- npm test
    bet verify --keep 'testing/' -- sh -c 'make && ./check'
    """)
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@session_filter("The session. Default: last.")
@options.turn
@trials.flags
def verify(verbose: bool, **request: Any) -> None:
    """Check that the tests fail without a session's work.

    The command runs twice in a scratch copy of the project: with all of the session's work, and with only its test
    files. The exit status is 0 if the first run passes and the second fails, and otherwise 1.
    """
    trials.clean_up_on_signals()
    listener = trials.relay() if verbose else None
    result = verifying.verify(
        open_service(), verifying.VerifyOptions(**request), lambda name: note("running", one_line(name)), listener
    )
    _finish(result, result.verified, result.message, result.hint, _verified(result))


verify.allow_interspersed_args = False  # the command's flags are its own, even without `--`


def _verified(result: verifying.VerifyResult) -> Iterator[str]:
    runs = {"With all the work": result.with_work, "With only the tests": result.tests_only}
    yield ""
    for name, run in runs.items():
        if run:
            counts = f": {review_text.counts(run.tests)}" if run.tests else ""
            yield f"{name:21}{'passes' if run.passed else f'fails with status {run.exit}'}{counts}"
            yield from () if run.passed else trials.quoted(run.output)
    tests = one_line(listing(list(result.test_files))) or "the session changed none"
    yield style(f"{'Test files':21}{tests}", dim=True)
    if result.tests_only:
        yield style(f"{'Taken out':21}{one_line(listing(list(result.undone_files)))}", dim=True)
    verdict = f"{'Verified' if result.verified else 'Not verified'}. {result.message}"
    yield from ["", style(verdict, fg="green" if result.verified else "red", bold=True), result.hint]


@command("""
    bet check
    bet check --fail-on tests_failing,test_skipped,test_weakened
    bet check --range main..HEAD --fail-on placeholder -o json
    """)
@options.session_argument("The session. Default: last.")
@click.option("--fail-on", metavar="KIND,...", multiple=True, help="Also fail on these kinds of finding in the review.")
@options.since_for("Check every session that has edited from this time on")
@click.option("--range", metavar="A..B", help="Check every session with work in these git commits, or entries.")
@click.option("--new", is_flag=True, help="With --fail-on: leave out the work that was accepted.")
def check(**request: Any) -> None:
    """Fail while tests are owed, or a review needs attention.

    The exit status is 1 if a typed session owes a test or has undeclared changes, or if a session's review has one of
    the kinds that --fail-on names. So this can gate a commit or a CI run.
    """
    from ...journal.share import check as checking

    asked = gate.CheckOptions(**request)
    found = checking.check(open_service(), asked)
    unseen = render.gaps(found.gaps, "Not checked")
    if found.passed:
        return report(found, [one_line(_passed(found, asked)), *unseen])
    faults = {"owed test": found.owed, "undeclared change": found.undeclared, "finding": found.attention}
    said = " and ".join(plural(len(items), name) for name, items in faults.items() if items)
    message = f"{_subject(found.sessions, 'has', 'have')} {said}."
    hint = "Have each test written, by the same kind of edit with target test. " * bool(found.owed)
    hint += "`bet review SESSION` shows each finding in its diff. " * bool(found.attention)
    hint += "`bet rollback ID` undoes an entry" + (", to be made again as a typed edit." if found.undeclared else ".")
    lines = [style(one_line(message), fg="red", bold=True), *outstanding(found.owed, found.undeclared)]
    for session in found.sessions:
        if concerns := [concern for concern in found.attention if concern.session == session]:
            lines += ["", style(f"In session {one_line(session)}", bold=True), *review_text.attention(concerns)]
    return _finish(found, False, message, hint, [*lines, *unseen, "", hint])


def _subject(sessions: Sequence[str], one: str, many: str) -> str:
    return f"Session {sessions[0]} {one}" if len(sessions) == 1 else f"Sessions {listing(list(sessions))} {many}"


def _passed(found: gate.CheckResult, asked: gate.CheckOptions) -> str:
    if not found.sessions:
        where = " in that range" * bool(asked.range) + " since then" * bool(asked.since)
        return f"No session has edited anything{where}, so nothing {'was checked' if where else 'is owed'}.{_FETCH}"
    typed = f"{_subject(found.sessions, 'owes', 'owe')} no tests, and declared every change."
    if asked.fail_on:
        seen = ", as far as bet could see" * bool(found.gaps or found.warnings)
        return f"{typed} " * found.typed + f"{_subject(found.sessions, 'has', 'have')} no finding of those kinds{seen}."
    return typed if found.typed else f"{_subject(found.sessions, 'made', 'made')} no typed edits, so nothing is owed."


def _finish(result: object, passed: bool, message: str, hint: str, lines: Iterable[str]) -> None:
    """Report a result, and exit with 1 unless it passed."""
    if passed or not wants_json():
        report(result, lines)
    else:
        report({"status": "error", "code": "rejected", "message": message, "hint": hint} | as_json(result))
    sys.exit(0 if passed else 1)
