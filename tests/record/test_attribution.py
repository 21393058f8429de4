"""Whose a change is taken to be, however the events arrive."""

import pytest

from betools.journal import Workspace
from betools.journal.record.calls import CallEvent
from support import numbered, refused


def test_what_changes_between_calls_is_outside_and_survives_a_rollback(project, ws, agent, story):
    project["a"], project["b"] = numbered(9), b"b\n"
    with agent.call(paths=["a"]):
        project["a"] = project["a"].replace(b"line 1", b"agent")
    project["a"] += b"human\n"
    agent.sh("rm b")
    project["mine"] = b"m\n"
    agent.sh("true")
    assert story() == [("native", "a"), ("outside", "a"), ("shell", "b"), ("outside", "mine")]
    ws.rollback(session="last")
    assert project.files() == {"a": numbered(9) + b"human\n", "b": b"b\n", "mine": b"m\n"}


def test_a_native_entry_holds_only_the_files_named(project, ws, agent, story):
    with agent.call(paths=["new/deep/a"], content="a\n"):
        project["new/deep/a"], project["mine"] = b"a\n", b"m\n"
    assert story() == [("native", "new/deep/a")]
    assert ws.rollback().warnings == ()
    assert [path.name for path in project.root.iterdir()] == ["mine"]


def test_a_tool_that_names_a_folder_is_recorded_by_a_scan(project, ws, agent):
    project["d/a"] = b"a\n"
    with agent.call(paths=["d"]):
        project["d/a"] = None
        (project.root / "d").rmdir()
    ws.rollback()
    assert project["d/a"] == b"a\n"


def test_what_others_record_during_a_command_is_not_the_commands(project, ws, agent, other, story):
    with agent.call():
        ws.write("theirs", content="t\n")
        with other.call(paths=["native"]):
            project["native"] = b"n\n"
        project["own"] = b"o\n"
    assert story() == [("edit", "theirs"), ("native", "native"), ("shell", "own")]


@pytest.mark.parametrize("arguments", [{}, {"content": "n\n"}], ids=["patch", "write"])
def test_a_command_that_ends_first_leaves_an_edit_to_its_tool(project, agent, other, story, arguments):
    command, edit = agent.begin(), other.begin(paths=["a"], **arguments)
    project["a"], project["b"] = b"n\n", b"b\n"
    agent.end(command)
    other.end(edit)
    assert (story(session="run-1"), story(session="run-2")) == ([("shell", "b")], [("native", "a")])


@pytest.mark.parametrize("paths", [(), ["a"]], ids=["shell", "native"])
def test_repeated_events_record_once(project, ws, agent, story, paths):
    project["a"] = b"a\n"
    request = agent.again(agent.begin(paths=paths))
    project["a"] = b"agent\n"
    agent.end(request)
    agent.end(request)
    project["a"] = b"human\n"
    agent.end(request)
    agent.snapshot()
    assert story()[:-1] == [("native" if paths else "shell", "a"), ("outside", "a")]
    assert ws.rollback(session="run-1", force=True).gaps == ()


@pytest.mark.parametrize("paths", [(), ["a"]], ids=["shell", "native"])
@pytest.mark.parametrize("new_turn", [False, True])
def test_a_call_that_was_refused_gets_none_of_the_humans_work(project, ws, agent, paths, new_turn):
    project["a"] = b"a\n"
    agent.begin(paths=paths, content="agent\n")
    project["a"] = b"human\n"
    if new_turn:
        agent.prompt("not like that")
    agent.sh("echo > b")
    project["later"] = b"l\n"
    agent.stop()
    ws.rollback(session="run-1")
    assert project.files() == {"a": b"human\n", "later": b"l\n"}


