"""Undo after the project has moved on: formatters, renames, moves, and the ways through a conflict."""

import subprocess

import pytest

from betools.journal.history import by_hand
from betools.journal.history.file_history import FileHistory
from betools.journal.text.similarity import squashed
from support import fsck, numbered, refused

BEFORE = b"def f(x):\n  limit = 10\n  b = 'b'\n  a = 2\n  return a\n"
FORMATTED = b'def f(x):\n    limit = 99\n    b = "b"\n    a = {"k": 3}\n    return a\n'


@pytest.fixture
def edit(project, agent):
    """The agent's own edit tool. Without `old`, it writes the whole file."""

    def make(path, old, new):
        arguments = {"content": new} if old is None else {"old_string": old, "new_string": new}
        with agent.call(paths=[path], **arguments):
            project[path] = new.encode() if old is None else project[path].replace(old.encode(), new.encode(), 1)

    return make


@pytest.fixture
def undo(project, ws):
    """Undo the session. A preview must say the same and change nothing, and a redo must give back every byte."""

    def run(**how):
        before = project.files()
        preview = ws.rollback(session="run-1", preview=True, **how)
        assert project.files() == before
        result = ws.rollback(session="run-1", **how)
        assert (preview.diff, preview.overwritten) == (result.diff, result.overwritten)
        after = project.files()
        ws.redo()
        assert project.files() == before
        ws.rollback(session="run-1", **how)
        assert project.files() == after
        return result

    return run


@pytest.fixture
def formatted(project, edit):
    project["m.py"] = BEFORE
    edit("m.py", "a = 2", "a = {'k':3}")
    project["m.py"] = FORMATTED


def move(project, source, target, old=b"", new=b""):
    project[target], project[source] = project[source].replace(old, new, 1), None


def authors(ws, path):
    result = ws.blame(path)
    sessions = {entry.id: entry.session for entry in result.entries}
    return [line.text.strip() for line in result.lines if sessions.get(line.entry) == "run-1"]


def test_an_adapted_undo_is_flagged_and_leaves_nothing_in_force(project, ws, formatted, undo):
    result = undo()
    assert project["m.py"] == FORMATTED.replace(b'{"k": 3}', b"2")
    assert (result.adapted, result.gaps, ws.log().entries[0].flags) == (("m.py",), (), ("adapted",))
    assert ws.turns()[0].undone and ws.review("run-1").files == () and ws.diff(session="run-1") == b""
    with refused("not_found"):
        ws.rollback(session="run-1")
    fsck(ws.store)


@pytest.mark.parametrize("form", ["crlf", "mixed", "bom", "utf-16", "latin-1", "no final newline"])
def test_an_adapted_undo_keeps_the_files_form(project, agent, undo, form):
    def saved(data):
        text = "# caf\u00e9 cr\u00e8me\n" + data.decode()
        mixed = "".join(line + ("\n", "\r\n")[n % 2] for n, line in enumerate(text.splitlines()))
        text = {"crlf": text.replace("\n", "\r\n"), "mixed": mixed, "no final newline": text[:-1]}.get(form, text)
        return text.encode({"bom": "utf-8-sig", "utf-16": "utf-16", "latin-1": "latin-1"}.get(form, "utf-8"))

    project["m.py"] = saved(BEFORE)
    with agent.call():
        project["m.py"] = saved(BEFORE.replace(b"a = 2", b"a = {'k':3}"))
    project["m.py"] = saved(FORMATTED)
    undo()
    assert project["m.py"] == saved(FORMATTED.replace(b'{"k": 3}', b"2"))


