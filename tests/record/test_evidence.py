"""Commands that overlap, never end, are refused or run on: whose their changes are, and what a rollback says."""

import json
import os
import resource
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from betools.journal.record import calls, full_scan
from support import BET, checkpoint, fsck, numbered, refused


def gaps(result):
    return {gap.path: gap.reason for gap in result.gaps}


@pytest.mark.parametrize("first", ["looker", "writer"])
@pytest.mark.parametrize("looks", ["ls", "git status", "echo 1 > other", "make"])
def test_a_change_goes_to_the_command_that_names_it(project, ws, agent, other, looks, first):
    project["a"] = b"a\n"
    open_calls = {"looker": (other, other.begin(looks)), "writer": (agent, agent.begin("echo A >> a; make"))}
    project["a"] += b"A\n"
    for name in sorted(open_calls, key=first.__ne__):
        open_calls[name][0].end(open_calls[name][1])
    assert [session.id for session in ws.sessions()] == ["run-1"]
    assert (ws.rollback(session="run-1").gaps, project["a"]) == ((), b"a\n")


def test_what_two_sessions_may_have_done_is_left_to_both_but_for_deletions(project, ws, agent, other):
    project["a"], project["gone"] = b"a\n", b"g\n"
    one, two = agent.begin("make"), other.begin("npm test")
    project["a"], project["gone"] = b"A\n", None
    agent.end(one)
    other.end(two)
    assert gaps(ws.review("run-2")) == {"a": "uncertain", "gone": "uncertain"}
    (gap,) = ws.rollback(session="run-1").gaps
    assert project.files() == {"a": b"A\n", "gone": b"g\n"} and "`npm test`" in gap.message
    project.json(*shlex.split(gap.hint.split("`")[1])[1:])
    assert (project["a"], ws.review("run-2").gaps) == (b"a\n", ())


def test_a_hook_that_comes_while_another_is_making_the_store_is_recorded(project, ws, hook):
    os.makedirs(ws.store)
    hook("PreToolUse", "Bash", {"command": "touch a"})
    project["a"] = b""
    hook("PostToolUse", "Bash", {"command": "touch a"})
    assert (ws.rollback(session="run-1").gaps, project.files()) == ((), {})


def test_four_agents_at_once_undo_only_their_own(project, ws, hook):
    def work(name):
        for n in range(3):
            commands = [f"echo {n} >> {name}; sleep 0.2", f"{sys.executable} -c \"open('{name}{n}', 'w')\"", "ls"]
            call = "Bash", {"command": commands[n]}
            hook("PreToolUse", *call, session_id=name, tool_use_id=str(n))
            subprocess.run(commands[n], shell=True, cwd=project.root, check=True, capture_output=True)
            hook("PostToolUse", *call, session_id=name, tool_use_id=str(n))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "wxyz"))
    for name in "wxyz":
        before = project.files()
        reply = project.json("rollback", "--session", name)
        assert {path for path in before.keys() - project.files().keys() if path[0] != name} == set()
        assert project[name] is None, reply
        assert project[f"{name}1"] is None or f"{name}1" in {gap["path"] for gap in reply["gaps"]}


@pytest.mark.parametrize("then", ["prompt", "stop", "nothing", "another session"])
def test_what_an_interrupted_command_deleted_comes_back(project, ws, agent, other, then):
    project["src/a"], project["b"], project[".env"] = b"a\n", b"b\n", b"KEY=plum-4711\n"
    agent.begin("rm -rf src .env; sed -i s/b/B/ b; sleep 99")
    project["src/a"], project["b"], project[".env"] = None, b"B\n", None
    {"prompt": lambda: agent.prompt("no"), "stop": agent.stop, "nothing": str, "another session": other.begin}[then]()
    assert gaps(ws.rollback(session="last")) == {"b": "uncertain"}
    assert project.files() == {"src/a": b"a\n", "b": b"B\n", ".env": b"KEY=plum-4711\n"}


