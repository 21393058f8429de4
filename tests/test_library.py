"""The library's methods for looking at a session and for upkeep give what the commands give."""

import json
import random
from datetime import timedelta
from pathlib import Path

import pytest

from betools.journal import MemoryFileSystem, Workspace
from betools.journal.results import as_json
from support import numbered, refused


@pytest.fixture
def worked(project, ws):
    project["a.txt"] = numbered(9)
    ws.replace("a.txt", start=2, content="two", message="Spell it out")
    ws.write("b.txt", content="new\n")


@pytest.mark.parametrize(
    ("command", "method"),
    [
        (["review"], lambda ws: ws.review()),
        (["review", "agent", "-p"], lambda ws: ws.review("agent", patch=True)),
        (["blame", "a.txt", "-L", "2-3"], lambda ws: ws.blame("a.txt", start=2, end=3)),
        (["export"], lambda ws: ws.export()),
        (
            ["export", "--format", "mbox", "--exclude", "b.txt"],
            lambda ws: ws.export(format="mbox", exclude=Path("b.txt")),
        ),
        (["summary", "--session", "agent"], lambda ws: ws.summary(session="agent")),
    ],
)
def test_a_method_gives_what_its_command_prints(project, ws, worked, command, method):
    assert {"status": "ok", **json.loads(json.dumps(as_json(method(ws))))} == project.json(*command)


def test_review_blame_and_export_tell_what_the_session_did(project, ws, worked):
    assert [(file.path, file.added, file.removed) for file in ws.review().files] == [("a.txt", 1, 1), ("b.txt", 1, 0)]
    blamed = ws.blame(project.root / "a.txt")
    assert [line.entry for line in blamed.lines] == [None, "e2", *[None] * 7]
    assert blamed.entries[0].reason == "Spell it out"
    project.git("apply", "--reverse", stdin=ws.export().content.encode())
    assert project.files() == {"a.txt": numbered(9)}


def test_export_makes_a_branch(project, ws):
    project["a.txt"] = numbered(3)
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        project.git(*command)
    ws.replace("a.txt", start=1, content="one")
    assert ws.export(branch="agent-work").commits == 1
    assert project.git("show", "agent-work:a.txt") == project["a.txt"]


def test_a_snapshot_is_a_point_to_return_to(project, ws):
    project["a.txt"], project["b.txt"] = b"a\n", b"b\n"
    point = ws.snapshot("Before")
    assert point.files == 2
    project["a.txt"], project["b.txt"] = b"changed\n", None
    ws.snapshot()
    ws.restore(".", at=point.event_id)
    assert project.files() == {"a.txt": b"a\n", "b.txt": b"b\n"}


@pytest.mark.parametrize("keep", ["30d", timedelta(days=30)])
def test_gc_prunes_what_is_older_than_keep(ws, ago, keep):
    ago(days=40)
    ws.write("old", content="1\n")
    ago(days=0)
    new = ws.write("new", content="2\n").event_id
    assert (ws.gc(keep=keep, preview=True).pruned, len(ws.log().entries)) == (1, 2)
    assert ws.gc(keep=keep).pruned == 1
    assert [entry.id for entry in ws.log().entries] == [new]


@pytest.mark.parametrize(
    ("code", "method"),
    [
        ("not_found", lambda ws: ws.review("nobody")),
        ("not_found", lambda ws: ws.export("nobody")),
        ("not_found", lambda ws: ws.summary(session="nobody")),
        ("not_found", lambda ws: ws.blame("missing.txt")),
        ("invalid", lambda ws: ws.blame("a.txt", start=0)),
        ("invalid", lambda ws: ws.blame("a.txt", start=3, end=2)),
        ("invalid", lambda ws: ws.export(format="zip")),
        ("invalid", lambda ws: ws.export(format="mbox", branch="work")),
        ("invalid", lambda ws: ws.export(branch="work")),
        ("invalid", lambda ws: ws.summary(since="whenever")),
        ("invalid", lambda ws: ws.summary(since=timedelta(days=1))),
        ("invalid", lambda ws: ws.summary(session=5)),
        ("invalid", lambda ws: ws.review(5)),
        ("invalid", lambda ws: ws.blame(b"a.txt")),
        ("invalid", lambda ws: ws.blame("a.txt", start="top")),
        ("invalid", lambda ws: ws.export(branch=5)),
        ("invalid", lambda ws: ws.export(exclude=[5])),
        ("invalid", lambda ws: ws.snapshot(["why"])),
        ("invalid", lambda ws: ws.rollback(message=["why"])),
        ("invalid", lambda ws: ws.redo(message=["why"])),
        ("invalid", lambda ws: ws.restore("a.txt", at="e1", message=["why"])),
        ("invalid", lambda ws: ws.gc(keep="a while")),
        ("invalid", lambda ws: ws.gc(keep=timedelta(days=-1))),
        ("invalid", lambda ws: ws.gc(max_size="plenty")),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(project, ws, worked, code, method):
    before = project.files(), ws.log()
    with refused(code):
        method(ws)
    assert (project.files(), ws.log()) == before


def test_a_read_only_workspace_looks_but_does_not_write(project, ws, worked):
    with Workspace(project.root, read_only=True) as reader:
        assert reader.review().files == ws.review().files
        for method in (reader.snapshot, reader.gc, lambda: reader.export(branch="work")):
            with refused("protected"):
                method()


def test_a_workspace_in_memory_has_all_but_snapshot():
    with Workspace("/project", fs=MemoryFileSystem({"/project/a.txt": b"one\n"})) as ws:
        edit = ws.insert("a.txt", after_line=1, content="two")
        assert [file.path for file in ws.review().files] == list(ws.export().files) == ["a.txt"]
        assert ws.blame("a.txt").lines[1].entry == edit.event_id
        assert (ws.summary().entries, ws.gc().pruned) == (1, 0)
        with refused("invalid", "scans the disk"):
            ws.snapshot()


def changed_lines(patch):
    lines = patch.splitlines()
    return sorted(line for line in lines if line[:1] in "+-" and not line.startswith(("+++", "---")))


@pytest.mark.parametrize("seed", range(12))
def test_diff_review_and_export_agree_on_a_sessions_work(project, seed):
    """Two sessions edit lines of their own, and anyone may undo or redo. A model says which edits are in force."""
    chance = random.Random(seed)
    project["f"] = numbered(40)
    lines = chance.sample(range(1, 41), 14)
    edits, in_force, rollbacks = {}, set(), []
    with Workspace(project.root, session="a") as a, Workspace(project.root, session="b") as b:
        with Workspace(project.root, session="person") as person:
            for ws in [a, *chance.choices([a, a, b, person, person], k=13)]:
                if ws is not person:
                    line = lines.pop()
                    entry = ws.replace("f", start=line, content=f"edited {line}").event_id
                    edits[entry] = ws.session, line
                    in_force.add(entry)
                elif rollbacks and chance.random() < 0.4:
                    person.redo()
                    in_force.add(rollbacks.pop())
                elif in_force:
                    rollbacks.append(entry := chance.choice(sorted(in_force)))
                    person.rollback(entry)
                    in_force.remove(entry)
        own = [edits[entry][1] for entry in in_force if edits[entry][0] == "a"]
        expected = sorted([*(f"-line {n}" for n in own), *(f"+edited {n}" for n in own)])
        assert changed_lines(a.diff(session="a").decode()) == expected
        assert changed_lines("".join(file.diff for file in a.review("a", patch=True).files)) == expected
        if own:
            assert changed_lines(a.export("a").content) == expected
        else:
            with refused("not_found", "no change in force"):
                a.export("a")
