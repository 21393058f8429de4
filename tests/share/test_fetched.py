"""Reviewing and undoing a fetched session."""

import os
import random

import pytest
from reviewing import CHROMIUM, chromium, served

from support import numbered, refused

START = numbered(12)


@pytest.fixture
def second(team, first):
    """A clone with two turns of an agent's work, and a line that a person changed between them."""
    first.prompt("shout")
    first.edit("a.txt", b"line 2\n", b"LINE TWO\n")
    first.write("new/c.py", b"def created_by_the_agent():\n    return 'a new file'\n")
    first["a.txt"] = first["a.txt"].replace(b"line 9", b"mine")
    first.prompt("louder")
    first.edit("a.txt", b"LINE TWO\n", b"LINE TWO!!\n")
    first.sh("rm b.txt")
    first.ran(
        f"cd {first.root.as_posix()} && pytest -q", "FAILED tests/test_c.py::test_c\n1 failed, 2 passed in 0.1s\n", 1
    )
    first.publish(prompts=True)
    return team.clone()


def summary(review):
    files = [(file.path, file.change, file.added, file.removed) for file in review.files]
    return files, review.verdict, [turn.prompt for turn in review.turns], [c.kind for c in review.attention]


def test_a_review_in_a_clone_says_what_it_says_at_home_whatever_is_checked_out(first, second):
    at_home = summary(first.bet("review"))
    assert at_home[1].state == "failed"
    assert summary(second.bet("review")) == at_home
    second.git("checkout", "-q", "HEAD~1")
    review = second.bet("review", "run", patch=True)
    assert (summary(review), "+LINE TWO!!" in review.files[0].diff) == (at_home, True)
    assert "differ from that here: a.txt, b.txt, new/c.py" in review.warnings[0]
    for flags in (["--markdown", "-p"], ["--html", "-"], ["-p"]):
        assert b"TWO!!" in second.run("review", "run-1", *flags).stdout


def test_ids_keep_their_origin_and_never_mean_an_entry_here(second):
    second.session = "mine"
    for at in range(4):
        second.write(f"own-{at}.txt", b"own\n")
    (session,) = (one for one in second.bet("sessions") if one.remote == "origin")
    ids = [entry.id for entry in second.bet("log", session="run-1").entries]
    assert [name.partition("@")[2] for name in ids] == [session.origin] * 4
    assert b"b.txt" in second.run("show", ids[0]).stdout
    assert [file.path for file in second.bet("rollback", ids[0]).files] == ["b.txt"]
    assert [file.path for file in second.bet("undo").files] == [f"own-{at}.txt" for at in range(4)]
    with refused("invalid", "different sessions"):
        second.bet("rollback", ids[1], "e2")
    with refused("not_found", "another journal"):
        second.bet("rollback", "e2@abcdef0")


def test_a_rollback_keeps_other_work_and_is_an_entry_that_redo_reverses(second):
    second["a.txt"] = before = b"a teammate's line\n" + second["a.txt"]
    files = second.files()
    assert second.bet("rollback", session="run-1", preview=True).rolled_back == 4 and second.files() == files
    result = second.bet("rollback", session="run-1")
    assert (second["a.txt"], result.gaps) == (b"a teammate's line\n" + START.replace(b"line 9", b"mine"), ())
    assert (second["b.txt"], (second.root / "new").exists()) == (numbered(5, "other"), False)
    assert (second.bet("review", "run-1").files, second.bet("sessions")[-1].undone) == ((), 4)
    with refused("not_found", "nothing to undo"):
        second.bet("rollback", session="run-1")

    second.bet("redo")
    assert (second.files(), second["a.txt"], len(second.bet("review", "run-1").files)) == (files, before, 3)


