import random

import pytest

from betools.journal.edits.patches import parse_patch, place
from betools.journal.errors import BetError, InvalidError

HEAD = "--- a/f\n+++ b/f\n"
HUNK = "@@ -1 +1 @@\n-a\n+b\n"
GIT = "diff --git a/f b/f\n"
BLOCK = "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n"


def envelope(body):
    return f"*** Begin Patch\n{body}*** End Patch\n"


UPDATE = envelope("*** Update File: f\n-a\n+b\n")

SAME_CHANGE = [
    HEAD + HUNK,
    "\ufeff" + HEAD + HUNK.rstrip(),
    HEAD + "-a\n+b\n",
    GIT + HUNK,
    "--- f.orig\t2024-01-01 10:00:00.0 +0000\n+++ f 2024-01-01 10:00:01 +0000\n" + HUNK,
    "Index: f\n" + "=" * 67 + "\n--- f\t(revision 1)\n+++ f\t(working copy)\n" + HUNK,
    "Plan:\n- fix it\n\n```diff\n" + HEAD + "@@\n-a\n+b\n```\n\n- fixed\n",
    HEAD + HUNK + "That is all.\n",
    HEAD + "@@ -4,7 +4,7 @@\n-a\n+b\n\n\nThat is all.\n",
    UPDATE,
    f"apply_patch <<'EOF'\n{UPDATE}EOF\n",
    "  *** Begin Patch \n *** Update File: f \n@@\n-a\n+b\n\n *** End Patch",
    "f\n" + BLOCK,
    "Do this.\n\n**`f`**:\n```python\n" + BLOCK + "```\nDone.\n",
    "```\n# f\n<<<<< SEARCH>\na\n ========= \nb\n>>>>> REPLACE\n```",
    "f\n```\n<<<<<<< SEARCH\na\n=======\nb\n=======\n```\n",
]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("text", SAME_CHANGE)
def test_every_spelling_gives_the_same_change(text, ending):
    (patch,) = parse_patch(text.replace("\n", ending), exists="f".__eq__)
    assert (patch.file, patch.action, patch.to, patch.mode) == ("f", "update", None, None)
    assert [(chunk.old, chunk.new) for chunk in patch.chunks] == [(("a",), ("b",))]


@pytest.mark.parametrize("text", [HUNK, BLOCK, "--- old\n+++ new\n" + HUNK])
def test_the_default_file_serves_a_patch_that_names_no_one_file(text):
    assert parse_patch(text, "given")[0].file == "given"
    with pytest.raises(InvalidError, match="of the patch"):
        parse_patch(text)


@pytest.mark.parametrize(
    ("text", "content"),
    [
        ("--- /dev/null\n+++ b/f\n@@ -0,0 +1,2 @@\n+a\r\n+b\n\\ No newline at end of file\n", "a\r\nb"),
        ("--- /dev/null\r\n+++ b/f\r\n@@ -0,0 +1 @@\r\n+\ufeffa\r\n", "\ufeffa\n"),
        ("--- /dev/null\n+++ f\n@@ -0,0 +1 @@\n+a\n\n+\udcff\x0c\n", "a\n\n\udcff\x0c\n"),
        (GIT + "new file mode 100644\nindex 0000000..e69de29\n", ""),
        (envelope("*** Add File: f\n+a\n\n+*** End Patch\n\n"), "a\n\n*** End Patch\n"),
        ("f\n<<<<<<< SEARCH\n=======\nTitle\n=====\n>>>>>>> REPLACE\n", "Title\n=====\n"),
    ],
)
def test_a_created_file_has_its_exact_text(text, content):
    (patch,) = parse_patch(text)
    assert (patch.file, patch.action, patch.content) == ("f", "create", content)


def test_blocks_of_one_file_are_merged():
    patches = parse_patch(
        f"f\n{BLOCK}my notes.txt\n{BLOCK}Now this one too.\n{BLOCK}f\n{BLOCK}", None, "my notes.txt".__eq__
    )
    assert [(patch.file, len(patch.chunks)) for patch in patches] == [("f", 2), ("my notes.txt", 2)]


def test_an_envelope_moves_deletes_and_replaces():
    body = "*** Update File: f\n*** Move to: g\n*** Delete File: h\n*** Delete File: i\n*** Add File: i\n+x\n"
    moved, deleted, replaced = parse_patch(envelope(body))
    assert (moved.file, moved.to, deleted.action) == ("f", "g", "remove")
    assert (replaced.action, replaced.replaces.action) == ("create", "remove")


def test_counts_that_are_too_high_do_not_swallow_the_next_header():
    text = HEAD + "@@ -1,2 +1,2 @@\n-a\n+b\n--- a/g\n+++ b/g\n" + HUNK
    assert [patch.file for patch in parse_patch(text)] == ["f", "g"]


