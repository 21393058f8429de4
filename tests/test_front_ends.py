"""The command, the hook, the server and the library are ways into one journal, and must agree."""

import glob
import json
import os
import time
from pathlib import Path

import pytest

from betools.journal import RealFileSystem, Workspace
from support import checkpoint, eventually, fsck, git, numbered, refused, send_hook


def truncate(store, name):
    checkpoint(store)
    path = Path(store, "objects", name[:2], name[2:])
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(data[: len(data) // 2])


def test_a_store_that_only_hooks_write_is_packed(project, ws):
    for turn in range(12):
        send_hook(project, "PreToolUse", "Bash", {"command": "make"})
        for n in range(40):
            project[f"f{n}"] = f"{turn} {n}\n".encode()
        send_hook(project, "PostToolUse", "Bash", {"command": "make"})
    eventually(lambda: len(glob.glob("objects/??/*", root_dir=ws.store)) < 300)
    assert ws.rollback(session="run-1").rolled_back == 12
    assert project.files() == {}


def test_a_store_that_only_hooks_write_is_pruned(project, ws, ago):
    project[".bet.toml"] = b'keep = "30d"\n'
    ago(days=40)
    old = ws.write("a", content="old\n").event_id
    os.utime(Path(ws.store, "HEAD"), (time.time() - 2 * 86_400,) * 2)
    send_hook(project, "PreToolUse", "Bash", {"command": "make"})
    eventually(lambda: old not in [entry.id for entry in ws.log().entries])


@pytest.mark.parametrize("env", [{}, {"BET_SESSION": "named"}])
def test_a_view_guards_a_persons_change_and_not_the_callers_own(project, env):
    def replace(value, view):
        edit = ["--target", "function:f", "-c", f"def f():\n    return {value}", "--viewed-code-id", view]
        return project.json("replace", "a.py", *edit, env=env)

    project["a.py"] = b"def f():\n    return 1\n"
    view = project.json("read", "a.py", env=env)["viewed_code_id"]
    assert [replace(value, view)["status"] for value in (2, 3)] == ["ok", "ok"]
    view = project.json("read", "a.py", env=env)["viewed_code_id"]
    project["a.py"] = b"def f():\n    return 'mine'\n"
    project.json("snapshot", env=env)
    assert replace(4, view)["code"] == "stale"
    assert project["a.py"] == b"def f():\n    return 'mine'\n"


@pytest.mark.parametrize("ref", ["chips/1", "counters/chips"])
def test_an_edit_that_was_made_is_reported_as_made_though_a_chip_is_damaged(project, ws, ref):
    project["f"] = numbered(3)
    project.json("delete", "f:1")
    truncate(ws.store, Path(ws.store, "refs", ref).read_text().strip())
    os.utime(Path(ws.store, "last-chip-expiry"), (0, 0))
    reply = project.json("delete", "f:1")
    assert reply["event_id"] == "e3"
    assert reply.get("chip") or "bet doctor" in reply["warnings"][0]
    assert project["f"] == b"line 3\n"


def test_diff_review_and_export_leave_out_work_that_another_session_undid(project):
    project["f"] = numbered(12)
    first = project.json("replace", "f:1", "-c", "first", "--session", "a")["event_id"]
    project.json("replace", "f:12", "-c", "last", "--session", "a")
    project.json("rollback", first)
    for command in (("diff", "--session", "a"), ("export", "--session", "a"), ("review", "a", "-p")):
        shown = project.run(*command).stdout
        assert (b"+last" in shown, b"+first" in shown) == (True, False), command
    assert b"+first" in project.run("diff", "e0", "e3", "--session", "a").stdout  # it was in force until then
    project.json("redo")
    assert b"+first" in project.run("diff", "--session", "a").stdout


def test_forget_gets_past_a_damaged_copy_of_a_secret_file(project, ws):
    project[".env"] = b"KEY=plum-42\n"
    ws.write("copy.txt", content="KEY=plum-42\n")
    truncate(ws.store, git("hash-object", project.root / ".env").decode().strip())
    assert project.json("forget", "copy.txt", "--yes")["status"] == "ok"
    assert project.json("doctor")["status"] == "ok"


class Stubborn(RealFileSystem):
    """Cannot put a temp file in place, nor remove it."""

    def rename(self, source, target):
        raise PermissionError(13, "Permission denied")

    def remove(self, path):
        raise PermissionError(13, "Permission denied")


def test_forget_knows_the_ref_that_notes_leftover_temp_files(project, ws):
    ws.write(files=[{"file": "secret", "content": "plum"}, {"file": "d/a", "content": "1"}])
    with Workspace(project.root, fs=Stubborn()) as stubborn:
        with refused("io"):
            stubborn.write("d/a", content="2")
        stubborn.log()
    for temp in list(project.root.glob("d/.bet-*")):  # a folder under that name defeats every later sweep
        temp.unlink()
        temp.mkdir()
    assert os.listdir(Path(ws.store, "refs/leftovers"))
    assert project.json("forget", "secret", "--yes")["status"] == "ok"
    assert json.loads(Path(ws.store, "forgotten.json").read_text())["unfinished"] == []
    fsck(ws.store)