def test_turns_are_undone_one_by_one_and_never_without_being_named(second):
    with refused("not_found"):
        second.bet("undo")
    with refused("not_found"):
        second.bet("rollback", session="last")
    assert [turn.prompt for turn in second.bet("undo", session="run-1").turns] == ["louder"]
    assert b"LINE TWO\n" in second["a.txt"]
    assert [turn.undone for turn in second.bet("turns", session="run-1")] == [True, False]
    second.bet("undo", session="run-1")
    assert second["a.txt"] == START.replace(b"line 9", b"mine")


def test_work_that_is_not_checked_out_is_not_counted_as_undone(first, second):
    first.prompt("more")
    first.write("d.txt", b"not pulled yet\n")
    first.publish()
    second.bet("fetch")
    second.git("checkout", "-q", "HEAD~1")
    with refused("conflict", "files here lack the work"):
        second.bet("rollback", session="run-1")
    second.git("checkout", "-q", "main")
    assert "lack changes" in second.bet("rollback", session="run-1").warnings[0]
    second.git("pull", "-q")
    assert [file.path for file in second.bet("rollback", session="run-1").files] == ["d.txt"]


def test_work_that_a_checkout_brought_back_can_be_undone_again(second):
    for _ in range(2):
        assert len(second.bet("rollback", session="run-1").files) == 3
        second.git("reset", "-q", "--hard")
        second.git("clean", "-qfd")


def test_a_conflict_is_refused_skipped_or_forced_as_at_home(second):
    second["a.txt"] = second["a.txt"].replace(b"TWO!!", b"two, by a teammate")
    with refused("conflict", "a.txt"):
        second.bet("rollback", session="run-1")
    assert [gap.path for gap in second.bet("rollback", session="run-1", skip_conflicts=True).gaps] == ["a.txt"]
    assert second.bet("rollback", session="run-1", force=True).overwritten[0].text == "LINE two, by a teammate"
    assert (second["a.txt"], second.bet("review", "run-1").files) == (START.replace(b"line 9", b"mine"), ())


def test_an_undo_follows_files_that_were_moved_and_formatted_after_the_push(second):
    second.git("mv", "a.txt", "moved.txt")
    second["new/c.py"] = second["new/c.py"].replace(b"'", b'"')
    os.rename(second.root / "new/c.py", second.root / "d.py")
    assert second.bet("rollback", session="run-1").gaps == ()
    assert second.files().keys() == {".gitignore", "b.txt", "moved.txt"}
    assert (second["moved.txt"], second.bet("review", "run-1").files) == (START.replace(b"line 9", b"mine"), ())


def test_without_the_sessions_commit_a_moved_file_is_named_and_not_guessed_at(team, first, second):
    first.git("mv", "new/c.py", "d.py")
    first.publish()
    shallow = team.clone("shallow", "--depth", "1")
    assert [gap.path for gap in shallow.bet("rollback", session="run-1").gaps] == ["d.py"]
    assert shallow["d.py"]


def test_an_undo_at_home_reaches_the_clone_with_the_next_push(first, second):
    first.bet("undo")
    assert (first.publish().action, second.bet("fetch").updated) == ("updated", ("run-1",))
    assert summary(second.bet("review", "run-1"))[0] == summary(first.bet("review", "run-1"))[0]
    second.git("pull", "-q")
    second.bet("rollback", session="run-1")
    assert second["a.txt"] == START.replace(b"line 9", b"mine")


def test_what_was_not_published_is_a_gap_of_every_rollback(team, first):
    first[".env"] = b"KEY=plum-4711\n"
    first.edit("a.txt", b"line 2", b"LINE 2")
    first.sh("rm .env; git tag old; git checkout -qb side")
    first.sh("git tag -d old")
    first.git("checkout", "-q", "main")
    first.publish()
    second = team.clone()
    gaps = second.bet("rollback", session="run-1").gaps
    assert {(gap.path, gap.reason) for gap in gaps} == {(".env", "not_stored"), (None, "git")}
    with refused("not_found", "leaves 2 gaps"):
        second.bet("rollback", session="run-1")


