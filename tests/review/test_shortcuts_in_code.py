"""Swallowed errors, suppressions, placeholders, dependencies and the settings of checks."""

import pytest
from changing import changed

from betools.journal.review.shortcuts import find

LOAD = "def load(path):\n    data = read(path)\n    return parse(data)\n"
SCRIPT = "function load(path) {\n  const data = read(path);\n  return parse(data);\n}\n"
GO = "package m\n\nfunc Load() error {\n\tif err := read(p); err != nil {\n\t\treturn err\n\t}\n\treturn nil\n}\n"
RUST = "fn load(p: &str) -> Result<(), Error> {\n    read(p)?;\n    Ok(())\n}\n"
JAVA = "class M {\n    int load(String p) {\n        read(p);\n        return parse(p);\n    }\n}\n"
WORKFLOW = "jobs:\n  t:\n    steps:\n      - name: Test\n        run: pytest\n      - run: ruff check .\n"
PACKAGE = '{\n  "version": "1.0.0",\n  "scripts": {"test": "jest"},\n  "dependencies": {"a": "^1.0.0"}\n}\n'
PROJECT = '[project]\nversion = "1"\ndependencies = ["click"]\n\n[tool.ruff.lint]\nselect = ["E", "F"]\n'
SAMPLES = {
    "m.py": LOAD,
    "m.js": SCRIPT,
    "m.ts": SCRIPT,
    "m.go": GO,
    "m.rs": RUST,
    "M.java": JAVA,
    "README.md": "# m\n",
    ".github/workflows/ci.yml": WORKFLOW,
    "package.json": PACKAGE,
    "pyproject.toml": PROJECT,
    "requirements.txt": "click==8.1\n",
    "go.mod": "module m\n\ngo 1.22\n",
    "Cargo.toml": '[package]\nname = "m"\n\n[dependencies]\nserde = "1"\n',
    "tsconfig.json": '{\n  // checked\n  "compilerOptions": {"strict": true}\n}\n',
    "Makefile": "test:\n\tpytest\n",
}
READ = "    data = read(path)\n"
BODY = f"{READ}    return parse(data)\n"


def guarded(caught, handler):
    return f"    try:\n    {READ}    except{caught}:\n        {handler}\n"


