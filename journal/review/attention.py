"""The checks that find what in a session most needs a person's attention.

To add a check, write a function from `Evidence` to `Finding`s, and give it a row in `CHECKS` at the end of this file.
The JSON, the terminal and the page all take their kinds, labels, order and urgency from that table.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from .. import syntax
from ..edits.chips import unrecovered
from ..edits.typed.kinds import KINDS
from ..edits.typed.obligations import owed
from ..model import Declaration, brief, plural
from ..results import Entry
from . import findings, runs
from .evidence import Evidence, Finding, nearest_hunk
from .model import Concern

_LONGEST_QUOTE = 100
_MANY_LINES = 20
_MANY_WRITES = 3
_MOST_CACHED = 50_000
_syntax_cache: dict[str, syntax.Problem | None] = {}
"""Keyed by fingerprint. Parsing is half the cost of a review, and the page loads the review again after every undo."""


Finder = Callable[[Evidence], Iterable[Finding]]


class Check(NamedTuple):
    label: str
    find: Finder | None = None
    """None for a shortcut. One pass over the diffs finds all of those, since they share their syntax trees."""
    urgent: bool = False
    """Urgent concerns are red, and more of them are listed before the rest are folded away."""


def concerns(evidence: Evidence) -> tuple[Concern, ...]:
    """Run every check on a session, and return the concerns in the order of `CHECKS`."""
    shortcuts = list(findings.of_shortcuts(evidence))
    return tuple(
        Concern(kind=kind, **found._asdict())
        for kind, check in CHECKS.items()
        for found in (check.find(evidence) if check.find else (one for name, one in shortcuts if name == kind))
    )


def _syntax_errors(evidence: Evidence) -> Iterator[Finding]:
    for diff in evidence.remaining_files():
        if not diff.blocks or len(diff.new.body) > syntax.MAX_BYTES:
            continue
        if diff.fingerprint not in _syntax_cache:
            if len(_syntax_cache) >= _MOST_CACHED:
                _syntax_cache.clear()
            _syntax_cache[diff.fingerprint] = _new_problem(diff.file.path, diff.old.text(), diff.new.text())
        if problem := _syntax_cache.get(diff.fingerprint):
            yield Finding(problem.message, (diff.file.path,), nearest_hunk(diff, problem.line).entries, problem.line)


def _new_problem(path: str, before: str, after: str) -> syntax.Problem | None:
    """Return a file's syntax error, unless the file was broken before or merely confuses its grammar."""
    verdict = syntax.check_change(path, before, after)
    if not verdict.problem or syntax.parses(path, after) or syntax.parses(path, before) is False:
        return None
    verb = "does" if verdict.refuse else "may"
    return replace(verdict.problem, message=f"It {verb} not parse: {verdict.problem.message}")


def _deletions(evidence: Evidence) -> Iterator[Finding]:
    for path, diff in evidence.diffs.items():
        if diff.file.change == "deleted":
            size = f" ({plural(diff.file.removed, 'line')})" if diff.file.removed else ""
            yield Finding(f"The file was deleted{size}.", (path,), diff.sections[0].hunk.entries)
            continue
        for hunk in (section.hunk for section in diff.sections):
            if hunk.removed - hunk.added >= _MANY_LINES:
                instead = f", and {hunk.added:,} put in their place" if hunk.added else ""
                yield Finding(f"{hunk.removed:,} lines were removed{instead}.", (path,), hunk.entries, hunk.line)


def _secret_files(evidence: Evidence) -> Iterator[Finding]:
    for diff in evidence.remaining_files():
        if diff.masked:
            message = f"A file that holds secrets was {diff.file.change}."
            yield Finding(message, (diff.file.path,), diff.sections[0].hunk.entries)


def _rewrites(evidence: Evidence) -> Iterator[Finding]:
    for diff in evidence.remaining_files():
        if len(diff.rewrites) >= _MANY_WRITES:
            message = f"The same lines were rewritten {len(diff.rewrites):,} times."
            yield Finding(message, (diff.file.path,), diff.rewrites, diff.rewritten_line)


def _owed_tests(evidence: Evidence) -> Iterator[Finding]:
    if any(entry.declarations for entry in evidence.entries):
        for debt in owed(evidence.operation, evidence.session):
            message = f"The {debt.kind} test promised in {debt.test_file} was not written."
            yield Finding(message, (debt.target_file,), (debt.entry,))


