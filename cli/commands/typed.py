"""bet summary and help."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterator, Mapping
from typing import cast

import click

from ...journal.edits.arguments import nearest
from ...journal.edits.typed.kinds import KINDS, PREFIX, Kind
from ...journal.errors import invalid
from ...journal.model import DECLARABLE, plural
from ...journal.results import as_json
from ...journal.review.summary import SummaryResult, summarise
from ...journal.text.printable import one_line
from .. import render
from ..options import command, open_service, session_argument, since
from ..terminal import report, style
from ..typed_text import outstanding, section

_BAR = 28
_MOST_LISTED = 10


@command("""
    bet summary --since 7d
    bet summary --session last -o json
    """)
@session_argument("Only this session.")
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
    yield from section("Kinds", _bars({kind.kind: kind.count for kind in found.by_kind}, splits))
    for title, counts in (
        ("Provenance", found.by_provenance),
        ("State", found.by_execution_state),
        ("Risk", found.by_risk),
        ("Warnings", found.warnings_by_code),
        ("Refusals", found.refusals),
    ):
        yield from section(title, _bars(counts, {}))
    yield from outstanding(found.owed, found.undeclared, _MOST_LISTED)
    lines = {file.path: render.counts(file.added, file.removed) for file in found.files}
    yield from section("Most edited", _bars({file.path: file.entries for file in found.files}, lines))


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
    group = cast("click.Group", top.command)
    found = group.get_command(top, topic) if topic else None
    if topic and found is None:
        guess = nearest(name, KINDS) or nearest(topic, group.list_commands(top))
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
    yield from section("Its tests must show", kind.tests)
    yield from section("Stop and ask", textwrap.wrap(kind.ask, 76))
    targets = ("prod", "test") if kind.tests else ("",)
    stances = zip(DECLARABLE["provenance"], *map(kind.row, targets), strict=True)
    rows = [[name, *row] for name, *row in stances]
    yield from section("Provenance", list(render.table(["", *targets], rows))[not kind.tests :])
