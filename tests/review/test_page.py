"""The page, in a real browser."""

import contextlib
import functools
import random
import re
import subprocess

import pytest
from browsing import browser_fixture, expect, press, visit_fixture  # noqa: F401
from reviewing import Agent, agent_fixture  # noqa: F401

from betools.cli import review_text
from betools.journal.review import attention
from betools.server.web.page import report_page
from support import numbered, send_hook

HOSTILE = "<img src=x onerror=alert(1)></script><!--"
SECRET = "plum-4217-quince"
ENV = f"API_KEY={SECRET}\n".encode()
ALL_UNDONE = re.compile("No net change|has been undone|undone already")


@pytest.fixture
def session(project, agent):
    project["src/a.py"], project["b.txt"] = numbered(60, "a ="), numbered(3)
    agent.prompt("Spell out the numbers")
    agent.edit("src/a.py", "a = 5\n", "a = 'five'\n", "Spell five")
    agent.edit("src/a.py", "a = 50\n", "a = 'fifty'\n", "Spell fifty")
    agent.edit("b.txt", "line 2\n", "line two\n", "Spell two")


def test_a_hunk_is_previewed_undone_and_redone(project, session, visit):
    edited, page = project["src/a.py"], visit()
    page.locator(".bar", has_text="Spell fifty").get_by_role("button", name="Undo hunk").click()
    expect(page.locator("dialog .code.del")).to_have_text(["a = 'fifty'"])
    assert project["src/a.py"] == edited
    press(page, "Undo")
    expect(page.locator(".bar .why .clip")).to_have_text(["Spell five", "Spell two"])
    expect(page.locator(".step.undone")).to_contain_text("Spell fifty")
    assert project["src/a.py"] == edited.replace(b"'fifty'", b"50")
    page.locator(".toast").get_by_role("button", name="Redo").click()
    press(page, "Redo")
    expect(page.locator(".bar")).to_have_count(3)
    assert project["src/a.py"] == edited


def test_a_file_an_entry_and_the_session_are_undone(project, session, visit):
    page = visit()
    page.get_by_role("region", name="b.txt").get_by_role("button", name="Undo file").click()
    press(page, "Undo")
    expect(page.locator("#files .file")).to_have_count(1)
    assert project["b.txt"] == numbered(3)
    page.locator(".why", has_text="Spell five").click()
    expect(page.locator("dialog .prompt")).to_contain_text("Spell out the numbers")
    press(page, "Undo entry")
    press(page, "Undo")
    expect(page.locator(".bar")).to_have_count(1)
    assert b"five" not in project["src/a.py"] and b"fifty" in project["src/a.py"]
    page.get_by_role("button", name="Undo session").click()
    press(page, "Undo")
    expect(page.locator("#summary")).to_contain_text("No net change")
    assert project["src/a.py"] == numbered(60, "a =")


def test_a_conflict_is_explained_and_a_stale_preview_is_refused(project, session, visit):
    project["b.txt"] = b"line 1\nmine\nline 3\n"
    page = visit()
    undo = page.locator(".bar", has_text="Spell two").get_by_role("button", name="Undo hunk")
    expect(page.locator(".caveat")).to_contain_text("someone outside bet")
    undo.click()
    expect(page.locator("dialog .notice.urgent")).to_contain_text("b.txt: someone outside bet changed the same place")
    page.get_by_role("radio", name="Force").check()
    project["b.txt"] = b"line 1\nmine, and more\nline 3\n"
    press(page, "Undo anyway")
    expect(page.locator("dialog")).to_contain_text("Nothing was changed")
    assert b"mine, and more" in project["b.txt"]
    press(page, "Refresh the review")
    undo.click()
    page.get_by_role("radio", name="Force").check()
    expect(page.locator("dialog .code.del")).to_contain_text(["mine, and more"])
    press(page, "Undo anyway")
    expect(page.locator("#files .file")).to_have_count(1)
    assert project["b.txt"] == numbered(3)


