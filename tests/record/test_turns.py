"""Listing turns, and undoing them one prompt at a time."""

import shutil
import subprocess

import pytest

from betools.journal import Workspace
from betools.journal.log.open_calls import OpenCalls
from betools.journal.log.tables import OPEN_CALLS
from support import connect, numbered, refused


@pytest.fixture
def me(project):
    with Workspace(project.root, session="person") as workspace:
        yield workspace


@pytest.fixture
def own(project):
    """The agent's own use of bet."""
    with Workspace(project.root, session="run-1") as workspace:
        yield workspace


def turn(agent, prompt, *commands):
    agent.prompt(prompt)
    for command in commands:
        agent.sh(command)
    agent.stop()


@pytest.fixture
def three(project, agent):
    """Three turns, each of which changes a line and makes a file. Calling it gives the turns that are in force."""
    project["a"] = numbered(9)
    for n in (1, 2, 3):
        turn(agent, f"task {n}", f"sed -i 's/line {3 * n - 1}/turn {n}/' a", f"echo {n} > t{n}")

    def in_force():
        found = [n for n in (1, 2, 3) if project[f"t{n}"]]
        assert found == [n for n in (1, 2, 3) if b"turn %d" % n in project["a"]]
        return found

    return in_force


def prompts(result):
    return [one.prompt for one in result.turns]


def test_each_undo_goes_one_turn_back_and_redo_returns(agent, me, three):
    turn(agent, "only a question", "ls")
    assert (prompts(me.undo(preview=True)), three()) == (["task 3"], [1, 2, 3])
    assert (prompts(me.undo()), three()) == (["task 3"], [1, 2])
    assert (prompts(me.undo()), three()) == (["task 2"], [1])
    assert [(t.number, t.undone, t.files) for t in me.turns()] == [
        (3, True, ("a", "t3")),
        (2, True, ("a", "t2")),
        (1, False, ("a", "t1")),
    ]
    me.redo()
    assert (prompts(me.undo()), three()) == (["task 2"], [1])
    me.undo()
    with refused("not_found", "no turn has changes"):
        me.undo()


def test_several_turns_are_one_rollback_and_undone_ones_are_passed_over(me, three):
    assert prompts(me.rollback(turn=2)) == ["task 2"]
    result = me.undo(5)
    assert (prompts(result), three()) == (["task 3", "task 1"], [])
    assert "Only 2 of the 5 turns" in result.warnings[-1]
    me.redo()
    assert three() == [1, 3]


def test_a_file_narrows_the_undo_to_the_newest_turn_that_changed_it(project, me, three):
    (undone,) = me.undo(file="t2").turns
    assert (undone.number, undone.undone, undone.partly_undone) == (2, False, True)
    assert (project["t2"], project["t3"]) == (None, b"3\n") and b"turn 2" in project["a"]


def test_the_newest_turn_of_any_session_goes_first(project, agent, other, me):
    turn(agent, "one", "echo > a")
    turn(other, "two", "echo > b")
    turn(agent, "three", "echo > c")
    assert prompts(me.undo(session="run-2", preview=True)) == ["two"]
    assert [(t.session, t.number) for t in me.undo(2).turns] == [("run-1", 2), ("run-2", 1)]
    assert list(project.files()) == ["a"]
    assert [t.prompt for t in me.turns(session="run-1", limit=1)] == ["three"]


def test_what_followed_no_prompt_is_turn_0(project, agent, me):
    agent.sh("echo > a")
    agent.sh("echo > b")
    turn(agent, "one", "echo > c")
    assert [(t.number, t.prompt, t.files) for t in me.turns()] == [(1, "one", ("c",)), (0, None, ("a", "b"))]
    me.undo()
    me.undo()
    assert project.files() == {}


def test_a_persons_rollbacks_and_restores_are_no_turn(project, me, three):
    me.rollback(turn=1)
    me.write("mine", content="x")
    me.restore("t2", at="e0")
    assert me.undo().turns[0].files == ("mine",)
    assert (prompts(me.undo()), project["t1"], project["t2"]) == (["task 3"], None, None)


