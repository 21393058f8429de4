"""Placeholders, line numbers and parts of patches sent as a file's text, and mismatches that are hard to see."""

import json
import re
import subprocess
import sys
import unicodedata

import pytest

from support import refused

JS = "".join(f"function f{n}() {{\n  return {n};\n}}\n" for n in range(60))
HEAD = "function f0() {\n  return -1;\n}\n"
REST = "// ... rest of the code unchanged ...\n"
BODY = "".join(f"    step{n}(a)\n" for n in range(12))
PY = f"def f(a):\n{BODY}\n\ndef g():\n    return 1\n"
NOTES = "# Notes\n\nalpha one\nbeta two\ngamma three\n"
PROSE = "".join(f"Sentence number {n}.\n" for n in range(30))


def write(project, ws, path, before, after, **options):
    if before is not None:
        project[path] = before.encode()
    return ws.write(path, content=after, **options)


def numbered(text, form="{}\t", start=1):
    return "".join(form.format(n) + line for n, line in enumerate(text.splitlines(keepends=True), start))


def test_a_placeholder_is_refused_and_kept_until_it_is_forced(project, ws):
    with refused("rejected", r"Line 4 of the new m.js .*`// \.\.\. rest of the code.* 17\d lines would go") as caught:
        write(project, ws, "m.js", JS, HEAD + REST)
    with refused("rejected"):
        ws.replay(caught.value.chip)
    assert project["m.js"] == JS.encode()
    assert "placeholder" in ws.replay(caught.value.chip, force=True).warnings[0]
    assert (project["m.js"], ws.log().entries[0].flags) == ((HEAD + REST).encode(), ("forced",))


def marked(mark, text):
    return "".join(mark + line for line in text.splitlines(keepends=True))