@pytest.mark.parametrize("report", [False, True], ids=["live", "report"])
def test_hostile_names_and_contents_stay_text(project, visit, report):
    names = ["__proto__/constructor", '"><svg onload=alert(1)>.html', "new\nline\u202egnp.\udcff", ".env"]
    with contextlib.closing(Agent(project, HOSTILE, HOSTILE)) as agent:
        agent.prompt(HOSTILE)
        files = dict.fromkeys(names, f"{HOSTILE}\n\x1b[2J\u202e{{style}}\n") | {".env": "KEY=plum-42\n"}
        agent.change(files, HOSTILE, kind="shell", command=HOSTILE)
    page = visit(report)
    expect(page.locator("#files .code")).to_have_text([HOSTILE, "\\x1b[2J\\u202e{style}"] * 3)
    shown = ["constructor", '"><svg onload=alert(1)>.html', ".env", "new\\nline\\u202egnp.\\udcff"]
    expect(page.locator("#tree div.node .clip")).to_have_text(shown)
    page.locator(".step").click()
    expect(page.locator("dialog .command")).to_have_text(f"$ {HOSTILE}")
    expect(page.locator("dialog .remark")).to_contain_text("Masked")
    assert page.locator("img, [onload], [onerror]").count() == 0 and "plum-42" not in page.content()
    page.keyboard.press("Escape")
    if not report:
        page.get_by_role("button", name="Undo hunk").last.click()
        press(page, "Undo")
        expect(page.locator("#files .file")).to_have_count(3)
        assert sorted(project.files()) == sorted({*names} - {names[2]})


def test_ticks_and_comments_last_and_follow_the_file(project, agent, session, visit):
    page = visit()
    page.locator('[data-side="new"][data-line="50"]').first.click()
    page.get_by_label("Comment", exact=True).fill("Keep it a number")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".comment .prose")).to_have_text("Keep it a number")
    for path in ("src/a.py", "b.txt"):
        with page.expect_response("**/api/viewed"):
            page.get_by_label(f"Viewed {path}").check()
    expect(page.locator(".row:visible")).to_have_count(0)
    agent.edit("src/a.py", "a = 1\n", "import os\na = 1\n")
    page.reload()
    expect(page.locator("#tree h2")).to_contain_text("1 of 2 viewed")
    expect(page.get_by_label("Viewed b.txt")).to_be_checked()
    page.keyboard.press("y")
    press(page, "Copy prompt")
    expect(page.locator(".toast")).to_contain_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.endswith("\n\nsrc/a.py:51\n> a = 'fifty'\nKeep it a number\n")


def test_a_report_can_be_read_by_keyboard_and_offers_no_undo(session, visit):
    page = visit(report=True)
    assert page.get_by_role("button", name=re.compile("Undo|Redo")).count() == 0
    expect(page.locator(".add .w")).to_have_text(["two"])
    expect(page.locator(".code.add .s").first).to_have_text("'five'")
    for key in "jj":
        page.keyboard.press(key)
    expect(page.locator(".hunk.current .bar")).to_contain_text("Spell fifty")
    expect(page.locator(".step.current")).to_contain_text("Spell fifty")
    page.keyboard.press("x")
    expect(page.locator(".gap")).to_have_text(["18 unchanged lines"])
    page.locator(".gap").get_by_role("button").first.click()
    page.keyboard.press("s")
    rows = page.get_by_role("region", name="src/a.py").locator(".row.split")
    expect(rows.locator(".code:nth-child(2)")).to_have_text([f"a = {n}" for n in range(1, 61)])
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.keyboard.press("d")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.keyboard.type("/B.T")
    expect(page.locator("#files .file:visible .path")).to_have_text(["b.txt"])


def test_a_narrow_screen_fits_and_reaches_other_sessions(project, session, visit):
    with contextlib.closing(Agent(project, "later")) as later:
        later.change({"deep/" * 12 + "long" * 30: "word" * 200 + "\n" + numbered(2000).decode()}, "why " * 99)
    page = visit(width=380)
    assert page.evaluate("['top', 'main'].map(id => document.getElementById(id).scrollWidth)") == [380, 380]
    assert page.locator(".row").count() < 1000
    page.keyboard.press("End")
    expect(page.get_by_text("line 2000")).to_be_attached()
    page.get_by_role("button", name="Sessions").click()
    page.locator(".session", has_text="agent").click()
    expect(page.locator("h1")).to_have_text("Spell out the numbers")
    page.get_by_role("button", name="Show or hide the files").click()
    page.locator("#tree").get_by_role("button", name="b.txt").click()
    expect(page.locator("#tree")).to_be_hidden()
    expect(page.get_by_text("line two")).to_be_in_viewport()


