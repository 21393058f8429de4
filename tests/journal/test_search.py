"""Finding text and files, reading several files at once, appending, and a session's net diff."""

import json
import os

import pytest

from betools.journal import MemoryFileSystem, Workspace, search
from support import numbered, refused


def hits(result):
    return [(found.file, match.line) for found in result.results for match in found.matches]


def names(result):
    return [found.file for found in result.results]


def test_a_rename_needs_only_a_search_and_one_apply(project):
    project["a.py"], project["lib/b.py"] = b"x = 1\r\nload()\r\n", b"def load():\n    pass\n"
    server = project.serve()
    found = server("be-search", pattern="load(")["results"]
    project["a.py"] = b"# new\r\n" + project["a.py"]
    edits = [
        {"file": f"{f['file']}:{m['line']}", "content": m["text"].replace("load", "read"), "viewed_code_id": view}
        for f in found
        for m, view in ((m, f["viewed_code_id"]) for m in f["matches"])
    ]
    assert server("be-apply", edits=edits)["files"] == 2
    assert project.files() == {"a.py": b"# new\r\nx = 1\r\nread()\r\n", "lib/b.py": b"def read():\n    pass\n"}
    project["a.py"] = b"# newer\r\n" + project["a.py"]
    assert server("be-replace", file="a.py:2", content="x")["code"] == "stale"  # the search's numbers, without its id


def test_only_journaled_files_that_are_not_secret_are_searched(project, ws, tmp_path):
    left_out = [".env", "id_rsa", "node_modules/c.js", "out/log.txt", "gone.txt", "edited/.env"]
    for name in [*left_out, "a.txt", "out/tracked.txt", "out/edited.txt"]:
        project[name] = f"needle in {name}\n".encode()
    project[".gitignore"], project["picture.png"] = b"out/\n", b"\0needle"
    (tmp_path / "outside.txt").write_text("needle\n")
    (project.root / "link").symlink_to(tmp_path / "outside.txt")
    (project.root / "folder").symlink_to(tmp_path)
    (project.root / "alias").symlink_to(".env")
    project.git("init", "-q")
    project.git("add", "-f", "out/tracked.txt", ".env")
    for name in ("out/edited.txt", "edited/.env", "gone.txt"):
        ws.insert(name, after_line=-1, content="more")
    project.json("forget", "gone.txt", "--yes")
    for _ in range(2):  # before and after a scan
        assert names(ws.search("needle")) == ["a.txt", "out/edited.txt", "out/tracked.txt"]
        assert not set(names(ws.search())) & set(left_out)
        ws.snapshot()
    for name in (".env", "alias", "node_modules"):
        with refused("invalid", "not searched"):
            ws.search("needle", file=name)
    with refused("not_found"):
        ws.search("needle", file="nowhere")
    with refused("outside_root"):
        ws.search("needle", file="folder")


@pytest.mark.parametrize(
    ("narrowed", "expected"),
    [
        ({"glob": "*.py"}, "a.py src/b.py src/deep/c.py"),
        ({"glob": "**/*.py"}, "a.py src/b.py src/deep/c.py"),
        ({"glob": "src/*.py"}, "src/b.py"),
        ({"glob": "./src/**/*.{py,ts}"}, "src/b.py src/d.ts src/deep/c.py"),
        ({"glob": "src"}, "src/b.py src/d.ts src/deep/c.py"),
        ({"glob": "!src/**"}, "#e a.py"),
        ({"glob": "#e"}, "#e"),
        ({"glob": "deep/*.py", "file": "src"}, "src/deep/c.py"),
        ({"file": "src/b.py"}, "src/b.py"),
        ({"glob": "*.rs"}, ""),
    ],
)
def test_files_are_listed_and_narrowed(project, ws, narrowed, expected):
    for name in ("a.py", "src/b.py", "src/deep/c.py", "src/d.ts", "#e"):
        project[name] = b"x\n"
    assert names(ws.search(**narrowed)) == names(ws.search("x", **narrowed)) == expected.split()


def test_patterns_are_text_unless_they_are_said_to_be_regular_expressions(project, ws):
    project["a"] = "a.c\r\nabc\r\n\r\n  Größe = 1\r\n".encode("utf-16")
    assert hits(ws.search("a.c")) == [("a", 1)]
    assert hits(ws.search("^a.c$", regex=True)) == [("a", 1), ("a", 2)]
    assert hits(ws.search(r"\Aabc\z", regex=True)) == [("a", 2)]
    assert hits(ws.search(r"^\s*\w+ =", regex=True)) == hits(ws.search("GRÖß", ignore_case=True)) == [("a", 4)]
    assert hits(ws.search("c\nabc\n")) == [("a", 1)]
    assert "set `regex`" in ws.search("abc|def").warnings[0]
    assert "one line at a time" in ws.search(r"c\nabc", regex=True).warnings[0]
    for pattern, cause in (("load(", "unclosed group"), ("(?<=a)b", "look-around")):
        with refused("invalid", cause):
            ws.search(pattern, regex=True)
    for wrong in ({"pattern": "a{5000}", "regex": True}, {"pattern": "a" * 20_000}, {"glob": "{a,b}" * 30}):
        with refused("too_large"):
            ws.search(**wrong)
    for wrong in ({"context": -1}, {"limit": 0}, {"cursor": "a"}):
        with refused("invalid"):
            ws.search("a", **wrong)


