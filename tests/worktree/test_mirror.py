"""The mirror brings back real repositories, and its commands bring back their refs."""

import errno
import os
import random
import shutil
import stat
import subprocess
import time

import pytest
from faults.disks import READS, Disk, Recorder, power_cuts

from betools.journal.worktree.git_folders import git_folders_at
from betools.journal.worktree.mirror import Mirror, Update
from betools.journal.worktree.ref_changes import History
from support import git

pytestmark = pytest.mark.real_disk

QUIET = Update((), None, True)
STATE = "git show-ref; git stash list; git config --local -l; git status; git reflog; git submodule status"


class Repo:
    def __init__(self, base, fs=None, init=""):
        self.top, self.place = base / "project", base / "store/mirror"
        self.top.mkdir()
        self.place.parent.mkdir()
        self.fs = fs or Disk(base)
        self.mirror = Mirror(self.fs, str(self.place))
        self.sh(f"git init -b main {init}; echo 1 > a; git add a; git commit -m one; echo 2 > a; git commit -am two")

    def sh(self, script):
        done = subprocess.run(["sh", "-ec", script], cwd=self.top, capture_output=True, errors="surrogateescape")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def update(self, copy=True, budget=1 << 30, seconds=60):
        update = self.mirror.update(str(self.top), copy=copy, budget=budget, deadline=time.monotonic() + seconds)
        return update._replace(added=())

    def settle(self, **options):
        """Update once the repository's times are old enough to be trusted."""
        time.sleep(0.07)
        return self.update(**options)

    def comes_back(self, damage="rm -rf .git"):
        before = self.sh(STATE)
        self.sh(damage)
        update = self.update()
        assert update.replaced and update.complete and not update.lost
        assert not self.mirror.is_in(update.replaced, str(self.top))
        assert self.update().replaced is None
        self.sh("rm -rf .git")
        self.mirror.restore(update.replaced, str(self.top))
        self.sh("git fsck --strict")
        assert self.sh(STATE) == before
        assert self.mirror.is_in(update.replaced, str(self.top))
        assert (self.update(), self.mirror.problems()) == (QUIET, [])


@pytest.fixture(autouse=True)
def identity(private_home):
    for name, value in {"user.name": "test", "user.email": "test@example.com", "protocol.file.allow": "always"}.items():
        git("config", "--global", name, value)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)


def test_everything_that_matters_comes_back(repo):
    repo.sh("""
        git clone . ../other; git submodule add ../other libs/one; git commit -m module; git tag -a v1 -m v1; git gc
        git branch objects/ab; git worktree add ../linked; echo 3 > a; git stash; echo 4 > a; git stash
        git checkout -b side HEAD~2; echo side > a; git commit -am side; git checkout main; git merge side || true
        git update-index --split-index; ln -s ../../a .git/hooks/link; chmod 750 .git/hooks/update.sample
        mkdir -p .git/lfs/objects/ab/cd; echo big > .git/lfs/objects/ab/cd/abcd; head -c 300000 /dev/zero > .git/large
    """)
    junk = "config.lock objects/pack/tmp_pack_1 fifo".split()
    repo.sh("cd .git; touch config.lock objects/pack/tmp_pack_1; mkfifo fifo")
    listing = "find .git ! -path '*commit-graph*' -printf '%p %m %l\n'"
    before = {line for line in repo.sh(listing).splitlines() if line.split()[0][5:] not in junk}
    assert repo.update() == QUIET
    assert os.stat(repo.top / ".git/lfs/objects/ab/cd/abcd").st_nlink == 2
    for path in [repo.place, *repo.place.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) in (0o600, 0o700) or path.stat().st_nlink > 1
    repo.comes_back()
    assert set(repo.sh(listing).splitlines()) == before
    repo.sh("git -C libs/one fsck --strict; git -C ../linked status")


@pytest.mark.parametrize(
    "damage",
    [
        "git commit --allow-empty -m unseen; rm -rf .git",
        "rm -rf .git; git init",
        "rm -rf .git; git init -b main; git add .; git commit -m new",
        "rm -rf .git/*",
        "rm -rf .git/objects",
        "rm -rf .git/objects/*",
        "rm -rf .git/refs/*",
        ": > .git/HEAD",
        "rm -f .git/objects/$(git rev-parse HEAD~:a | sed 's|..|&/|')",
    ],
)
def test_a_wreck_freezes_the_generation(repo, damage):
    repo.settle()
    repo.comes_back(damage)


@pytest.mark.parametrize("damage", ["rm -rf .git", "rm -f .git/objects/pack/*"])
def test_a_repository_that_libgit2_cannot_open_comes_back(tmp_path, damage):
    repo = Repo(tmp_path, init="--object-format=sha256")
    repo.sh("git tag v1")
    repo.update()
    repo.sh("git commit --allow-empty -m three; git gc; git tag -d v1")
    assert [loss.ref for loss in repo.update().lost] == ["refs/tags/v1"]
    repo.comes_back(damage)


