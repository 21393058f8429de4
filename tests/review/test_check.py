"""`bet check --fail-on`, over one session or several."""

import contextlib

import pytest
from reviewing import Agent, agent_fixture  # noqa: F401

from support import numbered, refused


@pytest.fixture
def other(project):
    with contextlib.closing(Agent(project, "other")) as agent:
        yield agent


def test_only_the_named_kinds_fail(project, agent):
    project["a.txt"] = b"a\n"
    agent.change({"a.txt": None})
    assert project.json("check")["passed"] and project.json("check", "--fail-on", "syntax")["passed"]
    done = project.run("check", "--fail-on", "syntax, deletion")
    assert done.returncode == 1 and b"Deletion  a.txt" in done.stdout
    reply = project.json("check", "--fail-on", "syntax", "--fail-on", "deletion")
    assert [(item["kind"], item["session"]) for item in reply["attention"]] == [("deletion", "agent")]
    agent.ws.accept()
    assert agent.ws.check(fail_on="deletion", new=True).passed and not agent.ws.check(fail_on="deletion").passed


def test_a_gate_that_could_never_fail_is_refused(agent):
    with refused("invalid", "not a kind") as caught:
        agent.ws.check(fail_on="tests_failin")
    assert "Did you mean tests_failing?" in caught.value.hint
    with refused("invalid", "empty"):
        agent.ws.check(fail_on=",")
    with refused("invalid", "two ways"):
        agent.ws.check(session="last", since="1h")
    with refused("invalid", "no git repository"):
        agent.ws.check(range="main..HEAD")


def test_a_time_or_a_range_of_entries_covers_several_sessions(project, agent, other, ago):
    ago(days=2)
    broken = agent.change({"a.py": "def (:\n"})
    ago(seconds=0)
    fine = other.change({"b.py": "b = 1\n"})
    for scope, sessions in (
        ({}, ("other",)),
        ({"since": "1d"}, ("other",)),
        ({"since": "3d"}, ("agent", "other")),
        ({"range": f"{broken}..{fine}"}, ("agent", "other")),
    ):
        result = agent.ws.check(fail_on="syntax", **scope)
        assert (result.sessions, result.passed) == (sessions, "agent" not in sessions)


def test_a_range_of_commits_covers_the_sessions_whose_work_it_holds(project, agent, other):
    def commit(tag):
        project.git("add", ".")
        project.git("commit", "-qm", tag)
        project.git("tag", tag)

    project["a.txt"], project["old.txt"] = numbered(30), b"old\n"
    project.git("init", "-q")
    commit("start")
    agent.change({"old.txt": None})
    agent.edit("a.txt", "line 2\n", "two\n")
    commit("first")
    other.edit("a.txt", "line 20\n", "twenty\n")
    project["a.txt"] = project["a.txt"].replace(b"twenty", b"TWENTY")  # as a formatter might, before the commit
    commit("second")
    with contextlib.closing(Agent(project, "uncommitted")) as third:
        third.edit("a.txt", "line 10\n", "ten\n")
    for commits, sessions in (
        ("start..first", ("agent",)),
        ("first..", ("other",)),
        ("start...second", ("agent", "other")),
        ("second..HEAD", ()),
    ):
        result = agent.ws.check(fail_on="deletion", range=commits)
        assert (result.sessions, result.passed) == (sessions, "agent" not in sessions)
    with refused("invalid", "does not have both ends"):
        agent.ws.check(range="nowhere..HEAD")


def test_a_session_that_only_ran_tests_is_checked(agent, other):
    other.run("pytest", "1 failed in 0.01s\n", exit=1)
    assert not agent.ws.check(fail_on="tests_failing").passed
    agent.change({"a.txt": "a\n"})
    assert agent.ws.check(fail_on="tests_failing").passed
    assert not agent.ws.check(fail_on="tests_failing", since="1h").passed


def test_a_run_whose_result_is_hidden_counts_as_none(agent):
    agent.change({"m.py": "a = 1\n"})
    agent.run("pytest > /dev/null || true")
    assert [concern.kind for concern in agent.ws.check(fail_on="untested").attention] == ["untested"]
