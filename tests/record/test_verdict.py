"""What a review says about a session's test runs, from hooks around real changes to real files."""

import subprocess

import pytest

from betools.journal import Workspace
from betools.journal.log.tables import CALLS
from betools.journal.record.calls import Result
from betools.journal.review import runs
from betools.journal.review.attention import CHECKS, Check
from betools.journal.review.session import review
from support import connect

CODE = b"def add(a, b):\n    return a + b\n"
TESTS = b"from m import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
PASS = "2 passed in 0.01s\n"
FAIL = "FAILED tests/test_m.py::test_add - assert 1 == 3\n1 failed, 1 passed in 0.01s\n"
JEST_PASS = "Test Suites: 1 passed, 1 total\nTests:       4 passed, 4 total\n"
JEST_FAIL = "Test Suites: 1 failed, 1 total\nTests:       1 failed, 3 passed, 4 total\n"


class Session:
    def __init__(self, project, agent):
        self.project, self.agent = project, agent

    def write(self, path, data):
        with self.agent.call(paths=[path]):
            self.project[path] = data

    def edit(self, old="a + b", new="b + a", path="m.py"):
        assert old.encode() in self.project[path]
        self.write(path, self.project[path].replace(old.encode(), new.encode()))

    def run(self, command="pytest -q", prints=PASS, exit=None, does=None):
        """Record a command that is not run. `does` is the part of it that changes files."""
        call = self.agent.begin(command)
        if does:
            subprocess.run(["sh", "-ec", does], cwd=self.project.root, check=True)
        self.agent.end(call, result=Result(int("failed" in prints) if exit is None else exit, prints))

    def review(self, turn=None):
        with connect(self.project.root) as service:
            return service.run(lambda operation: review(operation, "run-1", turn=turn))

    def says(self, turn=None):
        """The verdict's state, and the kinds of attention that come from commands."""
        found = self.review(turn)
        return found.verdict.state, *(c.kind for c in found.attention if c.kind in ("tests_failing", "untested"))


@pytest.fixture
def session(project, agent):
    project["m.py"], project["tests/test_m.py"], project["README.md"] = CODE, TESTS, b"# m\n"
    return Session(project, agent)


def test_a_pass_after_the_last_edit_opens_the_review(session):
    session.edit()
    session.run()
    assert session.review().verdict.message == "Tests passed after the last edit: 2 passed (`pytest -q`)."
    assert session.says() == ("passed",)


def test_a_failure_names_its_tests_and_stands_after_more_edits(session):
    session.edit()
    session.run("pytest -q | tail -2", FAIL, exit=0)
    found = session.review()
    assert found.verdict.message == "Tests failed after the last edit: 1 failed, 1 passed (`pytest -q | tail -2`)."
    assert "tests/test_m.py::test_add" in found.attention[0].message
    session.edit("b + a", "b + a + 0")
    assert session.says() == ("failed", "tests_failing", "untested")


@pytest.mark.parametrize(
    ("first", "prints", "second", "then", "is_settled"),
    [
        ("pytest -q | tail -1", FAIL, "uv run python -m pytest", PASS, True),
        ("pytest", FAIL, "pytest tests/test_m.py", PASS, False),
        ("pytest", FAIL, "pytest -k add", PASS, False),
        ("pytest", FAIL, "pytest tests/", PASS, True),
        ("pytest", FAIL.replace("tests/", "lib/"), "pytest tests/", PASS, False),
        ("pytest tests/test_m.py::test_add", FAIL, "pytest", PASS, True),
        ("pytest -k add", FAIL, "pytest tests/test_m.py", PASS, True),
        ("cd tests && pytest test_m.py", "1 failed in 1s", "pytest ./tests/test_m.py -x", PASS, True),
        ("pytest", FAIL, "pytest", "no tests ran in 0.01s", False),
        ("pytest", FAIL, "cd /elsewhere && pytest", PASS, False),
        ("pytest", FAIL, "make test", PASS, True),
        ("pytest", FAIL, "make test", JEST_PASS, False),
        ("npm test", JEST_FAIL, "pytest", PASS, False),
        ("npm test", JEST_FAIL, "npx jest", JEST_PASS, True),
        ("npm test", JEST_FAIL, "npm test -- a.test.js", JEST_PASS, False),
        ("npm run test:e2e", JEST_FAIL, "npm test", JEST_PASS, False),
        ("make test", f"{PASS}lint failed", "pytest", PASS, False),
        ("go test ./...", "FAIL\tm/a [build failed]", "go test", "ok  \tm\t0.1s", False),
        ("go test ./a -run TestA", "FAIL\tm/a [build failed]", "go test ./...", "ok  \tm/a\t0.1s", True),
    ],
)
def test_a_failure_is_settled_only_by_a_run_that_covers_it(session, first, prints, second, then, is_settled):
    session.run(first, prints)
    session.edit()
    session.run(second, then)
    assert ("tests_failing" not in session.says()) == is_settled


