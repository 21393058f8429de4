"""What the real hook tells an agent: that its work was undone, and that its call broke a file."""

import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from betools.journal import Workspace
from betools.journal.history.switching import UndoOptions, switch
from betools.journal.model import Change, Switch
from betools.journal.text.compare import compare
from support import connect, numbered

SOUND, BROKEN = b"x = f(1)\ny = 2\n", b"x = f(1)\ny = (2\n"
BROKEN_LINE = """- "a.py", line 2: '(' was never closed"""


def lines(answer):
    """The items of a notice, without its headings."""
    text = answer["hookSpecificOutput"]["additionalContext"] if answer else ""
    return [line for line in text.split("\n") if not line.startswith("bet: ") and line]


@pytest.fixture
def hear(hook):
    """Send a new prompt, and return what the agent is told with it."""
    count = itertools.count()
    return lambda **fields: lines(hook("UserPromptSubmit", prompt=f"next {next(count)}", **fields))


@pytest.fixture
def call(project, hook):
    """Run a command between its hooks, and return what the agent is told after it."""
    count = itertools.count()

    def run(command="true", **fields):
        fields["tool_use_id"] = f"t{next(count)}"
        assert hook("PreToolUse", "Bash", {"command": command}, **fields) is None
        subprocess.run(["sh", "-ec", command], cwd=project.root, check=True, capture_output=True)
        return lines(hook("PostToolUse", "Bash", {"command": command}, **fields))

    return run


@pytest.fixture
def worked(project, agent):
    """Two turns. The first changed two lines of `a`, and the second made `b`."""
    project["a"] = numbered(9)
    agent.prompt("first")
    agent.sh("sed -i 's/line [28]/mine/' a")
    agent.prompt("second")
    agent.sh("echo b > b")
    agent.stop()


A, B = '- Undone, from turn 1 ("first"): "a"', '- Undone, from turn 2 ("second"): "b"'


def test_an_undo_is_told_once_and_only_to_its_session(worked, ws, hear, call):
    ws.rollback(session="run-1")
    assert hear(session_id="run-2") == []
    assert hear() == [B, A]
    assert hear() == call() == []


def test_an_undo_in_the_middle_of_a_turn_is_told_after_the_next_call(worked, ws, call, hear):
    ws.rollback(file="b", session="run-1")
    assert call() == [B]
    assert hear() == []


def test_the_sessions_own_rollback_is_not_told_but_a_redo_of_it_is(worked, project, ws, hear):
    with Workspace(project.root, session="run-1") as own:
        own.rollback()
    assert hear() == []
    ws.redo()
    assert hear() == [B.replace("Undone", "Brought back")]


def test_reversing_the_sessions_rollback_of_other_work_undoes_its_work(project, ws, agent, hear):
    made = ws.write("c", content="c\n").event_id
    agent.prompt("remove c")
    with Workspace(project.root, session="run-1") as own:
        own.rollback(made)
    ws.redo()
    assert hear() == ['- Undone, from turn 1 ("remove c"): "c"']


def test_a_redo_is_told_only_if_the_undo_was(worked, ws, hear):
    ws.rollback()
    ws.redo()
    assert hear() == []
    ws.rollback()
    assert hear() == [B]
    ws.redo()
    assert hear() == [B.replace("Undone", "Brought back")]


def test_one_hunk_undone_from_a_review_that_the_agent_started_is_told_as_a_part(worked, project, ws, hear):
    number = int(ws.log(file="a").entries[0].id[1:])

    def undo_hunk(operation):
        entries = [operation.journal.entry(number)]
        return switch(operation, "rollback", entries, {"a": {(number, 0): "off"}}, UndoOptions("review"))

    with connect(project.root, "run-1") as service:
        service.run(undo_hunk, "undo")
    assert hear() == [f"{A} (in part)"]


def test_work_that_was_reverted_by_hand_counts_as_undone(worked, project, ws, hear):
    project["a"] = numbered(9).replace(b"line 3", b"by hand")
    ws.rollback(file="a", session="run-1")
    assert hear() == [A]


def test_a_restore_is_told_if_it_passes_over_the_sessions_work(worked, project, ws, hear):
    start, made = "e1", ws.write("c", content="1\n").event_id
    ws.write("c", content="2\n")
    ws.restore("c", at=made)
    ws.rollback(ws.restore("a", at=start).event_id)
    assert hear() == []
    restore = ws.restore("a", at=start).event_id
    assert hear() == [A.replace("Undone", "Restored to an earlier version")]
    ws.rollback(restore)
    assert hear() == [A.replace("Undone", "Brought back")]


def test_a_private_file_is_only_named(project, ws, agent, hear):
    project[".env"] = b"TOKEN=plum-4242\n"
    agent.sh("rm .env")
    ws.rollback()
    assert hear() == ['- Undone: ".env"']