def test_every_line_of_any_diff_is_a_row_or_in_a_gap_once_and_in_order(project, agent, visit):
    chance = random.Random(1)
    for name in map(str, range(40)):
        project[name] = numbered(chance.randrange(1, 50))
    edited = {
        name: b"".join(
            chance.choices([line, b"", line[:-1] + b"!\n", line + b"new\n"], [12, 1, 1, 1])[0]
            for line in data.splitlines(keepends=True)
        )
        for name, data in project.files().items()
    }
    totals = {name: (project[name].count(b"\n"), data.count(b"\n")) for name, data in edited.items()}
    agent.change({name: data for name, data in edited.items() if data != project[name]})
    page = visit(report=True)
    script = "split => DATA.files.map(diff => layOut(diff, {split, revealed: new Set([7, 8, 30])}))"
    for split in (False, True):
        for file, items in zip(agent.gather().review.files, page.evaluate(script, split), strict=True):
            seen = {"old": 0, "new": 0}
            for item in items:
                for side in seen:
                    if "from" in item:
                        seen[side] += item["to"] - item["from"]
                    elif item.get(side) is not None:
                        assert item[side] == seen[side]
                        seen[side] += 1
            assert (seen["old"], seen["new"]) == totals[file.path]
            assert [item["bar"] for item in items if "bar" in item] == list(range(len(file.hunks)))


def test_one_row_adds_a_check_to_the_json_the_terminal_and_the_page(browser, agent, monkeypatch):
    def empty_files(evidence):
        return [attention.Finding("It is empty.", (path,)) for path, d in evidence.diffs.items() if not d.new.total]

    monkeypatch.setitem(attention.CHECKS, "empty", attention.Check("Empty file", empty_files, urgent=True))
    agent.change({"a": "", "b": "b\n"})
    found = agent.gather()
    assert [(concern.kind, concern.paths) for concern in found.review.attention] == [("empty", ("a",))]
    assert "    Empty file  a  It is empty." in review_text.summary(found.review)
    with browser.new_page() as page:
        page.set_content(report_page(agent.service, found))
        expect(page.locator("#attention .pill.urgent")).to_have_text("Empty file")


# Turns, and the ways through a conflict.


@pytest.fixture
def turns(project, agent, session):
    """A second turn changes a file of the first, and makes another."""
    agent.prompt("Go on with twenty")
    agent.edit("src/a.py", "a = 20\n", "a = 'twenty'\n", "Spell twenty")
    agent.change({"c.txt": "new\n"}, "Add a file")


def test_a_turn_is_viewed_undone_and_redone_alone(project, turns, visit):
    before, page = project.files(), visit()
    page.get_by_role("button", name="View turn 1").click()
    expect(page.locator(".bar .why .clip")).to_have_text(["Spell five", "Spell fifty", "Spell two"])
    page.locator("#top").get_by_role("button", name="Undo turn").click()
    expect(page.locator("dialog .code.del")).to_have_text(["line two", "a = 'five'", "a = 'fifty'"])
    assert project.files() == before
    press(page, "Undo")
    expect(page.locator(".turn-bar .pill")).to_have_text("Undone")
    assert project.files() == before | {
        "b.txt": numbered(3),
        "src/a.py": numbered(60, "a =").replace(b"20", b"'twenty'"),
    }
    page.get_by_role("button", name="Next turn").click()
    expect(page.locator("h1")).to_have_text("Go on with twenty")
    expect(page.locator("#top").get_by_role("button", name="Redo")).to_have_count(0)
    page.get_by_role("button", name="Whole session").click()
    expect(page.locator("#timeline .prompt header")).to_have_text(["Turn 1UndoneView", "Turn 2View"])
    page.go_back()
    expect(page.locator("h1")).to_have_text("Go on with twenty")
    page.keyboard.press("[")
    page.locator("#top").get_by_role("button", name="Redo").click()
    press(page, "Redo")
    expect(page.locator(".bar")).to_have_count(3)
    assert project.files() == before and page.locator(".turn-bar .pill").count() == 0


