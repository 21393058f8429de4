"""Where comments are as files change, asked of the page's routes in this process."""

import contextlib
import random

import pytest
from commenting import Page, page_fixture  # noqa: F401
from reviewing import Agent, agent_fixture  # noqa: F401

from betools.journal.log.records import safe_key
from betools.journal.log.tables import MARKS, MarkRow
from betools.journal.maintenance.forget import forget
from support import numbered, refused

TWINS = "def a():\n    return None\n\n\ndef b():\n    return None\n"
FIVE = "import os\n\n\ndef z():\n    return None\n"


@pytest.fixture
def twins(project, agent, page):
    """A comment on the second of two equal lines that the agent wrote."""
    project["a.py"] = b"def a():\n    return 1\n\n\ndef b():\n    return 2\n"
    agent.prompt("first")
    entry = agent.change({"a.py": TWINS})
    page.load()
    page.comment("a.py", 6)
    agent.prompt("second")
    return entry


@pytest.mark.parametrize("who", ["agent", "person", "unrecorded"])
def test_a_comment_stays_on_the_second_of_two_equal_lines(project, agent, page, twins, who):
    project["a.py"] = project["a.py"] if who == "agent" else (FIVE + TWINS).encode()
    if who != "unrecorded":
        agent.change({"a.py": FIVE + TWINS}) if who == "agent" else agent.ws.snapshot()
    assert page.where() == page.where(1) == (("a.py", "new", 11), "a.py:11")


@pytest.mark.parametrize(
    "data",
    [
        (FIVE + TWINS).replace("\n", "\r\n").encode(),
        (FIVE + TWINS).encode("utf-16"),
        (FIVE + TWINS).replace("    ", "\t").rstrip().encode("utf-8-sig"),
    ],
    ids=["CRLF", "UTF-16", "tabs and BOM"],
)
def test_a_line_is_the_same_in_another_layout(agent, page, twins, data):
    agent.change({"a.py": data})
    assert page.where() == (("a.py", "new", 11), "a.py:11")


def test_a_comment_follows_a_rename_with_edits_and_its_undo(agent, page, twins):
    move = agent.change({"a.py": None, "b.py": "# b\n" + TWINS}, moved={"b.py": "a.py"})
    assert page.where() == (("b.py", "new", 7), "b.py:7")
    assert page.where(1) == (("a.py", "new", 6), "b.py:7")
    page.load()
    page("comment", **page.made | {"path": "b.py", "line": 7}, text="Edited", was="Why?")
    assert [comment["text"] for comment in page.load()["comments"]] == ["Edited"]
    agent.rollback(move)
    assert page.where() == (("a.py", "new", 6), "a.py:6")
    agent.ws.redo()
    assert page.where()[1] == "b.py:7"


def test_a_comment_follows_a_rename_that_no_scan_has_seen(project, page, twins):
    project["a.py"], project["lib/b.py"] = None, ("# b\n" + TWINS).encode()
    assert page("marks", shown=page.review["shown"])["prompt"].split("\n")[2] == "lib/b.py:7"
    assert page.where() == (("a.py", "new", 6), "lib/b.py:7")


def test_a_comment_comes_back_with_its_line_after_undo_and_redo(project, agent, page, twins):
    agent.rollback(twins)
    project["a.py"] = FIVE.encode() + project["a.py"]
    assert page.where() == (None, "a.py:11 (this line has changed since)")
    agent.ws.redo()
    assert page.where() == (("a.py", "new", 11), "a.py:11")


def test_a_removed_line_is_never_taken_for_its_twin(agent, page, twins):
    cut = agent.change({"a.py": "def a():\n    return None\n"})
    assert page.where() == (None, "a.py (this line has since been removed, near line 2)")
    assert page.where(1)[0] == ("a.py", "new", 6)
    assert page.where(2)[0] == ("a.py", "old", 6)
    agent.edit("a.py", "def a", "# one\ndef a")
    agent.rollback(cut)
    assert page.where() == (("a.py", "new", 7), "a.py:7")


