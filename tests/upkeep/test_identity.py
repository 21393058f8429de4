"""A store follows its project when that moves, and leaves another project that takes its path."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from betools.journal import Workspace, identity, location
from betools.journal.log.tables import SCAN_CACHE
from betools.journal.worktree import platform
from support import BET, connect, fsck, numbered, refused, send_hook

pytestmark = pytest.mark.real_disk

FILES = {"keep.txt": numbered(9), "old.txt": b"first project\n", "src/a.txt": b"a\n"}
OTHER = {"main.go": b"package main\n", "keep.txt": b"another text\n"}


@pytest.fixture(autouse=True)
def births(tmp_path):
    if platform.birth(str(tmp_path)) is None:
        pytest.skip("this file system keeps no time of birth")


def fill(project, files):
    for name, data in files.items():
        project[name] = data


def commit(project):
    project.git("init", "-q")
    project.git("add", "-A")
    project.git("commit", "-qm", "c")


def hook(project, event, command=None):
    """Send an event from the root's parent, since the root may be missing."""
    payload = {"session_id": "run-1", "cwd": str(project.root), "hook_event_name": event}
    payload |= {"tool_name": "Bash", "tool_input": {"command": command}} if command else {}
    command = [*BET, "hook", "--root", project.root]
    subprocess.run(command, input=json.dumps(payload).encode(), cwd=project.root.parent, check=True)


def record(project):
    """Record the tree, and then a session's removal of old.txt."""
    project.json("snapshot")
    with Workspace(project.root, session="agent") as ws:
        ws.apply(edits=[{"op": "remove", "file": "old.txt"}])


@pytest.fixture
def recorded(project):
    fill(project, FILES)
    record(project)
    return project


@pytest.fixture
def in_git(project):
    fill(project, FILES)
    commit(project)
    record(project)
    return project


def replace_with(project, files):
    shutil.rmtree(project.root)
    project.root.mkdir()
    fill(project, files)


def undo(project, **options):
    return project.json("rollback", "--session", "agent", **options)


def stores(project):
    return project.json("stores")["stores"]


def store_of(project):
    return Path(location.store_path(str(project.root), location.home()))


def move(project, name="renamed"):
    old, project.root = project.root, project.root.rename(project.root.with_name(name))
    return old


def test_a_renamed_project_is_followed_from_a_subfolder_and_told_so_once(recorded):
    old = move(recorded)
    assert f"moved from {old}" in undo(recorded, cwd="src")["warnings"][0]
    assert recorded.files() == FILES
    assert not recorded.json("redo").get("warnings")
    assert recorded.json("stores", "adopt", old)["root"] == str(recorded.root)
    assert [info["root"] for info in stores(recorded)] == [str(recorded.root)]
    fsck(store_of(recorded))


def test_a_rename_keeps_the_scan_cache_and_the_open_call_and_a_hook_leaves_the_warning(recorded):
    hook(recorded, "PreToolUse", "mv . ../renamed; rm keep.txt")
    move(recorded)
    recorded["keep.txt"] = None
    with connect(recorded.root, front_end="hook") as service:
        assert service.run(lambda op: op.journal.load(SCAN_CACHE).generation == op.journal.generation)
    hook(recorded, "PostToolUse", "mv . ../renamed; rm keep.txt")
    assert "has moved" in recorded.json("rollback", "--session", "run-1")["warnings"][-1]
    assert recorded["keep.txt"] == FILES["keep.txt"]


def test_a_workspace_inside_a_moved_project_moves_with_it(recorded):
    recorded.json("write", "b", "-c", "b", "--root", ".", cwd="src")
    move(recorded)
    recorded.json("log")
    assert {info["root"] for info in stores(recorded)} == {str(recorded.root), str(recorded.root / "src")}


def test_a_pinned_root_is_followed_only_to_the_same_folder(recorded, tmp_path):
    pinned, copy = str(recorded.root), shutil.copytree(recorded.root, tmp_path / "copy")
    assert identity.follow(pinned, str(copy)) == pinned
    for name in ("second", "third"):
        move(recorded, name)
        for _ in ("before the adoption", "after it"):
            assert identity.follow(pinned, str(recorded.root / "src")) == str(recorded.root)
            assert identity.follow(pinned, str(copy)) == identity.follow(pinned, None) == pinned
            recorded.json("log")
    assert recorded.serve("--root", pinned)("be-read", file="keep.txt")["status"] == "ok"


