"""What a declaration must satisfy, in itself and against its diff."""

import pytest

from betools.journal import BetError
from betools.journal.edits.typed.kinds import KINDS
from betools.journal.edits.typed.validate import is_test_path
from support import refused

PROVENANCES = "user_confirmed accepted_artifact direct_observation inference speculation".split()
TESTED = """
    boundary_condition boolean_condition state_transition db_schema data_migration api_contract serialization
    error_handling retry_timeout concurrency external_side_effect cache_invalidation permission_logic dependency_config
""".split()
ROWS = {
    **{(kind, "prod"): "ok ok ok ok ok" for kind in TESTED},
    **{(kind, "test"): "ok ok warn reject reject" for kind in TESTED},
    **{(kind, to): "ok ok ok reject reject" for kind in ("cosmetic", "policy_change") for to in ("prod", "test")},
    ("progress", None): "ok ok ok ok ok",
    ("proposal", None): "ok ok ok ok ok",
    ("decision", None): "ok ok ok reject reject",
    ("observation", None): "ok ok ok warn ok",
    ("explanation", None): "ok ok ok warn reject",
}
HIGH_IMPACT = """
    db_schema data_migration api_contract retry_timeout concurrency external_side_effect cache_invalidation
    permission_logic dependency_config policy_change
""".split()


def declare(ws, kind, file="a.py", content="# A note.\n", **arguments):
    target = arguments.get("target", None if KINDS[kind].workflow else "prod")
    usual = {
        "edits": [{"op": "write", "content": content}],
        "rationale": "As docs/limits.md says",
        "risk_level": "low",
        "provenance": "user_confirmed",
        "execution_state": "normal",
        "target": target,
        "test_files": ["tests/test_a.py"] * (kind in TESTED and target == "prod"),
    }
    return getattr(ws, f"edit_{kind}")(file, **usual | arguments)


def codes(result):
    return {warning.partition(":")[0] for warning in result.warnings}


@pytest.mark.parametrize(("kind", "target"), ROWS)
def test_each_cell_of_the_provenance_table(ws, kind, target):
    def stance(provenance):
        try:
            found = codes(declare(ws, kind, target=target, provenance=provenance, preview=True))
        except BetError as error:
            assert (error.code, provenance in error.message) == ("rejected", True)
            return "reject"
        assert ("high_impact" in found) == (kind in HIGH_IMPACT)
        return "warn" if "weak_provenance" in found else "ok"

    assert [stance(provenance) for provenance in PROVENANCES] == ROWS[kind, target].split()
    assert {kind for kind, _ in ROWS} == set(KINDS)


@pytest.mark.parametrize(
    ("kind", "arguments", "reason"),
    [
        ("boundary_condition", {"rationale": " \n"}, "rationale"),
        ("boundary_condition", {"risk_level": "tiny"}, "risk_level"),
        ("boundary_condition", {"execution_state": None}, "execution_state"),
        ("boundary_condition", {"target": None}, "`target` is missing"),
        ("boundary_condition", {"test_files": []}, "test_files"),
        ("boundary_condition", {"test_files": ["../t.py"]}, "outside"),
        ("boundary_condition", {"test_files": [" "]}, "blank"),
        ("boundary_condition", {"target": "test", "test_files": ["t.py"]}, "owes no tests"),
        ("boundary_condition", {"edits": []}, "edits"),
        ("boundary_condition", {"edits": [{"op": "write", "file": "b.py", "content": ""}]}, "not b.py"),
        ("progress", {"edits": [{"op": "write", "file": "b.md", "content": ""}]}, "not b.md"),
        ("proposal", {"edits": [{"op": "write", "file": f"{n}.md", "content": ""} for n in range(33)]}, "32"),
        ("proposal", {"target": "prod"}, "no `target`"),
        ("proposal", {"test_files": ["t.py"]}, "owes no tests"),
        ("cosmetic", {"content": "x = 1\n", "force": True}, "syntax tree"),
    ],
)
def test_a_broken_rule_changes_nothing_and_keeps_a_chip(project, ws, kind, arguments, reason):
    with refused("rejected", reason) as caught:
        declare(ws, kind, **arguments)
    assert (project.files(), caught.value.chip) == ({}, 1)


def test_every_reason_is_listed_at_once(project, ws):
    with refused("rejected", "(?s)rationale.*risk_level.*speculation.*syntax tree"):
        declare(ws, "cosmetic", content="x = 1", rationale="", risk_level="", provenance="speculation")
    with refused("rejected", "(?s)test_files.*not_found"):
        declare(ws, "db_schema", edits=[{"old": "a", "content": "b"}], test_files=[])
    declare(ws, "proposal", edits=[{"op": "write", "file": f"{n}.md", "content": ""} for n in range(32)])
    assert len(project.files()) == 32


