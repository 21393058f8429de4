"""What a push puts on a remote, and what it never does."""

import base64
import re
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from betools.journal.share import bundle, remote
from support import numbered, refused, use_git_format

REF = "refs/bet/sessions/run-1"
TOKEN = "ghp_" + "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0LmNbVc"
KEY_BODY = base64.b64encode(bytes(range(7, 55)))


def repository_state(machine):
    return {path: path.read_bytes() for path in (machine.root / ".git").rglob("*") if path.is_file()}


def test_no_pushed_object_holds_a_secret_a_prompt_or_a_file_that_the_session_did_not_touch(team, first):
    first[".env"], first["draft.txt"] = b"DB_PASSWORD=plum-4711-x\n", b"an untouched draft\n"
    first["local/notes.md"], first["latin.py"] = b"an ignored note\n", "# caf\xe9\n".encode("latin-1")
    first.prompt("a private thought")
    first.edit("a.txt", b"line 2\n", b"url = 'db://app:' + 'plum-4711-x'\n")
    first.sh("echo DB_PASSWORD=pear-0815-y > .env")
    first.write("b.txt", f"token = '{TOKEN}'\npassword = \"Tr0ub4dor&3\"\n".encode())
    first.write("b.txt", b"token = read()\n")
    first.write("key.txt", b"-----BEGIN RSA PRIVATE KEY-----\n%b\n-----END RSA PRIVATE KEY-----\n" % KEY_BODY)
    first.write("wide.txt", "the old one was plum-4711-x\r\n".encode("utf-16"))
    first.write("latin.py", "# caf\xe9 pear-0815-y\n".encode("latin-1"))
    first.write("local/plan.md", b"an ignored plan\n")
    first.sh("cat > local/more.md <<END\nan ignored heredoc\nEND")
    first.sh("cp .env settings.txt")
    first.sh("mv local/notes.md notes.md")
    with first.call("make backup"), tarfile.open(first.root / "backup.tar", "w") as archive:
        archive.add(first.root / "draft.txt")
    first.ran(f"curl -H 'Authorization: Bearer {TOKEN}' localhost", "")
    first.ran("cat draft.txt; false", "an untouched draft\n", 1)
    with first.call("sleep 1 &"):
        pass
    first["diary-of-mine.txt"] = b"written meanwhile\n"

    result = first.bet("push")

    planted = [b"plum-4711", b"pear-0815", TOKEN.encode(), b"Tr0ub4dor", KEY_BODY, b"private thought"]
    planted += [b"untouched draft", b"an ignored", b"meanwhile", b"diary-of-mine", "plum-4711".encode("utf-16-le")]
    assert [text for text in planted if text in team.everything()] == []
    second = team.clone()
    shown = second.bet("log", session="run-1", diff=True)
    assert [text for text in planted if text.decode() in repr(shown)] == []
    masked = {"a.txt": 1, "b.txt": 2, "key.txt": 1, "latin.py": 1, "wide.txt": 1}
    assert {file.path: min(file.masked, masked[file.path]) for file in result.files} == masked
    left = {".env", "backup.tar", "local/plan.md", "local/more.md", "local/notes.md", "notes.md", "settings.txt"}
    assert left <= {gap.path for gap in result.gaps}
    assert left <= {gap.path for gap in second.bet("review", "run-1").gaps}


def test_prompts_go_only_on_request_and_the_next_push_takes_them_back(team, first):
    first.prompt(f"shout, with {TOKEN}")
    first.edit("a.txt", b"line 2", b"LINE 2")
    assert first.bet("push", prompts=True).prompts == ("shout, with [masked]",)
    second = team.clone()
    assert [turn.prompt for turn in second.bet("review", "run-1").turns] == ["shout, with [masked]"]

    assert first.bet("push").prompts == ()
    assert second.bet("fetch").updated == ("run-1",)
    assert [turn.prompt for turn in second.bet("review", "run-1").turns] == [None]
    assert team.git("rev-list", "--count", REF) == b"1\n"


