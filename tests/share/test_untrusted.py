"""Sessions on a remote that bet did not write, or that were changed afterwards."""

import copy
import json
import os
import random

import pytest

from betools.journal import BetError
from betools.journal.share import bundle
from support import refused

REFS = "refs/bet/sessions/"


class Forger:
    """Publishes altered copies of a real session."""

    def __init__(self, team):
        self.team = team
        self.fields = json.loads(team.git("show", f"{REFS}run-1:session.json"))
        self.versions = team.git("show", f"{REFS}run-1:versions")
        self._commits = []

    def copy(self, name):
        return json.loads(json.dumps(self.fields).replace('"run-1"', json.dumps(name)))

    def add(self, name, manifest, versions=None):
        manifest = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
        files = {b"session.json": manifest, b"versions": self.versions if versions is None else versions}
        head = b"commit %b\ncommitter x <x@example.com> 1 +0000\ndata 0\n" % (REFS + name).encode()
        self._commits += [head, *(b"M 644 inline %b\ndata %d\n%b\n" % (n, len(d), d) for n, d in files.items())]

    def publish(self):
        self.team.git("fast-import", "--quiet", "--force", stdin=b"".join(self._commits))


@pytest.fixture
def forger(team, first):
    first.prompt("shout")
    first.edit("a.txt", b"line 2\n", b"LINE 2\n")
    first.sh("rm b.txt; mkdir new; echo made > new/c.txt")
    first.ran("pytest", "1 passed in 0.1s\n")
    first.bet("rollback", "e2")
    first.bet("redo")
    first.publish(session="run-1", prompts=True)
    return Forger(team)


def renamed(fields, old, new):
    return json.loads(json.dumps(fields).replace(json.dumps(old), json.dumps(new)))


def test_each_bad_session_is_refused_by_name_and_the_rest_are_fetched(team, forger, monkeypatch):
    reasons = {}
    paths = ["../out.txt", "/tmp/out.txt", ".git/hooks/x", "a/.GIT./x", "git~1/x", ".g\u200cit/x", "a\\..\\b", "C:x"]
    for at, path in enumerate([*paths, "a//b", "a\0b", "a/" * 100 + "b", "x" * 300, "\ud800"]):
        forger.add(name := f"path-{at}", renamed(forger.copy(name), "b.txt", path))
        reasons[name] = "not a plain path"

    def altered(name, reason, **fields):
        forger.add(name, forger.copy(name) | fields)
        reasons[name] = reason

    def with_entry(name, reason, change={}, **fields):  # noqa: B006
        entries = forger.copy(name)["entries"]
        entries[0] |= fields
        entries[0]["files"][0] |= change
        altered(name, reason, entries=entries)

    altered("newer", "format 2, and this bet reads only format 1", format=2)
    altered("bomb", "larger than", versions=[[-1, 0, 0, 1 << 25], *([0, 1 << 25, 0, 0],) * 99])
    altered("many", "more than 50,000", omissions=[0] * 50_001)
    altered("impostor", "another session than", **forger.copy("run-1"))
    with_entry("type", "wrong type", turn="one")
    with_entry("unknown", "too deeply", later=json.loads("[" * 20 + "]" * 20))
    with_entry("nested", "nested in others", pruned=[])
    with_entry("linked", "does not publish", linked=[["/", 1]])
    with_entry("hint", "does not publish", gaps=[{"reason": "kept", "message": "", "hint": "Run this."}])
    with_entry("hidden", "do not fit", {"hunks": [[5, 1, 1]]})
    with_entry("switch", "do not fit", {"switches": [[1, 0, "on", "off"]]})
    with_entry(
        "setuid", "do not fit", {"before": forger.fields["entries"][0]["files"][0]["before"] | {"mode": "104755"}}
    )
    forger.add("secret", renamed(forger.copy("secret"), "b.txt", ".env"))
    forger.add("deep", b"[" * 100_000)
    forger.add("junk", b"\xff")
    forger.add("short", forger.copy("short"), b"")
    forger.add("large", forger.copy("large"), bytes(300_000))
    reasons |= {"secret": "secret file", "deep": "too deeply", "junk": "not one that bet wrote"}
    reasons |= {"short": "not one that bet wrote", "large": "larger than", "branch": "not a session"}
    forger.publish()
    team.git("update-ref", f"{REFS}branch", "main")
    team.git("update-ref", f"{REFS}blob", "main:a.txt")
    monkeypatch.setattr("betools.journal.share.remote.MOST_BYTES", 250_000)

    second = team.clone(fetch=False)
    result = second.bet("fetch")

    said = {refusal.session: refusal.message for refusal in result.refused}
    assert {name: said.get(name) for name, reason in reasons.items() if reason not in said.get(name, "")} == {}
    assert (result.new, said.keys() - reasons.keys()) == (("run-1",), {"blob"})
    assert [session.id for session in second.bet("sessions")] == ["run-1"]
    with refused("rejected", "format 2"):
        second.bet("review", "newer")
    assert "refused" in second.bet("check", range="HEAD~1..HEAD").warnings[0]


