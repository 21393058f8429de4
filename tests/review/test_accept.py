"""Accepting work, reviewing only what is new, and the hunks that git already has."""

from reviewing import agent_fixture  # noqa: F401

from support import numbered, refused


def changed(review):
    """Each file's removed and added lines."""
    return {file.path: [line for line in file.diff.splitlines()[2:] if line[0] in "+-"] for file in review.files}


def test_only_what_came_after_an_accept_is_new(project, agent):
    project["a.txt"], project["b.txt"] = numbered(20), numbered(3)
    agent.edit("a.txt", "line 2\n", "two\n")
    last = agent.edit("b.txt", "line 2\n", "two\n")
    reply = project.json("accept")
    assert (reply["accepted"], reply["files"]) == (last, ["a.txt", "b.txt"])
    assert agent.ws.review(new=True).files == agent.ws.review(new=True).entries == ()
    assert b"Nothing is new" in project.run("review", "--new").stdout
    again = agent.edit("a.txt", "two\n", "TWO\n")
    new = agent.ws.review(new=True, patch=True)
    assert (changed(new), [entry.id for entry in new.entries]) == ({"a.txt": ["-two", "+TWO"]}, [again])
    whole = agent.ws.review()
    assert [(file.path, file.hunks[0].accepted) for file in whole.files] == [("a.txt", False), ("b.txt", True)]


def test_accepted_work_that_the_agent_takes_back_is_new(project, agent):
    project["a.txt"] = numbered(3)
    made = agent.edit("a.txt", "line 2\n", "two\n")
    agent.ws.accept()
    agent.rollback(made)
    assert changed(agent.ws.review(new=True, patch=True)) == {"a.txt": ["-two", "+line 2"]}


def test_an_accept_can_stop_at_an_entry_and_be_taken_back(project, agent):
    first, second = agent.change({"a": "a\n"}), agent.change({"b": "b\n"})
    assert agent.ws.accept(to=first).entries == (first,)
    assert [file.path for file in agent.ws.review(new=True).files] == ["b"]
    assert agent.ws.accept().entries == (second,)
    assert agent.ws.accept(to="e0").withdrawn == (first, second)
    assert [file.path for file in agent.ws.review(new=True).files] == ["a", "b"]
    with refused("not_found", "no session"):
        agent.ws.accept("nobody")


def test_stepping_accepts_what_was_kept_and_skips_it_next_time(project, agent):
    project["a.txt"] = numbered(40)
    for number in (5, 20, 35):
        agent.edit("a.txt", f"line {number}\n", f"new {number}\n")
    assert b"Accepted 1 hunk" in project.run("review", "-i", stdin=b"y\nq\n").stdout
    said = project.run("review", "-i", stdin=b"n\ny\n").stdout
    assert b"new 5" not in said and b"(2/2)" in said
    assert project["a.txt"] == numbered(40).replace(b"line 5\n", b"new 5\n").replace(b"line 35", b"new 35")
    assert agent.ws.review(new=True).files == ()
    agent.edit("a.txt", "new 5\n", "newer 5\n")
    project.run("review", "-i", stdin=b"n\n")
    assert b"\nnew 5\n" in project["a.txt"]


def test_hunks_that_head_has_say_so(project, agent):
    project["a.txt"], project["gone.txt"], project["old.txt"] = numbered(40), b"gone\n", numbered(9, "old")
    project.git("init", "-q")
    project.git("add", ".")
    project.git("commit", "-qm", "start")
    project["untracked.txt"] = b"never committed\n"

    def committed():
        return {file.path: [hunk.committed for hunk in file.hunks] for file in agent.ws.review().files}

    agent.edit("a.txt", "line 5\n", "five\n")
    agent.edit("a.txt", "line 10\n", "")
    agent.change({"gone.txt": None, "untracked.txt": None, "image.bin": b"\0\1"})
    agent.move("old.txt", "new.txt")
    assert not any(map(any, committed().values()))
    project["a.txt"] = b"mine\n" + project["a.txt"]
    project.git("add", ".")
    project.git("commit", "-qm", "some")
    agent.edit("a.txt", "line 20\n", "twenty\n")
    agent.edit("a.txt", "line 30\n", "")
    project["other.txt"] = b"other\n"
    project.git("add", "other.txt")
    project.git("commit", "-qm", "unrelated")
    assert committed() == {
        "a.txt": [True, True, False, False],
        "gone.txt": [True],
        "image.bin": [True],
        "new.txt": [True],
        "untracked.txt": [False],
    }
    assert b"committed" in project.run("review").stdout


def test_an_open_transaction_shows_in_status_and_review(project, ws):
    staged = ws.transaction("Rename the loader")
    staged.write("a.txt", content="a\n")
    with refused("not_found", "transaction t1 .*1 staged edit in a.txt"):
        ws.review()
    ws.write("b.txt", content="b\n")
    assert [item.files for item in (*ws.status().transactions, *ws.review().transactions)] == [("a.txt",)] * 2
    for command in ("status", "review"):
        assert b't1 "Rename the loader": 1 staged edit in a.txt' in project.run(command).stdout
    staged.commit()
    assert ws.status().transactions == ws.review().transactions == ()


def test_a_failed_preview_is_no_refusal(project, ws):
    project["a.txt"] = b"a\n"
    ws.write("b.txt", content="b\n")
    for preview, expected in ((True, []), (False, ["refusal"])):
        with refused("mismatch") as caught:
            ws.replace("a.txt", old="absent", content="text", preview=preview)
        assert caught.value.chip
        assert [concern.kind for concern in ws.review().attention] == expected
        assert sum(ws.summary().refusals.values()) == len(expected)


def test_work_that_was_undone_when_the_rest_was_accepted_is_new_if_it_comes_back(project, agent):
    first = agent.change({"a.txt": "a\n"})
    undo = project.json("rollback", first)["event_id"]
    agent.change({"b.txt": "b\n"})
    agent.ws.accept()
    project.json("rollback", undo)
    assert changed(agent.ws.review(new=True, patch=True)) == {"a.txt": ["+a"]}
    assert b"+a" in project.run("review", "--new", "-p").stdout
