"""Deleting a function by name, and moving it."""

import re

import pytest

from support import refused


def function(name):
    return {"kind": "function", "value": name}


def move(name, to="new.py", file="m.py"):
    return {"op": "move", "file": file, "target": function(name), "to": to}


# In each text, the lines that start with a minus are those that deleting `f` takes out.
DELETIONS = {
    "middle.py": "import os\n\n\n-# Does f.\n-@cache\n-def f():\n-    pass\n-\n-\ndef g():\n    pass\n",
    "last.py": "def g():\n    pass\n    # of g\n-\n-\n-def f():\n-    pass\n",
    "first.py": "-def f():\n-    pass\n-\n-\ndef g():\n    pass\n",
    "method.py": "class A:\n    def g(self):\n        pass\n-\n-    def f(self):\n-        pass\n\n\nx = 1\n",
    "opening.py": "class A:\n-    def f(self):\n-        pass\n-\n    def g(self):\n        pass\n",
    "overloads.py": "x = 1\n\n\n-@overload\n-def f(a: int): ...\n-\n-\n-# Or text.\n-@t.overload\n-def f(a: str): ...\n"
    "-def f(a):\n-    pass\n-\n-\ny = 2\n",
    "script.py": "#!/usr/bin/env python\n-def f():\n-    pass\n\n\nx = 1\n",
    "section.py": "x = 1\n\n# ---- Helpers ----\n-# Does f.\n-def f():\n-    pass\n\n\ny = 2\n",
    "string.py": 'x = """\n# no comment"""\n-def f():\n-    pass\ny = 2\n',
    "trailing.py": "x = 1  # of x\n-def f():\n-    pass\ny = 2\n",
    "overloads.ts": "function g(a: 1): 1\nfunction g(a) {}\n\n-/** One. */\n"
    "-export function f(a: 1): 1;\n-\n-/**\n- * Two.\n"
    "- */\n-export function f(\n-  a: 2,\n-): 2;\n-export function f(a: any) {\n-  return a;\n-}\n-\nlet x = 1;\n",
    "method.ts": "class A {\n  g() {}\n-\n-  /** F. */\n-  f(a: 1): 1;\n-  f(a: any) {\n-    return a;\n-  }\n}\n",
    "arrow.js": "// Apart.\n\n-/** F. */\n-// eslint-disable-next-line\n-export const f = () => {\n"
    "-  g();\n-};\n-\ng();\n",
    "licence.js": "/* Copyright 2020 */\n-function f() {\n-}\n\ng();\n",
    "a.go": "package a\n\n-// f does.\n-//\n-//go:noinline\n-func f() {\n-}\n-\nfunc g() {\n}\n",
    "a.rs": "//! The module.\n-/// Does f.\n-#[inline]\n-fn f() {\n-}\n\nfn g() {}\n",
    "A.java": "class A {\n  int x;\n\n-  /**\n-   * F.\n-   */\n-  @Override\n-  void f() {\n-  }\n-\n"
    "  void g() {}\n}\n",
    "A.cs": "class A\n{\n    #region R\n-    /// <summary>F.</summary>\n-    void f()\n-    {\n-    }\n"
    "    #endregion\n}\n",
    "a.rb": "class A\n  def g\n  end\n-\n-  # Does f.\n-  def f\n-  end\nend\n",
    "interface.ts": "interface I { f(): void }\n-\n-export function f() {}\n",
    "spread.ts": "declare namespace N {\nfunction f(): void;\n}\n-function f() {}\n",
    "stubs.py": "class P:\n    @overload\n    def f(self): ...\n-\n-\n-def f():\n-    pass\n",
    "closing.py": "-def f():\n-    pass\n-    # Of f.\n-\n-\n# Of x.\nx = 1\n",
    "typedef.js": "/** @typedef {number} N */\n-function f() {}\n",
    "region.go": "package a\n-\n-// f gives the\n-// region of a bucket.\n-func f() {}\n",
    "heredoc.sh": "-f() { cat <<E; }\n-hello\n-E\nls\n",
    "heredoc.rb": "-def f = <<~E\n-  hello\n-E\nx = 1\n",
    "sig.rb": "class A\n-  # Does f.\n-  sig { void }\n-  def f\n-  end\n-\n  def g\n  end\nend\n",
    "a.md": '# T\n\n-<a id="f"></a>\n-## f\n-\n-Text.\n-\n<a id="g"></a>\n## g\n',
    "a.vue": "<script>\nlet x\n-\n-/** F. */\n-function f() {\n-}\n</script>\n",
}


