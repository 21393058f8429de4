"""Which files hold the settings of CI, tests, linters and git hooks, and how to read those settings.

To cover another tool, add its file to a row of `FILES` at the end of this file.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .configs import Unreadable, at, leaves, load, python_tree, text, without_comments
from .versions import Version


class Setting(NamedTuple):
    """A value and the keys that lead to it. In a script, a setting is a line or a block of code."""

    keys: tuple[str, ...]
    value: str


Reader = Callable[[Version], Iterable[Setting]]

_FORMS = {
    "toml": "toml",
    "json": "json",
    "jsonc": "json",
    "yml": "yaml",
    "yaml": "yaml",
    "xml": "xml",
    **dict.fromkeys(("ini", "cfg", "flake8", "coveragerc", "pylintrc", "bandit"), "ini"),
}
_CAPTIONS = ("name", "displayName", "description", "run-name", "$schema")
_CHECKING = (
    r"(?i:(?<![a-z])(?:pre|post)?(?:(?:unit|py|doc|vi)?tests?|(?:es|py|ts)?lint\w*+|(?:type)?checks?|cov(?:er|erage)?"
    r"|ci|verify|validate|vet|clippy|mypy|pyright|tsc|ruff|flake8|jest|mocha|e2e|spec|tox|pre-?commit)(?![a-z]))"
)
"""A word in the name of a script or a recipe that checks the project."""


def _data(form: str = "", only: str = "") -> Reader:
    """Make a reader of structured settings. `only` is a pattern for the start of the keys, joined by dots."""

    def read(version: Version) -> Iterator[Setting]:
        for keys, value in leaves(load(version, form or _FORMS.get(version.path.rpartition(".")[2], "json"))):
            if re.match(only, ".".join(keys)) and not (keys and keys[-1] in _CAPTIONS):
                yield Setting(keys, _commands(value))

    return read


def _commands(script: str) -> str:
    """Drop the comment lines and line continuations of a value that may be a shell script."""
    lines = script.replace("\\\n", " ").split("\n")
    return "\n".join(line for line in lines if len(lines) == 1 or not line.lstrip().startswith("#"))


def _code(version: Version) -> Iterator[Setting]:
    if code := without_comments(version).replace("\\\n", " ").strip():
        yield Setting((), code)


def _whole(version: Version) -> Iterable[Setting]:
    """Read a file that holds nothing but such settings: as data if it parses, and otherwise as code."""
    name = version.path.rpartition("/")[2]
    form = _FORMS.get(name.rpartition(".")[2])
    if not form and name.endswith("rc"):
        form = "json" if version.text.lstrip().startswith(("{", "/")) else "yaml"
    try:
        return list(_data(form)(version)) if form else _code(version)
    except Unreadable:
        return _code(version)


def _blocks(names: str) -> Reader:
    """Make a reader of the blocks in braces whose heading matches a pattern, and of single lines that match it."""

    def read(version: Version) -> Iterator[Setting]:
        code, done = without_comments(version), 0
        for found in re.finditer(rf"(?:{names})[^\n{{}}]*+", code):
            if found.start() >= done:
                done, depth = found.end(), 0
                for brace in re.compile("[{}]").finditer(code, done) if code[done : done + 1] == "{" else ():
                    depth += 1 if brace[0] == "{" else -1
                    done = brace.end()
                    if not depth:
                        break
                yield Setting((), code[found.start() : done])

    return read


_GRADLE_CHECKS = (
    r"(?m:^)[ \t]*+(?:tasks\.)?(?:(?:named|withType|getByName|register)\W{1,2}(?:\w++>\W{1,2})?)?"
    r"(?:[tT]est|check|integrationTest|testOptions|jacoco\w*+|Jacoco\w*+|checkstyle\w*+|pmd|spotbugs\w*+|spotless"
    r"|detekt|ktlint|lint(?:Options)?|kover)\b(?![\w(]|\.java)|\b(?:allWarningsAsErrors|ignoreFailures)\b|-Werror"
)
_MAVEN_CHECKS = "surefire|failsafe|jacoco|checkstyle|pmd|spotbugs|enforcer|spotless"


def _pom(version: Version) -> Iterator[Setting]:
    data = load(version, "xml")
    for base in (data, *at(data, "profiles profile")):
        for keys, value in leaves(at(base, "properties")):
            name = ".".join(keys).lower()
            if re.search(rf"skip\w*test|skipits|test\.|testfail|{_MAVEN_CHECKS}", name) and "version" not in name:
                yield Setting(keys, value)
        for plugin in (*at(base, "build plugins plugin"), *at(base, "build pluginManagement plugins plugin")):
            name = text(plugin, "artifactId")
            for keys, value in leaves(plugin):
                is_check = re.search(_MAVEN_CHECKS, name) or re.search("failOnWarning|-Werror|-Xlint", f"{keys}{value}")
                if is_check and keys not in (("version",), ("groupId",)):
                    yield Setting((name, *keys), value)


def _makefile(version: Version) -> Iterator[Setting]:
    """Read the rules that check the project, and the variables that their recipes use."""
    rules: list[Setting] = []
    variables: dict[str, list[str]] = {}
    target = ""
    for line in without_comments(version).replace("\\\n", " ").split("\n"):
        if line[:1].isspace() or not line:
            if target and line.strip():
                rules.append(Setting((target,), line.strip().replace("@", "", line.strip()[:2].count("@"))))
        elif variable := re.match(r"(?:export )?(\w++)\s*+[:?+]*+=(.*)", line):
            variables.setdefault(variable[1], []).append(variable[2])
        elif ":" in line:
            target, _, needs = line.partition(":")
            target = target.strip() if re.search(_CHECKING, target) and not re.search(r"[./]|clean", target) else ""
            rules += (Setting((target,), need) for need in needs.split() if target)
    for rule in rules:  # The list grows, as a variable can use others.
        for name in re.findall(r"\$[({]++ ?(\w++)", rule.value):
            rules += (Setting((name,), value) for value in variables.pop(name, []))
        yield rule


_PYTEST_HOOK = re.compile(
    r"collect_ignore|pytest_(?:collection|ignore_collect|collect_|pycollect_|deselected|runtest_|runtestloop"
    r"|pyfunc_call|sessionfinish|report_teststatus|cmdline_main)"
)


def _conftest(version: Version) -> Iterator[Setting]:
    """Read the hooks that choose which tests run, or that can change their results."""
    if not _PYTEST_HOOK.search(version.text):
        return
    for node in python_tree(version).body:
        if isinstance(node, ast.FunctionDef):
            name, body = node.name, node.body[ast.get_docstring(node) is not None :]
        else:
            names = (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))
            name, body = next(filter(_PYTEST_HOOK.match, names), ""), [node]
        if _PYTEST_HOOK.match(name):
            try:
                yield Setting((name,), "\n".join(map(ast.unparse, body)))
            except RecursionError:
                raise Unreadable from None


class CheckFile(NamedTuple):
    subject: str
    """What the settings are for, as a message says it."""
    files: str
    """Patterns for the end of a path, separated by spaces."""
    read: Reader = _whole


_PYTHON_TOOLS = (
    r"(?:pytest|coverage|ruff|mypy|(?:based)?pyright|ty|pyrefly|pylint|flake8|pycodestyle|bandit|tox|testenv|nosetests)"
    r"(?![a-z])"
)
_TASKS = rf"(?:(?:pdm|hatch\.envs\.[^.]++)\.scripts|(?:poe|taskipy)\.tasks)\.[^.]*?{_CHECKING}"
_NPM_TOOLS = r"(?:jest|mocha|ava|nyc|c8|tap|xo|eslintConfig|eslintIgnore|husky|lint-staged|simple-git-hooks)\b"
_STRICTNESS = (
    r"(?:extends|exclude|compilerOptions\.(?:strict|alwaysStrict|noImplicit|noUnused|noUnchecked|noFallthrough|noCheck"
    r"|noEmitOnError|noPropertyAccess|exactOptional|useUnknown|skipLibCheck|checkJs|allowUn|suppress))"
)

FILES = (
    CheckFile(
        "CI",
        ".github/workflows/*.y*ml .github/actions/*/action.y*ml .gitea/workflows/*.y*ml .forgejo/workflows/*.y*ml "
        "*.gitlab-ci.yml .gitlab/ci/*.yml .circleci/*.y*ml .travis.yml azure-pipelines*.y*ml .azure-pipelines/*.y*ml "
        "*appveyor.yml bitbucket-pipelines.yml .buildkite/*.y*ml .drone.yml .woodpecker.y*ml .woodpecker/*.y*ml "
        ".cirrus.yml cloudbuild.y*ml buildspec.yml Jenkinsfile .ci/run .ci/*.sh",
    ),
    CheckFile(
        "test",
        "pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py jest.config.* jest.*.config.* "
        "vitest.config.* vitest.*.config.* vitest.workspace.* .mocharc* mocha.opts karma.conf.* playwright.config.* "
        "cypress.config.* ava.config.* nextest.toml .rspec phpunit.xml phpunit.xml.dist *.runsettings "
        "junit-platform.properties",
    ),
    CheckFile("test or lint", "test.sh tests.sh run[-_]tests.sh lint.sh scripts/test scripts/lint scripts/check"),
    CheckFile("test", "conftest.py", _conftest),
    CheckFile("test", "vite.config.*", _blocks(r"\btest\s?:")),
    CheckFile("coverage", ".coveragerc codecov.y*ml .codecov.y*ml .nycrc* .c8rc* nyc.config.* tarpaulin.toml"),
    CheckFile(
        "lint",
        ".flake8 ruff.toml .ruff.toml .pylintrc pylintrc .bandit .eslintrc* eslint.config.* .eslintignore biome.json* "
        ".oxlintrc.json tslint.json .stylelintrc* stylelint.config.* .golangci.* staticcheck.conf clippy.toml "
        ".clippy.toml deny.toml checkstyle*.xml spotbugs*.xml detekt.yml .rubocop*.yml phpstan.neon* .shellcheckrc",
    ),
    CheckFile("lint", "Cargo.toml", _data(only=r"(?:workspace\.)?lints\.|(?:lib|bin|test)\.(?:doc)?test$")),
    CheckFile("lint", ".cargo/config.toml", _data(only=r".*\brust(?:doc)?flags")),
    CheckFile("type-check", "mypy.ini .mypy.ini pyrightconfig.json ty.toml .flowconfig"),
    CheckFile("type-check", "tsconfig*.json jsconfig*.json", _data(only=_STRICTNESS)),
    CheckFile(
        "git hook",
        ".pre-commit-config.y*ml .husky/* .huskyrc* .githooks/* *lefthook.y*ml .lintstagedrc* lint-staged.config.*",
    ),
    CheckFile("test or lint", "pyproject.toml", _data(only=rf"tool\.(?:{_PYTHON_TOOLS}|{_TASKS})")),
    CheckFile("test or lint", "setup.cfg", _data(only=rf"(?:tool:)?{_PYTHON_TOOLS}")),
    CheckFile("test or lint", "package.json", _data(only=rf"{_NPM_TOOLS}|scripts\.(?!.*watch).*?{_CHECKING}")),
    CheckFile("test or lint", "composer.json deno.json", _data(only=rf"(?:scripts|tasks)\..*?{_CHECKING}|lint\.")),
    CheckFile("test or lint", "pom.xml", _pom),
    CheckFile("test or lint", "*.gradle *.gradle.kts", _blocks(_GRADLE_CHECKS)),
    CheckFile("test or lint", "Makefile makefile GNUmakefile justfile Justfile", _makefile),
    CheckFile(
        "test or lint",
        "*.csproj Directory.Build.props",
        _data("xml", r"PropertyGroup\.(?:NoWarn|Nullable|\w*Warnings\w*AsErrors|IsTestProject|Threshold)"),
    ),
)
