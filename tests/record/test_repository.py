"""What commands do to a git repository is undone, or named with the command that restores it."""

import subprocess

import pytest

from support import numbered, refused

GIT = "git -c user.name=t -c user.email=t@example.com"


@pytest.fixture(autouse=True)
def repository(project):
    project["a"], project[".gitignore"] = numbered(12), b"build/\n"
    project.git("init", "-b", "main")
    commit(project)
    project.git("switch", "-c", "draft")
    project["b"] = b"b\n"
    commit(project)
    project.git("switch", "main")


def commit(project):
    project.git("add", "-A")
    project.git("commit", "-m", "A commit")


@pytest.mark.parametrize("command", ["rm -rf .git", "rm -rf .git a", 'rm -rf "$PWD"'])
def test_a_deleted_repository_comes_back(project, ws, agent, command):
    refs, before = project.git("show-ref"), project.files()
    agent.sh(command)
    assert [file.path for file in ws.review().private] == [".git"]
    assert ws.rollback().gaps == ()
    assert (project.git("show-ref"), project.git("status", "--short"), project.files()) == (refs, b"", before)
    project.git("fsck", "--strict")
    if "PWD" not in command:
        ws.redo()
        agent.sh("true")
        assert (ws.rollback(session="run-1").gaps, project.git("show-ref")) == ((), refs)


def test_a_repository_that_came_back_is_not_taken_for_deleted(project, ws, agent):
    agent.sh("rm -rf .git")
    ws.rollback()
    agent.sh("true")
    assert ws.log(all=True, file=".git").entries[0].kind == "rollback"


def test_a_nested_repository_comes_back(project, ws, agent):
    project["lib/l"] = b"l\n"
    for command in (["init"], ["add", "l"], ["commit", "-m", "One"]):
        project.git("-C", "lib", *command)
    refs = project.git("-C", "lib", "show-ref")
    agent.sh("rm -rf lib")
    assert (ws.rollback().gaps, project.git("-C", "lib", "show-ref")) == ((), refs)


def test_a_replaced_repository_comes_back_once_the_new_one_is_moved_away(project, ws, agent):
    refs = project.git("show-ref")
    agent.sh(f"rm -rf .git; git init; git add a; {GIT} commit -m new")
    with refused("not_found") as caught:
        ws.rollback(session="run-1")
    (gap,) = caught.value.gaps
    assert (gap.path, gap.reason) == (".git", "git")
    subprocess.run(gap.hint.split("`")[1], shell=True, cwd=project.root, check=True)
    assert (ws.rollback(session="run-1").gaps, project.git("show-ref")) == ((), refs)


