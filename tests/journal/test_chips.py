"""Text that was refused or deleted never has to be written again."""

import json
import time
from contextlib import closing

import pytest

from betools.journal import Workspace
from betools.journal import project as projects
from betools.journal.caller import Caller
from betools.journal.edits import chips
from betools.journal.service import Service
from support import Project, refused


def chip_of(code, call, *arguments, **options):
    with refused(code) as caught:
        call(*arguments, **options)
    assert str(caught.value.chip) in caught.value.hint
    return caught.value.chip


def test_a_new_file_argument_drops_the_old_place(project, ws):
    project["a"] = b"a\nb\n"
    chip = chip_of("mismatch", ws.replace, "a:1", old="b\n", content="long\ntext\n", message="Why")
    project["a"] = b"top\na\nb\n"
    with Workspace(project.root) as other:
        entry = other.replay(chip, file="a").event_id
    assert project["a"] == b"top\na\nlong\ntext\n"
    assert (ws.log().entries[0].message, ws.chips.get(chip).used) == ("Why", entry)


def test_bare_numbers_keep_meaning_the_file_that_was_refused(project, ws):
    project["a.py"] = b"a = 1\nb = 2\n"
    chip = chip_of("syntax", ws.replace, "a.py:2", content="b = (")
    project["a.py"] = b"top = 0\na = 1\nb = 3\n"
    with refused("stale") as caught:
        ws.replay(chip, force=True)
    assert (caught.value.chip, len(ws.chips.list())) == (chip, 1)
    project["a.py"] = b"top = 0\na = 1\nb = 2\n"
    ws.replay(chip, force=True)
    assert project["a.py"] == b"top = 0\na = 1\nb = (\n"


@pytest.mark.parametrize(("now", "line"), [(b"short\n", 9), (b"other\n" * 2000, 0)], ids=["past the end", "line 0"])
def test_a_server_keeps_an_edit_of_a_missing_line_in_a_file_changed_since_its_read(project, now, line):
    project["a"] = b"line\n" * 2000
    with closing(Service(projects.Project(project.root), Caller("server", "agent", "s"))) as server:
        server.call("read", {"file": "a"})
        project["a"] = now
        assert chip_of("invalid", server.call, "replace", {"file": f"a:{line}", "content": "new"})
    assert project["a"] == now


def test_a_chip_is_not_applied_twice_by_accident(project, ws):
    project["a.py"] = b""
    chip = chip_of("syntax", ws.insert, "a.py:0", content="(")
    ws.replay(chip, force=True)
    with refused("conflict", "already applied"):
        ws.replay(chip, force=True)
    ws.rollback()
    ws.replay(chip, force=True)
    assert project["a.py"] == b"(\n"


@pytest.mark.parametrize("before", [b"{}", None])
def test_a_replayed_write_does_not_wipe_out_later_work(project, ws, before):
    if before:
        project["a.json"] = before
    chip = chip_of("syntax", ws.write, "a.json", content="{")
    project["a.json"] = b"[1]"
    with refused("stale") as caught:
        ws.replay(chip, force=True)
    ws.replay(chip, force=True, viewed_code_id=caught.value.viewed_code_id)
    assert project["a.json"] == b"{"


def test_numbers_that_were_in_doubt_stay_in_doubt_in_another_process(project, ws):
    project["a"] = b"a\nb\n"
    server = project.serve()
    view = server("be-read", file="a")["viewed_code_id"]
    project["a"] = b"top\na\nb\n"
    chip = server("be-replace", file="a:2", content="B")["chip"]
    with refused("stale"):
        ws.replay(chip)
    ws.replay(chip, viewed_code_id=view)
    assert project["a"] == b"top\na\nB\n"


def test_a_range_picks_one_match_of_an_ambiguous_old(project, ws):
    project["a"] = b"x = f(1)\ny = f(2)\n"
    chip = chip_of("ambiguous", ws.replace, "a", old="f(", content="g(")
    ws.replay(chip, start=2, viewed_code_id=ws.read("a").viewed_code_id)
    assert project["a"] == b"x = f(1)\ny = g(2)\n"


