"""A blame as lines for a person."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ..journal.model import plural, shorten
from ..journal.text.printable import one_line, safe
from .terminal import style

if TYPE_CHECKING:
    from ..journal.review.blame import Author, BlameResult
    from ..journal.share.blame import RangeBlameResult

_OLD, _NEW = "-", "+"


def _cut(text: str, width: int) -> str:
    return shorten(one_line(text[: width + 1]), width)


def _first_line(text: str | None) -> str:
    return _cut(text.strip().partition("\n")[0], 100) if text else ""


def _labels(entries: Sequence[Author]) -> dict[str, str]:
    """Map each entry's id, and each mark that stands for none, to a label. All have the same width."""
    agents = {entry.id: _cut(entry.agent or ("unknown" if entry.session else "outside"), 14) for entry in entries}
    id_width, who_width = (max(map(len, column), default=1) for column in (agents, agents.values()))
    labels = {
        name: f"{style(name.ljust(id_width), fg='yellow')} {who.ljust(who_width)}" for name, who in agents.items()
    }
    return labels | {mark: style(mark.ljust(id_width + 1 + who_width), dim=True) for mark in (_OLD, _NEW)}


def _legend(entries: Sequence[Author], labels: Mapping[str, str]) -> Iterator[str]:
    """Yield each entry's time, session and reason."""
    for entry in entries:
        time = entry.time.astimezone().strftime("%Y-%m-%d %H:%M")
        session = f"session {_cut(entry.session, 16)}" if entry.session else "not through bet"
        session += f", turn {entry.turn}" if entry.turn else ""
        session += one_line(f", from {entry.remote}" if entry.remote else f", in {entry.root}" if entry.root else "")
        said = dict.fromkeys(filter(None, (_first_line(entry.prompt), _first_line(entry.reason))))
        yield f"{labels[entry.id]} {style(f'{time}  {session}', dim=True)}  {'  |  '.join(said)}".rstrip()


def of_file(result: BlameResult) -> Iterator[str]:
    if not result.lines:
        yield style(f"{one_line(result.file)} is empty.", dim=True)
        return
    labels, digits = _labels(result.entries), len(str(result.lines[-1].line))
    marks = [line.entry or (_NEW if line.unrecorded else _OLD) for line in result.lines]
    for line, mark in zip(result.lines, marks, strict=True):
        yield f"{labels[mark]} {style(f'{line.line:>{digits}}', dim=True)}  {safe(line.text)}"
    yield ""
    yield from _legend(result.entries, labels)
    for mark, meaning in (
        (_NEW, "changed since the file's last entry"),
        (_OLD, "from before the journal, or brought in by git"),
    ):
        if mark in marks:
            yield f"{labels[mark]} {style(meaning, dim=True)}"


def of_range(result: RangeBlameResult) -> Iterator[str]:
    if not result.files:
        yield f"{one_line(result.range)} adds no lines."
        return
    labels, total = _labels(result.entries), sum(share.lines for share in result.shares)
    for file in result.files:
        digits = len(str(file.lines[-1].line))
        yield style(one_line(file.path), bold=True)
        for line in file.lines:
            yield f"{labels[line.entry or _OLD]} {style(f'{line.line:>{digits}}', dim=True)}  {safe(line.text)}"
        yield ""
    yield from _legend(result.entries, labels)
    if not result.shares[-1].agent:
        rest = "" if result.entries else ". `bet fetch` brings those that are published"
        yield f"{labels[_OLD]} {style(f'by a person, or by a session that is not known here{rest}', dim=True)}"
    yield ""
    yield style(f"{plural(total, 'line')} added", bold=True)
    for share in result.shares:
        yield f"  {share.lines / total:>4.0%}  {share.lines:>{len(f'{total:,}')},}  {one_line(share.agent or 'people')}"
