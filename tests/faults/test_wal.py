"""The write-ahead log: how few syncs it takes, and that the sweeps would notice one that is missing."""

import json
import random
import zlib
from pathlib import Path

import pytest
from faults.disks import TEARS
from faults.rig import Rig, Site, history, noting, spread, tree
from faults.scenarios import FILES, SCENARIOS, after_command, before_command, edit

from betools.journal import BetError, Workspace
from betools.journal.maintenance import auto
from support import fsck, git


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.save(FILES)
    with site.open(site.disk) as ws:
        ws.replace("a.txt:1", content="acknowledged")
    site.disk.settle("project")
    return site


def delete(ws):
    return ws.delete("src/m.txt:2-3")


def command(ws):
    before_command(ws)
    Path(ws.root, "a.txt").write_bytes(b"by a command\n")
    ws._service.project.tree.fs.start()
    after_command(ws)


@pytest.mark.parametrize(
    ("act", "syncs"),
    [(edit, 4), (lambda ws: ws.replace("src/m.txt:1", content="never seen before"), 4), (delete, 4), (command, 1)],
    ids=["edit", "first edit of a file", "delete", "hook"],
)
def test_a_change_takes_at_most_four_syncs(site, act, syncs):
    site.record(act)
    assert sum(step.call == "sync" for step in site.disk.steps) == syncs


@pytest.mark.parametrize("dropped", [1, 2], ids=["of the intent", "of the branch"])
def test_the_sweep_fails_if_a_records_sync_is_dropped(tmp_path, dropped):
    rig = Rig(tmp_path, SCENARIOS["many files"])
    rig.disk.resume(rig.start)
    note = rig.disk.after
    rig.disk.after = lambda step, path: step == ("sync", "/state/store/wal", dropped) or note(step, path)
    cases = rig.power_cuts(rig.record(rig.scenario.act))
    with pytest.raises((AssertionError, BetError)):
        for step, _, image in reversed(cases):
            rig.disk.lay_out(image)
            rig.check(landed=None if step else True)


def test_a_chip_of_deleted_text_is_kept_with_its_entry_or_not_at_all(site):
    outcomes = set()
    moments = site.record(delete)
    for step, how, image in [*spread(site.kills(moments), 10), *spread(site.power_cuts(moments), 10)]:
        with noting(how, "before", step):
            site.disk.lay_out(image)
            with site.open() as ws:
                found = len(ws.log().entries) - 1, len(ws.chips.list())
            assert found in ([(0, 0), (1, 0), (1, 1)] if step else [(1, 1)])  # recovery finishes only the entry
            outcomes.add(found)
    assert outcomes >= {(0, 0), (1, 1)}


def test_a_power_cut_during_packing_and_its_checkpoint_loses_nothing(site):
    with site.open(site.disk) as ws:
        delete(ws)
        entries = history(ws)
    moments = site.record(lambda ws: auto.run_auto(ws._service))
    assert b"objects/" not in (site.store / "wal").read_bytes()
    assert list(site.store.glob("objects/??/*")) == []
    for step, how, image in spread(site.power_cuts(moments), 20):
        with noting(how, "before", step):
            site.disk.lay_out(image)
            with site.open() as ws:
                assert (history(ws), len(ws.chips.list())) == (entries, 1)
                ws.rollback(step=2)
            assert {name: (site.root / name).read_bytes() for name in FILES} == FILES
            fsck(site.store)


@pytest.mark.parametrize("tear", TEARS)
def test_after_a_power_cut_a_reader_that_may_not_write_sees_everything(site, tear):
    site.disk.lay_out(site.record(delete)[-1].image(tear=TEARS[tear]))
    torn = tree(site.store)
    with Workspace(site.root, store=site.store, read_only=True) as ws:
        assert b"-m 2" in ws.diff("e2")
        assert len(ws.chips.list()) == 1
    assert tree(site.store) == torn
    with pytest.raises(AssertionError):
        fsck(site.store)
    with site.open() as ws:
        ws.log()
    fsck(site.store)


def test_a_log_that_is_damaged_halfway_does_not_move_the_branch_back(project, ws):
    for text in "12345":
        ws.write("a", content=text)
    log = Path(ws.store, "wal")
    log.write_bytes((data := log.read_bytes())[: len(data) // 2] + b"?" + data[len(data) // 2 + 1 :])
    assert project.json("write", "a", "-c", "6")["event_id"] == "e6"
    assert ws.write("a", content="7").event_id == "e7"
    fsck(ws.store)


def test_a_large_record_does_not_stay_in_the_log(project, ws):
    ws.write("a", content="")
    project["big"] = random.Random(0).randbytes(5 << 20)
    ws.snapshot()
    assert Path(ws.store, "wal").stat().st_size < 10_000
    assert git("--git-dir", ws.store, "show", "journal:big") == project["big"]


@pytest.mark.parametrize("rig", ["many files"], indirect=True)
def test_an_entry_that_a_crash_of_the_first_release_cut_short_is_finished(rig):
    rig.disk.lay_out(rig.half_done()[-2].image())
    line = next(
        line for line in (rig.store / "wal").read_bytes().split(b"\n") if b'"intent":{' in line and b"src/y" in line
    )
    body = json.dumps(json.loads(line[line.index(b'{"id"') :])["intent"]).encode()
    (rig.store / "wal").unlink()
    (rig.store / "intent.armed").write_bytes(b"%08x %b" % (zlib.crc32(body), body))
    (rig.store / "bet.json").write_text(json.dumps({"format": 1, "root": str(rig.root)}))
    assert tree(rig.root) not in (rig.before, rig.after)
    rig.check(landed=True)
    assert not (rig.store / "intent.armed").exists()


def test_a_checkpoint_leaves_the_folders_of_packed_objects_in_place(ws):
    ws.write("a", content="1\n")
    folders = set(Path(ws.store).glob("objects/??"))
    auto.run_auto(ws._service)
    assert folders == set(Path(ws.store).glob("objects/??")) != set()
    assert list(Path(ws.store).glob("objects/??/*")) == []
    assert ws.rollback().rolled_back == 1
