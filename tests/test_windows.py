"""What only Windows does. `.ci/wine` runs these on Linux."""

import os
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import pygit2
import pytest

from betools.journal import Workspace
from betools.journal.maintenance import trigger
from betools.journal.worktree.filesystem import remove_tree
from support import eventually, refused, send_hook

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="these need Windows")


def during_a_command(project, action):
    send_hook(project, "PreToolUse", "Bash", {"command": "make"})
    action()
    send_hook(project, "PostToolUse", "Bash", {"command": "make"})


def spellings(path):
    drive, rest = str(path)[0], str(path)[2:].replace("\\", "/")
    return [
        drive.swapcase() + str(path)[1:],
        f"/{drive.lower()}:{rest}",
        f"/{drive.lower()}{rest}",
        f"\\\\?\\{path}",
        str(path).upper(),
    ]


def test_every_spelling_of_a_path_leads_to_one_file_and_one_store(project, ws):
    project["a.txt"] = b"a\n"
    for name in [*spellings(project.root / "a.txt"), "file://" + spellings(project.root / "a.txt")[1], "a.txt. "]:
        assert ws.read(name).file == "a.txt", name
    for root in spellings(project.root):
        with Workspace(root) as other:
            assert (other.root, other.store) == (ws.root, ws.store), root


@pytest.mark.parametrize("form", [0, 1])
def test_a_hook_records_whatever_form_its_paths_have(project, ws, form):
    project["a.txt"] = b"a\r\n"
    arguments = {"file_path": spellings(project.root / "a.txt")[form], "content": "b\r\n"}
    send_hook(project, "PreToolUse", "Write", arguments, cwd=spellings(project.root)[form])
    project["a.txt"] = b"b\r\n"
    send_hook(project, "PostToolUse", "Write", arguments, cwd=spellings(project.root)[form])
    assert (ws.rollback(session="run-1").gaps, project.files()) == ((), {"a.txt": b"a\r\n"})


def test_an_edit_in_a_folder_after_the_tests_is_untested(project):
    project["src/m.py"], project["test_m.py"] = b"a = 1\n", b"assert True\n"
    call = {"command": "python gen.py && pytest && sed -i s/1/2/ src/m.py"}
    send_hook(project, "PreToolUse", "Bash", call)
    project["src/m.py"] = b"a = 2\n"
    send_hook(project, "PostToolUse", "Bash", call, tool_response={"stdout": "2 passed in 0.01s\n"})
    assert project.json("review")["verdict"]["state"] == "untested"


def test_tests_are_found_by_the_name_of_their_folder(project):
    project["m.py"], project["tests/check.py"] = b"a = 1\n", b"assert True\n"
    during_a_command(project, lambda: (project.root / "m.py").write_bytes(b"a = 2\n"))
    assert "untested" in [item["kind"] for item in project.json("review")["attention"]]


def test_no_other_name_for_a_file_passes_the_guards(project, ws):
    import win32api

    project[".git/config"], project["protected.lock"] = b"x\n", b"a\n"
    project[".bet.toml"] = b'protect = ["protected.lock"]\n'
    short = [win32api.GetShortPathName(str(project.root / name)) for name in ("protected.lock", ".git/config")]
    for name in ("protected.lock.", "PROTECTED.lock ", ".git./config", ".bet.toml.", *short):
        with refused("protected"):
            ws.write(name, content="new\n")
    for name in ("protected.lock::$DATA", ".git::$INDEX_ALLOCATION/config", "NUL", "src/aux.c", "a?b"):
        with refused("invalid", "Windows"):
            ws.write(name, content="new\n")
    assert (project["protected.lock"], project[".git/config"]) == (b"a\n", b"x\n")


def test_no_file_changes_its_mode_by_itself(project, ws):
    ws.write("run.bat", content="@echo off\n")
    ws.apply([{"op": "move", "file": "run.bat", "to": "run.txt"}])
    ws.apply(patch="diff --git a/run.txt b/run.txt\nold mode 100644\nnew mode 100755\n")
    ws.apply(patch="diff --git a/x b/x\nnew file mode 100755\n--- /dev/null\n+++ b/x\n@@ -0,0 +1 @@\n+x\n")
    ws.snapshot()
    assert "outside" not in [entry.kind for entry in ws.log().entries]


