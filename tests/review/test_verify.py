"""`bet verify`: the tests must pass with a session's work, and fail without it."""

import json
import sys

import pytest
from reviewing import agent_fixture  # noqa: F401

from support import refused

WRONG, RIGHT = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
PYTHON = [sys.executable, "-S"]


@pytest.fixture
def fixed(project, agent):
    project["m.py"] = WRONG.encode()
    agent.change({"m.py": RIGHT})


@pytest.mark.parametrize(("claim", "status", "said"), [("(2, 3) == 5", 0, b"Verified"), ("(2, 0) == 2", 1, b"too")])
def test_a_real_test_is_told_from_one_that_passes_anyway(project, agent, fixed, claim, status, said):
    agent.change({"test_m.py": f"from m import add\nopen('litter', 'w')\nassert add{claim}\n"})
    before = project.files()
    done = project.run("verify", "--", *PYTHON, "test_m.py")
    assert (done.returncode, project.files()) == (status, before)
    assert said in done.stdout and (b"AssertionError" in done.stdout) == (status == 0)
    reply = json.loads(project.run("verify", "-o", "json", "--", *PYTHON, "test_m.py").stdout)
    assert (reply["verified"], reply["test_files"], reply["undone_files"]) == (not status, ["test_m.py"], ["m.py"])


def test_work_that_fails_or_is_only_tests_is_not_verified(project, agent):
    project["m.py"] = RIGHT.encode()
    agent.change({"test_m.py": "from m import add\nassert add(1, 1) == 2\n"})
    result = agent.ws.verify([*PYTHON, "test_m.py"])
    assert (result.verified, result.with_work.passed, result.tests_only) == (False, True, None)
    agent.change({"m.py": WRONG})
    result = agent.ws.verify([*PYTHON, "test_m.py"])
    assert (result.verified, result.with_work.passed, result.tests_only) == (False, False, None)


def test_a_missing_script_proves_nothing(project, agent, fixed):
    agent.change({"probe.py": "import m\n", "inner.sh": "true\n"}, mode=0o100755)
    assert not agent.ws.verify([*PYTHON, "probe.py"]).verified
    project["outer.sh"] = b"./inner.sh\n"
    result = agent.ws.verify(["sh", "outer.sh"])
    assert (result.verified, result.tests_only.exit) == (False, 127)
    assert agent.ws.verify(["sh", "outer.sh"], keep="*.sh").tests_only.passed


def test_the_work_is_taken_out_of_a_file_that_was_since_moved(project, agent):
    padding = "".join(f"VALUE_{n} = {n}\n" for n in range(20))
    project["m.py"] = (padding + WRONG).encode()
    agent.change({"m.py": padding + RIGHT})
    project["maths.py"], project["m.py"] = project["m.py"], None
    result = agent.ws.verify([*PYTHON, "-c", "from maths import add; assert add(2, 3) == 5"])
    assert result.verified and result.undone_files == ("maths.py",)


def test_a_rust_files_own_tests_stay(project, agent):
    project["lib.rs"] = b"fn one() -> u8 {\n    0\n}\n\n#[cfg(test)]\nmod tests {\n}\n"
    agent.edit("lib.rs", "    0\n", "    1\n")
    agent.edit("lib.rs", "tests {\n", "tests {\n    #[test]\n    fn is_one() {}\n")
    shown = agent.ws.verify(["cat", "lib.rs"]).tests_only.output
    assert "is_one" in shown and "    0" in shown


def test_output_is_masked_and_bad_commands_are_explained(project, agent, fixed):
    project[".env"] = b"DB_PASSWORD=plum-4217-quince\n"
    assert "plum" not in agent.ws.verify(["cat", ".env"]).with_work.output
    with refused("invalid", "Cannot run 'true && true'") as caught:
        agent.ws.verify(["true && true"])
    assert "sh -c" in caught.value.hint
    with refused("invalid", "list of words"):
        agent.ws.verify("pytest -q")
    agent.ws.rollback(session=agent.session)
    with refused("not_found", "nothing to verify"):
        agent.ws.verify(["true"])


def test_a_second_run_that_lacks_the_sessions_task_proves_nothing(project, agent, fixed):
    project["package.json"] = b"{}\n"
    agent.change({"package.json": '{"scripts": {"test": "true"}}\n'})
    result = agent.ws.verify(["npm", "test"])
    assert (result.verified, result.with_work.passed, result.tests_only.started) == (False, True, False)
