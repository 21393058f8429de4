"""Telling whether a shell command ran tests, and how they ended. Nothing here does input or output."""

from __future__ import annotations

from typing import NamedTuple

from ..results import Outcome, RunCounts


class Run(NamedTuple):
    outcome: Outcome
    counts: RunCounts | None = None
    failures: tuple[str, ...] = ()


def read_run(command: str, output: str | None, exit: int | None) -> Run | None:
    """Return how a command's tests ended, or None if it ran none. `output` and `exit` are None if they are unknown."""
    return None