def test_the_arguments_of_bet_run_count_as_a_prompt(team, first):
    assert first.run("run", "--", "sh", "-c", "echo done > b.txt # a private thought").returncode == 0
    assert first.bet("push").commands == ("sh [masked]",)
    assert b"private thought" not in team.everything()


def test_a_preview_shows_every_text_and_reaches_nobody(team, first):
    first.prompt("shout")
    first.edit("a.txt", b"line 2", b"LINE 2")
    first.ran("pytest -q", "1 passed in 0.1s\n")
    first.git("remote", "set-url", "origin", team.top / "nowhere.git")
    shown = first.run("push", "--preview", "--prompts").stdout.decode()
    assert [
        text for text in ("Would publish", REF, "a.txt", "+LINE 2", "pytest -q", "shout") if text not in shown
    ] == []
    assert team.refs() == ["refs/heads/main"]


def test_neither_repository_gains_a_branch_and_a_clone_gets_no_more_objects(team, first):
    def objects(name):
        return team.clone(name, fetch=False).git("cat-file", "--batch-all-objects", "--batch-check")

    first.git("config", "--add", "remote.origin.fetch", "+refs/*:refs/mirror/*")
    first.git("config", "push.followTags", "true")
    first.edit("a.txt", b"line 2", b"LINE 2")
    before, here = objects("before"), repository_state(first)
    assert [first.bet("push").action for _ in range(2)] == ["published", "unchanged"]
    assert (team.refs(), objects("after"), repository_state(first)) == ([REF, "refs/heads/main"], before, here)
    team.git("fsck", "--strict")

    second = team.clone(fetch=False)
    second.git("config", "--add", "remote.origin.fetch", "+refs/*:refs/mirror/*")
    there = repository_state(second)
    assert (second.bet("fetch").new, repository_state(second)) == (("run-1",), there)
    assert (first.bet("fetch").new, [session.id for session in first.bet("sessions")]) == ((), ["run-1"])


def test_machines_push_at_once_and_one_id_from_two_of_them_stays_apart(team, first):
    machines = [first, team.clone("b"), team.clone("c")]
    machines[2].session = "other/odd name.lock"
    for at, machine in enumerate(machines):
        machine.edit("a.txt", b"line 2", b"by %d" % at)
    with ThreadPoolExecutor() as pool:
        pushed = list(pool.map(lambda machine: machine.json("push"), machines))
    assert len({result["ref"] for result in pushed}) == 3
    assert [machine.bet("push").ref for machine in machines] == [result["ref"] for result in pushed]

    reader = team.clone("reader")
    names = sorted(session.id for session in reader.bet("sessions"))
    assert [name.partition("@")[0] for name in names] == ["other/odd name.lock", "run-1", "run-1"]
    diffs = sorted(reader.bet("diff", session=name).partition(b"\n+by ")[2][:1] for name in names)
    assert diffs == [b"0", b"1", b"2"]
    with refused("ambiguous", names[1]):
        reader.bet("review", "run-1")
    first.bet("fetch")
    assert b"+by 0" in first.bet("diff", session="run-1")


def test_a_push_that_loses_a_race_does_not_overwrite_the_winner(team, first, monkeypatch):
    second, update = team.clone(), remote.Remote.update
    for machine in (first, second):
        machine.edit("a.txt", b"line 2", machine.root.name.encode())

    def after_the_other(*arguments):
        monkeypatch.setattr(remote.Remote, "update", update)
        assert second.json("push")["ref"] == REF
        return update(*arguments)

    monkeypatch.setattr(remote.Remote, "update", after_the_other)
    assert first.bet("push").ref.startswith(f"{REF}@")
    assert b"second" in team.git("show", f"{REF}:versions")


