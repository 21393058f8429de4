"""A published session, and its format. Whatever is read here came from someone else, and is checked before use."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple, cast

from ..errors import DamagedStore
from ..log.codec import dumps, entry_fields, from_fields
from ..log.tables import CallRow
from ..model import MAX_FILE_BYTES, Change, File, StoredEntry, Version, object_id
from ..units import show_size
from ..worktree.paths import parents

FORMAT = 1
FILES = ("session.json", "versions")
"""The two files of a published commit."""
MOST_BYTES = 64 << 20
"""The size of each of them."""
MOST_EXPANDED = 512 << 20
"""The size of all the versions, once each is whole."""
MOST_ENTRIES = 50_000
MOST_DEPTH = 16

Why = Literal[
    "secret", "private", "ignored", "binary", "filtered", "nested", "copy", "stashed", "name", "excluded", "damaged",
    "forgotten", "outside", "not_stored", "uncertain", "unrecorded", "elsewhere", "git",
]  # fmt: skip


History = Sequence[tuple[int, Change]]
"""A path's changes, each after the number of its entry."""


def versions_in(history: History) -> list[Version]:
    """List the versions that a history names, in order. One that it comes back to is there again."""
    return [v for _, change in history for v in (change.base, change.before, change.after) if v]


class BadBundle(Exception):
    """A published session cannot be used. The message completes the sentence "It was refused, because ..."."""


class NewerBundle(BadBundle):
    pass


class Omission(NamedTuple):
    """Something that an entry did, or may have done, which is not in the bundle. The reader words it as a gap."""

    entry: int
    why: Why
    path: str | None = None


@dataclass(frozen=True, kw_only=True)
class Bundle:
    session: str
    origin: str
    folder: str
    """Where the paths start, from the top of the repository. It is empty or ends in a slash."""
    root: str | None = None
    """The workspace's root where it was recorded, if a command names that."""
    entries: tuple[StoredEntry, ...]
    """The session's entries, and without their authors, the others that came between them in the same files."""
    calls: tuple[CallRow, ...] = ()
    omissions: tuple[Omission, ...] = ()
    masked: tuple[str, ...] = ()
    """The files in which some text was replaced by a mask."""
    contents: Mapping[str, bytes] = field(default_factory=dict[str, bytes], repr=False)

    def is_own(self, entry: StoredEntry) -> bool:
        return entry.session is not None or bool(entry.suspects)

    @property
    def work(self) -> list[StoredEntry]:
        return [entry for entry in self.entries if entry.session is not None and "git" not in entry.flags]

    @property
    def own(self) -> list[StoredEntry]:
        """The entries that the session made, or may have made."""
        return list(filter(self.is_own, self.entries))

    @property
    def base(self) -> str | None:
        """The commit that was checked out when the work began."""
        return next((entry.commit for entry in self.work if entry.commit), None)

    @cached_property
    def histories(self) -> Mapping[str, History]:
        found: dict[str, list[tuple[int, Change]]] = {}
        for entry in self.entries:
            for change in entry.changes:
                found.setdefault(change.path, []).append((entry.number, change))
        return found

    def file(self, version: Version | None) -> File | None:
        return version and File(self.contents[version.blob], version.mode)

    def with_files(self, convert: Callable[[str, File], File]) -> Bundle:
        """Pass each version of each path through a function, which must keep the number of its lines."""
        contents, known = dict[str, bytes](), dict[tuple[str, Version], Version]()

        def version(path: str, old: Version | None) -> Version | None:
            if old and (path, old) not in known:
                new = convert(path, File(data := self.contents[old.blob], old.mode))
                known[path, old] = Version(old.blob if new.data is data else new.version.blob, new.mode)
                contents[known[path, old].blob] = new.data
            return old and known[path, old]

        def change(c: Change) -> Change:
            sides = {side: version(c.path, getattr(c, side)) for side in ("before", "after", "base")}
            return replace(c, **sides)

        entries = tuple(replace(entry, changes=tuple(map(change, entry.changes))) for entry in self.entries)
        return replace(self, entries=entries, contents=contents)

    def without(self, reasons: Mapping[str, Why]) -> Bundle:
        """Take some files out, and note each entry of the session that had changed one.

        Both ends of a move go together, since undoing only one would lose the file or double it.
        """
        gone: dict[str, Why] = dict(reasons)
        others: dict[str, list[str]] = defaultdict(list)
        for source, target in (move for entry in self.entries for move in entry.all_moves):
            others[source].append(target)
            others[target].append(source)
        due = list(gone)
        for path in due:
            due += (new := [other for other in others[path] if other not in gone])
            gone.update(dict.fromkeys(new, gone[path]))
        lost = {
            (change.path, entry.turn): Omission(entry.number, gone[change.path], change.path)
            for entry in self.work
            for change in entry.changes
            if change.path in gone
        }
        narrowed = replace(self, omissions=(*self.omissions, *lost.values()))
        return narrowed.with_paths(lambda path: None if path in gone else path, keep_omitted=True)

    def with_paths(self, rename: Callable[[str], str | None], *, keep_omitted: bool = False) -> Bundle:
        """Give each path another name, or take it out where that is None."""
        entries = [
            renamed for entry in self.entries if self.is_own(renamed := _renamed(entry, rename)) or renamed.changes
        ]
        omissions = (
            one if keep_omitted else one._replace(path=one.path and rename(one.path)) for one in self.omissions
        )
        masked = tuple(filter(None, map(rename, self.masked)))
        return replace(self, entries=tuple(entries), omissions=tuple(dict.fromkeys(omissions)), masked=masked)


