"""Secret, ignored and large files come back from private copies, or are named."""

import os
import random
import shlex
import sqlite3
import time
from datetime import timedelta
from pathlib import Path

import pytest

from betools.journal import Workspace
from betools.journal.maintenance.forget import forget
from betools.journal.record import private_scan
from support import fsck, git, refused

pytestmark = pytest.mark.real_disk

KEY = b"TOKEN=plum-4711\n"
MEGABYTE = 1 << 20


def gaps(result):
    return {gap.path: gap.reason for gap in result.gaps}


def copies(ws):
    return sorted(Path(ws.store).glob("private/copies/*"))


def follow(project, gap):
    """Run the command in a gap's hint."""
    done = project.run(*shlex.split(gap.hint.split("`")[1])[1:])
    assert done.returncode == 0, done.stderr


def left_by(ws, **how):
    """The gaps of a rollback that has nothing else to undo."""
    with refused("not_found", "nothing that a rollback can undo") as caught:
        ws.rollback(**how)
    return caught.value.gaps


@pytest.fixture
def files(project):
    project[".bet.toml"], project[".gitignore"] = b"max_scanned = 1000\n", b"*.db\ndata/\n.env\n"
    project[".env"], project["dev.db"], project["data/deep/rows"] = KEY, b"\0pear-0815", b"fig-2342\n"
    project["large"], project["a"] = b"lime-1701\n" * 200, b"a\n"
    (project.root / ".env").chmod(0o600)
    (project.root / "data/link").symlink_to("deep/rows")
    return project.files()


def test_git_clean_is_undone_and_redone(project, ws, agent, files):
    project.git("init")
    project.git("add", "a", ".gitignore", ".bet.toml")
    agent.sh("git clean -fdx")
    cleaned = project.files()
    assert [file.path for file in ws.review().private] == [".env", "data/deep/rows", "data/link", "dev.db", "large"]
    preview = ws.rollback(preview=True)
    assert project.files() == cleaned
    result = ws.rollback()
    assert (result.files, result.gaps) == (preview.files, ())
    assert (project.files(), project.mode(".env"), os.readlink(project.root / "data/link")) == (
        files,
        0o600,
        "deep/rows",
    )
    assert ws.log().entries[1].undone and ws.review().private == ()
    ws.redo()
    assert project.files() == cleaned
    ws.rollback(session="run-1")
    assert project.files() == files


def test_their_content_is_shown_nowhere(project, ws, agent, files):
    agent.sh("echo MORE=kiwi-9000 >> .env; echo b > a")
    agent.sh("rm -r data dev.db large")
    agent.begin(f"./deploy {'x' * 45}plum-4711")
    project["maybe"] = b"m\n"
    agent.prompt("Was it plum-4711?")
    agent.sh("rm .env; echo c > a")
    shown = git("--git-dir", ws.store, "cat-file", "--batch-all-objects", "--batch")
    shown = shown.replace(b"xplum-4711", b"").replace(b"it plum-4711", b"")  # the command and the prompt, as typed
    for command in (
        "review -p",
        "review --html -",
        "export --format mbox",
        "diff",
        "rollback --session last --preview",
    ):
        done = project.run(*command.split())
        assert done.returncode == 0
        shown += done.stdout + done.stderr
    assert [word for word in (b"plum", b"kiwi-9000", b"pear-0815", b"fig-2342", b"lime-1701") if word in shown] == []
    assert {path.stat().st_mode & 0o777 for path in copies(ws)} == {0o600}
    fsck(ws.store)


def test_a_secret_is_restored_unless_it_has_changed_since(project, ws, agent, files):
    agent.sh("echo B=1 >> .env")
    agent.sh("echo C=1 >> .env")
    ws.rollback()
    assert project[".env"] == KEY + b"B=1\n"
    project[".env"] += b"MINE=1\n"
    (gap,) = left_by(ws, session="run-1")
    assert (gap.reason, project[".env"]) == ("kept", KEY + b"B=1\nMINE=1\n")
    follow(project, gap)
    assert (project[".env"], ws.review().gaps) == (KEY, ())
    ws.rollback()
    assert project[".env"] == KEY + b"B=1\nMINE=1\n"


