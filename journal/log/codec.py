"""An entry as a commit message: a subject for people, then one line of JSON for bet."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from ..errors import damaged
from ..model import (
    Change,
    Declaration,
    FetchedSwitch,
    Hunk,
    PrivateChange,
    PrivateVersion,
    StoredEntry,
    StoredGap,
    Suspect,
    Switch,
    Unknown,
    Version,
    entry_id,
    listing,
)

Fields = dict[str, Any]
"""An entry's JSON. Outside this package, only the format of published sessions has it."""

_TRAILER = b"\nBet-Entry: "
_FOREIGN = "the journal holds a commit that bet did not make"
_SCALARS = (
    *("tool", "session", "agent", "model", "message", "branch", "commit", "trx"),
    *("command", "description", "turn", "prompt", "lead"),
)
_OTHERS = """v number time kind targets folders flags declarations files private moves gaps suspects linked
pruned sessions"""
_ENTRY_KEYS = {*_SCALARS, *_OTHERS.split()}
_CHANGE_SCALARS = ("form", "added", "removed", "moved_from", "switches", "rewrite", "fetched")
_CHANGE_KEYS = {"path", "before", "after", "base", "hunks", *_CHANGE_SCALARS}
_SINGLE_TARGET = {"redo": "reverses", "restore": "restores", "edit": "staged_at"}
"""The format has the one key `targets` for five fields. An entry's kind tells which it is."""


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def dumps(value: object) -> str:
    """Write JSON on one line of ASCII, so that no text inside can pass for a line of its own."""
    return _encode(value)


def to_message(entry: StoredEntry) -> bytes:
    what = [entry_id(n) for n in entry.related] or [change.path for change in entry.all_changes]
    subject = entry.message or f"{entry.tool or entry.kind} {listing(what, 3)}"
    line = "".join(c if c.isprintable() else " " for c in subject[:100]).strip()
    body = dumps({"v": 1, **entry_fields(entry)})
    return f"{entry_id(entry.number)}: {line}\n".encode() + _TRAILER + body.encode() + b"\n"


def from_message(message: bytes) -> StoredEntry:
    return from_fields(to_fields(message))


def to_fields(message: bytes) -> Fields:
    with contextlib.suppress(ValueError, AttributeError):
        fields = json.loads(message.rpartition(_TRAILER)[2].decode())
        if {"number", "time", "kind", "files"} <= fields.keys():
            return fields
    raise damaged(None, _FOREIGN)


def from_fields(fields: Fields) -> StoredEntry:
    try:
        values: Fields = {name: fields[name] for name in _SCALARS if name in fields}
        if targets := fields.get("targets"):
            kind = fields["kind"]
            several = "claims" if kind in ("native", "shell") else "undoes"
            values |= {_SINGLE_TARGET[kind]: targets[0]} if kind in _SINGLE_TARGET else {several: tuple(targets)}
        if "pruned" in fields:
            values["pruned"] = tuple(map(from_fields, fields["pruned"]))
        for key, decode in _LISTS.items():
            if key in fields:
                values[key] = tuple(map(decode, fields[key]))
        return StoredEntry(
            number=fields["number"],
            time=datetime.fromisoformat(fields["time"]),
            kind=fields["kind"],
            changes=tuple(map(to_change, fields["files"])),
            folders=tuple(fields.get("folders", ())),
            flags=tuple(fields.get("flags", ())),
            declarations=tuple(map(_to_declaration, fields.get("declarations", ()))),
            pruned_sessions=tuple(fields.get("sessions", ())),
            unknown=_unknown(fields, _ENTRY_KEYS),
            **values,
        )
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(None, _FOREIGN) from error


def named_blobs(message: bytes) -> Iterator[tuple[str, str]]:
    """Yield the path and blob of every version that an entry needs, newest first, without decoding the rest."""
    fields = to_fields(message)
    for entry in (fields, *reversed(fields.get("pruned", ()))):
        for file in entry["files"]:
            yield from ((file["path"], file[side]["blob"]) for side in ("after", "before", "base") if file.get(side))


