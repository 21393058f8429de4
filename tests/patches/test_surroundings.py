"""Fences, file names and prose around the parts of a patch."""

import itertools

import pytest

from betools.journal.edits.patches import parse_patch, place
from betools.journal.errors import BetError
from support import refused

FILES = {"f.py": ["top", "a", "end"], "g.py": ["top", "c", "end", "", "more"]}
CHANGED = {"f.py": ["top", "b", "end"], "g.py": ["top", "d", "end", "", "more"]}
FENCES = [("```", "```"), ("````", "````"), ("~~~", "~~~")]
FENCES += [(f"<{tag}>", f"</{tag}>") for tag in ("source", "code", "pre", "codeblock", "sourcecode")]
NEW = "<<<<<<< SEARCH\n=======\nx\n>>>>>>> REPLACE\n"


def applied(text, files=FILES):
    """Return the lines of each file that a patch names, and its warnings."""
    results, warnings = {}, []
    for patch in parse_patch(text, None, files.__contains__):
        if patch.action == "create":
            results[patch.file] = patch.content.splitlines()
            warnings += patch.warnings
            continue
        lines = results[patch.file] = list(files[patch.file])
        placement = place(patch, lines)
        warnings += placement.warnings
        for splice in reversed(placement.splices):
            lines[splice.start : splice.end] = splice.lines
    return results, warnings


def diff(header):
    return lambda file, old, new: f"--- a/{file}\n+++ b/{file}\n{header}\n top\n-{old}\n+{new}\n end\n"


def block(file, old, new):
    return f"{file}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def section(file, old, new):
    return f"*** Update File: {file}\n@@\n top\n-{old}\n+{new}\n end\n"


def envelope(*change):
    return f"*** Begin Patch\n{section(*change)}*** End Patch\n"


FORMS = {
    "counted": diff("@@ -1,3 +1,3 @@"),
    "too high": diff("@@ -1,4 +1,4 @@"),
    "too low": diff("@@ -1,2 +1,2 @@"),
    "uncounted": diff("@@ ... @@"),
    "envelope": envelope,
    "block": block,
}
PADDING = ["", "\n\n", " \n", "   \n", "\t\n", "\n  \n\n", "```\n", "\n```\n\n", "  ```\n", "</source>\n"]
PROSE = [
    "That is all.\n",
    "\nThis renames the value.\n\n",
    "\n- Renamed it\n- Kept the rest\n  as it was\n\n",
    "\nChanges:\n- renamed it\n+ added nothing\n\n",
    "\n  * Indented item.\n\n",
    "\n---\n\n## Summary\n\n1. Done\n\n",
    "\n*** Note ***\n\nSummary\n=======\n\n",
    "\nRun this:\n```sh\nmake test\n```\n\n",
]


@pytest.mark.parametrize("form", FORMS)
def test_padding_and_prose_around_the_parts_change_nothing(form):
    one, two = FORMS[form]("f.py", "a", "b"), FORMS[form]("g.py", "c", "d")
    for extra, ending in itertools.product(PADDING + PROSE, ("\n", "\r\n")):
        for text in (extra + one + two, one + extra + two, two + one + extra, extra + two + extra + one + extra):
            assert applied(text.replace("\n", ending))[0] == CHANGED, text


@pytest.mark.parametrize("form", FORMS)
def test_every_fence_may_hold_every_format(form):
    for (opening, closing), language in itertools.product(FENCES, ("", "python")):
        parts = (FORMS[form]("f.py", "a", "b"), FORMS[form]("g.py", "c", "d"))
        text = "".join(f"Next:\n\n{opening}{language}\n{part}{closing}\n- one\n+ two\n\n" for part in parts)
        assert applied(text.replace("\n- one", "\n\n- one")) == (CHANGED, []), text


def test_padding_and_sentences_may_lie_inside_an_envelope():
    parts = (section("f.py", "a", "b"), "*** Add File: n\n+x\n", section("g.py", "c", "d"))
    for extra in [*(extra for extra in PADDING if " ```" not in extra), "\nNow the next file:\n"]:
        results, warnings = applied(f"*** Begin Patch\n{extra}{extra.join(parts)}{extra}*** End Patch")
        assert results == CHANGED | {"n": ["x"]}, extra
        assert sum("taken for prose" in warning for warning in warnings) == 3 * ("Now" in extra)


@pytest.mark.parametrize(
    "name",
    [
        *("%s", "%s:", "`%s`", "**%s**", "**`%s`**:", "### %s", "1. `%s`", "- %s", '"%s"', "// %s", "<!-- %s -->"),
        *("File: %s", "**File:** `%s`", "%s (new file)", "<code>%s</code>", "[%s](link)"),
    ],
)
def test_a_name_may_be_decorated_and_come_before_the_fence_or_inside_it(name):
    for (opening, closing), path in itertools.product(FENCES, ("pkg/__init__.py", "app/[id]/+page.ts", "Makefile")):
        for above in ("{name}\n{fence}text", "{fence}text\n{name}", "{name}\n\n{fence}"):
            text = f"Add it.\n\n{above.format(name=name % path, fence=opening)}\n{NEW}{closing}\n"
            assert applied(text)[0] == {path: ["x"]}, text


@pytest.mark.parametrize(
    "above",
    [
        "```n.py",
        "```py n.py",
        "```py:n.py",
        '```py title="n.py"',
        "n.py\n```vb.net",
        "```py\nn.py\n```\n```py",
        "n.py\n```\npython",
    ],
)
def test_a_name_may_be_on_the_fence_but_a_language_is_no_name(above):
    assert applied(f"{above}\n{NEW}```\n")[0] == {"n.py": ["x"]}