def test_a_deleted_file_does_not_come_back_over_another(project, ws, agent, files):
    agent.sh("rm .env dev.db")
    project[".env"] = b"MINE=1\n"
    (project.root / "dev.db").mkdir()
    project["dev.db/mine"] = b"m\n"
    assert {gap.path: gap.reason for gap in left_by(ws, session="run-1")} == {".env": "kept", "dev.db": "kept"}
    assert (project[".env"], project["dev.db/mine"]) == (b"MINE=1\n", b"m\n")


def test_what_a_command_made_is_removed_unless_it_is_ignored(project, ws, agent, files):
    agent.sh("echo 1 > new.db; echo K=1234567 > data/.env; echo K=7654321 > id_rsa; cat large large > larger")
    assert gaps(ws.rollback()) == {"new.db": "kept", "data/.env": "kept"}
    assert project.files().keys() - files.keys() == {"new.db", "data/.env"}
    project["new.db"] = None
    assert gaps(ws.review()) == {"data/.env": "kept"}
    assert not ws.log(session="run-1").entries[0].undone


def test_a_file_that_the_session_made_and_removed_does_not_come_back(project, ws, agent, files):
    for command in ("echo 1 > tmp.db", "echo 2 >> tmp.db; echo b > a", "rm tmp.db"):
        agent.sh(command)
    assert (ws.rollback(session="run-1").gaps, project.files()) == ((), files)


def test_but_it_does_if_a_person_wrote_in_it(project, ws, agent, files):
    agent.sh("echo 1 > tmp.db")
    project["tmp.db"] += b"mine\n"
    agent.sh("rm tmp.db")
    ws.rollback(session="run-1")
    assert project["tmp.db"] == b"1\nmine\n"


@pytest.mark.parametrize("existed", [True, False])
def test_an_edit_tools_change_to_a_secret_is_undone(project, ws, agent, files, existed):
    project[".env"] = KEY if existed else None
    with agent.call(paths=[".env"], content="A=1\n"):
        project[".env"] = b"A=1\n"
    agent.sh("true")
    assert (ws.rollback().gaps, project[".env"]) == ((), KEY if existed else None)


def test_a_secret_that_is_not_as_the_tool_asked_is_left(project, ws, agent, files):
    with agent.call(paths=[".env"], old_string="TOKEN", new_string="KEY"):
        project[".env"] = KEY.replace(b"TOKEN", b"KEY") + b"MINE=1\n"
    assert [(gap.path, gap.reason) for gap in left_by(ws, session="run-1")] == [(".env", "uncertain")]


@pytest.mark.parametrize("steps", ["bet rm", "bet sh", "sh bet", "sh bet sh", "rm bet", "bet sh rm"])
def test_a_secret_that_both_bet_and_commands_changed_is_undone_in_order(project, ws, agent, files, steps):
    agent.sh("true")
    with Workspace(project.root, session="run-1") as same:
        for n, step in enumerate(steps.split()):
            if step == "bet":
                same.write(".env", content=(project[".env"] or b"").decode() + f"BET{n}=1\n")
            else:
                agent.sh("rm .env" if step == "rm" else f"echo SH{n}=1 >> .env")
    last = project[".env"]
    assert (ws.rollback(session="run-1").gaps, project[".env"]) == ((), KEY)
    ws.redo()
    assert project[".env"] == last


def test_a_database_is_copied_once_a_turn_and_restored_by_name(project, ws, agent, files):
    rng = random.Random(0)
    project["dev.db"] = first = rng.randbytes(2 * MEGABYTE)
    for turn in range(6):
        agent.prompt(f"turn {turn}")
        before_turn = project["dev.db"]
        for _ in range(3):
            with agent.call():
                project["dev.db"] = rng.randbytes(2 * MEGABYTE)
    large = [path.read_bytes() for path in copies(ws) if path.stat().st_size > MEGABYTE]
    assert first in large and before_turn in large and len(large) <= 4
    last = project["dev.db"]
    (gap,) = left_by(ws, session="run-1")
    follow(project, gap)
    assert project["dev.db"] == first
    ws.rollback()
    assert project["dev.db"] == last


