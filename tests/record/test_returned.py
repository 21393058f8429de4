"""Undone work that git or a person brings back is a gap, until it has gone again."""

import shlex

import pytest

from support import numbered, refused

OLD = numbered(20)
NEW = OLD.replace(b"line 5\n", b"the agent wrote this longer line\n")


@pytest.fixture
def commit(project):
    project["a.txt"], project["b.txt"] = OLD, b"other\n"
    project.git("init", "-q", "-b", "main")

    def everything():
        project.git("add", "-A")
        project.git("commit", "-qm", "work")

    everything()
    return everything


def write(project, agent, data, path="a.txt"):
    with agent.call(paths=[path]):
        project[path] = data


def gaps(ws):
    return [gap.path for gap in ws.review("run-1").gaps]


def test_every_command_says_that_restored_work_is_back(project, ws, agent, commit):
    agent.prompt("first")
    write(project, agent, b"changed\n", "b.txt")
    agent.prompt("second")
    write(project, agent, NEW)
    commit()
    ws.undo()
    project.git("restore", "a.txt")
    assert ws.turns()[0].partly_undone
    (gap,) = project.json("check", "--session", "run-1", "--fail-on", "secret")["gaps"]
    assert "is back in a.txt" in gap["message"]
    with refused("not_found", "cannot undo turn 2") as caught:
        ws.undo()
    assert [gap.path for gap in caught.value.gaps] == gaps(ws) == ["a.txt"]
    assert [gap.path for gap in ws.rollback(session="run-1").gaps] == ["a.txt"]
    assert ws.review("run-1").verdict.message.endswith("That leaves out the gaps.")
    with refused("not_found", "leaves 1 gap"):
        ws.rollback(session="run-1")
    assert project.run(*shlex.split(gap["hint"].split("`")[1])[1:]).returncode == 0
    assert (project["a.txt"], gaps(ws), ws.turns()[0].undone) == (OLD, [], True)


def test_undo_stops_once_more_at_a_turn_whose_commit_it_has_already_named(project, ws, agent, commit):
    agent.prompt("first")
    write(project, agent, NEW)
    agent.sh("git -c user.name=a -c user.email=a@example.com commit -qam work")
    ws.undo()
    project.git("restore", ".")
    with refused("not_found", "cannot undo turn 1") as caught:
        ws.undo()
    assert [gap.path for gap in caught.value.gaps] == ["a.txt"]
    with refused("not_found", "no turn has changes"):
        ws.undo()


@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "sed -i.bak s/5/five/ a.txt && rm a.txt.bak",
        "grep -v 'line 7' a.txt > c && mv c a.txt",
        "rm a.txt",
        "chmod +x a.txt",
        "mv a.txt c.txt",
        "echo new > c.txt",
        r"printf '\0\1' > a.txt",
    ],
)
def test_each_kind_of_change_is_found_again(project, ws, agent, commit, command, is_recorded):
    agent.sh(command)
    commit()
    changed = [file.path for file in ws.rollback(session="run-1").files]
    assert gaps(ws) == []
    project.git("reset", "-q", "--hard")
    project.git("clean", "-qf")
    if is_recorded:
        agent.snapshot()
    assert set(gaps(ws)) >= set(changed) != set()


def test_an_earlier_state_of_the_work_is_found_among_later_edits(project, ws, agent, commit):
    write(project, agent, NEW)
    commit()
    write(project, agent, NEW.replace(b"the agent wrote this longer line\n", numbered(9, "more")))
    ws.rollback(session="run-1")
    project.git("checkout", "--", ".")
    project["a.txt"] += b"mine\n"
    assert gaps(ws) == ["a.txt"]
    project["a.txt"] = OLD + b"mine\n"
    assert gaps(ws) == []


def test_work_is_found_where_the_undo_followed_the_file(project, ws, agent, commit):
    write(project, agent, NEW)
    project.git("mv", "a.txt", "c.txt")
    commit()
    ws.rollback(session="run-1")
    project.git("restore", ".")
    assert gaps(ws) == ["c.txt"]


def test_another_agent_may_bring_the_work_back(project, ws, agent, other, commit):
    write(project, agent, NEW)
    commit()
    ws.rollback(session="run-1")
    other.sh("git restore .")
    assert gaps(ws) == ["a.txt"]
    ws.rollback(session="run-2")
    assert gaps(ws) == []


def test_work_that_is_redone_or_written_again_is_no_gap(project, ws, agent, commit):
    write(project, agent, NEW)
    ws.rollback(session="run-1")
    ws.redo()
    assert gaps(ws) == []
    ws.rollback(session="run-1")
    write(project, agent, NEW)
    project["a.txt"] += b"mine\n"
    assert gaps(ws) == []


def test_a_short_line_that_someone_writes_too_is_no_gap(project, ws, agent, commit):
    write(project, agent, b"import os\n" + NEW)
    ws.rollback(session="run-1")
    project["a.txt"] = b"import os\n" + OLD
    assert gaps(ws) == []