def test_the_page_opens_on_a_turn_and_undoes_only_its_part_of_a_file(project, turns, visit):
    page = visit(args=["--turn", "2"])
    expect(page.locator(".bar .why .clip")).to_have_text(["Spell twenty", "Add a file"])
    page.get_by_role("region", name="src/a.py").get_by_role("button", name="Undo file").click()
    press(page, "Undo")
    expect(page.locator(".turn-bar .pill")).to_have_text("Partly undone")
    assert [word in project["src/a.py"] for word in (b"five", b"twenty", b"fifty")] == [True, False, True]
    page.keyboard.press("a")
    expect(page.locator(".bar")).to_have_count(4)
    page.reload()
    page.get_by_role("button", name="Undo turn 2").click()
    expect(page.locator("dialog .path")).to_have_text(["c.txt"])
    page.goto(page.url.partition("#")[0] + "#turn=9")
    page.reload()
    expect(page.locator("#summary .notice")).to_contain_text("no entries of turn 9")
    page.get_by_role("button", name="Whole session").click()
    expect(page.locator(".bar")).to_have_count(4)


def test_lines_that_arrive_after_the_reader_has_gone_to_another_turn_are_dropped(turns, visit):
    page, held = visit(args=["--turn", "2"]), []
    expect(page.locator(".bar")).to_have_count(2)
    page.route(
        "**/api/file", lambda call: held.append(call) if call.request.post_data_json["turn"] == "1" else call.fallback()
    )
    page.keyboard.press("[")
    expect(page.locator("h1")).to_have_text("Spell out the numbers")
    first_load = page.evaluate_handle("[[...state.views.values()][0].loading]")
    page.keyboard.press("]")
    expect(page.locator("h1")).to_have_text("Go on with twenty")
    for call in held:
        call.continue_()
    first_load.evaluate("loads => Promise.all(loads)")
    expect(page.locator(".bar .why .clip")).to_have_text(["Spell twenty", "Add a file"])


def test_a_report_of_a_turn_says_which_it_is(turns, visit):
    page = visit(report=True, args=["--turn", "2"])
    expect(page.locator(".turn-bar")).to_have_text("Turn 2")
    assert page.get_by_role("button", name=re.compile("turn|session", re.I)).count() == 0


def test_many_turns_with_hostile_prompts_are_listed_as_text_on_a_narrow_screen(project, agent, visit):
    project[".env"] = ENV
    for number in range(1, 31):
        agent.prompt(f"{number} {SECRET} {HOSTILE}\u202e{'long' * 90}")
        agent.change({f"{number}.txt": "x\n"})
    page = visit(width=380)
    page.keyboard.press("T")
    expect(page.locator("dialog .session")).to_have_count(31)
    assert page.locator("img, [onerror]").count() == 0 and SECRET not in page.content()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_contain_text(re.compile(r"^2 .*<img src=x.*\\u202e"))
    assert page.evaluate("['top', 'main'].map(id => document.getElementById(id).scrollWidth)") == [380, 380]


@pytest.fixture
def conflict(project, agent):
    """The agent changed two places, and a person then rewrote one of its lines."""
    project["a.txt"] = numbered(20)
    agent.prompt("Spell them")
    agent.edit("a.txt", "line 2\nline 3\n", "two\nthree\n")
    agent.edit("a.txt", "line 15\n", "fifteen\n")
    project["a.txt"] = project["a.txt"].replace(b"three", b"my own words")