def test_the_same_failure_is_flagged_once(session):
    session.edit()
    for command in ("pytest tests/test_m.py", "pytest -x", "pytest -q"):
        session.run(command, FAIL)
    assert session.says() == ("failed", "tests_failing")


def test_a_subset_is_named_as_such_until_the_whole_has_run(session):
    session.edit()
    session.run("pytest -k add")
    assert session.review().verdict.message.startswith("A subset of the tests passed after the last edit")
    session.run()
    session.run("pytest -k add")
    assert session.review().verdict.message.endswith("(`pytest -q`).")


def test_a_run_of_no_tests_is_no_pass(session):
    session.edit()
    session.run("pytest -k zzz", "2 deselected in 0.01s", exit=5)
    assert session.says() == ("untested", "untested")
    assert session.review().verdict.message == "No tests were run: `pytest -k zzz` found none to run."


def test_a_run_that_cannot_be_read_is_no_pass_and_settles_nothing(session):
    session.edit()
    session.run("pytest | head -1", "=== test session starts ===")
    assert session.says() == ("unknown",)
    session.run(prints=FAIL)
    session.run("pytest | head -1", "=== test session starts ===")
    assert session.says() == ("failed", "tests_failing")


@pytest.mark.parametrize(
    ("path", "data", "state"),
    [
        ("README.md", b"# more\n", "passed"),
        (".gitignore", b"*.log\n", "passed"),
        ("m.py", b'def add(a, b):\n    """Add."""\n    return (b + a)  # so\n', "passed"),
        ("m.py", b"def add(a, b):\r\n\treturn b + a\r\n", "passed"),
        ("m.py", b'def add(a, b):\n    """>>> add(1, 1)"""\n    return b + a\n', "untested"),
        ("m.py", CODE, "none"),
        ("m.py", None, "untested"),
        ("new.py", b"x = 1\n", "untested"),
        ("tests/expected.txt", b"3\n", "untested"),
    ],
)
def test_only_a_change_of_code_calls_for_another_run(session, path, data, state):
    session.edit()
    session.run()
    session.write(path, data)
    assert session.says()[0] == state


def test_untested_names_the_files_and_entries_after_the_run(session):
    session.write("other.py", b"x = 1\n")
    session.run()
    session.edit()
    found = session.review()
    (concern,) = found.attention
    assert (concern.paths, concern.entries) == (("m.py",), (found.entries[-1].id,))
    assert found.verdict.message == "m.py changed after the last test run (`pytest -q`)."


def test_breaking_the_code_to_see_a_failure_and_putting_it_back_leaves_the_pass(session):
    session.edit()
    session.run()
    session.edit("b + a", "b - a")
    session.run(prints=FAIL)
    session.edit("b - a", "b + a")
    assert session.says() == ("passed",)


def test_a_pass_on_code_that_was_then_put_back_leaves_the_failure(session):
    session.edit()
    session.run(prints=FAIL)
    session.edit("b + a", "3")
    session.run()
    session.edit("3", "b + a")
    assert session.says() == ("failed", "tests_failing")


def test_a_rollback_after_the_run_means_that_it_tested_other_code(session, ws):
    session.write("other.py", b"x = 1\n")
    session.edit()
    session.run()
    ws.rollback(session.review().entries[-1].id)
    assert session.says() == ("untested", "untested")
    ws.redo()
    assert session.says() == ("passed",)


