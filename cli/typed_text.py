"""Owed tests and undeclared changes as lines for a person."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..journal.edits.typed.obligations import Undeclared
from ..journal.model import listing
from ..journal.present import owed_line
from ..journal.results import Obligation
from ..journal.text.printable import one_line
from .terminal import style


def outstanding(owed: Sequence[Obligation], undeclared: Sequence[Undeclared], most: int | None = None) -> Iterator[str]:
    changes = [f"{item.entry} ({item.kind}): {listing(list(item.files), 4)}" for item in undeclared]
    for title, lines in (("Owed tests", list(map(owed_line, owed))), ("Undeclared changes", changes)):
        rest = [f"and {len(lines) - most:,} more"] if most and len(lines) > most else []
        yield from section(title, map(one_line, [*lines[:most], *rest]))


def section(title: str, lines: Iterable[str]) -> list[str]:
    shown = [f"  {line}" for line in lines]
    return ["", style(title, bold=True), *shown] if shown else []
