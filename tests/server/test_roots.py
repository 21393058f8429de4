"""The server works where the client's roots say."""

import json
import os
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

from betools.server import roots
from support import BET, Project, Server, refused, send_hook

CHANGED = b'{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}'


@pytest.fixture
def other(tmp_path):
    return Project(tmp_path / "oth\u00e9r 100% #2")


@pytest.fixture
def unrelated(tmp_path):
    return Project(tmp_path / "unrelated")


def answer(server, request, *uris):
    assert request["method"] == "roots/list"
    result = {"roots": [{"uri": uri.as_uri() if isinstance(uri, Path) else uri} for uri in uris]}
    server.send(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode())


def write(name):
    return {"name": "be-write", "arguments": {"file": str(name), "content": ""}}


@pytest.mark.filterwarnings("ignore:.*roots.*deprecated")
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_python_clients_roots_are_followed_from_an_unrelated_folder(project, other, unrelated, mode):
    server = StdioServerParameters(command=BET[0], args=[*BET[1:], "serve"], cwd=unrelated.root, env=dict(os.environ))
    offered = [project.root]

    async def list_roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=folder.as_uri()) for folder in offered])

    async def work():
        async with Client(server, mode=mode, list_roots_callback=list_roots) as client:
            assert client.protocol_version.startswith("2026" if mode == "auto" else "2025")
            await client.call_tool(**write("first"))
            offered[:] = [other.root]
            if mode == "legacy":
                await client.send_roots_list_changed()
            return (await client.call_tool(**write("second"))).content[0].text

    assert f"relative paths now start at {other.root}" in anyio.run(work)
    assert (project.files(), other.files(), unrelated.files()) == ({"first": b""}, {"second": b""}, {})
    other.json("rollback", "--session", "last")
    assert project.files() == other.files() == {}


def test_a_pinned_server_does_not_ask(project, unrelated):
    server = project.serve("--root", str(project.root), cwd=unrelated.root, capabilities={"roots": {}})
    server.send(CHANGED)
    assert server("be-write", file="a", content="")["status"] == "ok"
    assert project.files() == {"a": b""}


def test_a_call_keeps_the_roots_that_it_was_sent_under_and_a_transaction_its_workspace(project, other, unrelated):
    server = project.serve(cwd=unrelated.root, capabilities={"roots": {"listChanged": True}})
    server.post("tools/call", name="be-trx", arguments={"action": "begin"})
    request = server.receive()
    server.post("tools/call", **write("staged"))
    server.send(CHANGED)
    server.post("tools/call", **write("later"))
    answer(server, request, "vscode-remote://host/x", project.root)
    messages = [server.receive() for _ in range(3)]
    answer(server, next(message for message in messages if "method" in message), other.root)
    assert f"t1 is open in {project.root}" in server.reply()["message"]
    assert server("be-trx", action="commit")["committed"] == 1
    assert (project.files(), other.files()) == ({"staged": b""}, {})


def test_another_root_is_reached_by_absolute_paths_and_undone_with_the_turn(project, other, unrelated):
    server = project.serve(capabilities={"roots": {}})
    send_hook(project, "UserPromptSubmit", prompt="go")
    send_hook(project, "PreToolUse", "mcp__bet__be-write", write(other.root / "b")["arguments"])
    server.post("tools/call", **write(other.root / "b"))
    answer(server, server.receive(), other.root, project.root)
    assert "absolute paths" in server.reply()["warnings"][0]
    assert other.json("log")["entries"][0]["session"] == "run-1"
    project.json("undo")
    assert other.files() == {}
    server("be-write", file="a", content="")
    server("be-write", file=str(other.root / "c"), content="")
    assert server("be-write", file=str(unrelated.root / "d"), content="")["code"] == "outside_root"
    assert str(other.root) in server("be-trx", action="rollback")["message"]
    server("be-trx", action="rollback", file=str(other.root))
    assert (project.files(), other.files()) == ({"a": b""}, {})
    server("be-trx", action="redo")
    assert other.files() == {"c": b""}


