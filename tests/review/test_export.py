"""Exports, read back by the real git."""

import contextlib
import itertools
import json
import os
import random
import re
import shutil
import subprocess
import uuid
from dataclasses import replace

import pytest

from betools.journal import BetError, Workspace
from betools.journal.model import LINK_MODE, File
from betools.journal.plan import Plan, Write
from betools.journal.text.compare import compare
from support import BET, Project, connect, git, numbered, refused

ROUNDS = int(os.environ.get("BET_TEST_ROUNDS", "1"))
FORMS = ["patch", "mbox", "branch"]
PLAIN, RUNNABLE = 0o100644, 0o100755


def shell(project, files, message=None, **details):
    """An entry of the session, as a recorded command would make it."""

    def work(operation):
        found = [(operation.tree.file_state(path), file) for path, file in files.items()]
        plan = Plan(tuple(Write(old, new, compare(old.path, old.file, new)) for old, new in found))
        return operation.apply(plan, replace(operation.draft("shell", "Bash", message), **details))

    with connect(project.root, "agent", "robot") as service:
        service.run(work, "write")


def move(ws, source, target):
    return ws.apply(edits=[{"op": "move", "file": source, "to": target}])


def committed(project, **files):
    for name, data in files.items():
        project[name] = data
    project.git("init", "-q", "-b", "main")
    project.git("config", "user.name", "Configured")
    project.git("config", "user.email", "configured@example.com")
    project.git("add", "-A")
    project.git("commit", "-q", "--allow-empty", "-m", "base")


def exported(project, form, name="out", force=False, **options):
    with Workspace(project.root) as ws:
        how = {"branch": name, "force": force} if form == "branch" else {"format": form}
        return ws.export("agent", **options, **how)


def received(project, form, top=None, **options):
    """A reviewer's clone with the export applied, and the export."""
    top, result = top or project, exported(project, form, **options)
    shutil.rmtree(folder := top.root.parent / "clone", ignore_errors=True)
    clone = Project(folder)
    git("clone", "-q", "-b", result.branch or "main", top.root, clone.root)
    if form == "branch":
        top.git("fsck", "--strict")
    else:
        how = ["apply", "--index"] if form == "patch" else ["am"]
        clone.git(*how, stdin=result.content.encode("utf-8", "surrogateescape"))
    return clone, result


def arrived(project, form, **options):
    """The files that an export gives, also by way of the index, and its warnings."""
    if form != "stage":
        clone, result = received(project, form, **options)
        return clone.files(), result.warnings
    with Workspace(project.root) as ws:
        result = ws.export("agent", stage=True, **options)
    names = project.git("ls-files").decode().split()
    return {name: project.git("show", f":{name}") for name in names}, result.warnings


def tree(project):
    project.git("add", "-A")
    return project.git("ls-files", "--stage")


@pytest.mark.parametrize(
    ("form", "git_format"),
    [*itertools.product(FORMS, ["ordinary", "sha256"]), ("branch", "reftable")],
    indirect=["git_format"],
)
def test_every_kind_of_change_arrives_to_the_byte(project, ws, form, git_format):
    odd = ["with space", 'q"uo\\te', "new\nline", "tab\there", "caf\u00e9", os.fsdecode(b"\xff"), "-dash"]
    os.symlink("dos", project.root / "link")
    os.symlink("dos", project.root / "was link")
    committed(project, dos=b"a\r\nb\r\n", image=b"\0\1", tool=b"x\n", gone=b"x\n", old=numbered(9), latin=b"\xe9\n")
    ws.replace("dos", start=2, content="B")
    shell(project, {"image": File(bytes(range(256)), PLAIN), "tool": File(b"x\n", RUNNABLE), "gone": None})
    shell(project, {"link": File(b"tool", LINK_MODE), "was link": File(b"text", PLAIN), "empty": File(b"", PLAIN)})
    shell(project, {"latin": File(b"\xe9\nFrom me\n-- \n", PLAIN), "gone/inner": File(b"a\rb", PLAIN)})
    shell(project, {name: File(b"one\n", PLAIN) for name in odd})
    move(ws, "old", "new dir/n\u00e9w")
    ws.replace("new dir/n\u00e9w", start=1, content="first")
    move(ws, "with space", "other space")
    clone, result = received(project, form)
    assert tree(clone) == tree(project)
    assert not result.warnings
    assert form == "branch" or "rename from old\n" in result.content