def test_a_turn_that_was_reverted_by_hand_is_reported_once(project, agent, me):
    project["a"] = b"a\n"
    turn(agent, "one", "echo > b")
    turn(agent, "two", "echo changed > a")
    project["a"] = b"a\n"
    assert "by hand" in me.undo().warnings[0]
    assert prompts(me.undo()) == ["one"]


def test_an_agents_rollback_is_work_of_its_turn_and_undo_does_not_circle(agent, me, own, three):
    agent.prompt("take that back")
    own.trx("rollback", step=2)
    assert (prompts(me.undo()), three()) == (["take that back"], [1, 2, 3])
    me.redo()
    assert (prompts(me.undo(3, preview=True)), three()) == (["take that back", "task 3", "task 2"], [1, 2])
    assert [prompts(me.undo()) for _ in range(4)] == [["take that back"], ["task 3"], ["task 2"], ["task 1"]]
    assert three() == []


def test_a_turn_that_rolled_back_all_of_its_own_edits_is_passed_over(agent, me, own, three):
    turn(agent, "try it", "echo > tried")
    own.trx("rollback")
    assert prompts(me.undo()) == ["task 3"]


def test_an_agent_that_is_asked_to_undo_goes_further_back_each_time(agent, own, three):
    for prompt, call, left in [("a", own.undo, [1, 2]), ("b", own.undo, [1]), ("c", own.redo, [1, 2])]:
        agent.prompt(prompt)
        call()
        assert three() == left
    assert prompts(own.undo()) == ["task 2"]


@pytest.mark.parametrize("command", ["echo more >> run.log", "rm -r node_modules"])
def test_a_turn_that_cannot_be_undone_stops_undo_once(project, agent, me, command):
    project[".gitignore"], project["run.log"], project["node_modules/x/a.js"] = b"*.log\nnode_modules\n", b"1\n", b"x"
    project.git("init")
    turn(agent, "one", "echo > a")
    turn(agent, "two", command)
    for preview in (True, False):
        with refused("not_found", 'cannot undo turn 2 .*"two"') as caught:
            me.undo(preview=preview)
        assert command.split()[-1] in f"{caught.value.message} {caught.value.gaps}"
    assert project["a"] and not me.turns()[0].undone
    result = me.undo()
    assert (prompts(result), result.gaps, project["a"]) == (["one"], (), None)


def test_only_the_undone_turns_gaps_are_shown(project, agent, me):
    project[".gitignore"], project["1.log"], project["2.log"] = b"*.log\n", b"1\n", b"2\n"
    project.git("init")
    for n in (1, 2):
        turn(agent, f"task {n}", f"echo > t{n}", f"echo more >> {n}.log")
    for n, undo in ((2, lambda: me.rollback(turn=2)), (1, me.undo)):
        result = undo()
        assert [gap.path for gap in result.gaps] == [f"{n}.log"]
        assert (result.turns[0].undone, result.turns[0].partly_undone) == (False, True)


def test_private_files_come_back_and_their_secrets_stay_out_of_prompts(project, agent, me):
    project[".env"] = b"DB_PASSWORD=swordfish-4-ever\n"
    turn(agent, "one", "echo > a")
    turn(agent, "drop swordfish-4-ever", "rm .env")
    result = me.undo()
    assert project[".env"] == b"DB_PASSWORD=swordfish-4-ever\n" and result.turns[0].undone
    assert "swordfish" not in f"{result.turns} {me.turns()}"


