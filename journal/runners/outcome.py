"""Decides how a command's tests ended, from what its runners printed and from the exit statuses that are theirs.

A failure needs one sign. A pass needs proof: a status of 0 that is the runner's own, or closing lines from which no
failure can have been cut. Anything else is `unknown`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..model import shorten
from ..results import Outcome, RunCounts
from .commands import STATUS, Script, Status, Step
from .formats import FORMATS, Report, has, lines, total, without_json
from .programs import PACKAGE, Selection
from .views import View, clean, views_of

MOST_FAILURES = 5
_MOST_TESTS = 32
_KILLED = (124, 130, 137, 141, 143)
"""By `timeout`, by Ctrl-C, by a signal, or because `head` closed the pipe."""
_TASK_FAILED = (
    r"g?make(?:\[\d++\])?: \*\*\* "
    r"|npm (?:error|ERR!) (?:code ELIFECYCLE|Lifecycle script|Test failed)"
    r"|\s?(?:ELIFECYCLE|ERR_PNPM_RECURSIVE)"
    r"|error Command failed with exit code"  # yarn
    r'|error: script "[^"\n]*+" exited|error: Recipe `[^`\n]*+` failed'  # bun and just
    r"| *+evaluation failed :\(|ERROR: ++\S++ commands failed|nox > Session \S++ failed"
    r"|rake aborted!|task: Failed to run"
)
_TASK_IDLE = r"g?make(?:\[\d++\])?: (?:Nothing to be done for|\S++ is up to date)|(?:Error: )?[Nn]o tests? (?:spec|yet)"
NOT_STARTED = (
    r"(?:\S*sh|env|timeout|\(eval\)):.*(?:not found|No such file or directory|Permission denied|can't cd)"
    r"|\S*python[\d.]*+: (?:No module named|can't open file)|error: Failed to spawn"
    r"|\S++ error: unrecognized arguments|ERROR: (?:file or directory )?not found: "  # pytest
    r'|npm (?:error|ERR!) (?:Missing script|code ENOENT)|error Command "\S++ not found|Error: No test files found'
    r"|g?make: \*\*\* No (?:rule to make target [`'][\w-]++'\.|targets)"
    r"|error: (?:no such command|unexpected argument|could not find `Cargo.toml`)"
    r"|go: (?:cannot find main module|go.mod file not found)|pattern \S++ directory prefix"
)
"""The runner is missing, or it refused its arguments."""


class Run(NamedTuple):
    outcome: Outcome
    counts: RunCounts | None = None
    """None if the output has none. A run that found no test has counts of zero, and its outcome is `unknown`."""
    failures: tuple[str, ...] = ()
    runners: tuple[str, ...] = ()
    """The runners whose lines were read. If some of them reported a failure, only those are named."""


class _Test(NamedTuple):
    """One test command, and what is known of its end."""

    step: Step
    selection: Selection
    reports: list[tuple[str, Report]]
    is_ambiguous: bool
    """There are fewer reports than commands that should have printed one, so those may all be the others'."""
    succeeded: bool
    failed: bool
    """The status of some test command was a failure, and it may have been this one's."""


def decide(script: Script, output: str | None, exit: int | None) -> Run | None:
    text, cut = clean(output or "")
    if output is None:
        cut = View(True, True)
    cut = cut._replace(lacks_end=cut.lacks_end or exit in _KILLED)
    tests = _tests(script, text, exit)
    if not tests or (not any(test.reports or test.succeeded for test in tests) and has(NOT_STARTED, text)):
        return None
    tests = _latest(tests)
    length = text.strip().count("\n") + 1
    outcomes = {_outcome(test, text, views_of(script, test.step, length, cut)) for test in tests}
    if len(script.tests) > _MOST_TESTS or not script.is_whole:
        outcomes.add("unknown")
    reports = list({id(pair): pair for test in tests for pair in test.reports}.values())
    counts = total(report.counts for _, report in reports)
    runners = [name for name, report in reports if report.has_failed] or [name for name, _ in reports]
    runners = tuple(dict.fromkeys(runners))
    if "failed" in outcomes:
        named = runners or tuple(test.selection.runner for test in tests if not test.selection.is_task)
        return Run("failed", _as_counts(counts), _failures(named, text), runners)
    if outcomes == {"empty"}:
        return Run("unknown", _as_counts(counts or (0, 0, 0)), (), runners)
    outcome: Outcome = "unknown" if "unknown" in outcomes else "passed"
    return Run(outcome, _as_counts(counts) if counts and counts[0] else None, (), runners)


def _as_counts(counts: tuple[int, int, int] | None) -> RunCounts | None:
    return counts and RunCounts(passed=counts[0], failed=counts[1], skipped=counts[2])


