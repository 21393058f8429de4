"""A store of format 1 opens whole, in every release."""

import os

import pytest
from faults.format_1 import FIXTURE, check_log, lay_out, marker
from faults.rig import tree

from betools.journal import Workspace
from support import fsck


@pytest.fixture
def store(project, tmp_path):
    lay_out(project.root, place := tmp_path / "old.git")
    yield place
    fsck(place)


@pytest.fixture
def old(project, store):
    with Workspace(project.root, store=store, session="run-1") as workspace:
        yield workspace


def test_a_writable_open_migrates_it_once_and_changes_only_the_marker(project, store):
    before, was = tree(store), marker(store)
    (store / "index-1.sqlite").write_bytes(b"a cache")
    markers = []
    for _ in range(2):
        with Workspace(project.root, store=store) as workspace:
            check_log(workspace)
        markers.append(marker(store))
    assert markers == [was | {"format": 2, "salt": markers[0]["salt"]}] * 2
    assert len(markers[0]["salt"]) == 32
    assert [path for path, _ in before.items() - tree(store).items()] == ["bet.json"]
    assert not (store / "index-1.sqlite").exists()


def test_a_read_only_open_leaves_it_untouched(project, store):
    (store / "index-1.sqlite").write_bytes(b"a cache")
    for name in ("lock", "queue"):  # as in any store that has been used
        (store / name).touch()
    before = tree(store)
    with Workspace(project.root, store=store, read_only=True) as workspace:
        check_log(workspace)
        workspace.status()
        workspace.review("run-1")
    assert tree(store) == before


def test_every_entry_reads_as_it_did(old):
    check_log(old)
    assert "-two\n+2\n" in "".join(entry.diff for entry in old.log(diff=True).entries)
    assert old.trx("status").pending == 0


def test_its_session_can_be_undone_and_redone(project, old):
    before = project.files()
    old.rollback(session="run-1")
    assert project.files() == {name: text.encode("latin-1") for name, text in FIXTURE["without_the_session"].items()}
    old.redo()
    assert (project.files(), project.mode("logo.bin"), os.readlink(project.root / "link")) == (before, 0o755, "a.txt")


def test_its_rollback_can_be_redone(project, old):
    old.redo()
    assert project["a.txt"] == b"1\r\n2\r\n3\r\nmine\r\n"


def test_its_open_transaction_lands(project, old):
    assert old.trx("commit", id=FIXTURE["trx"]).committed == 1
    assert project["limit.py"] == b"MOST = 6\n"


def test_its_chip_replays(project, old):
    old.replay(FIXTURE["chip"], old="three")
    assert b"kept text\r\n" in project["a.txt"]


def test_its_view_is_followed(project, old):
    old.replace("seen.txt:1", content="X", viewed_code_id=FIXTURE["view"])
    assert project["seen.txt"] == b"w\nX\ny\n"
