import os
import pty
import re
import subprocess
from datetime import timedelta

import pytest

from betools.cli.main import GROUPS
from betools.journal import operation
from support import BET, connect


def text(done):
    """Output with its times and generated ids made constant."""
    masked = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "TIME", (done.stdout + done.stderr).decode())
    return re.sub(r"(v\d+|cli)-[0-9a-f]+", r"\1-ID", masked)


def on_terminal(project, *args, **env):
    outer, inner = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    subprocess.run([*BET, *args], cwd=project.root, stdin=inner, stdout=inner, env=environment, check=True)
    os.close(inner)
    try:
        return os.read(outer, 65536)
    finally:
        os.close(outer)


def test_an_edit_its_log_and_its_undo_read_well(project):
    project["a.txt"] = b"1\n2\n"
    edit = project.run("replace", "a.txt:2", "-c", "two", "-m", "Spell it", "--session", "s1")
    assert text(edit) == "e2: a.txt +1 -1, 2 lines, viewed_code_id=v2-ID\n@@ -1,2 +1,2 @@\n 1\n-2\n+two\n"
    assert text(project.run("rollback")) == "Undid e2 (recorded as e3)\n    M a.txt  +1 -1\n`bet redo` reverses this.\n"
    assert text(project.run("log")) == (
        "e3  TIME  rollback of e2  cli, session cli-ID\n    M a.txt  +1 -1\n"
        "e2  TIME  be-replace  cli, session s1 (undone)\n    Spell it\n    M a.txt  +1 -1\n"
    )
    assert "would reverse e3" in text(project.run("status"))
    assert [s["undone"] for s in project.json("sessions")["sessions"]] == [0, 1]
    assert "+two" in project.json("show", "e2")["entries"][0]["diff"]
    assert b"-2\n+two\n" in project.run("diff", "e0", "e2", "--session", "s1").stdout
    assert project.run("diff").stdout == b""  # all of that session is undone by now
    project.json("redo")
    project.json("restore", "a.txt", "--at", "e1")
    assert project["a.txt"] == b"1\n2\n"


def test_flags_of_the_editing_commands(project):
    project["old"] = b"\xef\xbb\xbfb\r\n"
    project.json("write", "--file", "a", "--content", r"a\nb\nc\n")
    view = project.json("read", "-f", "a", "-s", "1", "-e", "auto")["viewed_code_id"]
    project.json("insert", "a", "--after", "0", "--content-file", "-", stdin=b"$top\n")
    project.json(
        "replace", "a", "-s", "2", "--old-file", "old", "-c", "B", "--viewed-code-id", view, "--format", "diff"
    )
    project.json("delete", "a", "--target", "marker:c")
    project.json("write", "bin", "--raw", "--content-file", "-", stdin=b"\xff\0")
    assert (project["a"], project["bin"]) == (b"$top\na\nB\n", b"\xff\0")


@pytest.mark.parametrize(
    "args",
    [
        ["delete", "a:1", "--previw"],
        ["replace", "a:1"],
        ["delete"],
        ["lgo"],
        ["write", "a", "-c", "", "--content-file", "a"],
    ],
)
def test_wrong_usage_exits_with_2_and_changes_nothing(project, args):
    project["a"] = b"1\n"
    done = project.run(*args)
    assert (done.returncode, done.stdout, project["a"]) == (2, b"", b"1\n")
    assert b"--help" in done.stderr


def test_a_refusal_exits_with_1(project):
    done = project.run("read", "missing")
    assert (done.returncode, done.stderr.startswith(b"error (not_found): missing")) == (1, True)
    assert set(project.json("rollback")) == {"status", "code", "message", "hint"}


def test_paths_start_at_the_current_folder_and_the_journal_is_found_above_it(project, ws):
    ws.write(files=[{"file": "a", "content": "top\n"}, {"file": "d/a", "content": "inner\n"}])
    assert project.json("delete", "a:1", cwd="d")["file"] == "d/a"
    assert len(project.json("log", "../a", cwd="d")["entries"]) == 1
    assert project.run("--root", project.root, "path", cwd="..").stdout.decode() == ws.store + "\n"


def test_typed_commands_share_a_session_until_they_pause(project, ws, monkeypatch):
    for name in "ab":
        project.json("write", name, "-c", "")
    later = operation.now() + timedelta(minutes=31)
    monkeypatch.setattr(operation, "now", lambda: later)
    with connect(project.root, agent="cli", front_end="command") as service:
        service.call("write", {"file": "c", "content": ""})
    assert [session.entries for session in ws.sessions()] == [1, 2]


def test_control_characters_are_escaped_except_in_a_piped_diff(project, ws):
    ws.write("\x1b[1m\nname", content="\x1b[2J\u202e\n", message="\x1b]0;title\a")
    for args in (["log", "-p"], ["read", "\x1b[1m\nname"], ["read", "\x1b[9m"], ["status"]):
        shown = text(project.run(*args))
        assert "\\x1b[" in shown
        assert not {"\x1b", "\u202e", "\a"} & set(shown)
    assert b"+\x1b[2J" in project.run("diff").stdout
    assert b"\x1b[2J" not in on_terminal(project, "diff")


def test_colour_and_the_pager_are_for_terminals(project, ws):
    ws.write("a", content="1\n" * 9)
    assert b"\x1b[" in on_terminal(project, "log")
    assert b"\x1b[" not in on_terminal(project, "log", NO_COLOR="1")
    assert b"paged" in on_terminal(project, "log", "-p", PAGER="sed s/^/paged/", LINES="5")
    assert b"Every day:" in on_terminal(project)


def test_completion_offers_commands_and_entries(project, ws):
    ws.write("a", content="")
    assert b"_BET_COMPLETE" in project.run("completion", "zsh").stdout
    for words, offered in (("bet roll", b"plain,rollback\n"), ("bet rollback e", b"plain,e1\n")):
        env = {"_BET_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert project.run(env=env).stdout == offered


def test_the_demo_takes_back_the_second_prompt_alone(project):
    shown = text(project.run("demo", "--root", project.root, env={"BET_RESIDENT": "1"}))
    assert project.json("status", env={"BET_RESIDENT": "1"})["resident"]["state"] != "running"
    assert "Turn 2 of session demo: Tidy up the project" in shown
    assert sorted(project.files()) == [".env", "cart.py", "tests/test_cart.py"]
    assert all(part in project["cart.py"] for part in (b"A person wrote", b"SHIPPING", b"TAX = 0.2"))
    project.run("undo")
    assert b"A person wrote" in project["cart.py"] and b"SHIPPING" not in project["cart.py"]
    assert project.json("demo", "--root", project.root)["code"] == "exists"


def test_the_help_leads_with_the_daily_commands_and_gives_each_one_whole_line(project):
    listed = project.run("--help", env={"COLUMNS": "80"}).stdout.decode().partition("Options:")[0]
    listed = listed[listed.index("Every day:") :]
    rows = [line.split(maxsplit=1) for line in listed.splitlines() if line.startswith(" ")]
    assert [name for name, _ in rows] == [name for group in GROUPS.values() for name in group]
    assert [name for name, _ in rows[:3]] == ["undo", "redo", "review"]
    assert len(dict(rows)) == len(rows)
    assert [name for name, summary in rows if not re.search(r"[^.]\.$", summary)] == []
