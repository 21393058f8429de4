"""Reading the dependencies that a manifest declares, or that a lock file pins.

To read another kind of file, give it a row in `MANIFESTS` at the end of this file.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .configs import Unreadable, at, entries, leaves, load, python_tree, text, texts, without_comments
from .versions import Version

Dependency = tuple[str, str]
"""A name, and the version or source that is asked for."""

_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*+)\s*+(\[[^\]]*+\])?\s*+([<>=!~@(;].*+)?", re.DOTALL)
_INDEX = re.compile(r"(-i|--index-url|--extra-index-url|-f|--find-links)[ =]++(.*)")
_ADDING = "append", "extend"
_SOURCE_KEYS = "version git branch tag rev ref url path file source index registry package module workspace".split()


def _requirement(line: str) -> Iterator[Dependency]:
    """Read one of Python's requirements. The order of its clauses and the spelling of its name do not count."""
    line = line.partition(" --hash")[0].strip().removeprefix("-e ").removeprefix("--editable ").strip()
    if index := _INDEX.fullmatch(line):
        yield "the package index", index[2]
    elif found := _REQUIREMENT.fullmatch(line):
        versions, _, marker = "".join((found[3] or "").split()).partition(";")
        extras = ",".join(sorted("".join((found[2] or "").strip("[]").split()).split(",")))
        wanted = ",".join(sorted(versions.strip("()").split(",")))
        marker = marker.replace("'", '"')
        yield _python_name(found[1]), f"{extras and f'[{extras}]'}{wanted}{marker and f'; {marker}'}"
    elif "://" in line and not line.startswith("-"):
        egg = re.search(r"[#&]egg=([\w.-]+)", line)
        name = egg[1] if egg else re.split("[@#?]", line.rstrip("/").rpartition("/")[2])[0].removesuffix(".git")
        yield _python_name(name), line
    elif line.endswith((".whl", ".tar.gz")):
        yield _python_name(line.rpartition("/")[2].partition("-")[0]), line


def _python_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirements(lines: Iterable[str]) -> Iterator[Dependency]:
    for line in lines:
        yield from _requirement(re.sub(r"(?<!\S)#.*", "", line))


def _requirements_file(version: Version) -> Iterator[Dependency]:
    return _requirements(version.text.replace("\\\n", " ").split("\n"))


def _tables(data: Any, *paths: str) -> Iterator[Dependency]:
    """Read tables that map a name to a version, or to a table with a version or a source."""
    for path in paths:
        for name, value in entries(data, path):
            parts = {keys[0] if keys else "version": each for keys, each in leaves(value)}
            if "path" in parts:  # Its version moves with each release of the project itself.
                parts.pop("version", None)
            wanted = [parts[key] if key == "version" else f"{key} {parts[key]}" for key in _SOURCE_KEYS if key in parts]
            yield name, ", ".join(wanted)


def _python_tables(data: Any, *paths: str) -> Iterator[Dependency]:
    return ((_python_name(name), wanted) for name, wanted in _tables(data, *paths) if name != "python")


def _pyproject(version: Version) -> Iterator[Dependency]:
    data = load(version, "toml")
    lists = (
        "project dependencies,project optional-dependencies *,dependency-groups *,build-system requires,"
        "tool uv dev-dependencies,tool uv constraint-dependencies,tool uv override-dependencies,"
        "tool pdm dev-dependencies *,tool hatch envs * dependencies,tool hatch envs * extra-dependencies"
    )
    declared = _requirements(line for path in lists.split(",") for line in texts(data, path))
    yield from (each for each in declared if each[0] != _python_name(text(data, "project name")))
    tables = "poetry dependencies", "poetry dev-dependencies", "poetry group * dependencies", "uv sources"
    yield from _python_tables(data.get("tool"), *tables)
    for path in ("tool uv index url", "tool uv index-url", "tool uv extra-index-url", "tool poetry source url"):
        yield from (("the package index", url) for url in texts(data, path))


