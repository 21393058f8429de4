"""Finding out afterwards that a hook did not do its work.

A hook that is killed cannot log that, and neither can one that finds the disk full. So each hook first makes an empty
file, which needs no room, and removes it once its work is recorded. A file that is left is a hook that failed. The
hook holds a lock on its file meanwhile, and gives it the mtime 0 only once it has that lock.

If the resident process dies at a hook's work, the hook does that work itself and takes over the file. So a file is
named after its hook, and does not count while that process is known to be running.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .. import location
from ..caller import Caller, is_running
from ..model import StoredGap, Suspect
from ..operation import Operation
from ..worktree import platform

_LONGEST_SESSION = 100


class Miss(NamedTuple):
    time: float
    agent: str
    session: str
    place: str
    """The note's file. Empty for a hook that left none, and is missed only because the other hook of its call came."""


def _folders(store: str) -> tuple[str, str]:
    """Return the usual folder, and the one for a store that is not there or cannot be written."""
    return os.path.join(store, "missed"), os.path.join(location.temp_folder(), f"bet-missed-{os.path.basename(store)}")


@contextlib.contextmanager
def unless_done(store: str, caller: Caller, started: float) -> Generator[None]:
    """Leave a note for a store, unless the block ends without an error. `started` is when the hook began."""
    session = (caller.session or caller.default_session or "").encode()[:_LONGEST_SESSION].hex()
    name = f"{int(started * 1e9)}.{caller.processes[0]}.{caller.agent}.{session}"
    _remove(store, [os.path.join(folder, name) for folder in _folders(store)])
    for folder in _folders(store):
        try:
            with contextlib.suppress(FileExistsError):
                os.mkdir(folder, 0o700)
            descriptor = os.open(place := os.path.join(folder, name), platform.CREATE_FLAGS, 0o600)
        except OSError:
            continue
        target = descriptor if os.utime in os.supports_fd else place
        try:
            platform.try_lock(descriptor)
            os.utime(target, (0, 0))
            yield
            os.utime(target)
        finally:
            os.close(descriptor)
        _remove(store, [place])
        return
    yield


def find(store: str) -> list[Miss]:
    """List the hooks that failed since the notes were last cleared, oldest first."""
    found: list[Miss] = []
    for folder in _folders(store):
        with contextlib.suppress(OSError):
            found += filter(None, (_read(os.path.join(folder, name)) for name in os.listdir(folder)))
    return sorted(found)


def _read(place: str) -> Miss | None:
    with contextlib.suppress(OSError, ValueError), open(os.open(place, platform.READ_FLAGS), "rb") as file:
        if platform.try_lock(file.fileno()) and not os.fstat(file.fileno()).st_mtime:
            nanoseconds, process, agent, session = os.path.basename(place).split(".")
            if ":" in process and is_running(process):
                return None
            return Miss(int(nanoseconds) / 1e9, agent, bytes.fromhex(session).decode(errors="ignore"), place)
    return None


def suspects(operation: Operation, misses: Sequence[Miss]) -> list[Suspect]:
    """List the sessions that may have made any change that the next scan finds."""
    found: dict[str, Suspect] = {}
    for miss in misses:
        turn = operation.open_calls.turns.get(miss.session)
        number, prompt = (turn.number, turn.prompt) if turn else (None, None)
        found[miss.session] = Suspect(
            miss.session, miss.agent, "missed", operation.journal.head(), turn=number, prompt=prompt
        )
    return list(found.values())


def record(operation: Operation, misses: Sequence[Miss]) -> None:
    """Give each session a gap for its hooks that failed, and remove their notes."""
    for session in dict.fromkeys(miss.session for miss in misses):
        own = [miss for miss in misses if miss.session == session]
        times = dict.fromkeys(time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(m.time)) for m in (own[0], own[-1]))
        when = " and ".join(times)
        message = (
            f"Hooks failed {'between' if len(times) > 1 else 'at'} {when}, so what the session did then went unwatched."
        )
        hint = "The changes that bet found afterwards count as uncertain. `bet status` shows any error that was logged."
        draft = replace(operation.draft("shell", None, session=session), agent=own[0].agent)
        with operation.journal.write() as transaction:
            transaction.append(replace(draft, gaps=(StoredGap("unrecorded", None, message, hint),)))
        _remove(operation.journal.path, [miss.place for miss in own if miss.place])


def _remove(store: str, places: list[str]) -> None:
    for place in places:
        with contextlib.suppress(OSError):
            os.unlink(place)
            if (folder := os.path.dirname(place)) == _folders(store)[1]:
                os.rmdir(folder)
