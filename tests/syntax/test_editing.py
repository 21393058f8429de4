"""Scopes, targets and the gate, as the tools offer them."""

import random

import pytest

from betools.journal import syntax
from support import refused

CODE = b"""class Box:
    @property
    def size(self):
        text = "}"  # {
        return len(text)

    def other(self):
        return 0


def size():
    return 0
"""


def target(kind, value):
    return {"kind": kind, "value": value}


def test_ranges_outlines_and_targets_work_in_any_encoding(project, ws):
    project["a.py"] = CODE.decode().replace("\n", "\r\n").encode("utf-16")
    project["a.html"] = b"<ul>\n  <li>a\n  <li>b\n</ul>\n"
    found = ws.func_range("a.py", 4)
    assert (found.name, found.start, found.end) == ("Box.size", 2, 5)
    assert (ws.tag_range("a.html:4").tag, ws.read("a.py", start=8, end=0).start) == ("ul", 7)
    assert [(s.name, s.end) for s in ws.read("a.py", start=7, outline=True).outline] == [
        ("Box", 8),
        ("Box.other", 8),
        ("size", 12),
    ]
    assert ws.resolve_target("a.py", target("function", "Box.size")).end == 5
    with refused("ambiguous", "2, 11"):
        ws.delete("a.py", target=target("function", "size"))
    with refused("not_found"):
        ws.func_range("a.py", 9)
    ws.delete("a.py", target=target("function", "Box.size"))
    assert ws.read("a.py:1-2").content == "1\tclass Box:\n2\t    def other(self):"


@pytest.mark.parametrize(
    ("name", "text", "kind", "value"),
    [
        ("a.js", b"function f() {} function g() {}\n", "function", "g"),
        ("a.js", b"function f() {\n} run();\n", "function", "f"),
        ("a.html", b"<p>Keep <b>this</b></p>\n", "tag", "b"),
    ],
)
def test_a_target_never_takes_its_neighbours_along(project, ws, name, text, kind, value):
    project[name] = text
    with refused("ambiguous", "shares"):
        ws.delete(name, target=target(kind, value))


def test_a_target_that_someone_changed_since_the_view_is_stale(project, ws):
    project["a.py"] = CODE
    view = ws.read("a.py").viewed_code_id
    project["a.py"] = CODE.replace(b"len(text)", b"len(text) + 1")
    with refused("stale"):
        ws.delete("a.py", target=target("function", "Box.size"), viewed_code_id=view)
    ws.delete("a.py", target=target("function", "other"), viewed_code_id=view)


def test_a_line_that_is_now_in_another_function_is_stale(project, ws):
    project["a.py"] = b"def load():\n    check()\n    return None\n"
    view = ws.read("a.py").viewed_code_id
    project["a.py"] = b"def save():\n    check()\n    return None\n"
    with refused("stale"):
        ws.replace("a.py:3", content="    return data", viewed_code_id=view)


BREAKS = {
    "replace": lambda ws, **how: ws.replace("a.py:5", content="       return 1", **how),
    "insert": lambda ws, **how: ws.insert("a.py:5", content="(", **how),
    "delete": lambda ws, **how: ws.delete("a.py:12", **how),
    "write": lambda ws, **how: ws.write("new.json", content="{", **how),
    "patch": lambda ws, **how: ws.apply(
        patch="a.py\n<<<<<<< SEARCH\nclass Box:\n=======\nclass\n>>>>>>> REPLACE", **how
    ),
    "chip": lambda ws, **how: ws.insert_chip(ws.chips.save(")").id, "a.py:0", **how),
}


@pytest.mark.parametrize("way", BREAKS)
def test_every_way_of_editing_meets_the_gate_and_undo_does_not(project, ws, way):
    project["a.py"] = CODE
    with refused("syntax", r"(?s)line \d+, column \d+.*would read") as caught:
        BREAKS[way](ws)
    assert all(word in caught.value.hint for word in ("be-apply", "transaction", "force"))
    assert project.files() == {"a.py": CODE}
    assert BREAKS[way](ws, force=True).warnings
    assert ws.log().entries[0].flags == ("forced",)
    broken = project.files()
    ws.rollback()
    ws.redo()
    assert project.files() == broken


@pytest.mark.parametrize(("setting", "warns"), [("warn", True), ("off", False)])
def test_the_setting_softens_the_gate(project, ws, setting, warns):
    project["a.js"], project[".bet.toml"] = b"f();\n", f'syntax = "{setting}"'.encode()
    done = ws.replace("a.js:1", content="f(;")
    assert (bool(done.warnings), [item.symbol for item in done.balance]) == (warns, ["("] * warns)


def test_a_broken_file_can_be_edited_and_moved_and_a_huge_one_is_not_checked(project, ws):
    project["a.py"], project["big.js"] = b"def f(:\nx = 1\n", b"f();\n" * 500_000
    assert ws.apply([{"file": "a.py:2", "content": "x = 2"}, {"op": "move", "file": "a.py", "to": "b.py"}]).warnings
    assert "not checked" in ws.replace("big.js:1", content="f(;").warnings[0]
    with refused("too_large"):
        ws.balance("big.js")


@pytest.mark.parametrize(
    ("name", "content", "decoded"),
    [
        ("a.py", r"x = 1\ny = 2", True),
        ("a.py", r"# Title\nx = 1", True),
        ("a.py", r"# split on \n, not on commas", False),
        ("a.py", r's = "a\n\nb"', False),
        ("a.json", r'{"a": "b\n\n"}', False),
        ("a.json", r"{\n  \"a\": 1\n}", True),
        ("a.txt", r"C:\new\name", False),
    ],
)
def test_escapes_are_decoded_only_when_the_text_needs_it(project, ws, name, content, decoded):
    assert bool(ws.write(name, content=content).warnings) == decoded
    assert (project[name] != content.encode()) == decoded


def test_the_commands_and_the_server_report_structure(project):
    project["a.py"], project["a.js"] = CODE, b"function f() {\n  g(1;\n}\n"
    assert project.json("func-range", "-f", "a.py", "-l", 8)["start"] == 7
    assert project.json("balance", "a.js")["unbalanced"] == [{"symbol": "(", "line": 2, "col": 4, "expected": ")"}]
    assert b"2-5\t  function Box.size" in project.run("read", "a.py", "--outline").stdout
    server = project.serve(output="text")
    assert "line 2, column 4" in server("be-balance", file="a.js", verbose=True)
    assert server("be-func-range", file="a.py", line=4).startswith("Box.size: a.py lines 2-5")


@pytest.mark.parametrize("name", ["a.js", "a.ts", "a.py"])
def test_an_incremental_check_agrees_with_a_whole_parse(name):
    rng = random.Random(name)
    unit = (
        "def f{0}(a):\n    return [a, '{0}']\nx = f{0}(1)\n"
        if name == "a.py"
        else "function f{0}(a) {{\n  return [a, `{0}`];\n}}\nlet x{0} = 1;\n"
    )
    text, verdicts = "".join(map(unit.format, range(12))), set()
    for n in range(400):
        at = rng.randrange(len(text))
        changed = (
            text[:at]
            + rng.choice(["", "\n", " ", ";", *"(){}`'#", "/*", "*/", "//", '"""'])
            + text[at + rng.randrange(3) :]
        )
        assert syntax.parses(name, text)
        verdict = syntax.parses(name, changed)
        assert verdict == syntax.parses(f"{n}/{name}", changed), changed
        verdicts.add(verdict)
        text = changed if verdict else text
    assert verdicts == {True, False}