def test_a_copy_is_not_adopted_but_is_told_how(in_git, tmp_path):
    old, in_git.root = in_git.root, shutil.copytree(in_git.root, tmp_path / "copy")
    assert f"bet stores adopt {old}" in undo(in_git)["hint"]
    assert f"bet stores adopt {old}" in in_git.json("rollback")["hint"]
    in_git.json("stores", "adopt", old)
    assert undo(in_git)["status"] == "ok"


def test_a_read_only_workspace_changes_no_store(recorded):
    before = stores(recorded)
    old = move(recorded)
    with Workspace(recorded.root, read_only=True) as ws:
        assert not ws.log().entries
    recorded.root = old
    fill(recorded, OTHER)
    with Workspace(old, read_only=True) as ws:
        assert "earlier project" in ws.log().warnings[0]
    assert [info["path"] for info in stores(recorded)] == [info["path"] for info in before]


def test_another_project_gets_a_new_store_and_the_old_one_can_be_taken_back(in_git):
    replace_with(in_git, OTHER)
    commit(in_git)
    hook(in_git, "PreToolUse", "touch new")
    in_git["new"] = b"n\n"
    hook(in_git, "PostToolUse", "touch new")
    (aside,) = (info["path"] for info in stores(in_git) if info["set_aside"])
    assert aside in in_git.run("stores").stdout.decode()
    assert f"bet stores adopt {aside}" in in_git.json("rollback", "--session", "run-1")["warnings"][-1]
    assert f"bet stores adopt {aside}" in undo(in_git)["hint"]
    assert in_git.json("restore", "old.txt", "--at", "e1")["status"] == "error"
    assert in_git.files() == OTHER
    in_git.json("stores", "adopt", aside)
    assert undo(in_git)["status"] == "ok"
    (newer,) = (info["path"] for info in stores(in_git) if info["set_aside"])
    in_git.json("stores", "remove", os.path.basename(newer), "--yes")
    assert os.listdir(location.home()) == [store_of(in_git).name]


def test_an_open_workspace_notices_another_project(recorded, ws):
    assert ws.log().entries
    replace_with(recorded, OTHER)
    with refused("not_found", "stores adopt"):
        ws.rollback()
    ws.write("b", content="b\n")
    ws.rollback()
    assert recorded.files() == OTHER


def test_a_project_that_made_way_for_another_finds_its_store(recorded):
    first = recorded.root
    second = first.rename(first.with_name("earlier"))
    fill(recorded, OTHER)
    recorded.json("snapshot")
    recorded.root = second
    undo(recorded)
    assert recorded.files() == FILES


@pytest.mark.parametrize("is_missing", [True, False])
def test_a_missing_or_empty_root_is_undone_into(recorded, is_missing):
    shutil.rmtree(recorded.root)
    if not is_missing:
        (recorded.root / ".idea").mkdir(parents=True)
    with Workspace(recorded.root, session="agent") as ws:
        ws.rollback()
        assert recorded.files() == {"old.txt": FILES["old.txt"]}
        assert len(ws.log().entries) > 1


def test_an_empty_root_is_judged_once_a_command_fills_it(recorded):
    replace_with(recorded, {})
    hook(recorded, "PreToolUse", "npx create-app .")
    fill(recorded, OTHER)
    hook(recorded, "PostToolUse", "npx create-app .")
    undo(recorded)
    assert recorded.files() == OTHER


def test_a_fresh_clone_keeps_the_history_though_it_shares_no_file(in_git, tmp_path):
    in_git.git("rm", "-rqf", ".")
    fill(in_git, OTHER)
    commit(in_git)
    in_git.git("clone", "-q", ".", tmp_path / "clone")
    shutil.rmtree(in_git.root)
    (tmp_path / "clone").rename(in_git.root)
    assert undo(in_git)["status"] == "ok"


def test_a_backup_from_before_most_files_keeps_the_history(recorded, ws):
    ws.write(files=[{"file": f"new{n}", "content": "n\n"} for n in range(9)])
    replace_with(recorded, {"keep.txt": numbered(10), "src/a.txt": b"a\n"})
    assert ws.log().entries


