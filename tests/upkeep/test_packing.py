import glob
import json
import os
import random
import sys
import time
from pathlib import Path

import pytest

from betools.journal import MemoryFileSystem, Workspace
from betools.journal.maintenance import auto, trigger
from betools.journal.model import EntryDraft
from betools.journal.store import pack
from betools.journal.store.objects import BLOB, Raw
from support import eventually, fsck, git


def loose(store):
    return len(glob.glob("objects/??/*", root_dir=store))  # unlike pathlib, this lets a folder go meanwhile


def packs(store):
    return len(list(Path(store).glob("objects/pack/*.pack")))


def edit(ws, count):
    for _ in range(count):
        ws.write("a", content=f"{time.time_ns()}\n")


@pytest.mark.parametrize("seed", range(3))
def test_stock_git_reads_back_every_version_from_a_pack(tmp_path, seed):
    rng = random.Random(seed)
    alphabet = [b"a", b"ab\n", bytes(range(256))][seed % 3]
    versions = [bytes(rng.choices(alphabet, k=rng.choice([30, 3000, 100_000])))]
    for _ in range(250):
        data = versions[-1]
        for _ in range(rng.choice([1, 1, 8])):
            start, source = rng.randint(0, len(data)), rng.randint(0, len(data))
            new = rng.choice([b"", rng.randbytes(rng.randint(1, 300)), data[source : source + 200]])
            data = data[:start] + new + data[start + rng.choice([0, 1, 200]) :]
        versions.append(data)
    objects = {raw.name: raw for raw in (Raw(BLOB, data) for data in [*versions, b""])}
    git("init", "-q", "--bare", tmp_path / "git")
    stem = (
        tmp_path
        / "git/objects/pack"
        / pack.write(tmp_path / "git/objects/pack", dict.fromkeys(objects, "a"), objects.get)
    )
    git("verify-pack", f"{stem}.idx")
    assert sorted(pack.contents(stem)) == sorted(objects)
    assert os.path.getsize(f"{stem}.pack") < 3 * len(versions[0]) + 250 * 1000


def test_a_stretch_longer_than_one_copy_can_be_is_split(tmp_path):
    data = bytes(17 << 20)
    objects = {raw.name: raw for raw in (Raw(BLOB, data + b"1"), Raw(BLOB, data + b"2"))}
    git("init", "-q", "--bare", tmp_path)
    stem = pack.write(tmp_path / "objects/pack", dict.fromkeys(objects, "a"), objects.get)
    assert b"chain length = 1" in git("verify-pack", "-v", tmp_path / f"objects/pack/{stem}.idx")


def test_a_command_that_has_already_exited_gets_the_store_packed(project, ws):
    edit(ws, 3)
    Path(ws.store, trigger.TALLY).write_bytes(bytes(trigger.BATCH - 1))
    project.json("write", "a", "-c", "last")
    eventually(lambda: (loose(ws.store), packs(ws.store)) == (0, 1))
    assert ws.rollback(step=4).rolled_back == 4


def test_a_library_user_gets_it_too_and_closing_waits_if_the_store_is_theirs(project, tmp_path):
    with Workspace(project.root, store=tmp_path / "own") as ws:
        edit(ws, trigger.BATCH // 3)
    assert packs(ws.store) == 1
    assert loose(ws.store) < trigger.BATCH // 2
    fsck(ws.store)


@pytest.mark.parametrize("python", ["/nowhere/python", "/bin/embedder"])
def test_where_no_process_can_be_started_the_caller_packs(ws, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    edit(ws, trigger.BATCH // 3)
    assert packs(ws.store) == 1


def test_where_helpers_never_finish_the_caller_packs_in_the_end(ws):
    edit(ws, 1)
    Path(ws.store, trigger.TALLY).write_bytes(bytes(16 * trigger.BATCH - 1))
    edit(ws, 1)
    assert loose(ws.store) == 0


def test_a_store_for_files_in_memory_is_packed_too():
    with Workspace("/project", fs=MemoryFileSystem()) as ws:
        edit(ws, trigger.BATCH // 3)
        assert packs(ws.store) == 1


def test_packs_stay_few(ws, person):
    for _ in range(50):
        edit(ws, 1)
        auto.run_auto(person._service)
    assert packs(ws.store) < 12
    assert json.loads(Path(ws.store, "bet.json").read_text())["generation"] == 0  # or scans would drop their cache
    assert ws.rollback(step=50).rolled_back == 50
    fsck(ws.store)


def test_old_entries_are_pruned_with_no_command_run(project, ws, ago):
    project[".bet.toml"] = b'keep = "30d"\n'
    ago(days=40)
    edit(ws, 2)
    ago(days=20)
    edit(ws, 1)
    assert len(ws.log().entries) == 3
    os.utime(Path(ws.store, "HEAD"), (time.time() - 2 * 86_400,) * 2)
    edit(ws, 1)
    eventually(lambda: [entry.id for entry in ws.log().entries] == ["e4", "e3"])


def test_broken_settings_prune_nothing_and_the_failure_is_told(project, ws, person, ago):
    ago(days=400)
    edit(ws, 2)
    os.utime(Path(ws.store, "HEAD"), (0, 0))
    project[".bet.toml"] = b'keep = "for ever"\n'
    auto.run_auto(person._service)
    assert (len(ws.log().entries), loose(ws.store)) == (2, 0)
    project[".bet.toml"] = b'keep = "99y"\n'
    assert project.json("doctor")["message"].startswith("Automatic upkeep failed: The settings")
    assert project.json("gc")["kept"] == 2
    assert project.json("doctor")["status"] == "ok"


@pytest.mark.parametrize("seed", range(2))
def test_the_totals_kept_for_sessions_agree_with_the_log(project, ws, meddle, seed):
    rng = random.Random(seed)
    with Workspace(project.root, session="other") as other:
        for _ in range(40):
            meddle(rng, rng.choice([ws, other]))
    assert len(ws.sessions()) == 2
    for session in ws.sessions():
        entries = ws.log(session=session.id).entries
        records = ws._service.run(lambda c, entries=entries: [c.journal.entry(int(e.id[1:])) for e in entries])
        paths = {change.path for record in records for change in record.changes}
        assert (session.entries, session.undone, session.files) == (
            len(entries),
            sum(e.undone for e in entries),
            len(paths),
        )


def test_a_claimed_entry_counts_for_the_session_that_claims_it(project, ws, person):
    ws.write("a", content="1\n")
    project["a"] = b"2\n"
    ws.write("a", content="3\n")

    def claim(operation):
        with operation.journal.write() as transaction:
            transaction.append(EntryDraft(kind="shell", tool="Bash", session="run", claims=(2,)))

    person._service.run(claim, "write")
    assert [(e.id, e.kind, e.tool, e.targets) for e in ws.log(session="run").entries][1] == ("e2", "shell", "Bash", ())
    assert [(s.id, s.entries, s.files) for s in ws.sessions()] == [("run", 2, 1), ("agent", 2, 1)]


def test_a_read_only_workspace_follows_packing_and_pruning(project, ws, person, ago):
    ago(days=100)
    edit(ws, 2)
    with Workspace(project.root, read_only=True) as reader:
        assert len(reader.log(diff=True).entries) == 2
        ago(days=0)
        edit(ws, 1)
        auto.run_auto(person._service)
        assert len(reader.log(diff=True).entries) == 3
        person.gc()
        assert [entry.id for entry in reader.log(diff=True).entries] == ["e3"]
