"""`bet export --stage`, read back by the real git."""

import contextlib
import itertools
import os
import random

import click
import pytest
from machines import Team
from review.test_export import PLAIN, ROUNDS, RUNNABLE, committed, exported, move, shell, tree

from betools.cli.main import bet
from betools.journal import BetError, Workspace
from betools.journal.model import LINK_MODE, File, StoredGap
from support import Project, numbered, refused

both_readers = pytest.mark.parametrize("git_format", ["ordinary", "sha256"], indirect=True)


def stage(project, **options):
    """Stage twice, since the second time must change nothing."""
    with Workspace(project.root) as ws:
        files, result = project.files(), ws.export("agent", stage=True, **options)
        assert ws.export("agent", stage=True, **options).staged == ()
    assert project.files() == files
    return result


def edit(project, name, old, new):
    assert old in project[name]
    project[name] = project[name].replace(old, new)


@contextlib.contextmanager
def nothing_staged(project, code, match):
    index = project[".git/index"]
    with refused(code, match):
        yield
    assert project[".git/index"] == index


@both_readers
def test_every_kind_of_change_is_staged_as_git_add_would(project, ws, git_format):
    os.symlink("dos", project.root / "link")
    committed(project, dos=b"a\r\nb\r\n", image=b"\0\1", tool=b"x\n", gone=b"x\n", old=numbered(9), p=b"p\n", q=b"q\n")
    head = project.git("rev-parse", "HEAD")
    ws.replace("dos", start=2, content="B")
    shell(project, {"image": File(b"\0\2", PLAIN), "tool": File(b"x\n", RUNNABLE), "gone": None})
    shell(project, {"link": File(b"tool", LINK_MODE), "empty": File(b"", PLAIN), "gone/inner": File(b"a", PLAIN)})
    shell(project, {name: File(b"one\n", PLAIN) for name in ('q"uo\\te', "new\nline", os.fsdecode(b"\xff"))})
    for source, target in (("old", "dir/new"), ("p", "spare"), ("q", "p"), ("spare", "q")):
        move(ws, source, target)
    ws.replace("dir/new", start=1, content="first")
    assert stage(project).warnings == ()
    assert (project.git("ls-files", "--stage"), head) == (tree(project), project.git("rev-parse", "HEAD"))
    project.git("fsck", "--strict")


def test_only_the_work_in_force_is_added_to_what_is_staged(project, ws):
    committed(project, a=numbered(9), b=b"b\n", **{".gitignore": b"*.log\n"})
    edit(project, "a", b"line 1", b"staged")
    project.git("add", "a")
    edit(project, "a", b"line 2", b"before")
    ws.replace("a", start=3, content="agent 3")
    edit(project, "a", b"line 4", b"between")
    ws.rollback(ws.replace("a", start=5, content="mistake").event_id)
    move(ws, "a", "moved")
    ws.rollback()
    ws.redo()
    ws.replace("moved", start=6, content="agent 6")
    edit(project, "moved", b"line 7", b"after")
    shell(project, dict.fromkeys(["b", ".env", "run.log", "nested/n"], File(b"x\n", PLAIN)))
    project.git("init", "-q", "nested")
    done = project.run("export", "--stage", "--exclude", "b", env={"PATH": ""})
    assert done.stdout.startswith(b"Staged the work of session agent in 2 files\n    a\n    moved\n")
    assert b"as secret: .env" in done.stderr and b"ignored by git, or inside a submodule: run.log" in done.stderr
    assert (
        project.git("show", ":moved") == b"staged\nline 2\nagent 3\nline 4\nline 5\nagent 6\nline 7\nline 8\nline 9\n"
    )
    assert project.git("diff", "--cached", "--name-only", "--no-renames") == b"a\nmoved\n"
    assert stage(project, exclude="b").staged == ()