def test_a_mask_is_never_written_into_a_file(team, first):
    first["old.py"] = b"KEY = 'ghp_%b'\nx = 1\n" % (b"Zx9Qw8Er7" * 4)
    first["kept.py"] = b"KEY = 'ghp_%b'\nx = 1\n" % (b"Ab1Cd2Ef3" * 4)
    first.commit()
    first.edit("old.py", b"Zx9Qw8Er7" * 4, b"Mn4Op5Qr6" * 4)
    first.edit("kept.py", b"x = 1", b"x = 2")
    first.write("new.py", b"password = 'Tr0ub4dor3'\n")
    first.publish()
    second = team.clone()
    assert second.authors("HEAD~1..HEAD")["new.py"] == {"password = 'Tr0ub4dor3'": "run-1"}
    result = second.bet("rollback", session="run-1")
    assert [(gap.path, "had a secret" in gap.message) for gap in result.gaps] == [("old.py", True)]
    assert (second["old.py"], second["new.py"]) == (first["old.py"], None)
    assert second["kept.py"] == first["kept.py"].replace(b"x = 2", b"x = 1")


def test_a_clone_with_other_line_endings_and_permissions_is_undone_in_its_own_form(team, first, second):
    third = team.clone("third", "-c", "core.autocrlf=true")
    (third.root / "a.txt").chmod(0o664)
    (third.root / "new/c.py").chmod(0o664)
    assert third.bet("rollback", session="run-1").gaps == ()
    assert (third["a.txt"], third["new/c.py"]) == (START.replace(b"line 9", b"mine").replace(b"\n", b"\r\n"), None)
    assert third.mode("a.txt") == 0o664


def test_a_session_from_a_subfolder_is_fetched_at_the_top_and_the_other_way_round(team):
    first = team.start({"app/a.txt": START, "top.txt": b"top\n"})
    top, first.root = first.root, first.root / "app"
    first.edit("a.txt", b"line 2", b"in the app")
    first.publish()
    first.root, first.home, first.session = top, first.home + "2", "run-2"
    first.edit("top.txt", b"top", b"TOP")
    first.edit("app/a.txt", b"line 9", b"from the top")
    first.publish()
    second = team.clone()
    assert [file.path for file in second.bet("rollback", session="run-1").files] == ["app/a.txt"]
    second.root /= "app"
    second.bet("fetch")
    assert [gap.reason for gap in second.bet("rollback", session="run-2").gaps] == ["elsewhere"]
    assert (second["a.txt"], second["../top.txt"]) == (START, b"TOP\n")


def test_acceptance_lasts_and_is_not_that_of_a_session_here_with_the_same_id(second):
    second.bet("accept", "run-1")
    assert second.bet("review", "run-1", new=True).files == ()
    second.write("own.txt", b"own\n")
    assert [file.path for file in second.bet("review", "run-1", new=True).files] == ["own.txt"]
    assert second.bet("review", second.bet("sessions")[-1].id, new=True).files == ()


def test_gc_drops_fetched_sessions_by_age_and_before_any_history_of_its_own(first, second):
    assert "1 fetched session for their age" in second.bet("gc", keep="0").warnings[0]
    assert second.bet("sessions") == ()
    first.write("noise.txt", random.Random(1).randbytes(400_000).hex(" ", 8).encode())
    first.bet("push")
    second.session = "mine"
    second.write("own.txt", b"own\n")
    assert second.bet("fetch").new == ("run-1",)
    assert second.bet("gc", max_size="400KB").pruned == 0
    assert [session.id for session in second.bet("sessions")] == ["mine"]


def test_forget_removes_a_file_from_fetched_sessions_and_keeps_it_out(second):
    def stored():
        return second.git("--git-dir", second.json("path")["path"], "cat-file", "--batch-all-objects", "--batch")

    assert b"created_by_the_agent" in stored()
    assert "drops the fetched run-1" in second.json("forget", "new/c.py", "--yes")["warnings"][0]
    assert second.bet("fetch").new == ("run-1",)
    assert b"created_by_the_agent" not in stored()
    review = second.bet("review", "run-1")
    assert ([file.path for file in review.files], len(review.gaps)) == (["a.txt", "b.txt"], 1)
    assert second.bet("fetch").updated == ()
    second.json("forget", "new/c.py", "--resume")
    assert (second.bet("fetch").updated, second.bet("review", "run-1").gaps) == (("run-1",), ())
    assert second.json("doctor")["status"] == "ok"


