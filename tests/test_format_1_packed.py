"""A store of format 1 that was recorded by hooks, pruned and packed reads and undoes alike, in every release.

bet 0.1.0 (commit c07706d) wrote the store in `format-1-packed.json`, through its commands, `bet hook` with Claude
Code's events, its review page's server and its library. Never regenerate it: its worth is that today's code did not
write it. A later format gets a fixture of its own. The store's files are there byte for byte, but for a neutral root
in `bet.json`, and without the index, locks, stamps and `scan/`. The working tree is there without its `.git`.

| Entries | Session | Are |
|---|---|---|
| to e5 | early, long | Pruned by `bet gc`, which packed all up to e19, with deltas |
| e6, e7 | long | Edits. `bet forget` took diary.txt out of e7 |
| e8 | tidy | A rollback of the pruned e3 |
| e9, e10 | hooked | A native edit and a move, in the first turn |
| e11, e12 | hooked | An outside entry, and the shell call that claims it |
| e13 | | An outside entry that nobody claims |
| e14 to e17 | hooked | The second turn: git's change, a copy of `.env`, a warning alone, and whole-file changes |
| e18, e19, e21 | library | Edits, accepted up to e19 |
| e20 | bulk | 101 files, in a pack that the scan wrote. What follows is loose |
| e22 to e25 | tidy | A rollback, a redo, an edit and a restore |
| e26 | typed | A typed edit that owes a test |

`readings` has what that release answered to each command, and `changes` has the files that differed from `tree` after
it ran each series of commands. Objects are in base64. A file of the tree is its mode, and its bytes as Latin-1.
The summaries lack `prod` and `test` for shell entries, since that release took an entry with no files for a test.

No result depends on the day. The store was written under set clocks: its entries are dated early in 2025, and its
chips, views and review marks 2100, so no sweep finds them expired. `keep` is 500 years, and the one test that prunes
takes every entry that it can. Only JSON is compared, which has times but no ages, and `TZ` is UTC for the mbox's dates.

Nor does any depend on the user. Owners and warnings about them are not compared, and nor are the ids of a review's
hunks, which hash the owner on disk. So does a viewed tick, which is why the ticked file is one that was deleted.
"""

import base64
import hashlib
import json
import os
import re
import signal
import stat
import subprocess
import urllib.request
from pathlib import Path

import pytest

from betools.journal import Workspace
from support import BET, fsck, git, refused

FIXTURE = json.loads((Path(__file__).parent / "format-1-packed.json").read_text())
READINGS, TREE = FIXTURE["readings"], FIXTURE["tree"]
LOG = "log --all -p"
COPIED_SECRET = "first-made-up-value"
"""What settings.txt holds. `.env` has had another value since, so only `masked.json` knows that it is a copy."""


