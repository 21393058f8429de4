"""What holds across commands: shared flags, examples and hints that parse, `--read-only` and closed pipes."""

import inspect
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import click
import pytest

from betools.cli.main import GROUPS, bet, main
from support import BET

ROOT = Path(__file__).parents[2]


def commands():
    top = click.Context(bet)
    found = {name: bet.get_command(top, name) for group in GROUPS.values() for name in group}
    inner = {f"{name} {n}": c for name, group in found.items() for n, c in getattr(group, "commands", {}).items()}
    return found | inner


def split_command(words):
    """Return the command that some words start with, and the words after its name."""
    length = 2 if " ".join(words[:2]) in commands() else 1
    return commands()[" ".join(words[:length])], words[length:]


@pytest.fixture
def cli(project, monkeypatch, capsys):
    """Run a command line in this process, and return its exit status and all that it printed."""
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr("atexit.register", lambda _: None)

    def run(line, cwd=""):
        monkeypatch.chdir(project.root / cwd)
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        return ending.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def history(cli, ago):
    """An old session that made `d/a` as e1, and a new one that made `b` as e2."""
    ago(days=3)
    cli("write d/a -c a --session old")
    ago(days=0)
    cli("write b -c b --session new")


def test_every_example_in_the_help_is_valid_usage():
    texts = [command.epilog for command in (bet, *commands().values())]
    lines = [re.sub(r"(?<=[^' ])  +.*", "", line) for text in texts for line in inspect.cleandoc(text).splitlines()]
    examples = [found for line in lines for found in re.findall(r"(?:^|[|(] ?)bet ((?:'[^']*'|[^|<>)])+)", line)]
    assert len(examples) > len(texts)
    for example in examples:
        command, words = split_command(shlex.split(example))
        command.make_context(command.name, words, **bet.context_settings)


def test_every_command_that_a_message_names_has_the_flags_that_it_is_given():
    sources = [path for folder in ("cli", "server", "journal") for path in (ROOT / folder).rglob("*.py")]
    texts = "\n".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(r"`bet ([a-z][a-z-]*(?: [^`\n]*)?)`", texts))
    assert "log --all" in named
    for text in named:
        command, words = split_command(text.partition(" -- ")[0].split())
        known = {flag for param in command.params for flag in param.opts}
        assert {word for word in words if re.fullmatch("--?[a-z-]+", word)} <= known, text


def test_a_flag_is_spelled_alike_in_every_command():
    spellings = defaultdict(set)
    for command in commands().values():
        for param in (param for param in command.params if isinstance(param, click.Option)):
            for flag in param.opts:
                spellings[flag].add(tuple(param.opts))
    assert spellings["--preview"] == {("--preview", "--dry-run")}
    for flag in ("--limit", "--file", "--yes", "--message", "--patch", "--verbose", "--interactive", "--output"):
        assert len(spellings[flag]) == 1, flag


@pytest.mark.parametrize("command", ["review", "export", "check", "turns", "summary", "accept --to e0"])
def test_a_session_is_given_as_the_argument_or_by_flag(cli, history, command):
    status, said = cli(f"{command} old -o json")
    assert (status, '"session": "old"' in said) == (0, True)
    assert cli(f"{command} --session old -o json") == (0, said)
    assert cli(f"{command} old --session new")[0] == 2


@pytest.mark.parametrize(
    "command", ["log", "show e1", "diff e0", "blame", "restore --at e0 --dry-run", "forget --dry-run"]
)
def test_a_path_is_given_as_the_argument_or_by_flag(cli, history, command):
    status, said = cli(f"{command} a -o json", cwd="d")
    assert (status, '"d/a"' in said, '"b"' in said) == (0, True, False)
    assert cli(f"{command} --file a -o json", cwd="d") == (0, said)


@pytest.mark.parametrize(("command", "key"), [("log", "session"), ("turns", "session"), ("sessions", "id")])
def test_every_list_takes_a_limit_and_a_time(cli, history, command, key):
    for flags, sessions in (("", ["new", "old"]), ("-n 1", ["new"]), ("--since 1d", ["new"])):
        _, found = json.loads(cli(f"{command} {flags} -o json")[1]).values()
        assert [item[key] for item in found] == sessions


def test_log_and_show_take_one_entry(cli, history):
    assert cli("log e1 --oneline") == (0, "e1  be-write  d/a\n")
    assert cli("show") == cli("show last") == cli("show e2")
    assert cli("show -f d") == cli("show e1")
    assert "A session goes after --session" in cli("log old")[1]
    cli("write e1 -c named")
    assert cli("log e1 --oneline") == (0, "e3  be-write  e1\n")


def test_undo_takes_a_turn_by_its_number(cli, history, project):
    assert cli("undo 1 --turn 0")[0] == 2
    assert cli("undo --turn 0 --session old")[0] == 0
    assert list(project.files()) == ["b"]


@pytest.mark.parametrize(
    "command", ["install claude", "uninstall claude", "stores remove -y", "demo", "undo", "trx begin"]
)
def test_read_only_stops_every_write_wherever_it_is_given(cli, history, project, command):
    for line in (f"--read-only {command}", f"{command} --read-only"):
        status, said = cli(line)
        assert (status, said.startswith("error (protected)")) == (1, True)
    assert cli("stores remove --dry-run --read-only")[1].startswith("Would remove all the history")
    assert (len(project.files()), cli("log --oneline")[1].count("\n")) == (2, 2)


def test_a_hint_with_a_path_says_where_to_run_it(cli, history, project):
    assert f"Run these commands in {project.root}" in cli("snapshot", cwd="d")[1]
    assert "Run these commands" not in cli("snapshot")[1]
    project["b"] = b"mine"
    for line in ("rollback e2 --skip-conflicts", "rollback e1 e2 --skip-conflicts"):
        assert f"Run these commands in {project.root}" in cli(f"{line} --dry-run", cwd="d")[1]


def test_the_page_on_stdout_has_a_json_form(cli, history):
    assert json.loads(cli("review --html - -o json")[1])["html"].startswith("<!doctype html>")


def test_settings_take_any_case_and_name_a_list_written_as_one_pattern(cli, project):
    project[".bet.toml"] = b'syntax = "Off"\nsecrets = "*.a, *.b"\n'
    assert "secrets has '*.a, *.b' as one pattern" in cli("status")[1]
    assert cli("write a.py -c '('")[0] == 0


@pytest.mark.parametrize(("words", "status"), [(["path"], 141), (["-V"], 141), (["show", "e9", "-o", "json"], 1)])
def test_a_closed_pipe_is_quiet_and_is_no_refusal(project, words, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as output:
        done = subprocess.run([*BET, *words], cwd=project.root, stdout=output, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (status, b"")


@pytest.mark.parametrize("command", ["log", "turns", "sessions", "diff", "summary"])
def test_every_command_passes_on_the_journals_warnings(cli, history, project, command):
    project.root = project.root.rename(project.root.with_name("moved"))
    assert cli(command)[1].count("warning: This project has moved") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are always Unicode")
def test_status_says_when_python_reads_names_as_ascii(project):
    (warning,) = project.json("status", env={"LC_ALL": "C", "PYTHONUTF8": "0"})["warnings"]
    assert "PYTHONUTF8=1" in warning