@pytest.mark.parametrize("seed", range(int(os.environ.get("BET_TEST_ROUNDS", 3))))
def test_a_rollback_in_a_clone_gives_the_same_files_as_one_at_home(team, first, seed):
    chance = random.Random(seed)
    for step in range(14):
        path, action = chance.choice(["a.txt", "b.txt", "c.txt"]), chance.random()
        lines = (first[path] or b"").splitlines(keepends=True)
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randint(0, 2)] = [
            b"step %d wrote line %d\n" % (step, n) for n in range(chance.randint(1, 2))
        ]
        if action < 0.55 or not step:
            first.prompt(f"turn {step}")
            first.write(path, b"".join(lines))
        elif action < 0.75:
            first[path] = b"".join(lines)
        elif action < 0.85 and first[path]:
            first.sh(chance.choice([f"rm {path}", f"mv {path} moved-{step}.txt", f"chmod +x {path}"]))
        else:
            first.json(chance.choice(["undo", "undo", "redo"]))
    first["mine.txt"] = b"so that there is something to commit\n"
    first.publish(session="run-1")
    second = team.clone()
    replies = [machine.json("rollback", "--session", "run-1", "--skip-conflicts") for machine in (first, second)]
    assert (second.files(), bool(replies[1]["gaps"])) == (first.files(), bool(replies[0]["gaps"]))


@pytest.mark.skipif(not CHROMIUM, reason="this check needs Chromium")
def test_the_page_shows_a_fetched_session_and_undoes_and_redoes_a_file(second):
    from playwright.sync_api import expect

    with second.at_home(), served(second, "run-1") as url, chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        card = page.get_by_role("region", name="a.txt", exact=True)
        expect(card).to_contain_text("LINE TWO!!")
        card.get_by_role("button", name="Undo file").click()
        page.get_by_role("dialog").get_by_role("button", name="Undo").click()
        expect(card).to_have_count(0)
        assert second["a.txt"] == START.replace(b"line 9", b"mine")
        page.get_by_role("button", name="Redo").first.click()
        page.get_by_role("dialog").get_by_role("button", name="Redo").click()
        expect(card).to_contain_text("LINE TWO!!")
        assert b"LINE TWO!!" in second["a.txt"]


def test_work_that_was_never_committed_is_exported_in_a_clone_without_any_mask(team, first):
    first.edit("a.txt", b"line 2", b"LINE 2")
    first.write("keys.py", b"password = 'Tr0ub4dor3'\n")
    first.bet("push")
    second = team.clone()
    result = second.bet("export", "run-1")
    second.git("apply", stdin=result.content.encode())
    assert (second["a.txt"], second["keys.py"], result.left_out) == (first["a.txt"], None, ("keys.py",))
    with refused("not_found", "was fetched"):
        second.bet("push", session="run-1")


SHOUT = b"def shout(text):\n    return text.upper()\n"


@pytest.mark.parametrize("how", ["undone at home", "replaced at home", "undone on another branch"])
def test_work_that_counts_as_gone_elsewhere_is_undone_where_the_files_have_it(team, first, how):
    first.prompt("shout")
    first.edit("a.txt", b"line 2\n", b"line 2\n" + SHOUT)
    first.publish()
    second = team.clone()
    if how == "undone on another branch":
        second.bet("rollback", session="run-1")
        second.git("restore", ".")
    else:
        first.bet("undo") if how == "undone at home" else first.edit("a.txt", SHOUT, b"")
        first.bet("push", session="run-1")
        second.bet("fetch")
    second["a.txt"] += b"a teammate's line\n"
    assert second.bet("undo", session="run-1").gaps == ()
    assert second["a.txt"] == START + b"a teammate's line\n"
    with refused("not_found"):
        second.bet("undo", session="run-1")


