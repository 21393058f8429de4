"""bet blame."""

from __future__ import annotations

import re
from collections.abc import Iterator

import click

from ...journal.review import blame as blaming
from ...journal.text.printable import one_line, safe
from ..options import PATH, command, open_service
from ..terminal import report, style

_OLD, _NEW = "-", "+"


def _lines(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int | None]:
    if value is None:
        return 1, None
    match = re.fullmatch(r"([0-9]{1,9})(?:[-,]([0-9]{1,9}))?", value)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise click.BadParameter("give a line from 1 on, or a range such as 10-20.")
    return int(match[1]), int(match[2] or match[1])


@command("""
    bet blame src/app.py
    bet blame src/app.py -L 40-60
    """)
@click.argument("path", type=PATH)
@click.option("-L", "--lines", metavar="N[-M]", callback=_lines, help="Only these lines.")
def blame(root: str | None, output: str | None, path: str, lines: tuple[int, int | None]) -> None:
    """Show the entry, agent and reason behind each line.

    A line that a rollback or redo brought back belongs to the entry that wrote it. Moves are followed.
    """
    result = open_service(root).run(lambda operation: blaming.blame(operation, path, *lines))
    report(result, output, lambda: _render(result))


def _cut(text: str, width: int) -> str:
    shown = one_line(text[: width + 1])
    return shown if len(shown) <= width else shown[: width - 3] + "..."


def _who(entry: blaming.Author) -> str:
    return _cut(entry.agent or ("unknown" if entry.session else "outside"), 14)


def _render(result: blaming.BlameResult) -> Iterator[str]:
    """The lines, each with its entry and agent, then each entry's time, session and reason."""
    if not result.lines:
        yield style(f"{one_line(result.file)} is empty.", dim=True)
        return
    agents = {entry.id: _who(entry) for entry in result.entries}
    id_width, who_width = (max(map(len, column), default=1) for column in (agents, agents.values()))
    labels = {
        name: f"{style(name.ljust(id_width), fg='yellow')} {who.ljust(who_width)}" for name, who in agents.items()
    }
    labels |= {mark: style(mark.ljust(id_width + 1 + who_width), dim=True) for mark in (_OLD, _NEW)}
    marks = [line.entry or (_NEW if line.unrecorded else _OLD) for line in result.lines]
    digits = len(str(result.lines[-1].line))
    for line, mark in zip(result.lines, marks, strict=True):
        yield f"{labels[mark]} {style(f'{line.line:>{digits}}', dim=True)}  {safe(line.text)}"
    yield ""
    for entry in result.entries:
        time = entry.time.astimezone().strftime("%Y-%m-%d %H:%M")
        session = f"session {_cut(entry.session, 16)}" if entry.session else "not through bet"
        reason = _cut(entry.reason.strip().partition("\n")[0], 100) if entry.reason else ""
        yield f"{labels[entry.id]} {style(f'{time}  {session}', dim=True)}  {reason}".rstrip()
    for mark, meaning in ((_NEW, "changed since the file's last entry"), (_OLD, "from before the journal")):
        if mark in marks:
            yield f"{labels[mark]} {style(meaning, dim=True)}"
