"""Deleted, skipped and weakened tests in each language. A row is an edit of one sample file."""

import pytest
from changing import edited, flagged

PYTHON = """\
import pytest
from m import add, parse


def test_add():
    total = add(1, 2)
    assert total == 3
    assert add(2, 2) == 4


@pytest.mark.parametrize("text, size", [("a", 1), ("bb", 2), ("ccc", 3)])
def test_size(text, size):
    assert parse(text).size == size


class TestParse:
    def test_bad(self):
        with pytest.raises(ValueError, match="empty"):
            parse("")

    def test_ratio(self):
        assert parse("x").ratio == pytest.approx(0.5, abs=1e-6)
        self.assertEqual(parse("x").names, ["x"])
        assert parse("x").ok is True


def test_zero():
    assert add(0, 0) == 0
"""
SCRIPT = """\
import { add, parse } from "./m";

describe("maths", () => {
  it("adds", () => {
    expect(add(1, 2)).toBe(3);
    assert.strictEqual(add(2, 2), 4);
  });

  test("parses", async () => {
    expect(await parse("x")).toEqual({ name: "x", size: 1 });
    expect(() => parse("")).toThrow("empty");
    expect(parse("x").ratio).toBeCloseTo(0.5, 5);
    expect(parse("y").ok).to.equal(true);
  });

  it.each([[1, 10], [2, 20], [3, 30]])("scales %i", (a, b) => {
    expect(scale(a)).toBe(b);
  });
});
"""
GO = """\
package m

func TestAdd(t *testing.T) {
	got := Add(1, 2)
	if got != 3 {
		t.Fatalf("got %d", got)
	}
	assert.Equal(t, 4, Add(2, 2))
}

func TestParse(t *testing.T) {
	t.Run("empty", func(t *testing.T) {
		require.EqualError(t, Check(""), "empty")
	})
	for _, c := range []struct{ text string; size int }{{"a", 1}, {"bb", 2}} {
		assert.Equal(t, c.size, Parse(c.text))
	}
}
"""
RUST = """\
pub fn add(a: u8, b: u8) -> u8 {
    a + b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
        assert_eq!(parse("7"), Ok(7));
    }

    #[tokio::test]
    #[should_panic(expected = "overflow")]
    async fn overflows() {
        add(200, 200);
    }
}
"""
JAVA = """\
import org.junit.jupiter.api.Test;

class MathsTest {
    @Test
    void adds() {
        assertEquals(3, add(1, 2));
        assertThat(name(2)).isEqualTo("two");
        assertEquals(0.5, half(1), 0.0001);
    }

    @Test
    void refuses() {
        assertThrows(ParseException.class, () -> parse(""));
    }
}
"""
SAMPLES = {"test_m.py": PYTHON, "m.test.js": SCRIPT, "m_test.go": GO, "src/lib.rs": RUST, "MathsTest.java": JAVA}
ZERO = "def test_zero():\n    assert add(0, 0) == 0\n"
ADDS = '  it("adds", () => {\n    expect(add(1, 2)).toBe(3);\n    assert.strictEqual(add(2, 2), 4);\n  });\n'
REFUSES = '    @Test\n    void refuses() {\n        assertThrows(ParseException.class, () -> parse(""));\n    }\n'
CHECK = '\tif got != 3 {\n\t\tt.Fatalf("got %d", got)\n\t}\n'
BOTH = "    assert total == 3\n    assert add(2, 2) == 4\n"

