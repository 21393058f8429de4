"""Measure how the review and the report grow with their input. The times are CPU seconds of the real command.

Usage: python tests/bench/review_growth.py [SHAPE...]
"""

import contextlib
import hashlib
import json
import os
import random
import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from reviewing import Agent

from support import Project, send_hook

RUNS = 3


def lock_file(lines, release):
    """A `package-lock.json`. In each release every package has another version, address and checksum."""
    packages = {
        f"node_modules/package-{n}": {
            "version": (version := f"{release}.{n % 97}.{n % 13}"),
            "resolved": f"https://registry.example/package-{n}/-/package-{n}-{version}.tgz",
            "integrity": f"sha512-{hashlib.sha256(f'{n} {release}'.encode()).hexdigest()}",
            "dev": True,
            "license": "MIT",
            "engines": {"node": ">=18"},
        }
        for n in range(lines // 10)
    }
    return json.dumps({"lockfileVersion": 3, "packages": packages}, indent=2).encode() + b"\n"


def lock_by_write(project, size):
    project["package-lock.json"] = lock_file(size, 1)
    with contextlib.closing(Agent(project)) as agent:
        agent.ws.write("package-lock.json", content=lock_file(size, 2).decode())


def lock_by_shell(project, size):
    project["package-lock.json"] = lock_file(size, 1)
    project.json("init")
    send_hook(project, "PreToolUse", "Bash", {"command": "npm update"})
    project["package-lock.json"] = lock_file(size, 2)
    send_hook(project, "PostToolUse", "Bash", {"command": "npm update"})


def edited(project, lines, edits):
    """Make one entry for each edit, which is a line's number and its new text."""
    project["module.py"] = "".join(lines).encode()
    with contextlib.closing(Agent(project)) as agent:
        for number, (at, text) in enumerate(edits):
            if number % 50 == 0:
                agent.prompt(f"Do part {number // 50 + 1}")
            lines[at : at + 1] = text.splitlines(keepends=True)
            agent.change({"module.py": "".join(lines)}, f"Edit {number}")


def functions(count):
    return [line for n in range(count) for line in (f"def step_{n}(x):\n", f"    return x + {n}\n", "\n")]


def edits_all_over(project, size):
    """The file grows with the session, and each edit changes another of its functions."""
    order = random.Random(1).sample(range(size), size)
    edited(project, functions(size), ((3 * n + 1, f"    return x * {n}\n") for n in order))


def edits_to_one_line(project, size):
    edited(project, functions(100), ((151, f"    return x * {n}\n") for n in range(size)))


def edits_that_append(project, size):
    edited(project, functions(1), ((3 * n + 3, f"def more_{n}(x):\n    return x * {n}\n\n") for n in range(size)))


SHAPES = {
    lock_by_write: (5_000, 50_000),
    lock_by_shell: (5_000, 50_000),
    edits_all_over: (100, 300, 1_000, 3_000),
    edits_to_one_line: (100, 300, 1_000, 3_000),
    edits_that_append: (100, 300, 1_000, 3_000),
}


def cpu_seconds(project, *args):
    """The least of a few runs."""
    times = []
    for _ in range(RUNS):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert project.run(*args).returncode == 0
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main():
    print(f"{'Shape':20}{'Size':>8}{'review':>9}{'-p':>9}{'--html':>9}{'report/review':>15}   growth for 10 times")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, BET_HOME=f"{scratch}/stores")
        for make in (make for make in SHAPES if make.__name__ in sys.argv[1:] or not sys.argv[1:]):
            found = {}
            for size in SHAPES[make]:
                make(project := Project(f"{scratch}/{make.__name__}-{size}"), size)
                found[size] = times = [cpu_seconds(project, "review", *args) for args in ((), ("-p",), ("--html", "-"))]
                growth = " ".join(f"{a / b:.1f}" for a, b in zip(times, found.get(size // 10, ()), strict=False))
                seconds = "".join(f"{time:8.2f}s" for time in times)
                print(f"{make.__name__:20}{size:8,}{seconds}{times[2] / times[0]:15.1f}   {growth}", flush=True)


if __name__ == "__main__":
    main()
