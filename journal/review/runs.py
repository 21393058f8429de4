"""What a session's test runs say about its work, from the order of its edits and its commands.

A failure stands until a run that covers its tests passes. A run speaks for the work only if it ran the code as it is
now, which `tested.py` tells. Such runs count as the latest, so breaking the code to see a test fail, and then putting
it back, leaves no failure.
"""

from __future__ import annotations

import os
import re
import sys
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..edits.typed.validate import is_test_path
from ..history.revisions import is_id
from ..history.shell_calls import FORGOTTEN, LOST
from ..model import brief, entry_id, listing, number_of, plural, shorten
from ..results import ShellCall
from ..runners.commands import Script, read_command
from ..runners.outcome import MOST_FAILURES
from ..runners.scopes import Coverage, Scope, scopes_of
from .evidence import Evidence, Finding
from .model import Concern, Verdict
from .tested import Edit, History, Moment, changed_code, is_source, language_of, tested_languages

_LANGUAGE_OF_RUNNER = {
    **dict.fromkeys(("pytest", "unittest"), "Python"),
    **dict.fromkeys(("jest", "mocha", "node", "vitest"), "JavaScript"),
    **dict.fromkeys(("gradle", "maven"), "Java"),
    "cargo": "Rust",
    "dotnet": ".NET",
    "go": "Go",
    "rspec": "Ruby",
}
_NAMING_FILES = ("pytest", "rspec", "vitest")
"""The runners that name a failed test by its file."""
_RECENT_RUNS = 8
_COMMAND_WIDTH = 60


class _Run(NamedTuple):
    moment: Moment
    scopes: tuple[Scope, ...]
    place: int
    """Its index among the commands."""
    is_current: bool = False

    @property
    def call(self) -> ShellCall:
        return self.moment.call

    @property
    def is_partial(self) -> bool:
        return all(scope.is_partial for scope in self.scopes)

    @property
    def languages(self) -> set[str | None]:
        """The languages of its runners. None stands for a task whose runner is not known."""
        return {_LANGUAGE_OF_RUNNER.get(one.runner) for scope in self.scopes for one in self.behind(scope) or [scope]}

    def behind(self, scope: Scope) -> list[Scope]:
        """List the scopes of the runners that a task was seen to call."""
        return [scope._replace(runner=name, is_task=False) for name in self.call.runners if scope.is_task]

    def add_to(self, coverage: Coverage) -> None:
        for scope in self.scopes:
            for one in (scope, *self.behind(scope)):
                coverage.add(one)

    def is_covered(self, coverage: Coverage) -> bool:
        """Say whether all that failed in this run was run again."""
        call = self.call
        blamed = [scope for scope in self.scopes if scope.is_task or scope.runner in call.runners] or self.scopes
        for scope in blamed:
            # A task that failed though no test did, as at a lint step, is settled only by the same task.
            inner = self.behind(scope) if call.tests and call.tests.failed else []
            if not self._is_covered(scope, coverage) and not (
                inner and all(self._is_covered(one, coverage) for one in inner)
            ):
                return False
        return True

    def _is_covered(self, scope: Scope, coverage: Coverage) -> bool:
        if coverage.covers(scope):
            return True
        if scope.runner not in _NAMING_FILES or not self.call.failures:
            return not scope.is_partial and coverage.has_suite(scope)
        are_all_named = _names_all(self.call) or not scope.is_partial
        may_narrow = scope.is_partial or coverage.has_suite(scope)
        return are_all_named and may_narrow and coverage.covers(scope.only(self.call.failures))


class _Untested(NamedTuple):
    paths: tuple[str, ...]
    entries: tuple[str, ...] = ()
    last: _Run | None = None
    """The last run that could have tested them."""
    language: str | None = None
    """Set if tests ran, but none in this language."""


