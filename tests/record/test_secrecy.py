"""Secret and forgotten files, as commands copy and move them and upkeep rewrites the history."""

import contextlib
import os
import random
import shlex
from datetime import timedelta

import pytest

from betools.journal import BetError, Workspace
from betools.journal.maintenance.forget import forget, resume
from support import BET, fsck, git, refused

pytestmark = pytest.mark.real_disk

KEY = b"K=Abc123secret\n"


@pytest.fixture
def person(project):
    with Workspace(project.root, session="person") as opened:
        yield opened


def review(person, session="run-1"):
    return person.review(session)


def exported(person, session="run-1"):
    return person.export(session, format="mbox")


def masked(person, session="run-1"):
    found = [file.path for file in review(person, session).files if file.masked]
    result = exported(person, session)
    assert set(found) <= set(result.left_out) and "Abc123" not in result.content
    return found


def is_stored(ws):
    return b"Abc123" in git("--git-dir", ws.store, "cat-file", "--batch-all-objects", "--batch")


@pytest.mark.parametrize("name", [".env", "deep/.env"])
@pytest.mark.parametrize("joint", ["; ", "\n"])
def test_a_copy_stays_private_once_the_key_is_rotated(project, agent, person, name, joint):
    project[name] = KEY
    for command in f"cp {name} copy.txt; echo a >a{joint}echo K=Rot456ated >{name}".split("\n"):
        agent.sh(command)
    agent.sh("echo more >> copy.txt")
    assert {file.path for file in review(person).private} == {"copy.txt", name}
    assert not is_stored(person) and "Abc123" not in exported(person).content
    assert person.rollback(session="run-1").gaps == ()
    assert project.files() == {name: KEY}


def test_a_moved_secret_stays_masked_once_the_move_is_pruned(ws, person):
    ws.write(".env", content=KEY.decode())
    ws.apply([{"op": "move", "file": ".env", "to": "c2.txt"}])
    ws.write(files=[{"file": "c2.txt", "content": KEY.decode() + "B=1\n"}, {"file": "a", "content": "a\n"}])
    assert person.gc(max_size=1).pruned == 2
    assert masked(person, "agent") == ["c2.txt"]


def test_a_copy_stays_masked_once_its_source_is_forgotten(ws, person):
    ws.write(".env", content=KEY.decode())
    ws.write(files=[{"file": "copy.txt", "content": KEY.decode()}, {"file": "a", "content": "a\n"}])
    ws.write(".env", content="K=Rot456ated\n")
    forget(person._service, ".env")
    assert masked(person, "agent") == ["copy.txt"]


def test_a_password_of_letters_is_masked_where_it_is_quoted(project, agent, person):
    project[".env"] = b'PW=huntertwo\nMODE=production\nDB_PASS="correct horse"\n'
    agent.prompt("Try huntertwo or correct horse in production")
    agent.sh("echo a >a")
    assert review(person).turns[0].prompt == "Try [masked] or [masked] in production"
    assert "hunter" not in exported(person).content


def test_forgetting_during_a_command_leaves_its_other_files_to_it(project, ws, story):
    project["c.txt"] = KEY
    project.run("run", "--", "sh", "-c", f"echo z >z; {shlex.join(map(str, BET))} forget c.txt -y; echo a >after")
    assert story() == [("shell", "after", "z")]
    ws.rollback()
    assert project.files() == {"c.txt": KEY} and not is_stored(ws)


def test_forgetting_during_a_call_keeps_the_call_and_drops_its_quotations(project, ws, agent, person, story):
    project["c.txt"], project["a"] = KEY, b"1\n"
    agent.prompt("Use Abc123secret")
    with agent.call("deploy Abc123secret"):
        project["a"] = b"2\n"
        forget(person._service, "c.txt")
    assert story() == [("shell", "a")] and not is_stored(ws)


def test_a_resumed_file_is_a_baseline_and_others_keep_their_author(project, ws, agent, person, story):
    with agent.call():
        ws.write("new/c.txt", content=KEY.decode())
        forget(person._service, "new/c.txt")
        person._service.run(lambda operation: resume(operation, "new/c.txt"), "undo")
        project["new/a"] = b"a\n"
    assert story()[-1] == ("shell", "new/a")
    assert ("baseline", "new/c.txt") in story(all=True)


@pytest.mark.parametrize(("name", "forgotten"), [(".env", None), ("c.txt", "c.txt"), ("keys/c.txt", "keys")])
def test_what_is_kept_out_of_the_store_stays_out_when_it_moves(project, ws, agent, person, name, forgotten):
    project[name] = KEY
    agent.snapshot()
    if forgotten:
        forget(person._service, forgotten)
    agent.sh(f"mv {name} d.txt; touch a")
    assert ("d.txt" in {gap.path for gap in review(person).gaps}) == bool(forgotten)
    (project.root / "d.txt").rename(project.root / "e.txt")
    agent.snapshot()
    assert not is_stored(ws)
    ws.rollback(session="run-1")
    assert project[name] == (None if forgotten else KEY)
    person._service.run(lambda operation: resume(operation, "e.txt"), "undo")
    agent.snapshot()
    assert is_stored(ws)


def test_a_secret_moved_over_a_file_stays_private_and_is_undone(project, ws, agent, person):
    project[".env"], project["notes"] = KEY, b"mine\n"
    agent.sh("mv .env notes; echo a >a")
    assert ws.rollback(session="run-1").gaps == ()
    assert project.files() == {".env": KEY, "notes": b"mine\n"}
    agent.sh("echo more >> notes")
    assert "+more" in ws.log(limit=1, diff=True).entries[0].diff and not is_stored(ws)