def test_nothing_is_flagged_once_all_the_work_is_undone(session, ws):
    session.edit()
    session.run(prints=FAIL)
    ws.rollback(session="run-1")
    assert session.says() == ("none",)


def test_a_persons_later_edit_casts_doubt_on_a_pass_but_is_not_the_sessions(session, project, agent):
    session.edit()
    session.run()
    project["m.py"] += b"x = 1\n"
    agent.snapshot()
    assert session.says() == ("doubtful",)


SED = "sed -i s/+/-/ m.py"


@pytest.mark.parametrize(
    ("command", "state"),
    [
        (f"{SED} && pytest", "passed"),
        (f"{SED} && pytest && ruff check . && git status", "passed"),
        ("pytest --snapshot-update | tail -1", "passed"),
        (f"pytest && {SED}", "untested"),
        ("pytest; python fix.py", "untested"),
        ("git stash; pytest; git stash pop", "untested"),
    ],
)
def test_an_edit_in_the_same_call_counts_by_its_place(session, command, state):
    session.run(command, does=SED)
    assert session.says()[0] == state


def test_an_edit_made_while_the_tests_ran_is_untested(session, agent):
    call = agent.begin("pytest")
    session.edit()
    agent.end(call, result=Result(0, PASS))
    assert session.says() == ("untested", "untested")


def test_scratch_files_leave_no_failure_and_call_for_no_run(session):
    session.edit()
    session.write("test_probe.py", b"assert 0\n")
    session.run("pytest test_probe.py", "1 failed in 0.01s")
    session.run("pytest tests")
    session.agent.sh("rm test_probe.py")
    assert session.says() == ("passed",)


def test_removing_a_new_file_that_the_work_still_names_is_untested(session):
    session.write("helper.py", b"x = 1\n")
    session.edit("def add", "import helper\ndef add")
    session.run()
    session.agent.sh("rm helper.py")
    assert session.says() == ("untested", "untested")


def test_tests_in_one_language_say_nothing_about_another(session, project):
    project["a.test.js"] = b"test('a', () => {})\n"
    session.edit()
    session.run("npm test", JEST_PASS)
    assert session.review().verdict.message == "No Python tests were run, though m.py changed."
    session.run()
    session.write("a.js", b"let a\n")
    session.run("npm test", JEST_PASS)
    assert session.says() == ("passed",)


def test_no_run_matters_only_for_code_in_a_project_with_tests(session, project):
    session.write("README.md", b"# more\n")
    session.edit("a + b", "a + b  # the sum")
    assert session.says() == ("none",)
    session.edit()
    assert session.says() == ("untested", "untested")
    project["tests/test_m.py"] = None
    project["docs/spec.md"], project["node_modules/x/x.test.js"] = b"", b""
    assert session.says() == ("none",)


def test_without_hooks_it_is_not_said_that_no_tests_ran(session, project):
    with Workspace(project.root, session="run-1") as ws:
        ws.write("m.py", content="x = 1\n")
    assert session.says() == ("unknown",)


def test_a_turn_is_judged_as_it_ended(session, agent):
    agent.prompt("one")
    session.edit()
    agent.prompt("two")
    session.write("other.py", b"x = 1\n")
    session.run()
    agent.prompt("three")
    session.write("third.py", b"x = 1\n")
    assert session.review(1).verdict.message == "No tests were run in turn 1, though m.py changed."
    assert [session.says(turn)[0] for turn in (2, "1..2", None)] == ["passed", "passed", "untested"]


def test_a_lost_record_after_the_pass_may_have_been_a_failure(session, project):
    session.edit()
    session.run()
    with connect(project.root) as service:
        place = service.run(lambda operation: operation.journal.store.path)
    (log,) = (project.root / place / CALLS.name).iterdir()
    log.write_bytes(log.read_bytes() + b"damaged\n")
    assert session.says() == ("unknown",)
    session.run()
    assert session.says() == ("passed",)


