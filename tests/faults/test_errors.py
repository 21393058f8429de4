"""A full disk or a permission error at each step, once and lasting."""

import contextlib
import errno
import resource

import pytest
from faults.disks import READS, Failing, Fault
from faults.rig import ROUNDS, files, history, noting, spread, tree, without_temps

from betools.journal import BetError
from support import refused

CAUSES = [
    (errno.ENOSPC, None),
    (errno.ENOSPC, "everywhere"),
    (errno.EACCES, None),
    (errno.EACCES, "folder"),
    (errno.EACCES, "everywhere"),
]
UNSETTLED = "may have their new content"


def attempt(rig, ws, trouble):
    """Whether the reply says that the entry was made. None if it says that it cannot tell."""
    with trouble:
        try:
            rig.scenario.act(ws)
        except BetError as error:
            assert error.code == "io"
            assert error.hint
            if UNSETTLED in error.message:
                return None
            assert without_temps(tree(rig.root)) == rig.before
            return False
    assert files(tree(rig.root)) == files(rig.after)
    return True


def check(rig, ws, said, fault):
    """Only a folder of the project that stays locked may leave part of an entry, which can then be undone."""
    locked = fault.lasts == "folder" and fault.at.path.startswith("/project")
    if locked and said is None and [entry.kind for entry in ws.log(limit=1).entries] == ["interrupted"]:
        with ws:
            ws.rollback(ws.log().entries[0].id)
        assert files(tree(rig.root)) == files(rig.before)
        rig.check_store()
    else:
        rig.check(said, ws, tidy=False, locked=locked or fault.at.call == "remove_folder")


@contextlib.contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_an_error_at_any_write_leaves_what_the_reply_says(rig):
    replies, start = set(), rig.start.image()
    cases = [(step, *cause) for step in rig.steps if step.call not in READS for cause in CAUSES]
    last_sync = [case for case in cases if case[0].call == "sync"][-len(CAUSES)]
    for step, number, lasts in [*spread(cases, len(cases) // 20), last_sync]:
        with noting(errno.errorcode[number], lasts, step):
            rig.disk.lay_out(start)
            ws = rig.open(disk := Failing(rig.top))
            said = attempt(rig, ws, disk.by(fault := Fault(step, number, lasts)))
            if not lasts:
                assert said is not None
                assert said or tree(rig.root) == rig.before
            check(rig, ws, said, fault)
            replies.add(said)
    assert False in replies


@pytest.mark.parametrize("rig", ["private restore"], indirect=True)
@pytest.mark.parametrize(("place", "lasts"), [("/wal", None), ("/private/incoming/0", "folder")])
def test_a_failure_of_the_scan_before_a_restore_is_not_given_another_cause(rig, place, lasts):
    steps = [step for step in rig.steps if step.call == "sync" and step.path.endswith(place)]
    assert steps
    for step in steps:
        rig.disk.lay_out(rig.start.image())
        ws = rig.open(disk := Failing(rig.top))
        fault = Fault(step, errno.EACCES, lasts)
        check(rig, ws, attempt(rig, ws, disk.by(fault)), fault)


@pytest.mark.parametrize("rig", ["many files", "transaction"], indirect=True)
def test_an_error_at_any_read_leaves_what_the_reply_says(rig):
    start = rig.start.image()
    for step, lasts in spread([(s, lasts) for s in rig.steps if s.call in READS for lasts in (None, "folder")], 20):
        with noting(lasts, step):
            rig.disk.lay_out(start)
            ws = rig.open(disk := Failing(rig.top))
            fault = Fault(step, errno.EACCES, lasts)
            check(rig, ws, attempt(rig, ws, disk.by(fault)), fault)


@pytest.mark.parametrize("rig", ["many files"], indirect=True)
def test_a_folder_locked_midway_does_not_keep_the_others_from_being_put_back(rig):
    first = next(step for step in rig.steps if step.call == "rename" and step.path.startswith("/project/src/"))
    rig.disk.lay_out(rig.start.image())
    ws = rig.open(disk := Failing(rig.top))
    with disk.by(Fault(first, errno.EACCES, "folder")):
        with refused("io"):
            rig.scenario.act(ws)
        assert without_temps(tree(rig.root)) == rig.before
        ws.write("elsewhere/other.txt", content="")
        ws.rollback()
    with ws:
        ws.log()
    assert tree(rig.root) == rig.before


@pytest.mark.parametrize("rig", ["many files", "file to folder"], indirect=True)
def test_a_crash_while_a_failed_entry_is_taken_back_leaves_all_or_nothing(rig):
    moments = rig.taking_back()
    for step, how, image in spread([*rig.kills(moments), *rig.power_cuts(moments)], 15):
        with noting(how, "before", step):
            rig.disk.lay_out(image)
            rig.check(landed=None if step else False)


@pytest.mark.parametrize("rig", ["many files", "rollback"], indirect=True)
def test_an_error_at_any_step_of_a_recovery_leaves_all_or_nothing(rig):
    moments = rig.half_done()
    for first in moments[-3 * ROUNDS :: 2]:
        rig.disk.resume(first)
        rig.record(history)
        cases = [(s, *cause) for s in rig.disk.steps for cause in (CAUSES[2:3] if s.call in READS else CAUSES)]
        for step, number, lasts in spread(cases, 12):
            with noting("killed before", first.step, errno.errorcode[number], lasts, step):
                rig.disk.lay_out(first.image())
                ws = rig.open(disk := Failing(rig.top))
                with disk.by(fault := Fault(step, number, lasts)), contextlib.suppress(BetError):
                    ws.log()
                check(rig, ws, None, fault)


@pytest.mark.parametrize("rig", ["first ever", "many files"], indirect=True)
def test_a_real_write_error_in_the_store_or_its_index_leaves_what_the_reply_says(rig):
    """SQLite writes by itself, so the kernel's limit on file size stands in for a full disk."""
    replies = set()
    for size in (0, 16, 40, 100, 200, 400, 800, 5000, 40_000):
        with noting("files of at most", size):
            rig.disk.lay_out(rig.start.image())
            ws = rig.open()
            replies.add(rig.check(attempt(rig, ws, files_of_at_most(size)), ws))
    assert replies == {False, True}