def test_turns_with_a_formatter_after_each_are_undone_one_by_one_or_together(project, ws, agent, edit, undo):
    project["m.py"] = b"x = 0\ny = 0\n"
    for n in (1, 2, 3):
        agent.prompt(f"task {n}")
        edit("m.py", project["m.py"].decode().split("\n")[0], f"x = [{n},{n}]")
        project["m.py"] = f"x = [{n}, {n}]\ny = {n}\n".encode()
    for expected in (b"[2, 2]", b"[1, 1]", b"0"):
        ws.undo()
        assert project["m.py"] == b"x = %b\ny = 3\n" % expected
    for _ in range(3):
        ws.redo()
    assert project["m.py"] == b"x = [3, 3]\ny = 3\n"
    undo()
    assert project["m.py"] == b"x = 0\ny = 3\n"


def test_redo_is_adapted_too(project, ws, formatted):
    ws.rollback(session="run-1")
    project["m.py"] = project["m.py"].replace(b"    ", b"\t")
    ws.redo()
    assert project["m.py"] == FORMATTED.replace(b"    ", b"\t") and not ws.turns()[0].undone
    ws.undo()
    assert b"\ta = 2\n" in project["m.py"]


@pytest.mark.parametrize("later", ["format", "move"])
def test_going_back_past_an_adapted_undo_does_not_bring_the_work_back(project, ws, agent, edit, later):
    project["m.py"], path = BEFORE, {"format": "m.py", "move": "n.py"}[later]
    agent.snapshot()
    edit("m.py", "a = 2", "a = {'k':3}")
    edit("other", None, "new\n")
    project["m.py"], project[path] = None, FORMATTED if later == "format" else project["m.py"] + b"# Mine.\n"
    ws.rollback(session="run-1", file="m.py")
    if later == "move":
        move(project, path, path := "o.py")
    undone = project[path]
    ws.rollback(to="e0")
    assert project.files() == {path: undone} and b"a = 2" in undone


def test_a_rename_reaches_a_line_that_comes_back_without_a_conflict(project, edit, undo):
    project["m.py"] = b"def tax():\n    return 1\n\n\na = 1\nb = tax()\nc = 2\nd = tax()\n"
    edit("m.py", "b = tax()\n", "")
    project["m.py"] = project["m.py"].replace(b"tax", b"duty")
    assert "tax to duty" in " ".join(undo().warnings)
    assert project["m.py"] == b"def duty():\n    return 1\n\n\na = 1\nb = duty()\nc = 2\nd = duty()\n"


@pytest.mark.parametrize(
    ("name", "before", "line"),
    [
        ("m.py", "def f(a):\n  if a:\n    keep()\n    wipe()\n", "    wipe()\n"),
        ("m.py", "def f(a):\n  check(a)\n  return a\n", "  check(a)\n"),
        ("m.yaml", "web:\n    env:\n        a: 1\n    ports: 80\n", "    ports: 80\n"),
    ],
)
def test_a_line_at_the_edge_of_a_block_comes_back_with_the_new_indentation(project, edit, undo, name, before, line):
    def indented(data):
        return data.replace(b"  ", b"    ") if name == "m.py" else data.replace(b"    ", b"  ")

    project[name] = before.encode()
    edit(name, line, "")
    project[name] = indented(project[name])
    undo()
    assert project[name] == indented(before.encode())


@pytest.mark.parametrize(
    ("added", "later"),
    [
        ("from os import sep\n", "from os import path, sep\n\nif path:\n    go()\n"),
        ("launch(rocket)\n", "from os import path\n\nif path:\n    go()\n    launch(rocket)\n"),
    ],
)
def test_code_that_is_still_there_in_another_place_is_not_called_undone(project, ws, edit, undo, added, later):
    project["m.py"], project["b"] = b"from os import path\n\nif path:\n    go()\n", b"b\n"
    edit("m.py", "path\n", "path\n" + added)
    edit("b", "b", "B")
    project["m.py"] = later.encode()
    with refused("conflict"):
        ws.undo()
    assert [gap.path for gap in undo(force=True).gaps] == ["m.py"] and not ws.turns()[0].undone


