"""Checking that a published session is safe to show and to undo: its types, its paths and its files' histories."""

from __future__ import annotations

import contextlib
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import is_dataclass, replace
from datetime import UTC, datetime
from functools import cache, lru_cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ..log.tables import CallRow
from ..model import LINK_MODE, MAX_ENTRY_FILES, MOST_NUMBERS, Change, PartState, StoredEntry, Version, git_mode
from ..secrets import is_secret
from ..text.document import Document
from ..worktree import platform
from ..worktree.paths import parents
from .bundle import BadBundle, Bundle

MODES = (stat.S_IFREG | 0o644, stat.S_IFREG | 0o755, LINK_MODE)
MOST_FOLDERS = 64
LONGEST_PATH = 4096
LONGEST_NAME = 200
"""Of a session or an agent."""
_LONGEST_TEXT = 1 << 20
_YEARS = range(2000, 3000)
_BAD_NAME = re.compile(r"\.{0,2}\Z|(?i:\.(?:git|jj|hg|svn)|git~\d+)[. ]*(?::|\Z)|[A-Za-z]:|.*[\0\\]", re.DOTALL)
"""Names that lead out of a folder or into a repository, on any system."""
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
"""Characters that macOS ignores in names."""


def shared_mode(mode: int) -> int:
    return LINK_MODE if stat.S_ISLNK(mode) else git_mode(mode)


def is_safe_path(path: str) -> bool:
    names = _INVISIBLE.sub("", path).split("/")
    with contextlib.suppress(UnicodeError):
        sizes = [len(name.encode("utf-8", "surrogateescape")) for name in path.split("/")]
        fits = len(path) <= LONGEST_PATH and len(names) <= MOST_FOLDERS and max(sizes) <= 255
        return fits and not any(_BAD_NAME.match(name) or platform.name_fault(name) for name in names)
    return False


def check(bundle: Bundle) -> None:
    """Raise `BadBundle` at the first fault."""
    if not _test_for(Bundle)(replace(bundle, contents={})):
        raise BadBundle("it has a value of the wrong type or size")
    if not (0 < len(bundle.session) <= LONGEST_NAME and re.fullmatch("[a-e][0-9a-f]{15}", bundle.origin)):
        raise BadBundle("it does not name its session and origin")
    for path in _paths(bundle):
        if not is_safe_path(path):
            raise BadBundle(f"it names the path {path[:100]!r}, which is not a plain path inside a project")
    numbers = [entry.number for entry in bundle.entries]
    own = {entry.number for entry in bundle.entries if bundle.is_own(entry)}
    if not own or numbers != sorted(set(numbers)) or not 0 < numbers[0] <= numbers[-1] < MOST_NUMBERS - 1:
        raise BadBundle("its entries are missing or out of order")
    known = set(numbers)
    for entry in bundle.entries:
        if not _is_plain(entry, bundle.session, known):
            raise BadBundle(f"its entry {entry.number} holds something that bet does not publish")
    if not all(_is_plain_call(call, bundle.session) for call in bundle.calls):
        raise BadBundle("one of its commands holds something that bet does not publish")
    if not own.issuperset(one.entry for one in bundle.omissions):
        raise BadBundle("it has a gap that belongs to no entry")
    for path, history in bundle.histories.items():
        if is_secret(path):
            raise BadBundle(f"it changes {path[:100]!r}, which is a secret file")
        if not is_coherent(bundle, history):
            raise BadBundle(f"its changes to {path[:100]!r} do not fit that file's versions")


def _paths(bundle: Bundle) -> Iterator[str]:
    yield from [bundle.folder.removesuffix("/")] * bool(bundle.folder)
    yield from (one.path.removesuffix("/") for one in bundle.omissions if one.path is not None)
    for entry in bundle.entries:
        yield from (change.path for change in entry.changes)
        yield from (path for one in entry.declarations for path in (one.target_file, *one.files, *one.test_files))


