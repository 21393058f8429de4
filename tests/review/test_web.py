"""The page's server, spoken to over HTTP, and the lines that it sends."""

import contextlib
import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reviewing import agent_fixture, served  # noqa: F401

from betools.server.web import lines, paint
from support import numbered


class Client:
    def __init__(self, url):
        self.url = urlsplit(url)
        self.token = self.url.query.removeprefix("token=")

    def send(self, path, body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection(self.url.netloc, timeout=30)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def __call__(self, call, body=None, /, **given):
        body = json.dumps({"session": "agent", **given}) if body is None else body
        return json.loads(self.send(f"/api/{call}", body, Authorization=f"Bearer {self.token}").text)


@pytest.fixture
def client(project, agent):
    project["a.py"], project[".env"] = b"a = 1\n", b"KEPT=plum-40\nKEY=plum-41\n"
    agent.prompt("Use plum-42 from now on")
    agent.change({"a.py": "a = 2\n", ".env": "KEPT=plum-40\nKEY=plum-42\n"})
    with served(project) as url:
        yield Client(url)


def test_a_review_can_be_of_one_turn(agent, client):
    agent.prompt("Add a file")
    agent.change({"b.py": "b = 1\n"})
    paths = [[file["path"] for file in client("review", turn=turn)["files"]] for turn in (1, "last", None)]
    assert paths == [[".env", "a.py"], ["b.py"], [".env", "a.py", "b.py"]]
    assert client("review", turn=[])["code"] == "invalid"


def test_a_file_is_ticked_in_a_turn_and_in_the_session_apart(agent, client):
    agent.prompt("Go on")
    agent.change({"a.py": "a = 3\n"})

    def tick(turn, viewed):
        client(
            "viewed", path="a.py", fingerprint=client("review", turn=turn)["files"][-1]["fingerprint"], viewed=viewed
        )
        return [client("review", turn=each)["files"][-1]["viewed"] for each in (None, 2)]

    assert [tick(None, True), tick(2, True), tick(None, False)] == [[True, False], [True, True], [False, True]]


def test_a_seal_holds_for_its_own_way_only_and_force_still_names_one(project, client):
    project["a.py"], project[".env"] = b"a = 'mine'\n", b"KEPT=plum-40\nKEY=plum-43\n"
    forced = client("propose", scope="session")
    skip, merge = forced["other_ways"]
    assert [(diff["path"], diff["overwritten"]) for diff in forced["diffs"]] == [(".env", [2]), ("a.py", [1])]
    assert skip["refusal"]["code"] == "not_found" and {gap["reason"] for gap in skip["gaps"]} == {"conflict"}
    tries = [(merge, "force"), (forced, "merge"), (skip, "skip"), (forced, "sideways")]
    codes = [client("undo", scope="session", seal=shown["seal"], way=way)["code"] for shown, way in tries]
    assert codes == ["stale", "stale", "stale", "invalid"] and project["a.py"] == b"a = 'mine'\n"
    result = client("undo", scope="session", seal=forced["seal"], force=True)
    assert project["a.py"] == b"a = 1\n" and "plum" not in json.dumps([forced, result, client("prompts")])


def test_a_preview_that_follows_a_secret_file_stays_masked(project, agent):
    project[".env"] = numbered(20, "KEY=plum")
    agent.edit(".env", "plum 2\n", "plum two\n")
    project["notes.txt"], project[".env"] = project[".env"] + b"mine\n", None
    with served(project) as url:
        client = Client(url)
        shown = client("propose", scope="session")
        made = client("undo", scope="session", seal=shown["seal"], way="refuse")["event_id"]
        replies = [shown, client("entry", id=made), client("propose", scope="redo", id=made)]
    assert [(reply["status"], "plum" in json.dumps(reply)) for reply in replies] == [("ok", False)] * 3


def test_only_the_page_itself_with_the_token_is_answered(project, client):
    assert client.url.hostname == "127.0.0.1" and len(client.token) >= 32
    target = {"session": "agent", "scope": "session"}
    body = json.dumps(target | {"seal": client("propose", **target)["seal"], "force": False})
    bearer, index = {"Authorization": f"Bearer {client.token}"}, f"/?token={client.token}"
    refusals = [
        client.send("/"),
        client.send("/?token=%C3%A9"),
        client.send(index, Host="example.test"),
        client.send(index, Host=f"127.0.0.1.example.test:{client.url.port}"),
        client.send("/api/undo", body),
        client.send(f"/api/undo?token={client.token}", body),
        client.send("/api/undo", body, Authorization="Bearer wrong"),
        *(
            client.send("/api/undo", body, Origin=o, **bearer)
            for o in ("http://example.test", "null", "http://127.0.0.1:1")
        ),
    ]
    assert [response.status for response in refusals] == [403] * len(refusals)
    assert client.send("/api/undo", **bearer).status == 405
    assert project["a.py"] == b"a = 2\n"
    policy = client.send(index).getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert client.send("/api/undo", body, Origin=f"http://{client.url.netloc}", **bearer).status == 200
    assert project["a.py"] == b"a = 1\n"


def test_no_call_gives_a_secret_files_lines(client):
    review = client("review")
    secret = review["files"][0]
    replies = [
        review,
        client("sessions"),
        client("file", path=".env", fingerprint=secret["fingerprint"]),
        client("entry", id="e1"),
        client("entry", id="e2"),
        client("propose", scope="hunk", path=".env", id=secret["hunks"][0]["id"]),
        client("propose", scope="file", path=".env", id=secret["fingerprint"]),
        client("undo", scope="session", force=False, seal=client("propose", scope="session")["seal"]),
        client("entry", id="e3"),
        client("propose", scope="redo", id="e3"),
    ]
    assert secret["masked"] and {reply["status"] for reply in replies} == {"ok"}
    assert "plum" not in json.dumps(replies)


def test_bad_requests_are_refused_plainly(client):
    codes = [
        client("review", "{")["code"],
        client("review", "[]")["code"],
        client("review", session=1)["code"],
        client("propose", scope="everything")["code"],
        client("propose", scope="redo", id="e2")["code"],
        client("review", session="nobody")["code"],
        client("entry", id="e99")["code"],
        client("nothing")["code"],
        client("file", path="../../etc/passwd", fingerprint="")["code"],
        client("undo", scope="session", seal="", force=True)["code"],
        client("review", " " * (2**20 + 1))["code"],
    ]
    assert codes == ["invalid"] * 5 + ["not_found"] * 3 + ["stale"] * 2 + ["too_large"]


def test_a_port_in_use_is_explained(project, agent):
    agent.change({"a": "1\n"})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in project.json("review", "--web", "--port", taken.getsockname()[1])["hint"]


@settings(max_examples=40)
@given(st.sampled_from(["a.py", "a.html", "a.md", "Makefile", "a.json", "a.yaml", "[", "a."]), st.data())
def test_colouring_never_changes_a_line(name, data):
    lines = data.draw(st.lists(st.text(" \t\r\ufeff\0\"'`#<>{}\\=:-a1é", max_size=12), max_size=8))
    assert list(map(paint.plain, paint.coloured(name, lines))) == lines


def test_changed_words_are_marked_on_the_lines_that_are_most_alike(project, agent):
    project["a.py"] = b"def total(self):\n"
    agent.change({"a.py": "def tonal(self, x, y): pass\ndef total(self, day):\n"})
    sent = lines.full_diff(agent.gather().diffs["a.py"])
    assert sent["became"] == {0: 1} and ("k", "def ") in sent["new"][1]
    assert [text for classes, text in sent["new"][1] if "w" in classes] == [", day"]


def test_huge_files_and_lines_are_cut_and_say_so(project, agent):
    project["big"] = numbered(200_000)
    agent.change({"big": numbered(200_000).replace(b"line 900\n", b"x" * 30_000 + b"\n"), "new": numbered(60_000)})
    big, new = map(lines.full_diff, agent.gather().diffs.values())
    assert len(big["new"]) < 200 and big["new"][899][-1] == ("x", "20,000 more characters")
    assert (len(new["new"]) >= 50_000, new["cut"]) == (True, 10_000)
