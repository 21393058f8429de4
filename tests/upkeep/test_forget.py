import json
import os
import pty
import random
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from betools.journal import BetError
from betools.journal.maintenance.forget import forget
from support import BET, fsck, git, refused, send_hook

ROUNDS = int(os.environ.get("BET_TEST_ROUNDS", "1"))
SECRET = "KEY=plum-42\n"


def stored(store):
    """Every object, reachable or not, and every file as it lies on disk but the list of forgotten paths."""
    files = (path for path in Path(store).rglob("*") if path.is_file() and path.name != "forgotten.json")
    return git("--git-dir", store, "cat-file", "--batch-all-objects", "--batch") + b"".join(map(Path.read_bytes, files))


def forgotten(store):
    return json.loads(Path(store, "forgotten.json").read_text())["paths"]


def test_no_copy_is_left_and_a_running_server_can_undo_the_rest(project, ws):
    server = project.serve()
    files = [{"file": "conf/.env", "content": SECRET}, {"file": "a", "content": "a\n"}]
    server("be-write", files=files, message="Set the key to plum-42")
    server("be-write", file="b", content="b\n", message="Rotate plum-42 some day")
    project["conf/.env"] += b"MORE=1\n"
    server("be-read", file="conf/.env")
    assert server("be-replace", file="conf/.env", old="absent", content=SECRET * 9)["chip"]
    assert server("be-replace", file="typo", old="absent", content=f"\n{SECRET}" * 9)["chip"]
    kept = server("be-replace", file="a", old="absent", content="worth keeping\n" * 9)["chip"]
    server.send(
        b'{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{"name":"be-write","arguments":{"content":"pear'
    )
    server.receive()
    Path(ws.store, "scan").mkdir(exist_ok=True)
    Path(ws.store, "scan/cache").write_text(SECRET)
    assert b"pear" in stored(ws.store)
    result = project.json("forget", ".env", "--yes", cwd="conf")
    assert [result[key] for key in ("path", "entries", "versions", "views", "chips")] == ["conf/.env", 1, 1, 1, 3]
    assert [word for word in (b"plum-42", b".env", b"pear") if word in stored(ws.store)] == []
    assert [chip.id for chip in ws.chips.list()] == [kept]
    assert ws.log().entries[0].message == "Rotate [forgotten] some day"
    assert forgotten(ws.store) == ["conf/.env"]
    fsck(ws.store)
    server("be-trx", action="rollback", step=2)
    assert project.files() == {"conf/.env": b"KEY=plum-42\nMORE=1\n"}


@pytest.mark.parametrize("name", ["first", "dir/last"])
def test_a_file_is_followed_across_moves_but_a_namesake_is_not(project, ws, person, name):
    ws.write("first", content=SECRET)
    ws.apply([{"op": "move", "file": "first", "to": "middle"}])
    ws.apply([{"op": "move", "file": "middle", "to": "dir/last"}])
    ws.write("dir/last", content=SECRET * 2)
    ws.write("middle", content="another file\n")
    ws.write("middle", content="changed\n")
    assert forget(person._service, name).files == ("dir/last", "first", "middle")
    assert b"plum" not in stored(ws.store)
    assert forgotten(ws.store) == sorted({name, "dir/last"})
    ws.rollback()
    assert project["middle"] == b"another file\n"


def test_a_folder_goes_with_its_packs_and_what_pruning_left(project, ws, person):
    ws.write(files=[{"file": name, "content": SECRET + name} for name in ("keys/a", "keys/deep/b")])
    ws.write("keys/a", content=SECRET)
    ws.write("keys.txt", content="stays\n")
    person.gc(keep=timedelta(0))
    git("--git-dir", ws.store, "gc", "-q")
    assert forget(person._service, "keys").versions == 3
    assert (b"plum" in stored(ws.store), b"deep" in stored(ws.store)) == (False, False)
    assert git("--git-dir", ws.store, "ls-tree", "-r", "--name-only", "journal") == b"keys.txt\n"
    assert ws.write("keys.txt", content="").event_id == "e4"


