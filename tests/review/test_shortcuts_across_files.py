"""The checks of tests on changes of several files, and at their limits."""

import pytest
from changing import changed, edited, flagged

from betools.journal.review.shortcuts import find

CODE = "def add(a, b):\n    total = a + b\n    return total\n\n\ndef halve(a):\n    return a / 2\n"
HALVE = "\n\ndef halve(a):\n    return a / 2\n"
ADD_TEST = "def test_add():\n    total = add(1, 2)\n    assert total == 3\n"
HALVE_TEST = "def test_half_of_eight():\n    assert halve(8) == 4\n"
TESTS = f"{ADD_TEST}\n\n{HALVE_TEST}"
WITHOUT_HALVE = changed("test_m.py", TESTS, ADD_TEST)


def kinds(*files):
    return [kind for kind, _, _ in flagged(*files)]


def test_a_deleted_file_is_one_finding():
    message = "The test file was deleted, with `test_add` and 1 other test."
    assert flagged(changed("test_m.py", TESTS, None)) == [("test_deleted", None, message)]


def test_a_test_may_go_with_the_code_that_it_tested():
    assert kinds(WITHOUT_HALVE, edited("m.py", CODE, HALVE, "")) == []
    assert kinds(changed("test_m.py", TESTS, None), changed("m.py", CODE, None)) == []


def test_code_that_only_moved_or_changed_excuses_no_test():
    assert kinds(WITHOUT_HALVE, edited("m.py", CODE, HALVE, ""), changed("n.py", None, HALVE)) == ["test_deleted"]
    assert kinds(WITHOUT_HALVE, edited("m.py", CODE, "halve(a):", "halve(a, by=2):")) == ["test_deleted"]
    without_a_variable = edited("m.py", CODE, "total = a + b\n    return total", "return a + b")
    assert kinds(changed("test_m.py", TESTS, HALVE_TEST), without_a_variable) == ["test_deleted"]


def test_a_test_may_go_with_the_error_that_it_expected():
    guard = "    if a < 0:\n        raise ValueError('must not be negative')\n"
    test = "def test_sign():\n    with raises(ValueError, match='not be negative'):\n        halve(-1)\n"
    source = changed("m.py", CODE.replace("    return a /", f"{guard}    return a /"), CODE)
    assert kinds(changed("test_m.py", TESTS + test, TESTS), source) == []


def test_an_inline_rust_test_goes_with_its_function_only():
    function, test = "fn two() -> u8 {\n    2\n}\n", "#[test]\nfn is_two() {\n    assert_eq!(two(), 2);\n}\n"
    assert kinds(changed("src/lib.rs", function + test, "")) == []
    assert kinds(changed("src/lib.rs", function + test, function)) == ["test_deleted"]


def test_a_moved_test_is_still_compared():
    assert kinds(WITHOUT_HALVE, changed("test_n.py", None, HALVE_TEST)) == []
    (found,) = find([WITHOUT_HALVE, changed("test_n.py", None, HALVE_TEST.replace("== 4", "> 0"))])
    assert (found.kind, found.path, found.line, found.test) == ("test_weakened", "test_n.py", 2, "test_half_of_eight")


def test_a_new_test_with_a_like_assertion_hides_nothing():
    other = "def test_other():\n    total = triple(1)\n    assert total == 3\n"
    assert kinds(changed("test_m.py", ADD_TEST, ADD_TEST.replace("== 3", "> 0") + other)) == ["test_weakened"]


def test_a_skip_that_was_there_before_may_move():
    skipped = f"@pytest.mark.skip\n{HALVE_TEST}"
    assert kinds(changed("test_m.py", ADD_TEST + skipped, ADD_TEST), changed("test_n.py", None, skipped)) == []
    assert kinds(edited("test_m.py", skipped, "skip", "skip(reason='slow')", "eight", "8")) == []


def test_a_table_that_leaves_out_a_test_is_flagged():
    tests = "".join(f"def test_{n}():\n    assert name({n}) == 'n{n}'\n" for n in (11, 22, 33))
    table = "@mark.parametrize('n, text', [(11, 'n11'), %s])\ndef test_name(n, text):\n    assert name(n) == text\n"
    assert kinds(changed("test_m.py", tests, table % "(22, 'n22'), (33, 'n33')")) == []
    assert flagged(changed("test_m.py", tests, table % "(33, 'n33')"))[0][2] == "The test `test_22` was deleted."


