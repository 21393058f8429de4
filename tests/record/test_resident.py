"""The resident process, reached through the real hook. Whatever becomes of it, each call is recorded once."""

import itertools
import json
import mmap
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import betools.cli
from betools.cli import resident, resident_control
from betools.journal.project import Project
from betools.journal.worktree import platform
from betools.journal.worktree.watcher import FEW_NAMES
from support import BET, eventually, fsck

pytestmark = [pytest.mark.real_disk, pytest.mark.skipif(sys.platform != "linux", reason="these tests read /proc")]
LISTING_MODULES = (
    "import os, sys; leave = os._exit\n"
    "os._exit = lambda status: (print(*sys.modules, flush=True), leave(status))\n"
    "{}\nfrom betools.cli import main; main()"
)


class Site:
    def __init__(self, project, ws):
        self.project, self.ws, self.address = project, ws, resident.address(str(project.root))
        self._numbers, self.written = itertools.count(), []

    def send(self, name, setup="", **fields):
        """Send an event, and say whether the resident process handled it."""
        event = {"session_id": "run-1", "cwd": str(self.project.root), "hook_event_name": name, **fields}
        command = [sys.executable, "-P", "-c", LISTING_MODULES.format(setup), "hook"]
        done = subprocess.run(command, input=json.dumps(event).encode(), capture_output=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, b"")
        self.printed = done.stdout.decode()
        return "betools.journal" not in self.printed

    def call(self, change=None, command="make", **options):
        """Run a command that writes a new file, and say which of its two hooks the resident process handled."""
        name = f"f{next(self._numbers)}"
        call = {"tool_name": "Bash", "tool_use_id": name, "tool_input": {"command": command}, **options}
        before = self.send("PreToolUse", **call)
        if change:
            change()
        else:
            self.project[name] = b"%b\n" % name.encode()
            self.written.append(name)
        return before, self.send("PostToolUse", **call)

    def state(self):
        return resident_control.state(Project(self.project.root))

    def started(self):
        """Have a hook start the process, and return its id once it answers."""
        eventually(lambda: self.send("Stop"))
        return self.state().pid

    def started_alone(self):
        """The same, once the others that hooks started meanwhile have exited. One of those could take its place."""
        pid, root = self.started(), str(self.project.root)

        def serving():
            found = subprocess.run(["grep", "-lsFz", root, *Path("/proc").glob("[0-9]*/cmdline")], stdout=-1)
            return {name for name in found.stdout.split() if is_alive(name.split(b"/")[2].decode())}

        eventually(lambda: serving() == {b"/proc/%d/cmdline" % pid})
        return pid

    def check(self):
        found = [(entry.kind, *(file.path for file in entry.files)) for entry in reversed(self.ws.log().entries)]
        assert found == [("shell", name) for name in self.written]
        status = self.project.json("status")
        assert (status["gaps"], status["hook_failures"]) == ([], [])


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.fixture
def site(project, ws, monkeypatch):
    monkeypatch.setenv("BET_RESIDENT", "1")
    return Site(project, ws)


@pytest.fixture
def large(site):
    """A project in which the resident process relies on events, in the middle of a turn."""
    if not platform.reports_changes(str(site.project.root)):
        pytest.skip("this file system sends no events")
    for number in range(FEW_NAMES + 1):
        site.project[f"d{number % 10}/{number}"] = b"old\n"
    (site.project.root.parent / "link").hardlink_to(site.project.root / "d1/1")
    site.ws.snapshot()
    site.started()
    site.send("UserPromptSubmit", prompt="Go")
    site.call(lambda: None)
    return site


def test_the_first_hook_starts_it_status_shows_it_and_doctor_stops_it(site, project):
    assert project.json("status")["resident"]["state"] == "stopped"
    pid = site.started()
    assert site.call() == (True, True)
    assert not {"click", "typing", "dataclasses", "sqlite3"} & set(site.printed.split())
    assert f"running as process {pid}" in project.run("status").stdout.decode()
    assert {os.readlink(f"/proc/{pid}/fd/{number}") for number in range(3)} == {os.devnull}
    assert f"Process {pid} was stopped" in project.run("doctor", "--stop").stdout.decode()
    assert not is_alive(pid)
    assert not list(Path(resident.folder()).glob(f"{Path(site.address).name}*"))
    site.check()