def test_each_way_through_a_conflict_has_its_own_preview(project, conflict, visit):
    before, page = project.files(), visit()
    dialog = undo_session(page)
    expect(page.get_by_role("radio", name="Skip the conflicts")).to_be_focused()
    expect(dialog.locator(".gaps .pill").last).to_have_text("Conflict")
    expect(dialog.locator(".code.del")).to_have_text(["fifteen"])
    page.keyboard.press("ArrowRight")
    expect(dialog.locator(".code.add").first).to_contain_text("<<<<<<<")
    page.keyboard.press("ArrowRight")
    expect(dialog.locator(".code.del")).to_have_text(["two", "later workmy own words", "fifteen"])
    page.keyboard.press("Enter")
    assert project.files() == before
    page.keyboard.press("ArrowRight")
    press(page, "Undo the rest")
    expect(page.locator(".toast")).to_contain_text("Not everything was undone")
    assert project["a.txt"] == before["a.txt"].replace(b"fifteen", b"line 15")
    undo_session(page)
    page.get_by_role("radio", name="Skip the conflicts").check()
    expect(dialog).to_contain_text("This way would change nothing")
    expect(dialog.get_by_role("button", name="Undo the rest")).to_be_disabled()


def test_conflict_markers_are_a_gap_until_they_are_gone(project, conflict, visit):
    page = visit(args=["--turn", "1"])
    page.keyboard.press("Z")
    page.get_by_role("radio", name="Write conflict markers").check()
    press(page, "Undo with markers")
    expect(page.locator("#summary .gaps")).to_contain_text("a.txt has conflict markers")
    expect(page.locator(".turn-bar .pill")).to_have_text("Partly undone")
    expect(page.locator("#summary")).not_to_contain_text(ALL_UNDONE)
    assert b"<<<<<<<" in project["a.txt"] and b"my own words" in project["a.txt"]
    project["a.txt"] = numbered(20)
    page.keyboard.press("R")
    expect(page.locator("#summary .gaps")).to_have_count(0)
    project.json("undo")  # which finds that the old side was kept
    page.keyboard.press("R")
    expect(page.locator(".turn-bar .pill")).to_have_text("Undone")


def test_an_undo_that_follows_a_moved_file_says_so_before_and_after(project, agent, visit):
    project["old.txt"] = numbered(20)
    agent.edit("old.txt", "line 2\n", "two\n")
    project["new.txt"], project["old.txt"] = project["old.txt"] + b"mine\n", None
    page = visit()
    page.get_by_role("button", name="Undo hunk").click()
    expect(page.locator("dialog .notice")).to_contain_text(re.compile("Adapted to later.*old.txt to new.txt"))
    expect(page.locator("dialog .file header")).to_contain_text([re.compile("new.txt.*Adapted")])
    press(page, "Undo")
    expect(page.locator(".toast")).to_contain_text("adapted to later changes in new.txt")
    expect(page.locator(".step", has_text="Adapted")).to_contain_text("new.txt")
    assert project.files() == {"new.txt": numbered(20) + b"mine\n"}


# Gaps and private files, as the real hook records them.


@pytest.fixture
def review(repository, visit):
    """Opens a review that may have no lines to wait for."""
    return functools.partial(visit, ready="h1")