def test_a_pattern_that_would_backtrack_for_ever_is_answered(project, ws):
    project["a"] = b"a" * 5000 + b"!\n"
    assert ws.search("(a+)+$", regex=True).results == ()


def test_context_is_shown_once_and_a_long_line_in_part(project, ws):
    project["a"] = numbered(9).replace(b"line 3", b"hit").replace(b"line 5", b"hit")
    first, second = ws.search("hit", context=2).results[0].matches
    assert (first.before, first.after) == (("line 1", "line 2"), ("line 4",))
    assert (second.before, second.after) == ((), ("line 6", "line 7"))
    project["a"] = line = b"x" * 9000 + b"needle" + b"y" * 9000
    for regex in (False, True):
        (match,) = ws.search("needle", regex=regex).results[0].matches
        assert "needle" in match.text
        assert line[match.col - 1 :][:400].decode() == match.text


def test_whatever_is_passed_over_is_named(project, ws):
    project[".bet.toml"], project["big"] = b'max_scanned = "300KB"\n', b"needle\n" * 100_000
    project["wide"], project["inner/a"] = b"x" * 250_000 + b"needle\n", b"needle\n"
    with Workspace(project.root / "inner") as inner:
        inner.write("b", content="")
    said = " ".join(ws.search("needle", regex=True).warnings)
    assert all(name in said for name in ("big", "wide", "inner/"))
    assert names(ws.search("needle")) == ["wide"]


def pages(call):
    found = [call(None)]
    while found[-1].get("next"):
        found.append(call(found[-1]["next"]))
    return found


def test_pages_fit_a_reply_and_together_hold_every_match_once(project):
    for n in range(7):
        project[f"d:{n}/f" if os.name != "nt" else f"d{n}/f"] = numbered(150, "語" * 40)
    server = project.serve()
    found = pages(lambda cursor: server("be-search", pattern="語", context=1, cursor=cursor))
    assert len(found) > 3
    assert not any("truncated" in page for page in found)
    lines = [(f["file"], m["line"]) for page in found for f in page["results"] for m in f["matches"]]
    assert lines == [(name, n) for name in sorted(project.files()) for n in range(1, 151)]
    listed = pages(lambda cursor: server("be-search", limit=3, cursor=cursor))
    assert [f["file"] for page in listed for f in page["results"]] == sorted(project.files())


def test_a_search_that_runs_out_of_time_says_where_to_go_on(project, ws, monkeypatch):
    project["a"], project["b"] = b"x\ny\nx\n", b"x\n"
    monkeypatch.setattr(search, "SECONDS", 0)
    found = [ws.search("x")]
    while found[-1].next:
        assert "stopped after" in found[-1].warnings[0]
        found.append(ws.search("x", cursor=found[-1].next))
    assert len(found) > 1
    assert [hit for page in found for hit in hits(page)] == [("a", 1), ("a", 3), ("b", 1)]


def test_a_transaction_searches_its_own_files(project, ws):
    project["a"], project["b"] = b"x\n", b"x\n"
    with ws.transaction() as trx:
        trx.apply([{"op": "remove", "file": "a"}, {"op": "write", "file": "c", "content": "y\nx\n"}])
        found = trx.search("x")
        assert (hits(found), hits(ws.search("x"))) == ([("b", 1), ("c", 2)], [("a", 1), ("b", 1)])
        trx.replace("c:2", content="z", viewed_code_id=found.results[1].viewed_code_id)
    assert project.files() == {"b": b"x\n", "c": b"y\nz\n"}


def test_a_workspace_in_memory_or_read_only_is_searched(project):
    with Workspace("/p", fs=MemoryFileSystem({"/p/d/a": b"x\n", "/p/.env": b"x\n"})) as memory:
        assert hits(memory.search("x")) == [("d/a", 1)]
    project["a"] = b"x\n"
    with Workspace(project.root, read_only=True) as looking:
        assert hits(looking.search("x")) == [("a", 1)]


def test_the_commands_show_text_as_text(project):
    project["a"], project["b"] = b"one\n\x1b[2Jtwo\n", b"three\n"
    shown = project.run("search", "two", "-C", "1").stdout.decode().splitlines()
    assert [shown[0], shown[1].split("=")[0], shown[2]] == ["1 matching line in 1 file", "a, viewed_code_id", "1-\tone"]
    assert "\x1b" not in shown[3]
    assert project.run("search").stdout == b"a\nb\n"
    done = project.run("read", "a:1", "missing", "b")
    assert (done.returncode, b"1\tone" in done.stdout, b"1\tthree" in done.stdout) == (1, True, True)
    assert b"missing does not exist" in done.stderr