def test_an_edit_keeps_a_file_hidden_and_keeps_who_may_use_it(project, ws):
    import win32api
    import win32security as security

    def who_may():
        found = security.GetFileSecurity(path, security.DACL_SECURITY_INFORMATION)
        return security.ConvertSecurityDescriptorToStringSecurityDescriptor(
            found, 1, security.DACL_SECURITY_INFORMATION
        )

    project["a.txt"], path = b"a\n", str(project.root / "a.txt")
    inherited = who_may()
    only_mine = security.ConvertStringSecurityDescriptorToSecurityDescriptor("D:P(A;;FA;;;OW)(A;;FA;;;BA)", 1)
    security.SetFileSecurity(path, security.DACL_SECURITY_INFORMATION, only_mine)
    win32api.SetFileAttributes(path, stat.FILE_ATTRIBUTE_HIDDEN)
    before = who_may()
    ws.write("a.txt", content="b\n")
    assert who_may() == before != inherited
    assert os.stat(path).st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN


def test_a_change_that_keeps_the_size_and_the_time_is_seen(project, ws):
    project["a.txt"] = b"one\n"
    os.utime(path := project.root / "a.txt", (1e9, 1e9))
    time.sleep(0.1)  # so that the scan trusts the file's times
    during_a_command(project, lambda: (path.write_bytes(b"two\n"), os.utime(path, (1e9, 1e9))))
    ws.rollback(session="run-1")
    assert project["a.txt"] == b"one\n"


def test_read_only_private_and_followed_files_in_folders_are_undone(project, ws):
    project[".gitignore"], project["conf/.env"], project["locked.txt"] = b"out/\n", b"KEY=plum-4711\n", b"old\n"
    ws.write("out/kept.txt", content="journaled\n")
    before = project.files()

    def damage():
        project["conf/.env"], project["out/kept.txt"] = None, b"damaged\n"
        project["locked.txt"] = project["made.txt"] = b"new\n"
        for name in ("locked.txt", "made.txt"):
            (project.root / name).chmod(stat.S_IREAD)

    during_a_command(project, damage)
    assert (ws.rollback(session="run-1").gaps, project.files()) == ((), before)


def test_a_write_waits_for_a_file_that_is_open_and_then_names_the_cause(project, ws):
    project["a.txt"] = project["b.txt"] = b"old\n"
    with open(project.root / "b.txt"), refused("io", "write b.txt:") as caught:
        ws.write(files=[{"file": name, "content": "new\n"} for name in ("a.txt", "b.txt")])
    assert "has the file open" in caught.value.hint
    assert project.files() == {"a.txt": b"old\n", "b.txt": b"old\n"}

    def close_once_the_write_is_ready():
        eventually(lambda: any(name.endswith(".tmp") for name in os.listdir(project.root)))
        time.sleep(0.2)
        held.close()

    with open(project.root / "b.txt") as held:
        (closer := threading.Thread(target=close_once_the_write_is_ready)).start()
        ws.write("b.txt", content="new\n")
        closer.join()
    assert project["b.txt"] == b"new\n"


def test_an_idle_server_does_not_stop_upkeep_or_a_move(project):
    for n in range(150):
        project[f"m/{n}.txt"] = b"%d\n" % n
    assert project.json("snapshot")["status"] == "ok"
    server = project.serve("--root", str(project.root), cwd="..")
    for command in (["gc"], ["forget", "m/1.txt", "--yes"], ["doctor"], ["stores", "remove", "--yes"]):
        assert server("be-write", file="m/2.txt", content=f"{command}\n")["status"] == "ok"
        assert server("be-trx", action="rollback")["status"] == "ok"
        assert (done := project.run(*command)).returncode == 0, done