def test_a_changed_line_keeps_its_comment_beside_what_replaced_it(agent, page, twins):
    agent.edit("a.py", "b():\n    return None", "b():\n    log()\n    return []")
    assert page.where() == (("a.py", "replaced", 7), "a.py:7 (this line has changed since)")
    assert "\n>     return None\nWhy?\n" in page.review["prompt"]


def test_a_function_that_was_moved_takes_its_comment_along(project, agent, page):
    body, rest = (
        "def b():\n    one()\n    two()\n    return None\n",
        "def a():\n    return None\n" + "".join(f"x{n} = {n}\n" for n in range(9)),
    )
    agent.change({"a.py": body + rest})
    page.load()
    page.comment("a.py", 4)
    agent.change({"a.py": rest})
    agent.change({"a.py": rest + body})
    assert page.where() == (("a.py", "new", 15), "a.py:15")


def test_the_prompt_counts_lines_on_disk_where_the_page_shows_the_sessions_version(project, page, twins):
    project["a.py"] = TWINS.replace("None", "(\n        0\n    )", 1).encode()
    assert page.where() == (("a.py", "new", 6), "a.py:8")
    page("comment", **page.made, text="")
    page.comment("a.py", 2, id="d")
    project["a.py"] = b"# top\n" + project["a.py"]
    assert page.where() == (("a.py", "new", 3), "a.py:3 (this line has changed since)")


def test_a_comment_on_a_removed_line_keeps_to_it_and_follows_it_back(project, agent, page):
    project["a.py"] = (TWINS + "keep = 1\n").encode()
    cut = agent.change({"a.py": "keep = 1\n"})
    agent.edit("a.py", "keep = 1\n", "keep = 1\nmore = 2\nlast = 3\n")
    page.load()
    page.comment("a.py", 6, "old")
    assert page.where() == (("a.py", "old", 6), "a.py (a line that you removed, near line 1)")
    agent.rollback(cut)
    assert page.where() == (("a.py", "new", 6), "a.py:6 (a line that you had removed)")
    project["a.py"] = FIVE.encode() + project["a.py"]
    agent.ws.redo()
    assert page.where() == (("a.py", "old", 11), "a.py (a line that you removed, near line 6)")


def test_a_comment_on_a_line_that_is_only_on_disk_follows_it(project, agent, page, twins):
    page("comment", **page.made, text="")
    project["a.py"] = ("def c():\n    work()\n    return None\n" + TWINS).encode()
    page.load()
    page.comment("a.py", 3, id="d")
    agent.change({"a.py": FIVE.encode() + project["a.py"]})
    assert page.where() == (("a.py", "new", 8), "a.py:8")


def test_a_comment_saved_from_an_outdated_page_means_the_line_that_was_shown(agent, page, twins):
    page("comment", **page.made, text="")
    shown = page.review["shown"]
    agent.change({"a.py": "\n\n\n\n" + TWINS})
    page.load()  # as another tab would
    page("comment", **page.made | {"id": "d"}, text="Late", shown=shown)
    assert page("marks", shown=shown)["comments"][0]["line"] == 6
    assert page.where() == (("a.py", "new", 10), "a.py:10")


def test_a_comment_whose_file_is_gone_is_listed_edited_and_deleted(agent, page):
    agent.change({"a.py": TWINS, "b.py": "b = 1\n"})
    page.load()
    page.comment("a.py", 6)
    agent.change({"a.py": None})
    assert page.where() == (None, "a.py (this file is gone)")
    restarted = Page(agent.service)
    restarted("comment", **page.made, text="Bring it back")
    assert [comment["text"] for comment in page.load()["comments"]] == ["Bring it back"]
    restarted("comment", **page.made, text="")
    assert page.load()["comments"] == []


def test_the_released_arguments_anchor_a_comment_too(agent, page, twins):
    page("comment", **page.made, text="")
    Page(agent.service)("comment", **page.made, text="Plain")
    agent.change({"a.py": FIVE + TWINS})
    assert page.where() == (("a.py", "new", 11), "a.py:11")