@pytest.mark.parametrize(("name", "ending"), [*((name, "\n") for name in DELETIONS), ("overloads.ts", "\r\n")])
def test_a_deleted_function_takes_what_belongs_to_it(project, ws, name, ending):
    lines = DELETIONS[name].replace("\n", ending).encode().splitlines(keepends=True)
    project[name] = before = b"".join(line.removeprefix(b"-") for line in lines)
    result = ws.delete(name, target=function("f"))
    assert project[name] == b"".join(line for line in lines if not line.startswith(b"-"))
    gone = "".join(line[1:] for line in DELETIONS[name].splitlines(keepends=True) if line.startswith("-"))
    assert ws.chips.get(result.chip).text.strip() == gone.strip()
    ws.rollback()
    assert project[name] == before


def module(*names):
    return "\n\n".join(f"def {name}():\n    pass\n" for name in names).encode()


@pytest.mark.parametrize("gone", ["ab", "bc", "cd", "ac", "abcd"])
def test_neighbours_are_deleted_in_one_call(project, ws, gone):
    project["m.py"] = module(*"abcd")
    ws.apply([{"op": "delete", "target": function(name)} for name in gone], file="m.py")
    assert project["m.py"] == module(*(name for name in "abcd" if name not in gone))


def test_blank_lines_that_another_edit_uses_stay(project, ws):
    project["m.py"] = module(*"abc")
    ws.apply(
        [{"op": "delete", "target": function("b")}, {"op": "insert", "after_line": 4, "content": "x = 1"}], file="m.py"
    )
    assert project["m.py"] == module("a") + b"\n\nx = 1\n\n\n" + module("c")
    with refused("invalid", "overlap"):
        ws.apply([{"op": "delete", "target": function("a")}] * 2, file="m.py")


def test_a_replacement_that_repeats_the_doc_comment_does_not_double_it(project, ws):
    project["a.js"] = b"/**\n * Old.\n */\nfunction f() {}\n"
    ws.replace("a.js", target=function("f"), content="function f(a) {}")
    assert project["a.js"] == b"/**\n * Old.\n */\nfunction f(a) {}\n"
    ws.replace("a.js", target=function("f"), content="/**\n * New.\n */\nfunction f(b) {}")
    assert project["a.js"] == b"/**\n * New.\n */\nfunction f(b) {}\n"


def test_a_move_is_one_entry_that_leaves_both_files_tidy(project):
    documented = b"# Does b.\n" + module("b")
    project["m.py"] = module("a") + b"\n\n" + documented + b"\n\nb()\n"
    project["n.py"] = (module("x") + b"\n\nif __name__ == '__main__':\n    x()\n").replace(b"\n", b"\r\n")
    before = project.files()
    reply = project.serve()("be-apply", edits=[{"op": "move", "file": "m.py", "target": function("b"), "to": "n.py"}])
    assert project["m.py"] == module("a") + b"\n\nb()\n"
    assert project["n.py"] == before["n.py"].replace(b"if _", (documented + b"\n\nif _").replace(b"\n", b"\r\n"))
    assert "m.py still mentions b." in reply["warnings"][0]
    project.json("rollback")
    assert project.files() == before
    assert project.json("move", "m.py", "lib/new.py", "--target", "function:b")["files"] == 2
    assert project["lib/new.py"] == documented


@pytest.mark.parametrize(
    ("name", "to", "order"),
    [
        ("a", "", "bca"),
        ("c", ":0", "cab"),
        ("a", ":6", "bac"),
        ("a", ":8", "bac"),
        ("b", ":4", "abc"),
        ("b", ":-1", "acb"),
    ],
)
def test_a_function_moves_within_its_file(project, ws, name, to, order):
    project["m.py"] = module(*"abc")
    ws.move("m.py", f"m.py{to}", target=function(name))
    assert project["m.py"] == module(*order)


def test_several_functions_move_into_a_file_that_the_same_call_writes(project, ws):
    project["m.py"] = module(*"abc")
    moves = [{"op": "move", "file": "m.py", "target": function(name), "to": "n.py"} for name in "cb"]
    ws.apply([*moves, {"op": "write", "file": "n.py", "content": "import os\n"}])
    assert project.files() == {"m.py": module("a"), "n.py": b"import os\n\n\n" + module("c", "b")}


METHOD = 'class A:\n    x = 1\n\n    def f(self):\n        """Do.\n\n        More."""\n        return """a\n    b"""\n'


