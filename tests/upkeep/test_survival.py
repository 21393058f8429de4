"""gc, forget and packing, killed at each step or run beside other processes."""

import itertools
import os
import shutil
import signal
import threading
from datetime import timedelta
from pathlib import Path

import pytest

from betools.journal import RealFileSystem, Workspace
from betools.journal.maintenance import auto
from betools.journal.maintenance.doctor import examine
from betools.journal.maintenance.forget import forget
from betools.journal.maintenance.gc import gc
from support import connect, fsck, git

CHORES = {
    "gc": lambda service: gc(service, keep=timedelta(days=7)),
    "forget": lambda service: forget(service, ".env"),
    "pack": auto.run_auto,
}


def dying(steps):
    """A file system whose process is killed just before it makes that many changes."""
    fs, count = RealFileSystem(), itertools.count(1)
    for name in ("create", "rename", "remove", "make_folder", "remove_folder"):

        def change(*args, call=getattr(fs, name)):  # noqa: B008
            if next(count) == steps:
                os.kill(os.getpid(), signal.SIGKILL)
            return call(*args)

        setattr(fs, name, change)
    return fs


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("chore", CHORES)
def test_a_kill_at_any_step_loses_nothing(project, ws, ago, tmp_path, chore):
    ago(days=30)
    ws.write("a", content="0\n")
    auto.run_auto(ws._service)
    ws.write("a", content="1\n")
    ago(days=0)
    ws.write(files=[{"file": "a", "content": "2\n"}, {"file": ".env", "content": "plum-42"}])
    ws.transaction().write(files=[{"file": "b", "content": "staged"}, {"file": ".env", "content": "plum-43"}])
    ws.close()
    shutil.copytree(ws.store, tmp_path / "saved")
    for step in itertools.count(1):
        shutil.rmtree(ws.store)
        shutil.copytree(tmp_path / "saved", ws.store)
        project["a"], project[".env"] = b"2\n", b"plum-42"
        with Workspace(project.root) as witness:
            witness.log(diff=True)  # so that it holds the packs and the index from before
            if not (child := os.fork()):
                try:
                    CHORES[chore](connect(project.root, store_fs=dying(step)).thing)
                    os._exit(0)
                finally:
                    os._exit(1)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status in (0, -signal.SIGKILL)
            assert witness.transaction(id="t1").read("b").content == "1\tstaged"
            assert witness.rollback("e3", file="a").event_id == "e4"
            assert project["a"] == b"1\n"
            problems = [check.message for check in examine(witness._service) if check.result == "problem"]
            assert all(message.startswith("Forgetting .env has not finished") for message in problems)
            CHORES[chore](witness._service)
        fsck(ws.store)
        assert not Path(ws.store, "repack").exists()
        assert len({name.split(".")[0] for name in os.listdir(Path(ws.store, "objects/pack"))}) <= 3
        assert (b"plum" in git("--git-dir", ws.store, "cat-file", "--batch-all-objects", "--batch")) == (
            chore != "forget"
        )
        if status == 0:
            break
    assert step > 10


@pytest.mark.real_disk
def test_servers_lose_no_edit_while_the_store_is_rewritten_again_and_again(project, ws, person, ago):
    ago(days=300)
    for n in range(8):
        ago(days=80 - n * 10)
        ws.write(files=[{"file": name, "content": f"{n}\n"} for name in ("a", "b", f"secret{n}")])
    servers, stop, replies = {name: project.serve() for name in "ab"}, threading.Event(), {"a": [], "b": []}

    def edit(name):
        while not stop.is_set() or len(replies[name]) <= 8:
            # Each new version is one that the store had, and may be dropping.
            replies[name].append(servers[name]("be-replace", file=f"{name}:1", content=str(len(replies[name]) % 7)))

    threads = [threading.Thread(target=edit, args=(name,)) for name in servers]
    for thread in threads:
        thread.start()
    try:
        for n in range(8):
            assert person.gc(keep=timedelta(days=75 - n * 10)).pruned == 1
            forget(person._service, f"secret{n}")
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    for name, server in servers.items():
        made = [reply["event_id"] for reply in replies[name]]
        assert [entry.id for entry in ws.log(file=name).entries] == made[::-1]
        assert server("be-trx", action="rollback", step=len(made))["rolled_back"] == len(made) > 8
        assert project[name] == b"7\n"
    assert [check for check in examine(person._service) if check.result == "problem"] == []
