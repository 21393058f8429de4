"""The opencode plugin, run by node."""

import json
import shutil
import subprocess

import pytest

from betools.cli.clients.payloads import parse

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="the plugin is run by node")

DRIVER = """
import { BetPlugin } from "./bet.mjs"
const hooks = await BetPlugin({ directory: process.cwd() })
for (const [name, ...given] of JSON.parse(process.argv[2])) {
  await hooks[name](...given).catch((error) => console.log(error.message))
  if (JSON.stringify(given).includes("NOTICE")) console.log(JSON.stringify(given[1]))
}
"""


def call(name, tool, session="s", **args):
    return [f"tool.execute.{name}", {"tool": tool, "sessionID": session, "callID": "c"}, {"args": args}]


def event(name, **properties):
    return ["event", {"event": {"type": name, "properties": properties}}]


@pytest.fixture
def drive(bet, project, program):
    """Call the plugin's hooks. Gives what they threw or added a notice to, and the events that bet was sent."""
    bet("install", "opencode", "--typed")
    project["bet.mjs"], project["driver.mjs"] = project[".opencode/plugins/bet.js"], DRIVER.encode()

    def run(*steps):
        command = ["node", "driver.mjs", json.dumps(steps)]
        done = subprocess.run(command, cwd=project.root, capture_output=True, check=True, timeout=60)
        sent = program.with_suffix(".input")
        events = [parse(line) for line in sent.read_bytes().splitlines()] if sent.exists() else []
        return done.stdout.decode().splitlines(), events

    return run


def test_a_turn_reaches_bet_as_hook_events(drive, project, program):
    parts = [{"type": "text", "text": "fix it"}, {"type": "text", "text": "no", "synthetic": True}, {"type": "file"}]
    thrown, events = drive(
        ["chat.message", {"sessionID": "s"}, {"parts": parts}],
        call("before", "read", filePath="a"),
        call("before", "edit", filePath="a"),
        call("after", "edit"),
        event("session.idle", sessionID="s"),
    )
    assert thrown == []
    told = [(e.phase, e.prompt or e.paths) for e in events]
    assert told == [("prompt", "fix it"), ("before", ("a",)), ("after", ("a",)), ("stop", ())]
    assert {(e.client, e.session, e.folder) for e in events} == {("opencode", "s", str(project.root))}
    assert not any(e.subagent for e in events)
    assert program.with_suffix(".args").read_text().splitlines()[:4] == ["hook", "--typed", "--root", str(project.root)]


def test_a_subagents_failed_call_ends_in_the_users_session(drive):
    failed = {"type": "tool", "sessionID": "child", "callID": "c", "state": {"status": "error"}}
    _, events = drive(
        event("session.created", info={"id": "child", "parentID": "s"}),
        call("before", "bash", "child", command="make"),
        event("message.part.updated", part=failed),
        event("message.part.updated", part=failed),
        event("session.idle", sessionID="child"),
    )
    assert [(e.phase, e.command) for e in events] == [("before", "make"), ("after", "make"), ("stop", None)]
    assert {(e.session, e.subagent) for e in events} == {("s", "child")}


def test_a_denial_is_thrown_with_its_reason(drive, program):
    program.with_suffix(".reply").write_text('{"decision": "deny", "reason": "Use edit_*, s’il te plaît."}')
    thrown, events = drive(call("before", "write", filePath="a.py"), call("after", "write"))
    assert thrown == ["Use edit_*, s’il te plaît."]
    assert [e.phase for e in events] == ["before"]


def test_a_notice_is_added_to_the_prompt_or_to_the_result(drive, program):
    program.with_suffix(".reply").write_text('{"context": "NOTICE"}')
    part = {"id": "prt_1", "sessionID": "s", "messageID": "m", "type": "text", "text": "go"}
    failed = {"type": "tool", "sessionID": "s", "callID": "c", "state": {"status": "error"}}
    begin, end = call("before", "bash", command="make"), call("after", "bash")[:2]
    added, events = drive(
        ["chat.message", {"sessionID": "s"}, {"parts": [part]}],
        *(begin, [*end, {"output": "done"}]),
        *(begin, [*end, {"content": []}]),
        *(begin, event("message.part.updated", part=failed)),
    )
    assert list(map(json.loads, added)) == [
        {"parts": [part, part | {"id": "prt_1bet", "text": "NOTICE", "synthetic": True}]},
        {"output": "done\n\nNOTICE"},
        {"content": [{"type": "text", "text": "NOTICE"}]},
    ]
    assert [bool(e.context_event) for e in events if e.phase != "before"] == [True, True, True, False]


def test_nothing_else_stops_a_call(drive, program):
    steps = call("before", "bash", command="make"), ["event", {}], ["chat.message", {}, {}]
    program.with_suffix(".reply").write_text("Traceback")
    assert drive(*steps)[0] == []
    program.unlink()
    assert drive(*steps)[0] == []
