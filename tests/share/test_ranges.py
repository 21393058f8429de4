"""Who wrote the lines of some commits: `blame --range`, `check --range` and `notes`."""

import hashlib
import json
import re
import shutil

import pytest
from machines import Machine

from support import numbered, refused

SHOP = b"def total(items):\n    return sum(items)\n\n\ndef count(items):\n    return len(items)\n"
TAX = b"def tax(amount, rate):\n    return round_to_cents(amount * rate, mode = 'half up', currency = 'EUR')\n\n\n"
FORMATTED = b"""def tax(amount, rate):
    return round_to_cents(
        amount * rate,
        mode="half up",
        currency="EUR",
    )


"""
MINE = b"\n\ndef mine():\n    return 'typed by a person'\n"
TESTS = b"def test_total():\n    assert total([1]) == 1\n\n\ndef test_count():\n    assert count([1]) == 1\n"


@pytest.fixture
def first(team):
    made = team.start({"shop.py": SHOP, "notes.txt": numbered(20), "tests/test_shop.py": TESTS})
    made.git("checkout", "-qb", "work")
    made.prompt("add the tax")
    return made


def sessions_by_line(machine, commits="main..HEAD", path="shop.py"):
    return [line.session for line in machine.bet("blame", path, range=commits).files[0].lines]


def test_blame_holds_after_a_commit_a_rebase_a_formatter_and_a_squash(team, first):
    first.edit("shop.py", b"def count", TAX + b"def count")
    first.bet("push", prompts=True)
    first["shop.py"] += MINE
    first.commit()
    first.git("push", "-q", "origin", "work")
    second = team.clone()
    second.git("checkout", "-q", "work")
    for machine in (first, second):
        assert sessions_by_line(machine) == ["run-1"] * 4 + [None] * 4
        machine.git("checkout", "-q", "main")
        machine["shop.py"] = b"import decimal\n\n\n" + SHOP
        machine.commit()
        machine.git("rebase", "-q", "main", "work")
        assert sessions_by_line(machine) == ["run-1"] * 4 + [None] * 4
        machine["shop.py"] = machine["shop.py"].replace(TAX, FORMATTED)
        machine.commit("format")
        assert sessions_by_line(machine) == ["run-1"] * 8 + [None] * 4
        machine.git("checkout", "-q", "main")
        machine.git("merge", "-q", "--squash", "work")
        machine.commit("squash")
        machine.git("branch", "-qD", "work")
        assert sessions_by_line(machine, "HEAD~1..HEAD") == ["run-1"] * 8 + [None] * 4
        assert [who.prompt for who in machine.bet("blame", range="HEAD~1..").entries] == ["add the tax"]
    assert second.run("blame", "--range", "HEAD~1..").stdout.endswith(b"67%   8  claude-code\n   33%   4  people\n")
    whole = second.bet("blame", "shop.py")
    assert [line.line for line in whole.lines if line.entry and line.text] == [8, 9, 10, 11, 12, 13]


@pytest.mark.parametrize("where", ["worktrees", "removed", "clone"])
def test_a_merge_of_two_agents_worktrees_credits_each(team, first, where):
    for name, old in (("one", b"line 3\n"), ("two", b"line 15\n")):
        first.git("worktree", "add", "-qb", name, team.top / name)
        agent = Machine(team.top / name, first.home)
        agent.session, agent.agent = name, f"agent-{name}"
        agent.edit("notes.txt", old, b"written by %b\n" % name.encode())
        agent.write(f"{name}.py", b"def later():\n    pass  # TODO: implement\n")
        agent.commit()
        agent.bet("push")
        first.git("merge", "-q", "--no-ff", "--no-edit", name)
        if where == "removed":
            first.git("worktree", "remove", team.top / name)
    reader = first
    if where == "clone":
        first.git("push", "-q", "origin", "work")
        (reader := team.clone()).git("checkout", "-q", "work")
    found = reader.bet("blame", range="main..HEAD")
    assert reader.authors("main..HEAD")["notes.txt"] == {"written by one": "one", "written by two": "two"}
    assert [(share.agent, share.lines) for share in found.shares] == [("agent-one", 3), ("agent-two", 3)]
    checked = reader.bet("check", range="main..HEAD", fail_on="placeholder")
    assert sorted((one.session, *one.paths) for one in checked.attention) == [("one", "one.py"), ("two", "two.py")]


def test_a_session_that_was_never_merged_gets_no_credit_for_a_line_that_is_alike_by_chance(team, first):
    first.edit("shop.py", b"def count", b"def unmerged(items):\n    check(items)\n    return 0\n\n\ndef count")
    first.bet("push")
    second = team.clone()
    second["shop.py"] = SHOP.replace(b"def count", b"def mine():\n    return 0\n\n\ndef count")
    second.commit()
    assert set(sessions_by_line(second, "HEAD~1..")) == {None}
    assert second.bet("check", range="HEAD~1..").sessions == ()


