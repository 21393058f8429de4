"""A kill or a power cut at each step of an operation, and of the recovery that follows."""

import os
import sys

import pytest
from faults.rig import history, noting, spread

from betools.journal import RealFileSystem
from support import refused


def test_a_kill_at_any_step_leaves_all_or_nothing(rig):
    outcomes = []
    for step, how, image in rig.kills(rig.moments):
        with noting(how, step):
            rig.disk.lay_out(image)
            outcomes.append(rig.check(landed=None if step else True))
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {False, True}


def test_a_power_cut_at_any_step_leaves_all_or_nothing_and_keeps_what_was_acknowledged(rig):
    outcomes = set()
    for step, how, image in spread(rig.power_cuts(rig.moments), 12):
        with noting("power cut before", step, how):
            rig.disk.lay_out(image)
            outcomes.add(rig.check(landed=None if step else True))
    assert outcomes == {False, True}


@pytest.mark.parametrize("rig", ["many files", "folder to file", "transaction"], indirect=True)
def test_a_recovery_that_is_cut_short_is_itself_recovered(rig):
    cases = []
    for first in rig.half_done():
        rig.disk.resume(first)
        moments = rig.record(history)
        verdict = rig.check()
        cases += [(*case, first.step, verdict) for case in rig.kills(moments)]
        cases += [(*case, first.step, None if case[0] else verdict) for case in rig.power_cuts(moments)]
    for step, how, image, first, verdict in spread(cases, 15):
        with noting("first killed before", first, "then", how, step):
            rig.disk.lay_out(image)
            rig.check(landed=verdict)


@pytest.mark.parametrize("rig", ["edit"], indirect=True)
def test_recovery_makes_durable_what_the_killed_process_had_not(rig):
    for first in [moment for moment in rig.moments if moment.step and moment.step.call == "sync"][-3:]:
        rig.disk.resume(first)
        moments = rig.record(history)
        verdict = rig.check()
        for step, how, image in rig.power_cuts(moments):
            with noting("first killed before", first.step, "then", how, step):
                rig.disk.lay_out(image)
                rig.check(landed=None if step else verdict)


@pytest.mark.parametrize("rig", ["first ever", "edit", "private restore"], indirect=True)
def test_what_a_killed_process_left_unsynced_does_not_undermine_the_next_edit(rig):
    def retry(ws):
        if history(ws) == rig.history_before:
            rig.scenario.act(ws)

    syncs = [(m.step, m) for m in rig.moments if m.step and m.step.call == "sync"]
    for step, image in rig.after_a_retry([moment for _, moment in spread(syncs, 25)], retry):
        with noting("killed before", step):
            rig.disk.lay_out(image)
            rig.check(landed=True)


@pytest.mark.parametrize("rig", ["edit"], indirect=True)
def test_a_chip_that_a_refusal_named_survives_a_power_cut(rig):
    def refuse(ws):
        with refused("mismatch") as caught:
            ws.replace("a.txt", old="nowhere", content="worth keeping")
        chips.append(caught.value.chip)

    chips = []
    rig.disk.resume(rig.start)
    for _, how, image in rig.power_cuts(rig.record(refuse)[-1:]):
        rig.disk.lay_out(image)
        with noting(how), rig.open() as ws:
            ws.replay(chips[0], old="a 3")
            assert b"\nworth keeping\n" in (rig.root / "a.txt").read_bytes()


def test_a_sync_reaches_the_operating_system(project, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(sys, "platform", "linux")
    project["a"] = b""
    for path in (project.root / "a", project.root):
        RealFileSystem().sync(str(path))
        assert synced.pop() == path.stat().st_ino
