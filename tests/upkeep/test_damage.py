"""A hang or crash inside libgit2 cannot be caught, so damaged stores are used in a child process."""

import multiprocessing
import os
import random
import shutil
from pathlib import Path

import pytest

from betools.journal import BetError, Workspace
from betools.journal.maintenance import auto
from betools.journal.maintenance.doctor import examine
from betools.journal.maintenance.forget import forget
from betools.journal.model import File
from support import checkpoint, fsck, numbered, refused

ROUNDS = int(os.environ.get("BET_TEST_ROUNDS", "1"))
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def overwrite(path, data):
    checkpoint(next(folder for folder in path.parents if folder.suffix == ".git"))
    path.unlink()
    path.write_bytes(data)


def blob(ws, data):
    name = File(data, 0).version.blob
    return Path(ws.store, "objects", name[:2], name[2:])


def problems(ws, **options):
    return [check for check in examine(ws._service, **options) if check.result == "problem"]


@pytest.fixture
def history(project, ws):
    project["d/a"], project["viewed"] = numbered(200), b"1\n"
    ws.replace("d/a:1", content="one")
    ws.replace("d/a:9", content="nine")
    ws.chips.save("text")
    ws.transaction().write("staged", content="1\n")
    return ws.read("viewed").viewed_code_id


def use(root, view):
    """Every way into the store. Each works or is refused, and doctor knows of whatever damage they meet."""
    with Workspace(root) as ws:
        diagnosed = bool(problems(ws))
        for call in (
            lambda: ws.log(diff=True, all=True),
            lambda: ws.diff(),
            lambda: ws.chips.get(1),
            lambda: ws.replace("viewed:1", content="2", viewed_code_id=view),
            lambda: ws.rollback("e3"),
            lambda: ws.rollback("e2"),
            lambda: ws.write("d/b", content="b\n"),
            lambda: ws.transaction(id="t1").commit(),
            lambda: ws.status(),
            lambda: auto.run_auto(ws._service),
            lambda: ws.gc(),
            lambda: forget(ws._service, "d/a"),
            lambda: problems(ws, mend=True),
        ):
            try:
                call()
            except BetError as error:
                assert error.code in ("io", "not_found"), error
                assert error.code != "io" or (diagnosed and "bet doctor" in error.hint), error


def try_each(project, ws, view, tmp_path, damages):
    ws.close()
    folders = {project.root: tmp_path / "files", ws.store: tmp_path / "store"}
    for folder, saved in folders.items():
        shutil.copytree(folder, saved)
    for count, (path, data) in enumerate(damages):
        for folder, saved in folders.items():
            shutil.rmtree(folder)
            shutil.copytree(saved, folder)
        overwrite(path, data)
        if count % 3 == 0:
            Path(ws.store, "index-2.sqlite").unlink()
        child = multiprocessing.get_context("fork").Process(target=use, args=(project.root, view))
        child.start()
        child.join(30)
        child.kill()
        assert child.exitcode == 0, f"{path} as {len(data)} bytes"


def test_a_truncated_loose_object_never_hangs_or_crashes(project, ws, history, tmp_path):
    files = {path: path.read_bytes() for path in sorted(Path(ws.store).glob("objects/??/*"))}
    assert len(files) > 20
    damages = [(path, data[: len(data) * 7 // 10]) for path, data in files.items()]
    try_each(project, ws, history, tmp_path, damages + [(path, b"") for path in list(files)[:: max(1, 4 // ROUNDS)]])


def test_a_damaged_pack_never_hangs_or_crashes(project, ws, person, history, tmp_path):
    person.gc()
    person.close()
    rng, damages = random.Random(0), []
    for path in sorted(Path(ws.store).glob("objects/pack/*")):
        data = path.read_bytes()
        damages += [(path, data[:size]) for size in (0, 11, len(data) // 2, len(data) - 1)]
        for _ in range(5 * ROUNDS):
            at, size = rng.randrange(len(data)), rng.choice([1, 40])
            damages.append((path, data[:at] + rng.choice([bytes(size), rng.randbytes(size)]) + data[at + size :]))
    try_each(project, ws, history, tmp_path, damages)


@pytest.mark.parametrize("mend", [True, False], ids=["by doctor", "by the edit"])
def test_bytes_whose_copy_is_damaged_are_stored_again_before_an_edit_replaces_them(project, ws, person, mend):
    ws.write("a", content="1\n")
    overwrite(blob(ws, b"1\n"), b"")
    reply = project.json("doctor")
    assert (reply["message"], "--mend" in reply["hint"]) == ("1 version of a cannot be read.", True)
    if mend:
        assert project.json("doctor", "--mend")["status"] == "ok"
    ws.write("a", content="2\n")
    ws.rollback()
    assert project["a"] == b"1\n"
    fsck(ws.store)


def test_storing_the_same_bytes_again_replaces_a_damaged_copy(project, ws, person):
    for text in "12":
        ws.write("a", content=text)
    overwrite(blob(ws, b"1"), b"x")
    ws.write("b", content="1")
    assert problems(person) == []


def test_gc_removes_nothing_from_a_damaged_store_and_forget_gets_past_the_damage(project, ws, person):
    for text in "12":
        ws.write(files=[{"file": name, "content": name + text} for name in "ab"])
    overwrite(blob(ws, b"a1"), b"")
    objects = set(Path(ws.store).glob("objects/*/*"))
    with refused("io", "damaged"):
        person.gc()
    assert set(Path(ws.store).glob("objects/*/*")) == objects
    assert "`bet forget a`" in problems(person, mend=True)[0].hint
    forget(person._service, "a")
    assert problems(person) == []
    ws.rollback()
    assert project.files() == {"a": b"a2", "b": b"b1"}


def test_mending_drops_a_damaged_chip_and_reuses_no_number(ws, person):
    ws.chips.save("text")
    for ref in ("chips/1", "counters/chips"):
        overwrite(Path(ws.store, "refs", ref), b"")
    assert "chips/1" in problems(person)[0].message
    assert problems(person, mend=True) == []
    ws.chips.save("more")
    assert [chip.id > 1 for chip in ws.chips.list()] == [True]