def _is_plain(entry: StoredEntry, session: str, known: set[int]) -> bool:
    paths = {change.path for change in entry.changes}
    others = entry.private, entry.gaps, entry.linked, entry.lead, entry.claims, entry.trx, entry.pruned_sessions
    return (
        not any(others)
        and not any(change.fetched for change in entry.changes)
        and entry.kind not in ("baseline", "snapshot")
        and entry.session in (None, session)
        and all(suspect.session == session and 0 <= suspect.since < MOST_NUMBERS for suspect in entry.suspects)
        and all(number in known and number < entry.number for number in entry.related)
        and entry.time.year in _YEARS
        and len(paths) == len(entry.changes) <= MAX_ENTRY_FILES
        and all(source != target and {source, target} <= paths for source, target in entry.all_moves)
        and {folder for path in paths for folder in parents(path)}.issuperset(entry.folders)
    )


def _is_plain_call(call: CallRow, session: str) -> bool:
    return (
        call.session == session
        and not (call.output or call.call)
        and all(0 <= number < MOST_NUMBERS for number in (call.after, call.since or 0, *call.entries))
        and len(call.tests) in (0, 3)
        and 0 < call.time < datetime(_YEARS[-1], 1, 1, tzinfo=UTC).timestamp()
    )


def is_coherent(bundle: Bundle, history: Sequence[tuple[int, Change]]) -> bool:
    """Say whether each change of a path starts where the last ended, and has hunks and switches that are true."""
    states: dict[tuple[object, int], PartState] = {}

    @lru_cache(2)
    def document(version: Version | None) -> Document | None:
        return Document.of(bundle.file(version))

    last = history[0][1].before
    for number, change in history:
        versions = [version for version in (change.before, change.after, change.base) if version]
        if change.before != last or not all(v.blob in bundle.contents and v.mode in MODES for v in versions):
            return False
        if any(version.owner for version in versions) or (change.base and not change.switches):
            return False
        old, new = change.base or change.before, change.after
        if change.hunks is not None and not (old and new and (old.blob == new.blob or _fit(change, document))):
            return False
        for switch in change.switches:
            if states.get(switch[:2]) != switch.was:
                return False
            states[switch[:2]] = switch.now
        states |= {(number, part): "on" for part in change.parts}
        last = change.after
    return True


def _fit(change: Change, document: Callable[[Version | None], Document | None]) -> bool:
    """Say whether a change's hunks are in order, and cover every line in which its two versions differ."""
    before, after = document(change.base or change.before), document(change.after)
    if not (before and after):
        return False
    old, new, at, shift = before.keys(), after.keys(), 0, 0
    for hunk in change.hunks or ():
        if min(hunk) < 0 or not at <= hunk.start <= hunk.end <= len(old) or max(hunk) > len(old) + len(new) + 3:
            return False
        if old[at : hunk.start] != new[at + shift : hunk.start + shift]:
            return False
        at, shift = hunk.end, shift + hunk.added - hunk.removed
    return len(old) + shift == len(new) and old[at:] == new[at + shift :]


@cache
def _test_for(hint: Any) -> Callable[[Any], bool]:
    """Make a test of whether a value has a type, all the way down. It also bounds numbers and texts."""
    origin, arguments = get_origin(hint), get_args(hint)
    container: Any = origin or hint
    if origin is Literal:
        return lambda value: type(value) is str and value in arguments
    if origin in (Union, UnionType):
        return lambda value: any(_test_for(one)(value) for one in arguments)
    if origin is tuple and arguments[-1] is not ...:
        return lambda value: (
            isinstance(value, container) and len(value) == len(arguments) and all(map(_passes, arguments, value))
        )
    if origin in (tuple, Sequence):
        return lambda value: type(value) in (tuple, list) and all(map(_test_for(arguments[0]), value))
    if is_dataclass(hint) or hasattr(hint, "_fields"):
        hints = get_type_hints(hint).items()
        return lambda value: type(value) is hint and all(_passes(one, getattr(value, name)) for name, one in hints)
    simple: dict[object, Callable[[Any], bool]] = {
        int: lambda value: type(value) is int and abs(value) < 1 << 33,
        float: lambda value: type(value) in (int, float),
        str: lambda value: type(value) is str and len(value) <= _LONGEST_TEXT,
        datetime: lambda value: value.tzinfo is not None,
    }
    return simple.get(hint) or (lambda value: isinstance(value, container))


def _passes(hint: Any, value: object) -> bool:
    return _test_for(hint)(value)
