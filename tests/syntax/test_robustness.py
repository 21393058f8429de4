import ast
import random
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from betools.journal import syntax
from betools.journal.syntax import limits
from betools.journal.syntax.incremental import Recent
from betools.journal.syntax.languages import LANGUAGES

PATHS = [f"a{row.files.split()[0]}" for row in LANGUAGES] + ["a.unknown"]
PIECES = [
    *"(){}[]<>\"'`\\/#$@*:;,=-|% \t\n\n\n\r\f\0é😀",
    *("<a>", "</a>", "<!--", "/*", "*/", '"""', "${", "{{", "{%", "<<E\n", "\nE\n", "<?php ", "<script>"),
    *(
        "def f",
        "class A",
        "function ",
        "fn f",
        "f(a)",
        "=>",
        "\n#if\n",
        "\n#else\n",
        "\n#endif\n",
        "```",
        'f"',
    ),
]


def ask_everything(path, before, text):
    """Calls every function, and checks that each position is inside the text."""
    lines = text.split("\n")
    verdict = syntax.check_change(path, before, text)
    balance = syntax.balance(path, text, verbose=True)
    scopes = [
        syntax.outline(path, text),
        syntax.function_at(path, text, 2),
        syntax.functions_named(path, text, "f"),
        syntax.tag_at(path, text, 1),
        syntax.tags_named(path, text, "a"),
    ]
    for place in filter(None, [verdict.problem, *balance.unbalanced]):
        assert 1 <= place.line <= len(lines) and 1 <= place.col <= len(lines[place.line - 1]) + 1
    assert all(1 <= item.start <= item.end <= len(lines) for found in scopes for item in found.items)
    assert verdict.problem or not verdict.refuse
    facts = syntax.parses(path, text), syntax.is_only_comment(path, text)
    return verdict, balance, scopes, facts, syntax.enclosing_names(path, text, [1, 2])


@pytest.mark.parametrize("path", PATHS)
def test_noise_gets_an_answer_that_does_not_depend_on_earlier_calls(path):
    rng = random.Random(path)
    text = ""
    for trial in range(40):
        before, at = text if trial % 8 else "", rng.randint(0, len(text))
        text = before[:at] + "".join(rng.choices(PIECES, k=rng.randint(1, 6))) + before[at:]
        assert ask_everything(path, before, text)[1:] == ask_everything(f"{trial}/{path}", None, text)[1:]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "(" * 3000 + ")" * 3000),
        ("a.py", "1+" * 5000 + "1"),
        ("a.py", "".join(" " * n + "if a:\n" for n in range(600)) + " " * 600 + "'a'\n"),
        ("a.js", "function f() {" * 3000 + "}" * 3000),
        ("a.json", "[" * 3000 + "]" * 3000),
        ("a.toml", "a = " + "[" * 3000),
        ("a.toml", "a." * 30_000 + "a = 1"),
        ("a.yaml", "- " * 300 + "a\n"),
        ("a.yaml", "a: 1\n" * 33_000),
        ("a.rb", "<<" + "A" * 1019 + "\na\n"),
        ("a.kt", "val a = 1\n@a"),
        ("a.java", "a<" * 5000),
        ("a.sh", "a|" * 5000 + "("),
        ("a.c", "#if a\n" * 3000),
        ("a.html", "<div>" * 3000),
    ],
    ids=lambda value: value[:12],
)
def test_text_that_would_crash_or_stall_a_parser_gets_an_answer(path, text):
    verdict, *_ = ask_everything(path, "", text)
    assert not (verdict.refuse and verdict.warning)


def test_a_parse_that_runs_out_of_time_is_skipped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", -1)
    verdict = syntax.check_change("slow.js", "", "f(;\n" * 1000)
    assert not verdict.refuse and "not checked" in verdict.warning


def test_reparsing_only_changed_python_agrees_with_a_whole_parse():
    lines = [
        *(
            "a = 1\n",
            "a = 1; \\\n",
            "b = (\n",
            ")\n",
            "@d\n",
            "@(\n",
            "d)\n",
            "def f():\n",
            "if a:\n",
            "else:\n",
        ),
        *("    pass\n", "  pass\n", '"""\n', "# c\n", "\n", "\\\n", "class A: pass\n", "a", "\f", " "),
    ]
    rng = random.Random(0)
    valid, accepted = [], 0
    for _ in range(6000):
        at = rng.randint(0, len(valid))
        trial = valid[:at] + rng.choices(lines, k=rng.randint(0, 3)) + valid[at + rng.randint(0, 2) :]
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = bool(ast.parse("".join(trial)))
        except SyntaxError:
            expected = not "".join(trial).strip()
        assert syntax.parses("edited.py", "".join(trial)) is expected, (valid, trial)
        if expected:
            valid, accepted = trial if len(trial) < 30 else [], accepted + 1
    assert accepted > 500


def test_threads_that_edit_one_path_get_their_own_answers():
    def work(n):
        good = "f(1)\n" * n
        verdicts = [syntax.check_change(path, good, f"{good}g(\n") for path in ("t.py", "t.js")]
        return [verdict.problem.line for verdict in verdicts], syntax.parses("t.js", good)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(100))) == [([n + 1, n + 1], True) for n in range(100)]


def test_the_cache_drops_its_oldest_versions():
    recent = Recent(versions=2, characters=5)
    for key in "abc":
        recent.put(key, "x", key)
    assert [recent.nearest(key, "x") for key in "abc"] == [None, ("x", "b"), ("x", "c")]
    recent.put("d", "xxxxx", "d")
    assert recent.nearest("c", "x") is None


def test_the_standard_librarys_languages_are_checked_without_tree_sitter():
    program = (
        "import sys\n"
        "from betools.journal.syntax import check_change\n"
        "for path in 'a.py a.json a.toml a.xml'.split():\n"
        "    assert check_change(path, None, '[(').refuse\n"
        "print([name for name in sys.modules if 'tree_sitter' in name])\n"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
