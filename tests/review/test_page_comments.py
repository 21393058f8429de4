"""Comments, drafts, tabs and the lists of sessions, in a real browser."""

import contextlib

import pytest
from browsing import browser_fixture, expect, press, visit_fixture  # noqa: F401
from reviewing import Agent, agent_fixture  # noqa: F401

from support import send_hook

TWINS = "def a():\n    return None\n\n\ndef b():\n    return None\n"
FIVE = "import os\n\n\ndef z():\n    return None\n"


@pytest.fixture
def session(project, agent):
    with contextlib.closing(Agent(project, "earlier")) as earlier:
        earlier.change({"old.txt": "old\n"})
    agent.prompt("Write two functions")
    agent.change({"a.py": TWINS, "notes.txt": "a note\n"})
    agent.prompt("Go on")
    agent.change({"c.txt": "c\n"})


def begin(page, path, line, text):
    page.get_by_role("region", name=path).locator(f'[data-side="new"][data-line="{line}"]').first.click()
    page.keyboard.type(text)


def comment(page, path, line, text):
    begin(page, path, line, text)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".comment .prose", has_text=text)).to_be_visible()


def line_above(page, text):
    return page.locator(".row:has(+ .comment)").filter(has=page.locator("xpath=following-sibling::*[1]", has_text=text))


def second_tab(page):
    """Another tab, which accepts the question that leaving with an unsaved comment asks."""
    tab = page.context.new_page()
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.goto(page.url)
    expect(tab.locator(".row").first).to_be_visible()
    return tab


def test_comments_follow_their_lines_and_reach_the_agent(project, agent, session, visit):
    page = visit()
    comment(page, "a.py", 6, "Raise instead")
    comment(page, "notes.txt", 1, "Keep this")
    agent.change({"a.py": FIVE + TWINS, "notes.txt": None})
    agent.move("a.py", "b.py")
    page.keyboard.press("R")
    expect(line_above(page, "Raise instead").locator(".number")).to_have_attribute("data-line", "11")
    gone = page.get_by_role("region", name="Comments outside this diff")
    expect(gone).to_contain_text("in a file that is gone")
    gone.get_by_role("button", name="Edit comment").click()
    page.keyboard.type(" file")
    page.keyboard.press("Control+Enter")
    expect(gone.locator(".prose")).to_have_text("Keep this file")

    page.get_by_role("button", name="Send to the agent").click()
    expect(page.locator(".comment .pill")).to_have_text(["Waiting"] * 2)
    gone.get_by_role("button", name="Delete comment").click()
    expect(gone).to_be_hidden()
    page.keyboard.press("y")
    expect(page.locator("dialog .comment")).to_have_count(1)
    project["b.py"] = b"# by hand\n" + project["b.py"]
    press(page, "Copy prompt")
    expect(page.locator(".toast")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").endswith("\n\nb.py:12\n>     return None\nRaise instead\n")
    told = send_hook(project, "UserPromptSubmit", session_id="agent", prompt="Go")
    assert told["hookSpecificOutput"]["additionalContext"].endswith('\n"b.py":12\n> "    return None"\n  Raise instead')
    expect(page.locator(".comment .pill")).to_have_text(["Delivered"])

    project[".bet.toml"] = b"notify = false\n"
    comment(page, "b.py", 1, "Unused")
    page.keyboard.press("y")
    page.locator("dialog .comment", has_text="Unused").get_by_role("button", name="Delete comment").click()
    press(page, "Bring back")
    expect(page.locator("dialog .comment .prose")).to_have_text(["Unused", "Raise instead"])
    expect(page.locator("dialog .notice")).to_contain_text("notify = false")
    expect(page.locator("dialog .primary")).to_have_text("Copy prompt")
    expect(page.get_by_role("button", name="Send to the agent")).to_have_count(0)


def test_a_draft_is_kept_and_two_tabs_share_their_marks(agent, session, visit):
    page = visit()
    tab = second_tab(page)
    area = tab.get_by_label("Comment", exact=True)
    begin(tab, "a.py", 6, "Half thought")
    for _ in "thought":
        tab.keyboard.press("ArrowLeft")
    agent.change({"a.py": FIVE + TWINS})
    tab.evaluate("dispatchEvent(new Event('focus'))")
    expect(tab.locator(".comment header")).to_have_text("Line 11")
    tab.keyboard.type("a ")
    expect(area).to_have_value("Half a thought")

    tab.get_by_role("button", name="Sessions").click()
    expect(tab.locator(".session:focus")).to_contain_text("Unsaved comment")
    for key, name in (("ArrowDown", "earlier"), ("Home", "Write two"), ("ArrowUp", "Write two"), ("End", "earlier")):
        tab.keyboard.press(key)
        expect(tab.locator(".session:focus")).to_contain_text(name)
    tab.keyboard.press("Enter")
    expect(tab.locator("#files .path")).to_have_text(["old.txt"])
    expect(area).to_have_count(0)
    tab.go_back()
    expect(area).to_be_focused()
    tab.get_by_role("button", name="Turns").click()
    expect(tab.locator(".session:focus")).to_have_text("Whole session")
    for key in ("ArrowDown", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("h1")).to_have_text("Write two functions")
    expect(tab.locator(".turn-bar")).to_be_visible()
    expect(area).to_have_value("Half a thought")
    tab.get_by_role("button", name="Whole session").click()
    tab.reload()
    expect(area).to_be_focused()
    tab.keyboard.press("Control+Enter")
    tab.get_by_label("Viewed c.txt").check()

    expect(page.get_by_label("Viewed c.txt")).to_be_checked()
    expect(page.locator(".comment header")).to_contain_text("Line 6")  # this tab still shows the earlier diff
    for each, text in ((page, "Mine"), (tab, "Theirs")):
        each.get_by_role("button", name="Edit comment").click()
        each.get_by_label("Comment", exact=True).fill(text)
    tab.keyboard.press("Control+Enter")
    expect(tab.locator(".comment .prose")).to_have_text("Theirs")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".toast.failed")).to_contain_text("another tab")
    expect(page.locator(".comment .notice")).to_contain_text("Theirs")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".comment .prose")).to_have_text("Mine")
    page.get_by_role("button", name="Delete comment").click()
    page.get_by_label("Viewed c.txt").uncheck()
    expect(tab.locator(".comment")).to_have_count(0)
    expect(tab.get_by_label("Viewed c.txt")).not_to_be_checked()


