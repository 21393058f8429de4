"""An entry as a commit message: a subject for people, then one line of JSON for bet."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ..model import Change, Declaration, Details, Hunk, StoredEntry, Switch, Version, entry_id, listing
from ..store.reader import DamagedStore

Fields = dict[str, Any]
"""An entry's JSON, with any keys that this release does not know."""

_TRAILER = "\nBet-Entry: "
_FOREIGN = "the journal holds a commit that bet did not make"
_TEXT_FIELDS = ("tool", "session", "agent", "message", "branch", "commit")


def dumps(value: object) -> str:
    """JSON on one line of ASCII, so that no text inside can pass for a line of its own."""
    return json.dumps(value, separators=(",", ":"))


def to_message(record: StoredEntry) -> str:
    return message_of({**record_fields(record), "files": [change_fields(change) for change in record.changes]})


def message_of(fields: Fields) -> str:
    what = [entry_id(n) for n in fields.get("targets", ())] or [file["path"] for file in fields["files"]]
    subject: str = fields.get("message") or f"{fields.get('tool') or fields['kind']} {listing(what, 3)}"
    line = "".join(c if c.isprintable() else " " for c in subject[:100]).strip()
    return f"{entry_id(fields['number'])}: {line}\n{_TRAILER}{dumps(fields)}\n"


def to_fields(message: str) -> Fields:
    try:
        fields = json.loads(message.rpartition(_TRAILER)[2])
        if {"number", "time", "kind", "files"} <= fields.keys():
            return fields
    except (ValueError, AttributeError):
        pass
    raise DamagedStore(_FOREIGN)


def from_fields(fields: Fields) -> StoredEntry:
    try:
        return to_record(fields, tuple(map(to_change, fields["files"])))
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedStore(_FOREIGN) from error


def from_message(message: str) -> StoredEntry:
    return from_fields(to_fields(message))


def with_remnants(fields: Fields) -> list[Fields]:
    """An entry, preceded by what it holds of those that were pruned before it."""
    return [*fields.get("pruned", ()), fields]


def named_blobs(fields: Fields) -> Iterator[tuple[str, str]]:
    """Every version that an entry needs, newest first: its path and its blob."""
    for entry in reversed(with_remnants(fields)):
        for file in entry["files"]:
            yield from ((file["path"], file[side]["blob"]) for side in ("after", "before", "base") if file.get(side))


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def record_fields(record: StoredEntry) -> dict[str, Any]:
    head = {"v": 1, "number": record.number, "time": record.time.isoformat(), "kind": record.kind}
    own = {name: getattr(record, name) for name in (*_TEXT_FIELDS, "targets", "folders")}
    declarations = [_present(vars(declaration)) for declaration in record.details.declarations]
    return head | _present(own | vars(record.details) | {"declarations": declarations})


def _known(kind: type, fields: dict[str, Any]) -> dict[str, Any]:
    """The keys that a dataclass has, with lists as tuples."""
    found = {name: fields[name] for name in kind.__annotations__ if name in fields}
    return {name: tuple(found[name]) if type(found[name]) is list else found[name] for name in found}


def _to_details(fields: dict[str, Any]) -> Details:
    declarations = [Declaration(**_known(Declaration, item)) for item in fields.get("declarations", ())]
    return Details(**_known(Details, fields | {"declarations": declarations}))


def to_record(fields: dict[str, Any], changes: tuple[Change, ...]) -> StoredEntry:
    return StoredEntry(
        fields["number"],
        datetime.fromisoformat(fields["time"]),
        fields["kind"],
        **{name: fields.get(name) for name in _TEXT_FIELDS},
        targets=tuple(fields.get("targets", ())),
        folders=tuple(fields.get("folders", ())),
        changes=changes,
        details=_to_details(fields),
    )


def change_fields(change: Change) -> dict[str, Any]:
    fields = _present(
        {
            "path": change.path,
            "before": _version_fields(change.before, owner=change.after is None),
            "after": _version_fields(change.after, owner=change.before is None),
            "base": _version_fields(change.base, owner=False),
            **{name: getattr(change, name) for name in ("form", "added", "removed", "moved_from", "switches")},
        }
    )
    if change.hunks is not None:
        fields["hunks"] = [hunk if any(hunk[3:]) else hunk[:3] for hunk in change.hunks]
    return fields


def to_change(fields: dict[str, Any]) -> Change:
    return Change(
        fields["path"],
        _to_version(fields.get("before")),
        _to_version(fields.get("after")),
        tuple(Hunk(*hunk[:7]) for hunk in fields["hunks"]) if "hunks" in fields else None,
        fields.get("form", False),
        fields.get("added", 0),
        fields.get("removed", 0),
        fields.get("moved_from"),
        tuple(Switch(*switch[:4]) for switch in fields.get("switches", ())),
        _to_version(fields.get("base")),
    )


def _version_fields(version: Version | None, *, owner: bool) -> dict[str, Any] | None:
    """The owner matters only where there will be no file on disk to take it from."""
    return version and _present({"blob": version.blob, "mode": f"{version.mode:o}", "owner": owner and version.owner})


def _to_version(fields: dict[str, Any] | None) -> Version | None:
    if fields is None:
        return None
    owner = fields.get("owner")
    return Version(fields["blob"], int(fields["mode"], 8), (owner[0], owner[1]) if owner else None)
