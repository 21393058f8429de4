import json
import os
import random
import shutil
import time
from datetime import timedelta
from pathlib import Path

import pytest

from betools.journal import BetError, Workspace
from betools.journal.location import disk_usage
from betools.journal.log.tables import VIEWS, ViewRow
from betools.journal.maintenance import rewrite
from support import fsck, git, numbered, refused

ROUNDS = int(os.environ.get("BET_TEST_ROUNDS", "1"))
WEEK, NOTHING = timedelta(days=7), timedelta(0)


def ids(ws):
    return [entry.id for entry in ws.log(all=True).entries]


def every_object(store):
    return git("--git-dir", store, "cat-file", "--batch-all-objects", "--batch")


def test_a_gc_that_prunes_nothing_changes_nothing_for_a_running_server(project):
    project["a"] = b"0\n"
    server = project.serve()
    for n in range(1, 12):
        server("be-replace", file="a:1", content=str(n))
    log = project.json("log")
    result = project.json("gc")
    assert (result["pruned"], result["kept"]) == (0, 11)
    assert result["size_after"] < result["size_before"]
    assert project.json("log") == log
    assert server("be-trx", action="rollback", step=11)["rolled_back"] == 11
    assert project["a"] == b"0\n"


def test_old_entries_go_with_their_versions_and_the_rest_stay_undoable(project, ws, person, ago):
    ago(days=100)
    ws.write("d/a", content="ancient\n")
    ws.write("d/a", content="old\n")
    ago(days=3)
    ws.write("d/a", content="new\n")
    assert (person.gc().pruned, ids(ws)) == (2, ["e3"])
    assert b"ancient" not in every_object(ws.store)
    fsck(ws.store)
    with refused("not_found"):
        ws.rollback("e2")
    ws.rollback()
    assert project.files() == {"d/a": b"old\n"}


def outcome(call):
    try:
        result = call()
    except BetError as error:
        return error.code
    return result.event_id, result.diff


@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_every_kept_entry_keeps_its_id_and_undoes_as_it_would_have(project, ws, person, ago, meddle, tmp_path, seed):
    rng = random.Random(seed)
    unit = timedelta(**{rng.choice(["days", "days", "hours"]): 1})
    project["a"] = numbered(12)
    for age in range(40, 0, -1):
        ago(seconds=(unit * age).total_seconds())
        meddle(rng, ws)
    ws.close()
    shutil.copytree(project.root, tmp_path / "twin")
    shutil.copytree(ws.store, tmp_path / "twin.git")
    ago(days=0)
    with Workspace(tmp_path / "twin", store=tmp_path / "twin.git", session="agent") as twin:
        for keep in sorted(rng.sample(range(4, 35), 2), reverse=True):
            person.gc(keep=unit * (keep + 0.5))
        kept = ws.log().entries
        assert 0 < len(kept) < len(twin.log().entries)
        assert kept == twin.log().entries[: len(kept)]
        fsck(ws.store)
        for entry in rng.sample(kept, len(kept)):
            force, again = rng.random() < 0.4, rng.random() < 0.6
            results = [outcome(lambda each=each, e=entry, f=force: each.rollback(e.id, force=f)) for each in (ws, twin)]
            assert results[0] == results[1]
            if again and isinstance(results[0], tuple):
                assert outcome(ws.redo) == outcome(twin.redo)
            files = (path for path in (tmp_path / "twin").rglob("*") if path.is_file())
            assert project.files() == {p.relative_to(tmp_path / "twin").as_posix(): p.read_bytes() for p in files}


def test_a_kept_rollback_of_a_pruned_entry_can_be_redone(project, ws, person, ago):
    ago(days=30)
    project["a"] = numbered(5)
    first = ws.replace("a:1", content="one").event_id
    ws.replace("a:5", content="five")
    ago(days=2)
    rollback = ws.rollback(first).event_id
    person.gc(keep=WEEK)
    git("--git-dir", ws.store, "gc", "-q", "--prune=now")
    assert ids(ws) == [rollback]
    ws.redo()
    assert project["a"] == b"one\nline 2\nline 3\nline 4\nfive\n"


def test_pruning_everything_reuses_no_id_and_invents_no_change(project, ws, person, ago):
    ago(days=2)
    ws.write(files=[{"file": name, "content": "1\n"} for name in ("a", "b", "gone")])
    ws.apply([{"op": "remove", "file": "gone"}])
    assert person.gc(keep=NOTHING).kept == 0
    assert (ids(ws), ws.sessions(), ws.status().changed_outside) == ([], (), ())
    assert ws.replace("a:1", content="2").event_id == "e3"
    project["b"], project["gone"] = b"human\n", b"back\n"
    ws.write(files=[{"file": name, "content": "3\n"} for name in ("b", "gone")])
    assert [(e.kind, [f.change for f in e.files]) for e in ws.log().entries] == [
        ("edit", ["modified", "modified"]),
        ("outside", ["modified"]),
        ("edit", ["modified"]),
    ]
    ws.restore("a", at="e0")
    assert project["a"] == b"1\n"


def test_views_outlive_their_entries(project, ws, person, ago):
    ago(days=200)
    ws.write("a", content="x\n" * 4)
    ago(days=0)
    old = ws.read("a").viewed_code_id
    middle = ws.insert("a", after_line=0, content="x").viewed_code_id
    ws.insert("a", after_line=0, content="x")
    assert person.gc(keep=NOTHING).pruned == 3
    ws.replace("a:1", content="first", viewed_code_id=old)
    ws.replace("a:1", content="second", viewed_code_id=middle)
    assert project["a"] == b"x\nsecond\nfirst\nx\nx\nx\n"


