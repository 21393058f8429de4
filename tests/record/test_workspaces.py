"""A session that works in a checkout, its worktrees and other folders."""

import json
import shlex
import shutil
import subprocess
import sys
import time

import pytest

from betools.journal import Workspace
from support import BET, git, refused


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
    (gap,) = ws.rollback(session="last").gaps
    assert (gap.path, gap.reason, tree.exists()) == (str(tree), "elsewhere", False)
    assert "changed a there" in gap.message and "`bet rollback --session " in gap.hint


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


@pytest.fixture
def other(tmp_path):
    """A repository beside the project, with a changed file and an untracked one deep in it."""
    git("init", other := tmp_path / "o")
    (other / "s/t").mkdir(parents=True)
    (other / "s/t/f").write_bytes(b"1\n")
    git("-C", other, "add", ".")
    (other / "s/t/u").write_bytes(b"u\n")
    (other / "link").symlink_to("s")
    return other


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("cd ../o && git clean -fdx s", "s"),
        ("find ../o -name u -delete", "s/t/u"),
        ("find .. -name u -delete", "s/t/u"),
        ("sed -i.old s/1/9/ ../o/s/*/f", "s/t/f s/*/f.old"),
        ("rm ../o/link", "link"),
        ("find ../o -name u | xargs rm", "s/t/u"),
        ("gzip ../o/s/t/u", "s/t/u"),
        (f'{sys.executable} -c \'open("../o/s/t/f", "w")\'', "s/t/f"),
        ("tar cf x.tar a; tar xf x.tar -C ../o/s", "s"),
        ("cat ../o/s/*/f; cd ../o; git status; git clean -nd; find . -name u | xargs wc; grep -r 1 s", ""),
        ("tar cf x.tar ../o; cp ../o/s/t/f .; find ../o -name absent -delete; rm -f ../*.absent", ""),
    ],
)
def test_what_changes_deep_in_another_folder_is_named(ws, sh, other, command, named):
    sh(f"echo > a; {command}")
    assert {gap.path: gap.reason for gap in ws.rollback().gaps} == {str(other / n): "elsewhere" for n in named.split()}


def test_a_folder_too_big_to_check_is_named_only_if_it_is_written(ws, sh, other):
    for number in range(2600):
        (other / str(number)).touch()
    sh("echo > a; tar cf /dev/null ../o; find ../o | xargs ls -d")
    assert ws.rollback().gaps == ()
    sh("echo > a; find ../o -name u -delete")
    assert [(gap.path, gap.reason) for gap in ws.rollback().gaps] == [(str(other), "elsewhere")]


def test_a_removed_worktree_outside_the_project_is_named(project, ws, tree, sh, tmp_path):
    project.git("worktree", "add", "../y")
    (tmp_path / "y/a").write_bytes(b"mine\n")
    sh("echo > a; git worktree remove --force ../y")
    gaps = ws.rollback(session="last").gaps
    assert [gap for gap in gaps if gap.reason == "elsewhere" and gap.path.startswith(str(tmp_path / "y"))]


@pytest.fixture
def built(project):
    project[".gitignore"] = b"build/\nvenv/\nout/\n"
    for name in "build/.env build/prod.db build/a.o build/sub/b build/kept venv/.env node_modules/x/i.js".split():
        project[name] = b"1\n"
    project["out/node_modules/j.js"] = b"1\n"
    project.git("init")
    project.git("add", "-f", "build/kept")


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("rm build/.env build/prod.db; cd venv; rm .env", "build/.env build/prod.db venv/.env"),
        ("perl -pi -e s/1/2/ node_modules/x/i.js out/*/j.js", "node_modules/x/i.js out/node_modules/j.js"),
        ("rm -r build/*", "build/prod.db build/sub/"),
        ("find . -name '*.db' -delete", "build/prod.db"),
        ("find . -name i.js | xargs rm", "node_modules/x/i.js"),
        ("gzip build/prod.db", "build/prod.db"),
        ("perl -pi -e s/absent/2/ build/.env; rm -f build/absent build/a.o; echo > build/new; cat venv/.env", ""),
    ],
)
def test_a_named_file_in_a_skipped_folder_is_a_gap_if_it_changed(project, ws, sh, built, command, named):
    sh(f"echo > a; {command}")
    assert {gap.path: gap.reason for gap in ws.rollback().gaps} == dict.fromkeys(named.split(), "not_stored")
    assert project["build/kept"] == b"1\n"


@pytest.mark.parametrize("command", ["rm -r venv", "rm -r venv; mkdir venv", "git clean -fdXq v*; mkdir venv"])
def test_a_whole_skipped_folder_is_a_warning_that_promises_nothing(ws, sh, built, command):
    sh(f"echo > a; {command}")
    result = ws.rollback()
    assert result.gaps == ()
    assert ["may be lost" in warning for warning in result.warnings if "venv/" in warning] == [True]