@pytest.mark.parametrize("first", [1, 2])
def test_turns_can_be_staged_and_committed_in_any_order(project, first):
    committed(project, a=numbered(5))
    edit(project, "a", b"line 3", b"mine")
    for turn, old in ((1, b"line 1\n"), (2, b"line 5\n")):
        shell(project, {"a": File(project["a"].replace(old, old + b"turn %d\n" % turn), PLAIN)}, turn=turn)
    shell(project, {"a": File(project["a"].replace(b"turn 1", b"turn 3"), PLAIN)}, turn=3)
    assert bool(stage(project, turn=first).warnings) == (first == 1)
    assert project.git("show", ":a").replace(b"turn %d\n" % first, b"", 1) == numbered(5) != project.git("show", ":a")
    project.git("commit", "-qm", "part")
    assert stage(project).warnings == ()
    assert project.git("show", ":a") == project["a"].replace(b"mine", b"line 3")
    assert stage(project, turn=1).staged == ()


def test_a_persons_fix_to_the_work_is_named_if_unstaged_and_kept_if_staged(project, ws):
    project.git("init", "-q")
    ws.write("a", content=numbered(5).decode())
    edit(project, "a", b"line 1", b"fixed")
    assert "Later work changed or removed what the session wrote in a." in stage(project).warnings[0]
    assert project.git("show", ":a") == numbered(5)
    project.git("add", "a")
    edit(project, "a", b"fixed", b"fixed again")
    ws.replace("a", start=5, content="agent")
    stage(project)
    assert project.git("show", ":a") == b"fixed\nline 2\nline 3\nline 4\nagent\n"


def test_a_half_staged_hunk_a_git_move_and_a_stash_do_not_hide_work(project, ws):
    committed(project, a=numbered(3), b=numbered(3, "b"), c=b"c\n")
    ws.insert("a", after_line=1, content="one\ntwo\nthree")
    ws.replace("b", start=1, content="first")
    move(ws, "b", "d")
    ws.replace("c", start=1, content="C")
    files = project.files()
    project["a"], project["c"], project["d"] = files["a"].replace(b"two\n", b""), b"c\n", numbered(3, "b")
    project.git("add", "-A")
    project["a"], project["d"] = files["a"], files["d"]
    ws.snapshot()
    project["c"] = files["c"]
    assert stage(project).staged == ("a", "c", "d")
    assert project.git("diff") == b""


def test_work_that_was_staged_and_then_undone_is_named_or_replaced(project, ws):
    committed(project, a=numbered(5))
    ws.replace("a", start=1, content="good")
    wrong = ws.replace("a", start=4, content="wrong").event_id
    stage(project)
    ws.rollback(wrong)
    assert "has since been undone, in a" in stage(project).warnings[0]
    ws.replace("a", start=4, content="better")
    assert (stage(project).warnings, project.git("diff")) == ((), b"")


def test_an_undo_across_a_move_stages_nobody_elses_lines(project, ws):
    committed(project, a=numbered(9))
    undone, moved = ws.replace("a", start=1, content="mistake").event_id, move(ws, "a", "b").event_id
    ws.replace("b", start=5, content="five")
    ws.rollback(undone)
    assert (stage(project).warnings, project.git("diff")) == ((), b"")
    edit(project, "b", b"line 8", b"mine")
    ws.rollback(moved)
    assert "has since been undone, in b" in stage(project).warnings[0]
    assert project.git("show", ":a") == numbered(9).replace(b"line 5", b"five")


def test_work_on_uncommitted_lines_needs_force_unless_those_are_staged(project, ws):
    committed(project, a=numbered(6))
    project["a"], project["draft"] = numbered(6).replace(b"line 3\n", b"draft\nmore\n"), b"mine\n"
    ws.write("b", content="b\n")
    ws.replace("a", old="draft", content="final")
    edit(project, "a", b"line 6", b"private")
    move(ws, "draft", "kept")
    with nothing_staged(project, "conflict", r"(?s)rest on other work.*  a: .*  kept: "):
        stage(project)
    assert "built on other work" in stage(project, force=True).warnings[0]
    assert project.git("show", ":a", ":kept") == numbered(6).replace(b"line 3\n", b"final\nmore\n") + b"mine\n"
    project.git("add", "a")
    ws.replace("a", old="private", content="public")
    assert (stage(project).staged, project.git("diff")) == (("a",), b"")


