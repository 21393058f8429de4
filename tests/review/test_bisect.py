"""Bisecting, with real commands in a real scratch copy."""

import json
import os
import py_compile
import shlex
import shutil
import signal
import subprocess
import sys
import venv

import pytest

from betools.journal import Workspace
from betools.journal.review.bisect import BisectOptions, bisect
from support import BET, connect, numbered, refused

NO_BUG = "! grep -q bug a"


class Quiet:
    listener = None
    copying = starting = finished = staticmethod(lambda *_: None)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """However a bisect ends, its copy is gone."""
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    yield folder
    assert not os.listdir(folder)


def search(project, script, **options):
    command = ["sh", "-c", script] if isinstance(script, str) else list(map(str, script))
    with connect(project.root) as service:
        return bisect(service, BisectOptions(command, **options), Quiet())


def session(project, ws, *texts):
    """An entry for each text, on a line of its own."""
    project["a"] = project["a"] or numbered(20)
    return [ws.replace("a", start=n, content=text).event_id for n, text in enumerate(texts, 1)]


@pytest.mark.parametrize("culprit", [0, 7, 11])
def test_the_breaking_entry_is_found_in_few_runs(project, ws, culprit):
    ids = session(project, ws, *("bug" if n == culprit else f"fine {n}" for n in range(12)))
    found = search(project, NO_BUG)
    assert found.entry.id == ids[culprit]
    assert [run.at for run in found.runs[:2]] == [f"after {ids[-1]}", f"before {ids[0]}"] and len(found.runs) <= 6


def test_the_command_ends_with_the_rollback_and_keeps_its_json_clean(project, ws):
    ids = session(project, ws, "fine", "bug", "more")
    noisy = ["--", "sh", "-c", f"printf 'out \\033[2J\\n'; echo err >&2; {NO_BUG}"]
    done = project.run("bisect", "-v", "-o", "json", *noisy)
    assert json.loads(done.stdout)["entry"]["id"] == ids[1]
    assert b"out \\x1b[2J" in done.stderr
    shown = project.run("bisect", *noisy).stdout.decode()
    assert "| out \\x1b[2J\n  | err" in shown
    assert project.run(*shlex.split(shown.splitlines()[-1])[1:]).returncode == 0
    assert project["a"].startswith(b"fine\nline 2\nmore\n")


def test_a_command_that_writes_reaches_neither_the_tree_nor_the_next_run(project, ws):
    project["node_modules/dep/index.js"], project["kept"] = b"dep\n", b"kept\n"
    os.symlink(project.root / "kept", project.root / "absolute")
    os.symlink("../project/kept", project.root / "roundabout")
    project[".git/HEAD"] = b"real\n"
    ids = session(project, ws, "1", "2", "bug", "4")
    before = project.files()
    check = 'test "$(cat node_modules/dep/index.js kept)" = "$(printf "dep\\nkept")" -a ! -e made || exit 125'
    spoil = f"for f in a absolute roundabout {project.root}/kept $PWD/made .git/HEAD; do echo bug >> $f; done"
    found = search(
        project, f"{check}; {NO_BUG}; s=$?; {spoil}; rm -r node_modules/dep; chmod 500 node_modules; exit $s"
    )
    assert found.entry.id == ids[2]
    assert (project.files(), project[".git/HEAD"]) == (before, b"real\n")


def test_files_come_and_go_with_their_entries(project, ws):
    project["tool"] = b"#!/bin/sh\ntest ! -d pkg\n"
    (project.root / "tool").chmod(0o755)
    ws.insert("tool", after_line=1, content="# checks")
    made = ws.write("pkg/deep/new", content="x\n").event_id
    ws.write("other", content="x\n")
    assert search(project, ["./tool"]).entry.id == made


