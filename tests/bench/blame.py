"""Times `bet blame` against `bet log -n 20`, as whole processes, on a store of 100,000 entries.

One file of about 2,000 lines has 5,000 of them, and one in 25 of those is a rollback. Needs `git`.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from betools.journal import Workspace
from betools.journal.log.codec import to_message
from betools.journal.model import Change, File, Hunk, StoredEntry, Switch

ENTRIES, EVERY, LINES = 100_000, 20, 2_000


def as_file(lines):
    return File(b"".join(lines), 0o100644)


def history():
    """Each entry, and the file that it leaves."""
    rng, now = random.Random(0), datetime.now(UTC)
    texts = {f"{n}.txt": [b"start\n"] for n in range(50)}
    texts["hot.txt"] = [b"value_%d = compute(%d)\n" % (n, n) for n in range(LINES)]
    files, last = {path: as_file(lines) for path, lines in texts.items()}, None
    for number, (path, file) in enumerate(files.items(), 1):
        yield StoredEntry(number=number, time=now, kind="baseline", changes=(Change(path, None, file.version),)), file
    for number in range(len(files) + 1, ENTRIES + 1):
        path = f"{rng.randrange(50)}.txt" if number % EVERY else "hot.txt"
        lines, before = texts[path], files[path]
        undoing = number % (25 * EVERY) == 0
        at, line = last[1:] if undoing else (rng.randrange(len(lines)), b"value = changed(%d)\n" % number)
        switches = (Switch(last[0], 0, "on", "off"),) if undoing else ()
        last = (number, at, lines[at]) if path == "hot.txt" else last
        lines[at] = line
        files[path] = as_file(lines)
        change = Change(path, before.version, files[path].version, (Hunk(at, 1, 1),), False, 1, 1, switches=switches)
        record = StoredEntry(
            number=number,
            time=now,
            kind="edit",
            tool="be-replace",
            session=f"s{number // 500}",
            agent="bench",
            message="A reason",
            changes=(change,),
        )
        yield replace(record, kind="rollback") if undoing else record, files[path]


def build(root):
    (root / "seed").write_text("x\n")
    with Workspace(root) as ws:
        ws.read("seed")  # which makes the store
    newest = {}
    with subprocess.Popen(["git", "--git-dir", ws.store, "fast-import", "--quiet"], stdin=subprocess.PIPE) as git:
        for record, file in history():
            message, path = to_message(record), record.changes[0].path
            git.stdin.write(b"commit refs/heads/journal\ncommitter bet <bet@localhost> 0 +0000\n")
            git.stdin.write(b"data %d\n%b\nM 644 inline %b\n" % (len(message), message, path.encode()))
            git.stdin.write(b"data %d\n%b\n" % (len(file.data), file.data))
            newest[path] = file.data
    for path, data in newest.items():
        (root / path).write_bytes(data)
        (root / path).chmod(0o644)


def bet(root, *args):
    """The processor time of the whole process, which other load on the machine affects least."""
    start = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "betools.cli", *args], cwd=root, stdout=subprocess.DEVNULL, check=True)
    return sum(os.times()[2:4]) - start


def compare(root, title):
    runs = [(bet(root, "log", "-n", "20"), bet(root, "blame", "hot.txt")) for _ in range(5)]
    log, blame = map(statistics.median, zip(*runs, strict=True))
    print(f"{title}: log {log:.2f} s, blame {blame:.2f} s, {blame / log:.1f} times", flush=True)


def main():
    with tempfile.TemporaryDirectory() as top:
        os.environ.update(HOME=top, BET_HOME=f"{top}/stores")
        (root := Path(top, "project")).mkdir()
        build(root)
        bet(root, "status")  # which builds the index
        compare(root, "as built")
        alive = {line.rpartition("(")[2][:-1] for line in (root / "hot.txt").read_text().splitlines()}
        old = next(n for n in range(ENTRIES - 4000 * EVERY, ENTRIES, EVERY) if str(n) in alive)
        bet(root, "rollback", f"e{old}")
        compare(root, "after undoing one edit from 4,000 steps back")
        with Workspace(root) as ws:
            ws.insert("hot.txt", after_line=0, content="later")
        bet(root, "redo")
        compare(root, "after another edit, and a redo")


if __name__ == "__main__":
    main()
