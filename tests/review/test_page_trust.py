"""The verdict, what is new, the aids to reading and the report's secrets, in a real browser."""

import pytest
from browsing import browser_fixture, expect, press, visit_fixture  # noqa: F401
from reviewing import agent_fixture  # noqa: F401

TEST = "def test_add():\n    assert add(1, 2) == 3\n"
FAIL = "FAILED test_m.py::test_add - assert <b>-1</b> == 3\n1 failed in 0.01s\n"
PARSE = "def parse(text):\n    head, _, body = text.partition(M)\n    fields = split(head)\n    return fields, body\n"
CONTRASTS = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) (canvas.fillStyle = colour), canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return [...document.querySelectorAll(".row *")]
    .filter((node) => !node.children.length && /cheap|costly/.test(node.textContent))
    .map((node) => {
      const grounds = [];
      for (let at = node; at; at = at.parentElement) grounds.unshift(getComputedStyle(at).backgroundColor);
      const ratio = luminance([...grounds, getComputedStyle(node).color]) / luminance(grounds);
      return Math.max(ratio, 1 / ratio);
    });
}"""


def test_the_verdict_follows_the_runs_in_the_timeline(project, agent, visit):
    project["m.py"], project["test_m.py"] = b"def add(a, b):\n    return a + b\n", TEST.encode()
    agent.edit("m.py", "a + b", "a - b", "Subtract")
    agent.run("pytest | tail -2", FAIL, description="Run the tests")
    page = visit()
    expect(page.locator("#verdict")).to_contain_text("Tests failed after the last edit: 1 failed")
    page.get_by_role("button", name="Show the run").click()
    expect(page.locator("dialog")).to_contain_text("assert <b>-1</b> == 3")
    press(page, "Close")
    agent.edit("test_m.py", "== 3", "< 9", "Loosen")
    agent.run("pytest", "1 passed in 0.01s\n")
    page.keyboard.press("R")
    expect(page.locator("#verdict.doubtful")).to_contain_text("1 passed (pytest), but tests were weakened.")
    expect(page.locator("#attention")).to_contain_text("This came just after it failed")
    expect(page.locator("#timeline .step")).to_contain_text(["Subtract", "Run the tests", "Loosen", "1 passed"])


def test_what_came_since_the_last_look_is_marked_and_can_be_shown_and_undone_alone(project, agent, visit):
    project["a.txt"] = b"".join(b"line %d\n" % n for n in range(20))
    agent.edit("a.txt", "line 2\n", "two\n")
    page = visit()
    expect(page.locator(".pill.new")).to_have_count(0)
    agent.change({"b.txt": "b\n"})
    page.reload()
    expect(page.locator(".news")).to_contain_text("1 hunk in 1 file came since you last looked")
    expect(page.get_by_role("region", name="a.txt").locator(".pill.new")).to_have_count(0)
    agent.edit("a.txt", "line 15\n", "unseen\n")
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.locator(".news")).to_contain_text("1 hunk in 1 file came since you accepted")
    page.get_by_role("button", name="Show only these").click()
    expect(page.get_by_role("region", name="b.txt")).to_have_count(0)
    page.get_by_role("button", name="Undo file").click()
    press(page, "Undo")
    expect(page.locator("#summary")).to_contain_text("No net change, apart from the work that is accepted")
    assert (b"two\n" in project["a.txt"], b"unseen" in project["a.txt"]) == (True, False)


def test_an_open_transaction_is_shown_and_a_failed_preview_is_no_refusal(project, agent, visit):
    agent.change({"a.txt": "a\n"})
    assert project.run("replace", "a.txt", "--old", "no", "--new", "b", "--preview", "--session", "agent").returncode
    agent.ws.transaction("Half done").write("b.txt", content="b\n")
    page = visit()
    expect(page.locator(".notice")).to_contain_text("is still open: Half done")
    expect(page.locator("#attention")).to_have_count(0)
    assert b"Half done" in project.run("status").stdout


def test_formatting_is_folded_white_space_can_be_hidden_and_moves_are_labelled(project, agent, visit):
    project["a.py"], project["b.py"] = f"f(1,2)\n\n\n{PARSE}".encode(), b"import os\n"
    project["c.py"] = b"if a:\n    b()\n    dedented()\n"
    agent.change({"a.py": "f(1, 2)\n", "b.py": f"import os\n\n\n{PARSE}", "c.py": "if a:\n    b()\ndedented()\n"})
    page = visit()
    first, second, third = (page.get_by_role("region", name=name) for name in ("a.py", "b.py", "c.py"))
    expect(second.locator(".move")).to_contain_text("4 lines moved from")
    expect(second.locator(".definitions")).to_contain_text("parse")
    expect(first.get_by_text("f(1,2)")).to_have_count(0)
    first.get_by_role("button", name="Show the formatting").click()
    expect(first.locator(".row", has_text="f(1,2)")).to_have_count(1)
    expect(third.locator(".row", has_text="dedented")).to_have_count(2)
    page.get_by_role("button", name="Hide changes to white space").click()
    expect(third).to_contain_text("which may change the meaning here")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_changed_word_in_a_code_comment_has_enough_contrast(project, agent, visit, theme):
    project["a.py"] = b"total = count + 1  # this step is cheap to do\n"
    agent.edit("a.py", "cheap", "costly")
    page = visit()
    page.emulate_media(color_scheme=theme)
    ratios = page.evaluate(CONTRASTS)
    assert len(ratios) == 2 and min(ratios) >= 4.5


def test_the_report_has_no_value_from_a_secret_file(project, agent, visit, tmp_path):
    project[".env"] = b"DB_PASSWORD=Tr0ub4dor-horse\nDATABASE_URL=postgres://app:pgS3cretPw9@db.example/app\n"
    project[".gitignore"], project["db.py"] = b"local.yml\n", b"connect(None)\n"
    project["local.yml"] = b"port: 1\nother: unrelated-value\npass: Tr0ub4dor-horse\n"
    agent.edit("db.py", "None", "'Tr0ub4dor-horse'", "Try it")
    agent.edit("db.py", "'Tr0ub4dor-horse'", "environ['DB_PASSWORD']")
    agent.edit("local.yml", "port: 1", "port: 2")
    agent.run("psql -W pgS3cretPw9", "pgS3cretPw9 was refused", exit=2, description="Log in with pgS3cretPw9")
    page = visit(report=True)
    page.locator("#timeline .step", has_text="Try it").click()
    expect(page.locator("dialog")).to_contain_text("connect('[masked]')")
    shared = (tmp_path / "report.html").read_text() + project.run("review", "--markdown", "-p").stdout.decode()
    assert [word for word in ("Tr0ub4dor", "pgS3cret", "unrelated-value") if word in shared] == []


def test_the_report_of_many_edits_to_one_file_holds_only_the_lines_near_each(project, agent, visit, tmp_path):
    project["m.py"] = "".join(f"value_{n} = {n}\n" for n in range(2000)).encode()
    sizes = []
    for start in (0, 1000):
        for n in range(start, start + 1000, 50):
            agent.edit("m.py", f"_{n} = {n}\n", f"_{n} = None\n", f"Clear {n}.")
        page = visit(report=True)
        sizes.append((tmp_path / "report.html").stat().st_size)
    page.locator("#timeline .step", has_text="Clear 1500.").click()
    expect(page.locator("dialog .row", has_text="value_1500")).to_have_count(2)
    assert (sizes[1] - sizes[0]) / 20 < len(project["m.py"]) / 10