def test_counts_that_are_too_low_drop_nothing():
    assert parse_patch(HEAD + HUNK + "\n+c\n")[0].chunks[0].new == ("b", "", "c")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("hello\n", 1, "known format"),
        (HEAD, 1, "No change follows"),
        (HEAD + "@@\n", 3, "no lines"),
        (HEAD + HUNK + "lost\n+c\n", 6, "lacks its mark"),
        (HEAD + "@@\n-a\n+b\nlost\n", 6, "lacks its mark"),
        (HEAD + HUNK + "```\n-c\n", 7, "outside any hunk"),
        (HEAD + HUNK + "--- a/g\n", 6, "incomplete"),
        (HEAD + "@@ -1 +1,3 @@\n-a\n+b", 5, "cut off"),
        (HEAD + "@@ -1 +1 @@\n-a\n", 4, "cut off"),
        (HEAD + "@@\n-a\n\\ No newline at end of file\n b\n", 6, "after the end"),
        (HEAD + HUNK + "\nf\n" + BLOCK, 8, "second format"),
        ("--- /dev/null\n+++ b/f\n@@\n+a\n b\n", 5, "lacks its `\\+`"),
        ('--- "a/f\n+++ b/f\n' + HUNK, 1, "quoted path"),
        (GIT + "index 1..2 100644\nBinary files a/f and b/f differ\n", 3, "binary"),
        (GIT + "index 1..2 100644\nGIT binary patch\n", 3, "binary"),
        (GIT + "index 1..2 160000\n" + HEAD + HUNK, 2, "submodule"),
        ("diff --cc f\n", 1, "combined"),
        (GIT + "new file mode 100644\nindex 0000000..1234567\n", 1, "No change follows"),
        (GIT + "old mode 100644\nnew mode 1007", 3, "mode"),
        ("diff --git a/f b/long\nrename from f\nrename to lo", 1, "rename"),
        ("*** Begin Patch\n*** Update File: f\n-a\n+b\n", 1, "End Patch"),
        (envelope(""), 1, "no section"),
        (envelope("*** Update File: f\n"), 2, "Nothing is changed"),
        (envelope("*** Update File: f\n-a\nb\n"), 4, "neither"),
        (envelope("*** Add File: f\na\n"), 3, "lacks"),
        (envelope("*** Delete File: f\n-a\n"), 3, "body"),
        (envelope("*** Add File: f\n+a\n*** Add File: f\n+b\n"), 4, "contradicted"),
        (UPDATE + "+c\n", 6, "outside the envelope"),
        ("f\n<<<<<<< SEARCH\na\n=======\nb\n", 2, "closes"),
        ("f\n<<<<<<< SEARCH\na\n>>>>>>> REPLACE\n", 2, "no `=======`"),
        ("f\n<<<<<<< SEARCH\na\n=======\nb\n=======\nc\n>>>>>>> REPLACE\n", 6, "second divider"),
        ("f\n" + BLOCK + "<<<<<<< SEA", 7, "misspelt"),
        ("f\n```\n" + BLOCK + "```\ng\n```\n", 10, "cut off"),
    ],
)
def test_a_malformed_patch_is_refused_with_the_line_at_fault(text, line, cause):
    with pytest.raises(InvalidError, match=cause) as caught:
        parse_patch(text)
    assert caught.value.code == "malformed"
    assert f"line {line} of the patch: {text.splitlines()[line - 1]!r}" in caught.value.message


def test_mangled_patches_give_a_result_or_a_refusal():
    rng = random.Random(3)
    pool = "".join(SAME_CHANGE).split("\n")
    pool += [
        "\\ No newline",
        "@@ a",
        "@@ -0,0 +1 @@",
        "*** End of File",
        "--- /dev/null",
        "+++ /dev/null",
        " a",
    ]
    pool += [
        "rename from f",
        "copy to g",
        "deleted file mode 100644",
        "-- ",
        "*** Move to: g",
        "\r",
        "+\ufeff",
    ]
    placed = 0
    for _ in range(12_000):
        lines = rng.choice(SAME_CHANGE).split("\n")
        for _ in range(rng.randint(1, 4)):
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randrange(2)] = [rng.choice(pool)[: rng.choice([None, None, rng.randrange(9)])]]
        file = rng.choices(["a", " a", "b", ""], k=rng.randrange(5))
        try:
            for patch in parse_patch("\n".join(lines), rng.choice([None, "f"])):
                edges = [edge for splice in place(patch, file).splices for edge in (splice.start, splice.end)]
                assert [0, *edges, len(file)] == sorted([0, *edges, len(file)])
                placed += 1
        except BetError as error:
            assert error.message and error.hint
    assert placed > 300