@pytest.mark.parametrize(
    "command",
    [
        "git branch -D draft",
        "git branch -d merged",
        "git branch -f draft main",
        "git tag -d v1",
        "git stash drop",
        "git update-ref -d refs/notes/commits",
    ],
)
def test_a_lost_ref_is_named_until_its_hint_is_followed(project, ws, agent, command, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    project.git("tag", "v1")
    project.git("branch", "merged")
    project.git("notes", "add", "-m", "A note")
    project["a"] += b"stashed\n"
    project.git("stash")
    refs = project.git("show-ref")
    agent.sh(f"{command}; echo c > c")
    (gap,) = ws.rollback().gaps
    assert gap.reason == "git"
    subprocess.run(gap.hint.split("`")[1], shell=True, check=True)
    assert (project.git("show-ref"), ws.review().gaps) == (refs, ())


def test_committing_and_the_sessions_own_stash_are_no_gaps(project, ws, agent):
    for command in ("echo own >> a", f"{GIT} stash", "git stash pop", f"{GIT} commit -am own"):
        agent.sh(command)
    assert (ws.rollback(session="run-1").gaps, project["a"]) == ((), numbered(12))


def test_a_persons_deleted_branch_is_not_the_sessions(project, ws, agent):
    agent.sh("echo own >> a")
    project.git("branch", "-D", "draft")
    agent.sh("echo own >> a")
    assert ws.rollback(session="run-1").gaps == ()


@pytest.mark.parametrize(
    "command", ["git reset --hard HEAD~1", "git checkout -f HEAD~1", "git switch --discard-changes draft"]
)
def test_uncommitted_work_that_git_destroys_comes_back(project, ws, agent, command):
    project["a"], project["new"], project["bin"] = numbered(12).replace(b"line 1\n", b"v2\n"), b"n\n", b"\0one"
    commit(project)
    project["a"] = project["a"].replace(b"v2", b"v3") + b"far away\n"
    project["new"], project["bin"] = b"n\nmine\n", b"\0mine"
    before = project.files()
    agent.sh(command)
    result = ws.rollback(session="run-1")
    assert before.items() <= project.files().items()
    assert {gap.reason for gap in result.gaps} <= {"git"}


def test_a_tracked_file_is_journaled_though_it_is_ignored(project, ws, agent):
    project["build/run.sh"], project["build/out"] = b"one\ntwo\n", b"made\n"
    agent.snapshot()
    project.git("add", "-f", "build/run.sh")
    agent.sh("sed -i s/one/1/ build/run.sh")
    project["build/run.sh"] += b"mine\n"
    ws.rollback(session="run-1")
    assert project["build/run.sh"] == b"one\ntwo\nmine\n"


def test_a_repository_that_a_command_made_is_named(project, ws, agent):
    agent.sh("git init lib; echo l > lib/l")
    assert [(gap.path, gap.reason) for gap in ws.rollback().gaps] == [("lib/.git", "kept")]


def sh(project, command):
    """Run a command as the person."""
    return subprocess.run(["sh", "-ec", command], cwd=project.root, check=True, stdout=subprocess.PIPE).stdout


def gaps_left(ws, agent):
    """Roll the session back, and return its gaps."""
    agent.sh("echo c > c")
    return ws.rollback(session="run-1").gaps


def follow(project, gaps):
    for gap in gaps:
        sh(project, gap.hint.split("`")[1])


@pytest.mark.parametrize("command", ["pop", "drop", "clear"])
def test_a_stash_that_the_person_made_during_the_session_is_not_the_sessions(project, ws, agent, command):
    agent.sh("echo own >> b")
    project["a"] += b"mine\n"
    project.git("stash")
    stashes = project.git("stash", "list")
    agent.sh(f"git stash {command}")
    (gap,) = gaps_left(ws, agent)
    follow(project, [gap])
    assert (project.git("stash", "list"), ws.review().gaps) == (stashes, ())


def test_a_commit_stays_with_a_warning_and_amending_it_is_no_gap(ws, agent):
    agent.sh(f"echo x >> a; {GIT} commit -am x")
    agent.sh(f"echo y >> a; {GIT} commit -a --amend -m y")
    review, result = ws.review(), ws.rollback(session="run-1")
    assert review.gaps == result.gaps == ()
    for warnings in (review.warnings, result.warnings):
        assert sum("on the branch main. It stays" in warning for warning in warnings) == 1


def test_rewinding_past_the_sessions_commit_to_the_persons_is_a_gap(project, ws, agent):
    agent.sh("echo x >> a")
    commit(project)
    agent.sh(f"{GIT} commit --allow-empty -m own")
    agent.sh("git reset --soft HEAD~2")
    assert ["main was rewound" in gap.message for gap in gaps_left(ws, agent)] == [True]


def test_checking_out_a_branch_makes_no_commit(ws, agent):
    agent.sh("git merge draft; echo c > c")
    assert not any("commit was made" in warning for warning in ws.review().warnings)


PRUNE = "git reflog expire --expire=now --all; git gc --prune=now"


def test_a_hint_still_works_after_git_has_pruned_the_commit(project, ws, agent):
    sh(project, f"{GIT} tag -a v1 -m v1 draft")
    refs = project.git("show-ref")
    agent.sh("git branch -D draft; git tag -d v1")
    agent.sh(PRUNE)
    follow(project, gaps_left(ws, agent))
    assert (project.git("show-ref"), ws.review().gaps) == (refs, ())
    project.git("fsck", "--strict")


def test_a_pruned_commit_without_a_copy_is_said_to_be_gone(project, ws, agent):
    project[".bet.toml"] = b"private = false\n"
    agent.sh("git branch -D draft")
    agent.sh(PRUNE)
    assert [gap.hint for gap in gaps_left(ws, agent)] == ["That commit is gone. Look in another clone."]


@pytest.fixture
def submodule(project):
    sh(project, f"git clone . ../s; git -c protocol.file.allow=always submodule add ../s sub; {GIT} commit -m sub")
    sh(project, f"cd sub; echo 2 > f; git add f; {GIT} commit -m unpushed")
    return project.git("-C", "sub", "log")


@pytest.mark.parametrize(
    "command", ["rm -rf .git/modules", "git submodule deinit -f sub; git rm -f sub; rm -rf .git/modules/sub"]
)
def test_a_submodules_deleted_repository_is_named(project, ws, agent, submodule, command):
    agent.sh(command)
    gaps = gaps_left(ws, agent)
    assert ".git/modules/sub" in [gap.path for gap in gaps]
    follow(project, gaps)
    assert (project.git("-C", "sub", "log"), ws.review().gaps) == (submodule, ())
    project.git("-C", "sub", "fsck", "--strict")


def test_a_commit_that_a_submodule_has_pruned_can_be_fetched(project, ws, agent, submodule):
    agent.sh("cd sub; git reset --soft HEAD~")
    agent.sh(f"cd sub; {PRUNE}")
    follow(project, gaps_left(ws, agent))
    assert project.git("-C", "sub", "log") == submodule


def test_a_worktrees_deleted_git_folder_is_named_unless_the_session_added_it(project, ws, agent):
    project.git("worktree", "add", "../x")
    for command in ("git worktree add --detach ../own", "git worktree remove ../own", "rm -rf .git/worktrees/x"):
        agent.sh(command)
    (gap,) = (gap for gap in gaps_left(ws, agent) if gap.reason == "git")
    follow(project, [gap])
    assert project.git("-C", "../x", "status", "--short") == b""


SETUP = "echo true > .git/hooks/pre-commit; git remote add origin https://me:hunter2@example.com/r"
INSIDE = {
    "rm .git/hooks/pre-commit": ".git/hooks/pre-commit",
    "rm -rf .git/hooks": ".git/hooks/pre-commit",
    "echo false >> .git/hooks/pre-commit": ".git/hooks/pre-commit",
    "chmod +x .git/hooks/pre-commit": ".git/hooks/pre-commit",
    "ln -sf ../../a .git/hooks/pre-commit": ".git/hooks/pre-commit",
    "echo false > .git/hooks/pre-push": ".git/hooks/pre-push",
    "echo > .git/info/exclude": ".git/info/exclude",
    "git remote remove origin": ".git/config",
    "git config core.hooksPath /dev/null": ".git/config",
    "git config url.https://me:hunter2@example.com/.insteadOf hunter2": ".git/config",
    "rm .git/index": ".git/index",
    "rm -r .git/lfs": ".git/lfs/objects",
}


@pytest.mark.parametrize("command", INSIDE)
def test_a_change_inside_the_git_folder_is_named_until_its_hint_is_followed(project, ws, agent, command):
    sh(project, f"{SETUP}; mkdir -p .git/lfs/objects/ab; echo big > .git/lfs/objects/ab/cd")
    state = "cd .git; cat config info/exclude hooks/pre-commit lfs/*/*/* ../a; cd .."
    state += "; ls -F .git/hooks | grep -v sample; git ls-files"
    before = sh(project, state)
    agent.sh(command)
    (gap,) = gaps_left(ws, agent)
    assert (gap.path, gap.reason) == (INSIDE[command], "git") and "hunter2" not in repr(gap)
    follow(project, [gap])
    assert (sh(project, state), ws.review().gaps) == (before, ())


def test_a_change_inside_the_git_folder_is_named_without_private_copies(project, ws, agent):
    sh(project, f"{SETUP}; echo 'private = false' > .bet.toml")
    agent.sh("sleep 0.1")
    agent.sh("echo false >> .git/hooks/pre-commit")
    assert ["no copy" in gap.hint for gap in gaps_left(ws, agent)] == [True]


def test_routine_commands_and_a_setting_that_was_put_back_are_no_gaps(project, ws, agent):
    sh(project, "git clone --bare . ../r.git; git remote add origin ../r.git; git fetch")
    for command in (
        "git checkout -b topic; echo 1 >> a; git add a",
        "echo 2 >> a; git add a",
        "echo 3 >> a; git reset",
        f"{GIT} commit -am own; git push -u origin topic",
        f"{GIT} commit --amend -m again; git push -f",
        "git config user.name x",
        "git config --unset user.name; git branch -m other; git gc",
        "git checkout main; git merge other",
        "git branch -d other",
    ):
        agent.sh(command)
    assert gaps_left(ws, agent) == ()


@pytest.mark.parametrize("then", ["true", PRUNE])
def test_content_that_was_only_staged_is_named(project, ws, agent, then):
    sh(project, "cp a ../a; echo staged >> a; git add a; cp ../a a")
    staged = project.git("diff", "--cached")
    agent.sh("git reset --hard")
    agent.sh(then)
    (gap,) = gaps_left(ws, agent)
    follow(project, [gap])
    assert (project.git("diff", "--cached"), ws.review().gaps) == (staged, ())


def test_staged_content_is_named_though_the_call_commits_another_file(project, ws, agent):
    sh(project, "cp a ../a; echo staged >> a; git add a; cp ../a a")
    agent.sh(f"git reset --hard; echo n > n; git add n; {GIT} commit -m n")
    assert ["staged version of a" in gap.message for gap in gaps_left(ws, agent)] == [True]


def test_an_aborted_merge_throws_away_nothing_that_was_staged(project, ws, agent):
    project["b"] = b"other\n"
    commit(project)
    for command in (f"{GIT} merge draft || true", "git merge --abort", "echo n > n; git add -N n", "git reset"):
        agent.sh(command)
    assert gaps_left(ws, agent) == ()


@pytest.mark.parametrize("how", ["-f origin main:draft", "origin --delete draft", "origin :draft"])
def test_a_push_that_takes_commits_from_a_remote_is_named(project, ws, agent, how):
    sh(project, "git clone --bare . ../r.git; git remote add origin ../r.git; git fetch")
    refs = project.git("ls-remote", "origin")
    agent.sh(f"git push {how}")
    (gap,) = gaps_left(ws, agent)
    follow(project, [gap])
    assert (project.git("ls-remote", "origin"), ws.review().gaps) == (refs, ())


@pytest.mark.parametrize("change", ["-f draft main", "-D draft"])
def test_a_fetch_that_rewinds_or_prunes_a_remote_branch_is_no_gap(project, ws, agent, change):
    sh(project, "git clone --bare . ../r.git; git remote add origin ../r.git; git fetch")
    project.git("-C", "../r.git", "branch", *change.split())
    agent.sh("git fetch --prune")
    assert gaps_left(ws, agent) == ()


def test_a_tag_that_is_deleted_on_a_remote_is_named(project, ws, agent):
    sh(project, "git tag v1; git clone --bare . ../r.git; git remote add origin ../r.git")
    agent.sh("git push origin --delete v1")
    assert [gap.message for gap in gaps_left(ws, agent)] == ["A command told the remote origin to delete v1."]


def test_a_push_stays_with_a_warning(project, ws, agent):
    sh(project, "git init --bare ../r.git; git remote add origin ../r.git")
    agent.sh("echo c > c; git push origin main")
    result = ws.rollback()
    assert result.gaps == () and "Commits were pushed to origin/main. They stay there." in result.warnings


@pytest.mark.parametrize("command", ["mv .git old", "mv .git old; git init", "git gc; mv .git old; git init"])
def test_a_renamed_git_folder_stays_whole_and_private(project, ws, agent, command):
    sh(project, SETUP)
    refs = project.git("show-ref")
    agent.sh(command)
    assert gaps_left(ws, agent)[-1].path == "old/"
    project.git("--git-dir", "old", "fsck", "--strict")
    assert project.git("--git-dir", "old", "show-ref") == refs
    assert b"hunter2" not in project.git("--git-dir", ws.store, "cat-file", "--batch-all-objects", "--batch")


def test_a_deleted_bare_repository_gets_its_files_back(project, ws, agent):
    project.git("clone", "--bare", ".", "r.git")
    before = project.files()
    agent.sh("rm -rf r.git/objects r.git/packed-refs")
    assert (ws.rollback().gaps, project.files()) == ((), before)


@pytest.mark.parametrize("stager", ["agent", "person"])
def test_undone_work_that_is_staged_gets_a_warning(project, ws, agent, stager):
    project["mine"] = b"mine\n"
    agent.sh("echo bad >> a; echo junk > '[j]'; rm .gitignore")
    agent.sh("git add -A") if stager == "agent" else project.git("add", "-A")
    agent.sh("echo worse >> a")
    (warning,) = (text for text in ws.rollback(session="run-1").warnings if "still staged" in text)
    sh(project, warning.split("`")[3])
    assert project.git("status", "--short") == b"A  mine\n"


def test_what_the_person_staged_before_gets_no_warning(project, ws, agent):
    sh(project, "echo mine >> a; git add a")
    agent.sh("echo bad >> a")
    assert not any("staged" in text for text in ws.rollback().warnings)


def test_a_file_that_is_no_longer_tracked_gets_a_warning(ws, agent):
    agent.sh("git rm --cached a; echo c > c")
    assert any("stop tracking a," in text for text in ws.rollback().warnings)


@pytest.mark.parametrize(
    ("begin", "then", "count"),
    [
        ("merge", "git merge --abort", 1),
        ("rebase", "rm -r .git/rebase-merge", 1),
        ("merge", f"git add b; {GIT} commit -m merged", 0),
    ],
)
def test_giving_up_the_persons_merge_or_rebase_is_a_gap(project, ws, agent, begin, then, count):
    project["b"] = b"other\n"
    commit(project)
    sh(project, f"{GIT} {begin} draft || true")
    agent.sh(then)
    assert sum("in progress was given up" in gap.message for gap in gaps_left(ws, agent)) == count


def test_with_only_gaps_the_hint_is_not_to_restore_every_file(ws, agent):
    agent.snapshot()
    agent.sh("git branch -D draft")
    with refused("not_found") as caught:
        ws.rollback(session="run-1")
    assert caught.value.hint == "Each gap says what to do about it."
