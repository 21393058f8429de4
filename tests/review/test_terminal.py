"""`bet review` as a command: its summary, its diff, its questions and its report."""

import subprocess

import pytest
from reviewing import agent_fixture  # noqa: F401

from support import BET, numbered


@pytest.fixture
def session(project, agent):
    project["a.txt"], project["b.txt"], project["gone.txt"] = numbered(20), numbered(20), b"x\n"
    agent.prompt("Spell out\nthe numbers")
    for path in ("a.txt", "b.txt"):
        agent.edit(path, "line 2\n", "two\n", "Spell two")
        agent.edit(path, "line 15\n", "fifteen\n", "Spell fifteen")
    agent.change({"gone.txt": None}, kind="shell", command="rm gone.txt")


def text(project, *args, stdin=b""):
    done = project.run("review", *args, stdin=stdin)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def test_the_summary_puts_what_needs_attention_first(project, session):
    first, facts, rest = text(project).split("\n", 2)
    assert first == "Session agent by claude-code"
    assert facts.endswith(" s  1 turn  5 entries  3 files +4 -5")
    assert rest.splitlines() == [
        "No code was changed, so there was nothing to test.",
        "",
        "Needs attention",
        "    Deletion  gone.txt  The file was deleted (1 line).  e8",
        "    Shell     gone.txt  Changed by `rm gone.txt`.  e8",
        "",
        "Prompts",
        "    1. Spell out the numbers  e2-e8",
        "",
        "Net change",
        "    M a.txt  +2 -2",
        "    M b.txt  +2 -2",
        "    D gone.txt  -1",
        "",
        "`bet review -p` adds the diff, -i keeps or undoes each hunk, --web opens a page.",
    ]


def test_the_diff_gives_each_hunks_reason(project, session):
    assert "@@ -1,5 +1,5 @@ e2 Spell two\n line 1\n-line 2\n+two\n" in text(project, "ag", "-p")
    file = project.json("review", "-p")["files"][0]
    assert "-line 15\n+fifteen\n" in file["diff"]
    assert [(hunk["line"], hunk["entries"]) for hunk in file["hunks"]] == [(2, ["e2"]), (15, ["e3"])]


@pytest.mark.parametrize(
    ("typed", "undone"),
    [(b"y\nn\nwhat\nd\nq\n", "a15 b2 b15"), (b"a\nn\n", "b2"), (b"", ""), (b"n\ny\na\nn\n", "a2 gone")],
)
def test_stepping_undoes_the_hunks_that_were_refused(project, session, typed, undone):
    before = project.files()
    said = text(project, "-i", stdin=typed)
    back = [f"{name}{n}" for name in "ab" for n in (2, 15) if f"line {n}\n".encode() in project[f"{name}.txt"]]
    assert back + ["gone"] * bool(project["gone.txt"]) == undone.split()
    assert (f"Undid {len(undone.split())} of 5 hunks" if undone else "Nothing was undone") in said
    for _ in undone.split():
        project.json("redo")
    assert project.files() == before


def test_stepping_asks_before_overwriting_a_persons_work(project, session):
    project["a.txt"] = mine = project["a.txt"].replace(b"two", b"mine")
    said = text(project, "-i", stdin=b"n\nn\n")
    assert "someone outside bet changed the same place as e2" in said and "-mine\n+line 2\n" in said
    assert project["a.txt"] == mine
    text(project, "-i", stdin=b"n\ny\n")
    assert project["a.txt"] == mine.replace(b"mine", b"line 2")


def test_stepping_previews_each_way_and_takes_only_one_that_does_something(project, session):
    project["a.txt"] = project["a.txt"].replace(b"two", b"mine")
    said = text(project, "-i", stdin=b"n\ns\nm\n")
    skip, merge, force = said.split("\ns: skip")[1].replace("\ny: force", "\nm: write").split("\nm: write")
    assert "This would change nothing" in skip and "+<<<<<<<" in merge
    assert "would be overwritten\n    a.txt:2  mine\n" in force and "Undo it anyway [m,y,n,?]?" in force
    assert "Partly undone" in said and "Undid 1 of 5 hunks, 1 only in part" in said
    assert b"<<<<<<< now\nmine\n=======\nline 2\n" in project["a.txt"]
    assert [gap["reason"] for gap in project.json("review", "agent")["gaps"]] == ["conflict"]


def test_stepping_shows_an_adapted_undo_before_making_it(project, agent):
    project["old.txt"] = numbered(20)
    agent.edit("old.txt", "line 2\n", "two\n")
    project["new.txt"], project["old.txt"] = project["old.txt"] + b"mine\n", None
    assert "+++ b/new.txt" in text(project, "-i", stdin=b"n\nn\n") and b"two" in project["new.txt"]
    text(project, "-i", stdin=b"n\ny\n")
    assert project.files() == {"new.txt": numbered(20) + b"mine\n"}


def test_an_open_question_blocks_nobody_and_a_stale_answer_undoes_nothing(project, agent, session):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*BET, "review", "-i"], cwd=project.root, **pipes) as process:
        assert b"+two\n" in iter(process.stdout.readline, b"")
        agent.edit("a.txt", "two\n", "TWO\n")
        complaint = process.communicate(b"n\nq\n", timeout=30)[1]
    assert b"error (stale)" in complaint and b"TWO" in project["a.txt"]


@pytest.mark.parametrize("flag", ["-p", "-i"])
def test_text_cannot_control_the_terminal_and_secrets_stay_out(project, agent, flag):
    agent.prompt("\x1b[2Jprompt")
    files = {"a\x1b[2J\n\udcff": "\x1b[2Jline\n", ".env": "KEY=plum-42\n"}
    agent.change(files, "\x1b[2Jwhy", kind="shell", command="\x1b[2Jrun")
    said = text(project, flag, stdin=b"y\ny\n")
    assert all(f"\\x1b[2J{word}" in said for word in ("prompt", "\\n\\udcff", "line", "why", "run"))
    assert "\x1b" not in said and "plum" not in said and "masked" in said


def test_a_report_keeps_text_as_text_and_masks_secrets(project, agent, tmp_path):
    key = "ghp_" + "a1B2" * 9
    agent.change({"a.txt": f"</script><img src=x>\n{key}\n", ".env": "KEY=plum-42\n"}, "<!--<blink>")
    agent.edit("a.txt", f"{key}\n", "")
    reply = project.json("review", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert reply["masked"] == [".env"] and "a.txt" in page
    assert [word for word in ("<img src=x", "<blink>", "plum-42", key, str(tmp_path)) if word in page] == []
    assert text(project, "--html", "-") == page


def test_mistakes_are_explained(project, agent):
    assert project.json("review")["code"] == "not_found"
    assert project.json("review", "--web")["code"] == "not_found"
    agent.change({"a": "1\n"})
    assert "bet sessions" in project.json("review", "nobody")["hint"]
    assert project.json("review", "--html", "no/such/folder.html")["code"] == "io"
    for flags in (["-i", "--web"], ["--port", "1"], ["-i", "-o", "json"]):
        assert project.run("review", *flags).returncode == 2


def test_bet_summary_counts_an_entry_with_no_files_as_neither_prod_nor_test(project, agent):
    agent.change({"app.py": "a = 1\n"}, kind="shell")
    agent.change({"tests/test_app.py": "b = 1\n"}, kind="shell")
    agent.change({}, "It removed a file that scans leave out.", kind="shell")
    assert project.json("summary")["by_kind"] == [{"kind": "shell", "count": 3, "prod": 1, "test": 1}]
