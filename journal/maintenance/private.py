"""Looking after the private copies and the mirrors of `.git`: expiring them, and checking them."""

from __future__ import annotations

import time
from typing import NamedTuple

from ..log.copies import name_of
from ..log.tables import PRIVATE_CACHE
from ..operation import Operation
from ..policy import PathPolicy
from ..record.budget import Budget


def _budget(operation: Operation) -> Budget:
    cache = operation.journal.load(PRIVATE_CACHE)
    return Budget(operation, PathPolicy(operation).is_secret, cache.paths() if cache.time else None)


def expire(operation: Operation, *, preview: bool = False) -> tuple[int, int]:
    """Remove the copies that are too old, over the budget or of no use. Return their number and their size."""
    journal, settings = operation.journal, operation.settings
    sizes, keep = journal.copies.sizes(), settings.private_keep.total_seconds()
    going = _budget(operation).expired(keep) if sizes else []
    if not preview:
        journal.copies.clear_incoming()
        journal.copies.remove(going)
        for mirror in journal.mirrors():
            mirror.expire(time.time() - keep if settings.private else float("inf"))
    return len(going), sum(sizes[name] for name in going)


def remove_unnamed(operation: Operation) -> None:
    """Remove every copy that no entry names."""
    journal = operation.journal
    named = set(map(name_of, journal.private_versions()))
    journal.copies.clear_incoming()
    journal.copies.remove(journal.copies.sizes().keys() - named)


class Health(NamedTuple):
    copies: int
    size: int
    damaged: list[str]
    """The files that have a damaged copy."""
    mirrors: list[str]
    """What is wrong with the mirrors."""


def check(operation: Operation, *, mend: bool) -> Health:
    """Read every copy. With `mend`, drop the damaged ones, and take them again from any file that is still the same."""
    journal, damaged = operation.journal, set[str]()
    versions = {
        (path, version)
        for path, steps in journal.private_histories().items()
        for _, change in steps
        for version in (change.before, change.after)
        if version and journal.copies.has(version)
    }
    for path, version in [item for item in versions if not journal.copies.is_sound(item[1])]:
        damaged.add(path)
        if mend:
            journal.copies.remove([name_of(version)])
            if journal.copies.matches(place := operation.tree.absolute(path), version):
                journal.copies.add(place)
                journal.copies.publish()
    sizes = journal.copies.sizes()
    size = sum(sizes.values()) + sum(mirror.size() for mirror in journal.mirrors())
    return Health(
        len(sizes), size, sorted(damaged), [text for mirror in journal.mirrors() for text in mirror.problems()]
    )