def test_two_moves_with_an_edit_between_them_are_followed(project, edit, undo):
    project["a.txt"] = numbered(12)
    edit("a.txt", "line 2\n", "one\n")
    move(project, "a.txt", "b.txt")
    edit("b.txt", "line 9\n", "two\n")
    move(project, "b.txt", "c.txt")
    undo()
    assert project.files() == {"c.txt": numbered(12)}


def test_markers_go_back_with_a_file_that_the_agent_had_moved(project, ws, agent, edit, undo):
    project["a.txt"] = numbered(12)
    edit("a.txt", "line 2\n", "agent\n")
    agent.sh("mv a.txt b.txt")
    project["b.txt"] = project["b.txt"].replace(b"agent", b"mine")
    assert [gap.path for gap in undo(merge=True).gaps] == ["a.txt"] and not ws.turns()[0].undone
    assert list(project.files()) == ["a.txt"] and b"mine\n=======\nline 2\n" in project["a.txt"]


def test_force_lists_a_line_that_the_person_added_between_two_edits(project, edit, undo):
    edit("m.py", None, "def f():\n    one()\n\n\nlimit = 1\n")
    project["m.py"] = project["m.py"].replace(b"one()\n", b"one()\n    mine()\n")
    edit("m.py", "limit = 1", "limit = 2")
    assert [line.text for line in undo(force=True).overwritten] == ["    mine()"]


def test_a_line_does_not_come_back_with_a_stale_name(project, ws, edit):
    project["m.py"] = b"def f(size):\n    g(size)\n    a()\n    h(size, os.size)\n    b()\n"
    edit("m.py", "    h(size, os.size)\n", "")
    project["m.py"] = project["m.py"].replace(b"size", b"n")
    with refused("conflict"):
        ws.undo()


def test_a_line_comes_back_into_its_own_function_after_a_reorder(project, edit, undo):
    first, last = b"def a():\n    x()\n", b"def c():\n    w()\n"
    short, long = b"def b():\n    y()\n", b"def d():\n    p()\n    q()\n    r()\n    s()\n"
    project["m.py"] = first + short + long + b"    gone()\n" + last
    edit("m.py", "    gone()\n", "")
    project["m.py"] = first + long + short + last
    undo()
    assert project["m.py"] == first + long + b"    gone()\n" + short + last


@pytest.mark.parametrize("name", ["m.py", "notes.txt"])
def test_lines_that_were_moved_do_not_count_as_reverted_by_hand(project, edit, undo, name):
    rest, added = b"first = 1\nsecond = 2\nthird = 3\nfourth = 4\n", "def added():\n    return 5\n"
    project[name] = rest
    edit(name, "second", added + "second")
    project[name] = rest + added.encode()
    undo()
    assert project[name] == rest


@pytest.mark.parametrize("is_new", [True, False])
def test_code_that_was_cut_into_another_file_is_named(project, ws, agent, edit, is_new):
    added = "def helper():\n    return 5\n"
    project["m.py"], project["util.py"], project["had.py"] = b"first = 1\n", b"import os\n", added.encode()
    agent.snapshot()
    edit("m.py", "first", added + "first")
    target = "new.py" if is_new else "util.py"
    project["m.py"], project[target] = b"first = 1\n", b"import os\n" + added.encode()
    assert [(gap.path, gap.reason) for gap in ws.rollback(session="run-1").gaps] == [(target, "kept")]


def test_a_new_file_that_was_only_formatted_is_removed(project, edit, undo):
    edit("src/m.py", None, "x = {'k':3}\n")
    project["src/m.py"] = b'x = {"k": 3}\n'
    undo()
    assert list(project.root.iterdir()) == []


