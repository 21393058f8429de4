"""Reading the ways people name an entry, a point, a session, a turn or a time."""

from __future__ import annotations

import contextlib
import re
from datetime import datetime, timedelta

from .. import units
from ..errors import InvalidError, invalid, not_found
from ..log.reader import Query
from ..log.tables import FETCHED
from ..model import HERE, TAG, Kind, entry_id, listing, now, qualified
from ..operation import Operation
from . import shell_calls
from .session_work import Stretch, TurnSpan, name_of, session_of

AGENT_KINDS: tuple[Kind, ...] = ("edit", "native", "shell")
_RETENTION = "The `keep` and `max_size` settings say how much history stays."
_ID = rf"[eE]?([0-9]{{1,15}})(?:@({TAG}))?"
_TURN = r"([0-9]{1,9}|last)"


def entry_number(operation: Operation, name: str, *, or_start: bool = False) -> int:
    """Return the number of the entry that an id names. With `or_start`, `e0` is the point before the first entry."""
    match = re.fullmatch(_ID, name.strip())
    if not match:
        raise invalid(f"{name[:80]!r} is not an entry id.", "Give an id from the log, such as e12.")
    number, journal = int(match[1]), operation.journal
    if or_start and not number:
        return 0
    if match[2] or operation.is_fetched:
        if journal.has(known := qualified(number, match[2] or HERE)):
            return known
        hint = "A fetched session's ids are like e12@c41d09f, and `bet log --session SESSION` lists them."
        raise not_found(f"{name.strip()} cannot be used here: it is an entry of another journal.", hint)
    if journal.has(number):
        return number
    if 0 < number <= journal.pruned:
        raise not_found(
            f"{entry_id(number)} has been pruned, with all before {entry_id(journal.pruned + 1)}.", _RETENTION
        )
    newest = f"The newest is {entry_id(journal.head())}." if journal.head() else "This workspace has no entries yet."
    raise not_found(f"There is no entry {entry_id(number)}. {newest}", "Look for its id in the log.")


def is_id(name: str) -> bool:
    return bool(re.fullmatch(_ID, name.strip()))


def is_range(name: str) -> bool:
    return bool(re.fullmatch(rf"{_ID}\.\.{_ID}", name.strip()))


def entry_range(operation: Operation, name: str) -> range:
    """Return the entries that a range such as `e3..e5` names. Both ends are included."""
    if not is_range(name):
        raise invalid(f"{name[:80]!r} is not a range of entries.", "Give both ends, as in e3..e5.")
    first, last = (entry_number(operation, end) for end in name.split(".."))
    if first > last:
        hint = f"Give the older entry first: {entry_id(last)}..{entry_id(first)}."
        raise invalid(f"The range {name.strip()} runs backwards.", hint)
    return range(first, last + 1)


def snapshots_named(operation: Operation, name: str, session: str | None = None) -> list[int]:
    """List the snapshots whose message is `name`, newest first."""
    entries = operation.journal.entries(Query(("snapshot",), session), changes=False)
    return [entry.number for entry in reversed(entries) if entry.message and entry.message.strip() == name.strip()]


def _as_time(name: str | datetime) -> datetime | None:
    with contextlib.suppress(InvalidError):
        return moment(name)
    return None


def is_point(operation: Operation, name: str) -> bool:
    return bool(is_id(name) or _as_time(name) or snapshots_named(operation, name))


def point(operation: Operation, name: str | datetime) -> int:
    """Return the newest entry at a point, which is an entry's id, a snapshot's message or a time. 0 is the start.

    Whatever looks like an id is one.
    """
    text, time = str(name), _as_time(name)
    if is_id(text):
        return entry_number(operation, text, or_start=True)
    marked = snapshots_named(operation, text)
    ids = listing(list(map(entry_id, marked)))
    if marked and time:
        hint = f"Give the snapshot's id, or the time as {time.astimezone():%Y-%m-%dT%H:%M:%S}."
        raise InvalidError("ambiguous", f"{text[:80]!r} is both a time and the message of snapshot {ids}.", hint)
    if len(marked) > 1:
        hint = f"Give the id of one. The newest is {entry_id(marked[0])}."
        raise InvalidError("ambiguous", f"Several snapshots have the message {text[:80]!r}: {ids}.", hint)
    if marked:
        return marked[0]
    if time:
        return newest_before(operation, time)
    snapshots = reversed(operation.journal.entries(Query(("snapshot",)), 5, changes=False))
    known = ", ".join(repr(entry.message[:60]) for entry in snapshots if entry.message)
    raise invalid(
        f"{text[:80]!r} is not an entry id, a time or a snapshot's message.",
        "Give an id such as e12, or a time such as 10m or 14:30." + f" The newest snapshots are {known}." * bool(known),
    )