def test_workspace_packages_under_node_modules_are_the_copys(project, ws):
    project["packages/lib/a"] = numbered(3)
    (project.root / "node_modules").mkdir()
    os.symlink("../packages/lib", project.root / "node_modules/lib")
    ids = [ws.replace("packages/lib/a", start=n, content=text).event_id for n, text in enumerate(["1", "bug", "3"], 1)]
    assert search(project, "! grep bug node_modules/lib/a").entry.id == ids[1]


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "lib" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("place", ["project/.venv", "elsewhere"])
@pytest.mark.parametrize("style", ["path", "finder"])
def test_an_editable_install_and_stale_bytecode_do_not_hide_old_versions(project, ws, tmp_path, place, style):
    venv.create(home := tmp_path / place, symlinks=True)
    (site,) = home.glob("lib/*/site-packages")
    (site / "sitecustomize.py").write_text("import builtins; builtins.customised = True\n")
    (site / "__editable___lib_finder.py").write_text(FINDER.format(str(project.root / "src/lib.py")))
    (site / "lib.pth").write_text(f"{project.root}/src" if style == "path" else "import __editable___lib_finder")
    (home / "bin/check").write_text(f"#!{home}/bin/python\nimport lib\nassert customised and lib.n < 4\n")
    (home / "bin/check").chmod(0o755)
    project["src/lib.py"] = b"n = 0\n"
    ids = [ws.write("src/lib.py", content=f"n = {n}\n").event_id for n in range(1, 8)]
    py_compile.compile(project.root / "src/lib.py")
    before = project.files()
    cached = f"PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX={tmp_path}/cache " * (style == "finder")
    assert search(project, f"{cached}{home}/bin/check").entry.id == ids[3]
    assert project.files() == before


@pytest.mark.skipif(not shutil.which("make"), reason="this check needs make")
def test_what_was_built_from_the_newest_files_is_built_again(project, ws):
    project["Makefile"] = b"built: a\n\tcp a built\n"
    ids = session(project, ws, "1", "bug", "3", "4")
    subprocess.run(["make", "-s"], cwd=project.root, check=True)
    assert search(project, "make && ! grep bug built").entry.id == ids[1]


def test_both_ends_are_checked_first(project, ws):
    session(project, ws, "1", "2")
    with refused("not_found", "passes after e3"):
        search(project, "true")
    with refused("not_found", r"already fails before e2, with status 3.\n  \| why"):
        search(project, "echo why; exit 3")
    with refused("invalid", "skips"):
        search(project, "exit 125")
    with refused("invalid", "sh -c 'no such'"):
        search(project, ["no such"])
    with refused("invalid", "earlier entry"):
        search(project, "true", good="e3", bad="e2")


def test_points_that_cannot_be_tested_are_skipped(project, ws):
    ids = session(project, ws, "1", "2", "open", "4", "close", "6", "bug", "8")
    skip = "grep -q open a && ! grep -q close a && exit 125"
    assert search(project, f"{skip}; {NO_BUG}").entry.id == ids[6]
    with refused("ambiguous", f"bet rollback {' '.join(ids[2:5])}$"):
        search(project, f"{skip}; ! grep -qx 4 a")


def test_a_fault_that_was_rolled_back_is_not_the_answer(project, ws):
    session(project, ws, "1", "bug", "3", "4", "5")
    ws.rollback("e3")
    culprit = ws.replace("a", start=9, content="bug").event_id
    assert search(project, NO_BUG).entry.id == culprit
    with Workspace(project.root, session="person") as person:
        person.rollback(culprit)
    assert search(project, NO_BUG).rollback is None


def test_a_persons_edit_in_the_middle_can_be_the_answer(project, ws):
    session(project, ws, "1", "2")
    project["a"] += b"bug\n"
    ws.replace("a", start=3, content="3")
    assert search(project, NO_BUG).entry.kind == "outside"


def test_a_version_from_long_before_the_session_is_not_tested(project, ws):
    with Workspace(project.root, session="last month") as old:
        old.write("b", content="outdated\n")
    project["b"] = b"current\n"
    session(project, ws, "1")
    ws.insert("b", after_line=1, content="more")
    culprit = ws.replace("a", start=2, content="bug").event_id
    assert search(project, f"grep -q current b && {NO_BUG}").entry.id == culprit


