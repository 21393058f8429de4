"""The one path by which anything reaches the working tree.

The caller holds the store's lock, and has held it since reading what the plan rests on.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence

from .context import Operation, now
from .errors import BetError, WriteError, io_error
from .log.intent import Intent
from .log.recovery import forget, put_back
from .log.steps import observed
from .model import NO_DETAILS, Change, Details, Kind, StoredEntry, listing, version_of
from .plan import Plan
from .worktree.atomic_write import AtomicWrite
from .worktree.tree import FileState


class PlanOutdated(Exception):
    """A target changed after it was read. Editors do not take the lock."""


def unrecorded(operation: Operation, state: FileState) -> tuple[Kind, Change] | None:
    """How a path differs from what the journal last knew of it."""
    last = operation.store.index.last_step(state.path)
    known = last.change.after if last else None
    if known == version_of(state.file):
        return None
    return "outside" if last else "baseline", observed(
        operation.store, state.path, operation.store.file(known), state.file
    )


def catch_up(operation: Operation, states: Iterable[FileState], making: Iterable[str] = ()) -> None:
    """Record what others did to these paths, and to any that stand where files are about to be made."""
    store = operation.store
    seen = {state.path: state for state in states}
    for path in dict.fromkeys([*making, *(path for path, state in seen.items() if state.file)]):
        for other in store.objects.displaced(store.tip, path) if store.tip else ():
            if other not in seen:
                seen[other] = operation.tree.file_state(other)
    found = [difference for state in seen.values() if (difference := unrecorded(operation, state))]
    for kind in ("outside", "baseline"):
        if changes := tuple(change for its_kind, change in found if its_kind == kind):
            record = StoredEntry(store.index.head() + 1, now(), kind, changes=changes)
            store.advance(store.write_commit(store.tip, record, (seen[change.path].file for change in changes)))


def commit(
    operation: Operation,
    plan: Plan,
    kind: Kind,
    tool: str,
    message: str | None,
    targets: Sequence[int] = (),
    details: Details = NO_DETAILS,
) -> int:
    """Make a plan an entry, then carry it out: all of it or none. Gives the entry's number."""
    store, tree = operation.store, operation.tree
    writes = [write for write in plan.writes if write.changes_file]
    catch_up(operation, (write.before for write in plan.writes), (write.path for write in writes if write.after))
    token = os.urandom(4).hex()
    writer = AtomicWrite(tree, {write.path: write.after for write in writes}, token)
    record = StoredEntry(
        store.index.head() + 1,
        now(),
        kind,
        tool,
        operation.current_session(),
        operation.agent,
        message,
        *operation.checkout.head(),
        targets=tuple(targets),
        folders=tuple(writer.folders),
        changes=tuple(write.change for write in plan.writes),
        details=operation.in_turn(details),
    )
    intent = Intent(
        store.write_commit(store.tip, record, (write.after for write in writes)),
        store.tip,
        token,
        {write.path: write.before.fingerprint for write in writes},
        writer.temps,
        list(plan.prune),
    )
    try:
        store.intent.write(intent)
        disowned = writer.prepare()
        for write in writes:
            current = tree.file_state(write.path)
            if (current.file, current.fingerprint) != (write.before.file, write.before.fingerprint):
                raise PlanOutdated
        store.intent.move_to("intent.armed")
    except (OSError, BetError, PlanOutdated) as error:
        with contextlib.suppress(OSError):  # the next operation sweeps what is left
            forget(operation, intent)
        if isinstance(error, OSError):
            raise _refusal(intent, error) from error
        raise
    try:
        writer.apply(plan.prune)
        store.advance(intent.commit)
    except (OSError, BetError) as error:
        if refusal := _take_back(operation, intent, record, error):
            raise refusal from error
    else:
        with contextlib.suppress(OSError):
            store.intent.clear()
    operation.entries_made += 1
    if disowned:
        operation.notices.append(f"You may not give files away, so you now own {listing(disowned)}.")
    if split := [w.path for w in writes if w.after and w.before.file and w.before.stat and w.before.stat.links > 1]:
        operation.notices.append(f"{listing(split)} had other hard links, which keep the old content.")
    return record.number


def _refusal(intent: Intent, error: OSError | BetError) -> BetError:
    names = listing(list(intent.fingerprints), 3) or "the journal"
    return io_error(f"write {names}", error) if isinstance(error, OSError) else error


def _take_back(operation: Operation, intent: Intent, record: StoredEntry, error: OSError | BetError) -> BetError | None:
    """None if the entry stands: only the branch's last sync failed, and the intent stays to make up for that."""
    refusal = _refusal(intent, error)
    try:
        if operation.store.reread_tip() == intent.commit:
            return None
        put_back(operation, intent, record)
    except (OSError, BetError):
        return WriteError(
            refusal.code,
            f"{refusal.message} Some files may have their new content.",
            "Mend the cause, then look at the log to see what was made, and roll it back or go on.",
        )
    with contextlib.suppress(OSError):
        forget(operation, intent)
    return refusal
