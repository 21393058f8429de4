"""What in a session most needs a person's eye. Work that was undone, or came to nothing, needs none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .. import syntax
from ..edits.chips import unrecovered
from ..edits.typed.kinds import KINDS
from ..edits.typed.obligations import owed
from ..model import plural
from ..operation import Operation
from ..results import Chip, Entry, Obligation
from .model import TOPICS, Concern, NetDiff, Topic

_MANY_LINES = 20
_MANY_WRITES = 3
_MOST_CHECKED = 50_000
_checked: dict[str, syntax.Problem | None] = {}
"""By fingerprint. Parsing is half the cost of a review, and the page loads it again after every undo."""


def concerns(
    operation: Operation, session: str, entries: Sequence[Entry], diffs: Mapping[str, NetDiff]
) -> tuple[Concern, ...]:
    """Most urgent first."""
    standing: dict[str, dict[str, None]] = {}
    for path, diff in diffs.items():
        for name in (name for section in diff.sections for name in section.hunk.entries):
            standing.setdefault(name, {})[path] = None
    found = [
        *(concern for diff in diffs.values() for concern in _of_file(diff)),
        *(
            concern
            for entry in entries
            if entry.id in standing
            for concern in _of_entry(entry, tuple(standing[entry.id]))
        ),
        *map(_of_debt, owed(operation, session) if any(entry.declarations for entry in entries) else ()),
        *map(_of_refusal, unrecovered(operation, session)),
    ]
    order = list(TOPICS)
    return tuple(sorted(found, key=lambda concern: order.index(concern.kind)))


def _of_file(diff: NetDiff) -> Iterator[Concern]:
    file, hunks = diff.file, [section.hunk for section in diff.sections]

    def concern(kind: Topic, message: str, entries: tuple[str, ...], line: int | None = None) -> Concern:
        return Concern(kind=kind, message=message, paths=(file.path,), line=line, entries=entries)

    if file.change == "deleted":
        size = f" ({plural(file.removed, 'line')})" if file.removed else ""
        yield concern("deletion", f"The file was deleted{size}.", hunks[0].entries)
        return
    for hunk in hunks:
        if hunk.removed - hunk.added >= _MANY_LINES:
            instead = f", and {hunk.added:,} put in their place" if hunk.added else ""
            yield concern("deletion", f"{hunk.removed:,} lines were removed{instead}.", hunk.entries, hunk.line)
    if diff.masked:
        yield concern("secret", f"A file that holds secrets was {file.change}.", hunks[0].entries)
    elif problem := _new_problem(diff):
        near = min(hunks, key=lambda hunk: abs((hunk.line or 0) - problem.line))
        yield concern("syntax", problem.message, near.entries, problem.line)
    if len(diff.rewrites) >= _MANY_WRITES:
        times = f"The same lines were rewritten {len(diff.rewrites):,} times."
        yield concern("rewritten", times, diff.rewrites, diff.rewritten_line)


def _new_problem(diff: NetDiff) -> syntax.Problem | None:
    if not diff.blocks or len(diff.new.body) > syntax.MAX_BYTES:
        return None
    if diff.fingerprint not in _checked:
        if len(_checked) >= _MOST_CHECKED:
            _checked.clear()
        _checked[diff.fingerprint] = _broke(diff.file.path, diff.old.text(), diff.new.text())
    return _checked.get(diff.fingerprint)


def _broke(path: str, before: str, after: str) -> syntax.Problem | None:
    """Only what the session broke: not a file that was broken before, nor one that confuses its grammar."""
    verdict = syntax.check_change(path, before, after)
    if not verdict.problem or syntax.parses(path, after) or syntax.parses(path, before) is False:
        return None
    return replace(
        verdict.problem, message=f"It {'does' if verdict.refuse else 'may'} not parse: {verdict.problem.message}"
    )


def _of_entry(entry: Entry, paths: tuple[str, ...]) -> Iterator[Concern]:
    """`paths` are those where some of the entry's work still stands."""

    def concern(kind: Topic, message: str, where: tuple[str, ...] = paths) -> Concern:
        return Concern(kind=kind, message=message, paths=where, entries=(entry.id,))

    for declared in entry.declarations:
        where, why = tuple(path for path in paths if path in declared.files) or paths, _brief(declared.rationale)
        if declared.kind in KINDS and KINDS[declared.kind].high_impact:
            yield concern("high_impact", f"Declared as {declared.kind}, with {declared.risk_level} risk: {why}", where)
        if declared.provenance == "speculation":
            yield concern("speculative", f"The agent said that it was guessing: {why}", where)
    if entry.kind == "interrupted":
        yield concern("interrupted", "A crash cut this edit short, and only some of its files changed.")
    if entry.kind == "shell":
        command = f"`{_brief(entry.command)}`" if entry.command else "a command"
        yield concern(
            "shell", f"Changed while {command} ran." if "inferred" in entry.flags else f"Changed by {command}."
        )
    if "forced" in entry.flags:
        undoing = entry.kind in ("rollback", "redo")
        yield concern("forced", f"The {entry.kind} was forced." if undoing else "Forced past the syntax check.")
    if "rescued" in entry.flags:
        yield concern("rescued", "The call was malformed, and bet repaired it.")
    if "loose" in entry.flags:
        yield concern("loose", "The text to replace matched only when white space was ignored.")


def _of_debt(debt: Obligation) -> Concern:
    message = f"The {debt.kind} test promised in {debt.test_file} was not written."
    return Concern(kind="owed_test", message=message, paths=(debt.target_file,), entries=(debt.entry,))


def _of_refusal(chip: Chip) -> Concern:
    """The chip's summary is left out, since it quotes the edit."""
    call = f"A {chip.tool} call" if chip.tool else "A call"
    message = f"{call} was refused ({chip.code or 'malformed'}), and never made good. See `bet chip show {chip.id}`."
    return Concern(kind="refusal", message=message, paths=chip.files)


def _brief(text: str, most: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 3] + "..."