@pytest.mark.parametrize("form", FORMS)
def test_other_peoples_edits_and_undone_entries_stay_out_even_across_a_move(project, ws, form):
    committed(project, a=numbered(5))
    ws.replace("a", start=1, content="agent 1")
    project["a"], project["mine"] = project["a"].replace(b"line 2", b"person"), b"mine\n"
    undone = ws.replace("a", start=3, content="mistake").event_id
    with Workspace(project.root, session="other") as other:
        other.replace("a", start=4, content="other agent")
        ws.replace("a", start=5, content="agent 5")
        other.rollback(undone)
    shell(project, {"pulled": File(b"x\n", PLAIN)}, flags=("git",))
    move(ws, "a", "b")
    ws.insert("b", after_line=5, content="agent 6")
    clone, result = received(project, form)
    assert clone.files() == {"b": b"agent 1\nline 2\nline 3\nline 4\nagent 5\nagent 6\n"}
    assert (result.commits, result.warnings) == (None if form == "patch" else 4, ())


@pytest.fixture
def other(project):
    with Workspace(project.root, session="other") as workspace:
        yield workspace


def with_lines(*numbers):
    """Nine lines, of which these are the session's."""
    return b"".join(b"%b %d\n" % (b"agent" if n in numbers else b"line", n) for n in range(1, 10))


@pytest.mark.parametrize("form", [*FORMS, "stage"])
@pytest.mark.parametrize("is_own", [True, False])
def test_a_move_that_was_undone_after_more_edits_leaves_just_the_sessions_edits(project, ws, other, form, is_own):
    committed(project, a=numbered(9))
    undone, moved = ws.replace("a", start=1, content="mistake").event_id, move(ws, "a", "b").event_id
    ws.replace("b", start=3, content="agent 3")
    other.replace("b", start=5, content="person")
    (ws if is_own else other).rollback(moved)
    ws.replace("a", start=7, content="agent 7")
    other.rollback(undone)
    assert arrived(project, form) == ({"a": with_lines(3, 7)}, ())


@pytest.mark.parametrize("form", [*FORMS, "stage"])
@pytest.mark.parametrize("is_redone", [True, False])
def test_an_edit_that_was_undone_after_its_file_moved_is_out_until_it_is_redone(project, ws, other, form, is_redone):
    committed(project, a=numbered(9))
    undone = ws.replace("a", start=1, content="agent 1").event_id
    other.replace("a", start=5, content="person")
    move(ws, "a", "b")
    ws.replace("b", start=3, content="agent 3")
    undo = other.rollback(undone).event_id
    if is_redone:
        other.rollback(undo)
    assert arrived(project, form) == ({"b": with_lines(1, 3) if is_redone else with_lines(3)}, ())


@pytest.mark.parametrize("form", [*FORMS, "stage"])
def test_a_line_that_an_undo_brought_back_after_a_move_can_be_edited_again(project, ws, other, form):
    committed(project, a=numbered(9))
    ws.replace("a", start=1, content="agent 1")
    undone = other.replace("a", start=3, content="person").event_id
    move(ws, "a", "b")
    other.rollback(undone)
    ws.replace("b", start=3, content="agent 3")
    assert arrived(project, form) == ({"b": with_lines(1, 3)}, ())


@pytest.mark.parametrize("form", [*FORMS, "stage"])
def test_someone_elses_edit_stays_out_when_the_session_undoes_it_after_a_move(project, ws, other, form):
    committed(project, a=numbered(9))
    ws.replace("a", start=1, content="agent 1")
    undone = other.replace("a", start=3, content="person").event_id
    move(ws, "a", "b")
    ws.rollback(undone)
    assert arrived(project, form) == ({"b": with_lines(1)}, ())