def test_at_the_end_of_a_turn_a_call_without_an_end_gets_only_what_it_predicted(project, ws, agent, story):
    project["a"] = b"one\r\ntwo\r\n"
    agent.begin(paths=["a"], old_string="one\ntwo", new_string="1\n2")
    project["a"] = b"1\r\n2\r\n"
    agent.stop()
    agent.begin()
    project["b"] = b"b\n"
    agent.stop()
    project["b"] = b"human\n"
    agent.stop()
    assert story() == [("native", "a"), ("outside", "b")]
    assert [(gap.path, gap.reason) for gap in ws.rollback(session="run-1").gaps] == [("b", "uncertain")]


def test_after_a_client_died_a_rollback_brings_back_what_its_command_deleted(project, ws, agent):
    project["a"] = b"a\n"
    agent.begin("rm -rf *")
    project["a"] = None
    assert ws.rollback().gaps == ()
    assert project["a"] == b"a\n"


def test_a_command_that_outlives_its_turn_is_still_recorded(project, agent, story):
    with agent.call():
        agent.prompt("and also")
        project["a"] = b"a\n"
    assert story() == [("shell", "a")]


def test_with_no_beginning_only_what_the_arguments_explain_is_the_tools(project, ws, agent, story):
    project["a"], project["b"] = b"x\n", b"x\n"
    agent.snapshot()
    project["a"], project["b"], project["c"] = b"y\n", b"y\nhuman\n", b"y\n"
    for path in "abc":
        arguments = {"content": "y\n"} if path == "c" else {"edits": [{"old_string": "x", "new_string": "y"}]}
        agent.end(CallEvent(path, "native", "Edit", None, [path], arguments))
    assert story(all=True)[2:] == [("native", "a"), ("outside", "b"), ("baseline", "c"), ("native",)]
    assert [(gap.path, gap.reason) for gap in ws.review().gaps] == [("b", "uncertain"), ("c", "unrecorded")]


def test_a_failed_edit_changed_nothing(project, agent, story):
    project["a"] = b"a\n"
    request = agent.begin(paths=["a"], old_string="a", new_string="b")
    project["a"] = b"human\n"
    agent.end(request, failed=True)
    assert story() == [("outside", "a")]


def test_entries_carry_their_turn_and_no_token(project, ws, agent):
    token = "ghp_" + "a1" * 18
    for text in ("first", "first", f"use {token}"):
        agent.prompt(text)
    agent.sh(f"echo > a # {token}")
    with Workspace(project.root, session="run-1") as same:
        same.write("b", content="")
    ws.write("c", content="")
    assert [(e.turn, e.prompt, e.command) for e in ws.log().entries] == [
        (None, None, None),
        (2, "use [masked]", None),
        (2, "use [masked]", "echo > a # [masked]"),
    ]


def test_a_setting_keeps_prompts_out_of_the_store(project, ws, agent, tmp_path):
    project[".bet.toml"] = b"prompts = false\n"
    agent.prompt("confidential")
    agent.sh("echo > a")
    assert [(entry.turn, entry.prompt) for entry in ws.log().entries] == [(1, None)]
    assert not [p for p in (tmp_path / "stores").rglob("*") if p.is_file() and b"confidential" in p.read_bytes()]


GIT = "git -c user.name=t -c user.email=t@example.com"


@pytest.fixture(params=[True, False], ids=["reflog", "no reflog"])
def branches(project, request):
    """`ahead` is two commits ahead of `main`, which is checked out."""
    project["a"], project["b"] = numbered(9), b"b\n"
    project.git("init", "-b", "main")
    project.git("config", "core.logAllRefUpdates", str(request.param))
    project.git("add", ".")
    project.git("commit", "-m", "one")
    project.git("switch", "-c", "ahead")
    project["a"], project["c"] = b"upstream\n" + numbered(9), b"c\n"
    for name in "ac":
        project.git("add", name)
        project.git("commit", "-m", name)
    project.git("switch", "main")