def test_an_open_transaction_survives_and_holds_its_entries(project, ws, person, ago):
    ago(days=20)
    ws.write("a", content="x\n" * 3)
    ws.write("other", content="")
    project["unrecorded"] = b"new to the journal\n"
    trx = ws.transaction()
    trx.replace("a:2", content="staged")
    trx.replace("unrecorded:1", content="staged")
    ws.insert("a", after_line=0, content="x")
    result = person.gc(keep=NOTHING)
    assert (result.pruned, ids(ws), "t1" in result.warnings[0]) == (1, ["e4", "e3", "e2"], True)
    trx.commit()
    assert project["a"] == b"x\nx\nstaged\nx\n"
    ws.rollback()
    assert project["unrecorded"] == b"new to the journal\n"


def grow(ws, count):
    rng = random.Random(0)
    for _ in range(count):
        ws.write("a.txt", content=rng.randbytes(40_000).hex(), brief=True)


def test_a_size_limit_takes_the_oldest_entries_and_the_preview_tells_which(ws, person):
    grow(ws, 24)
    for packer in ws._service.project.helpers:  # that much starts one, which would change the store's size
        packer.join()
    log, preview = ws.log(), person.gc(max_size=600_000, preview=True)
    assert ws.log() == log
    result = person.gc(max_size=600_000)
    assert 4 < result.kept == preview.kept < 14
    assert 300_000 < disk_usage(ws.store) <= 600_000
    assert preview.size_after == pytest.approx(result.size_after, rel=0.25)
    assert ws.rollback(step=result.kept).rolled_back == result.kept


def test_a_size_limit_takes_even_what_was_left_for_views(ws, person):
    grow(ws, 12)
    assert "views may name them" in person.gc(keep=NOTHING).warnings[0]
    assert disk_usage(ws.store) > 500_000
    assert person.gc(max_size=300_000).size_after < 300_000


def test_the_size_setting_spares_the_last_day(project, ws, person, ago):
    project[".bet.toml"] = b'max_size = "100KB"\n'
    ago(days=2)
    grow(ws, 3)
    ago(hours=2)
    grow(ws, 4)
    result = person.gc()
    assert (result.pruned, result.kept) == (3, 4)
    assert "still over 100.0 KB" in result.warnings[0]


def test_what_has_expired_or_was_left_behind_is_swept(project, ws, person):
    project["a"] = b"only viewed\n"
    view = ws.read("a").viewed_code_id
    ws.chips.save("a fresh chip")
    aborted = ws.transaction("never committed")
    aborted.write("b", content="")
    aborted.abort()

    def age(operation):
        operation.journal.rows(VIEWS).put(view, ViewRow("a", time.time() - 4 * 86_400), project["a"])

    person._service.run(age, "write")
    litter = [Path(ws.store, name) for name in ("repack/pack/new", "objects/pack/pack-1.idx", "trx-t9.lock")]
    for path in litter:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")
    person.gc()
    assert [text in every_object(ws.store) for text in (b"only viewed", b"never", b"fresh chip")] == [
        False,
        False,
        True,
    ]
    assert not any(path.exists() for path in litter)
    assert ws.transaction().id == "t2"


def test_what_is_done_during_a_gc_is_kept(project, ws, person, ago, monkeypatch):
    """Even an undo of an entry that was about to go, and bytes that were about to be dropped."""
    ago(days=30)
    ws.write("b", content="garbage by now\n")
    ws.write("b", content="b\n")
    project["a"] = numbered(3)
    doomed = ws.replace("a:1", content="one").event_id
    ws.replace("a:3", content="three")
    ago(days=0)
    monkeypatch.setattr(rewrite, "_FEW", 0)
    run, meanwhile = (
        person._service.run,
        [lambda: ws.write("c", content="garbage by now\n"), lambda: ws.rollback(doomed)],
    )

    def run_then_meddle(work, access="look"):
        result = run(work, access)
        if work is rewrite.read_refs and meanwhile:
            meanwhile.pop()()
        return result

    monkeypatch.setattr(person._service, "run", run_then_meddle)
    person.gc(keep=WEEK)
    assert (meanwhile, ids(ws)) == ([], ["e7", "e6"])
    fsck(ws.store)
    ws.redo()
    assert project["a"] == b"one\nline 2\nthree\n"


def test_keys_of_later_releases_survive(project, ws, person, ago):
    ago(days=30)
    ws.write("a", content="1\n")
    ago(days=0)
    ws.write("a", content="2\n")
    store = ["--git-dir", ws.store]
    newer = git(*store, "cat-file", "commit", "journal").replace(b'{"v":1,', b'{"v":1,"later":[1],')
    git(
        *store,
        "update-ref",
        "refs/heads/journal",
        git(*store, "hash-object", "-wt", "commit", "--stdin", stdin=newer).decode().strip(),
    )
    assert person.gc(keep=WEEK).pruned == 1
    assert json.loads(git(*store, "log", "-1", "--format=%b").partition(b": ")[2])["later"] == [1]


@pytest.mark.parametrize("flag", ["--keep=soon", "--keep=30", "--max-size=-1", "--max-size=big"])
def test_a_bad_limit_is_a_usage_error(project, flag):
    done = project.run("gc", flag)
    assert (done.returncode, b"such as" in done.stderr) == (2, True)


def test_gc_makes_no_store(person, tmp_path):
    assert person.gc().size_after == 0
    assert not (tmp_path / "stores").exists()