@pytest.mark.parametrize("form", [*FORMS, "stage"])
def test_undoing_someone_elses_move_admits_to_the_lines_that_come_back(project, ws, other, form):
    committed(project, a=numbered(9))
    moved = move(other, "a", "b").event_id
    project.git("add", "-A")
    project.git("commit", "-qm", "moved")
    ws.replace("b", start=1, content="agent 1")
    other.replace("b", start=5, content="person")
    ws.rollback(moved)
    files, warnings = arrived(project, form, force=True)
    assert files == project.files() and "built on other work" in warnings[0]


@pytest.mark.parametrize("form", FORMS)
def test_lines_that_the_session_built_on_are_named_and_only_those_come_along(project, ws, form):
    committed(project, a=numbered(6))
    ws.replace("a", start=1, content="agent")
    project["a"] = project["a"].replace(b"line 3\n", b"draft\nmore\n").replace(b"line 6", b"private")
    ws.replace("a", old="draft", content="final")
    if form == "branch":
        objects = project.git("count-objects")
        with refused("conflict", r"a: e3 \(made outside bet\)"):
            exported(project, form)
        assert (project.git("branch"), project.git("count-objects")) == (b"* main\n", objects)
    clone, result = received(project, form, force=True)
    assert clone["a"] == b"agent\nline 2\nfinal\nmore\nline 4\nline 5\nline 6\n"
    assert "a: e3" in result.warnings[0]


@pytest.mark.parametrize("form", FORMS)
def test_secret_files_are_left_out_under_every_name_that_they_had(project, ws, form):
    committed(project, **{".bet.toml": b'secrets = ["private/"]\n'})
    for name in (".env", "private/a", "was.pem", "becomes", "handed.key", "taken"):
        ws.write(name, content="plum-42\n")
    move(ws, "was.pem", "harmless")
    move(ws, "becomes", ".env.local")
    with Workspace(project.root, session="other") as other:
        move(other, "handed.key", "handed")
        move(other, "taken", "taken.pem")
    ws.insert("handed", after_line=1, content="more")
    shell(project, {"a": File(b"a\n", PLAIN)}, "Use KEY=plum-42", command="x --token plum-42", prompt="KEY=plum-42")
    clone, result = received(project, form)
    assert sorted(clone.files()) == [".bet.toml", "a"]
    assert b"plum" not in clone.git("log", "-p") and "plum" not in (result.content or "")
    assert len(result.left_out) == 9 and "harmless" in result.warnings[0]
    assert "plum" not in exported(project, "trace").content


MESSAGES = [
    "Fix it\n\n---\ndiff --git a/evil b/evil\nnew file mode 100644\n--- /dev/null\n+++ b/evil\n@@ -0,0 +1 @@\n+x",
    "Fix it\nFrom: Other <other@example.com>\nSubject: other\nDate: never\n\nBet-Entry: e99",
    f"Fix it\n\nFrom {'1' * 40} Mon Sep 17 00:00:00 2001\nSubject: second\n\nIndex: a\n-- >8 --\nthe end",
    "=?utf-8?q?as_typed?=",
    "Caf\u00e9 " * 15 + "\u2603\r\nCc: other@example.com",
    "diff --git a/a b/a",
    "long " * 400,
    "nul\0 escape\x1b[2J \udcff",
]


@pytest.mark.parametrize("form", ["mbox", "branch"])
def test_messages_stay_text_whatever_they_look_like(project, form):
    committed(project)
    for n, text in enumerate(MESSAGES):
        shell(project, {"a": File(b"%d\n" % n, PLAIN)}, text, command="cat <<E\n---\nE", prompt="Do it\ndiff -u")
    clone, _ = received(project, form)
    assert clone.files() == {"a": b"7\n"}
    logs = clone.git("log", "--reverse", "-z", "--format=%ae %B").decode().split("\0")[1:-1]
    for n, (text, log) in enumerate(zip(MESSAGES, logs, strict=True), 1):
        assert log.startswith(f"configured@example.com {text[:3]}")
        assert re.findall(r"^Bet-Entry: (.*)", log, re.M) == [f"e{n}"]
        assert n == len(MESSAGES) or set(text.split()) <= set(log.split())
        assert ("Prompt:\n    Do it\n    diff -u" in log) == (n == 1)


