"""bet check, summary and help."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

import click

from ...journal.edits.arguments import nearest
from ...journal.edits.typed import obligations
from ...journal.edits.typed.kinds import KINDS, PREFIX, Kind
from ...journal.edits.typed.obligations import CheckResult, Undeclared
from ...journal.errors import invalid
from ...journal.model import DECLARABLE, listing, plural
from ...journal.present import owed_line
from ...journal.results import Obligation, as_json
from ...journal.review.summary import SummaryResult, summarise
from ...journal.text.printable import one_line
from .. import render
from ..options import command, open_service, session_filter, since
from ..terminal import echo, report, style, wants_json

_BAR = 28
_MOST_LISTED = 10


@command("""
    bet check
    bet check --session run-42 -o json
    """)
@session_filter("The session to check. Default: last.")
def check(session: str | None) -> None:
    """Fail while promised tests are owed, or changes are undeclared.

    The exit status is 1 if a typed session has either, so this can gate a commit or a CI run.
    """
    found = open_service().run(lambda operation: obligations.check(operation, session))
    if not (found.owed or found.undeclared):
        return report(found, [one_line(_passed(found))])
    faults = [plural(len(found.owed), "owed test"), plural(len(found.undeclared), "undeclared change")]
    message = f"Session {found.session} has {' and '.join(fault for fault in faults if not fault.startswith('0'))}."
    hint = "Have each test written, by the same kind of edit with target test. " * bool(found.owed)
    hint += "`bet rollback ID` undoes an entry" + (", to be made again as a typed edit." if found.undeclared else ".")
    if wants_json():
        report({"status": "error", "code": "rejected", "message": message, "hint": hint} | as_json(found))
    else:
        echo(style(one_line(message), fg="red", bold=True), *_outstanding(found.owed, found.undeclared), "", hint)
    sys.exit(1)


def _passed(found: CheckResult) -> str:
    if found.session is None:
        return "No session has edited anything, so nothing is owed."
    if not found.typed:
        return f"Session {found.session} made no typed edits, so nothing is owed."
    return f"Session {found.session} owes no tests, and declared every change."


def _outstanding(
    owed: Sequence[Obligation], undeclared: Sequence[Undeclared], most: int | None = None
) -> Iterator[str]:
    changes = [f"{item.entry} ({item.kind}): {listing(list(item.files), 4)}" for item in undeclared]
    for title, lines in (("Owed tests", list(map(owed_line, owed))), ("Undeclared changes", changes)):
        rest = [f"and {len(lines) - most:,} more"] if most and len(lines) > most else []
        yield from _section(title, map(one_line, [*lines[:most], *rest]))


def _section(title: str, lines: Iterable[str]) -> list[str]:
    shown = [f"  {line}" for line in lines]
    return ["", style(title, bold=True), *shown] if shown else []


@command("""
    bet summary --since 7d
    bet summary --session last -o json
    """)
@session_filter("Only this session.")
@since
def summary(session: str | None, since: str | None) -> None:
    """Count what agents did: by kind, provenance, risk and file."""
    found = open_service().run(lambda operation: summarise(operation, session, since))
    report(found, _summary(found))


def _summary(found: SummaryResult) -> Iterator[str]:
    scope = f"session {one_line(found.session)}" if found.session else plural(found.sessions, "session")
    since = f" since {render.when(found.since)}" if found.since else ""
    yield style(f"{plural(found.entries, 'entry')} in {scope}{since}, {found.undone:,} undone", bold=True)
    splits = {
        k.kind: ", ".join(f"{n} {name}" for n, name in ((k.prod, "prod"), (k.test, "test")) if n) for k in found.by_kind
    }
    yield from _section("Kinds", _bars({kind.kind: kind.count for kind in found.by_kind}, splits))
    for title, counts in (
        ("Provenance", found.by_provenance),
        ("State", found.by_execution_state),
        ("Risk", found.by_risk),
        ("Warnings", found.warnings_by_code),
        ("Refusals", found.refusals),
    ):
        yield from _section(title, _bars(counts, {}))
    yield from _outstanding(found.owed, found.undeclared, _MOST_LISTED)
    lines = {file.path: render.counts(file.added, file.removed) for file in found.files}
    yield from _section("Most edited", _bars({file.path: file.entries for file in found.files}, lines))


def _bars(counts: Mapping[str, int], notes: Mapping[str, str]) -> Iterator[str]:
    width, most = max([22, *(len(one_line(name)) for name in counts)]), max([_BAR, *counts.values()])
    block = "\u25a0" if "utf" in (sys.stdout.encoding or "").lower() else "#"
    for name, count in counts.items():
        bar = f" {style(block * -(-count * _BAR // most), fg='cyan')}" if sys.stdout.isatty() else ""
        yield f"{one_line(name).ljust(width)} {count:>5,}{bar}  {notes.get(name, '')}".rstrip()


def _complete(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [name for name in KINDS if name.startswith(start)]


@command("""
    bet help kinds
    bet help boundary_condition
    bet help rollback
    """)
@click.argument("topic", metavar="[KIND|COMMAND]", required=False, shell_complete=_complete)
def help(topic: str | None) -> None:
    """Show what a kind of typed edit obliges, or a command's help."""
    top = click.get_current_context().find_root()
    name = (topic or "").replace("-", "_").removeprefix(PREFIX)
    if name in KINDS:
        return report({"kind": name, **as_json(KINDS[name])}, _kind(KINDS[name]))
    if topic == "kinds":
        return report({"kinds": as_json(tuple(KINDS.values()))}, _kinds())
    found = top.command.get_command(top, topic) if topic and isinstance(top.command, click.Group) else None
    if topic and found is None:
        guess = nearest(name, KINDS)
        hint = f"Did you mean {guess}?" if guess else "`bet help kinds` lists the kinds, and `bet help` the commands."
        raise invalid(f"There is no kind or command {topic[:80]!r}.", hint)
    text = found.get_help(click.Context(found, top, topic)) if found else top.get_help()
    report({"help": text}, [text] if topic else [text, "", "`bet help kinds` lists the typed edits."])


def _kinds() -> Iterator[str]:
    for kind in KINDS.values():
        gist = kind.use.partition(". ")[0].partition(": ")[0].rstrip(".")
        yield f"{style(kind.name.ljust(21), bold=True)} {'!' if kind.high_impact else ' '} {gist}"
    yield from ["", "! is high impact. `bet help KIND` says what a kind obliges."]


def _kind(kind: Kind) -> Iterator[str]:
    yield style(kind.tool, bold=True) + style("  high impact" * kind.high_impact, fg="red")
    yield from ["", *textwrap.wrap(f"{kind.use} {kind.instead}", 78)]
    yield from _section("Its tests must show", kind.tests)
    yield from _section("Stop and ask", textwrap.wrap(kind.ask, 76))
    targets = ("prod", "test") if kind.tests else ("",)
    stances = zip(DECLARABLE["provenance"], *map(kind.row, targets), strict=True)
    rows = [[name, *row] for name, *row in stances]
    yield from _section("Provenance", list(render.table(["", *targets], rows))[not kind.tests :])