@pytest.mark.parametrize(
    ("there", "to", "expected"),
    [
        ("", "", 'def f(self):\n    """Do.\n\n    More."""\n    return """a\n    b"""\n'),
        (
            "class B:\n\tdef g(self):\n\t\tpass\n\n\ny = 1\n",
            "",
            'class B:\n\tdef g(self):\n\t\tpass\n\n\tdef f(self):\n\t\t"""Do.\n\n\t\tMore."""\n'
            '\t\treturn """a\n    b"""\n\n\ny = 1\n',
        ),
    ],
)
def test_a_method_is_indented_for_its_place_but_its_strings_are_not(project, ws, there, to, expected):
    project["m.py"], project["n.py"] = METHOD.encode(), there.encode()
    ws.move("m.py", f"n.py{to}", target=function("A.f"))
    assert project.files() == {"m.py": b"class A:\n    x = 1\n", "n.py": expected.encode()}


def test_a_method_goes_inside_the_braces_and_never_between_another_and_its_comment(project, ws):
    project["A.java"] = b"class A {\n  void f() {\n  }\n\n  void g() {\n  }\n}\n"
    project["B.java"] = b"class B {\n  /** H. */\n  void h() {\n  }\n}\n"
    ws.move("A.java", "B.java", target=function("f"))
    ws.move("A.java", "B.java:2", target=function("g"))
    assert project.files() == {
        "A.java": b"class A {\n}\n",
        "B.java": b"class B {\n  void g() {\n  }\n\n  /** H. */\n  void h() {\n  }\n\n  void f() {\n  }\n}\n",
    }


def test_a_move_to_a_doubtful_place_is_refused(project, ws):
    project["m.py"], project["n.py"] = (
        METHOD.encode(),
        b"class B:\n    pass\nclass C:\n    def g(self):\n        pass\n",
    )
    before = project.files()
    with refused("ambiguous") as caught:
        ws.move("m.py", "n.py", target=function("f"))
    assert "n.py:5 for C" in caught.value.hint
    for file, to, target in (
        ("m.py", "n.py:4", "f"),
        ("m.py", "m.py:2", "A"),
        ("m.py", "n.py:9", "f"),
        ("m.py", ".", "f"),
    ):
        with refused("invalid"):
            ws.move(file, to, target=function(target))
    assert project.files() == before


def test_lines_move_as_they_are_and_follow_their_view(project, ws):
    project["a"], project["b"] = "1\n  é\n3\n".encode("utf-16"), b"x\ny"
    view = ws.read("a").viewed_code_id
    ws.insert("a:0", content="0")
    ws.move("a:2", "b:1", viewed_code_id=view)
    assert project.files() == {"a": "0\n1\n3\n".encode("utf-16"), "b": "x\n  é\ny".encode()}
    with refused("invalid", "which this call takes out"):
        ws.move("a:1-3", "a:1")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (2, "mod t {\n    use a;\n\n    fn f() {\n        1\n    }\n\n    fn g() {}\n}\n"),
        (4, "mod t {\n    use a;\n\n    fn g() {}\n\n    fn f() {\n        1\n    }\n}\n"),
        (5, "mod t {\n    use a;\n\n    fn g() {}\n}\n\nfn f() {\n    1\n}\n"),
    ],
)
def test_a_function_is_as_deep_as_the_block_that_it_goes_into(project, ws, line, expected):
    project["a.rs"], project["b.rs"] = b"fn f() {\n    1\n}\n", b"mod t {\n    use a;\n\n    fn g() {}\n}\n"
    ws.move("a.rs", f"b.rs:{line}", target=function("f"))
    assert project.files() == {"a.rs": b"", "b.rs": expected.encode()}


def test_a_test_is_deleted_by_the_name_that_the_outline_gives(project, ws):
    kept = b"test('b', () => {\n  b();\n}).skip();\n"
    project["a.js"] = b"// Of a.\ntest('a', async () => {\n  a();\n}, 500);\n\n" + kept
    first, second = (scope.name for scope in ws.read("a.js", outline=True).outline)
    ws.delete("a.js", target=function(first))
    with refused("ambiguous"):
        ws.delete("a.js", target=function(second))
    assert project["a.js"] == kept