@both_readers
def test_a_subfolder_with_autocrlf_is_staged_with_gits_line_endings(project, git_format):
    inner = Project(project.root / "pkg")
    committed(project, **{"pkg/a": b"1\n2\n3\n"})
    project.git("config", "core.autocrlf", "true")
    inner["a"] = b"dirty\r\n2\r\n3\r\n"
    shell(inner, {"a": File(b"dirty\r\n2\r\nthree\r\n", PLAIN), "b": File(b"b\r\n", PLAIN), "c": File(b"c\n", PLAIN)})
    assert stage(inner).staged == ("a", "b", "c")
    assert project.git("show", ":pkg/a", ":pkg/b", ":pkg/c") == b"1\n2\nthree\nb\nc\n"


@pytest.mark.parametrize("how", ["--index-version=4", "--split-index"])
def test_the_flags_of_other_entries_survive_and_no_filter_runs(project, ws, how):
    committed(project, a=b"a\n", skipped=b"s\n", assumed=b"u\n", racy=b"r\n", **{".gitattributes": b"racy filter=f\n"})
    ws.write("new", content="new\n")
    project["intended"] = b"i\n"
    project.git("add", "--intent-to-add", "intended", "new")
    project.git("update-index", "--skip-worktree", "skipped")
    project.git("update-index", "--assume-unchanged", "assumed")
    os.utime(project.root / "racy", (4e9, 4e9))
    project.git("update-index", *how.split("="), "racy")
    project.git("config", "filter.f.clean", "touch ran; cat")
    shell(project, dict.fromkeys(["a", "assumed"], File(b"x\n", PLAIN)))
    flags = project.git("ls-files", "-v")
    result = stage(project)
    assert (result.staged, result.left_out, project.git("ls-files", "-v")) == (("a", "new"), ("assumed",), flags)
    assert (b"link" in project[".git/index"]) if "split" in how else project[".git/index"][7] == 4
    assert project.git("status", "--short", "a", "intended", "new") == b"M  a\n A intended\nA  new\n"


def test_a_sparse_index_stays_sparse(project, ws):
    committed(project, **{"lib/a": b"1\n", "web/w": b"w\n"})
    project.git("sparse-checkout", "set", "--cone", "--sparse-index", "lib")
    ws.write("lib/new", content="new\n")
    stage(project)
    assert project.git("ls-files", "--sparse", "-t") == b"H lib/a\nH lib/new\nS web/\n"


@both_readers
def test_each_obstacle_is_explained_and_nothing_is_staged(project, ws, git_format):
    ws.write("first", content="1\n")
    with refused("invalid", "not in a git repository"):
        stage(project)
    committed(project, torn=b"t\n", file=b"f\n", **{".gitattributes": b"*.enc filter=crypt\n"})
    project["file"] = None
    shell(project, dict.fromkeys(["good", "torn", "x.enc", "file/inner"], File(b"x\n", PLAIN)))
    blob = project.git("rev-parse", ":torn").strip()
    project.git("update-index", "--index-info", stdin=b"0 %b\ttorn\n100644 %b 2\ttorn\n" % (blob, blob))
    project[".git/index.lock"], exclude = b"", []
    for code, cause, path in (
        ("conflict", "unresolved conflict in torn", "torn"),
        ("invalid", "filter=crypt", "x.enc"),
        ("conflict", "has file, which is in the way", "inner"),
        ("busy", "index.lock", "none"),
    ):
        with nothing_staged(project, code, cause):
            stage(project, exclude=exclude, force=True)
        exclude.append(path)
    project[".git/index.lock"] = None
    with nothing_staged(project, "protected", "read-only"), Workspace(project.root, read_only=True) as reader:
        reader.export(stage=True, exclude=exclude)
    with nothing_staged(project, "invalid", "no branch"):
        stage(project, branch="b")
    assert stage(project, exclude=exclude).staged == ("good",)
    assert project.git("ls-files", "--unmerged")