def test_a_client_that_does_not_answer_is_waited_for_once_and_heard_when_it_does(project, unrelated, request):
    impatient = "from betools.server import app, roots; roots._PATIENCE_SECONDS = 0; app.serve(app.Options(json=True))"
    server = Server([BET[0], "-c", impatient], unrelated.root, {"roots": {}})
    request.addfinalizer(server.kill)
    server.post("tools/call", **write("a"))
    question = server.receive()
    assert f"did not answer when asked for its roots. bet works in {unrelated.root}" in server.reply()["warnings"][0]
    assert server("be-write", file="b", content="")["warnings"] == []
    answer(server, question, project.root)
    server("be-write", file="c", content="")
    assert (unrelated.files(), project.files()) == ({"a": b"", "b": b""}, {"c": b""})


def test_only_a_client_that_repeats_calls_goes_on_being_asked(monkeypatch):
    async def work():
        exchange = roots.RootsExchange(pytest.fail)
        call = {"params": {"name": "be-log"}}
        assert [exchange.needs_input(exchange.answer_for(call)) for _ in range(2)] == [True, True]
        monkeypatch.setattr(roots, "_PATIENCE_SECONDS", 0)
        assert not exchange.needs_input(exchange.answer_for(call))
        repeated = exchange.answer_for({"params": {"requestState": roots.INPUT_REQUIRED.request_state}})
        assert (repeated.uris, exchange.needs_input(repeated)) == (None, False)
        assert exchange.needs_input(exchange.answer_for(call))

    anyio.run(work)


@pytest.mark.parametrize(
    ("uri", "posix", "windows"),
    [
        ("file:///a%20b/%C3%A9", "/a b/\u00e9", None),
        ("FILE://localhost/a", "/a", None),
        ("file:/a#b?c", "/a#b?c", None),
        ("file:///c%3A/a%20b", "/c:/a b", "C:\\a b"),
        ("file:///D:", "/D:", "D:\\"),
        ("file://C:\\a\\b", None, "C:\\a\\b"),
        ("file://host/share/a", None, "\\\\host\\share\\a"),
        ("file:////host/share", "//host/share", "\\\\host\\share"),
        ("/c:/a%20b", "/c:/a%20b", "C:\\a%20b"),
        ("c:\\a", None, "C:\\a"),
        ("\\\\?\\c:\\a", None, "C:\\a"),
        ("https://host/a", None, None),
        ("file:a", None, None),
        ("", None, None),
    ],
)
def test_what_a_root_means(uri, posix, windows):
    assert [next(roots.readings(uri, windows=flag), None) for flag in (False, True)] == [posix, windows]


@pytest.fixture
def choose(tmp_path, monkeypatch):
    """Choose among folders of `tmp_path`, where `a`, `a/lib`, `b` and `x%41` are repositories."""
    for name in ("a/.git", "a/sub", "a/lib/.git", "b/.git", "x%41/.git", "plain"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "b/file").touch()

    def run(started, names, current=None):
        monkeypatch.chdir(tmp_path / started)
        uris = [f"file://{(tmp_path / name).as_posix()}" for name in names.split()]
        main, others = roots.choose(uris, current and str(tmp_path / current))
        return " ".join(Path(root).relative_to(tmp_path).as_posix() for root in (main, *others))

    return run


@pytest.mark.parametrize(
    ("started", "names", "current", "chosen"),
    [
        ("plain", "b a", None, "b a"),
        ("home", "missing home a/sub", None, "a"),
        ("a/sub", "b a", None, "a b"),
        ("a", "b a/sub a/lib", None, "a b"),
        ("a/sub", ".", None, "a"),
        ("plain", "b/file x%41", None, "b x%41"),
        ("plain", "missing %00", None, "plain"),
        ("plain", "", "plain", "plain"),
        ("a", "a b", "b", "b a"),
        ("a", "plain a", "b", "a plain"),
    ],
)
def test_the_choice_of_workspaces(choose, started, names, current, chosen):
    assert choose(started, names, current) == chosen


def test_the_project_that_the_client_names_beats_its_first_root(choose, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path / "b"))
    assert choose("plain", "a b") == "b a"


def test_roots_that_name_no_project_do_not_send_edits_to_an_unrelated_folder(choose):
    with refused("invalid", "too wide"):
        choose("plain", "home")
    with refused("invalid", "no longer among"):
        choose("plain", "", "a")
