"""Reading test runners' output, whole and behind pipes.

runner_output.json has what real runners printed for a small project, with and without one failing test. Lines of stack
traces and lines with links are left out.
"""

import json
import subprocess
from pathlib import Path

import pytest

from betools.journal.runners import read_run

OUTPUT = json.loads(Path(__file__).with_name("runner_output.json").read_text(encoding="utf-8"))
PIPES = [
    *(f"{end} -{count}" for end in ("tail", "head") for count in (1, 2, 3, 5, 8, 20)),
    *(f"grep -i{how} '{pattern}'" for how in ("E", "vE") for pattern in ("pass|ok", "fail", "test")),
    "wc -l",
]
# Go names only packages unless it is verbose, and Gradle prints no counts for a pass.
OTHER_COUNTS = {
    ("go test ./...", "passed"): (2, 0, 0),
    ("go test ./...", "failed"): (1, 1, 0),
    ("gradle --no-daemon test", "passed"): None,
}


def printed(command, outcome, pipe="cat"):
    text = "".join(f"{line}\n" for line in OUTPUT[command][outcome]["output"])
    return subprocess.run(pipe, shell=True, input=text.encode(), capture_output=True).stdout.decode()


def counts(run):
    return run.counts and (run.counts.passed, run.counts.failed, run.counts.skipped)


@pytest.mark.parametrize("outcome", ["passed", "failed"])
@pytest.mark.parametrize("command", OUTPUT)
def test_whole_output_gives_the_counts_with_or_without_a_status(command, outcome):
    expected = OTHER_COUNTS.get((command, outcome), (3, 0, 1) if outcome == "passed" else (2, 1, 1))
    text = printed(command, outcome)
    coloured = "".join(f"\x1b[1m{line}\x1b[0m\r\n" for line in text.splitlines())
    for run in (
        read_run(command, text, OUTPUT[command][outcome]["exit"]),
        read_run(command, coloured, None),
        read_run(f"cd app && CI=1 {command} 2>&1 | tail -60", text, 0),
    ):
        assert (run.outcome, counts(run)) == (outcome, expected)
        assert any("adds" in name.lower() for name in run.failures) == (outcome == "failed")


@pytest.mark.parametrize("command", OUTPUT)
def test_no_pipe_turns_a_failure_into_a_pass_or_a_pass_into_a_failure(command):
    for outcome in ("passed", "failed"):
        runs = {pipe: read_run(f"{command} 2>&1 | {pipe}", printed(command, outcome, pipe), 0) for pipe in PIPES}
        assert [pipe for pipe, run in runs.items() if run.outcome not in (outcome, "unknown")] == []
        assert runs["tail -20"].outcome == outcome


@pytest.mark.parametrize(
    ("text", "outcome", "expected"),
    [
        ("Passed!  - Failed:     0, Passed:     3, Skipped:     1, Total:     4, Duration: 6 ms", "passed", (3, 0, 1)),
        ("Failed!  - Failed:     1, Passed:     2, Skipped:     1, Total:     4, Duration: 6 ms", "failed", (2, 1, 1)),
        ("Test summary: total: 4, failed: 1, succeeded: 2, skipped: 1, duration: 0.8s", "failed", (2, 1, 1)),
    ],
)
def test_the_closing_lines_of_dotnet(text, outcome, expected):
    run = read_run("dotnet test | cat", text, 0)
    assert (run.outcome, counts(run)) == (outcome, expected)


@pytest.mark.parametrize(
    "command",
    ["cat pytest.log", "grep -r pytest .", "echo 'npm test'", "pip install pytest", "git commit -m 'fix go test'"],
)
def test_a_command_that_only_shows_or_names_a_run_is_none(command):
    assert read_run(command, "1 failed, 2 passed in 0.01s\n", 0) is None


def test_a_status_of_zero_does_not_outweigh_a_printed_failure():
    for command in ("pytest", "pytest || true", "pytest; echo done", "./run.sh"):
        assert read_run(command, "1 failed, 2 passed in 0.01s\n", 0).outcome == "failed"