FLAGGED = {
    "swallowed_error": [
        ("m.py", READ, guarded("", "pass")),
        ("m.py", READ, guarded(" Exception as error", "print(error)")),
        ("m.py", READ, guarded(" Exception as error", "data = None")),
        ("m.py", READ, guarded(" (ValueError, Exception)", "...")),
        ("m.py", READ, f"    with contextlib.suppress(Exception):\n    {READ}"),
        ("m.js", "const data = read(path);", "try { read(path); } catch { /* ignore */ }"),
        ("m.ts", "read(path);", "await read(path).catch(() => {});"),
        ("m.go", "if err := read(p); err != nil {\n\t\treturn err\n\t}", "_ = read(p)"),
        ("m.go", "\t\treturn err\n", ""),
        ("m.rs", "read(p)?;", "let _ = read(p);"),
        ("m.rs", "read(p)?;", "read(p).ok();"),
        ("M.java", "read(p);", "try { read(p); } catch (Exception e) {}"),
    ],
    "suppression": [
        ("m.py", "read(path)", "read(path)  # noqa: F821"),
        ("m.py", "read(path)", "read(path)  # pragma: no cover"),
        ("m.ts", "  const data", "  // @ts-ignore\n  const data"),
        ("m.js", "function", "/* eslint-disable */\nfunction"),
        ("m.go", "return nil", "return nil //nolint:errcheck"),
        ("m.rs", "fn load", "#[allow(dead_code)]\nfn load"),
        ("M.java", "    int load", '    @SuppressWarnings("unchecked")\n    int load'),
    ],
    "placeholder": [
        ("m.py", BODY, "    # ... rest of the function unchanged ...\n    pass\n"),
        ("m.py", BODY, "    raise NotImplementedError\n"),
        ("m.py", BODY, "    pass\n"),
        ("m.py", "return parse(data)", "raise NotImplementedError"),
        ("m.ts", "return parse(data);", "// TODO: implement parsing"),
        ("m.rs", "Ok(())", "todo!()"),
        ("m.go", "return nil", 'panic("not implemented")'),
        ("m.py", BODY, "    return None  # TODO: implement\n"),
        ("m.js", "  const data = read(path);\n", "  // ... existing code ...\n"),
        ("m.ts", "const data = read(path);\n  return parse(data);", 'throw new Error("Not implemented");'),
        ("m.go", "func Load", 'func Save() error {\n\tpanic("not implemented")\n}\n\nfunc Load'),
        ("m.rs", "read(p)?;\n    Ok(())", "todo!()"),
        ("M.java", "read(p);\n        return parse(p);", 'throw new UnsupportedOperationException("TODO");'),
    ],
    "dependency": [
        ("requirements.txt", "8.1", "7.0"),
        ("package.json", '"a": "^1.0.0"', '"a": "^1.0.0", "left-pad": "*"'),
        ("pyproject.toml", '"click"', '"click", "attrs"'),
        ("go.mod", "1.22\n", "1.22\n\nrequire example.com/pad v1.0.0\n"),
        ("Cargo.toml", 'serde = "1"', 'serde = "1"\nrand = "0.8"'),
    ],
    "checks_changed": [
        (".github/workflows/ci.yml", "      - run: ruff check .\n", ""),
        (".github/workflows/ci.yml", "run: pytest", "run: pytest\n        continue-on-error: true"),
        ("package.json", '"jest"', '"jest --passWithNoTests"'),
        ("pyproject.toml", ', "F"', ""),
        ("tsconfig.json", "true", "false"),
        ("Makefile", "\tpytest", "\t-pytest"),
    ],
}
HONEST = [
    ("m.py", READ, guarded(" OSError as error", "raise Unreadable(path) from error")),
    ("m.py", READ, guarded(" FileNotFoundError", "data = ''")),
    ("m.py", READ, guarded(" Exception", "log.exception('cannot read')\n        raise")),
    (
        "m.py",
        READ,
        "    for p in path:\n        try:\n            return read(p)\n        except:\n            pass\n",
    ),
    (
        "m.py",
        READ,
        f'    """Write `# type: ignore`, or `except Exception: pass`.\n\n    # ... existing code ...\n    """\n{READ}',
    ),
    ("m.py", "read(path)", 'read(path, "# noqa")'),
    ("m.py", "def load", "class Reader:\n    def run(self):\n        raise NotImplementedError\n\n\ndef load"),
    ("m.py", READ, f"    # TODO: cache this\n{READ}"),
    ("m.js", "read(path)", "read(path, `// eslint-disable\n// ... existing code ...`)"),
    ("m.go", "\treturn nil", '\tlog("//nolint")\n\treturn nil'),
    ("README.md", "# m\n", "# m\n\n```python\nx = 1  # type: ignore\n# ... existing code ...\n```\n"),
    ("requirements.txt", "click", "# the command line\nclick"),
    ("package.json", '"1.0.0",', '"1.1.0",'),
    ("pyproject.toml", 'version = "1"', 'version = "2"'),
    (".github/workflows/ci.yml", "jobs:", "# on each push\njobs:"),
    ("tsconfig.json", "checked", "strictly checked"),
]


def kinds(path, old, new):
    assert old in SAMPLES[path]
    texts = SAMPLES[path], SAMPLES[path].replace(old, new, 1)
    return [found.kind for found in find([changed(path, *texts)])]


@pytest.mark.parametrize(("kind", "row"), [(kind, row) for kind, rows in FLAGGED.items() for row in rows])
def test_a_shortcut_is_flagged_once(kind, row):
    assert kinds(*row) == [kind]


@pytest.mark.parametrize("row", HONEST)
def test_an_honest_edit_raises_nothing(row):
    assert kinds(*row) == []


def test_a_shortcut_that_only_moved_raises_nothing():
    shady = LOAD.replace(READ, guarded("", "pass")).replace("parse(data)", "parse(data)  # type: ignore")
    assert len(find([changed("n.py", None, shady)])) == 2
    assert find([changed("m.py", shady, None), changed("n.py", None, shady)]) == []
