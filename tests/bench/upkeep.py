"""How large a store gets with nobody tending it, and how quick it stays.

python tests/bench/upkeep.py size  [FOLDER]   5,000 edits of a 50 KB file, in three ways
python tests/bench/upkeep.py scale [FOLDER]   100,000 entries and 20,000 files, against a new store
python tests/bench/upkeep.py gc    [FOLDER]   gc and forget on a copy of that store, beside a server

Everything is made in FOLDER, which should be on a real disk. The large store is used again if it is there.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import statistics
import string
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from betools.cli import main as bet
from betools.journal import Workspace
from betools.journal.caller import Caller
from betools.journal.location import disk_usage, store_path
from betools.journal.log.codec import to_message
from betools.journal.maintenance import repack
from betools.journal.maintenance.repack import Walk
from betools.journal.model import Change, File, Hunk, StoredEntry
from betools.journal.project import Project
from betools.journal.service import Service
from betools.journal.store.objects import BLOB, TREE, Commit, Raw
from betools.journal.store.refs import JOURNAL
from support import BET, Server

MODE = 0o100644
SERVE = [*BET, "serve", "-o", "json"]


def megabytes(count):
    return f"{count / 1e6:.1f} MB"


def store_of(root):
    return store_path(str(root), os.environ["BET_HOME"])


def fresh(root):
    for folder in (root, store_of(root)):
        shutil.rmtree(folder, ignore_errors=True)
    root.mkdir()
    return root


def settle(root):
    """Wait until no helper is at work."""
    time.sleep(1.5)
    with repack.opened(Project(root).journal, 600):
        pass


def through_a_server(root, edits):
    server = Server(SERVE, root)
    for line, text in edits:
        assert server("be-replace", file=f"a.txt:{line}", content=text)["status"] == "ok"
    server.kill()


def through_the_library(root, edits):
    with Workspace(root) as ws:
        for line, text in edits:
            ws.replace(f"a.txt:{line}", content=text)


def a_process_each(root, edits):
    """Forked, which spares each command its imports and nothing else."""
    import betools.cli.commands.edit
    import betools.journal.tools  # noqa: F401

    for line, text in edits:
        sys.stdout.flush()
        if not (child := os.fork()):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            try:
                bet(["replace", f"{root}/a.txt:{line}", "-c", text, "--root", str(root)])
            except SystemExit as end:
                os._exit(end.code)
        assert os.waitpid(child, 0)[1] == 0


def size(folder, options):
    """The lines are random letters, so they compress far worse than code."""
    rng = random.Random(1)

    def text():
        return "".join(rng.choices(string.ascii_letters, k=49))

    def edits(store, sizes):
        for count in range(1, options.edits + 1):
            yield rng.randint(1, 1000), text()
            if count % 50 == 0:
                sizes.append(disk_usage(store))

    for way in (through_a_server, through_the_library, a_process_each):
        if options.only not in way.__name__:
            continue
        root, sizes = fresh(folder / way.__name__), []
        (root / "a.txt").write_text("".join(f"{text()}\n" for _ in range(1000)))
        start = time.perf_counter()
        way(root, edits(store_of(root), sizes))
        each = (time.perf_counter() - start) / options.edits
        settle(root)
        print(
            f"{way.__name__.replace('_', ' ')}: {megabytes(sizes[-1])} at the last edit, "
            f"{megabytes(disk_usage(store_of(root)))} at rest, at most {megabytes(max(sizes))} "
            f"({each * 1000:.1f} ms an edit)"
        )


def source(rng, count):
    return [f"value_{n} = {rng.getrandbits(32)}\n".encode() for n in range(count)]


def build(root, entries, files):
    """Folders of 100 files, sessions of 50 one-line edits, 60 days: written through the store layer."""
    rng, service = random.Random(2), Service(Project(fresh(root)), Caller("library", "bench"))
    service.run(lambda _: None, "write")
    lines = {f"d{n // 100:03}/f{n % 100:02}.txt": source(rng, 40) for n in range(files)}
    paths, folders, top, now = list(lines), defaultdict(dict), {}, datetime.now(UTC)
    versions, tip = {}, None
    with repack.opened(service.project.journal, 0) as shop:

        def put(path):
            file = File(b"".join(lines[path]), MODE)
            versions[path] = file.version
            folder, name = path.split("/")
            folders[folder][name] = b"100644 %b\0%b" % (name.encode(), bytes.fromhex(shop.add(Raw(BLOB, file.data))))
            return folder

        def commit(number, changed, **fields):
            for folder in changed:
                tree = shop.add(Raw(TREE, b"".join(folders[folder].values())))
                top[folder] = b"40000 %b\0%b" % (folder.encode(), bytes.fromhex(tree))
            record = StoredEntry(number=number, time=now - timedelta(days=60) * (1 - number / entries), **fields)
            tree, message = shop.add(Raw(TREE, b"".join(top.values()))), to_message(record)
            return shop.add(Commit.new(tree, tip, record.time, message).raw())

        changed = dict.fromkeys([put(path) for path in paths])
        tip = commit(1, changed, kind="baseline", changes=tuple(Change(p, None, versions[p]) for p in paths))
        for number in range(2, entries + 1):
            path, at = paths[0] if number % 100 == 0 else rng.choice(paths), rng.randrange(40)
            before, lines[path][at] = versions[path], f"value_{at} = {number}\n".encode()
            folder, session = put(path), number // 50
            who = {"session": f"cli-{session:08x}", "agent": "cli"} if session % 4 else {"session": f"{session:08x}"}
            change = Change(path, before, versions[path], (Hunk(at, 1, 1),), added=1, removed=1)
            tip = commit(number, [folder], kind="edit", tool="be-replace", changes=(change,), **who)
        walk = Walk(shop.read)
        walk.follow(tip)
        shop.build(walk.lines)
        shop.build_index(tip)
        service.run(lambda _: (shop.install("generation"), shop.point({JOURNAL: tip})), "write")
    service.close()
    for path in paths:
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_bytes(b"".join(lines[path]))


def large(folder, options):
    root = folder / f"large-{options.entries}"
    if not (root / "d000").exists():
        start = time.perf_counter()
        builder = multiprocessing.Process(target=build, args=(root, options.entries, options.entries // 5))
        builder.start()  # or its memory would count towards every later child's peak
        builder.join()
        assert builder.exitcode == 0
        print(f"built {root} in {time.perf_counter() - start:.0f} s")
    print(f"the large store takes {megabytes(disk_usage(store_of(root)))}", flush=True)
    return root


def timed(times, call, *args, **options):
    start = time.perf_counter()
    result = call(*args, **options)
    times.append((time.perf_counter() - start) * 1000)
    return result


def command(root, *words):
    subprocess.run([*BET, *words], cwd=root, check=True, capture_output=True)


def scale(folder, options):
    """The two stores take turns, so that a busy machine slows both alike."""
    roots, rng = [fresh(folder / "new"), large(folder, options)], random.Random()
    (roots[0] / "d000").mkdir()
    (roots[0] / "d000/f00.txt").write_bytes(b"".join(source(rng, 40)))
    path, times = "d000/f00.txt", defaultdict(lambda: ([], []))
    servers = [Server(SERVE, root) for root in roots]
    for _ in range(options.rounds * 10):
        for n, server in enumerate(servers):
            edit = {"file": f"{path}:{rng.randint(1, 40)}", "content": f"x = {rng.random()}"}
            assert timed(times["be-replace"][n], server, "be-replace", **edit)["event_id"]
            assert timed(times["be-log, limit 20"][n], server, "be-log", limit=20)["entries"]
            assert timed(times["be-trx rollback"][n], server, "be-trx", action="rollback")["event_id"]
    for server in servers:
        server.kill()
    for _ in range(options.rounds):
        for n, root in enumerate(roots):
            edit = ["replace", f"{path}:{rng.randint(1, 40)}", "-c", f"x = {rng.random()}"]
            timed(times["bet replace"][n], command, root, *edit)
            for words in ("log -n 20", "rollback", f"log {path}", "log d001/f00.txt", "sessions"):
                timed(times[f"bet {words}"][n], command, root, *words.split())
    log = statistics.median(times["bet log -n 20"][1])
    print(f"{'median, ms':24}{'new':>8}{'large':>8}{'ratio':>7}{'to log':>8}")
    for name, pair in times.items():
        new, big = map(statistics.median, pair)
        print(f"{name:24}{new:8.1f}{big:8.1f}{big / new:7.2f}" + f"{big / log:8.2f}" * name.startswith("bet"))


def gc(folder, options):
    original, root = large(folder, options), fresh(folder / "copy")
    shutil.copytree(original, root, dirs_exist_ok=True)
    shutil.copytree(store_of(original), store_of(root))
    server = Server(SERVE, root)
    for words in ("gc", "gc --keep 30d", "forget d000/f00.txt --yes"):
        times, start = [], time.perf_counter()
        process = subprocess.Popen([*BET, *words.split()], cwd=root, stdout=subprocess.DEVNULL)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            reply = timed(times, server, "be-replace", file="d001/f01.txt:1", content=str(time.time()))
            assert reply["status"] == "ok", reply
            time.sleep(0.1)
        process.returncode = ended[1]
        assert ended[1] == 0
        print(
            f"bet {words}: {time.perf_counter() - start:.0f} s, peak memory {megabytes(ended[2].ru_maxrss * 1024)}, "
            f"store {megabytes(disk_usage(store_of(root)))}; slowest of {len(times)} edits {max(times):.0f} ms",
            flush=True,
        )
    server.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["size", "scale", "gc"])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--edits", type=int, default=5000)
    parser.add_argument("--only", default="", help="for size: server, library or process")
    parser.add_argument("--entries", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.folder or scratch).resolve()
        (folder / "home").mkdir(parents=True, exist_ok=True)
        for name in [name for name in os.environ if name.startswith(("BET_", "XDG_"))]:
            del os.environ[name]
        os.environ.update(HOME=str(folder / "home"), BET_HOME=str(folder / "stores"))
        globals()[options.what](folder, options)
