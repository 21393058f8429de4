"""Lists of edits and patches: one entry, all or nothing."""

import itertools
import os

import pytest

from support import fsck, refused


def test_edits_refer_to_the_files_before_the_call_in_any_order(project, ws):
    project["x"], project["y"], project["z"] = b"1\n2\n", b"\0y", b"z\n"
    before = project.files()
    edits = [
        {"file": "x:1", "content": "a\nb"},
        {"file": "x", "old": "2", "content": "c"},
        {"op": "move", "file": "y", "to": "d/y"},
        {"op": "remove", "file": "z"},
    ]
    for order in itertools.permutations(edits):
        done = ws.apply(order)
        assert project.files() == {"x": b"a\nb\nc\n", "d/y": b"\0y"}
        assert {(r.file, r.change) for r in done.results} == {("x", "modified"), ("d/y", "moved"), ("z", "deleted")}
        ws.rollback()
        assert project.files() == before
    assert not (project.root / "d").exists()
    fsck(ws.store)


@pytest.mark.parametrize(
    ("code", "edits"),
    [
        ("mismatch", [{"file": "a", "old": "9", "content": ""}]),
        ("exists", [{"op": "move", "file": "a", "to": "b"}]),
        ("invalid", [{"file": "a:1-2", "content": "x"}, {"op": "delete", "file": "a:2"}]),
        ("invalid", [{"op": "remove", "file": "a"}, {"file": "a:1", "content": "x"}]),
        ("invalid", [{"op": "remove", "file": "a"}, {"op": "write", "file": "a", "content": "x"}]),
        ("invalid", [{"op": "move", "file": "a", "to": "c"}, {"op": "move", "file": "b", "to": "c"}]),
        ("invalid", [{"op": "move", "file": "a", "to": "c"}, {"op": "move", "file": "a", "to": "d"}]),
        ("invalid", [{"op": "move", "file": "a", "to": "a"}]),
        ("invalid", [{"op": "move", "file": "a", "to": "b/a"}]),
        ("invalid", [{"op": "move", "file": "a", "to": "folder"}]),
        ("invalid", [{"op": "move", "file": "a"}]),
        ("invalid", [{"op": "remove", "file": "a:1"}]),
        ("invalid", [{"op": "remove", "file": "a", "old": "1"}]),
        ("invalid", [{"op": "remove", "file": "folder"}]),
        ("invalid", [{"file": "a", "after_line": 0, "content": "x"}]),
        ("not_found", [{"op": "remove", "file": "nothing"}]),
        ("outside_root", [{"op": "move", "file": "a", "to": "../a"}]),
        ("protected", [{"op": "move", "file": "a", "to": ".git/hooks/a"}]),
    ],
)
def test_one_bad_edit_refuses_them_all(project, ws, code, edits):
    project["a"], project["b"], project["folder/f"] = b"1\n2\n", b"b\n", b""
    before = project.files()
    with refused(code):
        ws.apply([{"op": "write", "file": "new", "content": "n"}, *edits])
    assert project.files() == before


def test_files_can_swap_places_and_leave_something_behind(project, ws):
    project["a"], project["b"], project["c"], project["d"], project["e"] = b"a\n", b"b\n", b"c\n", b"d\n", b"e\n"
    before = project.files()
    moves = [{"op": "move", "file": f, "to": t} for f, t in ("ab", "ba", ("c", "c2"), "de")]
    ws.apply([*moves, {"op": "write", "file": "c", "content": "shim"}, {"op": "remove", "file": "e"}])
    assert project.files() == {"a": b"b\n", "b": b"a\n", "c": b"shim", "c2": b"c\n", "e": b"d\n"}
    ws.rollback()
    assert project.files() == before


def test_a_moved_file_takes_its_edits_and_mode_along(project, ws):
    project["a"] = b"1\r\n2\r\n"
    (project.root / "a").chmod(0o750)
    done = ws.apply([{"op": "move", "file": "a", "to": "a/b"}, {"file": "a:2", "content": "x"}])
    assert (project.files(), project.mode("a/b")) == ({"a/b": b"1\r\nx\r\n"}, 0o750)
    assert (done.added, done.removed, ws.log().entries[0].files[0].moved_from) == (1, 1, "a")


def test_a_link_is_moved_and_removed_as_a_link(project, ws):
    project["real"] = b"r\n"
    os.symlink("real", project.root / "link")
    ws.apply([{"op": "move", "file": "link", "to": "other"}])
    assert os.readlink(project.root / "other") == "real"
    ws.apply([{"op": "remove", "file": "other"}])
    assert os.listdir(project.root) == ["real"]


def test_removing_a_file_that_changed_since_its_view_is_stale(project, ws):
    project["a"] = b"1\n"
    view = ws.read("a").viewed_code_id
    project["a"] = b"1\nmine\n"
    with refused("stale"):
        ws.apply([{"op": "remove", "file": "a"}], viewed_code_id=view)


