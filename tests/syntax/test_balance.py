import pytest

from betools.journal.syntax import MAX_BYTES, MatchedPair, Unpaired, balance

BALANCED = {
    "a.py": "x = f\"{a[\"}\"]:(>3} {{\" + '''\n)'''  # (\n",
    "a.js": "f(/[}'(]/, `${'}'} (`, a / b / (c));\n",
    "a.jsx": "f(<p>it's 1) {a < b}</p>);\n",
    "a.ts": "let a: Array<B> = f<C>(1 < 2);\n",
    "a.go": "package a\nvar a, b = `(\\`, '{'\n",
    "a.rs": "fn f<'a>(x: &'a str) { r#\"(\"#; '{'; /* /* ( */ ) */ }\n",
    "A.java": 'class A { String s = """\n("\n"""; char c = \'"\'; }\n',
    "a.kt": 'val a = "${f("}")} (" + """\\"""\n',
    "a.c": "#define OPEN {\n#if A\nvoid f(int a) {\n#else\nvoid f() {\n#endif\n}\n#if 0\nit's (\n#endif\n",
    "a.h": '#ifdef __cplusplus\nextern "C" {\n#endif\nAPI int a = 1\'000;\n#ifdef __cplusplus\n}\n#endif\n',
    "a.cpp": 'BEGIN auto s = R"x()")x"; END\n',
    "a.cs": 'class A { string s = @"\\" + $"{a:(} {{"; }\n',
    "a.rb": "a = %w[( b]\nputs <<~E\n  it's (\nE\n",
    "a.php": "<p>it's 1)</p><?php f('(', \"{$a['b']}\"); # (\n?> (\n",
    "a.sh": "case $a in\n  b|c) echo \"$(f ')')\" ${#a} $# ;;\n  (d) ;;\nesac\ncat <<'E'\nit's (\nE\necho \\(\n",
    "a.html": "<!doctype html><p>it's a < b (<br><p><ul><li>a<li><p>b</ul><script>a<b</script>",
    "b.html": "<table><tr><td>a<td>b<tr><td><select><option>c<option>d</select></table>",
    "c.html": '{% if a %}<div id="{{ f("x") }}">{% else %}<div>{% endif %}</div>',
    "a.vue": '<template><a :b="c > d">{{ a<b }}<br></a></template>\n<style lang="scss">// it\'s\n</style>\n',
    "a.xml": '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "<c>">]><a>(<b/></a>',
    "a.css": 'a { content: "}"; background: url(//a/*b) }\n',
    "a.json": '{"a": "}\\""} // (\n',
    "a.yaml": "a: it's 1) here\nb: |\n  {\n",
    "a.toml": "a = '\\' # (\n[b]\n",
    "a.md": "It's 5\" :)\n1) one\n````\n```\n````\n",
    "a.txt": "It's 5\" (or so) :)\n1) one\n",
    "a.lua": 'f("(") -- it\'s (\n',
    "a.unknown": 'f("(", it\'s) // (\n/* { */ # [\n',
}


@pytest.mark.parametrize("path", BALANCED)
def test_strings_comments_and_macros_raise_no_alarm(path):
    assert balance(path, BALANCED[path]).unbalanced == ()
    assert balance(path, BALANCED[path], verbose=True).unbalanced == ()


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.js", "function f() {\n  g(1;\n}\n", ("(", 2, 4, ")")),
        ("a.js", "function f() {\n  g1);\n}\n", (")", 2, 5, "(")),
        ("a.js", "f('é😀', \"a);\n", ('"', 1, 9, '"')),
        ("a.jsx", "f(<p>it's {g(a}</p>);\n", ("(", 1, 13, ")")),
        ("a.jsx", "f(<a>\n<b></a>);\n", ("<b>", 2, 1, "</b>")),
        ("a.py", 'x = """a\n', ('"""', 1, 5, '"""')),
        ("a.py", "x = [1,\ny = 2\n", ("[", 1, 5, "]")),
        ("a.c", "int f() {\n  if (a) {\n    g();\n}\nint h() {\n}\n", ("{", 2, 10, "}")),
        ("a.c", "int f() {\n  if (a)\n    g();\n  }\n}\n", ("}", 4, 3, "{")),
        ("a.c", "#if A\nint f();\n#else\nint g(;\n#endif\n", ("(", 4, 6, ")")),
        ("a.c", "int a; /* (\n", ("/*", 1, 8, "*/")),
        ("a.sh", "if [ -f a; then :; fi\n", ("[", 1, 4, "]")),
        ("a.yaml", "a: [1, 2\nb: 1\n", ("[", 1, 4, "]")),
        ("a.yaml", "a: ]\n", ("]", 1, 4, "[")),
        ("a.yaml", "é: 😀 b]\nc: 'd]', 'it''s ]', [e]] # ]\n", ("]", 2, 24, "[")),
        ("a.yaml", "a:\n  - b: 1, c: (2}\n", ("}", 2, 16, "{")),
        ("a.yaml", 'a:\n  b:\n    "c",\n    "d"\n  ]\n', ("]", 5, 3, "[")),
        ("a.html", "<div>\n  <div>\n    <p>a\n</div>\n", ("<div>", 2, 3, "</div>")),
        ("a.html", "<div></span></div>", ("</span>", 1, 6, "<span>")),
        ("a.html", '<a id="b"\n<br></a>', ("<", 1, 1, ">")),
        ("a.vue", "<template></template>\n<script>\nf(\n</script>\n", ("(", 3, 2, ")")),
        ("a.xml", "<a><br></a>", ("<br>", 1, 4, "</br>")),
        ("a.md", "a\n```\nb\n", ("```", 2, 1, "```")),
        ("a.unknown", "f {\n", ("{", 1, 3, "}")),
    ],
)
def test_the_symbol_at_fault_is_named(path, text, expected):
    assert balance(path, text).unbalanced == (Unpaired(*expected),)


@pytest.mark.parametrize(
    "text",
    [
        "a: b, c]\n",
        'a: b]\nc:\n  d: "e" f\ng: h]\n',
        'a: "b" c\nd: |\n  }\n\n  ]\ne: 1) f\n',
    ],
)
def test_a_bracket_in_yaml_text_is_no_stray_even_beside_an_error(text):
    assert balance("a.yaml", text).unbalanced == ()


@pytest.mark.parametrize("path", ["a.js", "a.c", "a.unknown"])
def test_pairs_are_listed_only_when_verbose(path):
    text = "f() {\n  g();\n}\n" if path != "a.js" else "function f() {\n  g();\n}\n"
    assert balance(path, text).matched == ()
    assert balance(path, text, verbose=True).matched == (
        MatchedPair("(", 1, 1, 0),
        MatchedPair("{", 1, 3, 0),
        MatchedPair("(", 2, 2, 1),
    )


def test_the_note_tells_of_the_fallback_and_of_the_size_limit():
    assert balance("a.py", "f()\n").note is None
    assert "fallback" in balance("a.unknown", "f()\n").note
    large = balance("a.py", "é" * (MAX_BYTES // 2 + 1))
    assert not large.checked and "larger than" in large.note