def _pipfile(version: Version) -> Iterator[Dependency]:
    data = load(version, "toml")
    yield from _python_tables(data, "packages", "dev-packages")
    yield from (("the package index", url) for url in texts(data, "source url"))


def _setup_cfg(version: Version) -> Iterator[Dependency]:
    data = load(version, "ini")
    paths = "options install_requires", "options setup_requires", "options tests_require", "options.extras_require *"
    return _requirements(line for path in paths for line in texts(data, path))


def _setup_py(version: Version) -> Iterator[Dependency]:
    """Read the strings that reach `install_requires` and its like, also by way of variables."""
    assigned: dict[str, list[ast.expr]] = {}
    for node in ast.walk(python_tree(version)):
        if isinstance(node, ast.keyword) and node.arg:
            assigned.setdefault(node.arg, []).append(node.value)
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            target = target.value if isinstance(target, ast.Subscript) else target
            assigned.setdefault(getattr(target, "id", ""), []).append(node.value)
        elif isinstance(node, ast.Call) and isinstance(call := node.func, ast.Attribute) and call.attr in _ADDING:
            assigned.setdefault(getattr(call.value, "id", ""), []).extend(node.args)
    names = "install_requires", "extras_require", "setup_requires", "tests_require"
    stack = [value for name in names for value in assigned.pop(name, [])]
    while stack:
        match stack.pop():
            case ast.Constant(str(value)):
                yield from _requirements(value.split("\n"))
            case ast.Name(name):
                stack += assigned.pop(name, [])
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(values=items):
                stack += items
            case ast.BinOp(one, ast.Add(), other) | ast.IfExp(_, one, other):
                stack += one, other
            case ast.Starred(inner):
                stack.append(inner)
            case ast.Call(ast.Name("dict"), _, keywords):
                stack += (keyword.value for keyword in keywords)
            case _:
                pass


def _conda(version: Version) -> Iterator[Dependency]:
    data = load(version, "yaml")
    return _requirements([*texts(data, "dependencies"), *texts(data, "dependencies pip")])


