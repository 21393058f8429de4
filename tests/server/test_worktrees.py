"""The server serves each call in the workspace where the announcing hook found the agent."""

import itertools
import shutil

import pytest

from support import send_hook

EDIT = {"file": "a.txt", "old": "a", "content": "b"}


@pytest.fixture
def tree(project):
    project["a.txt"], project[".gitignore"] = b"a\n", b".claude/\n"
    project.git("init", "-q")
    project.git("add", "-A")
    project.git("commit", "-qm", "c")
    project.git("worktree", "add", "-q", "-b", "x", ".claude/worktrees/x")
    return project.root / ".claude/worktrees/x"


class Agent:
    """Makes each call as a client does, after the hook that announces it."""

    def __init__(self, project, *flags):
        self.project, self.server = project, project.serve("--root", str(project.root), *flags)
        self._ids = itertools.count()

    def announce(self, folder, tool, /, **arguments):
        fields = {"cwd": str(folder), "tool_use_id": f"t{next(self._ids)}"}
        send_hook(self.project, "PreToolUse", f"mcp__bet__{tool}", arguments, "--root", self.project.root, **fields)

    def __call__(self, folder, tool, /, **arguments):
        self.announce(folder, tool, **arguments)
        return self.server(tool, **arguments)


@pytest.fixture
def agent(project, tree):
    return Agent(project)


@pytest.fixture
def both(project, tree):
    return lambda name="a.txt": tuple(
        p.read_bytes() if p.exists() else None for p in (project.root / name, tree / name)
    )


def test_a_relative_path_starts_at_the_agents_workspace_and_keeps_its_session(project, tree, agent, both):
    (tree / "sub").mkdir()
    agent(tree / "sub", "be-replace", **EDIT)
    assert both() == (b"a\n", b"b\n")
    project.json("rollback", "--session", "run-1", "--root", tree)
    agent(project.root, "be-replace", **EDIT)
    assert both() == (b"b\n", b"a\n")


def test_an_absolute_path_goes_to_the_workspace_that_holds_it(project, tree, agent, both):
    agent(tree, "be-write", file=str(project.root / "n"), content="main\n")
    agent(tree, "be-write", file=str(tree / "n"), content="tree\n")
    assert both("n") == (b"main\n", b"tree\n")
    assert agent(tree, "be-write", file=str(project.root.parent / "n"), content="")["code"] == "outside_root"
    reply = agent(tree, "be-apply", edits=[EDIT, EDIT | {"file": str(project.root / "a.txt")}])
    assert "two workspaces" in reply["message"]
    assert both() == (b"a\n", b"a\n")


def test_an_unannounced_call_follows_the_last_announced_one_while_its_folder_exists(tree, agent, both):
    agent.server("be-write", file="first", content="1\n")
    agent(tree, "be-read", file="a.txt")
    agent.server("be-write", file="second", content="2\n")
    assert (both("first"), both("second")) == ((b"1\n", None), (None, b"2\n"))
    shutil.rmtree(tree)
    agent.server("be-write", file="third", content="3\n")
    assert both("third") == (b"3\n", None)


def test_a_call_announced_from_a_worktree_that_has_gone_is_refused(tree, agent, both):
    agent.announce(tree, "be-replace", **EDIT)
    shutil.rmtree(tree)
    assert agent.server("be-replace", **EDIT)["code"] == "not_found"
    assert both() == (b"a\n", None)


def test_equal_calls_from_two_workspaces_land_once_in_each(project, tree, agent, both):
    for folder in (tree, project.root):
        agent.announce(folder, "be-replace", **EDIT)
    for _ in range(2):
        agent.server("be-replace", **EDIT)
    assert both() == (b"b\n", b"b\n")


def test_a_transaction_stays_in_its_workspace(project, tree, agent, both):
    agent(tree, "be-trx", action="begin")
    agent(tree, "be-replace", **EDIT)
    assert f"t1 is open in {tree}" in agent(project.root, "be-replace", **EDIT)["message"]
    assert agent(project.root, "be-read", file="a.txt")["status"] == "ok"
    assert agent(project.root, "be-trx", action="commit")["committed"] == 1
    assert both() == (b"a\n", b"b\n")


def test_a_view_of_another_workspace_is_refused(project, tree, agent, both):
    (tree / "a.txt").write_bytes(b"top\na\n")
    view = agent(project.root, "be-read", file="a.txt")["viewed_code_id"]
    reply = agent(tree, "be-replace", file="a.txt:1", content="b", viewed_code_id=view)
    assert (reply["code"], "workspace where it was read" in reply["message"]) == ("stale", True)
    assert both() == (b"a\n", b"top\na\n")


def test_a_chip_number_that_two_workspaces_gave_out_is_refused_until_it_is_listed(project, tree, agent, both):
    for folder, text in ((tree, "tree"), (project.root, "main")):
        assert agent(folder, "be-replace", file="a.txt", old="missing", content=text)["chip"] == 1
    assert f"given out in {project.root}" in agent(tree, "be-replay", chip=1, old="a")["message"]
    assert agent(tree, "be-insert-chip", **{"from": "chip://1", "to": "a.txt:0"})["code"] == "invalid"
    assert both() == (b"a\n", b"a\n")
    agent(tree, "be-insert-chip")
    agent(tree, "be-replay", chip=1, old="a")
    assert both() == (b"a\n", b"tree\n")


def test_an_entry_of_another_workspace_is_not_rolled_back_here(project, tree, agent, both):
    agent(tree, "be-replace", **EDIT)
    entry = agent(project.root, "be-replace", **EDIT)["event_id"]
    assert agent(tree, "be-trx", action="rollback", id=entry)["code"] == "invalid"
    assert both() == (b"b\n", b"b\n")


@pytest.mark.parametrize("flag", ["--read-only", "--typed"])
def test_the_servers_mode_holds_in_a_worktree(project, tree, both, flag):
    agent = Agent(project, flag)
    (tree / "only.txt").write_bytes(b"here\n")
    assert agent(tree, "be-read", file="only.txt")["status"] == "ok"
    assert agent(tree, "be-replace", **EDIT)["status"] == "error"
    assert both() == (b"a\n", b"a\n")
