"""What a scan sees, what it leaves out, and that undoing it gives every byte back."""

import contextlib
import json
import os
import random
import shutil
import stat
import time
from pathlib import Path

import pytest

from betools.journal import Workspace
from betools.journal.globs import IgnoreRules
from betools.journal.worktree import scan
from support import fsck, git, refused

pytestmark = pytest.mark.real_disk


def state(root):
    found = {}
    for path in Path(root).rglob("*"):
        if path.is_symlink():
            found[path] = os.readlink(path)
        elif path.is_file():
            found[path] = path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
    return found


def store(ws):
    return Path(ws.status().store)


def known(ws):
    return {file.path for entry in ws.log(all=True).entries for file in entry.files if not file.private}


@pytest.fixture
def settled(monkeypatch):
    """Files count as old the moment they are written, so that the cache is trusted as it is in real use."""
    monkeypatch.setattr(scan, "stat_key", lambda found, _: hash(scan._fields(found)))


def test_every_kind_of_change_is_recorded_and_undone(project, ws, agent):
    for name in ("edit", "gone", "old", "run.sh", "file", "dir/x", "same"):
        project[name] = f"{name}\r\n".encode()
    project["blob"] = b"\0\1\2"
    (project.root / "link").symlink_to("edit")
    before = state(project.root)
    agent.sh(
        "echo more >> edit; rm gone; mv old new; chmod 755 run.sh; printf '\\0\\7' > blob; ln -sfn /nowhere link; "
        "rm file; mkdir file; echo in > file/in; rm -r dir; echo flat > dir; touch same; mkfifo pipe"
    )
    (entry,) = ws.log().entries
    assert {file.path: file.change for file in entry.files} == {
        **dict.fromkeys(("edit", "run.sh", "blob", "link"), "modified"),
        **dict.fromkeys(("gone", "file", "dir/x"), "deleted"),
        **dict.fromkeys(("file/in", "dir"), "created"),
        "new": "moved",
    }
    after = state(project.root)
    assert "inferred" in ws.rollback().warnings[0]
    assert state(project.root) == before
    ws.redo()
    assert state(project.root) == after
    fsck(store(ws))


@pytest.mark.parametrize("count", [3, 300], ids=["loose", "packed"])
@pytest.mark.parametrize("wipe", ["rm -rf *", 'rm -rf "$PWD"'])
def test_a_wiped_project_comes_back(project, ws, agent, count, wipe):
    for n in range(count):
        project[f"d{n % 7}/e{n % 2}/f{n}"] = b"%d\n" % (n % 200) * n
    for name in ("d0.txt", "d0-", "a/.gitmodules", "%41", "a\\b", os.fsdecode(b"\xff"), "new\nline"):
        project[name] = b"odd\n"
    before = state(project.root)
    agent.sh(wipe)
    ws.rollback()
    assert state(project.root) == before
    fsck(store(ws))


def test_a_pack_builds_on_the_tree_before_it(project, ws, agent):
    project["keep/k"], project["file"], project["dir/x"] = b"k\n", b"f\n", b"x\n"
    with agent.call():
        project["file"], project["dir/x"] = None, None
        (project.root / "dir").rmdir()
        project["dir"], project["big"] = b"k\n", random.Random(1).randbytes(3 << 20)
        for n in range(150):
            project[f"file/{n}"] = b"%d\n" % n
    assert len(list(store(ws).glob("objects/pack/*.pack"))) == 1
    fsck(store(ws))
    names = git("--git-dir", store(ws), "ls-tree", "-r", "--name-only", "HEAD").decode().split()
    assert sorted(names) == sorted(project.files())


@pytest.mark.parametrize("seed", range(4))
def test_undoing_a_session_of_random_commands_restores_the_tree(project, ws, agent, settled, seed):
    rng = random.Random(seed)

    def meddle():
        path = project.root.joinpath(*rng.choices("ab", k=rng.randint(1, 3)))
        if any(parent.is_symlink() for parent in path.parents):
            return
        with contextlib.suppress(OSError):
            action = rng.choice(["write"] * 4 + ["remove", "link", "move", "mode"])
            path.parent.mkdir(parents=True, exist_ok=True)
            if action == "write" and not path.is_symlink():
                path.write_text("".join(rng.choices(["x\n", "y\n", "z\n", "\0"], k=rng.randint(0, 5))))
            elif action == "remove":
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            elif action == "link":
                path.symlink_to("nowhere")
            elif action == "move":
                path.rename(project.root / rng.choice("abc"))
            elif action == "mode" and path.is_file():
                path.chmod(rng.choice([0o600, 0o755]))

    for _ in range(8):
        meddle()
    before = state(project.root)
    for n in range(12):
        with agent.call():
            project["count"] = b"%d\n" % n
            for _ in range(3):
                meddle()
    ws.rollback(session="run-1")
    assert state(project.root) == before