@pytest.mark.parametrize("fix", [{"old": "b"}, {"old": ""}, {"start": 2, "viewed_code_id": True}])
def test_a_wrong_old_can_be_corrected_dropped_or_overruled_by_a_view(project, ws, fix):
    project["a"] = b"a\nb\n"
    chip = chip_of("mismatch", ws.replace, "a:2", old="typo", content="B")
    ws.replay(chip, **fix | ({"viewed_code_id": ws.read("a").viewed_code_id} if "start" in fix else {}))
    assert project["a"] == b"a\nB\n"


def test_corrections_go_to_the_edit_that_was_refused(project, ws):
    project["a"], project["b"] = b"1\n2\n", b"b\n"
    view = ws.read("a").viewed_code_id
    edits = [{"file": "a:2", "content": "two"}, {"file": "b", "old": "typo", "content": "B"}]
    chip = chip_of("mismatch", ws.apply, edits, viewed_code_id=view)
    project["a"] = b"0\n1\n2\n"
    with refused("invalid", "2 edits"):
        ws.replay(chip, old="b", edit=3)
    ws.replay(chip, old="b")
    assert project.files() == {"a": b"0\n1\ntwo\n", "b": b"B\n"}
    with refused("invalid", "chip://1/1"):
        ws.insert_chip(chip, "b:0")
    ws.insert_chip(f"chip://{chip}/1", "b:0")
    assert project["b"] == b"two\nB\n"


def test_a_call_with_wrong_arguments_keeps_its_text_too(project):
    project["a"] = b"a\n"
    server = project.serve()
    for arguments, fix in [
        ({"file": "a", "old": "a", "contnet": "b"}, {}),
        ({"old": "b", "content": "c", "colour": "red"}, {"file": "a"}),
        ({"file": "a", "start": "first", "content": "d"}, {"start": 1}),
    ]:
        assert server("be-replay", chip=server("be-replace", **arguments)["chip"], **fix)["status"] == "ok"
    assert project["a"] == b"d\n"
    assert "chip" not in server("be-delete", file="a:9")


def test_a_chip_from_a_subfolder_replays_anywhere(project):
    project["sub/a"], project["a"] = b"x\n", b"root\n"
    project.json("write", "start", "-c", "")
    chip = project.json("replace", "a", "--old", "y", "-c", "z", cwd="sub")["chip"]
    assert project.run("chip", "show", chip).stdout == b"z\n"
    assert b"sub/a" in project.run("chip", "list").stdout
    project.json("chip", "replay", chip, "--old", "x")
    project.json("chip", "insert", chip, "a:1")
    assert (project["sub/a"], project["a"]) == (b"z\n", b"root\nz\n")


def test_deleted_text_and_lines_of_a_file_are_inserted_as_text(project, ws):
    project["a"], project["b"] = '1\r\n"\u00e9"\r\n\r\n4'.encode("utf-16"), b"b\r\n"
    ws.insert_chip(f"chip://{ws.delete('a:2-3').chip}", f"file://{project.root}/b:1")
    ws.insert_chip("file://a:2", "b:0")
    assert project["b"] == '4\r\nb\r\n"\u00e9"\r\n\r\n'.encode()
    ws.insert_chip(ws.apply([{"op": "remove", "file": "a"}]).chip, "new/c:0")
    assert project["new/c"] == b"1\n4"
    with refused("outside_root"):
        ws.insert_chip("file://../home/x", "b:0")
    with refused("invalid"):
        ws.replay(1)


def test_chips_belong_to_one_workspace_and_expire_by_age_and_size(ws, tmp_path, monkeypatch):
    monkeypatch.setattr(chips, "MOST_BYTES", 2500)
    for n in range(4):
        ws.chips.save(str(n) * 1000)
    assert [chip.id for chip in ws.chips.list()] == [3, 4]
    with Workspace(Project(tmp_path / "other").root) as other, refused("not_found"):
        other.chips.get(4)
    later = time.time() + 14 * 86_400 + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert ws.chips.save("new").text == "new"
    assert [chip.id for chip in ws.chips.list()] == [5]