def test_an_uncertain_entry_is_in_its_suspects_turn(project, agent, me):
    project["gone"], project["changed"] = b"g\n", b"c\n"
    turn(agent, "one", "echo > a")
    agent.prompt("two")
    agent.begin("make")
    project["gone"], project["changed"] = None, b"perhaps mine\n"
    result = me.undo()
    assert (prompts(result), [(gap.path, gap.reason) for gap in result.gaps]) == (["two"], [("changed", "uncertain")])
    assert (project["gone"], project["changed"]) == (b"g\n", b"perhaps mine\n")
    assert prompts(me.undo()) == ["one"]


def test_a_conflict_names_the_turn_and_changes_nothing(project, me, three):
    project["a"] = project["a"].replace(b"turn 3", b"mine")
    before = project.files()
    with refused("conflict", "turn 3 of session run-1"):
        me.undo()
    assert project.files() == before
    assert prompts(me.undo(force=True)) == ["task 3"]


def test_turns_are_counted_when_prompts_are_not_kept(project, agent, me):
    project[".bet.toml"] = b"prompts = false\n"
    turn(agent, "one", "echo > a")
    turn(agent, "two", "echo > b")
    assert [(t.number, t.prompt, t.files) for t in me.undo().turns] == [(2, None, ("b",))]


def test_turn_numbers_go_on_after_the_notes_of_open_calls_are_lost(project, agent, me, three):
    def lose():
        with connect(project.root) as service:
            service.run(lambda operation: operation.journal.save(OPEN_CALLS, OpenCalls()), "write")

    lose()
    agent.sh("echo > late")
    lose()
    turn(agent, "task 4", "echo > t4")
    found = [(t.number, t.prompt, t.files) for t in me.turns(limit=2)]
    assert found == [(4, "task 4", ("t4",)), (3, "task 3", ("a", "late", "t3"))]


def test_a_turn_that_lost_entries_to_pruning_says_so(project, agent, me, ago):
    ago(days=9)
    turn(agent, "one", "echo > a")
    turn(agent, "two", "echo > b")
    ago(days=0)
    agent.sh("echo > c")
    turn(agent, "three", "echo > d")
    me.gc(keep="2d")
    with refused("not_found", "pruned"):
        me.rollback(turn=1)
    with refused("not_found", "pruned"):
        me.rollback(to="5d")
    assert me.undo().gaps == ()
    assert "pruned" in me.undo().gaps[0].message
    with refused("not_found", "pruned"):
        me.undo()
    assert sorted(project.files()) == ["a", "b"]


def test_turn_narrows_the_log_diff_review_and_export(me, three):
    assert {entry.turn for entry in me.log(turn="2..last").entries} == {2, 3}
    for patch in (me.diff(turn=2).decode(), me.export(turn=2).content):
        assert "+turn 2" in patch and "+turn 1" not in patch and "turn 3" not in patch
    review = me.review(turn="last")
    assert (review.turn, [file.path for file in review.files], review.added) == ("3", ["a", "t3"], 2)
    me.rollback(turn="1..2")
    assert three() == [3]


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("not_found", lambda me: me.rollback(turn=7)),
        ("invalid", lambda me: me.log(turn="3..1")),
        ("invalid", lambda me: me.diff(turn="")),
        ("invalid", lambda me: me.rollback("e2", turn=1)),
        ("invalid", lambda me: me.rollback(step=1, turn=1)),
        ("invalid", lambda me: me.undo(0)),
        ("invalid", lambda me: me.undo("2")),
        ("invalid", lambda me: me.turns(limit=-1)),
        ("not_found", lambda me: me.undo(session="")),
    ],
)
def test_bad_turns_are_refused(me, three, code, call):
    with refused(code):
        call(me)
    assert three() == [1, 2, 3]


def test_undo_reads_no_more_of_a_long_history_than_of_a_short_one(project, agent, me):
    def steps_of_sqlite():
        turn(agent, f"task {len(project.files())}", "echo > new")
        counted = []
        me._service.run(lambda o: o.journal._current_index().db.set_progress_handler(lambda: counted.append(1), 10))
        me.undo()
        return len(counted)

    def add_history(name, count):
        with Workspace(project.root, session=name) as earlier:
            for n in range(count):
                earlier.write(name, content=str(n))

    add_history("short", 20)
    short = steps_of_sqlite()
    add_history("long", 300)
    assert 0 < steps_of_sqlite() < 1.5 * short