@pytest.mark.parametrize(
    ("name", "before", "after", "cosmetic", "prose"),
    [
        ("a.py", "f( 'a',b )\n", 'f(\n    "a",\n    (b),\n)  # why\n', True, True),
        ("a.py", 'def f():\n  """One\n  two."""\n', 'def f():\n    """One\n    two."""\n', True, True),
        ("a.py", "def f():\n    return 1\n", 'def f():\n    """Why."""\n    return 1\n', False, True),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", False, False),
        ("a.py", "s = 'a b'\n", "s = 'a  b'\n", False, False),
        ("a.py", "f()\n", "# f()\n", False, False),
        ("a.js", "const f = x => g('a',[1,2])\n", '/** Why. */\nconst f = (x) =>\n  g("a", [1, 2,]);\n', True, True),
        ("a.js", "a = (1 + 2) * 3;\n", "a = 1 + 2 * 3;\n", False, False),
        ("a.js", "a = ' ';\n", "a = '  ';\n", False, False),
        ("a.js", "a = `x ${b}`;\n", "a = `x  ${b}`;\n", False, False),
        ("a.js", "a = [1,,];\n", "a = [1];\n", False, False),
        ("a.js", "function f() { return 1 }\n", "function f() { return\n1 }\n", False, False),
        (
            "a.js",
            "class A { b = 1\n}\nc = {'d': .5, e: 'it\\'s'}\nnew A\n",
            'class A {\n  b = 1;\n}\nc = { d: 0.5, e: "it\'s" };\nnew A();\n',
            True,
            True,
        ),
        ("a.js", "for (a;;) b()\n", "for (;a;) b()\n", False, False),
        ("a.js", "a = / b/\n", "a = /b/\n", False, False),
        ("a.js", "x = (a?.b).c\n", "x = a?.b.c\n", False, False),
        ("a.jsx", "x = <p>Hi {n}</p>\n", "x = <p>Hi{n}</p>\n", False, False),
        ("a.jsx", "x = <p>Hi <b/></p>\n", 'x = <p>\n  Hi{" "}\n  <b />\n</p>\n', True, True),
        (
            "a.ts",
            "type A = (B | C)\ninterface I {a: 1, b: 2}\n",
            "type A =\n | B\n | C;\ninterface I { a: 1; b: 2 }\n",
            True,
            True,
        ),
        ("a.sh", 'rm "$a $b"\n', 'rm "$a$b"\n', False, False),
        ("a.sh", "#!/bin/sh\na\n", "#!/bin/bash\na\n", False, False),
        ("a.rs", "type A = (u8,);\n", "type A = (u8);\n", False, False),
        ("a.cs", "class A { int[,] b; }\n", "class A { int[] b; }\n", False, False),
        ("a.c", "#define A 1 // one\n", "#define A 1 // One.\n", True, True),
        ("a.py", "type A = int\nb = 'c'\n", 'type A = int\nb = "c"\n', True, True),
        ("a.yaml", 'a: "b"\n', "a: 'b'\n", True, True),
        ("a.yaml", 'a: "1"\n', "a: 1\n", False, False),
        ("a.css", "[dir=rtl]{color:#FFF;top:.50em}", '[dir="rtl"] {\n  color: #fff;\n  top: 0.5em;\n}\n', True, True),
        ("a.ts", "let f = (a:number)=>a\n", "let f = (a: number) => a;\n", True, True),
        ("a.tsx", "f(<p>a b</p>)\n", "f(\n  <p>\n    a b\n  </p>\n)\n", True, True),
        ("a.go", "package a\nfunc f(){g(1)}\n", "package a\n\n// Why.\nfunc f() {\n\tg(1)\n}\n", True, True),
        ("a.go", 'package a\nvar s = "x"\n', 'package a\nvar s = "y"\n', False, False),
        ("a.rs", "fn f() -> u8 { 1 }\n", "/// Why.\nfn f() -> u8 {\n    1\n}\n", True, True),
        ("a.rs", "fn f() { g() }\n", "fn f() { g(); }\n", False, False),
        ("a.c", "#define A 1\nint a;\n", "#define A 2\nint a;\n", False, False),
        ("a.sh", "echo '$a'\n", 'echo "$a"\n', False, False),
        ("a.rb", "a = '#{b}'\n", 'a = "#{b}"\n', False, False),
        ("a.json", '{"a":[1,2]}', '{\n  "a": [1, 2]\n}\n', True, True),
        ("a.json", '{"a":"1"}', '{"a":1}', False, False),
        ("a.toml", 'a="x"\n', '# Why.\na = "x"\n', True, True),
        ("a.toml", 'a="x"\n', 'a="y"\n', False, False),
        ("a.yaml", "a:\n  b: 1\n  c: 2\n", "a: # why\n    b: 1\n    c: 2\n", True, True),
        ("a.yaml", "a:\n  b: 1\n  c: 2\n", "a:\n  b: 1\nc: 2\n", False, False),
        ("a.css", "a{color:red}", "a {\n  color: red;\n}\n", True, True),
        ("a.css", "a .b{top:0}", "a.b{top:0}", False, False),
        ("a.xml", "<a><b/></a>", "<a>\n  <!-- why -->\n  <b/>\n</a>\n", True, True),
        ("a.xml", "<a><b/></a>", "<a><c/></a>", False, False),
    ],
)
def test_the_diff_is_held_against_the_kind(project, ws, name, before, after, cosmetic, prose):
    project[name] = before.encode()
    for kind, allowed in (("cosmetic", cosmetic), ("explanation", prose)):
        if allowed:
            assert "not_checked" not in codes(declare(ws, kind, name, after, preview=True))
        else:
            with refused("rejected"):
                declare(ws, kind, name, after)


