"""Files that cross the edge of what scans see, in either direction."""

import time

import pytest

from betools.journal.worktree.platform import birth
from support import refused

pytestmark = pytest.mark.real_disk


@pytest.fixture
def aged(project):
    project[".gitignore"], project["a"] = b"out/\n", b"one\ntwo\n"
    for name in ("out/r", "node_modules/r", ".env", "../n"):
        project[name] = b"K=rows of %b\n" % name.encode()
    if birth(str(project.root / "a")) is None:
        pytest.skip("this file system keeps no time of birth")
    time.sleep(0.05)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("mv node_modules/r .", "r"),
        ("cd node_modules; ln r ../r; rm r", "r"),
        ("mv ../n key.pem", "key.pem"),
        ("m=mv; $m ../n .; echo more >> n", "n"),
        ("mv ../n .; sed -i s/K/J/ n", "n"),
    ],
)
def test_a_rollback_leaves_what_was_moved_in_and_says_so(project, ws, agent, aged, command, name):
    agent.sh(f"({command}); echo > made")
    source = [("node_modules/r", "not_stored")] * ("node_modules" in command)
    assert [(gap.path, gap.reason) for gap in ws.rollback().gaps] == [*source, (name, "kept")]
    assert (b"rows" in project[name], project["made"]) == (True, None)


@pytest.mark.parametrize(
    "command",
    [
        "cp -p out/r .",
        "tar -C out -cf - r | tar -xf -",
        "ln out/r r",
        "echo new > ../t; mv ../t r",
        "mv out/r .",
        "mv .env r; sed -i s/K/J/ r",
        "mv a r; echo three >> r",
        "mv a r; echo other > r",
        "mv a r; echo three >> r; echo fresh > a",
    ],
)
def test_a_file_that_the_command_made_is_removed_with_the_way_back(project, ws, agent, aged, command):
    before = project.files()
    agent.sh(command)
    (warning,) = ws.rollback().warnings
    assert "removes r." in warning and "bet redo" in warning
    assert project.files() == before


@pytest.mark.parametrize("hide", ["echo d/ > .gitignore", "echo 'ignore = [\"d\"]' > .bet.toml", "echo > d/pyvenv.cfg"])
@pytest.mark.parametrize("harm", ["rm -r d", "echo > d/a", "rm -r d|mkdir d|echo again > d/a"])
def test_the_journals_files_stay_covered_when_they_are_ignored(project, ws, agent, hide, harm):
    project["d/a"] = b"a\n"
    for command in (hide, "true", *harm.split("|")):
        agent.sh(command)
    ws.rollback(session="run-1")
    assert project["d/a"] == b"a\n"


@pytest.fixture
def grown(project, agent):
    project[".bet.toml"], project["a"] = b"max_scanned = 50\n", b"a\n"
    agent.sh("seq 100 >> a")


@pytest.mark.parametrize("then", ["true", "rm a", "echo small > a"])
def test_a_file_that_outgrows_the_limit_comes_back(project, ws, agent, grown, then):
    agent.sh(then)
    ws.rollback(session="run-1")
    assert project["a"] == b"a\n"


def test_later_changes_to_a_large_file_stay_until_it_is_deleted(project, ws, agent, other, grown):
    other.sh("seq 100 >> a")
    with refused("not_found", "1 gap") as caught:
        ws.rollback(session="run-2")
    assert [(gap.path, gap.reason) for gap in caught.value.gaps] == [("a", "kept")]
    other.sh("rm a")
    assert ws.rollback(session="run-2").gaps == ()
    assert project["a"].count(b"100") == 1


@pytest.mark.parametrize(
    "command",
    [
        "cat > .env <<EOF\nDATABASE=hunter2\nEOF\necho b>>a",
        "cat <<-'E' | tee -a sub/.env.local\n\thunter2\n\tE",
        '{ echo A=1; echo hunter2; } >> "$HOME/.netrc"',
        "sed -i 's/^DB=.*/DB=hunter2/' .env",
        "X=hunter2; printf %s $X > t; mv t prod.vault",
        "python -c \"open('.env', 'w').write('hunter2')\"",
        "sh -c 'echo hunter2 > .env~'",
    ],
)
def test_text_that_a_command_writes_to_a_secret_file_is_masked(project, ws, agent, command):
    project[".bet.toml"] = b'secrets = ["*.vault"]\n'
    with agent.call(f"make; {command}"):
        project["a"] = b"a\n"
    shown = ws.log().entries[0].command
    assert "[masked]" in shown and "hunter2" not in shown


def test_a_command_that_only_reads_a_secret_file_is_kept(ws, agent):
    agent.sh(command := "test -f .env || echo none > a")
    assert ws.log().entries[0].command == command


def test_backups_of_secret_files_are_private(ws, agent):
    secret = ".env~ .env_old .env2 '#.env#' .netrc.bak a.pem.orig secrets.json.2024-01-01 .secrets.yml.swp"
    agent.sh(f"touch {secret} .env_example a.py~ credentials.py")
    (entry,) = ws.log().entries
    assert [file.path for file in entry.files if not file.private] == [".env_example", "a.py~", "credentials.py"]


def test_a_command_whose_paths_cannot_be_told_gets_a_warning(project, ws, agent):
    project["list"] = b"../outside\n"
    (project.root.parent / "outside").write_text("x")
    agent.sh("echo > made; xargs rm < list")
    assert any("could not tell where" in warning for warning in ws.rollback().warnings)


def test_an_unset_tmpdir_is_not_taken_for_the_temp_folder(project, ws, agent, monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    project["a"] = b"a\n"
    agent.sh(f'rm "$TMPDIR{project.root}/a"')
    assert any("could not tell where" in warning for warning in ws.rollback().warnings)
    assert project["a"] == b"a\n"


@pytest.mark.parametrize("folder", ["", "node_modules/"])
def test_a_skipped_file_that_comes_after_many_other_names_is_a_gap(project, ws, agent, folder):
    project["node_modules/patched.js"] = b"by hand\n"
    names = " ".join(f"{folder}absent{number}" for number in range(1100))
    agent.sh(f"echo > made; rm -f {names} node_modules/patched.js")
    assert [gap.path for gap in ws.rollback().gaps] == [folder or "node_modules/patched.js"]


def test_a_search_through_skipped_folders_is_reported_after_many_other_places(project, ws, agent):
    names = [f"dist/{number}" for number in range(210)]
    for name in (*names, "node_modules/patched.js"):
        project[name] = b"by hand\n"
    project[".gitignore"], project["node_modules/other.js"] = b"dist/\n", b"stays\n"
    agent.sh(f"echo > made; touch {' '.join(names)}; find . -name patched.js -delete")
    assert any("node_modules/" in warning for warning in ws.rollback().warnings)


def test_a_program_with_more_arguments_than_can_be_looked_up_gets_a_warning(project, ws, agent):
    agent.sh(f"sh -c 'echo new > a.txt'; sh /dev/null {' '.join(map(str, range(2100)))}")
    assert "could not tell where" in " ".join(ws.rollback(session="run-1").warnings)
