"""The check for dependencies that were added, removed, or changed in version or source."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...model import brief, listing
from .configs import Unreadable, is_named, line_of, load, text
from .manifests import MANIFESTS, Manifest
from .model import Shortcut
from .versions import Change, Version

_MOST_NAMED = 5
_COMPILED = re.compile(r"^#.*\b(?:pip-compile|uv pip compile|uv export)\b", re.MULTILINE)

Declared = dict[str, frozenset[str]]
"""For each dependency, the versions and sources that a file asks for."""


@dataclass
class _Difference:
    change: Change
    ecosystem: str
    is_lock: bool
    old: Declared
    new: Declared

    def names(self) -> list[str]:
        return [name for name in self.new | self.old if self.old.get(name) != self.new.get(name)]


def find(changes: Sequence[Change]) -> Iterator[Shortcut]:
    """Yield one finding for each file whose dependencies differ. A lock file has none if a manifest explains it."""
    differences = [found for change in changes if change.is_own_code and (found := _compare(change))]
    manifests = [each for each in differences if not each.is_lock]
    explained = {(each.ecosystem, folder) for each in manifests if each.names() for folder in _folders(each.change)}
    explained |= {(each.ecosystem, "*") for each in manifests if each.names() and each.ecosystem == "python"}
    _drop_moves(manifests)
    _drop_own_packages(manifests)
    for each in differences:
        places = {(each.ecosystem, _folders(each.change)[-1]), (each.ecosystem, "*")}
        if each.names() and not (each.is_lock and places & explained):
            yield _describe(each)


def _folders(change: Change) -> list[str]:
    """List the folders that hold a file, from the root down."""
    names = change.path.split("/")
    return ["/".join(names[:depth]) for depth in range(len(names))]


def _compare(change: Change) -> _Difference | None:
    """Read both versions. If only one parses, the other is taken to agree with it on the names that it mentions."""
    manifest = next((row for row in MANIFESTS if is_named(change.path, row.files)), None)
    if not manifest or not change.file.blocks:
        return None
    old, new = _read(manifest, change.old), _read(manifest, change.new)
    if old is None or new is None:
        broken, known = (change.old, new or {}) if old is None else (change.new, old or {})
        words = _words(broken.text)
        mentioned = {name: wanted for name, wanted in known.items() if _words(name) <= words}
        old, new = (mentioned, known) if old is None else (known, mentioned)
    is_lock = manifest.is_lock or bool(_COMPILED.search(change.new.text[:500] or change.old.text[:500]))
    return _Difference(change, manifest.ecosystem, is_lock, old, new)


def _words(content: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", content.lower()))


def _read(manifest: Manifest, version: Version) -> Declared | None:
    declared: dict[str, set[str]] = {}
    try:
        for name, wanted in manifest.read(version):
            declared.setdefault(name, set()).add(wanted)
    except Unreadable:
        return None
    return {name: frozenset(wanted) for name, wanted in declared.items() if name}


def _drop_moves(manifests: Sequence[_Difference]) -> None:
    """Forget each dependency that left one file and came into another as it was."""
    sides = [(each.ecosystem, each.old, each.new) for each in manifests]
    left = Counter((system, *item) for system, old, new in sides for item in old.items() if item[0] not in new)
    came = Counter((system, *item) for system, old, new in sides for item in new.items() if item[0] not in old)
    for system, old, new in sides:
        for name in old.keys() ^ new.keys():
            side = old if name in old else new
            if left[system, name, side[name]] and came[system, name, side[name]]:
                del side[name]


def _drop_own_packages(manifests: Sequence[_Difference]) -> None:
    """Forget new versions of the packages that the change itself releases, as in a repository of several."""
    paths = {"package.json": ("json", "name"), "Cargo.toml": ("toml", "package name")}
    paths["pyproject.toml"] = "toml", "project name"
    own: set[tuple[str, str]] = set()
    for each in manifests if len(manifests) > 1 else ():
        if place := paths.get(each.change.path.rpartition("/")[2]):
            with suppress(Unreadable):
                own.add((each.ecosystem, text(load(each.change.new, place[0]), place[1])))
    for each in manifests:
        for name in each.old.keys() & each.new.keys():
            if (each.ecosystem, name) in own:
                each.old[name] = each.new[name]


def _describe(difference: _Difference) -> Shortcut:
    change, old, new, names = difference.change, difference.old, difference.new, difference.names()
    added = [name for name in names if name not in old]
    removed = [name for name in names if name not in new]
    changed = [name for name in names if name in old and name in new]
    groups = {"added": added, "removed": removed, "changed": changed}
    if len(changed) == 1:
        name = changed[0]
        before, after = (_wanted(one[name] - other[name] or one[name]) for one, other in ((old, new), (new, old)))
        groups["changed"] = [f"{name} from {before} to {after}"]
    said = "; ".join(f"{verb} {listing(group, _MOST_NAMED)}" for verb, group in groups.items() if group)
    message = f"The lock file alone {said}." if difference.is_lock else f"{said[0].upper()}{said[1:]}."
    first = (added or removed or changed)[0]
    versions = sorted(new.get(first, frozenset()) - old.get(first, frozenset()))
    clues = [first, *(part for wanted in versions[:1] for part in reversed(re.split(r"[ :,]+", wanted)[-3:]))]
    return Shortcut("dependency", change.path, line_of(change, clues, removed=first not in new), message)


def _wanted(versions: frozenset[str]) -> str:
    """Word what is asked for. The user and password of an address are left out."""
    said = " and ".join(sorted(wanted or "any version" for wanted in versions))
    return brief(re.sub(r"//[^/@\s]*+@", "//", said), 60)