def test_the_command_refuses_flags_that_do_not_go_together(project):
    for words, cause in (
        ("export --stage --format mbox", "--stage and --format"),
        ("export --stage --by turn", "needs --format mbox or --branch"),
        ("--read-only export --stage", "open read-only"),
    ):
        with pytest.raises((click.UsageError, BetError), match=cause):
            bet.main([*words.split(), "--root", str(project.root)], standalone_mode=False)


def run(project, *commands, **details):
    """Run git commands as one entry of the session, which may change the file `a`."""
    before = project["a"]
    for command in commands:
        project.git(*command.split())
    after, project["a"] = project["a"], before
    shell(project, {"a": File(after, PLAIN)}, **details)


def assert_only_exported(project, expected, **options):
    mbox = exported(project, "mbox", **options)
    exported(project, "branch", **options)
    assert "mine" not in project.git("log", "-p", "out").decode()
    assert "+mine" not in mbox.content and "-mine" not in mbox.content
    assert stage(project, **options).warnings == mbox.warnings
    assert project.git("show", ":a") == project.git("show", "out:a") == expected
    return mbox.warnings


@pytest.mark.parametrize("turn", [None, 2])
def test_a_persons_changes_that_were_stashed_and_popped_stay_out(project, turn):
    committed(project, a=numbered(20))
    edit(project, "a", b"line 3\n", b"mine\n")
    shell(project, {"a": File(project["a"].replace(b"line 7\n", b"first\n"), PLAIN)}, turn=1)
    edit(project, "a", b"line 8\n", b"line 8\n" if turn else b"mine too\n")
    edit(project, "a", b"line 12\n", b"")
    run(project, "stash", turn=1)
    shell(project, {"a": File(project["a"].replace(b"line 18\n", b"second\n"), PLAIN)}, turn=2)
    run(project, "add a", "stash pop", "reset", turn=2)
    both = project["a"]
    for data in (numbered(20), both):
        shell(project, {"a": File(data, PLAIN)}, turn=3)
    expected = numbered(20).replace(b"line 18\n", b"second\n")
    if turn:
        stage(project, turn=turn)
        assert project.git("show", ":a") == expected
    else:
        assert assert_only_exported(project, expected.replace(b"line 7\n", b"first\n")) == ()


def test_a_file_that_was_copied_away_and_back_brings_nobodys_lines(project, ws):
    committed(project, a=numbered(9))
    edit(project, "a", b"line 3", b"mine")
    shell(project, {"spare": File(project["a"], PLAIN), "a": File(numbered(9), PLAIN)})
    ws.replace("a", start=3, end=4, content="an experiment")
    shell(project, {"a": File(project["spare"], PLAIN)})
    ws.replace("a", start=8, content="agent")
    (note,) = assert_only_exported(project, numbered(9).replace(b"line 8", b"agent"))
    assert note == "Left out as a spare copy of a file that was put back: spare."


@pytest.mark.parametrize("back", [b"mine\nagent\n", b"mine\n"])
def test_lines_that_came_back_mixed_with_the_sessions_need_force(project, ws, back):
    committed(project, a=numbered(9))
    edit(project, "a", b"line 3\n", b"mine\n")
    run(project, "stash")
    shell(project, {"a": File(numbered(9).replace(b"line 3\n", back), PLAIN)})
    if b"agent" not in back:
        ws.replace("a", old="mine", content="mine, improved")
    with nothing_staged(project, "conflict", "rest on other work"):
        stage(project)
    assert "built on other work" in stage(project, force=True).warnings[0]
    assert project.git("diff") == b""


def test_the_session_may_restore_its_own_lines_after_their_removal_was_staged(project, ws):
    committed(project, a=numbered(5))
    ws.write("b", content="b\n")
    for old, new in (("line 3", "one"), ("one", "two"), ("two", "one"), ("one", "line 3"), ("line 3", "one")):
        ws.replace("a", old=old, content=new)
        assert (stage(project).warnings, project.git("diff")) == ((), b"")


