"""Seeded random undos in Python that has moved on, judged by `ast`. BET_TEST_ROUNDS multiplies how many are tried."""

import ast
import copy
import itertools
import os
import random
import re

import pytest

from betools.journal import BetError

ROUNDS = int(os.environ.get("BET_TEST_ROUNDS", "1"))

# A statement of the agent's, and a person's version of it that looks much the same and means something else.
LOOKALIKES = [
    ("x = (a + b) * c", "x = a + b * c"),
    ("x = a - (b - c)", "x = a - b - c"),
    ("x = (not a) == b", "x = not a == b"),
    ("x = (a,)", "x = (a)"),
    ("x = a[b,]", "x = a[b]"),
    ("x = f((a, b))", "x = f(a, b)"),
    ("assert a, 'b'", "assert (a, 'b')"),
    ("x = ['a', 'b']", "x = ['a' 'b']"),
    ("x = {'a': 1}", "x = {a: 1}"),
    ("x = 'a b'", "x = 'a  b'"),
    ("x = 'a'", "x = b'a'"),
    ("x = '{a}'", "x = f'{a}'"),
    ("x = '\\n'", "x = r'\\n'"),
    ("x = f'{a=}'", "x = f'{a = }'"),
    ("x = '''a\n  b'''", "x = '''a\n      b'''"),
    ("x = 1", "x = 1.0"),
    ("x = 10", "x = 100"),
    ("x = 0b10", "x = 10"),
    ("x = a; -b", "x = a -b"),
    ("x = a\n(b)", "x = a(b)"),
    ("if a:\n    b()\n    c()", "if a:\n    b()\nc()"),
    ("if a: b(); c()", "if a: b()\nc()"),
    (
        "for a in b:\n    if a:\n        c()\n    else:\n        d()",
        "for a in b:\n    if a:\n        c()\nelse:\n    d()",
    ),
    ("x = a  # never empty", "x = a  # ever empty"),
    ("x = []  # type: list[int]", "x = []  # type: list[str]"),
    ("x = min(a, b)", "x = max(a, b)"),
    ("x = min(a, b) + min(b, c)", "x = max(a, b) + max(b, c)"),
    ("x = a.lower()", "x = a.upper()"),
    ("x = a and b and c", "x = a or b or c"),
]


def undo(ws, name, **way):
    """Say whether the undo went through."""
    try:
        ws.rollback(session="agent", file=name, **way)
    except BetError as error:
        assert error.code == "conflict", error
        return False
    return True


def move_on(project, ws, name, old, made, now):
    project[name] = old.encode()
    ws.write(name, content=made)
    project[name] = now.encode()


def meaning(text):
    return ast.dump(ast.parse(text))


