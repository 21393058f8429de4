"""What commands do to a git repository is undone, or named with the command that restores it."""

import subprocess

import pytest

from support import numbered, refused

GIT = "git -c user.name=t -c user.email=t@example.com"


@pytest.fixture(autouse=True)
def repository(project):
    project["a"], project[".gitignore"] = numbered(12), b"build/\n"
    project.git("init", "-b", "main")
    commit(project)
    project.git("switch", "-c", "draft")
    project["b"] = b"b\n"
    commit(project)
    project.git("switch", "main")


def commit(project):
    project.git("add", "-A")
    project.git("commit", "-m", "A commit")


@pytest.mark.parametrize("command", ["rm -rf .git", "rm -rf .git a", 'rm -rf "$PWD"'])
def test_a_deleted_repository_comes_back(project, ws, agent, command):
    refs, before = project.git("show-ref"), project.files()
    agent.sh(command)
    assert [file.path for file in ws.review().private] == [".git"]
    assert ws.rollback().gaps == ()
    assert (project.git("show-ref"), project.git("status", "--short"), project.files()) == (refs, b"", before)
    project.git("fsck", "--strict")
    if "PWD" not in command:
        ws.redo()
        agent.sh("true")
        assert (ws.rollback(session="run-1").gaps, project.git("show-ref")) == ((), refs)


def test_a_repository_that_came_back_is_not_taken_for_deleted(project, ws, agent):
    agent.sh("rm -rf .git")
    ws.rollback()
    agent.sh("true")
    assert ws.log(all=True, file=".git").entries[0].kind == "rollback"


def test_a_nested_repository_comes_back(project, ws, agent):
    project["lib/l"] = b"l\n"
    for command in (["init"], ["add", "l"], ["commit", "-m", "One"]):
        project.git("-C", "lib", *command)
    refs = project.git("-C", "lib", "show-ref")
    agent.sh("rm -rf lib")
    assert (ws.rollback().gaps, project.git("-C", "lib", "show-ref")) == ((), refs)


def test_a_replaced_repository_comes_back_once_the_new_one_is_moved_away(project, ws, agent):
    refs = project.git("show-ref")
    agent.sh(f"rm -rf .git; git init; git add a; {GIT} commit -m new")
    with refused("not_found") as caught:
        ws.rollback(session="run-1")
    (gap,) = caught.value.gaps
    assert (gap.path, gap.reason) == (".git", "git")
    subprocess.run(gap.hint.split("`")[1], shell=True, cwd=project.root, check=True)
    assert (ws.rollback(session="run-1").gaps, project.git("show-ref")) == ((), refs)


@pytest.mark.parametrize(
    "command", ["git branch -D draft", "git branch -f draft main", "git tag -d v1", "git stash drop"]
)
def test_a_lost_ref_is_named_until_its_hint_is_followed(project, ws, agent, command, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    project.git("tag", "v1")
    project["a"] += b"stashed\n"
    project.git("stash")
    refs = project.git("show-ref")
    agent.sh(f"{command}; echo c > c")
    (gap,) = ws.rollback().gaps
    assert gap.reason == "git"
    subprocess.run(gap.hint.split("`")[1], shell=True, check=True)
    assert (project.git("show-ref"), ws.review().gaps) == (refs, ())


def test_committing_and_the_sessions_own_stash_are_no_gaps(project, ws, agent):
    for command in ("echo own >> a", f"{GIT} stash", "git stash pop", f"{GIT} commit -am own"):
        agent.sh(command)
    assert (ws.rollback(session="run-1").gaps, project["a"]) == ((), numbered(12))


def test_a_persons_deleted_branch_is_not_the_sessions(project, ws, agent):
    agent.sh("echo own >> a")
    project.git("branch", "-D", "draft")
    agent.sh("echo own >> a")
    assert ws.rollback(session="run-1").gaps == ()


@pytest.mark.parametrize(
    "command", ["git reset --hard HEAD~1", "git checkout -f HEAD~1", "git switch --discard-changes draft"]
)
def test_uncommitted_work_that_git_destroys_comes_back(project, ws, agent, command):
    project["a"], project["new"], project["bin"] = numbered(12).replace(b"line 1\n", b"v2\n"), b"n\n", b"\0one"
    commit(project)
    project["a"] = project["a"].replace(b"v2", b"v3") + b"far away\n"
    project["new"], project["bin"] = b"n\nmine\n", b"\0mine"
    before = project.files()
    agent.sh(command)
    result = ws.rollback(session="run-1")
    assert before.items() <= project.files().items()
    assert {gap.reason for gap in result.gaps} <= {"git"}


def test_a_tracked_file_is_journaled_though_it_is_ignored(project, ws, agent):
    project["build/run.sh"], project["build/out"] = b"one\ntwo\n", b"made\n"
    agent.snapshot()
    project.git("add", "-f", "build/run.sh")
    agent.sh("sed -i s/one/1/ build/run.sh")
    project["build/run.sh"] += b"mine\n"
    ws.rollback(session="run-1")
    assert project["build/run.sh"] == b"one\ntwo\nmine\n"


def test_a_repository_that_a_command_made_is_named(project, ws, agent):
    agent.sh("git init lib; echo l > lib/l")
    assert [(gap.path, gap.reason) for gap in ws.rollback().gaps] == [("lib/.git", "kept")]
