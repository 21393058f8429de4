"""Bound the work that one file can cause."""

from __future__ import annotations

import time

MAX_BYTES = 2 * 1024 * 1024
MAX_SECONDS = 2.0
MAX_DEPTH = 100
MAX_FINDINGS = 50

TOO_DEEP = "it is nested too deeply"
TOO_SLOW = f"reading it takes more than {MAX_SECONDS:g} seconds"


class GaveUp(Exception):
    """A text is past a limit. The message says which, and never leaves this package as an exception."""


def check_size(text: str) -> None:
    if len(text) > MAX_BYTES or (not text.isascii() and len(text.encode()) > MAX_BYTES):
        raise GaveUp(f"it is larger than {MAX_BYTES // 2**20} MiB")


class Deadline:
    """The time allowed for some passes over a text."""

    def __init__(self, passes: int = 1) -> None:
        self._end = time.monotonic() + passes * MAX_SECONDS

    def passed(self) -> bool:
        return time.monotonic() > self._end

    def check(self) -> None:
        if self.passed():
            raise GaveUp(TOO_SLOW)
