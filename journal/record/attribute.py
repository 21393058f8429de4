"""Deciding whose a change is. Nothing here reads the disk or the journal.

A change that a scan finds was made since the scan before, by one of the calls that were open or by someone else. Each
call is ranked by how well it fits: it names the path, it may write anything, it writes only other paths, or it cannot
write. The change is a call's only if that call has reported its end, and no other session's call fits as well.

    A: `echo 1 >> a.txt`    B: `make`    C: `ls`

    a.txt changed    A's. If B or C ends first, it is `outside` with the suspects A and B, until A ends and claims it
    b.txt changed    B's, in the same way
    both run `make`  uncertain for good: `outside`, with both as suspects
"""

from __future__ import annotations

import os
from collections.abc import Container, Sequence
from typing import NamedTuple

from ..log.open_calls import CANNOT, MAY, NAMED, UNLIKELY, OpenCall, OpenCalls
from ..model import Change, StoredEntry, Suspect
from ..worktree.scan import CLOCK_LAG

_EDIT_SECONDS = 30.0
"""How long a client's edit tool is taken to be at work, if its end is not reported."""
_DOUBT_SECONDS = 2.0
"""A change this shortly before a call's reported start may still be the call's, since hooks start late."""


class Evidence(NamedTuple):
    root: str
    now: float
    calls: OpenCalls
    """The calls that are open, apart from `ending`."""
    ending: OpenCall | None = None
    started: float | None = None
    """When `ending` really began to run, if the client said. Until then it was waiting for approval."""
    missed: Sequence[Suspect] = ()
    """The sessions that have made calls unwatched since the last scan."""
    restless: Container[str] = ()
    """The files that something else keeps rewriting, such as a dev server."""


class Finding(NamedTuple):
    """What is known of one change."""

    path: str
    change: Change | None = None
    """Set if an edit tool may have predicted it."""
    beside: bool = False
    is_gone: bool = False
    changed: float = float("inf")
    """When the file last changed, at the latest."""
    moved: float = float("inf")
    """When it can last have been moved here with a folder, which leaves its own times alone."""
    written: float = float("inf")
    """Its mtime, which stays when only its links change."""
    is_silent: bool = False
    """Whether the system sent no event of the change, so that earlier scans may have passed over it."""


class Verdict(NamedTuple):
    """With neither an owner nor suspects, the change is someone else's."""

    owner: OpenCall | None = None
    suspects: tuple[Suspect, ...] = ()


def matches_prediction(call: OpenCall, change: Change) -> bool:
    return change.after is not None and call.paths.get(change.path) == change.after.blob


def attribute(evidence: Evidence, finding: Finding) -> Verdict:
    calls, ending, path = evidence.calls, evidence.ending, finding.path
    if ending and ending.kind == "native" and not finding.beside:
        return Verdict(ending)
    for call in reversed(calls.calls) if finding.change else ():
        is_at_work = path in call.paths and not call.paths[path] and evidence.now - call.time < _EDIT_SECONDS
        if (finding.change and matches_prediction(call, finding.change)) or (ending and is_at_work):
            return Verdict(call)
    ranked = calls.ranked(evidence.root, path)
    if ending:
        ranked.append((UNLIKELY if finding.beside else _rank_of_ending(evidence, ending, finding), ending))
    ranked = _without_broad_claims(evidence.root, finding, ranked)
    if ending:
        own = ranked.pop()[0]
        rivals = (rank for rank, call in ranked if call.session != ending.session)
        unseen = (MAY for suspect in evidence.missed if suspect.session != ending.session)
        best = max((*rivals, *unseen), default=CANNOT)
        if own >= MAY and own > best:
            return Verdict(ending)
        if own == UNLIKELY and best >= MAY and not finding.beside:  # doubt about this call is no evidence for a rival
            own = min(ending.rank(evidence.root, path), MAY)
        ranked.append((own, ending))
    unreported = (
        suspect
        for start, end, suspect in calls.unverified()
        if finding.is_silent or start <= finding.changed <= end or start <= finding.written <= end
    )
    return Verdict(None, (*calls.suspects(ranked), *evidence.missed, *unreported))


def _without_broad_claims(
    root: str, finding: Finding, ranked: list[tuple[int, OpenCall]]
) -> list[tuple[int, OpenCall]]:
    """To name a folder or a pattern does not outweigh another session's call that may write anything.

    It does for a deletion, which few programs make in passing.
    """
    place, rivals = os.path.join(root, *finding.path.split("/")), {c.session for rank, c in ranked if rank == MAY}
    return [
        (MAY if rank == NAMED and rivals - {c.session} and not (finding.is_gone or place in c.writes) else rank, c)
        for rank, c in ranked
    ]


def has_waited(call: OpenCall, started: float | None) -> bool:
    """Say whether a command began so long after its hook that someone may have saved a file in between."""
    return started is not None and started - call.time > _DOUBT_SECONDS


def _rank_of_ending(evidence: Evidence, call: OpenCall, finding: Finding) -> int:
    rank = call.rank(evidence.root, finding.path)
    if finding.is_silent and finding.changed < call.time - CLOCK_LAG:
        return CANNOT
    if evidence.started is not None and finding.changed < evidence.started:
        is_near = finding.changed > evidence.started - _DOUBT_SECONDS
        if rank == NAMED and (is_near or finding.moved >= evidence.started):
            return NAMED
        return min(rank, UNLIKELY) if is_near or rank == NAMED or finding.moved >= evidence.started else CANNOT
    return UNLIKELY if rank == MAY and finding.path in evidence.restless else rank


def claims(evidence: Evidence, call: OpenCall, found_during: Sequence[StoredEntry]) -> tuple[list[int], list[str]]:
    """Choose the `outside` entries that belong to a command which is ending.

    Also return the paths that it may have changed while it counted as over, and that it cannot claim.
    """
    own, doubtful = list[int](), list[str]()
    for entry in found_during:
        if evidence.started is not None and entry.time.timestamp() < evidence.started - _DOUBT_SECONDS:
            continue
        paths = [change.path for change in entry.all_changes]
        leading = [suspect for suspect in entry.suspects if suspect.role != "possible"]
        if any((suspect.session, suspect.call) == (call.session, call.id) for suspect in entry.suspects):
            is_own = bool(leading) and all(suspect.session == call.session for suspect in leading)
            own += [entry.number] * (is_own and any(suspect.call == call.id for suspect in leading))
        elif call.state == "abandoned":
            fitting = [path for path in paths if call.rank(evidence.root, path) >= MAY]
            if fitting and fitting == paths and not leading:
                own.append(entry.number)
            else:
                doubtful += fitting
    return own, doubtful
