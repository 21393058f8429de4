"""Fences, file names and prose around the parts of a patch."""

import itertools
import textwrap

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
    "\nThis renames a to b, so that load() works\nand returns [] when empty.\n\n",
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
    for extra in [*(extra for extra in PADDING if not extra.strip()), "\nNow the next file:\n"]:
        results, warnings = applied(f"*** Begin Patch\n{extra}{extra.join(parts)}\n*** End Patch")
        assert results == CHANGED | {"n": ["x"]}, extra
        assert sum("taken for prose" in warning for warning in warnings) == 2 * ("Now" in extra)


@pytest.mark.parametrize(
    "name",
    [
        *("%s", "%s:", "`%s`", "**%s**", "**`%s`**:", "### %s", "1. `%s`", "- %s", '"%s"', "// %s", "<!-- %s -->"),
        *("File: %s", "**File:** `%s`", "%s (new file)", "<code>%s</code>", "[%s](link)", "\u201c%s\u201d", "%s\u200b"),
        *("File:%s", "path=%s"),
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
        "[n.py]",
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
        *("Create it:\n```text/plain", "```vb.net", "n.py\n```python\n#!/usr/bin/python", "n.py\n### Step-1/2"),
        *(
            "### Input/Output",
            "## v1.2",
            "Target:n.py",
            "to=n.py",
            "my\\_n.py",
            "n\u200b.py",
            "\U0001f4c4n.py",
            "_n.py_",
        ),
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
CREATE = "--- /dev/null\n+++ b/n\n"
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


@pytest.mark.parametrize("after", ["\n- * stale\n", "A line that may have lost its mark.\n", "\nThat is all.\n"])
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
        (f"{CREATE}@@\n+import os\n\n# Helpers\ndef f():\n    return 1\n", "lacks its mark"),
        (f"{CREATE}@@ -0,0 +1,3 @@\n+# N\n\nA sentence.\n", "lacks its mark"),
        (f"{CREATE}@@ -0,0 +1,5 @@\n+# N\n+\n```sh\nls\n```\n", "lacks its mark"),
        (f"{CREATE}@@\n+# N\n+\n```\nls\n```\n", "lacks its mark"),
        (f"```diff\n{CREATE}@@\n+# N\n```sh\nls\n```\n```\n", "lacks its mark"),
        (f"````diff\n{CREATE}@@\n+# N\n```\nls\n```\n````\n", "lacks its mark"),
        (f"{CREATE}@@\n+<pre>\n+ls\n</pre>\n", "lacks its mark"),
        (f"```diff\n{CREATE}@@\n+```sh\n+ls\n```\n```\n", "lacks its mark"),
        (f"{HEAD}@@\n-/*\n+/**\n\nreturn x\n", "lacks its mark"),
        (f"{HEAD}@@\n-/*\n+/**\n\nThen this.\nx = 1\n", "lacks its mark"),
        (f"```diff\n{HEAD}@@\n-/*\n+/**\n```\n\n```c\n- * b\n+ * B\n```\n", "outside any hunk"),
        (f"```diff\n{HEAD}@@\n-/*\n+/**\n```\n\n```diff\n- * b\n```\n", "outside any hunk"),
        (f"```diff\n{HEAD}@@\n-/*\n+/**\n```\n- * b\n```\n", "outside any hunk"),
        (f"<source>diff\n{HEAD}@@\n-/*\n+Words.</source>\n", "may be the closing fence"),
        (f"```diff\n{HEAD}@@\n-/*\n+Words.```\n", "may be the closing fence"),
        (f"```\n{HEAD}@@\n-/*\n+/**\n```\n2. And:\n   ```\n   @@\n   - * b\n   ```\n", "indented unlike"),
        *(
            (f"*** Begin Patch\n*** Update File: c\n@@\n{chunk}*** End Patch\n", "neither context nor a change")
            for chunk in (
                *("+pwd\n```\n", "+More.\nText.\n", " /*\n+```py\n+x\n```\n", " /*\n+<pre>\n+b\n</pre>\n"),
                *(" /*\n+a\n```\n@@\n  */\n+b\n```\n", "+More.\n\nUsage:\n*** Delete File: d\n"),
            )
        ),
        ('Here: [{"file": "c", "old": "a", "content": "b"}]', "in `edits`"),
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


def test_the_end_of_a_new_file_is_never_dropped_in_silence():
    for text in (
        f"{CREATE}@@\n+# N\n\nLast one.\n- item\n",
        f"```\n{CREATE}@@\n+# N\n```\nls\n```\n```\n",
    ):
        results, (warning,) = applied(text)
        assert results == {"n": ["# N"]} and "taken for prose" in warning


@pytest.mark.parametrize("form", FORMS)
def test_dashes_in_the_prose_around_a_fenced_patch_are_no_changes(form):
    patch = f"```diff\n{FORMS[form]('f.py', 'a', 'b')}```\n"
    examples = ("```yaml\n---\n- a\n```\n", "```\nsteps:\n- a\n```\n", "```sh\nrun \\\n-v \\\n-q x\n```\n")
    for extra in (*examples, "-1 is now returned on error.\n", "--verbose\n"):
        for text in (extra + patch, patch + extra, f"{patch}\n{extra}"):
            assert applied(text) == ({"f.py": CHANGED["f.py"]}, []), text


@pytest.mark.parametrize("form", [form for form in FORMS if form != "block"])
def test_a_patch_may_be_indented_in_a_list(form):
    parts = (FORMS[form]("f.py", "a", "b"), FORMS[form]("g.py", "c", "d"))
    text = "".join("1. Change it:\n" + textwrap.indent(f"```diff\n{part}```\n\n", "   ") for part in parts)
    assert applied(text) == applied(text.replace("\n", "\r\n")) == (CHANGED, [])


def test_a_path_may_stand_between_unfenced_diffs():
    one, two = FORMS["uncounted"]("f.py", "a", "b"), FORMS["uncounted"]("g.py", "c", "d")
    assert applied(f"f.py\n{one}\ng.py\n{two}")[0] == CHANGED


def test_fences_may_wrap_the_chunks_of_an_envelope():
    parts = (section("f.py", "a", "b"), section("g.py", "c", "d"))
    text = "".join(part.replace("@@", "```diff\n@@") + "```\n" for part in parts)
    assert applied(f"*** Begin Patch\n{text}*** End Patch\n") == (CHANGED, [])


def test_many_sentences_in_an_envelope_get_one_warning():
    prose = "\nHi.\n" * 100 + "Next:\n"
    results, warnings = applied(f"*** Begin Patch\n{section('f.py', 'a', 'b')}{prose}*** Add File: n\n*** End Patch\n")
    assert (results["f.py"], len(warnings)) == (CHANGED["f.py"], 1)


def test_a_fence_may_be_all_the_context_of_a_hunk():
    for header in ("@@ -1 +1,2 @@", "@@"):
        results, _ = applied(f"{HEAD}{header}\n+Title\n ```python\n", {"c": ["```python", "x", "```"]})
        assert results == {"c": ["Title", "```python", "x", "```"]}


def test_a_fence_that_opens_after_the_last_block_gets_a_warning():
    results, (warning,) = applied(block("f.py", "a", "b") + "```python\n")
    assert results == {"f.py": CHANGED["f.py"]} and "cut off" in warning


def test_an_attribute_in_a_sentence_names_no_file():
    def blocks(prose):
        return block("f.py", "a", "b") + block(prose, "end", "z")

    for prose in ("This uses os.path now.", "Next set self.x to 9:"):
        assert applied(blocks(prose))[0] == {"f.py": ["top", "b", "z"]}
    with pytest.raises(BetError, match="another file"):
        applied(blocks("Now in index.ts do this:"))


def test_markdown_escapes_are_no_part_of_a_path():
    assert applied(f"pkg/\\_\\_init\\_\\_.py\n{NEW}")[0] == {"pkg/__init__.py": ["x"]}
