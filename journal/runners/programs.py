"""Tells which programs run tests, and which tests their arguments select. Lists of words are separated by spaces."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..shell.calls import UNKNOWN, Call

PACKAGE = "*"
"""Ends a target that stands for the tests in a folder, without those in the folders below."""
APART = "+"
"""Starts a filter that selects tests which a plain run leaves out, as `cargo test -- --ignored` does."""


class Selection(NamedTuple):
    """The tests that one command asks for."""

    runner: str
    """A key of `formats.FORMATS`, or the name of a task, such as `npm test`."""
    targets: tuple[str, ...] = ()
    """Paths from the command's folder. One may go on inside a file, as `tests/test_m/Adding/test_zero` does."""
    filters: frozenset[str] = frozenset()
    """The arguments that leave out some of the targets' tests."""
    is_task: bool = False
    """It is a script or a task, which may call any runner."""
    is_certain: bool = True
    """If not, as with `make check`, it is a test run only if it prints a runner's lines."""
    stops: bool = True
    """It stops at its first failure, or lists its failures at the end."""
    folder: str = "."


class _Options(NamedTuple):
    """The options of one runner, by what they do."""

    valued: str = ""
    """Those that take a value and select nothing."""
    filters: str = ""
    """Those whose value narrows the run."""
    narrowing: str = ""
    """Those that narrow the run and take no value."""
    idle: str = ""
    """Those with which no test runs."""
    folder: str = ""

    @property
    def with_value(self) -> str:
        return f"{self.valued} {self.filters} {self.folder}"


_PYTEST = _Options(
    """-c -n -o -p -r -W --basetemp --capture --color --cov --cov-config --cov-fail-under --cov-report --dist --ds
    --durations --import-mode --junit-xml --junitxml --log-cli-level --log-level --maxfail --numprocesses
    --override-ini --reruns --rootdir --tb --timeout""",
    "-k -m --deselect --ignore --ignore-glob",
    "--last-failed --lf --stepwise --sw --testmon",
    "-V --cache-show --co --collect-only --collectonly --fixtures --markers --setup-only --setup-plan",
)
_UNITTEST = _Options("-s -t -v --parallel --settings --start-directory --verbosity", "-k -p --pattern --tag")
_JAVASCRIPT = _Options(
    """-R -c -r --config --env --environment --import --loader --maxWorkers --outputFile --pool --reporter --reporters
    --require --retries --test-concurrency --test-reporter --test-reporter-destination --test-timeout --testTimeout
    --timeout --ui""",
    """-g -t --changedSince --dir --exclude --fgrep --grep --ignore --project --selectProjects --shard
    --test-name-pattern --test-skip-pattern --testNamePattern --testPathIgnorePatterns --testPathPattern
    --testPathPatterns""",
    "-o --changed --findRelatedTests --lastCommit --onlyChanged --onlyFailures --test-only",
    "--clearCache --dry-run --init --list-reporters --listTests --showConfig",
    "--root --rootDir",
)
_GO = _Options(
    """--bench --benchtime --count --covermode --coverpkg --coverprofile --cpu --f --format --gcflags --jsonfile
    --junitfile --ldflags --mod --o --p --parallel --shuffle --timeout --vet""",
    "--run --skip --tags",
    "--short",
    "--c --h --list --n",
    "--C",
)
_CARGO = _Options(
    "-F -P -j --color --features --format --jobs --manifest-path --profile --target --target-dir --test-threads",
    "-E -p --bench --bin --example --exclude --package --skip --test",
    "--bins --doc --ignored --lib",
    "--list --no-run",
)
_MAVEN = _Options("-P -T -s --settings", "--pl --projects --rf", "", "-v", "-f --file")
_GRADLE = _Options("--console --max-workers --warning-mode", "--tests", "", "-m -v --dry-run", "-p --project-dir")
_DOTNET = _Options(
    "-c -f -l -o -r -s -v --collect --configuration --framework --logger --results-directory --settings --verbosity",
    "--filter",
    "",
    "-t --list-tests",
)
_RSPEC = _Options(
    "-I -f -o -r --format --order --out --require --seed",
    "-E -P -e -t --example --exclude-pattern --pattern --tag",
    "-n --next-failure --only-failures",
    "-v --dry-run --init",
)
_PACKAGES = _Options("--loglevel", "-F -w --filter --workspace", "", "", "-C --cwd --dir --prefix")
_MAKE = _Options("-f --file", "", "", "-n -q --dry-run --just-print --list", "-C --directory")
_TOX = _Options("-c -f", "-e -m -s --session", "", "-a -l --list --listenvs --notest --showconfig")