def test_it_tells_the_agent_of_an_undo(site, ws):
    site.started()
    site.call()
    ws.rollback()
    assert site.send("UserPromptSubmit", prompt="Again")
    assert "Undone" in site.printed


def test_hooks_that_start_it_at_once_leave_one_process(site, project):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: site.send("Stop"), range(4)))
    assert is_alive(site.started_alone())


def test_after_a_kill_the_hook_does_the_work_and_starts_another(site):
    os.kill(pid := site.started_alone(), signal.SIGKILL)
    eventually(lambda: not is_alive(pid))
    assert os.path.exists(site.address)
    assert not site.call()[0]
    assert site.started() != pid
    site.check()


def test_one_that_hangs_is_killed(site):
    os.kill(pid := site.started_alone(), signal.SIGSTOP)
    assert site.project.json("doctor")["message"] == "The resident process does not answer."
    assert not site.call()[0]
    assert not is_alive(pid)
    site.check()


def test_it_gives_way_to_another_bet(site, tmp_path):
    pid, other = site.started(), tmp_path / "upgraded.py"
    shutil.copy(Path(betools.cli.__file__).with_name("resident.py"), other)
    assert site.call(setup=f"import betools.cli.resident as r; r.__file__ = {str(other)!r}") == (False, False)
    eventually(lambda: not is_alive(pid))
    site.check()


def test_where_sockets_are_forbidden_the_hook_does_the_work(site):
    forbid = "def refuse(event, _):\n if event == 'socket.__new__': raise PermissionError\nsys.addaudithook(refuse)"
    assert site.call(setup=forbid) == (False, False)
    assert site.state().reason == "the hooks may not use sockets"
    site.check()


def test_one_that_cannot_write_leaves_the_work_to_the_hook_and_status_says_why(site, project):
    import resource

    resource.prlimit(site.started(), resource.RLIMIT_FSIZE, (200, 200))
    assert site.call() == (False, False)
    assert "File too large" in project.json("status")["resident"]["reason"]
    site.check()


def test_a_client_that_sends_nothing_or_nonsense_does_not_stop_it(site):
    pid = site.started()
    for message in (b"", resident.stamp().encode() + b"\n\xff"):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(site.address)
            connection.sendall(message)
    assert (site.call(), site.state().pid) == ((True, True), pid)


def test_it_does_not_keep_what_is_forgotten(site, project):
    pid = site.started()
    site.call()
    project.json("forget", "f0", "--yes")
    eventually(lambda: not is_alive(pid))


@pytest.mark.parametrize("gone", ["stores", "project"])
def test_it_exits_when_its_store_or_project_is_gone(site, tmp_path, gone):
    pid = site.started()
    shutil.rmtree(tmp_path / "stores" if gone == "stores" else site.project.root)
    eventually(lambda: not is_alive(pid))
    assert not os.path.exists(site.address)


def test_the_setting_and_uninstalling_end_it(site, project):
    project.json("install", "claude")
    pid = site.started()
    project.json("uninstall", "claude")
    assert not is_alive(pid)
    pid = site.started()
    project[".bet.toml"] = b"resident = false\n"
    assert site.call() == (False, False)
    eventually(lambda: not is_alive(pid))
    assert project.json("status")["resident"]["state"] == "off"


def test_an_event_of_a_nested_workspace_is_not_recorded_in_the_outer(site, project):
    site.started()
    project["inner/a"] = b"a\n"
    project.json("snapshot", "--root", inner := project.root / "inner")
    assert site.call((inner / "a").unlink, cwd=str(inner))[0] is False
    project.json("rollback", "--root", inner)
    assert project["inner/a"] == b"a\n"


def test_what_events_report_is_credited_and_undone(large, project, ws):
    before = project.files()
    script = "mv d6 d2/moved; echo new > d2/moved/new; mkdir -p x/y; echo new > x/y/z; rm -r d3; chmod +x d4/4"
    assert large.call(lambda: subprocess.run(["sh", "-ec", script], cwd=project.root, check=True)) == (True, True)
    assert ws.rollback(session="last").gaps == ()
    assert (project.files(), project.mode("d4/4") & 0o100) == (before, 0)