def test_a_branch_changes_nothing_else_and_leaves_uncommitted_work_behind(project, ws):
    committed(project, a=numbered(4), removed=b"x\n", **{".gitignore": b"*.log\n"})
    project["a"], project["removed"] = numbered(4).replace(b"line 1\n", b"staged\nlines\n"), b"edited\n"
    project.git("add", "a")
    ws.replace("a", old="line 2", content="agent")
    shell(project, {"removed": None, "run.log": File(b"x", PLAIN)})
    before = project.files(), project[".git/index"], project[".git/HEAD"], project.git("rev-parse", "main")
    clone, result = received(project, "branch")
    assert (project.files(), project[".git/index"], project[".git/HEAD"], project.git("rev-parse", "main")) == before
    assert clone.files() == {".gitignore": b"*.log\n", "a": numbered(4).replace(b"line 2", b"agent")}
    assert result.left_out == ("run.log",)
    assert clone.git("log", "-2", "--format=%an: %s") == b"Configured: Remove removed\nConfigured: Edit a\n"


@pytest.mark.parametrize("last_commit", [numbered(3), None])
def test_a_branch_is_refused_when_the_session_edited_uncommitted_lines(project, ws, last_commit):
    committed(project, **({"a": last_commit} if last_commit else {}))
    project["a"] = numbered(3) + b"draft\n"
    ws.replace("a", old="draft", content="final")
    ws.write("b", content="b\n")
    with refused("conflict", "rest on other work"):
        exported(project, "branch")
    assert exported(project, "branch", exclude=["a"]).files == ("b",)


def test_moving_an_untracked_file_does_not_quietly_commit_or_drop_it(project, ws):
    committed(project)
    project["draft"] = b"mine\n"
    move(ws, "draft", "final")
    with refused("conflict", "final"):
        exported(project, "branch")
    assert received(project, "branch", force=True)[0].files() == {"final": b"mine\n"}


def test_a_branch_starts_where_the_session_did(project, ws):
    committed(project, a=numbered(2))
    ws.replace("a", start=1, content="one")
    project.git("commit", "-qam", "halfway")
    ws.replace("a", start=2, content="two")
    clone, result = received(project, "branch")
    assert (clone["a"], result.base) == (b"one\ntwo\n", project.git("rev-parse", "main~").decode().strip())


def test_no_branch_is_ever_moved_and_bad_names_are_refused(project, ws):
    ws.write("a", content="a\n")
    with refused("invalid", "not in a git repository"):
        exported(project, "branch")
    project.git("init", "-q", "-b", "main")
    assert exported(project, "branch", "work/one").base is None
    project.git("pack-refs", "--all")
    refs = project.git("for-each-ref")
    for name in ("main", "work/one", "work", "work/one/two"):
        with refused("exists"):
            exported(project, "branch", name)
    for name in ("", "HEAD", "-x", "a b", "../x", "a.lock", "\udcff"):
        with refused("invalid"):
            exported(project, "branch", name)
    assert project.git("for-each-ref") == refs


@pytest.mark.parametrize("form", FORMS)
def test_a_subfolder_with_crlf_files_exports_as_git_would_commit_it(project, form):
    inner = Project(project.root / "pkg")
    inner["a.txt"] = b"1\r\n2\r\n3\r\n"
    committed(project, **{".gitattributes": b"*.txt text eol=crlf\n", "top": b"top\n"})
    if form == "branch":
        inner["a.txt"] = b"dirty\r\n2\r\n3\r\n"
    shell(inner, {"a.txt": File(inner["a.txt"].replace(b"3", b"three"), PLAIN), "b.txt": File(b"b\r\n", PLAIN)})
    shell(inner, {"raw": File(b"c\r\n", PLAIN)})
    clone, _ = received(inner, form, project)
    assert clone.git("show", ":pkg/a.txt", ":pkg/b.txt", ":pkg/raw", ":top") == b"1\n2\nthree\nb\nc\r\ntop\n"