def test_a_skipped_folder_too_big_to_search_is_named_only_if_the_search_starts_in_it(project, ws, sh, built):
    for number in range(2600):
        (project.root / f"node_modules/{number}").touch()
    sh("echo > a; " + "".join(f"find . -name absent{n} -delete; " for n in range(7)) + "rm venv/.env")
    assert [gap.path for gap in ws.rollback().gaps] == ["venv/.env"]
    sh("echo > a; find node_modules -name i.js -delete")
    assert [gap.path for gap in ws.rollback().gaps] == ["venv/.env", "node_modules/"]


def test_bet_run_names_what_it_changes_beyond_its_workspace(project, ws, tree, other):
    project["node_modules/i.js"], project["sub/kept"] = b"1\n", b"1\n"
    Workspace(other).snapshot()
    script = "rm ../node_modules/i.js ../../o/s/t/u ../.claude/worktrees/x/a ../a; cat ../../o/s/t/f"
    subprocess.run([*BET, "run", "sh", "-ec", script], cwd=project.root / "sub", check=True)
    assert {gap.path: gap.reason for gap in ws.rollback().gaps} == {
        str(other / "s/t/u"): "elsewhere",
        "node_modules/i.js": "not_stored",
        ".claude/worktrees/x/a": "not_stored",
    }
    assert project["a"] == b"a\n"


def test_an_interrupted_command_is_named_once(project, ws, hook, built):
    hook("PreToolUse", "Bash", {"command": "rm build/.env; sleep 9"})
    (project.root / "build/.env").unlink()
    hook("Stop")
    assert [gap.path for entry in ws.log().entries for gap in entry.gaps] == ["build/.env"]


def test_an_interrupted_program_in_another_repository_is_named_if_it_changed_something(ws, hook, other):
    for content in (None, b"lost\n"):
        hook("PreToolUse", "Bash", {"command": "cd ../o && make"}, tool_use_id=str(content))
        if content:
            (other / "s/t/f").write_bytes(content)
        hook("Stop")
        assert [gap.path for entry in ws.log().entries for gap in entry.gaps] == [str(other)] * bool(content)


@pytest.mark.parametrize("command", ["find . -name u -delete", "gzip .claude/worktrees/x/u"])
def test_what_a_command_destroys_in_a_nested_worktree_is_back_or_named(ws, tree, sh, command):
    (tree / "u").write_bytes(b"mine\n")
    sh(f"echo > a; {command}")
    gaps = ws.rollback(session="last").gaps
    assert (tree / "u").exists() != (".claude/worktrees/x/u" in [gap.path for gap in gaps])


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


def test_a_redo_covers_every_workspace_wherever_the_rollback_was_asked_for(project, ws, tree, sh):
    project.git("worktree", "add", "-b", "y", third := tree.with_name("y"))
    roots = (project.root, tree, third)
    for root in roots:
        sh(f"echo {root.name} > a", root)
    project.json("rollback", "--session", "last", "--root", tree)
    assert ws.redo(preview=True).elsewhere and project["a"] == b"a\n"
    assert ws.redo().gaps == ()
    assert [(root / "a").read_text() for root in roots] == [f"{root.name}\n" for root in roots]
    assert {project.json("redo", "--root", root)["code"] for root in roots} == {"not_found"}


@pytest.mark.parametrize("asked_in_main", [True, False])
def test_an_agents_redo_names_the_workspace_that_it_leaves(project, tree, sh, asked_in_main):
    sh("echo main > a")
    sh("echo tree > a", tree)
    root = project.root if asked_in_main else tree
    project.json("rollback", "--session", "last", "--root", root, env={"BET_SESSION": "run-1"})
    reply = project.serve("--session", "run-1")("be-trx", action="redo")
    assert [(gap["path"], gap["reason"]) for gap in reply["gaps"]] == [(str(tree), "elsewhere")]


WORK_AND_PATH = {
    "edit": ("echo 'a line of the agent' >> a", "a"),
    "short edit": ("echo b > a", "a"),
    "new file": ("echo n > n", "n"),
    "removal": ("rm a", "a"),
    "emptied": (": > a", "a"),
    "mode": ("chmod +x a", "a"),
}


@pytest.mark.parametrize("merge", ["merge x", "merge --squash x", "cherry-pick x", None])
@pytest.mark.parametrize("work", WORK_AND_PATH)
def test_work_that_was_merged_from_a_worktree_is_named_where_it_stays(project, tree, agent, work, merge):
    command, path = WORK_AND_PATH[work]
    agent.root = tree
    agent.sh(command)
    git("-C", tree, "add", "-A")
    git("-C", tree, "commit", "-m", "Work")
    if merge:
        project.git(*merge.split())
    else:
        project["a"] += b"a line of the person\n"
    expected = [(str(project.root / path), "elsewhere")] * bool(merge)
    with Workspace(tree) as there:
        for preview in (True, False):
            assert [(gap.path, gap.reason) for gap in there.undo(preview=preview).gaps] == expected


