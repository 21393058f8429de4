"""Replays real commits through the check for placeholders and leftovers, and plants both in the same files.

Prints the figures in docs/reference/measurements.md.
Usage: unmeant.py GIT_DIRECTORY... [--count N], or unmeant.py --cost
"""

import argparse
import random
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pygit2
from noise_commits import newest

from betools.journal import Workspace
from betools.journal.edits import checks
from betools.journal.errors import BetError
from betools.journal.model import File
from betools.journal.plan import Plan, Write
from betools.journal.text.compare import compare
from betools.journal.text.diff import shortest
from betools.journal.text.document import Document
from betools.journal.worktree.tree import FileState

OPERATION = SimpleNamespace(settings=SimpleNamespace(encoding=None))
COMMENTS = {".py": "# {}", ".yml": "# {}", ".toml": "# {}", ".md": "{}", ".html": "<!-- {} -->"} | dict.fromkeys(
    (".js", ".ts", ".tsx", ".go", ".rs", ".java"), "// {}"
)
PLACEHOLDERS = (
    "... rest of the code unchanged ...",
    "... existing code ...",
    "... (rest of file remains the same)",
    "[Remaining functions unchanged]",
    "For brevity, the rest of the code is omitted",
    "No changes below this line",
    "more code...",
    "...",
)


def versions(repository, commit):
    """Yield the path, the old bytes and the new bytes of each regular file that a commit changes."""
    diff = repository.diff(f"{commit}^", commit)
    diff.find_similar(pygit2.enums.DiffFind.FIND_RENAMES)
    for delta in diff.deltas:
        sides = [side if side.mode else None for side in (delta.old_file, delta.new_file)]
        if all(side is None or (side.mode & 0o170000 == 0o100000 and side.id in repository) for side in sides):
            yield delta.new_file.path, *(side and repository[side.id].data for side in sides)


def judge(path, *texts):
    """Return "refused", "warned" or "passed" for one whole write of a file, and the message."""
    before, after = (None if data is None else File(data, 0o100644) for data in texts)
    old, new = Document.of(before), Document.of(after)
    change = compare(path, before, after, shortest(old.keys(), new.keys()) if old and new else None)
    try:
        report = checks.check_text(OPERATION, Plan((Write(FileState(path, before, None), after, change),)), (), "")
    except BetError as error:
        return "refused", error.message
    return ("warned", report.warnings[0]) if report.warnings else ("passed", "")


def planted(path, data, chance):
    """Yield the name of each fault, and a file's text with that fault in it."""
    lines, comment = data.split(b"\n")[:-1], COMMENTS.get(Path(path).suffix)
    if comment and len(lines) >= 60:
        start = chance.randrange(len(lines) - 30)
        end = chance.choice([start + 30, len(lines)])
        indent = lines[start][: len(lines[start]) - len(lines[start].lstrip())]
        words = chance.choice(PLACEHOLDERS)
        yield words, [*lines[:start], indent + comment.format(words).encode(), *lines[end:]]
        form = chance.choice(["%d\t", "%6d→", "%d: ", "%d | "]).encode()
        numbered = [form % (n + 1) + lines[n] for n in range(start, start + 10)]
        yield "line numbers", [*lines[:start], *numbered, *lines[start + 10 :]]


def replay(directories, count):
    real, faults, chance = Counter(), Counter(), random.Random(0)
    for directory in directories:
        repository = pygit2.Repository(directory)
        for commit in newest(directory, count):
            real["commits"] += 1
            for path, before, after in versions(repository, commit):
                outcome, message = judge(path, before, after)
                real[outcome] += 1
                if message:
                    print(outcome, commit[:10], message, flush=True)
                for name, lines in planted(path, after, chance) if after and chance.random() < 0.05 else ():
                    faults[name, judge(path, after, b"\n".join([*lines, b""]))[0]] += 1
    print(dict(real))
    for (name, outcome), number in sorted(faults.items()):
        print(f"planted {name}: {number} {outcome}")


def cost():
    """Print the median processor time of a one-line edit, and of the check within it."""
    spent, check = [], checks.check_text

    def timed(*arguments):
        start = time.process_time()
        report = check(*arguments)
        spent.append(time.process_time() - start)
        return report

    checks.check_text = timed
    for size in (1000, 100_000):
        with tempfile.TemporaryDirectory() as root, Workspace(root) as workspace:
            Path(root, "a.py").write_text("".join(f"v{n} = {n}\n" for n in range(size)))
            whole, _ = [], spent.clear()
            for n in range(400, 450):
                start = time.process_time()
                workspace.replace("a.py", old=f"v{n} = {n}\n", content=f"v{n} = -{n}\n")
                whole.append(time.process_time() - start)
            edit, own = (statistics.median(times) * 1000 for times in (whole, spent))
            print(f"{size:,} lines: the edit takes {edit:.1f} ms, and the check {own:.2f} ms of that")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*")
    parser.add_argument("--count", type=int, default=1500)
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    cost() if options.cost else replay(options.directories, options.count)