@pytest.mark.parametrize("move", ["switch ahead", "merge ahead", "rebase ahead", "reset --hard ahead"])
def test_what_git_did_by_moving_head_is_undone_only_by_id(project, ws, agent, branches, move):
    agent.sh(f"{GIT} {move}; echo own > b")
    own, by_git = ws.log().entries
    assert (own.flags, by_git.flags) == (("inferred",), ("inferred", "git"))
    assert "upstream" not in project.json("diff", "--session", "last")["diff"]
    assert [(gap.reason, by_git.id in gap.hint) for gap in ws.rollback(session="last").gaps] == [("git", True)]
    assert project.files() == {"a": b"upstream\n" + numbered(9), "b": b"b\n", "c": b"c\n"}
    assert ws.status().can_undo is None
    with refused("not_found", f"bet rollback {by_git.id}"):
        ws.rollback()
    ws.rollback(by_git.id)
    assert project.files() == {"a": numbered(9), "b": b"b\n"}


@pytest.mark.parametrize("branches", [True], indirect=True)
def test_an_edit_after_a_move_is_told_from_it(project, ws, agent, branches):
    agent.sh(f"{GIT} merge ahead; echo own >> a; {GIT} commit -am own")
    ws.rollback()
    assert project["a"] == b"upstream\n" + numbered(9)


@pytest.mark.parametrize("branches", [True], indirect=True)
@pytest.mark.parametrize("line", [1, 5])
@pytest.mark.parametrize("dirty", [b"", b"human\n"])
@pytest.mark.parametrize(
    "steps", ["EDIT; GIT commit -am own; GIT rebase ahead", "GIT stash; GIT merge ahead; GIT stash pop || :; EDIT"]
)
def test_an_edit_is_told_from_a_move_of_a_file_that_was_not_clean(project, ws, agent, branches, steps, dirty, line):
    project["a"] += dirty
    agent.sh(steps.replace("GIT", GIT).replace("EDIT", f"sed -i 's/line {line + 1}/own/' a"))
    patch = project.json("export")["content"]
    assert ("+own" in patch, "+upstream" in patch, "+human" in patch) == (True, False, False)
    ws.rollback(session="last")
    assert project["a"] == b"upstream\n" + numbered(9) + dirty


def test_a_branch_starts_before_what_the_command_committed(project, agent, branches):
    start = project.git("rev-parse", "HEAD").decode().strip()
    agent.sh(f"echo own >> b; {GIT} commit -am own")
    assert project.json("export", "--branch", "z")["base"] == start
    assert project.git("show", "z:b") == b"b\nown\n"


def test_committing_and_discarding_are_the_commands_own(project, ws, agent, branches):
    agent.sh(f"echo own > a; {GIT} commit -am own")
    project["b"] = b"not committed\n"
    agent.sh(f"{GIT} reset --hard")
    ws.rollback(session="last")
    assert project.files() == {"a": numbered(9), "b": b"not committed\n"}


def test_a_nested_repositorys_head_counts_too(project, ws, agent):
    project["lib/a"] = b"a\n"
    agent.sh(f"cd lib; git init; git add a; {GIT} commit -m 1; echo b > a; {GIT} commit -am 2")
    project.git("-C", "lib", "checkout", "HEAD~")
    agent.sh("true")
    assert [(entry.kind, entry.flags) for entry in ws.log().entries] == [
        ("outside", ("git",)),
        ("shell", ("inferred",)),
    ]


def test_a_checkout_in_a_nested_repository_is_gits_though_the_root_is_in_no_repository(project, ws, agent):
    project["notes"] = b"1\n"
    project.git("init", "-q", "lib")
    for text in (b"1\n", b"2\n"):
        project["lib/a"] = text
        project.git("-C", "lib", "add", "a")
        project.git("-C", "lib", "commit", "-qm", "Change a")
    agent.sh("git -C lib checkout -q HEAD~1; echo 2 >> notes")
    ws.rollback(session="run-1")
    assert project.files() == {"notes": b"1\n", "lib/a": b"1\n"}