@pytest.fixture
def repository(project):
    project[".gitignore"], project[".env"], project["dev.db"] = b".env\n*.db\n", ENV, b"rows\n"
    project["src/a.py"], project["notes.txt"] = b"a = 1\n", b"one\n"
    project.git("init", "-q", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-qm", "Start")


def prompt(project, text="Tidy up"):
    send_hook(project, "UserPromptSubmit", prompt=text)


def shell(project, command, *, ends=True):
    call = ("Bash", {"command": command})
    send_hook(project, "PreToolUse", *call)
    subprocess.run(command, shell=True, cwd=project.root, check=True, capture_output=True)
    if ends:
        send_hook(project, "PostToolUse", *call)


def undo_session(page):
    page.get_by_role("button", name="Undo session").click()
    return page.locator("dialog")


def test_private_files_are_listed_and_put_back_though_there_is_no_diff(project, review):
    prompt(project, f"Clean up. The key is {SECRET}")
    shell(project, "git clean -fdx")
    for page in (review(report=True), live := review()):
        expect(page.locator("#summary .private li")).to_have_text(["D.envDeleted", "Ddev.dbDeleted"])
        expect(page.locator("#summary")).not_to_contain_text(ALL_UNDONE)
        page.locator(".step", has_text="Private").click()
        expect(page.locator("dialog .private .place")).to_have_text([".env", "dev.db"])
        assert page.locator("dialog .file").count() == 0 and SECRET not in page.content()
        page.keyboard.press("Escape")
    dialog = undo_session(live)
    expect(dialog.locator(".private li")).to_have_text(["A.envWill be put back", "Adev.dbWill be put back"])
    expect(dialog).not_to_contain_text("No file will change")
    press(live, "Undo")
    expect(live.locator(".toast")).to_contain_text("Undone, and recorded")
    expect(live.locator("#summary")).to_contain_text("No net change")
    assert (project[".env"], project["dev.db"]) == (ENV, b"rows\n")


def test_a_file_without_a_copy_is_a_gap_and_the_refusal_names_it(project, review):
    project[".bet.toml"] = b"private = false\n"
    prompt(project)
    shell(project, "rm .env")
    for page in (review(report=True), live := review()):
        expect(page.locator("#summary .gaps li")).to_contain_text(["Not stored.env was deleted, and bet has no copy"])
        expect(page.locator("#summary")).not_to_contain_text(ALL_UNDONE)
    dialog = undo_session(live)
    expect(dialog.locator(".notice")).to_contain_text("leaves 1 gap")
    expect(dialog.locator(".gaps li")).to_contain_text([".env was deleted"])
    live.keyboard.press("Escape")
    live.locator(".step", has_text="Gap").click()
    press(live, "Undo entry")
    expect(dialog.locator(".notice")).to_contain_text("leaves 1 gap")
    expect(dialog).not_to_contain_text(ALL_UNDONE)


def test_an_undo_that_leaves_a_gap_says_so_before_and_after(project, review):
    prompt(project)
    shell(project, "echo two >> notes.txt")
    project["migrate.sh"] = b"echo more >> dev.db\n"
    shell(project, "sh migrate.sh")
    page = review()
    expect(page.locator("#summary .gaps .dim code")).to_contain_text("bet restore dev.db --at")
    expect(undo_session(page).locator(".gaps")).to_contain_text(re.compile("Will not be undone.*Keptdev.db"))
    press(page, "Undo")
    expect(page.locator(".toast")).to_contain_text("Not everything was undone: 1 gap remains.")
    expect(page.locator("#summary .empty")).to_contain_text("changes may remain")
    page.locator(".toast").get_by_role("button", name="Show").click()
    expect(page.locator("dialog .gaps li")).to_contain_text(["dev.db was changed"])
    assert (project["notes.txt"], project["dev.db"]) == (b"one\n", b"rows\nmore\n")


def test_an_uncertain_deletion_comes_back_with_the_session_but_not_alone(project, review):
    prompt(project)
    shell(project, "rm -rf src", ends=False)
    prompt(project, "Stop")
    page = review()
    expect(page.locator("#summary .gaps li")).to_contain_text(["Uncertainsrc/a.py was deleted"])
    page.locator(".step", has_text="Uncertain").click()
    expect(page.locator("dialog")).to_contain_text("Perhaps session run-1")
    assert page.get_by_role("button", name="Undo entry").count() == 0
    page.keyboard.press("Escape")
    expect(undo_session(page).locator(".code.add")).to_have_text(["a = 1"])
    press(page, "Undo")
    expect(page.locator(".toast")).to_contain_text("Undone, and recorded")
    assert project["src/a.py"] == b"a = 1\n" and page.locator(".gaps").count() == 0


def test_a_report_leaves_out_lines_that_may_be_someone_elses(project, review, tmp_path):
    prompt(project)
    shell(project, "echo my own $(echo draft) > notes.txt", ends=False)
    prompt(project, "Stop")
    page = review(report=True)
    page.locator(".step", has_text="Uncertain").click()
    expect(page.locator("dialog")).to_contain_text("The report leaves its lines out.")
    assert "own draft" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("report", [False, True], ids=["live", "report"])
def test_an_entry_with_only_a_gap_shows_the_gap_and_no_diff(project, review, report):
    project.git("checkout", "-qb", "idea")
    project.git("commit", "-qm", "Try it", "--allow-empty")
    project.git("checkout", "-q", "main")
    prompt(project)
    shell(project, "git branch -D idea")
    page = review(report)
    expect(page.locator("#summary .gaps li")).to_contain_text([re.compile("^Git.*idea")])
    expect(page.locator(".step", has_text="Gap")).not_to_contain_text("0 files")
    page.locator(".step", has_text="Gap").click()
    expect(page.locator("dialog .gaps .dim code").first).to_contain_text("git ")
    assert page.locator("dialog .file").count() == page.get_by_role("button", name="Undo entry").count() == 0


def test_many_gaps_are_folded_fit_a_narrow_screen_and_stay_text(project, review):
    project[".bet.toml"] = b"private = false\n"
    for number in range(9):
        project[f"{number}`{HOSTILE.replace('/', '')}`\u202e{'long' * 30}.db"] = b"rows\n"
    prompt(project)
    shell(project, "rm ./*.db")
    page = review(report=True, width=380)
    expect(page.locator(".gaps li .pill")).to_have_count(3)
    page.locator(".gaps").get_by_role("button", name="Show 7 more like these").click()
    expect(page.locator(".gaps li .pill")).to_have_count(10)
    expect(page.locator(".gaps li").first).to_contain_text(re.compile(r"<img src=x onerror.*\\u202e"))
    assert page.locator("img, [onerror]").count() == 0
    assert page.evaluate("document.getElementById('main').scrollWidth") == 380


def test_a_warning_alone_keeps_the_page_from_saying_that_all_was_undone(project, review):
    project["node_modules/left/index.js"], project[".gitignore"] = b"x\n", b".env\n*.db\nnode_modules\n"
    prompt(project)
    shell(project, "rm -rf node_modules notes.txt")
    page = review()
    expect(undo_session(page)).to_contain_text("node_modules")
    press(page, "Undo")
    expect(page.locator(".toast")).to_contain_text("changes may remain")
    expect(page.locator("#summary .empty")).to_contain_text("See the warnings above.")


def test_a_turns_work_in_another_workspace_is_named(project, review):
    project[".gitignore"] += b".claude/\n"
    project.git("worktree", "add", "-qb", "x", ".claude/worktrees/x")
    tree = project.root / ".claude/worktrees/x"
    for number in (1, 2):
        prompt(project, f"Task {number}")
        for place in (project.root, tree):
            call = ("Bash", {"command": f"echo > t{number}"}, "--root", project.root)
            how = {"cwd": str(place), "tool_use_id": f"{number}{place}"}
            send_hook(project, "PreToolUse", *call, **how)
            (place / f"t{number}").write_text("x\n")
            send_hook(project, "PostToolUse", *call, **how)
    page = review(args=["--turn", "2"])
    page.keyboard.press("Z")
    expect(page.locator("dialog .gaps li")).to_contain_text([f"t2 was changed in {tree}"])
    expect(page.locator("dialog .gaps")).not_to_contain_text("t1 was")
    press(page, "Undo")
    expect(page.locator(".toast")).to_contain_text("Not everything was undone: 1 gap remains.")
    expect(page.locator(".turn-bar .pill")).to_have_text("Partly undone")
    assert project["t2"] is None and (tree / "t2").exists()
    project.json("rollback", "--turn", "1")
    page.keyboard.press("[")
    expect(page.locator(".turn-bar .pill")).to_have_text("Undone")
    page.keyboard.press("r")
    expect(page.locator("dialog .gaps")).to_contain_text(f"in {tree}, which this leaves")


def test_a_secret_that_a_command_quotes_is_nowhere_in_the_report(project, review, tmp_path):
    prompt(project)
    shell(project, f"echo {SECRET} > /dev/null; git clean -fdx; rm -rf src", ends=False)
    prompt(project, "Stop")
    expect(review(report=True).locator("#summary .gaps")).to_contain_text("src/a.py")
    assert SECRET not in (tmp_path / "report.html").read_text()
