"""Times `bet fetch` of one more session, and `bet blame --range` on a 50-file change, with 10 and with 1,000 published.

Every session is recorded and pushed for real. They all change the same 50 files, three each, so no index can tell
them apart by path. The change that is blamed is the work of five more sessions. Needs `git`.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from betools.journal import Workspace

FILES, RUNS = 50, 7
BET = [sys.executable, "-P", "-m", "betools.cli"]


def git(folder, *words):
    subprocess.run(["git", "-C", folder, "-c", "user.name=b", "-c", "user.email=b@example.com", *words], check=True)


class Team:
    def __init__(self, top, sessions):
        self.top, self.count, self.chance = top, 0, random.Random(0)
        self.author, self.reader = top / "author", top / "reader"
        git(top.parent, "init", "-q", "--bare", "-b", "main", top / "remote.git")
        git(top, "init", "-q", "-b", "main", self.author)
        git(self.author, "remote", "add", "origin", top / "remote.git")
        for number in range(FILES):
            text = "".join(f"def base_{number}_{n}(value):\n    return value + {n}\n\n\n" for n in range(50))
            (self.author / f"module_{number}.py").write_text(text)
        self.commit()
        for _ in range(sessions - 5):
            self.session(self.chance.sample(range(FILES), 3))
        self.commit()
        for first in range(0, FILES, 10):
            self.session(range(first, first + 10))
        self.commit()
        git(top, "clone", "-q", (top / "remote.git").as_uri(), self.reader)
        self.first_fetch = self.time("fetch")
        self.time("gc")  # so that no packing runs beside what is timed

    def commit(self):
        git(self.author, "add", "-A")
        git(self.author, "commit", "-qm", "work")
        git(self.author, "push", "-q", "origin", "main")

    def session(self, files):
        self.count += 1
        with Workspace(self.author, store=self.top / "store", session=f"run-{self.count}") as workspace:
            for number in files:
                name, path = f"added_{self.count}_{number}", f"module_{number}.py"
                text = (
                    f"def {name}(value):\n    if value is None:\n        return None\n    return {name}_of(value)\n\n\n"
                )
                workspace.insert(path, after_line=0, content=text)
            workspace.push()

    def time(self, *words, expect=b""):
        start = time.perf_counter()
        done = subprocess.run([*BET, *words], cwd=self.reader, check=True, capture_output=True)
        assert expect in done.stdout, done.stdout[-500:]
        return time.perf_counter() - start

    def fetch_one_more(self):
        self.session([0, 1, 2])
        return self.time("fetch", expect=b"New on origin: run-%d\n" % self.count)

    def blame(self):
        return self.time("blame", "--range", "HEAD~1..HEAD", expect=b"100%  300  library")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, BET_HOME=f"{folder}/stores")
        teams = [Team(Path(folder, str(size)), size) for size in (10, int(sys.argv[1]) if sys.argv[1:] else 1000)]
        print("first fetch", *(f"{team.first_fetch:.2f} s" for team in teams), sep="\t")
        for measure in (Team.blame, Team.fetch_one_more):
            few, many = map(statistics.median, zip(*([*map(measure, teams)] for _ in range(RUNS)), strict=True))
            print(measure.__name__, f"{few:.2f} s", f"{many:.2f} s", f"ratio {many / few:.2f}", sep="\t")


if __name__ == "__main__":
    main()
