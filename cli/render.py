"""Entries and results as lines for a person."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from ..journal.model import Declaration, brief, listing, plural, shorten
from ..journal.present import action, diff_lines, file_name, gaps_title, headline, state
from ..journal.results import BatchResult, EditResult, Entry, FileChange, Gap, ShellCall, Turn, UndoResult
from ..journal.text.printable import one_line, safe
from .terminal import MOST_GAPS, coloured_diff, style, where_to_run

_LINE = 100
_MOST_OVERWRITTEN = 40
_TAIL_LINES = 5
_OUTCOMES = {
    "passed": ("tests passed", "green"),
    "failed": ("tests failed", "red"),
    "unknown": ("result unknown", "yellow"),
}
_LETTERS = {"created": ("A", "green"), "modified": ("M", "yellow"), "deleted": ("D", "red"), "moved": ("R", "cyan")}


def when(time: datetime) -> str:
    return time.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def counts(added: int, removed: int) -> str:
    return " ".join(
        style(f"{sign}{n}", fg=colour) for sign, n, colour in (("+", added, "green"), ("-", removed, "red")) if n
    )


def files(changes: Sequence[FileChange], most: int | None = None) -> Iterator[str]:
    for change in changes[:most]:
        letter, colour = _LETTERS[change.change]
        name = one_line(file_name(change))
        remark = style("(private)", dim=True) if change.private else counts(change.added, change.removed)
        yield f"    {style(letter, fg=colour)} {name}  {remark}".rstrip()
    if most is not None and len(changes) > most:
        yield style(f"    and {len(changes) - most:,} more files", dim=True)


def gaps(found: Sequence[Gap], title: str) -> Iterator[str]:
    """Yield some gaps under a title, each with its hint."""
    if found:
        yield "\n" + style(title, fg="red", bold=True)
        width = max(len(gap.reason) for gap in found[:MOST_GAPS])
        for gap in found[:MOST_GAPS]:
            yield f"    {style(gap.reason.replace('_', ' ').ljust(width), fg='yellow')}  {one_line(gap.message)}"
            yield f"    {'':{width}}  {style(one_line(gap.hint), dim=True)}"
        if rest := found[MOST_GAPS:]:
            names = one_line(listing([gap.path or gap.reason for gap in rest]))
            yield f"    and {len(rest):,} more, which -o json explains: {names}"
        yield from (f"    {line}" for line in where_to_run(gap.hint for gap in found[:MOST_GAPS]))


def stat(changes: Sequence[FileChange]) -> Iterator[str]:
    """Yield each file with its counts, and then the totals."""
    yield from files(changes)
    added, removed = sum(change.added for change in changes), sum(change.removed for change in changes)
    yield f"{plural(len(changes), 'file')} {counts(added, removed)}".rstrip()


def _brief(text: str, width: int) -> str:
    return one_line(brief(text, width))


def _what(item: Entry) -> str:
    return one_line(f"{item.kind} {item.tool or ''}".rstrip() if item.kind in ("native", "shell") else action(item))


def entry_line(item: Entry) -> str:
    """Put an entry on one line: its id, what it did to which files, and its message and its command."""
    names = one_line(listing([file_name(change) for change in item.files], 3))
    parts = [
        style(item.id, fg="yellow", bold=True),
        style(_what(item), bold=True),
        names,
        *(style(_brief(why, 60), dim=True) for why in (item.message, item.command and f"$ {item.command}") if why),
    ]
    gaps = f" [{plural(len(item.gaps), 'gap')}]" if item.gaps else ""
    return "  ".join(filter(None, parts)) + style(gaps + state(item), fg="red")


def turn(item: Turn) -> Iterator[str]:
    """Yield a turn as `bet turns` lists it."""
    about = (
        f"{when(item.time)}  {item.agent or 'unknown'}, session {item.session}  {plural(len(item.entries), 'entry')}"
    )
    name = style(f"turn {item.number}", fg="yellow", bold=True)
    yield f"{name}  {style(one_line(about), dim=True)}{style(state(item), fg='red')}"
    if item.prompt:
        yield f"    {_brief(item.prompt, _LINE)}"
    yield style(f"    {one_line(listing(item.files, 5)) or 'no change to a file that bet has'}", dim=True)


def entry(item: Entry, *, whole: bool = False) -> Iterator[str]:
    agent = f"{item.agent or 'unknown'}{f' ({item.model})' if whole and item.model else ''}"
    who = f"{agent}, session {item.session}" if item.session else item.agent or "not through bet"
    who = f"perhaps session {listing(item.suspects, 3)}" if item.suspects else who
    recorded = item.kind in ("native", "shell")
    parts = [
        style(item.id, fg="yellow", bold=True),
        style(when(item.time), dim=True),
        style(_what(item), fg="magenta" if item.kind != "edit" else None, bold=True),
        style(one_line(who), dim=True),
    ]
    flags = style(f" [{one_line(', '.join(item.flags))}]", fg="cyan") if item.flags else ""
    yield "  ".join(parts) + flags + style(state(item), fg="red")
    if item.message:
        yield from (f"    {safe(line)}" for line in item.message.splitlines()[: None if whole else 1])
    if item.prompt:
        yield from (style(line, dim=True) for line in _labelled(f"turn {item.turn}: ", item.prompt, whole))
    if item.command:
        yield from _labelled("$ ", item.command, whole)
    if recorded and item.targets:
        yield style(f"    also made {listing(list(item.targets))}", dim=True)
    for declaration in item.declarations if whole else ():
        yield from _declared(declaration)
    yield from files(item.files, None if whole else 10)
    yield from (f"    {style('gap', fg='red')} {one_line(gap.message)}" for gap in item.gaps[: None if whole else 3])
    if item.diff:
        yield ""
        yield from coloured_diff(diff_lines(item.diff))
        yield ""


def log_item(item: Entry | ShellCall, *, oneline: bool) -> Iterator[str]:
    if isinstance(item, Entry):
        return iter([entry_line(item)]) if oneline else entry(item)
    return iter([call_line(item)]) if oneline else _call(item)


def call_result(call: ShellCall) -> str:
    """Say how a shell call ended: its status, and for a test run the outcome and the counts."""
    status = "no exit status" if call.exit is None else f"exit {call.exit}"
    if not call.outcome:
        return style(status, fg="red") if call.exit else style(status, dim=True)
    words, colour = _OUTCOMES[call.outcome]
    counted = ", ".join(f"{n:,} {name}" for name, n in vars(call.tests).items() if n) if call.tests else ""
    details = f"({counted}; {status})" if counted else f"({status})"
    return f"{style(words, fg=colour, bold=True)} {style(details, dim=True)}"


def call_line(call: ShellCall) -> str:
    """Put a shell call on one line: its command, how it ended, and its description."""
    description = call.description and style(_brief(call.description, 60), dim=True)
    return "  ".join(
        filter(None, (f"{style('$', fg='cyan', bold=True)} {_brief(call.command, 60)}", call_result(call), description))
    )


def _call(call: ShellCall) -> Iterator[str]:
    about = {"session": call.session, "turn": call.turn, "in": call.folder, "made": listing(call.entries)}
    who = style(one_line(", ".join(f"{word} {value}" for word, value in about.items() if value)), dim=True)
    yield f"{style('$', fg='cyan', bold=True)}  {style(when(call.time), dim=True)}  {call_result(call)}  {who}"
    if call.description:
        yield f"    {_brief(call.description, _LINE)}"
    yield from _labelled("$ ", call.command, whole=False)
    if call.failures:
        yield f"    {style('failed', fg='red')} {one_line(listing(call.failures, 3))}"
    for line in (call.output or "").split("\n")[-_TAIL_LINES:] if call.output else ():
        yield style(f"    | {safe(shorten(line, 2 * _LINE))}".rstrip(), dim=True)


def _labelled(label: str, text: str, whole: bool) -> Iterator[str]:
    """Yield a text after a label: all of it if `whole`, and otherwise as much as suits one line."""
    first, *rest = text.splitlines() or [""]
    if not whole and (rest or len(first) > _LINE):
        first, rest = f"{first[: _LINE - 4]} ...", []
    yield f"    {label}{safe(first)}"
    yield from (f"    {' ' * len(label)}{safe(line)}" for line in rest)


def _declared(declaration: Declaration) -> Iterator[str]:
    yield f"    {style(one_line(declaration.kind), bold=True)} in {one_line(declaration.target_file)}"
    rows = {
        "rationale": declaration.rationale,
        "risk": declaration.risk_level,
        "provenance": declaration.provenance,
        "state": declaration.execution_state,
        "target": declaration.target,
        "tests": ", ".join(declaration.test_files),
        "warnings": ", ".join(declaration.warnings),
    }
    for name, value in rows.items():
        yield from _labelled(f"  {name:12}", value, True) if value else ()


def edit(result: EditResult) -> Iterator[str]:
    yield style(one_line(headline(result)), bold=True)
    if isinstance(result, BatchResult) and result.files > 1:
        yield from (
            f"    {one_line(item.file)}  {counts(item.added, item.removed)}".rstrip() for item in result.results
        )
    if result.preview or not isinstance(result, BatchResult):
        yield from coloured_diff(diff_lines(result.diff)[0 if result.preview else 2 :])


def undo(result: UndoResult) -> Iterator[str]:
    for item in result.turns:
        name = style(one_line(f"Turn {item.number} of session {item.session}"), fg="yellow", bold=True)
        yield f"{name}: {_brief(item.prompt, 2 * _LINE)}" if item.prompt else name
    for part in (part for part in (result, *result.elsewhere) if part.entries):
        yield style(one_line(headline(part)), bold=True)
        yield from files(part.files, None if part.preview else 20)
        if part.preview and part.diff:
            yield ""
            yield from coloured_diff(diff_lines(part.diff))
        yield from _overwritten(part)
    if result.kind == "rollback" and not result.preview:
        has_repository = any(file.path.rpartition("/")[2] == ".git" for file in result.files)
        yield style(f"`bet redo` reverses this{', but leaves the repository' * has_repository}.", dim=True)
    yield from gaps(result.gaps, gaps_title(result))


def _overwritten(result: UndoResult) -> Iterator[str]:
    if lines := result.overwritten:
        verb = "would be" if result.preview else "were"
        yield "\n" + style(f"These lines are later work, and {verb} overwritten", fg="red", bold=True)
        shown = lines[: None if result.preview else _MOST_OVERWRITTEN]
        yield from (f"    {style(f'{one_line(item.path)}:{item.line}', dim=True)}  {safe(item.text)}" for item in shown)
        if len(shown) < len(lines):
            yield f"    and {len(lines) - len(shown):,} more, which -o json lists"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Lay out rows in columns. Without rows, not even the header is shown."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows) if rows else ():
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        yield style(line, dim=True) if row is header else line