@pytest.mark.parametrize(
    "patch",
    [
        "--- a/a\n+++ b/a\n@@ -40,9 +40,9 @@\n first\n\n-second\n+2nd\n",
        "*** Begin Patch\n*** Update File: a\n@@ first\n-second\n+2nd\n*** End Patch",
        "a\n<<<<<<< SEARCH\nsecond\n=======\n2nd\n>>>>>>> REPLACE\n",
    ],
)
def test_each_patch_format_keeps_the_files_form(project, ws, patch):
    project["a"] = "first\r\n\r\nsecond".encode("utf-16")
    ws.apply(patch=patch)
    assert project["a"] == "first\r\n\r\n2nd".encode("utf-16")
    with refused("mismatch", "already applied in e2"):
        ws.apply(patch=patch)


def test_all_that_git_diff_writes_for_text_applies(project):
    def state():
        paths = (p for p in project.root.rglob("*") if ".git" not in p.parts and not p.is_dir())
        return {p: os.readlink(p) if p.is_symlink() else (p.read_bytes(), p.stat().st_mode) for p in paths}

    body = b"".join(b"line %d\n" % n for n in range(30))
    project["old name"], project["source"], project["gone"] = body, body.upper(), b"x\n"
    project["run"], project["latin"], project["end"], project["becomes link"] = (
        b"go\n",
        b"Z\xfcrich\nk\n",
        b"a\n",
        b"f\n",
    )
    os.symlink("run", project.root / "link")
    project.git("init", "-q")
    project.git("add", ".")
    project.git("commit", "-qm", "start")
    project['d\u00e9p/"new" name'], project["old name"] = body + b"more\n", None
    project["copy"], project["gone"], project["empty"] = body.upper() + b"too\n", None, b""
    project["latin"], project["end"], project["crlf"] = b"Z\xfcrich\n\xe9\n", b"a", b"w\r\n"
    (project.root / "run").chmod(0o755)
    for name, target in (("link", "end"), ("becomes link", "run")):
        project[name] = None
        os.symlink(target, project.root / name)
    wanted = state()
    project.git("add", "-A")
    patch = project.git("diff", "--cached", "-C", "--find-copies-harder")
    assert b"rename from" in patch and b"copy from" in patch
    project.git("reset", "-q", "--hard")
    start = state()
    assert project.json("apply", "-", stdin=patch)["status"] == "ok"
    assert state() == wanted
    project.json("rollback")
    assert state() == start


def test_a_patch_neither_overwrites_nor_guesses(project, ws):
    project["a"] = b"x\ny\nx\n"
    with refused("exists"):
        ws.apply(patch="*** Begin Patch\n*** Add File: a\n+new\n*** End Patch")
    with refused("ambiguous", "1, 3"):
        ws.apply(patch="<<<<<<< SEARCH\nx\n=======\nz\n>>>>>>> REPLACE", file="a")
    with refused("malformed", "line 4"):
        ws.apply(patch="*** Begin Patch\n*** Update File: a\n@@\n?y\n*** End Patch")
    assert project["a"] == b"x\ny\nx\n"


def test_refusals_say_what_became_of_the_text(project, ws):
    project["a"] = b"".join(b"value_%d = compute(%d)\n" % (n, n) for n in range(5000))
    view = ws.read("a").viewed_code_id
    first = ws.replace("a", old="value_70 = compute(70)", content="seventy = 70").event_id
    ws.insert("a:0", content="top")
    with refused("mismatch", f"already applied in {first}"):
        ws.replace("a", old="value_70 = compute(70)", content="seventy = 70")
    with refused("stale", f"already applied in {first}"):
        ws.replace("a:71", content="seventy = 70", viewed_code_id=view)
    with refused("mismatch", f"changed by {first}"):
        ws.replace("a", old="value_70 = compute(70)", content="other")
    with refused("mismatch", r"(?s)nearest text.*4002\tvalue_4000 ="):
        ws.replace("a", old="value_4000 = compote(4000)\nvalue_4001 = compute(4001)", content="")
    with refused("mismatch", "It is at line 11"):
        ws.replace("a:3", old="value_9 = compute(9)", content="")


def test_a_patch_does_not_stray_from_the_function_or_file_that_it_names(project, ws):
    project["a.py"] = b"def f():\n    return 5\ndef g():\n    return 1\nx = 1\n"
    with refused("mismatch"):
        ws.apply(
            patch="*** Begin Patch\n*** Update File: a.py\n@@ def f():\n-    return 1\n+    return 2\n*** End Patch"
        )
    ws.apply(patch="*** Begin Patch\n*** Update File: a.py\n@@ def f():\n-x = 1\n+x = 2\n*** End Patch")
    block = "<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE\n"
    patch = "a.py\n" + block.format("x = 2", "x = 3") + "And also in %s:\n" + block.format("def g():", "def h():")
    with refused("malformed", "another file"):
        ws.apply(patch=patch % "b.py")
    assert ws.apply(patch=patch % "a.py, e.g. in self.run()").added == 2


def test_a_file_takes_a_folders_place_only_if_the_call_empties_it(project, ws):
    project["d/a"], project["b"] = b"a", b"b"
    (project.root / "empty").mkdir()
    with refused("invalid", "is a folder"):
        ws.apply([{"op": "move", "file": "b", "to": "empty"}])
    ws.apply([{"op": "write", "file": "d", "content": "d"}, {"op": "remove", "file": "d/a"}])
    assert project.files() == {"d": b"d", "b": b"b"}
    ws.rollback()
    assert project.files() == {"d/a": b"a", "b": b"b"}
