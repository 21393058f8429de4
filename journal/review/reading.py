"""What makes a large change quick to read: a summary by definition, and the hunks that only format or move code."""

from __future__ import annotations

from collections.abc import Sequence

from .model import NetDiff


def with_aids(diffs: Sequence[NetDiff]) -> Sequence[NetDiff]:
    return diffs