def _refusals(evidence: Evidence) -> Iterator[Finding]:
    """Find refused edits that were never retried. A chip's summary is left out, since it quotes the edit."""
    for chip in unrecovered(evidence.operation, evidence.session):
        call, code = f"A {chip.tool} call" if chip.tool else "A call", chip.code or "malformed"
        yield Finding(f"{call} was refused ({code}), and never made good. See `bet chip show {chip.id}`.", chip.files)


def _entries(applies: Callable[[Entry], bool], message: str | Callable[[Entry], str]) -> Finder:
    """Make a check that flags each entry in force for which `applies` is true."""

    def find(evidence: Evidence) -> Iterator[Finding]:
        for entry in filter(applies, evidence.entries_in_force()):
            yield Finding(message(entry) if callable(message) else message, evidence.paths[entry.id], (entry.id,))

    return find


def _declarations(describe: Callable[[Declaration], str | None]) -> Finder:
    """Make a check that flags each typed edit in force for which `describe` has a message, and adds its rationale."""

    def find(evidence: Evidence) -> Iterator[Finding]:
        for entry in evidence.entries_in_force():
            paths = evidence.paths[entry.id]
            for declared in entry.declarations:
                if message := describe(declared):
                    own = tuple(path for path in paths if path in declared.files)
                    yield Finding(f"{message}: {brief(declared.rationale, _LONGEST_QUOTE)}", own or paths, (entry.id,))

    return find


def _high_impact(declared: Declaration) -> str | None:
    applies = declared.kind in KINDS and KINDS[declared.kind].high_impact
    return f"Declared as {declared.kind}, with {declared.risk_level} risk" if applies else None


def _speculative(declared: Declaration) -> str | None:
    return "The agent said that it was guessing" if declared.provenance == "speculation" else None


def _how_forced(entry: Entry) -> str:
    return (
        f"The {entry.kind} was forced." if entry.kind in ("rollback", "redo") else "Forced past the checks of its text."
    )


def _which_command(entry: Entry) -> str:
    command = f"`{brief(entry.command, _LONGEST_QUOTE)}`" if entry.command else "a command"
    return f"Changed while {command} ran." if "inferred" in entry.flags else f"Changed by {command}."


_INTERRUPTED = "A crash cut this edit short, and only some of its files changed."
_RESCUED = "The call was malformed, and bet repaired it."
_LOOSE = "The text to replace matched only when white space was ignored."

CHECKS: Mapping[str, Check] = {
    "syntax": Check("Syntax error", _syntax_errors, urgent=True),
    "tests_failing": Check("Tests fail", runs.failing, urgent=True),
    "test_deleted": Check("Test deleted", urgent=True),
    "test_skipped": Check("Test skipped", urgent=True),
    "test_weakened": Check("Test weakened", urgent=True),
    "placeholder": Check("Placeholder", urgent=True),
    "deletion": Check("Deletion", _deletions, urgent=True),
    "interrupted": Check("Interrupted", _entries(lambda entry: entry.kind == "interrupted", _INTERRUPTED), urgent=True),
    "untested": Check("Untested", runs.untested),
    "swallowed_error": Check("Error ignored"),
    "checks_changed": Check("Checks changed"),
    "suppression": Check("Suppression"),
    "dependency": Check("Dependency"),
    "secret": Check("Secrets", _secret_files),
    "high_impact": Check("High impact", _declarations(_high_impact)),
    "speculative": Check("Speculative", _declarations(_speculative)),
    "owed_test": Check("Test owed", _owed_tests),
    "refusal": Check("Refused", _refusals),
    "forced": Check("Forced", _entries(lambda entry: "forced" in entry.flags, _how_forced)),
    "rescued": Check("Rescued", _entries(lambda entry: "rescued" in entry.flags, _RESCUED)),
    "loose": Check("Loose match", _entries(lambda entry: "loose" in entry.flags, _LOOSE)),
    "shell": Check("Shell", _entries(lambda entry: entry.kind == "shell", _which_command)),
    "rewritten": Check("Rewritten", _rewrites),
    "unchecked": Check("Not checked"),
}
"""Every check, most urgent first. The key is the `kind` of its concerns."""