def test_what_is_private_or_skipped_is_not_journaled(project, ws, agent):
    project[".bet.toml"] = b'ignore = ["*.tmp", "!kept.log", "!.tox/"]\nsecrets = ["*.vault"]\nmax_scanned = 200\n'
    project[".gitignore"], project["sub/.gitignore"] = b"*.log\n/out/\n", b"!wanted.log\n"
    seen = ["kept.log", "sub/wanted.log", "sub/out/a", "lib/a", ".tox/a", ".env.example"]
    hidden = ["a.log", "out/a", "a.tmp", ".env", "k/id_rsa", "a.vault", "lib/.git/HEAD", "node_modules/a"]
    for name in (*seen, *hidden, "py/pyvenv.cfg", "py/lib/a"):
        project[name] = name.encode()
    project["large"] = b"x" * 201
    agent.snapshot()
    assert known(ws) == {*seen, ".bet.toml", ".gitignore", "sub/.gitignore"}
    coverage = project.json("status")["coverage"]
    assert coverage["private"]["paths"] == [".env", "a.log", "a.tmp", "a.vault", "large", "out/", "k/id_rsa"]
    assert [gap["reason"] for gap in coverage["not_covered"]] == ["dependency"]
    project[".bet.toml"] += b"private = false\n"
    gaps = {gap["reason"]: gap["paths"] for gap in project.json("status")["coverage"]["not_covered"]}
    assert gaps == {
        "ignored": ["a.log", "a.tmp", "out/"],
        "dependency": ["node_modules/", "py/"],
        "secret": [".env", "a.vault", "k/id_rsa"],
        "too_large": ["large"],
    }


@pytest.mark.parametrize("home", ["stores", "."])
def test_a_store_inside_the_root_is_not_scanned(project, agent, monkeypatch, home):
    monkeypatch.setenv("BET_HOME", str(project.root / home))
    agent.sh("echo a > a")
    agent.sh("echo b > b")
    with Workspace(project.root) as ws:
        assert known(ws) == {"a", "b"}


def test_forgotten_paths_stay_out(project, ws, agent, settled):
    agent.snapshot()
    (store(ws) / "forgotten.json").write_text(json.dumps({"paths": ["private", "note"]}))
    agent.sh("mkdir private; echo > private/a; echo > note; echo > notes")
    with agent.call(paths=["private/b", ".env"]):
        project["private/b"], project[".env"] = b"b\n", b"KEY=1\n"
    assert known(ws) == {"notes"}


def test_a_nested_journal_keeps_its_files(project, ws, agent, story, settled):
    project["inner/a"] = b"a\n"
    agent.snapshot()
    with Workspace(project.root / "inner") as inner:
        inner.write("a", content="b\n")
    agent.sh("echo c > inner/a; echo > outer")
    assert story() == [("snapshot",), ("shell", "outer")]


@pytest.mark.parametrize(
    "command", [": > .gitignore", "rm .gitignore", "echo 'ignore = [\"!data*\"]' > .bet.toml", "rm env/pyvenv.cfg"]
)
def test_a_file_that_comes_into_view_was_not_created(project, ws, agent, settled, command):
    project[".gitignore"], project["data.db"], project["data/a"] = b"data*\n", b"rows\n", b"a\n"
    project["env/pyvenv.cfg"], project["env/lib"] = b"", b"lib\n"
    before = project.files()
    agent.sh(f"{command}; echo > made")
    ws.rollback()
    assert project.files() | {"env/pyvenv.cfg": b""} == before


