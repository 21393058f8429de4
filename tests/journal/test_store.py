import os
import shutil
import threading
from pathlib import Path

import pytest

from betools.journal import MemoryFileSystem, RealFileSystem, Workspace
from betools.journal.edits import views
from betools.journal.location import find_root
from support import fsck, git, numbered, refused

ODD_NAMES = ["git~1", ".git ", ".g\u200cit", ".gitmodules", "a\\.git", "%41", "new\nline", "-rf", os.fsdecode(b"\xff")]


def test_stock_git_reads_the_store_and_the_users_git_has_no_say(project, ws):
    project["a"], project[".gitattributes"] = b"1\r\n", b"* text=auto\n"
    project.git("init", "-q")
    project.git("add", ".")
    project.git("commit", "-qm", "start")
    repository = {path: path.read_bytes() for path in (project.root / ".git").rglob("*") if path.is_file()}
    (Path.home() / ".gitconfig").write_text("[broken")
    assert project.json("replace", "a:1", "-c", "2", "-m", "Use two")["event_id"] == "e2"
    (Path.home() / ".gitconfig").unlink()
    assert {path: path.read_bytes() for path in (project.root / ".git").rglob("*") if path.is_file()} == repository
    assert git("--git-dir", ws.store, "show", "journal:a") == b"2\r\n"
    assert git("--git-dir", ws.store, "log", "-1", "--format=%s") == b"e2: Use two\n"
    assert os.stat(ws.store).st_mode & 0o777 == 0o700


def test_names_that_git_rejects_are_stored_and_undone(project, ws):
    ws.write(files=[{"file": f"{name}/{name}", "content": '[submodule "../x"]\nurl = -x\n'} for name in ODD_NAMES])
    assert {change.path for change in ws.log().entries[0].files} == {f"{name}/{name}" for name in ODD_NAMES}
    ws.rollback()
    assert list(project.root.iterdir()) == []
    fsck(ws.store)


def test_a_file_and_a_folder_can_take_each_others_place(project, ws):
    ws.write("a", content="file\n")
    project["a"] = None
    ws.write("a/b", content="inside\n")
    shutil.rmtree(project.root / "a")
    ws.write("a", content="again\n")
    assert [(e.kind, e.files[0].path) for e in ws.log().entries if e.kind != "edit"] == [
        ("outside", "a/b"),
        ("outside", "a"),
    ]
    fsck(ws.store)


def test_a_message_cannot_forge_metadata(ws):
    message = 'x\n\nBet-Entry: {"kind":"baseline"}\n\0\ud800'
    ws.write("a", content="", message=message)
    assert [(entry.kind, entry.message) for entry in ws.log().entries] == [("edit", message)]
    fsck(ws.store)


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(b"junk" * 2000)])
def test_the_index_is_only_a_cache(ws, damage):
    ws.write("a", content="1\n")
    ws.rollback()
    before = ws.log()
    ws.close()
    damage(Path(ws.store) / "index-2.sqlite")
    assert ws.log() == before


def test_a_store_that_git_has_packed_still_works(project, ws):
    project["b"] = b"1\n"
    ws.write("a", content="1\n")
    view = ws.read("b").viewed_code_id
    git("--git-dir", ws.store, "gc", "-q", "--prune=now")
    ws.replace("b:1", content="2", viewed_code_id=view)
    ws.rollback(step=2)
    assert project.files() == {"b": b"1\n"}


def test_looking_makes_no_store(ws, tmp_path):
    assert (ws.log().entries, ws.sessions(), ws.status().entries, ws.diff()) == ((), (), 0, b"")
    with refused("not_found"):
        ws.rollback()
    assert not (tmp_path / "stores").exists()


def test_a_file_saved_by_an_editor_during_the_commit_is_not_overwritten(project):
    class Racing(RealFileSystem):
        def sync(self, path):
            if project["a"] == b"a\nb\n":
                project["a"] = b"human\na\nb\n"

    project["a"] = b"a\nb\n"
    with Workspace(project.root, fs=Racing()) as ws:
        ws.replace("a", old="b", content="B")
    assert project.files() == {"a": b"human\na\nB\n"}


def test_threads_can_share_a_workspace(project, ws):
    project["a"] = numbered(24)
    threads = [
        threading.Thread(target=ws.replace, args=(f"a:{n}",), kwargs={"content": f"new {n}"}) for n in range(1, 25)
    ]
    for call in ("start", "join"):
        for thread in threads:
            getattr(thread, call)()
    assert project["a"] == numbered(24, "new")


def test_a_workspace_in_memory_leaves_nothing_behind(tmp_path):
    fs = MemoryFileSystem()
    with Workspace("/project", fs=fs) as ws:
        ws.write("d/a", content="1\n")
        assert fs.read("/project/d/a") == b"1\n"
        ws.rollback()
    assert fs.names("/project") == []
    assert not any(map(os.path.exists, (ws.store, "/project/d", tmp_path / "stores")))


@pytest.mark.parametrize("journalled", [True, False])
def test_views_can_be_made_checked_and_dropped(project, ws, journalled):
    ws.write("a", content="1\n") if journalled else project.__setitem__("a", b"1\n")
    view = ws.views.create("a")
    assert ws.views.get(view.id) == view
    assert ws.views.check(view.id)
    project["a"] = b"2\n"
    assert not ws.views.check(view.id)
    assert (ws.views.drop(view.id), ws.views.drop(view.id)) == (True, False)
    with refused("not_found"):
        ws.views.get(view.id)


def test_old_views_expire(project, ws, monkeypatch):
    project["a"] = project["b"] = b"1\n"
    old = ws.views.create("a")
    later = views.time.time() + 3 * 86_400 + 5
    monkeypatch.setattr(views.time, "time", lambda: later)
    assert ws.views.check(ws.views.create("b").id)
    with refused("not_found"):
        ws.views.get(old.id)


def test_finding_the_root(project, monkeypatch):
    deep = project.root / "repo/a/b"
    deep.mkdir(parents=True)
    assert find_root(deep) == str(deep)
    git("init", "-q", project.root / "repo")
    assert find_root(deep) == str(project.root / "repo")
    with Workspace(project.root) as ws:
        ws.write("x", content="")
    assert find_root(deep) == str(project.root)
    git("commit", "-qm", "start", "--allow-empty", cwd=deep)
    git("worktree", "add", "-q", deep / "linked", cwd=deep)
    assert find_root(deep / "linked") == str(deep / "linked")
    for wide in (Path.home(), "/"):
        with refused("invalid", "too wide"):
            find_root(wide)
    monkeypatch.setenv("BET_ROOT", "/chosen")
    assert find_root(deep) == "/chosen"