def test_removing_or_moving_code_is_not_prose(project, ws):
    project["a.py"], project["a.md"] = b"x = 1\n", b"x = 1\n"
    for edit in ({"op": "remove"}, {"op": "move", "to": "b.py"}, {"op": "move", "to": "b.md"}):
        with refused("rejected"):
            declare(ws, "decision", edits=[edit])
    with refused("rejected"):
        declare(ws, "decision", "a.md", edits=[{"op": "move", "to": "c.py"}])
    assert not declare(ws, "decision", "a.md", edits=[{"op": "move", "to": "c.md"}]).warnings


@pytest.mark.parametrize(
    ("kind", "arguments", "wanted"),
    [
        ("cosmetic", {"file": "a.lua"}, {"not_checked"}),
        ("progress", {"file": "Makefile"}, {"not_checked"}),
        ("progress", {"file": "NOTES.md", "execution_state": "repeating_failure"}, set()),
        ("serialization", {"file": "tests/a.py"}, {"target_mismatch"}),
        ("serialization", {"target": "test"}, {"target_mismatch"}),
        *(
            ("serialization", {"provenance": "accepted_artifact", "rationale": text}, set())
            for text in ("See spec.md", "Per #12", "RFC 9110", "ADR-7", "section 4.2", "https://example.com/a", "§ 3")
        ),
        *(
            ("serialization", {"provenance": "accepted_artifact", "rationale": text}, {"no_citation"})
            for text in ("The spec says so", "This issue is about read/write, e.g. files.")
        ),
    ],
)
def test_warnings_are_given_and_recorded(ws, kind, arguments, wanted):
    assert codes(declare(ws, kind, **arguments)) == wanted
    assert set(ws.log().entries[0].declaration.warnings) == wanted


def test_a_repeating_failure_is_shown_its_attempts_and_the_way_back(project, ws):
    project["a.py"] = b"x = 0\n"
    ids = [declare(ws, "serialization", content=f"x = {n}\n", rationale=f"Try {n}").event_id for n in (1, 2)]
    (warning,) = declare(ws, "serialization", content="x = 3\n", execution_state="repeating_failure").warnings
    assert "Try 1" in warning and f'id="{" ".join(ids)}"' in warning
    ws.trx("rollback")
    ws.trx("rollback", id=" ".join(ids))
    assert project["a.py"] == b"x = 0\n"


def test_tests_are_told_by_their_paths():
    tests = (
        "tests/a.py test_a.py a_test.go a.test.ts a.spec.js src/__tests__/a.js ATest.java App.Tests/A.cs conftest.py"
    )
    others = "contest.py latest/a.py attest.go Latest.java src/special.rb testament.md"
    assert [name for name in f"{tests} {others}".split() if is_test_path(name)] == tests.split()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("test_a.py", None, "# The test goes here.\n"),
        ("test_a.py", None, '"""The test goes here."""\n'),
        ("test_a.py", None, "\r\n"),
        ("a.test.ts", None, "/* it('fits', () => {}) */\n"),
        ("a_test.go", "package a\n", "package a\n\n// TestFits is to come.\n"),
        ("test_a.lua", None, "-- fits(5)\n"),
    ],
)
def test_a_comment_settles_no_owed_test(project, ws, name, before, after):
    if before:
        project[name] = before.encode()
    declare(ws, "boundary_condition", content="a = 1\n", test_files=[name])
    assert declare(ws, "boundary_condition", name, after, target="test").owed
    assert not declare(ws, "boundary_condition", name, f"{after}\nfits(5)\n", target="test", force=True).owed