def test_what_cannot_be_taken_out_whole_is_refused(project, ws):
    project["A.cs"] = b"class A {\n#if X\n  [Obsolete]\n#endif\n  void f() {}\n}\n"
    with refused("ambiguous", "#if"):
        ws.delete("A.cs", target=function("f"))
    for before, after in ((b"// Old.\n", b"// Old.\n// Mine.\n"), (b"", b"// Mine.\n")):
        project["a.js"] = b"let a;\n\n%bfunction f() {}\n" % before
        view = ws.read("a.js").viewed_code_id
        project["a.js"] = b"let a;\n\n%bfunction f() {}\n" % after
        with refused("stale"):
            ws.delete("a.js", target=function("f"), viewed_code_id=view)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.rs", 'mod m {\n    fn f() {\n        g(r#"x\n        KEPT"#);\n    }\n}\n'),
        ("a.cpp", 'namespace n {\n    void f() {\n        g(R"(x\n        KEPT)");\n    }\n}\n'),
        ("a.rb", "class A\n  def f\n    g(<<-X)\n        KEPT\n    X\n  end\nend\n"),
        ("b.rb", "class A\n  def f\n    %q(x\n        KEPT)\n  end\nend\n"),
        ("a.php", "<?php\nclass A {\n    function f() { ?>\n        KEPT\n    <?php }\n}\n"),
        ("a.py", 'class A:\n    x = 1\n    def f():\n        return {1:\n            """x\n        KEPT"""}\n'),
        ("a.js", "class A {\n    x = 1;\n}\n{\n    function f() {\n        `${1}\n        KEPT${2}`;\n    }\n}\n"),
    ],
)
def test_a_move_never_changes_a_string(project, ws, name, text):
    project[name] = text.encode()
    ws.move(name, f"new/{name}", target=function("f"))
    assert b"\n        KEPT" in project[f"new/{name}"]
    assert not project[f"new/{name}"].removeprefix(b"<?php\n\n").startswith(b" ")


FUNCTIONS = {
    "py": "def f():\n    pass\n",
    "c": "int f() {\n}\n",
    "h": "int f() {\n}\n",
    "sh": "f() {\n  :\n}\n",
    "php": "function f() {\n}\n",
}


@pytest.mark.parametrize(
    ("to", "there"),
    [
        ("b.c", "int g() {\n}\n\n@\n#ifdef TEST\nint main() {\n}\n#endif\n"),
        ("b.h", "#ifndef B\n#define B\nint x;\n\n@\n#endif\n"),
        ("b.py:3", "if a:\n    x = 1\n\n\n@\n\ndone = 3\n"),
        ("b.py", "import os\n\n\n@\n\nif __name__ == '__main__':\n    f()\n"),
        ("b.py:2", "def g():\n    pass\n    # Of g.\n\n\n@"),
        ("b.sh", "#!/bin/sh\nset -e\n\n@\nf\nexit 0\n"),
        ("b.php", "<?php\n$a = 1;\n\n@\n?>\n"),
    ],
)
def test_a_function_goes_where_it_can_be_called(project, ws, to, there):
    name = to.partition(":")[0]
    source, code = name.replace("b", "a"), FUNCTIONS[name.partition(".")[2]]
    project[source], project[name] = (
        ("<?php\n" * ("php" in to) + code).encode(),
        re.sub(r"\n*@\n*", "\n\n", there).encode(),
    )
    ws.move(source, to, target=function("f"))
    assert project[name].decode().strip() == there.replace("@", code).strip()


def test_a_new_file_gets_the_line_that_makes_it_code(project, ws):
    project["p/a.go"] = b"package shop\n\nfunc f() {\n}\n\nfunc g() {\n}\n"
    ws.move("p/a.go", "p/b.go", target=function("f"))
    ws.move("p/a.go", "cart/c.go", target=function("g"))
    assert (project["p/b.go"], project["cart/c.go"]) == (
        b"package shop\n\nfunc f() {\n}\n",
        b"package cart\n\nfunc g() {\n}\n",
    )


@pytest.mark.parametrize(
    ("name", "source", "there", "expected"),
    [
        (
            "rb",
            "class A\n  def f\n  end\nend\n",
            "module M\n  class B\n    X = 1\n  end\nend\n",
            "X = 1\n\n    def f\n    end\n  end",
        ),
        (
            "rs",
            "impl A {\n    fn f() {}\n}\n",
            "struct B {\n    x: u8,\n}\nimpl B {\n}\n",
            "impl B {\n    fn f() {}\n}",
        ),
        ("py", "class A:\n  x = 1\n  def f():\n    pass\n", "class B:\n    x = 1\n", "\n    def f():\n        pass\n"),
    ],
)
def test_a_method_finds_the_class_that_holds_methods(project, ws, name, source, there, expected):
    project[f"a.{name}"], project[f"b.{name}"] = source.encode(), there.encode()
    ws.move(f"a.{name}", f"b.{name}", target=function("f"))
    assert expected in project[f"b.{name}"].decode()


