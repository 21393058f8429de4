"""A bare remote, and clones of it that each have their own store home, as machines of a team do."""

import contextlib
import itertools
import os
import subprocess
from pathlib import Path
from unittest import mock

from betools.journal import Workspace
from betools.journal.record.calls import CallEvent, Result
from betools.journal.record.recorder import Recorder
from support import Project, connect, git


class Machine(Project):
    """A checkout. `bet(...)` calls the library there, and the agent's methods record as its hooks would."""

    def __init__(self, root, home):
        self.root, self.home, self._servers = Path(root), str(home), []
        self.session, self.agent = "run-1", "claude-code"
        self._calls = itertools.count()

    def at_home(self):
        return mock.patch.dict(os.environ, BET_HOME=self.home)

    def bet(self, method, /, *arguments, **options):
        with self.at_home(), Workspace(self.root, session="person") as workspace:
            return getattr(workspace, method)(*arguments, **options)

    def run(self, *arguments, env=None, **options):
        return super().run(*arguments, env={"BET_HOME": self.home} | (env or {}), **options)

    def record(self, work):
        with self.at_home(), connect(self.root, self.session, self.agent, "hook") as service:
            return service.run(lambda operation: work(Recorder(operation)), "write")

    @contextlib.contextmanager
    def call(self, command=None, paths=(), result=Result(), **arguments):  # noqa: B008
        kind, tool = ("shell", "Bash") if command else ("native", "Write")
        event = CallEvent(f"call-{next(self._calls)}", kind, tool, command, paths, arguments)
        self.record(lambda recorder: recorder.begin(event))
        yield
        self.record(lambda recorder: recorder.end(event._replace(result=result)))

    def prompt(self, text):
        self.record(lambda recorder: recorder.prompt(text))

    def write(self, path, data):
        with self.call(paths=(path,)):
            self[path] = data

    def edit(self, path, old, new):
        assert self[path].count(old) == 1, old
        self.write(path, self[path].replace(old, new))

    def sh(self, command):
        with self.call(command):
            subprocess.run(["sh", "-ec", command], cwd=self.root, check=True, capture_output=True)

    def ran(self, command, output, exit=0):
        with self.call(command, result=Result(exit, output)):
            pass

    def commit(self, message="work"):
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD").decode().strip()

    def publish(self, **options):
        """Commit and push the files, and then the session."""
        self.commit()
        self.git("push", "-q", "origin", "HEAD")
        return self.bet("push", **options)

    def authors(self, commits):
        """Map each file that some commits add lines to, to the session of each of those lines by its text."""
        files = self.bet("blame", range=commits).files
        return {file.path: {line.text.strip(): line.session for line in file.lines} for file in files}


class Team:
    def __init__(self, top):
        self.top, self.remote = Path(top), Path(top) / "remote.git"
        git("init", "-q", "--bare", "-b", "main", self.remote)

    def start(self, files):
        """Return the first machine, whose first commit is on the remote."""
        first = self.clone("first", fetch=False)
        for path, data in files.items():
            first[path] = data
        first.commit("start")
        first.git("branch", "-M", "main")
        first.git("push", "-q", "origin", "main")
        return first

    def clone(self, name="second", *flags, fetch=True):
        git("clone", "-q", *flags, self.remote.as_uri(), self.top / name)
        machine = Machine(self.top / name, self.top / f"{name}-stores")
        if fetch:
            machine.bet("fetch")
        return machine

    def git(self, *arguments, **options):
        return git(*arguments, cwd=self.remote, **options)

    def refs(self):
        return self.git("for-each-ref", "--format=%(refname)").decode().split()

    def everything(self):
        """The content of every object that the remote has, reachable or not."""
        return self.git("cat-file", "--batch-all-objects", "--batch")