# Programs that run the rest of their arguments: the words that name each, and its options that take a value.
_CONTAINER = (
    "-e -p -u -v -w --entrypoint --env --env-file --mount --name --network --platform --user --volume --workdir"
)
_LAUNCHERS = {
    **dict.fromkeys(("bunx", "npx", "pnpx", "npm exec", "pnpm dlx", "pnpm exec", "yarn dlx"), "-p --package"),
    **dict.fromkeys(("uvx", "pipx run"), "-p --from --python --spec --with"),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run", "pixi run"), "-e -n -p --name --prefix"),
    **dict.fromkeys(("bundle exec", "corepack", "cross-env", "hatch run", "mise exec", "rye run", "yarn exec"), ""),
    **dict.fromkeys(("c8", "nyc", "dotenv", "xvfb-run", "unbuffer"), "-e -r -s --reporter"),
    **dict.fromkeys(
        ("docker exec", "docker run", "podman exec", "podman run", "compose exec", "compose run"), _CONTAINER
    ),
}
_TASK_RUNNERS = "gmake hatch invoke just lerna mage make mise nx pdm pixi poe rake task turbo".split()
_WITH_TEST_VERB = """bazel bun cabal composer dart deno flutter meson mix ng playwright rails react-scripts sbt stack
    swift zig""".split()
_OTHER_RUNNERS = "ava bats ctest nose2 nosetests phpunit".split()
_TEST_WORDS = frozenset("test tests spec specs pytest unittest unittests runtests rspec jest vitest mocha".split())
_CHECK_WORDS = frozenset("all check checks ci cov coverage e2e integration qa unit validate verify".split())
_PLAIN_WORDS = _TEST_WORDS | (_CHECK_WORDS - {"e2e", "integration", "unit"}) | {"run", "sh", "bash", "py", "js"}
_NOT_RUNNING = frozenset(
    """build clean compile create deps down fmt format gen generate init install lint list prepare seed server setup
    show start stop typecheck types up watch""".split()
)


def launched(call: Call) -> tuple[Call, bool] | None:
    """Return the command that a launcher such as `npx` or `python -m` runs, and whether that is in a container."""
    name, words = _name(call), call.words
    if name == "coverage" and words[1:2] == ("run",):
        script = Call(words[1:]).split("--data-file --include --omit --rcfile --source")[1]
        return script and (Call(("python", *["-m"] * ("-m" in words[: -len(script.words)]), *script.words)), False)
    if name == "python":
        own, module = call.split("-W -X -c")
        return (module, False) if module and own.has("-m", "-W -X -c") else None
    if name == "docker-compose" or (name in ("docker", "podman") and words[1:2] == ("compose",)):
        rest = Call(words[name != "docker-compose" :]).split("-f -p --env-file --file --profile")[1]
        name, words = "compose", ("compose", *(rest.words if rest else ()))
    key = name if name in _LAUNCHERS else " ".join((name, *words[1:2]))
    if key not in _LAUNCHERS:
        return None
    inner, is_remote = Call(words[key.count(" ") :]).split(_LAUNCHERS[key])[1], _LAUNCHERS[key] == _CONTAINER
    rest = inner.words[is_remote:] if inner else ()
    while rest and "=" in rest[0]:
        rest = rest[1:]
    if name in _TASK_RUNNERS and rest and _words(rest[0]) <= {"test", "tests", *_CHECK_WORDS}:
        return None
    return (Call(rest), is_remote) if rest else None


