"""What makes a large change quick to read: definitions, formatting, white space and moved code."""

import pytest
from reviewing import agent_fixture  # noqa: F401

PARSE = """def parse(text):
    header, _, body = text.partition(SEPARATOR)
    fields = dict(line.split(":") for line in header.splitlines())
    return Message(fields, body.strip())
"""
SEND = "def send(message, host):\n    return connect(host).write(message, retries=3)\n"


def only_file(agent, path, before, after):
    agent.project[path] = before.encode()
    agent.change({path: after})
    (file,) = agent.ws.review().files
    return file


def test_definitions_are_listed_by_what_became_of_them(agent):
    before = f"{PARSE}\n\n{SEND}\n\ndef old():\n    return 1\n"
    after = f"class Box:\n    size = 2\n\n\n{PARSE.replace('parse', 'decode')}\n\n{SEND.replace('3', '5')}"
    found = {(each.change, each.name) for each in only_file(agent, "m.py", before, after).definitions}
    assert found == {("added", "Box"), ("renamed", "decode"), ("modified", "send"), ("removed", "old")}


@pytest.mark.parametrize(
    ("path", "before", "after", "is_format"),
    [
        ("m.py", "f(a,b, 'x')\n", 'f(\n    a,\n    b,\n    "x",\n)\n', True),
        ("m.js", "if(a){go(1)}\n", "if (a) {\n  go(1);\n}\n", True),
        ("m.go", "package m\nvar a=1\n", "package m\n\nvar a = 1\n", True),
        ("m.json", '{"a":1}\n', '{\n  "a": 1\n}\n', True),
        ("m.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", False),
        ("m.py", "a = 'x y'\n", "a = 'x  y'\n", False),
        ("m.py", "a = (1)\n", "a = (1,)\n", False),
        ("m.py", "a = 1  # one\n", "a = 1  # noqa\n", False),
        ("m.js", "function f() { return g(); }\n", "function f() { return\n g(); }\n", False),
        ("m.yml", "a:\n  b: 1\n  c: 2\n", "a:\n  b: 1\nc: 2\n", False),
        ("Makefile", "a:\n\tb\n", "a:\n    b\n", False),
    ],
)
def test_a_hunk_is_format_only_if_it_means_the_same(agent, path, before, after, is_format):
    assert [hunk.format_only for hunk in only_file(agent, path, before, after).hunks] == [is_format]


def test_moved_code_names_its_other_end_and_its_edits(project, agent):
    project["a.py"], project["b.py"] = f"{SEND}\n\n{PARSE}".encode(), b"import os\n"
    agent.change({"a.py": SEND, "b.py": "import os\n\n\n" + PARSE.replace("body.strip()", "body")})
    source, target = agent.ws.review().files
    ((move,), (same,)) = target.hunks[0].moved_in, source.hunks[0].moved_out
    assert (move, move.old.path, move.old.line, move.new.line) == (same, "a.py", 5, 4)
    assert [(each.change, each.name, each.old_path) for each in target.definitions] == [("moved", "parse", "a.py")]
    assert "moved from a.py:5" in project.run("review", "-p").stdout.decode()


def test_a_file_that_is_written_anew_under_another_name_is_one_move(project, agent):
    project["a.py"] = f"{PARSE}\n\n{SEND}".encode()
    agent.change({"b.py": f"{PARSE}\n\n{SEND.replace('3', '5')}"})
    agent.change({"a.py": None}, kind="shell", command="rm a.py")
    (file,) = agent.ws.review().files
    assert (file.path, file.moved_from, file.added, file.removed) == ("b.py", "a.py", 1, 1)
