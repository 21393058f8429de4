"""Finding the objects that cannot be read, and bringing back those that can be had elsewhere."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..context import Operation
from ..errors import BetError
from ..store.graph import Walk
from ..store.reader import DamagedStore
from ..store.repack import Repacker

EXPENDABLE = (
    "refs/views/",
    "refs/chips/",
    "refs/marks/",
    "refs/accepted/",
    "refs/counters/",
    "refs/leftovers/",
    "refs/remnants",
)


@dataclass(frozen=True)
class Damage:
    ref: str
    name: str | None
    """None if the ref itself is damaged."""
    path: str | None = None
    """Set if the object is a version of a file."""


def targets(operation: Operation) -> dict[str, str | None]:
    """Every ref, the journal first. One that is damaged has no target."""
    refs = operation.store.refs
    found: dict[str, str | None] = dict.fromkeys(sorted(refs.all(), key=lambda name: "/heads/" not in name))
    for name in found:
        with contextlib.suppress(DamagedStore):
            found[name] = refs.get(name)
    return found


def find(repacker: Repacker, refs: Mapping[str, str | None]) -> Iterator[Damage]:
    """Read every object that is needed."""
    sound: set[str] = set()
    for ref, target in refs.items():
        if target is None:
            yield Damage(ref, None)
            continue
        walk = Walk(repacker.read, lenient=True)
        walk.follow(target)
        for name, line in sorted(walk.lines.items(), key=lambda item: item[1]):
            if name in sound or repacker.reader.find(name):
                sound.add(name)
            else:
                yield Damage(ref, name, None if line[-1:] in ("", "/") or ref.startswith(EXPENDABLE) else line)


def mend(operation: Operation, found: list[Damage]) -> None:
    """Store again each version that the working tree still has, and drop what is expendable."""
    store = operation.store
    for damage in found:
        with contextlib.suppress(BetError):
            file = operation.tree.file_state(damage.path).file if damage.path else None
            if file and file.version.blob == damage.name:
                store.objects.write(file.data)
    store.objects.publish()
    lost = [d for d in found if d.ref.startswith(EXPENDABLE) and not (d.name and store.objects.is_sound(d.name))]
    for ref in {damage.ref for damage in lost}:
        if ref.startswith("refs/counters/"):  # the clock is past every number that was given out
            store.shelf("counters").put(ref.rpartition("/")[2], {"last": int(time.time())})
        else:
            store.refs.delete(ref)