@pytest.mark.parametrize("command", ["mv out/data kept; rmdir out", "mv .env kept", "mv data.db kept"])
@pytest.mark.parametrize("private", [b"true", b"false"])
def test_a_file_that_is_moved_into_view_goes_back_or_stays(project, ws, agent, command, private):
    project[".gitignore"], project["a"] = b"out/\ndata.db\n", b"a\n"
    project[".bet.toml"] = b"private = %b\n" % private
    for name in ("out/data", ".env", "data.db"):
        project[name] = b"rows of %b\n" % name.encode()
    before, source = project.files(), command.split()[1]
    for name in before:
        os.utime(project.root / name, (1, 1))
    time.sleep(0.06)  # without a copy, a file that changed just before a scan cannot be told to be unchanged
    agent.sh(f"{command}; mv a b; echo > new")
    named = {gap.path for gap in ws.rollback().gaps}
    if private == b"false":
        before["kept"] = before.pop(source)
    assert (project.files(), named) == (before, {"kept", source} if "kept" in before else set())


def test_a_file_that_shrinks_into_view_was_not_created(project, ws, agent):
    project[".bet.toml"], project["large"] = b"max_scanned = 50\n", b"x" * 51
    agent.sh("echo > large; echo > a")
    (gap,) = ws.rollback().gaps
    assert (gap.path, gap.reason, project["large"]) == ("large", "kept", b"\n")
    ws.restore("large", at=gap.hint.split("--at ")[1].split("`")[0])
    assert project["large"] == b"x" * 51


def test_a_file_that_leaves_view_was_not_deleted(project, ws, agent, story, settled):
    project["a"], project["d/b"], project["d/c"] = b"a\n", b"b\n", b"c\n"
    agent.sh("printf 'a\\nd/\\n' > .gitignore; echo more >> d/b")
    agent.sh("echo unseen > a")
    agent.sh("rm .gitignore")
    assert story() == [("shell", ".gitignore", "d/b"), ("shell", "a"), ("shell", ".gitignore")]


def test_an_ignored_file_is_watched_once_a_tool_has_named_it(project, ws, agent, settled):
    project[".gitignore"] = b"out/\n"
    agent.snapshot()
    with agent.call(paths=["out/a"]):
        project["out/a"] = b"a\n"
    agent.sh("true")
    agent.sh("echo b > out/a")
    ws.rollback(session="run-1")
    assert os.listdir(project.root) == [".gitignore"]


def test_a_change_that_keeps_size_and_time_is_seen(project, agent, story, settled):
    project["a"] = b"one\n"
    os.utime(project.root / "a", ns=(1, 1))
    with agent.call():
        project["a"] = b"two\n"
        os.utime(project.root / "a", ns=(1, 1))
    assert story() == [("shell", "a")]


def test_a_change_within_one_clock_tick_is_seen(project, agent, story, monkeypatch):
    """On a file system that counts whole seconds, nothing in a file's status need tell two versions apart."""
    real, second = os.lstat, (int(os.stat(project.root).st_ctime) + 1) * 10**9

    def coarse(path):
        found = real(path)
        return os.stat_result(tuple(found), {"st_ctime_ns": second - 10**9, "st_mtime_ns": second - 10**9})

    monkeypatch.setattr(scan.time, "time_ns", lambda: second)
    monkeypatch.setattr(scan.os, "lstat", coarse)
    project["a"] = b"one\n"
    with agent.call():
        project["a"], project["b"] = b"two\n", b"new\n"
    assert story() == [("shell", "a", "b")]


def test_an_unchanged_file_is_not_read_again(project, agent, settled, monkeypatch):
    project["a"], project["d/b"] = b"a\n", b"b\n"
    agent.snapshot()
    read, real = [], scan.read
    monkeypatch.setattr(scan, "read", lambda place, largest: read.append(Path(place).name) or real(place, largest))
    agent.sh("echo > d/c")
    assert read == ["c"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_lost_cache_loses_nothing(project, ws, agent, settled, damage):
    project["a"], project["b"], project[".gitignore"], project["data"] = b"a\n", b"b\n", b"data\n", b"rows\n"
    before = project.files()
    with agent.call():
        damage(store(ws) / "scan/tree-3")
        project["a"], project["b"], project[".gitignore"], project["new"] = b"A\n", None, b"", b"n\n"
    ws.rollback()
    assert project.files() == before | {"new": b"n\n"}


def test_an_unreadable_file_or_folder_stops_nothing_and_is_not_deleted(project, ws, agent, story, monkeypatch):
    project["locked"], project["shut/a"], project["open"] = b"l\n", b"a\n", b"o\n"

    def refusing(real):
        def call(path, *rest, **options):
            if str(path).endswith(("/locked", "/shut/")):
                raise PermissionError(13, "Permission denied")  # which chmod cannot bring about for root
            return real(path, *rest, **options)

        return call

    request = agent.begin()
    project["open"], project["locked"] = b"O\n", b"L\n"
    (project.root / "shut").chmod(0o700)  # a real loss of access changes the ctime, so the folder is listed again
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refusing(os.open))
        patch.setattr(os, "scandir", refusing(os.scandir))
        agent.end(request)
    assert story() == [("shell", "open")]
    assert [(gap.path, gap.reason) for gap in ws.review().gaps] == [("locked", "not_stored"), ("shut/a", "not_stored")]
    agent.snapshot()
    assert story()[1] == ("outside", "locked")


