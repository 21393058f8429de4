"""What private copies cost: the time of hooks, and the size of the store, in a project with much that is ignored.

    python tests/bench/private.py [--files 2000] [--data 1000] [--turns 5] [--commands 5] [--dir DIR]

Three projects have the same source files. Two also have an ignored data folder, a `node_modules` and a database that
every command changes, and one of those has a budget of half its data. Each event goes to all three in shuffled order,
so that load on the machine hits them alike. No snapshot comes first. Times are the wall times of whole processes.
"""

import argparse
import contextlib
import json
import os
import platform
import random
import shutil
import sqlite3
import statistics
import sys
import tempfile
from pathlib import Path

from recording import BET, IGNORED, Site

MB = 1 << 20
LIMIT = 1.5
DEFAULT_BUDGET = 2048 * MB
DATABASE_ROWS = 50 * 16
"""Of 64 KiB each."""
FIRST = "first scan"


def make_ignored(root, megabytes):
    """Half of the data is in ten large files, and half in files of 256 KiB. No two files are alike."""
    for n, size in enumerate([megabytes * MB // 20] * 10 + [MB // 4] * (2 * megabytes)):
        (folder := root / f"data/part{n // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.bin").write_bytes(os.urandom(size))
    for n in range(20_000):
        (folder := root / f"node_modules/package{n // 40}/lib{n // 10}").mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.js").write_bytes(b"exports.n = %d;\n" % n * 50)
    with contextlib.closing(sqlite3.connect(root / "dev.db")) as database, database:
        database.execute("CREATE TABLE item (data)")
        database.executemany("INSERT INTO item VALUES (randomblob(65536))", [()] * DATABASE_ROWS)


def disk_used(folder):
    """Count the blocks of a folder's files. A hard link to an object of the project's repository takes none."""
    total = 0
    for place, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # maintenance runs in the background
                found = os.lstat(os.path.join(place, name))
                total += found.st_blocks * 512 if found.st_nlink == 1 else 0
    return total


class Project(Site):
    def __init__(self, top, options, budget=None):
        """Without a budget, the project has no ignored files."""
        super().__init__(top, options.files)
        self.name, self.budget, self.peak_store, self.peak_private = top.name, budget, 0, 0
        self.line, self.stores = [BET, "hook"], top / "stores"
        (self.root / ".gitignore").write_text(f"{IGNORED}/data/\nnode_modules/\n*.db\n")
        (self.root / ".bet.toml").write_text(f"private_size = {budget or DEFAULT_BUDGET}\n")
        self.commit()
        if budget:
            make_ignored(self.root, options.data)

    def change(self, n):
        self.file.write_bytes(self.file.read_bytes() + b"# shell %d\n" % n)
        if self.budget:
            with contextlib.closing(sqlite3.connect(self.root / "dev.db")) as database, database:
                database.execute("UPDATE item SET data = randomblob(65536) WHERE rowid = ?", [n % DATABASE_ROWS + 1])

    def weigh(self):
        self.peak_store = max(self.peak_store, disk_used(self.stores))
        self.peak_private = max(self.peak_private, sum(map(disk_used, self.stores.glob("**/private"))))

    def later_hooks(self):
        return [took for name, times in self.times.items() if name not in (None, FIRST) for took in times]


def run_turn(projects, turn, commands):
    """A prompt, some commands, an edit, and the end of the turn."""
    rng = random.Random(turn)

    def each():
        return rng.sample(projects, len(projects))

    for project in each():
        project.hook("prompt", "UserPromptSubmit", prompt=f"Turn {turn}")
    for n in range(turn * commands, (turn + 1) * commands):
        call = {"tool_name": "Bash", "tool_use_id": f"s{n}", "tool_input": {"command": "make"}}
        name = "shell, before" if n % commands else "shell, before, new turn" if n else FIRST
        for project in each():
            project.hook(name, "PreToolUse", **call)
            project.weigh()
        for project in each():
            project.change(n)
            project.hook("shell, after", "PostToolUse", **call)
            project.weigh()
    for project in each():
        project.edit()
    for project in each():
        project.hook("stop", "Stop")
        project.weigh()


def report(plain, project):
    """Print a project's figures beside those of the plain one, and return whether it met its limits."""
    rows = {name: (plain.times[name], times) for name, times in project.times.items() if name}
    rows["all after the first"] = plain.later_hooks(), project.later_hooks()
    print(f"\n{project.name:26}{'runs':>4}{'median: without, with (ms)':>30}{'mean: without, with (ms)':>30}")
    for name, pair in rows.items():
        figures = [[average(times) * 1000 for times in pair] for average in (statistics.median, statistics.mean)]
        print(f"{name:26}{len(pair[1]):4}" + "".join(f"{a:14.0f}{b:8.0f}{b / a:7.2f}x" for a, b in figures))
    is_fast, fits = all(b <= LIMIT * a for a, b in figures), project.peak_private <= project.budget
    print(f"time: limit {LIMIT}x for all after the first, {'met' if is_fast else 'MISSED'}")
    print(
        f"size at its peak: store {project.peak_store / MB:.1f} MiB, of which private {project.peak_private / MB:.1f},"
        f" budget {project.budget / MB:.0f}, {'met' if fits else 'MISSED'}"
    )
    return is_fast and fits


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--data", type=int, default=1000, help="the size of the data folder in MiB")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--commands", type=int, default=5, help="in each turn")
    parser.add_argument("--dir", help="where to make the projects; choose a real disk")
    options = parser.parse_args()
    budgets = {"plain": None, "default budget": DEFAULT_BUDGET, "small budget": options.data * MB // 2}
    needed = (2 * options.data + 1000) * MB + sum(filter(None, budgets.values()))
    if shutil.disk_usage(options.dir or tempfile.gettempdir()).free < needed:
        sys.exit(f"This needs {needed // MB:,} MiB of free disk. Choose another place with --dir.")
    with tempfile.TemporaryDirectory(dir=options.dir) as top:
        projects = [Project(Path(top).resolve() / name, options, budget) for name, budget in budgets.items()]
        os.sync()
        for turn in range(options.turns):
            run_turn(projects, turn, options.commands)
        for project in projects:
            kinds = [entry["kind"] for entry in json.loads(project.run(None, BET, "log", "-o", "json"))["entries"]]
            assert kinds.count("shell") >= options.turns * options.commands, kinds
            assert not (project.stores / "hooks.log").exists(), (project.stores / "hooks.log").read_text()
    print(f"{options.files:,} files; {platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    met = [report(projects[0], project) for project in projects[1:]]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
