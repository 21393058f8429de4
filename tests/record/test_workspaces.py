"""A session that works in a checkout, its worktrees and other folders."""

import json
import shutil
import subprocess

import pytest

from betools.journal import Workspace
from support import git, refused


@pytest.fixture
def tree(project):
    project["a"], project[".gitignore"] = b"a\n", b".claude/\n"
    project.git("init", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-m", "One")
    project.git("worktree", "add", "-b", "x", ".claude/worktrees/x")
    return project.root / ".claude/worktrees/x"


@pytest.fixture
def sh(project, hook):
    def run(command, cwd=project.root, ends_in=None):
        call = "Bash", {"command": command}, "--root", project.root
        hook("PreToolUse", *call, cwd=str(cwd), tool_use_id=command)
        subprocess.run(command, shell=True, cwd=cwd, check=True)
        hook("PostToolUse", *call, cwd=str(ends_in or cwd), tool_use_id=command)

    return run


@pytest.mark.parametrize("here", ["main", "worktree"])
def test_one_rollback_and_one_redo_cover_both(project, tree, sh, here):
    sh("echo main > a")
    sh("echo tree > a", tree)
    root, there = (project.root, tree) if here == "main" else (tree, project.root)
    assert [(gap["path"], gap["reason"]) for gap in project.json("review", "--root", root)["gaps"]] == [
        (str(there / "a"), "elsewhere")
    ]
    shown = project.run("rollback", "--session", "last", "--root", root).stdout.decode()
    assert f"in {there}" in shown and "gap" not in shown
    assert (project["a"], (tree / "a").read_bytes()) == (b"a\n", b"a\n")
    assert project.json("review", "--root", root)["gaps"] == []
    project.json("redo", "--root", root)
    assert (project["a"], (tree / "a").read_bytes()) == (b"main\n", b"tree\n")


def test_a_session_that_worked_only_in_a_worktree_is_undone_from_the_checkout(project, ws, tree, sh):
    sh(f"cd {tree} && echo tree > a", ends_in=tree)
    with refused("not_found") as caught:
        ws.rollback()
    assert [gap.path for gap in caught.value.gaps] == [str(tree / "a")]
    assert [part.root for part in ws.rollback(session="last").elsewhere] == [str(tree)]
    assert (tree / "a").read_bytes() == b"a\n"
    with refused("not_found", "no edit of that session is in force"):
        ws.rollback(session="last")
    ws.redo()
    assert (tree / "a").read_bytes() == b"tree\n"


def test_a_conflict_in_one_workspace_changes_none(project, ws, tree, sh):
    sh("echo main > a")
    sh("echo tree > a", tree)
    project["a"] = b"mine\n"
    with refused("conflict"):
        ws.rollback(session="last")
    assert (tree / "a").read_bytes() == b"tree\n"


def test_the_turn_and_its_prompt_reach_the_worktree(project, hook, tree, sh):
    for prompt in ("one", "two"):
        hook("UserPromptSubmit", prompt=prompt)
    sh("echo tree > a", tree)
    with Workspace(tree) as there:
        assert [(entry.turn, entry.prompt) for entry in there.log().entries] == [(2, "two")]


def test_a_worktree_that_is_gone_is_named_and_not_made_again(project, ws, tree, sh):
    sh("echo main > a")
    sh("echo tree > a", tree)
    shutil.rmtree(tree)
    assert [(gap.path, gap.reason) for gap in ws.rollback(session="last").gaps] == [(str(tree / "a"), "elsewhere")]
    assert not tree.exists()


def test_an_edit_in_another_repository_is_undone(project, ws, hook, tmp_path):
    git("init", tmp_path / "other")
    (target := tmp_path / "other/o").write_bytes(b"o\n")
    call = "Write", {"file_path": str(target), "content": "broken\n"}
    hook("PreToolUse", *call)
    target.write_bytes(b"broken\n")
    hook("PostToolUse", *call)
    assert (ws.rollback(session="last").gaps, target.read_bytes()) == ((), b"o\n")


def test_what_a_command_does_outside_every_workspace_is_named(project, ws, sh, tmp_path):
    git("init", tmp_path / "other")
    (tmp_path / "home/.profile").write_bytes(b"p\n")
    sh("echo x >> ~/.profile; rm -f ../absent; (cd ../other; ./x || true) 2>/dev/null; echo > a")
    assert {gap.path: gap.reason for gap in ws.rollback().gaps} == {
        str(tmp_path / "home/.profile"): "elsewhere",
        str(tmp_path / "other"): "elsewhere",
    }


def test_typed_mode_guards_the_worktree_too(project, tree):
    event = {
        "hook_event_name": "PreToolUse",
        "cwd": str(tree),
        "tool_name": "Edit",
        "tool_input": {"file_path": "a.py"},
    }
    with Workspace(tree) as there:
        there.write("a.py", content="x = 1\n")
    assert b'"deny"' in project.run("hook", "--typed", "--root", project.root, stdin=json.dumps(event).encode()).stdout