def append_rollback(project, changes, **fields):
    """Record a rollback by someone else, of changes that are on disk already."""

    def append(operation):
        with operation.journal.write() as transaction:
            draft = replace(operation.draft("rollback", "rollback"), changes=changes(operation), **fields)
            transaction.append(draft)

    with connect(project.root, "person") as service:
        service.run(append, "write")


def test_an_undo_that_followed_a_file_names_its_new_path(worked, project, ws, agent, hear):
    number = int(ws.log(file="a").entries[0].id[1:])
    (project.root / "a").rename(project.root / "moved")
    agent.snapshot()

    def changes(operation):
        moved = operation.tree.file_state("moved").file
        old = operation.journal.file(operation.journal.version("a", number - 1))
        switches = tuple(Switch(number, part, "on", "moot") for part in (0, 1))
        return Change("a", None, None, switches=switches), compare("moved", moved, old)

    append_rollback(project, changes, flags=("adapted",))
    assert hear() == [A.replace('"a"', '"moved"')]


@pytest.mark.parametrize("is_resolved", [False, True])
def test_conflict_markers_are_told_while_they_are_there(worked, project, agent, hear, is_resolved):
    project["a"] = project["a"].replace(b"mine", b"the person's", 1)
    project.json("rollback", "--turn", "1", "--merge")
    if is_resolved:
        project["a"] = numbered(9)
        agent.snapshot()
    assert ('- Conflict markers were written in: "a"' in hear()) != is_resolved


def test_of_hooks_that_run_at_once_only_one_tells(worked, ws, hook):
    ws.rollback()
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(lambda _: lines(hook("UserPromptSubmit", prompt="go on")), range(3))
    assert sorted(answers) == [[], [], [B]]


def test_the_main_agent_hears_what_a_subagent_was_told(worked, ws, call, hear):
    ws.rollback()
    assert call(agent_id="helper") == [B]
    assert call(agent_id="helper") == []
    assert hear() == [B]
    assert call(agent_id="later") == []


def test_an_undo_in_another_workspace_is_told_with_whole_paths(project, tmp_path, hook, hear):
    (other := tmp_path / "other").mkdir()
    with Workspace(other, session="person") as there:
        there.write("seed", content="")
        edit = "Write", {"file_path": str(other / "c"), "content": "c\n"}
        hook("PreToolUse", *edit)
        (other / "c").write_text("c\n")
        hook("PostToolUse", *edit)
        there.rollback(session="run-1", file="c")
    assert hear() == [f'- Undone: "{other}/c"']


def test_a_notice_is_short_and_odd_names_stay_text(project, ws, agent, hear):
    for turn in range(9):
        agent.prompt(f"task {turn}\n" + "long " * 200)
        with agent.call():
            for n in range(30):
                project[f"{turn}/{n}"] = b"a\n"
            project[f'{turn}"\n- <b>\x1b\udcff'] = b"a\n"
    ws.rollback(session="run-1")
    told = hear()
    assert len(told) == 7 and len("".join(told)) < 2000
    assert r'"8\"\n- \x3cb\x3e\x1b\udcff", "8/0"' in told[0] and told[0].endswith(" and 23 more")
    assert "93 files" in told[-1]