@pytest.mark.parametrize(
    "above",
    [
        *("<source>text", "</source>", "<file>", "```c++", "---", "...", "1.", "Next", "then", "Also:", "### Changes"),
        *("Create n.py", "**Create n.py**", "https://example.com/n.py", "run()", "\u7136\u540e"),
    ],
)
def test_a_fence_or_prose_never_names_a_new_file(above):
    for before in ("", block("f.py", "a", "b")):
        with pytest.raises(BetError, match=r"[Nn]o path"):
            applied(f"{before}{above}\n{NEW}")


def test_a_word_is_a_name_if_a_file_has_it(project, ws):
    project["Notes"], project["my list.txt"], project["Tests/a"] = b"a\nb\n", b"c\n", b""
    ws.apply(patch=block("Notes", "a", "A") + block("Tests", "b", "B") + block("my list.txt", "c", "C"))
    ws.apply(patch="`new list.txt`\n" + NEW)
    assert project.files() == {"Notes": b"A\nB\n", "my list.txt": b"C\n", "Tests/a": b"", "new list.txt": b"x\n"}
    with refused("malformed", "another file"):
        ws.apply(patch="--- Notes\n+++ Notes\n@@\n-A\n+a\n\nmy list.txt\n```diff\n@@\n-B\n+b\n```\n")


def test_a_block_may_hold_indented_markers_and_may_itself_be_indented():
    inner = ["    <<<<<<< SEARCH", "    =======", "    >>>>>>> REPLACE"]
    assert applied(block("f.py", "a", "\n".join(inner)))[0] == {"f.py": ["top", *inner, "end"]}
    assert applied("".join(f"   {line}\n" for line in f"n.py\n```\n{NEW}```".split("\n")))[0] == {"n.py": ["x"]}


@pytest.mark.parametrize("after", ["```\n\nThat is all.\n", "\nThat is all.\n"])
def test_a_second_divider_may_close_a_block_before_prose(after):
    assert applied(f"f.py\n<<<<<<< SEARCH\na\n=======\n  b\n=======\n{after}")[0] == {"f.py": ["top", "  b", "end"]}


HEAD = "--- a/c\n+++ b/c\n"
COMMENT = {"c": ["/*", " * a", "", " * b", " */"]}


@pytest.mark.parametrize(
    ("hunk", "lines"),
    [
        ("@@ -1,2 +1,2 @@\n /*\n- * a\n+ * A\n+ * B\n", ["/*", " * A", " * B", "", " * b", " */"]),
        ("@@ -1,2 +1,2 @@\n /*\n- * a\n+ * A\n\n- * b\n", ["/*", " * A", "", " */"]),
        ("@@\n- * a\n+ * A\n\n- * b\n  */\n", ["/*", " * A", "", " */"]),
    ],
)
def test_a_change_that_looks_like_a_bullet_is_kept_when_the_counts_are_wrong(hunk, lines):
    assert applied(HEAD + hunk, COMMENT) == ({"c": lines}, [])
    assert applied(f"```\n{HEAD}{hunk}```\n", COMMENT) == ({"c": lines}, [])


@pytest.mark.parametrize("after", ["\n- * stale\n", "A line that may have lost its mark.\n", "\nreturn x\n"])
def test_a_line_that_may_have_been_a_change_is_never_dropped_in_silence(after):
    results, (warning,) = applied(f"{HEAD}@@\n- * a\n+ * A\n{after}", COMMENT)
    assert results == {"c": ["/*", " * A", "", " * b", " */"]}
    assert "taken for prose" in warning and after.strip("-\n ") in warning


def test_blank_context_still_tells_two_places_apart():
    files = {"c": ["a", "x", "a", "", "y"]}
    for text in (f"{HEAD}@@\n-a\n+b\n \n", "*** Begin Patch\n*** Update File: c\n-a\n+b\n \n*** End Patch"):
        assert applied(text, files)[0] == {"c": ["a", "x", "b", "", "y"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{HEAD}@@ -2 +2 @@\n- * a\n+ * A\n\n+ Added a line\n", "added line or an item of a list"),
        (f"{HEAD}@@ -1 +1 @@\n-/*\n+/**\n+ Added a line\n", "added line or an item of a list"),
        (f"{HEAD}@@\n-/*\n+/**\n\n- * b\n", "looks like prose but is also in c"),
        (f"{HEAD}@@\n-/*\n+/**\n+++ d\n@@\n- * b\n", "header is incomplete"),
        ("c\n<<<<<<< SEARCH\n/*\n=======\nx\n>>>> replace\n>>>>>>> REPLACE\n", "misspelt"),
        ("c\n<<<<<<< SEARCH\n/*\n=======\nTitle\n=======\n\nCut off here.\n", "closes"),
        ("c\n<<<<<<< SEARCH\n/*\n=======\nx\n>>>>>>> REPLACE\n\nd.py\n<source>c\n", "cut off"),
        ("*** Begin Patch\n*** Add File: n\n+a\n\nA line that lost its mark.\n*** End Patch\n", "lacks its"),
        ("*** Begin Patch\n*** Add File: n\n+```\n+a\n```\n*** End Patch\n", "lacks its"),
        ("*** Begin Patch\n*** Add File: n\n+a\n*** End Patch\n+ b\n*** End Patch\n", "outside the envelope"),
    ],
)
def test_what_may_be_prose_or_a_change_is_refused_with_the_reason(text, cause):
    with pytest.raises(BetError, match=cause) as caught:
        applied(text, COMMENT)
    assert caught.value.code == "malformed"