@pytest.mark.parametrize("how", ["unseen", "scanned", "copied, then removed", "twice", "by the agent's next turn"])
def test_undo_follows_a_moved_file(project, ws, agent, edit, how):
    project["a.txt"] = numbered(12)
    if how != "unseen":
        agent.snapshot()
    agent.prompt("edit")
    edit("a.txt", "line 2\n", "agent\n")
    if how == "by the agent's next turn":
        agent.prompt("move")
        agent.sh("mkdir lib; sed 's/line 9/mine/' a.txt > lib/b.txt; rm a.txt")
    elif how == "copied, then removed":
        project["lib/b.txt"] = project["a.txt"].replace(b"line 9", b"mine")
        agent.snapshot()
        project["a.txt"] = None
    elif how == "twice":
        move(project, "a.txt", "c.txt", b"line 9", b"mine")
        agent.snapshot()
        move(project, "c.txt", "lib/b.txt")
    else:
        move(project, "a.txt", "lib/b.txt", b"line 9", b"mine")
    if how == "scanned":
        agent.snapshot()
        assert [(f.moved_from, f.added, f.removed) for f in ws.log().entries[1].files] == [("a.txt", 1, 1)]
    before = project.files()
    result = ws.rollback(turn=1)
    assert project.files() == {"lib/b.txt": numbered(12).replace(b"line 9", b"mine")}
    assert result.adapted == ("lib/b.txt",) and ws.turns()[-1].undone
    ws.redo()
    assert project.files() == before and not ws.turns()[-1].undone
    assert "agent" in authors(ws, "lib/b.txt")


def test_a_file_is_followed_through_a_move_a_rename_and_a_formatter_at_once(project, ws, agent, edit, undo):
    def source(line, rate):
        return "".join(line.format(n=n, rate=rate if n == 2 else n) for n in range(5)).encode()

    project["a.py"] = source("def price_{n}(x):\n  return round_up(base_price,x,{rate})\n", 2)
    agent.snapshot()
    edit("a.py", "x,2", "x,77")
    tidy = "def price_{n}(y):\n    return round_up(\n        base_price, y, {rate}\n    )\n"
    project["a.py"], project["lib/b.py"] = None, source(tidy, 77)
    assert "a.py has since been moved to lib/b.py." in ws.review("run-1").warnings
    undo()
    assert squashed(project["lib/b.py"]).replace(b"\n", b"") == squashed(source(tidy, 2)).replace(b"\n", b"")


def test_a_moved_file_can_be_named_by_its_new_path(project, ws, agent, edit):
    project["a.txt"], project["c.txt"] = numbered(12), b"c\n"
    agent.snapshot()
    edit("a.txt", "line 2\n", "agent\n")
    edit("c.txt", "c", "C")
    move(project, "a.txt", "lib/b.txt", b"line 9", b"mine")
    ws.rollback(session="run-1", file="lib")
    assert project.files() == {"lib/b.txt": numbered(12).replace(b"line 9", b"mine"), "c.txt": b"C\n"}


def test_edits_before_and_after_a_move_are_undone_together(project, agent, edit, undo):
    project["a.txt"] = numbered(12)
    agent.snapshot()
    edit("a.txt", "line 2\n", "one\n")
    move(project, "a.txt", "b.txt", b"line 6", b"mine")
    agent.snapshot()
    edit("b.txt", "line 9\n", "two\n")
    undo()
    assert project.files() == {"b.txt": numbered(12).replace(b"line 6", b"mine")}


def test_undoing_the_agents_move_takes_the_persons_edit_along(project, agent, edit, undo):
    project["a.txt"] = numbered(12)
    edit("a.txt", "line 2\n", "one\n")
    agent.sh("mv a.txt b.txt")
    edit("b.txt", "line 9\n", "two\n")
    project["b.txt"] = project["b.txt"].replace(b"line 6", b"mine")
    undo()
    assert project.files() == {"a.txt": numbered(12).replace(b"line 6", b"mine")}


def test_a_new_file_that_was_moved_does_not_count_as_removed_by_hand(project, ws, agent, edit, undo):
    agent.snapshot()
    edit("a.txt", None, numbered(12).decode())
    move(project, "a.txt", "b.txt", b"line 6", b"mine")
    with refused("conflict", "moved to b.txt"):
        ws.rollback(session="run-1")
    project["b.txt"] = numbered(12)
    undo()
    assert project.files() == {}