def test_a_scan_that_runs_out_of_time_is_finished_by_the_next(project, ws, agent, story, settled):
    project["a"], project["d/b"] = b"a\n", b"b\n"
    agent.snapshot()
    project["a"], project["c"] = b"A\n", b"c\n"
    assert agent.recorder(lambda recorder: recorder.catch_up(copy_all=True) or recorder.out_of_time, deadline=0)
    agent.sh("true")
    assert story(all=True)[2:] == [("outside", "a"), ("baseline", "c")]


def test_only_the_folders_that_an_entry_made_go_with_it(project, ws, agent):
    (project.root / "mine").mkdir()
    agent.sh("mkdir -p made/deep empty/too; echo > made/deep/a; echo > mine/a; echo > b")
    ws.rollback(file="b")
    assert (project.root / "empty/too").is_dir()
    ws.rollback()
    assert os.listdir(project.root) == ["mine"]


def test_a_snapshot_is_a_point_to_go_back_to(project, ws, agent):
    project["a"], project["mine"] = b"a\n", b"m\n"
    point = agent.snapshot()
    agent.sh("echo b > a")
    project["mine"] = b"M\n"
    with refused("invalid", f"--to {point}"):
        ws.rollback(point)
    ws.rollback(to=point)
    assert project.files() == {"a": b"a\n", "mine": b"M\n"}
    with refused("not_found", f"restore . --at {point}"):
        ws.rollback()


def test_ignore_rules_agree_with_git(project):
    rng = random.Random(1)
    names = ["a", "b", "ab", "a.c", "a b", "a ", "#a", "!a", "[a]", "B", "-", "*"]
    pieces = ["a", "b", "*", "*", "**", "/", "/", "/**/", "?", ".c", "[ab]", "[!a]", "[a-c]", "[[:upper:]]", "[]a]"]
    pieces += ["\\ ", " ", "\\#", "\\!", "\\*", "[", "\\[a]", "#", "[b-a]", "[a-]"]
    files = [*(f"{a}/{b}/{c}" for a in names[:3] for b in names[:2] for c in names), *(f"b/{c}" for c in names[2:])]
    files += names[3:]
    ignored, asked, texts = set(), [], {}
    for n in range(250):
        lines = ["!" * (rng.random() < 0.3) + "".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(3)]
        # git reads `a**/b` as if it were `a*/**/b`, against its own manual.
        texts[str(n)] = "\n".join(line for line in lines if "**" not in line.replace("/**/", "/").removeprefix("**/"))
        project[f"{n}/.gitignore"] = texts[str(n)].encode()
        rules = IgnoreRules(texts[str(n)])
        for path in files:
            parts = path.split("/")
            asked.append(f"{n}/{path}")
            if any(rules.ignores("/".join(parts[: i + 1]), i + 1 < len(parts)) for i in range(len(parts))):
                ignored.add(asked[-1])
    project.git("init")
    by_git = set(
        project.git("check-ignore", "--stdin", "-z", stdin="\0".join(asked).encode()).decode().split("\0")[:-1]
    )
    assert len(by_git) > 1000
    assert {path: texts[path.partition("/")[0]] for path in ignored ^ by_git} == {}


def test_no_ignore_pattern_takes_exponential_time():
    assert IgnoreRules("*a" * 40 + "b\n" + "**/a/" * 40 + "b").ignores("a/" * 100 + "a" * 200, False) is None