def test_the_sessions_own_lines_can_be_edited_after_a_stash(project, ws):
    committed(project, a=numbered(9))
    edit(project, "a", b"line 3", b"mine")
    ws.replace("a", start=7, content="draft")
    run(project, "stash")
    run(project, "stash pop")
    ws.replace("a", start=7, content="agent")
    assert assert_only_exported(project, numbered(9).replace(b"line 7", b"agent")) == ()


def test_a_file_that_was_moved_away_and_back_is_in_no_mail(tmp_path):
    machine = Team(tmp_path).start({"a": numbered(9)})
    edit(machine, "a", b"line 3", b"mine")
    machine.prompt("work")
    machine.sh("mv a spare")
    machine.sh("mv spare a")
    machine.edit("a", b"line 8", b"agent")
    result = machine.bet("export", "run-1", format="mbox")
    assert (result.left_out, result.commits, "mine" in result.content) == (("spare",), 1, False)


def test_a_fetched_session_is_staged_whole_on_a_branch_that_lacks_it(tmp_path):
    team = Team(tmp_path)
    first = team.start({"a": numbered(9), "b": numbered(5, "b"), "gone": b"gone\n"})
    first.prompt("work")
    first.edit("a", b"line 2\n", b"agent\n")
    first.sh("mv b c && rm gone && echo new > new")
    first.publish()
    second = team.clone()
    work = second.git("ls-files", "--stage")
    second.git("checkout", "-q", "HEAD~1")
    (warning,) = second.bet("export", "run-1", stage=True).warnings
    assert "may lack its work" in warning and second.git("ls-files", "--stage") == work
    assert second["a"] == numbered(9) and second.bet("export", "run-1", stage=True).staged == ()
    second["a"] = numbered(9).replace(b"line 2", b"theirs")
    second.git("add", "-A")
    with nothing_staged(second, "conflict", "overlap what is staged"):
        second.bet("export", "run-1", stage=True)


def test_a_gap_is_named(project):
    committed(project)
    shell(project, {"a": File(b"a\n", PLAIN)}, gaps=(StoredGap("not_stored", "big", "big was not stored.", "Look."),))
    (warning,) = stage(project).warnings
    assert "may be missing" in warning and "big was not stored." in warning


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_sessions_stage_their_own_lines_once_and_nobody_elses(project, ws, seed):
    rng, serial, name = random.Random(seed), itertools.count(), "a"
    committed(project, a=numbered(40))
    ws.insert(name, after_line=0, content="agent first")
    removed = set()

    def staged():
        return (
            project.git("show", *(f":{name}" for name in project.git("ls-files").decode().split()))
            .decode()
            .splitlines()
        )

    for step in range(20):
        lines, choice = project[name].decode().splitlines(), rng.random() if step < 19 else 1
        at, size, count = rng.randrange(2, len(lines)), rng.randint(0, 1), rng.randint(0, 2)
        who = "agent" if choice < 0.4 else "person"
        new = [f"{who} {next(serial)}" for _ in range(count or not size)]
        data = "\n".join([*lines[:at], *new, *lines[at + size :], ""]).encode()
        if who == "agent":
            shell(project, {name: File(data, (project.root / name).stat().st_mode)})
            removed.update(lines[at : at + size])
        elif choice < 0.7:
            project[name] = data
        elif choice < 0.75:
            move(ws, name, name := rng.choice([n for n in "abc" if n != name]))
        elif choice < 0.85:
            project.git("add", "-A")
        else:
            before = staged()
            try:
                result = stage(project)
            except BetError as error:
                assert error.code == "conflict" and staged() == before
                continue
            after = staged()
            assert project.git("ls-files") == f"{name}\n".encode() and len(set(after)) == len(after)
            assert [line for line in after if line in lines] == [line for line in lines if line in after]
            assert {line for line in lines if "agent" in line} <= set(after) and removed.isdisjoint(after)
            assert set(before) - removed <= set(after)
            assert all("agent" in line and (line in lines or result.warnings) for line in set(after) - set(before))