@pytest.mark.parametrize("twins", ["there all along", "two copies"])
def test_a_look_alike_is_not_taken_for_the_moved_file(project, ws, agent, edit, twins):
    project["a.txt"], made = numbered(12), numbered(12).replace(b"line 2\n", b"agent\n")
    project["b.txt"] = made if twins == "there all along" else b""
    agent.snapshot()
    edit("a.txt", "line 2\n", "agent\n")
    project["a.txt"] = None
    if twins == "two copies":
        project["c.txt"] = project["d.txt"] = made + b"more\n"
    before = project.files()
    with refused("conflict"):
        ws.rollback(session="run-1")
    assert project.files() == before


@pytest.fixture
def clash(project, edit):
    project["a.txt"], project["b.txt"] = numbered(12), b"b\n"
    edit("a.txt", "line 2\n", "agent one\n")
    edit("a.txt", "line 9\n", "agent two\n")
    edit("b.txt", "b", "B")
    project["a.txt"] = project["a.txt"].replace(b"agent two\nline 10\n", b"mine\nline 10, and mine\n")
    return numbered(12).replace(b"line 10\n", b"line 10, and mine\n")


def test_the_refusal_offers_three_ways_and_only_one_can_be_taken(project, clash):
    reply = project.json("rollback", "--session", "run-1")
    assert all(flag in reply["hint"] for flag in ("--skip-conflicts", "--merge", "--force"))
    assert project.json("undo", "--merge", "--force")["code"] == "invalid"


def test_skipping_leaves_the_conflict_in_force_and_its_hint_works(project, ws, clash, undo):
    (gap,) = undo(skip_conflicts=True).gaps
    assert project.files() == {"a.txt": clash.replace(b"line 9", b"mine"), "b.txt": b"b\n"}
    assert (gap.path, gap.reason, ws.turns()[0].partly_undone) == ("a.txt", "conflict", True)
    with refused("not_found") as caught:
        ws.rollback(session="run-1", skip_conflicts=True)
    assert caught.value.gaps == (gap,)
    shown = project.run(*gap.hint.split("`")[1].split()[1:]).stdout.decode()
    assert "would be overwritten\n    a.txt:9  mine\n" in shown


def test_merge_marks_only_the_conflict_and_names_it_until_it_is_settled(project, ws, clash, undo):
    assert [gap.reason for gap in undo(merge=True).gaps] == ["conflict"]
    assert project["a.txt"] == clash.replace(b"line 9\n", b"<<<<<<< now\nmine\n=======\nline 9\n>>>>>>> without e3\n")
    assert [gap.path for gap in ws.review("run-1").gaps] == ["a.txt"] and not ws.turns()[0].undone
    for way in ("force", "merge"):
        with refused("conflict", "has conflict markers"):
            ws.undo(**{way: True})
    project["a.txt"] = clash.replace(b"line 9", b"mine")
    assert ws.review("run-1").gaps == () and ws.turns()[0].partly_undone
    project["a.txt"] = clash
    assert ws.undo().turns[0].undone and project["a.txt"] == clash


def test_keeping_the_old_side_of_the_markers_counts_as_a_revert(project, ws, edit):
    project["a.txt"] = numbered(6)
    edit("a.txt", "line 2\nline 3\n", "two\nthree\n")
    project["a.txt"] = project["a.txt"].replace(b"three", b"mine")
    ws.undo(merge=True)
    project["a.txt"] = numbered(6)
    assert ws.undo().turns[0].undone and project["a.txt"] == numbered(6)


def test_force_takes_only_the_line_that_conflicts(project, clash, undo):
    assert [(line.path, line.line, line.text) for line in undo(force=True).overwritten] == [("a.txt", 9, "mine")]
    assert project["a.txt"] == clash


