"""Each shell call is logged with its result, from what each client tells the real hook."""

import json

import pytest

from betools.journal.log.tables import CALLS
from support import connect

FAIL = "FAILED test_m.py::test_add - assert 1 == 3\n1 failed, 2 passed in 0.01s"
PASS = "3 passed in 0.01s"
CLAUDE = {"prompt_id": "p"}, "Bash", "PreToolUse"
GEMINI = {"tool_use_id": None}, "run_shell_command", "BeforeTool"
# A client's own keys, its shell tool and first event; then its last event, what that holds, and the status in it.
FAILURES = {
    "claude": (*CLAUDE, "PostToolUseFailure", {"error": f"Exit code 1\n{FAIL}"}, 1),
    "claude, piped": (*CLAUDE, "PostToolUse", {"tool_response": {"stdout": FAIL, "stderr": ""}}, 0),
    "codex": ({"turn_id": "1"}, "Bash", "PreToolUse", "PostToolUse", {"tool_response": FAIL}, None),
    "gemini": (*GEMINI, "AfterTool", {"tool_response": {"llmContent": f"Output: {FAIL}\nExit Code: 1"}}, 1),
    "cursor": (
        *({}, "Shell", "preToolUse", "postToolUse"),
        *({"tool_output": json.dumps({"exitCode": 1, "stdout": FAIL})}, 1),
    ),
    "vscode": (
        *({"timestamp": "t"}, "run_in_terminal", "PreToolUse", "PostToolUse"),
        *({"tool_response": f"{FAIL}\n\nCommand exited with code 1"}, 1),
    ),
    "opencode": (
        *({}, "bash", "tool.execute.before", "tool.execute.after"),
        *({"tool_response": {"output": FAIL, "exit": 1}}, 1),
    ),
}


@pytest.fixture
def call(hook):
    def call(command, stdout="", event="PostToolUse", description=None, **fields):
        arguments = {"command": command, "description": description}
        hook("PreToolUse", "Bash", arguments, prompt_id="p")
        hook(event, "Bash", arguments, prompt_id="p", **fields or {"tool_response": {"stdout": stdout}})

    return call


@pytest.mark.parametrize("client", FAILURES)
def test_a_failure_is_read_from_each_clients_response(ws, hook, client):
    keys, tool, before, after, response, status = FAILURES[client]
    arguments = {"command": "pytest -q | cat"}
    hook(before, tool, arguments, **keys)
    hook(after, tool, arguments, **keys | response)
    review = ws.review()
    (run,) = review.commands
    assert (run.exit, run.tests.passed, run.tests.failed, run.output) == (status, 2, 1, FAIL)
    assert (review.verdict.state, review.files, review.agent) == ("failed", (), client.partition(",")[0])


def test_only_log_commands_lists_the_calls_and_only_a_failure_keeps_its_output(project, hook, call):
    hook("UserPromptSubmit", prompt="Look", model="example-model", prompt_id="p")
    call("ls", "a.txt", description="List the files")
    call("pytest", PASS)
    call("cc m.c", event="PostToolUseFailure", error="Exit code 2\n" + "noise\n" * 500 + "m.c: no such file")
    assert "commands" not in project.json("log")
    compiled, tested, listed = project.json("log", "--commands")["commands"]
    assert (listed["description"], listed["turn"], listed["exit"], listed["tests"]) == ("List the files", 1, 0, None)
    assert tested["tests"] == {"passed": 3, "failed": 0, "skipped": 0}
    assert not (listed.get("output") or tested.get("output"))
    assert compiled["output"] == "noise\n" * 19 + "m.c: no such file"
    assert "tests passed (3 passed; exit 0)" in project.run("log", "--commands").stdout.decode()
    assert "by claude (example-model)" in project.run("review").stdout.decode()


def test_no_secret_in_a_failures_output_reaches_the_store(project, ws, call):
    project[".env"] = b"DB_PASSWORD=Tr0ub4dor-horse\n"
    call("pytest", f"E  login('Tr0ub4dor-horse') with ghp_{'a1B2' * 9}\n{FAIL}")
    call("printenv; false", event="PostToolUseFailure", error="Exit code 1\nPLAIN=unguessable")
    with connect(project.root) as service:
        stored = repr(service.run(lambda operation: operation.journal.logs(CALLS).of("run-1")))
    assert "login(" in stored
    assert [word for word in ("Tr0ub4dor", "a1B2", "unguessable") if word in stored] == []


def test_a_run_that_never_ends_or_is_interrupted_is_no_pass(project, ws, hook, call):
    call("pytest", PASS)
    assert ws.review().verdict.state == "passed"
    call("pytest", tool_response={"stdout": "..", "interrupted": True})
    assert ws.review().commands[-1].outcome == "unknown"
    hook("PreToolUse", "Bash", {"command": "pytest -x"}, prompt_id="p")
    assert [run.outcome for run in ws.review().commands] == ["passed", "unknown", "unknown"]


def test_bet_run_logs_its_command(project, ws):
    assert project.run("run", "--", "sh", "-c", "echo a > a.txt; exit 3").returncode == 3
    (run,) = ws.review().commands
    assert (run.exit, run.entries) == (3, (ws.log().entries[0].id,))


def test_calls_expire_with_the_history(project, ws, call):
    call("pytest", PASS)
    ws.gc(keep="0s")
    assert ws.log(commands=True).commands == ()