def test_forget_names_the_files_that_still_hold_a_key(project, agent, person):
    project["creds.txt"], project["plain"] = KEY, b"nothing\n"
    agent.sh("mv creds.txt c2.txt; seq 200 >>c2.txt")
    assert "history of c2.txt." in forget(person._service, "creds.txt").warnings[0]


def test_forget_follows_a_file_that_was_moved_and_edited(project, ws, agent, person):
    project["creds.txt"] = b"host = db.internal\nuser = shop\n" + KEY
    agent.sh("mv creds.txt c2.txt; echo more >>c2.txt")
    forget(person._service, "creds.txt")
    assert not is_stored(ws)


@pytest.mark.parametrize("then", ["", "step", "session", "step redo"])
def test_forget_keeps_the_file_that_a_move_overwrote(project, ws, agent, person, then):
    project["creds.txt"], project["notes.txt"] = KEY, b"first\n"
    start = agent.snapshot()
    agent.sh("echo second >notes.txt")
    edited = ws.log().entries[0].id
    agent.sh("mv creds.txt notes.txt")
    for action in then.split():
        {"step": ws.rollback, "session": lambda: ws.rollback(session="run-1"), "redo": ws.redo}[action]()
    forget(person._service, "creds.txt")
    person.gc()
    assert not is_stored(ws)
    fsck(ws.store)
    review(person)
    for at, text in ((edited, b"second\n"), (start, b"first\n")):
        ws.restore("notes.txt", at=at)
        assert project["notes.txt"] == text


def test_nobody_is_blamed_for_a_change_to_a_file_that_is_not_scanned(project, ws, agent, person):
    ws.write(".env", content="A=1\n")
    agent.sh("echo A=2 >.env")
    assert review(person, "agent").files[0].hunks[0].changed_since == ("unscanned",)
    assert b"this file is not scanned" in project.run("review", "agent").stdout
    ws.write(".env", content="A=3\n")
    command, unknown = review(person, "agent").others
    assert (command.session, "author is unknown" in unknown.message) == ("run-1", True)


def test_a_partly_pruned_session_says_so(project, ws, agent, person):
    for name in "abc":
        agent.sh(f"echo 1 >{name}")
    assert review(person).warnings == ()
    person.gc(max_size=1)
    ws.write("d", content="")
    person.gc()
    assert review(person, "agent").warnings == ()
    assert "were pruned" in project.json("review", "run-1")["warnings"][0]
    for result in (exported(person), ws.rollback(session="run-1")):
        assert "Earlier entries of this session were pruned" in " ".join(result.warnings)
    person.gc(keep=timedelta(0))
    for name in ("last", "run-1"):
        with refused("not_found", "pruned"):
            review(person, name)


def test_refusing_every_hunk_brings_back_a_file_that_a_folder_replaced(project, agent):
    project["fd"] = b"file\n"
    agent.sh("rm fd; mkdir fd; echo in >fd/in")
    assert b"Undid 2 of 2" in project.run("review", "-i", stdin=b"n\nn\n").stdout
    assert project.files() == {"fd": b"file\n"}


def test_a_warning_keeps_a_name_on_one_line(ws, agent):
    agent.sh("echo 1 >'a\nb'")
    (warning,) = ws.rollback(session="run-1").warnings
    assert "a\\nb" in warning and "\n" not in warning


def test_broken_settings_do_not_stop_a_restore(project, agent):
    project["a"], project[".bet.toml"] = b"1\n", b"prompts = true\n"
    before, start = project.files(), agent.snapshot()
    project["a"], project[".bet.toml"] = b"2\n", b"["
    assert project.run("restore", ".", "--at", start).returncode == 0
    assert project.files() == before


@pytest.mark.parametrize("seed", range(4 * int(os.environ.get("BET_TEST_ROUNDS", "1"))))
def test_after_any_moves_and_undos_forget_leaves_a_sound_store_and_names_what_stays(project, ws, agent, person, seed):
    rng = random.Random(seed)
    project["key"], project["a"], project["b"] = KEY, b"a\n", b"b\n"
    agent.snapshot()
    for step in range(8):
        one, other = rng.sample(["key", "a", "b"], 2)
        with contextlib.suppress(BetError):
            match rng.randrange(6):
                case 0 | 1:
                    agent.sh(f"mv {one} {other} || true")
                case 2:
                    agent.sh(f"echo {step} >>{one}")
                case 3 | 4:
                    ws.rollback(step=rng.randint(1, 2))
                case _:
                    ws.redo()
    assert forget(person._service, "key").warnings or not is_stored(ws)
    person.gc()
    fsck(ws.store)
    ws.log(diff=True)
    for attempt in (lambda: review(person), ws.redo, lambda: ws.rollback(session="run-1", force=True)):
        try:
            attempt()
        except BetError as error:
            assert error.code in ("not_found", "conflict")


@pytest.mark.parametrize("sample", [None, b"K=\n"])
def test_a_secret_that_is_copied_to_a_sample_stays_private(project, ws, agent, sample):
    project[".env"] = KEY
    if sample:
        project[".env.example"] = sample
    agent.sh("cp .env .env.example")
    assert not is_stored(ws)
    assert (ws.rollback().gaps, project[".env.example"]) == ((), sample)


@pytest.mark.parametrize("form", ["patch", "mbox"])
def test_an_export_warns_of_a_secret_value_in_another_file(project, agent, person, form):
    project[".env"], project["old"] = KEY, b"Abc123secret\n"
    agent.sh("sed 's/^/export /' .env > run.sh; echo more >> old")
    (warning,) = person.export("run-1", format=form).warnings
    assert "from a secret file into run.sh. " in warning