def test_the_commands_show_prompts_as_text_and_pick_from_a_list(project, agent, three):
    turn(agent, "red \x1b[31m\nalert", "echo > b")
    assert b"    red \\x1b[31m alert\n    b\n" in project.run("turns").stdout
    assert project.run("undo").stdout.startswith(b"Turn 4 of session run-1: red \\x1b[31m alert\nUndid e")
    assert b"Nothing was undone" in project.run("undo", "-i").stdout
    shown = project.run("undo", "-i", stdin=b"z\nb c\n").stdout
    assert b"Type a letter" in shown and three() == [3]
    assert project.json("undo")["turns"][0]["prompt"] == "task 3"
    assert "bet rollback" in project.json("undo", "e3")["message"]


def test_a_review_of_one_turn_undoes_only_that_turns_hunk(project, agent):
    turn(agent, "one", "seq 9 > a")
    turn(agent, "two", "sed -i s/5/five/ a")
    page = project.run("review", "--turn", "2", "--html", "-").stdout
    assert b'"turn":"2"' in page and b'"prompt":"one"' not in page
    shown = project.run("review", "--turn", "2", "-i", stdin=b"n\n").stdout
    assert shown.startswith(b"Turn 2 of session run-1") and project["a"] == b"1\n2\n3\n4\n5\n6\n7\n8\n9\n"


@pytest.fixture
def tree(project, hook):
    """A worktree. Turn 1 makes a file in the checkout and one there, and turn 2 only one there."""
    project["a"], project[".gitignore"] = b"a\n", b".claude/\n"
    project.git("init", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-m", "One")
    project.git("worktree", "add", "-b", "x", ".claude/worktrees/x")
    tree = project.root / ".claude/worktrees/x"
    for n, places in enumerate([[project.root, tree], [tree]], 1):
        hook("UserPromptSubmit", None, None, "--root", project.root, prompt=f"task {n}")
        for place in places:
            call, how = ("Bash", {"command": f"echo > t{n}"}, "--root", project.root), {"tool_use_id": f"{n}{place}"}
            hook("PreToolUse", *call, cwd=str(place), **how)
            subprocess.run(["sh", "-c", f"echo > t{n}"], cwd=place, check=True)
            hook("PostToolUse", *call, cwd=str(place), **how)
    return tree


def test_a_turn_in_a_workspace_that_is_gone_stops_undo_once(project, tree, me):
    shutil.rmtree(tree)
    with refused("not_found", "cannot undo turn 2") as caught:
        me.undo()
    assert [gap.path for gap in caught.value.gaps] == [str(tree)]
    result = me.undo()
    assert (prompts(result), result.turns[0].undone, project["t1"]) == (["task 1"], False, None)
    with refused("not_found", "no turn has changes"):
        me.undo()


def test_a_turn_is_undone_in_each_workspace_where_it_worked(project, tree, me):
    def left():
        return sorted(path.name for place in (project.root, tree) for path in place.glob("t?"))

    assert [(t.files, t.undone) for t in me.turns()] == [
        ((str(tree / "t2"),), False),
        (("t1", str(tree / "t1")), False),
    ]
    assert [gap.path for gap in me.review(turn=1).gaps] == [str(tree / "t1")]
    assert [gap.path for gap in me.rollback(turn=1, file=".", preview=True).gaps] == [str(tree / "t1")]
    result = me.undo()
    assert (prompts(result), result.turns[0].undone, result.gaps, left()) == (["task 2"], True, (), ["t1", "t1"])
    assert (prompts(me.undo()), left()) == (["task 1"], [])
    me.redo()
    assert project.json("undo", "--root", tree)["elsewhere"][0]["root"] == str(project.root)
    assert left() == []
