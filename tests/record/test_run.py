"""`bet run` and `bet snapshot`, as commands."""

import contextlib
import json
import os
import pty
import shlex
import signal
import subprocess
import sys

import pytest

from support import BET

INNER = shlex.join(BET)


def test_a_command_gets_its_streams_and_gives_its_status(project, ws):
    project["a"], project["d/b"] = b"a\n", b"b\n"
    done = project.run("run", "sh", "-c", "cat; echo err >&2; rm -rf *; exit 7", "--root", stdin=b"in\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, b"in\n", b"err\n")
    (entry,) = ws.log().entries
    assert (entry.kind, entry.agent, entry.flags) == ("shell", "sh", ("inferred",))
    undone = project.run("rollback")
    assert b"inferred" in undone.stderr and b"a, d/b" in undone.stderr
    assert project.files() == {"a": b"a\n", "d/b": b"b\n"}


def test_edits_through_bet_join_the_run_and_are_recorded_once(project, ws):
    stripped = "env -u BET_SESSION" if os.path.exists("/proc/self/stat") else ""
    script = f"{INNER} write a -c a; {stripped} {INNER} write b -c b; echo > c"
    reply = json.loads(project.run("run", "-o", "json", "--", "sh", "-ec", script).stdout.splitlines()[-1])
    assert (reply["files"], reply["exit_status"]) == (["a", "b", "c"], 0)
    assert [(e.kind, e.session) for e in ws.log().entries] == [(k, reply["session"]) for k in ("shell", "edit", "edit")]


def test_hooks_inside_a_run_join_it_and_keep_the_humans_work_apart(project, ws, story):
    event = {"session_id": "client", "tool_name": "Bash", "tool_use_id": "1"}
    before, after = (
        f"echo '{json.dumps(event | {'hook_event_name': name})}' | {INNER} hook"
        for name in ("PreToolUse", "PostToolUse")
    )
    project.run("run", "--session", "s", "--", "sh", "-c", f"echo > human; {before}; echo > agent; {after}")
    assert (story(), story(session="s")) == ([("outside", "human"), ("shell", "agent")], [("shell", "agent")])


def test_what_changes_after_a_hooked_agent_has_stopped_is_not_the_runs(project, story):
    stop = f"echo '{json.dumps({'hook_event_name': 'Stop'})}' | {INNER} hook"
    project.run("run", "--session", "s", "--", "sh", "-c", f"{stop}; echo > human; {stop}; {INNER} write a -c a")
    assert (story(session="s"), story()[-1]) == ([("edit", "a")], ("outside", "human"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGINT, -2)])
def test_a_signal_reaches_the_command_and_its_work_is_recorded(project, story, number, status):
    command = [*BET, "run", "--", "sh", "-c", "echo > a; echo ready; exec sleep 50"]
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, **options) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(40) == status
    assert story() == [("shell", "a")]


def on_terminal(project, command, keys=b""):
    """What a command shows on a terminal of its own. The keys are typed once it says that it is ready."""
    main, side = pty.openpty()
    start = (
        "import os, signal, sys; os.login_tty(0); signal.signal(signal.SIGINT, signal.SIG_DFL);"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    shown = b""
    with subprocess.Popen([sys.executable, "-c", start, *command], cwd=project.root, stdin=side):
        os.close(side)
        with contextlib.suppress(OSError):
            while data := os.read(main, 4096):
                shown += data
                if keys and b"ready" in shown:
                    keys = keys[os.write(main, keys) :]
    os.close(main)
    return shown.decode()


def test_a_command_has_the_terminal_and_gets_ctrl_c_once(project):
    script = (
        "import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print(os.isatty(0), 'ready', flush=True);"
        "signal.sigwait([2]); open('a', 'w'); import time; time.sleep(0.3); print('again', 2 in signal.sigpending())"
    )
    shown = on_terminal(project, [*BET, "run", "--", sys.executable, "-c", script], b"\x03")
    assert "True ready" in shown and "again False" in shown
    assert "1 file changed" in shown and "bet rollback --session run-" in shown


def test_a_long_scan_shows_progress_on_a_terminal_only(project):
    project["a"] = b"a\n"
    script = (
        "import betools.cli.progress as shown, betools.cli as cli; shown._QUIET_SECONDS = 0; cli.main(['snapshot'])"
    )
    assert "0 of 1" in on_terminal(project, [sys.executable, "-c", script])
    project["a"] = b"b\n"
    assert subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True).stderr == b""


def test_a_command_that_cannot_start_has_a_shells_status(project):
    project["plain"] = b""
    for program, status in (("no-such-program", 127), ("./plain", 126)):
        done = project.run("run", "--", program)
        assert done.returncode == status and f"Cannot run {program}".encode() in done.stderr


def test_a_command_is_not_started_without_its_safety_net(project):
    done = project.run("run", "--", "touch", "a", env={"BET_HOME": "/dev/null/stores"})
    assert (done.returncode, project.files()) == (1, {})


def test_a_run_that_could_not_be_recorded_says_how_to_go_back(project):
    project["a"] = b"a\n"
    done = project.run("run", "--", "sh", "-c", "rm a; echo '[' > .bet.toml")
    assert done.returncode == 1 and b"bet restore . --at e1" in done.stderr
    project[".bet.toml"] = None
    project.json("restore", ".", "--at", "e1")
    assert project["a"] == b"a\n"


def test_the_log_shows_snapshots_commands_and_prompts_as_text(project, agent):
    assert project.json("snapshot", "-m", "Before")["event_id"] == "e1"
    agent.prompt("Tidy \x1b[2Jup")
    agent.sh("echo > a\ntrue")
    shown = project.run("log").stdout.decode()
    for part in ("shell Bash", "[inferred]", "turn 1: Tidy \\x1b[2Jup", "$ echo > a ...", "snapshot", "Before"):
        assert part in shown
    assert "      true\n" in project.run("show", "e2").stdout.decode()
