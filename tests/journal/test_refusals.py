"""Bad input gets a code, a cause and a next step, and changes nothing."""

import json
import os
from pathlib import Path

import pytest

from betools.journal import Workspace
from betools.journal.store import lock, store
from support import refused


def test_nothing_outside_the_root_is_read_or_written(project, ws, tmp_path):
    (tmp_path / "project-2").mkdir()
    (tmp_path / "project-2/a").write_text("private\n")
    (project.root / "out").symlink_to(tmp_path / "project-2")
    (project.root / "dangling").symlink_to(tmp_path / "project-2/new")
    for name in ("../project-2/a", "out/a", "dangling", "out/../project-2/a", str(tmp_path / "project-2/a"), "~/a"):
        with refused("outside_root"):
            ws.write(name, content="x\n")
        with refused("outside_root"):
            ws.read(name)
    assert [path.read_text() for path in (tmp_path / "project-2").iterdir()] == ["private\n"]


@pytest.mark.parametrize("name", [".git/config", "lib/.GIT/x", "link", ".bet.toml", "locked", "d/a.lock", "gen/x/y"])
def test_protected_files(project, ws, name):
    project[".git/config"] = project["locked"] = b"x\n"
    project[".bet.toml"] = b'protect = ["*.lock"]\n'
    user = Path.home() / ".config/bet/config.toml"
    user.parent.mkdir(parents=True)
    user.write_text('protect = ["/gen/"]')
    (project.root / "link").symlink_to(".git/config")
    (project.root / "locked").chmod(0o444)
    before = project.files()
    with refused("protected"):
        ws.write(name, content="y\n")
    assert project.files() == before


def test_broken_settings_stop_edits_but_not_undo(project, ws):
    ws.write("a", content="1\n")
    project[".bet.toml"] = b"protect = ["
    with refused("invalid", r"\.bet\.toml"):
        ws.write("b", content="1\n")
    ws.rollback()
    assert project["a"] is None


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("missing", "not_found"),
        ("folder", "invalid"),
        ("pipe", "invalid"),
        ("loop", "invalid"),
        ("nul\0", "invalid"),
        ("n" * 300, "invalid"),
        ("image", "binary"),
        ("huge", "too_large"),
    ],
)
def test_files_that_have_no_lines_to_edit(project, ws, name, code):
    (project.root / "folder").mkdir()
    os.mkfifo(project.root / "pipe")
    (project.root / "loop").symlink_to("loop")
    project["image"], project["huge"] = b"GIF89a\0\0", b""
    os.truncate(project.root / "huge", 64 * 2**20 + 1)
    with refused(code):
        ws.read(name)
    with refused(code):
        ws.insert(name, after_line=0, content="x")


@pytest.mark.parametrize("names", [["folder"], ["a/b"], ["new/"], ["x", "x/y"], ["x", "./x"], ["a:1"]])
def test_a_write_that_cannot_be_a_file_writes_none_of_its_files(project, ws, names):
    (project.root / "folder").mkdir()
    project["a"] = b"1\n"
    with refused("invalid"):
        ws.write(files=[{"file": name, "content": "2\n"} for name in ["fine", *names]])
    assert sorted(os.listdir(project.root)) == ["a", "folder"]


def test_too_many_files_for_one_entry(ws):
    with refused("too_large"):
        ws.write(files=[{"file": str(n), "content": ""} for n in range(10_001)])


def test_without_a_store_files_can_be_read_but_not_written(project, tmp_path):
    (tmp_path / "stores").write_text("not a folder")
    project["a"] = b"1\n"
    with Workspace(project.root) as ws:
        with refused("io", "store"):
            ws.replace("a:1", content="2")
        assert "Edits are refused" in ws.read("a").warnings[0]
    assert project["a"] == b"1\n"


def test_a_folder_with_other_files_is_not_made_a_store(project, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("x")
    with Workspace(project.root, store=tmp_path / "mine") as ws, refused("io", "other files"):
        ws.write("a", content="1\n")


def test_a_newer_store_is_refused_and_left_alone(project, ws):
    ws.write("a", content="1\n")
    ws.close()
    marker = Path(ws.store) / "bet.json"
    marker.write_text(json.dumps({**json.loads(marker.read_text()), "format": 3}))
    before = {path: path.read_bytes() for path in Path(ws.store).rglob("*") if path.is_file()}
    for call in (ws.log, lambda: ws.write("b", content="")):
        with refused("io", "format 3"):
            call()
    assert {path: path.read_bytes() for path in Path(ws.store).rglob("*") if path.is_file()} == before


def test_a_lock_that_is_never_released_gives_busy(ws, monkeypatch):
    ws.write("a", content="1\n")
    monkeypatch.setattr(store, "LOCK_SECONDS", 0.01)
    with lock.held(os.path.join(ws.store, "lock"), 1), refused("busy"):
        ws.write("a", content="2\n")


def test_an_outer_workspace_leaves_a_nested_ones_files_alone(project, ws):
    project["inner/a"] = b"1\n"
    with Workspace(project.root / "inner") as inner:
        inner.replace("a:1", content="2")
    with refused("outside_root", "journal of its own"):
        ws.replace("inner/a:1", content="3")