def test_lines_that_no_version_accounts_for_are_a_gap(team, first):
    first.edit("a.txt", b"line 2\n", b"line 2\n" + SHOUT)
    first.bet("rollback")
    first.edit("a.txt", b"line 9\n", b"a later and much longer line of the same session, with many more words\n")
    first.publish(session="run-1")
    second = team.clone()
    second["a.txt"] = second["a.txt"].replace(b"line 2\n", b"line 2\n" + SHOUT)
    assert [(gap.path, gap.reason) for gap in second.bet("rollback", session="run-1").gaps] == [("a.txt", "kept")]


def test_an_undo_here_does_not_hide_work_that_its_author_has_since_built_on(team, first):
    first.edit("a.txt", b"line 2\n", b"line 2\n" + SHOUT)
    first.publish()
    second = team.clone()
    second.bet("rollback", session="run-1")
    second.git("restore", ".")
    first.edit("a.txt", b"upper", b"title")
    first.publish()
    second.git("pull", "-q")
    second.bet("fetch")
    second.bet("rollback", session="run-1")
    assert second["a.txt"] == START


def test_a_turn_whose_changes_cancel_out_is_passed_once_it_is_undone(team, first):
    first.prompt("shout")
    first.edit("a.txt", b"line 2", b"LINE 2")
    first.prompt("try something")
    first.write("trial.txt", b"a trial\n")
    first.sh("rm trial.txt")
    first.publish()
    second = team.clone()
    assert [second.bet("undo", session="run-1").turns[0].number for _ in range(2)] == [2, 1]
    assert second["a.txt"] == START


@pytest.mark.parametrize(
    "command", ["sed -i 's/</>/' c.py", "chmod +x c.py", "sed -i '1{h;d};2G' c.py", "sed -i 3d c.py"]
)
def test_any_kind_of_change_that_was_undone_only_at_home_is_shown_and_undone(team, first, command):
    first["c.py"] = original = b"low = 1\nhigh = 2\nassert low < high\n" + numbered(5)
    first.commit()
    first.sh(command)
    first.publish()
    first.bet("undo")
    first.bet("push", session="run-1")
    second = team.clone()
    second["c.py"] += b"a teammate's line\n"
    assert "differ from that here: c.py" in second.bet("review").warnings[0]
    second.bet("rollback", session="run-1")
    assert (second["c.py"], second.mode("c.py") & 0o100) == (original + b"a teammate's line\n", 0)


def test_a_move_that_was_never_committed_takes_no_file_away(team, first):
    first.edit("a.txt", b"line 2\n", SHOUT)
    first.publish()
    first.sh("mv a.txt m.txt")
    first.bet("push")
    second = team.clone()
    second["a.txt"] += b"a teammate's line\n"
    second.bet("rollback", session="run-1")
    assert (second["a.txt"], second["m.txt"]) == (START + b"a teammate's line\n", None)


def test_undone_work_in_a_file_that_was_renamed_here_is_a_gap(team, first):
    first.edit("a.txt", b"line 2\n", b"line 2\n" + SHOUT)
    first.publish()
    first.bet("undo")
    first.bet("push", session="run-1")
    second = team.clone()
    second.git("mv", "a.txt", "m.txt")
    with refused("not_found", "1 gap") as caught:
        second.bet("rollback", session="run-1")
    assert caught.value.gaps[0].path == "m.txt"


def test_a_line_that_a_merge_carried_into_another_file_is_a_gap(team, first):
    first.edit("a.txt", b"line 2\n", line := b"a line that the agent wrote into the first file\n")
    first.edit("b.txt", b"other 1", b"OTHER 1")
    first.publish()
    second = team.clone()
    second["b.txt"] += line
    assert [gap.path for gap in second.bet("rollback", session="run-1").gaps] == ["b.txt"]