class _Runs:
    """The test runs of one review."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = weakref.proxy(evidence)
        root, scripts, runs = evidence.operation.recorded_root, dict[str, Script](), list[_Run]()
        self.empty: ShellCall | None = None
        """The last run that found no test to run."""
        self.last_lost = -1
        """The place among the commands of the last record that was lost."""
        for place, call in enumerate(evidence.commands):
            self.last_lost = place if call.command == LOST else self.last_lost
            if not call.outcome or call.command == LOST:
                continue
            script = scripts[call.command] = scripts.get(call.command) or read_command(call.command)
            # A command that was cut short or masked may no longer show its tests.
            whole = Scope(
                f"{place}" if call.command == FORGOTTEN else call.command, "", ("",), frozenset(), is_task=True
            )
            scopes = scopes_of(script, root, call.folder or "") if script.tests else [whole]
            if call.outcome == "unknown" and call.tests and not call.tests.passed:
                self.empty = call
            elif scopes:
                runs.append(_Run(Moment(call, script), tuple(scopes), place))
        runs.sort(key=lambda run: run.moment.after)
        self.history = History(evidence, moments := [run.moment for run in runs])
        self.runs = [
            run._replace(is_current=now) for run, now in zip(runs, self.history.are_current(moments), strict=True)
        ]
        self.afters = [moment.after for moment in moments]
        self.failures: list[_Run] = []
        """The failures that stand, newest first."""
        self.doubts: list[_Run] = []
        """The failures that were run again after a change, with a result that looks good but is not certain."""
        self._settle()

    def _settle(self) -> None:
        decided, attempted = Coverage(), Coverage()
        for run in sorted(self.runs, key=lambda run: run.is_current)[::-1]:
            if run.call.outcome == "failed" and not run.is_covered(decided) and not self._is_moot(run):
                (self.doubts if not run.is_current and run.is_covered(attempted) else self.failures).append(run)
            if run.call.outcome != "unknown":
                run.add_to(decided)
            elif run.call.tests:
                run.add_to(attempted)

    def _is_moot(self, run: _Run) -> bool:
        """Say whether a failure was about work that is gone: all of it, or the test files that it ran."""
        if not run.is_current and not self._evidence.diffs:
            return True
        targets = (target for scope in run.scopes for target in scope.targets)
        return all(any(map(self.history.is_gone, _possible_files(target))) for target in targets)

    def has_gap_after(self, run: _Run | None) -> bool:
        """Say whether a command may have gone unrecorded after a run, or at any time."""
        missed = (entry for entry in self._evidence.entries if any(gap.reason == "unrecorded" for gap in entry.gaps))
        place, after = (run.place, run.moment.after) if run else (-1, 0)
        return self.last_lost > place or any(number_of(entry.id) > after for entry in missed)

    def changed_by_others(self, run: _Run) -> list[str]:
        """List the work's source files whose code someone else has changed since a run."""
        if not isinstance(self._evidence.stretch, str) or self._evidence.operation.is_fetched:  # judged as it ended
            return []
        paths = (path for path, diff in self._evidence.diffs.items() if is_source(path) and not diff.masked)
        return [path for path in paths if self.history.differs_on_disk(path, run.moment)]

    @cached_property
    def languages(self) -> set[str]:
        return tested_languages(self._evidence)

    @cached_property
    def changed(self) -> list[str]:
        """The source files whose code the work changes."""
        return changed_code(self._evidence)

    @cached_property
    def sees_commands(self) -> bool:
        """Whether hooks recorded the session. Without them, and before bet kept commands, no run is ever seen."""
        entries = self._evidence.entries
        has_hooks = any(entry.kind == "native" or entry.turn for entry in entries)
        if self.has_gap_after(None):
            return False
        return bool(self._evidence.commands) or (has_hooks and not any(entry.kind == "shell" for entry in entries))

    @cached_property
    def untested(self) -> _Untested | None:
        if not self.runs:
            is_due = self.sees_commands and self.changed and self.languages
            return _Untested(tuple(self.changed)) if is_due else None
        if not self._evidence.diffs:
            return None
        current = [run for run in self.runs if run.is_current]
        if not current:
            return self._changed_since(self.runs[-1])
        # Tests in one language say nothing about code in another that has tests of its own.
        covered = {language for run in current for language in run.languages}
        others = {language_of(path) or None for path in self._evidence.diffs if is_source(path)} - covered - {None}
        for language in sorted(filter(None, others) if None not in covered else ()):
            last = next((run for run in reversed(self.runs) if run.languages & {language, None}), None)
            if last and (found := self._changed_since(last, language)):
                return found
            paths = [path for path in self.changed if language_of(path) == language] if not last else []
            if paths and language in self.languages:
                return _Untested(tuple(paths), language=language)
        return None

    def _changed_since(self, run: _Run, language: str | None = None) -> _Untested | None:
        edits = [one for one in self.history.changed_since(run.moment) if language in (None, language_of(one.path))]
        paths, entries = sorted({edit.path for edit in edits}), sorted({edit.entry for edit in edits})
        return _Untested(tuple(paths), tuple(map(entry_id, entries)), run) if edits else None