def _tests(script: Script, text: str, exit: int | None) -> list[_Test]:
    """Pair each test command with its reports. Commands whose reports cannot be told apart all have them all."""
    found = script.tests[-_MOST_TESTS:]
    succeeded, failed = set[Step](), set[Step | None]()
    for status, code in _statuses(script, text, exit):
        if code == 0:
            succeeded.update(status.proves)
        elif code not in _KILLED and all(step and step.selection for step in status.causes):
            failed.update(status.causes)
    direct = [selection.runner for _, selection in found if not selection.is_task]
    wanted = dict.fromkeys(direct) if len(direct) == len(found) else FORMATS
    printed = {name: [(name, report) for report in FORMATS[name].read(text)] for name in wanted}
    if "unittest" not in direct and text.strip() == "OK":
        printed.pop("unittest", None)
    tests: list[_Test] = []
    seen: list[str] = []
    for step, selection in found:
        name = selection.runner
        if selection.is_task:
            reports = [pair for other, pairs in printed.items() if other not in direct for pair in pairs]
            reports = reports or [pair for pairs in printed.values() if len(pairs) > 1 for pair in pairs]
        elif len(printed[name]) == direct.count(name):
            reports = [printed[name][seen.count(name)]]
        elif len(found) == 1 and name == "pytest" and not step.is_repeated:
            reports = printed[name][-1:]  # any before it are the output of tests that run pytest themselves
        else:
            reports = printed[name]
        seen.append(name)
        if selection.is_certain or reports:
            peers = sum(one.is_task and one.is_certain for _, one in found) if selection.is_task else direct.count(name)
            count = len(reports if selection.is_task else printed[name])
            is_ambiguous = count < peers and all(report.is_final for _, report in reports)
            tests.append(_Test(step, selection, reports, is_ambiguous, step in succeeded, step in failed))
    # Where a status may be that of several commands, it belongs to the one that reported a failure.
    if any(test.failed and report.has_failed for test in tests for _, report in test.reports):
        return [test._replace(failed=False) for test in tests]
    return tests


def _statuses(script: Script, text: str, exit: int | None) -> Iterator[tuple[Status, int]]:
    """Yield the statuses whose values are known: the command's own, and those that it printed."""
    if exit is not None and script.is_whole:
        yield script.status, exit
    for echo in script.echoes[-_MOST_TESTS:]:
        pattern = re.escape(echo.text.strip()[:200]).replace(STATUS, r"(\d{1,3})")
        found = list(islice(lines(f"{pattern}$", text), 2)) if pattern else []
        if len(found) == 1 and sum(other.text == echo.text for other in script.echoes) == 1:
            yield echo.status, int(found[0][1]) if found[0].groups() else echo.code or 0


def _latest(tests: Sequence[_Test]) -> list[_Test]:
    """Leave out the runs on stashed work, and those that the same command ran again with reports of its own."""
    kept = [test for test in tests if not test.step.is_stashed] or list(tests)
    return list(
        {test.step if test.step.is_repeated else (test.step.folder, test.selection): test for test in kept}.values()
    )


def _outcome(test: _Test, text: str, views: Sequence[View]) -> str:
    """Return an `Outcome`, or `empty` if the command found no test to run."""
    selection, reports = test.selection, [report for _, report in test.reports]
    known = FORMATS.get(selection.runner)
    if any(report.has_failed for report in reports):
        return "failed"
    is_whole = any(view == View() for view in views)
    is_proven = bool(reports) and all(any(_proves(test, *pair, view) for view in views) for pair in test.reports)
    counts = [report.counts for report in reports]
    is_final = all(report.is_final for report in reports) and not selection.is_task
    if counts and all(one and not one[0] for one in counts) and (is_whole or is_final):
        return "empty"
    if not reports and selection.is_task and has(_TASK_IDLE, text):
        return "empty"
    if test.succeeded:
        is_mute = known and not known.may_be_silent and is_whole and not text.strip()
        return "unknown" if is_mute else "passed"
    if any(report.is_unfinished for report in reports) and not test.failed:
        return "unknown"
    errors = known.errors if known else _TASK_FAILED
    if test.failed or (errors and (not is_proven or selection.is_task) and has(errors, text)):
        return "failed" if selection.is_certain else "unknown"
    if selection.runner in ("maven", "gradle") and not reports and has(r"(?:\[INFO\] )?BUILD SUCCESS", text):
        return "passed"
    return "passed" if is_proven and any(one is None or one[0] for one in counts) else "unknown"


def _proves(test: _Test, runner: str, report: Report, view: View) -> bool:
    """Say whether a report without a failure, seen through a view, shows that there was none."""
    known, selection = FORMATS[runner], test.selection
    step = test.step
    if view.is_altered or test.is_ambiguous:
        return False
    if step.is_repeated and step.pipe and not step.pipe[-1].is_repeated:  # the filter has all the rounds at once
        return view == View()
    if report.is_final and not selection.is_task:
        return True
    if view.lacks_end or view.drops(known.alarms) or (view.greps and not report.counts):
        return False
    is_one_package = len(selection.targets) == 1 and selection.targets[0].endswith(PACKAGE)
    if not (known.ends_on_failure or report.is_final or is_one_package):
        return not (view.lacks_start or step.is_timed)
    return not view.lacks_start or selection.stops


def _failures(runners: Sequence[str], text: str) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for runner in runners:
        for found in lines(FORMATS[runner].names, without_json(text) if runner == "go" else text):
            names[shorten(" ".join(filter(None, found.groups())), 200)] = None
            if len(names) == MOST_FAILURES:
                return tuple(names)
    return tuple(names)