@pytest.mark.parametrize(
    ("ran", "test", "is_found"),
    [
        ([("pytest", FAIL)], "test_add", True),
        ([("pytest", FAIL)], None, True),
        ([("pytest", FAIL)], "test_other", False),
        ([("pytest", FAIL.replace("test_m", "test_n"))], "test_add", False),
        ([("pytest | tail -1", "1 failed in 0.01s")], "test_add", True),
        ([("pytest tests/test_n.py | tail -1", "1 failed in 0.01s")], "test_add", False),
        ([("pytest", FAIL), ("pytest", PASS)], "test_add", False),
        ([("pytest", FAIL), ("pytest -k other", PASS)], "test_add", True),
        ([("npm test", JEST_FAIL)], "test_add", False),
    ],
)
def test_a_failure_just_before_a_test_changed_is_found(session, monkeypatch, ran, test, is_found):
    for command, prints in ran:
        session.run(command, prints)
    session.edit("== 3", "> 0", "tests/test_m.py")
    session.run()
    found = []

    def ask(evidence):
        found.append(runs.failure_before(evidence, "tests/test_m.py", test, list(evidence.paths)))
        return ()

    monkeypatch.setitem(CHECKS, "asked", Check("Asked", ask))
    session.review()
    assert [call and call.command for call in found] == [ran[0][0] if is_found else None]


def test_a_change_that_is_only_on_disk_casts_doubt_until_the_next_run(session, project):
    session.edit()
    session.run()
    project["m.py"] = project["m.py"].replace(b"b + a", b"b - a")
    assert session.says() == ("doubtful",)
    session.run()
    assert session.says() == ("passed",)


@pytest.fixture
def branches(session, project, agent):
    """The session is on the branch `work`, and `other` has another m.py."""
    git = "git -c user.name=t -c user.email=t@example.com"
    script = f"git init -qb work; git add .; {git} commit -qm a; git checkout -qb other; echo x=1 >> m.py"
    subprocess.run(["sh", "-ec", f"{script}; {git} commit -qam b; git checkout -q work"], cwd=project.root, check=True)
    session.write("n.py", b"n = 1\n")


def test_code_that_git_brings_in_after_a_pass_is_untested(session, agent, branches):
    session.run()
    agent.sh("git merge -q other")
    assert session.says() == ("untested", "untested")


def test_a_pass_on_another_branch_settles_no_failure(session, agent, branches):
    session.run(prints=FAIL)
    session.run("git checkout other && pytest -q; git checkout work")
    agent.sh("git checkout -q other")
    session.run()
    agent.sh("git checkout -q work")
    assert session.says() == ("failed", "tests_failing")


@pytest.mark.parametrize("command", ['PYTEST_ADDOPTS="-q -k add" pytest', "pytest -o addopts='--deselect a.py'"])
def test_a_run_that_a_setting_narrows_settles_no_failure(session, command):
    session.edit()
    session.run(prints=FAIL)
    session.run(command)
    assert session.says()[0] == "failed"


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("docs/api.py", b"a = 1\n", b"a = 2\n"),
        ("templates/mail.txt", b"{a}\n", b"{a\n"),
        ("m.go", b"package m\n", b"//go:build ignore\n\npackage m\n"),
    ],
)
def test_code_in_an_unusual_place_or_form_calls_for_a_run(session, project, path, before, after):
    project[path] = before
    session.run()
    session.write(path, after)
    assert session.says()[0] == "untested"


@pytest.mark.parametrize(
    ("after", "kinds"),
    [
        (TESTS.replace(b"== 3", b"> 0"), ["test_weakened"]),
        (None, ["test_deleted"]),
        (TESTS.replace(b"== 3", b"== 4"), []),
    ],
)
def test_giving_up_on_a_test_of_the_sessions_own_is_flagged(session, after, kinds):
    session.edit()
    session.write("tests/test_new.py", TESTS)
    session.run(prints=FAIL.replace("test_m", "test_new"))
    session.write("tests/test_new.py", after)
    session.run()
    found = [concern for concern in session.review().attention if concern.kind.startswith("test_")]
    assert [concern.kind for concern in found] == kinds
    assert all("just after it failed" in concern.message for concern in found)