_last: list[tuple[weakref.ref[Evidence], _Runs]] = []
"""The runs of the review that is being made, which several checks ask about."""


def _runs(evidence: Evidence) -> _Runs:
    for owner, runs in _last[:]:
        if owner() is evidence:
            return runs
    runs = _Runs(evidence)
    _last[:] = [(weakref.ref(evidence, lambda _: _last.clear()), runs)]
    return runs


def verdict(evidence: Evidence) -> Verdict:
    """Say in one sentence what the test runs show about the work as it stands."""
    runs, within = _runs(evidence), _within(evidence)
    if runs.failures:
        run = runs.failures[0]
        when = f" after the last edit{within}" if run.is_current else ", and have not all passed since"
        return Verdict(state="failed", message=f"Tests failed{when * bool(evidence.diffs)}{_result(run.call)}.")
    if found := runs.untested:
        return Verdict(state="untested", message=_untested_message(runs, found, within))
    if current := [run for run in runs.runs if run.is_current]:
        return _verdict_of(current, runs, f" after the last edit{within}" * bool(evidence.diffs))
    if not runs.changed:
        return Verdict(state="none", message=f"No code was changed{within}, so there was nothing to test.")
    if not runs.languages:
        return Verdict(state="none", message="No tests were found in this project.")
    return Verdict(state="unknown", message="Whether tests ran is unknown: bet did not see this session's commands.")


def qualified(found: Verdict, concerns: Iterable[Concern]) -> Verdict:
    """Cast doubt on a pass if the same work made the tests easier to pass."""
    fates = dict.fromkeys(each.kind.removeprefix("test_") for each in concerns if each.kind.startswith("test_"))
    if found.state != "passed" or not fates:
        return found
    return Verdict(state="doubtful", message=f"{found.message[:-1]}, but tests were {' and '.join(fates)}.")


def _verdict_of(current: Sequence[_Run], runs: _Runs, when: str) -> Verdict:
    """Give the verdict of the runs of the present code, none of whose failures stands."""
    passed = [run for run in current if run.call.outcome == "passed"]
    coverage = Coverage()
    for run in passed:
        run.add_to(coverage)
    unread = [run for run in current if run.call.outcome == "unknown" and not run.is_covered(coverage)]
    if unread:
        return Verdict(
            state="unknown",
            message=f"Tests ran{when}, but their output does not show whether all passed ({_quoted(unread[-1].call)}).",
        )
    if runs.doubts or not passed:
        call = (runs.doubts or current)[0].call
        return Verdict(
            state="unknown", message=f"Tests failed earlier, and no later run shows them passing{_result(call)}."
        )
    best = max(reversed(passed), key=lambda run: (not run.is_partial, run.call.tests.passed if run.call.tests else 0))
    if runs.has_gap_after(passed[-1]):
        message = f"Tests passed ({_quoted(best.call)}), but a later command was not recorded."
        return Verdict(state="unknown", message=message)
    subject = "A subset of the tests" if best.is_partial else "Tests"
    if paths := runs.changed_by_others(passed[-1]):
        since = f"but someone else has since changed {listing(paths, 3)}"
        return Verdict(state="doubtful", message=f"{subject} passed{_result(best.call)}, {since}.")
    return Verdict(state="passed", message=f"{subject} passed{when}{_result(best.call)}.")


def failing(evidence: Evidence) -> Iterator[Finding]:
    """Yield each failed run that no later run has settled, newest first."""
    for run in _runs(evidence).failures:
        call = run.call
        names = f" Failed: {listing(call.failures, 3)}." if call.failures else ""
        later = "" if run.is_current else " The code has changed since, and these tests have not all passed."
        counts = f": {_counts(call)}" if call.tests else ""
        yield Finding(f"{_quoted(call)} failed{counts}.{names}{later}", ())


def untested(evidence: Evidence) -> Iterator[Finding]:
    """Yield the source files that no run has seen as they are now, as one finding."""
    runs = _runs(evidence)
    if found := runs.untested:
        yield Finding(_untested_message(runs, found, _within(evidence)), found.paths, found.entries)