def test_a_deleted_repository_comes_back_and_an_idle_server_holds_none_of_it(project, ws):
    def commit():
        repository, author = pygit2.init_repository(project.root), pygit2.Signature("test", "test@example.com")
        repository.index.add_all()
        repository.index.write()
        made = repository.create_commit("HEAD", author, author, "One", repository.index.write_tree(), [])
        repository.pack()
        repository.free()
        for folder in project.root.glob(".git/objects/??"):
            remove_tree(str(folder))
        return made

    project["a.txt"] = b"a\n"
    made, server = commit(), project.serve()
    assert server("be-write", file="a.txt", content="b\n")["status"] == "ok"
    during_a_command(project, lambda: project.__setitem__("b.txt", b"b\n"))
    during_a_command(project, lambda: remove_tree(str(project.root / ".git")))
    assert (ws.rollback(session="run-1").gaps, project.files()) == ((), {"a.txt": b"b\n"})
    assert pygit2.Repository(project.root)[made].tree["a.txt"].data == b"a\n"


def test_a_store_is_packed_in_the_background(project, ws):
    ws.write("a.txt", content="a\n")
    Path(ws.store, trigger.TALLY).write_bytes(bytes(trigger.BATCH - 1))
    project.json("write", "a.txt", "-c", "b")
    eventually(lambda: any(Path(ws.store).glob("objects/pack/*.pack")) and not os.path.exists(f"{ws.store}/repack"))
    assert (ws.rollback(step=2).rolled_back, project.files()) == (2, {})


def test_run_finds_a_cmd_shim_and_its_arguments_stay_text(project, tmp_path):
    (folder := tmp_path / "my tools").mkdir()
    (folder / "tool.cmd").write_text(f'@"{sys.executable}" -c "import sys; print(ascii(sys.argv[1:]))" %*\n')
    env, words = {"PATH": f"{os.environ['PATH']};{folder}"}, ["plain", "a&b>out", "two words", "dir\\ x\\"]
    assert project.run("run", "--", "tool", *words, env=env).stdout.decode().strip() == ascii(words)
    assert b"%NAME%" in project.run("run", "--", "tool", "%path%", env=env).stderr
    assert project.files() == {}


def test_piped_text_is_utf_8_with_plain_newlines(project):
    project["u.txt"] = "\u00e9 \u6f22\n".encode()
    shown = project.run("read", "u.txt").stdout
    assert "\u00e9 \u6f22\n".encode() in shown
    assert b"\r" not in shown


def test_what_a_trial_started_ends_with_it(project, ws, tmp_path):
    ws.write("a.txt", content="a\n")
    ws.write("test_a.py", content="assert True\n")
    child = f"import time; held = open({str(sign := tmp_path / 'sign')!r}, 'w'); time.sleep(600)"
    script = (
        f"import os, subprocess, sys, time; subprocess.Popen([sys.executable, '-c', {child!r}])\n"
        f"while not os.path.exists({str(sign)!r}): time.sleep(0.05)"
    )
    assert b"Traceback" not in project.run("verify", "--session", "agent", "--", sys.executable, "-c", script).stderr

    def is_let_go():
        try:
            Path(sign).unlink()
        except PermissionError:
            return False
        return True

    eventually(is_let_go)


def test_a_junction_is_a_link_and_no_scan_goes_through_it(project, ws, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "theirs.txt").write_bytes(b"theirs\n")
    send_hook(project, "PreToolUse", "Bash", {"command": "make"})
    subprocess.run(["cmd", "/c", "mklink", "/j", str(project.root / "linked"), str(outside)], capture_output=True)
    if not (project.root / "linked/theirs.txt").exists():
        pytest.skip("this system cannot make junctions")
    send_hook(project, "PostToolUse", "Bash", {"command": "make"})
    ws.rollback(session="run-1")
    assert (os.listdir(project.root), os.listdir(outside)) == ([], ["theirs.txt"])
    ws.redo()
    assert project["linked/theirs.txt"] == b"theirs\n"


@pytest.mark.parametrize("form", ["../other/*.txt", "{2}/a.txt", "'{0}'", "-r {2} 2>/dev/null >nul"])
def test_a_loss_outside_the_project_is_named_however_git_bash_spells_it(project, ws, form):
    project["../other/a.txt"], project["a.txt"] = b"a\n", b"a\n"
    command = {"command": "rm a.txt " + form.format(*spellings(project.root.parent / "other"))}
    send_hook(project, "PreToolUse", "Bash", command)
    project["../other/a.txt"] = project["a.txt"] = None
    send_hook(project, "PostToolUse", "Bash", command)
    assert {gap.path.partition("\\other")[0] for gap in ws.rollback(session="run-1").gaps} == {str(project.root.parent)}
