import random

import pytest

from betools.journal.errors import InvalidError
from betools.journal.text import matching
from betools.journal.text.matching import EXACTLY, LineMatcher, find_loosely


def starts(wanted, lines):
    return [match.start for match in find_loosely(wanted, lines)]


def test_only_the_strictest_kind_is_given():
    assert [(m.start, m.how) for m in find_loosely(["a"], ["  a", "a ", "a"])] == [(2, EXACTLY)]
    assert [(m.start, m.how) for m in find_loosely(["a"], ["  a", "a "])] == [(1, "ignoring trailing blanks")]


@pytest.mark.parametrize(
    ("wanted", "lines", "how", "new", "expected"),
    [
        (["a", "", " b"], ["  a", " ", "   b "], "after indenting by 2 spaces", ["c", ""], ["  c", ""]),
        (["\t\ta", "\tb"], ["\ta", "b"], "after dedenting by 1 tab", ["\t\tc"], ["\tc"]),
        (["    a"], ["  a"], "after dedenting by 2 spaces", [" c"], None),
        (["a", "    b"], ["a", "\tb"], "with a tab for each 4 spaces", ["         c  d"], ["\t\t c  d"]),
        (["\ta", "\t\tb"], ["  a", "    b"], "with 2 spaces for each tab", ["\tc\td"], ["  c\td"]),
        (["", "a"], ["", " a"], "after indenting by 1 space", ["c"], [" c"]),
    ],
)
def test_a_change_of_indentation_carries_over_to_new_lines(wanted, lines, how, new, expected):
    (match,) = find_loosely(wanted, ["top", *lines, "end"])
    assert (match.start, match.how, match.reindent(new)) == (1, how, expected)


@pytest.mark.parametrize(
    ("wanted", "lines"),
    [
        (["a", "b"], [" a", "  b"]),
        (["a b"], ["a  b"]),
        (["a"], ["ab"]),
        (["", "a"], ["x", " a"]),
        (["", "a"], [" a", ""]),
        (["a", "    b"], ["\ta", "\t\tb"]),
        ([], ["a"]),
        ([""], ["a"]),
    ],
)
def test_nothing_else_is_forgiven(wanted, lines):
    assert starts(wanted, lines) == []


def test_shifts_and_tabs_compete_as_one_kind():
    assert starts(["    a"], ["\ta", "        a"]) == [0, 1]


def test_matches_agree_with_a_naive_search():
    rng = random.Random(1)

    def some(count):
        return [" " * rng.randrange(2) + rng.choice("aaab") for _ in range(count)]

    for _ in range(400):
        lines, wanted = some(rng.choice([20, 700])), some(rng.randint(1, 9))
        runs = [lines[at : at + len(wanted)] for at in range(len(lines))]
        exact = [at for at, run in enumerate(runs) if run == wanted]
        deeper = [" " + line for line in wanted]
        shifted = [at for at, run in enumerate(runs) if run == deeper or [" " + x for x in run] == wanted]
        assert starts(wanted, lines) == (exact or shifted)


def test_a_long_run_in_a_repetitive_file_is_found_everywhere():
    assert starts(["x"] * 50_000, ["x"] * 100_000) == list(range(50_001))


def test_searching_is_bounded(monkeypatch):
    monkeypatch.setattr(matching, "_SCAN_LIMIT", 1000)
    matcher = LineMatcher(["a", "b"] * 200)
    with pytest.raises(InvalidError, match="repetitive"):
        for _ in range(10):
            list(next(matcher.kinds(["a", "a"])))