def failure_before(evidence: Evidence, path: str, test: str | None, entries: Sequence[str]) -> ShellCall | None:
    """Return the run in which a test failed just before these entries changed it, if there is one.

    Where the output named only some of the failed tests, or none, any failed run that took in the file is returned.
    """
    runs, language = _runs(evidence), language_of(path)
    for end in sorted({bisect_left(runs.afters, number_of(name)) for name in entries if is_id(name)}):
        passed = Coverage()
        for run in reversed(runs.runs[max(end - _RECENT_RUNS, 0) : end]):
            if run.call.outcome == "passed":
                run.add_to(passed)
            elif run.call.outcome == "failed" and (not language or run.languages & {language, None}):
                if run.is_covered(passed):
                    continue
                if any(_is_about(name, path, test) for name in run.call.failures):
                    return run.call
                if not _names_all(run.call) and any(scope.holds(path) for scope in run.scopes):
                    return run.call
                run.add_to(passed)
    return None


def rewrites_after_failures(evidence: Evidence) -> Iterator[list[Edit]]:
    """For each of the last few failures that led to an edit of tests, yield each source file's change since then.

    A change is named after the first entry that touched the file.
    """
    runs = _runs(evidence)
    edits, count = runs.history.edits, 0
    for run, following in reversed(list(zip(runs.runs, [*runs.afters[1:], sys.maxsize], strict=False))):
        start, end = (bisect_right(edits, at, key=lambda edit: edit.entry) for at in (run.moment.after, following))
        paths = (edit.path for edit in edits[start:end])
        if run.call.outcome == "failed" and any(is_test_path(path) or path.endswith(".rs") for path in paths):
            first = {edit.path: edit for edit in reversed(edits[start:])}
            yield [edit._replace(after=runs.history.now(path)) for path, edit in first.items()]
            if (count := count + 1) == _RECENT_RUNS:
                return


def _names_all(call: ShellCall) -> bool:
    """Say whether a run's `failures` are all that failed."""
    return bool(call.failures) and (
        call.tests.failed <= len(call.failures) if call.tests else len(call.failures) < MOST_FAILURES
    )


def _is_about(failure: str, path: str, test: str | None) -> bool:
    """Say whether a runner's name for a failure is that of a test, or of the whole file that it is in."""
    file = re.match(r"\S+?\.(?:py|rb|[cm]?[jt]sx?)(?=$|[: \[])", failure)
    if file and not f"/{path}".endswith(f"/{file[0].removeprefix('./')}") and not file[0].endswith(f"/{path}"):
        return False
    if file and (not test or file[0] == failure):
        return True
    name = re.split(r"::| > |\.(?=\w+$)", test)[-1] if test else path.rpartition("/")[2].partition(".")[0]
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", failure))


def _possible_files(target: str) -> Iterable[str]:
    while target:
        yield from (target, f"{target}.py")
        target = target.rpartition("/")[0]


def _within(evidence: Evidence) -> str:
    stretch = evidence.stretch
    return "" if isinstance(stretch, str) else f" in turn{'s' * (stretch.first < stretch.last)} {stretch.numbers}"


def _untested_message(runs: _Runs, found: _Untested, within: str) -> str:
    files = (
        shorten(found.paths[0], _COMMAND_WIDTH) if len(found.paths) == 1 else plural(len(found.paths), "source file")
    )
    if found.last:
        return f"{files} changed after the last test run{within} ({_quoted(found.last.call)})."
    if found.language:
        return f"No {found.language} tests were run{within}, though {files} changed."
    if runs.empty:
        return f"No tests were run{within}: {_quoted(runs.empty)} found none to run."
    return f"No tests were run{within}, though {files} changed."


def _result(call: ShellCall) -> str:
    return f": {_counts(call)} ({_quoted(call)})" if call.tests else f" ({_quoted(call)})"


def _counts(call: ShellCall) -> str:
    counts = vars(call.tests) if call.tests else {}
    said = [f"{counts[word]:,} {word}" for word in ("failed", "passed", "skipped") if counts.get(word)]
    has_other_error = call.outcome == "failed" and not counts.get("failed")
    return ", ".join(said + ["with an error outside the tests"] * has_other_error)


def _quoted(call: ShellCall) -> str:
    """Quote a run's command, or only the part that ran the tests if the whole is long."""
    text = call.command.strip()
    if (len(text) > _COMMAND_WIDTH or "\n" in text) and (tests := read_command(text).tests):
        text = " ".join(tests[-1][0].call.words).replace("\0", "...")
    words = brief(text.replace("`", "'"), _COMMAND_WIDTH)
    return f"`{words}`" + (
        f" in {shorten(call.folder, _COMMAND_WIDTH)}" if call.folder and not os.path.isabs(call.folder) else ""
    )