def test_a_session_is_withdrawn_by_its_author_or_by_name(team, first):
    for first.session in ("run-1", "run-2"):
        first.write(f"{first.session}.txt", b"new\n")
        first.bet("push")
    second = team.clone()
    assert first.bet("push", withdraw=True, preview=True).action is None
    assert b"Withdrew session run-2" in first.run("push", "--withdraw").stdout
    assert second.bet("fetch").withdrawn == ("run-2",)
    second.session = "run-12"
    second.write("own.txt", b"new\n")
    second.bet("push")
    second.bet("push", session="run-1", withdraw=True)
    assert team.refs() == [f"{REF}2", "refs/heads/main"]
    second.bet("push", withdraw=True)
    assert (team.refs(), len(second.bet("sessions"))) == (["refs/heads/main"], 1)
    with refused("not_found", "no session 'run-2'"):
        first.bet("push", withdraw=True)


def test_each_failure_names_its_cause_and_changes_nothing(team, first, tmp_path):
    first.edit("a.txt", b"line 2", b"LINE 2")

    def failure(*words, **options):
        reply = first.json(*words, **options)
        assert (reply["status"], team.refs()) == ("error", ["refs/heads/main"])
        return f"{reply['message']} {reply['hint']}"

    assert "no remote 'upstream'. The remotes are origin" in failure("push", "upstream")
    assert "no git program on the PATH. Install git" in failure("fetch", env={"PATH": str(tmp_path)})
    hook = team.remote / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nseq -f 'banner %g' 5; echo only branches are welcome; exit 1\n")
    hook.chmod(0o755)
    assert "only branches are welcome. Mend what" in failure("push")
    denying = {"GIT_SSH_COMMAND": "echo 'Permission denied (publickey).' >&2; false", "GIT_SSH_VARIANT": "simple"}
    said = failure("push", "ssh://me:hunter22@localhost/x.git", env=denying)
    assert "Permission denied" in said and "Sign in" in said and "hunter22" not in said
    first.git("remote", "set-url", "origin", tmp_path / "gone.git")
    assert "git ls-remote origin" in failure("fetch")
    first.git("remote", "remove", "origin")
    assert "has no remote. Add one" in failure("push")


def test_a_session_past_the_limit_is_refused_until_a_file_is_left_out(team, first, monkeypatch):
    monkeypatch.setattr(bundle, "MOST_BYTES", 20_000)
    first.write("big.txt", numbered(3000))
    first.edit("a.txt", b"line 2", b"LINE 2")
    with refused("too_large", "big.txt"):
        first.bet("push")
    assert [gap.path for gap in first.bet("push", exclude="big.*").gaps] == ["big.txt"]


@pytest.mark.parametrize("flags", [("--depth", "1"), ("--filter=blob:none",)])
def test_shallow_and_partial_clones_push_and_fetch(team, first, flags):
    team.git("config", "uploadpack.allowFilter", "true")
    first.edit("a.txt", b"line 2", b"LINE 2")
    first.publish()
    second = team.clone("second", *flags)
    assert second.bet("rollback", session="run-1").files[0].path == "a.txt"
    second.session = "run-2"
    second.write("c.txt", b"new\n")
    assert second.bet("push").action == "published"
    second.git("fsck")


@pytest.mark.parametrize("form", ["reftable", "sha256"])
def test_sessions_travel_in_every_format_of_repository(form, monkeypatch, request):
    use_git_format(monkeypatch, form)
    team, first = map(request.getfixturevalue, ("team", "first"))
    first.edit("a.txt", b"line 2\n", b"the agent's line\n")
    first.publish()
    second = team.clone()
    assert second.authors("HEAD~1..HEAD") == {"a.txt": {"the agent's line": "run-1"}}
    second.bet("notes", "HEAD~1..HEAD")
    assert second.git("notes", "--ref=ai", "show", "HEAD").startswith(b"a.txt\n  s_")


def test_a_remote_is_reached_with_the_users_own_git_settings(team, first, monkeypatch):
    monkeypatch.setenv("GIT_PLACE", str(team.top))
    first.git("remote", "set-url", "origin", "work:remote.git")
    first.git("config", "core.sshCommand", "sh -c 'cd $GIT_PLACE && eval \"git ${2#git-}\"' -")
    first.git("config", "ssh.variant", "simple")
    first.edit("a.txt", b"line 2", b"LINE 2")
    assert (first.bet("push").url, REF in team.refs()) == ("work:remote.git", True)