def select(call: Call) -> Selection | None:
    """Return the tests that a command runs, or None if it is no test command."""
    name, words = _name(call), call.words
    if {"--help", "--version", "-h", "-help"} & set(words):
        return None
    if name in ("pytest", "py.test"):
        return _paths("pytest", call, _PYTEST)
    if name == "unittest" or (name in ("django", "django-admin", "manage.py") and words[1:2] == ("test",)):
        return _unittest(call if name == "unittest" else Call(words[1:]))
    if name in ("jest", "mocha", "_mocha", "vitest"):
        verb = words[1] if name == "vitest" and words[1:] else ""
        call = Call(words[verb in ("run", "watch") :])
        return None if verb in ("bench", "init", "list") else _paths(name.lstrip("_"), call, _JAVASCRIPT)
    if name in ("node", "tsx") and "--test" in words:
        return _paths("node", call, _JAVASCRIPT)
    if name in ("python", "node", "tsx", "ruby", "bash", "sh", "zsh", "dash"):
        own, script = call.split("-I -W -X -o -r --import --loader --require")
        return None if not script or own.has("-c -n -p --check --eval") else select(script) or _script(script, name)
    if name == "rspec":
        return _paths("rspec", call, _RSPEC)
    if name == "dotnet" and words[1:2] == ("test",):
        return _paths("dotnet", Call(words[1:]), _DOTNET)
    if name in _READERS:
        return _READERS[name](call)
    if name in _OTHER_RUNNERS or (name in _WITH_TEST_VERB and words[1:2] == ("test",)):
        return _task(name, "test", Call(words[name not in _OTHER_RUNNERS :]), _JAVASCRIPT)
    if name in ("npm", "pnpm", "yarn", "bun"):
        return _package_script(call)
    if name in _TASK_RUNNERS:
        return _make(call)
    return _script(call, "sh") if "/" in words[0] and UNKNOWN not in name else None


def _name(call: Call) -> str:
    """Return a program's name without its version or a launcher's extension."""
    name = call.name.removesuffix(".cmd").removesuffix(".bat").partition("@")[0]
    if (name.startswith(("python", "pypy")) and name.lstrip("pythonw").replace(".", "").isdigit()) or name == "py":
        return "python"
    return name.removesuffix(".js") if name in ("jest.js", "mocha.js") else name.removesuffix("-3")


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower()))


def _read(runner: str, call: Call, options: _Options, targets: Iterable[str] = ()) -> Selection | None:
    valued = options.with_value
    if call.has(options.idle, valued):
        return None
    filters = {f"{name} {value}" for name in options.filters.split() for value in call.values(name, valued)}
    filters |= set(call.options(valued)) & set(options.narrowing.split())
    filters = {APART + one if one.startswith(("--ignored", "--tags")) else one for one in filters}
    folder = next(iter(call.values(options.folder, valued)), ".")
    return Selection(runner, tuple(targets), frozenset(filters), folder=folder)


def _paths(runner: str, call: Call, options: _Options) -> Selection | None:
    """Read a command whose operands are files or folders."""
    operands = Call(tuple(word for word in call.words if word != "--")).operands(options.with_value)
    return _read(runner, call, options, (as_target(word) for word in operands if not _is_setting(word)))


def _is_setting(word: str) -> bool:
    """Say whether an operand is more likely the value of an option that is not listed here."""
    return word.isdigit() or word in ("auto", "false", "true") or word.endswith((".sln", ".slnx"))


def as_target(name: str) -> str:
    """Turn a file, or a runner's name for a test in one, into a path: `a.py::T::b[1]` gives `a/T/b/[1]`."""
    file, _, rest = name.replace(" > ", "::").partition("::")
    file = re.sub(r"(?<=\.rb)(?=[:\[])", "/", file.removesuffix(".py"))
    return "/".join(filter(None, [file, rest.replace("::", "/").replace("[", "/[", 1)]))


def _unittest(call: Call) -> Selection | None:
    options = _UNITTEST._replace(valued=_UNITTEST.valued.replace("-v ", "")) if "unittest" in call.name else _UNITTEST
    names = [name for name in call.operands(options.with_value) if name != "discover"]
    targets = [as_target(name) if "/" in name or name.endswith(".py") else name.replace(".", "/") for name in names]
    return _read("unittest", call, options, targets or call.values("-s --start-directory", options.with_value))


