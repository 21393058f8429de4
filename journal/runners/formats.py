"""Reads the lines with which each test runner reports. Every pattern starts at the start of a line.

The text has no colours, its lines end with LF, and none has white space at its end.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple


class Report(NamedTuple):
    """What one run of a runner printed."""

    counts: tuple[int, int, int] | None = None
    """Passed, failed and skipped."""
    is_broken: bool = False
    """Something failed that the counts may not show, such as the build."""
    is_final: bool = False
    """The lines that were seen would show any failure of the run, whichever other lines are missing."""
    is_unfinished: bool = False

    @property
    def has_failed(self) -> bool:
        return self.is_broken or bool(self.counts and self.counts[1])


class Format(NamedTuple):
    read: Callable[[str], Iterable[Report]]
    names: str
    """Matches a line that names a failed test. The name is in its groups."""
    alarms: tuple[str, ...] = ()
    """Samples of the lines that tell of a failure. A filter that keeps them all hides none."""
    ends_on_failure: bool = True
    """A failure always shows at or after the last counts, so `tail` cannot hide it."""
    errors: str = ""
    """Matches a failure before any test has run. Other programs print such lines too."""
    may_be_silent: bool = False


def lines(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(f"(?m)^(?:{pattern})", text)


def has(pattern: str, text: str) -> bool:
    return any(lines(pattern, text))


def _numbers(
    text: str, pattern: str = r"(?<!\d)(?P<count>\d{1,9}) (?P<word>[a-z]++(?: passed| failed)?)"
) -> dict[str, int]:
    """Map each word of `1 failed, 2 passed` to its number."""
    return {found["word"].lower(): int(found["count"]) for found in re.finditer(pattern, text)}


def _labelled(text: str) -> dict[str, int]:
    """Map each label of `Failed: 1, Passed: 2` or `failures=1` to its number."""
    return _numbers(text, r"(?<![A-Za-z])(?P<word>[A-Za-z]++(?: [a-z]++)?)[:=] *+(?P<count>\d{1,9})")


def _sum(numbers: Mapping[str, int], words: str) -> int:
    return sum(numbers.get(word.replace("_", " "), 0) for word in words.split())


def _counts(numbers: Mapping[str, int], failed: str, skipped: str, total: int | None = None) -> tuple[int, int, int]:
    bad, left = _sum(numbers, failed), _sum(numbers, skipped)
    return numbers.get("passed", 0) if total is None else max(total - bad - left, 0), bad, left


def total(counts: Iterable[tuple[int, int, int] | None]) -> tuple[int, int, int] | None:
    known = [one for one in counts if one]
    return (sum(one[0] for one in known), sum(one[1] for one in known), sum(one[2] for one in known)) if known else None


def _pytest(text: str) -> Iterator[Report]:
    words = "passed|failed|errors?|skipped|xfailed|xpassed|deselected|warnings?"
    summary = rf"(?:=++ )?((?:\d++ (?:{words})|no tests ran)(?:, \d++ [a-z ]+?)*) in \d[\d.]*+(?:s| seconds)\b"
    end = 0
    for found in lines(summary, text):
        numbers, before, end = _numbers(found[1]), text[end : found.start()], found.end()
        passed, failed, skipped = _counts(numbers, "failed error errors", "skipped xfailed")
        stopped = has(r"!++ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit)", before)
        crashed = has("INTERNALERROR>", before)
        yield Report((passed + numbers.get("xpassed", 0), failed, skipped), crashed, True, stopped)
    if has(r"(?:FAILED|ERROR) \S+?\.py(?:::|$| - )|ImportError while loading conftest", "" if end else text):
        yield Report(is_broken=True)


def _unittest(text: str) -> Iterator[Report]:
    ends = r"(OK|FAILED|NO TESTS RAN)(?: \(((?:failures|errors|skipped|expected|unexpected)[\w =,]*+)\))?$"
    ran = None
    for found in lines(rf"Ran (\d{{1,9}}) tests? in [\d.]++s$|{ends}", text):
        if found[1]:
            ran = int(found[1])
        elif ran is not None or found[3] or text.strip() == "OK":
            numbers = _labelled(found[3] or "")
            counts = _counts(numbers, "failures errors unexpected_successes", "skipped expected_failures", ran or 0)
            yield Report(counts if ran is not None or counts[1] else None, found[2] == "FAILED", True)
            ran = None


def _two_lines(files: str, tests: str, errors: str, nothing: str) -> Callable[[str], Iterator[Report]]:
    """Make a reader for jest or vitest, which count files and then tests. A file that cannot load fails no test."""

    def read(text: str) -> Iterator[Report]:
        reports, broken = list[Report](), None
        for found in lines(f"{files}(?P<files>.*)|{tests}(?P<tests>.*)|(?P<errors>{errors})|{nothing}", text):
            if found["files"]:
                broken = _numbers(found["files"]).get("failed", 0)
            elif found["tests"]:
                passed, failed, skipped = _counts(_numbers(found["tests"]), "failed", "skipped todo")
                reports.append(Report((passed, failed or broken or 0, skipped), is_final=broken is not None))
                broken = None
            elif found["errors"]:
                reports[-1:] = [(reports[-1] if reports else Report())._replace(is_broken=True)]
            else:
                reports.append(Report((0, 0, 0), is_final=True))
        yield from reports
        if broken is not None:
            yield Report(is_broken=broken > 0, is_final=True)

    return read


def _mocha(text: str) -> Iterator[Report]:
    groups: list[dict[str, int]] = []
    for found in lines(r" *+(\d{1,9}) (passing(?= \(\d++[a-z]++\)$|$)|pending$|failing$)", text):
        if found[2] == "passing" or (found[2] == "failing" and not groups):
            groups.append({})
        for group in groups[-1:]:
            group[found[2]] = int(found[1])
    for group in groups:
        yield Report((group.get("passing", 0), group.get("failing", 0), group.get("pending", 0)))


def _node(text: str) -> Iterator[Report]:
    groups: list[dict[str, int]] = []
    for found in lines(r"[#\u2139] (tests|pass|fail|cancelled|skipped|todo) ++(\d{1,9})$", text):
        if not groups or found[1] in groups[-1]:
            groups.append({})
        groups[-1][found[1]] = int(found[2])
    for group in groups:
        counts = group.get("pass", 0), _sum(group, "fail cancelled"), _sum(group, "skipped todo")
        if "pass" in group or counts[1]:
            yield Report(counts, is_final="fail" in group)
    if not groups and has("✖ failing tests:$", text):
        yield Report(is_broken=True)


def _go(text: str) -> Iterator[Report]:
    if done := list(lines(r"DONE (?:\d++ runs, )?(\d{1,9}) tests?(.*) in [\d.]++m?s$", text)):  # gotestsum
        for found in done:
            counts = _counts(_numbers(found[2]), "failure failures error errors", "skipped", int(found[1]))
            yield Report(counts, is_final=True)
        return
    if events := list(lines(r'\{"Time":"[^"\n]*+","Action":"output",.*?"Output":"(.*)\\n"\}$', text)):
        text = "\n".join(event[1].replace("\\t", "\t") for event in events)
    tests = [found[1] for found in lines(r"--- (PASS|FAIL|SKIP): \S++ \(", text)]
    packages = list(
        lines(r"(ok|FAIL|\?)[ \t]++\S++[ \t]++(?:[\d.]++s|\(cached\)|\[(?:build|setup|no test)\b)(.*)", text)
    )
    is_broken = has(r"FAIL(?:$|\t)", text)
    if tests or packages:
        # Without -v, go names only the tests that fail, so a package that passes counts as one.
        good = sum(found[1] == "ok" and "[no tests to run]" not in found[2] for found in packages)
        passed = tests.count("PASS") if "PASS" in tests or "SKIP" in tests or has("=== RUN", text) else good
        failed = tests.count("FAIL") or sum(found[1] == "FAIL" for found in packages)
        yield Report((passed, failed, tests.count("SKIP")), is_broken)


def _cargo(text: str) -> Iterator[Report]:
    if done := list(lines(r" *+Summary \[[ \d.]++s\] [\d/]++ tests? run: (.*)", text)):  # nextest
        for found in done:
            yield Report(_counts(_numbers(found[1]), "failed timed exec", "skipped"), is_final=True)
        return
    marks = list(lines(r"test result: (?:ok|FAILED)\. (.*)|running \d++ tests?$", text))
    counts = total(_counts(_numbers(found[1]), "failed", "ignored") for found in marks if found[1])
    is_broken = has(r"error: (?:(?:doc)?test failed|\d++ targets? failed|test run failed)|test .* \.\.\. FAILED$", text)
    if counts or is_broken:
        yield Report(counts, is_broken, is_unfinished=bool(marks) and not marks[-1][1])


def _maven(text: str) -> Iterator[Report]:
    found = [one[1] for one in lines(r"(?:\[[A-Z]++\] )?(Tests run: \d++, Failures: .*)", text)]
    # Each class has a line with its time, and each module then has one with its totals.
    totals = [line for line in found if "Time elapsed" not in line]
    numbers = map(_labelled, totals or found)
    counts = total(_counts(one, "failures errors", "skipped", one.get("tests run", 0)) for one in numbers)
    is_broken = any("<<< " in line for line in found) and not totals
    is_broken |= has(
        r"\[ERROR\] (?:.*There (?:are|were) test failures|Failed to execute goal \S*(?:surefire|failsafe))", text
    )
    if not counts and has(r"\[INFO\] (?:No tests to run|Tests are skipped)", text):
        counts = (0, 0, 0)
    if counts or is_broken:
        ends = [one[1] for one in lines(r"\[INFO\] BUILD (SUCCESS|FAILURE)$", text)]
        yield Report(counts, is_broken or "FAILURE" in ends, bool(ends), not ends and not totals)


def _gradle(text: str) -> Iterator[Report]:
    tasks = [one[1] for one in lines(r"(?:> Task )?:(?:[\w.-]++:)*+(?:test|(?!compile)\w+Test)(?: ([A-Z-]++))?$", text)]
    found = lines(r"(\d{1,9}) tests? completed, (.*)", text)
    counts = total(_counts(_numbers(one[2]), "failed", "skipped", int(one[1])) for one in found)
    is_broken = "FAILED" in tasks or has("> There were failing tests", text)
    if tasks and set(tasks) <= {"NO-SOURCE", "SKIPPED"}:
        counts = (0, 0, 0)
    if tasks or counts or is_broken:
        ends = [one[1] for one in lines(r"BUILD (SUCCESSFUL|FAILED)\b", text)]
        yield Report(counts, is_broken or "FAILED" in ends, bool(ends), not ends)


def _dotnet(text: str) -> Iterator[Report]:
    listed = r"(?:\n *+(?:[Tt]otal(?: tests)?|[Pp]assed|succeeded|[Ff]ailed|[Ss]kipped|error): *+\d++$)++"
    short = r"(?:Passed|Failed|Skipped)! ++- Failed:.*"
    long = rf"Test summary: total:.*|Test Run (?:Successful|Failed|Aborted)\.{listed}|Test run summary: .*+{listed}"
    found = [one[0] for one in lines(f"{short}|{long}", text)]
    counts = total(_counts(_labelled(one.replace("succeeded", "passed")), "failed", "skipped") for one in found)
    is_broken = has(r"Test Run (?:Failed|Aborted)\.|Test run summary: Failed|The active test run was aborted", text)
    if not counts and has(r"No test (?:is available|matches the given)", text):
        counts = (0, 0, 0)
    if counts or is_broken:
        # Each project has a line of its own, and one that does not build has none.
        is_broken |= has(_BUILD_ERROR, text)
        yield Report(counts, is_broken, any(one.startswith(("Test summary", "Test run summary")) for one in found))


def _rspec(text: str) -> Iterator[Report]:
    end = 0
    for found in lines(r"(\d{1,9}) examples?, (\d++ failures?.*)", text):
        numbers, before, end = _numbers(found[2]), text[end : found.start()], found.end()
        passed, failed, skipped = _counts(numbers, "failure failures", "pending", int(found[1]))
        counts = passed, failed + _sum(numbers, "error errors"), skipped
        yield Report(counts, is_final=True, is_unfinished=has("RSpec is shutting down", before))
    if not end and has(r"rspec '?\./\S++ # ", text):
        yield Report(is_broken=True)


_BUILD_ERROR = r".*?: error (?:CS|FS|BC|MSB|NU|NETSDK)\d"

FORMATS: Mapping[str, Format] = {
    "pytest": Format(
        _pytest,
        r"(?:FAILED|ERROR) (\S+?\.py(?:::[^\s\[]++(?:\[[^\]\n]*+\])?)?)(?: - |$)",
        ("1 failed, 1 passed in 0.01s", "1 passed, 1 error in 0.01s", "1 failed in 0.01s"),
    ),
    "unittest": Format(_unittest, r"(?:FAIL|ERROR): (\w++ \([\w.]++\))", ("FAILED (failures=1)", "FAILED (errors=1)")),
    "jest": Format(
        _two_lines(
            r"Test Suites: ++(?=\d)", r"Tests: ++(?=\d.* total$)", "Jest: .*coverage threshold", "No tests found"
        ),
        r"  ● (?!Console$|Test suite failed|Cannot log|Validation)(.+)|(?: ?FAIL ++)(\S++).*\n  ● Test suite failed",
        ("Test Suites: 1 failed, 1 total",),
        errors=r" ?FAIL ++\S|● Validation Error",
    ),
    "vitest": Format(
        _two_lines(
            r" *+Test Files  (?=\d)",
            r" *+Tests  (?=\d++ \w++ [|(]|no tests)",
            r" *+Errors  \d++ error",
            "No test files found",
        ),
        r" ?FAIL  (?:\|\S++ ++)?(\S++ > .+|\S++(?= \[))",
        (" Test Files  1 failed (1)",),
        errors=r" ?FAIL  \S|⎯++ Startup Error",
    ),
    "mocha": Format(
        _mocha,
        r"  \d++\) (.+)\n(?: {7,}+(.*[^:\n])\n)?(?: {7,}+(.*[^:\n])\n)? {7,}+(.+):$|  \d++\) (.+):$",
        ("  1 failing",),
        errors=r" *+Exception during run",
    ),
    "node": Format(
        _node,
        r" *+(?:not ok \d++ - (?!.* # TODO)(.+)|✖ (?!failing tests:)(.+) \([\d.]++ms\)$)",
        ("# fail 1", "\u2139 fail 1"),
    ),
    "go": Format(
        _go,
        r"(?:--- FAIL:|=== FAIL: \S++) (\S++) \(|FAIL[ \t]++(\S++) \[(?:build|setup) failed",
        ("FAIL\texample 0.01s",),
        ends_on_failure=False,
        errors=r"FAIL(?:$|\t)|panic: |\S+?\.go:\d++:\d++: ",
    ),
    "cargo": Format(
        _cargo,
        r"test (.+) \.\.\. FAILED$|---- (.+) stdout ----$| *+(?:FAIL|SIG[A-Z]++|TIMEOUT) \[[ \d.]++s\] (?:\([ \d/]++\) )?\S++ (\S++)$",
        ("test result: FAILED. 1 passed; 1 failed; 0 ignored",),
        errors=r"error(?:\[E\d++\]|: could not compile)",
    ),
    "maven": Format(
        _maven,
        r"\[ERROR\]   ([A-Z][\w$>]*+\.[\w$>.]++)|\[ERROR\] (?!Tests run)(\S++) (?:-- | )Time elapsed.*<<<",
        ("[INFO] BUILD FAILURE",),
        errors=r"\[INFO\] BUILD FAILURE|\[ERROR\] (?:COMPILATION ERROR|Failed to execute goal|.*\[Help 1\])",
        may_be_silent=True,
    ),
    "gradle": Format(
        _gradle,
        r"(?=.* FAILED$)(\w[^>\n]*+> .+) FAILED$",
        ("BUILD FAILED in 1s",),
        errors="BUILD FAILED|FAILURE: Build",
        may_be_silent=True,
    ),
    "dotnet": Format(
        _dotnet,
        r"  Failed (.+) \[[<\d][^\[\]\n]*+\]$|failed (\S++) \(\d",
        ("Failed!  - Failed:     1, Passed:     1", "A.cs(1,1): error CS1002"),
        ends_on_failure=False,
        errors=_BUILD_ERROR,
    ),
    "rspec": Format(_rspec, r"rspec '?(\./\S+?'? # .+)", ("1 example, 1 failure", "2 examples, 2 failures")),
}