@pytest.mark.parametrize(("command", "exact"), [("rm dev.db", True), ('sh -c "$(echo rm) dev.db"', False)])
def test_a_busy_database_is_copied_again_if_a_command_says_that_it_removes_it(
    project, ws, agent, files, command, exact
):
    project["dev.db"] = first = b"1" * 2 * MEGABYTE
    agent.sh("true")
    project["dev.db"] = b"2" * 2 * MEGABYTE
    agent.sh(command)
    result = ws.rollback()
    assert (project["dev.db"] == first, gaps(result)) == (not exact, {} if exact else {"dev.db": "not_stored"})
    assert exact or "comes back as it was at" in result.gaps[0].message


def test_sqlites_log_never_comes_back_without_its_database(project, ws, agent):
    project[".gitignore"] = b"*.db*\n"
    database = sqlite3.connect(project.root / "dev.db")
    database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (x); INSERT INTO t VALUES (1);")
    with agent.call():
        database.executescript("DELETE FROM t; INSERT INTO t VALUES (2);")
        database.close()
        project["a"] = b"a\n"
    (gap,) = ws.rollback().gaps
    assert (gap.path, project["dev.db-wal"]) == ("dev.db", None)
    follow(project, gap)
    database = sqlite3.connect(project.root / "dev.db")
    assert database.execute("SELECT x FROM t").fetchall() == [(1,)]
    database.close()


def test_the_budget_goes_to_secrets_and_then_to_small_files(project, ws, agent):
    project[".bet.toml"] = b'private_size = "100KB"\nmax_private = "200KB"\n'
    project[".gitignore"] = b"*.db\n"
    for name, size in (("over.db", 300), ("middle.db", 60), ("small.db", 1)):
        project[name] = name[0].encode() * size * 1024
    agent.snapshot()
    project["id_rsa"] = b"k" * 60 * 1024
    agent.prompt("clean up")
    agent.sh("rm *.db id_rsa")
    assert sum(path.stat().st_size for path in copies(ws)) <= 100 * 1024
    result = ws.rollback()
    assert gaps(result) == {"over.db": "not_stored", "middle.db": "not_stored"}
    assert {"id_rsa", "small.db"} <= project.files().keys()
    assert "max_private" in next(gap.message for gap in result.gaps if gap.path == "over.db")


def test_the_only_copy_of_a_deleted_file_never_makes_way(project, ws, agent):
    project[".bet.toml"], project[".gitignore"] = b'private_size = "100KB"\n', b"*.db\n"
    project["gone.db"] = b"g" * 90 * 1024
    agent.sh("rm gone.db")
    project["new.db"] = b"n" * 20 * 1024
    agent.snapshot()
    assert project.json("status")["coverage"]["not_covered"] == [
        {"reason": "too_large", "count": 1, "paths": ["new.db"]}
    ]
    ws.rollback()
    assert project["gone.db"] == b"g" * 90 * 1024


def test_with_copies_off_every_loss_is_named(project, ws, agent, files):
    project[".bet.toml"] += b"private = false\n"
    project.git("init")
    time.sleep(0.06)
    agent.sh("rm -rf .git .env data; echo more >> large; echo b > a")
    lost = dict.fromkeys((".git", ".env", "data/deep/rows", "data/link", "large"), "not_stored")
    assert gaps(ws.review()) == gaps(ws.status()) == gaps(ws.rollback()) == lost
    assert copies(ws) == []
    shown = project.run("review").stdout.decode()
    assert "has been undone" not in shown and "the `private` setting is off" in shown


