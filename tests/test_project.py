"""The shape of the code, and the docs that are checked against it."""

import ast
import graphlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import reference

from betools import journal
from betools.journal.tools import GENERAL

ROOT = Path(__file__).parent.parent
SOURCE = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in ("cli", "server", "journal")
    for path in (ROOT / folder).rglob("*.py")
}
JOURNAL = """
    workspace library share undo_turns spanning service tools search maintenance review present record edits history
    policy operation project caller log plan store runners syntax text identity worktree location results secrets shell
    settings processes detached globs path_forms units model errors
"""
LAYERS = ["cli", "server", *(f"journal.{name}" for name in JOURNAL.split())]
MAY_USE_THE_STORE = ("journal.store", "journal.log", "journal.maintenance")


def nodes(module):
    return ast.walk(ast.parse(SOURCE[module].read_text(encoding="utf-8")))


def imports(module):
    """Every module that one imports, also inside a function or only for its types."""
    package = SOURCE[module].relative_to(ROOT).parts[:-1]
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = [*package[: len(package) - node.level + 1]] if node.level else []
            base = ".".join([*parts, *filter(None, [node.module])])
            yield from (name if (name := f"{base}.{alias.name}") in SOURCE else base for alias in node.names)


def within(name, *packages):
    return f"{name}.".startswith(tuple(f"{package}." for package in packages))


def layer(name):
    return next((n for n, prefix in enumerate(LAYERS) if within(name, prefix)), None)


def test_imports_point_down():
    for module in SOURCE.keys() - {"journal"}:
        for name in imports(module):
            assert layer(name) is None or layer(name) >= layer(module), f"{module} imports {name}"
            assert not (module.startswith("journal") and name.startswith(("click", "mcp"))), f"{module} imports {name}"


def test_the_import_graph_has_no_cycle():
    graph = {module: SOURCE.keys() & imports(module) for module in SOURCE}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCE)


def test_only_the_log_and_maintenance_use_the_store():
    def uses(module):
        reaches = (node for node in nodes(module) if isinstance(node, ast.Attribute) and node.attr == "store")
        return any(within(name, "journal.store") for name in imports(module)) or any(
            ast.unparse(node.value).endswith("journal") for node in reaches
        )

    users = {".".join(module.split(".")[:2]) for module in SOURCE if uses(module)}
    assert users == set(MAY_USE_THE_STORE)


def test_only_the_edge_reads_the_environment_or_the_process_tree():
    def reads(module):
        return re.search(r"os\.(environ|getenv|getp?pid)|/proc/\{", SOURCE[module].read_text(encoding="utf-8"))

    # The others read where the stores are, and hand the environment on to git and to the command that a trial runs.
    readers = {module for module in SOURCE if module.startswith("journal") and reads(module)}
    assert readers == {"journal.caller", "journal.location", "journal.review.trial", "journal.worktree.git_program"}
    callers = {module for module in SOURCE if "this_process(" in SOURCE[module].read_text(encoding="utf-8")}
    assert callers == {"journal.caller", "journal.workspace", "cli.options", "cli.hook_events", "server.app"}


@pytest.mark.parametrize("command", ["log"])
def test_quick_commands_load_no_heavy_library(project, ws, command):
    ws.write("a", content="")
    script = "import sys; known = set(sys.modules)\nfrom betools.cli import main\ntry: main(sys.argv[1:])\n"
    script += "finally: print(*{name.split('.')[0] for name in set(sys.modules) - known}, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script, command], cwd=project.root, input=b"{}", capture_output=True)
    loaded = {name for name in done.stderr.decode().split() if not name.startswith("_")} - set(sys.stdlib_module_names)
    assert {"betools"} <= loaded <= {"betools", "click", "pygit2", "platformdirs"}


def test_the_projects_own_modules_do_not_shadow_bet(project):
    for name in ("cli", "server", "journal"):
        project[f"{name}.py"] = b"raise SystemExit(9)\n"
    assert project.json("write", "a", "-c", "", env={"PYTHONPATH": "."})["status"] == "ok"


@pytest.mark.parametrize("tool", GENERAL)
def test_every_tool_is_a_method_with_the_same_arguments(tool):
    method = getattr(journal.Workspace, tool.replace("-", "_"))
    assert set(GENERAL[tool].arguments) <= {name.rstrip("_") for name in inspect.signature(method).parameters}


def test_everything_public_exists_and_is_documented():
    page = (ROOT / "docs/reference/library.md").read_text()
    assert [name for name in journal.__all__ if not (getattr(journal, name) and f"`{name}" in page)] == []


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_up_to_date(name):
    assert (reference.DOCS / name).read_text(encoding="utf-8") == reference.PAGES[name](), "run tests/reference.py"


def test_the_librarys_examples_run(project, monkeypatch):
    monkeypatch.chdir(project.root.parent)
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/library.md").read_text(), re.DOTALL):
        exec(example, {})
    assert project["app.py"] == b"def answer():\n    return 1\n"


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = (page.parent / target if target else page).read_text(encoding="utf-8", errors="replace")
            headings = [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"^#+ (.*)", linked, re.M)
            ]
            assert not anchor or anchor in headings, f"{page.name}: {target}#{anchor}"