def test_a_line_that_a_person_changed_or_wrote_again_after_an_undo_is_theirs(first):
    first.edit("notes.txt", b"line 3\n", b"the agent's first line\nthe agent's second line\n")
    first.prompt("more")
    first.edit("notes.txt", b"line 15\n", b"undone and typed again\n")
    first.bet("undo")
    first["notes.txt"] = first["notes.txt"].replace(b"second", b"2nd").replace(b"line 15", b"undone and typed again")
    first.bet("snapshot")
    first.commit()
    assert sessions_by_line(first, path="notes.txt") == ["run-1", None, None]


@pytest.mark.parametrize("in_clone", [False, True])
def test_files_that_were_renamed_before_or_after_the_commit_keep_their_authors(team, first, in_clone):
    first.write("draft.py", TAX)
    first.edit("notes.txt", b"line 3\n", b"written by the agent\n")
    first.bet("push")
    shutil.move(first.root / "draft.py", first.root / "tax.py")
    first.git("mv", "notes.txt", "moved.txt")
    first.commit()
    first.git("push", "-q", "origin", "HEAD:main")
    found = (team.clone() if in_clone else first).authors("HEAD~1..")
    assert (found["moved.txt"], set(found["tax.py"].values())) == ({"written by the agent": "run-1"}, {"run-1"})


def test_check_in_a_clone_fails_for_a_session_that_only_removed_lines_and_not_for_an_older_one(team, first):
    first.edit("shop.py", b"def count", b"def old( a,b ):\n    pass  # TODO: implement\n\n\ndef count")
    first.publish()
    first.session = "run-2"
    first.edit("tests/test_shop.py", b"\n\ndef test_count():\n    assert count([1]) == 1\n", b"")
    first["shop.py"] = first["shop.py"].replace(b"( a,b )", b"(\n    a,\n    b,\n)")
    first.publish()
    second = team.clone("second", "-b", "work", fetch=False)
    gate = ("check", "--range", "HEAD~1..HEAD", "--fail-on", "test_deleted,placeholder")
    assert b"run `bet fetch` first" in second.run(*gate).stdout
    second.bet("fetch")
    reply = second.json(*gate)
    assert (reply["sessions"], [one["kind"] for one in reply["attention"]]) == (["run-2"], ["test_deleted"])
    assert second.bet("check", since="1h", fail_on="placeholder").attention[0].session == "run-1"
    assert not second.bet("check", session="run-1", fail_on="placeholder").passed
    assert second.bet("check").session == "run-2"


def test_a_shallow_clone_is_told_to_fetch_the_rest(team, first):
    first.edit("notes.txt", b"line 3\n", b"written by the agent\n")
    first.publish()
    shallow = team.clone("shallow", "--depth", "1", "--no-single-branch", "-b", "work")
    for commits in ("HEAD~1..HEAD", "origin/main..HEAD"):
        for method in ("blame", "check", "notes"):
            with refused("invalid", "(?s)shallow clone.*--unshallow"):
                shallow.bet(method, range=commits)
    assert shallow.git("for-each-ref", "refs/notes") == b""


def note(machine, commit="HEAD"):
    """Read a note as the specification says, into each path's sessions and their lines."""
    head, _, metadata = machine.git("notes", "--ref=ai", "show", commit).decode().partition("\n---\n")
    fields, files = json.loads(metadata), {}
    assert (fields["schema_version"], fields["prompts"]) == ("authorship/3.0.0", {})
    assert fields["base_commit_sha"] == machine.git("rev-parse", commit).decode().strip()
    for line in head.split("\n"):
        if not line.startswith(" "):
            rows = files[line] = []
            continue
        key, spans = re.fullmatch(r"  (s_[0-9a-f]{14})::t_[0-9a-f]{14} (\d+(?:[-,]\d+)*)", line).groups()
        agent = fields["sessions"][key]["agent_id"]
        assert key == "s_" + hashlib.sha256(f"{agent['tool']}:{agent['id']}".encode()).hexdigest()[:14]
        rows.append((agent["tool"], agent["id"], spans))
    return files


def test_each_commit_gets_a_note_of_its_own_lines_that_is_the_same_in_a_clone(team, first):
    first.edit("notes.txt", b"line 3\n", b"a first draft\nof two lines\n")
    first.write("my file.txt", b"one\n")
    first.commit()
    first.edit("notes.txt", b"a first draft\n", b"the final text\n")
    first.edit("notes.txt", b"line 15\nline 16\nline 17\n", b"fifteen\nline 16\nseventeen\n")
    first["notes.txt"] = b"mine\n" + first["notes.txt"]
    first.commit()
    first["shop.py"] += MINE
    first.publish()
    assert len(first.bet("notes", "main..HEAD", preview=True).noted) == 2
    assert first.git("for-each-ref", "refs/notes") == b""

    assert b"Noted 2 of 3 commits" in first.run("notes", "main..HEAD").stdout
    agent = ("claude", "run-1")
    assert note(first, "HEAD~2") == {'"my file.txt"': [(*agent, "1")], "notes.txt": [(*agent, "3-4")]}
    assert note(first, "HEAD~1") == {"notes.txt": [(*agent, "4"), (*agent, "17,19")]}
    tip = first.git("rev-parse", "refs/notes/ai")
    assert (len(first.bet("notes", "main..HEAD").noted), first.git("rev-parse", "refs/notes/ai")) == (2, tip)
    second = team.clone("second", "-b", "work")
    second.bet("notes", "origin/main..HEAD")
    assert second.git("notes", "--ref=ai", "list") == first.git("notes", "--ref=ai", "list")