def _go(call: Call) -> Selection | None:
    # Go's long options have one dash.
    call = Call(tuple(f"-{word}" if word[:1] == "-" != word[1:2] else word for word in call.words if word != "--"))
    packages = call.operands(_GO.with_value)
    if call.name == "go" and packages[:1] != ["test"]:
        return None
    packages = packages[call.name == "go" :] or ["." if call.name == "go" else "./..."]
    targets = [name.removesuffix("...") if name.endswith("...") else f"{name}/{PACKAGE}" for name in packages]
    return _read("go", call, _GO, targets)


def _cargo(call: Call) -> Selection | None:
    call = Call(tuple(word for word in call.words if word != "--" and not word.startswith("+")))
    verb, *names = call.operands(_CARGO.with_value) or [""]
    if verb == "nextest" and names[:1] in (["run"], ["r"]):
        names = names[1:]
    elif verb not in ("test", "t"):
        return None
    found = _read("cargo", call, _CARGO)
    return found and found._replace(filters=found.filters | set(names), stops=not call.has("--no-fail-fast"))


def _maven(call: Call) -> Selection | None:
    settings = {
        name[2:]: value for name, _, value in (word.partition("=") for word in call.words if word.startswith("-D"))
    }
    if any(settings.get(name, "false") != "false" for name in ("skipTests", "maven.test.skip")):
        return None
    plain = (word for word in call.words if not word.startswith("-D"))
    call = Call(tuple(f"-{word}" if word in ("-pl", "-rf", "-fae", "-ff", "-fn", "-ntp") else word for word in plain))
    goals = {goal.rpartition(":")[2] for goal in call.operands(_MAVEN.with_value)}
    is_certain = bool(goals & {"test", "verify", "integration-test"})
    if not (found := _read("maven", call, _MAVEN)) or not (is_certain or goals & {"deploy", "install", "package"}):
        return None
    filters = {
        f"{name}={settings[name]}" for name in ("test", "it.test", "groups", "excludedGroups") if name in settings
    }
    return found._replace(
        filters=found.filters | filters, is_certain=is_certain, folder=found.folder.removesuffix("pom.xml")
    )


def _gradle(call: Call) -> Selection | None:
    call = Call(tuple(word for word in call.words if not word.startswith(("-D", "-P"))))
    valued = f"{_GRADLE.with_value} -x --exclude-task"
    tasks = [task.rpartition(":")[::2] for task in call.operands(valued)]
    tests = [
        (project, name)
        for project, name in tasks
        if re.fullmatch(r"test|check|(?!clean|compile|assemble)\w+Test", name)
    ]
    builds = [(project, name) for project, name in tasks if name == "build"]
    if not (tests or builds) or "test" in call.values("-x --exclude-task", valued):
        return None
    found = _read("gradle", call, _GRADLE, (project.strip(":").replace(":", "/") for project, _ in tests + builds))
    names = {name for _, name in tests + builds}
    special = set[str]() if names & {"build", "check", "test"} else {APART + name for name in names}
    return found and found._replace(filters=found.filters | special, is_certain=bool(tests))


def _task(program: str, name: str, arguments: Call, options: _Options) -> Selection | None:
    """Read a task or script by its name. `arguments` are passed on to whatever runner it calls."""
    words = _words(name)
    if not words & (_TEST_WORDS | _CHECK_WORDS) or not (found := _paths(f"{program} {name}", arguments, options)):
        return None
    part = words - _PLAIN_WORDS
    filters = {name if part == {"unit"} else APART + name} if part else set[str]()
    is_certain = bool(words & _TEST_WORDS) and not words & _NOT_RUNNING
    return found._replace(filters=found.filters | filters, is_task=True, is_certain=is_certain)