def _renamed(entry: StoredEntry, rename: Callable[[str], str | None]) -> StoredEntry:
    def each(paths: Sequence[str]) -> tuple[str, ...]:
        return tuple(filter(None, map(rename, paths)))

    changes = [
        replace(change, path=path, moved_from=change.moved_from and rename(change.moved_from))
        for change in entry.changes
        if (path := rename(change.path))
    ]
    declarations = [
        replace(one, target_file=target, files=each(one.files), test_files=each(one.test_files))
        for one in entry.declarations
        if (target := rename(one.target_file))
    ]
    paths = {change.path for change in changes}
    above = {folder for path in paths for folder in parents(path)}
    moves = [(ends[0], ends[1]) for move in entry.moves if len(ends := each(move)) == 2 and paths.issuperset(ends)]
    folders = tuple(folder for folder in each(entry.folders) if folder in above)
    return replace(entry, changes=tuple(changes), declarations=tuple(declarations), moves=tuple(moves), folders=folders)


def encode(bundle: Bundle) -> tuple[bytes, bytes]:
    """Return the two files. A version is stored as the middle in which it differs from the one before it."""
    places, table, pieces = dict[str, int](), list[list[int]](), list[bytes]()
    for history in bundle.histories.values():
        last = None
        for blob in (version.blob for version in versions_in(history)):
            if blob not in places:
                data = bundle.contents[blob]
                head, tail = _common_lines(bundle.contents[last], data) if last else (0, 0)
                pieces.append(data[head : len(data) - tail])
                places[blob] = len(table)
                table.append([places[last] if last else -1, head, tail, len(pieces[-1])])
            last = blob
    fields = {
        "format": FORMAT,
        **{name: getattr(bundle, name) for name in ("session", "origin", "folder", "root", "omissions", "masked")},
        "entries": list(map(entry_fields, bundle.entries)),
        "calls": [
            {name: value for name, value in call._asdict().items() if value is not None} for call in bundle.calls
        ],
        "versions": table,
    }
    return dumps(fields).encode() + b"\n", b"".join(pieces)


def _common_lines(old: bytes, new: bytes) -> tuple[int, int]:
    """Count the bytes of the whole lines that two versions share at their start, and at their end."""

    def common(one: Iterable[bytes], other: Iterable[bytes]) -> list[int]:
        return [len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]

    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    head = common(before, after)
    return sum(head), sum(common(reversed(before[len(head) :]), reversed(after[len(head) :])))


def decode(manifest: bytes, versions: bytes) -> Bundle:
    """Read the two files. The result may still make no sense, which `validation.check` finds out."""
    try:
        fields = json.loads(manifest)
        if type(fields["format"]) is int and fields["format"] > FORMAT:
            raise NewerBundle(f"it is in format {fields['format']}, and this bet reads only format {FORMAT}")
        if fields["format"] != FORMAT:
            raise ValueError(fields["format"])
        if _is_deeper(fields, MOST_DEPTH):
            raise RecursionError
        if max(len(fields[name]) for name in ("entries", "calls", "omissions")) > MOST_ENTRIES:
            raise BadBundle(f"it has more than {MOST_ENTRIES:,} entries, commands or gaps")
        if any("pruned" in entry for entry in fields["entries"]):
            raise BadBundle("it has entries nested in others")
        return Bundle(
            **{name: fields[name] for name in ("session", "origin", "folder", "root")},
            entries=tuple(map(from_fields, fields["entries"])),
            calls=tuple(CallRow(**{k: v for k, v in c.items() if k in CallRow._fields}) for c in fields["calls"]),
            omissions=tuple(Omission(*one) for one in fields["omissions"]),
            masked=tuple(fields["masked"]),
            contents={object_id(b"blob", data): data for data in _expanded(fields["versions"], versions)},
        )
    except RecursionError:
        raise BadBundle(f"its {FILES[0]} is nested too deeply: more than {MOST_DEPTH} levels") from None
    except (ValueError, LookupError, TypeError, AttributeError, DamagedStore):
        raise BadBundle(f"its {FILES[0]} is not one that bet wrote") from None


def _is_deeper(value: object, levels: int) -> bool:
    items = cast("dict[str, object]", value).values() if isinstance(value, dict) else None
    items = cast("list[object]", value) if isinstance(value, list) else items
    return levels < 0 or any(_is_deeper(item, levels - 1) for item in items or ())


def _expanded(table: Sequence[Sequence[int]], versions: bytes) -> Iterator[bytes]:
    sizes = [head + tail + size for _, head, tail, size in table]
    if sum(sizes) > MOST_EXPANDED or max(sizes, default=0) > MAX_FILE_BYTES:
        limits = f"{show_size(MOST_EXPANDED)} in all, or {show_size(MAX_FILE_BYTES)} for one"
        raise BadBundle(f"its files' versions are larger than {limits}")
    whole, at = list[bytes](), 0
    for base, head, tail, size in table:
        old = whole[base] if base >= 0 else b""
        if min(head, tail, size) < 0 or head + tail > len(old):
            raise ValueError(base)
        whole.append(old[:head] + versions[at : at + size] + old[len(old) - tail :])
        at += size
        yield whole[-1]


def load(content: bytes) -> Bundle:
    """Read a bundle as the store keeps it, which is its two files joined."""
    manifest, _, versions = content.partition(b"\n")
    return decode(manifest, versions)
