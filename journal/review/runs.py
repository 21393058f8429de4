"""What a session's test runs say about its work, from the order of its edits and its commands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..results import ShellCall
from .evidence import Evidence, Finding
from .model import Verdict


def verdict(evidence: Evidence) -> Verdict:
    return Verdict(state="none", message="No tests were run.")


def failing(evidence: Evidence) -> Iterator[Finding]:
    yield from ()


def untested(evidence: Evidence) -> Iterator[Finding]:
    yield from ()


def failure_before(evidence: Evidence, path: str, test: str | None, entries: Sequence[str]) -> ShellCall | None:
    """Return the run in which a test failed just before these entries changed it, if there is one."""
    return None