@pytest.mark.parametrize("name", ["objects/pack/*.pack", "objects/pack/*.idx", "packed-refs"])
def test_a_packed_repository_that_loses_one_file_is_a_wreck(repo, name):
    repo.sh("git gc")
    repo.update()
    repo.comes_back(f"rm -f .git/{name}")


def test_ordinary_work_loses_nothing(repo):
    repo.update()
    for step in [
        "git checkout -b topic; echo 3 > a; git commit -am three",
        "git update-ref refs/remotes/origin/x HEAD",
        "git checkout main; git merge topic; git update-ref -d refs/remotes/origin/x",
        "echo junk | git hash-object -w --stdin; git checkout --detach HEAD~",
        "git checkout main; git prune; git init; echo mine > .git/description",
        "git gc --prune=now",
        "git commit --allow-empty -m four; git repack -ad",
    ]:
        repo.sh(step)
        assert repo.update()._replace(branched=()) == QUIET, step
    repo.comes_back()


DRAFT = "git checkout -b draft; echo d > d; git add d; git commit -m draft; git checkout main"
STASHES = 'echo 3 > a; git stash -m "it\'s old"; echo 4 > a; git stash'
LOSSES = {
    "branch": (DRAFT, "git branch -D draft", "refs/heads/draft", False),
    "odd name": (
        f"{DRAFT}; git branch -m draft \"$(printf 'a;\\377')\"",
        "git branch -D \"$(printf 'a;\\377')\"",
        "refs/heads/a;\udcff",
        False,
    ),
    "forced": (DRAFT, "git branch -f draft main", "refs/heads/draft", True),
    "reset": ("", "git reset --hard HEAD~", "refs/heads/main", True),
    "amended": ("", "git commit --amend -m other", "refs/heads/main", True),
    "elsewhere": ("git worktree add ../w", "git -C ../w reset HEAD~", "refs/heads/w", True),
    "tag": ("git tag -a v1 -m v1", "git tag -d v1", "refs/tags/v1", False),
    "moved tag": ("git tag v1", "git tag -f v1 HEAD~", "refs/tags/v1", True),
    "stash": (STASHES, "git stash drop stash@{1}", "refs/stash", False),
    "detached": ("git checkout --detach; git commit --allow-empty -m x", "git checkout main", "HEAD", False),
}


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("case", LOSSES)
def test_the_command_mends_a_loss_and_changes_no_file(repo, case, pruned):
    setup, damage, ref, rewound = LOSSES[case]
    repo.sh(setup)
    repo.update()
    repo.sh(damage)
    if pruned:
        repo.sh("git reflog expire --expire=now HEAD $(git for-each-ref --format='%(refname)' refs/heads)")
        repo.sh("git gc --prune=now")
    (loss,), replaced, *_ = repo.update()
    assert (loss.ref, loss.rewound, replaced, repo.update()) == (ref, rewound, None, QUIET)
    assert loss.commit[:10] in loss.message and abs(loss.made - time.time()) < 60
    assert not History(git_folders_at(str(repo.top))).has(ref, loss.commit)
    repo.sh(f"echo mine > a; {loss.command}; git fsck --strict; git diff --cached --quiet")
    assert History(git_folders_at(str(repo.top))).has(ref, loss.commit) and (repo.top / "a").read_text() == "mine\n"
    assert case != "elsewhere" or not repo.sh("git -C ../w status --short")


def test_an_idle_update_only_looks_and_still_sees_a_write_in_place(repo):
    repo.update()
    repo.settle()
    repo.fs.start()
    assert repo.update() == QUIET
    assert [step.call for step in repo.fs.steps] == ["read"]
    repo.sh("touch a; git status")
    assert repo.settle() == QUIET
    assert sum(step.call == "sync" for step in repo.fs.steps) <= 2
    repo.sh("git rev-parse HEAD~ > ../id; cat ../id > .git/refs/heads/main")
    assert [loss.ref for loss in repo.update().lost] == ["refs/heads/main"]


def test_saved_parts_expire_and_a_submodules_objects_stay_fetchable(repo):
    repo.sh("git clone . ../other; git submodule add ../other sub; git -C sub commit --allow-empty -m x")
    commit = repo.sh("echo true > .git/hooks/pre-commit; git -C sub rev-parse HEAD").strip()
    repo.update()
    repo.sh("rm .git/hooks/pre-commit")
    (change,) = repo.update().changed
    repo.mirror.expire(time.time() - 60)
    assert repo.sh(f"cat {change.saved}") == "true\n"
    repo.mirror.expire(time.time())
    assert not os.path.exists(change.saved)
    repo.sh(f"git fetch {repo.mirror.source_of(commit)} {commit}")


def test_without_a_repository_nothing_is_made(repo):
    repo.sh("rm -rf .git")
    repo.fs.start()
    assert repo.update() == Update((), None, False)
    repo.mirror.expire(time.time())
    assert (repo.mirror.size(), repo.mirror.problems(), repo.mirror.can_restore("../x")) == (0, [], False)
    assert not repo.place.exists() and all(step.call in READS for step in repo.fs.steps)