@pytest.mark.parametrize("how", ["update-index --split-index", "sparse-checkout set --cone --sparse-index lib"])
def test_an_index_that_libgit2_cannot_read_is_no_obstacle(project, ws, how):
    committed(project, **{".gitattributes": b"* text\n", "lib/a": b"1\n", "web/w": b"w\n"})
    project.git(*how.split())
    index = project[".git/index"]
    ws.write("lib/new", content="crlf\r\n")
    for form in ("patch", "branch"):
        assert received(project, form)[0].git("show", ":lib/new", ":web/w") == b"crlf\nw\n"
    assert project[".git/index"] == index


def test_what_git_ignores_is_exported_only_if_it_is_tracked_or_asked_for(project, ws, git_format):
    committed(project, **{"old.log": b"1\n"})
    project[".git/info/exclude"] = b"*.log\n"
    shell(project, dict.fromkeys(["a", "old.log", "new.log", "added.log"], File(b"2\n", PLAIN)))
    project.git("add", "-f", "added.log")
    for form in ("patch", "mbox", "trace"):
        result = exported(project, form)
        assert (result.files, result.left_out) == (("a", "added.log", "old.log"), ("new.log",))
    assert "new.log" in project.json("export", "--force")["content"]


def test_a_file_that_git_would_run_a_filter_on_is_not_committed_raw(project, ws):
    committed(project, **{".gitattributes": b"*.enc filter=crypt\n"})
    ws.write("a.enc", content="plain\n")
    with refused("invalid", "filter=crypt"):
        exported(project, "branch")


def test_a_trace_gives_the_sessions_lines_as_they_are_now(project, ws):
    committed(project, a=numbered(4))
    ws.replace("a", start=1, end=2, content="one\ntwo", message="Spell out")
    ws.replace("a", start=4, content="four")
    project["a"] = b"mine\n" + project["a"]
    record = json.loads(project.run("export", "--format", "trace").stdout)
    ranges = [{"start_line": 2, "end_line": 3}, {"start_line": 5, "end_line": 5}]
    assert record["files"] == [{"path": "a", "conversations": [{"contributor": {"type": "ai"}, "ranges": ranges}]}]
    assert (record["version"], str(uuid.UUID(record["id"])), record.get("vcs")) == ("0.1.0", record["id"], None)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", record["timestamp"])
    project.git("commit", "-qam", "all")
    revision = project.git("rev-parse", "HEAD").decode().strip()
    assert json.loads(exported(project, "trace").content)["vcs"] == {"type": "git", "revision": revision}


def test_the_command_writes_raw_bytes_to_a_pipe_and_escapes_them_on_a_terminal(project, ws):
    pty = pytest.importorskip("pty")
    shell(project, {"a": File(b"\x1b[2J\xff\r\n", PLAIN), ".env": File(b"x\n", PLAIN)})
    done = project.run("export")
    assert done.stdout.endswith(b"+\x1b[2J\xff\r\n") and b"Left out as secret: .env" in done.stderr
    assert project.json("export")["content"].encode("utf-8", "surrogateescape") == done.stdout
    ours, theirs = pty.openpty()
    subprocess.run([*BET, "export"], cwd=project.root, stdout=theirs, stderr=subprocess.DEVNULL, check=True)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"\\x1b[2J" in shown and b"\x1b[2J" not in shown
    ws.rollback()
    assert project.json("export")["code"] == "not_found"
    assert project.run("export", "--branch", "b", "--format", "mbox").returncode == 2