def _present(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if value}


def _unknown(fields: Fields, known: set[str]) -> Unknown:
    return () if fields.keys() <= known else tuple(item for item in fields.items() if item[0] not in known)


def entry_fields(entry: StoredEntry) -> Fields:
    optional = {name: getattr(entry, name) for name in (*_SCALARS, "folders", "flags")}
    optional |= {"targets": entry.related, "sessions": entry.pruned_sessions}
    optional |= {"declarations": [_present(vars(declaration)) for declaration in entry.declarations]}
    optional |= {"private": list(map(_private_fields, entry.private)), "linked": entry.linked, "moves": entry.moves}
    optional |= {name: [_present(item._asdict()) for item in getattr(entry, name)] for name in ("gaps", "suspects")}
    fields = {"number": entry.number, "time": entry.time.isoformat(), "kind": entry.kind, **_present(optional)}
    pruned = {} if entry.pruned is None else {"pruned": list(map(entry_fields, entry.pruned))}
    return {**fields, **dict(entry.unknown), "files": list(map(_change_fields, entry.changes)), **pruned}


def _to_declaration(fields: Fields) -> Declaration:
    known: Fields = {name: fields[name] for name in Declaration.__annotations__ if name in fields}
    known |= {name: tuple(known[name]) for name in known if type(known[name]) is list}
    return Declaration(**known)


def _change_fields(change: Change) -> Fields:
    fields = _present(
        {
            "path": change.path,
            "before": _version_fields(change.before, owner=change.after is None),
            "after": _version_fields(change.after, owner=change.before is None),
            "base": _version_fields(change.base, owner=False),
            **{name: getattr(change, name) for name in _CHANGE_SCALARS},
        }
    )
    if change.hunks is not None:
        fields["hunks"] = [hunk if any(hunk[3:]) else hunk[:3] for hunk in change.hunks]
    return fields | dict(change.unknown)


def to_change(fields: Fields) -> Change:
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
        fields.get("rewrite", False),
        _unknown(fields, _CHANGE_KEYS),
        tuple(FetchedSwitch(*switch[:4]) for switch in fields.get("fetched", ())),
    )


def _version_fields(version: Version | None, *, owner: bool) -> Fields | None:
    """Encode a version. Its owner matters only where there will be no file on disk to take it from."""
    return version and _present({"blob": version.blob, "mode": f"{version.mode:o}", "owner": owner and version.owner})


def _to_version(fields: Fields | None) -> Version | None:
    if fields is None:
        return None
    owner = fields.get("owner")
    return Version(fields["blob"], int(fields["mode"], 8), (owner[0], owner[1]) if owner else None)


def _private_fields(change: PrivateChange) -> Fields:
    versions = {
        side: _present({"digest": v.digest, "size": v.size, "mode": f"{v.mode:o}", "owner": v.owner})
        for side, v in (("before", change.before), ("after", change.after))
        if v
    }
    return _present(change._asdict() | versions)


def to_private_change(fields: Fields) -> PrivateChange:
    before, after = (
        v
        and PrivateVersion(v.get("digest", ""), v.get("size", 0), int(v["mode"], 8), tuple(v.get("owner", ())) or None)
        for v in (fields.get("before"), fields.get("after"))
    )
    switches = tuple(Switch(*switch[:4]) for switch in fields.get("switches", ()))
    return PrivateChange(fields["path"], before, after, "undoable" in fields, "stale" in fields, switches)


def _known(fields: Fields, names: tuple[str, ...], **defaults: object) -> Fields:
    return defaults | {name: fields[name] for name in names if name in fields}


_LISTS: dict[str, Callable[[Any], object]] = {
    "private": to_private_change,
    "gaps": lambda fields: StoredGap(**_known(fields, StoredGap._fields, path=None)),
    "suspects": lambda fields: Suspect(**_known(fields, Suspect._fields, since=0, agent="")),
    "linked": tuple,
    "moves": tuple,
}
"""The lists that few entries have, and what decodes an item of each."""