def test_a_call_that_is_reported_as_refused_is_no_suspect(project, ws, hook):
    project["a"] = b"a\n"
    cursor = {"conversation_id": "run-1", "cursor_version": "2"}
    hook("preToolUse", "Shell", {"command": "make"}, **cursor)
    project["a"] = None
    hook("postToolUseFailure", "Shell", {"command": "make"}, failure_type="permission_denied", **cursor)
    assert (ws.sessions(), ws.log().entries[0].kind) == ((), "outside")


def test_what_was_saved_while_a_command_waited_for_approval_is_not_its_own(project, ws, agent):
    project["mine"], project["src/a"] = b"m\n", b"a\n"
    request = agent.begin("make")
    project["mine"], project["new"] = b"M\n", b"n\n"
    time.sleep(0.1)
    started = time.time() - 0.05
    project["src/a"] = b"A\n"
    agent.end(request, started=started)
    ws.rollback(session="run-1")
    assert project.files() == {"mine": b"M\n", "new": b"n\n", "src/a": b"a\n"}


def test_the_reported_duration_reaches_the_recorder(project, ws, hook):
    hook("PreToolUse", "Bash", {"command": "make"})
    project["mine"] = b"m\n"
    time.sleep(0.6)
    project["own"] = b"o\n"
    hook("PostToolUse", "Bash", {"command": "make"}, duration_ms=10)
    project.run("rollback", "--session", "run-1")
    assert project["mine"] == b"m\n" and (project["own"] is None or "own" in gaps(ws.review()))


def test_a_save_during_a_command_that_only_reads_is_the_persons(project, ws, agent):
    with agent.call("grep -r x . | sort"):
        project["mine"] = b"m\n"
    assert ws.sessions() == ()


@pytest.mark.parametrize(
    ("arguments", "response"),
    [({"run_in_background": True}, {}), ({}, {"backgroundTaskId": "b1"}), ({"command": "./watch > /dev/null &"}, {})],
    ids=["asked for", "timed out", "by the shell"],
)
def test_what_changes_while_a_command_runs_in_the_background_is_named(project, ws, hook, arguments, response):
    project["gen"], project["gone"] = b"1\n", b"g\n"
    call = "Bash", {"command": "./watch"} | arguments
    hook("PreToolUse", *call)
    hook("PostToolUse", *call, tool_response=response)
    hook("Stop", background_tasks=[{"type": "shell"}])
    project["gen"], project["gone"] = b"2\n", None
    assert gaps(ws.rollback(session="last")) == {"gen": "uncertain"}
    assert project.files() == {"gen": b"2\n", "gone": b"g\n"}


def test_a_background_command_is_no_suspect_once_the_client_says_it_is_over(project, ws, agent):
    agent.end(agent.begin(), background=True)
    agent.recorder(lambda recorder: recorder.stop(idle=True))
    project["mine"] = b"m\n"
    agent.snapshot()
    assert ws.sessions() == ()


def test_a_call_that_has_long_been_silent_spoils_nobody_and_is_credited_if_it_ends(
    project, ws, agent, other, monkeypatch
):
    slow = agent.begin("make")
    monkeypatch.setattr(calls, "_SILENT_SECONDS", 0)
    with other.call("npm run fix"):
        project["theirs"] = b"t\n"
    project["own"] = b"o\n"
    other.sh("true")
    agent.end(slow)
    assert (ws.rollback(session="run-2").gaps, project.files()) == ((), {"own": b"o\n"})
    assert (ws.rollback(session="run-1").gaps, project.files()) == ((), {})


def test_a_subagents_calls_outlast_the_main_agents_stop_and_not_its_own(project, ws, hook):
    write = "Write", {"file_path": "new", "content": "n\n"}
    hook("PreToolUse", *write, agent_id="sub")
    hook("PreToolUse", "Bash", {"command": "make"}, agent_id="dead", tool_use_id="t2")
    hook("Stop")
    hook("SubagentStop", agent_id="dead")
    project["new"], project["mine"] = b"n\n", b"m\n"
    hook("PostToolUse", *write, agent_id="sub")
    assert (ws.rollback(session="run-1").gaps, project.files()) == ((), {"mine": b"m\n"})


