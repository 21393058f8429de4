"""Reading the ways people name an entry, a session or a time."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

from .. import units
from ..errors import InvalidError, invalid, not_found
from ..log.reader import Query
from ..model import Kind, entry_id, listing, now
from ..operation import Operation

AGENT_KINDS: tuple[Kind, ...] = ("edit", "native", "shell")
_RETENTION = "The `keep` and `max_size` settings say how much history stays."


def entry_number(operation: Operation, name: str, *, or_start: bool = False) -> int:
    """Return the number of the entry that an id names. With `or_start`, `e0` is the point before the first entry."""
    match = re.fullmatch(r"[eE]?([0-9]{1,15})", name.strip())
    if not match:
        raise invalid(f"{name[:80]!r} is not an entry id.", "Give an id from the log, such as e12.")
    number, journal = int(match[1]), operation.journal
    if (or_start and not number) or journal.has(number):
        return number
    if 0 < number <= journal.pruned:
        raise not_found(
            f"{entry_id(number)} has been pruned, with all before {entry_id(journal.pruned + 1)}.", _RETENTION
        )
    newest = f"The newest is {entry_id(journal.head())}." if journal.head() else "This workspace has no entries yet."
    raise not_found(f"There is no entry {entry_id(number)}. {newest}", "Look for its id in the log.")


def last_session(operation: Operation) -> str | None:
    journal = operation.journal
    newest = max([0, *journal.find(Query(kinds=AGENT_KINDS), 1)])
    return journal.last_suspect(newest) or (journal.entry(newest, changes=False).session if newest else None)


def session_id(operation: Operation, name: str) -> str:
    """Return the id of the session that `name` means: the id itself, a prefix of it, or `last`."""
    if name == "last":
        if found := last_session(operation):
            return found
        if pruned := operation.journal.pruned:
            message = f"No session's edits are left: the history up to {entry_id(pruned)} has been pruned."
            raise not_found(message, _RETENTION)
        raise not_found("No session has edited anything in this workspace yet.", "Check the root with `bet status`.")
    if operation.journal.find(Query(session=name, uncertain=True), 1) or name == operation.session:
        return name
    matches = [one.id for one in operation.journal.sessions() if name and one.id.startswith(name)]
    if len(matches) > 1:
        raise InvalidError(
            "ambiguous", f"Several sessions start with {name!r}: {listing(matches)}.", "Give more of the id."
        )
    if not matches and name and any(one.startswith(name) for one in operation.journal.pruned_sessions()):
        raise not_found(f"The entries of session {name[:80]!r} have been pruned.", _RETENTION)
    if not matches:
        raise not_found(f"There is no session {name[:80]!r}.", "List them with `bet sessions`.")
    return matches[0]


def pruning_of(operation: Operation, session: str) -> list[str]:
    """Return a warning if some of a session's entries have been pruned."""
    journal = operation.journal
    if session not in journal.pruned_sessions():
        return []
    last = entry_id(journal.pruned)
    return [f"Earlier entries of this session were pruned, so this covers only what it did after {last}."]


def moment(when: str | datetime) -> datetime:
    """Parse a span (`10m`, `2 hours ago`), a day, a time today, or ISO 8601. The default time zone is local."""
    text = str(when).strip().lower()
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        if text in ("today", "yesterday"):
            return (midnight - timedelta(days=text == "yesterday")).astimezone()
        if clock := re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?", text):
            return midnight.replace(hour=int(clock[1]), minute=int(clock[2]), second=int(clock[3] or 0)).astimezone()
        if (span := units.duration(text.removesuffix("ago"))) is not None:
            return now() - span
        return (when if isinstance(when, datetime) else datetime.fromisoformat(str(when).strip())).astimezone()
    except (ValueError, OverflowError, OSError):
        raise invalid(
            f"{str(when)[:80]!r} is not a time.",
            "Give a span (90s, 10m, 2h, 3d), a time today (14:30), yesterday, or a date (2026-05-01T14:30).",
        ) from None