def test_a_merged_copy_keeps_the_turn_partly_undone_until_it_is_reverted(project, ws, tree, sh):
    sh("echo 'a line of the agent' >> a", tree)
    git("-C", tree, "commit", "-am", "Work")
    project.git("merge", "x")
    project["a"] = b"a line of the person\n" + project["a"]
    time.sleep(0.05)
    shown = project.run("undo").stdout.decode()
    assert "Not undone" in shown and f"merged into {project.root}" in shown and "There:" not in shown
    assert [turn.partly_undone for turn in ws.turns()] == [True] and ws.review().gaps
    project["a"] = b"a line of the person\na\n"
    assert [turn.undone for turn in ws.turns()] == [True] and not ws.review().gaps


def test_the_same_work_in_two_checkouts_is_undone_in_both_and_is_no_gap(project, ws, tree, sh):
    for root in (tree, project.root):
        sh(f"echo 'a line of the agent' >> a # in {root.name}", root)
    assert ws.undo(preview=True).gaps == ws.undo().gaps == ws.review().gaps == ()
    assert project["a"] == (tree / "a").read_bytes() == b"a\n"


@pytest.mark.parametrize(
    ("first", "second", "path"),
    [("echo b > a", "echo c > a", "a"), ("echo b >> a", "sed -i s/a/z/ a", "a"), ("echo n > n", "rm n", "n")],
    ids=["the same line", "another line", "a file made and deleted"],
)
@pytest.mark.parametrize("is_merged", [True, False])
def test_work_that_was_merged_halfway_through_a_session_is_named(project, tree, agent, first, second, path, is_merged):
    agent.root = tree
    agent.sh(first)
    git("-C", tree, "add", "-A")
    git("-C", tree, "commit", "-m", "Work")
    if is_merged:
        project.git("merge", "x")
    else:
        project["a"], project["mine"] = project["a"], b"mine\n"
    agent.sh(second)
    with Workspace(tree) as there:
        assert [gap.path for gap in there.rollback(session="last").gaps] == [str(project.root / path)] * is_merged


@pytest.mark.parametrize("is_merged", [True, False])
def test_work_that_was_merged_from_a_worktree_that_is_gone_is_named(project, ws, tree, sh, is_merged):
    sh("echo main > own")
    sh("echo b > a", tree)
    git("-C", tree, "commit", "-am", "Work")
    if is_merged:
        project.git("merge", "x")
    project.git("worktree", "remove", tree)
    *merged, gone = ws.rollback(session="last").gaps
    assert [gap.path for gap in merged] == [str(project.root / "a")] * is_merged and gone.path == str(tree)
    assert project.run(*shlex.split(gone.hint.split("`")[-2])[1:]).returncode == 0
    assert (tree / "a").read_bytes() == b"a\n"


@pytest.mark.parametrize("change", ["remove", "move"])
@pytest.mark.parametrize("asked_in_main", [True, False])
def test_a_redo_names_a_worktree_that_is_gone_and_redoes_the_rest(project, ws, tree, sh, asked_in_main, change):
    project.git("worktree", "add", "-b", "y", third := tree.with_name("y"))
    for root in (project.root, tree, third):
        sh(f"echo {root.name} > a", root)
    project.json("rollback", "--session", "last", "--root", project.root if asked_in_main else tree)
    project.git("worktree", change, tree, *[tree.with_name("z")] * (change == "move"))
    assert [(gap.path, gap.reason) for gap in ws.redo().gaps] == [(str(tree), "elsewhere")]
    assert (project["a"], (third / "a").read_bytes()) == (b"project\n", b"y\n")
    if change == "move":
        project.json("redo", "--root", tree.with_name("z"))
        assert (tree.with_name("z") / "a").read_bytes() == b"x\n"


def test_a_checkout_without_entries_points_to_its_worktree_and_not_at_adopting_it(project, tree, agent):
    agent.root = tree
    agent.sh("echo b > a")
    hint = project.json("undo")["hint"]
    assert f"--root {tree}" in hint and "adopt" not in hint


@pytest.mark.parametrize("before", ["arguments", "commands"])
def test_places_that_a_program_is_given_after_many_others_are_watched(project, ws, sh, before):
    names, victims = [f"src/{n}.py" for n in range(250)], ["../far/notes.txt", "build/.env"]
    for name in (*names, *victims):
        project[name] = b"kept\n" * (name in victims)
    project[".gitignore"], project["wipe"] = b"build/\n", b'for f; do : > "$f"; done\n'
    start = f"sh wipe {' '.join(names)}" if before == "arguments" else "sh wipe src/0.py; " * 70 + "sh wipe"
    sh(f"{start} {' '.join(victims)}")
    found = ws.review("run-1")
    assert sorted(gap.path for gap in found.gaps) == [str(project.root.parent / "far/notes.txt"), "build/.env"]
    assert not found.warnings