def test_another_tools_note_stays_and_a_merge_claims_nothing_of_its_parents(first):
    first.edit("notes.txt", b"line 3\n", b"written by the agent\n")
    theirs = first.commit()
    first.git("notes", "--ref=ai", "add", "-m", "notes.txt\n  d9978a8723e02b52 3\n---\n{}")
    first.write("new.txt", b"another commit of the agent\n")
    ours = first.commit()
    first.git("checkout", "-q", "main")
    first.git("merge", "-q", "--no-ff", "--no-edit", "work")
    result = first.bet("notes", "origin/main..HEAD")
    assert (result.left, [one.commit for one in result.noted], result.commits) == ((theirs,), [ours], 3)
    assert b"d9978a8723e02b52" in first.git("notes", "--ref=ai", "show", theirs)


SKIP = b"@pytest.mark.skip\ndef test_count"


def test_check_follows_a_renamed_file_and_judges_what_was_committed(team, first):
    def kinds():
        first.git("push", "-q", "origin", "work")
        second.git("pull", "-q")
        second.bet("fetch")
        return [
            one.kind
            for one in second.bet("check", range="origin/main..", fail_on="test_deleted,test_skipped").attention
        ]

    first.git("push", "-q", "origin", "work")
    second = team.clone("second", "-b", "work")
    first.edit("tests/test_shop.py", b"def test_count", SKIP)
    first.commit()
    first.edit("tests/test_shop.py", SKIP, b"def test_count")
    first.bet("push")
    assert kinds() == ["test_skipped"]
    first.commit()
    assert kinds() == []
    first.edit("tests/test_shop.py", b"\n\ndef test_count():\n    assert count([1]) == 1\n", b"")
    first.git("mv", "tests/test_shop.py", "tests/test_total.py")
    first.publish()
    assert kinds() == ["test_deleted"]
    first["tests/test_total.py"] = TESTS
    first.commit()
    assert kinds() == []
    first.edit("tests/test_total.py", b"def test_count", SKIP)
    first.edit("tests/test_total.py", b"def test_total", b"# the agent's\ndef test_total")
    first.publish()
    assert "test_skipped" in kinds()
    first["tests/test_total.py"] = first["tests/test_total.py"].replace(SKIP, b"def test_count")
    first.commit()
    assert kinds() == []


def test_of_two_sessions_that_have_the_same_lines_the_one_that_fits_better_gets_them(team, first):
    body = b"def %b(text):\n    if text is None or not text.strip():\n        return default_text\n    return %b\n\n\n"
    second = team.clone()
    second.session = "unmerged"
    second.edit("shop.py", b"def count", body % (b"whisper", b"lower") + b"def count")
    second.git("restore", ".")
    first.edit("shop.py", b"def count", body % (b"shout", b"upper") + b"def count")
    first["shop.py"] = b"# mine\n" + first["shop.py"]
    first.publish()
    second.git("pull", "-q", "--ff-only", "origin", "work")
    second.bet("fetch")
    assert sessions_by_line(second, "origin/main..") == [None] + ["run-1"] * 6


def test_a_commit_is_not_credited_to_a_session_that_came_after_it(first):
    first["shop.py"] += MINE
    first.commit()
    first.edit("shop.py", MINE, b"")
    first.commit()
    first.write("shop.py", SHOP + MINE)
    restored = first.commit()
    assert [one.commit for one in first.bet("notes", "main..HEAD").noted] == [restored]


def test_a_statement_that_a_formatter_joins_is_the_agents_if_it_wrote_any_of_it(first):
    first["notes.txt"] = b"found = [item\n         for item in items\n         if item]\n"
    first.commit()
    first.edit("notes.txt", b"in items", b"in all_known_items")
    first["notes.txt"] = b"found = [item for item in all_known_items if item]\n"
    first.commit()
    assert sessions_by_line(first, "HEAD~1..", "notes.txt") == ["run-1"]
    first["notes.txt"] = b"found = [item for item in all_known_items if not item]\n"
    first.commit()
    assert sessions_by_line(first, "HEAD~2..", "notes.txt") == [None]


def test_an_edit_stays_the_agents_when_only_the_move_before_it_is_undone(team, first):
    first.sh("mv notes.txt moved.txt")
    first.edit("moved.txt", b"line 3\n", b"written by the agent\n")
    first.bet("rollback", first.bet("log").entries[1].id)
    first.publish(session="run-1")
    for machine in (first, team.clone("second", "-b", "work")):
        assert machine.authors("origin/main..") == {"notes.txt": {"written by the agent": "run-1"}}
