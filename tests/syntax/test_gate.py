import itertools
import sys

import pytest

from betools.journal.syntax import (
    MAX_BYTES,
    Unpaired,
    Verdict,
    check_change,
    has_language,
    is_only_comment,
    parses,
)

# Each file, the text to take out of it, and the line of the error that this makes.
REFUSED = {
    "a.py": ("def f():\n    a = 1\n    return a\n", "  return", 3),
    "a.js": ("function f() {\n  g(1 + 2);\n}\n", "2", 2),
    "a.jsx": ("f(\n<ab></ab>);\n", "b", 2),
    "a.ts": ("class A {\n  m(a: B) {\n  }\n}\n", "  }\n", 2),
    "a.tsx": ("let a = 1;\nf(<a>{b}</a>);\n", "}", 2),
    "a.go": ("package a\nfunc f() {\n\tg(1)\n}\n", "1)", 3),
    "a.rs": ("fn f() {\n    let a = 1;\n}\n", "1", 2),
    "A.java": ("class A {\n  int a = 1;\n}\n", ";", 2),
    "a.kt": ("fun f() {\n  g(1)\n}\n", "1)", 2),
    "a.cs": ("class A {\n  int a = 1;\n}\n", ";", 2),
    "Gemfile": ("def f\n  g(1)\nend\n", ")", 2),
    "a.php": ("<?php\nf(1);\n", ")", 2),
    "a.vue": ("<template>\n  <b>{{ a }}</b>\n</template>\n", "</b>", 2),
    "b.vue": ("<script>\nlet a = 1;\n</script>\n", "1", 2),
    "a.xml": ("<a>\n&nbsp;&amp;</a>\n", "amp;", 2),
    "a.json": ('{"a": 1,\n"b": 2}\n', '"b": 2', 2 if sys.version_info < (3, 13) else 1),
    "tsconfig.json": ('{ // a\n"a": 1, "b": 2,}\n', ",", 2),
    "a.yml": ('a: "${{ b }}"\nc: [1]\n', "]", 2),
    "a.toml": ("a = 1\nab = 2\n", "b", 2),
}


@pytest.mark.parametrize("path", REFUSED)
def test_a_new_error_is_refused_and_its_repair_is_not(path):
    good, cut, line = REFUSED[path]
    bad = good.replace(cut, cut.strip() if path == "a.py" else "", 1)
    verdict = check_change(path, good, bad)
    assert (verdict.refuse, verdict.problem.line, verdict.warning) == (True, line, None)
    assert check_change(path, None, bad).refuse
    assert check_change(path, bad, good) == check_change(path, None, good) == Verdict()
    assert not check_change(path, bad, f"\n{bad}").refuse
    assert check_change(path, bad, f"\n{bad}").warning


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.c", "int f() {\n}\n", "int f() {\n"),
        ("a.cpp", "API(x) y z {\n}\n", "API(x) y z {\n"),
        ("a.sh", "if a; then b; fi\n", "if a; then b\n"),
        ("a.css", "a { top: 0 }\n", "a { top: 0\n"),
        ("a.html", "<div></div>\n", "<div>\n"),
        ("a.md", "a\n", "```\na\n"),
        ("a.py", "a = 1\n", "<<<<<<< ours\na = 1\n=======\na = 2\n>>>>>>> theirs\n"),
        ("a.yaml", None, "{{- if .Values.a }}\na: 1\n{{- end }}\n"),
        ("a.json", '{"a": 1}', '{"a": {{ port }}, "b": ${HOST}}'),
        ("a.py", None, "import {{ name }}\n"),
        ("{{cookiecutter.name}}/a.toml", None, "a =\n"),
        ("a.js", None, "// @flow\nopaque type A = B;\n"),
        ("a.json", '{"a": 1}', '{"a": 1} // note'),
        ("a.ts", None, "let a = 1;\n" * 60 + "let b = ;\n"),
    ],
)
def test_doubtful_errors_only_warn(path, before, after):
    verdict = check_change(path, before, after)
    assert not verdict.refuse and verdict.warning


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.json", None, ""),
        ("a.json", None, '// note\n{"a": "//", "b": [1,],}'),
        (".vscode/settings.json", "{}", '{"a": 1,}'),
        ("a.json", None, "1" * 5000),
        ("a.py", None, '# coding: latin-1\na = "é\\d" is 1\n'),
        ("a.xml", None, '<?xml version="1.0" encoding="Shift_JIS"?><a>é</a>'),
        ("a.ts", None, 'export type * from "a";\nlet a: import("b").C<D>[];\n'),
        ("a.jsx", None, 'f(<a b class="c" />);\n'),
        ("a.h", "API(x) y z w;\nint a;\n", "API(x) y z w;\nint b;\n"),
        ("a.yaml", None, 'a:\n  b: "c\n  d"\n  e: [\n    1,\n  ]\n'),
        ("a.yaml", None, "a: !Ref b\n<<: *c\nd: [\n  1,\n]\n---\ne: {\n}\n"),
        ("a.jsx", None, 'f(<a href="?a=1&b=2">R & D &amp; {a && b}</a>);\n'),
        ("a.tsx", None, 'f<typeof import("a"), B & C>(<a>Q&A</a>);\n'),
        ("a.kt", None, 'class A { fun f() = "${ a } }" } // }\nobject B { val c = d { it } }\n'),
        ("a.kt", None, "object A { const val B = 1}\nobject C { val d = 1\t}\n"),
        ("a.kt", None, """class A {class B {val c = "}${d}" + '}'}; fun f() {g {it}}}\n"""),
        ("a.go", None, "package a\nvar a, b, c = new(1 + 2), new([]int), new(struct{})\n"),
        ("A.java", None, "import module a.b;\nclass A { A() { f(); super(1); } A(B b) { b.super(); } }\n"),
        ("a.rs", None, 'unsafe extern "C" {\n    pub safe fn f();\n}\n'),
        ("a.txt", "()", "("),
    ],
)
def test_ordinary_files_pass_in_silence(path, before, after):
    assert check_change(path, before, after) == Verdict()