@pytest.mark.parametrize("way", ["force", "skip_conflicts", "merge"])
def test_each_way_keeps_a_hand_edit_after_a_formatter(project, edit, undo, way):
    project["m.py"] = BEFORE
    edit("m.py", "a = 2", "a = {'k':3}")
    edit("m.py", "'b'", "'B'")
    project["m.py"] = FORMATTED.replace(b'"b"', b'"B"').replace(b": 3", b": 4")
    result = undo(**{way: True})
    mine, old = b'    a = {"k": 4}\n', b"    a = 2\n"
    line = {"force": old, "merge": b"<<<<<<< now\n%b=======\n%b>>>>>>> without e2\n" % (mine, old)}.get(way, mine)
    assert project["m.py"] == b"def f(x):\n    limit = 99\n    b = 'b'\n%b    return a\n" % line
    assert [item.text for item in result.overwritten] == [mine.decode()[:-1]] * (way == "force")


@pytest.mark.parametrize("name", ["m.py", "m.txt"])
def test_force_spares_what_the_person_added_to_the_agents_file(project, ws, edit, undo, name):
    edit(name, None, "def agent():\n    return 1\n")
    project[name] += b"\n\ndef mine():\n    return 2\n"
    with refused("conflict"):
        ws.rollback(session="run-1")
    assert undo(force=True).overwritten == ()
    assert project[name].strip() == b"def mine():\n    return 2"


@pytest.mark.parametrize("way", ["skip_conflicts", "merge"])
@pytest.mark.parametrize("later", [b"\0mine", None])
def test_a_file_that_has_no_lines_to_merge_is_left_and_named(project, agent, undo, way, later):
    project["image"], project["b"] = b"\0old", b"b\n"
    agent.sh("printf '\\0new' > image; echo B > b")
    project["image"] = later
    assert [(gap.path, gap.reason) for gap in undo(**{way: True}).gaps] == [("image", "conflict")]
    assert (project["image"], project["b"]) == (later, b"b\n")


@pytest.fixture
def repository(project):
    project["a.txt"] = numbered(12)
    project.git("init", "-qb", "main")
    for name, value in (("name", "test"), ("email", "test@example.com")):
        project.git("config", f"user.{name}", value)
    project.git("add", "-A")
    project.git("commit", "-qm", "first")


@pytest.mark.parametrize("way", [{}, {"skip_conflicts": True}, {"merge": True}])
@pytest.mark.parametrize("path", ["a.txt", "new.txt"])
def test_undo_on_a_branch_that_lacks_the_work_is_refused(project, ws, repository, edit, undo, way, path):
    project.git("switch", "-qc", "feature")
    edit(path, None, "agent\n")
    project.git("add", "-A")
    project.git("commit", "-qm", "work")
    project.git("switch", "-q", "main")
    with refused("conflict", "made on feature"):
        ws.rollback(session="run-1", **way)
    project.git("switch", "-q", "feature")
    undo()
    assert project.files() == {"a.txt": numbered(12)}


@pytest.mark.parametrize(
    ("away", "back", "where"),
    [
        ("switch -qc f; git add -A; git commit -qm work; git switch -q main", "switch -q f", "on the branch f"),
        ("stash -qu", "stash pop -q", "in stash@"),
    ],
)
@pytest.mark.parametrize("path", ["a.txt", "new.txt"])
def test_work_that_was_put_aside_does_not_count_as_undone(project, ws, repository, edit, undo, away, back, where, path):
    edit(path, None, "agent\n")
    subprocess.run(f"git {away}", shell=True, cwd=project.root, check=True)
    with refused("conflict", where):
        ws.undo()
    project.git(*back.split())
    undo()
    assert project.files() == {"a.txt": numbered(12)}


def test_work_is_undone_after_a_squash_merge_of_a_deleted_branch(project, repository, edit, undo):
    project.git("switch", "-qc", "feature")
    project.git("commit", "-qm", "start", "--allow-empty")
    edit("a.txt", "line 2\n", "agent\n")
    script = (
        "git commit -qam w; git switch -q main; git merge -q --squash feature; git commit -qm s; git branch -qD feature"
    )
    subprocess.run(script, shell=True, cwd=project.root, check=True, capture_output=True)
    undo()
    assert project["a.txt"] == numbered(12)


def test_a_renamed_folder_is_followed_though_its_files_are_alike_or_empty(project, agent, edit, undo):
    agent.snapshot()
    for name in "xy":
        edit(f"p/{name}/conf.py", None, numbered(9).decode())
        edit(f"p/{name}/__init__.py", None, "")
    (project.root / "p").rename(project.root / "q")
    assert (undo().gaps, project.files()) == ((), {})


@pytest.mark.parametrize(("path", "text"), [("mine/__init__.py", ""), ("mine/setup.py", "import pytest\n")])
def test_a_file_that_is_alike_only_by_chance_is_never_removed(project, ws, agent, edit, path, text):
    agent.snapshot()
    edit("p/__init__.py", None, text)
    move(project, "p/__init__.py", path)
    assert [gap.path for gap in ws.undo().gaps] == [path] and project.files() == {path: text.encode()}


def test_a_shared_licence_does_not_make_two_files_one(project, ws, agent, edit):
    licence = "".join(f"# Clause {n} of the licence.\n" for n in range(9))
    agent.snapshot()
    edit("a.py", None, licence + "agent = 1\n")
    move(project, "a.py", "mine.py", b"agent = 1", b"def mine(): ...")
    assert ws.undo(force=True).gaps == () and b"mine" in project["mine.py"]


def test_a_file_that_was_moved_out_of_view_is_named_until_it_is_gone(project, ws, agent, edit):
    project[".gitignore"] = b"attic/\n"
    agent.snapshot()
    edit("a.txt", None, numbered(12).decode())
    move(project, "a.txt", "attic/a.txt")
    assert [gap.path for gap in ws.undo().gaps] == [gap.path for gap in ws.review("run-1").gaps] == ["attic/a.txt"]
    project["attic/a.txt"] = None
    assert ws.turns()[0].undone


def test_a_refusal_renders_a_long_file_only_a_few_times(project, ws, agent, monkeypatch):
    project["a.txt"] = b"".join(b"x%d = %d\n" % (n, n) for n in range(20_000))
    agent.sh("awk 'NR % 4 == 0 { $0 = $0 \" + 1\" } 1' a.txt > b; cat b > a.txt; rm b")
    made, renders, render = project["a.txt"], [], FileHistory.file_with
    project["a.txt"] = made.replace(b" + 1\n", b" + 2\n")
    monkeypatch.setattr(FileHistory, "file_with", lambda *args: renders.append(1) or render(*args))
    with refused("conflict"):
        ws.rollback(session="run-1")
    assert len(renders) < 10


def test_more_reverts_by_hand_than_there_are_trials_are_no_conflict(project, agent, undo, monkeypatch):
    monkeypatch.setattr(by_hand, "_MOST_TRIALS", 2)
    project["a.txt"] = numbered(60)
    agent.sh("awk 'NR % 4 == 0 { $0 = \"agent \" NR } 1' a.txt > b; cat b > a.txt; rm b")
    project["a.txt"] = numbered(40).replace(b"line 2\n", b"mine\n") + b"".join(project["a.txt"].splitlines(True)[40:])
    undo()
    assert project["a.txt"] == numbered(60).replace(b"line 2\n", b"mine\n")


def test_blame_sees_through_a_formatter_and_an_adapted_undo(project, ws, agent, edit):
    project["m.py"] = BEFORE
    edit("m.py", "a = 2", "a = g('k',3)")
    agent.prompt("more")
    edit("m.py", "g('k',3)", "[4,5]")
    project["m.py"] = FORMATTED.replace(b'{"k": 3}', b"(\n        [4, 5]\n    )")
    assert authors(ws, "m.py") == ["a = (", "[4, 5]", ")"]
    ws.undo()
    assert authors(ws, "m.py") == ["a = g('k',3)"]


def test_a_formatter_that_the_agent_ran_gives_it_no_lines(project, ws, agent):
    project["m.py"] = BEFORE
    with agent.call("ruff format"):
        project["m.py"] = FORMATTED.replace(b'{"k": 3}', b"2")
    assert authors(ws, "m.py") == ["limit = 99"]


def test_a_stash_and_its_pop_leave_each_line_with_its_writer(project, ws, repository, agent, edit):
    project["a.txt"] += b"mine\n"
    edit("a.txt", "line 2\n", "agent one\n")
    agent.sh("git stash -q")
    edit("a.txt", "line 6\n", "agent two\n")
    agent.sh("git commit -qam two && git stash pop -q")
    assert authors(ws, "a.txt") == ["agent one", "agent two"]


@pytest.mark.parametrize("command", ["merge -q other", "merge -q --squash other", "cherry-pick -n other"])
def test_lines_that_a_merge_brought_in_are_not_the_agents(project, ws, repository, agent, edit, command):
    project.git("switch", "-qc", "other")
    project["a.txt"] += b"a colleague's\n"
    project.git("commit", "-qam", "theirs")
    project.git("switch", "-q", "main")
    edit("a.txt", "line 2\n", "agent\n")
    agent.sh(f"git commit -qam ours && git {command} --no-edit")
    assert b"colleague" in project["a.txt"] and authors(ws, "a.txt") == ["agent"]


def test_an_agent_that_runs_undo_takes_back_its_own_turn(project, agent, other):
    agent.sh("echo 1 > own")
    other.sh("echo 2 > theirs")
    with agent.call("bet undo"):
        assert project.json("undo")["turns"][0]["session"] == "run-1"
    assert project.files() == {"theirs": b"2\n"}


@pytest.mark.parametrize("value", [1, 2], ids=["only layout", "with another change"])
def test_an_agents_layout_that_stays_among_later_work_is_a_gap(project, edit, ws, value):
    code = "def f(x):\n    a = g({})\n    b = g({})\n    return a\n\n\ndef h():\n    return {}\n".format
    project["m.py"] = code("1,2", "3,4", 1).encode()
    edit("m.py", None, code("1, 2", "3, 4", value))
    project["m.py"] = project["m.py"].replace(b"4", b"5")
    result = ws.undo()
    assert project["m.py"] == code("1, 2", "3, 5", 1).encode()
    assert [(gap.path, gap.reason) for gap in result.gaps] == [("m.py", "kept")]
    assert result.turns[0].partly_undone and not any("by hand" in warning for warning in result.warnings)


def test_an_agents_layout_is_a_gap_when_a_person_has_changed_the_only_line_that_has_it(project, edit, ws):
    project["m.py"] = b"a = 1\nb=f( 2 )\n"
    edit("m.py", None, "a = 1\nb = f(2)\n")
    project["m.py"] = b"a = 1\nb = f(5)\n"
    result = ws.undo()
    assert [(gap.path, gap.reason) for gap in result.gaps] == [("m.py", "kept")]
    assert not any("by hand" in warning for warning in result.warnings)


def test_conflict_markers_stay_a_gap_when_their_file_is_moved(project, edit, ws):
    project["m.txt"] = numbered(20)
    edit("m.txt", None, numbered(20).replace(b"line 2\n", b"two\n").decode())
    project["m.txt"] = project["m.txt"].replace(b"two", b"mine")
    ws.undo(merge=True)
    project["n.txt"], project["m.txt"] = project["m.txt"], None
    assert [(gap.path, gap.reason) for gap in ws.review().gaps] == [("n.txt", "conflict")]
    project["n.txt"] = numbered(20)
    assert ws.review().gaps == ()
