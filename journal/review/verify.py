"""Checking that a session's tests prove its work: they pass with that work, and fail without it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..edits.typed.validate import is_test_path
from ..errors import invalid, not_found
from ..globs import matches
from ..history import revisions
from ..history.masking import Masker
from ..history.session_work import SessionWork, name_of, session_of
from ..history.undo_plan import UndoPlanner
from ..model import File, Part, PartState, listing
from ..operation import Operation, Runner
from ..plan import Write
from ..results import RunCounts
from ..runners import read_run
from ..runners.formats import has
from ..runners.outcome import NOT_STARTED
from .model import NetDiff, Section
from .net_diffs import net_diffs
from .trial import Trial, scratch_trial

_NOT_RUN = (126, 127)
"""A shell's exit statuses for a program that it could not run or find."""
_RUST_TESTS = re.compile(rb"#\[cfg\(test\)\]\s*mod \w+\s*\{")


@dataclass(frozen=True)
class VerifyOptions:
    command: Sequence[str]
    session: str | None = None
    turn: int | str | None = None
    keep: Sequence[str] = ()
    exclude: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class VerifyRun:
    passed: bool
    exit: int
    tests: RunCounts | None
    output: str
    """The masked end of what the command wrote."""
    started: bool
    """If not, the command or its runner was missing, or found no test to run."""


@dataclass(frozen=True, kw_only=True)
class VerifyResult:
    session: str
    verified: bool
    message: str
    hint: str
    with_work: VerifyRun
    tests_only: VerifyRun | None
    """None if the first run settled the matter."""
    test_files: tuple[str, ...]
    """The session's files that are the same in both runs."""
    undone_files: tuple[str, ...]
    """The files whose changes the second run lacks."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Split:
    session: str
    name: str
    test_files: Sequence[str]
    writes: Sequence[Write]
    """What takes the rest of the session's work out of the files as they are now."""
    warnings: Sequence[str]


def verify(
    service: Runner,
    request: VerifyOptions,
    starting: Callable[[str], None] = lambda _: None,
    listener: Callable[[bytes], None] | None = None,
) -> VerifyResult:
    """Run the command twice in a scratch copy. `starting` is told of each run, and `listener` gets its output."""
    split = service.run(lambda operation: _split(operation, request))
    paths, second = {write.path for write in split.writes}, None
    with scratch_trial(service, request.command, paths, request.exclude) as trial:

        def run(name: str, files: Mapping[str, File | None]) -> VerifyRun:
            starting(name)
            return _run(service, trial, request.command, files, listener, name)

        first = run(f"with all the work of {split.name}", {write.path: write.before.file for write in split.writes})
        if first.passed and first.started and split.writes:
            second = run("with only its test files", {write.path: write.after for write in split.writes})
    message, hint = _conclusion(split, first, second)
    return VerifyResult(
        session=split.session,
        verified=second is not None and second.started and not second.passed,
        message=message,
        hint=hint,
        with_work=first,
        tests_only=second,
        test_files=tuple(split.test_files),
        undone_files=tuple(sorted(paths)),
        warnings=(*split.warnings, *trial.warnings),
    )


def _split(operation: Operation, request: VerifyOptions) -> _Split:
    """Divide the work into tests and the rest, and plan an ordinary undo of the rest."""
    operation.settle()
    stretch = revisions.stretch(operation, request.session, request.turn)
    work, named = SessionWork(operation.journal, stretch), _names_in(request.command)
    tests, rest = list[str](), dict[str, dict[Part, PartState]]()
    for diff in net_diffs(operation, work, Masker(operation)):
        path = diff.file.path
        is_kept = is_test_path(path) or any(matches(pattern, path) for pattern in request.keep)
        # Without the very script that the command runs, a failure would prove nothing.
        is_kept = is_kept or (diff.file.change == "created" and path.rpartition("/")[2] in named)
        others = () if is_kept else _outside_inline_tests(diff)
        tests += [path] * (len(others) < len(diff.sections))
        for states in [diff.target_states] if len(others) == len(diff.sections) else [s.target_states for s in others]:
            for name, parts in states.items():
                rest.setdefault(name, {}).update(parts)
    if not (tests or rest):
        message = f"No change of {name_of(stretch)} is in force, so there is nothing to verify."
        raise not_found(message, "Choose another with --session. `bet sessions` lists them.")
    planner = UndoPlanner(operation, work.entries, "force", preview=True)
    planner.plan(rest)
    warnings = [gap.message for gap in planner.files.gaps]
    if later := sorted({line.path for line in planner.files.lines}):
        warnings.append(
            f"Someone has since changed the session's lines in {listing(later)}. "
            "The first run had those changes and the second did not, so they may be what made the difference."
        )
    writes = [write for write in planner.writes if write.changes_file]
    return _Split(session_of(stretch), name_of(stretch), tests, writes, warnings)


def _names_in(command: Sequence[str]) -> set[str]:
    """Return the last part of each word of a command, also of the words in a line that it hands to a shell."""
    return {name for word in command for name in re.split(r"""[\s/\\"';&|()=]""", word)}


def _outside_inline_tests(diff: NetDiff) -> Sequence[Section]:
    """Return a file's hunks but for those in a Rust file's own test module, which by custom comes last."""
    found = _RUST_TESTS.search(diff.new.body) if diff.file.path.endswith(".rs") else None
    if not found:
        return diff.sections
    above = diff.new.body[: found.start()].rstrip().count(b"\n")
    return [section for section in diff.sections if not section.blocks or section.blocks[0].new <= above]


def _run(
    service: Runner,
    trial: Trial,
    command: Sequence[str],
    files: Mapping[str, File | None],
    listener: Callable[[bytes], None] | None,
    name: str,
) -> VerifyRun:
    done = trial.run(files, listener)
    if done.status is None:
        raise invalid(f"Cannot run {command[0][:200]!r} {name}: {done.output}.", trial.hint_on_starting("verify"))
    run = read_run(shlex.join(command), done.long_output, done.status)
    is_empty = run and run.outcome == "unknown" and run.counts and not run.counts.passed
    is_missing = done.status in _NOT_RUN or (done.status and not run and has(NOT_STARTED, done.long_output))
    return VerifyRun(
        started=not (is_empty or is_missing),
        passed=done.status == 0 and not (run and run.outcome == "failed"),
        exit=done.status,
        tests=run and run.counts,
        output=service.run(lambda operation: Masker(operation).text(done.output)),
    )


def _conclusion(split: _Split, first: VerifyRun, second: VerifyRun | None) -> tuple[str, str]:
    if not first.passed:
        return "The command fails with the session's work.", "`bet bisect` finds the entry that made it fail."
    if not first.started:
        return "The command runs no test, even with the session's work.", "Check that its tests are not all skipped."
    if second is None:
        hint = "It passes with them. To see a test fail, verify the session that changed the code."
        return "The session changed only test files, so there is no other work for them to prove.", hint
    if not second.started:
        hint = "If the session wrote a script or a task that the command needs, name its file with --keep."
        return "Without the session's work the command could not run, which proves nothing.", hint
    if second.passed:
        hint = "Ask for a test that fails without the change. A change that keeps all behaviour cannot have one."
        if any(write.path.endswith(".rs") for write in split.writes):
            hint += " Rust tests that share a hunk or a new file with their code are taken out with it."
        return "The command passes without the session's work too, so it does not test that work.", hint
    hint = "Read that failure: a missing name proves less than a wrong result."
    return "The command passes with the session's work, and fails without it.", hint