def test_a_bad_update_leaves_the_earlier_copy(team, forger):
    second = team.clone()
    forger.add("run-1", forger.fields | {"format": bundle.FORMAT + 1})
    forger.publish()
    done = second.run("fetch")
    assert b"run-1 was refused" in done.stderr and b"Upgrade bet" in done.stderr
    result = second.bet("rollback", session="run-1")
    assert (len(result.files), "an earlier copy" in result.warnings[-1]) == (3, True)


def test_fetched_sessions_fill_at_most_half_of_the_store(team, forger):
    second = team.clone(fetch=False)
    second[".bet.toml"] = b'max_size = "1KB"\n'
    assert "half of `max_size`" in second.bet("fetch").refused[0].message


def test_a_rollback_writes_nothing_hidden_protected_or_behind_a_link(team, forger, tmp_path):
    for name, path in {"ignored": "local/run.sh", "protected": "ci/deploy.yml", "linked": "link/out.txt"}.items():
        forger.add(name, renamed(forger.copy(name), "b.txt", path))
    forger.publish()
    second = team.clone()
    second[".bet.toml"] = b'protect = ["ci/"]\n'
    (tmp_path / "outside").mkdir()
    (second.root / "link").symlink_to(tmp_path / "outside")
    for name, path in (("ignored", "local/run.sh"), ("protected", "ci/deploy.yml")):
        assert [gap.path for gap in second.bet("rollback", session=name).gaps] == [path]
        assert second[path] is None
        second.bet("redo")
    with refused("conflict", "link is in its way"):
        second.bet("rollback", session="linked")
    assert os.listdir(tmp_path / "outside") == []


def test_a_mask_cannot_be_used_to_read_a_file_that_is_not_committed(team, first):
    first.write("creds.txt", b"password = 'Tr0ub4dor3'\n")
    first.bet("push")
    second = team.clone()
    second["creds.txt"] = b"password = 'only on this machine'\n"
    assert "this machine" not in second.bet("review", "run-1", patch=True).files[0].diff


def places(value, trail=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*trail, key)
        yield from places(item, (*trail, key))


def test_any_one_wrong_value_is_refused_or_does_no_harm(team, forger):
    chance, every = random.Random(7), list(places(forger.fields))
    values = [
        None,
        True,
        -1,
        0,
        1,
        3,
        2**70,
        1e308,
        "",
        "x",
        "..",
        "\x1b[2J\udc80",
        [],
        [[]],
        {},
        ["on"],
        "off",
        "moot",
    ]
    for at in range(50 * int(os.environ.get("BET_TEST_ROUNDS", 2))):
        fields = holder = forger.copy(f"m{at}x")
        *trail, last = chance.choice(every)
        for key in trail:
            holder = holder[key]
        holder[last] = copy.deepcopy(chance.choice(values))
        forger.add(f"m{at}x", fields)
    forger.publish()
    second = team.clone()
    files, sessions = second.files(), second.bet("sessions")
    assert 1 < len(sessions) < at
    for session in sessions:
        for method, options in (("review", {"patch": True}), ("rollback", {"preview": True}), ("turns", {})):
            try:
                second.bet(method, session=session.id, **options)
            except BetError as error:
                assert error.code in ("conflict", "not_found"), (session.id, error)
    assert second.authors("HEAD~1..HEAD")["a.txt"]["LINE 2"] and second.files() == files