def test_an_unknown_session_or_turn_offers_the_sessions_and_new_commands_are_announced(project, session, visit):
    page = visit()
    home = page.url
    page.goto(f"{home}#session=nobody")
    expect(page.locator(".notice")).to_contain_text("There is no session 'nobody'")
    expect(page.locator(".row")).to_have_count(0)
    page.reload()
    expect(page.locator(".session:focus")).to_contain_text("Write two functions")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#files .path")).to_have_text(["old.txt"])
    page.goto(f"{home}#session=agent&turn=9")
    expect(page.locator(".session")).to_have_count(2)
    page.get_by_role("button", name="Whole session").click()
    expect(page.locator("#files .path")).to_have_count(3)

    def run(command, change):
        call = {"command": command, "description": "Tidy the notes"}
        send_hook(project, "PreToolUse", "Bash", call, session_id="agent", tool_use_id=command)
        change()
        send_hook(project, "PostToolUse", "Bash", call, session_id="agent", tool_use_id=command)

    run("rm notes.txt", (project.root / "notes.txt").unlink)
    page.get_by_role("button", name="Refresh").click()
    page.locator(".step", has_text="Tidy the notes").first.click()
    expect(page.locator("dialog h2").first).to_contain_text("Tidy the notes")
    expect(page.locator("dialog .command")).to_have_text("$ rm notes.txt")
    page.keyboard.press("Escape")
    run("ls", lambda: None)
    expect(page.locator(".toast")).to_contain_text("The agent has run more commands.")


def test_a_report_words_its_comments_alike_and_shares_them_between_tabs(session, visit):
    page = visit(report=True)
    tab = second_tab(page)
    comment(page, "a.py", 6, "Raise {instead}")
    comment(tab, "c.txt", 1, "Why?")
    expect(page.locator(".comment .prose")).to_have_text(["Raise {instead}", "Why?"])
    page.keyboard.press("y")
    expect(page.get_by_label("Prompt", exact=True)).to_have_value(
        "Please address these review comments on your changes.\n\n"
        "a.py:6\n>     return None\nRaise {instead}\n\nc.txt:1\n> c\nWhy?\n"
    )
    expect(page.get_by_role("button", name="Send to the agent")).to_have_count(0)