def test_an_older_session_is_searched_without_later_ones_but_with_a_new_test(project, ws):
    ids = session(project, ws, "1", "bug", "3")
    with Workspace(project.root, session="later") as later:
        last = later.write("later", content="x\n").event_id
    project["check.sh"], project["big/data"] = NO_BUG.encode(), b"x"
    script = "test ! -e later -a ! -e big && sh check.sh"
    assert search(project, script, session="agent", exclude=["big/"]).entry.id == ids[1]
    assert search(project, "test ! -e later", good="e0").entry.id == last


def test_a_test_that_the_session_wrote_can_be_kept_at_every_point(project, ws):
    ids = session(project, ws, "1", "bug", "3")
    ws.write("tests/check.sh", content=NO_BUG)
    with refused("not_found", "--keep"):
        search(project, "sh tests/check.sh")
    assert search(project, "sh tests/check.sh", keep=["tests/"]).entry.id == ids[1]


def test_a_rollback_that_would_conflict_is_announced(project, ws):
    ids = session(project, ws, "1", "bug")
    assert not search(project, NO_BUG).warnings
    ws.replace("a", start=2, content="bug, reworded")
    assert f"bet rollback {ids[1]} --preview" in search(project, NO_BUG).warnings[0]


def test_it_runs_in_the_copy_of_the_current_folder_and_leaves_the_journal_free(project, ws):
    project["sub/keep"] = b""
    ids = session(project, ws, "1", "bug")
    log = f"BET_HOME={os.environ['BET_HOME']} {shlex.join(BET)} log --root $(cat {project.root.parent}/root)"
    (project.root.parent / "root").write_text(str(project.root))
    script = f"{log} | grep -q {ids[1]} || exit 125; ! grep -q bug ../a"
    done = project.run("bisect", "--", "sh", "-c", script, cwd="sub")
    assert done.stdout.endswith(f"bet rollback {ids[1]}\n".encode())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_stops_the_command_and_removes_the_copy(project, ws, tmp_path, number):
    session(project, ws, "1")
    os.mkfifo(pipe := tmp_path / "pipe")
    script = f"import signal\nwith open({str(pipe)!r}, 'w'): signal.pause()"
    with subprocess.Popen(
        [*BET, "bisect", "--", sys.executable, "-c", script],
        cwd=project.root,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with open(pipe) as held:
            process.send_signal(number)
            assert held.read() == ""  # which returns once the command is dead
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130


@pytest.mark.parametrize(
    "script",
    ["! grep -q bug lib/b", "cat a && ! grep -q bug lib/b", "test ! -e a && ! grep -q bug lib/b"],
    ids=["the new path", "both paths", "only the new path"],
)
def test_a_file_that_a_person_has_since_moved_is_rewound_where_it_is_now(project, ws, script):
    ids = session(project, ws, "fine", "bug", "more")
    project["lib/b"], project["a"] = project["a"] + b"mine\n", None
    found = search(project, script)
    assert found.entry.id == ids[1] and "a to lib/b" in found.warnings[-1]


@pytest.mark.parametrize("script", ["! grep -q bug lib/b", "cat lib/b && ! grep -q bug lib/b"])
def test_a_file_that_a_person_moved_during_the_session_is_rewound_where_it_is_now(project, ws, script):
    ids = session(project, ws, "fine", "bug")
    project["lib/b"], project["a"] = project["a"], None
    project.json("snapshot")
    ws.write("lib/b", content=project["lib/b"].decode() + "more\n")
    assert search(project, script).entry.id == ids[1]


def test_a_persons_move_is_still_blamed_for_a_command_that_needs_the_old_path(project, ws):
    session(project, ws, "fine", "also fine")
    project["lib/b"], project["a"] = project["a"], None
    project.json("snapshot")
    ws.write("lib/b", content=project["lib/b"].decode() + "more\n")
    found = search(project, "cat a").entry
    assert found.session is None and "a" in {file.moved_from or file.path for file in found.files}
