"""Finding the objects that cannot be read, and bringing back those that can be had elsewhere."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..errors import BetError, DamagedStore
from ..log.records import table_of
from ..log.tables import TABLES
from ..operation import Operation
from .repack import Repacker
from .rewrite import REMNANTS
from .walk import Walk

EXPENDABLE = (*(f"refs/{table.name}/" for table in TABLES), REMNANTS)
"""The refs that are no part of the history."""


@dataclass(frozen=True)
class Damage:
    ref: str
    name: str | None
    """None if the ref itself is damaged."""
    path: str | None = None
    """Set if the object is a version of a file."""


def targets(operation: Operation) -> dict[str, str | None]:
    """Every ref, the journal first. One that is damaged has no target."""
    refs = operation.journal.store.refs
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
    store = operation.journal.store
    with store.odb.batch() as batch:
        for damage in found:
            with contextlib.suppress(BetError):
                file = operation.tree.file_state(damage.path).file if damage.path else None
                batch.add_file(file if file and file.version.blob == damage.name else None)
        batch.publish()
    for ref in {d.ref for d in found if d.ref.startswith(EXPENDABLE) and not (d.name and store.odb.has(d.name))}:
        if (table := table_of(ref)) and table.replacement:
            operation.journal.rows(table).put(ref.rpartition("/")[2], table.replacement())
        else:
            store.refs.delete(ref)