def test_an_uncertain_change_blocks_only_its_own_lines(project, ws, agent):
    project["a"], project["b"] = numbered(9), b"b\n"
    agent.sh("sed -i 's/line 2/two/; s/line 8/eight/' a; echo B > b")
    agent.begin("make")
    project["a"] = project["a"].replace(b"two", b"deux")
    agent.stop()
    assert set(gaps(ws.rollback(session="run-1")).items()) == {("a", "uncertain")}
    assert project.files() == {"a": numbered(9).replace(b"line 2", b"deux"), "b": b"b\n"}


def test_a_file_that_a_dev_server_keeps_rewriting_blocks_nothing(project, ws, agent):
    project["a"], project["routes.gen"] = b"a\n", b"0\n"
    for n in range(1, 4):
        with agent.call():
            project["a"] += b"more\n"
            project["routes.gen"] = b"during %d\n" % n
        project["routes.gen"] = b"between %d\n" % n
    assert gaps(ws.rollback(session="run-1")) == {"routes.gen": "uncertain"}
    assert project.files() == {"a": b"a\n", "routes.gen": b"between 3\n"}


def test_a_persons_edit_of_a_commands_line_is_still_a_conflict(project, ws, agent):
    project["a"] = b"a\n"
    with agent.call():
        project["a"] = b"agent\n"
    project["a"] = b"mine\n"
    with refused("conflict"):
        ws.rollback()


def test_a_byte_that_an_edit_tool_garbles_is_named(project, ws, agent):
    project["a"] = before = b"caf\xe9\n" + numbered(9)
    with agent.call(paths=["a"], old_string="line 8", new_string="eight"):
        project["a"] = before.decode(errors="replace").replace("line 8", "eight").encode()
    (gap,) = ws.rollback(session="run-1").gaps
    assert (gap.path, gap.reason) == ("a", "uncertain")
    project.json(*shlex.split(gap.hint.split("`")[1])[1:])
    assert project["a"] == before


def on_a_full_disk(project, event, command):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    payload = {"session_id": "run-1", "hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": command}}
    subprocess.run([*BET, "hook"], input=json.dumps(payload).encode(), cwd=project.root, preexec_fn=limit, check=True)


@pytest.mark.parametrize("failing", ["PreToolUse", "PostToolUse", "PreToolUse PostToolUse"])
def test_a_call_during_a_full_disk_is_a_gap(project, ws, agent, hook, failing):
    project["a"], project["b"] = b"a\n", b"b\n"
    agent.snapshot()
    for event in ("PreToolUse", "PostToolUse"):
        if event in failing:
            on_a_full_disk(project, event, "make")
        else:
            hook(event, "Bash", {"command": "make"}, tool_use_id=None)
        if event == "PreToolUse":
            project["a"], project["b"] = None, b"B\n"
    assert gaps(ws.status()) == gaps(ws.rollback(session="last")) == {None: "unrecorded", "b": "uncertain"}
    assert project.files() == {"a": b"a\n", "b": b"B\n"}


def test_while_nothing_can_be_recorded_a_rollback_says_so(project, ws, agent, hook):
    agent.sh("echo a > a")
    project[".bet.toml"] = b"["
    hook("PreToolUse", "Bash", {"command": "make"})
    (gap,) = ws.rollback(session="run-1").gaps
    assert (gap.reason, ".bet.toml" in gap.message) == ("unrecorded", True)


def test_a_hook_that_cannot_reach_its_store_leaves_word_elsewhere(project, ws, agent, hook, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    agent.sh("echo a > a")
    stores = (tmp_path / "stores").rename(tmp_path / "away")
    (tmp_path / "stores").write_bytes(b"")
    hook("PreToolUse", "Bash", {"command": "make"})
    (tmp_path / "stores").unlink()
    stores.rename(tmp_path / "stores")
    assert gaps(ws.rollback(session="run-1")) == {None: "unrecorded"}
    assert list(tmp_path.glob("bet-missed-*")) == []


def test_a_command_that_runs_before_the_first_scan_has_finished_is_a_gap(project, ws, agent, monkeypatch):
    project["a"], project["b"] = b"a\n", b"b\n"
    time.sleep(0.06)
    request = calls.CallEvent("1", "shell", "Bash", "make")
    clock = iter([0, 0, 0])  # time is up once the root has been listed
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(clock, 2))
        agent.recorder(lambda recorder: recorder.begin(request), deadline=1)
    project["a"], project["new"] = None, b"n\n"
    agent.end(request)
    assert gaps(ws.rollback()) == {None: "unrecorded", "a": "not_stored"}