def test_several_files_are_read_in_one_call(project, ws):
    project["a.py"], project["[id].ts"], project["bin"] = b"x = 1\ndef f():\n    pass\n", b"1\n2\n3\n", b"\0"
    function = {"file": "a.py", "target": {"kind": "function", "value": "f"}}
    found = ws.read(files=["[id].ts:2-3", "missing", function, "bin", project.root / "a.py:1"])
    assert [one.content for one in found.results] == ["2\t2\n3\t3", "2\tdef f():\n3\t    pass", "1\tx = 1"]
    assert [(one.file, one.code) for one in found.failed] == [("missing", "not_found"), ("bin", "binary")]
    with refused("not_found"):
        ws.read(files=["missing"])
    with refused("invalid"):
        ws.read("a.py", files=["bin"])
    with refused("too_large"):
        ws.read(files=["a.py"] * 101)


def test_a_read_of_several_files_says_what_did_not_fit(project):
    project["a"], project["b"], project["c"] = numbered(10), numbered(9000), numbered(3)
    reply = project.serve()("be-read", files=json.dumps(["a", "b", "c"]))
    assert ([one.get("next", 0) > 1000 for one in reply["results"]], reply["unread"]) == ([False, True], ["c"])
    assert "truncated" not in reply


@pytest.mark.parametrize(
    ("before", "after"), [(b"", b"x\n"), (b"a\r\n", b"a\r\nx\r\n"), (b"a", b"a\nx"), (b"a\n\n", b"a\n\nx\n")]
)
def test_minus_one_appends(project, ws, before, after):
    for place in ({"file": "f", "after_line": -1}, {"file": "f:-1"}):
        project["f"] = before
        ws.insert(**place, content="x")
        assert project["f"] == after


def test_an_append_goes_to_the_end_as_it_is_now(project, ws):
    project["f"] = b"a\n"
    view = ws.read("f").viewed_code_id
    project["f"] = b"a\ntheirs\n"
    ws.insert("f", after_line=-1, content="x", viewed_code_id=view)
    ws.insert_chip("file://f:1", "f:-1")
    assert project["f"] == b"a\ntheirs\nx\na\n"
    for wrong in (lambda: ws.insert("f", after_line=-2, content="x"), lambda: ws.delete("f:-1")):
        with refused("invalid"):
            wrong()


def test_the_log_gives_a_sessions_net_diff(project, ws):
    project["a"], project["big"] = numbered(20), b""
    server = project.serve()
    assert server("be-log", diff=True)["diff"] == ""
    for content in ("draft", "final"):
        server("be-replace", file="a:1", content=content)
    ws.replace("a:20", content="theirs")
    diff = server("be-log", diff=True)["diff"]
    assert [line for line in diff.split("\n")[2:] if line[:1] in ("+", "-")] == ["-line 1", "+final"]
    assert "+theirs" in server("be-log", diff=True, session="agent")["diff"]
    server("be-write", files=[{"file": "big", "content": numbered(9000).decode()}, {"file": "c", "content": "c\n"}])
    assert "big, c" in server("be-log", diff=True)["warnings"][0]
    assert server("be-log", diff=True, file="c")["diff"].endswith("+c\n")


def test_a_secret_or_forgotten_file_stays_hidden_under_a_new_name(project, ws):
    project[".env"], project["id_rsa"] = b"API_KEY=needle-0123456789\n", b"needle of a private key\n"
    project["p.txt"], project[".env.local"] = b"needle of a person\n", b"TOKEN=needle-9876543210\n"
    project["c.txt"] = b"ordinary\n"
    ws.snapshot()
    project.json("forget", "p.txt", "--yes")
    (project.root / "p.txt").rename(project.root / "q.txt")
    project["copy.txt"] = project[".env"]
    ws.move(".env.local", "old.txt")
    with ws.transaction() as trx:
        trx.move("id_rsa", "k.txt")
        trx.move("k.txt", "l.txt")
        assert trx.search("needle").results == ()
    project["c.txt"] = project[".env"] + b"X=1\n"
    found = ws.search("needle")
    assert found.results == ()
    assert all(name in found.warnings[0] for name in ("c.txt", "copy.txt", "old.txt", "q.txt"))


def test_a_search_says_why_it_found_nothing_in_a_file_that_was_named(project, ws):
    project["app/[id]/p.tsx"], project["a.py"], project["x.ts"] = b"needle\n", b"needle\n", b"\0needle\n"
    assert "binary" in ws.search("needle", file="x.ts").warnings[0]
    assert names(ws.search("needle", glob="app/[id]/*")) == ["app/[id]/p.tsx"]
    assert names(ws.search("needle", glob="*.{py}, *.tsx")) == ["a.py", "app/[id]/p.tsx"]


def test_a_page_has_views_of_only_so_many_files(project, ws, monkeypatch):
    project["a"], project["b"], project["c"] = b"x\n", b"x\nx\n", b"x\n"
    monkeypatch.setattr(search, "_MOST_VIEWS", 2)
    found = ws.search("x")
    assert (hits(found), hits(ws.search("x", cursor=found.next))) == ([("a", 1), ("b", 1), ("b", 2)], [("c", 1)])