def test_what_can_be_made_again_is_not_kept_but_is_mentioned(project, ws, agent):
    project[".gitignore"] = b"dist/\n*.pyc\n"
    for name in ("node_modules/a", "dist/a", "a.pyc", "a"):
        project[name] = b"made\n"
    agent.sh("rm -r *")
    result = ws.rollback()
    assert (result.gaps, copies(ws)) == ((), [])
    assert [name in " ".join(result.warnings) for name in ("node_modules/", "dist/")] == [True, True]


def test_a_folder_with_too_many_files_is_named_when_they_go(project, ws, agent, monkeypatch):
    monkeypatch.setattr(private_scan, "MOST_NAMES", 10)
    project[".gitignore"], project["data/few/a"] = b"data/\n", b"a\n"
    for n in range(20):
        project[f"data/many/{n}"] = b"%d\n" % n
    time.sleep(0.06)
    agent.sh("echo > b")
    assert ws.review().gaps == ()
    agent.sh("rm data/*/a data/many/7")
    assert gaps(ws.rollback()) == {"data/many/": "not_stored", "data/many/7": "not_stored"}
    assert project["data/few/a"] == b"a\n"


def test_very_many_gaps_in_a_folder_are_one(project, ws, agent, files):
    agent.sh("mkdir data/new; for n in $(seq 60); do echo $n > data/new/$n; done; echo b > a")
    (gap,) = ws.rollback().gaps
    assert (gap.path, gap.message[:8]) == ("data/new/", "60 files")


@pytest.mark.parametrize("where", [".git/info/exclude", "../home/.config/git/ignore"])
def test_gits_other_exclude_files_make_a_file_private(project, ws, where):
    project.git("init")
    project[where], project["notes"] = b"notes\n", b"pear-0815\n"
    project.run("run", "rm", "notes")
    assert b"pear" not in git("--git-dir", ws.store, "cat-file", "--batch-all-objects", "--batch")
    ws.rollback()
    assert project["notes"] == b"pear-0815\n"


def test_gc_removes_old_copies_and_keeps_the_present_ones(project, ws, agent, files):
    agent.sh("rm dev.db; echo b > a")
    assert ws.gc().copies_removed == 0
    project[".bet.toml"] += b'private_keep = "0s"\n'
    assert ws.gc(preview=True).copies_removed == ws.gc().copies_removed == 1
    result = ws.rollback()
    assert gaps(result) == {"dev.db": "not_stored"} and "expired" in result.gaps[0].message
    ws.gc(keep=timedelta(0))
    agent.sh("rm .env")
    assert (ws.rollback().gaps, project[".env"]) == ((), KEY)


def test_copies_go_when_they_are_turned_off_and_return_when_they_are_turned_on(project, ws, agent, files):
    agent.snapshot()
    project[".bet.toml"] = files[".bet.toml"] + b"private = false\n"
    ws.gc()
    assert copies(ws) == []
    project[".bet.toml"] = files[".bet.toml"]
    agent.sh("rm dev.db")
    assert (ws.rollback().gaps, project.files()) == ((), files)


def test_forget_removes_every_copy_and_takes_no_more(project, ws, agent, files):
    agent.sh("echo B=kiwi-9000 >> .env; echo b > a")
    assert forget(ws._service, ".env").copies == 2
    agent.sh("echo c > a")
    stored = b"".join(path.read_bytes() for path in Path(ws.store).rglob("*") if path.is_file())
    assert b"plum-4711" not in stored and b"kiwi-9000" not in stored and b"pear-0815" in stored
    assert [gap.reason for gap in ws.rollback(session="run-1").gaps] == ["not_stored"]


def test_a_damaged_copy_is_never_restored_and_doctor_takes_it_again(project, ws, agent, files):
    agent.sh("rm large; echo b > a")
    for path in copies(ws):
        path.write_bytes(bytes(path.stat().st_size))
    assert (gaps(ws.rollback()), project["large"]) == ({"large": "not_stored"}, None)
    assert "dev.db" in project.json("doctor")["message"]
    assert project.json("doctor", "--mend")["status"] == "ok"
    agent.sh("rm dev.db")
    ws.rollback()
    assert project["dev.db"] == files["dev.db"]