def _package_json(version: Version) -> Iterator[Dependency]:
    data = load(version, "json")
    yield from _tables(data, "dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
    for table in (table for path in ("overrides", "resolutions", "pnpm overrides") for table in at(data, path)):
        yield from ((" ".join(keys), wanted) for keys, wanted in leaves(table) if keys)


def _pnpm_workspace(version: Version) -> Iterator[Dependency]:
    return _tables(load(version, "yaml"), "catalog", "catalogs *", "overrides")


def _composer(version: Version) -> Iterator[Dependency]:
    return (each for each in _tables(load(version, "json"), "require", "require-dev") if each[0] != "php")


def _go_mod(version: Version) -> Iterator[Dependency]:
    block = ""
    for line in version.text.split("\n"):
        words = line.partition("//")[0].replace('"', "").replace("(", " (").split()
        if words[-1:] in (["("], [")"]):
            block = words[0] if words[-1] == "(" else ""
        elif len(words := [block, *words] if block else words) > 2 and words[0] in ("require", "replace"):
            yield words[1], " ".join(words[2:])


def _cargo(version: Version) -> Iterator[Dependency]:
    kinds = "dependencies", "dev-dependencies", "build-dependencies"
    paths = [*kinds, *(f"target * {kind}" for kind in kinds), "workspace dependencies", "patch *", "replace"]
    return _tables(load(version, "toml"), *paths)


def _pom(version: Version) -> Iterator[Dependency]:
    """Read dependencies and plugins. A version that is a property counts as that property's value."""
    data = load(version, "xml")
    properties = {name: text(value, "") for name, value in entries(data, "properties")}
    lists = "dependencies dependency", "dependencyManagement dependencies dependency", "build plugins plugin"
    paths = [*lists, "build pluginManagement plugins plugin", "build plugins plugin dependencies dependency"]
    paths += [f"profiles profile {path}" for path in paths]
    own_group = text(data, "groupId") or text(data, "parent groupId")
    for path, item in ((each, item) for each in [*paths, "parent"] for item in at(data, each)):
        group, wanted = text(item, "groupId"), text(item, "version")
        if group not in (own_group, "${project.groupId}"):
            yield text(item, "artifactId"), re.sub(r"\$\{([\w.-]+)\}", lambda m: properties.get(m[1], m[0]), wanted)
        elif path != "parent":
            yield text(item, "artifactId"), ""
    used = set(re.findall(r"\$\{([\w.-]+)\}", version.text))
    for name, value in properties.items():  # Modules and parents may use what this file does not.
        if name.endswith(".version") and name not in used and not name.startswith(("java.", "project.", "maven.")):
            yield name.removesuffix(".version"), value


_GRADLE_VARIABLE = re.compile(r"""\b(\w++)["']?\]?[ \t]*+[=:,][ \t]*+["']([\w.+-]++)["']""")
_GRADLE_ARTIFACT = re.compile(
    r"""["'][\w.-]++:(?P<name>[A-Za-z][\w.-]*+)(?::(?P<version>[^"'\s]++))?["']"""
    r"""|\bname\s?[:=]\s?["'](?P<name2>[\w.-]++)["'],\s*+version\s?[:=]\s?["']?(?P<version2>[^"'\s,)]++)"""
    r"""|\b(?:id|kotlin)[ (]["'](?P<name3>[\w.-]++)["']\)? version[ (]["'](?P<version3>[^"'\s]++)"""
    r"""|(?:[iI]mplementation|[aA]pi|Only|Processor|kapt|ksp)[ (](?:platform\()?libs\.(?P<name4>[\w.]++)"""
)


def _gradle(version: Version) -> Iterator[Dependency]:
    code = without_comments(version)
    variables = dict(_GRADLE_VARIABLE.findall(code))
    for found in _GRADLE_ARTIFACT.finditer(code):
        name, wanted, *_ = [*filter(None, found.groups()), ""]
        wanted = re.sub(r"\$\{?(?:\w++\.)*+(\w++)\}?", lambda m: variables.get(m[1], m[0]), wanted)
        yield name, variables.get(wanted, wanted)


def _version_catalog(version: Version) -> Iterator[Dependency]:
    data = load(version, "toml")
    versions = {name: " ".join(each for _, each in leaves(value)) for name, value in entries(data, "versions")}
    for name, value in (*entries(data, "libraries"), *entries(data, "plugins")):
        parts = (versions.get(each, each) if keys[-1:] == ("ref",) else each for keys, each in sorted(leaves(value)))
        yield name, ":".join(parts)


_GEM = re.compile(r"""^[ \t]*+(?:gem|\w++\.add_\w*?dependency)[ (]++["']([\w.-]++)["']((?:,\s*+[^,\n]++)*+)""", re.M)
_GEM_SOURCE = re.compile(r"""(?:,|\b(git|github|branch|tag|ref|path|source)(?::|\s?=>))\s*+["']([^"']++)["']""")


def _gemfile(version: Version) -> Iterator[Dependency]:
    code = without_comments(version)
    for name, rest in _GEM.findall(code):
        yield name, ", ".join(f"{key} {value}".strip() for key, value in _GEM_SOURCE.findall(rest))
    yield from (("the package index", url) for url in re.findall(r"""^source[ (]["']([^"']++)""", code, re.M))


def _msbuild(version: Version) -> Iterator[Dependency]:
    data = load(version, "xml")
    properties = {name: text(value, "") for name, value in entries(data, "PropertyGroup")}
    for kind in ("PackageReference", "PackageVersion", "GlobalPackageReference"):
        for item in at(data, f"ItemGroup {kind}"):
            wanted = text(item, "Version") or text(item, "VersionOverride")
            wanted = re.sub(r"\$\((\w+)\)", lambda m: properties.get(m[1], m[0]), wanted)
            yield text(item, "Include") or text(item, "Update"), wanted


def _pins(pattern: str, start: str = "") -> Callable[[Version], Iterator[Dependency]]:
    """Make a reader of a lock file. Programs write these in one layout, and they are too long to parse quickly."""

    def read(version: Version) -> Iterator[Dependency]:
        for found in re.compile(pattern, re.MULTILINE).finditer(version.text, max(version.text.find(start), 0)):
            yield found[1], found[2]

    return read


def _json_lock(version: Version) -> Iterator[Dependency]:
    import json

    try:
        data = json.loads(version.text or "{}")
    except (ValueError, RecursionError):
        raise Unreadable from None
    for path, package in entries(data, "packages"):
        if "node_modules/" in path and (pinned := text(package, "version")):
            yield path.rpartition("node_modules/")[2], pinned
    for path in ("dependencies", "default", "develop") if not at(data, "packages") else ():
        yield from ((name, text(package, "version")) for name, package in entries(data, path))


class Manifest(NamedTuple):
    ecosystem: str
    files: str
    """Patterns for the end of a path, separated by spaces."""
    read: Callable[[Version], Iterable[Dependency]]
    is_lock: bool = False


_TOML_PIN = r'^name = "(.+)"\nversion = "(.+)"$'

MANIFESTS = (
    Manifest(
        "python",
        "*requirements*.txt *requirements*.in *constraints*.txt requirements/*.txt requirements/*.in",
        _requirements_file,
    ),
    Manifest("python", "pyproject.toml", _pyproject),
    Manifest("python", "setup.py", _setup_py),
    Manifest("python", "setup.cfg", _setup_cfg),
    Manifest("python", "Pipfile", _pipfile),
    Manifest("python", "environment.yml environment.yaml", _conda),
    Manifest("python", "poetry.lock pdm.lock", _pins(_TOML_PIN), is_lock=True),
    Manifest("python", "uv.lock", _pins(rf"{_TOML_PIN}(?!\nsource = \{{ (?:editable|virtual))"), is_lock=True),
    Manifest("python", "Pipfile.lock", _json_lock, is_lock=True),
    Manifest("npm", "package.json", _package_json),
    Manifest("npm", "pnpm-workspace.yaml", _pnpm_workspace),
    Manifest("npm", "package-lock.json npm-shrinkwrap.json", _json_lock, is_lock=True),
    Manifest("npm", "yarn.lock", _pins(r'^"?(@?[^@\s"]++)@.*+\n  version:? "?([^"\n]++)'), is_lock=True),
    Manifest("npm", "pnpm-lock.yaml", _pins(r"^  '?/?(@?[^@\s']++)@(\d[^\s:('_]*+)"), is_lock=True),
    Manifest("npm", "bun.lock", _pins(r'^    "[^"]++": \["(@?[^@"]++)@(\d[^"]*+)"'), is_lock=True),
    Manifest("go", "go.mod", _go_mod),
    Manifest("cargo", "Cargo.toml", _cargo),
    Manifest("cargo", "Cargo.lock", _pins(rf"{_TOML_PIN}\nsource"), is_lock=True),
    Manifest("maven", "pom.xml", _pom),
    Manifest("maven", "*.gradle *.gradle.kts", _gradle),
    Manifest("maven", "*.versions.toml", _version_catalog),
    Manifest("gem", "Gemfile gems.rb *.gemspec", _gemfile),
    Manifest("gem", "Gemfile.lock", _pins(r"^    ([\w.-]++) \((.+)\)$", start="GEM\n"), is_lock=True),
    Manifest("nuget", "*.csproj *.fsproj *.vbproj Directory.Packages.props Directory.Build.props", _msbuild),
    Manifest("composer", "composer.json", _composer),
    Manifest("composer", "composer.lock", _pins(r'^ ++"name": "(.+)",\n ++"version": "(.+)"'), is_lock=True),
)