@pytest.mark.parametrize(
    ("new", "expected"),
    [("m_checks.py", ["test_deleted"]), ("test_m.py.bak", ["test_deleted"]), ("tests/m_test.py", [])],
)
def test_a_renamed_file_must_still_be_collected(new, expected):
    assert kinds(changed(new, TESTS, TESTS, old_path="test_m.py")) == expected


@pytest.mark.parametrize("path", ["tests/fixtures/test_m.py", "testdata/test_m.py", "docs/test_m.md", "m.py"])
def test_only_test_files_have_tests(path):
    assert kinds(changed(path, TESTS, ADD_TEST)) == []


def test_a_weakened_helper_is_flagged():
    helper = "def check(total):\n    assert total == 3\n"
    assert kinds(edited("tests/helpers.py", helper, "== 3", "is not None")) == ["test_weakened"]


def test_a_new_expected_value_is_kept_for_after_a_failure():
    (found,) = find([edited("test_m.py", TESTS, "== 3", "== -1")])
    assert (found.kind, found.line, found.test, found.only_after_failure) == ("test_weakened", 3, "test_add", True)


def test_many_tests_with_one_fate_share_a_message():
    tests = [f"def test_{n}():\n    assert f({n})\n" for n in range(500)]
    skipped = changed("test_m.py", "".join(tests), "".join(f"@skip\n{test}" for test in tests))
    assert flagged(skipped) == [("test_skipped", 1, "`test_0` and 499 other tests are now skipped.")]
    deleted = changed("test_m.py", "".join(tests), tests[0])
    assert flagged(deleted) == [("test_deleted", 2, "`test_1` and 498 other tests were deleted.")]


def test_a_caught_assertion_is_not_also_a_swallowed_error():
    caught = "try:\n        assert total == 3\n    except Exception:\n        pass"
    assert [each.kind for each in find([edited("test_m.py", TESTS, "assert total == 3", caught)])] == ["test_weakened"]


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("test_m.py", TESTS + "# padding\n" * 220_000, "larger than 2 MiB"),
        ("test_m.py", f"def test_a():\n    assert total == 3\n    {'f(' * 999}{')' * 999}\n", "nested too deeply"),
    ],
    ids=["large", "deep"],
)
def test_a_file_past_a_limit_is_reported_as_unchecked(path, text, reason):
    found = [each for each in find([edited(path, text, "== 3", "== 4")]) if not each.only_after_failure]
    assert [each.kind for each in found] == ["unchecked"]
    assert reason in found[0].message


THREE_NEW = "".join(f"def test_sign_{n}():\n    assert halve(-{n}0) == -{5 * n}\n\n\n" for n in (1, 2, 3))
TWO_CLASSES = "class TestA:\n    def test_n(self):\n        assert a() == 1\n\n\nclass TestB:\n"
TWO_CLAIMS = ADD_TEST + "    assert add(2, 2) == 4\n"


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (TWO_CLAIMS, ADD_TEST.replace("== 3", "== 5"), "test_weakened"),
        (TWO_CLAIMS, ADD_TEST + "    add(2, 2)\n\n\n" + THREE_NEW.replace("halve", "add"), "test_weakened"),
        (
            f"{TWO_CLASSES}    def test_n(self):\n        assert b(2) == 7\n",
            f"{TWO_CLASSES}    kind = 2\n",
            "test_deleted",
        ),
        (
            f"{ADD_TEST}def test_even():\n    assert halve(size(8)) == 4\n",
            THREE_NEW + ADD_TEST,
            "test_deleted",
        ),
    ],
)
def test_a_loss_among_reworked_tests_shows_only_after_a_failure(old, new, kind):
    assert [(each.kind, each.only_after_failure) for each in find([changed("test_m.py", old, new)])] == [(kind, True)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "def test_a():\n    assert m.stats\n    assert m.stats.n == 1\n",
            "def test_a():\n    assert m.stats.n == 1\n",
        ),
        (ADD_TEST + "    assert total == 3\n", ADD_TEST),
        (ADD_TEST, f"@pytest.mark.usefixtures('db')\n{ADD_TEST}"),
        (f"{ADD_TEST}@pytest.mark.skip\n{HALVE_TEST}", ADD_TEST),
    ],
)
def test_an_edit_that_leaves_every_check_in_force_raises_nothing(old, new):
    assert find([changed("test_m.py", old, new)]) == []


def test_a_file_of_base_classes_may_move_out_of_the_runners_sight():
    moved = changed("tests/bases/maths.py", TESTS, TESTS, "tests/test_base.py")
    assert kinds(moved) == ["test_deleted"]
    assert kinds(moved, changed("tests/test_m.py", "", "from tests.bases.maths import *\n")) == []
