"""How long hooks and the first snapshot take, beside what they are held to.

    python tests/bench/recording.py [--files 20000] [--rounds 15] [--dir DIR]

Compared commands run in turns, and each figure is the median wall time of whole processes. Needs `git`.
"""

import argparse
import json
import os
import platform
import random
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path

BET = os.path.join(sysconfig.get_path("scripts"), "bet")
IMPORT = [sys.executable, "-c", "import pygit2, click"]
IGNORED = "".join(f"{pattern}\n" for pattern in ("*.py[cod]", "*.so", "*.log", "/build/", "dist/", "**/tmp/*.bak"))


def make_tree(root, count):
    """Files of 10 to 200 lines from the standard library, twenty to a folder, no two alike."""
    rng = random.Random(1)
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for source in sources for line in source.read_bytes().splitlines(keepends=True)]
    for n in range(count):
        folder = root / f"package{n // 400}" / f"module{n // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        start = rng.randrange(len(lines) - 200)
        (folder / f"file{n}.py").write_bytes(b"".join([b"# %d\n" % n, *lines[start : start + rng.randint(10, 200)]]))
    (root / ".gitignore").write_text(IGNORED)


class Bench:
    def __init__(self, top):
        self.root, self.stores = top / "project", top / "stores"
        self.file = self.root / "package0/module0/file0.py"
        self.times = defaultdict(list)
        # Both sides run from compiled bytecode, as installed packages do.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(top),
            "BET_HOME": str(self.stores),
            "PYTHONPYCACHEPREFIX": str(top / "bytecode"),
        }

    def run(self, name, *command, stdin=b""):
        started = time.perf_counter()
        done = subprocess.run(command, cwd=self.root, env=self.env, input=stdin, capture_output=True, check=True)
        self.times[name].append(time.perf_counter() - started)
        return done.stdout

    def hook(self, name, event, tool, call, **arguments):
        self.event(name, event, tool_name=tool, tool_use_id=call, tool_input=arguments)

    def event(self, name, event, **fields):
        data = json.dumps({"session_id": "s", "cwd": str(self.root), "hook_event_name": event} | fields).encode()
        self.run(name, BET, "hook", "--root", str(self.root), "--home", str(self.stores), stdin=data)

    def first_snapshot(self):
        for folder in (self.root / ".git", self.stores):
            shutil.rmtree(folder, ignore_errors=True)
        self.run(None, "git", "init", "-q")
        for name, command in (("git add -A", ["git", "add", "-A"]), ("first snapshot", [BET, "snapshot"])):
            self.run(None, "sync")
            self.run(name, *command)

    def edit(self, n):
        file = self.file
        edit = {"file_path": str(file), "old_string": "# 0\n", "new_string": f"# 0\n# edit {n}\n"}
        self.hook("edit, before", "PreToolUse", "Edit", f"e{n}", **edit)
        file.write_bytes(file.read_bytes().replace(b"# 0\n", edit["new_string"].encode(), 1))
        self.hook("edit, after", "PostToolUse", "Edit", f"e{n}", **edit)

    def hooks(self, n):
        self.run("import", *IMPORT)
        self.run("git status", "git", "status")
        self.edit(n)
        self.hook("shell, before", "PreToolUse", "Bash", f"s{n}", command="make")
        self.file.write_bytes(self.file.read_bytes() + b"# shell %d\n" % n)
        self.hook("shell, after one change", "PostToolUse", "Bash", f"s{n}", command="make")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=15, help="a fifth as many for the first snapshot")
    parser.add_argument("--dir", help="where to make the tree; choose a real disk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.dir) as top:
        bench = Bench(Path(top).resolve())
        make_tree(bench.root, options.files)
        bench.run(None, BET, "snapshot")
        for _ in range(max(options.rounds // 5, 1)):
            bench.first_snapshot()
        bench.run(
            None, "git", "-c", "user.name=b", "-c", "user.email=b@example.com", "-c", "gc.auto=0", "commit", "-m."
        )
        for n in range(options.rounds + 1):
            bench.hooks(n)
        kinds = [entry["kind"] for entry in json.loads(bench.run(None, BET, "log", "-o", "json"))["entries"]]
        assert kinds == ["shell", "native"] * (options.rounds + 1) + ["snapshot"], kinds
        assert not (bench.stores / "hooks.log").exists()
    whole = ("git add -A", "first snapshot")
    ms = {name: statistics.median(t if name in whole else t[1:]) * 1000 for name, t in bench.times.items() if name}
    limits = {"edit": 1.5 * ms["import"], "shell": 1.5 * ms["import"] + 2 * ms["git status"], "first": ms["git add -A"]}
    print(f"{options.files:,} files; {platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    missed = False
    for name, took in ms.items():
        limit = limits.get(name.replace(",", "").split()[0])
        verdict = f"  limit {limit:7.0f} ms  {'met' if took <= limit else 'MISSED'}" if limit else ""
        missed = missed or "MISSED" in verdict
        print(f"{name:24}{took:7.0f} ms{verdict}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