@pytest.mark.parametrize(
    "text",
    [
        "type A[T] = list[T]\n",
        "def f[T: (int, str), *U](a: T): ...\n",
        "class A[T = int]: ...\n",
        'a = f"{b["c"]} {"\\n".join(d)}"\n',
        "a = f'{\n    b  # why\n}'\n",
        'a = t"{b}"\n',
        "try: ...\nexcept A, b.C: ...\n",
        "lazy import a\n",
    ],
)
def test_newer_python_is_not_refused_but_an_error_beside_it_is(text):
    assert not check_change("a.py", "", text).refuse
    assert check_change("a.py", "", f"{text}  a = (\n").refuse


@pytest.mark.parametrize("text", ['f"{a"\n', 'f"{a b}"\n', "print 'a'\n", "def f[T(a): ...\n", "a\0\n"])
def test_what_no_python_accepts_is_refused(text):
    assert check_change("a.py", "a = 1\n", text).refuse


def test_a_yaml_error_is_placed_where_the_parser_stopped():
    assert check_change("a.yaml", None, "a: 1\nb:\n  c: 1\n d: 2\ne: 3\n").problem.line == 4


def test_a_kotlin_error_is_placed_past_the_tight_braces_before_it():
    verdict = check_change("a.kt", None, "object A {val b = 1}\n" * 9 + "fun f() {\n  g(1,, 2)\n}\n")
    assert verdict.refuse and verdict.problem.line == 11 and verdict.problem.col in (6, 7)


def test_a_file_in_newer_python_is_not_called_broken():
    verdict = check_change("a.py", "lazy import a\n", "lazy import b\n")
    assert verdict == Verdict() if sys.version_info >= (3, 15) else "newer Python" in verdict.warning


def test_markers_inside_a_string_exempt_nothing():
    before = 'a = """\n<<<<<<< ours\n{% if b %}{{ c }}\n"""\n'
    assert check_change("a.py", before, f"{before}def f(:\n").refuse


def test_imbalance_is_reported_only_when_it_is_new():
    assert check_change("a.c", "int f();\n", "int f(;\n").unbalanced == (Unpaired("(", 1, 6, ")"),)
    assert check_change("a.c", "int f(;\n", "int g(;\n").unbalanced == ()


def test_positions_count_characters_and_line_feeds():
    problem = check_change("a.py", None, "a = 1\rb = 2\nc = 'é😀' ?\n").problem
    assert (problem.line, problem.col) == (2, 10)
    problem = check_change("a.xml", None, "<a>é😀\r<</a>").problem
    assert (problem.line, problem.col) == (1, 8)


def test_a_large_file_is_skipped_and_the_warning_says_so():
    verdict = check_change("a.py", "", "(" * (MAX_BYTES + 1))
    assert not verdict.refuse and "not checked" in verdict.warning


def test_a_language_is_known_by_name_extension_or_interpreter():
    assert all(has_language(path, "") for path in ("A.PY", "a/Rakefile", "Cargo.lock", ".bashrc"))
    assert has_language("bin/a", "#!/usr/bin/env -S python3.12 -u")
    assert not any(has_language(path, "a") for path in ("a.txt", "a.py/b", "a.py.j2", "bin/a", ""))


