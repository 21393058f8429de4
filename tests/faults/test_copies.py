"""A kill or a power cut at each step of taking private copies, and of the migration that gives a store its salt."""

import hashlib
import re
import shutil

import pytest
from faults import format_1
from faults.rig import Site, files, noting, spread, tree
from faults.scenarios import PRIVATE_FILES, after_command, before_command

from betools.journal.log.copies import name_of

SAVED = {".env": b"TOKEN=kiwi-9000\n"}


def snapshot(ws):
    ws.snapshot()


def copies(site):
    """Map the name of each copy to its content, which must be what the name promises."""
    found = {path.name: path.read_bytes() for path in site.store.glob("private/copies/*")}
    for name, data in found.items():
        digest = hashlib.sha256(format_1.marker(site.store)["salt"].encode() + data).hexdigest()
        assert name == f"{digest[:40]}-{len(data)}"
    return found


def recorded(site, ws):
    """Return each content that an entry gives a private file. Every one must have its copy."""
    histories = ws._service.run(lambda operation: operation.journal.private_histories(), "read")
    versions = [v for steps in histories.values() for _, change in steps for v in (change.before, change.after)]
    found = copies(site)
    return {found[name_of(version)] for version in versions if version and version.digest}


def check_that_deleted_files_come_back(site, ws):
    before = files(tree(site.root))
    before_command(ws)
    (site.root / ".env").unlink()
    shutil.rmtree(site.root / "data")
    after_command(ws)
    ws.rollback()  # it may name a gap, since a power cut can lose the note that an earlier command had begun
    assert files(tree(site.root)) == before


class Copying(Site):
    """An operation that copies private files: for the first time, or after a `history` and a change to one."""

    def __init__(self, folder, act, history=None):
        super().__init__(folder)
        self.act, self.earlier = act, set()
        self.save(PRIVATE_FILES)
        with self.open(self.disk) as ws:
            ws.write("a.txt", content="a\n")
            if history:
                history(ws)
                self.earlier = recorded(self, ws)
                self.save(SAVED)
        self.disk.settle("project")
        self.contents = self.earlier | {(self.root / name).read_bytes() for name in (".env", "data/rows")}
        self.project = tree(self.root)
        self.moments = self.record(act)

    def check(self, acknowledged):
        """Start bet again, and say whether the copies are in the journal."""
        with self.open() as ws:
            found = recorded(self, ws)
            assert found in ([self.contents] if acknowledged else [self.earlier, self.contents])
            assert tree(self.root) == self.project
            if not acknowledged:
                self.act(ws)
                assert recorded(self, ws) == self.contents
            check_that_deleted_files_come_back(self, ws)
        self.check_store()
        return found == self.contents


COPYING = {"snapshot": [snapshot], "before a command": [before_command], "after it": [after_command, before_command]}


@pytest.fixture(params=COPYING)
def copying(request, tmp_path):
    return Copying(tmp_path, *COPYING[request.param])


def sample(cases, most):
    """Every case at a step that handles copies or moves the branch, and some of the rest."""
    own = [case for case in cases if case[0] and re.search("/private|/wal$", case[0].path)]
    return own + spread([case for case in cases if case not in own], most)


def test_no_crash_leaves_an_entry_without_its_copies_or_loses_an_acknowledged_one(copying):
    outcomes = set()
    cases = sample(copying.kills(copying.moments), 6) + spread(copying.power_cuts(copying.moments), 12)
    for step, how, image in cases:
        with noting(how, "before", step):
            copying.disk.lay_out(image)
            outcomes.add(copying.check(acknowledged=step is None))
    assert outcomes == {False, True}


def test_copies_that_a_killed_process_left_unsynced_are_synced_before_an_entry_needs_them(copying):
    moments = [moment for _, moment in sample([(m.step, m) for m in copying.moments], 6)]
    for step, image in copying.after_a_retry(moments, copying.act):
        with noting("killed before", step):
            copying.disk.lay_out(image)
            copying.check(acknowledged=True)


@pytest.fixture
def old(tmp_path):
    site = Site(tmp_path)
    format_1.lay_out(site.root, site.store)
    (site.store / "index-1.sqlite").write_bytes(b"a cache")
    site.save({".env": PRIVATE_FILES[".env"]})
    site.disk.settle()
    return site


def test_a_store_opens_whole_after_a_crash_at_any_step_of_its_migration(old):
    moments, formats = old.record(format_1.check_log), set()
    migrated, project = format_1.marker(old.store), tree(old.root)
    for step, how, image in [*old.kills(moments), *old.power_cuts(moments)]:
        with noting(how, "before", step):
            old.disk.lay_out(image)
            formats.add((found := format_1.marker(old.store))["format"])
            assert step or found == migrated
            with old.open() as ws:
                format_1.check_log(ws)
                assert (format_1.marker(old.store)["format"], tree(old.root)) == (2, project)
                assert ws.trx("commit", id=format_1.FIXTURE["trx"]).committed == 1
            old.check_store()
    assert formats == {1, 2}


def test_the_salt_of_a_killed_migration_is_durable_before_a_copy_is_named_by_it(old):
    for step, image in old.after_a_retry(old.record(format_1.check_log), snapshot):
        with noting("killed before", step):
            old.disk.lay_out(image)
            with old.open() as ws:
                assert recorded(old, ws) == {PRIVATE_FILES[".env"]}