@pytest.mark.parametrize("scanned", [True, False])
def test_restoring_a_folder_does_not_depend_on_a_scan(project, ws, agent, files, scanned):
    point = agent.snapshot()
    project["new"], project["a"], project[".env"], project["data/deep/rows"] = b"n\n", None, b"A=1\n", None
    project["dev.db"], project["new.db"] = b"in use", b"made since"
    changed = project.files()
    if scanned:
        agent.sh("true")
    assert "dev.db" in " ".join(ws.restore(".", at=point).warnings)
    assert project.files() == files | {"dev.db": b"in use", "new.db": b"made since"}
    ws.rollback()
    assert project.files() == changed


def test_install_takes_the_first_snapshot_and_says_what_is_kept(project, ws, files):
    shown = project.run("install", "claude").stdout.decode()
    assert "private copies" in shown and "private = false" in shown and KEY in map(Path.read_bytes, copies(ws))
    assert project.json("install", "claude")["snapshot"] == ws.log().entries[0].id
    project[".bet.toml"] += b"privat = false\n"
    done = project.run("status")
    assert b".env" in done.stdout and b"private = false" in done.stdout and b"Did you mean private?" in done.stderr
    assert b"Did you mean private?" in project.run("doctor").stdout


def test_an_export_names_the_private_files_that_it_leaves_out(project, agent, files):
    agent.sh("echo b > a; rm dev.db; echo B=1 >> .env")
    assert project.json("export")["left_out"] == [".env", "dev.db"]


def in_objects(ws):
    stored = git("--git-dir", ws.store, "cat-file", "--batch-all-objects", "--batch")
    return [word for word in (b"plum-4711", b"pear-0815", b"fig-2342") if word in stored]


@pytest.mark.parametrize(
    "commands",
    [
        ["mv dev.db dev.bak; mv data old", "echo more >> a"],
        ["mv dev.db one", "mv one two"],
        ["echo other > .gitignore", "echo more >> a", "rm dev.db"],
        ["mv .gitignore off", "mv off .gitignore", "rm -r data"],
        ["cp .env notes; echo B=1 >> notes"],
        ["mv .env .env.off", "true", "mv .env.off .env"],
        ["mv data off", "mv off data"],
        ["cp .env .env.backup", "rm .env", "echo A=1 > .env"],
    ],
    ids="; ".join,
)
def test_a_private_file_stays_private_wherever_it_goes_and_comes_back(project, ws, agent, files, commands):
    for command in commands:
        agent.sh(command)
    assert in_objects(ws) == []
    assert ws.rollback(session="run-1").gaps == ()
    assert project.files() == files
    agent.snapshot()
    assert in_objects(ws) == []


@pytest.mark.parametrize("how", ["git", "resume", "setting"])
def test_a_file_that_is_no_longer_ignored_is_journaled_once_it_is_let_in(project, ws, agent, files, how):
    project.git("init")
    agent.sh("echo .env > .gitignore")
    agent.sh("true")
    if how == "git":
        project.git("add", "data")
    elif how == "resume":
        assert project.run("forget", "--resume", "data").returncode == 0
    else:
        project[".bet.toml"] += b'ignore = ["!data/"]\n'
    agent.sh("echo more >> data/deep/rows")
    assert in_objects(ws) == [b"fig-2342"]
    assert (ws.rollback().gaps, project["data/deep/rows"]) == ((), files["data/deep/rows"])


@pytest.mark.parametrize("name", [".env", "data/deep/rows"])
def test_reading_a_private_file_stores_nothing_in_git_and_its_view_is_followed(project, ws, files, name):
    view = ws.read(name).viewed_code_id
    assert in_objects(ws) == []
    project[name] = b"mine\n" + files[name]
    ws.replace(f"{name}:1", content="edited", viewed_code_id=view)
    assert project[name] == b"mine\nedited\n"