def formatted(text):
    """Give a program another layout, as a formatter would."""
    text = re.sub(r"(?m)^(?:    )+", lambda found: "\t" * (len(found[0]) // 4), text)
    return re.sub(r"(?m)^(\s*\w+) = ", r"\1=", text)


@pytest.mark.parametrize(("one", "other"), LOOKALIKES)
def test_a_change_of_meaning_is_never_taken_for_layout(project, ws, one, other):
    def program(statement):
        body = "".join(f"    {line}\n" for line in ["first = 1", *statement.splitlines(), "last = 2"])
        return f"def f(a, b, c):\n{body}\n\nlimit = 3\n"

    rng = random.Random(one)
    for n in range(2 * ROUNDS):
        agent, person = (one, other) if n % 2 else (other, one)
        old = rng.choice(["", "x = 5", "x = min(c, c)", "if a:\n    d()"])
        made, now = program(agent), formatted(program(person))
        assert "#" in agent or meaning(now) != meaning(formatted(made))
        move_on(project, ws, name := f"a{n}.py", program(old), made, now)
        assert not undo(ws, name), project[name]
        assert project[name] == now.encode()


class Program:
    """Nested blocks whose statements are told apart by a number, so that the right result of an undo is known."""

    def __init__(self, rng):
        self.rng, self._numbers = rng, itertools.count(100)
        self.start = [[f"def f{next(self._numbers)}(a):", self._block(2)] for _ in range(rng.randint(2, 4))]

    def _statement(self):
        form = self.rng.choice(["v{0} = g('s', {0})", "h(a, {0})", "a = [{0}, 'k']", "a.b += {0}"])
        return [form.format(next(self._numbers)), None]

    def _block(self, depth):
        return [
            [f"if a > {next(self._numbers)}:", self._block(depth - 1)]
            if depth and self.rng.random() < 0.25
            else self._statement()
            for _ in range(self.rng.randint(2, 4))
        ]

    def edited(self, functions, mark, times):
        """Return a copy with some statements added, deleted or given another number."""
        functions = copy.deepcopy(functions)
        for _ in range(times):
            block = self.rng.choice(functions)[1]
            while (inner := self.rng.choice(block)[1]) and self.rng.random() < 0.7:
                block = inner
            at, action = self.rng.randrange(len(block)), self.rng.choice(["add", "delete", "edit", "edit"])
            if action == "add":
                block.insert(at + self.rng.randrange(2), self._statement())
            elif action == "delete" and len(block) > 1:
                del block[at]
            else:
                block[at][0] = re.sub(r"\b\d+", rf"\g<0>{mark}", block[at][0])
        return functions


def text_of(block, indent=""):
    return "".join(f"{indent}{line}\n{text_of(inner or [], indent + '    ')}" for line, inner in block)


def statements(text):
    """Map each statement, or head of a block, to the function that holds it."""
    return {
        ast.unparse(node).partition("\n")[0]: function.name
        for function in ast.parse(text).body
        for node in ast.walk(function)
        if isinstance(node, ast.stmt)
    }


def random_history(seed):
    """Return a program, the agent's version, and that one edited, reordered and formatted by a person."""
    program = Program(rng := random.Random(seed))
    made = program.start
    while made == program.start:
        made = program.edited(program.start, "1", rng.randint(1, 4))
    now = program.edited(made, "2", rng.randint(0, 3))
    now.insert(rng.randrange(len(now)), now.pop())
    return text_of(program.start), text_of(made), formatted(text_of(now))


def test_an_undo_takes_all_of_the_agents_work_and_none_of_the_persons(project, ws):
    done = 0
    for seed in range(50 * ROUNDS):
        texts = random_history(seed)
        move_on(project, ws, name := f"a{seed}.py", *texts)
        if not undo(ws, name):
            assert project[name] == texts[2].encode()
            continue
        done += 1
        old, made, now, result = map(statements, (*texts, project[name].decode()))
        expected = now.items() - (made.items() - old.items()) | (old.items() - made.items())
        assert result.items() == expected, seed
        for version in (old, now):
            for function in set(result.values()):
                shared = [
                    [s for s in side if result.get(s) == function == version.get(s)] for side in (result, version)
                ]
                assert shared[0] == shared[1], seed
    assert done > 25 * ROUNDS


def test_force_overwrites_only_the_statements_that_conflict(project, ws):
    for seed in range(25 * ROUNDS):
        rng, lines = random.Random(seed), {"old": [], "made": [], "now": [], "expected": []}
        for n in range(12):
            form = rng.choice(["v{0} = g({0}{1})", "h{0}(a, 'b{1}')", "if a > {0}{1}:\n        k{0}()"])
            agent, person = rng.choice([("", ""), ("", ""), ("1", "1"), ("", "2"), ("1", "2")]) if n else ("1", "2")
            for version, mark in zip(lines.values(), ("", agent, person, "" if agent else person), strict=True):
                version.append(f"    {form.format(n + 10, mark)}\n")
            if rng.random() < 0.2:
                for version in (lines["now"], lines["expected"]):
                    version.append(f"    assert by_hand_{n}\n")
        old, made, now, expected = ("def f(a):\n" + "".join(version) for version in lines.values())
        move_on(project, ws, name := f"a{seed}.py", old, made, formatted(now))
        assert undo(ws, name, force=True)
        assert meaning(project[name]) == meaning(expected), seed


@pytest.mark.parametrize("way", [{}, {"force": True}, {"merge": True}], ids=["adapted", "forced", "merged"])
def test_redo_restores_the_exact_bytes(project, ws, way):
    done = 0
    for seed in range(16 * ROUNDS):
        rng, (old, made, now) = random.Random(seed), random_history(seed)
        now = rng.choice(["", "\ufeff"]) + now.removesuffix(rng.choice(["", "\n"]))
        now = now.replace("\n", "\r\n", rng.choice([0, 3, -1]))
        move_on(project, ws, name := f"a{seed}.py", old, made, now)
        if undo(ws, name, **way) and (result := project[name]) != now.encode():
            done += 1
            assert result.startswith(b"\xef\xbb\xbf") == now.startswith("\ufeff"), seed
            ws.redo()
            assert project[name] == now.encode(), seed
    assert done > 6 * ROUNDS