def specific(event):
    return lambda text: {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


# What identifies a client, the events that must stay silent, and one that carries the notice, with its form.
FORMS = [
    ({}, "PreToolUse PermissionDenied Stop", "PostToolUseFailure", specific("PostToolUseFailure")),
    ({"turn_id": "1"}, "Stop", "PostToolUse", specific("PostToolUse")),
    ({}, "BeforeTool AfterAgent", "BeforeAgent", specific("BeforeAgent")),
    ({}, "beforeSubmitPrompt postToolUseFailure", "postToolUse", lambda text: {"additional_context": text}),
    ({"timestamp": "t"}, "Stop", "PostToolUse", lambda t: specific("PostToolUse")(t) | {"additionalContext": t}),
    ({}, "chat.message tool.execute.after", "chat.message", lambda text: {"context": text}),
]


@pytest.mark.parametrize(("signs", "silent", "event", "form"), FORMS)
def test_a_notice_waits_for_an_event_that_carries_it_in_the_clients_form(worked, ws, hook, signs, silent, event, form):
    ws.rollback()
    for name in silent.split():
        assert hook(name, "Bash", {"command": "ls"}, **signs) is None
    heading = (
        "bet: the user or another session has undone or redone some of your work. "
        "What you remember of these files is out of date."
    )
    assert hook(event, "Bash", {"command": "ls"}, takes_context=True, **signs) == form(f"{heading}\n{B}")


def test_the_setting_turns_both_notices_off(worked, project, ws, call):
    project["a.py"], project[".bet.toml"] = SOUND, b"notify = false\n"
    ws.rollback()
    assert call("echo '(' >> a.py") == []


@pytest.mark.parametrize("has_begun", [True, False])
def test_an_edit_that_breaks_a_file_is_told_once(project, agent, hook, has_begun):
    project["a.py"] = SOUND
    agent.snapshot()
    edit = "Edit", {"file_path": "a.py", "old_string": "2", "new_string": "(2"}
    if has_begun:
        hook("PreToolUse", *edit)
    project["a.py"] = BROKEN
    assert lines(hook("PostToolUse", *edit)) == [BROKEN_LINE]
    assert hook("PostToolUse", *edit) is None


def test_only_a_file_that_surely_parsed_and_surely_does_not_is_told(project, call):
    files = {"a.js": b"f(1)\n", "was.py": BROKEN, "a.c": b"int a;\n", "a.md": b"a\n", "merge.py": SOUND}
    for name, data in files.items():
        project[name] = data
    (told,) = call("for f in a.js was.py a.c a.md new.py; do echo 'g(' >> $f; done; echo '<<<<<<< a' >> merge.py")
    assert told.startswith('- "a.js", line 2: ')


def test_what_others_broke_is_not_told(project, hook, call):
    project["a.py"], project["b.py"], project["c.py"] = SOUND, SOUND, SOUND
    project.git("init", "-qb", "main")
    project.git("add", ".")
    project.git("commit", "-qm", "sound")
    project.git("switch", "-qc", "broken")
    project["a.py"] = BROKEN
    project.git("commit", "-qam", "broken")
    project.git("switch", "-q", "main")
    assert call("git switch -q broken") == []
    project["b.py"] = BROKEN
    assert call("echo 1 >> b.py") == []
    edit = "Write", {"file_path": "d", "content": "d\n"}
    hook("PreToolUse", *edit)
    project["c.py"], project["d"] = BROKEN, b"d\n"
    assert hook("PostToolUse", *edit) is None


@pytest.mark.parametrize("is_mended", [False, True])
def test_a_break_waits_for_an_event_that_carries_it_unless_mended(project, hook, is_mended):
    project["a.py"] = SOUND
    for event, data, id in (("postToolUseFailure", BROKEN, "1"), ("postToolUse", SOUND if is_mended else BROKEN, "2")):
        hook("preToolUse", "Shell", {"command": "make"}, tool_use_id=id)
        project["a.py"] = data
        answer = hook(event, "Shell", {"command": "make"}, tool_use_id=id)
        assert (answer is not None) == (event == "postToolUse" and not is_mended)
    assert is_mended or answer["additional_context"].endswith(BROKEN_LINE)


def test_a_parsers_message_never_quotes_a_secret(project, call):
    project[".env"], project["secrets.json"], project["a.toml"] = b"KEY=plum42plum42\n", b"{}\n", b"[plum42plum42]\n"
    assert call("echo '[plum42plum42]' >> a.toml; echo x >> secrets.json") == ['- "a.toml", line 2']


def test_a_command_that_breaks_very_many_files_gets_a_short_notice(project, call):
    for n in range(300):
        project[f"{n}.json"] = b"[%d]\n" % n
    told = call("sed -i 's/]//' *.json")
    assert len(told) == 6 and told[-1].endswith("more files") and int(told[-1].split()[-3]) <= 95


def hook_with(project, script, event):
    """Run the hook after some code of the test's, and return what it printed."""
    payload = {"session_id": "run-1", "hook_event_name": event, "tool_name": "Bash", "tool_use_id": "t1"}
    command = [sys.executable, "-c", f"{script}\nfrom betools.cli.hook import main; main([])"]
    data = json.dumps(payload | {"cwd": str(project.root), "tool_input": {"command": "make"}}).encode()
    env = os.environ | {"BET_RESIDENT": "0"}
    return subprocess.run(command, cwd=project.root, input=data, capture_output=True, check=True, env=env).stdout


@pytest.mark.parametrize(
    "fault",
    [
        "from betools.journal.record import notices; notices.Inbox = None",
        "import os; from betools.journal import syntax; syntax.check_change = lambda *_: os._exit(0)",
    ],
)
def test_a_fault_in_a_notice_costs_neither_the_recording_nor_the_news_of_an_undo(
    worked, project, ws, hook, hear, fault
):
    project["a.py"] = SOUND
    ws.rollback()
    hook("PreToolUse", "Bash", {"command": "make"})
    project["a.py"] = BROKEN
    assert hook_with(project, fault, "PostToolUse") == b""
    review = ws.review("run-1")
    assert review.gaps == () and "a.py" in [file.path for file in review.files]
    assert hear() == [B]


def test_a_hook_with_nothing_to_say_loads_no_parser_and_no_history(project, hook):
    project["a.py"] = SOUND
    hook("PreToolUse", "Bash", {"command": "make"})
    project["a.py"] += b"z = 3\n"
    script = "import os, sys; leave = os._exit; os._exit = lambda _: (print(*sys.modules, flush=True), leave(0))"
    loaded = hook_with(project, script, "PostToolUse").decode().split()
    assert "betools.journal.record.broken_files" in loaded
    assert [name for name in loaded if name.endswith((".syntax", ".history", ".undone_work"))] == []
