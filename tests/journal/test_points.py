"""Naming entries by range, and points by time or by a snapshot's message."""

from datetime import UTC, datetime, timedelta

import pytest

from betools.journal import Workspace
from support import refused


def write(ws, *names):
    return [ws.write(name, content=f"{name}\n").event_id for name in names]


def test_a_range_takes_the_edits_in_it_and_names_the_outside_changes_that_stay(project, ws):
    write(ws, "a", "b")
    project["a"] = b"mine\n"
    ws.snapshot()
    last, _ = write(ws, "c", "d")
    result = ws.rollback(f"e2..{last}")
    assert project.files() == {"a": b"mine\n", "d": b"d\n"}
    assert result.warnings == ("A range leaves other people's changes, which are undone only by id: e3.",)
    with refused("not_found", "nothing of"):
        ws.rollback(f"e2..{last}")
    ws.rollback("e1..e2", "e3")
    assert list(project.files()) == ["d"]


def test_a_range_includes_both_ends_in_the_log_and_in_a_diff(project, ws):
    write(ws, "a", "b", "c", "d")
    assert [entry.id for entry in ws.log(id="e2..e3").entries if entry.diff] == ["e3", "e2"]
    assert project.json("diff", "e2..e3")["files"] == ["b", "c"]
    assert project.run("log", "e2..e3", "--oneline").stdout == b"e3  be-write  c\ne2  be-write  b\n"
    assert project.run("show", "e2..e3").stdout.count(b"+++ b/") == 2


@pytest.mark.parametrize(("name", "code"), [("e2..e1", "invalid"), ("e1..", "invalid"), ("e1..e99", "not_found")])
def test_a_bad_range_is_refused(ws, name, code):
    write(ws, "a", "b")
    with refused(code):
        ws.rollback(name)


def test_a_time_is_a_point(project, ws, ago):
    for hours in (3, 2, 1):
        ago(hours=hours)
        ws.write("a", content=f"{hours}\n")
    assert b"-3\n+2\n" in ws.diff("150m", "90m")
    assert ws.diff(since="90m") == ws.diff("e2") != b""
    ws.rollback(to="90 minutes ago")
    assert project["a"] == b"2\n"
    ws.restore("a", at=datetime.now(UTC) - timedelta(minutes=150))
    assert project["a"] == b"3\n"
    with refused("invalid", "in the future"):
        ws.rollback(to="2999-01-01")
    with refused("invalid", "two ways"):
        ws.diff("e1", since="1h")


def test_a_snapshots_message_is_a_point_unless_it_is_ambiguous(project, ws):
    write(ws, "a")
    for message in ("it's 100%", "twice", "twice", "yesterday", "e1"):
        ws.snapshot(message)
    write(ws, "b")
    for name in ("twice", "yesterday"):
        with refused("ambiguous"):
            ws.rollback(to=name)
    with refused("invalid", "not an entry id, a time or a snapshot's message"):
        ws.rollback(to="it's")
    assert ws.diff("e0", "e1") == ws.diff("e0", "it's 100%")
    ws.rollback(to="it's 100%")
    assert list(project.files()) == ["a"]


def test_diff_tells_points_from_paths(project, ws):
    write(ws, "a", "src/b", "src/c", "e1", "lunch")
    ws.snapshot("lunch")
    write(ws, "d")

    def files(*words, **options):
        return project.run("diff", "--stat", *words, **options).stdout.decode().split()[1:-3:3]

    assert files("src", "a") == ["a", "src/b", "src/c"]
    assert files("e2", ".", cwd="src") == ["src/c"]
    assert files("--", "e1") == files("./e1") == ["e1"]
    assert files("lunch", "--", ".") == ["d"]
    assert [project.json("diff", word)["code"] for word in ("lunch", "typo")] == ["ambiguous", "invalid"]
    assert project.json("diff", "a", "--stat")["stat"] == [{"path": "a", "change": "created", "added": 1, "removed": 0}]
    assert ws.diff(file="src") == project.run("diff", "src").stdout


def test_grep_takes_plain_text_and_counts_only_matches_against_the_limit(ws):
    for message in ("Größe is 100%", "GRÖSSE again", "other"):
        ws.write("a", content=message, message=message)
    assert [entry.id for entry in ws.log(grep="größe").entries] == ["e2", "e1"]
    assert [entry.id for entry in ws.log(grep="%", limit=1).entries] == ["e1"]
    assert ws.log(grep=".*").entries == ()


def test_an_agent_returns_to_its_mark_and_leaves_other_sessions_work(project, ws):
    server = project.serve(output="text")
    server("be-write", file="kept", content="1\n")
    assert server("be-trx", action="mark", message="try").startswith("Marked this point as e2.")
    server("be-write", file="first", content="1\n")
    server("be-trx", action="mark", message="try")
    for name in ("second", "third"):
        server("be-write", file=name, content="1\n")
        write(ws, f"other-{name}")
        ws.trx("mark", message="try")
        assert server("be-trx", action="rollback", to="try").startswith("Undid")
    assert sorted(project.files()) == ["first", "kept", "other-second", "other-third"]
    assert "only by id" in server("be-trx", action="rollback", id="e3..e10")
    assert sorted(project.files()) == ["kept", "other-second", "other-third"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"action": "mark"},
        {"action": "mark", "message": "e3"},
        {"action": "mark", "to": "x"},
        {"action": "rollback", "to": "unknown"},
        {"action": "rollback", "to": "x", "id": "e2"},
        {"action": "rollback", "to": "x", "step": 2},
    ],
)
def test_a_bad_use_of_marks_is_refused(project, ws, arguments):
    ws.trx("mark", message="x")
    write(ws, "a")
    with refused("invalid"):
        ws.trx(**arguments)
    assert project["a"]


def test_marks_wait_for_an_open_transaction(project):
    with Workspace(project.root) as ws:
        ws.trx("mark", message="x")
        ws.trx("begin")
        ws.write("a", content="staged")
        with refused("invalid", "is open"):
            ws.trx("rollback", to="x")
        assert ws.trx("status").pending == 1