@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_random_sessions_export_their_own_lines_and_admit_to_any_others(project, ws, seed):
    rng, serial = random.Random(seed), itertools.count()
    committed(project, a=numbered(60))
    name, deleted = "a", {}
    ws.insert(name, after_line=0, content="agent first")
    with Workspace(project.root, session="other") as other:
        for _ in range(20):
            lines, choice = project[name].decode().splitlines(), rng.random()
            who, at = rng.choice([ws, ws, other]), rng.randint(2, len(lines))
            text = f"{who.session} {next(serial)}"
            if choice < 0.3:
                who.insert(name, after_line=at, content=text)
            elif choice < 0.7:
                made = who.replace(name, start=at, content=text * (choice < 0.6))
                deleted[made.event_id] = lines[at - 1] if who is ws else None
            elif choice < 0.75:
                move(ws, name, name := rng.choice([n for n in "abc" if n != name]))
            else:
                with contextlib.suppress(BetError):
                    result = who.rollback(rng.choice([e.id for e in ws.log().entries[:-1]] or ["e0"]))
                    if len(project.files()) > 1:  # a move was made again, after the file had moved elsewhere
                        assert [gap.path for gap in result.gaps] == [name]
                        who.rollback(result.event_id)
                (name,) = project.files()
    gone = {deleted.get(entry.id) for entry in ws.log().entries if not entry.undone}
    now = project[name].decode().splitlines()
    for form in [*FORMS, "stage"]:
        files, warnings = arrived(project, form, force=True)
        assert list(files) == [name]
        lines = files[name].decode().splitlines()
        assert [line for line in lines if line in now] == [line for line in now if line in lines]
        assert {line for line in now if "other" not in line} <= set(lines) and gone.isdisjoint(lines)
        if not warnings:
            assert not any("other" in line for line in lines)
            assert set(numbered(60).decode().splitlines()) - gone <= set(lines)


@pytest.mark.parametrize("form", ["mbox", "branch"])
def test_subjects_give_the_reason_or_the_prompt_and_differ_within_a_turn(project, form):
    committed(project)
    first = {"turn": 1, "prompt": "Add a login page\nwith tests"}
    long = {"turn": 2, "prompt": "Use API_KEY=plum-42 and then " + "carry on " * 20}
    steps = [
        ("a", None, first),
        ("b", None, first),
        ("b", None, first),
        ("c", None, first | {"description": "Generate the client", "command": "make client"}),
        ("d", "Explain it", first | {"description": "Unused"}),
        ("e", None, long),
        ("f", None, {"turn": 3}),
    ]
    for n, (path, message, details) in enumerate(steps):
        shell(project, {path: File(b"%d\n" % n, PLAIN)}, message, **details)
    cut = "Use API_KEY=[masked] and then carry on carry on carry on carry on..."
    assert received(project, form)[0].git("log", "--reverse", "--format=%s").decode().splitlines()[1:] == [
        "Add a login page (a)",
        "Add a login page (b, e2)",
        "Add a login page (b, e3)",
        "Generate the client",
        "Explain it",
        cut,
        "Add f",
    ]
    clone, result = received(project, form, name="turns", by="turn")
    assert (result.commits, tree(clone)) == (3, tree(project))
    assert clone.git("log", "-3", "--format=%s").decode().splitlines() == ["Add f", cut, "Add a login page"]
    assert clone.git("log", "-1", "--format=%b", "HEAD~2").decode().strip() == (
        "* Generate the client\n\n* Explain it\n\nCommand:\n    make client\n\n"
        "Prompt:\n    Add a login page\n    with tests\n\nBet-Turn: 1\n"
        + "".join(f"Bet-Entry: e{n}\n" for n in range(1, 6))
        + "Bet-Session: agent\nBet-Agent: robot"
    )


def test_a_turns_commit_is_its_net_change_without_what_was_undone(project, ws):
    committed(project, a=numbered(9))
    ws.replace("a", start=1, content="one")
    ws.rollback(ws.replace("a", start=5, content="mistake", message="Go wrong").event_id)
    move(ws, "a", "b")
    move(ws, "b", "c")
    clone, result = received(project, "mbox", by="turn")
    assert (result.commits, clone.files()) == (1, project.files())
    assert "rename from a\nrename to c\n" in result.content and "Go wrong" not in result.content
    for how in ({}, {"format": "trace"}, {"stage": True}, {"format": "mbox", "by": "day"}):
        with refused("invalid"):
            ws.export(**{"by": "turn"} | how)