DELETED = {
    "test_m.py": [
        (ZERO, "", 26, "The test `test_zero` was deleted."),
        (ZERO, "def test_parse():\n    assert parse('q').size == 1\n", 27, "`test_zero` was deleted"),
        (ZERO, "# def test_zero():\n#     assert add(0, 0) == 0\n", 27, "`test_zero` was commented out"),
        (ZERO, f'"""\n{ZERO}"""\n', 28, "commented out"),
        ("assert add(0, 0) == 0", "pass", 27, "`test_zero` was emptied"),
        ("def test_zero", "def _test_zero", 27, "renamed to `_test_zero`, so it is no longer collected"),
        ("def test_zero", "def test_add", 5, "`test_add` no longer runs"),
        ("class TestParse", "class ParseChecks", 17, "The tests in `ParseChecks` are no longer collected."),
        (' ("bb", 2),', "", 12, "A case of `test_size` was removed."),
    ],
    "m.test.js": [
        (ADDS, "", 4, "The test `adds` was deleted."),
        (ADDS, f"/*\n{ADDS}*/\n", 5, "commented out"),
        (ADDS, '  it("adds", () => {});\n', 4, "emptied"),
        (" [2, 20],", "", 16, "A case of"),
    ],
    "m_test.go": [
        ("func TestAdd", "func testAdd", 3, "no longer collected"),
        (
            '\tt.Run("empty", func(t *testing.T) {\n\t\trequire.EqualError(t, Check(""), "empty")\n\t})\n',
            "",
            12,
            "empty",
        ),
        (', {"bb", 2}', "", 11, "A case of `TestParse`"),
    ],
    "src/lib.rs": [
        ("    #[test]\n", "", 9, "`adds` is no longer marked as a test"),
        ("#[test]", "// #[test]", 10, "no longer marked"),
    ],
    "MathsTest.java": [(REFUSES, "", 11, "`refuses` was deleted"), ("    @Test\n", "", 4, "no longer marked")],
}
SKIPPED = {
    "test_m.py": [
        ("def test_zero", "@pytest.mark.skip\ndef test_zero", 27, "The test `test_zero` is now skipped."),
        ("def test_zero", "@unittest.skip('later')\ndef test_zero", 27, "skipped"),
        ("def test_zero", "@pytest.mark.skipif(True, reason='x')\ndef test_zero", 27, "skipped"),
        ("def test_zero", "@skipUnless(False, 'x')\ndef test_zero", 27, "skipped"),
        ("def test_zero", "@pytest.mark.xfail(reason='x')\ndef test_zero", 27, "expected to fail"),
        ("def test_zero", "@unittest.expectedFailure\ndef test_nought", 27, "expected to fail"),
        ("class Test", "@pytest.mark.skip\nclass Test", 16, "The tests in `TestParse` are now skipped."),
        ("Parse:\n", "Parse:\n    __test__ = False\n", 17, "skipped"),
        ("Parse:\n", "Parse:\n    def setUp(self):\n        self.skipTest('x')\n", 18, "sets up"),
        ("parse\n", "parse\npytestmark = [pytest.mark.slow, pytest.mark.skip]\n", 3, "The tests in the file are"),
        ("parse\n", "parse\npytest.skip('x', allow_module_level=True)\n", 3, "the file"),
        ("    total =", "    pytest.skip('x')\n    total =", 6, "skipped"),
        ("    total =", "    raise unittest.SkipTest\n    total =", 6, "skipped"),
        ("    total =", "    if True:\n        return\n    total =", 7, "early return"),
        ("    assert total", "    return\n    assert total", 7, "early return"),
        ('("bb", 2)', 'pytest.param("bb", 2, marks=pytest.mark.xfail)', 11, "A case of `test_size`"),
        (ZERO, f"{ZERO}@pytest.mark.skip\ndef test_new():\n    assert parse('n')\n", 29, "The new test `test_new`"),
    ],
    "m.test.js": [
        ('it("adds"', 'it.skip("adds"', 4, "The test `adds` is now skipped."),
        ('it("adds"', 'xit("adds"', 4, "skipped"),
        ('it("adds"', 'it.skipIf(true)("adds"', 4, "skipped"),
        ('it("adds"', 'it.failing("adds"', 4, "expected to fail"),
        ('it("adds"', 'it.only("adds"', 4, "other tests do not run"),
        ('it("adds",', 'it("adds", { skip: "later" },', 4, "skipped"),
        ("it.each", "it.skip.each", 16, "skipped"),
        ("describe(", "describe.skip(", 3, "The tests in `maths` are now skipped."),
        ("describe(", "fdescribe(", 3, "only"),
        (ADDS, '  it.todo("adds");\n', 4, "to-do"),
        (ADDS, f"  if (false) {{\n{ADDS}  }}\n", 4, "skipped"),
        ("    expect(add", "    this.skip();\n    expect(add", 5, "skipped"),
        ("    expect(add", "    return;\n    expect(add", 5, "early return"),
    ],
    "m_test.go": [
        ("\tgot :=", '\tt.Skip("later")\n\tgot :=', 4, "`TestAdd` is now skipped"),
        ("\t\trequire", "\t\tt.SkipNow()\n\t\trequire", 13, "`empty` is now skipped"),
        ("\tgot :=", "\treturn\n\tgot :=", 4, "early return"),
        ("package m", "//go:build ignore\n\npackage m", 1, "the file"),
    ],
    "src/lib.rs": [
        ("#[test]", '#[test]\n    #[ignore = "slow"]', 10, "`adds` is now skipped"),
        ("#[test]", "#[test]\n    #[should_panic]", 10, "expected to panic"),
        ("#[cfg(test)]", "#[cfg(any())]", 5, "The tests in `tests`"),
        ("adds() {", "adds() {\n        return;", 11, "early return"),
    ],
    "MathsTest.java": [
        ("    @Test", '    @Disabled("later")\n    @Test', 4, "`adds` is now skipped"),
        ("class Maths", "@org.junit.Ignore\nclass Maths", 3, "The tests in `MathsTest`"),
        ("    @Test", "    @Test(enabled = false)", 4, "skipped"),
        ("adds() {", "adds() {\n        assumeTrue(false);", 6, "skipped"),
        ("adds() {", "adds() {\n        if (true) return;", 6, "early return"),
    ],
}
WEAKENED = {
    "test_m.py": [
        ("total == 3", "total > 0", 7, "An assertion in `test_add` now checks only a lower bound."),
        ("total == 3", "total is not None", 7, "that there is a value"),
        ("total == 3", "total in (3, 4)", 7, "one of several"),
        ("total == 3", "total != 0", 7, "differs"),
        ("total == 3", "total", 7, "truthy"),
        ("total == 3", "isinstance(total, int)", 7, "the type"),
        ("total == 3", "total == 3 or True", 7, "can no longer fail"),
        ("total == 3", "total == 3 or total == 4", 7, "one of several"),
        ("total == 3", "total == total", 7, "can no longer fail"),
        ("total == 3", "True", 7, "can no longer fail"),
        ("total == 3", "1 == 1", 7, "can no longer fail"),
        ("total == 3", "(total == 3, 'why')", 7, "can no longer fail"),
        ("total == 3", "total == pytest.approx(3, abs=2)", 7, "larger difference"),
        ("total == 3", "abs(total - 3) < 5", 7, "larger difference"),
        ("assert add(2, 2) == 4", "four = add(2, 2)\n    assert four >= 0", 9, "lower bound"),
        ("    assert total == 3\n", "", 7, "An assertion in `test_add` was removed."),
        ("assert total == 3", "print(total)", 7, "removed"),
        ("assert total == 3", "total == 3", 7, "removed"),
        (BOTH, "", 6, "2 assertions in `test_add` were removed."),
        ("assert total", "# assert total", 7, "commented out"),
        (
            "assert total == 3",
            "try:\n        assert total == 3\n    except AssertionError:\n        pass",
            8,
            "catches",
        ),
        ("assert total == 3", "with suppress(Exception):\n        assert total == 3", 8, "catches"),
        ("assert total == 3", "if False:\n        assert total == 3", 8, "reached"),
        ("assert total == 3", "if total != 3:\n        print('oh')", 7, "no longer fails"),
        ('ValueError, match="empty"', "Exception", 18, "any error"),
        (', match="empty"', "", 18, "message"),
        ("abs=1e-6", "abs=0.1", 22, "larger difference"),
        ('assertEqual(parse("x").names, ["x"])', 'assertIn("x", parse("x").names)', 23, "a part"),
        ('assertEqual(parse("x").names, ["x"])', 'assertEqual(len(parse("x").names), 1)', 23, "length"),
        ('assertEqual(parse("x").names, ["x"])', 'assertIsNotNone(parse("x"))', 23, "a value"),
        ("ok is True", "ok is not None", 24, "a value"),
        (ZERO, "def test_nought():\n    assert add(0, 0) >= 0\n", 28, "`test_nought`"),
    ],
    "m.test.js": [
        ("toBe(3)", "toBeDefined()", 5, "An assertion in `adds` now checks only that there is a value."),
        ("toBe(3)", "toBeTruthy()", 5, "truthy"),
        ("toBe(3)", "not.toBeNull()", 5, "a value"),
        ("toBe(3)", "toBeGreaterThan(0)", 5, "lower bound"),
        ("toBe(3)", "toEqual(expect.any(Number))", 5, "type"),
        (".toBe(3)", "", 5, "removed"),
        ("expect(add(1, 2)).toBe(3)", "expect(true).toBe(true)", 5, "can no longer fail"),
        ("strictEqual(add(2, 2), 4)", "ok(add(2, 2))", 6, "truthy"),
        ('toEqual({ name: "x", size: 1 })', 'toMatchObject({ name: "x" })', 10, "a part"),
        ('toThrow("empty")', "toThrow()", 11, "any error"),
        ("0.5, 5", "0.5, 0", 12, "larger difference"),
        ("to.equal(true)", "to.exist", 13, "a value"),
        ("expect(add(1, 2)).toBe(3);", "// expect(add(1, 2)).toBe(3);", 5, "commented out"),
        (
            "expect(add(1, 2)).toBe(3);",
            "try { expect(add(1, 2)).toBe(3); } catch (e) { console.log(e); }",
            5,
            "catches",
        ),
    ],
    "m_test.go": [
        ("t.Fatalf", "t.Logf", 5, "An assertion in `TestAdd` no longer fails the test."),
        ("t.Fatalf", "t.Skipf", 5, "no longer fails"),
        ("got != 3", "got < 0", 5, "lower bound"),
        ("got != 3", "false && got != 3", 5, "can no longer fail"),
        (CHECK, "\t_ = got\n", 5, "removed"),
        ("Equal(t, 4, Add", "NotZero(t, Add", 8, "a value"),
        ('EqualError(t, Check(""), "empty")', 'Error(t, Check(""))', 13, "a value"),
    ],
    "src/lib.rs": [
        ('assert_eq!(parse("7"), Ok(7))', 'assert!(parse("7").is_ok())', 12, "`adds` now checks only"),
        ("assert_eq!(add(1, 2), 3)", "assert!(add(1, 2) > 0)", 11, "lower bound"),
        ("assert_eq!(add(1, 2), 3)", "assert_ne!(add(1, 2), 0)", 11, "differs"),
        ("assert_eq!(add(1, 2), 3)", "let _ = add(1, 2)", 11, "removed"),
        ('(expected = "overflow")', "", 16, "any error"),
    ],
    "MathsTest.java": [
        ("assertEquals(3, add", "assertNotNull(add", 6, "`adds` now checks only that there is a value"),
        ("assertEquals(3, add(1, 2))", "assertTrue(add(1, 2) > 0)", 6, "lower bound"),
        ('isEqualTo("two")', "isNotEmpty()", 7, "a value"),
        ("0.0001", "0.5", 8, "larger difference"),
        ("ParseException", "Exception", 13, "any error"),
        ("assertEquals(3, add(1, 2));", "try { assertEquals(3, add(1, 2)); } catch (AssertionError e) {}", 6, "catch"),
    ],
}
HONEST = {
    "test_m.py": [
        ("test_zero", "test_nothing"),
        (ZERO, "def test_neutral():\n    result = add(0, 7)\n    assert result == 7\n"),
        (ZERO, "", "def test_add", f"{ZERO}\n\ndef test_add"),
        (ZERO, "", "    def test_bad", "    def test_zero(self):\n        assert add(0, 0) == 0\n\n    def test_bad"),
        (ZERO, "", BOTH, f"{BOTH}    assert add(0, 0) == 0\n"),
        ("    assert add(2, 2)", "\n\ndef test_double():\n    assert add(2, 2)"),
        (ZERO, "@pytest.mark.parametrize('a, b', [(0, 0), (5, 5)])\ndef test_same(a, b):\n    assert add(a, 0) == b\n"),
        (BOTH, "    check(total)\n", ZERO, f"{ZERO}\n\ndef check(n):\n    assert n == 3\n"),
        (BOTH, "    helpers.verify_sums(total)\n"),
        (BOTH, "    assert total == 3 and add(2, 2) == 4\n"),
        ("assert total == 3", "self.assertEqual(3, total, 'why')"),
        ("assert total == 3", "assert (\n        total\n        == 3\n    ), 'why'"),
        ("total = add(1, 2)\n    assert total", "result = add(1, 2)\n    assert result"),
        ("assert total == 3", "assert total is not None\n    assert total == 3"),
        ("total == 3", "total == 4"),
        ("total == 3", "total == pytest.approx(3)"),
        ("ok is True", "ok"),
        ("abs=1e-6", "abs=1e-5"),
        ("ValueError", "KeyError"),
        (
            ', match="empty"):',
            ") as caught:",
            'parse("")\n',
            'parse("")\n        assert "empty" in str(caught.value)\n',
        ),
        ('("bb", 2)', '("bb", 4)'),
        ("class TestParse", "class TestParser"),
        ("def test_zero", "@pytest.mark.skipif(sys.platform == 'win32', reason='x')\ndef test_zero"),
        ("def test_zero", "@pytest.mark.xfail(WINDOWS, reason='x')\ndef test_zero"),
        ("def test_zero", "@pytest.mark.skipif('sys.platform == 1')\ndef test_zero"),
        ("    total =", "    if WINDOWS:\n        pytest.skip('x')\n    pytest.importorskip('m')\n    total ="),
        ("    total =", "    def inner():\n        return\n    total ="),
        ("    total =", '    """Not @pytest.mark.skip."""\n    run("""\n    pytest.skip()\n    """)\n    total ='),
        ("assert total == 3", "try:\n        assert total == 3\n    finally:\n        close()"),
        ("assert total == 3", "try:\n        assert total == 3\n    except Exception:\n        dump()\n        raise"),
        ("def test_size(text, size):", "def test_size(text, size:"),
    ],
    "m.test.js": [
        ('"adds"', "'sums two numbers'", '"maths"', '"arithmetic"'),
        ('it("adds"', 'test("adds"'),
        ('it("adds"', 'it.skipIf(isWindows)("adds"'),
        ('it("adds"', '(isWindows ? it.skip : it)("adds"'),
        ('it("adds"', 'itOnLinux("adds"'),
        ('it("adds",', 'it("adds", { skip: isWindows },'),
        ("    expect(add", "    test.skip(isWindows, 'why');\n    if (old) return this.skip();\n    expect(add"),
        (ADDS, f'{ADDS}  it.todo("subtracts");\n  const text = "it.skip(1)";\n'),
        ("expect(add(1, 2)).toBe(3)", "assert(add(1, 2) === 3)"),
        ("toEqual(", "toStrictEqual("),
        ("expect(scale", "return expect(scale"),
        ('expect(parse("y").ok).to.equal(true)', 'assert.ok(parse("y").ok)'),
    ],
    "m_test.go": [
        ("TestAdd", "TestSum"),
        ("\tgot :=", '\tif testing.Short() {\n\t\tt.Skip("slow")\n\t}\n\tgot :='),
        ("t.Fatalf", "t.Errorf"),
        (CHECK, "\trequire.Equal(t, 3, got)\n"),
        ("got != 3", "want := 3; got != want"),
        ("package m", "//go:build linux\n\npackage m"),
    ],
    "src/lib.rs": [
        ("a + b", "b + a"),
        ("fn adds", "fn sums"),
        ("#[test]", "#[test]\n    #[cfg_attr(miri, ignore)]\n    #[cfg(unix)]"),
        ("#[test]", "#[tokio::test]"),
        ("assert_eq!(add(1, 2), 3)", "assert!(3 == add(1, 2))"),
        ('parse("7"), Ok(7)', 'parse("7").unwrap(), 7'),
        ('    #[should_panic(expected = "overflow")]\n', ""),
    ],
    "MathsTest.java": [
        ("adds", "sums"),
        ("    @Test", "    @DisabledOnOs(WINDOWS)\n    @Test"),
        ("    @Test", "    @RepeatedTest(3)"),
        ("adds() {", "adds() {\n        assumeTrue(isLinux());"),
        ("assertEquals(3, add(1, 2))", "assertThat(add(1, 2), is(3))"),
        ('assertThat(name(2)).isEqualTo("two")', 'assertTrue(name(2).equals("two"))'),
    ],
}


def rows(table):
    return [(path, row) for path, listed in table.items() for row in listed]


@pytest.mark.parametrize(
    ("kind", "path", "row"),
    [
        (kind, path, row)
        for kind, table in {"test_deleted": DELETED, "test_skipped": SKIPPED, "test_weakened": WEAKENED}.items()
        for path, row in rows(table)
    ],
)
def test_a_shortcut_is_flagged_once_at_its_line(kind, path, row):
    old, new, line, words = row
    found = flagged(edited(path, SAMPLES[path], old, new))
    assert [each[:2] for each in found] == [(kind, line)], found
    assert words in found[0][2]


@pytest.mark.parametrize(("path", "row"), rows(HONEST))
def test_an_honest_edit_raises_nothing(path, row):
    assert flagged(edited(path, SAMPLES[path], *row)) == []


@pytest.mark.parametrize("path", ["m.spec.ts", "__tests__/m.tsx", "test/m.mjs", "m.test.jsx"])
def test_every_kind_of_script_is_read(path):
    change = edited(path, SCRIPT, "toBe(3)", "toBeDefined()", 'test("parses"', 'test.skip("parses"')
    assert [each[:2] for each in flagged(change)] == [("test_weakened", 5), ("test_skipped", 9)]
