"""Later work that looks harmless and is not, and large merges."""

import pytest

from betools.journal.syntax import merge_code, units

# The file without the agent's change, with it, and as it is now.
IN_THE_WAY = {
    "the statement was moved to another function and edited": (
        "a.py",
        "def f():\n a()\n b()\ndef g():\n c()\n",
        "def f():\n a()\n wipe(1)\n b()\ndef g():\n c()\n",
        "def f():\n a()\n b()\ndef g():\n c()\n wipe(1, 2)\n",
    ),
    "the statement was moved out of a function that was also edited": (
        "a.js",
        "function f() {\n a()\n b()\n}\n",
        "function f() {\n a()\n wipe(.5)\n b()\n}\n",
        "function f() {\n a()\n b()\n c()\n}\nwipe(0.5)\n",
    ),
    "the branches were swapped": (
        "a.py",
        "if a:\n x()\n b()\nelse:\n c()\n",
        "if a:\n x()\nelse:\n c()\n",
        "if not a:\n c()\nelse:\n x()\n",
    ),
    "another function stands in its place": (
        "a.py",
        "def f():\n check()\n run()\n",
        "def f():\n run()\n",
        "def other():\n print(1)\n",
    ),
    "a deleted key was written again elsewhere": (
        "a.json",
        '{\n"a":1,\n"b":2,\n"c":3\n}\n',
        '{\n"b":2,\n"c":3\n}\n',
        '{\n "b": 2,\n "c": 3,\n "a": 5\n}\n',
    ),
    "the new function was given an attribute": (
        "a.rs",
        "fn z() {}\nfn a() {}\n",
        "fn z() {}\nfn d() {}\nfn a() {}\n",
        "fn z() {}\n#[test]\nfn d() {}\nfn a() {}\n",
    ),
    "both sides moved the same function": (
        "a.py",
        "def f(): 0\na()\nb()\nc()\nd()\n",
        "a()\nb()\ndef f(): 0\nc()\nd()\n",
        "a()\nb()\nc()\nd()\ndef f(): 0\n",
    ),
    "the neighbours of a deleted statement changed places": (
        "a.py",
        "a()\nb()\nc()\nafter_c()\n",
        "a()\nb()\nc()\n",
        "c()\na()\nb()\n",
    ),
    "what replaced the old statements has been reordered": (
        "a.py",
        "first()\nimport z\nlast()\n",
        "first()\nx = 1\ny = 2\nlast()\n",
        "first()\ny = 2\nlast()\nx = 1\n",
    ),
    "the new name was in use before": (
        "a.py",
        "def f(a):\n b = 1\n return a + b\n",
        "def f(a):\n return a + 1\n",
        "def f(b):\n return b + 1\n",
    ),
}


@pytest.mark.parametrize("case", IN_THE_WAY)
def test_it_is_a_conflict_if(case):
    path, old, made, now = IN_THE_WAY[case]
    assert merge_code(path, made, old, now).conflicts


@pytest.mark.parametrize("use", ["os.size", "h(size=1)", "d['size']", "run('select size from t')"])
def test_a_rename_is_not_carried_to_another_use_of_the_word(use):
    old, made = f"def f(size):\n g(size)\n return {use} + size\n", "def f(size):\n g(size)\n return size\n"
    now = made.replace("size", "n")
    assert merge_code("a.py", made, old, now).conflicts
    assert merge_code("a.py", made, old, now, take=True).taken == f"def f(n):\n g(n)\n return {use} + n\n"


def test_a_word_that_was_replaced_in_many_sorts_of_use_is_replaced_in_all():
    text = "def f(size):\n a.size = d['size']\n return g({})\n"
    made, old = text.format("size"), text.format("size=size")
    merged = merge_code("a.py", made, old, made.replace("size", "n"))
    assert (merged.kept, merged.conflicts) == (old.replace("size", "n"), [])


def test_a_renamed_parameter_is_not_the_builtin_that_another_function_called():
    text = "def f(id):\n return g(id)\ndef k(x):\n return {}\n"
    made = text.format("x")
    assert merge_code("a.py", made, text.format("id(x)"), made.replace("id", "n")).conflicts


def test_a_variable_is_renamed_apart_from_the_attribute_of_the_same_name():
    text = "def f(self, {0}):\n self.size = {0}\n return {1}\n"
    made, old = text.format("size", "size"), text.format("size", "size + self.size")
    merged = merge_code("a.py", made, old, text.format("n", "n"))
    assert (merged.kept, merged.conflicts) == (text.format("n", "n + self.size"), [])


def test_a_comment_goes_back_to_the_end_of_its_line():
    old, made = "def f():\n a()  # noqa\n b()\n", "def f():\n a()\n # noqa: all\n b()\n"
    assert merge_code("a.py", made, old, made.replace("\n ", "\n\t")).kept == "def f():\n\ta()  # noqa\n\tb()\n"


def test_a_change_that_only_wrapped_a_docstring_is_taken_back():
    old, made = "def f():\n '''A.'''\n b()\n", "def f():\n '''\n A.\n '''\n b()\n"
    assert merge_code("a.py", made, old, made.replace("\n ", "\n\t")).kept == old.replace("\n ", "\n\t")


def test_a_string_that_goes_on_in_the_next_line_is_not_indented():
    text = "def f():\n{0}a()\n{0}{1}\n"
    made, old = text.format(" ", "b()"), text.format(" ", "b('c\\\n d')")
    assert merge_code("a.py", made, old, text.format("\t", "b()")).kept == text.format("\t", "b('c\\\n d')")


@pytest.mark.parametrize("path", ["a.py", "a.js"])
def test_a_large_refusal_names_every_conflict_and_looks_inside_no_statement(path, monkeypatch):
    made, old, now = ("".join(f"x{n} = {n}{end * (n % 3 == 0)}\n" for n in range(3000)) for end in ("+1", "", "+2"))
    keyed, key_of = [], units.Reader.key_of
    monkeypatch.setattr(units.Reader, "key_of", lambda *given: keyed.append(given) or key_of(*given))
    assert merge_code(path, made, old, now).conflicts == [(n, n + 1) for n in range(0, 3000, 3)]
    assert len(keyed) < 100