def test_parses_is_none_without_a_parser():
    texts = [("a.py", r"x = 1\ny = 2"), ("a.py", r's = "a\n"'), ("a.txt", "a"), ("a.html", "<p>")]
    assert [parses(*item) for item in texts] == [False, True, None, None]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", r"# a\nb = 1\n", True),
        ("a.py", r'a = "\n"  # b', False),
        ("a.go", r"// a\npackage b", True),
        ("a.c", r"/* a */ int b;", False),
        ("a.php", r"<?php // a\nf();", True),
        ("run", r"#!/bin/sh\necho a", True),
        ("a.yaml", r"# a\nb: 1", True),
        ("a.xml", r"<!-- a\n -->", True),
        ("a.py", "", False),
    ],
)
def test_is_only_comment(path, text, expected):
    assert is_only_comment(path, text) is expected


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.tsx", "const A = styled.div<{on: boolean}>`color: ${(p) => p.on}`;\n"),
        ("a.ts", "const a = db.$raw<Map<string, User[]>>`select 1`;\n"),
        ("a.ts", "interface A {\n <T>(a: T): void\n <U>(a: U): void\n in: string\n abstract: number\n}\n"),
        ("a.ts", "type A = [type: string, symbol?: symbol];\n"),
        ("a.js", 'String.raw`C:\\users\\x`;\nexport {a} from "./a.json" with {type: "json"};\n'),
        ("a.ts", 'import defer * as n from "m";\n'),
        ("A.java", "class A { void f(String @N ... a) { if (o instanceof Shape.Circle(var r)) g(); } }\n"),
        ("A.java", "class A { void f() { switch (o) { case A _, B _ -> g(); case S.C(int r) -> h(); } } }\n"),
        ("a.yaml", 'a: [\n1,\n2\n]\nk:\n  b: [1,\n  2]\n  c:\n  - "x\n  y"\n'),
        ("a.toml", "b = {\n c = 1,\n}\n"),
        ("a.kt", 'val f = suspend { 1 }\nval s = $$"a"\ncontext(l: Logger)\nfun g() {\n    open.delete()\n}\n'),
        ("a.kt", "fun f() = when (x) {\n    is A if x.b -> 1\n    else -> 2\n}\n"),
        ("a.cs", "class A { void F(bool async) { G(async); } }\n"),
        ("a.rb", 'def f = puts "a"\n'),
        ("a.go", "package a\n\nvar p = new(n*2)\n"),
        ("a.rs", "fn f() { let S { #[cfg(a)] b, .. } = s; g(str![1]); }\n"),
        ("a.php", "<?php (void) f();\n"),
        ("a.java", "a=>" * 4000),
    ],
    ids=lambda value: value[:20],
)
def test_forms_that_a_grammar_lacks_are_not_refused(path, text):
    assert not check_change(path, None, text).refuse


MEMBERS = [
    "(): Array<S>",
    "a: 'x'",
    "a: {b: 1}",
    "a?: () => void // why",
    "a: B// why",
    "a: B\n\n  /** It's <T>. */",
    "a;",
]
SIGNATURES = ["<U>(f: (s: S) => U): U", "<const T extends '>'>(a: T): T", "<\n  T,\n>(a: T): T", "new <T>(a: T): T"]


@pytest.mark.parametrize("path", ["a.ts", "a.d.ts", "a.tsx"])
@pytest.mark.parametrize("opening", ["interface A", "type A =", "declare const a:"])
def test_a_generic_signature_may_follow_any_member_without_a_semicolon(path, opening):
    for member, signature, indent in itertools.product(MEMBERS, SIGNATURES, ["", "  "]):
        text = f"{opening} {{\n{indent}{member}\n{indent}{signature}\n}}\n"
        assert check_change(path, None, text) == Verdict(), text


@pytest.mark.parametrize(
    "text",
    [
        "interface A {\n  a: 1\n  in2?: 1\n  in(a: 1): 2\n  abstract(): 1\n  f(using: B): 1\n}",
        "interface A<\n  // why\n  in out T, // why\n  out U\n> {}",
        "type A<B> = `\\`${B}\\\\${B}\\n`",
        "type A = ({ a }?: B) => { [K in keyof readonly any[]]: (any) => void }",
        "let as = 1\nimport { type } from 'a'\nfor (using a of b) {}",
        "export default function (a: string): void",
        "type A = [object: O, string?: S, ...number: N[]]",
        "class A { static [k: string]: number; static declare y: number; accessor() {} }",
        'declare module "a" { global { interface X {} } }\ndeclare global { interface Y {} }',
        "import { using } from 'rxjs'\nusing(a, b)\nf(using.length)\nusing c = d()",
        'export import a = require("a");\nimport { type as } from "a"',
        "type A = T extends (infer U extends string ? 1 : 2) ? 1 : 2",
        "export default abstract class {\n  static accessor a = 1\n  b: B\n  *g() {}\n}",
    ],
)
def test_other_typescript_that_the_grammar_lacks_passes(text):
    assert check_change("a.ts", None, f"{text}\n") == Verdict()


GETTER = "type G<S> = {\n  (): S[]\n  // why\n  <U>(f: (s: S) => U): U\n}\n\nfunction get() {\n  return 1\n}\n"


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("<U>", "<U", 4), ("<U>", "<U,,>", 4), ("): U", "):", 4), ("return 1", "return 1 +", 8), ("1", "1;\\n", 8)],
)
def test_a_real_error_beside_a_generic_signature_is_refused(old, new, line):
    verdict = check_change("a.ts", GETTER, GETTER.replace(old, new))
    assert verdict.refuse and abs(verdict.problem.line - line) <= 2


def test_functions_are_found_after_a_generic_signature(project, ws):
    project["a.ts"] = GETTER.encode()
    read = ws.read("a.ts", outline=True)
    assert ([(s.name, s.start, s.end) for s in read.outline], read.warnings) == ([("get", 7, 9)], ())
    ws.replace("a.ts", target={"kind": "function", "value": "get"}, content="function get() {}")
    assert project["a.ts"] == GETTER.replace("{\n  return 1\n}", "{}").encode()