def test_a_write_through_a_hard_link_is_found_by_the_next_scan(large, project, ws):
    (project.root.parent / "link").write_bytes(b"a person's\n")
    large.call(lambda: None)
    large.call(lambda: (project.root.parent / "link").write_bytes(b"the agent's\n"))
    assert (ws.rollback(session="last").gaps, project["d1/1"]) == ((), b"a person's\n")


@pytest.mark.parametrize(
    ("way", "then"),
    [
        ("mapping", "nothing"),
        ("mapping", "written again"),
        ("new link", "unlinked"),
        ("new link", "edited"),
        ("new link", "a command in its folder"),
    ],
)
def test_a_write_that_sends_no_event_is_never_passed_over(large, project, ws, way, then):
    link = project.root.parent / "new link"
    with open(project.root / "d0/0", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:

        def change():
            project["d5/5"] = b"new\n"
            if way == "mapping":
                mapping.write(b"ne")
            else:
                link.hardlink_to(project.root / "d0/0")
                link.write_bytes(b"new\n")

        large.call(change)
        assert [file.path for file in ws.log().entries[0].files] == ["d5/5"]
        if then == "written again":
            mapping.flush()
            mapping.write(b"w")
            large.send("Stop")
        elif then == "unlinked":
            link.unlink()
        elif then == "edited":
            edit = {"tool_name": "Write", "tool_use_id": "edit", "tool_input": {"file_path": "d0/0", "content": "x\n"}}
            large.send("PreToolUse", **edit)
            project["d0/0"] = b"x\n"
            large.send("PostToolUse", **edit)
        elif then == "a command in its folder":
            large.call((project.root / "d0/beside").touch)
        (gap,) = ws.rollback(session="last").gaps
    assert (gap.path, gap.reason, project["d5/5"]) == ("d0/0", "uncertain", b"old\n")
    assert "hard link or a mapping" in gap.message


def test_a_persons_save_after_a_command_stays_theirs(large, project, ws):
    large.call()
    time.sleep(0.06)
    project["d0/0"] = b"a person's\n"
    large.send("Stop")
    assert (ws.rollback(session="last").gaps, project["d0/0"]) == ((), b"a person's\n")


def test_kills_under_four_busy_agents_lose_no_call_and_repeat_none(site, project, ws):
    chance, kills, is_over = random.Random(1), [], threading.Event()
    wanted = 4 * int(os.environ.get("BET_TEST_ROUNDS", "1"))

    def work(agent):
        made = []
        while not is_over.is_set():
            made.append(name := f"{agent}-{len(made)}")
            call = {"session_id": agent, "cwd": str(project.root), "tool_use_id": name}
            if len(made) % 3:
                call |= {"tool_name": "Bash", "tool_input": {"command": f"echo 1 > {name}"}}
            else:
                call |= {"tool_name": "Write", "tool_input": {"file_path": name, "content": "1\n"}}
            for event in ("PreToolUse", "PostToolUse"):
                subprocess.run([*BET, "hook"], input=json.dumps(call | {"hook_event_name": event}).encode(), check=True)
                if event == "PreToolUse":
                    project[name] = b"1\n"
        return made

    def is_at_work(pid):
        return not is_alive(pid) or f" {pid} " in "".join(Path("/proc/locks").read_text().partition(f" {pid} ")[2:])

    site.started()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(work, "abcd")
        try:
            while len(kills) < wanted:
                eventually(lambda: site.state().pid not in (None, *kills))
                kills.append(pid := site.state().pid)
                while not is_at_work(pid):  # that is, until it holds a second lock, beside that of its address
                    time.sleep(0.001)
                time.sleep(chance.random() * chance.choice([0.01, 0.3]))
                os.kill(pid, signal.SIGKILL)
        finally:
            is_over.set()
    for agent, made in zip("abcd", results, strict=True):
        review = ws.review(agent)
        assert sorted(file.path for entry in review.entries for file in entry.files) == sorted(made)
        assert [call.command.split()[-1] for call in review.commands] == [n for i, n in enumerate(made) if (i + 1) % 3]
        assert review.gaps == ()
    assert project.json("status")["hook_failures"] == []
    fsck(ws.status().store)