def test_without_copies_losses_are_still_reported(repo):
    repo.sh(DRAFT)
    repo.update()
    assert repo.settle(copy=False) == repo.update(copy=False) == Update((), None, False)
    assert repo.mirror.size() < 4000
    repo.sh("git branch -D draft; git reflog expire --expire=now --all; git gc --prune=now")
    assert [(loss.ref, loss.command) for loss in repo.settle(copy=False).lost] == [("refs/heads/draft", "")]
    repo.sh("rm -rf .git; git init")
    update = repo.update(copy=False)
    assert update.replaced and not update.complete


def test_a_linked_worktree_keeps_its_pointer_and_watches_the_shared_refs(repo):
    repo.sh("git tag v1; git worktree add ../linked")
    repo.top = repo.top.parent / "linked"
    assert repo.settle() == QUIET
    repo.sh("git tag -d v1")
    assert [loss.ref for loss in repo.update().lost] == ["refs/tags/v1"]
    repo.comes_back()


def test_objects_that_cannot_be_linked_are_copied_within_the_budget(repo, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "another device")

    monkeypatch.setattr(os, "link", refuse)
    assert not repo.update(seconds=-1).complete
    assert not any(repo.update(budget=200).complete for _ in range(5))
    assert repo.update() == QUIET
    repo.comes_back()
    assert repo.sh("find .git/objects -type f ! -perm 444") == ""


def test_a_restore_never_replaces_a_git_folder(repo):
    repo.update()
    repo.sh("rm -rf .git; mkdir .git")
    with pytest.raises(FileExistsError):
        repo.mirror.restore(repo.update().replaced, str(repo.top))


def test_expiry_drops_old_packs_and_generations(repo):
    repo.sh("head -c 200000 /dev/urandom > big; git add big; git commit -m big")
    for _ in range(3):
        repo.sh("git commit --allow-empty -m more; git gc")
        repo.update()
    repo.mirror.expire(time.time() - 60)
    assert repo.mirror.size() > 400_000
    repo.mirror.expire(time.time())
    assert repo.mirror.size() < 100_000
    repo.comes_back()
    repo.sh("rm -rf .git")
    repo.update()
    assert 200_000 < repo.mirror.size() < 400_000
    repo.mirror.expire(time.time())
    assert os.listdir(repo.place) == []


@pytest.mark.parametrize("damage", [": > snapshot", "rm -rf git", "rm -f $(find git/objects -type f | head -1)"])
@pytest.mark.parametrize("doctor", [False, True])
def test_a_damaged_mirror_heals(repo, damage, doctor):
    repo.settle()
    repo.sh(f"cd {repo.place}/*/; {damage}")
    assert not doctor or len(repo.mirror.problems()) == 1
    assert (repo.update(), repo.mirror.problems()) == (QUIET, [])
    repo.comes_back()


def crash_images(disk, prefix):
    """The different things that a kill or power cut at any recorded moment could leave under `prefix`."""
    rng, images = random.Random(1), {}
    for moment in [*disk.moments, disk.now()]:
        for image in [moment.image(), *(image for _, image in power_cuts(moment, rng, 1))]:
            images.setdefault(tuple((name, node.data) for name, _, node in image if name.startswith(prefix)), image)
    return list(images.values())


@pytest.fixture
def recorded(tmp_path):
    for name in ("disk", "vault"):
        (tmp_path / name).mkdir()
    return Repo(tmp_path / "disk", Recorder(tmp_path / "disk", tmp_path / "vault"), init="--template=")


def test_a_crash_during_an_update_leaves_one_whole_state(recorded):
    repo, disk = recorded, recorded.fs
    disk.settle()
    repo.update()
    states = [repo.sh("git show-ref")]
    repo.sh("echo 3 > a; git commit -am three; git tag v1; head -c 300000 /dev/zero > .git/large")
    states.append(repo.sh("git show-ref"))
    disk.settle("project")
    disk.start()
    repo.update()
    images, last = crash_images(disk, "store/"), disk.now().image(lambda event: False)
    repo.mirror = Mirror(Disk(disk.top), str(repo.place))
    for image in [*images, last]:
        disk.lay_out(image)
        shutil.rmtree(repo.top / ".git")
        repo.mirror.restore(repo.update().replaced, str(repo.top))
        assert repo.sh("git fsck --strict --no-dangling; git show-ref") in states[image is last :]


def test_a_crash_during_a_restore_leaves_all_or_nothing(recorded):
    repo, disk = recorded, recorded.fs
    disk.settle()
    repo.update()
    state = repo.sh("git show-ref")
    repo.sh("rm -rf .git")
    generation = repo.update().replaced
    disk.settle("project")
    disk.start()
    repo.mirror.restore(generation, str(repo.top))
    images = crash_images(disk, "project/")
    repo.mirror = Mirror(Disk(disk.top), str(repo.place))
    for image in [*random.Random(1).sample(images, 25), *crash_images(disk, "project/.git/")]:
        disk.lay_out(image)
        if not (repo.top / ".git").exists():
            repo.mirror.restore(generation, str(repo.top))
        assert repo.sh("git fsck --strict; git show-ref") == state
        assert sorted(os.listdir(repo.top)) == [".git", "a"]