def test_it_leaves_open_transactions_with_their_other_edits(project, ws, person):
    project[".env"] = SECRET.encode()
    trx = ws.transaction()
    trx.write(files=[{"file": ".env", "content": SECRET * 2}, {"file": "a", "content": "a\n"}])
    trx.apply([{"op": "move", "file": ".env", "to": "moved"}])
    assert forget(person._service, ".env").transactions == ("t1",)
    assert b"plum" not in stored(ws.store)
    trx.commit()
    assert project.files() == {".env": SECRET.encode(), "a": b"a\n"}


def test_a_command_that_names_the_file_goes_though_its_entry_did_not_touch_it(project, ws, person):
    project[".env"] = b"PASSWORD=hunter\n"
    for name, command in (("a", "echo PASSWORD=hunter > .env; touch a"), ("b", "cp x.env b")):
        send_hook(project, "PreToolUse", "Bash", {"command": command})
        project[name] = b""
        send_hook(project, "PostToolUse", "Bash", {"command": command})
    forget(person._service, ".env")
    assert [entry.command for entry in ws.log().entries] == ["cp x.env b", None]
    assert b"hunter" not in stored(ws.store)


def test_a_copy_under_another_name_is_pointed_out(ws, person):
    ws.write(".env", content=SECRET)
    ws.write("backup", content=SECRET)
    assert "history of backup" in forget(person._service, ".env").warnings[0]
    assert forget(person._service, "backup").warnings == ()
    assert b"plum" not in stored(ws.store)


def test_a_forgotten_file_can_be_edited_and_is_not_taken_for_new(project, ws, person):
    ws.write(".env", content=SECRET)
    forget(person._service, ".env")
    assert ws.replace(".env:1", content="KEY=").event_id == "e3"
    ws.rollback(session="agent")
    assert project[".env"] == SECRET.encode()
    assert project.json("forget", ".env", "--resume")["path"] == ".env"
    assert forgotten(ws.store) == []


@pytest.mark.parametrize("seed", range(5 * ROUNDS))
def test_whatever_was_done_the_other_files_are_undone_as_before(project, ws, person, meddle, seed):
    rng = random.Random(seed)
    for _ in range(30):
        meddle(rng, ws)
    ws.write("b", content="")

    def previews():
        found = {}
        for entry in ws.log().entries:
            try:
                found[entry.id] = ws.rollback(entry.id, file="a", preview=True).diff
            except BetError as error:
                found[entry.id] = error.code
        return found

    before = previews()
    assert set(forget(person._service, "b").files) <= {"b", "b2"}
    assert previews() == before
    assert ws.log(file="b", all=True).entries == ()
    assert b"\nb\n" not in git("--git-dir", ws.store, "log", "--name-only")
    fsck(ws.store)


def test_nothing_goes_without_a_yes(project, ws):
    ws.write(".env", content=SECRET)

    def answer(text):
        ours, theirs = pty.openpty()
        os.write(ours, text)
        done = subprocess.run([*BET, "forget", ".env"], cwd=project.root, stdin=theirs, capture_output=True)
        os.close(ours)
        os.close(theirs)
        assert b"1 version in 1 entry" in done.stderr
        return done.returncode

    assert "--yes" in project.json("forget", ".env", stdin=b"y\n")["hint"]
    assert project.json("forget", ".env", "--preview")["versions"] == 1
    assert (answer(b"\n"), b"plum" in stored(ws.store)) == (1, True)
    assert (answer(b"y\n"), b"plum" in stored(ws.store)) == (0, False)


def test_what_cannot_be_forgotten_is_refused(ws, person):
    ws.write("a", content="1\n")
    for name, code in (("typo", "not_found"), (".", "invalid"), ("../elsewhere", "outside_root")):
        with refused(code):
            forget(person._service, name)
    git("--git-dir", ws.store, "tag", "mine", "journal")
    with refused("invalid", "refs/tags/mine"):
        forget(person._service, "a")


def test_scans_leave_it_out_wherever_a_command_had_moved_it(project, ws, person):
    project["conf.txt"] = SECRET.encode()
    project.run("run", "--", "mv", "conf.txt", "moved.txt")
    assert forget(person._service, "conf.txt").unscanned == ("conf.txt", "moved.txt")
    project.run("run", "--", "sh", "-c", "cat moved.txt > conf.txt; echo >> moved.txt; touch other")
    assert [change.path for change in ws.log().entries[0].files] == ["other"]
    assert b"plum" not in stored(ws.store)