def test_a_move_goes_together_with_the_calls_other_edits(project, ws):
    project["m.py"], project["n.py"] = module(*"ab") + b"X = b()\n", b'class C:\n    x = """\n    """\n'
    before = project.files()

    for wrong in (
        [move("b"), {"op": "insert", "file": "m.py:4", "content": "@cache"}],
        [move("b", "n.py:2")],
        [{"op": "move", "file": "m.py", "to": "n.py:2"}],
    ):
        with refused("invalid"):
            ws.apply(wrong)
    assert project.files() == before
    rename = {"file": "m.py", "old": "def b():\n", "content": "def c():\n    x = 1\n"}
    ws.apply(
        [
            rename,
            move("a"),
            move("b"),
            {"op": "move", "file": "m.py:7", "to": "new.py"},
            {"op": "remove", "file": "m.py"},
        ]
    )
    assert project["m.py"] is None
    assert project["new.py"] == module("a") + b"\n\ndef c():\n    x = 1\n    pass\n\n\nX = b()\n"


def test_a_method_is_not_moved_into_a_class_that_leaves(project, ws):
    project["m.py"], project["n.py"] = METHOD.encode(), module("g") + b"class B:\n    x = 1\n"
    moves = [("m.py", "f", "n.py"), ("n.py", "B", "new.py")]
    with refused("invalid", "which this call takes out"):
        ws.apply([{"op": "move", "file": file, "target": function(name), "to": to} for file, name, to in moves])


@pytest.mark.parametrize(
    ("edits", "changed"),
    [
        (
            [move("a"), {"file": "m.py", "old": "    return 1\n", "content": "    return 2"}],
            {"new.py": "def a():\n    return 2\n"},
        ),
        (
            [move("a", "n.py"), move("Q.q", "n.py")],
            {"n.py": "#!/bin/x\nclass K:\n    x = 1\n\n    def q(): pass\n\n\ndef a():\n    return 1\n"},
        ),
        ([move("a", "n.py:0")], {"n.py": "#!/bin/x\n\n\ndef a():\n    return 1\n\n\nclass K:\n    x = 1\n"}),
        (
            [move("a"), {"op": "write", "file": "m.py", "content": "from new import a\n"}],
            {"m.py": "from new import a\n", "new.py": "def a():\n    return 1\n"},
        ),
        (
            [move("a"), {"op": "insert", "file": "m.py:0", "content": "from new import a"}],
            {"m.py": "from new import a\n\n\nclass Q:\n    x = 1\n    def q(): pass\n"},
        ),
        (
            [move("Q"), {"op": "move", "file": "m.py", "to": "k.py"}, {"op": "write", "file": "m.py", "content": ""}],
            {"k.py": "def a():\n    return 1\n", "m.py": ""},
        ),
        ([move("Q.q", "n.py"), {"op": "insert", "file": "n.py:-1", "content": "def h():\n    pass"}], None),
        ([move("a", "n.py:1"), {"op": "insert", "file": "n.py:1", "content": "@cache"}], None),
        ([{**move("a"), "op": "delete", "to": ""}, {"op": "insert", "file": "m.py:2", "content": "    b = 2"}], None),
        ([move("Q"), move("Q.q", "n.py"), {"op": "remove", "file": "m.py"}], None),
        ([{"op": "move", "file": "m.py", "to": "new.py:0"}], None),
    ],
)
def test_edits_that_meet_a_move_keep_their_meaning_or_are_refused(project, ws, edits, changed):
    project["m.py"] = b"def a():\n    return 1\n\n\nclass Q:\n    x = 1\n    def q(): pass\n"
    project["n.py"] = b"#!/bin/x\nclass K:\n    x = 1\n"
    if changed is None:
        with refused("invalid"):
            ws.apply(edits)
    else:
        ws.apply(edits)
        assert {name: project[name].decode() for name in changed} == changed


def test_stray_bytes_are_not_moved_into_another_encoding(project, ws):
    project["a"], project["b"] = b"\xef\xbb\xbfa\nb\xff\n", "x\n".encode("utf-16")
    with refused("encoding"):
        ws.move("a:2", "b")