def test_a_first_scan_that_is_killed_keeps_what_it_had_stored(project, ws, agent, monkeypatch):
    for n in range(600):
        project[f"f{n:03}"] = b"%d\n" % n
    monkeypatch.setattr(full_scan, "_FIRST_SLICE", 0.05)

    def slowly_until_the_second_slice(done, total):
        time.sleep(0.001)
        if ws_has_entries():
            raise KeyboardInterrupt

    def ws_has_entries():
        return Path(ws.store, "refs/heads/journal").exists()

    with pytest.raises(KeyboardInterrupt):
        agent.recorder(lambda recorder: recorder.catch_up(copy_all=True), progress=slowly_until_the_second_slice)
    kept = {file.path for entry in ws.log(all=True).entries for file in entry.files}
    assert 0 < len(kept) < 600
    agent.sh("rm f*")
    assert (ws.rollback().gaps, len(project.files())) == ((), 600)
    fsck(ws.store)


@pytest.mark.parametrize("damaged", ["HEAD:d/b", "HEAD:d", "HEAD^{tree}", "HEAD"])
def test_one_damaged_object_stops_nothing_else(project, ws, agent, damaged):
    project["a"], project["d/b"] = b"a\n", b"b\n"
    agent.sh("echo 1 >> a")
    name = project.git("--git-dir", ws.store, "rev-parse", damaged).decode().strip()
    checkpoint(ws.store)
    os.truncate(Path(ws.store, "objects", name[:2], name[2:]), 0)
    agent.sh("echo 2 >> a; echo 2 >> d/b; echo > new")
    lost = {"d/b": "not_stored"} if damaged == "HEAD:d/b" else {}
    assert gaps(ws.review()) == gaps(ws.rollback(session="run-1")) == lost
    assert project.files() == {"a": b"a\n", "d/b": b"b\n2\n" if lost else b"b\n"}


def test_an_agent_that_undoes_over_mcp_is_told_the_gaps(project, agent):
    project[".gitignore"], project["dev.db"] = b"*.db\n", b"old"
    agent.sh("echo new > dev.db; echo a > a")
    server = project.serve("--session", "run-1", output="text")
    assert "gap kept: dev.db was changed" in server("be-trx", action="rollback")
    assert "gap kept: dev.db was changed" in server("be-trx", action="rollback")


@pytest.mark.parametrize("broad", ["npx prettier --write src", "sed -i s/x/y/ src/*"])
@pytest.mark.parametrize("first", ["broad", "script"])
def test_naming_a_folder_does_not_win_a_file_that_a_script_may_have_made(project, ws, agent, other, broad, first):
    project["src/a"] = b"a\n"
    open_calls = {"broad": (agent, agent.begin(broad)), "script": (other, other.begin("./generate"))}
    project["src/made"] = b"B\n"
    for name in sorted(open_calls, key=first.__ne__):
        open_calls[name][0].end(open_calls[name][1])
    agent.sh("echo A > own")
    assert gaps(ws.rollback(session="run-1")) == {"src/made": "uncertain"}
    assert project.files() == {"src/a": b"a\n", "src/made": b"B\n"}


def test_a_late_hook_does_not_disown_what_the_command_names(project, ws, agent):
    project["a"], project["b"] = b"a\n", b"b\n"
    request = agent.begin("rm a; echo more >> b")
    (project.root / "a").unlink()
    project["b"] += b"more\n"
    agent.end(request, started=time.time() + 5)
    result = ws.rollback(session="run-1")
    assert (gaps(result), project["a"]) == ({"b": "uncertain"}, b"a\n")
    assert any("waited for approval" in warning for warning in result.warnings)