def _package_script(call: Call) -> Selection | None:
    own, rest = call.split(_PACKAGES.with_value)
    words, inside = rest.words if rest else (), set[str]()
    if words[:1] == ("workspace",) and words[2:]:
        words, inside = words[2:], set(words[1:2])
    if words[:1] in (("run",), ("run-script",), ("exec",)):
        rest = Call(words).split(_PACKAGES.with_value)[1]
        words = rest.words if rest else ()
    elif words[:1] == ("ci",):
        return None
    if not words or not (outer := _read("", Call(call.words[: (*call.words, "--").index("--")]), _PACKAGES)):
        return None
    if call.name != "npm" and words[0] in ("jest", "mocha", "vitest", "playwright"):
        found = select(Call(words))
    else:
        options = _JAVASCRIPT._replace(valued=f"{_JAVASCRIPT.valued} {_PACKAGES.with_value}")
        found = _task("npm", "test" if words[0] in ("t", "tst") else words[0], Call(words), options)
    goes_on = bool({"--workspaces", "-ws", "--ws", "--no-bail"} & {*own.words, *words})
    return found and found._replace(
        filters=found.filters | outer.filters | inside, folder=outer.folder, stops=not goes_on
    )


def _make(call: Call) -> Selection | None:
    operands = [word for word in call.operands(_MAKE.with_value) if word != "run" and not word.isdigit()]
    goals = [word for word in operands if "=" not in word]
    tasks = [found for goal in goals if (found := _task(call.name, goal, Call((goal,)), _Options()))]
    if not (outer := _read(call.name, call, _MAKE)) or (goals and not tasks):
        return None
    found = min(tasks, key=lambda task: (not task.is_certain, len(task.filters))) if tasks else outer
    settings = {word for word in operands if "=" in word and _words(word.partition("=")[0]) & _SELECTING}
    return found._replace(
        filters=found.filters | settings,
        is_task=True,
        is_certain=bool(tasks) and found.is_certain,
        stops=not call.has("-i --ignore-errors", _MAKE.with_value),
        folder=outer.folder,
    )


def _tox(call: Call) -> Selection | None:
    at = (*call.words, "--").index("--")
    own, passed = _read(call.name, Call(call.words[:at]), _TOX), _paths("", Call(call.words[at:] or ("",)), _PYTEST)
    if not own or not passed or call.words[1:2] in (("list",), ("l",), ("config",), ("c",), ("devenv",)):
        return None
    chosen = {word for text in own.filters for word in _words(text[2:])}
    is_certain = not chosen or any(word in _TEST_WORDS or re.fullmatch(r"py\d*|3", word) for word in chosen)
    return own._replace(
        targets=passed.targets, filters=own.filters | passed.filters, is_task=True, is_certain=is_certain
    )


def _script(call: Call, interpreter: str) -> Selection | None:
    """Read a script of the project. A file of tests may run none when it is run alone, so only its output can tell."""
    path = call.words[0].removeprefix("./")
    stem, _, extension = call.name.partition(".")
    is_shell = interpreter.endswith("sh") and extension in ("", "sh", "bash")
    verb = call.words[1] if call.words[1:] and call.words[1] in _TEST_WORDS else ""
    found = _task(path, verb or stem, Call(call.words[bool(verb) :]), _PYTEST)
    if not found and {"all", "build", "ci", "run", "test", "tests"} & _words(path):
        found = Selection(path, filters=frozenset() if stem == "run" else frozenset([APART + stem]), is_certain=False)
    is_certain = bool(found and found.is_certain and _words(stem) <= _PLAIN_WORDS | {"e2e", "integration", "unit"})
    is_certain &= is_shell or "run" in stem
    return found and found._replace(runner=path, is_task=True, is_certain=is_certain, stops=False)


_SELECTING = frozenset("args file files filter k only pattern pkg pkgs run spec t test testargs tests".split())
_READERS = {
    **dict.fromkeys(("go", "gotestsum"), _go),
    **dict.fromkeys(("mvn", "mvnd", "mvnw"), _maven),
    **dict.fromkeys(("gradle", "gradlew"), _gradle),
    **dict.fromkeys(("nox", "tox"), _tox),
    "cargo": _cargo,
}