GONE = JS.partition("}\n")[2]
HUNK = f" }}\n{marked('-', GONE)}+{REST}"
WAYS = {
    "preview": lambda ws: ws.write("m.js", content=HEAD + REST, preview=True),
    "range": lambda ws: ws.replace("m.js:4-180", content=REST),
    "old": lambda ws: ws.replace("m.js", old=GONE, content=REST),
    "two edits": lambda ws: ws.apply(
        [{"op": "delete", "file": "m.js:4-180"}, {"op": "insert", "file": "m.js:3", "content": REST}]
    ),
    "unified": lambda ws: ws.apply(patch=f"--- a/m.js\n+++ b/m.js\n@@ -3,178 +3,2 @@\n{HUNK}"),
    "codex": lambda ws: ws.apply(patch=f"*** Begin Patch\n*** Update File: m.js\n@@\n{HUNK}*** End Patch\n"),
    "moved": lambda ws: ws.apply(
        patch=f"*** Begin Patch\n*** Update File: m.js\n*** Move to: n.js\n@@\n{HUNK}*** End Patch\n"
    ),
    "typed": lambda ws: ws.edit_boundary_condition(
        "m.js",
        edits=[{"old": GONE, "content": REST}],
        rationale="Shorter",
        target="prod",
        test_files=["tests/m.test.js"],
        risk_level="low",
        provenance="user_confirmed",
        execution_state="normal",
    ),
    "blocks": lambda ws: ws.apply(patch=f"m.js\n<<<<<<< SEARCH\n{GONE}=======\n{REST}>>>>>>> REPLACE\n"),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_in_refuses_a_placeholder(project, ws, way):
    project["m.js"] = JS.encode()
    with refused("rejected", "placeholder"):
        WAYS[way](ws)
    assert project["m.js"] == JS.encode()


def test_a_transaction_refuses_a_placeholder_when_it_is_staged(project, ws):
    project["m.js"] = JS.encode()
    ws.trx("begin")
    with refused("rejected", "placeholder"):
        ws.write("m.js", content=HEAD + REST)
    ws.write("m.js", content=HEAD + REST, force=True)
    ws.trx("commit")
    assert (project["m.js"], ws.log().entries[0].flags) == ((HEAD + REST).encode(), ("forced",))


def test_a_commit_refuses_a_placeholder_that_took_two_steps(project, ws):
    project["m.js"] = JS.encode()
    ws.trx("begin")
    ws.write("m.js", content=HEAD)
    ws.write("m.js", content=HEAD + REST)
    with refused("rejected", "placeholder"):
        ws.trx("commit")
    assert project["m.js"] == JS.encode()


def notebook(source):
    return json.dumps({"cells": [{"cell_type": "code", "source": source.splitlines(keepends=True)}]}, indent=1)


def lines(form, count):
    return "".join(f"{form.format(n)}\n" for n in range(count))


def js(count, text="", name="f"):
    return f"function {name}(a) {{\n{lines('  const v{0} = compute(a, {0});', count)}{text}}}\n"


WORDINGS = """\
Rest of the code unchanged!
The remainder of this file is unchanged from the previous version
All the other methods (foo, bar, baz, qux) remain unchanged
remaining code omitted to save space
Existing code (not shown)
No changes needed here
TODO: keep existing implementation
Paste your existing code here
truncated
[30 lines hidden]
validation logic...
其余代码保持不变...
... and so on for the remaining fields
{{ ... }}
⋮
. . .
The rest of this function is\n  // what it was: unchanged."""


def test_a_placeholder_is_known_by_its_cues_in_any_order(project, ws):
    project["m.js"] = js(30).encode()
    for words in re.split(r"\n(?! )", WORDINGS):
        with refused("rejected", "placeholder"):
            ws.write("m.js", content=js(0, f"  // {words}\n"), preview=True)


def test_a_new_file_with_a_placeholder_may_not_stand_for_a_deleted_one(project, ws):
    project["w.js"] = JS.encode()
    patch = f"*** Begin Patch\n*** Delete File: w.js\n*** Add File: w2.js\n{marked('+', REST)}*** End Patch\n"
    with refused("rejected", "new w2.js is a placeholder"):
        ws.apply(patch=patch)
    assert project["w.js"] == JS.encode()


LOGS, DOTS = lines("  log.info(other{}.name);", 60), "  // ...\n"
IN_PLACE_OF_A_BODY = [
    "# ... existing code ...",
    "# Rest of the function remains the same\n    pass",
    "pass  # ... (previous implementation)",
    "step0(a)  # ... rest unchanged ...",
    "...",
    "# ...\n    pass",
    "# … 其余代码保持不变 …\n    pass",
    "# steps 0 through 11 unchanged\n    pass",
    '"""... rest of the function unchanged ..."""',
]
PLACEHOLDERS = [
    *(("m.py", PY, PY.replace(BODY, f"    {text}\n")) for text in IN_PLACE_OF_A_BODY),
    ("m.py", PY, PY.replace(f"\n{BODY}", " ...\n")),
    ("m.js", JS, HEAD + "function f1() { /* ... */ }\n"),
    ("m.js", JS, HEAD + "/* [Remaining functions unchanged] */\n"),
    ("m.js", JS, "// ... existing code ...\nfunction f59() {\n  return 0;\n}\n"),
    ("m.js", JS, HEAD + "... rest of the file ...\n"),
    ("m.c", marked("#include ", PROSE), "// ... existing includes ...\n"),
    ("m.js", f"// One.\n// Two.\n{JS}", "// One.\n// Two.\n// ...\n"),
    ("a.md", f"```js\n{HEAD}```\n{PROSE}", "```js\nfunction f0() {\n  ... rest unchanged ...\n"),
    ("m.js", js(100), js(0, f"  // existing code\n{LOGS}")),
    ("m.js", js(100), js(0, DOTS + LOGS)),
    ("m.js", js(9), js(0, "  // rest of the code unchanged\n  log(a);\n")),
    ("m.js", js(30) + js(0, DOTS, "g"), js(0, DOTS) + js(0, "  log(a);\n", "g")),
    ("m.js", js(30) + js(0, DOTS, "g"), js(0, DOTS) + js(0, LOGS, "g")),
    ("m.py", f"class A(ABC):\n  def f(a):\n{lines('    step{}()', 30)}", "class A(ABC):\n  def f(a):\n    ...\n"),
    *(
        ("p.json", json.dumps(dict.fromkeys(range(30)), indent=1), f"{{\n {pair}\n}}")
        for pair in ('"...": "..."', '"_comment": "rest of the file unchanged"')
    ),
    ("examples/m.js", JS, HEAD + REST),
    ("n.ipynb", notebook(PY), notebook(PY.replace(BODY, "    # ... existing code ...\n"))),
    ("p.json", json.dumps(dict.fromkeys("abcdefghijklmn"), indent=1), '{\n "a": 1,\n "...": "rest unchanged"\n}'),
    *(
        (path, PROSE, f"Sentence number 0.\n{line}\n")
        for path, line in {
            "a.md": "... (rest of file unchanged)",
            "b.md": "*[Rest of the document remains the same]*",
            "c.md": "<!-- ... other sections ... -->",
            "a.txt": "[...]",
            "a.ini": "; ... remaining settings unchanged",
            "a.sql": "-- rest of the file unchanged",
            "a.tex": "% ... existing content ...",
            "a.swift": "// ... 29 more lines ...",
            "a.ml": "(* ... existing code ... *)",
            "a.j2": "{# rest of the template unchanged #}",
            "a.bat": "REM ... rest of script ...",
            "a.html": "<!-- existing content here -->",
            "a.yaml": "# ... other services ...",
        }.items()
    ),
]


@pytest.mark.parametrize(("path", "before", "after"), PLACEHOLDERS, ids=range(len(PLACEHOLDERS)))
def test_a_placeholder_is_known_in_any_language_and_style(project, ws, path, before, after):
    with refused("rejected", "placeholder"):
        write(project, ws, path, before, after)


METHOD = f"class A:\n  def f(a):\n{BODY}"
EXAMPLE = f"# Use\n\n```js\n{JS}```\n"
DIFF = "--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n-a\n+b\n"
ENVELOPE = "*** Begin Patch\n*** Add File: x\n+a\n*** End Patch\n"
FENCED = "```js\nx\n```\n"
HEADINGS = [
    "## Other options",
    "## Remaining steps",
    "## Unchanged",
    "* Other tools",
    "The other options are unchanged.",
]
BY_NEW_JAVASCRIPT = [
    "// ...and then save it\n  save(a);",
    "// Keep the existing code path for old clients\n  legacy(a);",
    "// Existing entries are kept as is.\n\n  merge(a);",
]
BY_NEW_PYTHON = ["x = a[...]", "x = Field(\n        ...,\n    )", "# ---- Other helpers ----\n\n    help(a)"]
HONEST = [
    ("m.js", None, HEAD + REST),
    ("m.js", JS, JS + REST),
    ("m.js", JS + REST, HEAD + REST),
    ("m.js", REST + JS, HEAD + REST),
    ("m.js", JS, JS.replace("  return 7;\n", f"  {REST}  return 70;\n")),
    ("m.js", JS, HEAD + "const a = {\n  ...rest,\n  ...(other ?? b),\n};\n"),
    ("m.js", JS, HEAD + 'log("... rest of the code unchanged ...");\n'),
    ("m.js", JS, HEAD + "// The rest of the code is loaded on demand.\nload();\n"),
    *(("m.js", js(14), js(0, f"  {text}\n")) for text in BY_NEW_JAVASCRIPT),
    *(("m.py", PY, PY.replace(BODY, f"    {text}\n")) for text in BY_NEW_PYTHON),
    *(("a.md", f"{NOTES}## Flags\n{lines('Flag {}.', 14)}", f"{NOTES}{text}\n\nSee --help.\n") for text in HEADINGS),
    (".gitignore", lines("*.x{}", 14), "# Other files\n\n*.x*\n"),
    ("a.css", lines(".c{} {{ top: 0 }}", 14), "/* Other styles */\n\n.c { top: 0 }\n"),
    ("m.go", "package a\n" + lines("var v{} = 1", 14), "package a\nvar x = [...]int{1}\n"),
    ("m.c", f"int f(int a,\n{lines(' int b{},', 14)} int c\n);\n", "int f(int a,\n ...\n);\n"),
    ("m.py", f"class E(Exception):\n{BODY}", "class E(Exception): ...\n"),
    ("m.jsx", f"<p>\n{lines('<a>{}</a>', 14)}</p>\n", "<p>\n<span className='ellipsis'>…</span>\n</p>\n"),
    ("a.vue", None, f"<template><p/></template>\n<docs>\n{FENCED}</docs>\n"),
    ("a.html", None, f"<script type=text/markdown>\n{FENCED}</script>\n<div markdown=1>\n{FENCED}</div>\n"),
    ("m.jsx", None, f"const a = <pre>\n{FENCED}</pre>\n"),
    ("Dockerfile", "FROM a\n", f"FROM a\nRUN patch <<E\n{DIFF}E\n"),
    ("m.lua", "a = 1\n", "a = 1\ns = [[\n*** End Patch\n]]\n"),
    ("a.yaml", f"a: |\n{lines('  k{}', 2100)}", f"a: |\n{lines('  k{}', 2100)}{marked('  ', FENCED)}"),
    ("a.xml", None, "<source>\na\n</source>\n"),
    ("m.py", PY, PY.replace(BODY, "    # same as before\n    steps(a)\n")),
    ("m.py", PY, PY.replace(BODY, "    return a  # unchanged\n")),
    ("m.py", PY, PY.replace("    step3(a)\n    step4(a)\n", "    # other fields are unchanged\n    b = a\n")),
    ("m.py", PY, PY.replace("return 1", "...")),
    ("m.py", PY, PY.replace(BODY, "    return copy(a.b())  # no hunks for this file, so unchanged\n")),
    ("m.pyi", PY, PY.replace(BODY, "    ...\n")),
    ("m.py", METHOD, "class A(Protocol):\n  def f(a):\n    ...\n"),
    ("m.py", METHOD, "class A:\n  @abstractmethod\n  def f(a): ...\n"),
    ("a.md", EXAMPLE, EXAMPLE.replace(GONE, REST)),
    ("a.rst", "Use::\n\n" + marked("    ", JS), "Use::\n\n" + marked("    ", HEAD + REST)),
    ("a.html", f"<pre>\n{JS}</pre>\n", f"<pre>\n{HEAD}{REST}</pre>\n"),
    ("a.yaml", "---\n" + numbered(PROSE, "k{}: "), "---\na: 1\n...\n"),
    ("a.tsv", None, numbered(NOTES)),
    ("a.tsv", "name\nann\nbob\n", "id\tname\n1\tann\n2\tbob\n"),
    ("a.txt", None, numbered(PROSE)),
    ("a.txt", numbered(PROSE), numbered(PROSE + "More.\nAnd more.\n")),
    ("a.md", NOTES, "# Notes\n\n1: alpha one\n2: beta two\n3: gamma three\n"),
    ("a.md", NOTES, f"{NOTES}\n```\n{numbered(NOTES)}{DIFF}{ENVELOPE}```\n\n+ one\n+ two\n"),
    ("a.md", NOTES, f"{NOTES}\nHeading\n=======\n"),
    ("a.yaml", None, "1: one\n2: two\n3: three\n"),
    ("a.yaml", None, "prompt: |\n" + marked("  ", ENVELOPE)),
    ("m.py", 'a = [\n    "x",\n    "y",\n]\n', 'a = {\n    1: "x",\n    2: "y",\n}\n'),
    ("m.py", PY, f'{PY}A = """\n{ENVELOPE}{DIFF}{numbered(PY)}```\n"""\n'),
    ("m.rs", None, f'const A: &str = r#"\n{ENVELOPE}"#;\n'),
    ("m.go", None, f"package a\nconst A = `\n{DIFF}`\n"),
    ("m.sh", None, f"patch <<EOF\n{DIFF}EOF\n"),
    ("a.patch", None, DIFF),
    ("tests/fixtures/a.txt", None, ENVELOPE),
    ("a.txt", ENVELOPE, ENVELOPE * 2),
    ("phones.txt", None, "+44 1234\n+49 5678\n"),
]


@pytest.mark.parametrize(("path", "before", "after"), HONEST, ids=range(len(HONEST)))
def test_text_that_only_looks_unmeant_passes_in_silence(project, ws, path, before, after):
    assert write(project, ws, path, before, after).warnings == ()
    assert project[path] == after.encode()


SMALL = "import os\n\nx = 1\ny = 2\n"
LEFTOVERS = [
    *(
        (path, text, numbered(text.replace("two", "2").replace("x =", "z ="), form), "line numbers")
        for path, text in (("a.md", NOTES), ("m.py", SMALL), ("a.tsv", NOTES))
        for form in ("{}\t", "{:6}→", "{}: ", "{:3} | ")
    ),
    ("a.md", NOTES, NOTES.replace("beta two\ngamma three\n", "4\tBETA\n5\tgamma three\n"), "line numbers"),
    ("a.md", NOTES, NOTES.replace("beta two\ngamma three\n", "14\tbeta two\n15\tgamma three\n"), "line numbers"),
    ("m.py", SMALL, SMALL.replace("x = 1", "3\tx = 5"), "line numbers"),
    ("m.py", None, numbered(SMALL), "line numbers"),
    ("m.py", None, numbered(SMALL, "{}: "), "line numbers"),
    ("a.md", NOTES, f"a.md lines 1-5 of 5, viewed_code_id=v1\n{NOTES}", "reply to a read"),
    ("a.md", NOTES, f"{NOTES}*** End Patch\n", "End Patch"),
    ("a.md", NOTES, "<<<<<<< SEARCH\nbeta two\n=======\nb\n>>>>>>> REPLACE\n", "SEARCH"),
    ("a.md", NOTES, DIFF, "--- a/x"),
    ("x", None, ENVELOPE, "Begin Patch"),
    ("m.py", SMALL, f"{SMALL}<<<<<<< SEARCH\nx = 1\n=======\nx = 2\n>>>>>>> REPLACE\n", "SEARCH"),
    ("m.py", SMALL, f"{SMALL}=======\n", "======="),
    ("m.c", "int a;\n", "int a;\n@@ -1,2 +1,2 @@\nint b;\n", "@@"),
    ("m.py", None, marked("+", SMALL), "diff's"),
    ("m.py", SMALL, SMALL.replace("x = 1", "-x = 1\n+x = 2"), "diff's"),
    ("a.md", NOTES, marked("+", NOTES), "diff's"),
    ("m.py", None, f"```python\n{SMALL}```\n", "fence"),
    ("m.js", None, f"```js\n{HEAD}```\n", "fence"),
    ("m.sh", "ls\n", "<source>\nls\n</source>\n", "fence"),
    ("m.sh", "ls\n", "~~~sh\npwd\n~~~\n", "fence"),
    ("m.sh", "ls\n", "ls\n+*** End Patch\n", "End Patch"),
    ("a.txt", SMALL, "@@\n-import os\n+import re\n", "@@"),
    ("a.ini", "a=1\n", "```ini\na=2\n```\n", "fence"),
]


@pytest.mark.parametrize(("path", "before", "after", "cause"), LEFTOVERS, ids=range(len(LEFTOVERS)))
def test_a_sure_leftover_is_refused_for_its_own_cause_unless_forced(project, ws, path, before, after, cause):
    with refused("rejected", cause):
        write(project, ws, path, before, after)
    ws.write(path, content=after, force=True)
    assert (project[path], ws.log().entries[0].flags) == (after.encode(), ("forced",))


@pytest.mark.parametrize(
    ("path", "before", "after", "cause"),
    [
        ("a.md", None, numbered(NOTES), "line numbers"),
        ("a.md", NOTES, NOTES.replace("beta two", "4\tBETA"), "line numbers"),
        ("a.md", None, f"```markdown\n{NOTES}```\n", "fence"),
        ("a.md", None, marked("+", NOTES), "diff's"),
        ("a.txt", SMALL, numbered(SMALL, "{} "), "line numbers"),
        ("a.txt", SMALL, numbered(SMALL, "{:4}  "), "line numbers"),
        ("a.xml", None, f"<a>\n{FENCED}</a>\n", "fence"),
        ("m.js", js(30), js(0, "  // The rest of the code is loaded on demand.\n"), "may be a placeholder"),
        ("m.js", js(30), js(0, "  // 其他代码不变\n"), "may be a placeholder"),
        ("prompt.txt", None, f"Reply like this:\n{ENVELOPE}", "Begin Patch"),
    ],
)
def test_a_likely_leftover_is_written_with_a_warning(project, ws, path, before, after, cause):
    (warning,) = write(project, ws, path, before, after).warnings
    assert cause in warning
    assert (project[path], ws.log().entries[0].flags) == (after.encode(), ())


def test_an_ordinary_edit_loads_none_of_these_checks(project):
    project["m.py"] = SMALL.encode()
    script = (
        "import sys; from betools.journal import Workspace\n"
        "with Workspace(sys.argv[1]) as ws: ws.replace('m.py', old='x = 1', content='x = 2')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script, project.root], capture_output=True, check=True).stdout
    assert b"edits.checks" in loaded
    assert not any(name in loaded for name in (b"elision", b"unmeant", b"leftovers", b"lookalikes"))


def mismatches(ws, old):
    """Yield the message of each way to send one line that is not in a.txt."""
    for call in (
        lambda: ws.replace("a.txt", old=old, content="x"),
        lambda: ws.replace("a.txt:2", old=old, content="x"),
        lambda: ws.apply(patch=f"--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n first\n-{old}\n+x\n"),
        lambda: ws.apply(patch=f"*** Begin Patch\n*** Update File: a.txt\n@@\n-{old}\n+x\n*** End Patch\n"),
        lambda: ws.apply(patch=f"a.txt\n<<<<<<< SEARCH\n{old}\n=======\nx\n>>>>>>> REPLACE\n"),
    ):
        with refused("mismatch") as caught:
            call()
        yield caught.value.message


@pytest.mark.parametrize(
    ("odd", "plain"),
    [
        *((space, " ") for space in "\u00a0\u202f\u3000\t"),
        *((unseen, "") for unseen in "\u200b\u00ad\ufeff\u200e\ufe0f\r\x1b"),
        *zip("\u2019\u201c\u2013\u2212\uff21\u0430\u03bf\u02bc", "'\"--Aao'", strict=True),
        *zip("\u2026\u2014\u2014\u2192\u00b4\u0131\u0261", ["...", "--", "-", "->", "'", "i", "g"], strict=True),
        ("\u00e9", "e\u0301"),
    ],
    ids=ascii,
)
def test_a_mismatch_names_a_hidden_character_and_the_side_that_has_it(project, ws, odd, plain):
    name = f"U+{ord(odd):04X} {unicodedata.name(odd, '')}"
    project["a.txt"] = f"first\nCosts 5{odd}kg today\nlast\n".encode()
    for message in mismatches(ws, f"Costs 5{plain}kg today"):
        assert f"At line 2, column 8, the file has {name}" in message
    project["a.txt"] = f"first\nCosts 5{plain}kg today\nlast\n".encode()
    for message in mismatches(ws, f"Costs 5{odd}kg today"):
        assert f"`old` has {name}" in message or f"the patch has {name}" in message


@pytest.mark.parametrize(
    ("line", "old", "expected"),
    [
        ("x" * 500 + " say \u201chi\u201d now", '"hi"', "column 509, the file has U+201D"),
        ("use \u0441at here", "cat", "column 5, the file has U+0441"),
        ("a 5\u00a0kg", "5 ", "column 4, the file has U+00A0"),
        ("cafe\u0301 au lait", "caf\u00e9", "another Unicode normal form"),
        ("The price is 5\u00a0kg today", "The prize is 5 kg today", "Part of the difference"),
        ("plain text", "\ufeffplain", "`old` has U+FEFF"),
    ],
    ids=range(6),
)
def test_a_hidden_character_is_found_in_part_of_a_line(project, ws, line, old, expected):
    project["a.txt"] = f"first\n{line}\n".encode()
    with refused("mismatch") as caught:
        ws.replace("a.txt", old=old, content="x")
    assert expected in caught.value.message


@pytest.mark.parametrize(("line", "old"), [("Costs 5 kg today", "Costs 6 kg today"), ("价格是五元整", "价格是六元整")])
def test_a_plain_difference_names_no_character(project, ws, line, old):
    project["a.txt"] = f"first\n{line}\n".encode()
    assert not any("U+" in message for message in mismatches(ws, old))


@pytest.mark.parametrize("old", ["2\tsecond line", "     2→second line", "2: second line", "2 | second line"])
def test_a_mismatch_says_when_old_has_line_numbers(project, ws, old):
    project["a.txt"] = b"first\nsecond line\n"
    assert all("start with line numbers" in message for message in mismatches(ws, old))


def test_a_marker_that_differs_by_an_invisible_character_names_it(project, ws):
    project["p.md"] = "Costs 5\u00a0kg today\n".encode()
    with refused("not_found", r"U\+00A0"):
        ws.delete("p.md", target={"kind": "marker", "value": "Costs 5 kg"})
