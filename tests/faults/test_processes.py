"""Real processes: killed with SIGKILL, and at work on the same files at once."""

import contextlib
import itertools
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from faults.rig import ROUNDS

from support import fsck, git

pytestmark = pytest.mark.real_disk

LIBRARY = """
import json, sys
from betools.journal import Workspace
with Workspace(".") as ws:
    print("ready", flush=True)
    for line in sys.stdin:
        print(ws.apply(edits=json.loads(line)).event_id, flush=True)
"""
NAMES = [f"d{n % 4}/f{n}.txt" for n in range(40)]


class Library:
    def __init__(self, project):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([sys.executable, "-P", "-c", LIBRARY], cwd=project.root, text=True, **pipes)
        assert self.process.stdout.readline() == "ready\n"

    def send(self, edits):
        print(json.dumps(edits), file=self.process.stdin, flush=True)

    def receive(self):
        return self.process.stdout.readline().strip()

    def close(self):
        self.process.kill()
        self.process.communicate()


class Served:
    def __init__(self, project):
        self._server = project.serve()
        self.process, self.close = self._server.process, self._server.kill

    def send(self, edits):
        self._server.post("tools/call", name="be-apply", arguments={"edits": edits, "brief": True})

    def receive(self):
        return self._server.reply()["event_id"]


class Command:
    def __init__(self, project):
        self._project = project

    def send(self, edits):
        self._reply = self._project.json("apply", "-", stdin=json.dumps(edits).encode())

    def receive(self):
        return self._reply["event_id"]

    def close(self):
        pass


def generation(number):
    return [{"op": "write", "file": name, "content": f"{number}\n{name}\n"} for name in NAMES]


def generations(project):
    return {int(project[name].split()[0]) for name in NAMES}


def is_behind_its_log(store):
    names = re.findall(rb"objects/../[0-9a-f]{38}", Path(store, "wal").read_bytes())
    return bool(names) and not Path(store, names[-1].decode()).exists()


PHASES = {
    "storing": lambda project, store: is_behind_its_log(store),
    "writing": lambda project, store: len(generations(project)) == 1 and len(project.files()) > len(NAMES),
    "renaming": lambda project, store: len(generations(project)) == 2,
}


def kill_when(front, caught, project, numbers):
    """Write generations, stopping the process now and then to look, until it is caught. Gives the last."""
    rng = random.Random(0)
    for number in itertools.islice(numbers, 200):
        front.send(generation(number))
        for _ in range(20_000):
            time.sleep(rng.random() / 2000)
            front.process.send_signal(signal.SIGSTOP)
            os.waitpid(front.process.pid, os.WUNTRACED)
            if caught():
                front.process.send_signal(signal.SIGKILL)
                return number
            done = generations(project) == {number}
            front.process.send_signal(signal.SIGCONT)
            if done:
                break
        assert front.receive()
    pytest.fail("the process was never caught at that")


@pytest.mark.parametrize(("kind", "phase"), [*((Library, phase) for phase in PHASES), (Served, "renaming")] * ROUNDS)
def test_kill_9_during_a_write_of_many_files_leaves_all_or_nothing(project, ws, kind, phase):
    ws.apply(edits=generation(0))
    with contextlib.closing(kind(project)) as front:
        number = kill_when(front, lambda: PHASES[phase](project, ws.store), project, itertools.count(1))
    ws.write("next.txt", content="")
    (found,) = generations(project)
    assert found in ((number,) if phase == "renaming" else (number - 1, number))
    assert sorted(project.files()) == sorted([*NAMES, "next.txt"])
    assert [entry.kind for entry in ws.log().entries] == ["edit"] * (found + 2)
    assert git("--git-dir", ws.store, "show", f"journal:{NAMES[-1]}") == project[NAMES[-1]]
    fsck(ws.store)
    ws.rollback(step=found + 2)
    assert list(project.root.iterdir()) == []


def test_eight_processes_on_the_same_files_lose_no_acknowledged_edit(project, ws):
    kinds = [Served, Served, Library, Library, Library, Library, Command, Command]
    project["counts"], project["lines"] = "".join(f"w{n} at 0;\n" for n in range(8)).encode(), b"end\n"
    ready, commands_done = threading.Barrier(8, timeout=120), []

    def work(n):
        acknowledged, rng = [], random.Random(n)
        with contextlib.closing(kinds[n](project)) as front:
            ready.wait()
            try:
                for turn in range(3 * ROUNDS if kinds[n] is Command else 25 * ROUNDS):
                    count = {"file": "counts", "old": f"w{n} at {turn};", "content": f"w{n} at {turn + 1};"}
                    front.send([count, {"op": "insert", "file": "lines", "after_line": 0, "content": f"w{n}.{turn}"}])
                    acknowledged.append(front.receive())
                    if kinds[n] is not Command and len(commands_done) < 2:  # keep going for as long as they do
                        time.sleep(rng.random() / 10)
            finally:
                commands_done.extend([n] * (kinds[n] is Command))
        return acknowledged

    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(work, range(8)))
    lines = {entry: f"w{n}.{turn}" for n, entries in enumerate(made) for turn, entry in enumerate(entries)}
    log = [entry.id for entry in ws.log().entries]
    assert sorted(log) == sorted(itertools.chain(*made))
    assert project["lines"].decode().split() == [*(lines[entry] for entry in log), "end"]
    assert project["counts"].decode() == "".join(f"w{n} at {len(entries)};\n" for n, entries in enumerate(made))
    assert len(list(itertools.groupby(lines[entry][:2] for entry in log))) > 16, "they did not overlap"
    assert sorted(project.files()) == ["counts", "lines"]
    fsck(ws.store)
    ws.rollback(*made[0])
    assert project["lines"].decode().split() == [*(lines[entry] for entry in log if entry not in made[0]), "end"]