def line(number, arguments):
    head = b'{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"be-write","arguments":'
    return head % number + arguments


def test_broken_json_is_carried_out_only_when_it_has_one_reading(project, ws):
    server = project.serve()
    server.send(line(90, b'{"path":"a","content":"say("hi", x)\\n\tdone\\n"}}}'))
    assert server.reply()["degraded"]
    assert server("be-write", files='[{"file":"b","content":"say("b")"}]')["degraded"]
    server.send(line(91, json.dumps('{"file":"c","content":"say("c")"}').encode() + b"}}"))
    assert server.reply()["degraded"]
    assert "degraded" not in server("be-write", file="d", content="")
    written = {"a": b'say("hi", x)\n\tdone\n', "b": b'say("b")', "c": b'say("c")', "d": b""}
    assert project.files() == written
    assert [entry.flags for entry in ws.log().entries] == [(), *[("rescued",)] * 3]

    server.send(line(92, b'{"file":"a","content":"first\\nsecond, cut o'))
    cut = server.reply()
    server.send(b'{"method":"tools/call","params":{"name":"be-write","arguments":{"content":"no id')
    nameless = server.receive()["error"]["data"]
    assert (cut["code"], nameless["code"], project.files()) == ("malformed", "malformed", written)
    assert [chip["id"] for chip in server("be-insert-chip")["chips"]] == [cut["chip"], nameless["chip"]]
    assert ws.insert_chip(cut["chip"], "d:0").warnings
    assert project["d"] == b"first\nsecond, cut o\n"


TWINS = b"def f():\n    return 1\ndef g():\n    return 1\n"


def test_a_replayed_patch_follows_its_lines_and_spares_later_work(project, ws):
    project["a.py"], project["b"] = TWINS, b"b\n"
    chip = chip_of("syntax", ws.apply, patch="--- a/a.py\n+++ b/a.py\n@@ -4 +4 @@\n-    return 1\n+    return (2\n")
    project["a.py"] = b"x = 1\ny = 2\n" + TWINS
    ws.replay(chip, force=True)
    assert project["a.py"] == b"x = 1\ny = 2\n" + TWINS[:-2] + b"(2\n"
    chip = chip_of(
        "syntax", ws.apply, patch="*** Begin Patch\n*** Delete File: b\n*** Add File: c.py\n+(\n*** End Patch"
    )
    project["b"] = b"b\nmine\n"
    with refused("stale"):
        ws.replay(chip, force=True)


def test_a_mistyped_name_is_corrected_by_itself(project, ws):
    project["a"] = b"1\n2\n"
    ws.replay(chip_of("not_found", ws.replace, "aa", start=2, content="two"), file="a")
    ws.replay(chip_of("not_found", ws.insert, "aa:1", content="more"), file="a")
    assert project["a"] == b"1\nmore\ntwo\n"


def test_an_edit_of_a_list_that_was_already_made_can_be_skipped(project, ws):
    project["a"] = b"x = 1\ny = 2\n"
    edits = [{"old": "x = 1", "content": "x = 50"}, {"old": "y = 2", "content": "y = 9"}]
    ws.apply(edits[:1], file="a")
    with refused("mismatch", "was changed by"):
        ws.replace("a", old="x = 1", content="x = 5")
    with refused("mismatch", r"(?s)already applied.*skip=\[1\]") as caught:
        ws.apply(edits, file="a")
    ws.replay(caught.value.chip, skip=[1])
    assert project["a"] == b"x = 50\ny = 9\n"


def test_the_whole_texts_of_a_cut_off_list_can_be_inserted(project, ws):
    project["a"] = b""
    cut = '[{"content":"say \\"1\\"\\n","start":3,"file":"a"},{"file":"a","content":"two\\\\"},{"file":"a'
    chip = chip_of("malformed", ws.apply, cut)
    for edit in (2, 1):
        ws.insert_chip(f"{chip}/{edit}", "a:0")
    assert project["a"] == b'say "1"\ntwo\\\n'
