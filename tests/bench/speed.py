"""Times bet beside @modelcontextprotocol/server-filesystem, in turns, over real stdio.

python tests/bench/speed.py NODE_MODULES [--folder DIR] [--only edit,memory,start]

NODE_MODULES holds the peer: npm install --prefix DIR @modelcontextprotocol/server-filesystem
The folder should be on a real disk, since syncing a RAM disk costs nothing.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BET = str(Path(sys.executable).with_name("bet"))
FUNCTIONS = {
    "py": "def step_{0}(items):\n    limit_{0} = 0\n    return [item for item in items if item > {0}]\n\n\n",
    "js": "function step_{0}(items) {{\n  const limit_{0} = 0;\n  return items.filter((item) => item > {0});\n}}\n\n",
}


class Client:
    def __init__(self, command, root):
        self.process = subprocess.Popen(
            command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send({"method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.send({"id": 1, "method": method, "params": params})
        result = json.loads(self.process.stdout.readline())["result"]
        assert not result.get("isError"), result
        return result

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def close(self):
        self.process.stdin.close()
        self.process.wait()


class Bet(Client):
    def __init__(self, root):
        super().__init__([BET, "serve", "--root", root], root)

    def edit(self, path, old, new):
        self.ask("tools/call", name="be-replace", arguments={"file": str(path), "old": old, "content": new})


class Peer(Client):
    def __init__(self, root, modules):
        super().__init__(["node", modules / "@modelcontextprotocol/server-filesystem/dist/index.js", root], root)

    def edit(self, path, old, new):
        edits = [{"oldText": old, "newText": new}]
        self.ask("tools/call", name="edit_file", arguments={"path": str(path), "edits": edits})


def synced_replace(path, data):
    temp = path.with_suffix(".tmp")
    with open(temp, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(temp, path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def in_turns(rounds, *works):
    """The median milliseconds of each work, after a tenth of the rounds to warm up."""
    times = [[] for _ in works]
    for n in range(rounds):
        for work, taken in zip(works, times, strict=True):
            started = time.perf_counter()
            work(n)
            taken.append((time.perf_counter() - started) * 1000)
    return [statistics.median(taken[max(rounds // 10, 1) :]) for taken in times]


def source(language, lines):
    return "".join(FUNCTIONS[language].format(n) for n in range(lines // 5)).encode()


def row(name, ours, theirs, unit="ms", note=""):
    print(f"| {name} | {ours:,.1f} {unit} | {theirs:,.1f} {unit} | {ours / theirs:.2f} | {note} |", flush=True)


def edits(root, modules, language, lines, rounds):
    data = source(language, lines)
    paths = [root / f"{name}-{lines}.{language}" for name in ("bet", "peer", "floor")]
    for path in paths:
        path.write_bytes(data)
    clients = Bet(root), Peer(root, modules)

    def editing(client, path):
        def edit(n):
            which = n * 7919 % (lines // 5)
            client.edit(path, f"limit_{which} = 0", f"limit_{which} = 1")

        return edit

    works = [*map(editing, clients, paths), lambda _: synced_replace(paths[2], data)]
    ours, theirs, floor = in_turns(rounds, *works)
    assert paths[0].read_bytes() == paths[1].read_bytes() != data
    row(f"One-line edit, {lines:,} lines of {language}", ours, theirs, note=f"one synced replace: {floor:.1f} ms")
    for client in clients:
        client.close()


def memory(root, modules):
    data = source("js", 2_400_000)[: 50 << 20].rpartition(b"\n\n")[0] + b"\n"
    peaks = []
    for name, client in (("bet.js", Bet(root)), ("peer.js", Peer(root, modules))):
        (root / name).write_bytes(data)
        for n in (7, 200_000, 400_000):
            client.edit(root / name, f"limit_{n} = 0", f"limit_{n} = 1")
        peaks.append(client.peak_megabytes())
        client.close()
    row(f"Peak memory, three edits of a {len(data) / 2**20:.0f} MB file", *peaks, unit="MB")


def starts(root):
    def run(*command):
        subprocess.run(command, cwd=root, check=True, stdout=subprocess.DEVNULL)

    def imports(_):
        run(sys.executable, "-c", "import pygit2, click")

    def replace(name):
        return lambda n: run(BET, "replace", name, "--old", f"limit_{n} = 0", "-c", f"limit_{n} = 1")

    names = ["start.txt", "start.py", "start.js"]
    for name in names:
        (root / name).write_bytes(source("js" if name.endswith("js") else "py", 1000))
    *ours, log, base = in_turns(30, *map(replace, names), lambda _: run(BET, "log", "-n", "20"), imports)
    row("`bet log -n 20`", log, base, note="against `import pygit2, click`")
    for name, taken in zip(names, ours, strict=True):
        row(f"`bet replace`, 1,000 lines of {name.partition('.')[2]}", taken, base, note="the same")

    started = []
    sdk = [sys.executable, "-c", "import mcp.server; print(flush=True); input()"]

    def import_sdk(_):
        started.append(subprocess.Popen(sdk, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        started[-1].stdout.readline()

    found = in_turns(12, lambda _: started.append(Bet(root).process), import_sdk)
    for process in started:
        process.communicate(b"\n")
    row("Server start to first reply", *found, note="against `import mcp.server`")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("modules", type=Path)
    parser.add_argument("--folder", default="/var/tmp")
    parser.add_argument("--only", default="edit,memory,start")
    options = parser.parse_args()
    print("| Measure | bet | Beside | Ratio | Note |\n|---|--:|--:|--:|---|")
    for part in options.only.split(","):
        with tempfile.TemporaryDirectory(dir=options.folder, ignore_cleanup_errors=True) as scratch:
            root = Path(scratch).resolve() / "project"
            root.mkdir()
            os.environ.update(HOME=scratch, BET_HOME=f"{scratch}/stores")
            if part == "edit":
                for lines, rounds in ((1000, 200), (100_000, 40)):
                    for language in FUNCTIONS:
                        edits(root, options.modules.resolve(), language, lines, rounds)
            elif part == "memory":
                memory(root, options.modules.resolve())
            else:
                starts(root)


if __name__ == "__main__":
    main()
