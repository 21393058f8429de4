"""The checks for tests that were deleted, skipped or weakened.

`suites` lists the tests of a file, and `pairing` says what each old test became. The three checks compare those pairs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..model import Shortcut
from ..versions import Change
from . import deleted, skipped, weakened
from .heirs import Heirs
from .pairing import Pairing
from .removals import Removals


def find(changes: Sequence[Change]) -> Iterator[Shortcut]:
    pairing = Pairing(changes)
    heirs, removals = Heirs(pairing), Removals(pairing)
    yield from skipped.find(pairing)
    yield from deleted.find(pairing, heirs, removals)
    yield from weakened.find(pairing, heirs, removals)