@pytest.mark.parametrize(("side", "quote"), [("new", "    return None"), ("old", "    return 2")])
def test_a_comment_of_the_first_release_follows_its_line(agent, page, twins, side, quote):
    page("comment", **page.made, text="")
    stored = {"x": {"side": side, "line": 6, "quote": quote, "text": "Old"}}

    def store(operation):
        row = MarkRow("agent", "a.py", operation.journal.entry(int(twins[1:])).time.timestamp() + 1e-3, stored)
        operation.journal.rows(MARKS).put(f"{safe_key('agent')}-{safe_key('a.py')}", row)

    agent.service.run(store, "write")
    agent.change({"a.py": FIVE + TWINS})
    page("viewed", path="a.py", fingerprint="f", viewed=True)  # which gives the record a later time
    shown, said = page.where()
    assert shown == ("a.py", side, 11 if side == "new" else 6) and said.startswith("a.py:11")


def test_a_comment_outlasts_the_pruning_of_its_version_and_goes_with_a_forgotten_file(project, agent, page, twins):
    agent.change({"a.py": FIVE + TWINS})
    agent.change({"c.py": "c = 0\n"})
    row = agent.service.run(lambda operation: next(operation.journal.rows(MARKS).items()))
    agent.service.run(lambda operation: operation.journal.rows(MARKS).put(row[0], row[1]._replace(time=4e9)), "write")
    agent.ws.gc(keep="0s")
    assert agent.service.run(lambda operation: operation.journal.pruned) > int(twins[1:])
    agent.change({"a.py": "# top\n" + FIVE + TWINS})
    assert page.where() == (("a.py", "new", 12), "a.py:12")
    agent.move("a.py", "b.py")
    agent.change({"c.py": "c = 1\n"})
    forget(agent.service, "b.py")
    assert page.load()["comments"] == []


def test_one_tab_does_not_overwrite_another(page, twins):
    page("comment", **page.made, text="Mine", was="Why?")
    for text in ("Theirs", ""):
        with refused("stale"):
            page("comment", **page.made, text=text, was="Why?")
    assert page.load()["comments"][0]["text"] == "Mine"


@pytest.mark.parametrize(
    ("route", "given"),
    [("marks", {"drafts": [1]}), ("marks", {"drafts": [{}]}), ("send", {"ids": "c"}), ("comment", {"line": 0})],
)
def test_bad_arguments_are_refused(page, twins, route, given):
    with refused("invalid"):
        page(route, **page.made | {"text": "x"} | given)


@pytest.mark.parametrize("seed", range(4))
def test_comments_keep_to_their_lines_through_random_work(project, page, seed):
    """Each `end` line is like all the others, and can be told only by the line above it."""
    chance, path = random.Random(seed), "a.txt"
    blocks = [f"begin {n}\nend\n" for n in range(8)]
    project[path] = numbered(1)
    with contextlib.closing(Agent(project)) as agent:
        agent.change({path: "".join(blocks)})
        page.load()
        for n in (1, 4, 6):
            page.comment(path, 2 * n + 2, text=f"begin {n}", id=str(n))
        for step in range(12):
            others = [at for at, block in enumerate(blocks) if block.split()[1] not in ("1", "4", "6")]
            if chance.random() < 0.3:
                del blocks[chance.choice(others)]
            else:
                blocks.insert(chance.randrange(len(blocks) + 1), f"begin x{step}\nend\n")
            if (how := chance.random()) < 0.3:
                project[path] = "".join(blocks).encode()
            elif how < 0.45:
                agent.change({path: None, f"{step}.txt": "".join(blocks)}, moved={f"{step}.txt": path})
                path = f"{step}.txt"
            else:
                agent.change({path: "".join(blocks)})
            lines = project[path].decode().split("\n")
            places = [(c["disk"]["path"], c["disk"]["line"], c["text"]) for c in page.load()["comments"]]
            assert places == [(path, lines.index(f"begin {n}") + 2, f"begin {n}") for n in (1, 4, 6)]
