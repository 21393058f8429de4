"""What the tests of reviews share: an agent that makes every kind of entry, and the page's server and browser."""

import contextlib
import json
import shutil
import signal
import subprocess
from dataclasses import replace

import pytest

from betools.journal import Workspace
from betools.journal.model import File
from betools.journal.plan import Plan, Write
from betools.journal.record.calls import CallEvent, Result
from betools.journal.record.recorder import Recorder
from betools.journal.review.session import gather
from betools.journal.text.compare import compare
from support import BET

CHROMIUM = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
"""The headless shell is the same engine without the browser's own pages, which each new window would load."""


class Agent:
    """One session in a real store. Each method gives the id of the entry that it made."""

    def __init__(self, project, session="agent", name="claude-code"):
        self.project, self.session = project, session
        self.ws = Workspace(project.root, session=session, agent=name)
        self.service = self.ws._service
        self._turn = {}

    def close(self):
        self.ws.close()

    def prompt(self, text):
        self._turn = {"turn": self._turn.get("turn", 0) + 1, "prompt": text}

    def change(self, files, message=None, *, kind="native", moved=(), mode=None, **details):
        """`files` maps paths to text or bytes, or to None to remove them. `moved` maps new paths to old."""

        def work(operation):
            writes = []
            for path, data in files.items():
                was = operation.tree.file_state(path)
                data = data.encode() if isinstance(data, str) else data
                file = None if data is None else File(data, mode or (was.file.mode if was.file else 0o100644))
                change = replace(compare(path, was.file, file), moved_from=dict(moved).get(path))
                writes.append(Write(was, file, change))
            tool = "Bash" if kind == "shell" else "Edit"
            draft = replace(operation.draft(kind, tool, message), **self._turn | details)
            return operation.apply(Plan(tuple(writes)), draft)

        return f"e{self.service.run(work, 'write')}"

    def run(self, command, output="", exit=0, description=None):
        """Record a shell call that changes nothing."""
        event = CallEvent("call", "shell", "Bash", command, description=description)
        self.record(lambda recorder: recorder.begin(event))
        self.record(lambda recorder: recorder.end(event._replace(result=Result(exit, output))))

    def record(self, work):
        self.service.run(lambda operation: work(Recorder(operation)), "write")

    def edit(self, path, old, new, message=None, **details):
        text = self.project[path].decode()
        assert text.count(old) == 1, old
        return self.change({path: text.replace(old, new)}, message, **details)

    def move(self, source, target, message=None, **details):
        return self.change({source: None, target: self.project[source]}, message, moved={target: source}, **details)

    def call(self, tool, **arguments):
        return self.service.call(tool, arguments).event_id

    def rollback(self, *ids, force=False):
        return self.ws.rollback(*ids, force=force).event_id

    def gather(self):
        return self.service.run(lambda operation: gather(operation, self.session))


@pytest.fixture(name="agent")
def agent_fixture(project):
    with contextlib.closing(Agent(project)) as agent:
        yield agent


@contextlib.contextmanager
def served(project, *args):
    """The address of a real `bet review --web`, which must stop cleanly and have had nothing to complain of."""
    command = [*BET, "review", *args, "--web", "-o", "json"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.send_signal(signal.SIGINT)
            try:
                complaints = process.communicate(timeout=20)[1]
            finally:
                process.kill()
        assert (process.returncode, complaints) == (0, b"")


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser
