import itertools
import random
import shutil
from datetime import UTC, datetime

import pytest

from betools.journal import Workspace
from support import numbered, refused


def undone(ws):
    return [entry.id for entry in ws.log().entries if entry.undone]


def test_rollback_goes_further_back_each_time_and_redo_forward(project, ws):
    project["a"] = b"0\n"
    for n in "123":
        ws.replace("a:1", content=n)
    for call, text in [(ws.rollback, b"2\n"), (ws.rollback, b"1\n"), (ws.redo, b"2\n"), (ws.redo, b"3\n")]:
        call()
        assert project["a"] == text
    with refused("not_found"):
        ws.redo()
    assert "Only 3 of the 9" in ws.rollback(step=9).warnings[0]
    with refused("not_found"):
        ws.rollback()
    assert project["a"] == b"0\n"


def test_a_persons_work_on_the_neighbouring_lines_is_kept(project, ws):
    project["a"] = b"a\nb\nc\n"
    ws.replace("a:2", content="agent")
    project["a"] = b"above\nagent\nbelow\n"
    ws.rollback()
    assert project["a"] == b"above\nb\nbelow\n"


def test_lines_that_an_edit_only_repeated_are_not_its_own(project, ws):
    project["a"] = b"a\nb\nc\n"
    ws.replace("a:1-3", content="A\nb\nC")
    project["a"] = b"A\nhuman\nC\n"
    ws.rollback()
    assert project["a"] == b"a\nhuman\nc\n"


def test_undo_suits_the_form_that_a_person_has_given_the_file(project, ws):
    project["a"] = b"caf\xe9\nb\nna\xefve\n"
    ws.delete("a:1")
    project["a"] = "b\r\nna\u00efve\r\nhuman\r\n".encode("utf-16")
    (project.root / "a").chmod(0o700)
    ws.rollback()
    assert (project["a"], project.mode("a")) == ("caf\u00e9\r\nb\r\nna\u00efve\r\nhuman\r\n".encode("utf-16"), 0o700)


def test_a_change_of_line_endings_is_undone_around_later_work(project, ws):
    project["a"] = b"a\r\nb\r\n"
    ws.write("a", content="a\nb\n", raw=True)
    project["a"] = b"a\nhuman\nb\n"
    ws.rollback()
    assert project["a"] == b"a\r\nhuman\r\nb\r\n"


def test_a_conflict_changes_no_file_and_force_overwrites_only_that_hunk(project, ws):
    project["a"] = b"a\nb\nc\nd\n"
    entry = ws.write(files=[{"file": "a", "content": "agent\nb\nc\nd\n"}, {"file": "new", "content": "n\n"}]).event_id
    project["a"] = b"human\nb\nc\nmine\n"
    before = project.files()
    with refused("conflict", r"e3 \(made outside bet\)"):
        ws.rollback(entry)
    assert project.files() == before
    assert "overwrites" in ws.rollback(entry, force=True).warnings[0]
    assert project.files() == {"a": b"a\nb\nc\nmine\n"}
    assert ws.log(id="e3").entries[0].partly_undone
    ws.redo()
    assert (project.files(), undone(ws)) == (before, [])


def test_lines_added_where_deleted_ones_return_are_a_conflict_and_force_keeps_both(project, ws):
    project["a"] = b"a\nb\nc\n"
    ws.delete("a:2")
    project["a"] = b"a\nhuman\nc\n"
    with refused("conflict"):
        ws.rollback()
    ws.rollback(force=True)
    assert project["a"] == b"a\nb\nhuman\nc\n"


def test_a_created_file_that_a_person_added_to_is_not_removed(project, ws):
    ws.write("a", content="agent\n")
    project["a"] = b"agent\nhuman\n"
    with refused("conflict"):
        ws.rollback()


@pytest.mark.parametrize("by_hand", [b"a\nb\nc\n", b"a\nb\nhuman\n"])
def test_a_hunk_reverted_by_hand_counts_as_undone(project, ws, by_hand):
    project["a"] = b"a\nb\nc\n"
    entry = ws.replace("a:2", content="agent").event_id
    project["a"] = by_hand
    assert "by hand" in ws.rollback().warnings[0]
    assert project["a"] == by_hand
    assert entry in undone(ws)
    with refused("not_found"):
        ws.rollback(entry)


def test_an_entry_can_be_undone_once_what_was_built_on_it_is(project, ws):
    project["a"] = b"1\nb\n"
    first, second = (ws.replace("a:1", content=n).event_id for n in "23")
    project["a"] = b"3\nb\nhuman\n"
    with refused("conflict", second):
        ws.rollback(first)
    ws.rollback(second)
    ws.rollback(first)
    assert project["a"] == b"1\nb\nhuman\n"


def test_outside_entries_are_undone_only_by_id_and_baselines_never(project, ws):
    project["a"] = b"a\nb\n"
    ws.replace("a:1", content="A")
    project["a"] = b"A\nhuman\n"
    ws.rollback(to="e0")
    assert project["a"] == b"a\nhuman\n"
    with refused("invalid", "baseline"):
        ws.rollback("e1")
    ws.rollback("e3")
    assert project["a"] == b"a\nb\n"


def test_to_since_and_file_choose_what_is_undone(project, ws):
    first = ws.write("a", content="1\n").event_id
    between = datetime.now(UTC)
    both = ws.write(files=[{"file": "a", "content": "2\n"}, {"file": "d/b", "content": "2\n"}]).event_id
    ws.rollback(file="d")
    assert project.files() == {"a": b"2\n"}
    assert ws.log(id=both).entries[0].partly_undone
    with refused("not_found"):
        ws.rollback(file="d")
    ws.rollback(since=between)
    assert project.files() == {"a": b"1\n"}
    with refused("not_found"):
        ws.rollback(to=first)
    ws.rollback(since="5 minutes ago")
    assert project.files() == {}


@pytest.mark.parametrize("how", [{"step": 0}, {"id": "x"}, {"id": "e1", "step": 2}, {"since": "soon"}])
def test_a_wrong_selection_undoes_nothing(project, ws, how):
    ws.write("a", content="1\n")
    with refused("invalid"):
        ws.rollback(**how)


def test_the_id_of_an_edit_that_made_no_entry_undoes_nothing(ws):
    ws.write("a", content="1\n")
    with refused("not_found"):
        ws.rollback(ws.write("a", content="1\n").event_id)


def test_steps_of_the_tool_stay_in_the_session_and_stop_at_its_commit(project, ws):
    project["a"] = b"a\nb\nc\n"
    ws.replace("a:1", content="accepted")
    assert ws.trx("commit").committed == 1
    ws.replace("a:2", content="pending")
    with Workspace(project.root, session="other") as other:
        other.replace("a:3", content="other")
        assert ws.trx("status").pending == 1
        assert ws.trx("rollback", step=5).rolled_back == 1
        with refused("not_found"):
            other.trx("redo")
    assert project["a"] == b"accepted\nb\nother\n"


def test_the_tool_cannot_force_a_rollback_over_a_persons_work(project, ws):
    ws.write("a", content="agent\n")
    project["a"] = b"human\n"
    with refused("conflict"):
        ws.trx("rollback", force=True)


def test_folders_that_bet_made_go_once_they_are_empty(project, ws):
    (project.root / "mine").mkdir()
    first = ws.write("mine/d/e/a", content="").event_id
    ws.write("mine/d/b", content="")
    ws.rollback(first)
    ws.rollback()
    assert [path.name for path in project.root.rglob("*")] == ["mine"]


def test_undo_never_writes_through_a_link_that_replaced_a_folder(project, ws, tmp_path):
    project["d/a"] = b"1\n"
    ws.replace("d/a:1", content="2")
    shutil.move(project.root / "d", tmp_path / "elsewhere")
    (project.root / "d").symlink_to(tmp_path / "elsewhere")
    with refused("conflict", "in its way"):
        ws.rollback(force=True)
    assert (tmp_path / "elsewhere/a").read_bytes() == b"2\n"


def test_undoing_on_a_branch_that_lacks_the_commit_is_a_conflict(project, ws):
    project.git("init", "-qb", "main")
    project.git("commit", "-qm", "one", "--allow-empty")
    project.git("checkout", "-qb", "work")
    project.git("commit", "-qm", "two", "--allow-empty")
    ws.write("a", content="1\n")
    project.git("checkout", "-q", "main")
    with refused("conflict", "made on work"):
        ws.rollback()
    project.git("checkout", "-q", "work")
    project.git("commit", "-qm", "amended", "--allow-empty", "--amend")
    ws.rollback()
    assert project.files() == {}


def test_a_redo_on_another_branch_says_to_force_the_redo(project, ws):
    project.git("init", "-qb", "main")
    project.git("commit", "-qm", "one", "--allow-empty")
    project.git("checkout", "-qb", "work")
    project.git("commit", "-qm", "two", "--allow-empty")
    ws.write("a", content="1\n")
    ws.rollback()
    project.git("checkout", "-q", "main")
    with refused("conflict", "with --force to redo it here"):
        ws.redo()
    ws.redo(force=True)
    assert project["a"] == b"1\n"


def test_restore_replaces_the_whole_file_and_can_be_undone(project, ws):
    project["a"] = b"0\n"
    entry = ws.replace("a:1", content="1").event_id
    project["a"] = b"\0binary"
    ws.restore("a", at=entry)
    assert project["a"] == b"1\n"
    ws.rollback()
    assert project["a"] == b"\0binary"
    ws.restore("a", at="e0")
    assert project["a"] == b"0\n"


def test_a_deleted_project_comes_back(project, ws):
    entry = ws.write("d/a", content="1\n").event_id
    shutil.rmtree(project.root)
    with Workspace(project.root) as later:
        later.restore(".", at=entry)
    assert project.files() == {"d/a": b"1\n"}


def test_a_sessions_patch_leaves_out_other_peoples_lines(project, ws):
    project["a b"], project["bin"] = b"a\r\nb\r\nc", b"\0\1"
    ws.replace("a b:1", content="A")
    project["a b"] = b"A\r\nhuman\r\nc"
    ws.replace("a b:3", content="C")
    ws.write(files=[{"file": "bin", "content": "\0\2"}, {"file": 'd/\u00e9"', "content": ""}])
    patch, after = ws.diff(), project.files()
    assert b"+human" not in patch
    ws.rollback(session="last")
    project.git("apply", stdin=patch)
    assert project.files() == after
    assert b"+human" in ws.diff("e0", "e4")


def function(name):
    return f"\nfunction {name}() {{\n  call_{name}();\n}}\n"


@pytest.mark.parametrize("seed", range(6))
def test_functions_that_a_person_added_between_an_agents_are_kept(project, ws, seed):
    rng, names = random.Random(seed), ["first", "second"]
    project["a"] = "".join(map(function, names)).encode()
    for n in range(10):
        at = rng.randint(0, len(names))
        names.insert(at, f"{rng.choice(['agent', 'human']) if n else 'agent'}{n}")
        if names[at].startswith("agent"):
            ws.insert("a", after_line=4 * at, content=function(names[at]))
        else:
            project["a"] = "".join(map(function, names)).encode()
    ws.rollback(session="last")
    assert project["a"].decode() == "".join(function(name) for name in names if not name.startswith("agent"))


def test_a_new_mode_or_final_newline_does_not_keep_a_created_file(project, ws):
    ws.write("run", content="echo")
    project["run"] = b"echo\n"
    (project.root / "run").chmod(0o755)
    ws.rollback()
    assert project.files() == {}
    ws.redo()
    assert (project["run"], project.mode("run")) == (b"echo\n", 0o755)


def test_a_file_that_was_missing_for_a_while_is_still_the_same_file(project, ws):
    project["a"] = b"1\n2\n3\n"
    ws.replace("a:2", content="agent")
    project["a"] = None
    with refused("conflict"):
        ws.rollback()
    project["a"] = b"1\nagent\n3\nhuman\n"
    ws.rollback()
    assert project["a"] == b"1\n2\n3\nhuman\n"
    assert "+agent" in ws.log(id="e4").entries[0].diff


@pytest.mark.parametrize("route", ["aba", "abca"])
def test_undoing_a_move_keeps_a_file_that_someone_has_moved_back(project, ws, route):
    project["a"] = original = numbered(20)
    ws.apply(edits=[{"op": "move", "file": "a", "to": "b"}])
    with Workspace(project.root, session="person") as person:
        for source, target in itertools.pairwise(route[1:]):
            person.apply(edits=[{"op": "move", "file": source, "to": target}])
    before = project.files()
    ws.rollback(session="agent")
    assert project.files() == {"a": original}
    ws.redo()
    assert project.files() == before


@pytest.mark.parametrize("way", ["redo", "rollback"])
@pytest.mark.parametrize("edit", [{"op": "move", "file": "a", "to": "b"}, {"op": "remove", "file": "a"}])
def test_removing_a_file_again_names_the_path_to_which_it_has_moved(project, ws, edit, way):
    project["a"] = original = numbered(20)
    ws.apply(edits=[edit])
    undo = ws.rollback().event_id
    with Workspace(project.root, session="person") as person:
        person.apply(edits=[{"op": "move", "file": "a", "to": "c"}])
    result = ws.redo() if way == "redo" else ws.rollback(undo)
    assert project["c"] == original
    assert [(gap.path, gap.reason) for gap in result.gaps] == [("c", "kept")]