@pytest.fixture
def store(project, tmp_path, monkeypatch):
    """The store's folder, once the project has adopted it as it would after a move."""
    monkeypatch.setenv("TZ", "UTC")
    settings = tmp_path / "home/.config/bet/config.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text('keep = "500y"')
    for name, (mode, text) in TREE.items():
        if stat.S_ISLNK(int(mode, 8)):
            os.symlink(text, project.root / name)
        else:
            project[name] = text.encode("latin-1")
            (project.root / name).chmod(stat.S_IMODE(int(mode, 8)))
    root = json.loads(FIXTURE["store"]["bet.json"])["root"]
    folder = tmp_path / "stores" / f"project-{hashlib.sha256(root.encode()).hexdigest()[:16]}.git"
    folder.mkdir(0o700, parents=True)
    for name, text in FIXTURE["store"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(base64.b64decode(text) if name.startswith("objects/") else text.encode())
    ok(project, f"stores adopt {root}")
    (folder,) = folder.parent.glob("*.git")
    yield folder
    fsck(folder)


def ok(project, command):
    reply = project.json(*command.split())
    assert reply["status"] == "ok", reply
    return reply


_WORDS = r"(?s)(?<=\d\] ).*?\n(?=Bet-Entry: )"


def known(now, was):
    """A reply without the keys that the old one lacked."""
    if isinstance(now, dict) and isinstance(was, dict):
        return {key: known(now[key], was[key]) for key in was if key in now}
    if isinstance(now, list) and isinstance(was, list):
        return [*map(known, now, was), *now[len(was) :]]
    return now


def assert_reads_as_it_did(project, *commands):
    for command in commands:
        reply = project.json(*command.split())
        if command.endswith("trace"):  # JSON within JSON. Its `id` and `tool` follow the release, and are not kept
            reply["content"] = json.loads(reply["content"])
        was = READINGS[command]
        if command.endswith("mbox"):  # a subject is now the reason or the prompt, so the messages' words are left out
            reply, was = (one | {"content": re.sub(_WORDS, "", one["content"])} for one in (reply, was))
        assert known(reply, was) == was, command


def changes(project):
    """The files that are no longer as in the fixture. None is no file."""
    now = {}
    for path in project.root.rglob("*"):
        name = path.relative_to(project.root).as_posix()
        if path.is_symlink():
            now[name] = ["120777", os.readlink(path)]
        elif path.is_file():
            now[name] = [f"{path.stat().st_mode:o}", path.read_bytes().decode("latin-1")]
    return {name: now.get(name) for name in sorted({*now, *TREE}) if now.get(name) != TREE.get(name)}


def assert_changes_as_it_did(project, commands):
    for command in commands.split("; "):
        ok(project, command)
    assert changes(project) == FIXTURE["changes"][commands]


def objects(store):
    return git("--git-dir", store, "cat-file", "--batch-all-objects", "--batch")


def problems(project):
    checks = project.json("doctor")["checks"]
    assert "objects" in [check["subject"] for check in checks]
    return [check for check in checks if check["result"] == "problem"]


@pytest.mark.parametrize("command", READINGS)
def test_it_reads_as_it_did(project, store, command):
    assert_reads_as_it_did(project, command)


@pytest.mark.parametrize("commands", FIXTURE["changes"])
def test_it_changes_files_as_it_did(project, store, commands):
    assert_changes_as_it_did(project, commands)


def test_doctor_and_git_find_no_problem(project, store):
    assert git("--git-dir", store, "fsck", "--strict", "--no-dangling") == b""
    assert problems(project) == []


def test_its_view_is_followed(project, store):
    with Workspace(project.root) as workspace:
        workspace.replace("seen.txt:3", content="Z", viewed_code_id=FIXTURE["view"])
    assert project["seen.txt"] == b"w\nx\ny\nZ\n"


def test_rollback_by_step_stops_at_what_was_accepted(project, store):
    with Workspace(project.root, session="library") as workspace:
        workspace.trx("rollback")
        with refused("not_found"):
            workspace.trx("rollback")
    assert changes(project) == {"guide.md": ["100644", "# Guide\n\nStart here.\n"]}


def test_the_review_page_has_its_comment(project, store):
    command = [*BET, "review", "hooked", "--web", "--no-open", "-o", "json"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) as process:
        try:
            address, token = json.loads(process.stdout.readline())["url"].split("?token=")
            headers = {"Authorization": f"Bearer {token}"}
            request = urllib.request.Request(f"{address}api/review", b'{"session": "hooked"}', headers)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
                comments = json.load(reply)["comments"]
        finally:
            process.send_signal(signal.SIGINT)
    assert [(c["path"], c["side"], c["line"], c["text"]) for c in comments] == [("app.py", "new", 18, "Why 505?")]


def test_gc_loses_nothing(project, store):
    assert ok(project, "gc")["pruned"] == 0
    assert list(store.glob("objects/??/*")) == []
    assert_reads_as_it_did(project, *READINGS)
    assert problems(project) == []
    assert_changes_as_it_did(project, "redo")


def test_gc_prunes_it_further(project, store):
    assert ok(project, "gc --keep 1s")["oldest"] == "e26"  # on which the open transaction rests
    assert_reads_as_it_did(project, "check --session typed", "chip list", "trx status")
    assert problems(project) == []
    assert_changes_as_it_did(project, "trx commit t1")


def test_forget_takes_one_file_and_leaves_the_rest(project, store):
    assert b"caf\xe9" in objects(store)
    ok(project, "forget dos.txt --yes")
    assert b"caf\xe9" not in objects(store)
    now, was = ([e for e in log["entries"] if e["id"] != "e18"] for log in (ok(project, LOG), READINGS[LOG]))
    assert known(now, was) == was
    assert_reads_as_it_did(project, "review hooked -p", "blame app.py", "chip show 2", "trx status")
    assert problems(project) == []
    assert_changes_as_it_did(project, "rollback --session hooked")


@pytest.mark.parametrize("first", ["status", "gc", "forget dos.txt --yes"])
def test_forgotten_paths_stay_out_of_a_snapshot(project, store, first):
    ok(project, first)
    project["fresh.txt"] = b"a fresh line\n"
    ok(project, "snapshot")
    stored = objects(store)
    assert [name for name in ("diary.txt", "deploy.txt", "fresh.txt") if project[name] in stored] == ["fresh.txt"]


@pytest.mark.parametrize("first", ["status", "snapshot", "gc", "forget dos.txt --yes"])
def test_the_copy_of_a_secret_stays_masked(project, store, first):
    ok(project, first)
    review, export = ok(project, "review hooked -p"), ok(project, "export --session hooked")
    assert [file["path"] for file in review["files"] if file.get("masked")] == ["settings.txt"]
    assert COPIED_SECRET in project["settings.txt"].decode()
    assert COPIED_SECRET not in json.dumps([review, export])