def newest_before(operation: Operation, time: datetime) -> int:
    """Return the newest entry from before a time, or 0."""
    journal, shown = operation.journal, f"{time.astimezone():%Y-%m-%d %H:%M:%S}"
    if time > now():
        raise invalid(f"{shown} is in the future.", "For an earlier day, give the date too, as in 2026-05-01T14:30.")
    found = journal.find(Query(until=time), 1)
    if journal.pruned and not found:
        message = f"The history at {shown} has been pruned, with all before {entry_id(journal.pruned + 1)}."
        raise not_found(message, _RETENTION)
    return max(found, default=0)


def last_session(operation: Operation) -> str | None:
    journal = operation.journal
    newest = max([0, *journal.find(Query(kinds=AGENT_KINDS), 1)])
    return journal.last_suspect(newest) or (journal.entry(newest, changes=False).session if newest else None)


def session_id(operation: Operation, name: str, *, calls: bool = False) -> str:
    """Return the id of the session that `name` means: the id itself, a prefix of it, or `last`.

    With `calls`, it may be a session that has only run commands. Such a one is `last` only if no session has edited.
    """
    if name == "last":
        if found := last_session(operation) or (calls and next(reversed(shell_calls.sessions(operation)), None)):
            return found
        if pruned := operation.journal.pruned:
            message = f"No session's edits are left: the history up to {entry_id(pruned)} has been pruned."
            raise not_found(message, _RETENTION)
        hint = "Check the root with `bet status`."
        if operation.journal.rows(FETCHED).names():
            hint = "A fetched session is never `last`. Give its id from `bet sessions`."
        raise not_found("No session has edited anything in this workspace yet.", hint)
    if operation.journal.find(Query(session=name, uncertain=True), 1) or name == operation.session:
        return name
    if calls and shell_calls.rows(operation, name):
        return name
    matches = [one.id for one in operation.journal.sessions() if name and one.id.startswith(name)]
    if calls and name and not matches:
        matches = [one for one in shell_calls.sessions(operation) if one.startswith(name)]
    if len(matches) > 1:
        raise InvalidError(
            "ambiguous", f"Several sessions start with {name!r}: {listing(matches)}.", "Give more of the id."
        )
    if not matches and name and any(one.startswith(name) for one in operation.journal.pruned_sessions()):
        raise not_found(f"The entries of session {name[:80]!r} have been pruned.", _RETENTION)
    if not matches and any(row.session == name.partition("@")[0] for _, row in operation.journal.rows(FETCHED).items()):
        hint = "It can be reviewed, blamed, checked, exported and rolled back, under the id that `bet sessions` gives."
        raise not_found(f"Session {name[:80]} was fetched, and this needs one that was recorded here.", hint)
    if not matches:
        raise not_found(f"There is no session {name[:80]!r}.", "List them with `bet sessions`.")
    return matches[0]


def turn_span(operation: Operation, session: str | None, turn: int | str, *, calls: bool = False) -> TurnSpan:
    """Return the turns that `N`, `A..B` or `last` names in a session, by default the last session.

    With `calls`, the turns that have only run commands count too.
    """
    match = re.fullmatch(rf"{_TURN}(?:\.\.{_TURN})?", str(turn).strip())
    if not match:
        raise invalid(
            f"{str(turn)[:80]!r} is not a turn.", "Give a number from `bet turns`, a range like 2..4, or last."
        )
    name = session_id(operation, "last" if session is None else session, calls=calls)
    with_calls = (row.turn or 0 for row in (shell_calls.rows(operation, name) if calls else ()))
    known = sorted({*operation.journal.turns(name), *with_calls})
    first, last = (max(known, default=0) if end == "last" else int(end) for end in (match[1], match[2] or match[1]))
    if first > last:
        raise invalid(f"The turns {first}..{last} run backwards.", f"Give the older turn first: {last}..{first}.")
    span = TurnSpan(name, first, last)
    if any(first <= number <= last for number in known):
        return span
    if pruning_of(operation, span):
        raise not_found(f"Any entries of {name_of(span)} have been pruned.", _RETENTION)
    others = f" Its turns with entries are {listing([str(number) for number in reversed(known)])}." if known else ""
    raise not_found(f"There are no entries of {name_of(span)}.{others}", "List the turns with `bet turns`.")


def stretch(operation: Operation, session: str | None, turn: int | str | None, *, calls: bool = False) -> Stretch:
    """Return the turns that `turn` names, or without it the whole session. The default session is the last."""
    if turn is not None:
        return turn_span(operation, session, turn, calls=calls)
    return session_id(operation, "last" if session is None else session, calls=calls)


def pruning_of(operation: Operation, whose: Stretch) -> list[str]:
    """Return a warning if some entries of a session have been pruned, or some of these turns' may have been."""
    journal, last = operation.journal, entry_id(operation.journal.pruned)
    if session_of(whose) not in journal.pruned_sessions():
        return []
    if isinstance(whose, str):
        return [f"Earlier entries of this session were pruned, so this covers only what it did after {last}."]
    if whose.first > min(journal.turns(whose.session), default=whose.first):
        return []
    return [f"Earlier entries of {name_of(whose)} may have been pruned, so this covers only what came after {last}."]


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