def test_forgetting_a_published_file_says_that_the_remote_has_it(team, first):
    first.edit("a.txt", b"line 2", b"LINE 2")
    first.edit("b.txt", b"other 2", b"a customer's name")
    first.bet("push")
    assert any(
        "`bet push origin --session run-1`" in text for text in first.json("forget", "b.txt", "--yes")["warnings"]
    )
    first.bet("push")
    assert b"customer" not in team.git("show", f"{REF}:versions", f"{REF}:session.json")


def test_what_git_keeps_from_the_remote_stays_here_with_the_commands_that_wrote_it(team, first):
    first[".gitattributes"], first["prod.yml"] = b"prod.yml filter=crypt\n", b"LEAK encrypted\nworkers: 2\n"
    first.commit()
    first.git("checkout", "-qb", "side")
    first[".gitignore"] += b"mine.ini\n"
    first.commit()
    first.git("init", "-q", "inner")
    for name in ("mine.ini", "inner/core.py", "todo.txt", "local/old.txt"):
        first[name] = b"LEAK of %b\nx = 1\n" % name.encode()
    first.edit("a.txt", b"line 2", b"LINE 2")
    for name in ("mine.ini", "inner/core.py"):
        first.edit(name, b"x = 1", b"x = 2")
    first.edit("prod.yml", b"2", b"4")
    first.sh("git stash push -qu todo.txt")
    first.sh("git stash pop -q")
    first.sh("cp local/old.txt copy.txt")
    first.sh("cd local && cat > plan.md <<END\nLEAK by a heredoc\nEND")
    first.sh("echo LEAK by a glob | tee -a local/ol*; echo LEAK by a space > 'my diary.log'")
    first.sh(f"echo LEAK outside > {team.top.as_posix()}/diary.txt")
    first.sh("echo in the open 2>&1 >> a.txt")
    first.git("checkout", "-qm", "main")
    result = first.bet("push")
    assert re.findall(rb"LEAK[ a-z./]*", team.git("show", f"{REF}:session.json", f"{REF}:versions")) == []
    assert [file.path for file in result.files] == ["a.txt"]
    assert "echo in the open 2>&1 >> a.txt" in result.commands
    assert {"prod.yml", "mine.ini", "copy.txt"} <= {gap.path for gap in result.gaps}
    assert b"todo.txt" not in team.git("show", f"{REF}:versions") and "todo.txt" not in repr(result.gaps)


def test_an_exclusion_must_match_and_holds_for_later_pushes(team, first):
    first.write("docs/plan.txt", b"not for the team\n")
    first.edit("a.txt", b"line 2", b"LINE 2")
    with refused("not_found", "matches no file"):
        first.bet("push", exclude="doc/plan.txt")
    assert first.json("push", "--exclude", "./plan.txt", cwd="docs")["gaps"][0]["path"] == "docs/plan.txt"
    first.edit("a.txt", b"line 3", b"LINE 3")
    first.bet("push")
    assert b"not for the team" not in team.everything()
    assert first.bet("push", no_exclude=True).gaps == ()


def test_a_preview_shows_the_lines_of_your_own_that_would_leave(first):
    first["a.txt"] = b"mine, far from the change\n" + first["a.txt"]
    first.edit("a.txt", b"line 12", b"LINE 12")
    result = first.bet("push", preview=True)
    assert (result.files[0].uncommitted, "+mine, far from the change" in result.diff) == (1, True)


def test_only_the_first_of_a_remotes_addresses_is_used_and_the_others_are_named(team, first):
    first.git("init", "-q", "--bare", mirror := team.top / "mirror.git")
    first.git("remote", "set-url", "--add", "origin", mirror)
    first.edit("a.txt", b"line 2", b"LINE 2")
    result = first.bet("push")
    assert (result.action, "mirror.git" in result.warnings[0]) == ("published", True)
    assert first.git("ls-remote", mirror) == b""
    assert first.bet("push", str(mirror)).action == "published"