def test_new_inodes_keep_the_history_though_the_journal_has_no_file_left(project, ws):
    fill(project, FILES)
    ws.apply(edits=[{"op": "remove", "file": "old.txt"}])
    replace_with(project, project.files())
    ws.rollback()
    assert project.files() == FILES


def test_a_new_git_history_in_the_same_folder_keeps_the_history(in_git):
    shutil.rmtree(in_git.root / ".git")
    fill(in_git, OTHER)
    commit(in_git)
    assert undo(in_git)["status"] == "ok"


@pytest.mark.parametrize("how", ["one call", "two calls", "bet run"])
def test_a_root_that_a_recorded_command_replaced_is_undone(recorded, how):
    before = recorded.files()
    if how == "bet run":
        script = "cd ..; rm -rf project; mkdir project; echo x > project/main.go"
        recorded.run("run", "--session", "run-1", "--", "sh", "-c", script)
    else:
        hook(recorded, "PreToolUse", "remake")
        shutil.rmtree(recorded.root)
        if how == "two calls":
            hook(recorded, "PostToolUse", "remake")
            hook(recorded, "PreToolUse", "remake")
        recorded["main.go"] = b"x\n"
        hook(recorded, "PostToolUse", "remake")
    assert recorded.json("rollback", "--session", "run-1")["status"] == "ok"
    assert before.items() <= recorded.files().items()
    assert how == "two calls" or recorded.files() == before


def test_a_command_that_was_refused_earlier_explains_no_replacement(recorded):
    send_hook(recorded, "PreToolUse", "Bash", {"command": "make"})
    send_hook(recorded, "Stop")
    replace_with(recorded, OTHER)
    undo(recorded)
    assert recorded.files() == OTHER


@pytest.mark.parametrize("damage", [None, b"{", b"[]", b'{"folder": [1]}'])
def test_a_missing_or_damaged_identity_is_written_again(recorded, ws, damage):
    file = store_of(recorded) / identity.FILE
    file.unlink() if damage is None else file.write_bytes(damage)
    ws.write("b", content="")
    assert identity.read(ws.store).folder == identity.folder_id(str(recorded.root))


def test_a_store_without_an_identity_still_leaves_another_project(recorded):
    (store_of(recorded) / identity.FILE).unlink()
    replace_with(recorded, OTHER)
    undo(recorded)
    assert recorded.files() == OTHER


@pytest.mark.parametrize("is_moved", [True, False])
def test_processes_that_notice_at_once_agree(recorded, is_moved):
    move(recorded) if is_moved else replace_with(recorded, OTHER)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda n: recorded.json("write", f"f{n}", "-c", "x", "--session", "s"), range(4)))
    assert [reply["status"] for reply in replies] == ["ok"] * 4
    assert len(recorded.json("log", "--session", "s")["entries"]) == 4
    assert sorted(info["set_aside"] for info in stores(recorded)) == [False] + [True] * (not is_moved)


KILLED = """
import os, sys
from betools.journal import Workspace
left = int(sys.argv[1])
def count(event, arguments):
    global left
    if event == "os.rename" and (left := left - 1) < 0:
        os._exit(9)
sys.addaudithook(count)
Workspace(".").log()
"""


@pytest.mark.parametrize("renames", range(3))
def test_an_adoption_that_is_killed_is_finished_by_the_next_call(recorded, renames):
    old = move(recorded)
    assert subprocess.run([sys.executable, "-c", KILLED, str(renames)], cwd=recorded.root).returncode == 9
    assert identity.follow(str(old), str(recorded.root)) == str(recorded.root)
    undo(recorded)
    assert recorded.files() == FILES
    assert recorded.json("stores", "adopt", old)["status"] == "ok"


def test_an_unchanged_root_loads_nothing_to_be_checked(in_git):
    script = "import sys; from betools.journal.service import Caller, Project, Service\n"
    script += "Service(Project(), Caller('hook', 'test')).run(id, 'write'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], cwd=in_git.root, capture_output=True, check=True).stdout
    assert b"ownership" in loaded and b"pygit2" not in loaded and b"evidence" not in loaded
