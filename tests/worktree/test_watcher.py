"""The watcher, held to a full scan of the same tree."""

import errno
import math
import mmap
import os
import random
import shutil
import sys
import time
from pathlib import Path

import pytest

from betools.journal.policy import PathPolicy
from betools.journal.worktree import inotify, platform, scan, watcher
from support import connect

pytestmark = [pytest.mark.real_disk, pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a watcher")]
ROUNDS = int(os.environ.get("BET_TEST_ROUNDS", "1"))
NAMES = ["a", "b", "c", "d.log", "build", "node_modules", "pyvenv.cfg", ".env", "caf\udce9"]
RULES = [b"", b"*.log\n", b"a\n", b"/b/\n!d.log\n", b"build\n"]


class Tree:
    """A tree of a few folders, and a watcher that has begun to rely on events."""

    def __init__(self, project, service, seed=0, **walking):
        self.root, self.chance, self._service, self._walking = project.root, random.Random(seed), service, walking
        self.outside = project.root.parent / "outside"
        self.outside.mkdir()
        for folder in ("one", "one/deep", "one/deep/er", "two", "three"):
            project[f"{folder}/file"] = b"x\n"
        self.watcher, self.listing = watcher.Watcher(str(self.root)), {}
        self.walk()
        self.check()

    def walk(self):
        self.rules = self._service.run(PathPolicy)
        self.listing = self.watcher.walk(self.rules, self.listing, math.inf, **self._walking)

    def check(self):
        """Compare the two listings, and say whether events were relied on."""
        time.sleep(0.06)  # a file that has only just changed is looked at again whatever the events say
        self.walk()
        assert self.listing == scan.walk(str(self.root), self.rules, {}, math.inf, **self._walking)
        return self.watcher.has_relied_on_events

    def change(self):
        found = list(os.walk(self.root))
        folders = sorted(Path(place) for place, _, _ in found)
        files = sorted(Path(place, name) for place, _, names in found for name in names) or [self.root / "a"]
        pick = self.chance.choice
        file, folder, new = pick(files), pick(folders[1:] or [self.root / "a"]), pick(folders) / pick(NAMES)
        away = self.outside / f"{self.chance.random()}"
        changes = [
            lambda: new.write_bytes(b"new\n"),
            lambda: file.write_bytes(b"%f\n" % self.chance.random()),
            lambda: os.truncate(file, 1),
            lambda: os.utime(file, (1, self.chance.randrange(10**9))),
            lambda: file.chmod(pick([0o644, 0o755])),
            lambda: write_through_a_mapping(file),
            lambda: file.unlink(),
            lambda: file.rename(new),
            lambda: new.symlink_to(pick([file, folder])),
            lambda: os.path.lexists(new) or (new / "x/y").mkdir(parents=True) or (new / "x/y/z").touch(),
            lambda: new.mkdir(),
            lambda: folder.rename(new),
            lambda: folder.rename(away),
            lambda: pick(sorted(self.outside.iterdir()) or [away]).rename(new),
            lambda: shutil.copytree(folder.rename(away), folder, symlinks=True),
            lambda: swap(folder, pick(folders[1:] or [folder]), away),
            lambda: shutil.rmtree(folder),
            lambda: folder.chmod(pick([0o700, 0o755])),
            lambda: (pick(folders) / ".gitignore").write_bytes(pick(RULES)),
        ]
        try:
            pick(changes)()
        except (OSError, ValueError):
            self.change()


def write_through_a_mapping(path):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[0] ^= 1


def swap(one, other, spare):
    one.rename(spare)
    other.rename(one)
    spare.rename(other)


@pytest.fixture
def tree(project, monkeypatch):
    if not platform.reports_changes(str(project.root)):
        pytest.skip("this file system sends no events")
    monkeypatch.setattr(watcher, "FEW_NAMES", 0)
    with connect(project.root) as service:
        yield lambda *seed, **walking: Tree(project, service, *seed, **walking)


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_the_watcher_lists_what_a_full_scan_does(tree, seed):
    tree, relied = tree(seed, room=30 if seed % 4 == 3 else math.inf), []
    for _ in range(25):
        for _ in range(tree.chance.choice([1, 1, 2, 6])):
            tree.change()
            if tree.chance.random() < 0.2:
                tree.walk()
        relied.append(tree.check())
    assert any(relied)


def test_a_folder_without_events_is_not_looked_at(tree, monkeypatch):
    tree, listed, list_folder = tree(), [], scan.list_folder
    monkeypatch.setattr(
        scan, "list_folder", lambda top, path, *rest: listed.append(path) or list_folder(top, path, *rest)
    )
    (tree.root / "one/deep/file").write_bytes(b"changed\n")
    tree.walk()
    assert listed == ["one/deep/"]


def test_a_write_to_one_hard_link_is_seen_in_the_other(tree):
    tree = tree()
    (tree.root / "two/link").hardlink_to(tree.root / "one/file")
    tree.check()
    (tree.root / "two/link").write_bytes(b"new\n")
    tree.check()
    (tree.root / "two/link").rename(tree.outside / "link")
    tree.check()
    (tree.outside / "link").write_bytes(b"newer\n")
    tree.check()


def test_changes_after_an_overflow_are_found(tree):
    tree = tree()
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(tree.root / ("two/file", "three/file")[number % 2])  # equal events in a row would be merged
    (tree.root / "one/deep").rename(tree.root / "moved")
    (tree.root / "moved/er/file").write_bytes(b"its event was dropped\n")
    assert not tree.check()
    for _ in range(5):
        (tree.root / "moved/er/file").write_bytes(os.urandom(4))
        assert tree.check()


@pytest.mark.parametrize("limit", ["bet's share", "the system's"])
def test_changes_are_found_when_watches_run_out(tree, monkeypatch, limit):
    import inotify_simple

    def add_watch(self, *arguments, real=inotify_simple.INotify.add_watch):
        if (number := real(self, *arguments)) > 8:
            raise OSError(errno.ENOSPC, "No space left on device")
        return number

    if limit == "bet's share":
        monkeypatch.setattr(inotify, "most_watches", lambda: 8)
    else:
        monkeypatch.setattr(inotify_simple.INotify, "add_watch", add_watch)
    tree = tree()
    assert tree.check()
    (tree.root / "two/1/2/3/4/5").mkdir(parents=True)
    tree.check()
    for _ in range(5):
        (tree.root / "two/1/2/3/4/5/file").write_bytes(os.urandom(4))
        assert not tree.check()


def test_a_file_system_without_events_is_scanned(tree, monkeypatch):
    monkeypatch.setattr(platform, "reports_changes", lambda place: "/one" not in place)
    tree = tree()
    (tree.root / "one/deep/file").write_bytes(b"changed\n")
    tree.check()


def test_a_listing_that_another_process_made_is_not_built_on(tree):
    tree = tree()
    older = tree.listing
    (tree.root / "two/file").write_bytes(b"changed\n")
    assert tree.check()
    tree.listing = older
    assert not tree.check()
